// Why cloud-provider-aws or the AWS Load Balancer Controller does not start.
import { AWS_PROVIDER, messagesOf } from "./definition.ts";

export const AWS_CONTROLLER_STARTUP = [
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["ClusterTagMissing"],
      phrases: ["AWS cloud failed to find ClusterID", "Kubernetes may behave unexpectedly"],
      cause: "The controller's instance has no tag that names the cluster.",
      remedy:
        "Tag the instances, subnets and one security group kubernetes.io/cluster/CLUSTER_NAME, with the value owned or shared.",
    },
    {
      codes: ["ClusterTagConflict"],
      phrases: [
        "Found multiple cluster tags",
        "clusterID tags did not match",
        "has tag belonging to another cluster",
      ],
      cause: "A resource is tagged for another cluster, or for several.",
      remedy:
        "Keep one kubernetes.io/cluster tag on the resource that the message names, and make it agree with the cloud config.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/aws and pkg/config", [
    {
      codes: ["InstanceMetadataUnreachable"],
      phrases: [
        "could not find VPC ID in instance metadata",
        "unable to determine aws-region from ec2 metadata",
        "failed to introspect region from ec2Metadata",
        "failed to introspect vpcID from ec2Metadata",
        "failed to introspect region from EC2Metadata",
        "failed to introspect vpcID from EC2Metadata",
        "failed to fetch VPC ID from instance metadata",
      ],
      pattern:
        /(?:failed to get vpc id|error finding instance|unable to initialize aws cloud|could not init cloud provider).{0,200}(?:metadata|imds)/,
      cause:
        "The controller cannot read instance metadata, as on Fargate or with a hop limit of 1, so it does not know its region or VPC.",
      remedy: "Set the chart's region and vpcId values (--aws-region and --aws-vpc-id).",
    },
    {
      codes: ["VpcNotIdentified"],
      phrases: [
        "no VPC exists with tag",
        "multiple VPCs exists with tag",
        "unable to find matching VPC",
        "no VPC exists with tags",
        "multiple VPCs exist with tags",
      ],
      cause: "The controller's VPC id or tags match no VPC, or several.",
      remedy: "Correct the tags, or give --aws-vpc-id.",
    },
    {
      codes: ["ClusterNameMissing"],
      phrases: ["A cluster name must be defined", "kubernetes cluster name must be specified"],
      cause: "The controller was started with no cluster name.",
      remedy: "Set the chart's clusterName value (--cluster-name).",
    },
  ]),
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["ZoneNotKnown"],
      phrases: [
        "not a valid AWS zone",
        "invalid AWS zone in config file",
        "no zone specified in configuration file",
      ],
      cause: "The controller cannot work out its region from its zone, or is older than the region.",
      remedy: "Set Zone or Region in the cloud config, or upgrade the controller.",
    },
  ]),
  ...messagesOf("DNXLabs/terraform-aws-eks-lb-controller#25", [
    {
      codes: ["KubernetesApiNotServed"],
      kind: "prefix",
      phrases: ["unable to create controller"],
      near: /controller\W{1,4}(?:Ingress|Service|TargetGroupBinding)\b.{0,200}(?:could not find the requested resource|no matches for kind)/,
      cause:
        "The controller needs a Kubernetes API that this cluster does not serve: its release does not fit the cluster's version, or its CRDs are missing.",
      remedy: "Install a release that supports this Kubernetes version, and apply that release's CRDs.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/config", [
    {
      codes: ["ControllerFlagRefused"],
      pattern:
        /invalid value \S+ for (?:default (?:target type|scheme)|backend security group id)|tag key \S+ cannot be specified in|backend security group must be enabled when/,
      cause: "A flag of the AWS Load Balancer Controller has a value that it does not take.",
      remedy: "Correct the flag or chart value that the message names.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/aws/throttle", [
    {
      codes: ["ThrottleFlagRefused"],
      phrases: ["must be formatted as serviceID", "must be formatted as rate:burst"],
      cause:
        "The value of --aws-api-throttle or --aws-api-endpoints is not in the form that the controller reads.",
      remedy: "Write it in the form that the message gives.",
    },
  ]),
];
