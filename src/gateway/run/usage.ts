// What `weir gateway run` tells its user: long waits as they happen, and at the end what was spent.

import type { Budget, LimitStatus } from "../../budget/budget.ts";
import { type Cancel, type Clock, SECOND_MS } from "../../runtime/clock.ts";
import { printable, table } from "../../runtime/terminal.ts";
import { counted } from "../../runtime/words.ts";
import type { LimitSample } from "../admin/history.ts";
import { lowestOfEachName } from "../admin/status.ts";
import type { CallRecord } from "../request-context.ts";

interface OperationTotals {
  calls: number;
  waitedMs: number;
  throttled: number;
  refused: number;
}

const SAMPLE_EVERY_MS = 20;
const CHECK_EVERY_MS = 250;
const LONG_WAIT_MS = 2 * SECOND_MS;
const REPEAT_EVERY_MS = 10 * SECOND_MS;
const MAX_OPERATIONS_SHOWN = 15;

export class UsageReporter {
  readonly #budget: Budget;
  readonly #clock: Clock;
  readonly #byOperation = new Map<string, OperationTotals>();
  #failed = 0;
  #serverErrors = 0;
  #unauthorized = 0;
  #shared = 0;
  #longestWaitMs = 0;
  #closest: LimitSample | undefined;
  #sampledMs = -Infinity;

  constructor(budget: Budget, clock: Clock) {
    this.#budget = budget;
    this.#clock = clock;
  }

  record({ operation, outcome, status = 0, waitedMs, batchSize = 1 }: CallRecord): void {
    const totals = this.#byOperation.get(operation) ?? sum([]);
    this.#byOperation.set(operation, totals);
    totals.calls += batchSize;
    totals.waitedMs += waitedMs;
    if (outcome === "throttled" || outcome === "refused") totals[outcome]++;
    if (outcome === "failed") this.#failed++;
    if (status >= 500) this.#serverErrors++;
    if (status === 401) this.#unauthorized++;
    if (outcome === "shared") this.#shared++;
    this.#longestWaitMs = Math.max(this.#longestWaitMs, waitedMs);
    if (outcome === "throttled") this.#sample();
    else this.sampleIfDue();
  }

  /** Call it as each call is sent: by the time of its reply, a bucket may have refilled. */
  sampleIfDue(): void {
    const nowMs = this.#clock.nowMs();
    if (nowMs - this.#sampledMs < SAMPLE_EVERY_MS) return;
    this.#sampledMs = nowMs;
    this.#sample();
  }

  /** Until cancelled, prints each limit that keeps calls waiting for long or that Azure has throttled. */
  showWaits(say: (line: string) => void): Cancel {
    let dueMs = new Map<string, number>();
    const check = (): void => {
      const nowMs = this.#clock.nowMs();
      const blocked = this.#sample().filter(({ waiting, heldForMs }) => waiting > 0 || heldForMs > 0);
      dueMs = new Map(blocked.map((limit) => [limit.key, dueMs.get(limit.key) ?? nowMs + LONG_WAIT_MS]));
      for (const limit of blocked.filter(({ key }) => (dueMs.get(key) ?? Infinity) <= nowMs)) {
        say(describeWait(limit));
        dueMs.set(limit.key, nowMs + REPEAT_EVERY_MS);
      }
      cancel = this.#clock.after(CHECK_EVERY_MS, check);
    };
    let cancel = this.#clock.after(CHECK_EVERY_MS, check);
    return () => cancel();
  }

  summary(): string {
    const total = sum([...this.#byOperation.values()]);
    if (total.calls === 0) return "No calls to Azure Resource Manager came through the gateway.";
    this.#sample();
    const ranked = [...this.#byOperation].sort(([, a], [, b]) => b.calls - a.calls);
    const others = ranked.splice(MAX_OPERATIONS_SHOWN).map(([, totals]) => totals);
    if (others.length > 0) ranked.push([counted(others.length, "other operation"), sum(others)]);
    const rows = ranked.map(([operation, { calls, waitedMs, throttled, refused }]) => [
      `  ${operation}`,
      String(calls),
      seconds(waitedMs),
      String(throttled + refused),
    ]);
    const closest = this.#closest;
    const lines = [
      `${counted(total.calls, "call")} to Azure Resource Manager.`,
      table([["  OPERATION", "CALLS", "WAITED", "429s"], ...rows]),
      `  Waited: ${seconds(total.waitedMs)} over all calls; the longest wait was ${seconds(this.#longestWaitMs)}.`,
      `  429s: ${total.throttled} from Azure, ${total.refused} from the gateway.`,
      this.#shared > 0 && `  Not sent, since an identical read was under way: ${this.#shared}.`,
      this.#failed > 0 && `  No answer from Azure: ${this.#failed}.`,
      this.#serverErrors > 0 && `  Answered with a 5xx: ${this.#serverErrors}.`,
      this.#unauthorized > 0 && `  Answered with 401, since Azure rejected the token: ${this.#unauthorized}.`,
      closest && `  Closest limit: ${nameOf(closest)}, down to ${closest.remaining} of ${closest.capacity}.`,
    ];
    return printable(lines.filter(Boolean).join("\n"));
  }

  #sample(): readonly LimitStatus[] {
    const { limits } = this.#budget.snapshot();
    for (const sample of lowestOfEachName(limits)) {
      if (sample.fractionLeft < (this.#closest?.fractionLeft ?? Infinity)) this.#closest = sample;
    }
    return limits;
  }
}

function describeWait(limit: LimitStatus): string {
  const { waiting, heldForMs } = limit;
  const calls = `${counted(waiting, "call is", "calls are")} waiting`;
  if (heldForMs === 0) return printable(`${calls} for room in ${nameOf(limit)}.`);
  const hold = `Azure throttled ${nameOf(limit)}, which is held for ${Math.ceil(heldForMs / SECOND_MS)} s more`;
  return printable(waiting > 0 ? `${hold}; ${calls}.` : `${hold}.`);
}

function nameOf({ name, scope }: Pick<LimitStatus, "name" | "scope">): string {
  return scope ? `${name} (${scope})` : name;
}

function sum(all: readonly OperationTotals[]): OperationTotals {
  const of = (field: keyof OperationTotals): number => all.reduce((total, each) => total + each[field], 0);
  return { calls: of("calls"), waitedMs: of("waitedMs"), throttled: of("throttled"), refused: of("refused") };
}

function seconds(ms: number): string {
  return `${(ms / SECOND_MS).toFixed(1)} s`;
}
