// Warnings and metrics about the nodes' outbound access. They apply whether or not Weir manages it.

import type { Notice, PassState } from "../../controller/provider.ts";
import { unique } from "../../model/collections.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { AUTOMATIC } from "../../snat/ports.ts";
import { automaticPorts } from "../../snat/tiers.ts";
import type { BackendPool, LoadBalancer } from "./client/types.ts";
import { liveNameOf } from "./config/outbound-rule.ts";
import type { DesiredState } from "./desired/state.ts";
import type { DependencyCache } from "./observed/dependency-cache.ts";
import { hasOtherEgress, lacksDefaultAccess } from "./observed/egress.ts";
import {
  addressIdsOf,
  countIps,
  countMembers,
  countNodesByScaleSet,
  poolAt,
  portsOf,
  reservedOn,
} from "./observed/outbound-rule.ts";
import { type NetworkState, shownPoolType } from "./observed/state.ts";
import { holdsNodes } from "./plan/capacity.ts";
import { ceilingOf, judgeHeadroom, type SnatUsage } from "./plan/outbound/headroom.ts";
import { balancerName, balancerPath, isOutboundName } from "./rules/names.ts";
import { addressKind, resourceId, sameId, shortId } from "./rules/resource-id.ts";

/** After a failed read it keeps its last findings, since a warning is not worth another pass. */
export class EgressMonitor {
  /** Of every outbound rule that the cluster's nodes use. */
  usages: readonly SnatUsage[] = [];
  readonly #cache: DependencyCache;
  #noEgress: readonly Notice[] = [];

  constructor(cache: DependencyCache) {
    this.#cache = cache;
  }

  async review(state: PassState, desired: DesiredState, network: NetworkState): Promise<Notice[]> {
    const cache = this.#cache;
    this.usages =
      (await cache.unlessFailing("headroom", () => this.#measure(state, desired, network))) ?? this.usages;
    const hasRule = desired.outbound.rules.length + this.usages.length > 0;
    const check = (): Promise<Notice[]> => this.#checkEgress(state, desired, network);
    this.#noEgress = hasRule ? [] : ((await cache.unlessFailing("egress", check)) ?? this.#noEgress);
    const unconfigured = this.usages.filter(({ rule, managedBy }) => isOutboundName(rule) && !managedBy);
    return [...this.usages.flatMap(judgeHeadroom), ...unconfigured.map(notConfigured), ...this.#noEgress];
  }

  async #measure(state: PassState, desired: DesiredState, { balancers }: NetworkState): Promise<SnatUsage[]> {
    const { outbound } = desired;
    const usages: SnatUsage[] = [];
    for (const [id, balancer] of balancers) {
      const isStock = id === outbound.balancer.id;
      for (const rule of balancer.properties.outboundRules ?? []) {
        const nodes = countNodesByScaleSet(outbound.machines);
        const pool = poolAt(balancer, rule.properties.backendAddressPool?.id);
        if (!isStock && !(pool && holdsNodes(desired, pool))) continue;
        const paths = addressIdsOf(balancer, rule);
        const prefixes = await this.#cache.addresses(
          state,
          paths.filter((path) => addressKind(path) === "prefix"),
        );
        usages.push({
          balancer: balancer.name,
          rule: rule.name,
          managedBy: isStock ? outbound.rules.find((one) => sameId(liveNameOf(one), rule.name)) : undefined,
          members: countMembers(pool, nodes),
          ports: portsOf(rule),
          ips: countIps(paths, prefixes),
          reserved: reservedOn(balancer, paths),
        });
      }
    }
    return usages;
  }

  /** A Standard load balancer takes Azure's default outbound access from its members, and gives none by itself. */
  async #checkEgress(
    state: PassState,
    desired: DesiredState,
    { balancers }: NetworkState,
  ): Promise<Notice[]> {
    const { config, cluster } = desired;
    const usual = (["stock", "own"] as const).map((placement) =>
      balancerName(config, cluster.name, placement),
    );
    const standard = unique([...usual, ...config.configurations.map(({ name }) => name)])
      .flatMap((name) => [false, true].map((internal) => balancerPath(config, name, internal)))
      .flatMap((path) => balancers.get(resourceId(path)) ?? [])
      .filter(({ sku }) => sameId(sku?.name, "Standard"));
    const withSnat = standard.filter((balancer) => snatPools(balancer).length > 0);
    if (withSnat.flatMap(snatPools).some(hasNics)) return [];
    // An IP-based pool does no SNAT, but its members keep whatever default access they have.
    const [ipBased] = withSnat;
    const cause =
      standard.find((balancer) => removesDefaultAccess(balancer, ipBased !== undefined)) ??
      (ipBased && (await lacksDefaultAccess(this.#cache, state, desired)) ? ipBased : undefined);
    if (!cause || (await hasOtherEgress(this.#cache, state, desired))) return [];
    return [
      {
        code: "NoOutbound",
        cause: `The nodes are behind Standard load balancer ${shortId(cause.id)} with no outbound rule, NAT gateway or default route, so they may have no outbound internet access.`,
        remedy: "Add `outbound` to --config, or give the subnet a NAT gateway or a route to a firewall.",
      },
    ];
  }
}

function isInternal({ properties }: LoadBalancer): boolean {
  return properties.frontendIPConfigurations?.some((frontend) => frontend.properties.subnet) ?? false;
}

function hasNics(pool: BackendPool | undefined): boolean {
  return pool !== undefined && shownPoolType(pool) !== "ip";
}

function removesDefaultAccess(balancer: LoadBalancer, nicPoolsOnly: boolean): boolean {
  return (balancer.properties.loadBalancingRules ?? []).some(
    ({ properties }) =>
      (isInternal(balancer) && !nicPoolsOnly) ||
      poolAt(balancer, properties.backendAddressPool?.id)?.properties.backendIPConfigurations?.length,
  );
}

/** A public inbound rule also does SNAT through its frontend, unless it is told not to. */
function snatPools(balancer: LoadBalancer): (BackendPool | undefined)[] {
  return (isInternal(balancer) ? [] : (balancer.properties.loadBalancingRules ?? []))
    .filter(({ properties }) => !properties.disableOutboundSnat)
    .map(({ properties }) => poolAt(balancer, properties.backendAddressPool?.id));
}

function notConfigured({ rule, balancer }: SnatUsage): Notice {
  return {
    code: "OutboundRuleNotConfigured",
    cause: `Weir made outbound rule ${rule} of load balancer ${balancer}, and --config no longer has it. It stays, since nodes may depend on it.`,
    remedy:
      "Put it back in --config, or delete the rule, its pool, its frontends and its IPs when nothing uses them.",
  };
}

export function exposeHeadroom(metrics: Metrics, usages: () => readonly SnatUsage[]): void {
  const gauge = (name: string, help: string, read: (usage: SnatUsage) => number): void =>
    metrics.gauge({ name, help, labelNames: ["balancer", "rule"] }, () =>
      usages().map((usage) => ({
        labels: { balancer: usage.balancer, rule: usage.rule },
        value: read(usage),
      })),
    );
  gauge(
    "weir_snat_headroom_nodes",
    "Nodes that can still join an outbound rule's pool. Negative past the ceiling.",
    (usage) => ceilingOf(usage) - usage.members,
  );
  gauge("weir_snat_members", "Members of an outbound rule's pool.", ({ members }) => members);
  gauge("weir_snat_ips", "IP addresses of an outbound rule.", ({ ips }) => ips);
  gauge(
    "weir_snat_ports_per_node",
    "SNAT ports that each member of an outbound rule's pool has.",
    ({ ports, members, ips }) => (ports === AUTOMATIC ? automaticPorts(members, ips) : ports),
  );
}
