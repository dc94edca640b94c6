import { type Clock, sleep } from "../../runtime/clock.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Budget, StoreState } from "../budget.ts";
import { FairBudget } from "../fair-budget.ts";
import type { Feedback, Limit } from "../limit.ts";
import { demandOn, type LimitTable, type TakeReceipt } from "../limit-table.ts";
import type { LimitStore, Reservation, TakeResult, WaitBounds } from "../store.ts";
import type { StoreConnection } from "./connection.ts";
import type { ScriptReply } from "./script.ts";
import { StoreCache } from "./store-cache.ts";
import { StoreSync } from "./store-sync.ts";

/** JSON has no infinity, and no call is booked nearly this far ahead. */
const NO_DEADLINE_MS = 2 ** 31;

/** A budget shared with every process on the same store. It also opens while the store is away. */
export async function valkeyBudget(connection: StoreConnection, runtime: Runtime): Promise<Budget> {
  const cache = new StoreCache(runtime.clock);
  const sync = new StoreSync(connection, cache, runtime);
  await sync.open();
  runtime.metrics.gauge(
    { name: "weir_budget_store_up", help: "1 while the store answers; 0 while keeping to a local share." },
    () => [{ labels: {}, value: Number(sync.up) }],
  );
  return new FairBudget(new ValkeyStore(cache, sync, runtime.clock), runtime);
}

/** Every change is made to the cache at once and then to the store, whose reply replaces the cached state. */
class ValkeyStore implements LimitStore {
  readonly table: LimitTable;
  readonly #cache: StoreCache;
  readonly #sync: StoreSync;
  readonly #clock: Clock;

  constructor(cache: StoreCache, sync: StoreSync, clock: Clock) {
    this.table = cache.table;
    this.#cache = cache;
    this.#sync = sync;
    this.#clock = clock;
  }

  state(): StoreState {
    return this.#sync.up ? "shared" : "away";
  }

  take(limits: readonly Limit[], headrooms: readonly number[], bounds: WaitBounds): TakeResult {
    return this.#sync.up ? this.#takeShared(limits, headrooms, bounds) : this.#takeLocally(limits);
  }

  charge(limits: readonly Limit[]): Reservation {
    if (!this.#sync.up) return this.#takeLocally(limits);
    const { outages } = this.#sync;
    const atMs = this.#clock.nowMs();
    let marks: readonly number[] = [];
    void this.#ask(limits, [], undefined).then((reply) => {
      marks = reply?.taken?.marks ?? [];
    });
    return {
      settle: (feedback) =>
        this.#settle(limits, { atMs, share: 1, marks }, outages === this.#sync.outages, feedback),
    };
  }

  onChange(listener: (limits: readonly Limit[]) => void): void {
    this.#sync.onChange = listener;
  }

  close(): Promise<void> {
    return this.#sync.close();
  }

  #takeLocally(limits: readonly Limit[]): Reservation {
    const receipt = this.table.take(limits);
    // Marks that were counted locally are valid only until the store is back.
    return { settle: (feedback) => this.#settle(limits, receipt, !this.#sync.up, feedback) };
  }

  async #takeShared(
    limits: readonly Limit[],
    headrooms: readonly number[],
    bounds: WaitBounds,
  ): Promise<Reservation | undefined> {
    const { outages } = this.#sync;
    const maxDelayMs = Math.min(Math.max(0, bounds.deadlineMs - this.#clock.nowMs()), NO_DEADLINE_MS);
    const taken = (await this.#ask(limits, headrooms, maxDelayMs))?.taken;
    if (!taken) return undefined;
    const receipt = { atMs: this.#clock.nowMs(), share: 1, marks: taken.marks };
    const reservation: Reservation = {
      settle: (feedback) => this.#settle(limits, receipt, outages === this.#sync.outages, feedback),
    };
    if (taken.delayMs > 0) await this.#awaitBooking(limits, taken.delayMs, bounds.signal);
    if (limits.every((limit) => this.table.heldForMs(limit) === 0)) return reservation;
    reservation.settle({ refund: true });
    return undefined;
  }

  /** An abort only cuts the wait short: the budget refunds a reservation whose caller has gone. */
  async #awaitBooking(
    limits: readonly Limit[],
    delayMs: number,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    await sleep(this.#clock, delayMs, signal).catch(() => {});
    // Another process may have met a throttle meanwhile.
    const expected = this.#cache.expected(limits);
    if (this.#sync.up) await this.#sync.send(limits, { op: "read", expected });
  }

  /** Without `maxDelayMs`, the call is taken whether or not there is room. */
  #ask(
    limits: readonly Limit[],
    headrooms: readonly number[],
    maxDelayMs: number | undefined,
  ): Promise<ScriptReply | undefined> {
    const items = limits.map((limit, index) => ({
      ...demandOn(limit, headrooms[index] ?? 0, 1),
      shape: this.table.shapeOf(limit),
    }));
    const expected = this.#cache.expected(limits);
    this.table.take(limits);
    this.#cache.countUnconfirmed(limits, 1);
    return this.#sync.send(
      limits,
      maxDelayMs === undefined
        ? { op: "charge", items, expected }
        : { op: "take", items, expected, maxDelayMs },
      () => this.#cache.countUnconfirmed(limits, -1),
    );
  }

  #settle(limits: readonly Limit[], receipt: TakeReceipt, marksAreValid: boolean, feedback: Feedback): void {
    const expected = this.#cache.expected(limits);
    const revealed = this.table.reveal(feedback.revealed ?? []);
    const outcomes = this.table.settle(limits, marksAreValid ? receipt : { ...receipt, marks: [] }, feedback);
    if (!this.#sync.up) return;
    const isAmong = (list: readonly Limit[], { key }: Limit): boolean =>
      list.some((limit) => limit.key === key);
    const all = [...limits, ...revealed.filter((limit) => !isAmong(limits, limit))];
    const items = all.map((limit, index) => ({
      shape: this.table.shapeOf(limit),
      revealed: isAmong(revealed, limit),
      outcome: outcomes[index],
    }));
    void this.#sync.send(all, { op: "settle", items, expected });
  }
}
