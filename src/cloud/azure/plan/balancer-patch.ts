// One Service's change to a balancer, and how several are applied together.

import type { BalancingRule, Frontend, LoadBalancer, Probe } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { looksLikeNamePrefix, namePrefixIn, SHARED_PROBE } from "../rules/names.ts";
import type { BalancerSet, BalancerView, DesiredFrontend } from "./balancer-set.ts";
import { type RulesAndProbes, sameProbe, sameRule } from "./balancing-rules.ts";
import { childKey, lowerName } from "./rule-index.ts";

export interface BalancerPatch {
  readonly service: ManagedService;
  /** Children to add, or to replace by name. */
  readonly frontends: readonly Frontend[];
  readonly rules: readonly BalancingRule[];
  readonly probes: readonly Probe[];
  /** The names of the pools to create. */
  readonly pools: readonly string[];
  readonly removedRules: readonly string[];
  /** These are removed only if nothing refers to them once every patch is applied. */
  readonly releasedProbes: readonly string[];
  readonly releasedFrontends: readonly string[];
  readonly releasedPools: readonly string[];
}

/** The last version of a balancer that had exactly these rules and probes, so that later plans skip the comparison. */
const foundOn = new WeakMap<RulesAndProbes, LoadBalancer["properties"] | undefined>();

/** What has to change for a Service to have just these frontends, rules and probes on a balancer. */
export function patchOf(
  balancer: BalancerView,
  service: ManagedService,
  frontends: readonly DesiredFrontend[],
  wanted: RulesAndProbes,
): BalancerPatch {
  const version = balancer.resource?.properties;
  // Which pools are a Service's own depends on the other Services too.
  const dependsOnMore =
    frontends.some(({ isNew }) => isNew) || balancer.localPoolsByPrefix.has(service.namePrefix);
  if (version && !dependsOnMore && foundOn.get(wanted) === version) return emptyPatch(service);
  const patch = diffRules(balancer, service, frontends, wanted);
  if (isEmptyPatch(patch)) foundOn.set(wanted, version);
  return patch;
}

function emptyPatch(service: ManagedService): BalancerPatch {
  return {
    service,
    frontends: [],
    rules: [],
    probes: [],
    pools: [],
    removedRules: [],
    releasedProbes: [],
    releasedFrontends: [],
    releasedPools: [],
  };
}

function diffRules(
  balancer: BalancerView,
  service: ManagedService,
  frontends: readonly DesiredFrontend[],
  { rules, probes, pools }: RulesAndProbes,
): BalancerPatch {
  const seenRules = new Map(
    balancer.rulesByPrefix.get(service.namePrefix)?.map((rule) => [lowerName(rule), rule]),
  );
  const ruleKeys = new Set(rules.map(lowerName));
  const probeKeys = new Set(probes.map(lowerName));
  const areItsOwn = (users: readonly BalancingRule[] = []): boolean =>
    users.every((rule) => seenRules.has(lowerName(rule)));
  const isNeeded = (pool: string): boolean =>
    pools.includes(pool) || rules.some(({ properties }) => childKey(properties.backendAddressPool) === pool);
  return {
    service,
    frontends: frontends.filter(({ isNew }) => isNew).map(({ resource }) => resource),
    rules: changedChildren(rules, seenRules, sameRule),
    probes: changedChildren(probes, balancer.probes, sameProbe),
    pools: pools.filter((name) => !balancer.poolsByKey.has(name.toLowerCase())),
    removedRules: [...seenRules.keys()].filter((key) => !ruleKeys.has(key)),
    releasedProbes: (balancer.probesByPrefix.get(service.namePrefix) ?? [])
      .map(lowerName)
      .filter((key) => !probeKeys.has(key) && areItsOwn(balancer.rulesByProbe.get(key))),
    releasedFrontends: [],
    releasedPools: (balancer.localPoolsByPrefix.get(service.namePrefix) ?? [])
      .map(({ resource }) => lowerName(resource))
      .filter((key) => !isNeeded(key) && areItsOwn(balancer.rulesByPool.get(key))),
  };
}

export function removingAllRules(balancer: BalancerView, service: ManagedService): BalancerPatch {
  return diffRules(balancer, service, [], { rules: [], probes: [], pools: [] });
}

/** Removes some of a Service's rules, with the probes that only they use. */
export function removingRules(
  balancer: BalancerView,
  service: ManagedService,
  rules: readonly BalancingRule[],
): BalancerPatch {
  return {
    ...removingAllRules(balancer, service),
    removedRules: rules.map(lowerName),
    releasedProbes: rules.flatMap(({ properties }) => childKey(properties.probe) || []),
    releasedPools: [],
  };
}

export function isEmptyPatch(patch: BalancerPatch): boolean {
  const { frontends, rules, probes, pools, removedRules, releasedProbes, releasedFrontends, releasedPools } =
    patch;
  return [
    frontends,
    rules,
    probes,
    pools,
    removedRules,
    releasedProbes,
    releasedFrontends,
    releasedPools,
  ].every(({ length }) => length === 0);
}

/** The balancer's properties with the patches applied. What no patch names stays as it was read. */
export function withPatchesApplied(
  { resource, placement }: BalancerView,
  patches: readonly BalancerPatch[],
): LoadBalancer["properties"] {
  const seen = resource?.properties ?? {};
  const all = <K extends Exclude<keyof BalancerPatch, "service">>(field: K): BalancerPatch[K][number][] =>
    patches.flatMap((patch): readonly BalancerPatch[K][number][] => patch[field]);
  const rules = mergeChildren(seen.loadBalancingRules, all("rules"), new Set(all("removedRules")));

  const unusedProbes = new Set([SHARED_PROBE[placement], ...all("releasedProbes")]);
  for (const { properties } of rules) unusedProbes.delete(childKey(properties.probe));

  const unusedFrontends = new Set(all("releasedFrontends"));
  for (const { properties } of [...rules, ...(seen.inboundNatRules ?? []), ...(seen.inboundNatPools ?? [])]) {
    unusedFrontends.delete(childKey(properties.frontendIPConfiguration));
  }
  for (const { properties } of seen.outboundRules ?? []) {
    for (const frontend of properties.frontendIPConfigurations ?? [])
      unusedFrontends.delete(childKey(frontend));
  }

  const unusedPools = new Set(all("releasedPools"));
  for (const { properties } of [...rules, ...(seen.inboundNatRules ?? []), ...(seen.outboundRules ?? [])])
    unusedPools.delete(childKey(properties.backendAddressPool));

  return {
    ...seen,
    backendAddressPools: mergeChildren(seen.backendAddressPools, [], unusedPools),
    frontendIPConfigurations: mergeChildren(seen.frontendIPConfigurations, all("frontends"), unusedFrontends),
    loadBalancingRules: rules,
    probes: mergeChildren(seen.probes, all("probes"), unusedProbes),
  };
}

function mergeChildren<T extends { readonly name: string }>(
  seen: readonly T[] = [],
  put: readonly T[],
  removed: ReadonlySet<string>,
): T[] {
  const children = new Map([...seen, ...put].map((child) => [lowerName(child), child]));
  for (const key of removed) children.delete(key);
  return [...children.values()];
}

/** A changed child starts from the one that was read, so that fields which Weir does not know survive. */
function changedChildren<T extends BalancingRule | Probe>(
  wanted: readonly T[],
  present: ReadonlyMap<string, T>,
  same: (seen: T, wanted: T) => boolean,
): T[] {
  const result: T[] = [];
  for (const child of wanted) {
    const seen = present.get(lowerName(child));
    if (!seen) result.push(child);
    else if (!same(seen, child)) {
      // Azure repeats a rule's pool in `backendAddressPools`, where a stale entry would contradict the new one.
      result.push({
        ...seen,
        properties: { ...seen.properties, backendAddressPools: undefined, ...child.properties },
      });
    }
  }
  return result;
}

/**
 * Azure allows no pool or probe on a balancer without a frontend, so the last frontend can go only with them.
 * This says why it cannot: the balancer has a pool or probe that is not Weir's, the cluster's machines have yet
 * to leave a NIC-based pool, or other machines are in one.
 */
export function whyLastFrontendStays(
  { observed }: BalancerSet,
  { pools, probes, resource, placement }: BalancerView,
): "foreignChildren" | "ownMachines" | "foreignMachines" | undefined {
  const isOwnProbe = (key: string): boolean =>
    key === SHARED_PROBE[placement] || looksLikeNamePrefix(namePrefixIn(key, placement), placement);
  const hasForeignPool = pools.length < (resource?.properties.backendAddressPools?.length ?? 0);
  if (hasForeignPool || ![...probes.keys()].every(isOwnProbe)) return "foreignChildren";
  if (pools.some(({ id, type }) => type === "nic" && !observed.releasedPools.has(id))) return "ownMachines";
  return pools.some((pool) => pool.resource.properties.backendIPConfigurations?.length)
    ? "foreignMachines"
    : undefined;
}

export function releasesLastFrontend(balancer: BalancerView, patches: readonly BalancerPatch[]): boolean {
  if (!balancer.resource || !patches.some(({ releasedFrontends }) => releasedFrontends.length > 0))
    return false;
  return withPatchesApplied(balancer, patches).frontendIPConfigurations?.length === 0;
}

/** The patches, less the release of one frontend if the balancer has to keep one. */
export function keepingLastFrontend(
  set: BalancerSet,
  balancer: BalancerView,
  patches: readonly BalancerPatch[],
): readonly BalancerPatch[] {
  // A frontend that another patch adds does not count yet, since Azure may refuse that patch.
  const releasing = patches.filter(({ releasedFrontends }) => releasedFrontends.length > 0);
  if (!releasesLastFrontend(balancer, releasing) || !whyLastFrontendStays(set, balancer)) return patches;
  const [kept] = balancer.frontends.keys();
  return patches
    .map((patch) => ({ ...patch, releasedFrontends: patch.releasedFrontends.filter((key) => key !== kept) }))
    .filter((patch) => !isEmptyPatch(patch));
}

/** No rule uses the balancer's one frontend, but nothing that Weir does will let it go. */
export function isLastFrontendStuck(set: BalancerSet, balancer: BalancerView): boolean {
  const { frontends, rulesByFrontend, outboundFrontends, natFrontends } = balancer;
  if (frontends.size !== 1 || rulesByFrontend.size + outboundFrontends.size + natFrontends.size > 0)
    return false;
  const reason = whyLastFrontendStays(set, balancer);
  return reason === "foreignChildren" || reason === "foreignMachines";
}
