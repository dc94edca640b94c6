import type { NodeObject } from "../../../model/objects.ts";
import { forAll, hasLatestModel, scaleSetStateOf } from "../compute/instance-lifecycle.ts";
import { availabilitySetKind, computerNameOf } from "../compute/machine.ts";
import { createMachine, deleteMachine } from "../compute/machine-lifecycle.ts";
import { scaleSetKind } from "../compute/scale-set.ts";
import { type Machine, scaleSetSchema } from "../compute/specs.ts";
import type { NodeGroup, Settings } from "../options.ts";
import { type Cloud, LOCATION, type ResourceMeta, type Stored } from "../state/cloud.ts";
import { keyOf } from "../state/ids.ts";
import { idOf, NETWORK_ID } from "./layout.ts";
import { create } from "./network.ts";

/** The network profile that a group is deployed with: it names no balancer. */
export function networkTemplate({ dualStack }: Settings, { publicIps }: NodeGroup): object {
  const subnet = { id: `${NETWORK_ID}/subnets/nodes` };
  const publicIPAddressConfiguration = publicIps && {
    name: "public",
    sku: publicIps === "Standard" ? { name: publicIps } : undefined,
  };
  const ipConfigurations = [
    { name: "ipconfig1", properties: { primary: true, subnet, publicIPAddressConfiguration } },
    ...(dualStack
      ? [{ name: "ipconfig2", properties: { primary: false, subnet, privateIPAddressVersion: "IPv6" } }]
      : []),
  ];
  const properties = { primary: true, enableIPForwarding: true, ipConfigurations };
  return { networkInterfaceConfigurations: [{ name: "nic", properties }] };
}

function scaleSetTemplate(settings: Settings, group: NodeGroup): object {
  return {
    sku: { name: "Standard_D2s_v3", capacity: group.nodes },
    properties: {
      orchestrationMode: group.kind === "flexible" ? "Flexible" : "Uniform",
      singlePlacementGroup: settings.sku === "basic",
      upgradePolicy: { mode: group.upgradePolicy ?? "Manual" },
      virtualMachineProfile: {
        osProfile: { computerNamePrefix: `${group.name}-`, adminUsername: "azureuser" },
        storageProfile: {
          imageReference: {
            publisher: "emulator",
            offer: "linux",
            sku: "node",
            version: group.imageVersion ?? "1.0.0",
          },
        },
        networkProfile: networkTemplate(settings, group),
      },
    },
  };
}

export function isScaleSet({ kind = "uniform" }: NodeGroup): boolean {
  return kind === "uniform" || kind === "flexible";
}

export function buildGroup(cloud: Cloud, group: NodeGroup): void {
  if (isScaleSet(group)) {
    create(
      cloud,
      scaleSetKind,
      idOf("virtualMachineScaleSets", group.name),
      scaleSetTemplate(cloud.settings, group),
    );
    return;
  }
  if (group.kind === "availability-set")
    create(cloud, availabilitySetKind, idOf("availabilitySets", group.name), {});
  resizeOrdinaryGroup(cloud, group, group.nodes);
}

function ordinaryMachines(cloud: Cloud, group: NodeGroup): Stored<Machine>[] {
  const setKey = keyOf(idOf("virtualMachineScaleSets", group.name));
  const prefix = keyOf(idOf("virtualMachines", `${group.name}-`));
  return [...cloud.machines.values()].filter(({ key, spec }) =>
    isScaleSet(group)
      ? keyOf(spec.properties.virtualMachineScaleSet?.id ?? "") === setKey
      : key.startsWith(prefix) && /^\w{6}$/.test(key.slice(prefix.length)),
  );
}

/** Outside a scale set there is no model: each machine is made from the group's template, in no pool. */
export function resizeOrdinaryGroup(cloud: Cloud, group: NodeGroup, size: number): void {
  const running = ordinaryMachines(cloud, group).filter(({ state }) => state !== "Failed");
  const profile = scaleSetSchema.parse(scaleSetTemplate(cloud.settings, group)).properties
    .virtualMachineProfile;
  const availabilitySet =
    group.kind === "availability-set" ? { id: idOf("availabilitySets", group.name) } : undefined;
  for (let count = running.length; count < size; count++) {
    // Numbered as in a scale set, so that no name is reused.
    const number = scaleSetStateOf(cloud, group.name).nextInstanceId++;
    const computerName = `${group.name}-${number.toString(36).padStart(6, "0")}`;
    const id = idOf("virtualMachines", computerName);
    createMachine(cloud, {
      id,
      computerName,
      profile,
      publicIpSku: group.publicIps,
      placement: { availabilitySet },
    });
  }
  forAll(running.slice(size), (machine) => deleteMachine(cloud, machine));
}

// How the machines look to Kubernetes, and to a test.

/** An instance or an ordinary machine, as a test wants to see it. */
export interface MachineSummary {
  readonly node: string;
  readonly id: string;
  /** The version of its image. */
  readonly image: string | undefined;
  readonly latestModelApplied: boolean;
  /** The ids of the NIC pools that it is in, in lower case. */
  readonly pools: readonly string[];
  readonly deletionFailed: boolean;
}

export function machinesOf(cloud: Cloud, group: NodeGroup): MachineSummary[] {
  const set = cloud.scaleSets.get(keyOf(idOf("virtualMachineScaleSets", group.name)));
  const common = ({ id }: ResourceMeta, node: string): Pick<MachineSummary, "id" | "node" | "pools"> => ({
    id,
    node,
    pools: cloud.members.onMachine(node).flatMap(({ poolKeys }) => poolKeys),
  });
  const instances = Array.from(
    cloud.scaleSetStates.get(set?.key ?? "")?.instances.values() ?? [],
    (instance) => ({
      ...common(instance, instance.computerName),
      image: instance.image,
      latestModelApplied: set !== undefined && hasLatestModel(cloud, instance, set.spec),
      deletionFailed: instance.failedToDelete,
    }),
  );
  const machines = ordinaryMachines(cloud, group).map((machine) => ({
    ...common(machine, computerNameOf(machine)),
    image: machine.spec.properties.storageProfile.imageReference?.version,
    latestModelApplied: true,
    deletionFailed: machine.state === "Failed",
  }));
  return [...instances, ...machines];
}

/** A machine whose deletion failed has been drained, and is no node any more. */
export function nodesOf(cloud: Cloud, group: NodeGroup): NodeObject[] {
  const running = machinesOf(cloud, group).filter(({ deletionFailed }) => !deletionFailed);
  return running.map(({ node, id }) => ({
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name: node,
      labels: {
        agentpool: group.name,
        "kubernetes.io/hostname": node,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/region": LOCATION,
      },
    },
    spec: { providerID: `azure://${id}` },
    status: {
      addresses: [
        ...cloud.members.onMachine(node).map(({ address }) => ({ type: "InternalIP", address })),
        { type: "Hostname", address: node },
      ],
      conditions: [{ type: "Ready", status: "True", reason: "KubeletReady" }],
    },
  }));
}
