import { type Field, isObject } from "../../../input/field.ts";
import { isUnknown } from "../../../known.ts";
import type { ResourceMeta, ResourceRef } from "../../../model.ts";
import { canonicalType, type ResourceBlock } from "../block.ts";
import { KnownAfterApply, valuesOf } from "./after-apply.ts";
import type { ResourceInstance } from "./instances.ts";
import type { InstanceContext } from "./modules.ts";
import type { Resolution } from "./references.ts";

/** What a block needs of the plan around it. */
export interface PlanContext {
  readonly context: InstanceContext;
  resolve(expression: Field): Resolution;
  /** The instances of this type that the plan creates, in this module or else anywhere. */
  created(type: string): readonly ResourceInstance[];
}

/** One resource instance of a plan or a state, with its unknown values marked and its references followed. */
export class PlanBlock implements ResourceBlock {
  readonly type: string;
  readonly before: Field | undefined;
  readonly exists: boolean;
  readonly values: Field;
  readonly meta: ResourceMeta;
  readonly #plan: PlanContext;

  constructor(instance: ResourceInstance, plan: PlanContext) {
    const { address, entry } = instance;
    this.type = instance.type;
    this.before = instance.change?.get("before");
    this.exists = instance.id !== undefined;
    this.values = valuesOf(instance, plan.context.block?.get("expressions"));
    const action = instance.change?.get("actions", 0).value ?? "no-op";
    const isDeployed = this.exists && action === "no-op";
    this.meta = { name: address, id: idOf(instance), position: entry, dialect: "terraform", isDeployed };
    this.#plan = plan;
  }

  /** The plan calls it unknown either way, so it is unset unless its expression depends on something unknown. */
  optional(field: Field): Field {
    if (!(field.value instanceof KnownAfterApply)) return field;
    const { expression } = field.value;
    if (!expression?.present) return field.withValue(undefined);
    // A nested block that is written has a list of expressions.
    if (!isObject(expression.value) || expression.get("constant_value").present) return field;
    const { targets, incomplete } = this.#plan.resolve(expression);
    return targets.length > 0 || incomplete ? field : field.withValue(undefined);
  }

  lacksExpression(field: Field): boolean {
    return field.value instanceof KnownAfterApply && field.value.expression === undefined;
  }

  get isConfigured(): boolean {
    return this.#plan.context.block !== undefined;
  }

  link(field: Field, type: string): ResourceRef {
    const id = field.text() ?? field.missing();
    if (typeof id === "string") return id;
    const { targets, incomplete } = this.#resolve(
      id instanceof KnownAfterApply ? id.expression : undefined,
      type,
    );
    const created = targets.filter((target) => target.id === undefined);
    const target =
      created.length === 0 && incomplete ? this.#onlyCreated(type) : (only(created) ?? only(targets));
    return target ? idOf(target) : id;
  }

  links(field: Field, type: string): ResourceRef[] {
    const items = field.items().flatMap((item) => item.text() ?? []);
    const pending = items.filter((item) => item instanceof KnownAfterApply);
    const [first] = pending;
    if (!first) return items;
    const given = items.filter((item) => !isUnknown(item));
    const { targets, ambiguous, incomplete } = this.#resolve(first.expression, type);
    if (Array.isArray(field.value)) {
      const created = targets.filter((target) => target.id === undefined);
      return [...given, ...(created.length === pending.length ? created.map(idOf) : pending)];
    }
    if (targets.length > 0 && !incomplete && (!ambiguous || targets.length === 1)) return targets.map(idOf);
    const sole = incomplete ? this.#onlyCreated(type) : undefined;
    return sole ? [idOf(sole), first] : [first];
  }

  hasOtherReferences(field: Field, type: string): boolean {
    return field.value instanceof KnownAfterApply && this.#resolve(field.value.expression, type).ambiguous;
  }

  isCreating(type: string): boolean {
    return this.#plan.created(type).length > 0;
  }

  /** Only a resource being created has an unknown id, so if there is just one, the reference must be to it. */
  #onlyCreated(type: string): ResourceInstance | undefined {
    return only(this.#plan.created(type));
  }

  #resolve(expression: Field | undefined, type: string): Resolution {
    if (!expression?.present) return { targets: [], ambiguous: true, incomplete: true };
    const resolution = this.#plan.resolve(expression);
    const targets = resolution.targets.filter((target) => canonicalType(target.type) === type);
    return {
      ...resolution,
      targets,
      ambiguous: resolution.ambiguous || targets.length < resolution.targets.length,
    };
  }
}

function only<T>(candidates: readonly T[]): T | undefined {
  return candidates.length === 1 ? candidates[0] : undefined;
}

function idOf(instance: ResourceInstance): string {
  return instance.id ?? instance.address;
}
