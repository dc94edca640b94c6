// Most of a stored object is of no use here: a node's image list alone can be tens of kilobytes.
import { SERVICE_NAME_LABEL } from "../../model/endpoint.ts";
import type { ObjectMeta } from "../../model/objects.ts";
import { awaitsReadinessGate, hasReadinessGate, READINESS_GATE } from "../../model/pod.ts";
import type { ObjectByKind, WatchedKind } from "../port.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

const ONLY_WEIR_GATE = { readinessGates: [{ conditionType: READINESS_GATE }] };

function identityOf(metadata: ObjectMeta): ObjectMeta {
  const { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp } = metadata;
  return { name, namespace, uid, resourceVersion, creationTimestamp, deletionTimestamp };
}

export const TRIM: { readonly [K in WatchedKind]: (object: ObjectByKind[K]) => ObjectByKind[K] } = {
  services({ metadata, spec, status }) {
    const { [LAST_APPLIED]: _, ...annotations } = metadata.annotations ?? {};
    return {
      metadata: {
        ...identityOf(metadata),
        labels: metadata.labels,
        annotations,
        finalizers: metadata.finalizers,
      },
      spec,
      status,
    };
  },
  nodes: ({ metadata, spec, status }) => ({
    metadata: { ...identityOf(metadata), labels: metadata.labels },
    spec: { providerID: spec?.providerID, taints: spec?.taints },
    status: { addresses: status?.addresses },
  }),
  namespaces: ({ metadata }) => ({ metadata: { ...identityOf(metadata), labels: metadata.labels } }),
  pods(pod) {
    const { name, namespace, uid, resourceVersion } = pod.metadata;
    const metadata = { name, namespace, uid, resourceVersion };
    if (!hasReadinessGate(pod)) return { metadata };
    const { conditions = [] } = pod.status ?? {};
    // Setting the gate replaces all conditions, so they are kept whole until the gate is open.
    const kept = awaitsReadinessGate(pod)
      ? conditions
      : conditions
          .filter(({ type }) => type === READINESS_GATE || type === "ContainersReady")
          .map(({ type, status }) => ({ type, status }));
    return { metadata, spec: ONLY_WEIR_GATE, status: { conditions: kept } };
  },
  endpointslices: ({ metadata, addressType, ports, endpoints }) => ({
    metadata: {
      ...identityOf(metadata),
      labels: { [SERVICE_NAME_LABEL]: metadata.labels?.[SERVICE_NAME_LABEL] ?? "" },
    },
    addressType,
    ports: ports?.map(({ name, port }) => ({ name, port })),
    endpoints: endpoints?.map(({ addresses, conditions, nodeName, targetRef }) => ({
      addresses,
      conditions,
      nodeName,
      targetRef: targetRef && { kind: targetRef.kind, name: targetRef.name, uid: targetRef.uid },
    })),
  }),
};
