// Models of the other programs in the reports. None of this is their code.
import { failureOf } from "../../cloud/azure/client/call-error.ts";
import type { ArmClient, ArmWrite } from "../../cloud/azure/client/client.ts";
import type { Instance } from "../../cloud/azure/client/compute-types.ts";
import { memberFromInstance } from "../../cloud/azure/nodegroups/members.ts";
import type { NicPool } from "../../cloud/azure/nodegroups/pools.ts";
import { isEmptyChange, unappliedChange, withChange } from "../../cloud/azure/nodegroups/pools.ts";
import { HOUR_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { type Actor, type AzureSetup, unmeteredClient } from "./azure-setup.ts";

const AUTOSCALER = "00000000-0000-4000-8000-0000000000a5";

export interface Growth {
  readonly scaleSets: readonly string[];
  readonly from: number;
  readonly to: number;
  readonly step: number;
  readonly everySeconds: number;
  onGrown?(): void;
}

/** Grows each set step by step, and asks again for a step that was refused. */
export function autoscaler(setup: AzureSetup, growth: Growth): Actor {
  const client = unmeteredClient(setup, AUTOSCALER);
  const grow = async (name: string, signal: AbortSignal): Promise<void> => {
    const path = setup.emulator.idOf("virtualMachineScaleSets", name);
    for (let size = growth.from; size < growth.to; ) {
      await sleep(setup.runtime.clock, growth.everySeconds * SECOND_MS, signal);
      const capacity = Math.min(growth.to, size + growth.step);
      if (await attempt(client, { method: "PATCH", path, body: { sku: { capacity } } }, signal))
        size = capacity;
      growth.onGrown?.();
    }
  };
  return async (signal) => void (await Promise.all(growth.scaleSets.map((name) => grow(name, signal))));
}

/** In each round, writes every instance that is not in the pool, all at once. It never writes a model. */
export function instanceByInstance(
  setup: AzureSetup,
  scaleSets: readonly string[],
  pool: NicPool,
  pauseSeconds: number,
): Actor {
  const client = unmeteredClient(setup);
  const join = async (instance: Instance, signal: AbortSignal): Promise<void> => {
    const { nics } = memberFromInstance(instance);
    const change = unappliedChange(nics, { add: [pool], remove: [] });
    if (isEmptyChange(change)) return;
    const networkProfileConfiguration = { networkInterfaceConfigurations: withChange(nics, change) };
    const body = { location: instance.location, properties: { networkProfileConfiguration } };
    await attempt(client, { method: "PUT", path: instance.id, body }, signal);
  };
  const round = async (name: string, signal: AbortSignal): Promise<void> => {
    const path = `${setup.emulator.idOf("virtualMachineScaleSets", name)}/virtualMachines`;
    const instances = await client
      .list<Instance>({ signal }, path)
      .catch((error: unknown) => failureOf(error) && []);
    await Promise.all(instances.map((instance) => join(instance, signal)));
  };
  return async (signal) => {
    for (;;) {
      await Promise.all(scaleSets.map((name) => round(name, signal)));
      await sleep(setup.runtime.clock, pauseSeconds * SECOND_MS, signal);
    }
  };
}

/** Says whether the write succeeded. */
async function attempt(client: ArmClient, write: ArmWrite, signal: AbortSignal): Promise<boolean> {
  const writer = { signal, assertLeader(): void {} };
  try {
    return await (await client.write(writer, write)).wait(writer, HOUR_MS);
  } catch (error) {
    failureOf(error);
    return false;
  }
}
