import { natGatewayKind } from "../network/nat-gateway.ts";
import { publicIpKind } from "../network/public-ip.ts";
import { securityGroupKind } from "../network/security-group.ts";
import { networkKind } from "../network/virtual-network.ts";
import { groupRoute } from "../routes.ts";
import { type Cloud, LOCATION } from "../state/cloud.ts";
import { keyOf, subscriptionOf } from "../state/ids.ts";
import { put, type ResourceKind } from "../state/kind.ts";
import { applyNow } from "../state/route.ts";
import type { Envelope } from "../state/schema.ts";
import { GROUP_ID, idOf, NETWORK_ID, SECURITY_GROUP_ID } from "./layout.ts";

export function ensureGroup(cloud: Cloud, groupId: string): void {
  cloud.subscriptions.add(keyOf(subscriptionOf(groupId)));
  const change = cloud.groups.has(keyOf(groupId))
    ? undefined
    : groupRoute.put?.(cloud, groupId, { location: LOCATION });
  if (change) applyNow(change);
}

export function create<Spec extends Envelope>(
  cloud: Cloud,
  kind: ResourceKind<Spec>,
  id: string,
  body: object,
): { id: string } {
  applyNow(put(cloud, kind, id, { location: LOCATION, ...body }));
  return { id };
}

export function buildNetwork(cloud: Cloud): void {
  const { dualStack, privateSubnet, natGateway } = cloud.settings;
  ensureGroup(cloud, GROUP_ID);
  const subnet = {
    ...(dualStack
      ? { addressPrefixes: ["10.224.0.0/16", "fd00:0:0:1::/64"] }
      : { addressPrefix: "10.224.0.0/16" }),
    networkSecurityGroup: create(cloud, securityGroupKind, SECURITY_GROUP_ID, {}),
    natGateway: natGateway ? buildNatGateway(cloud) : undefined,
    defaultOutboundAccess: privateSubnet ? false : undefined,
  };
  const addressSpace = { addressPrefixes: ["10.224.0.0/12", ...(dualStack ? ["fd00::/48"] : [])] };
  create(cloud, networkKind, NETWORK_ID, {
    properties: { addressSpace, subnets: [{ name: "nodes", properties: subnet }] },
  });
}

function buildNatGateway(cloud: Cloud): { id: string } {
  const body = { sku: { name: "Standard" }, properties: { publicIPAllocationMethod: "Static" } };
  const ip = create(cloud, publicIpKind, idOf("publicIPAddresses", "nat"), body);
  return create(cloud, natGatewayKind, idOf("natGateways", "nat"), {
    properties: { publicIpAddresses: [ip] },
  });
}
