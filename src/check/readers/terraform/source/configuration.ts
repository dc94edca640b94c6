// Loads the files of a module, and finds the modules that it calls.

import { join, resolve } from "node:path";
import { addTo } from "../../../../model/collections.ts";
import { InputError } from "../../../../runtime/input-error.ts";
import { decodeText } from "../../../../runtime/text-file.ts";
import { parseJsonConfiguration, parseJsonVariables } from "../hcl/json-syntax.ts";
import { parseHcl } from "../hcl/parse.ts";
import { placeOf, type SourceFile } from "../hcl/position.ts";
import type { Attribute, Body, HclBlock } from "../hcl/syntax.ts";
import { LimitExceeded } from "../hcl/values.ts";
import type { Checkouts } from "./checkouts.ts";
import { isConfigurationFile } from "./file-names.ts";
import type { FileTree } from "./files.ts";
import { isLocalSource, type ModuleCall, moduleCallOf, sourceOf } from "./module-call.ts";
import { standInFor } from "./registry-modules.ts";

export interface VariablesFile {
  readonly path: string;
  readonly attributes: ReadonlyMap<string, Attribute>;
  /** Why it cannot be read. */
  readonly error?: InputError;
  /** It is taken to set nothing, since such files hold secrets and seldom sizes. */
  readonly isEncrypted?: boolean;
}

export interface CalledModule {
  readonly configuration: Configuration;
  /** Why it may not be the module that is meant. */
  readonly uncertainty?: string | undefined;
}

const ENCRYPTED_OPENINGS = [
  decodeText(Buffer.from("\0GITCRYP")),
  "$ANSIBLE_VAULT",
  "-----BEGIN ",
  "age-encryption",
];

/** The blocks of one folder's files. */
export class Configuration {
  readonly folder: string;
  /** A module with any of these is not evaluated, since a missing part could cause a false finding. */
  readonly errors: InputError[] = [];
  /** It only stands in for a registry module, so it declares no variables and has few of the outputs. */
  readonly isStandIn: boolean;
  /** Blocks that repeat an earlier one's address. */
  readonly duplicates: HclBlock[] = [];
  readonly #named = new Map<string, Map<string, HclBlock>>();
  readonly #unnamed = new Map<string, HclBlock[]>();
  #locals: Map<string, Attribute> | undefined;

  constructor(folder: string, isStandIn = false) {
    this.folder = folder;
    this.isStandIn = isStandIn;
  }

  /** By their labels, joined with a dot. */
  blocks(
    type: "resource" | "data" | "module" | "variable" | "output" | "provider",
  ): ReadonlyMap<string, HclBlock> {
    return this.#named.get(type) ?? new Map();
  }

  local(name: string): Attribute | undefined {
    this.#locals ??= new Map(this.#unnamed.get("locals")?.flatMap(({ body }) => [...body.attributes]));
    return this.#locals.get(name);
  }

  /** The blocks inside `terraform { }`, such as `backend` and `required_providers`. */
  settings(type: string): HclBlock[] {
    const blocks = this.#unnamed.get("terraform") ?? [];
    return blocks.flatMap(({ body }) => body.blocks).filter((block) => block.type === type);
  }

  /** Whether it has a provider block or a backend, as a module that is only ever called should not. */
  get isApplied(): boolean {
    return this.#named.has("provider") || this.guarded(() => this.settings("backend").length > 0) === true;
  }

  /** For a look into its blocks outside evaluation. Some syntax errors show only then. */
  guarded<T>(look: () => T): T | undefined {
    try {
      return look();
    } catch (error) {
      this.errors.push(asInputError(error, this.folder));
      return undefined;
    }
  }

  add({ blocks }: Body, isOverride: boolean): void {
    for (const block of blocks) {
      if (block.labels.length === 0) {
        addTo(this.#unnamed, block.type, block);
        continue;
      }
      const named = this.#named.get(block.type) ?? new Map<string, HclBlock>();
      this.#named.set(block.type, named);
      const name = block.labels.join(".");
      const earlier = named.get(name);
      if (earlier && !isOverride) this.duplicates.push(block);
      else named.set(name, earlier ? overridden(earlier, block) : block);
    }
  }
}

/** An override file replaces arguments one by one, and nested blocks by their type. */
function overridden(base: HclBlock, override: HclBlock): HclBlock {
  const typeOf = ({ type, labels }: HclBlock): string | undefined => (type === "dynamic" ? labels[0] : type);
  const replaced = new Set(override.body.blocks.map(typeOf));
  const body = {
    attributes: new Map([...base.body.attributes, ...override.body.attributes]),
    blocks: [...base.body.blocks.filter((block) => !replaced.has(typeOf(block))), ...override.body.blocks],
  };
  return { type: base.type, labels: base.labels, at: base.at, body };
}

/** Parses each folder once, however many roots and environments use it. */
export class ModuleLoader {
  readonly tree: FileTree;
  readonly checkouts: Checkouts;
  filesRead = 0;
  readonly #terragrunt = new Map<string, Body>();
  readonly #variables = new Map<string, VariablesFile>();
  readonly #configurations = new Map<string, Configuration>();
  readonly #manifests = new Map<string, ReadonlyMap<string, InstalledModule>>();

  constructor(tree: FileTree, checkouts: Checkouts) {
    this.tree = tree;
    this.checkouts = checkouts;
  }

  /** Undefined if the folder has no configuration files. */
  load(folder: string): Configuration | undefined {
    const known = this.#configurations.get(resolve(folder));
    if (known) return known;
    const all = this.tree.names(folder).filter(isConfigurationFile);
    // OpenTofu reads main.tofu in place of main.tf.
    const shadowed = new Set(all.filter((name) => name.includes(".tofu")).map(withTfExtension));
    const names = all.filter((name) => !shadowed.has(name));
    if (names.length === 0) return undefined;
    const configuration = new Configuration(folder);
    this.#configurations.set(resolve(folder), configuration);
    const role = /(^|[\\/])\.terraform[\\/]/.test(folder) ? "external" : "configuration";
    for (const name of names.toSorted((a, b) => Number(isOverrideFile(a)) - Number(isOverrideFile(b)))) {
      const file = { path: join(folder, name), role } as const;
      this.filesRead++;
      try {
        configuration.add(parseConfiguration(this.tree.read(file.path), file), isOverrideFile(name));
      } catch (error) {
        configuration.errors.push(asInputError(error, file.path));
      }
    }
    return configuration;
  }

  loadVariables(path: string): VariablesFile {
    let file = this.#variables.get(resolve(path));
    if (file) return file;
    try {
      const text = this.tree.read(path);
      const isEncrypted = ENCRYPTED_OPENINGS.some((opening) => text.startsWith(opening));
      file = { path, isEncrypted, attributes: isEncrypted ? new Map() : parseVariables(text, path) };
    } catch (error) {
      file = { path, attributes: new Map(), error: asInputError(error, path) };
    }
    this.filesRead++;
    this.#variables.set(resolve(path), file);
    return file;
  }

  /** Throws an InputError if it cannot be read. */
  loadTerragrunt(path: string): Body {
    let body = this.#terragrunt.get(resolve(path));
    if (!body) {
      const [text, file] = [this.tree.read(path), { path, role: "data" } as const];
      body = path.endsWith(".json") ? parseJsonConfiguration(text, file) : parseHcl(text, file);
      this.#terragrunt.set(resolve(path), body);
      this.filesRead++;
    }
    return body;
  }

  encryptedFiles(): VariablesFile[] {
    return [...this.#variables.values()].filter(({ isEncrypted }) => isEncrypted);
  }

  /** Of all that it has loaded. */
  errors(): InputError[] {
    return [
      ...[...this.#configurations.values()].flatMap(({ errors }) => errors),
      ...[...this.#variables.values()].flatMap(({ error }) => error ?? []),
    ];
  }

  /** `key` is the names of the calls that lead from the root to this one, joined with dots. */
  calledBy(
    call: HclBlock,
    caller: Configuration,
    root: Configuration,
    key: string,
  ): CalledModule | undefined {
    const source = sourceOf(call);
    const installed = this.#manifestOf(root).get(key);
    const isCurrent = installed && packageOf(installed.Source) === packageOf(source);
    const configuration = isCurrent && !isLocalSource(source) && this.load(join(root.folder, installed.Dir));
    return configuration ? { configuration } : this.find(moduleCallOf(call), caller.folder);
  }

  /** Finds a module that `init` has not downloaded. */
  find(call: ModuleCall, callerFolder: string): CalledModule | undefined {
    const isLocal = isLocalSource(call.source);
    const certain = isLocal ? this.load(join(callerFolder, call.source)) : this.#standIn(call);
    if (certain || isLocal) return certain && { configuration: certain };
    const checkedOut = this.checkouts.find(call.source, call.version);
    // A wrapper often has the same name as the module that it calls.
    if (!checkedOut || resolve(checkedOut.folder) === resolve(callerFolder)) return undefined;
    const configuration = this.load(checkedOut.folder);
    return configuration && { configuration, uncertainty: checkedOut.uncertainty };
  }

  #standIn(call: ModuleCall): Configuration | undefined {
    const text = standInFor(call);
    if (text === undefined) return undefined;
    const configuration = this.#configurations.get(text) ?? new Configuration(".", true);
    if (!this.#configurations.has(text))
      configuration.add(parseHcl(text, { path: "", role: "external" }), false);
    this.#configurations.set(text, configuration);
    return configuration;
  }

  /** What `init` recorded. A manifest that cannot be read is as good as none. */
  #manifestOf({ folder }: Configuration): ReadonlyMap<string, InstalledModule> {
    let manifest = this.#manifests.get(folder);
    if (!manifest) {
      try {
        const { Modules } = JSON.parse(this.tree.read(join(folder, ".terraform", "modules", "modules.json")));
        manifest = new Map(
          Modules.filter(isInstalledModule).map((module: InstalledModule) => [module.Key, module]),
        );
      } catch {
        manifest = new Map();
      }
      this.#manifests.set(folder, manifest);
    }
    return manifest;
  }
}

interface InstalledModule {
  readonly Key: string;
  readonly Source: string;
  readonly Dir: string;
}

function isInstalledModule({ Key, Source, Dir }: Record<string, unknown>): boolean {
  return [Key, Source, Dir].every((field) => typeof field === "string");
}

/** `init` records a source in its full form, so only the last name in it and the revision can be compared. */
function packageOf(source: string): string {
  const [address = "", query = ""] = source.toLowerCase().split("?");
  const name = address
    .replace(/\/+$/, "")
    .replace(/\.git$/, "")
    .split("/")
    .at(-1);
  return `${name} ${new URLSearchParams(query).get("ref")}`;
}

function withTfExtension(name: string): string {
  return name.replace(/\.tofu(\.json)?$/, ".tf$1");
}

function isOverrideFile(name: string): boolean {
  return /(^|_)override\.(tf|tofu)(\.json)?$/.test(name);
}

function parseConfiguration(text: string, file: SourceFile): Body {
  if (file.path.endsWith(".json")) return parseJsonConfiguration(text, file);
  const body = parseHcl(text, file);
  const [stray] = body.attributes.values();
  if (!stray) return body;
  const remedy = "Move it into a block, or into a .tfvars file.";
  throw new InputError("An argument stands outside any block.", remedy, placeOf(stray.at));
}

export function parseVariables(text: string, path: string): Body["attributes"] {
  const isJson = path.endsWith(".json") || text.trimStart().startsWith("{");
  return (isJson ? parseJsonVariables : parseHcl)(text.replace(/^\uFEFF/, ""), { path, role: "data" })
    .attributes;
}

/** Rethrows what is not the input's fault. */
export function asInputError(error: unknown, file: string): InputError {
  if (error instanceof InputError) return error;
  if (!(error instanceof LimitExceeded)) throw error;
  const place = error.at && error.at.file.path !== "" ? placeOf(error.at) : { file };
  return new InputError(error.reason, error.remedy, place);
}
