import { createHash } from "node:crypto";
import ipaddr from "ipaddr.js";
import { type Account, type Actions, addTags, vpcOf } from "./account.ts";
import type { IngressRule, SecurityGroup } from "./resources.ts";
import { AwsError, type Params, type XmlObject } from "./wire.ts";

const DESCRIPTION = /^[\w. \-:/()#,@[\]+=&;{}!$*]{0,255}$/;

export const SECURITY_GROUP_ACTIONS: Actions = {
  CreateSecurityGroup(account, params) {
    const name = params.text("GroupName");
    const vpcId = account.find(account.vpcs, params.optional("VpcId") ?? "", "InvalidVpcID.NotFound").id;
    if ([...account.groups.values()].some((group) => group.name === name && vpcOf(group) === vpcId)) {
      const message = `The security group '${name}' already exists for VPC '${vpcId}'`;
      throw new AwsError("InvalidGroup.Duplicate", message);
    }
    if (account.exceeds("securityGroups", account.groups.size + 1)) {
      throw new AwsError(
        "SecurityGroupLimitExceeded",
        "The maximum number of security groups has been reached",
      );
    }
    const group: SecurityGroup = {
      id: `sg-0${account.hex(16)}`,
      createdAtMs: account.nowMs(),
      vpcId,
      name,
      description: checkedDescription(params.text("GroupDescription")) ?? "",
      tags: addTags(new Map(), params.list("TagSpecification")[0]?.list("Tag") ?? []),
      rules: [],
      heldUntilMs: 0,
    };
    account.groups.set(group.id, group);
    return { return: true, groupId: group.id };
  },

  DeleteSecurityGroup(account, params) {
    const group = groupNamed(account, params.text("GroupId"));
    if (group.name === "default")
      throw new AwsError("CannotDelete", "A default group cannot be deleted by a user");
    if (isInUse(account, group)) {
      throw new AwsError("DependencyViolation", `resource ${group.id} has a dependent object`);
    }
    account.groups.delete(group.id);
    return { return: true };
  },

  AuthorizeSecurityGroupIngress(account, params) {
    const group = groupNamed(account, params.text("GroupId"));
    const added = rulesIn(params);
    for (const { source } of added) {
      if (source.startsWith("sg-")) groupNamed(account, source);
      if (source.startsWith("pl-")) account.find(account.prefixLists, source, "InvalidPrefixListID.NotFound");
    }
    const rules = [...group.rules, ...added];
    if (new Set(rules.map(identity)).size < rules.length) {
      throw new AwsError("InvalidPermission.Duplicate", "the specified rule already exists");
    }
    if (account.exceeds("rulesPerGroup", countRules(account, rules))) {
      const message = "The maximum number of rules per security group has been reached.";
      throw new AwsError("RulesPerSecurityGroupLimitExceeded", message);
    }
    group.rules = rules;
    return { return: true };
  },

  RevokeSecurityGroupIngress(account, params) {
    const group = groupNamed(account, params.text("GroupId"));
    const revoked = new Set(rulesIn(params).map(identity));
    const rules = group.rules.filter((rule) => !revoked.has(identity(rule)));
    if (group.rules.length - rules.length < revoked.size) {
      throw new AwsError(
        "InvalidPermission.NotFound",
        "The specified rule does not exist in this security group.",
      );
    }
    group.rules = rules;
    return { return: true };
  },

  DescribeSecurityGroupRules(account, params) {
    const [filter, another] = params.list("Filter");
    if (another || filter?.text("Name") !== "group-id")
      throw new AwsError("InvalidParameterValue", "The emulator takes one filter, group-id");
    const groups = account.visible(account.groups).filter(({ id }) => filter.texts("Value").includes(id));
    return {
      securityGroupRuleSet: groups.flatMap((group) => group.rules.map((rule) => ruleView(group, rule))),
    };
  },

  /** EC2's API reference, SecurityGroupRuleRequest: a rule keeps its type, such as an IPv4 range. */
  ModifySecurityGroupRules(account, params) {
    const group = groupNamed(account, params.text("GroupId"));
    const rules = [...group.rules];
    for (const update of params.list("SecurityGroupRule")) {
      const id = update.text("SecurityGroupRuleId");
      const index = group.rules.findIndex((rule) => ruleId(group, rule) === id);
      const [old, request] = [group.rules[index], update.child("SecurityGroupRule")];
      if (!old)
        throw new AwsError(
          "InvalidSecurityGroupRuleId.NotFound",
          `The security group rule ID '${id}' does not exist`,
        );
      const isIpv6 = old.source.includes(":");
      const range = old.source.includes("/") && request?.optional(isIpv6 ? "CidrIpv6" : "CidrIpv4");
      if (!request || !range)
        throw new AwsError("InvalidParameterValue", `The type of rule '${id}' cannot be changed`);
      rules[index] = ruleFrom(request, isIpv6 ? checkedIpv6Range(range) : checkedRange(range), request);
    }
    if (new Set(rules.map(identity)).size < rules.length) {
      throw new AwsError("InvalidPermission.Duplicate", "the specified rule already exists");
    }
    group.rules = rules;
    return { return: true };
  },
};

/**
 * "Amazon VPC quotas": each family has the quota to itself, a rule that names a group counts in both, and one that
 * names a prefix list counts as the list's weight.
 */
function countRules(account: Account, rules: readonly IngressRule[]): number {
  const countIn = (isIpv6: boolean): number =>
    rules.reduce((sum, { source }) => {
      const list = account.prefixLists.get(source);
      const counts = source.startsWith("sg-") || (list?.isIpv6 ?? source.includes(":")) === isIpv6;
      return counts ? sum + (list?.weight ?? 1) : sum;
    }, 0);
  return Math.max(countIn(false), countIn(true));
}

/** Unlike EC2's, it changes when the rule does. */
function ruleId(group: SecurityGroup, rule: IngressRule): string {
  return `sgr-0${createHash("sha256")
    .update(`${group.id} ${identity(rule)}`)
    .digest("hex")
    .slice(0, 16)}`;
}

function sourceField(source: string): string {
  if (source.startsWith("pl-")) return "prefixListId";
  return source.includes(":") ? "cidrIpv6" : "cidrIpv4";
}

function ruleView(group: SecurityGroup, rule: IngressRule): XmlObject {
  const { protocol, fromPort = -1, toPort = -1, source, description } = rule;
  return {
    securityGroupRuleId: ruleId(group, rule),
    groupId: group.id,
    isEgress: false,
    ipProtocol: protocol,
    fromPort,
    toPort,
    ...(source.startsWith("sg-")
      ? { referencedGroupInfo: { groupId: source } }
      : { [sourceField(source)]: source }),
    description,
  };
}

function groupNamed(account: Account, id: string): SecurityGroup {
  return account.find(
    account.groups,
    id,
    "InvalidGroup.NotFound",
    `The security group '${id}' does not exist`,
  );
}

function isInUse(account: Account, { id, heldUntilMs }: SecurityGroup): boolean {
  const holders = [
    ...account.networkBalancers.values(),
    ...account.classicBalancers.values(),
    ...[...account.instances.values()].filter(({ state }) => state === "running"),
  ];
  const namesIt = (other: SecurityGroup): boolean =>
    other.id !== id && other.rules.some(({ source }) => source === id);
  return (
    account.nowMs() < heldUntilMs ||
    holders.some(({ groupIds }) => groupIds.includes(id)) ||
    [...account.groups.values()].some(namesIt)
  );
}

/** A description is no part of what makes two rules the same. */
function identity({ protocol, fromPort, toPort, source }: IngressRule): string {
  return `${protocol} ${fromPort} ${toPort} ${source}`;
}

function rulesIn(params: Params): IngressRule[] {
  const rules = params.list("IpPermissions").flatMap((permission) => {
    const rule = (source: string, item: Params): IngressRule => ruleFrom(permission, source, item);
    return [
      ...permission.list("IpRanges").map((range) => rule(checkedRange(range.text("CidrIp")), range)),
      ...permission.list("Ipv6Ranges").map((range) => rule(checkedIpv6Range(range.text("CidrIpv6")), range)),
      ...permission.list("PrefixListIds").map((list) => rule(list.text("PrefixListId"), list)),
      ...permission.list("Groups").map((group) => rule(group.text("GroupId"), group)),
    ];
  });
  if (rules.length === 0) throw new AwsError("MissingParameter", "The request names no rule");
  return rules;
}

/** `permission` has the protocol and ports, and `item` the description. */
function ruleFrom(permission: Params, source: string, item: Params): IngressRule {
  const protocol = permission.text("IpProtocol");
  if (!["tcp", "udp", "icmp", "icmpv6", "-1"].includes(protocol)) {
    throw new AwsError("InvalidParameterValue", `Invalid value '${protocol}' for IP protocol.`);
  }
  const port = (name: string): number => permission.integer(name, -1, 65535);
  const ports = protocol === "-1" ? {} : { fromPort: port("FromPort"), toPort: port("ToPort") };
  return { protocol, ...ports, source, description: checkedDescription(item.optional("Description")) };
}

function checkedRange(text: string): string {
  if (!ipaddr.IPv4.isValidCIDRFourPartDecimal(text)) {
    throw new AwsError("InvalidParameterValue", `CIDR block ${text} is malformed`);
  }
  return `${ipaddr.IPv4.networkAddressFromCIDR(text)}/${text.split("/")[1]}`;
}

function checkedIpv6Range(text: string): string {
  if (!ipaddr.IPv6.isValidCIDR(text))
    throw new AwsError("InvalidParameterValue", `CIDR block ${text} is malformed`);
  return `${ipaddr.IPv6.networkAddressFromCIDR(text)}/${text.split("/")[1]}`;
}

function checkedDescription(text: string | undefined): string | undefined {
  if (text === undefined || DESCRIPTION.test(text)) return text;
  throw new AwsError("InvalidParameterValue", `Invalid description '${text}'`);
}
