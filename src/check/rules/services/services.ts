import { isIP } from "node:net";
import { type Service, SOURCE_RANGES_ANNOTATION, serviceFrom } from "../../../model/service.ts";
import { type Finding, findingOn, type Violation } from "../../finding.ts";
import { isUnfilled } from "../../known.ts";
import type { ManifestService, Position } from "../../model.ts";
import { FILL_IN } from "../../readers/manifests/service-validation.ts";
import type { SizedCluster } from "../node-count.ts";
import type { RuleOptions } from "../options.ts";
import { problemsOf } from "./controllers.ts";
import type { ControllerProblem } from "./problem.ts";
import { checkServiceSizes } from "./sizes.ts";

/** These decide the controller or the scheme, so little else can be said while one of them is unknown. */
const DECIDING_ANNOTATION = /\/(aws|azure)-load-balancer-(type|internal|scheme|nlb-target-type)$/;

const NO_PORTS: ControllerProblem = {
  severity: "warning",
  cause: "It has no ports, so the API server refuses it as it stands.",
  remedy: "Add a port. If this is a patch, check the output of kustomize build instead.",
};

export function checkServices(
  manifests: readonly ManifestService[],
  clusters: readonly SizedCluster[],
  options: RuleOptions,
): Finding[] {
  const entries = manifests.map((manifest) => ({ manifest, service: serviceFrom(manifest.object) }));
  return [
    ...entries.flatMap(({ manifest, service }) =>
      checkService(manifest, service, options).map((one) => findingOn(manifest, one)),
    ),
    ...checkServiceSizes(
      entries.filter(({ manifest }) => !manifest.annotationsOnly),
      clusters,
      options,
    ),
  ];
}

function checkService(manifest: ManifestService, service: Service, options: RuleOptions): Violation[] {
  const { annotationsOnly = false } = manifest;
  const rule = "service-invalid";
  const refused = manifest.validationErrors
    .filter(({ isOnAnnotation }) => !annotationsOnly || isOnAnnotation)
    .map(({ severity, cause, remedy, position }): Violation => {
      // Many charts put quotes around the values that they are given.
      const mayBeQuoted = annotationsOnly && cause.includes("not a string");
      return mayBeQuoted
        ? {
            rule,
            severity: "warning",
            message: `${cause} This assumes that the chart passes it on as it is.`,
            remedy,
            position,
          }
        : { rule, severity, message: cause, remedy, position };
    });
  const problems = [
    ...(service.ports.length === 0 && refused.length === 0 ? [NO_PORTS] : []),
    ...controllerProblems(service, options, annotationsOnly),
  ].filter(({ isSelfContained }) => !annotationsOnly || isSelfContained);
  return [
    ...refused,
    ...problems.map((problem): Violation => {
      const { severity, cause, remedy } = problem;
      return { rule, severity, message: cause, remedy, position: positionOf(problem, manifest) };
    }),
  ];
}

function controllerProblems(
  service: Service,
  options: RuleOptions,
  annotationsOnly: boolean,
): ControllerProblem[] {
  const { annotations, loadBalancerIp, loadBalancerClass = "" } = service;
  if (isUnfilled(loadBalancerClass)) return [unfilled({ field: "loadBalancerClass" })];
  const problems = problemsOf(service, options, annotationsOnly);
  const isBadIp = loadBalancerIp !== undefined && isIP(loadBalancerIp) === 0;
  const all = isBadIp
    ? [notAnAddress(loadBalancerIp), ...problems.filter(({ field }) => field !== "loadBalancerIP")]
    : problems;
  const isAboutUnfilled = ({ annotation, field }: ControllerProblem): boolean => {
    if (!annotation) return field === "loadBalancerIP" && isUnfilled(loadBalancerIp ?? "");
    return isUnfilled(annotation) || isUnfilled(annotations[annotation] ?? "");
  };
  const deciding = Object.keys(annotations).filter(
    (key) => DECIDING_ANNOTATION.test(key) && isUnfilled(annotations[key] ?? ""),
  );
  const subjects = [...deciding.map((annotation) => ({ annotation })), ...all.filter(isAboutUnfilled)].map(
    unfilled,
  );
  return [
    ...new Map(subjects.map((problem) => [problem.cause, problem])).values(),
    ...all.filter(
      (problem) =>
        !isAboutUnfilled(problem) &&
        (deciding.length === 0 || (problem.isSelfContained && problem.severity !== "error")),
    ),
  ];
}

function notAnAddress(text: string): ControllerProblem {
  return {
    severity: "error",
    cause: `spec.loadBalancerIP is ${JSON.stringify(text)}, which is not an IP address.`,
    remedy: "Correct it, or remove it to have an address chosen.",
    field: "loadBalancerIP",
  };
}

function unfilled({ annotation, field }: Pick<ControllerProblem, "annotation" | "field">): ControllerProblem {
  const what = annotation ? `The annotation ${annotation}` : `spec.${field}`;
  const cause = `${what} holds a placeholder, so its value is unknown.`;
  return {
    severity: "unknown",
    cause,
    remedy: FILL_IN,
    annotation,
    field,
    isSelfContained: annotation !== undefined,
  };
}

function positionOf({ annotation, field }: ControllerProblem, manifest: ManifestService): Position {
  const isAnnotatedRange =
    field === "loadBalancerSourceRanges" && !manifest.object.spec.loadBalancerSourceRanges?.length;
  const key = annotation ?? (isAnnotatedRange ? SOURCE_RANGES_ANNOTATION : undefined);
  if (key) return manifest.positionOf("metadata", "annotations", key);
  return field ? manifest.positionOf("spec", field) : manifest.position;
}
