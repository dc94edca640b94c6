import { type Account, type Actions, addTags, page, vpcOf } from "./account.ts";
import { CROSS_ZONE, initialAttributes, modifyAttributes, TARGET_GROUP_ATTRIBUTES } from "./attributes.ts";
import { checkedName, choiceIn, MAX_PER_PAGE, pairsView, runningInstances } from "./balancers.ts";
import {
  deregisterIpTargets,
  drainEndMs,
  ipTargetHealth,
  ipTargetsIn,
  listedIpTargets,
  registeredIpTargets,
  withIpTargets,
} from "./ip-targets.ts";
import { balancerNamed } from "./network-balancers.ts";
import { networkCheck, passesCheck } from "./reach.ts";
import {
  type Balancer,
  type NetworkListener,
  PRESERVE_CLIENT_IP,
  type TargetCheck,
  type TargetGroup,
} from "./resources.ts";
import { AwsError, invalid, type Params, type XmlObject } from "./wire.ts";

const DEFAULT_CHECK: TargetCheck = {
  HealthCheckProtocol: "TCP",
  HealthCheckPort: "traffic-port",
  HealthCheckIntervalSeconds: 30,
  HealthCheckTimeoutSeconds: 10,
  HealthyThresholdCount: 5,
  UnhealthyThresholdCount: 2,
};
const HTTP_CHECK: TargetCheck = { ...DEFAULT_CHECK, HealthCheckTimeoutSeconds: 6 };

export const TARGET_GROUP_ACTIONS: Actions = {
  CreateTargetGroup(account, params) {
    const name = checkedName(params.text("Name"));
    const protocol = params.text("Protocol");
    if (!["TCP", "UDP", "TCP_UDP", "TLS"].includes(protocol))
      throw invalid(`Protocol '${protocol}' is not valid`);
    const vpcId = account.find(
      account.vpcs,
      params.text("VpcId"),
      "ValidationError",
      "The VPC ID is not found",
    ).id;
    const settings = {
      protocol,
      port: params.integer("Port", 1, 65535),
      targetType: choiceIn(params, "TargetType", ["instance", "ip"]) ?? "instance",
      isIpv6: choiceIn(params, "IpAddressType", ["ipv4", "ipv6"]) === "ipv6",
      check: checkIn(params, params.optional("HealthCheckProtocol") === "HTTP" ? HTTP_CHECK : DEFAULT_CHECK),
    };
    const existing = [...account.targetGroups.values()].find((group) => group.name === name);
    if (existing) {
      const existingSettings = {
        protocol: existing.protocol,
        port: existing.port,
        targetType: existing.targetType,
        isIpv6: existing.isIpv6,
        check: existing.check,
      };
      if (JSON.stringify(existingSettings) === JSON.stringify(settings)) return viewed(account, existing);
      const message = `A target group with the same name '${name}' exists, but with different settings`;
      throw new AwsError("DuplicateTargetGroupName", message);
    }
    if (account.exceeds("targetGroups", account.targetGroups.size + 1)) {
      throw new AwsError("TooManyTargetGroups", "The maximum number of target groups has been reached");
    }
    const group: TargetGroup = {
      id: account.arn(`targetgroup/${name}`),
      createdAtMs: account.nowMs(),
      tags: addTags(new Map(), params.list("Tags")),
      vpcId,
      name,
      ...settings,
      attributes: initialAttributes(TARGET_GROUP_ATTRIBUTES),
      targets: new Set(),
      draining: new Map(),
      ipTargets: new Map(),
      attachedAtMs: -Infinity,
    };
    // "Client IP preservation": it is off by default for IP targets, unless they take UDP.
    if (group.targetType === "ip" && !protocol.includes("UDP"))
      group.attributes.set(PRESERVE_CLIENT_IP, "false");
    account.targetGroups.set(group.id, group);
    return viewed(account, group);
  },

  ModifyTargetGroup(account, params) {
    const group = groupIn(account, params);
    group.check = checkIn(params, group.check);
    return viewed(account, group);
  },

  DeleteTargetGroup(account, params) {
    const group = account.targetGroups.get(params.text("TargetGroupArn"));
    if (group && account.balancerOf(group)) {
      throw new AwsError("ResourceInUse", `Target group '${group.id}' is currently in use by a listener`);
    }
    if (group) account.targetGroups.delete(group.id);
    return {};
  },

  DescribeTargetGroups(account, params) {
    const arn = params.optional("LoadBalancerArn");
    const balancer = arn === undefined ? undefined : balancerNamed(account, arn);
    const all = account.visible(account.targetGroups);
    const named = [
      ...params.texts("TargetGroupArns"),
      ...params.texts("Names").map((name) => all.find((group) => group.name === name)?.id ?? name),
    ].map((id) => targetGroupNamed(account, id));
    const unnamed = balancer ? all : account.listed(account.targetGroups);
    const groups = (named.length > 0 ? named : unnamed).filter(
      (group) => !balancer || account.balancerOf(group) === balancer,
    );
    const size = params.integer("PageSize", 1, MAX_PER_PAGE, MAX_PER_PAGE);
    const { items, next } = page(groups, params.optional("Marker"), size);
    return { TargetGroups: items.map((group) => targetGroupView(account, group)), NextMarker: next };
  },

  DescribeTargetGroupAttributes: (account, params) => ({
    Attributes: pairsView(groupIn(account, params).attributes),
  }),

  ModifyTargetGroupAttributes: (account, params) =>
    modifyAttributes(groupIn(account, params).attributes, TARGET_GROUP_ATTRIBUTES, params),

  RegisterTargets(account, params) {
    const group = groupIn(account, params);
    if (group.targetType === "ip") {
      const ipTargets = withIpTargets(group, ipTargetsIn(account, params, group));
      checkRoomFor(account, group, { ...group, ipTargets });
      group.ipTargets = ipTargets;
      return {};
    }
    const ids = runningInstances(account, targetsIn(params, group), "InvalidTarget").map(({ id }) => id);
    // "Register targets for your Network Load Balancer".
    const unfit = ids.filter((id) => group.isIpv6 && !account.instances.get(id)?.ipv6);
    if (unfit.length > 0)
      throw new AwsError(
        "InvalidTarget",
        `The following targets have no primary IPv6 address: '${unfit.join("', '")}'`,
      );
    checkRoomFor(account, group, { ...group, targets: new Set([...group.targets, ...ids]) });
    for (const id of ids) {
      group.targets.add(id);
      group.draining.delete(id);
    }
    return {};
  },

  DeregisterTargets(account, params) {
    const group = groupIn(account, params);
    if (group.targetType === "ip") {
      deregisterIpTargets(account, params, group);
      return {};
    }
    const untilMs = drainEndMs(account, group);
    for (const id of targetsIn(params, group)) if (group.targets.delete(id)) group.draining.set(id, untilMs);
    return {};
  },

  DescribeTargetHealth: (account, params) => ({
    TargetHealthDescriptions: targetsView(account, groupIn(account, params)),
  }),
};

export function targetGroupNamed(account: Account, arn: string): TargetGroup {
  return account.find(account.targetGroups, arn, "TargetGroupNotFound");
}

type Targets = Pick<TargetGroup, "targets" | "ipTargets">;

function checkRoomFor(account: Account, group: TargetGroup, grown: Targets): void {
  if (account.exceeds("targetsPerGroup", grown.targets.size + registeredIpTargets(grown).length))
    throw tooManyTargets();
  const balancer = account.balancerOf(group);
  if (!balancer) return;
  const others = account.listenersOf(balancer).filter(({ targetGroup }) => targetGroup !== group);
  checkTargetQuotas(account, balancer, grown, others);
}

/** A target counts once for each target group that holds it. One outside the VPC counts in every zone. */
export function checkTargetQuotas(
  account: Account,
  balancer: Balancer,
  group: Targets,
  otherListeners: readonly NetworkListener[],
): void {
  const groups = new Set([group, ...otherListeners.map(({ targetGroup }) => targetGroup)]);
  const zones = [...groups].flatMap((one) => [
    ...[...one.targets].map((id) => account.instances.get(id)?.subnet.zone),
    ...(account.switches.drainingUsesQuota ? listedIpTargets(account, one) : registeredIpTargets(one)).map(
      ({ zone }) => zone,
    ),
  ]);
  const crossZone = balancer.attributes.get(CROSS_ZONE) === "true";
  const countIn = (zone: string): number => zones.filter((one) => crossZone || (one ?? zone) === zone).length;
  const fullest = Math.max(...balancer.attachments.map(({ subnet }) => countIn(subnet.zone)));
  if (
    account.exceeds("targetsPerNetworkBalancer", zones.length) ||
    account.exceeds("targetsPerZone", fullest)
  )
    throw tooManyTargets();
}

function tooManyTargets(): AwsError {
  return new AwsError("TooManyTargets", "The maximum number of targets has been reached");
}

function groupIn(account: Account, params: Params): TargetGroup {
  return targetGroupNamed(account, params.text("TargetGroupArn"));
}

function targetsIn(params: Params, { port }: TargetGroup): string[] {
  const targets = params.list("Targets");
  if (targets.length === 0) throw invalid("At least one target must be specified");
  if (targets.some((target) => target.integer("Port", 1, 65535, port) !== port)) {
    throw invalid("The emulator takes targets on their group's port only");
  }
  return targets.map((target) => target.text("Id"));
}

function checkIn(params: Params, old: TargetCheck): TargetCheck {
  const protocol = params.optional("HealthCheckProtocol") ?? old.HealthCheckProtocol;
  const path = params.optional("HealthCheckPath");
  if (!["TCP", "HTTP", "HTTPS"].includes(protocol)) throw invalid(`Health checks cannot use '${protocol}'`);
  if (protocol === "TCP" && path !== undefined) throw invalid("Health check paths are not supported for TCP");
  const codes = params.child("Matcher")?.text("HttpCode");
  // Matcher in the API reference.
  if (codes !== undefined && (protocol === "TCP" || !/^[2-5]\d\d(-[2-5]\d\d|(,[2-5]\d\d)*)$/.test(codes)))
    throw invalid(`Health check matcher HTTP code '${codes}' is not valid for ${protocol}`);
  const interval = params.integer("HealthCheckIntervalSeconds", 5, 300, old.HealthCheckIntervalSeconds);
  const timeout = params.integer("HealthCheckTimeoutSeconds", 2, 120, old.HealthCheckTimeoutSeconds);
  // Also with the default timeout: cloudposse/terraform-aws-nlb#54. The two may be equal: aws/aws-cdk#16446.
  if (timeout > interval) throw invalid("Health check interval must be greater than the timeout.");
  return {
    HealthCheckProtocol: protocol,
    HealthCheckPort: params.optional("HealthCheckPort") ?? old.HealthCheckPort,
    HealthCheckPath: protocol === "TCP" ? undefined : (path ?? old.HealthCheckPath ?? "/"),
    HealthCheckIntervalSeconds: interval,
    HealthCheckTimeoutSeconds: timeout,
    HealthyThresholdCount: params.integer("HealthyThresholdCount", 2, 10, old.HealthyThresholdCount),
    UnhealthyThresholdCount: params.integer("UnhealthyThresholdCount", 2, 10, old.UnhealthyThresholdCount),
    Matcher: protocol === "TCP" ? undefined : { HttpCode: codes ?? old.Matcher?.HttpCode ?? "200-399" },
  };
}

function viewed(account: Account, group: TargetGroup): XmlObject {
  return { TargetGroups: [targetGroupView(account, group)] };
}

export function targetGroupView(account: Account, group: TargetGroup): XmlObject {
  const balancer = account.balancerOf(group);
  return {
    TargetGroupArn: group.id,
    TargetGroupName: group.name,
    Protocol: group.protocol,
    Port: group.port,
    VpcId: vpcOf(group),
    TargetType: group.targetType,
    IpAddressType: group.isIpv6 ? "ipv6" : "ipv4",
    ...group.check,
    LoadBalancerArns: balancer ? [balancer.id] : [],
  };
}

/** The states and reasons are those of "Check the health of your Network Load Balancer targets". */
export function targetsView(account: Account, group: TargetGroup): XmlObject[] {
  if (group.targetType === "ip") {
    return ipTargetHealth(account, group).map(({ address, port, zone, state, reason }) => ({
      Target: { Id: address, Port: port, AvailabilityZone: zone ?? "all" },
      TargetHealth: { State: state, Reason: reason },
    }));
  }
  const { targets, draining, port } = group;
  const view = (Id: string, State: string, Reason?: string): XmlObject => ({
    Target: { Id, Port: port },
    TargetHealth: { State, Reason },
  });
  const balancer = account.balancerOf(group);
  const registered = (id: string): XmlObject => {
    const instance = account.instances.get(id);
    if (instance?.state !== "running") return view(id, "unused", "Target.InvalidState");
    if (!account.kubeProxy) return view(id, "healthy");
    const passes =
      balancer && passesCheck(account, balancer, instance, networkCheck(group), account.kubeProxy);
    if (passes === undefined) return view(id, "unused", "Target.NotInUse");
    return passes ? view(id, "healthy") : view(id, "unhealthy", "Target.FailedHealthChecks");
  };
  const leaving = [...draining].filter(([, untilMs]) => untilMs > account.nowMs());
  return [
    ...[...targets].map(registered),
    ...leaving.map(([id]) => view(id, "draining", "Target.DeregistrationInProgress")),
  ];
}
