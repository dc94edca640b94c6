// What one Service needs on its balancer, and how far the balancer is from that.

import { unique } from "../../../model/collections.ts";
import type { PrivateLinkService, PublicIp } from "../client/types.ts";
import type { DesiredState, ManagedService } from "../desired/state.ts";
import { creatorOf } from "../observed/state.ts";
import { sameId, shortId } from "../rules/resource-id.ts";
import { type AddressMove, addressMoveFor, whyAddressStays } from "./address-moves.ts";
import { FrontendAllocator } from "./allocator.ts";
import { type BalancerPatch, isEmptyPatch, patchOf } from "./balancer-patch.ts";
import {
  type BalancerSet,
  type BalancerView,
  balancerOf,
  type DesiredFrontend,
  frontendsOf,
  isUsedByOthers,
  type ObservedFrontend,
} from "./balancer-set.ts";
import { balancingFor, type RulesAndProbes } from "./balancing-rules.ts";
import { type BlockingReason, refused, waiting } from "./blocking-reason.ts";
import type { LimitCounts } from "./capacity.ts";
import type { PoolSizeCap } from "./capped-pools.ts";
import { chooseFrontends } from "./frontends.ts";
import type { PrivateLinkPlan } from "./private-link.ts";
import { onReplacedFrontend, whyFrontendStays } from "./private-link-moves.ts";
import { addressOf, type IpWrite, ipsCreatedFor, repairIps } from "./public-ip.ts";

export interface ServicePlan {
  readonly service: ManagedService;
  /** At most one of these two is set, and only for a Service in the mode `ensure`. */
  readonly balancing: DesiredBalancing | undefined;
  readonly blocker: BlockingReason | undefined;
  /** Set while it waits for another balancer to give up its address, or its rules. */
  readonly move: AddressMove | undefined;
  /** Set while it waits for the deletion of the Private Link service on a frontend that it is to replace. */
  readonly replacedLink: PrivateLinkService | undefined;
  /** Set if its rules no longer fit on all nodes. */
  readonly cap: PoolSizeCap | undefined;
  readonly ipWrites: readonly IpWrite[];
  /** The balancing rules in force are the ones that it asks for, and no others. */
  readonly inForce: boolean;
  readonly createdIps: readonly PublicIp[];
  /** Every address that it has, or is known to have had. */
  readonly addresses: readonly string[];
}

export interface DesiredBalancing extends RulesAndProbes {
  readonly frontends: readonly DesiredFrontend[];
  /** What its balancer still lacks. */
  readonly patch: BalancerPatch;
  /** Its balancer shows all that it asks for, though perhaps in a write that is still running. */
  readonly isWritten: boolean;
  /** Azure has finished provisioning that: no write is running, or the balancer showed the same before it. */
  readonly isProvisioned: boolean;
  readonly privateLink: PrivateLinkPlan | undefined;
  /** Its sources may be let in before its balancing rules are in force: see `hasAddressesToItself`. */
  readonly mayAllowEarly: boolean;
}

/** Oldest first, so that a newer Service can take no port, address or quota from an older one. */
export function planServices(
  desired: DesiredState,
  sets: readonly BalancerSet[],
  capacity: LimitCounts,
): ServicePlan[][] {
  const planners = sets.map((set) => ({
    set,
    allocator: new FrontendAllocator(set, capacity),
    plans: [] as ServicePlan[],
  }));
  for (const service of desired.services) {
    const planner = planners.find(({ set }) => set.balancers.some(({ id }) => id === service.balancerId));
    planner?.plans.push(planWhereItFits(planner.set, service, planner.allocator, capacity));
  }
  return deferDynamicAddressesDuringMoves(planners.map(({ plans }) => plans));
}

/** While a private address moves between balancers, Azure could give it away, so new dynamic frontends wait. */
function deferDynamicAddressesDuringMoves(plans: ServicePlan[][]): ServicePlan[][] {
  const isReclaiming = ({ service, balancing }: ServicePlan): boolean =>
    balancing?.frontends.some(({ isNew, pin = "" }) => isNew && service.published.includes(pin)) ?? false;
  const moving = plans
    .flat()
    .filter((plan) => plan.service.spec.internal && (plan.move || isReclaiming(plan)));
  const spare = (plan: ServicePlan): ServicePlan => {
    // A write that claims the address cannot also give it away, so only writes of other balancers wait.
    const other = moving.find(({ move, service }) => move || service.balancerId !== plan.service.balancerId);
    const takesAny = other && plan.balancing?.frontends.some(({ isNew, pin }) => isNew && pin === undefined);
    return takesAny ? { ...plan, balancing: undefined, blocker: waiting(other.service.balancerId) } : plan;
  };
  return moving.length === 0 ? plans : plans.map((ofSet) => ofSet.map(spare));
}

/** If no balancer has room, the refusal is that of the first choice. */
function planWhereItFits(
  set: BalancerSet,
  service: ManagedService,
  allocator: FrontendAllocator,
  capacity: LimitCounts,
): ServicePlan {
  const first = planService(set, service, allocator, capacity);
  for (const balancerId of (lacksRoom(first) && service.fallbackIds) || []) {
    const next = planService(set, { ...service, balancerId }, allocator, capacity);
    if (!lacksRoom(next)) return next;
  }
  return first;
}

function lacksRoom({ blocker }: ServicePlan): boolean {
  return blocker?.kind === "refused" && blocker.failure.awaitsChange === true;
}

function planService(
  set: BalancerSet,
  service: ManagedService,
  allocator: FrontendAllocator,
  capacity: LimitCounts,
): ServicePlan {
  const {
    balancing,
    blocker,
    move,
    replacedLink,
    ipWrites = [],
  } = service.mode === "ensure" ? planBalancing(set, service, allocator, capacity) : {};
  const inForce = balancing?.isProvisioned === true && !formerBalancerOf(set, service);
  const createdIps = ipsCreatedFor(set, service);
  return {
    service,
    balancing,
    blocker,
    move,
    replacedLink,
    cap: capacity.capsOn(balancerOf(set, service)).get(service.namePrefix),
    ipWrites: inForce || ipWrites.length > 0 ? ipWrites : repairIps(set, service),
    inForce,
    createdIps,
    addresses: addressesOf(set, service, balancing, createdIps),
  };
}

/** Another balancer on which the Service still has rules, or had them before a write that is still running. */
export function formerBalancerOf(
  { balancers }: BalancerSet,
  service: ManagedService,
): BalancerView | undefined {
  return balancers.find(
    (balancer) =>
      balancer.id !== service.balancerId &&
      [balancer, balancer.beforeWrite].some((version) => version?.rulesByPrefix.has(service.namePrefix)),
  );
}

/** Never one of the balancers' own addresses, which would let one Service open another's. */
export function additionalIpsOf({ balancers }: BalancerSet, { spec }: ManagedService): string[] {
  return spec.additionalIps.filter(
    (address) => !balancers.some((one) => one.frontendsByAddress.has(address)),
  );
}

/** Why no Service can be put on a balancer, if none can. */
export function unusableBalancer(
  { desired }: BalancerSet,
  balancer: BalancerView,
): BlockingReason | undefined {
  const { resource, path, sku, placement } = balancer;
  if (balancer.isForeign) {
    return refused(
      "AnotherClustersBalancer",
      `The load balancer ${shortId(path)} was made for another cluster, whose kube-system UID is ${creatorOf(resource)}.`,
      `Give this cluster its own --cluster-name. If it is that cluster rebuilt, set the tag weir-cluster-uid to ${desired.cluster.uid}.`,
    );
  }
  const seen = resource ? (resource.sku?.name ?? "Basic") : sku;
  if (sameId(seen, sku)) return undefined;
  return refused(
    "LoadBalancerSkuMismatch",
    `The load balancer ${shortId(path)} is ${seen}, but ${placement === "own" ? "Weir's class needs" : "the cloud config asks for"} ${sku}.`,
    placement === "own"
      ? "Delete that balancer, or choose another --cluster-name."
      : `Set loadBalancerSku to ${seen.toLowerCase()}. A balancer's SKU cannot change in place.`,
  );
}

function planBalancing(
  set: BalancerSet,
  service: ManagedService,
  allocator: FrontendAllocator,
  { nodeRules }: LimitCounts,
): Partial<Pick<ServicePlan, "balancing" | "blocker" | "move" | "replacedLink" | "ipWrites">> {
  if (service.refusal)
    return { blocker: notingPublicAddress(set, service, { kind: "refused", failure: service.refusal }) };
  const balancer = balancerOf(set, service);
  const { frontends, ipWrites, blocker } = chooseFrontends(set, service, allocator);
  const refusal = unusableBalancer(set, balancer) ?? (blocker?.kind === "refused" ? blocker : undefined);
  if (refusal) return { blocker: refusal };
  const move = addressMoveFor(set, service, frontends);
  const stays =
    (move && whyAddressStays(set, service, move, allocator)) ?? whyFrontendStays(set, service, frontends);
  if (stays) return { blocker: stays };
  const privateLink = allocator.privateLinks.plan(service, frontends);
  // A Service that is already served here, or is becoming internal, is served without its Private Link service.
  const goesOn =
    balancer.rulesByPrefix.has(service.namePrefix) ||
    (service.spec.internal && formerBalancerOf(set, service));
  if (privateLink?.kind === "refused" && !goesOn) return { blocker: privateLink };
  const wanted = balancingFor(set, service, frontends);
  const patch = patchOf(balancer, service, frontends, wanted);
  const isWritten = isEmptyPatch(patch);
  // Allocated even while it waits for an IP, so that no IP is created for a Service that has no room.
  const needsRoom = !isWritten || ipWrites.length > 0;
  const noRoom = needsRoom ? allocator.allocateRules(service, frontends, wanted.rules, ipWrites) : undefined;
  if (noRoom) return { blocker: notingPublicAddress(set, service, noRoom) };
  allocator.privateLinks.allocate(privateLink);
  if (blocker) return { blocker, ipWrites };
  const replacedLink = onReplacedFrontend(balancer, frontends);
  if (replacedLink) return { blocker: waiting(replacedLink.id), replacedLink };
  if (move) return { blocker: waiting(move.from.path), move };
  const from = nodeRules.toLeaveFirst(service);
  if (from) return { blocker: waiting(from.path), move: { from, frontends: [] } };
  const wasWritten = (before: BalancerView): boolean =>
    frontends.every(
      ({ key, address }) => address !== undefined && before.frontends.get(key)?.address === address,
    ) && isEmptyPatch(patchOf(before, service, frontends, wanted));
  const isProvisioned =
    isWritten && (balancer.beforeWrite ? wasWritten(balancer.beforeWrite) : balancer.isProvisioned);
  const mayAllowEarly = !isProvisioned && hasAddressesToItself(set, service, frontends);
  const { rules, probes, pools } = wanted;
  return {
    balancing: {
      rules,
      probes,
      pools,
      frontends,
      patch,
      isWritten,
      isProvisioned,
      privateLink,
      mayAllowEarly,
    },
    ipWrites,
  };
}

/**
 * True of a new Service whose security rules name only public IPs that were made for it, and that no other rule uses.
 * Such rules can expose nothing else, and the IPs' names still lead to them if the balancer is never written.
 */
function hasAddressesToItself(
  set: BalancerSet,
  service: ManagedService,
  frontends: readonly DesiredFrontend[],
): boolean {
  const { published, spec } = service;
  if (published.length > 0 || !spec.floatingIp || spec.additionalIps.length > 0) return false;
  const balancer = balancerOf(set, service);
  // Otherwise the balancer may have rules in force that it does not show.
  const inForce = balancer.isProvisioned ? balancer : balancer.beforeWrite;
  const own = ipsCreatedFor(set, service).map(addressOf);
  const isShared = (version: BalancerView, address: string): boolean => {
    const frontend = version.frontendsByAddress.get(address);
    return frontend !== undefined && isUsedByOthers(version, frontend, service);
  };
  return frontends.every(
    ({ address }) =>
      inForce &&
      address &&
      own.includes(address) &&
      !isShared(balancer, address) &&
      !isShared(inForce, address),
  );
}

/** While a public Service cannot become internal, its condition must say that it is still public. */
function notingPublicAddress(
  set: BalancerSet,
  service: ManagedService,
  blocker: BlockingReason,
): BlockingReason {
  if (blocker.kind !== "refused" || !service.spec.internal) return blocker;
  if (formerBalancerOf(set, service)?.internal !== false) return blocker;
  const cause = `${blocker.failure.cause} Until it has moved, the Service is still served at its public address.`;
  return { ...blocker, failure: { ...blocker.failure, cause } };
}

function addressesOf(
  set: BalancerSet,
  service: ManagedService,
  config: DesiredBalancing | undefined,
  createdIps: readonly PublicIp[],
): string[] {
  const frontends: ObservedFrontend[] = [];
  for (const balancer of set.balancers) frontends.push(...frontendsOf(balancer, service));
  frontends.push(...(config?.frontends ?? []));
  const addresses = frontends
    .map(({ address }) => address)
    .concat(
      createdIps.map(addressOf),
      frontends.length > 0 ? additionalIpsOf(set, service) : [],
      service.published,
      set.observed.formerAddresses.get(service.namePrefix) ?? [],
    );
  return unique(addresses.filter((address) => address !== undefined));
}
