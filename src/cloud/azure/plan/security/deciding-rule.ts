// Which security rule decides on a packet. The controller's warnings and `weir doctor` both ask here.

import { memoised } from "../../../../model/collections.ts";
import { contains, isEverything, parseRange, rangeOf } from "../../rules/cidr.ts";
import { sameId } from "../../rules/resource-id.ts";
import { ANY, INTERNET, type RuleSpec } from "./rule-spec.ts";
import { isAllNodesTarget, matchesTraffic, type Traffic } from "./traffic.ts";

export const VIRTUAL_NETWORK = "VirtualNetwork";

const PRIVATE_RANGES = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"].flatMap(
  (text) => parseRange(text) ?? [],
);

/** `applying` are the rules that apply to the traffic, by priority. One that covers only a part of `source` is passed over. */
export function decidingRule<Rule extends RuleSpec>(
  applying: readonly Rule[],
  source: string,
): Rule | undefined {
  // A rule for a Service names each of its sources, which spares comparing every pair of ranges.
  return applying.find(
    ({ sources }) => setOf(sources).has(source) || sources.some((other) => sourceIncludes(other, source)),
  );
}

const setOf = memoised((sources: readonly string[]) => new Set(sources));

/** Whether a rule's source takes in all of another source. */
export function sourceIncludes(outer: string, inner: string): boolean {
  if (outer === ANY || sameId(outer, inner)) return true;
  const [outerRange, innerRange] = [parseRange(outer), parseRange(inner)];
  if (outerRange) return innerRange ? contains(outerRange, innerRange) : isEverything(outerRange);
  if (!innerRange) return sameId(outer, INTERNET) && inner !== VIRTUAL_NETWORK;
  return sameId(
    outer,
    PRIVATE_RANGES.some((range) => contains(range, innerRange)) ? VIRTUAL_NETWORK : INTERNET,
  );
}

/** By protocol, port and destination. */
export function appliesTo(rule: RuleSpec, traffic: Traffic): boolean {
  if (!coversPort(rule, traffic)) return false;
  return rule.destinations.some((destination) => {
    if (destination === ANY || destination === traffic.target) return true;
    if (sameId(destination, VIRTUAL_NETWORK)) return traffic.internal || isAllNodesTarget(traffic.target);
    const range = destination.includes("/") ? parseRange(destination) : undefined;
    const target = range && rangeOf(traffic.target);
    return range !== undefined && (target ? contains(range, target) : isEverything(range));
  });
}

export function coversPort(
  { protocol, ports }: RuleSpec,
  traffic: Pick<Traffic, "protocol" | "port">,
): boolean {
  const inPortRange = ports.some((range) => {
    const [first, last] = range.split("-").map(Number);
    return Number(first) <= Number(traffic.port) && Number(traffic.port) <= Number(last);
  });
  return matchesTraffic({ protocol, ports: inPortRange ? [ANY] : ports }, traffic);
}
