// Parses HCL's native syntax with tree-sitter. Walking a tree costs more than parsing it, and most blocks are never
// needed, so a file is only indexed at first and each top-level block is parsed again when it is used.

import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Language, type Node, Parser, type Point, type Tree } from "web-tree-sitter";
import { InputError } from "../../../../runtime/input-error.ts";
import { childOfType, childrenOf, SyntaxBuilder } from "./build.ts";
import { type Position, placeOf, type SourceFile } from "./position.ts";
import type { Attribute, Body, Expression, HclBlock } from "./syntax.ts";

const GRAMMAR = "tree-sitter-hcl.wasm";

const parser = await loadParser();

async function loadParser(): Promise<Parser> {
  // The build copies the grammar beside the code, because its package has a native install script.
  const copied = new URL(GRAMMAR, import.meta.url);
  const path = existsSync(copied)
    ? copied
    : createRequire(import.meta.url).resolve(`@tree-sitter-grammars/tree-sitter-hcl/${GRAMMAR}`);
  await Parser.init();
  return new Parser().setLanguage(await Language.load(readFileSync(path)));
}

/** Throws an InputError with the line of the first syntax error. */
export function parseHcl(saved: string, file: SourceFile): Body {
  const index = (root: Node, text: string): Body => {
    const [body] = childrenOf(root);
    if (body && body.type !== "body") throw syntaxError({ file, line: body.startPosition.row + 1 });
    return indexBody(body, paddedTextFinder(text), file);
  };
  return withTree(saved.replace(/\r\n?/g, "\n"), { file, line: 1 }, index, withoutPadding);
}

/** The grammar makes a token of every space, so indents and alignment would take nearly half of its time. */
function withoutPadding(text: string): string {
  return text.replace(/([ \t\n])[ \t]+/g, "$1");
}

/** Gives the text between two points of the unpadded tree as it is written, since padding matters in strings. */
function paddedTextFinder(text: string): (start: Point, end: Point) => string {
  let lines: string[] | undefined;
  const paddedColumn = ({ row, column }: Point): number => {
    const line = lines?.[row] ?? "";
    const unpadded = row === 0 ? withoutPadding(line) : withoutPadding(`\n${line}`).slice(1);
    let index = 0;
    for (const character of unpadded.slice(0, column))
      index = line.indexOf(character, index) + character.length;
    return index;
  };
  return (start, end) => {
    lines ??= text.split("\n");
    const whole = [...lines.slice(start.row, end.row), lines[end.row]?.slice(0, paddedColumn(end))];
    return whole.join("\n").slice(paddedColumn(start));
  };
}

function indexBody(
  body: Node | undefined,
  textOf: (start: Point, end: Point) => string,
  file: SourceFile,
): Body {
  const attributes = new Map<string, Attribute>();
  const blocks: HclBlock[] = [];
  let lastRow = -1;
  for (const node of body ? childrenOf(body) : []) {
    const { startPosition: start, endPosition: end } = node;
    const at = { file, line: start.row + 1 };
    if (start.row === lastRow) throw syntaxError(at);
    lastRow = end.row;
    const build = deferredBody(() => textOf(start, end), at);
    const [name = "", ...labels] = headerOf(node);
    if (node.type === "attribute") {
      if (attributes.has(name)) throw new InputError(`${name} is set twice.`, "Remove one.", placeOf(at));
      attributes.set(name, deferredAttribute(name, at, build));
    } else if (name === "module" && body?.parent?.type === "config_file") {
      // Every call's source is needed to find the root modules, but few calls' other arguments are.
      blocks.push({ type: name, labels, at, body: indexBody(childOfType(node, "body"), textOf, file) });
    } else blocks.push(deferredBlock({ type: name, labels, at }, build));
  }
  return { attributes, blocks };
}

function deferredAttribute(name: string, at: Position, build: () => Body): Attribute {
  return {
    at,
    get expression() {
      return (build().attributes.get(name) as Attribute).expression;
    },
  };
}

function deferredBlock(header: Omit<HclBlock, "body">, build: () => Body): HclBlock {
  return {
    ...header,
    get body() {
      return (build().blocks[0] as HclBlock).body;
    },
  };
}

export function parseExpression(text: string, at: Position): Expression {
  const { attributes } = deferredBody(() => `_ = (${text}\n)`, at)();
  return (attributes.get("_") as Attribute).expression;
}

/** A template with no quotes around it: a file for `templatefile`, or a string in JSON. */
export function parseTemplate(template: string, at: Position): Expression {
  const marker = "END_OF_WEIR_TEMPLATE";
  return withTree(`_ = <<${marker}\n${template}\n${marker}\n`, { ...at, line: at.line - 1 }, (root, text) => {
    const [heredoc] = root.descendantsOfType("heredoc_template");
    return new SyntaxBuilder(text, { ...at, line: at.line - 1 }).bareTemplate(heredoc as Node);
  });
}

function deferredBody(text: () => string, at: Position): () => Body {
  let body: Body | undefined;
  return () => {
    body ??= withTree(`${text()}\n`, at, (root, parsed) =>
      new SyntaxBuilder(parsed, at).body(childrenOf(root)[0]),
    );
    return body;
  };
}

/** A block's type and labels, or an attribute's name. */
function headerOf(node: Node): string[] {
  const header: string[] = [];
  for (let part = node.firstChild; part && part.type !== "block_start" && part.type !== "="; ) {
    if (part.type !== "comment") header.push(part.text.replace(/^"|"$/g, ""));
    part = part.nextSibling;
  }
  return header;
}

/** Trees live in WebAssembly's memory, which is not collected, so none outlives its use. */
function withTree<T>(
  written: string,
  start: Position,
  use: (root: Node, text: string) => T,
  prepare = (text: string): string => text,
): T {
  // The grammar takes the e3 of 1e3 for the start of a block, and sees no error if a block does follow.
  let text = written.replace(/(= {0,80}\d+)(?=[eE]\d+ *\n)/g, "$1.0");
  let tree = parseStrictly(prepare(text));
  if (!tree) {
    text = withinGrammar(written);
    tree = parseStrictly(prepare(text));
  }
  if (!tree) throw syntaxError({ ...start, line: start.line + rowOfFirstError(prepare(text)) });
  try {
    return use(tree.rootNode, text);
  } finally {
    tree.delete();
  }
}

/** Stops at the first error, since recovering from many can take very long. */
function parseStrictly(text: string): Tree | undefined {
  const tree = parser.parse(text, null, { progressCallback: ({ hasError }) => hasError });
  if (tree && !tree.rootNode.hasError) return tree;
  tree?.delete();
  parser.reset();
  return undefined;
}

/** Respells the two forms of valid HCL that the grammar refuses. No line moves. */
function withinGrammar(text: string): string {
  return (
    text
      // An exponent with no fraction: 1e3.
      .replace(/(?<=[\s=(,[-])(\d+)(?=[eE][-+]?\d+[\s,)\]}])/g, "$1.0")
      // A bare name, and then a key in parentheses on the next line, which it takes for a function call.
      .replace(
        /(?<=[=:] {0,80}[\w-]{1,80})(?=[ \t]*(?:(?:#|\/\/).*)?\n\s{0,200}\(.{1,400}\) {0,80}[=:](?![=>]))/g,
        ",",
      )
  );
}

/** An error node can span the whole file, but the parser's log says where it first got stuck. */
function rowOfFirstError(text: string): number {
  let [row, column, isStuck] = [0, 0, false];
  parser.setLogger((message) => {
    isStuck ||= message.startsWith("detect_error");
    const position = !isStuck && /^lex_\w+ state:\d+, row:(\d+), column:(\d+)/.exec(message);
    if (position) [row, column] = [Number(position[1]), Number(position[2])];
  });
  const tree = parser.parse(text, null, { progressCallback: () => isStuck });
  parser.setLogger(null);
  parser.reset();
  tree?.delete();
  const lines = text.split("\n");
  // The grammar takes a merge conflict for a heredoc, and lets quoted text run over lines, so both show much later.
  const conflict = lines.findIndex((line) => line.startsWith("<<<<<<< "));
  if (conflict >= 0) return conflict;
  const unclosed = lines.slice(0, row + 1).findIndex((line) => UNCLOSED_QUOTE.test(line));
  if (unclosed >= 0 && !/<<-?\w/.test(lines.slice(0, unclosed).join("\n"))) return unclosed;
  const rest = [lines[row]?.slice(column / 2) ?? "", ...lines.slice(row + 1)];
  // The position is that of the space before the token.
  const ahead = rest.findIndex((line) => line.trim() !== "");
  return ahead < 0 ? text.trimEnd().split("\n").length - 1 : row + ahead;
}

const UNCLOSED_QUOTE = /^[^"#/]*(?:"[^"$\\]*"[^"#/]*)*"[^"$\\]*$/;

function syntaxError(at: Position): InputError {
  return new InputError("Not valid HCL.", "Fix the syntax here, or just above.", placeOf(at));
}
