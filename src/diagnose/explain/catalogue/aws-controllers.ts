// What cloud-provider-aws and the AWS Load Balancer Controller themselves write about a Service's subnets, security
// groups and settings, from their releases of 2018 to 2026. They often refuse the same mistake.
// Messages that only pass on a cloud's error, or that only a bug can cause, have no entry.
import { AWS_CONTROLLER, AWS_PROVIDER, BOTH_AWS_CONTROLLERS, messagesOf, seenIn } from "./definition.ts";

const SUBNETS = [
  ...seenIn("kubernetes/kubernetes#21993", [
    {
      codes: ["ValidationError"],
      kind: "cause",
      phrases: ["Either AvailabilityZones or SubnetIds must be specified"],
      cause:
        "The request for a load balancer named no subnet. A controller sends such a request when it finds none.",
      remedy:
        "Name the subnets. For a controller, give them the cluster's tag, and kubernetes.io/role/elb=1 if they are public or kubernetes.io/role/internal-elb=1 if they are private.",
    },
  ]),
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["ClusterRouteTableAmbiguous"],
      phrases: ["unable to find route table for AWS cluster", "found multiple matching AWS route tables"],
      cause:
        "The controller writes pod routes to one route table, and not exactly one has the cluster's tag.",
      remedy:
        "Tag one table, or set RouteTableID in the cloud config. If the network plugin needs no routes, set --configure-cloud-routes=false.",
    },
  ]),
  ...messagesOf(BOTH_AWS_CONTROLLERS, [
    {
      codes: ["NoSubnetDiscovered"],
      phrases: [
        "Unable to discover at least 1 subnet",
        "unable to resolve at least one subnet",
        "unable to discover at least one subnet",
        "could not find any suitable subnets for creating the ELB",
        "No tagged subnets found",
      ],
      cause:
        "No subnet qualifies for the load balancer. One needs the role tag for the scheme, 8 free addresses, and no tag of another cluster alone.",
      remedy:
        "Tag public subnets kubernetes.io/role/elb=1 and private ones kubernetes.io/role/internal-elb=1, or name them in the aws-load-balancer-subnets annotation. Check the scheme too: the AWS Load Balancer Controller's default is internal.",
    },
    {
      codes: ["NamedSubnetNotFound"],
      phrases: [
        "not all subnets were resolvable",
        "couldn't find all subnets",
        "subnet ID not found",
        "subnet with Name tag",
        "expected to find",
      ],
      pattern: /unable to resolve empty subnet slice/,
      near: /couldn't find all subnets|subnet ID|Name tag|but found \d+ subnets/,
      cause: "A subnet that the annotation names is not in the cluster's VPC.",
      remedy:
        "Correct the aws-load-balancer-subnets annotation. It takes ids or Name tags, with commas between.",
    },
  ]),
  ...messagesOf(AWS_CONTROLLER, [
    {
      codes: ["TooFewSubnets"],
      phrases: [
        "subnets count less than minimal required count",
        "cannot find at least two subnets from different Availability Zones",
      ],
      cause: "Subnets were found in too few zones. An Application Load Balancer needs two.",
      remedy: "Tag or name a subnet in another availability zone.",
    },
    {
      codes: ["SubnetsDoNotFit"],
      phrases: ["multiple subnets in same Availability Zone", "subnets in multiple locales"],
      cause:
        "Two of the subnets are in one zone, or they mix availability zones with Local Zones or Outposts.",
      remedy: "Name one subnet for each zone, all of one kind.",
    },
  ]),
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["SeveralSubnetsInZone"],
      phrases: ["Found multiple subnets in AZ"],
      cause: "Several subnets qualify in one zone, and the controller chose by their ids.",
      remedy:
        "To choose yourself, keep the role tag on one subnet in each zone, or name them in the aws-load-balancer-subnets annotation.",
    },
    {
      codes: ["SubnetRouteTableNotFound"],
      phrases: ["could not locate routing table for subnet"],
      cause:
        "The controller found no route table for a subnet, so it cannot tell whether the subnet is public.",
      remedy:
        "Associate a route table with the subnet. In a shared VPC, name the subnets in the aws-load-balancer-subnets annotation.",
    },
  ]),
];

const SECURITY_GROUPS = [
  ...messagesOf(BOTH_AWS_CONTROLLERS, [
    {
      codes: ["NodeSecurityGroupAmbiguous"],
      phrases: [
        "expect one securityGroup tagged with",
        "Multiple tagged security groups found for instance",
        "Multiple untagged security groups found for instance",
        "exactly one securityGroup tagged with",
      ],
      cause:
        "None of a node's security groups has the cluster's tag, or several do. The controller cannot tell which to open.",
      remedy: "Keep the tag kubernetes.io/cluster/CLUSTER_NAME on exactly one of the node's security groups.",
    },
  ]),
  ...messagesOf(AWS_CONTROLLER, [
    {
      codes: ["NamedSecurityGroupNotFound"],
      phrases: [
        "not all security groups were resolvable",
        "couldn't find all security groups",
        "couldn't find all securityGroups",
      ],
      pattern: /security group not found: |requested (?:ids|names) \[.{0,200}but found/,
      cause: "A security group that the annotation names is not in the cluster's VPC.",
      remedy:
        "Correct the aws-load-balancer-security-groups annotation. It takes ids or Name tags, not group names.",
    },
    {
      codes: ["SecurityGroupsCannotBeRemoved"],
      phrases: ["conflicting security groups configuration"],
      cause:
        "Security groups are switched off for a Network Load Balancer that already has some. AWS does not let it lose them all.",
      remedy:
        "Remove the aws-load-balancer-disable-nlb-sg annotation and turn the NLBSecurityGroup feature gate on, or recreate the Service.",
    },
    {
      codes: ["BackendSecurityGroupDisabled"],
      phrases: ["backendSG feature is required"],
      cause:
        "The Service asks the controller to manage the nodes' rules for its own security groups, and the shared backend group is switched off.",
      remedy:
        "Run the controller with --enable-backend-security-group, or open the nodes' ports yourself and remove the manage-backend-security-group-rules annotation.",
    },
    {
      codes: ["NetworkInterfaceNotResolved"],
      phrases: ["cannot resolve pod ENI for pods", "cannot resolve node ENI for nodes"],
      cause: "A target's address belongs to no network interface in the VPC, as with an overlay network.",
      remedy:
        "Use the target type instance, or a network plugin that gives pods VPC addresses. Check the controller's VPC id.",
    },
  ]),
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["NodeHasNoSecurityGroup"],
      phrases: ["No security group found for instance", "Ignoring instance without security group"],
      cause:
        "The controller found no security group to open on a node, so the load balancer may not reach it.",
      remedy: "Tag one of the node's security groups kubernetes.io/cluster/CLUSTER_NAME.",
    },
    {
      codes: ["SecurityGroupNotDeleted"],
      kind: "prefix",
      phrases: ["could not delete security groups"],
      class: "transient",
      cause: "The load balancer is deleted, but its security group is still in use.",
      remedy: "Wait. If it lasts, remove the rules in other groups that name this one.",
    },
  ]),
];

const SERVICE_SETTINGS = [
  ...messagesOf(AWS_PROVIDER, [
    {
      codes: ["MixedProtocols"],
      phrases: ["mixed protocol is not supported for LoadBalancer"],
      cause: "The Service has both TCP and UDP ports, which cloud-provider-aws refuses.",
      remedy: "Split it into one Service for each protocol, or use the AWS Load Balancer Controller.",
    },
    {
      codes: ["ClassicProtocolRefused"],
      phrases: ["not supported by LoadBalancer", "Only TCP LoadBalancer is supported for AWS ELB"],
      cause: "A Classic Load Balancer carries only TCP.",
      remedy: "For UDP, recreate the Service with the annotation aws-load-balancer-type: nlb.",
    },
    {
      codes: ["LoadBalancerIPRefused"],
      phrases: ["LoadBalancerIP cannot be specified for AWS ELB"],
      cause: "The Service sets loadBalancerIP, which AWS's load balancers do not take.",
      remedy:
        "Remove it. For fixed addresses, use a Network Load Balancer with the aws-load-balancer-eip-allocations annotation.",
    },
    {
      codes: ["SessionAffinityRefused"],
      phrases: ["unsupported load balancer affinity"],
      cause: "The Service sets sessionAffinity, which cloud-provider-aws refuses.",
      remedy: "Set sessionAffinity to None.",
    },
    {
      codes: ["ServiceHasNoPorts"],
      phrases: ["requested load balancer with no ports"],
      cause: "The Service has no ports.",
      remedy: "Add one.",
    },
    {
      codes: ["LoadBalancerTypeChanged"],
      phrases: ["cannot update Load Balancer Type annotation"],
      cause: "The aws-load-balancer-type annotation was changed after the load balancer was made.",
      remedy: "Put the old value back, or recreate the Service, which gives it a new address.",
    },
    {
      codes: ["AnnotationNotForThisType"],
      phrases: ["is not supported by NLB", "annotation is only supported for NLB"],
      cause: "The annotation does not apply to this type of load balancer.",
      remedy: "Remove the annotation that the message names, or use the other type.",
    },
  ]),
  ...messagesOf(BOTH_AWS_CONTROLLERS, [
    {
      codes: ["AddressesDoNotMatchSubnets"],
      phrases: [
        "Must have same number of EIP AllocationIDs",
        "Must have same number of Private IPv4Addresses",
        "of EIP allocations (",
        "count of private IPv4 addresses",
        "number of PrivateIpv4Addresses",
        "count of IPv6 addresses",
        "address configured for subnet",
        "no matching ip for subnet",
      ],
      cause:
        "The Service does not give exactly one Elastic IP or private address for each of the load balancer's subnets.",
      remedy: "Name the subnets in the aws-load-balancer-subnets annotation, and give one address for each.",
    },
    {
      codes: ["HealthCheckSettingRefused"],
      phrases: [
        "healthcheck timeout must be less than healthcheck interval",

        "unsupported health check protocol",
        "Invalid health check port",
        "failed to resolve healthCheckPort",
        "cannot use named healthCheckPort",
        "load balancer health check parameters are invalid",
        "HealthCheck validation errors",
      ],
      cause: "An aws-load-balancer-healthcheck annotation is not valid.",
      remedy: "Use TCP, HTTP or HTTPS, with plain quotes, and a port number or traffic-port.",
    },
    {
      codes: ["AwsAnnotationRefused"],
      phrases: [
        "error parsing service annotation",
        "failed to parse annotation",
        "failed to parse bool annotation",
        "failed to parse int32 annotation",
        "failed to parse int64 annotation",
        "failed to parse json annotation",
        "failed to parse stringMap annotation",
        "failed to parse attribute",
        "Invalid backend protocol",
        "value supported currently is",
        "only value currently supported is",
        "invalid port number in proxy-protocol-per-target-group",
        "is set twice in the annotation",
        "attribute value is empty for",
        "invalid attribute value for",
        "is not supported by the controller or is invalid",
        "client IP preservation can't be disabled for UDP ports",
        "invalid ALPN policy",
        "invalid load balancer scheme",
        "unknown scheme",
        "unknown IPAddressType",
        "invalid dns_record.client_routing_policy",
        "Invalid value for securityGroupsInboundRulesOnPrivateLink",
        "to set the capacity",
        "addresses must be valid",
        "Unsupported QUIC upgrade for protocol",
      ],
      near: /load.?balancer|build model|Reconciler error|kubernetes\.io/i,
      cause: "An annotation has a value that the controller cannot read.",
      remedy:
        "Correct the annotation that the message names. Lists take commas, and attributes take key=value.",
    },
  ]),
  ...messagesOf(AWS_CONTROLLER, [
    {
      codes: ["AddressDoesNotFitScheme"],
      phrases: [
        "EIP allocations can only be set for internet facing",
        "can only be set for internal",
        "only one of EIP allocations or PrivateIpv4Addresses",
      ],
      cause:
        "Elastic IPs need an internet-facing load balancer, and private addresses an internal one. The default is internal.",
      remedy: "Set the aws-load-balancer-scheme annotation to match the addresses.",
    },
    {
      codes: ["DualStackNeeded"],
      phrases: [
        "unsupported IPv6 configuration, lb not dual-stack",
        "when lb is not dualstack",
        "can only be set for dualstack load balancers",
        "using Dualstack IP address type",
      ],
      cause: "The Service or one of its settings is IPv6, and the load balancer is IPv4 only.",
      remedy:
        "Set the aws-load-balancer-ip-address-type annotation to dualstack; on an Ingress, alb.ingress.kubernetes.io/ip-address-type.",
    },
    {
      codes: ["SubnetLacksIPv6"],
      phrases: ["do not have an associated IPv6 CIDR block", "Subnets without IPv6 CIDR"],
      pattern: /subnets with an associated ipv6 cidr|subnet has invalid ipv6 cidrs/,
      cause: "A dual-stack load balancer needs an IPv6 range in each of its subnets.",
      remedy: "Add an IPv6 CIDR block to those subnets, or name others.",
    },
    {
      codes: ["SourceNatPrefixRefused"],
      phrases: [
        "values in source-nat-ipv6-prefixes",
        "Invalid value in source-nat-ipv6-prefixes",
        "Invalid enable-prefix-for-ipv6-source-nat value",
        "only applicable if enable-prefix-for-ipv6-source-nat",
      ],
      cause: "The annotations for IPv6 source NAT are not valid.",
      remedy:
        "Set enable-prefix-for-ipv6-source-nat to on, and give one /80 inside each subnet's range, or auto_assigned.",
    },
    {
      codes: ["InstanceTargetsNeedNodePort"],
      phrases: [
        "service is not of type NodePort or LoadBalancer",
        "failed to find valid NodePort for service",
        "TargetGroup port is empty",
        "Ignoring port without NodePort defined",
        "instance target type with an unallocated NodePort",
        "service type must be either 'NodePort' or 'LoadBalancer'",
        "for load balancer target type",
      ],
      cause: "The target type is instance, and the Service has no node port.",
      remedy:
        "Use the target type ip, or give the Service node ports: type NodePort or LoadBalancer, with allocateLoadBalancerNodePorts on.",
    },
    {
      codes: ["TargetTypeRefused"],
      phrases: ["when EnableIPTargetType is", "for load balancer type"],
      near: /unsupported target ?type/i,
      cause: "The target type is missing or unknown, or IP targets are switched off in the controller.",
      remedy:
        "Set the aws-load-balancer-nlb-target-type annotation to instance or ip. For ip, turn the EnableIPTargetType feature gate on.",
    },
    {
      codes: ["TlsPortNotInService"],
      phrases: ["Unused port in ssl-ports annotation"],
      cause: "The aws-load-balancer-ssl-ports annotation names a port that the Service lacks.",
      remedy: "List only the names or numbers of the Service's own ports.",
    },
    {
      codes: ["PortsCannotShareListener"],
      phrases: [
        "can only merge two ports",
        "unsupported protocol for merging",
        "protocols can't match for merging",
      ],
      cause: "Ports with one number can share a listener only as one TCP and one UDP port.",
      remedy: "Remove the extra port, or give it another number.",
    },
    {
      codes: ["LoadBalancerNameTooLong"],
      phrases: ["load balancer name cannot be longer than 32 characters"],
      cause: "The load balancer's name is over 32 characters.",
      remedy: "Shorten the aws-load-balancer-name annotation.",
    },
    {
      codes: ["TagManagedElsewhere"],
      phrases: ["external managed tag key"],
      cause: "The Service sets a tag that the controller was told to leave alone.",
      remedy: "Remove it from the annotation, or from the --external-managed-tags flag.",
    },
    {
      codes: ["DeletionProtected"],
      phrases: ["deletion_protection is enabled, cannot delete"],
      cause: "The load balancer has deletion protection, so the controller keeps it and its finalizer.",
      remedy: "Set deletion_protection.enabled=false in the aws-load-balancer-attributes annotation.",
    },
    {
      codes: ["NoCertificateForHost"],
      phrases: [
        "could not find any matching certificates from ACM",
        "no certificate found for host",
        "none certificate found for host",
      ],
      cause: "Certificate Manager has no issued certificate for the host in this region.",
      remedy: "Issue one, or give a certificate's ARN in the annotation.",
    },
  ]),
];

export const AWS_CONTROLLERS = [...SUBNETS, ...SECURITY_GROUPS, ...SERVICE_SETTINGS];
