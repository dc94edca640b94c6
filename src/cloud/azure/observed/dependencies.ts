// What a plan needs to know besides the resources that Weir writes. Each is read only if something asks for it.

import type { Problem } from "../../../model/failure.ts";
import type { Caller } from "../client/send.ts";
import { listedIds } from "../config/outbound-rule.ts";
import { machinesOf } from "../desired/machines.ts";
import type { DesiredOutbound, DesiredState } from "../desired/state.ts";
import { listVmSets } from "../nodegroups/inventory.ts";
import { publicIpsPath } from "../rules/names.ts";
import { collectionOf, lastSegment, type ResourceId, resourceId } from "../rules/resource-id.ts";
import type { DependencyCache } from "./dependency-cache.ts";
import { needsNicPool } from "./egress.ts";
import { addressIdsOf, liveRuleOf, withoutAddresses } from "./outbound-rule.ts";
import { balancersAwaitingNicPools, whyNoNodeCanJoin } from "./private-link.ts";
import type { NetworkState, ObservedState, OutboundDependencies } from "./state.ts";

export async function readDependencies(
  cache: DependencyCache,
  caller: Caller,
  desired: DesiredState,
  network: NetworkState,
): Promise<
  Pick<ObservedState, "outbound" | "needsNicPool" | "nicPoolObstacles" | "subnetPrefixes" | "vmSets">
> {
  const namesNodes = desired.services.some(({ placement, spec }) => placement === "own" && !spec.floatingIp);
  const subnet = namesNodes ? await cache.unlessFailing("subnet", () => cache.subnet(caller)) : undefined;
  const { addressPrefix, addressPrefixes = [] } = subnet?.properties ?? {};
  return {
    outbound: await readForOutboundRules(cache, caller, desired.outbound, network),
    needsNicPool: await needsNicPool(cache, caller, desired, network),
    nicPoolObstacles: await readNicPoolObstacles(cache, caller, desired, network),
    subnetPrefixes: addressPrefix ? [addressPrefix] : addressPrefixes,
    vmSets: await readVmSets(cache, caller, desired),
  };
}

/** A Uniform set's name is in its nodes' provider ids. Any other takes a list of VMs, again when one is new. */
async function readVmSets(
  cache: DependencyCache,
  caller: Caller,
  { config, services, nodes }: DesiredState,
): Promise<Map<string, string>> {
  if (config.configurations.length === 0 && !services.some(({ spec }) => spec.balancer.vmSet))
    return new Map();
  const machines = [...machinesOf(nodes, config).values()];
  const vms = machines.filter(({ scaleSetId, servesInbound }) => !scaleSetId && servesInbound);
  const read = (): Promise<ReadonlyMap<ResourceId, string>> =>
    cache.read(caller, `VM sets of ${vms.map(({ id }) => id)}`, (limited) =>
      listVmSets(cache.context, limited, vms),
    );
  const action = { summary: "Could not read which scale set or availability set each node is in." };
  const ofVms = vms.length > 0 ? await cache.unlessFailing("vmSets", read, action) : undefined;
  const vmSets = new Map(nodes.map(({ name }) => [name, ""]));
  for (const { id, node, scaleSetId } of machines) {
    const name = scaleSetId ? lastSegment(scaleSetId) : ofVms?.get(id);
    if (name === undefined) vmSets.delete(node);
    else vmSets.set(node, name);
  }
  return vmSets;
}

async function readNicPoolObstacles(
  cache: DependencyCache,
  caller: Caller,
  desired: DesiredState,
  network: NetworkState,
): Promise<ObservedState["nicPoolObstacles"]> {
  const obstacles = new Map<ResourceId, Problem>();
  for (const balancer of balancersAwaitingNicPools(desired, network)) {
    const obstacle = await cache.read(caller, `joining ${balancer.id}`, (limited) =>
      whyNoNodeCanJoin(cache.context, limited, desired, balancer),
    );
    if (obstacle) obstacles.set(balancer.id, obstacle);
  }
  return obstacles;
}

/** Undefined if there are no rules, or while the reads fail. */
async function readForOutboundRules(
  cache: DependencyCache,
  caller: Caller,
  { rules, machines, balancer: { id } }: DesiredOutbound,
  { balancers }: NetworkState,
): Promise<OutboundDependencies | undefined> {
  if (rules.length === 0) return undefined;
  const home = resourceId(publicIpsPath(cache.context.config));
  const isElsewhere = (path: string): boolean => collectionOf(resourceId(path)) !== home;
  const balancer = balancers.get(id);
  const listed = rules.flatMap((rule) => listedIds(rule) ?? []);
  const attached = rules.flatMap((rule) => addressIdsOf(balancer, liveRuleOf(balancer, rule)));
  const read = async (): Promise<OutboundDependencies> => {
    const [otherAddresses, scaleSets, subnet] = await Promise.all([
      cache.addresses(caller, [...listed, ...withoutAddresses(attached, listed)].filter(isElsewhere)),
      cache.scaleSets(caller, machines),
      cache.subnet(caller),
    ]);
    return { otherAddresses, scaleSets, subnet };
  };
  return cache.unlessFailing("rules", read, {
    summary: "Could not read what the outbound rules depend on.",
  });
}
