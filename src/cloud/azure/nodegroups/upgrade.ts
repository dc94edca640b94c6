// The batched upgrade applies every pending change of the model, and takes no If-Match. So it goes out only
// straight after a read that shows the model to be just as Weir's own write left it.

import { isDeepStrictEqual } from "node:util";
import { type Failure, FailureError } from "../../../model/failure.ts";
import { SECOND_MS, sleep } from "../../../runtime/clock.ts";
import { failureOf } from "../client/call-error.ts";
import type { LeaderCaller } from "../client/client.ts";
import { type Instance, type ScaleSet, stateOf } from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Operation } from "../client/operation.ts";
import { lastSegment, resourceId } from "../rules/resource-id.ts";
import { awaitOperation } from "./writes.ts";

const MAX_TRIES = 5;
const PAUSE_MS = 5 * SECOND_MS;
const READ_STAYS_FRESH_MS = 3 * SECOND_MS;

const READ_WENT_STALE: Failure = {
  code: "ModelReadWentStale",
  class: "conflict",
  cause: "The upgrade was held up, and the model may have changed meanwhile.",
  remedy: "None: the model is read again.",
};

/** Does what it safely can. Instances that it leaves behind are written singly later, and report their own failures. */
export async function upgradeBatch(
  context: AzureContext,
  writer: LeaderCaller,
  scaleSetId: string,
  modelWrite: Operation<ScaleSet>,
  batch: readonly string[],
): Promise<void> {
  const { clock, log } = context.runtime;
  let instances = batch;
  let refusals = 0;
  for (let tries = 0; tries < MAX_TRIES && refusals < 2; tries++) {
    try {
      if (tries > 0) instances = await stillBehind(context, writer, scaleSetId, instances);
      if (instances.length > 0) await upgradeIfUnchanged(context, writer, scaleSetId, modelWrite, instances);
      return;
    } catch (error) {
      const failure = failureOf(error);
      log.warn({ scaleSet: scaleSetId, code: failure.code, cause: failure.cause }, "batched upgrade failed");
      // One more try can pass without an instance that has failed or gone.
      if (failure.class === "permanent") refusals++;
      instances = instances.filter(
        (id) => !failure.resourceIds.some((named) => `${named}/`.startsWith(`${id}/`)),
      );
      await sleep(clock, Math.max(failure.retryAfterMs ?? 0, PAUSE_MS), writer.signal);
    }
  }
}

async function upgradeIfUnchanged(
  { client, runtime: { clock } }: AzureContext,
  writer: LeaderCaller,
  scaleSetId: string,
  modelWrite: Operation<ScaleSet>,
  instances: readonly string[],
): Promise<void> {
  // Timed from before the read, since a slow reply may show an old model.
  const freshUntilMs = clock.nowMs() + READ_STAYS_FRESH_MS;
  const scaleSet = await client.get<ScaleSet>(writer, scaleSetId);
  if (!scaleSet || !modelIsUnchanged(modelWrite, scaleSet)) return;
  const promptWriter: LeaderCaller = {
    signal: writer.signal,
    assertLeader(): void {
      writer.assertLeader();
      if (clock.nowMs() > freshUntilMs) throw new FailureError(READ_WENT_STALE);
    },
  };
  const body = { instanceIds: instances.map(lastSegment) };
  await awaitOperation(
    await client.write(promptWriter, { method: "POST", path: `${scaleSetId}/manualupgrade`, body }),
    writer,
  );
}

export function modelIsUnchanged(
  { etag, resource }: Pick<Operation<ScaleSet>, "etag" | "resource">,
  now: ScaleSet,
): boolean {
  if (etag !== undefined && etag === now.etag) return true;
  // Scaling changes the ETag too. Any other change of the ETag may be to a secret, which no read shows.
  return (
    resource?.properties?.virtualMachineProfile !== undefined &&
    resource.sku?.capacity !== now.sku?.capacity &&
    resource.sku?.name === now.sku?.name &&
    isDeepStrictEqual(resource.properties.virtualMachineProfile, now.properties.virtualMachineProfile)
  );
}

async function stillBehind(
  { client }: AzureContext,
  writer: LeaderCaller,
  scaleSetId: string,
  instances: readonly string[],
): Promise<string[]> {
  const wanted = new Set(instances);
  const listed = await client.list<Instance>(writer, `${scaleSetId}/virtualMachines`);
  return listed
    .filter((instance) => !instance.properties.latestModelApplied && stateOf(instance) === "succeeded")
    .map(({ id }) => resourceId(id))
    .filter((id) => wanted.has(id));
}
