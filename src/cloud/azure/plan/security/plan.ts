// All the security rules of one placement: those that its Services call for, packed into the group's limits.

import { addTo, sameMembers } from "../../../../model/collections.ts";
import type { IpFamily } from "../../../../model/objects.ts";
import type { SecurityRule } from "../../client/types.ts";
import { securityRulePrefix } from "../../rules/names.ts";
import type { BalancerSet } from "../balancer-set.ts";
import type { ServicePlan } from "../service.ts";
import { allowRulesForOpenServices, restrictingRules, rulesInForce } from "./desired-rules.ts";
import { ExistingRules } from "./existing-rules.ts";
import { type FullGroup, packWhatFits } from "./full-group.ts";
import { NodeAddresses } from "./node-destinations.ts";
import {
  overflowOf,
  type PackedRules,
  type PackingOptions,
  pack,
  type SecurityGroupSize,
  SIZE_LIMITS,
  sizeOf,
} from "./packer.ts";
import {
  ANY,
  hasPrefix,
  layOut,
  managedRuleSpecs,
  type RuleChange,
  type RuleSpec,
  ruleSpecOf,
  sourcesKey,
} from "./rule-spec.ts";
import { coveredByOthers, type ServiceShortfall, shortfallsByService } from "./shortfall.ts";
import { allNodesTarget, isAllNodesTarget, matchesTraffic, plannedTraffic } from "./traffic.ts";

export interface SecurityPlan {
  /** All of the group's rules, as they should be now. */
  readonly rules: readonly SecurityRule[];
  readonly isChanged: boolean;
  /** The traffic targets that the change makes a difference to. */
  readonly pending: ReadonlySet<string>;
  /** Of the targets that are the nodes, the ports that it makes a difference to. */
  readonly pendingNodePorts: ReadonlySet<string>;
  /** Whether the difference shuts any source out. */
  readonly restricts: boolean;
  /** The destinations at which it does. */
  readonly restrictsAt: ReadonlySet<string>;
  /** The addresses that this set's rules name now. */
  readonly destinations: ReadonlySet<string>;
  /** The Services whose rules do not all fit, by name prefix. */
  readonly shortfalls: ReadonlyMap<string, ServiceShortfall>;
}

export type SetWithPlans = BalancerSet & { readonly plans: readonly ServicePlan[] };

export function planRules(set: SetWithPlans, rules: readonly SecurityRule[]): SecurityPlan {
  const prefix = securityRulePrefix(set.desired.cluster.uid, set.placement);
  const seen = managedRuleSpecs(set, rules);
  const nodes = new NodeAddresses(set, seen);
  const existing = new ExistingRules(set, set.plans, nodes, seen);
  const wanted = [
    ...set.plans.flatMap((plan) => {
      if (plan.inForce || plan.balancing?.mayAllowEarly) return rulesInForce(set, plan);
      return plan.service.mode === "remove" ? [] : restrictingRules(set, plan, existing);
    }),
    ...seen.flatMap((rule) => existing.keptOf(rule)),
  ].flatMap((spec) => withProbeRule(set, spec));

  const specs = [...wanted, ...allowRulesForOpenServices(set.plans, wanted)];
  const { packed, shortfalls } = packInto(roomIn(set, rules, prefix), set, specs, existing, nodes);
  const layout = layOut(rules, prefix, packed.rules);
  const changes =
    set.placement === "own"
      ? affectingTraffic(layout.changes, existing, [...packed.rules.values()])
      : layout.changes;
  return {
    rules: layout.rules,
    isChanged: layout.changes.length > 0,
    pending: new Set(changes.flatMap((rule) => rule.destinations.map((one) => existing.targetOf(rule, one)))),
    pendingNodePorts: new Set(changedNodePorts(changes, existing, [...packed.rules.values()])),
    restricts: changes.some(({ restricts }) => restricts),
    restrictsAt: new Set(changes.flatMap(({ restricts, destinations }) => (restricts ? destinations : []))),
    destinations: new Set(seen.flatMap(({ destinations }) => destinations)),
    shortfalls,
  };
}

/** Weir's class denies a node port for any destination, so that a new node is covered before it joins a pool. */
function withProbeRule({ placement }: BalancerSet, spec: RuleSpec): RuleSpec[] {
  if (spec.effect === "allow" || placement === "stock" || !spec.destinations.some(isAllNodesTarget))
    return [spec];
  const deny = { ...spec, destinations: [ANY] };
  return [{ ...deny, name: undefined, effect: "probe", sources: ["AzureLoadBalancer"] }, deny];
}

/** What the group's limits leave for this placement. What Azure has accepted counts as within them. */
function roomIn({ desired }: BalancerSet, rules: readonly SecurityRule[], prefix: string): SecurityGroupSize {
  const all = sizeOf(rules.map(ruleSpecOf));
  const others = sizeOf(rules.filter((rule) => !hasPrefix(prefix, rule)).map(ruleSpecOf));
  const room = { ...all };
  for (const name of SIZE_LIMITS) room[name] = Math.max(all[name], desired.limits[name].max) - others[name];
  return room;
}

function packInto(
  room: SecurityGroupSize,
  set: SetWithPlans,
  specs: readonly RuleSpec[],
  existing: ExistingRules,
  nodes: NodeAddresses,
): { packed: PackedRules; shortfalls: Map<string, ServiceShortfall> } {
  const isOwn = set.placement === "own";
  let packing: PackingOptions = {
    prefix: securityRulePrefix(set.desired.cluster.uid, set.placement),
    sharesAcrossPorts: isOwn,
    nodesOf: nodes.listed,
    portsInUse: (address, protocol) => existing.portsInUse(address, protocol, "planned"),
  };
  let whole = pack(packing, specs);
  // Weir's class leaves half of the destinations to others. The stock layout changes only when it must.
  if (whole.size.destinationsPerSecurityGroup > room.destinationsPerSecurityGroup / (isOwn ? 2 : 1)) {
    packing = { ...packing, nodesOf: nodes.merged };
    whole = pack(packing, specs);
  }
  if (isOwn && overflowOf(whole.size, room)) {
    packing = { ...packing, joinsNodePorts: true };
    whole = pack(packing, specs);
  }
  const overflow = overflowOf(whole.size, room);
  if (!overflow) return { packed: whole, shortfalls: new Map() };

  const isOurs = (spec: RuleSpec): boolean => existing.isOurs(existing.targetOfSpec(spec));
  const group: FullGroup = {
    packing,
    room,
    foreign: specs.filter((spec) => !isOurs(spec)),
    rulesAt: (spec) => existing.rulesAt(existing.targetOfSpec(spec)),
    hasTraffic: (spec) => existing.usersOf(spec).some(({ live }) => live),
    isNode: (destination) => nodes.includes(destination),
    serviceOf(spec) {
      const services = existing.usersOf(spec).map(({ plan }) => plan.service);
      return {
        key: services[0]?.namePrefix ?? "",
        isPublished: services.some(({ published }) => published.length > 0),
      };
    },
  };
  const ours = specs.filter(isOurs);
  const withNewPorts = packWhatFits(ours, group);
  // A new port on a shared address can split a shared rule. If that would cost anyone a source, the port waits.
  const portsInUse: PackingOptions["portsInUse"] = (address, protocol) =>
    existing.portsInUse(address, protocol, "live");
  const result =
    withNewPorts.keepsAll || !isOwn
      ? withNewPorts
      : packWhatFits(ours, { ...group, packing: { ...packing, portsInUse } });
  const shortfalls = shortfallsByService(set, existing, result.shortfalls);
  for (const plan of result === withNewPorts ? [] : set.plans) {
    if (
      !shortfalls.get(plan.service.namePrefix)?.unguarded &&
      isCoveredByOthers(plan, existing, result.packed)
    )
      shortfalls.set(plan.service.namePrefix, coveredByOthers(set, overflow));
  }
  return { packed: result.packed, shortfalls };
}

/** Whether a rule would admit traffic that the Service asks for and does not have yet. */
function isCoveredByOthers(plan: ServicePlan, existing: ExistingRules, { rules }: PackedRules): boolean {
  return plannedTraffic(plan)
    .filter(
      ({ target, protocol, port }) => existing.portsInUse(target, protocol, "live")?.includes(port) === false,
    )
    .some((traffic) =>
      [...rules.values()].some(
        (rule) =>
          rule.effect === "allow" &&
          rule.destinations.includes(traffic.target) &&
          matchesTraffic(rule, traffic),
      ),
    );
}

/**
 * A shared rule is replaced whenever one of its Services changes its ports. That makes no difference to the other
 * Services, which stay ready, so their addresses are taken out of the changes.
 */
function affectingTraffic(
  changes: readonly RuleChange[],
  existing: ExistingRules,
  after: readonly RuleSpec[],
): RuleChange[] {
  const rulesAfter = new Map<string, RuleSpec[]>();
  for (const rule of changes.length > 0 ? after : [])
    for (const one of rule.destinations) addTo(rulesAfter, one, rule);
  const admits = (rules: readonly RuleSpec[], address: string): string[] =>
    existing
      .trafficAt(address)
      .flatMap((traffic) =>
        rules
          .filter((rule) => matchesTraffic(rule, traffic))
          .map(
            ({ effect, sources }) => `${effect} ${traffic.protocol} ${traffic.port} ${sourcesKey(sources)}`,
          ),
      );
  const differs = (rule: RuleChange, address: string): boolean => {
    if (rule.isRepair || existing.targetOf(rule, address) !== address) return true;
    const before = admits(existing.rulesAt(address), address);
    return before.length === 0 || !sameMembers(before, admits(rulesAfter.get(address) ?? [], address));
  };
  return changes
    .map((rule) => ({ ...rule, destinations: rule.destinations.filter((one) => differs(rule, one)) }))
    .filter(({ destinations }) => destinations.length > 0);
}

function changedNodePorts(
  changes: readonly RuleChange[],
  existing: ExistingRules,
  after: readonly RuleSpec[],
): string[] {
  const namesNodes = (rule: RuleSpec): boolean =>
    rule.destinations.some((one) => isAllNodesTarget(existing.targetOf(rule, one)));
  const changed = changes.filter(namesNodes);
  const rulesAfter = changed.length > 0 ? after.filter(namesNodes) : [];
  const terms = (rules: readonly RuleSpec[], family: IpFamily, port: string): string[] =>
    rules
      .filter((rule) => rule.family === family && rule.ports.includes(port))
      .map(
        ({ effect, protocol, sources, destinations }) =>
          `${effect} ${protocol} ${sourcesKey(sources)} ${sourcesKey(destinations)}`,
      );
  return changed.flatMap(({ family, ports, isRepair }) =>
    ports.filter(
      (port) =>
        isRepair ||
        !sameMembers(
          terms(existing.rulesAt(allNodesTarget(family)), family, port),
          terms(rulesAfter, family, port),
        ),
    ),
  );
}
