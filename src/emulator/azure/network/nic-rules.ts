// "Rules per NIC (across all IPs on a NIC)", in Microsoft's "Azure subscription and service limits": rules of
// every kind count together, whichever balancer they are on and however the NIC came to be in the pool.

import { memoised } from "../../../model/collections.ts";
import { canonical } from "../state/addresses.ts";
import { overLimit } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf, parentOf } from "../state/ids.ts";
import type { Member } from "../state/members.ts";
import { partsOf, poolKeyIn } from "./balancer-parts.ts";
import type { Balancer, Pool } from "./specs.ts";

export type IpConfig = Pick<Member, "id" | "address" | "poolKeys">;

interface UsedPool {
  readonly key: string;
  readonly rules: number;
  readonly addresses: ReadonlySet<string>;
}

export const addressesIn = memoised(
  (pool: Pool): ReadonlySet<string> =>
    new Set(pool.loadBalancerBackendAddresses.map(({ properties }) => canonical(properties.ipAddress ?? ""))),
);

/** For a write of a balancer or one of its pools. */
export function checkNicsBehind(cloud: Cloud, id: string, spec: Balancer): void {
  const others = [...cloud.balancers.values()].filter(({ key }) => key !== keyOf(id));
  const rulesByNic = new Map<string, number>();
  for (const { key, rules, addresses } of poolsToCount(cloud, [...others, { id, spec }])) {
    const nics = Array.from(cloud.members.inPool(key), (member) => parentOf(member.id));
    for (const address of addresses) {
      const [member] = cloud.members.at(address);
      nics.push(member ? parentOf(member.id) : address);
    }
    for (const nic of nics) rulesByNic.set(nic, (rulesByNic.get(nic) ?? 0) + rules);
  }
  checkCounts(cloud, rulesByNic);
}

/** For a write of NICs or instances. `wanted` gives all their IP configurations, as they would be. */
export function checkNicsJoining(cloud: Cloud, wanted: () => readonly IpConfig[]): void {
  const pools = poolsToCount(cloud, [...cloud.balancers.values()]);
  const rulesByNic = new Map<string, number>();
  for (const { id, address, poolKeys } of pools.length > 0 ? wanted() : []) {
    for (const { key, rules, addresses } of pools) {
      if (!poolKeys.includes(key) && !addresses.has(address)) continue;
      rulesByNic.set(parentOf(id), (rulesByNic.get(parentOf(id)) ?? 0) + rules);
    }
  }
  checkCounts(cloud, rulesByNic);
}

/** None while all rules together are within the limit, which spares most writes a pass over every member. */
function poolsToCount(
  cloud: Cloud,
  balancers: readonly { readonly id: string; readonly spec: Balancer }[],
): UsedPool[] {
  const total = balancers.reduce((sum, { spec }) => sum + partsOf(spec).poolUses.length, 0);
  if (total <= cloud.settings.quotas.rulesPerNic) return [];
  return balancers.flatMap(({ id, spec }) =>
    Array.from(partsOf(spec).pools, ([name, { properties }]) => ({
      key: poolKeyIn(id, name),
      rules: partsOf(spec).poolUses.filter(({ pool }) => pool === name).length,
      addresses: addressesIn(properties),
    })),
  );
}

function checkCounts(cloud: Cloud, rulesByNic: ReadonlyMap<string, number>): void {
  const most = cloud.settings.quotas.rulesPerNic;
  for (const [nic, rules] of rulesByNic) {
    if (rules <= most) continue;
    const message = `Network interface ${nic} cannot have more than ${most} rules, and would have ${rules}.`;
    throw overLimit("rulesPerNic", message, "LoadBalancerRuleCountLimitReachedForNic");
  }
}
