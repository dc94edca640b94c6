// From a published host name to its load balancer, listeners and targets on AWS.
import { ifKnown, isUnknown, type Known, Unknown } from "../../../check/known.ts";
import { selectNodes } from "../../../cloud/aws/desired/backends.ts";
import { instanceIdOf } from "../../../cloud/aws/observed/instance-cache.ts";
import { tableOf } from "../../../cloud/aws/observed/read-ec2.ts";
import { PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import { judgeAwsService } from "../../../cloud/aws/rules/verdict.ts";
import { familyOf, formatRange, parseRange } from "../../../cloud/azure/rules/cidr.ts";
import { isControlPlane } from "../../../cloud/azure/rules/nodes.ts";
import { WEIR_CLASS } from "../../../model/placement.ts";
import type { Service, ServicePort } from "../../../model/service.ts";
import { listed } from "../../../runtime/words.ts";
import type { ClusterNode } from "../cluster.ts";
import { endpointsOf, readyEndpointsOf } from "../endpoints.ts";
import {
  type FirewallDecision,
  type Inspection,
  type Inspector,
  type PortForwarding,
  portName,
  resyncRemedy,
  type ServiceState,
} from "../inspection.ts";
import { failed, ok, problem, type Step, unknown, warning } from "../report.ts";
import type { AwsAccount, Vpc } from "./account.ts";
import { type Balancer, balancerAt, type Pool } from "./balancer.ts";
import { aclDecisions, forAll, groupDecision, isWithin, type Peer } from "./firewall.ts";
import { limitsOf } from "./limits.ts";
import { instanceMembers, type ListenerRoute, podMembers } from "./members.ts";
import { orphansIn } from "./orphans.ts";

const ANYWHERE = { IPv4: "0.0.0.0/0", IPv6: "::/0" };

export function awsInspector(account: AwsAccount, nodes: Known<readonly ClusterNode[]>): Inspector {
  return {
    cloud: "aws",
    inspect: (serviceState, address) => inspect(account, serviceState, address),
    orphans: (services, clusterName) => orphansIn(account, nodes, services, clusterName),
  };
}

async function inspect(
  account: AwsAccount,
  serviceState: ServiceState,
  address: string,
): Promise<Inspection> {
  const { service } = serviceState;
  const resync = resyncRemedy(service);
  const balancer = await balancerAt(account, address);
  if (isUnknown(balancer)) {
    const steps = (["address", "listener"] as const).map((step) =>
      unknown(step, "The load balancers", balancer),
    );
    return { steps, unread: balancer };
  }
  if (!balancer) {
    const detail = `No load balancer of this account in ${account.region} has the name ${address}.`;
    return {
      steps: [
        failed(
          "address",
          detail,
          `Check that AWS_PROFILE names the cluster's account. If it was deleted: ${resync}`,
        ),
      ],
    };
  }
  const [vpc, listeners] = await Promise.all([
    account.vpc(balancer.vpcId, balancer.groupIds),
    balancer.listeners(),
  ]);
  const steps = [...addressSteps(service, balancer), ...routeSteps(balancer, vpc)];
  if (isUnknown(listeners))
    return { steps: [...steps, unknown("listener", "The listeners", listeners)], unread: listeners };
  const forwardings: PortForwarding[] = [];
  for (const port of service.ports) {
    const listener = listeners.find(
      (each) => each.port === port.port && each.carries.includes(port.protocol),
    );
    const name = `Listener ${listener?.protocol}:${port.port}`;
    if (!listener)
      steps.push(failed("listener", `${balancer.title} has no listener for ${portName(port)}.`, resync));
    else if (listener.pools.length === 0)
      steps.push(failed("listener", `${name} forwards to no target group.`, resync));
    else
      steps.push(
        ok(
          "listener",
          `${name} forwards to ${balancer.kind === "classic" ? "the instances" : listed(listener.pools.map(({ title }) => title))}.`,
        ),
      );
    for (const pool of listener?.pools ?? [])
      forwardings.push(await forwardingOf(account, serviceState, vpc, balancer, port, pool));
  }
  const limits = await limitsOf(account, { balancer, listeners, vpc, nodes: serviceState.nodes });
  return { steps, forwardings, limits };
}

function addressSteps(
  { annotations, loadBalancerClass }: Service,
  { title, state, isInternal, vpcId }: Balancer,
): Step[] {
  if (state === "provisioning")
    return [failed("address", `${title} is still being provisioned.`, "Wait a few minutes.")];
  if (state === "failed")
    return [failed("address", `AWS could not set up ${title}.`, "Delete the Service, and create it again.")];
  const reach = isInternal
    ? `is internal: only ${vpcId} and the networks joined to it can reach it`
    : "is internet-facing";
  const found =
    state === "active"
      ? ok("address", `${title} ${reach}.`)
      : warning(
          "address",
          `${title} ${reach}, and is ${state}.`,
          "Free some addresses in its subnets, so that it can scale.",
        );
  if (!isInternal || annotations[`${PREFIX}scheme`] || annotations[`${PREFIX}internal`]) return [found];
  const detail =
    loadBalancerClass === WEIR_CLASS
      ? `The Service names no scheme, and with the type ${annotations[`${PREFIX}type`]} its load balancer is then internal.`
      : "The Service names no scheme, and the AWS Load Balancer Controller then makes an internal load balancer.";
  return [
    found,
    warning("address", detail, `Set ${PREFIX}scheme to internet-facing, or to internal if that is meant.`),
  ];
}

/** Clients on the internet reach only those of its addresses whose subnet has a route back to them. */
function routeSteps({ isInternal, subnetIds }: Balancer, { routeTables }: Vpc): Step[] {
  if (isInternal) return [];
  if (isUnknown(routeTables)) return [unknown("route", "The route tables", routeTables)];
  const closed = subnetIds.flatMap((id) => {
    const table = tableOf(id, routeTables);
    // A firewall's endpoint stands between the subnet and the gateway.
    const leadsOut = table?.Routes?.some(
      ({ GatewayId = "", State, DestinationCidrBlock }) =>
        /^(igw|vpce)-/.test(GatewayId) && DestinationCidrBlock !== undefined && State !== "blackhole",
    );
    return leadsOut ? [] : `${id} (route table ${table?.RouteTableId})`;
  });
  if (closed.length === 0)
    return [ok("route", `Its subnets have a route to an internet gateway: ${listed(subnetIds)}.`)];
  return [
    problem(
      closed.length === subnetIds.length ? "failed" : "warning",
      "route",
      `The load balancer is in a subnet with no route to an internet gateway: ${listed(closed)}.`,
      `Tag only public subnets with kubernetes.io/role/elb, or name them in ${PREFIX}subnets.`,
    ),
  ];
}

async function forwardingOf(
  account: AwsAccount,
  serviceState: ServiceState,
  vpc: Vpc,
  balancer: Balancer,
  port: ServicePort,
  pool: Pool,
): Promise<PortForwarding> {
  const { service } = serviceState;
  const protocol = port.protocol.toLowerCase();
  const resync = resyncRemedy(service);
  const clients = clientsOf(service, balancer);
  // A client of the other family is translated, and then has the load balancer's address.
  const poolRoute: ListenerRoute = {
    vpc,
    balancer,
    pool,
    protocol,
    resync,
    clients: clients.filter(({ range }) => familyOf(range) === pool.family),
  };
  const toPods = pool.targetType === "ip";
  const members = toPods
    ? await podMembers(account, poolRoute, endpointsOf(serviceState, port, pool.family))
    : pool.targetType === "instance"
      ? await instanceMembers(account, poolRoute, serviceState.nodes)
      : new Unknown(
          `The targets of ${pool.title} are of type ${pool.targetType}.`,
          "Follow them in the AWS console.",
        );
  const ready = ifKnown(readyEndpointsOf(serviceState, port, pool.family)) ?? [];
  // The AWS Load Balancer Controller gives each target its own port, and the group a mere placeholder.
  const backendPort = ifKnown(pool.targets)?.[0]?.port ?? (toPods ? ready[0]?.port : undefined) ?? pool.port;
  const packet = { protocol, port: port.port };
  const { groupIds, subnetIds } = balancer;
  const firewalls = forAll(clients, (client) => [
    ...aclsInFront(subnetIds.map((id) => aclDecisions(vpc, id, "into", client, packet))),
    groupIds.length > 0
      ? groupDecision(
          vpc,
          { owner: "the load balancer", groupIds, direction: "inbound" },
          client,
          packet,
          resync,
        )
      : ({ verdict: "allow", detail: "The load balancer has no security group." } as const),
  ]);
  const asMeant = (decision: FirewallDecision): FirewallDecision =>
    decision.verdict === "narrow" && isMeantToBeNarrow(service, balancer)
      ? { ...decision, verdict: "allow" }
      : decision;
  return {
    port,
    family: pool.family,
    addressedTo: toPods ? "pod" : "node",
    backendPort,
    pool: pool.title,
    members: isUnknown(members)
      ? members
      : members.map((member) => ({ ...member, onTraffic: member.onTraffic.map(asMeant) })),
    wanted: toPods ? ready.map(({ address }) => address) : wantedNodes(serviceState),
    probe: { ...pool.check, port: pool.check.port ?? backendPort },
    failsOpen: balancer.kind === "network",
    firewalls: firewalls.map(asMeant),
  };
}

/** A subnet that denies costs only its own zone's address, unless all do. */
function aclsInFront(bySubnet: readonly FirewallDecision[][]): FirewallDecision[] {
  const allDeny = bySubnet.every((decisions) => decisions.some(({ verdict }) => verdict === "deny"));
  return bySubnet
    .flat()
    .map((decision) =>
      decision.verdict === "deny" && !allDeny ? { ...decision, verdict: "narrow" } : decision,
    );
}

function clientsOf({ sourceRanges }: Service, { isDualStack }: Balancer): Peer[] {
  const listedRanges = sourceRanges.flatMap((text) => parseRange(text) ?? []).map(formatRange);
  const ranges = listedRanges.length > 0 ? listedRanges : Object.values(ANYWHERE);
  return ranges
    .filter((range) => isDualStack || isWithin(range, ANYWHERE.IPv4))
    .map((range) => ({ name: range, range }));
}

/** With no source ranges, the controllers open an internal load balancer to the VPC alone, and leave a user's groups be. */
function isMeantToBeNarrow({ sourceRanges, annotations }: Service, { isInternal }: Balancer): boolean {
  const hasOwnRules = ["security-groups", "security-group-prefix-lists"].some(
    (name) => annotations[PREFIX + name],
  );
  return sourceRanges.length === 0 && (isInternal || hasOwnRules);
}

function wantedNodes({ service, nodes }: ServiceState): string[] {
  const ready = (ifKnown(nodes) ?? []).filter(
    (node) => !node.isNotReady && !node.draining && !isControlPlane(node),
  );
  return selectNodes(ready, judgeAwsService(service, "stock").settings.nodeLabels)
    .filter((node) => instanceIdOf(node) !== undefined)
    .map(({ name }) => name);
}
