// A Service from creation to deletion, through the controller's own Provider. There is no cluster, so this stands in for the loop.
import type { Outcome, PassState, PlannedWrite, Provider, Work } from "../controller/provider.ts";
import { FailureError } from "../model/failure.ts";
import type { Node } from "../model/node.ts";
import type { StringMap } from "../model/objects.ts";
import { type Placement, WEIR_CLASS } from "../model/placement.ts";
import { type Service, serviceFrom } from "../model/service.ts";
import { MINUTE_MS, SECOND_MS, sleep } from "../runtime/clock.ts";
import {
  asAssumed,
  failed,
  isInconclusive,
  type Observation,
  secondsUntil,
  type Waiter,
} from "./experiment.ts";

export interface ServiceTrial extends Waiter {
  /** Of the Service and of its cluster, and unique to this run. */
  readonly name: string;
  readonly uid: string;
  readonly placement: Placement;
  readonly annotations?: StringMap;
  readonly nodes: readonly Node[];
  createProvider(): Provider;
}

export const SERVICE_ASSUMPTION =
  "gets an address, takes a second port and is deleted, and a restart writes nothing.";

const PASSES = { everyMs: 5 * SECOND_MS, limitMs: 20 * MINUTE_MS };
const BACKOFF_MS = 20 * SECOND_MS;
/** As the controller gives a Service before it parks it. */
const MAX_REFUSALS = 5;
/** Reserved for documentation, so nobody can connect. */
const SOURCE_RANGE = "192.0.2.0/24";

export async function serveAndDelete(trial: ServiceTrial): Promise<Observation> {
  const provider = trial.createProvider();
  const seconds: number[] = [];
  const steps = [
    { step: "creation", intent: "ensure", ports: [80] },
    { step: "edit", intent: "ensure", ports: [80, 443] },
    { step: "deletion", intent: "remove", ports: [80, 443] },
  ] as const;
  let ingress: Service["ingress"] = [];
  for (const { step, intent, ports } of steps) {
    const work = workFor(trial, intent, ports, ingress);
    const { outcome, tookSeconds } = await reconcile(trial, provider, work);
    if (outcome.kind === "failed") {
      const error = new FailureError(outcome.failure);
      if (isInconclusive(outcome.failure)) throw error;
      return failed(`Its ${step} failed.`, error);
    }
    if (tookSeconds === undefined) {
      const waitingFor = outcome.kind === "pending" ? outcome.waitingFor : "more passes";
      return failed(`Its ${step} did not end within 20 minutes.`, `It waited for ${waitingFor}.`);
    }
    if (outcome.kind === "ready") ingress = outcome.ingress;
    seconds.push(tookSeconds);
    const writes = await writesAfterRestart(trial, workFor(trial, intent, ports, ingress));
    if (writes.length > 0) return failed(`After its ${step}, a restart would`, `${writes.join("; ")}.`);
  }
  const [created, edited, deleted] = seconds;
  return asAssumed(
    `Created in ${created} s, edited in ${edited} s and deleted in ${deleted} s. No restart would write.`,
  );
}

/** Runs passes until none asks for another, or the Service is refused for good. */
async function reconcile(
  trial: ServiceTrial,
  provider: Provider,
  work: Work,
): Promise<{ outcome: Outcome; tookSeconds: number | undefined }> {
  const serviceKey = provider.keyOf(work.service);
  const startMs = trial.clock.nowMs();
  const due = new Set([serviceKey]);
  let outcome: Outcome = { kind: "pending", waitingFor: "its first pass" };
  let refusals = 0;
  const report = (reported: Outcome): void => {
    outcome = reported;
    if (reported.kind === "failed" && reported.failure.class === "permanent") refusals++;
  };
  const runPass = async (key: string): Promise<void> => {
    due.delete(key);
    try {
      const { requeueAfterMs } = await provider.reconcile({
        ...stateFor(trial, key, work),
        work: key === serviceKey && outcome.kind !== "removed" ? [work] : [],
        assertLeader: () => trial.signal.throwIfAborted(),
        releaseQuota() {},
        isCurrent: () => true,
        isInherited: () => false,
        hasChangesWaiting: () => false,
        setReadinessGate: async () => {},
        report: (_work, reported) => report(reported),
        enqueue: (other) => due.add(other),
      });
      if (requeueAfterMs !== undefined) due.add(key);
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      report({ kind: "failed", failure: error.failure });
      due.add(key);
    }
    if (outcome.kind === "pending" || outcome.kind === "failed") due.add(serviceKey);
  };
  const ended = await secondsUntil(trial, PASSES, async () => {
    for (const key of [...due]) await runPass(key);
    if (due.size === 0 || refusals >= MAX_REFUSALS) return true;
    if (outcome.kind === "failed")
      await sleep(trial.clock, outcome.failure.retryAfterMs ?? BACKOFF_MS, trial.signal);
    return false;
  });
  const tookSeconds = Math.round((trial.clock.nowMs() - startMs) / SECOND_MS);
  return { outcome, tookSeconds: ended === undefined ? undefined : tookSeconds };
}

/** What a new leader would plan. It asks again for a while, since reads may lag behind the last write. */
async function writesAfterRestart(trial: ServiceTrial, work: Work): Promise<string[]> {
  let writes: readonly PlannedWrite[] = [];
  await secondsUntil(trial, { everyMs: 15 * SECOND_MS, limitMs: 30 * SECOND_MS }, async () => {
    const provider = trial.createProvider();
    const state = stateFor(trial, provider.keyOf(work.service), {
      ...work,
      inherited: true,
      provisioned: true,
    });
    ({ writes } = await provider.preview(state));
    return writes.length === 0;
  });
  return writes.map(
    ({ action, resource, changes }) =>
      `${action} ${resource} with ${changes.map((change) => change.slice(2)).join(", ")}`,
  );
}

function workFor(
  { name, uid, placement, annotations }: ServiceTrial,
  intent: Work["intent"],
  ports: readonly number[],
  ingress: Service["ingress"],
): Work {
  const service = serviceFrom({
    metadata: { name, uid, annotations },
    spec: {
      type: "LoadBalancer",
      loadBalancerClass: placement === "own" ? WEIR_CLASS : undefined,
      loadBalancerSourceRanges: [SOURCE_RANGE],
      ports: ports.map((port) => ({ name: `port-${port}`, port, nodePort: 30_000 + port })),
    },
    status: { loadBalancer: { ingress } },
  });
  return {
    service: { ...service, deleting: intent === "remove" },
    placement,
    intent,
    due: true,
    inherited: false,
    provisioned: false,
    withdrawn: new AbortController().signal,
  };
}

function stateFor({ name, uid, placement, nodes, signal }: ServiceTrial, key: string, work: Work): PassState {
  return {
    key,
    cluster: { name, uid },
    placements: [placement],
    work: [work],
    services: [work.service],
    nodes,
    resync: false,
    signal,
    freshNodes: async () => nodes,
    freshServices: async () => [work.service],
    endpoints: async () => [],
    gatedPods: async () => [],
    namespaceLabels: async () => ({}),
    hasPublishedEgress: async () => false,
  };
}
