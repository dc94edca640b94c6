// The settings that fix an outbound problem, named as the checked file names them. Each is a phrase to follow "set".

import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import { AKS_ENGINE_MAX_IPS } from "../../snat/ports.ts";
import type { Dialect } from "../model.ts";
import type { Egress } from "./egress.ts";

/** A dialect that has no entry uses the template's words. */
export type WordingByDialect = Partial<Record<Dialect, string>>;

export function wordingFor(terms: WordingByDialect, dialect: Dialect): string | undefined {
  return terms[dialect] ?? (dialect === "aks-engine" ? undefined : terms.template);
}

const CLUSTER_PORTS: WordingByDialect = {
  terraform: "outbound_ports_allocated = N in network_profile.load_balancer_profile",
  template: "networkProfile.loadBalancerProfile.allocatedOutboundPorts to N",
  az: "allocatedOutboundPorts to N (az aks update --load-balancer-outbound-ports N)",
  "cluster-api": "spec.loadBalancerProfile.allocatedOutboundPorts to N",
  crossplane: "networkProfile.loadBalancerProfile.outboundPortsAllocated to N",
};

const CLUSTER_IPS: WordingByDialect = {
  terraform: "managed_outbound_ip_count = N",
  template: "managedOutboundIPs.count to N",
  az: "managedOutboundIPs.count to N (az aks update --load-balancer-managed-outbound-ip-count N)",
  "aks-engine": "kubernetesConfig.loadBalancerOutboundIPs to N",
  "cluster-api": "spec.loadBalancerProfile.managedOutboundIPs to N",
  crossplane: "managedOutboundIpCount to N",
};

const CLUSTER_OWN_IPS: WordingByDialect = {
  terraform: "outbound_ip_address_ids or outbound_ip_prefix_ids to N addresses",
  template: "outboundIPs or outboundIPPrefixes to N addresses",
  az: "outboundIPs or outboundIPPrefixes to N addresses (az aks update --load-balancer-outbound-ips)",
  crossplane: "outboundIpAddressIds or outboundIpPrefixIds to N addresses",
};

const RULE_PORTS: WordingByDialect = {
  terraform: "allocated_outbound_ports = N",
  template: "allocatedOutboundPorts to N",
  az: "allocatedOutboundPorts to N (az network lb outbound-rule update --outbound-ports N)",
};

const RULE_IPS: WordingByDialect = {
  terraform: "the rule's frontend_ip_configuration blocks to N addresses",
  template: "the rule's frontendIPConfigurations to N addresses",
  az: "the rule's frontends to N addresses (az network lb outbound-rule update --frontend-ip-configs)",
};

const OUTBOUND_RULES: WordingByDialect = {
  terraform: "an azurerm_lb_outbound_rule",
  template: "an entry in the balancer's outboundRules",
  az: "an outbound rule (az network lb outbound-rule create)",
};

const NAT_GATEWAYS: WordingByDialect = {
  terraform: "an azurerm_subnet_nat_gateway_association",
  template: "a natGateway on the subnet",
  az: "a NAT gateway (az network vnet subnet update --nat-gateway)",
};

/** Undefined for aks-engine, which has no such setting. */
export function portsSetting({ subject }: Egress, ports: number): string | undefined {
  return filled(subject.kind === "cluster" ? CLUSTER_PORTS : RULE_PORTS, subject.dialect, ports);
}

/** Undefined if it cannot have that many. */
export function ipsSetting(egress: Egress, ips: number): string | undefined {
  const { subject } = egress;
  if (ips > maxIps(egress)) return undefined;
  const terms = subject.kind !== "cluster" ? RULE_IPS : egress.ips.managed ? CLUSTER_IPS : CLUSTER_OWN_IPS;
  return filled(terms, subject.dialect, ips);
}

export function maxIps({ subject, ips }: Egress): number {
  if (subject.dialect === "aks-engine") return AKS_ENGINE_MAX_IPS;
  return ips.managed ? AZURE_SIZE_LIMITS.managedIpsPerAksCluster.max : Number.POSITIVE_INFINITY;
}

export function outboundRuleIn(dialect: Dialect): string {
  return wordingFor(OUTBOUND_RULES, dialect) ?? "an outbound rule";
}

export function natGatewayIn(dialect: Dialect): string {
  return wordingFor(NAT_GATEWAYS, dialect) ?? "a NAT gateway";
}

function filled(terms: WordingByDialect, dialect: Dialect, count: number): string | undefined {
  return wordingFor(terms, dialect)?.replace(/\bN\b/g, String(count));
}
