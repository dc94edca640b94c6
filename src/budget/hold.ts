// What follows a throttle: a hold, one probe, then a ramp. valkey/lua-limit-state.ts does the same in Lua.

import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../runtime/clock.ts";
import type { HoldPhase } from "./budget.ts";

export interface Hold {
  /** The number of holds since a call last passed. If it is above 0, the next call is a probe. */
  strikes: number;
  holdUntilMs: number;
  /** A probe is in flight, and counts as lost at this time. */
  probeUntilMs: number;
  rampMs: number;
  rampUntilMs: number;
  rampNextMs: number;
}

export const NO_HOLD: Readonly<Hold> = {
  strikes: 0,
  holdUntilMs: 0,
  probeUntilMs: 0,
  rampMs: 0,
  rampUntilMs: 0,
  rampNextMs: 0,
};

export const PROBE_TIMEOUT_MS = 10 * SECOND_MS;
/** The answer to a probe may reach another process, so those who wait for it look again this often. */
export const PROBE_RECHECK_MS = 100;
export const LONGEST_FIRST_GUESS_MS = 15 * SECOND_MS;
export const LONGEST_GUESS_MS = 5 * MINUTE_MS;
export const SHORTEST_RAMP_MS = 2 * SECOND_MS;
export const LONGEST_RAMP_MS = MINUTE_MS;
/** A ramp grows from the limit's steady rate divided by this, to that rate times this. */
export const RAMP_FACTOR = 4;
export const SLOWEST_RAMP_PER_MS = 1 / SECOND_MS;
/** With fewer calls in it, a short ramp on a slow limit would be one pause followed by a burst. */
export const LEAST_RAMP_CALLS = 12;

/** No limit of either cloud spans more. */
const LONGEST_PLAUSIBLE_MS = HOUR_MS;
const FALLBACK_HOLD_MS = 5 * MINUTE_MS;

/** A reply's Retry-After, with an implausibly long one replaced. Undefined if it is missing or not positive. */
export function plausibleWaitMs(askedMs: number | undefined): number | undefined {
  if (askedMs === undefined || !(askedMs > 0)) return undefined;
  return askedMs > LONGEST_PLAUSIBLE_MS ? FALLBACK_HOLD_MS : askedMs;
}

export function startHold(hold: Hold, waitMs: number | undefined, ratePerMs: number, nowMs: number): void {
  // Calls that were already in flight are throttled too, and must not lengthen the backoff.
  if (nowMs >= hold.holdUntilMs) hold.strikes++;
  const oneCallMs = ratePerMs > 0 ? clamp(1 / ratePerMs, SECOND_MS, LONGEST_FIRST_GUESS_MS) : SECOND_MS;
  const guessMs = Math.min(oneCallMs * 2 ** (hold.strikes - 1), LONGEST_GUESS_MS);
  hold.holdUntilMs = Math.max(hold.holdUntilMs, nowMs + (waitMs ?? guessMs));
  hold.rampMs = clamp((hold.holdUntilMs - nowMs) / 2, SHORTEST_RAMP_MS, LONGEST_RAMP_MS);
  hold.probeUntilMs = 0;
  hold.rampUntilMs = 0;
  hold.rampNextMs = 0;
}

export function holdWaitMs(hold: Hold, probeFirst: boolean, nowMs: number): number {
  const awaitsProbe = hold.probeUntilMs > nowMs && (hold.strikes > 0 || probeFirst);
  const probeWaitMs = awaitsProbe ? Math.min(hold.probeUntilMs - nowMs, PROBE_RECHECK_MS) : 0;
  return Math.max(probeWaitMs, hold.holdUntilMs - nowMs, hold.rampNextMs - nowMs);
}

export function recordSend(hold: Hold, ratePerMs: number, nowMs: number): void {
  if (hold.strikes > 0) {
    if (nowMs >= hold.holdUntilMs) hold.probeUntilMs = nowMs + PROBE_TIMEOUT_MS;
  } else if (nowMs < hold.rampUntilMs) {
    const progress = 1 - (hold.rampUntilMs - nowMs) / hold.rampMs;
    const steadyRate = Math.max(ratePerMs, SLOWEST_RAMP_PER_MS, LEAST_RAMP_CALLS / hold.rampMs);
    const rate = steadyRate * RAMP_FACTOR ** (2 * progress - 1);
    hold.rampNextMs = Math.min(nowMs + Math.ceil(1 / rate), hold.rampUntilMs);
  }
}

/** Ends a call that left after the hold. Unless it `passed`, it proved nothing and another may try. */
export function endProbe(hold: Hold, passed: boolean, ratePerMs: number, nowMs: number): void {
  hold.probeUntilMs = 0;
  if (hold.strikes === 0 || !passed) return;
  hold.strikes = 0;
  hold.rampUntilMs = nowMs + hold.rampMs;
  recordSend(hold, ratePerMs, nowMs);
}

export function phaseOf(hold: Hold, nowMs: number): HoldPhase {
  if (nowMs < hold.holdUntilMs) return "held";
  if (hold.strikes > 0) return "probing";
  return nowMs < hold.rampUntilMs ? "ramping" : "open";
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
