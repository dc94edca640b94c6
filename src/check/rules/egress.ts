// Clusters, outbound rules and plain public balancers all share ports the same way. This puts each in one shape.

import { AUTOMATIC, reservedByInbound } from "../../snat/ports.ts";
import type { Surge } from "../../snat/surge.ts";
import { type Inventory, normalizeId } from "../inventory.ts";
import { ifKnown, isUnknown, type Known, Unknown } from "../known.ts";
import type {
  BackendPool,
  Cluster,
  LoadBalancer,
  NodePool,
  NodeRange,
  OutboundRule,
  PublicIpRef,
  Resource,
  ResourceMeta,
  Setting,
} from "../model.ts";
import { hasPublicIp, type PoolMember, type Topology } from "./topology.ts";

/** Nodes that grow and are upgraded together. */
export interface NodeGroup {
  readonly name: string;
  readonly size: NodeRange;
  /** Undefined is AKS's default. */
  readonly surge: Known<Surge> | undefined;
  /** Its nodes have public IPs of their own, so they use no SNAT ports, though they may still be given some. */
  readonly hasNodePublicIps: boolean;
  readonly source: ResourceMeta | undefined;
}

interface OutboundIps {
  readonly atLeast: number;
  /** Why there may be more. */
  readonly uncertainty: Unknown | undefined;
  readonly managed: boolean;
  readonly isInferred?: boolean;
}

export interface Egress {
  /** A load balancer is the subject where its load-balancing rules provide SNAT and there is no outbound rule. */
  readonly subject: Cluster | OutboundRule | LoadBalancer;
  readonly groups: readonly NodeGroup[];
  /** Why there may be more groups. */
  readonly uncertainty: Unknown | undefined;
  readonly ports: Setting<number>;
  readonly ips: OutboundIps;
  /** What inbound rules take from the same IPs. */
  readonly reserved: number;
  readonly isBasic: boolean;
  /** A NAT gateway carries the traffic, so the allocation must be valid but is not used. */
  readonly isBehindNatGateway: boolean;
}

const SMALLEST_PREFIX = 2;
const NO_SURGE: Surge = { nodes: 0 };

/** A pool that is declared twice, inside its cluster and beside it, counts once, as it was last declared. */
export function poolsByCluster(inventory: Inventory): (cluster: Cluster) => NodePool[] {
  const poolsOf = inventory.referrers("node-pool", "cluster", ({ cluster }) => [cluster]);
  const keyOf = ({ id }: NodePool): string =>
    id.startsWith("/") ? (normalizeId(id).split("/").at(-1) ?? id) : id;
  return (cluster) => [...new Map(poolsOf(cluster).map((pool) => [keyOf(pool), pool])).values()];
}

export function poolGroups(cluster: Cluster, pools: readonly NodePool[]): NodeGroup[] {
  return pools.map((pool) => ({ ...pool, name: shortName(pool.name, cluster.name), source: pool }));
}

export function memberGroups(members: readonly PoolMember[]): NodeGroup[] {
  return members.map(({ name, size, backend }) => ({
    name,
    size,
    surge: backend?.surge ?? NO_SURGE,
    hasNodePublicIps: hasPublicIp(backend),
    source: backend,
  }));
}

export function clusterEgress(cluster: Cluster, pools: readonly NodePool[], inventory: Inventory): Egress {
  const isBasic = cluster.sku.value === "basic";
  return {
    subject: cluster,
    groups: poolGroups(cluster, pools),
    uncertainty: pools.length === 0 ? new Unknown("none of its node pools is in these files") : undefined,
    ports: isBasic ? { value: AUTOMATIC, position: cluster.sku.position } : cluster.ports,
    ips: isBasic ? managedIps(1) : clusterIps(cluster, inventory),
    reserved: 0,
    isBasic,
    isBehindNatGateway: false,
  };
}

export function ruleEgress(rule: OutboundRule, topology: Topology): Egress {
  const { inventory } = topology;
  const balancer = topology.balancerOf(rule);
  const pool = inventory.find("backend-pool", rule.pool, rule);
  const frontends = rule.frontends.map((name) => topology.frontendOf(rule, name));
  const addresses = frontends.flatMap((frontend) => frontend?.publicIp ?? []);
  const isComplete =
    addresses.length > 0 && addresses.length === frontends.length && !rule.frontends.some(isUnknown);
  const inbound = balancer ? topology.inboundRulesOf(balancer) : [];
  const reserved = frontends.map((frontend) => {
    const sharing = inbound.filter(
      (other) => frontend && topology.frontendOf(other, other.frontend) === frontend,
    );
    return reservedByInbound(sharing.flatMap(({ port }) => port || []));
  });
  const ips = countIps(addresses, balancer ?? rule, inventory);
  const elsewhere = new Unknown(
    "its frontends are not all in these files",
    "Check it together with its balancer.",
  );
  const members = pool ? topology.membersOf(pool) : [];
  return {
    subject: rule,
    ...nodeGroupsOf(members, topology),
    uncertainty: pool ? topology.membershipUncertainty(pool) : poolElsewhere(rule),
    ports: rule.ports,
    ips: isComplete
      ? ips
      : { ...ips, atLeast: Math.max(ips.atLeast, frontends.length), uncertainty: elsewhere },
    reserved: reserved.reduce((sum, ports) => sum + ports, 0),
    isBasic: false,
  };
}

/** The SNAT that load-balancing rules provide to members with no outbound rule, NAT gateway or public IP. */
export function implicitEgress(balancer: LoadBalancer, topology: Topology): Egress[] {
  const isBasic = balancer.sku.value === "basic";
  const isCovered = ({ key }: PoolMember): boolean =>
    topology.poolsJoinedBy(key).some((pool) => topology.outboundRulesFrom(pool).length > 0);
  const egressOf = (pool: BackendPool): Egress[] => {
    const snatRules = topology.inboundRulesTo(pool).filter(({ providesSnat }) => providesSnat);
    const frontends = isBasic
      ? balancer.frontends
      : [...new Set(snatRules.map((rule) => topology.frontendOf(rule, rule.frontend)))];
    const addresses = frontends.flatMap((frontend) => frontend?.publicIp ?? []);
    const members = topology.membersOf(pool);
    const shared = nodeGroupsOf(members, topology);
    const isUsed = members.some((member) => !hasPublicIp(member.backend) && !isCovered(member));
    if (addresses.length === 0 || !isUsed || shared.isBehindNatGateway) return [];
    const ips = isBasic ? managedIps(1) : countIps(addresses, balancer, topology.inventory);
    const ports = { value: AUTOMATIC, position: pool.position };
    return [{ subject: balancer, ...shared, uncertainty: undefined, ports, ips, reserved: 0, isBasic }];
  };
  return topology.poolsOf(balancer).flatMap(egressOf);
}

function nodeGroupsOf(
  members: readonly PoolMember[],
  topology: Topology,
): Pick<Egress, "groups" | "isBehindNatGateway"> {
  const behindGateway = ({ backend }: PoolMember): boolean =>
    backend !== undefined && topology.subnetEgress(backend)?.includes("nat-gateway") === true;
  return {
    groups: memberGroups(members),
    isBehindNatGateway: members.length > 0 && members.every(behindGateway),
  };
}

function poolElsewhere({ pool }: OutboundRule): Unknown {
  return isUnknown(pool) ? pool : new Unknown("its pool is not in these files");
}

function clusterIps(cluster: Cluster, inventory: Inventory): OutboundIps {
  return "value" in cluster.ips ? managedIps(cluster.ips.value) : countIps(cluster.ips, cluster, inventory);
}

function managedIps(count: Known<number>): OutboundIps {
  if (isUnknown(count)) return { atLeast: 1, uncertainty: count, managed: true };
  return { atLeast: Math.max(1, count), uncertainty: undefined, managed: true };
}

/** IPv6 addresses have ports of their own, which IPv4 traffic cannot use. */
function countIps(refs: readonly PublicIpRef[], owner: Resource, inventory: Inventory): OutboundIps {
  const found = refs.map((entry) => ({ ...entry, address: inventory.find("public-ip", entry.ref, owner) }));
  const ipv4 = found.filter(({ address }) => !address?.ipv6);
  let atLeast = 0;
  let uncertainty: Unknown | undefined;
  for (const { ref, isPrefix, address, isList } of ipv4.length > 0 ? ipv4 : found) {
    const count = address?.count ?? (isPrefix || isList ? sizeNotShown(ref) : 1);
    if (isUnknown(count)) uncertainty ??= count;
    if (!isList) atLeast += ifKnown(count) ?? (isUnknown(ref) ? 1 : SMALLEST_PREFIX);
  }
  return {
    atLeast: Math.max(1, atLeast),
    uncertainty,
    managed: false,
    isInferred: refs.some(({ isInferred }) => isInferred),
  };
}

function sizeNotShown(ref: PublicIpRef["ref"]): Unknown {
  const remedy = "Check it together with the output of az network public-ip prefix list.";
  return isUnknown(ref) ? ref : new Unknown("the size of an IP prefix is not in its id", remedy);
}

/** Leaves out what a pool's name repeats of its cluster's: the parent in ARM, and the module in Terraform. */
function shortName(pool: string, cluster: string): string {
  const [, name = cluster, environment = ""] = /^(.*)( \([^()]*\))$/.exec(cluster) ?? [];
  const module = /^(?:module\.[\w-]+(?:\[[^\]]*\])?\.)+/.exec(name)?.[0];
  const prefix = module ?? `${name}/`;
  const own = environment && pool.endsWith(environment) ? pool.slice(0, -environment.length) : pool;
  return own.startsWith(prefix) ? own.slice(prefix.length) : own;
}
