import { addTo } from "../../model/collections.ts";
import { type Inventory, normalizeId } from "../inventory.ts";
import { ifKnown, isUnknown, type Known, Unknown } from "../known.ts";
import {
  type Backend,
  type BackendPool,
  type Frontend,
  fixedSize,
  type InboundRule,
  type LoadBalancer,
  type NodeRange,
  type OutboundRule,
  type PoolMembership,
  type ResourceRef,
  type ResourceSet,
  type Subnet,
  type SubnetEgress,
} from "../model.ts";

/** A scale set or an interface in a pool. */
export interface PoolMember {
  /** Stays the same across the pools that it is in. */
  readonly key: unknown;
  /** Undefined if only the pool's own list shows it. */
  readonly backend: Backend | undefined;
  readonly name: string;
  readonly size: NodeRange;
}

/** The references between Azure's load balancers, pools, rules and backends, indexed for constant-time lookup. */
export class Topology {
  readonly inventory: Inventory;
  readonly poolsOf: (balancer: LoadBalancer) => readonly BackendPool[];
  readonly inboundRulesOf: (balancer: LoadBalancer) => readonly InboundRule[];
  readonly outboundRulesOf: (balancer: LoadBalancer) => readonly OutboundRule[];
  readonly inboundRulesTo: (pool: BackendPool) => readonly InboundRule[];
  readonly outboundRulesFrom: (pool: BackendPool) => readonly OutboundRule[];
  readonly listedIn: (pool: BackendPool) => readonly PoolMembership[];
  readonly #members = new Map<BackendPool, PoolMember[]>();
  readonly #poolsByMember = new Map<unknown, BackendPool[]>();
  /** Members whose reference to a pool is unknown. */
  readonly #unresolvedMembers = new Map<ResourceSet | undefined, (Backend | PoolMembership)[]>();
  readonly #frontends = new Map<LoadBalancer, Map<unknown, Frontend>>();
  readonly #egressOf;
  readonly #autoscalersOf;

  constructor(inventory: Inventory) {
    this.inventory = inventory;
    this.poolsOf = inventory.referrers("backend-pool", "load-balancer", ({ balancer }) => [balancer]);
    this.inboundRulesOf = inventory.referrers("inbound-rule", "load-balancer", ({ balancer }) => [balancer]);
    this.outboundRulesOf = inventory.referrers("outbound-rule", "load-balancer", ({ balancer }) => [
      balancer,
    ]);
    this.inboundRulesTo = inventory.referrers("inbound-rule", "backend-pool", ({ pools }) => pools);
    this.outboundRulesFrom = inventory.referrers("outbound-rule", "backend-pool", ({ pool }) => [pool]);
    this.listedIn = inventory.referrers("pool-membership", "backend-pool", ({ pool }) => [pool]);
    this.#egressOf = inventory.referrers("subnet-egress", "subnet", ({ subnet }) => [subnet]);
    this.#autoscalersOf = inventory.referrers("autoscale-setting", "backend", ({ target }) => [target]);
    const backendsIn = inventory.referrers("backend", "backend-pool", ({ pools }) => pools);
    for (const pool of inventory.all("backend-pool")) {
      const members = this.#gather(backendsIn(pool), this.listedIn(pool));
      this.#members.set(pool, members);
      for (const { key } of members) addTo(this.#poolsByMember, key, pool);
    }
    for (const resource of [...inventory.all("backend"), ...inventory.all("pool-membership")]) {
      if (poolRefsOf(resource).some(isUnknown))
        addTo(this.#unresolvedMembers, inventory.resourceSetOf(resource), resource);
    }
  }

  membersOf(pool: BackendPool): readonly PoolMember[] {
    return this.#members.get(pool) ?? [];
  }

  /** Why the pool may have more members than the files show in it. */
  membershipUncertainty(pool: BackendPool): Unknown | undefined {
    if (pool.live) return undefined;
    const unresolvedMembers = this.#unresolvedMembers.get(this.inventory.resourceSetOf(pool));
    const unresolved = unresolvedMembers?.find((one) => !this.poolsJoinedBy(one).includes(pool));
    const ref = unresolved && poolRefsOf(unresolved).find(isUnknown);
    if (ref) return new Unknown(`${unresolved.name} may be in the pool too, as ${ref.reason}`, ref.remedy);
    return this.membersOf(pool).length === 0
      ? new Unknown("nothing in these files joins its pool")
      : undefined;
  }

  /** `key` is a PoolMember's key, or a Backend. */
  poolsJoinedBy(key: unknown): readonly BackendPool[] {
    return this.#poolsByMember.get(key) ?? [];
  }

  balancerOf(part: BackendPool | InboundRule | OutboundRule): LoadBalancer | undefined {
    return this.inventory.find("load-balancer", part.balancer, part);
  }

  frontendOf(rule: InboundRule | OutboundRule, name: Known<string> | undefined): Frontend | undefined {
    const balancer = this.balancerOf(rule);
    if (!balancer) return undefined;
    const byName = this.#frontends.get(balancer) ?? new Map(balancer.frontends.map((one) => [one.name, one]));
    this.#frontends.set(balancer, byName);
    return byName.get(name) ?? (balancer.frontends.length === 1 ? balancer.frontends[0] : undefined);
  }

  /** Undefined if one of the backend's subnets is not in the files, and no other has a NAT gateway or route table. */
  subnetEgress(backend: Backend): SubnetEgress["via"][] | undefined {
    const subnets = backend.subnets.map((ref) => this.inventory.find("subnet", ref, backend));
    const egress = subnets.flatMap((subnet) => (subnet ? this.#egressOf(subnet) : [])).map(({ via }) => via);
    return egress.length > 0 || (subnets.length > 0 && subnets.every(Boolean)) ? egress : undefined;
  }

  /** Whether the files declare the subnet, and nothing in them can attach this to it. */
  lacksEgress(subnet: Subnet, via: SubnetEgress["via"]): boolean {
    if (!subnet.prefixes || subnet.isDeployed) return false;
    const mayAttach = (one: SubnetEgress): boolean =>
      one.via === via && (this.inventory.find("subnet", one.subnet, one) ?? subnet) === subnet;
    return !this.inventory.all("subnet-egress").some(mayAttach);
  }

  #gather(backends: readonly Backend[], listed: readonly PoolMembership[]): PoolMember[] {
    const members = new Map<unknown, PoolMember>();
    for (const backend of backends) members.set(backend, this.#memberFor(backend, 0));
    for (const entry of listed) {
      const backend = this.inventory.find("backend", entry.backend, entry);
      const id = ifKnown(entry.backend);
      const key = backend ?? (id === undefined ? entry : normalizeId(id));
      const name = id?.split("/").at(-1) ?? entry.name;
      const member = backend && this.#memberFor(backend, ifKnown(entry.count) ?? 0);
      members.set(key, member ?? { key, backend, name, size: fixedSize(entry.count) });
    }
    return [...members.values()];
  }

  /** Azure counts all that a pool lists, also instances that failed to delete. */
  #memberFor(backend: Backend, listed: number): PoolMember {
    const now = isUnknown(backend.count) ? backend.count : Math.max(backend.count, listed);
    const [range] = this.#autoscalersOf(backend);
    const size = range
      ? { smallest: range.smallest, now: ifKnown(now) ?? range.smallest, largest: range.largest }
      : fixedSize(now);
    return { key: backend, backend, name: backend.name, size };
  }
}

function poolRefsOf(member: Backend | PoolMembership): readonly ResourceRef[] {
  return member.kind === "backend" ? member.pools : [member.pool];
}

export function hasPublicIp(backend: Backend | undefined): boolean {
  return backend !== undefined && (backend.instanceIps !== undefined || backend.publicIps.length > 0);
}
