// Reads the operations and models of Microsoft's SDKs. The packages do not export them, so this reads their files.
import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Declarations } from "./declarations.ts";
import type { Field, ObjectShape, Shape } from "./shape.ts";

export interface AzureOperation {
  readonly apiVersion: string;
  readonly request?: Shape;
  /** By status, and under `default` for errors. A status that has no body maps to undefined. */
  readonly replies: ReadonlyMap<string, Shape | undefined>;
}

const require = createRequire(import.meta.url);
const OPERATION_SPEC = /^const \w+OperationSpec = (\{$.*?^\});$/gms;
const SCALARS = { Number: "number", Boolean: "boolean", DateTime: "date", any: "any" };

class AzureSdk {
  readonly #mappers;
  readonly #enums;
  readonly #declarations: Declarations;
  readonly #shapes = new Map<string, ObjectShape>();
  readonly #specs: { pattern: RegExp; spec }[];

  constructor(name: string) {
    const root = dirname(require.resolve(name));
    const textOf = (...path: string[]) => readFileSync(join(root, ...path), "utf8");
    this.#mappers = require(join(root, "models/mappers.js"));
    this.#enums = require(join(root, "models/index.js"));
    this.#declarations = new Declarations(textOf("models/index.d.ts"));
    const literals = readdirSync(join(root, "operations"))
      .filter((file) => file.endsWith(".js"))
      .flatMap((file) => [...textOf("operations", file).matchAll(OPERATION_SPEC)].map((match) => match[1]));
    const evaluate = new Function("Mappers", "Parameters", "serializer", `return [${literals.join(",")}]`);
    this.#specs = evaluate(this.#mappers, require(join(root, "models/parameters.js")))
      .filter(({ path }) => path.startsWith("/subscriptions/"))
      .map((spec) => ({ pattern: new RegExp(`^${spec.path.replaceAll(/\{\w+\}/g, "[^/]+")}$`, "i"), spec }));
  }

  operation(method: string, path: string): AzureOperation | undefined {
    const spec = this.#specs.find(
      ({ pattern, spec }) => spec.httpMethod === method && pattern.test(path),
    )?.spec;
    if (!spec) return undefined;
    const shapeOf = (mapper) => mapper && this.#shapeOf(mapper.type);
    return {
      apiVersion: spec.queryParameters.find(({ parameterPath }) => parameterPath === "apiVersion").mapper
        .defaultValue,
      request: shapeOf(spec.requestBody?.mapper),
      replies: new Map(
        Object.entries(spec.responses).map(([status, { bodyMapper }]) => [status, shapeOf(bodyMapper)]),
      ),
    };
  }

  model(name: string): ObjectShape {
    const known = this.#shapes.get(name);
    if (known) return known;
    const model: ObjectShape = { kind: "object", name, fields: new Map() };
    for (const [member, mapper] of Object.entries(this.#mappers[name].type.modelProperties ?? {})) {
      const { serializedName, type, readOnly, required } = mapper;
      let shape: Shape;
      const field = {
        readOnly,
        required,
        shape: () => (shape ??= this.#shapeOf(type, this.#known(name, member))),
      };
      addField(model, serializedName.split("."), field);
    }
    this.#shapes.set(name, model);
    return model;
  }

  #shapeOf(type, values?: string[]): Shape {
    if (type.name === "Composite") return this.model(type.className);
    if (type.name === "Sequence") return { kind: "list", element: this.#shapeOf(type.element.type, values) };
    if (type.name === "Dictionary") return { kind: "map", element: this.#shapeOf(type.value.type, values) };
    return { kind: SCALARS[type.name] ?? "string", values: type.allowedValues ?? values };
  }

  #known(model: string, member: string): string[] | undefined {
    const values = this.#enums[`Known${this.#declarations.typeOf(model, member)}`];
    return values && Object.values(values);
  }
}

/** A mapper is flat: it has a member `properties.port` where the wire has `port` inside `properties`. */
function addField({ name, fields }: ObjectShape, [first, ...rest]: string[], field: Field): void {
  if (rest.length === 0) {
    fields.set(first, field);
    return;
  }
  const inner = fields.get(first)?.shape() ?? { kind: "object", name: `${name}.${first}`, fields: new Map() };
  fields.set(first, { shape: () => inner });
  addField(inner, rest, field);
}

const sdks = new Map<string, AzureSdk>();

/** Each is read at its first use, so a test that never calls Compute does not wait for its models. */
export function azureSdk(name: "network" | "compute"): AzureSdk {
  if (!sdks.has(name)) sdks.set(name, new AzureSdk(`@azure/arm-${name}`));
  return sdks.get(name);
}

const operations = new Map<string, AzureOperation | undefined>();

export function azureOperation(method: string, path: string): AzureOperation | undefined {
  const key = `${method} ${path}`;
  if (!operations.has(key)) {
    // Network's SDK also has a scale set's NICs and public IPs, which are under a Compute path.
    const compute = /\/Microsoft\.Compute\//i.test(path)
      ? azureSdk("compute").operation(method, path)
      : undefined;
    operations.set(key, compute ?? azureSdk("network").operation(method, path));
  }
  return operations.get(key);
}
