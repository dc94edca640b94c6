// Microsoft's "What is Azure Private Link service?", and the Private Link table of "Azure subscription and service
// limits". The shape of a reply is from a recording.
import { badRequest, danglingReference, invalid, overLimit } from "../state/arm-error.ts";
import type { Cloud, Stored } from "../state/cloud.ts";
import { checkChildNames, regionOf } from "../state/envelope.ts";
import { groupOf, keyOf, named, nameOf, parentOf, sameId, subscriptionOf } from "../state/ids.ts";
import { mustFind, type ResourceKind, store, within } from "../state/kind.ts";
import { linksTo } from "../state/references.ts";
import type { Route, ValidatedWrite } from "../state/route.ts";
import { type Child, parseBody } from "../state/schema.ts";
import { childRoute, renderChildren, withChild } from "./children.ts";
import {
  type Balancer,
  connectionSchema,
  type Frontend,
  type PrivateLinkService,
  privateLinkServiceSchema,
} from "./specs.ts";
import { addressLinks, findSubnet, withPrivateAddresses } from "./virtual-network.ts";

const MAX_NAT_ADDRESSES = 8;
const MAX_SUBSCRIPTIONS = 100;

export const privateLinkServiceKind: ResourceKind<PrivateLinkService> = {
  type: "Microsoft.Network/privateLinkServices",
  schema: privateLinkServiceSchema,
  table: (cloud) => cloud.privateLinkServices,
  links: (id, { properties }) => [
    ...linksTo(id, properties.loadBalancerFrontendIpConfigurations),
    ...properties.ipConfigurations.flatMap(({ name, properties: { subnet, privateIPAddress } }) =>
      addressLinks(`${id}/ipConfigurations/${name}`, subnet.id, privateIPAddress),
    ),
  ],
  admit(cloud, id, spec, before) {
    checkBalancer(cloud, id, spec, before?.spec);
    checkNatAddresses(cloud, id, spec);
    checkSubscriptions(cloud, id, spec, before);
    const old = before?.spec.properties;
    const properties = {
      ...spec.properties,
      ipConfigurations: withPrivateAddresses(
        cloud,
        `${id}/ipConfigurations`,
        spec.properties.ipConfigurations,
        old?.ipConfigurations,
      ),
      privateEndpointConnections: old?.privateEndpointConnections ?? [],
    };
    return { ...spec, properties };
  },
  provision(cloud, { spec, live }) {
    if (!live && !cloud.switches.privateLinkKeepsEtag) touchBalancer(cloud, spec);
  },
  checkDelete(_cloud, { id, spec }) {
    if (spec.properties.privateEndpointConnections.length === 0) return;
    throw invalid(
      "PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted",
      `Private link service ${id} cannot be deleted because it has private endpoint connections.`,
    );
  },
  release: (cloud, { spec }) => touchBalancer(cloud, spec),
  describe(_cloud, stored) {
    const { id, guid, spec } = stored;
    const { ipConfigurations, privateEndpointConnections } = spec.properties;
    return {
      alias: `${keyOf(nameOf(id))}.${guid}.${regionOf(spec)}.azure.privatelinkservice`,
      ipConfigurations: renderChildren(stored, "ipConfigurations", ipConfigurations, ({ properties }) => ({
        provisioningState: "Succeeded",
        // Azure does not show an address that it chose.
        ...(properties.privateIPAllocationMethod === "Dynamic" && { privateIPAddress: undefined }),
      })),
      privateEndpointConnections: renderChildren(
        stored,
        "privateEndpointConnections",
        privateEndpointConnections,
      ),
      networkInterfaces: [
        { id: `${groupOf(id)}/providers/Microsoft.Network/networkInterfaces/${nameOf(id)}.nic.${guid}` },
      ],
    };
  },
};

/** Private endpoints are not modelled, so a PUT of a connection stands for a consumer who connects. */
export const connectionRoute: Route = {
  ...childRoute(privateLinkServiceKind, "privateEndpointConnections"),
  put: (cloud, id, body) =>
    withConnection(cloud, id, { name: nameOf(id), properties: parseBody(connectionSchema, body).properties }),
  delete: (cloud, id) => withConnection(cloud, id, undefined),
};

function withConnection(cloud: Cloud, id: string, connection: Child<object> | undefined): ValidatedWrite {
  const { id: serviceId, spec } = mustFind(cloud.privateLinkServices, parentOf(id));
  const privateEndpointConnections = withChild(
    spec.properties.privateEndpointConnections,
    nameOf(id),
    connection,
  );
  const changed = { ...spec, properties: { ...spec.properties, privateEndpointConnections } };
  return { ...store(cloud, privateLinkServiceKind, serviceId, changed), joins: [] };
}

function balancerIdOf({ properties }: PrivateLinkService): string {
  return parentOf(properties.loadBalancerFrontendIpConfigurations[0]?.id ?? "");
}

function servicesOn(cloud: Cloud, balancerId: string): Stored<PrivateLinkService>[] {
  return [...cloud.privateLinkServices.values()].filter(({ spec }) => sameId(balancerIdOf(spec), balancerId));
}

/** cloud-provider-azure reads a balancer again after it deletes a service, because the balancer's ETag has changed. */
function touchBalancer(cloud: Cloud, spec: PrivateLinkService): void {
  const balancer = cloud.balancers.get(keyOf(balancerIdOf(spec)));
  if (balancer) balancer.revision++;
}

function checkBalancer(
  cloud: Cloud,
  id: string,
  spec: PrivateLinkService,
  before: PrivateLinkService | undefined,
): void {
  const balancerId = balancerIdOf(spec);
  const balancer = cloud.balancers.get(keyOf(balancerId));
  // MicrosoftDocs/azure-docs#121302.
  if (before && !sameId(balancerIdOf(before), balancerId))
    throw badRequest(`The load balancer of private link service ${id} cannot be changed.`);
  for (const { id: frontendId } of spec.properties.loadBalancerFrontendIpConfigurations) {
    if (!sameId(parentOf(frontendId), balancerId))
      throw badRequest(`Private link service ${id} cannot use more than one load balancer.`);
    // A frontend that a running write adds or removes does not count.
    const [frontend, live] = [balancer?.spec, balancer?.live].map((version) =>
      named(version?.properties.frontendIPConfigurations, nameOf(frontendId)),
    );
    if (!frontend || !live) throw danglingReference(frontendId, id);
    if (familyOfFrontend(cloud, frontend) === "IPv6")
      throw badRequest(`Private link service ${id} cannot use the IPv6 frontend ${frontendId}.`);
    const other = cloud.references.otherUser(frontendId, id);
    if (other) throw badRequest(`Frontend ${frontendId} is already used by private link service ${other}.`);
  }
  if (balancer?.spec.sku.name !== "Standard")
    throw badRequest(`Private link service ${id} needs a Standard sku load balancer.`);
  if (holdsAddresses(balancer.spec)) throw ipBasedBalancer(id, balancerId);
  const most = cloud.settings.quotas.privateLinkServicesPerBalancer;
  if (!before && servicesOn(cloud, balancerId).length >= most) {
    const message = `Load balancer ${balancerId} cannot have more than ${most} private link services.`;
    throw overLimit("privateLinkServicesPerBalancer", message);
  }
}

function familyOfFrontend(cloud: Cloud, { properties }: Frontend): string | undefined {
  const ip = cloud.publicIps.get(keyOf(properties.publicIPAddress?.id ?? ""));
  return ip?.spec.properties.publicIPAddressVersion ?? properties.privateIPAddressVersion;
}

function holdsAddresses({ properties }: Balancer): boolean {
  return properties.backendAddressPools.some(
    (pool) => pool.properties.loadBalancerBackendAddresses.length > 0,
  );
}

function ipBasedBalancer(id: string, balancerId: string): Error {
  return invalid(
    "PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer",
    `Private link service ${id} cannot use load balancer ${balancerId} with an IP based backend pool.`,
  );
}

function checkNatAddresses(cloud: Cloud, id: string, { properties }: PrivateLinkService): void {
  const { ipConfigurations } = properties;
  checkChildNames("ipConfigurations", ipConfigurations);
  if (ipConfigurations.length === 0 || ipConfigurations.length > MAX_NAT_ADDRESSES)
    throw badRequest(`Private link service ${id} must have 1 to ${MAX_NAT_ADDRESSES} IP configurations.`);
  if (ipConfigurations.length > 1 && ipConfigurations.filter((one) => one.properties.primary).length !== 1)
    throw badRequest(`Private link service ${id} must have one primary IP configuration.`);
  for (const { properties: nat } of ipConfigurations) {
    if (nat.privateIPAddressVersion === "IPv6") throw badRequest(`Private link service ${id} must be IPv4.`);
    const subnet = findSubnet(cloud, nat.subnet.id);
    if (!subnet) throw danglingReference(nat.subnet.id, id);
    const live = cloud.networks.get(keyOf(parentOf(nat.subnet.id)))?.live?.properties.subnets;
    const versions = [subnet, named(live, nameOf(nat.subnet.id))?.properties];
    if (versions.every((version) => version?.privateLinkServiceNetworkPolicies === "Disabled")) continue;
    throw invalid(
      "PrivateLinkServiceCannotBeCreatedInSubnetThatHasNetworkPoliciesEnabled",
      `Private link service ${id} cannot be created in a subnet ${nat.subnet.id} since it has private link service network policies enabled.`,
    );
  }
}

function checkSubscriptions(
  cloud: Cloud,
  id: string,
  { properties }: PrivateLinkService,
  before: Stored<PrivateLinkService> | undefined,
): void {
  for (const list of ["visibility", "autoApproval"] as const) {
    if ((properties[list]?.subscriptions.length ?? 0) <= MAX_SUBSCRIPTIONS) continue;
    throw badRequest(`The ${list} of ${id} cannot have more than ${MAX_SUBSCRIPTIONS} subscriptions.`);
  }
  const most = cloud.settings.quotas.privateLinkServices;
  if (before || within(cloud.privateLinkServices, `/subscriptions/${subscriptionOf(id)}`).length < most)
    return;
  throw overLimit(
    "privateLinkServices",
    `A subscription cannot have more than ${most} private link services.`,
  );
}

/** A write of a balancer or its pool must leave the balancer's Private Link services what they need. */
export function checkPrivateLinkServicesKept(cloud: Cloud, id: string, spec: Balancer): void {
  const before = cloud.balancers.get(keyOf(id))?.spec;
  for (const service of servicesOn(cloud, id)) {
    if (holdsAddresses(spec)) throw ipBasedBalancer(service.id, id);
    for (const { id: frontendId } of service.spec.properties.loadBalancerFrontendIpConfigurations) {
      const [was, is] = [before, spec].map((version) => {
        const frontend = named(version?.properties.frontendIPConfigurations, nameOf(frontendId))?.properties;
        return frontend?.privateIPAddress ?? frontend?.publicIPAddress?.id;
      });
      if (sameId(was, is) || (is && cloud.switches.privateLinkFrontendCanMove)) continue;
      throw badRequest(
        `Frontend ${frontendId} cannot be removed or given another address, since private link service ${service.id} uses it.`,
      );
    }
  }
}

/** From AKS's guide to errors when a cluster is deleted. */
export function checkNoPrivateLinkService(cloud: Cloud, id: string): void {
  const [service] = servicesOn(cloud, id);
  if (!service) return;
  throw invalid(
    "CannotDeleteLoadBalancerWithPrivateLinkService",
    `Load balancer ${id} cannot be deleted since private link service ${service.id} uses it.`,
  );
}
