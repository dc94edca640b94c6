import { groupBy } from "../../model/collections.ts";
import { listed, sentences } from "../../runtime/words.ts";
import { type Finding, findingOn, type Violation } from "../finding.ts";
import type { Inventory } from "../inventory.ts";
import { isUnknown } from "../known.ts";
import type { AwsLoadBalancer, AwsSubnet } from "../model.ts";

export function checkAwsSubnets(inventory: Inventory): Finding[] {
  return inventory.all("aws-load-balancer").flatMap((balancer) => {
    const violation = balancer.accepted ? undefined : checkZones(balancer, inventory);
    return violation
      ? [findingOn(balancer, { ...violation, rule: "subnet-same-zone", position: balancer.subnetsPosition })]
      : [];
  });
}

function checkZones(balancer: AwsLoadBalancer, inventory: Inventory): Omit<Violation, "rule"> | undefined {
  const refs = [...new Set(balancer.subnets)];
  const subnets = refs.map((ref) => inventory.find("aws-subnet", ref, balancer));
  const shown = subnets.filter((subnet) => subnet !== undefined);
  const [zone, together] = sharedZone(shown, "zoneName") ?? sharedZone(shown, "zoneId") ?? [];
  if (together) {
    return {
      severity: "error",
      message: sentences(
        `${listed(together.map(({ name }) => name))} are in one zone, ${zone}.`,
        "AWS takes one subnet a zone, and refuses this with InvalidConfigurationRequest.",
        balancer.isInferred &&
          "Every subnet that the list refers to is counted: a plan does not show a slice().",
      ),
      remedy:
        "Keep one subnet for each zone in subnets or subnet_mapping, or change a subnet's availability_zone.",
    };
  }
  const unresolved = refs.find(isUnknown);
  if (unresolved) {
    const message = `Which subnets it uses is unknown: ${unresolved.reason}.`;
    return {
      severity: "unknown",
      message,
      remedy: "Make sure that no two share a zone, or check again once they exist.",
    };
  }
  const allDiffer = (["zoneName", "zoneId"] as const).some((key) => subnets.every((subnet) => subnet?.[key]));
  if (refs.length < 2 || allDiffer) return undefined;
  const zoneless = refs.flatMap((ref, at) =>
    subnets[at]?.zoneName ? [] : (subnets[at]?.name ?? String(ref)),
  );
  return {
    severity: "unknown",
    message: `The zone of ${listed(zoneless)} is not known, so two of its subnets may share one, which AWS refuses.`,
    remedy:
      shown.length === refs.length
        ? "Set availability_zone on each subnet."
        : "Look the subnets up with the aws_subnet data source, so that the plan shows their zones.",
  };
}

function sharedZone(
  subnets: readonly AwsSubnet[],
  key: "zoneName" | "zoneId",
): [string | undefined, AwsSubnet[]] | undefined {
  const byZone = groupBy(subnets, (subnet) => subnet[key]);
  return [...byZone].find(([zone, together]) => zone !== undefined && together.length > 1);
}
