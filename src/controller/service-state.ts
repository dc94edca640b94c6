import type { ServicePatch } from "../kube/port.ts";
import { planStatus, readyCondition, type WantedStatus } from "../kube/status.ts";
import type { Failure, Problem } from "../model/failure.ts";
import type { Ingress, ServiceObject } from "../model/objects.ts";
import { FINALIZERS, type Placement, placementOf } from "../model/placement.ts";
import type { Service } from "../model/service.ts";
import { nextRetry, type Retry } from "../reconcile/backoff.ts";
import type { Random } from "../runtime/random.ts";
import { wasEdited } from "./desired-action.ts";
import { isRoutine, type RecorderParts, subjectOf } from "./events.ts";
import { describeProblem, describeRetry, describeSuccess, reasonOf, saysAwaitsChange } from "./messages.ts";
import type { Outcome, Work } from "./provider.ts";

export type ServicePhase = "pending" | "ready" | "failed" | "parked" | "removing";

/** The progress of one action (ensure or remove) on one Service, and the status that it should show. */
export class ServiceState {
  readonly intent: Work["intent"];
  readonly placement: Placement;
  readonly key: string;
  readonly inherited: boolean;
  service: Service;
  retry: Retry | undefined;
  /** When its backoff ends. Undefined once a pass has started the retry. */
  notBeforeMs: number | undefined;
  /** Whether its last pass reported a final outcome for the current revision of the Service. */
  hasOutcome = false;
  warnings: readonly Problem[] = [];
  readonly #recorder: RecorderParts;
  readonly #withdrawal = new AbortController();
  #ready: boolean;
  #removed = false;
  /** The user has edited it since its condition last named a limit, so that condition no longer holds. */
  #isEditedSinceLimit = false;
  #wanted: WantedStatus & { readonly isFromOutage?: boolean } = {};

  constructor(
    work: Pick<Work, "service" | "intent" | "placement" | "inherited">,
    key: string,
    ready: boolean,
    recorder: RecorderParts,
  ) {
    this.service = work.service;
    this.intent = work.intent;
    this.placement = work.placement;
    this.inherited = work.inherited;
    this.key = key;
    this.#ready = ready && work.intent === "ensure";
    this.#recorder = recorder;
  }

  /** No cloud write happens without the finalizer: after a crash, nothing else leads to the resources. */
  hasFinalizer(): boolean {
    return this.service.finalizers.includes(FINALIZERS[this.placement]);
  }

  needsPasses(): boolean {
    return this.hasFinalizer() && !this.#removed;
  }

  awaitsChange(): boolean {
    return this.retry?.failure.awaitsChange === true;
  }

  isBackingOff(nowMs: number): boolean {
    return (this.notBeforeMs ?? nowMs) > nowMs && !this.awaitsChange();
  }

  phase(): ServicePhase {
    if (this.retry) return this.retry.parked ? "parked" : "failed";
    if (this.intent === "remove") return "removing";
    return this.#ready ? "ready" : "pending";
  }

  /** Stores the latest copy. Returns whether the user edited it, which resets the backoff. */
  update(service: Service): boolean {
    const edited = wasEdited(this.service, service);
    this.service = service;
    if (!edited) return false;
    this.retry = undefined;
    this.notBeforeMs = undefined;
    this.hasOutcome = false;
    this.#ready = false;
    this.#isEditedSinceLimit = true;
    return true;
  }

  withdraw(): void {
    this.#withdrawal.abort(new Error(`${this.service.fullName} was deleted or no longer needs this write`));
  }

  toWork(mayBeDue: boolean, nowMs: number): Work {
    const due = mayBeDue && (this.awaitsChange() || (this.notBeforeMs ?? nowMs) <= nowMs);
    if (due) {
      this.notBeforeMs = undefined;
      this.hasOutcome = (this.#ready && !this.retry) || this.awaitsChange();
    }
    const { service, placement, intent, inherited } = this;
    return {
      service,
      placement,
      intent,
      inherited,
      provisioned: this.#ready,
      due,
      withdrawn: this.#withdrawal.signal,
    };
  }

  /** Whether the Service has been neither edited nor withdrawn since `work` was made. */
  isCurrent(work: Work): boolean {
    return !work.withdrawn.aborted && !wasEdited(work.service, this.service);
  }

  accept(work: Work, outcome: Outcome, jitter: Random): void {
    if (work.withdrawn.aborted) return;
    if (outcome.kind === "removed") this.#acceptRemoval();
    else if (outcome.ingress) this.#wantIngress(outcome.ingress);
    // An address is published even if the Service was edited meanwhile. Its readiness is then out of date.
    if (outcome.kind === "removed" || !this.isCurrent(work)) return;
    if (outcome.kind !== "pending")
      this.#warn(outcome.warnings ?? (outcome.kind === "ready" ? [] : this.warnings));
    // A Service in backoff was not tried in this pass, so its readiness and retry count stay as they are.
    if (!work.due) return;
    if (outcome.kind === "pending") this.#acceptPending(outcome.waitingFor);
    else if (outcome.kind === "failed") this.fail(outcome.failure, jitter);
    else if (this.intent === "ensure") this.#acceptReady(outcome.ingress);
  }

  fail(failure: Failure, jitter: Random): void {
    const isRepeat = this.awaitsChange() && this.retry?.failure.cause === failure.cause;
    this.retry = nextRetry(this.retry, failure, this.#recorder.runtime.clock.nowMs(), jitter);
    this.notBeforeMs = this.retry.nextTryAtMs;
    this.hasOutcome = true;
    if (failure.class === "permanent" || failure.class === "transient") this.#ready = false;
    if (!isRepeat) this.reportFailure(this.retry);
  }

  /** Shows the failure, its own or the whole pass's, on a Service that is not ready yet. */
  reportFailure(retry: Retry): void {
    const { failure, tries, parked } = retry;
    if (this.#ready || this.#removed || isRoutine(retry)) return;
    const message = describeRetry(retry);
    this.#notReady(reasonOf(failure), message);
    if (failure.class === "transient") this.#wanted = { ...this.#wanted, isFromOutage: true };
    if (failure.awaitsChange) this.#isEditedSinceLimit = false;
    this.#event("Warning", reasonOf(failure), message, failure.cause);
    const { code, cause } = failure;
    this.#recorder.runtime.log.warn({ service: this.service.fullName, code, cause, tries, parked }, "failed");
  }

  nextWrite(object: ServiceObject): ServicePatch | undefined {
    const { finalizers } = this.service;
    const finalizer = FINALIZERS[this.placement];
    if (!this.hasFinalizer()) return { finalizers: [...finalizers, finalizer] };
    // On another controller's Service the condition would be read as that controller's.
    const mayShow = this.#ownsStatus() || readyCondition(object) !== undefined;
    const status = mayShow
      ? planStatus(object, this.#wantedOn(object), this.#recorder.runtime.clock.nowMs())
      : undefined;
    const others = finalizers.filter((name) => name !== finalizer);
    // Status and finalizer change in one write, because only the condition shows that Weir served a Service
    // with the stock finalizer.
    return this.#removed ? { status, finalizers: others } : status && { status };
  }

  /**
   * An outage does not replace a condition that says which sources or nodes a limit leaves out, since that still holds.
   * An earlier leader may have written the condition, so only its message tells.
   */
  #wantedOn(object: ServiceObject): WantedStatus {
    const { ingress, isFromOutage } = this.#wanted;
    const isServed = this.intent === "ensure" && this.service.ingress.length > 0;
    const showsLimit = !this.#isEditedSinceLimit && saysAwaitsChange(readyCondition(object));
    return isFromOutage && isServed && showsLimit ? { ingress } : this.#wanted;
  }

  #ownsStatus(): boolean {
    return !this.service.isLoadBalancer || placementOf(this.service) === this.placement;
  }

  #wantIngress(ingress: readonly Ingress[]): void {
    if (this.intent === "ensure") this.#wanted = { ...this.#wanted, ingress };
  }

  #notReady(reason: string, message: string): void {
    this.#ready = false;
    this.#wanted = { ...this.#wanted, readiness: { status: "False", reason, message }, isFromOutage: false };
  }

  #acceptPending(waitingFor: string): void {
    this.hasOutcome = false;
    if (this.awaitsChange()) this.retry = undefined;
    // Keep showing the last failure, which is more useful than the progress of the retry.
    if (this.retry) return;
    const reason = this.intent === "ensure" ? "Provisioning" : "Removing";
    this.#notReady(reason, `Waiting for ${waitingFor.replace(/\.$/, "")}.`);
  }

  #acceptReady(ingress: readonly Ingress[]): void {
    if (!this.#ready) {
      const addresses = ingress.map(({ ip, hostname }) => ip ?? hostname).join(", ");
      this.#event("Normal", "EnsuredLoadBalancer", `The load balancer is provisioned at ${addresses}.`);
      this.#recorder.runtime.log.info({ service: this.service.fullName, addresses }, "provisioned");
    }
    const message = describeSuccess(this.service);
    this.#succeed({ ingress, readiness: { status: "True", reason: "Provisioned", message } });
    this.#ready = true;
  }

  #acceptRemoval(): void {
    if (this.intent !== "remove" || this.#removed) return;
    this.#event("Normal", "DeletedLoadBalancer", "The Service's cloud resources are removed.");
    this.#recorder.runtime.log.info({ service: this.service.fullName }, "removed");
    this.#succeed({ readiness: "none", ...(this.#ownsStatus() && { ingress: [] }) });
    this.#removed = true;
  }

  #succeed(wanted: WantedStatus): void {
    this.#wanted = wanted;
    this.retry = undefined;
    this.notBeforeMs = undefined;
    this.hasOutcome = true;
  }

  #warn(warnings: readonly Problem[]): void {
    const unreported = warnings.filter(({ cause }) => !this.warnings.some((known) => known.cause === cause));
    for (const warning of unreported) this.#event("Warning", reasonOf(warning), describeProblem(warning));
    this.warnings = warnings;
  }

  #event(type: "Normal" | "Warning", reason: string, message: string, aggregateKey?: string): void {
    this.#recorder.events.record({
      subject: subjectOf(this.service),
      type,
      reason,
      message,
      aggregateKey,
    });
  }
}
