// Warnings about Services and balancers on which no write has failed.

import type { Notice } from "../../../controller/provider.ts";
import type { Problem } from "../../../model/failure.ts";
import { creatorOf } from "../observed/state.ts";
import { annotationKey } from "../rules/annotations.ts";
import { CONFIGURATIONS_KEY } from "../rules/balancer-request.ts";
import { looksLikeNamePrefix, namePrefixIn } from "../rules/names.ts";
import { sameId, shortId } from "../rules/resource-id.ts";
import { memberLimitName } from "./backend-counts.ts";
import { isLastFrontendStuck } from "./balancer-patch.ts";
import { type BalancerSet, type BalancerView, balancerOf } from "./balancer-set.ts";
import { hasNoChildren } from "./load-balancer.ts";
import { memberAddresses } from "./node-pools.ts";
import type { NodeRules } from "./node-rules.ts";
import type { Orphan } from "./orphans.ts";
import { foreignRuleWarnings, type InboundRule } from "./security/foreign-rules.ts";
import type { BalancerSetPlan } from "./security-group.ts";
import { type ServicePlan, unusableBalancer } from "./service.ts";

const BASIC_IS_RETIRED: Problem = {
  code: "BasicSkuRetired",
  cause:
    "The Service is on a Basic load balancer, which Azure retired on 30 September 2025. It refuses new Basic IPs and load balancers.",
  remedy:
    "Move the cluster to Standard: https://learn.microsoft.com/azure/load-balancer/load-balancer-basic-upgrade-guidance",
};

const IP_TAGS_ARE_FIXED: Problem = {
  code: "AnnotationNotHonoured",
  cause: `The annotation ${annotationKey("pip-ip-tags")} applies only when an IP is made, and Weir does not replace an address to apply it.`,
  remedy: "Create the Service again, or pin an IP that has these IP tags.",
};

const ROUTING_PREFERENCE_IGNORED: Problem = {
  code: "AnnotationNotHonoured",
  cause: `The annotation ${annotationKey("pip-ip-tags")} asks for Internet routing preference, which Azure ignores in front of an IP-based pool. It routes and bills the traffic as on its own network.`,
  remedy: "Remove that IP tag, or use an unclassed Service on a balancer with NIC-based pools.",
};

export function serviceWarnings(
  set: BalancerSetPlan,
  plan: ServicePlan,
  securityRules: readonly InboundRule[],
): Problem[] {
  const { spec, namePrefix } = plan.service;
  const shortfall = set.security.shortfalls.get(namePrefix)?.failure;
  const { refusals } = spec.verdict;
  return [
    // The first refusal is the Service's condition.
    ...refusals.slice(1),
    ...(shortfall && (refusals.length > 0 || !plan.balancing) ? [shortfall] : []),
    ...spec.verdict.warnings,
    ...(balancerOf(set, plan.service).sku === "Basic" ? [BASIC_IS_RETIRED] : []),
    ...foreignRuleWarnings(plan, securityRules),
    ...(ignoresRoutingPreference(set, plan) ? [ROUTING_PREFERENCE_IGNORED] : []),
    ...(lacksIpTags(set, plan) ? [IP_TAGS_ARE_FIXED] : []),
  ];
}

/** Azure accepts such an IP in front of an IP-based pool, and routes it over its own network all the same. */
function ignoresRoutingPreference(set: BalancerSet, { service }: ServicePlan): boolean {
  const { internal, ipTags } = service.spec;
  const isAsked = Object.entries(ipTags).some(
    ([type, value]) => sameId(type, "RoutingPreference") && sameId(value, "Internet"),
  );
  return isAsked && !internal && balancerOf(set, service).pools.some(({ type }) => type === "ip");
}

function lacksIpTags({ observed }: BalancerSet, { service, balancing }: ServicePlan): boolean {
  return Object.entries(service.spec.ipTags).some(([type, value]) =>
    balancing?.frontends.some(({ ipId }) => {
      const seen = ipId && (observed.publicIps.get(ipId)?.properties.ipTags ?? []);
      return seen && !seen.some(({ ipTagType, tag }) => sameId(ipTagType, type) && sameId(tag, value));
    }),
  );
}

export function balancerNotices(set: BalancerSet, nodeRules: NodeRules): Notice[] {
  return set.balancers.flatMap((balancer): Notice[] => {
    const { resource, path } = balancer;
    const unusable = unusableBalancer(set, balancer);
    const isUnclaimed = hasNoChildren(resource) && creatorOf(resource) === undefined;
    return [
      ...(unusable?.kind === "refused" ? [unusable.failure] : []),
      ...lastFrontendKept(set, balancer),
      ...frontendsKeptForPrivateLink(balancer),
      ...(isUnclaimed ? [orphanNotice({ description: `empty load balancer ${shortId(path)}` })] : []),
      ...poolsKept(balancer),
      ...poolsFull(set, balancer),
      ...notDrained(set, balancer),
      // A `Local` Service says so in its own condition.
      ...balancer.pools.flatMap(
        (pool) => (pool.hasRules && !pool.isLocal && nodeRules.failureOf(pool)) || [],
      ),
    ];
  });
}

function lastFrontendKept(set: BalancerSet, balancer: BalancerView): Notice[] {
  const isOfDeletedService = (prefix: string): boolean =>
    looksLikeNamePrefix(prefix, set.placement) && !set.desired.inUse.namePrefixes.has(prefix);
  if (
    !isLastFrontendStuck(set, balancer) ||
    ![...balancer.frontendsByPrefix.keys()].every(isOfDeletedService)
  )
    return [];
  return [
    {
      code: "LastFrontendKept",
      cause: `The load balancer ${shortId(balancer.path)} keeps a deleted Service's frontend and address, since Azure requires a frontend while there are pools, probes or members that are not Weir's.`,
      remedy: "Remove those, or delete the load balancer.",
    },
  ];
}

function frontendsKeptForPrivateLink({
  privateLinks,
  rulesByFrontend,
  path,
  placement,
}: BalancerView): Notice[] {
  return [...privateLinks]
    .filter(([key, { isManaged }]) => !isManaged && !rulesByFrontend.has(key))
    .filter(([key]) => looksLikeNamePrefix(namePrefixIn(key, placement), placement))
    .map(([key, { resource }]) => ({
      code: "FrontendKept",
      cause: `The load balancer ${shortId(path)} keeps the frontend ${key}, which no Service uses, since the Private Link service ${shortId(resource.id)} is on it and is not this cluster's.`,
      remedy: "Delete that Private Link service, if it is no longer needed.",
    }));
}

function poolsKept({ pools }: BalancerView): Notice[] {
  return pools
    .filter(({ type, hasRules, isLocal, nodes }) => type === "ip" && hasRules && !isLocal && nodes.size === 0)
    .filter(({ resource }) => memberAddresses(resource).length > 0)
    .map(({ path }) => ({
      code: "PoolKept",
      cause: `No node is left for the pool ${shortId(path)}, so Weir keeps its last members.`,
      remedy: "Add nodes, or check their exclusion labels and addresses.",
    }));
}

/** Why a shared pool has no member although the cluster has eligible nodes. */
export const NO_NODE_ASSIGNED: Problem = {
  code: "NoNodeAssigned",
  cause: "None of the nodes is assigned to its load balancer.",
  remedy: `Add nodes to its primaryVMSet, or give it a nodeSelector in ${CONFIGURATIONS_KEY}.`,
};

function poolsFull({ desired }: BalancerSet, balancer: BalancerView): Notice[] {
  const { max, unit } = desired.limits[memberLimitName(balancer)];
  return (
    balancer.pools
      .filter(({ hasRules, cap, nodes }) => hasRules && cap === undefined && nodes.size > max)
      // Node groups report a full Basic pool, since they know which machines stay out.
      .filter(() => balancer.sku === "Standard")
      .map(({ path }) => ({
        code: "PoolFull",
        cause: `Azure allows ${max} ${unit}, so some nodes stay out of the pool ${shortId(path)}.`,
        remedy: "Choose which, with the label node.kubernetes.io/exclude-from-external-load-balancers.",
      }))
  );
}

/** Only kube-proxy's own health check fails on a node that is being removed. A probe of a node port goes on passing. */
function notDrained({ desired }: BalancerSet, { pools }: BalancerView): Notice[] {
  if (desired.config.sharedProbe) return [];
  return pools
    .filter(
      ({ hasRules, givesEgress, family }) => hasRules && givesEgress && desired.draining[family].size > 0,
    )
    .map(({ path }) => ({
      code: "NodeNotDrained",
      cause: `Nodes that an autoscaler is removing stay in the pool ${shortId(path)}, which gives them egress, and get new connections until they are gone.`,
      remedy:
        'Set "clusterServiceLoadBalancerHealthProbeMode": "shared" in the cloud config, so that the probe of kube-proxy drains them.',
    }));
}

export function orphanNotice({ description }: Pick<Orphan, "description">): Notice {
  return {
    code: "LeftoverResource",
    cause: `The ${description} belongs to no Service here. It lacks this cluster's UID tag, so Weir leaves it.`,
    remedy: "Delete it by hand, unless another cluster of the same name uses it.",
  };
}
