// Measured SNAT use of load balancers and NAT gateways. Microsoft's "Standard load balancer diagnostics" and
// "NAT gateway metrics and alerts".
import { ifKnown, isUnknown, type Known, Unknown } from "../../check/known.ts";
import { sameId } from "../../cloud/azure/rules/resource-id.ts";
import {
  ChartSteps,
  DAY_MINUTES,
  grainFor,
  type MetricQuery,
  type Period,
  queryMetrics,
  slicesOf,
  sumOf,
  type TimeSeries,
} from "../azure/monitor.ts";
import type { AzureReader } from "../azure/reader.ts";
import {
  type FindingText,
  type MeasuredNatGateway,
  type MeasuredSnat,
  type NodeSnat,
  unread,
} from "./report.ts";

export interface SnatSource {
  readonly balancer: string;
  readonly nodes: number;
  readonly ips: number;
  /** The rule's own frontend addresses, where the balancer has other outbound rules too. */
  readonly frontends: readonly string[] | undefined;
}

/** `gaps` says what could not be read. The rest of `value` still holds. */
export interface Measurement<T> {
  readonly value: T | null;
  readonly gaps: readonly FindingText[];
}

/** One node's ports of one protocol, in one step of time. */
interface PortSample {
  used: number | null;
  allocated: number | null;
  /** The most that was in use at any moment, where Azure gives it. */
  burst: number;
}

interface NodeSamples {
  readonly address: string;
  readonly protocol: string;
  readonly byTime: Map<string, PortSample>;
}

const USED = "UsedSnatPorts";
const ALLOCATED = "AllocatedSnatPorts";
const WORST_NODES = 10;
/** About 3 MB of JSON. */
const MAX_POINTS_PER_REPLY = 50_000;
/** Used and allocated ports, for TCP and UDP. */
const SERIES_PER_NODE = 4;
const MIN_COARSE_MINUTES = 15;

const MIN_SLICE_MINUTES = 180;
const NO_DATA = new Unknown(
  "Azure Monitor has no data for this period, as for an idle or new resource.",
  "Survey a longer period with --since.",
);

/** Reads every node at a coarse grain, and then the worst ten by the minute. */
export async function measureSnat(
  reader: AzureReader,
  source: SnatSource,
  period: Period,
): Promise<Measurement<MeasuredSnat>> {
  const { balancer, frontends } = source;
  const steps = new ChartSteps(period);
  const ofRule = frontends && { FrontendIPAddress: frontends };
  const coarse = await readAllNodes(reader, source, period);
  if (isUnknown(coarse)) return { value: null, gaps: [unread("Its SNAT port usage", coarse)] };
  const failures = await readFailures(reader, balancer, "SnatConnectionCount", period, ofRule);
  const failedByNode =
    !isUnknown(failures) && failures.total > 0
      ? await readFailuresByNode(reader, balancer, period, ofRule)
      : undefined;
  const failedOn = (address: string): number | null => {
    if (isUnknown(failures) || isUnknown(failedByNode)) return null;
    return failedByNode?.get(address) ?? 0;
  };
  const worst = coarse
    .toSorted(
      (a, b) =>
        (failedOn(b.peak.address) ?? 0) - (failedOn(a.peak.address) ?? 0) || b.burstShare - a.burstShare,
    )
    .slice(0, WORST_NODES)
    .map(({ peak }) => peak.address);
  const fine = await readByMinute(reader, source, worst, period);
  const nodes = coarse
    .map(({ peak }) => ifKnown(fine)?.peaks.get(peak.address) ?? peak)
    // A report can hold 200,000 of these, and objects made by spreading take about twice the memory.
    .map(({ address, protocol, usedPorts, allocatedPorts, grainMinutes, at }) => ({
      address,
      protocol,
      usedPorts,
      allocatedPorts,
      grainMinutes,
      at,
      failedConnections: failedOn(address),
    }))
    .sort((a, b) => shareOf(b) - shareOf(a) || (b.failedConnections ?? 0) - (a.failedConnections ?? 0));
  const values = {
    used: ifKnown(fine)?.used ?? steps.empty(),
    allocated: ifKnown(fine)?.allocated ?? steps.empty(),
    failed: ifKnown(failures)?.byStep ?? steps.empty(),
  };
  return {
    value: {
      balancer,
      failedConnections: ifKnown(failures)?.total ?? null,
      nodes,
      timeline: { stepMinutes: steps.minutes, values },
    },
    gaps: [
      ...(isUnknown(fine) ? [unread("Its SNAT port usage by the minute", fine)] : []),
      ...(isUnknown(failures) ? [unread("Its failed SNAT connections", failures)] : []),
    ],
  };
}

/** 0 if the allocation is unknown. */
export function shareOf({
  usedPorts,
  allocatedPorts,
}: Pick<NodeSnat, "usedPorts" | "allocatedPorts">): number {
  return allocatedPorts ? usedPorts / allocatedPorts : 0;
}

type NodePeak = Omit<NodeSnat, "failedConnections">;

async function readAllNodes(
  reader: AzureReader,
  { balancer, nodes, frontends }: SnatSource,
  period: Period,
): Promise<Known<{ readonly peak: NodePeak; readonly burstShare: number }[]>> {
  const maxSteps = MAX_POINTS_PER_REPLY / (SERIES_PER_NODE * Math.max(1, nodes));
  const grainMinutes = Math.max(MIN_COARSE_MINUTES, grainFor(period, maxSteps));
  const split = {
    BackendIPAddress: "*",
    ProtocolType: "*",
    ...(frontends && { FrontendIPAddress: frontends }),
  } as const;
  const query = { metrics: [USED, ALLOCATED], period, grainMinutes, split };
  // An average over hours hides a burst, so the maximum picks the nodes to read by the minute. Microsoft documents
  // only the average for these metrics, so that alone must also do.
  let series = await queryMetrics(reader, balancer, { ...query, aggregations: ["average", "maximum"] });
  if (isUnknown(series))
    series = await queryMetrics(reader, balancer, { ...query, aggregations: ["average"] });
  if (isUnknown(series)) return series;
  const peaks = new Map<string, NodePeak>();
  const burstShares = new Map<string, number>();
  for (const node of samplesByNode(series)) {
    keepPeak(peaks, node, grainMinutes);
    const shares = Array.from(node.byTime.values(), ({ burst, allocated }) => burst / (allocated || 1));
    burstShares.set(node.address, Math.max(burstShares.get(node.address) ?? 0, ...shares));
  }
  if (peaks.size === 0) return NO_DATA;
  return Array.from(peaks.values(), (peak) => ({ peak, burstShare: burstShares.get(peak.address) ?? 0 }));
}

interface MinuteUsage {
  readonly peaks: ReadonlyMap<string, NodePeak>;
  readonly used: readonly (number | null)[];
  readonly allocated: readonly (number | null)[];
}

async function readByMinute(
  reader: AzureReader,
  { balancer, ips, frontends }: SnatSource,
  addresses: readonly string[],
  period: Period,
): Promise<Known<MinuteUsage>> {
  const steps = new ChartSteps(period);
  const usage = { peaks: new Map<string, NodePeak>(), used: steps.empty(), allocated: steps.empty() };
  // A node can have ports on several frontends. Splitting by frontend and adding up is right however Azure
  // would have averaged them.
  const split = {
    BackendIPAddress: addresses,
    ProtocolType: "*",
    FrontendIPAddress: frontends ?? "*",
  } as const;
  for (const slice of slicesOf(period, Math.max(MIN_SLICE_MINUTES, Math.floor(DAY_MINUTES / ips)))) {
    const query = { metrics: [USED, ALLOCATED], period: slice, grainMinutes: 1, split };
    const series = await queryMetrics(reader, balancer, { ...query, aggregations: ["average"] });
    if (isUnknown(series)) return series;
    for (const node of samplesByNode(series)) {
      keepPeak(usage.peaks, node, 1);
      for (const [time, { used, allocated }] of node.byTime) {
        const index = steps.indexOf(time);
        if (used === null || used <= (usage.used[index] ?? -1)) continue;
        usage.used[index] = Math.ceil(used);
        usage.allocated[index] = allocated && Math.round(allocated);
      }
    }
  }
  return usage;
}

/** Pairs used with allocated ports, and adds up a node's frontends. */
function samplesByNode(series: readonly TimeSeries[]): Iterable<NodeSamples> {
  const nodes = new Map<string, NodeSamples>();
  for (const { metric, points, dimension } of series) {
    const [address, protocol] = [dimension("BackendIPAddress"), dimension("ProtocolType").toUpperCase()];
    const node = nodes.get(`${address} ${protocol}`) ?? { address, protocol, byTime: new Map() };
    nodes.set(`${address} ${protocol}`, node);
    for (const { timeStamp, average, maximum } of points) {
      if (typeof average !== "number") continue;
      const sample: PortSample = node.byTime.get(timeStamp) ?? { used: null, allocated: null, burst: 0 };
      node.byTime.set(timeStamp, sample);
      if (metric === ALLOCATED) sample.allocated = (sample.allocated ?? 0) + average;
      else {
        sample.used = (sample.used ?? 0) + average;
        sample.burst += maximum ?? average;
      }
    }
  }
  return nodes.values();
}

function keepPeak(
  peaks: Map<string, NodePeak>,
  { address, protocol, byTime }: NodeSamples,
  grainMinutes: number,
): void {
  for (const [at, { used, allocated }] of byTime) {
    if (used === null) continue;
    const ports = { usedPorts: Math.ceil(used), allocatedPorts: allocated && Math.round(allocated) };
    const known = peaks.get(address);
    if (!known || (shareOf(ports) - shareOf(known) || ports.usedPorts - known.usedPorts) > 0) {
      peaks.set(address, { address, protocol, ...ports, grainMinutes, at });
    }
  }
}

/** Azure sends no series for a state that never occurred, so no failures is known only beside other connections. */
async function readFailures(
  reader: AzureReader,
  id: string,
  metric: string,
  period: Period,
  split: MetricQuery["split"],
): Promise<Known<{ readonly total: number; readonly byStep: readonly (number | null)[] }>> {
  const steps = new ChartSteps(period);
  const series = await queryMetrics(reader, id, {
    metrics: [metric],
    aggregations: ["total"],
    period,
    grainMinutes: steps.minutes,
    split: { ConnectionState: "*", ...split },
  });
  if (isUnknown(series)) return series;
  const failed = steps.sum(
    series.filter(({ dimension }) => sameId("Failed", dimension("ConnectionState"))),
    "total",
  );
  const byStep = steps
    .sum(series, "total")
    .map((all, index) => (all === null ? null : Math.round(failed[index] ?? 0)));
  const total = sumOf(byStep);
  return total === null ? NO_DATA : { total, byStep };
}

async function readFailuresByNode(
  reader: AzureReader,
  balancer: string,
  period: Period,
  split: MetricQuery["split"],
): Promise<Known<Map<string, number>>> {
  const series = await queryMetrics(reader, balancer, {
    metrics: ["SnatConnectionCount"],
    aggregations: ["total"],
    period,
    grainMinutes: grainFor(period, 1),
    split: { ConnectionState: ["Failed"], BackendIPAddress: "*", ...split },
  });
  if (isUnknown(series)) return series;
  const failed = new Map<string, number>();
  for (const { points, dimension } of series) {
    const address = dimension("BackendIPAddress");
    failed.set(
      address,
      (failed.get(address) ?? 0) + Math.round(sumOf(points.map(({ total }) => total)) ?? 0),
    );
  }
  return failed;
}

/** A NAT gateway has no metric of used ports, so its open connections stand in. */
export async function measureNatGateway(
  reader: AzureReader,
  id: string,
  ips: number | null,
  period: Period,
): Promise<Measurement<MeasuredNatGateway>> {
  const steps = new ChartSteps(period);
  const used = steps.empty();
  const query = {
    metrics: ["TotalConnectionCount"],
    aggregations: ["total"],
    period,
    grainMinutes: 1,
  } as const;
  const series = await queryMetrics(reader, id, query);
  for (const { timeStamp, total } of ifKnown(series)?.flatMap(({ points }) => points) ?? []) {
    const index = steps.indexOf(timeStamp);
    if (typeof total === "number") used[index] = Math.max(used[index] ?? 0, Math.round(total));
  }
  const peaks = used.filter((value) => value !== null);
  const failures = await readFailures(reader, id, "SNATConnectionCount", period, undefined);
  const gap = [series, peaks.length === 0 && NO_DATA, failures].find(isUnknown);
  return {
    value: {
      id,
      ips,
      peakConnections: peaks.length > 0 ? Math.max(...peaks) : null,
      failedConnections: ifKnown(failures)?.total ?? null,
      timeline: {
        stepMinutes: steps.minutes,
        values: { used, failed: ifKnown(failures)?.byStep ?? steps.empty() },
      },
    },
    gaps: gap ? [unread("Its NAT gateway's connections", gap)] : [],
  };
}
