// What cloud-provider-azure itself writes into an Event or its log for a Service, from 2018, when it was part of Kubernetes, to 2026.
// Messages that only pass on a cloud's error, or that only a bug can cause, have no entry.
import { messagesOf } from "./definition.ts";

const SOURCE = "kubernetes-sigs/cloud-provider-azure";

const ADDRESSES = messagesOf(`${SOURCE}, azure_loadbalancer.go and azure_publicip_repo.go`, [
  {
    codes: ["PinnedPublicIPNotFound"],
    phrases: ["cannot find public IP with IP address", "user supplied IP Address"],
    cause:
      "No public IP has the Service's address in the resource group that the controller searched, which is the nodes' own by default.",
    remedy:
      "Name the IP's resource group in the annotation service.beta.kubernetes.io/azure-load-balancer-resource-group, and give the cluster's identity Network Contributor there. For a private address, make the Service internal.",
  },
  {
    codes: ["NamedPublicIPNotFound"],
    phrases: [
      "PublicIP from annotation azure-pip-name",
      "failed to find PIP",
      "reconcilePublicIP for service",
    ],
    near: /azure-pip-name|failed to find PIP|pip\([^)]*\) not found/,
    cause:
      "No public IP has the name in the azure-pip-name annotation, in the resource group that the controller searched.",
    remedy:
      "Create the IP, or correct the name. If it is outside the nodes' resource group, set the azure-load-balancer-resource-group annotation.",
  },
  {
    codes: ["LoadBalancerIPNotPublic"],
    phrases: ["non-public LoadBalancer IP", "invalid LoadBalancer IP"],
    cause: "The Service is public, and the address that it asks for is not a public IP address.",
    remedy:
      'Correct the address. For a private one, set the azure-load-balancer-internal annotation to "true".',
  },
  {
    codes: ["DnsLabelHeldByService"],
    phrases: ["consuming the DNS label on the public IP"],
    pattern: /there is an existing dns label/,
    cause: "Another Service on the same public IP has set its DNS label.",
    remedy: "Keep the azure-dns-label-name annotation on only one of the Services that share the IP.",
  },
  {
    codes: ["FrontendPortTaken"],
    phrases: ["is trying to consume the port"],
    cause: "Another rule already uses this port and protocol on the same address.",
    remedy:
      "Change the port or the address, or remove the rule that the message names. A deleted Service can leave one behind.",
  },
  {
    codes: ["FrontendStillReferenced"],
    phrases: ["cannot be deleted because it is being referenced by"],
    near: /frontend ?IP/i,
    cause:
      "The controller kept a frontend, because another Service's rule, an outbound rule or a NAT rule uses it.",
    remedy: "Nothing, if the address is shared on purpose. Otherwise remove that rule first.",
    isWarning: true,
  },
  {
    codes: ["FrontendSubnetNotFound"],
    kind: "prefix",
    phrases: ["failed to get subnet"],
    near: /\blb\(/,
    cause: "The internal load balancer's subnet was not found in the cluster's virtual network.",
    remedy:
      "Give the subnet's name, not its id or range, in the azure-load-balancer-internal-subnet annotation. In azure.json, check vnetName, vnetResourceGroup and subnetName.",
  },
]);

const SETTINGS = messagesOf(`${SOURCE}, azure_loadbalancer.go and azure_loadbalancer_healthprobe.go`, [
  {
    codes: ["AzureProtocolRefused"],
    phrases: ["SCTP is only supported on standard loadbalancer", "are supported for Azure LoadBalancers"],
    cause: "Azure balances TCP and UDP. SCTP needs an internal Standard load balancer with HA ports.",
    remedy:
      "Change the port's protocol, or make the Service internal and set the azure-load-balancer-enable-high-availability-ports annotation.",
  },
  {
    codes: ["InternalIPv6Refused"],
    phrases: ["internal load balancers does not support IPv6"],
    cause: "This release of cloud-provider-azure makes no internal load balancer for IPv6.",
    remedy: "Upgrade it, or make the Service IPv4.",
  },
  {
    codes: ["IdleTimeoutOutOfRange"],
    phrases: ["idle timeout value must be a whole number", "idle timeout must be a whole number of minutes"],
    cause: "The azure-load-balancer-tcp-idle-timeout annotation is not a whole number in the allowed range.",
    remedy: "Give minutes, with no unit, within the range in the message.",
  },
  {
    codes: ["HealthProbeSettingRefused"],
    phrases: ["total probe should be less than 120", "the minimum value of", "not found in service"],
    pattern: /port \S+ (?:not found in service|is out of range)|the minimum value of \S+ ?\S* is \d/,
    near: /health.?probe|total probe/i,
    cause: "A health probe annotation names a port that the Service lacks, or a value out of range.",
    remedy:
      "Use an interval of at least 5 seconds and at least 2 probes, with a product under 120, and one of the Service's ports.",
  },
  {
    codes: ["AzureAnnotationRefused"],
    phrases: ["invalid service annotation"],
    pattern:
      /value must be a whole number|(?:failed to parse|error parsing).{0,60}azure.{0,80}(?:annotation|:)|annotation for load balancer mode is empty/,
    cause: "An annotation of the Service has a value that the controller cannot read.",
    remedy: "Correct the annotation that the message names.",
  },
  {
    codes: ["ServiceGatewaySettingRefused"],
    phrases: ["when ServiceGateway is enabled", "are not supported for PodIP backend pools"],
    cause:
      "The cluster balances straight to pods, and in that mode the controller does not support a setting of this Service.",
    remedy: "Remove the setting that the message names.",
  },
]);

const PLACEMENT = messagesOf(`${SOURCE}, azure_loadbalancer.go`, [
  {
    codes: ["AllLoadBalancersFull"],
    phrases: ["available load balancers have exceeded maximum rule limit"],
    cause:
      "Each load balancer that could take the Service has as many rules as maximumLoadBalancerRuleCount allows.",
    remedy:
      "Put Services behind an ingress controller, add a load balancer, or raise that setting in azure.json, up to 300.",
  },
  {
    codes: ["NoEligibleLoadBalancer"],
    phrases: [
      "load balancers by annotation, but none of them is defined",
      "have AllowServicePlacement set to false",
      "which is not in the eligible set",
      "multiple standard load balancers are enabled but no configuration named",
      "unable to find load balancer for selected VM sets",
    ],
    cause: "None of the cluster's load balancer configurations admits this Service.",
    remedy:
      "Compare the Service's azure-load-balancer-configurations or azure-load-balancer-mode annotation, and its labels, with the configurations' names and selectors.",
  },
  {
    codes: ["LoadBalancerModeIgnored"],
    phrases: ["standard load balancer doesn't work with annotation"],
    cause: "The azure-load-balancer-mode annotation applies only to Basic load balancers.",
    remedy: "Remove it.",
  },
  {
    codes: ["AddressOnAnotherLoadBalancer"],
    phrases: ["has conflicting load balancer configuration", "cannot migrate from load balancer"],
    cause: "The Service names a load balancer, but its address ties it to another.",
    remedy:
      "Remove the azure-load-balancer-configurations annotation, or give the Service an address of its own.",
  },
  {
    codes: ["ServiceHasNoLoadBalancer"],
    phrases: ["Loadbalancer not found"],
    near: /Service\(\S+\) - Loadbalancer not found/,
    cause:
      "Kubernetes 1.9 looks up a load balancer for every Service, and reports one that has none as an error. It is harmless for a Service of another type.",
    remedy: "Upgrade Kubernetes. Until then, ignore it for Services that are not of type LoadBalancer.",
    isWarning: true,
  },
  {
    codes: ["NodeInNoLoadBalancer"],
    phrases: ["failed to find a lb for node"],
    cause: "No load balancer configuration selects this node, so it gets no traffic.",
    remedy: "Widen a configuration's node selector, or keep one configuration with none.",
  },
]);

const SECURITY_GROUP = messagesOf(`${SOURCE}, loadbalancer/ and securitygroup/`, [
  {
    codes: ["SourceRangesDenyAll"],
    phrases: ["ignoring and adding a default DenyAll rule"],
    cause: "A source range is not valid, so the controller left it out and denies all other sources.",
    remedy: "Write each range as a network with no host bits, such as 10.1.2.0/24.",
  },
  {
    codes: ["TwoSourceRangeSettings"],
    phrases: [
      "cannot set both spec.LoadBalancerSourceRanges and service annotation",
      "instead of spec.loadBalancerSourceRanges while using",
    ],
    cause:
      "The Service sets loadBalancerSourceRanges beside the annotation for allowed ranges or service tags.",
    remedy: "Move the ranges to the azure-allowed-ip-ranges annotation, and remove loadBalancerSourceRanges.",
  },
  {
    codes: ["SecurityGroupFull"],
    phrases: [
      "securityGroup priorities are exhausted",
      "security rule priority exhausted",
      "exceeds the maximum number of rules",
      "exceeds the maximum number of source IP addresses",
      "exceeds the maximum number of destination IP addresses",
    ],
    near: /security ?(?:group|rule)|load ?balancer|IP addresses \(\d+ >/i,
    cause:
      "The security group would pass 1,000 rules, or 4,000 sources or destinations, or has no free priority. The controller did not send it.",
    remedy:
      "Merge source ranges, and remove unused Services. Without floating IP each rule lists every node, so turn it back on where you can.",
  },
  {
    codes: ["MixedAddressFamilies"],
    phrases: ["addresses must be from the same IP family"],
    cause: "One security rule would mix IPv4 and IPv6.",
    remedy: "Give the Service source ranges of its own IP family.",
  },
  {
    codes: ["ClusterSecurityGroupMissing"],
    phrases: ["securityGroupName is not configured", 'nsg "'],
    near: /securityGroupName|nsg "[^"]*" not found/,
    cause: "The security group that the cloud config names does not exist, or none is named.",
    remedy:
      "Set securityGroupName and securityGroupResourceGroup in azure.json. If the group was deleted, create it again.",
  },
  {
    codes: ["SharedSecurityRuleChanged"],
    phrases: ["being deleted, but did not"],
    cause:
      "A shared security rule no longer lists the address of a Service that is being deleted, so the deletion cannot finish.",
    remedy: "Upgrade cloud-provider-azure, or add the address back to the rule that the message names.",
  },
]);

const PRIVATE_LINK = messagesOf(`${SOURCE}, azure_privatelinkservice.go`, [
  {
    codes: ["PrivateLinkNeedsInternal"],
    phrases: ["private link service must be internal", "IPv6 is not supported for private link service"],
    cause: "A Private Link service needs an IPv4 Service that is internal, or has floating IP off.",
    remedy:
      "Set the azure-load-balancer-internal annotation, or azure-disable-load-balancer-floating-ip, and use IPv4.",
  },
  {
    codes: ["PrivateLinkHeldByAnother"],
    phrases: ["already has unmanaged private link service", "already has existing private link service"],
    cause:
      "The frontend already has a Private Link service that another Service, or someone outside the cluster, made.",
    remedy: "Keep the azure-pls annotations on its owner only, or give this Service an address of its own.",
  },
  {
    codes: ["PrivateLinkSettingRefused"],
    phrases: [
      "cannot change existing private link service name",
      "number of private link service ipConfig is",
      "must be no smaller than number of static IPs",
      "private link service ip config only supports IPv4",
      "failed to get private link service subnet",
    ],
    pattern: /pls static ips: \S+ is not a valid ip/,
    cause: "An azure-pls annotation is not valid.",
    remedy:
      "Keep the name that it was made with, name an existing subnet, and ask for 1 to 8 IPv4 addresses, no fewer than the static ones.",
  },
]);

const NODES = messagesOf(`${SOURCE}, azure_vmss.go, azure_vmssflex.go and azure_standard.go`, [
  {
    codes: ["NodeKindMismatch"],
    phrases: [
      "not a vmss instance",
      "has no availability sets",
      "no availability sets found for nodes",
      "no scale sets found for nodes",
    ],
    pattern: /vm is not in the vmset|error of converting vm set/,
    cause: "A node is not the kind of machine that the controller expects, or its machine has gone.",
    remedy:
      "Check vmType in azure.json (vmss or standard) and each Node's providerID. Delete Nodes whose machines have gone.",
  },
  {
    codes: ["NodeMachineNotFound"],
    phrases: ["instance not found", "scale set not found"],
    pattern:
      /cannot get the virtual machine by node name|availability set \(\S*\) - not found|failed to get vm(?:ss)? .{0,60}not found/,
    near: /in pool|backendPoolID|azure_|ensure load balancer/,
    cause: "The cloud has no machine for one of the Nodes, or for a member of the pool.",
    remedy:
      "Delete the Node if its machine has gone. Otherwise its name must match the machine's, in the resource group that azure.json names.",
  },
  {
    codes: ["PrimaryInterfaceNotFound"],
    phrases: [
      "failed to find a primary nic",
      "failed to find a primary network configuration",
      "failed to find a primary IP configuration",
      "failed to find a IPconfiguration",
      "failed to determine the primary ipconfig",
      "failed to determine the ipconfig",
    ],
    cause: "A node has no primary network interface, or no IP configuration of the Service's family.",
    remedy:
      "Mark one interface and one IP configuration as primary. An IPv6 Service needs an IPv6 configuration on every node.",
  },
  {
    codes: ["PoolMemberNotRecognised"],
    phrases: [
      "failed to parse the VMAS ID",
      "error of extracting vmss name for node",
      "error of extracting resource group for node",
      "invalid ip config ID",
      "can not extract scale set name from ipConfigurationID",
      "can not extract nic name from ipConfigurationID",
      "failed to get vm ID of",
    ],
    cause:
      "The controller cannot tell which node or set a member of the backend pool belongs to. Its interface has an unusual name, or its machine is gone or in no availability set.",
    remedy: "Remove that interface from the pool if it is no node's. Otherwise upgrade cloud-provider-azure.",
  },
  {
    codes: ["FlexibleSetOnBasic"],
    phrases: ["VMSS Flex does not support Basic Load Balancer"],
    cause: "A Flexible scale set cannot join a Basic load balancer.",
    remedy: "Set loadBalancerSku to standard in azure.json.",
  },
]);

const CLIENT = messagesOf(`${SOURCE}, azure.go and azclient/`, [
  {
    codes: ["ClientRateLimited"],
    phrases: [
      "the read limit is reached",
      "cloud provider rate limited",
      "ARM rate limited",
      "rate limit reached",
    ],
    near: /load ?balancer|for operation|azure|cloud provider rate/i,
    class: "throttle",
    cause:
      "cloud-provider-azure's own rate limiter held the call back. Azure did not refuse it, and never saw it.",
    remedy:
      "In azure.json, raise cloudProviderRateLimitQPS and cloudProviderRateLimitBucket and their Write forms, or set cloudProviderRateLimit to false.",
  },
  {
    codes: ["CloudConfigRefused"],
    phrases: [
      "is not supported, supported values are",
      "multiple standard load balancers cannot be used with backend pool type",
      "duplicated multiple standard load balancer configuration name",
      "must have primary VMSet",
      "duplicated primary VMSet",
      "disableOutboundSNAT should only set when",
      "is only supported when vmType is",
      "must use backend pool type nodeIP",
    ],
    pattern:
      /initialize cloud from config: |route table name is not configured|network resource tenant id.{0,50}must be configured|adfs identity system is not supported/,
    near: /cloud ?provider|cloudConfigType|load ?balancer|vmType/i,
    cause: "The cloud config has a value, or a combination, that the controller refuses.",
    remedy: "Correct the key of azure.json that the message names.",
  },
  {
    codes: ["ClientCertificateUnreadable"],
    phrases: [
      "decoding the client certificate",
      "reading the client certificate from file",
      "decoding the PKCS#12 client certificate",
      "certificate must contain a RSA private key",
    ],
    cause: "The controller cannot read the service principal's certificate.",
    remedy:
      "Point aadClientCertPath in azure.json at a PKCS#12 file with an RSA key, and check aadClientCertPassword.",
  },
  {
    codes: ["AzureMetadataRefused"],
    kind: "prefix",
    phrases: ["failure of getting instance metadata", "failure of getting loadbalancer metadata"],
    class: "transient",
    cause:
      "The node's instance metadata service did not give an answer. It throttles a machine that asks too often.",
    remedy:
      "If it lasts, check that no proxy or firewall rule covers the metadata address, and find the pods that call it most.",
  },
  {
    codes: ["NodeCacheNotSynced"],
    phrases: ["node informer is not synced", "node informer has not synced yet"],
    class: "transient",
    cause: "The controller has just started, and has not yet listed the Nodes.",
    remedy: "Nothing: it tries again. If it lasts, check that it may list and watch Nodes.",
    isWarning: true,
  },
  {
    codes: ["AzureCredentialsMissing"],
    phrases: [
      "no valid authentication method found",
      "no credentials provided for Azure cloud provider",
      "must be enabled without Azure credentials",
    ],
    cause: "The cloud config gives no way to sign in.",
    remedy: "In azure.json, set useManagedIdentityExtension, or aadClientId with a secret or certificate.",
  },
]);

export const CLOUD_PROVIDER_AZURE = [
  ...ADDRESSES,
  ...SETTINGS,
  ...PLACEMENT,
  ...SECURITY_GROUP,
  ...PRIVATE_LINK,
  ...NODES,
  ...CLIENT,
];
