// Each size limit, reached by a new Service, an edit or node growth. AWS never has to refuse a write.
import { describe, expect, test } from "vitest";
import { NODE_GROUP_ID } from "../../src/emulator/aws/vpc.ts";
import { MINUTE_MS } from "../../src/runtime/clock.ts";
import { awsWorld, DRIFT_MS, FLAVOURS, ports, ranges, ruleParams } from "./aws.test-support.ts";

const CROSS_ZONE = { "cross-zone-load-balancing-enabled": "true" };

describe("a limit that Services share", () => {
  test.each([
    ["networkLoadBalancersPerRegion", "classed network", { networkBalancers: 3 }],
    ["classicLoadBalancersPerRegion", "unclassed classic", { classicBalancers: 3 }],
    ["targetGroupsPerRegion", "unclassed network", { targetGroups: 3 }],
    ["networkLoadBalancerInterfacesPerVpc", "classed network", { networkInterfaces: 10 }],
    ["securityGroupsPerRegion", "classed classic", { securityGroups: 4 }, { securityGroupsPerRegion: 4 }],
    ["rulesPerSecurityGroup", "classed network", { rulesPerGroup: 4 }, { rulesPerSecurityGroup: 4 }],
    ["rulesPerSecurityGroup", "unclassed network", { rulesPerGroup: 5 }, { rulesPerSecurityGroup: 5 }],
  ])(
    "%s, %s: of five at once three are served, and the next as soon as one goes",
    async (limit, flavour, quotas, configuredQuotas) => {
      const { world, add, reach, refusals, calls } = awsWorld({ quotas, configuredQuotas });
      const names = ["a", "b", "c", "d", "e"];
      for (const name of names) add(name, flavour);
      await world.settle();
      expect([names.map((name) => reach(name)), calls("CreateLoadBalancer").length]).toEqual([
        [3, 3, 3, 0, 0],
        3,
      ]);
      expect(world.condition("d").message).toMatch(new RegExp(`needs \\d.*\\(${limit}\\).*Service Quotas`));
      world.delete("a");
      await world.advance(MINUTE_MS);
      expect([names.slice(1).map((name) => reach(name)), refusals()]).toEqual([[3, 3, 3, 0], []]);
    },
  );

  test("the 51st Network Load Balancer is named, with a warning before it", async () => {
    const { world, add, reason, refusals } = awsWorld({ nodes: 1 });
    const names = Array.from({ length: 52 }, (_, index) => `web-${10 + index}`);
    for (const name of names) add(name, "unclassed network");
    await world.settle();
    expect([names.filter((name) => reason(name) !== "Provisioned"), refusals()]).toEqual([
      ["web-60", "web-61"],
      [],
    ]);
    expect(world.condition("web-60").message).toContain(
      "The region has 50 and the Service needs 1 more, and the limit is 50 Network Load Balancers in a region",
    );
    const warnings = world.events().filter(({ reason }) => reason === "LimitNearlyReached");
    expect(warnings.map(({ message }) => message).sort()).toEqual([
      expect.stringContaining("security group sg-0e000000000000001 uses at least 80% of the limit of 60"),
      expect.stringContaining("The region uses at least 80% of the limit of 50 Network Load Balancers"),
    ]);
  });

  test("at the limit on target groups, a port that is removed makes room for the new ones", async () => {
    const { world, add, edit, reach, refusals } = awsWorld({ quotas: { targetGroups: 2 } });
    add("web", "classed network", {}, { ports: [{ port: 443 }] });
    await world.settle();
    await edit("web", {}, { ports: ports(3) });
    expect(reach("web", 443)).toBe(3);
    await edit("web", {}, { ports: ports(2) });
    expect([[443, 80, 81].map((port) => reach("web", port)), refusals()]).toEqual([[0, 3, 3], []]);
  });

  test.each([2, 3])(
    "with room for %i target groups, an unclassed Service's two get another check",
    async (targetGroups) => {
      const { world, controls, add, edit, all, reach, reason, refusals, writes } = awsWorld({
        quotas: { targetGroups },
      });
      const { spec } = add(
        "web",
        "unclassed network",
        {},
        { ports: ports(2), externalTrafficPolicy: "Local" },
      );
      await world.settle();
      const reached = new Set();
      controls.onChange(() => reached.add(Math.min(reach("web", 80), reach("web", 81))));
      await edit(
        "web",
        {},
        { ports: spec.ports, externalTrafficPolicy: "Cluster", healthCheckNodePort: undefined },
      );
      expect([reason("web"), [...reached], refusals()]).toEqual(["Provisioned", [3], []]);
      expect(all("TargetGroup").map((group) => group.HealthCheckProtocol)).toEqual(["TCP", "TCP"]);
      writes();
      await world.restart();
      await world.settle();
      expect(writes()).toEqual([]);
    },
  );

  test("at the limit on target groups, a port can change from TCP to UDP", async () => {
    const { world, add, edit, reach, refusals } = awsWorld({ quotas: { targetGroups: 1 } });
    add("web", "classed network", {}, { ports: [{ port: 80, nodePort: 30080 }] });
    await world.settle();
    await edit("web", {}, { ports: [{ port: 80, nodePort: 30080, protocol: "UDP" }] });
    expect([reach("web", 80, { protocol: "udp" }), refusals()]).toEqual([3, []]);
  });

  test("a new leader counts the load balancers that no list shows yet", async () => {
    const { world, add, reason, writes } = awsWorld({ quotas: { networkBalancers: 1 }, listLagSeconds: 600 });
    add("old", "classed network");
    await world.settle();
    add("new", "classed network");
    await world.advance(MINUTE_MS);
    writes();
    await world.restart();
    await world.advance(MINUTE_MS);
    expect([reason("new"), writes()]).toEqual(["TooManyLoadBalancers", []]);
  });

  test("a raised quota is seen at the next drift check", async () => {
    const { world, controls, add, reach } = awsWorld({ quotas: { networkBalancers: 0 } });
    add("web", "classed network");
    await world.settle();
    controls.setQuotas({ networkBalancers: 1 });
    await world.advance(DRIFT_MS);
    expect(reach("web")).toBe(3);
  });

  test("while the quotas cannot be read, a load balancer that is over the default stays ready", async () => {
    const { world, controls, add, reason, reach } = awsWorld({ nodes: 501, quotas: { targetsPerZone: 600 } });
    add("old", "classed network", CROSS_ZONE);
    await world.settle();
    const allow = controls.refuse({
      matches: ({ action }) => action === "DescribeAccountLimits",
      code: "InternalFailure",
      status: 500,
    });
    await world.restart();
    add("new", "classed network", CROSS_ZONE);
    await world.advance(MINUTE_MS);
    expect([reason("old"), reason("new")]).toEqual(["Provisioned", "TooManyTargets"]);
    allow();
    await world.advance(MINUTE_MS);
    expect(reach("new")).toBe(501);
  });

  test("without the permission to read quotas, AWS decides", async () => {
    const { world, controls, add, reach } = awsWorld({ nodes: 1, quotas: { classicBalancers: 21 } });
    controls.deny("elasticloadbalancing:DescribeAccountLimits");
    const names = Array.from({ length: 21 }, (_, index) => `web-${index}`);
    for (const name of names) add(name, "unclassed classic");
    await world.settle();
    expect(names.filter((name) => reach(name) === 0)).toEqual([]);
  });

  test("a Service that AWS refused for a quota is served as soon as Weir deletes a load balancer", async () => {
    const { world, controls, add, reason } = awsWorld({ quotas: { classicBalancers: 1 } });
    controls.deny("elasticloadbalancing:DescribeAccountLimits");
    add("first", "unclassed classic");
    await world.settle();
    add("second", "unclassed classic");
    await world.advance(3 * MINUTE_MS);
    expect(reason("second")).toBe("TooManyLoadBalancers");
    world.delete("first");
    await world.advance(MINUTE_MS);
    expect(reason("second")).toBe("Provisioned");
  });

  test("a deleted Network Load Balancer's room goes to the Service that waits for that kind", async () => {
    const { world, controls, add, reason } = awsWorld({
      quotas: { classicBalancers: 0, networkBalancers: 1 },
    });
    controls.deny("elasticloadbalancing:DescribeAccountLimits");
    add("first", "classed network");
    await world.settle();
    add("classic", "unclassed classic");
    await world.advance(5000);
    add("second", "classed network");
    await world.advance(3 * MINUTE_MS);
    expect([reason("classic"), reason("second")]).toEqual(["TooManyLoadBalancers", "TooManyLoadBalancers"]);
    world.delete("first");
    await world.advance(3 * MINUTE_MS);
    expect(reason("second")).toBe("Provisioned");
  });

  test.each([[[]], [["other"]]])(
    "the nodes' group is counted again if someone fills it after the plan, beside %j",
    async (others) => {
      const quota = { quotas: { rulesPerGroup: 2 }, configuredQuotas: { rulesPerSecurityGroup: 2 } };
      const { world, controls, add, reason, calls, refusals } = awsWorld(quota);
      add("web", "classed network");
      await world.advance(1000);
      expect(calls("CreateSecurityGroup").length).toBe(1);
      controls.edit(
        "ec2",
        "AuthorizeSecurityGroupIngress",
        ruleParams(NODE_GROUP_ID, "tcp", 22, "10.9.0.0/16"),
      );
      for (const name of others) add(name, "classed network");
      await world.settle();
      expect([reason("web"), refusals()]).toEqual(["RulesPerSecurityGroupLimitExceeded", []]);
    },
  );

  test("someone else's rule for a prefix list counts as the list's size", async () => {
    const { world, controls, add, reason, writes } = awsWorld();
    controls.edit("ec2", "AuthorizeSecurityGroupIngress", {
      GroupId: NODE_GROUP_ID,
      "IpPermissions.1.IpProtocol": "-1",
      "IpPermissions.1.PrefixListIds.1.PrefixListId": controls.addPrefixList({
        entries: ranges(1),
        maxEntries: 59,
      }),
    });
    add("web", "classed network");
    await world.settle();
    expect([reason("web"), writes()]).toEqual(["RulesPerSecurityGroupLimitExceeded", []]);
  });

  test("a rule that someone has added since the last list is counted when the first node joins", async () => {
    const { world, controls, add, reason, refusals } = awsWorld({ nodes: 0 });
    add("web", "classed network");
    await world.settle();
    for (const range of ranges(59))
      controls.edit("ec2", "AuthorizeSecurityGroupIngress", ruleParams(NODE_GROUP_ID, "tcp", 22, range));
    world.syncNodes(controls.addInstances(1));
    await world.settle();
    expect([reason("web"), refusals()]).toEqual(["RulesPerSecurityGroupLimitExceeded", []]);
  });

  test("a new Service takes no part of the nodes' group unless all of it fits", async () => {
    const { world, add, writes, reason } = awsWorld();
    add("web", "unclassed network", {}, { ports: ports(2), loadBalancerSourceRanges: ranges(31) });
    await world.settle();
    expect([reason("web"), writes()]).toEqual(["RulesPerSecurityGroupLimitExceeded", []]);
    expect(world.condition("web").message).toMatch(/set quotas.rulesPerSecurityGroup.*assumes the default/);
  });
});

describe("a limit on one load balancer", () => {
  const SIX_TARGETS = [
    ["targetsPerZone", "classed network", {}, { targetsPerZone: 4 }],
    ["targetsPerZone", "classed network", CROSS_ZONE, { targetsPerZone: 12 }],
    ["targetsPerNetworkLoadBalancer", "unclassed network", {}, { targetsPerNetworkBalancer: 13 }],
    ["targetsPerTargetGroup", "classed network", {}, { targetsPerGroup: 6 }],
    ["instancesPerClassicLoadBalancer", "unclassed classic", {}, { classicInstances: 6 }],
  ];

  test("a Service that lacks nodes goes on saying so through a restart during an outage", async () => {
    const { world, controls, add, reason } = awsWorld({ quotas: { classicInstances: 6 } });
    add("web", "unclassed classic");
    await world.settle();
    controls.addInstances(6);
    world.syncNodes();
    await world.settle();
    controls.refuse({ matches: () => true, code: "InternalFailure", status: 500 });
    await world.restart();
    await world.advance(MINUTE_MS);
    expect([reason("web"), world.events("web").at(-1).reason]).toEqual(["TooManyTargets", "InternalFailure"]);
  });

  test.each(SIX_TARGETS)(
    "%s, %s %j: as the cluster grows, every port keeps the nodes that fit",
    async (limit, flavour, annotations, quotas) => {
      const { world, cloud, controls, add, reach, reason, refusals, writes } = awsWorld({ quotas });
      add("web", flavour, annotations, { ports: ports(2) });
      await world.settle();
      controls.addInstances(6);
      world.syncNodes();
      await world.settle();
      expect([reach("web", 80), reach("web", 81), reason("web")]).toEqual([6, 6, "TooManyTargets"]);
      expect(world.condition("web").message).toMatch(
        new RegExp(`9 nodes.*\\(${limit}\\).*target-node-labels`),
      );

      writes();
      add("new", flavour, annotations, { ports: ports(2) });
      await world.advance(DRIFT_MS);
      expect([reason("new"), writes()]).toEqual(["TooManyTargets", []]);

      const old = cloud.nodes();
      controls.addInstances(6);
      for (const { metadata } of old) controls.terminateInstance(metadata.name);
      world.syncNodes();
      await world.settle();
      expect([reach("web", 81), reach("new"), reason("web"), refusals()]).toEqual([6, 6, "Provisioned", []]);
    },
  );

  test.each([
    ["a port", {}, { ports: ports(3).map((port) => ({ ...port, nodePort: 30000 + port.port })) }],
    ["cross-zone load balancing", CROSS_ZONE, {}],
  ])("%s that would pass the limit on targets is not added", async (_what, annotations, spec) => {
    const { world, add, edit, reach, reason, writes } = awsWorld({ quotas: { targetsPerZone: 2 } });
    add(
      "web",
      "classed network",
      {},
      { ports: ports(2).map((port) => ({ ...port, nodePort: 30000 + port.port })) },
    );
    await world.settle();
    writes();
    await edit("web", annotations, spec);
    expect([reason("web"), writes(), reach("web")]).toEqual(["TooManyTargets", [], 3]);
  });

  test.each([
    ["targets", "classed network", { targetsPerZone: 2 }],
    ["listeners", "classed classic", { classicListeners: 2 }],
  ])("at the limit on %s, ports can still be exchanged", async (_what, flavour, quotas) => {
    const { world, add, edit, reach, refusals } = awsWorld({ quotas });
    add("web", flavour, {}, { ports: ports(2) });
    await world.settle();
    await edit("web", {}, { ports: ports(4).slice(2) });
    expect([[80, 82, 83].map((port) => reach("web", port)), refusals()]).toEqual([[0, 3, 3], []]);
  });

  test.each([
    ["TooManyListeners", {}, { ports: ports(101) }],
    [
      "TooManyTags",
      {
        "additional-resource-tags": ports(49)
          .map(({ name }) => `${name}=a`)
          .join(),
      },
      {},
    ],
  ])("%s is found before any write", async (code, annotations, spec) => {
    const { world, add, reason, writes } = awsWorld();
    add("web", "classed classic", annotations, spec);
    await world.settle();
    expect([reason("web"), writes()]).toEqual([code, []]);
  });
});

describe.each(Object.keys(FLAVOURS))("%s, with lists that lag", (flavour) => {
  test("is served, edited and removed while they are 10 minutes behind", async () => {
    const { world, add, edit, reach, writes, refusals, remains } = awsWorld({ listLagSeconds: 600 });
    add("web", flavour);
    await world.advance(MINUTE_MS);
    expect(reach("web")).toBe(3);
    writes();
    await world.restart();
    await world.settle();
    expect(writes()).toEqual([]);
    await world.restart();
    await edit("web", {}, { loadBalancerSourceRanges: ranges(1) });
    expect([reach("web"), reach("web", 80, { from: "11.0.0.9" }), refusals()]).toEqual([0, 3, []]);
    await world.stop();
    world.delete("web");
    world.start();
    await world.settle();
    expect([world.service("web"), remains()]).toEqual([undefined, []]);
  });

  test("stays ready, with no write, while they are empty", async () => {
    const { world, controls, add, reason, writes, remains } = awsWorld();
    add("web", flavour);
    await world.settle();
    writes();
    controls.setListLag(Infinity);
    await world.advance(DRIFT_MS);
    await world.restart();
    await world.advance(DRIFT_MS);
    expect([reason("web"), writes()]).toEqual(["Provisioned", []]);
    world.delete("web");
    await world.settle();
    expect([world.service("web"), remains()]).toEqual([undefined, []]);
  });
});
