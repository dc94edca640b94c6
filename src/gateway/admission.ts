import type { Budget, Grant, Refusal } from "../budget/budget.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { shortRetryAfterMs } from "./local-replies.ts";
import type { RequestContext } from "./request-context.ts";
import type { Token } from "./tokens.ts";

export type GatewayMode = "enforce" | "observe";

export interface AdmissionOptions {
  readonly budget: Budget;
  readonly mode: GatewayMode;
  readonly maxWaitMs: number;
}

/** A probe that is waiting for one limit releases its token's lock after this, so that calls to other limits can go. */
const MAX_LOCK_MS = 100;

/** Decides when a call may be sent upstream. */
export class Admission {
  readonly #options: AdmissionOptions;
  readonly #runtime: Runtime;

  constructor(options: AdmissionOptions, runtime: Runtime) {
    this.#options = options;
    this.#runtime = runtime;
  }

  admit(context: RequestContext): Grant | Promise<Grant | Refusal> {
    if (this.#options.mode === "observe") return this.#options.budget.charge(context.call);
    return context.token.proven ? this.#admitProven(context) : this.#admitUnproven(context);
  }

  #admitProven(context: RequestContext): Promise<Grant | Refusal> {
    const { weight, maxWaitMs = this.#options.maxWaitMs } = context.token.client;
    const options = { weight, signal: context.request.signal };
    return this.#options.budget.acquireWithin(context.call, this.#remainingMs(maxWaitMs, context), options);
  }

  /** Lets one call at a time find out whether the token is real. The others wait for its answer. */
  async #admitUnproven(context: RequestContext): Promise<Grant | Refusal> {
    const { token, request } = context;
    const { clock, random } = this.#runtime;
    const leftMs = (): number => this.#remainingMs(this.#options.maxWaitMs, context);
    do {
      const unlock = await token.probeLock.acquire(clock, leftMs(), request.signal);
      if (token.proven) {
        unlock();
        return this.#admitProven(context);
      }
      const verdict = await this.#queueBySource(context, leftMs(), unlock);
      const probe = verdict.kind === "granted" && !token.proven && !token.probing && asProbe(verdict, token);
      unlock();
      if (probe) return probe;
      if (verdict.kind === "refused" || token.proven) return verdict;
      // The lock expired, and another call became the probe meanwhile.
      verdict.settle({ refund: true });
    } while (leftMs() > 0);
    return { kind: "refused", limit: "new-token", retryAfterMs: shortRetryAfterMs(random) };
  }

  /** Charges the limits of the principal that the token claims, but queues under the caller's address. */
  async #queueBySource(
    context: RequestContext,
    waitMs: number,
    unlock: () => void,
  ): Promise<Grant | Refusal> {
    const call = { ...context.call, principal: context.sourcePrincipal };
    const cancelUnlock = this.#runtime.clock.after(MAX_LOCK_MS, unlock);
    try {
      return await this.#options.budget.acquireWithin(call, waitMs, { signal: context.request.signal });
    } catch (error) {
      unlock();
      throw error;
    } finally {
      cancelUnlock();
    }
  }

  #remainingMs(maxWaitMs: number, { arrivedMs }: RequestContext): number {
    return Math.max(0, arrivedMs + maxWaitMs - this.#runtime.clock.nowMs());
  }
}

function asProbe(grant: Grant, token: Token): Grant {
  const unlock = token.probeLock.forceAcquire();
  token.probing = true;
  return {
    kind: "granted",
    settle(feedback) {
      token.probing = false;
      grant.settle(feedback);
      unlock();
    },
  };
}
