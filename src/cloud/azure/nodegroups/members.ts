import { addTo } from "../../../model/collections.ts";
import {
  type Instance,
  isFlexible,
  type NetworkInterface,
  type Nic,
  stateOf,
} from "../client/compute-types.ts";
import type { AzureContext } from "../client/context.ts";
import type { Caller } from "../client/send.ts";
import type { LoadBalancer } from "../client/types.ts";
import { lastSegment, parentOf, type ResourceId, resourceId } from "../rules/resource-id.ts";
import type { GroupPools } from "./assign.ts";
import type { NodeGroup, PlainVm } from "./inventory.ts";
import { type NicPool, poolsOf } from "./pools.ts";

/** One machine of a group, with the resource on which its pools are written. */
export type GroupMember = {
  /** The machine's. */
  readonly id: ResourceId;
  readonly nics: readonly Nic[];
  readonly state: "ready" | "failed" | "busy" | "deleting";
} & (
  | { readonly kind: "instance"; readonly resource: Instance }
  | { readonly kind: "nic"; readonly resource: NetworkInterface }
);

export async function readMembers(
  { client }: AzureContext,
  caller: Caller,
  group: NodeGroup,
): Promise<GroupMember[]> {
  if (!group.scaleSet || isFlexible(group.scaleSet)) return group.vms.map(memberFromVm);
  const instances = await client.list<Instance>(caller, `${group.scaleSet.id}/virtualMachines`);
  return instances.map(memberFromInstance);
}

export function memberFromInstance(resource: Instance): GroupMember {
  return {
    kind: "instance",
    id: resourceId(resource.id),
    resource,
    nics: resource.properties.networkProfileConfiguration?.networkInterfaceConfigurations ?? [],
    state: memberState(stateOf(resource)),
  };
}

function memberFromVm({ vm, nic }: PlainVm): GroupMember {
  const state = stateOf(vm) === "deleting" ? "deleting" : memberState(stateOf(nic));
  return { kind: "nic", id: resourceId(vm.id), resource: nic, nics: [nic], state };
}

function memberState(provisioningState: string): GroupMember["state"] {
  if (provisioningState === "succeeded") return "ready";
  return provisioningState === "failed" || provisioningState === "deleting" ? provisioningState : "busy";
}

export function describeMember(member: GroupMember, group: NodeGroup): string {
  return member.kind === "nic"
    ? `network interface ${member.resource.name}`
    : `instance ${lastSegment(member.id)} of scale set ${group.name}`;
}

/** The machines in each pool, by pool. */
export type MembersByPool = ReadonlyMap<ResourceId, readonly ResourceId[]>;

export function membersByPoolOf(members: readonly GroupMember[]): MembersByPool {
  const membersByPool = new Map<ResourceId, ResourceId[]>();
  for (const { id, nics } of members) for (const pool of poolsOf(nics)) addTo(membersByPool, pool, id);
  return membersByPool;
}

/** Whether the instances of one scale set that a pool lists are exactly those that were seen to be in it. */
export function listsExactly(pool: NicPool, scaleSetId: ResourceId, membersByPool: MembersByPool): boolean {
  const seen = new Set(membersByPool.get(pool.id));
  const listed = listedInstances(pool, scaleSetId);
  return listed?.length === seen.size && listed.every((instance) => seen.has(instance));
}

export function listedInstances({ members }: NicPool, scaleSetId: ResourceId): ResourceId[] | undefined {
  return members?.map(({ id }) => instanceOf(id)).filter((id) => id.startsWith(`${scaleSetId}/`));
}

function instanceOf(ipConfiguration: string): ResourceId {
  return parentOf(parentOf(resourceId(ipConfiguration)));
}

// A NIC whose write failed reads as if the write had worked. Only the pools show where it really is.

/** For each failed NIC's machine, the pools that list it. */
export type PoolsByNic = ReadonlyMap<ResourceId, readonly ResourceId[]>;

/** It makes no call unless a NIC has failed. */
export async function readPoolsByNic(
  { client }: AzureContext,
  caller: Caller,
  { join, leave, removeFrom }: GroupPools,
  members: readonly GroupMember[],
): Promise<PoolsByNic> {
  const failed = members.filter(({ kind, state }) => kind === "nic" && state === "failed");
  if (failed.length === 0) return new Map();
  const balancerIds = new Set([...join.map(({ id }) => id), ...leave, ...removeFrom].map(parentOf));
  const balancers = await Promise.all([...balancerIds].map((id) => client.get<LoadBalancer>(caller, id)));
  const places = balancers.flatMap((balancer) =>
    (balancer?.properties.backendAddressPools ?? []).flatMap(({ name, properties }) =>
      (properties.backendIPConfigurations ?? []).map(({ id }) => ({
        pool: resourceId(`${balancer?.id}/backendAddressPools/${name}`),
        nic: parentOf(resourceId(id)),
      })),
    ),
  );
  return new Map(
    failed.map(({ id, resource }) => [
      id,
      places.filter(({ nic }) => nic === resourceId(resource.id)).map(({ pool }) => pool),
    ]),
  );
}

/** Whether a failed NIC names one of these pools that does not list it, or the reverse. */
export function isMisplaced(
  member: GroupMember,
  pools: readonly ResourceId[],
  poolsByNic: PoolsByNic,
): boolean {
  const listed = poolsByNic.get(member.id);
  if (!listed) return false;
  const named = poolsOf(member.nics);
  return pools.some((pool) => named.includes(pool) !== listed.includes(pool));
}
