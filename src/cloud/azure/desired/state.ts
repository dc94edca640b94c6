// What the cluster and the configuration ask of Azure, as plain data.

import type { ClusterIdentity, PassState, Work } from "../../../controller/provider.ts";
import { addTo, lastResults, memoised } from "../../../model/collections.ts";
import type { Failure } from "../../../model/failure.ts";
import type { Node } from "../../../model/node.ts";
import type { IpFamily, StringMap } from "../../../model/objects.ts";
import { type Placement, placementOf } from "../../../model/placement.ts";
import { type Service, serviceFrom } from "../../../model/service.ts";
import type { OutboundRuleConfig } from "../config/outbound-rule.ts";
import { canonical, familyOf, isAddress } from "../rules/cidr.ts";
import type { AzureConfig, Sku } from "../rules/cloud-config.ts";
import {
  balancerName,
  balancerPath,
  ipName,
  namePrefixFor,
  namePrefixInIpName,
  publicIpsPath,
} from "../rules/names.ts";
import { servesInbound } from "../rules/nodes.ts";
import { type ResourceId, resourceId } from "../rules/resource-id.ts";
import type { AzureSizeLimits } from "../rules/size-limits.ts";
import { readSpec, type ServiceSpec } from "../rules/spec.ts";
import { type Machines, machinesOf } from "./machines.ts";
import { hasLocalPools, readSurroundings, type ServiceSurroundings } from "./service-surroundings.ts";

export interface DesiredState {
  readonly config: AzureConfig;
  readonly limits: AzureSizeLimits;
  readonly cluster: ClusterIdentity;
  /** The balancers that Services can be put on. They need not exist. */
  readonly balancers: ReadonlyMap<ResourceId, DesiredBalancer>;
  /** The security groups that guard those balancers, each with its id as it is spelled in a call. */
  readonly securityGroups: ReadonlyMap<ResourceId, string>;
  /** Oldest first, then orphans. */
  readonly services: readonly ManagedService[];
  readonly nodes: readonly Node[];
  readonly backends: Backends;
  /** The nodes that an autoscaler is removing. They belong only in pools that give them egress. */
  readonly draining: Backends;
  readonly inUse: ClusterUse;
  readonly outbound: DesiredOutbound;
}

export interface DesiredBalancer {
  readonly id: ResourceId;
  /** The id as it is spelled in a call. */
  readonly path: string;
  readonly placement: Placement;
  readonly internal: boolean;
  readonly sku: Sku;
  readonly securityGroupId: ResourceId;
  /** Set by the plan where there are several balancers of a kind: the nodes that serve this one. */
  readonly backends?: Backends | undefined;
  /** For one of several Basic balancers, the VM set that its pool is to hold. */
  readonly vmSet?: string | undefined;
}

/** A Service that this controller serves, or the cloud resources that a deleted one left. */
export interface ManagedService {
  /** How the names of its frontends, rules and probes begin. It is also its key. */
  readonly namePrefix: string;
  /** As much of the name prefix as its public IPs' names have room for. */
  readonly ipNamePrefix: string;
  readonly fullName: string;
  readonly placement: Placement;
  /** The placement's usual balancer, until the plan has chosen among several. */
  readonly balancerId: ResourceId;
  /** The balancers to try next, if the chosen one has no room for a Service that is new to it. */
  readonly fallbackIds?: readonly ResourceId[];
  /** Why it can have no balancer now, though nothing is wrong with the Service itself. */
  readonly refusal: Failure | undefined;
  readonly spec: ServiceSpec;
  readonly labels: StringMap;
  readonly namespaceLabels: StringMap | undefined;
  /** Its rules send to pools of its own, which hold the nodes of its endpoints. */
  readonly hasLocalPools: boolean;
  /** By name. Undefined if they are not known, and then its pools stay as they are. */
  readonly endpointNodes: ReadonlySet<string> | undefined;
  readonly nodePorts: readonly number[];
  readonly localTraffic: boolean;
  /** The addresses in its status now. */
  readonly published: readonly string[];
  readonly intent: Work["intent"];
  /** What to do in this plan. On `hold` it keeps what it has, except that its source ranges can narrow. */
  readonly mode: Work["intent"] | "hold";
  /** An earlier leader or controller may have created resources for it. */
  readonly isInherited: boolean;
  /** Azure is known to have accepted all that it asks for. */
  readonly wasProvisioned: boolean;
  /** The Service object no longer exists. */
  readonly isOrphan: boolean;
}

/** The names of the nodes that belong in backend pools, by address. */
export type Backends = Readonly<Record<IpFamily, ReadonlyMap<string, string>>>;

/** What the cluster's Services use or ask for, whoever serves them. Only `nodePorts` counts those being removed. */
export interface ClusterUse {
  /** The addresses in their status. */
  readonly published: ReadonlySet<string>;
  /** The addresses and public IP ids that they ask for. */
  readonly pinned: ReadonlySet<string>;
  readonly namePrefixes: ReadonlySet<string>;
  readonly nodePorts: ReadonlySet<number>;
}

export interface DesiredOutbound {
  /** The stock public balancer, whichever placements are served. */
  readonly balancer: DesiredBalancer;
  readonly rules: readonly OutboundRuleConfig[];
  readonly machines: Machines;
}

export interface OrphanName {
  readonly namePrefix: string;
  readonly placement: Placement;
}

/** Builds the desired state of each pass, and parses each version of a Service only once. */
export class DesiredStateBuilder {
  readonly #config: AzureConfig;
  readonly #outboundRules: readonly OutboundRuleConfig[];
  readonly #limits: AzureSizeLimits;
  readonly #specOf: Readonly<Record<Placement, (service: Service) => ServiceSpec>>;
  readonly #lastNames = lastResults<ServiceSpec, ServiceNames>();
  readonly #backendsOf: (nodes: readonly Node[]) => Pick<DesiredState, "nodes" | "backends" | "draining">;

  constructor(config: AzureConfig, outboundRules: readonly OutboundRuleConfig[], limits: AzureSizeLimits) {
    const reader = (placement: Placement): ((service: Service) => ServiceSpec) =>
      memoised((service) => readSpec(service, placement, { ...config, sku: skuOf(config, placement) }));
    this.#config = config;
    this.#outboundRules = outboundRules;
    this.#limits = limits;
    this.#specOf = { own: reader("own"), stock: reader("stock") };
    this.#backendsOf = memoised((nodes) => ({
      nodes,
      backends: backendsOf(
        nodes.filter(({ draining }) => !draining),
        config,
      ),
      draining: backendsOf(
        nodes.filter(({ draining }) => draining),
        config,
      ),
    }));
  }

  build(
    state: Pick<PassState, "cluster" | "placements" | "work" | "services" | "nodes">,
    surroundings?: ReadonlyMap<Service, ServiceSurroundings>,
  ): DesiredState {
    const config = this.#config;
    const { cluster, nodes, work } = state;
    const balancers = state.placements.flatMap((placement) => {
      const listed = placement === "stock" ? config.configurations.map(({ name }) => name) : [];
      return [balancerName(config, cluster.name, placement), ...listed].flatMap((name) =>
        [false, true].map((internal) => desiredBalancer(config, placement, name, internal)),
      );
    });
    return {
      config,
      limits: this.#limits,
      cluster,
      balancers: new Map(balancers.map((balancer) => [balancer.id, balancer])),
      securityGroups: new Map([[resourceId(config.securityGroupId), config.securityGroupId]]),
      services: work.map((item) => this.#managedService(cluster, item, surroundings?.get(item.service))),
      ...this.#backendsOf(nodes),
      inUse: this.#useOf(state.services, work),
      outbound: {
        balancer: desiredBalancer(config, "stock", balancerName(config, cluster.name, "stock"), false),
        rules: this.#outboundRules,
        machines: machinesOf(nodes, config),
      },
    };
  }

  /** As `build`, after reading each Service's namespace labels and endpoints, where those are needed. */
  async read(state: PassState): Promise<DesiredState> {
    return this.build(state, await readSurroundings(this.#config, state));
  }

  withNodes(desired: DesiredState, nodes: readonly Node[]): DesiredState {
    return { ...desired, ...this.#backendsOf(nodes) };
  }

  /** Adds a removal for each orphan that has no Service in `services`, which must be fresh from the API server. */
  withOrphans(
    desired: DesiredState,
    orphans: readonly OrphanName[],
    services: readonly Service[],
    work: readonly Work[],
  ): DesiredState {
    const existing = new Set(services.filter(({ isLoadBalancer }) => isLoadBalancer).map(namePrefixOf));
    const removals = orphans
      .filter(({ namePrefix }) => !existing.has(namePrefix))
      .map(({ namePrefix, placement }): ManagedService => {
        const service = serviceFrom({ metadata: { name: namePrefix }, spec: {} });
        const removal = this.#managedService(desired.cluster, {
          service,
          placement,
          intent: "remove",
          due: true,
          inherited: false,
          provisioned: false,
        });
        return { ...removal, namePrefix, ipNamePrefix: namePrefix, isOrphan: true };
      });
    const pinned = new Set([...desired.inUse.pinned, ...this.#useOf(services, work).pinned]);
    return {
      ...desired,
      services: [...desired.services, ...removals],
      inUse: { ...desired.inUse, pinned },
    };
  }

  #managedService(
    cluster: ClusterIdentity,
    work: Omit<Work, "withdrawn">,
    surroundings?: ServiceSurroundings,
  ): ManagedService {
    const config = this.#config;
    const { service, placement, intent, due } = work;
    const spec = this.#specOf[placement](service);
    const names = this.#lastNames(spec, cluster.name, () =>
      namesOf(config, cluster, service, placement, spec),
    );
    const isRefused = intent === "ensure" && spec.verdict.refusals.length > 0;
    return {
      namePrefix: names.namePrefix,
      ipNamePrefix: names.ipNamePrefix,
      fullName: service.fullName,
      placement,
      balancerId: names.balancerId,
      refusal: surroundings?.failure,
      spec,
      labels: service.labels,
      namespaceLabels: surroundings?.namespaceLabels,
      hasLocalPools: hasLocalPools(config, service, placement),
      endpointNodes: surroundings?.endpointNodes,
      nodePorts: nodePortsOf(service),
      localTraffic: service.localTraffic,
      published: publishedBy(service),
      intent,
      mode: due && !isRefused ? intent : "hold",
      isInherited: work.inherited,
      wasProvisioned: work.provisioned,
      isOrphan: false,
    };
  }

  #useOf(services: readonly Service[], work: readonly Work[]): ClusterUse {
    const leaving = new Set(
      work.filter(({ intent }) => intent === "remove").map(({ service }) => service.uid),
    );
    const staying = services.filter(({ isLoadBalancer, uid }) => isLoadBalancer && !leaving.has(uid));
    const specs = staying.map((service) => this.#specOf[placementOf(service) ?? "stock"](service));
    return {
      published: new Set(staying.flatMap(publishedBy)),
      pinned: new Set(specs.flatMap((spec) => pinsOf(this.#config, spec))),
      namePrefixes: new Set(staying.map(namePrefixOf)),
      nodePorts: new Set(services.flatMap(nodePortsOf)),
    };
  }
}

/** The addresses and public IP ids that a Service asks for. */
export function pinsOf(config: AzureConfig, { requests, ipGroup }: ServiceSpec): string[] {
  return requests.flatMap(({ ipName: name, address }) =>
    name === undefined ? (address ?? []) : resourceId(`${publicIpsPath(config, ipGroup)}/${name}`),
  );
}

type ServiceNames = Pick<ManagedService, "namePrefix" | "ipNamePrefix" | "balancerId">;

function namesOf(
  config: AzureConfig,
  { name }: ClusterIdentity,
  { uid }: Service,
  placement: Placement,
  { internal }: ServiceSpec,
): ServiceNames {
  const namePrefix = namePrefixFor(uid, placement);
  const usualIpName = ipName(name, placement, namePrefix, undefined);
  return {
    namePrefix,
    ipNamePrefix: namePrefixInIpName(usualIpName, name, placement) || namePrefix,
    balancerId: resourceId(balancerPath(config, balancerName(config, name, placement), internal)),
  };
}

export function desiredBalancer(
  config: AzureConfig,
  placement: Placement,
  name: string,
  internal: boolean,
): DesiredBalancer {
  const path = balancerPath(config, name, internal);
  const securityGroupId = resourceId(config.securityGroupId);
  return { id: resourceId(path), path, placement, internal, sku: skuOf(config, placement), securityGroupId };
}

function skuOf(config: AzureConfig, placement: Placement): Sku {
  return placement === "own" ? "Standard" : config.sku;
}

function backendsOf(nodes: readonly Node[], config: AzureConfig): Backends {
  const backends = { IPv4: new Map<string, string>(), IPv6: new Map<string, string>() };
  for (const node of nodes) {
    if (!servesInbound(node, config)) continue;
    for (const family of ["IPv4", "IPv6"] as const) {
      // With Azure CNI a node also lists its pods' addresses, after its own.
      const address = node.internalIps.find((ip) => familyOf(ip) === family && isAddress(ip));
      if (address) backends[family].set(canonical(address), node.name);
    }
  }
  return backends;
}

export const addressesByNode = memoised((backends: Backends) => {
  const addresses = new Map<string, (readonly [IpFamily, string])[]>();
  for (const family of ["IPv4", "IPv6"] as const)
    for (const [address, name] of backends[family]) addTo(addresses, name, [family, address] as const);
  return addresses;
});

function namePrefixOf(service: Service): string {
  return namePrefixFor(service.uid, placementOf(service) ?? "stock");
}

const nodePortsOf = memoised(({ ports }: Service): readonly number[] =>
  ports.flatMap(({ nodePort }) => nodePort ?? []),
);

export const publishedBy = memoised(({ ingress }: Service): readonly string[] =>
  ingress.flatMap(({ ip }) => (ip ? [canonical(ip)] : [])),
);
