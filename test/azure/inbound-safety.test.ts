// The rules that must hold between any two steps, and when things go wrong.

import { describe, expect, test } from "vitest";
import {
  azure,
  azureWorld,
  INSIDER,
  INTERNAL,
  MINUTE,
  OUTSIDER,
  PLACEMENTS,
  RANGES,
} from "./inbound.test-support.ts";

const DENY = azure({ "deny-all-except-load-balancer-source-ranges": "true" });
const NO_FLOATING = azure({ "disable-load-balancer-floating-ip": "true" });
const NEIGHBOUR = "10.224.9.9";
const isBalancer = ({ path }) => /loadBalancers\/[^/]+$/.test(path.split("?")[0]);

/** Every time that `from` could have reached any frontend, as the cloud changed. */
function watchFor(emulator, from, ports = [80, 443]) {
  const breaches = [];
  emulator.onChange(() => {
    const text = JSON.stringify([
      emulator.resources("publicIPAddresses"),
      emulator.resources("loadBalancers"),
    ]);
    for (const [, ip] of text.matchAll(/"(?:ipAddress|privateIPAddress)":"([^"]+)"/g)) {
      for (const port of ports)
        if (emulator.reach({ ip, port, protocol: "tcp", from }).length > 0) breaches.push(`${ip}:${port}`);
    }
  });
  return breaches;
}

describe("closed before open", () => {
  const cases = [
    ["own", {}, RANGES, INSIDER, OUTSIDER],
    ["stock", {}, RANGES, INSIDER, OUTSIDER],
    ["own", NO_FLOATING, RANGES, INSIDER, NEIGHBOUR],
    ["stock", NO_FLOATING, RANGES, INSIDER, OUTSIDER],
    ["own", INTERNAL, ["10.224.5.0/24"], "10.224.5.5", NEIGHBOUR],
    ["own", { ...INTERNAL, ...NO_FLOATING }, ["10.224.5.0/24"], "10.224.5.5", NEIGHBOUR],
    ["stock", { ...INTERNAL, ...DENY }, ["10.224.5.0/24"], "10.224.5.5", NEIGHBOUR],
  ];

  test.each(cases)(
    "%s %j: from creation to deletion",
    async (placement, annotations, ranges, insider, outsider) => {
      const { world, emulator, add, cost, reach, securityRules } = azureWorld({ placement });
      const breaches = watchFor(emulator, outsider);
      await cost(() => add("web", { annotations, spec: { loadBalancerSourceRanges: ranges } }));
      expect(reach("web", { from: insider })).toBe(3);
      await cost(() => world.edit("web", { spec: { ports: [{ port: 443 }] } }));
      emulator.outside.scale("pool1", 5);
      await cost(() => world.syncNodes());
      expect(reach("web", { from: insider, port: 443 })).toBe(5);
      await cost(() => world.delete("web"));
      expect([breaches, securityRules()]).toEqual([[], []]);
    },
  );

  test.each(cases)(
    "%s %j: ranges narrow though the rest of the edit is refused",
    async (placement, annotations, ranges, insider, outsider) => {
      for (const refusedBy of ["Weir", "Azure"]) {
        const { world, emulator, add, cost, reach } = azureWorld({ placement });
        await cost(() => add("web", { annotations }));
        emulator.faults.refuseWrites(({ body }) => body.includes('"idleTimeoutInMinutes":9'));
        const timeout = azure({ "load-balancer-tcp-idle-timeout": refusedBy === "Weir" ? "soon" : "9" });
        await cost(() =>
          world.edit("web", { annotations: timeout, spec: { loadBalancerSourceRanges: ranges } }),
        );
        expect([
          world.condition("web").status,
          reach("web", { from: insider }),
          reach("web", { from: outsider }),
        ]).toEqual(["False", 3, 0]);
      }
    },
  );

  test("a Service that moves keeps its deny rule until the slow write that removes its old rule has ended", async () => {
    const { world, emulator, add, settle } = azureWorld({ placement: "own" });
    add("web", { annotations: INTERNAL, spec: { loadBalancerSourceRanges: ["10.230.1.0/24"] } });
    await settle();
    const [ip] = world.addresses("web");
    const reached = [];
    emulator.onChange(() =>
      reached.push(...emulator.reach({ ip, port: 80, protocol: "tcp", from: "10.230.2.9" })),
    );
    emulator.faults.slowWrites(({ path }) => path.includes("weir-internal"), 60);
    world.edit("web", { annotations: azure({ "load-balancer-internal": "false" }) });
    await settle();
    expect([reached, world.addresses("web").includes(ip)]).toEqual([[], false]);
  });

  test("a refused edit widens nothing", async () => {
    const { world, add, cost, reach } = azureWorld();
    await cost(() => add("web", { spec: { loadBalancerSourceRanges: RANGES } }));
    const { writes } = await cost(() =>
      world.edit("web", {
        spec: { loadBalancerSourceRanges: [] },
        annotations: azure({ "load-balancer-internal": "yes" }),
      }),
    );
    expect([writes, reach("web", { from: INSIDER }), reach("web", { from: OUTSIDER })]).toEqual([0, 3, 0]);
  });

  test.each(PLACEMENTS)("%s: an address that is handed on brings no old rule with it", async (placement) => {
    const { world, emulator, add, cost, reach, makeIp } = azureWorld({ placement });
    makeIp("mine");
    const annotations = azure({ "pip-name": "mine" });
    await cost(() => add("open", { annotations }));
    world.delete("open");
    const { uid } = add("closed", { annotations, spec: { loadBalancerSourceRanges: RANGES } }).metadata;
    const breaches = [];
    emulator.onChange(() => {
      const isThere = JSON.stringify(emulator.resources("loadBalancers")).includes(uid.slice(0, 8));
      if (
        isThere &&
        reach("open", { ip: emulator.resources("publicIPAddresses")[0].properties.ipAddress, from: OUTSIDER })
      )
        breaches.push(uid);
    });
    await cost(() => world.advance(MINUTE));
    expect([breaches, reach("closed", { from: INSIDER })]).toEqual([[], 3]);
  });

  test("someone else's broader rule is reported", async () => {
    const { emulator, add, cost, change, reasons } = azureWorld();
    const properties = {
      priority: 200,
      direction: "Inbound",
      access: "Allow",
      protocol: "Tcp",
      sourcePortRange: "*",
      sourceAddressPrefix: "*",
      destinationAddressPrefix: "*",
      destinationPortRange: "1-100",
    };
    change(emulator.resources("networkSecurityGroups")[0], (group) =>
      group.securityRules.push({ name: "wide", properties }),
    );
    await cost(() => add("web", { spec: { loadBalancerSourceRanges: RANGES } }));
    expect(reasons("web")).toContain("SourceRangesBypassed");
  });
});

describe.each(PLACEMENTS)("%s placement", (placement) => {
  test("what Weir did not make survives every write, and keeps the balancer", async () => {
    const { world, emulator, add, cost, change, balancer, makeIp, securityRules } = azureWorld({ placement });
    await cost(() => add("web"));
    const { id } = makeIp("theirs");
    change(balancer(), (parts, whole) => {
      parts.frontendIPConfigurations.push({ name: "theirs", properties: { publicIPAddress: { id } } });
      parts.backendAddressPools.push({ name: "theirs", properties: {} });
      parts.loadBalancingRules[0].properties.futureField = 1;
      whole.tags.team = "network";
    });
    change(emulator.resources("networkSecurityGroups")[0], ({ securityRules: [rule] }) => {
      // Another cluster's stock controller shares the rule.
      if (placement === "own") return;
      rule.properties.destinationAddressPrefixes = [rule.properties.destinationAddressPrefix, "192.0.2.200"];
      rule.properties.destinationAddressPrefix = undefined;
    });
    await cost(() => world.edit("web", { spec: { sessionAffinity: "ClientIP" } }));
    expect(balancer().properties.loadBalancingRules[0].properties).toMatchObject({
      futureField: 1,
      loadDistribution: "SourceIP",
    });
    await cost(() => world.delete("web"));
    expect(balancer()).toMatchObject({
      tags: { team: "network" },
      properties: { frontendIPConfigurations: [{ name: "theirs" }], loadBalancingRules: [], probes: [] },
    });
    expect(securityRules().map(({ properties }) => properties.destinationAddressPrefix)).toEqual(
      placement === "own" ? [] : ["192.0.2.200"],
    );
  });

  test("drift is repaired within five minutes, and a private address is claimed again", async () => {
    const { world, emulator, add, cost, change, reach } = azureWorld({ placement });
    await cost(() => [
      add("web"),
      add("first", { annotations: INTERNAL }),
      add("second", { annotations: INTERNAL }),
    ]);
    await cost(() => world.delete("first"));
    const before = ["web", "second"].map((name) => world.addresses(name));
    for (const { id } of emulator.resources("loadBalancers")) emulator.outside.delete(id);
    change(emulator.resources("networkSecurityGroups")[0], (group) => group.securityRules.pop());
    await cost(() => world.advance(5 * MINUTE));
    expect(["web", "second"].map((name) => world.addresses(name))).toEqual(before);
    expect([reach("web"), reach("second")]).toEqual([3, 3]);
  });

  test("a published address that is gone is reported, not replaced", async () => {
    const { world, emulator, add, cost, reason, names, balancer } = azureWorld({ placement });
    await cost(() => add("web"));
    const before = world.addresses("web");
    for (const { id } of [balancer(), ...emulator.resources("publicIPAddresses")])
      emulator.outside.delete(id);
    await cost(() => world.advance(6 * MINUTE));
    expect([reason("web"), world.addresses("web"), names("publicIPAddresses")]).toEqual([
      "PublishedAddressMissing",
      before,
      [],
    ]);
  });

  test("what a vanished Service left is removed if it bears the cluster's UID, and else reported", async () => {
    const { world, emulator, add, cost, names, reasons, securityRules } = azureWorld({ placement });
    await cost(() => add("web"));
    const [{ name, tags, id, sku }] = emulator.resources("publicIPAddresses");
    const twin = name.replace(/.{4}$/, "0000");
    emulator.outside.put(id.replace(name, twin), {
      sku,
      tags: { ...tags, "weir-cluster-uid": undefined },
      properties: { publicIPAllocationMethod: "Static" },
    });
    await world.stop();
    const service = world.service("web");
    world.cluster.services.update({ ...service, metadata: { ...service.metadata, finalizers: [] } });
    world.delete("web");
    await cost(() => world.start());
    expect([names("publicIPAddresses"), names("loadBalancers"), securityRules()]).toEqual([[twin], [], []]);
    expect(reasons()).toContain("LeftoverResource");
  });
});

test("the last frontend stays while someone else's pool needs one, and its Service still goes", async () => {
  const { world, add, cost, change, balancer, names, reasons, securityRules } = azureWorld();
  await cost(() => [add("a"), add("b")]);
  change(balancer(), (parts) => parts.backendAddressPools.push({ name: "theirs", properties: {} }));
  await cost(() => ["a", "b"].map((name) => world.delete(name)));
  expect([world.cluster.services.all(), balancer().properties.loadBalancingRules, securityRules()]).toEqual([
    [],
    [],
    [],
  ]);
  await cost(() => world.advance(5 * MINUTE));
  expect([names("publicIPAddresses").length, reasons().includes("LastFrontendKept")]).toEqual([1, true]);
  change(balancer(), (parts) => parts.backendAddressPools.pop());
  await cost(() => world.advance(5 * MINUTE));
  expect([names("publicIPAddresses"), names("loadBalancers")]).toEqual([[], []]);
});

test("a frontend that gets the address of a node that is gone is published only once it serves", async () => {
  const { world, emulator, add, cost, reach } = azureWorld({ placement: "own" });
  const restricted = { annotations: INTERNAL, spec: { loadBalancerSourceRanges: ["10.224.5.0/24"] } };
  await cost(() => add("first", restricted));
  emulator.outside.scale("pool1", 2);
  add("web", restricted);
  await world.runtime.clock.runUntil(() => world.addresses("web").length > 0, MINUTE);
  const [pool] = emulator.resources("loadBalancers")[0].properties.backendAddressPools;
  const members = pool.properties.loadBalancerBackendAddresses.map(({ properties }) => properties.ipAddress);
  expect(members).toContain(world.addresses("web")[0]);
  expect([reach("web", { from: NEIGHBOUR }), reach("web", { from: "10.224.5.5" })]).toEqual([0, 2]);
});

test("a refused Service does not keep the one with the last frontend from going", async () => {
  const { world, emulator, add, cost, reason } = azureWorld({ poolType: "nic", writeSeconds: 12 });
  await cost(() => add("old"));
  emulator.faults.refuseWrites(({ body }) => body.includes('"frontendPort":666,'));
  add("refused", { spec: { ports: [{ port: 666 }] } });
  await world.advance(MINUTE);
  world.delete("old");
  await world.advance(30 * MINUTE);
  expect([world.service("old"), reason("refused")]).toEqual([undefined, "BadRequest"]);
});

test("a balancer whose create failed after a scale set had joined its pool is still removed", async () => {
  const { world, emulator, add, names } = azureWorld({ poolType: "nic", writeSeconds: 12 });
  const stop = emulator.faults.refuseWrites(({ path }) => path.includes("loadBalancers"), {
    async: true,
    code: "InternalServerError",
  });
  // Instances that joined would change the balancer's ETag, and so make Weir look at it afresh.
  emulator.faults.refuseWrites(({ path }) => path.includes("manualupgrade"));
  add("web");
  await world.runtime.clock.runUntil(() => world.condition("web")?.reason === "InternalServerError", MINUTE);
  stop();
  world.delete("web");
  await world.advance(10 * MINUTE);
  expect([world.service("web"), names("loadBalancers"), names("publicIPAddresses")]).toEqual([
    undefined,
    [],
    [],
  ]);
});

test.each(["loadBalancers", "networkSecurityGroups"])(
  "a share that failed in %s under an earlier leader holds up no other",
  async (collection) => {
    const { world, emulator, add, cost, reach, reason } = azureWorld();
    await cost(() => add("up"));
    emulator.faults.refuseWrites(
      ({ path, body }) => path.includes(collection) && /"(frontendPort":|)6666\b/.test(body),
      { async: true },
    );
    add("bad", { spec: { ports: [{ port: 6666 }] } });
    await world.runtime.clock.runUntil(
      () => emulator.resources(collection)[0].properties.provisioningState === "Updating",
      MINUTE,
    );
    world.crash();
    await cost(() => [world.start(), add("new")]);
    expect([reach("up"), reach("new"), reason("bad")]).toEqual([3, 3, "BadRequest"]);
  },
);

test("a shared IP that Weir's own write left failed is written again, also by the next leader", async () => {
  const { world, emulator, add, cost, reach } = azureWorld();
  await cost(() => add("maker"));
  const mend = emulator.faults.refuseWrites(({ path }) => path.includes("publicIPAddresses"), {
    async: true,
  });
  await cost(() =>
    add("sharer", { spec: { loadBalancerIP: world.addresses("maker")[0], ports: [{ port: 443 }] } }),
  );
  await world.stop();
  mend();
  world.delete("maker");
  await cost(() => [world.start(), world.advance(MINUTE)][1]);
  expect([reach("sharer", { port: 443 }), world.service("maker")]).toEqual([3, undefined]);
});

test("an IP is neither written nor deleted on its tags alone", async () => {
  const { world, emulator, add, cost, makeIp, names } = azureWorld();
  makeIp("mine", { tags: { "k8s-azure-service": "default/web", "k8s-azure-cluster-name": "kubernetes" } });
  const annotations = azure({ "pip-name": "mine" });
  await cost(() => [
    add("web", { annotations }),
    add("other", { annotations, spec: { ports: [{ port: 443 }] } }),
  ]);
  await cost(() => ["web", "other"].map((name) => world.delete(name)));
  expect(names("publicIPAddresses")).toEqual(["mine"]);
  expect(emulator.calls().filter(({ method, path }) => method !== "GET" && path.includes("/mine"))).toEqual(
    [],
  );
});

describe("no bad neighbour", () => {
  test("a write that fails with no change in it names that cause, and spares the Services that are up", async () => {
    const { world, emulator, add, cost, change, balancer, makeIp, reach, reason } = azureWorld();
    await cost(() => add("up"));
    const { id } = makeIp("theirs", { group: "elsewhere" });
    change(balancer(), (parts) =>
      parts.frontendIPConfigurations.push({ name: "theirs", properties: { publicIPAddress: { id } } }),
    );
    const allow = emulator.faults.deny({ action: "*/join/action", scope: id });
    const { written } = await cost(() => [add("a"), add("b"), add("inner", { annotations: INTERNAL })]);
    expect(written.filter((write) => write === "PUT loadBalancers")).toHaveLength(3);
    expect([reason("up"), reach("up"), reach("inner"), reason("a")]).toEqual([
      "Provisioned",
      3,
      3,
      "LinkedAuthorizationFailed",
    ]);
    expect(world.condition("a").message).toContain("theirs");
    allow();
    await cost(() => world.advance(MINUTE));
    expect([reach("a"), reach("b")]).toEqual([3, 3]);
  });

  test("a group that cannot be read affects only the Service that names it, which can still be deleted", async () => {
    const { world, add, cost, reach, reason } = azureWorld();
    await cost(() => [
      add("web"),
      add("typo", { annotations: azure({ "load-balancer-resource-group": "nowhere" }) }),
    ]);
    expect([reach("web"), reason("typo")]).toEqual([3, "ResourceGroupNotFound"]);
    await cost(() => world.delete("typo"));
    expect(world.service("typo")).toBeUndefined();
  });

  test("a security rule that Azure refuses holds up no other", async () => {
    const { emulator, add, cost, reach, reason } = azureWorld();
    emulator.faults.refuseWrites(({ body }) => body.includes("NoSuchTag"));
    await cost(() => [
      add("a"),
      add("bad", { annotations: azure({ "allowed-service-tags": "NoSuchTag" }) }),
      add("c"),
    ]);
    expect([reach("a"), reach("c"), reason("bad")]).toEqual([3, 3, "BadRequest"]);
  });

  test("a node that Azure refuses is named, and the others join", async () => {
    const { world, add, cost, reach } = azureWorld();
    world.cluster.applyNode({
      metadata: { name: "stray" },
      status: { addresses: [{ type: "InternalIP", address: "192.168.0.1" }] },
    });
    await cost(() => add("web"));
    expect(reach("web")).toBe(3);
    expect(world.events().filter(({ involvedObject }) => involvedObject.name === "stray")).toHaveLength(1);
  });

  test("a slow IP, or a slow balancer, is left running and picked up later", async () => {
    const { world, emulator, add, settle, reach } = azureWorld();
    emulator.faults.slowWrites(({ body }) => body.includes("default/slow"), 300);
    emulator.faults.slowWrites((write) => isBalancer(write) && write.path.includes("-internal"), 200);
    for (const name of ["slow", "quick"]) add(name);
    add("inner", { annotations: INTERNAL });
    await world.advance(MINUTE);
    expect([reach("quick"), reach("slow"), reach("inner")]).toEqual([3, 0, 0]);
    await settle();
    expect([reach("slow"), reach("inner"), emulator.countCalls()]).toMatchObject([
      3,
      3,
      { writes: 9, throttled: 0 },
    ]);
  });
});

test("a write that lands after its reply was lost, and after its Service has gone, leaves nothing", async () => {
  const { world, emulator, add, settle, names } = azureWorld({ stopped: true });
  let lost = false;
  const transport = (request) => {
    if (lost || request.method !== "PUT") return emulator.transport(request);
    lost = true;
    world.delete("web");
    world.runtime.clock.after(MINUTE, () => emulator.transport({ ...request, signal: undefined }));
    return Promise.reject(new Error("reset"));
  };
  world.start({ transport });
  add("web");
  await world.advance(MINUTE / 2);
  expect(world.service("web")).toBeDefined();
  await settle();
  expect([world.service("web"), names("publicIPAddresses"), emulator.countCalls().writes]).toEqual([
    undefined,
    [],
    2,
  ]);
});

test("a create that lands after its retry was made and deleted again leaves nothing", async () => {
  const { world, emulator, add, cost, reach, names } = azureWorld({ stopped: true });
  const lost = [];
  const transport = (request) => {
    if (lost.length > 0 || request.method !== "PUT") return emulator.transport(request);
    lost.push({ ...request, signal: undefined });
    return Promise.reject(new Error("reset"));
  };
  world.start({ transport });
  add("web", { annotations: INTERNAL });
  await world.advance(1.5 * MINUTE);
  expect(reach("web")).toBe(3);
  world.delete("web");
  await world.advance(MINUTE / 4);
  expect([names("loadBalancers"), world.service("web") !== undefined]).toEqual([[], true]);
  await cost(() => world.runtime.clock.run(emulator.transport(lost[0])));
  expect([names("loadBalancers"), world.service("web")]).toEqual([[], undefined]);
});

test("a second controller that undoes Weir's writes is reported, not fought", async () => {
  const { world, emulator, add, cost, change, balancer, reach, reason } = azureWorld();
  await cost(() => add("web"));
  const stop = emulator.onChange(() => {
    const { provisioningState, loadBalancingRules } = balancer().properties;
    if (provisioningState === "Succeeded" && loadBalancingRules.length > 0)
      change(balancer(), (parts) => parts.loadBalancingRules.pop());
  });
  change(balancer(), (parts) => parts.loadBalancingRules.pop());
  const { written } = await cost(() => world.advance(60 * MINUTE));
  expect([reason("web"), written.filter((write) => write === "PUT loadBalancers").length]).toEqual([
    "AnotherController",
    5,
  ]);
  stop();
  await cost(() => world.advance(31 * MINUTE));
  expect([reason("web"), reach("web")]).toEqual(["Provisioned", 3]);
});

test("a node that is excluded while a Service gives up its node ports keeps no security rule", async () => {
  const { world, add, cost, securityRules } = azureWorld({ poolType: "nic" });
  await cost(() => add("web", { annotations: azure({ "disable-load-balancer-floating-ip": "true" }) }));
  await cost(async () => {
    world.edit("web", { annotations: azure({ "disable-load-balancer-floating-ip": undefined }) });
    await world.advance(1000);
    world.crash();
    const node = world.cluster.nodes.all().at(-1);
    const labels = { ...node.metadata.labels, "node.kubernetes.io/exclude-from-external-load-balancers": "" };
    world.cluster.applyNode({ ...node, metadata: { ...node.metadata, labels } });
    world.start();
  });
  expect(securityRules().map(({ properties }) => properties.destinationPortRanges)).toEqual([["80"]]);
});

test("a node that leaves while a Service gives up its node ports keeps no security rule", async () => {
  const { world, emulator, add, cost, securityRules } = azureWorld({ poolType: "nic", writeSeconds: 12 });
  await cost(() => add("web", { annotations: azure({ "disable-load-balancer-floating-ip": "true" }) }));
  await cost(async () => {
    world.edit("web", { annotations: azure({ "disable-load-balancer-floating-ip": undefined }) });
    await world.advance(1000);
    emulator.outside.scale("pool1", 2);
    world.syncNodes();
  });
  expect(securityRules().map(({ properties }) => properties.destinationPortRanges)).toEqual([["80"]]);
});
