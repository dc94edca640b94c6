// What the real kube-proxy does in `npm run test:packets`, as the doctor and the emulator must tell it.
import { expect, test } from "vitest";
import { loadBalancer } from "../../src/sim/world.ts";
import { findingsOf, served } from "./doctor.test-support.ts";

const AZURE = "service.beta.kubernetes.io/azure-";
const PORT = "service.beta.kubernetes.io/port_80_health-probe_";
const AWS = "service.beta.kubernetes.io/aws-load-balancer-healthcheck-";
const RANGES = { loadBalancerSourceRanges: ["198.51.100.0/24"] };

const probing = {
  azure: (path) => ({ [`${PORT}port`]: "10256", [`${PORT}protocol`]: "http", [`${PORT}request-path`]: path }),
  aws: (path) => ({ [`${AWS}port`]: "10256", [`${AWS}protocol`]: "http", [`${AWS}path`]: path }),
};

test.each([
  ["azure", "ToBeDeletedByClusterAutoscaler", "/healthz", true],
  ["aws", "ToBeDeletedByClusterAutoscaler", "/healthz", true],
  ["azure", "ToBeDeletedByClusterAutoscaler", "/livez", false],
  ["azure", "karpenter.sh/disrupted", "/healthz", false],
])("on %s, the taint %s fails a probe of %s: %s", async (cloud, key, path, fails) => {
  const examination = await served(cloud, [loadBalancer("web", { annotations: probing[cloud](path) })]);
  const { world, emulator, nodes } = examination;
  const node = world.cluster.nodes.require(nodes[2]);
  world.cluster.applyNode({ ...node, spec: { ...node.spec, taints: [{ key, effect: "NoSchedule" }] } });

  const report = await examination.of("web");
  const serving = fails ? nodes.slice(0, 2) : nodes;
  expect(report.paths[0].nodes).toEqual(serving);
  expect(emulator.healthy({ ip: report.address, port: 80, protocol: "tcp" })).toEqual(serving);
  expect(findingsOf(report)).toEqual(fails ? [expect.stringMatching(`^probe warning: .*taint ${key}`)] : []);
});

test.each([
  ["with floating IP", RANGES, {}, true],
  ["without floating IP", RANGES, { [`${AZURE}disable-load-balancer-floating-ip`]: "true" }, false],
  ["for ranges in the annotation", {}, { [`${AZURE}allowed-ip-ranges`]: "198.51.100.0/24" }, false],
])("%s, whether kube-proxy drops a service tag's clients", async (_, spec, more, drops) => {
  const annotations = { [`${AZURE}allowed-service-tags`]: "Internet", ...more };
  const examination = await served("azure", [loadBalancer("web", { spec, annotations })]);
  const { emulator, nodes } = examination;

  const report = await examination.of("web");
  const from = (source) => ({ ip: report.address, port: 80, protocol: "tcp", from: source });
  expect(emulator.healthy(from("198.51.100.9"))).toEqual(nodes);
  expect(emulator.reach(from("192.0.2.9"))).toEqual(nodes);
  expect(emulator.healthy(from("192.0.2.9"))).toEqual(drops ? [] : nodes);
  expect(findingsOf(report).filter((finding) => finding.startsWith("firewall"))).toEqual(
    drops ? [expect.stringMatching(/kube-proxy drops .* Internet\. Move the ranges/)] : [],
  );
});
