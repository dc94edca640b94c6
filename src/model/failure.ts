/** What to do about a failure; docs/controller.md gives the retry schedule of each class. */
export type FailureClass = "throttle" | "busy" | "conflict" | "transient" | "permanent";

/** Something that a person should know, in words that they can act on. Both texts are whole sentences. */
export interface Problem {
  /** The cloud's innermost error code, or Weir's own in CamelCase. Fit for an Event's reason. */
  readonly code: string;
  readonly cause: string;
  readonly remedy: string;
}

export interface Failure extends Problem {
  readonly class: FailureClass;
  /** The wait that the cloud asked for. */
  readonly retryAfterMs?: number;
  /**
   * The Service waits for something that the plan can see with no call to the cloud, such as room under a size limit.
   * So it needs no backoff, and every pass looks again.
   */
  readonly awaitsChange?: true;
}

/** A refusal whose cause can pass with no edit of the Service, so that the next plan may not make it. */
export function awaitingChange(problem: Problem): Failure {
  return { ...problem, class: "permanent", awaitsChange: true };
}

export type CatalogueEntry = Pick<Failure, "class" | "cause" | "remedy">;

/** One cloud's known errors by code. The controller, the gateway and `weir explain` read the same one. */
export type Catalogue = Readonly<Record<string, CatalogueEntry>>;

export function entriesOf(failureClass: FailureClass): (cause: string, remedy: string) => CatalogueEntry {
  return (cause, remedy) => ({ class: failureClass, cause, remedy });
}

/** Carries a Failure up to whoever decides on the next try. */
export class FailureError extends Error {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(`${failure.code}: ${failure.cause}`);
    this.name = "FailureError";
    this.failure = failure;
  }
}
