import { readFileSync } from "node:fs";
import { join } from "node:path";
import pLimit from "p-limit";
import { inChunks } from "../../src/cloud/aws/client/wire.ts";
import type { AwsEmulator } from "../../src/emulator/aws/emulator.ts";
import { serveEmulator } from "../../src/emulator/serve.ts";
import { SERVICE_NAME_LABEL } from "../../src/model/endpoint.ts";
import type { PodObject } from "../../src/model/objects.ts";
import { WEIR_CLASS } from "../../src/model/placement.ts";
import { awaitsReadinessGate, READINESS_GATE } from "../../src/model/pod.ts";
import { loadBalancer } from "../../src/sim/world.ts";
import { startControlPlane } from "../../test/support/control-plane.ts";
import { eventually, temporaryFolder } from "../../test/support/process.ts";
import { serveWeir } from "../../test/support/weir.ts";
import { CONTROL_PLANE, LINUX } from "../needs.ts";
import type { Measurement } from "../report.ts";

const SERVICES = 25;
const PODS_EACH = 800;
/** So that one target group reaches the default quota. */
const NEW_PODS = 200;
const NODES = 300;
const GOAL_MB = 300;
const WAIT_MS = 600_000;
const ANNOTATIONS = { "service.beta.kubernetes.io/aws-load-balancer-type": "nlb-ip" };

const PODS = "/api/v1/namespaces/default/pods";
const SLICE_SIZE = 100;
const CONTAINER = {
  name: "app",
  image: "registry.example/team/app:v1",
  env: Array.from({ length: 20 }, (_, index) => ({ name: `SETTING_${index}`, value: "x".repeat(40) })),
};
const STARTED = ["PodReadyToStartContainers", "Initialized", "PodScheduled", "ContainersReady"];

type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

/** Makes gated pods and their EndpointSlices, as the kubelets and Kubernetes' controllers would. Returns their names. */
async function addPods(
  plane: ControlPlane,
  { controls, nodes }: AwsEmulator,
  { service, count, ready }: { readonly service: string; readonly count: number; readonly ready: boolean },
): Promise<string[]> {
  const limit = pLimit(8);
  const nodeNames = nodes().map(({ metadata }) => metadata.name);
  const conditions = [...STARTED, ...(ready ? [READINESS_GATE, "Ready"] : [])].map((type) => ({
    type,
    status: "True",
  }));
  const spec = { readinessGates: [{ conditionType: READINESS_GATE }], containers: [CONTAINER] };
  const addPod = async (nodeName = "") => {
    const address = controls.addPod({ nodeName });
    controls.setPodAnswering(address, true);
    const pod = { metadata: { generateName: `${service}-` }, spec };
    const { name, uid } = ((await plane.call("POST", PODS, pod)) as PodObject).metadata;
    await plane.call("PATCH", `${PODS}/${name}/status`, { status: { conditions } });
    return {
      addresses: [address],
      conditions: { ready, serving: ready },
      nodeName,
      targetRef: { kind: "Pod", name, uid },
    };
  };
  const all = await Promise.all(
    Array.from({ length: count }, (_, index) => limit(addPod, nodeNames[index % NODES])),
  );
  for (const endpoints of inChunks(all, SLICE_SIZE)) {
    const metadata = { generateName: `${service}-`, labels: { [SERVICE_NAME_LABEL]: service } };
    const slice = { metadata, addressType: "IPv4", ports: [{ port: 80 }], endpoints };
    await plane.call("POST", "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices", slice);
  }
  return all.map(({ targetRef }) => targetRef.name);
}

/**
 * The peak resident bytes of `weir controller` against a real API server, while it registers every pod and then
 * takes some new ones through the gate, for which it lists all pods.
 */
async function peakResidentBytes(): Promise<number> {
  const dir = temporaryFolder();
  const [plane, aws] = await Promise.all([
    startControlPlane(),
    serveEmulator({ cloud: "aws", dir, nodes: NODES, writeSeconds: 0.1 }),
  ]);
  try {
    await plane.kubectl(["create", "-f", join(dir, "nodes.json")]);
    await plane.call("POST", "/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "default" } });
    for (let index = 0; index < SERVICES; index++) {
      const service = `web-${index}`;
      const object = loadBalancer(service, {
        spec: { loadBalancerClass: WEIR_CLASS },
        annotations: ANNOTATIONS,
      });
      await plane.call("POST", "/api/v1/namespaces/default/services", object);
      await addPods(plane, aws.emulator, { service, count: PODS_EACH, ready: true });
    }
    const flags = ["--cloud=aws", `--kubeconfig=${plane.kubeconfig}`, "--admin-listen=127.0.0.1:0"];
    const weir = await serveWeir(["controller", ...flags], { env: aws.env });
    try {
      const allReady = `weir_controller_services{state="ready"} ${SERVICES}\n`;
      await eventually(
        "every Service",
        async () => (await (await fetch(`${weir.url}/metrics`)).text()).includes(allReady),
        WAIT_MS,
      );
      for (const name of await addPods(plane, aws.emulator, {
        service: "web-0",
        count: NEW_PODS,
        ready: false,
      })) {
        const isOpen = async () =>
          !awaitsReadinessGate((await plane.call("GET", `${PODS}/${name}`)) as PodObject);
        await eventually(`the gate of ${name}`, isOpen, WAIT_MS);
      }
      const status = readFileSync(`/proc/${weir.child.pid}/status`, "utf8");
      return 1024 * Number(/^VmHWM:\s*(\d+) kB/m.exec(status)?.[1]);
    } finally {
      await weir.stop();
    }
  } finally {
    await Promise.all([plane.stop(), aws.close()]);
  }
}

export const needs = [LINUX, ...CONTROL_PLANE];

export default async function podTargets(): Promise<Measurement[]> {
  const name = `controller, peak resident, ${(SERVICES * PODS_EACH).toLocaleString("en")} endpoints`;
  const megabytes = (await peakResidentBytes()) / 1_000_000;
  return [
    {
      name,
      measured: `${megabytes.toFixed(1)} MB`,
      goal: { text: `under ${GOAL_MB} MB`, met: megabytes < GOAL_MB },
    },
  ];
}
