import { describe, expect, test } from "vitest";
import { parseOutboundConfig } from "../../src/cloud/azure/config/config-file.ts";
import { MINUTE_MS } from "../../src/runtime/clock.ts";
import { emulatedAws } from "../../src/sim/aws-cloud.ts";
import { emulatedAzure } from "../../src/sim/azure-cloud.ts";
import { EmulatedPods } from "../../src/sim/pods.ts";
import { virtualRuntime } from "../../src/sim/virtual-runtime.ts";
import { startWorld } from "../../src/sim/world.ts";
import { annotated, tagsOf } from "../aws/aws.test-support.ts";
import { isFoundByTeardown } from "../aws/teardown.test-support.ts";
import { assignedValues, readFixture } from "./fixture.ts";

const TWO_DRIFT_CHECKS_MS = 11 * MINUTE_MS;
/** An outbound rule outlives the Services. So do its balancer, that balancer's pools, and the NICs in them. */
const KEPT_FOR_OUTBOUND =
  /weir-outbound-|\/loadbalancers\/kubernetes($|\/backendaddresspools\/)|\/ipconfigurations\//;

/** Today's emulator and API server, holding what the release left. No controller has started yet. */
async function restore(name) {
  const fixture = readFixture(name);
  const [{ cloud: kind, options, config = "", clusterUid, usersResources }] = fixture.setUp;
  // Not the recording's seed, so that the test cannot come to depend on the emulator choosing the same ids.
  const runtime = virtualRuntime(2);
  const outbound = parseOutboundConfig(config, "weir.yaml");
  const cloud = (kind === "aws" ? emulatedAws : emulatedAzure)({ ...options, outbound }, runtime);
  const emulator = cloud.emulator ?? cloud;
  for (const { id, body } of usersResources) emulator.outside.put(id, body);
  const beforeWeir = emulator.resources();

  /** Replaces each id and address that the recording's cloud chose with the one that this cloud chose. */
  const translate = (value) => {
    const now = assignedValues(emulator.resources());
    const replacements = new Map(fixture.assigned.map(([key, recorded]) => [recorded, now[key]]));
    const text = JSON.stringify(value);
    return JSON.parse(text.replace(/[\w.:/-]+/g, (word) => replacements.get(word) ?? word));
  };

  for (const write of fixture.writes) {
    const { method, path, body } = translate(write);
    const request =
      kind === "aws"
        ? { headers: {}, body: String(new URLSearchParams(body)) }
        : { headers: { authorization: `Bearer ${emulator.mintToken()}` }, body: JSON.stringify(body) };
    const reply = await runtime.clock.run(
      cloud.transport({ ...request, method, url: `https://cloud.invalid${path}` }),
    );
    expect(reply.status, `${method} ${path}: ${reply.body}`).toBeLessThan(300);
    await runtime.clock.advance(MINUTE_MS);
  }

  const world = startWorld({ runtime, cloud, claimUnclassed: true, stopped: true });
  const { cluster } = world;
  // The API server makes up UIDs, but the cloud's names and tags hold the recorded ones.
  Object.assign(cluster, { uid: clusterUid });
  const services = translate(fixture.services);
  for (const service of services) {
    const stored = cluster.services.update({ ...world.apply(service), status: service.status });
    Object.assign(stored.metadata, { uid: service.metadata.uid });
  }
  for (const configMap of translate(fixture.configMaps)) cluster.configMaps.create(configMap);
  return {
    world,
    emulator,
    beforeWeir,
    services,
    probes: translate(fixture.probes),
    hasOutbound: config !== "",
  };
}

function probe({ cloud }, probes) {
  return probes.map(({ service, query, nodesBySource }) => {
    const nodes = Object.keys(nodesBySource).map((from) => [from, cloud.reach({ ...query, from }).length]);
    return { service, query, nodesBySource: Object.fromEntries(nodes) };
  });
}

const addressesAndFinalizers = (services) =>
  services.map(({ metadata, status }) => [metadata.name, metadata.finalizers, status.loadBalancer.ingress]);

/** Every Azure id that a resource has or refers to, such as a rule's or a pool's. */
const idsIn = (resources) =>
  new Set(
    JSON.stringify(resources)
      .toLowerCase()
      .match(/\/subscriptions\/[^"]+/g),
  );

/** The changes of layout that an upgrade makes under Weir's class. */
const MIGRATION_WRITES = {
  // Its UDP Service gains a probe.
  "azure-ip-pools": 1,
  // Services with the same source ranges come to share a security rule.
  "azure-shared-lists": 1,
  // The groups of two Services gain a rule for each source range, and then lose those for each port. Every load
  // balancer, target group and security group gains the cluster's tags.
  "aws-network": 4 + 10,
  "aws-ignored-annotations": 21,
};

describe.each([
  "azure-ip-pools",
  "azure-shared-lists",
  "azure-nic-pools",
  "azure-basic",
  "aws-network",
  "aws-ignored-annotations",
  "aws-classic",
])("what 817c723 left: %s", (name) => {
  test("is served at the same addresses, to the same sources, with no needless write", async () => {
    const { world, emulator, services, probes } = await restore(name);
    const [{ writes }, egress] = [world.cloud.countCalls(), world.egress()];
    const states = [probe(world, probes)];
    (emulator.controls ?? emulator).onChange(() => states.push(probe(world, probes)));
    world.start();
    await world.settle();
    await world.advance(TWO_DRIFT_CHECKS_MS);
    expect(world.cloud.countCalls().writes - writes).toBe(MIGRATION_WRITES[name] ?? 0);
    expect(states).toEqual(states.map(() => probes));
    expect(addressesAndFinalizers(world.cluster.services.all())).toEqual(addressesAndFinalizers(services));
    for (const { metadata } of services) expect(world.condition(metadata.name).status).toBe("True");
    expect(probe(world, probes)).toEqual(probes);
    expect(world.egress()).toEqual(egress);
  });

  test("takes in a new node", async () => {
    const { world, emulator, probes } = await restore(name);
    world.start();
    await world.settle();
    if (emulator.controls) emulator.controls.addInstances(1);
    else emulator.outside.scale("pool1", emulator.instances("pool1").length + 1);
    world.syncNodes();
    await world.settle();
    const counts = (all) => all.flatMap(({ nodesBySource }) => Object.values(nodesBySource));
    expect(counts(probe(world, probes))).toEqual(counts(probes).map((nodes) => nodes && nodes + 1));
  });

  test.each(["before", "after"])("is cleaned up if its Services are deleted %s the upgrade", async (when) => {
    const { world, emulator, beforeWeir, services, hasOutbound } = await restore(name);
    const egress = world.egress();
    world.start();
    if (when === "after") await world.settle();
    for (const { metadata } of services) world.delete(metadata.name);
    await world.settle();
    expect(world.cluster.services.all()).toEqual([]);
    if (name.startsWith("aws")) return expect(emulator.resources()).toEqual(beforeWeir);

    const mayDiffer = (id) => hasOutbound && KEPT_FOR_OUTBOUND.test(id);
    const [before, after] = [beforeWeir, emulator.resources()].map((resources) =>
      [...idsIn(resources)].filter((id) => !mayDiffer(id)).sort(),
    );
    expect(after).toEqual(before);
    expect(world.egress()).toEqual(egress);
    for (const { metadata } of hasOutbound ? emulator.nodes() : [])
      expect(emulator.egressType(metadata.name)).toBe("outbound-rule");
  });
});

test("a security group that 817c723 left on AWS takes a longer list at one rule a range, and no probe notices", async () => {
  const { world, emulator, services, probes } = await restore("aws-network");
  const { metadata, spec } = services.find(
    ({ spec }) => spec.loadBalancerClass && spec.loadBalancerSourceRanges?.length,
  );
  world.start();
  await world.settle();
  const seen = new Set();
  emulator.controls.onChange(() => seen.add(JSON.stringify(probe(world, probes))));
  const more = Array.from({ length: 100 }, (_, index) => `11.0.${2 * index}.0/24`);
  const loadBalancerSourceRanges = [...spec.loadBalancerSourceRanges, ...more];
  world.edit(metadata.name, { spec: { loadBalancerSourceRanges } });
  await world.settle();
  const rules = emulator
    .resources()
    .filter(({ tagSet }) => tagSet?.some(({ value }) => value.endsWith(`/${metadata.name}`)))
    .flatMap(({ ipPermissions }) => ipPermissions.flatMap(({ ipRanges }) => ipRanges));
  expect([[...seen], rules.length]).toEqual([[JSON.stringify(probes)], loadBalancerSourceRanges.length]);
});

describe("a load balancer that 817c723 built while it ignored a setting", () => {
  const OPT_IN = { annotations: { "weir/apply-annotations": "true" } };

  async function upgraded() {
    const restored = await restore("aws-ignored-annotations");
    const { world, emulator } = restored;
    new EmulatedPods(world.cluster, emulator.controls).run("default/classed-pod-targets", 2);
    world.start();
    await world.settle();
    const shapeOf = (name) => {
      const resources = emulator.resources();
      const balancer = resources.find(({ DNSName }) => DNSName === world.addresses(`classed-${name}`)[0]);
      const group = resources.find(({ LoadBalancerArns }) => LoadBalancerArns?.includes(balancer.id));
      return `${balancer.LoadBalancerName.slice(0, 5)} ${group.TargetType} ${balancer.IpAddressType}`;
    };
    const warningsOf = (name) => world.events(`classed-${name}`).filter(({ type }) => type === "Warning");
    return { ...restored, shapeOf, warningsOf };
  }

  test("keeps its name, target type and address family, and says how to get what was asked", async () => {
    const { services, shapeOf, warningsOf } = await upgraded();
    for (const name of services.map(({ metadata }) => metadata.name.replace("classed-", ""))) {
      const isFixed = name === "named" || name === "no-groups";
      expect([name, shapeOf(name)]).toEqual([name, "weir- instance ipv4"]);
      expect(
        warningsOf(name).map(({ message }) => message),
        name,
      ).toContainEqual(
        expect.stringContaining(isFixed ? "create a new Service" : 'weir/apply-annotations to "true"'),
      );
      expect(warningsOf(name).map(({ reason }) => reason)).not.toContain("UnsupportedAnnotation");
    }
  });

  test("follows its Service once that opts in, at the same address and with no gap, and for good", async () => {
    const { world, emulator, shapeOf, probes } = await upgraded();
    const names = ["pod-targets", "dual-stack", "both-families"];
    const isReached = () => probes.every(({ query }) => emulator.reach(query).length > 0);
    const states = [];
    emulator.controls.onChange(() => states.push(isReached()));
    for (const name of names) world.edit(`classed-${name}`, OPT_IN);
    await world.settle();
    await world.advance(TWO_DRIFT_CHECKS_MS);
    const wanted = ["weir- ip ipv4", "weir- instance dualstack", "weir- instance dualstack"];
    expect([names.map(shapeOf), [...new Set(states)]]).toEqual([wanted, [true]]);

    const { writes } = emulator.countCalls();
    for (const name of names)
      world.edit(`classed-${name}`, { annotations: { "weir/apply-annotations": "" } });
    await world.settle();
    expect([names.map(shapeOf), emulator.countCalls().writes]).toEqual([wanted, writes]);
  });

  test.each([
    ["target-group-attributes.80", "proxy_protocol_v2.enabled=true", "OptInRequired"],
    ["inbound-sg-rules-on-private-link-traffic", "off", "OptInRequired"],
    ["minimum-load-balancer-capacity", "CapacityUnits=3000", "OptInRequired"],
    ["healthcheck-timeout", "60", "InvalidAnnotation"],
    ["attributes", "idle_timeout.timeout_seconds=60", "InvalidAnnotation"],
  ])("stays ready and unchanged with %s: %s", async (name, value, reason) => {
    const { world, emulator } = await restore("aws-network");
    world.edit("classed-public", { annotations: annotated({ [name]: value }) });
    const { writes } = emulator.countCalls();
    world.start();
    await world.settle();
    expect(emulator.countCalls().writes - writes).toBe(MIGRATION_WRITES["aws-network"]);
    expect(world.condition("classed-public").status).toBe("True");
    expect(world.events("classed-public")).toContainEqual(
      expect.objectContaining({ type: "Warning", reason }),
    );
  });

  test("keeps what someone set by hand on it", async () => {
    const { world, emulator } = await restore("aws-ignored-annotations");
    const { id, AvailabilityZones } = emulator.resources().find(({ DNSName }) => DNSName);
    const subnets = AvailabilityZones.map(({ SubnetId }, index) => [`Subnets.member.${index + 1}`, SubnetId]);
    const params = { LoadBalancerArn: id, IpAddressType: "dualstack", ...Object.fromEntries(subnets) };
    emulator.controls.edit("elbv2", "SetSubnets", params);
    const { writes } = emulator.countCalls();
    world.start();
    await world.settle();
    expect(emulator.countCalls().writes - writes).toBe(MIGRATION_WRITES["aws-ignored-annotations"]);
  });
});

test("what 817c723 left on AWS under Weir's class comes to be deleted with its cluster", async () => {
  const { world, emulator } = await restore("aws-network");
  const found = () =>
    emulator
      .resources()
      .filter(
        (one) =>
          /::(LoadBalancer|TargetGroup|SecurityGroup)$/.test(one.type) && "weir-service" in tagsOf(one),
      )
      .map(isFoundByTeardown);
  expect(new Set(found())).toEqual(new Set([false]));
  world.start();
  await world.settle();
  expect(new Set(found())).toEqual(new Set([true]));
});
