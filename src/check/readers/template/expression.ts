// The syntax of Microsoft's "Syntax and expressions in ARM templates".

import { LIMITS } from "../../limits.ts";

export type Expression =
  | { readonly kind: "literal"; readonly value: string | number }
  | { readonly kind: "call"; readonly name: string; readonly args: readonly Expression[] }
  /** `a.b[c]` has two keys. */
  | { readonly kind: "access"; readonly target: Expression; readonly keys: readonly Expression[] };

export type ParseResult =
  Expression | { readonly kind: "malformed"; readonly at: number } | { readonly kind: "too-deep" };

const NAME = /[\p{L}_$][\p{L}\p{N}_$]*/uy;
const FUNCTION_NAME = /[a-z_$][\w$]*(?:\.[a-z_$][\w$]*)?/iy;
const NUMBER = /-?\d+(?:\.\d+)?/y;
const SPACE = /\s*/y;

/** Any string of a template: one that is not in brackets is itself. Never throws. */
export function parseTemplateString(text: string): ParseResult {
  if (!text.startsWith("[") || !text.endsWith("]")) return { kind: "literal", value: text };
  if (text.startsWith("[[")) return { kind: "literal", value: text.slice(1) };
  try {
    return new Parser(text.slice(0, -1)).whole();
  } catch (failure) {
    if (failure instanceof ParseFailure) return failure.outcome;
    throw failure;
  }
}

class ParseFailure {
  readonly outcome: ParseResult;

  constructor(outcome: ParseResult) {
    this.outcome = outcome;
  }
}

class Parser {
  readonly #text: string;
  #at = 1;

  constructor(text: string) {
    this.#text = text;
  }

  whole(): Expression {
    const expression = this.#expression(1);
    this.#match(SPACE);
    return this.#at === this.#text.length ? expression : this.#fail();
  }

  #expression(depth: number): Expression {
    if (depth > LIMITS.nesting) throw new ParseFailure({ kind: "too-deep" });
    const target = this.#operand(depth);
    const keys: Expression[] = [];
    for (;;) {
      if (this.#take(".")) keys.push({ kind: "literal", value: this.#token(NAME) ?? this.#fail() });
      else if (this.#take("[")) keys.push(this.#closedBy("]", this.#expression(depth + 1)));
      else return keys.length === 0 ? target : { kind: "access", target, keys };
    }
  }

  #operand(depth: number): Expression {
    if (this.#take("'")) return { kind: "literal", value: this.#restOfString() };
    const number = this.#token(NUMBER);
    if (number !== undefined) return { kind: "literal", value: Number(number) };
    const name = (this.#token(FUNCTION_NAME) ?? this.#fail()).toLowerCase();
    if (!this.#take("(")) this.#fail();
    const args: Expression[] = [];
    if (this.#take(")")) return { kind: "call", name, args };
    do args.push(this.#expression(depth + 1));
    while (this.#take(","));
    return this.#closedBy(")", { kind: "call", name, args });
  }

  /** A quote inside is written twice. */
  #restOfString(): string {
    const start = this.#at;
    let end = this.#text.indexOf("'", start);
    while (end >= 0 && this.#text[end + 1] === "'") end = this.#text.indexOf("'", end + 2);
    if (end < 0) this.#fail();
    this.#at = end + 1;
    return this.#text.slice(start, end).replaceAll("''", "'");
  }

  #closedBy(closer: string, expression: Expression): Expression {
    return this.#take(closer) ? expression : this.#fail();
  }

  #take(character: string): boolean {
    this.#match(SPACE);
    if (this.#text[this.#at] !== character) return false;
    this.#at++;
    return true;
  }

  #token(pattern: RegExp): string | undefined {
    this.#match(SPACE);
    return this.#match(pattern);
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const token = pattern.exec(this.#text)?.[0];
    this.#at += token?.length ?? 0;
    return token;
  }

  #fail(): never {
    throw new ParseFailure({ kind: "malformed", at: this.#at });
  }
}
