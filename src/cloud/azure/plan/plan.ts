// The Azure planner. Everything in this folder is pure: it does no I/O and reads no clock.

import assert from "node:assert/strict";
import type { Notice } from "../../../controller/provider.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import type { DesiredState } from "../desired/state.ts";
import type { PlannedPools } from "../nodegroups/pools.ts";
import type { ObservedState } from "../observed/state.ts";
import { assumedAbsent } from "./assumed-absent.ts";
import { nicPoolsToJoin, nicPoolsToLeave, planIpPools, unusedNicPools } from "./backend-pool.ts";
import { chooseBalancers } from "./balancer-choice.ts";
import { balancerSetsOf, balancerViewOf } from "./balancer-set.ts";
import { balancerUsage, LimitCounts } from "./capacity.ts";
import { planPoolMoves } from "./capped-pools.ts";
import { type BalancerChanges, planBalancer } from "./load-balancer.ts";
import { safeIpReleases, safePatch } from "./ordering.ts";
import { type Orphan, orphansOf } from "./orphans.ts";
import type { OutboundPatch } from "./outbound/patch.ts";
import { type OutboundStatus, planOutbound } from "./outbound/plan.ts";
import { privateLinkUsage, unlistedPrivateLinks } from "./private-link.ts";
import { planPrivateLinks } from "./private-link-writes.ts";
import {
  type BalancerSetPlan,
  planSecurityGroups,
  securityGroupUsage,
  withSecurityPlans,
} from "./security-group.ts";
import { planServices } from "./service.ts";
import { type ServiceStatus, statusesOf } from "./status.ts";
import { planTags } from "./tags.ts";
import { balancerNotices, orphanNotice } from "./warnings.ts";
import { type ExcludedOwners, NO_EXCLUSIONS, type Write } from "./write.ts";

export interface Plan {
  /**
   * Every write that is safe now, whatever becomes of the others. Each makes further writes safe, so the caller
   * sends some, reads the result and plans again. No sequence is kept between plans, so a crash can lose none.
   */
  readonly writes: readonly Write[];
  readonly statuses: readonly ServiceStatus[];
  /** The paths of resources that no list showed. The plan holds only once a read by id has not found them either. */
  readonly assumedAbsent: readonly string[];
  readonly outbound: readonly OutboundStatus[];
  /** The NIC-based pools that the cluster's machines should join and leave. */
  readonly nicPools: PlannedPools;
  /** This cluster's resources that have no Service. They are removed once the API server confirms that. */
  readonly orphans: readonly Orphan[];
  readonly notices: readonly Notice[];
  readonly usage: readonly LimitUsage[];
  /** Azure is still working on something that the plan depends on. */
  readonly awaitsAzure: boolean;
}

export function plan(
  requested: DesiredState,
  observed: ObservedState,
  excluded: ExcludedOwners = NO_EXCLUSIONS,
): Plan {
  const { desired, notices: choiceNotices } = chooseBalancers(
    withHeldServices(requested, excluded),
    observed,
  );
  // First each Service's frontends and rules, then the security rules that follow from those in force.
  const views = balancerSetsOf(desired, observed);
  const capacity = new LimitCounts(desired, observed, views);
  // The nodes' egress has the first claim on a balancer's frontends.
  const outbound = planOutbound(desired, observed, excluded);
  capacity.allocateOutbound(observed, outbound.patches);
  const plans = planServices(desired, views, capacity);
  const sets = withSecurityPlans(views.map((set, index) => ({ ...set, plans: plans[index] ?? [] })));
  const balancers = balancerChanges(desired, observed, sets, capacity, outbound.patches);

  // One line for each kind of resource.
  const writes: Write[] = [
    ...sets.flatMap((set) => set.plans.flatMap((one) => [...one.ipWrites, ...safeIpReleases(set, one)])),
    ...outbound.ipWrites,
    ...balancers.flatMap((changes) => planBalancer(desired, changes, excluded)),
    ...balancers.flatMap((changes) => planIpPools(desired, changes, capacity.nodeRules, excluded)),
    ...planSecurityGroups(sets, excluded),
    ...sets.flatMap(planPrivateLinks),
  ];
  writes.push(...sets.flatMap((set) => planTags(set, writes, excluded)));
  assert(
    writes.every(({ before, after }) => before || after),
    "the plan deletes a resource that does not exist",
  );

  const orphans = sets.flatMap(orphansOf);
  const statuses = statusesOf(sets, writes, capacity.nodeRules);
  return {
    writes,
    statuses,
    assumedAbsent: [...assumedAbsent(desired, observed, statuses), ...sets.flatMap(unlistedPrivateLinks)],
    outbound: outbound.statuses,
    nicPools: {
      join: [...balancers.flatMap((changes) => nicPoolsToJoin(desired, changes)), ...outbound.pools],
      leave: balancers.flatMap(nicPoolsToLeave),
      unused: balancers.flatMap(unusedNicPools),
    },
    orphans: orphans.filter(({ isOurs }) => isOurs),
    notices: [
      ...choiceNotices,
      ...sets.flatMap((set) => balancerNotices(set, capacity.nodeRules)),
      ...orphans.filter(({ isOurs }) => !isOurs).map(orphanNotice),
    ],
    usage: [
      ...balancerUsage(desired, sets, capacity),
      ...securityGroupUsage(sets),
      ...sets.flatMap(privateLinkUsage),
    ],
    awaitsAzure: outbound.awaitsIps || sets.some((set) => set.balancers.some(({ idle }) => !idle)),
  };
}

function withHeldServices(desired: DesiredState, { held }: ExcludedOwners): DesiredState {
  const services = desired.services.map((service) =>
    held.has(service.namePrefix) ? { ...service, mode: "hold" as const } : service,
  );
  return { ...desired, services };
}

/** The changes that are safe to write now, for each balancer that this cluster may write. */
function balancerChanges(
  desired: DesiredState,
  observed: ObservedState,
  sets: readonly BalancerSetPlan[],
  capacity: LimitCounts,
  outbound: readonly OutboundPatch[],
): BalancerChanges[] {
  const outboundBalancer = desired.outbound.balancer;
  const changes = sets.flatMap((set) =>
    set.balancers
      .filter(({ isForeign }) => !isForeign)
      .map((balancer) => {
        const patches = set.plans.flatMap((one) => safePatch(set, balancer, one) ?? []);
        const poolMoves = planPoolMoves(set, balancer, capacity.capsOn(balancer), patches.length > 0);
        return {
          balancer,
          set,
          patches,
          poolMoves,
          outbound: balancer.id === outboundBalancer.id ? outbound : [],
        };
      }),
  );
  if (outbound.length === 0 || desired.balancers.has(outboundBalancer.id)) return changes;
  return [
    ...changes,
    { balancer: balancerViewOf(desired, observed, outboundBalancer), set: undefined, patches: [], outbound },
  ];
}
