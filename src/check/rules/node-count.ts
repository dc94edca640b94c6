import { listed, sentences } from "../../runtime/words.ts";
import { DEFAULT_SURGE, surgeNodes } from "../../snat/surge.ts";
import type { Inventory } from "../inventory.ts";
import { ifKnown, isUnknown, Unknown } from "../known.ts";
import type { Cluster, NodePool } from "../model.ts";
import { type Egress, type NodeGroup, poolGroups, poolsByCluster } from "./egress.ts";

/** How many nodes share the ports. Where a size is unknown, every figure counts only what is known. */
export interface NodeCount {
  readonly smallest: number;
  readonly now: number | undefined;
  /** At its largest, with surge, if every assumption takes its lowest value. */
  readonly lowEstimate: number;
  /** The same, if every assumption takes its highest value. */
  readonly highEstimate: number;
  /** Why it may be larger still. */
  readonly uncertainty: Unknown | undefined;
  /** A sentence on how `highEstimate` adds up. */
  readonly breakdown: string;
  readonly assumptions: readonly string[];
}

interface GroupCount {
  readonly group: NodeGroup;
  readonly largest: number;
  readonly minSurge: number;
  readonly maxSurge: number;
}

export interface PoolCount extends Omit<GroupCount, "group"> {
  readonly pool: NodePool;
  /** Without the cluster's name. */
  readonly name: string;
  /** Why it may be larger still. */
  readonly uncertainty: Unknown | undefined;
}

export interface SizedCluster {
  readonly cluster: Cluster;
  readonly pools: readonly PoolCount[];
}

const GIVE_MAX_NODES = "Give the largest size with --max-nodes N.";

export const DEFAULT_SURGE_ASSUMED =
  "Where no surge is set, 10% a pool is assumed: AKS's API gives that as the default, and its guides give 1 node.";
const NODE_PUBLIC_IPS_ASSUMED =
  "Nodes with a public IP of their own use no SNAT ports, but are assumed to be given them.";

/** `maxNodes` replaces unknown sizes and raises known ones. It never lowers what the files declare. */
export function countNodes({ groups, uncertainty }: Egress, maxNodes: number | undefined): NodeCount {
  const counts = countGroups(groups, maxNodes);
  const total = (of: (count: GroupCount) => number): number =>
    counts.reduce((sum, count) => sum + of(count), 0);
  // A figure below what is known already cannot be the largest size.
  const isSettled = total(({ largest }) => largest) === maxNodes;
  const isNowKnown = uncertainty === undefined && groups.every(({ size }) => !isUnknown(size.now));
  return {
    smallest: total(({ group: { size } }) => ifKnown(size.smallest) ?? ifKnown(size.now) ?? 0),
    now: isNowKnown ? total(({ group }) => group.size.now as number) : undefined,
    lowEstimate: total(({ group, largest, minSurge }) => (group.hasNodePublicIps ? 0 : largest + minSurge)),
    highEstimate: total(({ largest, maxSurge }) => largest + maxSurge),
    uncertainty: isSettled ? undefined : firstUncertainty(groups, uncertainty),
    breakdown: breakdown(counts, maxNodes),
    assumptions: [
      ...(counts.some(({ minSurge, maxSurge }) => minSurge < maxSurge) ? [DEFAULT_SURGE_ASSUMED] : []),
      ...(groups.some(({ hasNodePublicIps }) => hasNodePublicIps) ? [NODE_PUBLIC_IPS_ASSUMED] : []),
    ],
  };
}

export function countGroups(groups: readonly NodeGroup[], maxNodes: number | undefined): GroupCount[] {
  return withMaxNodes(groups, maxNodes).map(withSurge);
}

export function sizeClusters(inventory: Inventory, maxNodes: number | undefined): SizedCluster[] {
  const poolsOf = poolsByCluster(inventory);
  return inventory.all("cluster").map((cluster) => {
    const own = poolsOf(cluster);
    const counts = countGroups(poolGroups(cluster, own), maxNodes);
    const isSettled = counts.reduce((sum, { largest }) => sum + largest, 0) === maxNodes;
    const pools = own.map((pool, index): PoolCount => {
      const { group, ...count } = counts[index] as GroupCount;
      const uncertainty = isSettled ? undefined : firstUncertainty([group], undefined);
      return { ...count, pool, name: group.name, uncertainty };
    });
    return { cluster, pools };
  });
}

function firstUncertainty(
  groups: readonly NodeGroup[],
  uncertainty: Unknown | undefined,
): Unknown | undefined {
  const causes = groups.flatMap(({ name, size, surge }) =>
    [size.largest, surge]
      .filter(isUnknown)
      .map(({ reason, remedy }) => ({ reason: `for ${name}, ${reason}`, remedy })),
  );
  const cause = uncertainty ?? causes[0];
  const otherwise = cause?.remedy?.replace(/^./, (first) => `Or ${first.toLowerCase()}`);
  return cause && new Unknown(cause.reason, sentences(GIVE_MAX_NODES, otherwise));
}

/** The nodes that `maxNodes` adds go to a group of unknown size, or else to the largest. */
function withMaxNodes(groups: readonly NodeGroup[], maxNodes = 0): { group: NodeGroup; largest: number }[] {
  const sized = groups.map((group) => {
    const { smallest, now, largest } = group.size;
    return { group, largest: Math.max(...[smallest, now, largest].map((count) => ifKnown(count) ?? 0)) };
  });
  const extra = maxNodes - sized.reduce((sum, { largest }) => sum + largest, 0);
  if (extra <= 0) return sized;
  const growing =
    sized.find(({ group }) => isUnknown(group.size.largest)) ??
    sized.filter(({ group }) => !group.hasNodePublicIps).toSorted((a, b) => b.largest - a.largest)[0];
  if (growing) return sized.map((one) => (one === growing ? { ...one, largest: one.largest + extra } : one));
  const size = { smallest: 0, now: 0, largest: extra };
  return [
    ...sized,
    {
      group: { name: "others", size, surge: { nodes: 0 }, hasNodePublicIps: false, source: undefined },
      largest: extra,
    },
  ];
}

function withSurge({ group, largest }: { group: NodeGroup; largest: number }): GroupCount {
  const surge = ifKnown(group.surge);
  // AKS never adds more surge nodes than there are nodes to upgrade.
  const mostSurge = isUnknown(group.size.largest) ? Number.POSITIVE_INFINITY : largest;
  const maxSurge = Math.min(mostSurge, surgeNodes(largest, surge ?? DEFAULT_SURGE));
  const minSurge = surge ? maxSurge : isUnknown(group.surge) ? 0 : Math.min(1, maxSurge);
  return { group, largest, minSurge, maxSurge };
}

function breakdown(counts: readonly GroupCount[], maxNodes: number | undefined): string {
  if (counts.length === 0) return "";
  const hasSurge = counts.some(({ maxSurge }) => maxSurge > 0);
  const terms = counts
    .toSorted((a, b) => b.largest - a.largest)
    .map(
      ({ group, largest, maxSurge }) => `${largest}${maxSurge > 0 ? ` + ${maxSurge}` : ""} for ${group.name}`,
    );
  const raised = maxNodes === undefined ? "" : ` with --max-nodes ${maxNodes}`;
  return `Largest size${hasSurge ? " plus upgrade surge" : ""}${raised}: ${listed(terms)}.`;
}
