import type { Pass, PassResult } from "../../../controller/provider.ts";
import { sameMembers } from "../../../model/collections.ts";
import { SECOND_MS } from "../../../runtime/clock.ts";
import { AwsCallError } from "../client/call-error.ts";
import type { AwsClient, Call } from "../client/client.ts";
import type { AwsCache } from "../observed/cache.ts";
import type { RegisteredIpTarget, TargetGroup } from "../observed/resources.ts";
import { UNCONFIRMED_MS } from "../observed/service-cache.ts";
import { usageOfTargets } from "../plan/capacity.ts";
import { isWithin } from "../rules/cidr.ts";
import { type PodBackends, type PodTarget, podIdOf } from "./desired.ts";
import { podBackendsOf, readPodInterfaces } from "./observe.ts";
import {
  holdsUnreadyPod,
  lacksPods,
  noPodInEnabledZone,
  type PodPlanInput,
  planDeregistrations,
  planRegistrations,
  podShortage,
  podUsage,
} from "./plan.ts";
import { asksForIpTargets, ipGroupsIn, targetsKeyOf } from "./queue-key.ts";
import { readGatedPods, type TargetsPass, updateGates } from "./readiness-gate.ts";
import { RegisteredTargets } from "./registered-targets.ts";
import { StepRunner } from "./step-runner.ts";
import { sendIpTargets } from "./writes.ts";

/** How long gated pods wait for others that are still starting, so that one call registers them all. */
const BATCH_WAIT_MS = 10 * SECOND_MS;

export async function reconcilePodTargets(
  client: AwsClient,
  cache: AwsCache,
  pass: Pass,
): Promise<PassResult> {
  const service = pass.services.find((one) => targetsKeyOf(one) === pass.key);
  const [resources, podCache] = service ? [cache.resourcesOf(service, "own"), cache.podCacheOf(service)] : [];
  // The Service's own pass asks for another once it has read or made its target groups.
  if (!service || !resources || !podCache) return { usage: [] };
  const hasOrHadGroups = ipGroupsIn(resources).length + podCache.groups.size > 0;
  if (!hasOrHadGroups && !(podCache.awaitsRoom && asksForIpTargets(service))) return { usage: [] };
  const call = client.callsOf({ signal: pass.signal, beforeWrite: pass.assertLeader });
  const steps = new StepRunner(podCache.backoff);
  return new PodTargetReconciler({ cache, pass, service, resources, podCache, steps }, call).reconcile();
}

/**
 * One pass over one Service's IP targets. Only these passes change them, and they go on while the Service is
 * refused, parked or being deleted: a pod that has gone must not stay registered, since another may get its address.
 */
class PodTargetReconciler {
  readonly #context: TargetsPass;
  readonly #call: Call;
  readonly #groups: readonly TargetGroup[];

  constructor(context: TargetsPass, call: Call) {
    this.#context = context;
    this.#call = call;
    this.#groups = ipGroupsIn(context.resources);
  }

  async reconcile(): Promise<PassResult> {
    const { cache, pass, service, podCache, steps } = this.#context;
    const currentPods = (): Promise<PodBackends> => podBackendsOf(podCache, cache, pass, service);
    await this.#readGroupsInDoubt();
    // Pods that have gone are deregistered before the reads that could be slow.
    await this.#deregister(await currentPods());
    await steps.run("interfaces", "Could not find the pods' network interfaces.", () =>
      readPodInterfaces(podCache, cache, pass, service),
    );
    const gatedPods = await readGatedPods(this.#context);
    const pods = { ...(await currentPods()), gatedPods };
    // The Service's pass opens a new security group while the pods are being registered.
    if (!sameMembers(pods.allGroupIds, podCache.groupIds)) pass.enqueue(service.uid);
    podCache.groupIds = pods.allGroupIds;
    // Pods that have only begun to terminate meanwhile are left for the next pass, which deregisters them with the others.
    if (this.#groups.some((group) => holdsUnreadyPod(pods, group))) await this.#deregister(pods);
    await this.#register(pods);
    await updateGates(this.#context, pods, (group) => this.#read(group));

    const requeueAfterMs = Math.max(0, Math.min(steps.end(), this.#nextReadAtMs()) - cache.clock.nowMs());
    const input = this.#planInput(await currentPods());
    this.#enqueueServiceIfChanged(input);
    return {
      usage: usageOfTargets(input, service, podUsage(input, this.#groups)),
      requeueAfterMs: requeueAfterMs === Infinity ? undefined : requeueAfterMs,
    };
  }

  async #readGroupsInDoubt(): Promise<void> {
    const { cache, podCache } = this.#context;
    for (const id of podCache.groups.keys())
      if (!this.#groups.some((group) => group.id === id)) podCache.groups.delete(id);
    for (const group of this.#groups) this.#targetsOf(group).compareWith(group);
    const due = this.#groups.filter((group) => this.#targetsOf(group).readDueAtMs() <= cache.clock.nowMs());
    await Promise.all(due.map((group) => this.#read(group)));
  }

  /** A read that has failed is left to its backoff. */
  #nextReadAtMs(): number {
    const { backoff, interfaces } = this.#context.podCache;
    return Math.min(
      backoff.get("interfaces") ? Infinity : interfaces.nextRetryAtMs(),
      ...this.#groups
        .filter(({ name }) => !backoff.get(`read ${name}`))
        .map((group) => this.#targetsOf(group).readDueAtMs()),
    );
  }

  #read(group: TargetGroup): Promise<void> {
    return this.#step("read", group, "the targets of", () => this.#targetsOf(group).read(this.#call));
  }

  async #deregister(pods: PodBackends): Promise<void> {
    const deregister = async (group: TargetGroup): Promise<void> => {
      const targets = planDeregistrations(pods, group);
      if (targets.length === 0) return;
      const onAccepted = (batch: readonly RegisteredIpTarget[]): void =>
        this.#targetsOf(group).recordDeregistered(batch);
      // An address that AWS refuses here is one that the group does not have.
      const onRefused = (address: string): void =>
        onAccepted(targets.filter((one) => one.address === address));
      await this.#step("deregister", group, "pods from", () =>
        sendIpTargets(this.#call, "DeregisterTargets", { group, targets, onAccepted, onRefused }),
      );
    };
    await Promise.all(this.#groups.map(deregister));
  }

  async #register(pods: PodBackends): Promise<void> {
    const { podCache, steps } = this.#context;
    const register = async ([group, lacking]: [TargetGroup, PodTarget[]]): Promise<void> => {
      const stepOf = (address: string): string => `register ${group.name} ${address}`;
      // Room is counted by address, so a pod whose port has changed waits until its old target has gone.
      const leaving = new Set(planDeregistrations(pods, group).map(({ address }) => address));
      const due = lacking.filter(({ address }) => !leaving.has(address) && steps.isDue(stepOf(address)));
      if (due.length === 0 || this.#waitsForBatch(pods, due)) return;
      await this.#step("register", group, "pods in", () =>
        sendIpTargets(this.#call, "RegisterTargets", {
          group,
          targets: due.map((target) => this.#asRegistered(target)),
          onAccepted: (batch) => {
            this.#targetsOf(group).recordRegistered(batch);
            for (const { address } of batch) podCache.backoff.clear(stepOf(address));
          },
          onRefused: (address, failure) =>
            podCache.backoff.fail(stepOf(address), failure, {
              summary: `Could not register the pod at ${address}.`,
            }),
        }),
      );
    };
    await Promise.all([...planRegistrations(this.#planInput(pods), this.#groups)].map(register));
  }

  /** Only gated pods wait. They do not count as available yet, so the rollout loses nothing but time. */
  #waitsForBatch({ gatedPods }: PodBackends, targets: readonly PodTarget[]): boolean {
    const { cache, podCache, steps } = this.#context;
    if (![...(gatedPods?.values() ?? [])].some(({ containersReady }) => !containersReady)) return false;
    const sinceMs = Math.min(
      ...targets.map(({ endpoint }) => podCache.waitingSinceMs.get(podIdOf(endpoint.pod)) ?? -Infinity),
    );
    if (sinceMs + BATCH_WAIT_MS <= cache.clock.nowMs()) return false;
    steps.requeueAt(sinceMs + BATCH_WAIT_MS);
    return true;
  }

  #asRegistered({ address, port, endpoint }: PodTarget): RegisteredIpTarget {
    const { cache, podCache } = this.#context;
    const subnets = cache.knownSubnets();
    const isOutsideVpc =
      endpoint.family === "IPv4" &&
      !podCache.interfaces.of(endpoint) &&
      subnets.length > 0 &&
      !subnets.some(({ cidr }) => cidr && isWithin(`${address}/32`, cidr));
    return { address, port, isOutsideVpc, state: "initial", reason: undefined };
  }

  /** The Service's own pass reports all this in its status. */
  #enqueueServiceIfChanged(input: PodPlanInput): void {
    const { cache, pass, service, resources, podCache } = this.#context;
    const { pods } = input;
    const summary = JSON.stringify([
      pods.warnings,
      pods.podWithoutGroup,
      resources.balancers.map((balancer) => noPodInEnabledZone(pods, balancer, cache.knownSubnets())),
      podShortage(input, this.#groups),
      this.#groups.map((group) => lacksPods(pods, group)),
      podCache.awaitsRoom && pods.endpoints.filter(({ terminating }) => !terminating).length,
    ]);
    if (summary !== podCache.summary) pass.enqueue(service.uid);
    podCache.summary = summary;
  }

  #planInput(pods: PodBackends): PodPlanInput {
    const { cache, resources } = this.#context;
    const { attributes = {} } = resources.balancers.find(({ kind }) => kind === "network") ?? {};
    const limits = cache.quotas.limits(cache.groups.current());
    return { pods, balancer: { kind: "network", attributes }, config: cache.config, limits };
  }

  #targetsOf(group: TargetGroup): RegisteredTargets {
    const { cache, podCache } = this.#context;
    const targets =
      podCache.groups.get(group.id) ??
      new RegisteredTargets(cache.clock, group, cache.startedAtMs + UNCONFIRMED_MS);
    podCache.groups.set(group.id, targets);
    return targets;
  }

  #step(verb: string, group: TargetGroup, object: string, action: () => Promise<void>): Promise<void> {
    const { cache, steps } = this.#context;
    return steps.run(`${verb} ${group.name}`, `Could not ${verb} ${object} target group ${group.name}.`, () =>
      action().catch((error: unknown) => {
        if (error instanceof AwsCallError && error.mayHaveLanded)
          this.#targetsOf(group).recordUnanswered(cache.clock.nowMs() + UNCONFIRMED_MS);
        throw error;
      }),
    );
  }
}
