// How much is in use of each Azure limit that a Service draws on.
import { ifKnown, isUnknown } from "../../../check/known.ts";
import type { LoadBalancer, SecurityGroup } from "../../../cloud/azure/client/types.ts";
import { countBackends, poolUsesOf, sizeOfPool } from "../../../cloud/azure/plan/backend-counts.ts";
import { ruleSpecOf } from "../../../cloud/azure/plan/security/rule-spec.ts";
import { sameId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import { AZURE_SIZE_LIMITS, type AzureSizeLimitName } from "../../../cloud/azure/rules/size-limits.ts";
import { groupBy } from "../../../model/collections.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import { BALANCERS, type QuotaUsage } from "../../azure/types.ts";
import type { LimitUsages } from "../inspection.ts";
import type { FoundFrontend } from "./frontend.ts";
import { occupantsOf } from "./members.ts";
import { type AzureNetwork, groupOf, subscriptionOf } from "./network.ts";
import { securityGroupsOf } from "./security.ts";

export async function limitsOf(
  network: AzureNetwork,
  { balancer, frontend }: FoundFrontend,
): Promise<LimitUsages> {
  const {
    backendAddressPools: pools = [],
    frontendIPConfigurations = [],
    loadBalancingRules = [],
    inboundNatRules = [],
  } = balancer.properties;
  const sku = sameId(balancer.sku?.name ?? "Basic", "Basic") ? "Basic" : "Standard";
  const resource = `load balancer ${shortId(balancer.id)}`;
  const sizes = new Map(pools.map((pool) => [pool.name.toLowerCase(), sizeOfPool(pool)]));
  const backends = countBackends(poolUsesOf(balancer), ({ pool }) => sizes.get(pool) ?? 0);
  const usages = [
    usage(`frontendsPer${sku}LoadBalancer`, resource, frontendIPConfigurations.length),
    usage(`rulesPer${sku}LoadBalancer`, resource, loadBalancingRules.length + inboundNatRules.length),
    usage(`membersPer${sku}Pool`, resource, Math.max(0, ...sizes.values())),
    usage("backendsPerLoadBalancer", resource, backends.total),
    usage(
      "backendsPerFrontend",
      `frontend ${frontend.name}`,
      backends.byFrontend.get(frontend.name.toLowerCase()) ?? 0,
    ),
    ...(await network.once(`${groupOf(balancer.id)} usage`, () => nodeUsage(network, groupOf(balancer.id)))),
  ];
  if (frontend.properties.subnet) return { usages };
  const quotas = await network.list<QuotaUsage>(
    `${subscriptionOf(balancer.id)}/providers/Microsoft.Network/locations/${balancer.location}/usages`,
  );
  for (const { name, currentValue = 0, limit } of ifKnown(quotas) ?? []) {
    if (!limit || !/^(IPv4)?(StandardSku)?PublicIPAddresses$/i.test(name?.value ?? "")) continue;
    const counted = usage("publicIpsPerRegion", `region ${balancer.location}`, currentValue);
    usages.push({ ...counted, limit: { ...counted.limit, max: limit } });
  }
  return { usages, unread: isUnknown(quotas) ? quotas : undefined };
}

/** The limits on what all Services have in common: the nodes' interfaces and security groups. */
async function nodeUsage(network: AzureNetwork, group: string): Promise<LimitUsage[]> {
  const nodes = await network.nodes();
  if (isUnknown(nodes)) return [];
  const rulesByNode = new Map<unknown, number>();
  for (const balancer of (await network.listIn<LoadBalancer>([group], BALANCERS)).items) {
    const usesByPool = groupBy(poolUsesOf(balancer), ({ pool }) => pool);
    for (const pool of balancer.properties.backendAddressPools ?? []) {
      const rules = usesByPool.get(pool.name.toLowerCase())?.length ?? 0;
      for (const node of occupantsOf(nodes, [pool])) {
        if (typeof node !== "string") rulesByNode.set(node, (rulesByNode.get(node) ?? 0) + rules);
      }
    }
  }
  const attachedGroups = await Promise.all(
    nodes.all.flatMap(({ nic }) => (isUnknown(nic) ? [] : securityGroupsOf(network, nic))),
  );
  const groups = new Set(
    attachedGroups.flatMap((each) => ifKnown(each) ?? []).flatMap(({ group }) => ifKnown(group) ?? []),
  );
  return [
    usage("rulesPerNic", "the node with the most", Math.max(0, ...rulesByNode.values())),
    ...[...groups].flatMap(securityGroupUsage),
  ];
}

function securityGroupUsage({ id, properties: { securityRules = [] } }: SecurityGroup): LimitUsage[] {
  const resource = `network security group ${shortId(id)}`;
  const specs = securityRules.map(ruleSpecOf);
  return [
    usage("rulesPerSecurityGroup", resource, specs.length),
    usage("sourcesPerSecurityGroup", resource, specs.flatMap(({ sources }) => sources).length),
    usage("destinationsPerSecurityGroup", resource, specs.flatMap(({ destinations }) => destinations).length),
  ];
}

function usage(name: AzureSizeLimitName, resource: string, used: number): LimitUsage {
  return { name, limit: AZURE_SIZE_LIMITS[name], resource, used };
}
