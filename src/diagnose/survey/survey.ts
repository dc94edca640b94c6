import pLimit from "p-limit";
import { type Capacity, type RuleId, SEVERITIES } from "../../check/finding.ts";
import { ifKnown, isUnknown, Unknown } from "../../check/known.ts";
import type { ArmClient } from "../../cloud/azure/client/client.ts";
import type { LoadBalancer, Resource } from "../../cloud/azure/client/types.ts";
import { parseResourceId, sameId, shortId } from "../../cloud/azure/rules/resource-id.ts";
import { type Clock, MINUTE_MS } from "../../runtime/clock.ts";
import { InputError, messageOf } from "../../runtime/input-error.ts";
import { counted, sentences } from "../../runtime/words.ts";
import { grouped } from "../../snat/describe.ts";
import { API_USAGE_NOTES, readApiCalls, readWrites, throttlingFindings } from "./api-usage.ts";
import { ruleCountFindings } from "./balancer-limits.ts";
import { distanceTo, readHeadroom, sharedLimits, shortageFindings } from "./headroom.ts";
import { isoTime, type Period } from "./monitor.ts";
import { AzureReader } from "./reader.ts";
import {
  type Limit,
  type MeasuredSnat,
  type Observation,
  type SnatRecommendation,
  type SurveyedCluster,
  type SurveyedSubscription,
  type SurveyFinding,
  type SurveyReport,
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
import { allocationLimits, judgeNatGateway, judgeSnat, sizeFromPeak, WARNING_SHARE } from "./snat-advice.ts";
import { type Measurement, measureNatGateway, measureSnat, shareOf } from "./snat-usage.ts";
import { balancerTargets, clusterTarget, type Target } from "./targets.ts";

export interface SurveyOptions {
  /** By subscription id. Subscriptions in different tenants need different tokens. */
  readonly clients: ReadonlyMap<string, Pick<ArmClient, "get" | "list">>;
  readonly clock: Clock;
  readonly sinceMs: number;
  /** Counts clusters and load balancers. The total grows as each subscription is listed. */
  onProgress?(done: number, total: number): void;
}

interface Context {
  readonly reader: AzureReader;
  /** Such as `/subscriptions/ID`. */
  readonly subscription: string;
  readonly period: Period;
}

interface Row {
  readonly cluster: SurveyedCluster;
  readonly findings: readonly SurveyFinding[];
  readonly notes: readonly string[];
}

/** This many clusters' replies are in memory at once. */
const CLUSTERS_AT_ONCE = 8;
const BALANCERS = "Microsoft.Network/loadBalancers";
const MAX_NAMED_NODES = 10;
/** Where one of check's rules has reported a limit, the survey does not report it again. */
const CHECKED_BY: Partial<Record<Limit["kind"], RuleId>> = {
  subnet: "subnet-too-small",
  backends: "size-limit-exceeded",
};
const SNAT_NOTE =
  "Each cluster's ten worst nodes are read by the minute. The figures of other nodes are averages over longer steps, so their peaks can be higher.";

/** Only reads. Rejects with an InputError if no subscription can be listed at all. */
export async function survey({ clients, clock, sinceMs, onProgress }: SurveyOptions): Promise<SurveyReport> {
  const endMs = Math.floor(clock.nowMs() / MINUTE_MS) * MINUTE_MS;
  const period = { startMs: endMs - sinceMs, endMs };
  const limit = pLimit(CLUSTERS_AT_ONCE);
  const [rows, subscriptions, findings]: [Row[], SurveyedSubscription[], SurveyFinding[]] = [[], [], []];
  const unlisted: Unknown[] = [];
  let [done, total] = [0, 0];
  for (const [id, client] of clients) {
    const context = { reader: new AzureReader(client, clock), subscription: `/subscriptions/${id}`, period };
    const place = (observation: Observation): SurveyFinding =>
      placed(observation, context.subscription, `subscription ${id}`);
    const work = await listWork(context);
    if (isUnknown(work)) {
      unlisted.push(work);
      findings.push(place(unread("It", work)));
      continue;
    }
    total += work.tasks.length;
    onProgress?.(done, total);
    const surveyed = Promise.all(
      work.tasks.map((task) => limit(task).finally(() => onProgress?.(++done, total))),
    );
    const [own, usage] = await Promise.all([surveyed, readApiUsage(context)]);
    const shared = sharedLimits(own.flat().flatMap(({ cluster }) => cluster.limits));
    rows.push(...own.flat());
    subscriptions.push({ id, apiCalls: usage.apiCalls, writes: usage.writes, sharedLimits: shared.limits });
    findings.push(...[...shared.findings, ...usage.findings, ...work.gaps].map(place));
  }
  const [cause] = unlisted;
  if (cause && subscriptions.length === 0) throw new InputError(cause.reason, cause.remedy ?? "");
  rows.sort((a, b) => soonestFirst(a.cluster, b.cluster));
  return {
    from: isoTime(period.startMs),
    to: isoTime(period.endMs),
    findings: [...rows.flatMap((row) => row.findings), ...findings],
    clusters: rows.map(({ cluster }) => cluster),
    subscriptions,
    notes: [...new Set(rows.flatMap(({ notes }) => notes)), ...API_USAGE_NOTES],
  };
}

interface Work {
  readonly tasks: readonly (() => Promise<Row[]>)[];
  readonly gaps: readonly Observation[];
}

/**
 * A balancer lists every member of its pools, so one list of all of a subscription's can be hundreds of megabytes.
 * This lists only their ids, and each is read when its turn comes.
 */
async function listWork(context: Context): Promise<Work | Unknown> {
  const { reader, subscription } = context;
  const clusters = await reader.list<ManagedCluster>(
    `${subscription}/providers/Microsoft.ContainerService/managedClusters`,
    { apiVersion: "2025-02-01" },
  );
  const balancers = await reader.list<Resource<object>>(`${subscription}/resources`, {
    query: `$filter=${encodeURIComponent(`resourceType eq '${BALANCERS}'`)}`,
  });
  if (isUnknown(clusters) && isUnknown(balancers)) return clusters;
  const nodeGroups = new Set(
    ifKnown(clusters)?.map(({ properties }) => properties?.nodeResourceGroup?.toLowerCase()),
  );
  const others = (ifKnown(balancers) ?? []).filter(({ id }) => {
    const { type, group } = parseResourceId(id) ?? {};
    return sameId(type, BALANCERS) && !nodeGroups.has(group?.toLowerCase());
  });
  return {
    tasks: [
      ...(ifKnown(clusters) ?? []).map((cluster) =>
        isolated(cluster, "aks", () => surveyCluster(context, cluster)),
      ),
      ...others.map((summary) =>
        isolated(summary, "outbound-rule", () => surveyBalancer(context, summary.id)),
      ),
    ],
    gaps: [
      ...(isUnknown(clusters) ? [unread("Its AKS clusters", clusters)] : []),
      ...(isUnknown(balancers) ? [unread("Its other load balancers", balancers)] : []),
    ],
  };
}

/** Turns whatever stops one resource's survey, also a reply of an unforeseen shape, into a row of unknowns. */
function isolated(
  { id, location }: Resource<object>,
  type: SurveyedCluster["type"],
  work: () => Promise<Row[] | Unknown>,
): () => Promise<Row[]> {
  return async () => {
    const rows = await work().catch(
      (error: unknown) =>
        new Unknown(
          `Azure's reply was not understood: ${messageOf(error)}.`,
          "Please report this as a bug in Weir.",
        ),
    );
    if (!isUnknown(rows)) return rows;
    const cluster: SurveyedCluster = {
      resource: shortId(id),
      file: id,
      allocation: "unknown",
      ips: null,
      nodesNow: null,
      nodesAtLargest: null,
      portsPerNodeNow: null,
      portsPerNodeAtLargest: null,
      ceiling: null,
      verdict: "unknown",
      type,
      location: location ?? null,
      limits: [],
      measured: null,
      natGateways: [],
      recommended: null,
    };
    return [{ cluster, findings: [placed(unread("It", rows), id, cluster.resource)], notes: [] }];
  };
}

async function surveyCluster(context: Context, cluster: ManagedCluster): Promise<Row[]> {
  const live = await readClusterResources(context.reader, cluster);
  return [await surveyTarget(context, await clusterTarget(cluster, live), live)];
}

async function surveyBalancer(context: Context, id: string): Promise<Row[] | Unknown> {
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
  const rows: Row[] = [];
  for (const target of await balancerTargets(balancer, live, ifKnown(autoscalers) ?? [])) {
    rows.push(await surveyTarget(context, target, live));
  }
  return rows;
}

async function surveyTarget(context: Context, target: Target, live: LiveResources): Promise<Row> {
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
  const judgements = [
    ...(target.balancer ? [judgeSnat(capacity, snat.value, snatRemedy(capacity, advice))] : []),
    ...natGateways.map((gateway) =>
      judgeNatGateway(gateway, capacity, (ips) =>
        sentences(`Give the gateway ${ips} IPs.`, run(target.natGatewayCommand(ips))),
      ),
    ),
  ];
  // Check sizes its SNAT remedies from the settings alone. One from the measured peak replaces them.
  const fromCheck = target.findings.map((finding) =>
    advice && (finding.rule === "snat-exceeded" || finding.rule === "snat-tier-crossing")
      ? { ...finding, remedy: snatRemedy(capacity, advice) }
      : finding,
  );
  const measuredFindings = judgements.flatMap((judgement) => judgement.findings);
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
      placed(one, capacity.file, capacity.resource),
    ),
    ...fromCheck.map((finding) => ({ ...finding, file: capacity.file })),
  ].sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const limits = [
    ...judgements.map(({ limit }) => limit),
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
  { reader, period }: Context,
  { balancer, frontends, capacity }: Target,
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
    run(command) ?? "Add the IPs or a prefix first, or move to a NAT gateway.",
  );
}

function run(command: string | null | undefined): string | undefined {
  return command ? `Run: ${command}` : undefined;
}

async function readApiUsage({
  reader,
  subscription,
  period,
}: Context): Promise<
  Pick<SurveyedSubscription, "apiCalls" | "writes"> & { readonly findings: readonly Observation[] }
> {
  const apiCalls = await readApiCalls(reader, subscription, period);
  const writes = await readWrites(reader, subscription, period);
  const findings = [
    ...(isUnknown(apiCalls)
      ? [unread("Resource Manager's count of calls", apiCalls)]
      : throttlingFindings(apiCalls)),
    ...(isUnknown(writes) ? [unread("Its activity log", writes)] : []),
  ];
  return { apiCalls: ifKnown(apiCalls) ?? null, writes: ifKnown(writes) ?? null, findings };
}

function placed(
  { rule, severity, message, remedy }: Observation,
  file: string,
  resource: string,
): SurveyFinding {
  return { rule, severity, file, line: 1, resource, message, remedy };
}

/** One that can reach a limit comes before one that cannot. Among the rest, one with a finding comes first. */
function soonestFirst(a: SurveyedCluster, b: SurveyedCluster): number {
  const distance = ({ limits: [first], nodesNow }: SurveyedCluster): number =>
    first ? distanceTo(first, nodesNow) : 0;
  const rank = ({ verdict }: SurveyedCluster): number => [...SEVERITIES, "ok"].indexOf(verdict);
  return (
    Math.min(0, distance(a)) - Math.min(0, distance(b)) ||
    rank(a) - rank(b) ||
    distance(a) - distance(b) ||
    a.resource.localeCompare(b.resource)
  );
}
