// A Classic and a Network Load Balancer, in one shape.
import type { LoadBalancerDescription } from "@aws-sdk/client-elastic-load-balancing";
import type {
  Listener,
  LoadBalancer,
  TargetGroup,
  TargetHealthDescription,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import { ifKnown, isUnknown, type Known, mapKnown, type Unknown } from "../../../check/known.ts";
import { PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import { PRESERVE_CLIENT_IP, PROXY_PROTOCOL_V2 } from "../../../cloud/aws/rules/attributes.ts";
import { unique } from "../../../model/collections.ts";
import type { IpFamily, Protocol } from "../../../model/objects.ts";
import type { PoolMember, Probe } from "../inspection.ts";
import type { AwsAccount } from "./account.ts";

export interface Balancer {
  readonly kind: "classic" | "network";
  /** The ARN; for Classic, the name. */
  readonly id: string;
  readonly name: string;
  /** Such as `Network Load Balancer web`. */
  readonly title: string;
  readonly dnsName: string;
  readonly isInternal: boolean;
  readonly isDualStack: boolean;
  readonly state: string;
  readonly vpcId: string;
  readonly subnetIds: readonly string[];
  readonly groupIds: readonly string[];
  listeners(): Promise<Known<BalancerListener[]>>;
}

export interface BalancerListener {
  readonly port: number;
  /** AWS's word, such as `TLS`. */
  readonly protocol: string;
  readonly carries: readonly Protocol[];
  /** Empty if its action is not to forward. */
  readonly pools: readonly Pool[];
}

/** A target group, or the instances of a Classic Load Balancer. */
export interface Pool {
  readonly id: string;
  readonly title: string;
  readonly targetType: string;
  readonly family: IpFamily;
  readonly port: number;
  readonly targets: Known<readonly Target[]>;
  /** A `port` of undefined is each target's own. */
  readonly check: Omit<Probe, "port"> & { readonly port: number | undefined };
  readonly keepsClientIp: Known<boolean>;
}

export interface Target extends Pick<PoolMember, "health" | "unused"> {
  /** An instance's id or an IP. */
  readonly id: string;
  readonly port: number;
}

const PATH_ANNOTATION = `${PREFIX}healthcheck-path`;
const UNUSED: Readonly<Record<string, string>> = {
  "Target.NotInUse": "not in a zone of the load balancer",
  "Target.InvalidState": "stopped or terminated",
  "Target.IpUnusable": "the address is a load balancer's",
};

/** A list can lag, so a host name that is not in it is also looked up by the name that it starts with. */
export async function balancerAt(
  account: AwsAccount,
  hostname: string,
): Promise<Known<Balancer | undefined>> {
  const name = /^(?:internal-)?([a-z\d-]{1,32})-[\da-f]+\./i.exec(hostname)?.[1];
  for (const only of unique([undefined, name])) {
    const { balancers, gap } = await balancersIn(account, only);
    const result = balancers.find(({ dnsName }) => dnsName.toLowerCase() === hostname.toLowerCase()) ?? gap;
    if (result) return result;
  }
  return undefined;
}

/** All, or those of one name. `gap` is a list that could not be read. */
export async function balancersIn(
  account: AwsAccount,
  name?: string,
): Promise<{ balancers: Balancer[]; gap: Unknown | undefined }> {
  const [classic, network] = await Promise.all([
    account.classicBalancers(name),
    account.networkBalancers(name),
  ]);
  const balancers = [
    ...(ifKnown(classic) ?? []).map((each) => classicFrom(account, each)),
    ...(ifKnown(network) ?? [])
      .filter(({ Type }) => Type === "network")
      .map((each) => networkFrom(account, each)),
  ];
  return { balancers, gap: [classic, network].find(isUnknown) };
}

function classicFrom(account: AwsAccount, described: LoadBalancerDescription): Balancer {
  const { LoadBalancerName: name = "", ListenerDescriptions = [], Instances = [], HealthCheck } = described;
  const title = `Classic Load Balancer ${name}`;
  const [, protocol = "TCP", checkPort, path] = /^(\w+):(\d+)(\/.*)?$/.exec(HealthCheck?.Target ?? "") ?? [];
  return {
    kind: "classic",
    id: name,
    name,
    title,
    dnsName: described.DNSName ?? "",
    isInternal: described.Scheme === "internal",
    isDualStack: false,
    state: "active",
    vpcId: described.VPCId ?? "",
    subnetIds: described.Subnets ?? [],
    groupIds: described.SecurityGroups ?? [],
    async listeners() {
      const states = await account.instanceHealth(name);
      const healthById = new Map(
        ifKnown(states)?.map(
          ({ InstanceId, State, ReasonCode }): [string | undefined, PoolMember["health"]] => [
            InstanceId,
            // The reason ELB means that the registration is still in progress.
            State === "InService" ? "healthy" : ReasonCode === "ELB" ? "initial" : "unhealthy",
          ],
        ),
      );
      const unmeasured = isUnknown(states) ? states : undefined;
      const check = {
        name: "the health check",
        protocol,
        port: Number(checkPort),
        path,
        passes: "200",
        pathAnnotation: PATH_ANNOTATION,
        unmeasured,
      };
      return ListenerDescriptions.map(({ Listener: listener }) => {
        const port = listener?.InstancePort ?? 0;
        const targets = Instances.map(({ InstanceId: id = "" }) => ({
          id,
          port,
          health: healthById.get(id),
        }));
        const pool: Pool = {
          id: name,
          title,
          targetType: "instance",
          family: "IPv4",
          port,
          targets,
          check,
          keepsClientIp: false,
        };
        return {
          port: listener?.LoadBalancerPort ?? 0,
          protocol: listener?.Protocol ?? "",
          carries: ["TCP"],
          pools: [pool],
        };
      });
    },
  };
}

function networkFrom(account: AwsAccount, described: LoadBalancer): Balancer {
  const { LoadBalancerArn: id = "", LoadBalancerName: name = "" } = described;
  return {
    kind: "network",
    id,
    name,
    title: `Network Load Balancer ${name}`,
    dnsName: described.DNSName ?? "",
    isInternal: described.Scheme === "internal",
    isDualStack: described.IpAddressType?.startsWith("dualstack") ?? false,
    state: described.State?.Code ?? "active",
    vpcId: described.VpcId ?? "",
    subnetIds: (described.AvailabilityZones ?? []).flatMap(({ SubnetId }) => SubnetId ?? []),
    groupIds: described.SecurityGroups ?? [],
    async listeners() {
      const [listeners, groups] = await Promise.all([account.listenersOf(id), account.targetGroups(id)]);
      if (isUnknown(listeners)) return listeners;
      return isUnknown(groups)
        ? groups
        : Promise.all(listeners.map((listener) => listenerFrom(account, listener, groups)));
    },
  };
}

async function listenerFrom(
  account: AwsAccount,
  listener: Listener,
  groups: readonly TargetGroup[],
): Promise<BalancerListener> {
  const { Port: port = 0, Protocol: protocol = "TCP", DefaultActions = [] } = listener;
  const arns = DefaultActions.flatMap(({ TargetGroupArn, ForwardConfig }) => [
    TargetGroupArn,
    ...(ForwardConfig?.TargetGroups ?? [])
      .filter(({ Weight }) => Weight !== 0)
      .map((each) => each.TargetGroupArn),
  ]);
  const carries = (["TCP", "UDP"] as const).filter((each) =>
    (each === "TCP" ? /TCP|TLS/ : /UDP|QUIC/).test(protocol),
  );
  const pools = groups
    .filter(({ TargetGroupArn }) => arns.includes(TargetGroupArn))
    .map((group) => poolFrom(account, group));
  return { port, protocol, carries, pools: await Promise.all(pools) };
}

async function poolFrom(account: AwsAccount, group: TargetGroup): Promise<Pool> {
  const {
    TargetGroupArn: id = "",
    TargetGroupName: name,
    Port: port = 0,
    HealthCheckProtocol: protocol = "TCP",
  } = group;
  const [health, attributes] = await Promise.all([
    account.targetHealth(id),
    account.targetGroupAttributes(id),
  ]);
  const isStaying = ({ TargetHealth }: TargetHealthDescription): boolean =>
    !TargetHealth?.State?.endsWith("draining");
  return {
    id,
    title: `target group ${name}`,
    targetType: group.TargetType ?? "instance",
    family: group.IpAddressType === "ipv6" ? "IPv6" : "IPv4",
    port,
    targets: mapKnown(health, (all) => all.filter(isStaying).map((each) => targetFrom(each, port))),
    check: {
      name: `the health check of ${name}`,
      protocol,
      port: Number(group.HealthCheckPort) || undefined,
      path: protocol.startsWith("HTTP") ? (group.HealthCheckPath ?? "/") : undefined,
      passes: group.Matcher?.HttpCode ?? "200-399",
      hasProxyHeader: ifKnown(attributes)?.[PROXY_PROTOCOL_V2] === "true",
      pathAnnotation: PATH_ANNOTATION,
    },
    keepsClientIp: mapKnown(attributes, (all) => all[PRESERVE_CLIENT_IP] === "true"),
  };
}

function targetFrom(
  { Target: target, TargetHealth: health }: TargetHealthDescription,
  groupPort: number,
): Target {
  const { State: state, Reason: reason = "" } = health ?? {};
  return {
    id: target?.Id ?? "",
    port: target?.Port ?? groupPort,
    health: state === "healthy" || state === "unhealthy" || state === "initial" ? state : undefined,
    unused: state === "unused" ? (UNUSED[reason] ?? reason) : undefined,
  };
}
