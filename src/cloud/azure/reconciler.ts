// One pass over a cluster's network resources: observe, then plan and apply in rounds, then report.

import type { Notice, Pass, PassResult } from "../../controller/provider.ts";
import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { Executor, type ExecutorPass, PassLog } from "./apply/executor.ts";
import { KINDS } from "./apply/kinds.ts";
import type { AzureContext } from "./client/context.ts";
import { type RegionZones, regionZones } from "./client/zones.ts";
import { ConfirmedState } from "./desired/confirm.ts";
import type { DesiredState, DesiredStateBuilder, ManagedService } from "./desired/state.ts";
import { EgressMonitor, exposeHeadroom } from "./egress-monitor.ts";
import type { NodeGroups } from "./nodegroups/node-groups.ts";
import { NetworkCache } from "./observed/cache.ts";
import { readDependencies } from "./observed/dependencies.ts";
import { DependencyCache } from "./observed/dependency-cache.ts";
import type { ObservedState } from "./observed/state.ts";
import { poolsCreatedBy } from "./plan/load-balancer.ts";
import type { OutboundStatus } from "./plan/outbound/plan.ts";
import { type Plan, plan } from "./plan/plan.ts";
import { nodesNamedIn } from "./plan/security/node-destinations.ts";
import { NO_NODE_ASSIGNED } from "./plan/warnings.ts";
import type { Owner, Write } from "./plan/write.ts";
import { Reporter } from "./reporter.ts";
import { namePrefixFor } from "./rules/names.ts";
import type { ResourceId } from "./rules/resource-id.ts";

/** An ordinary change takes a few rounds. A long bisection goes on in the next pass, with newer Services and nodes. */
const MAX_PASS_MS = MINUTE_MS;
const MAX_ROUNDS = 60;
const MIN_POLL_MS = 2 * SECOND_MS;
const MAX_POLL_MS = 30 * SECOND_MS;

interface CurrentPass extends ExecutorPass {
  readonly state: ConfirmedState;
  readonly dirty: readonly ManagedService[];
  readonly releasedPools: ReadonlySet<ResourceId>;
  readonly startedMs: number;
  hasRead: boolean;
}

/** Reconciles the cluster's network resources. What it keeps between passes only saves calls or time. */
export class NetworkReconciler {
  readonly #context: AzureContext;
  readonly #builder: DesiredStateBuilder;
  readonly #nodeGroups: NodeGroups;
  readonly #cache: NetworkCache;
  readonly #dependencyCache: DependencyCache;
  readonly #zones: RegionZones;
  readonly #executor: Executor;
  readonly #reporter: Reporter;
  readonly #egressMonitor: EgressMonitor;
  readonly #createdPools = new Set<ResourceId>();
  #nodesInSecurityRules: ReadonlySet<string> = new Set();
  #outbound: readonly OutboundStatus[] = [];
  #isStarting = true;
  /** When the current run of passes that ended with something to wait for began. */
  #waitingSinceMs: number | undefined;

  constructor(context: AzureContext, builder: DesiredStateBuilder, nodeGroups: NodeGroups) {
    this.#context = context;
    this.#builder = builder;
    this.#nodeGroups = nodeGroups;
    this.#cache = new NetworkCache(context);
    this.#dependencyCache = new DependencyCache(context);
    this.#zones = regionZones(context.client, context.config);
    this.#executor = new Executor(context, this.#cache);
    this.#reporter = new Reporter(context.runtime.clock);
    this.#egressMonitor = new EgressMonitor(this.#dependencyCache);
    exposeHeadroom(context.runtime.metrics, () => this.#egressMonitor.usages);
  }

  async reconcile(pass: Pass): Promise<PassResult> {
    try {
      const current = this.#begin(pass, await this.#builder.read(pass));
      const sender = this.#executor.senderFor(current);
      await this.#executor.writer.collectPolled(sender);
      const isWaiting = this.#waitingSinceMs !== undefined;
      if (pass.resync || current.hasDirtyServices || isWaiting || this.#cache.outdated)
        await this.#read(current);
      await this.#executor.writer.collectListed(sender);
      const { last, isCutShort } = await this.#converge(current);
      return await this.#finish(current, last, isCutShort);
    } catch (error) {
      this.#cache.outdated = true;
      throw error;
    }
  }

  #begin(pass: Pass, desired: DesiredState): CurrentPass {
    const state = new ConfirmedState(this.#builder, pass, desired);
    const work = new Map(pass.work.map((item) => [namePrefixFor(item.service.uid, item.placement), item]));
    const dirty = state.desired.services.filter(({ namePrefix }) => {
      const item = work.get(namePrefix);
      return item && this.#reporter.isDirty(namePrefix, item);
    });
    if (this.#isStarting) this.#expectLateCreates(state.desired, dirty);
    const { releasedPools, membersChanged } = this.#nodeGroups.takeReport();
    this.#cache.outdated ||= membersChanged;
    if (pass.resync) this.#dependencyCache.clear();
    this.#reporter.beginPass();
    return {
      pass,
      work,
      state,
      dirty,
      hasDirtyServices: dirty.length > 0,
      releasedPools,
      log: new PassLog(),
      startedMs: this.#context.runtime.clock.nowMs(),
      hasRead: false,
    };
  }

  /** The previous leader may have sent the create of a balancer, for a Service that it had begun to serve or move. */
  #expectLateCreates({ balancers, config }: DesiredState, services: readonly ManagedService[]): void {
    for (const { intent, isInherited, published, wasProvisioned, placement, spec } of services) {
      const mayBeMoving = config.configurations.length > 0 && !wasProvisioned;
      if (intent !== "ensure" || !isInherited || !(published.length === 0 || mayBeMoving)) continue;
      for (const balancer of balancers.values()) {
        if (balancer.placement === placement && balancer.internal === spec.internal)
          this.#cache.unanswered.expectLateCreate(balancer.id);
      }
    }
  }

  /** Plans and applies in turn, until the plan has nothing more that can go now. */
  async #converge(current: CurrentPass): Promise<{ last: Plan; isCutShort: boolean }> {
    const { clock } = this.#context.runtime;
    const executor = this.#executor;
    const deadlineMs = clock.nowMs() + MAX_PASS_MS;
    let leftRunning = false;
    for (let round = 1; ; round++) {
      const observed = await this.#observe(current);
      const { desired } = current.state;
      const held = executor.held(current);
      const last = plan(desired, observed, { held, byWrite: new Map() });
      this.#nodeGroups.notePlan(last.nicPools);
      if (await this.#confirm(current, last)) continue;
      if (this.#isStarting) await this.#refuseImpossibleOutbound(current.pass, desired, last);
      this.#reporter.reportDone(current, last.statuses);

      const byWrite = executor.bisect(last.writes);
      const { writes: planned } = byWrite.size > 0 ? plan(desired, observed, { held, byWrite }) : last;
      const writes = executor.select(current, planned);
      if (writes.length === 0) return { last, isCutShort: false };
      // Each round of slow writes takes long, so changes in the cluster should not wait for several.
      const yields = leftRunning && current.pass.hasChangesWaiting();
      if (yields || round > MAX_ROUNDS || clock.nowMs() > deadlineMs) return { last, isCutShort: true };
      if (await this.#readBefore(current, writes)) continue;
      await this.#apply(current, writes);
      leftRunning = writes.some(({ lock }) => executor.writer.isLocked(lock));
    }
  }

  /** Checks what the plan takes to be gone, since watches, lists and the cache can all be behind. If true, plan again. */
  async #confirm(current: CurrentPass, last: Plan): Promise<boolean> {
    if (await this.#cache.findAny(current.pass, last.assumedAbsent)) return true;
    // New instances start in their NIC-based pools, with no write of Weir's to show it.
    const lacksMembers = last.statuses.some(
      ({ progress }) => progress.kind === "noMembers" && progress.pool.type === "nic",
    );
    if (lacksMembers && !current.hasRead) {
      await this.#read(current);
      return true;
    }
    return current.state.confirm(last);
  }

  async #observe(current: CurrentPass): Promise<ObservedState> {
    const { pass, state, releasedPools } = current;
    const { services, balancers, outbound } = state.desired;
    if (this.#cache.outdated) await this.#read(current);
    const needsZones =
      outbound.rules.length > 0 ||
      services.some(
        ({ intent, balancerId }) => intent === "ensure" && balancers.get(balancerId)?.sku === "Standard",
      );
    const { formerAddresses, removedAtMs } = this.#reporter;
    const network = this.#cache.snapshot();
    const groups = network.securityGroups.values();
    this.#nodesInSecurityRules = nodesNamedIn(groups, state.desired.nodes, this.#nodesInSecurityRules);
    return {
      ...network,
      nodesInSecurityRules: this.#nodesInSecurityRules,
      formerAddresses,
      removedAtMs,
      releasedPools,
      unconfirmedPools: this.#nodeGroups.unconfirmedPools,
      beforeWrites: this.#executor.writer.versionsBeforeWrites(),
      zones: needsZones ? await this.#zones(pass) : [],
      createdPools: this.#createdPools,
      ...(await readDependencies(this.#dependencyCache, pass, state.desired, network)),
    };
  }

  async #read(current: CurrentPass): Promise<void> {
    const { pass, state, dirty, hasRead } = current;
    const awaited = this.#executor.writer.awaitedByList();
    await this.#cache.readAll(pass, state.desired, { dirty, resync: pass.resync && !hasRead, awaited });
    current.hasRead = true;
  }

  /** Reads again if these writes were planned from reads that are too old for them. If true, plan again. */
  async #readBefore(current: CurrentPass, writes: readonly Write[]): Promise<boolean> {
    if (!current.hasRead && writes.some(({ kind }) => !KINDS[kind].writableFromCache)) {
      await this.#read(current);
      return true;
    }
    // Azure may ignore If-None-Match, so a create could overwrite what a list left out. Only the name of a Service
    // that this leader was the first to serve is certain to be free.
    const isNew = ({ key }: Owner): boolean => current.work.get(key)?.inherited === false;
    const creates = writes.filter(
      ({ kind, before, owners }) => !before && !(KINDS[kind].isNamedByUid && owners.every(isNew)),
    );
    if (
      await this.#cache.findAny(
        current.pass,
        creates.map(({ path }) => path),
        current.startedMs,
      )
    )
      return true;
    const changedIps = writes
      .filter(({ kind, before }) => kind === "publicIp" && before)
      .map(({ path }) => path);
    if (!this.#cache.ipsOutdated || changedIps.length === 0) return false;
    await this.#cache.readIps(current.pass, changedIps);
    this.#cache.ipsOutdated = false;
    return true;
  }

  async #apply(current: CurrentPass, writes: readonly Write[]): Promise<void> {
    for (const { key } of writes.flatMap(({ owners }) => owners)) this.#reporter.noteWritten(key);
    for (const id of writes.flatMap(poolsCreatedBy)) this.#createdPools.add(id);
    await this.#executor.send(current, writes);
    if (!writes.some(({ kind }) => KINDS[kind].attachesIps)) return;
    // A dynamic IP gets its address when a balancer takes it.
    const unassigned = [...this.#cache.snapshot().publicIps.values()].filter(
      ({ properties }) => !properties.ipAddress,
    );
    await this.#cache.readIps(
      current.pass,
      unassigned.map(({ id }) => id),
    );
  }

  /** Stops start-up, unless outbound rules have been in force before: every new leader would then exit too. */
  async #refuseImpossibleOutbound(
    pass: Pass,
    { outbound: { rules } }: DesiredState,
    { outbound }: Plan,
  ): Promise<void> {
    const error = outbound.find(({ impossible }) => impossible)?.impossible;
    const hasOwnRule = outbound.some(
      ({ addresses }, index) => addresses && rules[index]?.adopt === undefined,
    );
    const isRefused = error && !hasOwnRule && !(await pass.hasPublishedEgress());
    this.#isStarting = false;
    if (isRefused) throw error;
  }

  async #finish(current: CurrentPass, last: Plan, isCutShort: boolean): Promise<PassResult> {
    const { pass, state } = current;
    const { writer } = this.#executor;
    const { services, backends } = state.desired;
    const prefixes = new Set(services.map(({ namePrefix }) => namePrefix));
    const exists = (key: string): boolean =>
      prefixes.has(key) || backends.IPv4.has(key) || backends.IPv6.has(key);
    const failures = this.#executor.finish(current, last.writes, exists);
    this.#nodeGroups.setPools(pass, last.nicPools);
    const serviceWaits = this.#reporter.reportRest(current, last.statuses, (pool) => {
      if (pool.type === "nic") return this.#nodeGroups.whyNoneJoins();
      if (last.writes.some(({ id }) => id === pool.id)) return undefined;
      return pool.nodes.size === 0 ? [NO_NODE_ASSIGNED] : failures.notices.filter(({ node }) => node);
    });
    // While the outbound rules cannot be planned, keep their last statuses.
    if (last.outbound.length > 0) this.#outbound = last.outbound;

    const network = this.#cache.snapshot();
    const egressNotices = await this.#egressMonitor.review(pass, state.desired, network);
    const azureIsBusy =
      last.awaitsAzure ||
      writer.hasWritesInFlight() ||
      network.unanswered.size > 0 ||
      last.writes.some(({ lock }) => writer.isLocked(lock));
    const nowMs = this.#context.runtime.clock.nowMs();
    const requeueAtMs = Math.min(
      isCutShort ? nowMs : Infinity,
      this.#nextPollAtMs(serviceWaits || azureIsBusy, nowMs),
      writer.nextPollAtMs(),
      failures.retryAtMs,
      this.#dependencyCache.backoff.requeueAtMs(["rules", "vmSets"]),
    );
    const live = last.outbound.flatMap(({ name, addresses }) =>
      addresses ? [[name, addresses.join(",")]] : [],
    );
    return {
      requeueAfterMs: requeueAtMs === Infinity ? undefined : Math.max(0, requeueAtMs - nowMs),
      egress: last.outbound.length > 0 ? Object.fromEntries(live) : undefined,
      usage: last.usage,
      notices: [
        ...last.notices,
        ...failures.notices,
        ...this.#outbound.flatMap(outboundNotices),
        ...this.#dependencyCache.backoff.problems(),
        ...egressNotices,
      ],
    };
  }

  /** The longer something has taken, the less often it is polled. */
  #nextPollAtMs(isWaiting: boolean, nowMs: number): number {
    this.#waitingSinceMs = isWaiting ? (this.#waitingSinceMs ?? nowMs) : undefined;
    if (this.#waitingSinceMs === undefined) return Infinity;
    return nowMs + Math.min(MAX_POLL_MS, MIN_POLL_MS + (nowMs - this.#waitingSinceMs) / 4);
  }
}

function outboundNotices({ impossible, notices }: OutboundStatus): readonly Notice[] {
  return impossible
    ? [{ code: "OutboundRuleImpossible", cause: impossible.message, remedy: impossible.remedy }]
    : notices;
}
