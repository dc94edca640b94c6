// The built gateway beside a bare node:http proxy and, if it is installed, nginx.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../src/runtime/input-error.ts";
import { type Endpoint, latenciesAt1000, saturate } from "../gateway/load.ts";
import { type Contestant, startBareProxy, startNginx, startWeir, WEIR } from "../gateway/proxies.ts";
import { startUpstream } from "../gateway/upstream.ts";
import { LINUX, unmetNeeds } from "../needs.ts";
import { type Measurement, notMeasured, percentile } from "../report.ts";

const ROUNDS = 5;
const ROUND_MS = 1500;

export const needs = [LINUX];

export default async function gateway(): Promise<Measurement[]> {
  const folder = mkdtempSync(join(tmpdir(), "weir-bench-"));
  const upstream = await startUpstream();
  const proxies: Contestant[] = [];
  // With the admin routes on, so that it counts every call as it would in production.
  const admin = ["--admin-listen", "127.0.0.1:0"];
  try {
    proxies.push(await startWeir("plain reverse proxy", upstream.port, folder, admin));
    proxies.push(await startBareProxy(upstream.port));
    proxies.push(await startWeir("TLS reverse proxy", upstream.port, folder, admin));
    proxies.push(await startWeir("proxy mode", upstream.port, folder, admin));
    let whyNoNginx = unmetNeeds(["nginx"]);
    try {
      if (!whyNoNginx) proxies.push(await startNginx(upstream.port, folder));
    } catch (error) {
      whyNoNginx = messageOf(error);
    }
    for (const proxy of proxies) await saturate(proxy, ROUND_MS);
    // A late reply makes the next call open a connection. With TLS, that cost would make later replies late too.
    const plain = proxies.filter(({ trust }) => !trust);
    return [
      ...(await throughput(proxies)),
      ...(whyNoNginx ? [notMeasured("nginx", whyNoNginx)] : []),
      ...(await addedLatency(plain, upstream)),
      timeToRunTrue(),
    ];
  } finally {
    await Promise.all(proxies.map((proxy) => proxy.stop()));
    upstream.close();
    rmSync(folder, { recursive: true });
  }
}

/** The contestants take turns, so that a noisy moment costs them alike. */
async function inRounds<Who, Sample>(
  all: readonly Who[],
  measure: (who: Who) => Promise<Sample>,
): Promise<Sample[][]> {
  const samples = all.map((): Sample[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, who] of all.entries()) samples[index]?.push(await measure(who));
  }
  return samples;
}

async function throughput(proxies: readonly Contestant[]): Promise<Measurement[]> {
  const rounds = await inRounds(proxies, async (proxy) => {
    const cpuBeforeMs = proxy.cpuMs();
    const answered = await saturate(proxy, ROUND_MS);
    return { rate: (1000 * answered) / ROUND_MS, cpuUs: (1000 * (proxy.cpuMs() - cpuBeforeMs)) / answered };
  });
  const median = (index: number, figure: "rate" | "cpuUs"): number =>
    percentile(rounds[index]?.map((round) => round[figure]) ?? [], 0.5);
  const compare = (name: string, ours: number, theirs: number, least?: number): Measurement => {
    const ratio = median(ours, "rate") / median(theirs, "rate");
    const goal = least === undefined ? undefined : { text: `at least ${least}x`, met: ratio >= least };
    return { name: `Throughput: ${name}`, measured: `${ratio.toFixed(2)}x`, goal };
  };
  return [
    ...proxies.map(({ name }, index) => ({
      name: `Throughput: ${name}`,
      measured: `${median(index, "rate").toFixed(0)} requests/s, ${median(index, "cpuUs").toFixed(0)} µs of CPU each`,
    })),
    compare("the plain reverse proxy against the bare proxy", 0, 1, 0.7),
    compare("proxy mode against the TLS reverse proxy", 3, 2, 0.8),
    compare("proxy mode against the plain reverse proxy", 3, 0),
  ];
}

async function addedLatency(proxies: readonly Contestant[], upstream: Endpoint): Promise<Measurement[]> {
  const rounds = await inRounds([upstream, ...proxies], (endpoint) => latenciesAt1000(endpoint, ROUND_MS));
  const [directMs = 0, ...proxiedMs] = rounds.map((latencies) => percentile(latencies.flat(), 0.99));
  return proxies.map(({ name }, index) => {
    const addedMs = (proxiedMs[index] ?? Number.NaN) - directMs;
    return {
      name: `Added at p99, at 1,000 requests/s: ${name}`,
      measured: `${addedMs.toFixed(2)} ms`,
      goal: index === 0 ? { text: "under 2 ms", met: addedMs < 2 } : undefined,
    };
  });
}

function timeToRunTrue(): Measurement {
  const times = Array.from({ length: ROUNDS }, () => {
    const startMs = performance.now();
    execFileSync(process.execPath, [WEIR, "gateway", "run", "--", "true"], { stdio: "ignore" });
    return performance.now() - startMs;
  });
  const medianMs = percentile(times, 0.5);
  return {
    name: "`weir gateway run -- true`",
    measured: `${medianMs.toFixed(0)} ms`,
    goal: { text: "under 1 s", met: medianMs < 1000 },
  };
}
