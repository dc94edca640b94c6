import { sentences } from "../../runtime/words.ts";
import { type Finding, findingOn } from "../finding.ts";
import type { Backend, BackendPool, Dialect, ResourceSet } from "../model.ts";
import type { Topology } from "./topology.ts";

const POOL_SETTING: Partial<Record<Dialect, string>> = {
  terraform: "load_balancer_backend_address_pool_ids in its ip_configuration",
  template: "loadBalancerBackendAddressPools in its ipConfigurations",
  az: "loadBalancerBackendAddressPools in its model (az vmss update --add)",
};

const RISK =
  "New instances are born outside the pool, and joining them one by one is what has failed with " +
  "DifferentSkuLoadBalancersAndPublicIPAddressNotAllowed.";

/** A scale set that is made outside its balancer has to be joined to it instance by instance. */
export function checkScaleSets(topology: Topology): Finding[] {
  const { inventory } = topology;
  const emptyPools = new Map<ResourceSet | undefined, BackendPool>();
  for (const pool of inventory.all("backend-pool")) {
    const isStandard = topology.balancerOf(pool)?.sku.value === "standard";
    if (isStandard && !pool.live && topology.membersOf(pool).length === 0)
      emptyPools.set(inventory.resourceSetOf(pool), pool);
  }
  return inventory.all("backend").flatMap((backend) => {
    if (!backend.isScaleSet) return [];
    const inModel = new Set(backend.pools.map((ref) => inventory.find("backend-pool", ref, backend)));
    const joinedSingly = topology.poolsJoinedBy(backend).find((pool) => !inModel.has(pool));
    if (joinedSingly)
      return [
        outsideBalancer(backend, `Its instances are in the pool ${joinedSingly.name}, but its model is not.`),
      ];
    const empty = backend.pools.length === 0 ? emptyPools.get(inventory.resourceSetOf(backend)) : undefined;
    return empty
      ? [outsideBalancer(backend, `It joins no pool, and beside it the pool ${empty.name} has no members.`)]
      : [];
  });
}

function outsideBalancer(backend: Backend, cause: string): Finding {
  const hasDefaultIps =
    backend.instanceIps !== undefined && backend.instanceIps.sku === undefined && backend.pools.length === 0;
  return findingOn(backend, {
    rule: "scale-set-outside-balancer",
    severity: "warning",
    message: sentences(
      cause,
      RISK,
      hasDefaultIps &&
        "Made with no balancer, its instances' public IPs may be Basic, which a Standard balancer refuses.",
    ),
    remedy: `If it belongs in that pool, name the pool in ${POOL_SETTING[backend.dialect]}.`,
  });
}
