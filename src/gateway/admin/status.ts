import type { Budget, LimitStatus } from "../../budget/budget.ts";
import { type Cancel, type Clock, SECOND_MS } from "../../runtime/clock.ts";
import type { GatewayMode } from "../admission.ts";
import type { Gateway } from "../gateway.ts";
import {
  addCalls,
  type CallHistory,
  type HistoryStep,
  type LimitSample,
  noCalls,
  STEP_MS,
} from "./history.ts";
import type { HoldReport, LimitReport, StatusReport, SubscriptionReport } from "./report.ts";
import { usageOf } from "./usage.ts";

export interface StatusSources {
  readonly mode: GatewayMode;
  readonly upstream: string;
  readonly gateway: Gateway;
  readonly budget: Budget;
  readonly history: CallHistory;
}

const MAX_HOLDS_SHOWN = 20;

/** Until cancelled, records what is left of each limit, twice in each step of the history. */
export function sampleLevels({ budget, history }: StatusSources, clock: Clock): Cancel {
  const takeSample = (): void => {
    for (const [account, limits] of byAccount(budget.snapshot().limits, history.steps())) {
      for (const sample of lowestOfEachName(limits)) history.recordSample(account, sample);
    }
    cancel = clock.after(STEP_MS / 2, takeSample);
  };
  let cancel = clock.after(0, takeSample);
  return () => cancel();
}

export function statusReport({ mode, upstream, gateway, budget, history }: StatusSources): StatusReport {
  const { store, limits } = budget.snapshot();
  const steps = history.steps();
  return {
    mode,
    upstream,
    store,
    callsUnderWay: gateway.callsUnderWay(),
    times: steps.map(({ startMs }) => startMs / SECOND_MS),
    stepSeconds: STEP_MS / SECOND_MS,
    totals: steps.reduce((sum, step) => addCalls(sum, step.totals), noCalls()),
    unverified: steps.reduce((sum, step) => addCalls(sum, step.unverified), noCalls()),
    subscriptions: [...byAccount(limits, steps)]
      .map(([id, own]) => subscriptionReport(id, own, steps))
      .sort((a, b) => b.calls - a.calls),
  };
}

function subscriptionReport(
  id: string,
  limits: readonly LimitStatus[],
  steps: readonly HistoryStep[],
): SubscriptionReport {
  const holds = holdsOf(limits);
  const reports = limitReports(id, limits, steps);
  const owners = new Set([...holds, ...reports].map(({ scope }) => scope));
  return { id, ...usageOf(id, steps, owners), holds, limits: reports };
}

/** The budget forgets a limit once it is full and idle, but its past is still worth a chart. */
function limitReports(
  id: string,
  limits: readonly LimitStatus[],
  steps: readonly HistoryStep[],
): LimitReport[] {
  const past = steps.map((step) => step.subscriptions.get(id)?.samples);
  const current = new Map<string, LimitSample>();
  for (const { name, scope, capacity } of past.flatMap((samples) => [...(samples?.values() ?? [])])) {
    current.set(name, { name, scope, capacity, remaining: capacity, waiting: 0, fractionLeft: 1 });
  }
  for (const sample of lowestOfEachName(limits)) current.set(sample.name, sample);
  return [...current.values()]
    .sort((a, b) => a.name.localeCompare(b.name))
    .map(({ fractionLeft, ...sample }) => {
      const before = past.slice(0, -1).map((samples) => samples?.get(sample.name)?.fractionLeft ?? 1);
      return { ...sample, history: [...before, fractionLeft] };
    });
}

/** Only accounts in which ARM has accepted a token, or that ARM throttles: the rest may be made up. */
function byAccount(
  limits: readonly LimitStatus[],
  steps: readonly HistoryStep[],
): Map<string, LimitStatus[]> {
  const accounts = new Map<string, LimitStatus[]>();
  for (const step of steps) {
    for (const [account, { rows }] of step.subscriptions) if (rows.size > 0) accounts.set(account, []);
  }
  for (const { account, phase } of limits) if (phase === "held") accounts.set(account, []);
  for (const limit of limits) accounts.get(limit.account)?.push(limit);
  return accounts;
}

/** Limits of one name differ by principal or resource. Gives the one of each name with the least left. */
export function lowestOfEachName(limits: readonly LimitStatus[]): LimitSample[] {
  const samples = new Map<string, LimitSample>();
  for (const { name, scope, shape, available = 0, waiting, phase } of limits) {
    if (shape.kind === "unmetered") continue;
    const capacity = Math.round(shape.capacity);
    const remaining = phase === "held" ? 0 : available;
    const sample = {
      name,
      scope,
      capacity,
      remaining,
      fractionLeft: Math.round((1000 * remaining) / capacity) / 1000,
    };
    const other = samples.get(name);
    const tighter = other && other.fractionLeft <= sample.fractionLeft ? other : sample;
    samples.set(name, { ...tighter, waiting: waiting + (other?.waiting ?? 0) });
  }
  return [...samples.values()];
}

function holdsOf(limits: readonly LimitStatus[]): HoldReport[] {
  return limits
    .filter(({ phase, waiting }) => phase === "held" || (phase !== "open" && waiting > 0))
    .sort((a, b) => b.heldForMs - a.heldForMs)
    .slice(0, MAX_HOLDS_SHOWN)
    .map(({ name, scope, heldForMs, waiting }) => ({
      limit: name,
      scope,
      secondsLeft: Math.ceil(heldForMs / SECOND_MS),
      waiting,
    }));
}
