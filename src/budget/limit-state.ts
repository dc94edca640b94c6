// All that is known of one limit, and how calls and replies change it. valkey/lua-limit-state.ts does the same in Lua.
// LimitState is stored in Valkey as JSON, so its field names are a stored format.

import { MINUTE_MS, SECOND_MS } from "../runtime/clock.ts";
import { endProbe, type Hold, holdWaitMs, NO_HOLD, recordSend, startHold } from "./hold.ts";
import type { LimitShape } from "./limit.ts";
import {
  capacityOf,
  fullLevel,
  giveBack,
  grow,
  levelWaitMs,
  type QuotaLevel,
  ratePerMs,
  refill,
  setLeft,
  spend,
  untilFullMs,
  WINDOW_BURST,
} from "./quota-level.ts";

export interface LimitState {
  level: QuotaLevel;
  readonly hold: Hold;
  /** The total cost taken and not refunded. A call's "mark" is this total just after it, so marks order the calls. */
  taken: number;
  takenAtMs: number;
  /** The cost of calls that may not have reached the cloud yet. It decays over RECENT_MS. */
  recent: number;
  /** The mark of the latest call whose reply gave a count. */
  countedMark: number;
}

/** What one call asks of one limit. */
export interface LimitDemand {
  readonly cost: number;
  /** How much it must leave for others. */
  readonly headroom: number;
  readonly probeFirst: boolean;
}

/** What became of one call, as far as one limit is concerned. */
export interface LimitOutcome {
  /** `unknown`: no answer came, or another limit stopped the call, perhaps before it met this one. */
  readonly kind: "passed" | "throttled" | "refunded" | "unknown";
  readonly cost: number;
  readonly mark: number | undefined;
  /** Since the call left. */
  readonly ageMs: number;
  readonly remaining: number | undefined;
  readonly retryAfterMs: number | undefined;
}

/** After this long without a call, the state of a full limit is too old to trust. */
export const QUIET_MS = MINUTE_MS;
export const FIRST_PROBE_TIMEOUT_MS = SECOND_MS;
export const RECENT_MS = 3 * SECOND_MS;
/** Below every mark. A call that left before its limit had a state has the mark 0. */
export const NEVER_COUNTED = -1;

export function newLimitState(shape: LimitShape, nowMs: number): LimitState {
  const level = fullLevel(shape, nowMs);
  return { level, hold: { ...NO_HOLD }, taken: 0, takenAtMs: 0, recent: 0, countedMark: NEVER_COUNTED };
}

export function waitMs({ level, hold }: LimitState, demand: LimitDemand, nowMs: number): number {
  const heldMs = holdWaitMs(hold, demand.probeFirst, nowMs);
  // A probe goes when the cloud said to come back, whatever the count.
  return hold.strikes > 0 ? heldMs : Math.max(heldMs, levelWaitMs(level, demand.cost + demand.headroom));
}

/** Returns the call's mark. */
export function take(state: LimitState, { cost, probeFirst }: LimitDemand, nowMs: number): number {
  const { level, hold } = state;
  if (probeFirst && nowMs - state.takenAtMs > QUIET_MS) hold.probeUntilMs = nowMs + FIRST_PROBE_TIMEOUT_MS;
  recordSend(hold, ratePerMs(level.shape), nowMs);
  // Neither a probe nor a call that was only observed may push the level below zero without bound.
  const floor = hold.strikes > 0 ? 0 : -capacityOf(level.shape);
  spend(level, Math.max(0, Math.min(cost, level.left - floor)));
  state.recent = recentAt(state, nowMs) + cost;
  state.takenAtMs = nowMs;
  state.taken += cost;
  return state.taken;
}

export function settle(state: LimitState, outcome: LimitOutcome, nowMs: number): void {
  const { level, hold } = state;
  if (outcome.kind === "refunded") refund(state, outcome.cost, nowMs);
  else correct(state, outcome, nowMs);
  if (outcome.kind === "throttled") {
    if (level.shape.kind === "bucket") setLeft(level, Math.min(0, level.left));
    startHold(hold, outcome.retryAfterMs, ratePerMs(level.shape), nowMs);
  } else if (nowMs - outcome.ageMs >= hold.holdUntilMs) {
    const passed = outcome.kind === "passed";
    if (passed && hold.strikes > 0 && outcome.remaining === undefined) discardStaleCount(state);
    endProbe(hold, passed, ratePerMs(level.shape), nowMs);
  }
}

export function hasKindOf({ level }: LimitState, shape: LimitShape): boolean {
  if (level.shape.kind === "window" && shape.kind === "window")
    return level.shape.windowMs === shape.windowMs;
  return level.shape.kind === shape.kind;
}

/** Starts the count afresh if the limit is of another kind than was thought. A hold stays. */
export function reshape(state: LimitState, shape: LimitShape, nowMs: number): void {
  if (hasKindOf(state, shape)) return;
  state.level = fullLevel(shape, nowMs);
  spend(state.level, Math.min(recentAt(state, nowMs), capacityOf(shape)));
  refill(state.level, nowMs);
}

/** How long the state must be kept. After that it is the same as a new one. */
export function lifetimeMs({ level, hold, takenAtMs }: LimitState, nowMs: number): number {
  const busyUntilMs = Math.max(takenAtMs, hold.holdUntilMs, hold.rampUntilMs);
  return Math.max(untilFullMs(level), busyUntilMs + QUIET_MS - nowMs);
}

/** The cloud never counted the call, so it must not be subtracted from the counts that other calls bring. */
function refund(state: LimitState, cost: number, nowMs: number): void {
  giveBack(state.level, cost);
  state.taken = Math.max(0, state.taken - cost);
  state.recent = Math.max(0, state.recent - cost);
  state.countedMark = Math.min(state.countedMark, state.taken);
  // If this was the first probe, the next call has to be one.
  if (state.hold.probeUntilMs > nowMs) state.takenAtMs = 0;
}

/** A probe passed and brought no count. The window has room again, whatever the count before the hold said. */
function discardStaleCount({ level, countedMark }: LimitState): void {
  if (level.shape.kind !== "window" || countedMark === NEVER_COUNTED) return;
  setLeft(level, Math.max(level.left, level.shape.capacity * WINDOW_BURST));
}

/**
 * The count in a reply is already old, and calls overtake each other. So it gives bounds, and the level
 * moves only as far as it must to lie within them.
 */
function correct(state: LimitState, { mark, remaining, ageMs }: LimitOutcome, nowMs: number): void {
  const { level } = state;
  if (remaining === undefined || mark === undefined || level.shape.kind === "unmetered") return;
  if (mark < state.countedMark || mark > state.taken) return;
  state.countedMark = mark;
  grow(level, remaining + 1);
  const refilled = level.shape.kind === "bucket" ? ageMs * ratePerMs(level.shape) : 0;
  const afterLaterCalls = remaining - (state.taken - mark);
  const most = Math.max(0, afterLaterCalls + refilled);
  const least = afterLaterCalls - recentAt(state, nowMs);
  // The count is rounded down, so a difference of less than one is none.
  if (level.left >= most + 1) setLeft(level, most);
  else if (level.left < least) setLeft(level, least);
}

function recentAt(state: LimitState, nowMs: number): number {
  return state.recent * Math.exp(Math.min(0, state.takenAtMs - nowMs) / RECENT_MS);
}
