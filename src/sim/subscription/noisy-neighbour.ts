import { MINUTE_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { type ArmAccess, openSubscription, range } from "./subscription.ts";

const NEIGHBOURS = 10;
/** Compute refills 360 lists of scale sets a minute. */
const SHARE_PER_SECOND = 360 / 60 / NEIGHBOURS;
const PROMPT_MS = 2 * SECOND_MS;
const DURATION_MS = 4 * MINUTE_MS;
/** By then the noisy one has used up the burst, which would make both runs look better than they are. */
const COUNT_FROM_MS = MINUTE_MS;

export interface NoisyNeighbourResult {
  /** Of the nine quiet neighbours together. */
  readonly calls: number;
  readonly servedPromptly: number;
}

/** Ten neighbours list scale sets: one at 50 times its share, nine at half of theirs. */
export async function runNoisyNeighbour(
  access: ArmAccess,
  neighbours: "principals" | "groups",
  seed: number,
): Promise<NoisyNeighbourResult> {
  const subscription = openSubscription(access, { limits: "current", nodes: 0 }, seed);
  const { clock, emulator, random } = subscription;
  const sharedClient = subscription.client("shared");
  const isOver = (): boolean => clock.elapsedMs() >= DURATION_MS;
  const counts = { calls: 0, servedPromptly: 0 };
  const count = (status: number, tookMs: number): void => {
    if (clock.elapsedMs() - tookMs < COUNT_FROM_MS) return;
    counts.calls++;
    if (status === 200 && tookMs <= PROMPT_MS) counts.servedPromptly++;
  };
  const neighbour = async (index: number): Promise<void> => {
    const name = `cluster-${index}`;
    const client = neighbours === "principals" ? subscription.client(name) : sharedClient;
    const path = `${subscription.groupPath(name)}/providers/Microsoft.Compute/virtualMachineScaleSets`;
    emulator.outside.put(subscription.groupPath(name), {});
    if (index === 0) return client.readSteadily(path, 50 * SHARE_PER_SECOND, isOver);
    await sleep(clock, (random() * 2 * SECOND_MS) / SHARE_PER_SECOND);
    return client.readSteadily(path, SHARE_PER_SECOND / 2, isOver, count);
  };
  await clock.run(Promise.all(range(NEIGHBOURS).map(neighbour)));
  return counts;
}
