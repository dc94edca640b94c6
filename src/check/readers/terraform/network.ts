import type { Field } from "../../input/field.ts";
import { ifKnown, isUnknown, mapKnown, Unknown } from "../../known.ts";
import type {
  Frontend,
  PublicIpRef,
  Resource,
  ResourceMeta,
  ResourceRef,
  Setting,
  SubnetEgress,
} from "../../model.ts";
import { addressPrefixes, isV2, prefixSize, setBesideList, settingOf, skuOf, zonesOf } from "../values.ts";
import { newValue, optionalLink, type ResourceBlock } from "./block.ts";

export const POOL = "azurerm_lb_backend_address_pool";

/** Unlike AKS, this resource does not default to automatic allocation. */
const PROVIDER_DEFAULT_PORTS = 1024;
const PROVIDER_DEFAULT_PREFIX_LENGTH = 28;

const SKU_UNSET = new Unknown("sku is not given, and its default changed in azurerm 4", "Set sku.");

export function readAddress(block: ResourceBlock): Resource[] {
  const { values, meta, type } = block;
  const ipv6 = values.get("ip_version").lowerText() === "ipv6";
  const isPrefix = type === "azurerm_public_ip_prefix";
  const length = values.get("prefix_length").count() ?? PROVIDER_DEFAULT_PREFIX_LENGTH;
  const sku = values.get("sku");
  return [
    {
      ...meta,
      kind: "public-ip",
      sku: sku.setting(skuOf(sku), isPrefix ? "standard" : SKU_UNSET),
      count: isPrefix ? prefixSize(length, ipv6) : 1,
      ipv6,
      isV2: isV2(sku),
      allocation: settingOf(values.get("allocation_method"), values.get("allocation_method").lowerText()),
      zones: zonesOf(block.optional(values.get("zones"))),
      dnsLabel: settingOf(values.get("domain_name_label"), values.get("domain_name_label").text()),
    },
  ];
}

export function readBalancer(block: ResourceBlock): Resource[] {
  const sku = block.values.get("sku");
  const frontends = block.values
    .get("frontend_ip_configuration")
    .items()
    .map((frontend) => readFrontend(block, frontend));
  return [{ ...block.meta, kind: "load-balancer", sku: sku.setting(skuOf(sku), SKU_UNSET), frontends }];
}

function readFrontend(block: ResourceBlock, frontend: Field): Frontend {
  const privateIp = block.optional(frontend.get("private_ip_address"));
  const isStatic = frontend.get("private_ip_address_allocation").lowerText() === "static";
  return {
    name: nameOf(frontend.get("name")),
    publicIp: publicAddress(block, frontend),
    position: frontend,
    subnet: optionalLink(block, block.optional(frontend.get("subnet_id")), "azurerm_subnet"),
    privateIp: isStatic ? settingOf(privateIp, privateIp.text()) : undefined,
    zones: zonesOf(block.optional(frontend.get("zones"))),
  };
}

function publicAddress(block: ResourceBlock, frontend: Field): PublicIpRef | undefined {
  const [ip, prefix, subnet] = [
    frontend.get("public_ip_address_id"),
    frontend.get("public_ip_prefix_id"),
    frontend.get("subnet_id"),
  ];
  const isSet = (field: Field): boolean => block.optional(field).text() !== undefined;
  if (isSet(prefix)) return { ref: block.link(prefix, "azurerm_public_ip_prefix"), isPrefix: true };
  // In a dynamic block all three can be unknown at once, and only subnet_id is never filled in by the provider.
  const mayBePublic = block.lacksExpression(ip) && subnet.text() === undefined;
  if (!isSet(ip) && !mayBePublic) return undefined;
  const link = block.link(ip, "azurerm_public_ip");
  const mayBePrefix =
    isUnknown(link) && block.lacksExpression(prefix) && block.isCreating("azurerm_public_ip_prefix");
  return { ref: link, isPrefix: mayBePrefix };
}

export function readBackendPool(block: ResourceBlock): Resource[] {
  return [{ ...block.meta, kind: "backend-pool", balancer: balancerOf(block), live: false }];
}

/** An interface's association with a pool, or a bare address in one. */
export function readMembership(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const nic = values.get("network_interface_id");
  const machine = nic.present ? block.link(nic, "azurerm_network_interface") : meta.id;
  const pool = block.link(values.get("backend_address_pool_id"), POOL);
  return [{ ...meta, kind: "pool-membership", pool, backend: machine, count: 1 }];
}

export function readInboundRule(block: ResourceBlock): Resource[] {
  const { values, meta, type } = block;
  // azurerm 3 replaced the one id with a list.
  const single = block.optional(values.get("backend_address_pool_id"));
  const many = values.get("backend_address_pool_ids");
  const pools = block.links(block.optional(many), POOL);
  const balances = type === "azurerm_lb_rule";
  // azurerm 4 renamed it.
  const floatingIp = block
    .optional(values.get("floating_ip_enabled"))
    .or(block.optional(values.get("enable_floating_ip")));
  return [
    {
      ...meta,
      kind: "inbound-rule",
      balancer: balancerOf(block),
      frontend: nameOf(values.get("frontend_ip_configuration_name")),
      port: ifKnown(values.get("frontend_port").count()),
      pools: pools.length === 0 && single.text() ? [block.link(single, POOL)] : pools,
      providesSnat: balances && mapKnown(values.get("disable_outbound_snat").flag(), (disabled) => !disabled),
      protocol: values.get("protocol").lowerText(),
      backendPort: balances ? values.get("backend_port").count() : undefined,
      floatingIp: floatingIp.flag() ?? false,
      idleTimeoutMinutes: idleTimeoutOf(block),
    },
  ];
}

export function readOutboundRule(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const ports = values.get("allocated_outbound_ports");
  const frontends = values.get("frontend_ip_configuration").items();
  return [
    {
      ...meta,
      kind: "outbound-rule",
      balancer: balancerOf(block),
      frontends: frontends.map((frontend) => nameOf(frontend.get("name"))),
      pool: block.link(values.get("backend_address_pool_id"), POOL),
      ports: ports.setting(ports.integer(), PROVIDER_DEFAULT_PORTS),
      protocol: values.get("protocol").lowerText(),
      idleTimeoutMinutes: idleTimeoutOf(block),
    },
  ];
}

export function readProbe(block: ResourceBlock): Resource[] {
  const [path, interval] = [block.values.get("request_path"), block.values.get("interval_in_seconds")];
  return [
    {
      ...block.meta,
      kind: "probe",
      balancer: balancerOf(block),
      protocol: block.optional(block.values.get("protocol")).lowerText() ?? "tcp",
      path: settingOf(path, path.text()),
      intervalSeconds: settingOf(interval, interval.count()),
    },
  ];
}

export function readNatGateway(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const zones = zonesOf(block.optional(values.get("zones")));
  return [
    {
      ...meta,
      kind: "nat-gateway",
      isV2: isV2(values.get("sku_name")),
      zones,
      idleTimeoutMinutes: idleTimeoutOf(block),
    },
  ];
}

export function readNatGatewayIp(block: ResourceBlock): Resource[] {
  const { values, meta, type } = block;
  const isPrefix = type.includes("_prefix_");
  const ref = isPrefix
    ? block.link(values.get("public_ip_prefix_id"), "azurerm_public_ip_prefix")
    : block.link(values.get("public_ip_address_id"), "azurerm_public_ip");
  const natGateway = block.link(values.get("nat_gateway_id"), "azurerm_nat_gateway");
  return [{ ...meta, kind: "nat-gateway-ip", natGateway, publicIp: { ref, isPrefix } }];
}

export function readSecurityGroup(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const group = securityGroupOf(values.get("resource_group_name"), values.get("name"), meta.id);
  const rules = newValue(block, "security_rule").items();
  return rules.map((rule) =>
    securityRule(rule, { ...meta, id: `${meta.id}/${rule.key}`, position: rule }, group),
  );
}

export function readSecurityRule({ values, meta }: ResourceBlock): Resource[] {
  const name = values.get("network_security_group_name");
  return [
    securityRule(values, meta, securityGroupOf(values.get("resource_group_name"), name, name.missing())),
  ];
}

/** A rule names its group, where other resources give an id, so groups are told apart by their names. */
function securityGroupOf(resourceGroup: Field, name: Field, fallback: ResourceRef): ResourceRef {
  const names = [resourceGroup, name].map((field) => ifKnown(field.lowerText()));
  return names.includes(undefined) ? fallback : names.join("/");
}

function securityRule(rule: Field, meta: ResourceMeta, group: ResourceRef): Resource {
  const priority = rule.get("priority");
  return {
    ...meta,
    kind: "security-rule",
    group,
    priority: settingOf(priority, priority.integer()),
    direction: rule.get("direction").lowerText(),
    sources: rule.get("source_address_prefixes").items().length,
    destinations: rule.get("destination_address_prefixes").items().length,
    besideList: setBesideList(
      ["source", "destination"].flatMap((end) => [
        [rule.get(`${end}_port_range`), rule.get(`${end}_port_ranges`)],
        [rule.get(`${end}_address_prefix`), rule.get(`${end}_address_prefixes`)],
      ]),
    ),
  };
}

function idleTimeoutOf(block: ResourceBlock): Setting<number> | undefined {
  const minutes = block.optional(block.values.get("idle_timeout_in_minutes"));
  return settingOf(minutes, minutes.count() || undefined);
}

export function readSubnet(block: ResourceBlock): Resource[] {
  // azurerm 2 had the singular.
  const [many, one] = ["address_prefixes", "address_prefix"].map((key) =>
    addressPrefixes(block.optional(block.values.get(key))),
  );
  return [{ ...block.meta, kind: "subnet", prefixes: many ?? one }];
}

export function readSubnetEgress(via: SubnetEgress["via"]): (block: ResourceBlock) => Resource[] {
  return (block) => {
    const subnet = block.link(block.values.get("subnet_id"), "azurerm_subnet");
    return [{ ...block.meta, kind: "subnet-egress", subnet, via }];
  };
}

function balancerOf(block: ResourceBlock): ResourceRef {
  return block.link(block.values.get("loadbalancer_id"), "azurerm_lb");
}

function nameOf(field: Field): ResourceRef {
  return field.lowerText() ?? field.missing();
}
