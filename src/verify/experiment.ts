// What an experiment is, and the few steps that those of both clouds share.
import { type Failure, FailureError } from "../model/failure.ts";
import { type Clock, SECOND_MS, sleep } from "../runtime/clock.ts";
import { type Random, randomInteger } from "../runtime/random.ts";

export interface CloudExperiment<Scratch> {
  readonly name: string;
  /** What the emulator does with every switch off. */
  readonly assumes: string;
  /** Makes all that it needs, since experiments run side by side. Throws if it cannot tell. */
  run(scratch: Scratch): Promise<Observation>;
}

/** An assumption that no short, cheap experiment can settle. */
export interface UntriedAssumption {
  readonly name: string;
  readonly assumes: string;
  readonly reason: string;
}

export interface Observation {
  readonly status: "as-assumed" | "differs" | "failed";
  /** Goes in the report as it is, so it holds no id. */
  readonly saw: string;
  /** Follows it, once its ids are taken out. */
  readonly detail?: string | FailureError;
}

export const asAssumed = (saw: string): Observation => ({ status: "as-assumed", saw });
/** The cloud differs from the emulator, and a test shows that Weir copes with that. */
export const differs = (saw: string): Observation => ({ status: "differs", saw });
/** Weir does not cope. */
export const failed = (saw: string, detail?: Observation["detail"]): Observation => ({
  status: "failed",
  saw,
  detail,
});

/** One cloud's experiments, and the resource group or VPC that they run in. */
export interface ExperimentSuite<Scratch> {
  readonly cloud: "azure" | "aws";
  readonly region: string;
  /** What it will create, for the user to agree to. */
  readonly plan: string;
  readonly experiments: readonly CloudExperiment<Scratch>[];
  readonly untried: readonly UntriedAssumption[];
  /** Creates the group or VPC. Gives the function that each experiment gets its part of it from. */
  create(signal: AbortSignal): Promise<(experiment: string) => Scratch>;
  /** Also after a `create` that failed. Throws if anything may be left. */
  remove(signal: AbortSignal): Promise<void>;
  /** The commands that remove what `remove` has not. They hold ids, so they are no part of the report. */
  removalCommands(): string[];
}

export interface Waiter {
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

const MAX_TRIES = 6;
const RETRY_PAUSE_MS = 10 * SECOND_MS;
const ACCOUNT_CODES =
  /Authoriz|AccessDenied|AuthFailure|Policy|Quota|Limit|TooMany|Regist|NotAvailable|AllocationFailed|OperationNot|SignIn|Token/;

/** A failure that comes from this account's permissions or quotas, or from a passing fault, says nothing of the cloud. */
export function isInconclusive({ code, class: failureClass }: Failure): boolean {
  return failureClass === "throttle" || failureClass === "transient" || ACCOUNT_CODES.test(code);
}

/** The cloud's refusal, or undefined if the call succeeded. Throws a failure that is inconclusive. */
export async function refusalOf(call: Promise<unknown>): Promise<Failure | undefined> {
  try {
    await call;
    return undefined;
  } catch (error) {
    if (!(error instanceof FailureError) || isInconclusive(error.failure)) throw error;
    return error.failure;
  }
}

/** For calls that are safe to repeat. */
export async function withRetries<T>({ clock, signal }: Waiter, call: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof FailureError) || error.failure.class === "permanent" || tries === MAX_TRIES)
        throw error;
      await sleep(clock, error.failure.retryAfterMs ?? RETRY_PAUSE_MS, signal);
    }
  }
}

/** When the look that found it true began: 0 for the first. Undefined if none did within the limit. */
export async function secondsUntil(
  { clock, signal }: Waiter,
  { everyMs, limitMs }: { readonly everyMs: number; readonly limitMs: number },
  isTrue: () => Promise<boolean>,
): Promise<number | undefined> {
  const startMs = clock.nowMs();
  for (let elapsedMs = 0; elapsedMs <= limitMs; elapsedMs = clock.nowMs() - startMs) {
    if (await isTrue()) return Math.round(elapsedMs / SECOND_MS);
    await sleep(clock, everyMs, signal);
  }
  return undefined;
}

export function scratchName(random: Random): string {
  return `weir-verify-${randomInteger(random, 10_000_000, 99_999_999)}`;
}
