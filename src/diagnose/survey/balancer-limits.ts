// The two size limits that a load balancer in use meets first: the rules that reach one node, which grow with the
// Services, and the backends behind one frontend, which also grow with the nodes.
import type { Capacity } from "../../check/finding.ts";
import type { LoadBalancer, Reference } from "../../cloud/azure/client/types.ts";
import { sameId } from "../../cloud/azure/rules/resource-id.ts";
import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import { grouped } from "../../snat/describe.ts";
import type { FindingText, SurveyedLimit } from "./report.ts";

type NodeCounts = Pick<Capacity, "nodesNow" | "nodesAtLargest">;

interface RuleTargets {
  readonly frontends: readonly Reference[];
  readonly pools: readonly Reference[];
}

const { rulesPerNic, backendsPerFrontend } = AZURE_SIZE_LIMITS;
const RULES_WARNING_SHARE = 0.8;

/** Empty if no rule uses a pool. */
export function balancerLimits(balancers: readonly LoadBalancer[], size: NodeCounts): SurveyedLimit[] {
  const rules = rulesOnOneNode(balancers);
  if (rules === 0) return [];
  const { nodesNow, nodesAtLargest } = size;
  const backends = Math.max(...balancers.map(backendsOfFullestFrontend));
  const atLargest = nodesNow && nodesAtLargest ? Math.round((backends * nodesAtLargest) / nodesNow) : null;
  const isReached = atLargest !== null && atLargest > backendsPerFrontend.max;
  return [
    {
      kind: "rules",
      name: "load balancer rules of a node",
      unit: "rules",
      used: rules,
      atLargest: rules,
      limit: rulesPerNic.max,
      reachedAtNodes: rules >= rulesPerNic.max ? (nodesNow ?? 0) : null,
    },
    {
      kind: "backends",
      name: "backends of a frontend",
      unit: "backends",
      used: backends,
      atLargest,
      limit: backendsPerFrontend.max,
      reachedAtNodes: isReached
        ? Math.floor((backendsPerFrontend.max * (nodesNow ?? 0)) / backends) + 1
        : null,
    },
  ];
}

/** Rules grow with Services and not with nodes, so no largest size shows them coming. */
export function ruleCountFindings({ kind, used, limit }: SurveyedLimit): FindingText[] {
  if (kind !== "rules" || used === null || limit === null || used < limit * RULES_WARNING_SHARE) return [];
  return [
    {
      rule: "too-many-rules",
      severity: used < limit ? "warning" : "error",
      message: `${grouped(used)} of the ${grouped(limit)} rules that Azure allows on a node are in use. Each port of a Service takes one.`,
      remedy:
        "Put Services behind an ingress controller, or spread them over several Standard load balancers.",
    },
  ];
}

/** A node is in one public and one internal balancer, which cloud-provider-azure names `X` and `X-internal`. */
function rulesOnOneNode(balancers: readonly LoadBalancer[]): number {
  const byPair = new Map<string, number>();
  for (const balancer of balancers) {
    const pair = balancer.name.toLowerCase().replace(/-internal$/, "");
    byPair.set(pair, (byPair.get(pair) ?? 0) + rulesOf(balancer).length);
  }
  return Math.max(0, ...byPair.values());
}

/** A member counts once for each rule that leads from the frontend to its pool. */
function backendsOfFullestFrontend(balancer: LoadBalancer): number {
  const membersOf = ({ id }: Reference): number => {
    const pool = balancer.properties.backendAddressPools?.find((each) => sameId(each.id, id))?.properties;
    return Math.max(
      pool?.backendIPConfigurations?.length ?? 0,
      pool?.loadBalancerBackendAddresses?.length ?? 0,
    );
  };
  const byFrontend = new Map<string, number>();
  for (const { frontends, pools } of rulesOf(balancer)) {
    const members = pools.reduce((sum, pool) => sum + membersOf(pool), 0);
    for (const id of frontends.map((frontend) => frontend.id.toLowerCase()))
      byFrontend.set(id, (byFrontend.get(id) ?? 0) + members);
  }
  return Math.max(0, ...byFrontend.values());
}

/** A NAT rule for a single machine names no pool, and is left out. */
function rulesOf({ properties }: LoadBalancer): RuleTargets[] {
  const { loadBalancingRules = [], inboundNatRules = [], outboundRules = [] } = properties;
  const listOf = (reference: Reference | undefined): Reference[] => (reference ? [reference] : []);
  return [
    ...loadBalancingRules.map(({ properties: rule }) => ({
      frontends: listOf(rule.frontendIPConfiguration),
      pools: rule.backendAddressPools?.length ? rule.backendAddressPools : listOf(rule.backendAddressPool),
    })),
    ...inboundNatRules.map(({ properties: rule }) => ({
      frontends: listOf(rule.frontendIPConfiguration),
      pools: listOf(rule.backendAddressPool),
    })),
    ...outboundRules.map(({ properties: rule }) => ({
      frontends: rule.frontendIPConfigurations ?? [],
      pools: listOf(rule.backendAddressPool),
    })),
  ].filter(({ pools }) => pools.length > 0);
}
