import { counted } from "../../../runtime/words.ts";
import { availablePorts, maxMembers, maxPortsPerNode, minIps } from "../../../snat/ports.ts";

/** `members` nodes with `ports` each, on `ips` IPs. Inbound rules take `reserved` of those IPs' ports. */
export interface SnatDemand {
  readonly members: number;
  readonly ports: number;
  readonly ips: number;
  readonly reserved: number;
}

export function hasEnoughPorts({ members, ports, ips, reserved }: SnatDemand): boolean {
  return ips > 0 && members * ports <= availablePorts(ips, reserved);
}

export function describeShortfall({ members, ports, ips, reserved }: SnatDemand): string {
  return (
    `${members} nodes at ${ports} ports each need ${members * ports} ports, but there are ` +
    `${availablePorts(ips, reserved)} on ${counted(ips, "IP")}, enough for ${maxMembers(ports, ips, reserved)} nodes.`
  );
}

/** The settings that would make it fit. Lowering the ports of a live rule takes a second one. */
export function remediesFor({ members, ports, ips, reserved }: SnatDemand, isLive: boolean): string {
  const enoughIps = minIps(members, ports, reserved);
  const moreIps = `\`ips: ${enoughIps}\` (or auto, or a list of ${enoughIps} addresses)`;
  const fewerPorts = maxPortsPerNode(members, ips, reserved);
  if (fewerPorts === 0) return moreIps;
  return `${moreIps}, or \`portsPerNode: ${fewerPorts}\`${isLive ? " with `allowReduction: true`" : ""}`;
}
