import { once } from "node:events";
import type { Command } from "commander";
import type { ServeAwsOptions, ServeAzureOptions } from "../emulator/serve.ts";
import { InputError } from "../runtime/input-error.ts";
import { shutdownSignal } from "./exit.ts";
import { choice, rateLimitsOption, seconds, usageHint, wholeNumber } from "./options.ts";

const MOST_NODES = 5000;
const MOST_SCALE_SETS = 1000;
const AZURE_ONLY = { scaleSets: "--scale-sets", sku: "--sku", dualStack: "--dual-stack" };

const EXAMPLE = `
Example:
  weir emulator --dir cloud --nodes 50

Then, in another shell, against a test cluster:
  . cloud/env
  kubectl create -f cloud/nodes.json
  weir controller --cloud azure --cloud-config cloud/azure.json`;

export function addEmulator(program: Command): void {
  program
    .command("emulator")
    .summary("run a local Azure or AWS API that enforces the real limits")
    .description(
      "Serves an emulated Azure or AWS API over HTTPS on 127.0.0.1. Its state is in memory, and is lost when it stops.",
    )
    .requiredOption(
      "--dir <dir>",
      "required: the folder for the files that clients need: ca.pem, env, nodes.json, and azure.json or aws.ini",
    )
    .addOption(choice("--cloud <name>", "the cloud to emulate", ["azure", "aws"], "azure"))
    .option("--port <n>", "port to listen on; 0 takes any free one", wholeNumber(0, 65_535), 0)
    .option("--nodes <n>", "number of nodes", wholeNumber(0, MOST_NODES), 3)
    .option(
      "--scale-sets <n>",
      "Azure: number of scale sets to spread the nodes over (default: 1)",
      wholeNumber(1, MOST_SCALE_SETS),
    )
    .addOption(
      choice("--sku <sku>", "Azure: the loadBalancerSku in azure.json; standard unless given", [
        "standard",
        "basic",
      ]),
    )
    .option("--dual-stack", "Azure: give the network and the nodes IPv6 too")
    .addOption(rateLimitsOption())
    .option("--write-seconds <s>", "how long each create, update or delete takes", seconds, 2)
    .showHelpAfterError(usageHint("weir emulator --dir cloud --nodes 50"))
    .addHelpText("after", EXAMPLE)
    .action(run);
}

async function run(options: ServeAzureOptions | ServeAwsOptions): Promise<void> {
  const shutdown = shutdownSignal();
  const stray = options.cloud === "aws" && Object.entries(AZURE_ONLY).find(([key]) => key in options);
  if (stray) throw new InputError(`${stray[1]} is for Azure only.`, "Leave it out with --cloud aws.");
  if (options.dir === "") throw new InputError("--dir is empty.", "Name a folder for the emulator's files.");
  const { serveEmulator } = await import("../emulator/serve.ts");
  const served = await serveEmulator(options);
  console.log(`ready ${served.url}`);
  if (!shutdown.aborted) await once(shutdown, "abort");
  await served.close();
}
