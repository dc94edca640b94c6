// Applies Kustomize overlays to the objects that declare infrastructure. Judged alone, a base would miss what an
// overlay raises, and a patch would be judged with defaults in place of what its base sets.

import { dirname, join, resolve, sep } from "node:path";
import { InputError } from "../../../runtime/input-error.ts";
import { shellQuoted } from "../../../runtime/terminal.ts";
import { mergePatch, setAt } from "../../input/compose.ts";
import { parseDocuments, parseEmbedded } from "../../input/documents.ts";
import type { Field } from "../../input/field.ts";
import { fileSource } from "../../input/sources.ts";
import { LIMITS } from "../../limits.ts";
import type { UnreadPart } from "../../model.ts";
import { CLUSTER_KIND, KUSTOMIZATION_NAMES } from "../formats.ts";
import { unread, unreadFrom } from "../unread.ts";
import type { FluxOverlay } from "./flux.ts";
import { type ExpandedObjects, type KubeObject, nameIn, objectsIn, scopeOf } from "./objects.ts";

interface KustomizeBuild {
  readonly objects: readonly KubeObject[];
  readonly isPatched: boolean;
}

export interface Overlays {
  /** The paths of kustomization files. */
  readonly kustomizations: readonly string[];
  readonly flux: readonly FluxOverlay[];
}

const EMPTY: KustomizeBuild = { objects: [], isPatched: false };

/**
 * Replaces the objects that overlays use by what each outermost one builds from them.
 * Only files whose text `isWanted` are parsed for objects.
 */
export async function kustomize(
  objects: readonly KubeObject[],
  { kustomizations, flux }: Overlays,
  isWanted: (text: string) => boolean,
): Promise<ExpandedObjects> {
  const builder = new KustomizeBuilder(isWanted);
  const builds = new Map<string, KustomizeBuild>();
  for (const file of kustomizations) builds.set(file, await builder.root(file));
  const isLoose = ({ field }: KubeObject): boolean => !builder.used.has(resolve(field.file));
  const plain = objects.filter(isLoose);
  const applied: KubeObject[] = [];
  for (const overlay of flux) applied.push(...(await builder.applyFlux(overlay, plain)));
  const built = [...builds]
    .filter(([file]) => !builder.used.has(resolve(file)))
    .flatMap(([file, build]) =>
      build.objects.map((object) => ({
        ...object,
        scope: [...scopeOf(file), ...object.scope],
        overlay: build.isPatched ? dirname(file) : undefined,
      })),
    );
  return { objects: [...plain.filter(isLoose), ...built, ...applied], unread: builder.unread };
}

class KustomizeBuilder {
  /** Absolute paths of the files that a kustomization includes or takes a patch from. */
  readonly used = new Set<string>();
  readonly unread: UnreadPart[] = [];
  readonly #isWanted: (text: string) => boolean;
  readonly #documents = new Map<string, Promise<Field[]>>();
  readonly #builds = new Map<string, KustomizeBuild>();
  readonly #open = new Set<string>();

  constructor(isWanted: (text: string) => boolean) {
    this.#isWanted = isWanted;
  }

  async root(file: string): Promise<KustomizeBuild> {
    const [kustomization] = await this.#read(file);
    if (kustomization?.get("kind").value !== "Component") return this.#build(file, EMPTY);
    // A component is built only as part of another kustomization, but its patches are never whole objects.
    for (const entry of patchEntries(kustomization)) await this.#patchesOf(entry);
    return EMPTY;
  }

  /** Where a folder has no kustomization, Flux applies those of the `plain` manifests that are under it. */
  async applyFlux(
    { object, folder, variables }: FluxOverlay,
    plain: readonly KubeObject[],
  ): Promise<KubeObject[]> {
    let build = await this.#included(folder, EMPTY);
    if (!KUSTOMIZATION_NAMES.some((name) => this.used.has(resolve(folder, name)))) {
      const objects = plain.filter(({ field }) => resolve(field.file).startsWith(resolve(folder) + sep));
      for (const { field } of objects) this.used.add(resolve(field.file));
      build = { objects, isPatched: false };
    }
    const { objects } = await this.#changed(build, object.field.get("spec"), folder);
    const overlay = `${object.name} in ${dirname(object.field.file)}`;
    return objects.map((one) => ({
      ...one,
      scope: [...object.scope, object.name, ...one.scope],
      overlay,
      variables,
    }));
  }

  /** A component starts from the objects of the kustomization that includes it. */
  async #build(file: string, start: KustomizeBuild): Promise<KustomizeBuild> {
    const known = start === EMPTY ? this.#builds.get(resolve(file)) : undefined;
    if (known) return known;
    const [kustomization] = await this.#read(file);
    if (!kustomization || this.#open.has(resolve(file))) return start;
    this.#open.add(resolve(file));
    let build = start;
    for (const entry of [...kustomization.get("bases").items(), ...kustomization.get("resources").items()]) {
      const { objects, isPatched } = await this.#included(join(dirname(file), nameIn(entry) ?? ""), EMPTY);
      const nested = objects.map((object) => ({ ...object, scope: [nameIn(entry) ?? "", ...object.scope] }));
      if (build.objects.length + nested.length > LIMITS.kustomizeObjects) {
        this.#skip(entry, `It builds over ${LIMITS.kustomizeObjects} objects that declare infrastructure.`);
      } else build = { objects: [...build.objects, ...nested], isPatched: build.isPatched || isPatched };
    }
    build = await this.#changed(build, kustomization, dirname(file));
    for (const replacement of kustomization.get("replacements").items()) {
      const targets = replacement.get("targets").items();
      if (targets.some((target) => isClusterKind(target.get("select", "kind")))) {
        this.#skip(replacement, "Replacements are not applied, so the cluster is judged without this one.");
      }
    }
    this.#open.delete(resolve(file));
    if (start === EMPTY) this.#builds.set(resolve(file), build);
    return build;
  }

  /** Applies the components and patches of a kustomization, or of a Flux Kustomization's spec. */
  async #changed(start: KustomizeBuild, settings: Field, folder: string): Promise<KustomizeBuild> {
    let build = start;
    for (const entry of settings.get("components").items()) {
      build = await this.#included(join(folder, nameIn(entry) ?? ""), build);
    }
    for (const entry of patchEntries(settings)) {
      for (const patch of await this.#patchesOf(entry)) build = this.#patched(build, patch, entry);
    }
    return build;
  }

  async #included(path: string, start: KustomizeBuild): Promise<KustomizeBuild> {
    for (const file of KUSTOMIZATION_NAMES.map((name) => join(path, name))) {
      if ((await this.#read(file)).length === 0) continue;
      // In a cycle, one of the two must still count as outermost.
      if (!this.#open.has(resolve(file))) this.used.add(resolve(file));
      return this.#build(file, start);
    }
    this.used.add(resolve(path));
    const documents = await this.#read(path, this.#isWanted);
    return {
      ...start,
      objects: [...start.objects, ...documents.flatMap((document) => objectsIn(document, []))],
    };
  }

  async #patchesOf(entry: Field): Promise<Field[]> {
    const inline = nameIn(entry)?.includes("\n") ? entry : entry.get("patch");
    if (inline.present)
      return this.#reported(parseEmbedded(inline), isClusterKind(entry.get("target", "kind")));
    const path = join(dirname(entry.file), nameIn(entry.get("path").or(entry)) ?? "");
    this.used.add(resolve(path));
    return this.#read(path);
  }

  #patched(build: KustomizeBuild, patch: Field, entry: Field): KustomizeBuild {
    const target = entry.get("target");
    const kind = target.present ? target.get("kind") : patch.get("kind");
    const matches = (object: KubeObject): boolean =>
      target.present
        ? isSelected(object, target)
        : object.kind === kind.value && object.name === nameIn(patch.get("metadata", "name"));
    if (!build.objects.some(matches)) {
      if (isClusterKind(kind))
        this.#skip(entry, "What this patch changes is not in the files, so it is not checked.");
      return build;
    }
    const objects = build.objects.flatMap((object) => {
      if (!matches(object)) return object;
      return patch.get("$patch").value === "delete"
        ? []
        : { ...object, field: withPatch(object.field, patch) };
    });
    return { objects, isPatched: true };
  }

  /** Nothing for a remote or missing file, or one that is not wanted. A broken input is reported by its own reader. */
  #read(file: string, isWanted?: (text: string) => boolean): Promise<Field[]> {
    const load = async (): Promise<Field[]> => {
      const text = await fileSource(file, true).text();
      return isWanted?.(text) === false ? [] : parseDocuments(text, file);
    };
    const key = `${resolve(file)} ${isWanted !== undefined}`;
    const documents = this.#documents.get(key) ?? this.#reported(load(), false);
    this.#documents.set(key, documents);
    return documents;
  }

  async #reported(documents: Promise<Field[]>, isReported: boolean): Promise<Field[]> {
    try {
      return await documents;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (isReported) this.unread.push(unreadFrom(error));
      return [];
    }
  }

  #skip(entry: Field, cause: string): void {
    const remedy = `Check what Kustomize builds: kustomize build ${shellQuoted(dirname(entry.file))} | weir check -`;
    this.unread.push(unread("kustomization", entry, cause, remedy));
  }
}

/** In the order in which Kustomize applies them. */
function patchEntries(kustomization: Field): Field[] {
  return ["patchesStrategicMerge", "patches", "patchesJson6902"].flatMap((key) =>
    kustomization.get(key).items(),
  );
}

function isClusterKind(kind: Field): boolean {
  return CLUSTER_KIND.test(nameIn(kind) ?? "");
}

function isSelected({ kind, type, name, field }: KubeObject, target: Field): boolean {
  const matches = (key: string, value: string): boolean => {
    const pattern = nameIn(target.get(key));
    // Kustomize takes a regular expression. Only alternatives and `.*` are read, which cannot run for long.
    return (
      pattern === undefined ||
      pattern
        .replace(/[\\^()]|\$$/g, "")
        .split("|")
        .some((one) => matchesWildcard(value, one.split(/\.[*+]/)))
    );
  };
  const selects = (key: string, map: string): boolean =>
    (nameIn(target.get(key))?.split(",") ?? []).every((requirement) => {
      const [label = "", operator, value] = requirement.trim().split(/\s*(!=|==?)\s*/);
      const given = nameIn(field.get("metadata", map, label));
      return operator === undefined ? given !== undefined : (given === value) === (operator !== "!=");
    });
  return (
    matches("kind", kind) &&
    matches("group", type.slice(kind.length + 1)) &&
    matches("name", name) &&
    selects("labelSelector", "labels") &&
    selects("annotationSelector", "annotations")
  );
}

function matchesWildcard(text: string, parts: readonly string[]): boolean {
  if (parts.length === 1) return text === parts[0];
  return (
    text.startsWith(parts[0] ?? "") &&
    text.endsWith(parts.at(-1) ?? "") &&
    parts.every((part) => text.includes(part))
  );
}

/** Kustomize has no schema for custom resources, so a strategic merge replaces lists, as a merge patch does. */
function withPatch(object: Field, patch: Field): Field {
  return Array.isArray(patch.value) ? patch.items().reduce(withOperation, object) : mergedSpec(object, patch);
}

/** With a `target`, a patch's own kind and name are dummies. */
function mergedSpec(object: Field, patch: Field): Field {
  const paths = [["spec"], ["metadata", "labels"], ["metadata", "annotations"]];
  return paths.reduce((merged, path) => {
    const change = patch.get(...path);
    return change.present ? setAt(merged, path, mergePatch(object.get(...path), change)) : merged;
  }, object);
}

function withOperation(object: Field, operation: Field): Field {
  const op = operation.get("op").value;
  const path = pointerIn(operation.get("path"));
  if (op === "add" || op === "replace") return setAt(object, path, operation.get("value"), op === "add");
  if (op === "remove") return setAt(object, path, undefined);
  if (op !== "copy" && op !== "move") return object;
  const from = pointerIn(operation.get("from"));
  const value = object.get(...from.map((step) => (/^\d+$/.test(step) ? Number(step) : step)));
  return setAt(op === "move" ? setAt(object, from, undefined) : object, path, value, true);
}

/** The steps of a JSON pointer (RFC 6901). */
export function pointerIn(field: Field): string[] {
  const steps = (nameIn(field) ?? "").split("/").slice(1, LIMITS.nesting);
  return steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}
