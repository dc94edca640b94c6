// Which members pass the load balancer's probe: by what answers on its port, and by what the cloud reports.
import { ifKnown } from "../../check/known.ts";
import { groupBy } from "../../model/collections.ts";
import { AUTOSCALER_TAINT, KUBE_PROXY_HEALTH } from "../../model/node.ts";
import type { Service, ServicePort } from "../../model/service.ts";
import { counted, listed, sentences } from "../../runtime/words.ts";
import { containersOf, readyEndpointsOf } from "./endpoints.ts";
import {
  type PoolMember,
  type PortForwarding,
  type Probe,
  resyncRemedy,
  type ServiceState,
} from "./inspection.ts";
import { ok, problem, type Step, unknown, warning } from "./report.ts";

/** What listens on the probe's port. `unseen` is a host port or a daemon, which Kubernetes does not show. */
type ProbeListener =
  | { readonly kind: "kube-proxy" | "health-check-node-port" | "unseen" | "nothing" }
  | { readonly kind: "pods"; readonly port: ServicePort };

type ProbeFailure =
  | "firewall"
  | "no-endpoint"
  | "closed-port"
  | "wrong-path"
  | "proxy-header"
  | "node-removal"
  | "unhealthy"
  | "initial";

export interface ProbeResult {
  readonly steps: readonly Step[];
  /** The members that get new connections. */
  readonly receiving: readonly PoolMember[];
}

/** On the second, AKS passes the shared probe on to kube-proxy. */
const KUBE_PROXY_PORTS = [10_256, 10_356];
const KUBE_PROXY_PATHS = ["/healthz", "/livez"];
const [FIRST_NODE_PORT, LAST_NODE_PORT] = [30_000, 32_767];
const PORT_ANNOTATION = /(health-probe_port|healthcheck-port)$/;

/** Whether only the cloud can tell that the probe passes. */
export function needsMeasuring(probe: Probe, service: Service): boolean {
  const { kind } = listenerOnNode(probe, service);
  return kind === "pods" ? probe.path !== undefined : kind === "unseen";
}

function listenerOnNode({ port }: Probe, { ports, healthCheckNodePort }: Service): ProbeListener {
  if (KUBE_PROXY_PORTS.includes(port)) return { kind: "kube-proxy" };
  if (port === healthCheckNodePort) return { kind: "health-check-node-port" };
  const own = ports.find(({ nodePort, protocol }) => nodePort === port && protocol === "TCP");
  if (own) return { kind: "pods", port: own };
  return { kind: port >= FIRST_NODE_PORT && port <= LAST_NODE_PORT ? "nothing" : "unseen" };
}

/** `members` are those that the load balancer can use. */
export function followProbe(
  serviceState: ServiceState,
  forwarding: PortForwarding,
  members: readonly PoolMember[],
): ProbeResult {
  const { probe, addressedTo, port, failsOpen } = forwarding;
  if (!probe)
    return {
      steps: [ok("probe", `Port ${port.port} has no probe, so every member gets traffic.`)],
      receiving: members,
    };
  if (members.length === 0)
    return {
      steps: [warning("probe", `${describe(probe)} has no member to ask.`, "See the step members.")],
      receiving: [],
    };
  const listener: ProbeListener =
    addressedTo === "pod" ? { kind: "pods", port } : listenerOnNode(probe, serviceState.service);
  const byCause = groupBy(members, causeOfFailure(serviceState, forwarding, probe, listener));
  const passing = byCause.get(undefined) ?? [];
  // A check that only connects to the traffic's own port fails for the reason that the traffic would.
  const refusesTraffic =
    probe.path === undefined && probe.port === forwarding.backendPort && byCause.has("unhealthy");
  const sendsToAll = passing.length === 0 && failsOpen && !refusesTraffic;
  const status = passing.length > 0 || sendsToAll ? "warning" : "failed";
  const steps = [...byCause].flatMap(([cause, failing]): Step[] => {
    if (cause === undefined) return [passingStep(serviceState, probe, listener, passing, members.length)];
    if (cause === "no-endpoint" && passing.length > 0) return [];
    const where =
      failing.length === members.length ? "every member" : listed(failing.map(({ name }) => name));
    const [why, remedy] = explainFailure(cause, serviceState, probe, listener);
    const detail = sentences(
      `${describe(probe)} ${cause === "initial" ? "has not yet passed" : "fails"} on ${where}: ${why}.`,
      sendsToAll && "With no healthy target, a Network Load Balancer sends to all of them.",
    );
    // The step that holds the cause is the one that fails.
    return [
      problem(cause === "firewall" || cause === "no-endpoint" ? "warning" : status, "probe", detail, remedy),
    ];
  });
  return { steps, receiving: sendsToAll ? members : passing };
}

function causeOfFailure(
  serviceState: ServiceState,
  { family, port, addressedTo }: PortForwarding,
  probe: Probe,
  listener: ProbeListener,
): (member: PoolMember) => ProbeFailure | undefined {
  const { localTraffic, annotations } = serviceState.service;
  const ready = ifKnown(
    readyEndpointsOf(serviceState, listener.kind === "pods" ? listener.port : port, family),
  );
  const readyNodes = new Set(ready?.map(({ node }) => node));
  const asksEndpoints =
    listener.kind === "pods"
      ? addressedTo !== "pod"
      : listener.kind === "health-check-node-port" && probe.path !== undefined;
  const isAskedFor = Object.entries(annotations).some(
    ([key, value]) => PORT_ANNOTATION.test(key) && Number(value) === probe.port,
  );
  const asksHealthz = listener.kind === "kube-proxy" && probe.path === KUBE_PROXY_HEALTH.path;
  const removedNodes = new Set(
    ifKnown(serviceState.nodes)?.flatMap(({ name, failsHealthz }) => (failsHealthz ? name : [])),
  );
  return ({ node = "", health, onProbes }) => {
    if (onProbes.some(({ verdict }) => verdict === "deny")) return "firewall";
    if (listener.kind === "nothing" && !isAskedFor) return "closed-port";
    if (listener.kind === "unseen" && !isAskedFor && !probe.isShared && health !== "healthy")
      return "closed-port";
    const asksKubeProxy = listener.kind === "kube-proxy" || listener.kind === "health-check-node-port";
    if (asksKubeProxy && probe.hasProxyHeader && probe.path !== undefined) return "proxy-header";
    if (listener.kind === "kube-proxy" && probe.path !== undefined && !KUBE_PROXY_PATHS.includes(probe.path))
      return "wrong-path";
    if (asksHealthz && removedNodes.has(node)) return "node-removal";
    if (asksEndpoints && ready && (localTraffic ? !readyNodes.has(node) : ready.length === 0))
      return "no-endpoint";
    return health === "healthy" ? undefined : health;
  };
}

function explainFailure(
  cause: ProbeFailure,
  serviceState: ServiceState,
  probe: Probe,
  listener: ProbeListener,
): [why: string, remedy: string] {
  const { service } = serviceState;
  switch (cause) {
    case "firewall":
      return ["a firewall drops it", "See the step firewall."];
    case "no-endpoint":
      return [
        service.localTraffic ? "none has a ready endpoint of its own" : "no endpoint is ready",
        "See the step endpoints.",
      ];
    case "closed-port":
      return [
        `${probe.port} is neither a TCP node port of this Service nor a health port of kube-proxy`,
        resyncRemedy(service),
      ];
    case "wrong-path":
      return [
        `kube-proxy answers only ${KUBE_PROXY_PATHS.join(" and ")}`,
        `Set ${probe.pathAnnotation} to /healthz.`,
      ];
    case "proxy-header":
      return [
        "it starts with the PROXY protocol's header, which kube-proxy does not understand",
        "Check the traffic port by TCP instead, or use IP targets.",
      ];
    case "node-removal":
      return [
        `kube-proxy fails it on a node that is being deleted or has the taint ${AUTOSCALER_TAINT}`,
        "If the node is about to go, nothing is wrong. Otherwise remove the taint.",
      ];
    case "initial":
      return ["the first checks are still running", "Wait a few minutes."];
    case "unhealthy":
      if (listener.kind !== "pods")
        return [
          "the cloud reports so",
          `Check that kube-proxy, or what else should answer on port ${probe.port}, runs there.`,
        ];
      return probe.path === undefined
        ? [
            "the cloud reports that it cannot connect",
            "Check that the pods listen on the targetPort on all of their addresses, and that no NetworkPolicy keeps the load balancer out.",
          ]
        : [
            `the cloud reports that the pods do not answer it with ${probe.passes}`,
            pathRemedy(serviceState, probe),
          ];
  }
}

function passingStep(
  serviceState: ServiceState,
  probe: Probe,
  listener: ProbeListener,
  passing: readonly PoolMember[],
  total: number,
): Step {
  const share = `${passing.length} of ${counted(total, "member")}`;
  const rest =
    serviceState.service.localTraffic && passing.length < total
      ? " Under Local, it fails on nodes with no endpoint."
      : "";
  const { passingPercent = 100 } = probe;
  if (passingPercent < 100 && !serviceState.service.localTraffic) {
    const detail = `${describe(probe)} passes only ${Math.round(passingPercent)}% of the time, as the cloud reports.`;
    return warning(
      "probe",
      detail,
      "Split the load balancer's metric Health Probe Status by backend address, to see which nodes fail.",
    );
  }
  if (passing.every(({ health }) => health === "healthy"))
    return ok("probe", `${describe(probe)} passes on ${share}, as the cloud reports.${rest}`);
  const asksPods = listener.kind === "pods" && probe.path !== undefined;
  if (asksPods && !readinessPaths(serviceState).includes(probe.path)) {
    const detail = `${describe(probe)} goes to the pods, and passes only if they answer it with ${probe.passes}.`;
    return warning("probe", sentences(detail, probe.unmeasured?.reason), pathRemedy(serviceState, probe));
  }
  if (!asksPods && probe.unmeasured)
    return unknown("probe", `The result of ${describe(probe)}`, probe.unmeasured);
  return ok("probe", `${describe(probe)} should pass on ${share}.${rest}`);
}

function pathRemedy(serviceState: ServiceState, { pathAnnotation, passes, path }: Probe): string {
  const known = readinessPaths(serviceState).find((other) => other !== path);
  const example = known ? `Their readiness probe asks for ${known}.` : "For ingress-nginx that is /healthz.";
  return `Set ${pathAnnotation} to a path that the pods answer with ${passes}. ${example}`;
}

function readinessPaths(serviceState: ServiceState): string[] {
  return containersOf(serviceState).flatMap(({ readinessProbe }) => readinessProbe?.httpGet?.path ?? []);
}

function describe({ name, protocol, port, path }: Probe): string {
  return `${name} (${protocol.toUpperCase()} ${port}${path === undefined ? "" : ` ${path}`})`;
}
