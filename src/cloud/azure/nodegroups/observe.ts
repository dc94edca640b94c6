import type { PassState } from "../../../controller/provider.ts";
import type { AzureContext } from "../client/context.ts";
import { type Machines, machinesOf } from "../desired/machines.ts";
import type { ResourceId } from "../rules/resource-id.ts";
import type { GroupPools } from "./assign.ts";
import { readAttachments } from "./attachments.ts";
import {
  type GroupMember,
  type MembersByPool,
  type PoolsByNic,
  readMembers,
  readPoolsByNic,
} from "./members.ts";
import { type GroupPlan, planGroup } from "./plan.ts";
import type { PoolSizes } from "./pool-sizes.ts";
import type { NicPool } from "./pools.ts";

/** What planning one group needs to know of the cluster as a whole. */
export interface ClusterContext {
  readonly machines: Machines;
  readonly pools: readonly NicPool[];
  readonly poolSizes: PoolSizes;
  /** What the cluster's other groups were last seen to have. */
  elsewhere(): MembersByPool[];
}

export interface GroupObservation {
  readonly members: readonly GroupMember[];
  readonly poolsByNic: PoolsByNic;
  readonly plan: GroupPlan;
}

/** Observes one group and plans. What only a join or a removal needs is read only for one. */
export async function observeGroup(
  context: AzureContext,
  state: PassState,
  assignment: GroupPools,
  { machines, pools, poolSizes, elsewhere }: ClusterContext,
  failedWrites: ReadonlySet<ResourceId> = new Set(),
): Promise<GroupObservation> {
  const members = await readMembers(context, state, assignment.group);
  const poolsByNic = await readPoolsByNic(context, state, assignment, members);
  const view = {
    assignment,
    members,
    poolsByNic,
    attachments: [],
    machines,
    elsewhere: elsewhere(),
    roomIn: (pool: ResourceId) => poolSizes.roomIn(pool, assignment.group),
    failedWrites,
  };
  const draft = planGroup(view);
  const joins = [draft.model, ...draft.writes.map(({ change }) => change)].some(
    (change) => change?.add.length,
  );
  const removesFromPool = draft.writes.some((write) => write.removesFromPool);
  const plan =
    joins || removesFromPool
      ? planGroup({
          ...view,
          attachments: joins ? await readAttachments(context, state, assignment.group, members, pools) : [],
          machines: removesFromPool ? await freshMachines(machines, context, state) : machines,
        })
      : draft;
  // With no await since the plan, no other group can have counted on the same room.
  poolSizes.record(assignment.group, members, plan.writes);
  return { members, poolsByNic, plan };
}

/** The machines as the API server lists them now, since a stale watch must never take a node out of a pool. */
async function freshMachines(
  machines: Machines,
  { config }: AzureContext,
  state: PassState,
): Promise<Machines> {
  const nodes = await state.freshNodes();
  const gone = [...machines].map(
    ([id, machine]) => [id, { ...machine, servesInbound: false, isDraining: false }] as const,
  );
  return new Map([...gone, ...machinesOf(nodes, config)]);
}
