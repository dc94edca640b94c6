// Indexes of a balancer's frontends, pools and rules, shared by validation and the traffic model.

import { memoised } from "../../../model/collections.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf, nameOf } from "../state/ids.ts";
import type { Child, Reference } from "../state/schema.ts";
import type { OutboundDemand } from "./outbound-ports.ts";
import { addressesInPrefix } from "./public-ip.ts";
import type { Balancer, Frontend, OutboundRule, Pool, Rule } from "./specs.ts";

/** How a balancer's parts are keyed among themselves. */
export function partKey({ id }: Reference): string {
  return keyOf(nameOf(id));
}

interface BalancerIndex {
  readonly frontends: ReadonlyMap<string, Frontend>;
  readonly pools: ReadonlyMap<string, Child<Pool>>;
  readonly rulesByFrontend: ReadonlyMap<string, readonly Child<Rule>[]>;
  readonly rulesByPool: ReadonlyMap<string, readonly Child<Rule>[]>;
  readonly poolUses: readonly PoolUse[];
}

/** One pool of one load-balancing, NAT or outbound rule. The size limits count the three kinds alike. */
interface PoolUse {
  readonly pool: string;
  readonly frontends: readonly string[];
}

export function groupByPart<Item>(
  items: readonly Item[],
  partsOf: (item: Item) => readonly (Reference | undefined)[],
): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    for (const part of partsOf(item)) {
      if (part && !groups.get(partKey(part))?.push(item)) groups.set(partKey(part), [item]);
    }
  }
  return groups;
}

export function poolsOfRule({ backendAddressPool, backendAddressPools = [] }: Rule): readonly Reference[] {
  return backendAddressPool ? [backendAddressPool] : backendAddressPools;
}

export const partsOf = memoised(({ properties }: Balancer): BalancerIndex => {
  const rules = properties.loadBalancingRules;
  const uses = (
    pools: readonly (Reference | undefined)[],
    frontends: readonly (Reference | undefined)[],
  ): PoolUse[] =>
    pools.flatMap((pool) =>
      pool
        ? { pool: partKey(pool), frontends: frontends.flatMap((each) => (each ? partKey(each) : [])) }
        : [],
    );
  return {
    frontends: new Map(properties.frontendIPConfigurations.map((each) => [keyOf(each.name), each])),
    pools: new Map(properties.backendAddressPools.map((each) => [keyOf(each.name), each])),
    rulesByFrontend: groupByPart(rules, (rule) => [rule.properties.frontendIPConfiguration]),
    rulesByPool: groupByPart(rules, (rule) => poolsOfRule(rule.properties)),
    poolUses: [
      ...rules.map(({ properties: rule }) => uses(poolsOfRule(rule), [rule.frontendIPConfiguration])),
      ...properties.inboundNatRules.map(({ properties: rule }) =>
        uses([rule.backendAddressPool], [rule.frontendIPConfiguration]),
      ),
      ...properties.outboundRules.map(({ properties: rule }) =>
        uses([rule.backendAddressPool], rule.frontendIPConfigurations),
      ),
    ].flat(),
  };
});

export function isInternal({ properties }: Balancer): boolean {
  return properties.frontendIPConfigurations[0]?.properties.subnet !== undefined;
}

export function poolKeyIn(balancerId: string, poolName: string): string {
  return keyOf(`${balancerId}/backendAddressPools/${poolName}`);
}

/** Members of either kind, by the pool's name. */
export type PoolSize = (poolName: string) => number;

export function poolSizes(cloud: Cloud, id: string, spec: Balancer): PoolSize {
  const { pools } = partsOf(spec);
  const sizes = new Map(
    Array.from(pools, ([name, { properties }]) => [
      name,
      properties.loadBalancerBackendAddresses.length + cloud.members.inPool(poolKeyIn(id, name)).size,
    ]),
  );
  return (name) => sizes.get(keyOf(name)) ?? 0;
}

export function outboundDemand(
  cloud: Cloud,
  spec: Balancer,
  rule: OutboundRule,
  sizeOf: PoolSize,
): OutboundDemand {
  const { frontends, rulesByFrontend } = partsOf(spec);
  const keys = rule.frontendIPConfigurations.map(partKey);
  const addressesOn = (key: string): number => {
    const prefix = cloud.prefixes.get(keyOf(frontends.get(key)?.properties.publicIPPrefix?.id ?? ""));
    return prefix ? addressesInPrefix(prefix.spec) : 1;
  };
  const natRules = groupByPart(spec.properties.inboundNatRules, (each) => [
    each.properties.frontendIPConfiguration,
  ]);
  return {
    ports: rule.allocatedOutboundPorts,
    ips: keys.reduce((sum, key) => sum + addressesOn(key), 0),
    members: sizeOf(partKey(rule.backendAddressPool)),
    inboundPorts: keys.map((key) =>
      [...(rulesByFrontend.get(key) ?? []), ...(natRules.get(key) ?? [])].flatMap(
        ({ properties }) => properties.frontendPort ?? [],
      ),
    ),
  };
}
