// Microsoft.Compute: quotas, capacity and scale sets. AKS passes these errors on.
import {
  AKS_ERRORS,
  AZURE_UNCONFIRMED,
  DEPLOYMENT_ERRORS,
  messagesOf,
  QUOTED_ON_GITHUB,
  seenIn,
} from "./definition.ts";

const VCPU_QUOTA = {
  cause:
    "The subscription's vCPU quota in this region is too low. The regional total and the VM family each have one, and upgrade surge counts.",
  remedy:
    "Ask for a higher quota, or use fewer or smaller machines, or another family. `weir survey` shows what each cluster needs.",
};

export const AZURE_COMPUTE = [
  ...seenIn(AKS_ERRORS, [
    {
      codes: ["QuotaExceeded"],
      quotesMessage: true,
      cause: "A quota of the subscription in this region is used up, most often that of vCPUs.",
      remedy: "Ask for more of the quota that the message names, or delete what is unused.",
    },
    {
      ...VCPU_QUOTA,
      codes: ["InsufficientVCPUQuota", "ErrCode_InsufficientVCPUQuota"],
      phrases: ["Insufficient vcpu quota", "Insufficient regional vcpu quota"],
    },
    {
      ...VCPU_QUOTA,
      codes: ["OperationNotAllowed", "QuotaExceeded"],
      kind: "cause",
      phrases: ["Cores quota", "exceeding quota limits of Core"],
      pattern: /exceed.{0,60}quota.{0,60}\bcores?\b|\b(?:cores?|v ?cpus?) quota|quota.{0,40}\bv ?cpus?\b/,
    },
    {
      codes: ["AllocationFailed", "ZonalAllocationFailed"],
      phrases: ["do not have sufficient capacity for the requested VM size"],
      pattern:
        /allocation failed|(?:insufficient|not have (?:sufficient|enough)) capacity.{0,60}(?:vm|region|zone)/,
      class: "transient",
      cause: "Azure has no free capacity for this VM size in the region or zone. It is not a quota.",
      remedy: "Try later, or add a pool with another size or zone. A capacity reservation prevents it.",
    },
    {
      codes: ["OverconstrainedAllocationRequest", "OverconstrainedZonalAllocationRequest"],
      phrases: ["with the following constraints cannot be allocated"],
      cause: "No free host meets all of the constraints that the message lists.",
      remedy:
        "Drop one, such as the proximity placement group, the zone or the ephemeral disk, or use another VM size.",
    },
  ]),
  ...seenIn("Azure/azure-sdk-for-go-extensions, consts.go", [
    {
      codes: ["OperationNotAllowed", "QuotaExceeded"],
      kind: "cause",
      phrases: ["LowPriorityCores"],
      cause:
        "The subscription's quota of Spot vCPUs in this region is too low. It is apart from the other vCPU quotas.",
      remedy: "Ask for more Spot vCPUs, or use regular machines.",
    },
    {
      codes: ["NicReservedForAnotherVm"],
      pattern: /nics?(?:\(s\))? in request is reserved for another virtual machine/,
      class: "busy",
      cause: "The network interface is held for a machine that was just deleted or failed to start.",
      remedy: "Wait three minutes, and try again.",
    },
  ]),
  ...seenIn(DEPLOYMENT_ERRORS, [
    {
      codes: ["SkuNotAvailable"],
      phrases: ["is currently not available in location"],
      pattern: /capacity restrictions|requested (?:vm )?size.{0,120}not available/,
      cause:
        "The VM size is not on offer to this subscription in this region or zone, or has no capacity left there, as often with Spot.",
      remedy:
        "Choose another zone, region or size; az vm list-skus shows the restrictions. Or ask Azure for access.",
    },
  ]),
  ...seenIn("dotnet/core#7509", [
    {
      codes: ["VmSizeNotAllowed"],
      kind: "message",
      phrases: ["is not allowed in your subscription in location"],
      cause: "The subscription may not use this VM size in this region.",
      remedy: "Choose one of the sizes that the message lists, or another region, or ask Azure for access.",
    },
  ]),
  ...seenIn("kubernetes-sigs/cloud-provider-azure, consts.go", [
    {
      codes: ["InvalidParameter"],
      kind: "cause",
      phrases: ["not an active Virtual Machine Scale Set VM instanceId"],
      cause: "The scale set's instance has been deleted, or is being deleted.",
      remedy: "Leave that instance out. If its Node remains, delete the Node.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["Conflict"],
      kind: "cause",
      phrases: ["request failed due to conflict with a concurrent request"],
      class: "conflict",
      cause: "Another write to the same resource, such as a scale set, was under way.",
      remedy:
        "Read the resource again and redo the change. If it keeps happening, find the other writer in the activity log.",
      source: "kubernetes-sigs/cloud-provider-azure, pkg/consts/consts.go",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["VmSizeNotInZone"],
      kind: "message",
      phrases: ["in your subscription in location"],
      near: /is only allowed in zones/,
      cause: "The subscription may use this VM size only in some zones of the region.",
      remedy: "Give the pool only the zones that the message lists, or choose another size.",
      source: QUOTED_ON_GITHUB,
    },
  ]),
  ...seenIn("Azure/azure-quickstart-templates#13953", [
    {
      codes: ["ResourceCountExceedsLimitDueToTemplate"],
      pattern: /has a quota of \d+ for resources of type/,
      quotesMessage: true,
      cause:
        "The deployment would exceed the subscription's quota for one type of network resource in the region.",
      remedy: "Delete unused resources of the type that the message names, or ask Azure for a higher quota.",
    },
  ]),
  ...seenIn(AZURE_UNCONFIRMED, [
    {
      codes: ["OSProvisioningTimedOut", "VMStartTimedOut", "FabricVmCreationError"],
      phrases: ["did not finish in the allotted time", "did not start in the allotted time"],
      class: "transient",
      cause: "A machine could not be created, or did not start in time.",
      remedy:
        "Check whether it came up later, and otherwise delete it and try again. If it repeats, read its boot diagnostics and check the image.",
      source: "Azure/aks-engine#3694; Azure/AzureStack-QuickStart-Templates#452",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["VmSizeLacksFeature"],
      pattern:
        /(?:vm|virtual machine) (?:size|sku).{0,120}(?:does ?n.?o?t support|not (?:compatible|supported|permitted|capable)|cannot boot)|not supported (?:for|on|by|with) (?:the |this )?(?:selected )?(?:vm|virtual machine) (?:size|sku)/,
      cause: "The VM size does not support something that the request asks for, or is not supported here.",
      remedy:
        "Choose a size that has what the message names, or leave that out. az vm list-skus shows each size's capabilities.",
    },
    {
      codes: ["VmSizeLimitReached"],
      pattern:
        /(?:maximum number of|exceeds the maximum).{0,30}(?:data disks|network interfaces|nics)|number of network interfaces.{0,100}exceeds/,
      cause: "The machine has as many data disks or network interfaces as its size allows.",
      remedy: "Use a larger size, or spread them over more machines.",
    },
    {
      codes: ["VmSizeNotOnHost"],
      pattern: /not available in the current hardware cluster/,
      cause: "The hardware that holds the availability set or scale set does not have this VM size.",
      remedy: "Deallocate all of its machines before you resize, or add a new pool with that size.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["ScaleSetFull"],
      pattern:
        /single placement group|(?:scale set|availability set).{0,120}(?:limit of|more than|maximum of|exceeds?) .{0,30}\d+ (?:vms|virtual machines|instances)/,
      cause:
        "The scale set or availability set would be larger than it may, or its placement group setting does not fit. One placement group holds 100 machines.",
      remedy:
        "Set singlePlacementGroup to false, which needs a Standard load balancer and cannot be undone, or add another pool.",
    },
    {
      codes: ["MachineBeingDeleted"],
      pattern: /(?:vm|virtual machine|scale set).{0,120}marked for deletion/,
      cause: "The machine or scale set is being deleted, so it takes no other change.",
      remedy: "Wait for the deletion to end, or repeat it if it failed. Then delete the Node if it remains.",
    },
    {
      codes: ["ImageNotAvailable"],
      pattern:
        /platform image.{0,120}not (?:available|found)|marketplace purchase eligibility|not accepted the legal terms/,
      cause:
        "The machine's image is not on offer in this region, or the subscription has not accepted its terms.",
      remedy:
        "Use an image that az vm image list shows there, and accept a Marketplace image's terms with az vm image terms accept.",
    },
    {
      codes: ["FaultDomainCountRefused"],
      pattern: /fault domain count.{0,100}(?:must|invalid|range|not)/,
      cause: "The region or zone does not have this number of fault domains.",
      remedy: "Use a count within the range that the message gives.",
    },
  ]),
  ...messagesOf('Microsoft\'s "Error messages for Azure Spot Virtual Machines and scale sets"', [
    {
      codes: ["SpotPriceTooLow"],
      pattern: /max price.{0,60}(?:is lower than|invalid)|invalid max price|spot price greater than/,
      cause: "The highest price that the request offers for a Spot machine is too low, or not valid.",
      remedy: "Raise it, or set it to -1 to pay up to the regular price.",
    },
    {
      codes: ["SpotSizeNotOnOffer"],
      pattern: /size does not support azure spot|spot.{0,40}not supported for this vm size/,
      cause: "This VM size is not on offer as Spot here, or has no Spot capacity now.",
      remedy: "Use another size or region, or regular machines.",
    },
    {
      codes: ["SpotSettingRefused"],
      pattern:
        /\bspot\b.{0,60}(?:not supported|not allowed|cannot|can ?t)|only (?:on|for) azure spot|not enabled with azure spot|(?:cannot|can only) be.{0,40}\bspot\b/,
      cause:
        "Spot does not go with this setting or subscription. Spot machines cannot be in an availability set or an AKS system pool, and only they take an eviction policy or price.",
      remedy:
        "Put them in a scale set or user pool of their own, and drop the setting that the message names.",
    },
  ]),
  ...seenIn("microsoft/AzureTRE#1590 and opencb/opencga#987", [
    {
      codes: ["RollingUpgradeStoppedByHealth"],
      kind: "message",
      pattern: /rolling upgrade failed after exceeding(?!.*allocation failed)/,
      cause:
        "A rolling upgrade of the scale set stopped, because more machines are unhealthy than its policy allows.",
      remedy:
        "Find out why they fail the health probe or extension. A small scale set needs a higher percentage in its rollingUpgradePolicy.",
    },
  ]),
  ...messagesOf("gbowerman/azure-myriad#30", [
    {
      codes: ["RollingUpgradeNeedsProbe"],
      pattern: /not supported for this virtual machine scale set because a health probe/,
      cause: "Rolling and automatic OS upgrades need a way to tell that a machine is healthy.",
      remedy:
        "Give the scale set a load balancer's health probe or the Application Health extension, or use the Manual upgrade mode.",
    },
  ]),
];
