import { once } from "node:events";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { BudgetFlags, GatewayFlags } from "../app/gateway-settings.ts";
import type { SetupFlags } from "../app/gateway-setup.ts";
import { DEFAULT_MAX_WAIT_SECONDS, MIB, MIN_MEMORY_BYTES } from "../gateway/bounds.ts";
import { TOOLS } from "../gateway/setup/tools.ts";
import type { LogLevel } from "../runtime/log.ts";
import { shutdownSignal } from "./exit.ts";
import { choice, logLevelOption, seconds, storeOption, usageHint } from "./options.ts";

const PUBLIC_ARM = "https://management.azure.com";

const SERVE_EXAMPLE = `
Examples:
  weir gateway run -- terraform apply
  weir gateway --proxy-listen 0.0.0.0:3128 \\
    --proxy-ca-cert ca/ca.crt --proxy-ca-key ca/ca.key \\
    --allow-host login.microsoftonline.com --admin-listen 127.0.0.1:9090
  weir gateway --listen 0.0.0.0:8443 --tls-cert tls.crt --tls-key tls.key`;

const RUN_EXAMPLE = `
Examples:
  weir gateway run -- terraform apply
  weir gateway run --store redis://valkey:6379 -- az deployment group create -g web -f main.bicep`;

const SETUP_EXAMPLE = `
Examples:
  weir gateway setup terraform --proxy-url http://weir.example.com:3128 --ca-cert ca/ca.crt
  weir gateway setup az --public-url https://weir.example.com:8443 --ca-cert ca.crt`;

export function addGateway(program: Command): void {
  const gateway = program
    .command("gateway")
    .summary("keep Terraform, az and other tools within Azure's rate limits")
    .description(
      "A proxy for Azure Resource Manager. It queues calls that would be throttled, and shares the subscription's rate limits fairly among its clients.",
    )
    .optionsGroup("Proxy mode, for tools that set HTTPS_PROXY:")
    .option(
      "--proxy-listen <host:port>",
      "listen here as a proxy; the reverse proxy is then off, unless one of its options is given",
    )
    .option(
      "--proxy-ca-cert <file>",
      "the CA that signs the proxy's certificate for Resource Manager; clients must trust it",
    )
    .option("--proxy-ca-key <file>", "the CA's private key; `weir gateway ca` makes both")
    .option(
      "--allow-host <pattern>",
      "another host that the proxy may tunnel to, such as *.blob.core.windows.net; may be repeated",
      collect,
    )
    .optionsGroup("Reverse proxy, for tools that take a custom endpoint:")
    .option(
      "--listen <host:port>",
      "listen here; any address but loopback needs --tls-cert",
      "127.0.0.1:8443",
    )
    .option("--tls-cert <file>", "the certificate chain, as PEM; reloaded when it changes")
    .option("--tls-key <file>", "its private key, as PEM")
    .option(
      "--public-url <url>",
      "the gateway's URL in paging and polling links (default: the URL that the client used)",
    )
    .optionsGroup("Options:");
  addBudgetOptions(gateway)
    .option(
      "--memory-limit <size>",
      "refuse new calls rather than use more memory than this, such as 512Mi (default: the container's limit)",
      memorySize,
    )
    .option("--admin-listen <host:port>", "serve the status page, metrics and health checks")
    .addOption(logLevelOption())
    .showHelpAfterError(usageHint("weir gateway run -- terraform apply"))
    .addHelpText("after", SERVE_EXAMPLE)
    .hook("preSubcommand", handFlagsDown)
    .action(serve);
  addBudgetOptions(gateway.command("run"))
    .summary("run one command through a temporary gateway")
    .description(
      "Runs one command through a temporary gateway, then reports its API calls. Exits with the command's status.",
    )
    .usage("[options] -- <command> [args...]")
    .argument("<command>", "any program that honours HTTPS_PROXY")
    .argument("[args...]", "its arguments")
    .passThroughOptions()
    .showHelpAfterError(usageHint("weir gateway run -- terraform apply"))
    .addHelpText("after", RUN_EXAMPLE)
    .action(run);
  gateway
    .command("ca")
    .summary("create the CA for proxy mode")
    .description(
      "Creates the CA that --proxy-listen needs. It can sign certificates for Resource Manager's host names only.",
    )
    .requiredOption("--dir <dir>", "required: the folder for ca.crt and ca.key")
    .showHelpAfterError(usageHint("weir gateway ca --dir ca"))
    .addHelpText("after", "\nExample:\n  weir gateway ca --dir ca")
    .action(makeCa);
  gateway
    .command("setup")
    .summary("print a tool's settings for a running gateway")
    .description("Prints the settings that point a tool at a running gateway. It changes nothing.")
    .argument("<tool>", `${TOOLS.join(", ")}; with --proxy-url, any other tool too`)
    .addOption(
      new Option(
        "--proxy-url <url>",
        "proxy mode: the URL at which the tool reaches --proxy-listen",
      ).conflicts("publicUrl"),
    )
    .option(
      "--public-url <url>",
      "reverse proxy: the URL at which the tool reaches --listen",
      "https://localhost:8443",
    )
    .option("--ca-cert <file>", "the CA that signed the gateway's certificate (default: gateway-ca.pem)")
    .option("--upstream <url>", "the gateway's upstream, which decides the token audience", PUBLIC_ARM)
    .showHelpAfterError(
      usageHint("weir gateway setup terraform --proxy-url http://HOST:3128 --ca-cert ca/ca.crt"),
    )
    .addHelpText("after", SETUP_EXAMPLE)
    .action(printSetup);
}

function addBudgetOptions(command: Command): Command {
  return command
    .option("--upstream <url>", "the Resource Manager endpoint", PUBLIC_ARM)
    .addOption(
      choice(
        "--mode <mode>",
        "observe only counts calls, and delays none",
        ["enforce", "observe"],
        "enforce",
      ),
    )
    .option(
      "--max-wait <seconds>",
      "how long a call may be queued before it gets a 429",
      seconds,
      DEFAULT_MAX_WAIT_SECONDS,
    )
    .addOption(storeOption())
    .option("--config <file>", "each client's name, weight and longest wait, as YAML");
}

function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** Reads a Kubernetes quantity, in bytes. */
function memorySize(text: string): number {
  const [, amount, unit, binary] = /^(\d+(?:\.\d+)?)(?:([MG])(i)?B?)?$/.exec(text) ?? [];
  const bytes = Number(amount) * (binary ? 1024 : 1000) ** (unit ? { M: 2, G: 3 }[unit as "M" | "G"] : 0);
  if (bytes >= MIN_MEMORY_BYTES) return bytes;
  throw new InvalidArgumentError(`Give ${MIN_MEMORY_BYTES / MIB}Mi or more, such as 512Mi or 2Gi.`);
}

/** A flag before a subcommand counts as if it came after, where the same flag may still override it. */
function handFlagsDown(gateway: Command, subcommand: Command): void {
  for (const option of gateway.options) {
    const name = option.attributeName();
    if (gateway.getOptionValueSource(name) !== "cli") continue;
    if (!subcommand.options.some(({ long }) => long === option.long)) {
      subcommand.error(
        `error: ${option.long} does not apply to \`weir gateway ${subcommand.name()}\`. Leave it out.`,
      );
    }
    subcommand.setOptionValueWithSource(name, gateway.getOptionValue(name), "cli");
  }
}

async function serve(flags: GatewayFlags & { readonly logLevel: LogLevel }, command: Command): Promise<void> {
  const stopping = once(shutdownSignal(), "abort");
  const isGiven = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  const isProxyOnly = isGiven("proxyListen") && !["listen", "tlsCert", "tlsKey", "publicUrl"].some(isGiven);
  const { readGatewaySettings } = await import("../app/gateway-settings.ts");
  const settings = await readGatewaySettings(isProxyOnly ? { ...flags, listen: undefined } : flags);
  const { startGateway } = await import("../app/gateway.ts");
  const { systemRuntime } = await import("../runtime/system.ts");
  const runtime = systemRuntime(flags.logLevel);
  const { url, proxyUrl, adminUrl, close } = await startGateway(settings, runtime);
  const { upstream, mode, bounds } = settings;
  runtime.log.info({ url, proxyUrl, adminUrl, upstream, mode, maxCalls: bounds.calls }, "Serving");
  for (const served of [url, proxyUrl]) if (served) console.log(`ready ${served}`);
  await stopping;
  runtime.log.info({}, "Draining");
  await close();
}

async function run(command: string, args: string[], flags: BudgetFlags): Promise<void> {
  const { runBehindGateway } = await import("../app/gateway-run.ts");
  process.exitCode = await runBehindGateway(command, args, flags);
}

async function makeCa({ dir }: { readonly dir: string }): Promise<void> {
  const { writeCa } = await import("../app/gateway-ca.ts");
  console.log(await writeCa(dir, Date.now()));
}

async function printSetup(tool: string, flags: SetupFlags): Promise<void> {
  const { describeSetup } = await import("../app/gateway-setup.ts");
  console.log(await describeSetup(tool, flags));
}
