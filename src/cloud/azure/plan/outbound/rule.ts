// Which addresses and how many ports each configured outbound rule should have.

import type { ClusterIdentity } from "../../../../controller/provider.ts";
import type { Problem } from "../../../../model/failure.ts";
import type { InputError } from "../../../../runtime/input-error.ts";
import type { ScaleSet } from "../../client/compute-types.ts";
import type { LoadBalancer, Subnet } from "../../client/types.ts";
import {
  listedIds,
  liveNameOf,
  type OutboundRuleConfig,
  outboundRuleError,
  sharedScaleSet,
} from "../../config/outbound-rule.ts";
import {
  addressIdsOf,
  countIps,
  countMembers,
  frontendFor,
  isInUse,
  liveRuleOf,
  type MachineCounts,
  type OutboundAddresses,
  outboundRuleOn,
  poolAt,
  portsOf,
  reservedOn,
  ruleNamed,
  usesFrontend,
  withoutAddresses,
} from "../../observed/outbound-rule.ts";
import { hasFailed, isChanging } from "../../observed/state.ts";
import type { AzureConfig } from "../../rules/cloud-config.ts";
import { outboundIpName, outboundIpTags, outboundName, publicIpsPath } from "../../rules/names.ts";
import { resourceId, sameId, sameRegion, shortId } from "../../rules/resource-id.ts";
import { matchesScaleSet } from "../../rules/scale-set-patterns.ts";
import { hasEnoughPorts } from "../../rules/snat-demand.ts";
import { type DesiredOutboundRule, isInPlace } from "./patch.ts";
import { sizeRule } from "./sizing.ts";

const AKS_RULE = "aksOutboundRule";

export interface OutboundState {
  readonly cluster: ClusterIdentity;
  readonly config: AzureConfig;
  /** Of the stock public balancer, which need not exist yet. */
  readonly balancerPath: string;
  readonly balancer: LoadBalancer | undefined;
  /** The resource group's public IPs, and every address that a rule has or lists. */
  readonly addresses: OutboundAddresses;
  readonly scaleSets: readonly ScaleSet[];
  readonly subnet: Subnet | undefined;
  readonly nodes: MachineCounts;
  readonly maxFrontends: number;
}

export interface RulePlan {
  readonly rule: OutboundRuleConfig;
  readonly impossible?: InputError;
  /** The rule with the IPs that are ready now. Set only if they are enough, and the live rule differs. */
  readonly readyTarget?: DesiredOutboundRule | undefined;
  /** Weir's own IPs: to create (or write again, if they failed), still being created, and no longer wanted. */
  readonly create: readonly string[];
  readonly awaited: readonly string[];
  readonly drop: readonly string[];
  readonly notices: readonly Problem[];
}

export function planRules(rules: readonly OutboundRuleConfig[], state: OutboundState): RulePlan[] {
  return rules.map((rule, index) => {
    const impossible = [
      checkCluster(rule, state),
      checkAdoption(rule, state),
      ...(listedIds(rule) ?? []).map((path) => checkListedAddress(rule, path, state)),
      ...rules.slice(0, index).map((earlier) => checkOverlap(earlier, rule, state)),
    ].find((error) => error !== undefined);
    return impossible ? { ...leftAlone(rule), impossible } : planRule(rule, state);
  });
}

function planRule(rule: OutboundRuleConfig, state: OutboundState): RulePlan {
  const { balancer, addresses } = state;
  const live = liveRuleOf(balancer, rule);
  const adoptedPool = rule.adopt === undefined ? undefined : live?.properties.backendAddressPool?.id;
  const poolId = adoptedPool ?? `${state.balancerPath}/backendAddressPools/${outboundName(rule.name)}`;
  const attached = addressIdsOf(balancer, live);
  const listed = listedIds(rule);
  const taken = withoutAddresses(listed ?? [], attached).flatMap((path) => takenElsewhere(rule, path, state));
  if (taken.length > 0) return { ...leftAlone(rule), notices: taken };

  const own = ownIps(rule, state);
  const held = listed
    ? [...listed, ...withoutAddresses(attached, listed)]
    : heldAddresses(attached, own, state);
  const members = countMembers(poolAt(balancer, poolId), state.nodes, rule.scaleSets, state.scaleSets);
  const reserved = reservedOn(balancer, held);
  const sizing = sizeRule(rule, {
    live: live && { ports: portsOf(live), ips: countIps(attached, addresses) },
    members,
    heldIps: countIps(held, addresses),
    listedIps: listed && countIps(listed, addresses),
    reserved,
  });
  if (sizing.kind === "impossible") return { ...leftAlone(rule), impossible: sizing.error };
  const notices = [...sizing.notices, ...unmatchedPatterns(rule, state)];
  if (sizing.kind === "stuck") return { ...leftAlone(rule), notices };

  const { ports } = sizing;
  const chosen = chooseAddresses(rule, held, sizing.ips, state);
  const unattached = withoutAddresses(chosen, [...attached, ...(listed ?? [])]);
  const tooMany = lackOfFrontends(rule, chosen, state);
  if (tooMany) return { ...leftAlone(rule), notices: [...notices, tooMany] };
  const create = unattached.filter(
    (path) => !addresses.has(resourceId(path)) || hasFailed(addresses.get(resourceId(path))),
  );
  const awaited = unattached.filter((path) => isChanging(addresses.get(resourceId(path))));
  const addressIds = withoutAddresses(chosen, [...create, ...awaited]);
  const target = { name: liveNameOf(rule), poolId, addressIds, ports, idleMinutes: rule.idleTimeoutMinutes };
  const isEnough = hasEnoughPorts({ members, ports, ips: countIps(addressIds, addresses), reserved });
  const readyTarget = isEnough && !isInPlace(balancer, target) ? target : undefined;
  return {
    rule,
    readyTarget,
    create,
    awaited,
    drop: rule.allowReduction ? withoutAddresses(own, chosen) : [],
    notices,
  };
}

function lackOfFrontends(
  rule: OutboundRuleConfig,
  chosen: readonly string[],
  { balancer, balancerPath, maxFrontends }: OutboundState,
): Problem | undefined {
  const used = balancer?.properties.frontendIPConfigurations?.length ?? 0;
  const more = chosen.length - addressIdsOf(balancer, liveRuleOf(balancer, rule)).length;
  const unplaced = Math.min(more, chosen.filter((path) => !frontendFor(balancer, path)).length);
  if (unplaced <= 0 || used + unplaced <= maxFrontends) return undefined;
  return {
    code: "FrontendLimitReached",
    cause: `Outbound rule "${rule.name}" is left as it is. Azure allows ${maxFrontends} frontends, ${shortId(balancerPath)} has ${used}, and the rule needs ${unplaced} more.`,
    remedy: "List public IP prefixes, which take one frontend each, or let Services share addresses.",
  };
}

function leftAlone(rule: OutboundRuleConfig): RulePlan {
  return { rule, create: [], awaited: [], drop: [], notices: [] };
}

/** The IPs whose name and tags both show that Weir created them for this rule of this cluster, oldest first. */
function ownIps(rule: OutboundRuleConfig, { addresses, cluster }: OutboundState): string[] {
  const tags = Object.entries(outboundIpTags(rule.name, cluster.uid));
  return [...addresses.values()]
    .filter((ip) => tags.every(([name, value]) => ip.tags?.[name] === value))
    .map(({ id, name }) => ({ id, name, number: Number(name.slice(name.lastIndexOf("-") + 1)) }))
    .filter(({ name, number }) => sameId(name, outboundIpName(rule.name, cluster.uid, number)))
    .sort((a, b) => a.number - b.number)
    .map(({ id }) => id);
}

/**
 * The addresses that a rule has, starting with those that it would give up last. Weir's own count even when they
 * are off the balancer, so that a rule which someone deleted comes back with the same addresses.
 */
function heldAddresses(
  attached: readonly string[],
  own: readonly string[],
  { balancer }: OutboundState,
): string[] {
  const inOtherUse = withoutAddresses(own, attached).filter((path) => isInUse(balancer, path));
  return [...withoutAddresses(attached, own), ...withoutAddresses(own, inOtherUse)];
}

/** Enough for `ips` addresses: held ones first, then new ones. A prefix is kept or dropped whole. */
function chooseAddresses(
  rule: OutboundRuleConfig,
  held: readonly string[],
  ips: number,
  state: OutboundState,
): string[] {
  const chosen: string[] = [];
  let count = 0;
  for (const path of held) {
    if (count >= ips) break;
    chosen.push(path);
    count += countIps([path], state.addresses);
  }
  for (let number = 1; count < ips; number++) {
    const path = `${publicIpsPath(state.config)}/${outboundIpName(rule.name, state.cluster.uid, number)}`;
    if (state.addresses.has(resourceId(path)) || held.some((one) => sameId(one, path))) continue;
    chosen.push(path);
    count++;
  }
  return chosen;
}

/** This does not make the rule impossible: the holder may be another rule that is about to let the address go. */
function takenElsewhere(
  rule: OutboundRuleConfig,
  path: string,
  { balancer, balancerPath, addresses }: OutboundState,
): Problem[] {
  const { ipConfiguration, natGateway, loadBalancerFrontendIpConfiguration } =
    addresses.get(resourceId(path))?.properties ?? {};
  const holder = (ipConfiguration ?? natGateway ?? loadBalancerFrontendIpConfiguration)?.id;
  const elsewhere =
    holder && !resourceId(holder).startsWith(`${resourceId(balancerPath)}/`) && shortId(holder);
  const frontend = frontendFor(balancer, path);
  const otherRule = balancer && frontend && outboundRuleOn(balancer, frontend);
  if (!elsewhere && !otherRule) return [];
  return [
    {
      code: "OutboundAddressInUse",
      cause: `Outbound rule "${rule.name}" is left as it is, since ${shortId(path)} belongs to ${elsewhere || `outbound rule ${otherRule?.name}`}.`,
      remedy: "Free that address, or list another, or name its rule in `adopt`.",
    },
  ];
}

function unmatchedPatterns(
  { name, scaleSets: patterns }: OutboundRuleConfig,
  { scaleSets }: OutboundState,
): Problem[] {
  return patterns
    .filter(
      (pattern) =>
        pattern !== "*" && !scaleSets.some((scaleSet) => matchesScaleSet([pattern], scaleSet.name)),
    )
    .map((pattern) => ({
      code: "ScaleSetNotFound",
      cause: `Outbound rule "${name}" names "${pattern}", which matches no scale set.`,
      remedy: "Correct the name, unless the scale set is to be created later. Weir then adds it to the rule.",
    }));
}

function checkCluster(
  rule: OutboundRuleConfig,
  { subnet, balancer, balancerPath, config }: OutboundState,
): InputError | undefined {
  const natGateway = subnet?.properties.natGateway;
  if (natGateway) {
    const cause = `subnet ${config.subnetName} is behind NAT gateway ${shortId(natGateway.id)}, which takes all outbound traffic.`;
    return outboundRuleError(
      rule,
      "name",
      cause,
      "Remove `outbound`, and size the gateway with `weir snat --nat-gateway`.",
    );
  }
  if (!sameId(balancer ? balancer.sku?.name : config.sku, "Standard")) {
    const cause = `load balancer ${shortId(balancerPath)} has the Basic SKU, which takes no outbound rule.`;
    return outboundRuleError(rule, "name", cause, "Move to a Standard load balancer, or remove `outbound`.");
  }
  if (!ruleNamed(balancer, AKS_RULE)) return undefined;
  const cause = `AKS manages ${AKS_RULE} on load balancer ${shortId(balancerPath)}, and would undo any change.`;
  return outboundRuleError(
    rule,
    "name",
    cause,
    "Remove `outbound`, and use `az aks update`; `weir snat` prints its flags.",
  );
}

function checkAdoption(
  rule: OutboundRuleConfig,
  { balancer, balancerPath, addresses }: OutboundState,
): InputError | undefined {
  if (rule.adopt === undefined) return undefined;
  const live = ruleNamed(balancer, rule.adopt);
  if (!balancer || !live) {
    const names = balancer?.properties.outboundRules?.map(({ name }) => name).join(", ");
    const cause = `load balancer ${shortId(balancerPath)} has no outbound rule ${rule.adopt} to adopt.`;
    const remedy = names
      ? `It has: ${names}.`
      : "Leave `adopt` out, and Weir makes a rule; or check --cluster-name.";
    return outboundRuleError(rule, "adopt", cause, remedy);
  }
  const versions = addressIdsOf(balancer, live).map(
    (id) => addresses.get(resourceId(id))?.properties.publicIPAddressVersion,
  );
  if (!versions.includes("IPv6")) return undefined;
  return outboundRuleError(
    rule,
    "adopt",
    `${rule.adopt} is an IPv6 rule.`,
    "Weir manages IPv4 rules only. Leave this one out.",
  );
}

function checkListedAddress(
  rule: OutboundRuleConfig,
  id: string,
  { addresses, balancer, config }: OutboundState,
): InputError | undefined {
  const refuse = (what: string, remedy: string): InputError =>
    outboundRuleError(rule, "ips", `${shortId(id)} ${what}.`, remedy);
  const address = addresses.get(resourceId(id));
  if (!address) return refuse("does not exist", "Create it, or correct its id.");
  if (!sameId(address.sku?.name, "Standard")) {
    return refuse(
      `has the ${address.sku?.name ?? "Basic"} SKU, and the load balancer is Standard`,
      "Upgrade it, or list a Standard one.",
    );
  }
  if (address.properties.publicIPAddressVersion === "IPv6")
    return refuse("is IPv6", "List IPv4 addresses only.");
  if (address.location && !sameRegion(address.location, config.location)) {
    return refuse(`is in ${address.location}`, `List addresses in ${config.location}.`);
  }
  const frontend = frontendFor(balancer, id);
  const inbound = balancer?.properties.loadBalancingRules?.find(
    (one) => frontend && usesFrontend(frontend, one) && !one.properties.disableOutboundSnat,
  );
  return (
    inbound &&
    refuse(
      `serves inbound rule ${inbound.name}, which does its own SNAT`,
      "Set disableOutboundSNAT in azure.json, or list another address.",
    )
  );
}

function checkOverlap(
  earlier: OutboundRuleConfig,
  rule: OutboundRuleConfig,
  { scaleSets }: OutboundState,
): InputError | undefined {
  const shared = scaleSets.find(
    ({ name }) => matchesScaleSet(earlier.scaleSets, name) && matchesScaleSet(rule.scaleSets, name),
  );
  return shared && sharedScaleSet(earlier, rule, shared.name);
}
