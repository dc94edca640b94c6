// cloud-provider-aws, read at commit 63ec440c: EnsureLoadBalancer and what it calls.

import { isIPv4 } from "node:net";
import { PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import type { Service } from "../../../model/service.ts";
import { listed } from "../../../runtime/words.ts";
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
  isControllerOnly,
  listOf,
  NETWORK_FORMATS,
  oneOf,
  rangesBesideOwnGroups,
  type ValueFormat,
} from "./aws-annotations.ts";
import { type ControllerProblem, type PossibleProblems, present } from "./problem.ts";

const NAME = "cloud-provider-aws";
const USE_CONTROLLER = `set ${PREFIX}type to "external" for the AWS Load Balancer Controller`;

const GROUP_IDS = listOf((id) => /^sg-\w+$/.test(id), "security group ids");
const [isPort] = between(1, 65_535);

const FORMATS: Readonly<Record<string, ValueFormat>> = {
  ...COMMON_FORMATS,
  "ssl-cert": [isCertificateArn, "one ARN, like arn:aws:acm:REGION:123456789012:certificate/ID"],
  "healthcheck-port": [(text) => text === "traffic-port" || isPort(text), 'a port number or "traffic-port"'],
};

const CLASSIC_FORMATS: Readonly<Record<string, ValueFormat>> = {
  "proxy-protocol": oneOf("*"),
  "healthcheck-protocol": [(text) => /^(tcp|ssl|https?)$/i.test(text), "TCP, SSL, HTTP or HTTPS"],
  "healthcheck-timeout": between(2, 60),
  "connection-idle-timeout": between(1, 4000),
  "connection-draining-enabled": BOOLEAN,
  "connection-draining-timeout": between(1, 3600),
  "access-log-emit-interval": oneOf("5", "60"),
  "security-groups": GROUP_IDS,
  "extra-security-groups": GROUP_IDS,
};

/** It splits these at commas, and passes any spaces on to AWS. */
const WITHOUT_SPACES: Readonly<Record<string, ValueFormat>> = {
  "eip-allocations": [
    (text) => /^eipalloc-\w+(,eipalloc-\w+)*$/.test(text),
    "ids like eipalloc-0abc, with commas and no spaces between them",
  ],
  "private-ipv4-addresses": [
    (text) => text.split(",").every(isIPv4),
    "IPv4 addresses, with commas and no spaces between them",
  ],
};

const CLASSIC_CHECK_SECONDS = { timeout: 5, interval: 10 } as const;

/** Anything but exactly `nlb` gives a Classic Load Balancer. */
export function isNetwork({ annotations }: Service): boolean {
  return annotations[`${PREFIX}type`] === "nlb";
}

export function underCloudProviderAws(service: Service): ControllerProblem[] {
  const given = new AwsAnnotations(service, NAME);
  const isInternal = ![undefined, "false"].includes(given.get("internal"));
  return present([
    ...checkSpec(service),
    ...checkAccess(given, isInternal),
    ...given.malformed(FORMATS),
    ...(isNetwork(service) ? checkNetwork(given, isInternal) : checkClassic(given)),
    ...checkTlsPorts(given),
    ...checkHealthCheckTarget(given, true),
    checkAccessLogs(given),
  ]);
}

function checkSpec(service: Service): PossibleProblems {
  const { ports, allocatesNodePorts } = service;
  const refused = (field: string, what: string, remedy: string): ControllerProblem => ({
    severity: "error",
    cause: `${NAME} refuses ${what}.`,
    remedy,
    field,
  });
  const protocols = new Set(ports.map(({ protocol }) => protocol));
  const skipped = allocatesNodePorts ? [] : ports.filter(({ nodePort }) => !nodePort);
  const protocolProblem = protocols.has("SCTP")
    ? refused("ports", "SCTP, which no AWS load balancer carries", "Use TCP or UDP.")
    : protocols.size > 1
      ? refused(
          "ports",
          "a Service with both TCP and UDP ports",
          `Split it into one Service for each protocol, or ${USE_CONTROLLER}.`,
        )
      : protocols.has("UDP") &&
        !isNetwork(service) &&
        refused("ports", "UDP on a Classic Load Balancer", `Set the annotation ${PREFIX}type to "nlb".`);
  return [
    protocolProblem,
    service.clientIpAffinity &&
      refused("sessionAffinity", "sessionAffinity: ClientIP", "Set sessionAffinity to None."),
    service.loadBalancerIp !== undefined &&
      refused(
        "loadBalancerIP",
        "loadBalancerIP",
        `Remove it. For fixed addresses, use a Network Load Balancer with ${PREFIX}eip-allocations.`,
      ),
    skipped.length > 0 && {
      severity: skipped.length === ports.length ? "error" : "warning",
      cause: `${NAME} makes no listener for a port with no node port: ${listed(skipped.map(({ port }) => String(port)))}.`,
      remedy: "Remove allocateLoadBalancerNodePorts: false, or give each port a nodePort.",
      field: "allocateLoadBalancerNodePorts",
    },
  ];
}

/** What decides who can reach it. */
function checkAccess(given: AwsAnnotations, isInternal: boolean): PossibleProblems {
  const { annotations, sourceRanges } = given.service;
  const internal = given.get("internal");
  const exposes = { exposes: true, isSelfContained: given.get("type") !== undefined };
  const others = Object.keys(annotations)
    .filter(isControllerOnly)
    .map((key) => key.slice(PREFIX.length))
    .filter((name) => !["scheme", "security-group-prefix-lists"].includes(name))
    .filter((name) => !["instance", "ipv4", "false"].includes(given.get(name) ?? ""));
  return [
    given.get("scheme") === "internal" &&
      !isInternal &&
      given.problem(
        "error",
        "scheme",
        `is ignored by ${NAME}, which builds a public load balancer`,
        `Add ${PREFIX}internal: "true", which both controllers read.`,
        exposes,
      ),
    given.get("scheme") === "internet-facing" &&
      isInternal &&
      given.problem(
        "warning",
        "scheme",
        `is ignored by ${NAME}, which builds an internal load balancer`,
        `Remove ${PREFIX}internal.`,
      ),
    given.get("security-group-prefix-lists") !== undefined &&
      sourceRanges.length === 0 &&
      given.get("security-groups") === undefined &&
      given.problem(
        "error",
        "security-group-prefix-lists",
        `is ignored by ${NAME}, which admits every source`,
        `Use loadBalancerSourceRanges, or ${USE_CONTROLLER}.`,
        exposes,
      ),
    internal !== undefined &&
      !["true", "false", "0.0.0.0/0"].includes(internal) &&
      given.problem(
        "warning",
        "internal",
        `is ${JSON.stringify(internal)}, and under ${NAME} every value but "false" makes the load balancer internal`,
        'Set it to "true" or "false".',
        { isSelfContained: true },
      ),
    hasIpv6Range(sourceRanges) &&
      (isNetwork(given.service) || !given.get("security-groups")) && {
        severity: "error",
        cause: `${NAME} sends every source range to AWS as IPv4, so one that is IPv6 is refused.`,
        remedy: "Remove the IPv6 ranges.",
        field: "loadBalancerSourceRanges",
      },
    ...given.ignored(others, `under ${NAME}`, `Remove it, or ${USE_CONTROLLER}.`),
  ];
}

/** Earlier releases ignore these annotations, so a cluster may well be running with them. */
function refusedByRecentReleases(
  given: AwsAnnotations,
  name: string,
  when: string,
): ControllerProblem | false {
  const what = `is refused ${when} by recent releases of ${NAME}, and ignored by earlier ones`;
  return (
    given.get(name) !== undefined &&
    given.problem("warning", name, what, `Remove it, or ${USE_CONTROLLER}.`, {
      isSelfContained: isNetwork(given.service),
    })
  );
}

function checkNetwork(given: AwsAnnotations, isInternal: boolean): PossibleProblems {
  const attributes = given.list("target-group-attributes");
  const unsupported = attributes.find(
    (pair) => !/^(preserve_client_ip|proxy_protocol_v2)\.enabled=(true|false)$/.test(pair),
  );
  const where = `on a Network Load Balancer under ${NAME}`;
  return [
    ...given.malformed({ ...NETWORK_FORMATS, ...WITHOUT_SPACES }),
    clientIpWithUdp(given),
    given.get("security-groups") !== undefined &&
      given.problem(
        "warning",
        "security-groups",
        `has no effect ${where}, unless its cloud config sets NLBSecurityGroupMode to Managed`,
        `Limit the sources with loadBalancerSourceRanges, or ${USE_CONTROLLER}.`,
        { exposes: true, isSelfContained: true },
      ),
    ...given.ignored(CLASSIC_ONLY, where),
    ...(attributes.includes("proxy_protocol_v2.enabled=true")
      ? []
      : given.ignored(
          ["proxy-protocol"],
          where,
          `Use ${PREFIX}target-group-attributes: proxy_protocol_v2.enabled=true, or remove it.`,
        )),
    ...checkFixedAddresses(given, isInternal, "error"),
    refusedByRecentReleases(given, "extra-security-groups", "on a Network Load Balancer"),
    unsupported !== undefined &&
      refusedByRecentReleases(given, "target-group-attributes", `for ${unsupported}`),
  ];
}

function checkClassic(given: AwsAnnotations): PossibleProblems {
  const type = given.get("type");
  const timeout = Number(given.get("healthcheck-timeout") ?? CLASSIC_CHECK_SECONDS.timeout);
  const interval = Number(given.get("healthcheck-interval") ?? CLASSIC_CHECK_SECONDS.interval);
  const asNetwork = `Set the annotation ${PREFIX}type to "nlb", or remove it.`;
  return [
    type !== undefined &&
      !/^(classic|clb|elb)$/i.test(type) &&
      given.problem(
        "warning",
        "type",
        `is ${JSON.stringify(type)}, for which ${NAME} builds a Classic Load Balancer`,
        'Set it to "nlb" or "external", in small letters.',
        { isSelfContained: true },
      ),
    ...given.malformed(CLASSIC_FORMATS),
    ...(given.get("ssl-cert")
      ? given.malformed({ "backend-protocol": oneOf("tcp", "ssl", "http", "https") })
      : []),
    timeout >= interval &&
      given.problem(
        "error",
        given.get("healthcheck-timeout") ? "healthcheck-timeout" : "healthcheck-interval",
        `leaves the check a timeout of ${timeout} s in an interval of ${interval} s`,
        "Make the timeout shorter than the interval.",
      ),
    ...given
      .ignored(["eip-allocations", "private-ipv4-addresses"], "on a Classic Load Balancer", asNetwork)
      .map((problem) => problem && { ...problem, isSelfContained: false }),
    refusedByRecentReleases(given, "target-group-attributes", "on a Classic Load Balancer"),
    rangesBesideOwnGroups(given),
  ];
}

function checkTlsPorts(given: AwsAnnotations): PossibleProblems {
  const text = given.get("ssl-ports");
  if (text === undefined || text === "*" || given.get("ssl-cert") === undefined) return [];
  const spaced = text.split(",").filter((item) => item !== item.trim() && item.trim() !== "");
  const unused = given.unusedTlsPorts();
  return [
    spaced.length > 0 &&
      given.problem(
        "warning",
        "ssl-ports",
        `has spaces, which ${NAME} keeps, so ${listed(spaced.map((item) => item.trim()))} gets no TLS`,
        "Remove the spaces.",
        { isSelfContained: true },
      ),
    unused.length > 0 &&
      given.problem(
        "warning",
        "ssl-ports",
        `has no effect for ${listed(unused)}, as the Service has no such port`,
        "List the numbers or names of the Service's ports.",
      ),
  ];
}
