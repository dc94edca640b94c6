import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseOutboundConfig } from "../../src/cloud/azure/config/config-file.ts";
import { azure, azureWorld, INTERNAL, MINUTE } from "./inbound.test-support.ts";

const ROLE = JSON.parse(readFileSync(new URL("../../examples/azure-role.json", import.meta.url), "utf8"));
const VERBS = { GET: "read", PUT: "write", PATCH: "write", DELETE: "delete", POST: "action" };

/** `Microsoft.Network/loadBalancers/backendAddressPools` for a pool's id, or for the path that lists pools. */
function typeOf(path) {
  const [provider, ...rest] = path
    .split("?")[0]
    .split(/\/providers\//i)[1]
    .split("/");
  return rest.length === 0
    ? "Microsoft.Resources/subscriptions/providers"
    : [provider, ...rest.filter((_, index) => index % 2 === 0)].join("/");
}

/** A call's own action, and the right to join each resource that a write names by reference. */
function actionsOf({ method, url, body = "" }) {
  const path = new URL(url).pathname;
  const references = body.matchAll(
    /"(publicIPAddress|publicIPPrefix|subnet|virtualNetwork|networkSecurityGroup|loadBalancerBackendAddressPools|loadBalancerFrontendIpConfigurations)":\[?\{"id":"([^"]+)"/g,
  );
  const joins = [...references].map(
    ([, field, id]) => `${typeOf(id)}/${field === "virtualNetwork" ? "joinLoadBalancer" : "join"}/action`,
  );
  return [`${typeOf(path)}/${VERBS[method]}`, ...joins].map((action) => action.toLowerCase());
}

test("examples/azure-role.json covers every call that Weir makes", async () => {
  const used = new Set();
  const nodeGroups = [
    { name: "uniform", nodes: 2 },
    { name: "pending", nodes: 2, publicIps: "Standard" },
    { name: "flexible", nodes: 2, kind: "flexible" },
    { name: "plain", nodes: 1, kind: "plain" },
  ];
  const outbound = parseOutboundConfig(
    "outbound: [{ name: out, scaleSets: ['*'], maxNodes: 10, portsPerNode: 1024, ips: auto }]",
    "weir.yaml",
  );
  for (const options of [{ poolType: "nic", outbound }, {}]) {
    const { world, emulator, add, cost } = azureWorld({ stopped: true, nodeGroups, ...options });
    emulator.outside.changeImage("pending", "2.0.0");
    const prefix = emulator.outside.put(emulator.idOf("publicIPPrefixes", "edge"), {
      sku: { name: "Standard" },
      properties: { prefixLength: 30 },
    });
    world.start({
      transport(request) {
        for (const action of actionsOf(request)) used.add(action);
        return emulator.transport(request);
      },
    });
    await cost(() => add("inner", { annotations: INTERNAL }));
    if (options.poolType) {
      await cost(() => world.edit("inner", { annotations: azure({ "pls-create": "true" }) }));
      emulator.outside.put(
        `${emulator.resources("privateLinkServices")[0].id}/privateEndpointConnections/one`,
        {},
      );
    }
    await cost(() => add("web", { annotations: azure({ "pip-prefix-id": prefix.id }) }));
    await cost(() => world.advance(6 * MINUTE));
    await cost(() => ["web", "inner"].map((name) => world.delete(name)));
  }
  const granted = ROLE.Actions.map((action) => action.toLowerCase());
  expect([...used].filter((action) => !granted.includes(action))).toEqual([]);
  // And it grants no more, but for set-ups that this run does not have.
  expect(granted.filter((action) => !used.has(action))).toEqual([
    "microsoft.network/loadbalancers/inboundnatpools/join/action", // scale sets made by `az vmss create`
    "microsoft.network/loadbalancers/inboundnatrules/join/action", // NICs behind an inbound NAT rule
    "microsoft.network/publicipprefixes/read", // outbound through a listed prefix
    "microsoft.network/natgateways/join/action", // Private Link in a subnet with a NAT gateway
    "microsoft.network/routetables/read", // a subnet with a route table
    "microsoft.network/routetables/join/action", // Private Link in such a subnet
    "microsoft.network/locations/operationresults/read", // an operation that gives only a Location
  ]);
});
