import type { Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { Verdict } from "../../../model/verdict.ts";
import { type AccessSpec, readAccess } from "./access.ts";
import { type AddressSpec, readAddressing } from "./addressing.ts";
import { annotationKey } from "./annotations.ts";
import { type BalancerRequest, readBalancerRequest } from "./balancer-request.ts";
import { AnnotationParser, type ServiceSettings } from "./parser.ts";
import { type PortSpec, readPorts } from "./ports.ts";
import { type PrivateLinkSpec, readPrivateLink, readPrivateLinkGroup } from "./private-link.ts";
import { noteStrayAnnotations } from "./stray-annotations.ts";

/** All that a Service asks of Azure. With a refusal in its verdict, only `access` is to be acted on. */
export interface ServiceSpec extends AddressSpec {
  readonly access: AccessSpec;
  readonly balancer: BalancerRequest;
  readonly ports: readonly PortSpec[];
  readonly floatingIp: boolean;
  /** One rule for every port and protocol. */
  readonly allPorts: boolean;
  readonly idleMinutes: number;
  readonly tcpReset: boolean;
  readonly clientIpAffinity: boolean;
  readonly privateLink: PrivateLinkSpec | undefined;
  /** The resource group of its Private Link service, if not the cloud config's. */
  readonly privateLinkGroup: string | undefined;
  readonly verdict: Verdict;
}

export const DEFAULT_IDLE_MINUTES = 4;

const ALL_PORTS = annotationKey("load-balancer-enable-high-availability-ports");
const NO_FLOATING_IP = annotationKey("disable-load-balancer-floating-ip");

export function readSpec(service: Service, placement: Placement, settings: ServiceSettings): ServiceSpec {
  const parser = new AnnotationParser(service, placement, settings);
  const addressing = readAddressing(parser);
  const internalStandard = addressing.internal && settings.sku === "Standard";
  const allPorts = parser.flag(ALL_PORTS) && internalStandard;
  const floatingIp = !parser.flag(NO_FLOATING_IP) || allPorts;
  // Azure has no floating IP for an internal IPv6 frontend.
  const toNodePorts = !floatingIp || (addressing.internal && service.families.includes("IPv6") && !allPorts);
  const privateLink = readPrivateLink(parser, { ...addressing, floatingIp });
  const spec = {
    ...addressing,
    access: readAccess(parser, addressing.internal, floatingIp),
    balancer: readBalancerRequest(parser, addressing),
    ports: readPorts(parser, { toNodePorts, allPorts, proxyProtocol: privateLink?.proxyProtocol ?? false }),
    floatingIp,
    allPorts,
    idleMinutes:
      parser.integer(annotationKey("load-balancer-tcp-idle-timeout"), 4, 100) ?? DEFAULT_IDLE_MINUTES,
    tcpReset: !parser.flag(annotationKey("load-balancer-disable-tcp-reset")),
    clientIpAffinity: service.clientIpAffinity,
    privateLink,
    privateLinkGroup: readPrivateLinkGroup(parser),
  };
  if (parser.flag(ALL_PORTS) && !allPorts)
    parser.ignore(ALL_PORTS, "it needs an internal Standard load balancer");
  if (parser.flag(NO_FLOATING_IP) && allPorts) parser.ignore(NO_FLOATING_IP, "the rule is for all ports");
  if (!internalStandard && spec.ports.some(({ protocol, hasRule }) => hasRule && protocol === "SCTP")) {
    parser.refuse(SCTP_NOT_CARRIED);
  }
  if (allPorts && spec.access.deniesOthers && placement === "own" && service.families.includes("IPv6")) {
    parser.refuse(ALL_PORTS_UNGUARDED);
  }
  noteStrayAnnotations(parser);
  const { refusals, warnings } = parser;
  return { ...spec, verdict: { refusals, warnings } };
}

const SCTP_NOT_CARRIED = {
  code: "ProtocolNotSupported",
  cause: "Azure carries SCTP only on an internal Standard balancer.",
  remedy: `Set the annotation ${annotationKey("load-balancer-internal")} to "true", or remove the SCTP port.`,
};

const ALL_PORTS_UNGUARDED = {
  code: "SourceRangesNotEnforced",
  cause:
    "An internal IPv6 rule for all ports delivers to the nodes' own addresses, where no rule could keep other sources out without cutting the nodes off.",
  remedy: `Remove the annotation ${ALL_PORTS}, the source ranges, or IPv6.`,
  annotation: ALL_PORTS,
};
