// Hands each input to its reader. A file that cannot be read never stops the others from being checked.

import { basename, dirname, resolve } from "node:path";
import { addTo } from "../../model/collections.ts";
import { InputError } from "../../runtime/input-error.ts";
import { counted, listed } from "../../runtime/words.ts";
import type { Field } from "../input/field.ts";
import { type CheckInput, type InputFile, listSources, namedSource } from "../input/sources.ts";
import type { ResourceSet } from "../model.ts";
import type { CompiledBicep } from "./bicep/read-bicep.ts";
import { pairParameterFiles } from "./parameter-files.ts";
import { type FileContents, readParameterFile, readSource } from "./read-file.ts";
import { isTerraformSource } from "./terraform/source/file-names.ts";
import { unreadFrom } from "./unread.ts";

export interface ReadOptions {
  /** An ARM parameter file, for every template. */
  readonly parameters?: CheckInput;
  /** Terraform variables files, applied in order. */
  readonly varFiles?: readonly CheckInput[];
  /** `NAME=VALUE`, for Terraform variables and for `${NAME}` in manifests. They override `varFiles`. */
  readonly vars?: readonly string[];
  /** Glob patterns of files and folders to leave out. */
  readonly exclude?: readonly string[];
}

interface AllRead {
  readonly sources: readonly InputFile[];
  readonly resourceSets: readonly ResourceSet[];
  readonly files: number;
  readonly skippedFiles: number;
  readonly notes: readonly string[];
  /** Failures that make the check incomplete. Each is also among the resources, as `unread`. */
  readonly errors: readonly InputError[];
}

export async function readAll(inputs: readonly CheckInput[], options: ReadOptions): Promise<AllRead> {
  const { exclude, vars = [] } = options;
  if (vars.some((one) => !/^[^=]+=/.test(one))) {
    throw new InputError("A --var has no name or no value.", "Write it as --var NAME=VALUE.");
  }
  const varFiles = await Promise.all((options.varFiles ?? []).map(namedSource));
  const parameters = options.parameters === undefined ? undefined : await namedSource(options.parameters);
  // Environments often link to one main.tf, and each is then a root of its own.
  const { sources, folders } = await listSources(inputs, { exclude, isReadByPath: isTerraformSource });
  const results = new ReadResults([...sources, ...varFiles, ...(parameters ? [parameters] : [])]);

  const terraform = sources.filter(({ file }) => isTerraformSource(file));
  let included: ReadonlySet<string> = new Set();
  if (terraform.length > 0) {
    const { readTerraformSource } = await import("./terraform/source/read-source.ts");
    const read = await readTerraformSource(terraform, { folders, varFiles, vars });
    results.files += read.files;
    included = read.included;
    for (const resourceSet of read.resourceSets) results.add(resourceSet);
    for (const error of read.errors) results.fail(error, true);
  } else {
    for (const { file } of varFiles)
      results.note("There is no Terraform source to use these variables.", file);
  }

  const dataFiles = sources.filter(
    ({ file }) => !isTerraformSource(file) && !isBicep(file) && !included.has(resolve(file)),
  );
  const contents = await readDataFiles(dataFiles, results);
  const customResources = contents.flatMap((one) => one.customResources);
  if (customResources.length > 0) {
    const { readClusters } = await import("./manifests/read-clusters.ts");
    results.add(await readClusters(customResources, dataFiles, vars));
  }
  const compiled = await compileBicep(
    sources.filter(({ file }) => isBicep(file)),
    parameters,
    results,
  );
  await readTemplates(contents, compiled, parameters, results);
  return results.finish(inputs);
}

function isBicep(file: string): boolean {
  return /\.bicep(param)?$/i.test(file);
}

async function readDataFiles(sources: readonly InputFile[], results: ReadResults): Promise<FileContents[]> {
  const read: FileContents[] = [];
  for (const source of sources) {
    const outcome = await readSource(source);
    if (outcome.kind === "read") {
      read.push(outcome);
      results.files++;
      for (const resourceSet of outcome.resourceSets) results.add(resourceSet, source.file);
      continue;
    }
    results.skippedFiles++;
    if (outcome.kind === "broken") results.fail(outcome.error);
    else if (outcome.kind === "unsupported") results.addUnsupported(outcome.error);
    else if (outcome.advice) results.advise(outcome.advice);
  }
  return read;
}

/** `--parameters` replaces the parameter files among the inputs. */
async function compileBicep(
  inputs: readonly InputFile[],
  parameters: InputFile | undefined,
  results: ReadResults,
): Promise<CompiledBicep[]> {
  const sources = parameters
    ? [
        ...inputs.filter(({ file }) => /\.bicep$/i.test(file)),
        ...(isBicep(parameters.file) ? [parameters] : []),
      ]
    : inputs;
  if (sources.length === 0) return [];
  const { readBicep } = await import("./bicep/read-bicep.ts");
  const outcomes = await readBicep(sources);
  const compiled = outcomes.filter((outcome) => outcome.kind === "compiled");
  if (compiled.length > 0 || outcomes.length === 0) results.files += sources.length;
  else results.skippedFiles += sources.length;
  for (const outcome of outcomes) {
    if (outcome.kind === "broken") results.fail(outcome.error, true);
    else if (outcome.kind === "no-compiler") results.fail(outcome.error);
    else if (outcome.kind === "incomplete") results.add({ resources: [unreadFrom(outcome.error)] });
  }
  return compiled;
}

/** A template is judged once with each of its parameter files, or with its defaults if it has none. */
async function readTemplates(
  contents: readonly FileContents[],
  bicep: readonly CompiledBicep[],
  parameters: InputFile | undefined,
  results: ReadResults,
): Promise<void> {
  const bicepByPath = new Map(bicep.map(({ template }) => [resolve(template.file), template]));
  // main.json beside main.bicep is its output, and may be out of date.
  const isCovered = ({ file }: Field): boolean =>
    bicepByPath.has(resolve(file)) ||
    (!results.wasNamed(file) && bicepByPath.has(resolve(file.replace(/\.json$/i, ".bicep"))));
  const json = contents.flatMap((one) => one.templates);
  const templates = [...json.filter((template) => !isCovered(template)), ...bicepByPath.values()];
  const forAll =
    parameters &&
    (isBicep(parameters.file)
      ? bicep.find((one) => one.parameters)?.parameters
      : await readParameterFile(parameters));
  if (parameters && !forAll) return;
  const parameterFiles = forAll ? [] : contents.flatMap((one) => one.parameterFiles);
  const pairs = pairParameterFiles(templates, parameterFiles, (file) => results.wasNamed(file));
  for (const { template, parameters: own } of bicep) {
    if (own && !forAll) addTo(pairs, bicepByPath.get(resolve(template.file)), own);
  }
  for (const template of templates) {
    const { readTemplate } = await import("./template/template.ts");
    const environments = pairs.get(template) ?? [forAll];
    for (const parameterFile of environments) {
      try {
        const read = readTemplate(template, parameterFile);
        const isOneOfSeveral = parameterFile && environments.length > 1 && isBicep(template.file);
        results.add(isOneOfSeveral ? withEnvironment(read, parameterFile.file) : read, template.file);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        results.fail(error, isBicep(template.file) || results.wasNamed(template.file));
      }
    }
  }
  const unused = [...(pairs.get(undefined) ?? []), ...(forAll && templates.length === 0 ? [forAll] : [])];
  for (const { file } of unused)
    results.note("No template goes with these parameters, so they are not used.", file);
}

/** Environments often give their clusters the same name. */
function withEnvironment({ resources, notes }: ResourceSet, file: string): ResourceSet {
  const named = resources.map((one) =>
    one.kind === "cluster" ? { ...one, name: `${one.name} (${basename(file)})` } : one,
  );
  return { resources: named, notes };
}

/** Collects what the readers yield. */
class ReadResults {
  files = 0;
  skippedFiles = 0;
  readonly #sources: readonly InputFile[];
  readonly #named: ReadonlySet<string>;
  readonly #resourceSets: ResourceSet[] = [];
  readonly #filesByNote = new Map<string, string[]>();
  readonly #adviceByCause = new Map<string, InputError>();
  readonly #unsupported = new Set<string>();
  readonly #failures: InputError[] = [];
  readonly #errors: InputError[] = [];

  constructor(sources: readonly InputFile[]) {
    this.#sources = sources;
    this.#named = new Set(sources.filter(({ inFolder }) => !inFolder).map(({ file }) => file));
  }

  wasNamed(file: string): boolean {
    return this.#named.has(file);
  }

  /** Without `file`, the set's notes must say themselves what they are about. */
  add(resourceSet: ResourceSet, file = ""): void {
    this.#resourceSets.push(resourceSet);
    for (const note of resourceSet.notes ?? []) this.note(note, file);
  }

  note(note: string, file: string): void {
    addTo(this.#filesByNote, note, file);
  }

  /** A chart has many templates and one remedy, so a folder gets one finding for each remedy. */
  addUnsupported(error: InputError): void {
    const key = `${dirname(error.place?.file ?? "")} ${error.remedy}`;
    if (error.place?.line === undefined && this.#unsupported.has(key)) return;
    this.#unsupported.add(key);
    this.add({ resources: [unreadFrom(error)] });
  }

  /** One note for each kind of skipped file, however many there are. */
  advise(advice: InputError): void {
    const { cause } = unreadFrom(advice);
    if (!this.#adviceByCause.has(cause)) this.#adviceByCause.set(cause, advice);
  }

  /** JSON or YAML that was only found in a folder may be a test fixture, so by default it is no error. */
  fail(error: InputError, isError: boolean = this.wasNamed(error.place?.file ?? "")): void {
    if (this.#failures.some(({ message }) => message === error.message)) return;
    this.#failures.push(error);
    if (isError) this.#errors.push(error);
    if (error.place) this.add({ resources: [unreadFrom(error)] });
  }

  finish(inputs: readonly CheckInput[]): AllRead {
    const { files, skippedFiles } = this;
    const advice = [...this.#adviceByCause.values()];
    if (files === 0 && this.#failures.length === 0 && this.#resourceSets.length === 0) {
      throw advice[0] ?? nothingToRead(inputs, skippedFiles);
    }
    const notes = [...this.#filesByNote].map(([note, about]) =>
      about.includes("") ? note : `${listed([...new Set(about)])}: ${note}`,
    );
    return {
      sources: this.#sources,
      resourceSets: this.#resourceSets,
      files,
      skippedFiles,
      notes: [
        ...notes,
        ...advice.map(({ message, remedy }) => `${message} Files of this kind are skipped. ${remedy}`),
      ],
      // If no file could be read, exit status 0 would pass a check that never ran.
      errors: files === 0 ? this.#failures : this.#errors,
    };
  }
}

function nothingToRead(inputs: readonly CheckInput[], skippedFiles: number): InputError {
  return new InputError(
    `Nothing to check in ${inputs.join(", ") || "no input"}: ${counted(skippedFiles, "unrelated file")} skipped.`,
    "Give Terraform, Bicep, templates, az output or manifests, and check what is excluded; weir check --help has examples.",
  );
}
