// What a survey gives one row: an AKS cluster, or an outbound rule of any other load balancer. This runs check's
// rules on each, and puts both in one shape for measuring.
import type { Capacity, Finding } from "../../check/finding.ts";
import type { Inventory } from "../../check/inventory.ts";
import { ifKnown, type Known, Unknown } from "../../check/known.ts";
import { demandsOf, podCidrRoom } from "../../check/rules/aks-addresses.ts";
import { memberGroups, ruleEgress } from "../../check/rules/egress.ts";
import { checkNetwork } from "../../check/rules/network.ts";
import { countGroups, type SizedCluster, sizeClusters } from "../../check/rules/node-count.ts";
import { runRules } from "../../check/rules/run-rules.ts";
import { Topology } from "../../check/rules/topology.ts";
import type { LoadBalancer, Reference } from "../../cloud/azure/client/types.ts";
import { formatRange, parseRange } from "../../cloud/azure/rules/cidr.ts";
import { lastSegment, parseResourceId, sameId } from "../../cloud/azure/rules/resource-id.ts";
import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import { AKS_MAX_MANAGED_IPS } from "../../snat/ports.ts";
import { balancerLimits } from "./balancer-limits.ts";
import type { GrowingGroup } from "./headroom.ts";
import type { SurveyedCluster, SurveyedLimit } from "./report.ts";
import {
  type AutoscaleSetting,
  addressesOf,
  inventoryOf,
  type LiveResources,
  type ManagedCluster,
  natGatewayAddresses,
  subnetOf,
} from "./resources.ts";

export interface SurveyTarget extends Pick<SurveyedCluster, "type" | "location"> {
  readonly capacity: Capacity;
  /** From check's rules. */
  readonly findings: readonly Finding[];
  readonly notes: readonly string[];
  readonly groups: readonly GrowingGroup[];
  /** Those that follow from its settings and its balancers. */
  readonly limits: readonly SurveyedLimit[];
  /** The balancer that gives it SNAT ports, unless it has no nodes or they leave by another way. */
  readonly balancer: Known<string> | undefined;
  /** Its frontend addresses, where the balancer has other outbound rules too. */
  readonly frontends: readonly string[] | undefined;
  /** The ports that inbound rules take from its outbound IPs. */
  readonly reservedPorts: number;
  readonly natGateways: readonly { readonly id: string; readonly ips: number | null }[];
  /** Undefined if that takes more than one command. */
  snatCommand(portsPerNode: number, ips: number): string | undefined;
  natGatewayCommand(ips: number): string | undefined;
}

/** Azure leaves out of a list, with no error, what the caller may not read. */
const NO_BALANCER = new Unknown(
  "No public load balancer was found in its node resource group.",
  "Check that this identity can read that resource group.",
);

export async function clusterTarget(cluster: ManagedCluster, live: LiveResources): Promise<SurveyTarget> {
  const { id, name, properties } = cluster;
  // The balancers are left out: AKS derives them from the cluster's settings, so their findings would be repeats.
  const inventory = inventoryOf(id, [cluster, ...live.subnets, ...live.natGateways, ...live.addresses]);
  const results = await runRules(inventory, {}, checkNetwork);
  const [[capacity], [sized]] = [results.clusters, sizeClusters(inventory, undefined)];
  if (!capacity || !sized) throw new Error("it has no agent pools and no network profile");
  const isRunning = capacity.nodesNow !== 0 && properties.powerState?.code !== "Stopped";
  const natGateways = isRunning ? natGatewaysOf(live, inventory) : [];
  const usesBalancer = isRunning && capacity.allocation !== "other" && !isBehindNatGateways(live);
  const update = `az aks update ${azScope(id)} -n ${name}`;
  return {
    type: "aks",
    location: cluster.location ?? null,
    capacity,
    findings: results.findings,
    // Check's notes on a subnet that it was not given would only repeat the finding that it could not be read.
    notes: live.gaps.length === 0 ? results.notes : [],
    groups: poolsOf(cluster, sized, live),
    limits: [...nodeLimits(sized, capacity), ...balancerLimits(live.balancers, capacity)],
    balancer: usesBalancer ? (outboundBalancer(live)?.id ?? NO_BALANCER) : undefined,
    frontends: undefined,
    reservedPorts: 0,
    natGateways,
    snatCommand(ports, ips) {
      const setPorts = `${update} --load-balancer-outbound-ports ${ports}`;
      if (ips === capacity.ips) return setPorts;
      const isManaged = "value" in sized.cluster.ips && ips <= AKS_MAX_MANAGED_IPS;
      return isManaged ? `${setPorts} --load-balancer-managed-outbound-ip-count ${ips}` : undefined;
    },
    natGatewayCommand: (ips) =>
      /^managedNATGateway/i.test(properties.networkProfile?.outboundType ?? "")
        ? `${update} --nat-gateway-managed-outbound-ip-count ${ips}`
        : undefined,
  };
}

/** A balancer with no outbound rule gives SNAT through its load-balancing rules. */
function outboundBalancer({ balancers }: LiveResources): LoadBalancer | undefined {
  const isPublic = ({ properties }: LoadBalancer): boolean =>
    properties.frontendIPConfigurations?.some((frontend) => !frontend.properties.subnet) === true;
  return balancers.find(({ properties }) => properties.outboundRules?.length) ?? balancers.find(isPublic);
}

function poolsOf(cluster: ManagedCluster, sized: SizedCluster, live: LiveResources): GrowingGroup[] {
  // In a virtual network that AKS manages, only the scale sets name the subnet.
  const managedSubnet = live.scaleSets.map(subnetOf).find(Boolean);
  const pools = sized.pools.map((count) => {
    const { network } = count.pool;
    return {
      ...count,
      pool: { ...count.pool, network: network && { ...network, subnet: network.subnet ?? managedSubnet } },
    };
  });
  const demands = sized.cluster.network ? demandsOf({ ...sized, pools }, sized.cluster.network) : [];
  return pools.map(({ pool, largest, maxSurge, uncertainty }) => {
    const profile = cluster.properties.agentPoolProfiles?.find(({ name }) =>
      sameId(name, lastSegment(pool.id)),
    );
    return {
      growth: uncertainty ? null : growthOf(pool.size.now, largest + maxSurge),
      vmSize: profile?.vmSize,
      isSpot: profile?.scaleSetPriority === "Spot",
      hasNodePublicIps: pool.hasNodePublicIps,
      subnets: demands
        .filter((demand) => demand.pool === pool)
        .flatMap(({ subnet, perNode }) => (typeof subnet === "string" ? [{ id: subnet, perNode }] : [])),
    };
  });
}

/** Check's own rules report these limits. They are listed here so that they are ranked with the others. */
function nodeLimits(
  { cluster: { network } }: SizedCluster,
  { nodesNow, nodesAtLargest }: Capacity,
): SurveyedLimit[] {
  const inNodes = (kind: SurveyedLimit["kind"], name: string, limit: number): SurveyedLimit => ({
    kind,
    name,
    unit: "nodes",
    used: nodesNow,
    atLargest: nodesAtLargest,
    limit,
    reachedAtNodes: (nodesAtLargest ?? 0) > limit ? limit + 1 : null,
  });
  const { nodesPerKubenetCluster, nodesPerAksCluster } = AZURE_SIZE_LIMITS;
  const { max, unit } = network?.plugin === "kubenet" ? nodesPerKubenetCluster : nodesPerAksCluster;
  const room = network && podCidrRoom(network);
  return [
    inNodes("nodes", unit, max),
    ...(room === undefined ? [] : [inNodes("pod-cidr", "nodes within pod CIDR", room)]),
  ];
}

/** One for each outbound rule. Findings on the balancer as a whole go with the first. */
export async function balancerTargets(
  balancer: LoadBalancer,
  live: LiveResources,
  autoscaleSettings: readonly AutoscaleSetting[],
): Promise<SurveyTarget[]> {
  const autoscalers = autoscaleSettings.filter(({ properties }) =>
    live.scaleSets.some(({ id }) => sameId(id, properties.targetResourceUri)),
  );
  const { scaleSets, subnets, natGateways, addresses } = live;
  const inventory = inventoryOf(balancer.id, [
    balancer,
    ...scaleSets,
    ...autoscalers,
    ...subnets,
    ...natGateways,
    ...addresses,
  ]);
  const { findings, clusters, notes } = await runRules(inventory, {}, checkNetwork);
  const topology = new Topology(inventory);
  const rules = inventory.all("outbound-rule");
  return rules.flatMap((rule, index): SurveyTarget[] => {
    const capacity = clusters.find(({ resource }) => resource === rule.name);
    if (!capacity) return [];
    const pool = inventory.find("backend-pool", rule.pool, rule);
    const counts = countGroups(memberGroups(pool ? topology.membersOf(pool) : []), undefined);
    const own = balancer.properties.outboundRules?.find(({ name }) => sameId(name, lastSegment(rule.id)));
    const hasNodes = capacity.nodesNow !== 0;
    const isOwn = ({ resource }: Finding): boolean =>
      resource === rule.name || (index === 0 && !rules.some(({ name }) => name === resource));
    return [
      {
        type: "outbound-rule",
        location: balancer.location ?? null,
        capacity: { ...capacity, file: rule.id },
        findings: findings.filter(isOwn),
        notes,
        groups: counts.map(({ group, largest, maxSurge }) => {
          const scaleSet = scaleSets.find(({ id }) => sameId(id, group.source?.id));
          const subnet = scaleSet && subnetOf(scaleSet);
          return {
            growth: growthOf(group.size.now, largest + maxSurge),
            vmSize: scaleSet?.sku?.name,
            isSpot: scaleSet?.properties.virtualMachineProfile?.priority === "Spot",
            hasNodePublicIps: group.hasNodePublicIps,
            subnets: subnet ? [{ id: subnet, perNode: 1 }] : [],
          };
        }),
        limits: index === 0 ? balancerLimits([balancer], capacity) : [],
        balancer: hasNodes && !isBehindNatGateways(live) ? balancer.id : undefined,
        frontends:
          rules.length > 1
            ? ipsOf(addressesOf(balancer, own?.properties.frontendIPConfigurations), live)
            : undefined,
        reservedPorts: ruleEgress(rule, topology).reserved,
        natGateways: hasNodes && index === 0 ? natGatewaysOf(live, inventory) : [],
        snatCommand: (ports, ips) =>
          ips === capacity.ips
            ? `az network lb outbound-rule update ${azScope(balancer.id)} --lb-name ${balancer.name} -n ${lastSegment(rule.id)} --outbound-ports ${ports}`
            : undefined,
        natGatewayCommand: () => undefined,
      },
    ];
  });
}

function growthOf(now: Known<number>, largest: number): number | null {
  return typeof now === "number" ? Math.max(0, largest - now) : null;
}

/** A subnet's NAT gateway takes precedence over any outbound rule. */
function isBehindNatGateways({ scaleSets, subnets }: LiveResources): boolean {
  const hasGateway = (id: string | undefined): boolean =>
    subnets.some((subnet) => sameId(subnet.id, id) && subnet.properties.natGateway);
  return scaleSets.length > 0 && scaleSets.map(subnetOf).every(hasGateway);
}

function natGatewaysOf(live: LiveResources, inventory: Inventory): SurveyTarget["natGateways"] {
  return live.natGateways.map((gateway) => {
    const counts = natGatewayAddresses(gateway).map(({ id }) =>
      ifKnown(inventory.all("public-ip").find((address) => sameId(address.id, id))?.count),
    );
    const ips = counts.reduce<number | null>(
      (sum, count) => (sum === null || !count ? null : sum + count),
      0,
    );
    return { id: gateway.id, ips };
  });
}

/** Undefined if any of them is unknown, and the whole balancer is then measured. */
function ipsOf(references: readonly Reference[], { addresses }: LiveResources): string[] | undefined {
  const lists = references.map((reference) => {
    const { ipAddress, ipPrefix = "" } =
      addresses.find(({ id }) => sameId(id, reference.id))?.properties ?? {};
    const range = parseRange(ipPrefix);
    if (!range) return ipAddress ? [ipAddress] : [];
    return Array.from({ length: Number(range.size) }, (_, offset) =>
      formatRange({ ...range, first: range.first + BigInt(offset), size: 1n }).replace(/\/\d+$/, ""),
    );
  });
  return lists.length > 0 && lists.every((list) => list.length > 0) ? lists.flat() : undefined;
}

/** A resource group's name can hold parentheses, which a shell would read. */
function azScope(id: string): string {
  const { subscription, group = "" } = parseResourceId(id) ?? {};
  return `--subscription ${subscription} -g ${/^[\w.-]+$/.test(group) ? group : `"${group}"`}`;
}
