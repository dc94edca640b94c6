import { type Capacity, type RuleId, SEVERITIES } from "../../check/finding.ts";
import { ifKnown, isUnknown, Unknown } from "../../check/known.ts";
import type { LoadBalancer } from "../../cloud/azure/client/types.ts";
import { counted, sentences } from "../../runtime/words.ts";
import { grouped } from "../../snat/describe.ts";
import type { Period } from "../azure/monitor.ts";
import type { AzureReader } from "../azure/reader.ts";
import { ruleCountFindings } from "./balancer-limits.ts";
import { distanceTo, readHeadroom, shortageFindings } from "./headroom.ts";
import {
  findingAt,
  type MeasuredSnat,
  type SnatRecommendation,
  type SurveyedCluster,
  type SurveyedLimit,
  type SurveyFinding,
  unread,
} from "./report.ts";
import {
  type AutoscaleSetting,
  type LiveResources,
  type ManagedCluster,
  nodeNames,
  readBalancerResources,
  readClusterResources,
} from "./resources.ts";
import {
  allocationLimits,
  assessNatGateway,
  assessSnat,
  sizeFromPeak,
  WARNING_SHARE,
} from "./snat-advice.ts";
import { type Measurement, measureNatGateway, measureSnat, shareOf } from "./snat-usage.ts";
import { balancerTargets, clusterTarget, type SurveyTarget } from "./targets.ts";

export interface SubscriptionContext {
  readonly reader: AzureReader;
  /** Such as `/subscriptions/ID`. */
  readonly subscription: string;
  readonly period: Period;
}

export interface ClusterResult {
  readonly cluster: SurveyedCluster;
  readonly findings: readonly SurveyFinding[];
  readonly notes: readonly string[];
}

const MAX_NAMED_NODES = 10;
/** Where one of check's rules has reported a limit, the survey does not report it again. */
const CHECKED_BY: Partial<Record<SurveyedLimit["kind"], RuleId>> = {
  subnet: "subnet-too-small",
  backends: "size-limit-exceeded",
};
const SNAT_NOTE =
  "Each cluster's ten worst nodes are read by the minute. The figures of other nodes are averages over longer steps, so their peaks can be higher.";

export async function surveyCluster(
  context: SubscriptionContext,
  cluster: ManagedCluster,
): Promise<ClusterResult[]> {
  const live = await readClusterResources(context.reader, cluster);
  return [await surveyTarget(context, await clusterTarget(cluster, live), live)];
}

export async function surveyBalancer(
  context: SubscriptionContext,
  id: string,
): Promise<ClusterResult[] | Unknown> {
  const { reader, subscription } = context;
  const balancer = await reader.get<LoadBalancer>(id);
  if (isUnknown(balancer)) return balancer;
  if (!balancer.properties.outboundRules?.length) return [];
  const read = await readBalancerResources(reader, balancer);
  const path = `${subscription}/providers/Microsoft.Insights/autoscalesettings`;
  const autoscalers =
    read.scaleSets.length > 0
      ? await reader.once(path, () => reader.list<AutoscaleSetting>(path, { apiVersion: "2022-10-01" }))
      : [];
  const live = isUnknown(autoscalers)
    ? {
        ...read,
        gaps: [...read.gaps, unread("The autoscale settings, which give its largest size,", autoscalers)],
      }
    : read;
  const rows: ClusterResult[] = [];
  for (const target of await balancerTargets(balancer, live, ifKnown(autoscalers) ?? [])) {
    rows.push(await surveyTarget(context, target, live));
  }
  return rows;
}

async function surveyTarget(
  context: SubscriptionContext,
  target: SurveyTarget,
  live: LiveResources,
): Promise<ClusterResult> {
  const { reader, subscription, period } = context;
  const { capacity, type, location, groups } = target;
  const snat = await measureTarget(context, target, live);
  const gateways = await Promise.all(
    target.natGateways.map(({ id, ips }) =>
      reader.once(`${id} metrics`, () => measureNatGateway(reader, id, ips, period)),
    ),
  );
  const natGateways = gateways.flatMap(({ value }) => value ?? []);

  const sized = snat.value ? sizeFromPeak(capacity, snat.value, target.reservedPorts) : undefined;
  const changes =
    sized &&
    (capacity.allocation !== "fixed" ||
      sized.portsPerNode !== capacity.portsPerNodeNow ||
      sized.ips !== capacity.ips);
  const advice = changes
    ? { ...sized, command: target.snatCommand(sized.portsPerNode, sized.ips) ?? null }
    : null;
  const assessments = [
    ...(target.balancer ? [assessSnat(capacity, snat.value, snatRemedy(capacity, advice))] : []),
    ...natGateways.map((gateway) =>
      assessNatGateway(gateway, capacity, (ips) =>
        sentences(`Give the gateway ${ips} IPs.`, runAdvice(target.natGatewayCommand(ips))),
      ),
    ),
  ];
  // Check sizes its SNAT remedies from the settings alone. One from the measured peak replaces them.
  const fromCheck = target.findings.map((finding) =>
    advice && (finding.rule === "snat-exceeded" || finding.rule === "snat-tier-crossing")
      ? { ...finding, remedy: snatRemedy(capacity, advice) }
      : finding,
  );
  const measuredFindings = assessments.flatMap((assessment) => assessment.findings);
  const isAdvised = [...measuredFindings, ...fromCheck].some(
    ({ remedy }) => remedy === snatRemedy(capacity, advice),
  );
  const recommended = isAdvised ? advice : null;

  const newIps = recommended ? recommended.ips - (capacity.ips ?? 0) : 0;
  const { nodesNow } = capacity;
  const headroom = await readHeadroom(reader, {
    subscription,
    location: location ?? "",
    nodesNow,
    groups,
    newIps,
  });
  const shortages = [...target.limits, ...headroom.limits]
    .filter(({ kind }) => !fromCheck.some(({ rule }) => rule === CHECKED_BY[kind]))
    .flatMap((limit) => [...shortageFindings(limit, nodesNow), ...ruleCountFindings(limit)]);
  const gaps = [live, snat, ...gateways, headroom].flatMap((part) => part.gaps);

  const findings = [
    ...[...measuredFindings, ...shortages, ...gaps].map((one) =>
      findingAt(one, capacity.file, capacity.resource),
    ),
    ...fromCheck.map((finding) => ({ ...finding, file: capacity.file })),
  ].sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const limits = [
    ...assessments.map(({ limit }) => limit),
    ...allocationLimits(capacity),
    ...target.limits,
    ...headroom.limits,
  ].sort((a, b) => distanceTo(a, nodesNow) - distanceTo(b, nodesNow));
  const verdict = findings[0]?.severity ?? "ok";
  return {
    cluster: { ...capacity, verdict, type, location, limits, measured: snat.value, natGateways, recommended },
    findings,
    notes: [...(snat.value ? [SNAT_NOTE] : []), ...target.notes],
  };
}

async function measureTarget(
  { reader, period }: SubscriptionContext,
  { balancer, frontends, capacity }: SurveyTarget,
  live: LiveResources,
): Promise<Measurement<MeasuredSnat>> {
  if (!balancer) return { value: null, gaps: [] };
  if (isUnknown(balancer)) return { value: null, gaps: [unread("Its SNAT port usage", balancer)] };
  if (live.balancers.some(({ id, sku }) => id === balancer && sku?.name === "Basic")) {
    const cause = new Unknown("A Basic load balancer has no metrics.", "Move to a Standard load balancer.");
    return { value: null, gaps: [unread("Its SNAT port usage", cause)] };
  }
  const source = {
    balancer,
    frontends,
    nodes: capacity.nodesAtLargest ?? capacity.nodesNow ?? 0,
    ips: capacity.ips ?? 1,
  };
  const { value, gaps } = await measureSnat(reader, source, period);
  if (!value) return { value, gaps };
  const short = value.nodes.filter((node) => node.failedConnections || shareOf(node) >= WARNING_SHARE);
  const names = await nodeNames(
    reader,
    live,
    short.slice(0, MAX_NAMED_NODES).map(({ address }) => address),
  );
  const nodes = value.nodes.map((node) =>
    names.has(node.address) ? { ...node, name: names.get(node.address) } : node,
  );
  return { value: { ...value, nodes }, gaps };
}

function snatRemedy({ nodesAtLargest }: Capacity, advice: SnatRecommendation | null): string {
  if (!advice) return "Reuse connections in the busiest workloads, and spread them over more nodes.";
  const { portsPerNode, ips, command } = advice;
  return sentences(
    `Set ${grouped(portsPerNode)} ports a node on ${counted(ips, "outbound IP")}, sized from the measured peak for ${grouped(nodesAtLargest ?? 0)} nodes.`,
    runAdvice(command) ?? "Add the IPs or a prefix first, or move to a NAT gateway.",
  );
}

function runAdvice(command: string | null | undefined): string | undefined {
  return command ? `Run: ${command}` : undefined;
}
