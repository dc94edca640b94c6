export type LimitRegime = "current" | "legacy" | "none";

/** Machines that are made alike, and become the cluster's nodes. */
export interface NodeGroup {
  readonly name: string;
  readonly nodes: number;
  /** The first two are scale sets. Default: "uniform". */
  readonly kind?: "uniform" | "flexible" | "availability-set" | "plain";
  /** Default: "Manual". */
  readonly upgradePolicy?: "Manual" | "Automatic" | "Rolling";
  /** In the model. With "latest", a machine gets the newest when it is made or upgraded. Default: "1.0.0". */
  readonly imageVersion?: string;
  /** Gives each machine a public IP of its own, of this SKU. */
  readonly publicIps?: "Basic" | "Standard";
}

/** `Infinity` lifts one. A Basic load balancer has its own, lower limits as well. */
export interface Quotas {
  readonly publicIps: number;
  readonly publicIpsPerGroup: number;
  readonly cores: number;
  /** Of each family of machine sizes. */
  readonly familyCores: number;
  readonly balancers: number;
  readonly frontends: number;
  /** Load-balancing and NAT rules on one balancer. */
  readonly rules: number;
  readonly outboundRules: number;
  /** Rules of every kind, over all of a NIC's IP configurations and balancers. */
  readonly rulesPerNic: number;
  readonly poolMembers: number;
  /** Rules times their pools' members, on one frontend and on a whole balancer. */
  readonly backendsPerFrontend: number;
  readonly backendsPerBalancer: number;
  readonly securityRules: number;
  /** Addresses and ranges, added up over a security group's rules. */
  readonly securitySources: number;
  readonly securityDestinations: number;
  readonly privateLinkServices: number;
  readonly privateLinkServicesPerBalancer: number;
  readonly requestBytes: number;
  readonly tags: number;
}

/** What Azure does only at times, or is not known to do. Each is off by default. */
export interface BehaviourSwitches {
  /** Lists of a resource group or subscription leave out a new resource for this long (Azure/azure-cli#23454). */
  readonly listLagSeconds: number;
  /** Those lists answer 200 with no resource at all (Azure/azure-cli#24612). */
  readonly emptyLists: boolean;
  /** Network's API specification does not declare the header. */
  readonly ignoreIfNoneMatch: boolean;
  /** A pool with no address forgets its `virtualNetwork`, and so reads like an empty NIC pool. */
  readonly emptyPoolDropsNetwork: boolean;
  /** New Basic public IPs and load balancers are refused, as they are since 2025. Existing ones go on. */
  readonly basicRetired: boolean;
  /** A scale set's PATCH is refused if it has a field that Compute's update model lacks. */
  readonly strictScaleSetPatch: boolean;
  /** A balancer's PUT that leaves out a pool's addresses keeps them. */
  readonly balancerPutKeepsAddresses: boolean;
  /** A balancer's ETag stays when a NIC joins or leaves one of its pools. */
  readonly nicJoinKeepsEtag: boolean;
  /** A balancer's ETag stays when it gains a Private Link service. */
  readonly privateLinkKeepsEtag: boolean;
  /** A frontend that has a Private Link service can change its address. */
  readonly privateLinkFrontendCanMove: boolean;
  /** An instance can be written while its scale set is. */
  readonly scaleSetWriteLocksNoInstance: boolean;
  /** A scale set can be written while an instance's network changes behind a Basic balancer. */
  readonly basicInstanceWriteLocksNoSet: boolean;
  /** `latestModelApplied` says whether the instance was upgraded to the model, whatever was written to it singly. */
  readonly latestModelIgnoresInstanceWrites: boolean;
  /** A Rolling upgrade takes five minutes for each batch. */
  readonly slowRollingUpgrade: boolean;
  /** Compute's buckets gain a minute's tokens all at once. */
  readonly computeRefillsEachMinute: boolean;
  /** A running operation's `Retry-After` is always 10 s. */
  readonly fixedRetryAfter: boolean;
  /** A write that succeeds has a third event in the activity log, `Accepted`. */
  readonly activityLogShowsAccepted: boolean;
  /** What is otherwise refused at once with `BadRequest` gets a code that no catalogue has. */
  readonly specificErrorCodes: boolean;
}

/** What can be changed while the emulator runs. */
export interface ChangeableOptions extends Partial<BehaviourSwitches> {
  /** `securityAddresses` sets both `securitySources` and `securityDestinations`. */
  readonly quotas?: Partial<Quotas & { readonly securityAddresses: number }>;
}

export interface AzureEmulatorOptions extends ChangeableOptions {
  /** Spread evenly over `scaleSets` Uniform sets, named pool1, pool2 and so on. Default: 3. */
  readonly nodes?: number;
  readonly scaleSets?: number;
  /** In place of `nodes` and `scaleSets`. */
  readonly nodeGroups?: readonly NodeGroup[];
  /** The SKU that the cloud config asks for. */
  readonly sku?: "standard" | "basic";
  readonly limits?: LimitRegime;
  /** How long each long-running operation takes. Default: 2. */
  readonly writeSeconds?: number;
  readonly dualStack?: boolean;
  /** The nodes' subnet has no default outbound access. */
  readonly privateSubnet?: boolean;
  readonly natGateway?: boolean;
  readonly pageSize?: number;
  /** Refuses to join single instances to a Standard balancer while their set's model names no balancer. */
  readonly sameIdTwiceBug?: boolean;
  /** For the cloud config's endpoints. Links in replies use each request's own origin. */
  readonly origin?: string;
}

export interface Settings
  extends Required<Omit<AzureEmulatorOptions, "nodes" | "scaleSets" | keyof ChangeableOptions>> {
  readonly quotas: Quotas;
}

// Microsoft's "Azure subscription and service limits". Cores are whatever a customer has been granted.
const DEFAULT_QUOTAS: Quotas = {
  publicIps: 1000,
  publicIpsPerGroup: 800,
  cores: Infinity,
  familyCores: Infinity,
  balancers: 1000,
  frontends: 600,
  rules: 1500,
  outboundRules: 600,
  rulesPerNic: 300,
  poolMembers: 5000,
  backendsPerFrontend: 10_000,
  backendsPerBalancer: 500_000,
  securityRules: 1000,
  securitySources: 4000,
  securityDestinations: 4000,
  privateLinkServices: 800,
  privateLinkServicesPerBalancer: 8,
  requestBytes: 4 * 1024 * 1024,
  tags: 50,
};

const SWITCHES_OFF: BehaviourSwitches = {
  listLagSeconds: 0,
  emptyLists: false,
  ignoreIfNoneMatch: false,
  emptyPoolDropsNetwork: false,
  basicRetired: false,
  strictScaleSetPatch: false,
  balancerPutKeepsAddresses: false,
  nicJoinKeepsEtag: false,
  privateLinkKeepsEtag: false,
  privateLinkFrontendCanMove: false,
  scaleSetWriteLocksNoInstance: false,
  basicInstanceWriteLocksNoSet: false,
  latestModelIgnoresInstanceWrites: false,
  slowRollingUpgrade: false,
  computeRefillsEachMinute: false,
  fixedRetryAfter: false,
  activityLogShowsAccepted: false,
  specificErrorCodes: false,
};

export function switchesFrom(
  given: Partial<BehaviourSwitches>,
  current: BehaviourSwitches = SWITCHES_OFF,
): BehaviourSwitches {
  const names = Object.keys(current) as (keyof BehaviourSwitches)[];
  return { ...current, ...Object.fromEntries(names.map((name) => [name, given[name] ?? current[name]])) };
}

export function quotasFrom({ quotas = {} }: ChangeableOptions, current: Quotas = DEFAULT_QUOTAS): Quotas {
  const { securityAddresses: both, ...named } = quotas;
  const sides = both === undefined ? {} : { securitySources: both, securityDestinations: both };
  return { ...current, ...sides, ...named };
}

export function settingsFrom(options: AzureEmulatorOptions): Settings {
  return {
    nodeGroups: options.nodeGroups ?? evenScaleSets(options.nodes ?? 3, options.scaleSets ?? 1),
    sku: options.sku ?? "standard",
    limits: options.limits ?? "current",
    writeSeconds: options.writeSeconds ?? 2,
    dualStack: options.dualStack ?? false,
    privateSubnet: options.privateSubnet ?? false,
    natGateway: options.natGateway ?? false,
    pageSize: options.pageSize ?? 200,
    quotas: quotasFrom(options),
    sameIdTwiceBug: options.sameIdTwiceBug ?? false,
    // A reserved name, so that a request which escapes the emulator's transport goes nowhere.
    origin: options.origin ?? "https://azure.invalid",
  };
}

function evenScaleSets(nodes: number, count: number): NodeGroup[] {
  return Array.from({ length: count }, (_, index) => ({
    name: `pool${index + 1}`,
    nodes: Math.ceil((nodes - index) / count),
  }));
}
