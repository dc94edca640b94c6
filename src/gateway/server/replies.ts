import { type ServerResponse, STATUS_CODES } from "node:http";
import { type Duplex, pipeline, type Readable } from "node:stream";
import { SECOND_MS } from "../../runtime/clock.ts";
import { type Body, type HttpResponse, textOf } from "../../runtime/http.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import {
  KIB,
  MAX_BODY_BYTES,
  MAX_HEADER_BYTES,
  type MemoryBounds,
  MIB,
  STALLED_REPLY_MS,
} from "../bounds.ts";
import { CapacityLimiter } from "../capacity-limiter.ts";
import { COOKIE_SEPARATOR } from "../headers.ts";
import { localError, retryLater, shortRetryAfterMs } from "../local-replies.ts";
import type { StreamableReply } from "../streamed-replies.ts";

const LINGER_MS = 2 * SECOND_MS;

export const NOT_A_PATH = localError(
  400,
  "InvalidRequestUri",
  "The request must name a path. This port is not a forward proxy: point HTTPS_PROXY at the gateway's --proxy-listen, or set the client's Resource Manager endpoint to this port.",
);

export const BODY_TOO_LARGE = localError(
  413,
  "RequestEntityTooLarge",
  `The request's body is over ${MAX_BODY_BYTES / MIB} MiB. It was not sent.`,
);

export function unparsable({ code }: NodeJS.ErrnoException): HttpResponse {
  switch (code) {
    case "HPE_HEADER_OVERFLOW":
      return localError(
        431,
        "RequestHeadersTooLarge",
        `The URL and headers are over ${MAX_HEADER_BYTES / KIB} KiB.`,
      );
    case "ERR_HTTP_REQUEST_TIMEOUT":
      return localError(408, "RequestTimeout", "The request was too slow to arrive. It was not sent.");
    default:
      return localError(400, "BadRequest", "The request is not valid HTTP/1.1.");
  }
}

/** A smaller reply is counted as part of its connection. */
const LARGE_REPLY_BYTES = 16 * KIB;
/** The start of the body, and a chunk in each stage between the two sockets. */
const STREAM_BYTES = 512 * KIB;

/** Writes replies, and bounds the memory and the time that slow readers can take. */
export class ReplyWriter {
  readonly #memory: CapacityLimiter<ServerResponse>;
  readonly #runtime: Runtime;

  constructor({ replyBytes }: MemoryBounds, runtime: Runtime) {
    this.#memory = new CapacityLimiter({ total: replyBytes, smallUsage: replyBytes, maxOwners: Infinity });
    this.#runtime = runtime;
  }

  hasLargeReplies(): boolean {
    return this.#memory.used > 0;
  }

  write(response: ServerResponse, reply: StreamableReply): void {
    const { status, body, rest } = reply;
    if (response.destroyed) {
      rest?.destroy();
      return;
    }
    const bytes = rest ? STREAM_BYTES : body.length;
    const isLarge = bytes > LARGE_REPLY_BYTES;
    // Only a read can be repeated, so the reply to anything else is sent even past the bound.
    if (isLarge && !this.#memory.tryAcquire(response, bytes) && response.req.method === "GET") {
      rest?.destroy();
      const text =
        "The gateway's memory is full of replies that clients have not read, so this reply was dropped.";
      this.write(response, retryLater(text, shortRetryAfterMs(this.#runtime.random)));
      return;
    }
    writeHead(response, reply);
    if (rest) {
      response.write(body);
      // If either side fails, both are destroyed, so the client cannot take a part for the whole.
      pipeline(rest, response, () => {});
    } else if (status >= 400 && !response.req.complete) endAfterRequest(response, body);
    else response.end(body);
    if (isLarge || response.writableLength > 0) this.#closeIfStalled(response, rest);
  }

  /** A socket's own time-out would not do: Node extends it while a write is pending. */
  #closeIfStalled(response: ServerResponse, rest: Readable | undefined): void {
    const { clock } = this.#runtime;
    let progressMs = clock.nowMs();
    const finish = (): void => {
      cancelTimer();
      rest?.destroy();
      this.#memory.release(response);
    };
    const check = (): void => {
      const leftMs = progressMs + STALLED_REPLY_MS - clock.nowMs();
      if (leftMs > 0) cancelTimer = clock.after(leftMs, check);
      else {
        response.destroy();
        finish();
      }
    };
    let cancelTimer = clock.after(STALLED_REPLY_MS, check);
    rest?.on("data", () => {
      progressMs = clock.nowMs();
    });
    response.once("close", finish);
  }
}

function writeHead(response: ServerResponse, { status, headers, body, rest }: StreamableReply): void {
  const cookies = headers["set-cookie"]?.split(COOKIE_SEPARATOR);
  const lacksLength = headers["content-length"] === undefined && body.length > 0 && !rest;
  if (!cookies && !lacksLength) response.writeHead(status, headers);
  else {
    response.writeHead(status, {
      ...headers,
      ...(cookies && { "set-cookie": cookies }),
      ...(lacksLength && { "content-length": Buffer.byteLength(body) }),
    });
  }
}

/** Closing with unread input resets the connection, and the client would never see the reply. */
function endAfterRequest(response: ServerResponse, body: Body): void {
  const end = (): void => {
    clearTimeout(timer);
    response.end();
  };
  const timer = setTimeout(end, LINGER_MS);
  response.write(body);
  response.req.once("end", end).resume();
}

/** For a connection that Node's HTTP server has given up on. It lingers, for the same reason. */
export function sendAndClose(
  socket: Duplex,
  { status, headers, body }: HttpResponse,
  reason = STATUS_CODES[status],
): void {
  const lines = [
    `HTTP/1.1 ${status} ${reason}`,
    ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`),
    `content-length: ${Buffer.byteLength(body)}`,
    "connection: close",
  ];
  socket.on("error", () => socket.destroy()).end(`${lines.join("\r\n")}\r\n\r\n${textOf(body)}`);
  socket.resume();
  setTimeout(() => socket.destroy(), LINGER_MS).unref();
}
