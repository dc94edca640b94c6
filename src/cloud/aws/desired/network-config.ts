// The subnets and security groups that a load balancer should have.
import { unique } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import type { Balancer, SubnetMapping } from "../observed/resources.ts";
import { balancerIn, ownGroupsOf, type PlanInput } from "../plan/input.ts";
import { userGroupsOf } from "../plan/rule-ownership.ts";
import { AUTO_ASSIGNED } from "../rules/addresses.ts";
import { PREFIX } from "../rules/annotations.ts";
import { holdsAddress } from "../rules/cidr.ts";
import {
  discoverSubnets,
  discoverTaggedSubnets,
  MIN_FREE_ADDRESSES,
  namedSubnets,
  roleTag,
  type Subnet,
} from "../rules/subnets.ts";

export interface NetworkConfig {
  readonly subnetMappings: readonly SubnetMapping[];
  /** The balancer's security groups, but for further ones of its own. Its own comes first, by name if it is yet to be made. */
  readonly groups: readonly string[];
  /** The one whose rules Weir keeps, if the balancer has one. */
  readonly ownGroup: string | undefined;
}

export function desiredNetworkConfig(input: PlanInput): NetworkConfig | Problem {
  const subnetMappings = subnetMappingsOf(input, balancerIn(input));
  return Array.isArray(subnetMappings) ? { subnetMappings, ...groupsOf(input) } : subnetMappings;
}

export function zoneOf(subnetId: string, subnets: readonly Subnet[]): string | undefined {
  return subnets.find(({ id }) => id === subnetId)?.zone;
}

function subnetMappingsOf(input: PlanInput, balancer: Balancer | undefined): SubnetMapping[] | Problem {
  const { settings, subnets, placement } = input;
  const held = balancer?.subnetMappings ?? [];
  if (balancer && settings.subnets.length === 0) {
    // A load balancer keeps its subnets. Only a Classic one with no class gains zones, as under the stock controller.
    const gainsZones = balancer.kind === "classic" && placement === "stock";
    const added = gainsZones ? subnetsInNewZones(input, balancer).map(({ id }) => ({ subnetId: id })) : [];
    return withIpv6(input, [...held, ...added]);
  }
  const chosen = settings.subnets.length > 0 ? namedSubnets(subnets, settings.subnets) : discovered(input);
  if (!Array.isArray(chosen)) return chosen;
  if (chosen.length === 0) return noSubnets(input);
  const ids = chosen.map(({ id }) => id);
  const misfit =
    wrongCount(settings.allocationIds, ids) ?? notOnePerSubnet(settings.privateIps, ids, subnets, "cidr");
  if (misfit) return misfit;
  // A subnet that stays keeps its Elastic IP, and the new ones take the rest in order.
  const kept = held.filter(({ subnetId }) => ids.includes(subnetId));
  const spare = settings.allocationIds.filter((id) => !kept.some(({ allocationId }) => allocationId === id));
  const mappingOf = ({ id, cidr }: Subnet): SubnetMapping =>
    kept.find(({ subnetId }) => subnetId === id) ?? {
      subnetId: id,
      allocationId: spare.shift(),
      privateIp: oneWithin(settings.privateIps, cidr),
    };
  return withIpv6(input, chosen.map(mappingOf));
}

function withIpv6({ settings, subnets }: PlanInput, mappings: SubnetMapping[]): SubnetMapping[] | Problem {
  const { dualStack, sourceNat, ipv6Addresses, sourceNatPrefixes } = settings;
  if (!dualStack) return mappings;
  const ids = mappings.map(({ subnetId }) => subnetId);
  const rangeOf = (id: string): string | undefined => subnets.find((subnet) => subnet.id === id)?.ipv6Cidr;
  const without = ids.find((id) => rangeOf(id) === undefined);
  if (without !== undefined) {
    return {
      code: "SubnetWithoutIpv6",
      cause: `A dual-stack load balancer needs IPv6 in each of its subnets, and ${without} has none.`,
      remedy: `Give that subnet an IPv6 range, name others in ${PREFIX}subnets, or set ${PREFIX}ip-address-type to "ipv4".`,
    };
  }
  const prefixes = sourceNatPrefixes.filter((text) => text !== AUTO_ASSIGNED);
  return (
    notOnePerSubnet(ipv6Addresses, ids, subnets, "ipv6Cidr") ??
    wrongCount(sourceNatPrefixes, ids) ??
    addressOutsideSubnets(prefixes, ids, subnets, "ipv6Cidr") ??
    mappings.map((one) => ({
      ...one,
      ipv6Address: oneWithin(ipv6Addresses, rangeOf(one.subnetId)) ?? one.ipv6Address,
      sourceNatPrefix: sourceNat
        ? (oneWithin(prefixes, rangeOf(one.subnetId)) ?? one.sourceNatPrefix)
        : undefined,
    }))
  );
}

function discovered({ placement, settings, subnets, clusterTag }: PlanInput): Subnet[] {
  return placement === "own"
    ? discoverTaggedSubnets(subnets, settings, clusterTag)
    : discoverSubnets(subnets, settings.internal, clusterTag);
}

/** Those that a new load balancer would get, in zones that this one is not in. */
export function subnetsInNewZones(input: PlanInput, { subnetMappings }: Balancer): Subnet[] {
  const zones = subnetMappings.map(({ subnetId }) => zoneOf(subnetId, input.subnets));
  return discovered(input).filter(({ zone }) => !zones.includes(zone));
}

function oneWithin(addresses: readonly string[], range: string | undefined): string | undefined {
  return addresses.find((address) => range && holdsAddress(range, address));
}

function wrongCount(addresses: readonly string[], subnetIds: readonly string[]): Problem | undefined {
  if (addresses.length === 0 || addresses.length === subnetIds.length) return undefined;
  return {
    code: "AddressCountMismatch",
    cause: `The Service names ${addresses.length} addresses for ${subnetIds.length} subnets (${subnetIds.join(", ")}).`,
    remedy: `Give one address for each subnet, in the same order, or choose the subnets with ${PREFIX}subnets.`,
  };
}

/** An address that no subnet is left for, as each takes the first one within its range. */
function addressOutsideSubnets(
  addresses: readonly string[],
  subnetIds: readonly string[],
  subnets: readonly Subnet[],
  key: "cidr" | "ipv6Cidr",
): Problem | undefined {
  const ranges = subnets.filter(({ id }) => subnetIds.includes(id)).map((subnet) => subnet[key]);
  const stray = addresses.find((address) => !ranges.some((range) => oneWithin(addresses, range) === address));
  if (stray === undefined) return undefined;
  return {
    code: "AddressOutsideSubnets",
    cause: `No subnet is left for ${stray}: the load balancer's have the ranges ${ranges.join(", ")}, and take one address each.`,
    remedy: `Give one from each of those ranges, or choose the subnets with ${PREFIX}subnets.`,
  };
}

function notOnePerSubnet(...args: Parameters<typeof addressOutsideSubnets>): Problem | undefined {
  return wrongCount(args[0], args[1]) ?? addressOutsideSubnets(...args);
}

function noSubnets({ vpcId, placement, settings: { internal, dualStack } }: PlanInput): Problem {
  const needs = [
    !internal && "a route to an internet gateway",
    dualStack && "IPv6",
    placement === "own" && `${MIN_FREE_ADDRESSES} free addresses`,
  ].filter(Boolean);
  const kind = needs.length > 0 ? `subnet with ${needs.join(" and ")}` : "subnet";
  return {
    code: "NoSubnets",
    cause: `${vpcId} has no ${kind} that this cluster may use.`,
    remedy: `Tag one in each zone with ${roleTag(internal)} and this cluster's tag, or name them in ${PREFIX}subnets.`,
  };
}

function groupsOf(input: PlanInput): Omit<NetworkConfig, "subnetMappings"> {
  const { settings, placement, config, names } = input;
  const balancer = balancerIn(input);
  const userGroups = userGroupsOf(settings, input);
  const { name } = names.groups[settings.kind];
  const own = ownGroupsOf(input).find((group) => group.name === name)?.id ?? name;
  const withExtras = (groups: readonly string[]): string[] => unique([...groups, ...settings.extraGroupIds]);
  // A Network Load Balancer that was made without groups can never get one.
  if (balancer?.kind === "network" && balancer.groupIds.length === 0)
    return { groups: [], ownGroup: undefined };
  if (!balancer && settings.withoutGroups) return { groups: [], ownGroup: undefined };
  if (userGroups.length > 0) return { groups: withExtras(userGroups), ownGroup: undefined };
  const goesWithout = settings.kind === "network" && placement === "stock" && !config.managedNlbGroups;
  if (goesWithout && !balancer?.groupIds.includes(own))
    return { groups: balancer?.groupIds ?? [], ownGroup: undefined };
  return { groups: withExtras([own]), ownGroup: own };
}
