// What Azure holds, as plain data.

import { memoised } from "../../../model/collections.ts";
import type { Failure, Problem } from "../../../model/failure.ts";
import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import type { ScaleSet } from "../client/compute-types.ts";
import type {
  BackendPool,
  LoadBalancer,
  OutboundAddress,
  PrivateLinkService,
  Provisioned,
  PublicIp,
  Resource,
  SecurityGroup,
  Subnet,
} from "../client/types.ts";
import type { PoolType } from "../rules/cloud-config.ts";
import type { ResourceId } from "../rules/resource-id.ts";
import { tagValue } from "../rules/tags.ts";

/** The resources that Weir writes, as last read. */
export interface NetworkState {
  readonly balancers: ReadonlyMap<ResourceId, LoadBalancer>;
  readonly securityGroups: ReadonlyMap<ResourceId, SecurityGroup>;
  readonly publicIps: ReadonlyMap<ResourceId, PublicIp>;
  /** Those of the resource groups that could hold one of this cluster's. */
  readonly privateLinkServices: ReadonlyMap<ResourceId, PrivateLinkService>;
  /** Those in which Services ask for NAT addresses. */
  readonly subnets: ReadonlyMap<ResourceId, Subnet>;
  /** What only some Services need, and could not be read: resources, or lists of them. */
  readonly unreadable: ReadonlyMap<ResourceId, Failure>;
  /** Resources with a write that got no answer and may still take effect. */
  readonly unanswered: ReadonlySet<ResourceId>;
}

/** Lists and resources that only some Services need. One that cannot be read fails no pass, and is `unreadable`. */
export interface OnDemandPaths {
  /** To be read with the balancers, each time. */
  readonly always: readonly string[];
  /** To be read once, and again at each resync. */
  readonly once: readonly string[];
}

/** What earlier passes saw of each Service, by name prefix. A new leader starts without it. */
export interface ServiceHistory {
  /** Addresses that a Service had while it was changing, and that security rules may still name. */
  readonly formerAddresses: ReadonlyMap<string, readonly string[]>;
  /** When each Service was removed. A resource that appears under its name later is a write that landed late. */
  readonly removedAtMs: ReadonlyMap<string, number>;
}

/** What outbound rules depend on, besides the balancer and the cluster's own public IPs. */
export interface OutboundDependencies {
  /** Public IP prefixes, and public IPs in other resource groups. */
  readonly otherAddresses: ReadonlyMap<ResourceId, OutboundAddress>;
  readonly scaleSets: readonly ScaleSet[];
  readonly subnet: Subnet | undefined;
}

export interface ObservedState extends NetworkState, ServiceHistory {
  /**
   * For each resource that a write of Weir's is still changing, what was in force before. What both versions show
   * is in force whatever becomes of the write, so a steady stream of writes holds up no Service that they leave alone.
   */
  readonly beforeWrites: ReadonlyMap<ResourceId, Resource<unknown>>;
  /** The region's availability zones, for new Standard addresses. */
  readonly zones: readonly string[];
  /** The nodes would have no egress unless a new pool of the stock public balancer is NIC-based. */
  readonly needsNicPool: boolean;
  /** Why no node could join a NIC-based pool of a balancer, where a Private Link service needs a new one. */
  readonly nicPoolObstacles: ReadonlyMap<ResourceId, Problem>;
  /** The address ranges of the nodes' subnet. Read only if some Service delivers to node ports. */
  readonly subnetPrefixes: readonly string[];
  /** By node name, and empty for a node in no set. Read only for several balancers; it lacks what could not be read. */
  readonly vmSets: ReadonlyMap<string, string>;
  /** The addresses in security rules that this leader has known as nodes', though those nodes may have left since. */
  readonly nodesInSecurityRules: ReadonlySet<string>;
  /** The pools that this leader has created. */
  readonly createdPools: ReadonlySet<ResourceId>;
  /** NIC-based pools that all of the cluster's machines have left. */
  readonly releasedPools: ReadonlySet<ResourceId>;
  /** NIC-based pools that machines may still be leaving, so that their members show nothing. */
  readonly unconfirmedPools: ReadonlySet<ResourceId>;
  /** Undefined if there is no outbound rule to manage, or if a read failed. The rules then stay as they are. */
  readonly outbound: OutboundDependencies | undefined;
}

interface HasProvisioningState {
  readonly properties: Provisioned;
}

export function hasFailed(resource: HasProvisioningState | undefined): boolean {
  return /^(Failed|Canceled)$/i.test(resource?.properties.provisioningState ?? "");
}

/** A resource that is changing reads as it was asked to be, not as it is in force. */
export function isChanging(resource: HasProvisioningState | undefined): boolean {
  const state = resource?.properties.provisioningState ?? "Succeeded";
  return state !== "Succeeded" && !hasFailed(resource);
}

/** The UID of the cluster that created a resource, if Weir created it. */
export function creatorOf(resource: Resource<unknown> | undefined): string | undefined {
  return tagValue(resource?.tags, [CLUSTER_UID_TAG]);
}

/** The version of a resource that was in force before Weir's running write to it, if there is such a write. */
export function versionBeforeWrite<T extends Resource<unknown>>(
  observed: ObservedState,
  id: ResourceId,
  shown: T | undefined,
): T | undefined {
  return isChanging(shown) && !observed.unanswered.has(id)
    ? (observed.beforeWrites.get(id) as T | undefined)
    : undefined;
}

/** Undefined for an empty pool that names no network, which can be of either type. */
export const shownPoolType = memoised(({ properties: pool }: BackendPool): PoolType | undefined => {
  const members = pool.loadBalancerBackendAddresses ?? [];
  const hasNics = members.some((member) => member.properties?.networkInterfaceIPConfiguration);
  if (hasNics || pool.backendIPConfigurations?.length) return "nic";
  return members.length > 0 || pool.virtualNetwork ? "ip" : undefined;
});
