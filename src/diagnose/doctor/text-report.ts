import { type Paint, printable, type Style, table } from "../../runtime/terminal.ts";
import { counted } from "../../runtime/words.ts";
import type { DoctorReport, Orphan, ServiceReport, Step, StepStatus } from "./report.ts";

const STYLES: Readonly<Record<StepStatus, Style>> = {
  ok: "green",
  warning: "yellow",
  failed: "red",
  unknown: "cyan",
};

/** Every step of one Service. */
export function serviceText(service: ServiceReport, paint: Paint): string {
  const rows = service.steps.flatMap(({ step, status, detail, remedy }, index) => [
    [paint(STYLES[status], status), step, printable(detail)],
    // One missing permission can be the remedy of several steps in a row.
    ...(remedy && remedy !== service.steps[index + 1]?.remedy
      ? [["", "", paint("bold", `Remedy: ${printable(remedy)}`)]]
      : []),
  ]);
  const limits = service.limits.map(({ used, max, unit, resource }) => [
    `${used} of ${max}`,
    unit,
    printable(resource),
  ]);
  return [
    paint("bold", printable(`${service.name}  ${service.address ?? "<pending>"}`)),
    table(rows),
    ...(limits.length > 0 ? [table([["USED", "LIMIT", "OF"], ...limits])] : []),
    conclusion(service),
  ].join("\n\n");
}

function conclusion(service: ServiceReport): string {
  const { status, steps } = service;
  if (status === "failed") return `Traffic stops at the step ${worstStep(service)?.step}.`;
  return steps.some((step) => step.status === "unknown")
    ? "No step failed, but some could not be checked."
    : "Nothing on the path stops traffic.";
}

/** One line for each Service, and then the orphans. */
export function overviewText({ services, orphans = [] }: DoctorReport, paint: Paint): string {
  const rows = services.map((service) => {
    const step = worstStep(service);
    const finding = step ? printable(`${step.step}: ${step.detail}`) : "";
    return [
      service.name,
      printable(service.address ?? "<pending>"),
      paint(STYLES[service.status], service.status),
      finding,
    ];
  });
  const counts = (["failed", "warning", "unknown", "ok"] as const).flatMap((status) => {
    const count = services.filter((service) => service.status === status).length;
    return count > 0 ? `${count} ${status}` : [];
  });
  const first =
    services.find(({ status }) => status === "failed") ?? services.find(({ status }) => status !== "ok");
  return [
    ...(services.length > 0 ? [table([["SERVICE", "ADDRESS", "STATUS", "FIRST FINDING"], ...rows])] : []),
    ...orphanText(orphans, paint),
    services.length > 0
      ? `${counted(services.length, "Service")}: ${counts.join(", ")}.${first ? ` For every step and its remedy: weir doctor ${first.name}` : ""}`
      : "The cluster has no Service of type LoadBalancer.",
  ].join("\n\n");
}

function orphanText(orphans: readonly Orphan[], paint: Paint): string[] {
  if (orphans.length === 0) return [];
  const lines = orphans.flatMap(({ detail, remedy }, index) => [
    `  ${detail}`,
    ...(remedy === orphans[index + 1]?.remedy ? [] : [`  Remedy: ${remedy}`]),
  ]);
  return [`${paint("bold", "Orphaned resources")}\n${printable(lines.join("\n"))}`];
}

function worstStep({ steps, status }: ServiceReport): Step | undefined {
  return status === "ok" ? undefined : steps.find((step) => step.status === status);
}
