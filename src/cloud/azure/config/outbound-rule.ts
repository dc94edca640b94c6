import { type FileLocation, InputError } from "../../../runtime/input-error.ts";
import { AUTOMATIC, invalidPorts, minIps, PORT_BLOCK } from "../../../snat/ports.ts";
import { describeSurge, type Surge, surgeNodes } from "../../../snat/surge.ts";
import { MAX_AUTOMATIC_MEMBERS } from "../../../snat/tiers.ts";
import { outboundName } from "../rules/names.ts";
import { addressKind, sameId } from "../rules/resource-id.ts";
import { matchesScaleSet } from "../rules/scale-set-patterns.ts";
import { AZURE_SIZE_LIMITS } from "../rules/size-limits.ts";
import { describeShortfall, hasEnoughPorts, remediesFor } from "../rules/snat-demand.ts";

/** One entry of `outbound` in `--config`. What is left out stays as it is in the cloud. */
export interface OutboundRuleConfig {
  readonly name: string;
  readonly adopt?: string;
  /** Empty for an adopted rule whose members Weir leaves alone. */
  readonly scaleSets: readonly string[];
  readonly maxNodes?: number;
  readonly surge: Surge;
  readonly portsPerNode?: number | "auto";
  readonly ips?: "auto" | number | readonly string[];
  readonly allowReduction: boolean;
  readonly idleTimeoutMinutes?: number;
  placeOf(key: OutboundSettingName): FileLocation;
}

export type OutboundSettingName = Exclude<keyof OutboundRuleConfig, "placeOf">;

/** A setting that cannot be met, at its line. */
export function outboundRuleError(
  rule: OutboundRuleConfig,
  key: OutboundSettingName,
  cause: string,
  remedy: string,
): InputError {
  return new InputError(`Outbound rule "${rule.name}": ${cause}`, remedy, rule.placeOf(key));
}

/** The name of the rule on the balancer. */
export function liveNameOf({ adopt, name }: OutboundRuleConfig): string {
  return adopt ?? outboundName(name);
}

export function listedIds({ ips }: OutboundRuleConfig): readonly string[] | undefined {
  return typeof ips === "object" ? ips : undefined;
}

/** `maxNodes` plus surge. */
export function declaredSize({ maxNodes, surge }: OutboundRuleConfig): number | undefined {
  return maxNodes === undefined ? undefined : maxNodes + surgeNodes(maxNodes, surge);
}

// What makes an outbound configuration impossible, as far as the file alone shows it.

/** Of a Standard balancer. Each IP takes one. */
export const MAX_FRONTENDS = AZURE_SIZE_LIMITS.frontendsPerStandardLoadBalancer.max;

export function findContradiction(rules: readonly OutboundRuleConfig[]): InputError | undefined {
  return rules
    .flatMap((rule, index) => [
      checkSettings(rule),
      checkSupply(rule),
      ...rules.slice(0, index).map((earlier) => checkPair(earlier, rule)),
    ])
    .find((error) => error !== undefined);
}

function checkSettings(rule: OutboundRuleConfig): InputError | undefined {
  const { portsPerNode, ips, maxNodes } = rule;
  const invalid = typeof portsPerNode === "number" ? invalidPorts(portsPerNode) : undefined;
  if (invalid)
    return outboundRuleError(rule, "portsPerNode", invalid, "Choose a multiple of 8 up to 64000, or auto.");
  if (portsPerNode === "auto" && maxNodes === undefined) {
    const cause = "`portsPerNode: auto` needs to know how many nodes will share the ports.";
    return outboundRuleError(
      rule,
      "portsPerNode",
      cause,
      "Set maxNodes to the most nodes that the rule will have.",
    );
  }
  if (ips === "auto" && (portsPerNode === "auto" || portsPerNode === AUTOMATIC)) {
    const cause = `\`ips: auto\` needs a fixed number of ports, and portsPerNode is ${portsPerNode}.`;
    return outboundRuleError(
      rule,
      "ips",
      cause,
      "Give portsPerNode a number such as 1024, or ips a count or a list.",
    );
  }
  const twice = listedIds(rule)?.find((id, index, ids) => ids.findIndex((one) => sameId(one, id)) < index);
  return twice ? outboundRuleError(rule, "ips", `${twice} is listed twice.`, "List it once.") : undefined;
}

function checkSupply(rule: OutboundRuleConfig): InputError | undefined {
  const { ips, portsPerNode } = rule;
  if (typeof ips === "number") return checkDeclaredSize(rule, portsPerNode, ips, 0);
  // A prefix's size is known only to Azure, so the first pass checks those.
  if (typeof ips === "object" && ips.every((id) => addressKind(id) === "ip")) {
    return checkDeclaredSize(rule, portsPerNode, ips.length, 0);
  }
  const needed = typeof portsPerNode === "number" ? minIps(declaredSize(rule) ?? 0, portsPerNode) : 0;
  return checkIpCount(rule, needed);
}

export function checkIpCount(rule: OutboundRuleConfig, needed: number): InputError | undefined {
  if (rule.ips !== "auto" || needed <= MAX_FRONTENDS) return undefined;
  const cause = `it would need ${needed} IPs, and a load balancer takes ${MAX_FRONTENDS}.`;
  return outboundRuleError(rule, "portsPerNode", cause, "Lower portsPerNode or maxNodes.");
}

/** Whether `maxNodes` plus surge can each have their ports from these IPs. */
export function checkDeclaredSize(
  rule: OutboundRuleConfig,
  portsPerNode: OutboundRuleConfig["portsPerNode"],
  ips: number,
  reserved: number,
): InputError | undefined {
  const members = declaredSize(rule);
  if (members === undefined || portsPerNode === undefined) return undefined;
  const size = `with maxNodes ${rule.maxNodes} and surge ${describeSurge(rule.surge)},`;
  if (portsPerNode === AUTOMATIC && members > MAX_AUTOMATIC_MEMBERS) {
    const cause = `${size} there are ${members} nodes, and Azure's automatic allocation ends at ${MAX_AUTOMATIC_MEMBERS}.`;
    return outboundRuleError(rule, "maxNodes", cause, "Set portsPerNode to a number, or to auto.");
  }
  const demand = { members, ports: portsPerNode === "auto" ? PORT_BLOCK : portsPerNode, ips, reserved };
  if (hasEnoughPorts(demand)) return undefined;
  const remedy = `Set ${remediesFor(demand, false)}, or lower maxNodes.`;
  return outboundRuleError(rule, "portsPerNode", `${size} ${describeShortfall(demand)}`, remedy);
}

function checkPair(earlier: OutboundRuleConfig, rule: OutboundRuleConfig): InputError | undefined {
  if (sameId(earlier.name, rule.name)) {
    return outboundRuleError(rule, "name", "an earlier rule has this name.", "Give each rule its own name.");
  }
  if (rule.adopt !== undefined && sameId(earlier.adopt, rule.adopt)) {
    return outboundRuleError(
      rule,
      "adopt",
      `rule "${earlier.name}" adopts ${rule.adopt} too.`,
      "Adopt it once.",
    );
  }
  const address = listedIds(rule)?.find((id) => listedIds(earlier)?.some((other) => sameId(other, id)));
  if (address) {
    return outboundRuleError(
      rule,
      "ips",
      `rule "${earlier.name}" lists ${address} too.`,
      "Give each rule its own IPs.",
    );
  }
  const scaleSet =
    rule.scaleSets.find((name) => matchesScaleSet(earlier.scaleSets, name)) ??
    earlier.scaleSets.find((name) => matchesScaleSet(rule.scaleSets, name));
  return scaleSet ? sharedScaleSet(earlier, rule, scaleSet) : undefined;
}

export function sharedScaleSet(
  earlier: OutboundRuleConfig,
  rule: OutboundRuleConfig,
  scaleSet: string,
): InputError {
  return outboundRuleError(
    rule,
    "scaleSets",
    `scale set "${scaleSet}" is in two rules, this one and "${earlier.name}".`,
    'Name each scale set in one rule only. "*", which is the default, matches all of them.',
  );
}
