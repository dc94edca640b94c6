// When a Private Link service may be written. It is made after its subnet's policy is off and its frontend serves.
// It is deleted after its connections, and before its frontend goes or gets another address.

import { uniqueBy } from "../../../model/collections.ts";
import type { PrivateLinkService } from "../client/types.ts";
import { resourceId } from "../rules/resource-id.ts";
import { isUsedByOthers, type ObservedFrontend } from "./balancer-set.ts";
import { unwantedFrontends } from "./ordering.ts";
import { awaitsSecurityRules, type BalancerSetPlan } from "./security-group.ts";
import type { ServicePlan } from "./service.ts";
import { type Owner, serviceOwner, targetOf, type Write } from "./write.ts";

/** The writes of Private Link services, their connections and their subnets that are safe now. */
export function planPrivateLinks(set: BalancerSetPlan): Write[] {
  const writes = set.plans.flatMap((plan) => [...creationsAndChanges(set, plan), ...deletions(set, plan)]);
  // Services share subnets and frontends. The oldest one's write serves all.
  return uniqueBy(writes.toReversed(), ({ id }) => id).reverse();
}

function creationsAndChanges(set: BalancerSetPlan, plan: ServicePlan): Write[] {
  const link = plan.balancing?.privateLink;
  if (link?.kind !== "differs") return [];
  const { write, subnet } = link;
  // It goes last, so that a refusal from Azure holds up none of the Service's other changes.
  if (!write.before && !(plan.inForce && set.securityIsKnown && !awaitsSecurityRules(set, plan))) return [];
  if (!subnet) return [write];
  const properties = { ...subnet.properties, privateLinkServiceNetworkPolicies: "Disabled" };
  const after = { ...subnet, properties };
  return [
    { kind: "subnet", ...targetOf(subnet), phase: "allow", owners: write.owners, before: subnet, after },
  ];
}

/** Before its frontend gets another address, or once no rule uses a frontend that the Service gives up. */
function deletions(set: BalancerSetPlan, { service, inForce, replacedLink }: ServicePlan): Write[] {
  if (replacedLink) return deletionWrites(replacedLink, [serviceOwner(service)]);
  if (service.mode !== "remove" && !inForce) return [];
  return set.balancers.flatMap((balancer) => {
    const before = balancer.isProvisioned ? balancer : balancer.beforeWrite;
    if (balancer.privateLinks.size === 0 || balancer.isForeign || !before) return [];
    return unwantedFrontends(set, balancer, service)
      .filter(({ key }) => !balancer.rulesByFrontend.has(key) && !before.rulesByFrontend.has(key))
      .filter((frontend) => !isUsedByOthers(balancer, frontend, service) && !isAwaitingRules(set, frontend))
      .flatMap(({ key }) => balancer.privateLinks.get(key) ?? [])
      .flatMap(({ resource }) => deletionWrites(resource, [serviceOwner(service)]));
  });
}

/** Someone may have removed the rules of a Service that is published here, and that cannot be written just now. */
function isAwaitingRules({ plans }: BalancerSetPlan, { address = "" }: ObservedFrontend): boolean {
  return plans.some(
    ({ service, inForce }) => service.intent === "ensure" && !inForce && service.published.includes(address),
  );
}

/** Azure deletes a Private Link service only once it has no connections. */
function deletionWrites(resource: PrivateLinkService, owners: readonly Owner[]): Write[] {
  const deletion = { ...targetOf(resource), phase: "release", owners, after: undefined } as const;
  const connections = resource.properties.privateEndpointConnections ?? [];
  if (connections.length === 0) return [{ kind: "privateLinkService", ...deletion, before: resource }];
  return connections.map((before) => {
    const path = `${resource.id}/privateEndpointConnections/${before.name}`;
    return { kind: "privateEndpointConnection", ...deletion, id: resourceId(path), path, before };
  });
}
