// What HTTPS_PROXY points at. ARM's name is answered here, and other hosts are tunnelled or refused.
import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import { TLSSocket } from "node:tls";
import { LRUCache } from "lru-cache";
import { MINUTE_MS } from "../../runtime/clock.ts";
import type { HttpResponse } from "../../runtime/http.ts";
import type { ListenAddress } from "../../runtime/http-server.ts";
import type { LogFields } from "../../runtime/log.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { cloudOfArmHost } from "../clouds.ts";
import { ConnectError } from "../connect-error.ts";
import { errorCode, localError } from "../local-replies.ts";
import {
  formatAuthority,
  type HostPort,
  hostPortOf,
  isLoopback,
  parseAuthority,
} from "../server/addresses.ts";
import { sendAndClose } from "../server/replies.ts";
import type { RequestHandler } from "../server/request-handler.ts";
import type { HostFilter } from "./allowed-hosts.ts";
import type { ProxyCertificate } from "./ca.ts";
import type { EgressRoute } from "./parent-proxy.ts";
import { dial, pipeBothWays, relay } from "./tunnel.ts";

export interface ProxySettings {
  readonly listen: ListenAddress;
  readonly upstream: string;
  readonly certificate: ProxyCertificate;
  /** The hosts, other than ARM, that clients may reach. */
  readonly allows: HostFilter;
  readonly route: EgressRoute;
  /** If set, clients must give it. Otherwise any credentials pass, and the user name is the client's label. */
  readonly password?: string;
}

interface ProxyRefusal {
  readonly reply: HttpResponse;
  /** For the status line, which is all that most clients show of a refused CONNECT. */
  readonly reason?: string;
}

type RoutingDecision =
  | { readonly kind: "arm"; readonly origin: string; readonly label: string | undefined }
  | { readonly kind: "other" }
  | ({ readonly kind: "refused" } & ProxyRefusal);

const ESTABLISHED = "HTTP/1.1 200 Connection Established\r\n\r\n";
const WARN_EVERY_MS = 10 * MINUTE_MS;

const MALFORMED_CONNECT = localError(
  400,
  "InvalidRequestUri",
  "CONNECT must name a host and a port, such as management.azure.com:443.",
);
const NOT_A_URL = localError(
  400,
  "InvalidRequestUri",
  "This port is a forward proxy. Put its address in HTTPS_PROXY, and call Resource Manager by its usual name.",
);
const IN_THE_CLEAR = localError(
  400,
  "InvalidRequestUri",
  "This request carries its token in the clear, and was not sent. Use a client that opens a tunnel with CONNECT.",
);
const NOT_HTTPS = localError(
  400,
  "InvalidRequestUri",
  "Resource Manager serves HTTPS only, so this request was not sent. Start its URL with https://.",
);
const WRONG_PASSWORD = localError(
  407,
  "ProxyAuthenticationRequired",
  "This proxy serves one command only. Use the user name and password in that command's HTTPS_PROXY.",
  { "proxy-authenticate": 'Basic realm="Weir gateway"' },
);

export class ForwardProxy {
  readonly #settings: ProxySettings;
  readonly #server: Server;
  readonly #handler: RequestHandler;
  readonly #runtime: Runtime;
  readonly #warnedMs = new LRUCache<string, number>({ max: 100 });

  constructor(settings: ProxySettings, server: Server, handler: RequestHandler, runtime: Runtime) {
    this.#settings = settings;
    this.#server = server;
    this.#handler = handler;
    this.#runtime = runtime;
  }

  attach(): void {
    this.#server
      .on("connect", (request, socket, head) => this.#connect(request, socket as Socket, head))
      .on("request", (request, response) => this.#request(request, response))
      .on("checkExpectation", (request, response) => this.#request(request, response));
  }

  #connect(request: IncomingMessage, socket: Socket, head: Buffer): void {
    socket.on("error", () => socket.destroy());
    const { host, port } = parseAuthority(request.url ?? "") ?? {};
    if (socket instanceof TLSSocket || !host || !port) {
      sendAndClose(socket, MALFORMED_CONNECT);
      return;
    }
    if (head.length > 0) socket.unshift(head);
    const decision = this.#decide(request, { host, port });
    if (decision.kind === "refused") sendAndClose(socket, decision.reply, decision.reason);
    else if (decision.kind === "arm") this.#terminateTls(socket, decision.origin, decision.label);
    else void this.#tunnel(socket, { host, port });
  }

  #terminateTls(socket: Socket, origin: string, label: string | undefined): void {
    socket.write(ESTABLISHED);
    const secure = new TLSSocket(socket, {
      isServer: true,
      secureContext: this.#settings.certificate.context,
    });
    secure.on("error", (error) => {
      if (!/ALERT_(UNKNOWN_CA|\w*CERTIFICATE)/.test(errorCode(error))) return;
      this.#warn(
        { code: errorCode(error) },
        "A client refused the gateway's certificate; check that it trusts the gateway's CA, and that the CA has not expired",
      );
    });
    this.#handler.markProxied(secure, origin, label);
    // The same server reads the decrypted requests, so its limits and time-outs apply to them too.
    this.#server.emit("connection", secure);
  }

  async #tunnel(client: Socket, target: HostPort): Promise<void> {
    try {
      const server = await dial(target, this.#settings.route);
      if (client.destroyed) server.destroy();
      else {
        client.write(ESTABLISHED);
        pipeBothWays(client, server);
      }
    } catch (error) {
      const { reply, reason } = this.#unreachable(target, error);
      sendAndClose(client, reply, reason);
    }
  }

  #request(request: IncomingMessage, response: ServerResponse): void {
    const { socket, url = "" } = request;
    if (socket instanceof TLSSocket) void this.#handler.serve(request, response);
    else if (/^https?:\/\//i.test(url) && URL.canParse(url)) this.#requestUrl(url, request, response);
    else refuse(response, NOT_A_URL);
  }

  /** Some clients send a whole URL in place of CONNECT, and some send plain HTTP to HTTPS_PROXY too. */
  #requestUrl(text: string, request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const url = new URL(text);
    const target = hostPortOf(url);
    if (url.protocol === "http:" && cloudOfArmHost(target.host)) {
      refuse(response, NOT_HTTPS);
      return;
    }
    const decision = this.#decide(request, target);
    if (decision.kind === "refused") refuse(response, decision.reply);
    else if (decision.kind === "other") {
      relay(url, request, response, this.#settings.route).catch((error: unknown) =>
        refuse(response, this.#unreachable(target, error).reply),
      );
    } else if (isLoopback(socket.remoteAddress ?? "")) {
      request.url = text.replace(/^\w+:\/\/[^/?]*\/?/, "/");
      this.#handler.markProxied(socket, decision.origin, decision.label);
      void this.#handler.serve(request, response);
    } else refuse(response, IN_THE_CLEAR);
  }

  #decide(request: IncomingMessage, target: HostPort): RoutingDecision {
    const { upstream, allows, password } = this.#settings;
    const given = credentialsOf(request);
    if (password !== undefined && !isSame(given.password, password)) {
      return { kind: "refused", reply: WRONG_PASSWORD };
    }
    const { host, port } = target;
    const cloud = port === 443 ? cloudOfArmHost(host) : undefined;
    // A token for one cloud must not be sent to another. An upstream that is no known cloud's, such as the emulator, serves all.
    if (cloud && cloud === (cloudOfArmHost(new URL(upstream).hostname) ?? cloud)) {
      return {
        kind: "arm",
        origin: `https://${host}`,
        label: (password === undefined && given.user) || undefined,
      };
    }
    if (!allows(target)) return { kind: "refused", ...this.#notAllowed(target, cloud !== undefined) };
    if (cloud) {
      this.#warn(
        { host },
        `Calls to another Azure cloud are not counted; give --upstream https://${host} to count them`,
      );
    }
    return { kind: "other" };
  }

  #notAllowed(target: HostPort, isOtherCloud: boolean): ProxyRefusal {
    const { host, port } = target;
    const remedy = isOtherCloud
      ? `This gateway serves ${this.#settings.upstream}. Use one that was started with --upstream https://${host}`
      : `Add it to NO_PROXY, or start the gateway with --allow-host ${port === 443 ? host : formatAuthority(target)}`;
    this.#warn({ host, port, remedy: `${remedy}.` }, "Refused a host that --allow-host does not list");
    const text = `${formatAuthority(target)} is not allowed. ${remedy}`;
    return { reply: localError(403, "HostNotAllowed", `${text}.`), reason: `Weir gateway: ${text}` };
  }

  /** It is logged too, since some clients, such as curl, show only the status of a failed CONNECT. */
  #unreachable(target: HostPort, error: unknown): ProxyRefusal {
    const { message: code, remedy } =
      error instanceof ConnectError
        ? error
        : ConnectError.failed(errorCode(error), this.#settings.route.parent?.urlFor(target));
    this.#warn({ ...target, code, remedy }, "Cannot reach a host");
    const text = `Cannot reach ${formatAuthority(target)} (${code}). ${remedy}`;
    return { reply: localError(502, "BadGateway", text), reason: `Weir gateway: ${text}` };
  }

  #warn(fields: LogFields, message: string): void {
    const { clock, log } = this.#runtime;
    const key = message + JSON.stringify(fields);
    if (clock.nowMs() - (this.#warnedMs.get(key) ?? -Infinity) < WARN_EVERY_MS) return;
    this.#warnedMs.set(key, clock.nowMs());
    log.warn(fields, message);
  }
}

function refuse(response: ServerResponse, { status, headers, body }: HttpResponse): void {
  response
    .writeHead(status, { ...headers, "content-length": Buffer.byteLength(body), connection: "close" })
    .end(body);
}

function credentialsOf({ headers }: IncomingMessage): { user: string; password: string } {
  const encoded = /^basic +(\S+)/i.exec(headers["proxy-authorization"] ?? "")?.[1] ?? "";
  const [user = "", ...rest] = Buffer.from(encoded, "base64").toString().split(":");
  return { user, password: rest.join(":") };
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
}
