import type { Outcome, Pass } from "../../controller/provider.ts";
import { awaitingChange, FailureError } from "../../model/failure.ts";
import { MINUTE_MS, SECOND_MS } from "../../runtime/clock.ts";
import { type EarlyResult, isRefusal, ServiceWriter, SKIPPED } from "./apply/service-writer.ts";
import type { AwsClient } from "./client/client.ts";
import type { AwsCache } from "./observed/cache.ts";
import type { ServiceObserver } from "./observed/observer.ts";
import type { Waiting } from "./observed/service-cache.ts";
import { narrowingNeedsBalancer, planMaintenance, planNarrowing } from "./plan/maintenance.ts";
import { joinProblems, planService, type ServiceStatus } from "./plan/plan.ts";
import { planRemoval, removalSetOf } from "./plan/removal.ts";
import { withRangesNotAdmitted } from "./plan/shortage.ts";
import { changesTargets, onlyTags, type Write } from "./plan/writes.ts";

type ReconcileResult = EarlyResult | Exclude<Outcome, { kind: "pending" }>;

/** One round does the work and the next finds none. More are needed where a write uses room that an earlier one frees. */
const MAX_ROUNDS = 6;
/** How long excluded sources may stay in while Weir tries for the further security groups that would keep all listed ones. */
const NARROWING_GRACE_MS = MINUTE_MS;
const QUOTA_RETRY_MS = 15 * SECOND_MS;
const SHARED_GROUPS = "changes to shared security groups to settle";

/** Reconciles one Service once: observe, plan, apply, report. */
export class ServiceReconciler {
  readonly #writer: ServiceWriter;
  readonly #cache: AwsCache;
  readonly #pass: Pass;
  readonly #observer: ServiceObserver;
  /** Whether `reconcile` found that the Service does not fit. */
  awaitsChange = false;

  constructor(client: AwsClient, cache: AwsCache, pass: Pass, observer: ServiceObserver) {
    this.#writer = new ServiceWriter(client, cache, pass, observer);
    this.#cache = cache;
    this.#pass = pass;
    this.#observer = observer;
  }

  /** Returns how soon to reconcile again, if it is waiting for something. */
  async reconcile(): Promise<number | undefined> {
    const { work, verdict } = this.#observer;
    const isEnsure = work.intent === "ensure";
    // An invalid Service is told before any cloud call, since that call may fail or wait for the budget.
    const invalid = isEnsure && this.#observer.isVerdictFinal() ? joinProblems(verdict.refusals) : undefined;
    if (work.due && invalid) this.#report({ kind: "failed", failure: { ...invalid, class: "permanent" } });
    const needsOutcome = work.due && !invalid;
    const result = await (isEnsure ? this.#ensure(needsOutcome) : this.#remove()).catch((error) => {
      if (work.withdrawn.aborted && error === work.withdrawn.reason) return SKIPPED;
      if (error instanceof FailureError) return { kind: "failed", failure: error.failure } as const;
      throw error;
    });
    if (result.kind === "skipped") return undefined;
    if (result.kind === "waiting") {
      const staysReady = isEnsure && work.service.ingress.length > 0;
      if (needsOutcome && !staysReady)
        this.#pass.report(work, { kind: "pending", waitingFor: result.waitingFor });
      return result.requeueAfterMs;
    }
    if (result.kind === "failed") {
      // The Service has no try to count this failure against, or AWS is failing while the load balancer serves on.
      // Either way the pass fails and backs off, and the Service stays as it is.
      const isOutage = isEnsure && result.failure.class === "transient" && this.#observer.isServing();
      if (!needsOutcome || isOutage) throw new FailureError(result.failure);
      this.awaitsChange = result.failure.awaitsChange === true;
    }
    this.#observer.serviceCache.wasRefused = isRefusal(result) && !this.awaitsChange;
    this.#report(result);
    return this.awaitsChange && this.#cache.quotas.isProvisional() ? QUOTA_RETRY_MS : undefined;
  }

  #report(outcome: Exclude<Outcome, { kind: "pending" }>): void {
    const observer = this.#observer;
    const { work, verdict, serviceCache } = observer;
    if (outcome.kind === "ready") serviceCache.readyAs = work.service;
    if (isRefusal(outcome)) {
      serviceCache.readyAs = undefined;
      this.#writer.reserve([]);
    }
    // An outcome with an address comes from a plan that was applied, and says all this itself.
    if (outcome.kind !== "failed" || outcome.ingress || work.intent === "remove") {
      this.#pass.report(work, outcome);
      return;
    }
    const failure = withRangesNotAdmitted(outcome.failure, observer.serviceInput(), observer.knownBalancer());
    const warnings = verdict.warnings.length > 0 ? verdict.warnings : undefined;
    this.#pass.report(work, { kind: "failed", failure, warnings });
  }

  async #ensure(needsOutcome: boolean): Promise<ReconcileResult> {
    const observer = this.#observer;
    if (observer.work.due) observer.serviceCache.refusedWrites.clear();
    // Narrowing comes before the other reads, so that it takes effect even when they fail.
    await observer.readSecurityGroups();
    const early = await this.#narrow();
    if (early && !isRefusal(early)) return early;
    const stop = await observer.readAll();
    if (stop) return stop;
    // Those reads can show the load balancer for the first time, and security groups that the list lacked.
    const narrowing = early ?? (await this.#narrow());
    if (narrowing && !isRefusal(narrowing)) return narrowing;
    if (observer.hasUnconfirmedWrite()) {
      return (await this.#maintain()) ?? this.#untilConfirmed("the outcome of a call that got no answer");
    }
    if (!needsOutcome) return (await this.#maintain()) ?? SKIPPED;
    // While a rule that is too wide cannot be revoked, nothing new is opened.
    const result = narrowing ?? (await this.#converge());
    return isRefusal(result) ? ((await this.#maintain()) ?? result) : result;
  }

  /** Shuts out excluded sources. If more security groups cannot be attached soon, it uses only those already attached. */
  async #narrow(): Promise<EarlyResult | undefined> {
    const observer = this.#observer;
    const { serviceCache } = observer;
    const [input, balancer] = [observer.serviceInput(), observer.knownBalancer()];
    const writes = planNarrowing(input, balancer);
    const nowMs = this.#cache.clock.nowMs();
    serviceCache.narrowingSinceMs = writes.length > 0 ? (serviceCache.narrowingSinceMs ?? nowMs) : undefined;
    if (serviceCache.narrowingSinceMs === undefined) return undefined;
    if (nowMs < serviceCache.narrowingSinceMs + NARROWING_GRACE_MS) {
      if (!serviceCache.resources && narrowingNeedsBalancer(input)) return undefined;
      if (writes.some(({ op }) => op === "setGroups")) {
        const stop = await this.#writer.reserveAndApply(writes);
        if (stop && !isRefusal(stop)) return stop;
      }
    }
    const stop = await this.#writer.applyEach(planNarrowing(observer.serviceInput(), balancer, false));
    if (!stop) serviceCache.narrowingSinceMs = undefined;
    return stop;
  }

  async #converge(): Promise<ReconcileResult> {
    const observer = this.#observer;
    const plan = () => {
      const planned = planService(observer.planInput());
      // In the same tick as the plan, so that no other Service counts the same room as free.
      this.#writer.reserve(
        ["ready", "provisioning", "incomplete"].includes(planned.status.kind) ? planned.writes : [],
      );
      return planned;
    };
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const { writes, status } = await this.#withConfirmedInput(plan);
      if (status.kind === "refused")
        return { kind: "failed", failure: { ...status.problem, class: "permanent" } };
      if (status.kind === "noRoom") return { kind: "failed", failure: awaitingChange(status.problem) };
      if (status.kind === "blocked") return (await this.#maintain()) ?? this.#waitForNodePort(status);
      if (writes.some(({ op }) => op.startsWith("create")) && this.#cache.mayLackResources(this.#pass)) {
        this.#writer.reserve([]);
        return observer.serviceCache.poll("the other Services' load balancers to be counted");
      }
      if (writes.length > 0) {
        if (!writes.every((write) => changesTargets(write) || onlyTags(write)))
          observer.serviceCache.readyAs = undefined;
        const stop = await this.#writer.applyInOrder(writes);
        if (stop) return stop;
      } else if (status.kind !== "provisioning") {
        const served = { ingress: [{ hostname: status.hostname }], warnings: status.warnings };
        if (status.kind === "ready") return { kind: "ready", ...served };
        return { kind: "failed", failure: awaitingChange(status.problem), ...served };
      } else if (status.awaitsPods) {
        return observer.serviceCache.poll("its pods to be registered");
      } else if (!(await observer.hasFinishedProvisioning())) {
        return observer.serviceCache.poll("AWS to provision the load balancer");
      }
    }
    return observer.serviceCache.poll(SHARED_GROUPS);
  }

  #waitForNodePort({ nodePort, holder }: Extract<ServiceStatus, { kind: "blocked" }>): Waiting {
    // The holder may be parked, and would then keep its listener until the next drift check.
    this.#pass.enqueue(holder.uid);
    return this.#observer.serviceCache.poll(
      `the load balancer of Service ${holder.fullName} to stop forwarding to node port ${nodePort}`,
    );
  }

  /** For a Service whose own plan is not applied. A refusal here is not reported, since the Service has its own. */
  async #maintain(): Promise<EarlyResult | undefined> {
    const plan = () => ({ writes: planMaintenance(this.#observer.planInput()) });
    // At a limit on targets, new nodes join only once the first round has deregistered the old ones.
    for (let round = 0; round < 2; round++) {
      const { writes } = await this.#withConfirmedInput(plan);
      const stop = await this.#writer.applyEach(writes);
      if (stop) return isRefusal(stop) ? undefined : stop;
      if (!writes.some(({ op }) => op === "deregister")) break;
    }
    return undefined;
  }

  /** Reports `removed` only after a read that would have shown everything that was ever sent. */
  async #remove(): Promise<ReconcileResult> {
    const observer = this.#observer;
    if (!observer.work.due) return SKIPPED;
    if (observer.hasUnconfirmedWrite()) return this.#untilConfirmed("the outcome of an earlier call");
    this.#writer.reserve([]);
    await observer.readSecurityGroups();
    let stop: EarlyResult | undefined = await observer.readResources();
    for (let round = 0; !stop && round < MAX_ROUNDS; round++) {
      const input = observer.serviceInput();
      const writes = planRemoval(removalSetOf(input, observer.resources()), input);
      if (writes.length === 0) return { kind: "removed" };
      stop = await this.#writer.applyInOrder(writes);
    }
    return stop ?? observer.serviceCache.poll(SHARED_GROUPS);
  }

  #untilConfirmed(waitingFor: string): Waiting {
    const requeueAfterMs = this.#observer.serviceCache.unconfirmedUntilMs - this.#cache.clock.nowMs();
    return { kind: "waiting", waitingFor, requeueAfterMs };
  }

  /**
   * A plan is made again with a new list of security groups if it adds a rule, as others may have taken the room, and
   * with the API server's own list of nodes if it deregisters most targets.
   */
  async #withConfirmedInput<Plan extends { readonly writes: readonly Write[] }>(
    plan: () => Plan,
  ): Promise<Plan> {
    let planned = plan();
    if (planned.writes.some(({ op }) => op === "authorize") && this.#observer.hasOldGroups()) {
      await this.#observer.confirmGroups();
      planned = plan();
    }
    if (!planned.writes.some((write) => write.op === "deregister" && write.removesMost)) return planned;
    await this.#observer.confirmNodes();
    return plan();
  }
}
