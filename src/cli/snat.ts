import { type Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../runtime/input-error.ts";
import type { SnatQuestion } from "../snat/plan.ts";
import { TOOLS, type Tool } from "../snat/settings.ts";
import { parseSurge, type Surge } from "../snat/surge.ts";
import { EXIT } from "./exit.ts";
import { usageHint, wholeNumber } from "./options.ts";

interface SnatFlags extends Omit<SnatQuestion, "portsPerNode"> {
  readonly ports?: number;
  readonly tool?: Tool;
  readonly json?: boolean;
}

const MAX_COUNT = 1_000_000;

export function addSnat(program: Command): void {
  program
    .command("snat")
    .summary("size an Azure cluster's outbound IPs and SNAT ports")
    .description(
      "Works out the outbound IPs and SNAT ports that an Azure cluster needs. Give --ips or --ports to get the other, or both to check them. Exits 1 if the nodes do not fit.",
    )
    .requiredOption(
      "--nodes <n[,n...]>",
      "required: the maximum node count of each node pool",
      listOf(wholeNumber(0, MAX_COUNT)),
    )
    .option("--ips <n>", "number of outbound IPs (1, if --ports is left out too)", wholeNumber(1, MAX_COUNT))
    .option(
      "--ports <n>",
      "SNAT ports allocated to each node; 0 is Azure's automatic allocation",
      wholeNumber(0, MAX_COUNT),
    )
    .option(
      "--surge <n|n%[,...]>",
      "max surge in an upgrade: one value, or one for each pool (default: 10%, rounded up)",
      surges,
    )
    .option(
      "--min-nodes <n>",
      "the minimum node count; with --ports 0, shows the sizes at which Azure changes the allocation",
      wholeNumber(0, MAX_COUNT),
    )
    .option(
      "--inbound-ports <p[,p...]>",
      "frontend ports of inbound rules that share the outbound IP",
      listOf(wholeNumber(1, 65_535)),
    )
    .option("--nat-gateway", "size a NAT gateway instead of an outbound rule")
    .addOption(
      new Option("--tool <name>", "print the settings for this tool only").choices(TOOLS).conflicts("json"),
    )
    .option("--json", "print JSON")
    .showHelpAfterError(usageHint("weir snat --nodes 100 --ports 1024"))
    .addHelpText(
      "after",
      "\nExamples:\n  weir snat --nodes 100 --ports 1024\n  weir snat --nodes 3,100 --surge 1,33% --ports 1024 --tool terraform",
    )
    .action(runSnat);
}

async function runSnat({ ports, json, tool, ...rest }: SnatFlags): Promise<void> {
  const [{ planSnat }, { describePlan }] = await Promise.all([
    import("../snat/plan.ts"),
    import("../snat/describe.ts"),
  ]);
  const question = { ...rest, portsPerNode: ports };
  try {
    const plan = planSnat(question);
    process.stdout.write(`${json ? JSON.stringify(plan, null, 2) : describePlan(question, plan, tool)}\n`);
    process.exitCode = plan.fits ? EXIT.fine : EXIT.foundProblem;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    const flags = {
      "--ips": rest.ips,
      "--ports": ports,
      "--surge": rest.surge,
      "--min-nodes": rest.minNodes,
    };
    const given = Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : flag));
    throw new InputError(error.message, `Change ${given.join(" or ")}, or leave it out.`);
  }
}

function listOf(parse: (text: string) => number): (text: string, earlier?: number[]) => number[] {
  return (text, earlier = []) => {
    // Read as a list, "1,000" would be one node, and would fit.
    if (/,0\d/.test(text)) throw new InvalidArgumentError("A comma separates items: write 1000, not 1,000.");
    return [...earlier, ...text.split(",").map((item) => parse(item.trim()))];
  };
}

function surges(text: string): Surge[] {
  return text.split(",").map(surge);
}

function surge(text: string): Surge {
  const parsed = parseSurge(text);
  if (parsed) return parsed;
  throw new InvalidArgumentError("Give a count such as 1, or a percentage up to 100% such as 33%.");
}
