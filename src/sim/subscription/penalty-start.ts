import { HOUR_MS, MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { type ArmAccess, openSubscription, range, type Subscription } from "./subscription.ts";

const WAITING_CALLERS = 200;
const PRINCIPALS = 20;
/** Compute's older limit is 900 lists in 30 minutes. */
const OVERRUN_CALLS = 2000;
const START_AFTER_MS = 15 * MINUTE_MS;

export interface PenaltyStartResult {
  /** Of the callers' calls, those that reached Azure before the penalty's end. */
  readonly sentInPenalty: number;
  /** Penalties that opened after that end. */
  readonly restarts: number;
  readonly served: number;
  /** From that end until the last caller was served. */
  readonly recoverySeconds: number;
}

/** Someone overran Compute's older windows. A quarter of an hour later, 200 callers each want one list. */
export async function runPenaltyStart(access: ArmAccess, seed: number): Promise<PenaltyStartResult> {
  const subscription = openSubscription(access, { limits: "legacy" }, seed);
  const { clock, emulator } = subscription;
  const path = `${subscription.groupPath("cluster")}/providers/Microsoft.Compute/virtualMachineScaleSets`;
  await overrun(subscription, path);
  const endSeconds = Math.max(...emulator.penaltyWindows().map(({ untilSeconds }) => untilSeconds));
  await clock.advance(START_AFTER_MS);

  const clients = range(PRINCIPALS).map((index) => subscription.client(`cluster-${index}`));
  const deadlineMs = clock.nowMs() + 2 * HOUR_MS;
  const asks = clients.flatMap((client) =>
    range(WAITING_CALLERS / PRINCIPALS).map(() => client.sendWithRetry(deadlineMs, "GET", path)),
  );
  const replies = await clock.run(Promise.all(asks));
  const calls = emulator.calls().slice(OVERRUN_CALLS);
  return {
    sentInPenalty: calls.filter(({ at }) => at < endSeconds).length,
    restarts: emulator.penaltyWindows().filter(({ fromSeconds }) => fromSeconds >= endSeconds).length,
    served: replies.filter((reply) => reply?.status === 200).length,
    recoverySeconds: clock.elapsedMs() / SECOND_MS - endSeconds,
  };
}

async function overrun({ emulator }: Subscription, path: string): Promise<void> {
  const request = {
    method: "GET",
    url: `https://arm.invalid${path}?api-version=2025-04-01`,
    headers: { authorization: `Bearer ${emulator.mintToken("outsider")}` },
  };
  await Promise.all(range(OVERRUN_CALLS).map(() => emulator.transport(request)));
}
