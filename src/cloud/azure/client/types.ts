// Network resources as they come over the wire, cut down to the fields that Weir reads or sets. The objects
// hold more, and a write starts from a copy of what was read, so that those fields survive.

import type { IpFamily, StringMap } from "../../../model/objects.ts";

export interface Reference {
  readonly id: string;
}

export interface Provisioned {
  /** `Succeeded`, `Failed`, or some word for work in progress. */
  readonly provisioningState?: string;
}

export interface Resource<Properties> {
  readonly id: string;
  readonly name: string;
  readonly etag?: string;
  readonly location?: string;
  readonly extendedLocation?: { readonly name: string; readonly type: string };
  readonly sku?: { readonly name?: string; readonly tier?: string };
  readonly zones?: readonly string[];
  readonly tags?: StringMap;
  readonly properties: Properties & Provisioned;
}

/** Written as part of its parent, whose ETag it shares. */
export interface ChildResource<Properties> {
  readonly name: string;
  readonly id?: string;
  readonly etag?: string;
  readonly zones?: readonly string[];
  readonly properties: Properties & Provisioned;
}

export type PublicIp = Resource<{
  readonly ipAddress?: string;
  readonly publicIPAddressVersion?: IpFamily;
  readonly publicIPAllocationMethod?: "Static" | "Dynamic";
  readonly publicIPPrefix?: Reference;
  readonly dnsSettings?: { readonly domainNameLabel?: string; readonly fqdn?: string };
  readonly ipTags?: readonly { readonly ipTagType: string; readonly tag: string }[];
  /** The frontend or NIC that holds it. */
  readonly ipConfiguration?: Reference;
  readonly natGateway?: Reference;
}>;

/** A public IP or a public IP prefix. */
export type OutboundAddress = PublicIp & {
  readonly properties: {
    readonly prefixLength?: number;
    readonly ipPrefix?: string;
    readonly loadBalancerFrontendIpConfiguration?: Reference;
  };
};

export type Subnet = Resource<{
  readonly addressPrefix?: string;
  readonly addressPrefixes?: readonly string[];
  readonly defaultOutboundAccess?: boolean;
  readonly natGateway?: Reference;
  readonly routeTable?: Reference;
  readonly privateLinkServiceNetworkPolicies?: string;
  /** One for each address in use. Read-only. */
  readonly ipConfigurations?: readonly Reference[];
}>;

/** An address that a Private Link service sends its consumers' traffic from. */
export type NatIpConfiguration = ChildResource<{
  readonly subnet?: Reference;
  readonly primary?: boolean;
  readonly privateIPAddress?: string;
  readonly privateIPAddressVersion?: IpFamily;
  readonly privateIPAllocationMethod?: "Static" | "Dynamic";
}>;

export type PrivateEndpointConnection = ChildResource<{
  readonly privateEndpoint?: Reference;
  readonly privateLinkServiceConnectionState?: { readonly status?: string };
}>;

export type PrivateLinkService = Resource<{
  readonly loadBalancerFrontendIpConfigurations?: readonly Reference[];
  readonly ipConfigurations?: readonly NatIpConfiguration[];
  /** What consumers connect to. Read-only. */
  readonly alias?: string;
  readonly fqdns?: readonly string[];
  readonly enableProxyProtocol?: boolean;
  readonly visibility?: { readonly subscriptions?: readonly string[] };
  readonly autoApproval?: { readonly subscriptions?: readonly string[] };
  /** Consumers make these. Read-only. */
  readonly privateEndpointConnections?: readonly PrivateEndpointConnection[];
}>;

export type Frontend = ChildResource<{
  readonly publicIPAddress?: Reference;
  readonly publicIPPrefix?: Reference;
  readonly subnet?: Reference;
  readonly privateIPAddress?: string;
  readonly privateIPAddressVersion?: IpFamily;
  readonly privateIPAllocationMethod?: "Static" | "Dynamic";
}>;

export interface PoolAddress {
  readonly name?: string;
  readonly properties?: {
    readonly ipAddress?: string;
    readonly virtualNetwork?: Reference;
    readonly networkInterfaceIPConfiguration?: Reference;
  };
}

export type BackendPool = ChildResource<{
  readonly virtualNetwork?: Reference;
  readonly loadBalancerBackendAddresses?: readonly PoolAddress[];
  /** Members that joined through a NIC. Read-only. */
  readonly backendIPConfigurations?: readonly Reference[];
}>;

export type BalancingRule = ChildResource<{
  readonly protocol: string;
  readonly frontendPort: number;
  readonly backendPort?: number;
  readonly frontendIPConfiguration?: Reference;
  readonly backendAddressPool?: Reference;
  readonly backendAddressPools?: readonly Reference[];
  readonly probe?: Reference;
  readonly enableFloatingIP?: boolean;
  readonly enableTcpReset?: boolean;
  readonly disableOutboundSnat?: boolean;
  readonly idleTimeoutInMinutes?: number;
  readonly loadDistribution?: string;
}>;

export type Probe = ChildResource<{
  readonly protocol: string;
  readonly port: number;
  readonly requestPath?: string;
  readonly intervalInSeconds?: number;
  readonly probeThreshold?: number;
}>;

export type OutboundRule = ChildResource<{
  readonly protocol?: string;
  readonly allocatedOutboundPorts?: number;
  readonly idleTimeoutInMinutes?: number;
  readonly enableTcpReset?: boolean;
  readonly backendAddressPool?: Reference;
  readonly frontendIPConfigurations?: readonly Reference[];
}>;

/** An inbound NAT rule or NAT pool. */
export type NatRule = ChildResource<{
  readonly protocol?: string;
  readonly frontendIPConfiguration?: Reference;
  readonly backendAddressPool?: Reference;
  readonly frontendPort?: number;
  readonly frontendPortRangeStart?: number;
  readonly frontendPortRangeEnd?: number;
}>;

export type LoadBalancer = Resource<{
  readonly frontendIPConfigurations?: readonly Frontend[];
  readonly backendAddressPools?: readonly BackendPool[];
  readonly loadBalancingRules?: readonly BalancingRule[];
  readonly probes?: readonly Probe[];
  readonly outboundRules?: readonly OutboundRule[];
  readonly inboundNatRules?: readonly NatRule[];
  readonly inboundNatPools?: readonly NatRule[];
}>;

export type SecurityRule = ChildResource<{
  readonly priority: number;
  readonly direction: string;
  readonly access: string;
  readonly protocol: string;
  readonly sourcePortRange?: string;
  readonly sourceAddressPrefix?: string;
  readonly sourceAddressPrefixes?: readonly string[];
  readonly destinationAddressPrefix?: string;
  readonly destinationAddressPrefixes?: readonly string[];
  readonly destinationPortRange?: string;
  readonly destinationPortRanges?: readonly string[];
}>;

export type SecurityGroup = Resource<{ readonly securityRules?: readonly SecurityRule[] }>;
