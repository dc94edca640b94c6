// Which members get new flows, and serve them. Microsoft's "Azure Load Balancer health probes": a probe comes from
// Azure's own address and must pass the security groups, only status 200 is healthy, and with all probes down no
// member gets a new flow.
import type { ReachQuery } from "../../observation.ts";
import type { Metric } from "../monitor/metrics.ts";
import { partKey, partsOf } from "../network/balancer-parts.ts";
import type { Balancer, Rule } from "../network/specs.ts";
import { canonical } from "../state/addresses.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf, named, nameOf } from "../state/ids.ts";
import type { Member } from "../state/members.ts";
import { addressOf, membersOf, reach, securityFiltersAt } from "./reach.ts";
import { PROBE_SOURCES } from "./security.ts";

export function healthy(cloud: Cloud, query: ReachQuery): string[] {
  return reach(cloud, query, (balancer, rule, member, source) => {
    const packet = {
      frontend: rule.enableFloatingIP ? canonical(query.ip) : undefined,
      source,
      port: rule.backendPort || query.port,
      protocol: query.protocol,
      isIpv6: member.family === "IPv6",
    };
    const delivers = cloud.kubeProxy?.delivers(member.machine ?? "", packet) ?? true;
    return delivers && isProbedUp(cloud, balancer, rule, member);
  });
}

/** A rule with no probe sends to every member. */
function isProbedUp(cloud: Cloud, balancer: Balancer, rule: Rule, member: Member): boolean {
  const probe = rule.probe && named(balancer.properties.probes, nameOf(rule.probe.id))?.properties;
  if (!probe) return true;
  const { port, requestPath: path } = probe;
  const filters = securityFiltersAt(cloud, member, {
    source: PROBE_SOURCES[member.family],
    port,
    protocol: "tcp",
  });
  if (!filters.every((admits) => admits(member.address))) return false;
  const isIpv6 = member.family === "IPv6";
  return !cloud.kubeProxy || cloud.kubeProxy.answer(member.machine ?? "", { port, path, isIpv6 }) === 200;
}

/** "Standard load balancer diagnostics": Health Probe Status, in percent. Every minute shows the present state. */
export function probeMetrics(cloud: Cloud, id: string): Record<string, Metric> {
  const balancer = cloud.balancers.get(keyOf(id))?.live;
  if (balancer?.sku.name !== "Standard") return {};
  const series: Metric["series"] = () =>
    balancer.properties.loadBalancingRules.flatMap(({ properties: rule }) => {
      const frontend = partsOf(balancer).frontends.get(partKey(rule.frontendIPConfiguration));
      return (frontend && rule.probe ? membersOf(cloud, id, balancer, rule) : []).map((member) => {
        const percent = isProbedUp(cloud, balancer, rule, member) ? 100 : 0;
        const dimensions = {
          FrontendIPAddress: (frontend && addressOf(cloud, frontend)) ?? "",
          FrontendPort: String(rule.frontendPort),
          BackendIPAddress: member.address,
        };
        return { dimensions, sample: () => percent };
      });
    });
  return {
    DipAvailability: { dimensions: ["FrontendIPAddress", "FrontendPort", "BackendIPAddress"], series },
  };
}
