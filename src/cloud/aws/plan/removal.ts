import type { IngressRule, SecurityGroup, SecurityGroups, ServiceResources } from "../observed/resources.ts";
import { DELETION_PROTECTION } from "../rules/attributes.ts";
import { directRuleDescription, MTU_RULE, sharedRuleDescription } from "../rules/names.ts";
import { type ClusterInput, isOfThisCluster, ownGroupsOf, type ServiceInput } from "./input.ts";
import {
  checkPortsOf,
  isInheritedHealthRule,
  isNodeGroupOf,
  isNodeRuleOf,
  revocable,
  userGroupsOf,
} from "./rule-ownership.ts";
import { type Write, when } from "./writes.ts";

/** The resources and security group rules to delete. */
export interface RemovalSet extends ServiceResources {
  readonly groups: readonly SecurityGroup[];
  /** By the id of the group that holds them. */
  readonly rules: ReadonlyMap<string, readonly IngressRule[]>;
  /** The Service turns deletion protection off, which may be an edit made after its deletion was refused. */
  readonly liftsProtection?: boolean;
}

export function rulesWhere(
  groups: SecurityGroups,
  matches: (rule: IngressRule, group: SecurityGroup) => boolean,
): RemovalSet["rules"] {
  return new Map([...groups].map(([id, group]) => [id, group.rules.filter((rule) => matches(rule, group))]));
}

export function removalSetOf(input: ServiceInput, owned: ServiceResources): RemovalSet {
  const { names, settings, cluster, clusterTag, placement } = input;
  const balancers = owned.balancers.filter((balancer) => isOfThisCluster(balancer, input));
  const groups = ownGroupsOf(input);
  const groupIds = groups.map(({ id }) => id);
  const userGroups = [
    ...userGroupsOf(settings, input),
    ...balancers.flatMap((balancer) => balancer.groupIds),
  ];
  const checkPorts = [...checkPortsOf(settings), ...owned.targetGroups.map(({ check }) => check.port)];
  // Several Services may share these rules, so they are revoked with the last of them.
  const isShared = (rule: IngressRule, group: SecurityGroup): boolean => {
    const { description, source, fromPort = 0 } = rule;
    if (description === directRuleDescription(cluster.uid)) return true;
    if (description === sharedRuleDescription(cluster.uid)) return userGroups.includes(source);
    const isCommon =
      description === MTU_RULE || (checkPorts.includes(fromPort) && isInheritedHealthRule(rule, group));
    return placement === "stock" && isCommon && isNodeGroupOf(group, names.balancer, clusterTag);
  };
  const isAnothers = balancers.length < owned.balancers.length;
  return {
    balancers,
    targetGroups: owned.targetGroups,
    groups,
    liftsProtection: settings.attributes[DELETION_PROTECTION] === "false",
    rules: rulesWhere(
      input.groups,
      (rule, group) => !isAnothers && (isNodeRuleOf(rule, names.balancer, groupIds) || isShared(rule, group)),
    ),
  };
}

/** Rules go first: they have no tags, so after a crash they can be found only through the tagged resources. */
export function planRemoval(removal: RemovalSet, input: ClusterInput): Write[] {
  const deletions = removal.balancers.map(({ kind, name }): Write => ({ op: "deleteBalancer", kind, name }));
  const guarded = removal.balancers.filter(({ attributes }) => attributes[DELETION_PROTECTION] === "true");
  const attributes = { [DELETION_PROTECTION]: "false" };
  if (guarded.length > 0 && removal.liftsProtection)
    return guarded.map(({ kind, name }) => ({ op: "setAttributes", kind, name, attributes }));
  // AWS will refuse, and whoever set the protection wants the traffic to go on.
  if (guarded.length > 0) return deletions;
  const blocksDeletion = ({ source }: IngressRule): boolean => removal.groups.some(({ id }) => id === source);
  const mayRevoke = (rule: IngressRule): boolean =>
    !input.config.disableSecurityGroupIngress || blocksDeletion(rule);
  return [
    ...[...input.groups.values()].flatMap((group) => {
      const candidates = removal.rules.get(group.id)?.filter(mayRevoke) ?? [];
      const rules = revocable(group, candidates, input);
      return when(rules.length, { op: "revoke", group: group.id, rules });
    }),
    ...deletions,
    ...removal.targetGroups.map(({ name }): Write => ({ op: "deleteTargetGroup", targetGroup: name })),
    ...removal.groups.map(({ id }): Write => ({ op: "deleteGroup", group: id })),
  ];
}
