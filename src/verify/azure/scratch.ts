// One experiment's resources in the scratch resource group. Their names begin with the experiment's.
import { randomUUID } from "node:crypto";
import { type ArmClient, type ArmWrite, createArmClient } from "../../cloud/azure/client/client.ts";
import type { Operation } from "../../cloud/azure/client/operation.ts";
import type { ClientParts } from "../../cloud/azure/client/send.ts";
import type { SignIn } from "../../cloud/azure/client/tokens.ts";
import { configFrom } from "../../cloud/azure/config/azure-json.ts";
import { AZURE_JSON } from "../../cloud/azure/config/schema.ts";
import { awaitOperation } from "../../cloud/azure/nodegroups/writes.ts";
import { azureProvider } from "../../cloud/azure/provider.ts";
import type { PoolType, Sku } from "../../cloud/azure/rules/cloud-config.ts";
import { collectionPath } from "../../cloud/azure/rules/resource-id.ts";
import type { Provider } from "../../controller/provider.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Headers } from "../../runtime/http.ts";
import { withRetries } from "../experiment.ts";

export interface ScratchGroup extends ClientParts {
  readonly signIn: SignIn;
  readonly subscriptionId: string;
  readonly resourceGroup: string;
  readonly location: string;
  readonly vmSize: string;
}

interface ScaleSetOptions {
  readonly capacity: number;
  readonly networkProfile: object;
  readonly upgradePolicy?: "Manual" | "Rolling";
}

const IMAGE = { publisher: "Canonical", offer: "ubuntu-24_04-lts", sku: "server", version: "latest" };

export class AzureScratch {
  readonly name: string;
  readonly group: ScratchGroup;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  readonly client: ArmClient;
  /** Of the latest reply. */
  headers: Headers = {};

  constructor(group: ScratchGroup, name: string, signal: AbortSignal) {
    this.name = name;
    this.group = group;
    this.clock = group.runtime.clock;
    this.signal = signal;
    this.client = createArmClient({
      ...group,
      transport: async (request) => {
        const reply = await group.transport(request);
        this.headers = reply.headers;
        return reply;
      },
    });
  }

  assertLeader(): void {
    this.signal.throwIfAborted();
  }

  /** The path that lists the group's resources of a kind, such as `loadBalancers`. */
  pathOf(collection: string): string {
    const provider = collection === "virtualMachineScaleSets" ? "Compute" : "Network";
    const { subscriptionId, resourceGroup } = this.group;
    return collectionPath(subscriptionId, resourceGroup, `Microsoft.${provider}/${collection}`);
  }

  /** The id of this experiment's one resource of a kind. */
  idOf(collection: string): string {
    return `${this.pathOf(collection)}/${this.name}`;
  }

  async get<T>(id: string): Promise<T> {
    const resource = await withRetries(this, () => this.client.get<T>(this, id));
    if (!resource) throw new Error("A resource that was just created is not found.");
    return resource;
  }

  list<T>(path: string): Promise<T[]> {
    return withRetries(this, () => this.client.list<T>(this, path));
  }

  /** Sends a write once, and does not wait for its end. */
  start(write: ArmWrite): Promise<Operation<unknown>> {
    return this.client.write(this, write);
  }

  write(write: ArmWrite): Promise<void> {
    return withRetries(this, async () => awaitOperation(await this.start(write), this));
  }

  /** Creates or replaces a top-level resource, and gives its id. */
  async put(collection: string, body: object = {}): Promise<string> {
    const path = this.idOf(collection);
    await this.write({ method: "PUT", path, body: { location: this.group.location, ...body } });
    return path;
  }

  /** Gives the id of its one subnet, 10.0.0.0/24. */
  async putNetwork(subnet: object = {}): Promise<string> {
    const id = await this.put("virtualNetworks", {
      properties: {
        addressSpace: { addressPrefixes: ["10.0.0.0/16"] },
        subnets: [{ name: "nodes", properties: { addressPrefix: "10.0.0.0/24", ...subnet } }],
      },
    });
    return `${id}/subnets/nodes`;
  }

  /** An internal load balancer with one frontend and one empty pool. */
  async putBalancer(
    subnetId: string,
    {
      sku = "Standard",
      address = "10.0.0.100",
      ...properties
    }: { sku?: Sku; address?: string } & Record<string, unknown> = {},
  ): Promise<{ id: string; frontendId: string; poolId: string }> {
    const frontend = {
      subnet: { id: subnetId },
      privateIPAllocationMethod: "Static",
      privateIPAddress: address,
    };
    const id = await this.put("loadBalancers", {
      sku: { name: sku },
      properties: {
        frontendIPConfigurations: [{ name: "frontend", properties: frontend }],
        backendAddressPools: [{ name: "pool" }],
        ...properties,
      },
    });
    return {
      id,
      frontendId: `${id}/frontendIPConfigurations/frontend`,
      poolId: `${id}/backendAddressPools/pool`,
    };
  }

  putScaleSet({ capacity, networkProfile, upgradePolicy = "Manual" }: ScaleSetOptions): Promise<string> {
    // Azure wants a way to log in. Nobody ever sees this one.
    const osProfile = {
      computerNamePrefix: "weir",
      adminUsername: "weir",
      adminPassword: `Aa1-${randomUUID()}`,
    };
    const osDisk = { createOption: "FromImage", managedDisk: { storageAccountType: "Standard_LRS" } };
    return this.put("virtualMachineScaleSets", {
      sku: { name: this.group.vmSize, capacity },
      properties: {
        orchestrationMode: "Uniform",
        singlePlacementGroup: true,
        overprovision: false,
        upgradePolicy: { mode: upgradePolicy },
        virtualMachineProfile: {
          osProfile,
          storageProfile: { imageReference: IMAGE, osDisk },
          networkProfile,
        },
      },
    });
  }

  /** The controller's Provider, with a cloud config that names only this experiment's resources. */
  createProvider(poolType: PoolType): Provider {
    const { subscriptionId, resourceGroup, location, endpoint, signIn, runtime, transport, budget } =
      this.group;
    const json = AZURE_JSON.parse({
      subscriptionId,
      resourceGroup,
      location,
      vnetName: this.name,
      subnetName: "nodes",
      securityGroupName: this.name,
      loadBalancerSku: "standard",
    });
    const config = configFrom(json, endpoint, poolType);
    return azureProvider({ config, outboundRules: [], signIn }, runtime, transport, budget);
  }
}

/** For a scale set's model or an instance: one NIC with one IP configuration. */
export function networkProfile(subnetId: string, ipConfiguration: object = {}, nic: object = {}): object {
  const ipConfigurations = [
    { name: "ip", properties: { primary: true, subnet: { id: subnetId }, ...ipConfiguration } },
  ];
  return {
    networkInterfaceConfigurations: [
      { name: "nic", properties: { primary: true, ipConfigurations, ...nic } },
    ],
  };
}

export function inPool(id: string): object {
  return { loadBalancerBackendAddressPools: [{ id }] };
}
