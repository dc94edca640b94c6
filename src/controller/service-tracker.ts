import { isDeepStrictEqual } from "node:util";
import type { Leadership } from "../kube/leader-election.ts";
import { type Cluster, fullNameOf, type ServicePatch } from "../kube/port.ts";
import { ServiceWriter } from "../kube/service-writer.ts";
import { planStatus, readyCondition } from "../kube/status.ts";
import type { Problem } from "../model/failure.ts";
import type { ServiceObject } from "../model/objects.ts";
import { FINALIZERS } from "../model/placement.ts";
import type { Service } from "../model/service.ts";
import { messageOf } from "../runtime/input-error.ts";
import type { ClusterView } from "./cluster-view.ts";
import { type ControllerScope, desiredActionFor } from "./desired-action.ts";
import { type RecorderParts, subjectOf } from "./events.ts";
import { clusterFailure, isClusterRefusal } from "./failures.ts";
import { describeProblem, describeSuccess, reasonOf } from "./messages.ts";
import type { Provider } from "./provider.ts";
import { type ServicePhase, ServiceState } from "./service-state.ts";

export interface TrackerListener {
  /** It is new or edited, or has gained or lost its finalizer. */
  onChange(state: ServiceState): void;
  onEnd(state: ServiceState): void;
}

export interface ServiceReport {
  readonly service: Service;
  readonly state: ServicePhase | "unsupported";
  readonly problem: Problem | undefined;
  readonly warnings: readonly Problem[];
}

interface TrackerParts extends RecorderParts, ControllerScope {
  readonly cluster: Cluster;
  readonly view: ClusterView;
  readonly provider: Provider;
  readonly leadership: Leadership;
}

/** Keeps a ServiceState for each Service that needs an action, and writes its finalizer and status. */
export class ServiceTracker {
  readonly states = new Map<string, ServiceState>();
  /** Services left alone because Weir does not support them. */
  readonly #unsupported = new Map<string, { readonly uid: string; readonly problem: Problem }>();
  readonly writer: ServiceWriter;
  readonly #parts: TrackerParts;
  readonly #listener: TrackerListener;

  constructor(parts: TrackerParts, listener: TrackerListener) {
    this.#parts = parts;
    this.#listener = listener;
    const planner = {
      nextWrite: (object: ServiceObject) => this.#nextWrite(object),
      onFailure: (object: ServiceObject, error: unknown) => this.#onWriteFailure(object, error),
    };
    this.writer = new ServiceWriter(
      parts.cluster,
      parts.view.serviceInformer,
      planner,
      parts.runtime,
      parts.leadership,
    );
  }

  reports(): ServiceReport[] {
    return this.#parts.view.services().flatMap((service): ServiceReport[] => {
      const problem = this.#unsupported.get(service.fullName)?.problem;
      if (problem) return [{ service, state: "unsupported", problem, warnings: [] }];
      const state = this.states.get(service.fullName);
      if (!state) return [];
      const { retry, warnings } = state;
      return [{ service, state: state.phase(), problem: retry?.failure, warnings }];
    });
  }

  /** Updates the state from the Service as it is now, whatever changed. */
  sync(fullName: string): void {
    const { view, provider } = this.#parts;
    const service = view.service(fullName);
    const object = view.serviceInformer.get(fullName);
    const old = this.states.get(fullName);
    const condition = object && readyCondition(object);
    const sameService = old !== undefined && old.service.uid === service?.uid;
    const servedBefore = condition !== undefined || (sameService && old.placement === "stock");
    const action = service && desiredActionFor(service, servedBefore, this.#parts);
    if (service && sameService && old.intent === action?.intent && old.placement === action.placement) {
      this.#update(old, service);
      return;
    }
    if (old) this.#end(old);
    if (service && action?.intent === "leave") this.#leave(service, action.problem);
    else this.#unsupported.delete(fullName);
    if (!service || !action || action.intent === "leave") return;
    const ready = !old && service.ingress.length > 0 && condition?.message === describeSuccess(service);
    const isContinued = sameService && old.placement === action.placement;
    const inherited = isContinued ? old.inherited : service.finalizers.includes(FINALIZERS[action.placement]);
    const state = new ServiceState(
      { service, ...action, inherited },
      provider.keyOf(service),
      ready,
      this.#parts,
    );
    this.states.set(fullName, state);
    this.#listener.onChange(state);
    this.writer.write(fullName);
  }

  #update(state: ServiceState, service: Service): void {
    const hadFinalizer = state.hasFinalizer();
    const relabelled =
      this.#parts.provider.readsServiceLabels && !isDeepStrictEqual(state.service.labels, service.labels);
    const edited = state.update(service);
    if (edited || relabelled || hadFinalizer !== state.hasFinalizer()) this.#listener.onChange(state);
    if (edited) this.writer.write(service.fullName);
    else this.writer.repair(service.fullName);
  }

  #end(state: ServiceState): void {
    this.states.delete(state.service.fullName);
    state.withdraw();
    this.#listener.onEnd(state);
  }

  #leave(service: Service, problem: Problem): void {
    const { fullName, uid } = service;
    const known = this.#unsupported.get(fullName);
    if (known?.uid === uid && known.problem.cause === problem.cause) return;
    this.#unsupported.set(fullName, { uid, problem });
    this.#warn(service, problem, "left alone");
    this.writer.write(fullName);
  }

  #nextWrite(object: ServiceObject): ServicePatch | undefined {
    const fullName = fullNameOf(object.metadata);
    const problem = this.#unsupported.get(fullName)?.problem;
    if (!problem) return this.states.get(fullName)?.nextWrite(object);
    // An unsupported Service is not written to, except to correct a condition that Weir set earlier.
    if (!readyCondition(object)) return undefined;
    const readiness = {
      status: "False",
      reason: reasonOf(problem),
      message: describeProblem(problem),
    } as const;
    const status = planStatus(object, { readiness }, this.#parts.runtime.clock.nowMs());
    return status && { status };
  }

  #onWriteFailure(object: ServiceObject, error: unknown): void {
    const fullName = fullNameOf(object.metadata);
    const service = this.#parts.view.service(fullName);
    const message = "cannot write the Service's finalizer or status";
    if (service && isClusterRefusal(error)) this.#warn(service, clusterFailure(error), message);
    else this.#parts.runtime.log.warn({ service: fullName, error: messageOf(error) }, message);
  }

  #warn(service: Service, problem: Problem, logMessage: string): void {
    const { events, runtime } = this.#parts;
    const message = describeProblem(problem);
    events.record({ subject: subjectOf(service), type: "Warning", reason: reasonOf(problem), message });
    runtime.log.warn({ service: service.fullName, code: problem.code, cause: problem.cause }, logMessage);
  }
}
