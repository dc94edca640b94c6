import type { ClusterIdentity, Notice } from "../../../controller/provider.ts";
import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import type { AzureConfig } from "../rules/cloud-config.ts";
import { parentOf, type ResourceId, sameId } from "../rules/resource-id.ts";
import { matchesEveryScaleSet, matchesScaleSet, namesScaleSet } from "../rules/scale-set-patterns.ts";
import { listedNics, type NodeGroup } from "./inventory.ts";
import { balancersOf, type DesiredPools, joiningConfiguration, type NicPool, poolsOf } from "./pools.ts";
import { alreadyHasEgress, basicTakesOneSet, unprovenScaleSet } from "./problems.ts";

/** What one of the cluster's groups should do about the pools. */
export interface GroupPools {
  readonly group: NodeGroup;
  readonly join: readonly NicPool[];
  /** For the model and every member. */
  readonly leave: readonly ResourceId[];
  /** Some pool is about to be deleted. */
  readonly releases: boolean;
  /** For members whose node is excluded or gone. */
  readonly removeFrom: readonly ResourceId[];
  /** Those of them in which a node that is being drained must stay. */
  readonly givingEgress: readonly ResourceId[];
}

export interface PoolAssignments {
  readonly assignments: readonly GroupPools[];
  readonly notices: readonly Notice[];
}

export function assignPools(
  groups: readonly NodeGroup[],
  desired: DesiredPools,
  cluster: ClusterIdentity,
  config: AzureConfig,
): PoolAssignments {
  const judge = ownershipClassifier(groups, desired, cluster, config);
  const ours = groups.filter((group) => judge(group) === "ours");
  const poolGroups = desired.join.map((pool) =>
    pool.outbound ? groupsForOutbound(pool, ours) : groupsForInbound(pool, ours, config),
  );
  const wantsEverySet = desired.join.some(({ outbound }) => matchesEveryScaleSet(outbound?.scaleSets ?? []));
  const unproven = wantsEverySet ? groups.filter((group) => judge(group) === "unproven") : [];
  return {
    assignments: ours.map((group) => {
      const join = poolGroups.filter(({ eligible }) => eligible.has(group)).map(({ pool }) => pool);
      return assignmentOf(group, join, desired);
    }),
    notices: [...poolGroups.flatMap(({ notices }) => notices), ...unproven.map(unprovenScaleSet)],
  };
}

interface PoolGroups {
  readonly pool: NicPool;
  readonly eligible: ReadonlySet<NodeGroup>;
  readonly notices: readonly Notice[];
}

function groupsForInbound(pool: NicPool, groups: readonly NodeGroup[], config: AzureConfig): PoolGroups {
  // A set whose every node is excluded, such as the control plane's, stays out. An empty one joins.
  const willing = groups.filter(
    (group) =>
      servingCount(group) > 0 ||
      (group.scaleSet && group.machines.every(({ departedAtMs }) => departedAtMs !== undefined)),
  );
  if (pool.sku === "Standard") return { pool, eligible: new Set(willing), notices: [] };

  const balancer = parentOf(pool.id);
  const member = groups.find((group) => balancersOf(listedNics(group)).includes(balancer));
  if (pool.vmSet !== undefined) {
    const isChosen = (group: NodeGroup): boolean =>
      member ? group === member : sameId(group.name, pool.vmSet);
    return { pool, eligible: new Set(willing.filter(isChosen)), notices: [] };
  }
  const holder =
    member ??
    willing.find(({ name }) => sameId(name, config.primaryVmSet)) ??
    willing.toSorted((a, b) => servingCount(b) - servingCount(a) || (a.id < b.id ? -1 : 1))[0];
  if (!holder) return { pool, eligible: new Set(), notices: [] };
  const leftOut = willing.filter((group) => group !== holder && servingCount(group) > 0);
  return {
    pool,
    eligible: new Set(willing.filter((group) => group === holder)),
    notices: leftOut.map((group) => basicTakesOneSet(pool, holder, group)),
  };
}

function groupsForOutbound(pool: NicPool, groups: readonly NodeGroup[]): PoolGroups {
  const { scaleSets = [], yieldsTo = [] } = pool.outbound ?? {};
  const eligible = new Set<NodeGroup>();
  const notices: Notice[] = [];
  for (const group of groups) {
    if (!(group.scaleSet ? matchesScaleSet(scaleSets, group.name) : matchesEveryScaleSet(scaleSets)))
      continue;
    const held = poolsOf(listedNics(group));
    const other = yieldsTo.find((id) => held.includes(id));
    if (other && !held.includes(pool.id)) notices.push(alreadyHasEgress(group, pool, other));
    else eligible.add(group);
  }
  return { pool, eligible, notices };
}

function assignmentOf(group: NodeGroup, pools: readonly NicPool[], desired: DesiredPools): GroupPools {
  const outbound = pools.filter((pool) => pool.outbound);
  const egressPools = idsOf(outbound);
  const inbound = pools.filter((pool) => !pool.outbound && !egressPools.includes(pool.id));
  // An adopted outbound rule may share the Services' pool. Even an excluded node then needs that pool.
  const allEgressPools = idsOf(desired.join.filter((pool) => pool.outbound));
  const replaced = outbound.flatMap((pool) => pool.outbound?.replaces ?? []);
  const stillWanted = idsOf(desired.join);
  return {
    group,
    join: [...outbound, ...inbound],
    leave: [
      ...desired.leave.filter((id) => !stillWanted.includes(id)),
      ...replaced.filter((id) => !egressPools.includes(id)),
    ],
    releases: desired.leave.length > 0,
    givingEgress: idsOf(desired.join.filter(({ givesEgress }) => givesEgress)),
    removeFrom: idsOf(desired.join.filter((pool) => !pool.outbound)).filter(
      (id) => !allEgressPools.includes(id),
    ),
  };
}

function idsOf(pools: readonly NicPool[]): ResourceId[] {
  return pools.map(({ id }) => id);
}

function servingCount({ machines }: NodeGroup): number {
  return machines.filter(({ servesInbound }) => servesInbound).length;
}

/** `unproven`: it could be the cluster's, but it has instances and none of them is a node. */
export type GroupOwnership = "ours" | "foreign" | "unproven";

const NAMING_TAGS = [
  "cluster-autoscaler-name",
  "k8s-azure-cluster-name",
  "kubernetes-cluster-name",
  CLUSTER_UID_TAG,
];
const NAMING_KEY = /^(?:kubernetes\.io|sigs\.k8s\.io_cluster-api-provider-azure)_cluster_(.+)$/;
const AKS_ENGINE_TAG = "resourcenamesuffix";

/** A resource group can hold several clusters' scale sets, and an empty one has no node to show whose it is. */
function ownershipClassifier(
  groups: readonly NodeGroup[],
  { join, leave }: DesiredPools,
  cluster: ClusterIdentity,
  config: AzureConfig,
): (group: NodeGroup) => GroupOwnership {
  const proven = groups.filter(({ machines }) => machines.length > 0);
  const pools = [...join.map(({ id }) => id), ...leave];
  const patterns = join.flatMap(({ outbound }) => outbound?.scaleSets ?? []);
  const names = new Set([cluster.name, cluster.uid, ...proven.flatMap(clusterNames)].map(lower));
  const suffixes = new Set(proven.flatMap((group) => tagValues(group, [AKS_ENGINE_TAG])));
  const subnets = new Set([lower(`${config.vnetId}/subnets/${config.subnetName}`), ...proven.map(subnetOf)]);
  const balancers = new Set([
    ...pools.map(parentOf),
    ...proven.flatMap((group) => balancersOf(listedNics(group))),
  ]);

  return (group) => {
    if (group.machines.length > 0) return "ours";
    if (!group.scaleSet) return "foreign";
    if (namesScaleSet(patterns, group.name)) return "ours";
    const named = clusterNames(group);
    if (named.length > 0) return named.some((name) => names.has(name)) ? "ours" : "foreign";
    const [suffix] = tagValues(group, [AKS_ENGINE_TAG]);
    if (suffix !== undefined && suffixes.size > 0) return suffixes.has(suffix) ? "ours" : "foreign";
    const nics = listedNics(group);
    if (poolsOf(nics).some((id) => pools.includes(id))) return "ours";
    if (!subnets.has(subnetOf(group)) || balancersOf(nics).some((id) => !balancers.has(id))) return "foreign";
    return group.scaleSet.sku?.capacity || group.vms.length > 0 ? "unproven" : "ours";
  };
}

/** The clusters that a scale set's tags name. */
function clusterNames(group: NodeGroup): string[] {
  const inKeys = Object.keys(group.scaleSet?.tags ?? {}).flatMap(
    (key) => NAMING_KEY.exec(lower(key))?.[1] ?? [],
  );
  return [...tagValues(group, NAMING_TAGS), ...inKeys];
}

function tagValues({ scaleSet }: NodeGroup, keys: readonly string[]): string[] {
  return Object.entries(scaleSet?.tags ?? {})
    .filter(([key]) => keys.includes(lower(key)))
    .map(([, value]) => lower(value));
}

function subnetOf(group: NodeGroup): string {
  return lower(joiningConfiguration(listedNics(group), "IPv4")?.properties?.subnet?.id ?? group.id);
}

function lower(text: string): string {
  return text.toLowerCase();
}
