// Azure limits backends, not only rules: a pool's members count once for each rule that uses the pool, on the
// rule's frontend and on the whole balancer.

import { memoised } from "../../../model/collections.ts";
import type { BackendPool, LoadBalancer, Reference } from "../client/types.ts";
import type { DesiredState } from "../desired/state.ts";
import { liveRuleOf } from "../observed/outbound-rule.ts";
import { sameId } from "../rules/resource-id.ts";
import type { BalancerView } from "./balancer-set.ts";
import type { NodePool } from "./node-pools.ts";
import { childKey, lowerName } from "./rule-index.ts";

/** A load-balancing, NAT or outbound rule that has a pool. All three are keys of the balancer's children. */
export interface PoolUse {
  readonly rule: string;
  readonly pool: string;
  readonly frontends: readonly string[];
}

export interface BackendCounts {
  readonly total: number;
  readonly byFrontend: ReadonlyMap<string, number>;
}

const usesIn = memoised((balancer: LoadBalancer["properties"]): readonly PoolUse[] => {
  const { loadBalancingRules = [], inboundNatRules = [], outboundRules = [] } = balancer;
  const use = (name: string, pool: Reference | undefined, frontends: readonly (Reference | undefined)[]) =>
    pool ? { rule: lowerName({ name }), pool: childKey(pool), frontends: frontends.map(childKey) } : [];
  return [
    ...[...loadBalancingRules, ...inboundNatRules].flatMap(({ name, properties }) =>
      use(name, properties.backendAddressPool, [properties.frontendIPConfiguration]),
    ),
    ...outboundRules.flatMap(({ name, properties }) =>
      use(name, properties.backendAddressPool, properties.frontendIPConfigurations ?? []),
    ),
  ];
});

export function poolUsesOf(balancer: LoadBalancer | undefined): readonly PoolUse[] {
  return balancer ? usesIn(balancer.properties) : [];
}

export function countBackends(uses: readonly PoolUse[], sizeOf: (use: PoolUse) => number): BackendCounts {
  const byFrontend = new Map<string, number>();
  let total = 0;
  for (const use of uses) {
    const size = sizeOf(use);
    total += size;
    for (const key of use.frontends) byFrontend.set(key, (byFrontend.get(key) ?? 0) + size);
  }
  return { total, byFrontend };
}

export function fitsLimits({ limits }: DesiredState, { total, byFrontend }: BackendCounts): boolean {
  const isWithin = [...byFrontend.values()].every((count) => count <= limits.backendsPerFrontend.max);
  return isWithin && total <= limits.backendsPerLoadBalancer.max;
}

/** Azure lists a NIC-based pool's members in both fields. */
export function sizeOfPool(pool: BackendPool | undefined): number {
  const { backendIPConfigurations = [], loadBalancerBackendAddresses = [] } = pool?.properties ?? {};
  return Math.max(backendIPConfigurations.length, loadBalancerBackendAddresses.length);
}

const sizesIn = memoised(
  ({ backendAddressPools = [] }: LoadBalancer["properties"]) =>
    new Map(backendAddressPools.map((pool) => [lowerName(pool), sizeOfPool(pool)])),
);

export function presentSize({ resource }: BalancerView, pool: string): number {
  return (resource && sizesIn(resource.properties).get(pool)) ?? 0;
}

/** A managed outbound rule's pool counts with every node, so that Services leave room for the nodes' egress. */
export function reservedSize({ outbound }: DesiredState, balancer: BalancerView, use: PoolUse): number {
  const isManaged = outbound.rules.some((one) => sameId(liveRuleOf(balancer.resource, one)?.name, use.rule));
  return Math.max(isManaged ? outbound.machines.size : 0, presentSize(balancer, use.pool));
}

export function memberLimitName({ sku }: BalancerView): "membersPerBasicPool" | "membersPerStandardPool" {
  return sku === "Basic" ? "membersPerBasicPool" : "membersPerStandardPool";
}

/** The most members that a pool can have, given the rules and the other pools as they are now. */
export function mostMembers(desired: DesiredState, balancer: BalancerView, pool: NodePool): number {
  const { limits } = desired;
  // One write puts a machine in the NIC-based pools of both families.
  const growing = pool.type === "nic" ? balancer.pools.filter(({ type }) => type === "nic") : [pool];
  const keys = new Set(growing.map(({ resource }) => lowerName(resource)));
  const uses = poolUsesOf(balancer.resource);
  const own = countBackends(uses, (use) => Number(keys.has(use.pool)));
  const others = countBackends(uses, (use) =>
    keys.has(use.pool) ? 0 : reservedSize(desired, balancer, use),
  );
  const share = (max: number, taken = 0, rules = 0): number =>
    rules === 0 ? Infinity : Math.floor((max - taken) / rules);
  const most = Math.min(
    pool.cap ?? Infinity,
    limits[memberLimitName(balancer)].max,
    share(limits.backendsPerLoadBalancer.max, others.total, own.total),
    ...[...own.byFrontend].map(([frontend, rules]) =>
      share(limits.backendsPerFrontend.max, others.byFrontend.get(frontend), rules),
    ),
  );
  // A pool that is already larger keeps its members.
  return Math.max(most, sizeOfPool(pool.resource));
}
