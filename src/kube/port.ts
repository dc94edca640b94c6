import type {
  Condition,
  EndpointSliceObject,
  NodeObject,
  ObjectMeta,
  PodObject,
  ServiceObject,
  StringMap,
} from "../model/objects.ts";

export interface ObjectByKind {
  readonly services: ServiceObject;
  readonly nodes: NodeObject;
  readonly namespaces: { readonly metadata: ObjectMeta };
  readonly endpointslices: EndpointSliceObject;
  readonly pods: PodObject;
}
export type WatchedKind = keyof ObjectByKind;

export interface ObjectList<T> {
  readonly items: readonly T[];
  readonly resourceVersion: string;
}

export type WatchEvent<T> =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED"; readonly object: T }
  | { readonly type: "BOOKMARK"; readonly resourceVersion: string };

export type ServiceStatus = NonNullable<ServiceObject["status"]>;

/** What is left out stays as it is. */
export interface ServicePatch {
  readonly finalizers?: readonly string[];
  readonly status?: ServiceStatus;
}

export interface ObjectName {
  readonly namespace: string;
  readonly name: string;
}

export interface LeaseObject {
  readonly metadata: ObjectMeta & ObjectName;
  readonly spec: {
    readonly holderIdentity?: string;
    readonly leaseDurationSeconds?: number;
    /** RFC 3339 with six fraction digits; the server refuses any other number. */
    readonly acquireTime?: string;
    readonly renewTime?: string;
    readonly leaseTransitions?: number;
  };
}

export interface EventSubject {
  readonly kind: "Service" | "Node" | "Namespace";
  readonly namespace?: string;
  readonly name: string;
  readonly uid?: string;
}

export interface EventObject {
  readonly metadata: ObjectName;
  readonly involvedObject: EventSubject;
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  readonly count: number;
  readonly firstTimestamp: string;
  readonly lastTimestamp: string;
  readonly source: { readonly component: string };
}

export interface ConfigMapObject {
  readonly metadata: ObjectMeta & ObjectName;
  readonly data?: StringMap;
}

/** The API server asks a watch to end after this long, so a longer silence is a dead connection. */
export const WATCH_SECONDS = 60;

/**
 * Every call that Weir makes to Kubernetes. A refusal rejects with a ClusterError. Any other rejection means that no
 * answer came, and a write may then still have had its effect.
 */
export interface Cluster {
  namespaceUid(name: string, signal: AbortSignal): Promise<string>;
  /** Lists all namespaces with a consistent read. It never returns a partial list. */
  list<K extends WatchedKind>(kind: K, signal: AbortSignal): Promise<ObjectList<ObjectByKind[K]>>;
  /** Resolves when the server ends the watch. Rejects with 410 if `resourceVersion` is too old. */
  watch<K extends WatchedKind>(
    kind: K,
    resourceVersion: string,
    onEvent: (event: WatchEvent<ObjectByKind[K]>) => void,
    signal: AbortSignal,
  ): Promise<void>;
  getService(name: ObjectName, signal: AbortSignal): Promise<ServiceObject | undefined>;
  /** Atomic. Rejects with 409 unless the Service still has the UID and version in `seen`. */
  patchService(seen: ObjectMeta, patch: ServicePatch, signal: AbortSignal): Promise<ServiceObject>;
  /** Replaces the pod's conditions. Rejects with 409 unless it still has the UID and version in `seen`. */
  patchPodConditions(
    seen: ObjectMeta,
    conditions: readonly Condition[],
    signal: AbortSignal,
  ): Promise<PodObject>;
  getLease(name: ObjectName, signal: AbortSignal): Promise<LeaseObject | undefined>;
  /** Creates the Lease if it has no `resourceVersion`, or else replaces that version. Rejects with 409 on a race. */
  putLease(lease: LeaseObject, signal: AbortSignal): Promise<LeaseObject>;
  getConfigMap(name: ObjectName, signal: AbortSignal): Promise<ConfigMapObject | undefined>;
  /** As `putLease`. */
  putConfigMap(configMap: ConfigMapObject, signal: AbortSignal): Promise<ConfigMapObject>;
  createEvent(event: EventObject, signal: AbortSignal): Promise<void>;
  /** Gives 404 once the Event has expired. */
  patchEvent(event: EventObject, signal: AbortSignal): Promise<void>;
}

export class ClusterError extends Error {
  /** The HTTP status code. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.name = "ClusterError";
    this.status = status;
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ClusterError && statuses.includes(error.status);
}

/** `namespace/name`, or the bare name of a node. */
export function fullNameOf({ namespace, name }: Pick<ObjectMeta, "namespace" | "name">): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** To the second, as the API server stores it. */
export function timestamp(atMs: number): string {
  return `${new Date(atMs).toISOString().slice(0, 19)}Z`;
}
