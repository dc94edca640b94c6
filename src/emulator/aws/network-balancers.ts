import ipaddr from "ipaddr.js";
import { type Account, type Actions, addTags, page, REGION, vpcOf } from "./account.ts";
import { BALANCER_ATTRIBUTES, initialAttributes, modifyAttributes } from "./attributes.ts";
import {
  checkedGroups,
  checkedName,
  checkZones,
  choiceIn,
  holdGroups,
  limitsView,
  MAX_PER_PAGE,
  namesToDescribe,
  pairsView,
  sameSettings,
  schemeIn,
  subnetNamed,
} from "./balancers.ts";
import type { Attachment, Balancer, NetworkListener, Resource } from "./resources.ts";
import { isInRange } from "./vpc.ts";
import { AwsError, invalid, type Params, type XmlObject } from "./wire.ts";

/** "Network Load Balancers", under "Availability Zones". */
const MIN_FREE_ADDRESSES = 8;

const ENFORCEMENT = "EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic";

type Addressing = Pick<Balancer, "attachments" | "isDualStack" | "hasSourceNat">;

export const NETWORK_BALANCER_ACTIONS: Actions = {
  CreateLoadBalancer(account, params) {
    const name = checkedName(params.text("Name"));
    if (params.optional("Type") !== "network")
      throw invalid("The emulator makes Network Load Balancers only");
    const settings = {
      scheme: schemeIn(params),
      ...addressingIn(params, { attachments: attachmentsIn(account, params) }),
      groupIds: checkedGroups(account, params.texts("SecurityGroups")),
    };
    const existing = [...account.networkBalancers.values()].find((balancer) => balancer.name === name);
    // The API reference: creating with the same settings succeeds, and gives the same balancer.
    if (existing && sameSettings(existing, settings))
      return { LoadBalancers: [balancerView(account, existing)] };
    if (existing) throw new AwsError("DuplicateLoadBalancerName", `A load balancer named '${name}' exists`);
    checkAllocations(account, settings.attachments);
    if (account.exceeds("networkBalancers", account.networkBalancers.size + 1)) {
      throw new AwsError("TooManyLoadBalancers", "The maximum number of load balancers has been reached");
    }
    checkFreeAddresses(settings.attachments);
    checkInterfaces(account, settings.attachments.length);
    const id = account.arn(`loadbalancer/net/${name}`);
    const balancer: Balancer = {
      id,
      createdAtMs: account.nowMs(),
      name,
      dnsName: `${name}-${id.slice(-16)}.elb.${REGION}.amazonaws.com`,
      ...settings,
      attributes: initialAttributes(BALANCER_ATTRIBUTES),
      tags: addTags(new Map(), params.list("Tags")),
    };
    balancer.attributes.set("ipv6.deny_all_igw_traffic", `${settings.scheme === "internal"}`);
    account.networkBalancers.set(id, balancer);
    return { LoadBalancers: [balancerView(account, balancer)] };
  },

  DescribeLoadBalancers(account, params) {
    const all = account.visible(account.networkBalancers);
    const named = [
      ...params.texts("LoadBalancerArns"),
      ...params.texts("Names").map((name) => all.find((balancer) => balancer.name === name)?.id ?? name),
    ].map((arn) => balancerNamed(account, arn));
    const size = params.integer("PageSize", 1, MAX_PER_PAGE, MAX_PER_PAGE);
    const balancers = named.length > 0 ? named : account.listed(account.networkBalancers);
    const { items, next } = page(balancers, params.optional("Marker"), size);
    return { LoadBalancers: items.map((balancer) => balancerView(account, balancer)), NextMarker: next };
  },

  DescribeAccountLimits: ({ quotas }) =>
    limitsView({
      "network-load-balancers": quotas.networkBalancers,
      "network-load-balancer-enis-per-vpc": quotas.networkInterfaces,
      "certificates-per-network-load-balancer": quotas.certificatesPerBalancer,
      "target-groups": quotas.targetGroups,
      "targets-per-target-group": quotas.targetsPerGroup,
      "targets-per-network-load-balancer": quotas.targetsPerNetworkBalancer,
      "targets-per-availability-zone-per-network-load-balancer": quotas.targetsPerZone,
    }),

  /** Takes the listeners with it, but not the target groups. */
  DeleteLoadBalancer(account, params) {
    const balancer = account.networkBalancers.get(params.text("LoadBalancerArn"));
    if (!balancer) return {};
    if (balancer.attributes.get("deletion_protection.enabled") === "true") {
      throw new AwsError("OperationNotPermitted", "The load balancer has deletion protection enabled");
    }
    for (const { id } of account.listenersOf(balancer)) account.listeners.delete(id);
    account.networkBalancers.delete(balancer.id);
    holdGroups(account, balancer);
    return {};
  },

  /** "Update the Availability Zones for your Network Load Balancer": a zone can be removed, but not changed. */
  SetSubnets(account, params) {
    const balancer = balancerNamed(account, params.text("LoadBalancerArn"));
    const attachments = attachmentsIn(account, params).map((wanted) => {
      const old = balancer.attachments.find(({ subnet }) => subnet.zone === wanted.subnet.zone);
      if (!old) return wanted;
      const moves = (key: "privateIp" | "ipv6Address"): boolean =>
        wanted[key] !== undefined && old[key] !== undefined && wanted[key] !== old[key];
      const isChanged = old.subnet !== wanted.subnet || old.allocationId !== wanted.allocationId;
      if (isChanged || moves("privateIp") || moves("ipv6Address"))
        throw invalid("The subnet and address of an enabled zone cannot be changed");
      const keptIpv6 = params.optional("IpAddressType") === "ipv4" ? undefined : old.ipv6Address;
      return { ...wanted, privateIp: old.privateIp, ipv6Address: wanted.ipv6Address ?? keptIpv6 };
    });
    checkAllocations(account, attachments, balancer);
    checkFreeAddresses(
      attachments.filter(({ subnet }) => !balancer.attachments.some((old) => old.subnet === subnet)),
    );
    checkInterfaces(account, attachments.length - balancer.attachments.length);
    readdress(account, balancer, addressingIn(params, { ...balancer, attachments }));
    return { AvailabilityZones: balancer.attachments.map(zoneView), ...addressingView(balancer) };
  },

  /** "Capacity reservations for your Network Load Balancer": none beside a TLS listener. */
  ModifyCapacityReservation(account, params) {
    const balancer = balancerNamed(account, params.text("LoadBalancerArn"));
    const isReset = params.optional("ResetCapacityReservation") === "true";
    const units = params.child("MinimumLoadBalancerCapacity")?.integer("CapacityUnits", 1, 2 ** 31);
    if (isReset === (units !== undefined)) throw invalid("Either a capacity or a reset must be specified");
    if (!isReset && account.listenersOf(balancer).some(({ protocol }) => protocol === "TLS"))
      throw new AwsError("InvalidConfigurationRequest", "Capacity cannot be reserved with a TLS listener");
    balancer.capacityUnits = units;
    return capacityView(balancer);
  },

  DescribeCapacityReservation: (account, params) =>
    capacityView(balancerNamed(account, params.text("LoadBalancerArn"))),

  SetSecurityGroups(account, params) {
    const balancer = balancerNamed(account, params.text("LoadBalancerArn"));
    const groupIds = checkedGroups(account, params.texts("SecurityGroups"));
    if (balancer.groupIds.length === 0 || groupIds.length === 0) {
      const message = "A Network Load Balancer has security groups from its creation on, or never";
      throw new AwsError("InvalidConfigurationRequest", message);
    }
    balancer.privateLinkEnforcement =
      choiceIn(params, ENFORCEMENT, ["on", "off"]) ?? balancer.privateLinkEnforcement;
    balancer.groupIds = groupIds;
    return { SecurityGroupIds: groupIds };
  },

  DescribeLoadBalancerAttributes: (account, params) => ({
    Attributes: pairsView(balancerNamed(account, params.text("LoadBalancerArn")).attributes),
  }),

  ModifyLoadBalancerAttributes: (account, params) =>
    modifyAttributes(
      balancerNamed(account, params.text("LoadBalancerArn")).attributes,
      BALANCER_ATTRIBUTES,
      params,
    ),

  DescribeTags: (account, params) => ({
    TagDescriptions: namesToDescribe(params, "ResourceArns").map((arn) => ({
      ResourceArn: arn,
      Tags: pairsView(tagged(account, arn).tags),
    })),
  }),

  AddTags(account, params) {
    for (const arn of params.texts("ResourceArns")) addTags(tagged(account, arn).tags, params.list("Tags"));
    return {};
  },

  RemoveTags(account, params) {
    for (const arn of params.texts("ResourceArns")) {
      for (const key of params.texts("TagKeys")) tagged(account, arn).tags.delete(key);
    }
    return {};
  },
};

export function balancerNamed(account: Account, arn: string): Balancer {
  return account.find(account.networkBalancers, arn, "LoadBalancerNotFound");
}

function tagged(account: Account, arn: string): Resource {
  if (arn.includes(":targetgroup/")) return account.find(account.targetGroups, arn, "TargetGroupNotFound");
  if (arn.includes(":listener/")) return account.find(account.listeners, arn, "ListenerNotFound");
  return balancerNamed(account, arn);
}

function attachmentsIn(account: Account, params: Params): Attachment[] {
  const attachments: Attachment[] = [
    ...params.texts("Subnets").map((id) => ({ subnet: subnetNamed(account, id) })),
    ...params.list("SubnetMappings").map((mapping) => ({
      subnet: subnetNamed(account, mapping.text("SubnetId")),
      allocationId: mapping.optional("AllocationId"),
      privateIp: mapping.optional("PrivateIPv4Address"),
      ipv6Address: mapping.optional("IPv6Address"),
      sourceNatPrefix: mapping.optional("SourceNatIpv6Prefix"),
    })),
  ];
  const message = "A load balancer cannot be attached to multiple subnets in the same Availability Zone";
  checkZones(attachments, new AwsError("InvalidConfigurationRequest", message));
  // SubnetMapping in the API reference: each of these comes from the subnet's own ranges.
  for (const { subnet, privateIp, ipv6Address, sourceNatPrefix = "auto_assigned" } of attachments) {
    const prefix = sourceNatPrefix === "auto_assigned" ? undefined : sourceNatPrefix.replace(/\/80$/, "");
    const isOutside = (address: string | undefined): boolean =>
      address !== undefined &&
      !(
        ipaddr.isValid(address) &&
        [subnet.cidr, subnet.ipv6Cidr].some((range) => range && isInRange(address, range))
      );
    const stray = [privateIp, ipv6Address, prefix].find(isOutside);
    if (stray) throw invalid(`'${stray}' is not within the subnet '${subnet.id}'`);
  }
  return attachments;
}

/** What `params` leave out stays as in `old`. The rules are from CreateLoadBalancer in the API reference. */
function addressingIn(params: Params, old: Addressing): Addressing {
  const type = choiceIn(params, "IpAddressType", ["ipv4", "dualstack"]);
  const sourceNat = choiceIn(params, "EnablePrefixForIpv6SourceNat", ["on", "off"]);
  const isDualStack = type ? type === "dualstack" : old.isDualStack;
  const hasSourceNat = sourceNat ? sourceNat === "on" : old.hasSourceNat;
  const { attachments } = old;
  // "Update the IP address types for your Network Load Balancer".
  if (isDualStack && attachments.some(({ subnet }) => !subnet.ipv6Cidr))
    throw invalid("You must specify subnets with an associated IPv6 CIDR block.");
  if (!isDualStack && (hasSourceNat || attachments.some(({ ipv6Address }) => ipv6Address)))
    throw invalid("IPv6 addresses and source NAT need the IP address type 'dualstack'");
  if (!hasSourceNat && attachments.some(({ sourceNatPrefix }) => sourceNatPrefix))
    throw invalid("A source NAT prefix needs EnablePrefixForIpv6SourceNat");
  const withPrefix = (one: Attachment): Attachment =>
    (one.sourceNatPrefix ?? "auto_assigned") === "auto_assigned"
      ? { ...one, sourceNatPrefix: one.subnet.ipv6Cidr?.replace("::/64", ":a::/80") }
      : one;
  return { isDualStack, hasSourceNat, attachments: hasSourceNat ? attachments.map(withPrefix) : attachments };
}

function readdress(account: Account, balancer: Balancer, addressing: Addressing): void {
  for (const listener of account.listenersOf(balancer)) checkFamilies(addressing, listener);
  Object.assign(balancer, addressing);
}

/** "Target groups for your Network Load Balancers", under "IP address type"; and aws/aws-cdk#32184 for source NAT. */
export function checkFamilies(
  { isDualStack, hasSourceNat }: Addressing,
  { protocol, targetGroup }: Pick<NetworkListener, "protocol" | "targetGroup">,
): void {
  const refusal = (message: string): AwsError => new AwsError("InvalidConfigurationRequest", message);
  if (targetGroup.isIpv6 && !isDualStack)
    throw refusal(
      "You cannot associate an IPv6 target group with a load balancer that has an 'ipv4' IP address type",
    );
  if (isDualStack && protocol.includes("UDP") && !(targetGroup.isIpv6 && hasSourceNat))
    throw refusal(
      "A UDP listener of a dualstack load balancer needs an IPv6 target group and IPv6 source NAT",
    );
}

function checkFreeAddresses(attachments: readonly Attachment[]): void {
  const full = attachments.find(({ subnet }) => subnet.freeAddresses < MIN_FREE_ADDRESSES)?.subnet;
  if (full) throw new AwsError("InvalidSubnet", `Not enough IP space available in ${full.id}`);
}

/** "Quotas for your Network Load Balancers" gives the quota. No source gives the error, so its code is a guess. */
function checkInterfaces(account: Account, added: number): void {
  const used = [...account.networkBalancers.values()].flatMap(({ attachments }) => attachments).length;
  if (added > 0 && account.exceeds("networkInterfaces", used + added)) {
    throw new AwsError("NetworkInterfaceLimitExceeded", "The VPC has its maximum of network interfaces");
  }
}

/** There is no pool of Elastic IPs here: an id in the right form is taken to exist, and serves one balancer. */
function checkAllocations(account: Account, attachments: readonly Attachment[], user?: Balancer): void {
  const others = [...account.networkBalancers.values()].filter((balancer) => balancer !== user);
  for (const { allocationId: id } of attachments) {
    if (id === undefined) continue;
    if (!id.startsWith("eipalloc-")) throw new AwsError("AllocationIdNotFound", `'${id}' does not exist`);
    if (others.some((other) => other.attachments.some(({ allocationId }) => allocationId === id))) {
      throw new AwsError("ResourceInUse", `The allocation IDs '${id}' are not available for use`);
    }
  }
}

export function balancerView(account: Account, balancer: Balancer): XmlObject {
  return {
    LoadBalancerArn: balancer.id,
    LoadBalancerName: balancer.name,
    DNSName: balancer.dnsName,
    Type: "network",
    Scheme: balancer.scheme,
    VpcId: vpcOf(balancer),
    State: { Code: account.isActive(balancer) ? "active" : "provisioning" },
    ...addressingView(balancer),
    [ENFORCEMENT]: balancer.privateLinkEnforcement,
    AvailabilityZones: balancer.attachments.map(zoneView),
    SecurityGroups: balancer.groupIds.length > 0 ? balancer.groupIds : undefined,
  };
}

function addressingView({ isDualStack, hasSourceNat }: Balancer): XmlObject {
  return {
    IpAddressType: isDualStack ? "dualstack" : "ipv4",
    EnablePrefixForIpv6SourceNat: hasSourceNat ? "on" : "off",
  };
}

function capacityView({ capacityUnits }: Balancer): XmlObject {
  return { MinimumLoadBalancerCapacity: capacityUnits && { CapacityUnits: capacityUnits } };
}

function zoneView({ subnet, allocationId, privateIp, ipv6Address, sourceNatPrefix }: Attachment): XmlObject {
  const address = { AllocationId: allocationId, PrivateIPv4Address: privateIp, IPv6Address: ipv6Address };
  return {
    ZoneName: subnet.zone,
    SubnetId: subnet.id,
    LoadBalancerAddresses: (allocationId ?? privateIp ?? ipv6Address) ? [address] : [],
    SourceNatIpv6Prefixes: sourceNatPrefix && [sourceNatPrefix],
  };
}
