// When to poll a write that Azure has accepted. Each poll costs a read, and each late one delays a Service.

import { SECOND_MS } from "../../../runtime/clock.ts";

const SHORTEST_WAIT_MS = 100;
const FIRST_WAIT_MS = 2 * SECOND_MS;
const LONGEST_WAIT_MS = 30 * SECOND_MS;
/** Network asks for this wait whatever the write, so it says nothing of how long the write will take. */
const STANDARD_RETRY_AFTER_MS = 10 * SECOND_MS;

/** `retryAfterMs` is from the latest reply, and `ageMs` counts from the reply to the write. */
export interface PollSchedule {
  /** `saysSucceeded`: the reply shows the resource as provisioned, though only its operation can confirm that. */
  firstWaitMs(retryAfterMs: number | undefined, saysSucceeded: boolean): number;
  nextWaitMs(retryAfterMs: number | undefined, ageMs: number): number;
  ended(ageMs: number, wasFirstLook: boolean): void;
}

/** For writes that take minutes, and whose polls have a tight limit of their own, as Compute's do. */
export const AS_AZURE_ASKS: PollSchedule = {
  firstWaitMs: (retryAfterMs = FIRST_WAIT_MS) => Math.min(retryAfterMs, LONGEST_WAIT_MS),
  nextWaitMs: (retryAfterMs, ageMs) => Math.min(retryAfterMs ?? FIRST_WAIT_MS + ageMs / 2, LONGEST_WAIT_MS),
  ended() {},
};

/** For one kind of write. It polls sooner than Azure asks if such writes have been ending sooner, and never later. */
export class AdaptivePollSchedule implements PollSchedule {
  #usualMs: number | undefined;

  firstWaitMs(retryAfterMs = STANDARD_RETRY_AFTER_MS, saysSucceeded = false): number {
    if (saysSucceeded) return 0;
    const untriedMs = retryAfterMs <= SECOND_MS ? SECOND_MS / 4 : FIRST_WAIT_MS;
    return within(retryAfterMs, this.#usualMs ?? untriedMs);
  }

  nextWaitMs(retryAfterMs: number | undefined, ageMs: number): number {
    // Retry-After counts whole seconds, so a poll between two seconds would make every later one late.
    const guessMs = ageMs < SECOND_MS ? ageMs : Math.ceil(ageMs / 2 / SECOND_MS) * SECOND_MS;
    return within(retryAfterMs ?? LONGEST_WAIT_MS, guessMs);
  }

  ended(ageMs: number, wasFirstLook: boolean): void {
    // A write that had ended by the first poll may have taken less, which only an earlier poll can show.
    this.#usualMs = wasFirstLook ? Math.round(ageMs * 0.75) : ageMs;
  }
}

/** A Retry-After between 1 s and the standard 10 s is Azure's own estimate, so it is used in place of the guess. */
function within(retryAfterMs: number, guessMs: number): number {
  const isEstimate = retryAfterMs > SECOND_MS && retryAfterMs < STANDARD_RETRY_AFTER_MS;
  if (isEstimate) return retryAfterMs;
  return Math.min(retryAfterMs, Math.max(guessMs, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
}
