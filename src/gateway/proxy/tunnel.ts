// Carries a client's traffic to a host other than ARM, without reading it.
import { once } from "node:events";
import {
  type ClientRequest,
  type IncomingMessage,
  type RequestOptions,
  request as requestHttp,
  type ServerResponse,
} from "node:http";
import { request as requestHttps } from "node:https";
import { connect, isIP, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { SECOND_MS } from "../../runtime/clock.ts";
import { flattenHeaders } from "../../runtime/http.ts";
import { ConnectError } from "../connect-error.ts";
import { endToEndHeaders } from "../headers.ts";
import { errorCode } from "../local-replies.ts";
import { formatAuthority, type HostPort, hostPortOf } from "../server/addresses.ts";
import { type EgressRoute, proxyAuthorization } from "./parent-proxy.ts";

const CONNECT_TIMEOUT_MS = 30 * SECOND_MS;

/** Resolves with a connection to the target, made through the parent proxy if there is one. */
export async function dial(target: HostPort, { parent, roots }: EgressRoute): Promise<Socket> {
  const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  const proxy = parent?.urlFor(target);
  const path = formatAuthority(target);
  const attempt = proxy
    ? requestTo(proxy, {
        method: "CONNECT",
        path,
        ca: roots,
        headers: { host: path, ...credentialsFor(proxy) },
      }).end()
    : connect({ ...target, noDelay: true, allowHalfOpen: true });
  try {
    const [reply, socket = attempt, head] = await once(attempt, "connect", { signal });
    if (reply && reply.statusCode !== 200) {
      socket.destroy();
      throw ConnectError.refused(reply.statusCode);
    }
    if (head?.length) socket.unshift(head);
    return socket;
  } catch (error) {
    attempt.on("error", () => {}).destroy();
    if (error instanceof ConnectError) throw error;
    throw ConnectError.failed(signal.aborted ? "ETIMEDOUT" : errorCode(error), proxy);
  }
}

export function pipeBothWays(client: Socket, server: Socket): void {
  pipeOneWay(client, server);
  pipeOneWay(server, client);
}

function pipeOneWay(from: Socket, to: Socket): void {
  from
    .on("error", () => to.destroy())
    .on("close", () => to.destroySoon())
    .pipe(to);
}

/** Forwards a request whose request line holds a whole URL. It rejects only if no reply has begun. */
export async function relay(
  url: URL,
  request: IncomingMessage,
  response: ServerResponse,
  route: EgressRoute,
): Promise<void> {
  const proxy = route.parent?.urlFor(hostPortOf(url));
  const forwarded = requestTo(proxy ?? url, {
    method: request.method,
    path: proxy ? request.url : url.pathname + url.search,
    ca: route.roots,
    headers: {
      ...endToEndHeaders(flattenHeaders(request.headers)),
      ...(request.headers["transfer-encoding"] && { "transfer-encoding": "chunked" }),
      host: url.host,
      ...(proxy && credentialsFor(proxy)),
    },
  });
  response.on("close", () => forwarded.destroy());
  request.pipe(forwarded.on("error", () => {}));
  const [reply] = (await once(forwarded, "response")) as [IncomingMessage];
  const cookies = reply.headers["set-cookie"];
  const headers = {
    ...endToEndHeaders(flattenHeaders(reply.headers)),
    ...(cookies && { "set-cookie": cookies }),
  };
  pipeline(reply, response.writeHead(reply.statusCode ?? 502, headers), () => {});
}

function requestTo(server: URL, options: RequestOptions & { ca: string | undefined }): ClientRequest {
  const { host, port } = hostPortOf(server);
  if (server.protocol !== "https:") return requestHttp({ ...options, host, port, agent: false });
  // Node would take the name to verify from the Host header, which names the target and not a proxy.
  return requestHttps({ ...options, host, port, agent: false, servername: isIP(host) ? "" : host });
}

function credentialsFor(proxy: URL): Record<string, string> {
  const authorization = proxyAuthorization(proxy);
  return authorization ? { "proxy-authorization": authorization } : {};
}
