#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { InputError } from "../runtime/input-error.ts";
import { printable } from "../runtime/terminal.ts";
import { addCheck } from "./check.ts";
import { addController } from "./controller.ts";
import { addDemo } from "./demo.ts";
import { addDoctor } from "./doctor.ts";
import { addEmulator } from "./emulator.ts";
import { EXIT } from "./exit.ts";
import { addExplain } from "./explain.ts";
import { addGateway } from "./gateway.ts";
import { addSimulate } from "./simulate.ts";
import { addSnat } from "./snat.ts";
import { addSurvey } from "./survey.ts";
import { addVerify } from "./verify.ts";

const EXAMPLES = `
Examples, none of which needs a cloud account:
  weir demo --services 3
  weir check .
  weir survey --demo

Run "weir COMMAND --help" for a command's options and examples.
The docs/ and examples/ that messages name are in Weir's repository and in its
npm package: after a global install, in "$(npm root --global)/weir".`;

const program = new Command("weir")
  .description(`${manifest.description}.`)
  .version(manifest.version)
  .enablePositionalOptions()
  .showHelpAfterError("Add --help for the usage and examples.")
  .addHelpText("after", EXAMPLES)
  .exitOverride();

// Each command imports its heavy parts only when it runs, so that the offline ones start fast.
for (const add of [
  addDemo,
  addController,
  addGateway,
  addCheck,
  addSnat,
  addExplain,
  addDoctor,
  addSurvey,
  addVerify,
  addEmulator,
  addSimulate,
]) {
  add(program);
}

// `weir check | head` closes the pipe early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.fine : EXIT.couldNotRun;
  if (error instanceof InputError) console.error(printable(`error: ${error.message}\n${error.remedy}`));
  else if (!(error instanceof CommanderError))
    console.error("This is a bug in Weir; please report it.\n", error);
}
