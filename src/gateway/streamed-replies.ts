import { Readable } from "node:stream";
import { type Clock, TimeoutError } from "../runtime/clock.ts";
import type { HttpRequest, HttpResponse } from "../runtime/http.ts";
import { UPSTREAM_TIMEOUT_MS } from "./bounds.ts";
import { CapacityLimiter } from "./capacity-limiter.ts";

export interface StreamableReply extends HttpResponse {
  /** If set, `body` is only the start of the body. Whoever gets the reply must read this or destroy it. */
  readonly rest?: Readable;
}

export type StreamingTransport = (request: HttpRequest) => Promise<StreamableReply>;

export interface BufferedStream {
  /** Undefined if the stream failed, or did not fit in memory. */
  readonly chunks: readonly Buffer[] | undefined;
  /** Reads the stream from its start. Call it at least once, and more than once only if there are `chunks`. */
  open(): Readable;
}

/** A stream may fail before its reader is attached, which must not end the process. The reader still sees it. */
export function deferErrors<Stream extends Readable>(stream: Stream): Stream {
  return stream.on("error", () => {});
}

/** Reads streamed replies into memory, within one bound for all of them. */
export class ReadAhead {
  readonly #memory: CapacityLimiter<Readable>;
  readonly #clock: Clock;

  constructor(totalBytes: number, clock: Clock) {
    this.#memory = new CapacityLimiter({ total: totalBytes, smallUsage: totalBytes, maxOwners: Infinity });
    this.#clock = clock;
  }

  async buffer(source: Readable): Promise<BufferedStream> {
    const chunks: Buffer[] = [];
    const isWhole = await this.#fill(chunks, source);
    async function* replay(): AsyncGenerator<Buffer> {
      yield* chunks;
      if (!isWhole) yield* source;
    }
    let readers = 0;
    const onClose = (): void => {
      if (--readers > 0) return;
      this.#memory.release(source);
      source.destroy();
    };
    return {
      chunks: isWhole ? chunks : undefined,
      open() {
        readers++;
        return deferErrors(Readable.from(replay(), { objectMode: false })).on("close", onClose);
      },
    };
  }

  async #fill(chunks: Buffer[], source: Readable): Promise<boolean> {
    const giveUp = (): void => void source.destroy(new TimeoutError(UPSTREAM_TIMEOUT_MS));
    const cancelTimer = this.#clock.after(UPSTREAM_TIMEOUT_MS, giveUp);
    try {
      for await (const chunk of source.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        chunks.push(chunk);
        if (!this.#memory.tryAcquire(source, chunk.length)) return false;
      }
      return true;
    } catch {
      // The replay meets the same error, after the same bytes.
      return false;
    } finally {
      cancelTimer();
    }
  }
}
