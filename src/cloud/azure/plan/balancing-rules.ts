// The load-balancing rules and probes that a Service's ports become.

import { lastResults } from "../../../model/collections.ts";
import type { IpFamily, Protocol } from "../../../model/objects.ts";
import type { BalancingRule, Probe } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { familySuffix, localPoolName, poolName, ruleName, SHARED_PROBE } from "../rules/names.ts";
import type { PortSpec, ProbeSpec } from "../rules/ports.ts";
import { lastSegment, sameId } from "../rules/resource-id.ts";
import type { ServiceSpec } from "../rules/spec.ts";
import {
  type BalancerSet,
  type BalancerView,
  balancerOf,
  type DesiredFrontend,
  poolOf,
} from "./balancer-set.ts";
import { memberAddresses } from "./node-pools.ts";
import { childKey } from "./rule-index.ts";

export interface RulesAndProbes {
  readonly rules: readonly BalancingRule[];
  readonly probes: readonly Probe[];
  /** The names of the pools that its rules are to send to. */
  readonly pools: readonly string[];
}

const TRANSPORT: Readonly<Record<Protocol, string>> = { TCP: "Tcp", UDP: "Udp", SCTP: "All" };

/** What a Service's rules for one frontend depend on, besides the Service. */
interface FrontendRuleInputs {
  readonly family: IpFamily;
  readonly frontend: string;
  readonly wantedPool: string;
  readonly usedPool: string;
  readonly disablesSnat: boolean;
}

const lastBalancing = lastResults<ServiceSpec, RulesAndProbes>();

export function balancingFor(
  set: BalancerSet,
  service: ManagedService,
  frontends: readonly DesiredFrontend[],
): RulesAndProbes {
  const balancer = balancerOf(set, service);
  const targets = frontends.map(({ family, resource, key }): FrontendRuleInputs => {
    const { wanted, used } = poolNamesFor(set, service, family);
    // Azure requires it where an outbound rule uses the same frontend.
    const disablesSnat =
      service.placement === "own" ||
      set.desired.config.disableOutboundSnat ||
      balancer.outboundFrontends.has(key);
    return { family, frontend: resource.name, wantedPool: wanted, usedPool: used, disablesSnat };
  });
  const inputs = `${lastSegment(balancer.path)} ${targets.map(Object.values)}`;
  return lastBalancing(service.spec, inputs, () => balancingOn(balancer, service, targets));
}

function balancingOn(
  balancer: BalancerView,
  service: ManagedService,
  targets: readonly FrontendRuleInputs[],
): RulesAndProbes {
  const { spec, namePrefix, placement, localTraffic } = service;
  const rules: BalancingRule[] = [];
  const probes = new Map<string, Probe>();
  for (const target of targets) {
    const nameOf = (protocol: Protocol, port: number): string =>
      ruleName(namePrefix, spec.subnet, protocol, port) + familySuffix(target.family, targets.length > 1);
    for (const port of spec.allPorts ? allPortsAsOne(spec.ports) : spec.ports) {
      if (!port.hasRule) continue;
      const name = nameOf(port.protocol, port.port);
      const probeName = ({ namedAfter }: ProbeSpec): string => {
        if (namedAfter === undefined) return SHARED_PROBE[placement];
        const isHealthCheckPort = localTraffic && !spec.privateLink?.proxyProtocol;
        return spec.allPorts && !isHealthCheckPort ? name : nameOf("TCP", namedAfter);
      };
      const probe = port.probe && probeFor(port.probe, probeName(port.probe));
      if (probe) probes.set(probe.name, probe);
      rules.push({ name, properties: ruleProperties(balancer, service, target, port, probe) });
    }
  }
  return { rules, probes: [...probes.values()], pools: targets.map(({ wantedPool }) => wantedPool) };
}

/** A pool is made empty. So when a Service gains or loses a pool of its own, its rules keep theirs until that is filled. */
function poolNamesFor(
  set: BalancerSet,
  service: ManagedService,
  family: IpFamily,
): { wanted: string; used: string } {
  const { cluster } = set.desired;
  const balancer = balancerOf(set, service);
  const pool = poolOf(balancer, service, family);
  const wanted = service.hasLocalPools
    ? localPoolName(cluster.name, service.fullName, family)
    : poolName(cluster.name, service.placement, family, pool?.cap);
  if (balancer.localPoolsByPrefix.size === 0 && !service.hasLocalPools) return { wanted, used: wanted };
  const present = balancer.rulesByPrefix
    .get(service.namePrefix)
    ?.map(({ properties }) => balancer.poolsByKey.get(childKey(properties.backendAddressPool)))
    .find((one) => one?.family === family);
  if (!present || present === pool || present.isLocal === service.hasLocalPools)
    return { wanted, used: wanted };
  const isFilled =
    pool &&
    (pool.type === "nic" ||
      pool.nodes.size === 0 ||
      memberAddresses(pool.resource).some((one) => pool.nodes.has(one)));
  return { wanted, used: isFilled ? wanted : present.resource.name };
}

/** The one rule for all ports is named after the first port, and probed like the first that has a probe. */
function allPortsAsOne(ports: readonly PortSpec[]): PortSpec[] {
  const probe = ports.find((port) => port.probe)?.probe;
  return ports.slice(0, 1).map((first) => ({ ...first, hasRule: true, probe }));
}

function probeFor({ protocol, port, path, intervalSeconds, threshold }: ProbeSpec, name: string): Probe {
  return {
    name,
    properties: {
      protocol,
      port,
      requestPath: path,
      intervalInSeconds: intervalSeconds,
      probeThreshold: threshold,
    },
  };
}

function ruleProperties(
  { path, sku }: BalancerView,
  { spec }: ManagedService,
  { family, frontend, usedPool, disablesSnat }: FrontendRuleInputs,
  port: PortSpec,
  probe: Probe | undefined,
): BalancingRule["properties"] {
  const floating = spec.floatingIp && !(spec.internal && family === "IPv6");
  const canReset = spec.allPorts || (port.protocol === "TCP" && sku === "Standard");
  return {
    protocol: spec.allPorts ? "All" : TRANSPORT[port.protocol],
    frontendPort: spec.allPorts ? 0 : port.port,
    backendPort: spec.allPorts ? 0 : floating ? port.port : port.nodePort,
    frontendIPConfiguration: { id: `${path}/frontendIPConfigurations/${frontend}` },
    backendAddressPool: { id: `${path}/backendAddressPools/${usedPool}` },
    probe: probe && { id: `${path}/probes/${probe.name}` },
    enableFloatingIP: floating,
    enableTcpReset: canReset ? spec.tcpReset : undefined,
    disableOutboundSnat: disablesSnat,
    idleTimeoutInMinutes: spec.idleMinutes,
    loadDistribution: spec.clientIpAffinity ? "SourceIP" : "Default",
  };
}

/** Compares only what Weir sets, with Azure's defaults filled in. */
export function sameRule(
  { properties: seen }: BalancingRule,
  { properties: wanted }: BalancingRule,
): boolean {
  return (
    sameId(seen.protocol, wanted.protocol) &&
    seen.frontendPort === wanted.frontendPort &&
    seen.backendPort === wanted.backendPort &&
    childKey(seen.frontendIPConfiguration) === childKey(wanted.frontendIPConfiguration) &&
    childKey(seen.backendAddressPool) === childKey(wanted.backendAddressPool) &&
    childKey(seen.probe) === childKey(wanted.probe) &&
    (seen.enableFloatingIP ?? false) === wanted.enableFloatingIP &&
    (wanted.enableTcpReset === undefined || (seen.enableTcpReset ?? false) === wanted.enableTcpReset) &&
    (seen.disableOutboundSnat ?? false) === wanted.disableOutboundSnat &&
    (seen.idleTimeoutInMinutes ?? wanted.idleTimeoutInMinutes) === wanted.idleTimeoutInMinutes &&
    sameId(seen.loadDistribution ?? "Default", wanted.loadDistribution)
  );
}

export function sameProbe({ properties: seen }: Probe, { properties: wanted }: Probe): boolean {
  return (
    sameId(seen.protocol, wanted.protocol) &&
    seen.port === wanted.port &&
    (seen.requestPath || undefined) === wanted.requestPath &&
    seen.intervalInSeconds === wanted.intervalInSeconds &&
    seen.probeThreshold === wanted.probeThreshold
  );
}
