// Virtual networks, their subnets, and the private addresses in them.

import { memoised } from "../../../model/collections.ts";
import {
  type AddressRange,
  addressAt,
  canonical,
  contains,
  type Family,
  isAddress,
  rangeOf,
  rangesOf,
} from "../state/addresses.ts";
import { badRequest, danglingReference, invalid } from "../state/arm-error.ts";
import type { Cloud, Stored } from "../state/cloud.ts";
import { checkChildNames } from "../state/envelope.ts";
import { keyOf, named, nameOf, parentOf } from "../state/ids.ts";
import type { ResourceKind } from "../state/kind.ts";
import { linksTo, type ResourceReference } from "../state/references.ts";
import { renderChildren } from "./children.ts";
import { type Network, networkSchema, type Subnet } from "./specs.ts";

// Azure keeps the first four addresses of a subnet, and the last.
const RESERVED_AT_START = 4n;

function prefixesOf({ addressPrefix, addressPrefixes = [] }: Subnet): string[] {
  return addressPrefix ? [addressPrefix] : addressPrefixes;
}

const subnetRanges = memoised((subnet: Subnet) => rangesOf(prefixesOf(subnet)));
export const networkRanges = memoised((spec: Network) =>
  rangesOf(spec.properties.addressSpace.addressPrefixes),
);

export const networkKind: ResourceKind<Network> = {
  type: "Microsoft.Network/virtualNetworks",
  schema: networkSchema,
  table: (cloud) => cloud.networks,
  links: (id, spec) =>
    spec.properties.subnets.flatMap(({ name, properties }) =>
      linksTo(`${id}/subnets/${name}`, [properties.networkSecurityGroup, properties.natGateway]),
    ),
  admit(cloud, id, spec, before) {
    const { subnets } = spec.properties;
    checkChildNames("subnets", subnets);
    for (const { name, properties } of subnets) checkSubnet(cloud, `${id}/subnets/${name}`, properties, spec);
    for (const { name } of before?.spec.properties.subnets ?? []) {
      if (!named(subnets, name)) checkUnused(cloud, `${id}/subnets/${name}`);
    }
    return spec;
  },
  checkDelete(cloud, { id, spec }) {
    for (const { name } of spec.properties.subnets) checkUnused(cloud, `${id}/subnets/${name}`);
  },
  describe: (_cloud, stored) => ({
    subnets: renderChildren(stored, "subnets", stored.spec.properties.subnets),
  }),
};

function checkSubnet(cloud: Cloud, id: string, subnet: Subnet, network: Network): void {
  const prefixes = prefixesOf(subnet);
  const inside = (range: AddressRange | undefined): boolean =>
    range !== undefined && networkRanges(network).some((space) => contains(space, range));
  if (prefixes.length === 0 || !prefixes.map(rangeOf).every(inside)) {
    const message = `Subnet '${nameOf(id)}' is not valid because its IP address range is outside the IP address range of virtual network '${nameOf(parentOf(id))}'.`;
    throw invalid("NetcfgSubnetRangeOutsideVnet", message);
  }
  const { networkSecurityGroup: group, natGateway } = subnet;
  if (group && !cloud.securityGroups.has(keyOf(group.id))) throw danglingReference(group.id, id);
  if (natGateway && !cloud.natGateways.has(keyOf(natGateway.id))) throw danglingReference(natGateway.id, id);
  if (subnet.privateLinkServiceNetworkPolicies === "Disabled") return;
  const service = cloud.references.usersOf(id).find((user) => /\/privateLinkServices\//i.test(user));
  if (!service) return;
  throw invalid(
    "PrivateLinkServiceNetworkPoliciesCannotBeEnabledOnPrivateLinkServiceSubnet",
    `Private link service network policies cannot be enabled on subnet ${id}, which ${parentOf(service)} uses.`,
  );
}

function checkUnused(cloud: Cloud, subnetId: string): void {
  const [user] = cloud.references.usersOf(subnetId);
  if (!user) return;
  const message = `Subnet ${nameOf(subnetId)} is in use by ${user} and cannot be deleted.`;
  throw invalid("InUseSubnetCannotBeDeleted", message);
}

export function findSubnet(cloud: Cloud, id: string): Subnet | undefined {
  return named(cloud.networks.get(keyOf(parentOf(id)))?.spec.properties.subnets, nameOf(id))?.properties;
}

export function subnetRange(cloud: Cloud, subnetId: string, family: Family, userId: string): AddressRange {
  const subnet = findSubnet(cloud, subnetId);
  if (!subnet) throw danglingReference(subnetId, userId);
  const range = subnetRanges(subnet).find((each) => each.family === family);
  if (!range)
    throw badRequest(`Resource ${userId} needs an ${family} prefix, which subnet ${subnetId} lacks.`);
  return range;
}

function privateAddressId(subnetId: string, address: string): string {
  return `${address}@${parentOf(subnetId)}`;
}

/** Gives a private address an id, so that its use is tracked like a reference to a resource. */
export function addressLinks(
  userId: string,
  subnetId: string,
  address: string | undefined,
): ResourceReference[] {
  const subnetLink = { to: subnetId, from: userId };
  return address ? [subnetLink, { to: privateAddressId(subnetId, address), from: userId }] : [subnetLink];
}

/** Picks private addresses for one write, lowest first as Azure does. They are held once it links to them. */
export class AddressPicker {
  readonly #cloud: Cloud;
  readonly #picked = new Set<string>();
  readonly #next = new Map<AddressRange, bigint>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  any(subnetId: string, family: Family, userId: string): string {
    const range = subnetRange(this.#cloud, subnetId, family, userId);
    for (let value = this.#next.get(range) ?? range.first + RESERVED_AT_START; value < range.last; value++) {
      const address = addressAt(family, value);
      // Most used addresses belong to machines, and their index is much faster to search.
      if (this.#cloud.members.at(address).size > 0 || this.#picked.has(address)) continue;
      if (this.#cloud.references.isUsed(privateAddressId(subnetId, address))) continue;
      this.#next.set(range, value + 1n);
      this.#picked.add(address);
      return address;
    }
    throw invalid("SubnetIsFull", `Subnet ${subnetId} does not have enough capacity for ${userId}.`);
  }

  exactly(subnetId: string, family: Family, userId: string, wanted: string): string {
    const range = subnetRange(this.#cloud, subnetId, family, userId);
    const point = isAddress(wanted) ? rangeOf(wanted) : undefined;
    if (!point || !contains(range, point)) {
      const prefixes = prefixesOf(findSubnet(this.#cloud, subnetId) as Subnet).join(", ");
      const message = `Private static IP address ${wanted} does not belong to the range of subnet prefix ${prefixes}.`;
      throw invalid("PrivateIPAddressNotInSubnet", message);
    }
    if (point.first < range.first + RESERVED_AT_START || point.first === range.last) {
      const message = `Private static IP address ${wanted} falls within reserved IP range of subnet ${subnetId}.`;
      throw invalid("PrivateIPAddressInReservedRange", message);
    }
    const address = canonical(wanted);
    const holder = this.#cloud.references.otherUser(privateAddressId(subnetId, address), parentOf(userId));
    if (holder || this.#picked.has(address)) {
      const message = `IP configuration ${userId} is using the private IP address ${address} which is already allocated to resource ${holder ?? parentOf(userId)}.`;
      throw invalid("PrivateIPAddressInUse", message);
    }
    this.#picked.add(address);
    return address;
  }
}

interface PrivateIpConfig {
  readonly subnet?: { readonly id: string };
  readonly privateIPAddress?: string;
  readonly privateIPAllocationMethod: "Static" | "Dynamic";
  readonly privateIPAddressVersion?: Family;
}

/** Gives each of a resource's frontends or IP configurations its address. A Dynamic one keeps what it had. */
export function withPrivateAddresses<
  Item extends { readonly name: string; readonly properties: PrivateIpConfig },
>(cloud: Cloud, collectionId: string, items: readonly Item[], before: readonly Item[] = []): Item[] {
  const picker = new AddressPicker(cloud);
  const had = new Map(before.map(({ name, properties }) => [keyOf(name), properties]));
  const fixed = items.map(({ name, properties }) => {
    const { subnet, privateIPAddressVersion: family = "IPv4" } = properties;
    if (!subnet) return undefined;
    const id = `${collectionId}/${name}`;
    if (properties.privateIPAllocationMethod === "Static") {
      return picker.exactly(subnet.id, family, id, properties.privateIPAddress ?? "");
    }
    const old = had.get(keyOf(name));
    const stays =
      keyOf(old?.subnet?.id ?? "") === keyOf(subnet.id) && old?.privateIPAddressVersion === family;
    return stays && old.privateIPAddress
      ? picker.exactly(subnet.id, family, id, old.privateIPAddress)
      : undefined;
  });
  return items.map((item, index) => {
    const { subnet, privateIPAddressVersion: family = "IPv4" } = item.properties;
    if (!subnet) return item;
    const privateIPAddress = fixed[index] ?? picker.any(subnet.id, family, `${collectionId}/${item.name}`);
    return { ...item, properties: { ...item.properties, privateIPAddress, privateIPAddressVersion: family } };
  });
}

/** The IPv4 addresses of each subnet, as Microsoft's "Virtual Networks - List Usage" gives them. */
export function subnetUsages(cloud: Cloud, { id, spec }: Stored<Network>): object[] {
  return spec.properties.subnets.map(({ name, properties }) => ({
    id: `${id}/subnets/${name}`,
    name: { value: "SubnetSpace", localizedValue: "Subnet size and usage" },
    unit: "Count",
    currentValue: cloud.references
      .usersOf(`${id}/subnets/${name}`)
      .filter((user) => /ipConfigurations\//i.test(user)).length,
    limit: subnetRanges(properties)
      .filter(({ family }) => family === "IPv4")
      .reduce((sum, { first, last }) => sum + Number(last - first - RESERVED_AT_START), 0),
  }));
}
