const INTERFACE = /^export interface (\w+)(?: extends (\w+))? \{$(.*?)^\}$/gms;

/** The interfaces in an SDK's .d.ts files. Its run-time models call most enums strings, and only these name them. */
export class Declarations {
  readonly #interfaces = new Map<string, { parent?: string; members: string }>();

  constructor(text: string) {
    for (const [, name, parent, members] of text.matchAll(INTERFACE)) {
      this.#interfaces.set(name, { parent, members });
    }
  }

  /** For a list, the type of its items. */
  typeOf(model: string | undefined, member: string): string | undefined {
    const declared = model && this.#interfaces.get(model);
    if (!declared) return undefined;
    const type = new RegExp(`^    (?:readonly )?${member}\\??: (\\w+)`, "m").exec(declared.members)?.[1];
    return type ?? this.typeOf(declared.parent, member);
  }
}
