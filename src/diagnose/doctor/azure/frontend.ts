// Finds the frontend that has a published address. Azure's lists can lag by minutes, so before an address is called
// lost, the resources that should have it are read by id.
import { isUnknown, type Known, type Unknown } from "../../../check/known.ts";
import type { Frontend, LoadBalancer, PublicIp } from "../../../cloud/azure/client/types.ts";
import { canonical, familyOf, isAddress } from "../../../cloud/azure/rules/cidr.ts";
import { familySuffix, ipName, namePrefixFor, namePrefixIn } from "../../../cloud/azure/rules/names.ts";
import { parentOf, resourceId, sameId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import type { ServiceSpec } from "../../../cloud/azure/rules/spec.ts";
import { unique } from "../../../model/collections.ts";
import type { Placement } from "../../../model/placement.ts";
import { BALANCERS } from "../../azure/types.ts";
import { resyncRemedy, type ServiceState } from "../inspection.ts";
import { failed, ok, type Step, unknown } from "../report.ts";
import { type AzureNetwork, PUBLIC_IPS, subscriptionOf } from "./network.ts";

/** One address of one Service. */
export interface ServiceAddress {
  readonly network: AzureNetwork;
  readonly serviceState: ServiceState;
  readonly placement: Placement;
  readonly spec: ServiceSpec;
  readonly address: string;
}

export interface FoundFrontend {
  readonly balancer: LoadBalancer;
  readonly frontend: Frontend;
}

interface FrontendSearch {
  readonly steps: readonly Step[];
  readonly found: Known<FoundFrontend | undefined>;
}

export async function findFrontend(target: ServiceAddress): Promise<FrontendSearch> {
  const { serviceState, spec, address } = target;
  // The annotation tells only where to look first: it may have changed since the address was published.
  const searches = spec.internal ? [findPrivate, findPublic] : [findPublic, findPrivate];
  for (const find of isAddress(address) ? searches : []) {
    const result = await find(target);
    if (result) return result;
  }
  const detail = `No public IP and no frontend in the nodes' network has the address ${address}.`;
  const remedy = `If it is in another subscription, give --cloud-config. If it was deleted: ${resyncRemedy(serviceState.service)}`;
  return { steps: [failed("address", detail, remedy)], found: undefined };
}

async function findPrivate(target: ServiceAddress): Promise<FrontendSearch | undefined> {
  const { network, address } = target;
  // Private addresses repeat from one network to the next.
  const networks = (await network.subnetIds()).map((id) => parentOf(resourceId(id)));
  const found = await frontendWhere(
    target,
    ({ name, properties: { subnet, privateIPAddress = "" } }) =>
      canonical(privateIPAddress) === address &&
      (isNamedFor(target, name) ||
        networks.length === 0 ||
        networks.includes(parentOf(resourceId(subnet?.id ?? "")))),
  );
  if (isUnknown(found)) return { steps: [unknown("address", `The owner of ${address}`, found)], found };
  if (!found) return undefined;
  const subnet = shortId(found.frontend.properties.subnet?.id ?? "");
  const detail = `${address} is private, in subnet ${subnet}. Only that network and those joined to it can reach it.`;
  return { steps: [ok("address", detail)], found };
}

async function findPublic(target: ServiceAddress): Promise<FrontendSearch | undefined> {
  const { network, serviceState, address } = target;
  const ip = await publicIpAt(target);
  if (!ip) return undefined;
  if (isUnknown(ip)) {
    const suffix = familySuffix(familyOf(address), serviceState.service.families.length > 1);
    const byName = await frontendWhere(
      target,
      ({ name, properties }) =>
        isNamedFor(target, name) && !properties.subnet && name.endsWith("-IPv6") === (suffix !== ""),
    );
    return { steps: [unknown("address", "The public IPs", ip)], found: byName ?? ip };
  }
  const steps = [ok("address", `${address} is the public IP ${shortId(ip.id)}.`)];
  const holdsIt = ({ properties }: Frontend): boolean => sameId(properties.publicIPAddress?.id, ip.id);
  const holder = ip.properties.ipConfiguration?.id ?? ip.properties.natGateway?.id;
  if (holder === undefined || !/\/loadBalancers\//i.test(holder)) {
    const detail = `The public IP ${shortId(ip.id)} is on no load balancer's frontend${holder ? `, but on ${shortId(holder)}` : ""}.`;
    return {
      steps: [...steps, failed("frontend", detail, resyncRemedy(serviceState.service))],
      found: undefined,
    };
  }
  const listed = frontendIn((await network.listIn<LoadBalancer>(network.groups, BALANCERS)).items, holdsIt);
  if (listed) return { steps, found: listed };
  const balancer = await network.get<LoadBalancer>(parentOf(holder));
  if (isUnknown(balancer)) return { steps, found: balancer };
  const found = frontendIn([balancer], holdsIt);
  const detail = `The public IP ${shortId(ip.id)} names a frontend that load balancer ${shortId(balancer.id)} does not have.`;
  return {
    steps: found ? steps : [...steps, failed("frontend", detail, resyncRemedy(serviceState.service))],
    found,
  };
}

function isNamedFor({ serviceState, placement }: ServiceAddress, name: string): boolean {
  return namePrefixIn(name, placement) === namePrefixFor(serviceState.service.uid, placement);
}

function publicIpAt(target: ServiceAddress): Promise<Known<PublicIp | undefined>> {
  const { network, serviceState, placement, spec, address } = target;
  const subscriptions = unique(network.groups.map(subscriptionOf));
  const groups = spec.ipGroup
    ? subscriptions.map((id) => `${id}/resourceGroups/${spec.ipGroup}`)
    : network.groups;
  const likelyIds = async (): Promise<string[]> => {
    const prefix = namePrefixFor(serviceState.service.uid, placement);
    const names = spec.requests.map(
      ({ family, ipName: asked, prefixId }) =>
        asked ??
        ipName(clusterNameOf(target), placement, prefix, prefixId) +
          familySuffix(family, spec.requests.length > 1),
    );
    const balancers = await network.getAll<LoadBalancer>(likelyBalancerIds(target));
    const onFrontends = balancers.flatMap(({ properties }) => properties.frontendIPConfigurations ?? []);
    return [
      ...groups.flatMap((group) => names.map((name) => `${group}/providers/${PUBLIC_IPS}/${name}`)),
      ...onFrontends.flatMap(({ properties }) => properties.publicIPAddress?.id ?? []),
    ];
  };
  const pick = (ips: readonly PublicIp[]): PublicIp | undefined =>
    ips.find(({ properties }) => canonical(properties.ipAddress ?? "") === address);
  return search(network, PUBLIC_IPS, groups, likelyIds, pick);
}

function frontendWhere(
  target: ServiceAddress,
  matches: (frontend: Frontend) => boolean,
): Promise<Known<FoundFrontend | undefined>> {
  const pick = (balancers: readonly LoadBalancer[]): FoundFrontend | undefined =>
    frontendIn(balancers, matches);
  return search(
    target.network,
    BALANCERS,
    target.network.groups,
    async () => likelyBalancerIds(target),
    pick,
  );
}

function frontendIn(
  balancers: readonly LoadBalancer[],
  matches: (frontend: Frontend) => boolean,
): FoundFrontend | undefined {
  for (const balancer of balancers) {
    const frontend = balancer.properties.frontendIPConfigurations?.find(matches);
    if (frontend) return { balancer, frontend };
  }
  return undefined;
}

function likelyBalancerIds(target: ServiceAddress): string[] {
  const usual = `${clusterNameOf(target)}${target.placement === "own" ? "-weir" : ""}`;
  const names = unique([usual, ...(target.spec.balancer.configurations ?? [])]);
  return target.network.groups.flatMap((group) =>
    names
      .flatMap((name) => [name, `${name}-internal`])
      .map((each) => `${group}/providers/${BALANCERS}/${each}`),
  );
}

function clusterNameOf({ serviceState }: ServiceAddress): string {
  return serviceState.clusterName ?? "kubernetes";
}

/** In `groups`, then in their whole subscriptions, then by id. Undefined only if all of that could be read. */
async function search<T extends { readonly id: string }, Found>(
  network: AzureNetwork,
  type: string,
  groups: readonly string[],
  likelyIds: () => Promise<string[]>,
  pick: (items: readonly T[]) => Found | undefined,
): Promise<Known<Found | undefined>> {
  const seen = new Set<string>();
  let gap: Unknown | undefined;
  for (const scopes of [groups, unique(groups.map(subscriptionOf))]) {
    const listed = await network.listIn<T>(scopes, type);
    const found = pick(listed.items);
    if (found !== undefined) return found;
    // A subscription's list leaves out what the caller may not read, so it does not make up for a refused one.
    gap ??= listed.gap;
    for (const { id } of listed.items) seen.add(resourceId(id));
  }
  return gap ?? pick(await network.getAll<T>((await likelyIds()).filter((id) => !seen.has(resourceId(id)))));
}
