import type { StoreState } from "./budget.ts";
import type { Feedback, Limit } from "./limit.ts";
import type { LimitTable } from "./limit-table.ts";

/** Proof that a call's cost was taken. */
export interface Reservation {
  settle(feedback: Feedback): void;
}

/** How long a call can wait. */
export interface WaitBounds {
  readonly deadlineMs: number;
  readonly signal: AbortSignal | undefined;
}

/** Undefined: the call was not taken after all. */
export type TakeResult = Reservation | Promise<Reservation | undefined>;

/** Holds the state of each limit. The dispatcher picks the next call from `table`, and the store confirms it. */
export interface LimitStore {
  /** The states, or this process's latest copy of them. */
  readonly table: LimitTable;
  state(): StoreState;
  /**
   * Takes a call that `table` has room for, leaving `headrooms[i]` of `limits[i]`. A shared store may make it
   * wait a little, or turn it down, after which `table` is up to date.
   */
  take(limits: readonly Limit[], headrooms: readonly number[], bounds: WaitBounds): TakeResult;
  /** Takes a call whether or not there is room. */
  charge(limits: readonly Limit[]): Reservation;
  /** Calls `listener` when `table` changes for a reason other than this process's own calls. */
  onChange(listener: (limits: readonly Limit[]) => void): void;
  close(): Promise<void>;
}
