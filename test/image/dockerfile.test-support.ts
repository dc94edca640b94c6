// Follows the Dockerfile with no Docker engine. Each stage starts as an empty folder, in place of its base image.
import { cpSync, mkdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { startProcess, temporaryFolder } from "../support/process.ts";
import { inProject } from "../support/weir.ts";

export interface Image {
  /** Holds what the Dockerfile adds to the base image. */
  readonly root: string;
  workdir: string;
  user: string;
  entrypoint: string[];
  cmd: string[];
}

/** Throws on an instruction that it does not know, so that none is passed over. */
export async function buildImage(): Promise<Image> {
  const context = buildContext();
  const stages = new Map<string, Image>();
  let stage: Image;
  for (const line of linesOf("Dockerfile")) {
    const [instruction, ...words] = line.split(/\s+/);
    const rest = line.slice(instruction.length).trim();
    switch (instruction) {
      case "FROM":
        stage = { root: temporaryFolder(), workdir: "/", user: "0:0", entrypoint: [], cmd: [] };
        stages.set(words.at(-1), stage);
        break;
      case "WORKDIR":
        stage.workdir = resolve(stage.workdir, rest);
        mkdirSync(join(stage.root, stage.workdir), { recursive: true });
        break;
      case "COPY": {
        const from = /^--from=(.+)/.exec(words[0])?.[1];
        if (from) copy(stages.get(from).root, words.slice(1), stage);
        else copy(context, words, stage);
        break;
      }
      case "RUN":
        await run(rest, join(stage.root, stage.workdir));
        break;
      case "USER":
        stage.user = rest;
        break;
      case "ENTRYPOINT":
        stage.entrypoint = JSON.parse(rest);
        break;
      case "CMD":
        stage.cmd = JSON.parse(rest);
        break;
      default:
        throw new Error(`The image's test does not know the instruction in "${line}". Add it here.`);
    }
  }
  return stage;
}

function linesOf(file: string) {
  return readFileSync(inProject(file), "utf8")
    .split("\n")
    .filter((line) => line.trim() && !line.startsWith("#"));
}

function buildContext() {
  const [first, ...exceptions] = linesOf(".dockerignore");
  if (first !== "*" || !exceptions.every((line) => line.startsWith("!")))
    throw new Error(
      "The image's test expects .dockerignore to leave out everything, and then list exceptions.",
    );
  const context = temporaryFolder();
  for (const name of exceptions.map((line) => line.slice(1)))
    cpSync(inProject(name), join(context, name), { recursive: true });
  return context;
}

function copy(from: string, paths: string[], { root, workdir }: Image) {
  const target = paths.at(-1);
  for (const source of paths.slice(0, -1).map((path) => join(from, path))) {
    const goesInside = target.endsWith("/") && statSync(source).isFile();
    const to = join(root, resolve(workdir, target), goesInside ? basename(source) : "");
    cpSync(source, to, { recursive: true });
  }
}

async function run(command: string, cwd: string) {
  // The project's own node_modules came from the same lock file, and a second install takes half a minute.
  if (command === "npm ci --ignore-scripts")
    return symlinkSync(inProject("node_modules"), join(cwd, "node_modules"));
  const { status, stdout, stderr } = await startProcess("sh", ["-c", command], { cwd }).exited;
  if (status !== 0) throw new Error(`RUN ${command} failed:\n${stdout}${stderr}`);
}
