// The table of resource kinds: all that the executor and the dry run know about each.

import type { IpFamily } from "../../../model/objects.ts";
import type { LoadBalancer, Provisioned, PublicIp } from "../client/types.ts";
import type { NetworkState } from "../observed/state.ts";
import { withoutReadOnlyFields } from "../plan/load-balancer-body.ts";
import type { ResourceByKind, ResourceKind, WriteOf } from "../plan/write.ts";
import { type ResourceId, sameId, shortId } from "../rules/resource-id.ts";
import {
  outlineBalancer,
  outlineIp,
  outlinePrivateLinkService,
  outlineSecurityGroup,
  type ResourceOutline,
} from "./outlines.ts";

interface KindRow<K extends ResourceKind> {
  /** For messages. */
  readonly noun: string;
  /** Its segment of a resource id. */
  readonly collection: string;
  /** Public IPs come in hundreds, so one list of them awaits all. Any other kind polls its own operation. */
  readonly awaitedBy: "ipList" | "operation";
  /** One write carries many owners' changes, so a refusal needs bisection. */
  readonly isShared: boolean;
  /** Its ETag covers all that the write depends on, so it may be planned from an earlier pass's reads. */
  readonly writableFromCache?: true;
  /** A write attaches and detaches public IPs, which changes their ETags and assigns dynamic addresses. */
  readonly attachesIps?: true;
  /** A write changes the ETag of another resource, so all are read again before the next one. */
  readonly outdatesOthers?: true;
  /** Its name holds its owner's UID, so nothing can have the name that a new Service gives it. */
  readonly isNamedByUid?: true;
  /** Azure's errors for a full quota of them, which Weir may not know and so cannot count against. */
  readonly quotaErrors?: RegExp;
  /** No other resource refers to it, so while lists lag only an error that names it shows that it exists. */
  readonly isFoundInErrors?: true;
  /** The request's body, if that is not the whole resource. */
  body?(resource: ResourceByKind[K]): ResourceByKind[K];
  outline(resource: ResourceByKind[K]): ResourceOutline;
  /** For the dry run: what Azure would hold after the write. */
  project(network: NetworkState, write: WriteOf<K>): Partial<NetworkState>;
}

export const KINDS: { readonly [K in ResourceKind]: KindRow<K> } = {
  publicIp: {
    noun: "public IP",
    collection: "publicIPAddresses",
    awaitedBy: "ipList",
    isShared: false,
    isNamedByUid: true,
    quotaErrors: /^(Static|(IPv4)?StandardSku)?PublicIpCountLimitReached$/i,
    outline: outlineIp,
    project: ({ publicIps }, { id, after }) => ({
      publicIps: replaced(publicIps, id, after && withAddress(after)),
    }),
  },
  loadBalancer: {
    noun: "load balancer",
    collection: "loadBalancers",
    awaitedBy: "operation",
    isShared: true,
    attachesIps: true,
    body: withoutReadOnlyFields,
    outline: outlineBalancer,
    project: ({ balancers }, { id, after }) => ({
      balancers: replaced(balancers, id, after && withPrivateAddresses(after)),
    }),
  },
  backendPool: {
    noun: "backend pool",
    collection: "backendAddressPools",
    awaitedBy: "operation",
    isShared: true,
    writableFromCache: true,
    outline: ({ properties }) =>
      (properties.loadBalancerBackendAddresses ?? []).map((one) => [
        `member ${one.properties?.ipAddress}`,
        one.name ?? "",
      ]),
    project({ balancers }, { lock, before, after }) {
      const balancer = balancers.get(lock);
      const backendAddressPools = balancer?.properties.backendAddressPools?.map(
        (pool) => (pool === before && after) || pool,
      );
      return {
        balancers: replaced(
          balancers,
          lock,
          balancer && { ...balancer, properties: { ...balancer.properties, backendAddressPools } },
        ),
      };
    },
  },
  securityGroup: {
    noun: "security group",
    collection: "networkSecurityGroups",
    awaitedBy: "operation",
    isShared: true,
    outline: outlineSecurityGroup,
    project: ({ securityGroups }, { id, after }) => ({ securityGroups: replaced(securityGroups, id, after) }),
  },
  privateLinkService: {
    noun: "Private Link service",
    collection: "privateLinkServices",
    awaitedBy: "operation",
    isShared: false,
    outdatesOthers: true,
    isFoundInErrors: true,
    outline: outlinePrivateLinkService,
    project: ({ privateLinkServices }, { id, after }) => ({
      privateLinkServices: replaced(privateLinkServices, id, after),
    }),
  },
  privateEndpointConnection: {
    noun: "private endpoint connection",
    collection: "privateEndpointConnections",
    awaitedBy: "operation",
    isShared: false,
    outline: ({ properties }) => [["connection", properties.privateEndpoint?.id ?? ""]],
    project({ privateLinkServices }, { lock, before }) {
      const parent = privateLinkServices.get(lock);
      const privateEndpointConnections = parent?.properties.privateEndpointConnections?.filter(
        (one) => one !== before,
      );
      const after = parent && { ...parent, properties: { ...parent.properties, privateEndpointConnections } };
      return { privateLinkServices: replaced(privateLinkServices, lock, after) };
    },
  },
  subnet: {
    noun: "subnet",
    collection: "subnets",
    awaitedBy: "operation",
    isShared: false,
    // With an address for each pod, that list could pass the limit on a request's size.
    body: (subnet) => ({ ...subnet, properties: { ...subnet.properties, ipConfigurations: undefined } }),
    outline: ({ properties }) => [
      ["network policies for Private Link services", properties.privateLinkServiceNetworkPolicies ?? ""],
    ],
    project: ({ subnets }, { id, after }) => ({ subnets: replaced(subnets, id, after) }),
  },
};

export function bodyOf<K extends ResourceKind>({ kind, before, after }: WriteOf<K>): object | undefined {
  const body = after && (KINDS[kind].body?.(after) ?? after);
  // The URL names a new resource. In the body, Network's API makes `name` read-only.
  return body && !before ? { ...body, name: undefined } : body;
}

/** The row of the kind that a resource id names, if Weir writes that kind. */
export function kindAt(path: string): (typeof KINDS)[ResourceKind] | undefined {
  const collection = path.split("/").at(-2);
  return Object.values(KINDS).find((row) => sameId(row.collection, collection));
}

/** Such as `public IP group/name`. */
export function describeResource(path: string): string {
  return `${kindAt(path)?.noun ?? "resource"} ${shortId(path)}`;
}

export interface ResourceChange {
  readonly part: string;
  /** Starts with `+ `, `- ` or `~ `. */
  readonly text: string;
}

export const OTHER_SETTINGS: ResourceChange = {
  part: "other settings",
  text: "~ other settings, or its failed state",
};

/** A write in words, for the dry run and the log. */
export function changesOf<K extends ResourceKind>({
  kind,
  before,
  after,
}: Pick<WriteOf<K>, "kind" | "before" | "after">): ResourceChange[] {
  const was = new Map(before && KINDS[kind].outline(before));
  const is = new Map(after && KINDS[kind].outline(after));
  const line = (sign: string, part: string, detail: string): ResourceChange => ({
    part,
    text: `${sign} ${part}${detail && `: ${detail}`}`,
  });
  return [
    ...[...was].filter(([part]) => !is.has(part)).map(([part, detail]) => line("-", part, detail)),
    ...[...is].flatMap(([part, detail]) => {
      if (!was.has(part)) return line("+", part, detail);
      return was.get(part) === detail ? [] : line("~", part, `${detail} (was: ${was.get(part)})`);
    }),
  ];
}

function replaced<T extends { readonly properties: Provisioned }>(
  resources: ReadonlyMap<ResourceId, T>,
  id: ResourceId,
  resource: T | undefined,
): Map<ResourceId, T> {
  const result = new Map(resources);
  if (resource)
    result.set(id, { ...resource, properties: { ...resource.properties, provisioningState: "Succeeded" } });
  else result.delete(id);
  return result;
}

function withAddress(ip: PublicIp): PublicIp {
  const { ipAddress = placeholder(ip.name, ip.properties.publicIPAddressVersion) } = ip.properties;
  return { ...ip, properties: { ...ip.properties, ipAddress } };
}

function withPrivateAddresses(balancer: LoadBalancer): LoadBalancer {
  const frontendIPConfigurations = balancer.properties.frontendIPConfigurations?.map((frontend) => {
    const { name, properties } = frontend;
    if (!properties.subnet || properties.privateIPAddress) return frontend;
    return {
      ...frontend,
      properties: { ...properties, privateIPAddress: placeholder(name, properties.privateIPAddressVersion) },
    };
  });
  return { ...balancer, properties: { ...balancer.properties, frontendIPConfigurations } };
}

/** Stands for an address that Azure would choose. The planner takes text with a colon to be IPv6. */
function placeholder(name: string, family: IpFamily | undefined): string {
  return family === "IPv6" ? `<new IPv6 address: ${name}>` : `<new address of ${name}>`;
}
