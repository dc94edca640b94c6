// A security group sees a packet after the balancer has. With floating IP the packet is still addressed to the
// frontend; without, to a node port. This file says which packets a balancing rule or a Service stands for.

import type { IpFamily } from "../../../../model/objects.ts";
import type { BalancingRule } from "../../client/types.ts";
import type { ManagedService } from "../../desired/state.ts";
import { familyOf } from "../../rules/cidr.ts";
import type { BalancerView, ObservedFrontend } from "../balancer-set.ts";
import { childKey } from "../rule-index.ts";
import type { ServicePlan } from "../service.ts";
import { ANY, protocolOf, type RuleSpec } from "./rule-spec.ts";

export interface Traffic {
  /** An address, or what `allNodesTarget` gives. */
  readonly target: string;
  readonly family: IpFamily;
  readonly protocol: string;
  readonly port: string;
  readonly internal: boolean;
}

/** The target that stands for every node's address. */
export function allNodesTarget(family: IpFamily): string {
  return `${family} nodes`;
}

export function isAllNodesTarget(target: string): boolean {
  return target.endsWith(" nodes");
}

export function liveTraffic(
  balancer: BalancerView,
  rules: readonly BalancingRule[],
  service: ManagedService | undefined,
): Traffic[] {
  return rules.flatMap((rule) => {
    const frontend = balancer.frontends.get(childKey(rule.properties.frontendIPConfiguration));
    if (!frontend) return [];
    const { family } = frontend;
    // The address of a public IP that cannot be read is still known from the status.
    const address = frontend.address ?? service?.published.find((known) => familyOf(known) === family);
    return trafficOf(rule, { address, family }, balancer.internal) ?? [];
  });
}

export function plannedTraffic({ balancing, service }: ServicePlan): Traffic[] {
  return (balancing?.rules ?? []).flatMap((rule) => {
    const frontend = balancing?.frontends.find(
      ({ key }) => key === childKey(rule.properties.frontendIPConfiguration),
    );
    return (frontend && trafficOf(rule, frontend, service.spec.internal)) ?? [];
  });
}

/** What a Service's security rules are to name for one address. It keeps the stock controller's irregularities. */
export function requestedTraffic(
  { spec, placement }: ManagedService,
  address: string,
  isFrontend: boolean,
): Traffic[] {
  const { internal } = spec;
  const own = placement === "own";
  const family = familyOf(address);
  const toNodePorts = !spec.floatingIp || (own && isFrontend && internal && family === "IPv6");
  const target = toNodePorts && isFrontend ? allNodesTarget(family) : address;
  if (own && spec.allPorts)
    return toNodePorts ? [] : [{ target, family, protocol: ANY, port: ANY, internal }];
  return spec.ports
    .filter(({ hasRule, nodePort }) => (hasRule || !own) && (nodePort > 0 || !toNodePorts))
    .map(({ protocol, port, nodePort }) => ({
      target,
      family,
      protocol: protocolOf(protocol),
      port: String(toNodePorts ? nodePort : port),
      internal,
    }));
}

/** Whether a rule's protocol and ports apply to any of this traffic. */
export function matchesTraffic(
  { protocol, ports }: Pick<RuleSpec, "protocol" | "ports">,
  traffic: Pick<Traffic, "protocol" | "port">,
): boolean {
  const either = (a: string, b: string): boolean => a === b || a === ANY || b === ANY;
  return either(protocol, traffic.protocol) && ports.some((port) => either(port, traffic.port));
}

/** Undefined while the frontend's address is not known. */
function trafficOf(
  { properties: rule }: BalancingRule,
  { address, family }: Pick<ObservedFrontend, "address" | "family">,
  internal: boolean,
): Traffic | undefined {
  const target = rule.enableFloatingIP ? address : allNodesTarget(family);
  if (target === undefined) return undefined;
  const port = rule.backendPort ?? rule.frontendPort;
  return {
    target,
    family,
    protocol: protocolOf(rule.protocol),
    port: port === 0 ? ANY : String(port),
    internal,
  };
}
