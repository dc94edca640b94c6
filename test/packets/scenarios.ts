// What is the same on both clouds. The tests go in order on one cluster: the pods of `web` start on nodes 0 and 1, a
// rollout moves them to 0 and 2, node 2 is drained, and node 1 is lost.
import { expect, onTestFinished, test } from "vitest";
import { eventually } from "../support/process.ts";
import { type Expectation, expectAgreement } from "./agreement.ts";
import type { Cluster } from "./cluster.ts";

export const CLIENT = "198.51.100.9";
export const OTHER_CLIENT = "192.0.2.9";
export const CLIENT_RANGE = "198.51.100.0/24";
export const ALL_NODES = [0, 1, 2];
export const LOCAL = { externalTrafficPolicy: "Local" };
export const UNCLASSED = { loadBalancerClass: undefined };
export const AUTOSCALER_TAINT = { key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" };

const ROUNDS = 10;

export interface ServiceNames {
  /** Those under `externalTrafficPolicy: Cluster`. */
  readonly cluster: readonly string[];
  readonly local: readonly string[];
}

export const through = (via: number[], services: readonly string[], more = {}): Expectation[] =>
  services.map((service) => ({ service, from: CLIENT, via, ...more }));

/** Resolves once it has run for a while, so that it spans whatever the test does next. */
export async function startTraffic(
  cluster: Cluster,
  services: readonly string[],
  { preStopWait = true } = {},
) {
  const paths = await Promise.all(services.map((name) => cluster.pathsOf(name, CLIENT)));
  const traffic = cluster.client.startTraffic(paths.flat());
  cluster.setPreStopWait(preStopWait ? traffic : undefined);
  onTestFinished(traffic.stop);
  await traffic.moreRounds(ROUNDS);
  expect(traffic.failures()).toEqual([]);
  return traffic;
}

/** `expectAgreement` comes after this, since two senders would take each other's turns at the load balancer. */
async function expectNoFailure(traffic, annotate) {
  await traffic.moreRounds(ROUNDS);
  traffic.stop();
  expect(traffic.failures()).toEqual([]);
  await annotate(`${traffic.results.length} new connections, none failed`);
}

export async function expectCleanRollout(
  cluster: Cluster,
  app: string,
  onNodes: number[],
  services,
  annotate,
) {
  const podNames = async () => (await cluster.pods(app)).map(({ metadata }) => metadata.name);
  const oldPods = await podNames();
  const traffic = await startTraffic(cluster, services);
  await cluster.rollOut(app, onNodes);
  await expectNoFailure(traffic, annotate);
  expect(new Set(traffic.results.map(({ pod }) => pod))).toEqual(
    new Set([...oldPods, ...(await podNames())]),
  );
}

export function testRolloutAndNodeRemoval(getCluster: () => Cluster, names: ServiceNames, terminate) {
  const services = [...names.cluster, ...names.local];
  const expectPaths = (nodes: number[], nodesWithPods: number[]) =>
    expectAgreement(getCluster(), [...through(nodes, names.cluster), ...through(nodesWithPods, names.local)]);

  async function removeNode(index: number) {
    const { nodes, plane, emulator } = getCluster();
    terminate(emulator, nodes[index].name);
    await plane.call("DELETE", `/api/v1/nodes/${nodes[index].name}`);
  }

  test("a rollout that moves pods between nodes fails no new connection", async ({ annotate }) => {
    await expectCleanRollout(getCluster(), "web", [0, 2], services, annotate);
    await expectPaths(ALL_NODES, [0, 2]);
  });

  test("a tainted node is drained, and then removed, with no failed new connection", async ({ annotate }) => {
    const cluster = getCluster();
    const { plane, dataPlane } = cluster;
    const node = cluster.nodes[2];
    const traffic = await startTraffic(cluster, services);
    await cluster.setTaints(2, [AUTOSCALER_TAINT]);
    // Its pod is still ready, so only the taint can have this effect.
    await eventually("the load balancers to leave the node", async () => {
      const start = traffic.results.length;
      await traffic.moreRounds(ROUNDS);
      const [recent, arrivals] = [traffic.results.slice(start), await dataPlane.arrivals()];
      return recent.every(({ fromPort }) => arrivals.get(fromPort)?.name !== node.name);
    });
    for (const { metadata, spec } of await cluster.pods("web"))
      if (spec.nodeName === node.name)
        await plane.call("DELETE", `/api/v1/namespaces/default/pods/${metadata.name}`);
    await cluster.rolledOut("web");
    await node.powerOff();
    await traffic.moreRounds(ROUNDS);
    await removeNode(2);
    await expectNoFailure(traffic, annotate);
    await expectPaths([0, 1], [0]);
  });

  test("a node that is removed with no drain does fail connections, until it is taken out", async () => {
    const cluster = getCluster();
    const traffic = await startTraffic(cluster, names.cluster);
    await cluster.nodes[1].powerOff();
    await eventually("a failed connection", () => traffic.failures().length > 0);
    traffic.stop();
    await removeNode(1);
    await expectPaths([0], [0]);
  });
}
