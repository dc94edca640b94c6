// Turns tree-sitter's nodes into the syntax tree.

import type { Node } from "web-tree-sitter";
import { InputError } from "../../../../runtime/input-error.ts";
import { LIMITS } from "../../../limits.ts";
import { type Position, placeOf } from "./position.ts";
import {
  type Attribute,
  BINARY_OPERATORS,
  type Body,
  type Expression,
  type ForClause,
  type HclBlock,
  literal,
  type Step,
} from "./syntax.ts";
import { bool, NULL, string } from "./values.ts";

/** The nodes whose grouping is ignored. The grammar nests `a ? 1 : b ? 2 : 3` to the left, which is wrong. */
const OPERATIONS = new Set(["expression", "conditional", "operation", "binary_operation", "unary_operation"]);

const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", '"': '"', "\\": "\\" };

/** The operands and operators of one expression, last first. */
type Tokens = Node[];

/** Literal text, or an interpolation or directive. */
type TemplateToken = { text: string } | { readonly node: Node };

export function childrenOf(node: Node): Node[] {
  return node.children.filter((child) => child.type !== "comment");
}

export function childOfType(node: Node, type: string): Node | undefined {
  return node.children.find((child) => child.type === type);
}

export class SyntaxBuilder {
  readonly #text: string;
  readonly #start: Position;
  #depth = 0;

  /** `start` is where `text` begins in its file. */
  constructor(text: string, start: Position) {
    this.#text = text;
    this.#start = start;
  }

  body(node: Node | undefined): Body {
    const attributes = new Map<string, Attribute>();
    const blocks: HclBlock[] = [];
    let lastRow = -1;
    for (const child of node ? childrenOf(node) : []) {
      const at = this.#positionOf(child);
      const parts = childrenOf(child);
      const [name = "", ...labels] = parts
        .filter(({ type }) => type === "identifier" || type === "string_lit")
        .map((part) => this.#textOf(part).replace(/^"|"$/g, ""));
      if (child.startPosition.row === lastRow) this.#refuse(child, "two arguments share a line");
      lastRow = child.endPosition.row;
      if (child.type === "block") {
        const body = this.#nested(child, () => this.body(childOfType(child, "body")));
        blocks.push({ type: name, labels, at, body });
      } else if (attributes.has(name)) this.#refuse(child, `${name} is set twice`);
      else attributes.set(name, { at, expression: this.#expression(parts.at(-1)) });
    }
    return { attributes, blocks };
  }

  /** A heredoc that only wraps a template, so that the newline before its end marker is no part of it. */
  bareTemplate(heredoc: Node): Expression {
    const { start, end } = this.#heredocBounds(heredoc);
    return this.#template(heredoc, this.#templateTokens(heredoc, start, end - 1), false);
  }

  #positionOf(node: Node): Position {
    return { file: this.#start.file, line: this.#start.line + node.startPosition.row };
  }

  #textOf(node: Node | undefined): string {
    return node ? this.#text.slice(node.startIndex, node.endIndex) : "";
  }

  #refuse(node: Node, cause: string): never {
    throw new InputError(`Not valid HCL: ${cause}.`, "Fix the syntax here.", placeOf(this.#positionOf(node)));
  }

  #nested<T>(node: Node, build: () => T): T {
    if (++this.#depth > LIMITS.nesting) {
      const cause = `Nested more than ${LIMITS.nesting} levels deep.`;
      throw new InputError(cause, "Split it up with local values.", placeOf(this.#positionOf(node)));
    }
    const built = build();
    this.#depth--;
    return built;
  }

  #expression(node: Node | undefined): Expression {
    const tokens: Tokens = [];
    for (const pending = node ? [node] : []; pending.length > 0; ) {
      const next = pending.pop() as Node;
      if (OPERATIONS.has(next.type)) pending.push(...childrenOf(next));
      else tokens.push(next);
    }
    return this.#conditional(tokens);
  }

  #conditional(tokens: Tokens): Expression {
    return this.#nested(tokens.at(-1) as Node, () => {
      const condition = this.#binary(tokens, 0);
      if (tokens.at(-1)?.type !== "?") return condition;
      tokens.pop();
      const whenTrue = this.#conditional(tokens);
      tokens.pop();
      return {
        kind: "conditional",
        at: condition.at,
        condition,
        whenTrue,
        whenFalse: this.#conditional(tokens),
      };
    });
  }

  /** Takes the operators that bind at least as tightly as those of `level`. */
  #binary(tokens: Tokens, level: number): Expression {
    let left = this.#unary(tokens);
    for (;;) {
      const type = tokens.at(-1)?.type;
      const own = BINARY_OPERATORS.findIndex((operators) => operators.some((one) => one === type));
      const operator = BINARY_OPERATORS[own]?.find((one) => one === type);
      if (!operator || own < level) return left;
      tokens.pop();
      left = { kind: "binary", at: left.at, operator, left, right: this.#binary(tokens, own + 1) };
    }
  }

  #unary(tokens: Tokens): Expression {
    const first = tokens.pop() as Node;
    const { type } = first;
    const at = this.#positionOf(first);
    if (type === "-" || type === "!") {
      return { kind: "unary", at, operator: type, operand: this.#nested(first, () => this.#unary(tokens)) };
    }
    const source = type === "(" ? this.#conditional(tokens) : this.#operand(first, at);
    if (type === "(") tokens.pop();
    const accessors: Node[] = [];
    while (/^(get_attr|index|splat)$/.test(tokens.at(-1)?.type ?? "")) accessors.push(tokens.pop() as Node);
    return accessors.length > 0 ? { kind: "traversal", at, source, steps: this.#steps(accessors) } : source;
  }

  /** `[*]` takes in all the steps after it, but `.*` only those written with a dot. */
  #steps(nodes: readonly Node[]): Step[] {
    const steps: Step[] = [];
    for (const [index, node] of nodes.entries()) {
      if (node.type !== "splat") {
        steps.push({ kind: "key", key: this.#key(node) });
        continue;
      }
      const splat = childrenOf(node)[0] as Node;
      const rest = [...childrenOf(splat).slice(1), ...nodes.slice(index + 1)];
      const stop = rest.findIndex((one) => one.type === "splat" || this.#textOf(one).startsWith("["));
      const end = splat.type === "full_splat" || stop < 0 ? rest.length : stop;
      return this.#nested(node, () => [
        ...steps,
        { kind: "splat", steps: this.#steps(rest.slice(0, end)) },
        ...this.#steps(rest.slice(end)),
      ]);
    }
    return steps;
  }

  #key(node: Node): Expression {
    const text = this.#textOf(node);
    if (text.startsWith("[")) return this.#expression(childOfType(childrenOf(node)[0] as Node, "expression"));
    const name = node.type === "get_attr" ? this.#textOf(node.lastChild ?? undefined) : text.slice(1).trim();
    return literal(string(name), this.#positionOf(node));
  }

  #operand(node: Node, at: Position): Expression {
    if (node.type === "variable_expr") return { kind: "variable", at, name: this.#textOf(node) };
    if (node.type === "function_call") {
      const list = childOfType(node, "function_arguments");
      const expandsLast = list !== undefined && childOfType(list, "ellipsis") !== undefined;
      const args = list ? this.#expressionsIn(list) : [];
      return { kind: "call", at, name: this.#textOf(node.firstChild ?? undefined), args, expandsLast };
    }
    const inner = childrenOf(node)[0] as Node;
    switch (inner.type) {
      case "numeric_lit":
        return literal({ kind: "number", value: Number(this.#textOf(inner)) }, at);
      case "bool_lit":
        return literal(bool(this.#textOf(inner) === "true"), at);
      case "null_lit":
        return literal(NULL, at);
      case "string_lit":
      case "quoted_template":
        return this.#quoted(inner);
      case "heredoc_template":
        return this.#heredoc(inner);
      case "tuple":
        return { kind: "tuple", at, items: this.#expressionsIn(inner) };
      case "object": {
        const elements = inner.children.filter(({ type }) => type === "object_elem");
        return { kind: "object", at, entries: elements.map((element) => this.#entry(element)) };
      }
      default:
        return this.#for(inner, at);
    }
  }

  #expressionsIn(node: Node): Expression[] {
    return node.children.filter(({ type }) => type === "expression").map((child) => this.#expression(child));
  }

  /** A bare name as a key is that name, not a reference. */
  #entry(element: Node): [Expression, Expression] {
    const parts = childrenOf(element);
    const written = this.#textOf(parts[0]);
    const isName = /^[\p{ID_Start}_][\p{ID_Continue}-]*$/u.test(written);
    const key = isName ? literal(string(written), this.#positionOf(element)) : this.#expression(parts[0]);
    return [key, this.#expression(parts.at(-1))];
  }

  #for(node: Node, at: Position): Expression {
    const expressions = this.#expressionsIn(node);
    const filter = childOfType(node, "for_cond");
    return {
      kind: "for",
      at,
      ...this.#forClause(childOfType(node, "for_intro") as Node),
      key: expressions.at(-2),
      value: expressions.at(-1) as Expression,
      condition: filter && this.#expression(childOfType(filter, "expression")),
      groups: childOfType(node, "ellipsis") !== undefined,
    };
  }

  #forClause(node: Node): ForClause {
    const names = node.children.filter(({ type }) => type === "identifier").map((name) => this.#textOf(name));
    const collection = this.#expression(childOfType(node, "expression"));
    return { keyName: names.at(-2), valueName: names.at(-1) ?? "", collection };
  }

  #quoted(node: Node): Expression {
    const start = this.#text.indexOf('"', node.startIndex) + 1;
    const tokens = this.#templateTokens(node, start, node.endIndex - 1);
    if (tokens.some((token) => "text" in token && token.text.includes("\n"))) {
      this.#refuse(node, "quoted text runs past the end of its line");
    }
    return this.#template(node, tokens, true);
  }

  #heredoc(node: Node): Expression {
    const { start, end } = this.#heredocBounds(node);
    const tokens = this.#templateTokens(node, start, end);
    return this.#template(node, tokens, false, this.#textOf(node).startsWith("<<-"));
  }

  #heredocBounds(node: Node): { start: number; end: number } {
    return {
      start: this.#text.indexOf("\n", node.startIndex) + 1,
      end: this.#text.lastIndexOf("\n", node.endIndex - 1) + 1,
    };
  }

  /** The grammar drops white space around literal text, so the text is taken from between the other nodes. */
  #templateTokens(template: Node, start: number, end: number): TemplateToken[] {
    const tokens: TemplateToken[] = [];
    let offset = start;
    for (const pending = template.children.toReversed(); pending.length > 0; ) {
      const node = pending.pop() as Node;
      if (/^template_(directive|for|if)$/.test(node.type)) pending.push(...node.children.toReversed());
      else if (/^template_(interpolation|\w+_(start|end|intro))$/.test(node.type)) {
        tokens.push({ text: this.#text.slice(offset, node.startIndex) }, { node });
        offset = node.endIndex;
      }
    }
    return [...tokens, { text: this.#text.slice(offset, end) }];
  }

  #template(node: Node, tokens: TemplateToken[], isQuoted: boolean, isIndented = false): Expression {
    const [before, only, after, more] = tokens;
    // "${x}" is x itself, whatever its type.
    if (
      only &&
      "node" in only &&
      !more &&
      [before, after].every((one) => one && "text" in one && !one.text)
    ) {
      return this.#interpolation(only.node);
    }
    for (const [index, token] of tokens.entries()) {
      if (!("text" in token)) continue;
      const [previous, next] = [tokens[index - 1], tokens[index + 1]].map((one) =>
        one && "node" in one ? this.#textOf(one.node) : "",
      );
      let text = isQuoted ? this.#unescaped(token.text, node) : token.text;
      // A heredoc is read line by line, and `~` strips white space from the one line that it touches.
      if (previous?.endsWith("~}")) text = isQuoted ? text.trimStart() : text.replace(/^[^\S\n]*\n?/, "");
      if (next?.charAt(2) === "~") text = isQuoted ? text.trimEnd() : trimLastLine(text);
      token.text = text.replace(/([$%])\1\{/g, "$1{");
    }
    if (isIndented) removeIndent(tokens);
    return this.#templateParts(tokens.reverse(), this.#positionOf(node));
  }

  #interpolation(node: Node): Expression {
    return this.#expression(
      childOfType(node, "expression") ?? this.#refuse(node, "an interpolation is empty"),
    );
  }

  #unescaped(text: string, node: Node): string {
    return text.replace(/\\(?:u(\p{AHex}{4})|U(\p{AHex}{8})|(.))/gu, (_, short, long, letter) => {
      const code = Number.parseInt(short ?? long, 16);
      const character = code <= 0x10ffff ? String.fromCodePoint(code) : ESCAPES[letter];
      return character ?? this.#refuse(node, "a backslash begins no escape sequence");
    });
  }

  /** Takes tokens up to the `else`, `endif` or `endfor` that closes the present directive, and leaves that. */
  #templateParts(tokens: TemplateToken[], at: Position): Expression {
    const parts: Expression[] = [];
    for (let token = tokens.at(-1); token; token = tokens.at(-1)) {
      if ("node" in token && /_(else_intro|end)$/.test(token.node.type)) break;
      tokens.pop();
      if ("text" in token) parts.push(literal(string(token.text), at));
      else if (token.node.type === "template_interpolation") parts.push(this.#interpolation(token.node));
      else parts.push(this.#directive(token.node, tokens, at));
    }
    const [only, another] = parts;
    return only && !another ? only : { kind: "template", at, parts };
  }

  #directive(node: Node, tokens: TemplateToken[], at: Position): Expression {
    const inside = this.#nested(node, () => this.#templateParts(tokens, at));
    const closer = tokens.pop();
    if (node.type === "template_for_start") {
      const clause = { ...this.#forClause(node), key: undefined, condition: undefined, groups: false };
      return { kind: "join", at, tuple: { kind: "for", at, ...clause, value: inside } };
    }
    const hasElse = closer && "node" in closer && closer.node.type === "template_else_intro";
    const whenFalse = hasElse
      ? this.#nested(node, () => this.#templateParts(tokens, at))
      : literal(string(""), at);
    if (hasElse) tokens.pop();
    return { kind: "conditional", at, condition: this.#interpolation(node), whenTrue: inside, whenFalse };
  }
}

function trimLastLine(text: string): string {
  const start = text.lastIndexOf("\n", text.length - 2) + 1;
  return text.slice(0, start) + text.slice(start).trimEnd();
}

/** `<<-` removes the indent that all lines share. Blank lines do not count, and are left as they are. */
function removeIndent(tokens: readonly TemplateToken[]): void {
  const texts = tokens.filter((token) => "text" in token);
  const indentsIn = (index: number): RegExp =>
    new RegExp(
      `(?<=\\n${index === 0 ? "|^" : ""})[ \\t]*(?=\\S${index < texts.length - 1 ? "|$" : ""})`,
      "g",
    );
  const shared = texts
    .flatMap(({ text }, index) => text.match(indentsIn(index)) ?? [])
    .reduce((least, { length }) => Math.min(least, length), Number.POSITIVE_INFINITY);
  for (const [index, token] of texts.entries()) {
    token.text = token.text.replace(indentsIn(index), (indent) => indent.slice(shared));
  }
}
