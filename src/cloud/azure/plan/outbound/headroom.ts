import type { Problem } from "../../../../model/failure.ts";
import { counted } from "../../../../runtime/words.ts";
import { AUTOMATIC, maxMembers } from "../../../../snat/ports.ts";
import { DEFAULT_SURGE, surgeNodes } from "../../../../snat/surge.ts";
import { MAX_AUTOMATIC_MEMBERS, tierCrossings } from "../../../../snat/tiers.ts";
import { declaredSize, type OutboundRuleConfig } from "../../config/outbound-rule.ts";
import { describeShortfall, remediesFor, type SnatDemand } from "../../rules/snat-demand.ts";

/** One live outbound rule, whoever manages it. */
export interface SnatUsage extends SnatDemand {
  readonly balancer: string;
  readonly rule: string;
  readonly managedBy: OutboundRuleConfig | undefined;
}

export function ceilingOf({ ports, ips, reserved }: SnatUsage): number {
  return ports === AUTOMATIC ? MAX_AUTOMATIC_MEMBERS : maxMembers(ports, ips, reserved);
}

/** Warns once the next upgrade's surge would pass the ceiling, or cross a tier of automatic allocation. */
export function judgeHeadroom(usage: SnatUsage): Problem[] {
  const { members, ports, ips, managedBy } = usage;
  const surge = managedBy?.surge ?? DEFAULT_SURGE;
  const ceiling = ceilingOf(usage);
  const declared = managedBy && declaredSize(managedBy);
  // Nodes above maxNodes are the surge itself, for which there is room.
  const isPlannedFor = declared !== undefined && members <= declared && declared <= ceiling;
  const withSurge = isPlannedFor
    ? Math.min(declared, members + surgeNodes(members, surge))
    : members + surgeNodes(members, surge);
  const name = `Outbound rule ${usage.rule} of load balancer ${usage.balancer}`;
  if (ports === AUTOMATIC) {
    return tierCrossings(members, withSurge, ips).map(({ atMembers, fromPorts, toPorts }) => ({
      code: "SnatTierAhead",
      cause: `${name} leaves ports to Azure. At ${atMembers} nodes, each node's share drops from ${fromPorts} to ${toPorts}, which can cut live connections.`,
      remedy: `Set a fixed number of ports per node, for the cluster's largest size; \`weir snat\` gives the numbers. ${whereToSet(usage)}`,
    }));
  }
  if (withSurge <= ceiling) return [];
  const remedy = `To make room for ${withSurge} nodes, set ${remediesFor({ ...usage, members: withSurge }, true)}. ${whereToSet(usage)}`;
  if (members > ceiling) {
    const cause = `${name} is past its ceiling, so even removing nodes can fail: ${describeShortfall(usage)}`;
    return [{ code: "SnatCeilingExceeded", cause, remedy }];
  }
  const cause = `${name} is near its ceiling: ${ports} ports per node on ${counted(ips, "IP")} allow ${ceiling} nodes, and Azure refuses any more.`;
  return [{ code: "SnatHeadroomLow", cause, remedy }];
}

function whereToSet({ managedBy, rule }: SnatUsage): string {
  return managedBy
    ? `These are settings of "${managedBy.name}" in --config.`
    : `Use the tool that owns the rule (\`weir snat\` prints its settings), or give it to Weir with \`adopt: ${rule}\` in --config.`;
}
