import {
  type Cluster,
  type ConfigMapObject,
  type EventObject,
  fullNameOf,
  type LeaseObject,
  type ObjectByKind,
  WATCH_SECONDS,
  type WatchEvent,
  type WatchedKind,
} from "../../kube/port.ts";
import type {
  EndpointSliceObject,
  NodeObject,
  ObjectMeta,
  PodObject,
  ServiceObject,
} from "../../model/objects.ts";
import { type Clock, SECOND_MS } from "../../runtime/clock.ts";
import { type Random, randomUuid } from "../../runtime/random.ts";
import { admitService, admitStatus, nodePortsOf } from "./service-defaults.ts";
import { type SharedState, Store } from "./store.ts";

/** A Kubernetes API server in memory. Stored objects are shared, never copied: do not change one in place. */
export class MemoryCluster {
  /** Of the `kube-system` namespace. */
  readonly uid: string;
  /** What a controller is given. The other members are for whoever plays the user. */
  readonly port: Cluster;
  readonly services: Store<ServiceObject>;
  readonly nodes: Store<NodeObject>;
  /** Only those that were given labels. An object can be in any namespace. */
  readonly namespaces: Store<ObjectByKind["namespaces"]>;
  readonly endpointSlices: Store<EndpointSliceObject>;
  readonly pods: Store<PodObject>;
  readonly leases: Store<LeaseObject>;
  readonly configMaps: Store<ConfigMapObject>;
  readonly events: Store<EventObject>;
  readonly #shared: SharedState;
  readonly #nodePortOwners = new Map<number, string>();
  readonly #openWatches = new Set<(error: Error) => void>();

  constructor({ clock, random }: { readonly clock: Clock; readonly random: Random }) {
    this.#shared = { clock, random, revision: 1 };
    this.uid = randomUuid(random);
    this.services = new Store("services", this.#shared);
    this.nodes = new Store("nodes", this.#shared);
    this.namespaces = new Store("namespaces", this.#shared);
    this.endpointSlices = new Store("endpointslices", this.#shared);
    this.pods = new Store("pods", this.#shared);
    this.leases = new Store("leases", this.#shared);
    this.configMaps = new Store("configmaps", this.#shared);
    this.events = new Store("events", this.#shared);
    this.port = this.#openPort();
  }

  /** Creates or replaces. As with `kubectl apply`, finalizers stay unless the manifest lists its own. */
  applyService(manifest: ServiceObject): ServiceObject {
    const fullName = `${manifest.metadata.namespace || "default"}/${manifest.metadata.name}`;
    const old = this.services.get(fullName);
    const finalizers = manifest.metadata.finalizers ?? old?.metadata.finalizers;
    const metadata = { ...manifest.metadata, ...(finalizers && { finalizers }) };
    const service = admitService({ ...manifest, metadata }, old, (port) => this.#isTaken(port, fullName));
    for (const port of nodePortsOf(service.spec)) this.#nodePortOwners.set(port, fullName);
    return old ? this.services.update(service) : this.services.create(service);
  }

  applyNode(node: NodeObject): NodeObject {
    return this.nodes.apply(node);
  }

  /** Cuts every watch and forgets the history that would let one resume. */
  restart(): void {
    this.services.compact();
    this.nodes.compact();
    this.pods.compact();
    this.namespaces.compact();
    this.endpointSlices.compact();
    for (const cut of this.#openWatches) cut(new Error("connection reset"));
  }

  #isTaken(nodePort: number, asker: string): boolean {
    const owner = this.#nodePortOwners.get(nodePort);
    const service = owner === undefined || owner === asker ? undefined : this.services.get(owner);
    return service !== undefined && nodePortsOf(service.spec).includes(nodePort);
  }

  #openPort(): Cluster {
    const { services, leases, configMaps, events } = this;
    const watched: { [K in WatchedKind]: Store<ObjectByKind[K]> } = {
      services,
      nodes: this.nodes,
      namespaces: this.namespaces,
      pods: this.pods,
      endpointslices: this.endpointSlices,
    };
    return {
      namespaceUid: (_name, signal) => answer(signal, () => this.uid),
      list: (kind, signal) => answer(signal, () => watched[kind].list()),
      watch: (kind, version, onEvent, signal) => this.#watch(watched[kind], version, onEvent, signal),
      getService: (name, signal) => answer(signal, () => services.get(fullNameOf(name))),
      patchService: (seen, { finalizers, status }, signal) =>
        answer(signal, () => {
          const service = services.requireAsSeen(seen);
          return services.update({
            ...service,
            ...(finalizers && { metadata: { ...service.metadata, finalizers } }),
            ...(status && { status: admitStatus(service, status) }),
          });
        }),
      patchPodConditions: (seen, conditions, signal) =>
        answer(signal, () => this.pods.update({ ...this.pods.requireAsSeen(seen), status: { conditions } })),
      getLease: (name, signal) => answer(signal, () => leases.get(fullNameOf(name))),
      putLease: (lease, signal) => answer(signal, () => put(leases, lease)),
      getConfigMap: (name, signal) => answer(signal, () => configMaps.get(fullNameOf(name))),
      putConfigMap: (configMap, signal) => answer(signal, () => put(configMaps, configMap)),
      createEvent: (event, signal) => answer(signal, () => void events.create(event)),
      patchEvent: (event, signal) => answer(signal, () => void events.update(event)),
    };
  }

  #watch<T extends { readonly metadata: ObjectMeta }>(
    store: Store<T>,
    version: string,
    onEvent: (event: WatchEvent<T>) => void,
    signal: AbortSignal,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      // Delivered asynchronously: a real server never notifies a watcher inside the writer's call.
      const deliver = (event: WatchEvent<T>): void =>
        void Promise.resolve().then(() => signal.aborted || onEvent(event));
      const unsubscribe = store.subscribe(version, deliver);
      const close = (): void => {
        unsubscribe();
        cancelTimeout();
        signal.removeEventListener("abort", onAbort);
        this.#openWatches.delete(cut);
      };
      const cut = (error: unknown): void => {
        close();
        reject(error);
      };
      const onAbort = (): void => cut(signal.reason);
      const cancelTimeout = this.#shared.clock.after(WATCH_SECONDS * SECOND_MS, () => {
        deliver({ type: "BOOKMARK", resourceVersion: String(this.#shared.revision) });
        close();
        resolve();
      });
      signal.addEventListener("abort", onAbort);
      this.#openWatches.add(cut);
    });
  }
}

async function answer<T>(signal: AbortSignal, work: () => T): Promise<T> {
  signal.throwIfAborted();
  return work();
}

function put<T extends { readonly metadata: ObjectMeta }>(store: Store<T>, object: T): T {
  if (object.metadata.resourceVersion === undefined) return store.create(object);
  store.requireAsSeen(object.metadata);
  return store.update(object);
}
