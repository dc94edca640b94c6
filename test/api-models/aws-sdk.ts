// Reads the schemas of Amazon's SDK as models of what is on the wire: a form in, and XML out.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Declarations } from "./declarations.ts";
import type { Field, ObjectShape, Shape } from "./shape.ts";

const PACKAGES = {
  "2012-06-01": "@aws-sdk/client-elastic-load-balancing",
  "2015-12-01": "@aws-sdk/client-elastic-load-balancing-v2",
  "2016-11-15": "@aws-sdk/client-ec2",
};

// Smithy's compact schemas, as `@smithy/types` describes them: a number for a simple type, or else a tuple.
const SCALARS = { 0: "string", 1: "number", 2: "boolean", 4: "date" };
const LIST_OF_SCALAR = 64;
const [LIST, STRUCTURE, SIMPLE] = [1, 3, 0];

type Encoding = "form" | "xml";

const require = createRequire(import.meta.url);

class AwsSdk {
  readonly #module;
  readonly #declarations: Declarations;
  readonly #isEc2: boolean;
  readonly #shapes = new Map<string, ObjectShape>();

  constructor(name: string) {
    this.#module = require(name);
    this.#isEc2 = name.endsWith("ec2");
    const folder = join(dirname(require.resolve(name)), "../dist-types/models");
    const files = readdirSync(folder).filter((file) => file.startsWith("models_"));
    this.#declarations = new Declarations(
      files.map((file) => readFileSync(join(folder, file), "utf8")).join(""),
    );
  }

  operation(action: string): { readonly request: Shape; readonly reply: Shape } | undefined {
    const schema = this.#module[`${action}$`];
    if (!schema) return undefined;
    const [, , , , input, output] = schema;
    return { request: this.#shapeOf(input, "form"), reply: this.#shapeOf(output, "xml") };
  }

  #shapeOf(reference, encoding: Encoding, values?: string[]): Shape {
    const schema = typeof reference === "function" ? reference() : reference;
    if (schema === "unit") return { kind: "object", name: "Unit", fields: new Map() };
    if (schema in SCALARS) return { kind: SCALARS[schema], values };
    if (typeof schema === "number" && schema & LIST_OF_SCALAR) {
      return this.#listOf(schema - LIST_OF_SCALAR, encoding, values);
    }
    if (schema[0] === SIMPLE) return this.#shapeOf(schema[4], encoding, values);
    if (schema[0] === LIST) return this.#listOf(schema[4], encoding, values);
    if (schema[0] === STRUCTURE) return this.#structureOf(schema, encoding);
    throw new Error(`The check cannot read this schema of the AWS SDK: ${schema}`);
  }

  /** A form numbers its items, and XML repeats an element. Both put them under a name, except EC2's form. */
  #listOf(member, encoding: Encoding, values?: string[]): Shape {
    const [schema, traits] = withTraits(member);
    const items: Shape = {
      kind: encoding === "form" ? "map" : "list",
      element: this.#shapeOf(schema, encoding, values),
    };
    if (encoding === "form" && this.#isEc2) return items;
    return {
      kind: "object",
      name: "List",
      fields: new Map([[traits.xmlName ?? "member", { shape: () => items }]]),
    };
  }

  #structureOf([, , name, , members, schemas, requiredCount = 0], encoding: Encoding): ObjectShape {
    const known = this.#shapes.get(`${encoding} ${name}`);
    if (known) return known;
    const fields = new Map<string, Field>();
    for (const [index, member] of members.entries()) {
      const [schema, traits] = withTraits(schemas[index]);
      const xmlName = traits.xmlName ?? member;
      const ec2Name = traits.ec2QueryName ?? xmlName.replace(/^./, (letter) => letter.toUpperCase());
      let shape: Shape;
      fields.set(encoding === "form" && this.#isEc2 ? ec2Name : xmlName, {
        required: index < requiredCount,
        shape: () => (shape ??= this.#shapeOf(schema, encoding, this.#enumOf(name, member))),
      });
    }
    const structure: ObjectShape = { kind: "object", name, fields };
    this.#shapes.set(`${encoding} ${name}`, structure);
    return structure;
  }

  #enumOf(structure: string, member: string): string[] | undefined {
    const values = this.#module[this.#declarations.typeOf(structure, member)];
    return values && Object.values(values);
  }
}

function withTraits(member) {
  return Array.isArray(member) && member.length === 2 ? member : [member, {}];
}

const sdks = new Map<string, AwsSdk>();

export function awsOperation(version: string, action: string): ReturnType<AwsSdk["operation"]> {
  if (!PACKAGES[version]) return undefined;
  if (!sdks.has(version)) sdks.set(version, new AwsSdk(PACKAGES[version]));
  return sdks.get(version).operation(action);
}
