// A Cluster with a topology takes its control plane and pools from the templates of a ClusterClass.

import { InputError } from "../../../runtime/input-error.ts";
import { compose, setAt } from "../../input/compose.ts";
import { parseEmbedded } from "../../input/documents.ts";
import type { Field } from "../../input/field.ts";
import { Unknown } from "../../known.ts";
import type { UnreadPart } from "../../model.ts";
import { pointerIn } from "./kustomize.ts";
import { type KubeObject, nameIn, nearestObjects, type ObjectIndex, unreadObject } from "./objects.ts";

export const CLUSTER = "Cluster.cluster.x-k8s.io";
const CLUSTER_CLASS = "ClusterClass.cluster.x-k8s.io";

/** A Go template's action that only prints a variable. */
const PRINT_VARIABLE = /\{\{-? *\.([\w.]+) *-?\}\}/g;

export const infrastructure = (kind: string | undefined): string => `${kind}.infrastructure.cluster.x-k8s.io`;

export interface ClusterTopology {
  readonly cluster: KubeObject;
  readonly controlPlane: KubeObject;
  /** `entry` is the pool's item in the topology. */
  readonly pools: readonly { readonly pool: KubeObject; readonly entry: Field }[];
}

export async function expandTopologies(
  index: ObjectIndex,
): Promise<{ clusters: ClusterTopology[]; unread: UnreadPart[] }> {
  const clusters: ClusterTopology[] = [];
  const unread: UnreadPart[] = [];
  const unused = new Set(index.all(CLUSTER_CLASS).filter(isForAks));
  for (const cluster of index.all(CLUSTER).filter((one) => topologyOf(one).present)) {
    const classes = classesFor(cluster, index);
    if (classes.length === 0) {
      unread.push(
        unreadObject(cluster, "Its ClusterClass is not in the files.", "Check it together with its class."),
      );
    }
    for (const clusterClass of classes.filter(isForAks)) {
      unused.delete(clusterClass);
      const { file } = clusterClass.field;
      const ofSeveral = {
        overlay: `class in ${file}`,
        uncertainty: `several classes have its class's name, and this reads the one in ${file}`,
      };
      const expanded = await expand(
        { ...cluster, ...(classes.length > 1 && ofSeveral) },
        clusterClass,
        index,
      );
      if (expanded) clusters.push(expanded);
      else
        unread.push(
          unreadObject(cluster, "A template of its ClusterClass is not in the files.", "Check that too."),
        );
    }
  }
  for (const clusterClass of unused) {
    const cause = "No Cluster in these files uses this class, so the size of its pools is not known.";
    unread.push(unreadObject(clusterClass, cause, "Check it together with a Cluster that uses it."));
  }
  return { clusters, unread };
}

function topologyOf({ field }: KubeObject): Field {
  return field.get("spec", "topology");
}

/** v1beta2 renamed `ref` to `templateRef`. */
function templateRefIn(owner: Field): Field {
  return owner.get("templateRef").or(owner.get("ref"));
}

function isForAks({ field }: KubeObject): boolean {
  return /^Azure(ASO)?Managed/.test(
    nameIn(templateRefIn(field.get("spec", "controlPlane")).get("kind")) ?? "",
  );
}

function workerClassOf(clusterClass: KubeObject, list: string, entry: Field): Field | undefined {
  const classes = clusterClass.field.get("spec", "workers", list).items();
  return classes.find((one) => nameIn(one.get("class")) === nameIn(entry.get("class")));
}

/** Templates often give every class the same name, so those that lack one of the cluster's workers are ruled out. */
function classesFor(cluster: KubeObject, index: ObjectIndex): KubeObject[] {
  const topology = topologyOf(cluster);
  const name = nameIn(topology.get("classRef", "name").or(topology.get("class")));
  const namespace =
    nameIn(topology.get("classRef", "namespace").or(topology.get("classNamespace"))) ?? cluster.namespace;
  const hasWorkers = (one: KubeObject): boolean =>
    ["machinePools", "machineDeployments"].every((list) =>
      topology
        .get("workers", list)
        .items()
        .every((entry) => workerClassOf(one, list, entry)),
    );
  return nearestObjects(
    index.all(CLUSTER_CLASS).filter((one) => one.name === name && hasWorkers(one)),
    { ...cluster, namespace },
  );
}

async function expand(
  cluster: KubeObject,
  clusterClass: KubeObject,
  index: ObjectIndex,
): Promise<ClusterTopology | undefined> {
  const topology = topologyOf(cluster);
  const scope = [...cluster.scope, cluster.name, clusterClass.scope.join()];
  const instantiate = async (owner: Field, entry: Field, name: Field): Promise<KubeObject | undefined> => {
    const reference = templateRefIn(owner);
    const template = index.find(
      infrastructure(nameIn(reference.get("kind"))),
      nameIn(reference.get("name")),
      clusterClass,
    );
    if (!template) return undefined;
    const kind = template.kind.replace(/Template$/, "");
    const patched = await withPatches(template, clusterClass, cluster, entry);
    const field = compose(entry, { kind, metadata: { name }, spec: patched.get("spec", "template", "spec") });
    return { ...cluster, type: infrastructure(kind), kind, name: nameIn(name) ?? "", field, scope };
  };
  const controlPlane = await instantiate(
    clusterClass.field.get("spec", "controlPlane"),
    topology,
    cluster.field.get("metadata", "name"),
  );
  const pools: ClusterTopology["pools"][number][] = [];
  for (const entry of topology.get("workers", "machinePools").items()) {
    const poolClass = workerClassOf(clusterClass, "machinePools", entry) ?? entry;
    const owner = poolClass.get("infrastructure").or(poolClass.get("template", "infrastructure"));
    const pool = await instantiate(owner, entry, entry.get("name"));
    if (!pool) return undefined;
    pools.push({ pool, entry });
  }
  return controlPlane && { cluster, controlPlane, pools };
}

/** Applies the class's inline patches. What is set under a condition, or by a template with logic, is unknown. */
async function withPatches(
  template: KubeObject,
  clusterClass: KubeObject,
  cluster: KubeObject,
  entry: Field,
): Promise<Field> {
  let { field } = template;
  for (const patch of clusterClass.field.get("spec", "patches").items()) {
    for (const definition of patch.get("definitions").items()) {
      const selector = definition.get("selector");
      const classes = selector.get("matchResources", "machinePoolClass", "names").items().map(nameIn);
      const isForClass =
        classes.length === 0 || classes.includes("*") || classes.includes(nameIn(entry.get("class")));
      if (selector.get("kind").value !== template.kind || !isForClass) continue;
      for (const operation of definition.get("jsonPatches").items()) {
        const op = operation.get("op").value;
        const unknown = operation.withValue(
          new Unknown("a ClusterClass patch has a condition or a template with logic"),
        );
        const given = await patchValue(operation, (path) => variableOf(path, clusterClass, cluster, entry));
        const value = patch.get("enabledIf").present
          ? unknown
          : op === "remove"
            ? undefined
            : (given ?? unknown);
        field = setAt(field, pointerIn(operation.get("path")), value, op === "add");
      }
    }
  }
  return field;
}

async function patchValue(
  operation: Field,
  variable: (path: string) => Field | undefined,
): Promise<Field | undefined> {
  const template = operation.get("valueFrom", "template");
  if (operation.get("value").present) return operation.get("value");
  if (!template.present) return variable(nameIn(operation.get("valueFrom", "variable")) ?? "");
  const text = nameIn(template)?.replace(PRINT_VARIABLE, (action, path: string) => {
    const value = variable(path);
    return (typeof value?.value === "boolean" ? String(value.value) : value && nameIn(value)) ?? action;
  });
  if (text === undefined || text.includes("{{")) return undefined;
  try {
    return (await parseEmbedded(template.withValue(text)))[0];
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

function variableOf(
  path: string,
  clusterClass: KubeObject,
  cluster: KubeObject,
  entry: Field,
): Field | undefined {
  const [name, ...inside] = path.split(".");
  const isNamed = (one: Field): boolean => nameIn(one.get("name")) === name;
  const given = [
    ...entry.get("variables", "overrides").items(),
    ...topologyOf(cluster).get("variables").items(),
  ].find(isNamed);
  const declared = clusterClass.field.get("spec", "variables").items().find(isNamed);
  const builtin = compose(entry, {
    cluster: cluster.field.get("metadata"),
    machinePool: {
      name: entry.get("name"),
      topologyName: entry.get("name"),
      replicas: entry.get("replicas"),
    },
  });
  const root =
    name === "builtin"
      ? builtin
      : (given?.get("value") ?? declared?.get("schema", "openAPIV3Schema", "default"));
  const value = root?.get(...inside);
  return value?.present ? value : undefined;
}
