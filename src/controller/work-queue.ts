import type { Failure } from "../model/failure.ts";
import type { LimitUsage } from "../model/size-limit.ts";
import { nextRetry, type Retry } from "../reconcile/backoff.ts";
import { type Cancel, type Clock, MINUTE_MS, SECOND_MS } from "../runtime/clock.ts";
import type { Random } from "../runtime/random.ts";
import { oldestFirst } from "./desired-action.ts";
import type { PassResult, Work } from "./provider.ts";
import type { ServiceState } from "./service-state.ts";

const MAX_WINDOW_MS = 10 * SECOND_MS;
const EDIT_QUIET_MS = 300;
const FINALIZER_QUIET_MS = 2 * SECOND_MS;
const BACKEND_QUIET_MS = SECOND_MS;
/** Services that failed together are tried together, though their failures came moments apart. */
const RETRY_BATCH_MS = 50;
/**
 * While passes fail, backend changes still get one this often: new backends join, but cannot defeat the backoff.
 */
const BACKEND_PASS_WHILE_FAILING_MS = MINUTE_MS;
/** Used when a Provider reports no final outcome and sets no `requeueAfterMs`. */
const DEFAULT_REQUEUE_MS = 10 * SECOND_MS;
const MIN_REQUEUE_MS = 50;

const MAX_STARTING = 32;
/** After this long a pass is waiting on the cloud, so it stops counting toward MAX_STARTING. */
const STARTING_MS = SECOND_MS;
const MAX_RUNNING = 512;

export interface PassRequest {
  readonly work: ReadonlyMap<ServiceState, Work>;
  readonly resync: boolean;
  /** The pass is still backing off, and runs only for removals and backend changes. */
  readonly early: boolean;
}

/** Decides when one key gets its next pass, and which work is due in it. It keeps no timer and does no I/O. */
export class QueueItem {
  readonly key: string;
  readonly states = new Set<ServiceState>();
  /** The Services whose endpoints this key follows. */
  readonly endpointsOf = new Set<ServiceState>();
  /** Set while the pass as a whole is failing. */
  retry: Retry | undefined;
  /** The Provider has enqueued the key and is not done with it, so it gets passes even with no Service. */
  keptByProvider = false;
  /** From the last pass that reported any. */
  usage: readonly LimitUsage[] = [];
  readonly #awaitingFinalizer = new Set<ServiceState>();
  readonly #serviceChanges = new BatchWindow();
  readonly #backendChanges = new BatchWindow();
  #edited = false;
  #enqueued = false;
  #resyncDue = false;
  #requeueAtMs = Infinity;
  #failedAtMs = 0;

  constructor(key: string) {
    this.key = key;
  }

  /** Call it when the Service is new or edited, or has gained or lost its finalizer. */
  addServiceChange(state: ServiceState, nowMs: number): void {
    this.states.add(state);
    if (state.hasFinalizer()) this.#awaitingFinalizer.delete(state);
    else this.#awaitingFinalizer.add(state);
    this.#edited ||= state.intent === "ensure";
    this.requestPass(nowMs);
  }

  drop(state: ServiceState): void {
    this.states.delete(state);
    this.#awaitingFinalizer.delete(state);
  }

  requestPass(nowMs: number): void {
    // Wait longer while finalizers are being written, since each would otherwise cause another pass.
    this.#serviceChanges.extend(nowMs, this.#awaitingFinalizer.size > 0 ? FINALIZER_QUIET_MS : EDIT_QUIET_MS);
  }

  /** Nodes or endpoints have changed. */
  addBackendChange(nowMs: number): void {
    this.#backendChanges.extend(nowMs, BACKEND_QUIET_MS);
  }

  enqueue(): void {
    this.#enqueued = true;
    this.keptByProvider = true;
  }

  markResyncDue(): void {
    this.#resyncDue = true;
  }

  hasChangesWaiting(): boolean {
    return this.#serviceChanges.isOpen() || this.#backendChanges.isOpen();
  }

  /** Whether a change waits for a pass, or the Provider has asked for one before `horizonMs`. */
  hasWorkWaiting(horizonMs: number): boolean {
    return this.hasChangesWaiting() || (this.#enqueued && !this.retry) || this.#requeueAtMs < horizonMs;
  }

  nextPassAtMs(): number {
    const { retry } = this;
    let atMs = Math.min(this.#serviceChanges.closesAtMs, this.#requeueAtMs);
    for (const { notBeforeMs, intent } of this.states) {
      if (notBeforeMs === undefined || (retry && intent === "ensure")) continue;
      atMs = Math.min(atMs, notBeforeMs + RETRY_BATCH_MS);
    }
    if (!retry)
      return this.#resyncDue || this.#enqueued ? 0 : Math.min(atMs, this.#backendChanges.closesAtMs);
    const backendsAtMs = Math.max(
      this.#backendChanges.closesAtMs,
      this.#failedAtMs + BACKEND_PASS_WHILE_FAILING_MS,
    );
    return Math.min(atMs, retry.nextTryAtMs, backendsAtMs);
  }

  begin(nowMs: number): PassRequest {
    if (this.#edited) this.retry = undefined;
    const early = this.retry !== undefined && nowMs < this.retry.nextTryAtMs;
    const resync = this.#resyncDue;
    this.#serviceChanges.close();
    this.#backendChanges.close();
    this.#awaitingFinalizer.clear();
    this.#edited = false;
    this.#enqueued = false;
    this.#resyncDue = false;
    this.#requeueAtMs = Infinity;
    const work = new Map<ServiceState, Work>();
    for (const state of [...this.states].sort(oldestFirst)) {
      if (state.needsPasses()) {
        work.set(state, state.toWork(!early || state.intent === "remove", nowMs));
      } else state.notBeforeMs = undefined;
    }
    return { work, resync, early };
  }

  succeed(request: PassRequest, { requeueAfterMs, notices = [], usage }: PassResult, nowMs: number): void {
    this.usage = usage ?? this.usage;
    if (!request.early) this.retry = undefined;
    this.keptByProvider &&= this.#enqueued || requeueAfterMs !== undefined || notices.length > 0;
    const lacksOutcome = [...request.work].some(
      ([state, work]) => work.due && !state.hasOutcome && state.isCurrent(work),
    );
    const delayMs = requeueAfterMs ?? (lacksOutcome ? DEFAULT_REQUEUE_MS : Infinity);
    this.#requeueAtMs = nowMs + Math.max(MIN_REQUEUE_MS, delayMs);
  }

  fail(request: PassRequest, failure: Failure, nowMs: number, jitter: Random): Retry {
    const retry = request.early && this.retry ? this.retry : nextRetry(this.retry, failure, nowMs, jitter);
    this.retry = retry;
    this.#failedAtMs = nowMs;
    this.#resyncDue ||= request.resync;
    for (const [state, work] of request.work) {
      if (!work.due || state.hasOutcome || !state.isCurrent(work)) continue;
      // A removal has its own backoff, so that a parked pass cannot delay it by 15 minutes.
      if (state.intent === "remove") state.fail(failure, jitter);
      else state.reportFailure(retry);
    }
    return retry;
  }
}

/** Starts each item's pass when it is due. Passes of one item never overlap, and concurrency is bounded. */
export class WorkQueue {
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #runPass: (item: QueueItem) => Promise<void>;
  readonly #timers = new Map<QueueItem, { readonly atMs: number; readonly cancel: Cancel }>();
  readonly #ready = new Set<QueueItem>();
  readonly #running = new Map<QueueItem, { readonly startedMs: number; readonly done: Promise<void> }>();
  readonly #starting = new Set<QueueItem>();
  readonly #forgotten = new WeakSet<QueueItem>();

  /** `runPass` must not reject. */
  constructor(clock: Clock, signal: AbortSignal, runPass: (item: QueueItem) => Promise<void>) {
    this.#clock = clock;
    this.#signal = signal;
    this.#runPass = runPass;
    signal.addEventListener("abort", () => {
      for (const { cancel } of this.#timers.values()) cancel();
    });
  }

  busy(): boolean {
    return this.#running.size > 0 || this.#ready.size > 0;
  }

  isActive(item: QueueItem): boolean {
    return this.#running.has(item) || this.#ready.has(item);
  }

  longestPassMs(): number {
    const [oldest] = this.#running.values();
    return oldest ? this.#clock.nowMs() - oldest.startedMs : 0;
  }

  async drained(): Promise<void> {
    await Promise.all([...this.#running.values()].map(({ done }) => done));
  }

  /** Call after any change that may make the item due sooner. A timer that fires early is set again. */
  schedule(item: QueueItem): void {
    if (this.#signal.aborted || this.isActive(item) || this.#forgotten.has(item)) return;
    const atMs = item.nextPassAtMs();
    if (atMs >= (this.#timers.get(item)?.atMs ?? Infinity)) return;
    this.#timers.get(item)?.cancel();
    const cancel = this.#clock.after(atMs - this.#clock.nowMs(), () => this.#onTimer(item));
    this.#timers.set(item, { atMs, cancel });
  }

  forget(item: QueueItem): void {
    this.#forgotten.add(item);
    this.#timers.get(item)?.cancel();
    this.#timers.delete(item);
  }

  #onTimer(item: QueueItem): void {
    this.#timers.delete(item);
    if (item.nextPassAtMs() > this.#clock.nowMs()) this.schedule(item);
    else {
      this.#ready.add(item);
      this.#startQueued();
    }
  }

  #startQueued(): void {
    for (const item of this.#ready) {
      if (this.#signal.aborted || this.#starting.size >= MAX_STARTING || this.#running.size >= MAX_RUNNING)
        return;
      this.#ready.delete(item);
      this.#starting.add(item);
      // Started in a later tick, so that the item counts as running before its pass can report.
      const done = Promise.resolve().then(() => this.#run(item));
      this.#running.set(item, { startedMs: this.#clock.nowMs(), done });
    }
  }

  async #run(item: QueueItem): Promise<void> {
    const releaseSlot = (): void => {
      this.#starting.delete(item);
      this.#startQueued();
    };
    const cancel = this.#clock.after(STARTING_MS, releaseSlot);
    await this.#runPass(item);
    cancel();
    this.#running.delete(item);
    releaseSlot();
    this.schedule(item);
  }
}

/** Batches a burst of changes into one pass. It closes after a quiet period, or after MAX_WINDOW_MS. */
class BatchWindow {
  /** Infinity while no change waits. */
  closesAtMs = Infinity;
  #openedAtMs = 0;

  isOpen(): boolean {
    return this.closesAtMs !== Infinity;
  }

  extend(nowMs: number, quietMs: number): void {
    if (!this.isOpen()) this.#openedAtMs = nowMs;
    this.closesAtMs = Math.min(nowMs + quietMs, this.#openedAtMs + MAX_WINDOW_MS);
  }

  close(): void {
    this.closesAtMs = Infinity;
  }
}
