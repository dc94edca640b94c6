// Public IP addresses and prefixes. Microsoft's "Public IP addresses in Azure" and "Public IP address prefix".
import { addressAt, prefixSize, rangeOf } from "../state/addresses.ts";
import { badRequest, danglingReference, invalid, notProvisioned, overLimit } from "../state/arm-error.ts";
import type { Cloud, Stored, Table } from "../state/cloud.ts";
import { regionOf } from "../state/envelope.ts";
import { groupOf, keyOf, sameId, subscriptionOf } from "../state/ids.ts";
import { type ResourceKind, within } from "../state/kind.ts";
import { linksTo } from "../state/references.ts";
import type { Reference } from "../state/schema.ts";
import { backReferences } from "./children.ts";
import { type Prefix, type PublicIp, prefixSchema, publicIpSchema } from "./specs.ts";

const DNS_LABEL = /^[a-z][a-z0-9-]{1,61}[a-z0-9]$/;

export const publicIpKind: ResourceKind<PublicIp> = {
  type: "Microsoft.Network/publicIPAddresses",
  schema: publicIpSchema,
  inUseCode: "PublicIPAddressCannotBeDeleted",
  table: (cloud) => cloud.publicIps,
  links: (id, { properties }) => linksTo(id, [properties.publicIPPrefix]),
  admit(cloud, id, spec, before) {
    if (before) checkUnchangeable(id, spec, before.spec);
    else checkQuotas(cloud, id, spec);
    const standard = spec.sku.name === "Standard";
    checkSku(id, spec);
    checkDnsLabel(cloud, id, spec);
    const defaults = standard ? { ddosSettings: { protectionMode: "VirtualNetworkInherited" } } : {};
    const ipAddress = before?.spec.properties.ipAddress;
    if (!ipAddress && spec.properties.publicIPPrefix)
      freeAddressIn(cloud, id, spec.properties.publicIPPrefix);
    return { ...spec, properties: { ...defaults, ...spec.properties, ipAddress } };
  },
  provision(cloud, stored) {
    if (stored.spec.properties.publicIPAllocationMethod === "Static") assignAddress(cloud, stored);
  },
  describe(cloud, { id, spec }) {
    const [user] = cloud.references.usersOf(id);
    const holder = user && /\/natGateways\//i.test(user) ? "natGateway" : "ipConfiguration";
    const { dnsSettings } = spec.properties;
    return {
      dnsSettings: dnsSettings && { ...dnsSettings, fqdn: fqdnOf(spec) },
      natGateway: undefined,
      ipConfiguration: undefined,
      [holder]: user && { id: user },
    };
  },
};

/** A Static address gets its value when it is provisioned, a Dynamic one when something first uses it. */
export function assignAddress(cloud: Cloud, stored: Stored<PublicIp>): void {
  const { properties } = stored.spec;
  if (properties.ipAddress) return;
  const ipAddress = properties.publicIPPrefix
    ? freeAddressIn(cloud, stored.id, properties.publicIPPrefix)
    : cloud.publicAddresses.next(properties.publicIPAddressVersion);
  stored.spec = { ...stored.spec, properties: { ...properties, ipAddress } };
}

function freeAddressIn(cloud: Cloud, id: string, prefix: Reference): string {
  const range = rangeOf(cloud.prefixes.get(keyOf(prefix.id))?.spec.properties.ipPrefix ?? "");
  if (!range) throw danglingReference(prefix.id, id);
  const users = cloud.references.usersOf(prefix.id);
  const taken = new Set(users.map((user) => cloud.publicIps.get(keyOf(user))?.spec.properties.ipAddress));
  for (let value = range.first; value <= range.last; value++) {
    if (!taken.has(addressAt(range.family, value))) return addressAt(range.family, value);
  }
  throw badRequest(`No address is left in ${prefix.id} for ${id}.`);
}

function checkSku(id: string, { sku, zones, properties }: PublicIp): void {
  const isStatic = properties.publicIPAllocationMethod === "Static";
  if (sku.name === "Standard") {
    if (isStatic) return;
    const message = `Standard sku publicIp ${id} must have AllocationMethod set to Static.`;
    throw invalid("StandardSkuPublicIPAddressesMustBeStatic", message);
  }
  // hashicorp/terraform-provider-azurerm#14762
  if (isStatic && properties.publicIPAddressVersion === "IPv6") {
    const message = `Cannot specify publicIpAllocationMethod as Static for IPv6 PublicIp '${id}'.`;
    throw invalid("CannotSpecifyPublicIpAllocationMethodAsStaticForIpV6PublicIp", message);
  }
  // cloudfoundry/bosh-azure-cpi-release#608
  if (zones?.length) {
    throw invalid("ZonesNotAllowedInBasicSkuResource", `Zones not allowed in basic SKU resource ${id}.`);
  }
}

function checkUnchangeable(id: string, spec: PublicIp, before: PublicIp): void {
  if (spec.sku.name === "Basic" && before.sku.name === "Standard") {
    throw badRequest(`The sku of public IP ${id} cannot be changed from Standard to Basic.`);
  }
  if (spec.properties.publicIPAddressVersion !== before.properties.publicIPAddressVersion) {
    throw badRequest(`The IP version of public IP ${id} cannot be changed.`);
  }
}

function checkQuotas(cloud: Cloud, id: string, { sku }: PublicIp): void {
  // skypilot-org/skypilot#7977
  if (cloud.switches.basicRetired && sku.name === "Basic") {
    const message =
      "Cannot create more than 0 IPv4 Basic SKU public IP addresses for this subscription in this region.";
    throw invalid("IPv4BasicSkuPublicIpCountLimitReached", message);
  }
  const { publicIps, publicIpsPerGroup } = cloud.settings.quotas;
  const isFull = (scope: string, most: number): boolean =>
    cloud.publicIps.size >= most && within(cloud.publicIps, scope).length >= most;
  if (isFull(`/subscriptions/${subscriptionOf(id)}`, publicIps)) {
    const message = `Cannot create more than ${publicIps} public IP addresses for this subscription in this region.`;
    throw overLimit("publicIps", message, "PublicIPCountLimitReached");
  }
  // Microsoft's "Resolve errors for resource quotas".
  if (isFull(groupOf(id), publicIpsPerGroup)) {
    const message = `Creating the resource of type 'Microsoft.Network/publicIPAddresses' would exceed the quota of '${publicIpsPerGroup}' resources of type 'Microsoft.Network/publicIPAddresses' per resource group.`;
    throw overLimit("publicIpsPerGroup", message, "ResourceQuotaExceeded");
  }
}

function fqdnOf(spec: PublicIp): string | undefined {
  const label = spec.properties.dnsSettings?.domainNameLabel;
  return label ? `${label}.${regionOf(spec)}.cloudapp.azure.com` : undefined;
}

function checkDnsLabel(cloud: Cloud, id: string, spec: PublicIp): void {
  const label = spec.properties.dnsSettings?.domainNameLabel;
  if (!label) return;
  if (!DNS_LABEL.test(label)) {
    const message = `The domain name label ${label} is invalid. It must conform to the following regular expression: ${DNS_LABEL.source}.`;
    throw invalid("InvalidDomainNameLabel", message);
  }
  const fqdn = fqdnOf(spec);
  for (const other of cloud.publicIps.values()) {
    // One name can have an A and an AAAA record ("Create, change, or delete an Azure public IP address").
    if (other.spec.properties.publicIPAddressVersion !== spec.properties.publicIPAddressVersion) continue;
    if (fqdnOf(other.spec) === fqdn && !sameId(other.id, id)) {
      throw invalid("DnsRecordInUse", `DNS record ${fqdn} is already used by another public IP.`);
    }
  }
}

/** The public IP or prefix that `userId`, a part of `ownerId`, wants: it must exist, be ready and be free. */
export function claim<Spec extends PublicIp | Prefix>(
  cloud: Cloud,
  table: Table<Spec>,
  wanted: Reference,
  ownerId: string,
): Spec {
  const stored = table.get(keyOf(wanted.id));
  if (!stored) throw danglingReference(wanted.id, ownerId);
  if (stored.state !== "Succeeded") throw notProvisioned(stored.id, ownerId, stored.state);
  const other = cloud.references.otherUser(stored.id, ownerId);
  if (other) {
    const message = `Resource ${ownerId} is referencing public IP address ${stored.id} that is already allocated to resource ${other}.`;
    throw invalid("PublicIPAddressInUse", message);
  }
  return stored.spec;
}

export function addressesInPrefix({ properties }: Prefix): number {
  return prefixSize(properties.publicIPAddressVersion, properties.prefixLength);
}

export const prefixKind: ResourceKind<Prefix> = {
  type: "Microsoft.Network/publicIPPrefixes",
  schema: prefixSchema,
  inUseCode: "InUsePublicIpPrefixCannotBeDeleted",
  table: (cloud) => cloud.prefixes,
  admit(_cloud, id, spec, before) {
    const size = addressesInPrefix(spec);
    if (size < 2 || size > 16) throw badRequest(`Public IP prefix ${id} must hold from 2 to 16 addresses.`);
    if (before && size !== addressesInPrefix(before.spec)) {
      throw badRequest(`The length of public IP prefix ${id} cannot be changed.`);
    }
    return { ...spec, properties: { ...spec.properties, ipPrefix: before?.spec.properties.ipPrefix } };
  },
  provision(cloud, stored) {
    const { properties } = stored.spec;
    const ipPrefix =
      properties.ipPrefix ??
      cloud.publicAddresses.nextPrefix(properties.publicIPAddressVersion, properties.prefixLength);
    stored.spec = { ...stored.spec, properties: { ...properties, ipPrefix } };
  },
  describe(cloud, { id }) {
    const users = (type: RegExp): Reference[] | undefined =>
      backReferences(cloud.references.usersOf(id).filter((user) => type.test(user)));
    return {
      publicIPAddresses: users(/\/publicIPAddresses\//i),
      loadBalancerFrontendIpConfiguration: users(/\/loadBalancers\//i)?.[0],
      natGateway: users(/\/natGateways\//i)?.[0],
    };
  },
};
