import { isDeepStrictEqual } from "node:util";
import { SocksClient } from "socks";
import { Agent, buildConnector, type Dispatcher, ProxyAgent, request } from "undici";
import { type Clock, MINUTE_MS, SECOND_MS, withTimeout } from "../../runtime/clock.ts";
import { jsonOf } from "../../runtime/http.ts";
import { messageOf } from "../../runtime/input-error.ts";
import { ClusterError } from "../port.ts";
import { type Credentials, readCredentials } from "./credentials.ts";
import type { KubeTarget } from "./kubeconfig.ts";
import { hostOf } from "./proxy.ts";

const CALL_TIMEOUT_MS = 30 * SECOND_MS;
/** As in client-go. A refused token is read again at once. */
const CREDENTIALS_FRESH_MS = MINUTE_MS;
const KEEP_ALIVE_MS = 30 * SECOND_MS;
const SOCKS_PORT = 1080;

export type Method = Dispatcher.HttpMethod;

interface AuthenticatedAgent extends Credentials {
  readonly dispatcher: Dispatcher;
}

/** JSON to and from one API server, over connections that are kept alive. It never repeats a call. */
export class Connection {
  readonly #target: KubeTarget;
  readonly #clock: Clock;
  #session: AuthenticatedAgent | undefined;
  #renewing: Promise<AuthenticatedAgent> | undefined;
  #freshUntilMs = 0;

  constructor(target: KubeTarget, clock: Clock) {
    this.#target = target;
    this.#clock = clock;
  }

  call<T>(method: Method, path: string, body: unknown, parent: AbortSignal): Promise<T> {
    return withTimeout(this.#clock, CALL_TIMEOUT_MS, parent, async (signal) => {
      const reply = await this.#send(method, path, body, signal);
      return (await reply.json()) as T;
    });
  }

  /** For a reply of one JSON value a line. It has no time limit but the signal. */
  async stream<T>(path: string, onValue: (value: T) => void, signal: AbortSignal): Promise<void> {
    const reply = await this.#send("GET", path, undefined, signal);
    const decoder = new TextDecoder();
    let rest = "";
    for await (const chunk of reply as AsyncIterable<Uint8Array>) {
      const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.trim()) onValue(JSON.parse(line));
    }
  }

  async close(): Promise<void> {
    await this.#session?.dispatcher.destroy();
  }

  async #send(
    method: Method,
    path: string,
    body: unknown,
    signal: AbortSignal,
  ): Promise<Dispatcher.ResponseData["body"]> {
    const { headers, dispatcher } = await this.#currentSession(signal);
    const contentType = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const reply = await request(this.#target.cluster.server + path, {
      method,
      headers: { ...headers, accept: "application/json", "content-type": contentType, "user-agent": "weir" },
      body: body === undefined ? undefined : JSON.stringify(body),
      dispatcher,
      signal,
    });
    if (reply.statusCode < 300) return reply.body;
    if (reply.statusCode === 401) this.#freshUntilMs = 0;
    const message = jsonOf(await reply.body.text())?.message;
    throw new ClusterError(reply.statusCode, String(message ?? `HTTP ${reply.statusCode}`));
  }

  async #currentSession(signal: AbortSignal): Promise<AuthenticatedAgent> {
    if (this.#session && this.#clock.nowMs() < this.#freshUntilMs) return this.#session;
    this.#renewing ??= this.#renew().finally(() => {
      this.#renewing = undefined;
    });
    // A plugin may be slow or hang, and a Lease renewal must not wait for it while the old token may still work.
    if (this.#session && this.#freshUntilMs > 0) {
      this.#renewing.catch(() => {});
      return this.#session;
    }
    return unlessAborted(this.#renewing, signal);
  }

  async #renew(): Promise<AuthenticatedAgent> {
    const old = this.#session;
    if (old && this.#freshUntilMs > 0) this.#freshUntilMs = this.#clock.nowMs() + CREDENTIALS_FRESH_MS;
    const credentials = await readCredentials(this.#target);
    const sameTls = old && isDeepStrictEqual(old.tls, credentials.tls);
    // Closing lets the calls in flight finish.
    if (!sameTls) old?.dispatcher.close().catch(() => {});
    this.#session = {
      ...credentials,
      dispatcher: sameTls ? old.dispatcher : this.#dispatcherFor(credentials),
    };
    this.#freshUntilMs = this.#clock.nowMs() + CREDENTIALS_FRESH_MS;
    return this.#session;
  }

  #dispatcherFor({ tls }: Credentials): Dispatcher {
    const { proxyUrl } = this.#target.cluster;
    const options = { keepAliveTimeout: KEEP_ALIVE_MS };
    if (!proxyUrl) return new Agent({ ...options, connect: tls });
    const proxy = new URL(proxyUrl);
    return proxy.protocol.startsWith("socks")
      ? new Agent({ ...options, connect: socksConnector(proxy, tls) })
      : new ProxyAgent({ ...options, uri: proxyUrl, requestTls: tls });
  }
}

/** undici's own SOCKS support is experimental, and prints a warning. The proxy resolves the server's name. */
function socksConnector(url: URL, tls: Credentials["tls"]): buildConnector.connector {
  const startTls = buildConnector(tls);
  const proxy = {
    type: 5,
    host: hostOf(url),
    port: Number(url.port) || SOCKS_PORT,
    userId: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
  } as const;
  return (options, done) => {
    const isTls = options.protocol === "https:";
    const destination = { host: hostOf(options), port: Number(options.port) || (isTls ? 443 : 80) };
    SocksClient.createConnection({ command: "connect", proxy, destination }).then(
      ({ socket }) => (isTls ? startTls({ ...options, httpSocket: socket }, done) : done(null, socket)),
      // The library's error holds the proxy's password, and errors are logged.
      (error) => done(new Error(`SOCKS proxy ${url.host}: ${messageOf(error)}`), null),
    );
  };
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    signal.addEventListener("abort", onAbort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}
