import { type Cancel, SECOND_MS } from "../runtime/clock.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { onAbort } from "./abort-watch.ts";
import type { Budget, BudgetSnapshot, Grant, LimitStatus, Refusal, WaitOptions } from "./budget.ts";
import { Dispatcher, type WaitingCall } from "./dispatcher.ts";
import { phaseOf } from "./hold.ts";
import type { Call, Feedback, Limit } from "./limit.ts";
import { FIRST_PROBE_TIMEOUT_MS } from "./limit-state.ts";
import type { LimitTable } from "./limit-table.ts";
import { type BudgetMetrics, budgetMetrics } from "./metrics.ts";
import type { LimitStore, Reservation, WaitBounds } from "./store.ts";
import { ThrottleScope } from "./throttle-scope.ts";

/** The budget over either store: it follows each call from its request to its reply. */
export class FairBudget implements Budget {
  readonly #store: LimitStore;
  readonly #runtime: Runtime;
  readonly #dispatcher: Dispatcher;
  readonly #metrics: BudgetMetrics;
  readonly #throttleScope = new ThrottleScope();
  #arrivals = 0;

  constructor(store: LimitStore, runtime: Runtime) {
    this.#store = store;
    this.#runtime = runtime;
    this.#dispatcher = new Dispatcher(store.table, runtime.clock);
    this.#metrics = budgetMetrics(runtime.metrics, () => this.snapshot());
    store.onChange((limits) => this.#dispatcher.wake(limits));
  }

  acquire(call: Call, options?: WaitOptions): Promise<Grant> {
    // With no deadline there is no refusal.
    return this.acquireWithin(call, Infinity, options) as Promise<Grant>;
  }

  async acquireWithin(asked: Call, maxWaitMs: number, options: WaitOptions = {}): Promise<Grant | Refusal> {
    const { signal, weight = 1 } = options;
    const { clock } = this.#runtime;
    const call = maxWaitMs > FIRST_PROBE_TIMEOUT_MS ? asked : withoutFirstProbe(asked);
    const bounds = { deadlineMs: clock.nowMs() + maxWaitMs, signal };
    for (;;) {
      signal?.throwIfAborted();
      const headrooms = this.#dispatcher.headroomIfUncontended(call);
      const pending = headrooms
        ? this.#store.take(call.limits, headrooms, bounds)
        : this.#wait(call, weight, bounds);
      const result = pending instanceof Promise ? await pending : pending;
      // The shared store had no room after all. The local copy is now up to date, so try again.
      if (!result) continue;
      if ("kind" in result) return result;
      const grant = this.#grant(call, result);
      if (!signal?.aborted) return grant;
      grant.settle({ refund: true });
    }
  }

  charge(asked: Call): Grant {
    const call = withoutFirstProbe(asked);
    return this.#grant(call, this.#store.charge(call.limits));
  }

  snapshot(): BudgetSnapshot {
    const limits = limitStatuses(this.#store.table, this.#dispatcher.queues(), this.#runtime.clock.nowMs());
    return { store: this.#store.state(), limits };
  }

  close(): Promise<void> {
    return this.#store.close();
  }

  #wait(call: Call, weight: number, bounds: WaitBounds): Promise<Reservation | Refusal | undefined> {
    const { deadlineMs, signal } = bounds;
    const { clock, random } = this.#runtime;
    const startMs = clock.nowMs();
    return new Promise((resolve, reject) => {
      let waitedFor: string | undefined;
      let stopWatching: Cancel | undefined;
      const waiter: WaitingCall = {
        call,
        weight,
        deadlineMs,
        arrival: this.#arrivals++,
        delay: (limit) => {
          waitedFor = limit.name;
          stopWatching ??= this.#watch(waiter, signal, reject);
        },
        admit: (headrooms) => {
          stopWatching?.();
          if (waitedFor)
            this.#metrics.waits.observe({ limit: waitedFor }, (clock.nowMs() - startMs) / SECOND_MS);
          resolve(this.#store.take(call.limits, headrooms, bounds));
        },
        refuse: ({ name }, waitMs, spreadMs) => {
          stopWatching?.();
          this.#metrics.refusals.inc({ limit: name });
          resolve({ kind: "refused", limit: name, retryAfterMs: Math.ceil(waitMs + random() * spreadMs) });
        },
      };
      this.#dispatcher.submit(waiter);
    });
  }

  /** Ends the wait at its deadline, or when its caller gives up. */
  #watch(waiter: WaitingCall, signal: AbortSignal | undefined, reject: (reason: unknown) => void): Cancel {
    const { clock } = this.#runtime;
    const leftMs = waiter.deadlineMs - clock.nowMs();
    const cancelDeadline =
      leftMs === Infinity ? undefined : clock.after(leftMs, () => this.#dispatcher.expire(waiter));
    const giveUp = (): void => {
      cancelDeadline?.();
      this.#dispatcher.withdraw(waiter);
      reject(signal?.reason);
    };
    const cancelAbort = signal && onAbort(signal, giveUp);
    return () => {
      cancelDeadline?.();
      cancelAbort?.();
    };
  }

  #grant({ limits }: Call, reservation: Reservation): Grant {
    let settled = false;
    const settle = (reported: Feedback): void => {
      if (settled) return;
      settled = true;
      const feedback = this.#throttleScope.widen(limits, reported);
      if (feedback.throttle) this.#settleThrottled(limits, reservation, feedback);
      else reservation.settle(feedback);
      this.#dispatcher.wake(limits);
    };
    return { kind: "granted", settle };
  }

  #settleThrottled(limits: readonly Limit[], reservation: Reservation, feedback: Feedback): void {
    const { table } = this.#store;
    const named = limits.filter(({ key }) => feedback.throttle?.keys.includes(key));
    const newlyHeld = named.filter((limit) => table.heldForMs(limit) === 0);
    reservation.settle(feedback);
    for (const { name } of named) this.#metrics.throttles.inc({ limit: name });
    for (const limit of newlyHeld) {
      const { name, account, scope } = limit;
      const holdSeconds = Math.ceil(table.heldForMs(limit) / SECOND_MS);
      this.#runtime.log.warn(
        { limit: name, account, scope, holdSeconds },
        "The cloud throttled a call, so its limit is on hold",
      );
    }
  }
}

/** For a call whose deadline is too near to wait for the first probe's reply. */
function withoutFirstProbe(call: Call): Call {
  return {
    ...call,
    limits: call.limits.map((limit) => (limit.probeFirst ? { ...limit, probeFirst: false } : limit)),
  };
}

function limitStatuses(
  table: LimitTable,
  queues: readonly { limit: Limit; waiting: number }[],
  nowMs: number,
): LimitStatus[] {
  const waitingAt = new Map(queues.map(({ limit, waiting }) => [limit.key, waiting]));
  return table.inUse().flatMap(({ limit, state: { level, hold } }) => {
    const { key, account, name, scope } = limit;
    const phase = phaseOf(hold, nowMs);
    const metered = level.shape.kind !== "unmetered";
    if (!metered && phase === "open") return [];
    return {
      key,
      account,
      name,
      scope,
      shape: level.shape,
      available: metered ? Math.max(0, Math.floor(level.left)) : undefined,
      waiting: waitingAt.get(key) ?? 0,
      phase,
      heldForMs: table.heldForMs(limit),
    };
  });
}
