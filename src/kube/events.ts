import { LRUCache } from "lru-cache";
import { MINUTE_MS } from "../runtime/clock.ts";
import { messageOf } from "../runtime/input-error.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { sleepBackoff } from "./backoff.ts";
import { type Cluster, type EventObject, type EventSubject, hasStatus, timestamp } from "./port.ts";

const MAX_SERIES = 2048;
const MAX_QUEUED = 2048;
const MAX_TRIES = 4;
/** After this many repeats, an Event is updated at most once each REPEAT_INTERVAL_MS. */
const REPEAT_BURST = 10;
const REPEAT_INTERVAL_MS = 5 * MINUTE_MS;
/** Leaves room for a suffix within the API server's limit on names. */
const MAX_NAME_PREFIX_LENGTH = 200;

export interface EventInput {
  readonly subject: EventSubject;
  readonly type: EventObject["type"];
  readonly reason: string;
  readonly message: string;
  /** Repeats with the same subject, reason and key are counted in one Event. Defaults to the message. */
  readonly aggregateKey?: string;
}

interface EventSeries {
  event: EventObject;
  queuedAtMs: number;
  created: boolean;
}

/** Sends Events in the background, one at a time. Delivery is best effort: no caller waits for it. */
export class EventRecorder {
  readonly #cluster: Cluster;
  readonly #runtime: Runtime;
  readonly #signal: AbortSignal;
  readonly #series = new LRUCache<string, EventSeries>({ maxSize: MAX_SERIES, sizeCalculation: () => 1 });
  readonly #queue = new Set<EventSeries>();
  #sending = false;

  constructor(cluster: Cluster, runtime: Runtime, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#runtime = runtime;
    this.#signal = signal;
  }

  busy(): boolean {
    return this.#sending;
  }

  record(input: EventInput): void {
    const { subject, reason, message, aggregateKey = message } = input;
    const nowMs = this.#runtime.clock.nowMs();
    const key = `${subject.uid ?? subject.name}\n${reason}\n${aggregateKey}`;
    const series = this.#series.get(key) ?? this.#startSeries(input, nowMs);
    this.#series.set(key, series);
    const count = series.event.count + 1;
    series.event = { ...series.event, message, count, lastTimestamp: timestamp(nowMs) };
    if (count > REPEAT_BURST && nowMs - series.queuedAtMs < REPEAT_INTERVAL_MS) return;
    series.queuedAtMs = nowMs;
    if (this.#queue.size < MAX_QUEUED) this.#queue.add(series);
    if (!this.#sending) void this.#drain();
  }

  #startSeries({ subject, type, reason, message }: EventInput, nowMs: number): EventSeries {
    const suffix = Math.floor(nowMs).toString(16) + Math.floor(this.#runtime.random() * 2 ** 24).toString(16);
    const namePrefix = subject.name.slice(0, MAX_NAME_PREFIX_LENGTH).replace(/[.-]+$/, "");
    const event: EventObject = {
      // The API server takes Events about objects with no namespace only in `default`.
      metadata: { namespace: subject.namespace ?? "default", name: `${namePrefix}.${suffix}` },
      involvedObject: subject,
      type,
      reason,
      message,
      count: 0,
      firstTimestamp: timestamp(nowMs),
      lastTimestamp: timestamp(nowMs),
      source: { component: "weir" },
    };
    return { event, queuedAtMs: nowMs, created: false };
  }

  async #drain(): Promise<void> {
    this.#sending = true;
    for (const series of this.#queue) {
      this.#queue.delete(series);
      await this.#deliver(series);
    }
    this.#sending = false;
  }

  async #deliver(series: EventSeries): Promise<void> {
    for (let tries = 1; !this.#signal.aborted; tries++) {
      try {
        return await this.#send(series);
      } catch (error) {
        // A namespace that is being deleted refuses new Events, and then is gone.
        if (tries === MAX_TRIES || hasStatus(error, 400, 403, 404, 422)) {
          this.#runtime.log.warn(
            { reason: series.event.reason, error: messageOf(error) },
            "dropped an Event",
          );
          return;
        }
        await sleepBackoff(tries, this.#runtime, this.#signal);
      }
    }
  }

  async #send(series: EventSeries): Promise<void> {
    const create = (): Promise<void> => this.#cluster.createEvent(series.event, this.#signal);
    const patch = (): Promise<void> => this.#cluster.patchEvent(series.event, this.#signal);
    try {
      await (series.created ? patch() : create());
    } catch (error) {
      // The Event has expired, or an earlier create succeeded and its answer was lost.
      if (!hasStatus(error, series.created ? 404 : 409)) throw error;
      await (series.created ? create() : patch());
    }
    series.created = true;
  }
}
