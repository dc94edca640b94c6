// What eksctl itself refuses or gives up on. The errors of EKS that it passes on are in eks.ts.
import { messagesOf } from "./definition.ts";

export const EKSCTL_CHECKS = [
  ...messagesOf("eksctl-io/eksctl, pkg/vpc, pkg/az, pkg/elb, pkg/eks and pkg/apis", [
    {
      codes: ["ClusterNeedsTwoZones"],
      phrases: ["insufficient number of subnets, at least", "zones discovered"],
      near: /are required/,
      cause: "eksctl found subnets in fewer than two availability zones, and EKS needs two.",
      remedy:
        "Give two public or two private subnets in different zones, and check that no zone name in the config is empty.",
    },
    {
      codes: ["NodeGroupZoneHasNoSubnet"],
      phrases: [
        "mapping does not have enough subnets",
        "mapping doesn't have enough subnets",
        "mapping does not have subnet with zone",
        "VPC doesn't have enough subnets for nodegroup AZs",
        "none or too few private subnets to use",
      ],
      cause: "The cluster lacks a subnet of the kind or in the zone that the node group asks for.",
      remedy:
        "Use zones in which the cluster has a subnet, private ones with privateNetworking, or name the node group's subnets by id.",
    },
    {
      codes: ["VpcCannotBeDivided"],
      phrases: [
        "cannot create more than 16 subnets",
        "insufficient number of subnets (have",
        "VPC CIDR prefix must be between",
        "VPC cannot be extended with more subnets",
      ],
      cause:
        "eksctl cannot divide the VPC's range into the subnets that it needs: a public and a private one for each zone.",
      remedy: "Use fewer zones and a range from /16 to /24, or create the subnets yourself and list them.",
    },
    {
      codes: ["SubnetDiffersFromConfig"],
      phrases: [
        "found in config file, is not the same as subnet",
        "is not in the attached VPC with ID",
        "unable to unambiguously import subnet",
      ],
      cause: "A subnet in the config does not agree with what the VPC has.",
      remedy: "Compare its id, range and zone with `aws ec2 describe-subnets`, or give the id alone.",
    },
    {
      codes: ["PublicSubnetAssignsNoAddress"],
      phrases: ["found mis-configured or non-public subnets"],
      cause:
        "The node group's subnets give instances no public IP, so the nodes could not reach the cluster.",
      remedy: "For private subnets, set privateNetworking. For public ones, turn MapPublicIpOnLaunch on.",
    },
    {
      codes: ["InstanceTypeNotInZone"],
      phrases: ["as it does not support all required instance types"],
      cause: "A zone of the node group does not offer one of its instance types.",
      remedy:
        "Choose zones from `aws ec2 describe-instance-type-offerings --location-type availability-zone`.",
    },
    {
      codes: ["LoadBalancersNotDeleted"],
      phrases: [
        "deadline surpassed waiting for AWS load balancers to be deleted",
        "timed out waiting for load balancer's deletion",
      ],
      class: "transient",
      cause: "eksctl gave up waiting for the cluster's load balancers to be deleted.",
      remedy:
        "Check that their controller still runs and that deletion protection is off. Then delete the cluster again.",
    },
    {
      codes: ["ControlPlaneNotReached"],
      phrases: ["timed out waiting for control plane"],
      near: /control plane "[^"]+" after/,
      class: "transient",
      cause: "eksctl got no answer from the cluster's API server in time.",
      remedy:
        "Check that this machine may reach the endpoint: a private one answers only inside the VPC, and a public one only its allowed ranges.",
    },
  ]),
  ...messagesOf("eksctl-io/eksctl#2008 and #4210", [
    {
      codes: ["NodeGroupNotStable"],
      kind: "prefix",
      phrases: ["failed to stabilize"],
      near: /Nodegroup/,
      cause: "The managed node group did not become active. The message does not say why.",
      remedy:
        "Run `aws eks describe-nodegroup` and read health.issues, and then the Auto Scaling group's activities.",
    },
  ]),
];
