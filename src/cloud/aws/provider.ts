import type { Budget } from "../../budget/budget.ts";
import { oldestFirst } from "../../controller/desired-action.ts";
import type {
  Notice,
  Pass,
  PassResult,
  PassState,
  Preview,
  Provider,
  UnsupportedProblem,
  Work,
} from "../../controller/provider.ts";
import type { Service } from "../../model/service.ts";
import type { LimitUsage } from "../../model/size-limit.ts";
import type { Transport } from "../../runtime/http.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { AwsClient } from "./client/client.ts";
import type { Connection } from "./client/sdk.ts";
import { backendsOf, selectNodes } from "./desired/backends.ts";
import { DriftChecker } from "./drift-checker.ts";
import { GarbageCollector } from "./garbage-collector.ts";
import { AwsCache } from "./observed/cache.ts";
import { ServiceObserver } from "./observed/observer.ts";
import { ServiceCache } from "./observed/service-cache.ts";
import { sharedUsage } from "./plan/capacity.ts";
import { hasPodTargets, isTargetsKey, targetsKeyOf } from "./pod-targets/queue-key.ts";
import { reconcilePodTargets } from "./pod-targets/reconciler.ts";
import { previewService } from "./preview.ts";
import type { AwsConfig } from "./rules/config.ts";
import { leftToAnotherController } from "./rules/verdict.ts";
import { ServiceReconciler } from "./service-reconciler.ts";

export interface AwsSetUp {
  readonly config: AwsConfig;
  readonly connection: Connection;
}

const ORPHANS_KEY = "leftovers";
/** The key that reports the usage of limits that all Services share. One report for each Service would go stale. */
const USAGE_KEY = "usage";
const DRIFT_KEY = "drift";

/** One key for each Service, since each has a balancer of its own, and one for its IP targets. */
export class AwsProvider implements Provider {
  readonly staticKeys = [ORPHANS_KEY, USAGE_KEY, DRIFT_KEY];
  readonly #client: AwsClient;
  readonly #cache: AwsCache;
  readonly #garbageCollector: GarbageCollector;
  readonly #driftChecker: DriftChecker;
  /** By key, the Services that do not fit. */
  readonly #awaitingRoom = new Map<string, Work>();

  constructor({ config, connection }: AwsSetUp, runtime: Runtime, transport: Transport, budget: Budget) {
    this.#client = new AwsClient(connection, runtime, transport, budget);
    this.#cache = new AwsCache(this.#client, runtime.clock, config);
    this.#garbageCollector = new GarbageCollector(this.#client, this.#cache);
    this.#driftChecker = new DriftChecker(this.#cache);
  }

  keyOf({ uid }: Service): string {
    return uid;
  }

  endpointsKeyOf(service: Service): string | undefined {
    return hasPodTargets(service, this.#cache) ? targetsKeyOf(service) : undefined;
  }

  unsupported(service: Service): UnsupportedProblem | undefined {
    // The stock controller puts its finalizer on these too, and someone must take it off.
    const problem =
      service.deleting || !service.isLoadBalancer ? undefined : leftToAnotherController(service);
    return problem && { ...problem, belongsToAnother: true };
  }

  async reconcile(pass: Pass): Promise<PassResult> {
    const cache = this.#cache;
    cache.latestServices = pass.services;
    if (isTargetsKey(pass.key)) return reconcilePodTargets(this.#client, cache, pass);
    if (pass.key === USAGE_KEY) return { usage: this.#sharedUsage(pass) };
    if (pass.key === DRIFT_KEY) return this.#driftChecker.startRound(pass).then(() => ({}));
    const { timesRoomFreed } = cache;
    try {
      if (pass.key !== ORPHANS_KEY) return await this.#reconcileServices(pass);
      return await this.#garbageCollector.reconcile(pass);
    } finally {
      pass.enqueue(USAGE_KEY);
      if (cache.timesRoomFreed !== timesRoomFreed) {
        for (const { service } of [...this.#awaitingRoom.values()].sort(oldestFirst))
          pass.enqueue(service.uid);
      }
    }
  }

  #sharedUsage(state: PassState): LimitUsage[] {
    const cache = this.#cache;
    const input = { ...cache.clusterInput(state), ...cache.region() };
    return sharedUsage(
      input,
      backendsOf(selectNodes(state.nodes, {}), cache.instances, input.groups).groupIds,
    );
  }

  async #reconcileServices(pass: Pass): Promise<PassResult> {
    const cache = this.#cache;
    const { clock } = cache;
    this.#awaitingRoom.delete(pass.key);
    const notices: Notice[] = [];
    let usage: LimitUsage[] | undefined;
    let requeueAtMs = Infinity;
    for (const work of pass.work) {
      const observer = new ServiceObserver(cache, pass, work, cache.serviceCacheOf(work));
      this.#driftChecker.track(observer);
      const reconciler = new ServiceReconciler(this.#client, cache, pass, observer);
      const requeueAfterMs = await reconciler.reconcile().finally(() => {
        observer.serviceCache.pods.awaitsRoom = reconciler.awaitsChange;
        if (hasPodTargets(work.service, cache)) pass.enqueue(targetsKeyOf(work.service));
      });
      if (reconciler.awaitsChange) this.#awaitingRoom.set(pass.key, work);
      usage = work.intent === "remove" ? [] : observer.usage();
      requeueAtMs = Math.min(requeueAtMs, clock.nowMs() + (requeueAfterMs ?? Infinity));
      // If the instances were not read, every node would be reported as missing.
      if (work.intent === "remove" || !observer.serviceCache.lastRead) continue;
      const backends = observer.backends();
      notices.push(...backends.notices);
      requeueAtMs = Math.min(requeueAtMs, cache.instances.nextRetryAtMs([...backends.instanceIds]));
    }
    return {
      notices,
      usage,
      requeueAfterMs: requeueAtMs === Infinity ? undefined : Math.max(0, requeueAtMs - clock.nowMs()),
    };
  }

  async preview(state: PassState): Promise<Preview> {
    const cache = this.#cache;
    cache.latestServices = state.services;
    if (state.key === ORPHANS_KEY) return this.#garbageCollector.preview(state);
    const previews = await Promise.all(
      state.work.map((work) =>
        previewService(new ServiceObserver(cache, state, work, new ServiceCache(cache.clock))),
      ),
    );
    return {
      writes: previews.flatMap(({ writes }) => writes),
      objections: previews.flatMap(({ objections }) => objections),
      notices: previews.flatMap(({ notices }) => notices),
    };
  }
}
