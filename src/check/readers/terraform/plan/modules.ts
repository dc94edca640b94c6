import type { Field } from "../../../input/field.ts";
import type { InstanceKey, TraversalStep } from "../address.ts";
import type { ResourceInstance } from "./instances.ts";

export type ByKey<T> = Map<InstanceKey | undefined, T>;

/** A block as one of its instances sees it: `count.index` and `each` mean that instance's own. */
export interface InstanceContext {
  readonly module: Module;
  /** Undefined if the plan has no configuration for it. */
  readonly block: Field | undefined;
  readonly key: InstanceKey | undefined;
  readonly siblings: ReadonlyMap<unknown, unknown>;
}

/** One instance of a module, with its configuration. */
export class Module {
  readonly configuration: Field;
  /** The call that made it. The root has none. */
  readonly call: InstanceContext | undefined;
  readonly #children = new Map<string, ByKey<Module>>();
  readonly #resources = new Map<string, ByKey<ResourceInstance>>();
  #blocks: Map<unknown, Field> | undefined;

  constructor(configuration: Field, call?: InstanceContext) {
    this.configuration = configuration;
    this.call = call;
  }

  /** Adds the instance to the module that declares it: this one or a descendant. */
  add(instance: ResourceInstance): InstanceContext {
    const module = instance.modulePath.reduce<Module>((parent, step) => parent.#child(step), this);
    const siblings = module.#resources.get(instance.localName) ?? new Map();
    module.#resources.set(instance.localName, siblings.set(instance.key, instance));
    const resources = module.configuration.get("resources");
    module.#blocks ??= new Map(resources.items().map((block) => [block.get("address").value, block]));
    return { module, block: module.#blocks.get(instance.localName), key: instance.key, siblings };
  }

  instances(localName: string): ByKey<ResourceInstance> | undefined {
    return this.#resources.get(localName);
  }

  /** A module with no resource of interest still passes values on, so it counts as called once. */
  children(name: string): ByKey<Module> {
    if (!this.#children.has(name)) this.#child({ name, key: undefined });
    return this.#children.get(name) as ByKey<Module>;
  }

  #child({ name, key }: TraversalStep): Module {
    const siblings = this.#children.get(name) ?? new Map<InstanceKey | undefined, Module>();
    const block = this.configuration.get("module_calls", name);
    const child =
      siblings.get(key) ?? new Module(block.get("module"), { module: this, block, key, siblings });
    this.#children.set(name, siblings.set(key, child));
    return child;
  }
}
