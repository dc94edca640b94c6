import { type Field, isObject } from "../../../input/field.ts";
import { Unknown } from "../../../known.ts";
import type { ResourceInstance } from "./instances.ts";

/** A value that is "known after apply". */
export class KnownAfterApply extends Unknown {
  /** Undefined inside a dynamic block, since the plan leaves those out of its configuration. */
  readonly expression: Field | undefined;

  constructor(name: string | number, expression: Field | undefined) {
    super(`${name} is known only after apply`, "Check the state, or a later plan, once it is known.");
    this.expression = expression;
  }
}

export function valuesOf({ values, change }: ResourceInstance, expressions: Field | undefined): Field {
  const listed = change?.get("after_unknown");
  const unknown = listed?.present ? listed : expressions?.withValue(inferAfterUnknown(values, expressions));
  return values.withValue(withUnknowns(values.value, unknown, expressions));
}

/** For a plan cut down to its `planned_values`: what is configured but missing there is unknown. */
function inferAfterUnknown(values: Field, expressions: Field): unknown {
  const entries = expressions.members().map((expression) => {
    const { key } = expression;
    if (Array.isArray(expression.value)) {
      return [key, expression.items().map((block) => inferAfterUnknown(values.get(key, block.key), block))];
    }
    return [key, expression.get("references").present && isObject(values.value) && !(key in values.value)];
  });
  return Object.fromEntries(entries);
}

/** Puts a KnownAfterApply wherever `after_unknown` says true. The plan leaves those values out. */
function withUnknowns(
  value: unknown,
  unknown: Field | undefined,
  expression: Field | undefined,
  name = "",
): unknown {
  if (unknown?.value === true) return new KnownAfterApply(name, expression);
  if (Array.isArray(unknown?.value)) {
    const items = Array.isArray(value) ? [...value] : [];
    for (const [index, item] of unknown.items().entries()) {
      // A list of values has one expression for all of them; a list of blocks has one each.
      const block = Array.isArray(expression?.value) ? expression.get(index) : undefined;
      const own = item.value === true ? expression : block?.present ? block : undefined;
      items[index] = withUnknowns(items[index], item, own, name);
    }
    return items;
  }
  if (!isObject(unknown?.value)) return value;
  const known = isObject(value) ? value : {};
  const members = unknown.members().map((member) => {
    const key = String(member.key);
    return [key, withUnknowns(known[key], member, expression?.get(key), key)];
  });
  return { ...known, ...Object.fromEntries(members) };
}
