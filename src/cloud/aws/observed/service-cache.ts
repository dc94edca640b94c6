import type { Failure } from "../../../model/failure.ts";
import type { StringMap } from "../../../model/objects.ts";
import type { Service } from "../../../model/service.ts";
import { type Clock, MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import { type AwsCallError, hasCode } from "../client/call-error.ts";
import type { Write } from "../plan/writes.ts";
import { PodCache } from "../pod-targets/pod-cache.ts";
import type { LoadBalancerSettings } from "../rules/settings.ts";
import type { AwsVerdict } from "../rules/verdict.ts";
import type { ServiceResources } from "./resources.ts";
import { MAX_READ_LAG_MS } from "./security-group-cache.ts";

/** Not a failure: it does not count as a try, and a Service that has an address stays Ready. */
export interface Waiting {
  readonly kind: "waiting";
  readonly waitingFor: string;
  readonly requeueAfterMs: number;
}

export interface Failed {
  readonly kind: "failed";
  readonly failure: Failure;
}

/** How long a write that got no answer may still take effect. */
export const UNCONFIRMED_MS = 20 * SECOND_MS;
/** How long after a create other calls may answer that the resource does not exist. */
export const NOT_FOUND_AFTER_CREATE_MS = MINUTE_MS;
/** A deleted load balancer keeps its security groups and target groups in use for a time between these. */
const MIN_RELEASE_MS = 5 * SECOND_MS;
export const MAX_RELEASE_MS = 10 * MINUTE_MS;
const MAX_POLL_MS = 15 * SECOND_MS;
const NOT_FOUND_CODES = [
  "LoadBalancerNotFound",
  "TargetGroupNotFound",
  "ListenerNotFound",
  "InvalidGroup.NotFound",
  "InvalidSecurityGroup",
];

/** What Weir knows of one Service's resources between reconciles. AWS's reads lag behind its writes. */
export class ServiceCache {
  /** The last read, updated by each write since. Undefined until the first read. */
  resources: ServiceResources | undefined;
  /** When and for which settings `resources` was read. Undefined once it must be read again. */
  lastRead: { readonly settings: LoadBalancerSettings; readonly atMs: number } | undefined;
  /** A read that began before this cannot show the last write. */
  writtenUntilMs = -Infinity;
  /** A read that began before this is out of date, through no write of this Service's. */
  staleBeforeMs = -Infinity;
  /** Until this time, a write that got no answer may still take effect. */
  unconfirmedUntilMs = -Infinity;
  /** What the drift check has read since the last pass. Without `resources`, its reads failed. */
  driftCheck:
    | {
        readonly resources: ServiceResources | undefined;
        readonly settings: LoadBalancerSettings;
        readonly startedAtMs: number;
      }
    | undefined;
  /** The last verdict, with the Service and the load balancer's tags that it was for. */
  judged:
    | { readonly service: Service; readonly tags: StringMap | undefined; readonly verdict: AwsVerdict }
    | undefined;
  wasRefused = false;
  /** The Service as it was when this or an earlier leader last found it ready. Undefined once a plan has had to repair it. */
  readyAs: Service | undefined;
  /** The rest of its plan, kept from one pass to the next, so that other Services do not take the room that it needs. */
  plannedWrites: readonly Write[] = [];
  /** The same for the narrowing or maintenance that is under way. */
  maintenanceWrites: readonly Write[] = [];
  /** Since when it has had a rule that admits an excluded source. */
  narrowingSinceMs: number | undefined;
  /** As JSON. They are not sent again before the Service's next try. */
  readonly refusedWrites = new Set<string>();
  readonly pods: PodCache;
  readonly #clock: Clock;
  /** When each resource that no read has shown yet was created, by id. */
  readonly #unseen = new Map<string, number>();
  #createdAtMs = -Infinity;
  #progressAtMs: number;

  constructor(clock: Clock) {
    this.pods = new PodCache(clock);
    this.#clock = clock;
    this.#progressAtMs = clock.nowMs();
  }

  recordCreated(id: string): void {
    this.#createdAtMs = this.#clock.nowMs();
    this.#unseen.set(id, this.#createdAtMs);
  }

  unsentWrites(): readonly Write[] {
    const { plannedWrites, maintenanceWrites } = this;
    return maintenanceWrites.length > 0 ? [...plannedWrites, ...maintenanceWrites] : plannedWrites;
  }

  recordApplied(write: Write): void {
    this.plannedWrites = this.plannedWrites.filter((other) => other !== write);
    this.maintenanceWrites = this.maintenanceWrites.filter((other) => other !== write);
    this.#progressAtMs = this.#clock.nowMs();
  }

  /** Whether a read shows all that Weir created. Planning from one that does not would create it twice. */
  confirmCreated(isSeen: (id: string) => boolean): boolean {
    for (const id of this.#unseen.keys()) if (isSeen(id) || !this.isUnseen(id)) this.#unseen.delete(id);
    return this.#unseen.size === 0;
  }

  isUnseen(id: string): boolean {
    return this.#clock.nowMs() <= (this.#unseen.get(id) ?? -Infinity) + MAX_READ_LAG_MS;
  }

  /** The interval grows with the time since the last successful write. */
  poll(waitingFor: string, minMs = SECOND_MS): Waiting {
    const requeueAfterMs = Math.min(MAX_POLL_MS, minMs + (this.#clock.nowMs() - this.#progressAtMs) / 2);
    return { kind: "waiting", waitingFor, requeueAfterMs };
  }

  /** Invalidates what the failed call may have changed, and tells a real failure from AWS's eventual consistency. */
  recordFailure(error: AwsCallError): Waiting | Failed {
    const { failure } = error;
    const nowMs = this.#clock.nowMs();
    if (failure.class === "throttle") return { kind: "failed", failure };
    if (hasCode(error, ...NOT_FOUND_CODES) && nowMs < this.#createdAtMs + NOT_FOUND_AFTER_CREATE_MS) {
      return this.poll("AWS to accept what was just created");
    }
    this.lastRead = undefined;
    this.writtenUntilMs = nowMs + 1;
    if (error.mayHaveLanded) {
      this.unconfirmedUntilMs = nowMs + UNCONFIRMED_MS;
      return { kind: "failed", failure: { ...failure, retryAfterMs: UNCONFIRMED_MS } };
    }
    return isStillInUse(failure) && nowMs < this.#progressAtMs + MAX_RELEASE_MS
      ? this.poll("AWS to release what the load balancer used", MIN_RELEASE_MS)
      : { kind: "failed", failure };
  }
}

function isStillInUse(failure: Failure): boolean {
  return failure.class === "transient" && ["DependencyViolation", "ResourceInUse"].includes(failure.code);
}
