// The security rules that are there now, whose traffic they are for, and what stays of them. A Service whose
// balancing rules are in force gets all its security rules anew, so this concerns the rest: Services that are held or
// halfway through an edit, and others' addresses.

import { addTo, groupBy } from "../../../../model/collections.ts";
import type { BalancerSet } from "../balancer-set.ts";
import type { ServicePlan } from "../service.ts";
import type { NodeAddresses } from "./node-destinations.ts";
import { ANY, narrowed, type RuleSpec } from "./rule-spec.ts";
import {
  allNodesTarget,
  isAllNodesTarget,
  liveTraffic,
  matchesTraffic,
  plannedTraffic,
  requestedTraffic,
  type Traffic,
} from "./traffic.ts";

interface ServiceTraffic {
  readonly traffic: Traffic;
  /** Undefined for a balancing rule of someone whom Weir does not serve. */
  readonly plan: ServicePlan | undefined;
  /** A balancing rule sends this traffic now. Otherwise the Service only asks for it. */
  readonly live: boolean;
}

export class ExistingRules {
  readonly #set: BalancerSet;
  readonly #nodes: NodeAddresses;
  readonly #plansByAddress = new Map<string, ServicePlan[]>();
  readonly #rulesByTarget = new Map<string, RuleSpec[]>();
  readonly #usesByTarget = new Map<string, ServiceTraffic[]>();
  /** What balancers that are being written may still send, by the rules that they had before. */
  readonly #trafficBeforeWrites: Traffic[] = [];

  constructor(
    set: BalancerSet,
    plans: readonly ServicePlan[],
    nodes: NodeAddresses,
    seen: readonly RuleSpec[],
  ) {
    this.#set = set;
    this.#nodes = nodes;
    for (const plan of plans)
      for (const address of plan.addresses) addTo(this.#plansByAddress, address, plan);
    const plansByPrefix = new Map(plans.map((plan) => [plan.service.namePrefix, plan]));
    for (const balancer of set.balancers) {
      for (const [prefix, rules] of balancer.rulesByPrefix) {
        const plan = plansByPrefix.get(prefix);
        this.#add(liveTraffic(balancer, rules, plan?.service), plan, true);
      }
      const before = balancer.beforeWrite;
      for (const [prefix, rules] of before?.rulesByPrefix ?? []) {
        const plan = plansByPrefix.get(prefix);
        if (before && !plan?.inForce)
          this.#trafficBeforeWrites.push(...liveTraffic(before, rules, plan?.service));
      }
    }
    for (const plan of plans) {
      const { service, addresses, inForce } = plan;
      if (inForce || service.mode === "remove") continue;
      this.#add(plannedTraffic(plan), plan, false);
      for (const address of addresses) {
        this.#add(
          requestedTraffic(service, address, !service.spec.additionalIps.includes(address)),
          plan,
          false,
        );
      }
    }
    for (const rule of seen)
      for (const target of new Set(rule.destinations.map((one) => this.targetOf(rule, one))))
        addTo(this.#rulesByTarget, target, rule);
  }

  rulesAt(target: string): readonly RuleSpec[] {
    return this.#rulesByTarget.get(target) ?? [];
  }

  /** All that is sent to a target, or may still be. With `planned`, also what a Service asks to have sent. */
  trafficAt(target: string, upTo: "live" | "planned" = "planned"): Traffic[] {
    const uses = this.#usesByTarget.get(target)?.filter(({ live }) => live || upTo === "planned") ?? [];
    return [
      ...uses.map(({ traffic }) => traffic),
      ...this.#trafficBeforeWrites.filter((one) => one.target === target),
    ];
  }

  /** Undefined for an address whose ports Weir cannot all know: someone else's, or one with NAT rules. */
  portsInUse(address: string, protocol: string, upTo: "live" | "planned"): string[] | undefined {
    const isKnown =
      this.#set.balancers.some(({ frontendsByAddress, natFrontends }) => {
        const frontend = frontendsByAddress.get(address);
        return frontend !== undefined && !natFrontends.has(frontend.key);
      }) || this.#plansByAddress.get(address)?.some(({ balancing }) => balancing?.mayAllowEarly);
    const traffic = this.trafficAt(address, upTo).filter((one) =>
      matchesTraffic({ protocol, ports: [ANY] }, one),
    );
    return isKnown ? traffic.map(({ port }) => port) : undefined;
  }

  /** The Services that a spec is for, and whether a balancing rule of theirs sends its traffic now. */
  usersOf(spec: RuleSpec): { readonly plan: ServicePlan; readonly live: boolean }[] {
    const target = this.targetOfSpec(spec);
    const uses = (this.#usesByTarget.get(target) ?? []).flatMap(({ plan, live, traffic }) =>
      plan && matchesTraffic(spec, traffic) ? { plan, live } : [],
    );
    return uses.length > 0
      ? uses
      : (this.#plansByAddress.get(target) ?? []).map((plan) => ({ plan, live: false }));
  }

  /** A wanted spec has one target. */
  targetOfSpec({ family, destinations: [target = ""] }: RuleSpec): string {
    return target === ANY ? allNodesTarget(family) : target;
  }

  /** The traffic target that one of a rule's destinations stands for. */
  targetOf(rule: RuleSpec, destination: string): string {
    const nodes = allNodesTarget(rule.family);
    if (destination === ANY || this.#nodes.includes(destination)) return nodes;
    if (this.#plansByAddress.has(destination) || this.#usesByTarget.has(destination)) return destination;
    // A rule for node ports can still name a node that has left.
    const isForNodePorts =
      this.#usesByTarget
        .get(nodes)
        ?.some(({ traffic }) => traffic.port !== ANY && matchesTraffic(rule, traffic)) ||
      rule.destinations.every((one) => this.#set.observed.nodesInSecurityRules.has(one));
    return rule.effect === "allow" && isForNodePorts ? nodes : destination;
  }

  /** The parts of a rule that stay. */
  keptOf(rule: RuleSpec): RuleSpec[] {
    if (rule.effect === "probe") return [];
    const byTarget = groupBy(rule.destinations, (destination) => this.targetOf(rule, destination));
    return [...byTarget].flatMap(([target, destinations]): RuleSpec | RuleSpec[] => {
      if (!this.isOurs(target)) return { ...rule, destinations };
      if (rule.effect === "allow" && this.#usesByTarget.get(target)?.every(({ plan }) => plan?.inForce))
        return [];
      const portsBySources = new Map<string, string[]>();
      for (const port of rule.ports) {
        const sources = this.#sourcesKept(rule, target, port);
        if (sources.length > 0) addTo(portsBySources, sources.join(","), port);
      }
      return [...portsBySources].map(([sources, ports]) => {
        const isUnchanged = ports.length === rule.ports.length && sources === rule.sources.join(",");
        const name = isUnchanged ? rule.name : undefined;
        return { ...rule, name, sources: sources.split(","), ports, destinations: [target] };
      });
    });
  }

  /** Other clusters can share the stock rules, so there Weir changes only its own Services' addresses. */
  isOurs(target: string): boolean {
    return this.#set.placement === "own" || isAllNodesTarget(target) || this.#plansByAddress.has(target);
  }

  #sourcesKept(rule: RuleSpec, target: string, port: string): readonly string[] {
    const onePort = { protocol: rule.protocol, ports: [port] };
    const uses =
      this.#usesByTarget.get(target)?.filter(({ traffic }) => matchesTraffic(onePort, traffic)) ?? [];
    if (rule.effect === "deny") {
      const wasInUse = this.#trafficBeforeWrites.some(
        (traffic) => traffic.target === target && matchesTraffic(onePort, traffic),
      );
      const mayBeNeeded =
        wasInUse || this.#mayHaveUnseenRules(target) || uses.some(({ plan }) => !plan?.inForce);
      return mayBeNeeded ? rule.sources : [];
    }
    const live = uses.filter((use) => use.live);
    const users = (live.length > 0 ? live : uses)
      .map(({ plan }) => plan)
      .filter((plan) => !plan || !(plan.inForce || plan.service.mode === "remove"));
    if (users.length === 0) return [];
    return users.reduce(
      (sources, plan) => (plan ? narrowed(sources, plan.service.spec.access, rule.family) : sources),
      rule.sources,
    );
  }

  /** A balancer that has failed, or that someone else is writing, may have other rules in force than it shows. */
  #mayHaveUnseenRules(target: string): boolean {
    const { balancers } = this.#set;
    const holder = balancers.find(({ frontendsByAddress }) => frontendsByAddress.has(target));
    return (holder ? [holder] : balancers).some(
      ({ isProvisioned, beforeWrite }) => !isProvisioned && !beforeWrite,
    );
  }

  #add(allTraffic: readonly Traffic[], plan: ServicePlan | undefined, live: boolean): void {
    for (const traffic of allTraffic) addTo(this.#usesByTarget, traffic.target, { traffic, plan, live });
  }
}
