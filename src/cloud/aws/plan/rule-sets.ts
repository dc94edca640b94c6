// Set operations on security group rules.
import { memoised } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import type { PrefixLists } from "../observed/prefix-list-cache.ts";
import type { IngressRule } from "../observed/resources.ts";
import { isPrefixList, isWithin } from "../rules/cidr.ts";
import { ipProtocolsOf } from "../rules/listeners.ts";

export const ALL_PROTOCOLS = "-1";

/** To EC2, two rules that differ only in their description are the same. Every plan asks this of every rule. */
export const keyOf = memoised(
  (rule: IngressRule) => `${rule.protocol} ${rule.fromPort} ${rule.toPort} ${rule.source}`,
);

/** Those of `rules` that `others` lacks, each once. */
export function without(rules: readonly IngressRule[], others: readonly IngressRule[]): IngressRule[] {
  const seen = new Set(others.map(keyOf));
  return rules.filter((rule) => !seen.has(keyOf(rule)) && seen.add(keyOf(rule)));
}

export function portRules(
  protocol: string,
  port: number,
  sources: readonly string[],
  description: string,
): IngressRule[] {
  return ipProtocolsOf(protocol).flatMap((protocol) =>
    sources.map((source) => ({ protocol, fromPort: port, toPort: port, source, description })),
  );
}

/** Path MTU discovery relies on ICMP type 3, code 4, "fragmentation needed", and on ICMPv6 type 2, "packet too big". */
export function mtuRule(source: string, description: string): IngressRule {
  return source.includes(":")
    ? { protocol: "icmpv6", fromPort: 2, toPort: 0, source, description }
    : { protocol: "icmp", fromPort: 3, toPort: 4, source, description };
}

export function isMtuRule({ protocol }: IngressRule): boolean {
  return protocol.startsWith("icmp");
}

export function isFromRange({ source }: IngressRule): boolean {
  return source.includes("/");
}

/** From a range or a prefix list, and not from a security group. */
export function isFromAddresses(rule: IngressRule): boolean {
  return isFromRange(rule) || isPrefixList(rule.source);
}

export function isIpv6Rule({ source }: IngressRule): boolean {
  return source.includes(":");
}

export const FAMILIES: readonly IpFamily[] = ["IPv4", "IPv6"];

/** Each family has a group's quota to itself. A rule that names a security group counts in both. */
export function countsIn(family: IpFamily, rule: IngressRule, { byId }: PrefixLists): boolean {
  return (
    !isFromAddresses(rule) ||
    (byId?.get(rule.source)?.family ?? (isIpv6Rule(rule) ? "IPv6" : "IPv4")) === family
  );
}

export function weightOf({ source }: IngressRule, { byId }: PrefixLists): number {
  return byId?.get(source)?.weight ?? 1;
}

/** How much of a group's quota the rules take in one family. */
export function countRules(
  rules: readonly IngressRule[],
  lists: PrefixLists,
  family: IpFamily = "IPv4",
): number {
  return rules.reduce((sum, rule) => sum + (countsIn(family, rule, lists) ? weightOf(rule, lists) : 0), 0);
}

export function admitsOthersThan(rule: IngressRule, ranges: readonly string[]): boolean {
  if (!isFromAddresses(rule) || ranges.includes(rule.source)) return false;
  return !ranges.some((range) => isWithin(rule.source, range));
}

/** The same rule, once for each listed range that lies within its source. A prefix list costs too much for an MTU rule. */
export function listedPartsOf(rule: IngressRule, ranges: readonly string[]): IngressRule[] {
  return ranges
    .filter((range) => isWithin(range, rule.source) && !(isMtuRule(rule) && isPrefixList(range)))
    .map((source) => ({ ...rule, source }));
}

/** `rules`, with each one that admits an excluded source replaced by its parts. */
export function narrowed(
  rules: readonly IngressRule[],
  ranges: readonly string[],
  toParts: (rule: IngressRule) => IngressRule[] = (rule) => listedPartsOf(rule, ranges),
): IngressRule[] {
  return rules.flatMap((rule) => (admitsOthersThan(rule, ranges) ? toParts(rule) : [rule]));
}

/** Whether `outer` admits all that `inner` does. Weir's rules are each on one port, or on all. */
export function covers(outer: IngressRule, inner: IngressRule): boolean {
  const hasItsPort = outer.protocol === ALL_PROTOCOLS || isOnSamePort(outer, inner);
  return hasItsPort && isSourceWithin(inner, outer);
}

/** Whether some packet is admitted by both. */
export function overlaps(a: IngressRule, b: IngressRule): boolean {
  const shareAPort = a.protocol === ALL_PROTOCOLS || b.protocol === ALL_PROTOCOLS || isOnSamePort(a, b);
  return shareAPort && (isSourceWithin(a, b) || isSourceWithin(b, a));
}

export function isOnSamePort(a: IngressRule, b: IngressRule): boolean {
  return a.protocol === b.protocol && a.fromPort === b.fromPort;
}

function isSourceWithin(inner: IngressRule, outer: IngressRule): boolean {
  if (!isFromAddresses(inner) || !isFromAddresses(outer)) return inner.source === outer.source;
  return isWithin(inner.source, outer.source);
}

export function opens(
  { protocol, fromPort = 0, toPort = 65535 }: IngressRule,
  listenerProtocol: string,
  port: number,
): boolean {
  if (protocol === ALL_PROTOCOLS) return true;
  return ipProtocolsOf(listenerProtocol).includes(protocol) && fromPort <= port && port <= toPort;
}

export function describeRule({ protocol, fromPort, toPort, source }: IngressRule): string {
  if (protocol === ALL_PROTOCOLS) return `all traffic from ${source}`;
  const ports =
    fromPort === toPort ? fromPort : `${fromPort}${protocol.startsWith("icmp") ? "/" : "-"}${toPort}`;
  return `${protocol} ${ports} from ${source}`;
}
