import type { AzureEmulator } from "../../emulator/azure/emulator.ts";
import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { type ModelClient, STEP_TIMEOUT_MS } from "./model-client.ts";
import { type ArmAccess, openSubscription, type Subscription } from "./subscription.ts";

const LEAVING_NODES = 15;
const LUNS = [0, 1];
const STORM_LISTS_PER_SECOND = 25;
const STORM_BEFORE_MS = 5 * MINUTE_MS;
/** Once the list calls have used up the hour's reads, simulating more of them changes nothing. */
const MAX_STORM_MS = 9 * MINUTE_MS;

export interface ScaleInResult {
  /** As the emulator sees it. */
  readonly disksDetached: number;
  readonly nodesRemoved: number;
  readonly seconds: number;
}

/**
 * Fifteen nodes with two disks each leave a cluster, under the older limits. Meanwhile the same principal
 * lists instances and disks in the same resource group, so only priority can tell the two apart.
 */
export async function runScaleIn(access: ArmAccess, seed: number): Promise<ScaleInResult> {
  const subscription = openSubscription(
    access,
    { limits: "legacy", nodes: LEAVING_NODES, writeSeconds: 10 },
    seed,
  );
  const { clock, emulator } = subscription;
  const client = subscription.client("cluster");
  const instances = emulator.instances("pool1");
  for (const { id, node } of instances) attachDisks(emulator, id, node);

  let done = false;
  const isOver = (): boolean => done || clock.elapsedMs() > MAX_STORM_MS;
  const compute = `${subscription.groupPath("cluster")}/providers/Microsoft.Compute`;
  const storms = [`${compute}/virtualMachineScaleSets/pool1/virtualMachines`, `${compute}/disks`].map(
    (path) => client.readSteadily(path, STORM_LISTS_PER_SECOND, isOver),
  );
  await clock.advance(STORM_BEFORE_MS);
  await clock.run(Promise.all(instances.map(({ id, node }) => remove(subscription, client, id, node))));
  const seconds = (clock.elapsedMs() - STORM_BEFORE_MS) / SECOND_MS;
  done = true;
  await clock.run(Promise.all(storms));
  return {
    disksDetached: emulator.resources("disks").filter(({ managedBy }) => managedBy === undefined).length,
    nodesRemoved: LEAVING_NODES - emulator.nodes().length,
    seconds,
  };
}

function diskAt(
  emulator: AzureEmulator,
  node: string,
  lun: number,
): { lun: number; managedDisk: { id: string } } {
  return { lun, managedDisk: { id: emulator.idOf("disks", `${node}-${lun}`) } };
}

function withDisks(dataDisks: readonly object[]): object {
  return { properties: { storageProfile: { dataDisks } } };
}

function attachDisks(emulator: AzureEmulator, instanceId: string, node: string): void {
  const disks = LUNS.map((lun) => diskAt(emulator, node, lun));
  for (const { managedDisk } of disks) emulator.outside.put(managedDisk.id, {});
  emulator.outside.put(instanceId, withDisks(disks));
}

/** As a disk driver and an autoscaler do: read the instance, detach one disk, and delete it once it has none. */
async function remove(
  { clock, emulator }: Subscription,
  client: ModelClient,
  id: string,
  node: string,
): Promise<void> {
  for (const lun of LUNS) {
    const disks = LUNS.slice(lun).map((each) => ({
      ...diskAt(emulator, node, each),
      toBeDetached: each === lun,
    }));
    const read = await client.sendWithRetry(clock.nowMs() + STEP_TIMEOUT_MS, "GET", id);
    if (!read || !(await client.write("PUT", id, withDisks(disks)))) return;
  }
  await client.write("DELETE", id);
}
