import type { Call, Feedback, Limit } from "./limit.ts";

/** Permission to send one call, now. */
export interface Grant {
  readonly kind: "granted";
  /** Call exactly once, also when no answer came: a hold's probe is not over until then. */
  settle(feedback: Feedback): void;
}

export interface Refusal {
  readonly kind: "refused";
  /** The name of the limit that had no room. */
  readonly limit: string;
  /** When the limit will have room, plus jitter so that refused callers do not return together. */
  readonly retryAfterMs: number;
}

export interface WaitOptions {
  readonly signal?: AbortSignal;
  /** The principal's share against others'. 1 unless given. */
  readonly weight?: number;
}

/** A throttle holds a limit; then one probe goes, and once it passes the rate ramps up. */
export type HoldPhase = "open" | "held" | "probing" | "ramping";

/** `shape` is the one in force, which replies may have corrected. */
export interface LimitStatus extends Pick<Limit, "key" | "account" | "name" | "scope" | "shape"> {
  /** Whole calls left. Undefined for an unmetered limit. */
  readonly available: number | undefined;
  readonly waiting: number;
  readonly phase: HoldPhase;
  /** Until the hold ends; 0 without one. */
  readonly heldForMs: number;
}

/** `away`: the shared store does not answer, and this process keeps to a share of each limit. */
export type StoreState = "memory" | "shared" | "away";

export interface BudgetSnapshot {
  readonly store: StoreState;
  /** Those in recent use. An unmetered one shows only while it restricts calls. */
  readonly limits: readonly LimitStatus[];
}

/** Decides when each cloud call may leave. A wait rejects with the signal's reason when it aborts. */
export interface Budget {
  /** Waits as long as it takes. */
  acquire(call: Call, options?: WaitOptions): Promise<Grant>;
  acquireWithin(call: Call, maxWaitMs: number, options?: WaitOptions): Promise<Grant | Refusal>;
  /** Counts a call that leaves whatever the limits say, and learns from its reply as from any other. */
  charge(call: Call): Grant;
  snapshot(): BudgetSnapshot;
  /** Closes the connection to the store. */
  close(): Promise<void>;
}
