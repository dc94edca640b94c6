// From a published address to its frontend, its rules and their pools on Azure.
import { ifKnown, isUnknown, mapKnown } from "../../../check/known.ts";
import type { BalancingRule, LoadBalancer, Resource } from "../../../cloud/azure/client/types.ts";
import { VIRTUAL_NETWORK } from "../../../cloud/azure/plan/security/deciding-rule.ts";
import { INTERNET } from "../../../cloud/azure/plan/security/rule-spec.ts";
import { annotationKey, portAnnotationKey } from "../../../cloud/azure/rules/annotations.ts";
import { canonical, familyOf, formatRange } from "../../../cloud/azure/rules/cidr.ts";
import {
  looksLikeNamePrefix,
  namePrefixFor,
  namePrefixIn,
  SHARED_PROBE,
} from "../../../cloud/azure/rules/names.ts";
import { lastSegment, sameId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import { readSpec } from "../../../cloud/azure/rules/spec.ts";
import { placementOf } from "../../../model/placement.ts";
import type { Service, ServicePort } from "../../../model/service.ts";
import { listed } from "../../../runtime/words.ts";
import {
  type FirewallDecision,
  type Inspection,
  type Inspector,
  type PortForwarding,
  type Probe,
  portName,
  resyncRemedy,
} from "../inspection.ts";
import { needsMeasuring } from "../probe.ts";
import { failed, ok, type Step, unknown, warning } from "../report.ts";
import { type FoundFrontend, findFrontend, type ServiceAddress } from "./frontend.ts";
import { limitsOf } from "./limits.ts";
import { membersOf, poolsOf, wantedIn } from "./members.ts";
import type { AzureNetwork } from "./network.ts";
import { orphansIn } from "./orphans.ts";
import { privateLinkSteps } from "./private-link.ts";
import type { NodeSubnet } from "./security.ts";

type RouteTable = Resource<{
  readonly routes?: readonly {
    readonly name: string;
    readonly properties: {
      readonly addressPrefix?: string;
      readonly nextHopType?: string;
      readonly nextHopIpAddress?: string;
    };
  }[];
}>;

export function azureInspector(network: AzureNetwork): Inspector {
  return {
    cloud: "azure",
    inspect(serviceState, address) {
      const placement = placementOf(serviceState.service) ?? "stock";
      const spec = readSpec(serviceState.service, placement, { sku: "Standard", sharedProbe: undefined });
      return inspect({ network, serviceState, placement, spec, address: canonical(address) });
    },
    orphans: (services, clusterName = "kubernetes") => orphansIn(network, services, clusterName),
  };
}

async function inspect(target: ServiceAddress): Promise<Inspection> {
  const { network, serviceState, spec, address } = target;
  if (spec.additionalIps.map(canonical).includes(address))
    return {
      steps: [ok("address", `${address} is an additional IP, which someone else leads to the nodes.`)],
    };
  const { steps: searched, found } = await findFrontend(target);
  const steps = [...searched];
  if (isUnknown(found)) {
    const unread = (["frontend", "rule"] as const).map((step) => unknown(step, "The load balancer", found));
    return { steps: [...steps, ...unread], unread: found };
  }
  if (!found) return { steps };
  steps.push(frontendStep(serviceState.service, found), ...(await privateLinkSteps(target, found)));
  if (!found.frontend.properties.subnet) steps.push(...(await routeSteps(target)));
  const forwardings: PortForwarding[] = [];
  for (const [index, port] of serviceState.service.ports.entries()) {
    const rule = ruleFor(found, port);
    const isWanted = spec.ports[index]?.hasRule !== false;
    if (!rule && !isWanted)
      steps.push(ok("rule", `${portName(port)} has no rule, as its annotation no_lb_rule asks.`));
    else steps.push(ruleStep(target, found, port, rule));
    if (rule && poolsOf(found.balancer, rule).length > 0)
      forwardings.push(await forwardingOf(target, found, port, rule));
  }
  return { steps, forwardings, limits: await limitsOf(network, found) };
}

function frontendStep(service: Service, { balancer, frontend }: FoundFrontend): Step {
  const detail = `Frontend ${frontend.name} of the ${balancer.sku?.name ?? "Basic"} load balancer ${shortId(balancer.id)}`;
  if (!sameId(balancer.properties.provisioningState, "Failed")) return ok("frontend", `${detail}.`);
  return warning(
    "frontend",
    `${detail}, whose last change failed. The rules that Azure shows may not be in force.`,
    resyncRemedy(service),
  );
}

/** Replies follow the subnet's routes, and a firewall drops those to a connection that it has not seen. */
async function routeSteps({ network, address }: ServiceAddress): Promise<Step[]> {
  const everywhere = familyOf(address) === "IPv6" ? "::/0" : "0.0.0.0/0";
  const steps = (await network.subnetIds()).map(async (id): Promise<Step> => {
    const subnet = await network.get<NodeSubnet>(id);
    if (isUnknown(subnet)) return unknown("route", `Subnet ${shortId(id)}`, subnet);
    const tableId = subnet.properties.routeTable?.id;
    if (!tableId)
      return ok("route", `Subnet ${shortId(id)} has no route table, so replies go straight back.`);
    const table = await network.get<RouteTable>(tableId);
    if (isUnknown(table)) return unknown("route", `Route table ${shortId(tableId)}`, table);
    const route = table.properties.routes?.find(({ properties }) => properties.addressPrefix === everywhere);
    const { nextHopType = INTERNET, nextHopIpAddress } = route?.properties ?? {};
    const where = `Route table ${shortId(tableId)}, on subnet ${lastSegment(id)},`;
    if (sameId(nextHopType, INTERNET)) return ok("route", `${where} lets replies go straight back.`);
    return warning(
      "route",
      `${where} sends ${everywhere} to ${nextHopIpAddress ?? nextHopType} by route ${route?.name}, so replies to clients on the internet do not return through the load balancer.`,
      "Let clients come in through that firewall, by a DNAT rule to this address or to an internal Service; or route their ranges to the next hop Internet.",
    );
  });
  return Promise.all(steps);
}

function ruleFor(
  { balancer, frontend }: FoundFrontend,
  { port, protocol }: ServicePort,
): BalancingRule | undefined {
  return balancer.properties.loadBalancingRules?.find(
    ({ properties: rule }) =>
      (sameId(rule.protocol, "All") || (rule.frontendPort === port && sameId(rule.protocol, protocol))) &&
      sameId(lastSegment(rule.frontendIPConfiguration?.id ?? ""), frontend.name),
  );
}

function ruleStep(
  { serviceState: { service } }: ServiceAddress,
  { balancer, frontend }: FoundFrontend,
  port: ServicePort,
  rule: BalancingRule | undefined,
): Step {
  const name = portName(port);
  if (!rule)
    return failed(
      "rule",
      `No load-balancing rule of frontend ${frontend.name} carries ${name}.`,
      resyncRemedy(service),
    );
  if (poolsOf(balancer, rule).length === 0)
    return failed(
      "rule",
      `Rule ${rule.name} carries ${name}, but has no backend pool.`,
      resyncRemedy(service),
    );
  const isAnothers = (["own", "stock"] as const).some((placement) => {
    const prefix = namePrefixIn(rule.name, placement);
    return looksLikeNamePrefix(prefix, placement) && prefix !== namePrefixFor(service.uid, placement);
  });
  if (!isAnothers) return ok("rule", `Rule ${rule.name} carries ${name}.`);
  const remedy =
    "Two Services cannot have the same port on one address. Change the port or the address of one.";
  return warning("rule", `Rule ${rule.name} carries ${name}, but is named for another Service.`, remedy);
}

async function forwardingOf(
  target: ServiceAddress,
  found: FoundFrontend,
  port: ServicePort,
  rule: BalancingRule,
): Promise<PortForwarding> {
  const { network, serviceState, spec, address } = target;
  const { balancer, frontend } = found;
  const family = familyOf(address);
  const internal = frontend.properties.subnet !== undefined;
  const { ranges, serviceTags, restricted } = spec.access;
  const listedSources = [
    ...ranges.filter((range) => range.family === family).map(formatRange),
    ...serviceTags,
  ];
  const sources = restricted ? listedSources : [internal ? VIRTUAL_NETWORK : INTERNET];
  const { enableFloatingIP, backendPort, frontendPort } = rule.properties;
  const probe = probeOf(balancer, rule, port);
  const percent =
    probe && needsMeasuring(probe, serviceState.service)
      ? await network.probeStatus(balancer, address, frontendPort)
      : undefined;
  const nodes = await network.nodes();
  const pools = poolsOf(balancer, rule);
  const members = isUnknown(nodes)
    ? nodes
    : await membersOf(network, nodes, pools, {
        traffic: {
          sources,
          family,
          protocol: { TCP: "Tcp", UDP: "Udp", SCTP: "Sctp" }[port.protocol],
          port: String(backendPort || port.port),
          frontend: enableFloatingIP ? { address, internal } : undefined,
        },
        probePort: probe?.port,
        isClosedByDefault: !internal && !sameId(balancer.sku?.name ?? "Basic", "Basic"),
        resync: resyncRemedy(serviceState.service),
      });
  const health = typeof percent !== "number" ? undefined : percent > 0 ? "healthy" : "unhealthy";
  const noSource = {
    verdict: "deny",
    detail: `None of the Service's source ranges is ${family}, so nobody may reach ${address}.`,
    remedy: `Add an ${family} range, or take ${family} out of ipFamilies.`,
  } as const;
  return {
    port,
    family,
    addressedTo: enableFloatingIP ? "frontend" : "node",
    backendPort: backendPort || port.port,
    pool: `backend pool ${pools.map(({ name }) => `${balancer.name}/${name}`).join(" and ")}`,
    members: mapKnown(members, (all) => (health ? all.map((member) => ({ ...member, health })) : all)),
    wanted: isUnknown(nodes) ? [] : await wantedIn(network, nodes, balancer, pools, serviceState, family),
    probe: probe && {
      ...probe,
      passingPercent: ifKnown(percent),
      unmeasured: isUnknown(percent) ? percent : undefined,
    },
    failsOpen: false,
    firewalls: sources.length > 0 ? droppedByKubeProxy(target, rule) : [noSource],
  };
}

/** A packet that still bears the frontend's address also meets kube-proxy's own filter, which knows no service tag. */
function droppedByKubeProxy(
  { serviceState, spec }: ServiceAddress,
  { properties: rule }: BalancingRule,
): FirewallDecision[] {
  const { serviceTags, restricted } = spec.access;
  const isFiltered =
    rule.enableFloatingIP && restricted && serviceState.object.spec.loadBalancerSourceRanges?.length;
  if (!isFiltered || serviceTags.length === 0) return [];
  return [
    {
      verdict: "narrow",
      detail: `With floating IP, kube-proxy drops what loadBalancerSourceRanges leaves out, even if it comes from ${listed(serviceTags)}.`,
      remedy: `Move the ranges to the annotation ${annotationKey("allowed-ip-ranges")}.`,
    },
  ];
}

function probeOf(balancer: LoadBalancer, rule: BalancingRule, { port }: ServicePort): Probe | undefined {
  const wanted = lastSegment(rule.properties.probe?.id ?? "");
  const probe = balancer.properties.probes?.find(({ name }) => sameId(name, wanted));
  return (
    probe && {
      name: `probe ${probe.name}`,
      protocol: probe.properties.protocol,
      port: probe.properties.port,
      path: sameId(probe.properties.protocol, "Tcp") ? undefined : (probe.properties.requestPath ?? "/"),
      passes: "200",
      pathAnnotation: portAnnotationKey(port, "health-probe_request-path"),
      isShared: sameId(probe.name, SHARED_PROBE.stock),
    }
  );
}
