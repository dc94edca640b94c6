// The offline commands, as built.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { logOfSize, planOfSize } from "../check/inputs.ts";
import { repositoryOf } from "../check/terraform.ts";
import { LINUX } from "../needs.ts";
import { type Measurement, percentile } from "../report.ts";

const inProject = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const WEIR = inProject("dist/weir.js");
const MEGABYTE = 1_000_000;
const START_UP_ROUNDS = 21;

/** Loaded before the command, to print its peak memory as it exits. */
const REPORT_PEAK = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync, writeSync } from "node:fs";
  process.on("exit", () => writeSync(2, /VmHWM.*/.exec(readFileSync("/proc/self/status", "utf8"))[0]));
`)}`;

export const needs = [LINUX];

export default async function check(): Promise<Measurement[]> {
  const folder = mkdtempSync(join(tmpdir(), "weir-bench-"));
  try {
    return [
      ...startUp(),
      ...(await largePlans(folder)),
      ...(await terraformSource(folder)),
      await largeLog(),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function startUp(): Measurement[] {
  const commands = [
    { name: "node -e 0", args: ["-e", "0"] },
    { name: "weir snat", args: [WEIR, "snat", "--nodes", "50"] },
    { name: "weir check, a small plan", args: [WEIR, "check", inProject("examples/aks-plan.json")] },
    { name: "weir check, a few Services", args: [WEIR, "check", inProject("examples/services.yaml")] },
  ];
  // They take turns, so that a noisy moment costs them alike.
  const rounds = Array.from({ length: START_UP_ROUNDS }, () => commands.map(({ args }) => timeMs(args)));
  const medianMs = (index: number): number =>
    percentile(
      rounds.map((round) => round[index] ?? Number.NaN),
      0.5,
    );
  return commands.map(({ name }, index) => {
    const ratio = medianMs(index) / medianMs(0);
    const goal = index === 0 ? undefined : { text: "under 3x", met: ratio < 3 };
    return { name, measured: `${medianMs(index).toFixed(0)} ms, ${ratio.toFixed(1)}x`, goal };
  });
}

function timeMs(args: readonly string[]): number {
  const startMs = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  if (status !== 0 && status !== 1) throw new Error(`${args.join(" ")} failed:\n${stderr}`);
  return performance.now() - startMs;
}

async function largePlans(folder: string): Promise<Measurement[]> {
  const checkPlan = (megabytes: number): Promise<Usage> => {
    const file = join(folder, "plan.json");
    writeFileSync(file, planOfSize(megabytes * MEGABYTE));
    return run(["check", file], "error snat-exceeded");
  };
  const [small, large] = [await checkPlan(5), await checkPlan(50)];
  const growth = large.seconds / small.seconds;
  return [
    {
      name: "weir check, a 50 MB plan",
      measured: describe(large),
      goal: { text: "under 5 s and 1 GB", met: large.seconds < 5 && large.megabytes < 1000 },
    },
    {
      name: "the same, over a 5 MB plan",
      measured: `${growth.toFixed(1)}x the time`,
      goal: { text: "linear: at most 10x", met: growth <= 10 },
    },
  ];
}

async function terraformSource(folder: string): Promise<Measurement[]> {
  const checkSource = (files: number): Promise<Usage> => {
    const repository = join(folder, `source-${files}`);
    for (const [path, text] of repositoryOf(files)) {
      mkdirSync(dirname(join(repository, path)), { recursive: true });
      writeFileSync(join(repository, path), text);
    }
    return run(["check", repository], "error snat-exceeded");
  };
  const [small, large] = [await checkSource(500), await checkSource(5000)];
  const [time, memory] = [large.seconds / small.seconds, large.megabytes / small.megabytes];
  return [
    {
      name: "weir check, 500 .tf files",
      measured: describe(small),
      goal: { text: "under 3 s and 300 MB", met: small.seconds < 3 && small.megabytes < 300 },
    },
    {
      name: "weir check, 5,000 .tf files",
      measured: `${describe(large)}: ${time.toFixed(1)}x the time`,
      goal: { text: "linear: at most 10x", met: time <= 10 && memory <= 10 },
    },
  ];
}

async function largeLog(): Promise<Measurement> {
  const usage = await run(
    ["explain", "-"],
    "RetryableErrorDueToAnotherOperation",
    logOfSize(1000 * MEGABYTE),
  );
  const goal = { text: "under 200 MB", met: usage.megabytes < 200 };
  return { name: "weir explain, a 1 GB log", measured: describe(usage), goal };
}

interface Usage {
  readonly seconds: number;
  readonly megabytes: number;
}

/** Throws unless the command printed `expected`, since a quick failure would meet every goal. */
async function run(args: readonly string[], expected: string, input: Iterable<string> = []): Promise<Usage> {
  const startMs = performance.now();
  const child = spawn(process.execPath, ["--import", REPORT_PEAK, WEIR, ...args]);
  const [stdout, stderr] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    pipeline(Readable.from(input), child.stdin),
    once(child, "close"),
  ]);
  const seconds = (performance.now() - startMs) / 1000;
  if (!stdout.includes(expected)) throw new Error(`weir ${args[0]} did not find ${expected}:\n${stderr}`);
  return { seconds, megabytes: (Number(/VmHWM:\s*(\d+) kB/.exec(stderr)?.[1]) * 1024) / MEGABYTE };
}

function describe({ seconds, megabytes }: Usage): string {
  return `${seconds.toFixed(1)} s, ${megabytes.toFixed(0)} MB`;
}
