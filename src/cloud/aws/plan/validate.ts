// The checks that need the cloud's state. They come before any write.

import type { Problem } from "../../../model/failure.ts";
import { unenforced } from "../../../model/restriction.ts";
import {
  desiredNetworkConfig,
  type NetworkConfig,
  subnetsInNewZones,
  zoneOf,
} from "../desired/network-config.ts";
import type { Balancer, IngressRule, NetworkBalancer, SubnetMapping } from "../observed/resources.ts";
import { noPodInEnabledZone } from "../pod-targets/plan.ts";
import { annotationProblem, KIND_NAMES, PREFIX } from "../rules/annotations.ts";
import { isPrefixList } from "../rules/cidr.ts";
import { otherClusterIn } from "../rules/tags.ts";
import {
  balancerIn,
  type ClusterInput,
  isMissingPrefixList,
  type PlanInput,
  restoresDefaults,
} from "./input.ts";
import { userGroupsOf } from "./rule-ownership.ts";
import { isFromAddresses } from "./rule-sets.ts";
import { ownNetworkWarning, unenforceableRanges } from "./validate-ranges.ts";

type ValidationResult =
  | { readonly refusal: Problem; readonly network?: undefined; readonly warnings?: undefined }
  | { readonly refusal?: undefined; readonly network: NetworkConfig; readonly warnings: readonly Problem[] };

export function validate(input: PlanInput): ValidationResult {
  const balancer = balancerIn(input);
  const mismatch = balancer
    ? (foreignOwner(input, balancer) ?? kindOrSchemeChange(input, balancer))
    : (lostAddress(input) ?? nameInUse(input));
  const network = mismatch ?? noClusterId(input) ?? desiredNetworkConfig(input);
  if ("code" in network) return { refusal: network };
  const refusal =
    (balancer && subnetOrAddressChange(input, balancer, network)) ??
    (balancer?.kind === "network" ? addressingChange(input, balancer, network) : undefined) ??
    missingPrefixList(input) ??
    unappliedGroups(input, network) ??
    missingGroup(input, network) ??
    unenforceableRanges(input, network);
  if (refusal) return { refusal };
  const warnings = [
    ownNetworkWarning(input, network),
    unusedGroups(input, network),
    nodesWithoutGroup(input),
    podWithoutGroup(input),
    noMatchingNode(input),
    noBackendRule(input, network),
    balancer && zoneNotEnabled(input, balancer),
    ...deniedReads(input, balancer),
  ];
  return { network, warnings: warnings.filter((warning) => warning !== undefined) };
}

export function foreignOwner(
  { cluster, clusterTag }: ClusterInput,
  { name, tags }: Balancer,
): Problem | undefined {
  const other = otherClusterIn(tags, cluster.uid, clusterTag);
  if (other === undefined) return undefined;
  return {
    code: "OwnedByAnotherCluster",
    cause: `The tags of load balancer ${name} name another cluster, ${other}.`,
    remedy:
      "Check KubernetesClusterID in the cloud config. If the load balancer is this cluster's, correct its tags.",
  };
}

function lostAddress({ service, settings, names }: PlanInput): Problem | undefined {
  const [published] = service.ingress;
  if (!published) return undefined;
  return {
    code: "AddressNotFound",
    cause: `The Service publishes ${published.hostname ?? published.ip}, but there is no load balancer ${settings.name ?? names.balancer}.`,
    remedy:
      "Check the account and region. To get a new load balancer with a new address, clear " +
      "status.loadBalancer or create the Service again.",
  };
}

function noClusterId({ placement, clusterTag }: PlanInput): Problem | undefined {
  if (placement === "own" || clusterTag) return undefined;
  return {
    code: "ClusterIdUnknown",
    cause:
      "The stock names and tags need the cluster's id, and no instance has a kubernetes.io/cluster/ID tag.",
    remedy: "Tag the instances, or set KubernetesClusterID in the cloud config.",
  };
}

function kindOrSchemeChange({ settings }: PlanInput, { kind, internal }: Balancer): Problem | undefined {
  const scheme = (isInternal: boolean): string => (isInternal ? "internal" : "internet-facing");
  if (kind !== settings.kind)
    return replacementRefused(`is a ${KIND_NAMES[kind]}`, `a ${KIND_NAMES[settings.kind]}`);
  if (internal !== settings.internal)
    return replacementRefused(`is ${scheme(internal)}`, `an ${scheme(!internal)} one`);
  return undefined;
}

function subnetOrAddressChange(
  input: PlanInput,
  balancer: Balancer,
  network: NetworkConfig,
): Problem | undefined {
  const { settings, placement, subnets } = input;
  const [had, wanted] = [subnetIds(balancer.subnetMappings), subnetIds(network.subnetMappings)];
  const inSubnets = (): Problem => replacementRefused(`is in ${had.join(", ")}`, wanted.join(", "));
  // A zone's subnet is swapped by detaching it first, and the last one cannot be detached.
  const swapsItsOnlyZone =
    had.length === 1 &&
    wanted.length === 1 &&
    had[0] !== wanted[0] &&
    zoneOf(had[0] ?? "", subnets) === zoneOf(wanted[0] ?? "", subnets);
  if (balancer.kind === "classic") return swapsItsOnlyZone ? inSubnets() : undefined;
  const addressesIn = (mappings: readonly SubnetMapping[]): string[] =>
    mappings.flatMap((one) => (settings.internal ? one.privateIp : one.allocationId) ?? []).sort();
  const addresses = (settings.internal ? settings.privateIps : settings.allocationIds).toSorted();
  // AWS may show the private addresses that it chose itself.
  if (
    addresses.join() !== addressesIn(network.subnetMappings).join() &&
    (addresses.length > 0 || !settings.internal)
  ) {
    const list = (ids: readonly string[]): string => ids.join(", ") || "no fixed addresses";
    return replacementRefused(`has ${list(addressesIn(balancer.subnetMappings))}`, list(addresses));
  }
  return swapsItsOnlyZone || (placement === "stock" && had.join() !== wanted.join())
    ? inSubnets()
    : undefined;
}

function addressingChange(
  input: PlanInput,
  balancer: NetworkBalancer,
  network: NetworkConfig,
): Problem | undefined {
  for (const { subnetId, ipv6Address: held } of balancer.subnetMappings) {
    const wanted = network.subnetMappings.find((one) => one.subnetId === subnetId)?.ipv6Address;
    if (held && wanted && held !== wanted) return replacementRefused(`has ${held}`, wanted);
  }
  const hasUdp = balancer.listeners.some(({ protocol }) => protocol.includes("UDP"));
  if (!hasUdp || !restoresDefaults(input) || balancer.dualStack === input.settings.dualStack)
    return undefined;
  return {
    code: "ReplacementRefused",
    cause: "AWS cannot change the IP address type of a load balancer while it has a UDP listener.",
    remedy:
      "Undo the change, or create a new Service with it and move DNS over. Or remove the UDP ports first, and add them back afterwards.",
  };
}

/** AWS answers a repeated create with the load balancer that is there, so two Services could end up sharing one. */
function nameInUse({ settings: { name }, owned, region, othersWrites }: PlanInput): Problem | undefined {
  const isTaken =
    owned.isNameTaken ||
    region.balancers.some((one) => one.kind === "network" && one.name === name) ||
    othersWrites().some((write) => write.op === "createBalancer" && write.name === name);
  if (name === undefined || !isTaken) return undefined;
  return {
    code: "NameInUse",
    cause: `The region already has a load balancer named ${name}, and it is not this Service's.`,
    remedy: `Choose another name in ${PREFIX}name, or remove that annotation.`,
  };
}

function missingPrefixList(input: PlanInput): Problem | undefined {
  const id = input.settings.ranges.find((source) => isMissingPrefixList(input, source));
  if (id === undefined) return undefined;
  return {
    code: "PrefixListNotFound",
    cause: `The region has no prefix list ${id} that this account can use.`,
    remedy: `Correct ${PREFIX}security-group-prefix-lists. A list has another id in each region.`,
  };
}

function zoneNotEnabled(input: PlanInput, balancer: Balancer): Problem | undefined {
  const ofPods = input.pods && noPodInEnabledZone(input.pods, balancer, input.subnets);
  if (ofPods || input.placement === "stock" || input.settings.subnets.length > 0) return ofPods;
  const zones = new Set(input.backends.zones.values());
  const subnet = subnetsInNewZones(input, balancer).find(({ zone }) => zones.has(zone));
  if (!subnet) return undefined;
  return {
    code: "ZoneNotEnabled",
    cause: `The load balancer keeps the subnets that it was made with, so its targets in ${subnet.zone} get no traffic.`,
    remedy: `To add that zone, set ${PREFIX}subnets to ${[...subnetIds(balancer.subnetMappings), subnet.id].join(",")}.`,
  };
}

function deniedReads(
  { settings, prefixLists }: PlanInput,
  balancer: Balancer | undefined,
): (Problem | undefined)[] {
  return [
    ...(balancer?.kind === "network" ? (balancer.deniedReads ?? []) : []),
    settings.ranges.some(isPrefixList) ? prefixLists.deniedRead : undefined,
  ];
}

/** The rules are the user's, and may be for ranges or single ports, so this notices only that there is none. */
function noBackendRule(
  { settings, backends, groups }: PlanInput,
  network: NetworkConfig,
): Problem | undefined {
  const mayAdmit = (rule: IngressRule): boolean =>
    isFromAddresses(rule) || network.groups.includes(rule.source);
  const rules = backends.allGroupIds.flatMap((id) => groups.get(id)?.rules ?? []);
  if (settings.managesBackendRules || backends.allGroupIds.length === 0 || rules.some(mayAdmit))
    return undefined;
  return {
    code: "NoBackendRule",
    cause: `Weir does not manage the rules in the targets' security groups (${backends.allGroupIds.join(", ")}), and none of them admits the load balancer.`,
    remedy: `Admit ${network.groups[0] ?? "its clients"} there, or set ${PREFIX}manage-backend-security-group-rules to "true".`,
  };
}

function subnetIds(subnetMappings: readonly SubnetMapping[]): string[] {
  return subnetMappings.map(({ subnetId }) => subnetId).sort();
}

function replacementRefused(found: string, wanted: string): Problem {
  return {
    code: "ReplacementRefused",
    cause: `The load balancer ${found}, and the Service asks for ${wanted}. That would replace it, and change its address.`,
    remedy: "Undo the change, or create a new Service with it and move DNS over.",
  };
}

function missingGroup(input: PlanInput, { groups, ownGroup }: NetworkConfig): Problem | undefined {
  const missing = groups.find((id) => id !== ownGroup && !input.groups.has(id));
  if (missing === undefined) return undefined;
  return {
    code: "InvalidSecurityGroup",
    cause: `${input.vpcId} has no security group ${missing}${missing.startsWith("sg-") ? "" : ", or several with that Name tag"}.`,
    remedy: `Correct ${PREFIX}security-groups or extra-security-groups, or ElbSecurityGroup in the cloud config.`,
  };
}

function unappliedGroups(input: PlanInput, network: NetworkConfig): Problem | undefined {
  const { service, settings } = input;
  if (userGroupsOf(settings, input).every((id) => network.groups.includes(id))) return undefined;
  const what =
    "cannot be applied: a Network Load Balancer that is made without security groups never gets one";
  const remedy = "Create the Service again, or replace the annotation with loadBalancerSourceRanges.";
  return unenforced(service, annotationProblem("RestrictionNotEnforced", "security-groups", what, remedy));
}

/** Extra groups only ever admit more sources, so leaving them out exposes nothing. */
function unusedGroups({ settings }: PlanInput, network: NetworkConfig): Problem | undefined {
  const unused = settings.extraGroupIds.filter((id) => !network.groups.includes(id));
  if (unused.length === 0) return undefined;
  return {
    code: "AnnotationIgnored",
    cause: `${unused.join(", ")} is not applied: a Network Load Balancer that is made without security groups never gets one.`,
    remedy:
      "Create the Service again with the class weir/load-balancer, or with NLBSecurityGroupMode = Managed.",
  };
}

function noMatchingNode({ settings, backends }: PlanInput): Problem | undefined {
  if (
    settings.targetType === "ip" ||
    Object.keys(settings.nodeLabels).length === 0 ||
    backends.instanceIds.size > 0
  )
    return undefined;
  return {
    code: "NoMatchingNode",
    cause: `No node has the labels in ${PREFIX}target-node-labels. The load balancer keeps the targets that it has, if any.`,
    remedy: "Correct the annotation, or label the nodes.",
  };
}

function podWithoutGroup({ pods, config, settings }: PlanInput): Problem | undefined {
  if (!pods?.podWithoutGroup || config.disableSecurityGroupIngress || !settings.managesBackendRules)
    return undefined;
  return {
    code: "NoPodSecurityGroup",
    cause: `The interface of pod ${pods.podWithoutGroup} has several security groups and none has the cluster's tag, so none is opened to the load balancer.`,
    remedy: "Tag one of its groups with kubernetes.io/cluster/ID.",
  };
}

function nodesWithoutGroup({ backends: { withoutGroup }, config, settings }: PlanInput): Problem | undefined {
  if (withoutGroup.length === 0 || config.disableSecurityGroupIngress || !settings.managesBackendRules)
    return undefined;
  return {
    code: "NoNodeSecurityGroup",
    cause: `Node ${withoutGroup[0]} has several security groups and none has the cluster's tag, so none is opened to the load balancer.`,
    remedy: "Tag one group of each node with kubernetes.io/cluster/ID.",
  };
}
