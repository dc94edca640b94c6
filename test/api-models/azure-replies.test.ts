// Reads all that the Azure emulator can show, so that the check also sees the types that no other test reads.
import { expect, test } from "vitest";
import { startAzure } from "../../src/emulator/azure/azure.test-support.ts";
import { TOP_ROUTES } from "../../src/emulator/azure/routes.ts";
import { takeFindings } from "./findings.ts";

test("every type of Network and Compute resource is read, deleted and created as the models say", async () => {
  const nodeGroups = ["uniform", "flexible", "availability-set", "plain"].map((kind) => ({
    name: kind,
    kind,
    nodes: 1,
    publicIps: "Standard",
  }));
  const { azure, idOf, setId, subnet, send, write, join, makeBalancer } = startAzure({
    nodeGroups,
    dualStack: true,
  });
  const put = (id, body) => azure.outside.put(id, body);
  const inner = makeBalancer("inner", { internal: true });
  expect(await join([makeBalancer("outer").poolId, inner.poolId], "uniform")).toBe("Succeeded");
  const { properties } = azure.outside.get(subnet.id);
  put(subnet.id, { properties: { ...properties, privateLinkServiceNetworkPolicies: "Disabled" } });
  const link = put(idOf("privateLinkServices", "link"), {
    properties: {
      loadBalancerFrontendIpConfigurations: [{ id: `${inner.id}/frontendIPConfigurations/front` }],
      ipConfigurations: [{ name: "nat", properties: { subnet } }],
    },
  });
  put(`${link.id}/privateEndpointConnections/consumer`, {});
  const sku = { name: "Standard" };
  const prefix = put(idOf("publicIPPrefixes", "prefix"), { sku, properties: { prefixLength: 30 } });
  put(idOf("natGateways", "nat"), { sku, properties: { publicIpPrefixes: [{ id: prefix.id }] } });
  put(idOf("routeTables", "routes"), {});
  const dataDisksToAttach = [{ diskId: put(idOf("disks", "data"), {}).id }];
  const instance = `${setId("uniform")}/virtualMachines/0`;
  expect(await write("POST", `${instance}/attachDetachDataDisks`, { dataDisksToAttach })).toBe("Succeeded");

  const types = TOP_ROUTES.map(({ type }) => type).filter((type) =>
    /^Microsoft\.(Network|Compute)/.test(type),
  );
  const resources = types.flatMap((type) => azure.resources().filter((each) => each.type === type));
  expect(new Set(resources.map(({ type }) => type))).toEqual(new Set(types));
  const subscription = `/subscriptions/${azure.cloudConfig.subscriptionId}`;
  const paths = [
    ...types.map((type) => `${subscription}/providers/${type}`),
    ...resources.map(({ id }) => `${id}?$expand=instanceView`),
    ...["virtualMachines?$expand=instanceView", "networkInterfaces", "publicIPAddresses"].map(
      (part) => `${setId("uniform")}/${part}`,
    ),
    ...[instance, setId("uniform"), resources.find(({ type }) => type.endsWith("/virtualMachines")).id].map(
      (id) => `${id}/instanceView`,
    ),
    `${subscription}/providers/Microsoft.Compute/skus`,
    `${inner.id}/backendAddressPools`,
    `${link.id}/privateEndpointConnections`,
    `${idOf("virtualNetworks", "vnet")}/usages`,
    ...["Network", "Compute"].map(
      (name) => `${subscription}/providers/Microsoft.${name}/locations/eastus/usages`,
    ),
  ];
  for (const path of paths) expect([path, (await send("GET", path)).status]).toEqual([path, 200]);
  for (const { id } of resources) await write("DELETE", id);
  for (const resource of resources.toReversed()) await write("PUT", resource.id, resource);
  expect(takeFindings()).toEqual([]);
});
