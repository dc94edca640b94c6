// Evaluates a Terragrunt unit: the module that its terragrunt.hcl applies, and the values that it gives to it.

import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { Unknown } from "../../../known.ts";
import { Evaluator, type Scope } from "../hcl/evaluate.ts";
import { type FileAccess, type FunctionTable, fail, taking } from "../hcl/functions/function.ts";
import { FUNCTIONS } from "../hcl/functions/index.ts";
import type { Position } from "../hcl/position.ts";
import type { Attribute, Body, HclBlock } from "../hcl/syntax.ts";
import {
  asItems,
  asString,
  isMapping,
  isSequence,
  NULL,
  object,
  string,
  tuple,
  UnknownOperand,
  unknown,
  type Value,
} from "../hcl/values.ts";
import type { ModuleLoader } from "./configuration.ts";
import { fileAccess, inFormOf } from "./files.ts";
import {
  EvaluationCache,
  type GivenValues,
  namespace,
  orUnknown,
  UnknownReference,
  undeclared,
  unknownAt,
} from "./references.ts";

export interface Unit {
  readonly folder: string;
  /** Of its `source`, or else of its file. */
  readonly at: Position;
  /** Null if the module is the unit's own folder. */
  readonly source: Value;
  readonly inputs: Value;
  /** The tfvars files that `extra_arguments` passes, in order. */
  readonly varFiles: readonly string[];
  /** The texts that its `generate` blocks write, where they are known. */
  readonly generated: readonly string[];
  /** The absolute paths of the files that it includes or reads as configuration. */
  readonly uses: ReadonlySet<string>;
  /** The names that it asked `get_env` for. */
  readonly environmentVariables: ReadonlySet<string>;
}

export interface UnitContext {
  readonly loader: ModuleLoader;
  /** The folders being checked. */
  readonly folders: readonly string[];
  readonly given: ReadonlyMap<string, string>;
}

/** One file, as it is evaluated for one unit. */
interface ConfigFile {
  readonly path: string;
  readonly body: Body;
  /** What `get_terragrunt_dir` gives. For an included file, it is the folder of the file that includes it. */
  readonly folder: string;
  readonly isIncluded: boolean;
  readonly files: FileAccess;
  readonly results: EvaluationCache;
}

interface Include {
  /** Empty if the block has no label. */
  readonly name: string;
  readonly file: ConfigFile;
  readonly strategy: string;
}

const NO_INPUTS = object([]);
const RUN_TIME_FUNCTIONS = ["run_cmd", "sops_decrypt_file", "get_terraform_command", "get_working_dir"];

/** Throws an InputError for a syntax error, and LimitExceeded for a cycle. */
export function readUnit(path: string, context: UnitContext): Unit {
  return new UnitReader(path, context).read();
}

class UnitReader {
  readonly #context: UnitContext;
  readonly #evaluator: Evaluator;
  readonly #given: GivenValues;
  readonly #unit: ConfigFile;
  readonly #configs = new EvaluationCache();
  readonly #uses = new Set<string>();
  readonly #environmentVariables = new Set<string>();
  /** The file whose expression is being evaluated, since most of Terragrunt's functions depend on it. */
  #current: ConfigFile;

  constructor(path: string, context: UnitContext) {
    this.#context = context;
    const files: FileAccess = {
      read: (one) => this.#current.files.read(one),
      list: (one) => this.#current.files.list(one),
      namesBetween: (before, after) => this.#current.files.namesBetween(before, after),
      absolute: (one) => this.#current.files.absolute(one),
    };
    this.#evaluator = new Evaluator(files, new Map([...FUNCTIONS, ...Object.entries(this.#functions())]));
    this.#given = { texts: context.given, evaluate: (one) => this.#evaluator.evaluate(one, undeclared) };
    this.#unit = this.#open(path, dirname(path), false);
    this.#current = this.#unit;
    this.#uses.clear();
  }

  read(): Unit {
    const unit = this.#unit;
    const top = { file: { path: unit.path, role: "data" }, line: 1 } as const;
    const common = {
      folder: unit.folder,
      uses: this.#uses,
      environmentVariables: this.#environmentVariables,
    };
    const read = orUnknown(top, (): Unit => {
      const merged = this.#includes(unit).filter(({ strategy }) => strategy !== "no_merge");
      const files = [...merged.map(({ file }) => file), unit];
      const generated = files.flatMap((file) =>
        blocksOf(file.body, "generate").map(({ body }) =>
          this.#evaluate(file, body.attributes.get("contents")),
        ),
      );
      const settings = files.flatMap((file) =>
        blocksOf(file.body, "terraform").map(({ body }) => ({ file, body })),
      );
      const last = settings.findLast(({ body }) => body.attributes.has("source"));
      const source = last?.body.attributes.get("source");
      const extraArguments = new Map(
        settings.flatMap(({ file, body }) =>
          blocksOf(body, "extra_arguments").map((block) => [block.labels[0], { file, block }] as const),
        ),
      );
      return {
        ...common,
        at: last?.file === unit && source ? source.at : top,
        source: last ? this.#evaluate(last.file, source) : NULL,
        inputs: this.#mergedInputs(unit),
        generated: generated.flatMap((text) => (text.kind === "string" ? text.value : [])),
        varFiles: [...extraArguments.values()].flatMap(({ file, block }) => this.#varFilesIn(file, block)),
      };
    });
    return "folder" in read
      ? read
      : { ...common, at: top, source: read, inputs: read, varFiles: [], generated: [] };
  }

  #open(path: string, folder: string, isIncluded: boolean): ConfigFile {
    const { loader, folders } = this.#context;
    this.#uses.add(resolve(path));
    const files = fileAccess(loader.tree, dirname(path), [...folders, folder]);
    return {
      path,
      body: loader.loadTerragrunt(path),
      folder,
      isIncluded,
      files,
      results: new EvaluationCache(),
    };
  }

  #evaluate(file: ConfigFile, attribute: Attribute | undefined, otherwise: Value = NULL): Value {
    if (!attribute) return otherwise;
    const outer = this.#current;
    this.#current = file;
    try {
      return orUnknown(attribute.at, () =>
        this.#evaluator.evaluate(attribute.expression, this.#scopeOf(file)),
      );
    } finally {
      this.#current = outer;
    }
  }

  #scopeOf(file: ConfigFile): Scope {
    return (name) => {
      switch (name) {
        case "local":
          return namespace((local) => this.#local(file, local) ?? undeclared(`local.${local}`));
        case "include": {
          const includes = this.#includes(file);
          const unnamed = includes.find((one) => one.name === "");
          if (unnamed) return this.#exposed(unnamed.file);
          return object(includes.map((one) => [one.name, this.#exposed(one.file)]));
        }
        case "dependency":
          return this.#unit.results.once(name, undefined, () =>
            unknownAt(name, "is read from another unit's state", this.#given),
          );
        case "feature":
          return object(
            [...this.#includes(file).map((one) => one.file), file].flatMap((one) =>
              blocksOf(one.body, "feature").map(({ labels, body }) => [
                labels[0] ?? "",
                object([["value", this.#evaluate(one, body.attributes.get("default"))]]),
              ]),
            ),
          );
        case "values":
          return unknownAt(name, "is given by a Terragrunt stack", this.#given);
        default:
          return undeclared(name);
      }
    };
  }

  #local(file: ConfigFile, name: string): Value | undefined {
    const attribute = localsOf(file).get(name);
    return (
      attribute && file.results.once(`local.${name}`, attribute.at, () => this.#evaluate(file, attribute))
    );
  }

  /** Terragrunt allows one level of includes. */
  #includes(file: ConfigFile): Include[] {
    const blocks = file.isIncluded ? [] : blocksOf(file.body, "include");
    return file.results.once("include", blocks[0]?.at, () =>
      blocks.map(({ labels, body: { attributes } }): Include => {
        const path = this.#existing(file.folder, this.#evaluate(file, attributes.get("path")));
        return {
          name: labels[0] ?? "",
          file: this.#open(path ?? fail("a file that it includes does not exist"), file.folder, true),
          strategy: asString(this.#evaluate(file, attributes.get("merge_strategy"), string("shallow"))),
        };
      }),
    );
  }

  #mergedInputs(file: ConfigFile): Value {
    const { attributes } = file.body;
    return file.results.once("inputs", attributes.get("inputs")?.at, () =>
      this.#includes(file).reduceRight(
        (inputs, { file: included, strategy }) =>
          strategy === "no_merge"
            ? inputs
            : merged(this.#mergedInputs(included), inputs, strategy === "deep"),
        this.#evaluate(file, attributes.get("inputs"), NO_INPUTS),
      ),
    );
  }

  /** A file as `include` and `read_terragrunt_config` show it. */
  #exposed(file: ConfigFile): Value {
    const member = (key: string): Value => {
      if (key === "inputs") return this.#mergedInputs(file);
      if (key === "dependency") return this.#scopeOf(file)(key);
      if (key !== "locals") return unknown(new Unknown(`Terragrunt's ${key} setting is not evaluated`));
      return file.results.once("locals", undefined, () =>
        object([...localsOf(file).keys()].map((name) => [name, this.#local(file, name) ?? NULL])),
      );
    };
    return unknown(new Unknown("a Terragrunt configuration is used as a whole"), { isSet: true, member });
  }

  #varFilesIn(file: ConfigFile, { body: { attributes } }: HclBlock): string[] {
    const listed = (name: string): readonly Value[] =>
      asItems(this.#evaluate(file, attributes.get(name), tuple([])));
    const flags = listed("arguments").map((one) => (one.kind === "string" ? one.value : ""));
    const inFlags = flags.flatMap((flag, at) =>
      /^--?var-file$/.test(flags[at - 1] ?? "") ? flag : (/^--?var-file=(.+)/.exec(flag)?.[1] ?? []),
    );
    const paths = [...inFlags.map(string), ...listed("required_var_files"), ...listed("optional_var_files")];
    return paths.flatMap((path) => this.#existing(this.#unit.folder, path) ?? []);
  }

  /** The path as a report shows it, or undefined if there is no such file. */
  #existing(from: string, written: Value): string | undefined {
    const text = asString(written);
    const path = inFormOf(this.#unit.folder, isAbsolute(text) ? text : join(from, text));
    return this.#context.loader.tree.names(dirname(path)).includes(basename(path)) ? path : undefined;
  }

  #includeFolder(name: Value | undefined): string {
    const file = this.#current;
    if (file.isIncluded) return dirname(file.path);
    const include = this.#includes(file).find((one) => !name || one.name === asString(name));
    return include ? dirname(include.file.path) : file.folder;
  }

  #repositoryRoot(): string {
    const root = this.#context.loader.checkouts.repositoryRootOf(this.#unit.folder);
    if (root !== undefined) return root;
    const cause = new Unknown("the top of the repository is not found", "Check the whole repository.");
    throw new UnknownOperand(unknown(cause));
  }

  #functions(): FunctionTable {
    const absolute = (path: string): Value => string(resolve(path).replaceAll(sep, "/"));
    const between = (from: string, to: string): Value =>
      string(relative(from, to).replaceAll(sep, "/") || ".");
    const atRunTime = (name: string): Value =>
      unknown(new Unknown(`${name}() is known only when Terragrunt runs`));
    return {
      ...Object.fromEntries(RUN_TIME_FUNCTIONS.map((name) => [name, () => atRunTime(name)])),
      get_terragrunt_dir: () => absolute(this.#current.folder),
      get_original_terragrunt_dir: () => absolute(this.#unit.folder),
      get_parent_terragrunt_dir: ([name]) => absolute(this.#includeFolder(name)),
      path_relative_to_include: ([name]) => between(this.#includeFolder(name), this.#current.folder),
      path_relative_from_include: ([name]) => between(this.#current.folder, this.#includeFolder(name)),
      get_repo_root: () => absolute(this.#repositoryRoot()),
      get_path_to_repo_root: () => between(this.#current.folder, this.#repositoryRoot()),
      get_path_from_repo_root: () => between(this.#repositoryRoot(), this.#current.folder),
      mark_as_read: taking(1, 1, ([path]) => path),
      find_in_parent_folders: ([name = string("terragrunt.hcl"), fallback]) => {
        for (
          let folder = resolve(this.#current.folder);
          dirname(folder) !== folder;
          folder = dirname(folder)
        ) {
          const path = join(dirname(folder), asString(name));
          if (this.#context.loader.tree.realPath(path)) return absolute(path);
        }
        return fallback ?? fail("no parent folder has the file that it looks for");
      },
      // Weir's own environment is not the pipeline's, and may hold secrets, so it is never read.
      get_env: taking(1, 2, ([written, fallback]) => {
        const name = asString(written);
        this.#environmentVariables.add(name);
        const text = this.#context.given.get(name);
        const cause = new UnknownReference(
          name,
          "comes from the environment",
          `Give it with --var ${name}=VALUE.`,
        );
        return text === undefined ? (fallback ?? unknown(cause)) : string(text);
      }),
      read_terragrunt_config: taking(1, 2, ([written, fallback]) => {
        const path = this.#existing(this.#current.folder, written);
        if (path === undefined) return fallback ?? fail("a file that it reads does not exist");
        return this.#configs.once(path, undefined, () =>
          this.#exposed(this.#open(path, dirname(path), false)),
        );
      }),
      read_tfvars_file: taking(1, 1, ([written]) => {
        const path =
          this.#existing(this.#current.folder, written) ?? fail("a file that it reads does not exist");
        this.#uses.add(resolve(path));
        const { attributes, error } = this.#context.loader.loadVariables(path);
        if (error) throw error;
        const values = object(
          [...attributes].map(([name, one]) => [name, this.#evaluate(this.#current, one)]),
        );
        // As an unknown with its content, so that `jsondecode` gives values that still have their lines.
        return unknown(new Unknown("read_tfvars_file() is used as text"), { isSet: true, encodes: values });
      }),
    };
  }
}

function blocksOf({ blocks }: Body, type: string): HclBlock[] {
  return blocks.filter((block) => block.type === type);
}

function localsOf({ body, results }: ConfigFile): ReadonlyMap<string, Attribute> {
  return results.once(
    "the locals block",
    undefined,
    () => new Map(blocksOf(body, "locals").flatMap((block) => [...block.body.attributes])),
  );
}

/** Undefined if the unit leaves the variable to its default, as it does for a null. */
export function inputOf(inputs: Value, name: string): Value | undefined {
  if (inputs.kind === "unknown" && !inputs.possibleMembers)
    return inputs.member?.(name) ?? unknown(inputs.cause);
  const members =
    inputs.kind === "unknown" ? inputs.possibleMembers : isMapping(inputs) ? inputs.members : undefined;
  const value = members?.get(name);
  return value?.kind === "null" ? undefined : value;
}

/** A deep merge also merges the maps, and joins the lists, that both sides have. */
function merged(included: Value, own: Value, isDeep: boolean): Value {
  const combine = (a: Value | undefined, b: Value): Value => {
    if (!isDeep || !a) return b;
    if (isSequence(a) && isSequence(b)) return tuple([...a.items, ...b.items]);
    if (a.kind === "unknown" && (isSequence(b) || isMapping(b))) return unknown(a.cause);
    return isMapping(a) && isMapping(b) ? merged(a, b, true) : b;
  };
  if (isMapping(included) && isMapping(own)) {
    const overrides = [...own.members].map(
      ([key, one]) => [key, combine(included.members.get(key), one)] as const,
    );
    return { ...object([...included.members, ...overrides]), origin: own.origin };
  }
  const opaque = [own, included].find((one) => one.kind === "unknown");
  if (!opaque) return isMapping(own) ? own : included;
  const member = (key: string): Value => {
    const [a, b] = [inputOf(included, key), inputOf(own, key)];
    return (b ? combine(a, b) : a) ?? unknown(opaque.cause);
  };
  return unknown(opaque.cause, { isSet: true, member });
}
