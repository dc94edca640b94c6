// Gets from the rules that some security groups have to the ones that are wanted, with no group ever over its quota.
import { unique } from "../../../model/collections.ts";
import type { IngressRule } from "../observed/resources.ts";
import { covers, isFromRange, isMtuRule, keyOf, overlaps, without } from "./rule-sets.ts";
import type { Write } from "./writes.ts";

/** A security group, as one Service may use it. */
export interface RuleGroup {
  /** Or its name, if it is yet to be created. */
  readonly id: string;
  readonly rules: readonly IngressRule[];
  /** Those of `rules` that the Service may revoke. */
  readonly mine: readonly IngressRule[];
  /** How many more rules it takes. */
  readonly free: number;
}

export interface RuleRequest {
  /** A rule has the same effect in any of them. */
  readonly groups: readonly RuleGroup[];
  /** Empty groups, used only once no rule can be spared from the others. */
  readonly spareGroups?: readonly RuleGroup[];
  readonly wanted: readonly IngressRule[];
  /** How much room a rule takes: 1 unless given. */
  readonly weightOf?: (rule: IngressRule) => number;
}

export interface RuleFit {
  /** Adds the wanted rules that fit, and revokes or changes others only to make room. */
  readonly open: readonly Write<"authorize" | "revoke" | "modifyRules">[];
  /** Revokes the rest of the unwanted rules. */
  readonly close: readonly Write<"revoke">[];
  readonly leftOut: readonly IngressRule[];
  /** How many rules the Service has room for, counting those that it has. */
  readonly room: number;
  /** How many it would need for nothing to be left out. */
  readonly needed: number;
}

/** A group as the writes so far leave it. */
interface GroupState {
  readonly id: string;
  free: number;
  unwanted: readonly IngressRule[];
}

type RuleCounter = (rules: readonly IngressRule[]) => number;

export function fitRules({ groups, spareGroups = [], wanted, weightOf = () => 1 }: RuleRequest): RuleFit {
  const weigh: RuleCounter = (rules) => rules.reduce((sum, rule) => sum + weightOf(rule), 0);
  const mine = groups.flatMap((group) => group.mine);
  const others = groups.flatMap((group) => without(group.rules, group.mine));
  const room = [...groups, ...spareGroups].reduce((sum, group) => sum + group.free, weigh(mine));
  const all = without(wanted, others);
  const needed = weigh(all) > room ? withoutNested(all) : all;
  const chosen = weigh(needed) > room ? chooseRulesThatFit(needed, mine, room, weigh) : needed;

  // A rule that two groups hold is kept in the first.
  const unseen = new Set(chosen.map(keyOf));
  const stateOf = ({ id, free, mine }: RuleGroup): GroupState => ({
    id,
    free,
    unwanted: mine.filter((rule) => !unseen.delete(keyOf(rule))),
  });
  const states = groups.map(stateOf);
  const spares = spareGroups.map(stateOf);
  const missing = without(chosen, mine);
  const unwanted = (): IngressRule[] => states.flatMap((state) => state.unwanted);
  const replacements = new Map(unwanted().map((old) => [old, missing.filter((rule) => overlaps(rule, old))]));
  // Heavy rules go in first, as the light ones fit in what they leave.
  const pending = new Set(missing.toSorted((a, b) => weightOf(b) - weightOf(a)));
  const pendingFor = (old: IngressRule): IngressRule[] =>
    (replacements.get(old) ?? []).filter((rule) => pending.has(rule));
  const isStillNeeded = (old: IngressRule): boolean => !isMtuRule(old) && pendingFor(old).length > 0;

  const open: RuleFit["open"][number][] = [];
  for (;;) {
    open.push(...states.flatMap((state) => authorizeIn(state, pending, weigh)));
    if (pending.size === 0) break;
    const expendable = unwanted().filter((rule) => !isStillNeeded(rule));
    const fitsSpare = (rule: IngressRule): boolean => weightOf(rule) <= (spares[0]?.free ?? 0);
    if (expendable.length > 0) open.push(...revokeFrom(states, expendable, weigh));
    else if ([...pending].some(fitsSpare)) states.push(...spares.splice(0, 1));
    // The groups have room in all, but no one of them has enough for a prefix list.
    else if (unwanted().length === 0) break;
    // EC2 cannot change a rule from a range to a prefix list, or back.
    else if (![...unwanted(), ...pending].every(isFromRange))
      open.push(...revokeFrom(states, unwanted(), weigh));
    else open.push(...modifyIn(states, pending, pendingFor));
  }
  const close = revokeFrom(states, unwanted(), weigh);
  const leftOut = without(needed, without(chosen, [...pending]));
  return { open, close, leftOut, room, needed: weigh(needed) };
}

function withoutNested(rules: readonly IngressRule[]): IngressRule[] {
  return rules.filter((rule) => !rules.some((other) => other !== rule && covers(other, rule)));
}

/**
 * Rules in force come first, then sources that get in today, then the rest in their order. A source gets all of its
 * ports or none. MTU rules come last, since most connections work without them.
 */
function chooseRulesThatFit(
  needed: readonly IngressRule[],
  mine: readonly IngressRule[],
  room: number,
  weigh: RuleCounter,
): IngressRule[] {
  const traffic = needed.filter((rule) => !isMtuRule(rule));
  const missing = without(traffic, mine);
  const chosen = without(traffic, missing);
  const getsIn = (rule: IngressRule): boolean => mine.some((old) => overlaps(old, rule));
  for (const source of new Set([...missing.filter(getsIn), ...missing].map((rule) => rule.source))) {
    const rules = missing.filter((rule) => rule.source === source);
    if (weigh(chosen) + weigh(rules) <= room) chosen.push(...rules);
  }
  const sources = new Set(chosen.map(({ source }) => source));
  const mtuRules = needed.filter((rule) => isMtuRule(rule) && sources.has(rule.source));
  const missingMtuRules = without(mtuRules, mine);
  return [
    ...chosen,
    ...[...without(mtuRules, missingMtuRules), ...missingMtuRules].slice(0, room - weigh(chosen)),
  ];
}

function authorizeIn(state: GroupState, pending: Set<IngressRule>, weigh: RuleCounter): Write<"authorize">[] {
  const rules: IngressRule[] = [];
  for (const rule of pending) {
    if (weigh([rule]) > state.free) continue;
    state.free -= weigh([rule]);
    pending.delete(rule);
    rules.push(rule);
  }
  return rules.length > 0 ? [{ op: "authorize", group: state.id, rules }] : [];
}

/**
 * For when every group is full and every unwanted rule still carries wanted traffic. One group's unwanted rules become
 * their replacements in one call. The group with the most to spare goes first, as that frees room for the others.
 */
function modifyIn(
  states: readonly GroupState[],
  pending: Set<IngressRule>,
  pendingFor: (old: IngressRule) => IngressRule[],
): Write<"modifyRules">[] {
  const candidates = states
    .filter(({ unwanted }) => unwanted.length > 0)
    .map((state) => {
      const replacements = unique(state.unwanted.flatMap(pendingFor));
      return { state, replacements, spare: state.unwanted.length - replacements.length };
    })
    .sort((a, b) => b.spare - a.spare);
  return candidates.slice(0, 1).map(({ state, replacements }) => {
    const changes = state.unwanted.flatMap((from, index) => {
      const to = replacements[index];
      return to ? [{ from, to }] : [];
    });
    for (const { to } of changes) pending.delete(to);
    state.unwanted = state.unwanted.slice(changes.length);
    return { op: "modifyRules", group: state.id, changes };
  });
}

function revokeFrom(
  states: readonly GroupState[],
  going: readonly IngressRule[],
  weigh: RuleCounter,
): Write<"revoke">[] {
  return states.flatMap((state): Write<"revoke">[] => {
    const rules = state.unwanted.filter((rule) => going.includes(rule));
    state.unwanted = state.unwanted.filter((rule) => !going.includes(rule));
    state.free += weigh(rules);
    return rules.length > 0 ? [{ op: "revoke", group: state.id, rules }] : [];
  });
}
