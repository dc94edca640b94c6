import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { InputError } from "../runtime/input-error.ts";
import type { DemoOptions, DemoResult } from "../sim/demo/demo.ts";
import { EXIT } from "./exit.ts";
import { choice, rateLimitsOption, seedOption, usageHint, wholeNumber } from "./options.ts";

interface DemoFlags extends Omit<DemoOptions, "files" | "configFile" | "cloudConfigFile"> {
  readonly cloudConfig?: string;
  readonly config?: string;
  readonly json?: boolean;
}

const MOST_NODES = 5000;
/** A cluster has 2,768 node ports. */
const MOST_SERVICES = 2500;

const EXAMPLES = `
Examples:
  weir demo --services 250 --nodes 600
  weir demo --cloud aws my-services.yaml`;

export function addDemo(program: Command): void {
  program
    .command("demo")
    .summary("try the controller on an emulated cloud, with no account")
    .description(
      "Runs the controller against an emulated cloud and cluster, on a simulated clock, and shows what it creates. Exits 1 if a Service has an error.",
    )
    .argument(
      "[file...]",
      "manifests of Services, and optionally of Nodes and EndpointSlices; other kinds are skipped",
    )
    .addOption(choice("--cloud <name>", "the cloud to emulate", ["azure", "aws"], "azure"))
    .option(
      "--nodes <n>",
      "number of nodes (default: those in the files, else 3)",
      wholeNumber(0, MOST_NODES),
    )
    .option(
      "--services <n>",
      "number of public Services to create, if no file is given (default: 3)",
      wholeNumber(0, MOST_SERVICES),
    )
    .addOption(
      choice("--sku <sku>", "Azure: the load balancer SKU; standard unless given", ["standard", "basic"]),
    )
    .addOption(
      choice(
        "--pool-type <type>",
        "Azure: whether backend pools hold IP addresses or NICs; ip unless the SKU is basic",
        ["ip", "nic"],
      ),
    )
    .addOption(rateLimitsOption())
    .option(
      "--config <file>",
      "the controller's settings, as YAML: raised quotas, and outbound rules on Azure",
    )
    .option(
      "--cloud-config <file>",
      "Azure: take multipleStandardLoadBalancerConfigurations from this azure.json",
    )
    .option(
      "--assume-exists",
      "AWS: create, in the emulator, the subnets and security groups that the Services name",
    )
    .addOption(seedOption())
    .option("--json", "print JSON")
    .showHelpAfterError(usageHint("weir demo --cloud aws --services 3"))
    .addHelpText("after", EXAMPLES)
    .action(run);
}

async function run(files: string[], { config, cloudConfig, json, ...flags }: DemoFlags): Promise<void> {
  if (files.length > 0 && flags.services !== undefined) {
    throw new InputError(
      "Both --services and manifest files were given.",
      "Leave --services out to use the Services in the files.",
    );
  }
  const [{ demoJson, describeDemo }, { painterFor }] = await Promise.all([
    import("../sim/demo/report.ts"),
    import("../runtime/terminal.ts"),
  ]);
  const result = await runWithProgress({
    ...flags,
    files: files.map(asTyped),
    configFile: config && asTyped(config),
    cloudConfigFile: cloudConfig && asTyped(cloudConfig),
  });
  console.log(
    json ? JSON.stringify(demoJson(result), null, 2) : describeDemo(result, painterFor(process.stdout)),
  );
  process.exitCode = result.converged ? EXIT.fine : EXIT.foundProblem;
}

/** `npm start` moves to the package's folder, away from where the path was typed. */
function asTyped(path: string): string {
  const { INIT_CWD: typedIn, npm_lifecycle_event: script } = process.env;
  if (script !== "start" || !typedIn || typedIn === process.cwd()) return path;
  return existsSync(resolve(typedIn, path)) ? resolve(typedIn, path) : path;
}

async function runWithProgress(options: DemoOptions): Promise<DemoResult> {
  const { runDemo } = await import("../sim/demo/demo.ts");
  if (!process.stderr.isTTY) return runDemo(options);
  const { SingleBar } = await import("cli-progress");
  const format = "[{bar}] {value}/{total} Services, {cloudSeconds} s of cloud time";
  const bar = new SingleBar({ format, barsize: 24, clearOnComplete: true, linewrap: true });
  try {
    return await runDemo(options, ({ done, total, cloudSeconds }) => {
      if (bar.isActive) bar.update(done, { cloudSeconds });
      else bar.start(total, done, { cloudSeconds });
    });
  } finally {
    bar.stop();
  }
}
