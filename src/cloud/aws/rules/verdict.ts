import { type Placement, WEIR_CLASS } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { ServiceProblem, Verdict } from "../../../model/verdict.ts";
import { annotationProblem, hasExternalType, isWrittenForLbc, PREFIX } from "./annotations.ts";
import type { AwsConfig } from "./config.ts";
import { type ExistingBalancer, servedAs } from "./existing-balancer.ts";
import { type LoadBalancerSettings, readSettings } from "./settings.ts";
import { judgeStrayAnnotations } from "./stray-annotations.ts";

export interface AwsVerdict extends Verdict {
  readonly settings: LoadBalancerSettings;
}

/** All that can be said of a Service without asking AWS, or else given the load balancer that it has. */
export function judgeAwsService(
  written: Service,
  placement: Placement,
  config: AwsConfig = {},
  existing?: ExistingBalancer,
): AwsVerdict {
  const { service, warnings: heldBack } =
    existing && placement === "own" ? servedAs(written, existing) : { service: written, warnings: [] };
  const { settings, refusals, warnings } = readSettings(service, placement, config);
  const unsupported = placement === "stock" ? leftToAnotherController(service) : undefined;
  if (unsupported)
    return { settings, unsupported, refusals: invalidForAnyController(service, refusals), warnings: [] };
  const strays = judgeStrayAnnotations(service, placement, settings);
  const spec = judgeSpec(service, placement, settings);
  return {
    settings,
    refusals: [...strays.refusals, ...spec.refusals, ...refusals],
    warnings: [...heldBack, ...strays.warnings, ...spec.warnings, ...warnings],
  };
}

/** The AWS Load Balancer Controller ignores Weir's class, so this holds only for a Service with no class. */
export function leftToAnotherController({
  annotations,
  loadBalancerClass,
}: Service): ServiceProblem | undefined {
  if (loadBalancerClass === WEIR_CLASS || !hasExternalType(annotations)) return undefined;
  return annotationProblem(
    "UnsupportedType",
    "type",
    `is "${annotations[`${PREFIX}type`]}", which hands a Service with no class to the AWS Load Balancer Controller`,
    `Run that controller, or create the Service again with the class ${WEIR_CLASS}.`,
  );
}

/** The other controller has rules of its own, but these values are as wrong for it. */
function invalidForAnyController(service: Service, refusals: readonly ServiceProblem[]): ServiceProblem[] {
  const certificate = `${PREFIX}ssl-cert`;
  // It takes a list of certificates.
  const isList = service.annotations[certificate]?.includes(",");
  return refusals.filter(
    ({ code, annotation }) => code === "InvalidSourceRange" || (annotation === certificate && !isList),
  );
}

/** cloud-provider-aws refuses these two fields. The AWS Load Balancer Controller ignores them, so its Services get a warning. */
function judgeSpec(service: Service, placement: Placement, { listeners }: LoadBalancerSettings): Verdict {
  const isLenient = placement === "own" && isWrittenForLbc(service.annotations);
  const isSticky = listeners.every(
    ({ targetAttributes }) => targetAttributes["stickiness.enabled"] === "true",
  );
  const problems: ServiceProblem[] = [];
  if (service.clientIpAffinity && !isSticky) {
    problems.push({
      code: "UnsupportedAffinity",
      cause: "sessionAffinity: ClientIP has no effect on an AWS load balancer.",
      remedy:
        placement === "own"
          ? `Set sessionAffinity to None, or add stickiness.enabled=true to ${PREFIX}target-group-attributes.`
          : "Set sessionAffinity to None.",
    });
  }
  if (service.loadBalancerIp !== undefined) {
    problems.push({
      code: "UnsupportedLoadBalancerIp",
      cause: "loadBalancerIP is not supported on AWS, where a load balancer has one address in each zone.",
      remedy:
        "Remove it. For fixed addresses, use a Network Load Balancer with aws-load-balancer-eip-allocations.",
    });
  }
  return isLenient ? { refusals: [], warnings: problems } : { refusals: problems, warnings: [] };
}
