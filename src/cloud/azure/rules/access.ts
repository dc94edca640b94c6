import { unique } from "../../../model/collections.ts";
import { annotationKey } from "./annotations.ts";
import { aggregate, type IpRange, isEverything, parseRange } from "./cidr.ts";
import { type AnnotationParser, quoted } from "./parser.ts";

/** Who may reach a Service. */
export interface AccessSpec {
  /** Some source is to be kept out. With no ranges or tags, all are. */
  readonly restricted: boolean;
  readonly ranges: readonly IpRange[];
  readonly serviceTags: readonly string[];
  /** Azure's default rules let in the virtual network, so keeping it out takes a rule that denies. */
  readonly deniesOthers: boolean;
  /** False if the user keeps the security rules. */
  readonly managed: boolean;
}

const ALLOWED_RANGES = annotationKey("allowed-ip-ranges");
const SERVICE_TAGS = annotationKey("allowed-service-tags");
const DENY_ALL = annotationKey("deny-all-except-load-balancer-source-ranges");
const NO_RULES = annotationKey("disable-load-balancer-nsg-rule");

/** Gives the narrowest reading even of a Service that it refuses, since narrowed ranges always apply. */
export function readAccess(parser: AnnotationParser, internal: boolean, floatingIp: boolean): AccessSpec {
  const written = readRanges(parser);
  const ranges = written.flatMap((text) => parseRange(text) ?? []);
  const serviceTags = readServiceTags(parser);
  const limited = written.length > 0 || parser.text(SERVICE_TAGS) !== undefined;
  const restricted = limited && !opensAll(parser, ranges);
  const denyAsked = parser.flag(DENY_ALL) && written.length > 0;
  const own = parser.placement === "own";
  const cutsOffNodes = !own && denyAsked && !floatingIp;
  const deniesOthers = own ? restricted && (denyAsked || internal || !floatingIp) : denyAsked && floatingIp;
  const wantsRules = !parser.flag(NO_RULES);

  if (written.length === 0) parser.ignore(DENY_ALL, "the Service has no source ranges");
  if (cutsOffNodes) parser.refuse(CUTS_OFF_NODES);
  if (restricted && !wantsRules) parser.refuse(RANGES_WITHOUT_RULES);
  if (restricted && internal && !deniesOthers) parser.warn(OPEN_TO_OWN_NETWORK);
  if (restricted && ranges.length > 0 && serviceTags.length === 0) warnOfClosedFamilies(parser, ranges);
  if (parser.service.sourceRanges.length > 0 && serviceTags.length > 0) parser.warn(TAGS_BESIDE_RANGES);
  return {
    restricted,
    ranges: aggregate(ranges),
    serviceTags,
    deniesOthers,
    managed: wantsRules || restricted,
  };
}

function opensAll({ service }: AnnotationParser, ranges: readonly IpRange[]): boolean {
  return service.families.every((family) => ranges.some((r) => r.family === family && isEverything(r)));
}

function warnOfClosedFamilies(parser: AnnotationParser, ranges: readonly IpRange[]): void {
  for (const family of parser.service.families) {
    if (ranges.some((range) => range.family === family)) continue;
    parser.warn({
      code: "NoSourceAllowed",
      cause: `None of the Service's source ranges is ${family}, so they let nobody reach its ${family} address.`,
      remedy: `Add an ${family} range, unless that is what you meant.`,
    });
  }
}

function readRanges(parser: AnnotationParser): readonly string[] {
  const { sourceRanges } = parser.service;
  const annotated =
    parser
      .text(ALLOWED_RANGES)
      ?.split(",")
      .map((text) => text.trim()) ?? [];
  if (sourceRanges.length > 0 && annotated.length > 0) parser.refuse(TWO_LISTS);
  const written = sourceRanges.length > 0 ? sourceRanges : annotated;
  const wrong = written.find((text) => parseRange(text) === undefined);
  if (wrong !== undefined) {
    parser.refuse({
      code: "InvalidSourceRange",
      cause: `The source range ${quoted(wrong)} is not in CIDR form.`,
      remedy: "Write it like 203.0.113.0/24, or 203.0.113.7/32 for one address.",
      ...(written === annotated && { annotation: ALLOWED_RANGES }),
    });
  }
  return written;
}

function readServiceTags(parser: AnnotationParser): string[] {
  const written = parser.list(SERVICE_TAGS);
  const tags = written.filter((tag) => /^[a-z][\w.-]*$/i.test(tag));
  if (tags.length < written.length)
    parser.invalid(SERVICE_TAGS, "a list of service tags, such as AzureCloud");
  return unique(tags);
}

const TWO_LISTS = {
  code: "ConflictingSourceRanges",
  cause: `The Service has both loadBalancerSourceRanges and the annotation ${ALLOWED_RANGES}.`,
  remedy: "Keep one of the two.",
  annotation: ALLOWED_RANGES,
};

const CUTS_OFF_NODES = {
  code: "DenyAllOnNodes",
  cause: `With floating IP off, the stock rule for ${DENY_ALL} denies every port of every node, probes included.`,
  remedy:
    "Remove one of the two annotations, or use the class weir/load-balancer, which denies only the Service's ports.",
  annotation: DENY_ALL,
};

const RANGES_WITHOUT_RULES = {
  code: "SourceRangesNotEnforced",
  cause: `The Service limits its sources, but ${NO_RULES} turns off the security rules that enforce that.`,
  remedy: "Remove the annotation, or remove the ranges and enforce them in your own rules.",
  annotation: NO_RULES,
};

const OPEN_TO_OWN_NETWORK = {
  code: "OpenToVirtualNetwork",
  cause:
    "As under the stock controller, the security group lets the whole virtual network reach this internal Service. kube-proxy keeps other sources out only with floating IP and spec.loadBalancerSourceRanges.",
  remedy: `To have Azure keep them out, set the annotation ${DENY_ALL} to "true".`,
};

const TAGS_BESIDE_RANGES = {
  code: "ServiceTagsBesideRanges",
  cause:
    "Azure lets in the allowed service tags too, but kube-proxy drops what loadBalancerSourceRanges leaves out.",
  remedy: `Move the ranges to the annotation ${ALLOWED_RANGES}.`,
  annotation: SERVICE_TAGS,
};
