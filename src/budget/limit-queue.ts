import { type Cancel, type Clock, MINUTE_MS, SECOND_MS } from "../runtime/clock.ts";
import { FairQueue, type QueuedCall } from "./fair-queue.ts";
import type { Limit, LimitShape } from "./limit.ts";
import type { LimitTable } from "./limit-table.ts";
import { capacityOf, ratePerMs } from "./quota-level.ts";

/** Whether one limit lets a call through now. */
export interface Availability {
  /** It cannot pass now: the limit lacks room, or it is others' turn. */
  readonly blocked: boolean;
  /** Until the limit has room for it. */
  readonly waitMs: number;
  /** How much of the limit it must leave. */
  readonly headroom: number;
  /** It would pass out of turn, on the reserve. */
  readonly borrows: boolean;
}

const RESERVE = { bucket: 0.05, window: 0.02, unmetered: 0 };
/** How much of the reserve each turn puts back. */
const REPAID_PER_TURN = 0.25;
const LEAST_SPREAD_MS = 2 * SECOND_MS;
const MOST_SPREAD_MS = MINUTE_MS;

/** The part of a limit that busy callers may not use, so that a caller that has been idle need not wait. */
export function reserveOf(shape: LimitShape): number {
  return Math.floor(capacityOf(shape) * RESERVE[shape.kind]);
}

/** The calls that wait for one limit. It exists only while the limit is contended. */
export class LimitQueue<T extends QueuedCall> {
  readonly limit: Limit;
  readonly calls = new FairQueue<T>();
  readonly #table: LimitTable;
  readonly #clock: Clock;
  /** Room set aside for calls that have had their turn here, and now wait at another limit. */
  readonly #claims = new Map<T, number>();
  #claimed = 0;
  #lent = 0;
  #timer: { readonly atMs: number; readonly cancel: Cancel } | undefined;
  /** When the limit would have served all the calls that were refused. */
  #refusedUntilMs = 0;

  constructor(limit: Limit, table: LimitTable, clock: Clock) {
    this.limit = limit;
    this.#table = table;
    this.#clock = clock;
  }

  get idle(): boolean {
    return this.calls.size === 0 && this.#claims.size === 0;
  }

  /** `limit` is this queue's, with the call's own cost. */
  availability(item: T, limit: Limit, hasTurn: boolean): Availability {
    const reserve = this.#reserve();
    const claimed = this.#claims.has(item);
    const headroom = claimed ? 0 : Math.max(0, reserve - this.#lent) + this.#claimed;
    const waitMs = this.#table.waitMs(limit, headroom);
    const blocked = waitMs > 0 || (this.calls.size > 0 && !hasTurn && !claimed);
    const borrows =
      blocked &&
      !hasTurn &&
      this.#lent < reserve &&
      this.#table.waitMs(limit, this.#claimed) === 0 &&
      this.calls.mayBorrow(item, reserve / 2);
    return borrows
      ? { blocked: false, waitMs: 0, headroom: this.#claimed, borrows }
      : { blocked, waitMs, headroom, borrows };
  }

  lend(item: T, { cost = 1 }: Limit): void {
    this.#lent += cost;
    this.calls.borrow(item, cost);
  }

  /** After a throttle, counts the reserve as lent out, so that calls need not wait for it to refill first. */
  markReserveSpent(): void {
    this.#lent = this.#reserve();
  }

  serve(item: T, { cost = 1 }: Limit): void {
    this.#lent = Math.max(0, this.#lent - REPAID_PER_TURN);
    this.calls.serve(item, cost);
  }

  /**
   * Its turn has come, but another limit blocks it. Without a claim on this one, a call that needs two busy limits
   * might never find both free. Claims are few, so that such calls cannot block this limit for others.
   */
  serveElsewhere(item: T, limit: Limit): void {
    const cost = limit.cost ?? 1;
    if (this.#claims.size > 0 && this.#claimed + cost > this.#reserve()) {
      this.calls.remove(item);
      return;
    }
    this.#claims.set(item, cost);
    this.#claimed += cost;
    this.serve(item, limit);
  }

  dropClaim(item: T): void {
    this.#claimed -= this.#claims.get(item) ?? 0;
    this.#claims.delete(item);
  }

  remove(item: T): void {
    this.calls.remove(item);
    if (this.calls.size === 0) this.stopTimer();
  }

  /** A timer that fires earlier is kept. */
  setTimer(delayMs: number, callback: () => void): void {
    const atMs = this.#clock.nowMs() + delayMs;
    if (this.#timer && this.#timer.atMs <= atMs + 1) return;
    this.stopTimer();
    const cancel = this.#clock.after(delayMs, () => {
      this.#timer = undefined;
      callback();
    });
    this.#timer = { atMs, cancel };
  }

  stopTimer(): void {
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  /** Counts a refusal, and returns the period over which refused callers should spread their retries. */
  spreadAfterRefusalMs(waitMs: number): number {
    const rate = ratePerMs(this.#table.shapeOf(this.limit));
    const oneCallMs = rate > 0 ? 1 / rate : SECOND_MS;
    const opensAtMs = this.#clock.nowMs() + waitMs;
    const backlogMs = Math.min(Math.max(0, this.#refusedUntilMs - opensAtMs), MOST_SPREAD_MS);
    this.#refusedUntilMs = opensAtMs + backlogMs + oneCallMs;
    const spreadMs = Math.max(LEAST_SPREAD_MS, waitMs / 10, backlogMs + this.calls.size * oneCallMs);
    return Math.min(spreadMs, MOST_SPREAD_MS);
  }

  #reserve(): number {
    return reserveOf(this.#table.shapeOf(this.limit));
  }
}
