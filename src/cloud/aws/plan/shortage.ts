// What a Service is told when it does not fit.

import { unique } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import { counted } from "../../../runtime/words.ts";
import type { Balancer, IngressRule } from "../observed/resources.ts";
import { isWithin } from "../rules/cidr.ts";
import { CLIENT_RULE } from "../rules/names.ts";
import type { AwsSizeLimitName } from "../rules/size-limits.ts";
import { admitsClientsToNodes, ownGroupsOf, type ServiceInput } from "./input.ts";
import type { RuleFit } from "./rule-fitting.ts";
import { isFrontendRule } from "./rule-ownership.ts";
import { ALL_PROTOCOLS, isMtuRule, isOnSamePort } from "./rule-sets.ts";

/** The error that AWS would have given, so that one alert on the reason serves for both. */
const CODES = {
  networkLoadBalancersPerRegion: "TooManyLoadBalancers",
  classicLoadBalancersPerRegion: "TooManyLoadBalancers",
  networkLoadBalancerInterfacesPerVpc: "TooManyNetworkInterfaces",
  listenersPerNetworkLoadBalancer: "TooManyListeners",
  listenersPerClassicLoadBalancer: "TooManyListeners",
  certificatesPerNetworkLoadBalancer: "TooManyCertificates",
  targetGroupsPerRegion: "TooManyTargetGroups",
  targetsPerNetworkLoadBalancer: "TooManyTargets",
  targetsPerZone: "TooManyTargets",
  targetsPerTargetGroup: "TooManyTargets",
  instancesPerClassicLoadBalancer: "TooManyTargets",
  securityGroupsPerRegion: "SecurityGroupLimitExceeded",
  rulesPerSecurityGroup: "RulesPerSecurityGroupLimitExceeded",
  securityGroupsPerInterface: "SecurityGroupsPerInterfaceLimitExceeded",
  tagsPerResource: "TooManyTags",
} as const satisfies Partial<Record<AwsSizeLimitName, string>>;

export type CountedLimit = keyof typeof CODES;

/** Past this many, ranges are named by runs, since a condition's text is cut short. */
const MAX_RANGES_NAMED = 75;

/** `arithmetic` and `otherwise` are clauses: what is needed, and how to need less. */
export function limitReached(
  { limits, config }: Pick<ServiceInput, "limits" | "config">,
  name: CountedLimit,
  arithmetic: string,
  otherwise: string,
): Problem {
  const { max, unit, adjustable, isConfigured } = limits[name];
  const isReadFromAws = isConfigured && config.quotas?.[name] === undefined;
  const raise = `Ask for more in Service Quotas${isReadFromAws ? "" : ` and set quotas.${name} in --config`}`;
  const ifRaised = isConfigured
    ? ""
    : " Weir could not read this quota and assumes the default, so if it is already raised, just set that key.";
  return {
    code: CODES[name],
    cause: `${arithmetic}, and the limit is ${max} ${unit} (${name}).`,
    remedy: adjustable
      ? `${raise}, or ${otherwise}.${ifRaised}`
      : `The limit cannot be raised, so ${otherwise}.`,
  };
}

export interface RuleShortage extends Pick<RuleFit, "leftOut" | "room" | "needed"> {
  /** The load balancer's own groups, and how many it may have; or one of the nodes'. */
  readonly place:
    | { readonly kind: "frontend"; readonly count: number }
    | { readonly kind: "nodes"; readonly id: string };
  /** The Service has rules there, and wants one on a port that has none. */
  readonly opensNewPort: boolean;
}

export function ruleShortageIn(
  { leftOut, room, needed }: RuleFit,
  {
    wanted,
    mine,
    place,
  }: { wanted: readonly IngressRule[]; mine: readonly IngressRule[]; place: RuleShortage["place"] },
): RuleShortage | undefined {
  if (leftOut.length === 0) return undefined;
  const isForClients = (rule: IngressRule): boolean =>
    place.kind === "frontend"
      ? rule.protocol !== ALL_PROTOCOLS && !isMtuRule(rule)
      : rule.description.startsWith(CLIENT_RULE);
  const isOpen = (rule: IngressRule): boolean =>
    mine.some((old) => old.protocol === ALL_PROTOCOLS || isOnSamePort(old, rule));
  const opensNewPort = mine.length > 0 && !wanted.filter(isForClients).every(isOpen);
  return { leftOut, room, needed, place, opensNewPort };
}

export function lacksOnlyMtuRules({ leftOut }: RuleShortage): boolean {
  return leftOut.every(isMtuRule);
}

export function describeRuleShortage(input: ServiceInput, shortage: RuleShortage): Problem {
  const { place, needed, room } = shortage;
  const { ranges, listeners } = input.settings;
  const where =
    place.kind === "nodes"
      ? `the nodes' security group ${place.id}`
      : `its ${place.count === 1 ? "security group" : `${place.count} security groups`}`;
  const isPerPort = place.kind === "nodes" ? admitsClientsToNodes(input) : input.placement === "stock";
  const hasRangeRules = isPerPort || place.kind === "frontend";
  const what = `${counted(ranges.length, "source range")}${isPerPort ? ` on ${counted(listeners.length, "port")}` : ""}`;
  const arithmetic = `${hasRangeRules ? `For ${what} the` : "The"} Service needs ${counted(needed, "rule")} in ${where}, where there is room for ${room}`;
  const otherwise = isPerPort
    ? "use fewer ports or ranges, or create the Service again with the class weir/load-balancer, where a range costs one rule"
    : hasRangeRules
      ? "merge or remove source ranges"
      : "remove rules from that group";
  const weights = place.kind === "frontend" ? prefixListWeights(input) : [];
  const smaller = weights.length > 0 ? ", or lower the maximum size of a prefix list" : "";
  const problem = limitReached(input, "rulesPerSecurityGroup", arithmetic, otherwise + smaller);
  return { ...problem, cause: [problem.cause, ...weights, consequenceOf(input, shortage)].join(" ").trim() };
}

function prefixListWeights({ settings, prefixLists }: ServiceInput): string[] {
  return settings.ranges.flatMap((id) => {
    const weight = prefixLists.byId?.get(id)?.weight ?? 1;
    return weight > 1 ? `Prefix list ${id} counts as ${weight} rules, all in one group.` : [];
  });
}

function consequenceOf({ settings }: ServiceInput, shortage: RuleShortage): string {
  const { leftOut, place } = shortage;
  if (leftOut.length === 0) return "";
  if (lacksOnlyMtuRules(shortage))
    return `Every range is admitted, but ${leftOut.length} lack the ICMP rule for path MTU discovery.`;
  const sources = new Set(leftOut.filter((rule) => !isMtuRule(rule)).map(({ source }) => source));
  const ranges = settings.ranges.filter((range) => sources.has(range));
  if (ranges.length > 0) return notAdmitted(ranges, settings.ranges);
  return place.kind === "nodes" ? "The load balancer cannot reach or check the nodes in that group." : "";
}

/**
 * For a Service whose plan is not applied: adds the listed ranges that have no rule. Narrowing can leave such a
 * Service with fewer than it lists.
 */
export function withRangesNotAdmitted<P extends Problem>(
  problem: P,
  input: ServiceInput,
  balancer: Balancer | undefined,
): P {
  const { settings, service, names, groups } = input;
  const own = ownGroupsOf(input).filter(({ id }) => balancer?.groupIds.includes(id) ?? true);
  const rules =
    own.length > 0
      ? own.flatMap((group) => group.rules.filter((rule) => isFrontendRule(rule, input)))
      : [...groups.values()].flatMap((group) =>
          group.rules.filter(({ description }) => description === CLIENT_RULE + names.balancer),
        );
  const isKnown = own.length + rules.length > 0;
  if (!isKnown || service.ingress.length === 0 || service.sourceRanges.length === 0) return problem;
  const sources = unique(rules.filter((rule) => !isMtuRule(rule)).map(({ source }) => source));
  const missing = settings.ranges.filter((range) => !sources.some((source) => isWithin(range, source)));
  if (missing.length === 0) return problem;
  return { ...problem, cause: `${problem.cause} ${notAdmitted(missing, settings.ranges)}` };
}

function notAdmitted(missing: readonly string[], all: readonly string[]): string {
  const subject = `${missing.length} of the ${counted(all.length, "source range")} ${missing.length === 1 ? "is" : "are"} not admitted`;
  if (missing.length <= MAX_RANGES_NAMED) return `${subject}: ${missing.join(", ")}.`;
  const isMissing = (index: number): boolean => missing.includes(all[index] ?? "");
  const runs = all.flatMap((range, index) => {
    if (!isMissing(index) || isMissing(index - 1)) return [];
    let last = index;
    while (isMissing(last + 1)) last++;
    return last === index ? range : `${range} to ${all[last]}`;
  });
  return `${subject}, in the list's order: ${runs.join(", ")}.`;
}
