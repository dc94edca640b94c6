import type { Field } from "../../input/field.ts";
import { ifKnown } from "../../known.ts";
import type { Resource, ResourceRef } from "../../model.ts";
import { autoscaleRange, rollingSurge, skuOf } from "../values.ts";
import type { ResourceBlock } from "./block.ts";
import { POOL } from "./network.ts";

/** The Linux, Windows and orchestrated resources, and the older one, whose names are the second of each pair. */
export function readScaleSet(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const interfaces = values.get("network_interface").or(values.get("network_profile")).items();
  const configurations = interfaces.flatMap((nic) => nic.get("ip_configuration").items());
  const [instanceIp] = configurations
    .flatMap((ip) => ip.get("public_ip_address").or(ip.get("public_ip_address_configuration")).items())
    .map((position) => ({ sku: ifKnown(skuOf(position.get("sku_name"))), position }));
  const count = values.get("instances").or(values.get("sku", 0, "capacity"));
  const rolling = values.get("rolling_upgrade_policy", 0);
  return [
    {
      ...meta,
      kind: "backend",
      isScaleSet: true,
      count: count.count() ?? count.missing(),
      surge: rollingSurge(
        rolling.get("maximum_surge_instances_enabled"),
        rolling.get("max_batch_instance_percent"),
      ),
      pools: configurations.flatMap((ip) => {
        const ids = ip.get("load_balancer_backend_address_pool_ids");
        return block.links(block.lacksExpression(ids) ? ids : block.optional(ids), POOL);
      }),
      subnets: refsIn(block, configurations, "subnet_id", "azurerm_subnet"),
      publicIps: [],
      instanceIps: instanceIp,
    },
  ];
}

export function readInterface(block: ResourceBlock): Resource[] {
  const configurations = block.values.get("ip_configuration").items();
  return [
    {
      ...block.meta,
      kind: "backend",
      isScaleSet: false,
      count: 1,
      surge: undefined,
      pools: [],
      subnets: refsIn(block, configurations, "subnet_id", "azurerm_subnet"),
      publicIps: refsIn(block, configurations, "public_ip_address_id", "azurerm_public_ip"),
      instanceIps: undefined,
    },
  ];
}

export function readVirtualMachine(block: ResourceBlock): Resource[] {
  const interfaces = block.links(block.values.get("network_interface_ids"), "azurerm_network_interface");
  return [{ ...block.meta, kind: "virtual-machine", interfaces }];
}

export function readAutoscaler(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const capacities = values
    .get("profile")
    .items()
    .map((profile) => profile.get("capacity", 0));
  const targetId = values.get("target_resource_id");
  if (values.get("enabled").flag() === false || capacities.length === 0) return [];
  const target = block.link(targetId, "azurerm_virtual_machine_scale_set");
  return [{ ...meta, kind: "autoscale-setting", target, ...autoscaleRange(capacities) }];
}

function refsIn(
  block: ResourceBlock,
  configurations: readonly Field[],
  key: string,
  type: string,
): ResourceRef[] {
  const fields = configurations.map((ip) => ip.get(key)).filter((field) => field.text() !== undefined);
  return fields.map((field) => block.link(field, type));
}
