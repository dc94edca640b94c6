import type { PassState, PlannedWrite, Preview } from "../../../controller/provider.ts";
import type { AzureContext } from "../client/context.ts";
import { machinesOf } from "../desired/machines.ts";
import { shortId } from "../rules/resource-id.ts";
import { assignPools } from "./assign.ts";
import { groupsOf, listInventory, type NodeGroup } from "./inventory.ts";
import { type MembersByPool, membersByPoolOf } from "./members.ts";
import { type GroupObservation, observeGroup } from "./observe.ts";
import type { GroupPlan } from "./plan.ts";
import { PoolSizes } from "./pool-sizes.ts";
import { type DesiredPools, isEmptyChange, type PoolChange } from "./pools.ts";
import { describePool } from "./problems.ts";

export async function previewNodeGroups(
  context: AzureContext,
  state: PassState,
  pools: DesiredPools,
): Promise<Preview> {
  if (pools.join.length + pools.leave.length === 0) return { writes: [], objections: [], notices: [] };
  const machines = machinesOf(state.nodes, context.config);
  const groups = groupsOf(await listInventory(context, state, machines), machines);
  const { assignments, notices } = assignPools(groups, pools, state.cluster, context.config);
  const poolSizes = new PoolSizes();
  poolSizes.setLimits(pools.join);
  poolSizes.setGroups(groups, pools.join);
  const observeAll = (elsewhere: MembersByPool[]): Promise<GroupObservation[]> =>
    Promise.all(
      assignments.map((one) =>
        observeGroup(context, state, one, {
          machines,
          pools: pools.join,
          poolSizes,
          elsewhere: () => elsewhere,
        }),
      ),
    );
  // Whether a group may remove a node depends on who stays in the others, which the first round shows.
  const first = await observeAll([]);
  const isDecided = first.every(({ plan }) => plan.notices.length === 0);
  const observations = isDecided
    ? first
    : await observeAll(first.map(({ members }) => membersByPoolOf(members)));
  const plans = observations.map(({ plan }) => plan);
  return {
    writes: assignments.flatMap(({ group }, index) => describePlan(group, plans[index])),
    objections: [],
    notices: [...notices, ...plans.flatMap((plan) => [...plan.notices, ...(plan.wait ? [plan.wait] : [])])],
  };
}

function describePlan(group: NodeGroup, plan: GroupPlan | undefined): PlannedWrite[] {
  if (!plan) return [];
  const { batch, writes } = plan;
  const model = plan.rewritesModel ? { add: [], remove: [] } : plan.model;
  const update = (resource: string, changes: string[]): PlannedWrite => ({
    action: "update",
    resource,
    changes,
  });
  const name = shortId(group.scaleSet?.id ?? group.id);
  const batched = new Set(batch);
  return [
    ...(model ? [update(`scale set ${name}`, describeChange(model))] : []),
    ...(batch.length > 0
      ? [update(`instances of scale set ${name}`, [`~ bring ${batch.length} to that model, in one upgrade`])]
      : []),
    ...writes
      .filter(({ member }) => !batched.has(member))
      .map(({ member: { kind, resource }, change }) =>
        update(
          `${kind === "nic" ? "network interface" : "instance"} ${shortId(resource.id)}`,
          describeChange(change),
        ),
      ),
  ];
}

function describeChange({ add, remove }: PoolChange): string[] {
  if (isEmptyChange({ add, remove })) return ["~ write it again unchanged, since it has failed"];
  return [
    ...add.map(({ path }) => `+ ${describePool(path)}`),
    ...remove.map((id) => `- ${describePool(id)}`),
  ];
}
