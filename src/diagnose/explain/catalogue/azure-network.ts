// What Microsoft.Network refuses in subnets, routes and NAT gateways.
import {
  AKS_ERRORS,
  AZURE_UNCONFIRMED,
  DEPLOYMENT_ERRORS,
  GARDENER,
  messagesOf,
  seenIn,
} from "./definition.ts";

const SUBNETS = [
  ...seenIn(DEPLOYMENT_ERRORS, [
    {
      codes: ["PrivateIPAddressInReservedRange"],
      pattern: /(?:falls within|in) (?:the )?reserved ip range/,
      cause: "The private address is one that Azure keeps: the first four of a subnet, or the last.",
      remedy: "Choose another address in the subnet.",
    },
    {
      codes: ["SubnetsNotInSameVnet"],
      pattern: /do not belong to the same virtual network/,
      cause: "One machine's network interfaces are in different virtual networks.",
      remedy: "Use subnets of one virtual network.",
    },
  ]),
  ...seenIn("istio/istio#32980", [
    {
      codes: ["PrivateIPAddressIsAllocated"],
      phrases: ["which is already allocated to resource"],
      cause:
        "Another resource has the private address. With Azure CNI, nodes reserve addresses for their pods in advance.",
      remedy:
        "Choose a free address. For a Service, a subnet of its own keeps it free: name that in the azure-load-balancer-internal-subnet annotation.",
    },
  ]),
  ...seenIn("hashicorp/terraform-provider-azurerm#7687", [
    {
      codes: ["InUseSubnetCannotBeUpdated"],
      pattern: /subnet.{0,80}is in use.{0,100}cannot be updated/,
      cause: "The write changes the range, or another fixed setting, of a subnet that resources use.",
      remedy:
        "If no such change was meant, send the subnet with its present range, and leave that flag out of an update. For a larger range, add a new subnet and move the node pools there.",
    },
  ]),
  ...seenIn(GARDENER, [
    {
      codes: ["NetcfgSubnetRangesOverlap"],
      pattern: /overlaps with that of an existing subnet/,
      cause: "Two subnets of the virtual network overlap.",
      remedy: "Give the new subnet a range that no other has.",
    },
    {
      codes: ["NetcfgInvalidSubnet", "NetcfgSubnetRangeOutsideVnet"],
      pattern: /subnet.{0,80}is not valid (?:in virtual network|because its ip address range is outside)/,
      cause: "The subnet's range is outside the virtual network's address space, or overlaps another subnet.",
      remedy: "Choose a free range inside the address space, or add to the address space first.",
    },
  ]),
  ...seenIn(AKS_ERRORS, [
    {
      codes: [
        "SubnetIsDelegated",
        "ResourceNotPermittedOnDelegatedSubnet",
        "SubnetWithExternalResourcesCannotBeUsedByOtherResources",
      ],
      pattern: /subnet.{0,100}(?:is delegated|delegated to|has a delegation)|delegated subnet/,
      cause: "The subnet is delegated to another Azure service, or holds that service's resources.",
      remedy: "Use another subnet, or remove that service's resources and the delegation.",
    },
    {
      codes: ["VirtualNetworkNotInSucceededState"],
      class: "busy",
      cause: "The virtual network is still being changed, or its last change failed.",
      remedy: "Wait. If it stays Failed, write it again unchanged with az network vnet update.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["VnetAddressSpacesOverlap"],
      pattern: /cannot be peered because their address spaces overlap/,
      cause: "The two virtual networks have overlapping address spaces, so they cannot be peered.",
      remedy: "Give one of them another address space.",
      source: "Azure/aks-deployer, pkg/armerror/const.go",
    },
    {
      codes: [
        "StandardSkuPublicIPAddressesMustBeStatic",
        "StandardAndStandardV2SkuPublicIPAddressesMustBeStatic",
      ],
      pattern: /standard.{0,40}public ip.{0,160}static/,
      cause: "A Standard public IP cannot be dynamic.",
      remedy: "Set its allocation method to Static.",
      source: "MicrosoftDocs/azure-docs#42889",
    },
    {
      codes: ["NatGatewayCannotBeUsedBySubnetsBelongingToDifferentVirtualNetworks"],
      cause: "The NAT gateway already serves a subnet of another virtual network.",
      remedy: "Give each virtual network a NAT gateway of its own.",
      source: "microsoft/azure_arc#3288",
    },
  ]),
  ...seenIn("Azure/azure-rest-api-specs#1556", [
    {
      codes: ["InvalidAddressPrefixFormat"],
      pattern: /should follow cidr notation|invalid cidr notation/,
      cause: "An address range is not in CIDR form, or has host bits set.",
      remedy: "Write it as the network's first address and a length, such as 10.1.2.0/24.",
    },
  ]),
  ...seenIn(GARDENER, [
    {
      codes: ["VnetAddressSpaceCannotChangeDueToPeerings"],
      cause: "The virtual network has peerings, which block this change of its address space.",
      remedy: "Use a newer API version and sync the peerings afterwards, or remove them first.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["RouteTableFull"],
      pattern: /more than \d+ routes|route count limit/,
      cause: "The route table has as many routes as it may. With kubenet, each node takes one.",
      remedy: "Remove unused routes. For more than 400 nodes, use Azure CNI Overlay.",
    },
    {
      codes: ["RouteDestinationUsedTwice"],
      pattern: /routes?.{0,120}same address prefix|route conflict/,
      cause: "Two routes of one table have the same destination.",
      remedy: "Remove the old route. Give each kubenet cluster its own route table and pod CIDR.",
    },
    {
      codes: ["AddressSpaceStillUsed"],
      pattern: /in use prefix cannot|prefix.{0,120}has active allocations/,
      cause: "Resources still have addresses in the range that the write removes.",
      remedy: "Keep the range, or move those resources to another subnet first.",
    },
    {
      codes: ["NetworkInterfaceStillUsed"],
      pattern: /\bnic in use|network interface.{0,80}is used by existing/,
      cause: "The network interface is still attached to a machine or a private endpoint.",
      remedy: "Delete or detach that resource first.",
    },
  ]),
];

const STILL_IN_USE = seenIn(AKS_ERRORS, [
  {
    codes: ["InUseSubnetCannotBeDeleted"],
    pattern: /subnet.{0,80}is in use by.{0,200}cannot be deleted/,
    cause:
      "The subnet still holds a network interface, a frontend or a service's link. A write of a virtual network that leaves a subnet out also deletes it.",
    remedy:
      "Delete or move the resource that the message names. If no deletion was meant, list every subnet in the write.",
  },
  {
    codes: ["InUseNetworkSecurityGroupCannotBeDeleted", "NetworkSecurityGroupInUseByVirtualMachineScaleSet"],
    pattern: /network security group.{0,80}(?:cannot be deleted|in use by)/,
    cause: "The security group is still attached to a subnet, a network interface or a scale set.",
    remedy: "Detach it from the resource that the message names, then delete it.",
  },
  {
    codes: ["InUseRouteTableCannotBeDeleted"],
    pattern: /route table.{0,80}in use.{0,80}cannot be deleted/,
    cause: "The route table is still attached to a subnet.",
    remedy: "Detach it from that subnet, then delete it.",
  },
]);

const NAT_GATEWAYS = [
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["NatGatewayWithBasicSku"],
      pattern: /nat gateway.{0,200}basic|basic.{0,200}nat gateway/,
      cause:
        "A NAT gateway cannot use a Basic public IP, or serve a subnet that has a Basic public IP or load balancer.",
      remedy: "Move those to the Standard SKU, or to another subnet.",
      source: "hashicorp/terraform-provider-azurerm#18570",
    },
    {
      codes: ["NatGatewaySkuMismatch"],
      pattern: /nat gateway.{0,160}sku|sku.{0,160}nat gateway/,
      cause:
        "The NAT gateway's SKU does not fit its public IPs or its settings. Standard takes IPv4 and one zone at most; StandardV2 needs StandardV2 IPs.",
      remedy: "Give the gateway and its public IPs and prefixes the same SKU.",
    },
    {
      codes: ["NatGatewayAddressesFull"],
      pattern: /nat gateway.{0,160}(?:more than|exceed|maximum|limit).{0,60}\bips?\b/,
      cause: "A NAT gateway takes at most 16 public IP addresses, those of its prefixes included.",
      remedy:
        "Use fewer addresses or a smaller prefix. For more ports, give other subnets a gateway of their own.",
    },
    {
      codes: ["NatGatewayStillUsed"],
      pattern: /nat gateway.{0,120}(?:cannot be deleted|in use)|cannot (?:be )?delete.{0,120}nat gateway/,
      cause: "The NAT gateway is still attached to a subnet, or still uses the public IP.",
      remedy: "Detach it first. In Terraform, the association must be destroyed before either side.",
      source: "Azure-Samples/Copilot-Studio-with-Azure-AI-Search#62",
    },
  ]),
];

export const AZURE_NETWORK = [...NAT_GATEWAYS, ...SUBNETS, ...STILL_IN_USE];
