import { Readable } from "node:stream";
import { createSecureContext } from "node:tls";
import { type Dispatcher, Pool, ProxyAgent } from "undici";
import { type Cancel, type Clock, SECOND_MS, TimeoutError } from "../../runtime/clock.ts";
import type { Headers, HttpRequest } from "../../runtime/http.ts";
import { KIB, MAX_HEADER_BYTES, MAX_WHOLE_REPLY_BYTES } from "../bounds.ts";
import { ConnectError } from "../connect-error.ts";
import { COOKIE_SEPARATOR } from "../headers.ts";
import { errorCode } from "../local-replies.ts";
import { type EgressRoute, proxyAuthorization } from "../proxy/parent-proxy.ts";
import { deferErrors, type StreamableReply, type StreamingTransport } from "../streamed-replies.ts";
import { hostPortOf, isLoopback } from "./addresses.ts";

type RawHeaders = Record<string, string | string[] | undefined>;

export interface Upstream {
  readonly transport: StreamingTransport;
  close(): Promise<void>;
}

/** With undici's 4 s, most polls would pay for a handshake. A shorter time that the upstream names still wins. */
const KEEP_ALIVE_MS = 30 * SECOND_MS;
/** The `body` of a streamed reply stays in memory until the stream ends, so it is kept this short. */
const START_BYTES = KIB;

/**
 * A transport that can reach `origin` and nothing else. It parses no URL, so paths leave byte for byte.
 * A request's signal stops it only until it is sent: after that, the budget needs the counts in its reply.
 */
export function openUpstream(
  origin: string,
  clock: Clock,
  timeoutMs: number,
  { parent, roots }: EgressRoute = {},
): Upstream {
  const tls = roots === undefined ? undefined : { secureContext: createSecureContext({ ca: roots }) };
  const options = {
    maxHeaderSize: MAX_HEADER_BYTES,
    keepAliveTimeout: KEEP_ALIVE_MS,
    headersTimeout: 0,
    bodyTimeout: 0,
  };
  const target = hostPortOf(new URL(origin));
  const proxy = isLoopback(target.host) ? undefined : parent?.urlFor(target);
  const dispatcher = proxy
    ? new ProxyAgent({
        ...options,
        uri: proxy.href,
        token: proxyAuthorization(proxy),
        requestTls: tls,
        proxyTls: tls,
      })
    : new Pool(origin, { ...options, connect: tls });
  return {
    transport: (request) =>
      new Promise((resolve, reject) => {
        const { method, url, headers, body } = request;
        const failToConnect = (error: Error): void => reject(connectErrorOf(error, proxy));
        dispatcher.dispatch(
          { origin, path: url.slice(origin.length), method, headers, body, reset: false },
          new ResponseCollector(request, { resolve, reject, failToConnect }, clock, timeoutMs),
        );
      }),
    close: () => dispatcher.destroy(),
  };
}

function connectErrorOf(error: Error, proxy: URL | undefined): ConnectError {
  // undici gives the status of a refused CONNECT only in its message.
  const status = /^Proxy response \((\d+)\)/.exec(error.message)?.[1];
  return status ? ConnectError.refused(Number(status)) : ConnectError.failed(errorCode(error), proxy);
}

interface Resolvers {
  resolve(reply: StreamableReply): void;
  reject(error: unknown): void;
  failToConnect(error: Error): void;
}

/** Collects a short reply whole. A long one is handed over early, and its reader then sets the pace. */
class ResponseCollector implements Dispatcher.DispatchHandler {
  readonly #signal: AbortSignal | undefined;
  readonly #resolvers: Resolvers;
  readonly #cancelTimer: Cancel;
  readonly #chunks: Buffer[] = [];
  #controller: Dispatcher.DispatchController | undefined;
  #timedOut: TimeoutError | undefined;
  #rest: Readable | undefined;
  #bytes = 0;
  #status = 0;
  #headers: Headers = {};

  constructor(request: HttpRequest, resolvers: Resolvers, clock: Clock, timeoutMs: number) {
    this.#signal = request.signal;
    this.#resolvers = resolvers;
    this.#cancelTimer = clock.after(timeoutMs, () => {
      this.#timedOut = new TimeoutError(timeoutMs);
      resolvers.reject(this.#timedOut);
      this.#controller?.abort(this.#timedOut);
    });
  }

  /** The connection is ready, and the first byte is about to be written. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#timedOut) controller.abort(this.#timedOut);
    else if (this.#signal?.aborted) controller.abort(this.#signal.reason);
  }

  onResponseStart(_controller: Dispatcher.DispatchController, status: number, headers: RawHeaders): void {
    this.#status = status;
    this.#headers = joinRepeated(headers);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.#rest) {
      if (!this.#rest.push(chunk)) controller.pause();
      return;
    }
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    const expectedBytes = Number(this.#headers["content-length"] ?? this.#bytes);
    if (expectedBytes <= MAX_WHOLE_REPLY_BYTES) return;
    const [first = chunk, ...later] = this.#chunks.splice(0);
    this.#rest = deferErrors(streamOf(controller));
    for (const part of [first.subarray(START_BYTES), ...later]) this.#rest.push(part);
    this.#resolve(Buffer.from(first.subarray(0, START_BYTES)));
  }

  onResponseEnd(): void {
    if (this.#rest) this.#rest.push(null);
    else this.#resolve(Buffer.concat(this.#chunks.splice(0)));
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: NodeJS.ErrnoException): void {
    this.#cancelTimer();
    if (this.#rest) this.#rest.destroy(error);
    else if (this.#controller) this.#resolvers.reject(error);
    else this.#resolvers.failToConnect(error);
  }

  #resolve(body: Buffer): void {
    this.#cancelTimer();
    this.#resolvers.resolve({ status: this.#status, headers: this.#headers, body, rest: this.#rest });
  }
}

function streamOf(controller: Dispatcher.DispatchController): Readable {
  return new Readable({
    read: () => controller.resume(),
    destroy(error, done) {
      if (!this.readableEnded) controller.abort(error ?? new Error("nobody reads the reply"));
      done(error);
    },
  });
}

function joinRepeated(raw: RawHeaders): Headers {
  for (const name in raw) {
    const value = raw[name];
    if (Array.isArray(value)) raw[name] = value.join(name === "set-cookie" ? COOKIE_SEPARATOR : ", ");
  }
  return raw as Headers;
}
