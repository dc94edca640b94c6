// Whether a security group lets an inbound packet in. Microsoft's "How network security groups filter traffic".

import { memoised } from "../../../model/collections.ts";
import { DEFAULT_RULES, portRangeOf, portsOn, prefixesOn, type RuleEnd } from "../network/security-group.ts";
import type { SecurityGroup, SecurityRule } from "../network/specs.ts";
import { type AddressRange, contains, rangeOf, rangesOf } from "../state/addresses.ts";

export interface Packet {
  readonly source: string;
  readonly protocol: string;
  readonly port: number;
  /** What the tag VirtualNetwork stands for. */
  readonly network: readonly AddressRange[];
}

type Matcher = (point: AddressRange, network: readonly AddressRange[]) => boolean;

interface Filter {
  readonly allows: boolean;
  readonly protocol: string;
  readonly ports: readonly (readonly [number, number])[];
  readonly source: Matcher;
  readonly destination: Matcher;
}

const inNetwork: Matcher = (point, network) => network.some((range) => contains(range, point));
/** From "Azure Load Balancer health probes". */
export const PROBE_SOURCES = { IPv4: "168.63.129.16", IPv6: "fe80::1234:5678:9abc" };
const PROBE_RANGES = rangesOf(Object.values(PROBE_SOURCES));

const TAGS = new Map<string, Matcher>([
  ["*", () => true],
  ["virtualnetwork", inNetwork],
  ["internet", (point, network) => !inNetwork(point, network)],
  ["azureloadbalancer", (point) => inNetwork(point, PROBE_RANGES)],
]);

/** Other service tags, and application security groups, match nothing here. */
function matcherFor(rule: SecurityRule, side: RuleEnd): Matcher {
  const prefixes = prefixesOn(rule, side);
  const ranges = rangesOf(prefixes);
  const singles = new Set(ranges.filter(({ first, last }) => first === last).map(({ first }) => first));
  const blocks = ranges.filter(({ first, last }) => first !== last);
  return (
    TAGS.get(prefixes[0]?.toLowerCase() ?? "") ??
    ((point) => singles.has(point.first) || inNetwork(point, blocks))
  );
}

const filterOf = memoised(
  (rule: SecurityRule): Filter => ({
    allows: rule.access === "Allow",
    protocol: rule.protocol.toLowerCase(),
    ports: portsOn(rule, "destination").map((text) => portRangeOf(text) ?? [1, 0]),
    source: matcherFor(rule, "source"),
    destination: matcherFor(rule, "destination"),
  }),
);

const inboundFilters = memoised((group: SecurityGroup): Filter[] =>
  [...group.properties.securityRules, ...DEFAULT_RULES]
    .map(({ properties }) => properties)
    .filter(({ direction }) => direction === "Inbound")
    .sort((a, b) => a.priority - b.priority)
    .map(filterOf),
);

/** Matches protocol, port and source once, because the same packet is checked for every member of a pool. */
export function inboundFilterFor(group: SecurityGroup, packet: Packet): (destination: string) => boolean {
  const source = rangeOf(packet.source);
  const filters = inboundFilters(group).filter(
    ({ protocol, ports, source: isSource }) =>
      (protocol === "*" || protocol === packet.protocol) &&
      ports.some(([first, last]) => first <= packet.port && packet.port <= last) &&
      source !== undefined &&
      isSource(source, packet.network),
  );
  const verdicts = new Map<string, boolean>();
  return (destination) => {
    if (!verdicts.has(destination)) {
      const point = rangeOf(destination);
      verdicts.set(
        destination,
        filters.find((each) => point && each.destination(point, packet.network))?.allows ?? false,
      );
    }
    return verdicts.get(destination) === true;
  };
}
