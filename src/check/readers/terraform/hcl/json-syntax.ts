// HCL's JSON syntax, as in .tf.json and .tfvars.json files.

import { InputError } from "../../../../runtime/input-error.ts";
import { decodeJson } from "./data.ts";
import { parseExpression, parseTemplate } from "./parse.ts";
import { type Position, placeOf, type SourceFile } from "./position.ts";
import type { Attribute, Body, Expression, HclBlock } from "./syntax.ts";
import { EvaluationError, isMapping, isSequence, type Mapping, string, type Value } from "./values.ts";

const LABEL_COUNTS: ReadonlyMap<string, number> = new Map([
  ["resource", 2],
  ["data", 2],
  ["module", 1],
  ["variable", 1],
  ["output", 1],
  ["provider", 1],
  ["locals", 0],
  ["terraform", 0],
]);

/** Only a provider's schema tells a nested block from a map. These are the maps of the resources that are checked. */
const MAP_ARGUMENTS = /^(for_each|body|manifest|selector|annotations|(\w+_)?(tags|labels))$/;

export function parseJsonConfiguration(text: string, file: SourceFile): Body {
  const blocks = [...topLevelOf(text, file).members].flatMap(([type, value]) => {
    const count = LABEL_COUNTS.get(type);
    return count === undefined ? [] : blocksOf(type, value, [], count);
  });
  return { attributes: new Map(), blocks };
}

/** Its strings are plain text, not templates. */
export function parseJsonVariables(text: string, file: SourceFile): Body {
  const attributes = [...topLevelOf(text, file).members].map(
    ([name, value]) => [name, { at: positionOf(value), expression: constant(value) }] as const,
  );
  return { attributes: new Map(attributes), blocks: [] };
}

function topLevelOf(text: string, file: SourceFile): Mapping {
  try {
    const value = decodeJson(text, file);
    if (isMapping(value)) return value;
    throw new InputError("Not a JSON object.", "Put its contents in { }.", { file: file.path, line: 1 });
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
    const place = error.at ? placeOf(error.at) : { file: file.path };
    throw new InputError("Not valid JSON.", "Fix the syntax here, or just above.", place);
  }
}

/** All that `decodeJson` reads from a file has an origin. */
function positionOf(value: Value): Position {
  return value.origin as Position;
}

/** Each label is a level of objects, and any level may be a list of them. */
function blocksOf(type: string, value: Value, labels: readonly string[], count: number): HclBlock[] {
  if (isSequence(value)) return value.items.flatMap((item) => blocksOf(type, item, labels, count));
  if (!isMapping(value)) return [];
  const members = [...value.members].filter(([name]) => name !== "//");
  if (labels.length < count) {
    return members.flatMap(([label, inner]) => blocksOf(type, inner, [...labels, label], count));
  }
  let body: Body | undefined;
  return [
    {
      type,
      labels,
      at: positionOf(value),
      get body() {
        body ??= bodyOf(type, members);
        return body;
      },
    },
  ];
}

function bodyOf(type: string, members: readonly [string, Value][]): Body {
  const attributes = new Map<string, Attribute>();
  const blocks: HclBlock[] = [];
  const hasBlocks = !/^(locals|module|variable|output|required_providers)$/.test(type);
  for (const [name, value] of members) {
    const at = positionOf(value);
    const isBlock = isMapping(isSequence(value) ? (value.items[0] ?? value) : value);
    if (hasBlocks && isBlock && !MAP_ARGUMENTS.test(name)) {
      blocks.push(...blocksOf(name, value, [], name === "dynamic" || name === "backend" ? 1 : 0));
    } else if (value.kind === "string" && /^(variable type|dynamic iterator)$/.test(`${type} ${name}`)) {
      attributes.set(name, { at, expression: parseExpression(value.value, at) });
    } else
      attributes.set(name, { at, expression: type === "variable" ? constant(value) : expressionOf(value) });
  }
  return { attributes, blocks };
}

function constant(value: Value): Expression {
  return { kind: "literal", at: positionOf(value), value };
}

function expressionOf(value: Value): Expression {
  const at = positionOf(value);
  if (isSequence(value)) return { kind: "tuple", at, items: value.items.map(expressionOf) };
  if (isMapping(value)) {
    const entries = [...value.members].map(
      ([key, member]) => [expressionOf({ ...string(key), origin: at }), expressionOf(member)] as const,
    );
    return { kind: "object", at, entries };
  }
  return value.kind === "string" && /[$%]\{/.test(value.value)
    ? parseTemplate(value.value, at)
    : constant(value);
}
