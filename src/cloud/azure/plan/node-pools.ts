import { addTo, memoised } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import type { BackendPool, LoadBalancer } from "../client/types.ts";
import {
  addressesByNode,
  type Backends,
  type DesiredBalancer,
  type DesiredState,
  type ManagedService,
} from "../desired/state.ts";
import { privateLinksOn, wantsPrivateLink } from "../observed/private-link.ts";
import { creatorOf, type ObservedState, shownPoolType } from "../observed/state.ts";
import { canonical } from "../rules/cidr.ts";
import type { PoolType } from "../rules/cloud-config.ts";
import { capInPoolName, localPoolName, namePrefixIn, poolName } from "../rules/names.ts";
import { type ResourceId, resourceId, sameId } from "../rules/resource-id.ts";
import { childKey, lowerName, type RuleIndex } from "./rule-index.ts";

/** A pool that Services' rules of one IP family send to. */
export interface NodePool {
  readonly id: ResourceId;
  readonly path: string;
  readonly resource: BackendPool;
  readonly family: IpFamily;
  readonly type: PoolType;
  readonly hasRules: boolean;
  /** It has rules, or a Service is waiting to send to it, so its members are kept up to date. */
  readonly isWanted: boolean;
  /** It is a `Local` Service's own. Any other is shared by the balancer's Services. */
  readonly isLocal: boolean;
  /** The names of the nodes that belong in it, by address. */
  readonly nodes: ReadonlyMap<string, string>;
  readonly hasEveryNode: boolean;
  /** The most members that it may have. Undefined for the pool of all nodes. */
  readonly cap: number | undefined;
  /** Its members reach the internet through it, so a node that is being drained must stay in it. */
  readonly givesEgress: boolean;
}

/** The nodes that serve a balancer's shared pools. */
export function backendsOf(desired: DesiredState, balancer: DesiredBalancer): Backends {
  return balancer.backends ?? desired.backends;
}

/** The nodes of a Service's endpoints, by address. One that is being removed counts only if there is no other. */
export function endpointBackends(
  { backends, draining }: DesiredState,
  { endpointNodes }: ManagedService,
  family: IpFamily,
): Map<string, string> {
  const among = (nodes: Backends): Map<string, string> => {
    const found = new Map<string, string>();
    for (const name of endpointNodes ?? [])
      for (const [its, address] of addressesByNode(nodes).get(name) ?? [])
        if (its === family) found.set(address, name);
    return found;
  };
  const serving = among(backends);
  return serving.size > 0 ? serving : among(draining);
}

export const memberAddresses = memoised(({ properties }: BackendPool): readonly string[] =>
  (properties.loadBalancerBackendAddresses ?? [])
    .flatMap((member) => member.properties?.ipAddress || [])
    .map(canonical),
);

export function sharedPoolsOf(
  desired: DesiredState,
  observed: ObservedState,
  balancer: DesiredBalancer,
  resource: LoadBalancer,
  index: RuleIndex,
): NodePool[] {
  const { placement, internal } = balancer;
  const { backendAddressPools = [], loadBalancingRules = [], outboundRules = [] } = resource.properties;
  const found = (["IPv4", "IPv6"] as const).flatMap((family) =>
    backendAddressPools.flatMap((pool) => {
      const cap = capInPoolName(pool.name, placement);
      const path = `${balancer.path}/backendAddressPools/${pool.name}`;
      const isNodePool = sameId(pool.name, poolName(desired.cluster.name, placement, family, cap));
      return isNodePool ? { id: resourceId(path), path, resource: pool, family, cap } : [];
    }),
  );
  // An existing pool keeps its type. An empty one may not show it, since Azure may drop its `virtualNetwork`.
  const typeOf = ({ id, resource: pool }: (typeof found)[number]): PoolType => {
    if (placement === "own") return "ip";
    if (!sameId(resource.sku?.name, "Standard")) return "nic";
    const shown = shownPoolType(pool) ?? found.map((other) => shownPoolType(other.resource)).find(Boolean);
    const isWeirs = creatorOf(resource) === desired.cluster.uid || observed.createdPools.has(id);
    return (
      shown ?? (isWeirs ? typeOfNewPool(desired, observed, balancer) : (desired.config.poolType ?? "nic"))
    );
  };
  const snatRules = internal
    ? []
    : loadBalancingRules.filter(({ properties }) => !properties.disableOutboundSnat);
  return found.map((pool) => {
    const key = lowerName(pool.resource);
    const type = typeOf(pool);
    const givesEgress = [...outboundRules, ...(type === "nic" ? snatRules : [])].some(
      ({ properties }) => childKey(properties.backendAddressPool) === key,
    );
    const hasRules = index.rulesByPool.has(key);
    const hasEveryNode = !balancer.backends || (type === "nic" && balancer.sku === "Standard");
    const assigned = (hasEveryNode ? desired.backends : backendsOf(desired, balancer))[pool.family];
    const nodes = givesEgress ? withEgressNodes(desired, pool, assigned, hasEveryNode) : assigned;
    const isWanted =
      hasRules || (pool.cap === undefined && needsSharedPool(desired, balancer, pool.family, index));
    return { ...pool, type, hasRules, isWanted, isLocal: false, nodes, hasEveryNode, givesEgress };
  });
}

/** No node leaves a pool that gives it egress, neither for being drained nor for another balancer. */
function withEgressNodes(
  { backends, draining }: DesiredState,
  { family, resource }: Pick<NodePool, "family" | "resource">,
  assigned: ReadonlyMap<string, string>,
  hasEveryNode: boolean,
): ReadonlyMap<string, string> {
  const all = [...backends[family], ...draining[family]];
  const members = new Set(memberAddresses(resource));
  return new Map(all.filter(([address]) => hasEveryNode || assigned.has(address) || members.has(address)));
}

/**
 * As under the stock controller, the shared pools of several balancers all follow the nodes while any Service uses one.
 * On a single balancer, a pool with no rule is filled only for a Service that is to give up a pool of its own.
 */
function needsSharedPool(
  { services, cluster }: DesiredState,
  { placement, backends }: DesiredBalancer,
  family: IpFamily,
  { rulesByPool }: RuleIndex,
): boolean {
  return services.some(
    (service) =>
      service.intent === "ensure" &&
      service.placement === placement &&
      !service.hasLocalPools &&
      (backends || rulesByPool.has(localPoolName(cluster.name, service.fullName, family))),
  );
}

/** Each with the Services that it is named for: `a-b/c` and `a/b-c` give one name, and then share the pool. */
export function localPoolsOf(
  desired: DesiredState,
  { createdPools }: ObservedState,
  balancer: DesiredBalancer,
  { backendAddressPools = [], outboundRules = [] }: LoadBalancer["properties"],
  { rulesByPool }: RuleIndex,
  shared: readonly NodePool[],
): Map<NodePool, readonly ManagedService[]> {
  const found = new Map<NodePool, readonly ManagedService[]>();
  const isSeveral = desired.config.configurations.length > 0;
  for (const resource of balancer.placement === "stock" ? backendAddressPools : []) {
    const key = lowerName(resource);
    const prefixes = (rulesByPool.get(key) ?? []).map(({ name }) => namePrefixIn(name, "stock"));
    if (!(isSeveral || prefixes.length > 0) || shared.some((pool) => pool.resource === resource)) continue;
    if (shownPoolType(resource) === "nic") continue;
    const named = servicesByLocalPool(desired).get(key) ?? [];
    const path = `${balancer.path}/backendAddressPools/${resource.name}`;
    // The name of a Service that is gone is not known, so its rules lead to its pool. A pool that has no rules yet
    // is known to be Weir's only if this leader created it.
    const isOutbound = outboundRules.some(
      ({ properties }) => childKey(properties.backendAddressPool) === key,
    );
    const isOwn = prefixes.length > 0 || (createdPools.has(resourceId(path)) && !isOutbound);
    const orphans =
      isSeveral && isOwn && named.length === 0 ? desired.services.filter(({ isOrphan }) => isOrphan) : [];
    const services = [
      ...named.filter(({ namePrefix }) => isSeveral || prefixes.includes(namePrefix)),
      ...orphans.filter(({ namePrefix }) => prefixes.every((one) => one === namePrefix)),
    ];
    if (services.length === 0) continue;
    const family = services.some(
      ({ fullName }) => key === localPoolName(desired.cluster.name, fullName, "IPv4"),
    )
      ? "IPv4"
      : key.endsWith("-ipv6")
        ? "IPv6"
        : "IPv4";
    const followed = services.filter(({ endpointNodes }) => endpointNodes);
    const pool: NodePool = {
      id: resourceId(path),
      path,
      resource,
      family,
      type: "ip",
      hasRules: prefixes.length > 0,
      isWanted: followed.some(
        ({ balancerId, namePrefix }) => balancerId === balancer.id || prefixes.includes(namePrefix),
      ),
      isLocal: true,
      nodes: new Map(followed.flatMap((service) => [...endpointBackends(desired, service, family)])),
      hasEveryNode: false,
      cap: undefined,
      givesEgress: false,
    };
    found.set(pool, services);
  }
  return found;
}

const servicesByLocalPool = memoised(({ services, cluster }: DesiredState) => {
  const byName = new Map<string, ManagedService[]>();
  for (const service of services.filter(({ placement, isOrphan }) => placement === "stock" && !isOrphan))
    for (const family of ["IPv4", "IPv6"] as const)
      addTo(byName, localPoolName(cluster.name, service.fullName, family), service);
  return byName;
});

/** An IP-based pool costs no Compute call, but only a NIC-based one gives its members egress, or takes Private Link. */
export function typeOfNewPool(
  desired: DesiredState,
  observed: ObservedState,
  balancer: DesiredBalancer,
): PoolType {
  const { id, placement, sku, internal } = balancer;
  if (placement === "own") return "ip";
  if (sku === "Basic") return "nic";
  const isForPrivateLink =
    privateLinksOn(desired, observed, balancer).size > 0 ||
    (wantsPrivateLink(desired, balancer) && !observed.nicPoolObstacles.has(id));
  return desired.config.poolType ?? (isForPrivateLink || (observed.needsNicPool && !internal) ? "nic" : "ip");
}
