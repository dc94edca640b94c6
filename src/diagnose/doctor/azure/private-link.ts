// The Private Link service on a frontend, and its consumers' connections.
import type { PrivateLinkService } from "../../../cloud/azure/client/types.ts";
import { frontendIdsOf } from "../../../cloud/azure/observed/private-link.ts";
import { hasFailed, shownPoolType } from "../../../cloud/azure/observed/state.ts";
import { familyOf } from "../../../cloud/azure/rules/cidr.ts";
import { resourceId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import { resyncRemedy } from "../inspection.ts";
import { ok, type Step, unknown, warning } from "../report.ts";
import type { FoundFrontend, ServiceAddress } from "./frontend.ts";
import { subscriptionOf } from "./network.ts";

const TYPE = "Microsoft.Network/privateLinkServices";

/** None is `failed`, since the Service's own address works without it. */
export async function privateLinkSteps(
  target: ServiceAddress,
  { balancer, frontend }: FoundFrontend,
): Promise<Step[]> {
  const { network, serviceState, spec, address } = target;
  if (!spec.privateLink || familyOf(address) !== "IPv4") return [];
  const subscriptions = unique(network.groups.map(subscriptionOf));
  const group = spec.privateLinkGroup;
  const groups = group ? subscriptions.map((id) => `${id}/resourceGroups/${group}`) : network.groups;
  const frontendId = resourceId(`${balancer.id}/frontendIPConfigurations/${frontend.name}`);
  // The cloud config can name another group, which only the subscription's list then shows.
  for (const scopes of [groups, subscriptions]) {
    const { items, gap } = await network.listIn<PrivateLinkService>(scopes, TYPE);
    const link = items.find((one) => frontendIdsOf(one).includes(frontendId));
    if (link) return stepsOf(target, link);
    if (gap) return [unknown("private-link", "The Private Link services", gap)];
  }
  const detail = `The Service asks for a Private Link service, and frontend ${frontend.name} has none, so no private endpoint can reach it.`;
  const remedy = balancer.properties.backendAddressPools?.some((pool) => shownPoolType(pool) === "ip")
    ? 'It needs NIC-based pools, and this load balancer has an IP-based one. See "loadBalancerBackendPoolConfigurationType" in docs/private-link.md.'
    : resyncRemedy(serviceState.service);
  return [warning("private-link", detail, remedy)];
}

function stepsOf({ serviceState }: ServiceAddress, link: PrivateLinkService): Step[] {
  const name = `Private Link service ${shortId(link.id)}`;
  if (hasFailed(link))
    return [
      warning("private-link", `The last change of ${name} failed.`, resyncRemedy(serviceState.service)),
    ];
  const { alias, privateEndpointConnections = [] } = link.properties;
  const byStatus = groupBy(
    privateEndpointConnections,
    ({ properties }) => properties.privateLinkServiceConnectionState?.status,
  );
  const approved = byStatus.get("Approved")?.length ?? 0;
  const pending = byStatus.get("Pending")?.map((connection) => connection.name);
  const found = ok("private-link", `${name} has the alias ${alias}. Approved connections: ${approved}.`);
  if (!pending) return [found];
  return [
    found,
    warning(
      "private-link",
      `Connections to ${name} wait for approval, and carry no traffic: ${pending.join(", ")}.`,
      "Approve them with `az network private-endpoint-connection approve`. The annotation azure-pls-auto-approval approves later ones.",
    ),
  ];
}
