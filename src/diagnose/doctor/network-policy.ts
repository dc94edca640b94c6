// The last firewall layer. Whether a policy is enforced, and which source address the pods then see, depends on the
// network plugin. So a policy that shuts the load balancer out is a warning, and never fails the step.
import { ifKnown, isUnknown } from "../../check/known.ts";
import { unique } from "../../model/collections.ts";
import { selects } from "../../model/label-selector.ts";
import type { ServicePort } from "../../model/service.ts";
import { listed } from "../../runtime/words.ts";
import type { NetworkPolicy, Pod } from "./cluster.ts";
import { readyEndpointsOf } from "./endpoints.ts";
import type { ServiceState } from "./inspection.ts";
import { ok, type Step, unknown, warning } from "./report.ts";

type IngressRule = NonNullable<NetworkPolicy["spec"]["ingress"]>[number];

export function networkPolicySteps(serviceState: ServiceState): Step[] {
  const { networkPolicies, pods, service } = serviceState;
  if (isUnknown(networkPolicies)) return [unknown("firewall", "The NetworkPolicies", networkPolicies)];
  const policies = networkPolicies.filter(({ spec }) => spec.policyTypes?.includes("Ingress") ?? true);
  if (policies.length === 0) return [];
  if (isUnknown(pods)) return [unknown("firewall", "The pods, which a NetworkPolicy may select,", pods)];
  return service.ports.flatMap((port) => {
    const ready = service.families.flatMap(
      (family) => ifKnown(readyEndpointsOf(serviceState, port, family)) ?? [],
    );
    const podPorts = new Map(ready.map((endpoint) => [endpoint.name, endpoint.port]));
    return pods.flatMap((pod) => {
      const podPort = podPorts.get(pod.name);
      const selecting = policies.filter(({ spec }) => selects(spec.podSelector, pod.labels));
      return podPort === undefined || selecting.length === 0
        ? []
        : stepFor(selecting, pod, { ...port, port: podPort });
    });
  });
}

/** Policies add up. Only a rule for any source, or for a block of addresses, can admit what is not a pod. */
function stepFor(selecting: readonly NetworkPolicy[], pod: Pod, port: ServicePort): Step {
  const to = `port ${port.port}/${port.protocol} of the pods`;
  for (const { metadata, spec } of selecting) {
    const rules = (spec.ingress ?? []).filter((rule) => coversPort(rule, pod, port));
    const sources = rules.flatMap(({ from = [] }) =>
      from.length === 0 ? "any source" : from.flatMap(({ ipBlock }) => ipBlock?.cidr ?? []),
    );
    if (sources.length > 0)
      return ok("firewall", `NetworkPolicy ${metadata.name} allows ${listed(unique(sources))} to ${to}.`);
  }
  return warning(
    "firewall",
    `NetworkPolicy ${listed(selecting.map(({ metadata }) => metadata.name))} lets nothing from outside the cluster reach ${to}.`,
    "If the network plugin enforces policies, add an ingress rule for that port with no from, or with an ipBlock for the clients, the nodes and the load balancer.",
  );
}

function coversPort({ ports = [] }: IngressRule, { containers }: Pod, wanted: ServicePort): boolean {
  const names = containers
    .flatMap((container) => container.ports ?? [])
    .filter(({ containerPort }) => containerPort === wanted.port);
  return (
    ports.length === 0 ||
    ports.some(({ protocol = "TCP", port = wanted.port, endPort }) => {
      if (protocol !== wanted.protocol) return false;
      return typeof port === "string"
        ? names.some(({ name }) => name === port)
        : port <= wanted.port && wanted.port <= (endPort ?? port);
    })
  );
}
