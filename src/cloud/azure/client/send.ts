import type { Budget, Grant } from "../../../budget/budget.ts";
import { SECOND_MS, withTimeout } from "../../../runtime/clock.ts";
import type { Headers, HttpResponse, Transport } from "../../../runtime/http.ts";
import { messageOf } from "../../../runtime/input-error.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import { armCall } from "../rules/rate-limits/arm-call.ts";
import { armFeedback } from "../rules/rate-limits/feedback.ts";
import { ArmCallError, noAnswer, unreadableReply } from "./call-error.ts";
import { principalOf, type TokenCache } from "./tokens.ts";

export interface ClientParts {
  readonly endpoint: string;
  readonly tokens: TokenCache;
  readonly runtime: Runtime;
  readonly transport: Transport;
  readonly budget: Budget;
}

export interface Caller {
  readonly signal: AbortSignal;
}

export interface ArmRequest {
  readonly method: string;
  /** With its query. */
  readonly path: string;
  readonly headers?: Headers;
  readonly body?: string;
  /** Runs after every wait, with nothing between it and the send. It throws to stop the call. */
  lastCheck?(): void;
}

/** Any status is a reply. With none, it throws. */
export type Send = (caller: Caller, request: ArmRequest) => Promise<HttpResponse>;

const CALL_TIMEOUT_MS = 30 * SECOND_MS;

export function createSender({ endpoint, tokens, runtime, transport, budget }: ClientParts): Send {
  const { clock, metrics, log } = runtime;
  const calls = metrics.counter({
    name: "weir_azure_calls_total",
    help: "Calls to Azure Resource Manager. The status is 0 if no answer came.",
    labelNames: ["method", "status"],
  });
  const seconds = metrics.histogram({
    name: "weir_azure_call_seconds",
    help: "Time from sending a call to its answer.",
    labelNames: ["method"],
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30],
  });

  /** The wait for the budget can outlast a token, a Lease or the Service itself. */
  async function tokenForSending(grant: Grant, request: ArmRequest): Promise<string> {
    try {
      const token = await tokens.current();
      request.lastCheck?.();
      return token;
    } catch (error) {
      grant.settle({ refund: true });
      throw error;
    }
  }

  async function sendOnce(caller: Caller, request: ArmRequest): Promise<HttpResponse> {
    const { method, path, body } = request;
    const call = armCall({ method, url: path, body }, principalOf(await tokens.current()));
    const grant = await budget.acquire(call, { signal: caller.signal });
    const token = await tokenForSending(grant, request);
    const headers = {
      authorization: `Bearer ${token}`,
      accept: "application/json",
      "user-agent": "weir",
      ...(body !== undefined && { "content-type": "application/json" }),
      ...request.headers,
    };
    const startMs = clock.nowMs();
    let reply: HttpResponse | undefined;
    try {
      reply = await withTimeout(clock, CALL_TIMEOUT_MS, caller.signal, (signal) =>
        transport({ method, url: endpoint + path, headers, body, signal }),
      );
      if (reply.status === 401) tokens.discard(token);
      return reply;
    } catch (error) {
      caller.signal.throwIfAborted();
      throw new ArmCallError(noAnswer(endpoint, messageOf(error)));
    } finally {
      grant.settle(reply ? armFeedback(call, reply) : { unanswered: true });
      const status = reply?.status ?? 0;
      calls.inc({ method, status: String(status) });
      seconds.observe({ method }, (clock.nowMs() - startMs) / SECOND_MS);
      log.debug({ method, path: path.split("?", 1)[0], status }, "Azure call");
    }
  }

  return async (caller, request) => {
    const reply = await sendOnce(caller, request);
    // Azure did nothing with a call that it could not authenticate, so even a write can go again.
    return reply.status === 401 ? sendOnce(caller, request) : reply;
  };
}

/** A link's path and query, byte for byte. Its host is dropped, so the token goes to no other. */
export function linkPath(link: string): string {
  const path = /^(?:https?:\/\/[^/]+)?(\/.*)$/i.exec(link)?.[1];
  if (path === undefined) throw new ArmCallError(unreadableReply(link));
  return path;
}
