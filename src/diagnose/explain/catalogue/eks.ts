// EKS's own errors, and the health issues of its managed node groups.
import { AWS_UNCONFIRMED, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

const CHECK_JOINING =
  "Check that the subnets reach the cluster's endpoint, ECR and EC2, by a NAT gateway or VPC endpoints; that the node role has access to the cluster; and the launch template's user data and security groups.";

const NODE_GROUPS = seenIn('AWS\'s "Troubleshoot problems with Amazon EKS clusters and nodes"', [
  {
    codes: ["NodeCreationFailure"],
    phrases: [
      "Instances failed to join the kubernetes cluster",
      "nodes to join the cluster and become ready",
    ],
    cause: "Instances started, but did not become Ready nodes in time. The message does not say why.",
    remedy: `${CHECK_JOINING} If the nodes are listed as NotReady, check the network plugin.`,
  },
  {
    codes: ["AsgInstanceLaunchFailures"],
    quotesMessage: true,
    cause: "The node group's Auto Scaling group cannot launch instances.",
    remedy: "Correct what the message names. aws autoscaling describe-scaling-activities gives EC2's error.",
  },
  {
    codes: ["ClusterUnreachable"],
    class: "transient",
    cause: "EKS or its nodes cannot reach the cluster's API server.",
    remedy: "Try again. If it lasts, check the API server's load, the security groups and the KMS key.",
  },
  {
    codes: [
      "AutoScalingGroupNotFound",
      "Ec2LaunchTemplateNotFound",
      "Ec2SecurityGroupNotFound",
      "IamInstanceProfileNotFound",
      "IamNodeRoleNotFound",
      "AmiIdNotFound",
    ],
    cause: "The resource that the code names is gone, and the node group depends on it.",
    remedy: "Create it again with the same settings, or replace the node group.",
  },
  {
    codes: ["Ec2LaunchTemplateVersionMismatch"],
    cause: "The Auto Scaling group's launch template version was changed outside EKS.",
    remedy: "Put back the version that EKS set, and make changes through the node group.",
  },
  {
    codes: ["Ec2SecurityGroupDeletionFailure"],
    cause: "The node group's remote access security group is still in use, so it cannot be deleted.",
    remedy:
      "Delete the network interfaces and rules that refer to the group, then delete the node group again.",
  },
  {
    codes: ["AuthFailure"],
    kind: "cause",
    phrases: ["Not authorized for images"],
    cause: "The account may not use this AMI: it is private, or has been withdrawn.",
    remedy: "Use a current AMI, or have its owner share it.",
  },
  {
    codes: ["ClusterLoginRefused"],
    kind: "message",
    phrases: ["You must be logged in to the server"],
    cause:
      "The cluster's API server does not accept the credentials: they have expired, or it has no such user.",
    remedy:
      "Sign in and fetch the kubeconfig again. On EKS, give the identity that aws sts get-caller-identity shows an access entry.",
  },
]);

const CLUSTERS = seenIn(AWS_UNCONFIRMED, [
  {
    codes: ["Ec2SubnetInvalidConfiguration"],
    phrases: ["does not automatically assign public IP addresses"],
    cause: "The node group is in a public subnet that gives instances no public IP.",
    remedy: "Use private subnets with a NAT gateway, or turn on the subnet's map-public-ip-on-launch.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["PodEvictionFailure"],
    phrases: ["Reached max retries while trying to evict pods"],
    cause:
      "A node could not be drained in time: a PodDisruptionBudget allows no eviction, or a pod that tolerates every taint comes back.",
    remedy: "Add replicas or loosen the budget, and update again. Forcing the update ignores budgets.",
    source: "awsdocs/amazon-eks-user-guide, managed-node-update-behavior.adoc",
  },
  {
    codes: ["UnsupportedAvailabilityZone"],
    phrases: ["the targeted availability zone, does not currently have"],
    pattern: /does not support creating control plane instances in/,
    cause: "EKS cannot put a control plane in one of the subnets' availability zones.",
    remedy: "Create the cluster with subnets in the zones that the message lists.",
    source: "awsdocs/amazon-eks-user-guide#36",
  },
  {
    codes: ["InvalidParameter", "ValidationError"],
    kind: "cause",
    phrases: ["must be in at least two different AZs", "two different Availability Zones must be specified"],
    cause: "An EKS cluster or an Application Load Balancer needs subnets in two zones, and has them in one.",
    remedy: "Give or tag a subnet in a second availability zone.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["InvalidParameter"],
    kind: "cause",
    phrases: ["unsupported Kubernetes version", "Requested AMI for this version"],
    near: /InvalidParameter|EKS|Requested AMI/,
    cause: "EKS does not offer this Kubernetes version, or has no AMI of this type for it.",
    remedy: "Use a version that aws eks describe-cluster-versions lists, and an AMI type made for it.",
  },
  {
    codes: ["InvalidParameter"],
    kind: "cause",
    phrases: ["Unsupported Kubernetes minor version update"],
    cause: "EKS moves a cluster up by one minor version at a time.",
    remedy: "Update to the next minor version, with the node groups, and repeat.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["ResourceInUse"],
    kind: "cause",
    phrases: [
      "already exists with name",
      "cluster already exists",
      "Addon already exists",
      "access entry resource is already in use",
    ],
    near: /ResourceInUse|Cluster already/,
    cause:
      "EKS already has a cluster, node group, add-on or access entry of this name, perhaps from a run that failed.",
    remedy: "Import it, delete it, or choose another name.",
  },
  {
    codes: ["ResourceInUse"],
    kind: "cause",
    phrases: ["Cluster has nodegroups attached"],
    cause: "An EKS cluster cannot be deleted while it has managed node groups.",
    remedy: "Delete the node groups, wait until they are gone, and then delete the cluster.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["ResourceInUse"],
    kind: "cause",
    phrases: ["currently has an update in progress"],
    class: "busy",
    cause: "Another update of the EKS cluster is still running.",
    remedy: "Wait for it to end; aws eks list-updates shows it.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["ResourceNotFound"],
    kind: "cause",
    phrases: ["No cluster found for name"],
    cause: "This account and region have no EKS cluster of that name.",
    remedy: "Compare the name, region and profile with what aws eks list-clusters shows.",
    source: "awsdocs/amazon-eks-user-guide, eks-networking-add-ons.adoc",
  },
]);

const EKSCTL = seenIn("eksctl-io/eksctl#3706, eksctl-io/eksctl#8038", [
  {
    codes: ["StackFailedWithoutCause"],
    kind: "prefix",
    phrases: ["failed waiting for successful resource state", "waiter state transitioned to Failure"],
    near: /stack|eksctl|✖/i,
    cause: "A CloudFormation stack failed. This line leaves out why.",
    remedy:
      "Find the stack's first failed event: `aws cloudformation describe-stack-events --stack-name NAME | weir explain -`.",
  },
]);

export const EKS = [...NODE_GROUPS, ...CLUSTERS, ...EKSCTL];
