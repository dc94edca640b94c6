// Elastic Load Balancing's errors beyond those that the controller acts on, and the several causes of those.
import { AWS_PROVIDER, AWS_UNCONFIRMED, messagesOf, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

export const AWS = [
  ...seenIn(AWS_UNCONFIRMED, [
    {
      codes: ["UnsupportedCertificate"],
      phrases: ["must have a fully-qualified domain name, a supported signature"],
      cause:
        "The certificate has not been issued yet, or has a name, signature or key size that the listener does not take.",
      remedy:
        "If ACM shows it as pending, finish its validation. Otherwise use a certificate with an RSA 2048 key and a full domain name.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["InvalidSubnet"],
      kind: "cause",
      phrases: ["has no internet gateway"],
      cause: "The load balancer is internet-facing, and its VPC has no internet gateway.",
      remedy:
        'Make it internal with the annotation service.beta.kubernetes.io/aws-load-balancer-internal: "true", or attach an internet gateway.',
    },
    {
      codes: ["InvalidSubnet"],
      kind: "cause",
      phrases: ["Not enough IP space"],
      cause: "A subnet has fewer than the 8 free addresses that a load balancer needs.",
      remedy: "Free some addresses, or name other subnets in the aws-load-balancer-subnets annotation.",
      source: "kubernetes-sigs/aws-load-balancer-controller#1233",
    },
    {
      codes: ["OperationNotPermitted"],
      kind: "cause",
      phrases: ["does not support creating load balancers"],
      cause:
        "AWS has switched off the creation of load balancers for this account. That happens to new accounts, and after a storm of retries.",
      remedy: "Ask AWS Support to lift the restriction. No setting or permission helps.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["OperationNotPermitted"],
      kind: "cause",
      phrases: ["because deletion protection is enabled"],
      near: /load ?balancer/i,
      cause: "The load balancer has deletion protection.",
      remedy: "Set its attribute deletion_protection.enabled to false, then delete it.",
      source: "kubernetes-sigs/aws-load-balancer-controller, pkg/gateway/model",
    },
    {
      codes: ["InvalidConfigurationRequest", "ValidationError"],
      kind: "cause",
      phrases: ["Access Denied for bucket"],
      cause: "Elastic Load Balancing may not write access logs to the bucket.",
      remedy:
        "In the bucket's policy, let the load balancing service put objects under the prefix. The bucket must be in the same region.",
      source: "kubernetes-sigs/aws-load-balancer-controller#1956",
    },
    {
      codes: ["InvalidParameter"],
      kind: "cause",
      phrases: ["validation error(s) found"],
      cause: "AWS's SDK refused to send the request, because a value is missing or out of range.",
      remedy:
        "Correct the annotation or setting behind the field that the message names. If there is none, upgrade the controller.",
      source: "kubernetes-sigs/aws-load-balancer-controller#655",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#2552", [
    {
      codes: ["ValidationError"],
      kind: "cause",
      phrases: ["Certificate ARN '"],
      near: /' is not valid/,
      cause:
        "The certificate's ARN is malformed, or is from another region or account than the load balancer.",
      remedy: "Give the whole ARN of a certificate in the load balancer's region.",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#4238", [
    {
      codes: ["ValidationError", "InvalidParameter"],
      kind: "cause",
      phrases: [
        "Value '0' at 'port' failed to satisfy constraint",
        "minimum field value of 1, CreateTargetGroupInput.Port",
      ],
      cause:
        "The target group's port is 0, as it is when the target type is instance and the Service has no node port.",
      remedy: "Use the target type ip, or make the Service a NodePort.",
    },
  ]),
  ...seenIn("istio/istio#35228", [
    {
      codes: ["InvalidConfigurationRequest"],
      kind: "cause",
      phrases: ["attempted to detach all the subnets"],
      cause:
        "The controller now chooses none of the Classic Load Balancer's present subnets, and AWS does not let it lose them all at once.",
      remedy:
        "Name the present subnets in the aws-load-balancer-subnets annotation, or restore their tags. To move, keep one old subnet until the new ones are attached.",
    },
  ]),
  ...seenIn("kubernetes-sigs/cluster-api-provider-aws#4790", [
    {
      codes: ["InvalidConfigurationRequest"],
      kind: "cause",
      phrases: ["which was created without any security groups"],
      cause: "A Network Load Balancer that was made with no security group can never be given one.",
      remedy: "Leave it without, or recreate it with a group, which gives it a new address.",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#4472", [
    {
      codes: ["ResourceInUse"],
      kind: "cause",
      phrases: ["currently associated with another service"],
      cause:
        "A VPC endpoint service or an API Gateway VPC link uses the load balancer, so it cannot be deleted.",
      remedy:
        "Remove that first. If no deletion was meant, undo the change to the Service that needs a new load balancer, such as its scheme or class.",
    },
  ]),
  ...seenIn("kubernetes/kubernetes#80996", [
    {
      codes: ["InvalidConfigurationRequest"],
      kind: "cause",
      phrases: ["cannot change the health check"],
      cause:
        "This health check setting cannot be changed on an existing target group. A change of externalTrafficPolicy asks for that.",
      remedy: "Undo the change, or recreate the Service, which gives it a new address.",
    },
  ]),
  ...seenIn("zalando-incubator/kube-ingress-aws-controller#752", [
    {
      codes: ["InvalidConfigurationRequest", "ValidationError"],
      kind: "cause",
      phrases: ["cannot associate an IPv6 target group with a load balancer"],
      cause: "The targets are IPv6, and the load balancer is IPv4 only.",
      remedy: "Set the aws-load-balancer-ip-address-type annotation to dualstack.",
    },
  ]),
  ...seenIn("The Elastic Load Balancing API models", [
    {
      codes: ["ALPNPolicyNotFound", "ALPNPolicyNotSupported"],
      cause: "The listener does not take this ALPN policy.",
      remedy: "Correct the aws-load-balancer-alpn-policy annotation. It applies to TLS listeners only.",
    },
    {
      codes: ["PriorityInUse"],
      class: "conflict",
      cause: "Another rule of the listener has this priority.",
      remedy:
        "Give the rule a free priority. If a controller wrote it, look for a second writer of the listener.",
    },
    {
      codes: ["RuleNotFound"],
      class: "conflict",
      cause: "The listener's rule was deleted, or is too new to be visible.",
      remedy: "Read the listener's rules again. If this repeats, look for a second writer.",
    },
    {
      codes: ["InvalidLoadBalancerAction"],
      quotesMessage: true,
      cause: "The listener does not take this action.",
      remedy: "Correct what the message names, in the rule or in the actions or auth annotation.",
    },
    {
      codes: ["TrustStoreNotFound", "TrustStoreNotReady"],
      cause: "The trust store for mutual TLS does not exist, or is not active yet.",
      remedy: "Correct it in the mutual-authentication annotation, or wait until it is active.",
    },
    {
      codes: ["DuplicateTagKeys"],
      cause: "One tag key is given twice.",
      remedy: "Remove the repeat from the aws-load-balancer-additional-resource-tags annotation.",
    },
    {
      codes: [
        "CapacityUnitsLimitExceeded",
        "CapacityDecreaseRequestLimitExceeded",
        "CapacityDecreaseRequestsLimitExceeded",
      ],
      cause: "The reserved capacity is above the account's quota, or has been lowered too often today.",
      remedy:
        "Change the aws-load-balancer-minimum-load-balancer-capacity annotation, or ask for more in Service Quotas.",
    },
    {
      codes: ["CapacityReservationPending"],
      class: "busy",
      cause: "An earlier change to the load balancer's reserved capacity is still under way.",
      remedy: "Wait for it to end.",
    },
  ]),
  ...seenIn(AWS_UNCONFIRMED, [
    {
      codes: ["ResourceInUse"],
      kind: "cause",
      phrases: ["currently in use by a listener or a rule"],
      class: "transient",
      cause: "A listener or rule still sends to the target group, so it cannot be deleted.",
      remedy:
        "Remove or repoint that listener or rule first; it may be one that the controller does not manage. In Terraform, give the target group create_before_destroy and a new name.",
      source: "pulumi/pulumi-aws#4220",
    },
    {
      codes: ["WAFNonexistentItem", "WAFUnavailableEntity"],
      phrases: ["Unable to find web acl named"],
      cause:
        "The web ACL cannot be attached: it does not exist in this region and scope, or it or the load balancer is too new.",
      remedy:
        "Give a regional web ACL of the load balancer's region, in the annotation for its WAF version. If it has just been made, try again.",
      source: "kubernetes-sigs/aws-load-balancer-controller, pkg/ingress",
    },
  ]),
  ...seenIn("The Elastic Load Balancing API models", [
    {
      codes: ["AccessPointNotFound"],
      class: "conflict",
      cause: "The Classic Load Balancer was deleted, or is too new to be visible.",
      remedy: "Check its name and region. If this repeats, look for a second controller.",
    },
    {
      codes: ["TooManyAccessPoints"],
      cause: "The quota of Classic Load Balancers in the region is full.",
      remedy: "Ask for more in Service Quotas, or delete unused load balancers.",
    },
    {
      codes: ["DuplicateAccessPointName"],
      cause: "A Classic Load Balancer with this name and other settings already exists.",
      remedy: "Use another name, or delete the old one.",
    },
    {
      codes: ["InvalidEndPoint"],
      cause:
        "An instance does not exist, is not running, or is not registered with the Classic Load Balancer.",
      remedy: "Leave that instance out, and delete its Node if the instance is gone.",
    },
    {
      codes: ["TrustStoreInUse"],
      cause: "A listener still uses the trust store.",
      remedy: "Take it out of the listener's mutual TLS settings first.",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#1870", [
    {
      codes: ["DuplicateListener"],
      kind: "cause",
      phrases: ["A listener already exists on this port"],
      cause:
        "The load balancer already has a listener on this port, with another protocol or certificate. cloud-provider-aws meets this when a port's protocol changes, or two ports share a number.",
      remedy:
        "Delete that listener so that it is made again, or recreate the Service. Give each port its own number.",
    },
  ]),
  ...seenIn("submariner-io/submariner#1410", [
    {
      codes: ["DuplicateTargetGroupName", "DuplicateLoadBalancerName"],
      kind: "cause",
      phrases: ["exists, but with different settings", "exists, but with a different settings"],
      cause:
        "A target group or load balancer of this name exists with other settings. It is left over, belongs to another cluster, or two of the Service's ports lead to one name.",
      remedy:
        "Delete the old one, or use another name or node port. A controller finds its own by their tags, so check that those are intact.",
    },
  ]),
  ...seenIn("kubernetes/kubernetes#92263", [
    {
      codes: ["InvalidPermission.Duplicate"],
      kind: "cause",
      phrases: ["the specified rule"],
      near: /authorizing security group ingress/,
      cause:
        "cloud-provider-aws adds a security group rule that exists already under another description, so it fails each time.",
      remedy:
        "Remove the rule if it was added or edited by hand. Take the VPC's own range out of loadBalancerSourceRanges, since the health check's rule has it, or upgrade the controller.",
    },
  ]),
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["AwsCallDelayed"],
      phrases: ["Inserting delay before AWS request"],
      class: "throttle",
      cause:
        "This is a warning, not a failure: AWS throttled some earlier calls, so the controller waits before it sends this one.",
      remedy:
        "If the call then fails, go by that error. If the waits go on, CloudTrail shows who uses the account's rate limit.",
      isWarning: true,
    },
  ]),
];
