// Presents a resource instance from source in the shape that a plan gives it, so that one set of readers serves both.

import { type Document, Field, type Key } from "../../../input/field.ts";
import type { ResourceMeta, ResourceRef } from "../../../model.ts";
import { ANNOTATION_PREFIX } from "../../formats.ts";
import type { ResourceBlock } from "../block.ts";
import { decodeYaml } from "../hcl/data.ts";
import type { Position } from "../hcl/position.ts";
import { EvaluationError, isMapping, isSequence, UnknownOperand, type Value } from "../hcl/values.ts";
import type { BlockContents } from "./module.ts";

export interface SourceInstance {
  readonly type: string;
  readonly address: string;
  readonly contents: BlockContents;
  /** Of the resource block or, if that is not in the repository, of the module call that leads to it. */
  readonly at: Position;
  /** What the provider gives the arguments that are left out, where a plan would show it. */
  readonly defaults: Readonly<Record<string, unknown>>;
  readonly uncertainty: string | undefined;
}

/** Source shows exactly what is set and what each id refers to, so none of a plan's guesswork is needed. */
export function sourceBlock({
  type,
  address,
  contents,
  at,
  defaults,
  uncertainty,
}: SourceInstance): ResourceBlock {
  const document: Document = {
    file: at.file.path,
    fileOf: (path) => positionAt(contents, path, at).file.path,
    lineOf: (path) => positionAt(contents, path, at).line,
  };
  const values = new Field(plainContents(contents, defaults), document);
  const meta: ResourceMeta = {
    name: address,
    id: address,
    position: values,
    dialect: "terraform",
    uncertainty,
  };
  return {
    type,
    values,
    meta,
    before: undefined,
    exists: false,
    isConfigured: true,
    optional: (field) => field,
    lacksExpression: () => false,
    link: (field): ResourceRef => field.text() ?? field.missing(),
    links: (field) => field.items().flatMap((item) => item.text() ?? []),
    hasOtherReferences: () => false,
    isCreating: () => false,
  };
}

/** Each member is a getter, so an argument that no reader wants is never evaluated. */
function plainContents(contents: BlockContents, defaults: SourceInstance["defaults"] = {}): object {
  const plain = { ...defaults };
  for (const name of contents.names) {
    let cached: unknown;
    const get = (): unknown => {
      const found = contents.get(name);
      cached ??= Array.isArray(found)
        ? found.map((block) => plainContents(block))
        : plainArgument(found, name);
      return cached ?? defaults[name];
    };
    Object.defineProperty(plain, name, { get, enumerable: true });
  }
  return plain;
}

const SERVICE_IN_TEXT = new RegExp(`${ANNOTATION_PREFIX.source}|\\btype: *["']?LoadBalancer\\b`);

/** These take JSON or YAML as text, so their readers get what `jsonencode` or `yamlencode` was given. */
const ENCODED_ARGUMENTS = new Set(["body", "values", "yaml_body"]);

/** A whole YAML file is left as text, since it is checked as a file of its own. */
function decoded(value: Value): Value {
  if (value.encodes) return value.encodes;
  if (value.kind !== "string" || value.contentOf || !SERVICE_IN_TEXT.test(value.value)) return value;
  try {
    return decodeYaml(value.value, undefined);
  } catch (error) {
    if (error instanceof EvaluationError || error instanceof UnknownOperand) return value;
    throw error;
  }
}

function plainArgument(value: Value, name: string): unknown {
  if (!ENCODED_ARGUMENTS.has(name)) return plainValue(value, name);
  return isSequence(value)
    ? value.items.map((item) => plainArgument(item, name))
    : plainValue(decoded(value), name);
}

/** The arguments that refer to another resource. In any other, such as a name or an annotation, an id is just text. */
const LINKING_ARGUMENT = /^(\w*(ids?|arn)|subnets|security_groups)$/i;

function plainValue(value: Value, name: string): unknown {
  if (isSequence(value)) return value.items.map((item) => plainValue(item, name));
  const members = membersOf(value);
  if (members) return Object.fromEntries([...members].map(([key, member]) => [key, plainValue(member, key)]));
  // As in a plan, a resource's address stands in for the id that it will get.
  if (value.kind === "unknown") return value.idOf && LINKING_ARGUMENT.test(name) ? value.idOf : value.cause;
  return "value" in value ? value.value : null;
}

function membersOf(value: Value): ReadonlyMap<string, Value> | undefined {
  return isMapping(value) ? value.members : value.kind === "unknown" ? value.possibleMembers : undefined;
}

/** Where the value at `path` is written, such as in a tfvars file. Failing that, where its nearest ancestor is. */
function positionAt(root: BlockContents, path: readonly Key[], start: Position): Position {
  let best = start;
  const visit = (position: Position | undefined): void => {
    if (position && position.file.role !== "external") best = position;
  };
  let node: BlockContents | BlockContents[] | Value | undefined = root;
  for (const key of path) {
    if (Array.isArray(node)) node = node[Number(key)];
    else if (!node) break;
    else if ("names" in node) {
      visit(node.positionOf(String(key)));
      node = node.names.has(String(key)) ? node.get(String(key)) : undefined;
    } else {
      const value: Value = node.encodes ?? node;
      node = isSequence(value) ? value.items[Number(key)] : membersOf(value)?.get(String(key));
    }
    if (!node || Array.isArray(node)) continue;
    if ("names" in node) visit(node.at);
    else if (node.kind !== "null") visit(node.origin);
  }
  return best;
}
