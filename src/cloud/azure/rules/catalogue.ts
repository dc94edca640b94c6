// Azure's errors by their innermost code. The codes come from Microsoft's troubleshooting guides and from
// public reports; the classes and remedies are Weir's own judgement.
import { type Catalogue, entriesOf } from "../../../model/failure.ts";

const throttle = entriesOf("throttle");
const busy = entriesOf("busy");
const conflict = entriesOf("conflict");
const transient = entriesOf("transient");
const permanent = entriesOf("permanent");

const WAIT_AND_SHARE =
  "Send nothing in this scope until Retry-After has passed. `weir gateway --mode observe` shows who spends the quota.";
const READ_AGAIN =
  "Read the resource again and redo the change. If it keeps happening, find the other writer.";
const TRY_LATER = "Try again later. If it lasts, check Azure's service health.";
const FREE_PUBLIC_IPS =
  "Delete unused public IPs, share one among Services, or ask Azure for a higher quota.";
const ADD_IPS_OR_LOWER_PORTS =
  "Add outbound IPs, or lower the ports per node; `weir snat` gives the numbers. Count the largest size plus surge.";
const ALIGN_SKUS =
  "Give every load balancer and public IP on these machines one SKU, or exclude the nodes from load balancers.";
const ONE_OF_A_KIND =
  "Reuse the balancer that the machines already have, or use IP-based pools (`--pool-type ip`).";
const FIX_THE_NAME = "Create it, or correct its name, resource group and subscription.";
const CHECK_API_VERSION =
  "Use a region and an API version that the message lists. Azure Stack Hub has only old versions, so Weir's controller cannot run on it: keep the stock controller there.";
const CHECK_SIGN_IN = "Check the tenant, client id and secret or certificate in the cloud config.";

const THROTTLES: Catalogue = {
  SubscriptionRequestsThrottled: throttle(
    "Azure Resource Manager throttled the subscription.",
    WAIT_AND_SHARE,
  ),
  TenantRequestsThrottled: throttle("Azure Resource Manager throttled the tenant.", WAIT_AND_SHARE),
  ResourceRequestsThrottled: throttle(
    "One action was called more often than its limit allows.",
    WAIT_AND_SHARE,
  ),
  TooManyRequests: throttle("A resource provider throttled one group of operations.", WAIT_AND_SHARE),
  RetryableErrorDueToTooManyCalls: throttle("Network got too many calls in five minutes.", WAIT_AND_SHARE),
  RetryableErrorDueTooHighReadDataSize: throttle(
    "Too much data was read from Network in five minutes.",
    "Wait for Retry-After, then list less often, or by resource group.",
  ),
};

const RACES: Catalogue = {
  RetryableErrorDueToAnotherOperation: busy(
    "Another operation holds a lock on this resource. This is not a throttle, even with status 429.",
    "Wait the time that the message gives. Change a scale set through its model, not instance by instance.",
  ),
  AnotherOperationInProgress: busy(
    "Another operation is running on this resource or on one that it depends on.",
    "Wait for that operation to end.",
  ),
  ReferencedResourceNotProvisioned: busy(
    "A resource that this one refers to is still updating, or has failed.",
    "Wait. If that resource stays Failed, write it again unchanged.",
  ),
  PreconditionFailed: conflict("The resource changed after it was read.", READ_AGAIN),
  PreconditionFailedEtagMismatch: conflict("The resource changed after it was read.", READ_AGAIN),
  CanceledAndSupersededDueToAnotherOperation: conflict("A later write cancelled this one.", READ_AGAIN),
  Canceled: conflict("The operation was cancelled.", READ_AGAIN),
  OperationPreempted: conflict("A more recent operation took this one's place.", READ_AGAIN),
  Conflict: conflict("The request collided with another.", READ_AGAIN),
};

const FAULTS: Catalogue = {
  RetryableError: transient("Azure could not do this just now.", TRY_LATER),
  GatewayError: transient("The resource provider failed to answer.", TRY_LATER),
  InternalServerError: transient("Azure had an internal error.", TRY_LATER),
  InternalOperationError: transient("Azure had an internal error.", TRY_LATER),
  InternalExecutionError: transient("Azure had an internal error.", TRY_LATER),
  NetworkingInternalOperationError: transient(
    "Azure failed to apply a machine's network profile.",
    TRY_LATER,
  ),
  BadGateway: transient("The resource provider failed to answer.", TRY_LATER),
  ServiceUnavailable: transient("Azure is unavailable.", TRY_LATER),
  ServerTimeout: transient("Azure did not answer in time; a write may still have happened.", TRY_LATER),
  GatewayTimeout: transient("Azure did not answer in time; a write may still have happened.", TRY_LATER),
};

const ACCESS: Catalogue = {
  ExpiredAuthenticationToken: transient(
    "The access token has expired.",
    "Get a new one, and check the clock.",
  ),
  InvalidAuthenticationToken: transient("Azure did not accept the access token.", CHECK_SIGN_IN),
  InvalidAuthenticationTokenAudience: permanent(
    "The access token was issued for another audience.",
    "Ask for a token for Azure Resource Manager itself, also when calls go through a gateway.",
  ),
  InvalidAuthenticationTokenTenant: permanent("The access token is from another tenant.", CHECK_SIGN_IN),
  AuthorizationFailed: permanent(
    "The identity lacks a permission.",
    "Grant it the action that the message names, on that scope. A new role can take ten minutes to apply.",
  ),
  LinkedAuthorizationFailed: permanent(
    "The identity may write this resource, but may not join another that it refers to.",
    "Grant it the join action on the linked public IP, subnet or pool, even one that the write only carries along.",
  ),
  // What Azure Stack Hub answers to today's versions (kubernetes-sigs/cloud-provider-azure#9704).
  NoRegisteredProviderFound: permanent(
    "The resource type is not offered in this region at this API version.",
    CHECK_API_VERSION,
  ),
  InvalidApiVersionParameter: permanent(
    "Resource Manager does not have this API version.",
    CHECK_API_VERSION,
  ),
  RequestDisallowedByPolicy: permanent(
    "An Azure Policy forbids this request.",
    "Meet the policy that the message names, often with a tag, or get an exemption.",
  ),
  ScopeLocked: permanent("A management lock forbids this change.", "Remove the lock that the message names."),
};

const REFERENCES: Catalogue = {
  ResourceNotFound: permanent("The resource does not exist.", FIX_THE_NAME),
  ResourceGroupNotFound: permanent("The resource group does not exist.", FIX_THE_NAME),
  SubscriptionNotFound: permanent("The subscription does not exist, or is not visible.", FIX_THE_NAME),
  NotFound: permanent("The resource, or its parent, does not exist.", FIX_THE_NAME),
  InvalidResourceReference: permanent(
    "The request refers to a resource that does not exist, or is in another region.",
    "Create that resource, or remove the reference to it.",
  ),
  InvalidParameter: permanent(
    "A parameter is not valid: often the id of an instance that has gone.",
    "Correct the parameter that the message names, or leave that instance out.",
  ),
  OperationNotAllowed: permanent(
    "Compute refused the operation, most often for the core quota.",
    "Ask Azure for a higher quota, or use fewer or smaller machines.",
  ),
};

const SKUS: Catalogue = {
  DifferentSkuLoadBalancersAndPublicIPAddressNotAllowed: permanent(
    "Machines of one set would have both Basic and Standard load balancers or public IPs.",
    ALIGN_SKUS,
  ),
  DifferentSkuLoadBalancerAndPublicIPAddressNotAllowedInVMSS: permanent(
    "A scale set's per-instance public IPs have another SKU than its load balancer.",
    "Recreate the scale set inside the load balancer, so that its IPs take that SKU, or without public IPs.",
  ),
  PublicIPAndLBSkuDoNotMatch: permanent(
    "A frontend's public IP has another SKU than the load balancer.",
    "Use an IP of the balancer's SKU. A detached static Basic IP can be upgraded, and keeps its address.",
  ),
};

const ADDRESSES: Catalogue = {
  PublicIPCountLimitReached: permanent("The quota of public IPs is used up.", FREE_PUBLIC_IPS),
  StaticPublicIPCountLimitReached: permanent("The quota of static public IPs is used up.", FREE_PUBLIC_IPS),
  StandardSkuPublicIPCountLimitReached: permanent(
    "The quota of Standard public IPs is used up.",
    FREE_PUBLIC_IPS,
  ),
  IPv4StandardSkuPublicIpCountLimitReached: permanent(
    "The quota of Standard IPv4 addresses is used up.",
    FREE_PUBLIC_IPS,
  ),
  IPv4BasicSkuPublicIpCountLimitReached: permanent(
    "Azure has retired the Basic SKU, and makes no new Basic public IPs. Existing ones go on working.",
    "Move the load balancer and its IPs to the Standard SKU, or use a Basic IP that already exists. No quota request helps.",
  ),
  PublicIPAddressCannotBeDeleted: permanent("The public IP is still in use.", "Remove its frontend first."),
  PublicIPAddressInUse: permanent(
    "The public IP belongs to another resource.",
    "Detach it, or use another IP.",
  ),
  PublicIPReferencedByMultipleIPConfigs: permanent(
    "Two frontends or NICs refer to one public IP.",
    "Let the rules share one frontend, or use another IP.",
  ),
  DnsRecordInUse: permanent("Another public IP in this region has the DNS label.", "Choose another label."),
  InvalidDomainNameLabel: permanent(
    "The DNS label is not valid.",
    "Use 3 to 63 lower-case letters, digits and hyphens; start with a letter and do not end with a hyphen.",
  ),
  PrivateIPAddressNotInSubnet: permanent(
    "The private address is outside the subnet.",
    "Choose an address in the subnet's range, or name the subnet that holds it.",
  ),
  PrivateIPAddressInUse: permanent("The private address is taken.", "Choose a free address in the subnet."),
  SubnetIsFull: permanent("The subnet has no free address.", "Free some addresses, or use a larger subnet."),
};

const OUTBOUND: Catalogue = {
  SpecifiedAllocatedOutboundPortsForOutboundRuleExceedsTotalNumberOfAvailablePorts: permanent(
    "The outbound rule's IPs have too few SNAT ports for its pool. Even removing nodes can fail until that is fixed.",
    ADD_IPS_OR_LOWER_PORTS,
  ),
  InvalidLoadBalancerProfileAllocatedOutboundPorts: permanent(
    "The AKS cluster's outbound IPs have too few SNAT ports for its largest size plus upgrade surge.",
    ADD_IPS_OR_LOWER_PORTS,
  ),
  SpecifiedAllocatedOutboundPortsForOutboundRuleIsNotAMultipleOfEight: permanent(
    "The outbound ports per node are not a multiple of 8.",
    "Round them down to a multiple of 8.",
  ),
  SpecifiedAllocatedOutboundPortsForOutboundRuleExceedsTotalNumberOfAllowedPortsPerRule: permanent(
    "The outbound ports per node are above 64,000.",
    "Lower them to 64,000 or fewer.",
  ),
  LoadBalancingRuleMustDisableSNATSinceSameFrontendIPConfigurationIsReferencedByOutboundRule: permanent(
    "One frontend serves both an outbound rule and an inbound rule that does its own SNAT.",
    "Set disableOutboundSnat on the inbound rule (disableOutboundSNAT in azure.json).",
  ),
};

const RULES_AND_POOLS: Catalogue = {
  RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndIPConfig: permanent(
    "Two rules deliver to the same backend port.",
    "Turn floating IP on for both, or give one another backend port.",
  ),
  RulesUseSameBackendPortProtocolAndPoolAndFrontendIPWithFloatingIPEnabled: permanent(
    "Two floating-IP rules share a frontend, protocol and backend port.",
    "Keep one of them, or move one to another frontend.",
  ),
  VMScaleSetCannotUseMultipleLoadBalancersOfSameType: permanent(
    "A scale set can be in only one public and one internal load balancer.",
    ONE_OF_A_KIND,
  ),
  AnotherInternalLoadBalancerExists: permanent(
    "The machines already have an internal balancer.",
    ONE_OF_A_KIND,
  ),
  LoadBalancerInUseByVirtualMachineScaleSet: permanent(
    "A scale set still refers to the load balancer.",
    "Remove the pool from the scale set's model and from its instances first.",
  ),
  ModificationOfNICIpConfigBackendPoolNotSupported: permanent(
    "A write to the pool tried to change members that joined through their NICs.",
    "Change the NIC or the scale set instead.",
  ),
  SecurityRuleConflict: permanent(
    "Two security rules have the same priority and direction.",
    "Give one of them a free priority.",
  ),
};

export const AZURE_CATALOGUE: Catalogue = {
  ...THROTTLES,
  ...RACES,
  ...FAULTS,
  ...ACCESS,
  ...REFERENCES,
  ...SKUS,
  ...ADDRESSES,
  ...OUTBOUND,
  ...RULES_AND_POOLS,
};

/** For a SKU error that names one id twice. Its code is that of a real conflict, but there is none. */
export const SAME_ID_TWICE = permanent(
  "The SKU error names one resource twice, so no SKUs conflict. This is a platform bug that strikes scale sets created with no load balancer and joined instance by instance.",
  "Put the pool in the scale set's model and upgrade the instances, or create the scale set inside its load balancer.",
);
