import { runWeir } from "../../test/support/weir.ts";
import { type Cost, costOfServing, timePlans } from "../controller/in-memory.ts";
import { peakResidentBytes } from "../controller/resident.ts";
import { CONTROL_PLANE, LINUX, unmetNeeds } from "../needs.ts";
import { type Measurement, notMeasured, percentile } from "../report.ts";

const SERVICES = 250;
const NODES = 600;
const SIZE = `${SERVICES} Services x ${NODES} nodes`;
const RUNS = 5;
const PLANS = 50;
const MB = 1_000_000;

interface DemoJson {
  readonly calls: { readonly writes: number };
  readonly services: readonly { readonly reachable: boolean; readonly error: string | null }[];
}

function under(name: string, value: number, goal: number, unit: string): Measurement {
  return {
    name,
    measured: `${value.toFixed(1)} ${unit}`,
    goal: { text: `under ${goal} ${unit}`, met: value < goal },
  };
}

async function repeat<T>(measure: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < RUNS) results.push(await measure());
  return results;
}

async function demoSeconds(): Promise<number> {
  const startedMs = performance.now();
  const { status, stderr } = await runWeir([
    "demo",
    "--services",
    String(SERVICES),
    "--nodes",
    String(NODES),
  ]);
  if (status !== 0) throw new Error(`the demo exited ${status}: ${stderr}`);
  return (performance.now() - startedMs) / 1000;
}

const PRINTS_CPU_AT_EXIT =
  "data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.cpuUsage())))";

function runDemos(...args: string[]): Promise<{ cpuSeconds: number; result: DemoJson }[]> {
  return repeat(async () => {
    const { stdout, stderr } = await runWeir(["demo", ...args, "--json"], {
      env: { NODE_OPTIONS: `--import=${PRINTS_CPU_AT_EXIT}` },
    });
    const { user, system }: NodeJS.CpuUsage = JSON.parse(stderr);
    return { cpuSeconds: (user + system) / 1e6, result: JSON.parse(stdout) as DemoJson };
  });
}

async function onAws(): Promise<Measurement> {
  const runs = await runDemos("--cloud", "aws", "--services", String(SERVICES));
  if (!runs.every(({ result }) => result.services.every(({ reachable }) => reachable)))
    throw new Error("the demo on AWS left a Service unreachable");
  const seconds = runs.map(({ cpuSeconds }) => cpuSeconds);
  return under(`weir demo on AWS, ${SERVICES} Services: CPU`, percentile(seconds, 0.5), 10, "s");
}

/** A load balancer takes 500,000 backends, so 100 of these Services fit. */
async function pastTheBackendLimit(): Promise<Measurement[]> {
  const name = "weir demo, 250 Services x 5,000 nodes";
  const runs = await runDemos("--services", "250", "--nodes", "5000");
  const { services = [], calls } = runs[0]?.result ?? {};
  const served = services.slice(0, 100).filter(({ reachable, error }) => reachable && !error).length;
  const refused = services.slice(100).filter(({ error }) => /500,?000/.test(error ?? "")).length;
  const writes = calls?.writes ?? Infinity;
  return [
    under(
      `${name}: CPU`,
      percentile(
        runs.map(({ cpuSeconds }) => cpuSeconds),
        0.5,
      ),
      10,
      "s",
    ),
    {
      name: `${name}: outcome`,
      measured: `${served} of the oldest 100 served, ${refused} refused for the limit, ${writes} writes`,
      goal: { text: "100, 150, at most 110", met: served === 100 && refused === 150 && writes <= 110 },
    },
  ];
}

async function resident(size: string, goalMb: number, measure: () => Promise<number>): Promise<Measurement> {
  const name = `controller, peak resident, ${size}`;
  const unmet = unmetNeeds([LINUX, ...CONTROL_PLANE]);
  return unmet ? notMeasured(name, unmet) : under(name, (await measure()) / MB, goalMb, "MB");
}

async function tenTimesTheNodes(): Promise<Measurement[]> {
  const [few, many] = [
    await repeat(() => costOfServing(100, 500)),
    await repeat(() => costOfServing(100, 5000)),
  ];
  const growth = (name: string, read: (cost: Cost) => number, unit: string, most: number): Measurement => {
    const [from, to] = [percentile(few.map(read), 0.5), percentile(many.map(read), 0.5)];
    return {
      name: `100 Services, 500 to 5,000 nodes: ${name}`,
      measured: `${Number(from.toFixed(1))} to ${Number(to.toFixed(1))}${unit}, ${(to / from).toFixed(1)}x`,
      goal: { text: `at most ${most}x`, met: to <= from * most },
    };
  };
  return [
    growth("CPU", ({ cpuMs }) => cpuMs, " ms", 12),
    growth("heap kept", ({ heapBytes }) => heapBytes / MB, " MB", 12),
    growth("writes", ({ writes }) => writes, "", 1),
  ];
}

export default async function controller(): Promise<Measurement[]> {
  return [
    under(`weir demo, wall time, ${SIZE}`, percentile(await repeat(demoSeconds), 0.5), 5, "s"),
    under(`one plan, median, ${SIZE}`, percentile(await timePlans(SERVICES, NODES, PLANS), 0.5), 20, "ms"),
    ...(await pastTheBackendLimit()),
    await onAws(),
    await resident(SIZE, 200, () => peakResidentBytes(SERVICES, NODES)),
    await resident("1,000 Services x 1,000 nodes on 4 load balancers", 300, () =>
      peakResidentBytes(1000, 1000, 4),
    ),
    ...(await tenTimesTheNodes()),
  ];
}
