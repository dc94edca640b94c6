import type { Field } from "../../input/field.ts";
import { ifKnown } from "../../known.ts";
import type { Resource } from "../../model.ts";
import { readNodePool } from "../azure/aks.ts";
import { readAzureResource } from "../azure/resource.ts";
import { unread } from "../unread.ts";
import type { ResourceBlock } from "./block.ts";

const CLUSTER = "microsoft.containerservice/managedclusters";
const NODE_POOL = `${CLUSTER}/agentpools`;
const LOAD_BALANCER = "microsoft.network/loadbalancers";

/** Nothing refers to a part of these by an ARM id, which a resource does not have before it is created. */
const SELF_CONTAINED_TYPES = [
  "microsoft.network/publicipaddresses",
  "microsoft.network/publicipprefixes",
  "microsoft.network/virtualnetworks/subnets",
];

const SIZE_SETTINGS = [
  ["networkProfile", "loadBalancerProfile"],
  ["networkProfile", "outboundType"],
  ["agentPoolProfiles"],
  ["nodeProvisioningProfile"],
];

const CHECK_LIVE = "Once it is deployed, check it with: weir check <(az aks list) <(az network lb list)";

/** The AzAPI provider sends an ARM body as it is. Azure's own AKS module is built on it. */
export function readAzapi(block: ResourceBlock): Resource[] {
  const { values } = block;
  const type = typeOf(block);
  const meta = { ...block.meta, dialect: "template" as const };
  if (type === CLUSTER || SELF_CONTAINED_TYPES.includes(type))
    return readAzureResource(type, bodyOf(block), meta);
  if (type === LOAD_BALANCER) {
    return [unread(meta.name, values, "A load balancer that AzAPI creates is not checked.", CHECK_LIVE)];
  }
  if (type !== NODE_POOL) return [];
  const parent = values.get("parent_id");
  const links = ["azurerm_kubernetes_cluster", "azapi_resource"].map((kind) => block.link(parent, kind));
  return readNodePool(bodyOf(block), meta, links.find(ifKnown) ?? parent.text() ?? parent.missing());
}

/** An update of a pool is passed over: Azure's own module uses one to send the pool's settings again. */
export function readAzapiUpdate(block: ResourceBlock): Resource[] {
  if (typeOf(block) !== CLUSTER) return [];
  const properties = bodyOf(block).get("properties");
  const setting = SIZE_SETTINGS.map((path) => properties.get(...path)).find(
    ({ value }) => ifKnown(value) !== undefined,
  );
  const cause = `It changes a cluster's ${setting?.key} after creation, and the cluster is judged without that.`;
  return setting ? [unread(block.meta.name, setting, cause, CHECK_LIVE)] : [];
}

function typeOf({ values }: ResourceBlock): string {
  return ifKnown(values.get("type").lowerText())?.split("@")[0] ?? "";
}

/** Before version 2, the body was JSON in a string. */
function bodyOf({ values }: ResourceBlock): Field {
  const written = values.get("body");
  return typeof written.value === "string" ? written.withValue(parsed(written.value)) : written;
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
