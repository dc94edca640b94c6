// AWS's Network and Classic Load Balancers and security groups, after "Target group health", "Cross-zone load
// balancing for target groups", "Client IP preservation" and "Security groups" in the Elastic Load Balancing guides.
// Of a target's state it reads only whether it is draining: health comes from its own checks.
import { notModelled, type Translator } from "./data-plane.ts";
import type { HealthProbe } from "./health-probes.ts";
import type { Protocol } from "./sockets.ts";

const CROSS_ZONE = "load_balancing.cross_zone.enabled";

/** What both kinds of load balancer come to. */
interface LoadBalancer {
  readonly dnsName: string;
  readonly isInternal: boolean;
  readonly subnetIds: readonly string[];
  readonly groupIds: readonly string[];
  readonly listeners: readonly Listener[];
}

interface Listener {
  readonly protocols: readonly Protocol[];
  readonly port: number;
  readonly targets: readonly { address: string; port: number; zone: string }[];
  /** With no port, that of each target. */
  readonly check: Omit<HealthProbe, "from" | "address" | "port"> & { port?: number };
  readonly isCrossZone: boolean;
  readonly preservesClient: boolean;
  /** With no healthy target, it sends to all. */
  readonly failsOpen: boolean;
}

export function awsTranslator(): Translator {
  const allocated: string[] = [];
  /** A load balancer has a node in each of its subnets, whose addresses no Describe call shows. */
  function nodeIn(subnet, { dnsName, isInternal }: LoadBalancer) {
    const key = `${dnsName} ${subnet.id}`;
    const number = allocated.indexOf(key) + 1 || allocated.push(key);
    const privateAddress = subnet.cidrBlock.replace(/0\.0\/16$/, `255.${number}`);
    const address = isInternal ? privateAddress : `203.0.113.${number}`;
    return { zone: subnet.availabilityZone, privateAddress, address };
  }

  return (resources, machines, isHealthy) => {
    const ofType = (type: string) => resources.filter((resource) => resource.type === `AWS::${type}`);
    const find = (id: string) => resources.find((resource) => resource.id === id);
    const balancers = [
      ...ofType("ElasticLoadBalancing::LoadBalancer").map((balancer) => classicBalancer(balancer, find)),
      ...ofType("ElasticLoadBalancingV2::LoadBalancer")
        .filter(({ State }) => State.Code === "active")
        .map((balancer) => networkBalancer(balancer, ofType, find)),
    ].map((balancer) => {
      const nodes = balancer.subnetIds.map((id) => nodeIn(find(id), balancer));
      return {
        ...balancer,
        nodes: nodes.map((node) => ({ ...node, ...routingOf(node, nodes, balancer, isHealthy) })),
      };
    });
    const instances = ofType("EC2::Instance").filter(({ instanceState }) => instanceState.name === "running");
    const groupIdsOf = ({ groupSet }) => groupSet.map(({ groupId }) => groupId);

    /** A rule that names a load balancer's group admits what it forwards, even with the client's address. */
    const matchesOfGroup = (id: string) => [
      ...instances
        .filter((one) => groupIdsOf(one).includes(id))
        .map((one) => `ip saddr ${one.privateIpAddress}`),
      ...balancers
        .flatMap(({ groupIds, nodes }) => (groupIds.includes(id) ? nodes : []))
        .flatMap((node) => [`ip saddr ${node.privateAddress}`, `ct original ip daddr ${node.address}`]),
    ];
    const rulesOf = (groupIds: readonly string[]) =>
      groupIds.flatMap((id) => find(id).ipPermissions).flatMap((one) => securityRules(one, matchesOfGroup));

    const nodes = balancers.flatMap((balancer) => balancer.nodes);
    return {
      forwarding: nodes.flatMap((node) => node.forwarding),
      firewalls: [
        ...balancers
          .filter(({ groupIds }) => groupIds.length > 0)
          .flatMap(({ groupIds, nodes }) =>
            nodes.map(({ address }) => ({ protects: address, rules: rulesOf(groupIds) })),
          ),
        ...machines.map((machine) => {
          const instance = instances.find(({ instanceId }) => machine.providerId.endsWith(`/${instanceId}`));
          return { protects: machine, rules: instance ? rulesOf(groupIdsOf(instance)) : [] };
        }),
      ],
      ownAddresses: nodes.map(({ privateAddress }) => privateAddress),
      dnsRecords: new Map(
        balancers.map(({ dnsName, nodes }) => {
          const healthy = nodes.filter(({ isHealthy }) => isHealthy);
          return [dnsName, (healthy.length > 0 ? healthy : nodes).map(({ address }) => address)];
        }),
      ),
    };
  };
}

/** A node stays in DNS while each of its listeners has a healthy target. */
function routingOf(node, nodes, { listeners }: LoadBalancer, isHealthy) {
  const choices = listeners.map((listener) => {
    const zones = (listener.isCrossZone ? nodes : [node]).map(({ zone }) => zone);
    const available = listener.targets.filter(({ zone }) => zones.includes(zone));
    const healthy = available.filter(({ address, port }) =>
      isHealthy({ ...listener.check, from: node.privateAddress, address, port: listener.check.port ?? port }),
    );
    return { listener, healthy, targets: healthy.length === 0 && listener.failsOpen ? available : healthy };
  });
  return {
    isHealthy: choices.every(({ healthy }) => healthy.length > 0),
    forwarding: choices.flatMap(({ listener: { protocols, port, preservesClient }, targets }) => {
      const sourceAddress = preservesClient ? undefined : node.privateAddress;
      return protocols.map((protocol) => ({ address: node.address, protocol, port, targets, sourceAddress }));
    }),
  };
}

function networkBalancer(balancer, ofType, find): LoadBalancer {
  const attribute = ({ Attributes }, key: string) => Attributes.find(({ Key }) => Key === key).Value;
  const listenerOf = ({ Protocol, Port, DefaultActions }): Listener => {
    const group = find(DefaultActions[0].TargetGroupArn);
    if (Protocol === "TLS" || attribute(group, "proxy_protocol_v2.enabled") === "true")
      notModelled("TLS or the PROXY protocol");
    if (group.HealthCheckProtocol === "HTTPS") notModelled("HTTPS checks");
    const crossZone = attribute(group, CROSS_ZONE);
    const statuses = group.Matcher?.HttpCode.split(",")
      .map((range) => range.split("-").map(Number))
      .map(([least, most = least]) => [least, most]);
    return {
      protocols: Protocol.toLowerCase().split("_"),
      port: Port,
      targets: group.TargetHealthDescriptions.filter(
        ({ TargetHealth }) => TargetHealth.State !== "draining",
      ).flatMap(({ Target: { Id, Port, AvailabilityZone } }) =>
        group.TargetType === "ip"
          ? { address: Id, port: Port, zone: AvailabilityZone }
          : instanceTarget(find(Id), Port),
      ),
      check: {
        owner: group.id,
        port: group.HealthCheckPort === "traffic-port" ? undefined : Number(group.HealthCheckPort),
        http: group.HealthCheckProtocol === "HTTP" ? { path: group.HealthCheckPath, statuses } : undefined,
        healthyThreshold: group.HealthyThresholdCount,
        unhealthyThreshold: group.UnhealthyThresholdCount,
      },
      isCrossZone:
        (crossZone === "use_load_balancer_configuration" ? attribute(balancer, CROSS_ZONE) : crossZone) ===
        "true",
      preservesClient: Protocol.includes("UDP") || attribute(group, "preserve_client_ip.enabled") === "true",
      failsOpen: true,
    };
  };
  return {
    dnsName: balancer.DNSName,
    isInternal: balancer.Scheme === "internal",
    subnetIds: balancer.AvailabilityZones.map(({ SubnetId }) => SubnetId),
    groupIds: balancer.SecurityGroups ?? [],
    listeners: ofType("ElasticLoadBalancingV2::Listener")
      .filter(({ LoadBalancerArn }) => LoadBalancerArn === balancer.LoadBalancerArn)
      .map(listenerOf),
  };
}

/** It is a proxy, so its targets never see the client's address. */
function classicBalancer(balancer, find): LoadBalancer {
  const { Target, HealthyThreshold, UnhealthyThreshold } = balancer.HealthCheck;
  const [, port, path] = /^(?:TCP|HTTP):(\d+)(\/.*)?$/i.exec(Target) ?? notModelled(`the check ${Target}`);
  const listenerOf = ({ Listener: { Protocol, LoadBalancerPort, InstancePort } }): Listener => ({
    protocols: Protocol.toUpperCase() === "TCP" ? ["tcp"] : notModelled(`${Protocol} listeners`),
    port: LoadBalancerPort,
    targets: balancer.Instances.flatMap(({ InstanceId }) => instanceTarget(find(InstanceId), InstancePort)),
    check: {
      owner: balancer.id,
      port: Number(port),
      http: path ? { path, statuses: [[200, 200]] } : undefined,
      healthyThreshold: HealthyThreshold,
      unhealthyThreshold: UnhealthyThreshold,
    },
    isCrossZone: String(balancer.LoadBalancerAttributes.CrossZoneLoadBalancing.Enabled) === "true",
    preservesClient: false,
    failsOpen: false,
  });
  return {
    dnsName: balancer.DNSName,
    isInternal: balancer.Scheme === "internal",
    subnetIds: balancer.Subnets,
    groupIds: balancer.SecurityGroups,
    listeners: balancer.ListenerDescriptions.map(listenerOf),
  };
}

/** A terminated instance has no address. */
function instanceTarget({ privateIpAddress: address, placement }, port: number) {
  return address ? [{ address, port, zone: placement.availabilityZone }] : [];
}

function securityRules(permission, matchesOfGroup: (id: string) => string[]): string[] {
  const { ipProtocol, fromPort, toPort, ipRanges, groups, prefixListIds } = permission;
  if (prefixListIds.length > 0) notModelled("prefix lists");
  const ports = ["tcp", "udp"].includes(ipProtocol) ? `dport ${fromPort}-${toPort}` : undefined;
  const traffic = ipProtocol === "-1" ? "" : ports ? `${ipProtocol} ${ports}` : `meta l4proto ${ipProtocol}`;
  const sources = [
    ...ipRanges.map(({ cidrIp }) => `ip saddr ${cidrIp}`),
    ...groups.flatMap(({ groupId }) => matchesOfGroup(groupId)),
  ];
  return sources.map((source) => `${source} ${traffic} accept`);
}
