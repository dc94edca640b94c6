// The Private Link service that a Service needs. It belongs to a frontend, and the Services on that frontend share it.
// Removing the annotation deletes nothing, since consumers would have to connect again. The names and tags are
// cloud-provider-azure's.

import { sameMembers } from "../../../model/collections.ts";
import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import type { NatIpConfiguration, PrivateLinkService, Subnet } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { type FrontendLink, takesPrivateLink } from "../observed/private-link.ts";
import { hasFailed, isChanging } from "../observed/state.ts";
import {
  firstFreeName,
  natIpName,
  privateLinkServiceName,
  privateLinkServicesPath,
  subnetPath,
} from "../rules/names.ts";
import type { PrivateLinkSpec } from "../rules/private-link.ts";
import {
  collectionOf,
  lastSegment,
  type ResourceId,
  resourceId,
  sameId,
  shortId,
} from "../rules/resource-id.ts";
import { PRIVATE_LINK_TAGS, withConfiguredTags } from "../rules/tags.ts";
import {
  type BalancerSet,
  type BalancerView,
  balancerOf,
  type DesiredFrontend,
  frontendsOf,
} from "./balancer-set.ts";
import { type BlockingReason, refusedForNow, waiting } from "./blocking-reason.ts";
import { abandonedPrivateLink } from "./private-link-moves.ts";
import {
  cannotRename,
  nameTaken,
  notManaged,
  ownedByAnother,
  ownerIn,
  ownerIsFailing,
  refusalForIpPools,
  refusalIfUnreadable,
  subnetNotFound,
} from "./private-link-refusals.ts";
import { childKey } from "./rule-index.ts";
import { serviceOwner, targetOf, type WriteOf } from "./write.ts";

/** How the Private Link service that a Service asks for differs from what Azure has. */
export type PrivateLinkPlan =
  | BlockingReason
  /** It is as the Service asks. `isChanging`: someone, such as a consumer who connects, is writing it. */
  | { readonly kind: "present"; readonly path: string; readonly isChanging: boolean }
  | {
      readonly kind: "differs";
      readonly frontendId: ResourceId;
      readonly write: WriteOf<"privateLinkService">;
      /** Set if the subnet of its NAT addresses must first have its policy turned off. */
      readonly subnet: Subnet | undefined;
    };

/** One Service's request, and the frontend that it is for. */
interface LinkRequest {
  readonly service: ManagedService;
  readonly spec: PrivateLinkSpec;
  readonly balancer: BalancerView;
  readonly frontend: DesiredFrontend;
  readonly frontendId: ResourceId;
  /** Of a new Private Link service. */
  readonly path: string;
}

/** The Private Link services that one plan has given out so far. What is already in the cloud counts first. */
export class PrivateLinkAllocator {
  readonly #set: BalancerSet;
  /** By the id of their frontend. */
  readonly #creates = new Map<ResourceId, WriteOf<"privateLinkService">>();

  constructor(set: BalancerSet) {
    this.#set = set;
  }

  /** Undefined if the Service asks for none. It allocates nothing, since the Service may yet lack other room. */
  plan(service: ManagedService, frontends: readonly DesiredFrontend[]): PrivateLinkPlan | undefined {
    const set = this.#set;
    const { privateLink: spec, privateLinkGroup } = service.spec;
    const frontend = frontends.find(({ family }) => family === "IPv4");
    if (!spec || !frontend) return undefined;
    const balancer = balancerOf(set, service);
    const list = privateLinkServicesPath(set.desired.config, privateLinkGroup);
    const request: LinkRequest = {
      service,
      spec,
      balancer,
      frontend,
      frontendId: resourceId(`${balancer.path}/frontendIPConfigurations/${frontend.key}`),
      path: `${list}/${spec.name ?? privateLinkServiceName(frontend.resource.name)}`,
    };
    const existing = frontend.isNew ? undefined : balancer.privateLinks.get(frontend.key);
    return (
      refusalIfUnreadable(set, list) ??
      (existing
        ? planExisting(set, request, existing)
        : (refusalForIpPools(set, balancer) ?? this.#planNew(request)))
    );
  }

  allocate(plan: PrivateLinkPlan | undefined): void {
    if (plan?.kind === "differs" && !plan.write.before) this.#creates.set(plan.frontendId, plan.write);
  }

  #planNew(request: LinkRequest): PrivateLinkPlan {
    const set = this.#set;
    const { service, spec, balancer, frontend, frontendId } = request;
    const shared = this.#creates.get(frontendId);
    if (shared)
      return spec.hasSettings ? ownedByAnother(shared.path, shared.after?.tags) : waiting(shared.path);
    // A Service that has failed to make it would otherwise lose it to one that only shares it.
    const owner = othersAsking(set, request).find(
      (other) => other.mode === "hold" && other.spec.privateLink?.hasSettings,
    );
    if (owner && !spec.hasSettings) return ownerIsFailing(owner);
    // The one on the frontend that the Service is leaving may hold its name, its NAT addresses or its room.
    const former = abandonedPrivateLink(set, service, [frontend]);
    if (former) return waiting(former.resource.id);

    const creates = [...this.#creates];
    const isFree = (one: string): boolean =>
      !set.observed.privateLinkServices.has(resourceId(one)) &&
      !creates.some(([, { id }]) => id === resourceId(one));
    // A Service's frontends have one name on both balancers, and others may still share the one that it has left.
    const path = spec.name === undefined ? firstFreeName(request.path, request.path, isFree) : request.path;
    if (!isFree(path)) return nameTaken(path);
    const used = countOn(balancer) + creates.filter(([other]) => other.startsWith(`${balancer.id}/`)).length;
    const { max, unit } = set.desired.limits.privateLinkServicesPerLoadBalancer;
    if (used < max) return withSettings(set, { ...request, path }, undefined);
    return refusedForNow(
      "PrivateLinkLimitReached",
      `Azure allows ${max} ${unit}. The load balancer ${shortId(balancer.path)} has ${used}, and the Service needs 1 more.`,
      "Delete a Service that has one, or pin this Service to the address of one, so that they share it.",
    );
  }
}

function planExisting(set: BalancerSet, request: LinkRequest, link: FrontendLink): PrivateLinkPlan {
  const { service, spec, path } = request;
  const { resource } = link;
  if (!link.isManaged) return notManaged(set, resource);
  if (!sameId(ownerIn(resource.tags), service.fullName)) {
    if (spec.hasSettings) return ownedByAnother(resource.id, resource.tags);
    return hasFailed(resource) ? planSharedRepair(set, request, resource) : present(resource);
  }
  const isRenamed = spec.name !== undefined && !sameId(spec.name, resource.name);
  if (isRenamed || collectionOf(resourceId(path)) !== collectionOf(resourceId(resource.id)))
    return cannotRename(resource, `${path.split("/")[4]}/${spec.name ?? resource.name}`);
  return withSettings(set, request, resource);
}

/** The owner repairs one that has failed. If it is gone, a Service that shares it writes it again as it is. */
function planSharedRepair(
  set: BalancerSet,
  request: LinkRequest,
  failed: PrivateLinkService,
): PrivateLinkPlan {
  const { service, frontendId } = request;
  const owner = othersAsking(set, request).find(({ fullName }) => sameId(fullName, ownerIn(failed.tags)));
  if (owner) return ownerIsFailing(owner);
  return { kind: "differs", frontendId, write: writeOf(service, failed, failed), subnet: undefined };
}

function writeOf(
  service: ManagedService,
  before: PrivateLinkService | undefined,
  after: PrivateLinkService,
): WriteOf<"privateLinkService"> {
  return {
    kind: "privateLinkService",
    ...targetOf(after),
    phase: "allow",
    owners: [serviceOwner(service)],
    before,
    after,
  };
}

function present(resource: PrivateLinkService): PrivateLinkPlan {
  return { kind: "present", path: resource.id, isChanging: isChanging(resource) };
}

/** The plan that gives a Private Link service, new or existing, the settings that its owner asks for. */
function withSettings(
  set: BalancerSet,
  request: LinkRequest,
  before: PrivateLinkService | undefined,
): PrivateLinkPlan {
  const { config } = set.desired;
  const { service, spec, frontendId } = request;
  const current = before ?? emptyPrivateLink(set, request);
  const subnetId = subnetPath(config, spec.subnet);
  const {
    ipConfigurations = [],
    fqdns,
    enableProxyProtocol = false,
    visibility,
    autoApproval,
  } = current.properties;
  const tags = withConfiguredTags(current.tags, config.tags, config.systemTags);
  const keepsNatIps = hasNatIps(ipConfigurations, spec, subnetId);
  const isAsAsked =
    keepsNatIps &&
    enableProxyProtocol === spec.proxyProtocol &&
    sameIgnoringCase(fqdns, spec.fqdns) &&
    sameIgnoringCase(visibility?.subscriptions, spec.visibility) &&
    sameIgnoringCase(autoApproval?.subscriptions, spec.autoApproval) &&
    tags === current.tags;
  if (before && isAsAsked && !hasFailed(before)) return present(before);

  const subnet = set.observed.subnets.get(resourceId(subnetId));
  if (!subnet) return refusalIfUnreadable(set, subnetId) ?? subnetNotFound(subnetId);
  const hasLists = visibility || autoApproval || spec.visibility.length + spec.autoApproval.length > 0;
  const after: PrivateLinkService = {
    ...current,
    tags,
    properties: {
      ...current.properties,
      ipConfigurations: keepsNatIps ? ipConfigurations : natIpsFor(spec, subnet, current.name),
      enableProxyProtocol: spec.proxyProtocol,
      fqdns: spec.fqdns,
      ...(hasLists && {
        visibility: { subscriptions: spec.visibility },
        autoApproval: { subscriptions: spec.autoApproval },
      }),
    },
  };
  const write = writeOf(service, before, after);
  return { kind: "differs", frontendId, write, subnet: takesPrivateLink(subnet) ? undefined : subnet };
}

function emptyPrivateLink(
  { desired }: BalancerSet,
  { service, balancer, frontend, path }: LinkRequest,
): PrivateLinkService {
  const { config, cluster } = desired;
  const frontendPath = `${balancer.path}/frontendIPConfigurations/${frontend.resource.name}`;
  return {
    id: path,
    name: lastSegment(path),
    location: config.location,
    extendedLocation: config.extendedLocation,
    tags: {
      [PRIVATE_LINK_TAGS.cluster]: cluster.name,
      [PRIVATE_LINK_TAGS.owner]: service.fullName,
      [CLUSTER_UID_TAG]: cluster.uid,
    },
    properties: { loadBalancerFrontendIpConfigurations: [{ id: frontendPath }] },
  };
}

/** It ignores their names, since renaming a dynamic one would change its address. */
function hasNatIps(seen: readonly NatIpConfiguration[], spec: PrivateLinkSpec, subnetId: string): boolean {
  const staticIpOf = ({ properties }: NatIpConfiguration): string[] =>
    sameId(properties.privateIPAllocationMethod, "Static") ? [properties.privateIPAddress ?? ""] : [];
  return (
    seen.length === spec.natIpCount &&
    seen.every(({ properties }) => sameId(properties.subnet?.id, subnetId)) &&
    sameMembers(seen.flatMap(staticIpOf), spec.staticNatIps) &&
    seen.every((one) => !one.properties.primary || staticIpOf(one)[0] === spec.staticNatIps[0])
  );
}

function natIpsFor(
  { natIpCount, staticNatIps }: PrivateLinkSpec,
  subnet: Subnet,
  name: string,
): NatIpConfiguration[] {
  return Array.from({ length: natIpCount }, (_, index) => {
    const address = staticNatIps[index];
    return {
      name: natIpName(subnet.name, name, address ?? index - staticNatIps.length),
      properties: {
        subnet: { id: subnet.id },
        primary: index === 0,
        privateIPAddressVersion: "IPv4",
        privateIPAllocationMethod: address === undefined ? "Dynamic" : "Static",
        privateIPAddress: address,
      },
    };
  });
}

function sameIgnoringCase(seen: readonly string[] | undefined, wanted: readonly string[]): boolean {
  const lower = (words: readonly string[] = []): string[] => words.map((word) => word.toLowerCase());
  return sameMembers(lower(seen), lower(wanted));
}

/** The other Services on the frontend that ask for its Private Link service. */
function othersAsking(
  { services }: BalancerSet,
  { service, balancer, frontend }: LinkRequest,
): ManagedService[] {
  return services.filter(
    (other) =>
      other.spec.privateLink &&
      other !== service &&
      other.intent === "ensure" &&
      balancer.rulesByPrefix
        .get(other.namePrefix)
        ?.some(({ properties }) => childKey(properties.frontendIPConfiguration) === frontend.key),
  );
}

/** The path of what a Service waits for, if its Private Link service is yet to be written. */
export function awaitedFor(link: PrivateLinkPlan | undefined): string | undefined {
  if (link?.kind === "differs") return link.subnet?.id ?? link.write.path;
  return link?.kind === "waiting" ? link.on : undefined;
}

/** The paths at which an earlier leader may have made Private Link services that no list shows yet. */
export function unlistedPrivateLinks(set: BalancerSet): string[] {
  const { desired, observed } = set;
  return set.services
    .filter(({ spec, isInherited }) => spec.privateLink && isInherited)
    .flatMap((service) => {
      const list = privateLinkServicesPath(desired.config, service.spec.privateLinkGroup);
      if (observed.unreadable.has(resourceId(list))) return [];
      return set.balancers
        .flatMap((balancer) =>
          frontendsOf(balancer, service).filter(({ key }) => !balancer.privateLinks.has(key)),
        )
        .filter(({ family }) => family === "IPv4")
        .map(
          ({ resource }) =>
            `${list}/${service.spec.privateLink?.name ?? privateLinkServiceName(resource.name)}`,
        );
    })
    .filter((path) => !observed.privateLinkServices.has(resourceId(path)));
}

export function privateLinkUsage({ desired, balancers }: BalancerSet): LimitUsage[] {
  const name = "privateLinkServicesPerLoadBalancer";
  return balancers
    .filter(({ privateLinks }) => privateLinks.size > 0)
    .map((balancer) => ({
      name,
      limit: desired.limits[name],
      resource: `load balancer ${shortId(balancer.path)}`,
      used: countOn(balancer),
    }));
}

/** One that was made by hand can have several frontends. */
function countOn({ privateLinks }: BalancerView): number {
  return new Set([...privateLinks.values()].map(({ resource }) => resource)).size;
}
