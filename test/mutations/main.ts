// Removes each safety rule in turn, and prints the property or test that notices. Exits 1 if a mutant survives.
import { Command } from "commander";
import { wholeNumber } from "../../src/cli/options.ts";
import { failsTest, hunt } from "./hunt.ts";
import { MUTANTS, type Mutant } from "./mutants.ts";

const program = new Command("npm run test:mutations --")
  .argument("[words...]", "only the mutants whose rule, cloud or name has one of these")
  .option("--seeds <n>", "the last seed to try", wholeNumber(1, 1_000_000), 1000)
  .addHelpText("after", '\nExample:\n  npm run test:mutations -- "One writer"')
  .parse();
const words = program.args.map((word) => word.toLowerCase());
const chosen = MUTANTS.filter(
  ({ rule, cloud, name }) =>
    words.length === 0 || words.some((word) => `${rule} ${cloud} ${name}`.toLowerCase().includes(word)),
);
if (chosen.length === 0) program.error(`No mutant has "${words.join('" or "')}".`, { exitCode: 2 });

console.log("| Rule | Cloud | Mutant | Caught by |\n| --- | --- | --- | --- |");
for (const mutant of chosen) {
  const { rule, cloud, name } = mutant;
  const catcher = await caughtBy(mutant);
  console.log(`| ${rule} | ${cloud} | ${name} | ${catcher ? `\`${catcher}\`` : "SURVIVED"} |`);
  if (!catcher) process.exitCode = 1;
}

async function caughtBy(mutant: Mutant): Promise<string | undefined> {
  if (mutant.test) return (await failsTest(mutant.test, mutant.edits)) ? mutant.test.file : undefined;
  const violation = await hunt(mutant, program.opts().seeds);
  if (violation) console.error(`  Seed ${violation.seed}: ${violation.message}`);
  return violation?.property;
}
