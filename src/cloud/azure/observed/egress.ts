// How the nodes reach the internet apart from load balancers. Each read is made only once its answer matters.

import { failureOf } from "../client/call-error.ts";
import { isFlexible, modelNics } from "../client/compute-types.ts";
import type { Caller } from "../client/send.ts";
import type { Resource } from "../client/types.ts";
import type { DesiredState } from "../desired/state.ts";
import { configurationsOf } from "../nodegroups/pools.ts";
import { poolName } from "../rules/names.ts";
import { sameId } from "../rules/resource-id.ts";
import type { DependencyCache } from "./dependency-cache.ts";
import { countNodesByScaleSet, PLAIN_VMS, poolAt } from "./outbound-rule.ts";
import { type NetworkState, shownPoolType } from "./state.ts";

type RouteTable = Resource<{
  readonly routes?: readonly {
    readonly properties?: { readonly addressPrefix?: string; readonly nextHopType?: string };
  }[];
}>;

/** Azure gives no default outbound access in a private subnet, nor to the machines of a Flexible scale set. */
export async function lacksDefaultAccess(
  cache: DependencyCache,
  caller: Caller,
  { outbound: { machines } }: DesiredState,
): Promise<boolean> {
  if ((await cache.subnet(caller))?.properties.defaultOutboundAccess === false) return true;
  return (
    countNodesByScaleSet(machines).has(PLAIN_VMS) &&
    (await cache.scaleSets(caller, machines)).some(isFlexible)
  );
}

/** A NAT gateway, a default route, or a public IP on every node. */
export async function hasOtherEgress(
  cache: DependencyCache,
  caller: Caller,
  { outbound: { machines } }: DesiredState,
): Promise<boolean> {
  const { natGateway, routeTable } = (await cache.subnet(caller))?.properties ?? {};
  if (natGateway) return true;
  const table = routeTable && (await cache.resource<RouteTable>(caller, routeTable.id));
  const hasDefaultRoute = table?.properties.routes?.some(
    ({ properties }) =>
      properties?.addressPrefix === "0.0.0.0/0" &&
      /^Virtual(Appliance|NetworkGateway)$/i.test(properties.nextHopType ?? ""),
  );
  if (hasDefaultRoute) return true;
  const nodes = countNodesByScaleSet(machines);
  if (nodes.size === 0 || nodes.has(PLAIN_VMS)) return false;
  const withPublicIps = (await cache.scaleSets(caller, machines)).filter((scaleSet) =>
    configurationsOf(modelNics(scaleSet)).some(({ properties }) => properties?.publicIPAddressConfiguration),
  );
  return [...nodes.keys()].every((scaleSetId) => withPublicIps.some(({ id }) => sameId(id, scaleSetId)));
}

/** Whether the stock public balancer's pool is yet to get its type, and must be NIC-based to give the nodes egress. */
export async function needsNicPool(
  cache: DependencyCache,
  caller: Caller,
  desired: DesiredState,
  { balancers }: NetworkState,
): Promise<boolean> {
  const { config, cluster, services, outbound } = desired;
  const balancer = balancers.get(outbound.balancer.id);
  const pool = poolAt(balancer, poolName(cluster.name, "stock", "IPv4"));
  const isChosen = config.poolType !== undefined || config.sku === "Basic" || (pool && shownPoolType(pool));
  const isWanted = services.some(
    ({ intent, balancerId }) => intent === "ensure" && balancerId === outbound.balancer.id,
  );
  const hasRule = outbound.rules.length > 0 || balancer?.properties.outboundRules?.length;
  if (isChosen || !isWanted || hasRule || config.disableOutboundSnat) return false;
  try {
    return (
      (await lacksDefaultAccess(cache, caller, desired)) && !(await hasOtherEgress(cache, caller, desired))
    );
  } catch (error) {
    // A pool keeps its type, so the choice waits for a read that may yet succeed.
    if (failureOf(error).class === "permanent") return false;
    throw error;
  }
}
