import { createInterface } from "node:readline";
import manifest from "../../package.json" with { type: "json" };
import { awsSetUp, checkEnvironment } from "../app/aws.ts";
import { parseCloudConfig } from "../cloud/aws/config.ts";
import { readAccount } from "../diagnose/azure/clients.ts";
import { SECOND_MS, systemClock } from "../runtime/clock.ts";
import type { Transport } from "../runtime/http.ts";
import { InputError } from "../runtime/input-error.ts";
import { silentLog } from "../runtime/log.ts";
import { noMetrics } from "../runtime/metrics.ts";
import { openNetworkTransport } from "../runtime/network-transport.ts";
import { systemRandom } from "../runtime/random.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { painterFor, printable } from "../runtime/terminal.ts";
import { readTextFile } from "../runtime/text-file.ts";
import type { ExperimentSuite } from "../verify/experiment.ts";
import { reportText, type VerifyReport } from "../verify/report.ts";
import { type VerifyControls, verify } from "../verify/verify.ts";
import { EXIT } from "./exit.ts";

export interface VerifyFlags {
  readonly cloud: "azure" | "aws";
  readonly cloudConfig?: string;
  readonly region?: string;
  readonly vmSize: string;
  readonly yes?: boolean;
  readonly json?: boolean;
}

const RUNTIME: Runtime = { clock: systemClock, random: systemRandom, log: silentLog, metrics: noMetrics };
const COST = "This costs money until it is removed, at the end of the run. Weir changes nothing else.";

const progress = (line: string): void => console.error(printable(line));

export async function runVerify(flags: VerifyFlags): Promise<void> {
  const network = openNetworkTransport();
  try {
    const verification = await (flags.cloud === "azure" ? openAzure : openAws)(flags, network.transport);
    progress(`${verification.plan}\n${COST}`);
    if (!flags.yes) await confirm();
    const report = await verify(verification, { ...interruptSignals(), progress });
    const { version } = manifest;
    if (flags.json) console.log(JSON.stringify({ version, ...report }, undefined, 2));
    else console.log(reportText(report, version, painterFor(process.stdout)));
    process.exitCode = exitCodeOf(report);
  } finally {
    await network.close();
  }
}

async function openAzure(
  { cloudConfig, region, vmSize }: VerifyFlags,
  transport: Transport,
): Promise<ExperimentSuite<unknown>> {
  const {
    subscriptionId,
    endpoint,
    signInTo,
    location = region,
  } = await readAccount(cloudConfig, transport, RUNTIME);
  if (!location)
    throw new InputError("No Azure region is set.", "Give --region, such as --region westeurope.");
  const { azureVerification } = await import("../verify/azure/verification.ts");
  const target = {
    subscriptionId,
    endpoint,
    signIn: signInTo(subscriptionId),
    location: region ?? location,
    vmSize,
  };
  return azureVerification(target, RUNTIME, transport);
}

async function openAws(
  { cloudConfig: file, region }: VerifyFlags,
  transport: Transport,
): Promise<ExperimentSuite<unknown>> {
  const parsed = parseCloudConfig(file === undefined ? "" : await readTextFile(file), file ?? "");
  const cloudConfig = { ...parsed, region: region ?? parsed.region };
  if (!(cloudConfig.region || process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION))
    throw new InputError("No AWS region is set.", "Give --region, such as --region eu-west-1.");
  checkEnvironment(cloudConfig, process.env);
  const { awsVerification } = await import("../verify/aws/verification.ts");
  return awsVerification(awsSetUp(cloudConfig, process.env).connection, RUNTIME, transport);
}

async function confirm(): Promise<void> {
  if (!process.stdin.isTTY)
    throw new InputError(
      "There is no terminal to ask on, so nothing was created.",
      "Add --yes to agree to the above.",
    );
  process.stderr.write("Go on? [y/N] ");
  // With no output stream the terminal keeps Ctrl-C, which ends the process.
  const lines = createInterface({ input: process.stdin });
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new InputError("Nothing was created.", "Answer y to go on.");
}

function interruptSignals(): Pick<VerifyControls, "interrupt" | "abandon"> {
  const [interrupt, abandon] = [new AbortController(), new AbortController()];
  let firstAtMs = 0;
  const onSignal = (signal: NodeJS.Signals): void => {
    if (!interrupt.signal.aborted) {
      firstAtMs = systemClock.nowMs();
      progress("Interrupted. Wait for the clean-up, or interrupt again to leave it to you.");
      interrupt.abort();
    }
    // npx passes on the Ctrl-C that the terminal has already sent, and a closed terminal can signal twice.
    else if (signal !== "SIGHUP" && systemClock.nowMs() > firstAtMs + SECOND_MS) abandon.abort();
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, onSignal);
  return { interrupt: interrupt.signal, abandon: abandon.signal };
}

function exitCodeOf({ experiments, interrupted, cleanedUp }: VerifyReport): number {
  if (experiments.some(({ weirCopes }) => weirCopes === false)) return EXIT.foundProblem;
  const hasServed = experiments.some(({ name, weirCopes }) => name === "service" && weirCopes);
  return hasServed && cleanedUp && !interrupted ? EXIT.fine : EXIT.couldNotRun;
}
