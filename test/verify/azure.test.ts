import { describe, expect, test } from "vitest";
import { jsonResponse } from "../../src/runtime/http.ts";
import { plain } from "../../src/runtime/terminal.ts";
import { reportText } from "../../src/verify/report.ts";
import { IDS, onAzure, surprisesIn } from "./verify.test-support.ts";

const refusal = (status, code, message = "") => jsonResponse(status, { error: { code, message } });
/** Changes the JSON of each reply to a read. */
const rewriting =
  (change, urls = /./) =>
  async (request, send) => {
    const reply = await send(request);
    return request.method === "GET" && urls.test(request.url) && reply.body
      ? { ...reply, body: JSON.stringify(JSON.parse(reply.body, change)) }
      : reply;
  };
const refusing =
  (fits, ...error) =>
  async (request, send) =>
    fits(request) ? refusal(...error) : send(request);

describe("with every switch off", async () => {
  let peak = {};
  const rig = onAzure({
    intercept(request, send) {
      if (request.method === "DELETE" && !request.url.includes("/providers/"))
        peak = rig.emulator.resources();
      return send(request);
    },
  });
  const report = await rig.run();
  const calls = rig.emulator.calls();

  test("all is as assumed, and nothing is left", () => {
    expect(surprisesIn(report)).toEqual({});
    expect([report.cleanedUp, rig.emulator.resources()]).toEqual([true, rig.before]);
  });

  test("it writes only in its group, and no limit throttles it", () => {
    const outside = calls.filter(
      ({ method, path }) => method !== "GET" && !/resourceGroups\/weir-verify-\d+/i.test(path),
    );
    expect(outside).toEqual([]);
    expect(calls.filter(({ status }) => status === 429).map(({ code }) => code)).toEqual([
      "RetryableErrorDueToAnotherOperation",
      "RetryableErrorDueToAnotherOperation",
    ]);
  });

  test("it creates what it said", () => {
    const count = (type) =>
      peak.filter((each) => each.id.includes("weir-verify") && each.type.endsWith(type)).length;
    // Each of the two Services has had a load balancer and a public IP, which are gone by then.
    for (const said of [
      `${count("/virtualMachines")} virtual machines`,
      `${count("ScaleSets")} scale sets`,
      `${count("loadBalancers") + 2} load balancers`,
      `${count("publicIPAddresses") + 2} public IPs`,
      `${count("privateLinkServices")} Private Link`,
    ])
      expect(rig.verification.plan).toContain(said);
  });

  test("each Service's node joins its pool", () => {
    const written = calls.filter(({ method }) => method === "PUT").map(({ path }) => path.toLowerCase());
    expect(written).toContainEqual(expect.stringContaining("/service-weir/backendaddresspools/"));
    expect(written).toContainEqual(expect.stringContaining("/service-on-scale-set/virtualmachines/0"));
  });

  test("the report holds no id", () => {
    expect(JSON.stringify(report) + reportText(report, "", plain)).not.toMatch(IDS);
  });
});

const SWITCHES = [
  ["list-lag", { listLagSeconds: 30 }],
  ["empty-lists", { emptyLists: true }],
  ["if-none-match", { ignoreIfNoneMatch: true }],
  ["empty-pool", { emptyPoolDropsNetwork: true }],
  ["basic-sku", { basicRetired: true }],
  ["scale-set-patch", { strictScaleSetPatch: true }],
  ["balancer-put", { balancerPutKeepsAddresses: true }],
  ["nic-join-etag", { nicJoinKeepsEtag: true }],
  ["private-link-etag", { privateLinkKeepsEtag: true }],
  ["private-link-frontend", { privateLinkFrontendCanMove: true }],
  ["scale-set-lock", { scaleSetWriteLocksNoInstance: true }],
  ["basic-instance-lock", { basicInstanceWriteLocksNoSet: true }],
  ["latest-model", { latestModelIgnoresInstanceWrites: true }],
  ["rolling-upgrade", { slowRollingUpgrade: true }],
  ["compute-refill", { computeRefillsEachMinute: true }],
  ["retry-after", { fixedRetryAfter: true }],
  ["activity-log", { activityLogShowsAccepted: true }],
  ["error-code", { specificErrorCodes: true }],
  ["page-size", { pageSize: 50 }],
];

test.each(SWITCHES)("%s sees %o", async (name, switches) => {
  const report = await onAzure({ ...switches, only: [name] }).run();
  expect([surprisesIn(report), report.cleanedUp]).toEqual([{ [name]: "differs" }, true]);
});

test("with every switch on at once, each is seen and the Services still work", async () => {
  const report = await onAzure(Object.assign({}, ...SWITCHES.map(([, switches]) => switches))).run();
  expect(surprisesIn(report)).toEqual({
    ...Object.fromEntries(SWITCHES.map(([name]) => [name, "differs"])),
    "basic-instance-lock": "not-run",
  });
});

describe("what Weir does not cope with", () => {
  let serial = 0;
  const isPut = (text) => (request) =>
    request.method === "PUT" && (request.url + request.body).includes(text);
  test.each([
    ["service", "creation failed. OddRule", refusing(isPut("loadBalancingRules"), 400, "OddRule", "No.")],
    [
      "service",
      "creation failed. AnotherController",
      rewriting((key, value) => (key === "enableFloatingIP" ? !value : value)),
    ],
    [
      "balancer-put",
      "as Weir's does",
      (request, send) =>
        send({
          ...request,
          body:
            request.url.includes("Pools") || !request.body
              ? request.body
              : JSON.stringify(JSON.parse(request.body), (key, value) =>
                  key === "loadBalancerBackendAddresses" ? undefined : value,
                ),
        }),
    ],
    [
      "service",
      "a restart would update",
      async (request, send) => {
        const isList = /loadBalancers\?/.test(request.url);
        return isList
          ? rewriting((key, value) => (key === "idleTimeoutInMinutes" ? 9 : value))(request, send)
          : send(request);
      },
    ],
    [
      "service",
      "creation did not end",
      rewriting((key, value) => (key === "provisioningState" ? "Updating" : value), /publicIP/),
    ],
    [
      "latest-model",
      "stayed false",
      rewriting((key, value) => (key === "latestModelApplied" ? false : value)),
    ],
    ["scale-set-lock", "lasting refusal", refusing(isPut("/virtualMachines/"), 400, "OddLock")],
    ["scale-set-patch", "erased", rewriting((key, value) => (key === "imageReference" ? undefined : value))],
    ["if-none-match", "conflict", refusing(({ headers }) => headers["if-none-match"], 400, "OddHeader")],
    ["error-code", "without end", refusing(isPut("node-1"), 412, "PreconditionFailed")],
    [
      "activity-log",
      "counts 2 writes",
      rewriting((key, value) => (key === "correlationId" ? String(serial++) : value)),
    ],
  ])("%s: %s", async (name, saw, intercept) => {
    const rig = onAzure({ only: [name], intercept });
    const report = await rig.run();
    expect(report.experiments[0]).toMatchObject({
      status: "failed",
      weirCopes: false,
      saw: expect.stringContaining(saw),
    });
    expect(JSON.stringify(report)).not.toMatch(IDS);
    expect(rig.emulator.resources()).toEqual(rig.before);
  });
});

describe("what could not be run is no pass", () => {
  test.each([
    ["basic-instance-lock", "retired", { basicRetired: true }],
    ["scale-set-lock", "quota", { quotas: { cores: 6 } }],
    [
      "scale-set-lock",
      "too soon",
      {
        writeSeconds: 0,
        intercept: rewriting((key, value) => (key === "provisioningState" ? "Succeeded" : value)),
        scaleSetWriteLocksNoInstance: true,
      },
    ],
    ["basic-sku", "PublicIPCountLimitReached", { quotas: { publicIps: 0 } }],
    ["service", "PublicIPCountLimitReached", { quotas: { publicIps: 0 } }],
    ["compute-refill", "does not say", { limits: "legacy" }],
  ])("%s: %s", async (name, reason, options) => {
    const report = await onAzure({ ...options, only: [name] }).run();
    expect(report.experiments[0]).toMatchObject({
      status: "not-run",
      weirCopes: null,
      saw: expect.stringContaining(reason),
    });
    expect(JSON.stringify(report)).not.toMatch(IDS);
  });

  test("a missing permission is named, and the identity is not", async () => {
    const rig = onAzure({ only: ["service", "private-link-frontend"] });
    const { aadClientId } = rig.emulator.cloudConfig;
    rig.emulator.faults.assignRole(aadClientId, [
      "*/read",
      "*/resourceGroups/*",
      "*/virtualNetworks/*",
      "*/networkSecurityGroups/*",
    ]);
    const report = await rig.run();
    expect(surprisesIn(report)).toEqual({ service: "not-run", "private-link-frontend": "not-run" });
    expect(report.experiments[1].saw).toContain("Microsoft.Network/loadBalancers/write");
    expect(JSON.stringify(report)).not.toMatch(IDS);
    expect(report.cleanedUp).toBe(true);
  });
});

describe("the clean-up", () => {
  test.each([0, 11])("follows an interrupt after %d s", async (seconds) => {
    const rig = onAzure();
    rig.clock.after(seconds * 1000, () => rig.interrupt.abort());
    const report = await rig.run();
    await rig.clock.advance(600_000);
    expect(report).toMatchObject({ interrupted: true, cleanedUp: true });
    expect(report.experiments[0].status).toBe("not-run");
    expect(rig.emulator.resources()).toEqual(rig.before);
  });

  test("names the group if a lock keeps it", async () => {
    const intercept = refusing(({ method }) => method === "DELETE", 409, "ScopeLocked");
    const rig = onAzure({ only: ["list-lag"], intercept });
    const report = await rig.run();
    const { name } = rig.emulator.resources("resourceGroups").at(-1);
    expect(report.cleanedUp).toBe(false);
    expect(rig.lines.at(-1)).toBe(
      `  az group delete --subscription ${rig.emulator.cloudConfig.subscriptionId} --name ${name}`,
    );
  });

  test("removes a group whose creation got no answer", async () => {
    const intercept = async (request, send) => {
      const reply = await send(request);
      if (request.method === "PUT") throw new Error("reset");
      return reply;
    };
    const rig = onAzure({ intercept });
    await expect(rig.run()).rejects.toThrow("could not be created");
    expect(rig.emulator.resources()).toEqual(rig.before);
  });

  test.each([
    ["exists already", async () => jsonResponse(200, {})],
    ["AuthorizationFailed", refusing(({ method }) => method === "PUT", 403, "AuthorizationFailed")],
  ])("deletes no group that it did not create: %s", async (cause, answer) => {
    const methods = [];
    const rig = onAzure({
      intercept(request, send) {
        methods.push(request.method);
        return answer(request, send);
      },
    });
    await expect(rig.run()).rejects.toThrow(cause);
    expect(methods).not.toContain("DELETE");
  });
});
