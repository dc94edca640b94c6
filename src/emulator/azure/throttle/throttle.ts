import { type Clock, MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import type { BehaviourSwitches, LimitRegime } from "../options.ts";
import type { ArmError } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf } from "../state/ids.ts";
import {
  type Access,
  accessOf,
  armLimits,
  type Limit,
  type MeteredCall,
  providerLimits,
  type Throttler,
} from "./limits.ts";
import {
  type Meter,
  refilledEvery,
  type SlidingWindow,
  slidingWindow,
  tokenBucket,
  UNLIMITED,
} from "./meters.ts";
import { remainingHeaders, throttled } from "./replies.ts";

/** A refusal that a test asks for, as if someone else had spent the quota. Fields left out match all. */
export interface ForcedThrottle {
  readonly by: Throttler;
  readonly seconds: number;
  readonly access?: Access;
  readonly clientId?: string;
  /** The start of the name of a Compute policy or an AKS bucket, such as `HighCostGetVMScaleSet`. */
  readonly policy?: string;
}

/** A stretch of time in which a sliding window, or a forced throttle, refused calls. */
export interface PenaltyWindow {
  readonly limit: string;
  /** From the emulator's start. */
  readonly fromSeconds: number;
  untilSeconds: number;
}

interface MeteredLimit {
  /** As of the latest call, since the cost differs between calls. */
  limit: Limit;
  readonly meter: Meter | SlidingWindow;
  penalty?: PenaltyWindow;
}

const MAX_COMPUTE_WAIT_SECONDS = 1200;
const METERS_BEFORE_SWEEP = 20_000;

export class Throttle {
  readonly penalties: PenaltyWindow[] = [];
  readonly #cloud: Cloud;
  readonly #regime: LimitRegime;
  readonly #clock: Clock;
  readonly #startMs: number;
  readonly #meters = new Map<string, MeteredLimit>();
  readonly #forced = new Map<ForcedThrottle, number>();
  #sweepAt = METERS_BEFORE_SWEEP;

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
    this.#regime = cloud.settings.limits;
    this.#clock = cloud.clock;
    this.#startMs = cloud.clock.nowMs();
  }

  force(throttle: ForcedThrottle): () => void {
    const own = { ...throttle };
    this.#forced.set(own, this.#clock.nowMs() + own.seconds * SECOND_MS);
    return () => this.#forced.delete(own);
  }

  /** The least that is left of any limit of this name. Missing until a call has met one. */
  left(name: string): number | undefined {
    const meters = [...this.#meters.values()].filter(({ limit }) => limit.name === name);
    const remaining = meters.map(({ meter }) => meter.remaining(this.#clock.nowMs()));
    return remaining.length > 0 ? remaining.reduce((least, each) => Math.min(least, each)) : undefined;
  }

  /** Charges ARM's own limits, or throws its 429. Adds the remaining counts to `headers`. */
  chargeArm(call: MeteredCall, headers: Record<string, string>): void {
    this.#pass(call, armLimits(call, this.#regime === "legacy"), headers);
  }

  /** The same for a provider's, which a call meets only once ARM has passed it on. */
  chargeProvider(call: MeteredCall, headers: Record<string, string>): void {
    this.#pass(call, providerLimits(call, this.#regime === "legacy"), headers);
  }

  #pass(call: MeteredCall, limits: readonly Limit[], headers: Record<string, string>): void {
    const nowMs = this.#clock.nowMs();
    const meters = limits.map((limit) => this.#meterFor(call, limit, nowMs));
    const waitFor = ({ limit, meter }: MeteredLimit): number =>
      Math.max(meter.waitMs(limit.cost, nowMs), this.#forcedWaitMs(call, limit, nowMs));
    const refused = meters.some((each) => waitFor(each) > 0);
    // Compute's old windows counted refused calls too (Azure/aks-engine#3655), so retrying prolonged the throttling.
    if (!refused || (this.#regime === "legacy" && limits[0]?.by === "compute")) {
      for (const { limit, meter } of meters) meter.take(limit.cost, nowMs);
    }
    const counts = meters.map((each) => ({
      limit: each.limit,
      left: refused && waitFor(each) > 0 ? 0 : each.meter.remaining(nowMs),
    }));
    Object.assign(headers, remainingHeaders(call, counts, refused));
    if (!refused) return;
    const worst = meters.reduce((longest, each) => (waitFor(each) >= waitFor(longest) ? each : longest));
    throw this.#refusal(call, worst, waitFor(worst), nowMs);
  }

  #refusal(call: MeteredCall, metered: MeteredLimit, waitMs: number, nowMs: number): ArmError {
    const { limit, meter } = metered;
    const isWindow = "measured" in meter;
    if (isWindow || this.#forcedWaitMs(call, limit, nowMs) > 0) this.#notePenalty(metered, nowMs, waitMs);
    const longest = limit.by === "compute" ? MAX_COMPUTE_WAIT_SECONDS : Infinity;
    const waitSeconds = Math.min(Math.ceil(waitMs / SECOND_MS), longest);
    const measured = Math.max(limit.size + 1, isWindow ? meter.measured(nowMs) : 0);
    return throttled({ call, limit, nowMs, waitSeconds, measured });
  }

  #forcedWaitMs(call: MeteredCall, limit: Limit, nowMs: number): number {
    let waitMs = 0;
    for (const [forced, untilMs] of this.#forced) {
      if (untilMs <= nowMs) this.#forced.delete(forced);
      else if (matches(forced, call, limit)) waitMs = Math.max(waitMs, untilMs - nowMs);
    }
    return waitMs;
  }

  #notePenalty(metered: MeteredLimit, nowMs: number, waitMs: number): void {
    const fromSeconds = (nowMs - this.#startMs) / SECOND_MS;
    const untilSeconds = fromSeconds + waitMs / SECOND_MS;
    if (metered.penalty && fromSeconds < metered.penalty.untilSeconds) {
      metered.penalty.untilSeconds = untilSeconds;
      return;
    }
    metered.penalty = { limit: metered.limit.name, fromSeconds, untilSeconds };
    this.penalties.push(metered.penalty);
  }

  #meterFor(call: MeteredCall, limit: Limit, nowMs: number): MeteredLimit {
    if (this.#regime === "none" && this.#forced.size === 0) return { limit, meter: UNLIMITED };
    const key = `${keyOf(call.subscription ?? "")} ${limit.name} ${limit.owner}`;
    const known = this.#meters.get(key);
    if (known) return Object.assign(known, { limit });
    if (this.#meters.size >= this.#sweepAt) this.#forgetIdle(nowMs);
    const metered = {
      limit,
      meter: this.#regime === "none" ? UNLIMITED : meterOf(limit, this.#cloud.switches),
    };
    this.#meters.set(key, metered);
    return metered;
  }

  #forgetIdle(nowMs: number): void {
    for (const [key, { limit, meter }] of this.#meters) {
      if (limit.owner && meter.remaining(nowMs) >= limit.size) this.#meters.delete(key);
    }
    this.#sweepAt = this.#meters.size + METERS_BEFORE_SWEEP;
  }
}

function meterOf({ by, size, shape }: Limit, { computeRefillsEachMinute }: BehaviourSwitches): Meter {
  if ("windowMs" in shape) return slidingWindow(size, shape.windowMs);
  const bucket = tokenBucket(size, shape.refillPerMs);
  return by === "compute" && computeRefillsEachMinute ? refilledEvery(MINUTE_MS, bucket) : bucket;
}

function matches(forced: ForcedThrottle, call: MeteredCall, limit: Limit): boolean {
  return (
    forced.by === limit.by &&
    (forced.access ?? accessOf(call.method)) === accessOf(call.method) &&
    (forced.clientId ?? call.clientId) === call.clientId &&
    limit.name.startsWith(forced.policy ?? "")
  );
}
