// The rules that admit a load balancer with no security group, under Weir's class, to its targets. They name ranges
// and ports. Pods of several Services can listen on the same port, so these rules belong to all that need them.
import type { Service } from "../../../model/service.ts";
import type { IngressRule } from "../observed/resources.ts";
import { PRESERVE_CLIENT_IP } from "../rules/attributes.ts";
import { ANYWHERE, ANYWHERE_IPV6, isIpv6Range } from "../rules/cidr.ts";
import { TRAFFIC_PORT } from "../rules/health-check.ts";
import { directRuleDescription, namesOf } from "../rules/names.ts";
import { type LoadBalancerSettings, readSettings } from "../rules/settings.ts";
import type { Subnet } from "../rules/subnets.ts";
import type { ClusterInput } from "./input.ts";
import { covers, keyOf, portRules, without } from "./rule-sets.ts";

type DirectRuleInput = Pick<ClusterInput, "config" | "cluster" | "groups">;

/** Health checks, and traffic that has lost its client's address, come from the load balancer's subnets. */
export function directRules(
  { cluster }: DirectRuleInput,
  { ports }: Service,
  { listeners, targetType, targetFamily, internal }: LoadBalancerSettings,
  subnets: readonly Pick<Subnet, "cidr" | "ipv6Cidr" | "vpcCidrs">[],
): IngressRule[] {
  const description = directRuleDescription(cluster.uid);
  const isIpv6 = targetFamily === "IPv6";
  const own = subnets.flatMap(({ cidr, ipv6Cidr }) => (isIpv6 ? ipv6Cidr : cidr) ?? []);
  const vpc = subnets.flatMap(({ vpcCidrs = [] }) => vpcCidrs.filter((cidr) => isIpv6Range(cidr) === isIpv6));
  // These rules also admit those who go straight to a node's public address, so an internal Service opens only the VPC.
  const clients = internal ? [...vpc, ...own] : [isIpv6 ? ANYWHERE_IPV6 : ANYWHERE];
  const rules = listeners.flatMap(({ port, backendPort, backendProtocol, check, targetAttributes }) => {
    const onTarget = targetType === "ip" ? ports.find((one) => one.port === port)?.targetPort : backendPort;
    if (typeof onTarget !== "number") return [];
    const keepsClientIp = targetAttributes[PRESERVE_CLIENT_IP] === "true";
    return [
      ...portRules(backendProtocol, onTarget, keepsClientIp ? clients : own, description),
      ...portRules("TCP", check.port === TRAFFIC_PORT ? onTarget : check.port, own, description),
    ];
  });
  const distinct = without(rules, []);
  return distinct.filter((rule) => !distinct.some((other) => other !== rule && covers(other, rule)));
}

/** Its subnets are not known here, so a rule from any subnet or VPC counts. */
export function needsDirectRule(input: DirectRuleInput, service: Service, rule: IngressRule): boolean {
  const { settings } = readSettings(service, "own", input.config);
  const subnets = rule.source.endsWith("/0") ? [] : [{ cidr: rule.source, ipv6Cidr: rule.source }];
  const isWanted = directRules(input, service, settings, subnets).some(
    (wanted) => keyOf(wanted) === keyOf(rule),
  );
  if (!isWanted || !settings.managesBackendRules || settings.groupIds.length > 0) return false;
  // The annotation decides only at creation. After that, the sign is that the Service has no group.
  const { name } = namesOf(service, "own", input.cluster.name).groups.network;
  const hasGroup = [...input.groups.values()].some((group) => group.name === name);
  return !hasGroup && (settings.withoutGroups || service.ingress.length > 0);
}
