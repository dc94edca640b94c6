// Judges measured SNAT use, and sizes the ports and IPs from it.
import type { Capacity } from "../../check/finding.ts";
import { shortId } from "../../cloud/azure/rules/resource-id.ts";
import { counted, sentences } from "../../runtime/words.ts";
import { grouped } from "../../snat/describe.ts";
import {
  MAX_PORTS_PER_NODE,
  maxPortsPerNode,
  minIps,
  NAT_GATEWAY_MAX_IPS,
  PORT_BLOCK,
} from "../../snat/ports.ts";
import { tierCrossings } from "../../snat/tiers.ts";
import type {
  FindingText,
  MeasuredNatGateway,
  MeasuredSnat,
  NodeSnat,
  SnatRecommendation,
  SurveyedLimit,
} from "./report.ts";
import { shareOf } from "./snat-usage.ts";
import { readableTime } from "./wording.ts";

/** Microsoft's "Standard load balancer diagnostics" advises an alert at 75% of the allocated ports. */
export const WARNING_SHARE = 0.75;
/** A minute's average stays a little below the allocation even when the ports run out. */
const EXHAUSTED_SHARE = 0.95;
/** Puts the peak at two thirds of the new allocation, below the warning. */
const MARGIN = 1.5;
/** A node that ran out shows only that it wanted more, not how much. */
const MARGIN_WHEN_EXHAUSTED = 2;
/** To one destination, and in all. Microsoft's "NAT gateway resource". */
const NAT_CONNECTIONS_PER_IP = 50_000;
const NAT_MAX_CONNECTIONS = 2_000_000;

function isExhausted(node: NodeSnat): boolean {
  return shareOf(node) >= (node.failedConnections ? WARNING_SHARE : EXHAUSTED_SHARE);
}

/** The ports for each node that the measurements call for, and the IPs that give them at the largest size. */
export function sizeFromPeak(
  { nodesAtLargest, ips, portsPerNodeNow }: Capacity,
  { nodes }: MeasuredSnat,
  reserved: number,
): Omit<SnatRecommendation, "command"> | undefined {
  if (!nodesAtLargest || !ips) return undefined;
  const wanted = nodes.reduce(
    (most, node) =>
      Math.max(
        most,
        isExhausted(node) ? (node.allocatedPorts ?? 0) * MARGIN_WHEN_EXHAUSTED : node.usedPorts * MARGIN,
      ),
    PORT_BLOCK,
  );
  const needed = Math.min(MAX_PORTS_PER_NODE, Math.ceil(wanted / PORT_BLOCK) * PORT_BLOCK);
  const enoughIps = Math.max(ips, minIps(nodesAtLargest, needed, reserved));
  // Lowering the ports cuts connections, so they go down no further than the IPs require.
  const kept = Math.min(portsPerNodeNow ?? 0, maxPortsPerNode(nodesAtLargest, enoughIps, reserved));
  return { portsPerNode: Math.max(needed, kept), ips: enoughIps };
}

/** The limits of the allocation itself, which need no measurement. */
export function allocationLimits({
  allocation,
  nodesNow,
  nodesAtLargest,
  ceiling,
}: Capacity): SurveyedLimit[] {
  const isReached = ceiling !== null && (nodesAtLargest ?? nodesNow ?? 0) > ceiling;
  if (allocation !== "fixed" && !(allocation === "automatic" && isReached)) return [];
  return [
    {
      kind: "snat-allocation",
      name: allocation === "fixed" ? "nodes within SNAT ceiling" : "nodes before next SNAT cut",
      unit: "nodes",
      used: nodesNow,
      atLargest: nodesAtLargest,
      limit: ceiling,
      reachedAtNodes: isReached ? ceiling + 1 : null,
    },
  ];
}

export interface SnatAssessment {
  readonly limit: SurveyedLimit;
  readonly findings: readonly FindingText[];
}

/** `remedy` is the one that `sizeFromPeak` led to. */
export function assessSnat(
  capacity: Capacity,
  measured: MeasuredSnat | null,
  remedy: string,
): SnatAssessment {
  const name = { kind: "snat-ports", name: "SNAT ports of a node", unit: "ports" } as const;
  const [worst] = measured?.nodes ?? [];
  if (!measured || !worst) {
    const limit = {
      ...name,
      used: null,
      atLargest: null,
      limit: capacity.portsPerNodeNow,
      reachedAtNodes: null,
    };
    return { limit, findings: [] };
  }
  const { usedPorts, allocatedPorts } = worst;
  const { nodesNow, nodesAtLargest, portsPerNodeNow } = capacity;
  const wasRaised = allocatedPorts !== null && (portsPerNodeNow ?? 0) >= allocatedPorts * MARGIN;
  const exhausted = measured.nodes.filter(isExhausted).length;
  const cut =
    capacity.allocation === "automatic"
      ? tierCrossings(nodesNow ?? 0, nodesAtLargest ?? 0, capacity.ips ?? 1).find(
          ({ toPorts }) => toPorts < usedPorts,
        )
      : undefined;
  const isOut = exhausted > 0 && !wasRaised;
  const limit = {
    ...name,
    used: usedPorts,
    atLargest: usedPorts,
    limit: wasRaised ? portsPerNodeNow : allocatedPorts,
    reachedAtNodes: isOut ? (nodesNow ?? 0) : (cut?.atMembers ?? null),
  };
  const failed = measured.failedConnections;
  if (!failed && !cut && shareOf(worst) < WARNING_SHARE) return { limit, findings: [] };
  const message = sentences(
    exhausted > 0 && `${counted(exhausted, "node")} ran out of SNAT ports.`,
    describePeak(worst),
    failed === null
      ? "Whether connections failed is unknown."
      : `${failed ? grouped(failed) : "No"} connections failed.`,
    Boolean(failed) &&
      exhausted === 0 &&
      "A burst shorter than a minute can run out of ports without showing in the average.",
    cut &&
      `At ${grouped(cut.atMembers)} nodes, automatic allocation leaves each ${cut.toPorts} ports, which is less.`,
    wasRaised && `Each node has since been given ${grouped(portsPerNodeNow ?? 0)}.`,
  );
  const rule = exhausted > 0 ? "snat-exhausted" : "snat-near-limit";
  return { limit, findings: [{ rule, severity: isOut ? "error" : "warning", message, remedy }] };
}

function describePeak({ name, address, protocol, usedPorts, allocatedPorts, at }: NodeSnat): string {
  const node = name ? `${name} (${address})` : address;
  const ports = `${grouped(usedPorts)}${allocatedPorts ? ` of ${grouped(allocatedPorts)}` : ""} ${protocol} ports`;
  return `The fullest node, ${node}, used ${ports} at ${readableTime(at)}.`;
}

/** The limit for each IP holds for one destination, so a gateway can pass it with no failure. */
export function assessNatGateway(
  { id, ips, peakConnections: peak, failedConnections: failed }: MeasuredNatGateway,
  { nodesNow }: Capacity,
  setIps: (ips: number) => string,
): SnatAssessment {
  const most = ips ? Math.min(NAT_MAX_CONNECTIONS, ips * NAT_CONNECTIONS_PER_IP) : null;
  const isFull = peak !== null && most !== null && peak / most >= WARNING_SHARE;
  const isOut = isFull && Boolean(failed);
  const limit: SurveyedLimit = {
    kind: "nat-gateway",
    name: "NAT gateway connections",
    unit: "connections",
    used: peak,
    atLargest: peak,
    limit: most,
    reachedAtNodes: isOut ? (nodesNow ?? 0) : null,
  };
  if (!failed && !isFull) return { limit, findings: [] };
  const wanted = Math.ceil(((peak ?? 0) * (isOut ? MARGIN_WHEN_EXHAUSTED : MARGIN)) / NAT_CONNECTIONS_PER_IP);
  const needed = Math.max(wanted, (ips ?? 0) + 1);
  const message = sentences(
    `NAT gateway ${shortId(id)} had ${peak === null ? "an unknown number of" : `up to ${grouped(peak)}`} open connections.`,
    most !== null && `With ${counted(ips ?? 0, "IP")} it takes ${grouped(most)} to any one destination.`,
    failed === null
      ? "Whether connections failed is unknown."
      : `${failed ? grouped(failed) : "No"} connections failed.`,
  );
  const remedy =
    needed <= NAT_GATEWAY_MAX_IPS
      ? setIps(needed)
      : `A NAT gateway takes ${NAT_GATEWAY_MAX_IPS} IPs at most. Move node pools to a subnet with another gateway, or reuse connections.`;
  const finding = isOut
    ? ({ rule: "snat-exhausted", severity: "error" } as const)
    : ({ rule: "snat-near-limit", severity: "warning" } as const);
  return { limit, findings: [{ ...finding, message, remedy }] };
}
