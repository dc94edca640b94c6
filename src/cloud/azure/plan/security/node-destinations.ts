// A rule for node ports names the nodes. A group holds 4,000 destinations in all, so a large cluster needs ranges.

import { addTo, memoised, unique } from "../../../../model/collections.ts";
import type { Node } from "../../../../model/node.ts";
import type { IpFamily } from "../../../../model/objects.ts";
import type { SecurityGroup } from "../../client/types.ts";
import { countMembersByScaleSet, PLAIN_VMS } from "../../observed/outbound-rule.ts";
import {
  aggregate,
  canonical,
  contains,
  familyOf,
  formatRange,
  type IpRange,
  parseRange,
  rangeOf,
} from "../../rules/cidr.ts";
import { type BalancerSet, balancerOf, poolOf } from "../balancer-set.ts";
import { memberAddresses, type NodePool } from "../node-pools.ts";
import { childKey } from "../rule-index.ts";
import { type RuleSpec, ruleSpecOf } from "./rule-spec.ts";

export type NodeDestinations = (spec: RuleSpec) => readonly string[];

export class NodeAddresses {
  readonly #set: BalancerSet;
  /** Of the nodes that are in a pool, or about to be. */
  readonly #addresses = new Set<string>();
  /** Of every node. A rule can still name one that has been excluded from the pools. */
  readonly #everyNode: ReadonlySet<string>;
  /** Ranges that the group's rules have now, and that hold a node. */
  readonly #ranges: ReadonlySet<string>;
  /** By node port, the pools behind it. Empty where every pool has every node. */
  readonly #partialPools: ReadonlyMap<string, readonly NodePool[]>;

  constructor(set: BalancerSet, seen: readonly RuleSpec[]) {
    const { desired, balancers } = set;
    this.#set = set;
    this.#everyNode = firstAddressesOf(desired.nodes);
    this.#partialPools = partialPoolsByNodePort(set);
    for (const nodes of [desired.backends, desired.draining].flatMap(
      Object.values<ReadonlyMap<string, string>>,
    ))
      for (const address of nodes.keys()) this.#addresses.add(address);
    for (const { resource, hasRules } of balancers.flatMap(({ pools }) => pools)) {
      if (hasRules) for (const address of memberAddresses(resource)) this.#addresses.add(address);
    }
    // Azure may give a frontend the address of a deleted node while a pool or the cluster still lists that node.
    for (const { frontendsByAddress } of balancers)
      for (const address of frontendsByAddress.keys()) this.#addresses.delete(address);

    const ranges = unique(seen.flatMap(({ destinations }) => destinations)).filter((one) =>
      one.includes("/"),
    );
    const nodes = ranges.length > 0 ? this.#asRanges() : [];
    this.#ranges = new Set(ranges.filter((text) => holdsAny(parseRange(text), nodes)));
  }

  /** Whether a rule's destination stands for nodes. */
  includes(destination: string): boolean {
    if (this.#addresses.has(destination) || this.#ranges.has(destination)) return true;
    return (
      this.#everyNode.has(destination) &&
      !this.#set.balancers.some((one) => one.frontendsByAddress.has(destination))
    );
  }

  /** Each node of the Service's pool by its address, as the stock controller names them. */
  readonly listed: NodeDestinations = (spec) => {
    const pools = unique(spec.ports.flatMap((port) => this.#partialPools.get(port) ?? [])).filter(
      ({ family }) => family === spec.family,
    );
    if (pools.length === 0) return this.#all(spec);
    const addresses = pools.flatMap((pool) => addressesBehind(this.#set, pool));
    return unique(addresses).filter((address) => this.#addresses.has(address));
  };

  readonly #all: NodeDestinations = byFamily((family) =>
    [...this.#addresses].filter((one) => familyOf(one) === family),
  );

  /**
   * The fewest ranges that cover just the nodes. Weir's class, whose rules no other cluster shares, names their whole
   * subnet instead, less the internal frontends in it: their Services have source ranges of their own.
   */
  readonly merged: NodeDestinations = byFamily((family) => {
    const { placement, observed } = this.#set;
    const nodes = this.#asRanges().filter((range) => range.family === family);
    // While the subnet cannot be read, the ranges in use stay.
    const known = observed.subnetPrefixes.length > 0 ? observed.subnetPrefixes : [...this.#ranges];
    const subnets = (placement === "own" ? known : []).flatMap((text) => parseRange(text) ?? []);
    const frontends = [...observed.balancers.values()]
      .flatMap(({ properties }) => properties.frontendIPConfigurations ?? [])
      .flatMap(({ properties }) => rangeOf(properties.privateIPAddress ?? "") ?? []);
    const blocks = subnets.flatMap((subnet) => blocksExcluding(subnet, frontends));
    const ranges = aggregate([...blocks.filter((block) => holdsAny(block, nodes)), ...nodes]);
    return ranges.map((range) =>
      range.size === 1n ? formatRange(range).replace(/\/\d+$/, "") : formatRange(range),
    );
  });

  #asRanges(): IpRange[] {
    return [...this.#addresses].flatMap((address) => rangeOf(address) ?? []);
  }
}

/** The rules' destinations that are a node's address, or that were in `known` at the last look. */
export function nodesNamedIn(
  groups: Iterable<SecurityGroup>,
  nodes: readonly Node[],
  known: ReadonlySet<string>,
): Set<string> {
  const present = firstAddressesOf(nodes);
  const rules = [...groups].flatMap(({ properties }) => properties.securityRules ?? []);
  const destinations = rules.flatMap((rule) => ruleSpecOf(rule).destinations);
  return new Set(destinations.filter((one) => present.has(one) || known.has(one)));
}

/** With Azure CNI a node also lists its pods' addresses, after its own. */
const firstAddressesOf = memoised((nodes: readonly Node[]) => {
  const firstOf = ({ internalIps }: Node, family: IpFamily): string[] =>
    internalIps.filter((ip) => familyOf(ip) === family).slice(0, 1);
  return new Set(
    nodes.flatMap((node) => [...firstOf(node, "IPv4"), ...firstOf(node, "IPv6")]).map(canonical),
  );
});

/** A Service's node ports lead to the pools that its rules use, and to the one that they are about to use. */
function partialPoolsByNodePort(set: BalancerSet): Map<string, NodePool[]> {
  const byPort = new Map<string, NodePool[]>();
  if (!set.balancers.some(({ backends, sku }) => backends || sku === "Basic")) return byPort;
  for (const service of set.services) {
    const home = balancerOf(set, service);
    const used = set.balancers.flatMap(({ rulesByPrefix, poolsByKey }) =>
      (rulesByPrefix.get(service.namePrefix) ?? []).flatMap(
        ({ properties }) => poolsByKey.get(childKey(properties.backendAddressPool)) ?? [],
      ),
    );
    const wanted = service.spec.requests.flatMap(({ family }) => poolOf(home, service, family) ?? []);
    for (const pool of unique([...used, ...wanted]))
      for (const port of service.nodePorts) addTo(byPort, String(port), pool);
  }
  return byPort;
}

/** A Basic pool holds one scale set, and its members show which. */
function addressesBehind({ desired }: BalancerSet, { resource, nodes, family, type }: NodePool): string[] {
  if (type === "ip") return [...memberAddresses(resource), ...nodes.keys()];
  const sets = countMembersByScaleSet(resource);
  if (desired.config.sku === "Standard" || sets.size === 0 || sets.has(PLAIN_VMS))
    return [...nodes.keys(), ...desired.draining[family].keys()];
  const machines = [...desired.outbound.machines.values()];
  const names = new Set(
    machines.filter(({ scaleSetId }) => scaleSetId && sets.has(scaleSetId)).map(({ node }) => node),
  );
  return [...desired.backends[family], ...desired.draining[family]].flatMap(([address, name]) =>
    names.has(name) ? address : [],
  );
}

/** The largest blocks of a range that hold none of these addresses. */
function blocksExcluding(range: IpRange, addresses: readonly IpRange[]): IpRange[] {
  const inside = addresses.filter((address) => contains(range, address));
  if (inside.length === 0) return [range];
  const size = range.size / 2n;
  const halves =
    size === 0n ? [] : [range.first, range.first + size].map((first) => ({ ...range, first, size }));
  return halves.flatMap((half) => blocksExcluding(half, inside));
}

function holdsAny(range: IpRange | undefined, nodes: readonly IpRange[]): boolean {
  return range !== undefined && nodes.some((node) => contains(range, node));
}

function byFamily(compute: (family: IpFamily) => readonly string[]): NodeDestinations {
  const known: Partial<Record<IpFamily, readonly string[]>> = {};
  return ({ family }) => {
    known[family] ??= compute(family);
    return known[family];
  };
}
