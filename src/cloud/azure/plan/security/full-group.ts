// What stays when a security group has no room for all that is wanted. It fails closed, and only as far as needed:
// no source gets in that a Service excludes, no Service loses a source to another, and as many listed sources as
// fit are let in. Any subset of a list is safe, since Azure and the deny rules shut out all that no rule admits.

import { groupBy, sameMembers, unique } from "../../../../model/collections.ts";
import { parseRange } from "../../rules/cidr.ts";
import {
  type PartAllocation,
  type PartAllocations,
  type RuleShortfall,
  type RuleSpecPart,
  SecurityGroupAllocator,
  type SecurityGroupRoom,
  toNodes,
  withoutOverlaps,
} from "./allocation.ts";
import type { PackedRules } from "./packer.ts";
import { INTERNET, narrowed, type RuleSpec } from "./rule-spec.ts";
import { matchesTraffic } from "./traffic.ts";

export interface FullGroup extends SecurityGroupRoom {
  /** The rules that are in the group now and name a spec's destination. */
  rulesAt(spec: RuleSpec): readonly RuleSpec[];
  /** Whether a balancing rule sends any of a spec's traffic now. */
  hasTraffic(spec: RuleSpec): boolean;
  isNode(destination: string): boolean;
  /** The key of the Service that a spec is for, and whether that Service has an address in its status. */
  serviceOf(spec: RuleSpec): RuleSpecPart["service"];
}

export interface PartialPacking {
  readonly packed: PackedRules;
  readonly shortfalls: readonly RuleShortfall[];
  /** There was room for all that the group has now and that is still wanted. */
  readonly keepsAll: boolean;
}

/** `wanted` has the oldest Service's specs first, and each step below goes in that order. */
export function packWhatFits(wanted: readonly RuleSpec[], group: FullGroup): PartialPacking {
  const parts = wanted.flatMap((spec) => partsOf(spec, group));
  const published = parts.filter(({ service }) => service.isPublished);
  const inForce = parts.filter(({ sourcesKept }) => sourcesKept.length > 0);
  const allocation = new SecurityGroupAllocator(parts, group);

  const keeping = (part: RuleSpecPart, nodes?: readonly string[]): PartAllocation => ({
    sources: part.sourcesKept,
    nodes,
  });
  const keepsAll =
    allocation.grant(inForce.map((part) => [part, keeping(part)])) ||
    allocation.grant(
      inForce.map((part) => [part, keeping(part, toNodes(part) ? part.nodesNamed : undefined)]),
    );
  // Narrowing one Service's part of a shared rule takes a further rule. If there is no room, that Service loses.
  const rank = (part: RuleSpecPart): number => (isDenying(part) ? 0 : part.isNarrowed ? 2 : 1);
  for (const alike of keepsAll ? [] : [0, 1, 2].map((one) => inForce.filter((part) => rank(part) === one))) {
    if (allocation.grant(alike.map((part) => [part, keeping(part)]))) continue;
    for (const part of alike) allocation.addSources(part, part.sourcesKept);
  }

  const newDenies = published.filter((part) => isDenying(part) && part.sourcesKept.length === 0);
  for (const denies of groupBy(newDenies, ({ service }) => service.key).values()) {
    const urgent = denies.filter(({ spec, ports }) => group.hasTraffic({ ...spec, ports }));
    if (!allocation.grant(inFull(denies)) && urgent.length > 0)
      replaceAllowsWithDenies(allocation, urgent, inForce);
  }

  for (const part of inForce) allocation.addSources(part, part.sourcesInForce);
  for (const part of inForce.filter(toNodes)) allocation.addNodes(part);

  // A Service that nobody can reach yet has no use for a part of its rules, so it gets all of them or none.
  const units = groupBy(parts, ({ spec, service }) => (service.isPublished ? spec : service.key));
  const overflows = allocation.completeEach([...units.values()]);
  for (const part of published)
    if (overflows.has(part) && !isDenying(part)) allocation.addSources(part, part.spec.sources);

  return {
    packed: allocation.packed,
    keepsAll,
    shortfalls: parts.flatMap((part) => allocation.shortfallOf(part)),
  };
}

const isDenying = ({ spec }: RuleSpecPart): boolean => spec.effect !== "allow";

const inFull = (parts: readonly RuleSpecPart[]): PartAllocations =>
  parts.map((part) => [part, { sources: part.spec.sources }]);

/** Makes room for a Service's deny rules by dropping its allow rules, then adds back the sources that fit. */
function replaceAllowsWithDenies(
  allocation: SecurityGroupAllocator,
  denies: readonly RuleSpecPart[],
  inForce: readonly RuleSpecPart[],
): void {
  const allows = inForce.filter((part) => !isDenying(part) && part.service.key === denies[0]?.service.key);
  if (allocation.grant(inFull(denies))) return;
  if (!allocation.grant([...inFull(denies), ...allows.map((part) => [part, { sources: [] }] as const)]))
    return;
  for (const part of allows) allocation.addSources(part, part.sourcesKept);
}

function partsOf(spec: RuleSpec, group: FullGroup): RuleSpecPart[] {
  const service = group.serviceOf(spec);
  const rules = group
    .rulesAt(spec)
    .filter(({ effect, family }) => effect === spec.effect && family === spec.family);
  const rulesFor = (port: string): RuleSpec[] =>
    rules.filter((rule) => matchesTraffic(rule, { protocol: spec.protocol, port }));
  const namesFor = (port: string): string =>
    rulesFor(port)
      .map(({ name }) => name)
      .join();
  return [...groupBy(spec.ports, namesFor).values()].map((ports) => {
    const present = rulesFor(ports[0]);
    const sources = present.flatMap((rule) => rule.sources);
    const sourcesInForce = sourcesInBoth(spec, sources);
    const sourcesKept =
      sourcesInForce.length <= sources.length ? sourcesInForce : sourcesInForce.slice(0, sources.length);
    const nodesNamed = unique(present.flatMap(({ destinations }) => destinations)).filter((one) =>
      group.isNode(one),
    );
    return {
      spec,
      ports,
      service,
      sourcesInForce,
      sourcesKept,
      isNarrowed: !sameMembers(sourcesKept, sources),
      nodesNamed,
    };
  });
}

/** What a spec's sources and the present ones both admit, those that are present by name first. */
function sourcesInBoth({ sources, family }: RuleSpec, present: readonly string[]): readonly string[] {
  const isPresent = new Set(present);
  const named = sources.filter((source) => isPresent.has(source));
  if (named.length === sources.length) return sources;
  const [first = ""] = sources;
  if (first === INTERNET) return withoutOverlaps(present);
  if (sameMembers(named, present) || !parseRange(first)) return named;
  if (isPresent.has(INTERNET)) return sources;
  const ranges = sources.flatMap((source) => parseRange(source) ?? []);
  const both = withoutOverlaps(narrowed(present, { restricted: true, ranges, serviceTags: [] }, family));
  return both.toSorted((a, b) => Number(isPresent.has(b)) - Number(isPresent.has(a)));
}
