import { type Paint, type Style, table } from "../../runtime/terminal.ts";
import { counted } from "../../runtime/words.ts";
import { type Capacity, type CheckReport, type Finding, SEVERITIES } from "../finding.ts";
import type { Excerpt, Excerpts } from "./excerpt.ts";

const WIDTH = 100;
const COLOURS: Readonly<Record<Capacity["verdict"], Style>> = {
  error: "red",
  warning: "yellow",
  unknown: "cyan",
  ok: "green",
};

export function textReport(report: CheckReport, paint: Paint, excerpts: Excerpts = new Map()): string {
  const sections = [
    ...report.findings.map((finding) => describe(finding, excerpts.get(finding) ?? [], paint)),
    report.notes.map((note) => paint("dim", `Note: ${note}`)).join("\n"),
    summary(report),
    capacityTable(report.clusters, paint),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

function describe(finding: Finding, excerpts: readonly Excerpt[], paint: Paint): string {
  const { file, line, severity, rule, resource, message, remedy } = finding;
  const heading = `${file}:${line}: ${paint(COLOURS[severity], severity)} ${rule}: ${paint("bold", resource)}`;
  const isOneFile = excerpts.every((one) => one.file === file);
  const labels = excerpts.map((one) => (isOneFile ? String(one.line) : `${one.file}:${one.line}`));
  const width = Math.max(...labels.map(({ length }) => length));
  const quoted = excerpts.map(
    ({ text }, at) => `    ${paint("dim", `${labels[at]?.padStart(width)} |`)} ${text}`,
  );
  return [heading, ...wrapped(message), ...quoted, ...wrapped(`Fix: ${remedy}`)].join("\n");
}

function wrapped(text: string): string[] {
  const lines = [" "];
  for (const word of text.split(" ")) {
    const last = lines.length - 1;
    const line = lines[last] as string;
    if (line.length + word.length < WIDTH || line === " ") lines[last] = `${line} ${word}`;
    else lines.push(`  ${word}`);
  }
  return lines;
}

export function summary({ findings, checked: { files, resources, skippedFiles } }: CheckReport): string {
  const [errors = 0, warnings = 0, unknowns = 0] = SEVERITIES.map(
    (severity) => findings.filter((finding) => finding.severity === severity).length,
  );
  const skipped = skippedFiles > 0 ? ` (${counted(skippedFiles, "other file")} skipped)` : "";
  const found = `${counted(errors, "error")}, ${counted(warnings, "warning")}, ${unknowns} unknown`;
  const outcome =
    findings.length > 0 ? found : resources > 0 ? "no findings" : "nothing that a rule applies to";
  return `Checked ${counted(resources, "resource")} in ${counted(files, "file")}${skipped}: ${outcome}.`;
}

function capacityTable(clusters: readonly Capacity[], paint: Paint): string {
  if (clusters.length === 0) return "";
  const withFile = new Set(clusters.map(({ file }) => file)).size > 1;
  const headings = [
    "CLUSTER OR RULE",
    "ALLOCATION",
    "IPS",
    "NODES NOW",
    "LARGEST",
    "PORTS NOW",
    "AT LARGEST",
    "CEILING",
    "SNAT",
  ];
  const rows = clusters.map((row) => {
    const blank = row.allocation === "other" ? "-" : "?";
    const { ips, nodesNow, nodesAtLargest, portsPerNodeNow, portsPerNodeAtLargest, ceiling } = row;
    return [
      row.resource,
      row.allocation === "other" ? "not by balancer" : row.allocation,
      ...[ips, nodesNow, nodesAtLargest, portsPerNodeNow, portsPerNodeAtLargest, ceiling].map((figure) =>
        String(figure ?? blank),
      ),
      paint(COLOURS[row.verdict], row.verdict),
      withFile ? row.file : "",
    ];
  });
  return table([[...headings, withFile ? "FILE" : ""], ...rows]);
}
