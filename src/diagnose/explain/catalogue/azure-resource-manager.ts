// Azure Resource Manager's own refusals.
import {
  AKS_SOURCE,
  AZURE_UNCONFIRMED,
  DEPLOYMENT_ERRORS,
  GARDENER,
  messagesOf,
  seenIn,
} from "./definition.ts";

export const AZURE_RESOURCE_MANAGER = [
  ...seenIn("Azure/AKS#2891", [
    {
      codes: ["BadGatewayConnection"],
      phrases: ["network connectivity issue encountered for"],
      class: "transient",
      cause:
        "Resource Manager could not reach the resource provider that the message names. The fault is Azure's.",
      remedy: "Try again later. If it lasts, check Azure's service health, and ask Azure's support.",
    },
  ]),
  ...seenIn("hashicorp/terraform-provider-azurerm#1421", [
    {
      codes: ["AzureErrorLeftOut"],
      kind: "prefix",
      phrases: ['Code="" Message=""'],
      near: /StatusCode=40[039]/,
      cause: "Azure refused the call, and the SDK could not read the reason in its reply.",
      remedy:
        "Run it again with TF_LOG=debug or --debug to see the reply, or run `az monitor activity-log list --status Failed | weir explain -`.",
    },
  ]),
  ...seenIn(DEPLOYMENT_ERRORS, [
    {
      codes: ["MissingSubscriptionRegistration", "SubscriptionNotRegistered"],
      phrases: ["is not registered to use namespace", "The Resource Provider was not registered"],
      cause: "The subscription is not registered with the resource provider that the message names.",
      remedy: "Run az provider register --namespace NAME, and wait until it shows Registered.",
    },
    {
      codes: ["MissingRegistrationForLocation"],
      cause: "The resource type is not on offer in this region or in this API version.",
      remedy: "Use one of the regions and API versions that the message lists.",
    },
    {
      codes: ["ParentResourceNotFound"],
      cause: "The resource's parent, such as an instance's scale set, does not exist.",
      remedy: "Create the parent first. If it was deleted on purpose, remove what still refers to it.",
    },
    {
      codes: ["ResourceGroupBeingDeleted"],
      pattern: /resource group \S+ is in deprovisioning state/,
      cause: "The resource group is being deleted.",
      remedy: "Wait until it has gone and create it again, or use another.",
    },
    {
      codes: ["ResourceQuotaExceeded"],
      cause: "The resource group or subscription has as many resources of this type as it may.",
      remedy: "Delete unused ones, use another resource group, or ask Azure for a higher quota.",
    },
    {
      codes: ["InvalidTemplate"],
      quotesMessage: true,
      cause: "Resource Manager cannot evaluate the template, or a parameter does not fit it.",
      remedy: "Correct the expression or parameter at the line that the message gives.",
    },
    {
      codes: ["InvalidResourceLocation"],
      cause: "A resource of this name already exists in another region.",
      remedy: "Use that region or another name, or delete the old resource.",
    },
    {
      codes: ["DeploymentQuotaExceeded"],
      cause: "The resource group's history holds 800 deployments, which is the most that it may.",
      remedy: "Delete old deployments from the history. That deletes no resource.",
    },
    {
      codes: ["DeploymentActiveAndUneditable"],
      class: "busy",
      cause: "An earlier deployment to the resource group is still running.",
      remedy: "Wait for it to end, or cancel it.",
    },
    {
      codes: ["LinkedInvalidPropertyId"],
      pattern: /expect fully qualified resource id/,
      cause: "A reference to another resource is not a whole resource id.",
      remedy: "Give the id from /subscriptions/ on, in the property that the message names.",
    },
    {
      codes: ["InvalidRequestFormat", "InvalidRequestContent"],
      pattern: /could not find member \S+ ?.{0,60}on object of type|cannot parse the request/,
      quotesMessage: true,
      cause:
        "Azure could not read the request: a value is missing, of the wrong type, or unknown to this API version.",
      remedy:
        "Correct the property that the error's details name, or use an API version that has it. An empty resource id or a missing name is a common one.",
    },
  ]),
  ...seenIn(GARDENER, [
    {
      codes: ["ReadOnlyDisabledSubscription"],
      pattern: /subscription \S+ is disabled and therefore marked as read only/,
      cause: "The subscription is disabled, so it takes no writes.",
      remedy: "Enable it again. The usual causes are an unpaid bill and spent credit.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["InvalidResourceName"],
      pattern: /resource name.{0,100}is invalid/,
      cause: "The name is too long, or has a character that this type of resource does not allow.",
      remedy: "Rename it by the rule that the message gives.",
    },
    {
      codes: ["PrincipalNotFound"],
      phrases: ["does not exist in the directory"],
      near: /[Pp]rincipal \S+ does not exist in/,
      cause: "The role assignment's principal is not in the tenant, or is too new to be visible.",
      remedy: "Give its object id, not its client id. For a new one, set principalType to ServicePrincipal.",
      source: "Azure/aks-deployer, pkg/armerror/const.go",
    },
    {
      codes: ["RoleAssignmentExists"],
      cause: "The principal already has this role on this scope, under another assignment name.",
      remedy: "Import or delete that assignment, or leave the new one out.",
    },
    {
      codes: ["RequestDisallowedByAzure"],
      cause: "Azure does not let this subscription create resources in the region.",
      remedy:
        "Use another region, or ask Azure for access. A student subscription's policy lists the few that it may use.",
    },
    {
      codes: ["NotInTerraformState"],
      kind: "message",
      phrases: ["this resource needs to be imported into the State"],
      cause: "The resource exists, but is not in Terraform's state, as after an apply that failed midway.",
      remedy: "Import it by the id in the message, or delete it.",
    },
  ]),
  ...seenIn(AKS_SOURCE, [
    {
      codes: ["ResourceGroupDeletionBlocked"],
      quotesMessage: true,
      cause:
        "The resource group cannot be deleted, because something outside it still uses one of its resources.",
      remedy:
        "Detach the resources that the message lists, such as a public IP, route table or security group, and delete again.",
    },
    {
      codes: ["RoleAssignmentLimitExceeded"],
      cause: "The subscription has as many role assignments as it may.",
      remedy: "Delete those of identities that no longer exist, and assign roles to groups.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["DenyAssignmentApplies"],
      pattern: /deny assignment/,
      cause:
        "A deny assignment forbids the change, whatever roles the identity has. AKS's node resource group lockdown and managed applications set one.",
      remedy: "Make the change through the service that owns the resource group, or lift its lockdown.",
    },
    {
      codes: ["SubscriptionMissing"],
      pattern: /did not have a subscription or a valid tenant level/,
      cause:
        "The request's path has no subscription. Often a variable was empty, or Git Bash rewrote an id that starts with a slash.",
      remedy: "Check the scope or id that was sent. In Git Bash, set MSYS_NO_PATHCONV=1.",
    },
    {
      codes: ["NetworkQuotaReached"],
      pattern: /cannot create more than \d+ .{0,60}(?:subscription|region)/,
      cause: "The subscription's quota for this type of resource in the region is used up.",
      remedy: "Delete unused ones, or ask Azure for a higher quota. az network list-usages shows the quotas.",
    },
  ]),
  ...seenIn("Azure/AKS#4542", [
    {
      codes: ["MissingApiVersionParameter"],
      cause:
        "The request's URL has no api-version. An empty or malformed resource id can cause that, by cutting the URL short.",
      remedy:
        "Add the parameter, or correct the id. If a controller made the call, look for a release that fixes it.",
    },
  ]),
  ...seenIn("Azure/OpenShift#69", [
    {
      codes: ["DeploymentNotFound"],
      cause:
        "The deployment does not exist. Often Azure refused to create it, as for a quota, and the tool reports only its next read.",
      remedy:
        "Look for the earlier error: run `az monitor activity-log list --status Failed | weir explain -`. Otherwise check the name, resource group and subscription.",
    },
  ]),
];
