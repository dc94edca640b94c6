// Azure Monitor's query of one resource's metrics. Microsoft's "Metrics - List" and "REST API walkthrough".
import { MINUTE_MS } from "../../../runtime/clock.ts";
import { badRequest } from "../state/arm-error.ts";

/** What is recorded for one combination of a metric's dimensions. */
export interface Series {
  readonly dimensions: Readonly<Record<string, string>>;
  /** For the minute that starts then. Undefined if nothing was recorded. */
  sample(minuteMs: number): number | undefined;
}

export interface Metric {
  readonly dimensions: readonly string[];
  /** Each sample is that many events, which `count` adds up, and not one measurement. */
  readonly countsEvents?: boolean;
  series(): readonly Series[];
}

const AGGREGATIONS = ["average", "maximum", "minimum", "total", "count"] as const;
type Aggregation = (typeof AGGREGATIONS)[number];
type Aggregates = Record<Aggregation, number>;

const GRAIN_MINUTES: Readonly<Record<string, number>> = {
  PT1M: 1,
  PT5M: 5,
  PT15M: 15,
  PT30M: 30,
  PT1H: 60,
  PT6H: 360,
  PT12H: 720,
  P1D: 1440,
};
const DEFAULT_TOP = 10;

interface Timespan {
  readonly startMs: number;
  readonly endMs: number;
  readonly grainMs: number;
  readonly bucketStartsMs: readonly number[];
}

export function queryMetrics(
  id: string,
  metrics: Readonly<Record<string, Metric>>,
  query: URLSearchParams,
  nowMs: number,
): object {
  const interval = query.get("interval") ?? "PT1M";
  const window = windowOf(query.get("timespan"), interval, nowMs);
  const timeStamps = window.bucketStartsMs.map(timestamp);
  const aggregations = (query.get("aggregation") ?? "average").split(",").map(aggregationNamed);
  const filter = parseFilter(query.get("$filter"));
  const [orderBy, direction] = query.get("orderby")?.split(" ") ?? [];
  const value = (query.get("metricnames") ?? "").split(",").map((asked) => {
    const [name, metric] = Object.entries(metrics).find(([each]) => sameText(each, asked)) ?? [];
    if (!metric) {
      throw badRequest(
        `Failed to find metric configuration for metric: ${asked}, Valid metrics: ${Object.keys(metrics)}`,
      );
    }
    const groups = groupSeries(metric, filter, asked)
      .map(({ split, members }) => ({ split, buckets: aggregate(metric, members, window, nowMs) }))
      .filter(({ buckets }) => buckets.some(Boolean));
    if (orderBy) {
      const by = aggregationNamed(orderBy);
      const sum = (buckets: readonly (Aggregates | undefined)[]): number =>
        buckets.reduce((total, bucket) => total + (bucket?.[by] ?? 0), 0);
      groups.sort((a, b) => (sum(a.buckets) - sum(b.buckets)) * (direction === "desc" ? -1 : 1));
    }
    const timeseries = groups.slice(0, Number(query.get("top") ?? DEFAULT_TOP)).map(({ split, buckets }) => ({
      // Azure returns the names of dimensions in lower case.
      metadatavalues: split.map(([dimension, value]) => ({
        name: localized(dimension.toLowerCase()),
        value,
      })),
      data: buckets.map((bucket, index) => {
        const point: Record<string, unknown> = { timeStamp: timeStamps[index] };
        if (bucket) for (const each of aggregations) point[each] = bucket[each];
        return point;
      }),
    }));
    return {
      id: `${id}/providers/Microsoft.Insights/metrics/${name}`,
      type: "Microsoft.Insights/metrics",
      name: localized(String(name)),
      unit: "Count",
      timeseries,
      errorCode: "Success",
    };
  });
  return { cost: 0, timespan: `${timestamp(window.startMs)}/${timestamp(window.endMs)}`, interval, value };
}

export function localized(value: string): { readonly value: string; readonly localizedValue: string } {
  return { value, localizedValue: value };
}

function windowOf(timespan: string | null, interval: string, nowMs: number): Timespan {
  const minutes = GRAIN_MINUTES[interval];
  if (!minutes) throw badRequest(`Invalid time grain duration: ${interval}.`);
  const [askedMs = Number.NaN, endMs = Number.NaN] = timespan?.split("/").map(Date.parse) ?? [
    nowMs - 60 * MINUTE_MS,
    nowMs,
  ];
  if (!(askedMs < endMs)) throw badRequest(`Detected invalid time interval input: ${timespan}.`);
  const [startMs, grainMs] = [askedMs - (askedMs % MINUTE_MS), minutes * MINUTE_MS];
  const length = Math.ceil((endMs - startMs) / grainMs);
  return {
    startMs,
    endMs,
    grainMs,
    bucketStartsMs: Array.from({ length }, (_, index) => startMs + index * grainMs),
  };
}

function aggregationNamed(name: string): Aggregation {
  const aggregation = AGGREGATIONS.find((each) => sameText(each, name));
  if (!aggregation) throw badRequest(`Invalid aggregation: ${name}.`);
  return aggregation;
}

/** `A eq 'a' and B eq 'b1' or B eq 'b2'`: `or` binds first, and cannot join two dimensions. */
function parseFilter(text: string | null): Map<string, string[]> {
  const filter = new Map<string, string[]>();
  for (const clause of text?.split(" and ") ?? []) {
    const terms = clause.split(" or ").map((term) => /^(\S+) eq '([^']*)'$/.exec(term.trim()));
    const dimension = terms[0]?.[1];
    if (!dimension || terms.some((term) => term?.[1] !== dimension)) {
      throw badRequest(`The filter '${clause}' is not valid.`);
    }
    filter.set(
      dimension,
      terms.map((term) => String(term?.[2])),
    );
  }
  return filter;
}

interface SeriesGroup {
  readonly split: readonly (readonly [dimension: string, value: string])[];
  readonly members: Series[];
}

/** The dimensions that the filter names split the result, and all others are aggregated. */
function groupSeries(metric: Metric, filter: ReadonlyMap<string, string[]>, name: string): SeriesGroup[] {
  const clauses = Array.from(filter, ([asked, values]) => {
    const dimension = metric.dimensions.find((each) => sameText(each, asked));
    if (!dimension) throw badRequest(`Metric: ${name} does not support requested dimension: ${asked}.`);
    return { dimension, values };
  });
  const groups = new Map<string, SeriesGroup>();
  for (const series of metric.series()) {
    const split = clauses.map(({ dimension }) => [dimension, series.dimensions[dimension] ?? ""] as const);
    const matches = clauses.every(({ dimension, values }) =>
      values.some((value) => value === "*" || sameText(value, series.dimensions[dimension] ?? "")),
    );
    if (matches && !groups.get(split.join())?.members.push(series)) {
      groups.set(split.join(), { split, members: [series] });
    }
  }
  return [...groups.values()];
}

function aggregate(
  metric: Metric,
  members: readonly Series[],
  { bucketStartsMs, endMs, grainMs }: Timespan,
  nowMs: number,
): (Aggregates | undefined)[] {
  return bucketStartsMs.map((fromMs) => {
    let [total, count, maximum, minimum] = [0, 0, -Infinity, Infinity];
    for (let atMs = fromMs; atMs < Math.min(fromMs + grainMs, endMs, nowMs); atMs += MINUTE_MS) {
      for (const series of members) {
        const value = series.sample(atMs);
        if (value === undefined) continue;
        total += value;
        count += metric.countsEvents ? value : 1;
        maximum = Math.max(maximum, value);
        minimum = Math.min(minimum, value);
      }
    }
    return count === 0 ? undefined : { total, count, maximum, minimum, average: total / count };
  });
}

function sameText(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

function timestamp(atMs: number): string {
  return `${new Date(atMs).toISOString().slice(0, 19)}Z`;
}
