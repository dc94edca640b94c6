// Microsoft.Network's request bodies, with the defaults that Azure fills in.
import { z } from "zod";
import {
  allocation,
  children,
  derived,
  envelope,
  family,
  oneOf,
  reference,
  skuName,
} from "../state/schema.ts";

const port = z.int().min(0).max(65_535);
const references = z.array(reference);
const strings = z.array(z.string()).default(() => []);
const anyList = z.array(z.unknown()).default(() => []);
const sku = z.looseObject({ name: skuName, tier: z.string().default("Regional") });

export const publicIpSchema = z.looseObject({
  ...envelope,
  zones: z.array(z.string()).optional(),
  sku: sku.prefault({ name: "Basic" }),
  properties: z
    .looseObject({
      ipAddress: z.string().optional(),
      publicIPAddressVersion: family.default("IPv4"),
      publicIPAllocationMethod: allocation.default("Dynamic"),
      idleTimeoutInMinutes: z.int().min(4).max(30).default(4),
      dnsSettings: z.looseObject({ domainNameLabel: z.string().optional(), fqdn: derived }).optional(),
      ipTags: anyList,
      publicIPPrefix: reference.optional(),
    })
    .prefault({}),
});
export type PublicIp = z.output<typeof publicIpSchema>;

export const prefixSchema = z.looseObject({
  ...envelope,
  sku: sku.prefault({ name: "Standard" }),
  properties: z.looseObject({
    prefixLength: z.int(),
    publicIPAddressVersion: family.default("IPv4"),
    ipPrefix: z.string().optional(),
    ipTags: anyList,
  }),
});
export type Prefix = z.output<typeof prefixSchema>;

export const natGatewaySchema = z.looseObject({
  ...envelope,
  sku: sku.prefault({ name: "Standard" }),
  properties: z
    .looseObject({
      idleTimeoutInMinutes: z.int().min(4).max(120).default(4),
      type: z.string().default("Public"),
      publicIpAddresses: references.optional(),
      publicIpPrefixes: references.optional(),
    })
    .prefault({}),
});
export type NatGateway = z.output<typeof natGatewaySchema>;

const securityRule = z.looseObject({
  description: z.string().optional(),
  protocol: oneOf("Tcp", "Udp", "Icmp", "Esp", "Ah", "*"),
  sourcePortRange: z.string().optional(),
  destinationPortRange: z.string().optional(),
  sourceAddressPrefix: z.string().optional(),
  destinationAddressPrefix: z.string().optional(),
  access: oneOf("Allow", "Deny"),
  priority: z.int(),
  direction: oneOf("Inbound", "Outbound"),
  sourcePortRanges: strings,
  destinationPortRanges: strings,
  sourceAddressPrefixes: strings,
  destinationAddressPrefixes: strings,
});
export type SecurityRule = z.output<typeof securityRule>;

export const securityGroupSchema = z.looseObject({
  ...envelope,
  properties: z
    .looseObject({ securityRules: children(securityRule), defaultSecurityRules: derived })
    .prefault({}),
});
export type SecurityGroup = z.output<typeof securityGroupSchema>;

const subnet = z.looseObject({
  addressPrefix: z.string().optional(),
  addressPrefixes: z.array(z.string()).optional(),
  networkSecurityGroup: reference.optional(),
  natGateway: reference.optional(),
  defaultOutboundAccess: z.boolean().optional(),
  delegations: anyList,
  privateEndpointNetworkPolicies: z.string().default("Disabled"),
  privateLinkServiceNetworkPolicies: oneOf("Enabled", "Disabled").default("Enabled"),
});
export type Subnet = z.output<typeof subnet>;

export const networkSchema = z.looseObject({
  ...envelope,
  properties: z.looseObject({
    addressSpace: z.looseObject({ addressPrefixes: z.array(z.string()) }),
    privateEndpointVNetPolicies: z.string().default("Disabled"),
    subnets: children(subnet),
    virtualNetworkPeerings: anyList,
    enableDdosProtection: z.boolean().default(false),
  }),
});
export type Network = z.output<typeof networkSchema>;

const nicIpConfiguration = z.looseObject({
  privateIPAddress: z.string().optional(),
  privateIPAllocationMethod: allocation.default("Dynamic"),
  subnet: reference,
  primary: z.boolean().optional(),
  privateIPAddressVersion: family.default("IPv4"),
  publicIPAddress: reference.optional(),
  loadBalancerBackendAddressPools: references.optional(),
  loadBalancerInboundNatRules: references.optional(),
});

export const nicSchema = z.looseObject({
  ...envelope,
  kind: z.string().default("Regular"),
  properties: z.looseObject({
    ipConfigurations: children(nicIpConfiguration),
    networkSecurityGroup: reference.optional(),
    dnsSettings: z.looseObject({ dnsServers: strings, appliedDnsServers: strings }).prefault({}),
    enableAcceleratedNetworking: z.boolean().default(false),
    enableIPForwarding: z.boolean().default(false),
    disableTcpStateTracking: z.boolean().default(false),
    hostedWorkloads: anyList,
    tapConfigurations: anyList,
    nicType: z.string().default("Standard"),
    auxiliaryMode: z.string().default("None"),
    auxiliarySku: z.string().default("None"),
  }),
});
export type Nic = z.output<typeof nicSchema>;

const frontend = z.looseObject({
  privateIPAddress: z.string().optional(),
  privateIPAllocationMethod: allocation.default("Dynamic"),
  privateIPAddressVersion: family.optional(),
  publicIPAddress: reference.optional(),
  publicIPPrefix: reference.optional(),
  subnet: reference.optional(),
});

const poolAddress = z.looseObject({
  ipAddress: z.string().optional(),
  virtualNetwork: reference.optional(),
  subnet: reference.optional(),
  networkInterfaceIPConfiguration: reference.optional(),
});

export const poolSchema = z.looseObject({
  virtualNetwork: reference.optional(),
  loadBalancerBackendAddresses: children(poolAddress),
  backendIPConfigurations: derived,
});
export type Pool = z.output<typeof poolSchema>;

const rule = z.looseObject({
  frontendIPConfiguration: reference,
  frontendPort: port,
  backendPort: port.optional(),
  enableFloatingIP: z.boolean().default(false),
  idleTimeoutInMinutes: z.int().default(4),
  protocol: oneOf("Tcp", "Udp", "All"),
  enableTcpReset: z.boolean().default(false),
  loadDistribution: oneOf("Default", "SourceIP", "SourceIPProtocol").default("Default"),
  disableOutboundSnat: z.boolean().default(false),
  backendAddressPool: reference.optional(),
  backendAddressPools: references.optional(),
  probe: reference.optional(),
});
export type Rule = z.output<typeof rule>;

const probe = z.looseObject({
  protocol: oneOf("Tcp", "Http", "Https"),
  port: port.min(1),
  requestPath: z.string().optional(),
  intervalInSeconds: z.int().default(15),
  numberOfProbes: z.int().default(2),
  probeThreshold: z.int().min(1).default(1),
});
export type Probe = z.output<typeof probe>;

const outboundRule = z.looseObject({
  // Left out, it is a fixed 1,024 and not the automatic 0 (Azure/aks-engine#2558).
  allocatedOutboundPorts: z.int().min(0).default(1024),
  protocol: oneOf("Tcp", "Udp", "All"),
  enableTcpReset: z.boolean().default(false),
  idleTimeoutInMinutes: z.int().min(4).max(120).default(4),
  backendAddressPool: reference,
  frontendIPConfigurations: references.min(1),
});
export type OutboundRule = z.output<typeof outboundRule>;

const natRule = z.looseObject({
  frontendIPConfiguration: reference.optional(),
  frontendPort: port.optional(),
  /** Set on a rule that gives each member of a pool a port. */
  backendAddressPool: reference.optional(),
});

export const balancerSchema = z.looseObject({
  ...envelope,
  sku: sku.prefault({ name: "Basic" }),
  properties: z
    .looseObject({
      frontendIPConfigurations: z
        .array(z.object({ name: z.string(), zones: z.array(z.string()).optional(), properties: frontend }))
        .default(() => []),
      backendAddressPools: children(poolSchema),
      loadBalancingRules: children(rule),
      probes: children(probe),
      inboundNatRules: children(natRule),
      outboundRules: children(outboundRule),
      inboundNatPools: children(natRule),
    })
    .prefault({}),
});
export type Balancer = z.output<typeof balancerSchema>;
export type Frontend = Balancer["properties"]["frontendIPConfigurations"][number];

const natAddress = z.looseObject({
  privateIPAddress: z.string().optional(),
  privateIPAllocationMethod: allocation.default("Dynamic"),
  subnet: reference,
  primary: z.boolean().optional(),
  privateIPAddressVersion: family.default("IPv4"),
});
const subscriptionList = z.looseObject({ subscriptions: strings }).optional();

export const privateLinkServiceSchema = z.looseObject({
  ...envelope,
  properties: z.looseObject({
    fqdns: strings,
    visibility: subscriptionList,
    autoApproval: subscriptionList,
    enableProxyProtocol: z.boolean().default(false),
    loadBalancerFrontendIpConfigurations: references.min(1),
    ipConfigurations: children(natAddress),
    privateEndpointConnections: children<object>(z.looseObject({})),
  }),
});
export type PrivateLinkService = z.output<typeof privateLinkServiceSchema>;

export const connectionSchema = z.object({
  properties: z
    .looseObject({
      privateLinkServiceConnectionState: z
        .looseObject({ status: z.string().default("Approved") })
        .prefault({}),
    })
    .prefault({}),
});

/** For types that are stored and listed, and have no rules here. */
export const genericResourceSchema = z.looseObject({
  ...envelope,
  properties: z.looseObject({}).prefault({}),
});
export type GenericResource = z.output<typeof genericResourceSchema>;
