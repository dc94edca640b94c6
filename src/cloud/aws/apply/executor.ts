import type { Pass, PlannedWrite } from "../../../controller/provider.ts";
import type { Service } from "../../../model/service.ts";
import { AwsCallError } from "../client/call-error.ts";
import type { AwsClient } from "../client/client.ts";
import { type AwsCache, LIST_MAX_AGE_MS } from "../observed/cache.ts";
import type { ServiceResources } from "../observed/resources.ts";
import type { Op, Write } from "../plan/writes.ts";
import { KIND_NAMES } from "../rules/annotations.ts";
import { BALANCER_WRITES } from "./balancers.ts";
import { CLASSIC_WRITES } from "./classic.ts";
import type { WriteKind, WriteKinds } from "./context.ts";
import { NETWORK_WRITES } from "./network.ts";
import { SECURITY_GROUP_WRITES } from "./security-groups.ts";
import { TARGET_WRITES } from "./targets.ts";

const WRITE_KINDS: WriteKinds = {
  ...SECURITY_GROUP_WRITES,
  ...BALANCER_WRITES,
  ...CLASSIC_WRITES,
  ...NETWORK_WRITES,
  ...TARGET_WRITES,
};

/** A quota can be full of resources that no list shows, so AWS can refuse a create that the plan had room for. */
const QUOTA_ERRORS: Partial<Record<Op, string>> = {
  deleteBalancer: "TooManyLoadBalancers",
  deleteTargetGroup: "TooManyTargetGroups",
  deleteGroup: "SecurityGroupLimitExceeded",
};

const CANCELLED = new Error("the write is no longer wanted");

export interface ExecuteOptions {
  readonly client: AwsClient;
  readonly cache: AwsCache;
  readonly pass: Pass;
  readonly owned: ServiceResources;
  /** Asked after the wait for the budget, just before the first call leaves. A write that has begun is finished. */
  isStillWanted(): boolean;
  /** The rest is left out for resources that have no Service. */
  readonly service?: Service;
  readonly withdrawn?: AbortSignal;
  readonly isRetrying?: boolean;
  readonly onCreated?: (id: string) => void;
  readonly onCreateDelayed?: (expectedMs: number) => void;
}

export type WriteResult =
  | { readonly kind: "applied" }
  | { readonly kind: "cancelled" }
  | { readonly kind: "failed"; readonly error: AwsCallError };

/** Sends one write. It rejects only on shutdown, on loss of the Lease, or for a bug. */
export async function execute(write: Write, options: ExecuteOptions): Promise<WriteResult> {
  const { client, cache, pass, owned, service, withdrawn, isRetrying, onCreated = () => {} } = options;
  let hasBegun = false;
  const beforeWrite = (): void => {
    pass.assertLeader();
    // The SDK has already signed the request, and can be stopped only by an error.
    if (!hasBegun && !options.isStillWanted()) throw CANCELLED;
    hasBegun = true;
  };
  const { onCreateDelayed } = options;
  const call = client.callsOf({ signal: pass.signal, withdrawn, beforeWrite, isRetrying, onCreateDelayed });
  const clusterInput = () => cache.clusterInput(pass, service);
  const refreshGroups = () => cache.refreshGroups(pass, cache.clock.nowMs() - LIST_MAX_AGE_MS);
  try {
    await kindOf(write.op).apply(write, { call, cache, owned, clusterInput, refreshGroups, onCreated });
    if (write.op === "revoke" || kindOf(write.op).action === "delete") cache.timesRoomFreed++;
    releaseQuota(write, options);
    return { kind: "applied" };
  } catch (error) {
    if (error instanceof AwsCallError) return { kind: "failed", error };
    if (error === CANCELLED || (withdrawn?.aborted && error === withdrawn.reason))
      return { kind: "cancelled" };
    throw error;
  }
}

function releaseQuota(write: Write, { cache, pass }: ExecuteOptions): void {
  const quotaError = QUOTA_ERRORS[write.op];
  if (!quotaError) return;
  // Each kind of load balancer has its own quota, and both give the same error.
  pass.releaseQuota(
    ({ code }, service) =>
      code === quotaError && (write.op !== "deleteBalancer" || cache.balancerKindOf(service) === write.kind),
  );
}

export function describeWrite(write: Write): PlannedWrite {
  const { action, changes } = kindOf(write.op);
  return { action, resource: resourceOf(write), changes: changes(write) };
}

function kindOf<O extends Op>(op: O): WriteKind<O> {
  return WRITE_KINDS[op];
}

function resourceOf(write: Write): string {
  if ("group" in write) return `security group ${write.group}`;
  return "kind" in write ? `${KIND_NAMES[write.kind]} ${write.name}` : `target group ${write.targetGroup}`;
}
