import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import type { Call } from "../client/client.ts";
import { ownGroupsOf, type ServiceInput } from "../plan/input.ts";
import { hasClusterTag, otherClusterIn, SERVICE_TAGS, SERVICE_UID_TAG } from "../rules/tags.ts";
import { completeClassicBalancer, findClassicBalancer } from "./read-classic.ts";
import {
  completeNetworkBalancer,
  completeTargetGroup,
  findNetworkBalancer,
  findTargetGroup,
  listTargetGroups,
} from "./read-network.ts";
import { withRequestedDetails } from "./read-requested.ts";
import { withTags } from "./read-tags.ts";
import type { Balancer, ServiceResources, TargetGroup } from "./resources.ts";

/**
 * Picks one Service's resources from the lists, and reads what the lists leave out. A list can lag, so whatever the
 * Service should have, or had in `known`, counts as absent only after a read by its name.
 */
export async function readServiceResources(
  call: Call,
  input: ServiceInput,
  listed: ServiceResources,
  known: ServiceResources | undefined,
): Promise<ServiceResources> {
  const named = await candidateBalancers(call, input, listed, known);
  const complete = (balancer: Balancer): Promise<Balancer> =>
    balancer.kind === "network"
      ? completeNetworkBalancer(call, balancer)
      : completeClassicBalancer(call, balancer);
  const completed = await Promise.all(named.map(complete));
  const isAttached = ({ balancerIds }: TargetGroup): boolean =>
    named.some(({ id }) => balancerIds.includes(id));
  const isLoose = ({ name, balancerIds }: TargetGroup): boolean =>
    balancerIds.length === 0 && name.startsWith(input.names.targetGroupPrefix);
  const isCandidate = (group: TargetGroup): boolean => isAttached(group) || isLoose(group);
  const found = await withForwardedTo(call, completed, listed.targetGroups.filter(isCandidate));
  const unlisted = await Promise.all(
    missingTargetGroups(input, named, found, known).map((name) => findTargetGroup(call, name)),
  );
  const candidates = [...found, ...unlisted.filter((group) => group !== undefined).filter(isCandidate)];
  const { balancers, targetGroups } = await withTags(call, completed, candidates);
  const mine = targetGroups.filter((group) => isMine(group, input));
  const isOwned = ({ name, tags }: Balancer): boolean =>
    name === input.names.balancer || tags[SERVICE_UID_TAG] === input.service.uid;
  const withDetails = (balancer: Balancer): Balancer | Promise<Balancer> =>
    balancer.kind === "network" ? withRequestedDetails(call, balancer, input.settings) : balancer;
  return {
    balancers: await Promise.all(balancers.filter(isOwned).map(withDetails)),
    isNameTaken: balancers.some((balancer) => balancer.name === input.settings.name && !isOwned(balancer)),
    targetGroups: await Promise.all(mine.map((group) => completeTargetGroup(call, group))),
  };
}

/** The name annotation can be edited later, so it also follows the Service's groups and its published hostname. */
async function candidateBalancers(
  call: Call,
  input: ServiceInput,
  listed: ServiceResources,
  known: ServiceResources | undefined,
): Promise<Balancer[]> {
  const { service, placement, settings, names } = input;
  const byDefaultName = await balancersNamed(call, names.balancer, listed);
  if (byDefaultName.length > 0 || placement === "stock") return byDefaultName;
  const ownGroupIds = ownGroupsOf(input).map(({ id }) => id);
  const forwardingIds = listed.targetGroups
    .filter(({ name }) => name.startsWith(names.targetGroupPrefix))
    .flatMap(({ balancerIds }) => balancerIds);
  const isLinked = ({ id, groupIds }: Balancer): boolean =>
    forwardingIds.includes(id) || groupIds.some((group) => ownGroupIds.includes(group));
  const otherNames = new Set([
    settings.name,
    ...[...(known?.balancers ?? []), ...listed.balancers.filter(isLinked)].map(({ name }) => name),
    // A Network Load Balancer's DNS name is its name, a hyphen, an id, and then `.elb.`.
    ...service.ingress.map(({ hostname = "" }) => /^([^.]{1,32})-\w+\.elb\./.exec(hostname)?.[1]),
  ]);
  const find = (name: string): Balancer | Promise<Balancer | undefined> =>
    listed.balancers.find((one) => one.kind === "network" && one.name === name) ??
    findNetworkBalancer(call, name);
  const found = await Promise.all(
    [...otherNames].flatMap((name) => (name && name !== names.balancer ? [find(name)] : [])),
  );
  return found.filter((balancer) => balancer !== undefined);
}

async function balancersNamed(call: Call, name: string, listed: ServiceResources): Promise<Balancer[]> {
  const inList = listed.balancers.filter((balancer) => balancer.name === name);
  if (inList.length > 0) return inList;
  const found = await Promise.all([findNetworkBalancer(call, name), findClassicBalancer(call, name)]);
  return found.filter((balancer) => balancer !== undefined);
}

/** Adds the target groups that a listener forwards to and the list lacks. */
async function withForwardedTo(
  call: Call,
  balancers: readonly Balancer[],
  listed: readonly TargetGroup[],
): Promise<readonly TargetGroup[]> {
  const isListed = (id: string | undefined): boolean => listed.some((group) => group.id === id);
  const balancer = balancers.find((one) => one.kind === "network");
  if (!balancer?.listeners.some(({ targetGroupId }) => targetGroupId && !isListed(targetGroupId)))
    return listed;
  return [...listed, ...(await listTargetGroups(call, balancer.id)).filter(({ id }) => !isListed(id))];
}

/** Target groups are created after their load balancer and deleted after it, so a new Service has none. */
function missingTargetGroups(
  { service, settings, names, clusterTag }: ServiceInput,
  balancers: readonly Balancer[],
  found: readonly TargetGroup[],
  known: ServiceResources | undefined,
): string[] {
  const mayHaveSome = settings.kind === "network" && (balancers.length > 0 || service.deleting);
  const wanted = (mayHaveSome ? settings.listeners : [])
    .filter(({ backendPort }) => !found.some(({ port }) => port === backendPort))
    .map((listener) => names.targetGroup(listener, clusterTag?.id ?? "", settings.targetType));
  const all = new Set([...wanted, ...(known?.targetGroups.map(({ name }) => name) ?? [])]);
  return [...all].filter((name) => !found.some((group) => group.name === name));
}

/** A stock name holds only eight letters of the Service's, and no UID, so there the tags must say it. */
function isMine({ name, tags, balancerIds }: TargetGroup, input: ServiceInput): boolean {
  const { service, placement, names, cluster, clusterTag } = input;
  if (otherClusterIn(tags, cluster.uid, clusterTag) !== undefined) return false;
  if (placement === "own") return name.startsWith(names.targetGroupPrefix);
  const isOfCluster = balancerIds.length > 0 || CLUSTER_UID_TAG in tags || hasClusterTag(tags, clusterTag);
  return name.startsWith("k8s-") && tags[SERVICE_TAGS.stock] === service.fullName && isOfCluster;
}
