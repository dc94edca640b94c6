// What Azure refuses of a load balancer's frontends, rules and probes, from the loadBalancers API reference and
// Microsoft's "Azure Load Balancer SKUs" and "Outbound rules". A message names the error code where a public report
// or Microsoft's lists of deployment errors give it.

import { contains, parseRange } from "../../cloud/azure/rules/cidr.ts";
import { listed } from "../../runtime/words.ts";
import type { Finding } from "../finding.ts";
import { normalizeId } from "../inventory.ts";
import { ifKnown, isUnknown, type Known } from "../known.ts";
import type {
  Backend,
  Frontend,
  InboundRule,
  LoadBalancer,
  OutboundRule,
  Probe,
  ResourceMeta,
} from "../model.ts";
import { OUTBOUND_IDLE_MINUTES } from "./aks-settings.ts";
import {
  lastDeclared,
  outsideRange,
  type PossibleRefusals,
  type Refusal,
  refusedOn,
  repeats,
} from "./refusals.ts";
import { type WordingByDialect, wordingFor } from "./remedies.ts";
import type { Topology } from "./topology.ts";

const INBOUND_IDLE_MINUTES = [4, 100] as const;
const MIN_PROBE_INTERVAL_SECONDS = 5;

const DISABLE_SNAT: WordingByDialect = {
  terraform: "disable_outbound_snat = true",
  template: "disableOutboundSnat to true",
};

export function checkAzureLoadBalancers(topology: Topology): Finding[] {
  const { inventory } = topology;
  return [
    ...inventory.all("load-balancer").flatMap((balancer) => {
      const inbound = lastDeclared(topology.inboundRulesOf(balancer));
      const outbound = lastDeclared(topology.outboundRulesOf(balancer));
      return [
        ...refused(balancer, checkFrontends(balancer, topology)),
        ...checkInboundRules(balancer, inbound, topology),
        ...checkOutboundRules(outbound, inbound, topology),
      ];
    }),
    ...inventory.all("probe").flatMap((probe) => refused(probe, checkProbe(probe, topology))),
    ...inventory.all("backend").flatMap((backend) => refused(backend, checkBalancerTypes(backend, topology))),
  ];
}

function refused(resource: ResourceMeta, refusals: PossibleRefusals): Finding[] {
  return refusedOn(resource, "load-balancer-invalid", refusals);
}

// An unknown reference may turn out to be null, so only a known one settles a frontend's type.
const isPublic = ({ publicIp }: Frontend): boolean => typeof publicIp?.ref === "string";
const isPrivate = ({ subnet, publicIp }: Frontend): boolean => typeof subnet === "string" && !publicIp;

function nameOf({ name }: Frontend): string {
  return isUnknown(name) ? "A frontend" : `The frontend ${name}`;
}

function checkFrontends(balancer: LoadBalancer, topology: Topology): PossibleRefusals {
  const { frontends } = balancer;
  const ipOf = ({ publicIp }: Frontend): string | undefined =>
    typeof publicIp?.ref === "string" && !publicIp.isInferred ? normalizeId(publicIp.ref) : undefined;
  return [
    frontends.some(isPublic) &&
      frontends.some(isPrivate) && {
        // Microsoft describes only the two types, but does not say that a mix is refused.
        severity: "warning",
        message: "It has both public and private frontends, and a load balancer is one or the other.",
        remedy: "Move the private frontends to an internal load balancer of their own.",
        position: frontends.find(isPrivate)?.position,
      },
    ...repeats(frontends, ipOf).map(([frontend, first]) => ({
      message: `${nameOf(frontend)} has the same public IP as ${ifKnown(first.name) ?? "another"}: PublicIPReferencedByMultipleIPConfigs.`,
      remedy: "Put the rules on one frontend, or give each its own IP.",
      position: frontend.position,
    })),
    ...frontends.flatMap(
      (frontend): PossibleRefusals => [
        isPublic(frontend) &&
          typeof frontend.subnet === "string" && {
            message: `${nameOf(frontend)} has both a subnet and a public IP: FrontendIPConfigHasBothSubnetAndPublicIP.`,
            remedy: "Keep the subnet for an internal load balancer, or the IP for a public one.",
            position: frontend.position,
          },
        isPublic(frontend) &&
          Array.isArray(frontend.zones?.value) && {
            message: `${nameOf(frontend)} is public and has zones: LoadBalancerFrontendIPConfigCannotHaveZoneWhenReferencingPublicIPAddress.`,
            remedy: "Set the zones on the public IP instead.",
            position: frontend.zones?.position,
          },
        checkPrivateIp(frontend, balancer, topology),
      ],
    ),
  ];
}

function checkPrivateIp(
  frontend: Frontend,
  balancer: LoadBalancer,
  { inventory }: Topology,
): Refusal | undefined {
  const text = ifKnown(frontend.privateIp?.value);
  const address = parseRange(`${text}/32`);
  const subnet = inventory.find("subnet", frontend.subnet, balancer);
  const prefixes = ifKnown(subnet?.prefixes?.value) ?? [];
  const ranges = prefixes.flatMap((prefix) => parseRange(prefix) ?? []);
  if (!subnet || address?.family !== "IPv4" || ranges.length === 0) return undefined;
  const enclosing = ranges.find((range) => contains(range, address));
  const offset = enclosing && address.first - enclosing.first;
  if (enclosing && offset !== undefined && offset > 3n && offset < enclosing.size - 1n) return undefined;
  return {
    message: enclosing
      ? `${text} is one of the five addresses that Azure reserves in ${subnet.name}: PrivateIPAddressInReservedRange.`
      : `${text} is outside ${subnet.name}, ${listed(prefixes)}: PrivateIPAddressNotInSubnet.`,
    remedy: "Use an address of the subnet, other than its first four and its last.",
    position: frontend.privateIp?.position,
    involves: [subnet],
  };
}

function checkInboundRules(
  balancer: LoadBalancer,
  rules: readonly InboundRule[],
  topology: Topology,
): Finding[] {
  const keyOf = (...parts: unknown[]): string | undefined =>
    parts.every((part) => part !== undefined && !isUnknown(part)) ? parts.join(" ") : undefined;
  // A NAT rule for a range of ports has the port 0, as an HA-ports rule does.
  const sameFrontendPort = repeats(rules, ({ frontend, protocol, port }) =>
    port === 0 && protocol !== "all" ? undefined : keyOf(frontend, protocol, port),
  );
  const sameBackendPort = repeats(rules, ({ pools: [pool], protocol, backendPort, floatingIp, frontend }) =>
    keyOf(
      typeof pool === "string" ? normalizeId(pool) : pool,
      protocol,
      backendPort,
      floatingIp,
      // With floating IP a packet keeps the frontend's address, which tells the rules apart.
      floatingIp === true ? frontend : "",
    ),
  );
  const reported = new Set(sameFrontendPort.map(([rule]) => rule));
  return [
    ...sameFrontendPort.flatMap(([rule, first]) =>
      refused(rule, [
        {
          message: `It has the same frontend, protocol and port ${rule.port} as ${first.name}.`,
          remedy: "Give it another port or frontend.",
          involves: [first],
        },
      ]),
    ),
    ...sameBackendPort.flatMap(([rule, first]) =>
      refused(rule, [
        !reported.has(rule) && {
          message: `It delivers to the same pool, protocol and port ${rule.backendPort} as ${first.name}, ${
            rule.floatingIp
              ? "from the same frontend: RulesUseSameBackendPortProtocolAndPoolAndFrontendIPWithFloatingIPEnabled"
              : "and neither has floating IP: RulesOfSameLoadBalancerTypeUseSameBackendPortProtocolAndIPConfig"
          }.`,
          remedy: `Give it another backend port, or ${rule.floatingIp ? "another frontend" : "enable floating IP on both"}.`,
          involves: [first],
        },
      ]),
    ),
    ...rules.flatMap((rule) => {
      const frontend = topology.frontendOf(rule, rule.frontend);
      const lacksHaPorts = balancer.sku.value === "basic" || (frontend !== undefined && isPublic(frontend));
      return refused(rule, [
        rule.protocol === "all" &&
          lacksHaPorts && {
            message:
              "It is an HA-ports rule, for all protocols, which only an internal Standard load balancer takes.",
            remedy: "Write one rule for each TCP or UDP port.",
            involves: [balancer],
          },
        outsideRange("Its idle timeout in minutes", rule.idleTimeoutMinutes, INBOUND_IDLE_MINUTES),
      ]);
    }),
  ];
}

function shareProtocol(a: Known<string> | undefined, b: Known<string> | undefined): boolean {
  return typeof a === "string" && typeof b === "string" && (a === b || a === "all" || b === "all");
}

function checkOutboundRules(
  rules: readonly OutboundRule[],
  inbound: readonly InboundRule[],
  topology: Topology,
): Finding[] {
  return rules.flatMap((rule, index) => {
    const names = rule.frontends.filter((name) => typeof name === "string");
    const sharesFrontend = (name: unknown): boolean => names.some((own) => own === name);
    const earlier = rules
      .slice(0, index)
      .find((other) => shareProtocol(rule.protocol, other.protocol) && other.frontends.some(sharesFrontend));
    const withSnat = inbound.filter(
      (other) =>
        other.providesSnat === true &&
        shareProtocol(rule.protocol, other.protocol) &&
        sharesFrontend(other.frontend),
    );
    const onPrivate = names.flatMap((name) => topology.frontendOf(rule, name) ?? []).find(isPrivate);
    return refused(rule, [
      earlier && {
        message: `It shares a frontend and a protocol with ${earlier.name}: MoreThanOneOutboundRuleUsingSameFrontendIPConfigurationAndProtocolIsNotSupported.`,
        remedy: "Give each rule a frontend of its own, or put all members in one pool with one rule.",
        involves: [earlier],
      },
      withSnat.length > 0 && {
        message: `Its frontend also provides SNAT through ${listed(withSnat.map(({ name }) => name))}: LoadBalancingRuleMustDisableSNATSinceSameFrontendIPConfigurationIsReferencedByOutboundRule.`,
        remedy: `Set ${wordingFor(DISABLE_SNAT, rule.dialect)} on each of those rules.`,
        involves: withSnat,
      },
      onPrivate && {
        message: `${nameOf(onPrivate)} is private, and an outbound rule needs a public IP.`,
        remedy: "Use a NAT gateway, or an outbound rule on a public load balancer.",
      },
      outsideRange("Its idle timeout in minutes", rule.idleTimeoutMinutes, OUTBOUND_IDLE_MINUTES),
    ]);
  });
}

function checkProbe(probe: Probe, { inventory }: Topology): PossibleRefusals {
  const { protocol, path, intervalSeconds } = probe;
  const balancer = inventory.find("load-balancer", probe.balancer, probe);
  const interval = ifKnown(intervalSeconds?.value);
  return [
    (protocol === "http" || protocol === "https") &&
      !path && {
        message: "An HTTP or HTTPS probe needs a request path.",
        remedy: "Give it one, or make it a TCP probe.",
      },
    protocol === "tcp" &&
      typeof path?.value === "string" && {
        message: "A TCP probe cannot have a request path.",
        remedy: "Remove the path, or make it an HTTP probe.",
        position: path.position,
      },
    protocol === "https" &&
      balancer?.sku.value === "basic" && {
        message: "A Basic load balancer has no HTTPS probes.",
        remedy: "Probe by TCP or HTTP, or move to Standard.",
        involves: [balancer],
      },
    interval !== undefined &&
      interval < MIN_PROBE_INTERVAL_SECONDS && {
        message: `Its interval is ${interval} s, and Azure's shortest is ${MIN_PROBE_INTERVAL_SECONDS} s.`,
        remedy: `Set it to ${MIN_PROBE_INTERVAL_SECONDS}.`,
        position: intervalSeconds?.position,
      },
  ];
}

/** A second public load balancer is allowed for IPv6, and a scale set's interfaces are not told apart here. */
function checkBalancerTypes(backend: Backend, topology: Topology): PossibleRefusals {
  const joined = new Set(topology.poolsJoinedBy(backend).flatMap((pool) => topology.balancerOf(pool) ?? []));
  const isIpv4 = (balancer: LoadBalancer, { publicIp }: Frontend): boolean =>
    topology.inventory.find("public-ip", publicIp?.ref, balancer)?.ipv6 === false;
  const typeOf = (balancer: LoadBalancer): string | undefined => {
    const { frontends, sku } = balancer;
    if (frontends.length === 0 || sku.value === "gateway") return undefined;
    if (frontends.every(isPrivate)) return "internal";
    return frontends.every((frontend) => isIpv4(balancer, frontend)) ? "public" : undefined;
  };
  return repeats([...joined], typeOf).map(([second, first]) => ({
    severity: backend.isScaleSet ? "warning" : "error",
    message: `It joins two ${typeOf(first)} load balancers, ${first.name} and ${second.name}, and Azure allows a machine one of each type.`,
    remedy: "Put both sets of frontends on one load balancer, or use an IP-based pool for the second.",
    involves: [first, second],
  }));
}
