// Finds the resources that have no Service.
import type { Notice, PassState } from "../../../controller/provider.ts";
import type { StringMap } from "../../../model/objects.ts";
import { CLUSTER_UID_TAG, FINALIZERS, type Placement, placementOf } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import { ignoreNotFound } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { type RemovalSet, rulesWhere } from "../plan/removal.ts";
import { isInheritedHealthRule, isNodeGroupOf, isNodeRuleOf, revocable } from "../plan/rule-ownership.ts";
import type { ClusterTag } from "../rules/config.ts";
import {
  directRuleDescription,
  HEALTH_RULE,
  MTU_RULE,
  NAME_PATTERNS,
  namesOf,
  sharedRuleDescription,
  stockBalancerName,
} from "../rules/names.ts";
import { clusterIdsIn, hasClusterTag, SERVICE_TAGS, SERVICE_UID_TAG } from "../rules/tags.ts";
import type { AwsCache } from "./cache.ts";
import { completeNetworkBalancer, findNetworkBalancer } from "./read-network.ts";
import { withTags } from "./read-tags.ts";
import type { Balancer, IngressRule, SecurityGroup, SecurityGroups, TargetGroup } from "./resources.ts";

export interface Orphan extends RemovalSet {
  readonly name: string;
  readonly tags: StringMap;
}

interface OrphanSearchResult {
  /** Tagged with this cluster's UID, and claimed by no Service that the API server has. */
  readonly orphans: readonly Orphan[];
  /** Those that only look like this cluster's. Cluster ids collide, so they are reported and left. */
  readonly notices: readonly Notice[];
}

const NOTHING = { balancers: [], targetGroups: [], groups: [], rules: new Map() };

export async function findOrphans(cache: AwsCache, state: PassState): Promise<OrphanSearchResult> {
  const { unclaimed, groupsInUse } = await readUnclaimed(cache, state, cache.listsNotBeforeMs(state));
  const { uid, name } = state.cluster;
  const isTagged = ({ tags }: Orphan): boolean => tags[CLUSTER_UID_TAG] === uid;
  const looksOurs = ({ name, tags }: Orphan): boolean =>
    !(CLUSTER_UID_TAG in tags) &&
    hasClusterTag(tags, cache.instances.clusterTag) &&
    (SERVICE_TAGS.stock in tags || name.startsWith("k8s-elb-"));
  const suspects = unclaimed.filter((one) => isTagged(one) || looksOurs(one));
  const fresh = suspects.length > 0 ? new NamesInUse(await state.freshServices(), name) : undefined;
  const confirmed = suspects.filter((one) => !fresh?.has(one));
  const isUnusedSharedRule = ({ description, source }: IngressRule): boolean =>
    (description === sharedRuleDescription(uid) && !groupsInUse.has(source)) ||
    // The removal keeps those that some Service needs.
    description === directRuleDescription(uid);
  const isLeftHealthRule = await healthRulesOfDeletedBalancers(cache, state);
  return {
    orphans: [
      ...confirmed.filter(isTagged),
      {
        ...NOTHING,
        name: "shared rules",
        tags: {},
        rules: rulesWhere(
          cache.groups.current(),
          (rule, group) => isUnusedSharedRule(rule) || isLeftHealthRule(rule, group),
        ),
      },
    ],
    notices: confirmed.filter(looksOurs).map(orphanNotice),
  };
}

/**
 * A health check rule outlives its load balancer while another Service needs it, and that Service can go without
 * ever being seen to use it. Only Weir leaves such a rule: the stock controller revokes it with its client rules.
 */
async function healthRulesOfDeletedBalancers(
  cache: AwsCache,
  state: PassState,
): Promise<(rule: IngressRule, group: SecurityGroup) => boolean> {
  const input = cache.clusterInput(state);
  const isCandidate = (rule: IngressRule, group: SecurityGroup): boolean =>
    state.placements.includes("stock") &&
    isInheritedHealthRule(rule, group) &&
    hasClusterTag(group.tags, input.clusterTag) &&
    clusterIdsIn(group.tags).length === 1;
  const nameIn = ({ description }: IngressRule): string => description.slice(HEALTH_RULE.length);
  const unneeded = [...input.groups.values()].flatMap((group) =>
    revocable(
      group,
      group.rules.filter((rule) => isCandidate(rule, group)),
      input,
    ),
  );
  const inUse = new Set(input.otherServices.map(stockBalancerName));
  const deleted = new Set<string>();
  for (const name of new Set(unneeded.map(nameIn))) {
    if (!NAME_PATTERNS.stock.test(name) || inUse.has(name)) continue;
    if (!(await findNetworkBalancer(cache.reader(state), name))) deleted.add(name);
  }
  return (rule, group) => isCandidate(rule, group) && deleted.has(nameIn(rule));
}

async function readUnclaimed(
  cache: AwsCache,
  state: PassState,
  notBeforeMs: number,
): Promise<{ unclaimed: Orphan[]; groupsInUse: Set<string> }> {
  const call = cache.reader(state);
  await cache.refreshGroups(state, notBeforeMs);
  await cache.instances.refresh(call, state.nodes, -Infinity);
  const listed = await cache.listed(state, notBeforeMs);
  const namesInUse = new NamesInUse(cache.latestServices, state.cluster.name);
  const isCandidate = (resource: Pick<Orphan, "name" | "tags">): boolean =>
    (SERVICE_UID_TAG in resource.tags ||
      state.placements.some((placement) => NAME_PATTERNS[placement].test(resource.name))) &&
    !namesInUse.has(resource);
  // What a load balancer still uses is deleted in a later round, after that load balancer.
  const looseTargetGroups = listed.targetGroups.filter(({ balancerIds }) => balancerIds.length === 0);
  const groupsInUse = new Set(listed.balancers.flatMap(({ groupIds }) => groupIds));
  // A load balancer whose Service chose its name shows in a list only by the groups that it uses.
  const isOwnCandidate = (group: SecurityGroup | TargetGroup): boolean =>
    NAME_PATTERNS.own.test(group.name) && isCandidate(group);
  const linkedIds = new Set([
    ...listed.targetGroups.filter(isOwnCandidate).flatMap(({ balancerIds }) => balancerIds),
    ...[...cache.groups.current().values()].filter(isOwnCandidate).map(({ id }) => id),
  ]);
  const isLinked = ({ id, groupIds }: Balancer): boolean =>
    [id, ...groupIds].some((one) => linkedIds.has(one));
  const tagged = await withTags(
    call,
    listed.balancers.filter((balancer) => isCandidate(balancer) || isLinked(balancer)),
    looseTargetGroups.filter(isCandidate),
  );
  const balancers = await Promise.all(
    tagged.balancers.map((balancer) => withProtection(call, balancer, state.cluster.uid)),
  );
  const groups = cache.groups.current();
  const unclaimed = [
    ...balancers.map((balancer) => ofBalancer(balancer, groups, cache.instances.clusterTag)),
    ...tagged.targetGroups.map(ofTargetGroup),
    ...[...groups.values()]
      .filter((group) => !groupsInUse.has(group.id) && isCandidate(group))
      .map((group) => ofGroup(group, groups)),
  ];
  return { unclaimed: unclaimed.filter(isCandidate), groupsInUse };
}

/** Deletion protection is an attribute, which lists leave out. Only what Weir may delete is worth the read. */
async function withProtection(call: Call, balancer: Balancer, clusterUid: string): Promise<Balancer> {
  if (balancer.kind !== "network" || balancer.tags[CLUSTER_UID_TAG] !== clusterUid) return balancer;
  return (await completeNetworkBalancer(call, balancer).catch(ignoreNotFound)) ?? balancer;
}

function ofBalancer(balancer: Balancer, groups: SecurityGroups, clusterTag: ClusterTag | undefined): Orphan {
  const { name, tags, kind } = balancer;
  const hasMtuRules = kind === "network" && NAME_PATTERNS.stock.test(name);
  const isItsRule = (rule: IngressRule, group: SecurityGroup): boolean =>
    isNodeRuleOf(rule, name, []) ||
    (hasMtuRules && rule.description === MTU_RULE && isNodeGroupOf(group, name, clusterTag));
  return { ...NOTHING, name, tags, balancers: [balancer], rules: rulesWhere(groups, isItsRule) };
}

function ofTargetGroup(group: TargetGroup): Orphan {
  return { ...NOTHING, name: group.name, tags: group.tags, targetGroups: [group] };
}

function ofGroup(group: SecurityGroup, groups: SecurityGroups): Orphan {
  const { id, name, tags } = group;
  return {
    ...NOTHING,
    name,
    tags,
    groups: [group],
    rules: rulesWhere(groups, (rule) => isNodeRuleOf(rule, name, [id])),
  };
}

function orphanNotice({ name, balancers, groups }: Orphan): Notice {
  const what = balancers.length > 0 ? "Load balancer" : groups.length > 0 ? "Security group" : "Target group";
  return {
    code: "OrphanedResource",
    cause: `${what} ${name} has this cluster's tag and no Service. It lacks the cluster's UID, so Weir leaves it.`,
    remedy: "Delete it, unless it belongs to another cluster with the same id.",
  };
}

/** The finalizer counts too: it stays on a Service that has changed its type until its resources are deleted. */
export function mayHaveResources(service: Service, placement: Placement): boolean {
  return placementOf(service) === placement || service.finalizers.includes(FINALIZERS[placement]);
}

const PLACEMENTS: readonly Placement[] = ["own", "stock"];

/** The names that a set of Services may have resources under, whether or not Weir serves them. */
export class NamesInUse {
  readonly #names = new Set<string>();
  readonly #ownTargetGroupPrefixes = new Set<string>();
  readonly #ownUids = new Set<string | undefined>();
  readonly #stockServices = new Set<string | undefined>();

  constructor(services: readonly Service[], clusterName: string) {
    for (const service of services) {
      for (const placement of PLACEMENTS) {
        if (!mayHaveResources(service, placement)) continue;
        const { balancer, groups, furtherGroups, targetGroupPrefix } = namesOf(
          service,
          placement,
          clusterName,
        );
        for (const name of [balancer, groups.network.name, groups.classic.name, ...furtherGroups])
          this.#names.add(name);
        if (placement === "own") this.#ownUids.add(service.uid);
        if (placement === "own") this.#ownTargetGroupPrefixes.add(targetGroupPrefix);
        else this.#stockServices.add(service.fullName);
      }
    }
  }

  /** A stock target group is known by its tags alone, so without them it counts as unclaimed. */
  has({ name, tags }: { readonly name: string; readonly tags: StringMap }): boolean {
    return (
      this.#names.has(name) ||
      this.#ownUids.has(tags[SERVICE_UID_TAG]) ||
      this.#ownTargetGroupPrefixes.has(name.replace(/[^-]*$/, "")) ||
      (name.startsWith("k8s-") && this.#stockServices.has(tags[SERVICE_TAGS.stock]))
    );
  }
}
