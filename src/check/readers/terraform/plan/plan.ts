import { addTo } from "../../../../model/collections.ts";
import type { Field } from "../../../input/field.ts";
import type { ResourceSet, UnreadPart } from "../../../model.ts";
import { canonicalType } from "../block.ts";
import { isChecked, readBlock } from "../resources.ts";
import { instancesOf, type ResourceInstance } from "./instances.ts";
import { Module } from "./modules.ts";
import { PlanBlock } from "./plan-block.ts";
import { References } from "./references.ts";

/** Other data sources show too little of their resource to judge it by. */
const CHECKED_DATA_SOURCES = new Set(["azurerm_public_ip", "azurerm_public_ip_prefix", "aws_subnet"]);

export function readTerraform(root: Field): ResourceSet {
  const rootModule = new Module(root.get("configuration", "root_module"));
  const placed = instancesOf(root, isChecked).map((instance) => ({
    instance,
    context: rootModule.add(instance),
  }));
  const created = new Map<Module | undefined, Map<string, ResourceInstance[]>>();
  for (const { instance, context } of placed.filter(({ instance }) => instance.id === undefined)) {
    for (const module of [context.module, undefined]) {
      const byType = created.get(module) ?? new Map<string, ResourceInstance[]>();
      addTo(byType, canonicalType(instance.type), instance);
      created.set(module, byType);
    }
  }
  const references = new References(root.get("variables"));
  const resources = placed.flatMap(({ instance, context }) => {
    if (instance.isData && !CHECKED_DATA_SOURCES.has(instance.type)) return [];
    const block = new PlanBlock(instance, {
      context,
      resolve: (expression) => references.resolve(expression, context),
      created: (type) => created.get(context.module)?.get(type) ?? created.get(undefined)?.get(type) ?? [],
    });
    return readBlock(block);
  });
  return { resources: root.get("errored").value === true ? [...resources, failedPlan(root)] : resources };
}

function failedPlan(root: Field): UnreadPart {
  return {
    kind: "unread",
    name: "plan",
    id: "plan",
    position: root.get("errored"),
    dialect: "terraform",
    cause: "Planning failed part of the way, so resources may be missing from this plan.",
    remedy: "Fix what the plan reported, then plan and check again.",
  };
}
