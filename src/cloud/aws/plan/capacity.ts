// Counts a plan against the limits that it cannot meet in part, and reports how much of each limit is in use.
import { uniqueBy } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import type { StringMap } from "../../../model/objects.ts";
import type { Service } from "../../../model/service.ts";
import type { LimitUsage } from "../../../model/size-limit.ts";
import type { IngressRule, SecurityGroup } from "../observed/resources.ts";
import { type BalancerKind, PREFIX } from "../rules/annotations.ts";
import { AWS_SIZE_LIMITS, ceilingOf } from "../rules/size-limits.ts";
import { countTags } from "../rules/tags.ts";
import { balancerIn, type ClusterInput, ownGroupsOf, type PlanInput, type RegionInput } from "./input.ts";
import { isFrontendRule } from "./rule-ownership.ts";
import { countRules, FAMILIES, without } from "./rule-sets.ts";
import { type CountedLimit, limitReached } from "./shortage.ts";
import { poolsOf, targetUsage } from "./targets.ts";
import type { Write } from "./writes.ts";

/** A limit that all Services share. Things are counted by name, so one that is both planned and listed counts once. */
interface SharedLimit {
  readonly name: CountedLimit;
  readonly scope: "region" | "VPC";
  readonly otherwise: string;
  existing(input: RegionInput): string[];
  createdBy(write: Write): string[];
}

const balancersOf = (kind: BalancerKind, name: CountedLimit): SharedLimit => ({
  name,
  scope: "region",
  otherwise: "delete unused load balancers",
  existing: ({ region }) => region.balancers.filter((one) => one.kind === kind).map((one) => one.name),
  createdBy: (write) => (write.op === "createBalancer" && write.kind === kind ? [write.name] : []),
});

/** Weir lists only its own VPC's, so this count can be too low. */
const SECURITY_GROUPS = {
  name: "securityGroupsPerRegion",
  scope: "region",
  otherwise: "delete unused security groups",
  existing: ({ groups }: ClusterInput) => [...groups.values()].map(({ name }) => name),
  createdBy: (write) => (write.op === "createGroup" ? [write.group] : []),
} satisfies SharedLimit;

const SHARED_LIMITS: readonly SharedLimit[] = [
  balancersOf("network", "networkLoadBalancersPerRegion"),
  balancersOf("classic", "classicLoadBalancersPerRegion"),
  SECURITY_GROUPS,
  {
    name: "targetGroupsPerRegion",
    scope: "region",
    otherwise: "use fewer ports or delete unused target groups",
    existing: ({ region }) => region.targetGroups.map(({ name }) => name),
    createdBy: (write) => (write.op === "createTargetGroup" ? [write.targetGroup] : []),
  },
  {
    name: "networkLoadBalancerInterfacesPerVpc",
    scope: "VPC",
    otherwise: "use fewer subnets or delete unused load balancers",
    existing({ region, subnets }) {
      const inVpc = new Set(subnets.map(({ id }) => id));
      const interfaces: string[] = [];
      for (const { kind, name, subnetMappings } of region.balancers) {
        for (const { subnetId } of subnetMappings)
          if (kind === "network" && inVpc.has(subnetId)) interfaces.push(`${name} ${subnetId}`);
      }
      return interfaces;
    },
    createdBy(write) {
      if ((write.op !== "createBalancer" && write.op !== "attachSubnets") || write.kind !== "network")
        return [];
      return write.subnetMappings.map(({ subnetId }) => `${write.name} ${subnetId}`);
    },
  },
];

export function listenerLimitOf(kind: BalancerKind): CountedLimit {
  return kind === "network" ? "listenersPerNetworkLoadBalancer" : "listenersPerClassicLoadBalancer";
}

/** The first limit that these writes would pass. `groupCount` is how many security groups the load balancer needs. */
export function firstExcess(
  input: PlanInput,
  writes: readonly Write[],
  groupCount: number,
): Problem | undefined {
  for (const limit of SHARED_LIMITS) {
    const needed = writes.flatMap(limit.createdBy).length;
    if (needed === 0) continue;
    const existing = limit.existing(input);
    if (needed <= roomUnder(input, limit, existing)) continue;
    const taken = takenUnder(input, limit, existing);
    const arithmetic = `The ${limit.scope} has ${taken} and the Service needs ${needed} more`;
    return limitReached(input, limit.name, arithmetic, limit.otherwise);
  }
  const balancer = balancerIn(input);
  const passes = (name: CountedLimit, count: number, had = 0): boolean =>
    count > Math.max(had, ceilingOf(input.limits[name]));
  const listeners = listenerCountAfter(input, writes);
  const listenerLimit = listenerLimitOf(input.settings.kind);
  if (passes(listenerLimit, listeners, balancer?.listeners.length)) {
    const arithmetic = `The load balancer needs ${listeners} listeners`;
    return limitReached(input, listenerLimit, arithmetic, "spread the ports over several Services");
  }
  if (passes("securityGroupsPerInterface", groupCount, balancer?.groupIds.length)) {
    const arithmetic = `The load balancer needs ${groupCount} security groups`;
    const otherwise = `name fewer in ${PREFIX}security-groups and extra-security-groups`;
    return limitReached(input, "securityGroupsPerInterface", arithmetic, otherwise);
  }
  const certificates = input.settings.listeners.flatMap((one) => one.moreCertificates ?? []).length;
  if (
    writes.some(({ op }) => op === "addCertificate") &&
    passes("certificatesPerNetworkLoadBalancer", certificates)
  ) {
    const arithmetic = `Beside their default ones, the TLS listeners need ${certificates} certificates in all`;
    const otherwise = `name fewer in ${PREFIX}ssl-cert, or fewer ports in ssl-ports`;
    return limitReached(input, "certificatesPerNetworkLoadBalancer", arithmetic, otherwise);
  }
  const tags = Math.max(0, ...writes.map((write) => tagCountAfter(input, write)));
  if (!passes("tagsPerResource", tags)) return undefined;
  const otherwise = `shorten ${PREFIX}additional-resource-tags, or remove tags that are no longer in it`;
  return limitReached(
    input,
    "tagsPerResource",
    `One of the Service's resources needs ${tags} tags`,
    otherwise,
  );
}

export function regionRoomForGroups(input: ClusterInput): number {
  return roomUnder(input, SECURITY_GROUPS, SECURITY_GROUPS.existing(input));
}

/** How many more rules a group takes, after those that other Services are about to add and this one does not want too. */
export function freeRulesIn(
  { limits, othersWrites, prefixLists }: ClusterInput,
  { id, rules }: Pick<SecurityGroup, "id" | "rules">,
  wanted: readonly IngressRule[] = [],
): number {
  const planned = othersWrites()
    .filter((write): write is Write<"authorize"> => write.op === "authorize" && write.group === id)
    .flatMap((write) => write.rules);
  const taken = countRules([...rules, ...without(planned, [...rules, ...wanted])], prefixLists);
  return Math.max(0, ceilingOf(limits.rulesPerSecurityGroup) - taken);
}

function roomUnder(input: ClusterInput, limit: SharedLimit, existing: readonly string[]): number {
  const quota = input.limits[limit.name];
  // More than the default exist, so the quota has been raised.
  if (!quota.isConfigured && existing.length > quota.max) return Infinity;
  return Math.max(0, ceilingOf(quota) - takenUnder(input, limit, existing));
}

function takenUnder({ othersWrites }: ClusterInput, limit: SharedLimit, existing: readonly string[]): number {
  const names = new Set(existing);
  for (const write of othersWrites()) for (const name of limit.createdBy(write)) names.add(name);
  return names.size;
}

function listenerCountAfter(input: PlanInput, writes: readonly Write[]): number {
  const had = balancerIn(input)?.listeners ?? [];
  const ports = new Set([...had, ...input.settings.listeners].map(({ port }) => port));
  return ports.size - writes.filter(({ op }) => op === "deleteListener").length;
}

function tagCountAfter(input: PlanInput, write: Write): number {
  if (!("tags" in write)) return 0;
  const had = (): StringMap | undefined => {
    if (write.op === "tagBalancer") return balancerIn(input)?.tags;
    if (write.op === "tagGroup") return input.groups.get(write.group)?.tags;
    if (write.op !== "tagTargetGroup") return undefined;
    return input.owned.targetGroups.find(({ name }) => name === write.targetGroup)?.tags;
  };
  return countTags({ ...had(), ...write.tags });
}

/** The limits that all Services share. */
export function sharedUsage(input: RegionInput, nodeGroupIds: readonly string[]): LimitUsage[] {
  const nodeGroups = nodeGroupIds.flatMap((id) => input.groups.get(id) ?? []);
  return [
    ...SHARED_LIMITS.flatMap((limit) =>
      knownUsage(input, limit.name, limit.scope, limit.existing(input).length),
    ),
    ...nodeGroups.flatMap(({ id, rules }) =>
      knownUsage(
        input,
        "rulesPerSecurityGroup",
        `nodes' security group ${id}`,
        countRules(rules, input.prefixLists),
      ),
    ),
  ];
}

/** The limits on the Service's own load balancer. */
export function serviceUsage(input: PlanInput): LimitUsage[] {
  const balancer = balancerIn(input);
  if (!balancer) return [];
  const resource = balancerOfService(input.service);
  const counts: [CountedLimit, number][] = [
    [listenerLimitOf(balancer.kind), balancer.listeners.length],
    ["securityGroupsPerInterface", balancer.groupIds.length],
    ["tagsPerResource", countTags(balancer.tags)],
    ...targetUsage(input.backends, balancer, poolsOf(input.owned)),
  ];
  return [
    ...counts.flatMap(([name, used]) => knownUsage(input, name, resource, used)),
    ...ownRuleUsage(input, resource),
  ];
}

export function usageOfTargets(
  input: Pick<ClusterInput, "limits">,
  service: Service,
  counts: readonly [CountedLimit, number][],
): LimitUsage[] {
  return counts.flatMap(([name, used]) => knownUsage(input, name, balancerOfService(service), used));
}

function balancerOfService({ fullName }: Service): string {
  return `load balancer of Service ${fullName}`;
}

/** Under Weir's class one full group is no warning, as another can be added. So all that it may have count as one. */
function ownRuleUsage(input: PlanInput, resource: string): LimitUsage[] {
  const rules = ownGroupsOf(input).flatMap((group) => group.rules);
  if (input.placement === "stock")
    return knownUsage(input, "rulesPerSecurityGroup", resource, countRules(rules, input.prefixLists));
  const { rulesPerSecurityGroup: limit, securityGroupsPerInterface: groups } = input.limits;
  const max = limit.max * Math.max(1, groups.max - input.settings.extraGroupIds.length);
  const mine = rules.filter((rule) => isFrontendRule(rule, input));
  const onePerSource = [...without(rules, mine), ...uniqueBy(mine, ({ source }) => source)];
  const used = Math.max(...FAMILIES.map((family) => countRules(onePerSource, input.prefixLists, family)));
  const unit = "inbound rules in all of a load balancer's security groups";
  return [{ name: "rulesPerSecurityGroup", limit: { ...limit, max, unit }, resource, used }];
}

/** Nothing where the quota has been raised to a value that Weir does not know. */
function knownUsage(
  { limits }: Pick<ClusterInput, "limits">,
  name: CountedLimit,
  resource: string,
  used: number,
): LimitUsage[] {
  const limit = limits[name];
  const isRaised = !limit.isConfigured && (used > limit.max || limit.max > AWS_SIZE_LIMITS[name].max);
  return isRaised ? [] : [{ name, limit, resource, used }];
}
