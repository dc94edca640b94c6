import { describe, expect, test } from "vitest";
import { IDS, onAws, surprisesIn } from "./verify.test-support.ts";

const made = (rig) => rig.emulator.resources().filter(({ id }) => !rig.before.some((old) => old.id === id));

test("with every switch off, all is as assumed, and it creates what it said and only in its VPC", async () => {
  const rig = onAws();
  const everMade = new Map();
  rig.emulator.controls.onChange(({ action }) => {
    if (action.startsWith("Create")) for (const resource of made(rig)) everMade.set(resource.id, resource);
  });
  const report = await rig.run();
  expect([surprisesIn(report), report.cleanedUp, rig.emulator.resources()]).toEqual([{}, true, rig.before]);
  expect(
    rig.emulator
      .calls()
      .filter(
        ({ action, resource }) =>
          !action.startsWith("Describe") && rig.before.some(({ id }) => id === resource),
      ),
  ).toEqual([]);
  expect(rig.emulator.countCalls().throttled).toBe(0);
  expect(JSON.stringify(report)).not.toMatch(IDS);

  const all = [...everMade.values()];
  expect(new Set(all.flatMap(({ vpcId, VpcId, VPCId }) => vpcId ?? VpcId ?? VPCId ?? []))).toEqual(
    new Set([all[0].id]),
  );
  const count = (type) => all.filter((each) => each.type.endsWith(type) && each.Scheme === "internal").length;
  expect(rig.verification.plan).toContain(
    `${count("V2::LoadBalancer")} Network and ${count("Balancing::LoadBalancer")} Classic`,
  );
});

test.each([
  ["repeated-create", { classicCreateRefusesRepeat: true }, "differs"],
  ["draining", { skipsDraining: true }, "differs"],
  ["draining", { drainingUsesQuota: true }, "differs"],
  ["draining", { quotas: { targetsPerZone: 1000 } }, "not-run"],
  ["read-lag", { readLagSeconds: 40 }, "differs"],
  ["list-lag", { listLagSeconds: 40 }, "differs"],
  ["write-lag", { writeLagSeconds: 10 }, "differs"],
  ["write-lag", { writeLagSeconds: 70 }, "failed"],
  ["slow-work", { provisionSeconds: 150 }, "differs"],
  ["slow-work", { provisionSeconds: 700 }, "failed"],
  ["service", { quotas: { networkBalancers: 0 } }, "not-run"],
])("%s under %o: %s", async (name, options, status) => {
  const rig = onAws({ ...options, only: [name] });
  const report = await rig.run();
  expect([surprisesIn(report), report.cleanedUp, made(rig)]).toEqual([{ [name]: status }, true, []]);
  expect(JSON.stringify(report)).not.toMatch(IDS);
});

test("an error code that Weir does not look for is a failure", async () => {
  const rig = onAws({ only: ["error-codes"] });
  rig.emulator.controls.refuse({ matches: ({ action }) => action.startsWith("Revoke"), code: "OddRule" });
  expect((await rig.run()).experiments[0]).toMatchObject({
    status: "failed",
    saw: expect.stringContaining("OddRule"),
  });
});

test("an identity with no right to load balancers is told so, and its VPC is removed", async () => {
  const rig = onAws({ only: ["service", "read-lag", "write-lag"] });
  for (const action of [
    "DescribeLoadBalancers",
    "DescribeTargetGroups",
    "CreateTargetGroup",
    "CreateLoadBalancer",
  ])
    rig.emulator.controls.deny(`elasticloadbalancing:${action}`);
  const report = await rig.run();
  expect([surprisesIn(report), made(rig)]).toEqual([{ service: "not-run", "read-lag": "not-run" }, []]);
  expect(report.experiments[1].saw).toContain("elasticloadbalancing:CreateTargetGroup");
  expect(JSON.stringify(report)).not.toMatch(IDS);
});

describe("the clean-up", () => {
  const lagging = { readLagSeconds: 20, listLagSeconds: 120 };

  test.each([1, 33])("follows an interrupt after %d s, though reads and lists lag", async (seconds) => {
    const rig = onAws(lagging);
    let madeByThen = 0;
    rig.clock.after(seconds * 1000, () => {
      madeByThen = made(rig).length;
      rig.interrupt.abort();
    });
    await rig.run().catch((error) => expect(error.message).toContain("Interrupted"));
    expect(madeByThen).toBeGreaterThan(0);
    expect([made(rig), rig.lines.at(-1)]).toEqual([[], "Nothing is left."]);
  });

  test("names just what is left if a deletion is denied", async () => {
    const rig = onAws({ only: ["read-lag", "write-lag", "repeated-create"] });
    rig.emulator.controls.deny("elasticloadbalancing:DeleteLoadBalancer");
    expect((await rig.run()).cleanedUp).toBe(false);
    const [vpc, subnet, defaultGroup, balancer, ...more] = made(rig);
    expect([defaultGroup.groupName, more]).toEqual(["default", []]);
    expect(rig.lines.slice(-4)).toEqual([
      "What is left costs money. Remove it with:",
      `  aws --region us-east-1 elb delete-load-balancer --load-balancer-name ${balancer.id}`,
      `  aws --region us-east-1 ec2 delete-subnet --subnet-id ${subnet.id}`,
      `  aws --region us-east-1 ec2 delete-vpc --vpc-id ${vpc.id}`,
    ]);
  });

  test("names what is left after a second interrupt", async () => {
    const rig = onAws();
    rig.clock.after(15_000, () => rig.interrupt.abort());
    rig.clock.after(18_000, () => rig.abandon.abort());
    expect(await rig.run()).toMatchObject({ interrupted: true, cleanedUp: false });
    const left = made(rig).filter(
      ({ type, groupName }) => groupName !== "default" && !type.endsWith("Listener"),
    );
    const unnamed = left.filter(({ id }) => !rig.lines.some((line) => line.endsWith(id)));
    expect(left.length - unnamed.length).toBeGreaterThan(3);
    // Those that were too new for a read are covered by the last line.
    expect(rig.lines.at(-1)).toMatch(/Look for more in the VPC named weir-verify-\d+/);
  });
});
