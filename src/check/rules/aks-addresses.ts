// The addresses that an AKS cluster takes in each network mode, from Microsoft's "IP address planning for AKS
// clusters" and the pages on Azure CNI Overlay and Azure CNI Pod Subnet.

import { contains, formatRange, type IpRange, parseRange } from "../../cloud/azure/rules/cidr.ts";
import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import { addTo } from "../../model/collections.ts";
import { counted, listed, sentences } from "../../runtime/words.ts";
import { type Finding, findingOn, type Violation } from "../finding.ts";
import type { Inventory } from "../inventory.ts";
import { ifKnown, isUnknown, type Known, type Unknown } from "../known.ts";
import type { Cluster, ClusterNetwork, Position, ResourceRef, Setting, Subnet } from "../model.ts";
import { DEFAULT_SURGE_ASSUMED, type PoolCount, type SizedCluster } from "./node-count.ts";
import { type PossibleRefusals, type Refusal, refusedOn } from "./refusals.ts";

/** Azure keeps the first four addresses of a subnet's prefix, and the last. */
const RESERVED_PER_PREFIX = 5;
const POD_SUBNET_BLOCK = 16;
const POD_CIDR_PER_NODE = 256;
export const MIN_PODS = 10;
const DEFAULT_MAX_PODS = { nodeSubnet: 30, podSubnet: 110 } as const;
const DEFAULT_POD_CIDR = "10.244.0.0/16";
const DEFAULT_SERVICE_CIDR = "10.0.0.0/16";
const MAX_SERVICE_ADDRESSES = 2n ** 20n;
const RESERVED_BY_AKS = ["169.254.0.0/16", "172.30.0.0/16", "172.31.0.0/16", "192.0.2.0/24"];
const FITS_UNTIL_UPGRADE =
  "It fits until an upgrade at that size adds surge nodes, and then the upgrade fails.";

/** What one pool takes from one subnet. */
interface SubnetDemand extends PoolCount {
  readonly cluster: Cluster;
  readonly subnet: ResourceRef;
  readonly perNode: number;
  readonly holdsPods: boolean;
  readonly isSizeUnknown: boolean;
  /** Why it may take more. */
  readonly uncertainty: Unknown | undefined;
}

export function checkAksAddresses(
  clusters: readonly SizedCluster[],
  inventory: Inventory,
): { findings: Finding[]; notes: string[] } {
  const bySubnet = new Map<unknown, Map<Subnet, SubnetDemand[]>>();
  const findings: Finding[] = [];
  const notes: string[] = [];
  for (const sized of clusters) {
    const { cluster } = sized;
    if (!cluster.network) continue;
    // Clusters in different plans or environments may name one subnet without ever sharing it.
    const set = inventory.resourceSetOf(cluster);
    const demands = bySubnet.get(set) ?? new Map<Subnet, SubnetDemand[]>();
    bySubnet.set(set, demands);
    const subnets = new Set<Subnet>();
    const unseen = new Map<ResourceRef, SubnetDemand[]>();
    for (const demand of demandsOf(sized, cluster.network)) {
      const subnet =
        inventory.find("subnet", demand.subnet, demand.pool) ??
        inventory.find("subnet", demand.subnet, cluster);
      if (subnet?.prefixes) {
        subnets.add(subnet);
        addTo(demands, subnet, demand);
      } else addTo(unseen, demand.subnet, demand);
    }
    notes.push(...[...unseen.values()].map(noteOnUnseenSubnet));
    findings.push(
      ...checkPodCidr(sized, cluster.network).map((violation) => findingOn(cluster, violation)),
      ...refusedOn(cluster, "cluster-network-invalid", checkRanges(cluster.network, [...subnets])),
    );
  }
  for (const demands of bySubnet.values()) {
    for (const [subnet, own] of demands)
      findings.push(...checkSubnet(subnet, own).map((one) => findingOn(subnet, one)));
  }
  return { findings, notes };
}

export function demandsOf({ cluster, pools }: SizedCluster, network: ClusterNetwork): SubnetDemand[] {
  // A pool that names no subnet joins that of the cluster's first pool.
  const inherited = pools.find(({ pool }) => pool.network?.subnet)?.pool.network;
  return pools.flatMap((count) => {
    const own = count.pool.network;
    const { subnet, podSubnet } = (own?.subnet ? own : inherited) ?? {};
    if (!own || subnet === undefined) return [];
    const maxPods = own.maxPods?.value;
    const demand = (
      on: ResourceRef,
      perNode: number,
      holdsPods: boolean,
      ...inputs: unknown[]
    ): SubnetDemand => ({
      ...count,
      cluster,
      subnet: on,
      perNode,
      holdsPods,
      isSizeUnknown: count.uncertainty !== undefined,
      uncertainty: count.uncertainty ?? inputs.find(isUnknown),
    });
    const pods = (fallback: number): number => (isUnknown(maxPods) ? MIN_PODS : (maxPods ?? fallback));
    if (podSubnet !== undefined) {
      // On demand, a node holds one block from the start and takes more only as pods need them.
      const blocks = own.hasStaticBlocks
        ? Math.ceil((pods(DEFAULT_MAX_PODS.podSubnet) + 1) / POD_SUBNET_BLOCK)
        : 1;
      return [
        demand(subnet, 1, false),
        demand(podSubnet, blocks * POD_SUBNET_BLOCK, true, own.hasStaticBlocks && maxPods),
      ];
    }
    const { plugin, pluginMode } = network;
    if (plugin === "azure" && pluginMode === undefined) {
      return [demand(subnet, 1 + pods(DEFAULT_MAX_PODS.nodeSubnet), true, maxPods)];
    }
    return [demand(subnet, 1, false, pluginMode !== "overlay" && plugin, plugin === "azure" && pluginMode)];
  });
}

function addressesNeeded(demands: readonly SubnetDemand[], surge: "minSurge" | "maxSurge"): number {
  return demands.reduce((sum, demand) => sum + (demand.largest + demand[surge]) * demand.perNode, 0);
}

/** If only the pods a node or the network mode is unknown, AKS's limit on pods still bounds what the pools take. */
function mostAddresses(demands: readonly SubnetDemand[]): number {
  if (demands.some(({ isSizeUnknown }) => isSizeUnknown)) return Number.POSITIVE_INFINITY;
  const perNode = Math.ceil((AZURE_SIZE_LIMITS.podsPerAksNode.max + 1) / POD_SUBNET_BLOCK) * POD_SUBNET_BLOCK;
  return addressesNeeded(
    demands.map((one) => (one.uncertainty ? { ...one, perNode } : one)),
    "maxSurge",
  );
}

function checkSubnet({ prefixes }: Subnet, demands: readonly SubnetDemand[]): Violation[] {
  const needed = addressesNeeded(demands, "maxSurge");
  const base = { rule: "subnet-too-small", position: prefixes?.position } as const;
  const larger = `a /${prefixLengthFor(needed + RESERVED_PER_PREFIX)} or larger`;
  if (isUnknown(prefixes?.value)) {
    const message = `Its node pools need ${needed} addresses, and its size is unknown: ${prefixes.value.reason}.`;
    return [
      {
        ...base,
        severity: "unknown",
        message,
        remedy: sentences(prefixes.value.remedy, `It must be ${larger}.`),
      },
    ];
  }
  const ranges = ipv4Ranges(prefixes?.value ?? []);
  if (ranges.length === 0) return [];
  const usable = ranges.reduce((sum, { size }) => sum + Math.max(0, Number(size) - RESERVED_PER_PREFIX), 0);
  const supply = `${listed(ranges.map(formatRange))} has ${usable} usable addresses`;
  const uncertainty = demands.find((demand) => demand.uncertainty)?.uncertainty;
  if (needed <= usable) {
    if (!uncertainty || mostAddresses(demands) <= usable) return [];
    const message = `${supply}, but how many its node pools need is unknown: ${uncertainty.reason}.`;
    return [
      { ...base, severity: "unknown", message, remedy: uncertainty.remedy ?? "Give the value in the files." },
    ];
  }
  const clusters = [...new Set(demands.map(({ cluster }) => cluster))];
  const least = addressesNeeded(demands, "minSurge");
  const failsAlone = clusters.some(
    (one) =>
      addressesNeeded(
        demands.filter(({ cluster }) => cluster === one),
        "minSurge",
      ) > usable,
  );
  const podsShareIt = demands.some(
    ({ holdsPods, perNode, pool }) => holdsPods && !pool.network?.podSubnet && perNode > 1,
  );
  return [
    {
      ...base,
      severity: failsAlone ? "error" : "warning",
      message: sentences(
        `${supply}, and its node pools need ${uncertainty ? "at least " : ""}${needed}.`,
        `Largest size plus upgrade surge, times addresses a node: ${listed(demands.map(describeDemand))}.`,
        demands.reduce((sum, { largest, perNode }) => sum + largest * perNode, 0) <= usable
          ? FITS_UNTIL_UPGRADE
          : "AKS refuses such pools with InsufficientSubnetSize, or their growth fails with SubnetIsFull.",
        least <= usable && DEFAULT_SURGE_ASSUMED,
        least > usable && !failsAlone && "This assumes that the clusters are at their largest together.",
      ),
      remedy: sentences(
        `Make it ${larger}; if it is in use, add pools in a new subnet instead.`,
        podsShareIt
          ? "Or lower the pools' largest size or their pods a node, or move to Azure CNI Overlay, which replaces the nodes."
          : "Or lower the pools' largest size.",
      ),
      involves: demands.flatMap(({ cluster, pool }) => [cluster, pool]),
      related: [
        ...sizePositions(demands),
        ...demands.flatMap(({ holdsPods, pool }) =>
          holdsPods && pool.network?.maxPods ? [pool.network.maxPods.position] : [],
        ),
      ],
    },
  ];
}

function describeDemand({ name, largest, maxSurge, perNode }: SubnetDemand): string {
  return `(${largest} + ${maxSurge}) x ${perNode} for ${name}`;
}

function sizePositions(counts: readonly PoolCount[]): Position[] {
  return counts.flatMap(({ pool }) => pool.size.position ?? []);
}

/** Most clusters take their subnet from elsewhere, so this is a note and not a finding on each of them. */
function noteOnUnseenSubnet(demands: readonly SubnetDemand[]): string {
  const needed = addressesNeeded(demands, "maxSurge");
  const unseen = `${demands[0]?.cluster.name}: the size of the subnet of ${listed(demands.map(({ name }) => name))} is unknown, and is not checked.`;
  const atLeast = demands.some(({ uncertainty }) => uncertainty) ? "at least " : "";
  const size = `a /${prefixLengthFor(needed + RESERVED_PER_PREFIX)}`;
  return sentences(unseen, needed > 0 && `It needs ${atLeast}${needed} addresses, ${size}.`);
}

/** With no plugin named, AKS has used kubenet and then Overlay, and both have a pod CIDR. */
function usesPodCidr({ plugin, pluginMode, podCidr }: ClusterNetwork): boolean {
  return plugin === "kubenet" || pluginMode === "overlay" || (plugin === undefined && podCidr !== undefined);
}

/** How many nodes the pod CIDR holds. Undefined if the cluster has none, or it is unknown. */
export function podCidrRoom(network: ClusterNetwork): number | undefined {
  const [range] = usesPodCidr(network) ? ipv4Ranges([network.podCidr?.value ?? DEFAULT_POD_CIDR]) : [];
  return range && Math.floor(Number(range.size) / POD_CIDR_PER_NODE);
}

function checkPodCidr({ pools }: SizedCluster, network: ClusterNetwork): Violation[] {
  if (!usesPodCidr(network)) return [];
  const { podCidr } = network;
  const total = (surge: "minSurge" | "maxSurge"): number =>
    pools.reduce((sum, pool) => sum + pool.largest + pool[surge], 0);
  const nodes = total("maxSurge");
  const base = { rule: "pod-cidr-too-small", position: podCidr?.position } as const;
  const larger = `a /${prefixLengthFor(nodes * POD_CIDR_PER_NODE)} or larger`;
  const cidr = podCidr?.value ?? DEFAULT_POD_CIDR;
  if (isUnknown(cidr)) {
    const message = `Its pod CIDR must hold ${counted(nodes, "node")}, and is unknown: ${cidr.reason}.`;
    return [
      { ...base, severity: "unknown", message, remedy: sentences(cidr.remedy, `It must be ${larger}.`) },
    ];
  }
  const room = podCidrRoom(network);
  if (room === undefined) return [];
  const supply = `Each node takes a /24 of the pod CIDR, so ${cidr} holds ${counted(room, "node")}`;
  const uncertainty = pools.find((pool) => pool.uncertainty)?.uncertainty;
  if (nodes <= room) {
    if (!uncertainty || !podCidr) return [];
    const message = `${supply}, but its largest size is unknown: ${uncertainty.reason}.`;
    return [{ ...base, severity: "unknown", message, remedy: uncertainty.remedy ?? "" }];
  }
  const mayFit = total("minSurge") <= room;
  const terms = pools.map(({ name, largest, maxSurge }) => `${largest} + ${maxSurge} for ${name}`);
  return [
    {
      ...base,
      severity: mayFit || !podCidr ? "warning" : "error",
      message: sentences(
        `${supply}, and it can reach ${nodes}.`,
        `Largest size plus upgrade surge: ${listed(terms)}.`,
        pools.reduce((sum, { largest }) => sum + largest, 0) <= room && FITS_UNTIL_UPGRADE,
        !podCidr && "No pod CIDR is set, so AKS's default is assumed.",
        mayFit && DEFAULT_SURGE_ASSUMED,
      ),
      remedy: `Make the pod CIDR ${larger}, or lower the pools' largest size. On a live cluster only Overlay with Linux nodes can expand it, and Terraform replaces the cluster to change it.`,
      involves: pools.map(({ pool }) => pool),
      related: sizePositions(pools),
    },
  ];
}

interface NamedRange {
  readonly name: string;
  readonly range: IpRange;
  readonly position: Position | undefined;
  readonly isDefault?: boolean;
  readonly subnet?: Subnet;
}

function checkRanges(network: ClusterNetwork, subnets: readonly Subnet[]): PossibleRefusals {
  const service = namedRange("service CIDR", network.serviceCidr, DEFAULT_SERVICE_CIDR);
  const pod = usesPodCidr(network) ? namedRange("pod CIDR", network.podCidr, DEFAULT_POD_CIDR) : undefined;
  const own = [service, pod].filter((one) => one !== undefined);
  const ofSubnets = subnets.flatMap((subnet) =>
    ipv4Ranges(ifKnown(subnet.prefixes?.value) ?? []).map(
      (range): NamedRange => ({
        name: `subnet ${subnet.name}`,
        range,
        position: subnet.prefixes?.position,
        subnet,
      }),
    ),
  );
  return [
    service && pod && overlap(service, pod),
    ...own.flatMap((one) => ofSubnets.map((subnet) => overlap(one, subnet))),
    ...own.map(reserved),
    service !== undefined &&
      service.range.size > MAX_SERVICE_ADDRESSES && {
        message: `The service CIDR ${formatRange(service.range)} is larger than a /12, which AKS refuses.`,
        remedy: "Use a /16.",
        position: service.position,
      },
    service && !service.isDefault && dnsServiceIp(network.dnsServiceIp, service.range),
  ];
}

function namedRange(
  name: string,
  setting: Setting<string> | undefined,
  fallback: string,
): NamedRange | undefined {
  const [range] = ipv4Ranges([setting?.value ?? fallback]);
  return range && { name, range, position: setting?.position, isDefault: !setting };
}

function overlaps(a: IpRange, b: IpRange): boolean {
  return contains(a, b) || contains(b, a);
}

function overlap(one: NamedRange, other: NamedRange): Refusal | undefined {
  if (!overlaps(one.range, other.range)) return undefined;
  const assumed = [one, other].find(({ isDefault }) => isDefault);
  return {
    severity: assumed ? "warning" : "error",
    message: sentences(
      `The ${one.name} ${formatRange(one.range)} overlaps the ${other.name}, ${formatRange(other.range)}, which AKS refuses.`,
      assumed && `No ${assumed.name} is set, so AKS's default is assumed.`,
    ),
    remedy: `Set the ${(assumed ?? one).name} to a range that nothing in or connected to the virtual network uses.`,
    position: one.position ?? other.position,
    involves: other.subnet && [other.subnet],
  };
}

function reserved({ name, range, position }: NamedRange): Refusal | undefined {
  const taken = ipv4Ranges(RESERVED_BY_AKS).find((one) => overlaps(one, range));
  return (
    taken && {
      severity: "warning",
      message: `The ${name} ${formatRange(range)} overlaps ${formatRange(taken)}, which AKS keeps for itself.`,
      remedy: `Use a range outside ${RESERVED_BY_AKS.join(", ")}.`,
      position,
    }
  );
}

function dnsServiceIp(setting: Setting<string> | undefined, service: IpRange): Refusal | undefined {
  const text = ifKnown(setting?.value);
  const [address] = ipv4Ranges([`${text}/32`]);
  if (!address || (contains(service, address) && address.first > service.first + 1n)) return undefined;
  const usual = formatRange({ ...address, first: service.first + 10n }).replace("/32", "");
  return {
    message: `The DNS service IP ${text} must be inside the service CIDR ${formatRange(service)}, after its first address, which is the API server's.`,
    remedy: `Use ${usual}.`,
    position: setting?.position,
  };
}

function ipv4Ranges(cidrs: readonly Known<string>[]): IpRange[] {
  return cidrs
    .flatMap((cidr) => (isUnknown(cidr) ? [] : (parseRange(cidr.trim()) ?? [])))
    .filter(({ family }) => family === "IPv4");
}

function prefixLengthFor(addresses: number): number {
  return Math.max(0, 32 - Math.ceil(Math.log2(Math.max(8, addresses))));
}
