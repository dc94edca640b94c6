// The check itself: what it finds, what it lets pass, and that it sees the controller's traffic.
import { describe, expect, test } from "vitest";
import { API_VERSIONS, resultReply } from "../../src/emulator/aws/wire.ts";
import { startAzure } from "../../src/emulator/azure/azure.test-support.ts";
import { jsonResponse, textOf } from "../../src/runtime/http.ts";
import { emulatedAws } from "../../src/sim/aws-cloud.ts";
import { emulatedAzure } from "../../src/sim/azure-cloud.ts";
import { virtualRuntime } from "../../src/sim/virtual-runtime.ts";
import { loadBalancer, startWorld } from "../../src/sim/world.ts";
import { checkAwsCall } from "./aws-traffic.ts";
import { AzureTraffic } from "./azure-traffic.ts";
import { takeFindings } from "./findings.ts";

const AS_WEIR = { "user-agent": "weir" };

/** Without the call, and without an enum's values. */
const problems = () => takeFindings().map((finding) => finding.replace(/(, not one of| \().*/, ""));

/** Runs the real controller, with a fault put in each body that it sends. */
async function serveWith(emulated, wrong: [string, string]) {
  const runtime = virtualRuntime();
  const cloud = emulated({}, runtime);
  const transport = (request) =>
    cloud.transport({ ...request, body: textOf(request.body).replace(...wrong) });
  const world = startWorld({ runtime, cloud: { ...cloud, transport }, claimUnclassed: true });
  world.apply(loadBalancer("web", { spec: { loadBalancerClass: "weir/load-balancer" } }));
  await world.settle();
  return world.condition("web").status;
}

describe("the controller's traffic", () => {
  test("is checked on Azure, also where the emulator accepts the fault", async () => {
    expect(await serveWith(emulatedAzure, ['"enableFloatingIP"', '"enableTCPReset":true,$&'])).toBe("True");
    expect(problems()).toEqual(["Weir: LoadBalancingRule.properties.enableTCPReset is not in the model"]);
  });

  test("is checked on AWS, also where the emulator accepts the fault", async () => {
    expect(await serveWith(emulatedAws, ["Action=CreateListener", "$&&Alpn=None"])).toBe("True");
    expect(problems()).toEqual(["Weir: CreateListenerInput.Alpn is not in the model"]);
  });

  test.fails("fails a test that asserts nothing of it", async () => {
    const { send, idOf } = startAzure();
    await send("PUT", idOf("publicIPAddresses", "ip"), { skew: 1 }, AS_WEIR);
  });
});

describe("a request to Azure", () => {
  test.each([
    [{ skew: 1 }, "PublicIPAddress.skew is not in the model"],
    [{ properties: { resourceGuid: "mine" } }, "PublicIPAddress.properties.resourceGuid is read-only"],
    [
      { properties: { idleTimeoutInMinutes: "4" } },
      'PublicIPAddress.properties.idleTimeoutInMinutes is "4", not of type number',
    ],
    [{ zones: [1] }, "PublicIPAddress.zones is 1, not of type string"],
    [{ tags: { team: true } }, "PublicIPAddress.tags is true, not of type string"],
    [{ sku: { name: "Premium" } }, 'PublicIPAddressSku.name is "Premium"'],
  ])("%j is found", async (body, problem) => {
    const { send, idOf } = startAzure();
    await send("PUT", idOf("publicIPAddresses", "ip"), body, AS_WEIR);
    expect(problems()).toEqual([`Weir: ${problem}`]);
  });

  test.each([
    ["PATCH", "", { location: "eastus" }, "VirtualMachineScaleSetUpdate.location is not in the model"],
    ["PUT", "", {}, "VirtualMachineScaleSet.location is required"],
    ["PATCH", "", { properties: { upgradePolicy: { mode: "Later" } } }, 'UpgradePolicy.mode is "Later"'],
    ["POST", "/manualupgrade", {}, "VirtualMachineScaleSetVMInstanceRequiredIDs.instanceIds is required"],
    ["POST", "/upgrade", {}, "the SDKs have no such operation"],
  ])("%s%s of a scale set with %j is found", async (method, action, body, problem) => {
    const { send, setId } = startAzure();
    await send(method, `https://arm.invalid${setId()}${action}?api-version=2025-04-01`, body, AS_WEIR);
    expect(problems()).toContain(`Weir: ${problem}`);
  });

  test("in another version than the model's is found", async () => {
    const { send, setId } = startAzure();
    await send("GET", setId(), undefined, AS_WEIR);
    expect(problems()).toEqual(["Weir: api-version is 2025-05-01, but the model describes 2025-04-01"]);
  });

  test("may echo what was read, but may not change it, or copy it to another part", async () => {
    const { send, makeBalancer } = startAzure();
    const { id } = makeBalancer("lb", { rule: { laterField: 1 } });
    const { json } = await send("GET", id, undefined, AS_WEIR);
    const [rule] = json.properties.loadBalancingRules;
    const put = async (...loadBalancingRules) => {
      await send("PUT", id, { ...json, properties: { ...json.properties, loadBalancingRules } }, AS_WEIR);
      return problems();
    };
    const changed = (fields) => ({ ...rule, properties: { ...rule.properties, ...fields } });
    expect(await put(changed({ idleTimeoutInMinutes: 9 }))).toEqual([]);
    expect(await put(changed({ laterField: 2 }))).toEqual([
      "Weir: LoadBalancingRule.properties.laterField is not in the model",
    ]);
    expect(await put({ ...rule, name: "copy" }, rule)).toContain("Weir: LoadBalancingRule.etag is read-only");
  });
});

describe("a reply from Azure", () => {
  const url = "https://arm.invalid/subscriptions/s/providers/Microsoft.Network/loadBalancers";
  const listOf = (properties) => ({ value: [{ properties }] });

  test.each([
    [200, listOf({ rules: [] }), "LoadBalancer.properties.rules is not in the model"],
    [200, listOf({ provisioningState: "Done" }), 'LoadBalancer.properties.provisioningState is "Done"'],
    [200, listOf({ probes: {} }), "LoadBalancer.properties.probes is {}, not of type list"],
    [201, listOf({}), "the operation has no such status"],
    [400, { code: "BadRequest" }, "CloudError.code is not in the model"],
  ])("%i with %j is found", (status, body, problem) => {
    new AzureTraffic().checkReply({ method: "GET", url, headers: {} }, jsonResponse(status, body));
    expect(problems()).toEqual([`The emulator: ${problem}`]);
  });
});

describe("a reply from AWS", () => {
  test.each([
    ["elbv2", "DescribeListeners", { Listeners: [{ Prt: 80 }] }, "Listener.Prt is not in the model"],
    ["elbv2", "DescribeListeners", { Listeners: [{ Protocol: "tcp" }] }, 'Listener.Protocol is "tcp"'],
    [
      "elbv2",
      "DescribeListeners",
      { Listeners: [{ Port: "http" }] },
      'Listener.Port is "http", not of type number',
    ],
    ["ec2", "DescribeSubnets", { subnetSet: [{ SubnetId: "a" }] }, "Subnet.SubnetId is not in the model"],
    ["ec2", "DescribeSubnets", { subnetSet: [{ state: "up" }] }, 'Subnet.state is "up"'],
  ])("%s %s with %j is found", (api, action, result, problem) => {
    const request = { headers: {}, body: `Action=${action}&Version=${API_VERSIONS[api]}` };
    checkAwsCall(request, resultReply(api, action, result, "id"));
    expect(problems()).toEqual([`The emulator: ${problem}`]);
  });
});
