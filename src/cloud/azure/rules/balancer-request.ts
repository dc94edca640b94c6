// The annotations by which a Service asks for one of several balancers.

import type { AddressSpec } from "./addressing.ts";
import { annotationKey } from "./annotations.ts";
import type { AnnotationParser } from "./parser.ts";
import { sameId } from "./resource-id.ts";

export const CONFIGURATIONS_ANNOTATION = annotationKey("load-balancer-configurations");
export const MODE_ANNOTATION = annotationKey("load-balancer-mode");
export const CONFIGURATIONS_KEY = "multipleStandardLoadBalancerConfigurations";

const ANY_VM_SET = "__auto__";

export interface BalancerRequest {
  /** The entries of the cloud config that it may use. Undefined allows all. */
  readonly configurations: readonly string[] | undefined;
  /** With Basic balancers, the VM set that is to serve it, or any. Undefined means the primary one. */
  readonly vmSet: { readonly name: string } | "any" | undefined;
}

export function readBalancerRequest(parser: AnnotationParser, addressing: AddressSpec): BalancerRequest {
  return { configurations: readConfigurations(parser, addressing), vmSet: readMode(parser) };
}

function readMode(parser: AnnotationParser): BalancerRequest["vmSet"] {
  const name = parser.text(MODE_ANNOTATION);
  if (parser.settings.sku === "Standard") {
    parser.ignore(MODE_ANNOTATION, "it chooses among Basic load balancers, and this one is Standard");
    return undefined;
  }
  return name === undefined ? undefined : sameId(name, ANY_VM_SET) ? "any" : { name };
}

function readConfigurations(parser: AnnotationParser, { requests }: AddressSpec): string[] | undefined {
  const annotation = CONFIGURATIONS_ANNOTATION;
  const names = parser.list(annotation);
  const known = parser.settings.configurations?.map(({ name }) => name);
  if (names.length === 0) return undefined;
  if (parser.placement === "own") {
    return parser.refuse({
      code: "MultipleLoadBalancersNotSupported",
      cause:
        "Weir's class has one public and one internal load balancer. The others in the cloud config are for Services with no class, so that the stock controller can go on serving them.",
      remedy: `Remove the annotation ${annotation}, or create the Service with no loadBalancerClass.`,
      annotation,
    });
  }
  if (known?.length === 0) {
    parser.ignore(annotation, `the cloud config has no ${CONFIGURATIONS_KEY}`);
    return undefined;
  }
  if (requests.some(({ address, ipName }) => address !== undefined || ipName !== undefined)) {
    parser.refuse({
      code: "ConflictingAnnotations",
      cause: `The Service pins its address, which decides its load balancer, and also has the annotation ${annotation}.`,
      remedy: "Remove that annotation, or stop pinning the address.",
      annotation,
    });
  }
  const unknown = names.filter((name) => known && !known.some((one) => sameId(one, name)));
  if (unknown.length > 0) {
    const problem = {
      code: "UnknownLoadBalancerConfiguration",
      cause: `The annotation ${annotation} names ${unknown.join(", ")}, which the cloud config's ${CONFIGURATIONS_KEY} lacks.`,
      remedy: `Choose among ${known?.join(", ")}.`,
      annotation,
    };
    if (unknown.length === names.length) parser.refuse(problem);
    else parser.warn(problem);
  }
  return names;
}
