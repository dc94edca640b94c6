// Adds up one subscription's history, and chooses which clients and operations get a row of their own.

import { addCalls, errorsIn, type HistoryStep, noCalls, type UsageRow } from "./history.ts";
import { type CallTotals, type ClientReport, type OperationReport, OTHERS } from "./report.ts";

const BUSIEST_LISTED = 10;
/** How many more are listed because their calls went wrong, or because a limit of theirs is shown. */
const TROUBLED_LISTED = 50;

export interface SubscriptionUsage extends CallTotals {
  readonly clients: readonly ClientReport[];
  readonly operations: readonly OperationReport[];
}

/** The rows of one client and label, or of one operation. */
interface RowGroup {
  readonly first: UsageRow;
  readonly totals: CallTotals;
  readonly rows: { readonly row: UsageRow; readonly stepIndex: number }[];
}

/** `limitOwners` are the ids of clients whom the page names beside a hold or a limit. */
export function usageOf(
  subscription: string,
  steps: readonly HistoryStep[],
  limitOwners: ReadonlySet<string | undefined>,
): SubscriptionUsage {
  const rows = steps.flatMap(({ subscriptions, unverifiedRows }, stepIndex) =>
    [...(subscriptions.get(subscription)?.rows.values() ?? []), unverifiedRows.get(subscription)].flatMap(
      (row) => (row ? { row, stepIndex } : []),
    ),
  );
  const clients = groupRows(rows, ({ clientId, label = "" }) => `${clientId} ${label}`);
  const operations = groupRows(rows, ({ operation }) => operation);
  return {
    ...operations.reduce((sum, { totals }) => addCalls(sum, totals), noCalls()),
    clients: groupsToShow(clients, limitOwners).map((client) => clientReport(client, steps)),
    operations: groupsToShow(operations, new Set()).map(({ first, totals }) => ({
      operation: first.operation,
      ...totals,
    })),
  };
}

/** Those with the most calls first. */
function groupRows(rows: RowGroup["rows"], keyOf: (row: UsageRow) => string): RowGroup[] {
  const groups = new Map<string, RowGroup>();
  for (const entry of rows) {
    const key = keyOf(entry.row);
    const group = groups.get(key) ?? { first: entry.row, totals: noCalls(), rows: [] };
    groups.set(key, group);
    addCalls(group.totals, entry.row);
    group.rows.push(entry);
  }
  return [...groups.values()].sort((a, b) => b.totals.calls - a.totals.calls);
}

/** The busiest, then those in trouble, then one group for all the rest, so that the rows add up to the total. */
function groupsToShow(groups: readonly RowGroup[], limitOwners: ReadonlySet<string | undefined>): RowGroup[] {
  const named = groups.filter(({ first }) => first.clientId !== OTHERS);
  const ownsLimit = ({ first }: RowGroup): number => Number(limitOwners.has(first.clientId));
  const troubled = named
    .slice(BUSIEST_LISTED)
    .filter((group) => ownsLimit(group) || errorsIn(group.totals) > 0)
    .sort((a, b) => ownsLimit(b) - ownsLimit(a) || errorsIn(b.totals) - errorsIn(a.totals));
  const shown = new Set([...named.slice(0, BUSIEST_LISTED), ...troubled.slice(0, TROUBLED_LISTED)]);
  const rest = groups.flatMap((group) => (shown.has(group) ? [] : group.rows));
  const first = { clientId: OTHERS, operation: OTHERS, ...noCalls() };
  const others = groupRows(rest, () => OTHERS).map((group) => ({ ...group, first }));
  return [...named.filter((group) => shown.has(group)), ...others];
}

function clientReport({ first, totals, rows }: RowGroup, steps: readonly HistoryStep[]): ClientReport {
  const history = steps.map(() => 0);
  for (const { row, stepIndex } of rows) history[stepIndex] = (history[stepIndex] ?? 0) + row.sent;
  return {
    id: first.clientId,
    name: first.clientName,
    label: first.label,
    ...totals,
    history,
    topOperation: groupRows(rows, ({ operation }) => operation)[0]?.first.operation ?? "",
  };
}
