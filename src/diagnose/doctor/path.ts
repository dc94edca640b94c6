// Follows one port from the load balancer's rule to the pods. It is pure, and the same for both clouds.
import { ifKnown, isUnknown } from "../../check/known.ts";
import { addTo, groupBy, unique } from "../../model/collections.ts";
import { lacksMembers } from "../../reconcile/targets.ts";
import { counted, listed } from "../../runtime/words.ts";
import { type Endpoint, readyEndpointsOf } from "./endpoints.ts";
import {
  type FirewallDecision,
  type PoolMember,
  type PortForwarding,
  portName,
  resyncRemedy,
  type ServiceState,
} from "./inspection.ts";
import { followProbe } from "./probe.ts";
import { failed, ok, type PortPath, problem, type Step, unknown, warning } from "./report.ts";

export function followPath(
  serviceState: ServiceState,
  forwarding: PortForwarding,
): { steps: Step[]; nodes: PortPath["nodes"] } {
  const { members, port, family, firewalls } = forwarding;
  const ready = ifKnown(readyEndpointsOf(serviceState, port, family));
  const portStep = backendPortStep(serviceState, forwarding, ready);
  const steps = [portStep, ...firewalls.map((decision) => firewallStep(decision, "", true))];
  if (isUnknown(members)) {
    const unread = (["probe", "members", "firewall"] as const).map((step) =>
      unknown(step, "The members", members),
    );
    return { steps: [...steps, ...unread], nodes: null };
  }
  const usable = members.filter(isUsable);
  const hasEndpoint = endpointTest(serviceState, forwarding, ready);
  const probed = followProbe(serviceState, forwarding, usable);
  const admitted = probed.receiving.filter(({ onTraffic }) => !denies(onTraffic));
  const isStopped = denies(firewalls) || portStep.status === "failed";
  const reached = isStopped ? [] : admitted.filter(hasEndpoint);
  steps.push(
    ...probed.steps,
    ...memberSteps(serviceState, forwarding, members),
    ...memberFirewallSteps(forwarding, usable, hasEndpoint),
    ...localSteps(serviceState, forwarding, ready ?? [], usable, admitted),
  );
  // Each step can leave some members while no member gets through them all.
  if (reached.length === 0 && ready?.length !== 0 && !steps.some(({ status }) => status === "failed")) {
    const detail = `No member of ${forwarding.pool} passes the probe, gets through the firewalls and leads to an endpoint.`;
    steps.push(failed("members", detail, "Fix what the probe, members and firewall steps warn of."));
  }
  const isCertain =
    reached.length === 0 || !(ready === undefined || steps.some(({ status }) => status === "unknown"));
  return { steps, nodes: isCertain ? unique(reached.flatMap(({ node }) => node ?? [])).sort() : null };
}

function isUsable({ node, unused }: PoolMember): boolean {
  return node !== undefined && unused === undefined;
}

function denies(decisions: readonly FirewallDecision[]): boolean {
  return decisions.some(({ verdict }) => verdict === "deny");
}

/** Whether a packet that has reached the member goes on to a ready pod. With endpoints unknown, it is taken to. */
function endpointTest(
  { service }: ServiceState,
  { addressedTo }: PortForwarding,
  ready: readonly Endpoint[] | undefined,
): (member: PoolMember) => boolean {
  if (!ready) return () => true;
  const [addresses, nodes] = [
    new Set(ready.map(({ address }) => address)),
    new Set(ready.map(({ node }) => node)),
  ];
  if (addressedTo === "pod") return ({ name }) => addresses.has(name);
  return ({ node }) => (service.localTraffic ? nodes.has(node) : ready.length > 0);
}

function backendPortStep(
  { service }: ServiceState,
  { addressedTo, backendPort, port }: PortForwarding,
  ready: readonly Endpoint[] | undefined,
): Step {
  const name = portName(port);
  const wrong = (right: string, remedy = resyncRemedy(service)): Step =>
    failed("node-port", `The load balancer sends ${name} to port ${backendPort}, but ${right}.`, remedy);
  if (addressedTo === "pod") {
    const fits = !ready?.length || ready.some((endpoint) => endpoint.port === backendPort);
    return fits
      ? ok("node-port", `${name} needs no node port: the targets are the pods.`)
      : wrong(`the endpoints have port ${ready[0]?.port}`);
  }
  if (addressedTo === "frontend") {
    return backendPort === port.port
      ? ok(
          "node-port",
          `With floating IP, ${name} keeps its address and port, and kube-proxy takes it there.`,
        )
      : wrong(`with floating IP kube-proxy takes it only at port ${port.port}`);
  }
  if (port.nodePort === undefined)
    return wrong(
      "the Service has no node port",
      "Remove allocateLoadBalancerNodePorts: false, or give the port a nodePort.",
    );
  return backendPort === port.nodePort
    ? ok("node-port", `${name} goes to its node port, ${backendPort}.`)
    : wrong(`its node port is ${port.nodePort}`);
}

function memberSteps(
  { service, nodes }: ServiceState,
  forwarding: PortForwarding,
  members: readonly PoolMember[],
): Step[] {
  const { pool, wanted, addressedTo } = forwarding;
  const noun = addressedTo === "pod" ? "pod" : "node";
  const usable = members.filter(isUsable);
  const names = new Set(members.map(({ name }) => name));
  const missing = wanted.filter((name) => !names.has(name));
  const status = lacksMembers(members, wanted.length, isUsable) ? "failed" : "warning";
  const steps = usable.length > 0 ? [ok("members", `${pool} holds ${counted(usable.length, noun)}.`)] : [];
  if (missing.length > 0) {
    const holds = usable.length > 0 ? "lacks" : `holds no ${noun} that can serve. It lacks`;
    steps.push(problem(status, "members", `${pool} ${holds} ${listed(missing)}.`, resyncRemedy(service)));
  } else if (wanted.length === 0 && usable.length === 0 && addressedTo !== "pod") {
    const remedy =
      "Add a node, or check the label node.kubernetes.io/exclude-from-external-load-balancers and any annotation that selects nodes.";
    steps.push(failed("members", `${pool} holds no node, and no ready node is eligible for it.`, remedy));
  }
  for (const [unused, group] of groupBy(members, (member) => member.unused)) {
    const detail = `${pool} sends nothing to ${listed(group.map(({ name }) => name))}: ${unused}.`;
    if (unused)
      steps.push(
        problem(
          status,
          "members",
          detail,
          `Run the ${noun}s in the load balancer's zones, or give it a subnet in theirs.`,
        ),
      );
  }
  const foreignMembers = members
    .filter(({ node, unused }) => node === undefined && !unused)
    .map(({ name }) => name);
  if (foreignMembers.length > 0) {
    const detail = `${pool} also holds ${listed(foreignMembers)}, which no ${noun} of the ${noun === "pod" ? "Service" : "cluster"} has.`;
    steps.push(warning("members", detail, `If a ${noun} is just starting or leaving, nothing is wrong.`));
  }
  const notReady = (ifKnown(nodes) ?? []).filter(({ name, isNotReady }) => isNotReady && names.has(name));
  if (notReady.length > 0) {
    const detail = `Not ready, and so likely to fail the probe: ${listed(notReady.map(({ name }) => name))}.`;
    steps.push(warning("members", detail, `See why: kubectl describe node ${notReady[0]?.name}`));
  }
  return steps;
}

/** A denial fails the step if it leaves no member that could serve. Of probes, only what hinders them is shown. */
function memberFirewallSteps(
  { failsOpen }: PortForwarding,
  usable: readonly PoolMember[],
  hasEndpoint: (member: PoolMember) => boolean,
): Step[] {
  const serving = usable.some(hasEndpoint) ? usable.filter(hasEndpoint) : usable;
  const stepsFor = (
    decisionsOf: (member: PoolMember) => readonly FirewallDecision[],
    mayFail: boolean,
  ): Step[] => {
    const stopsAll = mayFail && serving.every((member) => denies(decisionsOf(member)));
    const byDetail = new Map<string, { decision: FirewallDecision; name: string }[]>();
    for (const member of usable) {
      for (const decision of decisionsOf(member))
        addTo(byDetail, decision.detail, { decision, name: member.name });
    }
    return [...byDetail.values()].flatMap((group) => {
      const names = unique(group.map(({ name }) => name));
      const where = names.length < usable.length ? ` This applies to ${listed(names)}.` : "";
      return group[0] ? firewallStep(group[0].decision, where, stopsAll) : [];
    });
  };
  return [
    ...stepsFor(({ onTraffic }) => onTraffic, true),
    ...stepsFor(({ onProbes }) => onProbes.filter(({ verdict }) => verdict !== "allow"), !failsOpen),
  ];
}

function firewallStep(
  { verdict, detail, remedy = "Try again." }: FirewallDecision,
  where: string,
  stopsAll: boolean,
): Step {
  if (verdict === "allow") return ok("firewall", detail + where);
  const status = verdict === "unknown" ? verdict : verdict === "deny" && stopsAll ? "failed" : "warning";
  return problem(status, "firewall", detail + where, remedy);
}

/** Under `externalTrafficPolicy: Local`, a node drops what it has no endpoint of its own for. */
function localSteps(
  { service }: ServiceState,
  { addressedTo, pool }: PortForwarding,
  ready: readonly Endpoint[],
  usable: readonly PoolMember[],
  admitted: readonly PoolMember[],
): Step[] {
  if (!service.localTraffic || addressedTo === "pod" || ready.length === 0) return [];
  const withEndpoint = new Set(ready.map(({ node }) => node));
  if (!usable.some(({ node }) => withEndpoint.has(node))) {
    const where = listed([...withEndpoint].map((node) => node ?? "no node"));
    const detail = `Under Local a node serves only its own endpoints. They are on ${where}, which ${pool} does not send to.`;
    return [
      failed(
        "endpoints",
        detail,
        "Run the pods on nodes that are members, or set externalTrafficPolicy to Cluster.",
      ),
    ];
  }
  const dropping = admitted.filter(({ node }) => !withEndpoint.has(node)).map(({ name }) => name);
  if (dropping.length === 0) return [];
  const detail = `Traffic also goes to ${listed(dropping)}, which under Local drop it, having no endpoint.`;
  return [
    warning(
      "endpoints",
      detail,
      `Let the load balancer probe /healthz over HTTP on the health check node port, ${service.healthCheckNodePort}.`,
    ),
  ];
}
