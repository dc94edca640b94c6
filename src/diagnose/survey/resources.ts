// Reads the resources that belong to one AKS cluster or one load balancer, and turns them into check's model.
import { Field } from "../../check/input/field.ts";
import { Inventory } from "../../check/inventory.ts";
import { ifKnown, isUnknown, type Known } from "../../check/known.ts";
import { readListing } from "../../check/readers/azure/listing.ts";
import { modelNics, type NetworkInterface, type ScaleSet } from "../../cloud/azure/client/compute-types.ts";
import type { LoadBalancer, Reference, Resource } from "../../cloud/azure/client/types.ts";
import {
  collectionPath,
  lastSegment,
  parseResourceId,
  shortId,
} from "../../cloud/azure/rules/resource-id.ts";
import type { AzureReader } from "../azure/reader.ts";
import { type FindingText, unread } from "./report.ts";

export interface AgentPool {
  readonly name: string;
  readonly vmSize?: string;
  readonly scaleSetPriority?: string;
  readonly vnetSubnetID?: string;
  readonly podSubnetID?: string;
}

export type ManagedCluster = Resource<{
  readonly nodeResourceGroup?: string;
  readonly powerState?: { readonly code?: string };
  readonly agentPoolProfiles?: readonly AgentPool[];
  readonly networkProfile?: {
    readonly outboundType?: string;
    readonly loadBalancerProfile?: {
      readonly outboundIPs?: { readonly publicIPs?: readonly Reference[] };
      readonly outboundIPPrefixes?: { readonly publicIPPrefixes?: readonly Reference[] };
    };
  };
}>;

export type NodeScaleSet = ScaleSet & {
  readonly properties: {
    readonly virtualMachineProfile?: {
      readonly priority?: string;
      readonly osProfile?: { readonly computerNamePrefix?: string };
    };
  };
};

type Subnet = Resource<{ readonly natGateway?: Reference }>;

type NatGateway = Resource<{
  readonly publicIpAddresses?: readonly Reference[];
  readonly publicIpPrefixes?: readonly Reference[];
}>;

export type PublicAddress = Resource<{ readonly ipAddress?: string; readonly ipPrefix?: string }>;

export type AutoscaleSetting = Resource<{ readonly targetResourceUri?: string }>;

export interface LiveResources {
  readonly balancers: readonly LoadBalancer[];
  readonly scaleSets: readonly NodeScaleSet[];
  readonly subnets: readonly Subnet[];
  readonly natGateways: readonly NatGateway[];
  /** Public IPs and prefixes that carry outbound traffic. */
  readonly addresses: readonly PublicAddress[];
  /** What could not be read. */
  readonly gaps: readonly FindingText[];
}

export async function readClusterResources(
  reader: AzureReader,
  cluster: ManagedCluster,
): Promise<LiveResources> {
  const { nodeResourceGroup = "", agentPoolProfiles = [], networkProfile } = cluster.properties;
  const gaps: FindingText[] = [];
  const inNodeGroup = async <T>(what: string, type: string): Promise<T[]> => {
    const subscription = parseResourceId(cluster.id)?.subscription ?? "";
    const items = await reader.list<T>(collectionPath(subscription, nodeResourceGroup, type));
    if (isUnknown(items)) gaps.push(unread(`The ${what} in ${nodeResourceGroup}`, items));
    return ifKnown(items) ?? [];
  };
  const balancers = await inNodeGroup<LoadBalancer>("load balancers", "Microsoft.Network/loadBalancers");
  const scaleSets = await inNodeGroup<NodeScaleSet>(
    "scale sets",
    "Microsoft.Compute/virtualMachineScaleSets",
  );
  const subnetIds = agentPoolProfiles.flatMap(({ vnetSubnetID, podSubnetID }) => [vnetSubnetID, podSubnetID]);
  const { outboundIPs, outboundIPPrefixes } = networkProfile?.loadBalancerProfile ?? {};
  const ownAddresses = [...(outboundIPs?.publicIPs ?? []), ...(outboundIPPrefixes?.publicIPPrefixes ?? [])];
  const network = await readNetwork(reader, [...subnetIds, ...scaleSets.map(subnetOf)], ownAddresses, gaps);
  return { balancers, scaleSets, ...network, gaps };
}

export async function readBalancerResources(
  reader: AzureReader,
  balancer: LoadBalancer,
): Promise<LiveResources> {
  const { backendAddressPools = [], outboundRules = [] } = balancer.properties;
  const gaps: FindingText[] = [];
  const scaleSetIds = backendAddressPools
    .flatMap(({ properties }) => properties.backendIPConfigurations ?? [])
    .map(({ id }) => /^.*?\/virtualMachineScaleSets\/[^/]+/i.exec(id)?.[0]);
  const scaleSets = await getAll<NodeScaleSet>(reader, scaleSetIds, gaps);
  const addresses = outboundRules.flatMap(({ properties }) =>
    addressesOf(balancer, properties.frontendIPConfigurations),
  );
  const network = await readNetwork(reader, scaleSets.map(subnetOf), addresses, gaps);
  return { balancers: [balancer], scaleSets, ...network, gaps };
}

/** The public IPs and prefixes behind some of a balancer's frontends. */
export function addressesOf(balancer: LoadBalancer, frontends: readonly Reference[] = []): Reference[] {
  const names = new Set(frontends.map(({ id }) => lastSegment(id).toLowerCase()));
  return (balancer.properties.frontendIPConfigurations ?? [])
    .filter(({ name }) => names.has(name.toLowerCase()))
    .flatMap(({ properties }) => properties.publicIPPrefix ?? properties.publicIPAddress ?? []);
}

export function subnetOf(scaleSet: ScaleSet): string | undefined {
  return modelNics(scaleSet)[0]?.properties?.ipConfigurations?.[0]?.properties?.subnet?.id;
}

export function natGatewayAddresses({ properties }: NatGateway): Reference[] {
  return [...(properties.publicIpAddresses ?? []), ...(properties.publicIpPrefixes ?? [])];
}

async function readNetwork(
  reader: AzureReader,
  subnetIds: readonly (string | undefined)[],
  ownAddresses: readonly Reference[],
  gaps: FindingText[],
): Promise<Pick<LiveResources, "subnets" | "natGateways" | "addresses">> {
  const subnets = await getAll<Subnet>(reader, subnetIds, gaps);
  const gatewayIds = subnets.map(({ properties }) => properties.natGateway?.id);
  const natGateways = await getAll<NatGateway>(reader, gatewayIds, gaps);
  const addressIds = [...ownAddresses, ...natGateways.flatMap(natGatewayAddresses)].map(({ id }) => id);
  return { subnets, natGateways, addresses: await getAll<PublicAddress>(reader, addressIds, gaps) };
}

/** Clusters share subnets and gateways, so each is read once. Adds to `gaps` those that cannot be read. */
async function getAll<T extends Resource<object>>(
  reader: AzureReader,
  ids: readonly (string | undefined)[],
  gaps: FindingText[],
): Promise<T[]> {
  const found: T[] = [];
  for (const id of new Map(ids.flatMap((each) => (each ? [[each.toLowerCase(), each]] : []))).values()) {
    const resource = await reader.once(id, async (): Promise<Known<T>> => {
      const read = await reader.get<T>(id);
      // A subnet lists every address in it, which would be megabytes to keep for each cluster.
      return isUnknown(read)
        ? read
        : { ...read, properties: { ...read.properties, ipConfigurations: undefined } };
    });
    if (isUnknown(resource)) gaps.push(unread(shortId(id), resource));
    else found.push(resource);
  }
  return found;
}

/** `file` takes the place of a file's name in check's findings. */
export function inventoryOf(file: string, resources: readonly object[]): Inventory {
  const listing = readListing(new Field(resources, { file, lineOf: () => 1 }));
  return new Inventory(listing ? [listing] : []);
}

type NicWithAddresses = NetworkInterface & {
  readonly properties: {
    readonly ipConfigurations?: readonly { readonly properties?: { readonly privateIPAddress?: string } }[];
  };
};

/**
 * Azure Monitor knows a node only by its address. A pool of IP addresses names its members. For others the scale
 * sets' interfaces are listed, until every address is found.
 */
export async function nodeNames(
  reader: AzureReader,
  { balancers, scaleSets }: LiveResources,
  addresses: readonly string[],
): Promise<Map<string, string>> {
  const names = new Map<string, string>();
  const add = (address: string | undefined, name: string | undefined): void => {
    if (address && name && addresses.includes(address)) names.set(address, name);
  };
  for (const pool of balancers.flatMap(({ properties }) => properties.backendAddressPools ?? [])) {
    for (const { name, properties } of pool.properties.loadBalancerBackendAddresses ?? []) {
      if (!properties?.networkInterfaceIPConfiguration) add(properties?.ipAddress, name);
    }
  }
  for (const { id, name, properties } of scaleSets) {
    if (addresses.every((address) => names.has(address))) break;
    const prefix = properties.virtualMachineProfile?.osProfile?.computerNamePrefix ?? name;
    const pages = reader.pages<NicWithAddresses>(`${id}/networkInterfaces`, { query: "" });
    for await (const page of pages) {
      for (const nic of ifKnown(page) ?? []) {
        // A scale set names each machine with its instance id in six base-36 digits.
        const instance = Number(parseResourceId(nic.id)?.child[1]).toString(36).padStart(6, "0");
        const ips: NicWithAddresses["properties"]["ipConfigurations"] = nic.properties.ipConfigurations;
        add(ips?.[0]?.properties?.privateIPAddress, `${prefix}${instance}`.toLowerCase());
      }
    }
  }
  return names;
}
