import { type Command, InvalidArgumentError, Option } from "commander";
import { CONTROLLERS } from "../check/rules/options.ts";
import { choice, failOnOption, usageHint, wholeNumber } from "./options.ts";

const MOST_NODES = 1_000_000;

const HELP = `
Reads Terraform and OpenTofu (source, plans and state), Terragrunt, Bicep, ARM
templates, az output, aks-engine API models, Cluster API, Azure Service
Operator, Crossplane, Helm values and Kubernetes manifests.

Options can also be set in .weir.yaml. To silence one finding, put the comment
"weir:ignore RULE" on or above its line.

Exits 1 on a finding (see --fail-on), and 2 if it could not check.

Examples:
  weir check .
  weir check infra/ --var-file prod.tfvars --exclude examples --format github
  terraform show -json tfplan | weir check -
  az aks list | weir check -
  weir check azuredeploy.json --parameters prod.json --max-nodes 200`;

const append = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addCheck(program: Command): void {
  program
    .command("check")
    .summary("find SNAT, SKU, subnet and Service problems before you deploy")
    .description(
      "Finds SNAT, SKU, subnet and Service problems in infrastructure code and manifests. It needs no credentials, and makes no network call.",
    )
    .argument("<path...>", "files, folders, or - for standard input; all are checked as one deployment")
    .addOption(choice("--format <format>", "output format", ["text", "json", "sarif", "github"], "text"))
    .option(
      "--max-nodes <count>",
      "node count that a cluster may grow to, not counting upgrade surge",
      wholeNumber(1, MOST_NODES),
    )
    .option("--parameters <file>", "parameter file for ARM templates and Bicep")
    .option("--var-file <file>", "Terraform variables file; may be repeated", append)
    .option("--var <name=value>", "Terraform or manifest variable; may be repeated", append)
    .addOption(
      choice("--cloud <cloud>", "the cloud that the Services run on, if their annotations do not show it", [
        "azure",
        "aws",
      ]),
    )
    .addOption(
      choice("--controller <name>", "the controller of Services with no loadBalancerClass", [...CONTROLLERS]),
    )
    .option(
      "--quota <name=count>",
      "an AWS quota that you had raised, such as rulesPerSecurityGroup=200; may be repeated",
      quota,
    )
    .addOption(failOnOption())
    .addOption(
      new Option("--ignore <rule>", "skip this rule; may be repeated").argParser<string[] | undefined>(
        (rules, earlier = []) => [...earlier, ...rules.split(",")],
      ),
    )
    .option("--exclude <glob>", "skip these files or folders; may be repeated", append)
    .option("--baseline <file>", "report only findings that are not in this earlier JSON report")
    .option("--update-baseline", "write the current findings to the --baseline file")
    .option("--config <file>", "settings file (default: the nearest .weir.yaml)")
    .showHelpAfterError(usageHint("weir check infra/ --format json"))
    .addHelpText("after", HELP)
    .action(async (paths: string[], _flags: unknown, command: Command) => {
      const { runCheck } = await import("./check-run.ts");
      await runCheck(paths, command, program.version() ?? "");
    });
}

function quota(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, name, count] = /^\s*(\w+)\s*=\s*(\d+)\s*$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError("Write it like rulesPerSecurityGroup=200.");
  return { ...earlier, [name]: Number(count) };
}
