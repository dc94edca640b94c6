import type { Readable } from "node:stream";
import type { CallResult } from "./forwarder.ts";
import type { RequestContext } from "./request-context.ts";
import type { ReadAhead } from "./streamed-replies.ts";

/** Waits for the budget and sends the call. It calls `onSend` just before the call goes upstream. */
type SendCall = (context: RequestContext, onSend?: () => void) => Promise<CallResult>;

/** A subscription, or undefined for all of them. */
type SubscriptionScope = string | undefined;

interface Follower {
  readonly context: RequestContext;
  resolve(result: CallResult | Promise<CallResult>): void;
}

interface SharedRead {
  readonly key: string;
  readonly scope: SubscriptionScope;
  followers?: Set<Follower>;
}

const REQUEST_ID = "x-ms-client-request-id";

/** These headers identify a call and do not affect the reply. */
const TRACING_HEADERS = new Set([
  "baggage",
  "client-request-id",
  "request-id",
  "traceparent",
  "tracestate",
  "user-agent",
  REQUEST_ID,
  "x-ms-correlation-request-id",
  "x-request-id",
]);

/** Lets identical reads that are under way together share one upstream call. */
export class SharedReads {
  readonly #attempt: SendCall;
  readonly #readAhead: ReadAhead;
  readonly #joinable = new Map<string, SharedRead>();
  readonly #upstream = new Set<SharedRead>();

  constructor(attempt: SendCall, readAhead: ReadAhead) {
    this.#readAhead = readAhead;
    this.#attempt = attempt;
  }

  read(context: RequestContext): Promise<CallResult> {
    const key = keyOf(context);
    const joined = this.#joinable.get(key);
    if (joined) return follow(joined, context);
    const read = { key, scope: context.call.subscription };
    this.#joinable.set(key, read);
    return this.#lead(read, context);
  }

  /**
   * Call it when a write is sent and when it ends: a read sent earlier may return stale data, so no
   * other call may join it. A write also changes lists, parents and linked resources, hence the wide scope.
   */
  noteWrite(scope: SubscriptionScope): void {
    for (const read of this.#upstream) {
      if (read.scope === scope || read.scope === undefined || scope === undefined) this.#close(read);
    }
  }

  async #lead(read: SharedRead, context: RequestContext): Promise<CallResult> {
    let result: CallResult | undefined;
    try {
      result = await this.#attempt(context, () => this.#upstream.add(read));
    } finally {
      if (result && result.outcome !== "refused") this.#close(read);
      else this.#promoteFollower(read);
    }
    const { followers } = read;
    if (result.outcome === "refused" || !followers?.size) return result;
    if (result.reply.rest) return this.#shareStream(followers, context, result, result.reply.rest);
    for (const follower of followers) share(follower, context, result);
    return result;
  }

  /** Each caller reads from memory at its own pace, so one that stalls holds up no other. */
  async #shareStream(
    followers: Set<Follower>,
    leader: RequestContext,
    result: CallResult,
    rest: Readable,
  ): Promise<CallResult> {
    const { chunks, open } = await this.#readAhead.buffer(rest);
    const copy = (): CallResult => ({ ...result, reply: { ...result.reply, rest: open() } });
    for (const follower of followers) {
      if (chunks) share(follower, leader, copy());
      else follower.resolve(this.#attempt(follower.context));
    }
    return copy();
  }

  /** The leader was refused or has gone. The others came later, and may still have time. */
  #promoteFollower(read: SharedRead): void {
    const [next] = read.followers ?? [];
    if (next) {
      read.followers?.delete(next);
      next.resolve(this.#lead(read, next.context));
    } else this.#close(read);
  }

  #close(read: SharedRead): void {
    this.#upstream.delete(read);
    if (this.#joinable.get(read.key) === read) this.#joinable.delete(read.key);
  }
}

function follow(read: SharedRead, context: RequestContext): Promise<CallResult> {
  return new Promise((resolve) => {
    read.followers ??= new Set();
    read.followers.add({ context, resolve });
  });
}

/** Equal for two reads only if ARM must answer them alike. */
function keyOf({ token, origin, target, request: { headers } }: RequestContext): string {
  const parts = [token.digest, origin, target];
  for (const name in headers) {
    if (name !== "authorization" && !TRACING_HEADERS.has(name)) parts.push(name, headers[name] ?? "");
  }
  return parts.join("\n");
}

function share({ context, resolve }: Follower, leader: RequestContext, result: CallResult): void {
  context.admittedMs = Math.max(context.arrivedMs, leader.admittedMs ?? 0);
  // ARM echoes a caller's own id for its request.
  const { [REQUEST_ID]: echoed, ...others } = result.reply.headers;
  const own = context.request.headers[REQUEST_ID];
  const headers = echoed && own ? { ...others, [REQUEST_ID]: own } : others;
  resolve({ ...result, outcome: "shared", reply: { ...result.reply, headers } });
}
