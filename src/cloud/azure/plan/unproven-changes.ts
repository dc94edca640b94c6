// A failed balancer shows the write that failed, and a new leader does not know what it showed before. Every later
// write would repeat the failure. But the status and the security rules follow only what was in force, so they tell
// which parts may never have been. These patches take those out, once Azure has refused the balancer as it is.

import type { BalancingRule } from "../client/types.ts";
import type { ManagedService } from "../desired/state.ts";
import { withDefaultProbe } from "../rules/ports.ts";
import { DEFAULT_IDLE_MINUTES } from "../rules/spec.ts";
import { type BalancerPatch, isEmptyPatch, patchOf, removingRules } from "./balancer-patch.ts";
import {
  type BalancerSet,
  type BalancerView,
  frontendsOf,
  isUsedByOthers,
  type ObservedFrontend,
} from "./balancer-set.ts";
import { balancingFor } from "./balancing-rules.ts";
import { childKey, lowerName } from "./rule-index.ts";
import { managedRuleSpecs, type RuleSpec, sourcesFor } from "./security/rule-spec.ts";
import { liveTraffic, matchesTraffic } from "./security/traffic.ts";

export function undoingUnprovenChanges(set: BalancerSet, balancer: BalancerView): BalancerPatch[] {
  const allowRules = managedRuleSpecs(set).filter(({ effect }) => effect === "allow");
  return set.services
    .filter(({ intent }) => intent === "ensure")
    .map((service) => {
      const frontends = unpublishedFrontends(set, balancer, service);
      const present = balancer.rulesByPrefix.get(service.namePrefix) ?? [];
      const removed = present.filter(
        (rule) =>
          frontends.some(({ key }) => key === childKey(rule.properties.frontendIPConfiguration)) ||
          wasNeverAllowed(balancer, service, rule, allowRules),
      );
      const unused = frontends.filter(
        (frontend) =>
          !isUsedByOthers(balancer, frontend, service) && !balancer.privateLinks.has(frontend.key),
      );
      const staying = present.filter((rule) => !removed.includes(rule));
      return {
        ...removingRules(balancer, service, removed),
        ...(!service.wasProvisioned && withDefaultSettings(set, balancer, service, staying)),
        releasedFrontends: unused.map(({ key }) => key),
      };
    })
    .filter((patch) => !isEmptyPatch(patch));
}

/** Only a public rule can tell: an internal one may rely on Azure's default security rules. */
function wasNeverAllowed(
  balancer: BalancerView,
  service: ManagedService,
  rule: BalancingRule,
  allowRules: readonly RuleSpec[],
): boolean {
  const [traffic] = liveTraffic(balancer, [rule], service);
  if (!traffic || balancer.internal || !service.published.includes(traffic.target)) return false;
  if (sourcesFor(service.spec.access, traffic.family, false).length === 0) return false;
  return !allowRules.some(
    (allow) => allow.destinations.includes(traffic.target) && matchesTraffic(allow, traffic),
  );
}

/** Nothing shows what a setting was before an edit in place, so it goes back to its default, which keeps serving. */
function withDefaultSettings(
  set: BalancerSet,
  balancer: BalancerView,
  service: ManagedService,
  rules: readonly BalancingRule[],
): Pick<BalancerPatch, "rules" | "probes"> {
  const ports = service.spec.ports.map((port) => withDefaultProbe(port, service.localTraffic));
  const spec = {
    ...service.spec,
    ports,
    idleMinutes: DEFAULT_IDLE_MINUTES,
    tcpReset: true,
    clientIpAffinity: false,
  };
  const frontends = frontendsOf(balancer, service).map((one) => ({ ...one, isNew: false, pin: undefined }));
  const defaults = balancingFor(set, { ...service, spec }, frontends);
  // A rule that delivers elsewhere may not be covered by the security rules, so it is left as it is.
  const reset = defaults.rules.filter((wanted) =>
    rules.some(
      (rule) =>
        lowerName(rule) === lowerName(wanted) &&
        rule.properties.backendPort === wanted.properties.backendPort &&
        childKey(rule.properties.frontendIPConfiguration) ===
          childKey(wanted.properties.frontendIPConfiguration),
    ),
  );
  const probes = defaults.probes.filter((probe) =>
    reset.some(({ properties }) => childKey(properties.probe) === lowerName(probe)),
  );
  const patch = patchOf(balancer, service, [], {
    rules: service.balancerId === balancer.id ? reset : [],
    probes,
    pools: [],
  });
  return { rules: patch.rules, probes: patch.probes };
}

/** None if a published address has no frontend: the failed write then replaced that frontend, which still serves. */
function unpublishedFrontends(
  { balancers }: BalancerSet,
  balancer: BalancerView,
  service: ManagedService,
): ObservedFrontend[] {
  const { published, spec } = service;
  const isAccountedFor = (address: string): boolean =>
    spec.additionalIps.includes(address) ||
    balancers.some(({ frontendsByAddress }) => frontendsByAddress.has(address));
  if (!published.every(isAccountedFor)) return [];
  return frontendsOf(balancer, service).filter(({ address = "" }) => !published.includes(address));
}
