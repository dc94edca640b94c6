import { wasEdited } from "../../controller/desired-action.ts";
import type { Outcome, Work } from "../../controller/provider.ts";
import { sameMembers } from "../../model/collections.ts";
import { awaitingChange, type Failure, type Problem } from "../../model/failure.ts";
import type { Ingress } from "../../model/objects.ts";
import type { Service } from "../../model/service.ts";
import { type Clock, HOUR_MS } from "../../runtime/clock.ts";
import type { ExecutorPass } from "./apply/executor.ts";
import { describeResource } from "./apply/kinds.ts";
import { publishedBy } from "./desired/state.ts";
import type { ServiceHistory } from "./observed/state.ts";
import type { NodePool } from "./plan/node-pools.ts";
import type { ServiceStatus } from "./plan/status.ts";
import { resourceId, shortId } from "./rules/resource-id.ts";

const REMOVAL_MEMORY_MS = HOUR_MS;

/** What keeps every node out of a pool. Undefined while some node may be about to join. */
export type WhyEmpty = (pool: NodePool) => readonly Problem[] | undefined;

/** Turns the plan's statuses into outcomes for the loop, and remembers what it reported. All keys are name prefixes. */
export class Reporter implements ServiceHistory {
  readonly formerAddresses = new Map<string, readonly string[]>();
  readonly removedAtMs = new Map<string, number>();
  readonly #clock: Clock;
  /** Each Service as it was when it was last reported ready, or as waiting for room. */
  readonly #settled = new Map<string, Service>();
  /** Services changed by a write whose result is not yet confirmed. */
  readonly #unconfirmed = new Set<string>();
  /** Services that this pass has reported ready or removed. */
  readonly #done = new Set<string>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Whether the Service is new, edited, being removed or due a retry. */
  isDirty(namePrefix: string, { due, service }: Work): boolean {
    const settled = this.#settled.get(namePrefix);
    return due && (!settled || wasEdited(settled, service));
  }

  beginPass(): void {
    this.#done.clear();
  }

  noteWritten(namePrefix: string): void {
    this.#unconfirmed.add(namePrefix);
  }

  /** Reports those that are ready or removed at once, so that they do not wait for the rest of the pass. */
  reportDone({ pass, work: allWork }: ExecutorPass, statuses: readonly ServiceStatus[]): void {
    for (const { namePrefix, progress, knownAddresses, warnings } of statuses) {
      const isDone = progress.kind === "ready" || progress.kind === "removed";
      this.formerAddresses.set(namePrefix, isDone ? [] : knownAddresses);
      if (!isDone) this.#done.delete(namePrefix);
      if (!isDone || this.#done.has(namePrefix)) continue;
      this.#done.add(namePrefix);
      this.#unconfirmed.delete(namePrefix);
      const work = allWork.get(namePrefix);
      if (!work) continue;
      if (progress.kind === "removed") {
        this.removedAtMs.set(namePrefix, this.#clock.nowMs());
        pass.report(work, { kind: "removed" });
        continue;
      }
      this.#settled.set(namePrefix, work.service);
      pass.report(work, { kind: "ready", ingress: ingressOf(work, progress.addresses), warnings });
    }
  }

  /** Reports the rest, once the pass has done all it can. True if some Service needs another pass to go on. */
  reportRest(current: ExecutorPass, statuses: readonly ServiceStatus[], whyEmpty: WhyEmpty): boolean {
    let needsPass = false;
    for (const status of statuses) {
      const { namePrefix, progress } = status;
      const work = current.work.get(namePrefix);
      if (!work?.due) continue;
      // An old address is released only in a pass that sees it gone from the status.
      if (progress.kind === "ready" || progress.kind === "degraded")
        needsPass ||= publishedBy(work.service).some((ip) => !progress.addresses.includes(ip));
      const outcome = this.#done.has(namePrefix)
        ? undefined
        : this.#outcomeOf(current, work, status, whyEmpty);
      if (!outcome) continue;
      if (outcome.kind === "failed" && outcome.failure.awaitsChange) {
        this.#settled.set(namePrefix, work.service);
        this.#unconfirmed.delete(namePrefix);
      } else this.#settled.delete(namePrefix);
      needsPass ||= outcome.kind === "pending";
      current.pass.report(work, outcome);
    }
    this.#forgetAllBut(new Set(statuses.map(({ namePrefix }) => namePrefix)));
    return needsPass;
  }

  #outcomeOf(
    { log }: ExecutorPass,
    work: Work,
    { namePrefix, progress, warnings }: ServiceStatus,
    whyEmpty: WhyEmpty,
  ): Outcome | undefined {
    const failed = (failure: Failure, addresses?: readonly string[]): Outcome => ({
      kind: "failed",
      failure,
      ingress: addresses && ingressOf(work, addresses),
      warnings: work.intent === "ensure" ? warnings : undefined,
    });
    const failure = progress.kind === "refused" ? progress.failure : log.blamed.get(namePrefix);
    if (failure) return failed(failure);
    if (progress.kind === "degraded") return failed(progress.failure, progress.addresses);
    if (progress.kind === "noMembers") {
      const { pool, addresses } = progress;
      const causes = whyEmpty(pool);
      if (causes) return failed(noMembers(pool, causes), addresses);
      // Machines can take minutes to join, and DNS need not wait for that.
      const waitingFor = `the first node to join the backend pool ${shortId(pool.path)}`;
      if (pool.type === "nic") return { kind: "pending", waitingFor, ingress: ingressOf(work, addresses) };
    }
    if (!("on" in progress)) return undefined;
    // A Service that is up stays ready while a write for someone else runs on its balancer.
    const isUp =
      progress.kind === "unconfirmed" && sameMembers(publishedBy(work.service), progress.addresses);
    if (isUp && !this.#unconfirmed.has(namePrefix)) return undefined;
    const blocked = [...log.blocked.values()].find(({ write }) => write.lock === resourceId(progress.on));
    if (blocked && (blocked.tried || blocked.failure.class === "permanent")) return failed(blocked.failure);
    const reason = blocked ? `, after ${blocked.failure.code}: ${blocked.failure.cause}` : "";
    return { kind: "pending", waitingFor: `the ${describeResource(progress.on)}${reason}` };
  }

  #forgetAllBut(namePrefixes: ReadonlySet<string>): void {
    for (const memory of [this.#settled, this.formerAddresses, this.#unconfirmed]) {
      for (const key of memory.keys()) if (!namePrefixes.has(key)) memory.delete(key);
    }
    for (const [key, atMs] of this.removedAtMs)
      if (atMs + REMOVAL_MEMORY_MS < this.#clock.nowMs()) this.removedAtMs.delete(key);
  }
}

/** The same addresses in another order are no reason to write the status. */
function ingressOf({ service }: Work, addresses: readonly string[]): Ingress[] {
  const published = publishedBy(service);
  return (sameMembers(published, addresses) ? published : addresses).map((ip) => ({ ip }));
}

function noMembers({ path }: NodePool, [first]: readonly Problem[]): Failure {
  return awaitingChange({
    code: "NoBackendMembers",
    cause: `No node could be put in the backend pool ${shortId(path)}, so no traffic is served. ${first?.cause ?? "Weir finds no machine for any eligible node."}`,
    remedy: first?.remedy ?? "Check the nodes' provider IDs, and resourceGroup in the cloud config.",
  });
}
