// A vendor's model of a body, and the comparison of a body with it. Both clouds' SDKs are read into this form.
import { isDeepStrictEqual } from "node:util";

export type Shape =
  | { readonly kind: "any" | "number" | "boolean" | "date" }
  | { readonly kind: "string"; readonly values?: readonly string[] }
  | { readonly kind: "list" | "map"; readonly element: Shape }
  | ObjectShape;

export interface ObjectShape {
  readonly kind: "object";
  readonly name: string;
  /** By their names on the wire. */
  readonly fields: Map<string, Field>;
}

export interface Field {
  /** A function, because models refer to each other in circles. */
  readonly shape: () => Shape;
  readonly readOnly?: boolean;
  readonly required?: boolean;
}

export interface Violation {
  /** The model and the field, such as `Probe.properties.protocol`. */
  readonly field: string;
  readonly problem: string;
  /** Where it is in the body. */
  readonly path: string;
}

export interface Comparison {
  /** A request may not set a read-only field, and must have the required ones. */
  readonly isRequest?: boolean;
  /** What the sender had read. A part of the body that equals it is not examined. */
  readonly read?: unknown;
}

export function violationsOf(body: unknown, root: Shape, { isRequest, read }: Comparison = {}): Violation[] {
  const violations: Violation[] = [];
  const steps: (string | number)[] = [];

  function report(owner: string, name: string, problem: string): void {
    violations.push({ field: `${owner}.${name}`, problem, path: steps.join(".") });
  }

  function visit(value, shape: Shape, before, owner: string, name: string): void {
    if (!HAS_KIND[shape.kind](value)) {
      report(owner, name, `is ${JSON.stringify(value).slice(0, 60)}, not of type ${shape.kind}`);
    } else if (shape.kind === "string" && shape.values && !shape.values.includes(value)) {
      report(owner, name, `is "${value}", not one of ${shape.values.slice(0, 12).join(", ")}`);
    } else if (shape.kind === "object") {
      visitFields(value, shape, before);
    } else if (shape.kind === "list" || shape.kind === "map") {
      const earlier = new Map(
        Object.entries(before ?? {}).map(([key, item]) => [identityOf(item, key), item]),
      );
      for (const [key, item] of Object.entries(value)) {
        const was = earlier.get(identityOf(item, key));
        steps.push(key);
        if (!isEchoed(item, was)) visit(item, shape.element, was, owner, name);
        steps.pop();
      }
    }
  }

  function visitFields(object, { name: owner, fields }: ObjectShape, before): void {
    for (const name in object) {
      const [value, field] = [object[name], fields.get(name)];
      // The SDKs read a null as a field that was left out.
      if (value === null || isEchoed(value, before?.[name])) continue;
      steps.push(name);
      if (!field) report(owner, name, "is not in the model");
      else if (isRequest && field.readOnly) report(owner, name, "is read-only");
      else visit(value, field.shape(), before?.[name], owner, name);
      steps.pop();
    }
    if (!isRequest) return;
    for (const [name, { required }] of fields) {
      if (required && object[name] === undefined) report(owner, name, "is required");
    }
  }

  visit(body, root, read, "", "body");
  return violations;
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const HAS_KIND: Record<Shape["kind"], (value) => boolean> = {
  any: () => true,
  string: (value) => typeof value === "string",
  number: (value) => typeof value === "number",
  boolean: (value) => typeof value === "boolean",
  date: (value) => typeof value === "string" && /^\d{4}-\d\d-\d\dT/.test(value),
  list: Array.isArray,
  map: isObject,
  object: isObject,
};

function isEchoed(value: unknown, before: unknown): boolean {
  return before !== undefined && isDeepStrictEqual(value, before);
}

/** Items move when others are added or removed, so they are matched by name where they have one. */
function identityOf(item, key: string): string {
  return item?.name ?? item?.id ?? key;
}
