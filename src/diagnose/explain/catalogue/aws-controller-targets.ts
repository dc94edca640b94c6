// What cloud-provider-aws and the AWS Load Balancer Controller say of nodes, pods, target groups and webhooks.
import { AWS_PROVIDER, BOTH_AWS_CONTROLLERS, messagesOf } from "./definition.ts";

export const AWS_CONTROLLER_TARGETS = [
  ...messagesOf(BOTH_AWS_CONTROLLERS, [
    {
      codes: ["NodeProviderIdInvalid"],
      phrases: [
        "is invalid for EKS hybrid instances",
        "unable to parse ProviderID",
        "No providerID found for node",
        "providerID is not specified for node",
        "is invalid for EC2 instances",
        "did not have ProviderID set",
        "node has no providerID",
        "could not look up instance ID for node",
        "Invalid format for AWS instance",
        "Invalid scheme for AWS instance",
      ],
      cause: "A Node's providerID does not name an EC2 instance.",
      remedy:
        "Run the kubelet with --cloud-provider=external beside cloud-provider-aws, or set the providerID to aws:///ZONE/INSTANCE_ID. Fargate and hybrid nodes need the target type ip.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/backend and webhooks", [
    {
      codes: ["BackendNotFound"],
      phrases: ["backend not found", "unable to find port"],
      pattern: /(?:model due to|reconciler error).{0,300}services? [\w/.-]+ not found/,
      near: /backend not found: Service|find port \S+ on (?:service|pod)/,
      cause: "The Service or port that a target group should send to does not exist.",
      remedy:
        "Correct the Service's name and port in the TargetGroupBinding or Ingress. A named target port must be declared by the pods.",
    },
    {
      codes: ["TargetGroupAlreadyBound"],
      phrases: ["is already bound to"],
      near: /TargetGroupBinding/,
      cause: "Another TargetGroupBinding uses this target group.",
      remedy: "Delete the other one, use another target group, or set multiClusterTargetGroup on both.",
    },
    {
      codes: ["TargetGroupBindingRefused"],
      phrases: [
        "must provide either TargetGroupARN or TargetGroupName",
        "update may not change these",
        "cannot set NodeSelector when TargetType is ip",
        "Unable to use instance target type while using assume role",
      ],
      pattern:
        /must specify these fields|invalid ip address type.{0,30}for target group|named ports can only be used with pod endpoints|invalid vpc ?id.{0,100}target group|(?:either ip block or security group should be specified)/,
      cause:
        "The TargetGroupBinding lacks a field, changes one that is fixed, or has one that does not fit its target group.",
      remedy: "Correct the fields that the message names. To change a fixed one, recreate the binding.",
    },
    {
      codes: ["TargetGroupBindingExists"],
      phrases: ['targetgroupbindings.elbv2.k8s.aws "'],
      near: /" already exists/,
      class: "conflict",
      cause:
        "The controller tried to create a TargetGroupBinding that exists. Its cache was behind, or a second controller manages the same load balancer.",
      remedy: "Nothing, if it stops. Otherwise remove the other controller, such as an older release.",
      isWarning: true,
    },
    {
      codes: ["TargetGroupBindingCrdMissing"],
      phrases: ["post targetgroupbindings", 'no matches for kind "TargetGroupBinding"'],
      pattern:
        /no matches for kind (?:target group binding|ingress class params)|elbv2.k8s.aws.{0,100}could not find the requested resource|could not find the requested resource.{0,60}elbv2.k8s.aws/,
      cause: "The cluster lacks the controller's custom resource definitions.",
      remedy: "Apply the CRDs of the controller's version. A Helm upgrade does not install them.",
    },
    {
      codes: ["WebhookUnreachable"],
      phrases: ["elbv2.k8s.aws"],
      pattern:
        /aws-load-balancer-webhook-service.{0,200}(?:no endpoints|not found|x509|deadline|refused)|no endpoints available for service aws-load-balancer/,
      near: /failed calling webhook/,
      class: "transient",
      cause:
        "The API server could not call the AWS Load Balancer Controller's webhook, which blocks new Services too. Its pods are not ready, cannot be reached, or have a certificate that the webhook does not trust.",
      remedy:
        "Wait for its pods to be ready, and allow port 9443 from the control plane to the nodes. After an x509 error, restart them. If it was uninstalled, delete its webhook configurations.",
    },
  ]),
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["NodeInstanceNotFound"],
      phrases: [
        "no instances found for name",
        "no instances found for instance",
        "multiple instances found for name",
      ],
      pattern: /get instance by node name failed|(?:aws|ec2).{0,200}instance not found/,
      cause: "Not exactly one running EC2 instance of the cluster matches a Node's name.",
      remedy:
        "Name each Node after its instance's private DNS name, and tag the instance for the cluster. Delete Nodes whose instances are gone.",
    },
    {
      codes: ["SecurityGroupNotFoundForBalancer"],
      phrases: [
        "could not determine security group for load balancer",
        "can't have empty list of Security Groups",
      ],
      cause: "The controller cannot tell which security group is the load balancer's.",
      remedy:
        "Give the load balancer a group with the cluster's tag, or name one in the aws-load-balancer-security-groups annotation.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/backend and pkg/targetgroupbinding", [
    {
      codes: ["PodNotInCache"],
      phrases: [
        "ignore pod Endpoint with non-existent podInfo",
        "ignore pod Endpoint with non-exist podInfo",
        "couldn't find podInfo for ready endpoint",
        "the pod in endpoint is not found in pod cache yet",
        "ignore pod Endpoint without non-exist nodeInfo",
      ],
      class: "transient",
      cause:
        "An endpoint names a pod or node that the controller has not seen, so it is not registered as a target.",
      remedy:
        "Nothing, if it passes. Otherwise restart or upgrade the controller, and check that the pods are in the Service's namespace.",
      isWarning: true,
    },
    {
      codes: ["BoundTargetGroupNotFound"],
      phrases: ["expecting a single targetGroup", "no target group found for the arn"],
      cause:
        "The target group that a TargetGroupBinding or action names does not exist in this account and region.",
      remedy: "Correct its ARN or name, or delete the binding.",
    },
  ]),
  // The controller retries these deletions only while the resource is in use, and then drops AWS's own error.
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/deploy", [
    {
      codes: ["TargetGroupStillUsed"],
      phrases: [
        "failed to delete targetGroup: timed out waiting for the condition",
        "failed to delete targetGroup: context deadline exceeded",
      ],
      class: "transient",
      cause: "The controller gave up deleting a target group, because a listener or rule still sends to it.",
      remedy:
        "Find the load balancer with `aws elbv2 describe-target-groups`, and remove that listener or rule. It may be one that was added by hand.",
    },
    {
      codes: ["SecurityGroupStillUsed"],
      phrases: [
        "failed to delete securityGroup: timed out waiting for the condition",
        "failed to delete securityGroup: context deadline exceeded",
      ],
      class: "transient",
      cause:
        "The controller gave up deleting a security group, because a network interface or another group's rule still uses it.",
      remedy: "If it lasts, remove the rules that name the group, and detach it from any network interface.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller#4181", [
    {
      codes: ["GeneratedBindingRefused"],
      pattern: /model due to target group binding.elbv2.k8s.aws \S+ is invalid/,
      cause: "The API server refused a TargetGroupBinding that the controller itself wrote.",
      remedy:
        "Apply the CRDs of the controller's version, which a Helm upgrade does not do. If they match already, upgrade the controller.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller#2059", [
    {
      codes: ["WebhookUnreachable"],
      kind: "cause",
      phrases: [
        "the server could not find the requested resource",
        'aws-load-balancer-webhook-service" not found',
      ],
      near: /calling webhook "\w+\.elbv2/,
      cause:
        "A webhook configuration of the AWS Load Balancer Controller names a path or Service that is not there. The image and the chart are of different releases, or the controller was removed.",
      remedy:
        "Install the image and manifests of one release. If it was uninstalled, delete its webhook configurations.",
    },
    {
      codes: ["WebhookUnreachable"],
      kind: "cause",
      phrases: ["x509"],
      near: /calling webhook "\w+\.elbv2/,
      cause:
        "The API server does not accept the certificate of the AWS Load Balancer Controller's webhook. It has expired, or an upgrade made a new one that the pods or the caBundle lack.",
      remedy:
        "Restart the controller's pods, or reinstall it. Set keepTLSSecret or use cert-manager, so that the Secret and the caBundle stay in step.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/deploy and pkg/networking", [
    {
      codes: ["ResourceTagMissing"],
      phrases: [
        "unexpected securityGroup with no resourceID",
        "unexpected loadBalancer with no resourceID",
        "unexpected targetGroup with no resourceID",
        "unexpected certificate with no resourceID",
      ],
      cause:
        "A resource has the cluster's and the stack's tags, so the controller takes it for its own, but lacks the tag service.k8s.aws/resource or ingress.k8s.aws/resource.",
      remedy:
        "Remove the controller's tags from a resource that it should leave alone. Otherwise put the missing tag back.",
    },
    {
      codes: ["WeightedTargetGroupsDisabled"],
      phrases: ["weighted target groups feature is disabled"],
      cause:
        "A rule forwards to several target groups, and the controller's WeightedTargetGroups feature gate is off.",
      remedy: "Turn the feature gate on, or forward to one target group.",
    },
    {
      codes: ["ZoneNotResolved"],
      phrases: ["cannot resolve AZ info for AZs", "unknown zone type for subnet"],
      cause: "The controller cannot tell what kind of zone a subnet is in.",
      remedy:
        "Name subnets in ordinary Availability Zones, or upgrade the controller. Check that it runs with the subnets' region.",
    },
    {
      codes: ["LoadBalancerSettingDrifted"],
      phrases: ["loadBalancer has drifted CustomerOwnedIPv4Pool setting"],
      cause: "The customer-owned address pool differs from the load balancer's, and cannot be changed.",
      remedy: "Restore the annotation, or recreate the load balancer.",
    },
  ]),
];
