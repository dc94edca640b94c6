import { afterAll, beforeAll, beforeEach, describe, onTestFailed, test } from "vitest";
import { serveEmulator } from "../../src/emulator/serve.ts";
import { temporaryFolder } from "../support/process.ts";
import { expectAgreement } from "./agreement.ts";
import { azureTranslator } from "./azure-data-plane.ts";
import { type Cluster, startCluster, TCP_PORT } from "./cluster.ts";
import {
  ALL_NODES,
  AUTOSCALER_TAINT,
  CLIENT,
  CLIENT_RANGE,
  LOCAL,
  OTHER_CLIENT,
  testRolloutAndNodeRemoval,
  through,
  UNCLASSED,
} from "./scenarios.ts";

const AZURE = "service.beta.kubernetes.io/azure-";
const NO_FLOATING_IP = { [`${AZURE}disable-load-balancer-floating-ip`]: "true" };
const RANGES = { loadBalancerSourceRanges: [CLIENT_RANGE] };
const VNET_RANGES = { loadBalancerSourceRanges: ["10.224.200.0/24"] };
const INTERNAL = { [`${AZURE}load-balancer-internal`]: "true" };
const [VNET_CLIENT, OTHER_VNET_CLIENT] = ["10.224.200.9", "10.224.201.9"];

const SERVICES = {
  cluster: {},
  local: { spec: LOCAL },
  "cluster-no-floating": { annotations: NO_FLOATING_IP },
  "local-no-floating": { spec: LOCAL, annotations: NO_FLOATING_IP },
  ranges: { spec: RANGES },
  "ranges-no-floating": { spec: RANGES, annotations: NO_FLOATING_IP },
  internal: { spec: VNET_RANGES, annotations: INTERNAL },
  "unclassed-internal": { spec: { ...UNCLASSED, ...VNET_RANGES }, annotations: INTERNAL },
  "tag-beside-ranges": { spec: RANGES, annotations: { [`${AZURE}allowed-service-tags`]: "Internet" } },
  unclassed: { spec: UNCLASSED },
  "unclassed-local": { spec: { ...UNCLASSED, ...LOCAL } },
  "probes-kube-proxy": {
    spec: { ...UNCLASSED, ports: [TCP_PORT] },
    annotations: {
      "service.beta.kubernetes.io/port_80_health-probe_port": "10256",
      "service.beta.kubernetes.io/port_80_health-probe_protocol": "http",
      "service.beta.kubernetes.io/port_80_health-probe_request-path": "/healthz",
    },
  },
};

describe("Azure", () => {
  let cluster: Cluster;

  beforeAll(async () => {
    cluster = await startCluster({
      name: "azure",
      serve: () => serveEmulator({ dir: temporaryFolder(), writeSeconds: 0.1 }),
      translator: azureTranslator(),
      // Only the unclassed Services' pool, since those of Weir's class are always by IP.
      controllerFlags: ["--pool-type=nic"],
      clientAddresses: [CLIENT, OTHER_CLIENT, VNET_CLIENT, OTHER_VNET_CLIENT],
    });
    for (const [name, service] of Object.entries(SERVICES)) await cluster.createService(name, service);
    await cluster.createDeployment("web", [0, 1]);
    await cluster.rolledOut("web");
  });
  beforeEach(() => onTestFailed(() => console.error(cluster.describe())));
  afterAll(() => cluster?.stop());

  test("under Cluster every node forwards, and the pod sees the node, with floating IP on and off", () =>
    expectAgreement(
      cluster,
      through(ALL_NODES, ["cluster", "cluster-no-floating", "unclassed", "probes-kube-proxy"], {
        source: "node",
      }),
    ));

  test("under Local a node with no endpoint gets nothing, and the pod sees the client, with floating IP on and off", () =>
    expectAgreement(
      cluster,
      through([0, 1], ["local", "local-no-floating", "unclassed-local"], { source: "client" }),
    ));

  test("source ranges let their own clients in, and keep others from reaching any node", () =>
    expectAgreement(cluster, [
      ...through(ALL_NODES, ["ranges", "ranges-no-floating"]),
      ...through([], ["ranges", "ranges-no-floating"], { from: OTHER_CLIENT, isExcluded: true }),
      ...through(ALL_NODES, ["internal"], { from: VNET_CLIENT }),
      ...through([], ["internal"], { from: OTHER_VNET_CLIENT, isExcluded: true }),
      ...through(ALL_NODES, ["cluster", "cluster-no-floating"], { from: OTHER_CLIENT }),
    ]));

  test("with floating IP, kube-proxy drops excluded clients that the security group lets in", () => {
    const dropped = { isExcluded: true, isDroppedOnNode: true };
    return expectAgreement(cluster, [
      ...through(ALL_NODES, ["unclassed-internal"], { from: VNET_CLIENT }),
      ...through(ALL_NODES, ["unclassed-internal"], { from: OTHER_VNET_CLIENT, ...dropped }),
      ...through(ALL_NODES, ["tag-beside-ranges"], { warning: /^firewall: .*kube-proxy drops/m }),
      ...through(ALL_NODES, ["tag-beside-ranges"], { from: OTHER_CLIENT, ...dropped }),
    ]);
  });

  test("someone's deny rules, on the traffic or on the probes, close a Service for all three", async () => {
    const [{ host }] = await cluster.pathsOf("cluster", CLIENT);
    const { healthCheckNodePort } = (await cluster.service("local")).spec;
    const { outside, idOf } = cluster.emulator;
    const ids = [
      { destinationAddressPrefix: host },
      { sourceAddressPrefix: "AzureLoadBalancer", destinationPortRange: `${healthCheckNodePort}` },
    ].map((match, index) => {
      const any = {
        protocol: "*",
        sourceAddressPrefix: "*",
        sourcePortRange: "*",
        destinationAddressPrefix: "*",
        destinationPortRange: "*",
      };
      const properties = { ...any, ...match, direction: "Inbound", access: "Deny", priority: 100 + index };
      return outside.put(`${idOf("networkSecurityGroups", "nodes")}/securityRules/deny-${index}`, {
        properties,
      }).id;
    });
    await expectAgreement(cluster, [
      ...through([], ["cluster"], { failedStep: "firewall" }),
      ...through([], ["local"], { failedStep: "firewall" }),
      ...through(ALL_NODES, ["cluster-no-floating"]),
    ]);
    for (const id of ids) outside.delete(id);
  });

  test("a tainted node that stays in a pool for its egress is drained only by a probe of kube-proxy", async () => {
    await cluster.setTaints(1, [AUTOSCALER_TAINT]);
    await expectAgreement(cluster, [
      ...through([0, 2], ["cluster"]),
      ...through([0, 2], ["probes-kube-proxy"], { warning: /^probe: .*ToBeDeletedByClusterAutoscaler/m }),
      ...through(ALL_NODES, ["unclassed"], { protocol: "tcp" }),
      ...through([0, 1], ["unclassed-local"]),
    ]);
    await cluster.setTaints(1, []);
    await expectAgreement(cluster, [
      ...through(ALL_NODES, ["cluster", "cluster-no-floating", "probes-kube-proxy"]),
      ...through([0, 1], ["local", "local-no-floating"]),
    ]);
  });

  testRolloutAndNodeRemoval(
    () => cluster,
    {
      cluster: ["cluster", "cluster-no-floating", "probes-kube-proxy"],
      local: ["local", "local-no-floating"],
    },
    ({ outside, instances }) => outside.scale("pool1", instances("pool1").length - 1),
  );
});
