// Queries of Azure Monitor's metrics. Microsoft's "Metrics - List".
import { isUnknown, type Known, Unknown } from "../../check/known.ts";
import { sameId } from "../../cloud/azure/rules/resource-id.ts";
import { MINUTE_MS } from "../../runtime/clock.ts";
import type { AzureReader } from "./reader.ts";

/** Both ends are on a whole minute. */
export interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

export interface MetricQuery {
  readonly metrics: readonly string[];
  readonly aggregations: readonly Aggregation[];
  readonly period: Period;
  readonly grainMinutes: number;
  /** Each dimension splits the result, into these values or with `*` into all. */
  readonly split?: Readonly<Record<string, readonly string[] | "*">>;
}

type Aggregation = "average" | "maximum" | "total" | "count";

/** A point with no value is a gap in the data, not a zero. */
export type MetricValue = { readonly timeStamp: string } & { readonly [A in Aggregation]?: number | null };

export interface TimeSeries {
  readonly metric: string;
  readonly points: readonly MetricValue[];
  dimension(name: string): string;
}

interface MetricsReply {
  readonly value?: readonly {
    readonly name?: { readonly value?: string };
    readonly errorCode?: string;
    readonly errorMessage?: string;
    readonly timeseries?: readonly {
      readonly metadatavalues?: readonly {
        readonly name?: { readonly value?: string };
        readonly value?: string;
      }[];
      readonly data?: readonly MetricValue[];
    }[];
  }[];
}

const INTERVALS = new Map([
  [1, "PT1M"],
  [5, "PT5M"],
  [15, "PT15M"],
  [30, "PT30M"],
  [60, "PT1H"],
  [360, "PT6H"],
  [720, "PT12H"],
  [1440, "P1D"],
]);
export const DAY_MINUTES = 1440;
const MAX_CHART_STEPS = 170;
/** Azure returns 10 series unless it is told otherwise. This is TCP and UDP for twice the largest pool. */
const MAX_SERIES = 20_000;

/** `scope` is a resource's id, or a subscription's for Resource Manager's own metrics. */
export async function queryMetrics(
  reader: AzureReader,
  scope: string,
  query: MetricQuery,
): Promise<Known<TimeSeries[]>> {
  const { metrics, aggregations, period, grainMinutes, split = {} } = query;
  const filter = Object.entries(split)
    .map(([dimension, values]) => [...values].map((value) => `${dimension} eq '${value}'`).join(" or "))
    .join(" and ");
  const isSubscription = !scope.includes("/providers/");
  const parameters = {
    metricnames: metrics.join(","),
    aggregation: aggregations.join(","),
    timespan: `${isoTime(period.startMs)}/${isoTime(period.endMs)}`,
    interval: String(INTERVALS.get(grainMinutes)),
    ...(filter && { $filter: filter, top: String(MAX_SERIES) }),
    ...(isSubscription && { metricnamespace: "microsoft.resources/subscriptions", region: "global" }),
  };
  const reply = await reader.get<MetricsReply>(`${scope}/providers/Microsoft.Insights/metrics`, {
    apiVersion: isSubscription ? "2021-05-01" : "2023-10-01",
    query: Object.entries(parameters)
      .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
      .join("&"),
  });
  if (isUnknown(reply)) return reply;
  const failed = reply.value?.find(({ errorCode }) => errorCode && errorCode !== "Success");
  if (failed) return new Unknown(`Azure Monitor said: ${failed.errorMessage ?? failed.errorCode}`);
  return (reply.value ?? []).flatMap(({ name, timeseries = [] }) =>
    timeseries.map(({ metadatavalues = [], data = [] }) => ({
      metric: metrics.find((metric) => sameId(metric, name?.value)) ?? "",
      points: data,
      dimension: (wanted) => metadatavalues.find((each) => sameId(wanted, each.name?.value))?.value ?? "",
    })),
  );
}

/** The finest grain that divides the period into at most that many steps, or else a day. */
export function grainFor(period: Period, maxSteps: number): number {
  return [...INTERVALS.keys()].find((minutes) => stepsIn(period, minutes) <= maxSteps) ?? DAY_MINUTES;
}

/** Consecutive periods of at most that length, so that no one reply is large. */
export function slicesOf({ startMs, endMs }: Period, minutes: number): Period[] {
  return Array.from({ length: stepsIn({ startMs, endMs }, minutes) }, (_, index) => ({
    startMs: startMs + index * minutes * MINUTE_MS,
    endMs: Math.min(endMs, startMs + (index + 1) * minutes * MINUTE_MS),
  }));
}

/** The steps into which every chart of one survey divides its period. */
export class ChartSteps {
  readonly minutes: number;
  readonly #period: Period;

  constructor(period: Period) {
    this.#period = period;
    this.minutes = grainFor(period, MAX_CHART_STEPS);
  }

  empty(): (number | null)[] {
    return new Array(stepsIn(this.#period, this.minutes)).fill(null);
  }

  indexOf(timeStamp: string): number {
    const index = Math.floor((Date.parse(timeStamp) - this.#period.startMs) / (this.minutes * MINUTE_MS));
    return Math.max(0, Math.min(index, stepsIn(this.#period, this.minutes) - 1));
  }

  /** Adds up the series. A step in which none has a value stays null. */
  sum(series: readonly TimeSeries[], aggregation: Aggregation): (number | null)[] {
    const sums = this.empty();
    for (const point of series.flatMap(({ points }) => points)) {
      const [index, value] = [this.indexOf(point.timeStamp), point[aggregation]];
      if (typeof value === "number") sums[index] = (sums[index] ?? 0) + value;
    }
    return sums;
  }
}

/** Null if there is no value at all. */
export function sumOf(values: readonly (number | null | undefined)[]): number | null {
  return values.reduce<number | null>(
    (sum, value) => (typeof value === "number" ? (sum ?? 0) + value : sum),
    null,
  );
}

export function isoTime(atMs: number): string {
  return `${new Date(atMs).toISOString().slice(0, 19)}Z`;
}

/** Azure Monitor changes the letter case of names and values. */

function stepsIn({ startMs, endMs }: Period, minutes: number): number {
  return Math.ceil((endMs - startMs) / (minutes * MINUTE_MS));
}
