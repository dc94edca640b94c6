import pLimit from "p-limit";
import { unique } from "../../../model/collections.ts";
import { type Failure, FailureError } from "../../../model/failure.ts";
import { failureOf } from "../client/call-error.ts";
import type { AzureContext } from "../client/context.ts";
import type { Caller } from "../client/send.ts";
import type {
  Frontend,
  LoadBalancer,
  PrivateLinkService,
  PublicIp,
  Resource,
  SecurityGroup,
  Subnet,
} from "../client/types.ts";
import type { DesiredState, ManagedService } from "../desired/state.ts";
import { balancersPath, namePrefixIn, publicIpsPath } from "../rules/names.ts";
import { collectionOf, parseResourceId, type ResourceId, resourceId, shortId } from "../rules/resource-id.ts";
import { privateLinkPaths } from "./private-link.ts";
import { creatorOf, hasFailed, type NetworkState, type OnDemandPaths } from "./state.ts";
import { UnansweredWrites } from "./unanswered-writes.ts";

const MAX_CONCURRENT_READS = 16;

export interface ReadScope {
  /** Services whose public IPs outside the cluster's resource group are read again. */
  readonly dirty: readonly ManagedService[];
  /** Read every such IP again. */
  readonly resync: boolean;
  /** Resources with a write in flight. */
  readonly awaited: readonly string[];
}

/** The network resources as last read. A read path is that of a list, or of one resource. */
export class NetworkCache {
  /** Something is known to have changed since the last `readAll`. */
  outdated = true;
  /** A balancer write has attached or detached public IPs, which changes their ETags. */
  ipsOutdated = false;
  readonly unanswered: UnansweredWrites;
  readonly #context: AzureContext;
  readonly #resources = new Map<ResourceId, Resource<unknown>>();
  /** The read paths of public IPs that have been read, each as it is spelled in a call. */
  readonly #ipReadPaths = new Map<ResourceId, string>();
  /** The paths that have been read on demand, or that Azure will not show. */
  readonly #onDemandReadPaths = new Set<ResourceId>();
  readonly #unreadable = new Map<ResourceId, Failure>();
  readonly #assumed = new Map<ResourceId, Resource<unknown>>();
  /** The paths of resources that Weir has sent a create for, and has not read since. */
  readonly #created = new Map<ResourceId, string>();
  /** When a read by id last showed each of these to be absent. */
  readonly #absentAtMs = new Map<ResourceId, number>();

  constructor(context: AzureContext) {
    this.#context = context;
    this.unanswered = new UnansweredWrites(context.runtime.clock);
  }

  /** The resource as Azure last showed it. */
  get(id: ResourceId): Resource<unknown> | undefined {
    return this.#resources.get(id);
  }

  /** The resource as a plan sees it: see `assumePreviousVersion`. */
  getAssumed(id: ResourceId): Resource<unknown> | undefined {
    const assumed = this.#assumed.get(id);
    return assumed && assumed.etag === this.get(id)?.etag ? assumed : this.get(id);
  }

  snapshot(): NetworkState {
    for (const [id, { etag }] of this.#assumed) if (this.get(id)?.etag !== etag) this.#assumed.delete(id);
    return {
      balancers: this.#all<LoadBalancer>("loadbalancers"),
      securityGroups: this.#all<SecurityGroup>("networksecuritygroups"),
      publicIps: this.#all<PublicIp>("publicipaddresses"),
      // Each write sets all that Weir manages of these, so a failed one needs no assumed version.
      privateLinkServices: this.#all<PrivateLinkService>("privatelinkservices", (id) => this.get(id)),
      subnets: this.#all<Subnet>("subnets", (id) => this.get(id)),
      unreadable: this.#unreadable,
      unanswered: this.unanswered.mayLand((id) => this.get(id)?.etag),
    };
  }

  async readAll(caller: Caller, desired: DesiredState, { dirty, resync, awaited }: ReadScope): Promise<void> {
    const { config } = this.#context;
    this.outdated = true;
    for (const id of resync ? this.#absentAtMs.keys() : [])
      if (collectionOf(id) !== resourceId(balancersPath(config))) this.#absentAtMs.delete(id);
    // Read in the reverse order of writing, so that whatever one read refers to shows in a later one.
    for (const path of desired.securityGroups.values()) await this.read(caller, path);
    await this.read(caller, balancersPath(config));
    await this.#readOnDemand(caller, privateLinkPaths(desired, this.snapshot(), dirty), resync);
    const needed = this.#ipReadPathsOf(desired.services);
    const again = resync ? this.#dropIpReadPathsExcept(needed) : this.#ipReadPathsOf(dirty);
    const unread = needed.filter(
      (path) => !this.#ipReadPathOf(path) && !this.#unreadable.has(resourceId(path)),
    );
    await this.readIps(caller, [publicIpsPath(config), ...again, ...awaited, ...unread]);
    for (const [id, path] of desired.securityGroups) {
      if (!this.get(id)) throw new FailureError(securityGroupNotFound(path));
    }
    this.outdated = false;
    this.ipsOutdated = false;
  }

  /** Reads one path. If that fails it throws, and the cache stays as it was. */
  async read(caller: Caller, path: string): Promise<void> {
    const { client, runtime } = this.#context;
    const readPath = resourceId(path);
    const startedMs = runtime.clock.nowMs();
    const listed = parseResourceId(path) ? undefined : await client.list<Resource<unknown>>(caller, path);
    const found = new Map(listed?.map((resource) => [resourceId(resource.id), resource]));
    // A list can lag, or come back empty, so what it should have shown and did not is read by id.
    const paths = listed ? this.#expectedIn(readPath).filter((one) => !found.has(resourceId(one))) : [path];
    const limit = pLimit(MAX_CONCURRENT_READS);
    const byId = await Promise.all(
      paths.map((one) => limit(() => client.get<Resource<unknown>>(caller, one))),
    );
    for (const resource of byId) if (resource) found.set(resourceId(resource.id), resource);
    for (const id of paths.map(resourceId)) {
      this.#resources.delete(id);
      this.#absentAtMs.set(id, startedMs);
      if (!this.unanswered.has(id)) this.#created.delete(id);
    }
    for (const [id, resource] of found) {
      this.#resources.set(id, resource);
      this.#absentAtMs.delete(id);
      this.#created.delete(id);
    }
  }

  /** Reads by id those that no such read has shown to be absent since `sinceMs`. True if any of them exists. */
  async findAny(caller: Caller, paths: readonly string[], sinceMs = 0): Promise<boolean> {
    const unknown = unique(paths).filter((path) => (this.#absentAtMs.get(resourceId(path)) ?? -1) < sinceMs);
    const limit = pLimit(MAX_CONCURRENT_READS);
    await Promise.all(unknown.map((path) => limit(() => this.read(caller, path))));
    return unknown.some((path) => this.get(resourceId(path)));
  }

  /** The resource may now exist, so lists are expected to show it. */
  noteCreated(path: string): void {
    this.#created.set(resourceId(path), path);
    this.#absentAtMs.delete(resourceId(path));
  }

  /** Reads these public IPs or lists, with one call for all the IPs of a resource group that is listed anyway. */
  async readIps(caller: Caller, paths: readonly string[]): Promise<void> {
    const home = publicIpsPath(this.#context.config);
    this.#ipReadPaths.set(resourceId(home), home);
    const byReadPath = new Map(paths.map((path) => [this.#ipReadPathOf(path) ?? resourceId(path), path]));
    const readOne = async ([readPath, asked]: [ResourceId, string]): Promise<void> => {
      const path = this.#ipReadPaths.get(readPath) ?? asked;
      if (path === home) await this.read(caller, path);
      else await this.#readOptional(caller, path, this.#ipReadPathOf(readPath) !== undefined);
      this.#ipReadPaths.set(readPath, path);
    };
    await Promise.all([...byReadPath].map(readOne));
  }

  async #readOnDemand(caller: Caller, { always, once }: OnDemandPaths, resync: boolean): Promise<void> {
    const known = this.#onDemandReadPaths;
    const due = [...always, ...once.filter((path) => resync || !known.has(resourceId(path)))];
    for (const [readPath, path] of new Map(due.map((one) => [resourceId(one), one]))) {
      await this.#readOptional(caller, path, known.has(readPath));
      if ((this.#unreadable.get(readPath)?.class ?? "permanent") === "permanent") known.add(readPath);
    }
  }

  /** A failure is only noted, so that it affects none but the Services that need this path. */
  async #readOptional(caller: Caller, path: string, wasRead: boolean): Promise<void> {
    try {
      await this.read(caller, path);
      this.#unreadable.delete(resourceId(path));
    } catch (error) {
      const failure = failureOf(error);
      // After a transient failure, the last read is still the best that is known.
      if (failure.class === "permanent" || !wasRead) this.#unreadable.set(resourceId(path), failure);
    }
  }

  /**
   * Azure goes on showing a write that failed, and would fail every later write that repeated it. So until the
   * resource is written again, plans see it as `before`, in the state Failed.
   */
  assumePreviousVersion(id: ResourceId, before: Resource<unknown> | undefined): void {
    const failed = this.get(id);
    if (!failed || !hasFailed(failed)) return;
    this.#assumed.set(id, {
      ...failed,
      tags: before ? before.tags : failed.tags,
      properties: { ...before?.properties, provisioningState: "Failed" },
    });
  }

  /** False if the resource had no assumed version. */
  forgetAssumedVersion(id: ResourceId): boolean {
    return this.#assumed.delete(id);
  }

  /** The paths of what a list should show: what was read or created, and the public IPs that balancers refer to. */
  #expectedIn(list: ResourceId): string[] {
    const referred = this.#frontends()
      .flatMap(({ properties }) => properties.publicIPAddress?.id ?? [])
      .filter((path) => !this.#absentAtMs.has(resourceId(path)));
    const paths = [
      ...[...this.#resources.values()].map(({ id }) => id),
      ...this.#created.values(),
      ...referred,
    ];
    const byId = new Map(paths.map((path) => [resourceId(path), path]));
    return [...byId].filter(([id]) => collectionOf(id) === list).map(([, path]) => path);
  }

  #frontends(): Frontend[] {
    const ids = [...this.#all<LoadBalancer>("loadbalancers").keys()];
    return ids.flatMap((id) => (this.get(id) as LoadBalancer).properties.frontendIPConfigurations ?? []);
  }

  #all<T extends Resource<unknown>>(
    collection: string,
    versionOf = (id: ResourceId): Resource<unknown> | undefined => this.getAssumed(id),
  ): Map<ResourceId, T> {
    const ids = [...this.#resources.keys()].filter((id) => collectionOf(id).endsWith(`/${collection}`));
    return new Map(ids.map((id) => [id, versionOf(id) as T]));
  }

  /** The readable path that covers a public IP or a list. */
  #ipReadPathOf(path: string): ResourceId | undefined {
    const id = resourceId(path);
    return [collectionOf(id), id].find(
      (readPath) => this.#ipReadPaths.has(readPath) && !this.#unreadable.has(readPath),
    );
  }

  /** What the Services name, and the IPs on their frontends, which an edited Service may no longer name. */
  #ipReadPathsOf(services: readonly ManagedService[]): string[] {
    const named = services.flatMap(({ spec: { ipGroup, requests } }) => {
      if (ipGroup === undefined) return [];
      const path = publicIpsPath(this.#context.config, ipGroup);
      return requests.map(({ ipName }) => (ipName === undefined ? path : `${path}/${ipName}`));
    });
    const prefixes = new Set(services.map(({ namePrefix }) => namePrefix));
    const attached = this.#frontends()
      .filter(
        ({ name }) => prefixes.has(namePrefixIn(name, "own")) || prefixes.has(namePrefixIn(name, "stock")),
      )
      .flatMap(({ properties }) => properties.publicIPAddress?.id ?? []);
    return [...named, ...attached];
  }

  /** Also keeps the paths that hold an IP which Weir created. Gives those that are kept. */
  #dropIpReadPathsExcept(needed: readonly string[]): string[] {
    const ips = this.#all<PublicIp>("publicipaddresses");
    const created = [...ips].filter(([, ip]) => creatorOf(ip)).map(([id]) => id);
    const paths = [publicIpsPath(this.#context.config), ...needed, ...created];
    const kept = new Set(paths.map((path) => this.#ipReadPathOf(path) ?? resourceId(path)));
    for (const readPath of this.#ipReadPaths.keys()) {
      if (kept.has(readPath)) continue;
      this.#ipReadPaths.delete(readPath);
      this.#unreadable.delete(readPath);
    }
    for (const id of ips.keys()) if (!this.#ipReadPathOf(id)) this.#resources.delete(id);
    return [...this.#ipReadPaths.values()];
  }
}

function securityGroupNotFound(path: string): Failure {
  return {
    class: "permanent",
    code: "SecurityGroupNotFound",
    cause: `The network security group ${shortId(path)} does not exist.`,
    remedy:
      "Correct securityGroupName and securityGroupResourceGroup in the cloud config. Weir does not create the group.",
  };
}
