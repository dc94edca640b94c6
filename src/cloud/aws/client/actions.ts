import type { Api } from "../rules/rate-limits.ts";

const ON_ANY_BALANCER = [
  "DescribeAccountLimits",
  "DescribeLoadBalancers",
  "DescribeLoadBalancerAttributes",
  "DescribeTags",
  "CreateLoadBalancer",
  "DeleteLoadBalancer",
  "ModifyLoadBalancerAttributes",
  "AddTags",
] as const;

/** Every call that the controller can make. examples/aws-policy.json allows these. */
export const ACTIONS = {
  elb: [
    ...ON_ANY_BALANCER,
    "CreateLoadBalancerListeners",
    "DeleteLoadBalancerListeners",
    "SetLoadBalancerListenerSSLCertificate",
    "ConfigureHealthCheck",
    "RegisterInstancesWithLoadBalancer",
    "DeregisterInstancesFromLoadBalancer",
    "AttachLoadBalancerToSubnets",
    "DetachLoadBalancerFromSubnets",
    "ApplySecurityGroupsToLoadBalancer",
    "CreateLoadBalancerPolicy",
    "SetLoadBalancerPoliciesOfListener",
    "SetLoadBalancerPoliciesForBackendServer",
  ],
  elbv2: [
    ...ON_ANY_BALANCER,
    "DescribeCapacityReservation",
    "DescribeListeners",
    "DescribeListenerAttributes",
    "DescribeListenerCertificates",
    "DescribeTargetGroups",
    "DescribeTargetGroupAttributes",
    "DescribeTargetHealth",
    "CreateListener",
    "ModifyListener",
    "DeleteListener",
    "ModifyListenerAttributes",
    "AddListenerCertificates",
    "RemoveListenerCertificates",
    "ModifyCapacityReservation",
    "CreateTargetGroup",
    "ModifyTargetGroup",
    "ModifyTargetGroupAttributes",
    "DeleteTargetGroup",
    "RegisterTargets",
    "DeregisterTargets",
    "SetSubnets",
    "SetSecurityGroups",
  ],
  ec2: [
    "DescribeInstances",
    "DescribeNetworkInterfaces",
    "DescribeSubnets",
    "DescribeManagedPrefixLists",
    "DescribeRouteTables",
    "DescribeAvailabilityZones",
    "DescribeSecurityGroups",
    "DescribeSecurityGroupRules",
    "CreateSecurityGroup",
    "DeleteSecurityGroup",
    "AuthorizeSecurityGroupIngress",
    "RevokeSecurityGroupIngress",
    "ModifySecurityGroupRules",
    "CreateTags",
  ],
} as const satisfies Record<Api, readonly string[]>;

/** Reads that only `weir doctor` makes, which the controller's policy therefore leaves out. */
interface DoctorActions {
  elb: "DescribeInstanceHealth";
  elbv2: never;
  ec2: "DescribeNetworkAcls";
}

/** The same for the calls with which `weir verify` makes and removes its VPC. */
interface VerifyActions {
  elb: never;
  elbv2: never;
  ec2: "DescribeVpcs" | "CreateVpc" | "DeleteVpc" | "CreateSubnet" | "DeleteSubnet";
}

export type Action<A extends Api> = (typeof ACTIONS)[A][number] | DoctorActions[A] | VerifyActions[A];
