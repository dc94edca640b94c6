// Counts a Service's rules, frontends, backends and IPs against Azure's size limits before anything is written.
// What is in the cloud counts first, and then each Service in order of age. Security groups are counted in security/.

import { groupBy, memoised } from "../../../model/collections.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import type { BackendPool, BalancingRule, LoadBalancer } from "../client/types.ts";
import type { DesiredState, ManagedService } from "../desired/state.ts";
import {
  countMembersByScaleSet,
  countNodesByScaleSet,
  frontendFor,
  liveRuleOf,
  PLAIN_VMS,
} from "../observed/outbound-rule.ts";
import type { ObservedState } from "../observed/state.ts";

import { collectionOf, type ResourceId, shortId } from "../rules/resource-id.ts";
import type { AzureSizeLimitName } from "../rules/size-limits.ts";
import {
  countBackends,
  memberLimitName,
  type PoolUse,
  poolUsesOf,
  presentSize,
  sizeOfPool,
} from "./backend-counts.ts";
import type { BalancerSet, BalancerView, DesiredFrontend } from "./balancer-set.ts";
import { type BlockingReason, refusedForNow } from "./blocking-reason.ts";
import { capsOn, nodeCount, type PoolSizeCaps, plannedSize } from "./capped-pools.ts";
import { withoutReadOnlyFields } from "./load-balancer-body.ts";
import { endpointBackends, memberAddresses } from "./node-pools.ts";
import { NodeRules } from "./node-rules.ts";
import type { OutboundPatch } from "./outbound/patch.ts";
import type { IpWrite } from "./public-ip.ts";
import { childKey, lowerName } from "./rule-index.ts";

/** One count against one limit. */
interface LimitCounter {
  readonly name: AzureSizeLimitName;
  readonly resource: string;
  used: number;
}

interface BalancerCounters {
  readonly caps: PoolSizeCaps;
  readonly rules: LimitCounter;
  readonly frontends: LimitCounter;
  readonly backends: LimitCounter;
  /** It gains the frontends that the plan adds. */
  readonly backendsByFrontend: Map<string, LimitCounter>;
}

interface LimitDemand {
  readonly counter: LimitCounter;
  readonly more: number;
  /** How `more` comes about, if that is not plain. */
  readonly arithmetic?: string;
}

const FEWER_RULES =
  "Remove ports or Services, put several behind one ingress controller, or spread those with no class over more load balancers (docs/multiple-load-balancers.md).";
const FEWER_NODES = "give some nodes the label node.kubernetes.io/exclude-from-external-load-balancers";
const FEWER_IPS = "or let several Services share one address.";

const REFUSALS: Readonly<Partial<Record<AzureSizeLimitName, readonly [code: string, remedy: string]>>> = {
  frontendsPerStandardLoadBalancer: ["FrontendLimitReached", `Remove Services, ${FEWER_IPS}`],
  frontendsPerBasicLoadBalancer: ["FrontendLimitReached", `Remove Services, ${FEWER_IPS}`],
  backendsPerFrontend: ["BackendLimitReached", `Spread the ports over several Services, or ${FEWER_NODES}.`],
  backendsPerLoadBalancer: [
    "BackendLimitReached",
    `Put Services behind one ingress controller, or ${FEWER_NODES}.`,
  ],
  publicIpsPerRegion: [
    "PublicIPLimitReached",
    `Have the quota raised and set quotas.publicIpsPerRegion in --config, ${FEWER_IPS}`,
  ],
  publicIpsPerResourceGroup: ["PublicIPLimitReached", `Put the IP in another resource group, ${FEWER_IPS}`],
  tagsPerResource: [
    "TagLimitReached",
    "Remove tags from the Service's pip-tags annotation, or from the cloud config.",
  ],
};

export class LimitCounts {
  readonly nodeRules: NodeRules;
  readonly #desired: DesiredState;
  readonly #balancers = new Map<ResourceId, BalancerCounters>();
  readonly #ips: LimitCounter;
  readonly #ipsByGroup = new Map<ResourceId, LimitCounter>();

  constructor(desired: DesiredState, observed: ObservedState, sets: readonly BalancerSet[]) {
    this.#desired = desired;
    for (const set of sets)
      for (const balancer of set.balancers) this.#balancers.set(balancer.id, countersOf(set, balancer));
    this.nodeRules = new NodeRules(desired, observed, sets, rulesOnNodes(desired, observed));
    this.#ips = { name: "publicIpsPerRegion", resource: "subscription", used: observed.publicIps.size };
    for (const [list, ids] of groupBy(observed.publicIps.keys(), collectionOf))
      this.#ipsIn(list).used = ids.length;
  }

  capsOn({ id }: BalancerView): PoolSizeCaps {
    return this.#balancers.get(id)?.caps ?? new Map();
  }

  allocateOutbound({ balancers }: ObservedState, patches: readonly OutboundPatch[]): void {
    const { id } = this.#desired.outbound.balancer;
    const added = patches
      .flatMap(({ addressIds }) => addressIds)
      .filter((path) => !frontendFor(balancers.get(id), path));
    const counters = this.#balancers.get(id);
    if (counters) counters.frontends.used += added.length;
  }

  /** Takes all that a Service lacks, or nothing. */
  allocate(
    balancer: BalancerView,
    service: ManagedService,
    frontends: readonly DesiredFrontend[],
    rules: readonly BalancingRule[],
    ipWrites: readonly IpWrite[],
  ): BlockingReason | undefined {
    const counters = this.#balancers.get(balancer.id);
    if (!counters) return undefined;
    const present = balancer.rulesByPrefix.get(service.namePrefix) ?? [];
    const moreRules = rules.length - present.length;
    const newFrontends = frontends.filter(
      ({ key }) => !balancer.frontends.has(key) && !counters.backendsByFrontend.has(key),
    );
    const backends = frontends.map((frontend) =>
      this.#backendDemand(balancer, counters, service, frontend, rules),
    );
    const size = Math.max(0, ...backends.map(({ members }) => members));
    const onNodes = this.nodeRules.demandOf(balancer, service, rules);
    const demands: LimitDemand[] = [
      { counter: counters.rules, more: moreRules },
      { counter: nicCounter(onNodes), more: onNodes.more },
      { counter: counters.frontends, more: newFrontends.length },
      ...backends,
      {
        counter: counters.backends,
        more: moreRules * size,
        arithmetic: `${moreRules} rules times ${size} nodes`,
      },
      ...this.#ipDemands(ipWrites),
    ].filter(({ more }) => more > 0);
    const refusal =
      tooManyRules(this.#desired, counters.rules, moreRules) ??
      demands.map((one) => this.#refusal(one)).find(Boolean);
    if (refusal) return refusal;
    for (const { counter, more } of demands) counter.used += more;
    onNodes.take();
    for (const { key, counter } of backends) counters.backendsByFrontend.set(key, counter);
    return undefined;
  }

  /** With all that has been allocated. */
  counters(): LimitCounter[] {
    const ofBalancers = [...this.#balancers.values()].flatMap(
      ({ rules, frontends, backends, backendsByFrontend }) => [
        rules,
        frontends,
        backends,
        ...backendsByFrontend.values(),
      ],
    );
    const ofIps = this.#desired.limits.publicIpsPerRegion.isConfigured ? [this.#ips] : [];
    return [...ofBalancers, nicCounter(this.nodeRules.fullest()), ...ofIps, ...this.#ipsByGroup.values()];
  }

  #backendDemand(
    balancer: BalancerView,
    { caps, backendsByFrontend }: BalancerCounters,
    service: ManagedService,
    { key, family }: DesiredFrontend,
    wanted: readonly BalancingRule[],
  ): LimitDemand & { readonly key: string; readonly members: number } {
    const on = (rules: readonly BalancingRule[] = []): BalancingRule[] =>
      rules.filter(({ properties }) => childKey(properties.frontendIPConfiguration) === key);
    const { namePrefix, hasLocalPools } = service;
    const nodes = hasLocalPools
      ? endpointBackends(this.#desired, service, family).size
      : nodeCount(this.#desired, balancer, family);
    const [first] = on(wanted);
    const rules = on(wanted).length - on(balancer.rulesByPrefix.get(namePrefix)).length;
    const members = Math.max(
      Math.min(caps.get(namePrefix)?.members ?? Infinity, nodes),
      presentSize(balancer, childKey(first?.properties.backendAddressPool)),
    );
    const counter = backendsByFrontend.get(key) ?? frontendCounter(balancer, key, 0);
    return {
      key,
      members,
      counter,
      more: rules * members,
      arithmetic: `${rules} rules times ${members} nodes`,
    };
  }

  #ipDemands(writes: readonly IpWrite[]): LimitDemand[] {
    const { limits } = this.#desired;
    const created = writes.filter(({ before }) => !before);
    const byGroup = [...groupBy(created, ({ id }) => collectionOf(id))].map(([list, { length }]) => ({
      counter: this.#ipsIn(list),
      more: length,
    }));
    const tags = writes.map(({ path, after }) => ({
      counter: { name: "tagsPerResource" as const, resource: `public IP ${shortId(path)}`, used: 0 },
      more: Object.keys(after?.tags ?? {}).length,
    }));
    // The default depends on the subscription's offer, so only a configured quota can be counted against.
    const inRegion = limits.publicIpsPerRegion.isConfigured
      ? [{ counter: this.#ips, more: created.length }]
      : [];
    return [...inRegion, ...byGroup, ...tags];
  }

  #ipsIn(list: ResourceId): LimitCounter {
    const resource = `resource group ${list.split("/")[4]}`;
    const counter = this.#ipsByGroup.get(list) ?? { name: "publicIpsPerResourceGroup", resource, used: 0 };
    this.#ipsByGroup.set(list, counter);
    return counter;
  }

  #refusal({ counter: { name, resource, used }, more, arithmetic }: LimitDemand): BlockingReason | undefined {
    const { max, unit, adjustable, isConfigured } = this.#desired.limits[name];
    const wasRaised = adjustable && !isConfigured && used > max;
    if (used + more <= max || wasRaised) return undefined;
    const [code, remedy] = REFUSALS[name] ?? ["RuleLimitReached", FEWER_RULES];
    const needs = `${more} more${arithmetic ? ` (${arithmetic})` : ""}`;
    return refusedForNow(
      code,
      `Azure allows ${max} ${unit}. The ${resource} has ${used}, and the Service needs ${needs}.`,
      remedy,
    );
  }
}

/** The cloud config can set a lower limit than Azure's. */
function tooManyRules(
  { config }: DesiredState,
  { resource, used }: LimitCounter,
  more: number,
): BlockingReason | undefined {
  if (more <= 0 || used + more <= (config.maxRules ?? Infinity)) return undefined;
  return refusedForNow(
    "RuleLimitReached",
    `The ${resource} has ${used} rules of at most ${config.maxRules}, and the Service needs ${more} more.`,
    "Remove ports or Services, or raise maximumLoadBalancerRuleCount in the cloud config.",
  );
}

function countersOf(set: BalancerSet, balancer: BalancerView): BalancerCounters {
  const { path, sku, frontends } = balancer;
  const { loadBalancingRules = [], inboundNatRules = [] } = balancer.resource?.properties ?? {};
  const resource = `load balancer ${shortId(path)}`;
  const caps = capsOn(set, balancer);
  // A pool may be about to grow or to shrink, and a new rule must fit either way.
  const sizeOf = (use: PoolUse): number =>
    Math.max(presentSize(balancer, use.pool), plannedSize(set.desired, balancer, caps, use));
  const { total, byFrontend } = countBackends(poolUsesOf(balancer.resource), sizeOf);
  return {
    caps,
    rules: {
      name: `rulesPer${sku}LoadBalancer`,
      resource,
      used: loadBalancingRules.length + inboundNatRules.length,
    },
    frontends: { name: `frontendsPer${sku}LoadBalancer`, resource, used: frontends.size },
    backends: { name: "backendsPerLoadBalancer", resource, used: total },
    backendsByFrontend: new Map(
      [...byFrontend].map(([key, used]) => [key, frontendCounter(balancer, key, used)]),
    ),
  };
}

function nicCounter({ node = "each node", used }: { node: string | undefined; used: number }): LimitCounter {
  return { name: "rulesPerNic", resource: `network interface of ${node}`, used };
}

function frontendCounter({ frontends }: BalancerView, key: string, used: number): LimitCounter {
  return { name: "backendsPerFrontend", resource: `frontend ${frontends.get(key)?.address ?? key}`, used };
}

/** A node's interface counts the rules of every balancer that it is behind, whoever wrote them. */
function rulesOnNodes(desired: DesiredState, { balancers }: ObservedState): number {
  const { outbound } = desired;
  const missing = outbound.rules.filter((rule) => !liveRuleOf(balancers.get(outbound.balancer.id), rule));
  let count = missing.length;
  for (const [id, balancer] of balancers) {
    const isOurs = desired.balancers.has(id) || id === outbound.balancer.id;
    const pools = (balancer.properties.backendAddressPools ?? []).filter(
      (pool) => isOurs || holdsNodes(desired, pool),
    );
    const keys = new Set(pools.map(lowerName));
    count += poolUsesOf(balancer).filter(({ pool }) => keys.has(pool)).length;
  }
  return count;
}

/** Other clusters can keep their balancers in the same resource group. */
export function holdsNodes({ backends, outbound }: DesiredState, pool: BackendPool): boolean {
  const nodes = countNodesByScaleSet(outbound.machines);
  return (
    [...countMembersByScaleSet(pool).keys()].some(
      (scaleSet) => scaleSet !== PLAIN_VMS && nodes.has(scaleSet),
    ) || memberAddresses(pool).some((address) => backends.IPv4.has(address) || backends.IPv6.has(address))
  );
}

const requestBytesOf = memoised((balancer: LoadBalancer) =>
  Buffer.byteLength(JSON.stringify(withoutReadOnlyFields(balancer))),
);

/** For the headroom metrics: the counters, and the limits that no single Service's demand can reach. */
export function balancerUsage(
  desired: DesiredState,
  sets: readonly BalancerSet[],
  capacity: LimitCounts,
): LimitUsage[] {
  const others = sets
    .flatMap(({ balancers }) => balancers)
    .flatMap((balancer): LimitCounter[] => {
      const { resource, path, pools } = balancer;
      // A capped pool is full by design.
      const members = pools
        .filter(({ cap }) => cap === undefined)
        .map((pool) => ({
          name: memberLimitName(balancer),
          resource: `backend pool ${shortId(pool.path)}`,
          used: sizeOfPool(pool.resource),
        }));
      const name = `load balancer ${shortId(path)}`;
      return resource
        ? [...members, { name: "requestBytes", resource: name, used: requestBytesOf(resource) }]
        : [];
    });
  return [...capacity.counters(), ...others].map((counter) => ({
    ...counter,
    limit: desired.limits[counter.name],
  }));
}
