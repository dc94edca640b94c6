import type { Endpoint } from "../model/endpoint.ts";
import type { Failure, Problem } from "../model/failure.ts";
import type { Node } from "../model/node.ts";
import type { Ingress, StringMap } from "../model/objects.ts";
import type { Placement } from "../model/placement.ts";
import type { GatedPod, GateStatus } from "../model/pod.ts";
import type { Service } from "../model/service.ts";
import type { LimitUsage } from "../model/size-limit.ts";

/**
 * The loop's interface to a cloud. The loop owns finalizers, status, Events and retries; a Provider observes,
 * plans and applies. Each new leader creates a new Provider, so no cached state outlives the Lease.
 */
export interface Provider {
  /** The queue key of a Service. Passes for one key never overlap; different keys run concurrently. */
  keyOf(service: Service): string;
  /**
   * The key that gets a pass when this Service's endpoints change, or undefined if they do not matter. It may be
   * the Service's own key, or one that no Service has, whose passes then have no `work`. It is asked
   * after each edit and each pass of the Service, until its removal has ended. Does no I/O.
   */
  endpointsKeyOf?(service: Service, placement: Placement): string | undefined;
  /** A change to a Service's labels gives its key a pass. */
  readonly readsServiceLabels?: boolean;
  /** Keys that are reconciled even with no Service, such as for outbound rules or orphaned resources. */
  readonly staticKeys: readonly string[];
  /**
   * Why Weir must not touch this Service at all, or undefined if it may. Does no I/O. For a Service that is only
   * invalid, refuse it in a pass instead, where its source ranges can still narrow.
   */
  unsupported(service: Service): UnsupportedProblem | undefined;
  /**
   * Observes, plans, applies and reports. Throw a FailureError to fail the whole pass rather than one
   * Service, or an InputError to stop start-up on a set-up that Weir does not support.
   */
  reconcile(pass: Pass): Promise<PassResult>;
  /** Observes and plans, and changes nothing. */
  preview(state: PassState): Promise<Preview>;
}

export interface ClusterIdentity {
  readonly name: string;
  /** The UID of the `kube-system` namespace. */
  readonly uid: string;
}

/** What a pass should do for one Service. Its finalizer is already in place, except in a preview. */
export interface Work {
  readonly service: Service;
  readonly placement: Placement;
  readonly intent: "ensure" | "remove";
  /**
   * False while the Service is in backoff or parked. The Provider then leaves its cloud resources as they
   * are, except for narrowed source ranges and node changes, and need not report an outcome.
   */
  readonly due: boolean;
  /** It had its finalizer when this leader first saw it, so the cloud may hold resources that this leader did not make. */
  readonly inherited: boolean;
  /** Its condition says that this revision was provisioned. If not, the cloud may still show an edit that failed. */
  readonly provisioned: boolean;
  /** Aborts when the intent is out of date, as after a deletion. No create may start after that. */
  readonly withdrawn: AbortSignal;
}

/** The cluster as it was when the pass began. */
export interface PassState {
  readonly key: string;
  readonly cluster: ClusterIdentity;
  /** The placements that this controller serves. It writes nothing for any other. */
  readonly placements: readonly Placement[];
  /** Oldest Service first. */
  readonly work: readonly Work[];
  /** Every Service in the cluster, served or not. An unchanged Service keeps its object identity. */
  readonly services: readonly Service[];
  /** Every node, including excluded ones. The array keeps its identity until a node changes. */
  readonly nodes: readonly Node[];
  /** True on the periodic check for drift: read the cloud again instead of using a cache. */
  readonly resync: boolean;
  /** When the last such check fell due. A pass can start long after, and any read since then is fresh enough for it. */
  readonly lastResyncAtMs?: number;
  /** Aborts on shutdown and when the Lease is lost. */
  readonly signal: AbortSignal;
  /** These two list from the API server. Call them before a removal, in case the watch is stale. */
  freshNodes(): Promise<readonly Node[]>;
  freshServices(): Promise<readonly Service[]>;
  /**
   * The Service's endpoints as they are now, for a Service that has an `endpointsKeyOf`. The array keeps its
   * identity until they change. Rejects with a FailureError while EndpointSlices cannot be listed.
   */
  endpoints(service: Service): Promise<readonly Endpoint[]>;
  /**
   * Those of the Service's pods that are not ready and declare Weir's readiness gate. A change to one counts as a
   * change of the endpoints. Rejects with a FailureError while pods cannot be listed.
   */
  gatedPods(service: Service): Promise<readonly GatedPod[]>;
  /**
   * The first call starts a watch, after which a change to any namespace's labels gives every key a pass. Rejects
   * with a FailureError while namespaces cannot be listed.
   */
  namespaceLabels(name: string): Promise<StringMap>;
  /** Whether any leader has written the egress ConfigMap, which shows that outbound rules were in force before. */
  hasPublishedEgress(): Promise<boolean>;
}

export interface Pass extends PassState {
  /** Throws if the Lease may have expired. Call it after any wait, just before sending a write. */
  assertLeader(): void;
  /** False once the Service was edited or withdrawn. Another pass is then already queued. */
  isCurrent(work: Work): boolean;
  /** As `Work.inherited`, for any Service that Weir serves. */
  isInherited(service: Service): boolean;
  /** Whether a Service, a node or an endpoint has changed since the pass began. The next pass starts when this one ends. */
  hasChangesWaiting(): boolean;
  /** Sets the condition of the pod's gate, unless that is True already. Rejects with a FailureError. */
  setReadinessGate(pod: GatedPod, readiness: GateStatus): Promise<void>;
  /** Takes effect at once, so one Service's address does not wait for the rest of the pass. */
  report(work: Work, outcome: Outcome): void;
  /**
   * Asks for a pass of another key now, or as soon as its running pass has ended. A key with no Service stays
   * in the queue for as long as its passes give notices, ask to be requeued or fail.
   */
  enqueue(key: string): void;
  /**
   * Call it after deleting a resource that counts toward a quota. `lacksIt` tells whether a Service's last failure was
   * for that quota. The oldest such Service is tried at once, whatever its backoff.
   */
  releaseQuota(lacksIt: (failure: Failure, service: Service) => boolean): void;
}

/** `ingress` replaces the published addresses; left out, they stay. Warnings become Events, once each. */
export type Outcome =
  | { readonly kind: "ready"; readonly ingress: readonly Ingress[]; readonly warnings?: readonly Problem[] }
  | { readonly kind: "pending"; readonly waitingFor: string; readonly ingress?: readonly Ingress[] }
  | {
      readonly kind: "failed";
      readonly failure: Failure;
      readonly ingress?: readonly Ingress[];
      readonly warnings?: readonly Problem[];
    }
  | { readonly kind: "removed" };

/** A warning that belongs to no one Service. It becomes an Event on the node, or else on the cluster. */
export interface Notice extends Problem {
  readonly node?: string;
}

export interface PassResult {
  /** Run another pass after this long even if nothing changes, because work is still in progress. */
  readonly requeueAfterMs?: number;
  /** Every notice that applies now. The loop reports the new ones. */
  readonly notices?: readonly Notice[];
  /** What this key's resources use of the cloud's size limits. The loop exposes it, and warns near a limit. */
  readonly usage?: readonly LimitUsage[];
  /** The cluster's outbound addresses, for allow-lists: comma-joined, by outbound rule. */
  readonly egress?: StringMap;
}

export interface PlannedWrite {
  readonly action: "create" | "update" | "delete";
  /** Such as `load balancer my-group/kubernetes`. */
  readonly resource: string;
  /** Each starts with `+ `, `- ` or `~ `. */
  readonly changes: readonly string[];
}

export interface Preview {
  readonly writes: readonly PlannedWrite[];
  /** Settings that Weir would not honour, refusals, and another cluster's tags. Any one fails the dry run. */
  readonly objections: readonly (Problem & { readonly subject: string })[];
  /** Printed, but they do not fail the dry run. */
  readonly notices: readonly Notice[];
}

export interface UnsupportedProblem extends Problem {
  /** The stock controller leaves the Service alone too, so it does not stand in the way of a take-over. */
  readonly belongsToAnother?: boolean;
}
