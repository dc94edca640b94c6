import { setMaxListeners } from "node:events";
import { retryWithBackoff } from "../kube/backoff.ts";
import { LeaderElector, type Leadership } from "../kube/leader-election.ts";
import type { Cluster, ObjectName } from "../kube/port.ts";
import type { Node } from "../model/node.ts";
import type { Placement } from "../model/placement.ts";
import { MINUTE_MS } from "../runtime/clock.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { ClusterView } from "./cluster-view.ts";
import { Loop, type PendingRetry } from "./loop.ts";
import { type ControllerStatus, defineMetrics, type LoopMetrics } from "./metrics.ts";
import type { ClusterIdentity, Provider } from "./provider.ts";

/**
 * One for the whole cluster, wherever and however Weir is installed: every controller serves Weir's class, so
 * any two would otherwise write to the same Services.
 */
export const LEASE: ObjectName = { namespace: "kube-system", name: "weir-controller" };

const MAX_TRIES_ONCE = 5;
const MAX_WAIT_ONCE_MS = 2 * MINUTE_MS;

/** The dependencies of one replica. Replicas share only what is behind `cluster` and the Provider. */
export interface ControllerParts {
  readonly runtime: Runtime;
  readonly cluster: Cluster;
  readonly clusterName: string;
  readonly claimUnclassed: boolean;
  /** Given the cluster's nodes, for what the configuration leaves out. Throws InputError to stop start-up. */
  createProvider(nodes: readonly Node[]): Provider;
}

export function placementsOf({ claimUnclassed }: ControllerParts): Placement[] {
  return claimUnclassed ? ["own", "stock"] : ["own"];
}

/** Resolves once Services and nodes are listed, and watches them until the signal aborts. */
export async function observeCluster(
  { cluster, runtime, clusterName }: ControllerParts,
  signal: AbortSignal,
): Promise<{ view: ClusterView; identity: ClusterIdentity }> {
  // Every call and wait of every pass listens to it.
  setMaxListeners(0, signal);
  const uid = await retryWithBackoff("read kube-system", runtime, signal, () =>
    cluster.namespaceUid("kube-system", signal),
  );
  const view = new ClusterView(cluster, runtime, signal);
  await view.sync();
  return { view, identity: { name: clusterName, uid } };
}

/** One replica. It stands by, and runs a new Loop each time that it becomes the leader. */
export class Controller {
  readonly #parts: ControllerParts;
  readonly #elector: LeaderElector;
  readonly #metrics: LoopMetrics;
  #leadership: Leadership | undefined;
  #loop: Loop | undefined;

  /** `identity` must be unique to this process. */
  constructor(parts: ControllerParts, identity: string) {
    const serves = `cluster=${parts.clusterName},unclassed=${parts.claimUnclassed}`;
    this.#parts = parts;
    this.#elector = new LeaderElector(parts.cluster, parts.runtime, { lease: LEASE, identity, serves });
    this.#metrics = defineMetrics(
      parts.runtime.metrics,
      () => this.isLeader(),
      () => this.status(),
    );
  }

  /** Runs until the signal aborts, then releases the Lease. Rejects with an InputError if it cannot start. */
  run(signal: AbortSignal): Promise<void> {
    return this.#elector.run((leadership) => this.#lead(leadership), signal);
  }

  isLeader(): boolean {
    return this.#leadership?.signal.aborted === false;
  }

  leaseHolder(): string | undefined {
    return this.#elector.holder();
  }

  /** A standby is ready too; otherwise a rolling update would stall on it. */
  isReady(): boolean {
    return this.#elector.isConnected() && (!this.isLeader() || this.#loop !== undefined);
  }

  /** Whether it leads and has nothing left to do except retry permanent failures. */
  isSettled(): boolean {
    return (
      this.isLeader() && this.#loop?.busy(Infinity) === false && this.pendingRetries().every(isPermanent)
    );
  }

  /** Whether `--once` should stop: it is settled, or only long waits and repeated failures remain. */
  isRunComplete(): boolean {
    const givenUp = (pending: PendingRetry): boolean =>
      isPermanent(pending) || pending.retry.tries >= MAX_TRIES_ONCE;
    return (
      this.isLeader() && this.#loop?.busy(MAX_WAIT_ONCE_MS) === false && this.pendingRetries().every(givenUp)
    );
  }

  pendingRetries(): PendingRetry[] {
    return this.#loop?.pendingRetries() ?? [];
  }

  status(): ControllerStatus | undefined {
    return this.#loop?.status();
  }

  async #lead(leadership: Leadership): Promise<void> {
    const parts = this.#parts;
    this.#leadership = leadership;
    try {
      // A new leader lists again, because a standby's cache could be older than the last leader's writes.
      const observed = await observeCluster(parts, leadership.signal);
      const provider = parts.createProvider(observed.view.nodes());
      const placements = placementsOf(parts);
      this.#loop = new Loop({
        ...parts,
        ...observed,
        placements,
        provider,
        leadership,
        metrics: this.#metrics,
      });
      await this.#loop.run();
    } catch (error) {
      if (error !== leadership.signal.reason) throw error;
    } finally {
      this.#loop = undefined;
    }
  }
}

function isPermanent({ retry }: PendingRetry): boolean {
  return retry.failure.class === "permanent";
}
