// The doctor on a World: the real readers on the emulated cloud, with pods and endpoints that a test makes up.
import { readFileSync } from "node:fs";
import { clusterNodeFrom } from "../../src/diagnose/doctor/cluster.ts";
import { awsInspectorFor, azureInspectorFor } from "../../src/diagnose/doctor/connect.ts";
import { doctor } from "../../src/diagnose/doctor/doctor.ts";
import { emulatedAws } from "../../src/sim/aws-cloud.ts";
import { emulatedAzure } from "../../src/sim/azure-cloud.ts";
import { virtualRuntime } from "../../src/sim/virtual-runtime.ts";
import { startWorld } from "../../src/sim/world.ts";

export const DOCTOR_CLIENT = "doctor";

const example = (name) =>
  JSON.parse(readFileSync(new URL(`../../examples/${name}`, import.meta.url), "utf8"));
export const AZURE_ROLE = example("azure-doctor-role.json").Actions;
export const AWS_POLICY = example("aws-doctor-policy.json").Statement[0].Action;

const AWS_CONNECTION = {
  region: "us-east-1",
  endpoints: { ec2: "https://aws.invalid", elb: "https://aws.invalid" },
  credentials: { accessKeyId: "emulator", secretAccessKey: "emulator" },
};

/** The EndpointSlices of a Service with one pod on each of `nodes`. */
export function slicesOf({ metadata, spec }, nodes, { ready = true, ports = spec.ports } = {}) {
  return spec.ipFamilies.map((addressType) => ({
    metadata: {
      name: `${metadata.name}-${addressType.toLowerCase()}`,
      namespace: metadata.namespace,
      labels: { "kubernetes.io/service-name": metadata.name },
    },
    addressType,
    ports: ports.map(({ name = "", protocol }) => ({ name, protocol, port: 8080 })),
    endpoints: nodes.map((nodeName, index) => ({
      addresses: [addressType === "IPv6" ? `fd10::${index + 1}` : `10.244.0.${index + 1}`],
      conditions: { ready },
      nodeName,
      targetRef: { kind: "Pod", name: `${metadata.name}-${index}` },
    })),
  }));
}

export class Examination {
  /** By Service name. One that is left out has a ready pod on the first node. */
  slices = new Map();
  pods = [];
  httpStatus = undefined;

  constructor(world) {
    this.world = world;
    this.isAzure = "emulator" in world.cloud;
    this.emulator = world.cloud.emulator ?? world.cloud;
  }

  get nodes() {
    return this.world.cluster.nodes.all().map(({ metadata }) => metadata.name);
  }

  place(name, nodes, options = undefined) {
    this.slices.set(name, slicesOf(this.world.service(name), nodes, options));
  }

  /** The whole report. `overrides` replace parts of what the cluster says. */
  async all(overrides = {}) {
    const { runtime, cluster, cloud } = this.world;
    const services = cluster.services.all();
    const endpointSlices = services.flatMap(
      (service) => this.slices.get(service.metadata.name) ?? slicesOf(service, this.nodes.slice(0, 1)),
    );
    this.emulator.setWorkloads({
      services,
      endpointSlices,
      nodes: cluster.nodes.all(),
      httpStatus: this.httpStatus,
    });
    const state = {
      services,
      endpointSlices,
      nodes: cluster.nodes.all().map(clusterNodeFrom),
      events: cluster.events.all(),
      networkPolicies: [],
      podsOf: async () => this.pods,
      ...overrides,
    };
    const inspector = this.isAzure
      ? azureInspectorFor(this.#azureAccount(), [], state.nodes, cloud.transport, runtime)
      : await awsInspectorFor(AWS_CONNECTION, state.nodes, cloud.transport, runtime);
    return runtime.clock.run(doctor({ cluster: state, inspector, all: true }));
  }

  async of(name, overrides = {}) {
    return (await this.all(overrides)).services.find((service) => service.name === `default/${name}`);
  }

  /** Edits one of Azure's resources as a person would, and gives it as stored. */
  edit(id, change) {
    const resource = this.emulator.outside.get(id);
    change(resource.properties, resource);
    return this.emulator.outside.put(id, resource);
  }

  #azureAccount() {
    const { subscriptionId, resourceManagerEndpoint } = this.emulator.cloudConfig;
    const token = this.emulator.mintToken(DOCTOR_CLIENT);
    const signIn = async () => ({ token, expiresAtMs: Infinity });
    return { subscriptionId, endpoint: new URL(resourceManagerEndpoint).origin, signInTo: () => signIn };
  }
}

/** Weir serves the Services, under the stock names unless they have its class, and then stops. */
export async function served(cloudName, services, options = {}) {
  const runtime = virtualRuntime(1);
  const cloud = (cloudName === "aws" ? emulatedAws : emulatedAzure)({ nodes: 3, ...options }, runtime);
  const world = startWorld({ runtime, cloud, claimUnclassed: true });
  for (const service of services) world.apply(service);
  await world.settle();
  await world.stop();
  // AWS shows a new resource only after a while.
  await world.advance(60_000);
  return new Examination(world);
}

/** `step status: detail remedy` for each finding that is not ok. */
export function findingsOf({ steps }) {
  return steps
    .filter(({ status }) => status !== "ok")
    .map(({ step, status, detail, remedy }) => `${step} ${status}: ${detail} ${remedy}`);
}
