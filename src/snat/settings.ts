// The same IPs and ports, in each tool's own terms.

import { AKS_ENGINE_MAX_IPS, AKS_MAX_MANAGED_IPS, AUTOMATIC } from "./ports.ts";

export const TOOLS = ["az", "terraform", "arm", "bicep", "aks-engine", "weir"] as const;
export type Tool = (typeof TOOLS)[number];

/** A tool that is left out cannot set this. */
export type SettingsByTool = Partial<Record<Tool, string>>;

const LABELS: Readonly<Record<Tool, string>> = {
  az: "az",
  terraform: "Terraform",
  arm: "ARM",
  bicep: "Bicep",
  "aks-engine": "aks-engine",
  weir: "Weir",
};
const LABEL_WIDTH = 12;
const AZ_UPDATE = "az aks update -g GROUP -n CLUSTER";

/** In a /28, the largest public IP prefix that a subscription gets by default. */
const IPS_PER_PREFIX = 16;

export function prefixesFor(ips: number): number {
  return Math.ceil(ips / IPS_PER_PREFIX);
}

/** One tool's settings as they would stand in a file, or one line for each tool. */
export function formatSettings(settings: SettingsByTool, tool: Tool | undefined): string[] {
  if (tool) return (settings[tool] ?? `${LABELS[tool]} has no setting for this.`).split("\n");
  return TOOLS.flatMap((one) => {
    const text = settings[one];
    return text === undefined ? [] : LABELS[one].padEnd(LABEL_WIDTH) + onOneLine(text);
  });
}

/** For reading only: HCL wants each argument on a line of its own. */
function onOneLine(text: string): string {
  return text.replace(/(?<![{,])\n\s*(?![\s}])/g, ", ").replace(/\n\s*/g, " ");
}

function block(opening: string, ...lines: string[]): string {
  return [`${opening} {`, ...lines.flatMap((line) => line.split("\n")).map((line) => `  ${line}`), "}"].join(
    "\n",
  );
}

export function loadBalancerSettings(ips: number, ports: number): SettingsByTool {
  const given =
    ips > AKS_MAX_MANAGED_IPS
      ? {
          az: "--load-balancer-outbound-ip-prefixes PREFIX_IDS",
          terraform: "outbound_ip_prefix_ids = PREFIX_IDS",
          arm: '"outboundIPPrefixes": { "publicIPPrefixes": PREFIXES }',
          bicep: "outboundIPPrefixes: { publicIPPrefixes: PREFIXES }",
        }
      : {
          az: `--load-balancer-managed-outbound-ip-count ${ips}`,
          terraform: `managed_outbound_ip_count = ${ips}`,
          arm: `"managedOutboundIPs": { "count": ${ips} }`,
          bicep: `managedOutboundIPs: { count: ${ips} }`,
        };
  return {
    az: `${AZ_UPDATE} ${given.az} --load-balancer-outbound-ports ${ports}`,
    terraform: block("load_balancer_profile", given.terraform, `outbound_ports_allocated = ${ports}`),
    arm: block('"loadBalancerProfile":', `${given.arm},`, `"allocatedOutboundPorts": ${ports}`),
    bicep: block("loadBalancerProfile:", given.bicep, `allocatedOutboundPorts: ${ports}`),
    ...(ips <= AKS_ENGINE_MAX_IPS && {
      "aks-engine": `"loadBalancerOutboundIPs": ${ips}${ports === AUTOMATIC ? "" : " (it has no setting for ports: edit the outbound rule)"}`,
    }),
    weir: `outbound: [{ name: default, ips: ${ips}, portsPerNode: ${ports} }]`,
  };
}

export function natGatewaySettings(ips: number): SettingsByTool {
  return {
    az: `${AZ_UPDATE} --outbound-type managedNATGateway --nat-gateway-managed-outbound-ip-count ${ips}`,
    terraform: `outbound_type = "managedNATGateway"\n${block("nat_gateway_profile", `managed_outbound_ip_count = ${ips}`)}`,
    arm: `"outboundType": "managedNATGateway",\n${block('"natGatewayProfile":', `"managedOutboundIPProfile": { "count": ${ips} }`)}`,
    bicep: `outboundType: 'managedNATGateway'\n${block("natGatewayProfile:", `managedOutboundIPProfile: { count: ${ips} }`)}`,
  };
}
