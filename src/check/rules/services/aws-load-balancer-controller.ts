// The AWS Load Balancer Controller, read at commit 225f4456: pkg/service. Its flags can change the default scheme
// and target type, so what fails only with those defaults is a warning.

import { isIPv6 } from "node:net";
import { PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import { canonicalRange, isPrivateRange } from "../../../cloud/aws/rules/cidr.ts";
import type { Service } from "../../../model/service.ts";
import { listed } from "../../../runtime/words.ts";
import { isLoadBalancerName, LOAD_BALANCER_NAME_RULE } from "../aws-load-balancers.ts";
import {
  AwsAnnotations,
  BOOLEAN,
  between,
  CLASSIC_ONLY,
  COMMON_FORMATS,
  checkAccessLogs,
  checkFixedAddresses,
  checkHealthCheckTarget,
  clientIpWithUdp,
  hasIpv6Range,
  isCertificateArn,
  isGoTrue,
  listOf,
  NETWORK_FORMATS,
  oneOf,
  rangesBesideOwnGroups,
  type ValueFormat,
} from "./aws-annotations.ts";
import { type ControllerProblem, type PossibleProblems, present } from "./problem.ts";

const NAME = "the AWS Load Balancer Controller";
const PAIRS = listOf((pair) => /^[^=]+=/.test(pair), "key=value pairs");

const FORMATS: Readonly<Record<string, ValueFormat>> = {
  ...COMMON_FORMATS,
  ...NETWORK_FORMATS,
  scheme: oneOf("internal", "internet-facing"),
  "ip-address-type": oneOf("ipv4", "dualstack"),
  name: [isLoadBalancerName, LOAD_BALANCER_NAME_RULE],
  "ipv6-addresses": listOf(isIPv6, "IPv6 addresses"),
  "inbound-sg-rules-on-private-link-traffic": oneOf("on", "off"),
  "proxy-protocol": oneOf("*"),
  "proxy-protocol-per-target-group": listOf((port) => /^\d+$/.test(port), "port numbers"),
  "ssl-cert": listOf(isCertificateArn, "ARNs, like arn:aws:acm:REGION:123456789012:certificate/ID"),
  "healthcheck-timeout": between(2, 120),
  "disable-nlb-sg": BOOLEAN,
  attributes: PAIRS,
  "target-group-attributes": PAIRS,
  "additional-resource-tags": PAIRS,
  "target-node-labels": PAIRS,
};

const ALPN_POLICY = oneOf("None", "HTTP1Only", "HTTP2Only", "HTTP2Preferred", "HTTP2Optional");

export function targetsPods({ annotations }: Service): boolean {
  return annotations[`${PREFIX}type`] === "nlb-ip" || annotations[`${PREFIX}nlb-target-type`] === "ip";
}

export function underLoadBalancerController(service: Service): ControllerProblem[] {
  const given = new AwsAnnotations(service, NAME);
  return present([
    ...given.malformed(FORMATS),
    ...(given.get("ssl-cert") ? given.malformed({ "alpn-policy": ALPN_POLICY }) : []),
    ...checkScheme(given),
    ...checkListeners(given),
    ...checkTargets(given),
    ...checkDualStack(given),
    checkAccessLogs(given),
    clientIpWithUdp(given),
    ...given.ignored([...CLASSIC_ONLY, "extra-security-groups"], `under ${NAME}`),
    service.loadBalancerIp !== undefined && {
      severity: "warning",
      cause: `loadBalancerIP has no effect under ${NAME}.`,
      remedy: `For fixed addresses, use ${PREFIX}eip-allocations or ${PREFIX}private-ipv4-addresses.`,
      field: "loadBalancerIP",
    },
  ]);
}

/** `scheme` comes first, then `internal`. With neither the load balancer is internal, unlike cloud-provider-aws's. */
function checkScheme(given: AwsAnnotations): PossibleProblems {
  const { sourceRanges } = given.service;
  const [scheme, internal] = [given.get("scheme"), given.get("internal")];
  const isDefault = scheme === undefined && internal === undefined;
  const isInternal = scheme === undefined ? isDefault || isGoTrue(internal) : scheme === "internal";
  const ranges = sourceRanges.flatMap((range) => canonicalRange(range) ?? []);
  const admitsOnlyPublic =
    ranges.length > 0 && ranges.every((range) => !isPrivateRange(range) && !range.endsWith("/0"));
  return [
    ...(scheme === undefined
      ? given.malformed({ internal: BOOLEAN }).map((one) => one && { ...one, isSelfContained: false })
      : []),
    scheme === "internet-facing" &&
      isGoTrue(internal) &&
      given.problem(
        "warning",
        "internal",
        `is overridden by ${PREFIX}scheme, so ${NAME} builds a public load balancer`,
        "Remove the one that you do not mean.",
        { isSelfContained: true },
      ),
    isDefault &&
      admitsOnlyPublic && {
        severity: "warning",
        cause: `With no scheme, ${NAME} builds an internal load balancer, and all of the source ranges are public.`,
        remedy: `Set the annotation ${PREFIX}scheme to "internet-facing" or "internal".`,
        field: "loadBalancerSourceRanges",
      },
    ...checkFixedAddresses(given, isInternal, isDefault ? "warning" : "error"),
    rangesBesideOwnGroups(given),
  ];
}

function checkDualStack(given: AwsAnnotations): PossibleProblems {
  if (given.get("ip-address-type") === "dualstack") return [];
  const { sourceRanges, families } = given.service;
  const managesGroup = given.get("security-groups") === undefined && !isGoTrue(given.get("disable-nlb-sg"));
  const dualStack = `the annotation ${PREFIX}ip-address-type to "dualstack"`;
  const unless = `is refused by ${NAME} unless the load balancer is dual-stack`;
  return [
    managesGroup &&
      hasIpv6Range(sourceRanges) && {
        severity: "error",
        cause: `An IPv6 source range ${unless}.`,
        remedy: `Remove the range, or set ${dualStack}.`,
        field: "loadBalancerSourceRanges",
      },
    given.get("ipv6-addresses") !== undefined &&
      given.problem("error", "ipv6-addresses", unless, `Set ${dualStack}.`),
    families.includes("IPv6") && {
      // PreferDualStack gives a Service no IPv6 address in a cluster that has none.
      severity: families.length === 1 ? "error" : "warning",
      cause: `A Service that has an IPv6 address ${unless}.`,
      remedy: `Set ${dualStack}.`,
      field: "ipFamilies",
    },
  ];
}

function checkListeners(given: AwsAnnotations): PossibleProblems {
  const { ports } = given.service;
  const unused = given.unusedTlsPorts();
  const shared = ports.find(({ port, protocol }) =>
    ports.some((other) => other.port === port && other.protocol !== protocol),
  );
  return [
    unused.length > 0 &&
      given.problem(
        "error",
        "ssl-ports",
        `names ${listed(unused)}, which is no port of the Service, and ${NAME} refuses that`,
        "List the numbers or names of the Service's ports, or remove it for TLS on all of them.",
      ),
    ports.some(({ protocol }) => protocol === "SCTP") && {
      severity: "error",
      cause: "No AWS load balancer carries SCTP.",
      remedy: "Use TCP or UDP.",
      field: "ports",
    },
    shared !== undefined &&
      !isGoTrue(given.get("enable-tcp-udp-listener")) && {
        severity: "warning",
        cause: `Port ${shared.port} carries both TCP and UDP. By default ${NAME} makes a listener for each, and AWS takes one a port.`,
        remedy: `Set the annotation ${PREFIX}enable-tcp-udp-listener to "true".`,
        field: "ports",
      },
  ];
}

function checkTargets(given: AwsAnnotations): PossibleProblems {
  const { service } = given;
  const type = given.get("nlb-target-type");
  const targetsNodes = !targetsPods(service);
  const checkPort = given.get("healthcheck-port");
  const isKnownPort = (text: string): boolean =>
    /^(\d+|traffic-port)$/.test(text) || service.ports.some(({ name }) => name === text);
  const sendsProxyHeader =
    given.get("proxy-protocol") === "*" ||
    given.list("target-group-attributes").includes("proxy_protocol_v2.enabled=true");
  const checksKubeProxy =
    service.localTraffic &&
    checkPort === undefined &&
    given.get("healthcheck-protocol")?.toUpperCase() !== "TCP";
  return [
    type !== undefined &&
      !["ip", "instance"].includes(type) &&
      given.problem(
        "warning",
        "nlb-target-type",
        `is ${JSON.stringify(type)}, so ${NAME} targets nodes or leaves the Service alone`,
        'Set it to "ip" or "instance", in small letters.',
        { isSelfContained: true },
      ),
    targetsNodes &&
      !service.allocatesNodePorts &&
      service.ports.some(({ nodePort }) => !nodePort) && {
        severity: type === "instance" ? "error" : "warning",
        cause: `With nodes as targets, ${NAME} refuses a port that has no node port.`,
        remedy: `Set the annotation ${PREFIX}nlb-target-type to "ip", or remove allocateLoadBalancerNodePorts: false.`,
        field: "allocateLoadBalancerNodePorts",
      },
    checkPort !== undefined &&
      service.ports.length > 0 &&
      !isKnownPort(checkPort) &&
      given.problem(
        "error",
        "healthcheck-port",
        "is neither a number nor the name of a port of the Service",
        'Use one of those, or "traffic-port".',
      ),
    targetsNodes &&
      sendsProxyHeader &&
      checksKubeProxy && {
        severity: "warning",
        cause:
          "With the PROXY protocol on, the health check carries its header too, and kube-proxy's health port does not understand it. Every node is then unhealthy.",
        remedy: `Set the annotation ${PREFIX}nlb-target-type to "ip", or set externalTrafficPolicy to Cluster.`,
        field: "externalTrafficPolicy",
      },
    ...checkHealthCheckTarget(given, targetsNodes),
  ];
}
