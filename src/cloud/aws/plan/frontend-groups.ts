// The load balancer's own security groups, which say who may reach it.

import { unique } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import type { Balancer, IngressRule, SecurityGroup } from "../observed/resources.ts";
import { isPrefixList } from "../rules/cidr.ts";
import { freeRulesIn, regionRoomForGroups } from "./capacity.ts";
import {
  balancerIn,
  isMissingPrefixList,
  ownGroupsOf,
  type PlanInput,
  type ServiceInput,
  tagsForNew,
  tagsToAdd,
} from "./input.ts";
import { fitRules, type RuleFit, type RuleGroup } from "./rule-fitting.ts";
import { isFrontendRule } from "./rule-ownership.ts";
import {
  ALL_PROTOCOLS,
  admitsOthersThan,
  countRules,
  countsIn,
  listedPartsOf,
  mtuRule,
  narrowed,
  portRules,
  weightOf,
  without,
} from "./rule-sets.ts";
import { type RuleShortage, ruleShortageIn } from "./shortage.ts";
import { type Write, when } from "./writes.ts";

export interface FrontendPlan {
  /** New rules go in before they are needed, and old ones come out once nothing needs them. */
  readonly open: readonly Write[];
  readonly close: readonly Write[];
  /** The own groups that the load balancer has afterwards, by name if they are yet to be made. */
  readonly groups: readonly string[];
  readonly shortage?: RuleShortage;
}

/** How much room it has depends on the family. */
type OwnGroup = Omit<RuleGroup, "free">;

/** The groups that one fit may use, and those of them that the load balancer has. */
interface AvailableGroups {
  readonly groups: readonly OwnGroup[];
  readonly spareGroups: readonly OwnGroup[];
  /** Set if it is serving through these groups, so that one more must be attached before an old rule goes. */
  readonly balancer: Balancer | undefined;
}

/** `first` is the group that the nodes admit. Under Weir's class, more follow as the rules need them. */
export function planFrontendGroups(input: PlanInput, first: string | undefined): FrontendPlan {
  if (first === undefined) return { open: [], close: [], groups: [] };
  const layout = layoutOf(input, first, balancerIn(input));
  const mine = layout.groups.flatMap((group) => group.mine);
  const wanted = wantedRules(input, mine);
  const fit = fitEachFamily(input, layout, wanted);
  const isSettled = fit.open.length + fit.close.length === 0;
  const { moves, groups } = isSettled
    ? consolidate(input, layout.groups)
    : { moves: [], groups: groupsUsed(layout, fit) };
  const tagging = groups.flatMap((group): Write[] => {
    const found = input.groups.get(group);
    const tags = found && tagsToAdd(input, "group", found.tags);
    return tags ? [{ op: "tagGroup", group, tags }] : [];
  });
  const count = layout.groups.length + layout.spareGroups.length;
  return {
    open: [
      ...when(!input.groups.has(first), creation(input, first)),
      ...withNewGroups(input, layout, fit.open),
      ...moves,
    ],
    close: [...fit.close, ...tagging],
    groups,
    shortage: ruleShortageIn(fit, { wanted, mine, place: { kind: "frontend", count } }),
  };
}

/**
 * Replaces each rule that admits an excluded source with rules for its listed parts. Without `balancer` it knows
 * neither the listeners nor the attached groups, so it keeps to the same ports and adds no group.
 */
export function planFrontendNarrowing(
  input: ServiceInput,
  balancer: Balancer | undefined,
  mayAddGroups: boolean,
): { writes: Write[]; lacksRoom: boolean } {
  // One prefix list that does not exist would fail the write for all the other sources.
  const ranges = input.settings.ranges.filter((source) => !isMissingPrefixList(input, source));
  const tooWideIn = ({ rules }: SecurityGroup): IngressRule[] =>
    rules.filter((rule) => isFrontendRule(rule, input) && admitsOthersThan(rule, ranges));
  const own = ownGroupsOf(input);
  const affected = own.filter((group) => tooWideIn(group).length > 0);
  const [first] = own;
  if (affected.length === 0 || !first) return { writes: [], lacksRoom: false };
  const narrow = (layout: AvailableGroups, allPorts: boolean): { writes: Write[]; lacksRoom: boolean } => {
    const mine = layout.groups.flatMap((group) => group.mine);
    const toParts = (rule: IngressRule): IngressRule[] =>
      listedPartsOf(rule, ranges).map((part) => (allPorts ? allPortsRule(input, part.source) : part));
    const fit = fitEachFamily(input, layout, narrowed(mine, ranges, toParts));
    const writes = [...withNewGroups(input, layout, fit.open), ...fit.close];
    return { writes, lacksRoom: fit.leftOut.length > 0 || fit.open.some(({ op }) => op === "modifyRules") };
  };
  const inPlace = (groups: readonly SecurityGroup[]): AvailableGroups => ({
    groups: groups.map((group) => ruleGroupOf(input, group.id)),
    spareGroups: [],
    balancer: undefined,
  });
  if (input.placement === "stock" || !balancer?.groupIds.includes(first.id)) {
    const plans = affected.map((group) => narrow(inPlace([group]), false));
    return {
      writes: plans.flatMap(({ writes }) => writes),
      lacksRoom: plans.some(({ lacksRoom }) => lacksRoom),
    };
  }
  const isAttached = ({ id }: SecurityGroup): boolean => balancer.groupIds.includes(id);
  const unattached = affected.filter((group) => !isAttached(group));
  // The writes below may attach such a group, so its wide rules go first and are left out of their plan.
  const cleared = unattached.map((group) => ({ ...group, rules: without(group.rules, tooWideIn(group)) }));
  const groups = new Map([...input.groups, ...cleared.map((group) => [group.id, group] as const)]);
  const layout = mayAddGroups
    ? layoutOf({ ...input, groups }, first.id, balancer)
    : inPlace(own.filter(isAttached));
  const { writes, lacksRoom } = narrow(layout, !hasOthersListener(input, balancer));
  const revokes = unattached.map(
    (group): Write => ({ op: "revoke", group: group.id, rules: tooWideIn(group) }),
  );
  return { writes: [...revokes, ...writes], lacksRoom };
}

/**
 * Under Weir's class a listed range gets one rule for all traffic, which opens only the load balancer's listeners.
 * Each exception below is a case where that would open more, or be reported as doing so.
 */
function wantedRules(input: PlanInput, mine: readonly IngressRule[]): IngressRule[] {
  const { settings, names, placement, limits } = input;
  const { ranges, listeners } = settings;
  const perPort = [
    ...listeners.flatMap(({ protocol, port }) => portRules(protocol, port, ranges, names.ruleDescription)),
    ...ranges
      .filter((range) => settings.hasMtuRules && !isPrefixList(range))
      .map((range) => mtuRule(range, names.ruleDescription)),
  ];
  if (placement === "stock") return perPort;
  const balancer = balancerIn(input);
  // Compliance tools report a rule for all traffic from anywhere, and some revoke it.
  const isFromAnywhere = ranges.length > 0 && ranges.every((range) => range.endsWith("/0"));
  const fitsOneGroup = perPort.length / ranges.length <= limits.rulesPerSecurityGroup.max;
  if (isFromAnywhere && fitsOneGroup) return perPort;

  const admittedOnAllPorts = new Set(
    mine.filter(({ protocol }) => protocol === ALL_PROTOCOLS).map(({ source }) => source),
  );
  if (balancer && hasOthersListener(input, balancer)) {
    return [
      ...ranges.filter((range) => admittedOnAllPorts.has(range)).map((range) => allPortsRule(input, range)),
      ...perPort.filter(({ source }) => !admittedOnAllPorts.has(source)),
    ];
  }
  // A port that is being removed must not open to a new source, so those wait for the plan after its removal.
  const removesAPort = balancer?.listeners.some(({ port }) => !listeners.some((one) => one.port === port));
  // Nor to any source, if someone else made its listener and the group has a rule for each of the Service's ports.
  if (removesAPort && without(perPort, mine).length === 0 && mine.length === perPort.length) return perPort;
  const sources = removesAPort ? sourcesStillListed(mine, ranges) : ranges;
  return sources.map((source) => allPortsRule(input, source));
}

function sourcesStillListed(rules: readonly IngressRule[], ranges: readonly string[]): string[] {
  return unique(narrowed(rules, ranges).map(({ source }) => source));
}

function allPortsRule({ names }: ServiceInput, source: string): IngressRule {
  return { protocol: ALL_PROTOCOLS, source, description: names.ruleDescription };
}

/** The ARN of a target group holds its name. Classic has no such listeners: Weir removes any that it did not make. */
function hasOthersListener({ names }: ServiceInput, balancer: Balancer): boolean {
  return (
    balancer.kind === "network" &&
    balancer.listeners.some(({ targetGroupId }) => !targetGroupId?.includes(`/${names.targetGroupPrefix}`))
  );
}

function layoutOf(input: ServiceInput, first: string, balancer: Balancer | undefined): AvailableGroups {
  const { placement, names, settings, limits } = input;
  if (placement === "stock") return { groups: [ruleGroupOf(input, first)], spareGroups: [], balancer };
  const own = ownGroupsOf(input);
  const isServing = balancer?.groupIds.includes(first) ?? false;
  const attached = isServing ? (balancer?.groupIds ?? []) : [];
  const further = own.map(({ id }) => id).filter((id) => id !== first);
  const inUse = [first, ...further.filter((id) => attached.includes(id))];
  const othersCount = Math.max(attached.length - inUse.length, settings.extraGroupIds.length);
  const slots = Math.max(0, limits.securityGroupsPerInterface.max - othersCount - inUse.length);
  // A pass that was cut short can leave a group that is made but not attached.
  const unattached = further.filter((id) => !attached.includes(id)).slice(0, slots);
  const regionRoom = regionRoomForGroups(input) - (input.groups.has(first) ? 0 : 1);
  const unusedNames = names.furtherGroups.filter((name) => !own.some((group) => group.name === name));
  return {
    groups: [...inUse, ...unattached].map((id) => ruleGroupOf(input, id)),
    spareGroups: unusedNames
      .slice(0, Math.max(0, Math.min(slots - unattached.length, regionRoom)))
      .map((name) => ruleGroupOf(input, name)),
    balancer: isServing ? balancer : undefined,
  };
}

function ruleGroupOf(input: ServiceInput, id: string): OwnGroup {
  const rules = input.groups.get(id)?.rules ?? [];
  return { id, rules, mine: rules.filter((rule) => isFrontendRule(rule, input)) };
}

function freeIn(input: ServiceInput, group: OwnGroup, family: IpFamily): number {
  // Weir's class can add groups, so it fills each only to the known quota, even if the real one may be higher.
  return input.placement === "own"
    ? Math.max(0, input.limits.rulesPerSecurityGroup.max - countRules(group.rules, input.prefixLists, family))
    : freeRulesIn(input, group);
}

/** Each family has a group's quota to itself, so each is fitted apart. The counts are those of one that lacks room. */
function fitEachFamily(
  input: ServiceInput,
  layout: AvailableGroups,
  wanted: readonly IngressRule[],
): RuleFit {
  const { prefixLists } = input;
  const fitOf = (family: IpFamily): RuleFit => {
    const ofFamily = (rules: readonly IngressRule[]): IngressRule[] =>
      rules.filter((rule) => countsIn(family, rule, prefixLists));
    const viewOf = (group: OwnGroup): RuleGroup => ({
      id: group.id,
      rules: ofFamily(group.rules),
      mine: ofFamily(group.mine),
      free: freeIn(input, group, family),
    });
    return fitRules({
      groups: layout.groups.map(viewOf),
      spareGroups: layout.spareGroups.map(viewOf),
      wanted: ofFamily(wanted),
      weightOf: (rule) => weightOf(rule, prefixLists),
    });
  };
  const [ipv4, ipv6] = [fitOf("IPv4"), fitOf("IPv6")];
  return {
    ...(ipv4.leftOut.length > 0 ? ipv4 : ipv6),
    open: [...ipv4.open, ...ipv6.open],
    close: [...ipv4.close, ...ipv6.close],
    leftOut: [...ipv4.leftOut, ...ipv6.leftOut],
  };
}

function groupsUsed({ groups, spareGroups }: AvailableGroups, { open }: RuleFit): string[] {
  const usedSpares = spareGroups.filter(({ id }) => open.some(({ group }) => group === id));
  return [...groups, ...usedSpares].map(({ id }) => id);
}

/** Creates each spare group before its first rule, and attaches it before the next rule goes, which may rely on it. */
function withNewGroups(input: ServiceInput, layout: AvailableGroups, steps: RuleFit["open"]): Write[] {
  const { balancer } = layout;
  const writes: Write[] = [];
  const groups = new Set([...(balancer?.groupIds ?? []), ...layout.groups.map(({ id }) => id)]);
  let attachedCount = balancer?.groupIds.length;
  const attach = (): void => {
    if (!balancer || input.placement === "stock" || groups.size === attachedCount) return;
    writes.push({ op: "setGroups", kind: balancer.kind, name: balancer.name, groups: [...groups] });
    attachedCount = groups.size;
  };
  for (const step of steps) {
    if (step.op !== "authorize") attach();
    else if (!groups.has(step.group)) writes.push(creation(input, step.group));
    groups.add(step.group);
    writes.push(step);
  }
  attach();
  return writes;
}

function creation(input: ServiceInput, group: string): Write {
  const { description } = input.names.groups[input.settings.kind];
  return { op: "createGroup", group, description, tags: tagsForNew(input, "group") };
}

/** Copies the last groups' rules to the earlier ones while they fit there. The emptied groups are then not needed. */
function consolidate(input: ServiceInput, all: readonly OwnGroup[]): { moves: Write[]; groups: string[] } {
  const movesToKeep = (count: number): Write[] | undefined => {
    const going = all.slice(count);
    if (going.some(({ rules, mine }) => rules.length > mine.length)) return undefined;
    const kept = all.slice(0, count).map((group) => ({
      id: group.id,
      free: { IPv4: freeIn(input, group, "IPv4"), IPv6: freeIn(input, group, "IPv6") },
      rules: [] as IngressRule[],
    }));
    for (const rule of going.flatMap(({ mine }) => mine)) {
      const family = countsIn("IPv4", rule, input.prefixLists) ? "IPv4" : "IPv6";
      const weight = weightOf(rule, input.prefixLists);
      const group = kept.find(({ free }) => free[family] >= weight);
      if (!group) return undefined;
      group.free[family] -= weight;
      group.rules.push(rule);
    }
    return kept.flatMap(({ id, rules }) => when(rules.length, { op: "authorize", group: id, rules }));
  };
  let count = all.length;
  while (count > 1 && movesToKeep(count - 1)) count--;
  return { moves: movesToKeep(count) ?? [], groups: all.slice(0, count).map(({ id }) => id) };
}
