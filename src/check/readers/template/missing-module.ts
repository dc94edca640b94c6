// A Bicep module that is not on this machine is compiled as a stub. This reads such a stub.

import { compose, type FieldTree, idList, mapItems, withMembers } from "../../input/compose.ts";
import type { Field } from "../../input/field.ts";
import { isUnknown, Placeholder } from "../../known.ts";
import type { Resource, ResourceMeta } from "../../model.ts";
import { readAzureResource } from "../azure/resource.ts";
import { unread } from "../unread.ts";

/** A stub's names. All the module's inputs are in one parameter, and all its outputs in one output. */
export const STUB = { metadata: "missingModule", parameter: "inputs", output: "all" } as const;

/** The Azure Verified Modules for AKS, whose inputs are read even if they are missing. */
export const AKS_MODULE = /\bavm\/(res\/container-service\/managed-cluster|ptn\/azd\/aks):/;

const RESTORE = "Run bicep restore first, or correct its path; weir check downloads nothing.";

/** The path of the module, if the template is a stub for it. */
export function missingModuleOf(template: Field): string | undefined {
  const { value } = template.get("metadata", STUB.metadata);
  return typeof value === "string" ? value : undefined;
}

export function missingOutputs(module: string): Placeholder {
  return new Placeholder("{output}", `the module ${module} is missing`, RESTORE);
}

export function readMissingModule(module: string, inputs: Field, meta: ResourceMeta): Resource[] {
  const isAks = AKS_MODULE.test(module);
  const cause = isAks
    ? "The module is not on this machine, so its cluster is judged from its inputs and its usual defaults."
    : "The module is not on this machine, so what it deploys is not checked.";
  const missing = unread(module, meta.position, cause, RESTORE);
  if (!isAks) return [missing];
  const given = inputs.get("name").value;
  const name = given instanceof Placeholder ? given.text : typeof given === "string" ? given : meta.name;
  const type = "Microsoft.ContainerService/managedClusters";
  const id = `${meta.id.split("/providers/")[0]}/providers/${type}/${name}`;
  const cluster = aksCluster(module.includes("/azd/") ? withPresetPools(inputs) : inputs);
  return [missing, ...readAzureResource(type, cluster, { ...meta, name, id })];
}

/** avm/ptn/azd/aks passes its inputs on to the resource module, with pools that it picks by a size's name. */
function withPresetPools(inputs: Field): Field {
  const pools = (role: "system" | "agent", name: string, defaultSize: string): FieldTree => {
    const given = inputs.get(`${role}PoolConfig`);
    if (isUnknown(given.value) || given.items().length > 0) return given;
    const size = inputs.get(`${role}PoolSize`);
    const preset = size.text() ?? defaultSize;
    if (isUnknown(preset)) return size;
    if (!size.value && defaultSize === "") return undefined;
    const [count, maxCount] = preset === "CostOptimised" ? [1, 3] : [3, 5];
    return [{ name, count, minCount: count, maxCount, enableAutoScaling: true, maxSurge: "33%" }];
  };
  return withMembers(inputs, {
    networkPlugin: inputs.get("networkPlugin").value ?? "azure",
    primaryAgentPoolProfiles: pools("system", "npsystem", "Standard"),
    agentPools: pools("agent", "npuser", ""),
  });
}

/** From version 0.14 of avm/res/container-service/managed-cluster in Azure/bicep-registry-modules. */
function aksCluster(inputs: Field): Field {
  const input = (name: string): Field => inputs.get(name);
  const ipCount = input("managedOutboundIPCount");
  const outboundType = input("outboundType").lowerText();
  const loadBalancerProfile = {
    allocatedOutboundPorts: input("allocatedOutboundPorts"),
    managedOutboundIPs: { count: ipCount.value === 0 ? undefined : ipCount },
    outboundIPs: { publicIPs: idList(input("outboundPublicIPResourceIds")) },
    outboundIPPrefixes: { publicIPPrefixes: idList(input("outboundPublicIPPrefixResourceIds")) },
  };
  const sameNames = [
    "networkPlugin",
    "podCidr",
    "serviceCidr",
    "dnsServiceIP",
    "outboundType",
    "loadBalancerSku",
    "natGatewayProfile",
  ];
  const lists = [input("primaryAgentPoolProfiles").or(input("primaryAgentPoolProfile")), input("agentPools")];
  const pools = lists.flatMap((list) => (isUnknown(list.value) ? [list] : mapItems(list, aksPool).items()));
  return compose(inputs, {
    sku: { name: input("skuName") },
    properties: {
      agentPoolProfiles: pools,
      nodeProvisioningProfile: input("nodeProvisioningProfile").or(
        compose(inputs, { mode: input("nodeProvisioningProfileMode") }),
      ),
      networkProfile: {
        ...Object.fromEntries(sameNames.map((name) => [name, input(name)])),
        networkPluginMode:
          input("networkDataplane").value === "cilium" ? "overlay" : input("networkPluginMode"),
        loadBalancerProfile: outboundType === "userdefinedrouting" ? undefined : loadBalancerProfile,
      },
    },
  });
}

function aksPool(pool: Field): Field {
  return withMembers(pool, {
    count: pool.get("count").present ? pool.get("count") : 1,
    vnetSubnetID: pool.get("vnetSubnetResourceId").or(pool.get("vnetSubnetID")),
    podSubnetID: pool.get("podSubnetResourceId").or(pool.get("podSubnetID")),
    upgradeSettings: { maxSurge: pool.get("upgradeSettings", "maxSurge").or(pool.get("maxSurge")) },
  });
}
