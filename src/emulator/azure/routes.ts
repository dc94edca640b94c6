// Every type of resource that the emulator knows, and how a path finds its type.
import { agentPoolRoute, managedClusterRoute } from "./aks/managed-cluster.ts";
import { diskKind } from "./compute/disk.ts";
import { instanceRoute } from "./compute/instance.ts";
import { instanceNetworkRoutes } from "./compute/instance-network.ts";
import { availabilitySetKind, machineRoute } from "./compute/machine.ts";
import { scaleSetRoute } from "./compute/scale-set.ts";
import { balancerKind } from "./network/balancer.ts";
import { childRoute } from "./network/children.ts";
import { natGatewayKind } from "./network/nat-gateway.ts";
import { nicKind } from "./network/nic.ts";
import { poolRoute } from "./network/pool.ts";
import { connectionRoute, privateLinkServiceKind } from "./network/private-link.ts";
import { prefixKind, publicIpKind } from "./network/public-ip.ts";
import { securityGroupKind } from "./network/security-group.ts";
import { type GenericResource, genericResourceSchema } from "./network/specs.ts";
import { networkKind } from "./network/virtual-network.ts";
import { ArmError } from "./state/arm-error.ts";
import type { Cloud, Stored } from "./state/cloud.ts";
import { groupOf, keyOf, nameOf, parentOf, sameId, subscriptionOf, typeOf } from "./state/ids.ts";
import { type ResourceKind, routeFor, type TopRoute, within } from "./state/kind.ts";
import type { ResourceView, Route } from "./state/route.ts";

/** In the order in which a resource group is emptied: each type comes before the types that it references. */
export const TOP_ROUTES: readonly TopRoute[] = [
  managedClusterRoute,
  routeFor({
    type: "Microsoft.Insights/autoscalesettings",
    schema: genericResourceSchema,
    table: (cloud) => cloud.autoscaleSettings,
  }),
  scaleSetRoute,
  machineRoute,
  { ...routeFor(availabilitySetKind), createStatus: 200, deleteStatus: 200 },
  routeFor(diskKind),
  { ...routeFor(nicKind), deleteStatus: 200 },
  routeFor(privateLinkServiceKind),
  routeFor(balancerKind),
  routeFor(networkKind),
  routeFor(natGatewayKind),
  routeFor(publicIpKind),
  routeFor(prefixKind),
  routeFor(securityGroupKind),
  routeFor({
    type: "Microsoft.Network/routeTables",
    schema: genericResourceSchema,
    table: (cloud) => cloud.routeTables,
  }),
];

const groupKind: ResourceKind<GenericResource> = {
  type: "Microsoft.Resources/resourceGroups",
  schema: genericResourceSchema,
  table: (cloud) => cloud.groups,
  isImmediate: () => true,
  release(cloud, { id }) {
    for (const route of TOP_ROUTES) route.purge(cloud, id);
  },
};

function groupView({ id, order, spec, state }: Stored<GenericResource>): ResourceView {
  const properties = { provisioningState: state };
  return {
    order,
    etag: undefined,
    render: () => ({ ...spec, id, name: nameOf(id), type: groupKind.type, properties }),
  };
}

export const groupRoute: Route = {
  ...routeFor(groupKind),
  find(cloud, id) {
    const group = cloud.groups.get(keyOf(id));
    return group && groupView(group);
  },
  list: (cloud, scope) => within(cloud.groups, scope).map(groupView),
};

/** Microsoft's "Resources - List": each resource without its properties, and a filter on the type. */
const anyResourceRoute: Route = {
  type: "Microsoft.Resources/subscriptions/resources",
  find: () => undefined,
  list(cloud, scope, filter = "") {
    const wanted = /^resourceType eq '([^']*)'$/i.exec(filter)?.[1];
    return TOP_ROUTES.filter(({ type }) => wanted === undefined || sameId(type, wanted))
      .flatMap((route) => route.list(cloud, scope))
      .sort((a, b) => a.order - b.order)
      .map((view) => ({ ...view, render: () => ({ ...view.render(), properties: {} }) }));
  },
};

const ROUTES = new Map<string, Route>([
  ...[
    ...TOP_ROUTES,
    poolRoute,
    connectionRoute,
    agentPoolRoute,
    childRoute(networkKind, "subnets"),
    childRoute(securityGroupKind, "securityRules"),
    instanceRoute,
    ...instanceNetworkRoutes,
  ].map((route) => [keyOf(route.type), route] as const),
  ["microsoft.resources/subscriptions/resourcegroups", groupRoute],
  ["microsoft.resources/subscriptions/resources", anyResourceRoute],
  ["microsoft.resources/subscriptions/resourcegroups/resources", anyResourceRoute],
]);

/** What a path names: a collection, a resource, or an action or document of a resource. */
export type Target =
  | { readonly form: "collection"; readonly route: Route; readonly id: string }
  | { readonly form: "resource"; readonly route: Route; readonly id: string }
  | { readonly form: "part"; readonly route: Route; readonly id: string; readonly part: string };

export function targetOf(path: string): Target | undefined {
  const id = path.replace(/\/resourcegroups(?=\/|$)/i, "/resourceGroups");
  const segments = id.split("/");
  const isCollection = segments.length % 2 === 0;
  const route = ROUTES.get(keyOf(typeOf(id)));
  if (route && isCollection) {
    const scope = segments.slice(0, keyOf(segments.at(-3) ?? "") === "providers" ? -3 : -1).join("/");
    return { form: "collection", route, id: scope };
  }
  if (route)
    return keyOf(segments[3] ?? "") === "resourcegroups" ? { form: "resource", route, id } : undefined;
  const ownerId = segments.slice(0, isCollection ? -1 : -2).join("/");
  const owner = ROUTES.get(keyOf(typeOf(ownerId)));
  const part = keyOf(id.slice(ownerId.length + 1));
  const known =
    owner && [owner.actions, owner.documents].some((parts) => parts && Object.hasOwn(parts, part));
  return known ? { form: "part", route: owner, id: ownerId, part } : undefined;
}

const FROM_ARM = { "x-ms-failure-cause": "gateway" };
const TOP_LEVEL_SEGMENTS = 9;

export function notFound(id: string): ArmError {
  const depth = id.split("/").length;
  if (depth > TOP_LEVEL_SEGMENTS) {
    return new ArmError(404, { code: "NotFound", message: `Resource ${id} not found.`, details: [] });
  }
  const group = nameOf(groupOf(id));
  if (depth < TOP_LEVEL_SEGMENTS) {
    const message = `Resource group '${group}' could not be found.`;
    return new ArmError(404, { code: "ResourceGroupNotFound", message }, FROM_ARM);
  }
  const message = `The Resource '${typeOf(id)}/${nameOf(id)}' under resource group '${group}' was not found. For more details please go to https://aka.ms/ARMResourceNotFoundFix`;
  return new ArmError(404, { code: "ResourceNotFound", message }, FROM_ARM);
}

export function checkSubscription(cloud: Cloud, path: string): void {
  const subscription = subscriptionOf(path);
  if (cloud.subscriptions.has(keyOf(subscription))) return;
  const message = `The subscription '${subscription}' could not be found.`;
  throw new ArmError(404, { code: "SubscriptionNotFound", message }, FROM_ARM);
}

/** Checks that the resource group and the parents of a target exist. */
export function checkAncestors(cloud: Cloud, { form, id }: Target): void {
  const segments = (form === "resource" ? parentOf(id) : id).split("/");
  if (segments.length >= 5 && !cloud.groups.has(keyOf(groupOf(id)))) throw notFound(groupOf(id));
  for (let depth = TOP_LEVEL_SEGMENTS; depth <= segments.length; depth += 2) {
    const ancestor = segments.slice(0, depth).join("/");
    if (!ROUTES.get(keyOf(typeOf(ancestor)))?.find(cloud, ancestor)) throw notFound(ancestor);
  }
}
