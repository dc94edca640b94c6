// Where an inbound packet could land. Only what has been provisioned counts.

import { memoised } from "../../../model/collections.ts";
import type { ReachQuery } from "../../observation.ts";
import { partKey, partsOf, poolKeyIn, poolsOfRule } from "../network/balancer-parts.ts";
import { addressesIn } from "../network/nic-rules.ts";
import type { Balancer, Frontend, Rule } from "../network/specs.ts";
import { networkRanges } from "../network/virtual-network.ts";
import { canonical, familyOf } from "../state/addresses.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf, named, nameOf, parentOf } from "../state/ids.ts";
import type { Member } from "../state/members.ts";
import { isObject, type Reference } from "../state/schema.ts";
import { inboundFilterFor, type Packet } from "./security.ts";

// Addresses that stand for "somewhere on the internet", and that no allow-list should contain.
const INTERNET = { IPv4: "192.88.99.1", IPv6: "3fff::1" };

const publicIpKeyOf = memoised(({ properties }: Frontend) => keyOf(properties.publicIPAddress?.id ?? ""));

export function addressOf(cloud: Cloud, frontend: Frontend): string | undefined {
  const { subnet, privateIPAddress } = frontend.properties;
  return subnet ? privateIPAddress : cloud.publicIps.get(publicIpKeyOf(frontend))?.spec.properties.ipAddress;
}

interface LiveFrontend {
  readonly id: string;
  readonly balancer: Balancer;
  readonly frontend: Frontend;
  readonly rules: readonly Rule[];
}

function frontendsAt(cloud: Cloud, address: string): LiveFrontend[] {
  return [...cloud.balancers.values()].flatMap(({ id, live }) => {
    const frontend = live?.properties.frontendIPConfigurations.find(
      (each) => addressOf(cloud, each) === address,
    );
    if (!live || !frontend) return [];
    const rules = partsOf(live).rulesByFrontend.get(keyOf(frontend.name)) ?? [];
    return { id, balancer: live, frontend, rules: rules.map(({ properties }) => properties) };
  });
}

/** `serves` narrows the answer to the members that it accepts. */
export function reach(
  cloud: Cloud,
  query: ReachQuery,
  serves: (balancer: Balancer, rule: Rule, member: Member, source: string) => boolean = () => true,
): string[] {
  const address = canonical(query.ip);
  const family = familyOf(address);
  const names = new Set<string>();
  for (const { id, balancer, frontend, rules } of frontendsAt(cloud, address)) {
    const rule = rules.find((each) => carries(each, query));
    if (!rule) continue;
    // The frontend's own address is used as the source for a caller in the same network.
    const from = query.from ?? (frontend.properties.subnet ? address : INTERNET[family]);
    const admits = securityFor(cloud, balancer, frontend, rule, { ...query, ip: address, from });
    for (const member of membersOf(cloud, id, balancer, rule)) {
      if (member.family !== family || member.machine === undefined) continue;
      if (admits(member) && serves(balancer, rule, member, from)) names.add(member.machine);
    }
  }
  return [...names].sort();
}

export function membersOf(cloud: Cloud, id: string, balancer: Balancer, rule: Rule): Member[] {
  const members: Member[] = [];
  for (const pool of poolsOfRule(rule)) {
    members.push(...cloud.members.inPool(poolKeyIn(id, partKey(pool))));
    for (const address of addressesOf(balancer, pool)) members.push(...cloud.members.at(address));
  }
  return members;
}

export type Routing = "Internet" | "MicrosoftNetwork";

/** Azure accepts Internet routing preference in front of an IP pool, and ignores it ("Backend pool management"). */
export function routingOf(cloud: Cloud, ip: string): Routing {
  const honoured = frontendsAt(cloud, canonical(ip)).some(
    ({ balancer, frontend, rules }) =>
      cloud.publicIps.get(publicIpKeyOf(frontend))?.spec.properties.ipTags.some(prefersInternet) &&
      rules.flatMap(poolsOfRule).every((pool) => addressesOf(balancer, pool).size === 0),
  );
  return honoured ? "Internet" : "MicrosoftNetwork";
}

function prefersInternet(ipTag: unknown): boolean {
  return isObject(ipTag) && ipTag.ipTagType === "RoutingPreference" && ipTag.tag === "Internet";
}

function carries({ protocol, frontendPort }: Rule, query: ReachQuery): boolean {
  return protocol === "All" || (protocol.toLowerCase() === query.protocol && frontendPort === query.port);
}

function addressesOf(balancer: Balancer, reference: Reference): ReadonlySet<string> {
  const pool = partsOf(balancer).pools.get(partKey(reference));
  return pool ? addressesIn(pool.properties) : new Set();
}

/** A packet must pass the subnet's group and the NIC's. With neither, only a public Standard frontend is closed. */
function securityFor(
  cloud: Cloud,
  balancer: Balancer,
  frontend: Frontend,
  rule: Rule,
  query: Required<ReachQuery>,
): (member: Member) => boolean {
  const isPublic = !frontend.properties.subnet;
  const port = rule.backendPort || query.port;
  const packet = { source: query.from, port, protocol: query.protocol };
  let last: { readonly member: Member; readonly filters: ReturnType<typeof securityFiltersAt> } | undefined;
  return (member) => {
    // Consecutive members of a pool nearly always have the same security groups.
    if (
      last?.member.subnetKey !== member.subnetKey ||
      last.member.securityGroupKey !== member.securityGroupKey
    ) {
      last = { member, filters: securityFiltersAt(cloud, member, packet) };
    }
    if (last.filters.length === 0) return !isPublic || balancer.sku.name === "Basic";
    const destination = rule.enableFloatingIP ? query.ip : member.address;
    return last.filters.every((admits) => admits(destination));
  };
}

/** One for the security group of the member's subnet, and one for that of its NIC, where they have one. */
export function securityFiltersAt(
  cloud: Cloud,
  { subnetKey, securityGroupKey }: Member,
  packet: Omit<Packet, "network">,
): ((destination: string) => boolean)[] {
  const network = cloud.networks.get(parentOf(subnetKey))?.live;
  const subnet = named(network?.properties.subnets, nameOf(subnetKey))?.properties;
  const keys = [keyOf(subnet?.networkSecurityGroup?.id ?? ""), securityGroupKey ?? ""];
  return keys
    .flatMap((key) => cloud.securityGroups.get(key)?.live ?? [])
    .map((group) => inboundFilterFor(group, { ...packet, network: network ? networkRanges(network) : [] }));
}
