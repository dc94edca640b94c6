// Compiles Bicep to ARM templates whose values point at the lines of the source.

import { availableParallelism } from "node:os";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import pLimit from "p-limit";
import { type FileLocation, InputError } from "../../../runtime/input-error.ts";
import { shellQuoted } from "../../../runtime/terminal.ts";
import { type Document, Field, type Key } from "../../input/field.ts";
import { fileSource, type InputFile } from "../../input/sources.ts";
import { isSupportedType } from "../azure/resource.ts";
import { DEPLOYMENTS } from "../template/deployment.ts";
import { STUB } from "../template/missing-module.ts";
import { compile, type Diagnostic, findCompiler, isParameterFile } from "./compiler.ts";
import { type Declaration, lineIn, type Outline, outlineOf } from "./outline.ts";
import { compileWithStubs } from "./stubs.ts";

export interface CompiledBicep {
  readonly kind: "compiled";
  readonly template: Field;
  readonly parameters: Field | undefined;
}

export type BicepOutcome =
  | CompiledBicep
  /** It needs a module, a file or an environment variable that is not here. */
  | { readonly kind: "incomplete"; readonly error: InputError }
  | { readonly kind: "no-compiler"; readonly error: InputError }
  | { readonly kind: "broken"; readonly error: InputError };

/** Each run of the compiler takes a few hundred megabytes. */
const MAX_COMPILERS = 4;

const NOT_RESTORED = ["BCP190", "BCP192"];
const NO_SUCH_FILE = "BCP091";
const NO_ENVIRONMENT_VARIABLE = ["BCP338", "BCP427"];
/** "The referenced declaration is not valid", and "the referenced module has errors". */
const CAUSED_BY_ANOTHER = ["BCP062", "BCP104"];

const isExternal = (path: string): boolean => /^(br|ts)[:/]/.test(path);

/** Compiles each entry point: a parameter file, or a file that no other input calls as a module. */
export async function readBicep(sources: readonly InputFile[]): Promise<BicepOutcome[]> {
  const inMemory = sources
    .filter((source) => source.inMemory)
    .map(({ file }): BicepOutcome => {
      const error = new InputError("Bicep is compiled from disk.", "Give the file's path.", { file });
      return { kind: "broken", error };
    });
  const onDisk = sources.filter((source) => !source.inMemory);
  const files = new BicepFiles(onDisk);
  await files.load();
  const entryPoints = files.entryPoints();
  const compiler = findCompiler();
  if (!compiler) return [...inMemory, ...entryPoints.map(({ file }) => noCompiler(file))];
  const limit = pLimit(Math.min(MAX_COMPILERS, availableParallelism()));
  const outcomes = entryPoints.map(({ file }) => limit(() => build(compiler, resolve(file), files)));
  return [...inMemory, ...(await Promise.all(outcomes)).flat()];
}

function noCompiler(file: string): BicepOutcome {
  const command = isParameterFile(file)
    ? `az bicep build-params --file ${shellQuoted(file)} --outfile parameters.json`
    : `az bicep build --file ${shellQuoted(file)} --stdout | weir check -`;
  const cause = "No Bicep compiler is installed: there is no bicep on PATH or in ~/.azure/bin.";
  const remedy = `Install it with az bicep install, or compile the file yourself: ${command}`;
  return { kind: "no-compiler", error: new InputError(cause, remedy, { file }) };
}

async function build(compiler: string, path: string, files: BicepFiles): Promise<BicepOutcome[]> {
  const name = files.nameOf(path);
  try {
    const first = await compile(compiler, path, name);
    if ("output" in first) return [compiled(first.output, path, files)];
    const causes = causesAmong(first.errors);
    const faults = causes.filter(
      ({ code }) => ![...NOT_RESTORED, NO_SUCH_FILE, ...NO_ENVIRONMENT_VARIABLE].includes(code),
    );
    const broken = faults
      .slice(0, 1)
      .map((fault): BicepOutcome => ({ kind: "broken", error: errorFor(fault, files) }));
    if (!faults.every(({ file }) => isParameterFile(file))) return broken;
    const second = await compileWithStubs(path, files.closure(path), causes, (copy) =>
      compile(compiler, copy, name),
    );
    if ("output" in second) return [...broken, compiled(second.output, path, files)];
    // A stub may be what fails now, so this is never counted as broken source.
    const [cause] = [...causesAmong(second.errors), ...causes, ...first.errors];
    return broken.length > 0 ? broken : [{ kind: "incomplete", error: errorFor(cause as Diagnostic, files) }];
  } catch (error) {
    if (error instanceof InputError) return [{ kind: "broken", error }];
    if (!(error instanceof SyntaxError)) throw error;
    const remedy = `Check that ${compiler} is the Bicep compiler.`;
    return [
      {
        kind: "broken",
        error: new InputError("The Bicep compiler printed no JSON.", remedy, { file: name }),
      },
    ];
  }
}

/** Leaves out the linter's errors too. */
function causesAmong(errors: readonly Diagnostic[]): Diagnostic[] {
  return errors.filter(({ code }) => code.startsWith("BCP") && !CAUSED_BY_ANOTHER.includes(code));
}

function errorFor({ file, line, code, message }: Diagnostic, files: BicepFiles): InputError {
  const remedy = NOT_RESTORED.includes(code)
    ? "Run bicep restore on it first; weir check downloads nothing."
    : NO_ENVIRONMENT_VARIABLE.includes(code)
      ? "Set the variable, or give it a default."
      : code === NO_SUCH_FILE
        ? "Create the file first, or correct the path."
        : "Correct it here, or upgrade the compiler if this is newer syntax.";
  return new InputError(`Bicep cannot compile it: ${code}: ${message}`, remedy, {
    file: files.nameOf(file),
    line,
  });
}

function compiled(output: string, path: string, files: BicepFiles): BicepOutcome {
  const value = JSON.parse(output);
  if (!isParameterFile(path))
    return { kind: "compiled", template: files.template(value, path), parameters: undefined };
  const using = files.outline(path)?.using;
  const templatePath = using === undefined || isExternal(using) ? path : resolve(dirname(path), using);
  return {
    kind: "compiled",
    template: files.template(JSON.parse(value.templateJson ?? "{}"), templatePath),
    parameters: files.template(JSON.parse(value.parametersJson), path),
  };
}

/** The Bicep inputs and all that they refer to, by absolute path. */
class BicepFiles {
  readonly #sources: ReadonlyMap<string, InputFile>;
  readonly #outlines = new Map<string, Outline | undefined>();

  constructor(sources: readonly InputFile[]) {
    this.#sources = new Map(sources.map((source) => [resolve(source.file), source]));
  }

  async load(): Promise<void> {
    const paths = new Set(this.#sources.keys());
    for (const path of paths) {
      const isBicep = /\.bicep(param)?$/i.test(path);
      const text = isBicep
        ? await fileSource(path, true)
            .text()
            .catch(() => undefined)
        : undefined;
      this.#outlines.set(path, text === undefined ? undefined : outlineOf(text));
      for (const other of this.#referredToBy(path)) paths.add(other);
    }
  }

  outline(path: string): Outline | undefined {
    return this.#outlines.get(path);
  }

  /** As the report shows it: relative, unless the inputs are absolute. */
  nameOf(path: string): string {
    const [first] = this.#sources.values();
    return this.#sources.get(path)?.file ?? (isAbsolute(first?.file ?? "") ? path : relative(".", path));
  }

  /** The file and all that it refers to, at any depth. */
  closure(path: string): Map<string, Outline | undefined> {
    const found = new Map([[path, this.outline(path)]]);
    for (const one of found.keys())
      for (const other of this.#referredToBy(one)) found.set(other, this.outline(other));
    return found;
  }

  /** A module is judged with the values that its callers pass, and never with its defaults alone. */
  entryPoints(): InputFile[] {
    const paths = [...this.#sources.keys()];
    const called = new Set(paths.flatMap((path) => this.#called(path)));
    const covered = new Set(
      paths.filter((path) => !called.has(path)).flatMap((path) => [...this.closure(path).keys()]),
    );
    // What no entry point covers is in a cycle of modules, which the compiler reports.
    return [...this.#sources]
      .filter(([path]) => !called.has(path) || !covered.has(path))
      .filter(([path, { inFolder }]) => !inFolder || this.#isWorthCompiling(path))
      .map(([, source]) => source);
  }

  /** The compiled JSON of the file at `path`, with the positions of its source. */
  template(value: unknown, path: string): Field {
    const compiledJson = new Field(value, { file: path, lineOf: () => 1 });
    const document: Document = {
      file: this.nameOf(path),
      fileOf: (keys) => this.#locate(compiledJson, path, keys).file,
      lineOf: (keys) => this.#locate(compiledJson, path, keys).line,
    };
    return new Field(value, document);
  }

  #referredToBy(path: string): string[] {
    return this.#resolved(path, this.outline(path)?.paths ?? []);
  }

  #called(path: string): string[] {
    const { declarations = [], using } = this.outline(path) ?? {};
    const modules = declarations.filter(({ keyword }) => keyword === "module").map(({ target }) => target);
    return this.#resolved(path, using === undefined ? modules : [using]);
  }

  #resolved(from: string, written: readonly string[]): string[] {
    return written.filter((one) => !isExternal(one)).map((one) => resolve(dirname(from), one));
  }

  /** The compiler takes seconds for each file, so it is spared those that declare nothing that a rule is about. */
  #isWorthCompiling(path: string): boolean {
    return [...this.closure(path)].some(([file, outline]) => {
      if (!outline) return this.#sources.has(file);
      const mayMatter = ({ keyword, target, isExisting }: Declaration): boolean =>
        keyword === "module"
          ? !this.outline(resolve(dirname(file), target))
          : !isExisting && (isSupportedType(target) || target.toLowerCase() === DEPLOYMENTS);
      const usesOtherThanBicep =
        outline.using !== undefined && !this.outline(resolve(dirname(file), outline.using));
      return outline.hasUnmatchedBracket || usesOtherThanBicep || outline.declarations.some(mayMatter);
    });
  }

  #locate(
    template: Field,
    path: string,
    [section, key = "", ...rest]: readonly Key[],
  ): Required<FileLocation> {
    const file = this.nameOf(path);
    const outline = this.outline(path);
    if (!outline) return { file, line: 1 };
    if (section !== "resources") {
      const value = outline.values.get(String(key));
      // A parameter's value lies under `defaultValue` in a template, and under `value` in a parameter file.
      return {
        file,
        line: value ? lineIn(outline, value, section === "parameters" ? rest.slice(1) : rest) : 1,
      };
    }
    const declaration = declarationOf(outline, template.get("resources"), key);
    if (!declaration) return { file, line: 1 };
    const { keyword, target, body } = declaration;
    if (keyword === "resource") return { file, line: lineIn(outline, body, rest) };
    const [, part, ...below] = rest;
    const nested = template.get("resources", key, "properties", "template");
    const modulePath = resolve(dirname(path), target);
    if (part === "template" && this.outline(modulePath)) return this.#locate(nested, modulePath, below);
    if (part !== "parameters") return { file, line: body.line };
    const [name = "", , ...inside] = below;
    const isStub = nested.get("metadata", STUB.metadata).present;
    return { file, line: lineIn(outline, body, ["params", ...(isStub ? [] : [name]), ...inside]) };
  }
}

/** From language version 2.0, `resources` is keyed by symbol. Before, it is a list, in source order within a type. */
function declarationOf({ declarations }: Outline, resources: Field, key: Key): Declaration | undefined {
  if (typeof key === "string") return declarations.find(({ symbol }) => symbol === key);
  const types = resources.items().map((resource) => resource.get("type").lowerText());
  const ordinal = types.slice(0, key).filter((type) => type === types[key]).length;
  const ofType = declarations.filter(
    ({ keyword, target, isExisting }) =>
      keyword === "resource" && !isExisting && target.toLowerCase() === types[key],
  );
  const modules =
    types[key] === DEPLOYMENTS ? declarations.filter(({ keyword }) => keyword === "module") : [];
  return [...ofType, ...modules][ordinal];
}
