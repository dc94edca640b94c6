// What exists before any call: a VPC with subnets, and the cluster's instances.
import ipaddr from "ipaddr.js";
import type { NodeObject, StringMap } from "../../model/objects.ts";
import { type Account, CLUSTER_ID, REGION, VPC_ID } from "./account.ts";
import type { IngressRule, Instance, PrefixList, Resource, SecurityGroup, Subnet } from "./resources.ts";

export const VPC_CIDR = "10.0.0.0/8";
export const VPC_IPV6_CIDR = "2001:db8:e00::/56";
export const NODE_GROUP_ID = "sg-0e000000000000001";

const ZONE_LETTERS = ["a", "b", "c"];
const CLUSTER_TAG = `kubernetes.io/cluster/${CLUSTER_ID}`;

export interface SubnetOptions {
  /** Such as `us-east-1a`. A name like `us-east-1-bos-1a` is a Local Zone. */
  readonly zone: string;
  readonly isPublic: boolean;
  readonly tags?: StringMap;
  readonly id?: string;
  readonly cidr?: string;
  /** With null, it has no IPv6. */
  readonly ipv6Cidr?: string | null;
  readonly freeAddresses?: number;
}

export interface PrefixListOptions {
  readonly id?: string;
  /** Ranges of one family. */
  readonly entries: readonly string[];
  /** Left out: as many as it has. */
  readonly maxEntries?: number;
}

export interface InstanceOptions {
  /** Left out: the private subnets in turn. */
  readonly subnetId?: string;
  /** Left out: the nodes' group. */
  readonly groupIds?: readonly string[];
  readonly isManaged?: boolean;
}

/** The name and weight are from "AWS-managed prefix lists" in the VPC guide. The entry is made up. */
export const CLOUDFRONT_LIST: PrefixList = {
  ...existingResource("pl", 1, {}),
  name: "com.amazonaws.global.cloudfront.origin-facing",
  isIpv6: false,
  entries: ["198.18.0.0/15"],
  weight: 55,
  isManagedByAws: true,
};

/** Three zones with a public and a private subnet each, and a second tagged public subnet in one zone, which ELB refuses. */
export function buildVpc(account: Account): void {
  account.vpcs.set(VPC_ID, { ...existingResource("vpc", 1, {}, VPC_ID), cidr: VPC_CIDR });
  const add = (name: string, letter: string, isPublic: boolean): void => {
    const role = `kubernetes.io/role/${isPublic ? "elb" : "internal-elb"}`;
    const tags = { Name: name, [CLUSTER_TAG]: "shared", [role]: "1" };
    addSubnet(account, { zone: REGION + letter, isPublic, tags });
  };
  for (const letter of ZONE_LETTERS) add(`private-${letter}`, letter, false);
  for (const letter of ZONE_LETTERS) add(`public-${letter}`, letter, true);
  add("public-a2", "a", true);
  addSecurityGroup(account, "nodes", { [CLUSTER_TAG]: "owned" }, [{ protocol: "-1", source: NODE_GROUP_ID }]);
  account.prefixLists.set(CLOUDFRONT_LIST.id, CLOUDFRONT_LIST);
}

export function addSubnet(account: Account, options: SubnetOptions): Subnet {
  const number = account.subnets.size + 1;
  const { zone, isPublic, tags = {}, cidr = `10.${number}.0.0/16`, freeAddresses = 65_000 } = options;
  const { ipv6Cidr = `2001:db8:e00:${number.toString(16)}::/64` } = options;
  const resource = existingResource("subnet", number, tags, options.id);
  const subnet = { ...resource, zone, isPublic, cidr, ipv6Cidr: ipv6Cidr ?? undefined, freeAddresses };
  account.subnets.set(subnet.id, subnet);
  return subnet;
}

export function addPrefixList(account: Account, { id, entries, maxEntries }: PrefixListOptions): PrefixList {
  const resource = existingResource("pl", account.prefixLists.size + 1, {}, id);
  const isIpv6 = entries.some((range) => range.includes(":"));
  const weight = maxEntries ?? entries.length;
  const list = { ...resource, name: resource.id, isIpv6, entries, weight, isManagedByAws: false };
  account.prefixLists.set(list.id, list);
  return list;
}

/** False across families. */
export function isInRange(address: string, range: string): boolean {
  if (address.includes(":") !== range.includes(":")) return false;
  return range.endsWith("/0") || ipaddr.parse(address).match(ipaddr.parseCIDR(range));
}

export function addSecurityGroup(
  account: Account,
  name: string,
  tags: StringMap,
  rules: readonly IngressRule[],
  id?: string,
): SecurityGroup {
  const number = [...account.groups.keys()].filter((id) => id.startsWith("sg-0e0000")).length + 1;
  const group = {
    ...existingResource("sg", number, tags, id),
    name,
    description: name,
    rules,
    heldUntilMs: 0,
  };
  account.groups.set(group.id, group);
  return group;
}

export function addInstance(account: Account, options: InstanceOptions = {}): Instance {
  const index = account.instances.size;
  const subnetId = options.subnetId ?? ec2Id("subnet", (index % ZONE_LETTERS.length) + 1);
  const subnet = account.find(account.subnets, subnetId, "InvalidSubnetID.NotFound");
  const ip = subnet.cidr.replace("0.0/16", `${1 + Math.floor(index / 250)}.${4 + (index % 250)}`);
  const instance: Instance = {
    ...existingResource("i", index + 1, { [CLUSTER_TAG]: "owned" }),
    subnet,
    ip,
    ipv6: subnet.ipv6Cidr?.replace("/64", (0x100 + index).toString(16)),
    nodeName: `ip-${ip.replaceAll(".", "-")}.ec2.internal`,
    groupIds: options.groupIds ?? [NODE_GROUP_ID],
    isManaged: options.isManaged ?? false,
    state: "running",
  };
  account.instances.set(instance.id, instance);
  return instance;
}

export function nodeOf({ id, subnet, ip, nodeName }: Instance): NodeObject {
  const labels = {
    "kubernetes.io/hostname": nodeName,
    "topology.kubernetes.io/region": REGION,
    "topology.kubernetes.io/zone": subnet.zone,
  };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: nodeName, labels },
    spec: { providerID: `aws:///${subnet.zone}/${id}` },
    status: {
      addresses: [{ type: "InternalIP", address: ip }],
      conditions: [{ type: "Ready", status: "True" }],
    },
  };
}

function existingResource(
  prefix: string,
  number: number,
  tags: StringMap,
  id = ec2Id(prefix, number),
): Resource {
  return { id, createdAtMs: -Infinity, tags: new Map(Object.entries(tags)) };
}

function ec2Id(prefix: string, number: number): string {
  return `${prefix}-0e${number.toString(16).padStart(15, "0")}`;
}
