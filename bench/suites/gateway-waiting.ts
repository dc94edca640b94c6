// The built gateway's peak resident memory while calls wait.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { StatusReport } from "../../src/gateway/admin/report.ts";
import { eventually, freePort } from "../../test/support/process.ts";
import { Caller } from "../gateway/load.ts";
import { type Mode, startWeir } from "../gateway/proxies.ts";
import { startUpstream } from "../gateway/upstream.ts";
import { LINUX } from "../needs.ts";
import type { Measurement } from "../report.ts";

const WAITING_CALLS = 10_000;
const OPENED_AT_ONCE = 100;

export const needs = [LINUX];

export default async function gatewayWaiting(): Promise<Measurement[]> {
  const folder = mkdtempSync(join(tmpdir(), "weir-bench-"));
  try {
    return [
      await whileWaiting("plain reverse proxy", folder, { goalMb: 300 }),
      await whileWaiting("TLS reverse proxy", folder, {}),
      await whileWaiting("TLS reverse proxy", folder, { limitMb: 300 }),
      await whileWaiting("proxy mode", folder, { limitMb: 300 }),
      await whileWaiting("proxy mode", folder, { limitMb: 805 }),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function whileWaiting(
  mode: Mode,
  folder: string,
  { limitMb, goalMb = limitMb }: { limitMb?: number; goalMb?: number },
): Promise<Measurement> {
  const upstream = await startUpstream();
  const admin = `127.0.0.1:${await freePort()}`;
  const limit = limitMb ? ["--memory-limit", `${limitMb}M`] : [];
  const weir = await startWeir(mode, upstream.port, folder, [
    "--max-wait",
    "3600",
    "--admin-listen",
    admin,
    ...limit,
  ]);
  try {
    upstream.throttle();
    const open = (): Promise<Caller> => Caller.open(weir);
    await (await open()).get();
    let refused = 0;
    const count = (status: number): void => {
      if (status === 429) refused++;
    };
    for (let opened = 0; opened < WAITING_CALLS; opened += OPENED_AT_ONCE) {
      for (const caller of await Promise.all(Array.from({ length: OPENED_AT_ONCE }, open)))
        void caller.get().then(count);
    }
    let callsUnderWay = 0;
    await eventually("every call to wait or be refused", async () => {
      ({ callsUnderWay } = (await (await fetch(`http://${admin}/status.json`)).json()) as StatusReport);
      return callsUnderWay + refused === WAITING_CALLS;
    });
    if (refused > 0 && !limitMb) throw new Error(`${refused} calls got a 429 with no limit on memory`);
    const megabytes = weir.peakMegabytes();
    return {
      name: `10,000 calls during a hold: ${mode}${limitMb ? `, limited to ${limitMb} MB` : ""}`,
      measured: `${megabytes.toFixed(0)} MB; ${callsUnderWay} wait, ${refused} got a 429`,
      goal: goalMb ? { text: `under ${goalMb} MB`, met: megabytes < goalMb } : undefined,
    };
  } finally {
    await weir.stop();
    upstream.close();
  }
}
