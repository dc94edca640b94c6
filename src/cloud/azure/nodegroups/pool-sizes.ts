// Node groups join pools side by side, so a pool that is near a size limit needs one count for all of them.

import type { ResourceId } from "../rules/resource-id.ts";
import type { NodeGroup } from "./inventory.ts";
import { type GroupMember, listedInstances } from "./members.ts";
import type { MemberWrite } from "./plan.ts";
import { type NicPool, poolsOf } from "./pools.ts";

/** How many machines each node group has in each pool, or is about to put there. */
export class PoolSizes {
  /** By group, a pool's id once for each machine in it. */
  #poolsByGroup = new Map<ResourceId, readonly ResourceId[]>();
  #maxMembers = new Map<ResourceId, number>();

  /** True if a limit has gone down, to less than the groups have counted on. */
  setLimits(pools: readonly NicPool[]): boolean {
    const before = this.#maxMembers;
    this.#maxMembers = new Map(
      pools.flatMap(({ id, maxMembers }) => (maxMembers === undefined ? [] : [[id, maxMembers]])),
    );
    return [...this.#maxMembers].some(([id, max]) => max < (before.get(id) ?? 0) && this.roomIn(id) < 0);
  }

  /** Forgets all other groups. One that has not been read yet is counted from what the lists show. */
  setGroups(groups: readonly NodeGroup[], pools: readonly NicPool[]): void {
    const listed = ({ id, vms }: NodeGroup): ResourceId[] => [
      ...poolsOf(vms.map(({ nic }) => nic)),
      ...pools.flatMap((pool) => listedInstances(pool, id)?.map(() => pool.id) ?? []),
    ];
    const known = this.#poolsByGroup;
    this.#poolsByGroup = new Map(groups.map((group) => [group.id, known.get(group.id) ?? listed(group)]));
  }

  record({ id }: NodeGroup, members: readonly GroupMember[], writes: readonly MemberWrite[]): void {
    const joining = writes.flatMap(({ change }) => change.add.map((pool) => pool.id));
    this.#poolsByGroup.set(id, [...members.flatMap(({ nics }) => poolsOf(nics)), ...joining]);
  }

  /** How many more machines a pool can take, or with `group`, how many of that group's in all. */
  roomIn(pool: ResourceId, group?: NodeGroup): number {
    let room = this.#maxMembers.get(pool) ?? Infinity;
    for (const [id, pools] of this.#poolsByGroup)
      if (id !== group?.id) room -= pools.filter((one) => one === pool).length;
    return room;
  }
}
