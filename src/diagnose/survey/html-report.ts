// One page with no script and no outside asset, so that it can be mailed and opened anywhere.
import { shortId } from "../../cloud/azure/rules/resource-id.ts";
import { printable } from "../../runtime/terminal.ts";
import { shareAtLargest } from "./headroom.ts";
import type {
  SurveyedCluster,
  SurveyedLimit,
  SurveyedSubscription,
  SurveyFinding,
  SurveyReport,
} from "./report.ts";
import {
  figure,
  headline,
  rankingCells,
  readableTime,
  subscriptionTables,
  type Table,
  whenReached,
} from "./wording.ts";

const STYLE = `
:root { color-scheme: light dark; --page: #fff; --card: #f6f8fa; --line: #d1d9e0; --text: #1f2328; --muted: #59636e;
  --error: #cf222e; --warning: #9a6700; --unknown: #6e56cf; --ok: #1a7f37; --used: #0969da; }
@media (prefers-color-scheme: dark) { :root { --page: #0d1117; --card: #151b23; --line: #3d444d; --text: #e6edf3;
  --muted: #9198a1; --error: #ff7b72; --warning: #e3b341; --unknown: #bc8cff; --ok: #56d364; --used: #58a6ff; } }
* { box-sizing: border-box; }
body { font: 15px/1.45 system-ui, sans-serif; color: var(--text); background: var(--page); max-width: 1180px;
  margin: 24px auto; padding: 0 16px; overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0; }
h2 { font-size: 18px; margin: 28px 0 8px; }
h3, figcaption { font-size: 13px; font-weight: 600; margin: 14px 0 4px; }
p { margin: 4px 0; }
code { display: block; font-size: 13px; background: var(--page); border: 1px solid var(--line); border-radius: 6px;
  padding: 6px 8px; margin-top: 4px; user-select: all; }
footer, .muted, .axis, th, .headings { color: var(--muted); font-size: 13px; }
footer { margin-top: 28px; }
summary, .headings { display: grid; grid-template-columns: 2.4fr 1fr 1.3fr .8fr 2.4fr 1.4fr .8fr; gap: 2px 12px; padding: 8px 12px; }
summary { cursor: pointer; list-style: none; }
summary b::before { content: "\\25B8\\A0"; color: var(--muted); }
[open] > summary b::before { content: "\\25BE\\A0"; }
details { border-top: 1px solid var(--line); }
details[open] { background: var(--card); }
details > div { padding: 0 12px 14px; }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 0 32px; }
.finding { border-left: 3px solid; padding-left: 10px; margin: 10px 0; }
.finding p, .finding code { color: var(--text); }
.error { color: var(--error); } .warning { color: var(--warning); } .unknown { color: var(--unknown); } .ok { color: var(--ok); }
table { border-collapse: collapse; width: 100%; font-size: 13px; }
th, td { text-align: left; font-weight: 400; padding: 3px 10px 3px 0; border-bottom: 1px solid var(--line); }
th, .figure { overflow-wrap: normal; }
body > .columns td:first-child { min-width: 6.5em; }
.meter { display: block; height: 4px; background: var(--line); margin-top: 2px; }
.meter i { display: block; height: 100%; background: currentColor; }
figure { margin: 0; }
figcaption span { font-weight: 400; margin-left: 8px; white-space: nowrap; }
svg { display: block; width: 100%; height: 96px; border-bottom: 1px solid var(--line); overflow: visible; }
svg.short { height: 44px; }
path { fill: currentColor; }
path.allowed { fill: none; stroke: currentColor; stroke-width: 1.5; stroke-dasharray: 5 3; vector-effect: non-scaling-stroke; }
.missing { color: var(--line); opacity: .6; }
.used { color: var(--used); } .allowed { color: var(--muted); }
.axis { display: flex; justify-content: space-between; font-size: 12px; }
@media (max-width: 760px) {
  .headings { display: none; }
  summary { grid-template-columns: 1.1fr 1.3fr 1fr; font-size: 14px; }
  summary [data-label]::before { content: attr(data-label); display: block; color: var(--muted); font-size: 12px; }
  summary b { order: -2; } summary > :last-child { order: -1; }
  summary b, summary > :nth-child(5) { grid-column: span 2; }
}`;

const HEADINGS = [
  "Cluster or rule",
  "Nodes (largest)",
  "SNAT peak",
  "Failed",
  "First limit",
  "Reached",
  "Verdict",
];
const MAX_LISTED_NODES = 5;
const CHART_HEIGHT = 100;

/** Markup that is safe to insert. Any other value that goes into a template is escaped. */
class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

type Content = Html | string | number | false | null | undefined | readonly Content[];

function html(parts: TemplateStringsArray, ...values: readonly Content[]): Html {
  return new Html(parts.reduce((markup, part, index) => markup + markupOf(values[index - 1]) + part));
}

function markupOf(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(markupOf).join("");
  const text = content === false ? "" : String(content ?? "");
  return printable(text).replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

export function htmlReport(report: SurveyReport): string {
  const { clusters, subscriptions, notes } = report;
  const files = new Set([
    ...clusters.map(({ file }) => file),
    ...subscriptions.map(({ id }) => `/subscriptions/${id}`),
  ]);
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Weir survey</title>
<style>${new Html(STYLE)}</style>
<h1>Weir survey</h1>
<p>${headline(report)}</p>
${report.findings.filter(({ file }) => !files.has(file)).map((finding) => findingBlock(finding, finding.resource))}
<h2>Clusters, by the limit that each meets first</h2>
<div class="headings">${HEADINGS.map((heading) => html`<span>${heading}</span>`)}</div>
${clusters.map((cluster, index) => clusterSection(cluster, report, index === 0))}
${subscriptions.map((subscription) => subscriptionSection(subscription, report))}
<footer>${notes.map((note) => html`<p>${note}</p>`)}<p>A grey band in a chart is a time for which Azure Monitor has no data.</p></footer>
</html>
`.markup;
}

function clusterSection(cluster: SurveyedCluster, report: SurveyReport, isOpen: boolean): Html {
  const { resource, verdict, measured, natGateways, limits, nodesNow } = cluster;
  const { nodes, peak, failed, limit, reached } = rankingCells(cluster);
  const cells = [nodes, peak, failed, limit, reached].map(
    (cell, index) => html`<span data-label="${HEADINGS[index + 1]}">${cell}</span>`,
  );
  const failures = (values: ChartValues, stepMinutes: number): Content =>
    values.some(Boolean) &&
    chart(`Failed connections in ${stepText(stepMinutes)}`, [{ style: "error", values }], report, true);
  const charts = [
    measured && [
      chart(
        "SNAT ports of the fullest node",
        [
          { style: "used", label: "used", values: measured.timeline.values.used },
          { style: "allowed", label: "allocated", values: measured.timeline.values.allocated },
        ],
        report,
      ),
      failures(measured.timeline.values.failed, measured.timeline.stepMinutes),
    ],
    natGateways.map(({ id, timeline }) => [
      chart(`Open connections of ${shortId(id)}`, [{ style: "used", values: timeline.values.used }], report),
      failures(timeline.values.failed, timeline.stepMinutes),
    ]),
  ];
  const nodeTable = measured && {
    title: `The fullest of ${figure(measured.nodes.length)} nodes`,
    headings: ["Node", "Peak ports", "At (UTC)", "Failed"],
    rows: measured.nodes
      .slice(0, MAX_LISTED_NODES)
      .map((node) => [
        node.name ?? node.address,
        `${figure(node.usedPorts)} of ${figure(node.allocatedPorts)} ${node.protocol}`,
        readableTime(node.at).slice(5, 16),
        figure(node.failedConnections),
      ]),
  };
  return html`<details${isOpen && html` open`}><summary><b>${resource}</b>${cells}<span class="${verdict}">${verdict}</span></summary>
<div>${findingsOf(cluster.file, report)}
<div class="columns"><div>${charts}${nodeTable && tableBlock(nodeTable)}</div><div>${limits.length > 0 && limitTable(limits, nodesNow)}</div></div>
<p class="muted">${cluster.file}</p></div></details>
`;
}

function subscriptionSection(subscription: SurveyedSubscription, report: SurveyReport): Html {
  const timeline = subscription.apiCalls?.timeline;
  const calls =
    timeline &&
    chart(
      `API calls in ${stepText(timeline.stepMinutes)}`,
      [
        { style: "used", label: "all", values: timeline.values.calls },
        { style: "error", label: "throttled", values: timeline.values.throttled },
      ],
      report,
    );
  const blocks = [calls, ...subscriptionTables(subscription).map(tableBlock)].filter(Boolean);
  return html`<h2>Subscription ${subscription.id}</h2>
${findingsOf(`/subscriptions/${subscription.id}`, report)}
<div class="columns">${blocks.map((block) => html`<div>${block}</div>`)}</div>`;
}

function findingsOf(file: string, { findings }: SurveyReport): Html[] {
  return findings
    .filter((finding) => finding.file === file)
    .map((finding) => findingBlock(finding, finding.rule));
}

function findingBlock({ severity, message, remedy }: SurveyFinding, title: string): Html {
  const [advice, command] = remedy.split(" Run: ");
  return html`<div class="finding ${severity}"><b>${severity}: ${title}</b><p>${message}</p><p><b>Fix:</b> ${advice}</p>${command && html`<code>${command}</code>`}</div>`;
}

function limitTable(limits: readonly SurveyedLimit[], nodesNow: number | null): Html {
  const rows = limits.map((limit) => {
    const share = shareAtLargest(limit);
    const style = limit.reachedAtNodes === null ? "used" : "error";
    const meter =
      share !== undefined &&
      html`<span class="meter ${style}"><i style="width:${Math.round(Math.min(1, share) * 100)}%"></i></span>`;
    return [
      html`${limit.name}${meter}`,
      figure(limit.used),
      figure(limit.atLargest),
      figure(limit.limit),
      whenReached(limit, nodesNow),
    ];
  });
  return tableBlock({
    title: "Limits",
    headings: ["Limit", "Used", "At its largest", "Allowed", "Reached"],
    rows,
  });
}

function tableBlock({
  title,
  headings,
  rows,
}: Omit<Table, "rows"> & { readonly rows: readonly (readonly Content[])[] }): Html {
  const cell = (content: Content): Html =>
    typeof content === "string" && /^[\d,]+$|^unknown$/.test(content)
      ? html`<td class="figure">${content}`
      : html`<td>${typeof content === "string" ? withBreaks(content) : content}`;
  const head = html`<tr>${headings.map((heading) => html`<th>${heading}`)}`;
  return html`<h3>${title}</h3>${rows.length > 0 && html`<table>${head}${rows.map((row) => html`<tr>${row.map(cell)}`)}</table>`}`;
}

/** Lets a narrow column wrap a resource type at its dots and slashes. */
function withBreaks(text: string): Content {
  return text.split(/(?<=[a-z][./])/i).map((part, index) => html`${index > 0 && html`<wbr>`}${part}`);
}

type ChartValues = readonly (number | null)[];

interface ChartSeries {
  /** `allowed` is drawn as a line, and the others as bars. */
  readonly style: "used" | "allowed" | "error";
  readonly label?: string;
  readonly values: ChartValues;
}

/** The drawing stretches to any width, so its labels are HTML and stay readable on a phone. */
function chart(
  title: string,
  series: readonly ChartSeries[],
  { from, to }: SurveyReport,
  isShort = false,
): Html {
  const highest = (values: ChartValues): number | null =>
    values.reduce((most, value) => (value === null ? most : Math.max(most ?? 0, value)), null);
  const top = highest(series.flatMap(({ values }) => values)) || 1;
  const steps = series[0]?.values.length ?? 1;
  const paths = series.map(({ style, values }) => {
    const segments = values.map((value, step) => {
      if (!value) return "";
      // A single failure must stay visible beside thousands.
      const y = Math.min(CHART_HEIGHT - 2, Math.round(CHART_HEIGHT * (1 - value / top)));
      if (style !== "allowed") return `M${step} ${CHART_HEIGHT}V${y}h1V${CHART_HEIGHT}z`;
      return `${values[step - 1] ? `V${y}` : `M${step} ${y}`}h1`;
    });
    return html`<path class="${style}" d="${segments.join("")}"/>`;
  });
  const missing = (series[0]?.values ?? []).map((value, step) =>
    value === null ? `M${step} 0h1V${CHART_HEIGHT}h-1z` : "",
  );
  const legend = series.map(({ style, label, values }) => {
    const most = highest(values);
    return (
      most !== null && html` <span class="${style}">${label ? `${label}: ` : ""}up to ${figure(most)}</span>`
    );
  });
  return html`<figure><figcaption>${title}${legend}</figcaption>
<svg${isShort && html` class="short"`} viewBox="0 0 ${steps} ${CHART_HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${title}"><path class="missing" d="${missing.join("")}"/>${paths}</svg>
<div class="axis"><span>${readableTime(from)}</span><span>${readableTime(to)}</span></div></figure>`;
}

function stepText(minutes: number): string {
  if (minutes === 1 || minutes === 60) return minutes === 1 ? "a minute" : "an hour";
  return minutes < 60 ? `${minutes} minutes` : `${minutes / 60} hours`;
}
