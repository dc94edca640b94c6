import type { ControllerStatus } from "../../controller/metrics.ts";
import { InvalidField } from "../../emulator/cluster/service-validation.ts";
import type { CallCounts } from "../../emulator/observation.ts";
import { SERVICE_NAME_LABEL } from "../../model/endpoint.ts";
import type { Problem } from "../../model/failure.ts";
import type { NodeObject, ObjectMeta } from "../../model/objects.ts";
import { placementOf } from "../../model/placement.ts";
import { serviceFrom } from "../../model/service.ts";
import { HOUR_MS, SECOND_MS } from "../../runtime/clock.ts";
import { virtualRuntime } from "../virtual-runtime.ts";
import { World } from "../world.ts";
import { type DemoCloudOptions, openDemoCloud, ownServices } from "./cloud.ts";
import { type DemoWarning, readManifests, type ServiceManifest } from "./manifests.ts";
import { reachableNodes } from "./reach.ts";

const TIME_LIMIT_MS = 6 * HOUR_MS;
const DEFAULT_NODES = 3;
const DEFAULT_SERVICES = 3;

export interface DemoOptions extends DemoCloudOptions {
  readonly files: readonly string[];
  readonly nodes?: number;
  readonly services?: number;
  readonly seed: number;
}

export interface DemoService {
  readonly name: string;
  readonly addresses: readonly string[];
  readonly ports: readonly string[];
  readonly reachableNodes: number;
  readonly problem: Problem | undefined;
}

export interface DemoResult {
  readonly cloud: string;
  readonly nodes: number;
  /** Every Service is served, and nothing is left to do. */
  readonly converged: boolean;
  readonly cloudSeconds: number;
  readonly calls: CallCounts;
  readonly services: readonly DemoService[];
  readonly skipped: number;
  /** Why a whole pass failed, if one did. */
  readonly clusterError: Problem | undefined;
  readonly passedQuotas: readonly Problem[];
  readonly warnings: readonly DemoWarning[];
}

export type OnProgress = (progress: { done: number; total: number; cloudSeconds: number }) => void;

/** The real controller on an emulated cloud and cluster, until it has nothing left to do. */
export async function runDemo(options: DemoOptions, onProgress?: OnProgress): Promise<DemoResult> {
  const given = await readManifests(options.files);
  const ownCount = options.files.length > 0 ? 0 : (options.services ?? DEFAULT_SERVICES);
  const all = [...given.services.values(), ...ownServices(options.cloud, ownCount)];
  const givenNodes = [...given.nodes.values()];
  const wanted = all.filter(({ object }) => placementOf(serviceFrom(object)));
  const nodes = Math.max(givenNodes.length, options.nodes ?? (givenNodes.length || DEFAULT_NODES));
  const runtime = virtualRuntime(options.seed);
  const {
    title,
    cloud,
    manifests = wanted,
    warnings = [],
    passedQuotas,
    runPods,
  } = await openDemoCloud(options, nodes, wanted, runtime);
  const world = new World({ runtime, cloud, claimUnclassed: true });
  world.syncNodes(cloud.nodes().map((node, index) => withLabelsOf(node, givenNodes[index])));
  const refusals: (Problem | undefined)[] = [];
  for (const manifest of manifests) {
    refusals.push(apply(world, manifest));
    // Where not all fit, the oldest are served, and creation times are in whole seconds.
    await world.advance(SECOND_MS);
  }
  if (options.cloudConfigFile !== undefined) addNamespacesAndEndpoints(world, given.namespaces);
  runPods?.(world, given.endpointSlices);
  const startMs = runtime.clock.nowMs();

  const { status, clusterError, settled } = await runController(world, onProgress);
  const reports = new Map(status?.services.map((report) => [report.service.fullName, report]));
  const services = wanted.map(({ object }, index): DemoService => {
    const name = serviceFrom(object).fullName;
    const report = reports.get(name);
    const unfinished = report?.state === "ready" ? undefined : (clusterError ?? stillWaiting(world, name));
    return {
      name,
      addresses: world.addresses(name),
      ports: report?.service.ports.map(({ port, protocol }) => `${port}/${protocol}`) ?? [],
      reachableNodes: report ? reachableNodes(cloud, report.service) : 0,
      problem: refusals[index] ?? report?.problem ?? unfinished,
    };
  });
  return {
    cloud: title,
    nodes,
    converged: settled && !clusterError && services.every(({ problem }) => !problem),
    cloudSeconds: Math.round((runtime.clock.nowMs() - startMs) / 100) / 10,
    calls: cloud.countCalls(),
    services,
    skipped: all.length - wanted.length,
    clusterError,
    passedQuotas: passedQuotas(),
    warnings: [...given.warnings, ...warnings, ...(status ? warningsIn(status) : [])],
  };
}

/** A Node from a file names a machine that is not here, so an emulated one takes on its labels. */
function withLabelsOf(machine: NodeObject, given: NodeObject | undefined): NodeObject {
  const labels = { ...given?.metadata.labels, ...machine.metadata.labels };
  return given ? { ...machine, metadata: { ...machine.metadata, labels } } : machine;
}

/** The choice among several load balancers reads a Service's namespace and endpoints. A `Local` Service gets two pods. */
function addNamespacesAndEndpoints({ cluster }: World, namespaces: ReadonlyMap<string, ObjectMeta>): void {
  const nodes = cluster.nodes.all().map(({ metadata }) => metadata.name);
  for (const [index, { namespace, name, localTraffic }] of cluster.services
    .all()
    .map(serviceFrom)
    .entries()) {
    const labels = { ...namespaces.get(namespace)?.labels, "kubernetes.io/metadata.name": namespace };
    cluster.namespaces.apply({ metadata: { name: namespace, labels } });
    if (!localTraffic) continue;
    cluster.endpointSlices.apply({
      metadata: { namespace, name, labels: { [SERVICE_NAME_LABEL]: name } },
      addressType: "IPv4",
      endpoints: [0, 1].map((pod) => ({
        addresses: [`10.244.${pod}.2`],
        nodeName: nodes[(2 * index + pod) % nodes.length],
      })),
    });
  }
}

/** As with `kubectl apply`, a Service that the API server refuses stops no other. */
function apply(world: World, { object, document }: ServiceManifest): Problem | undefined {
  try {
    world.apply(object);
    return undefined;
  } catch (error) {
    if (!(error instanceof InvalidField)) throw error;
    const place = document ? `${document.file}:${document.lineOf(error.path)}: ` : "";
    return {
      code: "InvalidService",
      cause: `${place}${error.message}.`,
      remedy: "Correct that field. The API server would refuse this Service too.",
    };
  }
}

async function runController(
  world: World,
  onProgress: OnProgress | undefined,
): Promise<{ status: ControllerStatus | undefined; clusterError: Problem | undefined; settled: boolean }> {
  const { clock } = world.runtime;
  const { controller, error } = world.start();
  const startMs = clock.nowMs();
  let shownSeconds = -1;
  const showProgress = (): void => {
    const cloudSeconds = Math.floor((clock.nowMs() - startMs) / SECOND_MS);
    if (!onProgress || cloudSeconds === shownSeconds) return;
    shownSeconds = cloudSeconds;
    const done = controller.status()?.services.filter(({ state }) => state !== "pending").length ?? 0;
    onProgress({ done, total: world.cluster.services.all().length, cloudSeconds });
  };
  await clock.runUntil(() => {
    showProgress();
    return controller.isRunComplete() || error() !== undefined;
  }, TIME_LIMIT_MS);
  if (error()) throw error();
  const clusterError = controller.pendingRetries().find(({ service }) => service === undefined)
    ?.retry.failure;
  return { status: controller.status(), clusterError, settled: controller.isSettled() };
}

function stillWaiting(world: World, name: string): Problem {
  return {
    code: "NotFinished",
    cause: world.condition(name)?.message ?? "The controller did not get to it.",
    remedy: "Look for a warning that says what stands in the way.",
  };
}

function warningsIn({ services, notices }: ControllerStatus): DemoWarning[] {
  return [
    ...notices.map((problem) => ({ subject: problem.node ?? "cluster", problem })),
    ...services.flatMap(({ service, warnings }) =>
      warnings.map((problem) => ({ subject: service.fullName, problem })),
    ),
  ];
}
