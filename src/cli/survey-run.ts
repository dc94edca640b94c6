import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { SingleBar } from "cli-progress";
import { SEVERITIES, type Severity } from "../check/finding.ts";
import { clientsFor, readAccount } from "../diagnose/azure/clients.ts";
import { htmlReport } from "../diagnose/survey/html-report.ts";
import { jsonReport } from "../diagnose/survey/json-report.ts";
import type { SurveyReport } from "../diagnose/survey/report.ts";
import { type SurveyOptions, survey } from "../diagnose/survey/survey.ts";
import { textReport } from "../diagnose/survey/text-report.ts";
import { systemClock } from "../runtime/clock.ts";
import { silentLog } from "../runtime/log.ts";
import { noMetrics } from "../runtime/metrics.ts";
import { openNetworkTransport } from "../runtime/network-transport.ts";
import { systemRandom } from "../runtime/random.ts";
import { painterFor } from "../runtime/terminal.ts";
import { EXIT } from "./exit.ts";

export interface SurveyFlags {
  readonly subscription?: readonly string[];
  /** In milliseconds. */
  readonly since: number;
  readonly cloudConfig?: string;
  readonly format: "text" | "json" | "html";
  readonly failOn: Severity;
  readonly demo?: boolean;
}

export async function runSurvey(flags: SurveyFlags): Promise<void> {
  const report = await withProgress(async (onProgress) =>
    flags.demo
      ? (await import("../sim/demo/survey.ts")).surveyDemo(flags.since, onProgress)
      : surveyAzure(flags, onProgress),
  );
  const failing = SEVERITIES.slice(0, SEVERITIES.indexOf(flags.failOn) + 1);
  // Set first, so that it stands if the reader closes the pipe early.
  process.exitCode = report.findings.some(({ severity }) => failing.includes(severity))
    ? EXIT.foundProblem
    : EXIT.fine;
  for (const piece of render(report, flags.format)) {
    if (!process.stdout.write(piece)) await once(process.stdout, "drain");
  }
}

async function surveyAzure(
  flags: SurveyFlags,
  onProgress: SurveyOptions["onProgress"],
): Promise<SurveyReport> {
  // Each cluster leaves megabytes of parsed replies behind. By default V8 lets the heap grow to four times what is
  // live before it collects them, which in a large fleet is most of the process's memory.
  setFlagsFromString("--heap-growing-percent=50");
  const runtime = { clock: systemClock, random: systemRandom, log: silentLog, metrics: noMetrics };
  const { transport, close } = openNetworkTransport();
  try {
    const account = await readAccount(flags.cloudConfig, transport, runtime);
    const clients = clientsFor(account, flags.subscription ?? [], transport, runtime);
    return await survey({ clients, clock: runtime.clock, sinceMs: flags.since, onProgress });
  } finally {
    await close();
  }
}

async function withProgress(
  work: (onProgress: SurveyOptions["onProgress"]) => Promise<SurveyReport>,
): Promise<SurveyReport> {
  if (!process.stderr.isTTY) return work(undefined);
  const format = "[{bar}] {value}/{total} clusters and load balancers read";
  const bar = new SingleBar({
    format,
    barsize: 24,
    clearOnComplete: true,
    emptyOnZero: true,
    linewrap: true,
  });
  bar.start(0, 0);
  try {
    return await work((done, total) => {
      bar.setTotal(total);
      bar.update(done);
    });
  } finally {
    bar.stop();
  }
}

function render(report: SurveyReport, format: SurveyFlags["format"]): Iterable<string> {
  if (format === "json") return jsonReport(report);
  return [format === "html" ? htmlReport(report) : textReport(report, painterFor(process.stdout))];
}
