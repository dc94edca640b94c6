// The experiments on scale sets. Together they start six machines.
import type { ArmWrite } from "../../cloud/azure/client/client.ts";
import { type Instance, modelNics, type ScaleSet, stateOf } from "../../cloud/azure/client/compute-types.ts";
import { configurationsOf } from "../../cloud/azure/nodegroups/pools.ts";
import { awaitOperation, writeModel } from "../../cloud/azure/nodegroups/writes.ts";
import { nodeFrom } from "../../model/node.ts";
import { MINUTE_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { randomUuid } from "../../runtime/random.ts";
import {
  asAssumed,
  type CloudExperiment,
  differs,
  failed,
  type Observation,
  refusalOf,
  secondsUntil,
} from "../experiment.ts";
import { SERVICE_ASSUMPTION, serveAndDelete } from "../service.ts";
import { type AzureScratch, inPool, networkProfile } from "./scratch.ts";

/** A change of the model that reaches every instance, and needs no reimage. */
const BOOT_DIAGNOSTICS = { diagnosticsProfile: { bootDiagnostics: { enabled: true } } };

export const COMPUTE_EXPERIMENTS: readonly CloudExperiment<AzureScratch>[] = [
  {
    name: "service-on-scale-set",
    assumes: `A public Service with no class, whose node joins a NIC-based pool, ${SERVICE_ASSUMPTION}`,
    async run(azure) {
      const subnetId = await azure.putNetwork({
        networkSecurityGroup: { id: await azure.put("networkSecurityGroups") },
      });
      const setId = await azure.putScaleSet({ capacity: 1, networkProfile: networkProfile(subnetId) });
      const providerID = `azure://${await instanceIdIn(azure, setId)}`;
      // The first address that Azure gives out in a subnet.
      const addresses = [{ type: "InternalIP", address: "10.0.0.4" }];
      return serveAndDelete({
        name: azure.name,
        clock: azure.clock,
        signal: azure.signal,
        uid: randomUuid(azure.group.runtime.random),
        placement: "stock",
        nodes: [nodeFrom({ metadata: { name: "node" }, spec: { providerID }, status: { addresses } })],
        createProvider: () => azure.createProvider("nic"),
      });
    },
  },
  {
    name: "rolling-upgrade",
    assumes:
      "A Rolling upgrade takes a fifth of the instances each minute, so two instances are a minute apart.",
    async run(azure) {
      // Azure wants a health probe for this policy, and a rule that uses it. The image answers on SSH's port.
      const subnetId = await azure.putNetwork();
      const { id, frontendId, poolId } = await azure.putBalancer(subnetId);
      const probe = { id: `${id}/probes/ssh` };
      const rule = { protocol: "Tcp", frontendPort: 22, backendPort: 22, probe };
      const ends = { frontendIPConfiguration: { id: frontendId }, backendAddressPool: { id: poolId } };
      await azure.putBalancer(subnetId, {
        probes: [{ name: "ssh", properties: { protocol: "Tcp", port: 22 } }],
        loadBalancingRules: [{ name: "ssh", properties: { ...rule, ...ends } }],
      });
      const network = { ...networkProfile(subnetId, inPool(poolId)), healthProbe: probe };
      const setId = await azure.putScaleSet({
        capacity: 2,
        networkProfile: network,
        upgradePolicy: "Rolling",
      });

      await azure.start(modelPatch(setId, BOOT_DIAGNOSTICS));
      const untilUpgraded = (count: number): Promise<number | undefined> =>
        secondsUntil(azure, { everyMs: 10 * SECOND_MS, limitMs: 10 * MINUTE_MS }, async () => {
          const instances = await azure.list<{ properties: Partial<typeof BOOT_DIAGNOSTICS> }>(
            `${setId}/virtualMachines`,
          );
          return (
            instances.filter(({ properties }) => properties.diagnosticsProfile?.bootDiagnostics.enabled)
              .length >= count
          );
        });
      const apart = (await untilUpgraded(1)) === undefined ? undefined : await untilUpgraded(2);
      if (apart === undefined) throw new Error("An instance was not upgraded within 10 minutes.");
      return (apart >= 30 && apart <= 120 ? asAssumed : differs)(`They were ${apart} s apart.`);
    },
  },
  {
    name: "scale-set-lock",
    assumes: "A write to a scale set locks its instances.",
    async run(azure) {
      const subnetId = await azure.putNetwork();
      const { poolId } = await azure.putBalancer(subnetId);
      const setId = await azure.putScaleSet({ capacity: 1, networkProfile: networkProfile(subnetId) });
      const join = instancePut(
        azure,
        await instanceIdIn(azure, setId),
        networkProfile(subnetId, inPool(poolId)),
      );
      return writeDuring(azure, modelPatch(setId, BOOT_DIAGNOSTICS), join);
    },
  },
  {
    name: "basic-instance-lock",
    assumes: "Behind a Basic load balancer, a change to one instance's network locks its scale set.",
    async run(azure) {
      const subnetId = await azure.putNetwork();
      const { poolId } = await azure.putBalancer(subnetId, { sku: "Basic" });
      const setId = await azure.putScaleSet({ capacity: 1, networkProfile: networkProfile(subnetId) });
      const join = instancePut(
        azure,
        await instanceIdIn(azure, setId),
        networkProfile(subnetId, inPool(poolId)),
      );
      return writeDuring(azure, join, modelPatch(setId, BOOT_DIAGNOSTICS));
    },
  },
  {
    name: "latest-model",
    assumes:
      "latestModelApplied is true when an instance's content equals the model's, however it got there.",
    async run(azure) {
      const subnetId = await azure.putNetwork();
      const setId = await azure.putScaleSet({ capacity: 1, networkProfile: networkProfile(subnetId) });
      const instanceId = await instanceIdIn(azure, setId);
      const isLatestWith = async (enableIPForwarding: boolean): Promise<boolean | undefined> => {
        await azure.write(
          instancePut(azure, instanceId, networkProfile(subnetId, {}, { enableIPForwarding })),
        );
        return (await azure.get<Instance>(instanceId)).properties.latestModelApplied;
      };
      if (await isLatestWith(true)) return differs("It stayed true after a write to the instance alone.");
      if (await isLatestWith(false))
        return asAssumed("A write to the instance made it false, and undoing that made it true.");
      return failed(
        "It stayed false after a write to the instance was undone. Under an Automatic or Rolling policy, Weir would wait for a rollout that is not coming.",
      );
    },
  },
  {
    name: "scale-set-patch",
    assumes:
      "A scale set's PATCH may have the sku of its instances' public IPs. A PUT of its network alone keeps the rest.",
    async run(azure) {
      const publicIPAddressConfiguration = { name: "public", sku: { name: "Standard" }, properties: {} };
      const network = networkProfile(await azure.putNetwork(), { publicIPAddressConfiguration });
      const setId = await azure.putScaleSet({ capacity: 0, networkProfile: network });

      const context = { client: azure.client };
      const writeAsWeirDoes = async (): Promise<void> =>
        awaitOperation(
          await writeModel(context, azure, await azure.get<ScaleSet>(setId), { add: [], remove: [] }),
          azure,
        );
      const putRefusal = await refusalOf(writeAsWeirDoes());
      if (putRefusal) return failed(`The PUT that Weir sends was refused with ${putRefusal.code}.`);
      const set = await azure.get<ScaleSet>(setId);
      const publicIp = configurationsOf(modelNics(set))[0]?.properties?.publicIPAddressConfiguration;
      if (!publicIp?.sku || !set.properties.virtualMachineProfile?.storageProfile?.imageReference)
        return failed("The PUT that Weir sends erased part of the model.");

      const refusal = await refusalOf(azure.write(modelPatch(setId, { networkProfile: network })));
      return refusal
        ? differs(`The PUT worked. The PATCH was refused with ${refusal.code}.`)
        : asAssumed("Both worked.");
    },
  },
  {
    name: "compute-refill",
    assumes: "Compute's buckets refill evenly, not once a minute.",
    async run(azure) {
      const setId = await azure.putScaleSet({
        capacity: 0,
        networkProfile: networkProfile(await azure.putNetwork()),
      });
      const readsLeft = async (): Promise<number> => {
        await azure.get(setId);
        const left = /GetVMScaleSetResource;(\d+)/.exec(
          azure.headers["x-ms-ratelimit-remaining-resource"] ?? "",
        )?.[1];
        if (left === undefined)
          throw new Error("The reply does not say how many reads of the scale set are left.");
        return Number(left);
      };
      // The bucket holds 36 and gains 12 a minute. Half is spent, so that it has room for a minute's gain.
      let left = 0;
      for (let count = 0; count < 18; count++) left = await readsLeft();
      const gains: number[] = [];
      while (gains.length < 7) {
        await sleep(azure.clock, 10 * SECOND_MS, azure.signal);
        const before = left;
        left = await readsLeft();
        gains.push(left + 1 - before);
      }
      const saw = `In steps of 10 s, the bucket for reads of one scale set gained ${gains.join(", ")}.`;
      return gains.every((gain) => gain >= 1 && gain <= 4) ? asAssumed(saw) : differs(saw);
    },
  },
];

async function instanceIdIn(azure: AzureScratch, setId: string): Promise<string> {
  const [instance] = await azure.list<Instance>(`${setId}/virtualMachines`);
  if (!instance) throw new Error("The new scale set lists no instance.");
  return instance.id;
}

function modelPatch(path: string, virtualMachineProfile: object): ArmWrite {
  return { method: "PATCH", path, body: { properties: { virtualMachineProfile } } };
}

function instancePut({ group }: AzureScratch, path: string, networkProfileConfiguration: object): ArmWrite {
  return {
    method: "PUT",
    path,
    body: { location: group.location, properties: { networkProfileConfiguration } },
  };
}

/** Sends the second write while the first is running, and expects it to be refused. */
async function writeDuring(azure: AzureScratch, first: ArmWrite, second: ArmWrite): Promise<Observation> {
  await azure.start(first);
  const refusal = await refusalOf(azure.start(second));
  if (refusal?.class === "permanent")
    return failed(
      `The second write was refused with ${refusal.code}, which Weir takes for a lasting refusal.`,
    );
  if (refusal) return asAssumed(`The second write was refused with ${refusal.code}.`);
  if (stateOf(await azure.get<Instance>(first.path)) === "succeeded")
    throw new Error("The first write ended too soon to tell.");
  return differs("The second write was accepted while the first was running.");
}
