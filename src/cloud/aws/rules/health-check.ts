import { KUBE_PROXY_HEALTH } from "../../../model/node.ts";
import type { Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import { type AnnotationParser, type BalancerKind, hasExternalType, PREFIX } from "./annotations.ts";
import type { AwsConfig } from "./config.ts";
import type { Listener } from "./listeners.ts";
import type { TargetType } from "./target-type.ts";

export const TRAFFIC_PORT = "traffic-port";

export interface HealthCheck {
  /** TCP, SSL, HTTP or HTTPS. */
  readonly protocol: string;
  readonly port: number | typeof TRAFFIC_PORT;
  /** Empty unless the protocol is HTTP or HTTPS. */
  readonly path: string;
  readonly intervalSeconds: number;
  /** On a Network Load Balancer, these two are left out unless the Service names them. */
  readonly timeoutSeconds?: number;
  readonly successCodes?: string;
  readonly healthyThreshold: number;
  readonly unhealthyThreshold: number;
}

/** What the check depends on, beside its annotations. */
export interface CheckedBalancer {
  readonly service: Service;
  readonly placement: Placement;
  readonly kind: BalancerKind;
  readonly targetType: TargetType;
  readonly sharedProbe: AwsConfig["sharedProbe"];
}

type CheckTarget = Pick<HealthCheck, "protocol" | "port" | "path" | "successCodes">;
type CheckTiming = Omit<HealthCheck, keyof CheckTarget>;

// The stock controller's defaults, and then the AWS Load Balancer Controller's.
const TIMINGS = {
  classic: { intervalSeconds: 10, timeoutSeconds: 5, healthyThreshold: 2, unhealthyThreshold: 6 },
  network: { intervalSeconds: 30, healthyThreshold: 3, unhealthyThreshold: 3 },
  networkLocal: { intervalSeconds: 10, healthyThreshold: 2, unhealthyThreshold: 2 },
  external: { intervalSeconds: 10, healthyThreshold: 3, unhealthyThreshold: 3 },
} satisfies Record<string, CheckTiming>;

const PROTOCOLS = { classic: ["TCP", "SSL", "HTTP", "HTTPS"], network: ["TCP", "HTTP", "HTTPS"] };
const TRAFFIC_PORT_BY_TCP: CheckTarget = { protocol: "TCP", port: TRAFFIC_PORT, path: "" };

/** The check of one listener's targets. */
export function readHealthCheck(
  annotations: AnnotationParser,
  balancer: CheckedBalancer,
  listener: Listener,
  sendsProxyHeader: boolean,
): HealthCheck {
  const { service, kind, targetType } = balancer;
  const probe = kubeProxyProbe(annotations, balancer, listener);
  const annotated = annotatedTarget(annotations, balancer, probe ?? defaultTarget(annotations, balancer));
  // As in the stock controller, the shared probe overrides annotations on a Network Load Balancer only.
  const target = kind === "network" && probe ? probe : annotated;
  const timing = annotatedTiming(annotations, kind, defaultTiming(balancer));
  const asksKubeProxy =
    targetType === "instance" &&
    target.protocol !== "TCP" &&
    (probe !== undefined ||
      [healthCheckNodePortOf(service), KUBE_PROXY_HEALTH.port].includes(Number(target.port)));
  const cannotPass = kind === "network" && sendsProxyHeader && asksKubeProxy;
  return { ...(cannotPass ? withoutHttp(annotations, balancer, listener, target) : target), ...timing };
}

/** 0 for a manifest, which has none until the API server has assigned it. */
function healthCheckNodePortOf({ localTraffic, healthCheckNodePort }: Service): number | undefined {
  return localTraffic ? (healthCheckNodePort ?? 0) : undefined;
}

/** Nothing answers TCP on a UDP node port, so under Weir's class such a port checks kube-proxy instead. */
function kubeProxyProbe(
  annotations: AnnotationParser,
  { service, placement, targetType, sharedProbe }: CheckedBalancer,
  { protocol }: Listener,
): CheckTarget | undefined {
  if (targetType === "ip" || service.localTraffic) return undefined;
  const isUnchecked = placement === "own" && protocol === "UDP" && !annotations.text("healthcheck-port");
  const probe = sharedProbe ?? (isUnchecked ? KUBE_PROXY_HEALTH : undefined);
  return probe && { protocol: "HTTP", ...probe };
}

/** Pods are checked directly, so for them the traffic policy plays no part. */
function defaultTarget(
  annotations: AnnotationParser,
  { service, kind, targetType }: CheckedBalancer,
): CheckTarget {
  const port = targetType === "instance" ? healthCheckNodePortOf(service) : undefined;
  if (port !== undefined) return { protocol: "HTTP", port, path: "/healthz" };
  const encrypted = ["https", "ssl"].includes(annotations.text("backend-protocol")?.toLowerCase() ?? "");
  return { protocol: kind === "classic" && encrypted ? "SSL" : "TCP", port: TRAFFIC_PORT, path: "/" };
}

function defaultTiming({ service, kind, targetType }: CheckedBalancer): CheckTiming {
  if (kind === "classic") return TIMINGS.classic;
  if (targetType === "instance" && service.localTraffic) return TIMINGS.networkLocal;
  return targetType === "ip" || hasExternalType(service.annotations) ? TIMINGS.external : TIMINGS.network;
}

/**
 * AWS sends the PROXY header on health checks too, and kube-proxy answers it with 400. A node port accepts a
 * connection only where a pod is behind it, so checking that by TCP tells the same nodes apart.
 */
function withoutHttp(
  annotations: AnnotationParser,
  { service, placement }: CheckedBalancer,
  { protocol, port }: Listener,
  target: CheckTarget,
): CheckTarget {
  const cause = `The health check of port ${port} starts with the PROXY protocol's header, which kube-proxy's health port does not understand`;
  const code = "HealthCheckCannotPass";
  if (placement === "stock") {
    const remedy = `Set ${PREFIX}healthcheck-protocol to "TCP" and ${PREFIX}healthcheck-port to "${TRAFFIC_PORT}".`;
    annotations.warnings.push({
      code,
      cause: `${cause}. Every node is unhealthy, so all get traffic.`,
      remedy,
    });
    return target;
  }
  if (protocol === "UDP" && service.localTraffic) {
    const remedy = `Set ${PREFIX}nlb-target-type to "ip", or name a TCP port of the Service in ${PREFIX}healthcheck-port.`;
    annotations.refusals.push({ code, cause: `${cause}.`, remedy });
  }
  if (protocol === "UDP") return { ...TRAFFIC_PORT_BY_TCP, port: target.port };
  for (const name of [
    "healthcheck-protocol",
    "healthcheck-port",
    "healthcheck-path",
    "healthcheck-success-codes",
  ] as const) {
    const why =
      "with the PROXY protocol on, as kube-proxy's health port does not understand it. Weir checks the node port by TCP";
    if (annotations.text(name) !== undefined) annotations.ignore(name, why, "Remove it.");
  }
  return TRAFFIC_PORT_BY_TCP;
}

function annotatedTarget(
  annotations: AnnotationParser,
  balancer: CheckedBalancer,
  defaults: CheckTarget,
): CheckTarget {
  const { kind } = balancer;
  const protocol = annotations.text("healthcheck-protocol")?.toUpperCase() ?? defaults.protocol;
  if (!PROTOCOLS[kind].includes(protocol)) {
    annotations.malformed("healthcheck-protocol", `one of ${PROTOCOLS[kind].join(", ")}`);
  }
  const port = annotatedPort(annotations, balancer) ?? defaults.port;
  if (!protocol.startsWith("HTTP")) return { protocol, port, path: "" };
  const path = annotations.text("healthcheck-path") ?? defaults.path;
  if (!/^\/\S*$/.test(path)) annotations.malformed("healthcheck-path", "a path that starts with /");
  const successCodes = annotations.text("healthcheck-success-codes")?.replaceAll(" ", "");
  if (successCodes && !/^[2-5]\d\d(-[2-5]\d\d|(,[2-5]\d\d)*)$/.test(successCodes))
    annotations.malformed("healthcheck-success-codes", 'codes from 200 to 599, like "200,204" or "200-399"');
  return { protocol, port, path, ...(successCodes && { successCodes }) };
}

/** A number is a port of the target. A name is a port of the Service, and stands for where that one leads. */
function annotatedPort(
  annotations: AnnotationParser,
  { service, placement, targetType }: CheckedBalancer,
): HealthCheck["port"] | undefined {
  const text = annotations.text("healthcheck-port");
  if (text === undefined || text === TRAFFIC_PORT) return text;
  if (placement === "stock" || /^\d+$/.test(text)) return annotations.integer("healthcheck-port", 1, 65535);
  const named = service.ports.find(({ name }) => name === text);
  // Helm values give `weir check` the annotations without the ports.
  if (service.ports.length === 0) return undefined;
  if (!named)
    return annotations.malformed(
      "healthcheck-port",
      `a number, the name of a port of the Service, or "${TRAFFIC_PORT}"`,
    );
  const port = targetType === "ip" ? named.targetPort : named.nodePort;
  if (typeof port === "number") return port;
  // A manifest has no node ports until the API server has seen it.
  if (service.ports.length === 1 || (port === undefined && service.allocatesNodePorts)) return TRAFFIC_PORT;
  const lacking = targetType === "ip" ? "targetPort" : "nodePort";
  const what = `names a port whose ${lacking} is not a number, and AWS checks one number on every target`;
  annotations.refuse("healthcheck-port", what, `Give that port a number as its ${lacking}.`);
  return undefined;
}

function annotatedTiming(
  annotations: AnnotationParser,
  kind: BalancerKind,
  defaults: CheckTiming,
): CheckTiming {
  const timing = {
    intervalSeconds: annotations.integer("healthcheck-interval", 5, 300) ?? defaults.intervalSeconds,
    healthyThreshold:
      annotations.integer("healthcheck-healthy-threshold", 2, 10) ?? defaults.healthyThreshold,
    unhealthyThreshold:
      annotations.integer("healthcheck-unhealthy-threshold", 2, 10) ?? defaults.unhealthyThreshold,
  };
  const isClassic = kind === "classic";
  const timeoutSeconds =
    annotations.integer("healthcheck-timeout", 2, isClassic ? 60 : 120) ?? defaults.timeoutSeconds;
  if (timeoutSeconds === undefined) return timing;
  if (isClassic ? timeoutSeconds >= timing.intervalSeconds : timeoutSeconds > timing.intervalSeconds) {
    annotations.refuse(
      annotations.text("healthcheck-timeout") ? "healthcheck-timeout" : "healthcheck-interval",
      `leaves the check a timeout of ${timeoutSeconds} s in an interval of ${timing.intervalSeconds} s`,
      "Make the timeout shorter than the interval.",
    );
  }
  return { ...timing, timeoutSeconds };
}

export const DEFAULT_SUCCESS_CODES = "200-399";

/** A Network Load Balancer's own default, cut to fit, as AWS refuses even that one if it is beyond the interval. */
export function defaultTimeoutSeconds({ protocol, intervalSeconds }: HealthCheck): number {
  return Math.min(protocol === "HTTP" ? 6 : 10, intervalSeconds - 1);
}
