// EC2's reads, and its tags.
import { ACCOUNT_ID, type Account, type Actions, addTags, page, REGION, VPC_ID, vpcOf } from "./account.ts";
import { interfaceView } from "./network-interfaces.ts";
import type {
  IngressRule,
  Instance,
  PrefixList,
  Resource,
  SecurityGroup,
  Subnet,
  Tags,
  Vpc,
} from "./resources.ts";
import { VPC_CIDR, VPC_IPV6_CIDR } from "./vpc.ts";
import { AwsError, type Params, type XmlObject } from "./wire.ts";

const MAX_FILTER_VALUES = 200;

type Fields<T> = Readonly<Record<string, (resource: T) => string | Iterable<string>>>;

interface DescribeSpec<T> {
  readonly set: string;
  readonly idParam: string;
  readonly notFound: string;
  readonly fields: Fields<T>;
  /** What a read that names no id chooses from. Left out: all that are visible. */
  readonly listed?: readonly T[];
  isManaged?(resource: T): boolean;
  view(resource: T): XmlObject;
}

export const EC2_ACTIONS: Actions = {
  DescribeInstances: (account, params) =>
    describe(account, account.instances, params, {
      set: "reservationSet",
      idParam: "InstanceId",
      notFound: "InvalidInstanceID.NotFound",
      fields: { "instance-id": ({ id }) => id, "instance-state-name": ({ state }) => state },
      isManaged: ({ isManaged }) => isManaged,
      view: (instance) => ({ ownerId: ACCOUNT_ID, instancesSet: [instanceView(instance)] }),
    }),

  DescribeSubnets: (account, params) =>
    describe(account, account.subnets, params, {
      set: "subnetSet",
      idParam: "SubnetId",
      notFound: "InvalidSubnetID.NotFound",
      fields: { "subnet-id": ({ id }) => id, "availability-zone": ({ zone }) => zone },
      view: subnetView,
    }),

  DescribeSecurityGroups: (account, params) =>
    describe(account, account.groups, params, {
      set: "securityGroupInfo",
      idParam: "GroupId",
      notFound: "InvalidGroup.NotFound",
      fields: { "group-id": ({ id }) => id, "group-name": ({ name }) => name },
      listed: account.listed(account.groups),
      view: groupView,
    }),

  DescribeManagedPrefixLists: (account, params) =>
    describe(account, account.prefixLists, params, {
      set: "prefixListSet",
      idParam: "PrefixListId",
      notFound: "InvalidPrefixListID.NotFound",
      fields: { "prefix-list-id": ({ id }) => id, "prefix-list-name": ({ name }) => name },
      view: prefixListView,
    }),

  /** A filter by address does not look into prefixes, so the AWS Load Balancer Controller asks by instance. */
  DescribeNetworkInterfaces: (account, params) =>
    describe(account, account.interfaces, params, {
      set: "networkInterfaceSet",
      idParam: "NetworkInterfaceId",
      notFound: "InvalidNetworkInterfaceID.NotFound",
      fields: {
        "addresses.private-ip-address": ({ addresses }) => addresses,
        "ipv6-addresses.ipv6-address": ({ addresses }) => addresses,
        "attachment.instance-id": ({ instance }) => instance?.id ?? [],
      },
      isManaged: ({ instance }) => instance?.isManaged ?? false,
      view: interfaceView,
    }),

  DescribeVpcs: (account, params) =>
    describe(account, account.vpcs, params, {
      set: "vpcSet",
      idParam: "VpcId",
      notFound: "InvalidVpcID.NotFound",
      fields: {
        cidr: ({ cidr }) => cidr,
        "cidr-block": ({ cidr }) => cidr,
        state: () => "available",
        "owner-id": () => ACCOUNT_ID,
        "is-default": () => "false",
      },
      view: vpcView,
    }),

  DescribeRouteTables(account, params) {
    const [vpcId = VPC_ID] = params
      .list("Filter")
      .flatMap((filter) => (filter.text("Name") === "vpc-id" ? filter.texts("Value") : []));
    const other = vpcId === VPC_ID ? undefined : account.vpcs.get(vpcId);
    if (other) {
      const routeSet = [{ destinationCidrBlock: other.cidr, gatewayId: "local" }];
      const routeTableId = vpcId.replace("vpc", "rtb");
      return { routeTableSet: [{ routeTableId, vpcId, routeSet, associationSet: [{ main: true }] }] };
    }
    const routes = (gatewayId: string, ipv4: string, ipv6: string): XmlObject[] => [
      { destinationCidrBlock: ipv4, gatewayId },
      { destinationIpv6CidrBlock: ipv6, gatewayId },
    ];
    const local = routes("local", VPC_CIDR, VPC_IPV6_CIDR);
    const publicSubnets = [...account.subnets.values()].filter(({ isPublic }) => isPublic);
    return {
      routeTableSet: [
        { routeTableId: "rtb-0e000000000000001", routeSet: local, associationSet: [{ main: true }] },
        {
          routeTableId: "rtb-0e000000000000002",
          routeSet: [...local, ...routes("igw-0e000000000000001", "0.0.0.0/0", "::/0")],
          associationSet: publicSubnets.map(({ id }) => ({ subnetId: id, main: false })),
        },
      ].map((table) => ({ ...table, vpcId: VPC_ID })),
    };
  },

  /** The VPC guide's "Default network ACL", which allows all traffic both ways. */
  DescribeNetworkAcls(account) {
    const entrySet = [false, true].flatMap((egress) => [
      { ruleNumber: 100, ruleAction: "allow", protocol: "-1", cidrBlock: "0.0.0.0/0", egress },
      { ruleNumber: 101, ruleAction: "allow", protocol: "-1", ipv6CidrBlock: "::/0", egress },
      { ruleNumber: 32_767, ruleAction: "deny", protocol: "-1", cidrBlock: "0.0.0.0/0", egress },
      { ruleNumber: 32_768, ruleAction: "deny", protocol: "-1", ipv6CidrBlock: "::/0", egress },
    ]);
    const associationSet = [...account.subnets.keys()].map((subnetId) => ({ subnetId }));
    const networkAclId = "acl-0e000000000000001";
    return { networkAclSet: [{ networkAclId, vpcId: VPC_ID, default: true, entrySet, associationSet }] };
  },

  DescribeAvailabilityZones(account) {
    const zones = new Set([...account.subnets.values()].map(({ zone }) => zone));
    const typeOf = (zone: string): string => (isLocalZone(zone) ? "local-zone" : "availability-zone");
    return { availabilityZoneInfo: [...zones].map((zoneName) => ({ zoneName, zoneType: typeOf(zoneName) })) };
  },

  CreateTags(account, params) {
    for (const id of params.texts("ResourceId")) {
      const other = account.subnets.get(id) ?? account.instances.get(id);
      addTags((other ?? account.find(account.groups, id, "InvalidGroup.NotFound")).tags, params.list("Tag"));
    }
    return { return: true };
  },
};

export function isLocalZone(zone: string): boolean {
  return zone.length > REGION.length + 1;
}

function describe<T extends Resource>(
  account: Account,
  resources: Map<string, T>,
  params: Params,
  { set, idParam, notFound, fields, listed, isManaged, view }: DescribeSpec<T>,
): XmlObject {
  // An id that is asked for by name must exist; one in a filter need not.
  const named = params.texts(idParam).map((id) => account.find(resources, id, notFound));
  const tests = params.list("Filter").map((filter) => filterTest(filter, fields));
  // EC2's API reference, IncludeManagedResources: the account may hide them from reads that name no id.
  if (isManaged && named.length === 0 && params.optional("IncludeManagedResources") !== "true")
    tests.push((resource) => !isManaged(resource));
  const matches = (named.length > 0 ? named : (listed ?? account.visible(resources))).filter((resource) =>
    tests.every((test) => test(resource)),
  );
  const size = params.child("MaxResults") ? params.integer("MaxResults", 5, 1000) : Infinity;
  const { items, next } = page(matches, params.optional("NextToken"), size);
  return { [set]: items.map(view), nextToken: next };
}

function filterTest<T extends Resource>(filter: Params, fields: Fields<T>): (resource: T) => boolean {
  const name = filter.text("Name");
  const values = new Set<string | undefined>(filter.texts("Value"));
  if (values.size > MAX_FILTER_VALUES) {
    throw new AwsError("FilterLimitExceeded", `A filter takes at most ${MAX_FILTER_VALUES} values`);
  }
  if (name === "vpc-id") return (resource) => values.has(vpcOf(resource));
  if (name === "tag-key") return ({ tags }) => [...tags.keys()].some((key) => values.has(key));
  if (name.startsWith("tag:")) return ({ tags }) => values.has(tags.get(name.slice("tag:".length)));
  const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
  if (!field) throw new AwsError("InvalidParameterValue", `The filter '${name}' is invalid`);
  return (resource) => {
    const value = field(resource);
    return (typeof value === "string" ? [value] : [...value]).some((one) => values.has(one));
  };
}

export function instanceView({ id, state, subnet, ip, nodeName, groupIds, tags }: Instance): XmlObject {
  const network = { subnetId: subnet.id, vpcId: VPC_ID, privateIpAddress: ip, privateDnsName: nodeName };
  return {
    instanceId: id,
    instanceState: { name: state },
    placement: { availabilityZone: subnet.zone },
    ...(state === "running" && { ...network, groupSet: groupIds.map((groupId) => ({ groupId })) }),
    tagSet: tagSet(tags),
  };
}

export function vpcView({ id, cidr, tags }: Vpc): XmlObject {
  return { vpcId: id, state: "available", cidrBlock: cidr, ownerId: ACCOUNT_ID, tagSet: tagSet(tags) };
}

export function subnetView({
  id,
  vpcId = VPC_ID,
  zone,
  cidr,
  ipv6Cidr,
  freeAddresses,
  tags,
}: Subnet): XmlObject {
  const association = { ipv6CidrBlock: ipv6Cidr, ipv6CidrBlockState: { state: "associated" } };
  return {
    subnetId: id,
    vpcId,
    availabilityZone: zone,
    cidrBlock: cidr,
    ipv6CidrBlockAssociationSet: ipv6Cidr ? [association] : [],
    availableIpAddressCount: freeAddresses,
    tagSet: tagSet(tags),
  };
}

/** As in the AWS CLI's example for describe-managed-prefix-lists, a list that AWS manages shows no size. */
export function prefixListView({ id, name, isIpv6, weight, isManagedByAws }: PrefixList): XmlObject {
  return {
    prefixListId: id,
    prefixListName: name,
    addressFamily: isIpv6 ? "IPv6" : "IPv4",
    state: "create-complete",
    ...(isManagedByAws ? { ownerId: "AWS" } : { ownerId: ACCOUNT_ID, maxEntries: weight }),
  };
}

export function groupView({ id, vpcId = VPC_ID, name, description, rules, tags }: SecurityGroup): XmlObject {
  return {
    ownerId: ACCOUNT_ID,
    groupId: id,
    groupName: name,
    groupDescription: description,
    vpcId,
    ipPermissions: permissions(rules),
    // The rules that every new group has in a VPC with IPv6. The emulator has no call that changes them.
    ipPermissionsEgress: permissions(["0.0.0.0/0", "::/0"].map((source) => ({ protocol: "-1", source }))),
    tagSet: tagSet(tags),
  };
}

/** EC2 lists the rules that share a protocol and ports as one permission. */
function permissions(rules: readonly IngressRule[]): XmlObject[] {
  type Sources = Record<"groups" | "ipRanges" | "ipv6Ranges" | "prefixListIds", XmlObject[]>;
  const byPorts = new Map<string, XmlObject & Sources>();
  for (const { protocol, fromPort, toPort, source, description } of rules) {
    const key = `${protocol} ${fromPort} ${toPort}`;
    const permission = byPorts.get(key) ?? {
      ipProtocol: protocol,
      fromPort,
      toPort,
      groups: [],
      ipRanges: [],
      ipv6Ranges: [],
      prefixListIds: [],
    };
    if (source.startsWith("sg-"))
      permission.groups.push({ userId: ACCOUNT_ID, groupId: source, description });
    else if (source.startsWith("pl-")) permission.prefixListIds.push({ prefixListId: source, description });
    else if (source.includes(":")) permission.ipv6Ranges.push({ cidrIpv6: source, description });
    else permission.ipRanges.push({ cidrIp: source, description });
    byPorts.set(key, permission);
  }
  return [...byPorts.values()];
}

function tagSet(tags: Tags): XmlObject[] {
  return [...tags].map(([key, value]) => ({ key, value }));
}
