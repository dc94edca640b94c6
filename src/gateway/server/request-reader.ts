import type { IncomingMessage } from "node:http";
import type { HttpResponse } from "../../runtime/http.ts";
import type { Random } from "../../runtime/random.ts";
import { MAX_BODY_BYTES, MAX_HEADER_BYTES, type MemoryBounds } from "../bounds.ts";
import { CapacityLimiter } from "../capacity-limiter.ts";
import { shortRetryAfterMs, tooManyRequests } from "../local-replies.ts";
import { CLIENT_GONE } from "./connections.ts";
import { BODY_TOO_LARGE, NOT_A_PATH } from "./replies.ts";

export type ReadResult = { readonly body?: Buffer } | { readonly refusal: HttpResponse };

const NO_BODY: ReadResult = {};

/** Reads requests whole, so that half a write is never sent, and bounds the memory that they hold. */
export class RequestReader {
  readonly #random: Random;
  readonly #memory: CapacityLimiter<IncomingMessage>;

  constructor(bounds: MemoryBounds, random: Random) {
    this.#memory = new CapacityLimiter({
      total: bounds.requestBytes,
      smallUsage: MAX_HEADER_BYTES,
      maxOwners: bounds.connections,
    });
    this.#random = random;
  }

  /** Call `release` afterwards, whatever the outcome. */
  read(request: IncomingMessage): ReadResult | Promise<ReadResult> {
    const { headers, rawHeaders, url = "" } = request;
    if (!url.startsWith("/")) return { refusal: NOT_A_PATH };
    const declaredBytes = Number(headers["content-length"] ?? 0);
    if (declaredBytes > MAX_BODY_BYTES) return { refusal: BODY_TOO_LARGE };
    const headBytes = rawHeaders.reduce((sum, text) => sum + text.length, url.length);
    if (!this.#memory.tryAcquire(request, headBytes)) return this.#full();
    return declaredBytes === 0 && !headers["transfer-encoding"] ? NO_BODY : this.#readBody(request);
  }

  release(request: IncomingMessage): void {
    this.#memory.release(request);
  }

  #readBody(request: IncomingMessage): Promise<ReadResult> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      const finish = (result: ReadResult): void => {
        // The rest of a refused body flows on and is dropped, so the client gets to read the refusal.
        request.off("data", onData).off("end", onEnd).off("error", onError);
        resolve(result);
      };
      const onData = (chunk: Buffer): void => {
        bytes += chunk.length;
        if (bytes > MAX_BODY_BYTES) finish({ refusal: BODY_TOO_LARGE });
        else if (this.#memory.tryAcquire(request, chunk.length)) chunks.push(chunk);
        else finish(this.#full());
      };
      const onEnd = (): void => finish({ body: Buffer.concat(chunks) });
      const onError = (): void => reject(CLIENT_GONE);
      request.on("data", onData).on("end", onEnd).on("error", onError);
    });
  }

  #full(): ReadResult {
    return {
      refusal: tooManyRequests(
        "The gateway's memory is full of waiting requests.",
        shortRetryAfterMs(this.#random),
      ),
    };
  }
}
