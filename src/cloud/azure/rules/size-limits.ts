// Azure's size limits. The emulator states the ones that it enforces by itself, so that it can catch a mistake here.

import { limit, quota, type SizeLimit, type SizeLimits } from "../../../model/size-limit.ts";
import { AKS_MAX_MANAGED_IPS, NAT_GATEWAY_MAX_IPS } from "../../../snat/ports.ts";

const SERVICE_LIMITS = "Azure subscription and service limits";
const LOAD_BALANCER = `${SERVICE_LIMITS}: Load Balancer`;
const NETWORKING = `${SERVICE_LIMITS}: Networking`;
const PUBLIC_IP = `${SERVICE_LIMITS}: Public IP address`;
const NAT_GATEWAY = `${SERVICE_LIMITS}: NAT Gateway`;
const PRIVATE_LINK = `${SERVICE_LIMITS}: Private Link`;
const RESOURCE_MANAGER = `${SERVICE_LIMITS}: Resource Manager`;
const AKS = `${SERVICE_LIMITS}: Azure Kubernetes Service`;

export const AZURE_SIZE_LIMITS = {
  loadBalancersPerRegion: limit(1000, "load balancers in a subscription's region", LOAD_BALANCER),
  frontendsPerStandardLoadBalancer: limit(600, "frontends on a Standard load balancer", LOAD_BALANCER),
  frontendsPerBasicLoadBalancer: limit(200, "frontends on a Basic load balancer", LOAD_BALANCER),
  rulesPerStandardLoadBalancer: limit(
    1500,
    "load-balancing and NAT rules on a Standard load balancer",
    LOAD_BALANCER,
  ),
  rulesPerBasicLoadBalancer: limit(250, "rules on a Basic load balancer", LOAD_BALANCER),
  outboundRulesPerLoadBalancer: limit(600, "outbound rules on a load balancer", LOAD_BALANCER),
  haPortsRulesPerFrontend: limit(1, "HA-ports rule on an internal frontend", LOAD_BALANCER),
  /** Load-balancing, NAT and outbound rules together, over all of the interface's load balancers. */
  rulesPerNic: limit(300, "rules on a network interface", LOAD_BALANCER),
  /** IP-based pools do not count. IPv4 and IPv6 may each have a public one. */
  loadBalancersOfOneTypePerVm: limit(1, "public and one internal load balancer for a machine", LOAD_BALANCER),
  membersPerStandardPool: limit(5000, "members in a Standard pool", LOAD_BALANCER),
  membersPerBasicPool: limit(300, "members in a Basic pool", LOAD_BALANCER),
  /** A member counts once for each rule that uses its pool. */
  backendsPerFrontend: limit(10_000, "backend IP configurations behind a frontend", LOAD_BALANCER),
  backendsPerLoadBalancer: limit(500_000, "backend IP configurations behind a load balancer", LOAD_BALANCER),

  securityGroupsPerRegion: limit(5000, "network security groups in a subscription's region", NETWORKING),
  rulesPerSecurityGroup: limit(1000, "rules in a network security group", NETWORKING),
  /** Added up over all of the group's rules, as cloud-provider-azure counts them. */
  sourcesPerSecurityGroup: limit(4000, "source addresses and ranges in a network security group", NETWORKING),
  destinationsPerSecurityGroup: limit(
    4000,
    "destination addresses and ranges in a network security group",
    NETWORKING,
  ),
  privateIpsPerVirtualNetwork: limit(65_536, "private IPs in a virtual network", NETWORKING),
  routesPerRouteTable: limit(400, "routes in a route table", NETWORKING),

  /** The default depends on the offer: an Enterprise Agreement starts at 1,000. */
  publicIpsPerRegion: quota(10, "Standard public IPs in a subscription's region", PUBLIC_IP),
  publicIpsPerResourceGroup: quota(800, "public IPs in a resource group", PUBLIC_IP),
  addressesPerPublicIpPrefix: quota(16, "addresses in a public IP prefix", PUBLIC_IP),

  ipsPerNatGateway: limit(NAT_GATEWAY_MAX_IPS, "IPv4 addresses on a NAT gateway", NAT_GATEWAY),
  subnetsPerNatGateway: limit(800, "subnets on a NAT gateway", NAT_GATEWAY),

  privateLinkServicesPerLoadBalancer: limit(8, "Private Link services on a load balancer", PRIVATE_LINK),
  privateLinkServicesPerSubscription: limit(800, "Private Link services in a subscription", PRIVATE_LINK),
  natIpsPerPrivateLinkService: limit(8, "NAT IPs on a Private Link service", PRIVATE_LINK),
  subscriptionsPerPrivateLinkService: limit(
    100,
    "subscriptions in a visibility or auto-approval list",
    PRIVATE_LINK,
  ),

  requestBytes: limit(4 * 1024 * 1024, "bytes in a request", RESOURCE_MANAGER),
  tagsPerResource: limit(50, "tags on a resource", RESOURCE_MANAGER),

  nodesPerAksCluster: limit(5000, "nodes in an AKS cluster", AKS),
  nodesPerKubenetCluster: limit(400, "nodes in a kubenet cluster", "Azure CNI Overlay networking in AKS"),
  nodesPerAksPool: limit(1000, "nodes in a node pool", AKS),
  poolsPerAksCluster: limit(100, "node pools in an AKS cluster", AKS),
  podsPerAksNode: limit(250, "pods on a node", "IP address planning for AKS clusters"),
  managedIpsPerAksCluster: limit(AKS_MAX_MANAGED_IPS, "managed outbound IPs", "AKS API: managedOutboundIPs"),
} as const satisfies Record<string, SizeLimit>;

export type AzureSizeLimitName = keyof typeof AZURE_SIZE_LIMITS;
export type AzureSizeLimits = SizeLimits<AzureSizeLimitName>;
