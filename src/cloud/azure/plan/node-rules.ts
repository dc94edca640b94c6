// Azure limits the rules of a node's network interface, over all the pools that the node is in. While every pool has
// every node that is one count. With several balancers, and pools for `Local` Services, each node has its own.

import { groupBy } from "../../../model/collections.ts";
import { awaitingChange, type Failure } from "../../../model/failure.ts";
import type { BalancingRule } from "../client/types.ts";
import type { DesiredState, ManagedService } from "../desired/state.ts";
import type { ObservedState } from "../observed/state.ts";
import { lastSegment, shortId } from "../rules/resource-id.ts";
import { poolUsesOf } from "./backend-counts.ts";
import type { BalancerSet, BalancerView } from "./balancer-set.ts";
import { endpointBackends, memberAddresses, type NodePool } from "./node-pools.ts";
import { childKey, lowerName } from "./rule-index.ts";

export interface NodeRuleDemand {
  /** The node that would have the most rules, unless all have as many. */
  readonly node: string | undefined;
  readonly used: number;
  readonly more: number;
  take(): void;
}

export class NodeRules {
  readonly #desired: DesiredState;
  /** The rules of the pools that have every node. */
  #onEveryNode: number;
  /** The rules of the other pools, by the name of each node that is in them or is about to join. */
  readonly #byNode = new Map<string, number>();
  readonly #nodesByPool = new Map<NodePool, string[]>();
  readonly #leftOut = new Map<NodePool, Set<string>>();
  readonly #balancers: readonly BalancerView[];
  readonly #leavingFirst = new Map<string, BalancerView>();
  /** An older Service waits for room, and would take any that a younger one gave up. */
  #isRoomAwaited = false;

  /** `total` counts the rules of all pools that have any of the nodes. */
  constructor(desired: DesiredState, observed: ObservedState, sets: readonly BalancerSet[], total: number) {
    this.#desired = desired;
    this.#onEveryNode = total;
    this.#balancers = sets.flatMap(({ balancers }) => balancers);
    const rulesByPool = new Map<NodePool, number>();
    for (const balancer of this.#balancers) {
      const pools = balancer.pools.filter(({ hasEveryNode }) => !hasEveryNode);
      const uses = groupBy(pools.length > 0 ? poolUsesOf(balancer.resource) : [], ({ pool }) => pool);
      for (const pool of pools) {
        const rules = uses.get(lowerName(pool.resource))?.length ?? 0;
        const nodes = [...this.#namesIn(pool), ...(pool.isLocal ? [] : [nextNodeOf(balancer)])];
        this.#onEveryNode -= rules;
        this.#nodesByPool.set(pool, nodes);
        rulesByPool.set(pool, rules);
        for (const node of nodes) this.#add(node, rules);
      }
    }
    for (const { nodes, rules } of stockControllersPools(desired, observed)) {
      this.#onEveryNode -= rules;
      for (const node of nodes) this.#add(node, rules);
    }
    for (const [pool, rules] of rulesByPool) if (pool.type === "ip") this.#admitNodes(pool, rules);
  }

  /** The addresses that have to stay out of a pool, until their nodes have left others. */
  leftOutOf(pool: NodePool): ReadonlySet<string> | undefined {
    return this.#leftOut.get(pool);
  }

  /** Set if a pool lacks nodes for this limit. */
  failureOf(pool: NodePool): Failure | undefined {
    const names = [...(this.leftOutOf(pool) ?? [])].map((address) => pool.nodes.get(address));
    if (names.length === 0) return undefined;
    const { max, unit } = this.#desired.limits.rulesPerNic;
    const stay = names.length > 1 ? `and ${names.length - 1} more stay` : "stays";
    return awaitingChange({
      code: "RuleLimitReached",
      cause: `Azure allows ${max} ${unit}, over all the pools that it is in. So the node ${names[0]} ${stay} out of the pool ${shortId(pool.path)}.`,
      remedy: "Spread the Services over more load balancers, or the pods of Local Services over more nodes.",
    });
  }

  /** The balancer on which a moving Service must give up its rules, since only that makes room for its new ones. */
  toLeaveFirst({ namePrefix }: ManagedService): BalancerView | undefined {
    return this.#leavingFirst.get(namePrefix);
  }

  fullest(): { node: string | undefined; used: number } {
    let [node, most]: [string | undefined, number] = [undefined, 0];
    for (const [name, rules] of this.#byNode) if (rules > most) [node, most] = [name, rules];
    return { node, used: this.#onEveryNode + most };
  }

  /** What it takes to replace a Service's rules on a balancer with these. */
  demandOf(
    balancer: BalancerView,
    service: ManagedService,
    wanted: readonly BalancingRule[],
  ): NodeRuleDemand {
    const present = balancer.rulesByPrefix.get(service.namePrefix) ?? [];
    const moreByNode = new Map<string, number>();
    let moreOnAll = 0;
    const count = (rules: readonly BalancingRule[], sign: number): void => {
      for (const [key, { length }] of groupBy(rules, ({ properties }) =>
        childKey(properties.backendAddressPool),
      )) {
        const nodes = this.#nodesBehind(balancer, service, key);
        if (!nodes) moreOnAll += sign * length;
        for (const node of nodes ?? []) moreByNode.set(node, (moreByNode.get(node) ?? 0) + sign * length);
      }
    };
    count(wanted, 1);
    count(present, -1);

    let worst = {
      ...(moreOnAll > 0 ? this.fullest() : { node: undefined, used: 0 }),
      more: Math.max(0, moreOnAll),
    };
    const { max } = this.#desired.limits.rulesPerNic;
    const excessByNode = new Map<string | undefined, number>();
    if (worst.more > 0 && worst.used + worst.more > max)
      excessByNode.set(undefined, worst.used + worst.more - max);
    for (const [node, delta] of moreByNode) {
      const [used, more] = [this.#rulesOf(node), delta + moreOnAll];
      if (more > 0 && used + more > max) excessByNode.set(node, used + more - max);
      if (more > 0 && used + more > worst.used + worst.more) worst = { node, used, more };
    }
    const former =
      excessByNode.size > 0 ? this.#balancerThatFrees(excessByNode, balancer, service) : undefined;
    this.#isRoomAwaited ||= excessByNode.size > 0 && !former;
    // Rules that go make room only once they are gone.
    const take = (): void => {
      if (former) this.#leavingFirst.set(service.namePrefix, former);
      this.#onEveryNode += Math.max(0, moreOnAll);
      for (const [node, more] of moreByNode) if (more > 0) this.#add(node, more);
    };
    return { ...worst, more: former ? 0 : worst.more, take };
  }

  /** Another balancer on which the Service has at least that many of each node's rules. Undefined stands for every node. */
  #balancerThatFrees(
    countByNode: ReadonlyMap<string | undefined, number>,
    home: BalancerView,
    service: ManagedService,
  ): BalancerView | undefined {
    if (this.#isRoomAwaited) return undefined;
    const rulesOn = (other: BalancerView, node: string | undefined): number =>
      (other.rulesByPrefix.get(service.namePrefix) ?? []).filter(({ properties }) => {
        const nodes = this.#nodesBehind(other, service, childKey(properties.backendAddressPool));
        return !nodes || [...nodes].some((one) => one === node);
      }).length;
    return this.#balancers.find(
      (other) => other !== home && [...countByNode].every(([node, count]) => rulesOn(other, node) >= count),
    );
  }

  /** Undefined for every node. */
  #nodesBehind(
    balancer: BalancerView,
    service: ManagedService,
    poolKey: string,
  ): Iterable<string> | undefined {
    const pool = balancer.poolsByKey.get(poolKey);
    if (pool) return this.#nodesByPool.get(pool);
    if (!balancer.backends) return undefined;
    if (!service.hasLocalPools) return [nextNodeOf(balancer)];
    const family = poolKey.endsWith("-ipv6") ? "IPv6" : "IPv4";
    return endpointBackends(this.#desired, service, family).values();
  }

  #namesIn({ type, nodes, family, resource }: NodePool): string[] {
    const { backends, draining } = this.#desired;
    if (type === "nic") return [...nodes.values()];
    return memberAddresses(resource).map(
      (one) => backends[family].get(one) ?? draining[family].get(one) ?? one,
    );
  }

  #admitNodes(pool: NodePool, rules: number): void {
    const members = new Set(memberAddresses(pool.resource));
    for (const [address, node] of pool.nodes) {
      if (members.has(address)) continue;
      if (rules > 0 && this.#rulesOf(node) + rules > this.#desired.limits.rulesPerNic.max) {
        this.#leftOut.set(pool, (this.#leftOut.get(pool) ?? new Set<string>()).add(address));
        continue;
      }
      this.#add(node, rules);
      this.#nodesByPool.get(pool)?.push(node);
    }
  }

  #rulesOf(node: string): number {
    return this.#onEveryNode + (this.#byNode.get(node) ?? 0);
  }

  #add(node: string, rules: number): void {
    this.#byNode.set(node, (this.#byNode.get(node) ?? 0) + rules);
  }
}

/** Beside a stock controller with several balancers, each of its IP-based pools has only some of the nodes too. */
function stockControllersPools(
  { config, balancers: managed, backends }: DesiredState,
  { balancers }: ObservedState,
): { nodes: string[]; rules: number }[] {
  const others = config.configurations.length > 0 ? [...balancers].filter(([id]) => !managed.has(id)) : [];
  return others.flatMap(([, balancer]) => {
    const uses = groupBy(poolUsesOf(balancer), ({ pool }) => pool);
    return (balancer.properties.backendAddressPools ?? []).flatMap((pool) => {
      const nodes = memberAddresses(pool).flatMap(
        (one) => backends.IPv4.get(one) ?? backends.IPv6.get(one) ?? [],
      );
      return nodes.length > 0 ? { nodes, rules: uses.get(lowerName(pool))?.length ?? 0 } : [];
    });
  });
}

/** A placeholder node in a pair's shared pools only, so that their rules are counted even while they are empty. */
function nextNodeOf({ path }: BalancerView): string {
  return `each node behind ${lastSegment(path).replace(/-internal$/i, "")}`;
}
