// The outbound rules' part of the plan: their public IPs, their change to the balancer, and their pools.

import type { Problem } from "../../../../model/failure.ts";
import type { InputError } from "../../../../runtime/input-error.ts";
import type { LoadBalancer, PublicIp } from "../../client/types.ts";
import type { OutboundRuleConfig } from "../../config/outbound-rule.ts";
import type { DesiredState } from "../../desired/state.ts";
import type { NicPool } from "../../nodegroups/pools.ts";
import {
  addressesIn,
  addressIdsOf,
  countNodesByScaleSet,
  frontendFor,
  liveRuleOf,
  poolAt,
} from "../../observed/outbound-rule.ts";
import { hasFailed, isChanging, type ObservedState } from "../../observed/state.ts";
import { isOutboundName, outboundIpTags } from "../../rules/names.ts";
import { lastSegment, resourceId } from "../../rules/resource-id.ts";
import { deleteIp, type IpWrite, putIp } from "../public-ip.ts";
import { type ExcludedOwners, outboundOwner } from "../write.ts";
import type { OutboundPatch } from "./patch.ts";
import { type OutboundState, planRules, type RulePlan } from "./rule.ts";

export interface OutboundPlan {
  readonly ipWrites: readonly IpWrite[];
  readonly patches: readonly OutboundPatch[];
  /** The pools of the rules that exist, for their scale sets to join. */
  readonly pools: readonly NicPool[];
  /** Empty if what the rules depend on could not be read. */
  readonly statuses: readonly OutboundStatus[];
  readonly awaitsIps: boolean;
}

export interface OutboundStatus {
  readonly name: string;
  /** The configuration cannot be met, and the live rule is left alone. */
  readonly impossible: InputError | undefined;
  readonly notices: readonly Problem[];
  /** Those on the balancer now, a prefix in CIDR form. Undefined until the rule exists. */
  readonly addresses: readonly string[] | undefined;
}

export function planOutbound(
  desired: DesiredState,
  observed: ObservedState,
  { held }: ExcludedOwners,
): OutboundPlan {
  const { config, cluster } = desired;
  const { rules, machines, balancer: where } = desired.outbound;
  const balancer = observed.balancers.get(where.id);
  const pools = rules.flatMap((rule) => poolOf(rule, balancer) ?? []);
  if (!observed.outbound) return { ipWrites: [], patches: [], pools, statuses: [], awaitsIps: false };

  const { otherAddresses, scaleSets, subnet } = observed.outbound;
  const state: OutboundState = {
    cluster,
    config,
    balancerPath: balancer?.id ?? where.path,
    balancer,
    addresses: new Map([...otherAddresses, ...observed.publicIps]),
    scaleSets,
    subnet,
    nodes: countNodesByScaleSet(machines),
    maxFrontends: desired.limits.frontendsPerStandardLoadBalancer.max,
  };
  const plans = planRules(rules, state);
  // A balancer that is being written or has failed may still use an IP that it no longer shows.
  const mayDeleteIps = !isChanging(balancer) && !hasFailed(balancer) && !observed.unanswered.has(where.id);
  const ipWrites = plans.flatMap((plan) => [
    ...creations(plan, state, observed.zones),
    ...(mayDeleteIps ? deletions(plan, state) : []),
  ]);
  const patches = plans.flatMap(({ rule, readyTarget: target }) => {
    if (!target) return [];
    const names = [target.name, ...target.addressIds].map((name) => name.toLowerCase());
    return { ...target, owner: outboundOwner(rule.name, "rule", names) };
  });
  return {
    ipWrites: ipWrites.filter(({ owners }) => !owners.some(({ key }) => held.has(key))),
    patches: patches.filter(({ owner }) => !held.has(owner.key)),
    pools,
    statuses: plans.map((plan) => statusOf(plan, state)),
    awaitsIps: plans.some(({ awaited }) => awaited.length > 0),
  };
}

function creations({ rule, create }: RulePlan, state: OutboundState, zones: readonly string[]): IpWrite[] {
  const { config, cluster, addresses } = state;
  return create.map((path) => {
    // An IP that has failed is written again as it is, which keeps its address.
    const failed = addresses.get(resourceId(path));
    const fresh: PublicIp = {
      id: path,
      name: lastSegment(path),
      location: config.location,
      extendedLocation: config.extendedLocation,
      sku: { name: "Standard" },
      zones: zones.length > 0 ? zones : undefined,
      tags: { ...config.tags, ...outboundIpTags(rule.name, cluster.uid) },
      properties: { publicIPAddressVersion: "IPv4", publicIPAllocationMethod: "Static" },
    };
    return putIp([outboundOwner(rule.name, "new IPs")], failed, failed ?? fresh);
  });
}

function deletions({ rule, drop }: RulePlan, { addresses, balancer }: OutboundState): IpWrite[] {
  return drop
    .filter((path) => !frontendFor(balancer, path))
    .flatMap((path) => addresses.get(resourceId(path)) ?? [])
    .map((ip) => deleteIp(outboundOwner(rule.name, "spare IPs"), ip));
}

function statusOf(
  { rule, impossible, notices }: RulePlan,
  { balancer, addresses }: OutboundState,
): OutboundStatus {
  const live = liveRuleOf(balancer, rule);
  const texts = addressIdsOf(balancer, live).flatMap((path) => {
    const { ipAddress, ipPrefix } = addresses.get(resourceId(path))?.properties ?? {};
    return ipAddress ?? ipPrefix ?? [];
  });
  return { name: rule.name, impossible, notices, addresses: live && texts.sort() };
}

/** Undefined for an adopted rule on an IP-based pool, whose members are not on the machines. */
function poolOf(rule: OutboundRuleConfig, balancer: LoadBalancer | undefined): NicPool | undefined {
  const path = liveRuleOf(balancer, rule)?.properties.backendAddressPool?.id;
  const pool = poolAt(balancer, path);
  if (path === undefined || pool?.properties.virtualNetwork || addressesIn(pool).length > 0) return undefined;
  const id = resourceId(path);
  const others = (balancer?.properties.outboundRules ?? [])
    .flatMap(({ properties }) => properties.backendAddressPool?.id ?? [])
    .map(resourceId)
    .filter((other) => other !== id);
  const outbound = {
    scaleSets: rule.scaleSets,
    replaces: others.filter((other) => isOutboundName(lastSegment(other))),
    yieldsTo: others.filter((other) => !isOutboundName(lastSegment(other))),
  };
  const members = pool?.properties.backendIPConfigurations ?? [];
  return { id, path, family: "IPv4", sku: "Standard", internal: false, members, outbound };
}
