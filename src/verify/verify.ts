import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { FailureError } from "../model/failure.ts";
import { InputError, messageOf } from "../runtime/input-error.ts";
import type { CloudExperiment, ExperimentSuite } from "./experiment.ts";
import { type ExperimentResult, resultOf, type VerifyReport, withoutIds } from "./report.ts";

export interface VerifyControls {
  /** Ends the experiments. The clean-up still runs. */
  readonly interrupt: AbortSignal;
  /** Ends the clean-up too. */
  readonly abandon: AbortSignal;
  /** Its lines may hold ids. */
  progress(line: string): void;
}

const CONCURRENT_EXPERIMENTS = 6;

/** Creates, experiments and cleans up. Throws InputError, after the clean-up, if no experiment could start. */
export async function verify<Scratch>(
  verification: ExperimentSuite<Scratch>,
  controls: VerifyControls,
): Promise<VerifyReport> {
  const { cloud, region, experiments, untried } = verification;
  // Every call and wait of every experiment listens to it.
  setMaxListeners(0, controls.interrupt);
  let results: ExperimentResult[];
  let cleanedUp: boolean;
  try {
    const scratchFor = await create(verification, controls);
    const limit = pLimit(CONCURRENT_EXPERIMENTS);
    results = await Promise.all(experiments.map((each) => limit(() => run(each, scratchFor, controls))));
  } finally {
    cleanedUp = await cleanUp(verification, controls);
  }
  const notTried = untried.map((each) => resultOf(each, "not-tried", each.reason));
  const interrupted = controls.interrupt.aborted;
  return { cloud, region, interrupted, cleanedUp, experiments: [...results, ...notTried] };
}

async function create<Scratch>(
  verification: ExperimentSuite<Scratch>,
  { interrupt }: VerifyControls,
): Promise<(experiment: string) => Scratch> {
  try {
    return await verification.create(interrupt);
  } catch (error) {
    if (interrupt.aborted) throw new InputError("Interrupted before the first experiment.", "Run it again.");
    if (!(error instanceof FailureError)) throw error;
    const what = verification.cloud === "azure" ? "resource group" : "VPC";
    throw new InputError(
      `The scratch ${what} could not be created. ${error.message}`,
      error.failure.class === "permanent" && /Authoriz|AccessDenied/i.test(error.failure.code)
        ? "Sign in as an identity with the permissions that docs/verify.md lists. The controller's are too few."
        : error.failure.remedy,
    );
  }
}

async function run<Scratch>(
  experiment: CloudExperiment<Scratch>,
  scratchFor: (experiment: string) => Scratch,
  { interrupt, progress }: VerifyControls,
): Promise<ExperimentResult> {
  try {
    interrupt.throwIfAborted();
    const { status, saw, detail } = await experiment.run(scratchFor(experiment.name));
    progress(`${experiment.name}: ${status}${detail ? `: ${messageOf(detail)}` : ""}`);
    return resultOf(experiment, status, detail ? `${saw} ${withoutIds(detail)}` : saw);
  } catch (error) {
    if (interrupt.aborted) return resultOf(experiment, "not-run", "The run was interrupted.");
    progress(`${experiment.name}: not-run: ${messageOf(error)}`);
    return resultOf(experiment, "not-run", withoutIds(error));
  }
}

async function cleanUp(
  verification: ExperimentSuite<unknown>,
  { abandon, progress }: VerifyControls,
): Promise<boolean> {
  progress("Cleaning up.");
  try {
    await verification.remove(abandon);
    progress("Nothing is left.");
    return true;
  } catch (error) {
    progress(abandon.aborted ? "The clean-up was interrupted." : `The clean-up failed. ${messageOf(error)}`);
    progress("What is left costs money. Remove it with:");
    for (const command of verification.removalCommands()) progress(`  ${command}`);
    return false;
  }
}
