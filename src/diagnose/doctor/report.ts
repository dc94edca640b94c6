// What `weir doctor` finds. `--json` prints a DoctorReport as it is.
import type { Unknown } from "../../check/known.ts";
import type { Protocol } from "../../model/objects.ts";
import { capitalised } from "../../runtime/words.ts";

/** In the order in which a packet meets them. Azure has `frontend`, `private-link` and `rule`, and AWS has `listener`. */
const STEP_NAMES = [
  "controller",
  "events",
  "address",
  "frontend",
  "private-link",
  "route",
  "listener",
  "rule",
  "probe",
  "members",
  "firewall",
  "node-port",
  "endpoints",
  "limits",
] as const;
const WORST_FIRST = ["failed", "warning", "unknown", "ok"] as const;

export type StepName = (typeof STEP_NAMES)[number];
export type StepStatus = (typeof WORST_FIRST)[number];

/** One finding. A step can have several, such as one for each port or firewall layer. */
export interface Step {
  readonly step: StepName;
  readonly status: StepStatus;
  readonly detail: string;
  /** Null if the status is `ok`. */
  readonly remedy: string | null;
}

/** One port of one address. */
export interface PortPath {
  readonly address: string;
  readonly port: number;
  readonly protocol: Protocol;
  /** The nodes through which a packet from every allowed source reaches a ready pod. Null if that is not known. */
  readonly nodes: readonly string[] | null;
}

export interface LimitHeadroom {
  /** As in docs/limits.md. */
  readonly name: string;
  readonly resource: string;
  readonly unit: string;
  readonly used: number;
  readonly max: number;
}

export interface ServiceReport {
  readonly name: string;
  /** The first that it publishes. */
  readonly address: string | null;
  /** The worst of its steps. */
  readonly status: StepStatus;
  readonly steps: readonly Step[];
  readonly paths: readonly PortPath[];
  readonly limits: readonly LimitHeadroom[];
}

export interface Orphan {
  /** `unknown` stands for a search that could not be made. */
  readonly status: "warning" | "unknown";
  /** The cloud's id. */
  readonly resource: string | null;
  readonly detail: string;
  readonly remedy: string;
}

export interface DoctorReport {
  readonly services: readonly ServiceReport[];
  /** Only with `--all`. */
  readonly orphans?: readonly Orphan[];
}

export function ok(step: StepName, detail: string): Step {
  return { step, status: "ok", detail: capitalised(detail), remedy: null };
}

export function problem(
  status: Exclude<StepStatus, "ok">,
  step: StepName,
  detail: string,
  remedy: string,
): Step {
  return { step, status, detail: capitalised(detail), remedy };
}

export function warning(step: StepName, detail: string, remedy: string): Step {
  return problem("warning", step, detail, remedy);
}

export function failed(step: StepName, detail: string, remedy: string): Step {
  return problem("failed", step, detail, remedy);
}

export function unknown(step: StepName, what: string, { reason, remedy = "Try again." }: Unknown): Step {
  return problem("unknown", step, `${what} could not be read. ${reason}`, remedy);
}

export function unsearched(what: string, why: Unknown): Orphan {
  const { detail, remedy } = unknown("address", what, why);
  return { status: "unknown", resource: null, detail, remedy: remedy ?? "" };
}

/** Along the path, and within one step the worst first. Ports that share a finding give it once. */
export function inOrder(steps: readonly Step[]): Step[] {
  const distinct = new Map(steps.map((step) => [`${step.step} ${step.status} ${step.detail}`, step]));
  return [...distinct.values()].sort(
    (a, b) =>
      STEP_NAMES.indexOf(a.step) - STEP_NAMES.indexOf(b.step) ||
      WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status),
  );
}

export function worstOf(steps: readonly Step[]): StepStatus {
  return WORST_FIRST.find((status) => steps.some((step) => step.status === status)) ?? "ok";
}
