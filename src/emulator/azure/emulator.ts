import type { NodeObject } from "../../model/objects.ts";
import type { Transport } from "../../runtime/http.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { KubeProxy, type Workloads } from "../kube-proxy.ts";
import type { CallCounts, ReachQuery } from "../observation.ts";
import type { AzureCall } from "./arm/call-log.ts";
import { CLIENT_ID } from "./arm/identity.ts";
import type { Denial } from "./arm/permissions.ts";
import { ResourceManager } from "./arm/resource-manager.ts";
import type { InjectedError, WriteMatcher } from "./arm/write-faults.ts";
import { cloudConfigFor, idOf } from "./cluster/layout.ts";
import { buildNetwork } from "./cluster/network.ts";
import { buildGroup, type MachineSummary, machinesOf, nodesOf } from "./cluster/node-groups.ts";
import { instanceRoute } from "./compute/instance.ts";
import { type AzureEmulatorOptions, type ChangeableOptions, settingsFrom } from "./options.ts";
import { copyOf, Outside } from "./outside.ts";
import { groupRoute, TOP_ROUTES } from "./routes.ts";
import { Cloud } from "./state/cloud.ts";
import type { ArmResource } from "./state/route.ts";
import type { ForcedThrottle, PenaltyWindow } from "./throttle/throttle.ts";
import { type EgressType, egressOf, watchReallocations } from "./traffic/egress.ts";
import { healthy } from "./traffic/health.ts";
import { type Routing, reach, routingOf } from "./traffic/reach.ts";

type Undo = () => void;

export interface AzureFaults {
  refuseWrites(match: WriteMatcher, refusal?: InjectedError): Undo;
  /** Their operations take this long, in place of `writeSeconds`. */
  slowWrites(match: WriteMatcher, seconds: number): Undo;
  deny(denial: Denial): Undo;
  /** From then on the principal may do only what these actions allow. A `*` stands for any text. */
  assignRole(clientId: string, actions: readonly string[]): Undo;
  throttle(throttle: ForcedThrottle): Undo;
  /** The NIC cannot be changed, and while it is in a pool, neither can that balancer. */
  failNic(node: string): Undo;
  /** When it is scaled in, the machine stops being a node and stays in its backend pools. */
  failDeletion(node: string): Undo;
  /** Those issued so far. */
  expireTokens(): void;
}

export interface AzureEmulator {
  /** ARM, Entra and the managed-identity endpoint, at any origin. */
  readonly transport: Transport;
  /** The stock `azure.json` for the emulated cluster. */
  readonly cloudConfig: Readonly<Record<string, string | boolean>>;
  readonly outside: Outside;
  readonly faults: AzureFaults;
  /** Changes quotas and switches from now on. What already exists is not checked again. */
  configure(behaviour: ChangeableOptions): void;
  /** Good for an hour. Each client id is a principal of its own; the default is the cluster's. */
  mintToken(clientId?: string): string;
  idOf(collection: string, name: string, resourceGroup?: string): string;

  /** Oldest first, without sign-in. */
  calls(): AzureCall[];
  countCalls(): CallCounts;
  /** By a name such as `principal-writes`, `network-reads` or `HighCostGetVMScaleSet30Min`. */
  quotaLeft(limit: string): number | undefined;
  penaltyWindows(): PenaltyWindow[];

  /** Resource groups, top-level resources and scale-set instances; or only those of one collection. */
  resources(collection?: string): ArmResource[];
  /** The same with no copy made, so fields may be undefined and must not be changed. */
  peek(collection: string): ArmResource[];
  nodes(): NodeObject[];
  instances(nodeGroup: string): MachineSummary[];
  /** The names of the nodes where such a packet could land. */
  reach(query: ReachQuery): string[];
  /** Of those that `reach` gives, the ones that probes let the packet go to, and that pass it on to a ready pod. */
  healthy(query: ReachQuery): string[];
  /** Until this is called, nodes answer every probe and serve every packet. */
  setWorkloads(workloads: Workloads): void;
  /** Over which network a public frontend's traffic comes in. */
  routingOf(ip: string): Routing;
  egressType(node: string): EgressType | undefined;
  snatPorts(node: string): number | undefined;
  portReallocations(): number;
  /** Called as each write is accepted, as it ends, and after each act of `outside`. */
  onChange(listener: () => void): Undo;
}

export function createAzureEmulator(
  options: AzureEmulatorOptions,
  { clock, random }: Pick<Runtime, "clock" | "random">,
): AzureEmulator {
  const cloud = new Cloud(settingsFrom(options), clock, random);
  const groups = new Map(cloud.settings.nodeGroups.map((group) => [group.name, group]));
  buildNetwork(cloud);
  for (const group of groups.values()) buildGroup(cloud, group);
  // The switches come on only now, because the cluster was built long ago.
  cloud.configure(options);
  const arm = new ResourceManager(cloud);
  return {
    async transport(request) {
      request.signal?.throwIfAborted();
      return arm.answer(request);
    },
    cloudConfig: cloudConfigFor(cloud.settings),
    outside: new Outside(cloud, groups, arm.operations),
    faults: faultsOf(cloud, arm),
    configure: (behaviour) => cloud.configure(behaviour),
    mintToken: (clientId = CLIENT_ID) => arm.tokens.mint(clientId),
    idOf,
    calls: () => arm.log.list(),
    countCalls: () => arm.log.count(),
    quotaLeft: (limit) => arm.throttle.left(limit),
    penaltyWindows: () => copyOf(arm.throttle.penalties),
    resources: (collection) => copyOf(resourcesOf(cloud, collection)),
    peek: (collection) => resourcesOf(cloud, collection),
    nodes: () => [...groups.values()].flatMap((group) => nodesOf(cloud, group)),
    instances: (name) => machinesOf(cloud, groups.get(name) ?? { name, nodes: 0 }),
    reach: (query) => reach(cloud, query),
    healthy: (query) => healthy(cloud, query),
    setWorkloads(workloads) {
      cloud.kubeProxy = new KubeProxy(workloads);
    },
    routingOf: (ip) => routingOf(cloud, ip),
    egressType: (node) => egressOf(cloud, node)?.type,
    snatPorts: (node) => egressOf(cloud, node)?.snatPorts,
    portReallocations: watchReallocations(cloud),
    onChange: (listener) => cloud.onChange(listener),
  };
}

function resourcesOf(cloud: Cloud, collection: string | undefined): ArmResource[] {
  const isWanted = ({ type }: { readonly type: string }): boolean =>
    !collection || type.endsWith(`/${collection}`);
  const sets = isWanted(instanceRoute) ? [...cloud.scaleSets.values()] : [];
  const uniformSets = sets.filter(({ spec }) => spec.properties.orchestrationMode === "Uniform");
  const views = [
    ...[groupRoute, ...TOP_ROUTES].filter(isWanted).flatMap((route) => route.list(cloud, "")),
    ...uniformSets.flatMap(({ id }) => instanceRoute.list(cloud, id)),
  ];
  return views.sort((a, b) => a.order - b.order).map((view) => view.render());
}

function faultsOf(cloud: Cloud, arm: ResourceManager): AzureFaults {
  const mark = (nodes: Set<string>, node: string): Undo => {
    nodes.add(node);
    return () => nodes.delete(node);
  };
  return {
    refuseWrites: (match, refusal) => arm.writeFaults.refuse(match, refusal),
    slowWrites: (match, seconds) => arm.writeFaults.slow(match, seconds),
    deny: (denial) => arm.permissions.deny(denial),
    assignRole: (clientId, actions) => arm.permissions.assignRole(clientId, actions),
    throttle: (throttle) => arm.throttle.force(throttle),
    failNic: (node) => mark(cloud.failedNics, node),
    failDeletion: (node) => mark(cloud.undeletable, node),
    expireTokens: () => arm.tokens.expireAll(),
  };
}
