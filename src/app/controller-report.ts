import type { PendingRetry } from "../controller/loop.ts";
import type { ControllerStatus } from "../controller/metrics.ts";
import type { PlannedWrite, Preview } from "../controller/provider.ts";
import type { Problem } from "../model/failure.ts";
import { WEIR_CLASS } from "../model/placement.ts";
import { type Paint, printable, type Style, table } from "../runtime/terminal.ts";
import { counted } from "../runtime/words.ts";

const MARKS = { create: "+", update: "~", delete: "-" } as const;
const MARK_STYLES: Readonly<Record<string, Style>> = { "+": "green", "~": "yellow", "-": "red" };

const NOTHING_TO_SERVE = `No Service is Weir's to serve. It serves class ${WEIR_CLASS}, and with --claim-unclassed those with none.`;

export function describeProblemOf(subject: string, { code, cause, remedy }: Problem): string {
  return printable(`${subject}: ${code}\n    ${cause}\n    ${remedy}`);
}

/** A dry run's plan, as a diff. */
export function describePreview({ writes, objections, notices }: Preview, paint: Paint): string {
  const plan = writes.length === 0 ? "No changes" : `Plan: ${counted(writes.length, "write")}`;
  return [
    ...writes.map((write) => describeWrite(write, paint)),
    ...notices.map(
      (notice) => `${paint("cyan", "note")} ${describeProblemOf(notice.node ?? "cluster", notice)}`,
    ),
    ...objections.map(
      (objection) => `${paint("red", "objection")} ${describeProblemOf(objection.subject, objection)}`,
    ),
    paint("bold", `${plan}, ${counted(objections.length, "objection")}. Nothing was written.`),
  ].join("\n\n");
}

function describeWrite({ action, resource, changes }: PlannedWrite, paint: Paint): string {
  const marked = (line: string): string => paint(MARK_STYLES[line.charAt(0)] ?? "dim", printable(line));
  const title = marked(`${MARKS[action]} ${action} ${resource}`);
  return [title, ...changes.map((change) => `    ${marked(change)}`)].join("\n");
}

/** Where each Service stands after `--once`. */
export function describeRun(
  { services, notices }: ControllerStatus,
  retries: readonly PendingRetry[],
): string {
  const rows = services.map(({ service, state }) => {
    const addresses = service.ingress.map(({ ip, hostname }) => ip ?? hostname).join(",");
    return [service.fullName, state, printable(addresses) || "-"];
  });
  const ofPasses = retries.filter(({ service }) => service === undefined);
  return [
    rows.length > 0 ? table([["SERVICE", "STATE", "ADDRESS"], ...rows]) : NOTHING_TO_SERVE,
    ...services.flatMap(({ service, problem }) =>
      problem ? describeProblemOf(service.fullName, problem) : [],
    ),
    ...notices.map((notice) => describeProblemOf(notice.node ?? "cluster", notice)),
    ...new Set(ofPasses.map(({ retry }) => describeProblemOf("cluster", retry.failure))),
  ].join("\n\n");
}
