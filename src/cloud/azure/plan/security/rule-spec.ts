// A RuleSpec is a security rule without its priority and wire format. This file converts both ways, and compares.

import { createHash } from "node:crypto";
import { memoised, sameMembers, unique } from "../../../../model/collections.ts";
import type { IpFamily } from "../../../../model/objects.ts";
import type { SecurityRule } from "../../client/types.ts";
import type { AccessSpec } from "../../rules/access.ts";
import { aggregate, canonical, contains, formatRange, type IpRange, parseRange } from "../../rules/cidr.ts";
import { securityRulePrefix } from "../../rules/names.ts";
import { sameId } from "../../rules/resource-id.ts";
import type { BalancerSet } from "../balancer-set.ts";

export const ANY = "*";
export const INTERNET = "Internet";
const FIRST_ALLOW_PRIORITY = 500;
const FIRST_DENY_PRIORITY = 4095;

export interface RuleSpec {
  /** Set if the rule is kept as it was read. */
  readonly name?: string | undefined;
  /** `probe` lets Azure's health probes past a rule that denies node ports. */
  readonly effect: "allow" | "deny" | "probe";
  readonly family: IpFamily;
  /** `Tcp`, `Udp` or ANY. */
  readonly protocol: string;
  /** One service tag, or ranges. */
  readonly sources: readonly string[];
  readonly ports: readonly string[];
  readonly destinations: readonly string[];
  /** Set if its destination is the nodes, and the group has room for only these. */
  readonly nodes?: readonly string[] | undefined;
}

export type NamedRuleSpec = RuleSpec & { readonly name: string };

/** A rule that differs, with only the destinations that it differs for. */
export interface RuleChange extends RuleSpec {
  /** It shuts some source out. */
  readonly restricts: boolean;
  /** Someone has edited the rule, so it no longer does what its name says. */
  readonly isRepair?: true;
}

export const ruleSpecOf = memoised(({ name, properties: rule }: SecurityRule): RuleSpec => {
  const oneOrMany = (one: string | undefined, many: readonly string[] = []): string[] =>
    one ? [one, ...many] : [...many];
  return {
    name,
    effect: sameId(rule.access, "Deny") ? "deny" : name.includes("_probe_") ? "probe" : "allow",
    family: name.includes("_IPv6") ? "IPv6" : "IPv4",
    protocol: protocolOf(rule.protocol),
    sources: oneOrMany(rule.sourceAddressPrefix, rule.sourceAddressPrefixes),
    ports: oneOrMany(rule.destinationPortRange, rule.destinationPortRanges),
    destinations: oneOrMany(rule.destinationAddressPrefix, rule.destinationAddressPrefixes).map(canonical),
  };
});

/** The rules that are named as this placement names them. */
export function managedRuleSpecs(
  { desired, placement, securityGroup }: BalancerSet,
  rules: readonly SecurityRule[] = securityGroup.properties.securityRules ?? [],
): RuleSpec[] {
  const prefix = securityRulePrefix(desired.cluster.uid, placement);
  return rules.filter((rule) => hasPrefix(prefix, rule)).map(ruleSpecOf);
}

export function hasPrefix(prefix: string, { name }: SecurityRule): boolean {
  return name.toLowerCase().startsWith(prefix);
}

/** The one spelling of the protocol of a balancing rule, a security rule or a Service port. */
export function protocolOf(word: string): string {
  const protocol = word.toLowerCase();
  return protocol === "tcp" ? "Tcp" : protocol === "udp" ? "Udp" : ANY;
}

/** The same short text for the same sources, in any order. */
export const sourcesKey = memoised((sources: readonly string[]): string =>
  sources.length < 2 ? sources.join() : createHash("md5").update(sources.toSorted().join()).digest("hex"),
);

const rangesIn = memoised((ranges: AccessSpec["ranges"]) => {
  const of = (family: IpFamily): string[] =>
    ranges.filter((range) => range.family === family).map(formatRange);
  const lists = { IPv4: of("IPv4"), IPv6: of("IPv6") };
  return { ...lists, all: new Set([...lists.IPv4, ...lists.IPv6]) };
});

/** One list for each rule: every service tag needs its own rule, and the ranges share one. */
export function sourcesFor(access: AccessSpec, family: IpFamily, internal: boolean): string[][] {
  if (!access.managed) return [];
  const ranges = rangesIn(access.ranges)[family];
  const isOpen = !access.restricted && ranges.length === 0 && !internal;
  return [
    ...access.serviceTags.map((tag) => [tag]),
    ...(ranges.length > 0 ? [ranges] : isOpen ? [[INTERNET]] : []),
  ];
}

/** What `access` allows of a rule's sources. It gives `sources` itself if all are allowed. */
export function narrowed(
  sources: readonly string[],
  access: Pick<AccessSpec, "restricted" | "ranges" | "serviceTags">,
  family: IpFamily,
): readonly string[] {
  if (!access.restricted || sources.every((source) => isAllowed(source, access))) return sources;
  const allowed = access.ranges.filter((range) => range.family === family);
  const left = sources.flatMap((source): readonly IpRange[] => {
    if (source === ANY || sameId(source, INTERNET)) return allowed;
    const range = parseRange(source);
    if (!range) return [];
    return allowed.flatMap((other) => (contains(other, range) ? range : contains(range, other) ? other : []));
  });
  return aggregate(left).map(formatRange);
}

export function isAllowed(
  source: string,
  { ranges, serviceTags }: Pick<AccessSpec, "ranges" | "serviceTags">,
): boolean {
  if (rangesIn(ranges).all.has(source)) return true;
  const range = parseRange(source);
  return range
    ? ranges.some((other) => contains(other, range))
    : serviceTags.some((tag) => sameId(tag, source));
}

/** Replaces the rules named with `prefix` by `specs`, and leaves all others as they are. */
export function layOut(
  seen: readonly SecurityRule[],
  prefix: string,
  specs: ReadonlyMap<string, NamedRuleSpec>,
): { rules: SecurityRule[]; changes: RuleChange[] } {
  const wanted = new Map(specs);
  const rules: SecurityRule[] = [];
  const changes: RuleChange[] = [];
  for (const rule of seen) {
    const key = rule.name.toLowerCase();
    const spec = wanted.get(key);
    const change = hasPrefix(prefix, rule) ? changeOf(rule, spec) : undefined;
    wanted.delete(key);
    if (change) changes.push(change);
    if (!change) rules.push(rule);
    else if (spec) rules.push(ruleFor(rule.name, rule.properties.priority, spec, rule));
  }
  const taken = new Set(rules.map(({ properties }) => properties.priority));
  for (const spec of wanted.values()) {
    rules.push(ruleFor(spec.name, takePriority(taken, spec), spec, undefined));
    changes.push({ ...spec, restricts: spec.effect === "deny" });
  }
  return { rules, changes };
}

/** The stock controller names its rules by a hash of this same text. */
function hashedText({ protocol, sources, ports }: RuleSpec): string {
  return `${protocol}_${sources.toSorted().join(",")}_${ports.toSorted().join(",")}`;
}

export function nameFor(prefix: string, spec: RuleSpec): string {
  if (spec.effect === "deny" && spec.ports[0] === ANY) return `${prefix}deny-all_${spec.family}`;
  return `${prefix}${spec.effect}_${spec.family}_${hashOf(spec)}`;
}

const hashOf = memoised((spec: RuleSpec) => createHash("md5").update(hashedText(spec)).digest("hex"));

function changeOf(rule: SecurityRule, wanted: RuleSpec | undefined): RuleChange | undefined {
  const seen = ruleSpecOf(rule);
  // A rule that names application security groups instead of addresses is not one that Weir wrote.
  if (!wanted)
    return seen.destinations.length > 0 ? { ...seen, restricts: seen.effect !== "deny" } : undefined;
  if (!sameButForDestinations(rule, seen, wanted)) {
    return {
      ...wanted,
      destinations: [...seen.destinations, ...wanted.destinations],
      restricts: true,
      isRepair: true,
    };
  }
  const before = new Set(seen.destinations);
  const after = new Set(wanted.destinations);
  const removed = [...before].filter((one) => !after.has(one));
  const added = [...after].filter((one) => !before.has(one));
  if (removed.length + added.length === 0) return undefined;
  const restricts = (wanted.effect === "deny" ? added : removed).length > 0;
  return { ...wanted, destinations: [...removed, ...added], restricts };
}

function sameButForDestinations({ properties }: SecurityRule, seen: RuleSpec, wanted: RuleSpec): boolean {
  const sourcesOf = ({ sources }: RuleSpec): string[] => sources.map((source) => source.toLowerCase());
  return (
    sameId(properties.direction, "Inbound") &&
    properties.sourcePortRange === ANY &&
    seen.effect === wanted.effect &&
    seen.protocol === wanted.protocol &&
    sameMembers(sourcesOf(seen), sourcesOf(wanted)) &&
    sameMembers(seen.ports, wanted.ports)
  );
}

/** Laid out as the stock controller lays it out. The other fields of `seen` survive. */
function ruleFor(
  name: string,
  priority: number,
  spec: RuleSpec,
  seen: SecurityRule | undefined,
): SecurityRule {
  const sources = spec.sources.toSorted();
  const destinations = unique(spec.destinations).sort();
  const allPorts = spec.ports[0] === ANY;
  return {
    ...seen,
    name,
    properties: {
      ...seen?.properties,
      priority,
      direction: "Inbound",
      access: spec.effect === "deny" ? "Deny" : "Allow",
      protocol: spec.protocol,
      sourcePortRange: ANY,
      sourceAddressPrefix: sources.length === 1 ? sources[0] : undefined,
      sourceAddressPrefixes: sources.length === 1 ? undefined : sources,
      destinationAddressPrefix: destinations.length === 1 ? destinations[0] : undefined,
      destinationAddressPrefixes: destinations.length === 1 ? undefined : destinations,
      destinationPortRange: allPorts ? ANY : undefined,
      destinationPortRanges: allPorts ? undefined : spec.ports.toSorted(),
    },
  };
}

/** Allow rules count up and deny rules down. A group holds 1,000 rules, so they never meet. */
function takePriority(taken: Set<number>, { effect }: RuleSpec): number {
  let priority = effect === "deny" ? FIRST_DENY_PRIORITY : FIRST_ALLOW_PRIORITY;
  while (taken.has(priority)) priority += effect === "deny" ? -1 : 1;
  taken.add(priority);
  return priority;
}
