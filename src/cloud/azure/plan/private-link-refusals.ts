// Why a Service cannot have the Private Link service that it asks for.

import type { StringMap } from "../../../model/objects.ts";
import type { PrivateLinkService } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { shownPoolType } from "../observed/state.ts";
import { annotationKey } from "../rules/annotations.ts";
import { CREATE_PRIVATE_LINK } from "../rules/private-link.ts";
import { resourceId, shortId } from "../rules/resource-id.ts";
import { PRIVATE_LINK_TAGS, tagValue } from "../rules/tags.ts";
import type { BalancerSet, BalancerView } from "./balancer-set.ts";
import { type BlockingReason, refused, refusedForNow } from "./blocking-reason.ts";
import { typeOfNewPool } from "./node-pools.ts";

export function ownerIn(tags: StringMap | undefined): string | undefined {
  return tagValue(tags, [PRIVATE_LINK_TAGS.owner]);
}

export function refusalIfUnreadable({ observed }: BalancerSet, path: string): BlockingReason | undefined {
  const failure = observed.unreadable.get(resourceId(path));
  return failure && { kind: "refused", failure };
}

/** Azure puts no Private Link service on a balancer that has an IP-based pool, and a pool keeps its type. */
export function refusalForIpPools(
  { desired, observed }: BalancerSet,
  balancer: BalancerView,
): BlockingReason | undefined {
  const name = `the load balancer ${shortId(balancer.path)}`;
  const refusal = (reason: string, remedy: string): BlockingReason =>
    refusedForNow(
      "PrivateLinkNeedsNicPools",
      `A Private Link service needs NIC-based pools, and ${reason}`,
      remedy,
    );
  const setting = '"loadBalancerBackendPoolConfigurationType": "nodeIPConfiguration"';
  const hasIpPool =
    balancer.pools.some(({ type }) => type === "ip") ||
    balancer.resource?.properties.backendAddressPools?.some((pool) => shownPoolType(pool) === "ip");
  if (hasIpPool) {
    return refusal(
      `${name} has an IP-based one.`,
      `Set ${setting} in the cloud config, and do not pass --pool-type ip. Then delete and recreate that balancer's Services, or let the stock controller migrate its pools. Either interrupts their traffic.`,
    );
  }
  if (balancer.pools.length > 0 || typeOfNewPool(desired, observed, balancer) === "nic") return undefined;
  const obstacle = observed.nicPoolObstacles.get(balancer.id);
  return obstacle
    ? refusal(`no node can join one of ${name}. ${obstacle.cause}`, obstacle.remedy)
    : refusal(
        "the configuration asks for IP-based ones.",
        `Set ${setting} in the cloud config, and do not pass --pool-type ip.`,
      );
}

export function notManaged({ desired }: BalancerSet, { id }: PrivateLinkService): BlockingReason {
  return refusedForNow(
    "PrivateLinkHeldByAnother",
    `The frontend already has the Private Link service ${shortId(id)}, whose tags do not name this cluster.`,
    `Remove the annotation ${CREATE_PRIVATE_LINK}, or give that service the tags ${PRIVATE_LINK_TAGS.cluster}=${desired.cluster.name} and ${PRIVATE_LINK_TAGS.owner}=NAMESPACE/NAME.`,
  );
}

export function ownedByAnother(path: string, tags: StringMap | undefined): BlockingReason {
  const owner = ownerIn(tags);
  return refusedForNow(
    "PrivateLinkHeldByAnother",
    `The frontend's Private Link service ${shortId(path)} belongs to ${owner ? `the Service ${owner}` : "no Service"}, and only its owner can configure it.`,
    `To share it, remove every azure-pls-* annotation but pls-create and pls-resource-group. To take it over, set its tag ${PRIVATE_LINK_TAGS.owner} to this Service's NAMESPACE/NAME.`,
  );
}

export function ownerIsFailing({ fullName }: ManagedService): BlockingReason {
  return refusedForNow(
    "PrivateLinkOwnerFailing",
    `The Service ${fullName} configures the frontend's Private Link service, and has not been able to provision it.`,
    "Fix the problem in that Service's LoadBalancerReady condition.",
  );
}

export function nameTaken(path: string): BlockingReason {
  return refusedForNow(
    "PrivateLinkNameTaken",
    `The name of the Private Link service ${shortId(path)} is taken by one on another frontend.`,
    `Choose another in the annotation ${annotationKey("pls-name")}, or pin this Service to that frontend's address to share it.`,
  );
}

export function cannotRename({ id }: PrivateLinkService, wanted: string): BlockingReason {
  return refusedForNow(
    "PrivateLinkCannotBeRenamed",
    `The Service has the Private Link service ${shortId(id)} and asks for ${wanted}. Azure cannot rename one, and a new one would cut its connections.`,
    `Set ${annotationKey("pls-name")} and ${annotationKey("pls-resource-group")} back, or delete the Private Link service so that Weir creates it again.`,
  );
}

export function subnetNotFound(path: string): BlockingReason {
  return refused(
    "SubnetNotFound",
    `The subnet ${shortId(path)}, for the NAT addresses of the Private Link service, does not exist.`,
    `Create it, or correct the annotation ${annotationKey("pls-ip-configuration-subnet")}.`,
  );
}
