import type { Problem } from "../../../model/failure.ts";
import { unenforced } from "../../../model/restriction.ts";
import type { NetworkConfig } from "../desired/network-config.ts";
import type { IngressRule, SecurityGroup } from "../observed/resources.ts";
import { PRESERVE_CLIENT_IP } from "../rules/attributes.ts";
import { isPrivateRange } from "../rules/cidr.ts";
import { CLIENT_RULE } from "../rules/names.ts";
import { admitsClientsToNodes, ownGroupsOf, type PlanInput } from "./input.ts";
import { staleRules } from "./node-groups.ts";
import { isFrontendRule } from "./rule-ownership.ts";
import { admitsOthersThan, describeRule, isFromRange, isIpv6Rule, opens, without } from "./rule-sets.ts";

const REMOVE_THE_RULE = "Narrow or remove that rule, or remove the Service's source ranges.";

/** Why the source ranges would not hold, if they would not. Weir never revokes another's rule to make them. */
export function unenforceableRanges(input: PlanInput, network: NetworkConfig): Problem | undefined {
  if (input.settings.isOpenToAll) return undefined;
  const atBalancer = leakAtBalancer(input, network);
  if (network.groups.length > 0 && !atBalancer) return undefined;
  if (network.groups.length === 0 && input.placement === "own") {
    const remedy = "Create the Service again without aws-load-balancer-disable-nlb-sg.";
    return unenforced(
      input.service,
      rangesNotEnforceable("the load balancer was made without security groups, and never gets one", remedy),
    );
  }
  if (!admitsClientsToNodes(input)) return atBalancer;
  const atNodes = leakAtNodes(input);
  return atNodes && (atBalancer ?? atNodes);
}

/** Health checks come from the balancer's subnets, and the nodes cannot tell them from clients there. */
export function ownNetworkWarning(input: PlanInput, { groups }: NetworkConfig): Problem | undefined {
  const { internal, isOpenToAll } = input.settings;
  if (!internal || isOpenToAll || groups.length > 0) return undefined;
  return {
    code: "OpenToOwnNetwork",
    cause:
      "This internal load balancer has no security group, so as under the stock controller, sources in its " +
      "own network may get in whatever the source ranges say.",
    remedy: "To shut them out, create the Service again with the class weir/load-balancer.",
  };
}

function leakAtBalancer(input: PlanInput, network: NetworkConfig): Problem | undefined {
  const { listeners, ranges, dualStack } = input.settings;
  const own = network.ownGroup === undefined ? [] : ownGroupsOf(input).map(({ id }) => id);
  const further = input.placement === "own" ? own : [];
  return firstLeak(input, [...network.groups, ...further], (group) =>
    group.rules.find(
      (rule) =>
        !(own.includes(group.id) && isFrontendRule(rule, input)) &&
        (dualStack || !isIpv6Rule(rule)) &&
        admitsOthersThan(rule, ranges) &&
        listeners.some(({ protocol, port }) => opens(rule, protocol, port)),
    ),
  );
}

function leakAtNodes(input: PlanInput): Problem | undefined {
  const { settings, names, backends, owned, config } = input;
  const wanted = settings.listeners[0]?.targetAttributes[PRESERVE_CLIENT_IP];
  const values = wanted
    ? [wanted]
    : owned.targetGroups.map(({ attributes }) => attributes[PRESERVE_CLIENT_IP]);
  if (values.includes("false")) {
    return rangesNotEnforceable(
      `the load balancer has no security group, and with ${PRESERVE_CLIENT_IP}=false the nodes cannot see who connects`,
      `Set ${PRESERVE_CLIENT_IP}=true, or create the Service again with the class weir/load-balancer.`,
    );
  }
  const isKept = (rule: IngressRule): boolean =>
    config.disableSecurityGroupIngress || rule.description !== CLIENT_RULE + names.balancer;
  return firstLeak(input, backends.allGroupIds, (group) =>
    without(group.rules, backends.groupIds.includes(group.id) ? staleRules(input, group) : []).find(
      (rule) =>
        isKept(rule) &&
        isFromRange(rule) &&
        !isIpv6Rule(rule) &&
        admitsOthersThan(rule, settings.ranges) &&
        // No private address reaches a public balancer, and an internal one gets a warning instead.
        !isPrivateRange(rule.source) &&
        settings.listeners.some(({ backendProtocol, backendPort }) =>
          opens(rule, backendProtocol, backendPort),
        ),
    ),
  );
}

function firstLeak(
  { groups }: PlanInput,
  groupIds: readonly string[],
  leakIn: (group: SecurityGroup) => IngressRule | undefined,
): Problem | undefined {
  for (const group of groupIds.flatMap((id) => groups.get(id) ?? [])) {
    const rule = leakIn(group);
    if (rule)
      return rangesNotEnforceable(`security group ${group.id} admits ${describeRule(rule)}`, REMOVE_THE_RULE);
  }
  return undefined;
}

function rangesNotEnforceable(why: string, remedy: string): Problem {
  return {
    code: "SourceRangesNotEnforceable",
    cause: `The source ranges cannot be enforced: ${why}.`,
    remedy,
  };
}
