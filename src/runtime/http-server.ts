import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { flattenHeaders, type Transport } from "./http.ts";
import { InputError, messageOf } from "./input-error.ts";

export interface ListenAddress {
  readonly host: string;
  readonly port: number;
}

export interface ListeningServer {
  /** The origin, with the port that was really bound. */
  readonly url: string;
  /** Stops accepting, and waits for the requests in flight. */
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 16 * 1024 * 1024;
const IDLE_SWEEP_MS = 50;
/** With Node's 511, a rush of callers meets stalls and resets. The system lowers this to its own limit. */
const BACKLOG = 32_768;

/** Reads `HOST:PORT`, `[IPV6]:PORT` or `:PORT`; the last means 127.0.0.1. */
export function parseListenAddress(text: string): ListenAddress {
  const match = /^(?:\[([0-9a-f:.]+)\]|([^:[\]/\s]*)):(\d{1,5})$/i.exec(text);
  const port = Number(match?.[3]);
  if (!match || port > 65535) {
    throw new InputError(
      `"${text}" is not an address to listen on.`,
      "Write HOST:PORT, such as 127.0.0.1:8080.",
    );
  }
  return { host: match[1] ?? (match[2] || "127.0.0.1"), port };
}

export async function listen(
  server: Server,
  at: ListenAddress,
  scheme: "http" | "https",
): Promise<ListeningServer> {
  try {
    await once(server.listen(at.port, at.host, BACKLOG), "listening");
  } catch (error) {
    throw new InputError(
      `Cannot listen on ${at.host}:${at.port}: ${messageOf(error)}.`,
      "Choose an address of this machine and a free port, or port 0 for any.",
    );
  }
  const { port } = server.address() as AddressInfo;
  return {
    url: `${scheme}://${at.host.includes(":") ? `[${at.host}]` : at.host}:${port}`,
    async close() {
      // A kept-alive connection that falls idle after `close` would otherwise hold the server open.
      const sweep = setInterval(() => server.closeIdleConnections(), IDLE_SWEEP_MS);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(sweep);
    },
  };
}

/** Serves a handler over real sockets. The handler itself uses none, so it also runs in virtual time. */
export async function serve(
  handler: Transport,
  at: ListenAddress,
  tls?: { readonly cert: string; readonly key: string },
): Promise<ListeningServer> {
  const scheme = tls ? "https" : "http";
  const onRequest = (request: IncomingMessage, response: ServerResponse): void => {
    answer(handler, scheme, request, response).catch((error: unknown) => {
      if (!response.headersSent) response.writeHead(500, { "content-type": "text/plain" });
      response.end(`${messageOf(error)}\n`);
    });
  };
  const server = tls ? createTlsServer(tls, onRequest) : createServer(onRequest);
  const sockets = trackSockets(server);
  const { url, close } = await listen(server, at, scheme);
  return {
    url,
    close() {
      // Browsers connect ahead of need, and Node would wait for ever for such a connection's request.
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
      return close();
    },
  };
}

/** Every open connection, also one that has not finished its TLS handshake. */
export function trackSockets(server: Server): ReadonlySet<Socket> {
  const sockets = new Set<Socket>();
  function forget(this: Socket): void {
    sockets.delete(this);
  }
  server.on("connection", (socket) => sockets.add(socket.on("close", forget)));
  return sockets;
}

async function answer(
  handler: Transport,
  scheme: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (bytes > MAX_BODY_BYTES) {
    response.writeHead(413).end();
    return;
  }
  const reply = await handler({
    method: request.method ?? "GET",
    url: `${scheme}://${request.headers.host ?? "localhost"}${request.url}`,
    headers: flattenHeaders(request.headers),
    body: Buffer.concat(chunks),
  });
  response.writeHead(reply.status, reply.headers).end(reply.body);
}
