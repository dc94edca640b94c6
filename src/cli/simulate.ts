import { access, constants, open, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { Argument, type Command } from "commander";
import { InputError, messageOf } from "../runtime/input-error.ts";
import { painterFor } from "../runtime/terminal.ts";
import { SCENARIOS, type ScenarioName } from "../sim/simulate/names.ts";
import type { Simulation } from "../sim/simulate/result.ts";
import { EXIT } from "./exit.ts";
import { seedOption, usageHint, wholeNumber } from "./options.ts";

interface SimulateFlags {
  readonly seed: number;
  readonly runs: number;
  readonly json?: boolean;
  readonly html?: string;
  readonly trace?: boolean;
}

const EXAMPLES = `
Scenarios:
  per-instance-storm    a 50-node scale set joins a Basic load balancer
  sku-mismatch          scale sets grow from zero and join a Standard one
  subscription-penalty  100 AKS clusters are built in one subscription
  snat-ceiling          a cluster outgrows the SNAT ports of its outbound IP
  retry-forever         AWS refuses a Service: two subnets are in one zone
  chaos                 random edits and faults, with invariants checked

Examples:
  weir simulate snat-ceiling --html snat.html
  weir simulate chaos --runs 200`;

export function addSimulate(program: Command): void {
  program
    .command("simulate")
    .summary("replay a known failure, or test under random faults")
    .description(
      "Runs the controller or the gateway against an emulated cloud, on a simulated clock. Exits 1 if Weir breaks an invariant.",
    )
    .addArgument(new Argument("<scenario>", "what to run").choices([...Object.keys(SCENARIOS), "chaos"]))
    .addOption(seedOption())
    .option("--runs <n>", "number of runs, each with the next seed", wholeNumber(1, 1_000_000), 1)
    .option("--json", "print JSON")
    .option("--html <file>", "also write the timelines to this HTML file")
    .option("--trace", "chaos only: log every step to standard error")
    .showHelpAfterError(usageHint("weir simulate snat-ceiling"))
    .addHelpText("after", EXAMPLES)
    .action(runSimulate);
}

async function runSimulate(name: ScenarioName | "chaos", flags: SimulateFlags): Promise<void> {
  const { html } = flags;
  // Checked first, so that a wrong path does not cost a long run. Written last, so that an interrupt leaves the old page.
  if (html !== undefined) await checkWritable(html).catch(cannotWrite(html));
  const simulation = await simulateWithProgress(name, flags);
  const [{ describeSimulation }, { simulationPage }] = await Promise.all([
    import("../sim/simulate/text-report.ts"),
    import("../sim/simulate/html-report.ts"),
  ]);
  if (html !== undefined) await writeFile(html, simulationPage(simulation)).catch(cannotWrite(html));
  const { summary } = simulation;
  console.log(
    flags.json
      ? JSON.stringify(summary, null, 2)
      : describeSimulation(simulation, painterFor(process.stdout)),
  );
  process.exitCode = summary.violations.length === 0 ? EXIT.fine : EXIT.foundProblem;
}

async function simulateWithProgress(
  name: ScenarioName | "chaos",
  { seed, runs, trace }: SimulateFlags,
): Promise<Simulation> {
  const [{ simulate }, { SingleBar }] = await Promise.all([
    import("../sim/simulate/simulate.ts"),
    import("cli-progress"),
  ]);
  const format = "{bar} {value}/{total} runs, {eta_formatted} left";
  const bar =
    runs > 1 && !trace && process.stderr.isTTY ? new SingleBar({ format, clearOnComplete: true }) : undefined;
  bar?.start(runs, 0);
  try {
    return await simulate(name, {
      seed,
      runs,
      onRun: () => bar?.increment(),
      onTraceLine: trace ? console.error : undefined,
    });
  } finally {
    bar?.stop();
  }
}

/** Neither creates nor empties the file. */
async function checkWritable(file: string): Promise<void> {
  try {
    await (await open(file, constants.O_WRONLY)).close();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    await access(dirname(file), constants.W_OK);
  }
}

function cannotWrite(file: string): (error: unknown) => never {
  return (error) => {
    throw new InputError(`Cannot be written: ${messageOf(error)}.`, "Name a file in a folder that exists.", {
      file,
    });
  };
}
