// Flux Kustomizations that change what they apply, by patches, components or variables.

import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Field } from "../../input/field.ts";
import { type KubeObject, nameIn, nearestObject } from "./objects.ts";

export const FLUX_KUSTOMIZATION = "Kustomization.kustomize.toolkit.fluxcd.io";

export interface FluxOverlay {
  readonly object: KubeObject;
  /** The folder that its `spec.path` names. */
  readonly folder: string;
  readonly variables: ReadonlyMap<string, string>;
}

/** `objects` holds the Kustomizations, and the ConfigMaps that they may take variables from. */
export function fluxOverlays(objects: readonly KubeObject[]): FluxOverlay[] {
  const configMaps = objects.filter(({ kind }) => kind === "ConfigMap");
  return objects.flatMap((object) => {
    const spec = object.field.get("spec");
    const changesObjects = ["patches", "components", "postBuild"].some((key) => spec.get(key).present);
    const folder = object.type === FLUX_KUSTOMIZATION && changesObjects && folderAt(spec.get("path"));
    if (!folder) return [];
    const dataOf = (reference: Field): Field[] => {
      const isNamed = ({ kind, name }: KubeObject): boolean =>
        kind === reference.get("kind").value && name === reference.get("name").value;
      return nearestObject(configMaps.filter(isNamed), object)?.field.get("data").members() ?? [];
    };
    const variables = [
      ...spec.get("postBuild", "substituteFrom").items().flatMap(dataOf),
      ...spec.get("postBuild", "substitute").members(),
    ];
    return {
      object,
      folder,
      variables: new Map(variables.map((one) => [String(one.key), String(one.value)])),
    };
  });
}

/** The path starts at the top of a repository, which is taken to be the nearest folder above that has it. */
function folderAt(path: Field): string | undefined {
  const written = nameIn(path) ?? "";
  // With no name in it, the path would match any folder, even if it means another repository.
  if (!/\w/.test(written)) return undefined;
  for (let top = dirname(path.file); resolve(top) !== resolve(top, ".."); top = join(top, "..")) {
    if (isFolder(join(top, written))) return join(top, written);
  }
  return undefined;
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}
