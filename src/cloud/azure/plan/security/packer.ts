// Gathers rule specs into as few security rules as may be, and counts what those take of the group's limits.
// Specs with the same sources and ports always share a rule, as under the stock controller. Under Weir's class,
// specs with the same sources share one across ports too. A rule admits every one of its ports at every one of its
// destinations, so it takes a spec only if that covers nobody else's traffic.

import { addTo, groupBy, unique, uniqueBy } from "../../../../model/collections.ts";
import { ANY, INTERNET, type NamedRuleSpec, nameFor, type RuleSpec, sourcesKey } from "./rule-spec.ts";
import { isAllNodesTarget } from "./traffic.ts";

export const SIZE_LIMITS = [
  "rulesPerSecurityGroup",
  "sourcesPerSecurityGroup",
  "destinationsPerSecurityGroup",
] as const;

export type SecurityGroupSize = Record<(typeof SIZE_LIMITS)[number], number>;

export interface PackingOptions {
  /** How the names of this placement's rules begin. */
  readonly prefix: string;
  readonly sharesAcrossPorts: boolean;
  /** Different Services' node ports are denied by one rule. That saves room, but changing one then holds up all. */
  readonly joinsNodePorts?: boolean;
  /** What stands for all the nodes in a rule's destinations. */
  nodesOf(spec: RuleSpec): readonly string[];
  /** The ports that have traffic at an address. Undefined if they cannot all be known. */
  portsInUse(address: string, protocol: string): readonly string[] | undefined;
}

export interface PackedRules {
  /** By name in lower case. */
  readonly rules: ReadonlyMap<string, NamedRuleSpec>;
  readonly size: SecurityGroupSize;
}

interface SharedRule {
  readonly specs: [RuleSpec, ...RuleSpec[]];
  readonly ports: Set<string>;
  /** Other traffic at its destinations has these ports. */
  readonly portsToAvoid: Set<string>;
}

export function pack(packing: PackingOptions, specs: readonly RuleSpec[]): PackedRules {
  const { shared, alone } = shareAcrossPorts(packing, specs);
  const named = groupBy([...alone.map((spec) => ({ spec, specs: [spec] })), ...shared], ({ spec }) =>
    (spec.name ?? nameFor(packing.prefix, spec)).toLowerCase(),
  );
  const rules = new Map<string, NamedRuleSpec>();
  for (const [key, alike] of named) {
    const [{ spec }] = alike;
    const lists = alike.flatMap((one) => one.specs).map((one) => destinationsOf(packing, one));
    const destinations = unique(unique(lists).flat());
    if (destinations.length === 0) continue;
    const name = spec.name ?? nameFor(packing.prefix, spec);
    // Azure refuses a list that has `*` beside addresses, and `*` covers them.
    rules.set(key, { ...spec, name, destinations: destinations.includes(ANY) ? [ANY] : destinations });
  }
  return { rules, size: sizeOf([...rules.values()]) };
}

function destinationsOf(packing: PackingOptions, spec: RuleSpec): readonly string[] {
  return spec.destinations.some(isAllNodesTarget) ? (spec.nodes ?? packing.nodesOf(spec)) : spec.destinations;
}

function shareAcrossPorts(
  packing: PackingOptions,
  specs: readonly RuleSpec[],
): { shared: { spec: RuleSpec; specs: RuleSpec[] }[]; alone: readonly RuleSpec[] } {
  if (!packing.sharesAcrossPorts) return { shared: [], alone: specs };
  // Node ports and frontends never share a rule, or it would open other ports of the nodes.
  const keyOf = ({ effect, family, protocol, destinations, sources }: RuleSpec): string =>
    `${effect} ${family} ${protocol} ${destinations.some(isAllNodesTarget)} ${sourcesKey(sources)}`;
  const withSameSources = groupBy(specs, (spec) => `${keyOf(spec)} ${spec.destinations}`);
  const rulesByKey = new Map<string, SharedRule[]>();
  const alone: RuleSpec[] = [];
  for (const spec of specs) {
    const admitted = withSameSources
      .get(`${keyOf(spec)} ${spec.destinations}`)
      ?.flatMap(({ ports }) => ports);
    const avoided = portsAt(packing, spec)?.filter((port) => !admitted?.includes(port));
    if (!avoided) {
      // One rule denies all such ports of an address, so that guarding a new port takes no room from its sources.
      const joins =
        spec.destinations[0] === ANY
          ? packing.joinsNodePorts && spec.effect !== "allow"
          : spec.effect === "deny";
      const ports = joins ? unique(admitted ?? []) : [];
      alone.push(ports.length > spec.ports.length ? { ...spec, name: undefined, ports } : spec);
      continue;
    }
    const isSafeIn = ({ ports, portsToAvoid }: SharedRule): boolean =>
      !spec.ports.some((port) => portsToAvoid.has(port)) && !avoided.some((port) => ports.has(port));
    const known = rulesByKey.get(keyOf(spec))?.find(isSafeIn);
    const rule: SharedRule = known ?? { specs: [spec], ports: new Set(), portsToAvoid: new Set() };
    if (known) rule.specs.push(spec);
    else addTo(rulesByKey, keyOf(spec), rule);
    for (const port of spec.ports) rule.ports.add(port);
    for (const port of avoided) rule.portsToAvoid.add(port);
  }
  const shared = [...rulesByKey.values()].flat().map((rule) => ({
    spec: { ...rule.specs[0], name: undefined, ports: [...rule.ports] },
    specs: rule.specs,
  }));
  return { shared, alone };
}

/** The ports that a shared rule could cover by accident at a spec's destination. Undefined if it must not share. */
function portsAt(
  packing: PackingOptions,
  { effect, protocol, ports, sources, destinations: [target = ""] }: RuleSpec,
): readonly string[] | undefined {
  if (effect !== "allow" || ports.includes(ANY)) return undefined;
  if (isAllNodesTarget(target)) return [];
  // An open Service has only one source, so sharing would save nothing.
  const inUse = sources[0] === INTERNET ? undefined : packing.portsInUse(target, protocol);
  return inUse?.includes(ANY) ? undefined : inUse;
}

export function sizeOf(rules: readonly RuleSpec[]): SecurityGroupSize {
  return {
    rulesPerSecurityGroup: rules.length,
    sourcesPerSecurityGroup: rules.reduce((sum, { sources }) => sum + sources.length, 0),
    destinationsPerSecurityGroup: rules.reduce((sum, { destinations }) => sum + destinations.length, 0),
  };
}

export interface LimitExcess {
  readonly limit: keyof SecurityGroupSize;
  readonly excess: number;
}

export function overflowOf(size: SecurityGroupSize, room: SecurityGroupSize): LimitExcess | undefined {
  const limit = SIZE_LIMITS.find((name) => size[name] > room[name]);
  return limit && { limit, excess: size[limit] - room[limit] };
}

/** The specs that could share a rule if their sources were the same. */
export function sharingKey(
  { sharesAcrossPorts }: PackingOptions,
  { effect, family, protocol, ports, destinations }: RuleSpec,
): string {
  const where =
    sharesAcrossPorts && effect === "allow" ? destinations.some(isAllNodesTarget) : ports.toSorted();
  return `${effect} ${family} ${protocol} ${where}`;
}

/** The sources of these specs by `sharingKey`, each once. No packing of them has fewer. */
export function distinctSources(
  packing: PackingOptions,
  specs: readonly RuleSpec[],
): Map<string, Set<string>> {
  const groups = [...groupBy(specs, (spec) => sharingKey(packing, spec))];
  return new Map(groups.map(([key, group]) => [key, new Set(distinctLists(group).flat())]));
}

function distinctLists(specs: readonly RuleSpec[]): (readonly string[])[] {
  return uniqueBy(
    specs.map(({ sources }) => sources),
    sourcesKey,
  );
}

/**
 * Splits lists that overlap, so that the sources which they have in common are spent once. That costs rules and
 * destinations, so it is for a group that has run out of sources.
 */
export function splitOverlappingSources(packing: PackingOptions, specs: readonly RuleSpec[]): RuleSpec[] {
  return [...groupBy(specs, (spec) => sharingKey(packing, spec)).values()].flatMap((group) => {
    const lists = distinctLists(group);
    const listsBySource = new Map<string, number[]>();
    for (const [index, list] of lists.entries())
      for (const source of list) addTo(listsBySource, source, index);
    const piecesByList = new Map<string, string[][]>();
    for (const alike of groupBy(listsBySource, ([, indexes]) => indexes.join()).values()) {
      const piece = alike.map(([source]) => source);
      for (const index of alike[0][1]) addTo(piecesByList, sourcesKey(lists[index] ?? []), piece);
    }
    return group.flatMap((spec) => {
      const pieces = piecesByList.get(sourcesKey(spec.sources)) ?? [];
      return pieces.length < 2 ? spec : pieces.map((sources) => ({ ...spec, name: undefined, sources }));
    });
  });
}
