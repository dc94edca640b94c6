import type { NetworkInterface } from "@aws-sdk/client-ec2";
import ipaddr from "ipaddr.js";
import pLimit from "p-limit";
import { groupBy, unique } from "../../../model/collections.ts";
import type { Node } from "../../../model/node.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Call } from "../client/client.ts";
import { allPages, inChunks, MAX_FILTER_VALUES, WITH_MANAGED } from "../client/wire.ts";
import { instanceIdOf } from "../observed/instance-cache.ts";
import type { PodEndpoint } from "./desired.ts";

/** The network interface that holds a pod's address. Its security groups decide who reaches the pod. */
export interface PodInterface {
  readonly zone: string | undefined;
  readonly groupIds: readonly string[];
}

export interface InterfaceSearch {
  readonly call: Call;
  readonly vpcId: string;
  readonly nodes: readonly Node[];
}

/**
 * Finds pods' interfaces for all Services. A reply lists every address of each interface in it, and parsing that is
 * costly, so searches go one at a time and each uses the replies that came while it waited.
 */
export class PodInterfaceFinder {
  readonly #clock: Clock;
  readonly #oneAtATime = pLimit(1);
  readonly #byAddress = new Map<
    string | undefined,
    { readonly found: PodInterface; readonly atMs: number }
  >();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /**
   * A search by address finds secondary addresses, and the interfaces that Fargate and security groups for pods give
   * to one pod. It does not look into delegated prefixes, so the rest are sought among their nodes' interfaces.
   */
  async find(
    endpoints: readonly PodEndpoint[],
    search: InterfaceSearch,
  ): Promise<Map<PodEndpoint, PodInterface>> {
    const result = new Map<PodEndpoint, PodInterface>();
    if (endpoints.length === 0) return result;
    // An earlier reply may be from before the address passed to this pod.
    const notBeforeMs = this.#clock.nowMs();
    const lacks = (endpoint: PodEndpoint): boolean => {
      const known = this.#byAddress.get(endpoint.address);
      if (known && known.atMs >= notBeforeMs) result.set(endpoint, known.found);
      return !result.has(endpoint);
    };
    await this.#oneAtATime(async () => {
      for (const [address, { atMs }] of this.#byAddress)
        if (atMs < notBeforeMs) this.#byAddress.delete(address);
      for (const [family, ofFamily] of groupBy(endpoints, ({ family }) => family)) {
        const filter = family === "IPv4" ? "addresses.private-ip-address" : "ipv6-addresses.ipv6-address";
        for (let unsought = ofFamily.filter(lacks); unsought.length > 0; unsought = unsought.filter(lacks)) {
          const atMs = this.#clock.nowMs();
          const addresses = unsought.splice(0, MAX_FILTER_VALUES).map(({ address }) => address);
          for (const [address, found] of (await read(search, filter, addresses)).flatMap(byItsAddresses))
            this.#byAddress.set(address, { found, atMs });
        }
      }
      for (const [endpoint, found] of await findInPrefixes(endpoints.filter(lacks), search))
        result.set(endpoint, found);
    });
    return result;
  }
}

async function findInPrefixes(
  endpoints: readonly PodEndpoint[],
  search: InterfaceSearch,
): Promise<[PodEndpoint, PodInterface][]> {
  if (endpoints.length === 0) return [];
  const instanceIds = new Map<string | undefined, string | undefined>(
    search.nodes.map((node) => [node.name, instanceIdOf(node)]),
  );
  const attached = await read(
    search,
    "attachment.instance-id",
    endpoints.flatMap(({ nodeName }) => instanceIds.get(nodeName) ?? []),
  );
  const byInstance = groupBy(attached, ({ Attachment }) => Attachment?.InstanceId);
  return endpoints.flatMap((endpoint): [PodEndpoint, PodInterface][] => {
    const found = byInstance
      .get(instanceIds.get(endpoint.nodeName))
      ?.find((one) => hasPrefixOf(one, endpoint));
    return found ? [[endpoint, podInterfaceFrom(found)]] : [];
  });
}

async function read(
  { call, vpcId }: InterfaceSearch,
  Name: string,
  values: readonly string[],
): Promise<NetworkInterface[]> {
  const found: NetworkInterface[] = [];
  for (const Values of inChunks(unique(values), MAX_FILTER_VALUES)) {
    const Filters = [
      { Name: "vpc-id", Values: [vpcId] },
      { Name, Values },
    ];
    const page = (NextToken?: string) =>
      call("ec2", "DescribeNetworkInterfaces", { Filters, MaxResults: 1000, NextToken, ...WITH_MANAGED });
    found.push(...(await allPages(page, ({ NetworkInterfaces }) => NetworkInterfaces)));
  }
  return found;
}

function byItsAddresses(found: NetworkInterface): [string | undefined, PodInterface][] {
  const { PrivateIpAddresses = [], Ipv6Addresses = [] } = found;
  const networkInterface = podInterfaceFrom(found);
  return [
    ...PrivateIpAddresses.map(({ PrivateIpAddress }) => PrivateIpAddress),
    ...Ipv6Addresses.map(({ Ipv6Address }) => Ipv6Address),
  ].map((address) => [address, networkInterface]);
}

function hasPrefixOf(
  { Ipv4Prefixes = [], Ipv6Prefixes = [] }: NetworkInterface,
  { address, family }: PodEndpoint,
): boolean {
  const prefixes =
    family === "IPv4"
      ? Ipv4Prefixes.map(({ Ipv4Prefix }) => Ipv4Prefix)
      : Ipv6Prefixes.map(({ Ipv6Prefix }) => Ipv6Prefix);
  return prefixes.some((prefix) => prefix && ipaddr.parse(address).match(ipaddr.parseCIDR(prefix)));
}

function podInterfaceFrom({ AvailabilityZone: zone, Groups = [] }: NetworkInterface): PodInterface {
  return { zone, groupIds: Groups.flatMap(({ GroupId }) => GroupId ?? []) };
}
