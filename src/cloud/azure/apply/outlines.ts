// Resources in words, part by part. The dry run, the log and the conflict detector compare these.
import type { StringMap } from "../../../model/objects.ts";
import type {
  BalancingRule,
  Frontend,
  LoadBalancer,
  OutboundRule,
  PrivateLinkService,
  Probe,
  PublicIp,
  SecurityGroup,
} from "../client/types.ts";
import { ruleSpecOf } from "../plan/security/rule-spec.ts";
import { lastSegment, shortId } from "../rules/resource-id.ts";

/** The parts of a resource that Weir sets, each with how it is set. */
export type ResourceOutline = (readonly [part: string, detail: string])[];

export function outlineIp({ sku, tags = {}, properties }: PublicIp): ResourceOutline {
  const label = properties.dnsSettings?.domainNameLabel;
  return [
    ["address", words(sku?.name, properties.publicIPAddressVersion)],
    ...(label ? [["DNS label", label] as const] : []),
    ...outlineTags(tags),
  ];
}

function outlineTags(tags: StringMap): ResourceOutline {
  return Object.entries(tags).map(([name, value]) => [`tag ${name}`, value]);
}

export function outlinePrivateLinkService({ tags = {}, properties }: PrivateLinkService): ResourceOutline {
  const each = (noun: string, all: readonly string[] = []): ResourceOutline =>
    all.map((one) => [`${noun} ${one}`, ""]);
  return [
    ...each(
      "frontend",
      properties.loadBalancerFrontendIpConfigurations?.map(({ id }) => shortId(id)),
    ),
    ...(properties.ipConfigurations ?? []).map(
      ({ name, properties: { subnet, privateIPAddress, primary } }) =>
        [
          `NAT address ${name}`,
          words(`subnet ${lastSegment(subnet?.id ?? "")}`, privateIPAddress, primary && "primary"),
        ] as const,
    ),
    ...each("DNS name", properties.fqdns),
    ...each("visible to", properties.visibility?.subscriptions),
    ...each("approves", properties.autoApproval?.subscriptions),
    ...(properties.enableProxyProtocol ? [["PROXY protocol", ""] as const] : []),
    ...outlineTags(tags),
  ];
}

export function outlineBalancer({ properties }: LoadBalancer): ResourceOutline {
  const children = <T extends { readonly name: string }>(
    noun: string,
    all: readonly T[] = [],
    describe: (one: T) => string,
  ): ResourceOutline => all.map((one) => [`${noun} ${one.name}`, describe(one)]);
  return [
    ...children("frontend", properties.frontendIPConfigurations, describeFrontend),
    ...children("pool", properties.backendAddressPools, () => ""),
    ...children("rule", properties.loadBalancingRules, describeRule),
    ...children("probe", properties.probes, describeProbe),
    ...children("outbound rule", properties.outboundRules, describeOutboundRule),
  ];
}

function describeFrontend({
  properties: { publicIPAddress, publicIPPrefix, subnet, privateIPAddress },
}: Frontend): string {
  if (publicIPAddress) return `public IP ${shortId(publicIPAddress.id)}`;
  if (publicIPPrefix) return `public IP prefix ${shortId(publicIPPrefix.id)}`;
  return words(subnet && `subnet ${lastSegment(subnet.id)}`, privateIPAddress);
}

function describeRule({ properties: rule }: BalancingRule): string {
  return words(
    `${rule.protocol} ${rule.frontendPort} to ${rule.backendPort}`,
    `on ${lastSegment(rule.frontendIPConfiguration?.id ?? "")}`,
    `pool ${lastSegment(rule.backendAddressPool?.id ?? "none")}`,
    rule.probe ? `probe ${lastSegment(rule.probe.id)}` : "no probe",
    rule.enableFloatingIP && "floating IP",
    `idle ${rule.idleTimeoutInMinutes} min`,
    rule.enableTcpReset && "TCP reset",
    rule.loadDistribution !== "Default" && rule.loadDistribution,
    rule.disableOutboundSnat && "no SNAT",
  );
}

function describeProbe({ properties: probe }: Probe): string {
  return `${probe.protocol} ${probe.port}${probe.requestPath ?? ""}, every ${probe.intervalInSeconds} s, threshold ${probe.probeThreshold}`;
}

function describeOutboundRule({ properties: rule }: OutboundRule): string {
  return words(
    `${rule.allocatedOutboundPorts || "automatic"} ports per node`,
    `on ${rule.frontendIPConfigurations?.map(({ id }) => lastSegment(id)).join(" ")}`,
    `pool ${lastSegment(rule.backendAddressPool?.id ?? "none")}`,
    `idle ${rule.idleTimeoutInMinutes} min`,
  );
}

export function outlineSecurityGroup({ properties }: SecurityGroup): ResourceOutline {
  return (properties.securityRules ?? []).flatMap((rule): ResourceOutline => {
    const { protocol, ports, sources, destinations } = ruleSpecOf(rule);
    const terms = `${rule.properties.access.toLowerCase()} ${protocol} ${ports.join(",")} from ${sources.join(",")}`;
    return destinations.map((destination) => [`${terms} to ${destination}`, rule.name]);
  });
}

function words(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(", ");
}
