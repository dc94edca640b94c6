import { isDeepStrictEqual } from "node:util";
import { Informer } from "../kube/informer.ts";
import { OnDemandInformer } from "../kube/on-demand-informer.ts";
import { type Cluster, hasStatus } from "../kube/port.ts";
import { FailureError } from "../model/failure.ts";
import { type Node, nodeFrom } from "../model/node.ts";
import type { NodeObject, ServiceObject, StringMap } from "../model/objects.ts";
import { type GatedPod, type GateStatus, READINESS_GATE } from "../model/pod.ts";
import { type Service, serviceFrom } from "../model/service.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { EGRESS_CONFIG_MAP } from "./egress.ts";
import { EndpointsView } from "./endpoints-view.ts";
import { clusterFailure, isClusterRefusal, permissionFailure } from "./failures.ts";
import type { PassState } from "./provider.ts";

const FOR_THE_GATE = `the readiness gate ${READINESS_GATE}`;

export interface ViewListener {
  /** Any change to the Service, including its status and its deletion. */
  onService(fullName: string): void;
  /** Only changes that a load balancer could care about: no heartbeat, and no readiness. */
  onNodes(): void;
  /** Called only after some pass has read the labels of a namespace. */
  onNamespaces?(): void;
  /** Called only after some pass has read endpoints. */
  onEndpoints?(serviceName: string): void;
}

type ClusterSnapshot = Omit<PassState, "key" | "cluster" | "placements" | "work" | "resync">;

/** The cluster's Services and nodes as Providers see them, kept current by watches. */
export class ClusterView {
  readonly serviceInformer: Informer<"services">;
  readonly endpoints: EndpointsView;
  readonly #nodeInformer: Informer<"nodes">;
  readonly #namespaceInformer: OnDemandInformer<"namespaces">;
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  readonly #services = new Map<string, Service>();
  readonly #nodes = new Map<string, Node>();
  readonly #namespaceLabels = new Map<string, StringMap>();
  #serviceList: readonly Service[] | undefined;
  #nodeList: readonly Node[] | undefined;
  #listener: ViewListener | undefined;

  constructor(cluster: Cluster, runtime: Runtime, signal: AbortSignal) {
    this.serviceInformer = new Informer(cluster, "services", runtime, (name, object) =>
      this.#putService(name, object),
    );
    this.#nodeInformer = new Informer(cluster, "nodes", runtime, (name, object) =>
      this.#putNode(name, object),
    );
    this.endpoints = new EndpointsView(cluster, runtime, signal, (name) =>
      this.#listener?.onEndpoints?.(name),
    );
    this.#namespaceInformer = new OnDemandInformer(cluster, "namespaces", runtime, signal, (name, object) => {
      if (replace(this.#namespaceLabels, name, object && (object.metadata.labels ?? {})))
        this.#listener?.onNamespaces?.();
    });
    this.#cluster = cluster;
    this.#signal = signal;
  }

  /** Resolves once both informers have synced. */
  async sync(): Promise<void> {
    await Promise.all([this.serviceInformer.start(this.#signal), this.#nodeInformer.start(this.#signal)]);
  }

  listen(listener: ViewListener): void {
    this.#listener = listener;
  }

  service(fullName: string): Service | undefined {
    return this.#services.get(fullName);
  }

  node(name: string): Node | undefined {
    return this.#nodes.get(name);
  }

  services(): readonly Service[] {
    this.#serviceList ??= [...this.#services.values()];
    return this.#serviceList;
  }

  nodes(): readonly Node[] {
    this.#nodeList ??= [...this.#nodes.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    return this.#nodeList;
  }

  snapshot(): ClusterSnapshot {
    const signal = this.#signal;
    const fail = (error: unknown): never => this.#fail(error);
    return {
      services: this.services(),
      nodes: this.nodes(),
      signal,
      freshServices: () => this.serviceInformer.relist(signal).then(() => this.services(), fail),
      freshNodes: () => this.#nodeInformer.relist(signal).then(() => this.nodes(), fail),
      endpoints: ({ fullName }) =>
        this.#needing(
          "list and watch endpointslices.discovery.k8s.io",
          "this Service's endpoints",
          this.endpoints.of(fullName),
        ),
      gatedPods: ({ fullName }) =>
        this.#needing("list and watch pods", FOR_THE_GATE, this.endpoints.gatedPodsOf(fullName)),
      namespaceLabels: (name) =>
        this.#needing("list and watch namespaces", "this Service's namespace", this.#labelsOfNamespace(name)),
      hasPublishedEgress: () =>
        this.#cluster
          .getConfigMap(EGRESS_CONFIG_MAP, signal)
          .then(Boolean, (error) => (isClusterRefusal(error) ? false : fail(error))),
    };
  }

  setReadinessGate(pod: GatedPod, readiness: GateStatus, assertLeader: () => void): Promise<void> {
    return this.#needing(
      "patch pods/status",
      FOR_THE_GATE,
      this.endpoints.setReadinessGate(pod, readiness, assertLeader),
    );
  }

  /** Turns a 403 into a failure that names the permission. For calls whose permission start-up does not check. */
  #needing<T>(permission: string, neededFor: string, call: Promise<T>): Promise<T> {
    return call.catch((error: unknown) => {
      if (hasStatus(error, 403)) throw new FailureError(permissionFailure(permission, neededFor));
      return this.#fail(error);
    });
  }

  #fail(error: unknown): never {
    this.#signal.throwIfAborted();
    throw new FailureError(clusterFailure(error));
  }

  async #labelsOfNamespace(name: string): Promise<StringMap> {
    const informer = await this.#namespaceInformer.synced();
    // A Service can show in its watch before its new namespace shows in this one.
    if (!this.#namespaceLabels.has(name)) await informer.relist(this.#signal);
    return this.#namespaceLabels.get(name) ?? {};
  }

  #putService(fullName: string, object: ServiceObject | undefined): void {
    if (replace(this.#services, fullName, object && serviceFrom(object))) this.#serviceList = undefined;
    this.#listener?.onService(fullName);
  }

  #putNode(name: string, object: NodeObject | undefined): void {
    if (!replace(this.#nodes, name, object && nodeFrom(object))) return;
    this.#nodeList = undefined;
    this.#listener?.onNodes();
  }
}

/**
 * Keeps the old value if the new one is equal, so that callers can compare by identity. Returns whether it
 * changed.
 */
function replace<T>(values: Map<string, T>, key: string, value: T | undefined): boolean {
  if (isDeepStrictEqual(values.get(key), value)) return false;
  if (value === undefined) values.delete(key);
  else values.set(key, value);
  return true;
}
