// Who may connect: the scheme, the sources and the security groups.
import { unique } from "../../../model/collections.ts";
import type { Placement } from "../../../model/placement.ts";
import { unenforced } from "../../../model/restriction.ts";
import type { Service } from "../../../model/service.ts";
import {
  type AnnotationParser,
  annotationProblem,
  FALSE_VALUES,
  hasExternalType,
  isWrittenForLbc,
  PREFIX,
} from "./annotations.ts";
import { ANYWHERE, ANYWHERE_IPV6, canonicalIpv6Range, canonicalRange, isIpv6Range } from "./cidr.ts";

export interface AccessSettings {
  /** The ranges and prefix lists that may connect, with IPv6 ranges only on dual stack. Never widened by a malformed entry. */
  readonly ranges: readonly string[];
  /** Every source of the load balancer's families may connect. */
  readonly isOpenToAll: boolean;
  /** The user's security groups, by id or Name tag, in place of the one that Weir would make. */
  readonly groupIds: readonly string[];
  readonly extraGroupIds: readonly string[];
  /** A new load balancer gets no security group. */
  readonly withoutGroups: boolean;
  /** Whether Weir admits the load balancer in its targets' security groups. */
  readonly managesBackendRules: boolean;
  /** Whether rules for single ports come with one for path MTU discovery. */
  readonly hasMtuRules: boolean;
  /** Whether the groups also filter what comes through PrivateLink. Left out, it stays as it is. */
  readonly privateLinkEnforcement: "on" | "off" | undefined;
}

const PREFIX_LISTS = "security-group-prefix-lists";

/** With the type `external` or `nlb-ip` the default is internal, as under the AWS Load Balancer Controller. */
export function readInternal(service: Service, annotations: AnnotationParser): boolean {
  const scheme = annotations.oneOf("scheme", ["internal", "internet-facing"]);
  const text = annotations.text("internal");
  const isExternal = hasExternalType(service.annotations);
  if (text === undefined) {
    if (annotations.text("scheme") === undefined && !isExternal && isWrittenForLbc(service.annotations))
      annotations.warnings.push(PUBLIC_BY_DEFAULT);
    return scheme ? scheme === "internal" : isExternal;
  }
  const internal = isExternal ? !FALSE_VALUES.includes(text) : text !== "false";
  if (internal && !["true", "0.0.0.0/0"].includes(text)) {
    const what = `is ${JSON.stringify(text)}, and every value but "false" makes the load balancer internal`;
    annotations.warnings.push(
      annotationProblem("AmbiguousAnnotation", "internal", what, 'Set it to "true" or "false".'),
    );
  }
  if (scheme === undefined || internal === (scheme === "internal")) return internal;
  if (!isExternal) {
    annotations.refuse("scheme", "contradicts aws-load-balancer-internal", "Remove one of the two.");
    return internal;
  }
  annotations.ignore(
    "internal",
    `as ${PREFIX}scheme makes the load balancer ${scheme}`,
    "Remove the one that you do not mean.",
  );
  return !internal;
}

const PUBLIC_BY_DEFAULT = {
  code: "PublicByDefault",
  cause:
    "The Service names no scheme, so its load balancer is internet-facing. Under the AWS Load Balancer Controller, whose annotations it has, it would be internal.",
  remedy: `Set ${PREFIX}scheme to "internet-facing", or create the Service again with "internal".`,
};

export function readAccess(
  service: Service,
  annotations: AnnotationParser,
  placement: Placement,
  dualStack: boolean,
): AccessSettings {
  const isGroupId = (text: string): boolean => /^sg-\w+$/.test(text);
  const groupIds =
    placement === "own"
      ? annotations.listOf("security-groups", () => true, "security groups")
      : annotations.listOf("security-groups", isGroupId, "security group ids");
  const ranges = readSources(service, annotations, dualStack, groupIds.length > 0);
  const isOpenToAll = ranges.includes(ANYWHERE) && (!dualStack || ranges.includes(ANYWHERE_IPV6));
  const extraGroupIds = annotations.listOf("extra-security-groups", isGroupId, "security group ids");
  const withoutGroups = annotations.flag("disable-nlb-sg");
  if (withoutGroups && (!isOpenToAll || groupIds.length + extraGroupIds.length > 0)) {
    const what =
      "leaves the load balancer no security group, and the Service limits who may connect, which needs one";
    const remedy = "Remove it, or remove the source ranges, prefix lists and security groups.";
    annotations.refusals.push(
      unenforced(service, annotationProblem("RestrictionNotEnforced", "disable-nlb-sg", what, remedy)),
    );
  }
  // The AWS Load Balancer Controller leaves the targets' groups alone once a Service brings groups of its own.
  const managesByDefault = groupIds.length === 0 || !hasExternalType(service.annotations);
  return {
    ranges,
    isOpenToAll,
    groupIds,
    extraGroupIds,
    withoutGroups,
    managesBackendRules: annotations.flag("manage-backend-security-group-rules", managesByDefault),
    hasMtuRules: annotations.oneOf("enable-icmp-for-path-mtu-discovery", ["on", "off"]) !== "off",
    privateLinkEnforcement: annotations.oneOf("inbound-sg-rules-on-private-link-traffic", ["on", "off"]),
  };
}

function readSources(
  { sourceRanges }: Service,
  annotations: AnnotationParser,
  dualStack: boolean,
  hasUserGroups: boolean,
): string[] {
  const named = annotations.list(PREFIX_LISTS);
  if (named.length > 0 && hasUserGroups) {
    const why = `beside ${PREFIX}security-groups, whose rules alone decide who connects`;
    annotations.ignore(PREFIX_LISTS, why, "Remove it, and put the lists in those groups.");
  }
  const lists = hasUserGroups ? [] : named;
  if (sourceRanges.length + lists.length === 0) return dualStack ? [ANYWHERE, ANYWHERE_IPV6] : [ANYWHERE];
  const validLists = lists.filter((id) => /^pl-\w+$/.test(id));
  if (validLists.length < lists.length)
    annotations.malformed(PREFIX_LISTS, "a comma-separated list of ids like pl-0abc");
  const ranges = sourceRanges.flatMap(
    (text) => canonicalRange(text) ?? (dualStack ? canonicalIpv6Range(text) : undefined) ?? [],
  );
  for (const text of sourceRanges) {
    if (canonicalRange(text) !== undefined || isIpv6Range(text)) continue;
    annotations.refusals.push({
      code: "InvalidSourceRange",
      cause: `The source range ${JSON.stringify(text)} is not a CIDR range.`,
      remedy: "Write it like 203.0.113.0/24, or like 203.0.113.7/32 for one address.",
    });
  }
  if (!dualStack && lists.length === 0 && sourceRanges.every(isIpv6Range)) {
    annotations.warnings.push({
      code: "NoIpv4SourceRange",
      cause: "Every source range is IPv6 and the load balancer is IPv4, so nobody can connect.",
      remedy: "Add an IPv4 range.",
    });
  }
  return unique([...ranges, ...validLists]);
}
