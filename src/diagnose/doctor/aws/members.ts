// The targets of one pool, each with what the firewalls between it and the load balancer do.
import type { NetworkInterface, Subnet } from "@aws-sdk/client-ec2";
import { ifKnown, isUnknown, type Known, mapKnown, Unknown } from "../../../check/known.ts";
import { instanceIdOf } from "../../../cloud/aws/observed/instance-cache.ts";
import { canonical } from "../../../cloud/azure/rules/cidr.ts";
import { memoised } from "../../../model/collections.ts";
import type { ClusterNode } from "../cluster.ts";
import type { Endpoint } from "../endpoints.ts";
import { type FirewallDecision, type PoolMember, unreadFirewall } from "../inspection.ts";
import type { AwsAccount, Vpc } from "./account.ts";
import type { Balancer, Pool, Target } from "./balancer.ts";
import {
  aclDecisions,
  forAll,
  groupDecision,
  isWithin,
  type Packet,
  type Peer,
  rangeOfSubnet,
} from "./firewall.ts";

/** A listener and the target group that it forwards to. */
export interface ListenerRoute {
  readonly vpc: Vpc;
  readonly balancer: Balancer;
  readonly pool: Pool;
  /** `tcp` or `udp`. */
  readonly protocol: string;
  /** The clients that the load balancer lets in. */
  readonly clients: readonly Peer[];
  readonly resync: string;
}

/** The network interface on which a target gets its traffic. */
interface Attachment {
  readonly subnetId: string;
  readonly groupIds: readonly string[];
}

interface LocatedTarget {
  readonly name: string;
  readonly node: string | undefined;
  readonly attachment: Known<Attachment>;
}

const NO_INTERFACE = new Unknown(
  "EC2 lists no network interface for the target.",
  "If it has just been removed, nothing is wrong.",
);

export function instanceIdsOf(nodes: readonly ClusterNode[]): string[] {
  return nodes.flatMap((node) => instanceIdOf(node) ?? []);
}

export async function instanceMembers(
  account: AwsAccount,
  poolRoute: ListenerRoute,
  nodes: Known<readonly ClusterNode[]>,
): Promise<Known<PoolMember[]>> {
  if (isUnknown(nodes)) return nodes;
  const instances = await account.instances(instanceIdsOf(nodes));
  const names = new Map(nodes.map((node) => [instanceIdOf(node), node.name]));
  return membersOf(poolRoute, ({ id }) => ({
    name: names.get(id) ?? id,
    node: names.get(id),
    attachment: mapKnown(instances, (byId) => {
      const { SubnetId, SecurityGroups = [], NetworkInterfaces = [] } = byId.get(id) ?? {};
      const primary = NetworkInterfaces.find(({ Attachment }) => Attachment?.DeviceIndex === 0);
      return attachmentOf(SubnetId, primary?.Groups ?? SecurityGroups);
    }),
  }));
}

/** A pod can have a subnet and security groups other than its node's, so its own interface is looked up. */
export async function podMembers(
  account: AwsAccount,
  poolRoute: ListenerRoute,
  endpoints: Known<readonly Endpoint[]>,
): Promise<Known<PoolMember[]>> {
  if (isUnknown(endpoints)) return endpoints;
  const interfaces = await account.interfaces(poolRoute.balancer.vpcId);
  const byAddress = new Map(endpoints.map((endpoint) => [canonical(endpoint.address), endpoint]));
  return membersOf(poolRoute, ({ id }) => {
    const endpoint = byAddress.get(canonical(id));
    return {
      name: endpoint?.address ?? id,
      node: endpoint && (endpoint.node ?? endpoint.name),
      attachment: mapKnown(interfaces, (all) => {
        const holder = interfaceFinder(all)(canonical(id));
        return attachmentOf(holder?.SubnetId, holder?.Groups ?? []);
      }),
    };
  });
}

function attachmentOf(
  subnetId: string | undefined,
  groups: readonly { readonly GroupId?: string }[],
): Known<Attachment> {
  return subnetId === undefined
    ? NO_INTERFACE
    : { subnetId, groupIds: groups.flatMap(({ GroupId }) => GroupId ?? []) };
}

const interfaceFinder = memoised((all: readonly NetworkInterface[]) => {
  const byAddress = new Map<string, NetworkInterface>();
  const byPrefix = new Map<string, NetworkInterface>();
  for (const each of all) {
    for (const { PrivateIpAddress = "" } of each.PrivateIpAddresses ?? [])
      byAddress.set(PrivateIpAddress, each);
    for (const { Ipv6Address = "" } of each.Ipv6Addresses ?? []) byAddress.set(canonical(Ipv6Address), each);
    for (const { Ipv4Prefix = "" } of each.Ipv4Prefixes ?? []) byPrefix.set(Ipv4Prefix, each);
    for (const { Ipv6Prefix = "" } of each.Ipv6Prefixes ?? []) byPrefix.set(Ipv6Prefix, each);
  }
  return (address: string): NetworkInterface | undefined => {
    const range = `${address}/${address.includes(":") ? 128 : 32}`;
    return byAddress.get(address) ?? [...byPrefix].find(([prefix]) => isWithin(range, prefix))?.[1];
  };
});

function membersOf(poolRoute: ListenerRoute, locate: (target: Target) => LocatedTarget): Known<PoolMember[]> {
  // A cluster's many nodes have few subnets and groups.
  const judged = new Map<string, Pick<PoolMember, "onTraffic" | "onProbes" | "unused">>();
  return mapKnown(poolRoute.pool.targets, (targets) =>
    targets.map((target) => {
      const { name, node, attachment } = locate(target);
      const key = JSON.stringify([attachment, target.port]);
      const result = judged.get(key) ?? judge(poolRoute, attachment, target.port);
      judged.set(key, result);
      return { name, node, health: target.health, ...result, unused: target.unused ?? result.unused };
    }),
  );
}

function judge(
  poolRoute: ListenerRoute,
  attachment: Known<Attachment>,
  port: number,
): Pick<PoolMember, "onTraffic" | "onProbes" | "unused"> {
  const { vpc, balancer, pool, protocol, clients } = poolRoute;
  const unread = (what: string, why: Unknown): Pick<PoolMember, "onTraffic" | "onProbes"> => ({
    onTraffic: [unreadFirewall(what, why)],
    onProbes: [],
  });
  if (isUnknown(attachment)) return unread("The targets' network interfaces", attachment);
  if (isUnknown(vpc.subnets)) return unread("The subnets", vpc.subnets);
  const own = vpc.subnets.find(({ SubnetId }) => SubnetId === attachment.subnetId);
  const front = vpc.subnets.find(
    ({ SubnetId = "", AvailabilityZone }) =>
      balancer.subnetIds.includes(SubnetId) && AvailabilityZone === own?.AvailabilityZone,
  );
  if (!own || !front) return { onTraffic: [], onProbes: [], unused: "not in a zone of the load balancer" };
  const fromBalancer = (name: string): Peer => ({
    name,
    range: rangeOfSubnet(front, pool.family),
    isOneAddress: true,
    groupIds: balancer.groupIds,
  });
  const sources = ifKnown(pool.keepsClientIp)
    ? clients.map((client) => ({ ...client, groupIds: balancer.groupIds }))
    : [fromBalancer("the load balancer")];
  const between = { poolRoute, attachment, own, front };
  const onTraffic = isUnknown(pool.keepsClientIp)
    ? [unreadFirewall("Whether the targets see the clients' addresses", pool.keepsClientIp)]
    : forAll(sources, (source) => crossing(between, source, { protocol, port }));
  return {
    onTraffic,
    onProbes: crossing(between, fromBalancer("health checks"), {
      protocol: "tcp",
      port: pool.check.port ?? port,
    }),
  };
}

/** Out of the load balancer's interface and subnet, and into the target's. On the way out, only what hinders is kept. */
function crossing(
  {
    poolRoute,
    attachment,
    own,
    front,
  }: {
    readonly poolRoute: ListenerRoute;
    readonly attachment: Attachment;
    readonly own: Subnet;
    readonly front: Subnet;
  },
  source: Peer,
  packet: Packet,
): FirewallDecision[] {
  const { vpc, balancer, pool, resync } = poolRoute;
  const { subnetId, groupIds } = attachment;
  const targets: Peer = {
    name: "the targets",
    range: rangeOfSubnet(own, pool.family),
    isOneAddress: true,
    groupIds,
  };
  const leavesSubnet = front.SubnetId !== subnetId;
  const outbound = [
    ...(balancer.groupIds.length > 0
      ? [
          groupDecision(
            vpc,
            { owner: "the load balancer", groupIds: balancer.groupIds, direction: "outbound" },
            targets,
            packet,
            resync,
          ),
        ]
      : []),
    ...(leavesSubnet ? aclDecisions(vpc, front.SubnetId ?? "", "out of", targets, packet) : []),
  ];
  return [
    ...outbound.filter(({ verdict }) => verdict !== "allow"),
    ...(leavesSubnet ? aclDecisions(vpc, subnetId, "into", source, packet) : []),
    groupDecision(vpc, { owner: "the targets", groupIds, direction: "inbound" }, source, packet, resync),
  ];
}
