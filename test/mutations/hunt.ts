import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { Rolldown } from "tsdown";
import { BalancerSetUp } from "../../src/sim/chaos/azure/several-balancers.ts";
import { cloudOf, hasPodTargets, isAtLimits } from "../../src/sim/chaos/cloud.ts";
import type { runChaos } from "../../src/sim/chaos/run.ts";
import type { Violation } from "../../src/sim/simulate/result.ts";
import type { Edit, Mutant } from "./mutants.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const CACHE = join(ROOT, "node_modules/.cache");

/** Throws unless the edit has exactly one place to go. */
export function edited(source: string, { file, find, put }: Edit): string {
  const parts = source.split(find);
  if (parts.length === 2) return parts.join(put);
  throw new Error(`src/${file} has \`${find}\` ${parts.length - 1} times, not once. Update test/mutations.`);
}

export function sourceOf({ file }: Edit): string {
  return readFileSync(join(ROOT, "src", file), "utf8");
}

let original: Promise<typeof runChaos> | undefined;

/** The first violation in the mutant's cloud, up to `lastSeed`, at a seed that Weir itself passes. */
export async function hunt(mutant: Mutant, lastSeed: number): Promise<Violation | undefined> {
  const run = await build(mutant.edits);
  for (let seed = 1; seed <= lastSeed; seed++) {
    if (mutant.cloud !== "both" && mutant.cloud !== cloudOf(seed)) continue;
    if (mutant.atLimits === !isAtLimits(seed)) continue;
    if (mutant.severalBalancers && !BalancerSetUp.draw(seed)) continue;
    if (mutant.podTargets && !hasPodTargets(seed)) continue;
    const { violation } = await run(seed);
    if (!violation) continue;
    original ??= build([]);
    if (!(await (await original)(seed)).violation) return violation;
    console.error(`  Seed ${seed} fails with no edit too, so it proves nothing.`);
  }
  return undefined;
}

/** Whether the test fails with the edits. That it passes without them, `npm test` shows. */
export async function failsTest({ file, title }: NonNullable<Mutant["test"]>, edits: readonly Edit[]) {
  const { createVitest } = await import("vitest/node");
  const options = { root: ROOT, watch: false, reporters: [{}], testNamePattern: title, bail: 1 };
  const vitest = await createVitest("test", options, { plugins: [{ ...mutating(edits), enforce: "pre" }] });
  const { exitCode } = process;
  const { testModules } = await vitest.start([file]).finally(() => vitest.close());
  // Vitest sets it for the failure that is wanted here.
  process.exitCode = exitCode;
  return testModules.some(({ children }) => [...children.allTests("failed")].length > 0);
}

function mutating(edits: readonly Edit[]) {
  const transform = (source: string, path: string): string | undefined => {
    const here = edits.filter(({ file }) => path === join(ROOT, "src", file));
    return here.length > 0 ? here.reduce(edited, source) : undefined;
  };
  return { name: "mutate", transform };
}

/** The edits exist only in this bundle. It lies under node_modules, so that it finds the packages. */
export async function build(edits: readonly Edit[]): Promise<typeof runChaos> {
  mkdirSync(CACHE, { recursive: true });
  const file = join(mkdtempSync(join(CACHE, "mutant-")), "run.mjs");
  await Rolldown.build({
    input: join(ROOT, "src/sim/chaos/run.ts"),
    platform: "node",
    external: /^[@a-z][\w./:-]*$/,
    plugins: [mutating(edits)],
    logLevel: "silent",
    output: { file, codeSplitting: false },
  });
  try {
    return (await import(pathToFileURL(file).href)).runChaos;
  } finally {
    rmSync(dirname(file), { recursive: true });
  }
}
