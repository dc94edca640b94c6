// The AWS pages and examples/aws-policy.json, held to the code.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ACTIONS } from "../../src/cloud/aws/client/actions.ts";
import { HONOURED, HONOURED_UNDER_CLASS } from "../../src/cloud/aws/rules/annotations.ts";
import { permissionFor } from "../../src/cloud/aws/rules/rate-limits.ts";
import { AWS_SIZE_LIMITS } from "../../src/cloud/aws/rules/size-limits.ts";
import { judgeAwsService } from "../../src/cloud/aws/rules/verdict.ts";
import { serviceFrom } from "../../src/model/service.ts";
import { loadBalancer } from "../../src/sim/world.ts";
import { annotated, CERTIFICATE } from "./aws.test-support.ts";

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
const ROWS = [
  ...read("docs/aws-annotations.md").matchAll(/^\| `([\w.-]+)` \| (yes|no) \| (yes|no) \|/gm),
].map((row) => row.slice(1));

const TLS = { "ssl-cert": CERTIFICATE };
const LOGS = { "access-log-enabled": "true", "access-log-s3-bucket-name": "logs" };
const DUAL_STACK = { "ip-address-type": "dualstack" };
/** A value for each annotation, and the others that it needs in order to matter. */
const SAMPLES = {
  "nlb-target-type": ["ip"],
  internal: ["true"],
  scheme: ["internal", { internal: "" }],
  subnets: ["public-a"],
  "eip-allocations": ["eipalloc-1"],
  "private-ipv4-addresses": ["10.1.0.9", { internal: "true" }],
  "security-groups": ["sg-1"],
  "extra-security-groups": ["sg-1"],
  "ssl-cert": [CERTIFICATE],
  "ssl-ports": ["443", TLS],
  "ssl-negotiation-policy": ["ELBSecurityPolicy-2016-08", TLS],
  "backend-protocol": ["ssl", TLS],
  "proxy-protocol": ["*"],
  "healthcheck-protocol": ["https"],
  "healthcheck-port": ["8080"],
  "healthcheck-path": ["/ready", { "healthcheck-protocol": "http" }],
  "healthcheck-interval": ["20"],
  "healthcheck-timeout": ["3"],
  "healthcheck-healthy-threshold": ["7"],
  "healthcheck-unhealthy-threshold": ["7"],
  "cross-zone-load-balancing-enabled": ["true"],
  "connection-idle-timeout": ["90"],
  "connection-draining-enabled": ["true"],
  "connection-draining-timeout": ["90"],
  "access-log-enabled": ["true", { "access-log-s3-bucket-name": "logs" }],
  "access-log-s3-bucket-name": ["other", LOGS],
  "access-log-s3-bucket-prefix": ["web", LOGS],
  "access-log-emit-interval": ["5", LOGS],
  "target-group-attributes": ["preserve_client_ip.enabled=false"],
  "additional-resource-tags": ["a=b"],
  "target-node-labels": ["a=b"],
  name: ["shop"],
  attributes: ["deletion_protection.enabled=true"],
  "listener-attributes.TCP-80": ["tcp.idle_timeout.seconds=60"],
  "target-group-attributes.80": ["stickiness.enabled=true"],
  "proxy-protocol-per-target-group": ["80"],
  "alpn-policy": ["HTTP2Only", TLS],
  "healthcheck-success-codes": ["200", { "healthcheck-protocol": "http" }],
  "ip-address-type": ["dualstack"],
  "ipv6-addresses": ["2001:db8::1", DUAL_STACK],
  "enable-prefix-for-ipv6-source-nat": ["on", DUAL_STACK],
  "source-nat-ipv6-prefixes": ["auto_assigned", { ...DUAL_STACK, "enable-prefix-for-ipv6-source-nat": "on" }],
  "security-group-prefix-lists": ["pl-1"],
  "manage-backend-security-group-rules": ["false"],
  "disable-nlb-sg": ["true"],
  "inbound-sg-rules-on-private-link-traffic": ["off"],
  "enable-icmp-for-path-mtu-discovery": ["off"],
  "minimum-load-balancer-capacity": ["CapacityUnits=3000"],
};

function judge(values) {
  const spec = { ports: [{ port: 80 }, { port: 443 }] };
  return judgeAwsService(
    serviceFrom(loadBalancer("web", { spec, annotations: annotated({ internal: "false", ...values }) })),
    "own",
  );
}

test("docs/limits.md gives each limit that it lists for AWS its default", () => {
  const [, section] = read("docs/limits.md").split("\n## AWS\n");
  const rows = [...section.matchAll(/^\| `(\w+)` \| ([\d,]+?)(, fixed)? \|/gm)];
  expect(rows.length).toBeGreaterThan(10);
  for (const [, name, max, fixed] of rows) {
    const { max: actual, adjustable } = AWS_SIZE_LIMITS[name];
    expect([name, Number(max.replace(",", "")), !fixed]).toEqual([name, actual, adjustable === true]);
  }
});

test("the table lists every annotation that Weir reads", () => {
  const refused = ["multi-cluster-target-group", "quic-enabled-ports"];
  const listed = [...ROWS.map(([name]) => name.replace(/\..*/, ".")), ...refused];
  expect(listed).toEqual(Object.keys({ ...HONOURED, ...HONOURED_UNDER_CLASS }));
});

test.each(ROWS.filter(([name]) => name !== "type" && name !== "enable-tcp-udp-listener"))(
  "%s: Classic %s, Network %s",
  (name, ...claims) => {
    const [value, needs] = SAMPLES[name];
    const effects = ["classic", "nlb"].map((type) => {
      const [before, after] = [judge({ type, ...needs }), judge({ type, ...needs, [name]: value })];
      const changes = JSON.stringify(before.settings) !== JSON.stringify(after.settings);
      expect([after.refusals, after.warnings.slice(before.warnings.length).map(({ code }) => code)]).toEqual([
        [],
        changes ? [] : ["AnnotationIgnored"],
      ]);
      return changes ? "yes" : "no";
    });
    expect(effects).toEqual(claims);
  },
);

// The client's types admit no action that is not in ACTIONS.
test("the policy allows every call that Weir can make, and only six actions more", () => {
  const allowed = JSON.parse(read("examples/aws-policy.json")).Statement.flatMap(({ Action }) => Action);
  const needed = Object.entries(ACTIONS).flatMap(([api, actions]) =>
    actions.map((action) => permissionFor(api, action)),
  );
  expect(needed.filter((permission) => !allowed.includes(permission))).toEqual([]);
  expect(allowed.filter((permission) => !needed.includes(permission))).toEqual([
    "ec2:DescribeAccountAttributes",
    "ec2:DescribeAddresses",
    "ec2:DescribeInternetGateways",
    "ec2:DescribeVpcs",
    "ec2:GetSecurityGroupsForVpc",
    "iam:CreateServiceLinkedRole",
  ]);
});
