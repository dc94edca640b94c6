// What security groups and network ACLs do with a packet. The VPC guide's "Security group rules" and "Network ACL rules".
import type { IpPermission, NetworkAclEntry, SecurityGroup, Subnet } from "@aws-sdk/client-ec2";
import { isUnknown, Unknown } from "../../../check/known.ts";
import { contains, parseRange } from "../../../cloud/azure/rules/cidr.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import { listed } from "../../../runtime/words.ts";
import { type FirewallDecision, unreadFirewall } from "../inspection.ts";
import type { Vpc } from "./account.ts";

export interface Packet {
  /** `tcp` or `udp`. */
  readonly protocol: string;
  readonly port: number;
}

/** The other end of a connection. */
export interface Peer {
  /** Such as `health checks`. */
  readonly name: string;
  readonly range: string;
  /** It has one address in the range, not known which. So a rule for any part of the range is taken to mean it. */
  readonly isOneAddress?: boolean;
  /** A rule that names one of these applies to it, whatever its address. */
  readonly groupIds?: readonly string[];
}

const PROTOCOL_NUMBERS: Readonly<Record<string, string>> = { tcp: "6", udp: "17" };
/** It is among the ephemeral ports of Linux, of Windows and of Elastic Load Balancing. */
const A_REPLY_PORT = 49_152;
const UNLISTED = new Unknown("EC2 does not list it.", "If it is new, try again in a few minutes.");
const DEFAULT_ENTRY = 32_767;

export function rangeOfSubnet(subnet: Subnet | undefined, family: IpFamily): string {
  return (
    (family === "IPv6" ? subnet?.Ipv6CidrBlockAssociationSet?.[0]?.Ipv6CidrBlock : subnet?.CidrBlock) ?? ""
  );
}

/** `owner` says whose groups they are. A packet passes if any rule of any of them admits it. */
export function groupDecision(
  { groups }: Vpc,
  {
    owner,
    groupIds,
    direction,
  }: {
    readonly owner: string;
    readonly groupIds: readonly string[];
    readonly direction: "inbound" | "outbound";
  },
  peer: Peer,
  packet: Packet,
  resync: string,
): FirewallDecision {
  if (isUnknown(groups)) return unreadFirewall("The security groups", groups);
  const rules = groups
    .filter(({ GroupId = "" }) => groupIds.includes(GroupId))
    .flatMap((group) => rulesFor(group, direction, packet));
  const what =
    direction === "inbound"
      ? `${peer.name} to ${portOf(packet)}`
      : `traffic to ${portOf(packet)} of ${peer.name}`;
  const deciding = rules.find(({ peer: other }) => peer.groupIds?.includes(other) || covers(other, peer));
  if (deciding) {
    const detail = `Security group ${deciding.groupId} of ${owner} allows ${what}, by its ${direction} rule for ${deciding.ports} and ${deciding.peer}.`;
    return { verdict: "allow", detail };
  }
  const unlisted = groupIds.find((id) => !groups.some(({ GroupId }) => GroupId === id));
  if (unlisted) return unreadFirewall(`Security group ${unlisted}`, UNLISTED);
  const named = `security group ${groupIds.join(" or ")} of ${owner}`;
  const remedy = `Add an ${direction} rule for ${portOf(packet)} and ${peer.groupIds?.[0] ?? peer.range}. If the controller keeps this group's rules: ${resync}`;
  // The entries of a prefix list are not read, so it may or may not hold the peer.
  const parts = rules
    .map(({ peer: other }) => other)
    .filter((other) => other.startsWith("pl-") || isWithin(other, peer.range));
  return parts.length > 0
    ? {
        verdict: "narrow",
        detail: `Of ${what}, ${named} allows only ${listed(unique(parts))}.`,
        remedy: `If that is not as meant: ${remedy}`,
      }
    : { verdict: "deny", detail: `No ${direction} rule of ${named} allows ${what}.`, remedy };
}

function rulesFor(
  group: SecurityGroup,
  direction: "inbound" | "outbound",
  { protocol, port }: Packet,
): { groupId: string; ports: string; peer: string }[] {
  const applies = ({ IpProtocol, FromPort = 0, ToPort = 0 }: IpPermission): boolean =>
    IpProtocol === "-1" ||
    ([protocol, PROTOCOL_NUMBERS[protocol]].includes(IpProtocol) && FromPort <= port && port <= ToPort);
  const permissions = (direction === "inbound" ? group.IpPermissions : group.IpPermissionsEgress) ?? [];
  return permissions.filter(applies).flatMap((permission) => {
    const {
      IpProtocol,
      FromPort,
      ToPort,
      IpRanges = [],
      Ipv6Ranges = [],
      PrefixListIds = [],
      UserIdGroupPairs = [],
    } = permission;
    const ports =
      IpProtocol === "-1"
        ? "all traffic"
        : `${protocol.toUpperCase()} ${unique([FromPort, ToPort]).join("-")}`;
    return [
      ...UserIdGroupPairs.map(({ GroupId }) => GroupId),
      ...IpRanges.map(({ CidrIp }) => CidrIp),
      ...Ipv6Ranges.map(({ CidrIpv6 }) => CidrIpv6),
      ...PrefixListIds.map(({ PrefixListId }) => PrefixListId),
    ].map((peer = "") => ({ groupId: group.GroupId ?? "", ports, peer }));
  });
}

/**
 * A network ACL keeps no state, so it judges a connection twice: the packet, and the reply. `side` says whether the
 * connection comes into the subnet or leaves it.
 */
export function aclDecisions(
  { acls }: Vpc,
  subnetId: string,
  side: "into" | "out of",
  peer: Peer,
  packet: Packet,
): FirewallDecision[] {
  if (isUnknown(acls)) return [unreadFirewall("The network ACLs", acls)];
  const acl = acls.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnetId));
  if (!acl) return [];
  const entries = (acl.Entries ?? []).toSorted((a, b) => (a.RuleNumber ?? 0) - (b.RuleNumber ?? 0));
  const connection =
    side === "into" ? `${peer.name} to ${portOf(packet)}` : `traffic to ${portOf(packet)} of ${peer.name}`;
  const decide = (isReply: boolean): FirewallDecision => {
    const isEgress = (side === "into") === isReply;
    const direction = isEgress ? "outbound" : "inbound";
    const applying = entries.filter(
      (entry) =>
        Boolean(entry.Egress) === isEgress &&
        entryCovers(entry, packet.protocol, isReply ? A_REPLY_PORT : packet.port),
    );
    const index = applying.findIndex((entry) => covers(rangeOfEntry(entry), peer));
    const { RuleNumber: number = DEFAULT_ENTRY, RuleAction: action } = applying[index] ?? {};
    const rule = `${direction} rule ${number >= DEFAULT_ENTRY ? "*" : number}`;
    const what = isReply ? `the replies to ${connection}` : connection;
    const isAllowed = action === "allow";
    const exceptions = (index < 0 ? applying : applying.slice(0, index)).filter(
      (entry) => (entry.RuleAction === "allow") !== isAllowed && isWithin(rangeOfEntry(entry), peer.range),
    );
    const [first] = exceptions;
    if (isAllowed && !first)
      return { verdict: "allow", detail: `Network ACL ${acl.NetworkAclId} allows ${what}, by ${rule}.` };
    const layer = `Network ACL ${acl.NetworkAclId}, on ${subnetId},`;
    const ports = isReply ? `ports 1024-65535/${packet.protocol.toUpperCase()}` : portOf(packet);
    const remedy = `Allow ${ports} ${isEgress ? "to" : "from"} ${peer.range} by an ${direction} rule with a number below ${isAllowed ? first?.RuleNumber : number}.`;
    if (!first) return { verdict: "deny", detail: `${layer} denies ${what}, by ${rule}.`, remedy };
    const parts = listed(exceptions.map(rangeOfEntry));
    const detail = isAllowed
      ? `${layer} allows ${what} by ${rule}, but first denies ${parts} by rule ${first.RuleNumber}.`
      : `${layer} allows ${what} only for ${parts}, and denies the rest by ${rule}.`;
    return { verdict: "narrow", detail, remedy: `If that is not as meant: ${remedy}` };
  };
  const reply = decide(true);
  return reply.verdict === "allow" ? [decide(false)] : [decide(false), reply];
}

function entryCovers({ Protocol, PortRange }: NetworkAclEntry, protocol: string, port: number): boolean {
  const { From = 0, To = 65_535 } = PortRange ?? {};
  return Protocol === "-1" || (Protocol === PROTOCOL_NUMBERS[protocol] && From <= port && port <= To);
}

function rangeOfEntry({ CidrBlock, Ipv6CidrBlock }: NetworkAclEntry): string {
  return CidrBlock ?? Ipv6CidrBlock ?? "";
}

function covers(range: string, peer: Peer): boolean {
  return isWithin(peer.range, range) || (peer.isOneAddress === true && isWithin(range, peer.range));
}

export function isWithin(inner: string, outer: string): boolean {
  const [innerRange, outerRange] = [parseRange(inner), parseRange(outer)];
  return innerRange !== undefined && outerRange !== undefined && contains(outerRange, innerRange);
}

function portOf({ port, protocol }: Packet): string {
  return `port ${port}/${protocol.toUpperCase()}`;
}

/** A Service may list hundreds of ranges, so decisions that differ only in the range are given once, for them all. */
export function forAll(
  peers: readonly Peer[],
  decide: (peer: Peer) => readonly FirewallDecision[],
): FirewallDecision[] {
  const each = peers.flatMap((peer) => decide(peer).map((decision) => ({ decision, name: peer.name })));
  const alike = groupBy(each, ({ decision, name }) => decision.detail.replaceAll(name, ""));
  return [...alike.values()].map((group) => {
    const [{ decision, name }] = group;
    const names = listed(unique(group.map((one) => one.name)));
    return {
      ...decision,
      detail: decision.detail.replaceAll(name, names),
      remedy: decision.remedy?.replaceAll(name, names),
    };
  });
}
