import { InputError } from "../../../runtime/input-error.ts";
import { isObject } from "../../input/field.ts";
import { Placeholder, type Unknown } from "../../known.ts";
import { LIMITS } from "../../limits.ts";
import { type ParseResult, parseTemplateString } from "./expression.ts";

const CHARACTERS_PER_STEP = 64;

/** Deep enough for any real chain of variables and modules, and well within the call stack. */
const MAX_DEPTH = 3 * LIMITS.nesting;

/** One expansion of a template with all that is nested in it: its limits, and the names of its unknowns. */
export class Expansion {
  /** The numbers in the outermost template that took their defaults. */
  readonly defaulted = new Map<string, number>();
  readonly #file: string;
  readonly #parsed = new Map<string, ParseResult>();
  readonly #spellings = new Map<string, string>();
  #steps = 0;
  #depth = 0;

  constructor(file: string) {
    this.#file = file;
  }

  parse(text: string): ParseResult {
    const parsed = this.#parsed.get(text) ?? parseTemplateString(text);
    this.#parsed.set(text, parsed);
    return parsed;
  }

  countSteps(steps: number): void {
    this.#steps += steps;
    if (this.#steps > LIMITS.templateSteps) this.refuse(`It expands to over ${LIMITS.templateSteps} values.`);
  }

  countText(characters: number): void {
    this.countSteps(characters / CHARACTERS_PER_STEP);
  }

  /** All recursion passes through here. */
  nested<T>(work: () => T): T {
    this.countSteps(1);
    if (++this.#depth > MAX_DEPTH) this.refuse("Its expressions and variables are nested too deeply.");
    try {
      return work();
    } finally {
      this.#depth--;
    }
  }

  refuse(cause: string, line?: number): never {
    const remedy =
      "That is past the limit for a template. Look for a runaway loop or variable, or split it up.";
    throw new InputError(cause, remedy, { file: this.#file, line });
  }

  /** A value that cannot be worked out. The same call gets the same placeholder text, so the results compare equal. */
  unknown(
    name: string,
    args: readonly unknown[],
    cause: Pick<Unknown, "reason"> & Partial<Unknown>,
  ): Placeholder {
    const call = `${name}${this.canonical(args)}`.toLowerCase();
    const spelling = this.#spellings.get(call) ?? `${readableText(name, args)}{#${this.#spellings.size + 1}}`;
    this.#spellings.set(call, spelling);
    return new Placeholder(spelling, cause.reason, cause.remedy);
  }

  /** JSON with sorted keys, in which an unknown has its spelling. */
  canonical(value: unknown): string {
    const text = this.nested(() => {
      if (value instanceof Placeholder) return JSON.stringify(value.text);
      if (Array.isArray(value)) return `[${value.map((item) => this.canonical(item))}]`;
      if (!isObject(value)) return JSON.stringify(value) ?? "null";
      const keys = Object.keys(value).sort();
      return `{${keys.map((key) => `${JSON.stringify(key)}:${this.canonical(value[key])}`)}}`;
    });
    this.countText(text.length);
    return text;
  }

  firstUnknown(value: unknown): Placeholder | undefined {
    if (value instanceof Placeholder) return value;
    if (typeof value !== "object" || value === null) return undefined;
    return this.nested(() => {
      for (const item of Object.values(value)) {
        const found = this.firstUnknown(item);
        if (found) return found;
      }
      return undefined;
    });
  }
}

/** What a report shows for a call that cannot be worked out. */
function readableText(name: string, [first, second]: readonly unknown[]): string {
  const isName = first instanceof Placeholder && !first.text.includes("/");
  if (isName && /^(replace|take|skip|substring|padleft)$/.test(name)) return first.text;
  if (name === "property" && typeof second === "string" && /^\w+$/.test(second)) return `{${second}}`;
  return name === "copyIndex" ? "{index}" : /^(uniquestring|guid)$/.test(name) ? "{hash}" : "{unknown}";
}

/** A name without the numbers that tell one placeholder from another. */
export function displayName(name: string): string {
  return name.replace(/\{#\d+\}/g, "");
}

/** Works a value out once, when it is first needed. */
export function lazily(name: string, work: () => unknown): () => unknown {
  let started = false;
  let value: unknown;
  return () => {
    if (started) return value;
    started = true;
    value = new Placeholder(`{${name}}`, `${name} depends on itself`, "Break the cycle.");
    value = work();
    return value;
  };
}
