import { type Document, isCollection, isMap, isNode, isScalar, LineCounter, parseAllDocuments } from "yaml";
import { InputError, messageOf } from "./input-error.ts";

export type DocumentPath = readonly PropertyKey[];

export interface YamlDocument {
  readonly file: string;
  readonly value: unknown;
  /** The line of the value at `path`, or of its nearest ancestor that exists. */
  lineOf(path: DocumentPath): number;
  syntaxAt?(path: DocumentPath): YamlSyntax;
}

/** What the text of a value shows and the parsed value does not. */
export interface YamlSyntax {
  /** A scalar with no quotes and no tag. */
  readonly isPlain: boolean;
  /** The entries of a mapping that a later entry with the same key replaced. `value` is given for scalars only. */
  readonly overridden: readonly { readonly key: string; readonly line: number; readonly value: unknown }[];
}

const MAX_ALIAS_EXPANSIONS = 1000;

/** Reads YAML, and so JSON too. Empty documents are left out. */
export function parseYamlDocuments(text: string, file: string, { uniqueKeys = true } = {}): YamlDocument[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const documents: YamlDocument[] = [];
  // The library's warnings go straight to stderr, and quote the input.
  const options = { lineCounter, merge: true, prettyErrors: false, uniqueKeys, logLevel: "error" } as const;
  // YAML counts a lone CR as a line end. The parser does not, and reads a file that opens with a comment as empty.
  const source = text.replace(/\r(?!\n)/g, "\n");
  for (const document of parseAllDocuments(source, options)) {
    const lineOf = (path: DocumentPath): number => lineAt(locate(document, path).offset);
    const syntaxAt = (path: DocumentPath): YamlSyntax => syntaxOf(locate(document, path).node, lineAt);
    const [error] = document.errors;
    if (error) {
      // The parser's own words may quote the input after a colon, and the input may be a secret.
      const cause =
        error.code === "RESOURCE_EXHAUSTION" ? "it is nested too deeply" : error.message.split(": ")[0];
      throw new InputError(`Not valid YAML or JSON: ${cause}.`, "Fix the syntax here, or just above.", {
        file,
        line: lineAt(error.pos[0]),
      });
    }
    const value = plainValue(document, file, lineOf([]));
    if (value !== null && value !== undefined) documents.push({ file, value, lineOf, syntaxAt });
  }
  return documents;
}

function plainValue(document: Document, file: string, line: number): unknown {
  try {
    return document.toJS({ maxAliasCount: MAX_ALIAS_EXPANSIONS });
  } catch (error) {
    throw new InputError(
      `Its YAML aliases cannot be expanded: ${messageOf(error).split(": ")[0]}.`,
      `Define each anchor before its use, and keep under ${MAX_ALIAS_EXPANSIONS} expansions.`,
      { file, line },
    );
  }
}

/** The node at `path`, if there is one, and the offset of it or of its nearest ancestor. */
function locate(document: Document, path: DocumentPath): { node: unknown; offset: number } {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (!isCollection(node)) return { node: undefined, offset };
    // Of two equal keys, the value comes from the last.
    const pair = isMap(node)
      ? node.items.findLast(({ key }) => isScalar(key) && key.value === step)
      : undefined;
    node = pair ? pair.value : node.get(step, true);
    const marker = pair?.key ?? node;
    if (isNode(marker)) offset = marker.range?.[0] ?? offset;
  }
  return { node, offset };
}

function syntaxOf(node: unknown, lineAt: (offset: number) => number): YamlSyntax {
  const entries = (isMap(node) ? node.items : []).flatMap(({ key, value }) =>
    isScalar(key)
      ? {
          key: String(key.value),
          line: lineAt(key.range?.[0] ?? 0),
          value: isScalar(value) ? value.value : undefined,
        }
      : [],
  );
  const last = new Map(entries.map((entry) => [entry.key, entry]));
  return {
    isPlain: isScalar(node) && node.type === "PLAIN" && node.tag === undefined,
    overridden: entries.filter((entry) => last.get(entry.key) !== entry),
  };
}
