// From a Service's pods and what its IP target groups hold, to the targets to register and deregister. No I/O.

import { groupBy, unique } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import { counted } from "../../../runtime/words.ts";
import type { Balancer, RegisteredIpTarget, TargetGroup } from "../observed/resources.ts";
import type { ClusterInput } from "../plan/input.ts";
import { limitReached } from "../plan/shortage.ts";
import { interleaveByZone, isCrossZone, TargetCounts, type TargetLimit } from "../plan/targets.ts";
import { PREFIX } from "../rules/annotations.ts";
import { ceilingOf } from "../rules/size-limits.ts";
import type { Subnet } from "../rules/subnets.ts";
import {
  byTargetId,
  type GroupPort,
  type PodBackends,
  type PodTarget,
  podTargetsOf,
  targetIdOf,
  targetsToKeep,
  wantedTargets,
} from "./desired.ts";

export interface PodPlanInput extends Pick<ClusterInput, "limits" | "config"> {
  readonly pods: PodBackends;
  readonly balancer: Pick<Balancer, "kind" | "attributes">;
}

export function planDeregistrations(pods: PodBackends, group: TargetGroup): RegisteredIpTarget[] {
  const stays = targetsToKeep(pods, group);
  return [...pods.registeredIn(group).values()].filter((target) => !stays(target));
}

/** Whether a target must go because its pod is not ready, which shows only once the gated pods are known. */
export function holdsUnreadyPod(pods: PodBackends, group: TargetGroup): boolean {
  return (
    planDeregistrations(pods, group).length >
    planDeregistrations({ ...pods, gatedPods: undefined }, group).length
  );
}

/** For each group, the pods that it lacks and that there is room for. A pod joins on all its ports or on none. */
export function planRegistrations(
  { pods, balancer, limits }: PodPlanInput,
  groups: readonly TargetGroup[],
): Map<TargetGroup, PodTarget[]> {
  const lacking = groups.map((group) => {
    const registered = pods.registeredIn(group);
    return [
      group,
      wantedTargets(pods, group).filter((target) => !registered.has(targetIdOf(target))),
    ] as const;
  });
  // While one group replaces another on a port, only one of the two counts at a time.
  const ports = [...groupBy(lacking, ([{ port }]) => port).values()].map((onPort) => ({
    registered: addressesOf(onPort.flatMap(([group]) => [...pods.registeredIn(group).values()])),
    lacking: addressesOf(onPort.flatMap(([, targets]) => targets)),
  }));
  const counts = new TargetCounts(
    pods,
    balancer,
    ports.map(({ registered }) => registered),
  );
  const usableIds = unique(ports.flatMap((port) => [...port.lacking]));
  const joining = new Set<string>();
  for (const address of interleaveByZone({ usableIds, zones: pods.zones })) {
    const isFor = (index: number): boolean => ports[index]?.lacking.has(address) ?? false;
    if (counts.usageWith(address, isFor).some(([name, used]) => used > ceilingOf(limits[name]))) continue;
    counts.add(address, isFor);
    joining.add(address);
  }
  return new Map(
    lacking.map(([group, targets]) => {
      const byId = byTargetId(targets.filter(({ address }) => joining.has(address)));
      return [group, [...byId.values()]];
    }),
  );
}

/** Whether the Service has ready pods on the group's port, and the group holds none of them. */
export function lacksPods(pods: PodBackends, group: TargetGroup): boolean {
  const [wanted, registered] = [wantedTargets(pods, group), pods.registeredIn(group)];
  return wanted.length > 0 && !wanted.some((target) => registered.has(targetIdOf(target)));
}

/** How much of each limit the Service needs. Pods that are not ready yet count, since they soon will be. */
export function podUsage(
  { pods, balancer }: PodPlanInput,
  ports: readonly GroupPort[],
): [TargetLimit, number][] {
  const pools = [...groupBy(ports, ({ port }) => port).values()].map(([port]) =>
    addressesOf(podTargetsOf(pods, port).filter(({ endpoint }) => !endpoint.terminating)),
  );
  return new TargetCounts(pods, balancer, pools).usage();
}

export function podShortage(input: PodPlanInput, ports: readonly GroupPort[]): Problem | undefined {
  const passed = podUsage(input, ports).find(([name, used]) => used > ceilingOf(input.limits[name]));
  if (!passed) return undefined;
  const [name, needed] = passed;
  const running = input.pods.endpoints.filter(({ terminating }) => !terminating);
  const pods = counted(unique(running.map(({ pod }) => pod.name)).length, "pod");
  const portCount = unique(ports.map(({ port }) => port)).length;
  const inZone = isCrossZone(input.balancer)
    ? ", which all count in every zone with cross-zone load balancing on"
    : " in one zone";
  const arithmetic =
    name === "targetsPerTargetGroup"
      ? `The Service has ${pods}`
      : `${pods} on ${counted(portCount, "port")} make ${needed} targets${name === "targetsPerZone" ? inZone : ""}`;
  const spread =
    portCount > 1 && name !== "targetsPerTargetGroup" ? "spread the ports over several Services, " : "";
  return limitReached(input, name, arithmetic, `${spread}run fewer pods, or use instance targets`);
}

/** AWS registers a target in a zone where the load balancer has no subnet, and then never uses it. */
export function noPodInEnabledZone(
  pods: PodBackends,
  { subnetMappings }: Balancer,
  subnets: readonly Subnet[],
): Problem | undefined {
  const enabled = subnetMappings.map(({ subnetId }) => subnets.find(({ id }) => id === subnetId)?.zone);
  const zones = unique([...pods.zones.values()]).sort();
  const mayBeUsed = (zone: string | undefined): boolean => zone === undefined || enabled.includes(zone);
  if (zones.length === 0 || zones.some(mayBeUsed)) return undefined;
  return {
    code: "ZoneNotEnabled",
    cause: `No pod gets traffic: all are in ${zones.join(", ")}, where the load balancer has no subnet.`,
    remedy: `Name a subnet of each of their zones in ${PREFIX}subnets, or run pods in ${enabled.join(", ")}.`,
  };
}

function addressesOf(targets: readonly { readonly address: string }[]): Set<string> {
  return new Set(targets.map(({ address }) => address));
}
