// One instance of a scale set, read and written by itself.
import { checkNicsJoining } from "../network/nic-rules.ts";
import { balancersBehind, checkPoolGrowth, mixedSkus } from "../network/pool-membership.ts";
import { ArmError, badRequest } from "../state/arm-error.ts";
import type { Cloud, Instance } from "../state/cloud.ts";
import { keyOf, nameOf, parentOf } from "../state/ids.ts";
import { mustFind, viewOf } from "../state/kind.ts";
import { poolKeysOf } from "../state/members.ts";
import type { ArmResource, ResourceView, Route, ValidatedWrite } from "../state/route.ts";
import { parseBody } from "../state/schema.ts";
import { admittedDisks, diskLinks, requestedDisks } from "./disk.ts";
import {
  applyNetworkAndDisks,
  checkNicWorks,
  hasLatestModel,
  isFlexible,
  scaleSetStateOf,
} from "./instance-lifecycle.ts";
import { instanceView, machineKind, machinesIn } from "./machine.ts";
import { changeOf, deleteInstances } from "./scale-set.ts";
import { type DataDisk, instanceUpdateSchema, type NicTemplates } from "./specs.ts";
import {
  checkTemplates,
  ipConfigsFor,
  ipConfigsOf,
  networkFingerprint,
  templateLinks,
  templatesOf,
} from "./templates.ts";

const TYPE = "Microsoft.Compute/virtualMachineScaleSets/virtualMachines";

export function findInstance(cloud: Cloud, id: string): Instance | undefined {
  const set = cloud.scaleSets.get(keyOf(parentOf(id)));
  if (!set) return undefined;
  if (isFlexible(set.spec))
    throw badRequest(`The machines of Flexible scale set ${set.id} are addressed by name.`);
  if (!/^\d+$/.test(nameOf(id))) {
    const message = "Virtual Machine Scale Set VM instanceId must be a number.";
    throw new ArmError(400, { code: "InvalidParameter", message, target: "instanceId" });
  }
  return scaleSetStateOf(cloud, set.key).instances.get(nameOf(id));
}

function mustFindInstance(cloud: Cloud, id: string): Instance {
  const instance = findInstance(cloud, id);
  if (instance) return instance;
  throw new ArmError(404, { code: "NotFound", message: "The entity was not found in this Azure location." });
}

function render(cloud: Cloud, instance: Instance, withInstanceView = false): ArmResource {
  const { id, model, computerName } = instance;
  const set = mustFind(cloud.scaleSets, parentOf(id));
  const { osProfile, storageProfile, ...profile } = model.properties.virtualMachineProfile;
  const state = cloud.failedNics.has(computerName) ? "Failed" : instance.state;
  return {
    name: `${nameOf(set.id)}_${nameOf(id)}`,
    id,
    type: TYPE,
    location: set.spec.location,
    instanceId: nameOf(id),
    sku: { name: model.sku.name, tier: model.sku.tier },
    properties: {
      ...profile,
      latestModelApplied: hasLatestModel(cloud, instance, set.spec),
      modelDefinitionApplied: "VirtualMachineScaleSet",
      networkProfileConfiguration: { networkInterfaceConfigurations: instance.nics },
      provisioningState: state,
      hardwareProfile: { vmSize: model.sku.name },
      vmId: instance.guid,
      storageProfile: { ...storageProfile, dataDisks: instance.dataDisks },
      osProfile: { ...osProfile, computerNamePrefix: undefined, computerName },
      networkProfile: {
        networkInterfaces: instance.nics.map(({ name }) => ({ id: `${id}/networkInterfaces/${name}` })),
      },
      timeCreated: new Date(instance.createdMs).toISOString(),
      instanceView: withInstanceView
        ? instanceView(computerName, state, !instance.failedToDelete)
        : undefined,
    },
    etag: `"${instance.revision}"`,
  };
}

function instanceViewOf(cloud: Cloud, instance: Instance): ResourceView {
  return {
    order: instance.order,
    etag: `"${instance.revision}"`,
    render: (expand) => render(cloud, instance, expand),
  };
}

/** A Flexible set lists its ordinary machines, with little more than their names. */
function flexibleViews(cloud: Cloud, setId: string): ResourceView[] {
  const views = machinesIn(cloud, setId).map((machine) => viewOf(cloud, machineKind, machine));
  return views
    .sort((a, b) => a.order - b.order)
    .map((view) => ({
      order: view.order,
      etag: view.etag,
      render() {
        const { id, name, type, location } = view.render();
        return { id, name, type, location, instanceId: name, properties: {} };
      },
    }));
}

function checkNetwork(cloud: Cloud, instance: Instance, nics: NicTemplates): void {
  const setKey = parentOf(instance.key);
  const replaces = cloud.members.of(instance.key);
  const { publicIpSku } = scaleSetStateOf(cloud, setKey);
  checkTemplates(cloud, { id: instance.id, setKey, nics, publicIpSku, replaces });
  checkPoolGrowth(cloud, poolKeysOf(ipConfigsOf(nics)), poolKeysOf(replaces));
  checkNicsJoining(cloud, () => ipConfigsFor(cloud, instance.id, nics));
  if (cloud.settings.sameIdTwiceBug) checkPlatformBug(cloud, instance, nics);
}

/** An Azure bug that hit scale sets created with no balancer and joined one instance at a time. Its message names one id twice. */
function checkPlatformBug(cloud: Cloud, instance: Instance, nics: NicTemplates): void {
  const model = mustFind(cloud.scaleSets, parentOf(instance.id)).spec;
  if (poolKeysOf(ipConfigsOf(templatesOf(model))).length > 0) return;
  const had = poolKeysOf(ipConfigsOf(instance.nics));
  const joining = poolKeysOf(ipConfigsOf(nics)).filter((key) => !had.includes(key));
  const balancer = balancersBehind(cloud, joining).find(({ spec }) => spec.sku.name === "Standard");
  if (balancer) throw mixedSkus(balancer.id, balancer.id);
}

function update(
  cloud: Cloud,
  instance: Instance,
  nics: NicTemplates,
  sentDisks: readonly DataDisk[],
): ValidatedWrite {
  const rewired = networkFingerprint(nics) !== networkFingerprint(instance.nics);
  const check = (): DataDisk[] => {
    if (rewired) checkNetwork(cloud, instance, nics);
    return admittedDisks(cloud, instance.id, sentDisks);
  };
  const disks = check();
  const change = changeOf(cloud, [instance], "Updating", ([remaining]) => {
    if (!remaining) return;
    if (rewired) checkNicWorks(cloud, instance);
    // Since this write was accepted, another may have attached the disk or filled the pool.
    check();
    if (rewired || disks.length > 0 || instance.dataDisks.length > 0) instance.revision++;
    if (rewired) instance.nics = nics;
    instance.dataDisks = disks;
    applyNetworkAndDisks(cloud, instance);
  });
  const setId = parentOf(instance.id);
  const balancers = rewired
    ? balancersBehind(cloud, poolKeysOf([...ipConfigsOf(nics), ...ipConfigsOf(instance.nics)]))
    : [];
  // Behind a Basic balancer, instances that were written side by side locked each other out.
  const { basicInstanceWriteLocksNoSet, scaleSetWriteLocksNoInstance } = cloud.switches;
  const locksSet = !basicInstanceWriteLocksNoSet && balancers.some(({ spec }) => spec.sku.name === "Basic");
  return {
    ...change,
    locks: locksSet ? [setId, instance.id] : [instance.id],
    waitsFor: scaleSetWriteLocksNoInstance ? [] : [setId],
    joins: [...templateLinks(instance.id, nics), ...diskLinks(instance.id, disks)].map(({ to }) => to),
  };
}

export const instanceRoute: Route = {
  type: TYPE,
  find(cloud, id) {
    const instance = findInstance(cloud, id);
    return instance && instanceViewOf(cloud, instance);
  },
  list: (cloud, setId) => [
    ...Array.from(scaleSetStateOf(cloud, keyOf(setId)).instances.values(), (each) =>
      instanceViewOf(cloud, each),
    ),
    ...flexibleViews(cloud, setId),
  ],
  put(cloud, id, body) {
    const instance = mustFindInstance(cloud, id);
    const { networkProfileConfiguration: network, storageProfile } = parseBody(
      instanceUpdateSchema,
      body,
    ).properties;
    return update(
      cloud,
      instance,
      network?.networkInterfaceConfigurations ?? instance.nics,
      storageProfile?.dataDisks ?? instance.dataDisks,
    );
  },
  delete: (cloud, id) =>
    deleteInstances(cloud, mustFind(cloud.scaleSets, parentOf(id)), [mustFindInstance(cloud, id)]),
  actions: {
    attachdetachdatadisks(cloud, id, body) {
      const instance = mustFindInstance(cloud, id);
      return update(cloud, instance, instance.nics, requestedDisks(instance.dataDisks, body));
    },
  },
  documents: {
    instanceview: (cloud, id) =>
      render(cloud, mustFindInstance(cloud, id), true).properties.instanceView as object,
  },
};
