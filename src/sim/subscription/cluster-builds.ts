import type { AzureEmulator } from "../../emulator/azure/emulator.ts";
import type { LimitRegime } from "../../emulator/azure/options.ts";
import { SECOND_MS } from "../../runtime/clock.ts";
import type { ModelClient } from "./model-client.ts";
import { type ArmAccess, openSubscription, range, type Subscription } from "./subscription.ts";

export const BUILDS = 100;
const BUILDS_AT_ONCE = 30;
const NETWORK_WRITES = 27;
const NETWORK_WRITE_SECONDS = 20;
const CLUSTER_SECONDS = 300;
const POOLS = ["system", "user"];
const POOL_SECONDS = 180;

export interface ClusterBuildsResult {
  readonly emulator: AzureEmulator;
  /** When each build finished, in order. Those that timed out are missing. */
  readonly finishedAtSeconds: readonly number[];
  /** Until the last build finished or timed out. */
  readonly seconds: number;
}

/** An empty subscription in which a cluster takes 5 minutes to create, a pool 3, and any other write 20 s. */
export function subscriptionForBuilds(access: ArmAccess, limits: LimitRegime, seed: number): Subscription {
  const subscription = openSubscription(
    access,
    { limits, writeSeconds: NETWORK_WRITE_SECONDS, nodes: 0 },
    seed,
  );
  const { faults } = subscription.emulator;
  faults.slowWrites(({ path }) => path.includes("/agentPools/"), POOL_SECONDS);
  faults.slowWrites(({ path }) => path.includes("/managedClusters/"), CLUSTER_SECONDS);
  return subscription;
}

/** A night's cluster builds under one principal. */
export async function runClusterBuilds(
  subscription: Subscription,
  pollSeconds?: number,
): Promise<ClusterBuildsResult> {
  const { clock, emulator } = subscription;
  const client = subscription.client("terraform", pollSeconds);
  const toBuild = range(BUILDS).values();
  const finishedAtSeconds: number[] = [];
  const worker = async (): Promise<void> => {
    for (const index of toBuild) {
      const finished = await build(client, emulator, `build-${index}`);
      if (finished) finishedAtSeconds.push(clock.elapsedMs() / SECOND_MS);
    }
  };
  await clock.run(Promise.all(range(BUILDS_AT_ONCE).map(worker)));
  return { emulator, finishedAtSeconds, seconds: clock.elapsedMs() / SECOND_MS };
}

/** The network, then the AKS cluster and its pools. Network's limits ignore the type, so one security group stands for all. */
async function build(client: ModelClient, emulator: AzureEmulator, group: string): Promise<boolean> {
  const network = emulator.idOf("networkSecurityGroups", "cluster", group);
  const { location } = emulator.outside.put(network, {});
  for (const step of range(NETWORK_WRITES)) {
    if (!(await client.write("PUT", network, { location, tags: { step: String(step) } }))) return false;
  }
  const cluster = emulator.idOf("managedClusters", "cluster", group);
  for (const id of [cluster, ...POOLS.map((pool) => `${cluster}/agentPools/${pool}`)]) {
    if (!(await client.write("PUT", id, { location, properties: {} }))) return false;
  }
  return true;
}
