// Allocates the room in a full security group, step by step. full-group.ts decides the order.

import { groupBy, unique } from "../../../../model/collections.ts";
import { aggregate, formatRange, parseRange } from "../../rules/cidr.ts";
import {
  distinctSources,
  type LimitExcess,
  overflowOf,
  type PackedRules,
  type PackingOptions,
  pack,
  type SecurityGroupSize,
  sharingKey,
  splitOverlappingSources,
} from "./packer.ts";
import { type RuleSpec, sourcesKey } from "./rule-spec.ts";
import { isAllNodesTarget } from "./traffic.ts";

export interface SecurityGroupRoom {
  readonly packing: PackingOptions;
  readonly room: SecurityGroupSize;
  /** Other clusters' parts of shared rules, which stay whatever happens. */
  readonly foreign: readonly RuleSpec[];
}

/** What could not be put in force of one wanted spec. */
export interface RuleShortfall extends LimitExcess {
  readonly spec: RuleSpec;
  readonly ports: readonly string[];
  /** None if it lacks only some of the nodes. */
  readonly sources: readonly string[];
}

/** Those ports of a wanted spec that the group's rules treat alike now. */
export interface RuleSpecPart {
  readonly spec: RuleSpec;
  readonly ports: readonly string[];
  readonly service: { readonly key: string; readonly isPublished: boolean };
  /** The wanted sources that get in now, or are denied now, those that a rule names first. */
  readonly sourcesInForce: readonly string[];
  /** `sourcesInForce`, cut to the number that its rules have now, so keeping these needs no more room. */
  readonly sourcesKept: readonly string[];
  /** Its rules have sources now that it no longer wants. */
  readonly isNarrowed: boolean;
  /** The nodes that its rules name now. */
  readonly nodesNamed: readonly string[];
}

/** What one part gets. Left out, `nodes` means all of them. */
export type PartAllocation = Pick<RuleSpec, "sources" | "nodes">;
export type PartAllocations = readonly (readonly [RuleSpecPart, PartAllocation])[];

export const toNodes = ({ spec }: RuleSpecPart): boolean => spec.destinations.some(isAllNodesTarget);

/** Packing all rules is slow. After this many failed tries, only what fits without any sharing is tried. */
const MAX_FAILED_PACKINGS = 16;

/** What each part has been given so far. It always fits the group. */
export class SecurityGroupAllocator {
  packed: PackedRules;
  readonly #group: SecurityGroupRoom;
  readonly #partsBySpec: ReadonlyMap<RuleSpec, readonly RuleSpecPart[]>;
  readonly #overflows = new Map<RuleSpecPart, LimitExcess>();
  #grants = new Map<RuleSpecPart, PartAllocation>();
  #sourcesInUse: ReadonlyMap<string, ReadonlySet<string>>;
  #failedPackings = 0;
  /** The last list that was cut short. No new source fits after it, but those that it has may be shared. */
  #lastCut: ReadonlySet<string> | undefined;

  constructor(parts: readonly RuleSpecPart[], group: SecurityGroupRoom) {
    this.#group = group;
    this.#partsBySpec = groupBy(parts, ({ spec }) => spec);
    this.packed = pack(group.packing, group.foreign);
    this.#sourcesInUse = distinctSources(group.packing, group.foreign);
  }

  /** Makes all of these grants, or none if they do not fit. */
  grant(grants: PartAllocations): boolean {
    return this.#try(grants) === undefined;
  }

  /** Gives each unit all its sources if they fit, and says why for the parts of the others. */
  completeEach(units: readonly (readonly RuleSpecPart[])[]): ReadonlyMap<RuleSpecPart, LimitExcess> {
    const lacking = units.filter((unit) =>
      unit.some((part) => this.#missing(part, part.spec.sources).length > 0),
    );
    if (lacking.length === 0) return this.#overflows;
    const overflow = this.#try(
      lacking.flat().map((part) => [part, { ...this.#grants.get(part), sources: part.spec.sources }]),
    );
    if (overflow && lacking.length === 1)
      for (const part of lacking.flat()) this.#overflows.set(part, overflow);
    else if (overflow) {
      // Halving takes few tries where most of them fit.
      this.completeEach(lacking.slice(0, lacking.length / 2));
      this.completeEach(lacking.slice(lacking.length / 2));
    }
    return this.#overflows;
  }

  /** Adds as many of `sources` as fit to those that the part has. */
  addSources(part: RuleSpecPart, sources: readonly string[]): void {
    const { sources: had = [], nodes = this.#nodesAtFirst(part) } = this.#grants.get(part) ?? {};
    const missing = this.#missing(part, sources);
    if (missing.length === 0 || this.grant([[part, { sources, nodes }]])) return;
    const lastCut = this.#lastCut;
    const ranges = missing.filter((source) => (lastCut ? lastCut.has(source) : source.includes("/")));
    const isWanted = new Set(sources);
    const mayOverlap = had.some((source) => !isWanted.has(source));
    const grantOf = (count: number): PartAllocation => {
      const all = [...had, ...ranges.slice(0, count)];
      return { sources: mayOverlap ? withoutOverlaps(all) : all, nodes };
    };
    if (this.#grantMost(part, ranges.length, grantOf) && !lastCut)
      this.#lastCut = new Set(this.#grants.get(part)?.sources);
  }

  /** Adds as many nodes as fit to those that the part's rule names. */
  addNodes(part: RuleSpecPart): void {
    const { sources = [], nodes } = this.#grants.get(part) ?? {};
    const overflow = nodes && this.#try([[part, { sources }]]);
    if (!nodes || !overflow) return;
    this.#overflows.set(part, overflow);
    // Ranges of nodes could overlap the addresses that are there, so only single nodes are added.
    const named = new Set(nodes);
    const others = this.#group.packing
      .nodesOf(part.spec)
      .filter((one) => !named.has(one) && !one.includes("/"));
    const free = nodes.some((one) => one.includes("/")) ? 0 : others.length;
    this.#grantMost(part, free, (count) => ({ sources, nodes: [...nodes, ...others.slice(0, count)] }));
  }

  shortfallOf(part: RuleSpecPart): RuleShortfall[] {
    const { spec, ports } = part;
    const overflow = this.#overflows.get(part);
    const sources = this.#missing(part, spec.sources);
    const lacksNodes = this.#grants.get(part)?.nodes !== undefined;
    return overflow && (sources.length > 0 || lacksNodes) ? [{ spec, ports, sources, ...overflow }] : [];
  }

  #nodesAtFirst(part: RuleSpecPart): readonly string[] | undefined {
    return !this.#grants.has(part) && toNodes(part) && part.nodesNamed.length > 0
      ? part.nodesNamed
      : undefined;
  }

  #missing(part: RuleSpecPart, sources: readonly string[]): string[] {
    const granted = this.#grants.get(part)?.sources;
    const known = new Set(granted === sources ? [] : granted);
    return granted === sources ? [] : sources.filter((source) => !known.has(source));
  }

  /** Makes the largest grant that fits, by binary search. False if none does. */
  #grantMost(part: RuleSpecPart, most: number, grantOf: (count: number) => PartAllocation): boolean {
    let [fits, tooMany] = [0, most + 1];
    for (let count = most; count > fits; count = Math.floor((fits + tooMany) / 2)) {
      if (this.grant([[part, grantOf(count)]])) fits = count;
      else tooMany = count;
    }
    return fits > 0;
  }

  #try(changes: PartAllocations): LimitExcess | undefined {
    const { packing, room, foreign } = this.#group;
    const estimate =
      this.#failedPackings < MAX_FAILED_PACKINGS ? this.#leastSize(changes) : this.#mostSize(changes);
    if (overflowOf(estimate, room)) return overflowOf(estimate, room);
    const grants = new Map([...this.#grants, ...changes]);
    const ours = [...this.#partsBySpec].flatMap(([spec, parts]) => specsOf(spec, parts, grants));
    let packed = pack(packing, [...ours, ...foreign]);
    if (overflowOf(packed.size, room)?.limit === "sourcesPerSecurityGroup") {
      const apart = splitOverlappingSources(packing, ours);
      if (apart.length <= room.destinationsPerSecurityGroup) packed = pack(packing, [...apart, ...foreign]);
    }
    const overflow = overflowOf(packed.size, room);
    if (overflow) this.#failedPackings++;
    else
      [this.#grants, this.packed, this.#sourcesInUse] = [
        grants,
        packed,
        distinctSources(packing, [...ours, ...foreign]),
      ];
    return overflow;
  }

  /** A lower bound: it counts each source once, and counts no rules or destinations. */
  #leastSize(changes: PartAllocations): SecurityGroupSize {
    const added = new Map<string, Set<string>>();
    let sources = 0;
    for (const inUse of this.#sourcesInUse.values()) sources += inUse.size;
    for (const [part, grant] of changes) {
      const key = sharingKey(this.#group.packing, { ...part.spec, ports: part.ports });
      const wholeKey = sharingKey(this.#group.packing, part.spec);
      const isNew = (source: string): boolean =>
        ![key, wholeKey].some((one) => this.#sourcesInUse.get(one)?.has(source));
      const ofKey = added.get(wholeKey) ?? new Set();
      added.set(wholeKey, ofKey);
      for (const source of grant.sources) if (isNew(source)) ofKey.add(source);
      const staying = new Set(grant.sources);
      // A part that joins the other ports of its spec gives up its own rule.
      const had = this.#grants.get(part)?.sources ?? [];
      sources -= key === wholeKey ? had.filter((source) => !staying.has(source)).length : had.length;
    }
    for (const ofKey of added.values()) sources += ofKey.size;
    return { rulesPerSecurityGroup: 0, sourcesPerSecurityGroup: sources, destinationsPerSecurityGroup: 0 };
  }

  /** An upper bound: it counts a new rule for each part. */
  #mostSize(changes: PartAllocations): SecurityGroupSize {
    const size = { ...this.packed.size };
    for (const [part, { sources, nodes }] of changes) {
      size.rulesPerSecurityGroup += 1;
      size.sourcesPerSecurityGroup += sources.length;
      size.destinationsPerSecurityGroup += toNodes(part)
        ? (nodes ?? this.#group.packing.nodesOf(part.spec)).length
        : 1;
    }
    return size;
  }
}

/** One spec for each set of ports that has the same grant. */
function specsOf(
  spec: RuleSpec,
  parts: readonly RuleSpecPart[],
  grants: ReadonlyMap<RuleSpecPart, PartAllocation>,
): RuleSpec[] {
  const granted = parts.flatMap((part) => {
    const grant = grants.get(part);
    return grant?.sources.length ? { ...grant, ports: part.ports } : [];
  });
  return [...groupBy(granted, ({ sources }) => sourcesKey(sources)).values()].map((alike) => {
    const [{ sources }] = alike;
    const ports = alike.flatMap((one) => one.ports);
    const nodes = alike.every((one) => one.nodes)
      ? unique(alike.flatMap((one) => one.nodes ?? []))
      : undefined;
    const isWhole = ports.length === spec.ports.length && sourcesKey(sources) === sourcesKey(spec.sources);
    return isWhole && !nodes
      ? spec
      : { ...spec, name: isWhole ? spec.name : undefined, ports, sources, nodes };
  });
}

/** Azure refuses a rule whose ranges overlap. Service tags are left out. */
export function withoutOverlaps(sources: readonly string[]): string[] {
  return aggregate(sources.flatMap((source) => parseRange(source) ?? [])).map(formatRange);
}
