// Builds a value out of parts of other values, so that a format can be rearranged into ARM's shape, or patched,
// while every setting still points at the line that it came from.

import { Field, isObject, type Key } from "./field.ts";

/** Objects and arrays whose leaves are fields or plain values. A plain value takes the position of its parent. */
export type FieldTree = unknown;

/** An object in `shape` whose members are all unset is unset too, as it would be if it were written out. */
export function compose(anchor: Field, shape: FieldTree): Field {
  const locate = (path: readonly Key[]): Field => {
    let node = shape;
    for (const [depth, key] of path.entries()) {
      if (node instanceof Field) return node.get(...path.slice(depth));
      node = typeof node === "object" && node !== null ? (node as Record<Key, unknown>)[key] : undefined;
    }
    return node instanceof Field ? node : anchor;
  };
  const document = {
    file: anchor.file,
    fileOf: (path: readonly Key[]) => locate(path).file,
    lineOf: (path: readonly Key[]) => locate(path).line(),
    originOf: (path: readonly Key[]) => locate(path).origin(),
  };
  return new Field(plainValue(shape), document, anchor.key);
}

function plainValue(shape: FieldTree): unknown {
  if (shape instanceof Field) return shape.value;
  if (Array.isArray(shape)) return shape.map(plainValue);
  if (!isObject(shape)) return shape;
  const entries = Object.entries(shape).map(([key, member]) => [key, plainValue(member)] as const);
  const given = entries.filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** `object` with some members replaced. An unknown object stays unknown. */
export function withMembers(object: Field, members: Readonly<Record<string, FieldTree>>): Field {
  if (object.present && !isObject(object.value)) return object;
  return compose(object, {
    ...Object.fromEntries(object.members().map((one) => [one.key, one])),
    ...members,
  });
}

/** Maps the items of a list. An unset or unknown list stays as it is. */
export function mapItems(list: Field, change: (item: Field) => FieldTree): Field {
  return Array.isArray(list.value)
    ? compose(
        list,
        list.items().map((item) => compose(item, change(item))),
      )
    : list;
}

/** A list of ids as ARM writes it: `[{ id }]`. */
export function idList(ids: Field): Field {
  return Array.isArray(ids.value) && ids.value.length === 0
    ? ids.withValue(undefined)
    : mapItems(ids, (id) => ({ id }));
}

/** JSON merge patch (RFC 7386): objects are merged, null deletes, and anything else replaces. */
export function mergePatch(base: Field, patch: Field): Field {
  if (!isObject(patch.value) || !isObject(base.value)) return patch;
  return withMembers(
    base,
    Object.fromEntries(patch.members().map((one) => [one.key, mergePatch(base.get(one.key), one)])),
  );
}

/**
 * One operation of a JSON patch (RFC 6902). Unlike the RFC, it creates missing objects on the way.
 * Without `value` it removes; with `insert`, it shifts a list's items instead of replacing one.
 */
export function setAt(base: Field, path: readonly string[], value: Field | undefined, insert = false): Field {
  const [key, ...rest] = path;
  if (key === undefined) return value ?? base.withValue(undefined);
  const isIndex = /^(\d+|-)$/.test(key) && (Array.isArray(base.value) || !base.present);
  if (!isIndex) return withMembers(base, { [key]: setAt(base.get(key), rest, value, insert) });
  const items = base.items();
  const index = key === "-" ? items.length : Number(key);
  const item = setAt(base.get(index), rest, value, insert);
  return compose(
    base,
    items.toSpliced(index, insert && rest.length === 0 ? 0 : 1, ...(item.present ? [item] : [])),
  );
}
