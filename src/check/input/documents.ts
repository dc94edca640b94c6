import { stripVTControlCharacters } from "node:util";
import { type FileLocation, InputError } from "../../runtime/input-error.ts";
import { ifKnown, Placeholder } from "../known.ts";
import { LIMITS, megabytes } from "../limits.ts";
import { Field } from "./field.ts";
import { parseJson, startOfJson, tooDeep } from "./json.ts";

/** The JSON or YAML documents in a file. Empty ones are left out. */
export async function parseDocuments(saved: string, file: string): Promise<Field[]> {
  const uncoloured = saved.includes("\u001b") ? stripVTControlCharacters(saved) : saved;
  const text = uncoloured.replace(/^\uFEFF+/, "").replace(/\r(?!\r?\n)/g, "\n");
  const start = startOfJson(text);
  return start === undefined ? parseYaml(text, file) : parseJson(text, start, file);
}

/** The documents in a string value, such as an inline patch, with lines counted from the top of its file. */
export function parseEmbedded(field: Field): Promise<Field[]> {
  const text = field.value instanceof Placeholder ? field.value.text : (ifKnown(field.text()) ?? "");
  const line = field.line();
  // A block scalar starts on the line after its key. Blank lines before the text put it at that line.
  return parseDocuments("\n".repeat(text.includes("\n") ? line : line - 1) + text, field.file);
}

async function parseYaml(text: string, file: string): Promise<Field[]> {
  if (text.length > LIMITS.yamlCharacters) {
    const cause = `Not JSON, and YAML is read only up to ${megabytes(LIMITS.yamlCharacters)}.`;
    throw new InputError(cause, "Split it, or save it as JSON.", { file });
  }
  const { parseYamlDocuments } = await import("../../runtime/yaml-file.ts");
  // Helm charts often repeat a key, and kubectl lets the last one win.
  return parseYamlDocuments(text, file, { uniqueKeys: false }).map((document) => {
    refuseOddShapes(document.value, 0, { file, line: document.lineOf([]) });
    return new Field(document.value, document);
  });
}

/** YAML takes two things that JSON cannot hold: an alias inside its own anchor, and `{{ x }}` as a key in a key. */
function refuseOddShapes(value: unknown, depth: number, place: FileLocation): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= LIMITS.nesting) throw tooDeep(place);
  for (const [key, member] of Object.entries(value)) {
    if (member === null && key.startsWith("{")) {
      throw new InputError(
        "This document has a {{ placeholder }} in it.",
        "Fill the template in first.",
        place,
      );
    }
    refuseOddShapes(member, depth + 1, place);
  }
}
