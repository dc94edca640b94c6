// Decides which of a plan's writes go next, and whose fault each failure is.

import type { Notice, Pass, Work } from "../../../controller/provider.ts";
import type { Failure } from "../../../model/failure.ts";
import { BackoffMap, type FailedAction } from "../../../reconcile/backoff.ts";
import { Bisector } from "../../../reconcile/bisector.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import type { AzureContext } from "../client/context.ts";
import type { NetworkCache } from "../observed/cache.ts";
import { hasFailed } from "../observed/state.ts";
import {
  type ExcludedOwners,
  isClusterOwnerKey,
  type Owner,
  type Write,
  type WritePhase,
} from "../plan/write.ts";
import type { ArmFailure } from "../rules/arm-error.ts";
import { type ResourceId, shortId } from "../rules/resource-id.ts";
import { WriteConflictDetector } from "./conflict-detector.ts";
import { changesOf, KINDS, OTHER_SETTINGS, type ResourceChange } from "./kinds.ts";
import { type WriteCaller, Writer } from "./writer.ts";

/**
 * A write waits while one of these phases has a write to send. Shutting sources out goes first. The other waits
 * let one write serve a whole batch: all new addresses go on the balancer at once, and are allowed beside it.
 */
const WAITS_FOR: Readonly<Record<WritePhase, readonly WritePhase[]>> = {
  restrict: [],
  address: ["restrict"],
  route: ["restrict", "address"],
  register: [],
  allow: ["restrict", "address"],
  release: ["restrict"],
};

const MAX_CONFLICTS_PER_PASS = 3;
const MAX_LOGGED_CHANGES = 20;
const POOL_IN_USE = "LoadBalancerInUseByVirtualMachineScaleSet";
const NEVER_AN_OWNERS_FAULT =
  /^(AuthorizationFailed|ScopeLocked|ResourceGroupNotFound|SignIn\w+|InvalidAuthentication\w+)$/;

/** A write that cannot go in this pass, through no owner's fault. */
export interface BlockedWrite {
  readonly write: Write;
  readonly failure: Failure;
  /** It failed in this pass. Otherwise it is waiting out an earlier failure. */
  readonly tried: boolean;
}

/** The failures of one pass. */
export class PassLog {
  /** The Services whose change Azure refused, by name prefix. */
  readonly blamed = new Map<string, Failure>();
  readonly blocked = new Map<ResourceId, BlockedWrite>();
  readonly assumedPrevious = new Set<ResourceId>();
  conflicts = 0;
}

export interface ExecutorPass {
  readonly pass: Pass;
  /** By name prefix. */
  readonly work: ReadonlyMap<string, Work>;
  /** Some Service is new, edited or due a retry, which is worth another try of a resource that Azure refused. */
  readonly hasDirtyServices: boolean;
  readonly log: PassLog;
}

export class Executor {
  readonly writer: Writer;
  readonly #runtime: Runtime;
  readonly #cache: NetworkCache;
  readonly #resourceBackoff: BackoffMap<ResourceId>;
  /** For owners with no Service, whose backoff the work queue cannot keep: nodes, orphans and outbound rules. */
  readonly #ownerBackoff: BackoffMap;
  readonly #bisectors = new Map<ResourceId, Bisector>();
  readonly #conflictDetector = new WriteConflictDetector();
  /** When each shared resource was last written. */
  readonly #writtenAtMs = new Map<ResourceId, number>();
  /** The pass in which each unsent write first waited for an earlier phase. */
  readonly #deferredIn = new Map<ResourceId, PassLog>();
  #leftOut: ExcludedOwners["byWrite"] = new Map();

  constructor(context: AzureContext, cache: NetworkCache) {
    this.writer = new Writer(context, cache);
    this.#runtime = context.runtime;
    this.#cache = cache;
    this.#resourceBackoff = new BackoffMap(context.runtime);
    this.#ownerBackoff = new BackoffMap(context.runtime);
  }

  /** The owners whose resources the next plan must leave as they are. */
  held({ work, log }: ExecutorPass): Set<string> {
    const inBackoff = this.#ownerBackoff.keys().filter((key) => this.#ownerBackoff.isWaiting(key));
    const withdrawn = [...work].filter(([, { withdrawn }]) => withdrawn.aborted).map(([key]) => key);
    return new Set([...log.blamed.keys(), ...inBackoff, ...withdrawn]);
  }

  /** The owners that bisection leaves out of these writes. If there are any, plan again without them. */
  bisect(writes: readonly Write[]): ExcludedOwners["byWrite"] {
    const leftOut = new Map<ResourceId, Set<string>>();
    for (const { id, lock, owners } of writes) {
      // Choosing changes a bisector's state, so it does not choose while its last write is running.
      const chosen = new Set(
        (!this.writer.isLocked(lock) && this.#bisectors.get(id)?.choose(owners)) || owners,
      );
      const keys = owners.filter((owner) => !chosen.has(owner)).map(({ key }) => key);
      if (keys.length > 0) leftOut.set(id, new Set(keys));
    }
    this.#leftOut = leftOut;
    return leftOut;
  }

  /** The writes to send now, at most one for each lock: that of the resource written longest ago. */
  select(current: ExecutorPass, planned: readonly Write[]): Write[] {
    const lastTurnMs = ({ id }: Write): number => this.#writtenAtMs.get(id) ?? 0;
    const sendable = planned.filter((write) => this.#maySend(current, write));
    const repairs = new Set(
      sendable.filter(({ id, lock, before }) => id === lock && hasFailed(before)).map(({ id }) => id),
    );
    const due = this.#notWaitingForBatch(current, planned, sendable)
      // A pool's write would make Azure accept whatever its failed balancer shows, so the repair goes first.
      .filter(({ id, lock }) => id === lock || !repairs.has(lock))
      .sort((a, b) => lastTurnMs(a) - lastTurnMs(b));

    // An owner that has been failing gets one write first, so that a cause which remains costs only that one.
    const taken = new Set<string>();
    return due.filter(({ kind, lock, owners }) => {
      const failing = KINDS[kind].isShared ? [] : owners.filter(({ key }) => this.#ownerBackoff.get(key));
      const needs = [lock, ...failing.map(({ key }) => key)];
      if (needs.some((one) => taken.has(one))) return false;
      for (const one of needs) taken.add(one);
      return true;
    });
  }

  async send(current: ExecutorPass, writes: readonly Write[]): Promise<void> {
    for (const { id, kind } of writes) {
      this.#deferredIn.delete(id);
      if (KINDS[kind].isShared) this.#writtenAtMs.set(id, this.#runtime.clock.nowMs());
    }
    await this.writer.write(this.senderFor(current), writes);
  }

  senderFor(current: ExecutorPass): WriteCaller {
    return {
      pass: current.pass,
      withdrawalsOf: ({ owners }) =>
        owners
          .flatMap(({ key }) => current.work.get(key) ?? [])
          .filter(({ intent }) => intent === "ensure")
          .map(({ withdrawn }) => withdrawn),
      onResult: (write, failure) =>
        failure ? this.#onFailure(current, write, failure) : this.#onSuccess(current, write),
    };
  }

  /**
   * Ends a pass whose last plan had these writes. It forgets what no longer applies, and gives the failures to
   * report and the time of the next retry.
   */
  finish(
    { log }: ExecutorPass,
    writes: readonly Write[],
    exists: (key: string) => boolean,
  ): { notices: Notice[]; retryAtMs: number } {
    const resources = this.#resourceBackoff;
    const owners = this.#ownerBackoff;
    const planned = new Set(writes.flatMap((write) => [write.id, ...write.owners.map(({ key }) => key)]));
    resources.keepOnly((id) => resources.isWaiting(id) || planned.has(id));
    owners.keepOnly(
      (key) => planned.has(key) || (owners.isWaiting(key) && (exists(key) || isClusterOwnerKey(key))),
    );
    for (const bisector of this.#bisectors.values())
      bisector.keepOnly((key) => exists(key) || isClusterOwnerKey(key));
    this.#conflictDetector.expire(this.#runtime.clock.nowMs());

    // A refused write waits for a Service's retry or the resync. A cluster-wide owner has no Service, so it is requeued.
    const dueResources = resources.keys().filter((id) => {
      const reason = log.blocked.get(id) ?? (resources.isWaiting(id) ? resources.get(id) : undefined);
      return reason !== undefined && reason.failure.class !== "permanent";
    });
    const dueOwners = owners
      .keys()
      .filter(
        (key) =>
          (owners.get(key)?.failure.class !== "permanent" || isClusterOwnerKey(key)) && owners.isWaiting(key),
      );
    const blocked = [...log.blocked.values()]
      .filter(({ failure }) => failure.class !== "throttle" && failure.class !== "conflict")
      .map(({ write, failure }) => ({
        ...failure,
        cause: `Weir cannot write ${shortId(write.path)}. ${failure.cause}`,
      }));
    return {
      notices: [...blocked, ...owners.problems()],
      retryAtMs: Math.min(resources.requeueAtMs(dueResources), owners.requeueAtMs(dueOwners)),
    };
  }

  /** A write waits for earlier phases in one pass only, or a steady stream of changes would starve it. */
  #notWaitingForBatch({ log }: ExecutorPass, planned: readonly Write[], sendable: readonly Write[]): Write[] {
    const ids = new Set(planned.map(({ id }) => id));
    for (const id of this.#deferredIn.keys()) if (!ids.has(id)) this.#deferredIn.delete(id);
    const phases = new Set(sendable.map(({ phase }) => phase));
    return sendable.filter(({ id, phase }) => {
      const isOverdue = (this.#deferredIn.get(id) ?? log) !== log;
      if (isOverdue || !WAITS_FOR[phase].some((earlier) => phases.has(earlier))) return true;
      this.#deferredIn.set(id, log);
      return false;
    });
  }

  #maySend({ log, hasDirtyServices }: ExecutorPass, write: Write): boolean {
    const { id, lock } = write;
    if (log.blocked.has(id) || this.writer.isLocked(lock)) return false;
    const earlier = this.#resourceBackoff.isWaiting(id) ? this.#resourceBackoff.get(id)?.failure : undefined;
    const stillWaiting = earlier?.class === "permanent" && hasDirtyServices ? undefined : earlier;
    const failure =
      stillWaiting ??
      this.#conflictDetector.objectionTo(write, this.#changesOf(write), this.#runtime.clock.nowMs());
    if (failure) log.blocked.set(id, { write, failure, tried: false });
    return !failure;
  }

  /** A change to a field that `outline` omits is logged as other settings. */
  #changesOf(write: Write): ResourceChange[] {
    const changes = changesOf(write);
    return changes.length > 0 || this.#leftOut.has(write.id) || hasFailed(write.before)
      ? changes
      : [OTHER_SETTINGS];
  }

  #onSuccess({ pass }: ExecutorPass, write: Write): void {
    const { id, kind, path, owners, after } = write;
    const { quotaErrors } = KINDS[kind];
    if (quotaErrors && !after) pass.releaseQuota(({ code }) => quotaErrors.test(code));
    const changes = this.#changesOf(write);
    this.#bisectors.get(id)?.accepted(owners);
    this.#conflictDetector.record(write, changes, this.#runtime.clock.nowMs());
    this.#resourceBackoff.clear(id);
    // Another write of the same owner may just have failed.
    for (const { key } of owners) if (!this.#ownerBackoff.isWaiting(key)) this.#ownerBackoff.clear(key);
    const lines = changes.slice(0, MAX_LOGGED_CHANGES).map(({ text }) => text);
    this.#runtime.log.info(
      { resource: path, changes: lines, count: changes.length },
      after ? "written" : "deleted",
    );
  }

  #onFailure(current: ExecutorPass, write: Write, failure: ArmFailure): void {
    const { log } = current;
    if (failure.code === "Withdrawn") return;
    // After anything but a definite refusal, the cloud may have changed.
    if (failure.class !== "permanent" && failure.class !== "throttle") this.#cache.outdated = true;
    if (failure.class === "conflict" && ++log.conflicts <= MAX_CONFLICTS_PER_PASS) return;
    const needsSearch = KINDS[write.kind].isShared || write.lastKnownGood !== undefined;
    const culprits = needsSearch ? this.#culpritsOf(log, write, failure) : write.owners;
    if (culprits === "plan again") return;
    for (const owner of culprits) this.#blame(current, write, owner, failure);
    if (culprits.length > 0) return;
    this.#resourceBackoff.fail(write.id, failure);
    log.blocked.set(write.id, { write, failure, tried: true });
  }

  /** None if the resource itself cannot be written. */
  #culpritsOf(log: PassLog, write: Write, failure: ArmFailure): readonly Owner[] | "plan again" {
    const { id, lock, owners, before, lastKnownGood } = write;
    // Machines have joined a pool that a failed write created. So the pool exists, and they must leave it first.
    if (failure.code === POOL_IN_USE && this.#cache.forgetAssumedVersion(lock)) return "plan again";
    if (failure.class !== "permanent") return [];
    const bisector = this.#bisectors.get(id) ?? new Bisector();
    this.#bisectors.set(id, bisector);
    const fault = bisector.refused(owners, {
      text: `${failure.message} ${failure.resourceIds.join(" ")}`,
      causedBy: NEVER_AN_OWNERS_FAULT.test(failure.code) ? "nobody" : undefined,
      resourceExists: before !== undefined,
    });
    if (fault.kind === "undecided") return "plan again";
    // Do not blame a Service twice in one pass, or the same write would repeat.
    if (fault.kind === "found") return fault.culprits.filter(({ key }) => !log.blamed.has(key));
    if (!lastKnownGood || log.assumedPrevious.has(id)) return [];
    // The next plan then has the unproven changes as owners again, and can find the one at fault.
    log.assumedPrevious.add(id);
    this.#cache.assumePreviousVersion(lock, lastKnownGood);
    return "plan again";
  }

  #blame({ work, log }: ExecutorPass, write: Write, owner: Owner, failure: Failure): void {
    if (work.has(owner.key)) log.blamed.set(owner.key, failure);
    else if (!this.#ownerBackoff.isWaiting(owner.key))
      this.#ownerBackoff.fail(owner.key, failure, failedAction(write, owner));
  }
}

function failedAction({ phase }: Write, { kind, key, displayName }: Owner): FailedAction {
  switch (kind) {
    case "node":
      return {
        summary: `The node ${displayName} (${key}) cannot join a pool.`,
        node: displayName,
        reportAtOnce: true,
      };
    case "service":
      return {
        summary: `Could not remove the resources of a deleted Service, whose names contain ${key}.`,
        reportAtOnce: true,
      };
    case "cappedPools":
      return { summary: `Could not move rules between the pools of load balancer ${displayName}.` };
    case "tags":
      return { summary: `Could not set the cloud config's tags on ${displayName}.`, reportAtOnce: true };
    case "outbound": {
      const action =
        phase === "address"
          ? "make the public IPs of"
          : phase === "release"
            ? "delete the spare public IPs of"
            : "write";
      return { summary: `Could not ${action} outbound rule "${displayName}".` };
    }
  }
}
