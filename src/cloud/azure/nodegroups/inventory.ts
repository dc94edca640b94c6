import { groupBy, unique } from "../../../model/collections.ts";
import { failureOf } from "../client/call-error.ts";
import type { ArmClient } from "../client/client.ts";
import {
  isFlexible,
  modelNics,
  type NetworkInterface,
  type Nic,
  type ScaleSet,
  type VirtualMachine,
} from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Caller } from "../client/send.ts";
import type { Resource } from "../client/types.ts";
import type { Machine, Machines } from "../desired/machines.ts";
import {
  collectionPath,
  lastSegment,
  parseResourceId,
  type ResourceId,
  resourceId,
  sameId,
} from "../rules/resource-id.ts";
import { primaryOf } from "./pools.ts";

export interface PlainVm {
  readonly vm: VirtualMachine;
  /** Its primary one. */
  readonly nic: NetworkInterface;
}

/** All that a few list calls show. A Uniform set's instances are read apart, and only when needed. */
export interface MachineInventory {
  readonly scaleSets: readonly ScaleSet[];
  readonly vms: readonly PlainVm[];
}

export async function listInventory(
  context: AzureContext,
  caller: Caller,
  machines: Machines,
): Promise<MachineInventory> {
  const scaleSets = await listScaleSets(context, caller, machines);
  const plainVms = [...machines.values()].filter(({ scaleSetId }) => !scaleSetId);
  const flexibleSets = scaleSets.filter(isFlexible).map(({ id }) => id);
  const vms = await listForMachines<VirtualMachine>(
    context,
    caller,
    plainVms,
    flexibleSets,
    "virtualMachines",
  );
  const nicIdOf = ({ properties }: VirtualMachine): ResourceId =>
    resourceId(primaryOf(properties.networkProfile?.networkInterfaces ?? [])?.id ?? "");
  const nics = await listBeside<NetworkInterface>(
    context,
    caller,
    vms.map(nicIdOf),
    "Microsoft.Network/networkInterfaces",
  );
  const allNics = await withUnlisted(context.client, caller, nics, vms.map(nicIdOf));
  const nicsById = new Map(allNics.map((nic) => [resourceId(nic.id), nic]));
  return {
    scaleSets,
    vms: vms.flatMap((vm) => {
      const nic = nicsById.get(nicIdOf(vm));
      return nic ? [{ vm, nic }] : [];
    }),
  };
}

/** Those in the cluster's resource group, and in any other that has a node. */
export function listScaleSets(
  context: AzureContext,
  caller: Caller,
  machines: Machines,
): Promise<ScaleSet[]> {
  const { subscriptionId, resourceGroup } = context.config;
  const home = `${collectionPath(subscriptionId, resourceGroup, "Microsoft.Compute/virtualMachineScaleSets")}/any`;
  const instances = [...machines.values()].filter(({ scaleSetId }) => scaleSetId);
  return listForMachines<ScaleSet>(context, caller, instances, [home], "virtualMachineScaleSets");
}

/** The name of each VM's Flexible scale set or availability set, in lower case. Empty if it is in neither. */
export async function listVmSets(
  context: AzureContext,
  caller: Caller,
  machines: readonly Machine[],
): Promise<Map<ResourceId, string>> {
  const vms = await listForMachines<VirtualMachine>(context, caller, machines, [], "virtualMachines");
  return new Map(
    vms.map(({ id, properties: { virtualMachineScaleSet, availabilitySet } }) => [
      resourceId(id),
      lastSegment((virtualMachineScaleSet ?? availabilitySet)?.id ?? "").toLowerCase(),
    ]),
  );
}

/** Weir's role need not cover another resource group in which no node serves Services, so a 403 there is ignored. */
async function listForMachines<T extends Resource<unknown>>(
  { client, config }: AzureContext,
  caller: Caller,
  machines: readonly Machine[],
  otherIds: readonly string[],
  type: string,
): Promise<T[]> {
  const pathsOf = (ids: readonly string[]): string[] => listPaths(ids, `Microsoft.Compute/${type}`);
  const idsOf = (some: readonly Machine[]): string[] => unique(some.map((one) => one.scaleSetId ?? one.id));
  const home = collectionPath(config.subscriptionId, config.resourceGroup, `Microsoft.Compute/${type}`);
  const required = [home, ...pathsOf(idsOf(machines.filter(({ servesInbound }) => servesInbound)))];
  const isRequired = (path: string): boolean => required.some((one) => sameId(one, path));
  const list = (path: string): Promise<T[]> =>
    client.list<T>(caller, path).catch((error: unknown) => {
      if (failureOf(error).status === 403 && !isRequired(path)) return [];
      throw error;
    });
  const listed = (await Promise.all(pathsOf([...otherIds, ...idsOf(machines)]).map(list))).flat();
  // A node that serves no Service may still be in a pool, where it takes room and traffic.
  const ofNodes = idsOf(machines.filter(({ departedAtMs }) => departedAtMs === undefined));
  return withUnlisted(
    client,
    caller,
    listed,
    ofNodes.filter((id) => pathsOf([id]).every(isRequired)),
  );
}

/** A list can lag, or come back empty, so what it should have shown and did not is read by id. */
async function withUnlisted<T extends Resource<unknown>>(
  client: ArmClient,
  caller: Caller,
  listed: readonly T[],
  expected: readonly string[],
): Promise<T[]> {
  const shown = new Set(listed.map(({ id }) => resourceId(id)));
  const missing = expected.filter((id) => parseResourceId(id) && !shown.has(resourceId(id)));
  const found = await Promise.all(missing.map((id) => client.get<T>(caller, id)));
  return [...listed, ...found.filter((one) => one !== undefined)];
}

/** Lists one type in each resource group that holds one of `ids`. */
export async function listBeside<T extends Resource<unknown>>(
  { client }: AzureContext,
  caller: Caller,
  ids: readonly string[],
  type: string,
): Promise<T[]> {
  return (await Promise.all(listPaths(ids, type).map((path) => client.list<T>(caller, path)))).flat();
}

function listPaths(ids: readonly string[], type: string): string[] {
  const paths = ids
    .flatMap((id) => parseResourceId(id) ?? [])
    .map(({ subscription, group }) => collectionPath(subscription, group, type));
  return [...groupBy(paths, resourceId).values()].map(([first]) => first);
}

/** Machines that Azure judges together: a scale set, an availability set, or a VM that is in neither. */
export interface NodeGroup {
  readonly id: ResourceId;
  readonly name: string;
  readonly kind: "scale set" | "availability set" | "virtual machine";
  readonly scaleSet?: ScaleSet;
  /** None in a Uniform set. */
  readonly vms: PlainVm[];
  /** Those that are nodes, or lately were. */
  readonly machines: Machine[];
}

export function groupsOf({ scaleSets, vms }: MachineInventory, machines: Machines): NodeGroup[] {
  const groups = new Map<ResourceId, NodeGroup>();
  for (const scaleSet of scaleSets) {
    const id = resourceId(scaleSet.id);
    groups.set(id, { id, name: scaleSet.name, kind: "scale set", scaleSet, vms: [], machines: [] });
  }
  for (const machine of machines.values())
    if (machine.scaleSetId) groups.get(machine.scaleSetId)?.machines.push(machine);
  for (const plain of vms) {
    const blank = blankGroupFor(plain);
    const group = groups.get(blank.id) ?? blank;
    groups.set(group.id, group);
    group.vms.push(plain);
    const machine = machines.get(resourceId(plain.vm.id));
    if (machine) group.machines.push(machine);
  }
  return [...groups.values()];
}

function blankGroupFor({ vm }: PlainVm): NodeGroup {
  const { virtualMachineScaleSet, availabilitySet } = vm.properties;
  const { id } = virtualMachineScaleSet ?? availabilitySet ?? vm;
  const kind = virtualMachineScaleSet
    ? "scale set"
    : availabilitySet
      ? "availability set"
      : "virtual machine";
  return { id: resourceId(id), name: lastSegment(id), kind, vms: [], machines: [] };
}

/** The NICs that the inventory shows: the model's and the plain VMs'. */
export function listedNics({ scaleSet, vms }: NodeGroup): Nic[] {
  return [...(scaleSet ? modelNics(scaleSet) : []), ...vms.map(({ nic }) => nic)];
}

export function describeGroup({ kind, name }: NodeGroup): string {
  return `${kind} ${name}`;
}
