import type { Placement } from "../../../model/placement.ts";
import type { AnnotationParser, BalancerKind } from "./annotations.ts";

/** `instance` targets are nodes, reached on a node port. `ip` targets are pods. */
export type TargetType = "instance" | "ip";

/** As in the AWS Load Balancer Controller, the type `nlb-ip` decides first, and the default is `instance`. */
export function readTargetType(
  annotations: AnnotationParser,
  placement: Placement,
  kind: BalancerKind,
): TargetType {
  const annotated = annotations.oneOf("nlb-target-type", ["instance", "ip"]);
  if (annotated !== "ip" && annotations.text("type") !== "nlb-ip") return "instance";
  if (placement === "stock") {
    // The stock controller ignores it, so honouring it would make a take-over replace every target group.
    const remedy = "For pod targets, create the Service again with the class weir/load-balancer.";
    annotations.ignore("nlb-target-type", "on a Service with no class", remedy);
    return "instance";
  }
  if (kind === "classic") {
    annotations.ignore("nlb-target-type", "on a Classic Load Balancer", "Remove it.");
    return "instance";
  }
  if (annotated === "instance")
    annotations.ignore("nlb-target-type", 'with the type "nlb-ip"', "Remove one of the two.");
  if (annotations.text("target-node-labels") !== undefined)
    annotations.ignore("target-node-labels", "with IP targets", "Remove it.");
  return "ip";
}
