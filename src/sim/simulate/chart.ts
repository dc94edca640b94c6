// The plots stretch to any width. Their axis labels are HTML, so that the text keeps its size.

import { grouped } from "../../snat/describe.ts";
import type { Series, TimelineCall } from "../scenarios/scenario.ts";
import { describeDuration } from "./text-report.ts";

export interface AxisRanges {
  readonly seconds: number;
  readonly most: number;
}

const [WIDTH, HEIGHT] = [480, 100];
export const BINS = 80;

export const CALL_KINDS = {
  read: "read",
  write: "write",
  refused: "refused write",
  throttled: "throttled",
} as const;
type CallKind = keyof typeof CALL_KINDS;
export type CallsByKind = Record<CallKind, number>;

/** A read that finds nothing is how a controller learns what to create, so only writes count as refused. */
export function kindOf({ write, throttled, refused }: TimelineCall): CallKind {
  if (throttled) return "throttled";
  if (!write) return "read";
  return refused ? "refused" : "write";
}

export function binCalls(calls: readonly TimelineCall[], seconds: number): CallsByKind[] {
  const bins = Array.from(
    { length: BINS },
    (): CallsByKind => ({ read: 0, write: 0, refused: 0, throttled: 0 }),
  );
  for (const call of calls) {
    const bin = bins[Math.min(BINS - 1, Math.floor((call.atSeconds / seconds) * BINS))];
    if (bin) bin[kindOf(call)]++;
  }
  return bins;
}

export function barChart(bins: readonly CallsByKind[], scale: AxisRanges): string {
  const step = WIDTH / BINS;
  const bars = bins.flatMap((bin, index) => {
    let top = HEIGHT;
    return (Object.keys(bin) as CallKind[])
      .filter((kind) => bin[kind] > 0)
      .map((kind) => {
        // A single call must show beside thousands.
        const height = Math.max(2, (bin[kind] / scale.most) * HEIGHT);
        top -= height;
        const box = `x="${round(index * step)}" y="${round(top)}" width="${round(step - 1)}" height="${round(height)}"`;
        return `<rect class="${kind}" ${box}><title>${CALL_KINDS[kind]}: ${bin[kind]}</title></rect>`;
      });
  });
  return frame(bars.join(""), scale, "Calls over time");
}

export function stepChart({ points }: Series, untilSeconds: number, scale: AxisRanges): string {
  const x = (seconds: number): number => round((Math.min(seconds, scale.seconds) / scale.seconds) * WIDTH);
  const y = (value: number): number => round(HEIGHT * (1 - Math.max(0, value) / scale.most));
  const steps = points.map(([at, value], index) =>
    index === 0 ? `M${x(at)} ${y(value)}` : `H${x(at)}V${y(value)}`,
  );
  const last = points.at(-1);
  if (!last) return frame("", scale, "No data");
  const end = x(Math.max(untilSeconds, last[0]));
  const afterwards = `<path class="line ended" d="M${end} ${y(last[1])}H${WIDTH}"/>`;
  return frame(
    `<path class="line" d="${steps.join("")}H${end}"/>${afterwards}`,
    scale,
    `Ends at ${grouped(last[1])}`,
  );
}

function frame(content: string, { seconds, most }: AxisRanges, description: string): string {
  const axis = (name: string, labels: readonly string[]): string =>
    `<div class="axis ${name}">${labels.map((label) => `<span>${label}</span>`).join("")}</div>`;
  return [
    '<div class="chart">',
    axis("y", [grouped(Math.round(most)), "0"]),
    `<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${description}">${content}</svg>`,
    axis("x", ["0", describeDuration(seconds / 2), describeDuration(seconds)]),
    "</div>",
  ].join("");
}

function round(value: number): number {
  return Math.round(value * 10) / 10;
}
