// The rules in the nodes' security groups, which all Services share.

import type { NetworkConfig } from "../desired/network-config.ts";
import type { IngressRule, SecurityGroup } from "../observed/resources.ts";
import { ANYWHERE } from "../rules/cidr.ts";
import { TRAFFIC_PORT } from "../rules/health-check.ts";
import {
  CLIENT_RULE,
  directRuleDescription,
  HEALTH_RULE,
  MTU_RULE,
  sharedRuleDescription,
} from "../rules/names.ts";
import type { Subnet } from "../rules/subnets.ts";
import { clusterIdsIn, hasClusterTag } from "../rules/tags.ts";
import { freeRulesIn } from "./capacity.ts";
import { directRules } from "./direct-rules.ts";
import { admitsClientsToNodes, balancerIn, ownGroupsOf, type PlanInput, type ServiceInput } from "./input.ts";
import { fitRules, type RuleFit } from "./rule-fitting.ts";
import { checkPortsOf, isInheritedHealthRule, isNodeRuleOf, revocable } from "./rule-ownership.ts";
import {
  ALL_PROTOCOLS,
  admitsOthersThan,
  isMtuRule,
  mtuRule,
  narrowed,
  portRules,
  without,
} from "./rule-sets.ts";
import { type RuleShortage, ruleShortageIn } from "./shortage.ts";
import { rulesRemovedBy, type Write, when } from "./writes.ts";

interface NodeGroupsPlan {
  /** New rules go in before they are needed, and old ones come out once nothing needs them. */
  readonly open: readonly Write[];
  readonly close: readonly Write[];
  readonly shortages: readonly RuleShortage[];
}

export function planNodeGroups(input: PlanInput, network: NetworkConfig): NodeGroupsPlan {
  const { config, groups, backends, names } = input;
  if (config.disableSecurityGroupIngress) return { open: [], close: [], shortages: [] };
  const ownIds = ownGroupsOf(input).map(({ id }) => id);
  const isMine = (rule: IngressRule): boolean =>
    isNodeRuleOf(rule, names.balancer, ownIds) ||
    (isDirect(input, network) && rule.description === directRuleDescription(input.cluster.uid));
  const isUnwantedShared = ({ description, source }: IngressRule): boolean =>
    !input.settings.managesBackendRules &&
    description === sharedRuleDescription(input.cluster.uid) &&
    network.groups.includes(source);
  const admissions = (input.settings.managesBackendRules ? backends.groupIds : [])
    .flatMap((id) => groups.get(id) ?? [])
    .map((group) => admit(input, network, group, isMine));
  const open = admissions.flatMap(({ writes }) => writes);
  const wanted = nodeRules(input, network);
  const checkPorts = checkPortsOf(input.settings);
  const droppedCheckPorts = input.owned.targetGroups
    .map(({ check }) => check.port)
    .filter((port) => port !== TRAFFIC_PORT && !checkPorts.includes(port));
  const close = [...groups.values()].flatMap((group) => {
    const mine = group.rules.filter((rule) => isMine(rule) || isUnwantedShared(rule));
    if (mine.length === 0) return [];
    // No client rule is on a health check's own port, so `revocable` would not find these by itself.
    const inherited = group.rules.filter(
      (rule) => droppedCheckPorts.includes(rule.fromPort ?? 0) && isInheritedHealthRule(rule, group),
    );
    const unwanted = isAbandoned(group, input) ? mine : without(mine, wanted);
    const revoked = open
      .filter((write) => "group" in write && write.group === group.id)
      .flatMap(rulesRemovedBy);
    const rules = without(revocable(group, [...unwanted, ...inherited], input), revoked);
    return when(rules.length, { op: "revoke", group: group.id, rules });
  });
  return { open, close, shortages: admissions.flatMap(({ shortage }) => shortage ?? []) };
}

/** Replaces each client rule that admits an excluded source with as many of its listed parts as fit. */
export function planNodeNarrowing(input: ServiceInput): Write[] {
  const { groups, names, config, settings } = input;
  if (config.disableSecurityGroupIngress) return [];
  const { ranges } = settings;
  return [...groups.values()].flatMap((group) => {
    const { id } = group;
    const mine = group.rules.filter(({ description }) => description === CLIENT_RULE + names.balancer);
    if (!mine.some((rule) => admitsOthersThan(rule, ranges))) return [];
    const fitIn = (rules: readonly IngressRule[]): RuleFit => {
      const free = freeRulesIn(input, { id, rules });
      return fitRules({ groups: [{ id, rules, mine, free }], wanted: narrowed(mine, ranges) });
    };
    const { open, close, leftOut } = fitIn(group.rules);
    if (leftOut.length === 0) return [...open, ...close];
    // A range's MTU rule goes with it in any case. By going first, it leaves its room to a listed source.
    const goingNext = [...open, ...close].flatMap(rulesRemovedBy);
    const mtuRules = revocable(group, goingNext, input).filter(isMtuRule);
    const rest = fitIn(without(group.rules, mtuRules));
    return [
      ...when(mtuRules.length, { op: "revoke", group: id, rules: mtuRules, goingNext }),
      ...rest.open,
      ...rest.close,
    ];
  });
}

/** For a Service that stays as it is: a group that is new among the nodes gets the rules that the others have. */
export function planNewNodeGroups(input: PlanInput): Write[] {
  const { config, cluster, groups, backends, names, settings } = input;
  const balancer = balancerIn(input);
  if (!balancer || config.disableSecurityGroupIngress || !settings.managesBackendRules) return [];
  const isRelied = (rule: IngressRule): boolean =>
    isNodeRuleOf(rule, names.balancer, balancer.groupIds) ||
    (rule.description === sharedRuleDescription(cluster.uid) && balancer.groupIds.includes(rule.source));
  const isTooWide = (rule: IngressRule): boolean =>
    rule.description.startsWith(CLIENT_RULE) && admitsOthersThan(rule, settings.ranges);
  const relied = [...groups.values()].flatMap(({ rules }) =>
    rules.filter((rule) => isRelied(rule) && !isTooWide(rule)),
  );
  return backends.groupIds.flatMap((id) => {
    const rules = groups.get(id)?.rules ?? [];
    const group = { id, rules, mine: [], free: freeRulesIn(input, { id, rules }) };
    return fitRules({ groups: [group], wanted: relied }).open;
  });
}

function admit(
  input: PlanInput,
  network: NetworkConfig,
  group: SecurityGroup,
  isMine: (rule: IngressRule) => boolean,
): { writes: Write[]; shortage?: RuleShortage } {
  const admitsAGroup = group.rules.some(
    ({ protocol, source }) => protocol === ALL_PROTOCOLS && network.groups.includes(source),
  );
  if (admitsAGroup && !admitsClientsToNodes(input)) return { writes: [] };
  const { id } = group;
  const stale = staleRules(input, group);
  const rules = group.rules.filter((rule) => !stale.includes(rule));
  const wanted = nodeRules(input, network);
  if (stale.length === 0 && without(wanted, rules).length === 0) return { writes: [] };
  const mine = revocable(group, rules.filter(isMine), input).filter(isMine);
  const free = freeRulesIn(input, { id, rules }, wanted);
  const fit = fitRules({ groups: [{ id, rules, mine, free }], wanted });
  return {
    writes: [...when(stale.length, { op: "revoke", group: id, rules: stale }), ...fit.open],
    shortage: ruleShortageIn(fit, { wanted, mine, place: { kind: "nodes", id } }),
  };
}

/**
 * What an earlier holder of a node port left on it. Kept, it would let that Service's clients in, or stand in for
 * one of this Service's rules and later be taken away.
 */
export function staleRules(input: PlanInput, group: SecurityGroup): IngressRule[] {
  const { settings, names, owned, config } = input;
  if (!admitsClientsToNodes(input) || config.disableSecurityGroupIngress) return [];
  // In a group that clusters share, the port's holder may be the other cluster's, and alive.
  if (clusterIdsIn(group.tags).length > 1) return [];
  const isInUse = (port: number): boolean =>
    owned.targetGroups.some((one) => one.port === port && one.instanceIds.size > 0);
  const newPorts = settings.listeners.map(({ backendPort }) => backendPort).filter((port) => !isInUse(port));
  const isStale = ({ description, fromPort = 0 }: IngressRule): boolean =>
    newPorts.includes(fromPort) &&
    (description.startsWith(CLIENT_RULE) || description === directRuleDescription(input.cluster.uid)) &&
    description !== CLIENT_RULE + names.balancer;
  return revocable(group, group.rules.filter(isStale), input);
}

function nodeRules(input: PlanInput, network: NetworkConfig): IngressRule[] {
  if (!input.settings.managesBackendRules) return [];
  if (admitsClientsToNodes(input)) return clientRules(input, network);
  if (isDirect(input, network)) {
    const isAttached = ({ id }: Subnet): boolean =>
      network.subnetMappings.some(({ subnetId }) => subnetId === id);
    return directRules(input, input.service, input.settings, input.subnets.filter(isAttached));
  }
  const { names, cluster } = input;
  const description =
    network.ownGroup === undefined ? sharedRuleDescription(cluster.uid) : names.ruleDescription;
  return network.groups.slice(0, 1).map((source) => ({ protocol: ALL_PROTOCOLS, source, description }));
}

function isDirect({ placement }: PlanInput, { groups }: NetworkConfig): boolean {
  return placement === "own" && groups.length === 0;
}

function clientRules(
  { settings, names, subnets }: PlanInput,
  { subnetMappings }: NetworkConfig,
): IngressRule[] {
  const { listeners, ranges } = settings;
  const checkPorts = checkPortsOf(settings);
  const isAttached = (id: string): boolean => subnetMappings.some(({ subnetId }) => subnetId === id);
  const checkers = subnets.filter(({ id }) => isAttached(id)).map(({ cidr }) => cidr);
  const clientRulesCoverChecks =
    ranges.join() === ANYWHERE &&
    listeners.every(
      ({ backendProtocol, backendPort }, index) =>
        backendProtocol !== "UDP" && checkPorts[index] === backendPort,
    );
  return [
    ...listeners.flatMap(({ backendProtocol, backendPort }) =>
      portRules(backendProtocol, backendPort, ranges, CLIENT_RULE + names.balancer),
    ),
    ...(clientRulesCoverChecks ? [] : checkPorts).flatMap((port) =>
      portRules("TCP", port, checkers, HEALTH_RULE + names.balancer),
    ),
    ...ranges.map((range) => mtuRule(range, MTU_RULE)),
  ];
}

/** Whether no node has the group any more. False unless every node's instance has been read. */
function isAbandoned(group: SecurityGroup, { backends, clusterTag, placement }: PlanInput): boolean {
  const isCertain = backends.usableIds.length > 0 && backends.usableIds.length === backends.instanceIds.size;
  // The stock rule has no description, so in a group that is not the cluster's it may be a person's.
  const canTell = placement === "own" || hasClusterTag(group.tags, clusterTag);
  return isCertain && canTell && !backends.allGroupIds.includes(group.id);
}
