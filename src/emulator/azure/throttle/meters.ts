/** Counts calls against one limit. */
export interface Meter {
  remaining(nowMs: number): number;
  /** How long until `cost` more would fit; 0 if it fits now. */
  waitMs(cost: number, nowMs: number): number;
  take(cost: number, nowMs: number): void;
}

/** With limits lifted, replies still carry counts, so that a client which learns from them speeds up. */
export const UNLIMITED: Meter = { remaining: () => 1_000_000, waitMs: () => 0, take() {} };

// Refills are sums of fractions, so a bucket can fall short of a whole token by a rounding error.
const ROUNDING = 1e-6;

export function tokenBucket(capacity: number, refillPerMs: number): Meter {
  let tokens = capacity;
  let atMs = -Infinity;
  const level = (nowMs: number): number => {
    tokens = Math.min(capacity, tokens + (nowMs - atMs) * refillPerMs);
    atMs = nowMs;
    return tokens + ROUNDING;
  };
  return {
    remaining: (nowMs) => Math.max(0, Math.floor(level(nowMs))),
    waitMs: (cost, nowMs) => Math.max(0, Math.min(cost, capacity) - level(nowMs)) / refillPerMs,
    take(cost, nowMs) {
      level(nowMs);
      tokens -= cost;
    },
  };
}

/** A bucket that gains each period's tokens at the period's end. */
export function refilledEvery(periodMs: number, bucket: Meter): Meter {
  const periodStart = (nowMs: number): number => nowMs - (nowMs % periodMs);
  return {
    remaining: (nowMs) => bucket.remaining(periodStart(nowMs)),
    waitMs(cost, nowMs) {
      const periods = Math.ceil(bucket.waitMs(cost, periodStart(nowMs)) / periodMs);
      return Math.max(0, periodStart(nowMs) + periods * periodMs - nowMs);
    },
    take: (cost, nowMs) => bucket.take(cost, periodStart(nowMs)),
  };
}

export interface SlidingWindow extends Meter {
  measured(nowMs: number): number;
}

export function slidingWindow(limit: number, lengthMs: number): SlidingWindow {
  let timesMs: number[] = [];
  let oldest = 0;
  const measured = (nowMs: number): number => {
    while ((timesMs[oldest] ?? Infinity) <= nowMs - lengthMs) oldest++;
    if (oldest > limit && oldest * 2 > timesMs.length) {
      timesMs = timesMs.slice(oldest);
      oldest = 0;
    }
    return timesMs.length - oldest;
  };
  return {
    measured,
    remaining: (nowMs) => Math.max(0, limit - measured(nowMs)),
    waitMs(cost, nowMs) {
      const excess = measured(nowMs) + Math.min(cost, limit) - limit;
      return excess > 0 ? (timesMs[oldest + excess - 1] ?? nowMs) + lengthMs - nowMs : 0;
    },
    take(cost, nowMs) {
      for (let count = 0; count < cost; count++) timesMs.push(nowMs);
    },
  };
}
