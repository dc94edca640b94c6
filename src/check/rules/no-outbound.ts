import { listed, sentences } from "../../runtime/words.ts";
import { type Finding, findingOn } from "../finding.ts";
import { isUnknown } from "../known.ts";
import type { Backend, BackendPool, LoadBalancer } from "../model.ts";
import { natGatewayIn, outboundRuleIn } from "./remedies.ts";
import { hasPublicIp, type PoolMember, type Topology } from "./topology.ts";

type OutboundAccess = "some" | "none" | "not-shown";

/** Joining a Standard balancer ends Azure's default outbound access. That may be meant, so this is no error. */
export function checkOutboundAccess(topology: Topology): Finding[] {
  const { inventory } = topology;
  const ownersOf = inventory.referrers("virtual-machine", "backend", ({ interfaces }) => interfaces);
  const poolsWithOutbound = new Set(
    inventory.all("backend-pool").filter((pool) => providesOutbound(pool, topology)),
  );
  const byPool = (key: unknown): boolean =>
    topology.poolsJoinedBy(key).some((pool) => poolsWithOutbound.has(pool));

  function ofBackend(backend: Backend): OutboundAccess {
    const egress = topology.subnetEgress(backend);
    if (hasPublicIp(backend) || byPool(backend) || egress?.length) return "some";
    const allPoolsShown = backend.pools.every((ref) => inventory.find("backend-pool", ref, backend));
    return egress && allPoolsShown ? "none" : "not-shown";
  }

  function ofMember({ key, backend }: PoolMember): OutboundAccess {
    if (!backend) return byPool(key) ? "some" : "not-shown";
    const siblings = ownersOf(backend).flatMap((owner) =>
      owner.interfaces.map((ref) => inventory.find("backend", ref, owner)),
    );
    const ways = [backend, ...siblings].map((one) => (one ? ofBackend(one) : "not-shown"));
    return ways.includes("some") ? "some" : ways.includes("not-shown") ? "not-shown" : "none";
  }

  return inventory.all("load-balancer").flatMap((balancer) => {
    if (balancer.sku.value !== "standard") return [];
    const members = topology.poolsOf(balancer).flatMap((pool) => topology.membersOf(pool));
    const named = (way: OutboundAccess): string[] => [
      ...new Set(members.filter((member) => ofMember(member) === way).map(({ name }) => name)),
    ];
    return findingsFor(balancer, named("none"), named("not-shown"));
  });
}

function providesOutbound(pool: BackendPool, topology: Topology): boolean {
  const balancer = topology.balancerOf(pool);
  if (!balancer) return true;
  // A rule whose pool is unknown may be for this one.
  const hasRule =
    topology.outboundRulesFrom(pool).length > 0 ||
    topology.outboundRulesOf(balancer).some((rule) => isUnknown(rule.pool));
  const snatRules = [
    ...topology.inboundRulesTo(pool),
    ...topology.inboundRulesOf(balancer).filter(({ pools }) => pools.some(isUnknown)),
  ].filter(({ providesSnat }) => providesSnat);
  const isPublic = balancer.frontends.some(({ publicIp: address }) => address);
  return (
    hasRule ||
    snatRules.some((rule) => {
      const frontend = topology.frontendOf(rule, rule.frontend);
      return frontend ? frontend.publicIp !== undefined : isPublic;
    })
  );
}

function findingsFor(
  balancer: LoadBalancer,
  cutOff: readonly string[],
  unsure: readonly string[],
): Finding[] {
  const { dialect, frontends } = balancer;
  const isInternal = !frontends.some(({ publicIp: address }) => address);
  const lead = `This ${isInternal ? "internal " : ""}Standard balancer gives its members no outbound internet access`;
  const addOutbound = `Add ${natGatewayIn(dialect)}, or ${outboundRuleIn(dialect)} on a public balancer.`;
  if (cutOff.length > 0) {
    const message = `${lead}, and there is no outbound rule, NAT gateway, route table or public IP for ${listed(cutOff)}.`;
    const remedy = sentences(addOutbound, "If they are meant to be cut off, pass --ignore no-outbound.");
    return [findingOn(balancer, { rule: "no-outbound", severity: "warning", message, remedy })];
  }
  if (unsure.length === 0) return [];
  const message = `${lead}, and these files do not show whether there is another for ${listed(unsure)}.`;
  const remedy = `Check it together with their subnets and other balancers (az network vnet list, az network lb list, az vmss list, az network nic list). If they have none: ${addOutbound}`;
  return [findingOn(balancer, { rule: "no-outbound", severity: "unknown", message, remedy })];
}
