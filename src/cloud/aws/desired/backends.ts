import type { Notice } from "../../../controller/provider.ts";
import { unique } from "../../../model/collections.ts";
import type { Node } from "../../../model/node.ts";
import type { StringMap } from "../../../model/objects.ts";
import { type InstanceCache, instanceIdOf } from "../observed/instance-cache.ts";
import type { Instance, SecurityGroups } from "../observed/resources.ts";
import { hasClusterTag } from "../rules/tags.ts";

/** The nodes that one Service sends traffic to. */
export interface Backends {
  /** How many nodes it should have, whether or not they can be registered. */
  readonly nodeCount: number;
  /** No instance among these is deregistered, even if it cannot be read just now. */
  readonly instanceIds: ReadonlySet<string>;
  /** Those that can be registered. */
  readonly usableIds: readonly string[];
  /** The zone of each running instance. */
  readonly zones: ReadonlyMap<string, string | undefined>;
  /** The security groups through which to admit the balancer: one for each usable instance. */
  readonly groupIds: readonly string[];
  /** Every group of theirs and of draining nodes, as any one can let a source in. */
  readonly allGroupIds: readonly string[];
  /** Usable nodes for which no group could be chosen. */
  readonly withoutGroup: readonly string[];
  readonly notices: readonly Notice[];
}

/** With IP targets the balancer is admitted to the pods' groups, and to the nodes' only while it still has instances. */
export function withPods(
  nodes: Backends,
  pods: Pick<Backends, "groupIds" | "allGroupIds">,
  hasInstances: boolean,
): Backends {
  return {
    ...nodes,
    groupIds: unique([...pods.groupIds, ...(hasInstances ? nodes.groupIds : [])]),
    allGroupIds: unique([...pods.allGroupIds, ...nodes.allGroupIds]),
    withoutGroup: [],
    notices: [],
  };
}

export function selectNodes(nodes: readonly Node[], labels: StringMap): Node[] {
  const wanted = Object.entries(labels);
  const matches = (node: Node): boolean =>
    wanted.every(([key, value]) => (value === "" ? key in node.labels : node.labels[key] === value));
  // A node that has no provider id yet is still being set up.
  return nodes.filter((node) => !node.excluded && node.providerId !== undefined && matches(node));
}

export function backendsOf(
  selected: readonly Node[],
  instances: InstanceCache,
  groups: SecurityGroups,
): Backends {
  const notices: Notice[] = [];
  const running = selected.flatMap((node) => {
    const instance = instances.instance(instanceIdOf(node) ?? "");
    if (instance?.isRunning && instance.vpcId === instances.vpcId) {
      return { node, instance, groupId: backendGroupOf(instance, instances, groups) };
    }
    notices.push(leftOut(node));
    return [];
  });
  // Draining nodes go on serving while no other node can.
  const mayDrain = running.some(({ node }) => !node.draining);
  const nodes = selected.filter((node) => !(mayDrain && node.draining));
  const usable = running.filter(({ node }) => !(mayDrain && node.draining));
  return {
    nodeCount: nodes.length,
    instanceIds: new Set(nodes.flatMap((node) => instanceIdOf(node) ?? [])),
    usableIds: unique(usable.map(({ instance }) => instance.id)),
    zones: new Map(running.map(({ instance }) => [instance.id, instance.zone])),
    groupIds: unique(usable.flatMap(({ groupId }) => groupId ?? [])),
    allGroupIds: unique(running.flatMap(({ instance }) => instance.groupIds)),
    withoutGroup: usable.filter(({ groupId }) => groupId === undefined).map(({ node }) => node.name),
    notices,
  };
}

/** The group with the cluster's tag, or else the only one. Rules add up, so of two tagged groups either will do. */
export function backendGroupOf(
  { groupIds }: Pick<Instance, "groupIds">,
  { clusterTag }: InstanceCache,
  groups: SecurityGroups,
): string | undefined {
  const [tagged] = groupIds.filter((id) => hasClusterTag(groups.get(id)?.tags ?? {}, clusterTag)).sort();
  return tagged ?? (groupIds.length === 1 ? groupIds.find((id) => groups.has(id)) : undefined);
}

function leftOut({ name, providerId }: Node): Notice {
  return {
    code: "NodeNotRegistered",
    node: name,
    cause: `Node ${name} is not added to load balancers: ${providerId} is not a running EC2 instance in the cluster's VPC.`,
    remedy:
      "Start the instance, or delete the Node if it is gone. A node that is no EC2 instance cannot be a target.",
  };
}
