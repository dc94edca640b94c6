// A cluster can grow until a Service's rules times the nodes pass a limit on backends. That Service is then capped:
// it keeps every port, on as many nodes as fit. Under Weir's class its rules move to a smaller pool, so that the
// other Services go on gaining nodes. The stock layout has one pool, which stops growing.

import { awaitingChange, type Failure } from "../../../model/failure.ts";
import type { IpFamily } from "../../../model/objects.ts";
import type { LoadBalancer } from "../client/types.ts";
import type { DesiredState, ManagedService } from "../desired/state.ts";
import { namePrefixIn, poolName } from "../rules/names.ts";
import { shortId } from "../rules/resource-id.ts";
import {
  countBackends,
  fitsLimits,
  memberLimitName,
  type PoolUse,
  poolUsesOf,
  presentSize,
  reservedSize,
} from "./backend-counts.ts";
import type { BalancerSet, BalancerView } from "./balancer-set.ts";
import { backendsOf, memberAddresses, type NodePool } from "./node-pools.ts";
import { lowerName } from "./rule-index.ts";

export interface PoolSizeCap {
  readonly members: number;
  readonly failure: Failure;
}

/** By name prefix. */
export type PoolSizeCaps = ReadonlyMap<string, PoolSizeCap>;

/** When the whole balancer is full, Services are capped at this size, which does not change as nodes come and go. */
const REDUCED_MEMBERS = 500;

/** How many members a pool of all the balancer's nodes would have. */
export function nodeCount(desired: DesiredState, balancer: BalancerView, family: IpFamily): number {
  return Math.min(backendsOf(desired, balancer)[family].size, desired.limits[memberLimitName(balancer)].max);
}

/** The size that a rule's pool is to have. */
export function plannedSize(
  desired: DesiredState,
  balancer: BalancerView,
  caps: PoolSizeCaps,
  use: PoolUse,
): number {
  const pool = balancer.poolsByKey.get(use.pool);
  if (!pool) return reservedSize(desired, balancer, use);
  const cap = caps.get(namePrefixIn(use.rule, balancer.placement))?.members ?? Infinity;
  return Math.min(cap, pool.isLocal ? pool.nodes.size : nodeCount(desired, balancer, pool.family));
}

/** The Services whose present rules do not fit on all nodes. */
export function capsOn({ desired, services }: BalancerSet, balancer: BalancerView): PoolSizeCaps {
  const { backendsPerFrontend, backendsPerLoadBalancer, rulesPerNic } = desired.limits;
  const caps = new Map<string, PoolSizeCap>();
  const uses = poolUsesOf(balancer.resource);
  const sizeOf = (use: PoolUse): number => plannedSize(desired, balancer, caps, use);
  const uncapped = countBackends(uses, sizeOf);
  if (fitsLimits(desired, uncapped)) return caps;

  const usesOf = ({ namePrefix }: ManagedService): PoolUse[] =>
    uses.filter(
      ({ rule, pool }) =>
        namePrefixIn(rule, balancer.placement) === namePrefix && balancer.poolsByKey.get(pool),
    );
  const cap = (service: ManagedService, members: number, arithmetic: string): void => {
    const isLower = usesOf(service).some((use) => members < sizeOf(use));
    if (isLower)
      caps.set(service.namePrefix, { members, failure: backendLimitFailure(balancer, members, arithmetic) });
  };

  const onNodes = countBackends(uses, ({ pool }) => Number(balancer.poolsByKey.get(pool) !== undefined));
  const onOthers = countBackends(uses, (use) => (balancer.poolsByKey.get(use.pool) ? 0 : sizeOf(use)));
  for (const service of services) {
    for (const frontend of new Set(usesOf(service).flatMap(({ frontends }) => frontends))) {
      const rules = onNodes.byFrontend.get(frontend) ?? 1;
      const room = backendsPerFrontend.max - (onOthers.byFrontend.get(frontend) ?? 0);
      const members = Math.max(1, Math.floor(room / rules));
      const arithmetic = `The Service's address has ${rules} rules, and Azure allows ${backendsPerFrontend.max} ${backendsPerFrontend.unit}, which is ${members} nodes for each rule.`;
      cap(service, members, arithmetic);
    }
  }

  // With `Local`, pods on the nodes that are left out get no traffic, so those Services are capped last.
  const order = services.toReversed().sort((a, b) => Number(a.localTraffic) - Number(b.localTraffic));
  const evenShare = Math.max(1, Math.floor(backendsPerLoadBalancer.max / rulesPerNic.max));
  const reduced = balancer.placement === "own" ? Math.min(REDUCED_MEMBERS, evenShare) : 0;
  const arithmetic = `The load balancer ${shortId(balancer.path)} has ${uses.length} rules, and Azure allows ${backendsPerLoadBalancer.max} ${backendsPerLoadBalancer.unit}, which is ${Math.floor(backendsPerLoadBalancer.max / uses.length)} nodes for each rule. Older Services come first.`;
  let { total } = countBackends(uses, sizeOf);
  for (const service of order) {
    if (total <= backendsPerLoadBalancer.max) break;
    total -= countBackends(usesOf(service), sizeOf).total;
    cap(service, reduced, arithmetic);
    total += countBackends(usesOf(service), sizeOf).total;
  }
  return caps;
}

function backendLimitFailure({ placement }: BalancerView, members: number, arithmetic: string): Failure {
  const [consequence, remedy] =
    placement === "own"
      ? [`So it is served on every port, but through ${members} of the nodes.`, ""]
      : [
          "So the pool that all unclassed Services share takes no more nodes.",
          " Under the class weir/load-balancer such a Service gets a smaller pool of its own.",
        ];
  return awaitingChange({
    code: "BackendLimitReached",
    cause: `${arithmetic} ${consequence}`,
    remedy: `Spread the ports over more addresses, remove ports or Services, or give some nodes the label node.kubernetes.io/exclude-from-external-load-balancers.${remedy}`,
  });
}

/** A rule moves in three writes, so that it never has an empty pool: create the pool, fill it, point the rule at it. */
export interface PoolMoves {
  readonly create: readonly string[];
  /** The pools that rules are waiting to move to. */
  readonly fill: ReadonlySet<NodePool>;
  /** The new pool of each rule that can move now, by the rule's key. */
  readonly move: ReadonlyMap<string, NodePool>;
  readonly remove: readonly NodePool[];
}

/** `isEdited`: the same write also changes Services' rules, so the counts after it are not known. */
export function planPoolMoves(
  { desired, services }: BalancerSet,
  balancer: BalancerView,
  caps: PoolSizeCaps,
  isEdited: boolean,
): PoolMoves {
  const create = new Set<string>();
  const fill = new Set<NodePool>();
  const move = new Map<string, NodePool>();
  const hasCaps = caps.size > 0 || balancer.pools.some(({ cap }) => cap !== undefined);
  const uses = balancer.placement === "own" && hasCaps ? poolUsesOf(balancer.resource) : [];
  const served = new Set(services.filter(({ intent }) => intent === "ensure").map((one) => one.namePrefix));
  const nodeCounts = new Map(balancer.pools.map((pool) => [pool, countNodes(desired, pool)]));
  for (const { rule, pool } of uses) {
    const prefix = namePrefixIn(rule, balancer.placement);
    const from = balancer.poolsByKey.get(pool);
    const cap = caps.get(prefix)?.members;
    if (!from || from.cap === cap || !served.has(prefix)) continue;
    const to = balancer.pools.find((one) => one.family === from.family && one.cap === cap);
    if (!to) create.add(poolName(desired.cluster.name, balancer.placement, from.family, cap));
    else {
      fill.add(to);
      const isFilled = (nodeCounts.get(to) ?? 0) >= Math.min(cap ?? Infinity, nodeCounts.get(from) ?? 0);
      if (isFilled) move.set(rule, to);
    }
  }

  // A move to a larger pool adds backends, so it waits until they are certain to fit.
  const sizeAfter = ({ rule, pool }: PoolUse): number =>
    presentSize(balancer, move.has(rule) ? lowerName(move.get(rule)?.resource ?? { name: pool }) : pool);
  if (move.size > 0 && (isEdited || !fitsLimits(desired, countBackends(uses, sizeAfter)))) {
    for (const use of uses) if (sizeAfter(use) > presentSize(balancer, use.pool)) move.delete(use.rule);
  }
  const remove = balancer.pools.filter((pool) => pool.cap !== undefined && !pool.hasRules && !fill.has(pool));
  return { create: [...create], fill, move, remove };
}

function countNodes({ backends }: DesiredState, { resource, family }: NodePool): number {
  return memberAddresses(resource).filter((address) => backends[family].has(address)).length;
}

export function changesBalancer({ create, move, remove }: PoolMoves): boolean {
  return create.length + move.size + remove.length > 0;
}

export function withPoolMoves(
  { config }: DesiredState,
  balancer: LoadBalancer,
  { create, move, remove }: PoolMoves,
): LoadBalancer {
  const { loadBalancingRules = [], backendAddressPools = [], frontendIPConfigurations } = balancer.properties;
  if (frontendIPConfigurations?.length === 0) return balancer;
  const properties = {
    ...balancer.properties,
    backendAddressPools: [
      ...backendAddressPools.filter((pool) => !remove.some(({ resource }) => resource === pool)),
      ...create.map((name) => ({ name, properties: { virtualNetwork: { id: config.vnetId } } })),
    ],
    loadBalancingRules: loadBalancingRules.map((rule) => {
      const pool = move.get(lowerName(rule));
      const pools = { backendAddressPool: { id: pool?.path ?? "" }, backendAddressPools: undefined };
      return pool ? { ...rule, properties: { ...rule.properties, ...pools } } : rule;
    }),
  };
  return { ...balancer, properties };
}
