// Behind each "Weir copes" in the report: the controller under that switch. The older switches are tested in
// test/azure/platform.test.ts and honest-status.test.ts.
import { describe, expect, test } from "vitest";
import { createAzureEmulator } from "../../src/emulator/azure/emulator.ts";
import { HOUR_MS } from "../../src/runtime/clock.ts";
import { surveyEmulator } from "../../src/sim/demo/survey.ts";
import { virtualRuntime } from "../../src/sim/virtual-runtime.ts";
import { awsWorld } from "../aws/aws.test-support.ts";
import { at, podsWorld } from "../aws/pods.test-support.ts";
import { azure, azureWorld, INTERNAL, MINUTE } from "../azure/inbound.test-support.ts";
import { fleetWorld } from "../azure/membership.test-support.ts";

/** A write by another client, which counts against the limits. */
const put = (emulator, id, body) =>
  emulator.transport({
    method: "PUT",
    url: `https://azure.invalid${id}?api-version=2025-04-01`,
    headers: { authorization: `Bearer ${emulator.mintToken("other")}` },
    body: JSON.stringify(body),
  });
const group = (more) => ({ nodeGroups: [{ name: "pool1", nodes: 2, ...more }] });

describe("Azure", () => {
  test.each([
    { balancerPutKeepsAddresses: true, poolType: "ip" },
    { fixedRetryAfter: true },
    { pageSize: 2 },
    { nicJoinKeepsEtag: true },
    { nicJoinKeepsEtag: true, ...group({ kind: "plain" }) },
    { scaleSetWriteLocksNoInstance: true, ...group({ imageVersion: "latest" }) },
    { basicInstanceWriteLocksNoSet: true, sku: "basic", ...group({ imageVersion: "latest" }) },
    { latestModelIgnoresInstanceWrites: true },
    { latestModelIgnoresInstanceWrites: true, ...group({ upgradePolicy: "Automatic" }) },
    { slowRollingUpgrade: true, ...group({ upgradePolicy: "Rolling" }) },
  ])("Services and nodes come and go under %j", async (options) => {
    const { world, add, settle, reach, scale, exclude, cost, names } = fleetWorld({ nodes: 2, ...options });
    const settleRollout = async () => {
      await settle();
      if (options.slowRollingUpgrade) await world.advance(16 * MINUTE);
    };
    add("web");
    await settleRollout();
    expect(reach("web")).toBe(2);
    add("api");
    scale("pool1", 3);
    exclude("pool1-000000");
    await settleRollout();
    expect([reach("web"), reach("api")]).toEqual([2, 2]);
    expect((await cost(() => world.restart())).writes).toBe(0);
    world.delete("web");
    world.delete("api");
    await settleRollout();
    expect([names("loadBalancers"), names("publicIPAddresses")]).toEqual([[], []]);
  });

  test("an upgrade undoes no change to one instance that latestModelApplied hides", async () => {
    const { emulator, add, settle, reach, change, machineWrites } = fleetWorld({
      latestModelIgnoresInstanceWrites: true,
    });
    const [instance] = emulator.instances("pool1");
    const nicOf = ({ networkProfileConfiguration }) =>
      networkProfileConfiguration.networkInterfaceConfigurations[0].properties;
    change(instance, (properties) => Object.assign(nicOf(properties), { enableIPForwarding: false }));
    add("web");
    await settle();
    expect([reach("web"), machineWrites()]).toEqual([3, ["PATCH pool1", "POST manualupgrade", "PUT"]]);
    expect(nicOf(emulator.outside.get(instance.id).properties).enableIPForwarding).toBe(false);
  });

  test("a write that finds its bucket empty is throttled once, though the bucket refills only each minute", async () => {
    const { world, emulator, add, settle, reach, exclude, cost } = fleetWorld({
      computeRefillsEachMinute: true,
    });
    add("web");
    await settle();
    await world.advance(MINUTE - (world.runtime.clock.nowMs() % MINUTE));
    for (let count = 0; count < 12; count++) await put(emulator, emulator.instances("pool1")[0].id, {});
    const { calls } = await cost(() => exclude("pool1-000000"));
    expect([reach("web"), calls.filter(({ status }) => status === 429).length]).toEqual([2, 1]);
  });

  test.each([{ privateLinkKeepsEtag: true }, { privateLinkFrontendCanMove: true }])(
    "a Service with a Private Link service takes a port, and is not moved behind its back, under %j",
    async (switches) => {
      const outcomeUnder = async (options) => {
        const { world, add, settle, reach, reason, names } = azureWorld(options);
        add("web", { annotations: { ...INTERNAL, ...azure({ "pls-create": "true" }) } });
        await settle();
        world.edit("web", { spec: { ports: [{ port: 443 }] } });
        await settle();
        expect([reach("web", { port: 443 }), names("privateLinkServices").length]).toEqual([3, 1]);
        world.edit("web", { annotations: azure({ "load-balancer-ipv4": "10.224.9.9" }) });
        await settle();
        const moved = [reason("web"), world.addresses("web"), reach("web", { port: 443 })];
        world.delete("web");
        await settle();
        expect([names("privateLinkServices"), names("loadBalancers")]).toEqual([[], []]);
        return moved;
      };
      expect(await outcomeUnder(switches)).toEqual(await outcomeUnder({}));
    },
  );

  test("a refusal with an unknown code stops only its Service, which is then parked", async () => {
    const { world, add, settle, reach, reason, cost } = azureWorld({
      specificErrorCodes: true,
      quotas: { rules: 2 },
    });
    add("web");
    add("wide", { spec: { ports: [81, 82, 83].map((port) => ({ name: `p${port}`, port })) } });
    await settle();
    expect([reach("web"), reason("wide")]).toEqual([3, "UnpublishedValidationError"]);
    await world.advance(30 * MINUTE);
    expect((await cost(() => world.advance(30 * MINUTE))).writes).toBeLessThanOrEqual(2);
  });

  test("the survey counts a write once, though it has three events", async () => {
    const runtime = virtualRuntime();
    const emulator = createAzureEmulator({ activityLogShowsAccepted: true }, runtime);
    await put(emulator, emulator.idOf("routeTables", "routes"), { location: "eastus" });
    await runtime.clock.advance(10 * MINUTE);
    const { subscriptions } = await surveyEmulator(emulator, runtime, { sinceMs: HOUR_MS });
    expect(subscriptions[0].writes.byCaller).toMatchObject([{ caller: "other", writes: 1 }]);
  });
});

describe("AWS", () => {
  test.each([
    { readLagSeconds: 280 },
    { listLagSeconds: Infinity },
    { writeLagSeconds: 55 },
    { provisionSeconds: 560 },
  ])("a Service comes and goes with no warning under %o", async (options) => {
    const { world, cloud, add, reach } = awsWorld(options);
    const before = cloud.resources();
    add("web", "classed network");
    await world.settle();
    expect(reach("web")).toBe(3);
    world.delete("web");
    await world.settle();
    expect(cloud.resources()).toEqual(before);
    expect(world.events().filter(({ type }) => type === "Warning")).toEqual([]);
  });

  test("a Classic create that lost its reply, and is refused when repeated, gives one load balancer", async () => {
    const { world, cloud, add, reach, all, calls } = awsWorld({
      classicCreateRefusesRepeat: true,
      readLagSeconds: 60,
      stopped: true,
    });
    world.start({
      async transport(request) {
        const reply = await cloud.transport(request);
        if (calls("CreateLoadBalancer").length === 1 && request.body.includes("Action=CreateLoadBalancer&"))
          throw new Error("reset");
        return reply;
      },
    });
    add("web", "unclassed classic");
    await world.settle();
    expect(calls("CreateLoadBalancer").at(-1).code).toBe("DuplicateLoadBalancerName");
    expect([reach("web"), all("LoadBalancer").length]).toEqual([3, 1]);
  });

  test.each([{ skipsDraining: true }, { drainingUsesQuota: true }])(
    "pods are replaced at the quota under %j",
    async (switches) => {
      const { world, pods, addIp, registered } = podsWorld({
        ...switches,
        nodes: 1,
        quotas: { targetsPerZone: 2 },
      });
      addIp("web");
      const start = () => pods.run("default/web", 2);
      const old = start();
      await world.settle();
      expect(registered("web")).toEqual(at(80, old));
      for (const pod of old) pods.remove(pod);
      const fresh = start();
      await world.advance(21 * MINUTE);
      expect(registered("web")).toEqual(at(80, fresh));
    },
  );
});
