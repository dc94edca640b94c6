export interface FileLocation {
  readonly file: string;
  readonly line?: number;
}

/** Something that the user gave is wrong. A command prints it with no stack trace and exits 2. */
export class InputError extends Error {
  readonly remedy: string;
  readonly place: FileLocation | undefined;

  constructor(cause: string, remedy: string, place?: FileLocation) {
    super(place ? `${place.file}${place.line === undefined ? "" : `:${place.line}`}: ${cause}` : cause);
    this.name = "InputError";
    this.remedy = remedy;
    this.place = place;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
