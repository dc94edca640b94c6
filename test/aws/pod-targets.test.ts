import { describe, expect, test } from "vitest";
import { ClusterError } from "../../src/kube/port.ts";
import { MINUTE_MS, SECOND_MS } from "../../src/runtime/clock.ts";
import { attributesOf, DRIFT_MS, subnet } from "./aws.test-support.ts";
import { at, podsWorld } from "./pods.test-support.ts";

/** A served Service `web` with three ready pods. */
async function served({ annotations = {}, spec = {}, pod = {}, ...options } = {}) {
  const aws = podsWorld(options);
  aws.addIp("web", annotations, spec);
  const running = aws.pods.run("default/web", 3, pod);
  await aws.world.settle();
  aws.writes();
  const settle = async () => {
    await aws.world.advance(SECOND_MS);
    await aws.world.settle();
  };
  return { ...aws, running, settle };
}

/** The cluster port of an install whose role lacks these. */
function without({ cluster: { port } }, ...lacking) {
  const refuse = (what) => {
    if (lacking.includes(what)) throw new ClusterError(403, `${what} is forbidden`);
  };
  return {
    cluster: {
      ...port,
      list: async (kind, signal) => refuse(kind) ?? port.list(kind, signal),
      patchPodConditions: async (...args) => refuse("pods/status") ?? port.patchPodConditions(...args),
    },
  };
}

describe("targets", () => {
  test("pods on the nodes of EKS Auto Mode, whose interfaces EC2 hides from lists, are reached", async () => {
    const { world, controls, pods, addIp, reach, warnings } = podsWorld({ nodes: 0 });
    world.syncNodes(controls.addInstances(2, { isManaged: true }));
    addIp("web");
    pods.run("default/web", 3);
    await world.settle();
    expect(warnings("web")).toEqual([]);
    expect(reach("web")).toBeGreaterThan(0);
  });

  test("pods are the targets, with no node port, and the check goes to the pods' own port", async () => {
    const { world, registered, running, all, reach, refusals, warnings, targets } = await served({
      annotations: {
        "healthcheck-protocol": "http",
        "healthcheck-port": "10254",
        "healthcheck-path": "/healthz",
      },
      spec: {
        allocateLoadBalancerNodePorts: false,
        externalTrafficPolicy: "Local",
        ports: [{ port: 80, targetPort: 8000 }],
      },
    });
    expect(world.condition("web").status).toBe("True");
    expect(registered("web")).toEqual(at(8000, running));
    expect(all("TargetGroup")).toMatchObject([
      { TargetType: "ip", HealthCheckPort: "10254", HealthCheckPath: "/healthz" },
    ]);
    expect([reach("web"), refusals(), warnings("web")]).toEqual([3, [], []]);
    expect(targets("web").map(({ state }) => state)).toEqual(["initial", "initial", "initial"]);
    await world.advance(MINUTE_MS);
    expect(targets("web").map(({ state }) => state)).toEqual(["healthy", "healthy", "healthy"]);
  });

  test("the client's address is hidden from TCP pods unless asked for, and never from UDP ones", async () => {
    const ports = [
      { name: "a", port: 80 },
      { name: "b", port: 53, protocol: "UDP" },
    ];
    const { all } = await served({ spec: { ports } });
    const preserved = all("TargetGroup").map((group) => [
      group.Protocol,
      attributesOf(group)["preserve_client_ip.enabled"],
    ]);
    expect(Object.fromEntries(preserved)).toEqual({ TCP: "false", UDP: "true" });
  });

  test("a named target port is each pod's own, and a pod that lacks it is left out", async () => {
    const ports = [
      { name: "http", port: 80, targetPort: "web" },
      { name: "admin", port: 81, targetPort: "admin" },
    ];
    const { pods, running, registered, settle } = await served({ spec: { ports } });
    const newer = pods.run("default/web", 1, { namedPorts: { web: 9090 } });
    await settle();
    expect(registered("web")).toEqual([...at(8080, running), ...at(9090, newer)].sort());
    expect(registered("web", 81)).toEqual(at(8080, running));
  });

  test.each([
    [["IPv6"], ":"],
    [["IPv6", "IPv4"], ":"],
    [["IPv4", "IPv6"], "."],
  ])("a Service of the families %j has the pods of the first", async (ipFamilies, mark) => {
    const { world, addIp, pods, targets, reach, warnings } = podsWorld();
    addIp(
      "web",
      {},
      { ipFamilies, ipFamilyPolicy: ipFamilies.length > 1 ? "RequireDualStack" : "SingleStack" },
    );
    const running = ipFamilies.flatMap((family) =>
      pods.run("default/web", 3, { isIpv6: family === "IPv6", gated: family === ipFamilies[0] }),
    );
    await world.settle();
    expect(targets("web")).toMatchObject(
      Array(3).fill({ address: expect.stringContaining(mark), state: "healthy" }),
    );
    expect([reach("web"), reach("web", 80, { from: "2001:db8:ffff::1" }), warnings("web")]).toEqual([
      3,
      3,
      [],
    ]);
    expect(running.every((pod) => pods.isReady(pod))).toBe(true);
  });

  test("a new target port moves the targets and nothing else", async () => {
    const { edit, registered, running, writes, settle } = await served();
    await edit("web", {}, { ports: [{ port: 80, targetPort: 9000 }] });
    await settle();
    expect([registered("web"), writes()]).toEqual([
      at(9000, running),
      ["DeregisterTargets", "RegisterTargets"],
    ]);
  });

  test("the targets stay while the Service and its EndpointSlices disagree on a port's name", async () => {
    const { world, writes, settle } = await served();
    const [slice] = world.cluster.endpointSlices.all();
    world.cluster.endpointSlices.apply({ ...slice, ports: [{ name: "renamed", port: 80 }] });
    await settle();
    expect(writes()).toEqual([]);
  });

  test("a pod that is not ready or is terminating drains, and a change touches only its target group", async () => {
    const { pods, running, registered, targets, settle, cloud, world } = await served();
    const before = cloud.calls().length;
    pods.setContainersReady(running[0], false);
    pods.terminate(running[1]);
    await settle();
    expect(registered("web")).toEqual(at(80, [running[2]]));
    expect(targets("web").filter(({ state }) => state === "draining")).toHaveLength(2);
    expect(
      new Set(
        cloud
          .calls()
          .slice(before)
          .map(({ action }) => action),
      ),
    ).toEqual(new Set(["DeregisterTargets"]));
    await world.advance(DRIFT_MS);
    expect(targets("web")).toHaveLength(1);
  });

  test("terminating pods serve on while no other is ready, and the last one goes with its address", async () => {
    const { pods, running, registered, settle, world } = await served();
    for (const pod of running) pods.terminate(pod);
    await settle();
    expect(registered("web")).toEqual(at(80, running));
    for (const pod of running) pods.remove(pod);
    await settle();
    expect([registered("web"), world.condition("web").status]).toEqual([[], "True"]);
  });

  test("450 pods take three calls each way", async () => {
    const { pods, writes, settle } = await served();
    const more = pods.run("default/web", 450);
    await settle();
    expect(writes()).toEqual(Array(3).fill("RegisterTargets"));
    for (const pod of more) pods.remove(pod);
    await settle();
    expect(writes()).toEqual(Array(3).fill("DeregisterTargets"));
  });

  test("an address that AWS refuses holds up no other, and is named", async () => {
    const { pods, running, registered, settle, warnings, world } = await served();
    pods.run("default/web", 1, { address: "198.18.0.1" });
    const good = pods.run("default/web", 2);
    await settle();
    expect(registered("web")).toEqual(at(80, [...running, ...good]));
    expect(warnings("web").map(({ message }) => message)).toContainEqual(
      expect.stringContaining("pod at 198.18.0.1"),
    );
    expect(world.condition("web").status).toBe("True");
  });

  test("an address that is no pod's is neither registered nor opened", async () => {
    const { world, registered, running, warnings, settle } = await served();
    const [{ metadata, ports }] = world.cluster.endpointSlices.all();
    const endpoints = [{ addresses: ["10.1.0.77"] }];
    world.cluster.endpointSlices.apply({
      metadata: { ...metadata, name: "database" },
      addressType: "IPv4",
      ports,
      endpoints,
    });
    await settle();
    expect(registered("web")).toEqual(at(80, running));
    expect(warnings("web")).toMatchObject([{ reason: "EndpointNotAPod" }]);
  });

  test("a Service is warned once no pod is in a zone of its load balancer", async () => {
    const { pods, running, settle, reach, warnings } = await served({ annotations: { subnets: subnet(4) } });
    expect([reach("web"), warnings("web")]).toEqual([1, []]);
    pods.remove(running[0]);
    await settle();
    expect(reach("web")).toBe(0);
    expect(warnings("web")).toMatchObject([{ reason: "ZoneNotEnabled" }]);
  });

  test("drift is repaired, and a restart writes nothing", async () => {
    const { world, controls, all, running, registered, writes } = await served();
    const TargetGroupArn = all("TargetGroup")[0].id;
    controls.edit("elbv2", "DeregisterTargets", {
      TargetGroupArn,
      "Targets.member.1.Id": running[0].address,
    });
    controls.edit("elbv2", "RegisterTargets", { TargetGroupArn, "Targets.member.1.Id": "10.1.0.77" });
    await world.advance(2 * DRIFT_MS);
    expect([registered("web"), writes()]).toEqual([
      at(80, running),
      ["DeregisterTargets", "RegisterTargets"],
    ]);
    await world.restart();
    await world.advance(2 * DRIFT_MS);
    expect(writes()).toEqual([]);
  });

  test("a registration that lands late, after its pod has gone, is undone", async () => {
    const { world, cloud, pods, running, registered } = await served();
    const { clock } = world.runtime;
    let isLate = true;
    await world.restart({
      async transport(request) {
        if (!isLate || !String(request.body).includes("Action=RegisterTargets"))
          return cloud.transport(request);
        isLate = false;
        clock.after(15 * SECOND_MS, () => void cloud.transport({ ...request, signal: undefined }));
        pods.remove(pods.all().at(-1));
        throw new Error("connection reset");
      },
    });
    await world.settle();
    pods.run("default/web", 1);
    await world.advance(40 * SECOND_MS);
    expect([isLate, registered("web")]).toEqual([false, at(80, running)]);
  });

  test.each([
    ["is refused", ({ edit }) => edit("web", { "healthcheck-interval": "never" })],
    ["cannot register", ({ controls }) => void controls.deny("elasticloadbalancing:RegisterTargets")],
    ["cannot find interfaces", ({ controls }) => void controls.deny("ec2:DescribeNetworkInterfaces")],
    [
      "cannot be deleted",
      ({ controls, world }) => {
        controls.deny("elasticloadbalancing:DeleteLoadBalancer");
        world.delete("web");
      },
    ],
  ])("a pod that has gone is deregistered at once while the Service %s", async (_name, breakIt) => {
    const aws = await served();
    const { world, pods, running, registered } = aws;
    await breakIt(aws);
    pods.run("default/web", 1);
    await world.advance(10 * MINUTE_MS);
    pods.remove(running[0]);
    await world.advance(5 * SECOND_MS);
    expect(registered("web")).toContain(at(80, [running[1]])[0]);
    expect(registered("web")).not.toContain(at(80, [running[0]])[0]);
  });

  test("a change of target type keeps the address, and the listener moves only once the new group has targets", async () => {
    const { world, add, edit, pods, writes, all, reach, controls } = podsWorld();
    add("web", "classed network");
    pods.run("default/web", 3);
    await world.settle();
    const address = world.addresses("web");
    let leastReach = Infinity;
    controls.onChange(() => {
      leastReach = Math.min(leastReach, reach("web"));
    });
    for (const type of ["ip", "instance"]) {
      writes();
      await edit("web", { "nlb-target-type": type });
      expect(writes()).toEqual([
        "CreateTargetGroup",
        "RegisterTargets",
        "ModifyListener",
        "DeleteTargetGroup",
      ]);
      expect(all("TargetGroup")).toMatchObject([{ TargetType: type }]);
    }
    expect([leastReach, world.addresses("web"), world.condition("web").status]).toEqual([3, address, "True"]);
  });

  test("deleting the Service leaves nothing", async () => {
    const { world, remains, refusals } = await served();
    world.delete("web");
    await world.settle();
    expect([remains(), refusals(), world.events().filter(({ type }) => type === "Warning")]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test("a dry run lists the pods, and nothing once they are registered", async () => {
    const { world, addIp, pods } = podsWorld({ stopped: true });
    addIp("web");
    const [pod] = pods.run("default/web", 1);
    await world.advance(0);
    const { writes, objections } = await world.preview();
    expect(objections).toEqual([]);
    expect(writes.flatMap(({ changes }) => changes)).toEqual(
      expect.arrayContaining([
        "+ TCP to pods",
        "+ listener TCP 80 to TCP on pods",
        `+ pods ${pod.address}:80`,
      ]),
    );
    world.start();
    await world.settle();
    expect(await world.preview()).toMatchObject({ writes: [], objections: [] });
  });
});

describe("security groups", () => {
  test.each([
    ["secondary addresses", {}, 1],
    ["delegated prefixes", { inPrefix: true }, 2],
  ])("pods with %s are reached through their nodes' group", async (_name, pod, reads) => {
    const { reach, nodeRules, calls, warnings } = await served({ pod });
    expect([reach("web"), nodeRules().length, warnings("web")]).toEqual([3, 1, []]);
    expect(calls("DescribeNetworkInterfaces")).toHaveLength(reads);
  });

  test("Services that start together share one read of an interface, however many pods it has", async () => {
    const { world, addIp, pods, calls } = podsWorld();
    for (const name of ["a", "b", "c"]) {
      addIp(name);
      pods.run(`default/${name}`, 250);
    }
    await world.settle();
    expect(calls("DescribeNetworkInterfaces")).toHaveLength(1);
  });

  test("a pod's own group is opened when the pod comes, and closed after it has gone", async () => {
    const { pods, controls, nodeRules, settle, targets, world } = await served();
    const groupId = controls.addSecurityGroup("pods");
    const [pod] = pods.run("default/web", 1, { groupIds: [groupId] });
    await settle();
    await world.advance(MINUTE_MS);
    expect(targets("web").find(({ address }) => address === pod.address).state).toBe("healthy");
    pods.remove(pod);
    await settle();
    expect(nodeRules(groupId)).toEqual([]);
  });

  test("a restart leaves the group of a terminating pod open while that pod serves", async () => {
    const { world, addIp, pods, controls, reach } = podsWorld();
    addIp("web");
    const [pod] = pods.run("default/web", 1, { groupIds: [controls.addSecurityGroup("pods")] });
    await world.settle();
    pods.terminate(pod);
    await world.restart();
    await world.advance(MINUTE_MS);
    expect(reach("web")).toBe(1);
  });

  test("a cluster of Fargate pods is served, with no word about its nodes", async () => {
    const { world, addIp, pods, controls, reach, nodeRules } = podsWorld({ nodes: 0 });
    const name = "fargate-ip-10-1-64-1.ec2.internal";
    world.cluster.applyNode({
      metadata: { name },
      spec: { providerID: `aws:///us-east-1a/0a1b-2c3d/${name}` },
    });
    addIp("web");
    pods.run("default/web", 1, { groupIds: [controls.addSecurityGroup("cluster")] });
    await world.settle();
    expect([reach("web"), nodeRules(), world.events().filter(({ type }) => type === "Warning")]).toEqual([
      1,
      [],
      [],
    ]);
  });

  test("of several groups the cluster's is opened, and with none of them tagged the pod is named", async () => {
    const { pods, controls, nodeRules, settle, warnings } = await served();
    const [a, b] = ["a", "b"].map((name) => controls.addSecurityGroup(name));
    const tagged = controls.addSecurityGroup("c", [], { "kubernetes.io/cluster/emulated": "owned" });
    pods.run("default/web", 1, { groupIds: [a, tagged] });
    pods.run("default/web", 1, { groupIds: [a, b] });
    await settle();
    expect([a, b, tagged].map((id) => nodeRules(id).length)).toEqual([0, 0, 1]);
    expect(warnings("web")).toMatchObject([
      { reason: "NoPodSecurityGroup", message: expect.stringContaining("web-4") },
    ]);
  });

  test("pods on an overlay network are registered as outside the VPC, with a warning", async () => {
    const { pods, controls, settle, warnings, targets, refusals } = await served();
    const [pod] = pods.run("default/web", 1, { address: "192.168.7.7" });
    controls.removePod(pod.address);
    await settle();
    expect(warnings("web")).toMatchObject([{ reason: "NoPodInterface" }]);
    pods.remove(pod);
    await settle();
    expect(targets("web").at(-1)).toMatchObject({ address: "192.168.7.7", state: "draining" });
    expect(refusals()).toEqual([]);
  });
});

describe("quotas", () => {
  const ports = [80, 81, 82].map((port) => ({ name: `p${port}`, port }));

  test("a Service that does not fit builds nothing, and is served once it has fewer pods", async () => {
    const { world, addIp, pods, writes, registered } = podsWorld();
    addIp("web", { "cross-zone-load-balancing-enabled": "true" }, { ports });
    const running = pods.run("default/web", 170);
    await world.settle();
    expect(world.condition("web")).toMatchObject({
      reason: "TooManyTargets",
      message: expect.stringContaining("170 pods on 3 ports make 510 targets"),
    });
    expect(writes()).toEqual([]);
    for (const pod of running.splice(0, 10)) pods.remove(pod);
    await world.advance(MINUTE_MS);
    expect([world.condition("web").status, registered("web")]).toEqual(["True", at(80, running)]);
  });

  test("a pod whose port changes takes no second place in a full group", async () => {
    const { world, controls, pods, registered, refusals, settle } = await served({
      quotas: { targetsPerGroup: 3 },
    });
    const allow = controls.refuse({
      matches: ({ action }) => action === "DeregisterTargets",
      code: "InternalFailure",
      status: 500,
    });
    world.edit("web", { spec: { ports: [{ port: 80, targetPort: 8001 }] } });
    await world.advance(MINUTE_MS);
    allow();
    await settle();
    expect(JSON.stringify(refusals())).not.toContain("TooManyTargets");
    expect(registered("web")).toEqual(at(8001, pods.all()));
  });

  test("a Service that outgrows a quota serves with as many pods as fit, on all their ports", async () => {
    const { world, pods, registered, refusals, settle } = await served({
      spec: { ports },
      quotas: { targetsPerZone: 10 },
    });
    const more = pods.run("default/web", 9);
    await settle();
    expect(ports.map(({ port }) => registered("web", port).length)).toEqual([9, 9, 9]);
    expect([world.condition("web").reason, refusals()]).toEqual(["TooManyTargets", []]);
    for (const pod of more.slice(0, 3)) pods.remove(pod);
    await settle();
    expect([world.condition("web").status, registered("web"), refusals()]).toEqual([
      "True",
      at(80, pods.all()),
      [],
    ]);
  });
});

describe("the readiness gate", () => {
  test("opens once the target is healthy on every port, and not before the containers are ready", async () => {
    const ports = [
      { name: "a", port: 80 },
      { name: "b", port: 443 },
    ];
    const { world, pods, targets, registered, gateOf } = await served({ spec: { ports } });
    const pod = pods.create("default/web", { gated: true });
    await world.advance(MINUTE_MS);
    expect(registered("web")).toHaveLength(3);
    pods.setContainersReady(pod, true);
    await world.runtime.clock.runUntil(() => pods.isReady(pod), 2 * MINUTE_MS);
    expect(gateOf(pod)).toMatchObject({ status: "True", reason: "TargetHealthy" });
    for (const port of [80, 443])
      expect(targets("web", port).at(-1)).toMatchObject({ address: pod.address, state: "healthy" });
  });

  test("says why a target is not healthy, and Weir stops asking so often", async () => {
    const { world, pods, controls, gateOf, calls } = await served();
    const [pod] = pods.run("default/web", 1, { gated: true });
    controls.setPodAnswering(pod.address, false);
    await world.settle();
    expect(gateOf(pod)).toMatchObject({
      status: "False",
      message: expect.stringContaining("Target.FailedHealthChecks"),
    });
    expect(calls("DescribeTargetHealth").length).toBeLessThan(70);
    controls.setPodAnswering(pod.address, true);
    await world.advance(2 * DRIFT_MS);
    expect(pods.isReady(pod)).toBe(true);
  });

  test("waits for every Service that selects the pod", async () => {
    const { world, addIp, pods, targets } = await served();
    addIp("slow", { "healthcheck-interval": "60" });
    await world.settle();
    const [pod] = pods.run("default/web", 1, { gated: true, alsoIn: ["default/slow"] });
    await world.runtime.clock.runUntil(() => pods.isReady(pod), 10 * MINUTE_MS);
    expect([pods.isReady(pod), targets("slow")]).toMatchObject([true, [{ state: "healthy" }]]);
  });

  test("does not take the health of the last pod that had the address", async () => {
    const { world, pods, controls, calls } = await served({ pod: { gated: true } });
    const [old] = pods.all();
    pods.remove(old);
    const [pod] = pods.run("default/web", 1, {
      gated: true,
      address: old.address,
      groupIds: [controls.addSecurityGroup("pods")],
    });
    controls.deny("ec2:AuthorizeSecurityGroupIngress");
    await world.advance(MINUTE_MS);
    expect([pods.isReady(pod), calls("DeregisterTargets")]).toEqual([false, []]);
  });
});

describe("with the permissions of an earlier install", () => {
  test.each([
    ["list and watch endpointslices", ({ world }) => world.start(without(world, "endpointslices", "pods"))],
    [
      "ec2:DescribeNetworkInterfaces",
      ({ world, controls }) => {
        controls.deny("ec2:DescribeNetworkInterfaces");
        world.start();
      },
    ],
  ])("a Service that needs %s says so, and goes on following the nodes", async (permission, start) => {
    const aws = podsWorld({ stopped: true });
    const { world, add, edit, pods, reach, controls } = aws;
    start(aws);
    add("web", "classed network");
    pods.run("default/web", 1);
    await world.settle();
    expect(world.events().filter(({ type }) => type === "Warning")).toEqual([]);
    await edit("web", { "nlb-target-type": "ip" });
    expect(world.condition("web").message).toContain(permission);
    controls.addInstances(1);
    world.syncNodes();
    await world.advance(MINUTE_MS);
    expect(reach("web")).toBe(4);
  });

  test.each([
    ["pods", "list and watch pods"],
    ["pods/status", "patch pods/status"],
  ])("without %s, ready pods are served and a warning names the permission", async (lacking, permission) => {
    const { world, pods, registered, warnings, settle, running } = await served();
    await world.restart(without(world, lacking));
    pods.run("default/web", 1, { gated: true });
    pods.setContainersReady(running[0], false);
    await settle();
    expect(registered("web")).toContain(at(80, [running[1]])[0]);
    expect(registered("web")).not.toContain(at(80, [running[0]])[0]);
    expect(warnings("web")).toMatchObject([{ message: expect.stringContaining(permission) }]);
    expect(world.condition("web").status).toBe("True");
  });
});
