// Compute's own limits: https://learn.microsoft.com/azure/virtual-machines/compute-throttling-limits

import type { Limit, LimitShape } from "../../../../budget/limit.ts";
import { type Body, textOf } from "../../../../runtime/http.ts";
import type { ArmPath, Verb } from "./request.ts";

/** The limits of one Compute policy that a call touches. */
export interface ComputeLimits {
  readonly subscription: Limit;
  readonly resource: Limit | undefined;
  /** The older regime's 30-minute window, unmetered until a reply shows it. */
  readonly long: Limit;
  /** The VMs that a batch touches. */
  readonly batch: Limit | undefined;
}

interface ThrottlingPolicy {
  readonly name: string;
  readonly resource?: LimitShape;
  readonly subscription: LimitShape;
}

const perMinute = (capacity: number, refill: number): LimitShape => ({
  kind: "bucket",
  capacity,
  refillPerSecond: refill / 60,
});

const ONE_WRITTEN = perMinute(12, 4);
const ONE_READ = perMinute(36, 12);

const policy = (
  name: string,
  resource: LimitShape | undefined,
  capacity: number,
  refill: number,
): ThrottlingPolicy => ({
  name: `compute-${name}`,
  resource,
  subscription: perMinute(capacity, refill),
});

const SCALE_SET = {
  // A PUT draws on the policy for creating even when the scale set exists.
  put: policy("scale-set-create", ONE_WRITTEN, 375, 125),
  update: policy("scale-set-update", ONE_WRITTEN, 1500, 500),
  delete: policy("scale-set-delete", ONE_WRITTEN, 525, 175),
  get: policy("scale-set-get", ONE_READ, 2400, 800),
  list: policy("scale-set-list", perMinute(30, 10), 1080, 360),
};
const INSTANCE = {
  update: policy("instance-update", ONE_WRITTEN, 1500, 500),
  delete: policy("instance-delete", ONE_WRITTEN, 1500, 500),
  get: policy("instance-get", ONE_READ, 6000, 2000),
};
const VM = {
  update: policy("vm-update", ONE_WRITTEN, 1500, 500),
  delete: policy("vm-delete", ONE_WRITTEN, 1500, 500),
  get: policy("vm-get", ONE_READ, 24_000, 8000),
  list: policy("vm-list", undefined, 900, 300),
};
const POLLS = policy("polls", perMinute(45, 15), 15_000, 5000);
// Only the capacity has been seen. Every documented policy refills a third of its own each minute.
const BATCHED_VMS = perMinute(6000, 2000);

/** Actions on a scale set or an instance that count as a delete. */
const STOPS = /^(?:deallocate|poweroff)$/;
/** Actions on a scale set that are not counted for the set itself. */
const SUBSCRIPTION_ONLY = /^(?:start|restart|redeploy|performmaintenance|reimage|reimageall|poweroff)$/;

export function computeLimits(
  account: string,
  path: ArmPath,
  method: string,
  verb: Verb,
  body: Body | undefined,
): ComputeLimits | undefined {
  const found = policyOf(path, method, verb);
  if (!found) return undefined;
  const [{ name, resource, subscription }, resourceSegments] = found;
  const key = `${account}/${name}`;
  const scope = `${path.group ?? ""}/${path.segments.slice(0, resourceSegments).join("/")}`;
  const batchSize = verb === "action" && path.segments.length === 3 ? instancesNamedIn(body) : 0;
  return {
    subscription: { key, account, name, shape: subscription, probeFirst: true },
    resource:
      resource && path.segments.length >= resourceSegments
        ? { key: `${key}/${scope}`, account, name: `${name}-resource`, scope, shape: resource }
        : undefined,
    long: { key: `${key}-30min`, account, name: `${name}-30min`, shape: { kind: "unmetered" } },
    batch:
      batchSize > 0
        ? {
            key: `${account}/compute-batch`,
            account,
            name: "compute-batch",
            shape: BATCHED_VMS,
            cost: batchSize,
          }
        : undefined,
  };
}

/** The policy, and how many segments of the path name the resource that it counts by, if any. */
function policyOf(
  { segments, type }: ArmPath,
  method: string,
  verb: Verb,
): [ThrottlingPolicy, number] | undefined {
  if (verb === "poll") return type === "locations/operations" ? [POLLS, 4] : undefined;
  const last = segments.at(-1) ?? "";
  if (segments[0] === "virtualmachines" || type === "locations/virtualmachines") {
    if (verb === "list" && last === "virtualmachines") return [VM.list, 2];
    return [policyByVerb(VM, verb, /^(?:deallocate|simulateeviction)$/.test(last)), 2];
  }
  if (type === "locations/virtualmachinescalesets") return [SCALE_SET.list, Infinity];
  if (segments[0] !== "virtualmachinescalesets") return undefined;
  if (segments[2] === "virtualmachines" && segments.length > 3)
    return [policyByVerb(INSTANCE, verb, STOPS.test(last)), 4];
  return [
    scaleSetPolicy(segments, method, verb),
    verb === "action" && SUBSCRIPTION_ONLY.test(last) ? Infinity : 2,
  ];
}

function scaleSetPolicy(segments: readonly string[], method: string, verb: Verb): ThrottlingPolicy {
  const [, , part = ""] = segments;
  if (verb === "action" && part === "delete") return INSTANCE.delete;
  if (segments.length === 1 || part === "virtualmachines" || part === "instanceview") return SCALE_SET.list;
  if (method === "PUT" && segments.length === 2) return SCALE_SET.put;
  return policyByVerb(SCALE_SET, verb, STOPS.test(part));
}

function policyByVerb(policies: typeof INSTANCE, verb: Verb, countsAsDelete: boolean): ThrottlingPolicy {
  if (verb === "get" || verb === "list") return policies.get;
  return verb === "delete" || (verb === "action" && countsAsDelete) ? policies.delete : policies.update;
}

function instancesNamedIn(body: Body | undefined): number {
  const ids = /"instanceIds"\s*:\s*\[([^\]]*)/i.exec(textOf(body))?.[1]?.trim();
  return ids ? ids.split(",").length : 0;
}
