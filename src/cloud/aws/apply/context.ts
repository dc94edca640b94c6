import assert from "node:assert/strict";
import type { PlannedWrite } from "../../../controller/provider.ts";
import type { Call } from "../client/client.ts";
import type { AwsCache } from "../observed/cache.ts";
import type {
  Balancer,
  ClassicBalancer,
  NetworkBalancer,
  ServiceResources,
  TargetGroup,
} from "../observed/resources.ts";
import type { ClusterInput } from "../plan/input.ts";
import type { OnBalancer, Op, Write } from "../plan/writes.ts";

/** What a write works on. */
export interface WriteContext {
  readonly call: Call;
  readonly cache: AwsCache;
  readonly owned: ServiceResources;
  /** As they are now, which may be later than the plan. */
  clusterInput(): ClusterInput;
  /** Reads the security groups again, unless they were read a moment ago. */
  refreshGroups(): Promise<void>;
  /** Reads may not show the resource for a while. */
  onCreated(id: string): void;
}

/** One row of the executor's table: how `--dry-run` prints a kind of write, and how it is sent. */
export interface WriteKind<O extends Op> {
  readonly action: PlannedWrite["action"];
  changes(write: Write<O>): string[];
  /** Updates `context` once AWS has accepted the write, so that the next plan needs no read. */
  apply(write: Write<O>, context: WriteContext): Promise<void>;
}

export type WriteKinds = { readonly [O in Op]: WriteKind<O> };

export function balancerOf({ owned }: WriteContext, { kind, name }: OnBalancer): Balancer {
  const balancer = owned.balancers.find((one) => one.kind === kind && one.name === name);
  assert(balancer, `the plan names a balancer that is not there: ${name}`);
  return balancer;
}

export function classicOf(context: WriteContext, write: OnBalancer): ClassicBalancer {
  const balancer = balancerOf(context, write);
  assert(balancer.kind === "classic");
  return balancer;
}

export function networkOf(context: WriteContext, write: OnBalancer): NetworkBalancer {
  const balancer = balancerOf(context, write);
  assert(balancer.kind === "network");
  return balancer;
}

export function targetGroupOf(
  { owned }: WriteContext,
  { targetGroup }: { readonly targetGroup: string },
): TargetGroup {
  const group = owned.targetGroups.find(({ name }) => name === targetGroup);
  assert(group, `the plan names a target group that is not there: ${targetGroup}`);
  return group;
}

/** The id of a security group that an earlier write made. Anything else is given back as it is. */
export function groupIdOf({ cache }: WriteContext, idOrName: string): string {
  if (/^(sg|pl)-/.test(idOrName) || idOrName.includes("/")) return idOrName;
  return [...cache.groups.current().values()].find(({ name }) => name === idOrName)?.id ?? idOrName;
}
