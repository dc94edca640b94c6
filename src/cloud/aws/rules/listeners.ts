import { groupBy, unique } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import type { Placement } from "../../../model/placement.ts";
import type { Service, ServicePort } from "../../../model/service.ts";
import type { AnnotationParser, BalancerKind } from "./annotations.ts";
import { AWS_SIZE_LIMITS } from "./size-limits.ts";
import type { TargetType } from "./target-type.ts";

export interface Listener {
  readonly port: number;
  /** In AWS's words and in capitals: TCP, UDP, TCP_UDP or TLS; on Classic TCP, SSL, HTTP or HTTPS. */
  readonly protocol: string;
  /** The node port. With IP targets it equals `port` and only labels the target group, since each pod has its own. */
  readonly backendPort: number;
  readonly backendProtocol: string;
  readonly certificate?: string;
  /** Offered beside the default one, to clients that ask for their names. */
  readonly moreCertificates?: readonly string[];
  readonly tlsPolicy?: string;
  readonly alpnPolicy?: string;
}

const MAX_NETWORK_LISTENERS = AWS_SIZE_LIMITS.listenersPerNetworkLoadBalancer.max;
const CERTIFICATE_ARN = /^arn:[a-z-]+:(acm|iam):[a-z\d-]*:\d+:[^\s,]+$/;
const BACKEND_PROTOCOLS = ["tcp", "ssl", "http", "https"] as const;
const ALPN_POLICIES = ["None", "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"];

type BackendProtocol = (typeof BACKEND_PROTOCOLS)[number];
type Protocols = Pick<Listener, "protocol" | "backendProtocol">;

export function readListeners(
  service: Service,
  annotations: AnnotationParser,
  kind: BalancerKind,
  targetType: TargetType,
  placement: Placement,
): Listener[] {
  const ports = servedPorts(service, annotations, kind, targetType);
  const [certificate, ...more] = readCertificates(annotations, placement === "own" && kind === "network");
  const alpnPolicy = annotations.oneOf("alpn-policy", ALPN_POLICIES);
  const tls = {
    certificate,
    tlsPolicy: annotations.text("ssl-negotiation-policy"),
    ...(more.length > 0 && { moreCertificates: more }),
    ...(alpnPolicy && { alpnPolicy }),
  };
  if (certificate === undefined && alpnPolicy && alpnPolicy !== "None")
    annotations.ignore(
      "alpn-policy",
      "without a TLS listener",
      "Name a certificate in aws-load-balancer-ssl-cert, or remove it.",
    );
  const endsTls = certificate === undefined ? () => false : tlsPortsOf(service, annotations);
  // Without a certificate, the stock controller accepts any value and acts on `http` alone.
  const backend =
    kind === "classic" && certificate !== undefined
      ? annotations.oneOf("backend-protocol", BACKEND_PROTOCOLS)
      : BACKEND_PROTOCOLS.find((protocol) => protocol === annotations.text("backend-protocol"));
  const listeners = ports.map((port): Listener => {
    const secure = port.protocol === "TCP" && endsTls(port);
    const protocols =
      kind === "classic" ? classicProtocols(secure, backend) : networkProtocols(port, secure, backend);
    // A manifest has no node ports until the API server has seen it.
    const backendPort = targetType === "ip" ? port.port : (port.nodePort ?? 0);
    return { port: port.port, backendPort, ...protocols, ...(secure && tls) };
  });
  if (targetType === "ip") annotations.refusals.push(...targetPortConflicts(ports));
  return kind === "network" ? oneForEachPort(listeners, annotations) : listeners;
}

/** The default certificate comes first. */
function readCertificates(annotations: AnnotationParser, takesSeveral: boolean): string[] {
  const arns = unique(annotations.list("ssl-cert"));
  const example = "like arn:aws:acm:REGION:123456789012:certificate/ID";
  if (!arns.every((arn) => CERTIFICATE_ARN.test(arn))) {
    annotations.malformed(
      "ssl-cert",
      takesSeveral ? `a comma-separated list of ARNs, ${example}` : `one ARN, ${example}`,
    );
  } else if (arns.length > 1 && !takesSeveral) {
    const remedy =
      "Name one, or create the Service again with the class weir/load-balancer and a Network Load Balancer.";
    annotations.refuse("ssl-cert", "names several certificates, and this load balancer takes one", remedy);
  }
  return arns;
}

/** The protocols, as security groups name them, that carry a listener's traffic. */
export function ipProtocolsOf(protocol: string): string[] {
  if (protocol === "TCP_UDP") return ["tcp", "udp"];
  return [protocol === "UDP" ? "udp" : "tcp"];
}

function servedPorts(
  service: Service,
  annotations: AnnotationParser,
  kind: BalancerKind,
  targetType: TargetType,
): ServicePort[] {
  for (const { port, protocol } of service.ports) {
    if (protocol === "TCP" || (protocol === "UDP" && kind === "network")) continue;
    annotations.refusals.push({
      code: "UnsupportedProtocol",
      cause: `Port ${port} uses ${protocol}, which ${protocol === "UDP" ? "a Classic Load Balancer does not" : "no AWS load balancer can"} carry.`,
      remedy:
        protocol === "UDP"
          ? 'Set the aws-load-balancer-type annotation to "nlb".'
          : "Use TCP or UDP instead.",
    });
  }
  const served = service.ports.filter(
    (port) => targetType === "ip" || service.allocatesNodePorts || port.nodePort !== undefined,
  );
  const skipped = service.ports.filter((port) => !served.includes(port)).map(({ port }) => port);
  if (service.ports.length === 0) {
    annotations.refusals.push({ code: "NoPorts", cause: "The Service has no ports.", remedy: "Add a port." });
  } else if (skipped.length > 0) {
    (served.length === 0 ? annotations.refusals : annotations.warnings).push({
      code: "NoNodePort",
      cause: `Port ${skipped.join(", ")} has no node port, and the load balancer sends traffic to node ports.`,
      remedy:
        'Remove allocateLoadBalancerNodePorts: false, give each port a nodePort, or set aws-load-balancer-nlb-target-type to "ip".',
    });
  }
  return served;
}

/** A pod is registered once for TCP and UDP on the same port. Whether two names mean one number, only the pods say. */
function targetPortConflicts(ports: readonly ServicePort[]): Problem[] {
  const numbered = ports.filter(({ targetPort }) => typeof targetPort === "number");
  return [...groupBy(numbered, ({ port }) => port)]
    .filter(([, [first, second]]) => second && first.targetPort !== second.targetPort)
    .map(([port]) => ({
      code: "PortConflict",
      cause: `Port ${port} carries both TCP and UDP, which must then share one target port.`,
      remedy: "Give both entries the same targetPort.",
    }));
}

function tlsPortsOf(service: Service, annotations: AnnotationParser): (port: ServicePort) => boolean {
  const named = annotations.list("ssl-ports");
  if (named.length === 0 || named.includes("*")) return () => true;
  const names = ({ port, name }: ServicePort): string[] => [String(port), name ?? ""];
  const strays = named.filter((item) => !service.ports.some((port) => names(port).includes(item)));
  if (strays.length > 0) {
    const remedy = "List the numbers or names of the Service's ports.";
    annotations.ignore("ssl-ports", `for ${strays.join(", ")}, as the Service has no such port`, remedy);
  }
  return (port) => names(port).some((name) => named.includes(name));
}

function classicProtocols(secure: boolean, backend: BackendProtocol = "tcp"): Protocols {
  if (secure) {
    return { protocol: backend.startsWith("http") ? "HTTPS" : "SSL", backendProtocol: backend.toUpperCase() };
  }
  const protocol = backend === "http" ? "HTTP" : "TCP";
  return { protocol, backendProtocol: protocol };
}

function networkProtocols(port: ServicePort, secure: boolean, backend?: BackendProtocol): Protocols {
  if (!secure) return { protocol: port.protocol, backendProtocol: port.protocol };
  return { protocol: "TLS", backendProtocol: backend === "ssl" ? "TLS" : "TCP" };
}

/** A port has one listener, so TCP and UDP on the same port must share it, and its node port. */
function oneForEachPort(listeners: readonly Listener[], annotations: AnnotationParser): Listener[] {
  const byPort = new Map<number, Listener>();
  for (const listener of listeners) {
    const { port, backendPort } = listener;
    const twin = byPort.get(port);
    byPort.set(
      port,
      twin ? { port, backendPort, protocol: "TCP_UDP", backendProtocol: "TCP_UDP" } : listener,
    );
    if (twin && (twin.backendPort !== backendPort || twin.certificate || listener.certificate)) {
      annotations.refusals.push({
        code: "PortConflict",
        cause: `Port ${port} carries both TCP and UDP, which must then share one node port and cannot terminate TLS.`,
        remedy: "Give both entries the same nodePort, and leave the port out of aws-load-balancer-ssl-ports.",
      });
    }
  }
  if (byPort.size > MAX_NETWORK_LISTENERS) {
    annotations.refusals.push({
      code: "TooManyListeners",
      cause: `The Service has ${byPort.size} ports, and a Network Load Balancer takes ${MAX_NETWORK_LISTENERS}.`,
      remedy: "Spread the ports over several Services.",
    });
  }
  return [...byPort.values()];
}
