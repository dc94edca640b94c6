import { createReadStream } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, isAbsolute, join, relative, resolve } from "node:path";
import { InputError } from "../../runtime/input-error.ts";
import { decodeText, unreadable } from "../../runtime/text-file.ts";
import { LIMITS, megabytes } from "../limits.ts";

/** The path of a file or folder, `-` for standard input, or text with a name to report it under. */
export type CheckInput = string | { readonly name: string; readonly text: string };

export interface InputFile {
  readonly file: string;
  /** Found in a folder rather than named, so it may be anything. */
  readonly inFolder: boolean;
  /** Given as text or on standard input, so `file` is only a name. */
  readonly inMemory: boolean;
  /** May be called again. A file on disk is then read again, so that no text is kept. */
  text(): Promise<string>;
}

export interface SourceList {
  readonly sources: readonly InputFile[];
  /** The inputs that are folders. */
  readonly folders: readonly string[];
}

export interface ListOptions {
  /** Glob patterns. A folder that matches is not entered. */
  readonly exclude?: readonly string[];
  /** Whether a link to this file counts as a file of its own. */
  isReadByPath?(file: string): boolean;
}

/** Whether `path`, found under the input `root`, is left out. */
type Exclusion = (path: string, root: string) => boolean;

const STANDARD_INPUT = "<stdin>";

/** A file that is reached twice, by any name, counts once. */
export async function listSources(
  inputs: readonly CheckInput[],
  { exclude = [], isReadByPath }: ListOptions = {},
): Promise<SourceList> {
  const isExcluded = await exclusionOf(exclude);
  const sources = new Map<unknown, InputFile>();
  const folders: string[] = [];
  const add = async (source: InputFile): Promise<void> => {
    const { file } = source;
    const key = isReadByPath?.(file) ? resolve(file) : await realpath(file).catch(() => file);
    if (!source.inFolder || !sources.has(key)) sources.set(key, source);
  };
  for (const input of inputs) {
    if (typeof input !== "string" || input === "-") {
      sources.set(input, memorySource(input));
      continue;
    }
    const status = await explained(input, stat(input));
    if (status.isDirectory()) {
      folders.push(input);
      const files = await filesUnder(input, (path) => isExcluded(path, input));
      for (const file of files) await add(fileSource(file, true));
    } else if (!status.isFile()) {
      // A pipe, as from the shell's <(...), can be read only once.
      await add({ ...fileSource(input, false), text: once(fileSource(input, false).text) });
    } else if (!isExcluded(input, ".")) {
      await add(fileSource(input, false));
    }
  }
  return { sources: [...sources.values()], folders };
}

/** For an option that names one file. */
export async function namedSource(input: CheckInput): Promise<InputFile> {
  if (typeof input !== "string" || input === "-") return memorySource(input);
  if ((await explained(input, stat(input))).isDirectory()) {
    throw new InputError("This is a folder.", "Name one file.", { file: input });
  }
  return { ...fileSource(input, false), text: once(fileSource(input, false).text) };
}

export function fileSource(file: string, inFolder: boolean): InputFile {
  return { file, inFolder, inMemory: false, text: () => explained(file, readPath(file)) };
}

function memorySource(input: Exclude<CheckInput, string> | "-"): InputFile {
  const text = input === "-" ? once(() => readStream(process.stdin, STANDARD_INPUT)) : async () => input.text;
  return { file: input === "-" ? STANDARD_INPUT : input.name, inFolder: false, inMemory: true, text };
}

function once(read: () => Promise<string>): () => Promise<string> {
  let text: Promise<string> | undefined;
  return () => {
    text ??= read();
    return text;
  };
}

/** As in .gitignore, a pattern with no slash matches a name at any depth. */
async function exclusionOf(patterns: readonly string[]): Promise<Exclusion> {
  const globs = patterns.map((pattern) => pattern.replace(/\/+$/, "")).filter(Boolean);
  if (globs.length === 0) return () => false;
  const { default: picomatch } = await import("picomatch");
  const matcher = (some: string[]): ((path: string) => boolean) =>
    picomatch(some, { dot: true, nonegate: true });
  const matches = matcher(globs.flatMap((glob) => [glob, `${glob}/**`]));
  const matchesName = matcher(globs.filter((glob) => !glob.includes("/")));
  const matchesAbsolute = matcher(globs.filter(isAbsolute));
  return (path, root) =>
    matchesName(basename(path)) ||
    matchesAbsolute(resolve(path)) ||
    [relative(".", path), relative(root, path)].some((form) => matches(form));
}

/** Leaves out what tools keep for themselves (.git, .terraform, node_modules), and links to folders. */
async function filesUnder(folder: string, isExcluded: (path: string) => boolean): Promise<string[]> {
  const entries = await explained(folder, readdir(folder, { withFileTypes: true }));
  const files: string[][] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (isExcluded(path)) continue;
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
    if (target?.isFile()) files.push([path]);
    else if (entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name))
      files.push(await filesUnder(path, isExcluded));
  }
  return files.flat();
}

async function readPath(file: string): Promise<string> {
  const status = await stat(file);
  // A pipe, as from the shell's <(...), has no size until it has been read.
  if (!status.isFile()) return readStream(createReadStream(file), file);
  refuseOversize(status.size, file);
  return decodeText(await readFile(file));
}

async function readStream(stream: AsyncIterable<Buffer>, file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    refuseOversize(size, file);
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks));
}

function refuseOversize(size: number, file: string): void {
  if (size <= LIMITS.fileBytes) return;
  const remedy = "Check it in parts: one plan, or one resource group, at a time.";
  throw new InputError(`Larger than the limit of ${megabytes(LIMITS.fileBytes)}.`, remedy, { file });
}

async function explained<T>(file: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    throw error instanceof InputError ? error : unreadable(file, error);
  }
}
