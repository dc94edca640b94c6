// One Service with all that the cluster says of it, and what a cloud must tell about one of its addresses.
import type { Known, Unknown } from "../../check/known.ts";
import type { EndpointSliceObject, IpFamily, ServiceObject } from "../../model/objects.ts";
import type { Service, ServicePort } from "../../model/service.ts";
import type { LimitUsage } from "../../model/size-limit.ts";
import type { ClusterNode, NetworkPolicy, Pod, ServiceEvent } from "./cluster.ts";
import type { Orphan, Step } from "./report.ts";

export interface ServiceState {
  readonly service: Service;
  readonly object: ServiceObject;
  readonly nodes: Known<readonly ClusterNode[]>;
  readonly endpointSlices: Known<readonly EndpointSliceObject[]>;
  readonly events: Known<readonly ServiceEvent[]>;
  readonly networkPolicies: Known<readonly NetworkPolicy[]>;
  readonly pods: Known<readonly Pod[]>;
  /** From `--cluster-name`. */
  readonly clusterName: string | undefined;
}

/** Each cloud has one. It reads a resource once, however many Services use it. */
export interface Inspector {
  readonly cloud: "azure" | "aws";
  inspect(serviceState: ServiceState, address: string): Promise<Inspection>;
  /** `services` are all of the cluster's. */
  orphans(services: readonly Service[], clusterName: string | undefined): Promise<Orphan[]>;
}

export interface Inspection {
  /** From the address to the rule or listener. */
  readonly steps: readonly Step[];
  /** One for each port that the load balancer passes on. */
  readonly forwardings?: readonly PortForwarding[];
  readonly limits?: LimitUsages;
  /** Why the steps behind these could not be looked at. */
  readonly unread?: Unknown;
}

export interface LimitUsages {
  readonly usages: readonly LimitUsage[];
  /** Why some are missing, or are counted against the defaults. */
  readonly unread?: Unknown | undefined;
}

/** What a load balancer does with one port, in neither cloud's terms. */
export interface PortForwarding {
  readonly port: ServicePort;
  readonly family: IpFamily;
  /** The address that the packet bears when it arrives: still the frontend's, the node's, or a pod's. */
  readonly addressedTo: "frontend" | "node" | "pod";
  readonly backendPort: number;
  /** Such as `backend pool kubernetes`. */
  readonly pool: string;
  readonly members: Known<readonly PoolMember[]>;
  /** The names of those that should be members. */
  readonly wanted: readonly string[];
  readonly probe: Probe | undefined;
  /** With no healthy member, it sends to all of them. */
  readonly failsOpen: boolean;
  /** The firewall layers in front of the load balancer. */
  readonly firewalls: readonly FirewallDecision[];
}

export interface Probe {
  /** Such as `probe web-TCP-80`. */
  readonly name: string;
  readonly protocol: string;
  readonly port: number;
  /** Only for HTTP and HTTPS. */
  readonly path: string | undefined;
  /** The statuses that pass, such as `200-399`. */
  readonly passes: string;
  /** The annotation that sets the path. */
  readonly pathAnnotation: string;
  /** It starts with the PROXY protocol's header. */
  readonly hasProxyHeader?: boolean;
  /** The cloud config may have chosen its port. */
  readonly isShared?: boolean;
  /** The share of probes that pass, where the cloud reports only that. */
  readonly passingPercent?: number | undefined;
  /** Why the members' `health` is missing, where it was asked for. */
  readonly unmeasured?: Unknown | undefined;
}

export interface PoolMember {
  /** A node's name or a pod's IP, and else the cloud's id. */
  readonly name: string;
  /** The node that it is, or that it runs on. Undefined if it is nothing of this cluster. */
  readonly node: string | undefined;
  /** Why the load balancer sends it nothing, such as `in a zone that the load balancer is not in`. */
  readonly unused?: string | undefined;
  /** What the cloud says of its probe. */
  readonly health?: "healthy" | "unhealthy" | "initial" | undefined;
  readonly onTraffic: readonly FirewallDecision[];
  readonly onProbes: readonly FirewallDecision[];
}

/** What one firewall layer does with one kind of packet. `narrow` admits only some of the sources. */
export interface FirewallDecision {
  readonly verdict: "allow" | "narrow" | "deny" | "unknown";
  /** It names the layer and the deciding rule, and no member, so that members can share it. */
  readonly detail: string;
  readonly remedy?: string | undefined;
}

export function unreadFirewall(what: string, { reason, remedy }: Unknown): FirewallDecision {
  return { verdict: "unknown", detail: `${what} could not be read. ${reason}`, remedy };
}

/** A controller undoes a change that was made by hand only when it next looks at the Service. */
export function resyncRemedy({ namespace, name }: Service): string {
  return `Look for the cause in the Service's Events and the controller's log. To make the controller write it again: kubectl annotate service ${name} -n ${namespace} --overwrite resync=$(date +%s)`;
}

export function portName({ port, protocol }: Pick<ServicePort, "port" | "protocol">): string {
  return `${port}/${protocol}`;
}

export function addressesOf({ ingress }: Service): string[] {
  return ingress.flatMap(({ ip, hostname }) => ip || hostname || []);
}
