// The controller's catalogues speak of its own calls. This is what to say instead when another program met the code.
import type { ErrorDefinition } from "./definition.ts";

const NAME_TAKEN =
  "Use another name, or delete the old one. A controller finds its own by their tags, so check that those are intact.";

/** Both clouds use the codes that have this meaning. */
const SERVER_FAULT = {
  cause: "The cloud failed to handle the call, on its own side.",
  remedy: "Try again later; a write may have gone through. If it lasts, check the cloud's service health.",
};

/**
 * For these codes the controller names the cause that its own calls are likely to meet, and quotes the cloud's message
 * beside it. Another program's call can fail for any reason, so here no cause is guessed.
 */
export const GENERAL_MEANINGS: Readonly<Record<string, Pick<ErrorDefinition, "cause" | "remedy">>> = {
  InvalidConfigurationRequest: {
    cause: "Elastic Load Balancing refused the settings, for the reason that its message gives.",
    remedy:
      "Correct the setting that the message names, or the annotation that it comes from. Repeating the call cannot help.",
  },
  InvalidApiVersionParameter: {
    cause:
      "Resource Manager does not have this API version for the path. It also says so when a name in the path is empty.",
    remedy:
      "Look for an empty resource group or name, as from an empty annotation or variable. Otherwise use a version that the message lists; Azure Stack Hub has only old ones.",
  },
  InternalError: SERVER_FAULT,
  ServiceUnavailable: SERVER_FAULT,
  NotFound: {
    cause: "The resource, or its parent, does not exist.",
    remedy: "Create it, or correct its name, resource group and subscription.",
  },
  InvalidSubnet: {
    cause: "A subnet cannot be used, for the reason that AWS's message gives.",
    remedy: "Correct what the message names, or choose other subnets.",
  },
  InvalidParameter: {
    cause: "A value in the request is not valid.",
    remedy: "Correct the parameter that the message names.",
  },
  OperationNotAllowed: {
    cause:
      "Azure does not allow the operation, for the reason that its message gives. It can be a quota, the resource's state or a setting.",
    remedy: "Correct what the message names.",
  },
  ValidationError: {
    cause: "A value in the request is not allowed.",
    remedy: "Correct the value that the message names.",
  },
  InvalidParameterValue: {
    cause: "A value in the request is not allowed.",
    remedy: "Correct the value that the message names.",
  },
  OperationNotPermitted: {
    cause: "AWS does not allow the operation, for the reason that its message gives.",
    remedy: "Correct what the message names.",
  },
  ResourceInUse: {
    cause: "The resource is still in use, or is being changed.",
    remedy: "Wait. If it lasts, remove what uses it: for a target group, that is a listener or rule.",
  },
  ResourceNotFound: {
    cause: "The resource does not exist.",
    remedy:
      "Create it, or correct its name and where it is looked for: the resource group and subscription, or the region and account.",
  },
  DuplicateLoadBalancerName: {
    cause: "A load balancer with this name and other settings already exists.",
    remedy: NAME_TAKEN,
  },
  DuplicateTargetGroupName: {
    cause: "A target group with this name and other settings already exists.",
    remedy: NAME_TAKEN,
  },
  SubnetNotFound: {
    cause: "A subnet does not exist.",
    remedy: "Correct the subnet that the message names, or the subnets annotation that it comes from.",
  },
  Conflict: {
    cause:
      "The request does not fit the resource's present state: another write was under way, or two settings cannot go together.",
    remedy:
      "If the message names a setting, correct it. Otherwise read the resource again and redo the change.",
  },
};

const LOOK_FOR_HIDDEN_ERROR =
  "Try again. If it repeats, this code can hide another error, such as a full quota or a setting that Azure fails on: run `az monitor activity-log list --status Failed | weir explain -`, and then ask Azure's support.";
const LOOK_FOR_OTHER_WRITER =
  "Nothing, if it stops: AWS takes some seconds to show a new resource. Otherwise correct the ARN or id that names it, check the region and account, and look for a second controller or tool that deletes it.";

/** For these codes the controller's cause holds for any program, but its remedy is too narrow. */
export const OTHER_REMEDIES: Readonly<Record<string, string>> = {
  LoadBalancerNotFound: LOOK_FOR_OTHER_WRITER,
  TargetGroupNotFound: `${LOOK_FOR_OTHER_WRITER} A change of node port replaces the target group, so pin the node ports if a tool reapplies the Service.`,
  ListenerNotFound: LOOK_FOR_OTHER_WRITER,
  "InvalidGroup.NotFound": LOOK_FOR_OTHER_WRITER,
  InternalOperationError: LOOK_FOR_HIDDEN_ERROR,
  InternalServerError: LOOK_FOR_HIDDEN_ERROR,
  AnotherOperationInProgress:
    "Wait for that operation to end, and try again. Write the subnets of one network, or the rules of one load balancer or group, one at a time: depends_on or locks in Terraform, @batchSize(1) in Bicep.",
  ReferencedResourceNotProvisioned:
    "Wait if it is Updating. If the message says Failed, no wait helps: write that resource again unchanged, as with az resource update --ids ID, or delete it.",
  SubnetIsFull:
    "Free some addresses, or add a pool in a larger subnet. With Azure CNI each node reserves one for every pod that it may run, and upgrade surge counts. If many are free, check which subnet the message names.",
  AllocationIdNotFound:
    "Check that each is in the load balancer's region and account. In the aws-load-balancer-eip-allocations annotation, write them with commas and no spaces: older controllers take a space as part of the id.",
  PublicIPReferencedByMultipleIPConfigs:
    "Use another IP, or let the rules share one frontend. A Service cannot take the cluster's outbound IP, or one that was attached to the load balancer by hand: detach it, and let the controller attach it.",
  PublicIPAddressCannotBeDeleted:
    "Detach it from the frontend, interface or NAT gateway that the message names. On AKS, delete the Service that uses it, or take it out of the outbound IPs.",
  PrivateIPAddressNotInSubnet:
    "Choose an address in the subnet's range. For a Service, name the subnet that holds it in the azure-load-balancer-internal-subnet annotation; after a change of subnet, recreate the Service.",
  RulesPerSecurityGroupLimitExceeded:
    "Ask for more in Service Quotas, or use fewer Services, ports and source ranges. Each load balancer adds rules to the nodes' group, so remove those that deleted ones left, or let all share one group (ElbSecurityGroup).",
  TargetGroupAssociationLimit:
    "Give each load balancer its own target group, or delete the other load balancer if it is a leftover. Services and Ingresses that share a target group must share a load balancer.",
  TooManyRegistrationsForTargetId:
    "Register pods and not nodes, with the target type ip, or spread the ports or Ingresses over several load balancers.",
  TooManyLoadBalancers:
    "Ask for more in Service Quotas, or delete unused load balancers, such as those that deleted clusters left. An ingress controller lets Services share one.",
  LoadBalancerInUseByVirtualMachineScaleSet:
    "Remove the pool from the scale set's model, update its instances, and then delete the load balancer. In Terraform, make the scale set depend on the load balancer's rules.",
  SecurityRuleConflict:
    "Give one of them a free priority. cloud-provider-azure takes those from 500 up, so keep your own rules below that.",
  RetryableError:
    "Try again after a pause. It often comes from parallel writes to one network, load balancer or security group, so send those one at a time.",
  "InvalidGroup.Duplicate": NAME_TAKEN,
  "InvalidPermission.Duplicate":
    "Nothing, if it stops. Otherwise remove the rule that was added by hand or by another tool, or the repeat in the source ranges.",
  AccessDenied:
    "Allow the action for the role that the message names, and check permission boundaries and service control policies. If that is a node's role and should not be, the pod's service account has no role.",
  InvalidResourceReference:
    "Create that resource, or remove the reference to it. If it is a probe, pool, frontend or subnet of the resource being written, the write left it out: look for a rule that was added by hand, or a second writer.",
  TooManyRequests:
    "Wait for Retry-After, since early retries prolong it, and send fewer calls: upgrade old controllers and autoscalers, or spread clusters over subscriptions. `weir survey` shows who spends the quota.",
};
