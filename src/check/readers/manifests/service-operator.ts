// Azure Service Operator. An object's spec is ARM's `properties`, with references in place of ids.

import { compose, type FieldTree, mapItems } from "../../input/compose.ts";
import { type Field, isObject } from "../../input/field.ts";
import { isUnknown, type Known, Unknown } from "../../known.ts";
import type { Resource } from "../../model.ts";
import { readAzureResource } from "../azure/resource.ts";
import { idOf, type KubeObject, metaOf, nameIn, ObjectIndex, poolMetaOf } from "./objects.ts";

export const MANAGED_CLUSTER = "ManagedCluster.containerservice.azure.com";
export const AGENT_POOL = "ManagedClustersAgentPool.containerservice.azure.com";
export const SUBNET = "VirtualNetworksSubnet.network.azure.com";

const ARM_TYPES: Readonly<Record<string, string>> = {
  [MANAGED_CLUSTER]: "Microsoft.ContainerService/managedClusters",
  [AGENT_POOL]: "Microsoft.ContainerService/managedClusters/agentPools",
  [SUBNET]: "Microsoft.Network/virtualNetworks/subnets",
  "PublicIPAddress.network.azure.com": "Microsoft.Network/publicIPAddresses",
  "PublicIPPrefix.network.azure.com": "Microsoft.Network/publicIPPrefixes",
  "NatGateway.network.azure.com": "Microsoft.Network/natGateways",
};

export function readServiceOperator(objects: readonly KubeObject[]): Resource[] {
  const index = new ObjectIndex(objects);
  // A pool that is both in its cluster's agentPoolProfiles and an object of its own is one pool, and the object wins.
  const resources = Object.entries(ARM_TYPES).flatMap(([type, armType]) =>
    index
      .all(type)
      .filter(isManaged)
      .flatMap((object) => readObject(object, armType, index)),
  );
  return [
    ...new Map(resources.map((one) => [`${one.kind} ${one.id} ${"via" in one && one.via}`, one])).values(),
  ];
}

/** Under this policy the operator only reads the resource, so the spec need not describe it. */
function isManaged({ field }: KubeObject): boolean {
  return field.get("metadata", "annotations", "serviceoperator.azure.com/reconcile-policy").value !== "skip";
}

function readObject(object: KubeObject, armType: string, index: ObjectIndex): Resource[] {
  const spec = object.field.get("spec");
  const idFor = (reference: Field): Known<string> | undefined => {
    if (!reference.present || isUnknown(reference.value)) return reference.text();
    if (reference.get("armId").present) return reference.get("armId").text();
    const [kind, group, name] = ["kind", "group", "name"].map((key) => nameIn(reference.get(key)));
    const target = index.find(`${kind}.${group}`, name, object);
    return target && isManaged(target)
      ? idOf(target)
      : new Unknown(`the ${kind} ${name} is not in the files`, "Check it too.");
  };
  const withIds = (field: Field): FieldTree => {
    if (!isObject(field.value)) return mapItems(field, withIds);
    const members = field.members().map((member): [string, FieldTree] => {
      const key = String(member.key)
        .replace(/^reference$/, "id")
        .replace(/Reference$/, "ID");
      return [key, key === member.key ? withIds(member) : member.withValue(idFor(member))];
    });
    return compose(field, Object.fromEntries(members));
  };
  const arm = compose(spec, { sku: spec.get("sku"), zones: spec.get("zones"), properties: withIds(spec) });
  const dialect = object.dialect ?? "template";
  const name = nameIn(spec.get("azureName")) ?? object.name;
  if (object.type !== AGENT_POOL) return readAzureResource(armType, arm, metaOf(object, name, dialect));
  const owner = nameIn(spec.get("owner", "name"));
  const cluster = index.find(MANAGED_CLUSTER, owner, object);
  const clusterId =
    cluster && isManaged(cluster) ? idOf(cluster) : (nameIn(spec.get("owner", "armId")) ?? owner);
  return readAzureResource(armType, arm, poolMetaOf(object, name, clusterId, dialect));
}
