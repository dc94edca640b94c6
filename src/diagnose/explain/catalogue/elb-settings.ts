// Settings that Elastic Load Balancing refuses under a general code, such as ValidationError, in many wordings.
import { AWS_UNCONFIRMED, messagesOf } from "./definition.ts";

export const ELB_SETTINGS = [
  ...messagesOf(AWS_UNCONFIRMED, [
    {
      codes: ["HealthCheckRefused"],
      pattern:
        /health ?check (?:interval|timeout|path|matcher|protocol|port|enabled).{0,120}(?:not supported|must|cannot|not valid|invalid)|(?:custom|cannot).{0,40}health ?check|threshold.{0,80}must be the same|at (?:health check|(?:un)?healthy threshold)\D{0,30}failed to satisfy|path.{0,40}must begin with a \//,
      cause:
        "Elastic Load Balancing does not take this health check setting for the target group's protocol or type.",
      remedy:
        "Correct the healthcheck annotation or setting that the message names. A TCP check takes no path or success codes, and the time-out must be under the interval. Some settings change only with a new target group.",
      source: "zalando-incubator/kube-ingress-aws-controller#401",
    },
    {
      codes: ["SubnetsCannotChange"],
      pattern:
        /(?:set subnets|subnet removal).{0,40}not supported|(?:cannot|not) (?:remove|change|modify).{0,60}subnets?.{0,80}(?:network|load balancer)/,
      cause: "The subnets or addresses of this Network Load Balancer cannot be changed in this way.",
      remedy:
        "Name its present subnets in the aws-load-balancer-subnets annotation, or recreate the Service, which gives it a new address.",
      source: "hashicorp/terraform-provider-aws#1925",
    },
    {
      codes: ["ElasticIPInUse"],
      pattern:
        /allocation ids?.{0,60}not available for use|(?:elastic ip|eipalloc).{0,80}already (?:associated|in use)/,
      cause:
        "An Elastic IP of the load balancer is attached to something else, often the load balancer that this one replaces.",
      remedy:
        "Delete the old load balancer or disassociate the address, or name other allocations in the aws-load-balancer-eip-allocations annotation.",
      source: "terraform-aws-modules/terraform-aws-alb#171",
    },
    {
      codes: ["ElasticIPOnInternal"],
      pattern: /elastic ips?.{0,60}not supported|(?:allocation id|elastic ip).{0,100}internal/,
      cause: "Only an internet-facing Network Load Balancer takes Elastic IPs.",
      remedy: "Set the aws-load-balancer-scheme annotation to internet-facing, or remove the allocations.",
      source: "terraform-aws-modules/terraform-aws-alb#285",
    },
    {
      codes: ["TargetOutsideVpc"],
      pattern:
        /(?:ip address|targets?).{0,120}(?:outside (?:of )?the vpc|not (?:with)?in (?:the |a )?(?:target group )?vpc|not within (?:a )?(?:vpc )?subnet)|must specify an availability zone/,
      cause:
        "A target is not in the target group's VPC, as with pods of an overlay network or a wrong VPC id.",
      remedy:
        "Use the target type instance, or a network plugin that gives pods VPC addresses. Check the controller's VPC id.",
      source: "kubernetes-sigs/aws-load-balancer-controller#3084 and #3714",
    },
    {
      codes: ["TargetKindMismatch"],
      pattern:
        /instance id \S+ is not valid|ip address \S+ is not a valid ip|target type.{0,80}(?:incompatible|not supported(?!.{0,40}udp)|does not match)/,
      cause:
        "The targets are not of the target group's type or IP version: an address for instances, or the reverse.",
      remedy:
        "Make the target type and IP address type of the binding or Service agree with the target group's. A target group's type cannot be changed.",
    },
    {
      codes: ["AttributeRefused"],
      pattern:
        /attribute (?:key )?.{0,100}(?:not recognized|not supported|not valid|must be)|key \S+ ?\S* ?\S* is not (?:valid|recognized)|(?:stickiness|preserve client ip|client ip preservation|proxy protocol).{0,100}(?:not supported|cannot|must|not valid)/,
      cause:
        "The load balancer or target group does not have this attribute or value, for its type and protocol or in this region.",
      remedy:
        "Correct or remove it in the attributes annotation. If you never set it, the controller sends it by default: use a release that fits the region.",
      source: "hashicorp/terraform-provider-aws#23971",
    },
    {
      codes: ["ListenerCertificateRefused"],
      pattern:
        /certificate (?:must|cannot) be specified|(?:ssl|security|alpn) policy.{0,60}(?:cannot be specified|not supported)|without a certificate|must (?:specify|have) (?:a |an ssl )?certificate/,
      cause:
        "The listener's protocol does not fit its certificate or TLS policy. TLS and HTTPS need a certificate, and other protocols take neither.",
      remedy:
        "Give the certificate in the aws-load-balancer-ssl-cert annotation, and list only the TLS ports in aws-load-balancer-ssl-ports.",
      source: "pulumi/pulumi-awsx#1242",
    },
    {
      codes: ["DualStackProtocolRefused"],
      pattern: /udp.{0,120}(?:dual.?stack|ipv6)|(?:dual.?stack|ipv6).{0,120}udp/,
      cause:
        "A UDP listener on a dual-stack load balancer needs IPv6 targets, and a prefix for IPv6 source NAT.",
      remedy:
        "Set the enable-prefix-for-ipv6-source-nat annotation to on and use IPv6 targets, or make the load balancer IPv4.",
    },
    {
      codes: ["ListenerProtocolRefused"],
      pattern:
        /(?:listener|target group) protocol.{0,80}(?:must be|not supported|incompatible)|protocol \S+ (?:must be one of|is not supported)|at protocol failed to satisfy|incompatible protocols/,
      cause:
        "The protocol does not fit this type of load balancer, or the listener's does not fit its target group's.",
      remedy:
        "Use HTTP or HTTPS on an Application Load Balancer, and TCP, UDP, TCP_UDP or TLS on a Network Load Balancer. Check the backend-protocol annotation.",
    },
    {
      codes: ["ElbNameRefused"],
      pattern: /(?:load balancer|target group) ?name.{0,100}(?:cannot|can only|must|longer than)/,
      cause: "The name is not allowed.",
      remedy:
        "Use up to 32 letters, digits and hyphens, with no hyphen at either end, and do not start with internal-.",
    },
    {
      codes: ["TagRefused"],
      pattern: /at tags\S* ?\S* failed to satisfy|tag (?:key|value)s?.{0,60}(?:cannot|invalid|reserved|must)/,
      cause: "A tag's key or value is empty, too long, reserved, or has a character that AWS does not allow.",
      remedy: "Correct it in the tags annotation or the controller's default tags.",
    },
    {
      codes: ["RuleConditionsRefused"],
      pattern:
        /(?:rule|condition).{0,60}(?:can only have|too many|more than).{0,40}(?:condition|value|wildcard)|condition value.{0,100}(?:invalid|cannot|must|contains)/,
      cause:
        "A listener rule has too many condition values or wildcards, or one that is not valid. Hosts and paths together may be five.",
      remedy: "Split the rule, or correct the host or path that the message names.",
    },
    {
      codes: ["TargetGroupHasNoListener"],
      pattern: /target group.{0,100}does not have an associated load balancer/,
      cause: "No listener sends to the target group yet.",
      remedy: "Create the listener or rule first. In Terraform, depend on the listener.",
      source: "aws/aws-cdk#1139",
    },
    {
      codes: ["NotForThisLoadBalancerType"],
      pattern:
        /(?:not supported|cannot).{0,80}load balancers? (?:of|with) type|not supported (?:for|on) (?:network|application|gateway) load balancers/,
      cause: "This type of load balancer does not have the setting.",
      remedy:
        "Remove the setting that the message names, or use the other type. If a tool sends it by itself, upgrade the tool.",
      source: "crossplane-contrib/provider-upjet-aws#1771",
    },
    {
      codes: ["ZoneHasNoLoadBalancers"],
      pattern:
        /availability zones?.{0,100}(?:cannot be associated with a load balancer|not supported|not support)/,
      cause: "This type of load balancer is not on offer in a subnet's zone.",
      remedy:
        "Name subnets of other zones in the aws-load-balancer-subnets annotation, or take the role tag off that one.",
    },
    {
      codes: ["SourceRangeRefused"],
      pattern: /cidr (?:block )?\S+ is malformed|same permission must not appear multiple times/,
      cause: "A security group rule has a range that is not in CIDR form, or is listed twice.",
      remedy:
        "Correct loadBalancerSourceRanges, and remove repeats. IPv6 ranges need a controller that supports them.",
    },
    {
      codes: ["ResourcesInDifferentVpcs"],
      pattern:
        /belong to different networks|subnets.{0,60}(?:same|different) vpc|security groups?.{0,80}(?:different|same) vpc/,
      cause: "The subnets and security groups are not all in one VPC.",
      remedy:
        "Check the controller's VPC id, the annotations, and that no other VPC's resources have the cluster's tag.",
      source: "kubernetes-sigs/aws-load-balancer-controller#1862",
    },
  ]),
];
