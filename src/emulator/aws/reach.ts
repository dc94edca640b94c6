// Where a packet could land: by listener, zone, targets, health check and both layers of security groups.
import ipaddr from "ipaddr.js";
import type { KubeProxy } from "../kube-proxy.ts";
import type { ReachQuery } from "../observation.ts";
import type { Account } from "./account.ts";
import { type IpTargetHealth, ipTargetHealth } from "./ip-targets.ts";
import { podAt } from "./network-interfaces.ts";
import {
  type Balancer,
  type ClassicBalancer,
  type Instance,
  PRESERVE_CLIENT_IP,
  PROXY_PROTOCOL,
  type TargetGroup,
} from "./resources.ts";
import { admits, ownIpIn, type Packet } from "./traffic.ts";

const AN_INTERNET_ADDRESS = "192.0.2.1";
const A_VPC_ADDRESS = "10.255.0.4";

interface HealthCheckRequest {
  readonly port: number;
  readonly path: string | undefined;
  /** Such as `200,202` or `200-399`. A Classic Load Balancer takes only 200 ("Health checks" in its guide). */
  readonly successCodes: string;
  readonly isIpv6?: boolean;
  /** "Edit target group attributes": with the PROXY protocol on, health checks carry its header too. */
  readonly hasProxyHeader?: boolean;
}

interface Forwarding {
  /** Set if the targets are addresses. */
  readonly ipGroup?: TargetGroup;
  readonly instanceIds: Iterable<string>;
  readonly port: number;
  readonly check: HealthCheckRequest;
  readonly keepsClientIp: boolean;
  /** With no healthy target, a Network Load Balancer sends to all of them; a Classic one to none. */
  readonly failsOpen: boolean;
}

/** As if every node answered its health check. */
export function reach(account: Account, query: ReachQuery): string[] {
  return follow(account, query, undefined);
}

export function healthy(account: Account, query: ReachQuery): string[] {
  return follow(account, query, account.kubeProxy);
}

/** The targets behind one port of a Network Load Balancer, if they are addresses. */
export function ipTargetsBehind(account: Account, dnsName: string, port: number): IpTargetHealth[] {
  const listener = [...account.listeners.values()].find(
    (one) => one.balancer.dnsName === dnsName && one.port === port,
  );
  return listener ? ipTargetHealth(account, listener.targetGroup) : [];
}

export function classicCheck({ check }: ClassicBalancer): HealthCheckRequest {
  const [, port, path] = /:(\d+)(\/.*)?/.exec(check.Target) ?? [];
  return { port: Number(port), path, successCodes: "200" };
}

export function networkCheck({ check, port, isIpv6, attributes }: TargetGroup): HealthCheckRequest {
  return {
    port: Number(check.HealthCheckPort) || port,
    path: check.HealthCheckPath,
    successCodes: check.Matcher?.HttpCode ?? "200",
    isIpv6,
    hasProxyHeader: attributes.get(PROXY_PROTOCOL) === "true",
  };
}

function isSuccess(status: number | undefined, { successCodes }: HealthCheckRequest): boolean {
  return successCodes.split(",").some((range) => {
    const [least = 0, most = least] = range.split("-").map(Number);
    return status !== undefined && status >= least && status <= most;
  });
}

/** Undefined for an instance that gets no traffic at all: it does not run, or is outside the balancer's zones. */
export function passesCheck(
  account: Account,
  balancer: Balancer,
  instance: Instance,
  check: HealthCheckRequest,
  kubeProxy: KubeProxy | undefined,
): boolean | undefined {
  const from = ownIpFor(balancer, instance, check);
  if (from === undefined) return undefined;
  const packet = { protocol: "tcp", port: check.port, from, via: balancer.groupIds };
  const isAnswered = !kubeProxy || isSuccess(kubeProxy.answer(instance.nodeName, check), check);
  return admits(account, instance.groupIds, packet) && isAnswered;
}

function ownIpFor(
  balancer: Balancer,
  { state, subnet }: Instance,
  { isIpv6 }: HealthCheckRequest,
): string | undefined {
  return state === "running" ? ownIpIn(balancer, subnet.zone, isIpv6) : undefined;
}

function follow(account: Account, query: ReachQuery, kubeProxy: KubeProxy | undefined): string[] {
  const isAsked = ({ dnsName, attachments }: Balancer): boolean =>
    dnsName.toLowerCase() === query.ip.toLowerCase() ||
    attachments.some(({ privateIp, ipv6Address }) => privateIp === query.ip || ipv6Address === query.ip);
  const classic = [...account.classicBalancers.values()].find(isAsked);
  const balancer = classic ?? [...account.networkBalancers.values()].find(isAsked);
  if (!balancer) return [];
  const from = query.from ?? (balancer.scheme === "internal" ? A_VPC_ADDRESS : AN_INTERNET_ADDRESS);
  const packet = { protocol: query.protocol, port: query.port, from, via: [] };
  const isFiltered = classic !== undefined || balancer.groupIds.length > 0;
  const hasItsFamily = ipaddr.IPv4.isValid(from) || (balancer.isDualStack && ipaddr.IPv6.isValid(from));
  if (!hasItsFamily || (isFiltered && !admits(account, balancer.groupIds, packet))) return [];
  const route = classic ? classicRoute(classic, query) : networkRoute(account, balancer, query);
  if (!route) return [];
  if (balancer.scheme !== "internal" && !balancer.attachments.some(({ subnet }) => subnet.isPublic))
    return [];
  if (route.ipGroup) return deliverToPods(account, balancer, route, packet, kubeProxy !== undefined);
  return deliver(account, balancer, route, packet, kubeProxy)
    .map(({ nodeName }) => nodeName)
    .filter(
      (node) =>
        kubeProxy?.delivers(node, {
          port: route.port,
          protocol: query.protocol,
          isIpv6: route.check.isIpv6,
        }) ?? true,
    );
}

function classicRoute(balancer: ClassicBalancer, { port, protocol }: ReachQuery): Forwarding | undefined {
  const listener = balancer.listeners.get(port)?.listener;
  if (!listener || protocol !== "tcp") return undefined;
  const { instanceIds } = balancer;
  return {
    instanceIds,
    port: listener.InstancePort,
    check: classicCheck(balancer),
    keepsClientIp: false,
    failsOpen: false,
  };
}

function networkRoute(account: Account, balancer: Balancer, query: ReachQuery): Forwarding | undefined {
  const listener = account.listenersOf(balancer).find(({ port }) => port === query.port);
  const carried = listener?.protocol.replace("TLS", "TCP").toLowerCase().split("_");
  if (!listener || !carried?.includes(query.protocol) || !account.isActive(balancer)) return undefined;
  const { targets, port, attributes } = listener.targetGroup;
  const keepsClientIp = attributes.get(PRESERVE_CLIENT_IP) === "true";
  return {
    ipGroup: listener.targetGroup.targetType === "ip" ? listener.targetGroup : undefined,
    instanceIds: targets,
    port,
    check: networkCheck(listener.targetGroup),
    keepsClientIp,
    failsOpen: true,
  };
}

function deliver(
  account: Account,
  balancer: Balancer,
  route: Forwarding,
  packet: Packet,
  kubeProxy: KubeProxy | undefined,
): Instance[] {
  const via = balancer.groupIds;
  const verdicts = [...route.instanceIds].flatMap((id) => {
    const instance = account.instances.get(id);
    const ownIp = instance && ownIpFor(balancer, instance, route.check);
    if (!instance || ownIp === undefined) return [];
    const from = sourceSeenBehind(route, packet, ownIp);
    return {
      instance,
      isOpen: admits(account, instance.groupIds, { protocol: packet.protocol, port: route.port, from, via }),
      isHealthy: passesCheck(account, balancer, instance, route.check, kubeProxy),
    };
  });
  const sendsToAll = route.failsOpen && !verdicts.some(({ isHealthy }) => isHealthy);
  return verdicts
    .filter(({ isOpen, isHealthy }) => isOpen && (isHealthy || sendsToAll))
    .map(({ instance }) => instance);
}

/** The nodes of the pods that get the packet. Unless `heedsHealth`, every target that is in use counts as healthy. */
function deliverToPods(
  account: Account,
  balancer: Balancer,
  route: Forwarding,
  packet: Packet,
  heedsHealth: boolean,
): string[] {
  const targets = route.ipGroup ? ipTargetHealth(account, route.ipGroup) : [];
  const inUse = targets.filter(({ state }) => state !== "draining" && state !== "unused");
  const passing = inUse.filter(({ state }) => state === "healthy");
  const nodeNames = (heedsHealth && passing.length > 0 ? passing : inUse).flatMap(({ address, port }) => {
    const pod = podAt(account, address);
    if (!pod?.answers) return [];
    const { subnet, groupIds, nodeName } = pod.networkInterface;
    const from = sourceSeenBehind(route, packet, ownIpIn(balancer, subnet.zone, route.check.isIpv6) ?? "");
    return admits(account, groupIds, { ...packet, port, from, via: balancer.groupIds }) ? nodeName : [];
  });
  return [...new Set(nodeNames)];
}

/** "Client IP preservation": it has no effect on traffic that changes its family. */
function sourceSeenBehind({ keepsClientIp }: Forwarding, { from }: Packet, ownIp: string): string {
  return keepsClientIp && from.includes(":") === ownIp.includes(":") ? from : ownIp;
}
