// Clusters that are declared as Kubernetes objects. Each format is brought to ARM's shape, so the rules are the same.

import { basename, resolve } from "node:path";
import { InputError } from "../../../runtime/input-error.ts";
import { parseDocuments } from "../../input/documents.ts";
import type { Field } from "../../input/field.ts";
import type { InputFile } from "../../input/sources.ts";
import type { ResourceSet, UnreadPart } from "../../model.ts";
import { CLUSTER_KIND, INFRASTRUCTURE_GROUP, KUSTOMIZATION_NAMES } from "../formats.ts";
import { expandClusterApi } from "./cluster-api.ts";
import { expandCompositions, type FindObjects, readCrossplane } from "./crossplane.ts";
import { FLUX_KUSTOMIZATION, fluxOverlays } from "./flux.ts";
import { kustomize, type Overlays } from "./kustomize.ts";
import { type KubeObject, nameIn, objectsIn, unreadObject, withVariables } from "./objects.ts";
import { readServiceOperator } from "./service-operator.ts";

const CHECK_AZURE =
  "Once it is deployed, check it with: weir check <(az aks list) <(az network lb list) <(az vmss list)";
const BY_HAND = "Check its subnets and limits by hand.";

const CLUSTER_KIND_IN_ANY_CASE = new RegExp(CLUSTER_KIND, "i");

/** Kinds that declare a cluster or a load balancer, and that no reader takes. */
const UNREAD_TYPES: readonly (readonly [type: RegExp, remedy: string])[] = [
  [/^AzureCluster(Template)?\.infrastructure\.cluster\.x-k8s\.io$/, CHECK_AZURE],
  [
    /^(LoadBalancer\w*\.network|\w*VirtualMachineScaleSet\.compute|AKSCluster\.compute)\.azure\./,
    CHECK_AZURE,
  ],
  [/^AWS(Cluster|ManagedControlPlane)(Template)?\.\w+\.cluster\.x-k8s\.io$/, BY_HAND],
  [/^(ClusterConfig\.eksctl\.io|Cluster\.kops\.k8s\.io)$/, BY_HAND],
  [/^(Cluster\.eks|(LB|ELB|LoadBalancer)\.elb(v2)?)\.(aws|services)\./, BY_HAND],
  [
    /^(Workspace\.tf\.upbound\.io|Terraform\.infra\.contrib\.fluxcd\.io)$/,
    "Check the Terraform source that it runs.",
  ],
];

/** `documents` are the manifests of files that mention an infrastructure API. `sources` are all JSON and YAML inputs. */
export async function readClusters(
  documents: readonly Field[],
  sources: readonly InputFile[],
  vars: readonly string[],
): Promise<ResourceSet> {
  const variables = new Map(
    vars.map((one) => [one.slice(0, one.indexOf("=")), one.slice(one.indexOf("=") + 1)]),
  );
  const found = documents.flatMap((document) => objectsIn(document));
  const overlays = await overlaysAmong(sources);
  const built = await kustomize(found, overlays, (text) => INFRASTRUCTURE_GROUP.test(text));
  const followed = new Set(overlays.flux.map(({ object }) => placeOf(object)));
  const written = built.objects.map((object) => withVariables(object, variables));
  const composed = await expandCompositions(written, objectFinder(sources, overlays, variables));
  const declared = [...written, ...composed.objects];
  const clusterApi = await expandClusterApi(declared);
  const objects = [...declared, ...clusterApi.objects];
  return {
    resources: [
      ...readServiceOperator(objects),
      ...readCrossplane(objects),
      ...objects
        .filter((one) => one.type !== FLUX_KUSTOMIZATION || !followed.has(placeOf(one)))
        .flatMap(unreadIfInfrastructure),
      ...built.unread,
      ...composed.unread,
      ...clusterApi.unread,
    ],
  };
}

async function overlaysAmong(sources: readonly InputFile[]): Promise<Overlays> {
  const onDisk = sources.filter(({ inMemory }) => !inMemory);
  const kustomizations = onDisk
    .map(({ file }) => file)
    .filter((file) => KUSTOMIZATION_NAMES.includes(basename(file)));
  const flux = await objectsMentioning("kustomize.toolkit.fluxcd.io/", onDisk);
  const needsConfigMaps = flux.some(({ field }) => field.get("spec", "postBuild", "substituteFrom").present);
  const others = needsConfigMaps ? await objectsMentioning("kind: ConfigMap", onDisk) : [];
  const objects = [
    ...flux.filter(({ type }) => type === FLUX_KUSTOMIZATION),
    ...others.filter(({ kind }) => kind === "ConfigMap"),
  ];
  return { kustomizations, flux: fluxOverlays(objects) };
}

function placeOf({ field }: KubeObject): string {
  return `${resolve(field.file)}:${field.line()}`;
}

/** A broken file is passed over, since its own reader reports it. */
async function objectsMentioning(words: string, sources: readonly InputFile[]): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  for (const { file, text } of sources.filter(({ file, inFolder }) => !inFolder || /\.ya?ml$/i.test(file))) {
    try {
      const content = await text();
      const documents = content.includes(words) ? await parseDocuments(content, file) : [];
      objects.push(...documents.flatMap((document) => objectsIn(document)));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  }
  return objects;
}

function unreadIfInfrastructure(object: KubeObject): UnreadPart[] {
  if (CLUSTER_KIND_IN_ANY_CASE.test(object.kind) && !CLUSTER_KIND.test(object.kind)) {
    return [unreadObject(object, "The API server does not know this kind.", "Correct its letter case.")];
  }
  const [, remedy] = UNREAD_TYPES.find(([type]) => type.test(object.type)) ?? [];
  if (remedy)
    return [
      unreadObject(object, "It declares infrastructure, and weir check does not read this kind.", remedy),
    ];
  if (/^(Kustomization\.kustomize\.config\.k8s\.io|Composition\.|.*\.cluster\.x-k8s\.io$)/.test(object.type))
    return [];
  if (!mentionsCluster(object.field.get("spec"))) return [];
  const cause = "It holds or patches a cluster's objects in a way that weir check does not follow.";
  return [unreadObject(object, cause, "Render it, and pipe the manifests to: weir check -")];
}

/** As the patch of a Flux Kustomization for another repository does, or an object that wraps another. A reference by name has no spec. */
function mentionsCluster(field: Field): boolean {
  const isCluster = CLUSTER_KIND.test(nameIn(field.get("kind")) ?? "");
  if (isCluster && (field.key === "target" || field.get("spec").present)) return true;
  return [...field.members(), ...(Array.isArray(field.value) ? field.items() : [])].some(mentionsCluster);
}

/** A claim's kind is the user's own, so its file is parsed only once a Composition names that kind. */
function objectFinder(
  sources: readonly InputFile[],
  overlays: Overlays,
  variables: ReadonlyMap<string, string>,
): FindObjects {
  const found = new Map<string, Promise<KubeObject[]>>();
  const search = async (kind: string): Promise<KubeObject[]> => {
    const objects = (await objectsMentioning(kind, sources)).filter((one) => one.kind === kind);
    const built = await kustomize(objects, overlays, (text) => text.includes(kind));
    return built.objects.filter((one) => one.kind === kind).map((object) => withVariables(object, variables));
  };
  return async (kinds) => {
    for (const kind of kinds) if (!found.has(kind)) found.set(kind, search(kind));
    return (await Promise.all(kinds.map((kind) => found.get(kind) ?? []))).flat();
  };
}
