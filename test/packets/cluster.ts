// Starts one cloud's whole set-up. The API server, the emulator, the controller and the doctor run in the test's own
// network namespace, which has only loopback.
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { expect } from "vitest";
import type { ServedEmulator } from "../../src/emulator/serve.ts";
import { startControlPlane } from "../support/control-plane.ts";
import { eventually, startProcess } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { runWeir, startWeir } from "../support/weir.ts";
import { createClient, type ServicePath, type Traffic } from "./client.ts";
import { type DataPlane, GATEWAY, startDataPlane, type Translator } from "./data-plane.ts";
import { NODES_ANNOTATION, startKubelets } from "./kubelets.ts";
import { POD_PORTS, startNode } from "./node.ts";

const SERVICES = "/api/v1/namespaces/default/services";
const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
const SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
/** A pod that is still in use gets about a third of some Service's connections, so it cannot miss this many by chance. */
const QUIET_ROUNDS = 40;

export const TCP_PORT = { name: "tcp", protocol: "TCP", port: 80, targetPort: POD_PORTS.tcp };
export const UDP_PORT = { name: "udp", protocol: "UDP", port: 53, targetPort: POD_PORTS.udp };

export interface CloudSetUp {
  readonly name: "azure" | "aws";
  serve(): Promise<ServedEmulator>;
  readonly translator: Translator;
  readonly controllerFlags?: readonly string[];
  readonly clientAddresses: readonly string[];
  /** For a cloud that has to know where pods are. */
  onPodStarted?(emulator, address: string, nodeName: string): void;
  onPodStopped?(emulator, address: string): void;
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

export async function startCluster(setUp: CloudSetUp) {
  // Each child process adds a listener for the exit.
  process.setMaxListeners(0);
  const [plane, cloud] = await Promise.all([startControlPlane(), setUp.serve()]);
  const { emulator } = cloud;
  const nodeObjects = emulator.nodes();
  for (const node of nodeObjects) await plane.call("POST", "/api/v1/nodes", node);
  await plane.call("POST", "/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "default" } });
  const asAdmin = `--kubeconfig=${plane.kubeconfig}`;
  const cloudFlags = [`--cloud=${setUp.name}`, `--cloud-config=${cloud.cloudConfigFile}`, asAdmin];
  const controller = startWeir(
    ["controller", ...cloudFlags, "--claim-unclassed", ...(setUp.controllerFlags ?? [])],
    { env: cloud.env },
  );
  const controllerManager = startProcess(findProgram("kube-controller-manager"), [
    asAdmin,
    "--controllers=deployment,replicaset,endpointslice",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=200",
    "--kube-api-burst=200",
  ]);

  const machines = nodeObjects.map(({ metadata, spec, status }, index) => ({
    name: metadata.name,
    providerId: spec.providerID,
    address: status.addresses.find(({ type }) => type === "InternalIP").address,
    link: `node${index}`,
    number: index + 1,
  }));
  const dataPlane = await startDataPlane(
    setUp.name,
    machines,
    setUp.clientAddresses,
    () => emulator.resources(),
    setUp.translator,
  );
  const nodesKubeconfig = await relayApiServer(plane, dataPlane);
  const nodes = await Promise.all(machines.map((machine) => startNode(machine, dataPlane, nodesKubeconfig)));
  const client = createClient(dataPlane);

  /** While it is set, a deleted pod serves until the traffic has left it, as with a preStop wait that is long enough. */
  let awaitedTraffic: Traffic | undefined;
  const kubelets = startKubelets(plane, nodes, {
    onStarted: (address, nodeName) => setUp.onPodStarted?.(emulator, address, nodeName),
    onStopped: (address) => setUp.onPodStopped?.(emulator, address),
    preStop: async (pod) => awaitedTraffic?.roundsWithout(pod, QUIET_ROUNDS),
  });
  const service = (name: string) => plane.call("GET", `${SERVICES}/${name}`);
  const pods = async (app: string) =>
    (await plane.call("GET", `/api/v1/namespaces/default/pods?labelSelector=app=${app}`)).items;

  /** Until every pod is of the newest template and ready, and the others have gone. */
  const rolledOut = (app: string) =>
    eventually(`the rollout of ${app}`, async () => {
      const { metadata, spec, status } = await plane.call("GET", `${DEPLOYMENTS}/${app}`);
      const all = await pods(app);
      const staying = all.filter((pod) => !pod.metadata.deletionTimestamp);
      expect([
        status.observedGeneration,
        status.updatedReplicas,
        status.availableReplicas,
        all.length,
        staying.length,
      ]).toEqual([metadata.generation, ...Array(4).fill(spec.replicas)]);
      return true;
    });

  return {
    plane,
    emulator,
    dataPlane,
    client,
    nodes,
    service,
    pods,
    rolledOut,

    /** Of Weir's class and for the pods of `web`, unless `spec` says otherwise. */
    createService: (name: string, { spec = {}, annotations = {} }) =>
      plane.call("POST", SERVICES, {
        metadata: { name, annotations },
        spec: {
          type: "LoadBalancer",
          loadBalancerClass: "weir/load-balancer",
          selector: { app: "web" },
          ports: [TCP_PORT, UDP_PORT],
          ...spec,
        },
      }),
    setTaints: (index: number, taints: readonly object[]) =>
      plane.call("PATCH", `/api/v1/nodes/${nodes[index].name}`, { spec: { taints } }),

    /** Two pods. `onNodes` has the index of the node for each, and then for those that replace them. */
    createDeployment: (app: string, onNodes: number[], { maxSurge = 1, readinessGates = [] } = {}) =>
      plane.call("POST", DEPLOYMENTS, {
        metadata: { name: app },
        spec: {
          replicas: 2,
          strategy: { rollingUpdate: { maxSurge, maxUnavailable: 0 } },
          selector: { matchLabels: { app } },
          template: {
            metadata: { labels: { app }, annotations: { [NODES_ANNOTATION]: JSON.stringify(onNodes) } },
            spec: { readinessGates, containers: [{ name: app, image: app }] },
          },
        },
      }),
    async rollOut(app: string, onNodes: number[]) {
      const annotations = { [NODES_ANNOTATION]: JSON.stringify(onNodes) };
      await plane.call("PATCH", `${DEPLOYMENTS}/${app}`, {
        spec: { template: { metadata: { annotations } } },
      });
      await rolledOut(app);
    },
    setPreStopWait(traffic: Traffic | undefined) {
      awaitedTraffic = traffic;
    },

    /** One for each port, once the Service is ready. */
    async pathsOf(name: string, from: string): Promise<ServicePath[]> {
      const { spec, status } = await eventually(`${name} to be ready`, async () => {
        const found = await service(name);
        expect(found.status.conditions).toMatchObject([{ type: "LoadBalancerReady", status: "True" }]);
        return found;
      });
      const [{ ip, hostname }] = status.loadBalancer.ingress;
      return spec.ports.map(({ protocol, port }) => ({
        service: name,
        host: ip ?? hostname,
        protocol: protocol.toLowerCase(),
        port,
        from,
      }));
    },

    async tellEmulatorOfWorkloads() {
      const [services, endpointSlices, nodes] = await Promise.all(
        [SERVICES, SLICES, "/api/v1/nodes"].map(async (path) => (await plane.call("GET", path)).items),
      );
      emulator.setWorkloads({ services, endpointSlices, nodes });
    },
    async doctor() {
      const { stdout, stderr } = await runWeir(["doctor", "--all", "--json", ...cloudFlags], {
        env: cloud.env,
      });
      expect(stderr).toBe("");
      return JSON.parse(stdout).services;
    },

    /** For a test that has failed. */
    describe: () =>
      [
        `The data plane's rules:\n${dataPlane.ruleset()}`,
        `The controller's log:\n${controller.output.stderr.slice(-3000)}`,
        `The log of the first node's kube-proxy:\n${nodes[0].kubeProxy.output.stderr.slice(-3000)}`,
      ].join("\n"),

    /** The nodes' processes and namespaces end with the PID namespace. */
    async stop() {
      kubelets.stop();
      await Promise.all([dataPlane.stop(), controller.stop("SIGKILL"), controllerManager.stop("SIGKILL")]);
      await Promise.all([plane.stop(), cloud.close()]);
    },
  };
}

/** Lets the nodes reach the API server at their gateway, and gives the kubeconfig for that. */
async function relayApiServer(plane, dataPlane: DataPlane) {
  const port = Number(new URL(plane.server).port);
  const server = await dataPlane.sockets.listen(GATEWAY, port);
  server.on("connection", (socket) => pipeline(socket, connect(port, "127.0.0.1"), socket, () => {}));
  const config = JSON.parse(readFileSync(plane.kubeconfig, "utf8"));
  Object.assign(config.clusters[0].cluster, {
    server: `https://${GATEWAY}:${port}`,
    "tls-server-name": "127.0.0.1",
  });
  const path = join(plane.folder, "kubeconfig-nodes");
  writeFileSync(path, JSON.stringify(config));
  return path;
}
