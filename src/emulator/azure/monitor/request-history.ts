// What Azure Monitor tells of the calls that ARM received: its Traffic metric and the activity log. Microsoft's
// "Monitor Azure Resource Manager" and "Activity log event schema".
import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import type { AzureCall } from "../arm/call-log.ts";
import type { ParsedRequest } from "../arm/request.ts";
import { badRequest } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { typeOf } from "../state/ids.ts";
import { accessOf } from "../throttle/limits.ts";
import { localized, type Metric } from "./metrics.ts";

export interface CallHistory {
  /** Of one subscription, oldest first. */
  readonly calls: readonly AzureCall[];
  /** What each call's `at` counts from. */
  readonly startMs: number;
}

const LOG_KEPT_MS = 90 * 24 * HOUR_MS;

export function trafficMetric({ calls, startMs }: CallHistory): Metric {
  const series = new Map<string, { dimensions: Record<string, string>; counts: Map<number, number> }>();
  for (const { at, method, path, status } of calls) {
    const [namespace = "", ...type] = typeOf(path).toUpperCase().split("/");
    const dimensions = {
      Method: method,
      Namespace: namespace,
      ResourceType: type.join("/"),
      StatusCode: String(status),
      StatusCodeClass: `${Math.floor(status / 100)}xx`,
    };
    const key = Object.values(dimensions).join();
    const counts = series.get(key)?.counts ?? new Map<number, number>();
    const minuteMs = Math.floor((startMs + at * SECOND_MS) / MINUTE_MS) * MINUTE_MS;
    series.set(key, { dimensions, counts: counts.set(minuteMs, (counts.get(minuteMs) ?? 0) + 1) });
  }
  return {
    dimensions: ["Method", "Namespace", "ResourceType", "StatusCode", "StatusCodeClass"],
    countsEvents: true,
    series: () =>
      Array.from(series.values(), ({ dimensions, counts }) => ({
        dimensions,
        sample: (ms) => counts.get(ms),
      })),
  };
}

/** Newest first. Each write gives two events, and reads and ARM's own 429s give none. */
export function activityLog(
  { clock, switches }: Cloud,
  history: CallHistory,
  request: ParsedRequest,
): object[] {
  const nowMs = clock.nowMs();
  const bound = (operator: string): number =>
    Date.parse(
      new RegExp(`eventTimestamp ${operator} '?([^' ]+)`).exec(request.query.get("$filter") ?? "")?.[1] ?? "",
    );
  const [fromMs, toMs] = [bound("ge"), bound("le") || nowMs];
  if (Number.isNaN(fromMs)) throw badRequest("The filter must have a start time: eventTimestamp ge.");
  // As azure-cli's recordings show.
  if (fromMs < nowMs - LOG_KEPT_MS)
    throw badRequest("The start time cannot be more than 90 days in the past.");
  return history.calls
    .flatMap(({ at, method, path, status, clientId, code }, index) => {
      const atMs = history.startMs + at * SECOND_MS;
      const isLogged = accessOf(method) !== "read" && clientId && !code?.startsWith("Subscription");
      if (!isLogged || atMs < fromMs || atMs > toMs) return [];
      const verb = method === "POST" ? "action" : accessOf(method);
      const event = {
        caller: clientId,
        claims: { appid: clientId },
        category: localized("Administrative"),
        correlationId: `00000000-0000-4000-8000-${index.toString(16).padStart(12, "0")}`,
        eventTimestamp: new Date(atMs).toISOString(),
        operationName: localized(`${typeOf(path)}/${verb}`),
        resourceId: path,
      };
      const stage = (name: string, outcome: string, subStatus = ""): object => ({
        ...event,
        eventName: localized(name),
        status: localized(outcome),
        subStatus: localized(subStatus),
      });
      return [
        stage("BeginRequest", "Started"),
        ...(switches.activityLogShowsAccepted && !code ? [stage("EndRequest", "Accepted")] : []),
        stage("EndRequest", code ? "Failed" : "Succeeded", status === 429 ? "TooManyRequests" : ""),
      ];
    })
    .reverse();
}
