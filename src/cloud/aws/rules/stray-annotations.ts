// Annotations that are meant for an AWS load balancer and that Weir does not act on. Each is a warning, unless it
// limits who may connect: then it refuses the Service.

import type { Placement } from "../../../model/placement.ts";
import { isUnrestricted, restrictionSuggestedBy, unenforced } from "../../../model/restriction.ts";
import { type Service, SOURCE_RANGES_ANNOTATION } from "../../../model/service.ts";
import type { ServiceProblem, Verdict } from "../../../model/verdict.ts";
import { nearest } from "../../../runtime/nearest.ts";
import {
  annotationProblem,
  FALSE_VALUES,
  HONOURED,
  HONOURED_UNDER_CLASS,
  KIND_NAMES,
  kindsHonouring,
  needsController,
  PREFIX,
} from "./annotations.ts";
import { isPrefixList } from "./cidr.ts";
import type { LoadBalancerSettings } from "./settings.ts";

const SOURCE_RANGES = "source-ranges";
const PREFIX_LISTS = "security-group-prefix-lists";
const KNOWN_NAMES = [...Object.keys(HONOURED), ...Object.keys(HONOURED_UNDER_CLASS), SOURCE_RANGES];
const INGRESS_PREFIX = "alb.ingress.kubernetes.io/";
export const ACTIONS_PREFIX = "service.beta.kubernetes.io/actions.";

interface StrayAnnotation {
  readonly problem: ServiceProblem;
  readonly restricts?: boolean;
}

export function judgeStrayAnnotations(
  service: Service,
  placement: Placement,
  settings: LoadBalancerSettings,
): Verdict {
  const strays = Object.entries(service.annotations).flatMap(([key, value]) => {
    const isKnown = kindsHonouring(key, "own").length > 0;
    return (
      (isKnown ? judgeKnown(key, value, placement, settings) : judgeUnknown(key, value, service, settings)) ??
      []
    );
  });
  const actions = Object.keys(service.annotations).filter(
    (key) => placement === "own" && key.startsWith(ACTIONS_PREFIX),
  );
  return {
    refusals: [
      ...strays.filter(({ restricts }) => restricts).map(({ problem }) => unenforced(service, problem)),
      ...actions.map((key) =>
        needsController(key, "a TargetGroupBinding for each Service that shares the traffic"),
      ),
    ],
    warnings: strays.filter(({ restricts }) => !restricts).map(({ problem }) => problem),
  };
}

function judgeKnown(
  key: string,
  value: string,
  placement: Placement,
  { kind, groupIds }: LoadBalancerSettings,
): StrayAnnotation | undefined {
  const name = key.slice(PREFIX.length);
  const saysTheDefault = name === "ip-address-type" && value === "ipv4";
  if (kindsHonouring(key, placement).includes(kind) || saysTheDefault) return undefined;
  const [appliesTo] = kindsHonouring(key, "own");
  if (appliesTo && !kindsHonouring(key, "own").includes(kind)) {
    const remedy = `Remove it: it applies to a ${KIND_NAMES[appliesTo]} only.`;
    const what = `has no effect on a ${KIND_NAMES[kind]}`;
    return { problem: annotationProblem("AnnotationIgnored", name, what, remedy) };
  }
  const asksToRestrict =
    name === PREFIX_LISTS
      ? value.trim() !== ""
      : name === "manage-backend-security-group-rules" && FALSE_VALUES.includes(value.trim());
  // With groups of the user's own on the load balancer, their rules alone decide who connects.
  if (asksToRestrict && groupIds.length === 0) {
    const what = "limits who may connect, and has no effect on a Service with no class";
    const remedy = `Create the Service again with the class weir/load-balancer, or replace it with loadBalancerSourceRanges or a group of your own in ${PREFIX}security-groups.`;
    return { problem: annotationProblem("RestrictionNotEnforced", name, what, remedy), restricts: true };
  }
  const remedy = "Remove it, or create the Service again with the class weir/load-balancer.";
  const what = "has no effect on a Service with no class";
  return { problem: annotationProblem("AnnotationIgnored", name, what, remedy) };
}

function judgeUnknown(
  key: string,
  value: string,
  service: Service,
  settings: LoadBalancerSettings,
): StrayAnnotation | undefined {
  const typed = typedName(key);
  if (typed === undefined || key === SOURCE_RANGES_ANNOTATION) return undefined;
  const guess = nearest(typed, KNOWN_NAMES) ?? guessByMeaning(typed, value);
  // `internal: 0.0.0.0/0` is the stock controller's old spelling of true.
  const asksToRestrict = !isUnrestricted(value) || (guess === "internal" && value.includes("/"));
  const restricts = guess !== undefined && asksToRestrict && isMissing(guess, service, settings);
  // The other annotations of an Ingress are valid on a Service that is its backend.
  if (key.startsWith(INGRESS_PREFIX) && !restricts) return undefined;
  const meant = guess === SOURCE_RANGES ? SOURCE_RANGES_ANNOTATION : PREFIX + guess;
  const needsNewBalancer = restricts && service.ingress.length > 0 && ["internal", "scheme"].includes(guess);
  const caveat = needsNewBalancer
    ? " A load balancer's scheme cannot change, so create the Service again."
    : "";
  const problem = {
    code: "UnknownAnnotation",
    cause: `The annotation ${key} is unknown, and has no effect.`,
    remedy: guess ? `Did you mean ${meant}?${caveat}` : "Remove it, or correct its name.",
    annotation: key,
  };
  return { problem, restricts };
}

/** What follows `aws-load-balancer-`, however that was spelt. Nothing for a key that is not meant for AWS. */
function typedName(key: string): string | undefined {
  const name = key.slice(key.indexOf("/") + 1);
  if (key.startsWith(INGRESS_PREFIX)) return name;
  const words = name.split(/[-_.]|(?<=[a-z])(?=[A-Z])|(?<=^aws)(?=l)/).map((word) => word.toLowerCase());
  const namesAws = nearest(words[0] ?? "", ["aws"]) !== undefined;
  const rest = words.slice(namesAws ? 1 : 0);
  const length = [1, 2].find((count) => {
    const lead = rest.slice(0, count).join("");
    return /^[en]?lb$/.test(lead) || nearest(lead, ["loadbalancer"]);
  });
  // Other clouds and tools have annotations like these, so two of the three parts of the prefix must match.
  const matches = [key.startsWith("service.") && key.includes("kubernetes.io/"), namesAws, length].filter(
    Boolean,
  );
  return matches.length >= 2 ? rest.slice(length).join("-") : undefined;
}

function guessByMeaning(typed: string, value: string): string | undefined {
  if (/^\s*pl-/.test(value)) return PREFIX_LISTS;
  if (/^\s*sg-/.test(value)) return "security-groups";
  const restriction = restrictionSuggestedBy(typed, value);
  return restriction && (restriction === "internal" ? "internal" : SOURCE_RANGES);
}

/** Whether the annotation restricts access, and no correctly written setting does the same. */
function isMissing(
  name: string,
  { sourceRanges }: Service,
  { internal, groupIds, ranges }: LoadBalancerSettings,
): boolean {
  if (name === "internal" || name === "scheme") return !internal;
  if (name === SOURCE_RANGES) return sourceRanges.length === 0;
  if (name === PREFIX_LISTS && ranges.some(isPrefixList)) return false;
  return (name === "security-groups" || name === PREFIX_LISTS) && groupIds.length === 0;
}
