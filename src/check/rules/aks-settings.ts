// What AKS refuses of a cluster's outbound type and size, from "Customize cluster egress with outbound types",
// the managedClusters API and AKS's limits.

import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import { listed } from "../../runtime/words.ts";
import { type Finding, findingOn } from "../finding.ts";
import { ifKnown, isUnknown } from "../known.ts";
import type { Cluster, ClusterNetwork, NodePool, SubnetEgress } from "../model.ts";
import { MIN_PODS } from "./aks-addresses.ts";
import type { PoolCount, SizedCluster } from "./node-count.ts";
import { outsideRange, type PossibleRefusals, type Refusal, refusedOn } from "./refusals.ts";
import type { Topology } from "./topology.ts";

export const OUTBOUND_IDLE_MINUTES = [4, 120] as const;
const FREE_TIER_NODES = 1000;

const OUTBOUND_TYPES = [
  "loadBalancer",
  "userDefinedRouting",
  "managedNATGateway",
  "managedNATGatewayV2",
  "userAssignedNATGateway",
  "none",
  "block",
] as const;
type OutboundType = (typeof OUTBOUND_TYPES)[number];

const IN_MANAGED_NETWORK: readonly OutboundType[] = ["managedNATGateway", "managedNATGatewayV2", "block"];
const NEEDED_ON_SUBNET: Partial<Record<OutboundType, { via: SubnetEgress["via"]; name: string }>> = {
  userDefinedRouting: { via: "route-table", name: "route table" },
  userAssignedNATGateway: { via: "nat-gateway", name: "NAT gateway" },
};

export function checkAksSettings(clusters: readonly SizedCluster[], topology: Topology): Finding[] {
  return clusters.flatMap((sized) => {
    const { cluster } = sized;
    const { network } = cluster;
    if (!network) return [];
    const pools = sized.pools.map(({ pool }) => pool);
    const type = OUTBOUND_TYPES.find((one) => one.toLowerCase() === network.outboundType?.value);
    return [
      ...refusedOn(cluster, "outbound-type-invalid", [
        ...checkProfiles(cluster, network, type),
        ...(type ? checkSubnets(cluster, type, pools, topology) : []),
      ]),
      ...refusedOn(cluster, "cluster-network-invalid", checkNetworkMode(cluster, network, pools)),
      ...refusedOn(cluster, "nat-gateway-invalid", [
        outsideRange("The count of NAT gateway IPs", network.natGatewayIps, [
          1,
          AZURE_SIZE_LIMITS.ipsPerNatGateway.max,
        ]),
        outsideRange(
          "The NAT gateway's idle timeout in minutes",
          network.natGatewayIdleTimeoutMinutes,
          OUTBOUND_IDLE_MINUTES,
        ),
      ]),
      ...checkClusterSize(sized, network),
      ...sized.pools.flatMap(checkPoolSize),
    ];
  });
}

function checkNetworkMode(
  { dialect }: Cluster,
  network: ClusterNetwork,
  pools: readonly NodePool[],
): PossibleRefusals {
  const { plugin, pluginMode, pluginModePosition, podCidr } = network;
  const withPodSubnet = pools.find((pool) => typeof pool.network?.podSubnet === "string");
  return [
    pluginMode === "overlay" &&
      plugin === "kubenet" && {
        message:
          "The mode overlay needs the plugin azure, not kubenet: UnsupportedNetworkPluginModeWithNetworkPlugin.",
        remedy: "Remove the mode. Or set the plugin to azure, which replaces the nodes.",
        position: pluginModePosition,
      },
    withPodSubnet &&
      (pluginMode === "overlay" || plugin === "kubenet") && {
        severity: "warning",
        message: `${withPodSubnet.name} has a pod subnet, and with ${pluginMode === "overlay" ? "Overlay" : "kubenet"} pods take their addresses from the pod CIDR.`,
        remedy: "Remove the pod subnet, or use the plugin azure with no mode.",
        position: withPodSubnet.position,
        involves: [withPodSubnet],
      },
    dialect === "terraform" &&
      plugin === "azure" &&
      pluginMode === undefined &&
      typeof podCidr?.value === "string" && {
        // The provider refuses pod_cidr, but passes pod_cidrs on, and azapi passes everything on.
        severity: "warning",
        message:
          "With the plugin azure and no mode, pods take their addresses from a subnet. The pod CIDR has no effect, and the azurerm provider refuses pod_cidr.",
        remedy: "Remove the pod CIDR. Or set the mode to overlay, which replaces the nodes.",
        position: podCidr.position,
      },
  ];
}

function checkProfiles(
  { sku }: Cluster,
  network: ClusterNetwork,
  type: OutboundType | undefined,
): PossibleRefusals {
  const { outboundSettings, outboundIpSettings, outboundType, natGatewayIps } = network;
  const names = listed(outboundSettings.map(({ name }) => name));
  const position = outboundSettings[0]?.position;
  const hasProfile = outboundSettings.length > 0;
  const isOtherType = type !== undefined && type !== "loadBalancer";
  if (sku.value === "basic") {
    const needs = isOtherType ? `The outbound type ${type}` : `The load balancer profile (${names})`;
    const message = `${needs} needs a Standard load balancer, and this cluster's is Basic.`;
    return [
      (isOtherType || hasProfile) && {
        message,
        remedy: "Move the cluster to Standard.",
        position: sku.position,
      },
    ];
  }
  const remove = `Remove the load balancer profile's ${names}.`;
  return [
    hasProfile &&
      type === "userDefinedRouting" && {
        message: `With userDefinedRouting, AKS refuses a load balancer profile that sets ${names}: InvalidUserDefinedRoutingWithLoadBalancerProfile.`,
        remedy: remove,
        position,
      },
    hasProfile &&
      isOtherType &&
      type !== "userDefinedRouting" && {
        severity: "warning",
        message: `With ${type}, outbound traffic does not use the load balancer, so ${names} has no effect.`,
        remedy: remove,
        position,
      },
    !isOtherType &&
      outboundIpSettings.length > 1 && {
        message: `The load balancer profile sets ${outboundIpSettings.map(({ name }) => name).join(" and ")}, and AKS takes only one of them.`,
        remedy: "Keep the one that gives the cluster's present outbound IPs.",
        position: outboundIpSettings[1]?.position,
      },
    type === "loadBalancer" &&
      natGatewayIps !== undefined &&
      !isUnknown(natGatewayIps.value) && {
        severity: "warning",
        message: "The NAT gateway profile has no effect, since the outbound type is loadBalancer.",
        remedy:
          "Remove the profile. Or set the type to managedNATGateway, which changes the cluster's outbound IPs.",
        position: outboundType?.position,
      },
    outsideRange("The outbound idle timeout in minutes", network.idleTimeoutMinutes, OUTBOUND_IDLE_MINUTES),
  ];
}

function checkSubnets(
  cluster: Cluster,
  type: OutboundType,
  pools: readonly NodePool[],
  topology: Topology,
): PossibleRefusals {
  const position = cluster.network?.outboundType?.position;
  if (IN_MANAGED_NETWORK.includes(type)) {
    const pool = pools.find(({ network }) => typeof network?.subnet === "string");
    const instead =
      type === "block"
        ? "none, and block traffic with security rules"
        : "userAssignedNATGateway, with a NAT gateway on the subnet";
    const message = `${type} works only in a virtual network that AKS manages, and ${pool?.name} has a subnet of its own.`;
    return [pool && { message, remedy: `Use ${instead}.`, position, involves: [pool] }];
  }
  const needed = NEEDED_ON_SUBNET[type];
  if (!needed) return [];
  // The output of az may have been through a --query, so a field that it lacks shows nothing.
  const hasNoSubnet =
    cluster.dialect !== "az" &&
    pools.length > 0 &&
    pools.every(({ network }) => network && network.subnet === undefined);
  if (hasNoSubnet) {
    const message = `${type} needs the nodes in a subnet of your own, and no pool names one.`;
    return [{ message, remedy: `Give each pool a subnet that has a ${needed.name}.`, position }];
  }
  const subnets = new Set(
    pools.flatMap((pool) => topology.inventory.find("subnet", pool.network?.subnet, pool) ?? []),
  );
  return [...subnets]
    .filter((subnet) => topology.lacksEgress(subnet, needed.via))
    .map(
      ({ name }): Refusal => ({
        severity: "warning",
        message: `${type} needs a ${needed.name} on the nodes' subnet, and these files attach none to ${name}. AKS refuses the cluster unless something else does.`,
        remedy: `Attach a ${needed.name} to the subnet before the cluster is created.`,
        position,
      }),
    );
}

/** The pools' maximums are seldom all reached at once, so passing a limit with those alone is a warning. */
function checkClusterSize({ cluster, pools }: SizedCluster, { plugin }: ClusterNetwork): Finding[] {
  const { nodesPerKubenetCluster, nodesPerAksCluster, poolsPerAksCluster } = AZURE_SIZE_LIMITS;
  const { max, unit } = plugin === "kubenet" ? nodesPerKubenetCluster : nodesPerAksCluster;
  const largest = pools.reduce((sum, pool) => sum + pool.largest, 0);
  const smallest = pools.reduce((sum, { pool }) => sum + (ifKnown(pool.size.smallest) ?? 0), 0);
  const base = { rule: "size-limit-exceeded", involves: pools.map(({ pool }) => pool) } as const;
  const findings: Finding[] = [];
  if (largest > max) {
    const other =
      plugin === "kubenet" ? "move to Azure CNI Overlay, which replaces the nodes" : "add a second cluster";
    findings.push(
      findingOn(cluster, {
        ...base,
        severity: smallest > max ? "error" : "warning",
        message: `With every pool at its largest it has ${largest} nodes, and Azure allows ${max} ${unit}.`,
        remedy: `Lower the pools' largest size, or ${other}.`,
      }),
    );
  }
  if (largest <= max && largest > FREE_TIER_NODES && cluster.tier === "free") {
    const message = `With every pool at its largest it has ${largest} nodes, and the Free tier supports ${FREE_TIER_NODES}.`;
    findings.push(
      findingOn(cluster, { ...base, severity: "warning", message, remedy: "Move it to the Standard tier." }),
    );
  }
  if (pools.length > poolsPerAksCluster.max) {
    const message = `It has ${pools.length} node pools, and Azure allows ${poolsPerAksCluster.max}.`;
    findings.push(
      findingOn(cluster, {
        ...base,
        severity: "error",
        message,
        remedy: "Merge pools, or add a second cluster.",
      }),
    );
  }
  return findings;
}

function checkPoolSize({ pool, minSurge }: PoolCount): Finding[] {
  const { nodesPerAksPool, podsPerAksNode } = AZURE_SIZE_LIMITS;
  const largest = ifKnown(pool.size.largest) ?? 0;
  return refusedOn(pool, "size-limit-exceeded", [
    largest > nodesPerAksPool.max && {
      message: `Its largest size is ${largest}, and Azure allows ${nodesPerAksPool.max} ${nodesPerAksPool.unit}.`,
      remedy: `Spread the nodes over ${Math.ceil(largest / nodesPerAksPool.max)} pools.`,
      position: pool.size.position,
    },
    largest <= nodesPerAksPool.max &&
      largest + minSurge > nodesPerAksPool.max && {
        severity: "warning",
        message: `At its largest, ${largest} nodes, an upgrade adds ${minSurge}. AKS refuses an upgrade that would pass ${nodesPerAksPool.max} ${nodesPerAksPool.unit}.`,
        remedy: "Lower its largest size or its surge, or scale it down before each upgrade.",
        position: pool.size.position,
      },
    outsideRange("The most pods a node", pool.network?.maxPods, [MIN_PODS, podsPerAksNode.max]),
  ]);
}
