// What Microsoft.Network refuses in a load balancer, or in a Private Link service on one.
import {
  AKS_ERRORS,
  AZURE_UNCONFIRMED,
  GARDENER,
  LOAD_BALANCER_ERRORS,
  messagesOf,
  QUOTED_ON_GITHUB,
  seenIn,
} from "./definition.ts";

const LOAD_BALANCERS = [
  ...seenIn(LOAD_BALANCER_ERRORS, [
    {
      codes: ["LoadBalancerRuleCountLimitReachedForNic"],
      cause: "More than 300 rules would reach one network interface, counted over all its load balancers.",
      remedy:
        "Each port of a Service is a rule. Put Services behind an ingress controller, or use several Standard load balancers with different nodes.",
    },
    {
      codes: ["LoadBalancerBackendsPerFrontendCountLimitReached"],
      cause:
        "One frontend would have over 10,000 backends. A node counts once for each rule on the frontend.",
      remedy:
        "Spread the ports over more addresses, or keep some nodes out with the node.kubernetes.io/exclude-from-external-load-balancers label.",
    },
    {
      codes: ["MaxAvailabilitySetsInLoadBalancerReached"],
      cause: "The pool would hold over 150 availability sets. A machine that is in none counts as one.",
      remedy: "Put the machines in shared availability sets, or use a scale set.",
    },
    {
      codes: ["NetworkInterfaceAndLoadBalancerAreInDifferentAvailabilitySets"],
      pattern: /(?:load balancer|network interface).{0,160}(?:different|same) availability sets?/,
      cause: "A Basic load balancer serves only one availability set, and this machine is outside it.",
      remedy: "Move to a Standard load balancer, or give each availability set its own.",
    },
    {
      codes: ["VMScaleSetCannotReferenceLoadbalancerWhenLargeScaleOrCrossAZ"],
      cause: "A Basic load balancer cannot serve a scale set that spans zones or placement groups.",
      remedy: "Use a Standard load balancer.",
    },
    {
      codes: ["RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndVmssIPConfig"],
      cause: "Two rules deliver to the same port and protocol of one scale set.",
      remedy: "Turn floating IP on for both, or give one another backend port.",
    },
    {
      codes: ["CannotUseInactiveHealthProbe"],
      cause: "A scale set takes its health from a probe that no load-balancing rule uses.",
      remedy: "Add a rule that uses the probe before the scale set refers to it.",
    },
    {
      codes: ["LoadBalancerWithoutFrontendIPCantHaveChildResources"],
      phrases: ["without frontend IP configuration"],
      cause: "The load balancer would have pools, probes or rules, but no frontend.",
      remedy: "Add a frontend first, or delete the whole load balancer with its last one.",
    },
  ]),
  ...seenIn("kubernetes/kubernetes#74497", [
    {
      codes: ["MissingJsonReferenceId"],
      phrases: ["Value for reference id is missing"],
      cause: "The request refers to another resource, such as a subnet, with an empty id.",
      remedy:
        "Give the id at the path that the message names, or leave the reference out. Look for an empty annotation or variable.",
    },
  ]),
  ...seenIn("ernestio/ernest#480", [
    {
      codes: ["FrontendIPConfigHasNoSubnetOrPublicIP"],
      cause: "A frontend has neither a public IP nor a subnet.",
      remedy: "Give it a public IP, or a subnet for an internal load balancer.",
    },
  ]),
  ...seenIn("Azure/azure-rest-api-specs#10104", [
    {
      codes: ["DuplicateIpConfigurationReferenceOnBackendAddressPool"],
      cause: "The write sent a pool's read-only list of members back, so Azure saw each member twice.",
      remedy:
        "Upgrade the tool. In your own code, leave loadBalancerBackendAddresses out of a pool whose members joined through their NICs.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["MoreThanOneOutboundRuleUsingSameFrontendIPConfigurationAndProtocolIsNotSupported"],
      phrases: ["more than a single outbound rule using"],
      cause: "Two outbound rules use one frontend for the same protocol. All overlaps both TCP and UDP.",
      remedy:
        "Keep one outbound rule for each frontend and protocol: merge the two, or give one another frontend.",
      source: "Azure/AzLoadBalancerMigration#10",
    },
  ]),
  ...seenIn("CodeValet/codevalet#47", [
    {
      codes: ["LoadBalancerFrontendIPConfigurationCountLimitReached"],
      pattern:
        /(?:more than|maximum(?: number)? of) \d* ?frontend ip|frontend ip configurations? count limit/,
      cause:
        "The load balancer has as many frontends as it may. Each Service with an address of its own takes one.",
      remedy:
        "Delete unused Services, put Services behind an ingress controller, or let them share an address. A Standard load balancer takes more than a Basic one.",
    },
  ]),
  ...seenIn("MicrosoftDocs/azure-docs#117762", [
    {
      codes: ["RulesUseSameBackendPortProtocolAndPool"],
      pattern: /rules.{0,160}same .{0,40}backend port/,
      cause: "Two rules deliver to the same backend port and protocol of one pool or machine.",
      remedy: "Remove one rule, give it another backend port, or turn floating IP on for both.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["FrontendPortUsedTwice"],
      pattern:
        /rules?.{0,160}(?:same .{0,40}frontend port|frontend port.{0,60}overlap)|frontend port range.{0,60}overlap/,
      cause: "Two rules use the same port and protocol of one frontend.",
      remedy:
        "Give one another port or address. Services that share an address need different ports; remove a rule that a deleted one left.",
    },
    {
      codes: ["LoadBalancerRulesFull"],
      pattern:
        /(?:more than|maximum(?: number)? of) \d* ?(?:load ?balanc\w+|inbound nat|outbound) rules|load ?balanc\w+ rules? count limit/,
      cause: "The load balancer has as many rules as it may. Each port of a Service is a rule.",
      remedy:
        "Remove unused Services and ports, or put them behind an ingress controller. A Standard load balancer takes more than a Basic one.",
    },
    {
      codes: ["ProbeStillUsed"],
      pattern:
        /probe.{0,120}(?:cannot be (?:removed|deleted|modified)|(?:in use|used) by (?:vm|virtual machine))|cannot (?:remove|modify).{0,40}probe|used as health probe by/,
      cause:
        "A scale set takes its health from this probe, so the probe and its rule cannot be changed or removed.",
      remedy:
        "Take the probe out of the scale set's model, update its instances, and then change the load balancer.",
      source: "hashicorp/terraform-provider-azurerm#9076",
    },
    {
      codes: ["ProbePathRefused"],
      pattern: /probe.{0,200}request path/,
      cause:
        "The probe's path does not fit its protocol. An HTTP or HTTPS probe needs a path that starts with /, and a TCP probe takes none.",
      remedy:
        "Correct the path or the protocol. For a Service, look at appProtocol and the health-probe-request-path and health-probe-protocol annotations.",
      source: "Azure/migAz#60",
    },
    {
      codes: ["ProbeSettingRefused"],
      pattern: /probe.{0,120}(?:invalid|out of range|not supported|must be)|invalid probe/,
      cause: "Azure does not take the probe's protocol, port, interval or count.",
      remedy:
        "Use a port from 1 to 65535 and an interval of 5 seconds or more. An HTTPS probe needs a Standard load balancer.",
    },
    {
      codes: ["IdleTimeoutRefused"],
      pattern: /idle ?timeout.{0,120}(?:invalid|range|must be|between)|invalid idle ?timeout/,
      cause: "The idle time-out is outside the range that Azure allows for this resource.",
      remedy:
        "Give whole minutes within the range in the message. For a Service, that is the azure-load-balancer-tcp-idle-timeout annotation.",
    },
    {
      codes: ["HighAvailabilityPortsRefused"],
      pattern:
        /\bha ports?.{0,100}(?:not |only|cannot)|(?:not |cannot).{0,60}\bha ports?|(?:frontend|backend) port.{0,60}(?:out of range|invalid|must be)|port value.{0,30}out of range/,
      cause:
        "A rule's ports are not allowed. Port 0 with the protocol All means HA ports, which only an internal Standard load balancer has.",
      remedy:
        "Use ports from 1 to 65534, or put the HA ports rule on an internal Standard load balancer, alone on its frontend.",
    },
    {
      codes: ["PublicAndPrivateFrontends"],
      pattern:
        /both (?:a )?(?:subnet and (?:a )?public ip|public ip\w* (?:address )?and (?:a )?subnet|public and private|private and public)/,
      cause: "A load balancer or one of its frontends would be both public and internal.",
      remedy:
        "Give each frontend either a public IP or a subnet, and keep the two kinds on separate load balancers.",
    },
    {
      codes: ["BackendsInSeveralNetworks"],
      pattern:
        /backend.{0,160}(?:same|different) (?:virtual network|vnet)|load balancer.{0,120}(?:same|different) (?:virtual network|vnet)/,
      cause: "The load balancer's backends and internal frontends are not all in one virtual network.",
      remedy:
        "Use one load balancer for each network. For a cluster, check vnetName in azure.json, and exclude nodes of other networks from load balancers.",
    },
    {
      codes: ["PoolKindsMixed"],
      pattern:
        /backend (?:address )?pool.{0,160}(?:both|mix).{0,60}(?:nic|network interface|ip configuration)|ip based (?:lb|load balancer|backend).{0,120}(?:vnet|virtual network)/,
      cause:
        "A backend pool holds either network interfaces, or IP addresses with their virtual network. This one mixes them or lacks the network.",
      remedy:
        "Empty the pool before you change its kind, and give the virtual network on the pool or on each address, not both.",
    },
    {
      codes: ["OutboundRuleOnSecondaryAddress"],
      pattern: /outbound rule.{0,200}secondary ip ?config/,
      cause:
        "An outbound rule's pool holds a secondary IP configuration, or a machine with a public IP of its own. Outbound rules serve neither.",
      remedy: "Keep only primary IP configurations with no public IP in that pool, or use a NAT gateway.",
      source: "hashicorp/terraform-provider-azurerm#9084; Azure/AzLoadBalancerMigration#35",
    },
    {
      codes: ["OutboundRuleNeedsPublicFrontend"],
      pattern:
        /outbound rules?.{0,160}(?:internal|private ip|basic|referenc\w+ (?:a )?subnet|must reference.{0,30}public)/,
      cause: "An outbound rule needs a public frontend on a Standard load balancer.",
      remedy:
        "Put the rule on a public Standard load balancer that has the same machines in a pool, or use a NAT gateway.",
    },
    {
      codes: ["LoadBalancerPartStillUsed"],
      pattern:
        /(?:backend address pool|frontend ip configuration|nat pool).{0,160}(?:cannot be (?:deleted|removed)|in use by)|cannot (?:remove|delete).{0,30}(?:backend address pool|frontend ip|nat pool)/,
      cause:
        "A scale set, network interface or rule still refers to the pool or frontend that the write removes.",
      remedy:
        "Remove that reference first, also from the scale set's instances. If no removal was meant, send the whole load balancer in the write.",
      source: "Azure/vm-scale-sets#53",
    },
    {
      codes: ["ChildNameUsedTwice"],
      pattern: /two child resources with the same name|duplicate resource name/,
      cause: "The write lists two rules, probes, pools or frontends under one name.",
      remedy:
        "Remove or rename one. If a controller wrote it, look for a Service that lists a port twice, and upgrade the controller.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["BasicLoadBalancerRefused"],
      pattern:
        /basic (?:sku )?load ?balancers?.{0,100}(?:not supported|not allowed|cannot|retired|deprecated|no longer)|(?:not supported|not allowed|cannot).{0,80}basic (?:sku )?(?:load ?balancer|lb)|(?:requires?|only (?:supported|allowed|available) (?:with|for|on)) (?:a |the )?standard (?:sku )?load ?balancer/,
      cause:
        "The request needs a Standard load balancer, and this one is Basic. Azure has retired the Basic SKU.",
      remedy:
        "Use the Standard SKU, with Standard public IPs. An existing load balancer or cluster must be migrated or made again.",
    },
  ]),
  ...seenIn("spinnaker/spinnaker#6736", [
    {
      codes: [
        "LoadBalancingRuleBackendAdressPoolAndBackendAddressPoolsCannotBeSetAtTheSameTimeWithDifferentValue",
      ],
      cause:
        "A rule names one pool in backendAddressPool and another in backendAddressPools, as when a tool changes one field and sends the other back.",
      remedy: "Set both to the same pool, or leave one out. If a tool wrote the rule, upgrade it.",
    },
  ]),
];

const PRIVATE_LINK = [
  ...seenIn(AKS_ERRORS, [
    {
      codes: [
        "CannotDeleteLoadBalancerWithPrivateLinkService",
        "PrivateLinkServiceWithPrivateEndpointConnectionsCannotBeDeleted",
      ],
      pattern:
        /cannot (?:be )?(?:delete|remove).{0,160}private link service|private link service.{0,120}cannot be deleted/,
      cause:
        "A Private Link service, or a private endpoint's connection to it, still depends on the load balancer.",
      remedy:
        "Delete the private endpoint connections, then the Private Link service, then the load balancer.",
    },
  ]),
  ...seenIn(GARDENER, [
    {
      codes: ["PrivateLinkServiceNetworkPoliciesCannotBeEnabledOnPrivateLinkServiceSubnet"],
      cause: "The subnet holds a Private Link service, and the write would turn its network policies on.",
      remedy: "Keep privateLinkServiceNetworkPolicies Disabled on that subnet, also in Terraform or Bicep.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["PrivateLinkServiceCannotBeCreatedInSubnetThatHasNetworkPoliciesEnabled"],
      pattern: /private link service.{0,160}network policies/,
      cause: "The Private Link service's subnet has network policies for Private Link services switched on.",
      remedy: "Set privateLinkServiceNetworkPolicies to Disabled on that subnet.",
    },
    {
      codes: ["PrivateLinkServiceIsNotSupportedForIPBasedLoadBalancer"],
      pattern:
        /private link service.{0,160}(?:ip.based|backend addresses set by)|ip.based.{0,120}private link service/,
      cause: "A Private Link service cannot use a load balancer whose pool lists IP addresses.",
      remedy: "Use a pool of network interfaces. On AKS, that is the backend pool type nodeIPConfiguration.",
      source: "MicrosoftDocs/azure-docs#75134",
    },
  ]),
];

export const AZURE_LOAD_BALANCERS = [...LOAD_BALANCERS, ...PRIVATE_LINK];
