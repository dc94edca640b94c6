// The defaults are those of aks-engine's last release (pkg/api/defaults.go); a model does not name its own.

import { AUTOMATIC } from "../../snat/ports.ts";
import type { Field } from "../input/field.ts";
import { ifKnown, Unknown } from "../known.ts";
import {
  type Cluster,
  fixedSize,
  type NodePool,
  type NodeRange,
  type ResourceMeta,
  type ResourceSet,
} from "../model.ts";
import { childrenOf } from "./azure/fields.ts";
import { skuOf } from "./values.ts";

const OWN_POOLS = new Unknown(
  "a pool sets loadBalancerBackendAddressPoolIDs, so aks-engine makes no outbound rule",
  "Check the balancer that it names: az network lb show.",
);

const DEFAULTS_NOTE =
  "aks-engine's last release is assumed: Standard, automatic ports, one extra node in an upgrade, masters outside " +
  "the pool. Up to v0.48 the default was Basic, and from v0.39 to v0.46 Standard had a fixed 1024 ports.";

const AZURE_STACK_NOTE =
  "customCloudProfile means Azure Stack Hub, which has only Basic balancers and no outbound rules.";

export function readApiModel(root: Field): ResourceSet {
  const properties = root.get("properties");
  const orchestrator = properties.get("orchestratorProfile", "orchestratorType").lowerText() ?? "kubernetes";
  if (orchestrator !== "kubernetes") return { resources: [], notes: ["Only Kubernetes models are checked."] };
  if (properties.get("customCloudProfile").present) return { resources: [], notes: [AZURE_STACK_NOTE] };
  const config = properties.get("orchestratorProfile", "kubernetesConfig");
  const name = ifKnown(properties.get("masterProfile", "dnsPrefix").text()) ?? "cluster";
  const meta: ResourceMeta = { name, id: "cluster", position: properties, dialect: "aks-engine" };
  const profiles = childrenOf(properties.get("agentPoolProfiles"), meta);
  const [sku, ips] = [config.get("loadBalancerSku"), config.get("loadBalancerOutboundIPs")];

  const hasOwnPools = profiles.some(([pool]) => pool.get("loadBalancerBackendAddressPoolIDs", 0).present);
  const cluster: Cluster = {
    ...meta,
    kind: "cluster",
    sku: sku.setting(skuOf(sku), "standard"),
    usesLoadBalancerEgress: hasOwnPools ? OWN_POOLS : true,
    ports: { value: AUTOMATIC, position: ips, defaulted: true },
    ips: ips.setting(ips.integer(), 1),
  };
  const ranges = autoscalerRanges(config);
  const pools = profiles.map(
    ([pool, own], index): NodePool => ({
      ...own,
      kind: "node-pool",
      cluster: meta.id,
      size: sizeOf(pool, ranges.get(pool.get("name").value) ?? (index === 0 ? ranges.get(FIRST) : undefined)),
      // It upgrades one pool at a time, with one extra node.
      surge: { nodes: index === 0 ? 1 : 0 },
      hasNodePublicIps: pool.get("enableVMSSNodePublicIP").flag() === true,
    }),
  );
  return { resources: [cluster, ...pools], notes: [DEFAULTS_NOTE] };
}

/** Early releases gave the add-on one range, for the first pool. */
const FIRST = Symbol("first pool");

function autoscalerRanges(config: Field): Map<unknown, Field> {
  const addon = config
    .get("addons")
    .items()
    .find((one) => one.get("name").value === "cluster-autoscaler" && one.get("enabled").flag() === true);
  const pools = addon?.get("pools").items() ?? [];
  if (addon && pools.length === 0) return new Map([[FIRST, addon.get("config")]]);
  return new Map(pools.map((pool) => [pool.get("name").value, pool.get("config")]));
}

function sizeOf(pool: Field, range: Field | undefined): NodeRange {
  const count = pool.get("count").count() ?? pool.get("count").missing();
  if (!range) return fixedSize(count);
  return {
    smallest: range.get("min-nodes").or(range.get("minNodes")).count() ?? count,
    now: count,
    largest: range.get("max-nodes").or(range.get("maxNodes")).count() ?? count,
  };
}
