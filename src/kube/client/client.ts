import type { ObjectMeta, ServiceObject } from "../../model/objects.ts";
import {
  type Cluster,
  ClusterError,
  hasStatus,
  type ObjectByKind,
  type ObjectList,
  type ObjectName,
  WATCH_SECONDS,
  type WatchEvent,
  type WatchedKind,
} from "../port.ts";
import type { Connection } from "./connection.ts";
import { TRIM } from "./trim.ts";

/** Small, because a page is held whole until it is trimmed. */
const PAGE_SIZE = 100;
const CORE = "/api/v1";
const COORDINATION = "/apis/coordination.k8s.io/v1";
const WATCHED_PATHS: Readonly<Record<WatchedKind, string>> = {
  services: `${CORE}/services`,
  nodes: `${CORE}/nodes`,
  namespaces: `${CORE}/namespaces`,
  pods: `${CORE}/pods`,
  endpointslices: "/apis/discovery.k8s.io/v1/endpointslices",
};

interface Page<T> {
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
  readonly items: readonly T[];
}

type WireEvent<T> =
  | { readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK"; readonly object: T }
  | { readonly type: "ERROR"; readonly object: { readonly code: number; readonly message: string } };

function collection(group: string, resource: string, { namespace }: Pick<ObjectMeta, "namespace">): string {
  return `${group}/namespaces/${namespace}/${resource}`;
}

function item(group: string, resource: string, name: Pick<ObjectMeta, "namespace" | "name">): string {
  return `${collection(group, resource, name)}/${encodeURIComponent(name.name)}`;
}

/** The cluster port on a real API server. */
export function clusterClient(connection: Connection): Cluster {
  const find = <T>(
    group: string,
    resource: string,
    name: ObjectName,
    signal: AbortSignal,
  ): Promise<T | undefined> =>
    connection.call<T>("GET", item(group, resource, name), undefined, signal).catch((error: unknown) => {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    });
  const put = <T extends { metadata: ObjectMeta }>(
    group: string,
    resource: string,
    object: T,
    signal: AbortSignal,
  ): Promise<T> =>
    object.metadata.resourceVersion === undefined
      ? connection.call("POST", collection(group, resource, object.metadata), object, signal)
      : connection.call("PUT", item(group, resource, object.metadata), object, signal);

  return {
    async namespaceUid(name, signal) {
      type Namespace = { metadata: { uid: string } };
      return (await connection.call<Namespace>("GET", `${CORE}/namespaces/${name}`, undefined, signal))
        .metadata.uid;
    },
    list: (kind, signal) => list(connection, kind, signal),
    watch: (kind, version, onEvent, signal) => watch(connection, kind, version, onEvent, signal),
    async getService(name, signal) {
      const service = await find<ServiceObject>(CORE, "services", name, signal);
      return service && TRIM.services(service);
    },
    // Finalizers go through the status subresource, as in the stock controller, so Weir needs no permission
    // to change a spec.
    async patchService(seen, { finalizers, status }, signal) {
      const patch = {
        metadata: { uid: seen.uid, resourceVersion: seen.resourceVersion, finalizers },
        status: status && {
          loadBalancer: { ingress: status.loadBalancer?.ingress ?? [] },
          conditions: status.conditions ?? [],
        },
      };
      const path = `${item(CORE, "services", seen)}/status`;
      return TRIM.services(await connection.call("PATCH", path, patch, signal));
    },
    async patchPodConditions(seen, conditions, signal) {
      const patch = {
        metadata: { uid: seen.uid, resourceVersion: seen.resourceVersion },
        status: { conditions },
      };
      return TRIM.pods(await connection.call("PATCH", `${item(CORE, "pods", seen)}/status`, patch, signal));
    },
    getLease: (name, signal) => find(COORDINATION, "leases", name, signal),
    putLease: (lease, signal) => put(COORDINATION, "leases", lease, signal),
    getConfigMap: (name, signal) => find(CORE, "configmaps", name, signal),
    putConfigMap: (configMap, signal) => put(CORE, "configmaps", configMap, signal),
    async createEvent(event, signal) {
      const involvedObject = { apiVersion: "v1", ...event.involvedObject };
      await put(CORE, "events", { ...event, involvedObject }, signal);
    },
    async patchEvent({ metadata, message, count, lastTimestamp }, signal) {
      await connection.call(
        "PATCH",
        item(CORE, "events", metadata),
        { message, count, lastTimestamp },
        signal,
      );
    },
  };
}

/** With no `resourceVersion`, so that the server answers as of now and not from a cache that may lag. */
async function list<K extends WatchedKind>(
  connection: Connection,
  kind: K,
  signal: AbortSignal,
): Promise<ObjectList<ObjectByKind[K]>> {
  const items: ObjectByKind[K][] = [];
  for (let token = ""; ; ) {
    const query = `limit=${PAGE_SIZE}${token && `&continue=${encodeURIComponent(token)}`}`;
    const page = await connection.call<Page<ObjectByKind[K]>>(
      "GET",
      `${WATCHED_PATHS[kind]}?${query}`,
      undefined,
      signal,
    );
    items.push(...page.items.map(TRIM[kind]));
    if (!page.metadata.continue) return { items, resourceVersion: page.metadata.resourceVersion };
    token = page.metadata.continue;
  }
}

function watch<K extends WatchedKind>(
  connection: Connection,
  kind: K,
  version: string,
  onEvent: (event: WatchEvent<ObjectByKind[K]>) => void,
  signal: AbortSignal,
): Promise<void> {
  const query = `watch=true&allowWatchBookmarks=true&timeoutSeconds=${WATCH_SECONDS}&resourceVersion=${version}`;
  const onValue = ({ type, object }: WireEvent<ObjectByKind[K]>): void => {
    if (type === "ERROR") throw new ClusterError(object.code, object.message);
    if (type === "BOOKMARK") onEvent({ type, resourceVersion: object.metadata.resourceVersion ?? version });
    else onEvent({ type, object: TRIM[kind](object) });
  };
  return connection.stream(`${WATCHED_PATHS[kind]}?${query}`, onValue, signal);
}
