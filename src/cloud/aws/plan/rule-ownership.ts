// Who owns a security group rule. Rules carry no tags, so their descriptions and sources must tell.
import { placementOf } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { IngressRule, SecurityGroup } from "../observed/resources.ts";
import type { ClusterTag } from "../rules/config.ts";
import { TRAFFIC_PORT } from "../rules/health-check.ts";
import {
  CLIENT_RULE,
  directRuleDescription,
  HEALTH_RULE,
  MTU_RULE,
  sharedRuleDescription,
  stockBalancerName,
} from "../rules/names.ts";
import { type LoadBalancerSettings, readSettings } from "../rules/settings.ts";
import { hasClusterTag } from "../rules/tags.ts";
import { needsDirectRule } from "./direct-rules.ts";
import type { ClusterInput, ServiceInput } from "./input.ts";
import { ALL_PROTOCOLS, isFromAddresses, isFromRange, isIpv6Rule, keyOf, without } from "./rule-sets.ts";

/** In the balancer's own group. Stock rules have no description, and are all from IPv4 ranges. */
export function isFrontendRule(rule: IngressRule, { names, placement }: ServiceInput): boolean {
  const hasItsSource = placement === "own" ? isFromAddresses(rule) : isFromRange(rule) && !isIpv6Rule(rule);
  return rule.description === names.ruleDescription && hasItsSource;
}

/** In a node group, whatever the Service wants now. */
export function isNodeRuleOf(
  rule: IngressRule,
  balancerName: string,
  ownGroupIds: readonly string[],
): boolean {
  const { protocol, source, description } = rule;
  if (description === CLIENT_RULE + balancerName || description === HEALTH_RULE + balancerName) return true;
  const isPlain = description === "" || description === balancerName;
  return protocol === ALL_PROTOCOLS && isPlain && ownGroupIds.includes(source);
}

/** Other clusters in the VPC describe their rules in the same words, so the group must be known as this one's. */
export function isNodeGroupOf(group: SecurityGroup, balancerName: string, cluster?: ClusterTag): boolean {
  return (
    hasClusterTag(group.tags, cluster) || group.rules.some((rule) => isNodeRuleOf(rule, balancerName, []))
  );
}

/** A health check rule that names a deleted load balancer, and was kept because another one relied on it. */
export function isInheritedHealthRule({ description }: IngressRule, group: SecurityGroup): boolean {
  if (!description.startsWith(HEALTH_RULE)) return false;
  const clientRule = CLIENT_RULE + description.slice(HEALTH_RULE.length);
  return !group.rules.some((rule) => rule.description === clientRule);
}

export function checkPortsOf({ listeners }: LoadBalancerSettings): number[] {
  return listeners.map(({ check, backendPort }) => (check.port === TRAFFIC_PORT ? backendPort : check.port));
}

/** The ids of the user's groups that a balancer has in place of its own. A name that fits none, or several, stays. */
export function userGroupsOf(
  { kind, groupIds }: LoadBalancerSettings,
  { config: { elbSecurityGroup }, groups }: Pick<ClusterInput, "config" | "groups">,
): readonly string[] {
  if (groupIds.length === 0 && kind === "classic" && elbSecurityGroup) return [elbSecurityGroup];
  return groupIds.map((idOrName) => {
    if (groups.has(idOrName)) return idOrName;
    const [named, namesake] = [...groups.values()].filter(({ tags }) => tags.Name === idOrName);
    return named && !namesake ? named.id : idOrName;
  });
}

/**
 * Those of `candidates` that `group` still has and that nobody else needs. A range's MTU rule goes with its last
 * client rule, and so does a port's inherited health rule. This is asked again just before the write, as other
 * Services may have come or gone.
 */
export function revocable(
  group: SecurityGroup,
  candidates: readonly IngressRule[],
  input: Pick<ClusterInput, "config" | "cluster" | "groups" | "otherServices">,
): IngressRule[] {
  if (candidates.length === 0) return [];
  const descriptions = new Map(candidates.map((rule) => [keyOf(rule), rule.description]));
  const isNeeded = (rule: IngressRule): boolean =>
    input.otherServices.some((service) => needs(service, rule, input));
  const unused = group.rules.filter(
    (rule) => descriptions.get(keyOf(rule)) === rule.description && !isNeeded(rule),
  );
  const isClientRule = ({ description }: IngressRule): boolean => description.startsWith(CLIENT_RULE);
  const [going, staying] = [unused.filter(isClientRule), without(group.rules, unused).filter(isClientRule)];
  return group.rules.filter((rule) => {
    if (rule.description === MTU_RULE) {
      const onRange = ({ source }: IngressRule): boolean => source === rule.source;
      return (unused.includes(rule) || going.some(onRange)) && !staying.some(onRange);
    }
    const onPort = ({ fromPort }: IngressRule): boolean => fromPort === rule.fromPort;
    const losesLastUser = going.some(onPort) && !staying.some(onPort) && isInheritedHealthRule(rule, group);
    return unused.includes(rule) || (losesLastUser && !isNeeded(rule));
  });
}

function needs(
  service: Service,
  rule: IngressRule,
  input: Pick<ClusterInput, "config" | "cluster" | "groups">,
): boolean {
  const { config, cluster } = input;
  const { description, source, fromPort = 0 } = rule;
  const placement = placementOf(service);
  if (placement === undefined || service.deleting) return false;
  if (description.startsWith(CLIENT_RULE)) {
    const hasItsPort = service.ports.some(({ nodePort }) => nodePort === fromPort);
    return hasItsPort && description === CLIENT_RULE + stockBalancerName(service);
  }
  if (description === directRuleDescription(cluster.uid))
    return placement === "own" && needsDirectRule(input, service, rule);
  const isHealthRule = description.startsWith(HEALTH_RULE);
  if (!isHealthRule && description !== sharedRuleDescription(cluster.uid)) return false;
  const { settings } = readSettings(service, placement, config);
  if (!isHealthRule) return [...userGroupsOf(settings, input), ...settings.extraGroupIds].includes(source);
  return placement === "stock" && settings.kind === "network" && checkPortsOf(settings).includes(fromPort);
}
