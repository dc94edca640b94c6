// The one write of a security group. Its rules follow the balancing rules that are in force, and go ahead of them
// only at a new Service's own public IP.

import { groupBy } from "../../../model/collections.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import type { Frontend, SecurityGroup, SecurityRule } from "../client/types.ts";
import { hasFailed, isChanging, versionBeforeWrite } from "../observed/state.ts";
import { type ResourceId, shortId } from "../rules/resource-id.ts";
import type { BalancerSet } from "./balancer-set.ts";
import { SIZE_LIMITS, sizeOf } from "./security/packer.ts";
import { planRules, type SecurityPlan, type SetWithPlans } from "./security/plan.ts";
import { ruleSpecOf } from "./security/rule-spec.ts";
import { allNodesTarget } from "./security/traffic.ts";
import type { ServicePlan } from "./service.ts";
import { type ExcludedOwners, serviceOwner, targetOf, type WriteOf } from "./write.ts";

/** A balancer set, with the plans of its Services and the security rules that follow from them. */
export interface BalancerSetPlan extends BalancerSet {
  readonly plans: readonly ServicePlan[];
  /** The frontends that some Service is to have rules on. */
  readonly frontendsInUse: ReadonlySet<Frontend>;
  readonly security: SecurityPlan;
  /** `security` covers whatever rules are in force: the group is at rest, or its version before a write is known. */
  readonly securityIsKnown: boolean;
}

/** Sets that share a security group each plan on top of the rules that the one before left. */
export function withSecurityPlans(sets: readonly SetWithPlans[]): BalancerSetPlan[] {
  const shownRules = new Map<ResourceId, readonly SecurityRule[]>();
  const rulesBeforeWrite = new Map<ResourceId, readonly SecurityRule[]>();
  return sets.map((set) => {
    const { securityGroup: group, securityGroupId: id, observed, plans } = set;
    const planOn = (version: SecurityGroup, left: typeof shownRules): SecurityPlan => {
      const planned = planRules(set, left.get(id) ?? version.properties.securityRules ?? []);
      left.set(id, planned.rules);
      return planned;
    };
    const shown = planOn(group, shownRules);
    const before = versionBeforeWrite(observed, id, group);
    const security = before ? inEitherVersion(shown, planOn(before, rulesBeforeWrite)) : shown;
    const frontendsInUse = new Set<Frontend>();
    for (const { balancing } of plans)
      for (const { resource } of balancing?.frontends ?? []) frontendsInUse.add(resource);
    const isAtRest = !isChanging(group) && !hasFailed(group) && !observed.unanswered.has(id);
    return { ...set, frontendsInUse, security, securityIsKnown: isAtRest || before !== undefined };
  });
}

/** While a write runs, either version of the group may be in force. */
function inEitherVersion(shown: SecurityPlan, before: SecurityPlan): SecurityPlan {
  return {
    ...shown,
    restrictsAt: new Set([...shown.restrictsAt, ...before.restrictsAt]),
    pending: new Set([...shown.pending, ...before.pending]),
    pendingNodePorts: new Set([...shown.pendingNodePorts, ...before.pendingNodePorts]),
    destinations: new Set([...shown.destinations, ...before.destinations]),
    shortfalls: new Map([...before.shortfalls, ...shown.shortfalls]),
  };
}

/** Whether the security group has yet to change for this Service. */
export function awaitsSecurityRules(
  { security: { pending, pendingNodePorts } }: BalancerSetPlan,
  { service, addresses }: ServicePlan,
): boolean {
  if (pending.size === 0) return false;
  const { requests, floatingIp, internal } = service.spec;
  const toNodes = requests.filter(({ family }) => !floatingIp || (internal && family === "IPv6"));
  // A Service that has become a ClusterIP Service no longer says which node ports it had.
  const isAtItsPorts =
    service.nodePorts.length === 0 || service.nodePorts.some((port) => pendingNodePorts.has(String(port)));
  const targets = [
    ...addresses,
    ...(isAtItsPorts ? toNodes : []).map(({ family }) => allNodesTarget(family)),
  ];
  return targets.some((target) => pending.has(target));
}

export function planSecurityGroups(
  allSets: readonly BalancerSetPlan[],
  excluded: ExcludedOwners,
): WriteOf<"securityGroup">[] {
  return [...groupBy(allSets, ({ securityGroupId }) => securityGroupId)].flatMap(([id, sets]) => {
    const [{ securityGroup: group }] = sets;
    const needsRepair = hasFailed(group) && sets.some(({ plans }) => plans.length > 0);
    if (!needsRepair && !differs(sets)) return [];
    const leftOut = excluded.byWrite.get(id);
    const isLeftOut = ({ service }: ServicePlan): boolean => leftOut?.has(service.namePrefix) ?? false;
    const included = leftOut ? replanned(sets, (plan) => (isLeftOut(plan) ? asHeld(plan) : plan)) : sets;
    const owners = sets.flatMap((set) =>
      set.plans
        .filter((plan) => plan.balancing && !isLeftOut(plan) && awaitsSecurityRules(set, plan))
        .map(({ service, addresses }) => serviceOwner(service, addresses)),
    );
    return {
      kind: "securityGroup",
      ...targetOf(group),
      phase: included.some(({ security }) => security.restricts) ? "restrict" : "allow",
      owners,
      before: group,
      after: withRules(group, included),
      lastKnownGood: hasFailed(group) ? withoutUnprovenRules(group, sets) : undefined,
    };
  });
}

/**
 * A Service that has no address in its status never had its rules in force. One whose last edit is not known to be
 * provisioned may have a service tag that Azure refuses.
 */
function withoutUnprovenRules(
  group: SecurityGroup,
  sets: readonly BalancerSetPlan[],
): SecurityGroup | undefined {
  const without = replanned(sets, (plan) => {
    const { service } = plan;
    const isNew = service.intent === "ensure" && service.published.length === 0;
    if (isNew) return { ...asHeld(plan), service: { ...service, mode: "remove" } };
    const access = { ...service.spec.access, ...(!service.wasProvisioned && { serviceTags: [] }) };
    return { ...asHeld(plan), service: { ...service, spec: { ...service.spec, access } } };
  });
  return differs(without) ? withRules(group, without) : undefined;
}

function replanned(
  sets: readonly BalancerSetPlan[],
  change: (plan: ServicePlan) => ServicePlan,
): BalancerSetPlan[] {
  return withSecurityPlans(sets.map((set) => ({ ...set, plans: set.plans.map(change) })));
}

/** It gains nothing, but its source ranges still narrow. */
function asHeld(plan: ServicePlan): ServicePlan {
  return { ...plan, balancing: undefined, inForce: false };
}

function differs(sets: readonly BalancerSetPlan[]): boolean {
  return sets.some(({ security }) => security.isChanged || security.pending.size > 0);
}

function withRules(group: SecurityGroup, sets: readonly BalancerSetPlan[]): SecurityGroup {
  return { ...group, properties: { ...group.properties, securityRules: sets.at(-1)?.security.rules } };
}

export function securityGroupUsage(sets: readonly BalancerSetPlan[]): LimitUsage[] {
  const groups = new Map(sets.map((set) => [set.securityGroupId, set]));
  return [...groups.values()].flatMap(({ desired, securityGroup, security }) => {
    const size = sizeOf(security.rules.map(ruleSpecOf));
    const resource = `security group ${shortId(securityGroup.id)}`;
    return SIZE_LIMITS.map((name) => ({ name, limit: desired.limits[name], resource, used: size[name] }));
  });
}
