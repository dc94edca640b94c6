import type { Command } from "commander";
import { choice } from "./options.ts";
import type { VerifyFlags } from "./verify-run.ts";

const HELP = `
It says what it will create, which costs money, and asks first. It removes all of it at the end, also after a
failure or an interrupt. The report holds no ids. It exits 1 if Weir does not cope with what the cloud does.

Examples:
  weir verify --cloud azure --region westeurope
  weir verify --cloud aws --region eu-west-1 --yes --json > report.json`;

export function addVerify(program: Command): void {
  program
    .command("verify")
    .summary("test Weir's assumptions on your own cloud")
    .description(
      "Runs experiments in a scratch resource group or VPC: one for each of the emulator's assumptions that a short run can test, and a Service from creation to deletion.",
    )
    .addOption(choice("--cloud <cloud>", "the cloud to test", ["azure", "aws"]).makeOptionMandatory())
    .option(
      "--cloud-config <file>",
      "an azure.json to sign in with (default: your az login), or AWS's INI file",
    )
    .option("--region <name>", "default: the cloud config's, or AWS_REGION")
    .option("--vm-size <size>", "Azure: the size of the virtual machines", "Standard_D2s_v3")
    .option("-y, --yes", "do not ask first")
    .option("--json", "print JSON")
    .addHelpText("after", HELP)
    .action(async (flags: VerifyFlags) => (await import("./verify-run.ts")).runVerify(flags));
}
