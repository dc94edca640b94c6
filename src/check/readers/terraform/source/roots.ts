// Finds the root modules among the files being checked, and the environments of each.

import { basename, dirname, join, normalize, resolve } from "node:path";
import type { InputFile } from "../../../input/sources.ts";
import type { Configuration, ModuleLoader, VariablesFile } from "./configuration.ts";
import { assignToModules, type Environment, environmentsOf, stemOf } from "./environments.ts";
import { isAutoLoaded, isConfigurationFile, isVariablesFile } from "./file-names.ts";
import { type FileTree, filesUnder } from "./files.ts";
import { moduleCallOf } from "./module-call.ts";
import { isClusterSetting } from "./root.ts";
import type { AppliedUnit } from "./units.ts";

export interface RootModule {
  readonly configuration: Configuration;
  readonly environments: readonly Environment[];
}

export interface FoundRoots {
  readonly roots: readonly RootModule[];
  /** The tfvars files that belong to no module, and were named or plainly size a cluster. */
  readonly strays: readonly VariablesFile[];
}

/** `varFiles`, if there are any, make the one environment of every root. */
export function findRoots(
  sources: readonly InputFile[],
  loader: ModuleLoader,
  varFiles: readonly VariablesFile[],
  units: readonly AppliedUnit[],
): FoundRoots {
  const { tree } = loader;
  const folders = new Set(sources.flatMap((source) => moduleFolderOf(source, tree) ?? []));
  const modules = [...folders].flatMap((folder) => loader.load(folder) ?? []);
  const unitRoots = units.map((unit) => rootOfUnit(unit, loader, varFiles));
  const applied = new Set(unitRoots.map(({ configuration }) => configuration));
  const uncalled = new Set(uncalledAmong(modules, loader).filter((module) => !applied.has(module)));
  const usedByUnits = new Set(
    units.flatMap(({ unit }) => [...unit.uses, ...unit.varFiles.map((path) => resolve(path))]),
  );
  const unitFolders = new Set(units.map(({ unit }) => resolve(unit.folder)));
  const isForUnit = (path: string): boolean =>
    usedByUnits.has(resolve(path)) || (isAutoLoaded(path) && unitFolders.has(resolve(dirname(path))));
  const paths = varFiles.length > 0 ? [] : variablesPaths(sources, tree);
  const files = paths.filter((path) => !isForUnit(path)).map((path) => loader.loadVariables(path));
  const assigned = assignToModules(files, modules, uncalled);
  const roots = modules.flatMap((configuration): RootModule[] => {
    const automatic = automaticFiles(configuration.folder, loader);
    const own = assigned.get(configuration) ?? [];
    // A module that others call may also be applied by itself, if it has values and a provider or a backend.
    const standsAlone =
      (applied.has(configuration) ? 0 : automatic.length) + own.length > 0 && configuration.isApplied;
    if (!uncalled.has(configuration) && !standsAlone) return [];
    const last = varFiles.at(-1);
    if (!last) return [{ configuration, environments: environmentsOf(automatic, own) }];
    const name = isAutoLoaded(last.path) ? basename(dirname(resolve(last.path))) : stemOf(last.path);
    return [{ configuration, environments: [{ name, files: [...automatic, ...varFiles] }] }];
  });
  const owned = new Set([...assigned.values()].flat());
  const named = new Set(sources.filter(({ inFolder }) => !inFolder).map(({ file }) => file));
  const isStray = (file: VariablesFile): boolean =>
    (named.has(file.path) ? file.attributes.size > 0 : [...file.attributes.keys()].some(isClusterSetting)) &&
    !owned.has(file) &&
    !folders.has(normalize(dirname(file.path)));
  return { roots: [...roots, ...unitRoots], strays: files.filter(isStray) };
}

/** Terragrunt copies the unit's files over the module's, so Terraform loads the tfvars files of both. */
function rootOfUnit(
  { unit, called }: AppliedUnit,
  loader: ModuleLoader,
  varFiles: readonly VariablesFile[],
): RootModule {
  const { configuration, uncertainty } = called;
  const folders = [...(configuration.isStandIn ? [] : [configuration.folder]), unit.folder];
  const files = [
    ...folders.flatMap((folder) => automaticFiles(folder, loader)),
    ...unit.varFiles.map((path) => loader.loadVariables(path)),
    ...varFiles,
  ];
  const name = unit.folder === "." ? undefined : unit.folder;
  return { configuration, environments: [{ name, files, unit, uncertainty }] };
}

/** A tfvars file that is named by itself brings in the module above it. */
function moduleFolderOf({ file, inFolder }: InputFile, tree: FileTree): string | undefined {
  if (isConfigurationFile(file)) return normalize(dirname(file));
  if (inFolder || !isVariablesFile(file)) return undefined;
  for (let folder = dirname(file); ; folder = join(folder, "..")) {
    if (tree.names(folder).some(isConfigurationFile)) return normalize(folder);
    if (resolve(folder) === process.cwd() || resolve(folder) === resolve(folder, "..")) return undefined;
  }
}

function uncalledAmong(modules: readonly Configuration[], loader: ModuleLoader): Configuration[] {
  const calleesOf = (module: Configuration): Configuration[] =>
    [...module.blocks("module").values()].flatMap(
      (call) => module.guarded(() => loader.find(moduleCallOf(call), module.folder))?.configuration ?? [],
    );
  const called = new Set(modules.flatMap(calleesOf));
  const uncalled = modules.filter((module) => !called.has(module));
  const reached = new Set(uncalled);
  for (const module of reached) for (const callee of calleesOf(module)) reached.add(callee);
  // What is left is in a cycle of calls. It is read too, so that the cycle is reported.
  return [...uncalled, ...modules.filter((module) => !reached.has(module))];
}

/** A .tf file that is named by itself brings in the tfvars files around it. */
function variablesPaths(sources: readonly InputFile[], tree: FileTree): string[] {
  const named = sources.filter(({ file, inFolder }) => !inFolder && isConfigurationFile(file));
  const nearby = [...new Set(named.map(({ file }) => normalize(dirname(file))))].flatMap((folder) => {
    const files = filesUnder(tree, folder);
    const modules = new Set(files.filter(isConfigurationFile).map(dirname));
    return files.filter((file) => dirname(file) === folder || !modules.has(dirname(file)));
  });
  const paths = [...sources.map(({ file }) => file), ...nearby].filter(isVariablesFile);
  return [...new Map(paths.toReversed().map((path) => [resolve(path), path])).values()].reverse();
}

/** In Terraform's order: terraform.tfvars, and then the .auto files by name. */
function automaticFiles(folder: string, loader: ModuleLoader): VariablesFile[] {
  return loader.tree
    .names(folder)
    .filter(isAutoLoaded)
    .sort((a, b) => Number(a.includes(".auto.")) - Number(b.includes(".auto.")))
    .map((name) => loader.loadVariables(join(folder, name)));
}
