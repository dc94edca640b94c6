import type { IpPermission, RouteTable, SecurityGroup as SdkGroup } from "@aws-sdk/client-ec2";
import { unique } from "../../../model/collections.ts";
import { sendSkippingBadIds } from "../client/batches.ts";
import { isNotFound } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { allPages, fromPairs, inChunks, MAX_FILTER_VALUES, WITH_MANAGED } from "../client/wire.ts";
import type { Subnet } from "../rules/subnets.ts";
import type { IngressRule, Instance, SecurityGroup } from "./resources.ts";

/** By filter, so that an id which does not exist is left out and fails nothing. */
export async function readInstances(call: Call, ids: readonly string[]): Promise<Instance[]> {
  const read = (Values: string[]) =>
    allPages(
      (NextToken) =>
        call("ec2", "DescribeInstances", {
          Filters: [{ Name: "instance-id", Values }],
          ...WITH_MANAGED,
          NextToken,
        }),
      (page) => page.Reservations?.flatMap(({ Instances = [] }) => Instances),
    );
  const instances = await Promise.all(inChunks(ids, MAX_FILTER_VALUES).map(read));
  return instances.flat().map(({ InstanceId = "", State, VpcId, Placement, SecurityGroups = [], Tags }) => ({
    id: InstanceId,
    isRunning: State?.Name === "running",
    vpcId: VpcId,
    zone: Placement?.AvailabilityZone,
    groupIds: SecurityGroups.flatMap(({ GroupId }) => GroupId ?? []),
    tags: fromPairs(Tags),
  }));
}

export async function readSubnets(call: Call, vpcId: string): Promise<Subnet[]> {
  const Filters = [{ Name: "vpc-id", Values: [vpcId] }];
  const [subnets, tables, { AvailabilityZones: zones = [] }] = await Promise.all([
    allPages(
      (NextToken) => call("ec2", "DescribeSubnets", { Filters, NextToken }),
      (page) => page.Subnets,
    ),
    allPages(
      (NextToken) => call("ec2", "DescribeRouteTables", { Filters, NextToken }),
      (page) => page.RouteTables,
    ),
    call("ec2", "DescribeAvailabilityZones", {}),
  ]);
  const zoneTypes = new Map(zones.map(({ ZoneName, ZoneType }) => [ZoneName, ZoneType]));
  // Every route table has a local route for each range of the VPC, so this needs no permission to describe VPCs.
  const vpcCidrs = unique(
    tables
      .flatMap(({ Routes = [] }) => Routes.filter(({ GatewayId }) => GatewayId === "local"))
      .flatMap((route) => route.DestinationCidrBlock ?? route.DestinationIpv6CidrBlock ?? []),
  );
  return subnets.map(
    ({ SubnetId: id = "", AvailabilityZone: zone = "", CidrBlock: cidr = "", Tags, ...rest }) => ({
      id,
      zone,
      cidr,
      ipv6Cidr: rest.Ipv6CidrBlockAssociationSet?.find(
        (one) => one.Ipv6CidrBlockState?.State === "associated",
      )?.Ipv6CidrBlock,
      vpcCidrs,
      freeAddresses: rest.AvailableIpAddressCount,
      isPublic: tableOf(id, tables)?.Routes?.some(({ GatewayId }) => GatewayId?.startsWith("igw")) ?? false,
      inOrdinaryZone: (zoneTypes.get(zone) ?? "availability-zone") === "availability-zone",
      tags: fromPairs(Tags),
    }),
  );
}

export function tableOf(subnetId: string, tables: readonly RouteTable[]): RouteTable | undefined {
  return (
    tables.find(({ Associations }) => Associations?.some(({ SubnetId }) => SubnetId === subnetId)) ??
    tables.find(({ Associations }) => Associations?.some(({ Main }) => Main))
  );
}

/** Of the whole region, while the VPC is not known. */
export async function readGroups(
  call: Call,
  vpcId: string | undefined,
): Promise<{ groups: SecurityGroup[]; accountId: string | undefined }> {
  const Filters = inVpc(vpcId);
  const listed = await allPages(
    (NextToken) => call("ec2", "DescribeSecurityGroups", { Filters, MaxResults: 1000, NextToken }),
    (page) => page.SecurityGroups,
  );
  return { groups: listed.map(groupFrom), accountId: listed[0]?.OwnerId };
}

/** Those that exist. Unlike a list, this shows that the others do not. */
export async function readGroupsById(
  call: Call,
  vpcId: string | undefined,
  ids: readonly string[],
): Promise<SecurityGroup[]> {
  const found: SdkGroup[] = [];
  const send = async (GroupIds: string[]): Promise<void> => {
    const reply = await call("ec2", "DescribeSecurityGroups", { GroupIds, Filters: inVpc(vpcId) });
    found.push(...(reply.SecurityGroups ?? []));
  };
  for (const chunk of inChunks(ids, MAX_FILTER_VALUES))
    await sendSkippingBadIds(chunk, { send, isCausedByAnId: isNotFound, errorNamesBadIds: true });
  return found.map(groupFrom);
}

function inVpc(vpcId: string | undefined): { Name: string; Values: string[] }[] | undefined {
  return vpcId === undefined ? undefined : [{ Name: "vpc-id", Values: [vpcId] }];
}

function groupFrom({
  GroupId: id = "",
  GroupName: name = "",
  Tags,
  IpPermissions = [],
}: SdkGroup): SecurityGroup {
  return { id, name, tags: fromPairs(Tags), rules: IpPermissions.flatMap(rulesIn) };
}

/** EC2 shows ICMPv6 by its name or by its number. */
export function protocolNamed(protocol: string): string {
  return protocol === "58" ? "icmpv6" : protocol;
}

export function rulesIn(permission: IpPermission): IngressRule[] {
  const { IpProtocol = "", FromPort, ToPort } = permission;
  const protocol = protocolNamed(IpProtocol);
  const ports = protocol === "-1" ? {} : { fromPort: FromPort, toPort: ToPort };
  const rule = (source = "", description = ""): IngressRule => ({ protocol, ...ports, source, description });
  return [
    ...(permission.IpRanges ?? []).map(({ CidrIp, Description }) => rule(CidrIp, Description)),
    ...(permission.Ipv6Ranges ?? []).map(({ CidrIpv6, Description }) => rule(CidrIpv6, Description)),
    ...(permission.PrefixListIds ?? []).map(({ PrefixListId, Description }) =>
      rule(PrefixListId, Description),
    ),
    ...(permission.UserIdGroupPairs ?? []).map(({ GroupId, Description }) => rule(GroupId, Description)),
  ];
}
