// Works out which tfvars files belong to which root module, and how they make up environments. Repositories keep
// this in a Makefile or a pipeline, so it is inferred from where the files are and what they set.

import { basename, dirname, resolve, sep } from "node:path";
import { addTo } from "../../../../model/collections.ts";
import type { Configuration, VariablesFile } from "./configuration.ts";
import { isAutoLoaded, SHARED_NAME } from "./file-names.ts";
import { isWithin } from "./files.ts";
import type { Unit } from "./terragrunt.ts";

export interface Environment {
  /** Undefined if the root has just the one set of values. */
  readonly name: string | undefined;
  /** Later files win. */
  readonly files: readonly VariablesFile[];
  /** The Terragrunt unit that makes this environment. */
  readonly unit?: Unit;
  /** Why the root may not be the module that the unit applies. */
  readonly uncertainty?: string | undefined;
}

/** Shares out the files that Terraform does not load by itself. */
export function assignToModules(
  files: readonly VariablesFile[],
  modules: readonly Configuration[],
  uncalled: ReadonlySet<Configuration>,
): Map<Configuration, VariablesFile[]> {
  const byFolder = new Map(modules.map((module) => [resolve(module.folder), module]));
  const byVariable = new Map<string, Configuration[]>();
  for (const root of uncalled) {
    for (const name of root.blocks("variable").keys()) addTo(byVariable, name, root);
  }
  const ownersOf = (file: VariablesFile): Configuration[] => {
    const folder = resolve(dirname(file.path));
    const beside = byFolder.get(folder);
    // One that sets none of the module's variables holds something else, such as a backend's settings.
    if (beside)
      return !isAutoLoaded(file.path) && (file.error || declaredIn(beside, file) > 0) ? [beside] : [];
    const [above] = ancestorsOf(folder).flatMap((one) => byFolder.get(one) ?? []);
    return above && (file.error || fits(above, file)) ? [above] : distantOwners(file, byVariable);
  };
  const assigned = new Map<Configuration, VariablesFile[]>();
  for (const file of files) for (const module of ownersOf(file)) addTo(assigned, module, file);
  return assigned;
}

function ancestorsOf(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];
}

function namesIn({ attributes }: VariablesFile): string[] {
  return [...attributes.keys()];
}

function declaredIn(root: Configuration, file: VariablesFile): number {
  return namesIn(file).filter((name) => root.blocks("variable").has(name)).length;
}

/** The root declares most of what the file sets, or the file sets most of what the root requires. */
function fits(root: Configuration, file: VariablesFile): boolean {
  const declared = declaredIn(root, file);
  if (declared === 0 || declared * 2 >= namesIn(file).length) return declared > 0;
  const required = [...root.blocks("variable")].filter(([, block]) =>
    root.guarded(() => !block.body.attributes.has("default")),
  );
  return required.filter(([name]) => file.attributes.has(name)).length * 2 > required.length;
}

/** For layouts such as components/aks with environments/aks/prod.tfvars, or with environments/prod.tfvars. */
function distantOwners(
  file: VariablesFile,
  byVariable: ReadonlyMap<string, Configuration[]>,
): Configuration[] {
  const path = resolve(file.path).split(sep);
  const candidates = [...new Set(namesIn(file).flatMap((name) => byVariable.get(name) ?? []))].map((root) => {
    const folders = resolve(root.folder).split(sep);
    const mismatch = folders.findIndex((name, at) => name !== path[at]);
    const shared = mismatch < 0 ? folders.length : mismatch;
    const words = [...path.slice(shared, -1), ...stemOf(file.path).split(".")];
    return { root, shared, isNamed: shared < folders.length && words.includes(folders.at(-1) ?? "") };
  });
  const nearest = candidates.reduce((most, { shared }) => Math.max(most, shared), 0);
  const near = candidates.filter(({ shared }) => shared === nearest);
  const named = near.filter(({ isNamed }) => isNamed);
  return (named.length > 0 ? named : near.filter(({ root }) => fits(root, file))).map(({ root }) => root);
}

/** `automatic` are the files that Terraform loads by itself, and `own` the others that belong to the root. */
export function environmentsOf(
  automatic: readonly VariablesFile[],
  own: readonly VariablesFile[],
): Environment[] {
  const isShared = (file: VariablesFile): boolean =>
    SHARED_NAME.test(stemOf(file.path)) && own.some((other) => other !== file && covers(file, other));
  const shared = own.filter(isShared);
  const groups = groupByEnvironment(own.filter((file) => !shared.includes(file)));
  if (groups.length === 0) return [{ name: undefined, files: [...automatic, ...shared] }];
  const names = shortestNames(groups.map(({ path }) => resolve(path)));
  return groups.map(({ files }, index) => ({
    name: names[index],
    files: [...automatic, ...shared.filter((one) => files.some((file) => covers(one, file))), ...files],
  }));
}

/** A shared file applies to the environments in its own folder and below. */
function covers(shared: VariablesFile, file: VariablesFile): boolean {
  const folder = resolve(dirname(shared.path));
  return (
    isWithin(folder, resolve(file.path)) &&
    (folder !== resolve(dirname(file.path)) || !SHARED_NAME.test(stemOf(file.path)))
  );
}

/** One file is one environment, except where prod/aks.tfvars and prod/network.tfvars also exist in dev/. */
function groupByEnvironment(files: readonly VariablesFile[]): { path: string; files: VariablesFile[] }[] {
  const byFolder = new Map<string, VariablesFile[]>();
  const byName = new Map<string, VariablesFile[]>();
  for (const file of files) {
    addTo(byFolder, dirname(file.path), file);
    addTo(byName, basename(file.path), file);
  }
  return [...byFolder].flatMap(([folder, together]) => {
    const names = together.flatMap(namesIn);
    const existsElsewhere = (file: VariablesFile): boolean =>
      (byName.get(basename(file.path))?.length ?? 0) > 1;
    const areParts =
      new Set(names).size === names.length &&
      together.some((file) => isAutoLoaded(file.path) || (together.length > 1 && existsElsewhere(file)));
    return areParts
      ? [{ path: folder, files: together }]
      : together.map((file) => ({ path: `${folder}${sep}${stemOf(file.path)}`, files: [file] }));
  });
}

/** For each path, the fewest trailing parts that tell it from the others, less the parts that all of them have. */
function shortestNames(paths: readonly string[]): string[] {
  const whole = paths.map((path) => path.split(sep));
  const everywhere = new Set(whole[0]?.filter((part) => whole.every((parts) => parts.includes(part))));
  const telling = whole.map((parts) => parts.filter((part) => !everywhere.has(part)));
  const tailsOf = (parts: readonly string[]): string[] =>
    parts.map((_, at) => parts.slice(-at - 1).join("/"));
  const owners = new Map<string, number[]>();
  for (const [index, parts] of telling.entries())
    for (const tail of tailsOf(parts)) addTo(owners, tail, index);
  return telling.map((parts, index) => {
    const tails = tailsOf(parts);
    return (
      tails.find((tail) => owners.get(tail)?.length === 1) ?? tails.at(-1) ?? basename(paths[index] ?? "")
    );
  });
}

export function stemOf(path: string): string {
  return basename(path).replace(/(\.auto)?\.tfvars(\.json)?$|\.json$/, "");
}
