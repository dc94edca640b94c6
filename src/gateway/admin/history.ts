import { type Clock, SECOND_MS } from "../../runtime/clock.ts";
import type { CallRecord } from "../request-context.ts";
import { cleanLabel } from "./label.ts";
import { type CallTotals, type LimitReport, OTHERS, UNVERIFIED } from "./report.ts";

export const STEP_MS = 5 * SECOND_MS;
const STEPS = 180;
/** Further clients and operations share one row. For calls that went wrong, the bound is twice this. */
const MAX_ROWS_PER_STEP = 400;
const MAX_SUBSCRIPTIONS = 100;

interface RowId {
  readonly clientId: string;
  readonly clientName?: string;
  readonly label?: string;
  readonly operation: string;
}

/** The calls of one client, label and operation. */
export interface UsageRow extends RowId, CallTotals {}

export interface LimitSample extends Omit<LimitReport, "history"> {
  readonly fractionLeft: number;
}

interface SubscriptionStep {
  readonly rows: Map<string, UsageRow>;
  /** The lowest that was seen, by the limit's name. */
  readonly samples: Map<string, LimitSample>;
}

export interface HistoryStep {
  readonly startMs: number;
  readonly totals: CallTotals;
  readonly unverified: CallTotals;
  readonly subscriptions: Map<string, SubscriptionStep>;
  /** Apart from `subscriptions`, so that made-up ids cannot crowd out real ones. */
  readonly unverifiedRows: Map<string, UsageRow>;
  rowCount: number;
}

export function noCalls(): CallTotals {
  return {
    calls: 0,
    sent: 0,
    throttled: 0,
    shared: 0,
    refused: 0,
    failed: 0,
    unauthorized: 0,
    abandoned: 0,
    longestWaitSeconds: 0,
  };
}

export function addCalls(sum: CallTotals, more: CallTotals): CallTotals {
  sum.calls += more.calls;
  sum.sent += more.sent;
  sum.throttled += more.throttled;
  sum.shared += more.shared;
  sum.refused += more.refused;
  sum.failed += more.failed;
  sum.unauthorized += more.unauthorized;
  sum.abandoned += more.abandoned;
  sum.longestWaitSeconds = Math.max(sum.longestWaitSeconds, more.longestWaitSeconds);
  return sum;
}

export function errorsIn({ throttled, refused, failed, unauthorized, abandoned }: CallTotals): number {
  return throttled + refused + failed + unauthorized + abandoned;
}

/** Each client's calls and each limit's level over the last 15 minutes. */
export class CallHistory {
  readonly #clock: Clock;
  readonly #steps: HistoryStep[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Oldest first, up to now, with none missing. */
  steps(): readonly HistoryStep[] {
    this.#currentStep();
    return this.#steps;
  }

  recordCall(record: CallRecord): void {
    const { client, account, operation } = record;
    const step = this.#currentStep();
    const call = totalsOf(record);
    addCalls(step.totals, call);
    // An unverified token gets no name or label, or anyone could put text on the page.
    if (!client) addCalls(step.unverified, call);
    const id = client && {
      clientId: client.id,
      clientName: client.name,
      label: cleanLabel(record.label),
      operation,
    };
    const row = id ? rowOf(step, account, id, errorsIn(call) > 0) : unverifiedRowOf(step, account);
    if (row) addCalls(row, call);
  }

  recordSample(subscription: string, sample: LimitSample): void {
    const samples = subscriptionIn(this.#currentStep(), subscription)?.samples;
    if (sample.fractionLeft <= (samples?.get(sample.name)?.fractionLeft ?? 1))
      samples?.set(sample.name, sample);
  }

  #currentStep(): HistoryStep {
    const startMs = Math.floor(this.#clock.nowMs() / STEP_MS) * STEP_MS;
    let step = this.#steps.at(-1);
    while (!step || step.startMs < startMs) {
      step = {
        startMs: step ? Math.max(step.startMs + STEP_MS, startMs - STEPS * STEP_MS) : startMs,
        totals: noCalls(),
        unverified: noCalls(),
        subscriptions: new Map(),
        unverifiedRows: new Map(),
        rowCount: 0,
      };
      if (this.#steps.push(step) > STEPS) this.#steps.shift();
    }
    return step;
  }
}

function totalsOf(record: CallRecord): CallTotals {
  const { outcome, waitedMs, batchSize: calls = 1 } = record;
  const totals = noCalls();
  totals.calls = calls;
  totals[columnOf(record)] = calls;
  // The record does not say how many requests of a batch were throttled, so it counts as one.
  if (outcome === "throttled") totals.throttled = 1;
  totals.longestWaitSeconds = Math.round(waitedMs) / SECOND_MS;
  return totals;
}

function columnOf({ outcome, status = 0 }: CallRecord): keyof CallTotals {
  if (outcome === "refused" || outcome === "abandoned" || outcome === "failed") return outcome;
  if (status === 401) return "unauthorized";
  if (status >= 500) return "failed";
  return outcome === "shared" ? "shared" : "sent";
}

function rowOf(step: HistoryStep, subscription: string, id: RowId, wentWrong: boolean): UsageRow | undefined {
  const rows = subscriptionIn(step, subscription)?.rows;
  const key = `${id.clientId} ${id.label ?? ""} ${id.operation}`;
  const known = rows?.get(key);
  if (known || !rows) return known;
  if (step.rowCount >= (wentWrong ? 2 : 1) * MAX_ROWS_PER_STEP && id.clientId !== OTHERS) {
    return rowOf(step, subscription, { clientId: OTHERS, operation: OTHERS }, wentWrong);
  }
  const row = { ...id, ...noCalls() };
  rows.set(key, row);
  step.rowCount++;
  return row;
}

function unverifiedRowOf({ unverifiedRows }: HistoryStep, subscription: string): UsageRow | undefined {
  if (!unverifiedRows.has(subscription) && unverifiedRows.size < MAX_SUBSCRIPTIONS) {
    unverifiedRows.set(subscription, { clientId: UNVERIFIED, operation: UNVERIFIED, ...noCalls() });
  }
  return unverifiedRows.get(subscription);
}

function subscriptionIn({ subscriptions }: HistoryStep, id: string): SubscriptionStep | undefined {
  if (!subscriptions.has(id) && subscriptions.size < MAX_SUBSCRIPTIONS) {
    subscriptions.set(id, { rows: new Map(), samples: new Map() });
  }
  return subscriptions.get(id);
}
