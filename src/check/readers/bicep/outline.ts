// Where a Bicep file declares what. The compiler gives no source map, so this supplies the lines for its output.
// It evaluates nothing and accepts any text: whether the file is valid is for the compiler to say.

import type { Key } from "../../input/field.ts";
import { LIMITS } from "../../limits.ts";

/** An expression, reduced to the literals and names in it. The literals of `a ? {..} : {..}` are merged. */
export interface OutlineValue {
  readonly line: number;
  /** Offsets in the text. */
  readonly start: number;
  end: number;
  /** By key in lower case. */
  readonly members: Map<string, OutlineValue>;
  readonly items: OutlineValue[];
  readonly names: string[];
  /** A `for` expression, whose members are those of each item. */
  isLoop: boolean;
}

export interface Declaration {
  readonly keyword: "resource" | "module";
  /** `parent::child` for a nested resource. */
  readonly symbol: string;
  /** A resource's full type without its version, or a module's path. */
  readonly target: string;
  readonly targetOffset: number;
  readonly isExisting: boolean;
  readonly body: OutlineValue;
}

export interface Outline {
  readonly text: string;
  readonly declarations: readonly Declaration[];
  /** Parameters and variables. */
  readonly values: ReadonlyMap<string, OutlineValue>;
  /** The template of a parameter file. */
  readonly using: string | undefined;
  /** Every file that the compiler would read for this one, as written. */
  readonly paths: readonly string[];
  readonly hasUnmatchedBracket: boolean;
}

interface Token {
  readonly text: string;
  readonly offset: number;
  readonly line: number;
}

const TOKEN = /\/\/[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|#[^\n]*|'''[\s\S]*?(?:'''|$)|\w+|\n|\S/y;
const CLOSERS: Readonly<Record<string, string>> = { "{": "}", "[": "]", "(": ")" };
const BEFORE_PATH = /^(using|extends|from)$/;

export function outlineOf(text: string): Outline {
  return new OutlineParser(text).parse();
}

/** The line of the value at `path`, or of its nearest ancestor that is written out. Follows variables. */
export function lineIn(outline: Outline, value: OutlineValue, path: readonly Key[]): number {
  let found = value;
  for (const key of path) {
    const child = childOf(outline, found, key, new Set());
    if (!child) break;
    found = child;
  }
  return found.line;
}

function childOf(
  outline: Outline,
  value: OutlineValue,
  key: Key,
  seen: Set<OutlineValue>,
): OutlineValue | undefined {
  if (seen.has(value) || seen.size > LIMITS.nesting) return undefined;
  seen.add(value);
  if (typeof key === "number" && value.isLoop) return value;
  const own = typeof key === "number" ? value.items[key] : value.members.get(key.toLowerCase());
  if (own) return own;
  for (const name of value.names) {
    const named = outline.values.get(name);
    const child = named && childOf(outline, named, key, seen);
    if (child) return child;
  }
  return undefined;
}

function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  let line = 1;
  for (let offset = 0; offset < text.length; ) {
    TOKEN.lastIndex = offset;
    const matched = TOKEN.exec(text)?.[0] ?? " ";
    const token = matched === "'" ? text.slice(offset, endOfString(text, offset)) : matched;
    if (!/^( |#|\/[/*])/.test(token)) tokens.push({ text: token, offset, line });
    line += token.split("\n").length - 1;
    offset += token.length;
  }
  return tokens;
}

/** A string ends at its line, and may hold other strings inside `${...}`. */
function endOfString(text: string, start: number): number {
  const open = ["'"];
  let at = start + 1;
  for (; at < text.length && open.length > 0; at++) {
    const character = text[at];
    if (open.at(-1) !== "'") {
      if (character === "'" || character === "{") open.push(character);
      else if (character === "}") open.pop();
    } else if (character === "\n") break;
    else if (character === "\\") at++;
    else if (character === "'") open.pop();
    else if (text.startsWith("${", at)) open.push(text.charAt(++at));
  }
  return at;
}

function unquoted(token: Token | undefined): string | undefined {
  return token?.text.startsWith("'") ? token.text.slice(1, -1) : undefined;
}

class OutlineParser {
  readonly #text: string;
  readonly #tokens: readonly Token[];
  readonly #declarations: Declaration[] = [];
  readonly #values = new Map<string, OutlineValue>();
  #at = 0;
  #depth = 0;
  #hasUnmatchedBracket = false;

  constructor(text: string) {
    this.#text = text;
    this.#tokens = tokensOf(text);
  }

  parse(): Outline {
    this.#list(undefined, () => this.#statement());
    const tokens = this.#tokens;
    const modules = this.#declarations.filter(({ keyword }) => keyword === "module");
    const isPath = (at: number): boolean =>
      BEFORE_PATH.test(tokens[at - 1]?.text ?? "") || /^load\w+$/.test(tokens[at - 2]?.text ?? "");
    const others = tokens.flatMap((token, at) => (isPath(at) ? (unquoted(token) ?? []) : []));
    return {
      text: this.#text,
      declarations: this.#declarations,
      values: this.#values,
      using: unquoted(tokens.find((_, at) => tokens[at - 1]?.text === "using")),
      paths: [...modules.map(({ target }) => target), ...others],
      hasUnmatchedBracket: this.#hasUnmatchedBracket,
    };
  }

  #peek(ahead = 0): string {
    return this.#tokens[this.#at + ahead]?.text ?? "";
  }

  #newValue(line = this.#tokens[this.#at]?.line ?? 1): OutlineValue {
    const start = this.#tokens[this.#at]?.offset ?? this.#text.length;
    return { line, start, end: start, members: new Map(), items: [], names: [], isLoop: false };
  }

  /** Entries between commas or line breaks, up to `closer` or the end of the file. */
  #list(closer: string | undefined, entry: () => void): void {
    while (this.#at < this.#tokens.length) {
      const token = this.#peek();
      if (!/^[\n,)\]}]$/.test(token)) {
        entry();
        continue;
      }
      this.#at++;
      if (token === closer) return;
      if (token !== "\n" && token !== ",") this.#hasUnmatchedBracket = true;
    }
    if (closer !== undefined) this.#hasUnmatchedBracket = true;
  }

  #statement(): void {
    if (this.#declaration(undefined)) return;
    const value = this.#newValue();
    if (/^(param|var)$/.test(this.#peek())) {
      this.#values.set(this.#peek(1), value);
      // A parameter's type may be an object or an array too.
      this.#expression(this.#newValue(), undefined, "=");
    }
    this.#expression(value, undefined);
  }

  #declaration(parent: Declaration | undefined): boolean {
    const keyword = this.#peek();
    const targetToken = this.#tokens[this.#at + 2];
    const written = unquoted(targetToken);
    if ((keyword !== "resource" && keyword !== "module") || !targetToken || written === undefined)
      return false;
    if (!/^\w+$/.test(this.#peek(1))) return false;
    const type = written.replace(/@.*/, "");
    const declaration: Declaration = {
      keyword,
      symbol: parent ? `${parent.symbol}::${this.#peek(1)}` : this.#peek(1),
      target:
        keyword === "module" ? written : parent && !type.includes("/") ? `${parent.target}/${type}` : type,
      targetOffset: targetToken.offset + 1,
      isExisting: this.#peek(3) === "existing",
      body: this.#newValue(),
    };
    this.#declarations.push(declaration);
    this.#at += 3;
    this.#expression(declaration.body, declaration);
    return true;
  }

  #expression(value: OutlineValue, owner: Declaration | undefined, stopAt?: string): void {
    for (let previous = ""; this.#at < this.#tokens.length; ) {
      const { text, offset } = this.#tokens[this.#at] as Token;
      const continues = text === "\n" && (/^[?:=]$/.test(previous) || /^[?:]$/.test(this.#peek(1)));
      if (!continues && (text === stopAt || /^[\n,)\]}]$/.test(text))) return;
      this.#at++;
      if (Object.hasOwn(CLOSERS, text)) this.#brackets(text, previous, value, owner);
      else if (/^[a-z_]/i.test(text) && previous !== ".") value.names.push(text);
      if (continues) continue;
      previous = this.#peek(-1);
      value.end = (this.#tokens[this.#at - 1]?.offset ?? offset) + previous.length;
    }
  }

  #brackets(opener: string, previous: string, value: OutlineValue, owner: Declaration | undefined): void {
    if (this.#depth >= LIMITS.nesting) return;
    const isLoop =
      opener === "[" && (this.#peek() === "for" || (this.#peek() === "\n" && this.#peek(1) === "for"));
    const isArray = opener === "[" && !isLoop && !/[\w)\]]$/.test(previous);
    value.isLoop ||= isLoop;
    this.#depth++;
    this.#list(CLOSERS[opener], () => {
      if (opener === "{") this.#member(value, owner);
      else if (!isArray) this.#expression(value, owner);
      else {
        const item = this.#newValue();
        value.items.push(item);
        this.#expression(item, undefined);
      }
    });
    this.#depth--;
  }

  #member(object: OutlineValue, owner: Declaration | undefined): void {
    if (owner && this.#declaration(owner)) return;
    const token = this.#tokens[this.#at] as Token;
    if (this.#peek(1) !== ":") {
      // A spread or a decorator.
      while (this.#peek() === ".") this.#at++;
      this.#expression(object, undefined);
      return;
    }
    this.#at += 2;
    const member = this.#newValue(token.line);
    const key = (unquoted(token) ?? token.text).toLowerCase();
    if (!object.members.has(key)) object.members.set(key, member);
    this.#expression(member, undefined);
  }
}
