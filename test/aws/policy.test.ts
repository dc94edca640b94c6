// examples/aws-policy-by-tag.json, held to the calls that Weir makes. No IAM is at hand, so `isAllowed` is a model of
// it: the few operators that the file uses, on the resources that AWS's Service Authorization Reference names.
import { readFileSync } from "node:fs";
import picomatch from "picomatch";
import { expect, test } from "vitest";
import { ACTIONS } from "../../src/cloud/aws/client/actions.ts";
import { isRead, permissionFor } from "../../src/cloud/aws/rules/rate-limits.ts";
import { CLUSTER_ID } from "../../src/emulator/aws/account.ts";
import { NODE_GROUP_ID } from "../../src/emulator/aws/vpc.ts";
import { awsWorld, CERTIFICATE, ports, ranges, tagsOf } from "./aws.test-support.ts";

const statementsOf = (name) =>
  JSON.parse(
    readFileSync(new URL(`../../examples/${name}`, import.meta.url), "utf8").replace(
      "CLUSTER_ID",
      CLUSTER_ID,
    ),
  ).Statement;
const STATEMENTS = statementsOf("aws-policy-by-tag.json");
const OPERATORS = {
  Null: (value, wanted) => String(value === undefined) === wanted,
  StringEquals: (value, wanted) => [wanted].flat().includes(value),
};

const isAllowed = ({ permission, arn, keys = {} }) =>
  STATEMENTS.some(
    ({ Action, Resource, Condition = {} }) =>
      Action.includes(permission) &&
      picomatch.isMatch(arn, Resource, { bash: true }) &&
      Object.entries(Condition).every(([operator, tests]) =>
        Object.entries(tests).every(([key, wanted]) => OPERATORS[operator](keys[key], wanted)),
      ),
  );

const ec2Arn = (resource) => `arn:aws:ec2:us-east-1:123456789012:${resource}`;
const prefixed = (prefix, tags) =>
  Object.fromEntries(Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value]));

/** What IAM is asked for one call. */
function requestsOf({ api, action }, form: URLSearchParams, resources) {
  const permission = permissionFor(api, action);
  if (isRead(action)) return [{ permission, arn: "all" }];
  const sent = [...form].filter(([name]) => /Tag.*\.Key$/.test(name));
  const keys = prefixed("aws:RequestTag", Object.fromEntries(sent.map(([, key]) => [key, ""])));
  const arn = api === "ec2" ? ec2Arn("security-group/sg") : "arn:aws:elasticloadbalancing:::resource/name";
  const tagging = {
    permission: permissionFor(api, api === "ec2" ? "CreateTags" : "AddTags"),
    arn,
    keys: { ...keys, [`${permission.split(":")[0]}:CreateAction`]: action },
  };
  if (/^Create(LoadBalancer|TargetGroup|SecurityGroup)$/.test(action)) {
    const vpc = api === "ec2" ? [{ permission, arn: ec2Arn("vpc/vpc") }] : [];
    return [{ permission, arn, keys }, tagging, ...vpc];
  }
  const subject = /^(GroupId|ResourceId\.1|ResourceArns\.member\.1|\w+Arn|LoadBalancerName(s\.member\.1)?)$/;
  const [, id] = [...form].find(([name]) => subject.test(name));
  const resource = resources.find((one) => one.id === id || one.LoadBalancerName === id);
  return [
    { permission, arn, keys: { ...keys, ...prefixed("aws:ResourceTag", tagsOf(resource)) } },
    ...(action === "CreateListener" ? [tagging] : []),
    ...(action === "ModifySecurityGroupRules"
      ? [{ permission, arn: ec2Arn("security-group-rule/sgr") }]
      : []),
  ];
}

function underThePolicy(options = {}) {
  const aws = awsWorld(options);
  const allows = (call, form) =>
    requestsOf(call, new URLSearchParams(form), aws.cloud.resources()).every(isAllowed);
  aws.controls.refuse({ matches: (call, form) => !allows(call, form), code: "AccessDenied", status: 403 });
  return { ...aws, allows };
}

test("it has the same actions as the policy with no conditions", () => {
  const actionsIn = (statements) => new Set(statements.flatMap(({ Action }) => Action));
  expect(actionsIn(STATEMENTS)).toEqual(actionsIn(statementsOf("aws-policy.json")));
});

test.each(["classed network", "classed classic"])("%s: it allows a Service's whole life", async (flavour) => {
  const { world, cloud, controls, add, edit, reason, refusals, remains, writes } = underThePolicy();
  add("web", flavour, {}, { ports: ports(2) });
  await world.settle();
  await edit(
    "web",
    {
      "ssl-cert": CERTIFICATE,
      "cross-zone-load-balancing-enabled": "true",
      "healthcheck-interval": "20",
      "additional-resource-tags": "team=a",
    },
    { ports: world.service("web").spec.ports.slice(1), loadBalancerSourceRanges: ranges(300) },
  );
  controls.addInstances(1);
  controls.terminateInstance(cloud.nodes()[0].metadata.name);
  world.syncNodes();
  await world.settle();
  expect(reason("web")).toBe("Provisioned");
  expect(writes()).toEqual(expect.arrayContaining(["AddTags", "CreateTags", "ModifySecurityGroupRules"]));
  world.delete("web");
  await world.settle();
  expect([refusals(), remains()]).toEqual([[], []]);
});

test("it allows no write to what lacks Weir's tag, but for the rules of the cluster's security groups", () => {
  const { controls, all, allows } = underThePolicy();
  const GroupId = controls.addSecurityGroup("database");
  const theirs = {
    Name: "theirs",
    Type: "network",
    Scheme: "internal",
    "Subnets.member.1": all("Subnet")[0].id,
  };
  controls.edit("elbv2", "CreateLoadBalancer", theirs);
  const allowedOn = (api, form) =>
    ACTIONS[api].filter((action) => !isRead(action) && allows({ api, action }, form));
  const LoadBalancerArn = all("LoadBalancer")[0].id;
  expect([
    allowedOn("elbv2", { LoadBalancerArn }),
    allowedOn("elb", { LoadBalancerName: "theirs" }),
    allowedOn("ec2", { GroupId }),
  ]).toEqual([[], [], []]);
  expect(allowedOn("ec2", { GroupId: NODE_GROUP_ID })).toEqual([
    "AuthorizeSecurityGroupIngress",
    "RevokeSecurityGroupIngress",
    "ModifySecurityGroupRules",
  ]);
  // Nor can Weir make them its own by adding the tag.
  const tag = { "Tags.member.1.Key": "weir-cluster-uid" };
  expect([
    allows({ api: "elbv2", action: "AddTags" }, { LoadBalancerArn, ...tag }),
    allows({ api: "ec2", action: "CreateTags" }, { GroupId: NODE_GROUP_ID, ...tag }),
  ]).toEqual([false, false]);
});
