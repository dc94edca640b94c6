// The table of resource kinds: all that the executor and the dry run know about each.

import type { IpFamily, StringMap } from "../../../model/objects.ts";
import type {
  BalancingRule,
  Frontend,
  LoadBalancer,
  OutboundRule,
  PrivateLinkService,
  Probe,
  Provisioned,
  PublicIp,
  SecurityGroup,
} from "../client/types.ts";
import type { NetworkState } from "../observed/state.ts";
import { withoutReadOnlyFields } from "../plan/load-balancer-body.ts";
import { ruleSpecOf } from "../plan/security/rule-spec.ts";
import type { Kind, Resources, WriteOf } from "../plan/write.ts";
import { lastSegment, type ResourceId, shortId } from "../rules/resource-id.ts";

/** The parts of a resource that Weir sets, each with how it is set. */
type Outline = (readonly [part: string, detail: string])[];

interface KindRow<K extends Kind> {
  /** For messages. */
  readonly noun: string;
  /** Its segment of a resource id. */
  readonly collection: string;
  /** Public IPs come in hundreds, so one list of them awaits all. Any other kind polls its own operation. */
  readonly awaitedBy: "ipList" | "operation";
  /** One write carries many owners' changes, so a refusal needs bisection. */
  readonly isShared: boolean;
  /** Its ETag covers all that the write depends on, so it may be planned from an earlier pass's reads. */
  readonly writableFromCache?: true;
  /** A write attaches and detaches public IPs, which changes their ETags and assigns dynamic addresses. */
  readonly attachesIps?: true;
  /** A write changes the ETag of another resource, so all are read again before the next one. */
  readonly outdatesOthers?: true;
  /** Its name holds its owner's UID, so nothing can have the name that a new Service gives it. */
  readonly isNamedByUid?: true;
  /** Azure's errors for a full quota of them, which Weir may not know and so cannot count against. */
  readonly quotaCodes?: readonly string[];
  /** The request's body, if that is not the whole resource. */
  body?(resource: Resources[K]): Resources[K];
  outline(resource: Resources[K]): Outline;
  /** For the dry run: what Azure would hold after the write. */
  project(network: NetworkState, write: WriteOf<K>): Partial<NetworkState>;
}

export const KINDS: { readonly [K in Kind]: KindRow<K> } = {
  publicIp: {
    noun: "public IP",
    collection: "publicIPAddresses",
    awaitedBy: "ipList",
    isShared: false,
    isNamedByUid: true,
    quotaCodes: ["PublicIPCountLimitReached", "StaticPublicIPCountLimitReached"],
    outline: outlineIp,
    project: ({ publicIps }, { id, after }) => ({
      publicIps: replaced(publicIps, id, after && withAddress(after)),
    }),
  },
  loadBalancer: {
    noun: "load balancer",
    collection: "loadBalancers",
    awaitedBy: "operation",
    isShared: true,
    attachesIps: true,
    body: withoutReadOnlyFields,
    outline: outlineBalancer,
    project: ({ balancers }, { id, after }) => ({
      balancers: replaced(balancers, id, after && withPrivateAddresses(after)),
    }),
  },
  backendPool: {
    noun: "backend pool",
    collection: "backendAddressPools",
    awaitedBy: "operation",
    isShared: true,
    writableFromCache: true,
    outline: ({ properties }) =>
      (properties.loadBalancerBackendAddresses ?? []).map((one) => [
        `member ${one.properties?.ipAddress}`,
        one.name ?? "",
      ]),
    project({ balancers }, { lock, before, after }) {
      const balancer = balancers.get(lock);
      const backendAddressPools = balancer?.properties.backendAddressPools?.map(
        (pool) => (pool === before && after) || pool,
      );
      return {
        balancers: replaced(
          balancers,
          lock,
          balancer && { ...balancer, properties: { ...balancer.properties, backendAddressPools } },
        ),
      };
    },
  },
  securityGroup: {
    noun: "security group",
    collection: "networkSecurityGroups",
    awaitedBy: "operation",
    isShared: true,
    outline: outlineSecurityGroup,
    project: ({ securityGroups }, { id, after }) => ({ securityGroups: replaced(securityGroups, id, after) }),
  },
  privateLinkService: {
    noun: "Private Link service",
    collection: "privateLinkServices",
    awaitedBy: "operation",
    isShared: false,
    outdatesOthers: true,
    outline: outlinePrivateLinkService,
    project: ({ privateLinkServices }, { id, after }) => ({
      privateLinkServices: replaced(privateLinkServices, id, after),
    }),
  },
  privateEndpointConnection: {
    noun: "private endpoint connection",
    collection: "privateEndpointConnections",
    awaitedBy: "operation",
    isShared: false,
    outline: ({ properties }) => [["connection", properties.privateEndpoint?.id ?? ""]],
    project({ privateLinkServices }, { lock, before }) {
      const parent = privateLinkServices.get(lock);
      const privateEndpointConnections = parent?.properties.privateEndpointConnections?.filter(
        (one) => one !== before,
      );
      const after = parent && { ...parent, properties: { ...parent.properties, privateEndpointConnections } };
      return { privateLinkServices: replaced(privateLinkServices, lock, after) };
    },
  },
  subnet: {
    noun: "subnet",
    collection: "subnets",
    awaitedBy: "operation",
    isShared: false,
    // With an address for each pod, that list could pass the limit on a request's size.
    body: (subnet) => ({ ...subnet, properties: { ...subnet.properties, ipConfigurations: undefined } }),
    outline: ({ properties }) => [
      ["network policies for Private Link services", properties.privateLinkServiceNetworkPolicies ?? ""],
    ],
    project: ({ subnets }, { id, after }) => ({ subnets: replaced(subnets, id, after) }),
  },
};

export function bodyOf<K extends Kind>({ kind, before, after }: WriteOf<K>): object | undefined {
  const body = after && (KINDS[kind].body?.(after) ?? after);
  // The URL names a new resource. In the body, Network's API makes `name` read-only.
  return body && !before ? { ...body, name: undefined } : body;
}

/** Such as `public IP group/name`. */
export function describeResource(path: string): string {
  const collection = path.split("/").at(-2)?.toLowerCase();
  const row = Object.values(KINDS).find((one) => one.collection.toLowerCase() === collection);
  return `${row?.noun ?? "resource"} ${shortId(path)}`;
}

export interface Change {
  readonly part: string;
  /** Starts with `+ `, `- ` or `~ `. */
  readonly text: string;
}

export const OTHER_SETTINGS: Change = {
  part: "other settings",
  text: "~ other settings, or its failed state",
};

/** A write in words, for the dry run and the log. */
export function changesOf<K extends Kind>({
  kind,
  before,
  after,
}: Pick<WriteOf<K>, "kind" | "before" | "after">): Change[] {
  const was = new Map(before && KINDS[kind].outline(before));
  const is = new Map(after && KINDS[kind].outline(after));
  const line = (sign: string, part: string, detail: string): Change => ({
    part,
    text: `${sign} ${part}${detail && `: ${detail}`}`,
  });
  return [
    ...[...was].filter(([part]) => !is.has(part)).map(([part, detail]) => line("-", part, detail)),
    ...[...is].flatMap(([part, detail]) => {
      if (!was.has(part)) return line("+", part, detail);
      return was.get(part) === detail ? [] : line("~", part, `${detail} (was: ${was.get(part)})`);
    }),
  ];
}

function outlineIp({ sku, tags = {}, properties }: PublicIp): Outline {
  const label = properties.dnsSettings?.domainNameLabel;
  return [
    ["address", words(sku?.name, properties.publicIPAddressVersion)],
    ...(label ? [["DNS label", label] as const] : []),
    ...outlineTags(tags),
  ];
}

function outlineTags(tags: StringMap): Outline {
  return Object.entries(tags).map(([name, value]) => [`tag ${name}`, value]);
}

function outlinePrivateLinkService({ tags = {}, properties }: PrivateLinkService): Outline {
  const each = (noun: string, all: readonly string[] = []): Outline =>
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

function outlineBalancer({ properties }: LoadBalancer): Outline {
  const children = <T extends { readonly name: string }>(
    noun: string,
    all: readonly T[] = [],
    describe: (one: T) => string,
  ): Outline => all.map((one) => [`${noun} ${one.name}`, describe(one)]);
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

function outlineSecurityGroup({ properties }: SecurityGroup): Outline {
  return (properties.securityRules ?? []).flatMap((rule): Outline => {
    const { protocol, ports, sources, destinations } = ruleSpecOf(rule);
    const terms = `${rule.properties.access.toLowerCase()} ${protocol} ${ports.join(",")} from ${sources.join(",")}`;
    return destinations.map((destination) => [`${terms} to ${destination}`, rule.name]);
  });
}

function words(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(", ");
}

function replaced<T extends { readonly properties: Provisioned }>(
  resources: ReadonlyMap<ResourceId, T>,
  id: ResourceId,
  resource: T | undefined,
): Map<ResourceId, T> {
  const result = new Map(resources);
  if (resource)
    result.set(id, { ...resource, properties: { ...resource.properties, provisioningState: "Succeeded" } });
  else result.delete(id);
  return result;
}

function withAddress(ip: PublicIp): PublicIp {
  const { ipAddress = placeholder(ip.name, ip.properties.publicIPAddressVersion) } = ip.properties;
  return { ...ip, properties: { ...ip.properties, ipAddress } };
}

function withPrivateAddresses(balancer: LoadBalancer): LoadBalancer {
  const frontendIPConfigurations = balancer.properties.frontendIPConfigurations?.map((frontend) => {
    const { name, properties } = frontend;
    if (!properties.subnet || properties.privateIPAddress) return frontend;
    return {
      ...frontend,
      properties: { ...properties, privateIPAddress: placeholder(name, properties.privateIPAddressVersion) },
    };
  });
  return { ...balancer, properties: { ...balancer.properties, frontendIPConfigurations } };
}

/** Stands for an address that Azure would choose. The planner takes text with a colon to be IPv6. */
function placeholder(name: string, family: IpFamily | undefined): string {
  return family === "IPv6" ? `<new IPv6 address: ${name}>` : `<new address of ${name}>`;
}
