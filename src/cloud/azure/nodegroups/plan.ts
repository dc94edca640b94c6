import type { Notice } from "../../../controller/provider.ts";
import type { Failure } from "../../../model/failure.ts";
import { followsLatestImage, modelNics, type ScaleSet, stateOf } from "../client/compute-types.ts";
import type { Machines } from "../desired/machines.ts";
import type { ResourceId } from "../rules/resource-id.ts";
import type { GroupPools } from "./assign.ts";
import { joinablePools, type NetworkAttachment } from "./attachments.ts";
import {
  type GroupMember,
  isMisplaced,
  type MembersByPool,
  membersByPoolOf,
  type PoolsByNic,
} from "./members.ts";
import {
  isEmptyChange,
  joiningConfiguration,
  type NicPool,
  type PoolChange,
  poolsOf,
  sameApartFromPools,
  unappliedChange,
  withChange,
} from "./pools.ts";
import {
  basicPoolFull,
  groupBusy,
  lacksFamily,
  MAX_BASIC_MEMBERS,
  poolWouldEmpty,
  rolloutPending,
} from "./problems.ts";

export interface GroupView {
  readonly assignment: GroupPools;
  readonly members: readonly GroupMember[];
  readonly poolsByNic: PoolsByNic;
  readonly attachments: readonly NetworkAttachment[];
  readonly machines: Machines;
  /** What the cluster's other groups were last seen to have. */
  readonly elsewhere: readonly MembersByPool[];
  /** How many of this group's machines the size limits and the other groups leave room for. */
  roomIn(pool: ResourceId): number;
  /** The ids of the scale set and the members on which Weir's own last write failed. */
  readonly failedWrites: ReadonlySet<ResourceId>;
}

export interface MemberWrite {
  readonly member: GroupMember;
  readonly change: PoolChange;
  /** It takes a node out of a pool that stays in use. */
  readonly removesFromPool: boolean;
}

export interface GroupPlan {
  /** Goes first, so that new instances start in the pools. */
  readonly model: PoolChange | undefined;
  /** The model reads right, but the write that made it so may not have taken effect. */
  readonly rewritesModel: boolean;
  /** The instances that one upgrade may bring along, straight after that model write. */
  readonly batch: readonly GroupMember[];
  /** Every member that differs, those of the batch included. */
  readonly writes: readonly MemberWrite[];
  /** Why the model, or some member, cannot be written yet. */
  readonly wait: Failure | undefined;
  readonly notices: readonly Notice[];
}

export function planGroup(view: GroupView): GroupPlan {
  const { assignment, members, attachments } = view;
  const { group, leave } = assignment;
  const { admitted, notices: conflicts } = joinablePools(group, assignment.join, attachments);
  const removeFrom = assignment.removeFrom.filter((pool) => staysOccupied(pool, view));
  const surplus = beyondBasicLimit(members, admitted, view.machines);
  const leftOut = new Map(admitted.map((pool) => [pool, beyondSizeLimit(pool, view)]));
  const poolsFor = (member: GroupMember): NicPool[] =>
    surplus.has(member) ? [] : admitted.filter((pool) => !leftOut.get(pool)?.has(member));
  const writes = members
    .map((member) => writeFor(member, view, { add: poolsFor(member), remove: leave }, removeFrom))
    .filter(({ member, change }) => !isEmptyChange(change) || needsRewrite(member, admitted, view));
  const modelChange =
    group.scaleSet && unappliedChange(modelNics(group.scaleSet), { add: admitted, remove: leave });
  const model = modelChange && !isEmptyChange(modelChange) ? modelChange : undefined;
  const hasFailed = group.scaleSet !== undefined && stateOf(group.scaleSet) === "failed";
  const rewritesModel = !model && hasFailed && (view.failedWrites.has(group.id) || assignment.releases);
  const wouldEmpty = assignment.removeFrom.filter(
    (pool) =>
      !removeFrom.includes(pool) &&
      members.some(({ id, nics }) => isExcluded(id, view.machines) && poolsOf(nics).includes(pool)),
  );
  return {
    model,
    rewritesModel,
    batch:
      group.scaleSet && model
        ? batchFor(group.scaleSet, model, view).filter((one) => poolsFor(one).length === admitted.length)
        : [],
    writes,
    wait: reasonToWait(view, model !== undefined || rewritesModel, writes),
    notices: [
      ...conflicts,
      ...admitted.filter((pool) => someLackFamily(pool, view)).map((pool) => lacksFamily(group, pool)),
      ...wouldEmpty.map(poolWouldEmpty),
      ...([...surplus].some(({ id }) => view.machines.get(id)?.servesInbound) ? [basicPoolFull(group)] : []),
    ],
  };
}

function writeFor(
  member: GroupMember,
  { machines, assignment }: GroupView,
  all: PoolChange,
  removeFrom: readonly ResourceId[],
): MemberWrite {
  if (member.state === "deleting") {
    return {
      member,
      change: unappliedChange(member.nics, { add: [], remove: all.remove }),
      removesFromPool: false,
    };
  }
  // A machine needs outbound access to become a node. It joins the inbound pools only once it is one.
  const { servesInbound, isDraining } = machines.get(member.id) ?? {};
  const add = servesInbound
    ? all.add
    : all.add.filter(({ outbound, givesEgress }) => outbound || (isDraining && givesEgress));
  const leaves = isDraining
    ? removeFrom.filter((pool) => !assignment.givingEgress.includes(pool))
    : removeFrom;
  const change = unappliedChange(member.nics, {
    add,
    remove: servesInbound === false ? [...all.remove, ...leaves] : all.remove,
  });
  return { member, change, removesFromPool: change.remove.some((pool) => !all.remove.includes(pool)) };
}

function staysOccupied(pool: ResourceId, { members, elsewhere, machines }: GroupView): boolean {
  return [membersByPoolOf(members), ...elsewhere].some((membersByPool) =>
    membersByPool.get(pool)?.some((id) => machines.get(id)?.servesInbound),
  );
}

function isExcluded(id: ResourceId, machines: Machines): boolean {
  return machines.get(id)?.servesInbound === false;
}

/** Writing a failed NIC again puts it in the pools that it names. If it is in them already, Weir leaves it failed. */
function needsRewrite(member: GroupMember, admitted: readonly NicPool[], view: GroupView): boolean {
  const { assignment, poolsByNic, machines, failedWrites } = view;
  if (!poolsByNic.has(member.id)) return false;
  const joined = machines.has(member.id) ? admitted.map(({ id }) => id) : [];
  const left = machines.has(member.id) ? assignment.removeFrom : [];
  if (joined.length > 0 && failedWrites.has(member.id)) return true;
  return isMisplaced(member, [...joined, ...assignment.leave, ...left], poolsByNic);
}

function someLackFamily({ family }: NicPool, { members, machines }: GroupView): boolean {
  return members.some(
    ({ id, nics, state }) =>
      state === "ready" && machines.get(id)?.servesInbound && !joiningConfiguration(nics, family),
  );
}

/** An upgrade applies the whole model, so it is only for instances that lack nothing of it but this change. */
function batchFor(
  scaleSet: ScaleSet,
  change: PoolChange,
  { assignment, members, machines }: GroupView,
): GroupMember[] {
  // A newly published image leaves `latestModelApplied` true, and an upgrade might reimage them all (Azure/azure-cli#28008).
  if (selfUpgradingPolicy(scaleSet) || followsLatestImage(scaleSet)) return [];
  const modelPools = poolsOf(withChange(modelNics(scaleSet), change));
  const modelServes = assignment.removeFrom.some((pool) => modelPools.includes(pool));
  return members.filter((member) => {
    if (member.kind !== "instance" || member.state !== "ready") return false;
    const { latestModelApplied, protectionPolicy } = member.resource.properties;
    const keepsItsPools = poolsOf(member.nics).every(
      (pool) => modelPools.includes(pool) || assignment.leave.includes(pool),
    );
    const wouldServe = modelServes && isExcluded(member.id, machines);
    return (
      latestModelApplied === true &&
      // Azure may leave that true after a write to one instance, which an upgrade would undo.
      sameApartFromPools(member.nics, modelNics(scaleSet)) &&
      !protectionPolicy?.protectFromScaleSetActions &&
      keepsItsPools &&
      !wouldServe
    );
  });
}

function reasonToWait(
  view: GroupView,
  writesModel: boolean,
  writes: readonly MemberWrite[],
): Failure | undefined {
  const { group } = view.assignment;
  const { scaleSet } = group;
  if (!writesModel && writes.length === 0) return undefined;
  const policy = scaleSet && selfUpgradingPolicy(scaleSet);
  const rollout =
    policy && rolloutIsPending(view, writesModel, writes) ? rolloutPending(group, policy) : undefined;
  const setIsBusy = scaleSet && !["succeeded", "failed"].includes(stateOf(scaleSet));
  return setIsBusy && !(writesModel && rollout) ? groupBusy(group) : rollout;
}

function rolloutIsPending(view: GroupView, writesModel: boolean, writes: readonly MemberWrite[]): boolean {
  const concerned = writesModel ? view.members : writes.map(({ member }) => member);
  return concerned.some(
    (member) =>
      member.kind === "instance" &&
      (member.state === "ready" || member.state === "busy") &&
      !member.resource.properties.latestModelApplied &&
      // No rollout reaches a protected instance, so waiting for one would never end.
      !member.resource.properties.protectionPolicy?.protectFromScaleSetActions &&
      !wasRemovedFromPool(member, view),
  );
}

/** Being out of a pool that the model has puts an instance behind the model, with no rollout to wait for. */
function wasRemovedFromPool({ id, nics }: GroupMember, { assignment, machines }: GroupView): boolean {
  const { group, removeFrom, leave } = assignment;
  if (!group.scaleSet || machines.get(id)?.servesInbound) return false;
  const held = poolsOf(nics);
  return poolsOf(modelNics(group.scaleSet)).some(
    (pool) => !held.includes(pool) && (removeFrom.includes(pool) || leave.includes(pool)),
  );
}

/** The policy's name, if Azure spreads each change of the model by itself. */
function selfUpgradingPolicy({ properties }: ScaleSet): string | undefined {
  const mode = properties.upgradePolicy?.mode ?? "Manual";
  return mode.toLowerCase() === "manual" ? undefined : mode;
}

/** The members that a Basic pool, which holds only this group, has no room for. Present members stay, and nodes come next. */
function beyondBasicLimit(
  members: readonly GroupMember[],
  pools: readonly NicPool[],
  machines: Machines,
): Set<GroupMember> {
  const basic = pools.filter(({ sku }) => sku === "Basic").map(({ id }) => id);
  if (basic.length === 0 || members.length <= MAX_BASIC_MEMBERS) return new Set();
  const inside = new Set(members.filter(({ nics }) => poolsOf(nics).some((pool) => basic.includes(pool))));
  const serves = ({ id }: GroupMember): number => (machines.get(id)?.servesInbound ? 1 : 0);
  const queue = members.filter((member) => !inside.has(member)).sort((a, b) => serves(b) - serves(a));
  return new Set(queue.slice(Math.max(0, MAX_BASIC_MEMBERS - inside.size)));
}

/** The members that would take a pool past a limit on backends. The plan names the Service that causes it. */
function beyondSizeLimit({ id }: NicPool, { members, machines, roomIn }: GroupView): Set<GroupMember> {
  const room = roomIn(id);
  if (members.length <= room) return new Set();
  const outside = members.filter(({ nics }) => !poolsOf(nics).includes(id));
  const joining = outside
    .filter((member) => machines.get(member.id)?.servesInbound)
    .slice(0, Math.max(0, room - (members.length - outside.length)));
  return new Set(outside.filter((member) => !joining.includes(member)));
}
