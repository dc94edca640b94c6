// Azure's load balancers and security groups, after Microsoft's "Azure Load Balancer health probes", "Azure Load
// Balancer Floating IP configuration", "Azure network security groups overview" and "Virtual network service tags".
import { type ForwardingRule, type Machine, notModelled, type Translator } from "./data-plane.ts";

/** Inside the test's namespaces this is an address of the data plane. */
const PROBE_SOURCE = "168.63.129.16";

export function azureTranslator(): Translator {
  let inForce = new Map();
  return (resources, machines, isHealthy) => {
    // A read shows a write that is still running, and packets meet the version before it.
    inForce = new Map(
      resources.map((resource) => {
        const id = resource.id.toLowerCase();
        return [id, resource.properties?.provisioningState === "Succeeded" ? resource : inForce.get(id)];
      }),
    );
    const ofType = (type: string) =>
      [...inForce.values()].filter((resource) => resource?.type === `Microsoft.Network/${type}`);
    const find = ({ id }) => inForce.get(id.toLowerCase());
    const [network] = ofType("virtualNetworks");
    const [subnet, ...otherSubnets] = network.properties.subnets;
    if (otherSubnets.length > 0) notModelled("several subnets");
    const rules = securityRules(find(subnet.properties.networkSecurityGroup), network);
    return {
      forwarding: ofType("loadBalancers").flatMap((balancer) =>
        forwardingOf(balancer, find, machines, isHealthy),
      ),
      firewalls: machines.map((machine) => ({ protects: machine, rules })),
      ownAddresses: [PROBE_SOURCE],
      dnsRecords: new Map(),
    };
  };
}

function forwardingOf(
  { properties: balancer },
  find,
  machines: readonly Machine[],
  isHealthy,
): ForwardingRule[] {
  const child = (children, { id }) =>
    children.find((one) => one.id.toLowerCase() === id.toLowerCase()).properties;
  return (balancer.loadBalancingRules ?? []).flatMap(({ properties: rule }) => {
    if (rule.protocol === "All") notModelled("high availability ports");
    const frontend = child(balancer.frontendIPConfigurations, rule.frontendIPConfiguration);
    const address = frontend.privateIPAddress ?? find(frontend.publicIPAddress)?.properties.ipAddress;
    if (!address) return [];
    const pool = child(balancer.backendAddressPools, rule.backendAddressPool);
    const passesProbe = ({ address }: Machine) =>
      !rule.probe ||
      isHealthy({ owner: rule.probe.id, address, ...probeOf(child(balancer.probes, rule.probe)) });
    const targets = machines
      .filter((machine) => isMember(pool, machine) && passesProbe(machine))
      .map((machine) =>
        rule.enableFloatingIP ? machine : { address: machine.address, port: rule.backendPort },
      );
    return { address, protocol: rule.protocol.toLowerCase(), port: rule.frontendPort, targets };
  });
}

function isMember({ loadBalancerBackendAddresses = [], backendIPConfigurations = [] }, machine: Machine) {
  const machineId = machine.providerId.replace("azure://", "").toLowerCase();
  return (
    loadBalancerBackendAddresses.some(({ properties }) => properties.ipAddress === machine.address) ||
    backendIPConfigurations.some(({ id }) => id.toLowerCase().startsWith(`${machineId}/`))
  );
}

function probeOf({ protocol, port, requestPath, probeThreshold = 1 }) {
  if (protocol === "Https") notModelled("HTTPS probes");
  const http = protocol === "Http" ? { path: requestPath, statuses: [[200, 200]] } : undefined;
  return {
    from: PROBE_SOURCE,
    port,
    http,
    healthyThreshold: probeThreshold,
    unhealthyThreshold: probeThreshold,
  };
}

function securityRules({ properties: group }, network): string[] {
  const virtualNetwork = [...network.properties.addressSpace.addressPrefixes, PROBE_SOURCE];
  const tags = {
    "*": ["0.0.0.0/0"],
    VirtualNetwork: virtualNetwork,
    AzureLoadBalancer: [PROBE_SOURCE],
  };
  const addressMatches = (field: string, prefixes: readonly string[]) =>
    prefixes.flatMap((prefix) => {
      if (prefix === "Internet") return virtualNetwork.map((range) => `ip ${field} != ${range}`).join(" ");
      const ranges =
        tags[prefix] ?? (/^[\d./]+$/.test(prefix) ? [prefix] : notModelled(`the prefix ${prefix}`));
      return ranges.map((range) => `ip ${field} ${range}`);
    });
  const portMatch = (field: string, ranges: readonly string[]) =>
    ranges.includes("*") ? "" : `th ${field} { ${ranges.join(", ")} }`;
  const oneOrMany = (one, many) => (one ? [one] : many);

  return [...group.securityRules, ...group.defaultSecurityRules]
    .map(({ properties }) => properties)
    .filter(({ direction }) => direction === "Inbound")
    .sort((a, b) => a.priority - b.priority)
    .flatMap((rule) => {
      const rest = [
        rule.protocol === "*" ? "" : `meta l4proto ${rule.protocol.toLowerCase()}`,
        portMatch("sport", oneOrMany(rule.sourcePortRange, rule.sourcePortRanges)),
        portMatch("dport", oneOrMany(rule.destinationPortRange, rule.destinationPortRanges)),
        rule.access === "Allow" ? "accept" : "drop",
      ].join(" ");
      const sources = addressMatches(
        "saddr",
        oneOrMany(rule.sourceAddressPrefix, rule.sourceAddressPrefixes),
      );
      const destinations = addressMatches(
        "daddr",
        oneOrMany(rule.destinationAddressPrefix, rule.destinationAddressPrefixes),
      );
      return sources.flatMap((source) =>
        destinations.map((destination) => `${source} ${destination} ${rest}`),
      );
    });
}
