import type { Node } from "../../../model/node.ts";
import { HOUR_MS } from "../../../runtime/clock.ts";
import type { AzureConfig } from "../rules/cloud-config.ts";
import { type NodeSelection, servesInbound } from "../rules/nodes.ts";
import { collectionPath, parseResourceId, type ResourceId, resourceId } from "../rules/resource-id.ts";

/** A VM or scale set instance that is a node, or lately was. */
export interface Machine {
  readonly id: ResourceId;
  /** Set for an instance of a Uniform scale set. */
  readonly scaleSetId: ResourceId | undefined;
  readonly node: string;
  readonly servesInbound: boolean;
  /** It would serve, but an autoscaler is removing it. */
  readonly isDraining: boolean;
  /** When its Node was seen to be gone. */
  readonly departedAtMs?: number;
}

/** A machine that is not in this map may still be booting, so it is never taken out of a pool. */
export type Machines = ReadonlyMap<ResourceId, Machine>;

const DEPARTURE_MEMORY_MS = HOUR_MS;

// The array of nodes keeps its identity until a node changes, and a process has one configuration.
const machinesByNodes = new WeakMap<readonly Node[], Machines>();

export function machinesOf(nodes: readonly Node[], config: AzureConfig): Machines {
  const known = machinesByNodes.get(nodes);
  if (known) return known;
  const machines = new Map<ResourceId, Machine>();
  for (const node of nodes) {
    const machine = machineOf(node, config);
    // A machine that registers again under a new name has two Nodes for a while.
    if (machine && !machines.get(machine.id)?.servesInbound) machines.set(machine.id, machine);
  }
  machinesByNodes.set(nodes, machines);
  return machines;
}

export function withDepartures(present: Machines, previous: Machines, nowMs: number): Machines {
  const machines = new Map(present);
  for (const machine of previous.values()) {
    const departedAtMs = machine.departedAtMs ?? nowMs;
    if (present.has(machine.id) || nowMs - departedAtMs > DEPARTURE_MEMORY_MS) continue;
    machines.set(machine.id, { ...machine, servesInbound: false, isDraining: false, departedAtMs });
  }
  return machines;
}

/** All of a machine's state that decides which pools it belongs in. */
export function roleOf({ servesInbound, isDraining }: Machine): "serving" | "draining" | "excluded" {
  return servesInbound ? "serving" : isDraining ? "draining" : "excluded";
}

export function sameMachines(a: Machines, b: Machines): boolean {
  const isSame = (machine: Machine, other: Machine | undefined): boolean =>
    other !== undefined && roleOf(other) === roleOf(machine);
  return a.size === b.size && [...a].every(([id, machine]) => isSame(machine, b.get(id)));
}

export function machineOf(node: Node, config: NodeSelection): Machine | undefined {
  if (node.labels["kubernetes.azure.com/managed"]?.toLowerCase() === "false") return undefined;
  const id = resourceId(node.providerId?.replace(/^azure:\/+/i, "/") ?? "");
  const parsed = parseResourceId(id);
  if (!parsed) return undefined;
  const { subscription, group, type, name, child } = parsed;
  const isEligible = servesInbound(node, config);
  const known = {
    node: node.name,
    servesInbound: isEligible && !node.draining,
    isDraining: isEligible && node.draining,
  };
  const instance = child[1];
  if (instance !== undefined && /^\d+$/.test(instance)) {
    return { ...known, id, scaleSetId: resourceId(`${collectionPath(subscription, group, type)}/${name}`) };
  }
  // A member of a Flexible set is a plain VM, also where its provider id puts it under the set.
  const vms = collectionPath(subscription, group, "Microsoft.Compute/virtualMachines");
  return { ...known, id: resourceId(`${vms}/${instance ?? name}`), scaleSetId: undefined };
}
