import type { Clock } from "../runtime/clock.ts";
import { phaseOf, plausibleWaitMs } from "./hold.ts";
import type { Feedback, Limit, LimitShape } from "./limit.ts";
import {
  hasKindOf,
  type LimitDemand,
  type LimitOutcome,
  type LimitState,
  lifetimeMs,
  newLimitState,
  reshape,
  settle,
  take,
  waitMs,
} from "./limit-state.ts";
import { refill } from "./quota-level.ts";

export interface TrackedLimit {
  readonly limit: Limit;
  readonly state: LimitState;
}

/** When a call was taken and at what share, which is needed to settle it. */
export interface TakeReceipt {
  readonly atMs: number;
  readonly share: number;
  /** One for each limit, where it is known. */
  readonly marks: readonly (number | undefined)[];
}

export const MAX_LIMITS = 50_000;
const FIRST_SWEEP_AT = 1000;

/** The states of the limits in use, in this process's memory. */
export class LimitTable {
  /** How much of each limit is this process's to spend. */
  share = 1;
  readonly #clock: Clock;
  readonly #entries = new Map<string, TrackedLimit>();
  #sweepAt = FIRST_SWEEP_AT;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Refilled up to the present. */
  find(limit: Limit): LimitState | undefined {
    const state = this.#entries.get(limit.key)?.state;
    if (state) refill(state.level, this.#clock.nowMs());
    return state;
  }

  shapeOf(limit: Limit): LimitShape {
    return this.#entries.get(limit.key)?.state.level.shape ?? limit.shape;
  }

  waitMs(limit: Limit, headroom: number): number {
    const state = this.find(limit);
    return state ? waitMs(state, demandOn(limit, headroom, this.share), this.#clock.nowMs()) : 0;
  }

  heldForMs(limit: Limit): number {
    const untilMs = this.#entries.get(limit.key)?.state.hold.holdUntilMs ?? 0;
    return Math.max(0, untilMs - this.#clock.nowMs());
  }

  /** Held, probing or ramping. */
  isRecovering(limit: Limit): boolean {
    const hold = this.#entries.get(limit.key)?.state.hold;
    return hold !== undefined && phaseOf(hold, this.#clock.nowMs()) !== "open";
  }

  take(limits: readonly Limit[]): TakeReceipt {
    const { share } = this;
    const atMs = this.#clock.nowMs();
    const marks = limits.map((limit) => {
      const state = limit.shape.kind === "unmetered" ? this.find(limit) : this.#open(limit);
      return state ? take(state, demandOn(limit, 0, share), atMs) : 0;
    });
    return { atMs, share, marks };
  }

  /** Records the shapes that a reply showed, and returns the limits whose shape changed. */
  reveal(limits: readonly Limit[]): Limit[] {
    const changed = limits.filter((limit) => {
      const state = this.#entries.get(limit.key)?.state;
      return state ? !hasKindOf(state, limit.shape) : limit.shape.kind !== "unmetered";
    });
    for (const limit of changed) reshape(this.#open(limit), limit.shape, this.#clock.nowMs());
    return changed;
  }

  /** Returns the outcome of the call for each limit. */
  settle(limits: readonly Limit[], receipt: TakeReceipt, feedback: Feedback): LimitOutcome[] {
    const nowMs = this.#clock.nowMs();
    return limits.map((limit, index) => {
      const outcome: LimitOutcome = {
        kind: kindOfOutcome(limit, feedback),
        cost: (limit.cost ?? 1) / receipt.share,
        mark: receipt.marks[index],
        ageMs: nowMs - receipt.atMs,
        remaining: feedback.remaining?.[limit.key],
        retryAfterMs: plausibleWaitMs(feedback.throttle?.retryAfterMs),
      };
      const state = outcome.kind === "throttled" ? this.#open(limit) : this.find(limit);
      if (state) settle(state, outcome, nowMs);
      return outcome;
    });
  }

  put(limit: Limit, state: LimitState): void {
    if (this.#entries.size >= this.#sweepAt) this.#sweep();
    this.#entries.set(limit.key, { limit, state });
  }

  forget(limit: Limit): void {
    this.#entries.delete(limit.key);
  }

  /** Drops the limits that are full and idle, and returns the others. */
  inUse(): TrackedLimit[] {
    const nowMs = this.#clock.nowMs();
    for (const [key, { state }] of this.#entries) {
      refill(state.level, nowMs);
      if (lifetimeMs(state, nowMs) <= 0) this.#entries.delete(key);
    }
    return [...this.#entries.values()];
  }

  #open(limit: Limit): LimitState {
    const known = this.find(limit);
    if (known) return known;
    const state = newLimitState(limit.shape, this.#clock.nowMs());
    this.put(limit, state);
    return state;
  }

  /** When the table is too large, drops the limits that would expire soonest, so that holds and drained limits stay. */
  #sweep(): void {
    const nowMs = this.#clock.nowMs();
    const surplus = this.inUse()
      .sort((a, b) => lifetimeMs(b.state, nowMs) - lifetimeMs(a.state, nowMs))
      .slice(MAX_LIMITS * 0.8);
    for (const { limit } of surplus) this.forget(limit);
    this.#sweepAt = Math.min(MAX_LIMITS, Math.max(FIRST_SWEEP_AT, 2 * this.#entries.size));
  }
}

/** A process with a quarter of a limit pays four times the cost for each call. */
export function demandOn(limit: Limit, headroom: number, share: number): LimitDemand {
  return { cost: (limit.cost ?? 1) / share, headroom, probeFirst: limit.probeFirst === true };
}

function kindOfOutcome(limit: Limit, { refund, throttle, unanswered }: Feedback): LimitOutcome["kind"] {
  if (throttle?.keys.includes(limit.key)) return "throttled";
  if (refund) return "refunded";
  return throttle || unanswered ? "unknown" : "passed";
}
