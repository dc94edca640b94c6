import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { basename } from "node:path";
import { Argument, Command, Option } from "commander";
import { InputError } from "../src/runtime/input-error.ts";
import { table } from "../src/runtime/terminal.ts";
import { unmetNeeds } from "./needs.ts";
import { benchmarkPeer, CASE_NAMES, PEER_SETTINGS, type PeerRun } from "./peer/peer.ts";
import { type Measurement, notMeasured, type Suite } from "./report.ts";

const SUITES = readdirSync(new URL("suites", import.meta.url)).map((file) => basename(file, ".ts"));

const command = new Command("npm run bench --")
  .description("Measures Weir against its speed and memory goals. Exits 1 if one is missed.")
  .addArgument(new Argument("[suite...]", "the suites to run; all unless named").choices(SUITES))
  .option("--peer <path>", "compare with this cloud-provider-azure binary; runs no suite unless named")
  .addOption(
    new Option("--cases <name...>", "of the comparison").choices(CASE_NAMES).default(CASE_NAMES, "all"),
  )
  .addOption(
    new Option("--settings <name...>", "the peer's").choices(PEER_SETTINGS).default(PEER_SETTINGS, "both"),
  )
  .addHelpText("after", "\nExample:\n  npm run bench -- --peer ./cloud-controller-manager --cases take-over")
  .parse();
const comparison = command.opts<PeerRun>();

function print(title: string, measurements: readonly Measurement[]): void {
  const rows = measurements.map(({ name, measured, goal }) => [
    name,
    measured,
    goal ? `${goal.met ? "met" : "MISSED"}: ${goal.text}` : "",
  ]);
  console.log(`\n${title}\n${table(rows)}`);
  if (measurements.some(({ goal }) => goal?.met === false)) process.exitCode = 1;
}

console.log(`Node ${process.version}, ${availableParallelism()} cores, ${cpus()[0]?.model}`);
for (const name of command.args.length > 0 || comparison.peer ? command.args : SUITES) {
  const suite: Suite = await import(`./suites/${name}.ts`);
  const unmet = unmetNeeds(suite.needs ?? []);
  print(name, unmet ? [notMeasured("The whole suite", unmet)] : await suite.default());
}
try {
  if (comparison.peer) {
    for await (const { name, measurements } of benchmarkPeer(comparison)) print(name, measurements);
  }
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  command.error(`error: ${error.message}\n${error.remedy}`, { exitCode: 2 });
}
