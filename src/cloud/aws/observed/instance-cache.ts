import pLimit from "p-limit";
import { countEach } from "../../../model/collections.ts";
import type { Failure } from "../../../model/failure.ts";
import type { Node } from "../../../model/node.ts";
import { BackoffMap } from "../../../reconcile/backoff.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Call } from "../client/client.ts";
import type { AwsConfig, ClusterTag } from "../rules/config.ts";
import { clusterTagOf } from "../rules/tags.ts";
import { readInstances } from "./read-ec2.ts";
import type { Instance } from "./resources.ts";

interface CachedInstance {
  /** Undefined if EC2 does not know it, or a balancer has just refused it. */
  readonly instance: Instance | undefined;
  readonly atMs: number;
}

/** As a permanent failure it is retried a few times, and after that only by the drift check. */
const NOT_RUNNING: Failure = {
  code: "InstanceNotRunning",
  class: "permanent",
  cause: "The instance is missing or stopped, or a load balancer refused it.",
  remedy: "Start the instance, or delete its Node.",
};

/** `aws:///ZONE/ID`, where the zone may be empty, or a bare id. */
export function instanceIdOf({ providerId }: Node): string | undefined {
  return /^(?:aws:\/\/(?:[^/]*\/)+)?(i-\w+)$/.exec(providerId ?? "")?.[1];
}

/** The nodes' instances, shared by all passes, and what they tell of the cluster. */
export class InstanceCache {
  vpcId: string | undefined;
  clusterTag: ClusterTag | undefined;
  readonly #clock: Clock;
  readonly #oneAtATime = pLimit(1);
  readonly #entries = new Map<string, CachedInstance>();
  /** Not cleared by a good read, since a load balancer may go on refusing an instance that is running. */
  readonly #backoff: BackoffMap;

  constructor(clock: Clock, { vpcId, clusterTag }: AwsConfig) {
    this.#clock = clock;
    // With no jitter, instances that went missing together are read again in one call.
    this.#backoff = new BackoffMap({ clock, random: () => 0 });
    this.vpcId = vpcId;
    this.clusterTag = clusterTag;
  }

  /** Reads the instances that are new, were last read before `notBeforeMs`, or are due for a retry. */
  refresh(call: Call, nodes: readonly Node[], notBeforeMs: number): Promise<void> {
    return this.#oneAtATime(async () => {
      const nowMs = this.#clock.nowMs();
      const ids = new Set(nodes.flatMap((node) => instanceIdOf(node) ?? []));
      const due = [...ids].filter((id) => {
        const cached = this.#entries.get(id);
        return !cached || cached.atMs < notBeforeMs || this.nextRetryAtMs([id]) <= nowMs;
      });
      if (due.length === 0) return;
      const found = new Map((await readInstances(call, due)).map((instance) => [instance.id, instance]));
      for (const id of due) this.#note(id, found.get(id));
      for (const [id, { atMs }] of this.#entries)
        if (!ids.has(id) && atMs < notBeforeMs) this.#entries.delete(id);
      this.#backoff.keepOnly((id) => this.#entries.has(id));
      this.#learn([...ids].flatMap((id) => this.instance(id) ?? []));
    });
  }

  instance(id: string): Instance | undefined {
    return this.#entries.get(id)?.instance;
  }

  /** A balancer refused it, so what was read of it no longer holds. */
  markRefused(id: string): void {
    this.#note(id, undefined);
  }

  /** When one of these, missing or stopped now, is worth reading again. Infinity if none is. */
  nextRetryAtMs(ids: readonly string[]): number {
    return this.#backoff.requeueAtMs(ids.filter((id) => !this.instance(id)?.isRunning));
  }

  #note(id: string, instance: Instance | undefined): void {
    this.#entries.set(id, { instance, atMs: this.#clock.nowMs() });
    if (!instance?.isRunning) this.#backoff.fail(id, NOT_RUNNING);
  }

  /** By majority, so that one odd node does not move the cluster. Once known, they stay. */
  #learn(instances: readonly Instance[]): void {
    this.vpcId ??= mostCommon(instances.flatMap(({ vpcId }) => vpcId ?? []));
    const tags = instances.flatMap(({ tags }) => clusterTagOf(tags) ?? []);
    const clusterId = mostCommon(tags.map(({ id }) => id));
    this.clusterTag ??= tags.find(({ id }) => id === clusterId);
  }
}

function mostCommon(values: readonly string[]): string | undefined {
  return [...countEach(values.toSorted())].sort(([, a], [, b]) => b - a)[0]?.[0];
}
