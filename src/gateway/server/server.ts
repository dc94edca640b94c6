import { createServer, type Server, type ServerOptions } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { type Clock, MINUTE_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { type ListenAddress, type ListeningServer, listen } from "../../runtime/http-server.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { MAX_HEADER_BYTES, UPSTREAM_TIMEOUT_MS } from "../bounds.ts";
import { ForwardProxy, type ProxySettings } from "../proxy/forward-proxy.ts";
import { NOT_A_PATH, sendAndClose, unparsable } from "./replies.ts";
import { RequestHandler, type RequestHandlerOptions } from "./request-handler.ts";

export interface GatewayServerOptions extends RequestHandlerOptions {
  /** Of the reverse proxy. */
  readonly listen?: ListenAddress;
  readonly proxy?: ProxySettings;
}

export interface GatewayServer {
  readonly url: string | undefined;
  readonly proxyUrl: string | undefined;
  /** Unless `drains` is false, it first answers every request that has arrived. */
  close(options?: { readonly drains?: boolean }): Promise<void>;
}

const HTTP_OPTIONS: ServerOptions = {
  maxHeaderSize: MAX_HEADER_BYTES,
  headersTimeout: 30 * SECOND_MS,
  requestTimeout: MINUTE_MS,
  connectionsCheckingInterval: 5 * SECOND_MS,
  // Above the 90 s for which Go keeps an idle connection, so that it is the client who closes.
  keepAliveTimeout: 2 * MINUTE_MS,
  // Links do not depend on it, and Node's own refusal would not have ARM's shape.
  requireHostHeader: false,
};

/** Connections are still accepted for this long, because clients learn of a shutdown late. */
const SHUTDOWN_DELAY_MS = SECOND_MS;
/** Leaves time for the reply within the 30 s that Kubernetes gives a pod. */
const DRAIN_WAIT_MS = 5 * SECOND_MS;
const DRAIN_CHECK_MS = 25;

export async function serveGateway(options: GatewayServerOptions, runtime: Runtime): Promise<GatewayServer> {
  const { bounds, certificate, proxy } = options;
  const stopped = new AbortController();
  const sockets = new Set<Socket>();
  // Near the bound on connections, idle ones must not keep new callers out.
  const keepsAlive = (): boolean => !stopped.signal.aborted && sockets.size <= bounds.calls * 0.75;
  const handler = new RequestHandler(options, keepsAlive, runtime);
  const listeners: ListeningServer[] = [];

  function forget(this: Socket): void {
    sockets.delete(this);
  }

  async function open(server: Server, at: ListenAddress, scheme: "http" | "https"): Promise<string> {
    server.maxConnections = bounds.connections;
    // Both listeners draw on the same memory, so they are also counted together.
    server.on("connection", (socket) => {
      // The forward proxy hands each decrypted connection back to its server. It has been counted already.
      if (socket instanceof TLSSocket) return;
      if (sockets.size < bounds.connections) sockets.add(socket.on("close", forget));
      else socket.destroy();
    });
    server.on("clientError", (error, socket) => refuseUnparsable(error, socket as Socket, handler));
    const listening = await listen(server, at, scheme);
    listeners.push(listening);
    server.on("error", ({ code }: NodeJS.ErrnoException) =>
      runtime.log.warn({ code }, "Cannot accept a connection"),
    );
    return listening.url;
  }

  function openReverseProxy(at: ListenAddress): Promise<string> {
    const secure = certificate && createTlsServer({ ...HTTP_OPTIONS, ...certificate.pair });
    const server = secure ?? createServer(HTTP_OPTIONS);
    server.on("request", (request, response) => handler.serve(request, response));
    server.on("checkExpectation", (request, response) => handler.serve(request, response));
    server.on("connect", (_request, socket) => sendAndClose(socket, NOT_A_PATH));
    void certificate?.watch((pair) => secure?.setSecureContext(pair), runtime, stopped.signal);
    return open(server, at, secure ? "https" : "http");
  }

  function openForwardProxy(settings: ProxySettings): Promise<string> {
    const server = createServer({ ...HTTP_OPTIONS, keepAlive: true, keepAliveInitialDelay: MINUTE_MS });
    new ForwardProxy(settings, server, handler, runtime).attach();
    void settings.certificate.watch?.(runtime, stopped.signal);
    return open(server, settings.listen, "http");
  }

  async function close({ drains = true } = {}): Promise<void> {
    stopped.abort();
    if (drains && sockets.size > 0) await sleep(runtime.clock, SHUTDOWN_DELAY_MS);
    const closed = listeners.map((listener) => listener.close());
    if (drains) await drain(handler, runtime.clock);
    for (const socket of sockets) socket.destroy();
    await Promise.all(closed);
  }

  try {
    const url = options.listen && (await openReverseProxy(options.listen));
    return { url, proxyUrl: proxy && (await openForwardProxy(proxy)), close };
  } catch (error) {
    await close({ drains: false });
    throw error;
  }
}

function refuseUnparsable(error: Error, socket: Socket, handler: RequestHandler): void {
  if (socket.writable) {
    handler.abandon(socket);
    sendAndClose(socket, unparsable(error));
  } else if (!socket.writableEnded) socket.destroy();
}

/** Waiting calls get a little longer, and then a 429. Calls in flight run to their end. */
async function drain(handler: RequestHandler, clock: Clock): Promise<void> {
  const startMs = clock.nowMs();
  const elapsedMs = (): number => clock.nowMs() - startMs;
  while (handler.hasPendingReplies() && elapsedMs() < DRAIN_WAIT_MS + UPSTREAM_TIMEOUT_MS + SECOND_MS) {
    if (elapsedMs() >= DRAIN_WAIT_MS) handler.refuseWaiting();
    await sleep(clock, DRAIN_CHECK_MS);
  }
}
