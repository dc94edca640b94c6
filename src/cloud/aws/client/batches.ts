import type { Failure } from "../../../model/failure.ts";
import { Bisector } from "../../../reconcile/bisector.ts";
import { AwsCallError } from "./call-error.ts";

export interface BatchCall {
  send(ids: string[]): Promise<void>;
  /** Whether one of the ids caused the failure. Any other failure is thrown. */
  isCausedByAnId(failure: Failure): boolean;
  /** Set it only where the error's message names the bad ids and no others. */
  readonly errorNamesBadIds?: boolean;
  onBadId?(id: string, failure: Failure): void;
}

/** For a call that one bad id fails as a whole: it finds the bad ids, and sends all the others. */
export async function sendSkippingBadIds(ids: readonly string[], batch: BatchCall): Promise<void> {
  const bisector = new Bisector();
  let unsent = ids.map((key) => ({ key, names: batch.errorNamesBadIds ? [key] : [] }));
  while (unsent.length > 0) {
    let done = bisector.choose(unsent);
    try {
      await batch.send(done.map(({ key }) => key));
      bisector.accepted(done);
    } catch (error) {
      if (!(error instanceof AwsCallError && batch.isCausedByAnId(error.failure))) throw error;
      const text = error.failure.cause;
      const fault = bisector.refused(done, { text, causedBy: "suspects", resourceExists: true });
      done = fault.kind === "found" ? fault.culprits : [];
      for (const { key } of done) batch.onBadId?.(key, error.failure);
    }
    unsent = unsent.filter((suspect) => !done.includes(suspect));
  }
}
