// Why the cluster autoscaler or Karpenter adds no node.
import { messagesOf } from "./definition.ts";

export const AUTOSCALERS = [
  ...messagesOf("kubernetes/autoscaler#1607", [
    {
      codes: ["ScaleUpNotTriggered"],
      kind: "prefix",
      phrases: ["pod didn't trigger scale-up"],
      cause: "The cluster autoscaler found no node group that it may grow and that would fit the pod.",
      remedy:
        "Read the reasons that follow. Compare the pod's requests, selectors, tolerations and volume zones with each group, and check the groups' maximum sizes.",
    },
  ]),
  ...messagesOf("kubernetes/autoscaler#5692, #1537 and #3268", [
    {
      codes: ["NodeGroupAtMaximum"],
      phrases: ["max node group size reached", "max size reached", "max limit reached"],
      near: /node group|scale-up/,
      cause:
        "A node group is at its maximum size, so the cluster autoscaler passes it over. It is not a cloud quota.",
      remedy:
        "If the pod needs that group, raise its maximum, also in the autoscaler's --nodes flag if that is set. Check first that the subnet and quotas have room.",
    },
  ]),
  ...messagesOf("kubernetes/autoscaler#5756 and Azure/AKS#2543", [
    {
      codes: ["NodeGroupInBackoff"],
      phrases: ["in backoff after failed scale-up", "is not ready for scaleup - backoff"],
      class: "transient",
      cause:
        "A scale-up of the node group failed, and the cluster autoscaler waits before it tries that group again. The message does not say why it failed.",
      remedy:
        "Find the cloud's error in the scale set's activity log or the Auto Scaling group's activities. Look for a quota, a full subnet or a lack of capacity.",
    },
    {
      codes: ["AutoScalingGroupCannotLaunch"],
      phrases: ["cannot provision any more nodes", "cannot provision any more instances for this node group"],
      class: "transient",
      cause: "The Auto Scaling group failed to launch the instances that the cluster autoscaler asked for.",
      remedy:
        "Run `aws autoscaling describe-scaling-activities --auto-scaling-group-name NAME | weir explain -` for EC2's reason.",
    },
  ]),
  ...messagesOf(
    "aws/karpenter-provider-aws, pkg/cloudprovider, pkg/providers and pkg/controllers/nodeclass",
    [
      {
        codes: ["NoInstanceTypeAvailable"],
        phrases: [
          "all requested instance types were unavailable during launch",
          "no capacity offerings are currently available given the constraints",
        ],
        class: "transient",
        cause:
          "None of the instance types that Karpenter may use is on offer now in the allowed zones and capacity type.",
        remedy:
          "Allow more instance types, zones or capacity types in the NodePool. Earlier log lines have EC2's reason, which can be a quota.",
      },
      {
        codes: ["NodeClassSelectsNothing"],
        phrases: [
          "no subnets matched selector",
          "SubnetSelector did not match any Subnets",
          "SecurityGroupSelector did not match any SecurityGroups",
          "AMISelector did not match any AMIs",
          "no amis exist given constraints",
          "no security groups are present in the status",
        ],
        cause:
          "A selector of the EC2NodeClass matches no subnet, security group or image, so Karpenter cannot launch a node.",
        remedy:
          "Make the selector that the message names agree with the resources' tags or ids. For subnets and security groups the usual tag is karpenter.sh/discovery.",
      },
      {
        codes: ["NodeClassNotAuthorized"],
        phrases: [
          "Controller isn't authorized to call ec2",
          "CreateFleetAuthCheckFailed",
          "CreateLaunchTemplateAuthCheckFailed",
          "RunInstancesAuthCheckFailed",
        ],
        cause: "IAM refused Karpenter's dry run of a launch with this EC2NodeClass.",
        remedy:
          "Give the controller's role the policy of its release, and check service control policies. CloudTrail has the refused call.",
      },
    ],
  ),
  ...messagesOf("aws/karpenter-provider-aws#3352", [
    {
      codes: ["NoInstanceTypeFits"],
      phrases: ["no instance type satisfied resources"],
      cause:
        "No instance type that Karpenter may use meets both the pod's requests and the listed requirements.",
      remedy:
        "Widen the NodePool's requirements or lower the requests, which include DaemonSets. Check that the selected subnets cover the required zones.",
    },
  ]),
  ...messagesOf("kubernetes/autoscaler#1854 and kubernetes/kops#9959", [
    {
      codes: ["AutoScalingGroupNotDiscovered"],
      phrases: ["Regenerating instance to ASG map for ASGs: []", "error while looking for instances of ASG"],
      cause: "The cluster autoscaler finds no Auto Scaling group, or not the one that it names.",
      remedy:
        "Compare --nodes, or the tags in --node-group-auto-discovery, with the groups' names and tags, and check the region.",
    },
  ]),
  ...messagesOf("kubernetes/autoscaler#6128", [
    {
      codes: ["NodeGroupSizeStuck"],
      kind: "prefix",
      phrases: ["Failed to fix node group sizes"],
      cause:
        "The cluster autoscaler's count of a node group disagrees with the cloud's, and it cannot correct it, so it scales nothing.",
      remedy:
        "Remove machines that never joined, and restart the autoscaler. On AKS, turn it off and on again for the pool.",
    },
  ]),
  ...messagesOf("kubernetes/autoscaler, cluster-autoscaler/core", [
    {
      codes: ["ClusterAtAutoscalerLimit"],
      phrases: [
        "max total nodes in cluster reached",
        "max node total count already reached",
        "max cluster cpu limit reached",
        "max cluster memory limit reached",
        "max cluster cpu, memory limit reached",
      ],
      cause: "The cluster is at the total that the autoscaler's own flags allow. It is not a cloud quota.",
      remedy: "Raise --max-nodes-total, --cores-total or --memory-total.",
    },
  ]),
  ...messagesOf("kubernetes/autoscaler#1348", [
    {
      codes: ["NodeGroupSizeOutOfBounds"],
      pattern:
        /target size \d+ requested outside max|size increase too large|min size reached, nodes will not be deleted/,
      cause:
        "The size that the cluster autoscaler asked for is outside the node group's minimum and maximum, as when one of them has just been changed.",
      remedy: "Scale the group by hand to a size between the two, or change them.",
    },
  ]),
];
