// What Microsoft.Network refuses in public IPs, IPv6 and zones.
import { AZURE_UNCONFIRMED, messagesOf, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

const PUBLIC_IPS = [
  ...seenIn("Azure/aks-engine#4121", [
    {
      codes: ["ServiceIPAddressCannotBeChangedOnUpdate"],
      cause:
        "The public IP was made with the servicePublicIPAddress property, and this write would change or drop it.",
      remedy: "Use a public IP without that property. If a controller made the write, upgrade it.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["PublicIPPrefixFull"],
      pattern:
        /ip prefix.{0,120}(?:out of ip|no (?:more |free |available )|exhausted|is full|all .{0,30}allocated)/,
      cause: "Every address of the public IP prefix is in use.",
      remedy: "Delete unused public IPs of the prefix, or use another prefix. A prefix cannot grow.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["SkuCannotChange"],
      pattern: /sku.{0,60}cannot be (?:changed|modified|updated)/,
      cause: "A load balancer's or public IP's SKU cannot be changed by writing it again.",
      remedy:
        "Keep the present SKU, or make a new resource. A detached static Basic IP can be upgraded, and keeps its address.",
    },
    {
      codes: ["PublicIPCannotChangeInUse"],
      pattern: /public ip.{0,100}in use.{0,160}cannot (?:be )?(?:update|change|modif)/,
      cause: "The public IP is attached to a resource, so this setting of it cannot be changed.",
      remedy: "Keep the present value, or detach the IP first.",
    },
    {
      codes: ["DnsLabelReserved"],
      pattern: /(?:dns record|domain name label).{0,100}reserved/,
      cause: "Azure reserves this DNS label, or a word in it.",
      remedy: "Choose another label. For a Service, that is the azure-dns-label-name annotation.",
    },
    {
      codes: ["PublicIPElsewhere"],
      pattern: /public ip.{0,160}(?:different|same) (?:region|location|subscription)/,
      cause: "The public IP is in another region or subscription than the resource that would use it.",
      remedy:
        "Create a public IP in that resource's region and subscription. An address cannot move between regions.",
    },
    {
      codes: ["StandardPublicIPNeeded"],
      pattern:
        /public ip.{0,160}(?:must (?:be|have|use)|requires?|only).{0,30}standard|basic (?:sku )?public ip.{0,100}(?:not supported|not allowed|cannot|retired)|(?:cannot|not) .{0,60}basic (?:sku )?public ip/,
      cause: "The resource needs a Standard public IP, and this one is Basic.",
      remedy: "Use a static public IP of the Standard SKU.",
    },
  ]),
];

const IPV6 = [
  ...seenIn("kubernetes-sigs/cloud-provider-azure#1831", [
    {
      codes: ["AtleastOneIpV4RequiredForIpV6LbFrontendIpConfiguration"],
      phrases: ["IPv4 frontend ipConfiguration is required for an IPv6"],
      cause: "A load balancer with an IPv6 frontend must also have an IPv4 one.",
      remedy: "Make the Service dual-stack, or create an IPv4 Service on the same load balancer first.",
    },
  ]),
  ...seenIn("kubernetes-sigs/cloud-provider-azure#2218", [
    {
      codes: ["ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies"],
      phrases: ["that belong to different address families"],
      cause: "One security rule mixes IPv4 and IPv6 addresses.",
      remedy:
        "Use one rule for each family. For a Service, give source ranges of its own family, and do not share its security rule.",
    },
  ]),
  ...seenIn("kubernetes/kubernetes#93085", [
    {
      codes: ["AllNicIpConfigurationsOfLbBackendPoolOnVMScaleSetMustHaveSamePrivateIpAddressVersion"],
      cause: "One backend pool would hold both IPv4 and IPv6 configurations of a scale set.",
      remedy: "Use one pool for each family. If cloud-provider-azure wrote the change, upgrade it.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["IPv6FloatingIPRefused"],
      pattern: /floating ip.{0,200}ip ?v6|ip ?v6.{0,200}floating ip/,
      cause: "Azure does not allow floating IP on this IPv6 rule.",
      remedy:
        "Turn it off, for a Service with the azure-disable-load-balancer-floating-ip annotation, or upgrade cloud-provider-azure.",
    },
    {
      codes: ["IPv6NeedsIPv4"],
      pattern:
        /ip ?v6.{0,120}(?:primary|at least one ip ?v4|requires?.{0,30}ip ?v4)|(?:primary|at ?least one ip ?v4).{0,120}ip ?v6/,
      cause: "Azure has no IPv6-only interface or subnet. The primary IP configuration must be IPv4.",
      remedy: "Keep an IPv4 configuration or range as the primary one, and add IPv6 beside it.",
      source: "kubernetes-sigs/cloud-provider-azure#1831",
    },
    {
      codes: ["IPVersionsDiffer"],
      pattern:
        /(?:different|same|match\w*|mismatch\w*).{0,40}(?:ip (?:address )?version|address famil)|ip (?:address )?version.{0,80}(?:different|match|same)/,
      cause:
        "Parts that must be of one IP version mix IPv4 and IPv6, such as a rule's frontend and its pool.",
      remedy: "Give each family its own public IP, frontend, pool and rule.",
      source: "kubernetes/kubernetes#93085",
    },
    {
      codes: ["SubnetHasNoIPv6"],
      pattern: /subnet.{0,120}(?:missing|no|not (?:have|contain)|without) (?:an? |any )?ip ?v6/,
      cause: "The request is for IPv6, and the subnet has no IPv6 range.",
      remedy: "Add an IPv6 range to the virtual network and a /64 to the subnet.",
    },
    {
      codes: ["IPv6RangeRefused"],
      pattern: /ip ?v6.{0,120}(?:prefix length|mask size|\/64)/,
      cause: "An IPv6 range has the wrong size.",
      remedy: "Use exactly a /64 for a subnet. For other ranges, use the size that the message gives.",
    },
    {
      codes: ["IPv6SettingRefused"],
      pattern:
        /(?:cannot|not supported|not allowed|not support|unsupported).{0,200}ip ?v6|ip ?v6.{0,160}(?:cannot|not supported|not allowed|unsupported)/,
      cause: "Azure does not support this resource or setting with IPv6.",
      remedy:
        "Change the setting that the message names, or use IPv4 there. The Standard SKU supports more with IPv6 than Basic, and its IPs are static.",
      source: "MicrosoftDocs/azure-docs#2360",
    },
  ]),
];

const ZONES = [
  ...seenIn("hashicorp/terraform-provider-azurerm#12208", [
    {
      codes: ["LoadBalancerFrontendIPConfigCannotHaveZoneWhenReferencingPublicIPAddress"],
      phrases: ["supports zones only for frontendIpconfigurations which reference a subnet"],
      cause: "A public frontend has zones of its own. It takes them from its public IP.",
      remedy: "Remove the zones from the frontend, and set them on the public IP.",
    },
    {
      codes: ["ResourceCannotHaveMultipleZonesSpecified"],
      phrases: ["Only one zone can be specified for this resource"],
      cause: "Several zones are given for a resource, or in an API version, that takes one at most.",
      remedy:
        "Give one zone or none. For a zone-redundant frontend or IP, use API version 2020-08-01 or later.",
    },
  ]),
  ...seenIn("microsoft/physical-ai-toolchain#14", [
    {
      codes: ["LocationNotSupportAvailabilityZones"],
      phrases: ["does not support availability zones at location"],
      cause: "The region has no availability zones for this type of resource.",
      remedy: "Leave the zones out, or use a region that has them.",
    },
  ]),
  ...seenIn("MicrosoftDocs/azure-docs#64801", [
    {
      codes: ["ZoneConstraintMismatch"],
      kind: "message",
      phrases: ["has a different zone constraint"],
      pattern:
        /zone constraint.{0,40}not match|(?<!dns )zones? (?:do(?:es)? not match|mismatch)|(?:public ip|load balancer|nat gateway).{0,160}(?:different|same) (?:availability )?zones?/,
      cause: "A resource and the public IP or load balancer that it uses are in different zones.",
      remedy:
        "Zones cannot be changed later, so create a Standard public IP in the resource's zone and use that.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["ZonesCannotChange"],
      pattern:
        /(?<!dns )zones?.{0,160}cannot be (?:modified|changed|updated)|(?:changing|change|updating|modify\w*).{0,40}zones?.{0,60}not (?:allowed|supported)|existing availability zone constraint/,
      cause: "A resource's zones are fixed when it is made, and the request gives others.",
      remedy:
        "Give the zones that it has now, which a newer API version or tool may default differently. To move it, make a new one.",
      source: "Azure/AzOps#701",
    },
    {
      codes: ["ZonesNeedStandardSku"],
      pattern: /(?<!dns )zones?.{0,100}basic|basic.{0,160}zones?/,
      cause: "A Basic public IP or load balancer cannot be used with zones.",
      remedy: "Use the Standard SKU, or leave the zones out.",
    },
    {
      codes: ["ZonesRequired"],
      pattern:
        /must have zones|zone constraint.{0,120}has no zones|(?<!dns )zones? (?:is|are) required|requires? (?:availability )?zones/,
      cause: "The resource needs a public IP, or another part, that has zones.",
      remedy: "Create that part with zones, usually 1, 2 and 3. They cannot be added later.",
    },
    {
      codes: ["ZonesRefused"],
      pattern:
        /(?:cannot|must not|does not) (?:have|support|use|specify) (?:availability )?zones?|(?<!dns )zones?.{0,100}(?:not supported|not allowed|not available|unsupported)|invalid availability zone/,
      cause: "The resource cannot have these zones, with its SKU or size, in this region.",
      remedy:
        "Leave the zones out, use those that the message lists, or choose a SKU that has zones. az vm list-skus shows each VM size's.",
    },
  ]),
];

export const AZURE_ADDRESSES = [...IPV6, ...ZONES, ...PUBLIC_IPS];
