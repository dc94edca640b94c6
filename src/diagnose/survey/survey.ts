// Lists each subscription's clusters and load balancers, surveys them, and puts the results in order.
import pLimit from "p-limit";
import { SEVERITIES } from "../../check/finding.ts";
import { ifKnown, isUnknown, Unknown } from "../../check/known.ts";
import type { ArmClient } from "../../cloud/azure/client/client.ts";
import type { Resource } from "../../cloud/azure/client/types.ts";
import { parseResourceId, sameId, shortId } from "../../cloud/azure/rules/resource-id.ts";
import { type Clock, MINUTE_MS } from "../../runtime/clock.ts";
import { InputError, messageOf } from "../../runtime/input-error.ts";
import { isoTime } from "../azure/monitor.ts";
import { AzureReader } from "../azure/reader.ts";
import { BALANCERS } from "../azure/types.ts";
import { API_USAGE_NOTES, readApiCalls, readWrites, throttlingFindings } from "./api-usage.ts";
import { distanceTo, sharedLimits } from "./headroom.ts";
import {
  type FindingText,
  findingAt,
  type SurveyedCluster,
  type SurveyedSubscription,
  type SurveyFinding,
  type SurveyReport,
  unread,
} from "./report.ts";
import type { ManagedCluster } from "./resources.ts";
import {
  type ClusterResult,
  type SubscriptionContext,
  surveyBalancer,
  surveyCluster,
} from "./survey-cluster.ts";

export interface SurveyOptions {
  /** By subscription id. Subscriptions in different tenants need different tokens. */
  readonly clients: ReadonlyMap<string, Pick<ArmClient, "get" | "list">>;
  readonly clock: Clock;
  readonly sinceMs: number;
  /** Counts clusters and load balancers. The total grows as each subscription is listed. */
  onProgress?(done: number, total: number): void;
}

/** This many clusters' replies are in memory at once. */
const CLUSTERS_AT_ONCE = 8;

/** Only reads. Rejects with an InputError if no subscription can be listed at all. */
export async function survey({ clients, clock, sinceMs, onProgress }: SurveyOptions): Promise<SurveyReport> {
  const endMs = Math.floor(clock.nowMs() / MINUTE_MS) * MINUTE_MS;
  const period = { startMs: endMs - sinceMs, endMs };
  const limit = pLimit(CLUSTERS_AT_ONCE);
  const [rows, subscriptions, findings]: [ClusterResult[], SurveyedSubscription[], SurveyFinding[]] = [
    [],
    [],
    [],
  ];
  const unlisted: Unknown[] = [];
  let [done, total] = [0, 0];
  for (const [id, client] of clients) {
    const context = { reader: new AzureReader(client, clock), subscription: `/subscriptions/${id}`, period };
    const place = (observation: FindingText): SurveyFinding =>
      findingAt(observation, context.subscription, `subscription ${id}`);
    const work = await listTasks(context);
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

interface SurveyTasks {
  readonly tasks: readonly (() => Promise<ClusterResult[]>)[];
  readonly gaps: readonly FindingText[];
}

/**
 * A balancer lists every member of its pools, so one list of all of a subscription's can be hundreds of megabytes.
 * This lists only their ids, and each is read when its turn comes.
 */
async function listTasks(context: SubscriptionContext): Promise<SurveyTasks | Unknown> {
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
        reportingErrors(cluster, "aks", () => surveyCluster(context, cluster)),
      ),
      ...others.map((summary) =>
        reportingErrors(summary, "outbound-rule", () => surveyBalancer(context, summary.id)),
      ),
    ],
    gaps: [
      ...(isUnknown(clusters) ? [unread("Its AKS clusters", clusters)] : []),
      ...(isUnknown(balancers) ? [unread("Its other load balancers", balancers)] : []),
    ],
  };
}

/** Turns whatever stops one resource's survey, also a reply of an unforeseen shape, into a row of unknowns. */
function reportingErrors(
  { id, location }: Resource<object>,
  type: SurveyedCluster["type"],
  work: () => Promise<ClusterResult[] | Unknown>,
): () => Promise<ClusterResult[]> {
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
    return [{ cluster, findings: [findingAt(unread("It", rows), id, cluster.resource)], notes: [] }];
  };
}

async function readApiUsage({
  reader,
  subscription,
  period,
}: SubscriptionContext): Promise<
  Pick<SurveyedSubscription, "apiCalls" | "writes"> & { readonly findings: readonly FindingText[] }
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
