// What a node's network security groups do with a packet. Microsoft's "How network security groups filter traffic".
import { isUnknown, type Known } from "../../../check/known.ts";
import type { Reference, SecurityGroup, SecurityRule, Subnet } from "../../../cloud/azure/client/types.ts";
import {
  appliesTo,
  coversPort,
  decidingRule,
  sourceIncludes,
  VIRTUAL_NETWORK,
} from "../../../cloud/azure/plan/security/deciding-rule.ts";
import { ANY, INTERNET, type RuleSpec, ruleSpecOf } from "../../../cloud/azure/plan/security/rule-spec.ts";
import type { Traffic } from "../../../cloud/azure/plan/security/traffic.ts";
import { familyOf, formatRange, isAddress, rangeOf } from "../../../cloud/azure/rules/cidr.ts";
import { lastSegment, resourceId, sameId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import { addTo, memoised, unique } from "../../../model/collections.ts";
import type { IpFamily } from "../../../model/objects.ts";
import { listed } from "../../../runtime/words.ts";
import { type FirewallDecision, unreadFirewall } from "../inspection.ts";
import type { AzureNetwork, NodeInterface } from "./network.ts";

export type NodeSubnet = Subnet & { readonly properties: { readonly networkSecurityGroup?: Reference } };

/** The security groups that a packet to one kind of node must pass, in order. */
export type AttachedSecurityGroups = readonly {
  readonly place: string;
  readonly id: string;
  readonly group: Known<SecurityGroup>;
}[];

export interface Packet extends Omit<Traffic, "target" | "internal"> {
  /** Ranges and service tags. Each must get through. */
  readonly sources: readonly string[];
  /** With floating IP, the address that it still bears. Else it bears the node's. */
  readonly frontend?: { readonly address: string; readonly internal: boolean } | undefined;
}

interface Rule extends RuleSpec {
  readonly priority: number;
  /** Its destination is these application security groups. */
  readonly applicationGroupIds: readonly string[];
}

export const PROBE_TAG = "AzureLoadBalancer";

const PROBE_SOURCES = { IPv4: "168.63.129.16/32", IPv6: "fe80::1234:5678:9abc/128" };
const FIRST_DEFAULT_PRIORITY = 65_000;
const DEFAULT_RULES = (
  [
    ["AllowVnetInBound", 65_000, "allow", VIRTUAL_NETWORK, VIRTUAL_NETWORK],
    ["AllowAzureLoadBalancerInBound", 65_001, "allow", PROBE_TAG, ANY],
    ["DenyAllInBound", 65_500, "deny", ANY, ANY],
  ] as const
).map(([name, priority, effect, source, destination]): Rule => {
  const everyPort = { family: "IPv4", protocol: ANY, ports: [ANY], applicationGroupIds: [] } as const;
  return { name, priority, effect, sources: [source], destinations: [destination], ...everyPort };
});

export async function securityGroupsOf(
  network: AzureNetwork,
  nic: NodeInterface,
): Promise<Known<AttachedSecurityGroups>> {
  const subnet = nic.subnetId === undefined ? undefined : await network.get<NodeSubnet>(nic.subnetId);
  if (isUnknown(subnet)) return subnet;
  const places = [
    { place: `subnet ${lastSegment(nic.subnetId ?? "")}`, id: subnet?.properties.networkSecurityGroup?.id },
    { place: "the network interface", id: nic.securityGroupId },
  ];
  return Promise.all(
    places.flatMap(({ place, id }) =>
      id ? network.get<SecurityGroup>(id).then((group) => ({ place, id, group })) : [],
    ),
  );
}

/** Gives the group's decisions for a node's address. Most rules name no node, so most packets are judged once. */
export function filterOf(
  { place, id, group }: AttachedSecurityGroups[number],
  packet: Packet,
  { applicationGroupIds }: NodeInterface,
  resync: string,
): (nodeAddress: string) => FirewallDecision[] {
  const layer = `Network security group ${shortId(id)}, on ${place},`;
  if (isUnknown(group)) return () => [unreadFirewall(layer, group)];
  const { frontend, family } = packet;
  const rules = inboundRulesOf(group)
    .filter((rule) => coversPort(rule, packet))
    .map((rule) => {
      // The shared matching knows neither of these two kinds of destination.
      const isInGroup =
        !frontend && rule.applicationGroupIds.some((each) => applicationGroupIds.includes(each));
      const isOnInternet =
        frontend?.internal === false && rule.destinations.some((each) => sameId(each, INTERNET));
      const sources = rule.sources.flatMap((source) => sourceIn(family, source));
      return { ...rule, sources, destinations: isInGroup || isOnInternet ? [ANY] : rule.destinations };
    });
  const namesAddresses =
    !frontend && rules.some(({ destinations }) => destinations.some((each) => /^[\da-f]*[.:]/i.test(each)));
  let shared: FirewallDecision[] | undefined;
  return (nodeAddress) => {
    if (shared) return shared;
    const traffic = {
      ...packet,
      target: frontend?.address ?? nodeAddress,
      internal: frontend?.internal ?? true,
    };
    const decisions = decide(
      layer,
      rules.filter((rule) => appliesTo(rule, traffic)),
      packet,
      resync,
    );
    if (!namesAddresses) shared = decisions;
    return decisions;
  };
}

function decide(
  layer: string,
  applying: readonly Rule[],
  packet: Packet,
  resync: string,
): FirewallDecision[] {
  const { frontend, port, protocol, family } = packet;
  const to = `${frontend ? `${frontend.address} ` : ""}port ${port}/${protocol.toUpperCase()}`;
  const by = ({ name, priority }: Rule): string => `by rule ${name} (priority ${priority})`;
  const sourcesByRule = new Map<Rule, string[]>();
  for (const source of packet.sources) {
    const rule = decidingRule(applying, sourceIn(family, source)[0] ?? source);
    if (rule) addTo(sourcesByRule, rule, source);
  }
  return [...sourcesByRule].map(([rule, sources]): FirewallDecision => {
    const from = sources[0] === PROBE_TAG ? `health probes (${PROBE_TAG})` : listed(sources);
    const exceptions = applying
      .filter(
        ({ effect, priority }) =>
          priority < rule.priority && (effect === "deny") !== (rule.effect === "deny"),
      )
      .flatMap((earlier) => earlier.sources.map((part) => ({ earlier, part })))
      .filter(
        ({ part }) =>
          part !== PROBE_SOURCES[family] &&
          sources.some((source) => source !== PROBE_TAG && sourceIncludes(source, part)),
      );
    const parts = listed(unique(exceptions.map(({ part }) => part)));
    const narrow = (detail: string, remedy: string): FirewallDecision => ({
      verdict: "narrow",
      detail,
      remedy: `If that keeps your client out: ${remedy}`,
    });
    const remedyFor = ({ name, priority }: Rule): string =>
      priority >= FIRST_DEFAULT_PRIORITY
        ? `Add a rule that allows it. A controller keeps such rules only in the group that its cloud config names. If this is that group: ${resync}`
        : `Narrow or remove ${name}, or allow this traffic with a priority below ${priority}.`;
    const [first] = exceptions;
    if (rule.effect === "deny") {
      return first
        ? narrow(
            `${layer} allows only ${parts} to ${to}, and denies the rest of ${from} ${by(rule)}.`,
            remedyFor(rule),
          )
        : {
            verdict: "deny",
            detail: `${layer} denies ${from} to ${to}, ${by(rule)}.`,
            remedy: remedyFor(rule),
          };
    }
    const allows = `${layer} allows ${from} to ${to}, ${by(rule)}`;
    return first
      ? narrow(`${allows}, but first denies ${parts} ${by(first.earlier)}.`, remedyFor(first.earlier))
      : { verdict: "allow", detail: `${allows}.` };
  });
}

/** A source as a range or a tag. Nothing if it is of the other family. */
function sourceIn(family: IpFamily, source: string): string[] {
  if (sameId(source, PROBE_TAG)) return [PROBE_SOURCES[family]];
  if (!isAddress(source.split("/")[0] ?? "")) return [source];
  const single = source.includes("/") ? undefined : rangeOf(source);
  return familyOf(source) === family ? [single ? formatRange(single) : source] : [];
}

/** By priority. Rules for ICMP, ESP or AH, or for one source port, meet no client's connection. */
const inboundRulesOf = memoised(({ properties }: SecurityGroup): Rule[] => [
  ...(properties.securityRules ?? [])
    .filter(
      ({ properties: rule }) =>
        sameId(rule.direction, "Inbound") &&
        /^(tcp|udp|\*)$/i.test(rule.protocol) &&
        !/^\d+$/.test(rule.sourcePortRange ?? ""),
    )
    .map(ruleFrom)
    .sort((a, b) => a.priority - b.priority),
  ...DEFAULT_RULES,
]);

function ruleFrom(rule: SecurityRule): Rule {
  const { destinationApplicationSecurityGroups: groups = [] } = rule.properties as {
    readonly destinationApplicationSecurityGroups?: readonly Reference[];
  };
  return {
    ...ruleSpecOf(rule),
    priority: rule.properties.priority,
    applicationGroupIds: groups.map(({ id }) => resourceId(id)),
  };
}
