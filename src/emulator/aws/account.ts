import type { Clock } from "../../runtime/clock.ts";
import { type Random, randomInteger } from "../../runtime/random.ts";
import type { KubeProxy } from "../kube-proxy.ts";
import type {
  Balancer,
  ClassicBalancer,
  Instance,
  NetworkInterface,
  NetworkListener,
  PodProcess,
  PrefixList,
  Resource,
  SecurityGroup,
  Subnet,
  Tags,
  TargetGroup,
  Vpc,
} from "./resources.ts";
import { AwsError, invalid, type Params, type XmlObject } from "./wire.ts";

export const REGION = "us-east-1";
export const ACCOUNT_ID = "123456789012";
export const VPC_ID = "vpc-0e000000000000001";
export const CLUSTER_ID = "emulated";

/** From "Elastic Load Balancing endpoints and quotas" and "Amazon VPC quotas". A customer can have each raised. */
export const DEFAULT_QUOTAS = {
  networkBalancers: 50,
  classicBalancers: 20,
  classicListeners: 100,
  classicInstances: 1000,
  /** A Network Load Balancer has one in each of its subnets. */
  networkInterfaces: 1200,
  /** Not counting the listeners' default ones. */
  certificatesPerBalancer: 25,
  targetGroups: 3000,
  targetsPerGroup: 1000,
  targetsPerNetworkBalancer: 3000,
  /** With cross-zone balancing on, this is also the most in all. */
  targetsPerZone: 500,
  securityGroups: 2500,
  rulesPerGroup: 60,
  groupsPerInterface: 5,
};

export type Quotas = typeof DEFAULT_QUOTAS;

interface Delays {
  /** Until reads show a new resource. */
  readonly readLagMs: number;
  /** Until lists show it, if that is later. A read by name or id does not wait for this. */
  listLagMs: number;
  /** Until writes can name it. */
  readonly writeLagMs: number;
  /** Until a new Network Load Balancer is active, until an IP target is first checked, and until a deleted balancer lets go of its groups. */
  readonly provisionMs: number;
}

/** What AWS is not known to do. Each is off by default. */
export interface BehaviourSwitches {
  /** Creating a Classic Load Balancer again with the same settings is refused. */
  readonly classicCreateRefusesRepeat?: boolean;
  /** A deregistered target is gone at once, and never listed as draining. */
  readonly skipsDraining?: boolean;
  /** A draining IP target counts against its load balancer's quotas. */
  readonly drainingUsesQuota?: boolean;
}

export type Action = (account: Account, params: Params) => XmlObject;
export type Actions = Readonly<Record<string, Action>>;

/** One account in one region. */
export class Account {
  readonly vpcs = new Map<string, Vpc>();
  readonly subnets = new Map<string, Subnet>();
  readonly instances = new Map<string, Instance>();
  readonly interfaces = new Map<string, NetworkInterface>();
  /** By address. */
  readonly pods = new Map<string, PodProcess>();
  /** How many numbers have been given out for pods' addresses and interfaces. */
  podNumbers = 0;
  readonly groups = new Map<string, SecurityGroup>();
  readonly prefixLists = new Map<string, PrefixList>();
  readonly networkBalancers = new Map<string, Balancer>();
  readonly listeners = new Map<string, NetworkListener>();
  readonly targetGroups = new Map<string, TargetGroup>();
  readonly classicBalancers = new Map<string, ClassicBalancer>();
  readonly quotas: Quotas = { ...DEFAULT_QUOTAS };
  /** The highest count that each quota has been checked against. */
  readonly quotaPeaks: Partial<Quotas> = {};
  readonly delays: Delays;
  readonly switches: BehaviourSwitches;
  /** Until the emulator is told what runs in the cluster, nodes answer every health check and serve every packet. */
  kubeProxy: KubeProxy | undefined;
  /** How old a resource must be for the current call to see it. */
  lagMs = 0;
  readonly #clock: Clock;
  readonly #random: Random;

  constructor(clock: Clock, random: Random, delays: Delays, switches: BehaviourSwitches) {
    this.#clock = clock;
    this.#random = random;
    this.delays = delays;
    this.switches = switches;
  }

  nowMs(): number {
    return this.#clock.nowMs();
  }

  /** Whether a write that brings a count to `count` must be refused. */
  exceeds(quota: keyof Quotas, count: number): boolean {
    this.quotaPeaks[quota] = Math.max(this.quotaPeaks[quota] ?? 0, count);
    return count > this.quotas[quota];
  }

  hex(digits: number): string {
    return Array.from({ length: digits }, () => randomInteger(this.#random, 0, 15).toString(16)).join("");
  }

  arn(resource: string): string {
    return `arn:aws:elasticloadbalancing:${REGION}:${ACCOUNT_ID}:${resource}/${this.hex(16)}`;
  }

  visible<T extends Resource>(resources: Map<string, T>): T[] {
    return [...resources.values()].filter((resource) => this.#shows(resource));
  }

  /** What a list of load balancers, target groups or security groups shows. */
  listed<T extends Resource>(resources: Map<string, T>): T[] {
    const { listLagMs } = this.delays;
    return this.visible(resources).filter(({ createdAtMs }) => this.nowMs() >= createdAtMs + listLagMs);
  }

  find<T extends Resource>(resources: Map<string, T>, id: string, code: string, message?: string): T {
    const resource = resources.get(id);
    if (resource && this.#shows(resource)) return resource;
    throw new AwsError(code, message ?? `'${id}' does not exist`);
  }

  listenersOf(balancer: Balancer): NetworkListener[] {
    return [...this.listeners.values()].filter((listener) => listener.balancer === balancer);
  }

  balancerOf(targetGroup: TargetGroup): Balancer | undefined {
    for (const listener of this.listeners.values()) {
      if (listener.targetGroup === targetGroup) return listener.balancer;
    }
    return undefined;
  }

  isActive(balancer: Balancer): boolean {
    return this.nowMs() >= balancer.createdAtMs + this.delays.provisionMs;
  }

  // EC2's guide, "Eventual consistency": a resource that was just made may not be found yet.
  #shows({ createdAtMs }: Resource): boolean {
    return this.nowMs() >= createdAtMs + this.lagMs;
  }
}

export function vpcOf(resource: Resource | Balancer): string {
  return ("attachments" in resource ? resource.attachments[0]?.subnet : resource)?.vpcId ?? VPC_ID;
}

const MAX_TAGS = 50;

/** Adds `Key` and `Value` pairs to `tags`, all or none. */
export function addTags(tags: Tags, pairs: readonly Params[]): Tags {
  const added = pairs.map((pair) => [pair.text("Key"), pair.optional("Value") ?? ""] as const);
  if (added.some(([key]) => key.startsWith("aws:")))
    throw invalid("Tag keys starting with 'aws:' are reserved");
  if (new Map([...tags, ...added]).size > MAX_TAGS) {
    throw new AwsError("TooManyTags", `A resource can have at most ${MAX_TAGS} tags`);
  }
  for (const [key, value] of added) tags.set(key, value);
  return tags;
}

/** One page in id order. The token is the last id sent, so a deletion between pages skips nothing. */
export function page<T extends Resource>(
  resources: readonly T[],
  token: string | undefined,
  size: number,
): { readonly items: T[]; readonly next: string | undefined } {
  const after = Buffer.from(token ?? "", "base64url").toString();
  const rest = resources.filter(({ id }) => id > after).sort((a, b) => (a.id < b.id ? -1 : 1));
  const last = rest.length > size ? rest[size - 1] : undefined;
  return { items: rest.slice(0, size), next: last && Buffer.from(last.id).toString("base64url") };
}
