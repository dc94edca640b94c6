// The one write of a balancer, which carries the changes of all Services and outbound rules.

import assert from "node:assert/strict";
import { unique } from "../../../model/collections.ts";
import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import type { BackendPool, LoadBalancer } from "../client/types.ts";
import type { DesiredState } from "../desired/state.ts";
import { poolAt } from "../observed/outbound-rule.ts";
import { creatorOf, hasFailed } from "../observed/state.ts";
import { lastSegment, type ResourceId, resourceId } from "../rules/resource-id.ts";
import {
  type BalancerPatch,
  keepingLastFrontend,
  whyLastFrontendStays,
  withPatchesApplied,
} from "./balancer-patch.ts";
import type { BalancerSet, BalancerView } from "./balancer-set.ts";
import { changesBalancer, type PoolMoves, withPoolMoves } from "./capped-pools.ts";
import { typeOfNewPool } from "./node-pools.ts";
import { type OutboundPatch, withOutboundRule } from "./outbound/patch.ts";
import { undoingUnprovenChanges } from "./unproven-changes.ts";
import {
  type ExcludedOwners,
  type Owner,
  poolOwner,
  serviceOwner,
  type Write,
  type WriteOf,
} from "./write.ts";

/** The changes that may be written to one balancer now. */
export interface BalancerChanges {
  readonly balancer: BalancerView;
  /** Undefined if this controller puts no Service on the balancer, and only manages outbound rules there. */
  readonly set: BalancerSet | undefined;
  readonly patches: readonly BalancerPatch[];
  readonly poolMoves?: PoolMoves;
  readonly outbound: readonly OutboundPatch[];
}

export function planBalancer(
  desired: DesiredState,
  changes: BalancerChanges,
  excluded: ExcludedOwners,
): WriteOf<"loadBalancer">[] {
  const { balancer, set } = changes;
  const { id, path, resource: before } = balancer;
  const leftOut = excluded.byWrite.get(id);
  const included = changes.patches.filter(({ service }) => !leftOut?.has(service.namePrefix));
  const patches = set ? keepingLastFrontend(set, balancer, included) : [];
  const outbound = changes.outbound.filter(({ owner }) => !leftOut?.has(owner.key));
  const mover = poolOwner(path);
  const mayMove = !leftOut?.has(mover.key) && !excluded.held.has(mover.key);
  const poolMoves =
    mayMove && changes.poolMoves && changesBalancer(changes.poolMoves) ? changes.poolMoves : undefined;
  const owners = [
    ...patches.map(ownerOf),
    ...outbound.map(({ owner }) => owner),
    ...(poolMoves ? [mover] : []),
  ];
  const needsRepair = set && hasFailed(before);
  if (owners.length === 0 && !leftOut && !needsRepair && !(set && isUnused(set, balancer, before))) return [];

  const current = before ?? emptyBalancer(desired, balancer);
  const withServices = set ? withPatches(set, balancer, current, patches) : current;
  const edited = outbound.reduce(
    withOutboundRule,
    poolMoves ? withPoolMoves(desired, withServices, poolMoves) : withServices,
  );
  const isDeleted = before && set && changes.outbound.length === 0 && isUnused(set, balancer, edited);
  return [
    {
      kind: "loadBalancer",
      id,
      path,
      lock: id,
      etag: before?.etag,
      phase: "route",
      owners,
      before,
      after: isDeleted ? undefined : edited,
      lastKnownGood: needsRepair ? lastKnownGood(set, balancer, current) : undefined,
    },
  ];
}

export function poolsCreatedBy(write: Write): ResourceId[] {
  if (write.kind !== "loadBalancer") return [];
  return (write.after?.properties.backendAddressPools ?? [])
    .filter(({ name }) => !poolAt(write.before, name))
    .map(({ name }) => resourceId(`${write.path}/backendAddressPools/${name}`));
}

/** This cluster created the balancer, nothing is on it, and no Service wants it. */
export function isUnused(
  { desired, services }: BalancerSet,
  { id }: BalancerView,
  resource: LoadBalancer | undefined,
): boolean {
  return (
    creatorOf(resource) === desired.cluster.uid &&
    hasNoChildren(resource) &&
    !services.some(({ intent, balancerId }) => intent === "ensure" && balancerId === id)
  );
}

export function hasNoChildren(resource: LoadBalancer | undefined): boolean {
  if (!resource) return false;
  return Object.values(resource.properties).every((value) => !Array.isArray(value) || value.length === 0);
}

function ownerOf({ service, frontends }: BalancerPatch): Owner {
  const addresses = frontends.flatMap(
    ({ properties }) => properties.publicIPAddress?.id ?? properties.privateIPAddress ?? [],
  );
  return serviceOwner(
    service,
    addresses.map((address) => address.toLowerCase()),
  );
}

function withPatches(
  set: BalancerSet,
  balancer: BalancerView,
  resource: LoadBalancer,
  patches: readonly BalancerPatch[],
): LoadBalancer {
  if (patches.length === 0) return resource;
  assert(!balancer.isForeign, "the plan changes another cluster's balancer");
  const properties = withPatchesApplied(balancer, patches);
  const newPools = unique(patches.flatMap(({ pools }) => pools))
    .filter((name) => !poolAt(resource, name))
    .map((name) => newPool(set, balancer, name));
  const isEmptied = properties.frontendIPConfigurations?.length === 0 && !whyLastFrontendStays(set, balancer);
  const backendAddressPools = isEmptied ? [] : [...(properties.backendAddressPools ?? []), ...newPools];
  return { ...resource, properties: { ...properties, backendAddressPools } };
}

function emptyBalancer({ config, cluster }: DesiredState, { path, sku }: BalancerView): LoadBalancer {
  return {
    id: path,
    name: lastSegment(path),
    location: config.location,
    extendedLocation: config.extendedLocation,
    sku: { name: sku },
    tags: { ...config.tags, [CLUSTER_UID_TAG]: cluster.uid },
    properties: {},
  };
}

function newPool({ desired, observed }: BalancerSet, balancer: BalancerView, name: string): BackendPool {
  const { config } = desired;
  // A second pool follows the first, so that a balancer has pools of one type. Several balancers need IP-based ones.
  const first = balancer.pools.find(({ isLocal }) => !isLocal);
  const isOneOfSeveral = balancer.backends && balancer.sku === "Standard";
  const type = isOneOfSeveral ? "ip" : (first?.type ?? typeOfNewPool(desired, observed, balancer));
  // While an IP-based pool is empty, only its network shows its type.
  return {
    name,
    properties: type === "ip" ? { virtualNetwork: { id: config.vnetId } } : {},
  };
}

function lastKnownGood(
  set: BalancerSet,
  balancer: BalancerView,
  failed: LoadBalancer,
): LoadBalancer | undefined {
  const patches = keepingLastFrontend(set, balancer, undoingUnprovenChanges(set, balancer));
  return patches.length === 0 ? undefined : withPatches(set, balancer, failed, patches);
}
