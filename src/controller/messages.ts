import { timestamp } from "../kube/port.ts";
import type { Problem } from "../model/failure.ts";
import type { Condition } from "../model/objects.ts";
import type { Service } from "../model/service.ts";
import type { Retry } from "../reconcile/backoff.ts";
import { revisionOf } from "./desired-action.ts";

const MAX_CAUSE_LENGTH = 2000;
/** A condition's message takes 32,768 characters, and a failure's cause may be a list of the ranges that do not fit. */
const MAX_LISTING_CAUSE_LENGTH = 30_000;

/** A condition's reason takes only letters, digits and a few marks; a cloud's code may hold others. */
export function reasonOf({ code }: Problem): string {
  return code.replace(/[^A-Za-z0-9]/g, "").replace(/^\d+/, "") || "Failed";
}

export function describeProblem({ cause, remedy }: Problem, maxLength = MAX_CAUSE_LENGTH): string {
  return `${cause.length > maxLength ? `${cause.slice(0, maxLength)}...` : cause} ${remedy}`.trim();
}

/** Conditions in clusters end with this text, and `saysAwaitsChange` looks for it, so it must not change. */
const AWAITS_CHANGE = "Weir goes on as soon as that changes.";

/** Whether a condition, perhaps an earlier leader's, is that of a Service which waits for room or another change. */
export function saysAwaitsChange(condition: Condition | undefined): boolean {
  return condition?.message?.endsWith(AWAITS_CHANGE) ?? false;
}

export function describeRetry({ failure, parked, nextTryAtMs }: Retry): string {
  if (failure.awaitsChange) return `${describeProblem(failure, MAX_LISTING_CAUSE_LENGTH)} ${AWAITS_CHANGE}`;
  const when = `${timestamp(nextTryAtMs)}, or at once after an edit.`;
  return `${describeProblem(failure)} ${parked ? "Parked; next" : "Next"} try at ${when}`;
}

/** Names the revision, so that the next leader can tell whether the Service was edited in between. */
export function describeSuccess(service: Service): string {
  return `The load balancer is provisioned for revision ${revisionOf(service)} of this Service.`;
}
