import TinyQueue from "tinyqueue";

/** The calls of one principal or group, as in Kubernetes' API Priority and Fairness. */
export interface Flow<T> {
  readonly value: T;
  /** The virtual time that one turn costs: 1 / weight. */
  stride: number;
  /** The virtual time at which its last turn ended. The flow whose next turn would end first goes next. */
  position: number;
  waiting: number;
  /** It has had to queue since it last missed a turn. */
  queued: boolean;
  inHeap: boolean;
}

interface HeapEntry<T> {
  readonly flow: Flow<T>;
  readonly due: number;
  readonly order: number;
}

const MAX_IDLE_FLOWS = 1000;

const dueOf = <T>(flow: Flow<T>): number => flow.position + flow.stride;
const byDue = <T>(a: HeapEntry<T>, b: HeapEntry<T>): number => a.due - b.due || a.order - b.order;

/** Weighted turns among named flows (self-clocked fair queueing). An idle flow earns no credit. */
export class WeightedQueue<T> {
  readonly #newValue: () => T;
  readonly #flows = new Map<string, Flow<T>>();
  #heap = new TinyQueue<HeapEntry<T>>([], byDue);
  #position = 0;
  #pushes = 0;
  #busyFlows = 0;

  constructor(newValue: () => T) {
    this.#newValue = newValue;
  }

  /** A flow that is idle and has missed a turn is replaced by a new one. */
  flow(name: string, weight: number): Flow<T> {
    const known = this.#flows.get(name);
    if (known && (known.waiting > 0 || known.position >= this.#position)) return known;
    if (this.#flows.size > 2 * this.#busyFlows + MAX_IDLE_FLOWS) this.#dropIdleFlows();
    const flow = {
      value: this.#newValue(),
      stride: 1 / weight,
      position: this.#position,
      waiting: 0,
      queued: false,
      inHeap: false,
    };
    this.#flows.set(name, flow);
    return flow;
  }

  enqueue(flow: Flow<T>): void {
    if (flow.waiting++ === 0) this.#busyFlows++;
    flow.queued = true;
    if (!flow.inHeap) this.#push(flow);
  }

  dequeue(flow: Flow<T>): void {
    if (--flow.waiting === 0) this.#busyFlows--;
  }

  next(): Flow<T> | undefined {
    // The heap cannot update an entry, so a stale one is corrected when it reaches the top.
    for (let entry = this.#heap.peek(); entry; entry = this.#heap.peek()) {
      const { flow } = entry;
      if (flow.waiting > 0 && entry.due === dueOf(flow)) return flow;
      this.#heap.pop();
      flow.inHeap = false;
      if (flow.waiting > 0) this.#push(flow);
    }
    return undefined;
  }

  /** A call that costs several tokens, such as a batch, also uses up the flow's next turns. */
  takeTurn(flow: Flow<T>, cost: number): void {
    this.#position = Math.max(this.#position, dueOf(flow));
    this.borrowTurn(flow, cost);
  }

  /** A turn ahead of the others, which the flow makes up for later. */
  borrowTurn(flow: Flow<T>, cost: number): void {
    flow.position += flow.stride * cost;
  }

  turnsAhead(flow: Flow<T>): number {
    return (flow.position - this.#position) / flow.stride;
  }

  #push(flow: Flow<T>): void {
    flow.inHeap = true;
    this.#heap.push({ flow, due: dueOf(flow), order: this.#pushes++ });
  }

  #dropIdleFlows(): void {
    for (const [name, flow] of this.#flows) if (flow.waiting === 0) this.#flows.delete(name);
    this.#heap = new TinyQueue(
      this.#heap.data.filter(({ flow }) => flow.waiting > 0),
      byDue,
    );
  }
}
