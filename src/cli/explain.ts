import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { Explanation } from "../diagnose/explain/explain.ts";
import { InputError } from "../runtime/input-error.ts";
import { painterFor } from "../runtime/terminal.ts";
import { EXIT } from "./exit.ts";
import { usageHint } from "./options.ts";

interface ExplainFlags {
  readonly text?: string;
  readonly json?: boolean;
}

const EXAMPLES = `
Examples:
  kubectl describe service web | weir explain -
  weir explain controller.log
  weir explain --text "Code: SubnetIsFull"`;

export function addExplain(program: Command): void {
  program
    .command("explain")
    .summary("say what an Azure or AWS error means, and what to do")
    .description(
      "Finds errors from Azure, AWS and their load balancer controllers in a message or a log, and gives the cause and the remedy of each. Exits 1 if it recognises none.",
    )
    .argument(
      "[file]",
      "a log, the output of kubectl, Terraform or az, or activity log JSON (default: -, standard input)",
    )
    .option("--text <message>", "explain this message instead of a file")
    .option("--json", "print JSON")
    .showHelpAfterError(usageHint('weir explain --text "Code: SubnetIsFull"'))
    .addHelpText("after", EXAMPLES)
    .action(runExplain);
}

async function runExplain(file: string | undefined, { text, json }: ExplainFlags): Promise<void> {
  const explanation = await explainInput(file, text);
  const { describeExplanation } = await import("../diagnose/explain/report.ts");
  const report = json
    ? JSON.stringify(explanation, null, 2)
    : describeExplanation(explanation, painterFor(process.stdout));
  process.stdout.write(`${report}\n`);
  process.exitCode = explanation.errors.some(({ known }) => known) ? EXIT.fine : EXIT.foundProblem;
}

async function explainInput(file: string | undefined, text: string | undefined): Promise<Explanation> {
  if (text !== undefined) {
    if (file !== undefined)
      throw new InputError("Both a file and --text were given.", "Give only one of them.");
    return (await import("../diagnose/explain/explain.ts")).explain(text);
  }
  if (file === undefined && process.stdin.isTTY) {
    throw new InputError("There is nothing to explain.", 'Name a file, pipe a log in, or give --text "...".');
  }
  if (file !== undefined && file !== "-" && !existsSync(file)) {
    const remedy = 'Check the path. To explain a message, give it as --text "MESSAGE".';
    throw new InputError("No such file.", remedy, { file });
  }
  const { explainFile, explainStream } = await import("../diagnose/explain/read-log.ts");
  return file === undefined || file === "-" ? explainStream(process.stdin) : explainFile(file);
}
