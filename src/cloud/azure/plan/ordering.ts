// Which of a Service's changes are safe to write now. Wherever Weir is interrupted, two things hold:
//   - A balancing rule is added after the deny rules that guard it, and removed before them.
//   - A frontend or public IP is released only when no security rule, status or Private Link service needs it.
// So an address never serves an excluded source, and never passes to someone else with old rules on it.

import { unique } from "../../../model/collections.ts";
import type { Failure } from "../../../model/failure.ts";
import type { PublicIp } from "../client/types.ts";
import { type ManagedService, pinsOf } from "../desired/state.ts";
import { looksLikeNamePrefix, namePrefixIn } from "../rules/names.ts";
import { leavingPatch } from "./address-moves.ts";
import {
  type BalancerPatch,
  isEmptyPatch,
  isLastFrontendStuck,
  removingAllRules,
  removingRules,
} from "./balancer-patch.ts";
import {
  type BalancerView,
  balancerOf,
  frontendsOf,
  isUsedByOthers,
  type ObservedFrontend,
} from "./balancer-set.ts";
import { addressOf, attachedTo, deleteIp, type IpWrite, idOf, isPinned, untagIp } from "./public-ip.ts";
import { lowerName } from "./rule-index.ts";
import { awaitsSecurityRules, type BalancerSetPlan } from "./security-group.ts";
import type { DesiredBalancing, ServicePlan } from "./service.ts";
import { serviceOwner } from "./write.ts";

/** The change that is safe to write for a Service on one balancer now, if any. */
export function safePatch(
  set: BalancerSetPlan,
  balancer: BalancerView,
  plan: ServicePlan,
): BalancerPatch | undefined {
  const { service, balancing, blocker } = plan;
  // With no room for a deny rule, only the loss of its balancing rules keeps excluded sources out.
  const unguarded = set.security.shortfalls.get(service.namePrefix)?.unguarded;
  if (unguarded === "live" && balancer.rulesByPrefix.has(service.namePrefix))
    return removingAllRules(balancer, service);
  if (plan.move?.from === balancer) return leavingPatch(service, plan.move);
  if ((!balancing || unguarded) && service.intent === "ensure")
    return removingStaleNodePorts(set, balancer, service);
  if (blocker || unreadableIpOf(set, service) || (plan.inForce && hasNothingUnused(balancer, plan)))
    return undefined;
  const home = balancerOf(set, service);
  let patch: BalancerPatch | undefined;
  if (balancing && balancer === home) patch = patchAfterDenyRules(set, balancer, plan, balancing);
  // On a move, the old rules go only once the new ones are in force.
  else if (service.mode === "remove" || balancing?.isProvisioned) patch = removingAllRules(balancer, service);
  if (!patch) return undefined;
  const removesRules = patch.removedRules.length > 0;
  const releasedFrontends = (balancing && !balancing.isWritten ? [] : unusedFrontends(set, balancer, service))
    .filter((frontend) => removesRules || !isUsedByOthers(balancer, frontend, service))
    .filter(({ key, address }) => hasNoSecurityRule(set, address) && !balancer.privateLinks.has(key))
    .map(({ key }) => key);
  const whole = { ...patch, releasedFrontends };
  return isEmptyPatch(whole) ? undefined : whole;
}

/** A restricted Service gets its balancing rules only after its deny rules are in force. */
function patchAfterDenyRules(
  set: BalancerSetPlan,
  balancer: BalancerView,
  plan: ServicePlan,
  balancing: DesiredBalancing,
): BalancerPatch | undefined {
  const { patch, frontends, isWritten } = balancing;
  if (isWritten || !plan.service.spec.access.restricted) return patch;
  const unassigned = frontends.filter(({ address }) => address === undefined);
  // Rules that only let sources in can be written beside the balancer.
  const awaitsRules = balancing.mayAllowEarly
    ? plan.addresses.some((address) => set.security.restrictsAt.has(address))
    : awaitsSecurityRules(set, plan);
  if (unassigned.length === 0) return set.securityIsKnown && !awaitsRules ? patch : undefined;
  // No security rule can name an address that Azure has not assigned, so the frontend goes first, with no rule.
  const added = unassigned.filter(({ isNew }) => isNew);
  return {
    ...patch,
    frontends: added.map(({ resource }) => resource),
    rules: [],
    probes: [],
    pools: [],
    removedRules: added.flatMap(({ key }) => balancer.rulesByFrontend.get(key) ?? []).map(lowerName),
    releasedProbes: [],
  };
}

/**
 * A Service whose edit is not applied keeps its rules, except one to a node port that another Service now has.
 * That rule would serve the other's pods on this address, and its security rules would apply to the other.
 */
function removingStaleNodePorts(
  set: BalancerSetPlan,
  balancer: BalancerView,
  service: ManagedService,
): BalancerPatch | undefined {
  const stale = (balancer.rulesByPrefix.get(service.namePrefix) ?? []).filter(
    ({ properties: { enableFloatingIP, backendPort = 0 } }) =>
      !enableFloatingIP &&
      set.desired.inUse.nodePorts.has(backendPort) &&
      !service.nodePorts.includes(backendPort),
  );
  return stale.length > 0 ? removingRules(balancer, service, stale) : undefined;
}

/** True if the Service has no unused frontend or probe here. That is the usual case, so it is checked first. */
function hasNothingUnused(
  balancer: BalancerView,
  { service: { namePrefix }, balancing }: ServicePlan,
): boolean {
  const frontends = balancer.frontendsByPrefix.get(namePrefix) ?? [];
  return (
    frontends.every(({ resource }) => balancing?.frontends.some((wanted) => wanted.resource === resource)) &&
    (balancer.rulesByPrefix.has(namePrefix) || !balancer.probesByPrefix.has(namePrefix))
  );
}

/** Set if an IP of a Service being removed cannot be read. Its frontend must stay, since nothing else leads to it. */
export function unreadableIpOf(set: BalancerSetPlan, service: ManagedService): Failure | undefined {
  if (service.mode !== "remove") return undefined;
  return set.balancers
    .flatMap((balancer) => frontendsOf(balancer, service))
    .map(({ ipId }) => (ipId?.includes(service.ipNamePrefix) ? set.observed.unreadable.get(ipId) : undefined))
    .find((failure) => failure !== undefined);
}

/** Those of `unwantedFrontends` whose address no status names any more. */
function unusedFrontends(
  set: BalancerSetPlan,
  balancer: BalancerView,
  service: ManagedService,
): ObservedFrontend[] {
  const { published } = set.desired.inUse;
  return unwantedFrontends(set, balancer, service).filter(({ address = "" }) => !published.has(address));
}

/** Frontends that a Service has used, and that no Service wants any more. One that was made by hand never counts. */
export function unwantedFrontends(
  set: BalancerSetPlan,
  balancer: BalancerView,
  service: ManagedService,
): ObservedFrontend[] {
  const { config, inUse } = set.desired;
  const pins = service.mode === "remove" ? pinsOf(config, service.spec) : [];
  const used = [
    ...frontendsOf(balancer, service),
    ...pins.flatMap((pin) => balancer.frontendsByAddress.get(pin) ?? []),
  ];
  return unique(used).filter(({ key, resource }) => {
    if (set.frontendsInUse.has(resource)) return false;
    const prefix = namePrefixIn(key, set.placement);
    const creatorIsGone = looksLikeNamePrefix(prefix, set.placement) && !inUse.namePrefixes.has(prefix);
    return prefix === service.namePrefix || creatorIsGone;
  });
}

export function hasFrontendToRelease(
  set: BalancerSetPlan,
  balancer: BalancerView,
  service: ManagedService,
): boolean {
  const unused = unusedFrontends(set, balancer, service);
  return (
    unused.some((frontend) => !isUsedByOthers(balancer, frontend, service)) &&
    !isLastFrontendStuck(set, balancer)
  );
}

function hasNoSecurityRule(
  { securityIsKnown, security }: BalancerSetPlan,
  address: string | undefined,
): boolean {
  return securityIsKnown && !security.destinations.has(address ?? "");
}

/** The IPs created for a Service that it no longer needs, and that nobody else uses. */
export function unusedIps(
  set: BalancerSetPlan,
  { service, balancing, inForce, createdIps }: ServicePlan,
): PublicIp[] {
  if (service.mode !== "remove" && !inForce) return [];
  return createdIps.filter((ip) => {
    const inUse =
      balancing?.frontends.some(({ ipId }) => ipId === idOf(ip)) || attachedTo(set, ip) !== undefined;
    return !inUse && !isPinned(set, ip) && !set.desired.inUse.published.has(addressOf(ip) ?? "");
  });
}

/** The writes that give up a Service's public IPs, as far as they are safe now. */
export function safeIpReleases(set: BalancerSetPlan, plan: ServicePlan): IpWrite[] {
  const { service, addresses } = plan;
  const balancers = set.balancers.filter(({ internal }) => !internal);
  const deletions = unusedIps(set, plan)
    .filter((ip) =>
      balancers.every(({ isProvisioned, idle }) => (ip.properties.ipConfiguration ? isProvisioned : idle)),
    )
    .filter((ip) => hasNoSecurityRule(set, addressOf(ip)))
    .map((ip) => deleteIp(serviceOwner(service), ip));
  if (service.mode !== "remove" || service.isOrphan) return deletions;
  const sharedIps = balancers
    .filter((one) => !one.rulesByPrefix.has(service.namePrefix) && !hasFrontendToRelease(set, one, service))
    .flatMap(({ frontendsByAddress }) =>
      addresses.flatMap((address) => frontendsByAddress.get(address)?.ipId ?? []),
    )
    .flatMap((id) => set.observed.publicIps.get(id) ?? []);
  return [...deletions, ...sharedIps.flatMap((ip) => untagIp(set, service, ip) ?? [])];
}
