import { balancersBehind, checkMemberRemoval } from "../network/pool-membership.ts";
import { ArmError, badRequest } from "../state/arm-error.ts";
import type { Cloud, Instance, Stored } from "../state/cloud.ts";
import { keyOf } from "../state/ids.ts";
import { mustFind, put, type ResourceKind, routeFor, type TopRoute } from "../state/kind.ts";
import { poolKeysOf } from "../state/members.ts";
import type { ValidatedWrite } from "../state/route.ts";
import { parseBody, type SkuName } from "../state/schema.ts";
import {
  checkResize,
  checkUpgrade,
  deleteInstance,
  dropInstance,
  forAll,
  isFlexible,
  resize,
  rollOut,
  runningIn,
  scaleSetStateOf,
  upgrade,
} from "./instance-lifecycle.ts";
import { machinesIn } from "./machine.ts";
import { deleteMachine } from "./machine-lifecycle.ts";
import { instanceIdsSchema, type ScaleSet, scaleSetPatchSchema, scaleSetSchema } from "./specs.ts";
import { checkTemplates, ipConfigsOf, templateLinks, templatesOf } from "./templates.ts";

export const scaleSetKind: ResourceKind<ScaleSet> = {
  type: "Microsoft.Compute/virtualMachineScaleSets",
  schema: scaleSetSchema,
  table: (cloud) => cloud.scaleSets,
  links: (id, spec) => templateLinks(id, templatesOf(spec)),
  admit(cloud, id, spec, before) {
    if (before && isFlexible(spec) !== isFlexible(before.spec)) {
      const message = "Changing property 'orchestrationMode' is not allowed.";
      throw new ArmError(409, { code: "PropertyChangeNotAllowed", message, target: "orchestrationMode" });
    }
    const setKey = keyOf(id);
    const publicIpSku = publicIpSkuFor(cloud, setKey, spec);
    checkTemplates(cloud, { id, setKey, nics: templatesOf(spec), publicIpSku, replaces: [] });
    checkResize(cloud, setKey, spec);
    return spec;
  },
  provision(cloud, set) {
    scaleSetStateOf(cloud, set.key).publicIpSku = publicIpSkuFor(cloud, set.key, set.spec);
    resize(cloud, set);
    rollOut(cloud, set);
  },
  release(cloud, { key }) {
    for (const instance of scaleSetStateOf(cloud, key).instances.values()) dropInstance(cloud, instance);
    for (const machine of machinesIn(cloud, key)) deleteMachine(cloud, machine);
    cloud.scaleSetStates.delete(key);
  },
  describe: (_cloud, { guid, createdMs }) => ({
    uniqueId: guid,
    timeCreated: new Date(createdMs).toISOString(),
  }),
};

/** Instances' own public IPs take the SKU of the balancer that the set had when it first asked for them. */
function publicIpSkuFor(cloud: Cloud, setKey: string, spec: ScaleSet): SkuName | undefined {
  const ipConfigs = ipConfigsOf(templatesOf(spec));
  const ipConfig = ipConfigs.find(({ publicIpPath }) => publicIpPath);
  if (!ipConfig) return undefined;
  const [balancer] = balancersBehind(cloud, poolKeysOf(ipConfigs));
  return (
    cloud.scaleSetStates.get(setKey)?.publicIpSku ??
    ipConfig.publicIpSku ??
    balancer?.spec.sku.name ??
    "Basic"
  );
}

function listedInstances(cloud: Cloud, set: Stored<ScaleSet>, body: unknown): Instance[] {
  if (isFlexible(set.spec)) {
    throw badRequest(`This operation is not allowed on ${set.id}, whose orchestration mode is Flexible.`);
  }
  const ids = new Set(parseBody(instanceIdsSchema, body).instanceIds);
  const { instances } = scaleSetStateOf(cloud, set.key);
  if (ids.has("*")) return [...instances.values()];
  return Array.from(ids, (instanceId) => {
    const instance = instances.get(instanceId);
    if (instance) return instance;
    const message = `The provided instanceId ${instanceId} is not an active Virtual Machine Scale Set VM instanceId.`;
    throw new ArmError(400, { code: "InvalidParameter", message, target: "instanceIds" });
  });
}

/** Shows the instances as busy while `work` waits to be done on those that still exist by then. */
export function changeOf(
  cloud: Cloud,
  instances: readonly Instance[],
  state: "Updating" | "Deleting",
  work: (remaining: Instance[]) => void,
): ValidatedWrite {
  const enter = (next: Instance["state"]): void => {
    for (const instance of instances) instance.state = instance.failedToDelete ? "Failed" : next;
  };
  return {
    locks: instances.map(({ id }) => id),
    begin: () => enter(state),
    finish() {
      enter("Succeeded");
      work(instances.filter(({ key }) => cloud.members.of(key).length > 0));
    },
    fail: () => enter("Succeeded"),
  };
}

export function deleteInstances(
  cloud: Cloud,
  set: Stored<ScaleSet>,
  instances: readonly Instance[],
): ValidatedWrite {
  checkMemberRemoval(
    cloud,
    instances.flatMap(({ key }) => cloud.members.of(key)),
  );
  return changeOf(cloud, instances, "Deleting", (remaining) => {
    const before = runningIn(cloud, set.key).length;
    try {
      forAll(remaining, (instance) => deleteInstance(cloud, instance));
    } finally {
      const capacity = Math.max(0, set.spec.sku.capacity - (before - runningIn(cloud, set.key).length));
      set.spec = { ...set.spec, sku: { ...set.spec.sku, capacity } };
      set.revision++;
    }
  });
}

/**
 * Compute's VirtualMachineScaleSetUpdatePublicIPAddressConfiguration has no `sku`, `ipTags` or
 * `publicIPAddressVersion`. Leaving a field out of a PATCH erases it (Azure/azure-rest-api-specs#10190).
 */
function checkUpdateModel(body: unknown): void {
  const network = parseBody(scaleSetPatchSchema, body).properties?.virtualMachineProfile?.networkProfile;
  const ipConfigs = network?.networkInterfaceConfigurations.flatMap((nic) => nic.properties.ipConfigurations);
  for (const { properties } of ipConfigs ?? []) {
    const sent = {
      ...properties.publicIPAddressConfiguration,
      ...properties.publicIPAddressConfiguration?.properties,
    };
    const unknown = ["sku", "ipTags", "publicIPAddressVersion"].find((field) => field in sent);
    if (unknown)
      throw badRequest(`Could not find member '${unknown}' on an updated public IP configuration.`);
  }
}

export const scaleSetRoute: TopRoute = {
  ...routeFor(scaleSetKind),
  patch(cloud, id, body) {
    if (cloud.switches.strictScaleSetPatch) checkUpdateModel(body);
    return put(cloud, scaleSetKind, id, body);
  },
  actions: {
    manualupgrade(cloud, id, body) {
      const set = mustFind(cloud.scaleSets, id);
      const instances = listedInstances(cloud, set, body);
      checkUpgrade(cloud, set.spec, instances);
      const change = changeOf(cloud, instances, "Updating", (remaining) =>
        upgrade(cloud, set.spec, remaining),
      );
      return { ...change, locks: [set.id, ...change.locks] };
    },
    delete(cloud, id, body) {
      const set = mustFind(cloud.scaleSets, id);
      return deleteInstances(cloud, set, listedInstances(cloud, set, body));
    },
  },
  documents: {
    instanceview(cloud, id) {
      const { key, state } = mustFind(cloud.scaleSets, id);
      const statusesSummary = [{ code: "ProvisioningState/succeeded", count: runningIn(cloud, key).length }];
      return {
        virtualMachine: { statusesSummary },
        statuses: [{ code: `ProvisioningState/${state.toLowerCase()}` }],
      };
    },
    "rollingupgrades/latest"(cloud, id) {
      const code = scaleSetStateOf(cloud, keyOf(id)).rollingOut ? "RollingForward" : "Completed";
      return { type: `${scaleSetKind.type}/rollingUpgrades`, properties: { runningStatus: { code } } };
    },
  },
};
