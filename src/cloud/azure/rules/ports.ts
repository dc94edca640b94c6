import { KUBE_PROXY_HEALTH } from "../../../model/node.ts";
import type { Protocol } from "../../../model/objects.ts";
import type { ServicePort } from "../../../model/service.ts";
import { annotationKey, portAnnotationKey } from "./annotations.ts";
import type { AnnotationParser } from "./parser.ts";

export interface ProbeSpec {
  /** The TCP port after which it is named; none for the probe that all Services share. */
  readonly namedAfter: number | undefined;
  readonly protocol: "Tcp" | "Http" | "Https";
  readonly port: number;
  readonly path: string | undefined;
  readonly intervalSeconds: number;
  readonly threshold: number;
}

export interface PortSpec {
  readonly protocol: Protocol;
  readonly port: number;
  /** 0 until the API server has chosen one, as in a manifest. */
  readonly nodePort: number;
  readonly hasRule: boolean;
  readonly probe: ProbeSpec | undefined;
}

type ProbeTiming = Pick<ProbeSpec, "intervalSeconds" | "threshold">;

const DEFAULT_TIMING: ProbeTiming = { intervalSeconds: 5, threshold: 2 };
const KUBE_PROXY_PROBE = { protocol: "Http", ...KUBE_PROXY_HEALTH } as const;
const LONGEST_PROBE_SECONDS = 119;

/** What the rest of a Service's settings mean for its ports. */
export interface PortContext {
  /** Some rule will deliver to the node port, and not to the frontend's own. */
  readonly toNodePorts: boolean;
  readonly allPorts: boolean;
  readonly proxyProtocol: boolean;
}

export function readPorts(
  parser: AnnotationParser,
  { toNodePorts, allPorts, proxyProtocol }: PortContext,
): PortSpec[] {
  // The stock controller always probes a rule for all ports, and a Local Service only at its health check port.
  const hasFixedProbe = allPorts && parser.placement === "stock";
  return parser.service.ports.map((port) => {
    const hasRule = !parser.flag(portAnnotationKey(port.port, "no_lb_rule"));
    const probed = hasRule && !parser.flag(portAnnotationKey(port.port, "no_probe_rule"));
    return {
      protocol: port.protocol,
      port: port.port,
      nodePort: hasRule && toNodePorts ? neededNodePort(parser, port) : (port.nodePort ?? 0),
      hasRule,
      probe: probed || hasFixedProbe ? readProbe(parser, port, proxyProtocol, hasFixedProbe) : undefined,
    };
  });
}

/** The port as it would be with no annotation on its probe. */
export function withDefaultProbe(port: PortSpec, localTraffic: boolean): PortSpec {
  const { probe, nodePort } = port;
  if (probe?.namedAfter === undefined) return port;
  const request =
    localTraffic || nodePort === 0 ? {} : ({ protocol: "Tcp", port: nodePort, path: undefined } as const);
  return { ...port, probe: { ...probe, ...request, ...DEFAULT_TIMING } };
}

function readProbe(
  parser: AnnotationParser,
  port: ServicePort,
  proxyProtocol: boolean,
  hasFixedProbe: boolean,
): ProbeSpec | undefined {
  const { service, settings } = parser;
  if (settings.sharedProbe && !service.localTraffic) {
    return { namedAfter: undefined, protocol: "Http", ...settings.sharedProbe, ...DEFAULT_TIMING };
  }
  const chosenPort = port.protocol === "TCP" ? readProbePort(parser, port) : undefined;
  // With the PROXY protocol of Private Link, probes carry its header too, which kube-proxy's health check does not understand.
  if (service.localTraffic && (chosenPort === undefined || hasFixedProbe) && !proxyProtocol) {
    const healthPort = service.healthCheckNodePort ?? 0;
    const timing = readTiming(parser, healthPort);
    return { namedAfter: healthPort, protocol: "Http", port: healthPort, path: "/healthz", ...timing };
  }
  // Weir's pools keep nodes that are not ready, so with no probe a dead node would go on getting UDP traffic.
  if (port.protocol !== "TCP")
    return parser.placement === "own"
      ? { namedAfter: undefined, ...KUBE_PROXY_PROBE, ...DEFAULT_TIMING }
      : undefined;
  return {
    namedAfter: port.port,
    port: chosenPort ?? neededNodePort(parser, port),
    ...readRequest(parser, port),
    ...readTiming(parser, port.port),
  };
}

/** A port of the Service, by name or number, stands for its node port; any other number for itself. */
function readProbePort(parser: AnnotationParser, { port }: ServicePort): number | undefined {
  const key = portAnnotationKey(port, "health-probe_port");
  const text = parser.text(key);
  if (text === undefined) return undefined;
  const named = parser.service.ports.find(
    (other) => String(other.port) === text || other.name?.toLowerCase() === text.toLowerCase(),
  );
  if (named) return neededNodePort(parser, named);
  return /^\d+$/.test(text) ? parser.integer(key, 1, 65535) : parser.invalid(key, "a port's name or number");
}

function readRequest(
  parser: AnnotationParser,
  { port, appProtocol }: ServicePort,
): Pick<ProbeSpec, "protocol" | "path"> {
  const annotated = readProtocol(parser, portAnnotationKey(port, "health-probe_protocol"));
  const general = readProtocol(parser, annotationKey("load-balancer-health-probe-protocol"));
  const asked = annotated ?? appProtocol?.trim().toLowerCase() ?? general;
  // Basic balancers have no HTTPS probe.
  const protocol =
    asked === "http" ? "Http" : asked === "https" && parser.settings.sku === "Standard" ? "Https" : "Tcp";
  if (protocol === "Tcp") return { protocol, path: undefined };
  const path =
    parser.text(portAnnotationKey(port, "health-probe_request-path")) ??
    parser.text(annotationKey("load-balancer-health-probe-request-path"));
  if (path === undefined && annotated === undefined && appProtocol !== undefined) {
    parser.warn({
      code: "ProbeFromAppProtocol",
      cause: `Port ${port} has appProtocol ${appProtocol}, so Azure probes it with GET / and sends it no traffic unless that answers 200.`,
      remedy: `If / answers anything else, set the annotation ${annotationKey("load-balancer-health-probe-request-path")}, to /healthz for ingress-nginx.`,
    });
  }
  return { protocol, path: path ?? "/" };
}

function readProtocol(parser: AnnotationParser, key: string): string | undefined {
  const protocol = parser.text(key)?.toLowerCase();
  if (protocol !== undefined && !["tcp", "http", "https"].includes(protocol)) {
    parser.ignore(key, "it is not tcp, http or https, so the probe uses TCP");
  }
  return protocol;
}

function readTiming(parser: AnnotationParser, port: number): ProbeTiming {
  const setting = (name: "interval" | "num-of-probe", least: number): number =>
    parser.integer(portAnnotationKey(port, `health-probe_${name}`), least, LONGEST_PROBE_SECONDS) ??
    parser.integer(annotationKey(`load-balancer-health-probe-${name}`), least, LONGEST_PROBE_SECONDS) ??
    least;
  const intervalSeconds = setting("interval", DEFAULT_TIMING.intervalSeconds);
  const threshold = setting("num-of-probe", DEFAULT_TIMING.threshold);
  if (intervalSeconds * threshold > LONGEST_PROBE_SECONDS) {
    parser.refuse({
      code: "InvalidAnnotation",
      cause: `${threshold} probes, ${intervalSeconds} s apart, take ${intervalSeconds * threshold} s, and must take under 120 s.`,
      remedy: "Lower the health probe's interval or its num-of-probe.",
    });
  }
  return { intervalSeconds, threshold };
}

function neededNodePort(parser: AnnotationParser, { port, nodePort }: ServicePort): number {
  if (nodePort === undefined && !parser.service.allocatesNodePorts) {
    parser.refuse({
      code: "NodePortNeeded",
      cause: `Port ${port} has no node port, and Azure needs one to probe it or to deliver to it.`,
      remedy: "Remove allocateLoadBalancerNodePorts: false, or give the port a nodePort.",
    });
  }
  return nodePort ?? 0;
}
