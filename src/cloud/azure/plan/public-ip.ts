// Public IPs: which one a Service uses, and the writes that create, change and delete them.

import { memoised } from "../../../model/collections.ts";
import type { StringMap } from "../../../model/objects.ts";
import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import type { PublicIp } from "../client/types.ts";
import type { DesiredState, ManagedService } from "../desired/state.ts";
import { creatorOf, hasFailed } from "../observed/state.ts";
import type { AddressRequest } from "../rules/addressing.ts";
import { annotationKey } from "../rules/annotations.ts";
import { canonical, familyOf, isPrivate } from "../rules/cidr.ts";
import {
  balancersPath,
  familySuffix,
  firstFreeName,
  ipName,
  looksLikeNamePrefix,
  namePrefixInIpName,
  publicIpsPath,
} from "../rules/names.ts";
import {
  collectionOf,
  lastSegment,
  type ResourceId,
  resourceId,
  sameId,
  sameRegion,
  shortId,
} from "../rules/resource-id.ts";
import { IP_TAGS, type IpTagNames, tagValue, withConfiguredTags, withTags } from "../rules/tags.ts";
import { type BalancerSet, balancerOf, frontendsOf } from "./balancer-set.ts";
import { type BlockingReason, refused, waiting } from "./blocking-reason.ts";
import { type Owner, serviceOwner, targetOf, type WriteOf } from "./write.ts";

export type IpWrite = WriteOf<"publicIp">;

const MAX_TAG_VALUE_LENGTH = 256;

export const idOf = memoised(({ id }: PublicIp): ResourceId => resourceId(id));

export function addressOf({ properties }: PublicIp): string | undefined {
  return properties.ipAddress ? canonical(properties.ipAddress) : undefined;
}

export function putIp(owners: readonly Owner[], before: PublicIp | undefined, after: PublicIp): IpWrite {
  return {
    kind: "publicIp",
    ...targetOf(after),
    etag: before?.etag,
    phase: "address",
    owners,
    before,
    after,
  };
}

export function deleteIp(owner: Owner, ip: PublicIp): IpWrite {
  return { ...putIp([owner], ip, ip), phase: "release", after: undefined };
}

/** The IP for one of a Service's families, and the write that it still needs. */
export function planPublicIp(
  set: BalancerSet,
  service: ManagedService,
  request: AddressRequest,
): { readonly kind: "chosen"; readonly ip: PublicIp; readonly write: IpWrite | undefined } | BlockingReason {
  const { config } = set.desired;
  const listPath = publicIpsPath(config, service.spec.ipGroup);
  const readPath = resourceId(request.ipName === undefined ? listPath : `${listPath}/${request.ipName}`);
  const failure = set.observed.unreadable.get(readPath);
  if (failure) return { kind: "refused", failure };

  const found = findIp(set, service, request, readPath);
  if (found) {
    const unusable = unusableIp(set, service, request, found);
    if (unusable) return unusable;
    return {
      kind: "chosen",
      ip: found,
      write: updateIp(set, service, found, dnsLabelFor(set, service, request, found.id)),
    };
  }
  const pin = request.ipName ?? request.address;
  if (pin !== undefined) {
    return refused(
      "PublicIPNotFound",
      `The resource group ${service.spec.ipGroup ?? config.resourceGroup} has no public IP ${pin}.`,
      request.address !== undefined && isPrivate(request.address)
        ? `That is a private address. Pin a public one, or set the annotation ${annotationKey("load-balancer-internal")} to "true".`
        : `Create it first, or name its group in the annotation ${annotationKey("load-balancer-resource-group")}.`,
    );
  }
  const lost = lostAddress(set, service, request);
  if (lost !== undefined) {
    return refused(
      "PublishedAddressMissing",
      `The Service publishes ${lost}, but Weir finds neither a frontend nor a public IP for it, and will not replace it.`,
      "Check --cluster-name and the cloud config. If the address is truly gone, pin another, or clear status.loadBalancer to get a new one.",
    );
  }
  const ip = newIp(set, service, request);
  return { kind: "chosen", ip, write: putIp([serviceOwner(service)], undefined, ip) };
}

/** An address in the status that no frontend or public IP has. DNS points at it, so it is not replaced. */
export function lostAddress(
  set: BalancerSet,
  service: ManagedService,
  { family }: AddressRequest,
): string | undefined {
  const published = service.published.filter(
    (address) => familyOf(address) === family && !service.spec.additionalIps.includes(address),
  );
  if (published.length === 0) return undefined;
  const hasFrontend = set.balancers.some(
    (balancer) =>
      frontendsOf(balancer, service).some((frontend) => frontend.family === family) ||
      published.some((address) => balancer.frontendsByAddress.has(address)),
  );
  const hasIp = set.ipsByPrefix
    .get(service.ipNamePrefix)
    ?.some((ip) => published.includes(addressOf(ip) ?? ""));
  return hasFrontend || hasIp ? undefined : published[0];
}

function findIp(
  set: BalancerSet,
  service: ManagedService,
  request: AddressRequest,
  readPath: ResourceId,
): PublicIp | undefined {
  const { publicIps } = set.observed;
  const isListed = (ip: PublicIp): boolean => collectionOf(idOf(ip)) === readPath;
  if (request.ipName !== undefined) return publicIps.get(readPath);
  if (request.address !== undefined) {
    return [...publicIps.values()].find((ip) => addressOf(ip) === request.address && isListed(ip));
  }
  const named = (set.ipsByPrefix.get(service.ipNamePrefix) ?? []).filter(
    (ip) =>
      isListed(ip) &&
      (ip.properties.publicIPAddressVersion ?? "IPv4") === request.family &&
      (request.prefixId === undefined || isFromPrefix(ip, request.prefixId)),
  );
  const isAttached = (ip: PublicIp): boolean =>
    set.balancers.some((one) => one.frontendsByAddress.has(idOf(ip)));
  return named.length > 1 ? (named.find(isAttached) ?? named[0]) : named[0];
}

function isFromPrefix({ name, properties }: PublicIp, prefixId: string): boolean {
  if (properties.publicIPPrefix) return sameId(properties.publicIPPrefix.id, prefixId);
  // On Basic, the stock controller puts the prefix in the name and then does not use it.
  return name.toLowerCase().includes(`-${lastSegment(prefixId)}`.toLowerCase());
}

function unusableIp(
  set: BalancerSet,
  service: ManagedService,
  request: AddressRequest,
  ip: PublicIp,
): BlockingReason | undefined {
  const balancer = balancerOf(set, service);
  const { location } = set.desired.config;
  const { publicIPAddressVersion = "IPv4", provisioningState } = ip.properties;
  const sku = ip.sku?.name ?? "Basic";
  const refuse = (code: string, what: string, remedy: string): BlockingReason =>
    refused(code, `The public IP ${shortId(ip.id)} is ${what}.`, remedy);
  if (provisioningState === "Deleting") return waiting(ip.id);
  if (publicIPAddressVersion !== request.family) {
    const what = `${publicIPAddressVersion}, and the Service needs ${request.family} there`;
    return refuse("PublicIPFamilyMismatch", what, "Name an IP of the right family.");
  }
  if (!sameId(sku, balancer.sku)) {
    return refuse(
      "PublicIPAndLBSkuDoNotMatch",
      `${sku}, but the load balancer ${shortId(balancer.path)} is ${balancer.sku}`,
      sameId(sku, "Basic")
        ? "Upgrade the IP, which keeps a static address: az network public-ip update --sku Standard. Or use another."
        : `Use a ${balancer.sku} IP, or give the Service the class weir/load-balancer, whose balancers are Standard.`,
    );
  }
  if (ip.location !== undefined && !sameRegion(ip.location, location)) {
    const what = `in ${ip.location}, and the cluster in ${location}`;
    return refuse("PublicIPRegionMismatch", what, "Use an IP in the cluster's region.");
  }
  const holder = attachedTo(set, ip);
  // From another balancer of the set the IP can move: see address-moves.ts.
  if (holder !== undefined && !set.balancers.some(({ path }) => path === holder)) {
    return refuse(
      "PublicIPAddressInUse",
      `in use by ${shortId(holder)}`,
      "Free it there, or use another IP.",
    );
  }
  if (hasFailed(ip) && !mayWrite(set, service, ip)) {
    return refuse(
      "PublicIPFailed",
      "in a failed state",
      "Write it again as it is: az network public-ip update.",
    );
  }
  return undefined;
}

/** The path of the balancer, NIC or NAT gateway that holds an IP. */
export function attachedTo({ observed, desired, balancers }: BalancerSet, ip: PublicIp): string | undefined {
  const ours = balancers.find(({ frontendsByAddress }) => frontendsByAddress.has(idOf(ip)));
  if (ours) return ours.path;
  for (const [id, { id: path, properties }] of observed.balancers) {
    if (balancers.some((balancer) => balancer.id === id)) continue;
    const frontends = properties.frontendIPConfigurations ?? [];
    if (frontends.some((frontend) => sameId(frontend.properties.publicIPAddress?.id, ip.id))) return path;
  }
  // The list of balancers is fresher than the IP's own reference to one of them.
  const holder = (ip.properties.ipConfiguration ?? ip.properties.natGateway)?.id;
  return holder && resourceId(holder).startsWith(`${resourceId(balancersPath(desired.config))}/`)
    ? undefined
    : holder;
}

function basePathOfIp(
  { config, cluster }: DesiredState,
  service: ManagedService,
  { prefixId }: AddressRequest,
): string {
  const name = ipName(cluster.name, service.placement, service.namePrefix, prefixId);
  return `${publicIpsPath(config, service.spec.ipGroup)}/${name}`;
}

export function usualIpPath(desired: DesiredState, service: ManagedService, request: AddressRequest): string {
  return (
    basePathOfIp(desired, service, request) + familySuffix(request.family, service.spec.requests.length > 1)
  );
}

function newIp(set: BalancerSet, service: ManagedService, request: AddressRequest): PublicIp {
  const { config, cluster } = set.desired;
  const { zones, publicIps } = set.observed;
  const { sku } = balancerOf(set, service);
  // The usual name is taken when, say, a Service with IPv6 alone gains IPv4.
  const id = firstFreeName(
    usualIpPath(set.desired, service, request),
    basePathOfIp(set.desired, service, request),
    (path) => !publicIps.has(resourceId(path)),
  );
  const dnsLabel = dnsLabelFor(set, service, request, id);
  const tagNames = IP_TAGS[set.placement];
  const ipTags = Object.entries(service.spec.ipTags).map(([ipTagType, tag]) => ({ ipTagType, tag }));
  return {
    id,
    name: lastSegment(id),
    location: config.location,
    extendedLocation: config.extendedLocation,
    sku: { name: sku },
    zones: sku === "Standard" && zones.length > 0 ? zones : undefined,
    tags: withTags(withTags(config.tags, service.spec.resourceTags), {
      [tagNames.services[0]]: service.fullName,
      [tagNames.cluster[0]]: cluster.name,
      [CLUSTER_UID_TAG]: cluster.uid,
      ...(dnsLabel && { [tagNames.dnsLabel[0]]: service.fullName }),
    }),
    properties: {
      publicIPAddressVersion: request.family,
      // Basic has no static IPv6.
      publicIPAllocationMethod: sku === "Standard" || request.family === "IPv4" ? "Static" : "Dynamic",
      publicIPPrefix: request.prefixId ? { id: request.prefixId } : undefined,
      dnsSettings: dnsLabel ? { domainNameLabel: dnsLabel } : undefined,
      ipTags: ipTags.length > 0 ? ipTags : undefined,
    },
  };
}

/** On a user's own IP it changes only the DNS label, and only if the Service asks. */
function updateIp(
  set: BalancerSet,
  service: ManagedService,
  ip: PublicIp,
  dnsLabel: string | undefined,
): IpWrite | undefined {
  const relabel =
    dnsLabel !== undefined && !sameId(ip.properties.dnsSettings?.domainNameLabel ?? "", dnsLabel);
  const tags = desiredTags(set, service, ip, dnsLabel);
  if (tags === ip.tags && !relabel && !hasFailed(ip)) return undefined;
  const { fqdn: _derived, ...dns } = ip.properties.dnsSettings ?? {};
  const dnsSettings = dnsLabel ? { ...dns, domainNameLabel: dnsLabel } : undefined;
  const properties = { ...ip.properties, ...(relabel && { dnsSettings }) };
  return putIp([serviceOwner(service)], ip, { ...ip, tags, properties });
}

/** Azure gives a DNS label to one IP of a family, so a Service that changes IP gets it once the old IP is gone. */
function dnsLabelFor(
  set: BalancerSet,
  service: ManagedService,
  { family }: AddressRequest,
  ipPath: string,
): string | undefined {
  const { dnsLabel } = service.spec;
  if (!dnsLabel) return dnsLabel;
  const isOnOldIp = ipsCreatedFor(set, service).some(
    (ip) =>
      !sameId(ip.id, ipPath) &&
      (ip.properties.publicIPAddressVersion ?? "IPv4") === family &&
      sameId(ip.properties.dnsSettings?.domainNameLabel, dnsLabel) &&
      !isPinned(set, ip),
  );
  return isOnOldIp ? undefined : dnsLabel;
}

export function isPinned({ desired: { inUse } }: BalancerSet, ip: PublicIp): boolean {
  return inUse.pinned.has(idOf(ip)) || inUse.pinned.has(addressOf(ip) ?? "");
}

/**
 * Azure refuses every write of a balancer that refers to a failed IP. So an IP that Weir may have broken is
 * written again with no owner, even while its Service is held or being removed.
 */
export function repairIps(set: BalancerSet, service: ManagedService): IpWrite[] {
  return set.balancers
    .flatMap((balancer) => frontendsOf(balancer, service))
    .flatMap(({ ipId }) => (ipId && set.observed.publicIps.get(ipId)) ?? [])
    .filter((ip) => hasFailed(ip) && mayWrite(set, service, ip))
    .map((ip) => {
      const label = ip.properties.dnsSettings?.domainNameLabel;
      const mayBeRefused =
        !service.wasProvisioned && label !== undefined && sameId(label, service.spec.dnsLabel);
      const unlabelled = { ...ip, properties: { ...ip.properties, dnsSettings: undefined } };
      return { ...putIp([], ip, ip), lastKnownGood: mayBeRefused ? unlabelled : undefined };
    });
}

/** Takes a removed Service off the tags of an IP that others go on using, as the stock controller does. */
export function untagIp(set: BalancerSet, service: ManagedService, ip: PublicIp): IpWrite | undefined {
  const { fullName } = service;
  const tagNames = IP_TAGS[set.placement];
  const users = usersOf(set, ip);
  const others = users.filter((user) => !sameId(user, fullName));
  const isRecreated = set.services.some((other) => other.fullName === fullName && other.intent === "ensure");
  // With no Service in its tag, the IP would look like the user's own and never be cleaned up.
  if (others.length === 0 || isRecreated) return undefined;
  if (others.length === users.length || !hasControllerName(set, ip)) return undefined;
  const kept = Object.entries(ip.tags ?? {}).filter(
    ([name, value]) => !(tagNames.dnsLabel.includes(name.toLowerCase()) && sameId(value, fullName)),
  );
  const tags = withTags(Object.fromEntries(kept), { [tagNames.services[0]]: others.join(",") });
  return putIp([serviceOwner(service)], ip, { ...ip, tags });
}

/** The IPs whose name and tags both show that they were created for a Service. Tags alone have been wrong. */
export function ipsCreatedFor(set: BalancerSet, service: ManagedService): PublicIp[] {
  const named = set.ipsByPrefix.get(service.ipNamePrefix) ?? [];
  return named.filter((ip) => {
    const users = usersOf(set, ip);
    if (service.isOrphan) return users.length > 0 && creatorOf(ip) === set.desired.cluster.uid;
    return users.some((user) => sameId(user, service.fullName));
  });
}

/** The Services in an IP's tag. None if it is the user's own, or another cluster's. */
export function usersOf({ desired: { cluster }, placement }: BalancerSet, ip: PublicIp): readonly string[] {
  const { clusterName = cluster.name, creator = cluster.uid, users } = OWNERSHIP_TAGS[placement](ip);
  return sameId(clusterName, cluster.name) && creator === cluster.uid ? users : [];
}

interface OwnershipTags {
  readonly clusterName: string | undefined;
  readonly creator: string | undefined;
  readonly users: readonly string[];
}

function ownershipTagsOf(ip: PublicIp, { cluster, services }: IpTagNames): OwnershipTags {
  const users = tagValue(ip.tags, services)?.split(",") ?? [];
  return {
    clusterName: tagValue(ip.tags, cluster),
    creator: creatorOf(ip),
    users: users.map((user) => user.trim()).filter((user) => user !== ""),
  };
}

const OWNERSHIP_TAGS = {
  own: memoised((ip: PublicIp) => ownershipTagsOf(ip, IP_TAGS.own)),
  stock: memoised((ip: PublicIp) => ownershipTagsOf(ip, IP_TAGS.stock)),
};

/** Whether it is named as a controller names a Service's IP. The tags of any other IP are left alone. */
function hasControllerName({ desired, placement, services }: BalancerSet, { name }: PublicIp): boolean {
  const prefix = namePrefixInIpName(name, desired.cluster.name, placement);
  return (
    looksLikeNamePrefix(prefix, placement) || services.some(({ ipNamePrefix }) => ipNamePrefix === prefix)
  );
}

/** Whether Weir ever writes this IP for the Service. If so it also repairs it, since its own write may have failed. */
function mayWrite(set: BalancerSet, { spec }: ManagedService, ip: PublicIp): boolean {
  return spec.dnsLabel !== undefined || hasControllerName(set, ip);
}

/** Gives the IP's own `tags` if they are as they should be. */
function desiredTags(
  set: BalancerSet,
  service: ManagedService,
  ip: PublicIp,
  dnsLabel: string | undefined,
): StringMap | undefined {
  const users = usersOf(set, ip);
  if (users.length === 0 || !hasControllerName(set, ip)) return ip.tags;
  const { config } = set.desired;
  const { fullName } = service;
  const tagNames = IP_TAGS[set.placement];
  const isItsOwn = set.ipsByPrefix.get(service.ipNamePrefix)?.includes(ip);
  const tags = isItsOwn ? { ...withTags(config.tags, service.spec.resourceTags) } : {};
  const joined = [...users, fullName].join(",");
  const isNewUser = set.placement === "stock" && !users.some((user) => sameId(user, fullName));
  if (isNewUser && joined.length <= MAX_TAG_VALUE_LENGTH) tags[tagNames.services[0]] = joined;
  if (dnsLabel && !tagValue(ip.tags, tagNames.dnsLabel)) tags[tagNames.dnsLabel[0]] = fullName;
  return withConfiguredTags(
    ip.tags,
    tags,
    isItsOwn && set.placement === "stock" ? config.systemTags : undefined,
  );
}
