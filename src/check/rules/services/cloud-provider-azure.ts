// cloud-provider-azure, read at commit 7b31c76c. Weir reads an unclassed Service as it does, so this starts from
// Weir's verdict and states only where the two differ.

import { annotationKey, portAnnotationKey } from "../../../cloud/azure/rules/annotations.ts";
import { CREATE_PRIVATE_LINK } from "../../../cloud/azure/rules/private-link.ts";
import { judgeAzureService } from "../../../cloud/azure/rules/verdict.ts";
import { type Service, type ServicePort, SOURCE_RANGES_ANNOTATION } from "../../../model/service.ts";
import type { ServiceProblem } from "../../../model/verdict.ts";
import { FIRST_NODE_PORT, KUBE_PROXY_HEALTH_PORT } from "./node-ports.ts";
import { type ControllerProblem, fromVerdict, type PossibleProblems, present } from "./problem.ts";

const INTERNAL = annotationKey("load-balancer-internal");
const ALLOWED_RANGES = annotationKey("allowed-ip-ranges");
const PROBE_PROTOCOL = annotationKey("load-balancer-health-probe-protocol");
const PROBE_PATH = annotationKey("load-balancer-health-probe-request-path");

/** Weir's codes for what both controllers refuse. */
const REFUSED = [
  "InvalidAnnotation",
  "ConflictingAnnotations",
  "InvalidSourceRange",
  "InvalidLoadBalancerIP",
  "ProtocolNotSupported",
  "NodePortNeeded",
  "PrivateLinkNotSupported",
];

/** Weir's codes for what cloud-provider-azure goes ahead with, to a result that is seldom meant. */
const DOUBTFUL = [
  "UnknownAnnotation",
  "AnnotationIgnored",
  "SourceRangesNotEnforced",
  "DenyAllOnNodes",
  "NoSourceAllowed",
  "OpenToVirtualNetwork",
  "ServiceTagsBesideRanges",
  "ProbeFromAppProtocol",
];

/** Weir refuses these unless they are true or false. cloud-provider-azure takes any other value as false. */
const LENIENT_FLAG = /no_lb_rule$|deny-all-except-load-balancer-source-ranges$/;

export function underCloudProviderAzure(service: Service): ControllerProblem[] {
  const { refusals, warnings } = judgeAzureService(service, "stock");
  const shared = [...refusals, ...warnings].filter(({ annotation }) => annotation !== INTERNAL);
  const isRefused = ({ code, annotation = "" }: ServiceProblem): boolean =>
    REFUSED.includes(code) && !LENIENT_FLAG.test(annotation);
  const doubtful = shared
    .filter((problem) => !isRefused(problem) && [...REFUSED, ...DOUBTFUL].includes(problem.code))
    .map((problem) => ({ ...problem, cause: problem.cause.replace(/^Weir /, "cloud-provider-azure ") }));
  return present([
    notExactlyTrue(service),
    ...fromVerdict(shared.filter(isRefused), "error"),
    ...fromVerdict(doubtful, "warning"),
    twoSourceLists(service),
    ...checkProbes(service),
    probedWithProxyHeader(service),
  ]);
}

function isTrue({ annotations }: Service, key: string): boolean {
  return annotations[key]?.trim().toLowerCase() === "true";
}

/** The choice of load balancer compares with "true" exactly, though the other flags ignore letter case. */
function notExactlyTrue({ annotations }: Service): ControllerProblem | undefined {
  const value = annotations[INTERNAL];
  if (value === undefined || value === "true" || /^\s*(false|no|0|)\s*$/i.test(value)) return undefined;
  return {
    severity: "error",
    cause: `The annotation ${INTERNAL} is ${JSON.stringify(value)}. cloud-provider-azure takes only "true", and so gives the Service a public IP.`,
    remedy: 'Set it to "true", in small letters.',
    annotation: INTERNAL,
    isSelfContained: true,
  };
}

/** It merges the two annotations, and refuses either beside the field. */
function twoSourceLists({ annotations, sourceRanges }: Service): ControllerProblem | undefined {
  const annotated = annotations[SOURCE_RANGES_ANNOTATION]?.split(",").map((range) => range.trim());
  const hasField = sourceRanges.length > 0 && sourceRanges.join() !== annotated?.join();
  const key = [ALLOWED_RANGES, SOURCE_RANGES_ANNOTATION].find((one) => annotations[one]?.trim());
  if (!hasField || !key) return undefined;
  return {
    severity: "error",
    cause: `The Service has both loadBalancerSourceRanges and the annotation ${key}, which cloud-provider-azure refuses.`,
    remedy: "Keep one of the two.",
    annotation: key,
  };
}

function checkProbes(service: Service): PossibleProblems {
  const { annotations, localTraffic } = service;
  const ofPort = (
    port: ServicePort,
    name: "health-probe_protocol" | "health-probe_port",
  ): string | undefined => annotations[portAnnotationKey(port.port, name)]?.trim().toLowerCase();
  const tcpPorts = service.ports.filter(({ protocol }) => protocol === "TCP");
  // With externalTrafficPolicy: Local the probe goes to kube-proxy, unless a port names another.
  const probed = tcpPorts.filter((port) => !localTraffic || ofPort(port, "health-probe_port"));
  const general = annotations[PROBE_PROTOCOL]?.trim().toLowerCase();
  const protocolOf = (port: ServicePort): string =>
    ofPort(port, "health-probe_protocol") ?? port.appProtocol?.toLowerCase() ?? general ?? "tcp";
  const overridden = probed.find(
    (port) => general && !ofPort(port, "health-probe_protocol") && protocolOf(port) !== general,
  );
  return [
    overridden && {
      severity: "warning",
      cause: `The annotation ${PROBE_PROTOCOL} has no effect on port ${overridden.port}, whose appProtocol ${overridden.appProtocol} comes first.`,
      remedy: `Set the annotation ${portAnnotationKey(overridden.port, "health-probe_protocol")}, which comes before both.`,
      annotation: PROBE_PROTOCOL,
    },
    Boolean(annotations[PROBE_PATH]) &&
      probed.length > 0 &&
      !probed.some((port) => /^https?$/.test(protocolOf(port))) && {
        severity: "warning",
        cause: `The annotation ${PROBE_PATH} has no effect: every port is probed by TCP.`,
        remedy: `Set the annotation ${PROBE_PROTOCOL} to "http", or remove the path.`,
        annotation: PROBE_PATH,
      },
    ...tcpPorts.map((port) => probeOfNodeItself(service, portAnnotationKey(port.port, "health-probe_port"))),
  ];
}

function probeOfNodeItself({ annotations, ports }: Service, key: string): ControllerProblem | undefined {
  const number = Number(annotations[key] || Number.NaN);
  const isServed =
    number === KUBE_PROXY_HEALTH_PORT ||
    ports.some(({ port, nodePort }) => [port, nodePort].includes(number));
  if (!(number > 0 && number < FIRST_NODE_PORT) || isServed) return undefined;
  return {
    severity: "warning",
    cause: `The annotation ${key} is ${number}, which is no port of the Service, so Azure probes that port on the nodes and not on the pods.`,
    remedy: "Add the port to the Service, unless the pods use the host's network.",
    annotation: key,
  };
}

function probedWithProxyHeader(service: Service): ControllerProblem | undefined {
  const { annotations, localTraffic, ports } = service;
  const proxyKey = annotationKey("pls-proxy-protocol");
  const isProxied = isTrue(service, CREATE_PRIVATE_LINK) && isTrue(service, proxyKey);
  const namesEveryProbePort = ports.every(
    ({ port }) => annotations[portAnnotationKey(port, "health-probe_port")],
  );
  if (!localTraffic || !isProxied || namesEveryProbePort) return undefined;
  return {
    severity: "warning",
    cause:
      "With the PROXY protocol on, Azure probes each node port in place of kube-proxy, and sends the PROXY header with the probe.",
    remedy:
      "Make sure that the pods answer such a probe, or name another port with port_N_health-probe_port.",
    annotation: proxyKey,
  };
}
