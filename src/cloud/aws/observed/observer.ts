import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { wasEdited } from "../../../controller/desired-action.ts";
import type { PassState, Work } from "../../../controller/provider.ts";
import { memoised } from "../../../model/collections.ts";
import { FailureError, type Problem } from "../../../model/failure.ts";
import type { Node } from "../../../model/node.ts";
import { FINALIZERS } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import { type Clock, SECOND_MS } from "../../../runtime/clock.ts";
import { AwsCallError } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { type Backends, backendsOf, selectNodes, withPods } from "../desired/backends.ts";
import { serviceUsage } from "../plan/capacity.ts";
import {
  admitsClientsToNodes,
  balancerIn,
  isOfThisCluster,
  type PlanInput,
  type ServiceInput,
} from "../plan/input.ts";
import { userGroupsOf } from "../plan/rule-ownership.ts";
import { hasMembers } from "../plan/targets.ts";
import type { PodBackends } from "../pod-targets/desired.ts";
import { podBackendsOf, readPodInterfaces } from "../pod-targets/observe.ts";
import { isPrefixList } from "../rules/cidr.ts";
import { dependsOnBalancer } from "../rules/existing-balancer.ts";
import { CLIENT_RULE, namesOf, type ResourceNames, stockBalancerName } from "../rules/names.ts";
import { type AwsVerdict, judgeAwsService, leftToAnotherController } from "../rules/verdict.ts";
import { type AwsCache, LIST_MAX_AGE_MS } from "./cache.ts";
import { mayHaveResources } from "./orphans.ts";
import { readServiceResources } from "./read-service.ts";
import type { Balancer, SecurityGroups, ServiceResources } from "./resources.ts";
import type { Failed, ServiceCache, Waiting } from "./service-cache.ts";

const NO_VPC: Waiting = {
  kind: "waiting",
  waitingFor: "a node, or VPC in the cloud config, to tell which VPC the cluster is in",
  requeueAfterMs: 30 * SECOND_MS,
};

/** Gathers the planner's input for one Service in one pass, and reads from AWS only what the caches lack. */
export class ServiceObserver {
  readonly work: Work;
  readonly serviceCache: ServiceCache;
  readonly #cache: AwsCache;
  readonly #clock: Clock;
  readonly state: PassState;
  readonly #names: ResourceNames;
  /** The earliest start of a read of the Service's own resources that this pass accepts. */
  readonly #notBeforeMs: number;
  /** The same for a list that all Services share. */
  readonly #listsNotBeforeMs: number;
  /** What the drift check has read, so that this pass need not. */
  readonly #checked: ServiceResources | undefined;
  readonly #startedAtMs: number;
  #vpc: Pick<PlanInput, "vpcId" | "nodePortHolders"> | undefined;
  #hasConfirmedGroups = false;
  #pods: PodBackends | undefined;
  #podsRefusal: Problem | undefined;
  /** Instances that the API server has as nodes, though the watch may not. */
  #confirmedIds: ReadonlySet<string> | undefined;

  constructor(cache: AwsCache, state: PassState, work: Work, serviceCache: ServiceCache) {
    this.work = work;
    this.serviceCache = serviceCache;
    this.#cache = cache;
    this.#clock = cache.clock;
    this.state = state;
    this.#names = namesOf(work.service, work.placement, state.cluster.name);
    this.#startedAtMs = this.#clock.nowMs();
    if (this.#mustRead()) serviceCache.lastRead = undefined;
    this.#notBeforeMs = serviceCache.lastRead?.atMs ?? this.#earliestFreshMs();
    this.#listsNotBeforeMs = Math.max(this.#notBeforeMs, state.lastResyncAtMs ?? -Infinity);
    this.#checked = serviceCache.lastRead && serviceCache.driftCheck?.resources;
    if (serviceCache.driftCheck) serviceCache.lastRead = undefined;
    serviceCache.driftCheck = undefined;
  }

  /** It can change once the load balancer is read, as some annotations do not apply to one that exists. */
  get verdict(): AwsVerdict {
    const { serviceCache } = this;
    const { service, placement } = this.work;
    const [existing] = serviceCache.resources?.balancers ?? [];
    if (serviceCache.judged?.service !== service || serviceCache.judged.tags !== existing?.tags) {
      const verdict = judgeAwsService(service, placement, this.#cache.config, existing);
      const refusals = [...(verdict.unsupported ? [verdict.unsupported] : []), ...verdict.refusals];
      serviceCache.judged = { service, tags: existing?.tags, verdict: { ...verdict, refusals } };
    }
    return serviceCache.judged.verdict;
  }

  /** Whether the verdict's refusals hold even before the load balancer is read. */
  isVerdictFinal(): boolean {
    const { service, placement } = this.work;
    return placement === "stock" || service.ingress.length === 0 || !dependsOnBalancer(service);
  }

  /** Reads what `serviceInput` needs. */
  async readSecurityGroups(): Promise<void> {
    const [cache, state] = [this.#cache, this.state];
    await cache.refreshGroups(state, this.#listsNotBeforeMs);
    // A rule that names a prefix list takes that list's room, whoever made it and whether or not it is still wanted.
    const usesPrefixList =
      this.verdict.settings.ranges.some(isPrefixList) || hasPrefixListRule(cache.groups.current());
    if (this.work.intent === "ensure" && usesPrefixList)
      await cache.prefixLists.refresh(cache.reader(state), this.#listsNotBeforeMs);
  }

  /** Reads what `resources` needs, or returns a reason to stop. */
  async readResources(): Promise<Waiting | Failed | undefined> {
    const { serviceCache } = this;
    const [cache, state] = [this.#cache, this.state];
    const call = cache.reader(state);
    await cache.instances.refresh(call, state.nodes, state.lastResyncAtMs ?? -Infinity);
    const listed = await cache.listed(state, this.#listsNotBeforeMs);
    if (serviceCache.lastRead) return undefined;
    let resources: ServiceResources;
    try {
      resources = this.#checked ?? (await this.readWith(call, listed));
      await cache.findGroups(state, this.#groupsUsedBy(resources));
    } catch (error) {
      if (error instanceof AwsCallError) return serviceCache.recordFailure(error);
      throw error;
    }
    const ids = new Set(idsIn(resources));
    if (!serviceCache.confirmCreated((id) => ids.has(id) || cache.groups.current().has(id))) {
      return serviceCache.poll("AWS to show what was just created");
    }
    serviceCache.resources = resources;
    const atMs = Math.min(this.#notBeforeMs, this.#startedAtMs);
    serviceCache.lastRead = { settings: this.verdict.settings, atMs };
    return undefined;
  }

  /** Reads the Service's resources, and keeps nothing. */
  readWith(call: Call, listed: ServiceResources): Promise<ServiceResources> {
    return readServiceResources(call, this.serviceInput(), listed, this.serviceCache.resources);
  }

  /** The listed resources that the Service has, or that have its names. */
  pickFrom({ balancers, targetGroups }: ServiceResources): ServiceResources {
    const known = new Set(this.serviceCache.resources && idsIn(this.serviceCache.resources));
    const { balancer, targetGroupPrefix } = this.#names;
    return {
      balancers: balancers.filter(({ id, name }) => known.has(id) || name === balancer),
      targetGroups: targetGroups.filter(
        ({ id, name, balancerIds }) =>
          known.has(id) || (balancerIds.length === 0 && name.startsWith(targetGroupPrefix)),
      ),
    };
  }

  /** Reads what `planInput` needs, or returns a reason to stop. */
  async readAll(): Promise<Waiting | Failed | undefined> {
    const [cache, state] = [this.#cache, this.state];
    const stop = await this.readResources();
    const { vpcId } = cache.instances;
    if (stop || vpcId === undefined) return stop ?? NO_VPC;
    const [subnets] = await Promise.all([
      cache.subnets(state, vpcId, this.#listsNotBeforeMs),
      cache.quotas.refresh(cache.reader(state), this.#listsNotBeforeMs),
    ]);
    // A load balancer is in some subnet, so this list is wrong, and a plan from it would revoke health check rules.
    if (subnets.length === 0 && this.resources().balancers.length > 0) {
      this.serviceCache.lastRead = undefined;
      return this.serviceCache.poll("AWS to list the VPC's subnets");
    }
    if (this.verdict.settings.targetType === "ip") await this.#readPods();
    await cache.findGroups(state, this.backends().allGroupIds);
    this.#vpc = { vpcId, nodePortHolders: await this.#nodePortHolders() };
    return undefined;
  }

  /** A missing permission refuses the Service, so that it goes on serving with what it has. */
  async #readPods(): Promise<void> {
    const { pods } = this.serviceCache;
    try {
      await readPodInterfaces(pods, this.#cache, this.state, this.work.service);
      this.#pods = await podBackendsOf(pods, this.#cache, this.state, this.work.service);
      pods.groupIds = this.#pods.allGroupIds;
    } catch (error) {
      if (!(error instanceof FailureError) || error.failure.class !== "permanent") throw error;
      this.#podsRefusal = error.failure;
    }
  }

  /** Whether this pass is using a list of security groups from before it began. */
  hasOldGroups(): boolean {
    return !this.#hasConfirmedGroups && this.#listsNotBeforeMs < this.#startedAtMs - LIST_MAX_AGE_MS;
  }

  async confirmGroups(): Promise<void> {
    await this.#cache.refreshGroups(this.state, this.#startedAtMs - LIST_MAX_AGE_MS);
    this.#hasConfirmedGroups = true;
  }

  /** Asks the API server for the nodes, since a stale watch could make most of them look deleted. */
  async confirmNodes(): Promise<void> {
    if (this.#confirmedIds) return;
    this.#confirmedIds = this.#backendsAmong(await this.#cache.freshNodes(this.state)).instanceIds;
  }

  /** Reads the state of the Service's Network Load Balancer again, and nothing else. */
  async hasFinishedProvisioning(): Promise<boolean> {
    const balancer = balancerIn(this.planInput());
    assert(balancer?.kind === "network", "only a Network Load Balancer that exists can be provisioning");
    const state = await this.#cache.provisioning.stateOf(this.#cache.reader(this.state), balancer);
    if (state) balancer.state = state;
    else if (!this.serviceCache.isUnseen(balancer.id)) this.serviceCache.lastRead = undefined;
    return balancer.state !== "provisioning";
  }

  serviceInput(): ServiceInput {
    const { service, placement } = this.work;
    const { settings, refusals, warnings } = this.verdict;
    const own = { service, placement, settings, refusals, warnings, names: this.#names };
    return Object.assign(this.#cache.clusterInput(this.state, service), own);
  }

  resources(): ServiceResources {
    assert(this.serviceCache.resources, "the Service's resources are used before they are read");
    return this.serviceCache.resources;
  }

  /** It includes the writes applied so far, so each plan needs a new one. */
  planInput(): PlanInput {
    assert(this.#vpc, "a plan is made before the VPC is read");
    const input = this.serviceInput();
    const refusals = this.#podsRefusal ? [...input.refusals, this.#podsRefusal] : input.refusals;
    const warnings = [...input.warnings, ...(this.#pods?.warnings ?? [])];
    const own = { backends: this.backends(), pods: this.#pods, refusals, warnings, owned: this.resources() };
    return Object.assign(input, this.#vpc, this.#cache.region(), own);
  }

  /** Undefined unless this pass has read all that a plan needs. */
  usage(): LimitUsage[] | undefined {
    return this.#vpc && serviceUsage(this.planInput());
  }

  /** As last read, which may have been in an earlier pass. */
  knownBalancer(): Balancer | undefined {
    const input = { cluster: this.state.cluster, clusterTag: this.#cache.instances.clusterTag };
    return this.serviceCache.resources?.balancers.find((balancer) => isOfThisCluster(balancer, input));
  }

  /** Whether it was ready as it is now written, and is not known to have lost all of its targets. */
  isServing(): boolean {
    const { readyAs, resources } = this.serviceCache;
    const isUnchanged = readyAs !== undefined && !wasEdited(readyAs, this.work.service);
    return isUnchanged && (!resources || hasMembers(resources, this.backends()));
  }

  backends(): Backends {
    const nodes = this.#backendsAmong(this.state.nodes);
    const hasInstances = this.serviceCache.resources?.targetGroups.some(
      ({ targetType }) => targetType === "instance",
    );
    const backends =
      this.verdict.settings.targetType === "ip"
        ? withPods(nodes, this.#pods ?? { groupIds: [], allGroupIds: [] }, hasInstances === true)
        : nodes;
    if (!this.#confirmedIds) return backends;
    return { ...backends, instanceIds: new Set([...backends.instanceIds, ...this.#confirmedIds]) };
  }

  /** Whether what was read may lack a write that got no answer. */
  hasUnconfirmedWrite(): boolean {
    return this.#notBeforeMs < this.serviceCache.unconfirmedUntilMs;
  }

  #backendsAmong(nodes: readonly Node[]): Backends {
    const { instances, groups } = this.#cache;
    return backendsOf(selectNodes(nodes, this.verdict.settings.nodeLabels), instances, groups.current());
  }

  #groupsUsedBy({ balancers }: ServiceResources): string[] {
    const { settings } = this.verdict;
    return [
      ...balancers.flatMap(({ groupIds }) => groupIds),
      ...userGroupsOf(settings, this.serviceInput()).filter((id) => id.startsWith("sg-")),
      ...settings.extraGroupIds,
      ...this.backends().allGroupIds,
    ];
  }

  /**
   * A target group is created before its listener and deleted after it, so it also stands for a listener whose
   * write is in flight. The other Service's cache is newer than any list; the list is for one that has none yet.
   */
  async #nodePortHolders(): Promise<Map<number, Service>> {
    const input = this.serviceInput();
    const holders = new Map<number, Service>();
    const { withoutGroups, targetType } = input.settings;
    if (!admitsClientsToNodes(input) && !(withoutGroups && targetType === "instance")) return holders;
    const listed = await this.#cache.listed(this.state, this.#listsNotBeforeMs);
    const wanted = new Set(input.settings.listeners.map(({ backendPort }) => backendPort));
    const listedOnWanted = listed.targetGroups.filter(({ port }) => wanted.has(port));
    for (const other of input.otherServices) {
      const cached = this.#cache.resourcesOf(other, "stock");
      const holdsNone = cached?.targetGroups.every(({ port }) => !wanted.has(port));
      if (holdsNone || !mayHaveResources(other, "stock")) continue;
      const name = stockBalancerName(other);
      const balancer = (cached ?? listed).balancers.find(
        (one) => one.kind === "network" && one.name === name,
      );
      const groups =
        cached?.targetGroups ??
        listedOnWanted.filter(({ balancerIds }) => balancerIds.includes(balancer?.id ?? ""));
      const ports = balancer ? groups.map(({ port }) => port) : [];
      // The lists may lag. Until the other Service has been read, its rules show which ports it may hold.
      if (!cached && other.finalizers.includes(FINALIZERS.stock) && !leftToAnotherController(other))
        ports.push(...clientPortsOf(name, input.groups));
      for (const port of ports) if (wanted.has(port)) holders.set(port, other);
    }
    return holders;
  }

  #earliestFreshMs(): number {
    const { writtenUntilMs, staleBeforeMs, unconfirmedUntilMs } = this.serviceCache;
    const nowMs = this.#clock.nowMs();
    const confirmedAtMs = unconfirmedUntilMs <= nowMs ? unconfirmedUntilMs : -Infinity;
    return Math.max(nowMs - LIST_MAX_AGE_MS, writtenUntilMs, staleBeforeMs, confirmedAtMs);
  }

  #isDriftCheckUnusable(): boolean {
    const { driftCheck, writtenUntilMs } = this.serviceCache;
    if (!driftCheck) return false;
    const { resources, startedAtMs, settings } = driftCheck;
    return !resources || startedAtMs < writtenUntilMs || !isDeepStrictEqual(settings, this.verdict.settings);
  }

  #mustRead(): boolean {
    const { lastRead, unconfirmedUntilMs, staleBeforeMs, wasRefused } = this.serviceCache;
    if (!lastRead || this.work.intent === "remove") return true;
    const canConfirmWrite = lastRead.atMs < unconfirmedUntilMs && unconfirmedUntilMs <= this.#clock.nowMs();
    return (
      canConfirmWrite ||
      this.#isDriftCheckUnusable() ||
      lastRead.atMs < staleBeforeMs ||
      (this.work.due && wasRefused) ||
      !isDeepStrictEqual(lastRead.settings, this.verdict.settings)
    );
  }
}

const hasPrefixListRule = memoised((groups: SecurityGroups) =>
  [...groups.values()].some(({ rules }) => rules.some(({ source }) => isPrefixList(source))),
);

function clientPortsOf(balancerName: string, groups: SecurityGroups): number[] {
  const rules = [...groups.values()].flatMap((group) => group.rules);
  return rules.flatMap(({ description, fromPort }) =>
    description === CLIENT_RULE + balancerName ? (fromPort ?? []) : [],
  );
}

function idsIn({ balancers, targetGroups }: ServiceResources): string[] {
  const listeners = balancers.flatMap((balancer) => (balancer.kind === "network" ? balancer.listeners : []));
  return [...balancers, ...listeners, ...targetGroups].map(({ id }) => id);
}
