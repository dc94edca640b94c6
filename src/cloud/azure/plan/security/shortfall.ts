// Tells each Service what a full security group means for it.

import { groupBy, unique } from "../../../../model/collections.ts";
import { awaitingChange, type Failure } from "../../../../model/failure.ts";
import { shortId } from "../../rules/resource-id.ts";
import type { BalancerSet } from "../balancer-set.ts";
import type { RuleShortfall } from "./allocation.ts";
import type { ExistingRules } from "./existing-rules.ts";
import type { LimitExcess } from "./packer.ts";
import { isAllNodesTarget } from "./traffic.ts";

export interface ServiceShortfall {
  readonly failure: Failure;
  /** The group cannot shut excluded sources out of a balancing rule that the Service has, or of one that it asks for. */
  readonly unguarded: "live" | "planned" | undefined;
}

const UNGUARDED =
  "With no room for the rules that shut other sources out, the ports that they would guard are closed to all.";

/** By name prefix. */
export function shortfallsByService(
  set: BalancerSet,
  existing: ExistingRules,
  shortfalls: readonly RuleShortfall[],
): Map<string, ServiceShortfall> {
  const affected = shortfalls.flatMap((shortfall) => {
    const isDeny = shortfall.spec.effect !== "allow";
    return existing
      .usersOf({ ...shortfall.spec, ports: shortfall.ports })
      .filter(({ plan: { service } }) => !isDeny || service.spec.access.deniesOthers)
      .map(({ plan, live }) => ({ namePrefix: plan.service.namePrefix, shortfall, isDeny, live }));
  });
  const entries = [...groupBy(affected, ({ namePrefix }) => namePrefix)].map(([namePrefix, all]) => {
    const denies = all.filter(({ isDeny }) => isDeny);
    const unguarded = denies.some(({ live }) => live) ? "live" : denies.length > 0 ? "planned" : undefined;
    const own = unique(all.map(({ shortfall }) => shortfall));
    const worst = own.reduce((a, b) => (b.excess > a.excess ? b : a));
    const consequence = unguarded ? UNGUARDED : unique(own.map(describe)).join(" ");
    return [namePrefix, { failure: failureOf(set, worst, consequence), unguarded }] as const;
  });
  return new Map(entries);
}

/** For a Service whose new port is covered by a rule that other Services share, and that has no room to be split. */
export function coveredByOthers(set: BalancerSet, overflow: LimitExcess): ServiceShortfall {
  const consequence =
    "Other Services share a rule that covers this address and port, and there is no room to split it.";
  return { failure: failureOf(set, overflow, consequence), unguarded: "planned" };
}

function describe({ spec, ports, sources }: RuleShortfall): string {
  const where = `${spec.destinations.some(isAllNodesTarget) ? "node port" : "port"} ${ports.join(", ")}`;
  if (sources.length === 0) return `New nodes drop what is sent to ${where}.`;
  if (spec.sources.length === 1) return `${sources} cannot reach ${where}.`;
  if (sources.length === spec.sources.length) return `None of its ranges can reach ${where}.`;
  return `These ${sources.length} of its ${spec.sources.length} ranges cannot reach ${where}: ${sources.join(", ")}.`;
}

function failureOf(
  { desired, securityGroup, placement }: BalancerSet,
  { limit, excess }: LimitExcess,
  consequence: string,
): Failure {
  const { max, unit } = desired.limits[limit];
  const sharing =
    placement === "own"
      ? "give Services the same ranges, which they then share"
      : "use the class weir/load-balancer, whose Services share ranges across ports";
  return awaitingChange({
    code: "SecurityGroupLimitReached",
    cause: `Azure allows ${max} ${unit}, and with all of this Service's rules ${shortId(securityGroup.id)} would have ${max + excess}. ${consequence}`,
    remedy:
      limit === "destinationsPerSecurityGroup"
        ? "Turn floating IP on, so that a rule names one address and not every node, or remove rules from the group."
        : `Use fewer and wider ranges, remove rules from the group, or ${sharing}.`,
  });
}
