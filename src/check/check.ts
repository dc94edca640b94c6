import { InputError } from "../runtime/input-error.ts";
import { oneLine } from "../runtime/terminal.ts";
import { type Capacity, type CheckReport, type Finding, type RuleId, SEVERITIES } from "./finding.ts";
import { SourceLines } from "./input/source-lines.ts";
import type { CheckInput } from "./input/sources.ts";
import { Inventory } from "./inventory.ts";
import type { Resource } from "./model.ts";
import { type ReadOptions, readAll } from "./readers/read-all.ts";
import type { RuleOptions } from "./rules/options.ts";
import { runRules } from "./rules/run-rules.ts";
import { suppress } from "./suppress.ts";

export type { Capacity, CheckReport, Finding, RuleId, Severity } from "./finding.ts";
export type { CheckInput } from "./input/sources.ts";

export interface CheckOptions extends ReadOptions, RuleOptions {
  readonly ignore?: readonly RuleId[];
  /** An earlier JSON report. Its findings are left out of this one. */
  readonly baseline?: CheckInput;
}

export interface CheckResult {
  /** Covers every input that could be read. */
  readonly report: CheckReport;
  /** Named files and source files that could not be read. Each is also an `unread` finding. */
  readonly errors: readonly InputError[];
  readonly lines: SourceLines;
}

/** The kinds that a rule can be about. The others only link them. */
const COUNTED: readonly Resource["kind"][] = [
  "cluster",
  "node-pool",
  "load-balancer",
  "outbound-rule",
  "public-ip",
  "nat-gateway",
  "backend",
  "aws-load-balancer",
  "service",
];

/** Judges the inputs together, offline. Rejects with an InputError if one of them cannot be read. */
export async function check(inputs: readonly CheckInput[], options: CheckOptions = {}): Promise<CheckReport> {
  const { report, errors } = await checkReadable(inputs, options);
  if (errors[0]) throw errors[0];
  return report;
}

/** As `check`, but goes on past a file that cannot be read. */
export async function checkReadable(
  inputs: readonly CheckInput[],
  options: CheckOptions,
): Promise<CheckResult> {
  const { maxNodes, ignore = [] } = options;
  if (maxNodes !== undefined && !(Number.isSafeInteger(maxNodes) && maxNodes > 0)) {
    throw new InputError("maxNodes is not a count of nodes.", "Give a whole number above 0.");
  }
  const { resourceSets, files, skippedFiles, notes, errors, sources } = await readAll(inputs, options);
  const inventory = new Inventory(resourceSets);
  const results = await runRules(inventory, options);
  const findings = results.findings.filter(({ rule }) => !ignore.includes(rule));
  const resources = COUNTED.reduce((sum, kind) => sum + inventory.all(kind).length, 0);
  const lines = new SourceLines(sources);
  const sorted = distinct(findings.map(printableFinding)).sort(byFileAndLine);
  const remaining = await suppress(sorted, lines, options.baseline);
  const report = {
    findings: remaining.findings,
    clusters: distinct(results.clusters.map(withPrintableText)).sort(worstFirst),
    checked: { files, resources, skippedFiles },
    notes: [...new Set([...results.notes, ...notes, ...remaining.notes])].map(oneLine),
  };
  return { report, errors, lines };
}

/** Names come from the input, so nothing in one may move a terminal's cursor or forge a line of the report. */
function withPrintableText<T extends object>(record: T): T {
  const entries = Object.entries(record).map(([key, value]) => [
    key,
    typeof value === "string" ? oneLine(value) : value,
  ]);
  return Object.fromEntries(entries) as T;
}

function printableFinding(finding: Finding): Finding {
  const { related } = finding;
  return { ...withPrintableText(finding), ...(related && { related: related.map(withPrintableText) }) };
}

/** A template that is read with two parameter files often says the same thing twice. */
function distinct<T>(records: readonly T[]): T[] {
  return [...new Map(records.map((record) => [JSON.stringify(record), record])).values()];
}

function byFileAndLine(a: Finding, b: Finding): number {
  return a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1;
}

function worstFirst(a: Capacity, b: Capacity): number {
  const rank = ({ verdict }: Capacity): number => [...SEVERITIES, "ok"].indexOf(verdict);
  const fullness = ({ nodesAtLargest, ceiling }: Capacity): number =>
    ceiling === null ? -1 : (nodesAtLargest ?? 0) / Math.max(1, ceiling);
  return rank(a) - rank(b) || fullness(b) - fullness(a);
}
