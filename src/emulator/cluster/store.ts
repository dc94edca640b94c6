import { isDeepStrictEqual } from "node:util";
import { ClusterError, fullNameOf, type ObjectList, timestamp, type WatchEvent } from "../../kube/port.ts";
import type { ObjectMeta } from "../../model/objects.ts";
import type { Clock } from "../../runtime/clock.ts";
import { type Random, randomUuid } from "../../runtime/random.ts";

const HISTORY_LENGTH = 1000;

/** What all of one cluster's stores share. */
export interface SharedState {
  readonly clock: Clock;
  readonly random: Random;
  revision: number;
}

type ObjectEvent<T> = Extract<WatchEvent<T>, { object: T }>;

/** The rules that the API server applies to every kind: identity, versions, finalizers and watch history. */
export class Store<T extends { readonly metadata: ObjectMeta }> {
  readonly #resource: string;
  readonly #shared: SharedState;
  readonly #objects = new Map<string, T>();
  readonly #listeners = new Set<(change: ObjectEvent<T>) => void>();
  #history: ObjectEvent<T>[] = [];
  #forgottenUpTo = 0;

  constructor(resource: string, shared: SharedState) {
    this.#resource = resource;
    this.#shared = shared;
  }

  get(fullName: string): T | undefined {
    return this.#objects.get(fullName);
  }

  require(fullName: string): T {
    const object = this.#objects.get(fullName);
    if (!object) throw new ClusterError(404, `${this.#resource} "${fullName}" not found`);
    return object;
  }

  /** The stored object, if it is still the one that the writer saw. */
  requireAsSeen(seen: ObjectMeta): T {
    const object = this.require(fullNameOf(seen));
    const { uid, resourceVersion } = object.metadata;
    if ((seen.resourceVersion ?? resourceVersion) !== resourceVersion || (seen.uid ?? uid) !== uid) {
      throw new ClusterError(409, `${this.#resource} "${seen.name}": the object has been modified`);
    }
    return object;
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  list(): ObjectList<T> {
    const items = [...this.#objects.keys()].sort().map((fullName) => this.require(fullName));
    return { items, resourceVersion: String(this.#shared.revision) };
  }

  create(object: T): T {
    const { clock, random } = this.#shared;
    const { deletionTimestamp: _, ...metadata } = object.metadata;
    if (this.#objects.has(fullNameOf(metadata))) {
      throw new ClusterError(409, `${this.#resource} "${metadata.name}" already exists`);
    }
    const identity = { uid: randomUuid(random), creationTimestamp: timestamp(clock.nowMs()) };
    return this.#commit("ADDED", { ...object, metadata: { ...metadata, ...identity } });
  }

  /** Adds an object with the identity and status that another API server gave it. */
  restore(object: T): T {
    return this.#commit("ADDED", object);
  }

  /** Replaces the stored object, but for the fields that only the server sets. */
  update(object: T): T {
    const old = this.require(fullNameOf(object.metadata));
    const { uid, resourceVersion, creationTimestamp, deletionTimestamp } = old.metadata;
    const { finalizers = [], deletionTimestamp: _, ...rest } = object.metadata;
    const metadata = {
      ...rest,
      uid,
      resourceVersion,
      creationTimestamp,
      ...(deletionTimestamp && { deletionTimestamp }),
      ...(finalizers.length > 0 && { finalizers }),
    };
    const next = { ...object, metadata };
    if (deletionTimestamp && finalizers.some((name) => !old.metadata.finalizers?.includes(name))) {
      throw new ClusterError(422, "no new finalizers can be added if the object is being deleted");
    }
    if (deletionTimestamp && finalizers.length === 0) {
      this.#commit("DELETED", old);
      return next;
    }
    return isDeepStrictEqual(old, next) ? old : this.#commit("MODIFIED", next);
  }

  /** Creates or replaces. */
  apply(object: T): T {
    return this.#objects.has(fullNameOf(object.metadata)) ? this.update(object) : this.create(object);
  }

  /** Only marks an object that has finalizers. */
  delete(fullName: string): void {
    const object = this.require(fullName);
    const { metadata } = object;
    if (!metadata.finalizers?.length) this.#commit("DELETED", object);
    else if (!metadata.deletionTimestamp) {
      const deletionTimestamp = timestamp(this.#shared.clock.nowMs());
      this.#commit("MODIFIED", { ...object, metadata: { ...metadata, deletionTimestamp } });
    }
  }

  /** Replays what came after `resourceVersion`, then goes on with each change until it is unsubscribed. */
  subscribe(resourceVersion: string, listener: (change: ObjectEvent<T>) => void): () => void {
    const since = Number(resourceVersion);
    if (since < this.#forgottenUpTo) throw new ClusterError(410, `too old resource version: ${since}`);
    const first = this.#history.findLastIndex(
      ({ object }) => Number(object.metadata.resourceVersion) <= since,
    );
    for (const change of this.#history.slice(first + 1)) listener(change);
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Forgets all history, as a restart of the API server does. */
  compact(): void {
    this.#history = [];
    this.#forgottenUpTo = this.#shared.revision;
  }

  #commit(type: ObjectEvent<T>["type"], unversioned: T): T {
    const resourceVersion = String(++this.#shared.revision);
    const object = { ...unversioned, metadata: { ...unversioned.metadata, resourceVersion } };
    if (type === "DELETED") this.#objects.delete(fullNameOf(object.metadata));
    else this.#objects.set(fullNameOf(object.metadata), object);
    const change = { type, object };
    this.#history.push(change);
    if (this.#history.length >= 2 * HISTORY_LENGTH) {
      this.#forgottenUpTo = Number(
        this.#history.splice(0, HISTORY_LENGTH).at(-1)?.object.metadata.resourceVersion,
      );
    }
    for (const listener of this.#listeners) listener(change);
    return object;
  }
}
