// What the API server fills in and wipes, after pkg/registry/core/service in kubernetes/kubernetes.
// The cluster is dual-stack, IPv4 first.
import type { ServiceStatus } from "../../kube/port.ts";
import type { IpFamily, ServiceObject, ServicePortObject } from "../../model/objects.ts";
import { InvalidField, validateService } from "./service-validation.ts";

type Spec = ServiceObject["spec"];

const FIRST_NODE_PORT = 30000;
const LAST_NODE_PORT = 32767;

const hasNodePorts = ({ type }: Spec): boolean => type === "LoadBalancer" || type === "NodePort";
const hasHealthPort = (spec: Spec): boolean =>
  spec.type === "LoadBalancer" && spec.externalTrafficPolicy === "Local";

export function nodePortsOf({ ports = [], healthCheckNodePort }: Spec): number[] {
  return [...ports.map(({ nodePort }) => nodePort), healthCheckNodePort].filter((port) => port !== undefined);
}

/** A Service as it would be stored. `isTaken` tells the node ports of all other Services. */
export function admitService(
  given: ServiceObject,
  old: ServiceObject | undefined,
  isTaken: (nodePort: number) => boolean,
): ServiceObject {
  const spec = withDefaults(old ? withoutLeftovers(given.spec, old.spec) : given.spec, old?.spec);
  const metadata = { ...given.metadata, namespace: given.metadata.namespace || "default" };
  validateService({ metadata, spec }, old);
  // Status comes only through its own route, and a change of type wipes the addresses but not the conditions.
  const status = { ...old?.status, ...(spec.type !== "LoadBalancer" || !old ? { loadBalancer: {} } : {}) };
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata,
    spec: withNodePorts(spec, old?.spec, isTaken),
    status,
  };
}

export function admitStatus({ spec }: ServiceObject, status: ServiceStatus): ServiceStatus {
  const ingress = (status.loadBalancer?.ingress ?? []).map((entry) =>
    entry.ip ? { ...entry, ipMode: entry.ipMode ?? "VIP" } : entry,
  );
  if (ingress.length > 0 && spec.type !== "LoadBalancer") {
    throw new InvalidField(
      ["status", "loadBalancer", "ingress"],
      "may only be used when type is LoadBalancer",
    );
  }
  return {
    loadBalancer: ingress.length > 0 ? { ingress } : {},
    ...(status.conditions?.length ? { conditions: status.conditions } : {}),
  };
}

/** Drops the fields that the new type has no use for, if the writer left them as they were. */
function withoutLeftovers(spec: Spec, old: Spec): Spec {
  const kept: { -readonly [Field in keyof Spec]: Spec[Field] } = { ...spec };
  const dropIfUnchanged = (field: keyof Spec): void => {
    if (kept[field] === old[field]) delete kept[field];
  };
  if (spec.type !== "LoadBalancer") {
    dropIfUnchanged("loadBalancerClass");
    dropIfUnchanged("allocateLoadBalancerNodePorts");
  }
  if (!hasHealthPort(spec)) dropIfUnchanged("healthCheckNodePort");
  if (!hasNodePorts(spec)) {
    dropIfUnchanged("externalTrafficPolicy");
    kept.ports = spec.ports?.map(({ nodePort: _, ...port }) => port);
  }
  return kept;
}

function withDefaults(spec: Spec, old: Spec | undefined): Spec {
  const ipFamilyPolicy = spec.ipFamilyPolicy ?? old?.ipFamilyPolicy ?? "SingleStack";
  return {
    ...spec,
    type: spec.type ?? "ClusterIP",
    sessionAffinity: spec.sessionAffinity ?? "None",
    ports: (spec.ports ?? []).map((port) => ({
      ...port,
      protocol: port.protocol ?? "TCP",
      targetPort: port.targetPort ?? port.port,
    })),
    ipFamilyPolicy,
    ipFamilies: familiesFor(spec.ipFamilies ?? [], ipFamilyPolicy === "SingleStack", old),
    ...(hasNodePorts(spec) && { externalTrafficPolicy: spec.externalTrafficPolicy ?? "Cluster" }),
    ...(spec.type === "LoadBalancer" && {
      allocateLoadBalancerNodePorts: spec.allocateLoadBalancerNodePorts ?? true,
    }),
  };
}

function familiesFor(
  asked: readonly IpFamily[],
  single: boolean,
  old: Spec | undefined,
): readonly IpFamily[] {
  const first = asked[0] ?? old?.ipFamilies?.[0] ?? "IPv4";
  if (asked.length < 2) return single ? [first] : [first, first === "IPv4" ? "IPv6" : "IPv4"];
  // Going back to one family needs only the policy changed.
  return single && old?.ipFamilies?.length === 2 ? [first] : asked;
}

function withNodePorts(spec: Spec, old: Spec | undefined, isTaken: (nodePort: number) => boolean): Spec {
  if (!hasNodePorts(spec)) return spec;
  const used = new Set([...nodePortsOf(spec), ...(old ? nodePortsOf(old) : [])]);
  const choose = (asked: number | undefined, path: (string | number)[]): number => {
    let port = asked ?? FIRST_NODE_PORT;
    while (!asked && (used.has(port) || isTaken(port))) port++;
    if (port < FIRST_NODE_PORT || port > LAST_NODE_PORT) {
      const range = `${FIRST_NODE_PORT} to ${LAST_NODE_PORT}`;
      throw new InvalidField(
        path,
        asked ? `must be from ${range}` : `all node ports from ${range} are taken`,
      );
    }
    if (isTaken(port)) throw new InvalidField(path, `node port ${port} is already allocated`);
    used.add(port);
    return port;
  };
  const allocates = spec.allocateLoadBalancerNodePorts !== false;
  const ports: ServicePortObject[] = [];
  for (const [index, { nodePort: asked, ...port }] of (spec.ports ?? []).entries()) {
    const former = old?.ports?.find(({ name }) => name === port.name)?.nodePort;
    const stillFree = allocates && !spec.ports?.some(({ nodePort }) => nodePort === former);
    // TCP and UDP on one port share a node port, but only when the Service is made.
    const ofSamePort = old ? undefined : ports.find((other) => other.port === port.port)?.nodePort;
    const wanted = asked || (stillFree ? former : undefined) || (allocates ? ofSamePort : undefined);
    const path = ["spec", "ports", index, "nodePort"];
    ports.push(wanted || allocates ? { ...port, nodePort: choose(wanted, path) } : port);
  }
  if (!hasHealthPort(spec)) return { ...spec, ports };
  const health = spec.healthCheckNodePort || old?.healthCheckNodePort;
  return { ...spec, ports, healthCheckNodePort: choose(health, ["spec", "healthCheckNodePort"]) };
}
