import { type Command, InvalidArgumentError } from "commander";
import type { ControllerOptions } from "../app/controller.ts";
import type { LogLevel } from "../runtime/log.ts";
import { EXIT, shutdownSignal } from "./exit.ts";
import { choice, logLevelOption, storeOption, usageHint } from "./options.ts";

interface ControllerFlags extends Omit<ControllerOptions, "cloudConfigFile" | "configFile" | "adminListen"> {
  readonly cloudConfig?: string;
  readonly config?: string;
  readonly adminListen?: string;
  readonly logLevel: LogLevel;
}

const EXAMPLES = `
Examples:
  weir controller --cloud azure --cloud-config azure.json
  weir controller --cloud aws --admin-listen 127.0.0.1:8080

Before you replace the stock controller, see whether Weir would change anything:
  weir controller --cloud-config azure.json --claim-unclassed --dry-run --once`;

// Set here, because Commander would print "(default: false)" after each.
const OFF_UNLESS_GIVEN = { claimUnclassed: false, dryRun: false, once: false };

const LINGER_LIMIT_MS = 1000;

export function addController(program: Command): void {
  program
    .command("controller")
    .summary("run the load balancer controller for Kubernetes Services")
    .description(
      "Creates and maintains cloud load balancers for Services with loadBalancerClass weir/load-balancer. Logs JSON to standard error.",
    )
    .addOption(choice("--cloud <name>", "the cluster's cloud", ["azure", "aws"], "azure"))
    .option(
      "--cloud-config <file>",
      "cloud-provider-azure's azure.json (required on Azure), or cloud-provider-aws's INI file",
    )
    .option("--config <file>", "Weir's own settings, as YAML: raised quotas, and outbound rules on Azure")
    .option(
      "--kubeconfig <file>",
      "the cluster to serve (default: KUBECONFIG, else the pod's service account, else ~/.kube/config)",
    )
    .option(
      "--cluster-name <name>",
      "used in cloud resources' names and tags; give the same as to cloud-controller-manager",
      clusterName,
      "kubernetes",
    )
    .option(
      "--claim-unclassed",
      "also serve Services with no loadBalancerClass; first turn off the service controller in cloud-controller-manager",
    )
    .addOption(
      choice("--pool-type <type>", "Azure: whether new backend pools hold IP addresses or NICs", [
        "ip",
        "nic",
      ]),
    )
    .option("--dry-run", "print the planned changes as a diff, and change nothing")
    .option(
      "--once",
      "reconcile every Service, then exit; exit 1 if one failed or, with --dry-run, if anything would change",
    )
    .addOption(storeOption())
    .option("--admin-listen <host:port>", "serve /healthz, /readyz and /metrics")
    .addOption(logLevelOption())
    .showHelpAfterError(usageHint("weir controller --cloud azure --cloud-config azure.json --dry-run"))
    .addHelpText("after", EXAMPLES)
    .action(run);
}

async function run({ cloudConfig, config, adminListen, logLevel, ...flags }: ControllerFlags): Promise<void> {
  const shutdown = shutdownSignal();
  const [{ runController }, { parseListenAddress }, { systemRuntime }, { painterFor }] = await Promise.all([
    import("../app/controller.ts"),
    import("../runtime/http-server.ts"),
    import("../runtime/system.ts"),
    import("../runtime/terminal.ts"),
  ]);
  const options = {
    ...OFF_UNLESS_GIVEN,
    ...flags,
    cloudConfigFile: cloudConfig,
    configFile: config,
    adminListen: adminListen === undefined ? undefined : parseListenAddress(adminListen),
  };
  const output = { paint: painterFor(process.stdout), print: (text: string) => console.log(text) };
  try {
    const fine = await runController(options, systemRuntime(logLevel), output, shutdown);
    process.exitCode = fine ? EXIT.fine : EXIT.foundProblem;
  } finally {
    // A sign-in that hangs inside an SDK cannot be aborted, and must not keep the process alive.
    setTimeout(() => process.stdout.write("", () => process.exit()), LINGER_LIMIT_MS).unref();
  }
}

function clusterName(text: string): string {
  if (/^[A-Za-z0-9][\w.-]{0,99}$/.test(text)) return text;
  throw new InvalidArgumentError("Give up to 100 letters, digits, dots, hyphens and underscores.");
}
