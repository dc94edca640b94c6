import type { Field } from "../../../input/field.ts";
import { ifKnown } from "../../../known.ts";
import { type InstanceKey, parseTraversal, type TraversalStep, withKey } from "../address.ts";

/** One resource instance as it will be after the plan, or as it is in the state. */
export interface ResourceInstance {
  readonly address: string;
  /** The module calls that lead to it. */
  readonly modulePath: readonly TraversalStep[];
  /** Its address within its module, without the key. */
  readonly localName: string;
  readonly key: InstanceKey | undefined;
  readonly type: string;
  readonly isData: boolean;
  /** Undefined until it has been created. */
  readonly id: string | undefined;
  readonly entry: Field;
  readonly values: Field;
  /** Its entry in `resource_changes`. A state has none. */
  readonly change: Field | undefined;
}

type TypeFilter = (type: string) => boolean;

/** From `show -json` of a plan or a state, or from a state file itself. */
export function instancesOf(root: Field, wanted: TypeFilter): ResourceInstance[] {
  const changes = new Map<string, ResourceInstance>();
  for (const entry of root.get("resource_changes").items()) {
    if (entry.get("deposed").present || !isWanted(entry, wanted)) continue;
    const instance = instanceAt(entry, entry.get("change", "after"), entry.get("module_address"));
    changes.set(instance.address, { ...instance, change: entry.get("change") });
  }
  const prior = underModule(root.get("prior_state", "values", "root_module"), wanted);
  const instances = new Map<string, ResourceInstance>();
  for (const instance of [
    // Data sources are only here, and so is whatever a plan with -target leaves alone.
    ...prior.filter(({ isData, address }) => isData || (changes.size > 0 && !changes.has(address))),
    ...[...changes.values()].filter(({ values }) => values.present),
    ...underModule(root.get("planned_values", "root_module"), wanted),
    ...underModule(root.get("values", "root_module"), wanted),
    ...inStateFile(root, wanted),
  ]) {
    instances.set(instance.address, { ...instance, change: changes.get(instance.address)?.change });
  }
  return [...instances.values()].filter(({ values }) => values.present);
}

function isWanted(entry: Field, wanted: TypeFilter): boolean {
  return wanted(textOf(entry.get("type")));
}

function underModule(module: Field, wanted: TypeFilter): ResourceInstance[] {
  const own = module
    .get("resources")
    .items()
    .filter((entry) => isWanted(entry, wanted) && !entry.get("deposed_key").present)
    .map((entry) => instanceAt(entry, entry.get("values"), module.get("address")));
  const children = module.get("child_modules").items();
  return own.concat(children.flatMap((child) => underModule(child, wanted)));
}

function inStateFile(root: Field, wanted: TypeFilter): ResourceInstance[] {
  const resources = root.get("resources").items();
  return resources
    .filter((entry) => isWanted(entry, wanted))
    .flatMap((entry) =>
      entry
        .get("instances")
        .items()
        .filter((item) => !item.get("deposed").present)
        .map((item) => instanceAt(entry, item.get("attributes"), entry.get("module"), item.get("index_key"))),
    );
}

/** Terraform 0.12 wrote addresses without module or key, and hand-made fragments have little but the address. */
function instanceAt(
  entry: Field,
  values: Field,
  module: Field,
  index = entry.get("index"),
): ResourceInstance {
  const written = parseTraversal(textOf(entry.get("address")));
  const type = textOf(entry.get("type"));
  const isData = entry.get("mode").value === "data";
  const name = textOf(entry.get("name")) || (written.at(-1)?.name ?? "unnamed");
  const localName = `${isData ? "data." : ""}${type}.${name}`;
  const key = typeof index.value === "number" ? index.value : (ifKnown(index.text()) ?? written.at(-1)?.key);
  const modulePath = moduleCalls(module.present ? parseTraversal(textOf(module)) : written);
  const prefix = modulePath.map((call) => `module.${withKey(call.name, call.key)}.`).join("");
  const address = prefix + withKey(localName, key);
  const id = ifKnown(values.get("id").text());
  return { address, modulePath, localName, key, type, isData, id, entry, values, change: undefined };
}

function moduleCalls(steps: readonly TraversalStep[]): TraversalStep[] {
  const calls: TraversalStep[] = [];
  for (let at = 0; steps[at]?.name === "module" && at + 1 < steps.length; at += 2) {
    calls.push(steps[at + 1] as TraversalStep);
  }
  return calls;
}

function textOf(field: Field): string {
  return ifKnown(field.text()) ?? "";
}
