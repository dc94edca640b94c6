import type { NodeObject, StringMap } from "../../model/objects.ts";
import { type Cancel, type Clock, SECOND_MS } from "../../runtime/clock.ts";
import type { Transport } from "../../runtime/http.ts";
import type { Random } from "../../runtime/random.ts";
import { KubeProxy, type Workloads } from "../kube-proxy.ts";
import type { CallCounts, ReachQuery } from "../observation.ts";
import {
  Account,
  type BehaviourSwitches,
  CLUSTER_ID,
  DEFAULT_QUOTAS,
  type Quotas,
  REGION,
  VPC_ID,
} from "./account.ts";
import { type AwsCall, Endpoint, type InjectedError, perform } from "./endpoint.ts";
import { type AwsResource, inventory } from "./inventory.ts";
import type { IpTargetHealth } from "./ip-targets.ts";
import { addPod, type PodOptions, removePod, setAnswering } from "./network-interfaces.ts";
import { healthy, ipTargetsBehind, reach } from "./reach.ts";
import type { IngressRule } from "./resources.ts";
import { type BucketKind, type LimitSet, Throttle } from "./throttle.ts";
import {
  addInstance,
  addPrefixList,
  addSecurityGroup,
  addSubnet,
  buildVpc,
  type InstanceOptions,
  nodeOf,
  type PrefixListOptions,
  type SubnetOptions,
} from "./vpc.ts";
import { type Api, Params, type XmlObject } from "./wire.ts";

export interface AwsEmulatorOptions extends BehaviourSwitches {
  /** 3 unless given. */
  readonly nodes?: number;
  readonly limits?: LimitSet;
  /** How long a write takes to answer; 2 unless given. It has its effect when it arrives. */
  readonly writeSeconds?: number;
  /** Until reads show a new resource: one and a half writes unless given. */
  readonly readLagSeconds?: number;
  /** Until lists show a new load balancer, target group or security group, if that is later: 0 unless given. */
  readonly listLagSeconds?: number;
  /** Until writes can name a new resource: 0 unless given. */
  readonly writeLagSeconds?: number;
  /** Until a Network Load Balancer is active, or a deleted balancer frees its groups: three writes unless given. */
  readonly provisionSeconds?: number;
  /** `raised` lifts every quota that a customer can have raised. */
  readonly quotas?: Partial<Quotas> | "raised";
}

export interface AwsEmulator {
  /** Answers Elastic Load Balancing and EC2 on any host, and ignores signatures. */
  readonly transport: Transport;
  calls(): readonly AwsCall[];
  countCalls(): CallCounts;
  /** `owner` is `elb`, `elbv2` or an action of EC2. */
  quotaLeft(owner: string, bucket: BucketKind): number;
  /** The highest count that each quota has been checked against, also by a write that was refused. */
  quotaPeaks(): Partial<Quotas>;
  resources(): AwsResource[];
  reach(query: ReachQuery): string[];
  /** Of those that `reach` gives, the ones that probes let the packet go to, and that pass it on to a ready pod. */
  healthy(query: ReachQuery): string[];
  /** With their health now. Draining ones are among them. */
  ipTargets(dnsName: string, port: number): IpTargetHealth[];
  /** Until this is called, nodes answer every probe and serve every packet. */
  setWorkloads(workloads: Workloads): void;
  /** One for each running instance. */
  nodes(): NodeObject[];
  /** cloud-provider-aws's INI file. */
  cloudConfig(): string;
  /** What points the AWS SDK at `url`, with made-up credentials and no metadata lookup. */
  environment(url: string): StringMap;
  readonly controls: AwsControls;
}

/** For tests and simulations. None of these counts as a call. */
interface AwsControls {
  addInstances(count: number, options?: InstanceOptions): NodeObject[];
  terminateInstance(nodeName: string): void;
  /** Returns its address. It answers nothing until it is told to. */
  addPod(options: PodOptions): string;
  setPodAnswering(address: string, answers: boolean): void;
  removePod(address: string): void;
  addSubnet(options: SubnetOptions): string;
  addSecurityGroup(name: string, rules?: readonly IngressRule[], tags?: StringMap, id?: string): string;
  addPrefixList(options: PrefixListOptions): string;
  setQuotas(quotas: Partial<Quotas>): void;
  /** As `listLagSeconds`. With Infinity, those lists are empty. */
  setListLag(seconds: number): void;
  refuse(refusal: InjectedError): Cancel;
  /** Takes away one permission, such as `elasticloadbalancing:CreateListener`. */
  deny(permission: string): Cancel;
  /** Someone else's call, in the wire's parameters, with no limit and no lag. Throws what AWS would answer. */
  edit(api: Api, action: string, params: StringMap): XmlObject;
  /** Told after every write that succeeds; `call` is left out for a change made through these controls. */
  onChange(listener: (call?: AwsCall) => void): Cancel;
}

export function createAwsEmulator(
  options: AwsEmulatorOptions,
  { clock, random }: { readonly clock: Clock; readonly random: Random },
): AwsEmulator {
  const { nodes = 3, limits = "current", writeSeconds = 2, quotas } = options;
  const account = new Account(
    clock,
    random,
    {
      readLagMs: (options.readLagSeconds ?? 1.5 * writeSeconds) * SECOND_MS,
      listLagMs: (options.listLagSeconds ?? 0) * SECOND_MS,
      writeLagMs: (options.writeLagSeconds ?? 0) * SECOND_MS,
      provisionMs: (options.provisionSeconds ?? 3 * writeSeconds) * SECOND_MS,
    },
    options,
  );
  const raised = Object.fromEntries(Object.keys(DEFAULT_QUOTAS).map((name) => [name, Infinity]));
  Object.assign(account.quotas, quotas === "raised" ? raised : quotas);
  buildVpc(account);
  for (let index = 0; index < nodes; index++) addInstance(account);
  const throttle = new Throttle(clock, limits);
  const endpoint = new Endpoint(account, throttle, clock, writeSeconds * SECOND_MS);
  let listedPods: ReadonlySet<string> = new Set();
  return {
    transport: (request) => endpoint.answer(request),
    calls: () => endpoint.calls,
    countCalls: () => ({ ...endpoint.counts }),
    quotaLeft: (owner, bucket) => throttle.tokensLeft(owner, bucket),
    quotaPeaks: () => ({ ...account.quotaPeaks }),
    resources: () => inventory(account),
    reach: (query) => reach(account, query),
    healthy: (query) => healthy(account, query),
    ipTargets: (dnsName, port) => ipTargetsBehind(account, dnsName, port),
    setWorkloads(workloads) {
      listedPods = runListedPods(account, workloads, listedPods);
      account.kubeProxy = new KubeProxy(workloads);
    },
    nodes: () => [...account.instances.values()].filter(({ state }) => state === "running").map(nodeOf),
    cloudConfig: () => `[Global]\nRegion = ${REGION}\nVPC = ${VPC_ID}\nKubernetesClusterID = ${CLUSTER_ID}\n`,
    environment: (url) => ({
      AWS_ENDPOINT_URL: url,
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID: "emulator",
      AWS_SECRET_ACCESS_KEY: "emulator",
      AWS_EC2_METADATA_DISABLED: "true",
    }),
    controls: controlsOf(account, endpoint),
  };
}

/** Runs a pod at each endpoint that has none, and removes those of `before` that are no longer listed. */
function runListedPods(
  account: Account,
  { endpointSlices }: Workloads,
  before: ReadonlySet<string>,
): Set<string> {
  const listed = new Set<string>();
  for (const {
    addresses: [address],
    nodeName,
  } of endpointSlices.flatMap(({ endpoints }) => endpoints ?? [])) {
    if (address === undefined || nodeName === undefined) continue;
    if (!account.pods.get(address)?.answers)
      setAnswering(account, addPod(account, { address, nodeName }), true);
    listed.add(address);
  }
  for (const address of before) if (!listed.has(address)) removePod(account, address);
  return listed;
}

function controlsOf(account: Account, endpoint: Endpoint): AwsControls {
  const announced = <T>(result: T): T => {
    endpoint.announce();
    return result;
  };
  return {
    addInstances: (count, options) =>
      announced(Array.from({ length: count }, () => nodeOf(addInstance(account, options)))),
    terminateInstance(nodeName) {
      const instance = [...account.instances.values()].find((one) => one.nodeName === nodeName);
      if (!instance) throw new Error(`no instance is named ${nodeName}`);
      instance.state = "terminated";
      endpoint.announce();
    },
    addPod: (options) => addPod(account, options),
    setPodAnswering: (address, answers) => setAnswering(account, address, answers),
    removePod: (address) => removePod(account, address),
    addSubnet: (options) => announced(addSubnet(account, options).id),
    addSecurityGroup: (name, rules = [], tags = {}, id) =>
      announced(addSecurityGroup(account, name, tags, rules, id).id),
    addPrefixList: (options) => announced(addPrefixList(account, options).id),
    setQuotas(quotas) {
      Object.assign(account.quotas, quotas);
    },
    setListLag(seconds) {
      account.delays.listLagMs = seconds * SECOND_MS;
    },
    refuse: (refusal) => endpoint.refuse(refusal),
    deny: (permission) => endpoint.deny(permission),
    edit: (api, action, params) =>
      announced(perform(account, api, action, Params.from(Object.entries(params)), 0)),
    onChange: (listener) => endpoint.onChange(listener),
  };
}
