// A Service's pods and their interfaces, for its own passes and for those of its targets.

import type { PassState } from "../../../controller/provider.ts";
import { unique } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import type { Service } from "../../../model/service.ts";
import { MINUTE_MS } from "../../../runtime/clock.ts";
import { counted } from "../../../runtime/words.ts";
import { backendGroupOf } from "../desired/backends.ts";
import type { AwsCache } from "../observed/cache.ts";
import { byTargetId, isOfPod, type PodBackends, type PodEndpoint } from "./desired.ts";
import type { PodCache } from "./pod-cache.ts";

/** An interface's security groups seldom change. */
const INTERFACES_MAX_AGE_MS = 15 * MINUTE_MS;

/** Finds the interfaces of new pods, and their security groups. */
export async function readPodInterfaces(
  podCache: PodCache,
  cache: AwsCache,
  state: PassState,
  service: Service,
): Promise<void> {
  const { vpcId } = cache.instances;
  if (vpcId === undefined) return;
  const endpoints = (await state.endpoints(service)).filter(isOfPod);
  const notBeforeMs = state.resync ? cache.clock.nowMs() - INTERFACES_MAX_AGE_MS : -Infinity;
  await podCache.interfaces.refresh(endpoints, notBeforeMs, (due) =>
    cache.podInterfaces.find(due, { call: cache.reader(state), vpcId, nodes: state.nodes }),
  );
  await cache.findGroups(
    state,
    endpoints.flatMap((endpoint) => podCache.interfaces.of(endpoint)?.groupIds ?? []),
  );
}

export async function podBackendsOf(
  podCache: PodCache,
  cache: AwsCache,
  state: PassState,
  service: Service,
): Promise<PodBackends> {
  const all = await state.endpoints(service);
  const endpoints = all.filter(isOfPod);
  const interfaces = unique(endpoints.flatMap((endpoint) => podCache.interfaces.of(endpoint) ?? []));
  const chosen = new Map(
    interfaces.map((one) => [one, backendGroupOf(one, cache.instances, cache.groups.current())]),
  );
  const hasNoGroup = (endpoint: PodEndpoint): boolean => {
    const networkInterface = podCache.interfaces.of(endpoint);
    return networkInterface !== undefined && chosen.get(networkInterface) === undefined;
  };
  const warnings = [
    ...(endpoints.length < all.length ? [NOT_A_POD] : []),
    ...noInterface(endpoints.filter((endpoint) => podCache.interfaces.isMissing(endpoint))),
    ...podCache.backoff.problems(),
  ];
  return {
    service,
    endpoints,
    zones: new Map(endpoints.map((endpoint) => [endpoint.address, podCache.interfaces.of(endpoint)?.zone])),
    groupIds: unique([...chosen.values()].flatMap((id) => id ?? [])).sort(),
    allGroupIds: unique(interfaces.flatMap(({ groupIds }) => groupIds)),
    podWithoutGroup: endpoints.find(hasNoGroup)?.pod.name,
    warnings,
    registrationFailure: podCache.backoff.problems(
      podCache.backoff.keys().filter((key) => key.startsWith("register ")),
    )[0],
    registeredIn: ({ id, ipTargets = [] }) => podCache.groups.get(id)?.targets ?? byTargetId(ipTargets),
  };
}

const NOT_A_POD: Problem = {
  code: "EndpointNotAPod",
  cause: "Some of the Service's endpoints are not pods, and only pods become IP targets.",
  remedy: "Give the Service a selector, or use instance targets.",
};

function noInterface(endpoints: readonly PodEndpoint[]): Problem[] {
  return endpoints.slice(0, 1).map(({ pod, address }) => ({
    code: "NoPodInterface",
    cause: `No network interface in the VPC has the address of ${counted(endpoints.length, "pod")}, such as ${pod.name} (${address}), so no security group is opened for that and the load balancer may have no route to it.`,
    remedy:
      "With an overlay network, use instance targets. For pods outside the VPC, add the routes and security group rules yourself.",
  }));
}
