import type { Command } from "commander";
import { type CheckOptions, type CheckResult, checkReadable } from "../check/check.ts";
import { RULES, type RuleId, SEVERITIES, type Severity } from "../check/finding.ts";
import { excerptsOf } from "../check/report/excerpt.ts";
import { githubReport } from "../check/report/github.ts";
import { sarifReport } from "../check/report/sarif.ts";
import { textReport } from "../check/report/text.ts";
import { writeBaseline } from "../check/suppress.ts";
import { InputError } from "../runtime/input-error.ts";
import { painterFor, printable } from "../runtime/terminal.ts";
import { counted } from "../runtime/words.ts";
import { applyConfigFile } from "./check-config.ts";
import { EXIT } from "./exit.ts";

interface Flags extends Omit<CheckOptions, "ignore" | "varFiles" | "vars"> {
  readonly format: "text" | "json" | "sarif" | "github";
  readonly failOn: Severity;
  readonly ignore?: readonly string[];
  readonly varFile?: readonly string[];
  readonly var?: readonly string[];
  readonly baseline?: string;
  readonly updateBaseline?: boolean;
}

export async function runCheck(paths: readonly string[], command: Command, version: string): Promise<void> {
  const configNote = await applyConfigFile(command, paths);
  const flags = command.opts<Flags>();
  const { baseline, updateBaseline, format } = flags;
  if (updateBaseline && baseline === undefined) {
    throw new InputError("--update-baseline has no file to write.", "Add --baseline FILE.");
  }
  const checked = await checkReadable(paths, {
    ...flags,
    ignore: await Promise.all((flags.ignore ?? []).map(ruleNamed)),
    varFiles: flags.varFile,
    vars: flags.var,
    baseline: updateBaseline ? undefined : baseline,
  });
  const report = { ...checked.report, notes: [...checked.report.notes, ...(configNote ? [configNote] : [])] };
  const { errors } = checked;
  if (updateBaseline && baseline !== undefined && errors.length === 0) {
    await writeBaseline(baseline, report.findings);
    console.log(printable(`Wrote ${counted(report.findings.length, "finding")} to ${baseline}.`));
    return;
  }
  const failing = SEVERITIES.slice(0, SEVERITIES.indexOf(flags.failOn) + 1);
  const fails = report.findings.some(({ severity }) => failing.includes(severity));
  // Set first, so that it stands if the reader closes the pipe early.
  process.exitCode = errors.length > 0 ? EXIT.couldNotRun : fails ? EXIT.foundProblem : EXIT.fine;
  // With nothing read, a report would only repeat the errors. GitHub still needs them as annotations.
  if (errors.length === 0 || report.checked.files > 0 || format === "github") {
    process.stdout.write(await render({ ...checked, report }, format, version));
  }
  for (const { message, remedy } of errors) console.error(printable(`error: ${message}\n${remedy}`));
}

async function render(result: CheckResult, format: Flags["format"], version: string): Promise<string> {
  const { report, lines, errors } = result;
  switch (format) {
    case "text":
      return textReport(report, painterFor(process.stdout), await excerptsOf(report.findings, lines));
    case "github":
      return githubReport(report, errors, process.env.GITHUB_WORKSPACE || process.cwd());
    case "sarif":
      return `${JSON.stringify(sarifReport(report, version, process.cwd()), null, 2)}\n`;
    case "json":
      return `${JSON.stringify(report, null, 2)}\n`;
  }
}

async function ruleNamed(name: string): Promise<RuleId> {
  if (Object.hasOwn(RULES, name)) return name as RuleId;
  const { nearest } = await import("../runtime/nearest.ts");
  const rules = Object.keys(RULES);
  const guess = nearest(name, rules);
  throw new InputError(
    `--ignore ${name}: there is no such rule.`,
    guess ? `Did you mean ${guess}?` : `The rules are ${rules.join(", ")}.`,
  );
}
