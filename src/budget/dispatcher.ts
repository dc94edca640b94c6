import type { Clock } from "../runtime/clock.ts";
import type { QueuedCall } from "./fair-queue.ts";
import type { Call, Limit } from "./limit.ts";
import { type Availability, LimitQueue, reserveOf } from "./limit-queue.ts";
import type { LimitTable } from "./limit-table.ts";

export interface WaitingCall extends QueuedCall {
  readonly deadlineMs: number;
  /** Every limit has room. It must take from them at once, leaving `headrooms[i]` of each. */
  admit(headrooms: readonly number[]): void;
  /** It has to wait for `limit`. */
  delay(limit: Limit): void;
  /** `limit` has no room before the deadline. The caller should retry after `waitMs` plus a random part of `spreadMs`. */
  refuse(limit: Limit, waitMs: number, spreadMs: number): void;
}

/** One of a call's limits that is short of room or has a queue. */
interface ContendedLimit extends Availability {
  readonly limit: Limit;
  readonly queue: LimitQueue<WaitingCall>;
}

const FIRST_SWEEP_AT = 1000;

/**
 * Decides which call goes next. A call queues only at the limit that blocks it longest, so it never delays
 * a call that does not touch that limit.
 */
export class Dispatcher {
  readonly #table: LimitTable;
  readonly #clock: Clock;
  readonly #queues = new Map<string, LimitQueue<WaitingCall>>();
  readonly #queuedAt = new Map<WaitingCall, ContendedLimit>();
  #sweepAt = FIRST_SWEEP_AT;

  constructor(table: LimitTable, clock: Clock) {
    this.#table = table;
    this.#clock = clock;
  }

  /** The fast path: if no limit of the call is contended, how much of each it must leave. */
  headroomIfUncontended({ limits }: Call): number[] | undefined {
    const headrooms: number[] = [];
    for (const limit of limits) {
      const headroom = this.#reserveAt(limit);
      const queue = this.#queues.get(limit.key);
      if ((queue && !queue.idle) || this.#table.waitMs(limit, headroom) > 0) return undefined;
      if (queue) this.#queues.delete(limit.key);
      headrooms.push(headroom);
    }
    return headrooms;
  }

  /** Admits, queues or refuses it. */
  submit(waiter: WaitingCall): void {
    if (this.#queues.size >= this.#sweepAt) this.#dropIdleQueues();
    this.#route(waiter, this.#contendedLimits(waiter, undefined));
  }

  withdraw(waiter: WaitingCall): void {
    this.#queuedAt.get(waiter)?.queue.remove(waiter);
    this.#queuedAt.delete(waiter);
    this.#dropClaims(waiter);
  }

  /** Refuses it if it is still queued. */
  expire(waiter: WaitingCall): void {
    const queuedAt = this.#queuedAt.get(waiter);
    if (queuedAt) this.#refuse(waiter, longestBlocker(this.#contendedLimits(waiter, undefined)) ?? queuedAt);
  }

  /** Checks these limits' queues now, since a reply or a refund may have made room. */
  wake(limits: readonly Limit[]): void {
    if (this.#queuedAt.size === 0) return;
    for (const { key } of limits) {
      const queue = this.#queues.get(key);
      if (queue) this.#drain(queue);
    }
  }

  queues(): { limit: Limit; waiting: number }[] {
    return [...this.#queues.values()].flatMap(({ limit, calls: queue }) =>
      queue.size > 0 ? { limit, waiting: queue.size } : [],
    );
  }

  #drain(queue: LimitQueue<WaitingCall>): void {
    for (let waiter = queue.calls.next(); waiter; waiter = queue.calls.next()) {
      const limit = this.#queuedAt.get(waiter)?.limit ?? queue.limit;
      const { waitMs } = queue.availability(waiter, limit, true);
      if (waitMs > 0) {
        this.#drainLater(queue, waitMs);
        return;
      }
      const contended = this.#contendedLimits(waiter, queue);
      const blocker = longestBlocker(contended);
      if (!blocker) queue.serve(waiter, limit);
      else if (this.#table.heldForMs(blocker.limit) > 0) queue.calls.remove(waiter);
      else queue.serveElsewhere(waiter, limit);
      this.#queuedAt.delete(waiter);
      this.#route(waiter, contended);
    }
    queue.stopTimer();
  }

  #drainLater(queue: LimitQueue<WaitingCall>, waitMs: number): void {
    if (this.#table.isRecovering(queue.limit)) queue.markReserveSpent();
    queue.setTimer(waitMs, () => this.#drain(queue));
  }

  #route(waiter: WaitingCall, contended: readonly ContendedLimit[]): void {
    const blocker = longestBlocker(contended);
    if (!blocker) this.#admit(waiter, contended);
    else if (this.#clock.nowMs() + blocker.waitMs > waiter.deadlineMs) this.#refuse(waiter, blocker);
    else this.#queue(waiter, blocker);
  }

  #admit(waiter: WaitingCall, contended: readonly ContendedLimit[]): void {
    for (const { queue, limit, borrows } of contended) {
      queue.dropClaim(waiter);
      if (borrows) queue.lend(waiter, limit);
    }
    const headroomAt = (limit: Limit): number =>
      contended.find((each) => each.limit === limit)?.headroom ?? this.#reserveAt(limit);
    waiter.admit(waiter.call.limits.map(headroomAt));
  }

  #queue(waiter: WaitingCall, blocker: ContendedLimit): void {
    const { queue } = blocker;
    queue.dropClaim(waiter);
    queue.calls.add(waiter);
    this.#drainLater(queue, blocker.waitMs);
    this.#queuedAt.set(waiter, blocker);
    waiter.delay(blocker.limit);
  }

  #refuse(waiter: WaitingCall, { queue, limit, waitMs }: ContendedLimit): void {
    this.withdraw(waiter);
    waiter.refuse(limit, waitMs, queue.spreadAfterRefusalMs(waitMs));
  }

  /** The availability of each of its limits that is contended. */
  #contendedLimits(waiter: WaitingCall, turnAt: LimitQueue<WaitingCall> | undefined): ContendedLimit[] {
    const contended: ContendedLimit[] = [];
    for (const limit of waiter.call.limits) {
      if (!this.#queues.has(limit.key) && this.#table.waitMs(limit, this.#reserveAt(limit)) === 0) continue;
      const queue =
        this.#queues.get(limit.key) ?? new LimitQueue<WaitingCall>(limit, this.#table, this.#clock);
      this.#queues.set(limit.key, queue);
      contended.push({ limit, queue, ...queue.availability(waiter, limit, queue === turnAt) });
    }
    return contended;
  }

  #reserveAt(limit: Limit): number {
    return reserveOf(this.#table.shapeOf(limit));
  }

  #dropClaims(waiter: WaitingCall): void {
    for (const { key } of waiter.call.limits) this.#queues.get(key)?.dropClaim(waiter);
  }

  #dropIdleQueues(): void {
    for (const [key, queue] of this.#queues) if (queue.idle) this.#queues.delete(key);
    this.#sweepAt = Math.max(FIRST_SWEEP_AT, 2 * this.#queues.size);
  }
}

function longestBlocker(contended: readonly ContendedLimit[]): ContendedLimit | undefined {
  let longest: ContendedLimit | undefined;
  for (const each of contended) if (each.blocked && each.waitMs > (longest?.waitMs ?? -1)) longest = each;
  return longest;
}
