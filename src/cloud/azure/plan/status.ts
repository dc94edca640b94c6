// Each Service's status, given the writes that the plan still has.

import { memoised, unique } from "../../../model/collections.ts";
import { awaitingChange, type Failure, type Problem } from "../../../model/failure.ts";
import { lacksMembers } from "../../../reconcile/targets.ts";
import type { LoadBalancer } from "../client/types.ts";
import { CONFIGURATIONS_KEY } from "../rules/balancer-request.ts";
import { namePrefixIn } from "../rules/names.ts";
import { shortId } from "../rules/resource-id.ts";
import { sizeOfPool } from "./backend-counts.ts";
import { balancerOf, poolOf } from "./balancer-set.ts";
import { type BlockingReason, waiting } from "./blocking-reason.ts";
import { isUnused } from "./load-balancer.ts";
import { memberAddresses, type NodePool } from "./node-pools.ts";
import type { NodeRules } from "./node-rules.ts";
import { hasFrontendToRelease, unreadableIpOf, unusedIps } from "./ordering.ts";
import { awaitedFor } from "./private-link.ts";
import { inboundRules } from "./security/foreign-rules.ts";
import { awaitsSecurityRules, type BalancerSetPlan } from "./security-group.ts";
import { formerBalancerOf, type ServicePlan } from "./service.ts";
import { serviceWarnings } from "./warnings.ts";
import type { Write } from "./write.ts";

export interface ServiceStatus {
  readonly namePrefix: string;
  readonly progress: ServiceProgress;
  /** Every address that it has, or is known to have had. */
  readonly knownAddresses: readonly string[];
  readonly warnings: readonly Problem[];
}

export type ServiceProgress =
  | BlockingReason
  | { readonly kind: "ready"; readonly addresses: readonly string[] }
  /** The resource shows the desired rules, but its provisioningState is not Succeeded. */
  | { readonly kind: "unconfirmed"; readonly on: string; readonly addresses: readonly string[] }
  /** It is served at these addresses, but not in full, since a size limit is reached. */
  | { readonly kind: "degraded"; readonly failure: Failure; readonly addresses: readonly string[] }
  /** All else is in force, but none of the eligible nodes is in its pool. */
  | {
      readonly kind: "noMembers";
      readonly on: string;
      readonly pool: NodePool;
      readonly addresses: readonly string[];
    }
  | { readonly kind: "removed" }
  | { readonly kind: "held" };

export function statusesOf(
  sets: readonly BalancerSetPlan[],
  writes: readonly Write[],
  nodeRules: NodeRules,
): ServiceStatus[] {
  const writeByOwner = new Map<string, Write>();
  for (const write of writes.toReversed()) for (const { key } of write.owners) writeByOwner.set(key, write);
  return sets.flatMap((set) => {
    const hasNodes = memoised((pool: NodePool) => hasMembers(set, pool));
    const securityRules = inboundRules(set);
    return set.plans.map((plan) => {
      const { namePrefix, mode, intent } = plan.service;
      return {
        namePrefix,
        progress:
          mode === "remove"
            ? removalProgress(set, plan, writeByOwner.get(namePrefix))
            : servingProgress(set, plan, hasNodes, nodeRules),
        knownAddresses: plan.addresses,
        warnings: intent === "ensure" ? serviceWarnings(set, plan, securityRules) : [],
      };
    });
  });
}

/** Ready once its addresses, balancing rules, security rules and first pool members are all in force. */
function servingProgress(
  set: BalancerSetPlan,
  plan: ServicePlan,
  hasNodes: (pool: NodePool) => boolean,
  nodeRules: NodeRules,
): ServiceProgress {
  const { service, balancing, blocker } = plan;
  const [refusal] = service.intent === "ensure" ? service.spec.verdict.refusals : [];
  if (refusal) return { kind: "refused", failure: { ...refusal, class: "permanent" } };
  if (!balancing) return blocker ?? { kind: "held" };
  const balancer = balancerOf(set, service);
  const group = set.securityGroup.id;
  const awaitsRules = awaitsSecurityRules(set, plan);
  const unassigned = balancing.frontends.find(({ address }) => address === undefined);
  const shortfall = set.security.shortfalls.get(service.namePrefix);
  // A new Service has no clients yet, so it is refused rather than served to a part of its source ranges.
  if (shortfall && (shortfall.unguarded || service.published.length === 0))
    return { kind: "refused", failure: shortfall.failure };
  if (!balancing.isWritten) {
    const awaitsDenyRules = service.spec.access.restricted && (awaitsRules || !set.securityIsKnown);
    return waiting(awaitsDenyRules && !unassigned ? group : balancer.path);
  }
  if (unassigned) return waiting(unassigned.ipId ?? balancer.path);
  const addresses = unique(
    balancing.frontends.map(({ address = "" }) => address).concat(service.spec.additionalIps),
  );
  if (!balancing.isProvisioned) return { kind: "unconfirmed", on: balancer.path, addresses };
  const former = formerBalancerOf(set, service);
  if (former) return waiting(former.path);
  if (awaitsRules) return waiting(group);
  if (!set.securityIsKnown) return { kind: "unconfirmed", on: group, addresses };
  const { privateLink } = balancing;
  const awaited = awaitedFor(privateLink);
  if (awaited) return waiting(awaited);
  if (privateLink?.kind === "present" && privateLink.isChanging)
    return { kind: "unconfirmed", on: privateLink.path, addresses };
  for (const { family } of balancing.frontends) {
    const pool = poolOf(balancer, service, family);
    if (!pool) continue;
    // Any node of a shared pool can serve it, but pods on a node that is left out of its own pool get no traffic.
    const failure = pool.isLocal || !hasNodes(pool) ? nodeRules.failureOf(pool) : undefined;
    if (failure) return { kind: "degraded", failure, addresses };
    if (!hasNodes(pool)) return { kind: "noMembers", on: balancer.path, pool, addresses };
    const before = balancer.beforeWrite?.pools.find(({ id }) => id === pool.id);
    if (before && !hasNodes(before)) return { kind: "unconfirmed", on: balancer.path, addresses };
  }
  const failure =
    shortfall?.failure ??
    plan.cap?.failure ??
    (privateLink?.kind === "refused" ? privateLink.failure : undefined);
  return failure ? { kind: "degraded", failure, addresses } : { kind: "ready", addresses };
}

/** Removed once nothing of it is left, no write of it is planned, and none may still take effect. */
function removalProgress(set: BalancerSetPlan, plan: ServicePlan, write: Write | undefined): ServiceProgress {
  const { service } = plan;
  const failure = unreadableIpOf(set, service) ?? onUnlistedBalancer(set, plan);
  if (failure) return { kind: "refused", failure };
  if (awaitsSecurityRules(set, plan) || !set.securityIsKnown) return waiting(set.securityGroup.id);
  const busy = set.balancers.find(
    (balancer) =>
      !(balancer.id === service.balancerId ? balancer.isProvisioned : balancer.idle) ||
      balancer.rulesByPrefix.has(service.namePrefix) ||
      isUnused(set, balancer, balancer.resource) ||
      hasFrontendToRelease(set, balancer, service),
  );
  const left =
    write?.path ??
    busy?.path ??
    unusedIps(set, plan)[0]?.id ??
    [...set.observed.unanswered].find((id) => id.includes(service.ipNamePrefix));
  return left === undefined ? { kind: "removed" } : waiting(left);
}

/** Only the finalizer leads to what a Service has on a balancer that the configuration no longer names. */
function onUnlistedBalancer(
  { desired, observed }: BalancerSetPlan,
  { service }: ServicePlan,
): Failure | undefined {
  const hasRule = ({ properties }: LoadBalancer): boolean =>
    properties.loadBalancingRules?.some(
      ({ name }) => namePrefixIn(name, service.placement) === service.namePrefix,
    ) ?? false;
  const [, balancer] =
    [...observed.balancers].find(([id, one]) => !desired.balancers.has(id) && hasRule(one)) ?? [];
  if (!balancer || service.isOrphan) return undefined;
  return awaitingChange({
    code: "LoadBalancerNotConfigured",
    cause: `The Service has rules on the load balancer ${shortId(balancer.id)}, which the configuration does not name, so Weir cannot remove them.`,
    remedy: `Name it again, in ${CONFIGURATIONS_KEY}, loadBalancerName or --cluster-name, or delete those rules and their frontend by hand.`,
  });
}

/** Also true of a cluster with no eligible node, whose Services are ready for the first one. */
function hasMembers({ desired, observed }: BalancerSetPlan, pool: NodePool): boolean {
  const { id, resource, family, type } = pool;
  // As on the shared pool, a `Local` Service with no pods yet is ready for the first one.
  if (pool.isLocal)
    return !lacksMembers(memberAddresses(resource), pool.nodes.size, (one) => pool.nodes.has(one));
  const [nodes, draining] = [desired.backends[family], desired.draining[family]];
  if (type === "nic")
    return nodes.size === 0 || (sizeOfPool(resource) > 0 && !observed.unconfirmedPools.has(id));
  const serves = (address: string): boolean => nodes.has(address) || draining.has(address);
  return !lacksMembers(memberAddresses(resource), nodes.size, serves);
}
