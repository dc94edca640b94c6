// What Services take of AWS's limits: each of its own load balancer, and together of the region and the nodes' group.

import { PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import { isIpv6Range } from "../../../cloud/aws/rules/cidr.ts";
import { readSettings } from "../../../cloud/aws/rules/settings.ts";
import type { AwsSizeLimitName } from "../../../cloud/aws/rules/size-limits.ts";
import { placementOf } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import { counted, sentences } from "../../../runtime/words.ts";
import { type Finding, findingOn } from "../../finding.ts";
import type { RuleOptions } from "../options.ts";
import { awsExcess, awsLimit } from "../quotas.ts";
import { overflow } from "../refusals.ts";
import { AwsAnnotations, isGoTrue } from "./aws-annotations.ts";
import { targetsPods } from "./aws-load-balancer-controller.ts";
import { isNetwork } from "./cloud-provider-aws.ts";

import type { NodeEstimate, ServiceWithController } from "./declared-service.ts";

function isClassic({ service, controller }: ServiceWithController): boolean {
  if (controller === "aws-load-balancer-controller") return false;
  const type = service.annotations[`${PREFIX}type`];
  return placementOf(service) === "own" ? /^(classic|clb|elb)$/.test(type ?? "") : !isNetwork(service);
}

/** A count that a Service takes of one of AWS's limits. */
interface QuotaUsage {
  readonly limit: AwsSizeLimitName;
  readonly count: number;
  /** A clause that gives the count. */
  readonly arithmetic: string;
  readonly remedy: string;
  readonly field?: string;
}

export function checkOnAws(
  served: ServiceWithController,
  nodes: NodeEstimate | undefined,
  { quota }: RuleOptions,
): Finding[] {
  const { service, manifest, isOnCloud } = served;
  const report = ({ limit, count, arithmetic, remedy, field = "ports" }: QuotaUsage): Finding[] => {
    const excess = awsExcess(limit, count, quota);
    if (!excess) return [];
    return [
      findingOn(manifest, {
        rule: "size-limit-exceeded",
        severity: isOnCloud ? excess.severity : "warning",
        message: sentences(
          `${arithmetic}, and ${excess.limit}.`,
          !isOnCloud && "This assumes that it runs on AWS.",
        ),
        remedy: sentences(remedy, excess.raise),
        position: manifest.positionOf("spec", field),
      }),
    ];
  };
  // The limits on targets share one remedy, so the first that is passed says enough.
  const targets = targetUsage(served, nodes?.low ?? 0)
    .flatMap(report)
    .slice(0, 1);
  // Many ports from anywhere are usual on Azure, so with no sign of its cloud they are not counted against AWS.
  if (!isOnCloud && service.sourceRanges.length === 0) return targets;
  return [...targets, ...[...listenerUsage(served), ...securityGroupUsage(served, quota)].flatMap(report)];
}

function listenerCount({ ports }: Service): number {
  return new Set(ports.map(({ port }) => port)).size;
}

function listenerUsage(served: ServiceWithController): QuotaUsage[] {
  const classic = isClassic(served);
  // Weir's own verdict has named too many listeners already.
  if (served.controller === "weir" && !classic) return [];
  const count = listenerCount(served.service);
  const limit = classic ? "listenersPerClassicLoadBalancer" : "listenersPerNetworkLoadBalancer";
  return [
    { limit, count, arithmetic: `It has ${count} ports`, remedy: "Spread the ports over several Services." },
  ];
}

function targetUsage(served: ServiceWithController, nodes: number): QuotaUsage[] {
  const { service, controller } = served;
  const given = new AwsAnnotations(service, controller);
  const honoursPodTargets =
    controller === "aws-load-balancer-controller" || (placementOf(service) === "own" && !isClassic(served));
  if ((honoursPodTargets && targetsPods(service)) || given.get("target-node-labels")) return [];
  const remedy = `Target pods, or fewer nodes with ${PREFIX}target-node-labels.`;
  if (isClassic(served)) {
    return [
      {
        limit: "instancesPerClassicLoadBalancer",
        count: nodes,
        arithmetic: `It has ${nodes} nodes as targets`,
        remedy,
      },
    ];
  }
  const isCrossZone =
    isGoTrue(given.get("cross-zone-load-balancing-enabled")) ||
    given.list("attributes").includes("load_balancing.cross_zone.enabled=true");
  const listeners = listenerCount(service);
  const count = listeners * nodes;
  const product = `${counted(listeners, "port")} x ${nodes} nodes is ${count} targets`;
  return [
    isCrossZone
      ? {
          limit: "targetsPerZone",
          count,
          arithmetic: `With cross-zone load balancing all zones count as one. ${product}`,
          remedy,
        }
      : { limit: "targetsPerNetworkLoadBalancer", count, arithmetic: product, remedy },
    {
      limit: "targetsPerTargetGroup",
      count: nodes,
      arithmetic: `Each port has ${nodes} nodes as targets`,
      remedy,
    },
  ];
}

/** AWS counts IPv6 rules apart. With no ranges there is one, for anywhere. */
function ipv4RangeCount({ sourceRanges }: Service): number {
  return new Set(sourceRanges.filter((range) => !range.includes(":"))).size || 1;
}

function securityGroupUsage(
  { service, controller, manifest }: ServiceWithController,
  quota: RuleOptions["quota"],
): QuotaUsage[] {
  const given = new AwsAnnotations(service, controller);
  const named = given.list("security-groups").length + given.list("extra-security-groups").length;
  const groups: QuotaUsage = {
    limit: "securityGroupsPerInterface",
    count: named,
    arithmetic: `It names ${named} security groups`,
    remedy: "Merge some of them.",
  };
  if (given.get("security-groups") || manifest.isDeployed) return [groups];
  const ranges = ipv4RangeCount(service);
  const field = "loadBalancerSourceRanges";
  if (placementOf(service) === "own") {
    // Under its own class Weir writes one rule for each range, and adds groups as they fill.
    const perGroup = awsLimit("rulesPerSecurityGroup", quota);
    // Each family has a group's quota to itself. A prefix list counts for more than one, by a size that only AWS knows.
    const sources = readSettings(service, "own", {}).settings.ranges;
    const ipv6 = sources.filter(isIpv6Range).length;
    const most = Math.max(ipv6, sources.length - ipv6);
    const count = named + Math.ceil(most / perGroup);
    const arithmetic = `With ${counted(most, "source range")}, at ${perGroup} a group, it takes ${count} security groups`;
    return [{ ...groups, count, arithmetic, remedy: "Merge ranges.", field }];
  }
  // Path MTU discovery takes one more rule for each range.
  const hasIcmp =
    controller !== "aws-load-balancer-controller" || given.get("enable-icmp-for-path-mtu-discovery") === "on";
  const ports = counted(service.ports.length, "port");
  const count = (service.ports.length + Number(hasIcmp)) * ranges;
  return [
    groups,
    {
      limit: "rulesPerSecurityGroup",
      count,
      arithmetic: `${hasIcmp ? `(${ports} + ICMP)` : ports} x ${counted(ranges, "source range")} is ${count} rules`,
      remedy: "Merge ranges, or use fewer ports.",
      field,
    },
  ];
}

/** Other clusters share the region's quota, so this is the least that the account needs. */
export function checkAwsTotals(all: readonly ServiceWithController[], { quota }: RuleOptions): Finding[] {
  const onNodeGroup = all.filter(
    (one) => one.controller === "cloud-provider-aws" && !isClassic(one) && !one.manifest.isDeployed,
  );
  const portRules = (one: ServiceWithController): number =>
    one.service.ports.length * ipv4RangeCount(one.service);
  const ingress = "Put Services behind an ingress controller.";
  const totals = [
    [
      "classicLoadBalancersPerRegion",
      all.filter(isClassic),
      (): number => 1,
      "Each Service takes a Classic Load Balancer",
      ingress,
    ],
    [
      "networkLoadBalancersPerRegion",
      all.filter((one) => !isClassic(one)),
      (): number => 1,
      "Each Service takes a Network Load Balancer",
      ingress,
    ],
    [
      "rulesPerSecurityGroup",
      onNodeGroup.length > 1 ? onNodeGroup : [],
      portRules,
      "cloud-provider-aws puts a rule for each port and range of each Network Load Balancer in the nodes' one group",
      "Use the AWS Load Balancer Controller, which gives each load balancer a group of its own.",
    ],
  ] as const;
  return totals.flatMap(([name, users, cost, cause, remedy]) => {
    const { total, first } = overflow<ServiceWithController>(users, cost, awsLimit(name, quota));
    const excess = awsExcess(name, total, quota);
    if (!first || !excess || first.manifest.isDeployed) return [];
    const message = `${cause}. That is ${total} for ${counted(users.length, "Service")}, and ${excess.limit}. This is the first that does not fit, assuming that they are all for one cluster.`;
    return [
      findingOn(first.manifest, {
        rule: "size-limit-exceeded",
        severity: "warning",
        message,
        remedy: sentences(remedy, excess.raise),
      }),
    ];
  });
}
