import type { CallCounts } from "../../emulator/observation.ts";
import type { Run, Scenario } from "../scenarios/scenario.ts";

export interface Violation {
  readonly seed: number;
  readonly property: string;
  readonly message: string;
  /** The set-up, and what happened last. */
  readonly trace: readonly string[];
}

/** Summed over all runs. `converged` holds only if it held in each. */
export interface RunTotals {
  readonly converged: boolean;
  readonly cloudSeconds: number;
  readonly calls: CallCounts;
}

/** What `--json` prints. */
export interface SimulationSummary {
  readonly runs: number;
  readonly violations: readonly Violation[];
  /** Of every cloud call with its body and time, and every status patch and Event. */
  readonly digest: string;
  readonly weir: RunTotals;
  readonly baseline?: RunTotals & { readonly model: string; readonly errors: readonly string[] };
  /** How often each fault was injected. */
  readonly faults?: Readonly<Record<string, number>>;
}

export interface Timeline extends Omit<Run, "errors"> {
  readonly title: string;
}

export interface Simulation {
  readonly name: string;
  readonly story: string;
  readonly summary: SimulationSummary;
  /** Left out for chaos, which replays no one failure. */
  readonly failure?: Pick<Scenario, "reportedError" | "cause" | "remedy">;
  readonly firstSeed: number;
  /** Of the run in `timelines`: the first with a violation, else the first. */
  readonly shownSeed: number;
  readonly timelines: readonly Timeline[];
}

export const NO_RUNS: RunTotals = {
  converged: true,
  cloudSeconds: 0,
  calls: { reads: 0, writes: 0, throttled: 0 },
};

export function addRun(sum: RunTotals, run: RunTotals): RunTotals {
  return {
    converged: sum.converged && run.converged,
    cloudSeconds: Math.round((sum.cloudSeconds + run.cloudSeconds) * 1000) / 1000,
    calls: {
      reads: sum.calls.reads + run.calls.reads,
      writes: sum.calls.writes + run.calls.writes,
      throttled: sum.calls.throttled + run.calls.throttled,
    },
  };
}
