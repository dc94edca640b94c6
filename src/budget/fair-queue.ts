import type { Call, Priority } from "./limit.ts";
import { type Flow, WeightedQueue } from "./weighted-queue.ts";

export interface QueuedCall {
  readonly call: Call;
  readonly weight: number;
  /** Lower for an older call. */
  readonly arrival: number;
}

/** One group's calls. */
interface GroupCalls<T> extends Readonly<Record<Priority, Set<T>>> {
  /** Turns that went to a call other than the oldest, since the oldest last had one. */
  overtakes: number;
}

type Flows<T> = readonly [principal: Flow<WeightedQueue<GroupCalls<T>>>, group: Flow<GroupCalls<T>>];

/** So that no priority starves, the oldest call is overtaken only this many times in a row. */
const MAX_OVERTAKES = 9;

/** Turns go round the principals by weight, within one round its groups, and within a group by priority. */
export class FairQueue<T extends QueuedCall> {
  readonly #principals = new WeightedQueue(() => new WeightedQueue<GroupCalls<T>>(newGroupCalls));
  readonly #flowsOf = new Map<T, Flows<T>>();

  get size(): number {
    return this.#flowsOf.size;
  }

  add(item: T): void {
    const flows = this.#flowsFor(item);
    const [principal, group] = flows;
    this.#principals.enqueue(principal);
    principal.value.enqueue(group);
    group.value[item.call.priority].add(item);
    this.#flowsOf.set(item, flows);
  }

  next(): T | undefined {
    const calls = this.#principals.next()?.value.next()?.value;
    if (!calls) return undefined;
    return calls.overtakes >= MAX_OVERTAKES ? oldestOf(calls) : headsOf(calls)[0];
  }

  /** Takes it out, at no cost to its share. */
  remove(item: T): void {
    const flows = this.#flowsOf.get(item);
    if (!flows) return;
    const [principal, group] = flows;
    this.#principals.dequeue(principal);
    principal.value.dequeue(group);
    group.value[item.call.priority].delete(item);
    this.#flowsOf.delete(item);
  }

  /** Takes it out, as its share's turn. */
  serve(item: T, cost: number): void {
    const [principal, group] = this.#flowsFor(item);
    const calls = group.value;
    calls.overtakes = oldestOf(calls) === item ? 0 : calls.overtakes + 1;
    this.#principals.takeTurn(principal, cost);
    principal.value.takeTurn(group, cost);
    this.remove(item);
  }

  /** Whether its group has been asking for less than its share, and is fewer than `turns` ahead of it. */
  mayBorrow(item: T, turns: number): boolean {
    const [principal, group] = this.#flowsFor(item);
    const ahead = Math.max(this.#principals.turnsAhead(principal), principal.value.turnsAhead(group));
    return !group.queued && ahead < turns;
  }

  borrow(item: T, cost: number): void {
    const [principal, group] = this.#flowsFor(item);
    this.#principals.borrowTurn(principal, cost);
    principal.value.borrowTurn(group, cost);
  }

  #flowsFor({ call, weight }: T): Flows<T> {
    const principal = this.#principals.flow(call.principal, weight);
    return [principal, principal.value.flow(call.group, 1)];
  }
}

function newGroupCalls<T>(): GroupCalls<T> {
  return { finish: new Set(), write: new Set(), list: new Set(), overtakes: 0 };
}

/** The first call of each priority, the most urgent first. */
function headsOf<T>({ finish, write, list }: GroupCalls<T>): T[] {
  return [finish, write, list].flatMap((calls) => calls.values().next().value ?? []);
}

function oldestOf<T extends QueuedCall>(calls: GroupCalls<T>): T | undefined {
  return headsOf(calls).sort((a, b) => a.arrival - b.arrival)[0];
}
