import type { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { flattenHeaders, type Headers, type HttpResponse } from "../../runtime/http.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { MemoryBounds } from "../bounds.ts";
import type { Gateway } from "../gateway.ts";
import { errorCode, localError, shortRetryAfterMs, tooManyRequests } from "../local-replies.ts";
import type { StreamableReply } from "../streamed-replies.ts";
import { formatAuthority, isLoopback, parseAuthority } from "./addresses.ts";
import type { Certificate } from "./certificate.ts";
import { CLIENT_GONE, type ClientConnection, ClientConnections, SHUTTING_DOWN } from "./connections.ts";
import { ReplyWriter } from "./replies.ts";
import { RequestReader } from "./request-reader.ts";

export interface RequestHandlerOptions {
  readonly gateway: Gateway;
  readonly bounds: MemoryBounds;
  readonly certificate?: Certificate;
  readonly publicUrl?: string;
}

/** Carries requests from sockets to the gateway, and its replies back. */
export class RequestHandler {
  readonly #options: RequestHandlerOptions;
  readonly #runtime: Runtime;
  readonly #reader: RequestReader;
  readonly #writer: ReplyWriter;
  readonly #keepsAlive: () => boolean;
  readonly #connections = new ClientConnections();
  #unanswered = 0;

  /** While `keepsAlive` says no, each reply closes its connection. */
  constructor(options: RequestHandlerOptions, keepsAlive: () => boolean, runtime: Runtime) {
    this.#options = options;
    this.#runtime = runtime;
    this.#reader = new RequestReader(options.bounds, runtime.random);
    this.#writer = new ReplyWriter(options.bounds, runtime);
    this.#keepsAlive = keepsAlive;
  }

  async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    this.#unanswered++;
    try {
      const reading = this.#reader.read(request);
      const connection = this.#connections.of(request.socket);
      const result = reading instanceof Promise ? await reading : reading;
      this.#reply(
        response,
        "refusal" in result ? result.refusal : await this.#forward(request, connection, result.body),
      );
    } catch (error) {
      if (error === CLIENT_GONE || response.headersSent) response.destroy();
      else this.#reply(response, this.#explain(error));
    } finally {
      this.#reader.release(request);
      this.#unanswered--;
    }
  }

  /** Requests on this socket are for `origin`, whatever their Host header says. */
  markProxied(socket: Socket, origin: string, label: string | undefined): void {
    this.#connections.of(socket).proxied = { origin, label };
  }

  /** Nothing more is sent upstream for this connection. */
  abandon(socket: Socket): void {
    this.#connections.of(socket).abort(CLIENT_GONE);
  }

  hasPendingReplies(): boolean {
    return this.#unanswered > 0 || this.#writer.hasLargeReplies() || this.#connections.haveUnsentBytes();
  }

  /** Answers 429 to every call that has not been sent yet. */
  refuseWaiting(): void {
    this.#connections.abort(SHUTTING_DOWN);
  }

  #forward(
    request: IncomingMessage,
    connection: ClientConnection,
    body: Buffer | undefined,
  ): Promise<StreamableReply> {
    const { method = "GET", headers } = request;
    const url = this.#originOf(request, connection) + request.url;
    // Node joins every repeated header but this one.
    const joined = headers["set-cookie"] ? flattenHeaders(headers) : (headers as Headers);
    const { signal, source, proxied } = connection;
    return this.#options.gateway.handle(
      { method, url, headers: joined, body, signal },
      source,
      proxied?.label,
    );
  }

  #reply(response: ServerResponse, reply: StreamableReply): void {
    if (!this.#keepsAlive()) response.shouldKeepAlive = false;
    this.#writer.write(response, reply);
  }

  #explain(error: unknown): HttpResponse {
    const { log, random } = this.#runtime;
    if (error === SHUTTING_DOWN)
      return tooManyRequests("This replica is shutting down.", shortRetryAfterMs(random));
    const at = error instanceof Error ? error.stack?.match(/^ +at .*/gm) : undefined;
    log.error({ code: errorCode(error), at }, "A request failed because of a bug in Weir; please report it");
    return localError(
      500,
      "InternalServerError",
      "An internal error. Please report it, with the gateway's log.",
    );
  }

  #originOf(request: IncomingMessage, connection: ClientConnection): string {
    if (connection.proxied) return connection.proxied.origin;
    if (this.#options.publicUrl) return this.#options.publicUrl;
    const { host } = request.headers;
    if (!connection.cachedOrigin || connection.cachedOrigin.host !== host) {
      connection.cachedOrigin = { host, origin: this.#validatedOrigin(request) };
    }
    return connection.cachedOrigin.origin;
  }

  /** Clients send their tokens wherever a link leads, so a Host counts only if it can be this gateway. */
  #validatedOrigin({ headers: { host = "" }, socket }: IncomingMessage): string {
    const { certificate } = this.#options;
    const scheme = certificate ? "https" : "http";
    const name = parseAuthority(host)?.host;
    if (name && (certificate ? certificate.covers(name) : isLoopback(name))) return `${scheme}://${host}`;
    return `${scheme}://${formatAuthority({ host: socket.localAddress ?? "", port: socket.localPort ?? 0 })}`;
  }
}
