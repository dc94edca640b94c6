// Crossplane's Azure provider, whose fields are those of Terraform's azurerm in camel case, and its Compositions.

import { compose, type FieldTree, idList, mergePatch, setAt } from "../../input/compose.ts";
import type { Field } from "../../input/field.ts";
import { isUnknown, type Known, Unknown } from "../../known.ts";
import { LIMITS } from "../../limits.ts";
import type { Resource, UnreadPart } from "../../model.ts";
import { readAzureResource } from "../azure/resource.ts";
import { CLUSTER_KIND } from "../formats.ts";
import {
  type ExpandedObjects,
  hasLabels,
  idOf,
  type KubeObject,
  metaOf,
  nameIn,
  nearestObject,
  ObjectIndex,
  objectsIn,
  poolMetaOf,
  unreadObject,
} from "./objects.ts";

const CLUSTER = "KubernetesCluster.containerservice.azure.upbound.io";
const NODE_POOL = "KubernetesClusterNodePool.containerservice.azure.upbound.io";
const SUBNET = "Subnet.network.azure.upbound.io";
const COMPOSITION = "Composition.apiextensions.crossplane.io";

const RENDER = "Check what it renders: crossplane render XR COMPOSITION FUNCTIONS | weir check -";

export function readCrossplane(objects: readonly KubeObject[]): Resource[] {
  const index = new ObjectIndex(objects.filter(isManaged));
  const clusters = index.all(CLUSTER).flatMap((cluster) => {
    const meta = metaOf(cluster, cluster.name, "crossplane");
    return readAzureResource("Microsoft.ContainerService/managedClusters", armCluster(cluster, index), meta);
  });
  const pools = index.all(NODE_POOL).flatMap((pool) => {
    const settings = settingsOf(pool);
    const cluster = referenceIn(settings, "kubernetesClusterId", CLUSTER, pool, index);
    const meta = poolMetaOf(pool, pool.name, isUnknown(cluster) ? undefined : cluster, "crossplane");
    const arm = compose(settings, armPool(settings, pool, index));
    return readAzureResource("Microsoft.ContainerService/managedClusters/agentPools", arm, meta);
  });
  const subnets = index.all(SUBNET).flatMap((subnet) => {
    const associated = (kind: string): FieldTree => {
      const isForSubnet = (one: KubeObject): boolean =>
        referenceIn(settingsOf(one), "subnetId", SUBNET, one, index) === idOf(subnet);
      const isAssociated = index.all(`${kind}.network.azure.upbound.io`).some(isForSubnet);
      return isAssociated ? { id: new Unknown(`its ${kind} does not show its settings`) } : undefined;
    };
    const arm = compose(subnet.field, {
      addressPrefixes: settingsOf(subnet).get("addressPrefixes"),
      natGateway: associated("SubnetNATGatewayAssociation"),
      routeTable: associated("SubnetRouteTableAssociation"),
    });
    return readAzureResource(
      "Microsoft.Network/virtualNetworks/subnets",
      arm,
      metaOf(subnet, subnet.name, "crossplane"),
    );
  });
  return [...clusters, ...new Map(pools.map((pool) => [pool.id, pool])).values(), ...subnets];
}

/** An object that is only observed need not describe its resource. */
function isManaged({ field }: KubeObject): boolean {
  const policies = field.get("spec", "managementPolicies").items();
  return policies.length === 0 || policies.some(({ value }) => value !== "Observe");
}

function settingsOf({ field }: KubeObject): Field {
  const [initial, always] = [field.get("spec", "initProvider"), field.get("spec", "forProvider")];
  return initial.present && always.present ? mergePatch(initial, always) : always.or(initial);
}

/** A nested block, which v1beta1 writes as a list of one. */
function blockAt(parent: Field, key: string): Field {
  const block = parent.get(key);
  return Array.isArray(block.value) ? block.get(0) : block;
}

/** An id that is given as it is, by `<key>Ref`, or by `<key>Selector`. */
function referenceIn(
  settings: Field,
  key: string,
  type: string,
  from: KubeObject,
  index: ObjectIndex,
): Known<string> | undefined {
  const [id, reference, selector] = [
    settings.get(key),
    settings.get(`${key}Ref`),
    settings.get(`${key}Selector`),
  ];
  if (id.present || (!reference.present && !selector.present)) return id.text();
  const isSibling = ({ scope }: KubeObject): boolean =>
    selector.get("matchControllerRef").flag() !== true || scope.join() === from.scope.join();
  const target = reference.present
    ? index.find(type, nameIn(reference.get("name")), from)
    : nearestObject(
        index.all(type).filter((one) => isSibling(one) && hasLabels(one, selector.get("matchLabels"))),
        from,
      );
  return target ? idOf(target) : new Unknown(`what ${key} refers to is not in the files`, "Check it too.");
}

function armCluster(cluster: KubeObject, index: ObjectIndex): Field {
  const settings = settingsOf(cluster);
  const network = blockAt(settings, "networkProfile");
  const [profile, natGateway] = [
    blockAt(network, "loadBalancerProfile"),
    blockAt(network, "natGatewayProfile"),
  ];
  const pool = blockAt(settings, "defaultNodePool");
  const sameNames = [
    "networkPlugin",
    "networkPluginMode",
    "podCidr",
    "podCidrs",
    "serviceCidr",
    "serviceCidrs",
    "dnsServiceIp",
    "outboundType",
    "loadBalancerSku",
  ];
  return compose(settings, {
    agentPoolProfiles: [
      compose(pool, { ...armPool(pool, cluster, index), name: nameIn(pool.get("name")) ?? "default" }),
    ],
    nodeProvisioningProfile: blockAt(settings, "nodeProvisioningProfile"),
    networkProfile: {
      ...Object.fromEntries(sameNames.map((name) => [name, network.get(name)])),
      loadBalancerProfile: compose(profile, {
        allocatedOutboundPorts: profile.get("outboundPortsAllocated"),
        idleTimeoutInMinutes: profile.get("idleTimeoutInMinutes"),
        managedOutboundIPs: { count: profile.get("managedOutboundIpCount") },
        outboundIPs: { publicIPs: idList(profile.get("outboundIpAddressIds")) },
        outboundIPPrefixes: { publicIPPrefixes: idList(profile.get("outboundIpPrefixIds")) },
      }),
      natGatewayProfile: {
        idleTimeoutInMinutes: natGateway.get("idleTimeoutInMinutes"),
        managedOutboundIPProfile: { count: natGateway.get("managedOutboundIpCount") },
      },
    },
  });
}

/** Version 2 of the provider renamed the `enable*` fields. */
function armPool(pool: Field, from: KubeObject, index: ObjectIndex): Record<string, FieldTree> {
  const subnet = (key: string): Field => pool.get(key).withValue(referenceIn(pool, key, SUBNET, from, index));
  return {
    count: pool.get("nodeCount"),
    minCount: pool.get("minCount"),
    maxCount: pool.get("maxCount"),
    maxPods: pool.get("maxPods"),
    scaleSetPriority: pool.get("priority"),
    enableAutoScaling: pool.get("autoScalingEnabled").or(pool.get("enableAutoScaling")),
    enableNodePublicIP: pool.get("nodePublicIpEnabled").or(pool.get("enableNodePublicIp")),
    upgradeSettings: blockAt(pool, "upgradeSettings"),
    vnetSubnetID: subnet("vnetSubnetId"),
    podSubnetID: subnet("podSubnetId"),
  };
}

/** The objects of these kinds in all the inputs. */
export type FindObjects = (kinds: readonly string[]) => Promise<KubeObject[]>;

/** Renders patch-and-transform Compositions that hold a cluster: once for each claim, or else with the defaults. */
export async function expandCompositions(
  objects: readonly KubeObject[],
  find: FindObjects,
): Promise<ExpandedObjects> {
  const composed: KubeObject[] = [];
  const unread: UnreadPart[] = [];
  for (const composition of objects.filter(({ type }) => type === COMPOSITION)) {
    const spec = composition.field.get("spec");
    const inputs = [
      spec,
      ...spec
        .get("pipeline")
        .items()
        .map((step) => step.get("input")),
    ];
    const templates = inputs.flatMap((input) => input.get("resources").items());
    if (!templates.some((template) => CLUSTER_KIND.test(nameIn(template.get("base", "kind")) ?? ""))) {
      if (/(Kubernetes|Managed|AKS)Cluster/.test(JSON.stringify(spec.value))) {
        unread.push(
          unreadObject(composition, "A function generates its cluster, and no function is run.", RENDER),
        );
      }
      continue;
    }
    const patchSets = inputs.flatMap((input) => input.get("patchSets").items());
    const { schema, claims } = await claimsOf(composition, find);
    for (const claim of claims.length > 0 ? claims : [undefined]) {
      const scope = [...composition.scope, composition.name, claim ? idOf(claim) : ""];
      for (const template of templates) {
        const field = patchesOf(template, patchSets).reduce(
          (base, patch) => patched(base, patch, claim?.field, schema),
          template.get("base"),
        );
        const name = `${(claim ?? composition).name}/${nameIn(template.get("name")) ?? template.key}`;
        composed.push(
          ...objectsIn(field, scope).map((object) => ({
            ...object,
            name: object.name || name,
            overlay: (claim ?? composition).overlay,
          })),
        );
      }
    }
  }
  return { objects: composed, unread };
}

async function claimsOf(
  composition: KubeObject,
  find: FindObjects,
): Promise<{ schema: Field | undefined; claims: KubeObject[] }> {
  const kind = nameIn(composition.field.get("spec", "compositeTypeRef", "kind")) ?? "";
  const definitions = (await find(["CompositeResourceDefinition"])).filter(
    ({ field }) => field.get("spec", "names", "kind").value === kind,
  );
  const definition = nearestObject(definitions, composition)?.field.get("spec");
  const claimKind = definition && nameIn(definition.get("claimNames", "kind"));
  const group = nameIn(composition.field.get("spec", "compositeTypeRef", "apiVersion"))?.replace(/\/.*/, "");
  const claims = (await find(claimKind ? [kind, claimKind] : [kind])).filter(({ type, field }) => {
    const choice = field.get("spec", "crossplane").or(field.get("spec"));
    const named = nameIn(choice.get("compositionRef", "name")) ?? composition.name;
    return (
      type.endsWith(`.${group}`) &&
      named === composition.name &&
      hasLabels(composition, choice.get("compositionSelector", "matchLabels"))
    );
  });
  return { schema: definition?.get("versions", 0, "schema", "openAPIV3Schema"), claims };
}

function patchesOf(template: Field, patchSets: readonly Field[]): Field[] {
  return template
    .get("patches")
    .items()
    .flatMap((patch) => {
      if (patch.get("type").value !== "PatchSet") return patch;
      const name = nameIn(patch.get("patchSetName"));
      return (
        patchSets
          .find((set) => nameIn(set.get("name")) === name)
          ?.get("patches")
          .items() ?? []
      );
    });
}

function patched(base: Field, patch: Field, claim: Field | undefined, schema: Field | undefined): Field {
  const type = nameIn(patch.get("type")) ?? "FromCompositeFieldPath";
  const to = stepsOf(patch.get("toFieldPath").or(patch.get("fromFieldPath")));
  // A selector's labels are patched to tell claims apart, and each claim is rendered on its own here.
  const isSetting = to[0] === "spec" && !to.some((step) => /(Selector|Ref)$/.test(step));
  if (/To(Composite|Environment)/.test(type) || !isSetting) return base;
  const from = stepsOf(patch.get("fromFieldPath"));
  const unknown = patch.withValue(
    new Unknown(`a Composition patch sets ${to.at(-1)}`, `Check it together with a claim. ${RENDER}`),
  );
  if (type !== "FromCompositeFieldPath" || from[0] !== "spec") return setAt(base, to, unknown);
  const given = claim?.get(...from.map((step) => (/^\d+$/.test(step) ? Number(step) : step)));
  const value = given?.present
    ? given
    : schema?.get(...from.flatMap((step) => ["properties", step]), "default");
  if (value?.present)
    return setAt(
      base,
      to,
      patch
        .get("transforms")
        .items()
        .reduce((one, transform) => transformed(one, transform) ?? unknown, value),
    );
  // Crossplane skips a patch whose source is unset, which leaves what the base says.
  return claim && schema ? base : setAt(base, to, unknown);
}

function transformed(value: Field, transform: Field): Field | undefined {
  const type = transform.get("type").value;
  if (type === "convert" || isUnknown(value.value)) return value;
  const mapped = type === "map" ? transform.get("map", nameIn(value) ?? "") : undefined;
  return mapped?.present ? mapped : undefined;
}

/** Of a field path such as `spec.forProvider.defaultNodePool[0].nodeCount`. */
function stepsOf(path: Field): string[] {
  return (nameIn(path)?.match(/[^.[\]]+/g) ?? []).slice(0, LIMITS.nesting);
}
