import type { EventRecorder } from "../kube/events.ts";
import type { EventSubject } from "../kube/port.ts";
import { uniqueBy } from "../model/collections.ts";
import type { Service } from "../model/service.ts";
import type { Retry } from "../reconcile/backoff.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { ClusterView } from "./cluster-view.ts";
import { describeProblem, describeRetry, reasonOf } from "./messages.ts";
import type { ClusterIdentity, Notice } from "./provider.ts";

/** Where Events and log lines go. */
export interface RecorderParts {
  readonly runtime: Runtime;
  readonly events: EventRecorder;
}

const identityOf = ({ code, node, cause }: Notice): string => `${code}\n${node}\n${cause}`;

/** Reports what belongs to no one Service: on the node concerned, or else on the `kube-system` namespace. */
export class ClusterEvents {
  readonly #recorder: RecorderParts;
  readonly #view: ClusterView;
  readonly #clusterSubject: EventSubject;
  readonly #noticesByKey = new Map<string, readonly Notice[]>();

  constructor(recorder: RecorderParts, view: ClusterView, { uid }: ClusterIdentity) {
    this.#recorder = recorder;
    this.#view = view;
    this.#clusterSubject = { kind: "Namespace", name: "kube-system", uid };
  }

  /** The current notices, without duplicates from different keys. */
  notices(): Notice[] {
    return uniqueBy([...this.#noticesByKey.values()].flat(), identityOf);
  }

  setNotices(key: string, notices: readonly Notice[]): void {
    if (notices.length === 0) {
      this.#noticesByKey.delete(key);
      return;
    }
    const known = new Set(this.notices().map(identityOf));
    this.#noticesByKey.set(key, notices);
    for (const notice of notices) if (!known.has(identityOf(notice))) this.#report(notice);
  }

  reportFailedPass(key: string, retry: Retry): void {
    const { failure, tries, parked } = retry;
    const { code, cause, remedy } = failure;
    const routine = isRoutine(retry);
    this.#recorder.runtime.log[routine ? "debug" : "warn"](
      { key, code, cause, remedy, tries, parked },
      "pass failed",
    );
    if (routine) return;
    const subject = this.#clusterSubject;
    const message = describeRetry(retry);
    this.#recorder.events.record({
      subject,
      type: "Warning",
      reason: reasonOf(failure),
      message,
      aggregateKey: cause,
    });
  }

  #report(notice: Notice): void {
    const { code, cause, remedy, node } = notice;
    const subject: EventSubject =
      node === undefined
        ? this.#clusterSubject
        : { kind: "Node", name: node, uid: this.#view.node(node)?.uid };
    const message = describeProblem(notice);
    this.#recorder.events.record({ subject, type: "Warning", reason: reasonOf(notice), message });
    this.#recorder.runtime.log.warn({ code, cause, remedy, node }, "notice");
  }
}

/** A single write conflict is normal, so it gets no Event or warning. */
export function isRoutine({ failure, tries }: Retry): boolean {
  return failure.class === "conflict" && tries === 1;
}

export function subjectOf({ namespace, name, uid }: Service): EventSubject {
  return { kind: "Service", namespace, name, uid };
}
