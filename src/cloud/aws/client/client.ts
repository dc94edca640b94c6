import type { Budget, Grant, LimitStatus } from "../../../budget/budget.ts";
import type { Feedback, Priority } from "../../../budget/limit.ts";
import { SECOND_MS, withTimeout } from "../../../runtime/clock.ts";
import { type HttpResponse, type Transport, textOf } from "../../../runtime/http.ts";
import type { Counter } from "../../../runtime/metrics.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import { failureFromReply } from "../rules/aws-error.ts";
import { type Api, isRead, limitsOf, permissionFor } from "../rules/rate-limits.ts";
import type { Action } from "./actions.ts";
import { AwsCallError, noAnswer, notSigned, unreadableReply } from "./call-error.ts";
import { type Connection, type Input, type Output, openSdk, type Sdk } from "./sdk.ts";

/** On whose behalf calls are made. */
interface Caller {
  /** Ends a call, also in flight. */
  readonly signal: AbortSignal;
  /** Ends the wait for the budget. A call that has left is seen through, so that its result is known. */
  readonly withdrawn?: AbortSignal;
  /** Throws if a write may no longer leave. It runs after every wait. Without it, a caller only reads. */
  readonly beforeWrite?: () => void;
  /** Its last try was refused, so its calls yield to those that may succeed. */
  readonly isRetrying?: boolean;
  /** Told when the create of a load balancer has to wait for the budget, which can take minutes. */
  readonly onCreateDelayed?: (expectedMs: number) => void;
}

/** One call: budget, signature, one attempt. Fails with an AwsCallError, or with what the Caller threw. */
export type Call = <A extends Api, N extends Action<A>>(
  api: A,
  action: N,
  input: Input<A, N>,
) => Promise<Output<A, N>>;

/** How far one call got. */
interface CallProgress {
  stoppedBy?: unknown;
  sent: boolean;
  reply?: HttpResponse;
}

interface BudgetGrant {
  readonly grant: Grant;
  /** The limit that a throttle of this call puts on hold. */
  readonly ownKey: string;
  /** False if the account was not known yet. */
  readonly isOfAccount: boolean;
}

const CALL_TIMEOUT_MS = 30 * SECOND_MS;
const CALLER = { principal: "weir", group: "" };

export class AwsClient {
  readonly #runtime: Runtime;
  readonly #transport: Transport;
  readonly #budget: Budget;
  readonly #region: string;
  readonly #sdk: Sdk;
  readonly #calls: Counter;
  #accountId: string | undefined;
  /** By the key of the limit that they put on hold, the calls that were throttled before the account was known. */
  readonly #throttledEarly = new Map<string, { readonly api: Api; readonly action: string }>();

  constructor(connection: Connection, runtime: Runtime, transport: Transport, budget: Budget) {
    this.#runtime = runtime;
    this.#transport = (request) =>
      withTimeout(runtime.clock, CALL_TIMEOUT_MS, request.signal, (signal) =>
        transport({ ...request, signal }),
      );
    this.#budget = budget;
    this.#region = connection.region;
    this.#sdk = openSdk(connection, this.#transport);
    this.#calls = runtime.metrics.counter({
      name: "weir_aws_calls_total",
      help: "Calls to AWS. The status is 0 if no answer came.",
      labelNames: ["api", "action", "status"],
    });
  }

  /** Limits are per account, and clusters that share a store share them. The first read tells which it is. */
  learnAccount(accountId: string | undefined): void {
    this.#accountId ??= accountId;
    this.#moveHoldsToAccount();
  }

  callsOf(caller: Caller): Call {
    return async (api, action, input) => {
      const { grant, ownKey, isOfAccount } = await this.#admit(caller, api, action);
      const trace: CallProgress = { sent: false };
      let feedback: Feedback = {};
      try {
        return await this.#sdk(api, action, input, this.#traced(caller, action, trace));
      } catch (error) {
        const failed = callError(permissionFor(api, action), isRead(action), trace, error);
        if (!trace.reply) feedback = trace.sent ? { unanswered: true } : { refund: true };
        if (failed.failure.class === "throttle") feedback = { throttle: { keys: [ownKey] } };
        caller.signal.throwIfAborted();
        throw trace.stoppedBy ?? failed;
      } finally {
        grant.settle(feedback);
        if (feedback.throttle && !isOfAccount) this.#throttledEarly.set(ownKey, { api, action });
        this.#moveHoldsToAccount();
        if (trace.sent) this.#record(api, action, trace.reply?.status ?? 0);
      }
    };
  }

  #limitsOf(api: Api, action: string): ReturnType<typeof limitsOf> {
    return limitsOf(`${this.#accountId ?? "aws"}/${this.#region}`, api, action);
  }

  #statusOf(key: string): LimitStatus | undefined {
    return this.#budget.snapshot().limits.find((limit) => limit.key === key);
  }

  /** Calls take from the account's limits once it is known, so an earlier throttle must hold those too. */
  #moveHoldsToAccount(): void {
    if (this.#accountId === undefined) return;
    for (const [key, { api, action }] of this.#throttledEarly) {
      const retryAfterMs = this.#statusOf(key)?.heldForMs;
      if (!retryAfterMs) continue;
      const [limit] = this.#limitsOf(api, action);
      this.#budget
        .charge({ limits: [limit], ...CALLER, priority: "list" })
        .settle({ throttle: { keys: [limit.key], retryAfterMs } });
    }
    this.#throttledEarly.clear();
  }

  async #admit(caller: Caller, api: Api, action: string): Promise<BudgetGrant> {
    const accountId = this.#accountId;
    const limits = this.#limitsOf(api, action);
    const expectedMs = action === "CreateLoadBalancer" ? this.#expectedWaitMs(limits[0].key) : 0;
    if (expectedMs > 0) caller.onCreateDelayed?.(expectedMs);
    const grant = await this.#acquire(caller, limits, priorityOf(action, caller));
    if (accountId === this.#accountId)
      return { grant, ownKey: limits[0].key, isOfAccount: accountId !== undefined };
    // The account became known during the wait. A throttle must hold its limits, which later calls heed.
    grant.settle({ refund: true });
    return this.#admit(caller, api, action);
  }

  /** If no other cluster takes from the same bucket meanwhile. */
  #expectedWaitMs(key: string): number {
    const status = this.#statusOf(key);
    if (status?.shape.kind !== "bucket") return 0;
    const lacking = Math.max(0, status.waiting + 1 - (status.available ?? 0));
    return status.heldForMs + (lacking / status.shape.refillPerSecond) * SECOND_MS;
  }

  async #acquire(caller: Caller, limits: ReturnType<typeof limitsOf>, priority: Priority): Promise<Grant> {
    // AbortSignal.any would keep a record of every call on the long-lived signals, in Node 20.
    const either = new AbortController();
    const signals = caller.withdrawn ? [caller.signal, caller.withdrawn] : [caller.signal];
    const abort = (): void => either.abort(signals.find(({ aborted }) => aborted)?.reason);
    for (const signal of signals) signal.throwIfAborted();
    for (const signal of signals) signal.addEventListener("abort", abort);
    try {
      return await this.#budget.acquire({ limits, ...CALLER, priority }, { signal: either.signal });
    } finally {
      for (const signal of signals) signal.removeEventListener("abort", abort);
    }
  }

  /** The SDK calls this once it has fetched credentials and signed, so the last check comes after every wait. */
  #traced({ signal, withdrawn, beforeWrite }: Caller, action: string, trace: CallProgress): Transport {
    return async (request) => {
      try {
        signal.throwIfAborted();
        withdrawn?.throwIfAborted();
        if (!isRead(action)) (beforeWrite ?? refuseWrite)();
      } catch (error) {
        trace.stoppedBy = error;
        throw error;
      }
      trace.sent = true;
      trace.reply = await this.#transport({ ...request, signal });
      // The SDK would read a proxy's page, or half a reply, as an empty list.
      const isWhole = textOf(trace.reply.body).trimEnd().endsWith(`</${action}Response>`);
      if (trace.reply.status < 300 && !isWhole) throw new Error("unreadable reply");
      return trace.reply;
    };
  }

  #record(api: Api, action: string, status: number): void {
    this.#calls.inc({ api, action, status: String(status) });
    this.#runtime.log.debug({ api, action, status }, "AWS call");
  }
}

function refuseWrite(): never {
  throw new Error("a caller that only reads tried to write");
}

function priorityOf(action: string, { isRetrying }: Caller): Priority {
  if (/^(Delete|Deregister|Revoke)/.test(action)) return "finish";
  return isRead(action) || isRetrying ? "list" : "write";
}

function callError(
  permission: string,
  isReading: boolean,
  { sent, reply }: CallProgress,
  error: unknown,
): AwsCallError {
  if (!sent) return new AwsCallError(notSigned(error));
  if (!reply) return new AwsCallError(noAnswer(permission, error), !isReading);
  // `name` is the SDK's class name, which differs from the code on the wire.
  const { Code: code, message } = error as Error & { Code?: string };
  if (code === undefined) return new AwsCallError(unreadableReply(permission, reply.status), !isReading);
  const failure = failureFromReply(permission, { status: reply.status, code, message });
  return new AwsCallError(failure, !isReading && reply.status >= 500 && failure.class !== "throttle");
}
