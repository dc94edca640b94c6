// What a node does with a probe or a packet that has reached it. Kubernetes' "Virtual IPs and Service Proxies", and
// "Using Source IP" for the health check node port.

import ipaddr from "ipaddr.js";
import { SERVICE_NAME_LABEL } from "../model/endpoint.ts";
import type { EndpointSliceObject, NodeObject, ServiceObject, ServicePortObject } from "../model/objects.ts";

/** What runs in the cluster. */
export interface Workloads {
  readonly services: readonly ServiceObject[];
  readonly endpointSlices: readonly EndpointSliceObject[];
  /** Left out: none is being removed. */
  readonly nodes?: readonly NodeObject[];
  /** How the Service's pods answer a GET. Left out: with 200. */
  httpStatus?(service: ServiceObject, path: string): number;
}

export interface NodeProbe {
  readonly port: number;
  /** Left out, the probe only opens a TCP connection. */
  readonly path?: string | undefined;
  readonly isIpv6?: boolean;
  /** The PROXY protocol's header comes before the request. */
  readonly hasProxyHeader?: boolean;
}

export interface NodePacket {
  /** The load balancer's address, if the packet still bears it. Else it bears the node's. */
  readonly frontend?: string | undefined;
  /** Needed only beside `frontend`. */
  readonly source?: string;
  readonly port: number;
  readonly protocol: string;
  readonly isIpv6?: boolean;
}

const HEALTH_PORT = 10_256;
const AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler";

export class KubeProxy {
  readonly #workloads: Workloads;

  constructor(workloads: Workloads) {
    this.#workloads = workloads;
  }

  /** The HTTP status, which is 200 for a TCP probe that connects. Undefined if the connection fails. */
  answer(node: string, { port, path, isIpv6, hasProxyHeader }: NodeProbe): number | undefined {
    const checked = this.#workloads.services.find(({ spec }) => spec.healthCheckNodePort === port);
    // kube-proxy's servers speak plain HTTP: the AWS Load Balancer Controller's guide "Network Load Balancer".
    if (hasProxyHeader && path !== undefined && (checked || port === HEALTH_PORT)) return 400;
    if (port === HEALTH_PORT) return this.#healthStatus(node, path);
    if (checked) return path === undefined || this.#readyNodes(checked, isIpv6).includes(node) ? 200 : 503;
    const service = this.#receiver(node, { port, protocol: "tcp", isIpv6 });
    if (!service) return undefined;
    return path === undefined ? 200 : (this.#workloads.httpStatus?.(service, path) ?? 200);
  }

  /** Whether the node passes the packet on to a ready pod. */
  delivers(node: string, packet: NodePacket): boolean {
    return this.#receiver(node, packet) !== undefined;
  }

  /** Only `/healthz` fails on a node that is being removed, so that load balancers drain it. */
  #healthStatus(node: string, path: string | undefined): number {
    if (path === undefined || path === "/livez") return 200;
    if (path !== "/healthz") return 404;
    const { metadata, spec } = this.#workloads.nodes?.find((one) => one.metadata.name === node) ?? {};
    return metadata?.deletionTimestamp || spec?.taints?.some(({ key }) => key === AUTOSCALER_TAINT)
      ? 503
      : 200;
  }

  #receiver(
    node: string,
    { frontend, source, port, protocol, isIpv6 }: NodePacket,
  ): ServiceObject | undefined {
    return this.#workloads.services.find((service) => {
      const { spec, status } = service;
      if (frontend && !status?.loadBalancer?.ingress?.some(({ ip }) => ip === frontend)) return false;
      if (frontend && source && !isInSourceRanges(source, service)) return false;
      const servicePort = spec.ports?.find(
        (each) =>
          (frontend ? each.port : each.nodePort) === port &&
          (each.protocol ?? "TCP").toLowerCase() === protocol,
      );
      const nodes = servicePort ? this.#readyNodes(service, isIpv6, servicePort) : [];
      return spec.externalTrafficPolicy === "Local" ? nodes.includes(node) : nodes.length > 0;
    });
  }

  #readyNodes({ metadata }: ServiceObject, isIpv6 = false, port?: ServicePortObject): (string | undefined)[] {
    return this.#workloads.endpointSlices
      .filter(
        (slice) =>
          slice.metadata.namespace === metadata.namespace &&
          slice.metadata.labels?.[SERVICE_NAME_LABEL] === metadata.name &&
          slice.addressType === (isIpv6 ? "IPv6" : "IPv4") &&
          slice.ports?.some(({ name = "" }) => !port || name === (port.name ?? "")),
      )
      .flatMap(({ endpoints }) => endpoints ?? [])
      .filter(({ conditions }) => conditions?.ready !== false)
      .map(({ nodeName }) => nodeName);
  }
}

/** kube-proxy applies the ranges of the packet's family at the load balancer's address, and not at node ports. */
function isInSourceRanges(source: string, { spec }: ServiceObject): boolean {
  const address = ipaddr.parse(source);
  const ranges = (spec.loadBalancerSourceRanges ?? [])
    .map((text) => text.trim())
    .filter((text) => ipaddr.isValidCIDR(text))
    .map((text) => ipaddr.parseCIDR(text))
    .filter(([first]) => first.kind() === address.kind());
  return ranges.length === 0 || ranges.some((range) => address.match(range));
}
