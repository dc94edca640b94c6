import { type Paint, table } from "../../runtime/terminal.ts";
import { grouped } from "../../snat/describe.ts";
import type { RunTotals, Simulation, Violation } from "./result.ts";

const MAX_TRACES = 3;

export function describeSimulation({ name, story, failure, summary }: Simulation, paint: Paint): string {
  const { runs, violations, digest, weir, baseline, faults = {} } = summary;
  const row = (title: string, { converged, cloudSeconds, calls }: RunTotals): string[] => [
    title,
    converged ? paint("green", "yes") : paint("red", "no"),
    describeDuration(cloudSeconds),
    ...[calls.reads, calls.writes, calls.throttled].map(grouped),
  ];
  const heading = ["", "CONVERGED", "CLOUD TIME", "READS", "WRITES", "THROTTLED"].map((cell) =>
    paint("bold", cell),
  );
  const faultCounts = Object.values(faults);
  const faultTotal = faultCounts.reduce((total, count) => total + count, 0);
  return [
    `${paint("bold", name)}: ${story}`,
    table([heading, row("Weir", weir), ...(baseline ? [row("Baseline (a model)", baseline)] : [])]),
    ...(baseline ? [`The baseline: ${baseline.model}\nIt met: ${baseline.errors.join(", ")}`] : []),
    ...(failure ? [`Why it fails: ${failure.cause}\nWhat Weir does: ${failure.remedy}`] : []),
    ...(faultTotal > 0
      ? [`${grouped(faultTotal)} faults of ${faultCounts.length} kinds were injected.`]
      : []),
    ...violations.map((violation, index) => describeViolation(name, violation, index < MAX_TRACES, paint)),
    `Runs: ${grouped(runs)}. Violations: ${violations.length}. Digest: ${digest.slice(0, 16)}`,
  ].join("\n\n");
}

function describeViolation(name: string, violation: Violation, withTrace: boolean, paint: Paint): string {
  const { seed, property, message, trace } = violation;
  const replay = `  Replay: weir simulate ${name} --seed ${seed}${name === "chaos" ? " --trace" : ""}`;
  return [
    paint("red", `Seed ${seed} violates ${property}: ${message}`),
    ...(withTrace ? trace : []),
    replay,
  ].join("\n");
}

export function describeDuration(seconds: number): string {
  if (seconds < 180) return `${Math.round(seconds)} s`;
  if (seconds < 3 * 3600) return `${Math.round(seconds / 60)} min`;
  return `${grouped(Math.round(seconds / 3600))} h`;
}
