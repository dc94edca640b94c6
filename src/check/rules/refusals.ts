import { addTo } from "../../model/collections.ts";
import { type Finding, findingOn, type RuleId, type Violation } from "../finding.ts";
import { type Inventory, normalizeId } from "../inventory.ts";
import { ifKnown, isUnknown } from "../known.ts";
import type { Resource, ResourceMeta, ResourceRef, Setting } from "../model.ts";

/** Settings that the cloud refuses. It is an error unless it says otherwise. */
export type Refusal = Omit<Violation, "rule" | "severity"> & Partial<Pick<Violation, "severity">>;

/** Entries may be false or undefined, so that a list of conditions reads as a table. */
export type PossibleRefusals = readonly (Refusal | false | undefined)[];

/** Nothing is reported of a resource that the cloud has already accepted. */
export function refusedOn(resource: ResourceMeta, rule: RuleId, refusals: PossibleRefusals): Finding[] {
  if (resource.isDeployed) return [];
  return refusals.flatMap((refusal) =>
    refusal ? findingOn(resource, { severity: "error", ...refusal, rule }) : [],
  );
}

export function outsideRange(
  what: string,
  setting: Setting<number> | undefined,
  [min, max]: readonly [number, number],
): Refusal | undefined {
  const value = ifKnown(setting?.value);
  if (value === undefined || (value >= min && value <= max)) return undefined;
  return {
    message: `${what} is ${value}, and Azure takes ${min} to ${max}.`,
    remedy: `Set it to ${value < min ? min : max}.`,
    position: setting?.position,
  };
}

/** Each item that has the same key as an earlier one, with the first of those. An undefined key matches none. */
export function repeats<T>(items: readonly T[], keyOf: (item: T) => unknown): [repeat: T, first: T][] {
  const firsts = new Map<unknown, T>();
  return items.flatMap((item): [T, T][] => {
    const key = keyOf(item);
    if (key === undefined) return [];
    const first = firsts.get(key);
    if (first === undefined) firsts.set(key, item);
    return first === undefined ? [] : [[item, first]];
  });
}

/** A child that is declared inside its parent and again beside it counts once, as it was last declared. */
export function lastDeclared<T extends ResourceMeta>(resources: readonly T[]): T[] {
  return [...new Map(resources.map((resource) => [normalizeId(resource.id), resource])).values()];
}

/** Groups the resources of each plan or template by a parent, which need not be in the files itself. */
export function byParent<T extends Resource>(
  inventory: Inventory,
  resources: readonly T[],
  parentOf: (resource: T) => ResourceRef,
): T[][] {
  const sets = new Map<unknown, Map<string, T[]>>();
  for (const resource of resources) {
    const parent = parentOf(resource);
    if (isUnknown(parent)) continue;
    const set = inventory.resourceSetOf(resource);
    const groups = sets.get(set) ?? new Map<string, T[]>();
    sets.set(set, groups);
    addTo(groups, normalizeId(parent), resource);
  }
  return [...sets.values()].flatMap((groups) => [...groups.values()]);
}

/** What the items cost together, and the first one that takes the running total past `max`. */
export function overflow<T>(
  items: readonly T[],
  costOf: (item: T) => number,
  max: number,
): { total: number; first: T | undefined } {
  let total = 0;
  let first: T | undefined;
  for (const item of items) {
    total += costOf(item);
    if (total > max) first ??= item;
  }
  return { total, first };
}
