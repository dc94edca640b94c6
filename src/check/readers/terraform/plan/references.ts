// A plan does not hold expressions, only the names that each one mentions. This follows those names through
// variables and module outputs to the resources at the end, and says how far the result can be trusted.

import { addTo } from "../../../../model/collections.ts";
import type { Field } from "../../../input/field.ts";
import { LIMITS } from "../../../limits.ts";
import { longestReferences, parseTraversal, type TraversalStep } from "../address.ts";
import type { ResourceInstance } from "./instances.ts";
import type { ByKey, InstanceContext, Module } from "./modules.ts";

export interface Resolution {
  readonly targets: readonly ResourceInstance[];
  /** The expression may pick only some of the targets, as a conditional or a lookup does. */
  readonly ambiguous: boolean;
  /** It also mentions what cannot be followed: a local value, or a resource of another kind. */
  readonly incomplete: boolean;
}

/** Made of constants alone, so its value was known when the plan was made. */
const CONSTANT: Resolution = { targets: [], ambiguous: false, incomplete: false };
const UNRESOLVED: Resolution = { targets: [], ambiguous: true, incomplete: true };

export class References {
  readonly #followed = new Map<Module, Map<unknown, Resolution>>();
  readonly #variables: Field;
  #depth = 0;

  constructor(variables: Field) {
    this.#variables = variables;
  }

  resolve(expression: Field, context: InstanceContext): Resolution {
    const paths = referencesIn(expression);
    const index = {
      own: paths.some(isOwnKey) ? context : undefined,
      labels: paths
        .map((path) => constantAt(path, context, this.#variables)?.value)
        .filter((one) => typeof one === "string"),
    };
    const resolutions = paths
      .filter((path) => !isOwnKey(path) || path[1]?.name === "value")
      .map((path) => this.#follow(path, context, index));
    return combined(resolutions);
  }

  #follow(
    [first, second, ...rest]: readonly TraversalStep[],
    context: InstanceContext,
    index: IndexCandidates,
  ): Resolution {
    if (!first || !second) return UNRESOLVED;
    const { module } = context;
    switch (first.name) {
      case "path":
      case "terraform":
        return CONSTANT;
      case "each":
        return this.#eachValue(context);
      case "var":
        return applyTraversal(this.#variable(module, second.name), second, rest, index.own);
      case "module": {
        const { chosen, ambiguous } = selectInstances(module.children(second.name), second.key, index);
        const resolution = combined(chosen.map((child) => this.#output(child, rest[0]?.name)));
        if (ambiguous || !rest[0]) return { ...resolution, ambiguous: true };
        return applyTraversal(resolution, rest[0], rest.slice(1), index.own);
      }
      default: {
        const named = first.name === "data" ? rest[0] : second;
        const type = first.name === "data" ? `data.${second.name}` : first.name;
        const instances = named && module.instances(`${type}.${named.name}`);
        if (!named || !instances) return UNRESOLVED;
        const { chosen, ambiguous } = selectInstances(instances, named.key, index);
        return { targets: chosen, ambiguous, incomplete: false };
      }
    }
  }

  #eachValue(context: InstanceContext): Resolution {
    const forEach = context.block?.get("for_each_expression");
    if (!forEach) return UNRESOLVED;
    const resolution = this.#resolveOnce(context.module, forEach, { ...context, key: undefined });
    return withKey(resolution, context.key);
  }

  #variable(module: Module, name: string): Resolution {
    if (!module.call) return module.configuration.get("variables", name).present ? CONSTANT : UNRESOLVED;
    const argument = module.call.block?.get("expressions", name);
    return argument?.present ? this.#resolveOnce(module, argument, module.call) : CONSTANT;
  }

  /** With no name, any of the module's outputs may be meant. */
  #output(module: Module, name: string | undefined): Resolution {
    const outputs = module.configuration.get("outputs");
    const context = { module, block: undefined, key: undefined, siblings: new Map() };
    const resolutions = (name === undefined ? outputs.members() : [outputs.get(name)]).map((output) =>
      output.present ? this.#resolveOnce(module, output.get("expression"), context) : UNRESOLVED,
    );
    return combined(resolutions);
  }

  /** Caches the result for each expression, which also stops a reference cycle. */
  #resolveOnce(module: Module, expression: Field, context: InstanceContext): Resolution {
    const followed = this.#followed.get(module) ?? new Map<unknown, Resolution>();
    this.#followed.set(module, followed);
    const earlier = followed.get(expression.value);
    if (earlier || this.#depth > LIMITS.nesting) return earlier ?? UNRESOLVED;
    followed.set(expression.value, UNRESOLVED);
    this.#depth++;
    const resolution = this.resolve(expression, context);
    this.#depth--;
    followed.set(expression.value, resolution);
    return resolution;
  }
}

function isOwnKey([first]: readonly TraversalStep[]): boolean {
  return first?.name === "count" || first?.name === "each";
}

/** What else an expression mentions that could be the index of a counted resource. */
interface IndexCandidates {
  /** Set if it mentions `count.index` or `each`. */
  readonly own: InstanceContext | undefined;
  readonly labels: readonly string[];
}

interface Selection<T> {
  readonly chosen: readonly T[];
  readonly ambiguous: boolean;
}

/** With no index, a counted resource means all its instances; beside `count.index` or `each`, the one to match. */
function selectInstances<T>(
  instances: ByKey<T>,
  key: TraversalStep["key"],
  { own, labels }: IndexCandidates,
): Selection<T> {
  const only = (instance: T | undefined): Selection<T> => ({
    chosen: instance ? [instance] : [],
    ambiguous: false,
  });
  if (key !== undefined) return only(instances.get(key) ?? instances.get(undefined));
  const [label, anotherLabel] = labels.filter((one) => instances.has(one));
  if (label !== undefined && anotherLabel === undefined) return only(instances.get(label));
  if (!own || instances.size === 1) return { chosen: [...instances.values()], ambiguous: false };
  // Where the counts differ, the index has been through some arithmetic.
  const sameCount = typeof own.key === "string" || own.siblings.size === instances.size;
  if (sameCount && instances.has(own.key)) return only(instances.get(own.key));
  return { chosen: [...instances.values()], ambiguous: true };
}

/** Applies the index or attribute that follows a variable or an output. */
function applyTraversal(
  resolution: Resolution,
  step: TraversalStep,
  rest: readonly TraversalStep[],
  own: InstanceContext | undefined,
): Resolution {
  const key = step.key ?? rest[0]?.name ?? own?.key;
  if (key === undefined || resolution.targets.length < 2) return resolution;
  if (typeof key === "string") return withKey(resolution, key);
  const target = resolution.targets[key];
  return target && !resolution.ambiguous
    ? { ...resolution, targets: [target] }
    : { ...resolution, ambiguous: true };
}

const byKey = new WeakMap<Resolution, Map<unknown, ResourceInstance[]>>();

/** The targets that have this key, or whose module has. */
function withKey(resolution: Resolution, key: TraversalStep["key"]): Resolution {
  let index = byKey.get(resolution);
  if (!index) {
    index = new Map();
    for (const target of resolution.targets) {
      addTo(index, target.key ?? target.modulePath.at(-1)?.key, target);
    }
    byKey.set(resolution, index);
  }
  const targets = index.get(key);
  return targets ? { ...resolution, targets } : { ...resolution, ambiguous: true };
}

function combined(resolutions: readonly Resolution[]): Resolution {
  if (resolutions.length === 1) return resolutions[0] as Resolution;
  return {
    targets: [...new Set(resolutions.flatMap(({ targets }) => targets))],
    // A plain value beside resources is there to choose among them.
    ambiguous: resolutions.some(({ ambiguous, targets }) => ambiguous || targets.length === 0),
    incomplete: resolutions.some(({ incomplete }) => incomplete),
  };
}

function referencesIn(expression: Field): TraversalStep[][] {
  const references = expression.get("references").items();
  return longestReferences(references.flatMap(({ value }) => (typeof value === "string" ? value : []))).map(
    parseTraversal,
  );
}

/**
 * The value of `var.x.y` or `each.value.y`, where the plan holds it. `variables` is the plan's own list.
 * An expression that mentions one name is taken to be that name, so use the result only where a wrong one shows.
 */
function constantAt(
  [first, second, ...rest]: readonly TraversalStep[],
  context: InstanceContext,
  variables: Field,
): Field | undefined {
  if (!second) return undefined;
  const keys = [second.key, ...rest.flatMap(({ name, key }) => [name, key])].filter(
    (key) => key !== undefined,
  );
  if (first?.name === "each" && second.name === "value" && context.key !== undefined) {
    const forEach = context.block?.get("for_each_expression");
    return constantOf(forEach, { ...context, key: undefined }, variables)?.get(context.key, ...keys);
  }
  if (first?.name !== "var") return undefined;
  const { call } = context.module;
  if (!call) return variables.get(second.name, "value", ...keys);
  return constantOf(call.block?.get("expressions", second.name), call, variables)?.get(...keys);
}

function constantOf(
  expression: Field | undefined,
  context: InstanceContext,
  variables: Field,
): Field | undefined {
  if (!expression) return undefined;
  const [only, another] = referencesIn(expression);
  return only && !another ? constantAt(only, context, variables) : expression.get("constant_value");
}
