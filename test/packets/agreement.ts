// Holds the packets, the emulator's `reach` and `weir doctor` to one expected outcome.
import { expect } from "vitest";
import { eventually } from "../support/process.ts";
import type { ServicePath } from "./client.ts";
import type { Cluster } from "./cluster.ts";

/** Enough for each of three targets, behind each of three addresses, to have its turn. */
const CONNECTIONS = 9;
/** If a slow reply misses this, the sample is taken again. A blocked path is shown by no packet reaching a node. */
const TIMEOUT_MS = 1000;

export interface Expectation {
  readonly service: string;
  readonly from: string;
  /** Left out: every port. */
  readonly protocol?: "tcp" | "udp";
  /** The indexes of the nodes that get connections, all of which are answered. With none, no node gets a packet. */
  readonly via: readonly number[];
  /** The packets reach those nodes, and kube-proxy drops them. */
  readonly isDroppedOnNode?: boolean;
  /** Whose address the pod sees. */
  readonly source?: "client" | "node" | "load balancer";
  /** The Service's source ranges shut this client out. The doctor follows only the sources that they allow. */
  readonly isExcluded?: boolean;
  /** The doctor's step that must fail. Left out, none may. */
  readonly failedStep?: string;
  /** Matches `step: detail` of one of the doctor's findings. */
  readonly warning?: RegExp;
}

interface Case extends Expectation {
  readonly path: ServicePath;
  readonly title: string;
  /** The names of the nodes that get its packets, and of those through which a pod answers. */
  readonly receiving: readonly string[];
  readonly serving: readonly string[];
}

export async function expectAgreement(cluster: Cluster, expectations: readonly Expectation[]) {
  const cases = (await Promise.all(expectations.map((expected) => casesOf(cluster, expected)))).flat();
  // kube-proxy, the controller and the probes each take a while to follow a change.
  await eventually("the packets and the emulator to show the expected paths", async () => {
    await checkEmulator(cluster, cases);
    await checkPackets(cluster, cases);
    return true;
  });
  await checkDoctor(cluster, cases);
}

async function casesOf(cluster: Cluster, expected: Expectation): Promise<Case[]> {
  const receiving = expected.via.map((index) => cluster.nodes[index].name);
  const serving = expected.isDroppedOnNode ? [] : receiving;
  const paths = (await cluster.pathsOf(expected.service, expected.from)).filter(
    ({ protocol }) => protocol === (expected.protocol ?? protocol),
  );
  // With no port, every comparison would pass.
  expect(paths, `the ports of ${expected.service}`).not.toEqual([]);
  return paths.map((path) => ({
    ...expected,
    path,
    receiving,
    serving,
    title: `${path.service} over ${path.protocol} from ${path.from}`,
  }));
}

async function checkEmulator({ emulator, tellEmulatorOfWorkloads }: Cluster, cases: readonly Case[]) {
  await tellEmulatorOfWorkloads();
  for (const { path, receiving, serving, title, isExcluded } of cases) {
    const query = { ...path, ip: path.host };
    // `nodes` also has the members that fail their probes, which get no packet.
    const nodes = isExcluded ? receiving : expect.arrayContaining(receiving);
    const answer = { nodes: emulator.reach(query).toSorted(), healthy: emulator.healthy(query).toSorted() };
    expect(answer, `the emulator, on ${title}`).toEqual({ nodes, healthy: serving });
  }
}

async function checkPackets(cluster: Cluster, cases: readonly Case[]) {
  const samples = await sendSamples(
    cluster,
    cases.map(({ path }) => path),
  );
  for (const [index, { receiving, serving, source, title }] of cases.entries()) {
    expect(samples[index], `the packets, on ${title}`).toMatchObject({
      nodes: receiving,
      answered: serving.length > 0 ? CONNECTIONS : 0,
      ...(source && { sources: [source] }),
    });
  }
}

async function checkDoctor(cluster: Cluster, cases: readonly Case[]) {
  const reports = await cluster.doctor();
  for (const { path, serving, title, failedStep, warning } of cases.filter(({ isExcluded }) => !isExcluded)) {
    const { paths, steps } = reports.find(({ name }) => name === `default/${path.service}`);
    const { nodes } = paths.find(
      ({ port, protocol }) => port === path.port && protocol.toLowerCase() === path.protocol,
    );
    const findings = steps.filter(({ status }) => status !== "ok");
    const message = `the doctor, on ${title}: ${JSON.stringify(findings, undefined, 2)}`;
    const failed = findings.find(({ status }) => status !== "warning");
    expect({ nodes, failedStep: failed?.step }, message).toEqual({ nodes: serving, failedStep });
    if (warning)
      expect(findings.map(({ step, detail }) => `${step}: ${detail}`).join("\n"), message).toMatch(warning);
  }
}

/** For each path: the nodes that its packets were delivered to, how many were answered, and what the pods saw. */
async function sendSamples({ client, dataPlane, nodes }: Cluster, paths: readonly ServicePath[]) {
  const turns = [...Array(CONNECTIONS).keys()];
  const samples = await Promise.all(
    paths.map((path) => Promise.all(turns.map((turn) => client.connect(path, turn, TIMEOUT_MS)))),
  );
  const arrivals = await dataPlane.arrivals();
  const ownerOf = ({ source, from, fromPort }) => {
    if (source === from) return "client";
    if (source === arrivals.get(fromPort)?.address) return "node";
    return dataPlane.owns(source) ? "load balancer" : source;
  };
  return samples.map((results) => {
    const answered = results.filter(({ error }) => !error);
    return {
      nodes: nodes
        .map(({ name }) => name)
        .filter((name) => results.some(({ fromPort }) => arrivals.get(fromPort)?.name === name)),
      answered: answered.length,
      sources: [...new Set(answered.map(ownerOf))],
    };
  });
}
