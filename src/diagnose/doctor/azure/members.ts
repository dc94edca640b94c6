// The nodes behind a rule, each with what its security groups do with the traffic and the probes.
import { ifKnown, isUnknown, type Known, type Unknown } from "../../../check/known.ts";
import type { BackendPool, BalancingRule, LoadBalancer } from "../../../cloud/azure/client/types.ts";
import { memberAddresses } from "../../../cloud/azure/plan/node-pools.ts";
import { canonical, familyOf } from "../../../cloud/azure/rules/cidr.ts";
import { capInPoolName, localPoolName } from "../../../cloud/azure/rules/names.ts";
import { lastSegment, sameId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import { BALANCERS } from "../../azure/types.ts";
import { type FirewallDecision, type PoolMember, type ServiceState, unreadFirewall } from "../inspection.ts";
import {
  type AzureNetwork,
  type AzureNode,
  groupOf,
  type NodeIndex,
  type NodeInterface,
  nodeOfConfiguration,
} from "./network.ts";
import { filterOf, type Packet, PROBE_TAG, securityGroupsOf } from "./security.ts";

interface InboundTraffic {
  readonly traffic: Packet;
  readonly probePort: number | undefined;
  /** A public Standard frontend lets nothing in that no security group allows. */
  readonly isClosedByDefault: boolean;
  readonly resync: string;
}

const NO_GROUP = "Neither the nodes' subnet nor their network interface has a network security group";
const CLOSED: FirewallDecision = {
  verdict: "deny",
  detail: `${NO_GROUP}, and without one a public Standard load balancer lets nothing in.`,
  remedy: "Attach the group that the controller's cloud config names to the subnet.",
};
const OPEN: FirewallDecision = { verdict: "allow", detail: `${NO_GROUP}.` };

export function poolsOf(balancer: LoadBalancer, { properties: rule }: BalancingRule): BackendPool[] {
  const names = [rule.backendAddressPool, ...(rule.backendAddressPools ?? [])].map((pool) =>
    lastSegment(pool?.id ?? ""),
  );
  return (balancer.properties.backendAddressPools ?? []).filter(({ name }) =>
    names.some((each) => sameId(each, name)),
  );
}

/** Each is a node, or else the address or id of what is none. */
export function occupantsOf(nodes: NodeIndex, pools: readonly BackendPool[]): (AzureNode | string)[] {
  return unique(
    pools.flatMap((pool) => [
      ...memberAddresses(pool).map((address) => nodes.byKey.get(address) ?? address),
      ...(pool.properties.backendIPConfigurations ?? []).map(
        ({ id }) => nodeOfConfiguration(nodes, id) ?? id,
      ),
    ]),
  );
}

export async function membersOf(
  network: AzureNetwork,
  nodes: NodeIndex,
  pools: readonly BackendPool[],
  packets: InboundTraffic,
): Promise<Known<PoolMember[]>> {
  const occupants = occupantsOf(nodes, pools);
  const foreignMembers = occupants.filter((each) => typeof each === "string");
  // Only a plain machine's NIC tells whose it is, so a member may be a node whose NIC could not be read.
  const unread = nodes.all.find(({ machine, nic }) => machine && !machine.scaleSetId && isUnknown(nic))?.nic;
  if (isUnknown(unread) && foreignMembers.some((id) => /Microsoft\.Network/i.test(id))) return unread;
  const members: PoolMember[] = foreignMembers.map((id) => ({
    name: id.startsWith("/")
      ? shortId(id.replace(/(\/virtualMachines\/\d+)\/.*|\/ipConfigurations\/.*/i, "$1"))
      : id,
    node: undefined,
    onTraffic: [],
    onProbes: [],
  }));
  const known = occupants.filter((each) => typeof each !== "string");
  for (const alike of groupBy(known, ({ nic }) => JSON.stringify(nic)).values()) {
    const decide = await firewallCheckFor(network, alike[0].nic, packets);
    for (const { node } of alike) {
      const address = node.internalIps.find((ip) => familyOf(ip) === packets.traffic.family) ?? "";
      members.push({ name: node.name, node: node.name, ...decide(canonical(address)) });
    }
  }
  return members;
}

type FirewallCheck = (nodeAddress: string) => Pick<PoolMember, "onTraffic" | "onProbes">;

async function firewallCheckFor(
  network: AzureNetwork,
  nic: Known<NodeInterface>,
  packets: InboundTraffic,
): Promise<FirewallCheck> {
  const { traffic, probePort, isClosedByDefault, resync } = packets;
  const always =
    (decision: FirewallDecision): FirewallCheck =>
    () => ({ onTraffic: [decision], onProbes: [] });
  const unread = (why: Unknown): FirewallCheck =>
    always(unreadFirewall("The nodes' network security groups", why));
  if (isUnknown(nic)) return unread(nic);
  const attachedGroups = await securityGroupsOf(network, nic);
  if (isUnknown(attachedGroups)) return unread(attachedGroups);
  if (attachedGroups.length === 0) return always(isClosedByDefault ? CLOSED : OPEN);
  const probes: Packet = {
    sources: [PROBE_TAG],
    family: traffic.family,
    protocol: "Tcp",
    port: String(probePort),
  };
  const onTraffic = attachedGroups.map((layer) => filterOf(layer, traffic, nic, resync));
  const onProbes =
    probePort === undefined ? [] : attachedGroups.map((layer) => filterOf(layer, probes, nic, resync));
  return (address) => ({
    onTraffic: onTraffic.flatMap((filter) => filter(address)),
    onProbes: onProbes.flatMap((filter) => filter(address)),
  });
}

/** The nodes that should be in these pools. */
export async function wantedIn(
  network: AzureNetwork,
  nodes: NodeIndex,
  balancer: LoadBalancer,
  pools: readonly BackendPool[],
  { service, endpointSlices }: ServiceState,
  family: IpFamily,
): Promise<string[]> {
  const eligible = nodes.all.filter(
    ({ node, machine }) =>
      machine?.servesInbound && !node.isNotReady && node.internalIps.some((ip) => familyOf(ip) === family),
  );
  const names = (wanted: readonly AzureNode[]): string[] => wanted.map(({ node }) => node.name);
  // With several Standard load balancers, a Local Service has a pool of its endpoints' nodes.
  if (pools.some(({ name }) => sameId(name, localPoolName("", service.fullName, family)))) {
    const endpoints = (ifKnown(endpointSlices) ?? []).flatMap((slice) => slice.endpoints ?? []);
    return names(eligible).filter((name) => endpoints.some(({ nodeName }) => nodeName === name));
  }
  const own = new Set(occupantsOf(nodes, pools));
  const present = eligible.filter((node) => own.has(node));
  if (present.length === 0 || present.length === eligible.length) return names(eligible);
  // Weir caps a pool to stay inside the limit on backends.
  if (pools.some(({ name }) => present.length >= (capInPoolName(name, "own") ?? Infinity)))
    return names(present);
  // A Basic load balancer serves one scale set or availability set.
  if (sameId(balancer.sku?.name, "Basic")) {
    const sets = new Set(present.map(({ machine }) => machine?.scaleSetId));
    return names(eligible.filter(({ machine }) => sets.has(machine?.scaleSetId)));
  }
  // Several Standard load balancers divide the nodes among pools of the same name. NAME and NAME-internal share theirs.
  const { items } = await network.listIn<LoadBalancer>([groupOf(balancer.id)], BALANCERS);
  const siblings = items
    .filter((other) => !sameId(pairNameOf(other), pairNameOf(balancer)))
    .flatMap(({ properties }) => properties.backendAddressPools ?? [])
    .filter((pool) => pools.some(({ name }) => sameId(name, pool.name)));
  const elsewhere = new Set(occupantsOf(nodes, siblings));
  return names(eligible.filter((node) => own.has(node) || !elsewhere.has(node)));
}

function pairNameOf({ name }: LoadBalancer): string {
  return name.replace(/-internal$/i, "");
}
