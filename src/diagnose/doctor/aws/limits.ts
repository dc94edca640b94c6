// How much is in use of each AWS limit that a Service draws on.
import { ifKnown, isUnknown, type Known } from "../../../check/known.ts";
import { rulesIn } from "../../../cloud/aws/observed/read-ec2.ts";
import { listenerLimitOf } from "../../../cloud/aws/plan/capacity.ts";
import { countRules, FAMILIES } from "../../../cloud/aws/plan/rule-sets.ts";
import { targetUsage } from "../../../cloud/aws/plan/targets.ts";
import { isPrefixList } from "../../../cloud/aws/rules/cidr.ts";
import { AWS_SIZE_LIMITS, type AwsSizeLimitName } from "../../../cloud/aws/rules/size-limits.ts";
import { withQuotas } from "../../../model/size-limit.ts";
import type { ClusterNode } from "../cluster.ts";
import type { LimitUsages } from "../inspection.ts";
import type { AwsAccount, Vpc } from "./account.ts";
import { type Balancer, type BalancerListener, balancersIn } from "./balancer.ts";
import { instanceIdsOf } from "./members.ts";

interface BalancerResources {
  readonly balancer: Balancer;
  readonly listeners: readonly BalancerListener[];
  readonly vpc: Vpc;
  readonly nodes: Known<readonly ClusterNode[]>;
}

type LimitCount = readonly [name: AwsSizeLimitName, resource: string, used: number];

export async function limitsOf(
  account: AwsAccount,
  { balancer, listeners, vpc, nodes }: BalancerResources,
): Promise<LimitUsages> {
  const { kind, title, id, groupIds } = balancer;
  const isNetwork = kind === "network";
  const [quotas, { balancers }, known, attributes, targetGroups] = await Promise.all([
    account.quotas(),
    balancersIn(account),
    account.instances(instanceIdsOf(ifKnown(nodes) ?? [])),
    isNetwork ? account.balancerAttributes(id) : {},
    isNetwork ? account.targetGroups() : undefined,
  ]);
  const instances = [...(ifKnown(known)?.values() ?? [])];
  const zones = new Map(
    instances.map(({ InstanceId = "", Placement }) => [InstanceId, Placement?.AvailabilityZone]),
  );
  const pools = new Map(
    listeners
      .flatMap((listener) => listener.pools)
      .map((pool) => [pool.id, new Set(ifKnown(pool.targets)?.map((target) => target.id))]),
  );
  const inUse = new Set([
    ...groupIds,
    ...instances.flatMap(({ SecurityGroups = [] }) => SecurityGroups.map(({ GroupId }) => GroupId)),
  ]);
  const groups = (ifKnown(vpc.groups) ?? [])
    .filter(({ GroupId }) => inUse.has(GroupId))
    .map(({ GroupId, IpPermissions = [] }) => ({ id: GroupId, rules: IpPermissions.flatMap(rulesIn) }));
  const namesAList = groups.some(({ rules }) => rules.some(({ source }) => isPrefixList(source)));
  const prefixLists = namesAList ? await account.prefixLists() : undefined;
  const region = `region ${account.region}`;
  const counts: LimitCount[] = [
    [`${kind}LoadBalancersPerRegion`, region, balancers.filter((other) => other.kind === kind).length],
    ["targetGroupsPerRegion", region, ifKnown(targetGroups)?.length ?? 0],
    [listenerLimitOf(kind), title, listeners.length],
    ["securityGroupsPerInterface", title, groupIds.length],
    ...targetUsage({ zones }, { kind, attributes: ifKnown(attributes) ?? {} }, [...pools.values()]).map(
      ([name, used]): LimitCount => [name, title, used],
    ),
    ...groups.map(({ id, rules }): LimitCount => {
      const used = FAMILIES.map((family) => countRules(rules, { byId: ifKnown(prefixLists) }, family));
      return ["rulesPerSecurityGroup", `security group ${id}`, Math.max(...used)];
    }),
  ];
  const limits = withQuotas<AwsSizeLimitName>(AWS_SIZE_LIMITS, ifKnown(quotas));
  const usages = counts
    .map(([name, resource, used]) => ({ name, limit: limits[name], resource, used }))
    // A count over the default shows that the quota was raised, and not to what.
    .filter(({ limit, used }) => used > 0 && (limit.isConfigured || used <= limit.max));
  return { usages, unread: [quotas, attributes, prefixLists].find(isUnknown) };
}
