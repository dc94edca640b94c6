// Keeps the cluster's machines in the NIC-based pools that the plan names. A scale set can take many minutes to
// change, so each node group has a queue key of its own and holds up neither Services nor other groups. One more
// key lists the groups, and enqueues those that may need a change.

import pLimit from "p-limit";
import type { Notice, Pass, PassResult } from "../../../controller/provider.ts";
import type { Problem } from "../../../model/failure.ts";
import type { Node } from "../../../model/node.ts";
import { BackoffMap } from "../../../reconcile/backoff.ts";
import { SECOND_MS } from "../../../runtime/clock.ts";
import { failureOf } from "../client/call-error.ts";
import type { AzureContext } from "../client/context.ts";
import { type Machines, machinesOf, roleOf, sameMachines, withDepartures } from "../desired/machines.ts";
import { lastSegment, type ResourceId, resourceId } from "../rules/resource-id.ts";
import { assignPools, type GroupPools } from "./assign.ts";
import { groupsOf, listInventory, type NodeGroup } from "./inventory.ts";
import type { MembersByPool } from "./members.ts";
import { PoolSizes } from "./pool-sizes.ts";
import type { DesiredPools, PlannedPools } from "./pools.ts";
import { type GroupRequest, NodeGroupReconciler } from "./reconciler.ts";
import { MAX_CONCURRENT_WRITES } from "./writes.ts";

/** A group's own key is its resource id. */
const LIST_KEY = "azure/node-groups";
/** Listing instances is among Compute's scarcest calls, and new instances start in their pools anyway. */
const MIN_LIST_INTERVAL_MS = 15 * SECOND_MS;
/** Groups whose writes end at about the same time are then checked with one list. */
const LIST_AFTER_WRITE_MS = 2 * SECOND_MS;

/** One version of the desired pools, and what has been found for it. */
interface Generation {
  readonly pools: DesiredPools;
  readonly superseded: AbortController;
  /** The groups that needed no write when last reconciled, each with its `signatureOf` at that time. */
  readonly upToDate: Map<ResourceId, string>;
  /** Undefined until a list has shown the cluster's groups. */
  groups?: readonly ResourceId[];
}

interface TrackedGroup {
  readonly reconciler: NodeGroupReconciler;
  /** Set from the list that enqueues the group until its pass has ended. */
  job?: { readonly request: GroupRequest; readonly generation: Generation } | undefined;
  /** A list left it out because it had a job. */
  missedList?: boolean;
}

export class NodeGroups {
  /** Pools that were unused, until a group is seen to be in them with no write under way that could take it out. */
  readonly unconfirmedPools = new Set<ResourceId>();
  readonly #context: AzureContext;
  readonly #networkKey: string;
  readonly #listBackoff: BackoffMap;
  readonly #groups = new Map<ResourceId, TrackedGroup>();
  readonly #nicWriteLimit = pLimit(MAX_CONCURRENT_WRITES);
  readonly #poolSizes = new PoolSizes();
  #generation = newGeneration({ join: [], leave: [] });
  #notices: readonly Notice[] = [];
  #nodes: readonly Node[] = [];
  #machines: Machines = new Map();
  #listAtMs = Infinity;
  #listedAtMs = -Infinity;
  #membersChanged = false;
  /** The last network pass found a pool with no member, so it must hear of members that joined with no write. */
  #isPoolEmpty = false;
  #failedGeneration: Generation | undefined;
  #reportedReleases = new Set<ResourceId>();

  constructor(context: AzureContext, networkKey: string) {
    this.#context = context;
    this.#networkKey = networkKey;
    this.#listBackoff = new BackoffMap(context.runtime);
  }

  /** Called at the end of each network pass. With no pools, nothing here makes a call. */
  setPools(pass: Pass, pools: DesiredPools): void {
    const isNew =
      this.#generation.superseded.signal.aborted || identityOf(pools) !== identityOf(this.#generation.pools);
    if (isNew) {
      this.#generation.superseded.abort();
      this.#generation = newGeneration(pools);
      this.#listBackoff.clear(LIST_KEY);
      for (const { reconciler } of this.#groups.values()) reconciler.clearBackoff();
    } else if (isEmpty(pools)) return;
    for (const [id, { reconciler }] of pass.resync ? this.#groups : []) {
      const isConfirmed = pools.leave.length === 0 && reconciler.isConfirmedBy(id, pools.join);
      if (!isConfirmed) this.#generation.upToDate.delete(id);
    }
    if (isNew || pass.resync) this.#listAtMs = 0;
    pass.enqueue(LIST_KEY);
  }

  /** Called with each plan before its writes go, since they may add rules that leave less room for members. */
  notePlan({ join, unused }: PlannedPools): void {
    if (this.#poolSizes.setLimits(join)) this.#generation.superseded.abort();
    // A pool that the machines were last told to join stays confirmed, since none of them is leaving it.
    const joined = this.#generation.pools.join.map(({ id }) => id);
    for (const id of unused) if (!joined.includes(id)) this.unconfirmedPools.add(id);
  }

  /** Called at the start of each network pass. If members have changed, so have the balancers' ETags. */
  takeReport(): { releasedPools: ReadonlySet<ResourceId>; membersChanged: boolean } {
    const membersChanged = this.#membersChanged || this.#hasNewRelease();
    this.#membersChanged = false;
    this.#isPoolEmpty = false;
    this.#reportedReleases = new Set(this.#releasedPools());
    return { releasedPools: this.#reportedReleases, membersChanged };
  }

  /** For a pool with no member: what keeps the machines out, or undefined while some may be about to join. */
  whyNoneJoins(): readonly Problem[] | undefined {
    const entries = [...this.#groups.values()];
    const ofGroups = entries.flatMap(({ reconciler }) => reconciler.notices());
    const problems = [...this.#listBackoff.problems(), ...ofGroups, ...this.#notices];
    const isWorking = this.#listAtMs !== Infinity || this.#membersChanged || entries.some(({ job }) => job);
    const retries = [this.#listBackoff, ...entries.map(({ reconciler }) => reconciler)];
    // A problem that has been reported stays reported while Weir tries again.
    const hasFailed =
      problems.length > 0
        ? this.#failedGeneration === this.#generation || !isWorking
        : !isWorking && retries.every((one) => one.requeueAtMs() === Infinity);
    this.#isPoolEmpty = true;
    this.#failedGeneration = hasFailed ? this.#generation : undefined;
    return hasFailed ? problems : undefined;
  }

  reconcile(pass: Pass): Promise<PassResult> {
    return pass.key === LIST_KEY ? this.#reconcileList(pass) : this.#reconcileGroup(pass);
  }

  async #reconcileList(pass: Pass): Promise<PassResult> {
    const { clock } = this.#context.runtime;
    if (isEmpty(this.#generation.pools)) {
      this.#notices = [];
      this.#keepOnly(pass, new Set());
      return {};
    }
    this.#noteNodes(pass.nodes);
    if (this.#isListDue()) await this.#list(pass);

    const entries = [...this.#groups.values()];
    const retryTimes = entries.filter(({ job }) => !job).map(({ reconciler }) => reconciler.requeueAtMs());
    const atMs = this.#listBackoff.get(LIST_KEY)
      ? this.#listBackoff.requeueAtMs()
      : Math.min(this.#listAtMs, ...retryTimes);
    // One network pass for a whole change is enough to bring the headroom metrics up to date.
    const isQuiet = this.#listAtMs === Infinity && entries.every(({ job }) => !job);
    if (this.#hasNewRelease() || (this.#membersChanged && isQuiet)) pass.enqueue(this.#networkKey);
    return {
      notices: [...this.#notices, ...this.#listBackoff.problems()],
      requeueAfterMs: atMs === Infinity ? undefined : Math.max(0, atMs - clock.nowMs()),
    };
  }

  #noteNodes(nodes: readonly Node[]): void {
    const { config, runtime } = this.#context;
    if (nodes === this.#nodes && this.#listAtMs === Infinity) return;
    const previous = this.#machines;
    this.#nodes = nodes;
    this.#machines = withDepartures(machinesOf(nodes, config), previous, runtime.clock.nowMs());
    if (!sameMachines(previous, this.#machines)) this.#listBy(this.#listedAtMs + MIN_LIST_INTERVAL_MS);
  }

  #listBy(atMs: number): void {
    this.#listAtMs = Math.min(this.#listAtMs, atMs);
  }

  #isListDue(): boolean {
    if (this.#listBackoff.get(LIST_KEY)) return !this.#listBackoff.isWaiting(LIST_KEY);
    if (this.#listAtMs <= this.#context.runtime.clock.nowMs()) return true;
    return [...this.#groups.values()].some(({ job, reconciler }) => !job && reconciler.isRetryDue());
  }

  async #list(pass: Pass): Promise<void> {
    const { config, runtime } = this.#context;
    const generation = this.#generation;
    const machines = this.#machines;
    // What a list shows of a group that is being written is out of date by the time that it arrives.
    const busy = [...this.#groups.values()].filter(({ job }) => job);
    for (const entry of busy) entry.missedList = true;
    this.#listAtMs = Infinity;
    this.#listedAtMs = runtime.clock.nowMs();
    let groups: NodeGroup[];
    try {
      groups = groupsOf(await listInventory(this.#context, pass, machines), machines);
      this.#listBackoff.clear(LIST_KEY);
    } catch (error) {
      this.#listBackoff.fail(LIST_KEY, failureOf(error), {
        summary: "Could not list the cluster's machines.",
      });
      return;
    }
    if (generation.superseded.signal.aborted) return;
    const { assignments, notices } = assignPools(groups, generation.pools, pass.cluster, config);
    generation.groups = assignments.map(({ group }) => group.id);
    this.#poolSizes.setGroups(groups, generation.pools.join);
    this.#notices = notices;
    this.#keepOnly(pass, new Set(generation.groups));
    for (const assignment of assignments) {
      const { id } = assignment.group;
      const entry = this.#groups.get(id) ?? {
        reconciler: new NodeGroupReconciler(this.#context, this.#nicWriteLimit),
      };
      this.#groups.set(id, entry);
      const { reconciler } = entry;
      const isUpToDate = generation.upToDate.get(id) === signatureOf(assignment);
      if (busy.includes(entry) || (isUpToDate && !reconciler.isRetryDue() && !reconciler.holdsBackRemoval()))
        continue;
      generation.upToDate.delete(id);
      if (reconciler.isWaiting()) continue;
      const elsewhere = (): MembersByPool[] =>
        [...this.#groups.values()].flatMap((other) =>
          other === entry ? [] : (other.reconciler.findings?.membersByPool ?? []),
        );
      const cluster = { machines, pools: generation.pools.join, poolSizes: this.#poolSizes, elsewhere };
      entry.job = { generation, request: { assignment, cluster, superseded: generation.superseded.signal } };
      pass.enqueue(id);
    }
  }

  #keepOnly(pass: Pass, ids: ReadonlySet<ResourceId>): void {
    for (const [id, { job }] of this.#groups) {
      if (ids.has(id) || job) continue;
      this.#groups.delete(id);
      // Its last pass withdraws its notices.
      pass.enqueue(id);
    }
  }

  async #reconcileGroup(pass: Pass): Promise<PassResult> {
    const entry = this.#groups.get(resourceId(pass.key));
    if (!entry?.job) return { notices: entry?.reconciler.notices() };
    const { reconciler } = entry;
    const { request, generation } = entry.job;
    const { clock } = this.#context.runtime;
    const heldBackRemoval = reconciler.holdsBackRemoval();
    try {
      const outcome = await reconciler.reconcile(pass, request);
      if (outcome === "unchanged")
        generation.upToDate.set(request.assignment.group.id, signatureOf(request.assignment));
      if (outcome === "unchanged" && reconciler.isAtRest() && generation === this.#generation)
        this.#confirmPools(reconciler);
      const hasMembers = generation.pools.join.every(({ id }) => reconciler.findings?.membersByPool.has(id));
      this.#membersChanged ||= outcome === "written" || (this.#isPoolEmpty && hasMembers);
      // Another group may be holding back a removal until it knows that this one keeps the pool occupied.
      const isAwaited =
        outcome === "unchanged" &&
        !heldBackRemoval &&
        [...this.#groups.values()].some((other) => other.reconciler.holdsBackRemoval());
      if (outcome === "written" || isAwaited) this.#listBy(clock.nowMs() + LIST_AFTER_WRITE_MS);
      return { notices: reconciler.notices() };
    } finally {
      if (entry.missedList) this.#listBy(Math.max(clock.nowMs(), this.#listedAtMs + MIN_LIST_INTERVAL_MS));
      entry.missedList = false;
      entry.job = undefined;
      pass.enqueue(LIST_KEY);
    }
  }

  #confirmPools({ findings }: NodeGroupReconciler): void {
    for (const { id } of this.#generation.pools.join)
      if (findings?.membersByPool.has(id) && this.unconfirmedPools.delete(id)) this.#membersChanged = true;
  }

  /** The pools to leave that every group's model, instances and NICs were seen to have left. */
  #releasedPools(): ResourceId[] {
    const { pools, groups, upToDate } = this.#generation;
    const hasLeft = (group: ResourceId, pool: ResourceId): boolean =>
      upToDate.has(group) && !this.#groups.get(group)?.reconciler.findings?.pools.has(pool);
    return pools.leave.filter((pool) => groups?.every((group) => hasLeft(group, pool)));
  }

  #hasNewRelease(): boolean {
    return this.#releasedPools().some((id) => !this.#reportedReleases.has(id));
  }
}

function newGeneration(pools: DesiredPools): Generation {
  return { pools, superseded: new AbortController(), upToDate: new Map() };
}

function isEmpty({ join, leave }: DesiredPools): boolean {
  return join.length + leave.length === 0;
}

function identityOf({ join, leave }: DesiredPools): string {
  const joined = join.map((pool) =>
    JSON.stringify({
      ...pool,
      path: undefined,
      members: undefined,
      maxMembers: pool.isNearLimit && pool.maxMembers,
    }),
  );
  return [...joined, ...leave].sort().join();
}

/** Differs whenever reconciling the group might find something new, short of drift on the instances themselves. */
function signatureOf({ group, join }: GroupPools): string {
  return [
    group.scaleSet?.etag,
    ...join.map(({ id }) => id),
    ...group.vms.map(({ nic }) => nic.etag),
    ...group.machines.map((machine) => `${lastSegment(machine.id)}=${roleOf(machine)}`),
  ].join();
}
