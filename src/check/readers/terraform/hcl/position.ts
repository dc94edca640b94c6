import type { FileLocation } from "../../../../runtime/input-error.ts";

export interface SourceFile {
  /** As a report shows it. */
  readonly path: string;
  /** `data` is a tfvars, YAML or JSON file. `external` is not part of the repository, so no finding points into it. */
  readonly role: "configuration" | "data" | "external";
}

export interface Position {
  readonly file: SourceFile;
  readonly line: number;
}

export function placeOf({ file, line }: Position): FileLocation {
  return { file: file.path, line };
}
