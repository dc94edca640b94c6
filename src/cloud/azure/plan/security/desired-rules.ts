// The security rules that one Service calls for.

import { groupBy, lastResults, unique } from "../../../../model/collections.ts";
import type { ManagedService } from "../../desired/state.ts";
import type { ServiceSpec } from "../../rules/spec.ts";
import type { BalancerSet } from "../balancer-set.ts";
import { additionalIpsOf, type ServicePlan } from "../service.ts";
import { VIRTUAL_NETWORK } from "./deciding-rule.ts";
import type { ExistingRules } from "./existing-rules.ts";
import { ANY, type RuleSpec, sourcesFor } from "./rule-spec.ts";
import {
  isAllNodesTarget,
  liveTraffic,
  matchesTraffic,
  plannedTraffic,
  requestedTraffic,
  type Traffic,
} from "./traffic.ts";

const lastRulesInForce = lastResults<ServiceSpec, RuleSpec[]>();

/** For a Service whose balancing rules are in force, or that may be allowed early. Only then are its sources let in. */
export function rulesInForce(set: BalancerSet, { service, balancing }: ServicePlan): RuleSpec[] {
  const addresses = balancing?.frontends.map(({ address }) => address) ?? [];
  const additional = additionalIpsOf(set, service);
  return lastRulesInForce(service.spec, `${addresses} ${additional}`, () => {
    const traffic = [
      ...addresses.flatMap((address) => (address ? requestedTraffic(service, address, true) : [])),
      ...additional.flatMap((address) => requestedTraffic(service, address, false)),
    ];
    return [...allowRules(service, traffic), ...denyRules(service, traffic)];
  });
}

/** For any other Service: deny rules for the balancing rules that it has, and for those that it is about to get. */
export function restrictingRules(set: BalancerSet, plan: ServicePlan, existing: ExistingRules): RuleSpec[] {
  const { service } = plan;
  if (!service.spec.access.restricted) return [];
  const isUnguarded = (traffic: Traffic): boolean =>
    needsDenyRule(service, traffic) &&
    !existing.rulesAt(traffic.target).some((rule) => rule.effect === "deny" && covers(rule, traffic));
  const live = set.balancers
    .flatMap((balancer) =>
      liveTraffic(balancer, balancer.rulesByPrefix.get(service.namePrefix) ?? [], service),
    )
    .filter(isUnguarded);
  // Azure's default rules were letting the allowed sources in, and the new deny rule must not cut them off.
  const reliedOnDefaults = live.filter(({ internal }) => internal);
  const planned = plannedTraffic(plan).filter(isUnguarded);
  return [...allowRules(service, reliedOnDefaults), ...denyRules(service, [...live, ...planned])];
}

/** A rule that denies a node port at every destination would also cut off an open internal Service on that port. */
export function allowRulesForOpenServices(
  plans: readonly ServicePlan[],
  specs: readonly RuleSpec[],
): RuleSpec[] {
  const everywhere = specs.filter(
    ({ effect, destinations }) => effect === "deny" && destinations.includes(ANY),
  );
  return (everywhere.length > 0 ? plans : [])
    .filter(({ inForce, service: { spec } }) => inForce && spec.internal && !spec.access.restricted)
    .flatMap(plannedTraffic)
    .flatMap((traffic) =>
      everywhere
        .filter(
          (deny) =>
            !isAllNodesTarget(traffic.target) &&
            deny.family === traffic.family &&
            matchesTraffic(deny, traffic),
        )
        .map(
          ({ family, protocol, ports }): RuleSpec => ({
            effect: "allow",
            family,
            protocol,
            sources: [VIRTUAL_NETWORK],
            ports: traffic.port === ANY ? ports : [traffic.port],
            destinations: [traffic.target],
          }),
        ),
    );
}

function covers(rule: RuleSpec, traffic: Traffic): boolean {
  return matchesTraffic(rule, traffic) && (traffic.port !== ANY || rule.ports.includes(ANY));
}

function needsDenyRule(
  { spec: { access }, placement }: ManagedService,
  { target, port, internal }: Traffic,
): boolean {
  // A rule that denies every port of the nodes would cut off the whole cluster.
  if (placement === "stock") return access.deniesOthers && !isAllNodesTarget(target);
  if (isAllNodesTarget(target)) return access.restricted && port !== ANY;
  return access.deniesOthers || (access.restricted && internal);
}

function allowRules({ spec }: ManagedService, traffic: readonly Traffic[]): RuleSpec[] {
  return byTargetAndProtocol(traffic).flatMap(([{ family, protocol, target, internal }, ports]) =>
    sourcesFor(spec.access, family, internal).map(
      (sources): RuleSpec => ({ effect: "allow", family, protocol, sources, ports, destinations: [target] }),
    ),
  );
}

function denyRules(service: ManagedService, traffic: readonly Traffic[]): RuleSpec[] {
  if (!service.spec.access.managed) return [];
  // The stock rule denies a whole address. Weir's own spares the ports of other Services on it.
  const whole = service.placement === "stock";
  const denied = traffic.filter((one) => needsDenyRule(service, one));
  return byTargetAndProtocol(denied).map(([{ family, protocol, target }, ports]) => ({
    effect: "deny",
    family,
    protocol: whole ? ANY : protocol,
    sources: [ANY],
    ports: whole ? [ANY] : ports,
    destinations: [target],
  }));
}

function byTargetAndProtocol(traffic: readonly Traffic[]): [first: Traffic, ports: string[]][] {
  const groups = groupBy(traffic, ({ target, protocol }) => `${target} ${protocol}`);
  return [...groups.values()].map((group) => [group[0], unique(group.map(({ port }) => port))]);
}
