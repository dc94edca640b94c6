import type { Problem } from "../../../../model/failure.ts";
import type { InputError } from "../../../../runtime/input-error.ts";
import { counted } from "../../../../runtime/words.ts";
import { AUTOMATIC, maxPortsPerNode, minIps, PORT_BLOCK } from "../../../../snat/ports.ts";
import { surgeNodes } from "../../../../snat/surge.ts";
import { automaticPorts } from "../../../../snat/tiers.ts";
import {
  checkDeclaredSize,
  checkIpCount,
  declaredSize,
  type OutboundRuleConfig,
  outboundRuleError,
} from "../../config/outbound-rule.ts";
import { describeShortfall, hasEnoughPorts, remediesFor } from "../../rules/snat-demand.ts";

/** What a rule has now. IPs are counted with each address of a prefix. */
export interface RuleState {
  /** Undefined before the rule exists. */
  readonly live: { readonly ports: number; readonly ips: number } | undefined;
  /** In its pool, or about to join it. */
  readonly members: number;
  /** The IPs that it has, listed ones and those that Weir made for it included. */
  readonly heldIps: number;
  /** Those of them that the configuration lists. */
  readonly listedIps: number | undefined;
  readonly reserved: number;
}

export type RuleSizeResult =
  | { readonly kind: "sized"; readonly ports: number; readonly ips: number; readonly notices: Problem[] }
  | { readonly kind: "stuck"; readonly notices: Problem[] }
  | { readonly kind: "impossible"; readonly error: InputError };

// The most that automatic allocation gives, so fixing a rule's ports at this takes none away.
const DEFAULT_PORTS = 1024;

/** Works out a rule's ports and IPs. Neither goes down without `allowReduction`. */
export function sizeRule(rule: OutboundRuleConfig, now: RuleState): RuleSizeResult {
  const { live, members, reserved } = now;
  const size = sizeToPlanFor(rule, members);
  const fixedIps = typeof rule.ips === "number" ? rule.ips : (now.listedIps ?? Math.max(1, now.heldIps));
  const askedPorts = portsAskedFor(rule, now, maxPortsPerNode(size, fixedIps, reserved));
  const error = rule.ips === "auto" ? undefined : checkDeclaredSize(rule, askedPorts, fixedIps, reserved);
  if (error) return { kind: "impossible", error };

  const keepsPorts = live && !rule.allowReduction && lowersPorts(live, askedPorts, members);
  const ports = keepsPorts ? live.ports : askedPorts;
  const askedIps = rule.ips === "auto" ? automaticIps(rule, now, minIps(size, ports, reserved)) : fixedIps;
  const tooMany = checkIpCount(rule, askedIps);
  if (tooMany) return { kind: "impossible", error: tooMany };
  const ips = rule.allowReduction ? askedIps : Math.max(askedIps, now.heldIps);
  const notices = [
    ...(keepsPorts ? [heldBack(rule, describePorts(live.ports), describePorts(askedPorts))] : []),
    ...(ips > askedIps ? [heldBack(rule, counted(ips, "IP"), counted(askedIps, "IP"))] : []),
  ];

  const demand = { members, ports, ips, reserved };
  if (hasEnoughPorts(demand)) return { kind: "sized", ports, ips, notices };
  // A cluster that is past its ceiling already still needs its Services served.
  if (live && !hasEnoughPorts({ ...live, members, reserved })) return { kind: "stuck", notices };
  const remedy = `Set ${remediesFor(demand, false)}.`;
  return {
    kind: "impossible",
    error: outboundRuleError(rule, "portsPerNode", describeShortfall(demand), remedy),
  };
}

/** The declared size while the pool keeps within it, so that growth and shrinking change nothing. */
function sizeToPlanFor(rule: OutboundRuleConfig, members: number): number {
  const declared = declaredSize(rule);
  return declared !== undefined && members <= declared ? declared : members + surgeNodes(members, rule.surge);
}

function portsAskedFor(rule: OutboundRuleConfig, { live }: RuleState, mostPorts: number): number {
  if (rule.portsPerNode === "auto") return Math.max(PORT_BLOCK, mostPorts);
  const ports = rule.portsPerNode ?? live?.ports ?? AUTOMATIC;
  return ports === AUTOMATIC && rule.ips === "auto" ? DEFAULT_PORTS : ports;
}

function lowersPorts(live: NonNullable<RuleState["live"]>, ports: number, members: number): boolean {
  if (ports === live.ports) return false;
  // Automatic allocation lowers them sooner or later.
  if (ports === AUTOMATIC) return true;
  return ports < (live.ports === AUTOMATIC ? automaticPorts(members, live.ips) : live.ports);
}

/** With no declared size, IPs only accrue: following the pool down would change the addresses every night. */
function automaticIps(rule: OutboundRuleConfig, { heldIps }: RuleState, needed: number): number {
  return rule.allowReduction && rule.maxNodes !== undefined ? needed : Math.max(needed, heldIps);
}

function describePorts(ports: number): string {
  return ports === AUTOMATIC ? "Azure's automatic allocation" : `${ports} ports per node`;
}

function heldBack(rule: OutboundRuleConfig, kept: string, asked: string): Problem {
  return {
    code: "OutboundReductionHeldBack",
    cause: `Outbound rule "${rule.name}" keeps ${kept}, since going down to ${asked} would cut live connections.`,
    remedy: "Set `allowReduction: true` on the rule at a quiet time, or ask for what it has.",
  };
}
