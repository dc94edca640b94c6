// What a plan is made of. It is plain data, so a test can compare it and `--dry-run` can print it.

import type { Suspect } from "../../../reconcile/bisector.ts";
import type {
  BackendPool,
  LoadBalancer,
  PrivateEndpointConnection,
  PrivateLinkService,
  PublicIp,
  Resource,
  SecurityGroup,
  Subnet,
} from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { type ResourceId, resourceId, shortId } from "../rules/resource-id.ts";

/** The kinds of resource that Weir writes. Each has a row in apply/kinds.ts. */
export interface ResourceByKind {
  readonly publicIp: PublicIp;
  readonly loadBalancer: LoadBalancer;
  readonly backendPool: BackendPool;
  readonly securityGroup: SecurityGroup;
  readonly privateLinkService: PrivateLinkService;
  readonly privateEndpointConnection: PrivateEndpointConnection;
  readonly subnet: Subnet;
}

export type ResourceKind = keyof ResourceByKind;

/**
 * What a write does to traffic. The executor orders writes by it, but only to send fewer of them: every write in
 * a plan is safe in any order.
 */
export type WritePhase =
  /** Shuts sources out. */
  | "restrict"
  /** Creates or changes an address. */
  | "address"
  /** Changes frontends, rules and probes. */
  | "route"
  /** Changes a pool's members. */
  | "register"
  /** Lets sources in. */
  | "allow"
  /** Gives up an address. */
  | "release";

/** Who a change is for. If Azure refuses the change, its owner backs off and the others go on. */
export interface Owner extends Suspect {
  /** The key is a Service's name prefix, a node's address, one part of an outbound rule, or a resource's capped pools or tags. */
  readonly kind: "service" | "node" | "outbound" | "cappedPools" | "tags";
  /** Of the Service, the node, the outbound rule or the balancer. */
  readonly displayName: string;
}

export interface WriteOf<K extends ResourceKind> {
  readonly kind: K;
  readonly id: ResourceId;
  /** The id as it is spelled in the call. */
  readonly path: string;
  /** The resource that Azure locks during the write: itself, or its parent. */
  readonly lock: ResourceId;
  /** Of the locked resource. */
  readonly etag: string | undefined;
  readonly phase: WritePhase;
  /** Those whose changes are in `after`. Removing a member or a security rule has no owner, nor has a repair. */
  readonly owners: readonly Owner[];
  /** Undefined for a create. */
  readonly before: ResourceByKind[K] | undefined;
  /** The resource as it is to be. Undefined for a delete. */
  readonly after: ResourceByKind[K] | undefined;
  /** It removes more than half of a pool's members, so the nodes must be confirmed with the API server first. */
  readonly removesMost?: boolean;
  /** For a resource in the state Failed: its body without the changes that never took effect, if there are any. */
  readonly lastKnownGood?: Resource<unknown> | undefined;
}

export type Write = { [K in ResourceKind]: WriteOf<K> }[ResourceKind];

/** The fields of a write to a resource that is its own lock. */
export function targetOf({ id, etag }: Resource<unknown>): Pick<Write, "id" | "path" | "lock" | "etag"> {
  return { id: resourceId(id), path: id, lock: resourceId(id), etag };
}

/** The keys of the owners whose changes a plan leaves out. */
export interface ExcludedOwners {
  /** Owners in backoff. They keep what they have in the cloud, and gain nothing. */
  readonly held: ReadonlySet<string>;
  /** For bisection: owners left out of one write only. That write stays in the plan, even with no change left. */
  readonly byWrite: ReadonlyMap<ResourceId, ReadonlySet<string>>;
}

export const NO_EXCLUSIONS: ExcludedOwners = { held: new Set(), byWrite: new Map() };

/** Each part of a rule backs off by itself, so that an IP which Azure refuses does not keep the others off the rule. */
export function outboundOwner(
  rule: string,
  part: "rule" | "new IPs" | "spare IPs",
  names: readonly string[] = [],
): Owner {
  return { kind: "outbound", key: `outbound ${rule}: ${part}`, displayName: rule, names };
}

export function poolOwner(balancerPath: string): Owner {
  const displayName = shortId(balancerPath);
  return { kind: "cappedPools", key: `cappedPools ${displayName}`, displayName, names: [] };
}

/** Whether the owner is cluster-wide. It is then no Service or node, so no change to one ends or retries it. */
export function isClusterOwnerKey(key: string): boolean {
  return /^(outbound|cappedPools|tags) /.test(key);
}

export function serviceOwner({ namePrefix, fullName }: ManagedService, names: readonly string[] = []): Owner {
  return { kind: "service", key: namePrefix, displayName: fullName, names: [namePrefix, ...names] };
}
