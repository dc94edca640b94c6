// Kubernetes objects that declare infrastructure, and how one finds another by name.

import { resolve, sep } from "node:path";
import { addTo } from "../../../model/collections.ts";
import { type Field, isObject } from "../../input/field.ts";
import { Placeholder } from "../../known.ts";
import type { Dialect, ResourceMeta, UnreadPart } from "../../model.ts";
import { unread } from "../unread.ts";

export interface KubeObject {
  /** `Kind.group`, as kubectl takes it. */
  readonly type: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly field: Field;
  /** The steps of its file's path, then of whatever generated it. Objects that share more steps are nearer. */
  readonly scope: readonly string[];
  /** The Kustomize overlay that patched it, or else what tells it from other readings of the same lines. */
  readonly overlay?: string;
  /** The values that a Flux Kustomization gives to `${NAME}`. */
  readonly variables?: ReadonlyMap<string, string>;
  /** Why it may not be deployed as it is read here. */
  readonly uncertainty?: string;
  /** Set if it was converted from another format, whose names a remedy should use. */
  readonly dialect?: Dialect;
}

/** The objects that a step yields, and what it could not read. */
export interface ExpandedObjects {
  readonly objects: readonly KubeObject[];
  readonly unread: readonly UnreadPart[];
}

/** `${NAME}` or `${NAME:=default}`, as clusterctl and Flux substitute them. The default may be a variable too. */
const VARIABLE = /\$\{(\w+)(?::?[=-]((?:[^{}]|\{\w+\})*))?\}/g;
const OTHER_TOKEN = /\$[{(]|\{\{|#\{/;

export function scopeOf(file: string): string[] {
  return resolve(file).split(sep);
}

export function objectsIn(document: Field, scope: readonly string[] = scopeOf(document.file)): KubeObject[] {
  const kind = nameIn(document.get("kind"));
  if (kind === undefined) return [];
  if (kind.endsWith("List"))
    return document
      .get("items")
      .items()
      .flatMap((item) => objectsIn(item, scope));
  // Crossplane serves one kind in several groups: namespaced, cluster-wide, and under its older name.
  const group = nameIn(document.get("apiVersion"))
    ?.replace(/\/.*/, "")
    .replace(/\.(m\.upbound|jet\.crossplane)\.io$/, ".upbound.io");
  const name = nameIn(document.get("metadata", "name")) ?? "";
  const namespace = nameIn(document.get("metadata", "namespace"));
  return [{ type: `${kind}.${group}`, kind, name, namespace, field: document, scope }];
}

/** A name as written. One with a variable in it still matches the same name elsewhere. */
export function nameIn(field: Field): string | undefined {
  const text = field.text();
  return text instanceof Placeholder ? text.text : typeof text === "string" ? text : undefined;
}

export function unreadObject({ kind, name, field }: KubeObject, cause: string, remedy: string): UnreadPart {
  return unread(name ? `${kind}/${name}` : kind, field.get("kind"), cause, remedy);
}

export function hasLabels({ field }: KubeObject, labels: Field): boolean {
  return labels
    .members()
    .every((label) => nameIn(field.get("metadata", "labels", label.key)) === nameIn(label));
}

/** Fills in variables. Text that still has one becomes unknown, so that no rule takes it for the value. */
export function withVariables(object: KubeObject, variables: ReadonlyMap<string, string>): KubeObject {
  const filled = (text: string): string =>
    text.replace(VARIABLE, (whole, name: string, fallback?: string) => {
      return (
        variables.get(name) ??
        object.variables?.get(name) ??
        (fallback === undefined ? whole : filled(fallback).replace(/^"(.*)"$/, "$1"))
      );
    });
  const substitute = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(substitute);
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, substitute(one)]));
    if (typeof value !== "string") return value;
    const text = filled(value);
    // Text of several lines is a patch or a template, which its own reader parses.
    if (!OTHER_TOKEN.test(text) || text.includes("\n")) return text;
    const name = /\$\{(\w+)\}/.exec(text)?.[1];
    return name === undefined
      ? new Placeholder(text, "a value is a placeholder", "Render the file first, and check the result.")
      : new Placeholder(text, `the variable ${name} has no value`, `Give it with --var ${name}=VALUE.`);
  };
  const field = object.field.withValue(substitute(object.field.value));
  return { ...object, ...objectsIn(field, object.scope)[0] };
}

export class ObjectIndex {
  readonly #byType = new Map<string, KubeObject[]>();
  readonly #byName = new Map<string, KubeObject[]>();

  /** `keyOf` gives the name that `find` looks for. */
  constructor(
    objects: readonly KubeObject[],
    keyOf: (object: KubeObject) => string | undefined = ({ name }) => name,
  ) {
    for (const object of objects) {
      addTo(this.#byType, object.type, object);
      addTo(this.#byName, `${object.type} ${keyOf(object)}`, object);
    }
  }

  all(type: string): readonly KubeObject[] {
    return this.#byType.get(type) ?? [];
  }

  find(type: string, name: string | undefined, from: KubeObject): KubeObject | undefined {
    return name === undefined ? undefined : nearestObject(this.#byName.get(`${type} ${name}`) ?? [], from);
  }
}

/** Environments reuse names, so a reference means the nearest candidate. Undefined if two are equally near. */
export function nearestObject(candidates: readonly KubeObject[], from: KubeObject): KubeObject | undefined {
  const [first, second] = nearestObjects(candidates, from);
  return second ? undefined : first;
}

export function nearestObjects(candidates: readonly KubeObject[], from: KubeObject): KubeObject[] {
  const visible = candidates.filter(
    ({ namespace }) => !namespace || !from.namespace || namespace === from.namespace,
  );
  const shared = visible.map(({ scope }) => sharedSteps(scope, from.scope));
  const most = shared.reduce((a, b) => Math.max(a, b), 0);
  return visible.filter((_, at) => shared[at] === most);
}

function sharedSteps(a: readonly string[], b: readonly string[]): number {
  const differs = a.findIndex((step, at) => step !== b[at]);
  return differs < 0 ? a.length : differs;
}

/** Stands in for the ARM id, which depends on a subscription and a resource group that the files need not give. */
export function idOf({ scope, namespace, type, name }: KubeObject): string {
  return [...scope, namespace, type, name].join("/").replace(/^\//, "");
}

export function metaOf(object: KubeObject, name: string, dialect: Dialect): ResourceMeta {
  const { field, overlay, uncertainty } = object;
  const shown = overlay === undefined ? name : `${name} (${overlay})`;
  return { name: shown, id: idOf(object), position: field.get("metadata", "name"), dialect, uncertainty };
}

export function poolMetaOf(
  pool: KubeObject,
  name: string,
  clusterId: string | undefined,
  dialect: Dialect,
): ResourceMeta {
  return {
    ...metaOf(pool, name, dialect),
    name,
    id: `${clusterId ?? idOf(pool)}/agentPools/${encodeURIComponent(name)}`,
  };
}
