import { type Failure, FailureError } from "../../../model/failure.ts";
import type { BackoffMap } from "../../../reconcile/backoff.ts";

/** Runs the steps of one pass. Each backs off by itself, so that one that fails holds up no other. */
export class StepRunner {
  readonly #backoff: BackoffMap;
  /** The steps that had something to do in this pass. */
  readonly #needed = new Set<string>();
  #requeueAtMs = Infinity;

  /** `backoff` lasts from one pass to the next. */
  constructor(backoff: BackoffMap) {
    this.#backoff = backoff;
  }

  /** Undefined if the step failed, or is backing off. `summary` is the sentence that reports its failure. */
  async run<T>(step: string, summary: string, action: () => Promise<T>): Promise<T | undefined> {
    if (!this.isDue(step)) return undefined;
    try {
      const result = await action();
      this.#backoff.clear(step);
      return result;
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      this.#backoff.fail(step, reclassified(error.failure), { summary });
      return undefined;
    }
  }

  /** Ask only of a step that has something to do. The failures of all others are forgotten when the pass ends. */
  isDue(step: string): boolean {
    this.#needed.add(step);
    return !this.#backoff.isWaiting(step);
  }

  requeueAt(atMs: number): void {
    this.#requeueAtMs = Math.min(this.#requeueAtMs, atMs);
  }

  /** Returns when the next pass is needed, or Infinity. */
  end(): number {
    this.#backoff.keepOnly((step) => this.#needed.has(step));
    return Math.min(this.#requeueAtMs, this.#backoff.requeueAtMs());
  }
}

/** Weir counts targets first, so this refusal most likely means that draining ones count too. They leave by themselves. */
function reclassified(failure: Failure): Failure {
  return failure.code === "TooManyTargets" ? { ...failure, class: "transient" } : failure;
}
