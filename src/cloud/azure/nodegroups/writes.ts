import { type Failure, FailureError } from "../../../model/failure.ts";
import { MINUTE_MS } from "../../../runtime/clock.ts";
import { failureOf } from "../client/call-error.ts";
import type { LeaderCaller } from "../client/client.ts";
import { modelNics, type ScaleSet } from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Operation } from "../client/operation.ts";
import type { MemberWrite } from "./plan.ts";
import { configurationsOf, type PoolChange, withChange } from "./pools.ts";

const MAX_OPERATION_MS = 30 * MINUTE_MS;
const POLL_TRIES = 3;

const STILL_RUNNING: Failure = {
  code: "OperationStillRunning",
  class: "transient",
  cause: `Azure has not finished the operation after ${MAX_OPERATION_MS / MINUTE_MS} minutes.`,
  remedy: "See the activity log of these machines. Weir reads them again before it sends anything more.",
};

/** Sends the network profile alone. With no capacity in it, the write cannot undo the autoscaler's. */
export function writeModel(
  { client }: Pick<AzureContext, "client">,
  writer: LeaderCaller,
  scaleSet: ScaleSet,
  change: PoolChange,
): Promise<Operation<ScaleSet>> {
  const networkProfile = {
    ...scaleSet.properties.virtualMachineProfile?.networkProfile,
    networkInterfaceConfigurations: withChange(modelNics(scaleSet), change),
  };
  const { id: path, etag, location, extendedLocation, tags } = scaleSet;
  const properties = { virtualMachineProfile: { networkProfile } };
  // A PATCH has no field for the SKU, tags or version of instances' public IPs. A PUT has, and Compute keeps what it leaves out.
  const hasPublicIps = configurationsOf(modelNics(scaleSet)).some(
    (each) => each.properties?.publicIPAddressConfiguration,
  );
  return client.write<ScaleSet>(
    writer,
    hasPublicIps
      ? { method: "PUT", path, etag, body: { location, extendedLocation, tags, properties } }
      : { method: "PATCH", path, etag, body: { properties } },
  );
}

/** Writes one instance's own copy of the network profile, or one NIC. Nothing of the model comes along. */
export async function writeMember(
  { client }: AzureContext,
  writer: LeaderCaller,
  write: MemberWrite,
): Promise<void> {
  const { id, etag } = write.member.resource;
  await awaitOperation(
    await client.write(writer, { method: "PUT", path: id, etag, body: bodyOf(write) }),
    writer,
  );
}

function bodyOf({ member, change }: MemberWrite): unknown {
  const nics = withChange(member.nics, change);
  if (member.kind === "nic") return nics[0];
  const { location, tags, properties } = member.resource;
  const { hardwareProfile, protectionPolicy } = properties;
  const networkProfileConfiguration = {
    ...properties.networkProfileConfiguration,
    networkInterfaceConfigurations: nics,
  };
  // Azure keeps what an instance's PUT leaves out, and wants a permission for each image, disk, vault and
  // identity that it names. A gallery in another tenant can give none (Azure/azure-cli#14924).
  return { location, tags, properties: { hardwareProfile, protectionPolicy, networkProfileConfiguration } };
}

export async function awaitOperation(operation: Operation<unknown>, writer: LeaderCaller): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      if (await operation.wait(writer, MAX_OPERATION_MS)) return;
      break;
    } catch (error) {
      // A poll that fails says nothing of the write, and giving up on a model write forfeits its batch.
      const failureClass = failureOf(error).class;
      if (tries === POLL_TRIES || (failureClass !== "transient" && failureClass !== "throttle")) throw error;
    }
  }
  throw new FailureError(STILL_RUNNING);
}

// Members that no batch can take are written one by one. Failures slow or stop the writes, to spare the rate limits.

export const MAX_CONCURRENT_WRITES = 8;
/** This many failures in a row have a common cause, which the other members need not prove again. */
const FAILURES_IN_A_ROW = 3;

export interface SingleWriter {
  /** The members contend for one lock, so their writes go one at a time. */
  readonly shareLock: boolean;
  send(write: MemberWrite): Promise<Failure | undefined>;
  failedBefore(write: MemberWrite): boolean;
  mayGoOn(): boolean;
}

/** Doubles the number of concurrent writes while they succeed. Returns the failure that stopped the rest, if any. */
export async function writeSingly(
  writes: readonly MemberWrite[],
  writer: SingleWriter,
): Promise<Failure | undefined> {
  const suspects = new Set(
    writes.filter((write) => write.member.state === "failed" || writer.failedBefore(write)),
  );
  const queue = [...writes.filter((write) => !suspects.has(write)), ...suspects];
  let width = 1;
  let failuresInARow = 0;
  while (queue.length > 0 && writer.mayGoOn()) {
    const failures = await Promise.all(queue.splice(0, width).map(writer.send));
    const othersWait = queue.some((write) => !suspects.has(write));
    for (const failure of failures) {
      failuresInARow = failure ? failuresInARow + 1 : 0;
      const isLocked = failure?.class === "busy" && (writer.shareLock || othersWait);
      if (isLocked || failure?.class === "throttle") return failure;
      if (othersWait && failuresInARow >= FAILURES_IN_A_ROW) return failure;
    }
    width = writer.shareLock || failuresInARow > 0 ? 1 : Math.min(width * 2, MAX_CONCURRENT_WRITES);
  }
  return undefined;
}
