// Microsoft's "Network security groups" and the networking section of its service limits.
import { type AddressRange, rangeOf } from "../state/addresses.ts";
import { badRequest, invalid, overLimit } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { checkChildNames } from "../state/envelope.ts";
import type { ResourceKind } from "../state/kind.ts";
import type { Child } from "../state/schema.ts";
import { backReferences, renderChildren } from "./children.ts";
import { type SecurityGroup, type SecurityRule, securityGroupSchema } from "./specs.ts";

export type RuleEnd = "source" | "destination";
const RULE_ENDS: readonly RuleEnd[] = ["source", "destination"];
const SERVICE_TAG = /^(\*|[A-Za-z][A-Za-z0-9]*(\.[A-Za-z0-9]+)?)$/;

export const DEFAULT_RULES: readonly Child<SecurityRule>[] = (
  [
    ["AllowVnetInBound", 65_000, "VirtualNetwork", "VirtualNetwork"],
    ["AllowAzureLoadBalancerInBound", 65_001, "AzureLoadBalancer", "*"],
    ["DenyAllInBound", 65_500, "*", "*"],
    ["AllowVnetOutBound", 65_000, "VirtualNetwork", "VirtualNetwork"],
    ["AllowInternetOutBound", 65_001, "*", "Internet"],
    ["DenyAllOutBound", 65_500, "*", "*"],
  ] as const
).map(([name, priority, sourceAddressPrefix, destinationAddressPrefix]) => ({
  name,
  properties: {
    description: `Default rule ${name}`,
    protocol: "*",
    sourcePortRange: "*",
    destinationPortRange: "*",
    sourceAddressPrefix,
    destinationAddressPrefix,
    access: name.startsWith("Allow") ? "Allow" : "Deny",
    priority,
    direction: name.endsWith("InBound") ? "Inbound" : "Outbound",
    sourcePortRanges: [],
    destinationPortRanges: [],
    sourceAddressPrefixes: [],
    destinationAddressPrefixes: [],
  },
}));

export function prefixesOn(rule: SecurityRule, side: RuleEnd): readonly string[] {
  const one = rule[`${side}AddressPrefix`];
  return one ? [one] : rule[`${side}AddressPrefixes`];
}

export function portsOn(rule: SecurityRule, side: RuleEnd): readonly string[] {
  const one = rule[`${side}PortRange`];
  return one ? [one] : rule[`${side}PortRanges`];
}

export function portRangeOf(text: string): readonly [number, number] | undefined {
  if (text === "*") return [0, 65_535];
  const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(text) ?? [];
  return Number(first) <= Number(last) && Number(last) <= 65_535 ? [Number(first), Number(last)] : undefined;
}

export const securityGroupKind: ResourceKind<SecurityGroup> = {
  type: "Microsoft.Network/networkSecurityGroups",
  schema: securityGroupSchema,
  inUseCode: "InUseNetworkSecurityGroupCannotBeDeleted",
  table: (cloud) => cloud.securityGroups,
  admit(cloud, id, spec) {
    const rules = spec.properties.securityRules;
    checkChildNames("securityRules", rules);
    checkQuotas(cloud, id, rules);
    for (const { name, properties } of rules) checkRule(`${id}/securityRules/${name}`, properties);
    checkPriorities(rules);
    return spec;
  },
  describe(cloud, stored) {
    const users = cloud.references.usersOf(stored.id);
    return {
      securityRules: renderChildren(stored, "securityRules", stored.spec.properties.securityRules),
      defaultSecurityRules: renderChildren(stored, "defaultSecurityRules", DEFAULT_RULES),
      subnets: backReferences(users.filter((user) => /\/subnets\//i.test(user))),
      networkInterfaces: backReferences(users.filter((user) => /\/networkInterfaces\//i.test(user))),
    };
  },
};

function checkQuotas(cloud: Cloud, id: string, rules: readonly Child<SecurityRule>[]): void {
  const addresses = (side: RuleEnd): number =>
    rules.reduce((sum, rule) => sum + prefixesOn(rule.properties, side).length, 0);
  for (const [limit, what, count] of [
    ["securityRules", "rules", rules.length],
    ["securitySources", "source addresses", addresses("source")],
    ["securityDestinations", "destination addresses", addresses("destination")],
  ] as const) {
    const most = cloud.settings.quotas[limit];
    if (count > most)
      throw overLimit(limit, `Network security group ${id} cannot have more than ${most} ${what}.`);
  }
}

function checkPriorities(rules: readonly Child<SecurityRule>[]): void {
  const holders = new Map<string, string>();
  for (const { name, properties } of rules) {
    const place = `${properties.direction} ${properties.priority}`;
    if (holders.has(place)) {
      const message = `Security rule ${holders.get(place)} conflicts with rule ${name}. Rules cannot have the same Priority and Direction.`;
      throw invalid("SecurityRuleConflict", message);
    }
    holders.set(place, name);
  }
}

function checkRule(id: string, rule: SecurityRule): void {
  if (rule.priority < 100 || rule.priority > 4096) {
    const message = `Security rule ${id} has invalid Priority. Value provided: ${rule.priority} Allowed range 100-4096.`;
    throw invalid("SecurityRuleInvalidPriority", message);
  }
  if ((rule.description?.length ?? 0) > 140) {
    throw invalid(
      "SecurityRuleDescriptionTooLong",
      `Security rule ${id} has a description over 140 characters.`,
    );
  }
  for (const side of RULE_ENDS) checkPorts(id, rule, side);
  const ranges = RULE_ENDS.flatMap((side) => checkedRanges(id, rule, side));
  // hashicorp/terraform-provider-azurerm#12534
  if (new Set(ranges.map(({ family }) => family)).size > 1) {
    const message = `Resource ${id} cannot contain IP addresses or prefixes from different address families.`;
    throw invalid("ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies", message);
  }
}

function checkPorts(id: string, rule: SecurityRule, side: RuleEnd): void {
  const ports = portsOn(rule, side);
  if (ports.length === 0) {
    throw invalid("SecurityRuleParametersMissing", `Security rule ${id} must specify ${side} ports.`);
  }
  if (rule[`${side}PortRange`] && rule[`${side}PortRanges`].length > 0) {
    throw badRequest(`Security rule ${id} cannot have both ${side}PortRange and ${side}PortRanges.`);
  }
  const wrong = ports.find((text) => !portRangeOf(text));
  if (wrong !== undefined) {
    throw invalid("SecurityRuleInvalidPortRange", `Security rule ${id} has invalid Port range ${wrong}.`);
  }
}

function checkedRanges(id: string, rule: SecurityRule, side: RuleEnd): AddressRange[] {
  const one = rule[`${side}AddressPrefix`];
  if (one && rule[`${side}AddressPrefixes`].length > 0) {
    throw badRequest(`Security rule ${id} cannot have both ${side}AddressPrefix and ${side}AddressPrefixes.`);
  }
  if ((one && SERVICE_TAG.test(one)) || rule[`${side}ApplicationSecurityGroups`]) return [];
  const ranges = prefixesOn(rule, side).map((text) => checkedRange(id, text));
  if (ranges.length === 0) {
    throw invalid("SecurityRuleParametersMissing", `Security rule ${id} must specify ${side} addresses.`);
  }
  // kubernetes-sigs/cloud-provider-azure#6775
  ranges.sort((a, b) => (a.first < b.first ? -1 : 1));
  if (ranges.some((range, index) => range.first <= (ranges[index - 1]?.last ?? -1n))) {
    const message = `Security rule ${id} has overlapping ${side} address prefixes, which is not permitted.`;
    throw invalid("OverlappingSubnetsNotPermittedInSecurityRule", message);
  }
  return ranges;
}

function checkedRange(id: string, text: string): AddressRange {
  // A tag is allowed only in the singular field (hashicorp/terraform-provider-azurerm#5617).
  if (SERVICE_TAG.test(text)) {
    const message = `Security rule ${id} cannot specify '*' or system tags in a list. Unsupported value used: ${text}.`;
    throw invalid("SecurityRuleParameterContainsUnsupportedValue", message);
  }
  // A block must be written with its first address (Azure/azure-powershell#4557).
  const range = rangeOf(text);
  if (range && range.first === rangeOf(text.replace(/\/.*/, ""))?.first) return range;
  const message = `Security rule ${id} has invalid Address prefix. Value provided: ${text}`;
  throw invalid("SecurityRuleInvalidAddressPrefix", message);
}
