import { awaitingChange, type Failure } from "../../../model/failure.ts";

/** Why a Service cannot go on. */
export type BlockingReason =
  | { readonly kind: "refused"; readonly failure: Failure }
  /** `on` is the path of the resource that has to change first. */
  | { readonly kind: "waiting"; readonly on: string };

export function refused(code: string, cause: string, remedy: string): BlockingReason {
  return { kind: "refused", failure: { class: "permanent", code, cause, remedy } };
}

export function refusedForNow(code: string, cause: string, remedy: string): BlockingReason {
  return { kind: "refused", failure: awaitingChange({ code, cause, remedy }) };
}

export function waiting(on: string): BlockingReason {
  return { kind: "waiting", on };
}
