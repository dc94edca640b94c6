import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";

export const CLIENT_GONE = new Error("the client has gone");
export const SHUTTING_DOWN = new Error("the gateway is shutting down");

/** One client connection. Its requests share a signal, since a client leaves by closing the connection. */
export class ClientConnection {
  readonly source: string;
  readonly #controller = new AbortController();
  /** Set if the client reached ARM's own name through the proxy. */
  proxied: { readonly origin: string; readonly label: string | undefined } | undefined;
  /** The last Host header, and the origin that was derived from it. */
  cachedOrigin: { readonly host: string | undefined; readonly origin: string } | undefined;

  constructor(socket: Socket) {
    this.source = socket.remoteAddress ?? "unknown";
    setMaxListeners(0, this.signal);
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  abort(reason: Error): void {
    this.#controller.abort(reason);
  }
}

export class ClientConnections {
  readonly #open = new Map<Socket, ClientConnection>();

  of(socket: Socket): ClientConnection {
    return this.#open.get(socket) ?? this.#add(socket);
  }

  haveUnsentBytes(): boolean {
    return [...this.#open.keys()].some((socket) => socket.writableLength > 0);
  }

  abort(reason: Error): void {
    for (const connection of this.#open.values()) connection.abort(reason);
  }

  #add(socket: Socket): ClientConnection {
    const connection = new ClientConnection(socket);
    const onGone = (): void => {
      this.#open.delete(socket);
      connection.abort(CLIENT_GONE);
    };
    this.#open.set(socket, connection);
    socket.on("end", onGone).on("close", onGone);
    return connection;
  }
}
