// What Microsoft.Network refuses in a security group.
import { AZURE_UNCONFIRMED, messagesOf, seenIn } from "./definition.ts";

export const AZURE_SECURITY_GROUPS = [
  ...seenIn("kubernetes-sigs/cloud-provider-azure#2725", [
    {
      codes: ["SecurityRuleAddressesOrPortsPerSecurityGroupLimitReached"],
      phrases: ["MaxSecurityRuleAddressesOrPortsPerSecurityGroup"],
      cause: "The security group's rules would list over 4,000 sources, destinations or ports in all.",
      remedy:
        "For sources, merge ranges in loadBalancerSourceRanges. For destinations, turn floating IP back on: without it, each Service's rule lists every node.",
    },
  ]),
  ...seenIn("Azure/azure-rest-api-specs#3003", [
    {
      codes: ["SecurityRuleCountLimitReached"],
      phrases: ["cannot have more than 1000 security rules"],
      pattern: /more than \d+ security rules/,
      cause: "The security group would have over 1,000 rules.",
      remedy: "List several ranges or ports in one rule, use service tags, or delete unused rules.",
    },
  ]),
  ...seenIn("hashicorp/terraform-provider-azurerm#5617", [
    {
      codes: ["SecurityRuleParameterContainsUnsupportedValue"],
      pattern: /security rule parameter.{0,200}(?:system tags|unsupported value)/,
      cause:
        "A security rule has a service tag or * in a list of prefixes. A list takes only addresses and ranges.",
      remedy: "Put the tag in the single field, such as sourceAddressPrefix, with one rule for each tag.",
    },
    {
      codes: ["SecurityRuleInvalidAddressPrefix"],
      pattern: /security rule.{0,60}invalid address prefix/,
      cause: "A source or destination of a security rule is not an address, a range or a service tag.",
      remedy:
        "Correct the value that the message quotes. Look for a space, a comma, or a range with host bits set, also in loadBalancerSourceRanges.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["SecurityRuleParametersUnsupportedForPortRanges"],
      phrases: ["DestinationPortRange or DestinationPortRanges", "SourcePortRange or SourcePortRanges"],
      cause: "A security rule sets both the single port field and the list of ports, or neither.",
      remedy:
        "Set exactly one of the two port fields, such as destinationPortRange or destinationPortRanges. If a controller wrote the rule, upgrade it.",
    },
    {
      codes: ["OverlappingSubnetsNotPermittedInSecurityRule"],
      pattern: /security rule.{0,200}overlapping|overlapping.{0,80}security rule/,
      cause: "Two ranges in one security rule overlap.",
      remedy: "Remove the range that another one contains, such as from loadBalancerSourceRanges.",
      source: "kubernetes-sigs/cloud-provider-azure#6775",
    },
    {
      codes: ["SecurityRuleInvalidPortRange"],
      pattern: /security rule.{0,60}invalid port range/,
      cause: "A port of a security rule is not a number, a range or *.",
      remedy: "Use ports from 0 to 65535, and put several in the list field, not in one string with commas.",
      source: "hashicorp/terraform-provider-azurerm#659",
    },
    {
      codes: ["SecurityRuleInvalidPriority"],
      pattern: /security rule.{0,60}invalid priority/,
      cause: "A security rule's priority is outside 100 to 4096.",
      remedy: "Give it a free priority in that range.",
    },
  ]),
  ...seenIn("Azure/AKS#199", [
    {
      codes: ["SecurityRuleParametersMissing"],
      phrases: ["Required security rule parameters are missing"],
      pattern: /security rule must specify|security rules?\W{1,4}(?:source|destination).{0,30}is required/,
      quotesMessage: true,
      cause: "A security rule lacks its source, destination or ports. An empty list counts as missing.",
      remedy:
        "Give the field that the message names, or leave the rule out. If an old Kubernetes wrote the group back without another rule's lists, upgrade it, or use single values in that rule.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["SubnetNeedsSecurityRules"],
      pattern:
        /network security group.{0,160}(?:not compliant|necessary rules|blocks (?:incoming|outgoing))|traffic blocked by network security group|network intent policy/,
      cause:
        "The service in this subnet, such as an Application Gateway or Bastion, needs traffic that the security group or route table does not allow.",
      remedy:
        "Add the rules that the message or that service's documentation lists before you attach the group, and remove them only after the service.",
      source: "MicrosoftDocs/azure-docs#27474",
    },
    {
      codes: ["ApplicationSecurityGroupRefused"],
      pattern:
        /application security groups?.{0,160}(?:same|different|cannot|not allowed|not supported)|(?:same|different|cannot|both).{0,120}application security group/,
      cause:
        "An application security group cannot be used this way. Its members share one virtual network, and one side of a rule takes either groups or address prefixes.",
      remedy: "Use groups of the same region and network, and give each side of the rule only one kind.",
    },
    {
      codes: ["SecurityRuleValueRefused"],
      pattern:
        /security rule.{0,100}(?:invalid|too long|unsupported|not supported|exceeds)|invalid security rule/,
      cause: "A field of a security rule has a value that Azure does not take.",
      remedy:
        "Correct the field that the message names. A protocol is Tcp, Udp, Icmp, Esp, Ah or *, and a description has at most 140 characters.",
      source: "Azure/azure-powershell#4557",
    },
  ]),
  ...seenIn("Azure-Terraform/terraform-azurerm-virtual-network#18", [
    {
      codes: ["NetworkSecurityGroupCannotBeAttachedToGatewaySubnet"],
      cause: "A virtual network gateway's subnet cannot have a security group.",
      remedy: "Leave GatewaySubnet out of the subnets that get one.",
    },
  ]),
  ...seenIn("hashicorp/terraform-provider-azurerm#1346", [
    {
      codes: ["NumberOfApplicationSecurityGroupsReferencedInSecurityRuleLimitReached"],
      pattern:
        /security rule may have up to \d+ application security group|application security group ids: attribute supports \d+ item/,
      cause:
        "A security rule names more application security groups than Azure, or this version of the tool, allows in one source or destination.",
      remedy:
        "Split it into several rules. The limit was once 1, so upgrade a tool that still enforces that.",
    },
  ]),
];
