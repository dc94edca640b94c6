import type { Runtime } from "../runtime/runtime.ts";
import type { Budget } from "./budget.ts";
import { FairBudget } from "./fair-budget.ts";
import type { Limit } from "./limit.ts";
import { LimitTable } from "./limit-table.ts";
import type { LimitStore, Reservation } from "./store.ts";

/** A budget that this process keeps for itself. */
export function memoryBudget(runtime: Runtime): Budget {
  const table = new LimitTable(runtime.clock);
  const take = (limits: readonly Limit[]): Reservation => {
    const receipt = table.take(limits);
    return {
      settle(feedback) {
        if (feedback.revealed) table.reveal(feedback.revealed);
        table.settle(limits, receipt, feedback);
      },
    };
  };
  const store: LimitStore = {
    table,
    take,
    charge: take,
    state: () => "memory",
    onChange() {},
    async close() {},
  };
  return new FairBudget(store, runtime);
}
