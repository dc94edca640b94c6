// What the emulated account holds.

export type Tags = Map<string, string>;

export interface Resource {
  /** An ARN, an EC2 id or, for a Classic Load Balancer, its name. */
  readonly id: string;
  readonly createdAtMs: number;
  readonly tags: Tags;
  /** On a subnet, security group or target group that is not in the cluster's VPC. */
  readonly vpcId?: string;
}

export interface Vpc extends Resource {
  readonly cidr: string;
}

export interface Subnet extends Resource {
  readonly zone: string;
  readonly cidr: string;
  readonly ipv6Cidr: string | undefined;
  /** It stays as it was set: nothing here uses addresses up. */
  readonly freeAddresses: number;
  /** Its route table leads to an internet gateway. */
  readonly isPublic: boolean;
}

export interface Instance extends Resource {
  readonly subnet: Subnet;
  readonly ip: string;
  /** Its primary IPv6 address, if its subnet has IPv6. */
  readonly ipv6: string | undefined;
  readonly nodeName: string;
  readonly groupIds: readonly string[];
  /** Launched by an AWS service, as in EKS Auto Mode. */
  readonly isManaged: boolean;
  state: "running" | "terminated";
}

export interface NetworkInterface extends Resource {
  readonly subnet: Subnet;
  readonly groupIds: readonly string[];
  readonly nodeName: string;
  /** Left out for an interface that one pod has to itself. */
  readonly instance?: Instance;
  readonly addresses: Set<string>;
  /** `first` and `used` count addresses within the subnet. */
  readonly prefixes: {
    readonly cidr: string;
    readonly isIpv6: boolean;
    readonly first: number;
    used: number;
  }[];
}

/** What has a pod's address, or last had it. */
export interface PodProcess {
  readonly networkInterface: NetworkInterface;
  answers: boolean;
  changedAtMs: number;
}

export interface IngressRule {
  /** `tcp`, `udp`, `icmp`, `icmpv6`, or `-1` for all, which has no ports. */
  readonly protocol: string;
  readonly fromPort?: number;
  readonly toPort?: number;
  /** A range, or the id of a prefix list or security group. */
  readonly source: string;
  readonly description?: string;
}

export interface SecurityGroup extends Resource {
  readonly name: string;
  readonly description: string;
  rules: readonly IngressRule[];
  /** A deleted balancer's network interfaces hold on to its groups for a while. */
  heldUntilMs: number;
}

export interface PrefixList extends Resource {
  readonly name: string;
  readonly isIpv6: boolean;
  readonly entries: readonly string[];
  /** How many rules a reference to it counts as: the most entries that it may hold, unless AWS manages it. */
  readonly weight: number;
  readonly isManagedByAws: boolean;
}

export interface Attachment {
  readonly subnet: Subnet;
  readonly allocationId?: string;
  readonly privateIp?: string;
  readonly ipv6Address?: string;
  readonly sourceNatPrefix?: string;
}

export interface Balancer extends Resource {
  readonly name: string;
  readonly dnsName: string;
  readonly scheme: string;
  attachments: readonly Attachment[];
  groupIds: readonly string[];
  /** Classic's nested attributes are kept as `Outer.Inner`. */
  readonly attributes: Map<string, string>;
  /** The rest is for Network Load Balancers only. */
  isDualStack?: boolean;
  hasSourceNat?: boolean;
  privateLinkEnforcement?: string;
  capacityUnits?: number;
}

export interface NetworkListener extends Resource {
  readonly balancer: Balancer;
  port: number;
  protocol: string;
  targetGroup: TargetGroup;
  certificate?: string;
  tlsPolicy?: string;
  alpnPolicy?: string;
  /** The certificate list, from which one is chosen by the name that a client asks for. */
  readonly certificates: Set<string>;
  readonly attributes: Map<string, string>;
}

export interface TargetCheck {
  readonly HealthCheckProtocol: string;
  readonly HealthCheckPort: string;
  readonly HealthCheckPath?: string;
  readonly HealthCheckIntervalSeconds: number;
  readonly HealthCheckTimeoutSeconds: number;
  readonly HealthyThresholdCount: number;
  readonly UnhealthyThresholdCount: number;
  readonly Matcher?: { readonly HttpCode: string };
}

export const PRESERVE_CLIENT_IP = "preserve_client_ip.enabled";
export const PROXY_PROTOCOL = "proxy_protocol_v2.enabled";

export interface IpTarget {
  readonly address: string;
  readonly port: number;
  /** Undefined outside the VPC's subnets. */
  readonly zone: string | undefined;
  readonly registeredAtMs: number;
  /** Set once it is deregistered. */
  drainsUntilMs: number | undefined;
}

export interface TargetGroup extends Resource {
  readonly name: string;
  readonly port: number;
  readonly protocol: string;
  readonly isIpv6: boolean;
  check: TargetCheck;
  readonly attributes: Map<string, string>;
  readonly targetType: string;
  /** When a listener last began to forward to it. Health checks start then. */
  attachedAtMs: number;
  ipTargets: Map<string, IpTarget>;
  readonly targets: Set<string>;
  /** Deregistered instances, and until when each is still listed. */
  readonly draining: Map<string, number>;
}

export interface ClassicListener {
  readonly Protocol: string;
  readonly LoadBalancerPort: number;
  readonly InstanceProtocol: string;
  readonly InstancePort: number;
  readonly SSLCertificateId?: string;
}

export interface ListenerEntry {
  listener: ClassicListener;
  policyNames: string[];
}

export interface ClassicBalancer extends Balancer {
  readonly listeners: Map<number, ListenerEntry>;
  check: {
    readonly Target: string;
    readonly Interval: number;
    readonly Timeout: number;
    readonly HealthyThreshold: number;
    readonly UnhealthyThreshold: number;
  };
  readonly instanceIds: Set<string>;
  /** Policy types by policy name. */
  readonly policies: Map<string, string>;
  readonly backendPolicies: Map<number, string[]>;
}
