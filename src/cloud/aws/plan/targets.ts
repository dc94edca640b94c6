// Which nodes are a load balancer's targets. A pool is a target group, or a Classic Load Balancer's instances.

import type { Problem } from "../../../model/failure.ts";
import { diffTargets, lacksMembers } from "../../../reconcile/targets.ts";
import { counted } from "../../../runtime/words.ts";
import type { Backends } from "../desired/backends.ts";
import type { Balancer, ServiceResources } from "../observed/resources.ts";
import { PREFIX } from "../rules/annotations.ts";
import { CROSS_ZONE } from "../rules/attributes.ts";
import { ceilingOf } from "../rules/size-limits.ts";
import { balancerIn, type PlanInput } from "./input.ts";
import { limitReached } from "./shortage.ts";
import { type OnTargets, type Write, when } from "./writes.ts";

type TargetIds = ReadonlySet<string>;
type BalancerSettings = Pick<Balancer, "kind" | "attributes">;
export type TargetLimit =
  | "instancesPerClassicLoadBalancer"
  | "targetsPerTargetGroup"
  | "targetsPerNetworkLoadBalancer"
  | "targetsPerZone";

interface TargetPlan {
  readonly register: readonly Write[];
  readonly deregister: readonly Write[];
}

/** However many nodes come or go, it is one write each way. Only those in `joining` are registered. */
export function planTargets(
  on: OnTargets,
  registered: TargetIds,
  backends: Backends,
  joining: TargetIds,
): TargetPlan {
  const diff = diffTargets(registered, backends.instanceIds, (id) => joining.has(id));
  // The last targets stay until others have joined, but here they hold the room that the others need.
  const blocksTheirSuccessors =
    diff.add.length === 0 &&
    backends.usableIds.length > 0 &&
    ![...registered].some((id) => backends.instanceIds.has(id));
  const { add, remove, removesMost } = blocksTheirSuccessors
    ? { add: [], remove: [...registered].slice(1), removesMost: true }
    : diff;
  return {
    register: when(add.length, { op: "register", ...on, instanceIds: add }),
    deregister: when(remove.length, { op: "deregister", ...on, instanceIds: remove, removesMost }),
  };
}

/**
 * The nodes that have room in all of `pools` now. Targets that are leaving, and the pools in `going`, hold their room
 * until a later plan, so they are no part of the shortage.
 */
export function fitTargets(
  input: PlanInput,
  balancer: BalancerSettings,
  pools: readonly TargetIds[],
  going: readonly TargetIds[] = [],
): { joining: TargetIds; shortage: Problem | undefined } {
  const { backends, limits } = input;
  const counts = new TargetCounts(backends, balancer, pools, going);
  const joining = new Set<string>();
  for (const id of interleaveByZone(backends)) {
    if (counts.usageWith(id).some(([name, used]) => used > ceilingOf(limits[name]))) continue;
    counts.add(id);
    joining.add(id);
  }
  // Targets that AWS has accepted fit, whatever Weir takes the quota to be, unless they are to be counted anew.
  const isCountedAsBefore = isCrossZone(balancer) === isCrossZone(balancerIn(input) ?? balancer);
  const allFit = isCountedAsBefore && joining.size === backends.usableIds.length;
  return { joining, shortage: allFit ? undefined : shortageOf(input, balancer, pools) };
}

function shortageOf(
  input: PlanInput,
  balancer: BalancerSettings,
  pools: readonly TargetIds[],
): Problem | undefined {
  const { instanceIds, usableIds } = input.backends;
  const staying = pools.map((pool) => new Set([...pool].filter((id) => instanceIds.has(id))));
  const counts = new TargetCounts(input.backends, balancer, staying);
  for (const id of usableIds) counts.add(id);
  const passed = counts.usage().find(([name, used]) => used > ceilingOf(input.limits[name]));
  if (!passed) return undefined;
  const [name, needed] = passed;
  const nodes = counted(usableIds.length, "node");
  const fewerNodes = `choose fewer nodes with ${PREFIX}target-node-labels`;
  if (name === "instancesPerClassicLoadBalancer" || name === "targetsPerTargetGroup")
    return limitReached(input, name, `The Service has ${nodes}`, fewerNodes);
  const inZone = isCrossZone(balancer)
    ? ", which all count in every zone with cross-zone load balancing on"
    : " in one zone";
  const arithmetic = `${nodes} on ${counted(pools.length, "port")} make ${needed} targets`;
  return limitReached(
    input,
    name,
    name === "targetsPerZone" ? arithmetic + inZone : arithmetic,
    pools.length > 1 ? `${fewerNodes}, or spread the ports over several Services` : fewerNodes,
  );
}

/** How much of each limit on targets these pools use. */
export function targetUsage(
  backends: Pick<Backends, "zones">,
  balancer: BalancerSettings,
  pools: readonly TargetIds[],
): [TargetLimit, number][] {
  return new TargetCounts(backends, balancer, pools).usage();
}

/** One target from each zone in turn, so that every zone gets its share when not all targets fit. */
export function interleaveByZone({ usableIds, zones }: Pick<Backends, "usableIds" | "zones">): string[] {
  const seen = new Map<string | undefined, number>();
  const ranked = usableIds.map((id) => {
    const rank = seen.get(zones.get(id)) ?? 0;
    seen.set(zones.get(id), rank + 1);
    return { id, rank };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ id }) => id);
}

export function isCrossZone({ attributes }: BalancerSettings): boolean {
  return attributes[CROSS_ZONE] === "true";
}

/** The targets of one load balancer, counted as each of its limits counts them. */
export class TargetCounts {
  readonly #kind: Balancer["kind"];
  readonly #zoneOf: (id: string) => string | undefined;
  readonly #pools: readonly { readonly ids: TargetIds; size: number }[];
  /** Under no zone: the targets that count in every zone, or whose zone is not known. */
  readonly #byZone = new Map<string | undefined, number>();
  #total = 0;

  constructor(
    { zones }: Pick<Backends, "zones">,
    balancer: BalancerSettings,
    pools: readonly TargetIds[],
    going: readonly TargetIds[] = [],
  ) {
    this.#kind = balancer.kind;
    this.#zoneOf = isCrossZone(balancer) ? () => undefined : (id) => zones.get(id);
    this.#pools = pools.map((ids) => ({ ids, size: ids.size }));
    for (const pool of [...pools, ...going]) for (const id of pool) this.#count(id, 1);
  }

  /** To each pool that lacks it, of those that `isFor` picks by their index. Call it once for a target. */
  add(id: string, isFor?: (index: number) => boolean): void {
    const lacking = this.#lacking(id, isFor);
    for (const pool of lacking) pool.size++;
    this.#count(id, lacking.length);
  }

  usage(): [TargetLimit, number][] {
    const largestPool = Math.max(0, ...this.#pools.map(({ size }) => size));
    const fullestZone = Math.max(0, ...[...this.#byZone.keys()].map((zone) => this.#inZone(zone)));
    return this.#byLimit(largestPool, this.#total, fullestZone);
  }

  /** The counts that adding this target would raise, as they would then be. */
  usageWith(id: string, isFor?: (index: number) => boolean): [TargetLimit, number][] {
    const sizes = this.#lacking(id, isFor).map(({ size }) => size + 1);
    if (sizes.length === 0) return [];
    const added = sizes.length;
    return this.#byLimit(Math.max(...sizes), this.#total + added, this.#inZone(this.#zoneOf(id)) + added);
  }

  #lacking(id: string, isFor: (index: number) => boolean = () => true): { size: number }[] {
    return this.#pools.filter(({ ids }, index) => !ids.has(id) && isFor(index));
  }

  #byLimit(inPool: number, total: number, inZone: number): [TargetLimit, number][] {
    if (this.#kind === "classic") return [["instancesPerClassicLoadBalancer", inPool]];
    return [
      ["targetsPerZone", inZone],
      ["targetsPerNetworkLoadBalancer", total],
      ["targetsPerTargetGroup", inPool],
    ];
  }

  #inZone(zone: string | undefined): number {
    const inEvery = this.#byZone.get(undefined) ?? 0;
    return zone === undefined ? inEvery : inEvery + (this.#byZone.get(zone) ?? 0);
  }

  #count(id: string, times: number): void {
    const zone = this.#zoneOf(id);
    this.#byZone.set(zone, (this.#byZone.get(zone) ?? 0) + times);
    this.#total += times;
  }
}

export function poolsOf({ balancers, targetGroups }: ServiceResources): TargetIds[] {
  const classic = balancers.filter((balancer) => balancer.kind === "classic");
  const ofInstances = targetGroups.filter(({ targetType }) => targetType === "instance");
  return [...classic, ...ofInstances].map(({ instanceIds }) => instanceIds);
}

/** Whether each pool holds one of the Service's nodes. With no nodes at all, nothing is missing. */
export function hasMembers(owned: ServiceResources, { nodeCount, instanceIds }: Backends): boolean {
  return !poolsOf(owned).some((pool) => lacksMembers([...pool], nodeCount, (id) => instanceIds.has(id)));
}

export function noMember(
  { owned, backends, pods }: PlanInput,
  writes: readonly Write[],
): Problem | undefined {
  if (pods || hasMembers(owned, backends) || writes.some(({ op }) => op === "register")) return undefined;
  const [first] = backends.notices;
  return {
    code: "NoTargets",
    cause: `None of the Service's nodes is a target of its load balancer. ${first?.cause ?? ""}`.trim(),
    remedy:
      "Check that the nodes' instances are running in this account, region and VPC, and that their " +
      "spec.providerID names them.",
  };
}
