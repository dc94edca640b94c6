// Reads Terraform and OpenTofu source: evaluates each root module in each of its environments.

import { InputError } from "../../../../runtime/input-error.ts";
import { counted, listed } from "../../../../runtime/words.ts";
import type { InputFile } from "../../../input/sources.ts";
import type { Resource, ResourceSet } from "../../../model.ts";
import { unreadFrom } from "../../unread.ts";
import { Evaluator } from "../hcl/evaluate.ts";
import { literalText } from "../hcl/syntax.ts";
import { Checkouts } from "./checkouts.ts";
import {
  asInputError,
  type Configuration,
  ModuleLoader,
  parseVariables,
  type VariablesFile,
} from "./configuration.ts";
import type { Environment } from "./environments.ts";
import { DISK, type FileTree, fileAccess, inMemory } from "./files.ts";
import { UnknownReference } from "./references.ts";
import { isWorthReading, type RootContents, readRoot } from "./root.ts";
import { findRoots } from "./roots.ts";
import { findUnits } from "./units.ts";

export interface TerraformSourceOptions {
  /** The folders being checked. `file()` reads nothing outside them and the root module's own. */
  readonly folders: readonly string[];
  /** They replace the search for environments. */
  readonly varFiles: readonly InputFile[];
  /** Each is NAME=VALUE. */
  readonly vars: readonly string[];
}

export interface TerraformSource {
  readonly resourceSets: ResourceSet[];
  /** Each has stopped the root modules or the environment that needs its file. The others are still read. */
  readonly errors: InputError[];
  readonly files: number;
  /** The absolute paths of the other files that Terragrunt units include. */
  readonly included: ReadonlySet<string>;
}

interface SourceInputs {
  readonly folders: readonly string[];
  readonly varFiles: readonly VariablesFile[];
  readonly given: ReadonlyMap<string, string>;
}

/** A root's contents, under the name of their environment. */
type EvaluatedRoot = RootContents & {
  readonly environment: string | undefined;
  /** What was taken to be the environment's name. */
  readonly assumedSelector?: string;
};

const ENVIRONMENT_SELECTOR = /^(terraform\.workspace|var\.\w*(env|environment|stage|workspace)(_name)?)$/i;

/** A map with more keys than this is a table of something other than environments. */
const MAX_INFERRED_ENVIRONMENTS = 20;

/** As Jinja, Go templates, envsubst and the token replacers of pipelines write them. */
const PLACEHOLDER = /\{\{|\{%|#\{|<%|<[\w -]+>|=\s*\$[{(]?[A-Za-z_]/;

export async function readTerraformSource(
  sources: readonly InputFile[],
  { folders, varFiles, vars }: TerraformSourceOptions,
): Promise<TerraformSource> {
  const inputs = {
    folders,
    given: new Map(vars.map(parseVar)),
    varFiles: await Promise.all(varFiles.map(readVarFile)),
  };
  const [texts, onDisk] = [sources.filter((one) => one.inMemory), sources.filter((one) => !one.inMemory)];
  const contents = await Promise.all(texts.map(async ({ file, text }) => [file, await text()] as const));
  const results = [
    ...(onDisk.length > 0 ? [readTree(DISK, onDisk, inputs)] : []),
    ...(texts.length > 0 ? [readTree(inMemory(new Map(contents)), texts, inputs)] : []),
  ];
  return {
    resourceSets: results.flatMap(({ resourceSets }) => resourceSets),
    errors: results.flatMap(({ errors }) => errors),
    files: results.reduce((sum, { files }) => sum + files, 0),
    included: new Set(results.flatMap(({ included }) => [...included])),
  };
}

function parseVar(text: string): [string, string] {
  const [, name, value = ""] = /^\s*(?:var\.)?([^=\s]+)\s*=(.*)$/s.exec(text) ?? [];
  // The text is not quoted, since it may be a secret.
  if (!name) throw new InputError("A --var is not a name and a value.", "Write it as --var NAME=VALUE.");
  return [name, value];
}

async function readVarFile({ file, text }: InputFile): Promise<VariablesFile> {
  try {
    return { path: file, attributes: parseVariables(await text(), file) };
  } catch (error) {
    throw asInputError(error, file);
  }
}

function readTree(tree: FileTree, sources: readonly InputFile[], inputs: SourceInputs): TerraformSource {
  const loader = new ModuleLoader(
    tree,
    new Checkouts(
      tree,
      inputs.folders,
      sources.map(({ file }) => file),
    ),
  );
  const units = findUnits(sources, { ...inputs, loader });
  const { roots, strays } = findRoots(sources, loader, inputs.varFiles, units.applied);
  const readable = roots.filter(({ configuration }) => isWorthReading(configuration));
  const failures = [...units.errors];
  const evaluated = readable.flatMap(({ configuration, environments }) =>
    environments.flatMap((environment) => {
      if (configuration.errors.length > 0 || environment.files.some(({ error }) => error)) return [];
      try {
        const results = readEnvironment(configuration, environment, loader, inputs);
        return results.map((result) =>
          labelled(result, readable.length > 1 && !environment.unit ? configuration.folder : undefined),
        );
      } catch (error) {
        failures.push(asInputError(error, configuration.folder));
        return [];
      }
    }),
  );
  const errors = [
    ...new Map([...loader.errors(), ...failures].map((error) => [error.message, error])).values(),
  ];
  const templates = errors.filter((error) => isAtPlaceholder(error, tree));
  const undeclared = [...inputs.given.keys()].filter(
    (name) =>
      !name.includes(".") &&
      !units.environmentVariables.has(name) &&
      !roots.some(
        ({ configuration }) => configuration.isStandIn || configuration.blocks("variable").has(name),
      ),
  );
  const leftOver = {
    resources: [
      ...units.unread,
      ...strays.map(strayFile),
      ...templates.map(unfilledTemplate),
      ...loader.encryptedFiles().map(encryptedFile),
    ],
    notes: notesOn(evaluated, units.skippedModules, undeclared),
  };
  return {
    resourceSets: [...evaluated.map(({ resources }) => ({ resources })), leftOver],
    errors: errors.filter((error) => !templates.includes(error)),
    files: loader.filesRead,
    included: units.included,
  };
}

/** Pipelines often choose the workspace, or give a variable such as `env`, themselves. This stands in for them. */
function readEnvironment(
  root: Configuration,
  { name, files, unit, uncertainty: moduleUncertainty }: Environment,
  loader: ModuleLoader,
  inputs: SourceInputs,
): EvaluatedRoot[] {
  const variables = new Map(files.flatMap(({ attributes }) => [...attributes]));
  const evaluate = (
    given: ReadonlyMap<string, string>,
    undecided?: string,
  ): RootContents & Pick<Evaluator, "choices"> => {
    const evaluator = new Evaluator(fileAccess(loader.tree, root.folder, inputs.folders));
    const contents = readRoot(
      { root, loader, evaluator, variables, given, unit, undecided },
      moduleUncertainty,
    );
    return { ...contents, choices: evaluator.choices };
  };
  const read = (environment: string, selector: string): EvaluatedRoot => ({
    ...evaluate(new Map(inputs.given).set(selector.replace(/^var\./, ""), environment)),
    environment,
  });
  const first = { ...evaluate(inputs.given), environment: name };
  if (unit) return [first];
  const isSet = (variable: string): boolean => variables.has(variable) || inputs.given.has(variable);
  const defaulted = name === undefined ? defaultedSelector(root, isSet) : undefined;
  const { choices } = defaulted ? evaluate(inputs.given, defaulted.variable) : first;
  // Where it chooses from a map or among files, each choice is an environment.
  const [chooser, keys = []] = [...choices].find(([one]) => ENVIRONMENT_SELECTOR.test(one)) ?? [];
  const all =
    defaulted && chooser === `var.${defaulted.variable}` ? [...new Set([defaulted.value, ...keys])] : keys;
  const environments = name === undefined ? all : keys.filter((key) => key === name);
  if (chooser && environments.length > 0 && environments.length <= MAX_INFERRED_ENVIRONMENTS) {
    return environments.map((environment) => read(environment, chooser));
  }
  const selector = first.resources.flatMap(unknownReferences).find((one) => ENVIRONMENT_SELECTOR.test(one));
  if (name === undefined || selector === undefined) return [first];
  const second = read(name, selector);
  const uncertainty = `${selector} is not given, and is taken to be ${name}`;
  const resources = second.resources.map((one) => ({ ...one, uncertainty: one.uncertainty ?? uncertainty }));
  return [{ ...second, resources, assumedSelector: selector }];
}

/** A variable such as `env` often defaults to "dev", and the pipeline gives the other values. */
function defaultedSelector(
  root: Configuration,
  isSet: (variable: string) => boolean,
): { variable: string; value: string } | undefined {
  for (const [variable, block] of root.blocks("variable")) {
    if (!ENVIRONMENT_SELECTOR.test(`var.${variable}`) || isSet(variable)) continue;
    const value = literalText(block.body.attributes.get("default"));
    if (value) return { variable, value };
  }
  return undefined;
}

/** The references whose values would settle a cluster's ports, IPs or size. */
function unknownReferences(resource: Resource): string[] {
  const values =
    resource.kind === "cluster"
      ? [resource.ports.value, "value" in resource.ips ? resource.ips.value : resource.ips[0]?.ref]
      : [resource.kind === "node-pool" && resource.size.largest];
  return values.flatMap((value) => (value instanceof UnknownReference ? value.reference : []));
}

/** Several roots may call one module, so a resource in a module also names its root. */
function labelled(evaluated: EvaluatedRoot, root: string | undefined): EvaluatedRoot {
  const resources = evaluated.resources.map((resource) => {
    // A missing module is missing in every environment, and is reported once.
    const environment = resource.kind !== "unread" && evaluated.environment;
    const labels = [resource.id.startsWith("module.") && root !== "." && root, environment].filter(Boolean);
    return labels.length > 0 ? { ...resource, name: `${resource.name} (${labels.join(", ")})` } : resource;
  });
  return { ...evaluated, resources };
}

function notesOn(
  evaluated: readonly EvaluatedRoot[],
  skippedByUnits: readonly string[],
  undeclared: readonly string[],
): string[] {
  const skipped = new Set([...skippedByUnits, ...evaluated.flatMap(({ skippedModules }) => skippedModules)])
    .size;
  const assumed = [...new Set(evaluated.flatMap(({ assumedSelector }) => assumedSelector ?? []))];
  return [
    assumed.length > 0 &&
      `Where ${listed(assumed)} has no value, it is taken to be the environment's name. Give it with --var.`,
    evaluated.some(({ usesStandIn }) => usesStandIn) &&
      "A common Azure module that is not downloaded is judged by its inputs and its usual defaults.",
    skipped > 0 &&
      `Not read: ${counted(skipped, "Terraform module")} not on disk, with no sign of a cluster or a load balancer. \`terraform get\` downloads modules.`,
    undeclared.length > 0 && `No root module declares ${listed(undeclared)}, so that --var is not used.`,
  ].filter((note) => typeof note === "string");
}

/** Such a file is a template for another tool to fill in, not broken source. */
function isAtPlaceholder({ message, place }: InputError, tree: FileTree): boolean {
  if (!place?.line || !/: Not valid (HCL|JSON)/.test(message) || !tree.realPath(place.file)) return false;
  return PLACEHOLDER.test(tree.read(place.file).split(/\r\n?|\n/)[place.line - 1] ?? "");
}

function unfilledTemplate({ place }: InputError): Resource {
  const cause = "This file has a placeholder in it, so what needs the file is not checked.";
  return unreadFrom(
    new InputError(cause, "Fill the template in first, or leave it out with --exclude.", place),
  );
}

function strayFile({ path }: VariablesFile): Resource {
  const cause = "No root module that declares these variables was found, so they are not checked.";
  const remedy = "Check a folder that holds the root module too, or check the root with --var-file.";
  return unreadFrom(new InputError(cause, remedy, { file: path }));
}

function encryptedFile({ path }: VariablesFile): Resource {
  const remedy = "Decrypt it first if it sets sizes or ports. Otherwise leave it out with --exclude.";
  return unreadFrom(
    new InputError("This file is encrypted, so its values are not used.", remedy, { file: path }),
  );
}
