import { AUTOMATIC } from "../../../snat/ports.ts";
import type { Field } from "../../input/field.ts";
import { isUnknown, type Known, mapKnown } from "../../known.ts";
import type {
  Cluster,
  ClusterNetwork,
  NodePool,
  NodeRange,
  PublicIpRef,
  Resource,
  ResourceMeta,
  ResourceRef,
} from "../../model.ts";
import {
  AUTO_PROVISIONED,
  clusterNetwork,
  poolNetwork,
  poolSize,
  skuOf,
  spotSurge,
  surgeOf,
} from "../values.ts";
import { childrenOf, propertiesOf, refAt, refsIn } from "./fields.ts";

export function readCluster(resource: Field, meta: ResourceMeta): Resource[] {
  const properties = propertiesOf(resource);
  const network = properties.get("networkProfile");
  const profile = network.get("loadBalancerProfile");
  const sku = network.get("loadBalancerSku");
  const ports = profile.get("allocatedOutboundPorts");
  const defaultOutboundType =
    resource.get("sku", "name").lowerText() === "automatic" ? "managednatgateway" : "loadbalancer";
  const cluster: Cluster = {
    ...meta,
    kind: "cluster",
    sku: sku.setting(skuOf(sku), "standard"),
    usesLoadBalancerEgress: mapKnown(
      network.get("outboundType").lowerText() ?? defaultOutboundType,
      (type) => type === "loadbalancer",
    ),
    ports: ports.setting(ports.integer(), AUTOMATIC),
    ips: outboundIps(profile),
    network: readNetwork(network),
    tier: resource.get("sku", "tier").lowerText(),
  };
  const pools = childrenOf(properties.get("agentPoolProfiles"), meta, "agentPools").flatMap(([pool, own]) =>
    readNodePool(pool, own, meta.id),
  );
  const provisioning = properties.get("nodeProvisioningProfile", "mode");
  if (provisioning.lowerText() !== "auto") return [cluster, ...pools];
  const name = `${meta.name}/nodeProvisioningProfile`;
  const automatic = readNodePool(provisioning, { ...meta, name, id: `${meta.id}/auto` }, meta.id);
  return [cluster, ...pools, ...automatic.map((pool) => ({ ...pool, size: AUTO_PROVISIONED }))];
}

export function readNodePool(resource: Field, meta: ResourceMeta, cluster: ResourceRef): NodePool[] {
  const pool = propertiesOf(resource);
  const size =
    virtualMachinesSize(pool.get("virtualMachinesProfile", "scale")) ??
    poolSize({
      autoscales: pool.get("enableAutoScaling"),
      count: pool.get("count"),
      least: pool.get("minCount"),
      most: pool.get("maxCount"),
    });
  const surge = surgeOf(pool.get("upgradeSettings", "maxSurge")) ?? spotSurge(pool.get("scaleSetPriority"));
  const hasNodePublicIps = pool.get("enableNodePublicIP").flag() === true;
  const network = poolNetwork({
    subnet: refAt(pool.get("vnetSubnetID")),
    podSubnet: refAt(pool.get("podSubnetID")),
    maxPods: pool.get("maxPods"),
    podIpAllocationMode: pool.get("podIPAllocationMode"),
  });
  return [{ ...meta, kind: "node-pool", cluster, size, surge, hasNodePublicIps, network }];
}

function readNetwork(network: Field): ClusterNetwork {
  const [profile, natGateway] = [network.get("loadBalancerProfile"), network.get("natGatewayProfile")];
  // Findings name the outer key, but an outer object with nothing in it sets nothing.
  const wrapped = (outer: string, inner: string): Field =>
    profile.get(outer).withValue(profile.get(outer, inner).value);
  return clusterNetwork({
    outboundType: network.get("outboundType"),
    plugin: network.get("networkPlugin"),
    pluginMode: network.get("networkPluginMode"),
    podCidr: network.get("podCidr").or(network.get("podCidrs", 0)),
    serviceCidr: network.get("serviceCidr").or(network.get("serviceCidrs", 0)),
    dnsServiceIp: network.get("dnsServiceIP"),
    ports: profile.get("allocatedOutboundPorts"),
    idleTimeout: profile.get("idleTimeoutInMinutes"),
    managedIps: wrapped("managedOutboundIPs", "count"),
    ips: wrapped("outboundIPs", "publicIPs"),
    prefixes: wrapped("outboundIPPrefixes", "publicIPPrefixes"),
    natGatewayIps: natGateway.get("managedOutboundIPProfile", "count"),
    natGatewayIdleTimeout: natGateway.get("idleTimeoutInMinutes"),
  });
}

/** A pool of type VirtualMachines gives a count or a range for each machine size. */
function virtualMachinesSize(scale: Field): NodeRange | undefined {
  if (!scale.present || isUnknown(scale.value)) return undefined;
  const autoscale = scale.get("autoscale");
  const ranges = Array.isArray(autoscale.value) || !autoscale.present ? autoscale.items() : [autoscale];
  const total = (key: string): Known<number> => {
    const manual = scale
      .get("manual")
      .items()
      .map((entry) => entry.get("count"));
    const counts = [...manual, ...ranges.map((range) => range.get(key))].map(
      (one) => one.count() ?? one.missing(),
    );
    return counts.find(isUnknown) ?? (counts as number[]).reduce((sum, count) => sum + count, 0);
  };
  return { smallest: total("minCount"), now: total("minCount"), largest: total("maxCount") };
}

function outboundIps(profile: Field): Cluster["ips"] {
  const managed = profile.get("managedOutboundIPs", "count");
  const listed = (list: Field, isPrefix: boolean): PublicIpRef[] =>
    refsIn(list).map((ref) => ({ ref, isPrefix, isList: isUnknown(list.value) }));
  const own = [
    ...listed(profile.get("outboundIPs", "publicIPs"), false),
    ...listed(profile.get("outboundIPPrefixes", "publicIPPrefixes"), true),
  ];
  if (own.length > 0 && !isUnknown(profile.value)) return own;
  const effective = refsIn(profile.get("effectiveOutboundIPs"));
  if (managed.present || effective.length === 0) return managed.setting(managed.integer(), 1);
  return effective.map((ref) => ({ ref, isPrefix: /\/publicIPPrefixes\//i.test(String(ref)) }));
}
