// A scale set's instances: how they are made, upgraded and deleted. Microsoft's "Modify a scale set" and
// "Upgrade policy modes".

import { SECOND_MS } from "../../../runtime/clock.ts";
import { checkNicsJoining } from "../network/nic-rules.ts";
import { checkMemberRemoval, checkPoolGrowth } from "../network/pool-membership.ts";
import { AddressPicker, addressLinks } from "../network/virtual-network.ts";
import { ArmError, armErrorOf, notProvisioned } from "../state/arm-error.ts";
import type { Cloud, Instance, ScaleSetState, Stored } from "../state/cloud.ts";
import { groupOf, keyOf, nameOf, parentOf } from "../state/ids.ts";
import { type Member, poolKeysOf } from "../state/members.ts";
import { diskLinks } from "./disk.ts";
import { computerNameOf, deletionFailed, machinesIn } from "./machine.ts";
import { createMachine, deleteMachine } from "./machine-lifecycle.ts";
import { coresInUse, vmSize } from "./sizes.ts";
import type { ScaleSet } from "./specs.ts";
import {
  ipConfigsFor,
  ipConfigsOf,
  machineFingerprint,
  networkFingerprint,
  templatesOf,
} from "./templates.ts";

const ROLLING_BATCH_SHARE = 0.2;
const ROLLING_PAUSE_SECONDS = 60;
const SLOW_ROLLING_PAUSE_SECONDS = 300;

export function scaleSetStateOf(cloud: Cloud, setKey: string): ScaleSetState {
  const setState = cloud.scaleSetStates.get(setKey) ?? {
    instances: new Map(),
    nextInstanceId: 0,
    publicIpSku: undefined,
    rollingOut: false,
  };
  cloud.scaleSetStates.set(setKey, setState);
  return setState;
}

export function isFlexible({ properties }: ScaleSet): boolean {
  return properties.orchestrationMode === "Flexible";
}

export function hasLatestModel({ switches }: Cloud, instance: Instance, model: ScaleSet): boolean {
  const nics = switches.latestModelIgnoresInstanceWrites ? templatesOf(instance.model) : instance.nics;
  return (
    machineFingerprint(instance.model) === machineFingerprint(model) &&
    networkFingerprint(nics) === networkFingerprint(templatesOf(model))
  );
}

/** Puts an instance's network configuration and disks into effect. It keeps the addresses that it has. */
export function applyNetworkAndDisks(
  cloud: Cloud,
  instance: Instance,
  picker = new AddressPicker(cloud),
): void {
  const group = parentOf(instance.key);
  const had = cloud.members.of(instance.key);
  const members = ipConfigsOf(instance.nics).map((ipConfig): Member => {
    const id = `${instance.id}/${ipConfig.path}`;
    const { family, subnetKey, securityGroupKey, poolKeys } = ipConfig;
    const kept = had.find((member) => keyOf(member.id) === keyOf(id) && member.subnetKey === subnetKey);
    const address = kept?.address ?? picker.any(ipConfig.subnetId, family, id);
    const sku = scaleSetStateOf(cloud, group).publicIpSku ?? "Basic";
    const publicIp = ipConfig.publicIpPath
      ? { id: `${instance.id}/${ipConfig.publicIpPath}`, sku }
      : undefined;
    return {
      id,
      machine: instance.computerName,
      group,
      address,
      family,
      subnetKey,
      securityGroupKey,
      poolKeys,
      publicIp,
    };
  });
  cloud.setMembers(instance.key, members);
  cloud.references.set(instance.key, [
    ...members.flatMap(({ id, subnetKey, address }) => addressLinks(id, subnetKey, address)),
    ...diskLinks(instance.id, instance.dataDisks),
  ]);
}

export function checkNicWorks(cloud: Cloud, { id, nics, computerName }: Instance): void {
  if (cloud.failedNics.has(computerName))
    throw notProvisioned(`${id}/networkInterfaces/${nics[0]?.name}`, id, "Failed");
}

/** Does what it can for every item, and then fails with the first refusal. */
export function forAll<Item>(items: Iterable<Item>, work: (item: Item) => void): void {
  const refusal = Array.from(items, (item) => armErrorOf(() => work(item))).find(Boolean);
  if (refusal) throw refusal;
}

export function checkUpgrade(cloud: Cloud, model: ScaleSet, instances: readonly Instance[]): void {
  const poolKeys = poolKeysOf(ipConfigsOf(templatesOf(model)));
  const leaving = instances.flatMap(({ key }) => poolKeysOf(cloud.members.of(key)));
  checkPoolGrowth(
    cloud,
    instances.flatMap(() => poolKeys),
    leaving,
  );
  checkNicsJoining(cloud, () => instances.flatMap(({ id }) => ipConfigsFor(cloud, id, templatesOf(model))));
}

/** Whether an upgrade looks "latest" up again is not documented, so the emulator assumes the worse. */
function imageOf(cloud: Cloud, { properties }: ScaleSet): string | undefined {
  const version = properties.virtualMachineProfile.storageProfile.imageReference?.version;
  return version === "latest" ? cloud.latestImage : version;
}

/** Brings instances to the whole of the current model, whoever changed it and however. */
export function upgrade(cloud: Cloud, model: ScaleSet, instances: readonly Instance[]): void {
  checkUpgrade(cloud, model, instances);
  const picker = new AddressPicker(cloud);
  forAll(instances, (instance) => {
    if (hasLatestModel(cloud, instance, model)) return;
    checkNicWorks(cloud, instance);
    instance.model = model;
    instance.image = imageOf(cloud, model);
    instance.nics = templatesOf(model);
    instance.revision++;
    applyNetworkAndDisks(cloud, instance, picker);
  });
}

/** Under an Automatic policy a new model reaches all instances at once; under a Rolling one, in batches. */
export function rollOut(cloud: Cloud, set: Stored<ScaleSet>): void {
  const setState = scaleSetStateOf(cloud, set.key);
  const behind = (): Instance[] =>
    set.spec.properties.upgradePolicy.mode === "Manual"
      ? []
      : [...setState.instances.values()].filter(
          (each) =>
            !hasLatestModel(cloud, each, set.spec) &&
            !each.failedToDelete &&
            !cloud.failedNics.has(each.computerName),
        );
  if (setState.rollingOut || behind().length === 0) return;
  setState.rollingOut = true;
  const rolling = set.spec.properties.upgradePolicy.mode === "Rolling";
  const pauseSeconds = cloud.switches.slowRollingUpgrade ? SLOW_ROLLING_PAUSE_SECONDS : ROLLING_PAUSE_SECONDS;
  cloud.clock.after((rolling ? pauseSeconds : cloud.settings.writeSeconds) * SECOND_MS, () => {
    setState.rollingOut = false;
    const batch = behind().slice(
      0,
      rolling ? Math.ceil(setState.instances.size * ROLLING_BATCH_SHARE) : undefined,
    );
    if (!armErrorOf(() => upgrade(cloud, set.spec, batch))) rollOut(cloud, set);
    cloud.notifyChange();
  });
}

export function dropInstance(cloud: Cloud, instance: Instance): void {
  scaleSetStateOf(cloud, parentOf(instance.key)).instances.delete(nameOf(instance.id));
  cloud.setMembers(instance.key, []);
  cloud.references.set(instance.key, []);
}

export function deleteInstance(cloud: Cloud, instance: Instance): void {
  if (cloud.undeletable.has(instance.computerName)) {
    instance.failedToDelete = true;
    instance.state = "Failed";
    throw deletionFailed(instance.id);
  }
  dropInstance(cloud, instance);
}

interface RunningMachine {
  readonly computerName: string;
  remove(): void;
}

/** Oldest first, without those whose deletion failed. */
export function runningIn(cloud: Cloud, setKey: string): RunningMachine[] {
  const instances = [...(cloud.scaleSetStates.get(setKey)?.instances.values() ?? [])].filter(
    (each) => !each.failedToDelete,
  );
  const machines = machinesIn(cloud, setKey).filter(({ state }) => state !== "Failed");
  return [
    ...instances.map((each) => ({
      computerName: each.computerName,
      remove: () => deleteInstance(cloud, each),
    })),
    ...machines
      .toSorted((a, b) => a.order - b.order)
      .map((each) => ({ computerName: computerNameOf(each), remove: () => deleteMachine(cloud, each) })),
  ];
}

export function checkResize(cloud: Cloud, setKey: string, model: ScaleSet): void {
  const running = runningIn(cloud, setKey);
  const growth = model.sku.capacity - running.length;
  if (growth > 0) {
    checkCores(cloud, model, growth);
    const poolKeys = poolKeysOf(ipConfigsOf(templatesOf(model)));
    checkPoolGrowth(cloud, Array.from({ length: growth }, () => poolKeys).flat());
    checkNicsJoining(cloud, () => ipConfigsFor(cloud, setKey, templatesOf(model)));
  }
  const leaving = running.slice(model.sku.capacity);
  checkMemberRemoval(
    cloud,
    leaving.flatMap(({ computerName }) => cloud.members.onMachine(computerName)),
  );
}

function checkCores(cloud: Cloud, model: ScaleSet, newMachines: number): void {
  const { family, vCpus } = vmSize(model.sku.name);
  const { cores, familyCores } = cloud.settings.quotas;
  const asked = newMachines * vCpus;
  for (const [name, inUse, most] of [
    ["Core", coresInUse(cloud), cores],
    [`${family} Cores`, coresInUse(cloud, family), familyCores],
  ] as const) {
    if (inUse + asked <= most) continue;
    const message = `Operation results in exceeding quota limits of ${name}. Maximum allowed: ${most}, Current in use: ${inUse}, Additional requested: ${asked}.`;
    throw new ArmError(409, { code: "OperationNotAllowed", message });
  }
}

/** Makes or deletes machines until the set has its model's capacity. The newest go first. */
export function resize(cloud: Cloud, set: Stored<ScaleSet>): void {
  checkResize(cloud, set.key, set.spec);
  const running = runningIn(cloud, set.key);
  const picker = new AddressPicker(cloud);
  for (let count = running.length; count < set.spec.sku.capacity; count++) addMachine(cloud, set, picker);
  forAll(running.slice(set.spec.sku.capacity), ({ remove }) => remove());
}

function addMachine(cloud: Cloud, set: Stored<ScaleSet>, picker: AddressPicker): void {
  const setState = scaleSetStateOf(cloud, set.key);
  const number = setState.nextInstanceId++;
  const profile = set.spec.properties.virtualMachineProfile;
  const computerName =
    keyOf(profile.osProfile.computerNamePrefix ?? nameOf(set.id)) + number.toString(36).padStart(6, "0");
  if (isFlexible(set.spec)) {
    const id = `${groupOf(set.id)}/providers/Microsoft.Compute/virtualMachines/${nameOf(set.id)}_${cloud.newGuid().slice(0, 8)}`;
    const placement = { virtualMachineScaleSet: { id: set.id } };
    createMachine(cloud, { id, computerName, profile, publicIpSku: setState.publicIpSku, placement });
    return;
  }
  const instance: Instance = {
    ...cloud.newResourceMeta(`${set.id}/virtualMachines/${number}`),
    computerName,
    model: set.spec,
    image: imageOf(cloud, set.spec),
    nics: templatesOf(set.spec),
    dataDisks: [],
    failedToDelete: false,
  };
  applyNetworkAndDisks(cloud, instance, picker);
  setState.instances.set(String(number), instance);
}
