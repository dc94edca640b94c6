import { addTo } from "../../../model/collections.ts";
import type { Field } from "../../input/field.ts";
import { ifKnown, isUnknown, mapKnown, Unknown } from "../../known.ts";
import type { Frontend, Resource, ResourceMeta, ResourceRef, Setting, SubnetEgress } from "../../model.ts";
import { addressPrefixes, isV2, prefixSize, setBesideList, settingOf, skuOf, zonesOf } from "../values.ts";
import { childrenOf, lastName, parentId, propertiesOf, refIn, refsIn, textOrPlaceholder } from "./fields.ts";

/** What Azure gave a rule that left the field out, as reported in aks-engine#2558. It is not documented. */
const PORTS_WHEN_OMITTED = 1024;

export type ChildReader = (resource: Field, meta: ResourceMeta, parent: ResourceRef) => Resource[];

export const BALANCER_CHILDREN: Readonly<Record<string, ChildReader>> = {
  backendAddressPools: readBackendPool,
  loadBalancingRules: (rule, meta, balancer) => readInboundRule(rule, meta, balancer, true),
  inboundNatRules: (rule, meta, balancer) => readInboundRule(rule, meta, balancer, false),
  outboundRules: readOutboundRule,
  probes: readProbe,
};

export function readBalancer(resource: Field, meta: ResourceMeta): Resource[] {
  const properties = propertiesOf(resource);
  const sku = resource.get("sku", "name");
  const frontends = properties.get("frontendIPConfigurations").items().map(frontendOf);
  const children = Object.entries(BALANCER_CHILDREN).flatMap(([collection, read]) =>
    childrenOf(properties.get(collection), meta).flatMap(([child, own]) => read(child, own, meta.id)),
  );
  return [
    { ...meta, kind: "load-balancer", sku: sku.setting(skuOf(sku), unnamedSku(meta)), frontends },
    ...children,
  ];
}

/** Azure always reports a SKU, so a listing without one has been through a query. */
function unnamedSku({ dialect }: ResourceMeta): "basic" | Unknown {
  return dialect === "az"
    ? new Unknown("sku is not given", "Check the whole output, with no --query.")
    : "basic";
}

function frontendOf(frontend: Field): Frontend {
  const properties = propertiesOf(frontend);
  const ip = refIn(properties.get("publicIPAddress"));
  const prefix = refIn(properties.get("publicIPPrefix"));
  const ref = prefix ?? ip;
  const privateIp = properties.get("privateIPAddress");
  const isDynamic = properties.get("privateIPAllocationMethod").lowerText() !== "static";
  return {
    name: lastName(textOrPlaceholder(frontend.get("name"))),
    publicIp: ref === undefined ? undefined : { ref, isPrefix: prefix !== undefined },
    position: frontend,
    subnet: refIn(properties.get("subnet")),
    privateIp: isDynamic ? undefined : settingOf(privateIp, privateIp.text()),
    zones: zonesOf(frontend.get("zones")),
  };
}

function readBackendPool(resource: Field, meta: ResourceMeta, balancer: ResourceRef): Resource[] {
  const pool = propertiesOf(resource);
  const live = meta.dialect === "az" && pool.get("provisioningState").present;
  const addresses = pool.get("loadBalancerBackendAddresses").items();
  // In a pool of interfaces, the addresses repeat the IP configurations.
  const members = new Set(
    [
      ...refsIn(pool.get("backendIPConfigurations")),
      ...addresses.map(
        (address, index) =>
          refIn(propertiesOf(address).get("networkInterfaceIPConfiguration")) ??
          `${meta.id}/addresses/${index}`,
      ),
    ].map((ref) => (isUnknown(ref) ? ref : ref.toLowerCase())),
  );
  const byBackend = new Map<ResourceRef, ResourceRef[]>();
  for (const member of members) addTo(byBackend, isUnknown(member) ? member : backendOf(member), member);
  const memberships = [...byBackend].map(([backend, { length }]): Resource => {
    const count = backend instanceof Unknown ? backend : length;
    return { ...meta, kind: "pool-membership", pool: meta.id, backend, count };
  });
  return [{ ...meta, kind: "backend-pool", balancer, live }, ...memberships];
}

/** The scale set or interface that an IP configuration belongs to. A pool's bare addresses count as one machine. */
function backendOf(member: string): string {
  return /^.*?\/virtualmachinescalesets\/[^/]+/.exec(member)?.[0] ?? parentId(member);
}

function readInboundRule(
  resource: Field,
  meta: ResourceMeta,
  balancer: ResourceRef,
  balances: boolean,
): Resource[] {
  const rule = propertiesOf(resource);
  const frontend = refIn(rule.get("frontendIPConfiguration"));
  const pool = refIn(rule.get("backendAddressPool"));
  return [
    {
      ...meta,
      kind: "inbound-rule",
      balancer,
      frontend: frontend === undefined ? undefined : lastName(frontend),
      port: ifKnown(rule.get("frontendPort").count()),
      pools: [...(pool === undefined ? [] : [pool]), ...refsIn(rule.get("backendAddressPools"))],
      providesSnat: balances && mapKnown(rule.get("disableOutboundSnat").flag(), (disabled) => !disabled),
      protocol: rule.get("protocol").lowerText(),
      backendPort: balances ? rule.get("backendPort").count() : undefined,
      floatingIp: rule.get("enableFloatingIP").flag() ?? false,
      idleTimeoutMinutes: idleTimeoutOf(rule),
    },
  ];
}

function readOutboundRule(resource: Field, meta: ResourceMeta, balancer: ResourceRef): Resource[] {
  const rule = propertiesOf(resource);
  const ports = rule.get("allocatedOutboundPorts");
  const pool = rule.get("backendAddressPool");
  return [
    {
      ...meta,
      kind: "outbound-rule",
      balancer,
      frontends: refsIn(rule.get("frontendIPConfigurations")).map(lastName),
      pool: refIn(pool) ?? pool.missing(),
      ports: ports.setting(ports.integer(), PORTS_WHEN_OMITTED),
      protocol: rule.get("protocol").lowerText(),
      idleTimeoutMinutes: idleTimeoutOf(rule),
    },
  ];
}

function readProbe(resource: Field, meta: ResourceMeta, balancer: ResourceRef): Resource[] {
  const probe = propertiesOf(resource);
  const [protocol, path, interval] = [
    probe.get("protocol"),
    probe.get("requestPath"),
    probe.get("intervalInSeconds"),
  ];
  return [
    {
      ...meta,
      kind: "probe",
      balancer,
      protocol: protocol.lowerText() ?? protocol.missing(),
      path: settingOf(path, path.text()),
      intervalSeconds: settingOf(interval, interval.count()),
    },
  ];
}

function idleTimeoutOf(properties: Field): Setting<number> | undefined {
  const minutes = properties.get("idleTimeoutInMinutes");
  return settingOf(minutes, minutes.count() || undefined);
}

export function readPublicIp(resource: Field, meta: ResourceMeta): Resource[] {
  const sku = resource.get("sku", "name");
  const setting = sku.setting(skuOf(sku), unnamedSku(meta));
  const allocation = propertiesOf(resource).get("publicIPAllocationMethod");
  const dnsLabel = propertiesOf(resource).get("dnsSettings", "domainNameLabel");
  return [
    {
      ...meta,
      kind: "public-ip",
      sku: setting,
      count: 1,
      ipv6: isIpv6(resource),
      isV2: isV2(sku),
      allocation: settingOf(allocation, allocation.lowerText()),
      zones: zonesOf(resource.get("zones")),
      dnsLabel: settingOf(dnsLabel, dnsLabel.text()),
      apiVersion: resource.get("apiVersion").text(),
    },
  ];
}

export function readPrefix(resource: Field, meta: ResourceMeta): Resource[] {
  const length = propertiesOf(resource).get("prefixLength");
  const ipv6 = isIpv6(resource);
  const count = prefixSize(length.count() ?? length.missing(), ipv6);
  return [
    {
      ...meta,
      kind: "public-ip",
      sku: { value: "standard", position: resource },
      count,
      ipv6,
      isV2: isV2(resource.get("sku", "name")),
    },
  ];
}

function isIpv6(address: Field): boolean {
  return propertiesOf(address).get("publicIPAddressVersion").lowerText() === "ipv6";
}

export function readNatGateway(resource: Field, meta: ResourceMeta): Resource[] {
  const properties = propertiesOf(resource);
  const ipsIn = (list: Field, isPrefix: boolean): Resource[] =>
    refsIn(list).map((ref) => ({
      ...meta,
      kind: "nat-gateway-ip",
      position: list,
      natGateway: meta.id,
      publicIp: { ref, isPrefix, isList: isUnknown(list.value) },
    }));
  return [
    {
      ...meta,
      kind: "nat-gateway",
      isV2: isV2(resource.get("sku", "name")),
      zones: zonesOf(resource.get("zones")),
      idleTimeoutMinutes: idleTimeoutOf(properties),
    },
    ...ipsIn(properties.get("publicIpAddresses"), false),
    ...ipsIn(properties.get("publicIpPrefixes"), true),
  ];
}

export function readSecurityGroup(resource: Field, meta: ResourceMeta): Resource[] {
  return childrenOf(propertiesOf(resource).get("securityRules"), meta).flatMap(([rule, own]) =>
    readSecurityRule(rule, own, meta.id),
  );
}

export function readSecurityRule(resource: Field, meta: ResourceMeta, group: ResourceRef): Resource[] {
  const rule = propertiesOf(resource);
  const priority = rule.get("priority");
  return [
    {
      ...meta,
      kind: "security-rule",
      group,
      priority: settingOf(priority, priority.integer()),
      direction: rule.get("direction").lowerText(),
      sources: rule.get("sourceAddressPrefixes").items().length,
      destinations: rule.get("destinationAddressPrefixes").items().length,
      besideList: setBesideList(
        ["source", "destination"].flatMap((end) => [
          [rule.get(`${end}PortRange`), rule.get(`${end}PortRanges`)],
          [rule.get(`${end}AddressPrefix`), rule.get(`${end}AddressPrefixes`)],
        ]),
      ),
    },
  ];
}

export function readVirtualNetwork(resource: Field, meta: ResourceMeta): Resource[] {
  return childrenOf(propertiesOf(resource).get("subnets"), meta).flatMap(([subnet, own]) =>
    readSubnet(subnet, own),
  );
}

export function readSubnet(resource: Field, meta: ResourceMeta): Resource[] {
  const subnet = propertiesOf(resource);
  const prefixes =
    addressPrefixes(subnet.get("addressPrefix")) ?? addressPrefixes(subnet.get("addressPrefixes"));
  const egress = (key: string, via: SubnetEgress["via"]): Resource[] =>
    refIn(subnet.get(key)) === undefined ? [] : [{ ...meta, kind: "subnet-egress", subnet: meta.id, via }];
  return [
    { ...meta, kind: "subnet", prefixes },
    ...egress("natGateway", "nat-gateway"),
    ...egress("routeTable", "route-table"),
  ];
}
