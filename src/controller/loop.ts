import { EventRecorder } from "../kube/events.ts";
import type { Leadership } from "../kube/leader-election.ts";
import type { Cluster } from "../kube/port.ts";
import type { Failure } from "../model/failure.ts";
import type { Placement } from "../model/placement.ts";
import type { Service } from "../model/service.ts";
import type { Retry } from "../reconcile/backoff.ts";
import { MINUTE_MS, SECOND_MS, sleep } from "../runtime/clock.ts";
import { InputError } from "../runtime/input-error.ts";
import type { Random } from "../runtime/random.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { ClusterView } from "./cluster-view.ts";
import { oldestFirst } from "./desired-action.ts";
import { EgressPublisher } from "./egress.ts";
import { ClusterEvents } from "./events.ts";
import { failureOf } from "./failures.ts";
import { fullestByLimit, headroomNotices } from "./headroom.ts";
import type { ControllerStatus, LoopMetrics } from "./metrics.ts";
import type { ClusterIdentity, Outcome, Pass, Provider, Work } from "./provider.ts";
import type { ServiceState } from "./service-state.ts";
import { ServiceTracker } from "./service-tracker.ts";
import { type PassRequest, QueueItem, WorkQueue } from "./work-queue.ts";

export const RESYNC_PERIOD_MS = 5 * MINUTE_MS;
const DRAIN_LIMIT_MS = 5 * SECOND_MS;

export interface LoopParts {
  readonly runtime: Runtime;
  readonly metrics: LoopMetrics;
  readonly cluster: Cluster;
  /** Must have synced, or Services that are not listed yet would look deleted. */
  readonly view: ClusterView;
  readonly identity: ClusterIdentity;
  readonly placements: readonly Placement[];
  readonly provider: Provider;
  readonly leadership: Leadership;
}

export interface PendingRetry {
  /** A Service's full name, or undefined if a whole pass failed. */
  readonly service: string | undefined;
  readonly retry: Retry;
}

/** What a leader runs: cluster changes mark a queue item as due, and the Provider reconciles each item. */
export class Loop {
  readonly #parts: LoopParts;
  readonly #items = new Map<string, QueueItem>();
  /** By a Service's full name, the item that follows its endpoints. */
  readonly #endpointItems = new Map<string, QueueItem>();
  readonly #events: EventRecorder;
  readonly #tracker: ServiceTracker;
  readonly #queue: WorkQueue;
  readonly #clusterEvents: ClusterEvents;
  readonly #egress: EgressPublisher;
  #lastResyncAtMs: number | undefined;
  /** Makes `run` reject. Cleared once a pass has succeeded. */
  #failStartUp: ((error: InputError) => void) | undefined;

  constructor(parts: LoopParts) {
    const { runtime, cluster, view, identity, leadership } = parts;
    const events = new EventRecorder(cluster, runtime, leadership.signal);
    this.#parts = parts;
    this.#events = events;
    this.#tracker = new ServiceTracker(
      { ...parts, events },
      {
        onChange: (state) => this.#onChange(state),
        onEnd: (state) => this.#onEnd(state),
      },
    );
    this.#queue = new WorkQueue(runtime.clock, leadership.signal, (item) => this.#process(item));
    this.#clusterEvents = new ClusterEvents({ runtime, events }, view, identity);
    this.#egress = new EgressPublisher(cluster, runtime, leadership);
  }

  /** Runs until leadership ends. Rejects with an InputError if Weir does not support the set-up. */
  async run(): Promise<void> {
    const { runtime, view, provider } = this.#parts;
    const refused = new Promise<never>((_resolve, reject) => {
      this.#failStartUp = reject;
    });
    view.listen({
      onService: (fullName) => this.#tracker.sync(fullName),
      onNodes: () => this.#forEachItem((item) => item.addBackendChange(runtime.clock.nowMs())),
      onNamespaces: () => this.#forEachItem((item) => item.addBackendChange(runtime.clock.nowMs())),
      onEndpoints: (fullName) => this.#onEndpoints(fullName),
    });
    for (const { fullName } of view.services()) this.#tracker.sync(fullName);
    for (const key of provider.staticKeys) this.#itemFor(key);
    this.#forEachItem((item) => item.requestPass(runtime.clock.nowMs()));
    await Promise.race([refused, this.#resyncWhileLeader()]);
    await this.#drain();
  }

  /** Whether any work is running or due within `withinMs`, not counting retries after failures. */
  busy(withinMs: number): boolean {
    const horizonMs = this.#parts.runtime.clock.nowMs() + withinMs;
    const parts = [this.#queue, this.#tracker.writer, this.#events, this.#egress];
    return (
      parts.some((part) => part.busy()) ||
      [...this.#items.values()].some((item) => item.hasWorkWaiting(horizonMs))
    );
  }

  pendingRetries(): PendingRetry[] {
    const ofPasses = [...this.#items.values()].map(({ retry }) => retry && { service: undefined, retry });
    const ofServices = [...this.#tracker.states].map(([service, { retry }]) => retry && { service, retry });
    return [...ofPasses, ...ofServices].filter((pending) => pending !== undefined);
  }

  status(): ControllerStatus {
    return {
      services: this.#tracker.reports(),
      nodes: this.#parts.view.nodes().length,
      parkedPasses: [...this.#items.values()].filter(({ retry }) => retry?.parked).length,
      longestPassMs: this.#queue.longestPassMs(),
      notices: this.#clusterEvents.notices(),
      usage: fullestByLimit([...this.#items.values()].flatMap(({ usage }) => usage)),
    };
  }

  async #resyncWhileLeader(): Promise<void> {
    const { runtime, leadership } = this.#parts;
    while (!leadership.signal.aborted) {
      // All keys at once, so that a Provider can serve them from one list.
      await sleep(runtime.clock, RESYNC_PERIOD_MS, leadership.signal).catch(() => {});
      this.#lastResyncAtMs = runtime.clock.nowMs();
      this.#forEachItem((item) => item.markResyncDue());
    }
  }

  async #drain(): Promise<void> {
    await new Promise<void>((resolve) => {
      const cancel = this.#parts.runtime.clock.after(DRAIN_LIMIT_MS, resolve);
      void this.#queue.drained().then(cancel).then(resolve);
    });
  }

  #itemFor(key: string): QueueItem {
    const item = this.#items.get(key) ?? new QueueItem(key);
    this.#items.set(key, item);
    return item;
  }

  #forEachItem(change: (item: QueueItem) => void): void {
    for (const item of this.#items.values()) {
      change(item);
      this.#queue.schedule(item);
    }
  }

  #onChange(state: ServiceState): void {
    const item = this.#itemFor(state.key);
    item.addServiceChange(state, this.#parts.runtime.clock.nowMs());
    this.#queue.schedule(item);
    this.#followEndpoints(state, this.#endpointsKeyOf(state));
  }

  #endpointsKeyOf({ service, placement }: ServiceState): string | undefined {
    return this.#parts.provider.endpointsKeyOf?.(service, placement);
  }

  /** EndpointSlices stop being watched when the last Service stops needing them. */
  #followEndpoints(state: ServiceState, key: string | undefined): void {
    const { fullName } = state.service;
    const old = this.#endpointItems.get(fullName);
    if (old?.key === key) return;
    if (key === undefined) this.#endpointItems.delete(fullName);
    else {
      const item = this.#itemFor(key);
      item.endpointsOf.add(state);
      this.#endpointItems.set(fullName, item);
    }
    if (!old) return;
    old.endpointsOf.delete(state);
    if (!this.#queue.isActive(old)) this.#forgetIfEmpty(old);
    if (this.#endpointItems.size === 0) this.#parts.view.endpoints.stop();
  }

  #onEndpoints(fullName: string): void {
    const item = this.#endpointItems.get(fullName);
    if (!item) return;
    item.addBackendChange(this.#parts.runtime.clock.nowMs());
    this.#queue.schedule(item);
  }

  #onEnd(state: ServiceState): void {
    this.#followEndpoints(state, undefined);
    const item = this.#itemFor(state.key);
    item.drop(state);
    // The Service was deleted before its clean-up, so it may have left cloud resources behind.
    if (state.needsPasses()) item.requestPass(this.#parts.runtime.clock.nowMs());
    if (this.#queue.isActive(item)) return;
    if (!this.#forgetIfEmpty(item)) this.#queue.schedule(item);
  }

  #runsWithoutServices(item: QueueItem): boolean {
    return (
      item.keptByProvider || item.endpointsOf.size > 0 || this.#parts.provider.staticKeys.includes(item.key)
    );
  }

  #forgetIfEmpty(item: QueueItem): boolean {
    if (item.states.size > 0 || this.#runsWithoutServices(item)) return false;
    this.#items.delete(item.key);
    this.#queue.forget(item);
    this.#clusterEvents.setNotices(item.key, []);
    return true;
  }

  async #process(item: QueueItem): Promise<void> {
    const { runtime, metrics } = this.#parts;
    const startedMs = runtime.clock.nowMs();
    const request = item.begin(startedMs);
    if (request.work.size > 0 || this.#runsWithoutServices(item)) {
      await this.#runPass(item, request);
      metrics.passSeconds.observe({}, (runtime.clock.nowMs() - startedMs) / SECOND_MS);
    } else {
      item.succeed(request, {}, startedMs);
    }
    for (const state of item.states) this.#followEndpoints(state, this.#endpointsKeyOf(state));
    this.#forgetIfEmpty(item);
    // The pass may have read endpoints after its Service stopped needing them.
    if (this.#endpointItems.size === 0) this.#parts.view.endpoints.stop();
  }

  async #runPass(item: QueueItem, request: PassRequest): Promise<void> {
    const { runtime, provider, metrics, leadership } = this.#parts;
    // One jitter value for the whole pass, so that Services which fail together are retried together.
    const draw = runtime.random();
    const jitter = (): number => draw;
    try {
      const result = await provider.reconcile(this.#passFor(item, request, jitter));
      item.succeed(request, result, runtime.clock.nowMs());
      this.#failStartUp = undefined;
      this.#clusterEvents.setNotices(item.key, [...(result.notices ?? []), ...headroomNotices(item.usage)]);
      if (result.egress) this.#egress.publish(result.egress, request.resync);
      metrics.passes.inc({ result: "succeeded" });
    } catch (error) {
      if (!leadership.signal.aborted) this.#failPass(item, request, error, jitter);
    }
  }

  #passFor(item: QueueItem, request: PassRequest, jitter: Random): Pass {
    const { view, identity, placements, leadership, metrics } = this.#parts;
    const byUid = new Map([...request.work.keys()].map((state) => [state.service.uid, state]));
    const report = (work: Work, outcome: Outcome): void => {
      const state = byUid.get(work.service.uid);
      if (!state || leadership.signal.aborted) return;
      const isNewFailure =
        outcome.kind === "failed" && !(outcome.failure.awaitsChange && state.awaitsChange());
      if (isNewFailure && work.due) metrics.failures.inc({ class: outcome.failure.class });
      state.accept(work, outcome, jitter);
      this.#tracker.writer.write(work.service.fullName);
      this.#queue.schedule(item);
    };
    return {
      ...view.snapshot(),
      key: item.key,
      cluster: identity,
      placements,
      work: [...request.work.values()],
      resync: request.resync,
      lastResyncAtMs: this.#lastResyncAtMs,
      assertLeader: leadership.assertLeader,
      isCurrent: (work) => byUid.get(work.service.uid)?.isCurrent(work) ?? false,
      isInherited: ({ fullName }) => this.#tracker.states.get(fullName)?.inherited ?? false,
      hasChangesWaiting: () => item.hasChangesWaiting(),
      report,
      setReadinessGate: (pod, readiness) => view.setReadinessGate(pod, readiness, leadership.assertLeader),
      enqueue: (key) => {
        const other = this.#itemFor(key);
        other.enqueue();
        this.#queue.schedule(other);
      },
      releaseQuota: (lacksIt) => this.#retryOldest(lacksIt),
    };
  }

  /** One deletion makes room for one create, so the others would only be refused again. */
  #retryOldest(lacksQuota: (failure: Failure, service: Service) => boolean): void {
    const nowMs = this.#parts.runtime.clock.nowMs();
    const [oldest] = [...this.#tracker.states.values()]
      .filter(
        (state) => state.isBackingOff(nowMs) && state.retry && lacksQuota(state.retry.failure, state.service),
      )
      .sort(oldestFirst);
    if (!oldest) return;
    oldest.notBeforeMs = nowMs;
    this.#queue.schedule(this.#itemFor(oldest.key));
  }

  #failPass(item: QueueItem, request: PassRequest, error: unknown, jitter: Random): void {
    const { runtime, metrics } = this.#parts;
    // The Provider stopped because a Service was deleted or changed class, and that has already queued the next pass.
    if ([...request.work.values()].some(({ withdrawn }) => withdrawn.aborted && withdrawn.reason === error)) {
      item.succeed(request, {}, runtime.clock.nowMs());
      return;
    }
    if (error instanceof InputError && this.#failStartUp) {
      this.#failStartUp(error);
      return;
    }
    const failure = failureOf(error);
    if (failure.code === "InternalError") runtime.log.error({ err: error, key: item.key }, "a pass threw");
    this.#clusterEvents.reportFailedPass(
      item.key,
      item.fail(request, failure, runtime.clock.nowMs(), jitter),
    );
    for (const { service } of request.work.values()) this.#tracker.writer.write(service.fullName);
    metrics.passes.inc({ result: "failed" });
    metrics.failures.inc({ class: failure.class });
  }
}
