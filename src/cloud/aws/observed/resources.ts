// What Weir has seen in AWS. A write that succeeds updates it, since a read just after a write may not show it.
import type { Problem } from "../../../model/failure.ts";
import type { IpFamily, StringMap } from "../../../model/objects.ts";
import type { HealthCheck } from "../rules/health-check.ts";
import type { Listener } from "../rules/listeners.ts";
import type { TargetType } from "../rules/target-type.ts";

export interface IngressRule {
  /** `tcp`, `udp`, `icmp`, `icmpv6` or `-1` for all. ICMP keeps its type and code in the ports. */
  readonly protocol: string;
  readonly fromPort?: number;
  readonly toPort?: number;
  /** A range, a prefix list or a security group. */
  readonly source: string;
  readonly description: string;
}

export interface SecurityGroup {
  readonly id: string;
  readonly name: string;
  readonly tags: StringMap;
  readonly rules: readonly IngressRule[];
}

export type SecurityGroups = ReadonlyMap<string, SecurityGroup>;

export interface Instance {
  readonly id: string;
  readonly isRunning: boolean;
  readonly vpcId: string | undefined;
  readonly zone: string | undefined;
  readonly groupIds: readonly string[];
  readonly tags: StringMap;
}

export interface SubnetMapping {
  readonly subnetId: string;
  readonly allocationId?: string;
  readonly privateIp?: string;
  readonly ipv6Address?: string;
  readonly sourceNatPrefix?: string;
}

interface AnyBalancer {
  /** The ARN; for Classic, the name. */
  readonly id: string;
  readonly name: string;
  readonly dnsName: string;
  readonly internal: boolean;
  subnetMappings: readonly SubnetMapping[];
  groupIds: readonly string[];
  tags: StringMap;
  attributes: StringMap;
}

export interface NetworkListener extends Omit<Listener, "backendPort" | "backendProtocol"> {
  readonly id: string;
  readonly targetGroupId: string | undefined;
  /** This and `moreCertificates` take a call each, so they are read only for a Service that needs them. */
  readonly attributes?: StringMap;
}

export interface NetworkBalancer extends AnyBalancer {
  readonly kind: "network";
  state: "provisioning" | "active" | "failed";
  listeners: readonly NetworkListener[];
  dualStack: boolean;
  sourceNat: boolean;
  privateLinkEnforcement?: "on" | "off";
  /** Read only for a Service that names them. */
  capacityUnits?: number;
  /** The reads that the Service needs and IAM did not allow. */
  readonly deniedReads?: readonly Problem[];
}

export interface ClassicListener extends Listener {
  readonly policies: readonly string[];
}

export interface ClassicBalancer extends AnyBalancer {
  readonly kind: "classic";
  listeners: readonly ClassicListener[];
  check: HealthCheck | undefined;
  instanceIds: ReadonlySet<string>;
  policies: readonly string[];
  /** By node port. */
  backendPolicies: ReadonlyMap<number, readonly string[]>;
}

export type Balancer = NetworkBalancer | ClassicBalancer;

export interface RegisteredIpTarget {
  readonly address: string;
  readonly port: number;
  readonly isOutsideVpc: boolean;
  /** In AWS's words, such as `initial` or `healthy`. */
  readonly state: string;
  readonly reason: string | undefined;
}

export interface TargetGroup {
  readonly id: string;
  readonly name: string;
  readonly protocol: string;
  readonly port: number;
  readonly targetType: TargetType;
  readonly family: IpFamily;
  /** As read with the Service's other resources. `RegisteredTargets` has the current ones. */
  readonly ipTargets?: readonly RegisteredIpTarget[];
  /** As listed; later writes do not keep it current. */
  readonly balancerIds: readonly string[];
  check: HealthCheck;
  tags: StringMap;
  attributes: StringMap;
  instanceIds: ReadonlySet<string>;
}

/** What one Service has in Elastic Load Balancing. Both kinds of balancer can exist under one name. */
export interface ServiceResources {
  balancers: readonly Balancer[];
  targetGroups: readonly TargetGroup[];
  /** Someone else's load balancer has the name that the Service asks for. */
  readonly isNameTaken?: boolean;
}
