// What becomes of a Private Link service when its Service gets another frontend or address.

import type { PrivateLinkService } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { shortId } from "../rules/resource-id.ts";
import {
  type BalancerSet,
  type BalancerView,
  type DesiredFrontend,
  frontendsOf,
  isUsedByOthers,
  type ObservedFrontend,
} from "./balancer-set.ts";
import { type BlockingReason, refusedForNow } from "./blocking-reason.ts";

/** A Private Link service that goes because a Service is to have another frontend, or another address on it. */
interface AbandonedPrivateLink {
  readonly resource: PrivateLinkService;
  readonly balancer: BalancerView;
  readonly frontend: ObservedFrontend;
}

export function abandonedPrivateLink(
  set: BalancerSet,
  service: ManagedService,
  wanted: readonly DesiredFrontend[],
): AbandonedPrivateLink | undefined {
  for (const balancer of set.balancers.filter(({ privateLinks }) => privateLinks.size > 0)) {
    for (const frontend of frontendsOf(balancer, service)) {
      const resource = balancer.privateLinks.get(frontend.key)?.resource;
      const stays =
        wanted.some((one) => one.resource === frontend.resource) ||
        isUsedByOthers(balancer, frontend, service);
      if (resource && !stays) return { resource, balancer, frontend };
    }
  }
  return undefined;
}

/** An edit cuts no consumer's connection, unless it is to take a public Service off the internet. */
export function whyFrontendStays(
  set: BalancerSet,
  service: ManagedService,
  wanted: readonly DesiredFrontend[],
): BlockingReason | undefined {
  const left = wanted.length === service.spec.requests.length && abandonedPrivateLink(set, service, wanted);
  if (!left || (service.spec.internal && !left.balancer.internal)) return undefined;
  const { resource, balancer, frontend } = left;
  const count = resource.properties.privateEndpointConnections?.length;
  // Once its rules have moved, the connections carry nothing, and go with the frontend.
  if (!count || !balancer.rulesByFrontend.has(frontend.key)) return undefined;
  return refusedForNow(
    "PrivateLinkHasConnections",
    `The edit gives the Service another frontend or address. That would delete its Private Link service ${shortId(resource.id)}, whose private endpoint connections (${count}) would all have to be made again.`,
    "Undo the edit, or delete those connections to let it go ahead.",
  );
}

/** The Private Link service that must be deleted before the Service's frontend can get another address. */
export function onReplacedFrontend(
  { privateLinks }: BalancerView,
  wanted: readonly DesiredFrontend[],
): PrivateLinkService | undefined {
  return wanted.flatMap(({ key, isNew }) => (isNew && privateLinks.get(key)?.resource) || [])[0];
}
