// Managed disks, and attaching them to machines and instances.
import { type GenericResource, genericResourceSchema } from "../network/specs.ts";
import { ArmError } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf, nameOf, sameId } from "../state/ids.ts";
import type { ResourceKind } from "../state/kind.ts";
import { linksTo, type ResourceReference } from "../state/references.ts";
import { parseBody } from "../state/schema.ts";
import { type DataDisk, diskRequestSchema } from "./specs.ts";

function attachedElsewhere(diskId: string, machineId: string): ArmError {
  return new ArmError(409, {
    code: "OperationNotAllowed",
    message: `Disk ${diskId} is attached to VM ${machineId}.`,
  });
}

export const diskKind: ResourceKind<GenericResource> = {
  type: "Microsoft.Compute/disks",
  schema: genericResourceSchema,
  // Compute's API model has none for a disk.
  lacksEtag: true,
  table: (cloud) => cloud.disks,
  checkDelete(cloud, { id }) {
    const [user] = cloud.references.usersOf(id);
    if (user) throw attachedElsewhere(id, user);
  },
  describeTop: (cloud, { id }) => ({ managedBy: cloud.references.usersOf(id)[0] }),
  describe: (cloud, { id, guid }) => ({
    uniqueId: guid,
    diskState: cloud.references.isUsed(id) ? "Attached" : "Unattached",
  }),
};

export function diskLinks(machineId: string, disks: readonly DataDisk[]): ResourceReference[] {
  return linksTo(
    machineId,
    disks.map(({ managedDisk }) => managedDisk),
  );
}

/** The disks that stay attached, once checked. A disk is detached by leaving it out or by marking it. */
export function admittedDisks(cloud: Cloud, machineId: string, sent: readonly DataDisk[]): DataDisk[] {
  const disks = sent.filter(({ toBeDetached }) => !toBeDetached);
  for (const [index, { lun, managedDisk }] of disks.entries()) {
    if (disks.findIndex((other) => other.lun === lun) !== index) {
      const message = `A disk at LUN ${lun} already exists.`;
      throw new ArmError(400, { code: "InvalidParameter", message, target: "dataDisk.lun" });
    }
    if (!managedDisk?.id) continue;
    if (!cloud.disks.has(keyOf(managedDisk.id))) {
      throw new ArmError(404, { code: "NotFound", message: `Disk ${managedDisk.id} is not found.` });
    }
    const other = cloud.references.otherUser(managedDisk.id, machineId);
    if (other) throw attachedElsewhere(managedDisk.id, other);
  }
  return disks;
}

/** What an `attachDetachDataDisks` request makes of a machine's disks. */
export function requestedDisks(attached: readonly DataDisk[], body: unknown): DataDisk[] {
  const { dataDisksToAttach, dataDisksToDetach } = parseBody(diskRequestSchema, body);
  const disks = attached.filter(
    (disk) => !dataDisksToDetach.some(({ diskId }) => sameId(diskId, disk.managedDisk?.id)),
  );
  for (const { diskId, lun } of dataDisksToAttach) {
    let free = 0;
    while (disks.some((disk) => disk.lun === free)) free++;
    const managedDisk = { id: diskId };
    disks.push({
      lun: lun ?? free,
      name: nameOf(diskId),
      createOption: "Attach",
      managedDisk,
      toBeDetached: false,
    });
  }
  return disks;
}
