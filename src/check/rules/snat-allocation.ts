import { counted, sentences } from "../../runtime/words.ts";
import { availablePorts, maxMembers, maxPortsPerNode, minIps } from "../../snat/ports.ts";
import { automaticPorts, MAX_AUTOMATIC_MEMBERS, tierCrossings } from "../../snat/tiers.ts";
import type { Violation } from "../finding.ts";
import type { Position } from "../model.ts";
import type { Egress } from "./egress.ts";
import type { NodeCount } from "./node-count.ts";
import { ipsSetting, maxIps, natGatewayIn, outboundRuleIn, portsSetting } from "./remedies.ts";

const CUTS_CONNECTIONS = "which takes ports from running nodes and can cut their connections.";
const IPS_INFERRED =
  "The IPs are those that the list refers to: a plan does not show an id that is written out beside them.";

/** With a fixed count of ports a node, Azure refuses whatever would take the pool past its ceiling. */
export function checkFixedPorts(egress: Egress, nodes: NodeCount, ports: number): Violation[] {
  const ceiling = maxMembers(ports, egress.ips.atLeast, egress.reserved);
  const base = { rule: "snat-exceeded", position: egress.ports.position } as const;
  if (nodes.highEstimate > ceiling) return [{ ...base, ...exceeded(egress, nodes, ports, ceiling) }];
  if (!nodes.uncertainty) return [];
  const message = sentences(
    `At ${ports} ports each there is room for ${counted(ceiling, "node")} on ${describeIps(egress)},`,
    `but its largest size is unknown: ${nodes.uncertainty.reason}.`,
    defaultPorts(egress, ports),
  );
  return [{ ...base, severity: "unknown", message, remedy: nodes.uncertainty.remedy ?? "" }];
}

function exceeded(egress: Egress, nodes: NodeCount, ports: number, ceiling: number): Omit<Violation, "rule"> {
  const { ips, reserved, subject, groups } = egress;
  const { lowEstimate, highEstimate } = nodes;
  const mayFit = lowEstimate <= ceiling;
  const arePortsAssumed = egress.ports.defaulted && subject.dialect !== "terraform";
  const message = sentences(
    nodes.uncertainty && "At least",
    `${highEstimate} nodes x ${ports} ports = ${highEstimate * ports},`,
    `but only ${availablePorts(ips.atLeast, reserved)} are available on ${describeIps(egress)}:`,
    `room for ${counted(ceiling, "node")}.`,
    reserved > 0 && `Inbound rules take ${reserved}.`,
    nodes.breakdown,
    defaultPorts(egress, ports),
    ...nodes.assumptions,
    lowEstimate < highEstimate &&
      `Otherwise ${lowEstimate} nodes need ${lowEstimate * ports}, which ${mayFit ? "fits" : "is still too many"}.`,
    ips.uncertainty ? `It may have more IPs: ${ips.uncertainty.reason}.` : ips.isInferred && IPS_INFERRED,
  );
  return {
    severity: ips.uncertainty ? "unknown" : mayFit || arePortsAssumed ? "warning" : "error",
    message,
    remedy: sentences(ips.uncertainty?.remedy, remedyForExceeded(egress, highEstimate, ports)),
    involves: groups.flatMap(({ source }) => source ?? []),
    related: [...groups.flatMap(({ size }) => size.position ?? []), ...ipsPosition(egress)],
  };
}

function ipsPosition({ subject }: Egress): Position[] {
  return subject.kind === "cluster" && "value" in subject.ips && !subject.ips.defaulted
    ? [subject.ips.position]
    : [];
}

function describeIps({ ips }: Egress): string {
  const count = counted(ips.atLeast, "outbound IP");
  return ips.uncertainty ? `the ${count} that it is sure to have` : count;
}

function defaultPorts({ ports, subject }: Egress, count: number): string | undefined {
  if (!ports.defaulted) return undefined;
  return subject.dialect === "terraform"
    ? `${count} is the provider's default.`
    : `allocatedOutboundPorts is left out, which is assumed to mean ${count}, as it has been seen to.`;
}

/** More IPs come first, since they take nothing from a node that is running. */
function remedyForExceeded(egress: Egress, nodes: number, ports: number): string {
  const { ips, reserved } = egress;
  const fewerPorts = maxPortsPerNode(nodes, ips.atLeast, reserved);
  const moreIps = ipsSetting(egress, minIps(nodes, ports, reserved));
  const lower = fewerPorts > 0 && portsSetting(egress, fewerPorts);
  return sentences(
    moreIps ? `Set ${moreIps}.` : "Use IP prefixes of your own, a NAT gateway, or fewer nodes.",
    lower && `Or set ${lower}, ${CUTS_CONNECTIONS}`,
  );
}

type ViolationText = Pick<Violation, "severity" | "message" | "remedy">;

/** Automatic allocation refuses nothing, but at each tier it takes ports back from every node. */
export function checkAutomaticPorts(egress: Egress, nodes: NodeCount): Violation[] {
  const { groups, isBehindNatGateway, ports } = egress;
  if (isBehindNatGateway || (groups.length > 0 && groups.every(({ hasNodePublicIps }) => hasNodePublicIps)))
    return [];
  const outcomes = [tierCrossing(egress, nodes), beyondLastTier(egress, nodes) ?? unknownSize(egress, nodes)];
  return outcomes.flatMap((outcome) =>
    outcome ? { ...outcome, rule: "snat-tier-crossing", position: ports.position } : [],
  );
}

function tierCrossing(egress: Egress, nodes: NodeCount): ViolationText | undefined {
  const { ips, subject } = egress;
  const crossings = tierCrossings(nodes.smallest, nodes.highEstimate, ips.atLeast);
  const [first] = crossings;
  if (!first) return undefined;
  const steps = crossings.map(({ toPorts, atMembers }) => `${toPorts} at ${atMembers} nodes`).join(", ");
  const message = sentences(
    `As it grows from ${nodes.smallest} to ${nodes.highEstimate} nodes on ${counted(ips.atLeast, "outbound IP")},`,
    `automatic allocation cuts each node's ports from ${first.fromPorts} to ${steps}.`,
    "Each cut can drop live connections.",
    nodes.breakdown,
    ...nodes.assumptions,
    subject.dialect === "aks-engine" && "The defaults of aks-engine's last release are assumed.",
    ips.uncertainty && `It may have more IPs: ${ips.uncertainty.reason}.`,
  );
  const remedy = sentences(ips.uncertainty?.remedy, remedyForTierCrossing(egress, nodes));
  return { severity: ips.uncertainty ? "unknown" : "warning", message, remedy };
}

function beyondLastTier(egress: Egress, nodes: NodeCount): ViolationText | undefined {
  if (nodes.highEstimate <= MAX_AUTOMATIC_MEMBERS) return undefined;
  const message = `It can reach ${nodes.highEstimate} nodes, and Azure's table of automatic allocation ends at ${MAX_AUTOMATIC_MEMBERS}.`;
  return { severity: "unknown", message, remedy: remedyForTierCrossing(egress, nodes) };
}

function unknownSize({ ips }: Egress, { uncertainty, highEstimate }: NodeCount): ViolationText | undefined {
  if (!uncertainty) return undefined;
  const [next] = tierCrossings(highEstimate, MAX_AUTOMATIC_MEMBERS, ips.atLeast);
  const message = sentences(
    `Its largest size is unknown: ${uncertainty.reason}.`,
    next &&
      `Automatic allocation would cut each node's ports from ${next.fromPorts} to ${next.toPorts} at ${next.atMembers} nodes.`,
  );
  return { severity: "unknown", message, remedy: uncertainty.remedy ?? "" };
}

/** Keeping the ports that nodes have now comes first, since it cuts no connection. */
function remedyForTierCrossing(egress: Egress, nodes: NodeCount): string {
  const { subject, ips, reserved, isBasic } = egress;
  if (isBasic) return "Move to a Standard balancer, where the ports for each node can be fixed.";
  const share = automaticPorts(nodes.now ?? nodes.smallest, ips.atLeast);
  const fitting = maxPortsPerNode(nodes.highEstimate, ips.atLeast, reserved);
  const needed = minIps(nodes.highEstimate, share, reserved);
  if (subject.kind === "load-balancer") {
    const ipCount = counted(Math.max(needed, ips.atLeast), "IP");
    return `Add ${outboundRuleIn(subject.dialect)} with ${share} ports a node on ${ipCount}, or ${natGatewayIn(subject.dialect)}.`;
  }
  const keep = portsSetting(egress, share);
  if (!keep) return remedyWithoutFixedPorts(egress, nodes);
  if (needed <= ips.atLeast) return `Set ${keep}, which is what each node has now and holds at every size.`;
  const moreIps = ipsSetting(egress, needed);
  return sentences(
    moreIps
      ? `Set ${moreIps} and ${keep}, which keeps what each node has now at every size.`
      : `To keep ${share} ports a node takes ${needed} IPs: use IP prefixes of your own, or a NAT gateway.`,
    fitting > 0 && `Or set only ${portsSetting(egress, fitting)}, ${CUTS_CONNECTIONS}`,
  );
}

/** Where the ports cannot be fixed, enough IPs keep every tier at the cap. */
function remedyWithoutFixedPorts(egress: Egress, { smallest, highEstimate }: NodeCount): string {
  const most = Math.min(maxIps(egress), MAX_AUTOMATIC_MEMBERS);
  const counts = Array.from({ length: most }, (_, index) => index + 1);
  const enough = counts.find((ips) => tierCrossings(smallest, highEstimate, ips).length === 0);
  if (enough && highEstimate <= MAX_AUTOMATIC_MEMBERS)
    return `Set ${ipsSetting(egress, enough)}, which keeps every node's share.`;
  return `Set ${ipsSetting(egress, most)} and fix allocatedOutboundPorts on the generated outbound rule, or use a NAT gateway.`;
}
