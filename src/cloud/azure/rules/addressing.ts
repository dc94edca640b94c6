import type { IpFamily, StringMap } from "../../../model/objects.ts";
import { type AnnotationName, annotationKey } from "./annotations.ts";
import { canonical, familyOf, isAddress } from "./cidr.ts";
import { type AnnotationParser, quoted } from "./parser.ts";
import { parseResourceId, sameId } from "./resource-id.ts";
import { isReservedTag, parseTags } from "./tags.ts";

/** With none of its options set, any address will do. */
export interface AddressRequest {
  readonly family: IpFamily;
  readonly address: string | undefined;
  readonly ipName: string | undefined;
  readonly prefixId: string | undefined;
}

export interface AddressSpec {
  readonly internal: boolean;
  readonly subnet: string | undefined;
  readonly requests: readonly AddressRequest[];
  /** The resource group of its public IPs, if not the cluster's. */
  readonly ipGroup: string | undefined;
  /** Empty asks for no label; undefined leaves the label alone. */
  readonly dnsLabel: string | undefined;
  readonly resourceTags: StringMap;
  readonly ipTags: StringMap;
  /** Published and let through, but set up by someone else. */
  readonly additionalIps: readonly string[];
}

export const NAME = /^\w(?:[\w.-]{0,78}\w)?$/;
export const GROUP_NAME = /^[\p{L}\p{N}_().-]{0,89}[\p{L}\p{N}_()-]$/u;
const DNS_LABEL = /^[a-z][a-z0-9-]{1,61}[a-z0-9]$/i;

const PUBLIC_ONLY: readonly AnnotationName[] = [
  "load-balancer-resource-group",
  "pip-name",
  "pip-name-ipv6",
  "pip-prefix-id",
  "pip-prefix-id-ipv6",
  "pip-tags",
  "pip-ip-tags",
  "dns-label-name",
];

export function readAddressing(parser: AnnotationParser): AddressSpec {
  const internal = parser.flag(annotationKey("load-balancer-internal"));
  const subnetKey = annotationKey("load-balancer-internal-subnet");
  if (internal) for (const name of PUBLIC_ONLY) parser.ignore(annotationKey(name), "the Service is internal");
  else
    parser.ignore(
      subnetKey,
      `the Service is public, as ${annotationKey("load-balancer-internal")} is not "true"`,
    );
  checkPinnedFamilies(parser);
  return {
    internal,
    subnet: internal ? parser.matching(subnetKey, NAME, "the name of a subnet") : undefined,
    requests: parser.service.families.map((family) => readRequest(parser, family, internal)),
    ipGroup: readIpGroup(parser, internal),
    dnsLabel: internal ? undefined : readDnsLabel(parser),
    resourceTags: readTags(parser, annotationKey("pip-tags")),
    ipTags: readTags(parser, annotationKey("pip-ip-tags")),
    additionalIps: readAdditionalIps(parser),
  };
}

/** An internal Service may have been public, and its old IP is found by this. A bad value then does no harm. */
function readIpGroup(parser: AnnotationParser, internal: boolean): string | undefined {
  const key = annotationKey("load-balancer-resource-group");
  if (internal && !GROUP_NAME.test(parser.text(key) ?? "")) return undefined;
  return parser.matching(key, GROUP_NAME, "the name of a resource group");
}

function readRequest(parser: AnnotationParser, family: IpFamily, internal: boolean): AddressRequest {
  const address = readPinnedAddress(parser, family);
  if (internal) return { family, address, ipName: undefined, prefixId: undefined };
  const ipName = parser.matching(familyKey(parser, "pip-name", family), NAME, "the name of a public IP");
  const prefixKey = familyKey(parser, "pip-prefix-id", family);
  const prefixId = parser.text(prefixKey);
  if (prefixId && !sameId(parseResourceId(prefixId)?.type, "Microsoft.Network/publicIPPrefixes")) {
    parser.invalid(prefixKey, "the full id of a public IP prefix");
  }
  // The stock order: a name, then a prefix, then an address.
  if (ipName) parser.ignore(prefixKey, "the Service names its public IP");
  return {
    family,
    ipName,
    prefixId: ipName ? undefined : prefixId,
    address: ipName || prefixId ? undefined : address,
  };
}

/** A Service with IPv6 alone may use the plain annotation. */
function familyKey(parser: AnnotationParser, name: "pip-name" | "pip-prefix-id", family: IpFamily): string {
  const ipv6Key = annotationKey(`${name}-ipv6`);
  const needsOwnKey = parser.service.families.length > 1 || parser.text(ipv6Key) !== undefined;
  return family === "IPv6" && needsOwnKey ? ipv6Key : annotationKey(name);
}

function readPinnedAddress(parser: AnnotationParser, family: IpFamily): string | undefined {
  const key = annotationKey(family === "IPv4" ? "load-balancer-ipv4" : "load-balancer-ipv6");
  const fits = (text: string): boolean => isAddress(text) && familyOf(text) === family;
  const annotated = parser.text(key);
  if (annotated) return fits(annotated) ? canonical(annotated) : parser.invalid(key, `an ${family} address`);
  const inSpec = parser.service.loadBalancerIp;
  return inSpec && fits(inSpec) ? canonical(inSpec) : undefined;
}

function checkPinnedFamilies(parser: AnnotationParser): void {
  const { loadBalancerIp, families } = parser.service;
  if (loadBalancerIp && !(isAddress(loadBalancerIp) && families.includes(familyOf(loadBalancerIp)))) {
    parser.refuse({
      code: "InvalidLoadBalancerIP",
      cause: `spec.loadBalancerIP is ${quoted(loadBalancerIp)}, which is not an ${families.join(" or ")} address.`,
      remedy: "Correct it, or remove it to have an address chosen.",
    });
  }
  if (!families.includes("IPv4"))
    parser.ignore(annotationKey("load-balancer-ipv4"), "the Service has no IPv4");
  if (families.includes("IPv6")) return;
  for (const name of ["load-balancer-ipv6", "pip-name-ipv6", "pip-prefix-id-ipv6"] as const) {
    parser.ignore(annotationKey(name), "the Service has no IPv6");
  }
}

function readDnsLabel(parser: AnnotationParser): string | undefined {
  const key = annotationKey("dns-label-name");
  if (parser.service.annotations[key] === undefined) return undefined;
  const expected = "a DNS label: 3 to 63 letters, digits and hyphens, from a letter to a letter or digit";
  return parser.matching(key, DNS_LABEL, expected)?.toLowerCase() ?? "";
}

function readTags(parser: AnnotationParser, key: string): StringMap {
  const pairs = Object.entries(parseTags(parser.service.annotations[key] ?? ""));
  // The tags that show ownership decide what is deleted, so a Service may not set them.
  const allowed = pairs.filter(([name]) => !isReservedTag(name));
  if (allowed.length < parser.list(key).length) {
    parser.warn({
      code: "AnnotationIgnored",
      cause: `Part of the annotation ${key} has no effect: it is not name=value, or the name is reserved or repeated.`,
      remedy: "Write it like team=web,stage=test.",
      annotation: key,
    });
  }
  return Object.fromEntries(allowed);
}

function readAdditionalIps(parser: AnnotationParser): string[] {
  const key = annotationKey("additional-public-ips");
  const written = parser.list(key);
  if (!written.every(isAddress)) parser.invalid(key, "a list of IP addresses");
  return written.filter(isAddress).map(canonical);
}
