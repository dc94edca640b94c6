import type { Pass, PassState, Work } from "../../../controller/provider.ts";
import { unique } from "../../../model/collections.ts";
import type { Node } from "../../../model/node.ts";
import { FINALIZERS, type Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import { CachedRead } from "../../../reconcile/cached-read.ts";
import { type Clock, MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import type { AwsClient, Call } from "../client/client.ts";
import type { ClusterInput, RegionInput } from "../plan/input.ts";
import type { Write } from "../plan/writes.ts";
import { PodInterfaceFinder } from "../pod-targets/interface-finder.ts";
import type { PodCache } from "../pod-targets/pod-cache.ts";
import type { AwsConfig } from "../rules/config.ts";
import { namesOf } from "../rules/names.ts";
import type { Subnet } from "../rules/subnets.ts";
import { InstanceCache } from "./instance-cache.ts";
import { PrefixListCache } from "./prefix-list-cache.ts";
import { ProvisioningCache } from "./provisioning-cache.ts";
import { QuotaCache } from "./quota-cache.ts";
import { listClassicBalancers } from "./read-classic.ts";
import { readGroups, readGroupsById, readSubnets } from "./read-ec2.ts";
import { listNetworkBalancers, listTargetGroups } from "./read-network.ts";
import type {
  Balancer,
  ClassicBalancer,
  NetworkBalancer,
  ServiceResources,
  TargetGroup,
} from "./resources.ts";
import { SecurityGroupCache } from "./security-group-cache.ts";
import { ServiceCache } from "./service-cache.ts";

/** Reconciles that start within this time of each other share one list call. */
export const LIST_MAX_AGE_MS = SECOND_MS;
/** How long after a change of leader a create by the previous one may still be missing from reads. */
const LEADER_CHANGE_MS = 5 * SECOND_MS;
/** A resource that no list has shown for this long after its create is taken to be gone. */
const MAX_LIST_LAG_MS = 15 * MINUTE_MS;
const FIRST_READS_MS = 30 * SECOND_MS;

/** The reads that all Services share. `notBeforeMs` is the earliest start of a read that the caller accepts. */
export class AwsCache {
  readonly config: AwsConfig;
  readonly clock: Clock;
  readonly instances: InstanceCache;
  readonly podInterfaces: PodInterfaceFinder;
  readonly groups: SecurityGroupCache;
  readonly quotas: QuotaCache;
  readonly prefixLists: PrefixListCache;
  readonly provisioning: ProvisioningCache;
  /** Goes up whenever Weir deletes something, or gives up room that it had planned to use. */
  timesRoomFreed = 0;
  /** As of the pass that began last, so newer than a long pass's own. */
  latestServices: readonly Service[] = [];
  readonly #client: AwsClient;
  readonly startedAtMs: number;
  /** By Service UID, then by placement. */
  readonly #services = new Map<string, Partial<Record<Placement, ServiceCache>>>();
  readonly #subnets: CachedRead<Subnet[]>;
  readonly #network: CachedRead<NetworkBalancer[]>;
  readonly #classic: CachedRead<ClassicBalancer[]>;
  readonly #targetGroups: CachedRead<TargetGroup[]>;
  readonly #freshNodes: CachedRead<readonly Node[]>;
  #lastListed: ServiceResources = { balancers: [], targetGroups: [] };
  #lastSubnets: readonly Subnet[] = [];
  /** Load balancers and target groups that Weir has deleted, and that the last list still shows. */
  readonly #deletedIds = new Set<string>();

  constructor(client: AwsClient, clock: Clock, config: AwsConfig) {
    this.#client = client;
    this.config = config;
    this.clock = clock;
    this.startedAtMs = clock.nowMs();
    this.podInterfaces = new PodInterfaceFinder(clock);
    this.instances = new InstanceCache(clock, config);
    this.groups = new SecurityGroupCache(clock);
    this.quotas = new QuotaCache(clock, config.quotas);
    this.prefixLists = new PrefixListCache(clock);
    this.provisioning = new ProvisioningCache(clock);
    this.#subnets = new CachedRead(clock);
    this.#network = new CachedRead(clock);
    this.#classic = new CachedRead(clock);
    this.#targetGroups = new CachedRead(clock);
    this.#freshNodes = new CachedRead(clock);
  }

  serviceCacheOf({ service, placement, intent, provisioned }: Work): ServiceCache {
    const caches = this.#services.get(service.uid) ?? {};
    this.#services.set(service.uid, caches);
    if (caches[placement]) return caches[placement];
    const created = new ServiceCache(this.clock);
    if (intent === "remove" && service.ingress.length === 0) {
      created.unconfirmedUntilMs = this.startedAtMs + LEADER_CHANGE_MS;
    }
    if (provisioned) created.readyAs = service;
    caches[placement] = created;
    return created;
  }

  /** Undefined if this process has not read them yet. */
  resourcesOf({ uid }: Service, placement: Placement): ServiceResources | undefined {
    return this.#services.get(uid)?.[placement]?.resources;
  }

  /** The kind that it asked for in its last pass. */
  balancerKindOf(service: Service): Balancer["kind"] | undefined {
    return this.#cachesOf([service])[0]?.judged?.verdict.settings.kind;
  }

  podCacheOf({ uid }: Service): PodCache | undefined {
    return this.#services.get(uid)?.own?.pods;
  }

  podCaches(): PodCache[] {
    return [...this.#services.values()].flatMap(({ own }) => own?.pods ?? []);
  }

  /** As last read. */
  knownSubnets(): readonly Subnet[] {
    return this.#lastSubnets;
  }

  /** Its next pass reads its resources again. */
  invalidate(service: Service): void {
    for (const cache of this.#cachesOf([service])) cache.staleBeforeMs = this.clock.nowMs() + 1;
  }

  /** What a Service left behind with no finalizer counts toward the quotas, so it is kept until a list shows it. */
  forgetDeletedServices(): void {
    const uids = new Set(this.latestServices.map(({ uid }) => uid));
    const listedIds = new Set(
      [...this.#lastListed.balancers, ...this.#lastListed.targetGroups].map(({ id }) => id),
    );
    const isUnlisted = ({ id }: { readonly id: string }): boolean => !listedIds.has(id);
    const keepUnlisted = (cache: ServiceCache): boolean => {
      const { balancers = [], targetGroups = [] } = cache.resources ?? {};
      cache.resources = {
        balancers: balancers.filter(isUnlisted),
        targetGroups: targetGroups.filter(isUnlisted),
      };
      const isRecent = this.clock.nowMs() < cache.writtenUntilMs + MAX_LIST_LAG_MS;
      return isRecent && [...balancers, ...targetGroups].some(isUnlisted);
    };
    for (const [uid, caches] of this.#services) {
      if (!uids.has(uid) && Object.values(caches).filter(keepUnlisted).length === 0)
        this.#services.delete(uid);
    }
  }

  clusterInput({ cluster }: PassState, self?: Service): ClusterInput {
    const groups = this.groups.current();
    const otherServices = this.latestServices.filter(({ uid }) => uid !== self?.uid);
    // Few plans need these, so they are gathered only when asked for.
    const othersWrites = (): Write[] => {
      const writes: Write[] = [];
      for (const cache of this.#cachesOf(otherServices)) writes.push(...cache.unsentWrites());
      return writes;
    };
    return {
      config: this.config,
      cluster,
      clusterTag: this.instances.clusterTag,
      groups,
      otherServices,
      othersWrites,
      limits: this.quotas.limits(groups),
      prefixLists: this.prefixLists.current,
    };
  }

  /** The last lists, with what Weir has created and deleted since. They are merged on use, as few plans create anything. */
  region(): Omit<RegionInput, keyof ClusterInput> {
    const merged = <T extends { readonly id: string }>(
      of: (resources: ServiceResources) => readonly T[],
    ): T[] => {
      const byId = new Map<string, T>();
      for (const one of of(this.#lastListed)) if (!this.#deletedIds.has(one.id)) byId.set(one.id, one);
      for (const { own, stock } of this.#services.values()) {
        for (const resources of [own?.resources, stock?.resources])
          for (const one of resources ? of(resources) : []) byId.set(one.id, one);
      }
      return [...byId.values()];
    };
    const known: Partial<ServiceResources> = {};
    const region = {
      get balancers() {
        known.balancers ??= merged(({ balancers }) => balancers);
        return known.balancers;
      },
      get targetGroups() {
        known.targetGroups ??= merged(({ targetGroups }) => targetGroups);
        return known.targetGroups;
      },
    };
    return { region, subnets: this.#lastSubnets };
  }

  /**
   * Whether `region` may lack what an earlier leader made: a list can lag, and some Service of theirs that is in no list
   * has not been read by its names yet. Its reads may keep failing, so this holds only just after the start.
   */
  mayLackResources({ placements, cluster, isInherited }: Pass): boolean {
    if (this.clock.nowMs() >= this.startedAtMs + FIRST_READS_MS) return false;
    const listed = new Set(this.#lastListed.balancers.map(({ name }) => name));
    const isUnread = (service: Service, placement: Placement): boolean =>
      service.finalizers.includes(FINALIZERS[placement]) &&
      !this.resourcesOf(service, placement) &&
      !listed.has(namesOf(service, placement, cluster.name).balancer);
    return this.latestServices
      .filter(isInherited)
      .some((service) => placements.some((placement) => isUnread(service, placement)));
  }

  recordDeleted(id: string): void {
    this.#deletedIds.add(id);
  }

  /** Plans call this for all Services, and a loop is several times as fast as `flatMap`. */
  #cachesOf(services: readonly Service[]): ServiceCache[] {
    const caches: ServiceCache[] = [];
    for (const { uid } of services) {
      const byPlacement = this.#services.get(uid);
      if (byPlacement?.own) caches.push(byPlacement.own);
      if (byPlacement?.stock) caches.push(byPlacement.stock);
    }
    return caches;
  }

  /** The earliest start of a list for a pass that has no Service. All passes of one drift check share their lists. */
  listsNotBeforeMs({ resync, lastResyncAtMs }: PassState): number {
    return (resync ? lastResyncAtMs : undefined) ?? this.clock.nowMs() - LIST_MAX_AGE_MS;
  }

  /** Only shutdown or loss of the Lease aborts these reads, since other passes may be waiting for them. */
  reader({ signal }: PassState): Call {
    return this.#client.callsOf({ signal });
  }

  refreshGroups(state: PassState, notBeforeMs: number): Promise<void> {
    return this.groups.refresh(notBeforeMs, async () => {
      const { groups, accountId } = await readGroups(this.reader(state), this.instances.vpcId);
      this.#client.learnAccount(accountId);
      // A list can lag, so a group that was known is gone only if a read by its id says so.
      const listedIds = new Set(groups.map(({ id }) => id));
      const missing = [...this.groups.current().keys()].filter((id) => !listedIds.has(id));
      return [...groups, ...(await readGroupsById(this.reader(state), this.instances.vpcId, missing))];
    });
  }

  /** Reads those of `ids` that no list has shown. */
  async findGroups(state: PassState, ids: readonly string[]): Promise<void> {
    const unknown = unique(ids).filter((id) => !this.groups.current().has(id));
    for (const group of await readGroupsById(this.reader(state), this.instances.vpcId, unknown))
      this.groups.record(group.id, (listed) => listed ?? group);
  }

  async subnets(state: PassState, vpcId: string, notBeforeMs: number): Promise<readonly Subnet[]> {
    this.#lastSubnets = await this.#subnets.since(notBeforeMs, () => readSubnets(this.reader(state), vpcId));
    return this.#lastSubnets;
  }

  async listed(
    state: PassState,
    notBeforeMs: number,
  ): Promise<{ balancers: Balancer[]; targetGroups: TargetGroup[] }> {
    const call = this.reader(state);
    const [network, classic, targetGroups] = await Promise.all([
      this.#network.since(notBeforeMs, () => listNetworkBalancers(call)),
      this.#classic.since(notBeforeMs, () => listClassicBalancers(call)),
      this.#targetGroups.since(notBeforeMs, () => listTargetGroups(call)),
    ]);
    const listed = { balancers: [...network, ...classic], targetGroups };
    this.#lastListed = listed;
    const isListed = (id: string): boolean =>
      [listed.balancers, targetGroups].some((list) => list.some((one) => one.id === id));
    for (const id of this.#deletedIds) if (!isListed(id)) this.#deletedIds.delete(id);
    return listed;
  }

  freshNodes(state: PassState): Promise<readonly Node[]> {
    return this.#freshNodes.since(this.clock.nowMs() - LIST_MAX_AGE_MS, () => state.freshNodes());
  }
}
