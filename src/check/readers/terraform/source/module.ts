// Evaluates a root module and the modules that it calls. Nothing is evaluated until a reader asks for it, so most
// of a configuration never is.

import { posix, relative, sep } from "node:path";
import { Unknown } from "../../../known.ts";
import { LIMITS } from "../../../limits.ts";
import { type InstanceKey, withKey } from "../address.ts";
import { type Evaluator, elementsOf, type Scope, withNames } from "../hcl/evaluate.ts";
import { parseExpression } from "../hcl/parse.ts";
import type { Position } from "../hcl/position.ts";
import { type Attribute, type Body, type Expression, type HclBlock, literalText } from "../hcl/syntax.ts";
import { ANY, convert, type Type, typeConstraint } from "../hcl/types.ts";
import {
  asInteger,
  asString,
  conceal,
  EvaluationError,
  isSequence,
  LimitExceeded,
  NULL,
  number,
  object,
  string,
  tuple,
  UnknownOperand,
  type UnknownValue,
  unknown,
  type Value,
} from "../hcl/values.ts";
import type { CalledModule, Configuration, ModuleLoader } from "./configuration.ts";
import {
  COMMAND_LINE,
  EvaluationCache,
  namespace,
  orUnknown,
  UnknownReference,
  undeclared,
  unknownAt,
} from "./references.ts";
import { inputOf, type Unit } from "./terragrunt.ts";

/** What all the modules of one root share, in one environment. */
export interface Evaluation {
  readonly root: Configuration;
  readonly loader: ModuleLoader;
  readonly evaluator: Evaluator;
  /** The values of the root's variables, from tfvars files. */
  readonly variables: ReadonlyMap<string, Attribute>;
  /** The texts given with `--var`, by variable name or by reference, such as `terraform.workspace`. */
  readonly given: ReadonlyMap<string, string>;
  /** The Terragrunt unit that applies the root. Its inputs rank below every tfvars file. */
  readonly unit: Unit | undefined;
  /** A variable of the root that is left unknown in spite of its default, to find what else it could choose. */
  readonly undecided?: string | undefined;
}

/** One instance of a resource or a module call. */
export interface BlockInstance {
  readonly key: InstanceKey | undefined;
  /** With `count` or `each`. */
  readonly scope: Scope;
  /** Why it may not exist. */
  readonly condition?: Unknown;
  /** Why there may be any number like it. */
  readonly copies?: Unknown;
}

interface ModuleCallSite {
  readonly caller: ModuleInstance;
  readonly block: HclBlock;
  readonly instance: BlockInstance;
}

export class ModuleInstance {
  readonly configuration: Configuration;
  readonly call: ModuleCallSite | undefined;
  /** What its resources' addresses begin with, such as `module.a["x"].` */
  readonly prefix: string;
  readonly #evaluation: Evaluation;
  /** The names of the calls that lead to it. */
  readonly #path: readonly string[];
  readonly #results = new EvaluationCache();

  constructor(evaluation: Evaluation, configuration: Configuration, call?: ModuleCallSite) {
    const name = call?.block.labels[0] ?? "";
    this.#evaluation = evaluation;
    this.configuration = configuration;
    this.call = call;
    this.#path = call ? [...call.caller.#path, name] : [];
    this.prefix = call ? `${call.caller.prefix}module.${withKey(name, call.instance.key)}.` : "";
    if (this.#path.length > LIMITS.terraformModuleDepth) {
      const reason = `Modules call one another over ${LIMITS.terraformModuleDepth} deep.`;
      throw new LimitExceeded(reason, call?.block.at, "Look for a module that calls itself.");
    }
  }

  /** Undefined if the module is not on disk. Throws its first syntax error. */
  calledBy(block: HclBlock): CalledModule | undefined {
    const { loader, root } = this.#evaluation;
    const key = [...this.#path, block.labels[0]].join(".");
    const called = this.#results.once(`source ${key}`, block.at, () =>
      loader.calledBy(block, this.configuration, root, key),
    );
    if (called?.configuration.errors[0]) throw called.configuration.errors[0];
    return called;
  }

  child(block: HclBlock, instance: BlockInstance): ModuleInstance | undefined {
    return this.#results.once(`instance ${withKey(block.labels.join("."), instance.key)}`, block.at, () => {
      const called = this.calledBy(block);
      return (
        called &&
        new ModuleInstance(this.#evaluation, called.configuration, { caller: this, block, instance })
      );
    });
  }

  evaluate({ expression }: Attribute, scope: Scope = this.#scope): Value {
    return orUnknown(expression.at, () => this.#evaluation.evaluator.evaluate(expression, scope));
  }

  /** Expands `count` or `for_each`. Where that is unknown, one instance stands for all. */
  instances(block: HclBlock): readonly BlockInstance[] {
    const [count, forEach] = ["count", "for_each"].map((name) => block.body.attributes.get(name));
    const repetition = count ?? forEach;
    if (!repetition) return this.#ifEnabled(block);
    return this.#results.once(
      `the ${count ? "count" : "for_each"} of ${addressOf(block)}`,
      repetition.at,
      () => {
        const expand = (value: Value): BlockInstance[] => {
          const instances = count ? this.#counted(value, repetition.at) : this.#forEach(value, repetition.at);
          this.#evaluation.evaluator.countSteps(instances.length * 20, repetition.at);
          return instances;
        };
        const outcome = orUnknown(repetition.at, () => expandAlternatives(this.evaluate(repetition), expand));
        if (Array.isArray(outcome)) return outcome;
        const { cause } = outcome;
        const scope = withNames(this.#scope, new Map([[count ? "count" : "each", unknown(cause)]]));
        return [{ key: undefined, scope, condition: cause, copies: cause }];
      },
    );
  }

  /** OpenTofu can switch off a block that has no `count`, with `lifecycle { enabled = false }`. */
  #ifEnabled({ body }: HclBlock): BlockInstance[] {
    const attribute = body.blocks.find(({ type }) => type === "lifecycle")?.body.attributes.get("enabled");
    const enabled = attribute && this.evaluate(attribute);
    const condition = enabled?.kind === "unknown" ? enabled.cause : undefined;
    return enabled && !condition && !isTrue(enabled)
      ? []
      : [{ key: undefined, scope: this.#scope, condition }];
  }

  #counted(count: Value, at: Position): BlockInstance[] {
    const length = asInteger(count);
    if (length < 0) throw new EvaluationError("count is negative");
    checkInstances(length, at);
    return Array.from({ length }, (_, key) => ({
      key,
      scope: withNames(this.#scope, new Map([["count", object([["index", number(key)]])]])),
    }));
  }

  #forEach(collection: Value, at: Position): BlockInstance[] {
    const possible = collection.kind === "unknown" ? collection.possibleMembers : undefined;
    if (isSequence(collection) && collection.kind !== "set" && collection.items.length > 0) {
      throw new EvaluationError("for_each takes a map or a set, not a list");
    }
    const elements = elementsOf(possible ? object(possible) : collection);
    checkInstances(elements.length, at);
    return elements.map(([key, value]) => ({
      key: asString(key),
      scope: withNames(this.#scope, new Map([["each", iterator(key, value)]])),
      condition: value.kind === "unknown" && value.mayBeAbsent ? value.cause : undefined,
    }));
  }

  /** The arguments and nested blocks of a body, by name, each evaluated when it is asked for. */
  contents(body: Body, scope: Scope, address: string): BlockContents {
    const typeOf = ({ type, labels }: HclBlock): string => (type === "dynamic" ? (labels[0] ?? "") : type);
    const nested = (name: string): BlockContents[] | UnknownValue => {
      const found: BlockContents[] = [];
      for (const block of body.blocks.filter((one) => typeOf(one) === name)) {
        const scopes = block.type === "dynamic" ? this.#iterations(block, scope) : [scope];
        if (!Array.isArray(scopes)) return scopes;
        const content =
          block.type === "dynamic" ? block.body.blocks.find(({ type }) => type === "content") : block;
        for (const inner of content ? scopes : []) {
          const path = `${address}.${name}[${found.length}]`;
          found.push({ ...this.contents((content as HclBlock).body, inner, path), at: block.at });
        }
      }
      return found;
    };
    const names = new Set([...body.attributes.keys(), ...body.blocks.map(typeOf)]);
    const positionOf = (name: string): Position | undefined =>
      (body.attributes.get(name) ?? body.blocks.find((block) => typeOf(block) === name))?.at;
    const get = (name: string): BlockContents[] | Value => {
      const attribute = body.attributes.get(name);
      return this.#results.once(`${address}.${name}`, positionOf(name), () =>
        attribute ? this.evaluate(attribute, scope) : nested(name),
      );
    };
    return { at: undefined, names, positionOf, get };
  }

  #iterations({ body, labels, at }: HclBlock, scope: Scope): Scope[] | UnknownValue {
    const [forEach, written] = [body.attributes.get("for_each"), body.attributes.get("iterator")];
    const name =
      written?.expression.kind === "variable" ? written.expression.name : (literalText(written) ?? labels[0]);
    return orUnknown(at, () => {
      const elements = elementsOf(forEach ? this.evaluate(forEach, scope) : NULL);
      this.#evaluation.evaluator.countSteps(elements.length * 20, at);
      return elements.map(([key, value]) => withNames(scope, new Map([[name, iterator(key, value)]])));
    });
  }

  readonly #scope: Scope = (name) => {
    switch (name) {
      case "var":
        return namespace((variable) => this.#variable(variable));
      case "local":
        return namespace((local) => this.#local(local));
      case "module":
        return namespace((module) => this.#module(module));
      case "data":
        return namespace((type) => namespace((label) => this.#resource("data", `${type}.${label}`)));
      case "path":
        return namespace((which) => string(which === "module" ? this.#folder() : "."));
      case "terraform":
      case "tofu":
        return this.#unknownAt("terraform", "is chosen when Terraform runs");
      case "ephemeral":
        return unknown(new Unknown("an ephemeral resource is opened only when Terraform runs"));
      default:
        return namespace((label) => this.#resource("resource", `${name}.${label}`));
    }
  };

  #folder(): string {
    return posix.normalize(
      relative(this.#evaluation.root.folder, this.configuration.folder).replaceAll(sep, "/"),
    );
  }

  #local(name: string): Value {
    const attribute = this.configuration.local(name) ?? undeclared(`local.${name}`);
    return this.#results.once(`local.${name}`, attribute.at, () => this.evaluate(attribute));
  }

  #variable(name: string): Value {
    const block = this.configuration.blocks("variable").get(name);
    if (!block && this.configuration.isStandIn) return this.#argument(name, ANY) ?? NULL;
    const { at, body } = block ?? undeclared(`var.${name}`);
    return this.#results.once(`var.${name}`, at, () => {
      const setting = (key: string): Value | undefined => {
        const attribute = body.attributes.get(key);
        return attribute && this.evaluate(attribute);
      };
      const isSensitive = isTrue(setting("sensitive")) || isTrue(setting("ephemeral"));
      const value = orUnknown(at, () => {
        const type = this.#typeOf(body.attributes.get("type"));
        const argument = this.#argument(name, type);
        const isNullable = setting("nullable") === undefined || isTrue(setting("nullable"));
        const chosen = argument && (argument.kind !== "null" || isNullable) ? argument : setting("default");
        if (!chosen || (!this.call && name === this.#evaluation.undecided)) return this.#notGiven(name);
        this.#evaluation.evaluator.countElements(chosen);
        return convert(chosen, type);
      });
      return isSensitive ? conceal(value, `var.${name}`) : value;
    });
  }

  #typeOf(attribute: Attribute | undefined): Type {
    // Before Terraform 0.12 a type was quoted.
    const quoted = literalText(attribute);
    const expression = attribute && quoted ? parseExpression(quoted, attribute.at) : attribute?.expression;
    return typeConstraint(expression, (one) => this.evaluate({ at: one.at, expression: one }));
  }

  #argument(name: string, type: Type): Value | undefined {
    if (this.call) {
      const { caller, block, instance } = this.call;
      const attribute = block.body.attributes.get(name);
      return (
        attribute &&
        caller.#results.once(`${this.prefix}var.${name}`, attribute.at, () =>
          caller.evaluate(attribute, instance.scope),
        )
      );
    }
    const text = this.#evaluation.given.get(name);
    const isText =
      type.kind === "any" || type.kind === "string" || type.kind === "number" || type.kind === "bool";
    if (text !== undefined && isText) return string(text);
    const attribute =
      text === undefined
        ? this.#evaluation.variables.get(name)
        : { at: COMMAND_LINE, expression: parseExpression(text, COMMAND_LINE) };
    if (attribute) return this.evaluate(attribute, () => undeclared("a reference in a tfvars file"));
    return this.#evaluation.unit && inputOf(this.#evaluation.unit.inputs, name);
  }

  #notGiven(name: string): Value {
    const remedy = this.call
      ? "Set it in the module block."
      : `Give it with --var ${name}=VALUE or --var-file FILE.`;
    const reference = `${this.prefix}var.${name}`;
    return unknown(new UnknownReference(reference, "has no value", remedy), { reference });
  }

  #unknownAt(reference: string, why: string, isSet = false): UnknownValue {
    const evaluate = (expression: Expression): Value => this.evaluate({ at: COMMAND_LINE, expression });
    return unknownAt(reference, why, { texts: this.#evaluation.given, evaluate }, isSet);
  }

  /** A resource or a module call as an expression sees it: one instance, or a list or a map of them. */
  #collection(block: HclBlock, instanceValue: (instance: BlockInstance) => Value): Value {
    return this.#results.once(addressOf(block), block.at, () => {
      const instances = this.instances(block);
      const doubt = instances.find(({ condition }) => condition)?.condition;
      const { attributes } = block.body;
      if (doubt && (attributes.has("count") || attributes.has("for_each"))) {
        // Whatever refers to an instance is deployed only if that instance is.
        const byKey = new Map(
          instances.map((instance) => [instance.copies ? undefined : `${instance.key}`, instance]),
        );
        const member = (key: string): Value => {
          const instance = byKey.get(key);
          return instance ? instanceValue(instance) : unknown(doubt);
        };
        return unknown(doubt, { member });
      }
      if (attributes.has("for_each"))
        return object(instances.map((one) => [String(one.key), instanceValue(one)]));
      const values = instances.map(instanceValue);
      return attributes.has("count") ? tuple(values) : (values[0] ?? NULL);
    });
  }

  #resource(mode: "resource" | "data", name: string): Value {
    const block = this.configuration.blocks(mode).get(name) ?? undeclared(name);
    return this.#collection(block, ({ key, scope }) => {
      const local = withKey(addressOf(block), key);
      const why =
        mode === "data" ? "is read from the cloud, which needs credentials" : "is known only after apply";
      const computed = this.#unknownAt(this.prefix + local, why, true);
      const configured = configuredValue(this.contents(block.body, scope, local), computed);
      const member = (attribute: string): Value => {
        const value = configured.member?.(attribute) ?? computed;
        const isOwnId = /^(id|arn)$/.test(attribute) && mode === "resource" && value.kind === "unknown";
        return isOwnId ? { ...value, idOf: this.prefix + local } : value;
      };
      return { ...computed, member };
    });
  }

  #module(name: string): Value {
    const block = this.configuration.blocks("module").get(name) ?? undeclared(`module.${name}`);
    return this.#collection(block, (instance) => {
      const address = `${this.prefix}module.${withKey(name, instance.key)}`;
      const outputs = this.#unknownAt(address, "comes from a module that is not downloaded", true);
      const member = (output: string): Value => {
        const child = this.child(block, instance);
        const declared = child?.configuration.blocks("output").get(output);
        if (child && declared) return child.#output(declared);
        return child && !child.configuration.isStandIn
          ? undeclared(`the output ${output}`)
          : (outputs.member?.(output) ?? outputs);
      };
      return {
        ...outputs,
        cause: new Unknown(`${address} is used as a whole, which is not evaluated`),
        member,
      };
    });
  }

  #output({ body, labels, at }: HclBlock): Value {
    return this.#results.once(`output.${labels[0]}`, at, () => {
      const [value = NULL, sensitive] = ["value", "sensitive"].map((key) => {
        const attribute = body.attributes.get(key);
        return attribute && this.evaluate(attribute);
      });
      return isTrue(sensitive) ? conceal(value, `${this.prefix}${labels[0]}`) : value;
    });
  }
}

/** The body of a resource or of a nested block. */
export interface BlockContents {
  /** Of a nested block. */
  readonly at: Position | undefined;
  readonly names: ReadonlySet<string>;
  positionOf(name: string): Position | undefined;
  /** An argument's value, or the nested blocks of one type. */
  get(name: string): BlockContents[] | Value;
}

/** A body as other expressions see it. What it leaves unset, the provider may fill in. */
function configuredValue(contents: BlockContents, computed: Value): UnknownValue {
  const whole =
    computed.kind === "unknown" ? computed : unknown(new Unknown("a block is known only after apply"));
  const member = (name: string): Value => {
    const fallback = whole.member?.(name) ?? whole;
    const value = contents.names.has(name) ? contents.get(name) : NULL;
    if (!Array.isArray(value)) return value.kind === "null" ? fallback : value;
    const at = (index: number): Value =>
      (fallback.kind === "unknown" && fallback.member?.(`${index}`)) || fallback;
    return tuple(
      value.map((block, index) => configuredValue(block, at(index))),
      "list",
    );
  };
  return { ...whole, isSet: true, member };
}

/** For `count = enabled ? 1 : 0` with an unknown condition, the instances that it has if it has any. */
function expandAlternatives(value: Value, expand: (value: Value) => BlockInstance[]): BlockInstance[] {
  if (value.kind !== "unknown" || !value.alternatives) return expand(value);
  const [a = [], b = []] = value.alternatives.map(expand);
  if (a.length > 0 && b.length > 0) throw new UnknownOperand(value);
  return [...a, ...b].map((instance) => ({ ...instance, condition: value.cause }));
}

function addressOf({ type, labels }: HclBlock): string {
  return [...(type === "resource" ? [] : [type]), ...labels].join(".");
}

function iterator(key: Value, value: Value): Value {
  return object([
    ["key", key],
    ["value", value.kind === "unknown" && value.mayBeAbsent ? unknown(value.cause) : value],
  ]);
}

function isTrue(value: Value | undefined): boolean {
  return value !== undefined && "value" in value && String(value.value) === "true";
}

function checkInstances(count: number, at: Position): void {
  if (count > LIMITS.terraformInstances) {
    throw new LimitExceeded(`One block has over ${LIMITS.terraformInstances} instances.`, at);
  }
}
