// Who and what spends a subscription's API limits. Microsoft's "Monitor Azure Resource Manager" and
// "Activity Logs - List".
import { isUnknown, type Known, Unknown } from "../../check/known.ts";
import { grouped } from "../../snat/describe.ts";
import {
  ChartSteps,
  grainFor,
  isoTime,
  type Period,
  queryMetrics,
  sumOf,
  type TimeSeries,
} from "../azure/monitor.ts";
import type { AzureReader } from "../azure/reader.ts";
import type { ApiCalls, FindingText, LoggedWrites } from "./report.ts";

export const API_USAGE_NOTES = [
  "Resource Manager's metrics name no caller, and the activity log leaves out reads and can leave out throttled calls. So neither shows who sends throttled reads: weir gateway does.",
];

/** 50,000 events, at Azure's 200 a page. */
const MAX_LOG_PAGES = 250;

export async function readApiCalls(
  reader: AzureReader,
  scope: string,
  period: Period,
): Promise<Known<ApiCalls>> {
  const steps = new ChartSteps(period);
  const traffic = { metrics: ["Traffic"], aggregations: ["count"], period } as const;
  const split = { Namespace: "*", ResourceType: "*", StatusCode: "*" } as const;
  const [ofTypes, overTime] = await Promise.all([
    queryMetrics(reader, scope, { ...traffic, grainMinutes: grainFor(period, 1), split }),
    queryMetrics(reader, scope, { ...traffic, grainMinutes: steps.minutes, split: { StatusCode: "*" } }),
  ]);
  if (isUnknown(ofTypes)) return ofTypes;
  if (isUnknown(overTime)) return overTime;
  const isThrottled = ({ dimension }: TimeSeries): boolean => dimension("StatusCode") === "429";
  const types = new Map<string, ApiCalls["byType"][number]>();
  for (const series of ofTypes) {
    const [provider, resourceType] = [series.dimension("Namespace"), series.dimension("ResourceType")];
    const key = `${provider}/${resourceType}`.toLowerCase();
    const { calls = 0, throttled = 0 } = types.get(key) ?? {};
    const count = sumOf(series.points.map((point) => point.count)) ?? 0;
    types.set(key, {
      provider: provider.toLowerCase(),
      resourceType: resourceType.toLowerCase(),
      calls: calls + count,
      throttled: throttled + (isThrottled(series) ? count : 0),
    });
  }
  const byType = [...types.values()].sort((a, b) => b.throttled - a.throttled || b.calls - a.calls);
  const calls = sumOf(byType.map((type) => type.calls));
  if (!calls)
    return new Unknown("Azure Monitor has no data for this period.", "Survey a longer period with --since.");
  const values = {
    calls: steps.sum(overTime, "count"),
    throttled: steps.sum(overTime.filter(isThrottled), "count"),
  };
  return {
    calls,
    throttled: sumOf(byType.map((type) => type.throttled)) ?? 0,
    byType,
    timeline: { stepMinutes: steps.minutes, values },
  };
}

export function throttlingFindings({ calls, throttled, byType: [worst] }: ApiCalls): FindingText[] {
  if (!worst || throttled === 0) return [];
  return [
    {
      rule: "api-throttled",
      severity: "warning",
      message: `Azure answered ${grouped(throttled)} of ${grouped(calls)} calls with 429, ${worst.throttled === throttled ? "all" : grouped(worst.throttled)} of them for ${worst.provider}/${worst.resourceType}.`,
      remedy: "Slow down the tool that calls that type, or put the subscription's tools behind weir gateway.",
    },
  ];
}

interface LocalizableString {
  readonly value?: string;
}

interface LogEvent {
  readonly caller?: string;
  readonly category?: LocalizableString;
  readonly correlationId?: string;
  readonly eventTimestamp?: string;
  readonly operationName?: LocalizableString;
  readonly resourceId?: string;
  readonly status?: LocalizableString;
}

interface LoggedWrite {
  readonly caller: string;
  readonly operation: string;
  failed: boolean;
}

/** Azure sends the newest events first, so a log that is cut short still covers the end of the period. */
export async function readWrites(
  reader: AzureReader,
  scope: string,
  period: Period,
): Promise<Known<LoggedWrites>> {
  const filter = `eventTimestamp ge '${isoTime(period.startMs)}' and eventTimestamp le '${isoTime(period.endMs)}'`;
  const pages = reader.pages<LogEvent>(`${scope}/providers/Microsoft.Insights/eventtypes/management/values`, {
    apiVersion: "2015-04-01",
    query: `$filter=${encodeURIComponent(filter)}`,
  });
  const writes = new Map<string, LoggedWrite>();
  let from = isoTime(period.startMs);
  let pagesRead = 0;
  for await (const events of pages) {
    if (isUnknown(events)) return events;
    for (const event of events) addEvent(writes, event);
    if (++pagesRead < MAX_LOG_PAGES) continue;
    from = events.at(-1)?.eventTimestamp ?? isoTime(period.endMs);
    break;
  }
  return { from, byCaller: byCaller(writes.values()) };
}

/** One write gives several events, which share a correlation id. Policy and health events are no writes. */
function addEvent(writes: Map<string, LoggedWrite>, event: LogEvent): void {
  const operation = event.operationName?.value ?? "";
  if (event.category?.value !== "Administrative" || /\/read$/i.test(operation)) return;
  const key = `${event.correlationId} ${operation} ${event.resourceId}`.toLowerCase();
  const write = writes.get(key) ?? { caller: event.caller || "unknown", operation, failed: false };
  write.failed ||= event.status?.value === "Failed";
  writes.set(key, write);
}

function byCaller(writes: Iterable<LoggedWrite>): LoggedWrites["byCaller"] {
  const callers = new Map<string, { writes: number; failed: number; operations: Map<string, number> }>();
  for (const { caller, operation, failed } of writes) {
    const counts = callers.get(caller) ?? { writes: 0, failed: 0, operations: new Map() };
    callers.set(caller, counts);
    counts.writes++;
    counts.failed += Number(failed);
    counts.operations.set(operation, (counts.operations.get(operation) ?? 0) + 1);
  }
  return Array.from(callers, ([caller, { operations, ...counts }]) => ({
    caller,
    ...counts,
    topOperation: [...operations].sort((a, b) => b[1] - a[1])[0]?.[0] ?? "",
  })).sort((a, b) => b.writes - a.writes);
}
