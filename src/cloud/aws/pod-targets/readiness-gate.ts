// Opens a pod's readiness gate once it is a healthy target. AWS sends no notification, so the health is polled.
import type { Pass } from "../../../controller/provider.ts";
import { addTo, unique } from "../../../model/collections.ts";
import type { GatedPod, GateStatus } from "../../../model/pod.ts";
import type { Service } from "../../../model/service.ts";
import { MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import type { AwsCache } from "../observed/cache.ts";
import type { ServiceResources, TargetGroup } from "../observed/resources.ts";
import { gatedPodsById, isOfPod, podIdOf, podTargetsOf, type ServicePods, targetIdOf } from "./desired.ts";
import type { PodCache } from "./pod-cache.ts";
import { hasPodTargets } from "./queue-key.ts";
import type { RegisteredTargets } from "./registered-targets.ts";
import type { StepRunner } from "./step-runner.ts";

const MIN_POLL_MS = 5 * SECOND_MS;
const MAX_POLL_MS = 30 * SECOND_MS;
/** All Services together ask for health no more often than this, which is 40% of what AWS allows the account. */
const POLL_SPACING_MS = 250;
/** Pods that have all waited this long are looked at only every 5 minutes, with the resync. */
const STOP_POLLING_MS = 15 * MINUTE_MS;

const HEALTHY: GateStatus = {
  status: "True",
  reason: "TargetHealthy",
  message: "The pod is a healthy target of its load balancers.",
};

const REMEDIES: Readonly<Record<string, string>> = {
  unhealthy: "Check the health check's port and path, and the security groups of the pod's interface.",
  "unhealthy.draining": "Check the health check's port and path.",
  unused: "Check that the load balancer has a subnet in the pod's zone.",
};

/** What one pass over a Service's IP targets works with. */
export interface TargetsPass {
  readonly cache: AwsCache;
  readonly pass: Pass;
  readonly service: Service;
  readonly resources: ServiceResources;
  readonly podCache: PodCache;
  readonly steps: StepRunner;
}

/** One of the targets that a pod should be. */
interface TargetHealth {
  readonly group: TargetGroup;
  /** Undefined while it is not registered, or has not been read since the pod began to wait. */
  readonly state: string | undefined;
  readonly reason: string | undefined;
  readonly isRegistered: boolean;
}

/** By `podIdOf`, or undefined if they cannot be read just now. It also notes which of them wait for the gate. */
export async function readGatedPods({
  cache,
  pass,
  service,
  podCache,
  steps,
}: TargetsPass): Promise<Map<string, GatedPod> | undefined> {
  const found = await steps.run("pods", "Could not read the pods.", () => pass.gatedPods(service));
  // Without the permission no gate ever opens, so pods that are not ready are simply not ready.
  if (!found && podCache.backoff.get("pods")?.failure.class !== "permanent") return undefined;
  const gatedPods = gatedPodsById(found ?? []);
  const waiting = [...gatedPods].filter(
    ([, { containersReady, gate }]) => containersReady && gate?.status !== "True",
  );
  podCache.waitingSinceMs = new Map(
    waiting.map(([id]) => [id, podCache.waitingSinceMs.get(id) ?? cache.clock.nowMs()]),
  );
  return gatedPods;
}

export async function updateGates(
  context: TargetsPass,
  pods: ServicePods,
  readHealth: (group: TargetGroup) => Promise<void>,
): Promise<void> {
  const { pass, resources, podCache, steps } = context;
  const health = (): Map<string, TargetHealth[]> =>
    healthOfWaitingPods(pods, resources, podCache.groups, podCache.waitingSinceMs);
  await pollHealth(context, [...health().values()].flat(), readHealth);
  const byPod = health();
  if ([...byPod.values()].some((targets) => readinessOf(targets) === HEALTHY))
    await addHealthInOtherServices(context, byPod);
  const changes = [...byPod].flatMap(([podId, targets]) => {
    const [pod, readiness] = [pods.gatedPods?.get(podId), readinessOf(targets)];
    return pod && readiness && pod.gate?.message !== readiness.message ? { pod, readiness } : [];
  });
  if (changes.length === 0) return;
  await steps.run("gates", "Could not set a pod's readiness gate.", () =>
    Promise.all(changes.map(({ pod, readiness }) => pass.setReadinessGate(pod, readiness))),
  );
}

/** Reads the groups in which a waiting pod is not healthy yet, if they are due, and asks for the next pass. */
async function pollHealth(
  { cache, podCache, steps }: TargetsPass,
  targets: readonly TargetHealth[],
  readHealth: (group: TargetGroup) => Promise<void>,
): Promise<void> {
  const { clock } = cache;
  const polled = unique(
    targets
      .filter(({ isRegistered, state }) => isRegistered && state !== "healthy")
      .map(({ group }) => group),
  );
  const waitedMs = clock.nowMs() - Math.max(...podCache.waitingSinceMs.values());
  const keepsPolling = waitedMs < STOP_POLLING_MS;
  podCache.polledGroups = keepsPolling ? polled.length : 0;
  const allPolled = cache.podCaches().reduce((sum, { polledGroups }) => sum + polledGroups, 0);
  const intervalMs = Math.max(MIN_POLL_MS, Math.min(MAX_POLL_MS, waitedMs / 10), allPolled * POLL_SPACING_MS);
  const dueAtMs = ({ id }: TargetGroup): number =>
    (podCache.groups.get(id)?.readAtMs ?? -Infinity) + intervalMs;
  await Promise.all(polled.filter((group) => dueAtMs(group) <= clock.nowMs()).map(readHealth));
  // Also with nothing to read, since a pod may be waiting for another Service. A read that failed has its own backoff.
  const nextMs = Math.min(
    clock.nowMs() + intervalMs,
    ...polled.map(dueAtMs).filter((atMs) => atMs > clock.nowMs()),
  );
  if (keepsPolling) steps.requeueAt(nextMs);
}

/** A pod has one gate, however many Services select it, so it waits for the load balancers of them all. */
async function addHealthInOtherServices(
  { cache, pass, service, podCache: { waitingSinceMs } }: TargetsPass,
  byPod: Map<string, TargetHealth[]>,
): Promise<void> {
  for (const other of pass.services) {
    if (other.namespace !== service.namespace || other.uid === service.uid || other.deleting) continue;
    if (!hasPodTargets(other, cache)) continue;
    const endpoints = (await pass.endpoints(other)).filter(isOfPod);
    const [resources, podCache] = [cache.resourcesOf(other, "own"), cache.podCacheOf(other)];
    if (resources && podCache) {
      const found = healthOfWaitingPods(
        { service: other, endpoints },
        resources,
        podCache.groups,
        waitingSinceMs,
      );
      for (const [podId, targets] of found) byPod.get(podId)?.push(...targets);
    } else if (other.ingress.length > 0) {
      // It has a load balancer that this leader has not read yet.
      for (const { pod } of endpoints) byPod.delete(podIdOf(pod));
    }
  }
}

/** The targets of the waiting pods, by pod. AWS checks a group's targets only once a listener forwards to it. */
function healthOfWaitingPods(
  pods: ServicePods,
  { balancers, targetGroups }: ServiceResources,
  registered: ReadonlyMap<string, RegisteredTargets>,
  waitingSinceMs: ReadonlyMap<string, number>,
): Map<string, TargetHealth[]> {
  const listeners = balancers.flatMap((balancer) => (balancer.kind === "network" ? balancer.listeners : []));
  const endpoints = pods.endpoints.filter(({ pod }) => waitingSinceMs.has(podIdOf(pod)));
  const byPod = new Map<string, TargetHealth[]>();
  for (const group of targetGroups) {
    if (group.targetType !== "ip" || !listeners.some(({ targetGroupId }) => targetGroupId === group.id))
      continue;
    const { targets, readAtMs = -Infinity } = registered.get(group.id) ?? {};
    for (const target of podTargetsOf({ ...pods, endpoints }, group)) {
      const podId = podIdOf(target.endpoint.pod);
      const found = targets?.get(targetIdOf(target));
      // An older read may be of the pod that had this address before.
      const { state, reason } = (readAtMs >= (waitingSinceMs.get(podId) ?? Infinity) && found) || {};
      addTo(byPod, podId, { group, state, reason, isRegistered: found !== undefined });
    }
  }
  return byPod;
}

/** The gate's condition, or undefined while the first health checks are still to come. */
function readinessOf(targets: readonly TargetHealth[]): GateStatus | undefined {
  if (targets.length > 0 && targets.every(({ state }) => state === "healthy")) return HEALTHY;
  for (const { group, state = "", reason } of targets) {
    const remedy = REMEDIES[state];
    if (!remedy) continue;
    const message = `Its target for port ${group.port} in ${group.name} is ${state} (${reason}). ${remedy}`;
    return { status: "False", reason: "TargetNotHealthy", message };
  }
  return undefined;
}
