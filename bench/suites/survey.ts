// `weir survey` as built, against an emulator that this process serves over HTTPS.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { SurveyReport } from "../../src/diagnose/survey/report.ts";
import { serveEmulator } from "../../src/emulator/serve.ts";
import { deployAksCluster } from "../../src/sim/aks-cluster.ts";
import { minIps } from "../../src/snat/ports.ts";
import { startProcess } from "../../test/support/process.ts";
import { inProject } from "../../test/support/weir.ts";
import { LINUX } from "../needs.ts";
import type { Measurement } from "../report.ts";

const CLUSTERS = 200;
const MAX_NODES = 1000;
const PORTS = 256;
const GOAL_MEGABYTES = 300;

/** Loaded before the command, to print its peak memory and CPU time as it exits. */
const REPORT_USAGE = `data:text/javascript,${encodeURIComponent(`
  import { readFileSync, writeSync } from "node:fs";
  process.on("exit", () => writeSync(2, JSON.stringify({
    peakKilobytes: Number(/VmHWM:\\s*(\\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]),
    ...process.cpuUsage(),
  })));
`)}`;

export const needs = [LINUX];

export default async function survey(): Promise<Measurement[]> {
  const dir = mkdtempSync(join(tmpdir(), "weir-bench-"));
  const { emulator, env, cloudConfigFile, close } = await serveEmulator({ dir, scaleSets: 0 });
  try {
    for (let index = 0; index < CLUSTERS; index++) {
      const count = ((index + 1) * MAX_NODES) / CLUSTERS;
      // In one cluster of ten, a node runs out of ports.
      const busiest = index % 10 === 0 ? 2 * PORTS : PORTS / 2;
      deployAksCluster(emulator, {
        group: "fleet",
        name: `cluster-${index}`,
        subnet: `10.${index}.0.0/20`,
        pools: [{ name: "work", count }],
        ports: PORTS,
        ips: minIps(Math.ceil(count * 1.1), PORTS),
        load: (_minuteMs, member) => (member === 3 ? busiest : member % 100),
      });
    }
    const startMs = performance.now();
    const args = ["survey", "--cloud-config", cloudConfigFile, "--since", "1h", "--format", "json"];
    const weir = startProcess(
      process.execPath,
      ["--import", REPORT_USAGE, inProject("dist/weir.js"), ...args],
      { env },
    );
    const { stdout, stderr } = await weir.exited;
    const seconds = (performance.now() - startMs) / 1000;
    const { peakKilobytes, user, system } = JSON.parse(stderr);
    const megabytes = Math.round((peakKilobytes * 1024) / 1e6);
    const { clusters }: SurveyReport = JSON.parse(stdout);
    const nodes = clusters.flatMap(({ measured }) => measured?.nodes ?? []);
    const byMinute = nodes.filter(({ grainMinutes }) => grainMinutes === 1).length;
    const isWhole =
      clusters.length === CLUSTERS &&
      clusters.every(({ measured, nodesNow }) => measured?.nodes.length === nodesNow) &&
      byMinute === clusters.reduce((sum, { nodesNow }) => sum + Math.min(10, nodesNow ?? 0), 0);
    const { reads, writes, throttled } = emulator.countCalls();
    return [
      {
        name: `${CLUSTERS} clusters of 5 to ${MAX_NODES} nodes, --since 1h`,
        measured: `${nodes.length} nodes read, ${byMinute} by the minute`,
        goal: { text: "every node, and each cluster's worst ten by the minute", met: isWhole },
      },
      {
        name: "calls",
        measured: `${reads} reads, ${writes} writes, ${throttled} throttled`,
        goal: { text: "no write and no 429", met: writes + throttled === 0 },
      },
      {
        name: "peak resident memory",
        measured: `${megabytes} MB`,
        goal: { text: `under ${GOAL_MEGABYTES} MB`, met: megabytes < GOAL_MEGABYTES },
      },
      {
        name: "time",
        measured: `${seconds.toFixed(0)} s, of which ${((user + system) / 1e6).toFixed(0)} s on the CPU`,
      },
    ];
  } finally {
    await close();
    rmSync(dir, { recursive: true });
  }
}
