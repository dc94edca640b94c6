// The codes that the controller acts on. Their meaning comes from its catalogues, so that the two never disagree on
// a class. This file adds their sources, and the wording by which to know them when the code was cut off.
import { AWS_CATALOGUE } from "../../../cloud/aws/rules/catalogue.ts";
import { AZURE_CATALOGUE } from "../../../cloud/azure/rules/catalogue.ts";
import type { Catalogue } from "../../../model/failure.ts";
import {
  AKS_ERRORS,
  AKS_SOURCE,
  AZURE_UNCONFIRMED,
  DEPLOYMENT_ERRORS,
  type ErrorDefinition,
  GARDENER,
  LOAD_BALANCER_ERRORS,
} from "./definition.ts";
import { GENERAL_MEANINGS, OTHER_REMEDIES } from "./weir-controller-overrides.ts";

export const PORTS_EXCEEDED =
  "SpecifiedAllocatedOutboundPortsForOutboundRuleExceedsTotalNumberOfAvailablePorts";
export const AKS_PORTS_EXCEEDED = "InvalidLoadBalancerProfileAllocatedOutboundPorts";

const PHRASES: Readonly<Record<string, readonly string[]>> = {
  [PORTS_EXCEEDED]: ["exceeds total number of available ports"],
  [AKS_PORTS_EXCEEDED]: ["not in an allowable range given", "ports are available given"],
  DifferentSkuLoadBalancersAndPublicIPAddressNotAllowed: ["Different basic sku and standard sku"],
  PublicIPAndLBSkuDoNotMatch: [
    "cannot reference Basic sku publicIP",
    "cannot reference Standard sku publicIP",
  ],
  RetryableErrorDueToAnotherOperation: ["is updating resource"],
  RetryableErrorDueToTooManyCalls: ["too many calls within last"],
  TooManyRequests: [
    "The request is being throttled",
    "too many requests have been received",
    "azure cloud provider throttled",
    "ThrottlingPolicy: Too many requests",
    "throttled due to too many requests",
  ],
  AnotherOperationInProgress: ["Another operation on this or dependent resource is in progress"],
  ReferencedResourceNotProvisioned: ["Cannot proceed with operation because resource"],
  CanceledAndSupersededDueToAnotherOperation: ["was canceled and superseded by operation"],
  OperationPreempted: ["preempted by a more recent operation"],
  PreconditionFailedEtagMismatch: ["provided in if-match header"],
  AuthorizationFailed: ["does not have authorization to perform action"],
  LinkedAuthorizationFailed: ["on the linked scope"],
  RequestDisallowedByPolicy: ["was disallowed by policy"],
  InvalidResourceReference: ["make sure that the referenced resource exists"],
  PublicIPCountLimitReached: ["public IP addresses for this subscription in this region"],
  IPv4StandardSkuPublicIpCountLimitReached: [
    "IPv4 Standard SKU public IP addresses for this subscription in this region",
  ],
  IPv4BasicSkuPublicIpCountLimitReached: [
    "IPv4 Basic SKU public IP addresses for this subscription in this region",
  ],
  PublicIPAddressCannotBeDeleted: ["can not be deleted since it is still allocated to resource"],
  PublicIPAddressInUse: ["that is already allocated to resource"],
  PublicIPReferencedByMultipleIPConfigs: ["is referenced by multiple ipconfigs"],
  DnsRecordInUse: ["is already used by another public IP"],
  PrivateIPAddressNotInSubnet: ["does not belong to the range of subnet prefix"],
  SubnetIsFull: ["does not have enough capacity for"],
  LoadBalancerInUseByVirtualMachineScaleSet: ["are in use by virtual machine scale set"],
  InvalidConfigurationRequest: ["attached to multiple subnets in the same"],
  AccessDenied: ["not authorized to perform:"],
  UnauthorizedOperation: ["You are not authorized to perform this operation"],
  InvalidClientTokenId: ["security token included in the request is invalid"],
  ExpiredToken: ["security token included in the request is expired"],
  DuplicateLoadBalancerName: ["A load balancer with the same name"],
  DuplicateTargetGroupName: ["A target group with the same name"],
  Throttling: ["Rate exceeded"],
  RulesPerSecurityGroupLimitExceeded: ["maximum number of rules per security group has been reached"],
};

const PATTERNS: Readonly<Record<string, RegExp>> = {
  PublicIPAndLBSkuDoNotMatch:
    /(?:load balancer|public ip).{0,120}sku.{0,60}(?:must match|not match|mismatch)/,
  PublicIPCountLimitReached:
    /public ip.{0,60}(?:count limit|quota)|quota.{0,60}public ip|limit.{0,40}public ip count/,
  SecurityRuleConflict: /rules cannot have the same priority/,
  VMScaleSetCannotUseMultipleLoadBalancersOfSameType:
    /(?:more than one|multiple) load balancers? of (?:the )?same type/,
  LoadBalancingRuleMustDisableSNATSinceSameFrontendIPConfigurationIsReferencedByOutboundRule:
    /must disable snat/,
  InvalidDomainNameLabel: /domain name label.{0,100}is invalid/,
  SubnetIsFull:
    /subnet.{0,60}(?:is full|(?:no|not enough|insufficient) (?:free|available) (?:ip )?addresses)/,
  ScopeLocked: /scopes?(?:\(s\))? (?:is|are) locked/,
  ResourceGroupNotFound: /resource group \S+ could not be found/,
  ResourceNotFound: /the resource .{0,200}under resource group.{0,100}was not found/,
  SubscriptionRequestsThrottled:
    /requests for subscription.{0,300}exceeded the (?:backend storage )?limit|resource manager.{0,40}per hour limit/,
  InvalidAuthenticationTokenTenant: /access token is from the wrong issuer/,
  ExpiredAuthenticationToken: /access token expiry utc time/,
  RetryableError: /a retryable error occurr?ed/,
  CertificateNotFound: /certificate id not found|server certificate not found for the key/,
  TooManyLoadBalancers:
    /exceeded quota of account|(?:maximum number of|quota for the number of|limit on the number of) load balancers/,
  TooManyTargetGroups: /(?:maximum|limit on the) number of target groups/,
  TooManyTargets: /(?:maximum|limit on the) number of targets/,
  PublicIPReferencedByMultipleIPConfigs: /referenced by multiple ip ?config/,
  TooManyListeners: /(?:maximum|limit on the) number of listeners/,
  TargetGroupAssociationLimit: /target groups? cannot be associated with more than one load balancer/,
  InvalidSecurityGroup: /one or more security groups are invalid/,
  ResourceRequestsThrottled: /requests for action.{0,100}exceeded the limit/,
  TenantRequestsThrottled: /requests for tenant.{0,100}exceeded the limit/,
  RequestLimitExceeded: /request limit exceeded/,
  PrivateIPAddressInUse: /is using the private ip address.{0,60}already allocated/,
  StaticPublicIPCountLimitReached: /public ip addresses with static allocation/,
  RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndIPConfig:
    /rules.{0,200}floating ip disabled use the same protocol/,
  InvalidApiVersionParameter: /the api-version \S+ is invalid/,
  SubscriptionNotFound: /the subscription \S+ could not be found/,
  TooManyCertificates: /(?:maximum|limit on the) number of certificates|too many certificates/,
  TooManyRules: /(?:maximum|limit on the) number of rules per (?:application )?load balancer/,
  TooManyRegistrationsForTargetId: /number of times a target can be registered/,
  SecurityGroupLimitExceeded: /maximum number of security groups (?:for|has been)/,
  DependencyViolation:
    /resource sg-\S+ has a dependent object|(?:subnet|vpc) \S+ has dependencies and cannot be deleted/,
  DuplicateListener: /a listener already exists/,
  LoadBalancerNotFound: /one or more load balancers not found|there is no active load balancer named/,
  TargetGroupNotFound: /one or more target groups not found|target groups? id not found/,
  ListenerNotFound: /one or more listeners not found/,
  "InvalidGroup.NotFound": /the security group sg-\S+ does not exist/,
  SSLPolicyNotFound: /ssl policy \S+ not found/,
  InvalidInstance: /not in (?:a )?running state|targets are not valid instances/,
};

/** A code that is not listed here has its cloud's default source. */
const SOURCES: readonly (readonly [source: string, codes: RegExp])[] = [
  [
    LOAD_BALANCER_ERRORS,
    /^(DifferentSku|SpecifiedAllocated|RulesOfSame|AnotherInternal|VMScaleSetCannotUse|LoadBalancerInUse)/,
  ],
  [
    AKS_ERRORS,
    /^(InvalidLoadBalancerProfile|LinkedAuthorization|PublicIPAddressCannot|PublicIPCount|SubscriptionRequests|SubnetIsFull)/,
  ],
  [
    DEPLOYMENT_ERRORS,
    /^(AnotherOperationInProgress|AuthorizationFailed|Conflict|DnsRecordInUse|InternalServerError|InvalidAuthenticationTokenTenant|InvalidParameter|InvalidResourceReference|OperationNotAllowed|PrivateIPAddressNotInSubnet|RequestDisallowedByPolicy|(Resource|ResourceGroup|Subscription)?NotFound)$/,
  ],
  [AKS_SOURCE, /^((Networking)?InternalOperationError|OperationPreempted|PreconditionFailed)$/],
  ["Azure/aks-deployer, pkg/armerror and pkg/retry", /^(CanceledAndSuperseded|RetryableErrorDueToAnother)/],
  [GARDENER, /^LoadBalancingRuleMustDisableSNAT/],
  ["Azure/AKS#1278", /^TooManyRequests$/],
  ["Azure/azqr#34", /^ResourceRequestsThrottled$/],
  ["coreos/tectonic-installer#1454", /^StaticPublicIPCountLimitReached$/],
  ["gardener/gardener-extension-provider-azure#2", /^ReferencedResourceNotProvisioned$/],
  ["kubernetes-sigs/cloud-provider-azure, its e2e jobs", /^(IPv4)?StandardSkuPublicIpCountLimitReached$/i],
  ["grycap/im#359", /^SecurityRuleConflict$/],
  ["kubernetes-sigs/cloud-provider-azure#521", /^RulesUseSameBackendPort/],
  ["kubernetes-sigs/cloud-provider-azure#792", /^GatewayError$/],
  ["MicrosoftLearning/AZ-801-Configuring-Windows-Server-Hybrid-Advanced-Services#75", /^IPv4BasicSku/],
];

function entriesOf(catalogue: Catalogue, sourceOf: (code: string) => string): ErrorDefinition[] {
  return Object.entries(catalogue).map(([code, meaning]) => ({
    ...meaning,
    ...GENERAL_MEANINGS[code],
    ...(OTHER_REMEDIES[code] && { remedy: OTHER_REMEDIES[code] }),
    quotesMessage: code in GENERAL_MEANINGS,
    codes: [code],
    phrases: PHRASES[code] ?? [],
    ...(PATTERNS[code] && { pattern: PATTERNS[code] }),
    source: sourceOf(code),
  }));
}

export const WEIR_CONTROLLER_AZURE = entriesOf(
  AZURE_CATALOGUE,
  (code) => SOURCES.find(([, codes]) => codes.test(code))?.[0] ?? AZURE_UNCONFIRMED,
);
export const WEIR_CONTROLLER_AWS = entriesOf(
  AWS_CATALOGUE,
  () => "The Elastic Load Balancing API models, and public reports of EC2's replies",
);
