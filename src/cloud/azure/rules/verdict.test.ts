import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { serviceFrom } from "../../../model/service.ts";
import { AZURE_PREFIX as A, HONOURED, HONOURED_FOR_PORT, PORT_PREFIX as P } from "./annotations.ts";
import { judgeAzureService } from "./verdict.ts";

const service = (annotations = {}, spec = {}) =>
  serviceFrom({
    metadata: { name: "web", annotations },
    spec: { type: "LoadBalancer", ports: [{ port: 80 }], ...spec },
  });
const internal = { [`${A}load-balancer-internal`]: "true" };
const ranges = { loadBalancerSourceRanges: ["198.51.100.0/24"] };
const own = { loadBalancerClass: "weir/load-balancer" };
const denyOnNodes = {
  [`${A}deny-all-except-load-balancer-source-ranges`]: "true",
  [`${A}disable-load-balancer-floating-ip`]: "true",
};

test.each([
  ["a plain Service", {}, {}, [], []],
  [
    "other clouds' annotations",
    {
      "service.beta.kubernetes.io/aws-load-balancer-internal": "true",
      "service.beta.kubernetes.io/do-loadbalancer-name": "x",
      "a.io/b": "",
    },
    {},
    [],
    [],
  ],
  [
    "the standard ranges annotation",
    { "service.beta.kubernetes.io/load-balancer-source-ranges": "10.0.0.0/8" },
    {},
    [],
    [],
  ],
  ["internal: yes", { [`${A}load-balancer-internal`]: "yes" }, {}, ["InvalidAnnotation"], []],
  ["a typo of internal", { [`${A}loadbalancer-internal`]: "true" }, {}, ["UnknownAnnotation"], []],
  [
    "internal under another domain",
    { "service.kubernetes.io/azure-load-balancer-internal": "true" },
    {},
    ["UnknownAnnotation"],
    [],
  ],
  [
    "a typo of internal beside the real one",
    { ...internal, [`${A}loadbalancer-internal`]: "true" },
    {},
    [],
    ["UnknownAnnotation"],
  ],
  [
    "a typo of the ranges",
    { [`${A}load-balancer-source-ranges`]: "10.0.0.0/8" },
    {},
    ["UnknownAnnotation"],
    [],
  ],
  ...[
    { [`${A}internal-load-balancer`]: "true" },
    { [`${A}load-balancer-scheme`]: "internal" },
    { [`${A}load-balancer-allowed-ip-ranges`]: "10.0.0.0/8" },
    { [`${A}load-balancer-allowed-service-tags`]: "AzureFrontDoor.Backend" },
    { [`${A}load-balancer-internal`]: "false", [`${A}load-balancer-interal`]: "true" },
    { "service.beta.kubernetes.io/azure_load_balancer_internal": "true" },
    { "service.kubernetes.io/load-balancer-source-ranges": "10.0.0.0/8" },
    { [`${P}admin_no_lb_rule`]: "true" },
  ].map((annotations) => [JSON.stringify(annotations), annotations, {}, ["UnknownAnnotation"], []]),
  ["a harmless typo", { [`${A}dns-label-nam`]: "web" }, {}, [], ["UnknownAnnotation"]],
  ["a placeholder address", internal, { loadBalancerIP: "<address>" }, ["InvalidLoadBalancerIP"], []],
  [
    "an address of the other family",
    { [`${A}load-balancer-ipv4`]: "2001:db8::1" },
    {},
    ["InvalidAnnotation"],
    [],
  ],
  ["a name that is a path", { [`${A}pip-name`]: "../x" }, {}, ["InvalidAnnotation"], []],
  ["a bad DNS label", { [`${A}dns-label-name`]: "a_b" }, {}, ["InvalidAnnotation"], []],
  [
    "an idle time-out out of range",
    { [`${A}load-balancer-tcp-idle-timeout`]: "3" },
    {},
    ["InvalidAnnotation"],
    [],
  ],
  ["probes that take too long", { [`${P}80_health-probe_interval`]: "60" }, {}, ["InvalidAnnotation"], []],
  ["a port that is not there", { [`${P}81_no_probe_rule`]: "true" }, {}, [], ["AnnotationIgnored"]],
  ["a bad range", { [`${A}allowed-ip-ranges`]: "10.0.0.1" }, {}, ["InvalidSourceRange"], []],
  [
    "two lists of ranges",
    { [`${A}allowed-ip-ranges`]: "10.0.0.0/8" },
    ranges,
    ["ConflictingSourceRanges"],
    [],
  ],
  [
    "ranges with no security rules",
    { [`${A}disable-load-balancer-nsg-rule`]: "true" },
    ranges,
    ["SourceRangesNotEnforced"],
    [],
  ],
  ["ranges on an unclassed internal Service", internal, ranges, [], ["OpenToVirtualNetwork"]],
  ["ranges on an internal Service of Weir's class", internal, { ...ranges, ...own }, [], []],
  [
    "ranges of the other family",
    {},
    { loadBalancerSourceRanges: ["2001:db8::/32"] },
    [],
    ["NoSourceAllowed"],
  ],
  ["the stock denial on nodes", denyOnNodes, ranges, ["DenyAllOnNodes"], []],
  ["Weir's denial on nodes", denyOnNodes, { ...ranges, ...own }, [], []],
  ["public SCTP", {}, { ports: [{ port: 80, protocol: "SCTP" }] }, ["ProtocolNotSupported"], []],
  ["no node ports", {}, { allocateLoadBalancerNodePorts: false }, ["NodePortNeeded"], []],
  [
    "no node ports, with Local",
    {},
    { allocateLoadBalancerNodePorts: false, externalTrafficPolicy: "Local" },
    [],
    [],
  ],
  ["appProtocol", {}, { ports: [{ port: 80, appProtocol: "http" }] }, [], ["ProbeFromAppProtocol"]],
  [
    "appProtocol with a path",
    { [`${A}load-balancer-health-probe-request-path`]: "/healthz" },
    { ports: [{ port: 80, appProtocol: "http" }] },
    [],
    [],
  ],
  [
    "a tag that shows ownership",
    { [`${A}pip-tags`]: "K8s-Azure-Service=a/b" },
    {},
    [],
    ["AnnotationIgnored"],
  ],
  [
    "a malformed setting that an internal Service ignores",
    { [`${A}load-balancer-internal`]: "true", [`${A}load-balancer-resource-group`]: "my group" },
    {},
    [],
    ["AnnotationIgnored"],
  ],
  ["a choice of balancer", { [`${A}load-balancer-mode`]: "__auto__" }, {}, [], ["AnnotationIgnored"]],
])("%s", (_name, annotations, spec, refusals, warnings) => {
  const verdict = judgeAzureService(service(annotations, spec));
  expect(verdict.refusals.map(({ code }) => code)).toEqual(refusals);
  expect(verdict.warnings.map(({ code }) => code)).toEqual(warnings);
});

test("a typo is answered with the right name", () => {
  const key = `${P}80_health_probe_port`;
  expect(judgeAzureService(service({ [key]: "81" })).warnings).toMatchObject([
    { annotation: key, remedy: `Did you mean ${P}80_health-probe_port?` },
  ]);
});

test("a misspelt restriction on a Service with an address says that the address is not protected", () => {
  const served = { ...service({ [`${A}internal`]: "true" }), ingress: [{ ip: "203.0.113.7" }] };
  expect(judgeAzureService(served).refusals[0].cause).toContain(
    "still served at 203.0.113.7, and this restriction is not in force there",
  );
});

test.each([
  [{ "pls-create": " True ", "pls-ip-configuration-ip-address-count": "8" }, []],
  [{ "pls-create": "false", "pls-name": "shop" }, []],
  [{ "pls-name": "shop" }, ["AnnotationIgnored"]],
  [{ "pls-create": "yes" }, ["AnnotationIgnored"]],
  [{ "pls-create": "true", "pls-name": "a/b" }, ["InvalidAnnotation"]],
  [{ "pls-create": "true", "pls-resource-group": "a/b" }, ["InvalidAnnotation"]],
  [{ "pls-create": "true", "pls-fqdns": "a.example, b.example" }, ["InvalidAnnotation"]],
  [{ "pls-create": "true", "pls-ip-configuration-ip-address": "fd00::4" }, ["InvalidAnnotation"]],
  [{ "pls-create": "true", "pls-ip-configuration-ip-address": "10.0.0.4 10.0.0.5" }, ["InvalidAnnotation"]],
  [
    { "pls-create": "true", "pls-visibility": Array.from({ length: 101 }, (_, id) => id).join(" ") },
    ["InvalidAnnotation"],
  ],
  [{ "pls-create": "true", "pls-visiblity": "*" }, ["UnknownAnnotation"]],
])("Private Link: %#", (short, codes) => {
  const entries = Object.entries({ "load-balancer-internal": "true", ...short });
  const { refusals, warnings } = judgeAzureService(
    service(Object.fromEntries(entries.map(([name, value]) => [A + name, value]))),
  );
  expect([...refusals, ...warnings].map(({ code }) => code)).toEqual(codes);
});

test("docs/azure.md says of every stock annotation whether it is honoured", () => {
  const page = readFileSync(new URL("../../../../docs/azure.md", import.meta.url), "utf8");
  const rows = [...page.matchAll(/^\| (`.+?`) \| (yes|no) \|/gm)];
  const listed = (answer) =>
    rows
      .filter((row) => row[2] === answer)
      .flatMap((row) => row[1].replaceAll("`", "").split(", "))
      .sort();
  expect(listed("yes")).toEqual([...HONOURED, ...HONOURED_FOR_PORT].sort());
  expect(listed("no")).toEqual([]);
});
