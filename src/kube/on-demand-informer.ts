import type { Runtime } from "../runtime/runtime.ts";
import { Informer } from "./informer.ts";
import type { Cluster, ObjectByKind, WatchedKind } from "./port.ts";

interface RunningInformer<K extends WatchedKind> {
  readonly synced: Promise<Informer<K>>;
  readonly stop: AbortController;
}

/** An Informer for a kind that most clusters never need. It starts when it is first read, and can be stopped. */
export class OnDemandInformer<K extends WatchedKind> {
  readonly #newInformer: () => Informer<K>;
  readonly #signal: AbortSignal;
  #run: RunningInformer<K> | undefined;

  constructor(
    cluster: Cluster,
    kind: K,
    runtime: Runtime,
    signal: AbortSignal,
    onChange: (fullName: string, object: ObjectByKind[K] | undefined) => void,
  ) {
    this.#newInformer = () => new Informer(cluster, kind, runtime, onChange);
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#run?.stop.abort(signal.reason));
  }

  /** Rejects if the first list fails, so that the caller can report why. The next call lists again. */
  async synced(): Promise<Informer<K>> {
    for (;;) {
      this.#signal.throwIfAborted();
      this.#run ??= this.#start();
      const run = this.#run;
      try {
        const informer = await run.synced;
        if (run === this.#run) return informer;
      } catch (error) {
        if (run === this.#run) this.#run = undefined;
        if (!run.stop.signal.aborted) throw error;
      }
    }
  }

  stop(): void {
    this.#run?.stop.abort();
    this.#run = undefined;
  }

  #start(): RunningInformer<K> {
    const stop = new AbortController();
    const informer = this.#newInformer();
    const synced = informer.relist(stop.signal).then(() => {
      informer.watch(stop.signal);
      return informer;
    });
    return { synced, stop };
  }
}
