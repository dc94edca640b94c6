import { afterAll, beforeAll, beforeEach, describe, onTestFailed, test } from "vitest";
import { serveEmulator } from "../../src/emulator/serve.ts";
import { annotated } from "../aws/aws.test-support.ts";
import { eventually, temporaryFolder } from "../support/process.ts";
import { expectAgreement } from "./agreement.ts";
import { awsTranslator } from "./aws-data-plane.ts";
import { type Cluster, startCluster, TCP_PORT } from "./cluster.ts";
import { POD_PORTS } from "./node.ts";
import {
  ALL_NODES,
  CLIENT,
  CLIENT_RANGE,
  expectCleanRollout,
  LOCAL,
  OTHER_CLIENT,
  startTraffic,
  testRolloutAndNodeRemoval,
  through,
  UNCLASSED,
} from "./scenarios.ts";

const RANGES = { loadBalancerSourceRanges: [CLIENT_RANGE] };
const [VPC_CLIENT, OTHER_VPC_CLIENT] = ["10.1.200.9", "10.1.201.9"];
const POD_TARGETS = { selector: { app: "gated" }, allocateLoadBalancerNodePorts: false };
/** The shortest check that AWS allows, since the readiness gate waits for it in real time. */
const IP_TARGETS = {
  "nlb-target-type": "ip",
  "healthcheck-port": `${POD_PORTS.tcp}`,
  "healthcheck-interval": "5",
  "healthcheck-healthy-threshold": "2",
};

// The controller creates eight load balancers of a kind at once, and then one every 5 s.
const SERVICES = {
  pods: { spec: POD_TARGETS, annotations: annotated(IP_TARGETS) },
  "pods-with-client-ip": {
    spec: { ...POD_TARGETS, ...RANGES },
    annotations: annotated({ ...IP_TARGETS, "target-group-attributes": "preserve_client_ip.enabled=true" }),
  },
  cluster: {},
  local: { spec: LOCAL },
  ranges: { spec: RANGES },
  internal: {
    spec: { loadBalancerSourceRanges: ["10.1.200.0/24"] },
    annotations: annotated({ internal: "true" }),
  },
  "unclassed-ranges": {
    spec: { ...UNCLASSED, ...RANGES, ...LOCAL },
    annotations: annotated({ type: "nlb" }),
  },
  "wrong-check": {
    spec: { ports: [TCP_PORT] },
    annotations: annotated({
      "healthcheck-protocol": "http",
      "healthcheck-port": "10256",
      "healthcheck-path": "/wrong",
    }),
  },
  classic: { spec: { ...UNCLASSED, ...RANGES, ports: [TCP_PORT] } },
  "classic-local": { spec: { ...UNCLASSED, ...LOCAL, ports: [TCP_PORT] } },
};
const WITH_POD_TARGETS = ["pods", "pods-with-client-ip"];

describe("AWS", () => {
  let cluster: Cluster;

  beforeAll(async () => {
    cluster = await startCluster({
      name: "aws",
      serve: () => serveEmulator({ cloud: "aws", dir: temporaryFolder(), writeSeconds: 0.1 }),
      translator: awsTranslator(),
      clientAddresses: [CLIENT, OTHER_CLIENT, VPC_CLIENT, OTHER_VPC_CLIENT],
      onPodStarted: ({ controls }, address, nodeName) =>
        controls.setPodAnswering(controls.addPod({ address, nodeName }), true),
      onPodStopped: ({ controls }, address) => controls.removePod(address),
    });
    for (const [name, service] of Object.entries(SERVICES)) await cluster.createService(name, service);
    await cluster.createDeployment("web", [0, 1]);
    await cluster.createDeployment("gated", [1, 2], {
      maxSurge: 2,
      readinessGates: [{ conditionType: "weir/target-healthy" }],
    });
    await cluster.rolledOut("web");
  });
  beforeEach(() => onTestFailed(() => console.error(cluster.describe())));
  afterAll(() => cluster?.stop());

  test("under Cluster every node forwards, and the pod sees the node, also where every check fails", () =>
    expectAgreement(cluster, [
      ...through(ALL_NODES, ["cluster", "classic"], { source: "node" }),
      ...through(ALL_NODES, ["wrong-check"], { warning: /^probe: .*sends to all/m }),
    ]));

  test("under Local a node with no endpoint gets nothing, and the pod sees the client, or a Classic Load Balancer", () =>
    expectAgreement(cluster, [
      ...through([0, 1], ["local", "unclassed-ranges"], { source: "client" }),
      ...through([0, 1], ["classic-local"], { source: "load balancer" }),
    ]));

  test("source ranges let their own clients in, and keep others from reaching any node", () =>
    expectAgreement(cluster, [
      ...through(ALL_NODES, ["ranges", "classic"]),
      ...through([0, 1], ["unclassed-ranges"]),
      ...through([], ["ranges", "classic", "unclassed-ranges"], { from: OTHER_CLIENT, isExcluded: true }),
      ...through(ALL_NODES, ["internal"], { from: VPC_CLIENT }),
      ...through([], ["internal"], { from: OTHER_VPC_CLIENT, isExcluded: true }),
      ...through(ALL_NODES, ["cluster"], { from: OTHER_CLIENT }),
    ]));

  test("a rule that someone revokes, on the load balancer or on the nodes, closes a Service for all three", async () => {
    const { emulator } = cluster;
    const groupOf = async (name: string) => {
      const [{ host }] = await cluster.pathsOf(name, CLIENT);
      return emulator.resources().find(({ DNSName }) => DNSName === host).SecurityGroups[0];
    };
    const [{ groupSet }] = emulator.resources().filter(({ type }) => type === "AWS::EC2::Instance");
    const rules = [
      { GroupId: await groupOf("ranges"), "IpPermissions.1.IpRanges.1.CidrIp": CLIENT_RANGE },
      { GroupId: groupSet[0].groupId, "IpPermissions.1.Groups.1.GroupId": await groupOf("wrong-check") },
    ];
    for (const rule of rules)
      emulator.controls.edit("ec2", "RevokeSecurityGroupIngress", {
        ...rule,
        "IpPermissions.1.IpProtocol": "-1",
      });
    await expectAgreement(cluster, [
      ...through([], ["ranges", "wrong-check"], { failedStep: "firewall" }),
      ...through(ALL_NODES, ["cluster"]),
    ]);
  });

  test("pod targets get connections with no node port, and see the client on UDP or where it is preserved", async () => {
    await cluster.rolledOut("gated");
    await expectAgreement(cluster, [
      ...through([1, 2], ["pods"], { protocol: "tcp", source: "load balancer" }),
      ...through([1, 2], ["pods"], { protocol: "udp", source: "client" }),
      ...through([1, 2], ["pods-with-client-ip"], { source: "client" }),
      ...through([], ["pods-with-client-ip"], { from: OTHER_CLIENT, isExcluded: true }),
    ]);
  });

  test("a rollout of pod targets, with the gate and a preStop wait, fails no new connection", async ({
    annotate,
  }) => {
    await expectCleanRollout(cluster, "gated", [0, 1], WITH_POD_TARGETS, annotate);
    await expectAgreement(cluster, through([0, 1], WITH_POD_TARGETS));
  });

  test("a pod target that stops with no preStop wait does fail connections", async () => {
    const traffic = await startTraffic(cluster, WITH_POD_TARGETS, { preStopWait: false });
    const { metadata } = (await cluster.pods("gated")).find(
      ({ spec }) => spec.nodeName === cluster.nodes[1].name,
    );
    await cluster.plane.call("DELETE", `/api/v1/namespaces/default/pods/${metadata.name}`);
    await eventually("a failed connection", () => traffic.failures().length > 0);
  });

  testRolloutAndNodeRemoval(
    () => cluster,
    { cluster: ["cluster", "classic"], local: ["local", "unclassed-ranges", "classic-local"] },
    ({ controls }, name) => controls.terminateInstance(name),
  );
});
