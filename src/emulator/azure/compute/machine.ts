// Ordinary virtual machines: on their own, in an availability set, or in a Flexible scale set.
import { backReferences } from "../network/children.ts";
import { attachNic } from "../network/nic.ts";
import { checkMemberRemoval } from "../network/pool-membership.ts";
import { type GenericResource, genericResourceSchema } from "../network/specs.ts";
import { ArmError, danglingReference, invalid } from "../state/arm-error.ts";
import type { Cloud, ProvisioningState, Stored } from "../state/cloud.ts";
import { keyOf, nameOf } from "../state/ids.ts";
import { mustFind, put, type ResourceKind, routeFor, type TopRoute } from "../state/kind.ts";
import { linksTo } from "../state/references.ts";
import { admittedDisks, diskLinks, requestedDisks } from "./disk.ts";
import { type Machine, machineSchema } from "./specs.ts";

export function computerNameOf({ id, spec }: Stored<Machine>): string {
  return keyOf(spec.properties.osProfile.computerName ?? nameOf(id));
}

export function instanceView(computerName: string, state: ProvisioningState, running: boolean): object {
  const provisioning = state.toLowerCase();
  const power = running ? "running" : "stopped";
  return {
    platformUpdateDomain: 0,
    platformFaultDomain: 0,
    computerName,
    statuses: [
      {
        code: `ProvisioningState/${provisioning}`,
        level: "Info",
        displayStatus: `Provisioning ${provisioning}`,
      },
      { code: `PowerState/${power}`, level: "Info", displayStatus: `VM ${power}` },
    ],
  };
}

export function deletionFailed(id: string): ArmError {
  const message = `An internal execution error occurred while deleting ${id}. Please retry later.`;
  return new ArmError(500, { code: "InternalExecutionError", message });
}

export const machineKind: ResourceKind<Machine> = {
  type: "Microsoft.Compute/virtualMachines",
  schema: machineSchema,
  table: (cloud) => cloud.machines,
  links: (id, { properties }) => [
    ...linksTo(id, [
      ...properties.networkProfile.networkInterfaces,
      properties.availabilitySet,
      properties.virtualMachineScaleSet,
    ]),
    ...diskLinks(id, properties.storageProfile.dataDisks),
  ],
  admit(cloud, id, spec) {
    const { networkProfile, storageProfile, availabilitySet, virtualMachineScaleSet: set } = spec.properties;
    for (const nic of networkProfile.networkInterfaces) {
      if (!cloud.nics.has(keyOf(nic.id))) throw danglingReference(nic.id, id);
      const other = cloud.references.otherUser(nic.id, id);
      if (other)
        throw invalid("NicInUse", `Network Interface ${nic.id} is used by existing resource ${other}.`);
    }
    if (availabilitySet && !cloud.availabilitySets.has(keyOf(availabilitySet.id))) {
      throw danglingReference(availabilitySet.id, id);
    }
    if (set && !cloud.scaleSets.has(keyOf(set.id))) throw danglingReference(set.id, id);
    const dataDisks = admittedDisks(cloud, id, storageProfile.dataDisks);
    return { ...spec, properties: { ...spec.properties, storageProfile: { ...storageProfile, dataDisks } } };
  },
  provision(cloud, { id, spec, live }) {
    for (const nic of live?.properties.networkProfile.networkInterfaces ?? [])
      attachNic(cloud, nic.id, undefined);
    for (const nic of spec.properties.networkProfile.networkInterfaces) attachNic(cloud, nic.id, id);
  },
  checkDelete: (cloud, stored) => checkMemberRemoval(cloud, cloud.members.onMachine(computerNameOf(stored))),
  release(cloud, { spec }) {
    for (const nic of spec.properties.networkProfile.networkInterfaces) attachNic(cloud, nic.id, undefined);
  },
  describe: (_cloud, stored, withInstanceView) => ({
    vmId: stored.guid,
    instanceView: withInstanceView ? instanceView(computerNameOf(stored), stored.state, true) : undefined,
  }),
};

export const machineRoute: TopRoute = {
  ...routeFor(machineKind),
  actions: {
    attachdetachdatadisks(cloud, id, body) {
      const attached = mustFind(cloud.machines, id).spec.properties.storageProfile.dataDisks;
      return put(cloud, machineKind, id, {
        properties: { storageProfile: { dataDisks: requestedDisks(attached, body) } },
      });
    },
  },
  documents: {
    instanceview(cloud, id) {
      const stored = mustFind(cloud.machines, id);
      return instanceView(computerNameOf(stored), stored.state, true);
    },
  },
};

export const availabilitySetKind: ResourceKind<GenericResource> = {
  type: "Microsoft.Compute/availabilitySets",
  schema: genericResourceSchema,
  inUseCode: "OperationNotAllowed",
  // In Compute's API model, an availability set has no ETag and no provisioning state.
  lacksEtag: true,
  table: (cloud) => cloud.availabilitySets,
  isImmediate: () => true,
  describe: (cloud, { id }) => ({
    provisioningState: undefined,
    virtualMachines: backReferences(cloud.references.usersOf(id)) ?? [],
  }),
};

export function machinesIn(cloud: Cloud, setId: string): Stored<Machine>[] {
  return cloud.references.usersOf(setId).flatMap((id) => cloud.machines.get(keyOf(id)) ?? []);
}
