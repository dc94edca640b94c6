import { Field, isObject, type JsonObject, type Key } from "../../input/field.ts";
import { normalizeId } from "../../inventory.ts";
import { Placeholder } from "../../known.ts";
import { type Declaration, declarationsIn } from "./declarations.ts";
import { Evaluator, isLoopList, nameOfLoop, type TemplateScope } from "./evaluate.ts";
import { type Expansion, lazily } from "./expansion.ts";
import { memberOf, symbolicText, type TemplateFunction } from "./functions.ts";
import { type DeploymentScope, targetFunctions } from "./ids.ts";
import { missingModuleOf, missingOutputs, STUB } from "./missing-module.ts";
import {
  argumentsOfDeployment,
  isNullable,
  isPipelineToken,
  isSecure,
  notGiven,
  type ParameterValues,
  secret,
} from "./parameters.ts";

export const DEPLOYMENTS = "microsoft.resources/deployments";

/** Large, often secret, and of no use to any rule. */
const UNREAD_PROFILES = /^(os|storage|extension|linux|windows|servicePrincipal)Profile$|^(user|custom)Data$/i;

const REFERENCE = /\b(parameters|variables)\('([^']+)'\)((?:\.\w+)*)/gi;
/** Variables may refer to each other in a cycle. */
const MAX_REFERENCES_FOLLOWED = 32;

interface DeploymentOptions {
  readonly expansion: Expansion;
  readonly target: DeploymentScope;
  readonly given: ParameterValues;
  /** Where the values of its parameters are written: in a parameter file, or in the outer template. */
  readonly givenAt: Field | undefined;
  /** The deployment that this one is nested in. */
  readonly outer?: Deployment;
  /** Set if its expressions are evaluated in the outer template, as they are by default before version 2.0. */
  readonly outerEvaluator?: Evaluator;
}

/** One template being deployed. Nothing in it is evaluated until something asks for it. */
export class Deployment implements TemplateScope {
  readonly expansion: Expansion;
  readonly #template: Field;
  readonly #options: DeploymentOptions;
  readonly #evaluator: Evaluator;
  readonly #functions: Record<string, TemplateFunction>;
  readonly #named = new Map<string, () => unknown>();
  readonly #nested = new Map<Declaration, Deployment>();
  readonly #states = new Map<Declaration, () => unknown>();
  readonly #byReference = new Map<string, Declaration>();
  #declarations: readonly Declaration[] | undefined;

  constructor(template: Field, options: DeploymentOptions) {
    this.expansion = options.expansion;
    this.#template = template;
    this.#options = options;
    this.#evaluator = options.outerEvaluator ?? new Evaluator(this);
    this.#functions = {
      ...targetFunctions(options.target),
      parameters: ([name]) =>
        typeof name === "string" ? this.#named.get(`p ${name.toLowerCase()}`)?.() : undefined,
      variables: ([name]) =>
        typeof name === "string" ? this.#named.get(`v ${name.toLowerCase()}`)?.() : undefined,
      reference: ([which, , full]) => this.#reference(which, full !== undefined),
      resourceinfo: ([which]) => {
        const found = this.#declarationOf(which);
        return found && { id: found.id, name: found.name, type: found.type };
      },
    };
    this.#declareNames();
  }

  functionNamed(name: string): TemplateFunction | undefined {
    return Object.hasOwn(this.#functions, name) ? this.#functions[name] : this.#userFunction(name);
  }

  declarations(): readonly Declaration[] {
    if (this.#declarations) return this.#declarations;
    this.#declarations = [];
    const context = { evaluator: this.#evaluator, target: this.#options.target, expansion: this.expansion };
    this.#declarations = declarationsIn(this.#template.get("resources"), context);
    // Where two share a name under opposite conditions, the one that is deployed is the one meant.
    for (const one of this.#declarations.toSorted((a, b) => Number(!!a.deployed) - Number(!!b.deployed))) {
      for (const key of [one.name, `${one.type}/${one.name}`, normalizeId(one.id), one.symbol]) {
        if (key) this.#byReference.set(key.toLowerCase(), one);
      }
    }
    return this.#declarations;
  }

  /** The resource as Azure would be sent it. */
  body({ written, evaluator }: Declaration): JsonObject {
    const properties = evaluator.value(withoutProfiles(written.get("properties").value));
    const others = ["apiVersion", "sku", "zones"].map((key) => written.get(key));
    return {
      ...Object.fromEntries(others.map(({ key, value }) => [key, evaluator.value(value)])),
      [written.get("properties").key]: properties,
    };
  }

  /** `value`, which `written` evaluates to, with each part at the position of its expression. */
  located(written: Field, value: unknown): Field {
    return new Field(value, {
      file: written.file,
      fileOf: (path) => written.get(...path).file,
      lineOf: (path) => written.get(...path).line(),
      originOf: (path) => this.#originOf(written, path, 0),
    });
  }

  /** Follows an expression that mentions just one parameter or variable to where that is given a value. */
  #originOf(written: Field, path: readonly Key[], followed: number): Field | undefined {
    const depth = path.findIndex((_, at) => typeof written.get(...path.slice(0, at)).value === "string");
    const field = written.get(...(depth < 0 ? path : path.slice(0, depth)));
    const [reference, another] = typeof field.value === "string" ? field.value.matchAll(REFERENCE) : [];
    if (!reference || another || followed > MAX_REFERENCES_FOLLOWED)
      return followed > 0 && field.present ? field : undefined;
    const [, kind = "", name = "", accessors = ""] = reference;
    const rest = [...accessors.split(".").slice(1), ...(depth < 0 ? [] : path.slice(depth))];
    const { outer, outerEvaluator, givenAt } = this.#options;
    if (outer && outerEvaluator) return outer.#originOf(written, path, followed);
    const declared = this.#template.get(kind, name);
    if (/^variables$/i.test(kind)) return this.#originOf(declared, rest, followed + 1);
    if (isSecure(declared)) return undefined;
    const given = givenAt?.get(name, "value");
    if (!given?.present) return this.#originOf(declared.get("defaultValue"), rest, followed + 1);
    return outer ? outer.#originOf(given, rest, followed + 1) : given.get(...rest);
  }

  /** Undefined if the template is linked rather than written in place. */
  nested(declaration: Declaration): Deployment | undefined {
    const properties = declaration.written.get("properties");
    const template = properties.get("template");
    const { evaluator, target } = declaration;
    const resolved = typeof template.value === "string" ? this.#heldInVariable(template.value) : template;
    if (!isObject(resolved?.value)) return undefined;
    const usual = this.#template.get("languageVersion").present ? "inner" : "outer";
    const scope = properties.get("expressionEvaluationOptions", "scope").lowerText() ?? usual;
    const deployment =
      this.#nested.get(declaration) ??
      new Deployment(resolved, {
        expansion: this.expansion,
        target,
        given: argumentsOfDeployment(properties.get("parameters"), evaluator),
        givenAt: properties.get("parameters"),
        outer: this,
        outerEvaluator: scope === "inner" ? undefined : evaluator,
      });
    this.#nested.set(declaration, deployment);
    return deployment;
  }

  /** Bicep's loadJsonContent() puts a template in a variable. */
  #heldInVariable(expression: string): Field | undefined {
    const name = /^\[variables\('([^']+)'\)\]$/i.exec(expression)?.[1];
    return name === undefined ? undefined : this.#template.get("variables", name);
  }

  #declareNames(): void {
    const declare = (prefix: "p" | "v", name: Key, work: () => unknown): void => {
      this.expansion.countSteps(1);
      this.#named.set(`${prefix} ${String(name).toLowerCase()}`, lazily(String(name), work));
    };
    for (const parameter of this.#template.get("parameters").members()) {
      declare("p", parameter.key, () => this.#parameter(parameter));
    }
    for (const { key, value } of this.#template.get("variables").members()) {
      if (!/^copy$/i.test(String(key)) || !isLoopList(value))
        declare("v", key, () => this.#evaluator.value(value));
      else for (const loop of value) declare("v", nameOfLoop(loop), () => this.#evaluator.copies(loop));
    }
  }

  #parameter(declaration: Field): unknown {
    const name = String(declaration.key);
    const given = this.#options.given(name) ?? undefined;
    const fallback = declaration.get("defaultValue");
    if (given === undefined && !fallback.present)
      return isNullable(declaration, this.#template) ? null : notGiven(name);
    if (isSecure(declaration) && (given ?? fallback.value) !== "") return secret(name);

    const value = given ?? this.#evaluator.value(fallback.value);
    if (isPipelineToken(value)) return notGiven(name);
    // Azure converts "3" and "true" to the declared type.
    const type = declaration.get("type").lowerText();
    const typed = declaration.withValue(value);
    const converted = type === "int" ? typed.integer() : type === "bool" ? typed.flag() : value;
    if (typeof converted === "number" && given === undefined && !this.#options.outer)
      this.expansion.defaulted.set(name, converted);
    return typeof converted === "number" || typeof converted === "boolean" ? converted : value;
  }

  #declarationOf(which: unknown): Declaration | undefined {
    if (typeof which !== "string" && !(which instanceof Placeholder)) return undefined;
    this.declarations();
    return this.#byReference.get(normalizeId(symbolicText(which)).toLowerCase());
  }

  #reference(which: unknown, full: boolean): unknown {
    const declaration = this.#declarationOf(which);
    if (!declaration || declaration.written.get("existing").present) return undefined;
    const state = this.#states.get(declaration) ?? lazily(declaration.name, () => this.#stateOf(declaration));
    this.#states.set(declaration, state);
    return full ? state() : memberOf(state(), "properties");
  }

  /** What reference() would give, as far as the template decides it: outputs, and the ids of named parts. */
  #stateOf(declaration: Declaration): unknown {
    if (declaration.type.toLowerCase() === DEPLOYMENTS) {
      const nested = this.nested(declaration);
      return { properties: nested && { outputs: nested.#outputs() } };
    }
    const body = this.body(declaration);
    const properties = memberOf(body, "properties");
    if (!isObject(properties)) return body;
    const withIds = Object.entries(properties).map(([key, list]) => [
      key,
      Array.isArray(list) ? list.map((part) => withId(part, `${declaration.id}/${key}`)) : list,
    ]);
    return { sku: memberOf(body, "sku"), properties: Object.fromEntries(withIds) };
  }

  #outputs(): JsonObject {
    const missing = missingModuleOf(this.#template);
    if (missing) return { [STUB.output]: { value: missingOutputs(missing) } };
    const outputs = this.#template.get("outputs").members();
    const evaluated = (output: Field): unknown => {
      if (isSecure(output)) return secret(String(output.key));
      const copy = output.get("copy");
      return copy.present
        ? this.#evaluator.copies(copy.value)
        : this.#evaluator.value(output.get("value").value);
    };
    return Object.fromEntries(outputs.map((output) => [output.key, { value: evaluated(output) }]));
  }

  #userFunction(name: string): TemplateFunction | undefined {
    const [namespace, member = ""] = name.split(".");
    const namespaces = this.#template.get("functions").items();
    const definition = namespaces
      .find((one) => one.get("namespace").lowerText() === namespace)
      ?.get("members", member);
    if (!definition?.present) return undefined;
    const names = definition
      .get("parameters")
      .items()
      .map((parameter) => String(parameter.get("name").text()));
    return (args) => {
      const bound = Object.fromEntries(names.map((parameter, at) => [parameter, args[at] ?? null]));
      const functionNamed: TemplateScope["functionNamed"] = (inner) =>
        inner === "parameters" ? ([parameter]) => memberOf(bound, parameter) : this.functionNamed(inner);
      return new Evaluator({ expansion: this.expansion, functionNamed }).value(
        definition.get("output", "value").value,
      );
    };
  }
}

function withId(part: unknown, collectionId: string): unknown {
  const name = memberOf(part, "name");
  const isNamed = typeof name === "string" || name instanceof Placeholder;
  return isObject(part) && isNamed ? { id: `${collectionId}/${symbolicText(name)}`, ...part } : part;
}

function withoutProfiles(properties: unknown): unknown {
  if (!isObject(properties)) return properties;
  const kept = Object.entries(properties).filter(([key]) => !UNREAD_PROFILES.test(key));
  return Object.fromEntries(
    kept.map(([key, value]) => [key, /^virtualMachineProfile$/i.test(key) ? withoutProfiles(value) : value]),
  );
}
