// Targets of the type `ip`. The rules are those of "Register targets" and "Health checks" in the guide to Network
// Load Balancers, and of TargetDescription in the API reference.
import ipaddr from "ipaddr.js";
import { SECOND_MS } from "../../runtime/clock.ts";
import type { Account } from "./account.ts";
import { DRAIN_SECONDS } from "./attributes.ts";
import { podAt, subnetHolding } from "./network-interfaces.ts";
import type { Balancer, IpTarget, TargetGroup } from "./resources.ts";
import { admits, ownIpIn } from "./traffic.ts";
import { isInRange, VPC_CIDR, VPC_IPV6_CIDR } from "./vpc.ts";
import { AwsError, invalid, type Params } from "./wire.ts";

export interface IpTargetHealth {
  readonly address: string;
  readonly port: number;
  readonly zone: string | undefined;
  readonly state: "initial" | "healthy" | "unhealthy" | "unused" | "draining";
  readonly reason?: string;
}

const PRIVATE_RANGES = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"];

/** By address and port. One bad address fails the call. */
export function ipTargetsIn(account: Account, params: Params, group: TargetGroup): Map<string, IpTarget> {
  const listed = params.list("Targets");
  if (listed.length === 0) throw invalid("At least one target must be specified");
  const targets = listed.map((target): IpTarget => {
    const address = target.text("Id");
    if (!(group.isIpv6 ? ipaddr.IPv6.isValid(address) : ipaddr.IPv4.isValidFourPartDecimal(address)))
      throw invalid(`The IP address '${address}' is not a valid ${group.isIpv6 ? "IPv6" : "IPv4"} address`);
    const zone = subnetHolding(account, address)?.zone;
    if (zone === undefined && !group.isIpv6 && target.optional("AvailabilityZone") === undefined)
      throw invalid(
        `You must specify an Availability Zone for IP target '${address}', as it is outside the VPC`,
      );
    const port = target.integer("Port", 1, 65535, group.port);
    return { address, port, zone, registeredAtMs: account.nowMs(), drainsUntilMs: undefined };
  });
  const ranges = group.isIpv6 ? [VPC_IPV6_CIDR] : [VPC_CIDR, ...PRIVATE_RANGES];
  const bad = targets.filter(({ address }) => !ranges.some((range) => isInRange(address, range)));
  if (bad.length > 0) {
    const addresses = bad.map(({ address }) => address).join("', '");
    throw new AwsError("InvalidTarget", `The following targets are not in a supported range: '${addresses}'`);
  }
  return new Map(targets.map((target) => [`${target.address} ${target.port}`, target]));
}

/** What the group would hold. A target that is registered already keeps its health, and a draining one starts anew. */
export function withIpTargets(group: TargetGroup, added: Map<string, IpTarget>): Map<string, IpTarget> {
  const staying = [...group.ipTargets].filter(([, { drainsUntilMs }]) => drainsUntilMs === undefined);
  return new Map([...group.ipTargets, ...added, ...staying]);
}

/** For a target that is deregistered now. */
export function drainEndMs(account: Account, { attributes }: TargetGroup): number {
  return (
    account.nowMs() + (account.switches.skipsDraining ? 0 : Number(attributes.get(DRAIN_SECONDS)) * SECOND_MS)
  );
}

export function deregisterIpTargets(account: Account, params: Params, group: TargetGroup): void {
  const nowMs = account.nowMs();
  for (const key of ipTargetsIn(account, params, group).keys()) {
    const target = group.ipTargets.get(key);
    if (target) target.drainsUntilMs ??= drainEndMs(account, group);
  }
  for (const [key, { drainsUntilMs = Infinity }] of group.ipTargets)
    if (drainsUntilMs <= nowMs) group.ipTargets.delete(key);
}

/** Those that are not draining. */
export function registeredIpTargets({ ipTargets }: Pick<TargetGroup, "ipTargets">): IpTarget[] {
  return [...ipTargets.values()].filter(({ drainsUntilMs }) => drainsUntilMs === undefined);
}

/** Those that are draining too. */
export function listedIpTargets(account: Account, { ipTargets }: Pick<TargetGroup, "ipTargets">): IpTarget[] {
  return [...ipTargets.values()].filter(({ drainsUntilMs = Infinity }) => drainsUntilMs > account.nowMs());
}

export function ipTargetHealth(account: Account, group: TargetGroup): IpTargetHealth[] {
  const balancer = account.balancerOf(group);
  return listedIpTargets(account, group).map((target) => ({
    address: target.address,
    port: target.port,
    zone: target.zone,
    ...stateOf(account, balancer, group, target),
  }));
}

/** A change shows once as many checks in a row as the threshold have seen it. */
function stateOf(
  account: Account,
  balancer: Balancer | undefined,
  group: TargetGroup,
  target: IpTarget,
): Pick<IpTargetHealth, "state" | "reason"> {
  if (target.drainsUntilMs !== undefined)
    return { state: "draining", reason: "Target.DeregistrationInProgress" };
  const from = balancer && ownIpIn(balancer, target.zone, group.isIpv6);
  if (!balancer || from === undefined) return { state: "unused", reason: "Target.NotInUse" };
  const { check } = group;
  const nowMs = account.nowMs();
  const checksTakeMs = (count: number): number => count * check.HealthCheckIntervalSeconds * SECOND_MS;
  const firstCheckMs =
    Math.max(target.registeredAtMs, group.attachedAtMs, balancer.createdAtMs) + account.delays.provisionMs;
  if (nowMs < firstCheckMs) return { state: "initial", reason: "Elb.RegistrationInProgress" };
  if (nowMs < firstCheckMs + checksTakeMs(check.HealthyThresholdCount - 1))
    return { state: "initial", reason: "Elb.InitialHealthChecking" };
  const pod = podAt(account, target.address);
  const packet = {
    protocol: "tcp",
    port: Number(check.HealthCheckPort) || target.port,
    from,
    via: balancer.groupIds,
  };
  if (pod && admits(account, pod.networkInterface.groupIds, packet)) {
    const threshold = pod.answers ? check.HealthyThresholdCount : check.UnhealthyThresholdCount;
    const isUnnoticed = pod.changedAtMs > firstCheckMs && nowMs < pod.changedAtMs + checksTakeMs(threshold);
    if (pod.answers !== isUnnoticed) return { state: "healthy" };
  }
  return { state: "unhealthy", reason: "Target.FailedHealthChecks" };
}
