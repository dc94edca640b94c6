import pLimit from "p-limit";
import type { ServiceObject } from "../model/objects.ts";
import { SECOND_MS, sleep } from "../runtime/clock.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { sleepBackoff } from "./backoff.ts";
import type { Informer } from "./informer.ts";
import type { Leadership } from "./leader-election.ts";
import { type Cluster, hasStatus, type ServicePatch } from "./port.ts";

const MAX_IN_FLIGHT = 16;
/** More writes than this in a row mean that another writer undoes them, so back off. */
const WRITES_BEFORE_SLOWING = 6;
const REPAIR_DELAY_MS = 2 * SECOND_MS;

export interface WritePlanner {
  /** The next write that this Service needs, as it is now. */
  nextWrite(object: ServiceObject): ServicePatch | undefined;
  onFailure(object: ServiceObject, error: unknown): void;
}

/**
 * Brings Services' finalizers and status to what the planner wants. Each write is planned on the latest copy
 * and guarded by its UID and version, so none lands on a Service that has changed or been made again since.
 */
export class ServiceWriter {
  readonly #cluster: Cluster;
  readonly #informer: Informer<"services">;
  readonly #planner: WritePlanner;
  readonly #runtime: Runtime;
  readonly #leadership: Leadership;
  readonly #limit = pLimit(MAX_IN_FLIGHT);
  /** Services being written, each with a controller that ends its current sleep. */
  readonly #active = new Map<string, AbortController | undefined>();

  constructor(
    cluster: Cluster,
    informer: Informer<"services">,
    planner: WritePlanner,
    runtime: Runtime,
    leadership: Leadership,
  ) {
    this.#cluster = cluster;
    this.#informer = informer;
    this.#planner = planner;
    this.#runtime = runtime;
    this.#leadership = leadership;
    leadership.signal.addEventListener("abort", () => {
      for (const pause of this.#active.values()) pause?.abort();
    });
  }

  busy(): boolean {
    return this.#active.size > 0;
  }

  /** What is wanted has changed: write at once. */
  write(fullName: string): void {
    if (this.#active.has(fullName)) this.#active.get(fullName)?.abort();
    else if (this.#needsWrite(fullName)) void this.#converge(fullName, 0);
  }

  /** Someone else changed the Service: put back what is missing, but never in a tight loop with them. */
  repair(fullName: string): void {
    if (!this.#active.has(fullName) && this.#needsWrite(fullName))
      void this.#converge(fullName, REPAIR_DELAY_MS);
  }

  #needsWrite(fullName: string): boolean {
    const object = this.#informer.get(fullName);
    return (
      !this.#leadership.signal.aborted &&
      object !== undefined &&
      this.#planner.nextWrite(object) !== undefined
    );
  }

  async #converge(fullName: string, delayMs: number): Promise<void> {
    const pause = (): AbortSignal => {
      const controller = new AbortController();
      this.#active.set(fullName, controller);
      return controller.signal;
    };
    this.#active.set(fullName, undefined);
    if (delayMs > 0) await sleep(this.#runtime.clock, delayMs, pause()).catch(() => {});
    let backoffs = 0;
    for (let writes = 1; this.#needsWrite(fullName); writes++) {
      const answered = await this.#limit(() => this.#step(fullName));
      const slowDown = !answered || writes >= WRITES_BEFORE_SLOWING;
      if (slowDown && this.#needsWrite(fullName)) await sleepBackoff(++backoffs, this.#runtime, pause());
    }
    this.#active.delete(fullName);
  }

  /** Returns whether the API server answered, so that the informer's copy is up to date. */
  async #step(fullName: string): Promise<boolean> {
    const object = this.#informer.get(fullName);
    const write = object && this.#planner.nextWrite(object);
    if (!object || !write) return true;
    try {
      this.#leadership.assertLeader();
      await this.#send(object, write).catch((error: unknown) => {
        if (!hasStatus(error, 404, 409)) throw error;
        return this.#readAgain(object);
      });
      return true;
    } catch (error) {
      if (!this.#leadership.signal.aborted) this.#planner.onFailure(object, error);
      return false;
    }
  }

  async #send(object: ServiceObject, patch: ServicePatch): Promise<void> {
    const { metadata } = object;
    const reply = await this.#cluster.patchService(metadata, patch, this.#leadership.signal);
    // When the last finalizer goes, the API server deletes the Service but replies with its old version.
    if (metadata.deletionTimestamp && patch.finalizers?.length === 0) this.#informer.recordDeletion(object);
    else this.#informer.recordUpdate(reply);
  }

  async #readAgain(object: ServiceObject): Promise<void> {
    const { namespace = "default", name } = object.metadata;
    const found = await this.#cluster.getService({ namespace, name }, this.#leadership.signal);
    if (found) this.#informer.recordUpdate(found);
    else this.#informer.recordDeletion(object);
  }
}
