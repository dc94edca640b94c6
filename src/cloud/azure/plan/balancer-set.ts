// The planner's view of the balancers, indexed so that planning one Service takes no search.

import assert from "node:assert/strict";
import { addTo, groupBy } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import type { Placement } from "../../../model/placement.ts";
import type { Frontend, LoadBalancer, PublicIp, SecurityGroup } from "../client/types.ts";
import type { DesiredBalancer, DesiredState, ManagedService } from "../desired/state.ts";
import { type FrontendLink, privateLinksOn } from "../observed/private-link.ts";
import {
  creatorOf,
  hasFailed,
  isChanging,
  type ObservedState,
  versionBeforeWrite,
} from "../observed/state.ts";
import { canonical, familyOf } from "../rules/cidr.ts";
import { namePrefixIn, namePrefixInIpName } from "../rules/names.ts";
import { type ResourceId, resourceId } from "../rules/resource-id.ts";
import { localPoolsOf, type NodePool, sharedPoolsOf } from "./node-pools.ts";
import { childKey, lowerName, RULE_INDEXES, type RuleIndex } from "./rule-index.ts";

/** The balancers of one placement behind one security group, with their Services. A Service can move among them. */
export interface BalancerSet {
  readonly desired: DesiredState;
  readonly observed: ObservedState;
  readonly placement: Placement;
  readonly balancers: readonly BalancerView[];
  readonly securityGroupId: ResourceId;
  readonly securityGroup: SecurityGroup;
  readonly services: readonly ManagedService[];
  /** Public IPs by the name prefix in their names. */
  readonly ipsByPrefix: ReadonlyMap<string, readonly PublicIp[]>;
}

/** One balancer, which need not exist yet. Its children are keyed by name in lower case. */
export interface BalancerView extends DesiredBalancer, RuleIndex {
  readonly resource: LoadBalancer | undefined;
  /** No write to it is running, or may still take effect. */
  readonly idle: boolean;
  /** It is idle and has not failed, so what it shows is in force. */
  readonly isProvisioned: boolean;
  /** Set while a write of Weir's is running: the balancer as it was in force before. */
  readonly beforeWrite: BalancerView | undefined;
  /** It bears another cluster's UID. Cluster names collide, and Weir must not write such a balancer. */
  readonly isForeign: boolean;
  readonly frontends: ReadonlyMap<string, ObservedFrontend>;
  /** By address, and by public IP id. */
  readonly frontendsByAddress: ReadonlyMap<string, ObservedFrontend>;
  readonly frontendsByPrefix: ReadonlyMap<string, readonly ObservedFrontend[]>;
  readonly pools: readonly NodePool[];
  readonly poolsByKey: ReadonlyMap<string, NodePool>;
  readonly localPoolsByPrefix: ReadonlyMap<string, readonly NodePool[]>;
  /** By the key of their frontend. */
  readonly privateLinks: ReadonlyMap<string, FrontendLink>;
}

export interface ObservedFrontend {
  readonly resource: Frontend;
  readonly key: string;
  readonly family: IpFamily;
  /** Undefined until Azure has assigned it, or if its public IP cannot be read. */
  readonly address: string | undefined;
  readonly ipId: ResourceId | undefined;
}

/** A frontend that a Service is to use. */
export interface DesiredFrontend extends ObservedFrontend {
  /** It is not on the balancer yet, or not with this address. */
  readonly isNew: boolean;
  /** The public IP id or private address that it was chosen by, if any. */
  readonly pin: string | undefined;
}

export function balancerSetsOf(desired: DesiredState, observed: ObservedState): BalancerSet[] {
  const groups = groupBy(desired.balancers.values(), (one) => `${one.placement} ${one.securityGroupId}`);
  return [...groups.values()].map((balancers) => {
    const [{ placement, securityGroupId }] = balancers;
    const securityGroup = observed.securityGroups.get(securityGroupId);
    assert(securityGroup, "planned before the security group was read");
    return {
      desired,
      observed,
      placement,
      balancers: balancers.map((balancer) => balancerViewOf(desired, observed, balancer)),
      securityGroupId,
      securityGroup,
      services: desired.services.filter(({ balancerId }) => balancers.some(({ id }) => id === balancerId)),
      ipsByPrefix: groupBy(observed.publicIps.values(), ({ name }) =>
        namePrefixInIpName(name, desired.cluster.name, placement),
      ),
    };
  });
}

export function balancerViewOf(
  desired: DesiredState,
  observed: ObservedState,
  balancer: DesiredBalancer,
  resource: LoadBalancer | undefined = observed.balancers.get(balancer.id),
): BalancerView {
  const before = versionBeforeWrite(observed, balancer.id, resource);
  const properties = resource?.properties ?? {};
  const frontends = (properties.frontendIPConfigurations ?? []).map((one) => observedFrontend(one, observed));
  const frontendsByAddress = new Map<string, ObservedFrontend>();
  for (const frontend of frontends) {
    if (frontend.ipId) frontendsByAddress.set(frontend.ipId, frontend);
    if (frontend.address) frontendsByAddress.set(frontend.address, frontend);
  }
  const idle = !isChanging(resource) && !observed.unanswered.has(balancer.id);
  const index = RULE_INDEXES[balancer.placement](properties);
  const pools = resource ? sharedPoolsOf(desired, observed, balancer, resource, index) : [];
  const local = localPoolsOf(desired, observed, balancer, properties, index, pools);
  pools.push(...local.keys());
  const localPoolsByPrefix = new Map<string, NodePool[]>();
  for (const [pool, services] of local)
    for (const { namePrefix } of services) addTo(localPoolsByPrefix, namePrefix, pool);
  return {
    ...balancer,
    ...index,
    resource,
    idle,
    isProvisioned: idle && !hasFailed(resource),
    beforeWrite: before && balancerViewOf(desired, observed, balancer, before),
    isForeign: (creatorOf(resource) ?? desired.cluster.uid) !== desired.cluster.uid,
    frontends: new Map(frontends.map((frontend) => [frontend.key, frontend])),
    frontendsByAddress,
    frontendsByPrefix: groupBy(frontends, ({ key }) => namePrefixIn(key, balancer.placement)),
    pools,
    poolsByKey: new Map(pools.map((pool) => [lowerName(pool.resource), pool])),
    localPoolsByPrefix,
    privateLinks: privateLinksOn(desired, observed, balancer),
  };
}

/** The balancer that a Service belongs on. While it moves, it has rules on another one too. */
export function balancerOf({ balancers }: BalancerSet, { balancerId }: ManagedService): BalancerView {
  const balancer = balancers.find(({ id }) => id === balancerId);
  assert(balancer, "a Service is planned in a set without its balancer");
  return balancer;
}

/** The pool of one family that a Service is to use, if it exists: its own, the capped one that it has, or the usual one. */
export function poolOf(
  balancer: BalancerView,
  { namePrefix, hasLocalPools }: ManagedService,
  family: IpFamily,
): NodePool | undefined {
  if (hasLocalPools)
    return balancer.localPoolsByPrefix.get(namePrefix)?.find((pool) => pool.family === family);
  const rules = balancer.rulesByPrefix.get(namePrefix) ?? [];
  const shared = balancer.pools.filter((pool) => pool.family === family && !pool.isLocal);
  return (
    shared.find(
      ({ cap, resource }) =>
        cap !== undefined &&
        rules.some(({ properties }) => childKey(properties.backendAddressPool) === lowerName(resource)),
    ) ?? shared.find(({ cap }) => cap === undefined)
  );
}

/** The frontends that bear a Service's name prefix, and those that its rules use. */
export function frontendsOf(balancer: BalancerView, { namePrefix }: ManagedService): ObservedFrontend[] {
  const frontends = balancer.frontendsByPrefix.get(namePrefix)?.slice() ?? [];
  for (const rule of balancer.rulesByPrefix.get(namePrefix) ?? []) {
    const frontend = balancer.frontends.get(childKey(rule.properties.frontendIPConfiguration));
    if (frontend && !frontends.includes(frontend)) frontends.push(frontend);
  }
  return frontends;
}

/** Whether anything but this Service's own rules needs a frontend. */
export function isUsedByOthers(
  balancer: BalancerView,
  { key }: ObservedFrontend,
  service: ManagedService,
): boolean {
  if (balancer.outboundFrontends.has(key) || balancer.natFrontends.has(key)) return true;
  if (balancer.privateLinks.get(key)?.isManaged === false) return true;
  const rules = balancer.rulesByFrontend.get(key) ?? [];
  return rules.some(({ name }) => namePrefixIn(name, service.placement) !== service.namePrefix);
}

export function observedFrontend(resource: Frontend, { publicIps }: ObservedState): ObservedFrontend {
  const { publicIPAddress, privateIPAddress, privateIPAddressVersion } = resource.properties;
  const key = lowerName(resource);
  const ipId = publicIPAddress && resourceId(publicIPAddress.id);
  const ip = ipId && publicIps.get(ipId)?.properties;
  const address = ipId ? ip?.ipAddress : privateIPAddress;
  const version = ipId ? ip?.publicIPAddressVersion : privateIPAddressVersion;
  const family = address ? familyOf(address) : (version ?? (key.endsWith("-ipv6") ? "IPv6" : "IPv4"));
  return { resource, key, family, address: address ? canonical(address) : undefined, ipId };
}
