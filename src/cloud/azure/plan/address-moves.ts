// An address can be on one balancer only. So a Service that takes its address to another balancer gives up its rules
// and frontend on the old one first, and is unreachable until the new one has them.

import type { ManagedService } from "../desired/state.ts";
import { namePrefixIn } from "../rules/names.ts";
import { shortId } from "../rules/resource-id.ts";
import type { FrontendAllocator } from "./allocator.ts";
import {
  type BalancerPatch,
  isEmptyPatch,
  removingAllRules,
  whyLastFrontendStays,
} from "./balancer-patch.ts";
import {
  type BalancerSet,
  type BalancerView,
  type DesiredFrontend,
  isUsedByOthers,
  type ObservedFrontend,
} from "./balancer-set.ts";
import { type BlockingReason, refusedForNow } from "./blocking-reason.ts";

export interface AddressMove {
  readonly from: BalancerView;
  /** None once a write has removed them, though it may still be running. */
  readonly frontends: readonly ObservedFrontend[];
}

/** The balancers of a Service's kind, public or internal, other than its own. */
export function otherBalancersOfKind({ balancers }: BalancerSet, service: ManagedService): BalancerView[] {
  return balancers.filter(
    ({ id, internal }) => id !== service.balancerId && internal === service.spec.internal,
  );
}

/** Set if another balancer holds the address of a frontend that the Service is to get. */
export function addressMoveFor(
  set: BalancerSet,
  service: ManagedService,
  wanted: readonly DesiredFrontend[],
): AddressMove | undefined {
  if (!wanted.some(({ isNew }) => isNew)) return undefined;
  const heldBy = (balancer: BalancerView | undefined): ObservedFrontend[] =>
    wanted.flatMap(({ isNew, pin = "" }) => (isNew && balancer?.frontendsByAddress.get(pin)) || []);
  const from = otherBalancersOfKind(set, service).find(
    (balancer) => heldBy(balancer).length + heldBy(balancer.beforeWrite).length > 0,
  );
  return from && { from, frontends: heldBy(from) };
}

/** Why the old balancer cannot give up the address, if it cannot. The Service then keeps what it has there. */
export function whyAddressStays(
  set: BalancerSet,
  service: ManagedService,
  { from, frontends }: AddressMove,
  allocator: FrontendAllocator,
): BlockingReason | undefined {
  const refuse = (why: string, remedy: string): BlockingReason =>
    refusedForNow(
      "CannotChangeLoadBalancer",
      `The Service belongs on the load balancer ${shortId(service.balancerId)}, but its address cannot leave ${shortId(from.path)}: ${why}.`,
      `${remedy}, or let the Service stay where its address is.`,
    );
  const isShared = (frontend: ObservedFrontend): boolean =>
    namePrefixIn(frontend.key, service.placement) !== service.namePrefix ||
    isUsedByOthers(from, frontend, service) ||
    allocator.isPinnedByOthers(frontend, service);
  if (frontends.some(isShared)) return refuse("other Services or rules use it", "Give those another address");
  const reason = frontends.length === from.frontends.size ? whyLastFrontendStays(set, from) : undefined;
  if (frontends.length === 0 || reason === undefined || reason === "ownMachines") return undefined;
  return refuse(
    "it is on the last frontend, which Azure requires while there are pools, probes or members that are not Weir's",
    "Remove those",
  );
}

/** The security rules stay, since they name the address and not the balancer. */
export function leavingPatch(
  service: ManagedService,
  { from, frontends }: AddressMove,
): BalancerPatch | undefined {
  const patch = { ...removingAllRules(from, service), releasedFrontends: frontends.map(({ key }) => key) };
  return isEmptyPatch(patch) ? undefined : patch;
}
