// AWS's size limits. The emulator states the ones that it enforces by itself, so that it can catch a mistake here.

import { limit, quota, type SizeLimit } from "../../../model/size-limit.ts";

const NETWORK = "Quotas for your Network Load Balancers";
const CLASSIC = "Quotas for your Classic Load Balancers";
const APPLICATION = "Quotas for your Application Load Balancers";
const VPC = "Amazon VPC quotas";

export const AWS_SIZE_LIMITS = {
  networkLoadBalancersPerRegion: quota(50, "Network Load Balancers in a region", NETWORK),
  listenersPerNetworkLoadBalancer: limit(50, "listeners on a Network Load Balancer", NETWORK),
  certificatesPerNetworkLoadBalancer: quota(25, "certificates on a Network Load Balancer", NETWORK),
  networkLoadBalancerInterfacesPerVpc: quota(1200, "Network Load Balancer interfaces in a VPC", NETWORK),
  /** A target counts once for each target group that it is in. */
  targetsPerNetworkLoadBalancer: quota(3000, "targets on a Network Load Balancer", NETWORK),
  /** With cross-zone load balancing on, this bounds the whole load balancer. */
  targetsPerZone: quota(500, "targets in one zone of a Network Load Balancer", NETWORK),
  targetGroupsPerRegion: quota(3000, "target groups in a region", NETWORK),
  targetsPerTargetGroup: quota(1000, "targets in a target group", NETWORK),

  classicLoadBalancersPerRegion: quota(20, "Classic Load Balancers in a region", CLASSIC),
  listenersPerClassicLoadBalancer: quota(100, "listeners on a Classic Load Balancer", CLASSIC),
  instancesPerClassicLoadBalancer: quota(1000, "instances on a Classic Load Balancer", CLASSIC),

  applicationLoadBalancersPerRegion: quota(50, "Application Load Balancers in a region", APPLICATION),
  listenersPerApplicationLoadBalancer: quota(50, "listeners on an Application Load Balancer", APPLICATION),

  securityGroupsPerRegion: quota(2500, "security groups in a region", VPC),
  /** Each direction and each IP family has this many. Times securityGroupsPerInterface, it may not pass 1,000. */
  rulesPerSecurityGroup: quota(60, "inbound rules in a security group", VPC, 1000),
  /** A load balancer's groups are those of its interfaces. */
  securityGroupsPerInterface: quota(5, "security groups on a network interface", VPC, 16),
  entriesPerPrefixList: quota(1000, "entries in a prefix list", VPC),

  tagsPerResource: limit(50, "tags on a resource", "Tags for your Network Load Balancer"),
} as const satisfies Record<string, SizeLimit>;

export type AwsSizeLimitName = keyof typeof AWS_SIZE_LIMITS;

export interface AccountLimit extends SizeLimit {
  /** The account's quota is not known, and may be above `max`. Weir then leaves it to AWS to refuse. */
  readonly mayBeHigher?: true;
}

export type AccountLimits = Readonly<Record<AwsSizeLimitName, AccountLimit>>;

/** The most that a plan may use. */
export function ceilingOf({ max, mayBeHigher }: AccountLimit): number {
  return mayBeHigher ? Infinity : max;
}
