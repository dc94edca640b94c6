import type { Failure, Problem } from "../model/failure.ts";
import { MINUTE_MS, SECOND_MS } from "../runtime/clock.ts";
import type { Random } from "../runtime/random.ts";
import type { Runtime } from "../runtime/runtime.ts";

/** The backoff state of something that failed: a Service, a node or a whole pass. */
export interface Retry {
  readonly failure: Failure;
  /** Failures in a row, of any class but `throttle`. */
  readonly tries: number;
  /** Those of them that were permanent. */
  readonly refusals: number;
  readonly parked: boolean;
  readonly nextTryAtMs: number;
}

const FIRST_DELAY_MS = SECOND_MS;
const MAX_DELAY_MS = 5 * MINUTE_MS;
const FIRST_REFUSAL_DELAY_MS = 5 * SECOND_MS;
const REFUSALS_BEFORE_PARKING = 5;
const PARKED_DELAY_MS = 15 * MINUTE_MS;
const JITTER = 0.2;

export function nextRetry(
  previous: Retry | undefined,
  failure: Failure,
  nowMs: number,
  random: Random,
): Retry {
  // Nothing was tried, so it does not count against the tries that follow once there is room.
  if (failure.awaitsChange)
    return { failure, tries: 0, refusals: 0, parked: true, nextTryAtMs: nowMs + PARKED_DELAY_MS };
  const tries = (previous?.tries ?? 0) + (failure.class === "throttle" ? 0 : 1);
  const refusals = (previous?.refusals ?? 0) + (failure.class === "permanent" ? 1 : 0);
  const parked = failure.class === "permanent" && refusals >= REFUSALS_BEFORE_PARKING;
  const delayMs = parked ? PARKED_DELAY_MS : delayAfter(failure, tries, random);
  return { failure, tries, refusals, parked, nextTryAtMs: nowMs + delayMs };
}

function delayAfter(failure: Failure, tries: number, random: Random): number {
  const doubling = (firstMs: number, doublings: number): number =>
    Math.min(MAX_DELAY_MS, firstMs * 2 ** doublings * (1 + JITTER * random()));
  switch (failure.class) {
    case "throttle":
      // The budget holds the throttled scope, so the next try waits there and other scopes go on.
      return FIRST_DELAY_MS;
    case "conflict":
      // One conflict is normal. Several in a row mean another writer, and fast retries would cause more.
      return tries === 1 ? 0 : doubling(FIRST_DELAY_MS, tries - 2);
    case "busy":
    case "transient":
      // A hint can lengthen the wait but never shorten it, since clouds do send `Retry-After: 0`.
      return Math.max(failure.retryAfterMs ?? 0, doubling(FIRST_DELAY_MS, tries - 1));
    case "permanent":
      return doubling(FIRST_REFUSAL_DELAY_MS, tries - 1);
  }
}

/** What failed, for the Event that reports it. */
export interface FailedAction {
  /** A sentence, such as `Could not write the model of scale set x.` */
  readonly summary: string;
  readonly node?: string | undefined;
  /** Report it from the first failure, even if such failures usually clear by themselves. */
  readonly reportAtOnce?: boolean;
}

export interface Backoff extends Retry {
  readonly failingSinceMs: number;
  readonly action: FailedAction | undefined;
}

/** A parked key is retried on a resync, and must not miss one by the seconds that its last try took. */
const RESYNC_SLACK_MS = MINUTE_MS;
const UNREPORTED_TRANSIENT_FAILURES = 2;
const UNREPORTED_WAIT_MS = 2 * MINUTE_MS;
const MAX_REQUEUED_BUSY_MS = 10 * MINUTE_MS;

/** Backoff by key, for what the work queue does not track: a cloud resource, a node, an outbound rule. */
export class BackoffMap<Key extends string = string> {
  readonly #runtime: Pick<Runtime, "clock" | "random">;
  readonly #failing = new Map<Key, Backoff>();

  constructor(runtime: Pick<Runtime, "clock" | "random">) {
    this.#runtime = runtime;
  }

  fail(key: Key, failure: Failure, action?: FailedAction): void {
    const nowMs = this.#runtime.clock.nowMs();
    const previous = this.#failing.get(key);
    const retry = nextRetry(previous, failure, nowMs, this.#runtime.random);
    this.#failing.set(key, { ...retry, action, failingSinceMs: previous?.failingSinceMs ?? nowMs });
  }

  /** Set from a key's first failure until it is cleared. */
  get(key: Key): Backoff | undefined {
    return this.#failing.get(key);
  }

  /** Whether it is too early for the key's next try. */
  isWaiting(key: Key): boolean {
    const backoff = this.#failing.get(key);
    const slackMs = backoff?.parked ? RESYNC_SLACK_MS : 0;
    return backoff !== undefined && this.#runtime.clock.nowMs() + slackMs < backoff.nextTryAtMs;
  }

  keys(): Key[] {
    return [...this.#failing.keys()];
  }

  clear(key: Key): void {
    this.#failing.delete(key);
  }

  keepOnly(isKept: (key: Key) => boolean): void {
    for (const key of this.#failing.keys()) if (!isKept(key)) this.#failing.delete(key);
  }

  /**
   * When the first of these keys needs a pass, or Infinity. A key that is parked, or has been busy for long,
   * needs none of its own: the resync retries it.
   */
  requeueAtMs(keys: readonly Key[] = this.keys()): number {
    const times = keys
      .flatMap((key) => this.#failing.get(key) ?? [])
      .filter(({ parked }) => !parked)
      .filter((backoff) => backoff.failure.class !== "busy" || !this.#lasted(backoff, MAX_REQUEUED_BUSY_MS))
      .map(({ nextTryAtMs }) => nextTryAtMs);
    return Math.min(...times);
  }

  /** The failed actions to report as Events. A failure that usually clears by itself is reported only if it lasts. */
  problems(keys: readonly Key[] = this.keys()): (Problem & { readonly node?: string })[] {
    return keys
      .flatMap((key) => this.#failing.get(key) ?? [])
      .flatMap((backoff) => {
        const { action, failure } = backoff;
        if (!action || !(action.reportAtOnce || this.#isLasting(backoff))) return [];
        const { code, cause, remedy } = failure;
        return {
          code,
          cause: `${action.summary} ${cause}`,
          remedy,
          ...(action.node && { node: action.node }),
        };
      });
  }

  #isLasting(backoff: Backoff): boolean {
    if (backoff.failure.class === "transient") return backoff.tries > UNREPORTED_TRANSIENT_FAILURES;
    return backoff.failure.class === "permanent" || this.#lasted(backoff, UNREPORTED_WAIT_MS);
  }

  #lasted({ failingSinceMs }: Backoff, durationMs: number): boolean {
    return this.#runtime.clock.nowMs() - failingSinceMs > durationMs;
  }
}
