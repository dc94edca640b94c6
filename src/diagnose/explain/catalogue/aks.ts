// AKS's own errors: throttling, operations, egress and address ranges.
import { AKS_ERRORS, AKS_SOURCE, AZURE_UNCONFIRMED, messagesOf, seenIn } from "./definition.ts";

const OPERATIONS = [
  ...seenIn(AKS_ERRORS, [
    {
      codes: ["Throttled"],
      phrases: ["request limit has been exceeded for"],
      class: "throttle",
      cause:
        "AKS throttled one of its own operations. Its limits are apart from Resource Manager's: a cluster or pool takes 20 writes at once, then one a minute.",
      remedy:
        "Wait the time that the message gives. Find the script or pipeline that repeats the call, and make it wait between tries.",
    },
    {
      codes: ["AKSOperationPreempted", "AKSOperationPreemptedByDelete"],
      class: "conflict",
      cause: "A later operation on the cluster, such as its deletion, stopped this one.",
      remedy: "Check the cluster's state, and start the operation again once the other has ended.",
    },
    {
      codes: [
        "AKSCapacityHeavyUsage",
        "AksCapacityHeavyUsage",
        "AKSCapacityError",
        "UnderlayNotFound",
        "RegionOverConstrained",
        "UnderlaysOverConstrained",
        "AZUnderlaysOverConstrained",
        "ResourcesOverConstrained",
        "RegionCreatesDisabled",
      ],
      pattern:
        /(?:aks|cluster).{0,100}(?:heavy usage|unavailable at this time in|capacity constraints|high demand|operational threshold)|no capacity for.{0,30}cluster/,
      class: "transient",
      cause: "AKS has too little capacity for new clusters in this region.",
      remedy: "Try later, or use another region.",
    },
    {
      codes: ["AvailabilityZoneNotSupported"],
      phrases: ["The supported zones for location"],
      cause:
        "The zone is not on offer for this kind of machine or load balancer, in this region or to this account.",
      remedy:
        "Use the zones that the message lists, or none. On Azure, az vm list-skus shows each size's zones.",
    },
    {
      codes: ["NodePoolMcVersionIncompatible"],
      cause:
        "A node pool's Kubernetes version would be newer than the control plane's, or too far behind it.",
      remedy:
        "Upgrade the control plane first, and keep each pool within the versions that the message allows.",
    },
    {
      codes: ["UnsatisfiablePDB", "PodDrainFailure"],
      pattern: /drain.{0,200}(?:evict|disruption budget|\bpdb)/,
      cause: "A node cannot be drained, because a PodDisruptionBudget allows no pod to be evicted.",
      remedy: "Add replicas or loosen the budget that the message names, then start the operation again.",
    },
    {
      codes: ["PropertyChangeNotAllowed"],
      pattern: /changing property.{0,100}is not allowed/,
      cause: "The property cannot be changed on an existing resource.",
      remedy:
        "Keep its present value, or create a new resource, such as a new node pool, with the one that you want.",
    },
  ]),
  ...seenIn('Microsoft\'s "Cluster pending operation (OperationNotAllowed) errors"', [
    {
      codes: ["OperationNotAllowed"],
      kind: "cause",
      phrases: [
        "Another operation",
        "Another agentpool operation",
        "is in progress",
        "an in progress",
        "an in-progress",
        "is in Provisioning State",
        "deletion was issued on",
      ],
      pattern:
        /(?:cluster|pool).{0,100}(?:operation.{0,60}in.progress|is (?:still |currently )?(?:being )?(?:updating|upgrading|scaling|creating))|in.progress.{0,60}operation.{0,100}(?:cluster|pool)/,
      near: /Operation ?(?:is ?)?not ?allowed|aks-pending-operation/i,
      class: "busy",
      cause: "Another operation is still running on the cluster or one of its node pools. It is not a quota.",
      remedy: "Wait for it to end; az aks show gives the state. To stop it, run az aks operation-abort.",
    },
    {
      codes: ["OperationNotAllowed"],
      kind: "cause",
      phrases: ["managed cluster is not currently running"],
      cause: "The cluster is stopped.",
      remedy: "Start it with az aks start, and then repeat the operation.",
    },
  ]),
];

/** Each names the step of an operation that failed, and carries the cause in its message. */
export const AKS_STEP_CODES = [
  "CreateVMSSAgentPoolFailed",
  "DeleteVMSSAgentPoolFailed",
  "ReconcileVMSSAgentPoolFailed",
  "ScaleVMSSAgentPoolFailed",
  "UpdateVMSSAgentPoolFailed",
  "UpgradeVMSSAgentPoolFailed",
  "CreateVMASAgentPoolFailed",
  "ScaleVMASAgentPoolFailed",
  "UpgradeVMASAgentPoolFailed",
  "ReconcileStandardLoadBalancerError",
  "ReconcileNetworkSecurityGroupError",
  "ReconcileRouteTableError",
  "ReconcileVNetError",
  "ReconcilePrivateDNS",
  "ReconcilePrivateEndpoint",
] as const;

const FAILED_STATE = [
  ...seenIn(AKS_SOURCE, [
    {
      codes: AKS_STEP_CODES,
      quotesMessage: true,
      cause:
        "AKS could not finish its change to the node pool or network resource that the code names. The code does not say why.",
      remedy:
        "If the message gives no cause, run `az monitor activity-log list --status Failed | weir explain -`. Then az aks update with no settings repeats the operation.",
    },
    {
      codes: ["ControlPlaneAddOnsNotReady", "NodesNotReady"],
      cause: "The nodes or their system pods did not become ready in time. The code does not say why.",
      remedy:
        "Describe the nodes and the pods in kube-system, and check that the subnet has the outbound access and DNS that AKS needs.",
    },
  ]),
  ...seenIn("Azure/AKS#4975, Azure/AKS#2068", [
    {
      codes: ["InternalServerError", ...AKS_STEP_CODES],
      kind: "cause",
      phrases: ["Internal server error", "too many 500 error responses"],
      near: /AgentPoolFailed|Operation failed with status|management\.azure\.com/,
      class: "transient",
      cause: "Azure had an internal error, and gives no reason.",
      remedy:
        "Try again. If it lasts, look for failed calls in the activity log, and then ask Azure's support.",
    },
  ]),
  ...seenIn("Azure/AKS#821", [
    {
      codes: ["OperationNotAllowed"],
      kind: "cause",
      phrases: ["while cluster is being upgrading or failed in upgrade"],
      cause: "The cluster is being upgraded, or its last upgrade failed.",
      remedy:
        "Wait if it is running. Otherwise correct what stopped it, which the activity log shows, and run the upgrade again.",
    },
  ]),
  ...seenIn("Azure/AKS#230", [
    {
      codes: ["OperationFailedWithoutCause"],
      kind: "prefix",
      phrases: ["Resource state Failed"],
      cause:
        "The operation failed after Azure had accepted it, and this message leaves out why. A full quota is a common reason.",
      remedy:
        "Run `az monitor activity-log list --status Failed | weir explain -`. On AKS the cause is often in the node resource group.",
    },
  ]),
  ...seenIn(AKS_SOURCE, [
    {
      codes: [
        "ControlPlaneInternalError",
        "ControlPlaneProvisioningInternalError",
        "ControlPlaneProvisioningTimeout",
        "ControlPlaneAPIServerNotReady",
        "ProvisioningControlPlaneError",
        "ProvisioningInternalError",
        "OverlaymgrReconcileError",
      ],
      class: "transient",
      cause: "AKS failed to set up or change the control plane, on its own side.",
      remedy: "Try again, or in another region. If it lasts, ask Azure's support, with the operation's id.",
    },
    {
      codes: [
        "GetSubnetError",
        "GetVnetError",
        "GetRouteTableError",
        "GetNATGatewayError",
        "GetLoadBalancerError",
        "GetPublicIPAddressByResourceIDError",
      ],
      quotesMessage: true,
      cause:
        "AKS could not read the network resource that the code names: it is gone, its id is wrong, or the cluster's identity may not read it.",
      remedy: "Check the id, and give the cluster's identity Network Contributor on the resource.",
    },
  ]),
  ...messagesOf('Microsoft\'s "Troubleshoot cluster upgrading and scaling errors"', [
    {
      codes: ["ClusterInFailedState"],
      pattern: /(?:cluster|agent ?pool|node ?pool).{0,60}in (?:a )?failed (?:provisioning )?state/,
      cause: "An earlier operation left the cluster or node pool in the state Failed, which blocks others.",
      remedy:
        "Correct what stopped it, often a quota or a full subnet, which the activity log shows. Then run az aks update with no settings.",
    },
    {
      codes: ["DeprecatedApiBlocksUpgrade"],
      pattern: /upgrade.{0,100}deprecated (?:kubernetes )?api/,
      cause: "AKS has seen recent calls to an API that the new Kubernetes version removes.",
      remedy: "Update the caller and wait 12 hours, or force the upgrade.",
    },
  ]),
];

const EGRESS = [
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["InvalidUserDefinedRoutingWithLoadBalancerProfile"],
      phrases: ["UserDefinedRouting and load balancer profile are mutually exclusive"],
      cause: "The cluster has the outbound type userDefinedRouting and also a load balancer profile.",
      remedy:
        "Drop the load balancer profile (load_balancer_profile in Terraform), or use the outbound type loadBalancer.",
      source: AKS_SOURCE,
    },
    {
      codes: ["ExistingRouteTableNotAssociatedWithSubnet"],
      phrases: ["existing route table has not been associated with subnet"],
      pattern: /update the route table association/,
      cause: "The outbound type userDefinedRouting needs a route table on the node subnet, and it has none.",
      remedy:
        "Attach a route table with a 0.0.0.0/0 route before the cluster is created. In Terraform, make the cluster depend on the association.",
      source: AKS_SOURCE,
    },
  ]),
  ...seenIn("hashicorp/terraform-provider-azurerm#8609", [
    {
      codes: ["RouteTableInvalidNextHop"],
      phrases: ["only next hops of VirtualAppliance or VirtualNetworkGateway are allowed"],
      cause:
        "With the outbound type userDefinedRouting, the 0.0.0.0/0 route must lead to an appliance or a gateway.",
      remedy: "Point that route at your firewall, or use the outbound type loadBalancer or a NAT gateway.",
    },
  ]),
  ...seenIn("hashicorp/terraform-provider-azurerm#6525", [
    {
      codes: ["InvalidLoadBalancerProfile"],
      phrases: ["ManagedOutboundIPs, OutboundIPPrefixes and OutboundIPs"],
      cause:
        "The load balancer profile must give its outbound IPs in exactly one way: a managed count, a list of IPs, or a list of prefixes.",
      remedy: "Set one of the three, and leave the others out. An empty list counts as set.",
    },
  ]),
  ...seenIn("Azure/AKS#3247", [
    {
      codes: ["InvalidLoadBalancerProfileOutboundIPs"],
      phrases: ["validating load balancer profile outbound IPs"],
      cause:
        "An outbound IP in the load balancer profile cannot be used, as when it has been deleted. Until then every update of the cluster fails.",
      remedy:
        "Run az aks update with --load-balancer-outbound-ips and existing Standard IPs, or with --load-balancer-managed-outbound-ip-count.",
    },
  ]),
  ...seenIn("jenkins-infra/azure#719", [
    {
      codes: ["SubnetNotAssociatedWithNATGateway"],
      phrases: ["must have a NAT gateway associated"],
      cause:
        "The outbound type userAssignedNATGateway needs a NAT gateway on the pool's subnet, and it has none.",
      remedy:
        "Attach the NAT gateway to that subnet first. In Terraform, make the cluster depend on the association.",
    },
  ]),
  ...seenIn(AKS_SOURCE, [
    {
      codes: [
        "LoadBalancerProfileOutboundIPNotStandardSKU",
        "LoadBalancerProfileOutboundIPNotInTheSameRegion",
        "LoadBalancerProfileOutboundIPAttachedToAnotherIPConfiguration",
        "LoadBalancerProfileOutboundIPHasManagedOutboundIPTag",
        "PublicIPPrefixIsAttachedToLoadBalancer",
      ],
      cause: "An outbound IP or prefix cannot be used, for the reason that the code names.",
      remedy: "Give a Standard one of your own, in the cluster's region, that nothing else uses.",
    },
    {
      codes: ["InsufficientOutboundPorts"],
      pattern: /(?:not enough|insufficient) (?:outbound|snat) ports/,
      cause: "The cluster's outbound IPs have too few SNAT ports for its largest size plus upgrade surge.",
      remedy: "Add outbound IPs, or lower the ports per node; `weir snat` gives the numbers.",
    },
    {
      codes: ["LoadBalancerProfileAllocatedOutboundPortsMustBeMultipleOfEight"],
      pattern: /outbound ports.{0,100}(?:multiple of|divisible by) (?:8|eight)/,
      cause: "The outbound ports per node are not a multiple of 8.",
      remedy: "Round them down to a multiple of 8.",
    },
    {
      codes: [
        "StandardLoadBalancerNotFoundError",
        "StandardLoadBalancerWithoutOutboundRuleError",
        "StandardLoadBalancerWithoutBackendPoolError",
        "StandardLoadBalancerNotHavingExactlyOneOutboundRuleError",
      ],
      cause: "The cluster's load balancer, its outbound rule or its pool was deleted or changed outside AKS.",
      remedy: "Undo the change, and run az aks update with no settings. Change egress through AKS only.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["ProfileDoesNotFitOutboundType"],
      pattern:
        /(?:load balancer|nat gateway) profile.{0,160}outbound type|outbound type.{0,160}(?:load balancer|nat gateway) profile/,
      cause: "The cluster has a load balancer or NAT gateway profile that its outbound type does not use.",
      remedy: "Keep only the profile of the outbound type in use. An empty block counts as set.",
    },
  ]),
];

const ADDRESSES = [
  ...seenIn(AKS_ERRORS, [
    {
      codes: ["InsufficientSubnetSize"],
      phrases: ["exceeds IPs available"],
      pattern: /insufficient subnet size/,
      cause: "The subnet or pod CIDR has too few addresses. AKS counts each pool at its autoscaler maximum.",
      remedy:
        "Use a larger range, or lower the pools' largest size or their pods a node. `weir check` works out the size.",
    },
    {
      codes: ["ServiceCidrOverlapExistingSubnetsCidr"],
      phrases: ["is conflicted with an existing subnet CIDR"],
      pattern: /service cidr.{0,100}(?:conflict|overlap)/,
      cause: "The cluster's service CIDR, 10.0.0.0/16 by default, overlaps a subnet of the virtual network.",
      remedy:
        "For a new cluster, set a service CIDR and DNS service IP outside the network. For an existing one, move that subnet.",
    },
    {
      codes: ["DnsServiceIpOutOfServiceCidr"],
      pattern: /dns service ip.{0,60}(?:out of|outside|not within).{0,30}service cidr/,
      cause: "The DNS service IP is outside the service CIDR.",
      remedy: "Set both, with the DNS service IP inside the range. The usual one ends in .10.",
    },
    {
      codes: ["CustomPrivateDNSZoneMissingPermissionError", "CreateOrUpdateVirtualNetworkLinkFailed"],
      cause:
        "AKS could not use the private DNS zone: its identity lacks a role, or the network is linked to another zone of that name.",
      remedy:
        "Give the cluster's identity Private DNS Zone Contributor on the zone, and remove a link that clashes.",
    },
  ]),
  ...seenIn("Azure/AKS#614", [
    {
      codes: ["SubnetRoleNotAssigned"],
      kind: "message",
      phrases: ["Could not create a role assignment for subnet"],
      cause:
        "az could not give the cluster's identity a role on the subnet. That needs the right to assign roles there.",
      remedy:
        "Have an Owner or User Access Administrator give the identity Network Contributor on the subnet.",
    },
  ]),
  ...seenIn("Azure/AKS#2927", [
    {
      codes: ["PoolSubnetInManagedNetwork"],
      kind: "message",
      phrases: ["does not have subnet defined"],
      cause:
        "A new node pool names a subnet, but the cluster is in a virtual network that AKS manages. Either every pool names one, or none does.",
      remedy:
        "Leave the subnet out. For subnets of your own, create the cluster in your own virtual network.",
    },
  ]),
  ...seenIn("Azure/AKS#1101", [
    {
      codes: ["WindowsNeedsAzureCni"],
      kind: "message",
      phrases: ["Windows agent pools can only be added to AKS clusters using Azure-CNI"],
      cause: "Windows node pools need the Azure CNI network plugin.",
      remedy: "Create the cluster with --network-plugin azure.",
    },
  ]),
  ...seenIn("Azure/AKS#506", [
    {
      codes: ["CidrStringParseError"],
      cause: "One of the cluster's address ranges is missing or is not in CIDR form.",
      remedy: "Correct the setting that the error's target names.",
    },
  ]),
];

export const AKS = [...OPERATIONS, ...FAILED_STATE, ...EGRESS, ...ADDRESSES];
