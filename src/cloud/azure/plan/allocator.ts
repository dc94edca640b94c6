import { addTo } from "../../../model/collections.ts";
import type { BalancingRule, NatRule, PublicIp } from "../client/types.ts";
import { type ManagedService, pinsOf } from "../desired/state.ts";
import { namePrefixIn } from "../rules/names.ts";
import { sameId, shortId } from "../rules/resource-id.ts";
import {
  type BalancerSet,
  type BalancerView,
  balancerOf,
  type DesiredFrontend,
  type ObservedFrontend,
} from "./balancer-set.ts";
import { type BlockingReason, refused, refusedForNow } from "./blocking-reason.ts";
import type { LimitCounts } from "./capacity.ts";
import { PrivateLinkAllocator } from "./private-link.ts";
import type { IpWrite } from "./public-ip.ts";
import { childKey } from "./rule-index.ts";

/**
 * The ports, frontends and DNS labels that one plan has given out so far. What is already in the cloud counts
 * first, so no Service can take what another has.
 */
export class FrontendAllocator {
  readonly privateLinks: PrivateLinkAllocator;
  readonly #set: BalancerSet;
  readonly #capacity: LimitCounts;
  readonly #frontendsByPin = new Map<string, DesiredFrontend>();
  readonly #rulesByFrontendId = new Map<string, BalancingRule[]>();
  readonly #labelHolders = new Map<string, ManagedService>();

  constructor(set: BalancerSet, capacity: LimitCounts) {
    this.privateLinks = new PrivateLinkAllocator(set);
    this.#set = set;
    this.#capacity = capacity;
  }

  /** The new frontend that an older Service is to create for this public IP id or private address. */
  frontendAt(pin: string): DesiredFrontend | undefined {
    return this.#frontendsByPin.get(pin);
  }

  isPinnedByOthers({ address = "", ipId }: ObservedFrontend, asking: ManagedService): boolean {
    const { services, desired } = this.#set;
    if (![address, ipId ?? ""].some((pin) => desired.inUse.pinned.has(pin))) return false;
    return services.some(
      (service) =>
        service !== asking &&
        service.intent === "ensure" &&
        pinsOf(desired.config, service.spec).some((pin) => pin === address || pin === ipId),
    );
  }

  allocateDnsLabel(service: ManagedService, ip: PublicIp): BlockingReason | undefined {
    if (service.spec.dnsLabel === undefined) return undefined;
    const holder = this.#labelHolders.get(ip.id) ?? service;
    this.#labelHolders.set(ip.id, holder);
    if (holder.spec.dnsLabel === service.spec.dnsLabel) return undefined;
    return refused(
      "DnsLabelConflict",
      `The Service ${holder.fullName} already sets the DNS label of the public IP ${shortId(ip.id)}.`,
      "An IP has one label: remove the annotation from one of the two Services.",
    );
  }

  /** Allocates all of a Service's rules, or none. */
  allocateRules(
    service: ManagedService,
    frontends: readonly DesiredFrontend[],
    rules: readonly BalancingRule[],
    ipWrites: readonly IpWrite[],
  ): BlockingReason | undefined {
    const balancer = balancerOf(this.#set, service);
    const blocker =
      this.#portTaken(balancer, service, rules) ??
      this.#capacity.allocate(balancer, service, frontends, rules, ipWrites);
    if (blocker) return blocker;
    for (const frontend of frontends) {
      if (frontend.isNew && frontend.pin) this.#frontendsByPin.set(frontend.pin, frontend);
    }
    for (const rule of rules)
      addTo(this.#rulesByFrontendId, rule.properties.frontendIPConfiguration?.id ?? "", rule);
    return undefined;
  }

  #portTaken(
    balancer: BalancerView,
    service: ManagedService,
    rules: readonly BalancingRule[],
  ): BlockingReason | undefined {
    const { inboundNatRules = [], inboundNatPools = [] } = balancer.resource?.properties ?? {};
    for (const { properties: wanted } of rules) {
      const frontend = childKey(wanted.frontendIPConfiguration);
      const natRules = balancer.natFrontends.has(frontend) ? inboundNatRules.concat(inboundNatPools) : [];
      const holder = natRules
        .filter(({ properties }) => childKey(properties.frontendIPConfiguration) === frontend)
        .concat(
          balancer.rulesByFrontend.get(frontend) ?? [],
          this.#rulesByFrontendId.get(wanted.frontendIPConfiguration?.id ?? "") ?? [],
        )
        .find(
          ({ name, properties }) =>
            overlap(properties, wanted) && namePrefixIn(name, service.placement) !== service.namePrefix,
        );
      if (holder) return this.#portInUse(wanted, holder);
    }
    return undefined;
  }

  #portInUse({ protocol, frontendPort }: BalancingRule["properties"], rule: NatRule): BlockingReason {
    const { services, placement } = this.#set;
    const holder = services.find(
      (one) => !one.isOrphan && one.namePrefix === namePrefixIn(rule.name, placement),
    );
    const port = frontendPort === 0 ? "A port" : `${protocol.toUpperCase()} port ${frontendPort}`;
    return refusedForNow(
      "PortInUse",
      `${port} on this address is taken by ${holder ? `the Service ${holder.fullName}` : `the rule ${rule.name}`}.`,
      "Choose another port or another address.",
    );
  }
}

/** Port 0 and the protocol `All` stand for any. */
function overlap(other: NatRule["properties"], wanted: BalancingRule["properties"]): boolean {
  const anyProtocol = [other.protocol, wanted.protocol].some((protocol) => sameId(protocol, "All"));
  if (!anyProtocol && !sameId(other.protocol, wanted.protocol)) return false;
  const first = other.frontendPortRangeStart ?? other.frontendPort ?? 0;
  const last = other.frontendPortRangeEnd ?? first;
  return (
    last === 0 || wanted.frontendPort === 0 || (first <= wanted.frontendPort && wanted.frontendPort <= last)
  );
}
