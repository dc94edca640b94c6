import type { Budget } from "../budget/budget.ts";
import { armCall } from "../cloud/azure/rules/rate-limits/arm-call.ts";
import { SECOND_MS } from "../runtime/clock.ts";
import type { HttpRequest } from "../runtime/http.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { labelInUserAgent } from "./admin/label.ts";
import { Admission, type GatewayMode } from "./admission.ts";
import { DEFAULT_MAX_WAIT_SECONDS, MAX_CLIENTS, type MemoryBounds, memoryBounds } from "./bounds.ts";
import { CapacityLimiter } from "./capacity-limiter.ts";
import type { ClientSettings } from "./clients.ts";
import { type CallResult, Forwarder, localResult } from "./forwarder.ts";
import { LinkRewriter } from "./links.ts";
import { shortRetryAfterMs, tooManyRequests } from "./local-replies.ts";
import { asksForMetadata, MetadataCache } from "./metadata.ts";
import type { CallRecord, RequestContext } from "./request-context.ts";
import { SharedReads } from "./shared-reads.ts";
import { ReadAhead, type StreamableReply, type StreamingTransport } from "./streamed-replies.ts";
import { TokenCache } from "./tokens.ts";

export interface GatewayOptions {
  /** ARM's origin. */
  readonly upstream: string;
  readonly transport: StreamingTransport;
  readonly budget: Budget;
  readonly mode?: GatewayMode;
  readonly maxWaitMs?: number;
  readonly clients?: readonly ClientSettings[];
  readonly bounds?: MemoryBounds;
  onCall?(record: CallRecord): void;
}

/** Passes calls to ARM within the budget. It opens no sockets itself, so it also runs in virtual time. */
export interface Gateway {
  /**
   * Links in the reply point at the origin of the request's URL. It rejects, with the reason of the request's
   * signal, only if that aborts before the request is sent.
   */
  handle(request: HttpRequest, sourceAddress: string, label?: string): Promise<StreamableReply>;
  callsUnderWay(): number;
}

/** A client with no more calls under way than this gets a slot even while another floods the queue. */
const SMALL_CLIENT_CALLS = 100;

export function createGateway(options: GatewayOptions, runtime: Runtime): Gateway {
  const { upstream, transport, budget, mode = "enforce", clients = [], bounds = memoryBounds() } = options;
  const { maxWaitMs = DEFAULT_MAX_WAIT_SECONDS * SECOND_MS } = options;
  const { clock, random } = runtime;
  const links = new LinkRewriter(upstream);
  const metadata = new MetadataCache({ upstream, transport, links }, clock);
  const tokens = new TokenCache(clients);
  const queueSlots = new CapacityLimiter<string>({
    total: bounds.calls,
    smallUsage: SMALL_CLIENT_CALLS,
    maxOwners: MAX_CLIENTS,
  });
  const admission = new Admission({ budget, mode, maxWaitMs }, runtime);
  const readAhead = new ReadAhead(bounds.readAheadBytes, clock);
  const forwarder = new Forwarder({ upstream, transport, tokens, links, readAhead }, runtime);
  const reads = new SharedReads(attempt, readAhead);

  async function handle(request: HttpRequest, source: string, label?: string): Promise<StreamableReply> {
    const { origin, target } = splitUrl(request.url);
    if (asksForMetadata(request.method, target)) return metadata.answer(target, origin);
    const token = tokens.open(request.headers.authorization, source);
    const call = armCall(request, token.client.id);
    const context = {
      request,
      origin,
      target,
      sourcePrincipal: `source:${source}`,
      token,
      call,
      arrivedMs: clock.nowMs(),
    };
    const owner = token.proven ? token.client.id : context.sourcePrincipal;
    const hasSlot = queueSlots.tryAcquire(owner, 1);
    let result: CallResult | undefined;
    try {
      result = hasSlot
        ? await (call.armClass === "reads" ? read(context) : write(context))
        : refusal("Too many calls or clients are waiting.", shortRetryAfterMs(random));
      return links.rewrite(result, origin);
    } finally {
      if (hasSlot) queueSlots.release(owner, 1);
      tokens.close(token);
      options.onCall?.(recordOf(context, result, label, clock.nowMs()));
    }
  }

  function read(context: RequestContext): Promise<CallResult> {
    const { method, body } = context.request;
    return mode === "enforce" && method === "GET" && !body?.length ? reads.read(context) : attempt(context);
  }

  async function write(context: RequestContext): Promise<CallResult> {
    const noteWrite = (): void => reads.noteWrite(context.call.subscription);
    try {
      return await attempt(context, noteWrite);
    } finally {
      noteWrite();
    }
  }

  async function attempt(context: RequestContext, onSend?: () => void): Promise<CallResult> {
    const verdict = await admission.admit(context);
    context.admittedMs = clock.nowMs();
    if (verdict.kind === "refused") {
      return refusal(`The limit '${verdict.limit}' leaves no room in time.`, verdict.retryAfterMs);
    }
    onSend?.();
    return forwarder.send(context, verdict);
  }

  return { handle, callsUnderWay: () => queueSlots.used };
}

/** By hand, since a URL parser would tidy the path, and it must reach ARM as it came. */
function splitUrl(url: string): { origin: string; target: string } {
  const pathAt = url.indexOf("/", "https://".length);
  return pathAt < 0
    ? { origin: url, target: "/" }
    : { origin: url.slice(0, pathAt), target: url.slice(pathAt) };
}

function refusal(why: string, retryAfterMs: number): CallResult {
  return localResult("refused", tooManyRequests(why, retryAfterMs));
}

function recordOf(
  { request, token, call, arrivedMs, admittedMs }: RequestContext,
  result: CallResult | undefined,
  label: string | undefined,
  nowMs: number,
): CallRecord {
  const outcome = result?.outcome ?? "abandoned";
  return {
    client: token.proven ? token.client : undefined,
    account: call.account,
    armClass: call.armClass,
    operation: call.operation,
    outcome,
    status: outcome === "refused" || outcome === "failed" ? undefined : result?.reply.status,
    label: label ?? labelInUserAgent(request.headers["user-agent"]),
    batchSize: call.batch?.length,
    waitedMs: (admittedMs ?? nowMs) - arrivedMs,
  };
}
