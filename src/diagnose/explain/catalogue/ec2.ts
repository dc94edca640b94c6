// EC2, VPC and IAM: what stops a cluster's network or its nodes from being made.
import { AWS_UNCONFIRMED, type DefinitionWithoutSource, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

const EC2_ERRORS = 'AWS\'s "Error codes for the Amazon EC2 API"';

const quota = (
  code: string,
  what: string,
  otherwise: string,
  ...phrases: string[]
): DefinitionWithoutSource => ({
  codes: [code],
  phrases,
  cause: `The account's quota of ${what} is used up.`,
  remedy: `Ask for more in Service Quotas, or ${otherwise}.`,
});

const missing = (what: string, ...codes: [string, ...string[]]): DefinitionWithoutSource => ({
  codes,
  cause: `The ${what} does not exist in this account and region, or is too new to be visible.`,
  remedy: "Check its id, the region and the account. If it has just been made, try again.",
});

const QUOTAS = seenIn(EC2_ERRORS, [
  quota(
    "AddressLimitExceeded",
    "Elastic IPs in the region, 5 by default,",
    "release unused ones. Each public NAT gateway takes one",
    "maximum number of addresses has been reached",
  ),
  quota("VpcLimitExceeded", "VPCs in the region", "delete unused VPCs", "maximum number of VPCs has been"),
  quota(
    "NatGatewayLimitExceeded",
    "NAT gateways in the zone",
    "delete unused ones",
    "maximum number of NAT gateways has been",
  ),
  quota("InternetGatewayLimitExceeded", "internet gateways in the region", "delete unused VPCs"),
  quota("SubnetLimitExceeded", "subnets in the VPC", "delete unused subnets"),
  quota("RouteTableLimitExceeded", "route tables in the VPC", "share one among subnets"),
  quota("RouteLimitExceeded", "routes in a route table", "use a network plugin with no route for each node"),
  quota("NetworkInterfaceLimitExceeded", "network interfaces", "delete those that are not attached"),
  quota("VpcEndpointLimitExceeded", "VPC endpoints", "delete unused endpoints"),
  quota("SecurityGroupsPerInterfaceLimitExceeded", "security groups on one interface", "merge some groups"),
  quota("SecurityGroupsPerInstanceLimitExceeded", "security groups on one instance", "merge some groups"),
  quota(
    "VcpuLimitExceeded",
    "On-Demand vCPUs for this group of instance types",
    "use fewer, smaller or other instances",
    "more vCPU capacity than your current vCPU limit",
  ),
  quota(
    "InstanceLimitExceeded",
    "running instances",
    "use another instance type",
    "than your current instance limit",
  ),
  quota("MaxSpotInstanceCountExceeded", "Spot Instances", "use On-Demand Instances"),
  quota("VolumeLimitExceeded", "EBS storage", "delete unused volumes"),
  {
    codes: ["PrivateIpAddressLimitExceeded", "AttachmentLimitExceeded"],
    cause: "The instance has as many addresses, network interfaces or volumes as its type allows.",
    remedy: "Use a larger instance type, or run fewer pods on it. Prefix delegation gives more addresses.",
  },
]);

const NETWORK = seenIn(EC2_ERRORS, [
  missing("subnet", "InvalidSubnetID.NotFound", "InvalidSubnetId.NotFound"),
  missing("VPC", "InvalidVpcID.NotFound"),
  missing("route table or route", "InvalidRouteTableID.NotFound", "InvalidRoute.NotFound"),
  missing("network interface", "InvalidNetworkInterfaceID.NotFound"),
  missing("Elastic IP", "InvalidAllocationID.NotFound", "InvalidAddress.NotFound"),
  missing("NAT gateway", "NatGatewayNotFound", "InvalidNatGatewayID.NotFound"),
  missing("security group", "InvalidSecurityGroupID.NotFound"),
  {
    codes: ["InsufficientFreeAddressesInSubnet", "InsufficientFreeAddresses"],
    pattern: /subnet \S* ?does not have enough free addresses|not enough free addresses in subnet/,
    cause: "The subnet has too few free addresses. With the VPC CNI, every pod takes one.",
    remedy: "Add a larger subnet, if need be from a second CIDR of the VPC, or lower the CNI's warm targets.",
  },
  {
    codes: ["InvalidSubnet.Conflict", "CidrConflict"],
    cause: "The range overlaps one that the VPC already has.",
    remedy: "Choose a free range, or reuse the subnet that has it.",
  },
  {
    codes: ["InvalidSubnet.Range"],
    cause: "The subnet's range is outside the VPC's, or is not between a /16 and a /28.",
    remedy: "Choose a range inside one of the VPC's CIDRs, or wait until a new CIDR is associated.",
  },
  {
    codes: ["RouteAlreadyExists"],
    cause: "The route table already has a route for this destination.",
    remedy: "Replace, import or delete that route, and let one tool manage the table.",
  },
  {
    codes: ["Gateway.NotAttached"],
    cause: "The VPC has no internet gateway attached.",
    remedy: "Attach one before you create a NAT gateway or associate an Elastic IP.",
  },
  {
    codes: ["Resource.AlreadyAssociated", "InvalidIPAddress.InUse"],
    pattern: /resource eipalloc-\S+ is already associated/,
    cause: "The address, gateway or subnet already belongs to another resource.",
    remedy: "Disassociate it first, or use another.",
  },
  {
    codes: ["InvalidNetworkInterface.InUse", "InvalidGroup.InUse"],
    cause: "The network interface or security group is still attached to something.",
    remedy: "Delete or detach what uses it, such as a load balancer or a node.",
  },
]);

const INSTANCES = seenIn(EC2_ERRORS, [
  missing("key pair", "InvalidKeyPair.NotFound"),
  missing("AMI", "InvalidAMIID.NotFound"),
  missing(
    "launch template or its version",
    "InvalidLaunchTemplateId.NotFound",
    "InvalidLaunchTemplateId.VersionNotFound",
    "InvalidLaunchTemplateName.NotFound",
  ),
  {
    codes: ["InsufficientInstanceCapacity", "UnfulfillableCapacity"],
    phrases: ["capacity in the Availability Zone you requested"],
    class: "transient",
    cause: "AWS has no free capacity for these instance types in these zones. It is not a quota.",
    remedy: "Try later, or allow more instance types and zones.",
  },
  {
    codes: ["Unsupported"],
    quotesMessage: true,
    cause: "AWS does not offer this combination of instance type, zone and settings.",
    remedy: "Change the one that the message names.",
  },
  {
    codes: ["Unsupported"],
    kind: "cause",
    phrases: ["is not supported in your requested Availability Zone"],
    cause: "The instance type is not on offer in this availability zone.",
    remedy: "Use subnets in the zones that the message lists, or another instance type.",
  },
  {
    codes: ["InvalidParameterCombination", "MissingParameter"],
    quotesMessage: true,
    cause: "The request's settings cannot go together, or one that they need is missing.",
    remedy: "Correct the settings that the message names.",
  },
  {
    codes: ["IncorrectInstanceState", "IncorrectState"],
    quotesMessage: true,
    cause: "The resource is not in a state that allows the call.",
    remedy: "Wait if it is still starting or stopping. Otherwise change its state first.",
  },
  {
    codes: ["PendingVerification"],
    phrases: ["resources in this region is being validated"],
    class: "transient",
    cause: "AWS is still verifying the account for this region.",
    remedy: "Wait for AWS's email, which can take some hours.",
  },
  {
    codes: ["OptInRequired"],
    cause: "The account has not subscribed to this service or Marketplace AMI.",
    remedy: "Accept the terms at the address in the message, or finish activating the account.",
  },
]);

const SEVERAL_CAUSES = seenIn(AWS_UNCONFIRMED, [
  {
    codes: ["InvalidGroup.NotFound"],
    kind: "cause",
    phrases: ["two resources that belong to different networks"],
    cause: "The security group is in another VPC than the resource or group that it is used with.",
    remedy: "Use a group of the same VPC, and check which VPC the controller is told to use.",
    source: "kubernetes-sigs/aws-load-balancer-controller#1862",
  },
  {
    codes: ["DependencyViolation"],
    kind: "cause",
    phrases: ["has dependencies and cannot be deleted", "has some mapped public address"],
    near: /subnet|vpc|gateway/i,
    cause:
      "The subnet, VPC or gateway is still in use. After a cluster, what is left is often a load balancer, security group or network interface that Kubernetes made.",
    remedy:
      "List the VPC's network interfaces and security groups, and delete their owners. Next time, delete Ingresses and LoadBalancer Services before the cluster.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["InvalidParameterCombination"],
    kind: "cause",
    phrases: ["instance type is not eligible for Free Tier"],
    cause: "The account is on the free plan, which allows only a few instance types.",
    remedy: "Use a type that is eligible for the Free Tier, or move the account to a paid plan.",
    source: "aws/karpenter-provider-aws, pkg/errors/errors.go",
  },
  {
    codes: ["InvalidParameterValue"],
    kind: "cause",
    phrases: ["Subnets can currently only be created in"],
    cause: "The account does not have this availability zone.",
    remedy: "Use one of the zones that the message lists. Accounts differ in which they have.",
    source: QUOTED_ON_GITHUB,
  },
  {
    codes: ["InvalidKMSKey.InvalidState"],
    cause: "An instance cannot use the KMS key of its volume: the key is disabled, or its policy forbids it.",
    remedy:
      "Enable the key, and in its policy allow the role that launches instances, such as Auto Scaling's.",
  },
  {
    codes: ["MalformedPolicyDocument"],
    quotesMessage: true,
    cause: "IAM does not accept the policy.",
    remedy: "Correct the field that the message names. A principal must exist before a policy names it.",
  },
]);

const FROM_KARPENTER = seenIn("aws/karpenter-provider-aws, pkg/errors", [
  {
    codes: ["AuthFailure.ServiceLinkedRoleCreationNotPermitted"],
    cause:
      "The account's first Spot Instance needs a service-linked role, and this identity may not create it.",
    remedy: "Run once: aws iam create-service-linked-role --aws-service-name spot.amazonaws.com",
  },
  {
    codes: ["InvalidParameterValue"],
    kind: "cause",
    phrases: ["Invalid IAM Instance Profile name"],
    cause: "No instance profile has this name, or it is too new to be visible.",
    remedy:
      "Give the instance profile's name, not its role's or its ARN. If it has just been made, try again.",
  },
  {
    codes: ["EntityAlreadyExists"],
    cause: "IAM already has a role, policy, instance profile or OIDC provider of this name, in any region.",
    remedy: "Import it, delete it if an earlier cluster left it, or choose another name.",
  },
  {
    codes: ["NoSuchEntity"],
    cause: "The IAM role, policy or instance profile does not exist, or is too new to be visible.",
    remedy: "Create it, or correct its name and account.",
  },
  quota(
    "MaxFleetCountExceeded",
    "EC2 Fleet requests",
    "delete unused fleets",
    "reached your quota for maximum Fleet Requests",
  ),
]);

export const EC2 = [...QUOTAS, ...NETWORK, ...INSTANCES, ...SEVERAL_CAUSES, ...FROM_KARPENTER];
