import { MINUTE_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { type ArmAccess, openSubscription, range } from "./subscription.ts";

const QUIET_CLUSTERS = 10;
const DURATION_MS = 10 * MINUTE_MS;
const BUSY_EVERY_MS = 2 * SECOND_MS;
const QUIET_EVERY_MS = 2 * MINUTE_MS;
/** Sent around the gateway, so that it learns of the empty bucket only from a 429. */
const OUTSIDE_PUTS = 20;

export interface BusyClusterResult {
  /** PUTs of the busy cluster that AKS throttled. */
  readonly throttled: number;
  readonly quietPuts: number;
  readonly quietAccepted: number;
  /** From request to reply. The round trip alone takes up to 180 ms. */
  readonly slowestQuietMs: number;
}

/** One AKS cluster has no PUTs left, and gets one every 2 s. The same principal also updates ten others. */
export async function runBusyCluster(access: ArmAccess, seed: number): Promise<BusyClusterResult> {
  const subscription = openSubscription(access, { limits: "current", nodes: 0, writeSeconds: 1 }, seed);
  const { clock, emulator } = subscription;
  const client = subscription.client("pipeline");
  const body = { location: emulator.cloudConfig.location, properties: {} };
  const create = (name: string): string =>
    emulator.outside.put(emulator.idOf("managedClusters", name), {}).id;
  const busy = create("busy");
  for (const _ of range(OUTSIDE_PUTS)) {
    const headers = { authorization: `Bearer ${emulator.mintToken("outsider")}` };
    const url = `https://arm.invalid${busy}?api-version=2025-04-01`;
    await emulator.transport({ method: "PUT", url, headers, body: JSON.stringify(body) });
  }

  const quiet: { status: number; tookMs: number }[] = [];
  const update = async (id: string, afterMs: number, everyMs: number): Promise<void> => {
    for (await sleep(clock, afterMs); clock.elapsedMs() < DURATION_MS; await sleep(clock, everyMs)) {
      const startMs = clock.nowMs();
      const { status } = await client.send("PUT", id, body);
      if (id !== busy) quiet.push({ status, tookMs: clock.nowMs() - startMs });
    }
  };
  const others = range(QUIET_CLUSTERS).map((index) =>
    update(create(`quiet-${index}`), (index + 1) * 10 * SECOND_MS, QUIET_EVERY_MS),
  );
  await clock.run(Promise.all([update(busy, 0, BUSY_EVERY_MS), ...others]));
  return {
    throttled: emulator.calls().filter(({ code }) => code === "Throttled").length,
    quietPuts: quiet.length,
    quietAccepted: quiet.filter(({ status }) => status < 300).length,
    slowestQuietMs: Math.max(...quiet.map(({ tookMs }) => tookMs)),
  };
}
