// The files that a served emulator leaves for its clients.
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import type { StringMap } from "../model/objects.ts";
import { InputError, messageOf } from "../runtime/input-error.ts";
import { shellQuoted } from "../runtime/terminal.ts";

/** In every `env` file, so it also shows that a folder's files are an emulator's. */
export const URL_VARIABLE = "WEIR_EMULATOR_URL";

export async function writeClientFiles(dir: string, env: StringMap, files: StringMap): Promise<void> {
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${shellQuoted(value)}\n`);
  const all = Object.entries({ env: exports.join(""), ...files });
  await refuseToOverwrite(
    dir,
    all.map(([name]) => name),
  );
  try {
    await makeFolder(resolve(dir));
    for (const [name, text] of all) await writeFile(join(dir, name), text);
  } catch (error) {
    throw new InputError(
      `Cannot write here: ${messageOf(error)}.`,
      "Give --dir a folder that this user can write.",
      { file: dir },
    );
  }
}

/** Node's own recursive `mkdir` never returns where a parent exists and refuses with ENOENT, as /proc does. */
async function makeFolder(path: string): Promise<void> {
  if (existsSync(path) || path === dirname(path)) return;
  await makeFolder(dirname(path));
  await mkdir(path);
}

/** A real cluster's `azure.json` has the same name as the emulator's. */
async function refuseToOverwrite(dir: string, names: readonly string[]): Promise<void> {
  const contentOf = (name: string): Promise<string> => readFile(join(dir, name), "utf8").catch(() => "");
  if ((await contentOf("env")).includes(`export ${URL_VARIABLE}=`)) return;
  for (const name of names) {
    if ((await contentOf(name)) === "") continue;
    throw new InputError(
      "This file exists, and the emulator did not write it.",
      "Give --dir a new or empty folder.",
      { file: join(dir, name) },
    );
  }
}
