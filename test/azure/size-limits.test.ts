// What happens at each of Azure's size limits, with the default limits unless a test lowers one.

import { describe, expect, test } from "vitest";
import { azure, INTERNAL, MINUTE, PLACEMENTS } from "./inbound.test-support.ts";
import { fleetWorld } from "./membership.test-support.ts";
import { limitedWorld, ports } from "./size-limits.test-support.ts";

describe("backends behind a frontend", () => {
  test.each(PLACEMENTS)(
    "a new large Service is refused by name, and the other reaches all nodes (%s)",
    async (placement) => {
      const { add, settle, reach, reason, message, names } = limitedWorld({ placement, nodes: 600 });
      add("large", { spec: { ports: ports(20) } });
      add("small");
      await settle();
      expect([reason("large"), reach("small")]).toEqual(["BackendLimitReached", 600]);
      expect(message("large")).toMatch(
        /allows 10000 backend .* needs 12000 more \(20 rules times 600 nodes\)/,
      );
      expect(names("publicIPAddresses")).toHaveLength(1);
    },
  );

  test("under Weir's class, growth moves the large Service to a capped pool, and shrinking moves it back", async () => {
    const { add, settle, grow, reach, reason, message, balancer, leastOf } = limitedWorld({
      placement: "own",
      nodes: 480,
    });
    const pools = () => balancer().properties.backendAddressPools.map(({ name }) => name);
    add("large", { spec: { ports: ports(20) } });
    add("small");
    await settle();
    const least = leastOf(() => reach("large", { port: 99 }));
    grow(600);
    await settle();
    expect([reach("small"), reach("large"), reach("large", { port: 99 }), least()]).toEqual([
      600, 500, 500, 480,
    ]);
    expect([reason("small"), reason("large"), pools()]).toEqual([
      "Provisioned",
      "BackendLimitReached",
      ["weir-nodes", "weir-nodes-max500"],
    ]);
    expect(message("large")).toContain("through 500 of the nodes");
    grow(490);
    await settle();
    expect([reason("large"), reach("large"), pools()]).toEqual(["Provisioned", 490, ["weir-nodes"]]);
  });

  test("unclassed, the pool stops growing, and fills in one write once the large Service is gone", async () => {
    const { world, add, settle, cost, grow, reach, reason } = limitedWorld({ nodes: 480 });
    add("large", { spec: { ports: ports(20) } });
    add("small");
    await settle();
    grow(600);
    await settle();
    expect([reach("small"), reason("small"), reason("large")]).toEqual([
      500,
      "Provisioned",
      "BackendLimitReached",
    ]);
    const { written } = await cost(() => world.delete("large"));
    expect([reach("small"), written.filter((write) => write.includes("Pools")).length]).toEqual([600, 1]);
  });

  test("a draining node that stays in a NIC-based pool takes room in it", async () => {
    const nodeGroups = [{ name: "pool1", nodes: 3, kind: "availability-set" }];
    const { world, add, settle, grow } = limitedWorld({
      poolType: "nic",
      nodeGroups,
      lowered: { backendsPerFrontend: 3 },
    });
    add("web");
    await settle();
    const node = world.cluster.nodes.all()[0];
    world.cluster.applyNode({ ...node, spec: { ...node.spec, taints: [{ key: "karpenter.sh/disrupted" }] } });
    grow(4);
    await settle();
    expect(world.cloud.emulator.instances("pool1").filter(({ pools }) => pools.length > 0)).toHaveLength(3);
  });

  test("machines that Weir would join one by one stay out of a full NIC-based pool", async () => {
    const nodeGroups = [{ name: "pool1", nodes: 3, kind: "availability-set" }];
    const { add, settle, grow, reach, reason } = limitedWorld({
      poolType: "nic",
      nodeGroups,
      lowered: { backendsPerFrontend: 10 },
    });
    add("web", { spec: { ports: ports(2) } });
    await settle();
    grow(8);
    await settle();
    expect([reach("web"), reason("web")]).toEqual([5, "BackendLimitReached"]);
  });

  test("nodes that come while a pass runs get no more room than its rules leave", async () => {
    const { world, emulator, add, settle, grow, reach } = limitedWorld({
      poolType: "nic",
      nodeGroups: [{ name: "pool1", nodes: 1, kind: "availability-set" }],
      lowered: { backendsPerFrontend: 6 },
    });
    add("web", { spec: { ports: ports(2) } });
    await world.runtime.clock.runUntil(() => emulator.resources("loadBalancers").length > 0, MINUTE);
    grow(6);
    // The next pass cannot read, so the machines join by what the first one counted.
    await world.runtime.clock.runUntil(() => world.addresses("web").length > 0, MINUTE);
    const allow = emulator.faults.deny({ action: "Microsoft.Network/networkSecurityGroups/read" });
    await world.advance(MINUTE);
    allow();
    await settle();
    expect(reach("web")).toBe(3);
  });

  test("node groups that grow at the same time share the room of a NIC-based pool", async () => {
    const nodeGroups = ["pool1", "pool2"].map((name) => ({ name, nodes: 1, kind: "availability-set" }));
    const { world, emulator, add, settle, reach } = limitedWorld({
      poolType: "nic",
      nodeGroups,
      lowered: { backendsPerFrontend: 4 },
    });
    add("web");
    await settle();
    for (const { name } of nodeGroups) emulator.outside.scale(name, 3);
    world.syncNodes();
    await settle();
    expect(reach("web")).toBe(4);
  });
});

describe("backends behind a balancer", () => {
  test("a new node joins the outbound pool, which the Services' pool leaves room for", async () => {
    const { emulator, add, settle, scale, reach, reason, waysOut } = fleetWorld({
      rules: [{ name: "default", portsPerNode: 1024, ips: 1 }],
      nodeGroups: [{ name: "pool1", nodes: 2, kind: "availability-set" }],
      quotas: { backendsPerBalancer: 17 },
      configuredQuotas: { backendsPerLoadBalancer: 17 },
    });
    add("web", { spec: { ports: ports(5) } });
    await settle();
    scale("pool1", 3);
    await settle();
    expect(emulator.calls().filter(({ limit }) => limit)).toEqual([]);
    expect([waysOut(), reach("web"), reason("web")]).toEqual([["outbound-rule"], 2, "BackendLimitReached"]);
  });

  test("the oldest Services reach all nodes, and the rest are refused with no IP", async () => {
    const { addInOrder, settle, reach, reason, names } = limitedWorld({
      nodes: 10,
      lowered: { backendsPerLoadBalancer: 30 },
    });
    await addInOrder({ e: {}, d: {}, c: {}, b: {}, a: {} });
    await settle();
    expect(["e", "d", "c"].map((name) => reach(name))).toEqual([10, 10, 10]);
    expect([reason("b"), reason("a"), names("publicIPAddresses").length]).toEqual([
      "BackendLimitReached",
      "BackendLimitReached",
      3,
    ]);
  });

  test("under Weir's class, growth caps the newest Service that does not keep traffic local", async () => {
    const lowered = { backendsPerLoadBalancer: 30, rulesPerNic: 6 };
    const { addInOrder, settle, grow, reach, reason } = limitedWorld({
      placement: "own",
      nodes: 10,
      lowered,
    });
    await addInOrder({ old: {}, newer: {}, local: { spec: { externalTrafficPolicy: "Local" } } });
    await settle();
    grow(12);
    await settle();
    expect(["old", "newer", "local"].map((name) => [reach(name), reason(name)])).toEqual([
      [12, "Provisioned"],
      [5, "BackendLimitReached"],
      [12, "Provisioned"],
    ]);
  });
});

describe.each(PLACEMENTS)("other limits, %s placement", (placement) => {
  test("the rules of both balancers count toward a NIC's 300, and who waits is served as soon as there is room", async () => {
    const { world, addInOrder, settle, reach, reason, message } = limitedWorld({ placement });
    await addInOrder({
      a: { spec: { ports: ports(200) } },
      b: { spec: { ports: ports(100) }, annotations: INTERNAL },
      waiting: {},
    });
    await settle();
    await world.advance(20 * MINUTE);
    expect(reason("waiting")).toBe("RuleLimitReached");
    expect(message("waiting")).toContain("allows 300 rules on a network interface");
    world.delete("b");
    await world.advance(MINUTE);
    expect(reach("waiting")).toBe(3);
  });

  test("a full pool takes no more nodes, and says so", async () => {
    const { world, add, settle, reach } = limitedWorld({
      placement,
      nodes: 6,
      lowered: { membersPerStandardPool: 5 },
    });
    add("web");
    await settle();
    expect(reach("web")).toBe(5);
    expect(world.events().map(({ reason }) => reason)).toContain("PoolFull");
  });

  test.each([
    ["PublicIPLimitReached", { publicIpsPerRegion: 1 }, {}],
    ["TagLimitReached", { tagsPerResource: 4 }, { annotations: azure({ "pip-tags": "a=1,b=2" }) }],
  ])("%s", async (code, lowered, edit) => {
    const { addInOrder, settle, reason } = limitedWorld({ placement, lowered });
    await addInOrder({ first: {}, second: edit });
    await settle();
    expect([reason("first"), reason("second")]).toEqual(["Provisioned", code]);
  });
});

test("under a quota of public IPs that Weir was not told, each deleted IP goes to the oldest parked Service at once", async () => {
  const { world, emulator, addInOrder, reason } = limitedWorld({ quotas: { publicIps: 1 } });
  await addInOrder({ first: {}, second: {}, third: {} });
  await world.advance(3 * 60_000);
  const refusals = () => emulator.calls().filter(({ code }) => code === "PublicIPCountLimitReached").length;
  const before = refusals();
  world.delete("first");
  await world.advance(30_000);
  expect([reason("second"), reason("third")]).toEqual(["Provisioned", "PublicIPCountLimitReached"]);
  expect(refusals()).toBe(before);
});

test("the members of NIC-based pools are not sent with the balancer", async () => {
  const { add, settle, reach } = limitedWorld({
    poolType: "nic",
    nodes: 500,
    quotas: { requestBytes: 20_000 },
  });
  add("first");
  await settle();
  add("second");
  await settle();
  expect(reach("second")).toBe(500);
});

test("a Service that has no room to move to the internal balancer says that it is still public", async () => {
  const { world, add, settle, message } = limitedWorld({ lowered: { rulesPerNic: 3 } });
  add("web", { spec: { ports: ports(2) } });
  await settle();
  world.edit("web", { annotations: INTERNAL, spec: { ports: ports(4) } });
  await settle();
  expect(message("web")).toContain("still served at its public address");
});

describe("a Service whose own rules leave no room for it to move", () => {
  test("gives them up first", async () => {
    const { world, add, settle, reach, reason, names } = limitedWorld({ lowered: { rulesPerNic: 3 } });
    add("web", { spec: { ports: ports(2) } });
    await settle();
    world.edit("web", { annotations: INTERNAL });
    await settle();
    expect([reason("web"), reach("web"), names("publicIPAddresses")]).toEqual(["Provisioned", 3, []]);
  });

  test("keeps them while an older Service would take the room", async () => {
    const { world, addInOrder, settle, reach, reason } = limitedWorld({ lowered: { rulesPerNic: 3 } });
    await addInOrder({ older: {}, web: { spec: { ports: ports(2) } } });
    await settle();
    world.edit("older", { spec: { ports: ports(3) } });
    world.edit("web", { annotations: INTERNAL });
    await settle();
    expect([reason("older"), reason("web"), reach("web")]).toEqual([
      "RuleLimitReached",
      "RuleLimitReached",
      3,
    ]);
  });
});
