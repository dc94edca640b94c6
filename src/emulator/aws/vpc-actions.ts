// Further VPCs and their subnets, from EC2's API reference. They have no instances, no IPv6 and no internet gateway.
import { type Account, type Actions, addTags, VPC_ID, vpcOf } from "./account.ts";
import { subnetView, vpcView } from "./ec2.ts";
import type { Resource, Subnet } from "./resources.ts";
import { AwsError, type Params } from "./wire.ts";

const RESERVED_ADDRESSES = 5;

export const VPC_ACTIONS: Actions = {
  CreateVpc(account, params) {
    const { id, ...resource } = newResource(account, "vpc", params);
    const vpc = { ...resource, id, vpcId: id, cidr: params.text("CidrBlock") };
    const group = { ...newResource(account, "sg"), vpcId: id, name: "default", description: "default" };
    account.vpcs.set(id, vpc);
    account.groups.set(group.id, { ...group, rules: [{ protocol: "-1", source: group.id }], heldUntilMs: 0 });
    return { vpc: vpcView(vpc) };
  },

  /** Takes the default security group with it. A target group does not hold it. */
  DeleteVpc(account, params) {
    const { id } = account.find(account.vpcs, params.text("VpcId"), "InvalidVpcID.NotFound");
    const groups = [...account.groups.values()].filter((group) => vpcOf(group) === id);
    const hasSubnets = [...account.subnets.values()].some((subnet) => vpcOf(subnet) === id);
    if (id === VPC_ID || hasSubnets || groups.some(({ name }) => name !== "default")) throw inUse(id);
    for (const group of groups) account.groups.delete(group.id);
    account.vpcs.delete(id);
    return { return: true };
  },

  CreateSubnet(account, params) {
    const cidr = params.text("CidrBlock");
    const subnet: Subnet = {
      ...newResource(account, "subnet", params),
      vpcId: account.find(account.vpcs, params.text("VpcId"), "InvalidVpcID.NotFound").id,
      zone: params.text("AvailabilityZone"),
      cidr,
      ipv6Cidr: undefined,
      freeAddresses: 2 ** (32 - Number(cidr.split("/")[1])) - RESERVED_ADDRESSES,
      isPublic: false,
    };
    account.subnets.set(subnet.id, subnet);
    return { subnet: subnetView(subnet) };
  },

  DeleteSubnet(account, params) {
    const subnet = account.find(account.subnets, params.text("SubnetId"), "InvalidSubnetID.NotFound");
    const balancers = [...account.networkBalancers.values(), ...account.classicBalancers.values()];
    const users = [...balancers.flatMap(({ attachments }) => attachments), ...account.instances.values()];
    if (users.some((user) => user.subnet === subnet)) throw inUse(subnet.id);
    account.subnets.delete(subnet.id);
    return { return: true };
  },
};

function newResource(account: Account, prefix: string, params?: Params): Resource {
  const tags = addTags(new Map(), params?.list("TagSpecification")[0]?.list("Tag") ?? []);
  return { id: `${prefix}-0${account.hex(16)}`, createdAtMs: account.nowMs(), tags };
}

function inUse(id: string): AwsError {
  return new AwsError("DependencyViolation", `'${id}' has dependencies and cannot be deleted.`);
}
