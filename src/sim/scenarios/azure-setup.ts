// What the three scale set scenarios share: the set-up, the models' client, and the record of a run.
import { setMaxListeners } from "node:events";
import type { Grant } from "../../budget/budget.ts";
import { memoryBudget } from "../../budget/memory-budget.ts";
import { type ArmClient, createArmClient } from "../../cloud/azure/client/client.ts";
import { cachedTokens } from "../../cloud/azure/client/tokens.ts";
import type { NicPool } from "../../cloud/azure/nodegroups/pools.ts";
import { resourceId } from "../../cloud/azure/rules/resource-id.ts";
import type { AzureEmulator } from "../../emulator/azure/emulator.ts";
import { HOUR_MS, SECOND_MS } from "../../runtime/clock.ts";
import {
  type EmulatedAzure,
  type EmulatedAzureOptions,
  emulatedAzure,
  emulatedSignIn,
} from "../azure-cloud.ts";
import { RequestDigest } from "../request-digest.ts";
import { type VirtualRuntime, virtualRuntime } from "../virtual-runtime.ts";
import type { Run } from "./scenario.ts";
import { azureRecord, recordSeries } from "./scenario.ts";

export interface AzureSetup {
  readonly runtime: VirtualRuntime;
  readonly cloud: EmulatedAzure;
  readonly emulator: AzureEmulator;
  readonly requests: RequestDigest;
}

/** A program that runs beside the cloud until its signal aborts. */
export type Actor = (signal: AbortSignal) => Promise<void>;

interface Gauge {
  readonly label: string;
  read(): number;
}

/** What a run is after, and is judged by. Weir's run and the baseline share it. */
export interface Goal {
  readonly quotaLeft: Gauge;
  readonly progress: Gauge;
  /** The run has converged when progress gets there. */
  readonly target: number;
}

const SAMPLE_MS = 5 * SECOND_MS;
const GIVE_UP_AFTER_MS = HOUR_MS;

export function setUpAzure(options: EmulatedAzureOptions, seed: number): AzureSetup {
  const runtime = virtualRuntime(seed);
  const cloud = emulatedAzure(options, runtime);
  return { runtime, cloud, emulator: cloud.emulator, requests: new RequestDigest(runtime.clock) };
}

/** Sends every call at once, with no budget, as the tools in the reports did. */
export function unmeteredClient({ runtime, emulator, requests }: AzureSetup, clientId?: string): ArmClient {
  const grant = async (): Promise<Grant> => ({ kind: "granted", settle() {} });
  const budget = Object.assign(memoryBudget(runtime), { acquire: grant });
  const { clock } = runtime;
  const signIn = emulatedSignIn(emulator, clock, clientId);
  const endpoint = new URL(String(emulator.cloudConfig.resourceManagerEndpoint)).origin;
  return createArmClient({
    endpoint,
    tokens: cachedTokens(signIn, clock),
    runtime,
    transport: requests.wrapTransport(emulator.transport),
    budget,
  });
}

/** The stock public balancer with an empty pool, as a template leaves it. */
export function deployBalancer(
  { outside, idOf }: AzureEmulator,
  sku: NicPool["sku"],
  outboundPorts?: number,
): NicPool {
  const id = idOf("loadBalancers", "kubernetes");
  const pool = { id: `${id}/backendAddressPools/kubernetes` };
  const ip = outside.put(idOf("publicIPAddresses", "kubernetes"), {
    sku: { name: sku },
    properties: { publicIPAllocationMethod: "Static" },
  });
  const rule = {
    protocol: "All",
    allocatedOutboundPorts: outboundPorts,
    backendAddressPool: pool,
    frontendIPConfigurations: [{ id: `${id}/frontendIPConfigurations/LBFrontEnd` }],
  };
  outside.put(id, {
    sku: { name: sku },
    properties: {
      frontendIPConfigurations: [{ name: "LBFrontEnd", properties: { publicIPAddress: { id: ip.id } } }],
      backendAddressPools: [{ name: "kubernetes" }],
      outboundRules: outboundPorts === undefined ? [] : [{ name: "LBOutboundRule", properties: rule }],
    },
  });
  return { id: resourceId(pool.id), path: pool.id, family: "IPv4", sku, internal: false };
}

/** How many of these sets' instances are in the stock public balancer's pool for Services. */
export function countInPool(emulator: AzureEmulator, scaleSets: readonly string[]): number {
  const pool = `${emulator.idOf("loadBalancers", "kubernetes")}/backendAddressPools/kubernetes`.toLowerCase();
  return scaleSets.flatMap((name) => emulator.instances(name)).filter(({ pools }) => pools.includes(pool))
    .length;
}

/** Moves time until the goal is met, or for an hour, with the actors running until then. */
export async function runUntilGoal(
  { runtime: { clock }, emulator, requests }: AzureSetup,
  { quotaLeft, progress, target }: Goal,
  actors: readonly Actor[],
): Promise<Run> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const bugs: unknown[] = [];
  for (const actor of actors)
    actor(stop.signal).catch((error: unknown) => stop.signal.aborted || bugs.push(error));
  let reached = progress.read();
  emulator.onChange(() => {
    reached = progress.read();
  });
  const stopQuota = recordSeries(clock, quotaLeft.label, SAMPLE_MS, quotaLeft.read);
  const stopProgress = recordSeries(clock, progress.label, SAMPLE_MS, () => reached);
  await clock.runUntil(() => reached >= target || bugs.length > 0, GIVE_UP_AFTER_MS);
  stop.abort();
  if (bugs.length > 0) throw bugs[0];
  return {
    converged: reached >= target,
    cloudSeconds: clock.elapsedMs() / SECOND_MS,
    ...azureRecord(emulator),
    digest: requests.hex(),
    quotaLeft: stopQuota(),
    progress: { ...stopProgress(), target },
  };
}
