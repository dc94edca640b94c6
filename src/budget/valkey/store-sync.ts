import { sleep } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/input-error.ts";
import { randomUuid } from "../../runtime/random.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Limit } from "../limit.ts";
import { RECONNECT_MS, rejectionOf, type StoreConnection } from "./connection.ts";
import { type ScriptReply, type ScriptRequest, storeKeys } from "./script.ts";
import type { StoreCache } from "./store-cache.ts";

/** With the store away, a process assumes at least this many share each limit: it cannot know of idle ones. */
const MIN_PROCESSES_ASSUMED = 4;
/** Long enough for every process to have reconnected, and put back what it remembers. */
const REJOIN_MS = 3 * RECONNECT_MS;
const RESTORE_BATCH = 200;

/** Keeps the cache in step with the store, and to a share of each limit while the store is away. */
export class StoreSync {
  /** How often the store has become unreachable. A call's marks are invalid if this has changed since it was taken. */
  outages = 0;
  onChange: (limits: readonly Limit[]) => void = () => {};
  readonly #connection: StoreConnection;
  readonly #cache: StoreCache;
  readonly #runtime: Runtime;
  readonly #id: string;
  #status: "starting" | "up" | "away" | "closed" = "starting";
  #processes = 1;
  #rejoining: AbortController | undefined;
  #restoring: Promise<void> | undefined;
  #lastReply: Promise<unknown> = Promise.resolve();

  constructor(connection: StoreConnection, cache: StoreCache, runtime: Runtime) {
    this.#connection = connection;
    this.#cache = cache;
    this.#runtime = runtime;
    this.#id = randomUuid(runtime.random);
  }

  get up(): boolean {
    return this.#status === "up";
  }

  /** Resolves once the store has answered, or has failed to. Rejects if it rejects the credentials. */
  open(): Promise<void> {
    return new Promise((resolve, reject) => {
      const onDown = (cause: unknown): void => {
        const refusal =
          this.#status === "starting" ? rejectionOf(cause, this.#connection.address) : undefined;
        if (refusal) {
          this.close().then(() => reject(refusal), reject);
        } else if (this.#status !== "closed") {
          this.#markAway(cause);
          resolve();
        }
      };
      this.#connection.open(() => this.#join().then(resolve, onDown), onDown);
    });
  }

  /** Undefined if the store did not answer. `onEnd` runs just before the cache is updated. */
  async send(
    limits: readonly Limit[],
    request: ScriptRequest,
    onEnd?: () => void,
  ): Promise<ScriptReply | undefined> {
    const reply = await this.#run(limits, request).catch((cause: unknown) => this.#markAway(cause));
    onEnd?.();
    if (!reply) return undefined;
    if (this.up) this.#cache.update(limits, reply);
    if (reply.lost) await this.#recoverFromLoss().catch((cause: unknown) => this.#markAway(cause));
    this.onChange(limits);
    return reply;
  }

  /** Waits for what was sent, since the last request may record a hold. */
  async close(): Promise<void> {
    this.#status = "closed";
    this.#rejoining?.abort();
    await this.#lastReply.catch(() => {});
    this.#connection.close();
  }

  async #run(limits: readonly Limit[], request: ScriptRequest): Promise<ScriptReply> {
    const keys = storeKeys(limits.map(({ key }) => key));
    const answer = this.#connection.run(keys, [this.#id, JSON.stringify(request)]);
    this.#lastReply = answer;
    const reply = JSON.parse(await answer) as ScriptReply;
    this.#processes = reply.processes;
    return reply;
  }

  async #join(): Promise<void> {
    const rejoining = new AbortController();
    this.#rejoining = rejoining;
    // Measures the offset between the server's clock and this one.
    this.#cache.update([], await this.#run([], { op: "read" }));
    if (this.#status === "away") {
      // An empty store would hand out a whole new burst to the first process that came back.
      await this.#restore();
      await sleep(this.#runtime.clock, REJOIN_MS, rejoining.signal);
    }
    rejoining.signal.throwIfAborted();
    // Replies come in order, so whatever is sent from here on meets the restored states.
    const restored = this.#restore();
    this.#status = "up";
    this.#cache.table.share = 1;
    this.#runtime.log.info({ store: this.#connection.address }, "Sharing the budget through the store");
    await restored;
    this.#notifyAll();
  }

  #recoverFromLoss(): Promise<void> {
    if (!this.#restoring) {
      this.#runtime.log.warn(
        { store: this.#connection.address },
        "The store has lost its data; restoring it from this process's copy",
      );
      this.#restoring = this.#restore().finally(() => {
        this.#restoring = undefined;
      });
    }
    return this.#restoring;
  }

  async #restore(): Promise<void> {
    const entries = this.#cache.table.inUse();
    const batches: Promise<ScriptReply>[] = [];
    for (let start = 0; start < entries.length; start += RESTORE_BATCH) {
      const batch = entries.slice(start, start + RESTORE_BATCH);
      const items = batch.map(({ state }) => this.#cache.forStore(state));
      batches.push(
        this.#run(
          batch.map(({ limit }) => limit),
          { op: "restore", items },
        ),
      );
    }
    await Promise.all(batches);
  }

  #markAway(cause: unknown): undefined {
    if (this.#status === "closed") return;
    this.#rejoining?.abort();
    this.#connection.reconnect();
    if (this.#status === "away") return;
    const processes = Math.max(MIN_PROCESSES_ASSUMED, this.#processes + 1);
    this.#status = "away";
    this.outages++;
    this.#cache.table.share = 1 / processes;
    this.#runtime.log.warn(
      { store: this.#connection.address, cause: messageOf(cause) },
      `The store is away; keeping to 1/${processes} of each limit until it is back`,
    );
  }

  #notifyAll(): void {
    this.onChange(this.#cache.table.inUse().map(({ limit }) => limit));
  }
}
