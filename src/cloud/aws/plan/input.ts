import type { ClusterIdentity } from "../../../controller/provider.ts";
import type { Problem } from "../../../model/failure.ts";
import type { StringMap } from "../../../model/objects.ts";
import { CLUSTER_UID_TAG, type Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { Backends } from "../desired/backends.ts";
import type { PrefixLists } from "../observed/prefix-list-cache.ts";
import type { Balancer, SecurityGroup, SecurityGroups, ServiceResources } from "../observed/resources.ts";
import type { PodBackends } from "../pod-targets/desired.ts";
import { isPrefixList } from "../rules/cidr.ts";
import type { AwsConfig, ClusterTag } from "../rules/config.ts";
import { predatesAnnotations } from "../rules/existing-balancer.ts";
import type { ResourceNames } from "../rules/names.ts";
import type { LoadBalancerSettings } from "../rules/settings.ts";
import type { AccountLimits } from "../rules/size-limits.ts";
import type { Subnet } from "../rules/subnets.ts";
import {
  CERTIFICATE_LIST_TAG,
  countTags,
  OTHER_CONTROLLER_TAG,
  otherClusterIn,
  SCHEMA_TAG,
  SCHEMA_VERSION,
  SERVICE_TAGS,
  SERVICE_UID_TAG,
  stockClusterTags,
} from "../rules/tags.ts";
import { changedEntries, type Write } from "./writes.ts";

/** What a plan needs to know of the rest of the cluster. */
export interface ClusterInput {
  readonly config: AwsConfig;
  readonly cluster: ClusterIdentity;
  readonly clusterTag: ClusterTag | undefined;
  readonly groups: SecurityGroups;
  /** Every other Service. Some rules in the nodes' groups serve several. */
  readonly otherServices: readonly Service[];
  /** What they have planned and not yet sent. The room that it needs is theirs. */
  readonly othersWrites: () => readonly Write[];
  readonly limits: AccountLimits;
  readonly prefixLists: PrefixLists;
}

/** What counts toward the limits that all Services share. */
export interface RegionInput extends ClusterInput {
  /** Every load balancer and target group in the region. Most have only what a list shows. */
  readonly region: ServiceResources;
  readonly subnets: readonly Subnet[];
}

/** One Service, and what it wants. */
export interface ServiceInput extends ClusterInput {
  readonly service: Service;
  readonly placement: Placement;
  readonly settings: LoadBalancerSettings;
  readonly names: ResourceNames;
  /** What is wrong with the Service as written. With a refusal, only the ranges and node labels in `settings` hold. */
  readonly refusals: readonly Problem[];
  readonly warnings: readonly Problem[];
}

/** Everything that the planner reads. */
export interface PlanInput extends ServiceInput, RegionInput {
  readonly vpcId: string;
  readonly backends: Backends;
  /** Set if the Service has IP targets. `backends` then has the security groups of its pods. */
  readonly pods?: PodBackends;
  readonly owned: ServiceResources;
  /** By node port, another Service whose unclassed Network Load Balancer may still forward to it. */
  readonly nodePortHolders: ReadonlyMap<number, Service>;
  /** A target group whose health check differs is changed in place, where the stock controller would replace it. */
  readonly keepsTargetGroups?: boolean;
}

/** The stock controller admits a Network Load Balancer's clients to the nodes, rather than its group. */
export function admitsClientsToNodes({ placement, settings }: ServiceInput): boolean {
  return placement === "stock" && settings.kind === "network";
}

/** The published one, or else the one of the wanted kind, if there are two. */
export function balancerIn({ owned, service, settings }: PlanInput): Balancer | undefined {
  return (
    owned.balancers.find(({ dnsName }) => service.ingress.some(({ hostname }) => hostname === dnsName)) ??
    owned.balancers.find(({ kind }) => kind === settings.kind) ??
    owned.balancers[0]
  );
}

/**
 * Whether a setting that the Service does not name goes back to its default. On an older or unclassed load balancer it
 * stays, since someone may have set by hand what no annotation could.
 */
export function restoresDefaults(input: PlanInput): boolean {
  const balancer = balancerIn(input);
  return input.placement === "own" && !(balancer && predatesAnnotations(input.service, balancer));
}

export function isMissingPrefixList({ prefixLists: { byId } }: ClusterInput, source: string): boolean {
  return isPrefixList(source) && byId !== undefined && !byId.has(source);
}

export function isOfThisCluster(
  { tags }: { readonly tags: StringMap },
  input: Pick<ClusterInput, "cluster" | "clusterTag">,
): boolean {
  return otherClusterIn(tags, input.cluster.uid, input.clusterTag) === undefined;
}

/** The groups that were made for the Service's balancer. Their names hold its UID. The first one comes first. */
export function ownGroupsOf(input: ServiceInput): SecurityGroup[] {
  const { network, classic } = input.names.groups;
  const names = [network.name, classic.name, ...input.names.furtherGroups];
  return [...input.groups.values()]
    .filter(({ name }) => names.includes(name))
    .filter((group) => isOfThisCluster(group, input) && !(OTHER_CONTROLLER_TAG in group.tags))
    .sort((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
}

/** The tags to keep on a resource. The stock controller does not name the Service on a security group. */
function tagsFor(input: ServiceInput, resource: "balancer" | "group"): StringMap {
  const { service, placement, settings, clusterTag } = input;
  const namesService = placement === "own" || resource === "balancer";
  return {
    ...settings.tags,
    ...(placement === "stock" && clusterTag && stockClusterTags(clusterTag)),
    ...(namesService && { [SERVICE_TAGS[placement]]: service.fullName }),
    ...(placement === "own" && { [CLUSTER_UID_TAG]: input.cluster.uid }),
  };
}

/** The tags to write on a resource that has `found`, or nothing if it has them all. */
export function tagsToAdd(
  input: ServiceInput,
  resource: "balancer" | "group",
  found: StringMap,
  more: StringMap = {},
): StringMap | undefined {
  return changedEntries(
    withTeardownTags(input, resource, { ...tagsFor(input, resource), ...more }, found),
    found,
  );
}

/** What the stock controller made never gets the cluster's UID, so that take-over writes nothing. */
export function tagsForNew(
  input: ServiceInput,
  resource: "balancer" | "group",
  more: StringMap = {},
): StringMap {
  return withTeardownTags(input, resource, {
    ...tagsFor(input, resource),
    ...more,
    [CLUSTER_UID_TAG]: input.cluster.uid,
  });
}

/**
 * `tags`, and under Weir's class those by which kOps and Cluster API find what to delete with the cluster. These
 * replace no value in `found`, and are left out if the resource has no room for them.
 */
function withTeardownTags(
  { placement, service, clusterTag, limits }: ServiceInput,
  resource: "balancer" | "group",
  tags: StringMap,
  found: StringMap = {},
): StringMap {
  if (placement !== "own" || !clusterTag) return tags;
  const teardown = {
    ...stockClusterTags({ id: clusterTag.id, legacy: true }),
    ...(resource === "balancer" && { [SERVICE_TAGS.stock]: service.fullName }),
  };
  const fits = countTags({ ...found, ...teardown, ...tags }) <= limits.tagsPerResource.max;
  const missing = Object.entries(teardown).filter(([key]) => fits && !(key in found));
  return { ...Object.fromEntries(missing), ...tags };
}

/** The tags that only the load balancer itself has. `name` is the one that it has, or is to get. */
export function balancerOnlyTags(input: PlanInput, name: string): StringMap {
  return {
    ...(restoresDefaults(input) && { [SCHEMA_TAG]: SCHEMA_VERSION }),
    ...(name !== input.names.balancer && { [SERVICE_UID_TAG]: input.service.uid }),
    ...(input.settings.listeners.some((one) => one.moreCertificates) && {
      [CERTIFICATE_LIST_TAG]: "managed",
    }),
  };
}
