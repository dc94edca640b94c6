// Cluster API's AKS kinds. Its Azure provider turns them into Azure Service Operator objects, and so does this.
// Fields and defaults are from api/v1beta1 and azure/services in kubernetes-sigs/cluster-api-provider-azure.

import { InputError } from "../../../runtime/input-error.ts";
import { compose, type FieldTree, mapItems, mergePatch, withMembers } from "../../input/compose.ts";
import { parseEmbedded } from "../../input/documents.ts";
import type { Field } from "../../input/field.ts";
import { isUnknown, Unknown } from "../../known.ts";
import type { UnreadPart } from "../../model.ts";
import { unreadFrom } from "../unread.ts";
import { CLUSTER, expandTopologies, infrastructure } from "./cluster-class.ts";
import {
  type ExpandedObjects,
  type KubeObject,
  nameIn,
  ObjectIndex,
  objectsIn,
  unreadObject,
} from "./objects.ts";
import { AGENT_POOL, MANAGED_CLUSTER, SUBNET } from "./service-operator.ts";

const MACHINE_POOL = "MachinePool.cluster.x-k8s.io";
const CONTROL_PLANE = infrastructure("AzureManagedControlPlane");

const AUTOSCALER = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";
const CHECK_LIVE =
  "Check the objects that result: kubectl get clusters,machinepools,KIND -A -o yaml | weir check -";

/** A pool's size is on its MachinePool, or on an entry of a Cluster's topology, which has the same fields. */
interface PoolSize {
  readonly replicas: Field;
  readonly annotations: Field;
}

export async function expandClusterApi(objects: readonly KubeObject[]): Promise<ExpandedObjects> {
  const converter = new ClusterApiConverter(objects);
  await converter.run();
  return converter;
}

class ClusterApiConverter implements ExpandedObjects {
  readonly objects: KubeObject[] = [];
  readonly unread: UnreadPart[] = [];
  readonly #index: ObjectIndex;
  readonly #byControlPlane: ObjectIndex;
  readonly #byInfrastructure: ObjectIndex;

  constructor(objects: readonly KubeObject[]) {
    this.#index = new ObjectIndex(objects);
    this.#byControlPlane = new ObjectIndex(objects, ({ field }) =>
      nameIn(field.get("spec", "controlPlaneRef", "name")),
    );
    this.#byInfrastructure = new ObjectIndex(objects, ({ field }) =>
      nameIn(field.get("spec", "template", "spec", "infrastructureRef", "name")),
    );
  }

  async run(): Promise<void> {
    const all = (...kinds: string[]): KubeObject[] =>
      kinds.flatMap((kind) => this.#index.all(infrastructure(kind)));
    for (const controlPlane of all("AzureManagedControlPlane", "AzureASOManagedControlPlane")) {
      await this.#addControlPlane(
        controlPlane,
        this.#byControlPlane.find(CLUSTER, controlPlane.name, controlPlane),
      );
    }
    for (const cluster of all("AzureASOManagedCluster")) this.#addEmbedded(cluster);
    for (const pool of all("AzureManagedMachinePool", "AzureASOManagedMachinePool"))
      await this.#addMachinePool(pool);
    const topologies = await expandTopologies(this.#index);
    this.unread.push(...topologies.unread);
    for (const { cluster, controlPlane, pools } of topologies.clusters) {
      await this.#addControlPlane(controlPlane, cluster);
      for (const { pool, entry } of pools) {
        const size = { replicas: entry.get("replicas"), annotations: entry.get("metadata", "annotations") };
        await this.#addPool(pool, size, controlPlane);
      }
    }
  }

  async #addMachinePool(pool: KubeObject): Promise<void> {
    const machinePool = this.#byInfrastructure.find(MACHINE_POOL, pool.name, pool)?.field;
    const label = pool.field.get("metadata", "labels", "cluster.x-k8s.io/cluster-name");
    const clusterName = nameIn(machinePool?.get("spec", "clusterName") ?? label);
    const reference = this.#index
      .find(CLUSTER, clusterName, pool)
      ?.field.get("spec", "controlPlaneRef", "name");
    const controlPlane = this.#index.find(
      CONTROL_PLANE,
      (reference && nameIn(reference)) ?? clusterName,
      pool,
    );
    const missing = pool.field.withValue(
      new Unknown("its MachinePool is not in the files", "Check that too."),
    );
    const size = machinePool && {
      replicas: machinePool.get("spec", "replicas"),
      annotations: machinePool.get("metadata", "annotations"),
    };
    await this.#addPool(
      pool,
      size ?? { replicas: missing, annotations: missing.withValue(undefined) },
      controlPlane,
    );
  }

  async #addControlPlane(controlPlane: KubeObject, cluster: KubeObject | undefined): Promise<void> {
    const spec = controlPlane.field.get("spec");
    const network = cluster?.field.get("spec", "clusterNetwork");
    const ranges = {
      podCidr: network?.get("pods", "cidrBlocks", 0),
      serviceCidr: network?.get("services", "cidrBlocks", 0),
    };
    if (controlPlane.type !== CONTROL_PLANE) {
      this.#addEmbedded(controlPlane);
      return;
    }
    const profile = spec.get("loadBalancerProfile");
    const references = (key: string): Field =>
      mapItems(profile.get(key), (armId) => ({ reference: { armId } }));
    const plugin = spec.get("networkPlugin");
    const hasPodRange = plugin.lowerText() === "kubenet" || spec.get("networkPluginMode").present;
    const networkProfile = {
      serviceCidr: ranges.serviceCidr,
      podCidr: hasPodRange ? ranges.podCidr : undefined,
      networkPlugin: plugin.present ? plugin : "azure",
      networkPluginMode: spec.get("networkPluginMode"),
      dnsServiceIP: spec.get("dnsServiceIP"),
      outboundType: spec.get("outboundType"),
      loadBalancerSku: spec.get("loadBalancerSKU"),
      loadBalancerProfile: withMembers(profile, {
        managedOutboundIPs: { count: profile.get("managedOutboundIPs") },
        outboundIPs: { publicIPs: references("outboundIPs") },
        outboundIPPrefixes: { publicIPPrefixes: references("outboundIPPrefixes") },
      }),
    };
    await this.#add(controlPlane, MANAGED_CLUSTER, { networkProfile }, spec.get("asoManagedClusterPatches"));
    const range = declaredSubnetRange(controlPlane);
    if (range) await this.#add(controlPlane, SUBNET, { addressPrefix: range }, spec.withValue(undefined));
  }

  async #addPool(
    pool: KubeObject,
    { replicas, annotations }: PoolSize,
    controlPlane: KubeObject | undefined,
  ): Promise<void> {
    const spec = pool.field.get("spec");
    const [least, most] = ["min", "max"].map((end) =>
      spec.get("scaling", `${end}Size`).or(annotations.get(`${AUTOSCALER}-${end}-size`)),
    );
    const size = {
      count: replicas.present ? replicas : replicas.withValue(1),
      ...(most?.present && { enableAutoScaling: true, minCount: least, maxCount: most }),
    };
    if (pool.kind !== "AzureManagedMachinePool") {
      this.#addEmbedded(pool, size);
      return;
    }
    if (!controlPlane) {
      const cause = "The control plane of this pool is not in the files, so its nodes are not counted.";
      this.unread.push(
        unreadObject(pool, cause, "Check it together with its Cluster and AzureManagedControlPlane."),
      );
      return;
    }
    const subnetName = nameIn(spec.get("subnetName"));
    const isInDeclaredSubnet =
      declaredSubnetRange(controlPlane) &&
      (subnetName === undefined ||
        subnetName === nameIn(controlPlane.field.get("spec", "virtualNetwork", "subnet", "name")));
    const isOwnEgress = !/^(loadbalancer|managednatgateway|undefined)$/.test(
      String(controlPlane.field.get("spec", "outboundType").lowerText()),
    );
    const agentPool = {
      ...size,
      owner: { name: controlPlane.name },
      azureName: spec.get("name"),
      maxPods: spec.get("maxPods"),
      scaleSetPriority: spec.get("scaleSetPriority"),
      enableNodePublicIP: spec.get("enableNodePublicIP"),
      vnetSubnetReference: isInDeclaredSubnet
        ? { kind: "VirtualNetworksSubnet", group: "network.azure.com", name: controlPlane.name }
        : isOwnEgress
          ? new Unknown("its subnet is not declared in these files")
          : undefined,
    };
    // Beside its control plane, so that it finds that one again by name.
    await this.#add(
      { ...pool, scope: controlPlane.scope },
      AGENT_POOL,
      agentPool,
      spec.get("asoManagedClustersAgentPoolPatches"),
    );
  }

  /** `patches` are JSON merge patches, as text, that the provider applies to the object that it generates. */
  async #add(source: KubeObject, type: string, spec: FieldTree, patches: Field): Promise<void> {
    const { field: written } = source;
    let field = compose(written, {
      metadata: written.get("metadata"),
      spec: compose(written.get("spec"), spec),
    });
    try {
      for (const patch of patches.items()) field = (await parseEmbedded(patch)).reduce(mergePatch, field);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.unread.push(unreadFrom(error));
    }
    this.objects.push({ ...source, type, field, dialect: "cluster-api" });
  }

  /** The AzureASOManaged kinds hold Azure Service Operator objects as they are, but for a pool's size. */
  #addEmbedded(owner: KubeObject, size: Record<string, FieldTree> = {}): void {
    const resources = owner.field.get("spec", "resources");
    if (isUnknown(resources.value)) {
      this.unread.push(
        unreadObject(
          owner,
          `Its resources cannot be read: ${resources.value.reason}.`,
          CHECK_LIVE.replace("KIND", owner.kind.toLowerCase()),
        ),
      );
    }
    for (const object of resources.items().flatMap((resource) => objectsIn(resource, owner.scope))) {
      const spec = object.field.get("spec");
      const isSizedHere = object.type === AGENT_POOL && spec.get("enableAutoScaling").flag() !== true;
      const field = isSizedHere ? withMembers(object.field, { spec: withMembers(spec, size) }) : object.field;
      this.objects.push({
        ...object,
        field,
        namespace: owner.namespace,
        overlay: owner.overlay,
        uncertainty: owner.uncertainty,
      });
    }
  }
}

/** A subnet with a route table or a NAT gateway of the user's own is made elsewhere, so its range here is not binding. */
function declaredSubnetRange({ field }: KubeObject): Field | undefined {
  const range = field.get("spec", "virtualNetwork", "subnet", "cidrBlock");
  return range.present && (field.get("spec", "outboundType").lowerText() ?? "loadbalancer") === "loadbalancer"
    ? range
    : undefined;
}
