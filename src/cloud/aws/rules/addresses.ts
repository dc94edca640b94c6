// A Network Load Balancer's address families and fixed addresses.
import type { IpFamily } from "../../../model/objects.ts";
import type { Service } from "../../../model/service.ts";
import type { ServiceProblem } from "../../../model/verdict.ts";
import { type AnnotationParser, PREFIX } from "./annotations.ts";
import { canonicalIpv6Address, canonicalIpv6Range, isIpv4Address } from "./cidr.ts";
import type { Listener } from "./listeners.ts";

export const AUTO_ASSIGNED = "auto_assigned";

export interface AddressSettings {
  readonly dualStack: boolean;
  /** The family of the addresses by which the load balancer reaches its targets. */
  readonly targetFamily: IpFamily;
  /** Whether it has an IPv6 prefix in each subnet to translate sources to, which UDP needs on dual stack. */
  readonly sourceNat: boolean;
  /** Each list is empty, or has one entry for each subnet. */
  readonly allocationIds: readonly string[];
  readonly privateIps: readonly string[];
  readonly ipv6Addresses: readonly string[];
  readonly sourceNatPrefixes: readonly string[];
}

interface BalancerFacts {
  readonly internal: boolean;
  /** Only a Network Load Balancer under Weir's class can. */
  readonly canHaveIpv6: boolean;
  readonly listeners: readonly Listener[];
}

const SET_DUAL_STACK = `Set ${PREFIX}ip-address-type to "dualstack"`;

export function readAddresses(
  service: Service,
  annotations: AnnotationParser,
  { internal, canHaveIpv6, listeners }: BalancerFacts,
): AddressSettings {
  const type = annotations.oneOf("ip-address-type", ["ipv4", "dualstack"]);
  const hasIpv6 = service.families.includes("IPv6");
  const dualStack = canHaveIpv6 && (type ? type === "dualstack" : hasIpv6);
  const hasUdp = listeners.some(({ protocol }) => protocol.includes("UDP"));
  const sourceNatText = annotations.oneOf("enable-prefix-for-ipv6-source-nat", ["on", "off"]);
  const sourceNat = dualStack && (sourceNatText ? sourceNatText === "on" : hasUdp);
  if (hasIpv6 && !dualStack) {
    const problem = ipv4Only(canHaveIpv6);
    if (!service.families.includes("IPv4")) annotations.refusals.push(problem);
    else if (!canHaveIpv6) annotations.warnings.push(problem);
  }
  if (dualStack && hasUdp && !hasIpv6) annotations.refusals.push(UDP_NEEDS_IPV6);
  if (dualStack && hasUdp && !sourceNat) {
    const what = 'is "off", and a dual-stack load balancer needs it for UDP';
    annotations.refuse("enable-prefix-for-ipv6-source-nat", what, 'Set it to "on".');
  }
  const needsDualStack = (name: "ipv6-addresses" | "enable-prefix-for-ipv6-source-nat"): void =>
    annotations.refuse(name, "needs a dual-stack load balancer", `${SET_DUAL_STACK}, or remove it.`);
  if (sourceNatText === "on" && !dualStack) needsDualStack("enable-prefix-for-ipv6-source-nat");
  const ipv6Addresses = annotations.listOf(
    "ipv6-addresses",
    (text) => !!canonicalIpv6Address(text),
    "IPv6 addresses",
  );
  if (ipv6Addresses.length > 0 && !dualStack) needsDualStack("ipv6-addresses");
  return {
    dualStack,
    targetFamily: dualStack && hasIpv6 && (hasUdp || service.families[0] === "IPv6") ? "IPv6" : "IPv4",
    sourceNat,
    ...readIpv4Addresses(annotations, internal),
    ipv6Addresses: ipv6Addresses.flatMap((text) => canonicalIpv6Address(text) ?? []),
    sourceNatPrefixes: readSourceNatPrefixes(annotations, sourceNat),
  };
}

function ipv4Only(canHaveIpv6: boolean): ServiceProblem {
  return {
    code: "Ipv4Only",
    cause: "The Service asks for IPv6, and its load balancer is IPv4 only.",
    remedy: canHaveIpv6
      ? `${SET_DUAL_STACK}, or remove that annotation.`
      : "Set ipFamilies to [IPv4], or create the Service again with the class weir/load-balancer and a Network Load Balancer.",
  };
}

const UDP_NEEDS_IPV6: ServiceProblem = {
  code: "UdpNeedsIpv6Targets",
  cause: "A dual-stack load balancer sends UDP to IPv6 targets only, and the Service has no IPv6 addresses.",
  remedy: `Add IPv6 to ipFamilies, or set ${PREFIX}ip-address-type to "ipv4".`,
  annotation: `${PREFIX}ip-address-type`,
};

function readIpv4Addresses(
  annotations: AnnotationParser,
  internal: boolean,
): Pick<AddressSettings, "allocationIds" | "privateIps"> {
  const isAllocation = (text: string): boolean => /^eipalloc-\w+$/.test(text);
  const allocationIds = annotations.listOf("eip-allocations", isAllocation, "ids like eipalloc-0abc");
  const privateIps = annotations.listOf("private-ipv4-addresses", isIpv4Address, "IPv4 addresses");
  const [name, unfit] = internal
    ? (["eip-allocations", allocationIds] as const)
    : (["private-ipv4-addresses", privateIps] as const);
  if (unfit.length > 0) {
    const what = `does not apply to an ${internal ? "internal" : "internet-facing"} load balancer`;
    annotations.refuse(
      name,
      what,
      `Remove it, or set ${PREFIX}scheme to "${internal ? "internet-facing" : "internal"}".`,
    );
  }
  return { allocationIds, privateIps };
}

function readSourceNatPrefixes(annotations: AnnotationParser, sourceNat: boolean): string[] {
  const name = "source-nat-ipv6-prefixes";
  const prefixes = annotations.list(name).map((text) => canonicalIpv6Range(text) ?? text);
  if (!prefixes.every((text) => text === AUTO_ASSIGNED || canonicalIpv6Range(text)?.endsWith("/80")))
    return annotations.malformed(name, `a comma-separated list of /80 prefixes or "${AUTO_ASSIGNED}"`) ?? [];
  if (prefixes.length > 0 && !sourceNat)
    annotations.refuse(
      name,
      "needs source NAT",
      `Set ${PREFIX}enable-prefix-for-ipv6-source-nat to "on", or remove it.`,
    );
  return prefixes;
}
