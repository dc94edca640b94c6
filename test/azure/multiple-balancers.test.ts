import { describe, expect, test } from "vitest";
import { parseOutboundConfig } from "../../src/cloud/azure/config/config-file.ts";
import { ClusterError } from "../../src/kube/port.ts";
import { azure, azureWorld, INSIDER, INTERNAL, MINUTE, OUTSIDER, RANGES } from "./inbound.test-support.ts";
import { configWith, entry, on, severalBalancers, TWO } from "./multiple-balancers.test-support.ts";

const LOCAL = { externalTrafficPolicy: "Local" };
const ports = (count) => ({
  ports: Array.from({ length: count }, (_, i) => ({ name: `p${i}`, port: 80 + i })),
});
const team = (name) => ({ matchLabels: { team: name } });

describe("the choice of balancer", () => {
  test("Services go to the balancer with the fewest rules, and a restart and a dry run write nothing", async () => {
    const { world, add, settle, where, reach, cost } = severalBalancers();
    add("a", { spec: ports(3) });
    for (const name of ["b", "c", "d"]) add(name);
    add("e", { annotations: INTERNAL });
    await settle();
    expect(["a", "b", "c", "d", "e"].flatMap(where)).toEqual([
      "kubernetes",
      "second",
      "second",
      "second",
      "kubernetes-internal",
    ]);
    expect([reach("a"), reach("b")]).toEqual([3, 3]);
    // The other balancer is now the emptier one.
    await cost(() => world.delete("a"));
    expect((await cost(() => world.restart())).written).toEqual([]);
    expect(await world.preview()).toMatchObject({ writes: [], objections: [] });
  });

  test.each([
    ["the annotation", TWO, { annotations: on(" Second ") }, "second"],
    [
      "a label selector",
      [TWO[0], entry("second", "pool2", { serviceLabelSelector: team("a") })],
      { labels: { team: "a" } },
      "second",
    ],
    [
      "a selector that does not match",
      [entry("kubernetes", "pool1", { serviceLabelSelector: team("a") }), TWO[1]],
      {},
      "second",
    ],
    [
      "an empty selector, before none",
      [TWO[0], entry("second", "pool2", { serviceLabelSelector: {} })],
      {},
      "second",
    ],
    [
      "allowServicePlacement",
      [entry("kubernetes", "pool1", { allowServicePlacement: false }), TWO[1]],
      {},
      "second",
    ],
    [
      "a balancer that has nodes",
      [entry("kubernetes", "gone", { nodeSelector: team("none") }), TWO[1]],
      {},
      "second",
    ],
  ])("by %s", async (_, entries, service, balancer) => {
    const { add, settle, where, reach } = severalBalancers(entries);
    add("web", service);
    await settle();
    expect(where("web")).toEqual([balancer]);
    expect(reach("web")).toBe(6);
  });

  test("a change to the labels of a Service or its namespace moves it", async () => {
    const { world, add, settle, where, labelService } = severalBalancers([
      TWO[0],
      entry("second", "pool2", { serviceLabelSelector: team("a") }),
      entry("third", "pool3", { serviceNamespaceSelector: team("b") }),
    ]);
    add("web");
    await settle();
    labelService("web", { team: "a" });
    await settle();
    expect(where("web")).toEqual(["second"]);
    labelService("web", { team: "none" });
    await settle();
    world.cluster.namespaces.apply({ metadata: { name: "default", labels: { team: "b" } } });
    await settle();
    expect(where("web")).toEqual(["third"]);
  });

  test("a balancer that takes no more Services keeps its own", async () => {
    const { add, settle, where, cost, reconfigure } = severalBalancers();
    add("old");
    await settle();
    const closed = [entry("kubernetes", "pool1", { allowServicePlacement: false }), TWO[1]];
    expect((await cost(() => reconfigure(closed))).written).toEqual([]);
    await cost(() => ["a", "b"].map((name) => add(name)));
    expect(["old", "a", "b"].flatMap(where)).toEqual(["kubernetes", "second", "second"]);
  });

  test("Services that pin one address share its balancer, by name or by address", async () => {
    const { add, settle, where, makeIp, reach } = severalBalancers();
    const { properties } = makeIp("shared");
    add("a", { annotations: azure({ "pip-name": "shared" }) });
    add("b", { spec: { loadBalancerIP: properties.ipAddress, ports: [{ port: 81 }] } });
    await settle();
    add("c", { spec: { loadBalancerIP: properties.ipAddress, ports: [{ port: 82 }] } });
    await settle();
    expect(["a", "b", "c"].flatMap(where)).toEqual(["kubernetes", "kubernetes", "kubernetes"]);
    expect(reach("c", { port: 82 })).toBe(6);
  });

  test.each([
    [
      "an unknown name",
      { annotations: on("secnod") },
      "UnknownLoadBalancerConfiguration",
      "Choose among kubernetes, second",
    ],
    [
      "a selector that it does not match",
      { annotations: on("second") },
      "NoEligibleLoadBalancer",
      "second has a serviceLabelSelector",
    ],
    [
      "a pinned address",
      { annotations: on("kubernetes"), spec: { loadBalancerIP: "203.0.113.9" } },
      "ConflictingAnnotations",
      "stop pinning",
    ],
    [
      "Weir's class",
      { annotations: on("kubernetes"), spec: { loadBalancerClass: "weir/load-balancer" } },
      "MultipleLoadBalancersNotSupported",
      "no loadBalancerClass",
    ],
  ])("the annotation with %s refuses that Service only", async (_, service, code, words) => {
    const { world, add, settle, reason, reach, names } = severalBalancers([
      TWO[0],
      entry("second", "pool2", { serviceLabelSelector: team("a") }),
    ]);
    add("bad", service);
    add("good");
    await settle();
    expect([reason("bad"), reach("good"), names("publicIPAddresses").length]).toEqual([code, 6, 1]);
    expect(world.condition("bad").message).toContain(words);
  });

  test("a wrong entry keeps what it has, takes nothing new, and fails the dry run", async () => {
    const { world, add, settle, where, cost, reconfigure, pools, reason } = severalBalancers();
    add("old", { annotations: on("second") });
    add("other");
    await settle();
    const before = pools();
    const wrong = { nodeSelector: { matchExpressions: [{ key: "a", operator: "Is" }] } };
    const entries = [TWO[0], entry("second", "pool2", wrong)];
    expect((await cost(() => reconfigure(entries))).written).toEqual([]);
    await cost(() => [add("new"), add("named", { annotations: on("second") })]);
    expect([where("old"), where("new"), reason("old"), reason("named")]).toEqual([
      ["second"],
      ["kubernetes"],
      "Provisioned",
      "NoEligibleLoadBalancer",
    ]);
    expect(pools()).toEqual(before);
    const { message } = world.events().find((one) => one.reason === "InvalidLoadBalancerConfiguration");
    expect(message).toContain("nodeSelector.matchExpressions.0.operator: expected In, NotIn");
    const { objections } = await world.preview({
      createProvider: world.cloud.withCloudConfig(configWith(entries)),
    });
    expect(objections.map(({ subject }) => subject)).toContain("the cloud config");
  });

  test("a selector without matchLabels draws no Service from another balancer", async () => {
    const { add, settle, cost, reconfigure, where } = severalBalancers();
    add("a");
    add("b");
    await settle();
    const flat = entry("second", "pool2", { serviceLabelSelector: { app: "nginx" } });
    const { writes } = await cost(() => reconfigure([TWO[0], flat]));
    expect([writes, where("a"), where("b")]).toEqual([0, ["kubernetes"], ["second"]]);
  });

  test("a list with no usable entry is reported", async () => {
    const { world, add, settle } = severalBalancers([{ primaryVMSet: "pool1" }]);
    add("a");
    await settle();
    const { message } = world.events().find((one) => one.reason === "InvalidLoadBalancerConfiguration");
    expect(message).toContain("Entry 1 is skipped");
  });

  test("a deleted Service keeps its finalizer while the list that led to its balancer is gone", async () => {
    const { world, add, cost, reconfigure, reason, names } = severalBalancers();
    await cost(() => add("web", { annotations: on("second") }));
    await cost(() => reconfigure(undefined));
    await cost(() => world.delete("web"));
    expect(reason("web")).toBe("LoadBalancerNotConfigured");
    await cost(() => reconfigure(TWO));
    expect([world.service("web"), names("loadBalancers"), names("publicIPAddresses")]).toEqual([
      undefined,
      [],
      [],
    ]);
  });

  test("a Local Service whose own rules fill its node gives them up to move", async () => {
    const limits = { rulesPerNic: 3 };
    const { world, add, cost, runPods, where, reason } = severalBalancers(TWO, {
      quotas: limits,
      configuredQuotas: limits,
    });
    const ports = [80, 81].map((port) => ({ name: `p${port}`, port }));
    runPods("web", [0]);
    await cost(() => add("web", { spec: { ports, externalTrafficPolicy: "Local" } }));
    await cost(() => world.edit("web", { annotations: azure({ "load-balancer-internal": "true" }) }));
    expect([reason("web"), where("web")]).toEqual(["Provisioned", ["kubernetes-internal"]]);
  });

  test("a Service stays on a balancer that is no longer listed, and is cleaned up there", async () => {
    const { world, add, settle, where, cost, reconfigure, names, reach } = severalBalancers();
    add("a");
    add("b");
    await settle();
    expect((await cost(() => reconfigure([TWO[0]]))).written).toEqual([]);
    expect([where("b"), reach("b")]).toEqual([["second"], 3]);
    await cost(() => world.delete("b"));
    expect([names("loadBalancers"), reach("a")]).toEqual([["kubernetes"], 6]);
  });

  test("without permission to list namespaces, a Service keeps what it has and says why", async () => {
    const { world, add, settle, cost, reason, reach } = severalBalancers([
      TWO[0],
      entry("second", "pool2", { serviceNamespaceSelector: {} }),
    ]);
    add("web");
    await settle();
    const { port } = world.cluster;
    const list = (kind, signal) =>
      kind === "namespaces" ? Promise.reject(new ClusterError(403, "forbidden")) : port.list(kind, signal);
    expect((await cost(() => world.restart({ cluster: { ...port, list } }))).written).toEqual([]);
    expect([reason("web"), reach("web")]).toEqual(["KubernetesPermissionMissing", 6]);
  });
});

describe("a move between balancers", () => {
  test.each([
    ["public", {}, "second", { from: INSIDER }],
    ["internal", INTERNAL, "second-internal", { from: "10.0.0.9" }],
  ])(
    "%s: the Service keeps its address, and lets no excluded source in",
    async (_, annotations, target, allowed) => {
      const { world, add, settle, where, reach, names } = severalBalancers();
      const denies = azure({ "deny-all-except-load-balancer-source-ranges": "true" });
      const spec = { loadBalancerSourceRanges: [...RANGES, "10.0.0.9/32"] };
      add("web", { spec, annotations: { ...annotations, ...denies } });
      await settle();
      const addresses = world.addresses("web");
      world.edit("web", { annotations: on("second") });
      await world.advance(3000);
      // It would otherwise be given the private address while that is free.
      add("new", { annotations: { ...annotations, ...on("kubernetes") } });
      for (let step = 0; step < 100; step++) {
        await world.advance(300);
        expect(world.addresses("web")).toEqual(addresses);
        expect(reach("web", { from: OUTSIDER }) + reach("web", { from: "10.0.0.10" })).toBe(0);
      }
      await settle();
      expect([where("web"), world.condition("web").status]).toEqual([[target], "True"]);
      expect(reach("web", allowed)).toBeGreaterThan(0);
      expect(world.addresses("new")).not.toEqual(addresses);
      await world.delete("new");
      await settle();
      expect(names("loadBalancers")).toEqual([target]);
    },
  );

  test.each([1, 3, 5, 7])("a crash after %i s loses nothing", async (seconds) => {
    const { world, add, settle, where, reach } = severalBalancers();
    add("stays", { annotations: on("kubernetes") });
    add("web", { annotations: on("kubernetes") });
    await settle();
    const addresses = world.addresses("web");
    world.edit("web", { annotations: on("second") });
    await world.advance(seconds * 1000);
    world.crash();
    world.start();
    await settle();
    expect([where("web"), world.addresses("web"), reach("web")]).toEqual([["second"], addresses, 2]);
  });

  test("two Services swap balancers", async () => {
    const { world, add, settle, where } = severalBalancers();
    add("a");
    add("b");
    await settle();
    world.edit("a", { annotations: on("second") });
    world.edit("b", { annotations: on("kubernetes") });
    await settle();
    expect(["a", "b"].flatMap(where)).toEqual(["second", "kubernetes"]);
  });

  test("a Service whose address is shared stays up where it is, and moves once it is alone", async () => {
    const { world, add, settle, where, reason, reach } = severalBalancers();
    add("web");
    await settle();
    add("guest", { spec: { loadBalancerIP: world.addresses("web")[0], ports: [{ port: 81 }] } });
    await settle();
    world.edit("web", { annotations: on("second") });
    await settle();
    expect([reason("web"), where("web"), reach("web")]).toEqual([
      "CannotChangeLoadBalancer",
      ["kubernetes"],
      6,
    ]);
    world.delete("guest");
    await settle();
    expect([reason("web"), where("web")]).toEqual(["Provisioned", ["second"]]);
  });

  test("a Service does not leave for a balancer that has no node, and moves once it has", async () => {
    const { world, add, settle, cost, where, reach, reason, reconfigure } = severalBalancers([
      TWO[0],
      entry("second", "pool22"),
    ]);
    for (const name of ["a", "b"]) add(name, { annotations: on("kubernetes") });
    await settle();
    await cost(() => world.edit("a", { annotations: on("second") }));
    expect([where("a"), reach("a"), reason("a")]).toEqual([["kubernetes"], 6, "CannotChangeLoadBalancer"]);
    await cost(() => reconfigure(TWO));
    expect([where("a"), reach("a")]).toEqual([["second"], 2]);
  });

  test("a Service does not leave for a balancer that has no room", async () => {
    const { world, add, settle, reason, reach } = severalBalancers(TWO, {
      cloudConfig: { maximumLoadBalancerRuleCount: 1 },
    });
    add("a");
    add("b");
    await settle();
    world.edit("a", { annotations: on("second") });
    await settle();
    expect([reason("a"), reach("a")]).toEqual(["RuleLimitReached", 3]);
  });
});

describe("the choice of nodes", () => {
  test("a primary set follows its balancer, and other nodes stay where they are", async () => {
    const { world, add, settle, pools, cost } = severalBalancers();
    add("a");
    await settle();
    expect(pools()).toEqual({ "kubernetes/kubernetes": [0, 1, 2, 3, 4, 5] });
    add("b");
    add("c", { annotations: { ...INTERNAL, ...on("second") } });
    await settle();
    expect(pools()).toEqual({
      "kubernetes/kubernetes": [0, 1, 4, 5],
      "second/kubernetes": [2, 3],
      "second-internal/kubernetes": [2, 3],
    });
    expect((await cost(() => world.restart())).written).toEqual([]);
    await cost(() => ["b", "c"].map((name) => world.delete(name)));
    expect(pools()).toEqual({ "kubernetes/kubernetes": [0, 1, 2, 3, 4, 5] });
  });

  test("a node selector beats an entry with none, but not a primary set", async () => {
    const { add, settle, pools, labelNode } = severalBalancers([
      TWO[0],
      entry("second", "pool2", { nodeSelector: team("a") }),
    ]);
    add("a");
    add("b");
    await settle();
    for (const index of [0, 4]) labelNode(index, { team: "a" });
    await settle();
    expect(pools()).toEqual({ "kubernetes/kubernetes": [0, 1, 5], "second/kubernetes": [2, 3, 4] });
  });

  test.each(["flexible", "availability-set"])("a primary set can be of the kind %s", async (kind) => {
    const nodeGroups = ["pool1", "pool2"].map((name, index) => ({ name, nodes: 1 + 2 * index, kind }));
    const { add, settle, reach } = severalBalancers(TWO, { nodeGroups });
    add("a");
    add("b");
    await settle();
    expect([reach("a"), reach("b")]).toEqual([1, 3]);
  });

  test("a Service on a balancer with no node is not ready, and says why", async () => {
    const { world, add, settle } = severalBalancers([TWO[0], entry("second", "gone")]);
    add("a");
    await settle();
    add("b", { annotations: on("second") });
    await settle();
    expect(world.condition("b")).toMatchObject({ reason: "NoBackendMembers" });
    expect(world.condition("b").message).toContain("Add nodes to its primaryVMSet");
  });

  test("a security rule for a node port with no balancing rule names the nodes of the Service's pool too", async () => {
    const { add, settle, securityRules } = severalBalancers();
    add("other");
    add("dns", {
      spec: {
        ports: [
          { name: "a", port: 80 },
          { name: "b", port: 53, protocol: "UDP" },
        ],
      },
      annotations: {
        ...azure({ "disable-load-balancer-floating-ip": "true" }),
        "service.beta.kubernetes.io/port_53_no_lb_rule": "true",
      },
    });
    await settle();
    const udp = securityRules().find(({ properties }) => properties.protocol === "Udp");
    expect(udp.properties.destinationAddressPrefixes).toHaveLength(3);
  });

  test("a node that no entry takes is reported, but not one whose balancer is yet to be made", async () => {
    const { world, add, settle, pools } = severalBalancers(
      TWO.map((one) => ({ ...one, nodeSelector: team("a") })),
    );
    add("web");
    await settle();
    const reported = world.events().filter(({ reason }) => reason === "NoLoadBalancerForNode");
    expect(reported.map(({ involvedObject }) => involvedObject.name.slice(0, 5))).toEqual(["pool3", "pool3"]);
    expect(pools()).toEqual({ "kubernetes/kubernetes": [0, 1] });
  });

  test("a NIC-based pool from before keeps every node", async () => {
    const rig = azureWorld({ nodes: 4, scaleSets: 2, poolType: "nic" });
    rig.add("old");
    await rig.settle();
    const cloudConfig = { multipleStandardLoadBalancerConfigurations: TWO };
    await rig.world.restart({ createProvider: rig.world.cloud.withCloudConfig(cloudConfig) });
    await rig.cost(() => rig.add("new"));
    expect([rig.reach("old"), rig.reach("new")]).toEqual([4, 2]);
    expect(rig.reasons()).toContain("PoolNotIpBased");
  });
});

describe("size limits", () => {
  const quotas = { rulesPerNic: 4 };
  const small = { quotas, configuredQuotas: quotas };
  const refusals = (calls) => calls.filter(({ status }) => status === 400);

  test("each balancer takes as many rules as a node may have, and its nodes leave the full one first", async () => {
    const { world, add, cost, reason, reach } = severalBalancers(TWO, small);
    await cost(() => add("a", { spec: ports(4) }));
    const { calls } = await cost(() => [add("b", { spec: ports(4) }), add("c")]);
    expect([reach("a"), reach("b"), reason("c"), refusals(calls)]).toEqual([4, 2, "RuleLimitReached", []]);
    await cost(() => world.delete("b"));
    expect(reason("c")).toBe("Provisioned");
  });

  test("a Service goes to the next balancer if the emptiest has no room", async () => {
    const { add, cost, where } = severalBalancers(TWO, small);
    await cost(() => {
      add("internal", { spec: ports(4), annotations: { ...INTERNAL, ...on("kubernetes") } });
      add("public", { annotations: on("second") });
    });
    const { calls } = await cost(() => add("web"));
    expect([where("web"), refusals(calls)]).toEqual([["second"], []]);
  });

  test("beside the stock controller's balancers, Weir's class counts each node's own rules", async () => {
    const { world, add, cost, reach, reason } = severalBalancers(TWO, small);
    await cost(() => ["a", "b"].map((name) => add(name, { spec: ports(3) })));
    await world.restart({ claimUnclassed: false });
    const spec = { loadBalancerClass: "weir/load-balancer" };
    const { calls } = await cost(() => ["c", "d"].map((name) => add(name, { spec })));
    expect([reach("c"), reason("d"), refusals(calls)]).toEqual([6, "RuleLimitReached", []]);
  });

  test("a full node stays out of a Local Service's pool, which is reported", async () => {
    const { world, add, cost, runPods, pools, reason } = severalBalancers(TWO, small);
    runPods("local", [2]);
    await cost(() => {
      add("full", { spec: ports(4), annotations: on("kubernetes") });
      add("other", { annotations: on("second") });
    });
    await cost(() => add("local", { spec: LOCAL, annotations: on("second") }));
    const { calls } = await cost(() => runPods("local", [0]));
    expect([pools()["second/default-local"], reason("local"), refusals(calls)]).toEqual([
      [2],
      "RuleLimitReached",
      [],
    ]);
    expect(world.condition("local").message).toContain("stays out of the pool");
  });
});

describe("Local Services", () => {
  test("a rollout writes only that Service's pool, and readiness writes nothing", async () => {
    const { world, add, settle, runPods, pools, cost, reasons } = severalBalancers();
    runPods("web", [0, 2]);
    runPods("api", [1]);
    add("web", { spec: LOCAL });
    add("api", { spec: LOCAL });
    add("shared");
    await settle();
    const events = reasons("web");
    for (const nodes of [[0, 2, 4], [2, 4], [2, 4, 5], [4, 5], [0]]) {
      const { calls } = await cost(() => runPods("web", nodes));
      const written = calls.filter(({ method }) => method !== "GET").map(({ path }) => path.split("?")[0]);
      expect(written).toEqual([expect.stringMatching(/kubernetes\/backendAddressPools\/default-web$/)]);
      expect(pools()["kubernetes/default-web"]).toEqual(nodes);
    }
    expect((await cost(() => runPods("web", [0], { ready: false }))).calls).toEqual([]);
    expect((await cost(() => runPods("web", []))).calls).toEqual([]);
    expect(reasons("web")).toEqual(events);
    expect((await cost(() => world.restart())).written).toEqual([]);
  });

  test("a change of policy never leaves the rules on an empty pool, and leaves no pool behind", async () => {
    const { world, add, settle, runPods, pools, reach } = severalBalancers([TWO[0]]);
    runPods("web", [3]);
    add("web", { spec: LOCAL });
    await settle();
    for (const [policy, nodes, names] of [
      ["Cluster", 6, ["kubernetes/kubernetes"]],
      ...Array(3)
        .fill([
          ["Local", 1, ["kubernetes/kubernetes", "kubernetes/default-web"]],
          ["Cluster", 6, ["kubernetes/kubernetes"]],
        ])
        .flat(),
    ]) {
      world.edit("web", { spec: { externalTrafficPolicy: policy, healthCheckNodePort: undefined } });
      for (let step = 0; step < 40; step++) {
        await world.advance(500);
        expect(reach("web")).toBeGreaterThan(0);
      }
      expect([reach("web"), Object.keys(pools())]).toEqual([nodes, names]);
    }
  });

  test("its pool moves with it, and goes with it even if the finalizer was stripped", async () => {
    const { world, add, settle, runPods, pools } = severalBalancers();
    runPods("web", [0]);
    add("a");
    add("b");
    add("web", { spec: LOCAL });
    await settle();
    const local = () => Object.keys(pools()).filter((name) => name.endsWith("web"));
    world.edit("web", { annotations: on("second") });
    await settle();
    expect(local()).toEqual(["second/default-web"]);
    await world.stop();
    const { metadata, spec } = world.service("web");
    world.apply({ metadata: { ...metadata, finalizers: [] }, spec });
    world.delete("web");
    world.start();
    await settle();
    expect(local()).toEqual([]);
  });

  test("its pool goes with it if the finalizer is stripped before any rule uses that pool", async () => {
    const { world, add, settle, runPods, pools, names } = severalBalancers();
    runPods("web", [0]);
    add("web");
    await settle();
    world.edit("web", { spec: LOCAL });
    await world.advance(1000);
    expect(Object.keys(pools())).toContain("kubernetes/default-web");
    const { metadata, spec } = world.service("web");
    world.apply({ metadata: { ...metadata, finalizers: [] }, spec });
    world.delete("web");
    await settle();
    expect([names("loadBalancers"), names("publicIPAddresses")]).toEqual([[], []]);
  });

  test("an outbound rule's empty pool is not taken for that of a Service which is gone", async () => {
    const rule = { name: "later", scaleSets: ["pool9"], maxNodes: 10, portsPerNode: 1024, ips: 1 };
    const outbound = parseOutboundConfig(JSON.stringify({ outbound: [rule] }), "weir.yaml");
    const { world, add, cost } = severalBalancers(TWO, { outbound });
    await cost(() => add("web"));
    const { metadata, spec } = world.service("web");
    const { written } = await cost(() => {
      world.apply({ metadata: { ...metadata, finalizers: [] }, spec });
      world.delete("web");
    });
    expect(written.length).toBe(3);
  });

  test("Services whose names give one pool name share it, and a long name is cut", async () => {
    const { world, add, settle, runPods, pools, reach } = severalBalancers([TWO[0]]);
    const long = `${"n".repeat(60)}/${"s".repeat(60)}`;
    for (const [index, name] of ["a-b/c", "a/b-c", long].entries()) {
      runPods(name, [index]);
      add(name, { spec: LOCAL });
    }
    await settle();
    expect([pools()["kubernetes/a-b-c"], reach(long)]).toEqual([[0, 1], 1]);
    world.delete("a-b/c");
    await settle();
    expect(pools()["kubernetes/a-b-c"]).toEqual([1]);
  });

  test("a dual-stack Service has a pool for each family", async () => {
    const { add, settle, runPods, pools } = severalBalancers(TWO, { dualStack: true });
    runPods("web", [1]);
    add("web", { spec: { ...LOCAL, ipFamilies: ["IPv4", "IPv6"], ipFamilyPolicy: "RequireDualStack" } });
    await settle();
    expect(pools()).toEqual({ "kubernetes/default-web": [1], "kubernetes/default-web-ipv6": [1] });
  });

  test("without floating IP, the security rule names the nodes of its pool", async () => {
    const { add, settle, runPods, reach, securityRules } = severalBalancers();
    add("web", { spec: LOCAL, annotations: azure({ "disable-load-balancer-floating-ip": "true" }) });
    await settle();
    for (const nodes of [
      [0, 1],
      [3, 4, 5],
    ]) {
      runPods("web", nodes);
      await settle();
      expect([reach("web"), securityRules()[0].properties.destinationAddressPrefixes.length]).toEqual([
        nodes.length,
        nodes.length,
      ]);
    }
  });

  test("adding the list to a cluster, and taking it away, keeps a Local Service up", async () => {
    const { world, add, settle, runPods, reach, reconfigure, pools } = severalBalancers([]);
    runPods("web", [3]);
    add("web", { spec: LOCAL });
    await settle();
    for (const [entries, nodes] of [
      [TWO, 1],
      [[], 6],
    ]) {
      await reconfigure(entries);
      for (let step = 0; step < 60; step++) {
        await world.advance(500);
        expect(reach("web")).toBeGreaterThan(0);
      }
      expect(reach("web")).toBe(nodes);
    }
    expect(Object.keys(pools())).toEqual(["kubernetes/kubernetes"]);
  });
});

describe("load-balancer-mode", () => {
  const mode = (value) => ({ annotations: azure({ "load-balancer-mode": value }) });
  const nodeGroups = [1, 2, 3].map((nodes) => ({ name: `pool${nodes}`, nodes }));
  const basic = () =>
    severalBalancers([], {
      sku: "basic",
      nodeGroups,
      cloudConfig: { primaryScaleSetName: "pool1", loadBalancerBackendPoolConfigurationType: undefined },
    });

  test("each Basic balancer holds one VM set", async () => {
    const { world, add, settle, where, reach, reason, cost, names } = basic();
    add("a");
    add("b", mode("POOL3"));
    add("c", mode("__auto__"));
    add("d", mode("pool9"));
    await settle();
    expect(["a", "b", "c"].map((name) => [...where(name), reach(name)])).toEqual([
      ["kubernetes", 1],
      ["pool3", 3],
      ["pool2", 2],
    ]);
    expect(reason("d")).toBe("VMSetNotFound");
    world.delete("d");
    for (const name of ["b", "c"]) world.edit(name, mode(undefined));
    expect((await cost(() => world.restart())).written).toEqual([]);
    const addresses = world.addresses("b");
    await cost(() => world.edit("b", mode("pool1")));
    expect([where("b"), reach("b"), world.addresses("b")]).toEqual([["kubernetes"], 1, addresses]);
    await cost(() => world.delete("c"));
    expect(names("loadBalancers")).toEqual(["kubernetes"]);
  });

  test("a Service that is served does not leave for a balancer that Azure may refuse to create", async () => {
    const { world, emulator, add, cost, where, reach, reason } = basic();
    await cost(() => add("web"));
    emulator.configure({ basicRetired: true });
    const { writes } = await cost(() => world.edit("web", mode("pool3")));
    expect([where("web"), reach("web"), writes]).toEqual([["kubernetes"], 1, 0]);
    expect(reason("web")).toBe("CannotChangeLoadBalancer");
  });

  test("with no annotation, a security rule for node ports names only the set that the pool holds", async () => {
    const { world, add, settle, reach, securityRules } = basic();
    add("web", { annotations: azure({ "disable-load-balancer-floating-ip": "true" }) });
    await settle();
    expect([reach("web"), securityRules()[0].properties.destinationAddressPrefix]).toEqual([
      1,
      expect.stringMatching(/^[\d.]+$/),
    ]);
    expect((await world.preview()).writes).toEqual([]);
  });

  test("a Service that drops it and becomes internal goes to the primary set's balancer", async () => {
    const { world, add, cost, where, names } = basic();
    await cost(() => add("web", mode("pool2")));
    await cost(() => world.edit("web", { annotations: { ...INTERNAL, ...mode(undefined).annotations } }));
    expect([where("web"), names("loadBalancers")]).toEqual([
      ["kubernetes-internal"],
      ["kubernetes-internal"],
    ]);
  });

  test("on a Standard balancer it has no effect, and does not fail the dry run", async () => {
    const { world, add, settle, reasons } = azureWorld();
    add("web", mode("pool1"));
    await settle();
    expect(reasons("web")).toContain("AnnotationIgnored");
    expect((await world.preview()).objections).toEqual([]);
  });
});

describe("tags", () => {
  const KINDS = ["publicIPAddresses", "loadBalancers", "networkSecurityGroups"];

  test.each([
    [undefined, ["Cost-Centre", "env", "stray"]],
    ["cost-, other", ["Cost-Centre", "env"]],
  ])("with systemTags %s", async (systemTags, kept) => {
    const { world, emulator, add, settle, change, cost } = azureWorld({
      cloudConfig: { tags: "env=prod", systemTags },
    });
    add("web");
    await settle();
    for (const kind of KINDS) {
      change(emulator.resources(kind)[0], (_, resource) => {
        resource.tags = { ...resource.tags, env: "test", stray: "1", "Cost-Centre": "7" };
      });
    }
    await cost(() => world.advance(6 * MINUTE));
    for (const [{ tags }] of KINDS.map((kind) => emulator.resources(kind))) {
      expect(
        Object.keys(tags)
          .filter((name) => !/^(weir|k8s)-/.test(name))
          .sort(),
      ).toEqual(kept);
      expect(tags.env).toBe("prod");
    }
    expect(emulator.resources("loadBalancers")[0].tags).toHaveProperty("weir-cluster-uid");
    expect((await cost(() => world.restart())).written).toEqual([]);
    const codes = (await world.preview()).notices.map(({ code }) => code);
    expect(codes.includes("SystemTagsLackUidTag")).toBe(systemTags !== undefined);
  });

  test("tags that Azure refuses hold up no Service", async () => {
    const { emulator, add, settle, change, reach, world } = azureWorld({
      cloudConfig: { tags: "env=prod" },
    });
    change(emulator.resources("networkSecurityGroups")[0], (_, group) => {
      group.tags = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`t${index}`, ""]));
    });
    add("a");
    await settle();
    add("b");
    await settle();
    expect([reach("a"), reach("b"), world.condition("a").status]).toEqual([3, 3, "True"]);
    expect(
      world.events().some(({ message }) => message.includes("Could not set the cloud config's tags")),
    ).toBe(true);
  });
});
