import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { type ArmAccess, openSubscription, range } from "./subscription.ts";

const SECONDS = (10 * MINUTE_MS) / SECOND_MS;
const WORKERS = 12;

export interface OverloadResult {
  /** For each limit, what Azure accepted as a share of the most that it would have. */
  readonly quotaUsed: Readonly<Record<string, number>>;
  /** Of all calls that reached Azure. */
  readonly throttledShare: number;
}

/** For ten minutes, three principals each press on one of today's limits as hard as a dozen workers can. */
export async function runOverload(access: ArmAccess, seed: number): Promise<OverloadResult> {
  const subscription = openSubscription(access, { limits: "current", nodes: 0 }, seed);
  const { clock, emulator } = subscription;
  const group = subscription.groupPath("cluster");
  const body = { location: emulator.cloudConfig.location };
  let made = 0;
  const loads = [
    { limit: "arm-reads", quota: 250 + 25 * SECONDS, method: "GET", path: () => group },
    {
      limit: "compute-scale-set-list",
      quota: 1080 + 6 * SECONDS,
      method: "GET",
      path: () => `${group}/providers/Microsoft.Compute/virtualMachineScaleSets`,
    },
    {
      limit: "network-writes",
      quota: 1000 * (SECONDS / 300),
      method: "PUT",
      path: () => emulator.idOf("networkSecurityGroups", `group-${made++}`),
    },
  ];
  const endMs = clock.nowMs() + SECONDS * SECOND_MS;
  const workers = loads.flatMap(({ limit, method, path }) => {
    const client = subscription.client(limit);
    return range(WORKERS).map(async () => {
      while (clock.nowMs() < endMs)
        await client.sendWithRetry(endMs, method, path(), method === "PUT" ? body : undefined);
    });
  });
  await clock.run(Promise.all(workers));

  const calls = emulator.calls().filter(({ at }) => at < SECONDS);
  const acceptedFrom = (principal: string): number =>
    calls.filter(({ clientId, status }) => clientId === principal && status < 300).length;
  return {
    quotaUsed: Object.fromEntries(loads.map(({ limit, quota }) => [limit, acceptedFrom(limit) / quota])),
    throttledShare: calls.filter(({ status }) => status === 429).length / calls.length,
  };
}
