// The members of backend pools. An IP-based pool takes any number of nodes in one write to the pool. A NIC-based
// pool is joined on the machines, so the plan only says which pools they should be in: see nodegroups/.

import assert from "node:assert/strict";
import { diffTargets, type TargetDiff } from "../../../reconcile/targets.ts";
import type { BackendPool, PoolAddress } from "../client/types.ts";
import type { DesiredState } from "../desired/state.ts";
import type { NicPool } from "../nodegroups/pools.ts";
import { canonical } from "../rules/cidr.ts";
import type { ResourceId } from "../rules/resource-id.ts";
import { mostMembers, sizeOfPool } from "./backend-counts.ts";
import {
  type BalancerPatch,
  releasesLastFrontend,
  whyLastFrontendStays,
  withPatchesApplied,
} from "./balancer-patch.ts";
import type { BalancerView } from "./balancer-set.ts";
import type { BalancerChanges } from "./load-balancer.ts";
import { memberAddresses, type NodePool } from "./node-pools.ts";
import type { NodeRules } from "./node-rules.ts";
import type { ExcludedOwners, WriteOf } from "./write.ts";

const MAX_MEMBER_NAME_LENGTH = 80;

export function planIpPools(
  desired: DesiredState,
  { balancer, set, poolMoves }: BalancerChanges,
  nodeRules: NodeRules,
  excluded: ExcludedOwners,
): WriteOf<"backendPool">[] {
  if (!set) return [];
  return balancer.pools.flatMap((pool) => {
    if (pool.type !== "ip" || !(pool.isWanted || poolMoves?.fill.has(pool))) return [];
    const { id, path, resource, nodes } = pool;
    const leftOut = excluded.byWrite.get(id);
    const full = nodeRules.leftOutOf(pool);
    const diff = diffTargets(
      new Set(memberAddresses(resource)),
      nodes,
      (address) => !excluded.held.has(address) && !leftOut?.has(address) && !full?.has(address),
    );
    const { remove } = diff;
    // Pods often leave most of their nodes at once, and that is no sign of a stale list of nodes.
    const removesMost =
      diff.removesMost && (!pool.isLocal || remove.some((one) => !desired.backends[pool.family].has(one)));
    const add = diff.add.length === 0 ? [] : additionsThatFit(desired, balancer, pool, diff);
    if (add.length + remove.length === 0 && !leftOut) return [];
    return {
      kind: "backendPool",
      id,
      path,
      lock: balancer.id,
      etag: balancer.resource?.etag,
      phase: "register",
      owners: add.map((address) => ({
        kind: "node",
        key: address,
        displayName: nodes.get(address) ?? address,
        names: [address],
      })),
      before: resource,
      after: add.length + remove.length === 0 ? resource : withMembers(desired, pool, add, new Set(remove)),
      removesMost,
    };
  });
}

/** A capped pool first takes the members of the others, so that a rule which moves to it loses none. */
function additionsThatFit(
  desired: DesiredState,
  balancer: BalancerView,
  pool: NodePool,
  { add, remove }: TargetDiff,
): readonly string[] {
  const room = mostMembers(desired, balancer, pool) - sizeOfPool(pool.resource) + remove.length;
  if (add.length <= room) return add;
  const serving = new Set(
    balancer.pools.filter(({ hasRules }) => hasRules).flatMap(({ resource }) => memberAddresses(resource)),
  );
  return add.toSorted((a, b) => Number(serving.has(b)) - Number(serving.has(a))).slice(0, room);
}

function withMembers(
  desired: DesiredState,
  { resource: pool, nodes }: NodePool,
  add: readonly string[],
  remove: ReadonlySet<string>,
): BackendPool {
  const staying = (pool.properties.loadBalancerBackendAddresses ?? []).filter(
    ({ properties }) => !properties?.ipAddress || !remove.has(canonical(properties.ipAddress)),
  );
  assert(staying.length + add.length > 0, "the plan empties a pool that serves Services");
  // Azure takes the network on the pool or on each address, never on both.
  const onEach =
    !pool.properties.virtualNetwork && staying.some(({ properties }) => properties?.virtualNetwork);
  const network = { virtualNetwork: pool.properties.virtualNetwork ?? { id: desired.config.vnetId } };
  const names = new Set(staying.map(({ name = "" }) => name.toLowerCase()));
  const added = add.map((ipAddress): PoolAddress => {
    const nodeName = nodes.get(ipAddress) ?? "";
    const isUsable = nodeName.length <= MAX_MEMBER_NAME_LENGTH && !names.has(nodeName);
    return {
      name: isUsable ? nodeName : `ip-${ipAddress.replaceAll(":", "-")}-node`,
      properties: { ipAddress, ...(onEach && network) },
    };
  });
  const loadBalancerBackendAddresses = [...staying, ...added];
  return {
    ...pool,
    properties: { ...pool.properties, ...(!onEach && network), loadBalancerBackendAddresses },
  };
}

export function nicPoolsToJoin(
  desired: DesiredState,
  { balancer, set, patches }: BalancerChanges,
): NicPool[] {
  const pools = set ? balancer.pools.filter(({ type, hasRules }) => type === "nic" && hasRules) : [];
  return pools.map((pool) => nicPoolOf(desired, balancer, patches, pool));
}

/** The NIC-based pools that will be deleted with the last frontend, once the machines have left them. */
export function nicPoolsToLeave({ balancer, set, patches }: BalancerChanges): ResourceId[] {
  if (!set || !releasesLastFrontend(balancer, patches)) return [];
  if (whyLastFrontendStays(set, balancer) === "foreignChildren") return [];
  return balancer.pools.filter(({ type, hasRules }) => type === "nic" && !hasRules).map(({ id }) => id);
}

export function unusedNicPools({ balancer, set }: BalancerChanges): ResourceId[] {
  if (!set || balancer.rulesByFrontend.size > 0) return [];
  if (whyLastFrontendStays(set, balancer) === "foreignChildren") return [];
  return balancer.pools.filter(({ type }) => type === "nic").map(({ id }) => id);
}

function nicPoolOf(
  desired: DesiredState,
  balancer: BalancerView,
  patches: readonly BalancerPatch[],
  pool: NodePool,
): NicPool {
  const { id, path, family, resource, givesEgress } = pool;
  const planned = balancer.resource && {
    ...balancer.resource,
    properties: withPatchesApplied(balancer, patches),
  };
  const maxMembers = Math.min(
    mostMembers(desired, balancer, pool),
    mostMembers(desired, { ...balancer, resource: planned }, pool),
  );
  return {
    id,
    path,
    family,
    sku: balancer.resource?.sku?.name === "Standard" ? "Standard" : "Basic",
    internal: balancer.internal,
    givesEgress,
    vmSet: balancer.vmSet,
    maxMembers,
    // Members that serve no Service, such as draining nodes, take room too.
    isNearLimit:
      maxMembers < desired.backends[family].size + desired.draining[family].size + sizeOfPool(resource),
    members: resource.properties.backendIPConfigurations ?? [],
  };
}
