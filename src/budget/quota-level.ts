// How much of a limit is left, and how fast it may be spent. valkey/lua-quota-level.ts does the same in Lua.

import { SECOND_MS } from "../runtime/clock.ts";
import type { LimitShape } from "./limit.ts";

type Bucket = Extract<LimitShape, { kind: "bucket" }>;
type Window = Extract<LimitShape, { kind: "window" }>;

export interface QuotaLevel {
  shape: LimitShape;
  /** What the cloud would still accept at `atMs`. */
  left: number;
  atMs: number;
  /** For a window: the part of `left` that its pace has released. */
  credit: number;
  /** For a window: what was spent, oldest first, and when it comes back. */
  slots: [dueMs: number, count: number][];
}

/** Calls do not reach the cloud as evenly as they leave, so the refill of this period is kept as a margin. */
export const JITTER_MS = 500;
export const WINDOW_SLOTS = 100;
/** The share of a window that may go at once. The rest is paced, so that it never runs dry. */
export const WINDOW_UNPACED = 0.5;
export const WINDOW_MARGIN = 0.01;
/** The largest share of a paced window that can be saved up for a burst. */
export const WINDOW_BURST = 0.1;
/** Calls per window that are still sent when other callers have emptied it: only a reply shows that it has room again. */
export const WINDOW_PROBES = 20;
export const EPSILON = 1e-6;

export function fullLevel(shape: LimitShape, nowMs: number): QuotaLevel {
  const left = capacityOf(shape);
  return { shape, left, atMs: nowMs, credit: left * (1 - WINDOW_UNPACED), slots: [] };
}

export function capacityOf(shape: LimitShape): number {
  return shape.kind === "unmetered" ? 0 : shape.capacity;
}

/** The rate that can be kept up for ever. */
export function ratePerMs(shape: LimitShape): number {
  if (shape.kind === "unmetered") return 0;
  return shape.kind === "bucket" ? shape.refillPerSecond / SECOND_MS : shape.capacity / shape.windowMs;
}

export function refill(level: QuotaLevel, nowMs: number): void {
  const { shape } = level;
  const elapsedMs = Math.max(0, nowMs - level.atMs);
  if (shape.kind === "bucket") {
    level.left = Math.min(shape.capacity, level.left + elapsedMs * ratePerMs(shape));
  } else if (shape.kind === "window") {
    const earned = level.credit + elapsedMs * pacePerMs(level, shape);
    while ((level.slots[0]?.[0] ?? Infinity) <= nowMs) level.left += level.slots.shift()?.[1] ?? 0;
    level.credit = Math.max(unpaced(level, shape), Math.min(earned, burst(level, shape)));
  }
  level.atMs += elapsedMs;
}

/** How long until `amount` can be spent. An amount above the limit's capacity waits only until the limit is full. */
export function levelWaitMs(level: QuotaLevel, amount: number): number {
  const { shape } = level;
  if (shape.kind === "unmetered") return 0;
  const lacking =
    shape.kind === "bucket"
      ? Math.min(amount + bucketMargin(shape), shape.capacity) - level.left
      : Math.min(amount, Math.max(unpaced(level, shape), burst(level, shape))) - level.credit;
  if (lacking <= EPSILON) return 0;
  return Math.ceil(lacking / (shape.kind === "bucket" ? ratePerMs(shape) : pacePerMs(level, shape)));
}

export function spend(level: QuotaLevel, amount: number): void {
  level.credit -= amount;
  lower(level, amount);
}

export function giveBack(level: QuotaLevel, amount: number): void {
  raise(level, amount, "newest");
}

/** Makes `left` what the cloud says, or what a throttle implies. */
export function setLeft(level: QuotaLevel, left: number): void {
  const { shape } = level;
  if (left > level.left) raise(level, left - level.left, "oldest");
  else lower(level, level.left - left);
  if (shape.kind === "window") {
    level.credit = Math.min(level.credit, Math.max(0, level.left - shape.capacity * WINDOW_MARGIN));
  }
}

/** A reply showed more room than the limit was thought to have. The refill is taken to grow alike. */
export function grow(level: QuotaLevel, capacity: number): void {
  const { shape } = level;
  if (shape.kind === "unmetered" || capacity <= shape.capacity) return;
  level.left += capacity - shape.capacity;
  level.shape =
    shape.kind === "bucket"
      ? { ...shape, capacity, refillPerSecond: (shape.refillPerSecond * capacity) / shape.capacity }
      : { ...shape, capacity };
}

export function untilFullMs({ shape, left, slots, atMs }: QuotaLevel): number {
  if (shape.kind === "bucket") return (shape.capacity - left) / ratePerMs(shape);
  return (slots.at(-1)?.[0] ?? atMs) - atMs;
}

function lower(level: QuotaLevel, amount: number): void {
  const { shape, slots } = level;
  if (shape.kind === "unmetered" || amount <= EPSILON) return;
  level.left -= amount;
  if (shape.kind === "bucket") return;
  const dueMs = level.atMs + shape.windowMs + JITTER_MS;
  const newest = slots.at(-1);
  if (newest && newest[0] >= dueMs) newest[1] += amount;
  else slots.push([dueMs + shape.windowMs / WINDOW_SLOTS, amount]);
}

function raise(level: QuotaLevel, wanted: number, from: "oldest" | "newest"): void {
  const { slots } = level;
  let amount = Math.min(wanted, capacityOf(level.shape) - level.left);
  level.left += amount;
  level.credit += amount;
  while (amount > 0) {
    const index = from === "oldest" ? 0 : slots.length - 1;
    const slot = slots[index];
    if (!slot) return;
    const freed = Math.min(amount, slot[1]);
    amount -= freed;
    slot[1] -= freed;
    if (slot[1] <= EPSILON) slots.splice(index, 1);
  }
}

function bucketMargin(shape: Bucket): number {
  return ratePerMs(shape) * JITTER_MS;
}

function unpaced(level: QuotaLevel, shape: Window): number {
  return level.left - shape.capacity * WINDOW_UNPACED;
}

function burst(level: QuotaLevel, shape: Window): number {
  return Math.max(1, Math.min(shape.capacity * WINDOW_BURST, level.left / 2));
}

/** The highest even rate at which the window lasts until each of its slots comes back. */
function pacePerMs(level: QuotaLevel, shape: Window): number {
  let pace = ratePerMs(shape);
  let spendable = level.left - shape.capacity * WINDOW_MARGIN - Math.max(0, level.credit);
  for (const [dueMs, count] of level.slots) {
    pace = Math.min(pace, spendable / Math.max(1, dueMs - level.atMs));
    spendable += count;
  }
  return Math.max(pace, Math.min(WINDOW_PROBES, shape.capacity / 4) / shape.windowMs);
}
