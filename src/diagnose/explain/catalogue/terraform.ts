// Terraform's own checks and time-outs on clusters, load balancers and their networks.
import { messagesOf } from "./definition.ts";

const OF_A_CLUSTER =
  /aws_[ae]?lb|azurerm_(?:lb|kubernetes)|\b(?:[AEN]?LB|ELBv2|EKS)\b|load ?balancer|subnet|NAT gateway/i;

export const TERRAFORM = [
  ...messagesOf("hashicorp/terraform-provider-aws#564 and #8054", [
    {
      codes: ["TerraformWaitTimedOut"],
      kind: "prefix",
      phrases: ["timeout while waiting for state to become"],
      near: OF_A_CLUSTER,
      class: "transient",
      cause: "Terraform stopped waiting for the resource. The operation may still be running in the cloud.",
      remedy:
        "Check the resource's state, and raise its `timeouts` if it was only slow. If calls were being retried, TF_LOG=debug shows the cloud's error.",
    },
  ]),
  ...messagesOf("jenkins-x/terraform-aws-eks-jx#54", [
    {
      codes: ["NetworkStillInUse"],
      phrases: [
        "timeout while waiting for state to become 'destroyed'",
        "timeout while waiting for state to become 'detached'",
      ],
      near: /deleting subnet|internet gateway/i,
      cause:
        "Terraform gave up removing a subnet or internet gateway. Most often a load balancer or network interface that Kubernetes made still uses it.",
      remedy:
        "List the VPC's network interfaces, and delete their owners. Next time, delete Ingresses and LoadBalancer Services before the cluster.",
    },
  ]),
  ...messagesOf("umotif-public/terraform-aws-eks-node-group#7", [
    {
      codes: ["NodeGroupNotCreated"],
      phrases: ["unable to find additional information about CREATE_FAILED"],
      cause: "EKS failed to create the node group, and gave Terraform no reason.",
      remedy:
        "Run `aws eks describe-nodegroup` and read health.issues, and then the Auto Scaling group's activities.",
    },
  ]),
  ...messagesOf("hashicorp/terraform-provider-aws, the data sources for subnets and VPCs", [
    {
      codes: ["DataSourceMatchesNothing"],
      phrases: [
        "no matching subnet found",
        "no matching EC2 Subnet found",
        "no matching VPC found",
        "no matching EC2 VPC found",
      ],
      cause: "A data source's filters match no subnet or VPC.",
      remedy:
        "Check the region, the account and the tags. If the same run creates the resource, refer to it directly.",
    },
  ]),
  ...messagesOf("hashicorp/terraform-provider-azurerm, internal/services/containers", [
    {
      codes: ["PodCidrNeedsOverlay"],
      phrases: ["pod_cidr` and `azure` cannot be set together"],
      cause:
        "Without an overlay, Azure CNI takes pod addresses from the subnet, so azurerm refuses pod_cidr.",
      remedy: 'Remove pod_cidr, or set network_plugin_mode = "overlay".',
    },
    {
      codes: ["ServiceRangeIncomplete"],
      phrases: ["service_cidr` should all be empty or all should be set"],
      cause: "azurerm takes the Service range and its related settings only together.",
      remedy: "Set all the settings that the message names in network_profile, or none.",
    },
    {
      codes: ["PoolVersionNotAvailable"],
      phrases: ["is not available for Node Pool"],
      cause: "The control plane does not offer this Kubernetes version to the node pool.",
      remedy: "Upgrade the control plane first, or use a version that the message lists.",
    },
  ]),
  ...messagesOf("Public reports of azurerm's time-outs", [
    {
      codes: ["TerraformPollingTimedOut"],
      phrases: [
        "polling after Create: context deadline exceeded",
        "polling after CreateOrUpdate: context deadline exceeded",
        "polling after Delete: context deadline exceeded",
      ],
      class: "transient",
      cause:
        "Azure accepted the operation, and Terraform's time ran out before it ended. It may still be running.",
      remedy:
        "Check the resource's state and the activity log. If it was only slow, raise its `timeouts`, and import it if it now exists.",
    },
  ]),
  ...messagesOf("hashicorp/terraform-provider-aws#9093", [
    {
      codes: ["StickinessRefused"],
      phrases: ["Network Load Balancers do not support Stickiness"],
      cause: "An old aws provider refuses stickiness on a TCP target group, even its own default.",
      remedy:
        'Upgrade the provider and use the type "source_ip", or add a stickiness block with enabled = false.',
    },
  ]),
  ...messagesOf("Public reports of the aws provider's time-outs", [
    {
      codes: ["AddOnDegraded"],
      phrases: ["timeout while waiting for state to become 'ACTIVE' (last state: 'DEGRADED"],
      near: /add-on/i,
      cause: "The add-on's pods did not become ready, often because the cluster has no node for them yet.",
      remedy:
        "Read health.issues in `aws eks describe-addon`, and describe the pods. Create the add-on after the nodes.",
    },
  ]),
  ...messagesOf("terraform-aws-modules/terraform-aws-eks#2370", [
    {
      codes: ["InvalidPermission.Duplicate"],
      kind: "cause",
      phrases: ["A duplicate Security Group rule was found on"],
      cause:
        "The security group already has this rule. The configuration or a module declares it twice, or it was made outside Terraform.",
      remedy: "Remove one of the two declarations, or import the rule.",
    },
  ]),
  ...messagesOf("hashicorp/terraform-provider-aws#709", [
    {
      codes: ["CloudLeftResourceFailed"],
      pattern: /(?:nat gateway|load balancer).{0,120}unexpected state failed/,
      cause:
        "AWS accepted the request, and then failed to create the resource. For a NAT gateway the usual reasons are an Elastic IP that is in use, no internet gateway, or a full subnet.",
      remedy:
        "Read the failure message in `aws ec2 describe-nat-gateways`, or the state's reason in `aws elbv2 describe-load-balancers`.",
    },
  ]),
  ...messagesOf(
    "hashicorp/terraform-provider-azurerm, internal/services/containers, loadbalancer and network",
    [
      {
        codes: ["RotationNameMissing"],
        phrases: ["temporary_name_for_rotation` must be specified"],
        cause:
          "The change replaces the node pool, and azurerm needs a name for the pool that takes over meanwhile.",
        remedy: "Set temporary_name_for_rotation, or undo the change, such as of zones or VM size.",
      },
      {
        codes: ["ProviderRefusedArgument"],
        pattern:
          /expected [\w .]{0,60}(?:zones?|outbound|idle timeout|port|priority|protocol|sku|ip versions?)[\w .]{0,40} to be (?:in the range|one of|at (?:least|most))|(?:ip versions|allocation method|synchronous mode|network mode|max count and min count) (?:must|cannot|can set only)|zones argument must be omitted|only one of .{0,40}(?:port range|address prefix).{0,80}can be used|(?:outbound|port range|address prefix)[\w .]{0,40}: conflicts with/,
        cause:
          "Terraform's provider refused an argument's value, or two arguments together, and sent nothing to the cloud.",
        remedy:
          "Correct the argument as the message says. If the cloud allows the value, upgrade the provider.",
      },
    ],
  ),
  ...messagesOf("kubernetes/ingress-nginx#6715", [
    {
      codes: ["HelmReleaseNotReady"],
      pattern:
        /helm release.{0,200}(?:timed out waiting for the condition|context deadline exceeded)|(?:timed out waiting for the condition|context deadline exceeded).{0,200}helm release/,
      class: "transient",
      cause:
        "Helm stopped waiting for the release. It waits for pods, and for each Service of type LoadBalancer to get an address.",
      remedy:
        "If a Service is pending, run `kubectl describe service NAME | weir explain -`. Otherwise describe the pods.",
    },
  ]),
];
