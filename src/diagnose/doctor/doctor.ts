// Follows a packet to each Service, and says where it stops.
import pLimit from "p-limit";
import { ifKnown, isUnknown, type Known, mapKnown } from "../../check/known.ts";
import { fullestByLimit, isNearlyReached, shareOf } from "../../controller/headroom.ts";
import { groupBy } from "../../model/collections.ts";
import { SERVICE_NAME_LABEL } from "../../model/endpoint.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { serviceFrom } from "../../model/service.ts";
import type { LimitUsage } from "../../model/size-limit.ts";
import type { ClusterState } from "./cluster.ts";
import { controllerSteps, eventSteps, ownerOf, PENDING } from "./controller.ts";
import { endpointSteps } from "./endpoints.ts";
import { addressesOf, type Inspection, type Inspector, type ServiceState } from "./inspection.ts";
import { networkPolicySteps } from "./network-policy.ts";
import { followPath } from "./path.ts";
import { readinessGateSteps } from "./readiness-gate.ts";
import {
  type DoctorReport,
  inOrder,
  ok,
  type PortPath,
  type ServiceReport,
  type Step,
  unknown,
  unsearched,
  warning,
  worstOf,
} from "./report.ts";

export interface DoctorOptions {
  readonly cluster: ClusterState;
  /** An Unknown says why the cloud cannot be asked. */
  readonly inspector: Known<Inspector>;
  /** `cluster` holds all Services. Those of type LoadBalancer are followed, and orphans are looked for. */
  readonly all: boolean;
  readonly clusterName?: string | undefined;
}

const SERVICES_AT_ONCE = 8;
const BEHIND_THE_RULE = ["probe", "members", "firewall", "node-port"] as const;

export async function doctor({ cluster, inspector, all, clusterName }: DoctorOptions): Promise<DoctorReport> {
  const subjectOf = subjectsIn(cluster, clusterName);
  const chosen = cluster.services.filter(({ spec }) => !all || spec.type === "LoadBalancer");
  const limit = pLimit(SERVICES_AT_ONCE);
  const services = await Promise.all(
    chosen.map((object) => limit(async () => examine(await subjectOf(object), inspector))),
  );
  if (!all) return { services };
  const orphans = isUnknown(inspector)
    ? [unsearched("The cloud", inspector)]
    : await inspector.orphans(cluster.services.map(serviceFrom), clusterName);
  return { services, orphans };
}

function subjectsIn(
  cluster: ClusterState,
  clusterName: string | undefined,
): (object: ServiceObject) => Promise<ServiceState> {
  const slices = mapKnown(cluster.endpointSlices, (all) =>
    groupBy(all, ({ metadata }) => `${metadata.namespace}/${metadata.labels?.[SERVICE_NAME_LABEL]}`),
  );
  // By UID, since Events outlive a Service, and a new one may have its name.
  const events = mapKnown(cluster.events, (all) => groupBy(all, ({ involvedObject }) => involvedObject.uid));
  return async (object) => {
    const service = serviceFrom(object);
    return {
      service,
      object,
      clusterName,
      nodes: cluster.nodes,
      endpointSlices: mapKnown(slices, (byService) => byService.get(service.fullName) ?? []),
      events: mapKnown(events, (byUid) => byUid.get(service.uid) ?? []),
      networkPolicies: mapKnown(cluster.networkPolicies, (all) =>
        all.filter(({ metadata }) => metadata.namespace === service.namespace),
      ),
      pods: await cluster.podsOf(object),
    };
  };
}

async function examine(serviceState: ServiceState, inspector: Known<Inspector>): Promise<ServiceReport> {
  const { service } = serviceState;
  const addresses = addressesOf(service);
  const cloud = ifKnown(inspector)?.cloud;
  const owner = ownerOf(serviceState, cloud);
  const steps = [
    ...controllerSteps(serviceState, owner, cloud),
    ...eventSteps(serviceState),
    ...endpointSteps(serviceState),
    ...readinessGateSteps(serviceState),
  ];
  if (addresses.length === 0 && service.isLoadBalancer) steps.push(PENDING);
  const paths: PortPath[] = [];
  const usages: LimitUsage[] = [];
  for (const address of addresses) {
    const inspection = await inspect(serviceState, address, inspector, owner.controller === undefined);
    const { forwardings = [], limits, unread } = inspection;
    steps.push(
      ...inspection.steps,
      ...(unread ? BEHIND_THE_RULE.map((step) => unknown(step, "The load balancer", unread)) : []),
    );
    usages.push(...(limits?.usages ?? []));
    if (limits?.unread) steps.push(unknown("limits", "Some limits", limits.unread));
    for (const port of service.ports) {
      const followed = forwardings
        .filter((each) => each.port === port)
        .map((each) => followPath(serviceState, each));
      steps.push(...followed.flatMap((each) => each.steps));
      const isUnfollowed = followed.length === 0 && worstOf(inspection.steps) !== "failed";
      const isKnown = !isUnfollowed && followed.every(({ nodes }) => nodes !== null);
      const nodes = isKnown ? [...new Set(followed.flatMap((each) => each.nodes ?? []))] : null;
      paths.push({ address, port: port.port, protocol: port.protocol, nodes });
    }
  }
  steps.push(...networkPolicySteps(serviceState));
  const fullest = fullestByLimit(usages).sort((a, b) => shareOf(b) - shareOf(a));
  steps.push(...limitSteps(fullest));
  return {
    name: service.fullName,
    address: addresses[0] ?? null,
    status: worstOf(steps),
    steps: inOrder(steps),
    paths,
    limits: fullest.map(({ name, resource, used, limit: { unit, max } }) => ({
      name,
      resource,
      unit,
      used,
      max,
    })),
  };
}

async function inspect(
  serviceState: ServiceState,
  address: string,
  inspector: Known<Inspector>,
  isForeign: boolean,
): Promise<Inspection> {
  if (isUnknown(inspector))
    return { steps: [unknown("address", `The owner of ${address}`, inspector)], unread: inspector };
  const inspection = await inspector.inspect(serviceState, address);
  // MetalLB, Tailscale and their like publish addresses that no cloud has.
  if (isForeign && inspection.steps.some(({ step, status }) => step === "address" && status === "failed")) {
    const detail = `${address} is no address of a load balancer in this cloud, and Weir cannot follow it further.`;
    return {
      steps: [
        { step: "address", status: "unknown", detail, remedy: "Ask the controller of the Service's class." },
      ],
    };
  }
  return inspection;
}

function limitSteps(fullestFirst: readonly LimitUsage[]): Step[] {
  const describe = ({ used, limit, resource }: LimitUsage): string =>
    `${used} of ${limit.max} ${limit.unit} (${resource})`;
  const near = fullestFirst
    .filter(isNearlyReached)
    .map((usage) =>
      warning(
        "limits",
        `In use: ${describe(usage)}.`,
        usage.limit.adjustable
          ? "Have the quota raised, unless it already is."
          : `The limit cannot be raised. docs/limits.md says what counts toward ${usage.name}, and how to use less.`,
      ),
    );
  return near.length > 0 || !fullestFirst[0]
    ? near
    : [ok("limits", `The closest is at ${describe(fullestFirst[0])}.`)];
}
