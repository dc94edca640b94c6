import { type SnatPlan, type SnatQuestion, surgeOfPools } from "./plan.ts";
import {
  AKS_MAX_MANAGED_IPS,
  AUTOMATIC,
  availablePorts,
  maxPortsPerNode,
  minIps,
  NAT_GATEWAY_MAX_IPS,
  NAT_GATEWAY_PORTS_PER_IP,
  PORTS_PER_IP,
  reservedByInbound,
} from "./ports.ts";
import {
  formatSettings,
  loadBalancerSettings,
  natGatewaySettings,
  prefixesFor,
  type SettingsByTool,
  type Tool,
} from "./settings.ts";
import { DEFAULT_SURGE, describeSurge } from "./surge.ts";

interface Remedy {
  readonly title: string;
  readonly settings?: SettingsByTool;
}

/** Groups thousands by hand: Intl would take longer to load than the whole command takes to run. */
export function grouped(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function ipCount(ips: number): string {
  return `${grouped(ips)} ${ips === 1 ? "IP" : "IPs"}`;
}

function memberCount(members: number): string {
  return `${grouped(members)} ${members === 1 ? "member" : "members"}`;
}

/** The verdict, the arithmetic behind it, and what to set. */
export function describePlan(question: SnatQuestion, plan: SnatPlan, tool?: Tool): string {
  const options = remedies(question, plan).map(({ title, settings }) =>
    [title, ...indent(settings ? formatSettings(settings, tool) : [])].join("\n"),
  );
  return [verdict(question, plan), indent(arithmetic(question, plan)).join("\n"), ...options].join("\n\n");
}

function verdict(
  { natGateway }: SnatQuestion,
  { fits, members, portsPerNode, ips, maxMembers, tierCrossings }: SnatPlan,
): string {
  const ceiling = `The ceiling is ${memberCount(maxMembers)}.`;
  const asked = `${memberCount(members)} with ${grouped(portsPerNode)} ports each on ${ipCount(ips)}`;
  if (!fits && tierCrossings)
    return `Does not fit: automatic allocation ends at ${grouped(maxMembers)} members.`;
  if (!fits) return `Does not fit: ${asked}. ${ceiling}`;
  if (!natGateway && ips > AKS_MAX_MANAGED_IPS) {
    return `Too many IPs for AKS to manage, which allows ${AKS_MAX_MANAGED_IPS}: ${asked}. It fits on IPs of your own. ${ceiling}`;
  }
  if (tierCrossings?.length)
    return `Fits, but growth crosses a tier, which can cut live connections: ${asked}.`;
  return `Fits: ${asked}. ${ceiling}`;
}

function arithmetic(question: SnatQuestion, plan: SnatPlan): string[] {
  const { nodes, natGateway } = question;
  const surges = surgeOfPools(question);
  const pools = nodes
    .map((size, index) => `(${grouped(size)} + ${grouped(surges[index] ?? 0)} surge)`)
    .join(" + ");
  const assumed = question.surge ? "" : `, assuming ${describeSurge(DEFAULT_SURGE)} surge; set --surge`;
  const reserved = natGateway ? 0 : reservedByInbound(question.inboundPorts ?? []);
  const perIp = natGateway ? NAT_GATEWAY_PORTS_PER_IP : PORTS_PER_IP;
  const supply = natGateway ? perIp * plan.ips : availablePorts(plan.ips, reserved);
  const lessInbound = reserved ? ` - ${reserved} for inbound rules` : "";
  return [
    `Members    ${pools} = ${grouped(plan.members)}${assumed}`,
    `Needed     ${grouped(plan.members)} x ${grouped(plan.portsPerNode)} = ${grouped(plan.members * plan.portsPerNode)} ports`,
    `Available  ${ipCount(plan.ips)} x ${grouped(perIp)}${lessInbound} = ${grouped(supply)} ports${natGateway ? ", handed out on demand" : ""}`,
    ...(plan.tierCrossings ?? []).map(
      ({ atMembers, fromPorts, toPorts }) =>
        `Tier       at ${atMembers} members, every node falls from ${grouped(fromPorts)} to ${grouped(toPorts)} ports`,
    ),
  ];
}

/** What takes no ports from a running node comes first. */
function remedies(question: SnatQuestion, plan: SnatPlan): Remedy[] {
  if (question.natGateway) return natGatewayRemedies(plan);
  const reserved = reservedByInbound(question.inboundPorts ?? []);
  const isSteady = plan.fits && !plan.tierCrossings?.length;
  const keptPorts = plan.tierCrossings?.[0]?.fromPorts ?? plan.portsPerNode;
  const ports = isSteady && question.portsPerNode === AUTOMATIC ? AUTOMATIC : keptPorts;
  const ips = isSteady ? plan.ips : Math.max(plan.ips, minIps(plan.members, keptPorts, reserved));
  const settings = loadBalancerSettings(ips, ports);
  if (isSteady && ips <= AKS_MAX_MANAGED_IPS) return [{ title: "To set this:", settings }];

  const own = `, from ${prefixesFor(ips)} /28 prefixes of your own, since AKS manages at most ${AKS_MAX_MANAGED_IPS}`;
  const keep = `Set ${grouped(keptPorts)} ports a node, on ${ipCount(ips)}${ips > AKS_MAX_MANAGED_IPS ? own : ""}:`;
  const fewerIps = Math.min(plan.ips, AKS_MAX_MANAGED_IPS);
  const fewerPorts = maxPortsPerNode(plan.members, fewerIps, reserved);
  const lower = {
    title: `Or use ${ipCount(fewerIps)}, with ${grouped(fewerPorts)} ports a node; lowering live ports cuts connections:`,
    settings: loadBalancerSettings(fewerIps, fewerPorts),
  };
  return [
    { title: keep, settings },
    ...(fewerPorts > 0 && fewerPorts < keptPorts ? [lower] : []),
    {
      title:
        "Or use a NAT gateway, which shares ports on demand and changes the outbound IPs: add --nat-gateway.",
    },
  ];
}

function natGatewayRemedies({ fits, ips, minIps: neededIps }: SnatPlan): Remedy[] {
  if (fits) return [{ title: "To set this:", settings: natGatewaySettings(ips) }];
  if (neededIps <= NAT_GATEWAY_MAX_IPS) {
    return [{ title: `Use ${ipCount(neededIps)}:`, settings: natGatewaySettings(neededIps) }];
  }
  const gateways = Math.ceil(neededIps / NAT_GATEWAY_MAX_IPS);
  const title = `That takes ${ipCount(neededIps)}, and a NAT gateway has at most ${NAT_GATEWAY_MAX_IPS}. Spread the pools over ${gateways} subnets, each with its own.`;
  return [{ title }];
}

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
