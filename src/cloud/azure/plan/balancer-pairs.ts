// The balancers among which unclassed Services are placed, where there are several: one public and one internal for
// each entry of the cloud config or, with the Basic SKU, for each VM set.

import type { Notice } from "../../../controller/provider.ts";
import { unique } from "../../../model/collections.ts";
import { type DesiredState, desiredBalancer } from "../desired/state.ts";
import type { ObservedState } from "../observed/state.ts";
import { CONFIGURATIONS_KEY } from "../rules/balancer-request.ts";
import type { BalancerConfiguration } from "../rules/cloud-config.ts";
import { balancerName, namePrefixIn } from "../rules/names.ts";
import { sameId, shortId } from "../rules/resource-id.ts";
import { type BalancerView, balancerViewOf } from "./balancer-set.ts";

/** The two balancers of one name, which share their nodes. Neither need exist. */
export interface BalancerPair extends BalancerConfiguration {
  readonly public: BalancerView;
  readonly internal: BalancerView;
  /** It is named after the cluster. */
  readonly isDefault: boolean;
}

const NOT_LISTED = "the list has none of this name";

/** None if the usual two balancers are all that there is. */
export function balancerPairsOf(desired: DesiredState, observed: ObservedState): BalancerPair[] {
  const { config, cluster } = desired;
  const isBasic = config.sku === "Basic";
  if (!servesUnclassed(desired) || !(isBasic || config.configurations.length > 0)) return [];
  const usual = balancerName(config, cluster.name, "stock");
  const configurations = isBasic ? basicConfigurations(desired, observed, usual) : [...config.configurations];
  // A Service on a balancer that is no longer listed stays there, and is cleaned up there.
  for (const name of [usual, ...namesWithServices(desired, observed)]) {
    if (configurations.some((one) => sameId(one.name, name))) continue;
    configurations.push(isBasic ? { name, primaryVmSet: name } : { name, fault: NOT_LISTED });
  }
  if (isBasic && configurations.length === 1 && !asksForVmSets(desired)) return [];
  return configurations.map((configuration) => {
    const view = (internal: boolean): BalancerView =>
      balancerViewOf(desired, observed, desiredBalancer(config, "stock", configuration.name, internal));
    const isDefault = sameId(configuration.name, usual);
    return { ...configuration, public: view(false), internal: view(true), isDefault };
  });
}

export function servesUnclassed({ balancers }: DesiredState): boolean {
  return [...balancers.values()].some(({ placement }) => placement === "stock");
}

export function isInUse(pair: BalancerPair): boolean {
  return pair.public.frontends.size + pair.internal.frontends.size > 0;
}

function asksForVmSets({ services }: DesiredState): boolean {
  return services.some(({ spec }) => spec.balancer.vmSet !== undefined);
}

/** A Basic pool holds one VM set. The primary set has the usual balancers, and each other set has its own. */
function basicConfigurations(
  desired: DesiredState,
  { vmSets }: ObservedState,
  usual: string,
): BalancerConfiguration[] {
  const names = asksForVmSets(desired) ? unique(vmSets.values()).filter(Boolean).sort() : [];
  const primaryVmSet = desired.config.primaryVmSet ?? (names.length === 1 ? names[0] : undefined);
  const others = names.filter((name) => !sameId(name, primaryVmSet) && !sameId(name, usual));
  return [
    { name: usual, primaryVmSet, allowsPlacement: primaryVmSet !== undefined || others.length === 0 },
    ...others.map((name) => ({ name, primaryVmSet: name, allowsPlacement: true })),
  ];
}

/** Names hold a Service's UID, so a balancer with such a frontend or rule is this cluster's. */
function namesWithServices(
  { services, balancers: listed }: DesiredState,
  { balancers }: ObservedState,
): string[] {
  const others = [...balancers].filter(([id]) => !listed.has(id));
  const prefixes = new Set(others.length > 0 ? services.map(({ namePrefix }) => namePrefix) : []);
  return others
    .filter(([, { properties }]) =>
      [...(properties.frontendIPConfigurations ?? []), ...(properties.loadBalancingRules ?? [])].some(
        ({ name }) => prefixes.has(namePrefixIn(name, "stock")),
      ),
    )
    .map(([, { name }]) => name.replace(/-internal$/i, ""));
}

export const INVALID_CONFIGURATION = "InvalidLoadBalancerConfiguration";

export function pairNotices({ config }: DesiredState, pairs: readonly BalancerPair[]): Notice[] {
  const remedy = `Correct ${CONFIGURATIONS_KEY} in the cloud config, and restart Weir.`;
  const faults = pairs
    .filter(({ fault }) => fault)
    .map(({ name, fault }) => {
      const what =
        fault === NOT_LISTED ? `There is no entry named ${name}` : `The entry ${name} is wrong (${fault})`;
      return `${what}, so that load balancer keeps its Services and nodes and takes no others.`;
    });
  const nicPools = (config.sku === "Basic" ? [] : pairs)
    .flatMap((pair) => [...pair.public.pools, ...pair.internal.pools])
    .filter(({ type, hasRules }) => type === "nic" && hasRules);
  return [
    ...[...faults, ...config.skippedConfigurations].map((text) => ({
      code: INVALID_CONFIGURATION,
      cause: `In ${CONFIGURATIONS_KEY}: ${text}`,
      remedy,
    })),
    ...nicPools.map(({ path }) => ({
      code: "PoolNotIpBased",
      cause: `The pool ${shortId(path)} is NIC-based, so every node stays in it, and its rules count against every node's limit.`,
      remedy: "Make it IP-based with Azure's migrateToIpBased operation, which keeps traffic flowing.",
    })),
  ];
}
