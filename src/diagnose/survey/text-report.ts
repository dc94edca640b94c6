import { oneLine, type Paint, type Style, table } from "../../runtime/terminal.ts";
import type { SurveyedCluster, SurveyFinding, SurveyReport } from "./report.ts";
import { headline, rankingCells, subscriptionTables } from "./wording.ts";

const COLOURS: Readonly<Record<SurveyedCluster["verdict"], Style>> = {
  error: "red",
  warning: "yellow",
  unknown: "cyan",
  ok: "green",
};
const HEADINGS = [
  "CLUSTER OR RULE",
  "NODES (LARGEST)",
  "SNAT PEAK",
  "FAILED",
  "FIRST LIMIT",
  "REACHED",
  "VERDICT",
];

export function textReport(report: SurveyReport, paint: Paint): string {
  const sections = [
    headline(report),
    ranking(report.clusters, paint),
    ...report.findings.map((finding) => describe(finding, report, paint)),
    ...report.subscriptions.flatMap((subscription) => [
      paint("bold", `Subscription ${oneLine(subscription.id)}`),
      ...subscriptionTables(subscription).map(({ title, headings, rows }) => {
        const cells = [
          headings.map((heading) => heading.toUpperCase()),
          ...rows.map((row) => row.map(oneLine)),
        ];
        return rows.length === 0 ? oneLine(title) : `${oneLine(title)}:\n${table(cells)}`;
      }),
    ]),
    report.notes.map((note) => paint("dim", wrapped(`Note: ${note}`, ""))).join("\n"),
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}

function ranking(clusters: readonly SurveyedCluster[], paint: Paint): string {
  const rows = clusters.map((cluster) => {
    const { nodes, peak, failed, limit, reached } = rankingCells(cluster);
    const cells = [cluster.resource, nodes, peak, failed, limit, reached].map(oneLine);
    return [...cells, paint(COLOURS[cluster.verdict], cluster.verdict)];
  });
  return rows.length === 0 ? "" : table([HEADINGS, ...rows]);
}

/** A command stays on one line, so that it can be copied. */
function describe(finding: SurveyFinding, { clusters }: SurveyReport, paint: Paint): string {
  const { severity, rule, file, resource, message, remedy } = finding;
  const owner = clusters.find((cluster) => cluster.file === file)?.resource ?? resource;
  const name = resource.startsWith(owner) ? resource : `${owner}, ${resource}`;
  const [advice, command] = remedy.split(" Run: ");
  return [
    `${paint(COLOURS[severity], severity)} ${rule}: ${paint("bold", oneLine(name))}`,
    wrapped(message, "  "),
    wrapped(`Fix: ${advice}`, "  "),
    ...(command ? [`    ${oneLine(command)}`] : []),
  ].join("\n");
}

function wrapped(text: string, indent: string): string {
  return oneLine(text)
    .replace(/(\S.{0,97}|\S+)(?: |$)/g, `${indent}$1\n`)
    .trimEnd();
}
