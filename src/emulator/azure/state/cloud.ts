import { type Clock, SECOND_MS } from "../../../runtime/clock.ts";
import { type Random, randomUuid } from "../../../runtime/random.ts";
import type { KubeProxy } from "../../kube-proxy.ts";
import type { ManagedCluster } from "../aks/specs.ts";
import type { DataDisk, Machine, NicTemplates, ScaleSet } from "../compute/specs.ts";
import type {
  Balancer,
  GenericResource,
  NatGateway,
  Network,
  Nic,
  Prefix,
  PrivateLinkService,
  PublicIp,
  SecurityGroup,
} from "../network/specs.ts";
import { type ChangeableOptions, quotasFrom, type Settings, switchesFrom } from "../options.ts";
import { PublicAddresses } from "./addresses.ts";
import { keyOf, parentOf } from "./ids.ts";
import { type Member, Members } from "./members.ts";
import { References } from "./references.ts";
import type { SkuName } from "./schema.ts";

export type ProvisioningState = "Creating" | "Updating" | "Deleting" | "Succeeded" | "Failed";

export interface ResourceMeta {
  readonly id: string;
  readonly key: string;
  /** Its sort key in lists, which does not change when other resources are added or deleted. */
  readonly order: number;
  readonly guid: string;
  readonly createdMs: number;
  /** When its resource group's lists begin to show it. */
  readonly listedMs: number;
  state: ProvisioningState;
  /** What its ETag is made from. */
  revision: number;
}

/** A spec is never edited, only replaced, so it can be shared and what is derived from it can be cached. */
export interface Stored<Spec> extends ResourceMeta {
  /** What was last accepted, and what a read shows. */
  spec: Spec;
  /** What was last provisioned. Only this affects traffic. */
  live: Spec | undefined;
}

export type Table<Spec> = Map<string, Stored<Spec>>;

export interface Instance extends ResourceMeta {
  readonly computerName: string;
  /** The set's model as it was when the instance was made or last upgraded. */
  model: ScaleSet;
  /** The version that the model's image stood for then. */
  image: string | undefined;
  nics: NicTemplates;
  dataDisks: readonly DataDisk[];
  /** Powered off by a deletion that then failed. It is still a member of its backend pools. */
  failedToDelete: boolean;
}

/** What a scale set has besides its model. */
export interface ScaleSetState {
  /** By instance id. A Flexible set has none: its machines are ordinary ones. */
  readonly instances: Map<string, Instance>;
  nextInstanceId: number;
  /** Of the instances' own public IPs. Fixed once the model first asks for them. */
  publicIpSku: SkuName | undefined;
  rollingOut: boolean;
}

/**
 * How many outbound connections a machine wants open in one minute, or undefined if Azure Monitor has no data for
 * it. `member` counts from 0 within the pool. A NAT gateway is asked once, as member 0, for all its machines.
 */
export type OutboundLoad = (minuteMs: number, member: number, protocol: "TCP" | "UDP") => number | undefined;

export const LOCATION = "eastus";

/** All that exists in the emulated Azure. The rules that change it are in network/ and compute/. */
export class Cloud {
  settings: Settings;
  switches = switchesFrom({});
  readonly clock: Clock;

  readonly subscriptions = new Set<string>();
  readonly groups: Table<GenericResource> = new Map();
  readonly publicIps: Table<PublicIp> = new Map();
  readonly prefixes: Table<Prefix> = new Map();
  readonly natGateways: Table<NatGateway> = new Map();
  readonly securityGroups: Table<SecurityGroup> = new Map();
  readonly networks: Table<Network> = new Map();
  readonly nics: Table<Nic> = new Map();
  readonly balancers: Table<Balancer> = new Map();
  readonly scaleSets: Table<ScaleSet> = new Map();
  readonly machines: Table<Machine> = new Map();
  readonly availabilitySets: Table<GenericResource> = new Map();
  readonly disks: Table<GenericResource> = new Map();
  readonly autoscaleSettings: Table<GenericResource> = new Map();
  readonly routeTables: Table<GenericResource> = new Map();
  readonly privateLinkServices: Table<PrivateLinkService> = new Map();
  readonly managedClusters: Table<ManagedCluster> = new Map();
  /** By the key of a load balancer or NAT gateway. */
  readonly outboundLoads = new Map<string, OutboundLoad>();
  readonly scaleSetStates = new Map<string, ScaleSetState>();

  readonly references = new References();
  readonly members = new Members();
  readonly publicAddresses = new PublicAddresses();

  /** Until the emulator is told what runs in the cluster, nodes answer every probe and serve every packet. */
  kubeProxy: KubeProxy | undefined;
  /** The image version that "latest" stands for. */
  latestImage = "1.0.0";
  /** Computer names of the machines that a test has broken. */
  readonly failedNics = new Set<string>();
  readonly undeletable = new Set<string>();
  /** Off only while a test pushes a cluster past its SNAT ceiling. */
  enforcesPorts = true;

  readonly #listeners = new Set<() => void>();
  readonly #guidTail: string;
  #serial = 0;

  constructor(settings: Settings, clock: Clock, random: Random) {
    this.settings = settings;
    this.clock = clock;
    this.#guidTail = randomUuid(random).slice(8);
  }

  configure(behaviour: ChangeableOptions): void {
    this.settings = { ...this.settings, quotas: quotasFrom(behaviour, this.settings.quotas) };
    this.switches = switchesFrom(behaviour, this.switches);
  }

  newGuid(): string {
    // An odd multiplier scatters the serial numbers and keeps them distinct.
    const head = Math.imul(++this.#serial, 0x9e3779b1) >>> 0;
    return head.toString(16).padStart(8, "0") + this.#guidTail;
  }

  newResourceMeta(id: string): ResourceMeta {
    const guid = this.newGuid();
    const createdMs = this.clock.nowMs();
    const listedMs = createdMs + this.switches.listLagSeconds * SECOND_MS;
    return {
      id,
      key: keyOf(id),
      order: this.#serial,
      guid,
      createdMs,
      listedMs,
      state: "Succeeded",
      revision: 1,
    };
  }

  /** A pool shows its NICs, so its balancer's ETag moves whenever one joins or leaves. */
  setMembers(ownerKey: string, members: readonly Member[]): void {
    for (const poolKey of this.members.set(ownerKey, members)) {
      const balancer = this.balancers.get(parentOf(poolKey));
      if (balancer && !this.switches.nicJoinKeepsEtag) balancer.revision++;
    }
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  notifyChange(): void {
    for (const listener of this.#listeners) listener();
  }
}
