// All that the doctor reads from Kubernetes. It sends nothing but GET.
import { isUnknown, type Known, mapKnown, Unknown } from "../../check/known.ts";
import type { Connection } from "../../kube/client/connection.ts";
import { ClusterError, hasStatus, type ObjectName } from "../../kube/port.ts";
import { SERVICE_NAME_LABEL } from "../../model/endpoint.ts";
import type { LabelSelector } from "../../model/label-selector.ts";
import { AUTOSCALER_TAINT, type Node, nodeFrom } from "../../model/node.ts";
import type {
  EndpointSliceObject,
  NodeObject,
  PodObject,
  ServiceObject,
  StringMap,
} from "../../model/objects.ts";
import { type GatedPod, gatedPodFrom } from "../../model/pod.ts";
import { InputError, messageOf } from "../../runtime/input-error.ts";

export interface ClusterNode extends Node {
  readonly isNotReady: boolean;
  /** It is being deleted or has the autoscaler's taint. kube-proxy does not heed Karpenter's. */
  readonly failsHealthz: boolean;
}

/** A core Event. Those written through events.k8s.io have only the second field of each pair. */
export interface ServiceEvent {
  readonly involvedObject: { readonly uid?: string };
  readonly type?: string;
  readonly reason?: string;
  readonly message?: string;
  readonly count?: number;
  readonly series?: { readonly count?: number; readonly lastObservedTime?: string };
  readonly lastTimestamp?: string | null;
  readonly eventTime?: string | null;
  readonly source?: { readonly component?: string };
  readonly reportingComponent?: string;
}

export interface Container {
  readonly ports?: readonly { readonly name?: string; readonly containerPort: number }[] | undefined;
  readonly readinessProbe?:
    | { readonly httpGet?: { readonly path?: string; readonly port: number | string } }
    | undefined;
}

export interface Pod {
  readonly name: string;
  readonly labels: StringMap;
  readonly containers: readonly Container[];
  /** Set if it declares Weir's readiness gate. */
  readonly gated?: GatedPod | undefined;
}

export interface NetworkPolicy {
  readonly metadata: ObjectName;
  readonly spec: {
    readonly podSelector?: LabelSelector;
    readonly policyTypes?: readonly string[];
    readonly ingress?: readonly {
      readonly from?: readonly { readonly ipBlock?: { readonly cidr: string } }[];
      readonly ports?: readonly {
        readonly protocol?: string;
        readonly port?: number | string;
        readonly endPort?: number;
      }[];
    }[];
  };
}

export interface ClusterState {
  /** The one that was asked for, or all. */
  readonly services: readonly ServiceObject[];
  readonly nodes: Known<readonly ClusterNode[]>;
  readonly endpointSlices: Known<readonly EndpointSliceObject[]>;
  readonly events: Known<readonly ServiceEvent[]>;
  readonly networkPolicies: Known<readonly NetworkPolicy[]>;
  /** Those that its selector matches. */
  podsOf(service: ServiceObject): Promise<Known<readonly Pod[]>>;
}

interface WholePod extends PodObject {
  readonly spec: PodObject["spec"] & {
    readonly containers: readonly Container[];
    readonly initContainers?: readonly Container[];
  };
}

interface Page<T> {
  readonly metadata: { readonly continue?: string };
  readonly items: readonly T[];
}

const CORE = "/api/v1";
const PAGE_SIZE = "250";
const RBAC_REMEDY = "Give your Kubernetes user the role in examples/doctor-rbac.yaml.";

/** With `name`, it reads only that Service's namespace, and the nodes. Throws InputError if it cannot read Services. */
export async function readCluster(
  connection: Connection,
  name: ObjectName | undefined,
): Promise<ClusterState> {
  const scope = name ? `/namespaces/${name.namespace}` : "";
  const services = name
    ? await getService(connection, name)
    : await list<ServiceObject>(connection, `${CORE}/services`);
  if (isUnknown(services)) throw new InputError(services.reason, services.remedy ?? "");
  const [nodes, networkPolicies, endpointSlices, events] = await Promise.all([
    list(connection, `${CORE}/nodes`, {}, clusterNodeFrom),
    list<NetworkPolicy>(connection, `/apis/networking.k8s.io/v1${scope}/networkpolicies`),
    list<EndpointSliceObject>(connection, `/apis/discovery.k8s.io/v1${scope}/endpointslices`, {
      labelSelector: name ? `${SERVICE_NAME_LABEL}=${name.name}` : SERVICE_NAME_LABEL,
    }),
    list<ServiceEvent>(connection, `${CORE}${scope}/events`, {
      fieldSelector: `involvedObject.kind=Service${name ? `,involvedObject.name=${name.name}` : ""}`,
    }),
  ]);
  const podsOf = async (service: ServiceObject): Promise<Known<Pod[]>> => {
    const labelSelector = selectorOf(service);
    const path = `${CORE}/namespaces/${service.metadata.namespace}/pods`;
    return labelSelector ? list(connection, path, { labelSelector }, podFrom) : [];
  };
  return { services, nodes, endpointSlices, events, networkPolicies, podsOf };
}

export function clusterNodeFrom(object: NodeObject): ClusterNode {
  const ready = object.status?.conditions?.find(({ type }) => type === "Ready");
  const isTainted = object.spec?.taints?.some(({ key }) => key === AUTOSCALER_TAINT) ?? false;
  return {
    ...nodeFrom(object),
    isNotReady: ready !== undefined && ready.status !== "True",
    failsHealthz: isTainted || object.metadata.deletionTimestamp !== undefined,
  };
}

/** As `kubectl -l` takes it. Empty if the Service has none. */
export function selectorOf({ spec }: ServiceObject): string {
  const { selector = {} } = spec as { readonly selector?: StringMap };
  return Object.entries(selector)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}

/** A pod's environment can hold secrets, so nothing else is kept. Sidecars are among the init containers. */
function podFrom(pod: WholePod): Pod {
  const { metadata, spec } = pod;
  const containers = [...spec.containers, ...(spec.initContainers ?? [])];
  return {
    name: metadata.name,
    labels: metadata.labels ?? {},
    containers: containers.map(({ ports, readinessProbe }) => ({ ports, readinessProbe })),
    gated: gatedPodFrom(pod),
  };
}

async function getService(
  connection: Connection,
  { namespace, name }: ObjectName,
): Promise<Known<ServiceObject[]>> {
  const absent = new Unknown(
    `There is no Service ${name} in the namespace ${namespace}.`,
    "Write it as NAMESPACE/SERVICE, or see all with: weir doctor --all",
  );
  const service = await get<ServiceObject>(
    connection,
    `${CORE}/namespaces/${namespace}/services/${name}`,
    absent,
  );
  return mapKnown(service, (found) => [found]);
}

async function list<Wire, Kept = Wire>(
  connection: Connection,
  path: string,
  selectors: StringMap = {},
  keep: (item: Wire) => Kept = (item) => item as unknown as Kept,
): Promise<Known<Kept[]>> {
  const items: Kept[] = [];
  const query = new URLSearchParams({ ...selectors, limit: PAGE_SIZE });
  for (;;) {
    const page = await get<Page<Wire>>(connection, `${path}?${query}`);
    if (isUnknown(page)) return page;
    items.push(...page.items.map(keep));
    if (!page.metadata.continue) return items;
    query.set("continue", page.metadata.continue);
  }
}

async function get<T>(connection: Connection, path: string, absent?: Unknown): Promise<Known<T>> {
  try {
    return await connection.call<T>("GET", path, undefined, new AbortController().signal);
  } catch (error) {
    if (error instanceof InputError) throw error;
    if (absent && hasStatus(error, 404)) return absent;
    const said = error instanceof ClusterError ? "said" : "does not answer";
    return new Unknown(
      `The Kubernetes API server ${said}: ${messageOf(error)}.`,
      hasStatus(error, 403) ? RBAC_REMEDY : "Check that `kubectl get services` works with this kubeconfig.",
    );
  }
}
