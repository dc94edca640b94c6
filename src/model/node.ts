import type { NodeObject, StringMap } from "./objects.ts";

/** A node as load balancers see it. It has no readiness, since health probes find that out with no API call. */
export interface Node {
  readonly uid: string;
  readonly name: string;
  readonly providerId: string | undefined;
  readonly labels: StringMap;
  /** Of either family. */
  readonly internalIps: readonly string[];
  /** Must be in no backend pool, because it has the exclusion label or is being deleted. */
  readonly excluded: boolean;
  /** An autoscaler is about to remove it. It should get no new connections, but its pods still need egress. */
  readonly draining: boolean;
}

export const EXCLUSION_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers";

/** Where kube-proxy answers for the node as a whole. */
export const KUBE_PROXY_HEALTH = { port: 10256, path: "/healthz" } as const;

export const AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler";

const REMOVAL_TAINTS = new Set([AUTOSCALER_TAINT, "karpenter.sh/disrupted"]);

// The spellings that Go's ParseBool reads as false, which is how Kubernetes reads the label.
const FALSE_VALUES = new Set(["0", "f", "F", "false", "False", "FALSE"]);

export function nodeFrom({ metadata, spec, status }: NodeObject): Node {
  const labels = metadata.labels ?? {};
  const exclusion = labels[EXCLUSION_LABEL];
  return {
    uid: metadata.uid ?? "",
    name: metadata.name,
    providerId: spec?.providerID || undefined,
    labels,
    internalIps: (status?.addresses ?? [])
      .filter(({ type }) => type === "InternalIP")
      .map(({ address }) => address),
    excluded:
      metadata.deletionTimestamp !== undefined || (exclusion !== undefined && !FALSE_VALUES.has(exclusion)),
    draining: spec?.taints?.some(({ key }) => REMOVAL_TAINTS.has(key)) ?? false,
  };
}
