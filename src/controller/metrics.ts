import { unique } from "../model/collections.ts";
import type { LimitUsage } from "../model/size-limit.ts";
import type { Counter, Histogram, Metrics, Sample } from "../runtime/metrics.ts";
import { shareOf } from "./headroom.ts";
import type { Notice } from "./provider.ts";
import type { ServiceReport } from "./service-tracker.ts";

const SERVICE_STATES = ["pending", "ready", "failed", "parked", "removing", "unsupported"] as const;

/** A snapshot of the leader's work, for metrics and reports. */
export interface ControllerStatus {
  readonly services: readonly ServiceReport[];
  readonly nodes: number;
  readonly parkedPasses: number;
  readonly longestPassMs: number;
  readonly notices: readonly Notice[];
  /** For each size limit, the resource that is closest to it. */
  readonly usage: readonly LimitUsage[];
}

export interface LoopMetrics {
  readonly passes: Counter;
  readonly passSeconds: Histogram;
  readonly failures: Counter;
}

/** On a standby `status` returns undefined, and `weir_controller_leader` is the only gauge with a series. */
export function defineMetrics(
  metrics: Metrics,
  isLeader: () => boolean,
  status: () => ControllerStatus | undefined,
): LoopMetrics {
  const single = (value: number): Sample[] => [{ labels: {}, value }];
  const gauge = (
    name: string,
    help: string,
    labelNames: string[],
    read: (now: ControllerStatus) => Sample[],
  ): void =>
    metrics.gauge({ name, help, labelNames }, () => {
      const now = status();
      return now ? read(now) : [];
    });
  metrics.gauge({ name: "weir_controller_leader", help: "1 while this replica holds the Lease." }, () =>
    single(Number(isLeader())),
  );
  gauge(
    "weir_controller_services",
    "Services that Weir is asked to serve, by state.",
    ["state"],
    ({ services }) =>
      SERVICE_STATES.map((state) => ({
        labels: { state },
        value: services.filter((report) => report.state === state).length,
      })),
  );
  gauge("weir_controller_nodes", "Nodes in the cluster.", [], ({ nodes }) => single(nodes));
  gauge("weir_controller_parked_passes", "Passes that are parked as a whole.", [], (now) =>
    single(now.parkedPasses),
  );
  gauge("weir_controller_longest_pass_seconds", "Age of the oldest running pass.", [], (now) =>
    single(now.longestPassMs / 1000),
  );
  gauge("weir_controller_notices", "Current warnings about the cluster or a node.", ["code"], ({ notices }) =>
    unique(notices.map(({ code }) => code)).map((code) => ({
      labels: { code },
      value: notices.filter((notice) => notice.code === code).length,
    })),
  );
  const limitGauge = (name: string, help: string, read: (usage: LimitUsage) => number): void =>
    gauge(name, help, ["limit", "resource"], ({ usage }) =>
      usage.map((one) => ({ labels: { limit: one.name, resource: one.resource }, value: read(one) })),
    );
  limitGauge(
    "weir_controller_limit_headroom",
    "How many more fit under a size limit, on the resource that is closest to it.",
    ({ limit, used }) => limit.max - used,
  );
  limitGauge("weir_controller_limit_used_ratio", "The share of that limit in use.", shareOf);
  return {
    passes: metrics.counter({
      name: "weir_controller_passes_total",
      help: "Passes, by result.",
      labelNames: ["result"],
    }),
    passSeconds: metrics.histogram({
      name: "weir_controller_pass_duration_seconds",
      help: "How long passes take.",
      buckets: [0.01, 0.1, 1, 5, 15, 60, 300],
    }),
    failures: metrics.counter({
      name: "weir_controller_failures_total",
      help: "Failures of a Service or of a whole pass, by class.",
      labelNames: ["class"],
    }),
  };
}
