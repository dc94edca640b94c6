// NIC-based pools. A machine joins one by naming it on a NIC, which looks the same in a scale set's model, on an
// instance and on a plain VM.

import { isDeepStrictEqual } from "node:util";
import { unique } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import type { IpConfiguration, Nic } from "../client/compute-types.ts";
import type { Reference } from "../client/types.ts";
import type { Sku } from "../rules/cloud-config.ts";
import { parentOf, type ResourceId, resourceId, sameId } from "../rules/resource-id.ts";

export interface NicPool {
  readonly id: ResourceId;
  /** The id as it is spelled in a call. */
  readonly path: string;
  readonly family: IpFamily;
  /** Of its balancer. */
  readonly sku: Sku;
  readonly internal: boolean;
  /** Its members reach the internet through it, so a node that is being drained stays in it. */
  readonly givesEgress?: boolean;
  /** For one of several Basic balancers: the only scale set or availability set that is to join. */
  readonly vmSet?: string | undefined;
  /** The most members that the size limits allow, also once the planned rules are written. */
  readonly maxMembers?: number;
  /** `maxMembers` may be too few for all nodes. */
  readonly isNearLimit?: boolean;
  /** Its `backendIPConfigurations`, if they were read. They spare a resync the list of every instance. */
  readonly members?: readonly Reference[];
  /** Set on an outbound rule's pool, which takes whole scale sets and not just the nodes that serve Services. */
  readonly outbound?: OutboundScope;
}

export interface OutboundScope {
  /** Names, in which `*` stands for any text. A lone `*` also takes in plain VMs. */
  readonly scaleSets: readonly string[];
  /** Pools of Weir's other outbound rules, which a machine leaves as it joins this one. */
  readonly replaces: readonly ResourceId[];
  /** Pools of someone else's outbound rules. Their members stay out of this one. */
  readonly yieldsTo: readonly ResourceId[];
}

/** A pool in neither list is left as it is. */
export interface DesiredPools {
  /** Pools that should hold the cluster's nodes. */
  readonly join: readonly NicPool[];
  /** Pools that will be deleted once the machines have left them. */
  readonly leave: readonly ResourceId[];
}

export interface PlannedPools extends DesiredPools {
  /** Pools that this leader, or the one before it, may have told the machines to leave. */
  readonly unused: readonly ResourceId[];
}

export interface PoolChange {
  readonly add: readonly NicPool[];
  readonly remove: readonly ResourceId[];
}

export function isEmptyChange({ add, remove }: PoolChange): boolean {
  return add.length + remove.length === 0;
}

export function configurationsOf(nics: readonly Nic[]): IpConfiguration[] {
  return nics.flatMap((nic) => nic.properties?.ipConfigurations ?? []);
}

export function poolsOf(nics: readonly Nic[]): ResourceId[] {
  return configurationsOf(nics).flatMap(({ properties }) =>
    (properties?.loadBalancerBackendAddressPools ?? []).map(({ id }) => resourceId(id)),
  );
}

/** The letter case of ids is no difference. */
export function sameApartFromPools(a: readonly Nic[], b: readonly Nic[]): boolean {
  const withoutPools = (key: string, value: unknown): unknown =>
    key === "loadBalancerBackendAddressPools" ? undefined : value;
  const [left, right] = [a, b].map((nics) => JSON.parse(JSON.stringify(nics, withoutPools).toLowerCase()));
  return isDeepStrictEqual(left, right);
}

/** The balancers that these NICs are tied to, by a pool or by inbound NAT. */
export function balancersOf(nics: readonly Nic[]): ResourceId[] {
  const references = configurationsOf(nics).flatMap(({ properties }) => [
    ...(properties?.loadBalancerBackendAddressPools ?? []),
    ...(properties?.loadBalancerInboundNatPools ?? []),
    ...(properties?.loadBalancerInboundNatRules ?? []),
  ]);
  const parents = references.map(({ id }) => parentOf(resourceId(id)));
  // A model lists an application gateway's pools elsewhere, but a mistaken template may not.
  return unique(parents).filter((id) => id.includes("/loadbalancers/"));
}

export function primaryOf<T extends { readonly properties?: { readonly primary?: boolean } }>(
  items: readonly T[],
): T | undefined {
  return items.find(({ properties }) => properties?.primary) ?? items[0];
}

/** Where a pool of this family goes. With Azure CNI the other configurations are pods' addresses. */
export function joiningConfiguration(nics: readonly Nic[], family: IpFamily): IpConfiguration | undefined {
  const configurations = primaryOf(nics)?.properties?.ipConfigurations ?? [];
  return primaryOf(
    configurations.filter(({ properties }) => sameId(properties?.privateIPAddressVersion ?? "IPv4", family)),
  );
}

/** The part of a change that these NICs lack and can take. */
export function unappliedChange(nics: readonly Nic[], { add, remove }: PoolChange): PoolChange {
  const held = poolsOf(nics);
  return {
    add: add.filter(({ id, family }) => !held.includes(id) && joiningConfiguration(nics, family)),
    remove: remove.filter((id) => held.includes(id)),
  };
}

/** Applies an outstanding change. All else survives, fields that Weir does not know too. */
export function withChange(nics: readonly Nic[], { add, remove }: PoolChange): Nic[] {
  const edit = (configuration: IpConfiguration): IpConfiguration => {
    const before = configuration.properties?.loadBalancerBackendAddressPools ?? [];
    const kept = before.filter(({ id }) => !remove.includes(resourceId(id)));
    const added = add.filter(({ family }) => joiningConfiguration(nics, family) === configuration);
    if (kept.length === before.length && added.length === 0) return configuration;
    const loadBalancerBackendAddressPools = [...kept, ...added.map(({ path }) => ({ id: path }))];
    return { ...configuration, properties: { ...configuration.properties, loadBalancerBackendAddressPools } };
  };
  return nics.map((nic) => ({
    ...nic,
    properties: { ...nic.properties, ipConfigurations: nic.properties?.ipConfigurations?.map(edit) },
  }));
}
