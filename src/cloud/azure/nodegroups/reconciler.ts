import type { LimitFunction } from "p-limit";
import type { Notice, Pass } from "../../../controller/provider.ts";
import type { Failure } from "../../../model/failure.ts";
import { BackoffMap } from "../../../reconcile/backoff.ts";
import { MINUTE_MS, SECOND_MS } from "../../../runtime/clock.ts";
import { failureOf } from "../client/call-error.ts";
import { modelNics, type ScaleSet, stateOf } from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Operation } from "../client/operation.ts";
import type { ResourceId } from "../rules/resource-id.ts";
import type { GroupPools } from "./assign.ts";
import { describeGroup, type NodeGroup } from "./inventory.ts";
import {
  describeMember,
  type GroupMember,
  listsExactly,
  type MembersByPool,
  membersByPoolOf,
} from "./members.ts";
import { type ClusterContext, type GroupObservation, observeGroup } from "./observe.ts";
import type { GroupPlan, MemberWrite } from "./plan.ts";
import { isEmptyChange, type NicPool, poolsOf } from "./pools.ts";
import { groupBusy, POOL_WOULD_EMPTY, ROLLOUT_PENDING } from "./problems.ts";
import { modelIsUnchanged, upgradeBatch } from "./upgrade.ts";
import { awaitOperation, writeMember, writeModel, writeSingly } from "./writes.ts";

export interface GroupRequest {
  readonly assignment: GroupPools;
  readonly cluster: ClusterContext;
  /** Aborts when the desired pools change. */
  readonly superseded: AbortSignal;
}

/** What the last read of a group showed. */
interface ObservedMembership {
  readonly membersByPool: MembersByPool;
  /** The pools that its model or any member refers to. */
  readonly pools: ReadonlySet<ResourceId>;
  readonly notices: readonly Notice[];
}

interface ApplyResult {
  readonly wrote: boolean;
  /** Why the whole group should wait before it is reconciled again. */
  readonly pause?: Failure | undefined;
}

// Backoff keys. Each member has one too.
const GROUP = "group";
const MODEL = "model";

/** Single writes stop after this long, so that the rest work from a fresh read. */
const MAX_SINGLE_WRITES_MS = 60 * SECOND_MS;
const ROLLOUT_STALLED_AFTER_MS = 3 * MINUTE_MS;

/** The only writer of one node group. Each pass observes, plans and applies, and the next checks the result. */
export class NodeGroupReconciler {
  findings: ObservedMembership | undefined;
  readonly #context: AzureContext;
  readonly #nicWriteLimit: LimitFunction;
  readonly #backoff: BackoffMap;
  readonly #failedMembers = new Set<ResourceId>();
  /** Azure has answered a write to one member by saying that the whole group is busy. */
  #membersShareLock = false;
  /** The last model write, until it is seen to succeed. */
  #modelWrite: Operation<ScaleSet> | undefined;
  #rollout = { instancesBehind: 0, sinceMs: 0, isStalled: false };

  /** `nicWriteLimit` is shared by all groups, since each plain VM is a group of its own. */
  constructor(context: AzureContext, nicWriteLimit: LimitFunction) {
    this.#context = context;
    this.#nicWriteLimit = nicWriteLimit;
    this.#backoff = new BackoffMap(context.runtime);
  }

  isWaiting(): boolean {
    return this.#backoff.isWaiting(GROUP);
  }

  /** Nothing waits for Azure to finish a write, or for another try that is likely to work. */
  isAtRest(): boolean {
    return this.#backoff.keys().every((key) => this.#backoff.get(key)?.failure.class === "permanent");
  }

  isRetryDue(): boolean {
    return !this.isWaiting() && this.#backoff.keys().some((key) => !this.#backoff.isWaiting(key));
  }

  requeueAtMs(): number {
    return this.#backoff.requeueAtMs(this.#backoff.get(GROUP) && [GROUP]);
  }

  clearBackoff(): void {
    this.#backoff.keepOnly(() => false);
  }

  holdsBackRemoval(): boolean {
    return this.findings?.notices.some(({ code }) => code === POOL_WOULD_EMPTY) ?? false;
  }

  /** Whether all was well at the last read, and the pools themselves still list just the instances that it saw. */
  isConfirmedBy(scaleSetId: ResourceId, pools: readonly NicPool[]): boolean {
    const { findings } = this;
    if (!findings || findings.notices.length > 0 || this.#backoff.keys().length > 0) return false;
    return pools.every((pool) => listsExactly(pool, scaleSetId, findings.membersByPool));
  }

  notices(): Notice[] {
    return [...(this.findings?.notices ?? []), ...this.#backoff.problems()];
  }

  async reconcile(pass: Pass, request: GroupRequest): Promise<"unread" | "unchanged" | "written"> {
    const { assignment, cluster } = request;
    const { group } = assignment;
    const failedWrites = new Set([
      ...this.#failedMembers,
      ...(this.#modelWriteFailed(group) ? [group.id] : []),
    ]);
    let observation: GroupObservation;
    try {
      observation = await observeGroup(this.#context, pass, assignment, cluster, failedWrites);
    } catch (error) {
      this.#backoff.fail(GROUP, failureOf(error), { summary: `Could not read ${describeGroup(group)}.` });
      return "unread";
    }
    // A machine that is being written reads as if it had left a pool already.
    const isStillLeaving =
      assignment.releases &&
      observation.members.some(
        ({ id, kind, state }) => state === "busy" && (kind === "nic" || failedWrites.has(id)),
      );
    this.findings = this.#findingsOf(observation, assignment, isStillLeaving);
    const { wrote, pause = isStillLeaving ? groupBusy(group) : undefined } = await this.#apply(
      pass,
      request,
      observation.plan,
    );
    // Once the model is written, the rollout that is awaited is most likely Weir's own, so it is not reported at once.
    const reportAtOnce = pause?.code === ROLLOUT_PENDING && observation.plan.model !== undefined;
    const summary = `Could not change the pools of ${describeGroup(group)}.`;
    if (pause) this.#backoff.fail(GROUP, pause, { summary, reportAtOnce });
    else this.#backoff.clear(GROUP);
    return wrote ? "written" : "unchanged";
  }

  #findingsOf(
    { members, poolsByNic, plan }: GroupObservation,
    { group, leave }: GroupPools,
    isStillLeaving: boolean,
  ): ObservedMembership {
    const membersByPool = membersByPoolOf(members);
    const inModel = group.scaleSet ? poolsOf(modelNics(group.scaleSet)) : [];
    // A failed set may still be in a pool that its model no longer names. Once Azure refuses to write it again,
    // it is taken to have left, or it would keep the balancer for ever.
    const isRefused = this.#backoff.get(MODEL)?.failure.class === "permanent";
    const inDoubt = isStillLeaving || (plan.rewritesModel && !plan.wait && !isRefused) ? leave : [];
    const pools = new Set([
      ...membersByPool.keys(),
      ...[...poolsByNic.values()].flat(),
      ...inModel,
      ...inDoubt,
    ]);
    return { membersByPool, pools, notices: plan.notices };
  }

  async #apply(pass: Pass, request: GroupRequest, plan: GroupPlan): Promise<ApplyResult> {
    const { model, wait } = plan;
    const { group } = request.assignment;
    const writesModel = model !== undefined || plan.rewritesModel;
    const overdue = this.#writesForStalledRollout(plan);
    // An instance that joins before its model can trigger Azure's false SKU error, which names one id twice.
    const mayGo = ({ member, removesFromPool }: MemberWrite): boolean =>
      removesFromPool || (!wait && (!model || member.kind === "nic"));
    const singles = overdue.length > 0 ? overdue : plan.writes.filter(mayGo);
    const keys = new Set([
      GROUP,
      ...(writesModel ? [MODEL] : []),
      ...singles.map(({ member }) => backoffKey(member)),
    ]);
    this.#backoff.keepOnly((key) => keys.has(key));
    if (request.superseded.aborted) return { wrote: false };
    if (wait && wait.code !== ROLLOUT_PENDING) return { wrote: false, pause: wait };
    // After Weir's own failed write, that write is all that a rollout would bring.
    const mayWriteModel = !wait || this.#modelWriteFailed(group);
    if (group.scaleSet && writesModel && mayWriteModel && !this.#backoff.isWaiting(MODEL)) {
      await this.#changeModel(pass, group.scaleSet, plan);
      return { wrote: true };
    }
    const { wrote, pause = wait } = await this.#writeMembers(pass, request, singles);
    return { wrote, pause };
  }

  /**
   * Azure may never bring the model's pools to the instances that lack them: its rollout has stopped, or they
   * were once excluded. After a while with no progress, single writes do it, which roll nothing out.
   */
  #writesForStalledRollout({ model, writes, wait }: GroupPlan): MemberWrite[] {
    const nowMs = this.#context.runtime.clock.nowMs();
    const towardsModel = (wait?.code === ROLLOUT_PENDING ? writes : [])
      .map((write) => {
        const add = write.change.add.filter((pool) => !model?.add.includes(pool));
        const remove = write.change.remove.filter((id) => !model?.remove.includes(id));
        return { ...write, change: { add, remove } };
      })
      .filter(({ change }) => !isEmptyChange(change));
    const instancesBehind = towardsModel.length;
    const sinceMs = instancesBehind === this.#rollout.instancesBehind ? this.#rollout.sinceMs : nowMs;
    const isStalled =
      instancesBehind > 0 && (this.#rollout.isStalled || nowMs - sinceMs >= ROLLOUT_STALLED_AFTER_MS);
    this.#rollout = { instancesBehind, sinceMs, isStalled };
    return isStalled ? towardsModel : [];
  }

  async #changeModel(pass: Pass, scaleSet: ScaleSet, { model, batch }: GroupPlan): Promise<void> {
    try {
      const written = await writeModel(this.#context, pass, scaleSet, model ?? { add: [], remove: [] });
      this.#modelWrite = written;
      await awaitOperation(written, pass);
      this.#modelWrite = undefined;
      this.#backoff.clear(MODEL);
      await upgradeBatch(
        this.#context,
        pass,
        scaleSet.id,
        written,
        batch.map(({ id }) => id),
      );
    } catch (error) {
      this.#backoff.fail(MODEL, failureOf(error), {
        summary: `Could not write the model of scale set ${scaleSet.name}.`,
      });
    }
  }

  /** The model is as Weir's own write left it, and that write failed. */
  #modelWriteFailed({ scaleSet }: NodeGroup): boolean {
    if (!scaleSet || !this.#modelWrite) return false;
    return stateOf(scaleSet) === "failed" && modelIsUnchanged(this.#modelWrite, scaleSet);
  }

  async #writeMembers(
    pass: Pass,
    request: GroupRequest,
    writes: readonly MemberWrite[],
  ): Promise<ApplyResult> {
    const { config, runtime } = this.#context;
    const { group, join } = request.assignment;
    const endMs = runtime.clock.nowMs() + MAX_SINGLE_WRITES_MS;
    const idle = writes.filter(({ member }) => member.state === "ready" || member.state === "failed");
    const due = idle.filter(({ member }) => !this.#backoff.isWaiting(backoffKey(member)));
    if (due.length === 0)
      return { wrote: false, pause: idle.length < writes.length ? groupBusy(group) : undefined };
    const isBasic = config.sku === "Basic" || join.some(({ sku }) => sku === "Basic");
    const pause = await writeSingly(due, {
      // Behind a Basic balancer, a write to one instance is known to lock its whole set.
      shareLock: this.#membersShareLock || (isBasic && group.vms.length === 0),
      send: (write) => this.#writeMember(pass, request, write),
      failedBefore: ({ member }) => this.#backoff.get(backoffKey(member)) !== undefined,
      mayGoOn: () => runtime.clock.nowMs() < endMs && !request.superseded.aborted,
    });
    this.#membersShareLock ||= pause?.class === "busy";
    return { wrote: true, pause };
  }

  async #writeMember(
    pass: Pass,
    { assignment, cluster }: GroupRequest,
    write: MemberWrite,
  ): Promise<Failure | undefined> {
    const { member } = write;
    const send = (): Promise<void> => writeMember(this.#context, pass, write);
    try {
      await (member.kind === "nic" ? this.#nicWriteLimit(send) : send());
      this.#backoff.clear(backoffKey(member));
      this.#failedMembers.delete(member.id);
      return undefined;
    } catch (error) {
      const reply = failureOf(error);
      // Waiting helps a resource that is still being provisioned, but not one that has failed.
      const isStuck = member.state === "failed" && reply.code === "ReferencedResourceNotProvisioned";
      const failure: Failure = isStuck ? { ...reply, class: "permanent" } : reply;
      const node = cluster.machines.get(member.id)?.node;
      const summary = `Could not change the pools of ${describeMember(member, assignment.group)}${node ? ` (node ${node})` : ""}.`;
      this.#failedMembers.add(member.id);
      this.#backoff.fail(backoffKey(member), failure, { summary, node });
      return failure;
    }
  }
}

/** A failed machine has another key, so that it starts with no backoff once someone has repaired it. */
function backoffKey({ id, state }: GroupMember): string {
  return state === "failed" ? `failed ${id}` : id;
}
