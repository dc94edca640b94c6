// The phrases and tables that the text and HTML reports share.
import { SEVERITIES } from "../../check/finding.ts";
import { counted } from "../../runtime/words.ts";
import { grouped } from "../../snat/describe.ts";
import { shareAtLargest } from "./headroom.ts";
import type { SurveyedCluster, SurveyedLimit, SurveyedSubscription, SurveyReport } from "./report.ts";

export interface Table {
  readonly title: string;
  readonly headings: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

const MAX_ROWS = 10;

export function figure(value: number | null | undefined): string {
  return value === null || value === undefined ? "unknown" : grouped(value);
}

export function readableTime(iso: string): string {
  return `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC`;
}

export function headline({ clusters, subscriptions, findings, from, to }: SurveyReport): string {
  const aks = clusters.filter(({ type }) => type === "aks").length;
  const [errors = 0, warnings = 0, unknowns = 0] = SEVERITIES.map(
    (severity) => findings.filter((finding) => finding.severity === severity).length,
  );
  return (
    `${counted(aks, "AKS cluster")} and ${counted(clusters.length - aks, "other outbound rule")} in ` +
    `${counted(subscriptions.length, "subscription")}, from ${readableTime(from)} to ${readableTime(to)}: ` +
    `${counted(errors, "error")}, ${counted(warnings, "warning")}, ${unknowns} unknown.`
  );
}

export function whenReached(limit: SurveyedLimit | undefined, nodesNow: number | null): string {
  if (!limit) return "unknown";
  const { reachedAtNodes } = limit;
  if (reachedAtNodes !== null)
    return reachedAtNodes <= (nodesNow ?? 0) ? "now" : `at ${grouped(reachedAtNodes)} nodes`;
  const share = shareAtLargest(limit);
  return share === undefined ? "unknown" : `no, ${Math.round(share * 100)}% full`;
}

/** The columns of the ranking, but for the name and the verdict. */
export function rankingCells(cluster: SurveyedCluster): {
  nodes: string;
  peak: string;
  failed: string;
  limit: string;
  reached: string;
} {
  const { nodesNow, nodesAtLargest, measured, natGateways, limits, verdict } = cluster;
  const [node] = measured?.nodes ?? [];
  const [gateway] = natGateways;
  const isMeasurable =
    limits.length === 0 || limits.some(({ kind }) => kind === "snat-ports" || kind === "nat-gateway");
  const missing = isMeasurable || (verdict === "unknown" && cluster.allocation !== "other") ? "unknown" : "-";
  const failed = (measured ?? gateway)?.failedConnections;
  return {
    nodes: nodesNow === null ? "unknown" : `${grouped(nodesNow)} (${figure(nodesAtLargest)})`,
    peak: node
      ? `${grouped(node.usedPorts)} of ${figure(node.allocatedPorts)}`
      : gateway
        ? `${figure(gateway.peakConnections)} (NAT)`
        : missing,
    failed: failed === undefined ? missing : figure(failed),
    limit: limits[0]?.name ?? "unknown",
    reached: whenReached(limits[0], nodesNow),
  };
}

export function subscriptionTables({ apiCalls, writes, sharedLimits }: SurveyedSubscription): Table[] {
  const top = (count: number): string => (count > MAX_ROWS ? ` (the first ${MAX_ROWS} of ${count})` : "");
  return [
    {
      title: apiCalls
        ? `${grouped(apiCalls.calls)} API calls, ${grouped(apiCalls.throttled)} throttled${top(apiCalls.byType.length)}`
        : "API calls: unknown",
      headings: ["Provider", "Resource type", "Calls", "429s"],
      rows: (apiCalls?.byType.slice(0, MAX_ROWS) ?? []).map(
        ({ provider, resourceType, calls, throttled }) => [
          provider,
          resourceType,
          grouped(calls),
          grouped(throttled),
        ],
      ),
    },
    {
      title: writes
        ? `${writes.byCaller.length > 0 ? "Writes" : "No writes"} in the activity log since ${readableTime(writes.from)}${top(writes.byCaller.length)}`
        : "Writes: unknown",
      headings: ["Caller", "Writes", "Failed", "Most often"],
      rows: (writes?.byCaller.slice(0, MAX_ROWS) ?? []).map(({ caller, writes, failed, topOperation }) => [
        caller,
        grouped(writes),
        grouped(failed),
        topOperation,
      ]),
    },
    ...(sharedLimits.length === 0
      ? []
      : [
          {
            title: `Limits that several clusters share${top(sharedLimits.length)}`,
            headings: ["Limit", "Used", "All at their largest", "Allowed"],
            rows: sharedLimits
              .slice(0, MAX_ROWS)
              .map(({ name, used, atLargest, limit }) => [
                name,
                figure(used),
                figure(atLargest),
                figure(limit),
              ]),
          },
        ]),
  ];
}
