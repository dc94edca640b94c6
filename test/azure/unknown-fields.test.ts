// A PUT replaces the whole resource, so a field that Weir does not know must go back as it came.
import { expect, test } from "vitest";
import { azure, INTERNAL, MINUTE, RANGES } from "./inbound.test-support.ts";
import { fleetWorld } from "./membership.test-support.ts";

const COLLECTIONS = [
  "publicIPAddresses",
  "loadBalancers",
  "networkSecurityGroups",
  "virtualNetworks",
  "privateLinkServices",
  "networkInterfaces",
  "virtualMachineScaleSets",
  "virtualMachines",
];

/** Each object in a resource, with a path that names the items of lists. */
function partsOf(value, path) {
  if (typeof value !== "object" || !value) return [];
  const inner = Object.entries(value)
    .filter(([key]) => key !== "tags")
    .flatMap(([key, part]) => partsOf(part, `${path}/${(Array.isArray(value) && part?.name) || key}`));
  return Array.isArray(value) ? inner : [[path, value], ...inner];
}

test.each([
  ["ip", ["backendAddressPools"]],
  [
    "nic",
    ["subnets", "privateLinkServices", "networkInterfaces", "virtualMachineScaleSets", "virtualMachines"],
  ],
])("unknown fields survive every kind of write, with %s pools", async (poolType, ownWrites) => {
  const nodeGroups = [
    { name: "pool1", nodes: 2 },
    { name: "plain", nodes: 1, kind: "plain" },
  ];
  const { world, emulator, add, cost, scale } = fleetWorld({ poolType, nodeGroups });
  const resources = () => COLLECTIONS.flatMap((collection) => emulator.resources(collection));
  const marked = () =>
    resources()
      .flatMap((resource) => partsOf(resource, resource.id))
      .flatMap(([path, part]) => (part.laterField ? [path] : []));
  const written = new Set();

  async function expectSurvivalOf(act) {
    for (const resource of resources()) {
      for (const [, part] of partsOf(resource, "")) part.laterField = true;
      emulator.outside.put(resource.id, resource);
      // Only a write of the pool itself changes its addresses.
      for (const pool of resource.properties.backendAddressPools ?? []) {
        if (poolType === "ip") emulator.outside.put(pool.id, pool);
      }
    }
    const before = marked();
    await cost(() => world.advance(6 * MINUTE));
    for (const write of (await cost(act)).written) written.add(write.split(" ")[1]);
    const after = new Set(marked());
    expect(before.length).toBeGreaterThan(20);
    expect(before.filter((path) => !after.has(path))).toEqual([]);
  }

  const linked = poolType === "nic" ? azure({ "pls-create": "true" }) : {};
  await cost(() =>
    add("web", { annotations: azure({ "dns-label-name": "a" }), spec: { loadBalancerSourceRanges: RANGES } }),
  );
  await expectSurvivalOf(() => add("inner", { annotations: { ...INTERNAL, ...linked } }));
  await expectSurvivalOf(() => {
    const annotations = azure({ "dns-label-name": "b", "load-balancer-health-probe-interval": "9" });
    world.edit("web", { annotations, spec: { sessionAffinity: "ClientIP" } });
    world.edit("inner", { annotations: poolType === "nic" ? azure({ "pls-fqdns": "a.example" }) : {} });
    add("other", { spec: { ports: [{ port: 443 }] } });
    scale("pool1", 3);
  });
  expect([...written]).toEqual(
    expect.arrayContaining(["publicIPAddresses", "loadBalancers", "networkSecurityGroups", ...ownWrites]),
  );
});
