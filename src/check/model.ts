// What every reader yields, and all that the rules see.

import type { ServiceObject } from "../model/objects.ts";
import type { Surge } from "../snat/surge.ts";
import type { Known } from "./known.ts";

/** Where something is written. The line is looked up only for what gets reported. */
export interface Position {
  readonly file: string;
  line(): number;
  /** Where the value is set, if this line only refers to a parameter or a variable. */
  origin?(): Position | undefined;
}

/** The tool that the file is written for, so that a remedy can use its attribute names. */
export type Dialect =
  "terraform" | "template" | "az" | "aks-engine" | "kubernetes" | "cluster-api" | "crossplane";

/** Another resource's id. The resource itself may be in none of the files. */
export type ResourceRef = Known<string>;

export type Sku = "basic" | "standard" | "gateway";

export interface Setting<T> {
  readonly value: Known<T>;
  readonly position: Position;
  /** The file leaves it out, and this is the default. */
  readonly defaulted?: boolean;
}

export interface ResourceMeta {
  /** As a report shows it. */
  readonly name: string;
  readonly id: string;
  readonly position: Position;
  readonly dialect: Dialect;
  /** Why it may not be deployed at all. An error that involves it is then reported as a warning. */
  readonly uncertainty?: string;
  /** The cloud holds it just as it is written here, and so has accepted these settings. */
  readonly isDeployed?: boolean;
}

export interface NodeRange {
  readonly smallest: Known<number>;
  readonly now: Known<number>;
  readonly largest: Known<number>;
  /** Where the largest size is written. */
  readonly position?: Position;
}

export interface Cluster extends ResourceMeta {
  readonly kind: "cluster";
  readonly sku: Setting<Sku>;
  /** False behind a NAT gateway or a firewall. */
  readonly usesLoadBalancerEgress: Known<boolean>;
  readonly ports: Setting<number>;
  /** A count of managed IPs, or the user's own. */
  readonly ips: Setting<number> | readonly PublicIpRef[];
  /** Undefined where the format is not AKS's, or does not show it. */
  readonly network?: ClusterNetwork;
  /** AKS's pricing tier, in lower case. */
  readonly tier?: Known<string>;
}

/** AKS's `networkProfile`. Words are in lower case, and a setting that the file leaves out is undefined. */
export interface ClusterNetwork {
  readonly outboundType: Setting<string> | undefined;
  readonly plugin: Known<string> | undefined;
  readonly pluginMode: Known<string> | undefined;
  readonly podCidr: Setting<string> | undefined;
  readonly serviceCidr: Setting<string> | undefined;
  readonly dnsServiceIp: Setting<string> | undefined;
  /** The load balancer profile's settings for outbound traffic that are sure to be set. */
  readonly outboundSettings: readonly NamedSetting[];
  /** Those of them that give IPs: a managed count, addresses or prefixes. */
  readonly outboundIpSettings: readonly NamedSetting[];
  readonly idleTimeoutMinutes: Setting<number> | undefined;
  readonly natGatewayIps: Setting<number> | undefined;
  readonly natGatewayIdleTimeoutMinutes: Setting<number> | undefined;
  /** Where `pluginMode` is written. */
  readonly pluginModePosition?: Position;
}

/** A setting, under the name that the file gives it. */
export interface NamedSetting {
  readonly name: string;
  readonly position: Position;
}

export interface NodePool extends ResourceMeta {
  readonly kind: "node-pool";
  readonly cluster: ResourceRef;
  readonly size: NodeRange;
  /** Undefined leaves it to the tool that upgrades the cluster. */
  readonly surge: Known<Surge> | undefined;
  readonly hasNodePublicIps: boolean;
  /** Undefined where the format is not AKS's, or does not show it. */
  readonly network?: PoolNetwork;
}

export interface PoolNetwork {
  /** Undefined in a virtual network that AKS manages. */
  readonly subnet: ResourceRef | undefined;
  readonly podSubnet: ResourceRef | undefined;
  /** The pod subnet is handed out in static blocks, not on demand. */
  readonly hasStaticBlocks: boolean;
  readonly maxPods: Setting<number> | undefined;
}

export interface PublicIpRef {
  readonly ref: ResourceRef;
  readonly isPrefix: boolean;
  /** The entry is a list of unknown length, not one address. */
  readonly isList?: boolean;
  /** The list's value is unknown, so its entries were taken from the references in its expression. */
  readonly isInferred?: boolean;
}

/** A public IP or a prefix of them. */
export interface PublicIp extends ResourceMeta {
  readonly kind: "public-ip";
  readonly sku: Setting<Sku>;
  readonly count: Known<number>;
  readonly ipv6: boolean;
  /** StandardV2, which `sku` gives as Standard. */
  readonly isV2?: Known<boolean>;
  /** `static` or `dynamic`. */
  readonly allocation?: Setting<string>;
  readonly zones?: Setting<readonly string[]>;
  readonly dnsLabel?: Setting<string>;
  /** Of a template. */
  readonly apiVersion?: Known<string>;
}

export interface NatGateway extends ResourceMeta {
  readonly kind: "nat-gateway";
  readonly isV2: Known<boolean>;
  readonly zones?: Setting<readonly string[]>;
  readonly idleTimeoutMinutes?: Setting<number>;
}

/** One public IP or prefix of a NAT gateway. */
export interface NatGatewayIp extends ResourceMeta {
  readonly kind: "nat-gateway-ip";
  readonly natGateway: ResourceRef;
  readonly publicIp: PublicIpRef;
}

export interface Frontend {
  readonly name: Known<string>;
  /** Undefined for a private frontend. */
  readonly publicIp: PublicIpRef | undefined;
  readonly position?: Position;
  readonly subnet?: ResourceRef;
  readonly privateIp?: Setting<string>;
  readonly zones?: Setting<readonly string[]>;
}

export interface LoadBalancer extends ResourceMeta {
  readonly kind: "load-balancer";
  readonly sku: Setting<Sku>;
  readonly frontends: readonly Frontend[];
}

export interface BackendPool extends ResourceMeta {
  readonly kind: "backend-pool";
  readonly balancer: ResourceRef;
  /** Read from Azure, so its list of members is complete. */
  readonly live: boolean;
}

/** Pool membership that is declared on the pool or in an association, not on the backend. */
export interface PoolMembership extends ResourceMeta {
  readonly kind: "pool-membership";
  readonly pool: ResourceRef;
  readonly backend: ResourceRef;
  readonly count: Known<number>;
}

/** A load-balancing rule or an inbound NAT rule. */
export interface InboundRule extends ResourceMeta {
  readonly kind: "inbound-rule";
  readonly balancer: ResourceRef;
  readonly frontend: Known<string> | undefined;
  readonly port: number | undefined;
  readonly pools: readonly ResourceRef[];
  /** On a public frontend, it also provides SNAT for its pool. */
  readonly providesSnat: Known<boolean>;
  /** `tcp`, `udp`, or `all` for HA ports. */
  readonly protocol?: Known<string>;
  /** Of a load-balancing rule. */
  readonly backendPort?: Known<number>;
  readonly floatingIp?: Known<boolean>;
  readonly idleTimeoutMinutes?: Setting<number>;
}

export interface OutboundRule extends ResourceMeta {
  readonly kind: "outbound-rule";
  readonly balancer: ResourceRef;
  readonly frontends: readonly Known<string>[];
  readonly pool: ResourceRef;
  readonly ports: Setting<number>;
  /** `tcp`, `udp` or `all`. */
  readonly protocol?: Known<string>;
  readonly idleTimeoutMinutes?: Setting<number>;
}

export interface Probe extends ResourceMeta {
  readonly kind: "probe";
  readonly balancer: ResourceRef;
  /** `tcp`, `http` or `https`. */
  readonly protocol: Known<string>;
  readonly path?: Setting<string>;
  readonly intervalSeconds?: Setting<number>;
}

/** A rule of a network security group. */
export interface SecurityRule extends ResourceMeta {
  readonly kind: "security-rule";
  readonly group: ResourceRef;
  readonly priority: Setting<number> | undefined;
  /** `inbound` or `outbound`. */
  readonly direction: Known<string> | undefined;
  /** How many addresses and ranges its lists are sure to hold. */
  readonly sources: number;
  readonly destinations: number;
  /** Each setting for one port range or address prefix that stands beside the list of the same kind. */
  readonly besideList: readonly NamedSetting[];
}

/** What can join a backend pool: a scale set, or one network interface. */
export interface Backend extends ResourceMeta {
  readonly kind: "backend";
  readonly isScaleSet: boolean;
  readonly count: Known<number>;
  readonly surge: Surge | undefined;
  readonly pools: readonly ResourceRef[];
  readonly subnets: readonly ResourceRef[];
  readonly publicIps: readonly ResourceRef[];
  /** A scale set's public IP for each instance. With no SKU of their own, they take the balancer's. */
  readonly instanceIps: { readonly sku: Sku | undefined; readonly position: Position } | undefined;
}

/** It has outbound access if any one of its interfaces has. */
export interface VirtualMachine extends ResourceMeta {
  readonly kind: "virtual-machine";
  readonly interfaces: readonly ResourceRef[];
}

export interface AutoscaleSetting extends ResourceMeta {
  readonly kind: "autoscale-setting";
  readonly target: ResourceRef;
  readonly smallest: Known<number>;
  readonly largest: Known<number>;
}

export interface Subnet extends ResourceMeta {
  readonly kind: "subnet";
  /** In CIDR form. */
  readonly prefixes?: Setting<readonly string[]>;
}

export interface SubnetEgress extends ResourceMeta {
  readonly kind: "subnet-egress";
  readonly subnet: ResourceRef;
  readonly via: "nat-gateway" | "route-table";
}

export interface AwsSubnet extends ResourceMeta {
  readonly kind: "aws-subnet";
  readonly zoneName: string | undefined;
  readonly zoneId: string | undefined;
  readonly vpc?: ResourceRef;
  readonly cidr?: Known<string>;
}

export interface AwsLoadBalancer extends ResourceMeta {
  readonly kind: "aws-load-balancer";
  readonly subnets: readonly ResourceRef[];
  readonly subnetsPosition: Position;
  /** The list's value is unknown, so its entries were taken from the references in its expression. */
  readonly isInferred: boolean;
  /** It exists with these subnets, so AWS has accepted them. */
  readonly accepted: boolean;
  /** `application`, `network`, `gateway` or `classic`. */
  readonly type?: Known<string>;
  readonly isInternal?: Known<boolean>;
  readonly hasElasticIps?: boolean;
  /** Its name in AWS. */
  readonly awsName?: Setting<string>;
}

export interface AwsListener extends ResourceMeta {
  readonly kind: "aws-listener";
  readonly balancer: ResourceRef;
  readonly port: Known<number> | undefined;
  /** In lower case. */
  readonly protocol: Setting<string> | undefined;
  /** Also true for a certificate whose ARN is not known yet. */
  readonly hasCertificate: boolean;
}

/** An inbound rule of a security group. AWS counts one rule for each source. */
export interface AwsIngressRule extends ResourceMeta {
  readonly kind: "aws-ingress-rule";
  readonly group: ResourceRef;
  /** How many sources it is sure to have. A security group as a source counts in both families. */
  readonly ipv4Sources: number;
  readonly ipv6Sources: number;
}

/** What the API server would refuse or drop before any controller saw it. */
export interface ValidationError {
  readonly severity: "error" | "warning" | "unknown";
  readonly cause: string;
  readonly remedy: string;
  readonly position: Position;
  readonly isOnAnnotation?: boolean;
}

export interface ManifestService extends ResourceMeta {
  readonly kind: "service";
  readonly object: ServiceObject;
  /** Made from a map of annotations, as in Helm values. Its spec, and any annotation that it lacks, are unknown. */
  readonly annotationsOnly?: boolean;
  readonly validationErrors: readonly ValidationError[];
  positionOf(...path: string[]): Position;
}

/** A part of a file that may hold resources, but cannot be read. */
export interface UnreadPart extends ResourceMeta {
  readonly kind: "unread";
  readonly cause: string;
  readonly remedy: string;
}

export type Resource =
  | Cluster
  | NodePool
  | PublicIp
  | NatGateway
  | NatGatewayIp
  | LoadBalancer
  | BackendPool
  | PoolMembership
  | InboundRule
  | OutboundRule
  | Probe
  | SecurityRule
  | Backend
  | VirtualMachine
  | AutoscaleSetting
  | Subnet
  | SubnetEgress
  | AwsSubnet
  | AwsLoadBalancer
  | AwsListener
  | AwsIngressRule
  | ManifestService
  | UnreadPart;

/** What one plan, template or listing holds. A reference is resolved within its own set first. */
export interface ResourceSet {
  readonly resources: readonly Resource[];
  /** Sentences on what the reader assumed. */
  readonly notes?: readonly string[];
}

export function fixedSize(count: Known<number>): NodeRange {
  return { smallest: count, now: count, largest: count };
}
