// The writes that go out even for a Service that is refused, parked or waiting.

import type { Service } from "../../../model/service.ts";
import type { Balancer, TargetGroup } from "../observed/resources.ts";
import { planFrontendNarrowing } from "./frontend-groups.ts";
import { balancerIn, isOfThisCluster, type PlanInput, type ServiceInput } from "./input.ts";
import { planNewNodeGroups, planNodeNarrowing } from "./node-groups.ts";
import { fitTargets, planTargets } from "./targets.ts";
import type { OnTargets, Write } from "./writes.ts";

/**
 * Shuts out every source that the Service now excludes, and lets nobody new in. It needs nothing but the source
 * ranges, so it also applies to a Service that is refused or parked. As many listed sources as fit stay in.
 */
export function planNarrowing(input: ServiceInput, balancer?: Balancer, mayAddGroups = true): Write[] {
  return [...planFrontendNarrowing(input, balancer, mayAddGroups).writes, ...planNodeNarrowing(input)];
}

/** Whether narrowing lacks room that it could have if it knew the load balancer. */
export function narrowingNeedsBalancer(input: ServiceInput): boolean {
  return input.placement === "own" && planFrontendNarrowing(input, undefined, false).lacksRoom;
}

/**
 * Follows node changes, and deletes each listener whose node port has gone to another Service, since it would serve
 * that Service's pods on this address.
 */
export function planMaintenance(input: PlanInput): Write[] {
  const { service, otherServices, owned, backends, placement } = input;
  const balancer = balancerIn(input);
  if (!balancer || !isOfThisCluster(balancer, input)) return [];
  const { kind, name } = balancer;
  const instanceGroups = owned.targetGroups.filter(({ targetType }) => targetType === "instance");
  const isReassigned = (nodePort: number): boolean =>
    !hasNodePort(service, nodePort) && otherServices.some((other) => hasNodePort(other, nodePort));
  const staleListeners = nodePortsOf(balancer, instanceGroups).filter(({ backendPort }) =>
    isReassigned(backendPort),
  );
  // The port's new holder waits until these are gone.
  const staleGroups =
    placement === "stock" ? owned.targetGroups.filter(({ port }) => isReassigned(port)) : [];
  const pools: { on: OnTargets; instanceIds: ReadonlySet<string> }[] =
    balancer.kind === "classic"
      ? [{ on: { kind, name }, instanceIds: balancer.instanceIds }]
      : instanceGroups
          .filter(({ id }) => balancer.listeners.some((one) => one.targetGroupId === id))
          .filter(({ port }) => !isReassigned(port))
          .map((group) => ({ on: { targetGroup: group.name }, instanceIds: group.instanceIds }));
  const { joining } = fitTargets(
    input,
    balancer,
    pools.map(({ instanceIds }) => instanceIds),
  );
  const targets = pools.map(({ on, instanceIds }) => planTargets(on, instanceIds, backends, joining));
  return [
    ...staleListeners.map(({ port }): Write => ({ op: "deleteListener", kind, name, port })),
    ...planNewNodeGroups(input),
    ...targets.flatMap(({ register }) => register),
    ...targets.flatMap(({ deregister }) => deregister),
    ...staleGroups.map((group): Write => ({ op: "deleteTargetGroup", targetGroup: group.name })),
  ];
}

export function hasNodePort({ ports }: Service, wanted: number): boolean {
  return ports.some(({ nodePort }) => nodePort === wanted);
}

/** Each listener's port, and the node port that it forwards to. */
function nodePortsOf(
  balancer: Balancer,
  groups: readonly TargetGroup[],
): readonly { port: number; backendPort: number }[] {
  if (balancer.kind === "classic") return balancer.listeners;
  return balancer.listeners.flatMap(({ port, targetGroupId }) =>
    groups.filter(({ id }) => id === targetGroupId).map((group) => ({ port, backendPort: group.port })),
  );
}
