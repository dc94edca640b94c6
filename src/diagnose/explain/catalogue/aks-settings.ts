// Settings of a cluster or node pool that AKS refuses before it changes anything.
import { AKS_SOURCE, AZURE_UNCONFIRMED, messagesOf, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

const OUTBOUND = seenIn(AKS_SOURCE, [
  {
    codes: ["RouteTableMissingDefaultRouteError"],
    pattern: /default route.{0,60}missing|missing.{0,40}default route/,
    cause:
      "The outbound type userDefinedRouting needs a 0.0.0.0/0 route, and the subnet's route table has none.",
    remedy: "Add that route, with your firewall or gateway as its next hop, before the cluster is created.",
  },
  {
    codes: ["UDRWithNodePublicIPNotAllowed"],
    pattern: /user defined routing.{0,80}node public ip|node public ip.{0,80}user defined routing/,
    cause: "Nodes cannot have public IPs with the outbound type userDefinedRouting.",
    remedy: "Turn node public IPs off, or use another outbound type.",
  },
  {
    codes: ["UnsupportedOutboundType", "UpdatingOutboundTypeNotAllowed"],
    pattern:
      /outbound type.{0,120}(?:not (?:allowed|supported)|cannot|invalid)|(?:invalid|unsupported) outbound type/,
    cause: "AKS does not allow this outbound type, or this change of it, for the cluster.",
    remedy: "Keep the present type, or choose one that fits the cluster's network and load balancer SKU.",
  },
  {
    codes: ["ManagedNATGatewayWithCustomVNetNotAllowed"],
    cause: "The outbound type managedNATGateway works only in a virtual network that AKS manages.",
    remedy: "Attach your own NAT gateway to the subnet, and use the outbound type userAssignedNATGateway.",
  },
  {
    codes: ["UserAssignedNATGatewayWithManagedVNetNotAllowed"],
    cause: "The outbound type userAssignedNATGateway needs a subnet of your own, and a node pool names none.",
    remedy: "Give each pool the subnet that has the NAT gateway, or use managedNATGateway.",
  },
  {
    codes: ["NATGatewayNotAssociatedWithPublicIPOrIPPrefix"],
    cause: "The subnet's NAT gateway has no public IP or prefix.",
    remedy: "Attach one first. In Terraform, make the cluster depend on the association.",
  },
  {
    codes: [
      "InvalidLoadBalancerProfileIdleTimeoutInMinutes",
      "InvalidLoadBalancerProfileManagedOutboundIPCount",
      "InvalidNATGatewayProfileIdleTimeoutInMinutes",
      "InvalidNATGatewayProfileManagedOutboundIPCount",
    ],
    quotesMessage: true,
    cause: "The idle time-out or the number of outbound IPs that the code names is out of range.",
    remedy: "Set it within the range that the message gives.",
  },
  {
    codes: ["ManagedOutboundIPCountExceedsQuotaLimit"],
    cause: "The managed outbound IPs would exceed the subscription's quota of public IPs.",
    remedy: "Ask for a higher quota, delete unused public IPs, or use fewer outbound IPs.",
  },
  {
    codes: ["InvalidLoadBalancerProfileOutboundIPPrefixes"],
    quotesMessage: true,
    cause: "An outbound IP prefix in the load balancer profile cannot be used.",
    remedy: "Name an existing prefix in the cluster's subscription and region.",
  },
  {
    codes: [
      "SLBRequiredForAvailabilityZone",
      "SLBRequiredForMultipleAgentPools",
      "PrivateClusterNotSupportedWithBasicLoadBalancer",
      "UnexpectedLoadBalancerSkuForCurrentOutboundConfiguration",
    ],
    phrases: ["Standard Load Balancer is required for"],
    cause: "The feature needs a Standard load balancer, and the cluster has a Basic one.",
    remedy: "Create or migrate the cluster with the load balancer SKU standard, or leave the feature out.",
  },
]);

const NETWORK = seenIn(AKS_SOURCE, [
  {
    codes: [
      "PodCidrOverlapExistingSubnetsCidr",
      "PodCidrOverlapServiceCidr",
      "SubnetCidrOverlapServiceCidr",
      "SubnetCidrOverlapExistingSubnetsCidr",
      "ServiceCidrOverlapping",
      "SubnetCidrOverlapping",
      "VnetPeerCidrOverlapping",
      "DockerBridgeInSubnetCidr",
      "DockerBridgeInServiceCidr",
      "DockerBridgeInPodCidr",
    ],
    pattern: /pod cidr.{0,100}(?:overlap|conflict)/,
    cause: "Two of the cluster's address ranges overlap, or one overlaps a subnet.",
    remedy: "Give the pods, the Services and each subnet a range of their own.",
  },
  {
    codes: ["InsufficientPodCidr"],
    cause: "The pod CIDR is too small. Each node takes a /24 of it.",
    remedy: "Use a larger pod CIDR, or lower the pools' largest size.",
  },
  {
    codes: ["CustomRouteTableMissingPermission", "CustomRouteTableMissingServicePrincipalPermission"],
    cause: "The cluster's identity may not read and write the subnet's route table.",
    remedy: "Give it Network Contributor on the route table before the cluster is created.",
  },
  {
    codes: ["CustomRouteTableWithUnsupportedMSIType", "CustomRouteTableWithMSINotSupported"],
    cause: "A kubenet cluster with its own route table cannot use this kind of managed identity.",
    remedy: "Use a user-assigned identity that has Network Contributor on the route table.",
  },
  {
    codes: ["TooManyCustomRouteTables", "SubnetMissingRouteTableAssociation"],
    cause: "With kubenet, all of a cluster's subnets must share one route table, and they do not.",
    remedy: "Attach the cluster's route table to each pool's subnet.",
  },
  {
    codes: [
      "NetworkPolicyAzureNotSupportedForKubenet",
      "NetworkPolicyNotSupported",
      "NetworkPolicyNotSupportedForNone",
    ],
    pattern: /network policy.{0,80}(?:requires|not supported|only)/,
    cause: "The network policy does not work with this network plugin or data plane.",
    remedy:
      "Use the network plugin azure, and for cilium the data plane cilium too. Or choose another policy, or none.",
  },
]);

const POOLS = [
  ...seenIn(AKS_SOURCE, [
    {
      codes: ["MustDefineAtLeastOneSystemPool"],
      pattern: /at least one system (?:agent |node )?pool/,
      cause: "The change would leave the cluster with no system node pool.",
      remedy: "Add another pool with the mode System first.",
    },
    {
      codes: ["SystemPoolHasRestrictedTaint"],
      cause: "A system node pool may have no taint but CriticalAddonsOnly.",
      remedy: "Put the taint on a user pool.",
    },
    {
      codes: ["InsufficientMaxPods", "InsufficientAgentPoolMaxPodsPerAgentPool", "MaxPodsLimitExceeded"],
      pattern: /max ?pods.{0,120}(?:must|should|invalid|exceed|less than|greater than)/,
      cause: "The pool's number of pods a node is outside what AKS allows for its size and network plugin.",
      remedy: "Set maxPods within the bounds that the message gives.",
    },
    {
      codes: ["NodeResourceGroupAlreadyExists", "NodeResourceGroupSameAsResourceGroup"],
      cause: "AKS creates the node resource group itself, and a group of this name exists.",
      remedy: "Name a node resource group that does not exist yet.",
    },
    {
      codes: ["ServicePrincipalNotFound"],
      pattern: /service principal.{0,100}not found in/,
      cause: "AKS cannot find the service principal. A new one takes some minutes to reach every region.",
      remedy: "If it is new, wait and try again. Otherwise correct the client id, or use a managed identity.",
    },
    {
      codes: ["UnmarshalError"],
      quotesMessage: true,
      cause: "AKS could not read the request: a field has the wrong type, or is unknown to this API version.",
      remedy: "Correct the field that the message names, or change the tool's or the API's version.",
    },
    {
      codes: ["PreviewFeatureNotRegistered", "SubscriptionNotEnabledEncryptionAtHost"],
      phrases: ["for how to enable features", "feature is not enabled for this subscription"],
      pattern: /feature.{0,100}(?:is )?not (?:enabled|registered)|not registered for (?:the )?feature/,
      near: /Microsoft\.|aka\.ms/,
      cause: "The request uses a feature that the subscription has not registered.",
      remedy:
        "Run az feature register for the feature that the message names, wait until it shows Registered, and then az provider register.",
    },
  ]),
  ...seenIn("Azure/AKS#4597, Azure/AKS#2672", [
    {
      codes: [
        "VMCannotFitEphemeralOSDisk",
        "VMCacheSizeTooSmall",
        "VMSizeDoesNotSupportEphemeralOS",
        "VMTemporaryDiskTooSmall",
      ],
      phrases: ["bytes, but the OS disk requires", "does not support Ephemeral OS disk"],
      pattern: /ephemeral os disk.{0,160}(?:not supported|greater than|not allowed)/,
      cause: "The VM size has too little local storage for an ephemeral OS disk of this size.",
      remedy: "Use a smaller OS disk, a managed one, or a VM size with a larger local disk.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["OnlySupportedOnUserAssignedMSICluster"],
      cause: "A feature of the cluster uses a resource of your own, and so needs a user-assigned identity.",
      remedy: "Create one, give it its roles on that resource, and make it the cluster's identity.",
      source: QUOTED_ON_GITHUB,
    },

    {
      codes: ["SystemPoolSkuTooLow", "VMSizeRestrictedByAKS"],
      phrases: ["System node pool must use VM sku with"],
      cause: "The VM size is too small for AKS. A system pool needs at least 2 vCPUs and 4 GB.",
      remedy: "Choose a larger size.",
      source: AKS_SOURCE,
    },
    {
      codes: ["OIDCIssuerFeatureCannotBeDisabled"],
      cause: "The cluster's OIDC issuer is on, and the request would turn it off.",
      remedy: "Declare it as enabled: oidc_issuer_enabled = true in Terraform.",
      source: AKS_SOURCE,
    },
  ]),
  ...seenIn(AKS_SOURCE, [
    {
      codes: ["MaxAgentPoolCountReached", "AgentPoolMaxCountExceeded"],
      pattern:
        /(?:node|agent) ?(?:count|pools?).{0,100}exceeds?.{0,40}(?:limit|maximum)|maximum (?:number of )?(?:allowed )?(?:node|agent) ?(?:pools|count)/,
      cause:
        "The cluster would have more nodes or node pools than AKS allows. A pool takes 1,000 nodes, and a cluster 100 pools and 5,000 nodes; kubenet and the Free tier allow fewer.",
      remedy: "Lower the pools' largest sizes, or spread the nodes over more pools or clusters.",
    },
    {
      codes: ["VMSSRequiredForAvailabilityZone", "AgentPoolAPIsNotSupported", "NodePublicIPRequiresVMSS"],
      pattern:
        /(?:requires?|only (?:supported|allowed) (?:with|for|on)).{0,30}(?:vmss|virtual machine scale sets?)|virtual machine scale sets?.{0,30}is required/,
      cause: "The feature needs node pools that are scale sets, and this cluster uses availability sets.",
      remedy: "Create or migrate the cluster with --vm-set-type VirtualMachineScaleSets.",
    },
    {
      codes: [
        "UnsupportedDualStackNetworkPlugin",
        "UnsupportedDualStackNetworkPolicy",
        "UnsupportedDualStackKubernetesVersion",
        "DualStackNotAllowedInLocation",
      ],
      pattern:
        /dual.?stack.{0,100}(?:not (?:supported|allowed)|only|requires)|(?:not (?:supported|allowed)|unsupported).{0,60}dual.?stack/,
      cause:
        "AKS does not offer dual-stack networking with the plugin, policy, version or region that the request has.",
      remedy:
        "Change the one of those that the code or message names, or use IPv4 alone. Dual-stack works with Azure CNI Overlay and a Standard load balancer.",
    },
    {
      codes: ["InvalidIPRangeCIDR"],
      pattern:
        /authorized ip ranges?.{0,120}(?:invalid|must|cannot|not |exceed)|(?:invalid|cannot|not supported).{0,100}authorized ip range/,
      cause: "AKS does not take these authorized IP ranges for the API server.",
      remedy:
        "Give up to 200 public ranges in CIDR form, on a cluster that is not private and has a Standard load balancer.",
    },
  ]),
  ...messagesOf('Microsoft\'s AKS troubleshooting pages, "Create, upgrade, scale and delete"', [
    {
      codes: ["PoolScaledByAutoscaler"],
      pattern:
        /cannot scale cluster autoscaler enabled|(?:cannot|not allowed).{0,60}(?:count|scale).{0,60}auto ?scal\w+ is enabled/,
      cause: "The cluster autoscaler manages this node pool, so it cannot be scaled by hand.",
      remedy:
        "Change its minimum and maximum, or turn the autoscaler off first. If its scale set was deleted, az aks update with no settings restores it.",
    },
    {
      codes: ["PoolCountOutOfRange"],
      pattern:
        /(?:node|agent) ?count.{0,80}(?:not in the range|min.?count|max.?count)|min.?count.{0,80}max.?count.{0,60}(?:must|should|invalid)|(?:min|max).?count.{0,40}(?:must|should) be/,
      cause: "The node pool's count, minimum and maximum do not fit together.",
      remedy: "Keep the count between the minimum and the maximum. A system pool needs at least one node.",
    },
    {
      codes: ["PoolNameRefused"],
      pattern: /(?:agent|node) ?pool names?.{0,80}(?:must|invalid|too long|can ?not|can only)/,
      cause: "The node pool's name is not allowed.",
      remedy: "Use up to 12 lower-case letters and digits, or 6 for Windows, and start with a letter.",
    },
  ]),
  ...seenIn(AKS_SOURCE, [
    {
      codes: ["EmptySubnetError", "AgentPoolsWithEmptySubnetError", "AzureCNISubnetNotDefined"],
      cause:
        "The request leaves out a subnet that its settings need. In a network of your own, every node pool names one, AKS's own system pools included.",
      remedy: "Give the subnet's id for each pool, and check that no variable is empty.",
    },
    {
      codes: [
        "InvalidSubnetSourceID",
        "InvalidVNetSourceID",
        "InvalidNATGatewayResourceID",
        "MultipleAddressPrefixesSubnetNotSupported",
      ],
      quotesMessage: true,
      cause:
        "AKS cannot use the network resource that the code names: its id is malformed, or it is of a kind that AKS does not take.",
      remedy:
        "Give the whole id from /subscriptions/ on. In Git Bash, set MSYS_NO_PATHCONV=1, or the id is rewritten as a path.",
    },
    {
      codes: [
        "InvalidPublicIPPrefixDifferentLocation",
        "InvalidPublicIPPrefixDifferentSub",
        "InvalidPublicIPPrefixType",
        "NodePublicIPCanNotBeFalseWithIPPrefixSet",
      ],
      cause: "The node pool cannot use this public IP prefix.",
      remedy: "Turn node public IPs on, and give an IPv4 prefix in the cluster's region and subscription.",
    },
    {
      codes: ["PPGNotSupportMultipleZones"],
      cause: "A proximity placement group lies in one zone, and the node pool has several.",
      remedy: "Give the pool one zone, or leave the group out.",
    },
    {
      codes: ["DnsServiceIpConflicting", "DnsBroadcastAddressConflicting", "DnsServiceIpParseError"],
      cause: "The DNS service IP is not an address, or is one that the service CIDR reserves.",
      remedy: "Choose another inside the range. The usual one ends in .10.",
    },
    {
      codes: ["InvalidLoadBalancerSku"],
      quotesMessage: true,
      cause:
        "AKS does not allow this load balancer SKU, or this change of it. Azure has retired the Basic SKU.",
      remedy: "Use the SKU standard. An existing Basic cluster must be migrated or made again.",
    },
  ]),
];

const VERSIONS = [
  ...seenIn('Microsoft\'s "Troubleshoot AKS upgrade errors because of version skew"', [
    {
      codes: [
        "K8sVersionNotSupported",
        "AgentPoolK8sVersionNotSupported",
        "InvalidClusterVersion",
        "InvalidAgentPoolOrchestratorVersion",
      ],
      phrases: ["command to get the supported version list", "is only available for Long-Term Support"],
      pattern:
        /version [\d.]+ is not supported in this region|orchestrator version.{0,40}(?:invalid|not supported)/,
      cause: "AKS does not offer this Kubernetes version in the region, or only with long-term support.",
      remedy: "Use a version that az aks get-versions lists for the region and the cluster's support plan.",
    },
    {
      codes: ["OperationNotAllowed"],
      kind: "cause",
      phrases: ["is not allowed. Available upgrades"],
      cause: "The cluster cannot move straight to this Kubernetes version.",
      remedy: "Upgrade to a version that az aks get-upgrades lists, and repeat.",
    },
  ]),
  ...seenIn('Microsoft\'s "Unable to get log analytics workspace info"', [
    {
      codes: ["GetLogAnalyticsWorkspaceError", "LogAnalyticsWorkspaceNotFound"],
      phrases: ["Unable to get log analytics workspace info", "Unable to retrieve log analytics workspace"],
      cause:
        "AKS cannot read the Log Analytics workspace of its monitoring add-on, as when it has been deleted.",
      remedy: "Restore the workspace or access to it, or run az aks disable-addons -a monitoring.",
    },
  ]),
];

export const AKS_SETTINGS = [...OUTBOUND, ...NETWORK, ...POOLS, ...VERSIONS];
