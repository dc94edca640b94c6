import { describe, expect, test } from "vitest";
import { parseOutboundConfig } from "../../config/config-file.ts";
import { balancerId, cluster, config, GROUP, scaleSet, scaleSetId } from "../../resources.test-support.ts";
import { lastSegment } from "../../rules/resource-id.ts";
import { withOutboundRule } from "./patch.ts";
import { planRules } from "./rule.ts";

const ID = balancerId("kubernetes");
const blank = { id: ID, name: "kubernetes", sku: { name: "Standard" }, properties: {} };

function ip(name, properties = {}, rest = {}) {
  return {
    id: `${GROUP}/Microsoft.Network/publicIPAddresses/${name}`,
    name,
    sku: { name: "Standard" },
    properties,
    ...rest,
  };
}
const tags = { "weir-cluster-uid": cluster.uid, "weir-outbound-rule": "a" };
const own = (number, provisioningState?) =>
  ip(`weir-outbound-a-0badcafe-${number}`, { provisioningState }, { tags });
const prefix = { ...ip("p", { prefixLength: 30 }), id: `${GROUP}/Microsoft.Network/publicIPPrefixes/p` };

function balancerWith(addresses, name = "weir-outbound-a") {
  const addressIds = addresses.map(({ id }) => id);
  const poolId = `${ID}/backendAddressPools/${name}`;
  return withOutboundRule(blank, { name, poolId, addressIds, ports: 1024 });
}

function plan(settings, { addresses = [], ...outboundState } = {}) {
  const outbound = [settings].flat().map((one) => ({ name: "a", portsPerNode: 1024, ...one }));
  const plans = planRules(parseOutboundConfig(JSON.stringify({ outbound }), "weir.yaml"), {
    cluster,
    config,
    balancerPath: ID,
    maxFrontends: 600,
    addresses: new Map(addresses.map((address) => [address.id.toLowerCase(), address])),
    scaleSets: [],
    nodes: new Map([[scaleSetId("x").toLowerCase(), 10]]),
    ...outboundState,
  });
  const names = (ids = []) => ids.map((id) => lastSegment(id).split("-").at(-1)).join() || undefined;
  const { create, awaited, readyTarget, drop, notices, impossible } = plans.at(-1);
  return {
    create: names(create),
    awaited: names(awaited),
    attach: names(readyTarget?.addressIds),
    drop: names(drop),
    notice: notices[0]?.code,
    impossible: impossible?.message,
  };
}

const two = { addresses: [own(1), own(2)], balancer: balancerWith([own(1), own(2)]) };
const [x, y] = [ip("x"), ip("y")];

test.each([
  ["IPs come before the rule", { ips: 2 }, {}, { create: "1,2" }],
  ["then the rule", { ips: 2 }, { addresses: two.addresses }, { attach: "1,2" }],
  ["then nothing", { ips: 2 }, two, {}],
  [
    "a slow IP does not hold up a rule that can do without it",
    { ips: 2 },
    { addresses: [own(1), own(2, "Updating")] },
    { attach: "1", awaited: "2" },
  ],
  ["a failed IP is written again", { ips: 1 }, { addresses: [own(1, "Failed")] }, { create: "1" }],
  [
    "a wiped rule gets its addresses back",
    {},
    { addresses: two.addresses, balancer: blank },
    { attach: "1,2" },
  ],
  [
    "an IP with Weir's name and no tags is not Weir's",
    { ips: 1, allowReduction: true },
    { addresses: [{ ...own(1), tags: {} }] },
    { create: "2" },
  ],
  [
    "nor one with its tags and another name",
    { ips: 1, allowReduction: true },
    { addresses: [{ ...x, tags }] },
    { create: "1" },
  ],
  ["the newest IP goes first", { ips: 1, allowReduction: true }, two, { attach: "1", drop: "2" }],
  [
    "a listed IP replaces Weir's",
    { ips: [x.id], allowReduction: true },
    { ...two, addresses: [...two.addresses, x] },
    { attach: "x", drop: "1,2" },
  ],
  [
    "or joins them",
    { ips: [x.id] },
    { ...two, addresses: [...two.addresses, x] },
    { attach: "x,1,2", notice: "OutboundReductionHeldBack" },
  ],
  [
    "the user's IP is detached and never deleted",
    { ips: [x.id], allowReduction: true },
    { addresses: [x, y], balancer: balancerWith([x, y]) },
    { attach: "x" },
  ],
  [
    "a prefix counts with all its addresses",
    { ips: [prefix.id], maxNodes: 227 },
    { addresses: [prefix] },
    { attach: "p" },
  ],
  [
    "an adopted rule keeps its IP and gains Weir's",
    { adopt: "OLD", ips: 2 },
    { addresses: [x, own(1)], balancer: balancerWith([x], "old") },
    { attach: "x,1" },
  ],
  [
    "an IP that another rule has is not taken",
    { ips: [x.id] },
    { addresses: [x], balancer: balancerWith([x], "old") },
    { notice: "OutboundAddressInUse" },
  ],
  [
    "a named set counts before it has nodes",
    { scaleSets: ["big"], ips: "auto" },
    { scaleSets: [scaleSet("big", { capacity: 100 })] },
    { create: "1,2" },
  ],
  [
    "a name that fits no set is reported",
    { scaleSets: ["typo"] },
    {},
    { create: "1", notice: "ScaleSetNotFound" },
  ],
])("%s", (_name, settings, outboundState, expected) => {
  expect(plan(settings, outboundState)).toEqual(expected);
});

describe("refuses, and leaves the rule alone", () => {
  test.each([
    [
      { ips: [prefix.id], maxNodes: 228 },
      { addresses: [prefix] },
      "251 nodes at 1024 ports each need 257024 ports, but there are 256000 on 4 IPs",
    ],
    [
      {},
      { subnet: { properties: { natGateway: { id: `${GROUP}/Microsoft.Network/natGateways/nat` } } } },
      "behind NAT gateway rg/nat",
    ],
    [{}, { balancer: { ...blank, sku: { name: "Basic" } } }, "Basic SKU"],
    [{}, { balancer: balancerWith([x], "aksOutboundRule") }, "AKS manages"],
    [{ adopt: "missing" }, two, "no outbound rule missing"],
    [{ ips: [x.id] }, {}, "rg/x does not exist"],
    [{ ips: [x.id] }, { addresses: [{ ...x, sku: { name: "Basic" } }] }, "rg/x has the Basic SKU"],
    [
      [{ scaleSets: ["a*"] }, { name: "b", scaleSets: ["*z"] }],
      { scaleSets: [scaleSet("az")] },
      '"az" is in two rules',
    ],
  ])("%j: %#", (settings, outboundState, words) => {
    expect(plan(settings, outboundState)).toEqual({ impossible: expect.stringContaining(words) });
  });
});

test("the edit keeps what it does not manage", () => {
  const theirs = { name: "LBFrontEnd", properties: { publicIPAddress: { id: x.id } } };
  const properties = {
    unknownField: 1,
    frontendIPConfigurations: [theirs],
    backendAddressPools: [{ name: "kubernetes", properties: {} }],
    outboundRules: [
      { name: "old", properties: { protocol: "Tcp", idleTimeoutInMinutes: 30, allocatedOutboundPorts: 8 } },
    ],
  };
  const poolId = `${ID}/backendAddressPools/kubernetes`;
  const target = { name: "OLD", poolId, addressIds: [y.id], ports: 16 };
  const edited = withOutboundRule({ ...blank, properties }, target);
  expect(edited.properties).toMatchObject({
    ...properties,
    frontendIPConfigurations: [theirs, { properties: { publicIPAddress: { id: y.id } } }],
    outboundRules: [
      { name: "old", properties: { protocol: "Tcp", idleTimeoutInMinutes: 30, allocatedOutboundPorts: 16 } },
    ],
  });
});
