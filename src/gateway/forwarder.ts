import type { Readable } from "node:stream";
import type { Grant } from "../budget/budget.ts";
import type { Feedback } from "../budget/limit.ts";
import { armFeedback, feedbackReadsBody } from "../cloud/azure/rules/rate-limits/feedback.ts";
import { SECOND_MS } from "../runtime/clock.ts";
import type { HttpResponse } from "../runtime/http.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { ConnectError } from "./connect-error.ts";
import { plainBody } from "./content-coding.ts";
import { headersForUpstream } from "./headers.ts";
import type { DecodedReply, LinkRewriter } from "./links.ts";
import { errorCode, noAnswer } from "./local-replies.ts";
import type { CallOutcome, RequestContext } from "./request-context.ts";
import type { ReadAhead, StreamableReply, StreamingTransport } from "./streamed-replies.ts";
import type { TokenCache } from "./tokens.ts";

export interface CallResult extends DecodedReply {
  readonly outcome: CallOutcome;
}

export interface ForwarderOptions {
  readonly upstream: string;
  readonly transport: StreamingTransport;
  readonly links: LinkRewriter;
  readonly readAhead: ReadAhead;
  readonly tokens: TokenCache;
}

/** ARM answers these without looking at the token. */
const NEEDS_NO_TOKEN = /^\/+metadata\//i;
const WARN_EVERY_MS = 10 * SECOND_MS;

export function localResult(outcome: CallOutcome, reply: HttpResponse): CallResult {
  return { outcome, reply, plain: "" };
}

/** Sends a granted call, once, and reports the result to the budget and the token cache. */
export class Forwarder {
  readonly #options: ForwarderOptions;
  readonly #runtime: Runtime;
  #warnedMs = -Infinity;

  constructor(options: ForwarderOptions, runtime: Runtime) {
    this.#options = options;
    this.#runtime = runtime;
  }

  /** Rejects only if the client disconnected before the call was sent. */
  async send(context: RequestContext, grant: Grant): Promise<CallResult> {
    const { upstream, transport, links } = this.#options;
    const { method, headers, body, signal } = context.request;
    let feedback: Feedback = { unanswered: true };
    try {
      signal?.throwIfAborted();
      const url = upstream + context.target;
      const reply = await transport({ method, url, headers: headersForUpstream(headers), body, signal });
      this.#updateToken(context, reply.status);
      const budgetReadsBody = feedbackReadsBody(context.call, reply.status);
      const decoded =
        reply.rest && budgetReadsBody
          ? await this.#decodeStream(reply, reply.rest)
          : decodeIf(budgetReadsBody || links.isNeededAt(context.origin), reply);
      feedback = armFeedback(context.call, { ...reply, body: decoded.plain });
      return { outcome: feedback.throttle ? "throttled" : "answered", ...decoded };
    } catch (error) {
      const clientGone = signal?.aborted && error === signal.reason;
      if (clientGone || error instanceof ConnectError) feedback = { refund: true };
      if (clientGone) throw error;
      this.#warn(error);
      return localResult("failed", noAnswer(error));
    } finally {
      grant.settle(feedback);
    }
  }

  /** If the body does not fit in memory, the budget learns from the headers alone. */
  async #decodeStream(reply: StreamableReply, rest: Readable): Promise<DecodedReply> {
    const { chunks, open } = await this.#options.readAhead.buffer(rest);
    const plain = chunks
      ? plainBody({ ...reply, body: Buffer.concat([Buffer.from(reply.body), ...chunks]) })
      : "";
    return { reply: { ...reply, rest: open() }, plain };
  }

  #updateToken({ token, request, target }: RequestContext, status: number): void {
    const { tokens } = this.#options;
    if (status === 401) tokens.rejected(token);
    else if (!token.proven && request.method !== "OPTIONS" && !NEEDS_NO_TOKEN.test(target))
      tokens.accepted(token);
  }

  #warn(error: unknown): void {
    const { clock, log } = this.#runtime;
    if (clock.nowMs() - this.#warnedMs < WARN_EVERY_MS) return;
    this.#warnedMs = clock.nowMs();
    const { upstream } = this.#options;
    if (error instanceof ConnectError) {
      log.warn({ upstream, code: error.message, remedy: error.remedy }, "Cannot reach the upstream");
    } else log.warn({ upstream, code: errorCode(error) }, "The upstream gave no answer");
  }
}

function decodeIf(isNeeded: boolean, reply: StreamableReply): DecodedReply {
  return { reply, plain: isNeeded && !reply.rest ? plainBody(reply) : "" };
}
