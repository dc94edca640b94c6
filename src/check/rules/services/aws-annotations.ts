// What cloud-provider-aws and the AWS Load Balancer Controller have in common.

import { isIPv4 } from "node:net";
import { isLbcOnly, PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import { judgeAwsService } from "../../../cloud/aws/rules/verdict.ts";
import type { Service } from "../../../model/service.ts";
import type { Severity } from "../../finding.ts";
import { isUnfilled } from "../../known.ts";
import { FIRST_NODE_PORT, KUBE_PROXY_HEALTH_PORT } from "./node-ports.ts";
import { type ControllerProblem, fromVerdict, type PossibleProblems } from "./problem.ts";

export const CLASSIC_ONLY = [
  "connection-idle-timeout",
  "connection-draining-enabled",
  "connection-draining-timeout",
  "access-log-emit-interval",
];

/** Read by the AWS Load Balancer Controller, and not by cloud-provider-aws. */
export function isControllerOnly(key: string): boolean {
  return key === `${PREFIX}scheme` || isLbcOnly(key);
}

/** A test of an annotation's value, with what it expects as a phrase to follow "Set it to". */
export type ValueFormat = readonly [test: (text: string) => boolean, expected: string];

export const oneOf = (...choices: string[]): ValueFormat => [
  (text) => choices.includes(text),
  choices.map((choice) => `"${choice}"`).join(" or "),
];
export const between = (min: number, max: number): ValueFormat => [
  (text) => /^\+?\d+$/.test(text) && Number(text) >= min && Number(text) <= max,
  `a whole number from ${min} to ${max}`,
];
export const listOf = (test: (item: string) => boolean, items: string): ValueFormat => [
  (text) => splitList(text).every(test),
  `a comma-separated list of ${items}`,
];

/** The spellings of Go's ParseBool. */
export const isGoTrue = (text = ""): boolean => /^(1|t|T|true|True|TRUE)$/.test(text);
export const BOOLEAN: ValueFormat = [
  (text) => isGoTrue(text) || /^(0|f|F|false|False|FALSE)$/.test(text),
  '"true" or "false"',
];
export const isCertificateArn = (text: string): boolean =>
  /^arn:[a-z-]+:(acm|iam):[a-z\d-]*:\d+:[^\s,]+$/.test(text);

export const COMMON_FORMATS: Readonly<Record<string, ValueFormat>> = {
  "healthcheck-interval": between(5, 300),
  "healthcheck-healthy-threshold": between(2, 10),
  "healthcheck-unhealthy-threshold": between(2, 10),
  "cross-zone-load-balancing-enabled": BOOLEAN,
  "access-log-enabled": BOOLEAN,
};

export const NETWORK_FORMATS: Readonly<Record<string, ValueFormat>> = {
  "healthcheck-protocol": [(text) => /^(tcp|https?)$/i.test(text), "TCP, HTTP or HTTPS"],
  "eip-allocations": listOf((id) => /^eipalloc-\w+$/.test(id), "ids like eipalloc-0abc"),
  "private-ipv4-addresses": listOf(isIPv4, "IPv4 addresses"),
};

function splitList(text: string): string[] {
  return text
    .split(/(?<!\\),/)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** A Service's AWS annotations, by their names after the prefix. An empty value counts as absent. */
export class AwsAnnotations {
  readonly service: Service;
  readonly #controller: string;

  constructor(service: Service, controller: string) {
    this.service = service;
    this.#controller = controller;
  }

  get(name: string): string | undefined {
    return this.service.annotations[PREFIX + name] || undefined;
  }

  list(name: string): string[] {
    return splitList(this.get(name) ?? "");
  }

  /** `what` follows the annotation's name. */
  problem(
    severity: Severity,
    name: string,
    what: string,
    remedy: string,
    rest: Partial<ControllerProblem> = {},
  ): ControllerProblem {
    const annotation = PREFIX + name;
    return { severity, cause: `The annotation ${annotation} ${what}.`, remedy, annotation, ...rest };
  }

  malformed(formats: Readonly<Record<string, ValueFormat>>): PossibleProblems {
    return Object.entries(formats).map(([name, [test, expected]]) => {
      const text = this.get(name);
      if (text === undefined || test(text)) return undefined;
      const what = `is ${JSON.stringify(text)}, which fails under ${this.#controller}`;
      return this.problem("error", name, what, `Set it to ${expected}.`, { isSelfContained: true });
    });
  }

  ignored(names: readonly string[], where: string, remedy = "Remove it."): PossibleProblems {
    return names
      .filter((name) => this.get(name) !== undefined)
      .map((name) =>
        this.problem("warning", name, `has no effect ${where}`, remedy, { isSelfContained: true }),
      );
  }

  /** The entries of ssl-ports that name no port of the Service. */
  unusedTlsPorts(): string[] {
    const names = this.service.ports.flatMap(({ port, name }) => [String(port), name]);
    return names.length === 0 ? [] : this.list("ssl-ports").filter((item) => !names.includes(item));
  }
}

/** A misspelt key is wrong under any controller, so this uses Weir's own suggestions for it. */
export function unknownAnnotations(service: Service): ControllerProblem[] {
  const annotations = { ...service.annotations, [`${PREFIX}type`]: "nlb" };
  const { refusals, warnings } = judgeAwsService({ ...service, annotations }, "stock");
  const unknown = [...refusals, ...warnings].filter(
    ({ code, annotation = "" }) => code === "UnknownAnnotation" && !isControllerOnly(annotation),
  );
  return fromVerdict(unknown, "warning");
}

export function checkFixedAddresses(
  given: AwsAnnotations,
  isInternal: boolean,
  severity: Severity,
): PossibleProblems {
  const subnets = given.list("subnets").length;
  const unfit = isInternal ? "eip-allocations" : "private-ipv4-addresses";
  const scheme = isInternal ? "internal" : "internet-facing";
  return [
    given.get(unfit) !== undefined &&
      given.problem(
        severity,
        unfit,
        `is refused, since the load balancer is ${scheme}`,
        "Remove it, or change the scheme.",
      ),
    ...["eip-allocations", "private-ipv4-addresses"].map((name) => {
      const count = given.list(name).length;
      const what = `has ${count} entries for ${subnets} subnets`;
      return (
        count > 0 &&
        subnets > 0 &&
        count !== subnets &&
        given.problem("error", name, what, "Give one for each subnet.")
      );
    }),
  ];
}

/** Where the health check goes. With node targets, a number is a port of the node. */
export function checkHealthCheckTarget(given: AwsAnnotations, targetsNodes: boolean): PossibleProblems {
  const { ports, localTraffic } = given.service;
  const checksKubeProxy = localTraffic && targetsNodes;
  const protocol = given.get("healthcheck-protocol")?.toUpperCase() ?? (checksKubeProxy ? "HTTP" : "TCP");
  const path = given.get("healthcheck-path");
  const port = Number(given.get("healthcheck-port"));
  const isOnNodes =
    port === KUBE_PROXY_HEALTH_PORT ||
    port >= FIRST_NODE_PORT ||
    ports.some(({ nodePort }) => nodePort === port);
  return [
    path !== undefined &&
      protocol === "TCP" &&
      given.problem(
        "warning",
        "healthcheck-path",
        "has no effect, since the check is by TCP",
        `Set ${PREFIX}healthcheck-protocol to HTTP, or remove the path.`,
      ),
    path !== undefined &&
      protocol.startsWith("HTTP") &&
      !path.startsWith("/") &&
      given.problem("error", "healthcheck-path", "does not start with /", "Add the slash."),
    targetsNodes &&
      port > 0 &&
      !isOnNodes &&
      given.problem(
        "warning",
        "healthcheck-port",
        `is ${port}, and the targets are nodes, so AWS checks that port on the nodes and not on the pods`,
        'Use a node port or "traffic-port", unless the pods use the host\'s network.',
      ),
    !checksKubeProxy &&
      ports.length > 0 &&
      ports.every((one) => one.protocol === "UDP") &&
      given.get("healthcheck-port") === undefined && {
        severity: "warning",
        cause:
          "AWS checks a UDP port by TCP on the same number. If nothing answers there, every target is unhealthy and all of them get traffic.",
        remedy: `Set ${PREFIX}healthcheck-port to a TCP port that answers.`,
        field: "ports",
      },
  ];
}

export function checkAccessLogs(given: AwsAnnotations): ControllerProblem | false {
  const lacksBucket =
    isGoTrue(given.get("access-log-enabled")) &&
    !given.get("access-log-s3-bucket-name") &&
    !given.get("attributes");
  return (
    lacksBucket &&
    given.problem(
      "error",
      "access-log-enabled",
      "needs a bucket",
      `Name one in ${PREFIX}access-log-s3-bucket-name.`,
    )
  );
}

export function rangesBesideOwnGroups(given: AwsAnnotations): ControllerProblem | false {
  const isLimited = given.service.sourceRanges.some((range) => !range.endsWith("/0"));
  return (
    isLimited &&
    given.get("security-groups") !== undefined &&
    given.problem(
      "warning",
      "security-groups",
      "replaces the group that would hold the source ranges, so the load balancer does not enforce them",
      "Put the ranges in that group.",
    )
  );
}

export function clientIpWithUdp(given: AwsAnnotations): ControllerProblem | false {
  return (
    given.service.ports.some(({ protocol }) => protocol === "UDP") &&
    given.list("target-group-attributes").includes("preserve_client_ip.enabled=false") &&
    given.problem(
      "error",
      "target-group-attributes",
      "turns client IP preservation off, which AWS refuses for UDP",
      "Remove preserve_client_ip.enabled=false, or move the UDP ports to a Service of their own.",
    )
  );
}

export function hasIpv6Range(ranges: readonly string[]): boolean {
  return ranges.some((range) => range.includes(":") && !isUnfilled(range));
}
