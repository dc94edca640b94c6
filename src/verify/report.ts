import { FailureError } from "../model/failure.ts";
import { messageOf } from "../runtime/input-error.ts";
import type { Paint, Style } from "../runtime/terminal.ts";
import type { Observation } from "./experiment.ts";

type Status = Observation["status"] | "not-run" | "not-tried";

export interface ExperimentResult {
  readonly name: string;
  readonly status: Status;
  /** Or why it was not run or tried. */
  readonly saw: string;
  readonly emulatorAssumes: string;
  /** Null if nothing was seen. */
  readonly weirCopes: boolean | null;
}

export interface VerifyReport {
  readonly cloud: "azure" | "aws";
  readonly region: string;
  readonly interrupted: boolean;
  readonly cleanedUp: boolean;
  readonly experiments: readonly ExperimentResult[];
}

const STATUSES: Readonly<Record<Status, { label: string; style: Style; weirCopes: boolean | null }>> = {
  "as-assumed": { label: "as assumed, and Weir copes", style: "green", weirCopes: true },
  differs: { label: "not as assumed, and Weir copes", style: "cyan", weirCopes: true },
  failed: { label: "WEIR DOES NOT COPE", style: "red", weirCopes: false },
  "not-run": { label: "could not be run", style: "yellow", weirCopes: null },
  "not-tried": { label: "not tried", style: "dim", weirCopes: null },
};

export function resultOf(
  { name, assumes }: { readonly name: string; readonly assumes: string },
  status: Status,
  saw: string,
): ExperimentResult {
  return { name, status, saw, emulatorAssumes: assumes, weirCopes: STATUSES[status].weirCopes };
}

export function reportText(report: VerifyReport, version: string, paint: Paint): string {
  const entries = report.experiments.map(({ name, status, saw, emulatorAssumes, weirCopes }) =>
    [
      `${paint("bold", name)}: ${paint(STATUSES[status].style, STATUSES[status].label)}`,
      `  Assumed: ${emulatorAssumes}`,
      `  ${weirCopes === null ? "Reason: " : "Saw:    "} ${saw}`,
    ].join("\n"),
  );
  const counts = Object.entries(STATUSES).flatMap(([status, { label }]) => {
    const count = report.experiments.filter((each) => each.status === status).length;
    return count > 0 ? `${String(count).padStart(2)}  ${label}` : [];
  });
  const ending = [
    ...counts,
    ...(report.interrupted ? ["The run was interrupted."] : []),
    report.cleanedUp ? "All that it created is removed." : "NOT all that it created is removed.",
  ];
  return [`weir verify ${version} on ${report.cloud}, ${report.region}`, ...entries, ending.join("\n")].join(
    "\n\n",
  );
}

const QUOTED = /(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)/g;
const WORD = /^\(?(?:[a-z]+(?:'s)?|\d{1,5}|IPv[46]|EC2)\)?[.,:;]*$/i;
const PERMISSION =
  /^['"]?(?:(?:ec2|elasticloadbalancing):[A-Za-z]+|Microsoft\.[A-Za-z]+(?:\/[A-Za-z]+)*)['"]?[.,:;]*$/;
/** Such as `load_balancing.cross_zone.enabled=true`. No host name has an underscore. */
const ATTRIBUTE = /^(?=.*_)[a-z_]+(?:\.[a-z_]+\d?)+(?:=(?:true|false))?[.,:;]*$/;
const REMOVED = "[removed]";

/** No list of the forms of ids would be complete, so only plain words, small numbers, permissions and attributes stay. */
export function withoutIds(error: unknown): string {
  const failure = error instanceof FailureError ? error.failure : undefined;
  const text = (failure?.cause ?? messageOf(error))
    .replace(QUOTED, (quoted) => (PERMISSION.test(quoted) ? quoted : REMOVED))
    .split(/\s+/)
    .map((word) =>
      [WORD, PERMISSION, ATTRIBUTE].some((form) => form.test(word))
        ? word
        : REMOVED + (/[.,]$/.exec(word) ?? ""),
    )
    .join(" ");
  return failure ? `${failure.code}: ${text}` : text;
}
