import { type FileLocation, InputError } from "../../runtime/input-error.ts";
import { LIMITS } from "../limits.ts";
import { Field, type Key } from "./field.ts";
import { endOfComment, type MemberOffsets, measure, memberFinder, type ValueScan } from "./json-scan.ts";

const JSON_OPENING = /(?<=^|\n)[ \t]*(?=\{\s*(?:["}/]|$)|\[\s*(?:[{[\]/]|$))/;
const YAML_OPENING = /^(?:---|apiVersion:|kind:|(?:- )?\w+:(?:\r?$| [|>]))/m;

/** What az and CI wrappers print around the JSON, and the fence of a pasted snippet. */
const TOOL_OUTPUT = /(?:warning|info|note|::\w+|```|\[command\])[^\n]*/iy;

/** Where the JSON begins, past any lines that a tool printed above it. Undefined if this is not JSON. */
export function startOfJson(text: string): number | undefined {
  const first = skipFiller(text, 0);
  const opening = JSON_OPENING.exec(text.slice(first));
  if (!opening) return undefined;
  const isInsideYaml = YAML_OPENING.test(text.slice(first, first + opening.index));
  return isInsideYaml ? undefined : first + opening.index + opening[0].length;
}

/** Reads one JSON value or several in a row, with the comments and trailing commas that templates may have. */
export async function parseJson(text: string, start: number, file: string): Promise<Field[]> {
  const lineAt = lineFinder(text);
  const documents: Field[] = [];
  for (let at = start; at < text.length; ) {
    // kubectl takes JSON documents between YAML's separators.
    if (text.startsWith("---", at)) {
      at = skipFiller(text, at + "---".length);
      continue;
    }
    if (!"{[".includes(text.charAt(at))) {
      throw new InputError("Other text follows the JSON.", "Remove it.", { file, line: lineAt(at) });
    }
    const extent = measure(text, at);
    refuseIncomplete(extent, file, () => lineAt(extent.end - 1));
    const offset = at;
    const json = extent.outcome === "complete" ? blanked(text, at, extent) : text.slice(at);
    const value = await parseStrictly(json, file, (within) => lineAt(offset + within));
    const offsetOf = offsetFinder(json);
    documents.push(new Field(value, { file, lineOf: (path) => lineAt(offset + offsetOf(path)) }));
    at = skipFiller(text, extent.end);
  }
  return documents;
}

export function tooDeep(place: FileLocation): InputError {
  const cause = `Nested more than ${LIMITS.nesting} levels deep.`;
  return new InputError(
    cause,
    "Check the program that wrote it: a plan, template or manifest is never this deep.",
    place,
  );
}

function refuseIncomplete(
  { outcome, hasMultilineString }: ValueScan,
  file: string,
  line: () => number,
): void {
  if (outcome === "too-deep") throw tooDeep({ file, line: line() });
  // A string that runs over lines more likely lacks a quote, and the parser can say where.
  if (outcome === "cut-off" && !hasMultilineString) {
    const remedy = "Save it again, and check that the command that wrote it finished.";
    throw new InputError("The JSON is cut off: it ends with a bracket still open.", remedy, {
      file,
      line: line(),
    });
  }
}

async function parseStrictly(json: string, file: string, lineAt: (at: number) => number): Promise<unknown> {
  try {
    return JSON.parse(json);
  } catch {
    // JSON.parse's own message quotes the input, which may be a secret, and often gives no position.
    const { firstSyntaxError } = await import("./json-error.ts");
    const { cause, offset } = firstSyntaxError(json);
    throw new InputError(`Not valid JSON: ${cause}.`, "Fix the syntax here, or just above.", {
      file,
      line: lineAt(offset),
    });
  }
}

function skipFiller(text: string, from: number): number {
  for (let at = from; ; ) {
    while (/\s/.test(text.charAt(at))) at++;
    TOOL_OUTPUT.lastIndex = at;
    const next = TOOL_OUTPUT.test(text) ? TOOL_OUTPUT.lastIndex : endOfComment(text, at);
    if (next === at) return at;
    at = next;
  }
}

/** Keeps every offset where it was. */
function blanked(text: string, start: number, { end, blanks }: ValueScan): string {
  const parts: string[] = [];
  let at = start;
  for (const [from, to] of blanks.toSorted(([a], [b]) => a - b)) {
    parts.push(text.slice(at, from), " ".repeat(to - from));
    at = to;
  }
  return parts.join("") + text.slice(at, end);
}

function offsetFinder(json: string): (path: readonly Key[]) => number {
  const finders = new Map<number, ReturnType<typeof memberFinder>>();
  return (path) => {
    let found: MemberOffsets = { start: 0, value: 0 };
    for (const key of path) {
      const find = finders.get(found.value) ?? memberFinder(json, found.value);
      finders.set(found.value, find);
      const member = find(key);
      if (!member) break;
      found = member;
    }
    return found.start;
  };
}

function lineFinder(text: string): (offset: number) => number {
  let breaks: number[] | undefined;
  return (offset) => {
    if (!breaks) {
      breaks = [];
      for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) breaks.push(at);
    }
    let [low, high] = [0, breaks.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((breaks[middle] as number) < offset) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
}
