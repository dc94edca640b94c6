import type { IpPermission } from "@aws-sdk/client-ec2";
import { isNearlyReached } from "../../../controller/headroom.ts";
import { CLUSTER_UID_TAG } from "../../../model/placement.ts";
import { AwsCallError, hasCode, ignoreNotFound } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { allPages, toPairs } from "../client/wire.ts";
import { protocolNamed } from "../observed/read-ec2.ts";
import type { IngressRule } from "../observed/resources.ts";
import { revocable } from "../plan/rule-ownership.ts";
import {
  ALL_PROTOCOLS,
  countRules,
  describeRule,
  isFromRange,
  isIpv6Rule,
  keyOf,
  without,
} from "../plan/rule-sets.ts";
import type { Write } from "../plan/writes.ts";
import { isPrefixList } from "../rules/cidr.ts";
import { ceilingOf } from "../rules/size-limits.ts";
import { groupIdOf, type WriteContext, type WriteKinds } from "./context.ts";
import { describeEntries } from "./describe.ts";

export const SECURITY_GROUP_WRITES = {
  createGroup: {
    action: "create",
    changes: ({ tags }) => describeEntries("+ tag", tags),
    async apply({ group: name, description, tags }, { call, cache, onCreated }) {
      const { GroupId: id = "" } = await call("ec2", "CreateSecurityGroup", {
        GroupName: name,
        Description: description,
        VpcId: cache.instances.vpcId,
        TagSpecifications: [{ ResourceType: "security-group", Tags: toPairs(tags) }],
      });
      cache.groups.record(id, (listed) => listed ?? { id, name, tags, rules: [] });
      onCreated(id);
    },
  },

  tagGroup: {
    action: "update",
    changes: ({ tags }) => describeEntries("+ tag", tags),
    async apply({ group: id, tags }, { call, cache }) {
      await call("ec2", "CreateTags", { Resources: [id], Tags: toPairs(tags) });
      cache.groups.record(id, (group) => group && { ...group, tags: { ...group.tags, ...tags } });
    },
  },

  // Other Services write to the nodes' groups too, so these three check the group again once they hold its lock.
  authorize: {
    action: "update",
    changes: ({ rules }) => rules.map((rule) => `+ ${describeRule(rule)}`),
    apply(write, context) {
      const { groups } = context.cache;
      const id = groupIdOf(context, write.group);
      return groups.exclusively(id, async () => {
        const wanted = write.rules.map((rule) => ({ ...rule, source: groupIdOf(context, rule.source) }));
        const rules = without(wanted, groups.current().get(id)?.rules ?? []);
        if (rules.length === 0) return;
        await confirmRoom(id, rules, context);
        await authorizeWhatFits(id, rules, context);
      });
    },
  },

  revoke: {
    action: "update",
    changes: ({ rules }) => rules.map((rule) => `- ${describeRule(rule)}`),
    apply({ group: id, rules, goingNext = [] }, context) {
      return context.cache.groups.exclusively(id, () =>
        revoke(id, without(revocableNow(id, [...rules, ...goingNext], context), goingNext), context),
      );
    },
  },

  modifyRules: {
    action: "update",
    changes: ({ changes }) => changes.map(({ from, to }) => `~ ${describeRule(from)} to ${describeRule(to)}`),
    apply({ group: id, changes: planned }, context) {
      const { groups } = context.cache;
      return groups.exclusively(id, async () => {
        const going = revocableNow(id, rulesOf(planned, "from"), context);
        const coming = without(rulesOf(planned, "to"), groups.current().get(id)?.rules ?? []);
        const changes = planned.filter(
          ({ from, to }) => coming.includes(to) && going.some((rule) => keyOf(rule) === keyOf(from)),
        );
        // An MTU rule goes with its range's last client rule, and afterwards nothing would lead to it.
        await revoke(id, without(going, rulesOf(changes, "from")), context);
        if (changes.length === 0) return;
        await modify(id, changes, context).catch(async (error) => {
          if (!hasCode(error, "UnauthorizedOperation")) throw error;
          // The first release's IAM policy does not allow it, and excluded sources must be shut out all the same.
          await revoke(id, rulesOf(changes, "from"), context);
          await authorizeWhatFits(id, rulesOf(changes, "to"), context);
        });
      });
    },
  },

  deleteGroup: {
    action: "delete",
    changes: () => [],
    async apply({ group: id }, { call, cache }) {
      await call("ec2", "DeleteSecurityGroup", { GroupId: id }).catch(ignoreNotFound);
      cache.groups.record(id, () => undefined);
    },
  },
} satisfies Partial<WriteKinds>;

type RuleChanges = Write<"modifyRules">["changes"];

function rulesOf(changes: RuleChanges, side: "from" | "to"): IngressRule[] {
  return changes.map((change) => change[side]);
}

function revocableNow(
  id: string,
  planned: readonly IngressRule[],
  { cache, clusterInput }: WriteContext,
): IngressRule[] {
  const found = cache.groups.current().get(id);
  return found ? revocable(found, planned, clusterInput()) : [];
}

async function revoke(
  id: string,
  rules: readonly IngressRule[],
  { call, cache }: WriteContext,
): Promise<void> {
  if (rules.length === 0) return;
  const IpPermissions = rules.map(permissionOf);
  await cache.groups.recordAhead(
    id,
    (group) => group && { ...group, rules: without(group.rules, rules) },
    () => call("ec2", "RevokeSecurityGroupIngress", { GroupId: id, IpPermissions }),
  );
}

async function modify(id: string, changes: RuleChanges, { call, cache }: WriteContext): Promise<void> {
  const ruleIds = await readRuleIds(call, id);
  const SecurityGroupRules = changes.map(({ from, to }) => {
    const SecurityGroupRuleId = ruleIds.get(keyOf(from));
    if (!SecurityGroupRuleId) throw ruleNotFound(id, from);
    const { protocol: IpProtocol, fromPort: FromPort = -1, toPort: ToPort = -1, source, description } = to;
    const range = isIpv6Rule(to) ? { CidrIpv6: source } : { CidrIpv4: source };
    const rule = { IpProtocol, FromPort, ToPort, ...range, Description: description || undefined };
    return { SecurityGroupRuleId, SecurityGroupRule: rule };
  });
  await call("ec2", "ModifySecurityGroupRules", { GroupId: id, SecurityGroupRules });
  const [old, made] = [rulesOf(changes, "from"), rulesOf(changes, "to")];
  cache.groups.record(
    id,
    (group) => group && { ...group, rules: [...without(group.rules, [...old, ...made]), ...made] },
  );
}

/** By `keyOf`. A list of groups leaves the ids of their rules out. */
async function readRuleIds(call: Call, groupId: string): Promise<Map<string, string | undefined>> {
  const Filters = [{ Name: "group-id", Values: [groupId] }];
  const rules = await allPages(
    (NextToken) => call("ec2", "DescribeSecurityGroupRules", { Filters, MaxResults: 1000, NextToken }),
    (page) => page.SecurityGroupRules?.filter(({ IsEgress }) => !IsEgress),
  );
  return new Map(
    rules.map(({ SecurityGroupRuleId, IpProtocol = "", FromPort, ToPort, CidrIpv4, CidrIpv6 }) => {
      const [protocol, source] = [protocolNamed(IpProtocol), CidrIpv4 ?? CidrIpv6 ?? ""];
      const ports = protocol === ALL_PROTOCOLS ? {} : { fromPort: FromPort, toPort: ToPort };
      return [keyOf({ protocol, ...ports, source, description: "" }), SecurityGroupRuleId];
    }),
  );
}

function ruleNotFound(groupId: string, rule: IngressRule): AwsCallError {
  return new AwsCallError({
    code: "InvalidPermission.NotFound",
    class: "conflict",
    cause: `Security group ${groupId} does not show the rule for ${describeRule(rule)}, which Weir was about to change.`,
    remedy: "Weir reads the group again.",
  });
}

/** Others add rules to the nodes' groups too, and a write can leave minutes after its plan. */
async function confirmRoom(id: string, rules: readonly IngressRule[], context: WriteContext): Promise<void> {
  const { limits, prefixLists, groups } = context.clusterInput();
  if (CLUSTER_UID_TAG in (groups.get(id)?.tags ?? {})) return;
  const limit = limits.rulesPerSecurityGroup;
  const countAfter = (): number => {
    const present = context.cache.groups.current().get(id)?.rules ?? [];
    return countRules([...present, ...without(rules, present)], prefixLists);
  };
  if (countRules(rules, prefixLists) === 0 || !isNearlyReached({ used: countAfter(), limit })) return;
  await context.refreshGroups();
  if (countAfter() <= ceilingOf(limit)) return;
  throw new AwsCallError({
    code: "RulesPerSecurityGroupLimitExceeded",
    class: "conflict",
    cause: `Someone added rules to security group ${id}, and took the room that Weir had counted on.`,
    remedy: "Weir counts again.",
  });
}

/**
 * A group can be fuller than Weir counted, since it may not know the weight of a prefix list in it. The rules
 * that fit still go in, in their order, and then the refusal is thrown.
 */
async function authorizeWhatFits(
  id: string,
  rules: readonly IngressRule[],
  context: WriteContext,
): Promise<void> {
  try {
    const IpPermissions = rules.map(permissionOf);
    await context.call("ec2", "AuthorizeSecurityGroupIngress", { GroupId: id, IpPermissions });
  } catch (error) {
    if (rules.length === 1 || !hasCode(error, "RulesPerSecurityGroupLimitExceeded")) throw error;
    const half = Math.ceil(rules.length / 2);
    await authorizeWhatFits(id, rules.slice(0, half), context);
    return authorizeWhatFits(id, rules.slice(half), context);
  }
  context.cache.groups.record(
    id,
    (group) => group && { ...group, rules: [...without(group.rules, rules), ...rules] },
  );
}

function permissionOf(rule: IngressRule): IpPermission {
  return { IpProtocol: rule.protocol, FromPort: rule.fromPort, ToPort: rule.toPort, ...sourceOf(rule) };
}

function sourceOf(rule: IngressRule): IpPermission {
  const [source, Description] = [rule.source, rule.description || undefined];
  if (isPrefixList(source)) return { PrefixListIds: [{ PrefixListId: source, Description }] };
  if (isIpv6Rule(rule)) return { Ipv6Ranges: [{ CidrIpv6: source, Description }] };
  if (isFromRange(rule)) return { IpRanges: [{ CidrIp: source, Description }] };
  return { UserIdGroupPairs: [{ GroupId: source, Description }] };
}
