// What the doctor reads from Azure. Each list or resource is read once, so the calls do not grow with the Services.
import { ifKnown, isUnknown, type Known, mapKnown, Unknown } from "../../../check/known.ts";
import { modelNics, type ScaleSet, type VirtualMachine } from "../../../cloud/azure/client/compute-types.ts";
import type { LoadBalancer, Reference } from "../../../cloud/azure/client/types.ts";
import { type Machine, machineOf } from "../../../cloud/azure/desired/machines.ts";
import { canonical } from "../../../cloud/azure/rules/cidr.ts";
import {
  collectionOf,
  parentOf,
  parseResourceId,
  resourceId,
  sameId,
} from "../../../cloud/azure/rules/resource-id.ts";
import { unique } from "../../../model/collections.ts";
import { type Clock, MINUTE_MS } from "../../../runtime/clock.ts";
import { queryMetrics } from "../../azure/monitor.ts";
import type { AzureReader } from "../../azure/reader.ts";
import type { ClusterNode } from "../cluster.ts";

/** A node's primary network interface. */
export interface NodeInterface {
  readonly subnetId: string | undefined;
  readonly securityGroupId: string | undefined;
  readonly applicationGroupIds: readonly string[];
}

export interface AzureNode {
  readonly node: ClusterNode;
  readonly machine: Machine | undefined;
  readonly nic: Known<NodeInterface>;
}

export interface NodeIndex {
  readonly all: readonly AzureNode[];
  /** By each private address, the machine's id, and the id of a plain machine's NIC. */
  readonly byKey: ReadonlyMap<string, AzureNode>;
}

/** A plain machine's NIC, or that of a scale set's model, which has no id. */
interface Nic {
  readonly id?: string;
  readonly properties?: {
    readonly primary?: boolean;
    readonly networkSecurityGroup?: Reference;
    readonly virtualMachine?: Reference;
    readonly ipConfigurations?: readonly {
      readonly properties?: {
        readonly primary?: boolean;
        readonly subnet?: Reference;
        readonly applicationSecurityGroups?: readonly Reference[];
      };
    }[];
  };
}

export const PUBLIC_IPS = "Microsoft.Network/publicIPAddresses";

/** Azure Monitor's metrics arrive a few minutes late. */
const METRIC_PERIOD_MS = 10 * MINUTE_MS;
const NO_NIC = new Unknown(
  "Azure lists no network interface for the node's provider id.",
  "If the machine is gone, delete the Node.",
);

export class AzureNetwork {
  /** Ids of the resource groups that are searched first: the nodes', and those of the cloud config. */
  readonly groups: readonly string[];
  readonly #reader: AzureReader;
  readonly #clock: Clock;
  readonly #nodes: Known<readonly ClusterNode[]>;

  constructor(
    reader: AzureReader,
    clock: Clock,
    nodes: Known<readonly ClusterNode[]>,
    configuredGroups: readonly string[],
  ) {
    this.#reader = reader;
    this.#clock = clock;
    this.#nodes = nodes;
    const ofNodes = (ifKnown(nodes) ?? []).flatMap((node) => machineFor(node)?.id ?? []).map(groupOf);
    this.groups = unique([...configuredGroups, ...ofNodes].map(resourceId));
  }

  once<T>(key: string, work: () => Promise<T>): Promise<T> {
    return this.#reader.once(key, work);
  }

  get<T>(id: string): Promise<Known<T>> {
    return this.#reader.once(id, () => this.#reader.get<T>(id));
  }

  list<T>(path: string): Promise<Known<T[]>> {
    return this.#reader.once(path, () => this.#reader.list<T>(path));
  }

  /** Of one type in all of `scopes`. `gap` is the first list that could not be read. */
  async listIn<T>(
    scopes: readonly string[],
    type: string,
  ): Promise<{ items: T[]; gap: Unknown | undefined }> {
    const lists = await Promise.all(scopes.map((scope) => this.list<T>(`${scope}/providers/${type}`)));
    return { items: lists.flatMap((list) => ifKnown(list) ?? []), gap: lists.find(isUnknown) };
  }

  /** Those that exist and can be read. */
  async getAll<T>(ids: readonly string[]): Promise<T[]> {
    return (await Promise.all(ids.map((id) => this.get<T>(id)))).flatMap((each) => ifKnown(each) ?? []);
  }

  /** Of the nodes. */
  async subnetIds(): Promise<string[]> {
    const nodes = ifKnown(await this.nodes())?.all ?? [];
    return unique(nodes.flatMap(({ nic }) => ifKnown(nic)?.subnetId ?? []));
  }

  nodes(): Promise<Known<NodeIndex>> {
    return this.#reader.once("nodes", async () =>
      isUnknown(this.#nodes) ? this.#nodes : this.#index(this.#nodes),
    );
  }

  /** The percentage of probes that passed in the last minute on record, for one port of one frontend. */
  async probeStatus({ id, sku }: LoadBalancer, address: string, port: number): Promise<Known<number>> {
    if (sameId(sku?.name, "Basic"))
      return new Unknown("Azure does not report the probes of a Basic load balancer.");
    const endMs = this.#clock.nowMs() - (this.#clock.nowMs() % MINUTE_MS);
    const all = await this.#reader.once(`${id} probes`, () =>
      queryMetrics(this.#reader, id, {
        metrics: ["DipAvailability"],
        aggregations: ["average"],
        period: { startMs: endMs - METRIC_PERIOD_MS, endMs },
        grainMinutes: 1,
        split: { FrontendIPAddress: "*", FrontendPort: "*" },
      }),
    );
    if (isUnknown(all)) return all;
    const series = all.find(
      ({ dimension }) =>
        canonical(dimension("FrontendIPAddress")) === address && dimension("FrontendPort") === String(port),
    );
    return (
      series?.points.findLast(({ average }) => typeof average === "number")?.average ??
      new Unknown("Azure Monitor has no result of it yet.")
    );
  }

  /** A scale set's instances are taken to have the NIC of its model, which spares a list of thousands of NICs. */
  async #index(nodes: readonly ClusterNode[]): Promise<NodeIndex> {
    const byKey = new Map<string, AzureNode>();
    const indexed = nodes.map(async (node): Promise<AzureNode> => {
      const machine = machineFor(node);
      const nics = machine ? await this.#nicsOf(machine) : [];
      const primary = mapKnown(nics, (all) => all.find(({ properties }) => properties?.primary) ?? all[0]);
      const entry = {
        node,
        machine,
        nic: isUnknown(primary) ? primary : primary ? interfaceFrom(primary) : NO_NIC,
      };
      const nicIds = (ifKnown(nics) ?? []).flatMap(({ id }) => (id ? resourceId(id) : []));
      for (const key of [...node.internalIps.map(canonical), ...(machine ? [machine.id] : []), ...nicIds])
        byKey.set(key, entry);
      return entry;
    });
    return { all: await Promise.all(indexed), byKey };
  }

  /** What is new, or in another resource group than its machine, is missing from the list and is read by id. */
  async #nicsOf({ id, scaleSetId }: Machine): Promise<Known<readonly Nic[]>> {
    if (scaleSetId) {
      const sets = await this.list<ScaleSet>(collectionOf(scaleSetId));
      if (isUnknown(sets)) return sets;
      return mapKnown(
        sets.find((set) => sameId(set.id, scaleSetId)) ?? (await this.get<ScaleSet>(scaleSetId)),
        modelNics,
      );
    }
    const all = await this.list<Nic>(`${groupOf(id)}/providers/Microsoft.Network/networkInterfaces`);
    const listed = mapKnown(all, (nics) =>
      nics.filter(({ properties }) => sameId(properties?.virtualMachine?.id, id)),
    );
    if (isUnknown(listed) || listed.length > 0) return listed;
    const machine = await this.get<VirtualMachine>(id);
    if (isUnknown(machine)) return machine;
    return this.getAll<Nic>(
      (machine.properties.networkProfile?.networkInterfaces ?? []).map((nic) => nic.id),
    );
  }
}

/** The node that an IP configuration in a backend pool belongs to. */
export function nodeOfConfiguration({ byKey }: NodeIndex, id: string): AzureNode | undefined {
  const nic = parentOf(resourceId(id));
  return byKey.get(nic) ?? byKey.get(parentOf(nic));
}

export function subscriptionOf(id: string): string {
  return id.split("/").slice(0, 3).join("/");
}

export function groupOf(id: string): string {
  return id.split("/").slice(0, 5).join("/");
}

/** As under the stock defaults, control-plane nodes are in no pool. */
export function machineFor(node: ClusterNode): Machine | undefined {
  const resourceGroup = parseResourceId(node.providerId?.replace(/^azure:\/+/i, "/") ?? "")?.group ?? "";
  return machineOf(node, { resourceGroup, excludeControlPlane: true });
}

function interfaceFrom({ properties }: Nic): NodeInterface {
  const configurations = properties?.ipConfigurations ?? [];
  const primary = (configurations.find((each) => each.properties?.primary) ?? configurations[0])?.properties;
  return {
    subnetId: primary?.subnet?.id,
    securityGroupId: properties?.networkSecurityGroup?.id,
    applicationGroupIds: (primary?.applicationSecurityGroups ?? []).map(({ id }) => resourceId(id)),
  };
}
