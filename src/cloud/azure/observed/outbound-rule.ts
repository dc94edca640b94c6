// Reads an outbound rule's addresses, ports and members out of its balancer.

import { countEach, memoised } from "../../../model/collections.ts";
import { reservedByInbound } from "../../../snat/ports.ts";
import { isFlexible, type ScaleSet } from "../client/compute-types.ts";
import type {
  BackendPool,
  Frontend,
  LoadBalancer,
  NatRule,
  OutboundAddress,
  OutboundRule,
  Reference,
} from "../client/types.ts";
import { liveNameOf, type OutboundRuleConfig } from "../config/outbound-rule.ts";
import type { Machines } from "../desired/machines.ts";
import { addressKind, lastSegment, type ResourceId, resourceId, sameId } from "../rules/resource-id.ts";
import { matchesEveryScaleSet, matchesScaleSet, namesScaleSet } from "../rules/scale-set-patterns.ts";

export type OutboundAddresses = ReadonlyMap<ResourceId, OutboundAddress>;

/** The number of machines in each Uniform scale set, by its id, with all plain VMs under one key. */
export type MachineCounts = ReadonlyMap<string, number>;

export const PLAIN_VMS = "";
const SCALE_SET = /^.*?\/virtualMachineScaleSets\/[^/]+/i;
// What Azure was seen to give a rule that leaves the field out (Azure/aks-engine#2558).
const UNSTATED_PORTS = 1024;

export function ruleNamed(balancer: LoadBalancer | undefined, name: string): OutboundRule | undefined {
  return balancer?.properties.outboundRules?.find((rule) => sameId(rule.name, name));
}

export function liveRuleOf(
  balancer: LoadBalancer | undefined,
  rule: OutboundRuleConfig,
): OutboundRule | undefined {
  return ruleNamed(balancer, liveNameOf(rule));
}

export function portsOf({ properties }: OutboundRule): number {
  return properties.allocatedOutboundPorts ?? UNSTATED_PORTS;
}

export function poolAt(
  balancer: LoadBalancer | undefined,
  path: string | undefined,
): BackendPool | undefined {
  return balancer?.properties.backendAddressPools?.find(({ name }) => sameId(name, lastSegment(path ?? "")));
}

export function addressIdOf({ properties }: Frontend): string | undefined {
  return (properties.publicIPAddress ?? properties.publicIPPrefix)?.id;
}

export function frontendFor(balancer: LoadBalancer | undefined, addressId: string): Frontend | undefined {
  return balancer?.properties.frontendIPConfigurations?.find((one) => sameId(addressIdOf(one), addressId));
}

/** The ids of a rule's public IPs and prefixes, in its order and spelling. */
export function addressIdsOf(balancer: LoadBalancer | undefined, rule: OutboundRule | undefined): string[] {
  return (rule?.properties.frontendIPConfigurations ?? []).flatMap(({ id }) => {
    const frontend = balancer?.properties.frontendIPConfigurations?.find(({ name }) =>
      sameId(name, lastSegment(id)),
    );
    return (frontend && addressIdOf(frontend)) ?? [];
  });
}

export function withoutAddresses(addressIds: readonly string[], others: readonly string[]): string[] {
  const unwanted = new Set(others.map(resourceId));
  return addressIds.filter((path) => !unwanted.has(resourceId(path)));
}

/** How many IPs these give. A prefix that was not read gives none. */
export function countIps(addressIds: readonly string[], addresses: OutboundAddresses): number {
  return addressIds.reduce((total, path) => {
    if (addressKind(path) === "ip") return total + 1;
    const { prefixLength, publicIPAddressVersion } = addresses.get(resourceId(path))?.properties ?? {};
    const bits = publicIPAddressVersion === "IPv6" ? 128 : 32;
    return total + (prefixLength === undefined ? 0 : 2 ** (bits - prefixLength));
  }, 0);
}

export function usesFrontend(frontend: Frontend, { properties }: NatRule): boolean {
  return sameId(lastSegment(properties.frontendIPConfiguration?.id ?? ""), frontend.name);
}

function inboundRulesOn({ properties }: LoadBalancer, frontend: Frontend): NatRule[] {
  const { loadBalancingRules = [], inboundNatRules = [], inboundNatPools = [] } = properties;
  return [...loadBalancingRules, ...inboundNatRules, ...inboundNatPools].filter((rule) =>
    usesFrontend(frontend, rule),
  );
}

export function outboundRuleOn({ properties }: LoadBalancer, frontend: Frontend): OutboundRule | undefined {
  return properties.outboundRules?.find((rule) =>
    rule.properties.frontendIPConfigurations?.some(({ id }) => sameId(lastSegment(id), frontend.name)),
  );
}

/** Whether any rule uses an address. A frontend alone does not count. */
export function isInUse(balancer: LoadBalancer | undefined, addressId: string): boolean {
  const frontend = frontendFor(balancer, addressId);
  if (!balancer || !frontend) return false;
  return outboundRuleOn(balancer, frontend) !== undefined || inboundRulesOn(balancer, frontend).length > 0;
}

/** The ports that inbound rules take from these addresses. */
export function reservedOn(balancer: LoadBalancer | undefined, addressIds: readonly string[]): number {
  return addressIds.reduce((total, id) => {
    const frontend = frontendFor(balancer, id);
    return balancer && frontend
      ? total + reservedByInbound(inboundRulesOn(balancer, frontend).flatMap(frontendPorts))
      : total;
  }, 0);
}

function frontendPorts({ properties }: NatRule): number[] {
  const { frontendPort, frontendPortRangeStart: first, frontendPortRangeEnd: last } = properties;
  if (first && last) return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
  return frontendPort ? [frontendPort] : [];
}

export const countNodesByScaleSet = memoised(
  (machines: Machines): MachineCounts =>
    countEach([...machines.values()].map(({ scaleSetId }) => scaleSetId ?? PLAIN_VMS)),
);

const countByScaleSet = memoised(
  (members: readonly Reference[]): MachineCounts =>
    countEach(members.map(({ id }) => resourceId(SCALE_SET.exec(id)?.[0] ?? PLAIN_VMS))),
);

export function countMembersByScaleSet(pool: BackendPool | undefined): MachineCounts {
  return countByScaleSet(pool?.properties.backendIPConfigurations ?? []);
}

/** The members of an IP-based pool. */
export function addressesIn(pool: BackendPool | undefined): string[] {
  if (pool?.properties.backendIPConfigurations?.length) return [];
  return (pool?.properties.loadBalancerBackendAddresses ?? []).flatMap(
    ({ properties }) => properties?.ipAddress ?? [],
  );
}

/**
 * How many members a pool has or is about to have. Azure counts them all, also those that failed to delete.
 * The pool may have been read minutes ago, so the nodes of its scale sets count too, and so do the machines that
 * `patterns` are about to bring in.
 */
export function countMembers(
  pool: BackendPool | undefined,
  nodes: MachineCounts,
  patterns: readonly string[] = [],
  scaleSets: readonly ScaleSet[] = [],
): number {
  const counts = new Map(countMembersByScaleSet(pool));
  const raise = (key: string, count: number): unknown =>
    counts.set(key, Math.max(counts.get(key) ?? 0, count));
  for (const [key, count] of nodes) {
    const joins =
      key === PLAIN_VMS
        ? matchesEveryScaleSet(patterns)
        : counts.has(key) || matchesScaleSet(patterns, lastSegment(key));
    if (joins) raise(key, count);
  }
  let flexible = 0;
  for (const scaleSet of scaleSets) {
    const key = resourceId(scaleSet.id);
    if (!counts.has(key) && !namesScaleSet(patterns, scaleSet.name)) continue;
    if (isFlexible(scaleSet)) flexible += scaleSet.sku?.capacity ?? 0;
    else raise(key, scaleSet.sku?.capacity ?? 0);
  }
  raise(PLAIN_VMS, flexible);
  return [...counts.values()].reduce((total, count) => total + count, addressesIn(pool).length);
}
