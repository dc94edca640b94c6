// The planner alone: a Service and what AWS has go in, and writes and a status come out.
import { describe, expect, test } from "vitest";
import { serviceFrom } from "../../../model/service.ts";
import { PREFIX } from "../rules/annotations.ts";
import { BALANCER_DEFAULTS, TARGET_DEFAULTS } from "../rules/attributes.ts";
import { CLIENT_RULE, MTU_RULE, namesOf } from "../rules/names.ts";
import { AWS_SIZE_LIMITS } from "../rules/size-limits.ts";
import { judgeAwsService } from "../rules/verdict.ts";
import { planNarrowing } from "./maintenance.ts";
import { planService } from "./plan.ts";
import { planRemoval, removalSetOf } from "./removal.ts";

const OFFICE = "198.51.100.0/24";
const ANYWHERE = "0.0.0.0/0";
const HOSTNAME = "web.elb.example";
const HTTP = { port: 80, nodePort: 30080 };
const HTTPS = { port: 443, nodePort: 30443 };
const CLUSTER_TAG = { "kubernetes.io/cluster/prod": "owned" };
const INVALID = { "healthcheck-interval": "0" };

const serviceOf = (name, spec = {}, annotations = {}, ingress = []) =>
  serviceFrom({
    metadata: {
      name,
      uid: `${name}-uid`,
      annotations: Object.fromEntries(
        Object.entries(annotations).map(([key, value]) => [PREFIX + key, value]),
      ),
    },
    spec: { type: "LoadBalancer", ports: [HTTP], ...spec },
    status: { loadBalancer: { ingress } },
  });

const subnet = (id, zone) => ({
  id,
  zone,
  cidr: "10.0.0.0/24",
  isPublic: true,
  inOrdinaryZone: true,
  tags: {},
});
const tcp = (port, source, description) => ({
  protocol: "tcp",
  fromPort: port,
  toPort: port,
  source,
  description,
});
const mtu = (source, description) => ({ protocol: "icmp", fromPort: 3, toPort: 4, source, description });

/** The input for the Service `web`. Unless `isNew`, AWS has all that an open Service on port 80 needs. */
function inputFor({
  placement = "own",
  type = "nlb",
  spec = {},
  annotations = {},
  nodes = ["i-1", "i-2", "i-3"],
  stopped = [],
  isNew = false,
  isPublished = !isNew,
  balancer = {},
  nodeRules = [],
  ...rest
}) {
  const service = serviceOf(
    "web",
    spec,
    { type, ...annotations },
    isPublished ? [{ hostname: HOSTNAME }] : [],
  );
  const names = namesOf(service, placement, "prod");
  const [served] = judgeAwsService(serviceOf("web", {}, { type }), placement).settings.listeners;
  const { check, ...listener } = served;
  const kind = type === "nlb" ? "network" : "classic";
  const hasGroup = placement === "own" || kind === "classic";
  const stockTags = { ...CLUSTER_TAG, "kubernetes.io/service-name": "default/web" };
  const tags =
    placement === "own"
      ? { ...stockTags, KubernetesCluster: "prod", "weir-service": "default/web", "weir-cluster-uid": "uid" }
      : stockTags;
  const description = names.ruleDescription;
  const instanceIds = new Set(["i-1", "i-2", "i-3"]);
  const frontend = {
    id: "sg-web",
    name: names.groups[kind].name,
    tags,
    rules: [tcp(80, ANYWHERE, description), mtu(ANYWHERE, description)],
  };
  const admitting = hasGroup
    ? [{ protocol: "-1", source: "sg-web", description }]
    : [tcp(30080, ANYWHERE, CLIENT_RULE + names.balancer), mtu(ANYWHERE, MTU_RULE)];
  const nodeGroup = {
    id: "sg-nodes",
    name: "nodes",
    tags: CLUSTER_TAG,
    rules: [...(isNew ? [] : admitting), ...nodeRules],
  };
  const found = {
    kind,
    id: "lb",
    name: names.balancer,
    dnsName: HOSTNAME,
    internal: false,
    subnetMappings: [{ subnetId: "subnet-a" }],
    groupIds: hasGroup ? ["sg-web"] : [],
    tags,
    attributes: BALANCER_DEFAULTS[kind],
    ...(kind === "network"
      ? { state: "active", listeners: [{ ...listener, id: "listener", targetGroupId: "tg" }] }
      : {
          listeners: [{ ...listener, policies: [] }],
          check: { ...check, port: 30080 },
          instanceIds,
          policies: [],
          backendPolicies: new Map(),
        }),
    ...balancer,
  };
  const targetGroup = {
    id: "tg",
    name: "tg-80",
    protocol: "TCP",
    port: 30080,
    targetType: "instance",
    family: "IPv4",
    balancerIds: ["lb"],
    check,
    tags,
    attributes: TARGET_DEFAULTS,
    instanceIds,
  };
  return {
    ...judgeAwsService(service, placement),
    service,
    placement,
    names,
    config: {},
    cluster: { name: "prod", uid: "uid" },
    clusterTag: { id: "prod", legacy: false },
    otherServices: [],
    othersWrites: () => [],
    limits: AWS_SIZE_LIMITS,
    prefixLists: {},
    region: { balancers: [], targetGroups: [] },
    nodePortHolders: new Map(),
    vpcId: "vpc-1",
    subnets: [subnet("subnet-a", "a")],
    groups: new Map([nodeGroup, ...(hasGroup && !isNew ? [frontend] : [])].map((group) => [group.id, group])),
    owned: {
      balancers: isNew ? [] : [found],
      targetGroups: isNew || kind === "classic" ? [] : [targetGroup],
    },
    backends: {
      instanceIds: new Set([...nodes, ...stopped]),
      nodeCount: nodes.length + stopped.length,
      usableIds: nodes,
      zones: new Map(nodes.map((id) => [id, "a"])),
      groupIds: ["sg-nodes"],
      allGroupIds: ["sg-nodes"],
      withoutGroup: [],
      notices: [],
    },
    ...rest,
  };
}

/** One write in a line: its kind, and the rules, instances, subnets or port that it is about. */
const brief = ({ op, rules, instanceIds, subnetMappings, port, listener }) =>
  [
    op,
    ...(rules?.map(({ protocol, fromPort, source }) =>
      protocol === "-1" ? "all" : `${protocol}:${fromPort}<${source}`,
    ) ?? []),
    ...(instanceIds ?? (op === "attachSubnets" ? subnetMappings.map(({ subnetId }) => subnetId) : [])),
    ...[port ?? listener?.port ?? []].flat(),
  ].join(" ");

const stock = { placement: "stock" };
const classic = { placement: "stock", type: "classic" };
const heir = serviceOf("heir");
const formerHolder = serviceOf("old", { ports: [HTTPS] });

describe("planService", () => {
  test("an open rule that an earlier leader left is revoked before the load balancer is created", () => {
    const spec = { loadBalancerSourceRanges: [OFFICE] };
    const input = { ...inputFor({ isNew: true, spec }), groups: inputFor({ spec }).groups };
    const ops = planService(input).writes.map(({ op }) => op);
    expect(ops.slice(0, 3)).toEqual(["authorize", "revoke", "createBalancer"]);
  });

  test.each([
    ["a served Network Load Balancer needs nothing", {}, [], "ready"],
    ["nor does an unclassed one", stock, [], "ready"],
    ["nor does a Classic one", classic, [], "ready"],
    [
      "a new Service gets its security group first and its listener last",
      { isNew: true, spec: { loadBalancerSourceRanges: [OFFICE] } },
      [
        "createGroup",
        "authorize all",
        "createBalancer",
        "authorize all",
        "createTargetGroup 30080",
        "register i-1 i-2 i-3",
        "putNetworkListener 80",
      ],
      "provisioning",
    ],
    [
      "a new unclassed one admits its clients at the nodes",
      { ...stock, isNew: true },
      [
        "createBalancer",
        `authorize tcp:30080<${ANYWHERE} icmp:3<${ANYWHERE}`,
        "createTargetGroup 30080",
        "register i-1 i-2 i-3",
        "putNetworkListener 80",
      ],
      "provisioning",
    ],
    [
      "a load balancer that is provisioning is not ready",
      { balancer: { state: "provisioning" } },
      [],
      "provisioning",
    ],
    [
      "one that AWS could not provision is reported",
      { balancer: { state: "failed" } },
      [],
      "ProvisioningFailed",
    ],
    [
      "a new port is served before the old one is deleted",
      { spec: { ports: [HTTPS] } },
      [
        `authorize tcp:443<${ANYWHERE}`,
        "createTargetGroup 30443",
        "register i-1 i-2 i-3",
        "putNetworkListener 443",
        "deleteListener 80",
        `revoke tcp:80<${ANYWHERE}`,
        "deleteTargetGroup",
      ],
      "ready",
    ],
    [
      "the same on Classic",
      { ...classic, spec: { ports: [HTTPS] } },
      [
        `authorize tcp:443<${ANYWHERE}`,
        "putClassicListener 443",
        "setClassicCheck",
        "deleteListener 80",
        `revoke tcp:80<${ANYWHERE}`,
      ],
      "ready",
    ],
    [
      "new nodes join before old ones leave",
      { nodes: ["i-1", "i-2", "i-4"] },
      ["register i-4", "deregister i-3"],
      "ready",
    ],
    [
      "a stopped instance neither joins nor leaves",
      { nodes: ["i-1", "i-2"], stopped: ["i-3", "i-4"] },
      [],
      "ready",
    ],
    ["the last targets are never removed", { nodes: [] }, [], "ready"],
    [
      "a new zone is added to an unclassed Classic Load Balancer",
      { ...classic, subnets: [subnet("subnet-a", "a"), subnet("subnet-b", "b")] },
      ["attachSubnets subnet-b"],
      "ready",
    ],
    [
      "but not to an unclassed Network Load Balancer",
      { ...stock, subnets: [subnet("subnet-a", "a"), subnet("subnet-b", "b")] },
      [],
      "ready",
    ],
    ["another's rule on the nodes' group stays", { nodeRules: [tcp(22, OFFICE, "ssh")] }, [], "ready"],
    ["an invalid new Service gets nothing", { isNew: true, annotations: INVALID }, [], "InvalidAnnotation"],
    [
      "an invalid edit is not applied, but node changes are",
      { annotations: INVALID, spec: { ports: [HTTPS] }, nodes: ["i-1", "i-2", "i-3", "i-4"] },
      ["register i-4"],
      "InvalidAnnotation",
    ],
    ["a change of scheme is refused", { annotations: { internal: "true" } }, [], "ReplacementRefused"],
    [
      "a published address that is gone is not replaced",
      { isNew: true, isPublished: true },
      [],
      "AddressNotFound",
    ],
    [
      "another cluster's load balancer is not touched",
      { balancer: { tags: { "weir-cluster-uid": "other" } }, nodes: ["i-4"] },
      [],
      "OwnedByAnotherCluster",
    ],
    [
      "ranges that another's rule would defeat are refused",
      {
        ...stock,
        isNew: true,
        spec: { loadBalancerSourceRanges: [OFFICE] },
        nodeRules: [tcp(30080, ANYWHERE, "")],
      },
      [],
      "SourceRangesNotEnforceable",
    ],
    [
      "a refused Service gives up a node port that another has been given",
      { ...stock, annotations: INVALID, spec: { ports: [HTTPS] }, otherServices: [heir] },
      ["deleteListener 80", "deleteTargetGroup"],
      "InvalidAnnotation",
    ],
    [
      "the new holder opens nothing until then",
      { ...stock, isNew: true, nodePortHolders: new Map([[30080, formerHolder]]) },
      [],
      "blocked",
    ],
  ])("%s", (_name, given, writes, status) => {
    const plan = planService(inputFor(given));
    expect([plan.writes.map(brief), plan.status.problem?.code ?? plan.status.kind]).toEqual([writes, status]);
    expect(JSON.parse(JSON.stringify(plan))).toEqual(plan);
  });

  test("a whole plan", () => {
    expect(
      planService(inputFor({ nodes: ["i-1"], annotations: { "connection-idle-timeout": "9" } })),
    ).toEqual({
      writes: [{ op: "deregister", targetGroup: "tg-80", instanceIds: ["i-2", "i-3"], removesMost: true }],
      status: {
        kind: "ready",
        hostname: HOSTNAME,
        warnings: [expect.objectContaining({ code: "AnnotationIgnored" })],
      },
    });
  });
});

test.each([
  ["an open Service has nothing to narrow", {}, []],
  [
    "the sources that stay are admitted before the wide rule is revoked",
    { spec: { loadBalancerSourceRanges: [OFFICE] } },
    [`authorize tcp:80<${OFFICE} icmp:3<${OFFICE}`, `revoke tcp:80<${ANYWHERE} icmp:3<${ANYWHERE}`],
  ],
  [
    "with no group of its own it narrows at the nodes, and opens no new port",
    { ...stock, spec: { loadBalancerSourceRanges: [OFFICE], ports: [HTTPS] } },
    [`authorize tcp:30080<${OFFICE}`, `revoke tcp:30080<${ANYWHERE}`],
  ],
  [
    "a malformed range admits nobody",
    { spec: { loadBalancerSourceRanges: ["office"] } },
    [`revoke tcp:80<${ANYWHERE} icmp:3<${ANYWHERE}`],
  ],
])("planNarrowing: %s", (_name, given, writes) => {
  expect(planNarrowing(inputFor(given)).map(brief)).toEqual(writes);
});

test.each([
  [
    "rules go first, and the security group last",
    {},
    ["revoke all", "deleteBalancer", "deleteTargetGroup", "deleteGroup"],
  ],
  [
    "the last Service takes the shared MTU rule along",
    stock,
    [`revoke tcp:30080<${ANYWHERE} icmp:3<${ANYWHERE}`, "deleteBalancer", "deleteTargetGroup"],
  ],
  [
    "the MTU rule stays while another needs it",
    { ...stock, nodeRules: [tcp(30443, ANYWHERE, `${CLIENT_RULE}aother`)] },
    [`revoke tcp:30080<${ANYWHERE}`, "deleteBalancer", "deleteTargetGroup"],
  ],
  [
    "a protected load balancer keeps its rules",
    { balancer: { attributes: { "deletion_protection.enabled": "true" } } },
    ["deleteBalancer"],
  ],
  ["nothing is left to delete", { isNew: true }, []],
])("planRemoval: %s", (_name, given, writes) => {
  const input = inputFor(given);
  expect(planRemoval(removalSetOf(input, input.owned), input).map(brief)).toEqual(writes);
});
