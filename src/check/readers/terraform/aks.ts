import { AUTOMATIC } from "../../../snat/ports.ts";
import type { Field } from "../../input/field.ts";
import { ifKnown, isUnknown, mapKnown } from "../../known.ts";
import type {
  Cluster,
  ClusterNetwork,
  NodePool,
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
import { newValue, optionalLink, type ResourceBlock } from "./block.ts";

export function readCluster(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const network = block.optional(values.get("network_profile")).get(0);
  const profile = block.optional(network.get("load_balancer_profile")).get(0);
  const sku = network.get("load_balancer_sku");
  const ports = profile.get("outbound_ports_allocated");
  const cluster: Cluster = {
    ...meta,
    kind: "cluster",
    sku: sku.setting(skuOf(sku), "standard"),
    usesLoadBalancerEgress: mapKnown(
      network.get("outbound_type").lowerText() ?? "loadbalancer",
      (type) => type === "loadbalancer",
    ),
    ports: ports.setting(ports.integer(), AUTOMATIC),
    ips: outboundIps(block, profile),
    network: networkOf(block, network, profile),
    tier: values.get("sku_tier").lowerText(),
  };
  return [cluster, ...inlinePools(block)];
}

function networkOf(block: ResourceBlock, network: Field, profile: Field): ClusterNetwork {
  const gateway = block.optional(network.get("nat_gateway_profile")).get(0);
  const given = (parent: Field, key: string): Field => block.optional(parent.get(key));
  const inProfile = (key: string): Field =>
    profile.present
      ? newValue(block, "network_profile", 0, "load_balancer_profile", 0, key)
      : profile.get(key);
  return clusterNetwork({
    outboundType: network.get("outbound_type"),
    plugin: network.get("network_plugin"),
    pluginMode: given(network, "network_plugin_mode"),
    podCidr: given(network, "pod_cidr").or(given(network, "pod_cidrs").get(0)),
    serviceCidr: given(network, "service_cidr").or(given(network, "service_cidrs").get(0)),
    dnsServiceIp: given(network, "dns_service_ip"),
    ports: inProfile("outbound_ports_allocated"),
    idleTimeout: inProfile("idle_timeout_in_minutes"),
    managedIps: inProfile("managed_outbound_ip_count"),
    ips: inProfile("outbound_ip_address_ids"),
    prefixes: inProfile("outbound_ip_prefix_ids"),
    natGatewayIps: given(gateway, "managed_outbound_ip_count"),
    natGatewayIdleTimeout: given(gateway, "idle_timeout_in_minutes"),
  });
}

export function readNodePool(block: ResourceBlock): Resource[] {
  const cluster = block.link(block.values.get("kubernetes_cluster_id"), "azurerm_kubernetes_cluster");
  return [nodePool(block, block.values, block.meta, cluster)];
}

function inlinePools(block: ResourceBlock): NodePool[] {
  const { values, meta } = block;
  // azurerm 1.x had agent_pool_profile.
  const fields = ["default_node_pool", "agent_pool_profile"].map((key) => block.optional(values.get(key)));
  const pools = fields.flatMap((field) =>
    field.items().map((pool) => {
      const name = String(field.key);
      const id = `${meta.id}/agentPools/${ifKnown(pool.get("name").text()) ?? name}`;
      return nodePool(block, pool, { ...meta, name, id, position: pool }, meta.id);
    }),
  );
  const provisioning = block.optional(values.get("node_provisioning_profile")).get(0, "mode");
  if (provisioning.lowerText() !== "auto") return pools;
  const name = "node_provisioning_profile";
  const automatic = nodePool(block, provisioning, { ...meta, name, id: `${meta.id}/${name}` }, meta.id);
  return [...pools, { ...automatic, size: AUTO_PROVISIONED }];
}

/** azurerm 4 renamed the `enable_*` attributes to `*_enabled`. */
function nodePool(block: ResourceBlock, pool: Field, meta: ResourceMeta, cluster: ResourceRef): NodePool {
  const eitherName = (current: string, earlier: string): Field =>
    pool.get(earlier).flag() === true ? pool.get(earlier) : pool.get(current).or(pool.get(earlier));
  return {
    ...meta,
    kind: "node-pool",
    cluster,
    size: poolSize({
      autoscales: eitherName("auto_scaling_enabled", "enable_auto_scaling"),
      count: pool.get("node_count").or(pool.get("count")),
      least: pool.get("min_count"),
      most: pool.get("max_count"),
    }),
    surge: poolSurge(pool.get("upgrade_settings", 0)) ?? spotSurge(pool.get("priority")),
    hasNodePublicIps: eitherName("node_public_ip_enabled", "enable_node_public_ip").flag() === true,
    network: poolNetwork({
      subnet: optionalLink(block, pool.get("vnet_subnet_id"), "azurerm_subnet"),
      podSubnet: optionalLink(block, pool.get("pod_subnet_id"), "azurerm_subnet"),
      maxPods: block.optional(pool.get("max_pods")),
    }),
  };
}

function poolSurge(settings: Field): NodePool["surge"] {
  const drainsInPlace = typeof settings.get("max_unavailable").text() === "string";
  return surgeOf(settings.get("max_surge")) ?? (drainsInPlace ? { nodes: 0 } : undefined);
}

function outboundIps(block: ResourceBlock, profile: Field): Cluster["ips"] {
  const ids = profile.get("outbound_ip_address_ids");
  const prefixes = profile.get("outbound_ip_prefix_ids");
  // The two exclude each other, so both are unknown only where an old provider fills both in.
  const bothLackExpression = block.lacksExpression(ids) && block.lacksExpression(prefixes);
  const written = (field: Field): Field =>
    block.lacksExpression(field) && !bothLackExpression ? field : block.optional(field);
  const own = [...addressesIn(block, written(ids), false), ...addressesIn(block, written(prefixes), true)];
  if (own.length > 0) return own;
  const managed = profile.get("managed_outbound_ip_count");
  // State holds 0 for a count that is not set.
  const count = (block.isConfigured ? block.optional(managed) : managed).integer() || undefined;
  return managed.setting(count, 1);
}

function addressesIn(block: ResourceBlock, list: Field, isPrefix: boolean): PublicIpRef[] {
  const type = isPrefix ? "azurerm_public_ip_prefix" : "azurerm_public_ip";
  const links = block.links(list, type);
  if (!isUnknown(list.value)) return links.map((link) => ({ ref: link, isPrefix }));
  // Beside a reference, an id that is written out leaves no trace in the plan, but the old list may show it.
  const before = block.before?.get("network_profile", 0, "load_balancer_profile", 0);
  const oldIds = before?.get(list.key).items() ?? [];
  const mayKeepMore = oldIds.some(({ value }) => !links.includes(value as string));
  const all = new Set(mayKeepMore || block.hasOtherReferences(list, type) ? [...links, list.value] : links);
  return [...all].map((link) => ({ ref: link, isPrefix, isList: isUnknown(link), isInferred: true }));
}
