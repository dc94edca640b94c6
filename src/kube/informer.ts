import { MINUTE_MS, SECOND_MS, sleep, withTimeout } from "../runtime/clock.ts";
import { messageOf } from "../runtime/input-error.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { retryWithBackoff, sleepBackoff } from "./backoff.ts";
import {
  type Cluster,
  fullNameOf,
  type ObjectByKind,
  type ObjectList,
  WATCH_SECONDS,
  type WatchEvent,
  type WatchedKind,
} from "./port.ts";

const WATCH_TIMEOUT_MS = (WATCH_SECONDS + 15) * SECOND_MS;
const MIN_WATCH_MS = SECOND_MS;
/** A lagging API server catches up sooner than this. One that stays behind was restored from a backup. */
const ASSUME_RESTORED_AFTER_MS = 5 * MINUTE_MS;

/** Versions of one kind are decimal numbers of any length. */
function isAfter(version = "", other = ""): boolean {
  return version.length === other.length ? version > other : version.length > other.length;
}

/** Caches every object of one kind by list and watch. An object is never replaced by an older version. */
export class Informer<K extends WatchedKind> {
  readonly #cluster: Cluster;
  readonly #kind: K;
  readonly #runtime: Runtime;
  readonly #onChange: (fullName: string, object: ObjectByKind[K] | undefined) => void;
  readonly #objects = new Map<string, ObjectByKind[K]>();
  /** UIDs known to be gone, which the watch may still show alive. */
  readonly #deletedUids = new Set<string | undefined>();
  /** Every change up to this version is in `#objects`. */
  #version = "";
  #behindSinceMs: number | undefined;

  constructor(
    cluster: Cluster,
    kind: K,
    runtime: Runtime,
    onChange: (fullName: string, object: ObjectByKind[K] | undefined) => void,
  ) {
    this.#cluster = cluster;
    this.#kind = kind;
    this.#runtime = runtime;
    this.#onChange = onChange;
  }

  get(fullName: string): ObjectByKind[K] | undefined {
    return this.#objects.get(fullName);
  }

  /** Resolves after the first full list, and keeps the cache current until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    await this.#listUntilDone(signal);
    this.watch(signal);
  }

  /** Keeps the cache current until the signal aborts. Call it once, after a list. */
  watch(signal: AbortSignal): void {
    this.#watch(signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  }

  /** Lists again. Once it resolves, the cache is at least as new as the moment of the call. */
  async relist(signal: AbortSignal): Promise<void> {
    const known = this.#version;
    const listing = await this.#cluster.list(this.#kind, signal);
    signal.throwIfAborted();
    if (isAfter(known, listing.resourceVersion)) this.#rewindIfRestored(listing.resourceVersion);
    this.#behindSinceMs = undefined;
    if (!isAfter(this.#version, listing.resourceVersion)) this.#replace(listing);
  }

  /** Caches the reply to a read or write, so that nobody acts on an older copy while the watch lags. */
  recordUpdate(object: ObjectByKind[K]): void {
    if (isAfter(object.metadata.resourceVersion, this.#version)) this.#put(object);
  }

  /** As `recordUpdate`, for an object that turned out to be deleted. */
  recordDeletion({ metadata }: ObjectByKind[K]): void {
    const fullName = fullNameOf(metadata);
    if (this.#objects.get(fullName)?.metadata.uid !== metadata.uid) return;
    this.#deletedUids.add(metadata.uid);
    this.#remove(fullName);
  }

  #listUntilDone(signal: AbortSignal): Promise<void> {
    return retryWithBackoff(`list ${this.#kind}`, this.#runtime, signal, () => this.relist(signal));
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#runtime;
    let failures = 0;
    while (!signal.aborted) {
      const startedMs = clock.nowMs();
      try {
        await withTimeout(clock, WATCH_TIMEOUT_MS, signal, (watchSignal) =>
          this.#cluster.watch(this.#kind, this.#version, (event) => this.#onEvent(event), watchSignal),
        );
        failures = 0;
        if (clock.nowMs() - startedMs < MIN_WATCH_MS) await sleep(clock, MIN_WATCH_MS, signal);
      } catch (error) {
        signal.throwIfAborted();
        failures = clock.nowMs() - startedMs > (WATCH_SECONDS / 2) * SECOND_MS ? 1 : failures + 1;
        log.warn({ kind: this.#kind, error: messageOf(error) }, "lost a watch; listing again");
        await sleepBackoff(failures, this.#runtime, signal);
        // List after every error, not only a 410: a server restored from a backup accepts the watch and sends nothing.
        await this.#listUntilDone(signal);
      }
    }
  }

  #onEvent(event: WatchEvent<ObjectByKind[K]>): void {
    const version = event.type === "BOOKMARK" ? event.resourceVersion : event.object.metadata.resourceVersion;
    if (version === undefined || !isAfter(version, this.#version)) return;
    this.#version = version;
    if (event.type === "DELETED") {
      this.#deletedUids.delete(event.object.metadata.uid);
      this.#removeUnlessAfter(fullNameOf(event.object.metadata), version);
    } else if (event.type !== "BOOKMARK") {
      this.#put(event.object);
    }
  }

  #rewindIfRestored(version: string): void {
    const nowMs = this.#runtime.clock.nowMs();
    this.#behindSinceMs ??= nowMs;
    if (nowMs - this.#behindSinceMs < ASSUME_RESTORED_AFTER_MS) {
      throw new Error(`the API server listed version ${version}, which is older than ${this.#version}`);
    }
    this.#runtime.log.warn({ kind: this.#kind, version }, "the cluster seems restored from a backup");
    this.#version = "";
    this.#deletedUids.clear();
    for (const [fullName, object] of this.#objects) {
      this.#objects.set(fullName, { ...object, metadata: { ...object.metadata, resourceVersion: "" } });
    }
  }

  #replace({ items, resourceVersion }: ObjectList<ObjectByKind[K]>): void {
    this.#version = resourceVersion;
    const listed = new Set(items.map(({ metadata }) => fullNameOf(metadata)));
    for (const fullName of this.#objects.keys()) {
      if (!listed.has(fullName)) this.#removeUnlessAfter(fullName, resourceVersion);
    }
    for (const object of items) this.#put(object);
  }

  #put(object: ObjectByKind[K]): void {
    const { metadata } = object;
    const fullName = fullNameOf(metadata);
    const known = this.#objects.get(fullName)?.metadata.resourceVersion;
    if (this.#deletedUids.has(metadata.uid) || !isAfter(metadata.resourceVersion, known)) return;
    this.#objects.set(fullName, object);
    this.#onChange(fullName, object);
  }

  #removeUnlessAfter(fullName: string, version: string): void {
    if (!isAfter(this.#objects.get(fullName)?.metadata.resourceVersion, version)) this.#remove(fullName);
  }

  #remove(fullName: string): void {
    if (this.#objects.delete(fullName)) this.#onChange(fullName, undefined);
  }
}
