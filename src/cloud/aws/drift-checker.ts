import { isDeepStrictEqual } from "node:util";
import type { Pass } from "../../controller/provider.ts";
import { type Clock, sleep } from "../../runtime/clock.ts";
import type { Call } from "./client/client.ts";
import type { AwsCache } from "./observed/cache.ts";
import type { ServiceObserver } from "./observed/observer.ts";
import type { ServiceResources } from "./observed/resources.ts";

/** A little over a second, which leaves room for the lists within 3,600 reads an hour. */
const READ_INTERVAL_MS = 1050;
/** With more load balancers than this waiting to be created, the account's rate limit is better spent on them. */
const MANY_CREATES = 8;
const BUSY_READ_INTERVAL_MS = 5000;
const NOTHING_LISTED: ServiceResources = { balancers: [], targetGroups: [] };

interface RegionLists {
  readonly resources: ServiceResources;
  /** The reads began no earlier. */
  readonly atMs: number;
}

interface TrackedService {
  /** Of its last pass. */
  observer: ServiceObserver;
  checkedAtMs: number;
  /** The lists have shown a change that Weir did not make. */
  hasDrifted: boolean;
}

/**
 * Reads what the lists leave out, such as listeners and targets, for one Service after another. It runs beside the
 * passes, so that no edit or node change waits for its slow reads, and hands each result to the Service's next pass.
 */
export class DriftChecker {
  readonly #cache: AwsCache;
  /** By Service UID. */
  readonly #services = new Map<string, TrackedService>();
  #lists: RegionLists | undefined;
  /** Still to be read in this round, first to last. */
  #due: TrackedService[] = [];
  #call: Call | undefined;
  #isRunning = false;

  constructor(cache: AwsCache) {
    this.#cache = cache;
  }

  /** Call it in each pass of a Service. */
  track(observer: ServiceObserver): void {
    const { service, intent } = observer.work;
    const tracked = this.#services.get(service.uid);
    if (intent === "remove") this.#services.delete(service.uid);
    else if (tracked) tracked.observer = observer;
    else this.#services.set(service.uid, { observer, checkedAtMs: -Infinity, hasDrifted: false });
  }

  /** Lists the region, and starts a round with the Services that have drifted, then those read longest ago. */
  async startRound(pass: Pass): Promise<void> {
    // The first pass only lists, so that the first round has something to compare with.
    if (!pass.resync && this.#lists) return;
    const cache = this.#cache;
    const atMs = cache.listsNotBeforeMs(pass);
    // This read comes first because it reveals the account id, by which the budget keys its limits.
    await cache.refreshGroups(pass, atMs);
    const [before, lists] = [this.#lists, { resources: await cache.listed(pass, atMs), atMs }];
    this.#lists = lists;
    if (!pass.resync) return;
    const uids = new Set(cache.latestServices.map(({ uid }) => uid));
    for (const [uid, tracked] of this.#services) {
      if (uids.has(uid)) tracked.hasDrifted ||= showsDrift(tracked.observer, before, lists);
      else this.#services.delete(uid);
    }
    this.#due = [...this.#services.values()]
      .filter(({ observer, hasDrifted }) => hasDrifted || observer.knownBalancer())
      .sort((a, b) => Number(b.hasDrifted) - Number(a.hasDrifted) || readAtMs(a) - readAtMs(b));
    if (!this.#isRunning) void this.#run(pass);
  }

  async #run(pass: Pass): Promise<void> {
    this.#isRunning = true;
    this.#call ??= paced(this.#cache.reader(pass), this.#cache.clock, () => this.#intervalMs(), pass.signal);
    for (let next = this.#due.shift(); next && !pass.signal.aborted; next = this.#due.shift())
      await this.#check(next, this.#call, pass);
    this.#isRunning = false;
  }

  #intervalMs(): number {
    const creates = [...this.#services.values()].filter(({ observer }) =>
      observer.serviceCache.plannedWrites.some(({ op }) => op === "createBalancer"),
    );
    return creates.length > MANY_CREATES ? BUSY_READ_INTERVAL_MS : READ_INTERVAL_MS;
  }

  async #check(tracked: TrackedService, call: Call, pass: Pass): Promise<void> {
    const { observer } = tracked;
    const { serviceCache, work } = observer;
    const isTracked = (): boolean => this.#services.get(work.service.uid) === tracked;
    // Without a last read, its own next pass reads it.
    if (!isTracked() || !serviceCache.lastRead) return;
    const startedAtMs = this.#cache.clock.nowMs();
    // Set now, so that a round which starts meanwhile does not read it again.
    tracked.checkedAtMs = startedAtMs;
    tracked.hasDrifted = false;
    // Lists from before its last write cannot show that write, so it is then read by its names.
    const lists = this.#lists && this.#lists.atMs >= serviceCache.writtenUntilMs ? this.#lists : undefined;
    // After an error its pass reads it again, and reports the error if that lasts.
    const resources = await observer
      .readWith(call, lists?.resources ?? NOTHING_LISTED)
      .catch(() => undefined);
    serviceCache.driftCheck = { resources, startedAtMs, settings: observer.verdict.settings };
    if (isTracked() && !pass.signal.aborted) pass.enqueue(work.service.uid);
  }
}

function readAtMs({ observer, checkedAtMs }: TrackedService): number {
  return Math.max(checkedAtMs, observer.serviceCache.lastRead?.atMs ?? 0);
}

function showsDrift(observer: ServiceObserver, before: RegionLists | undefined, now: RegionLists): boolean {
  const { resources, writtenUntilMs } = observer.serviceCache;
  if (!resources || writtenUntilMs > now.atMs) return false;
  const listed = observer.pickFrom(now.resources);
  const countOf = ({ balancers, targetGroups }: ServiceResources): number[] => [
    balancers.length,
    targetGroups.length,
  ];
  if (!isDeepStrictEqual(countOf(listed), countOf(resources))) return true;
  const isComparable = before !== undefined && writtenUntilMs <= before.atMs;
  return isComparable && !isDeepStrictEqual(listed, observer.pickFrom(before.resources));
}

/** The same calls, each started at least `intervalMs` after the one before. */
function paced(call: Call, clock: Clock, intervalMs: () => number, signal: AbortSignal): Call {
  let nextAtMs = -Infinity;
  return async (api, action, input) => {
    const waitMs = Math.max(0, nextAtMs - clock.nowMs());
    nextAtMs = clock.nowMs() + waitMs + intervalMs();
    if (waitMs > 0) await sleep(clock, waitMs, signal);
    return call(api, action, input);
  };
}
