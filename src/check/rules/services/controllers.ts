// Which controller will serve a Service, and what to say where the Service does not settle that.

import { PREFIX } from "../../../cloud/aws/rules/annotations.ts";
import { judgeAwsService } from "../../../cloud/aws/rules/verdict.ts";
import { judgeAzureService } from "../../../cloud/azure/rules/verdict.ts";
import { placementOf } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { Verdict } from "../../../model/verdict.ts";
import type { Cloud, Controller, RuleOptions } from "../options.ts";
import { isControllerOnly, unknownAnnotations } from "./aws-annotations.ts";
import { underLoadBalancerController } from "./aws-load-balancer-controller.ts";
import { isNetwork, underCloudProviderAws } from "./cloud-provider-aws.ts";
import { underCloudProviderAzure } from "./cloud-provider-azure.ts";
import { type ControllerProblem, fromVerdict } from "./problem.ts";

/** The second is EKS Auto Mode, which documents the same annotations. */
const LOAD_BALANCER_CONTROLLER_CLASSES = ["service.k8s.aws/nlb", "eks.amazonaws.com/nlb"];

/** The annotations of other clouds' controllers, and of those for bare metal. */
const OTHER_PROVIDER = new RegExp(
  [
    /^service\.(beta\.)?kubernetes\.io\/(do|scw|oci|alibaba|alicloud|linode|exoscale|vultr|brightbox|openstack|ovh|ibm|qcloud)-/,
    /^[^/]*(\.gke\.io|google\.com|hetzner\.cloud|oraclecloud\.com|openstack\.org|digitalocean\.com|civo\.com)\//,
    /^([^/]*metallb[^/]*|kube-vip\.io|(io|lbipam)\.cilium[^/]*|tailscale\.com)\//,
  ]
    .map(({ source }) => source)
    .join("|"),
);

export interface ControllerAssignment {
  readonly controller: Controller;
  /** Taken from the Service's other annotations. The AWS Load Balancer Controller's webhook may or may not claim it. */
  readonly isGuess: boolean;
}

/** The cloud that the options give, or else the one that its class or annotations name. */
export function cloudOf(service: Service, { cloud, controller }: RuleOptions): Cloud | "other" | undefined {
  const { annotations, loadBalancerClass = "" } = service;
  if (cloud) return cloud;
  if (controller && controller !== "weir") return controller === "cloud-provider-azure" ? "azure" : "aws";
  const keys = Object.keys(annotations);
  const isAws =
    LOAD_BALANCER_CONTROLLER_CLASSES.includes(loadBalancerClass) || keys.some((key) => /\/aws-/.test(key));
  const isAzure = keys.some((key) => /^service\.[^/]*\/(azure-|port_\d)/.test(key));
  const isForOther = placementOf(service) !== "own" && keys.some((key) => OTHER_PROVIDER.test(key));
  if (isForOther && !isAws && !isAzure) return "other";
  return isAws === isAzure ? undefined : isAws ? "aws" : "azure";
}

/** Undefined if its class is that of some other controller. */
export function controllerOf(
  service: Service,
  cloud: Cloud,
  given: Controller | undefined,
): ControllerAssignment | undefined {
  const certain = (controller: Controller): ControllerAssignment => ({ controller, isGuess: false });
  const placement = placementOf(service);
  if (placement === "own") return certain("weir");
  if (!placement) {
    const isKnown =
      cloud === "aws" && LOAD_BALANCER_CONTROLLER_CLASSES.includes(service.loadBalancerClass ?? "");
    return isKnown ? certain("aws-load-balancer-controller") : undefined;
  }
  if (cloud === "azure") return certain(given ?? "cloud-provider-azure");
  const type = service.annotations[`${PREFIX}type`];
  if (type === "external" || type === "nlb-ip") return certain("aws-load-balancer-controller");
  if (given) return certain(given);
  const isMeantForController = Object.keys(service.annotations).some(isControllerOnly);
  return {
    controller: isMeantForController ? "aws-load-balancer-controller" : "cloud-provider-aws",
    isGuess: true,
  };
}

export function problemsOf(
  service: Service,
  options: RuleOptions,
  annotationsOnly: boolean,
): ControllerProblem[] {
  const on = (cloud: Cloud): ControllerProblem[] => {
    const assignment = controllerOf(service, cloud, options.controller);
    return assignment ? problemsUnder(assignment, cloud, service, annotationsOnly) : [];
  };
  const cloud = cloudOf(service, options);
  if (cloud === "other") return [];
  return cloud ? on(cloud) : onEitherCloud(on("azure"), on("aws"));
}

function problemsUnder(
  { controller, isGuess }: ControllerAssignment,
  cloud: Cloud,
  service: Service,
  annotationsOnly: boolean,
): ControllerProblem[] {
  if (controller === "weir") {
    const placement = placementOf(service) ?? "stock";
    return underWeir(
      cloud === "azure" ? judgeAzureService(service, placement) : judgeAwsService(service, placement),
    );
  }
  if (controller === "cloud-provider-azure") return underCloudProviderAzure(service);
  const [provider, other] = [underCloudProviderAws(service), underLoadBalancerController(service)];
  const own = controller === "cloud-provider-aws" ? provider : other;
  const problems = !isGuess
    ? own
    : controller === "cloud-provider-aws"
      ? likelyCloudProvider(provider, other, annotationsOnly)
      : likelyLoadBalancerController(service, other, provider);
  return [...unknownAnnotations(service), ...problems];
}

function underWeir({ unsupported, refusals, warnings }: Verdict): ControllerProblem[] {
  return [
    ...fromVerdict(unsupported ? [unsupported, ...refusals] : refusals, "error"),
    ...fromVerdict(warnings, "warning"),
  ];
}

function alsoRefused(
  { annotation, field }: ControllerProblem,
  others: readonly ControllerProblem[],
): boolean {
  return others.some(
    (other) => other.severity === "error" && other.annotation === annotation && other.field === field,
  );
}

/** Helm values may set a class elsewhere, so there an error stands only if both controllers refuse it. */
function likelyCloudProvider(
  own: readonly ControllerProblem[],
  other: readonly ControllerProblem[],
  annotationsOnly: boolean,
): ControllerProblem[] {
  return own.map((problem) => {
    if (problem.severity !== "error" || alsoRefused(problem, other)) return problem;
    const remedy = `${problem.remedy} If the AWS Load Balancer Controller claims new Services, pass --controller aws-load-balancer-controller.`;
    return { ...problem, remedy, severity: annotationsOnly ? "warning" : "error" };
  });
}

/** It has that controller's annotations, but only the controller's webhook keeps it from cloud-provider-aws. */
function likelyLoadBalancerController(
  service: Service,
  own: readonly ControllerProblem[],
  provider: readonly ControllerProblem[],
): ControllerProblem[] {
  const assuming = (problem: ControllerProblem, assumption: string): ControllerProblem => ({
    ...problem,
    severity: "warning",
    cause: `${problem.cause} ${assumption}`,
    remedy: `${problem.remedy} Name the controller with --controller to settle this.`,
  });
  const isBuilt = !provider.some(({ severity, exposes }) => severity === "error" && !exposes);
  // Whoever writes type: nlb may believe that it selects the other controller.
  const ignored = provider.filter(
    ({ exposes, annotation = "" }) => exposes || (isNetwork(service) && isControllerOnly(annotation)),
  );
  return [
    ...own.map((problem) =>
      problem.severity !== "error" ||
      isControllerOnly(problem.annotation ?? "") ||
      alsoRefused(problem, provider)
        ? problem
        : assuming(problem, "This assumes that its webhook claims the Service."),
    ),
    ...(isBuilt ? ignored : []).map((problem) =>
      assuming(problem, "It serves the Service unless the AWS Load Balancer Controller's webhook claims it."),
    ),
  ];
}

/** A fault in a cloud's own annotation is one wherever it runs. For the rest, it depends on the cloud. */
function onEitherCloud(
  azure: readonly ControllerProblem[],
  aws: readonly ControllerProblem[],
): ControllerProblem[] {
  // A Service that pins an address is plainly not for AWS.
  const forAws = aws.filter(({ field }) => field !== "loadBalancerIP");
  const refuses = (problems: readonly ControllerProblem[]): boolean =>
    problems.some(({ severity, annotation }) => severity === "error" && !annotation);
  const conditionalOn = (name: string, problem: ControllerProblem): ControllerProblem => {
    if (problem.annotation) return problem;
    const severity = problem.severity !== "error" || (refuses(azure) && refuses(aws)) ? "warning" : "unknown";
    const remedy = `${problem.remedy} Its cloud is not shown; name it with --cloud.`;
    return { ...problem, severity, cause: `On ${name}: ${problem.cause}`, remedy };
  };
  return [
    ...azure.map((problem) => conditionalOn("Azure", problem)),
    ...forAws
      .filter(({ severity, annotation }) => annotation || severity === "error")
      .map((problem) => conditionalOn("AWS", problem)),
  ];
}
