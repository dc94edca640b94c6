import pLimit from "p-limit";
import type { Pass } from "../../../controller/provider.ts";
import { type Failure, FailureError } from "../../../model/failure.ts";
import { MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import { failureOf } from "../client/call-error.ts";
import type { AzureContext } from "../client/context.ts";
import type { Operation } from "../client/operation.ts";
import { AdaptivePollSchedule } from "../client/poll-schedule.ts";
import type { Resource } from "../client/types.ts";
import type { NetworkCache } from "../observed/cache.ts";
import { hasFailed, isChanging } from "../observed/state.ts";
import type { ResourceKind, Write } from "../plan/write.ts";
import type { ArmFailure } from "../rules/arm-error.ts";
import { parentOf, type ResourceId, resourceId } from "../rules/resource-id.ts";
import { bodyOf, KINDS, kindAt } from "./kinds.ts";

const MAX_CONCURRENT_SENDS = 32;
/** For this long, each poll of a write that was left running gets a pass of its own. */
const FOLLOW_CLOSELY_MS = MINUTE_MS;
/** A write that takes longer is left running, and a later pass collects its result. */
const MAX_WAIT_MS = 10 * SECOND_MS;

/** With these, a proxy or ARM stopped waiting for the resource provider, which may still get the call. */
const TIMEOUT_STATUSES = [408, 502, 504];

const NOT_SHOWN_YET: Failure = {
  class: "transient",
  code: "PublicIPNotSettled",
  cause: "Azure accepted the write of a public IP, but does not show it yet.",
  remedy: "No action is needed yet: this usually clears by itself.",
};

/** The pass that sends writes, and its callback for the result of each. */
export interface WriteCaller {
  readonly pass: Pass;
  /** If any of these has aborted when the budget lets the write go, it is not sent. */
  withdrawalsOf(write: Write): AbortSignal[];
  /** With no failure, the write took effect. */
  onResult(write: Write, failure: ArmFailure | undefined): void;
}

interface InFlight {
  readonly write: Write;
  readonly operation: Operation<unknown>;
  /** The locked resource as the write found it. */
  readonly lockedBefore: Resource<unknown> | undefined;
  readonly sentAtMs: number;
}

/** Sends writes, follows them to their end, and reads what they left into the cache. */
export class Writer {
  readonly #context: AzureContext;
  readonly #cache: NetworkCache;
  readonly #schedules = new Map<ResourceKind, AdaptivePollSchedule>();
  readonly #inFlight = new Map<ResourceId, InFlight>();

  constructor(context: AzureContext, cache: NetworkCache) {
    this.#context = context;
    this.#cache = cache;
  }

  hasWritesInFlight(): boolean {
    return this.#inFlight.size > 0;
  }

  /** Whether a write of Weir's, or anyone's, is running on this resource or on its way to create it. */
  isLocked(lock: ResourceId): boolean {
    if (this.#inFlight.has(lock)) return true;
    const resource = this.#cache.get(lock);
    return resource ? isChanging(resource) : this.#cache.unanswered.isCreateExpected(lock);
  }

  /** When a pass should next collect the writes that are still running. */
  nextPollAtMs(): number {
    const times = this.#followed().map(({ operation, sentAtMs }) => {
      const atMs = operation.nextPollAtMs();
      return atMs <= sentAtMs + FOLLOW_CLOSELY_MS ? atMs : Infinity;
    });
    return Math.min(...times);
  }

  /** The paths of the writes in flight whose end only a list will show. */
  awaitedByList(): string[] {
    return this.#running("ipList").map(({ write }) => write.path);
  }

  /** What was in force on each locked resource before the write that is in flight. */
  versionsBeforeWrites(): Map<ResourceId, Resource<unknown>> {
    const versions = new Map<ResourceId, Resource<unknown>>();
    for (const [lock, { lockedBefore }] of this.#inFlight)
      if (lockedBefore && !hasFailed(lockedBefore)) versions.set(lock, lockedBefore);
    return versions;
  }

  /** The writes must have different locks. */
  async write(sender: WriteCaller, writes: readonly Write[]): Promise<void> {
    const listed = writes.filter(({ kind }) => KINDS[kind].awaitedBy === "ipList");
    const polled = writes.filter(({ kind }) => KINDS[kind].awaitedBy === "operation");
    // All are awaited even if one throws, so that none is still being followed when the next pass begins.
    const results = await Promise.allSettled([
      this.#writeAndList(sender, listed),
      ...polled.map(async (write) => {
        const inFlight = await this.#send(sender, write);
        if (inFlight) await this.#poll(sender, inFlight, MAX_WAIT_MS);
      }),
    ]);
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  /** Polls the operations that earlier passes left running. */
  async collectPolled(sender: WriteCaller): Promise<void> {
    for (const inFlight of this.#running("operation")) await this.#poll(sender, inFlight, 0);
    const lastListed = this.#running("ipList").at(-1);
    if (lastListed) await hasSucceeded(sender.pass, lastListed.operation, 0);
  }

  /** Ends the writes that the last list shows to be over. Only a failed one costs a call, to learn why. */
  async collectListed(sender: WriteCaller): Promise<void> {
    for (const { write, operation, lockedBefore } of this.#running("ipList")) {
      const resource = this.#cache.get(write.id);
      if (isChanging(resource)) continue;
      this.#inFlight.delete(write.lock);
      if (lockedBefore) this.#cache.assumePreviousVersion(write.id, lockedBefore);
      const tookEffect = write.after
        ? resource !== undefined && !hasFailed(resource)
        : resource === undefined;
      sender.onResult(write, tookEffect ? undefined : await failureOfOperation(sender.pass, operation));
    }
  }

  /** The writes whose operations are polled. Of the public IP writes, only the last one is. */
  #followed(): InFlight[] {
    return [...this.#running("operation"), ...this.#running("ipList").slice(-1)];
  }

  #scheduleOf(kind: ResourceKind): AdaptivePollSchedule {
    const schedule = this.#schedules.get(kind) ?? new AdaptivePollSchedule();
    this.#schedules.set(kind, schedule);
    return schedule;
  }

  #running(awaitedBy: "ipList" | "operation"): InFlight[] {
    return [...this.#inFlight.values()].filter(({ write }) => KINDS[write.kind].awaitedBy === awaitedBy);
  }

  async #send(sender: WriteCaller, write: Write): Promise<InFlight | undefined> {
    const { kind, path, lock, etag, before, after } = write;
    const lockedBefore = this.#cache.getAssumed(lock);
    try {
      const operation = await this.#context.client.write(sender.pass, {
        method: after ? "PUT" : "DELETE",
        path,
        body: bodyOf(write),
        etag,
        create: before === undefined,
        withdrawn: sender.withdrawalsOf(write),
        schedule: this.#scheduleOf(write.kind),
      });
      if (!before) this.#cache.noteCreated(path);
      const inFlight = { write, operation, lockedBefore, sentAtMs: this.#context.runtime.clock.nowMs() };
      this.#inFlight.set(lock, inFlight);
      return inFlight;
    } catch (error) {
      const failure = failureOf(error);
      const isUnanswered = failure.code === "NoAnswer" || TIMEOUT_STATUSES.includes(failure.status);
      const mayLand = isUnanswered || failure.status >= 500;
      if (mayLand) this.#cache.unanswered.add(lock, etag);
      if (isUnanswered && !before && KINDS[kind].isShared) this.#cache.unanswered.expectLateCreate(lock);
      // A conflict on a create means that the resource is there, whatever the list says.
      if (!before && (mayLand || failure.class === "conflict")) this.#cache.noteCreated(path);
      sender.onResult(
        write,
        (await this.#findsUnlisted(sender, failure)) ? { ...failure, class: "conflict" } : failure,
      );
      return undefined;
    }
  }

  /** Whether the error names a resource that exists and that no list has shown yet. The write was then planned without it. */
  #findsUnlisted({ pass }: WriteCaller, { resourceIds }: ArmFailure): Promise<boolean> {
    const unknown = resourceIds.filter(
      (path) => kindAt(path)?.isFoundInErrors && !this.#cache.get(resourceId(path)),
    );
    return this.#cache.findAny(pass, unknown, this.#context.runtime.clock.nowMs());
  }

  async #writeAndList(sender: WriteCaller, writes: readonly Write[]): Promise<void> {
    if (writes.length === 0) return;
    const { clock } = this.#context.runtime;
    const limit = pLimit(MAX_CONCURRENT_SENDS);
    await Promise.all(writes.map((write) => limit(() => this.#send(sender, write))));
    const deadlineMs = clock.nowMs() + MAX_WAIT_MS;
    let awaited = writes.flatMap(({ lock }) => this.#inFlight.get(lock) ?? []);
    const list = async (): Promise<boolean> => {
      await this.#cache.readIps(
        sender.pass,
        awaited.map(({ write }) => write.path),
      );
      awaited = awaited.filter(({ write }) => isChanging(this.#cache.get(write.id)));
      return awaited.length === 0;
    };
    await awaited.at(-1)?.operation.lookInstead(sender.pass, list);
    // A list does not say how much longer a write will take, so the operation of the last one times the next list.
    for (let last = awaited.at(-1); last; last = awaited.at(-1)) {
      const succeeded = await hasSucceeded(sender.pass, last.operation, deadlineMs - clock.nowMs());
      await list();
      if (!succeeded || awaited.includes(last)) break;
    }
    await this.collectListed(sender);
  }

  async #poll(
    sender: WriteCaller,
    { write, operation, lockedBefore }: InFlight,
    withinMs: number,
  ): Promise<void> {
    const { id, path, lock, kind } = write;
    let failure: ArmFailure | undefined;
    const succeeded = await operation.wait(sender.pass, withinMs).catch((error: unknown) => {
      failure = failureOf(error);
      return false;
    });
    // The cache already shows a write that an earlier pass left running.
    if (!succeeded && !failure && withinMs === 0) return;
    await this.#cache.read(sender.pass, id === lock ? path : parentOf(path));
    if (KINDS[kind].attachesIps) this.#cache.ipsOutdated = true;
    if (KINDS[kind].outdatesOthers) this.#cache.outdated = true;
    // An operation's own failure arrives with status 200. Any other failure is only the poll's.
    const operationFailed = failure?.status === 200;
    const locked = this.#cache.get(lock);
    const hasEnded = succeeded || operationFailed || (failure && !isChanging(locked));
    if (!hasEnded) return;
    this.#inFlight.delete(lock);
    if (operationFailed) this.#cache.assumePreviousVersion(lock, lockedBefore);
    sender.onResult(write, !operationFailed && showsEffect(write, locked) ? undefined : failure);
  }
}

/** Whether the locked resource, read once it is at rest, shows that a write succeeded. */
function showsEffect({ id, lock, etag, after }: Write, locked: Resource<unknown> | undefined): boolean {
  if (id === lock && !after) return locked === undefined;
  return locked !== undefined && !hasFailed(locked) && locked.etag !== etag;
}

/** For a write whose result a list gives, so that a failure here needs no report. */
function hasSucceeded(pass: Pass, operation: Operation<unknown>, withinMs: number): Promise<boolean> {
  return operation.wait(pass, withinMs).catch((error: unknown) => {
    if (error instanceof FailureError) return false;
    throw error;
  });
}

async function failureOfOperation(pass: Pass, operation: Operation<unknown>): Promise<ArmFailure> {
  return operation.wait(pass, MAX_WAIT_MS).then(() => failureOf(new FailureError(NOT_SHOWN_YET)), failureOf);
}
