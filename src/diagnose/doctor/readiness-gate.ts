// Pods that are not ready only because of Weir's readiness gate.
import { ifKnown } from "../../check/known.ts";
import { asksForIpTargets } from "../../cloud/aws/pod-targets/queue-key.ts";
import { PREFIX } from "../../cloud/aws/rules/annotations.ts";
import { groupBy } from "../../model/collections.ts";
import { WEIR_CLASS } from "../../model/placement.ts";
import { READINESS_GATE } from "../../model/pod.ts";
import { listed } from "../../runtime/words.ts";
import type { ServiceState } from "./inspection.ts";
import { type Step, warning } from "./report.ts";

export function readinessGateSteps({ service, pods }: ServiceState): Step[] {
  const waiting = (ifKnown(pods) ?? []).flatMap(({ gated }) =>
    gated?.containersReady && gated.gate?.status !== "True" ? gated : [],
  );
  const remedy = asksForIpTargets(service)
    ? "A new target takes a few minutes to become healthy. If it lasts, see the Service's Events and the step probe."
    : `Only a Service on AWS with the class ${WEIR_CLASS} and ${PREFIX}nlb-target-type: ip opens it. If none selects these pods, remove the gate.`;
  return [...groupBy(waiting, ({ gate }) => gate?.message)].map(([message, group]) => {
    const detail = `Not ready only because of the readiness gate ${READINESS_GATE}: ${listed(group.map(({ name }) => name))}.`;
    return warning("endpoints", detail, message ?? remedy);
  });
}
