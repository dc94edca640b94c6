// What an ARM reply tells the budget.

import type { Feedback, Limit } from "../../../../budget/limit.ts";
import { unique } from "../../../../model/collections.ts";
import { SECOND_MS } from "../../../../runtime/clock.ts";
import { type HttpResponse, textOf } from "../../../../runtime/http.ts";
import { type ArmFailure, failureFromReply } from "../arm-error.ts";
import type { ArmCall } from "./arm-call.ts";
import { batchedReplies } from "./batch.ts";
import type { ComputeLimits } from "./compute.ts";
import { countsIn, hourlyLimits, limitOfPolicy, type RemainingCounts } from "./remaining.ts";

const ARM_THROTTLE = /^(?:Subscription|Tenant)\w*Throttled$/;
const NETWORK_THROTTLE = /^RetryableErrorDue(?:ToTooManyCalls|TooHighReadDataSize)$/;
/** The codes with which providers refuse a call for their documented limits, and the names of those limits. */
const OWN_THROTTLE = new Map([
  ["Throttled", /^(?:aks|dns|private-dns)-/],
  ["RateLimiting", /^resource-graph$/],
]);
const HOURLY_INTERVAL = /time interval '01:00:00'/;
const POLICY_NAME = /"target"\s*:\s*"(\w+)"|operationGroup\\?"\s*:\s*\\?"(\w+)/i;

/** For any other reply, `armFeedback` may be given an empty body. */
export function feedbackReadsBody(call: ArmCall, status: number): boolean {
  return status === 429 || call.batch !== undefined;
}

export function armFeedback(call: ArmCall, reply: HttpResponse): Feedback {
  // ARM cannot count a call against a principal that it did not recognise.
  if (reply.status === 401) return { refund: true };
  if (call.batch) return batchFeedback(call, call.batch, reply);
  const counts = countsIn(call, reply.headers);
  if (reply.status !== 429) return counts;
  const failure = failureFromReply(reply);
  // A lock, or a resource that is not ready, is also a 429.
  if (failure.class !== "throttle") return counts;
  const hourly = ARM_THROTTLE.test(failure.code) && HOURLY_INTERVAL.test(failure.message);
  const named = namedLimits(call, failure, textOf(reply.body), counts).map(({ key }) => key);
  const guesses = limitsFromNarrowest(call, counts).map(({ key }) => key);
  return {
    remaining: counts.remaining,
    revealed: hourly ? hourlyLimits(call) : counts.revealed,
    throttle: {
      ...(named.length > 0 ? { keys: named } : { keys: guesses.slice(0, 1), widerKeys: guesses.slice(1) }),
      retryAfterMs: failure.retryAfterMs ?? datedWaitMs(reply) ?? quotaResetMs(reply),
    },
  };
}

/** A batch is answered with 200 even when requests in it were throttled. */
function batchFeedback(call: ArmCall, batch: NonNullable<ArmCall["batch"]>, reply: HttpResponse): Feedback {
  const parts = batchedReplies(reply.body).flatMap((inner, index) => {
    const request = batch.find(({ name }) => name && name === inner.name) ?? batch[index];
    return request ? armFeedback(request.call, inner) : [];
  });
  // The batch itself is counted as a read, whatever it holds.
  parts.push(armFeedback({ ...call, armClass: "reads", batch: undefined }, reply));
  const remaining: Record<string, number> = {};
  for (const [key, count] of parts.flatMap((part) => Object.entries(part.remaining ?? {})))
    remaining[key] = Math.min(count, remaining[key] ?? count);
  const counts = { remaining, revealed: parts.flatMap(({ revealed }) => revealed ?? []) };
  const throttles = parts.flatMap(({ throttle }) => throttle ?? []);
  if (throttles.length === 0) return counts;
  const waits = throttles.flatMap(({ retryAfterMs }) => retryAfterMs ?? []);
  const keys = unique(throttles.flatMap((throttle) => throttle.keys));
  // A batch counts as one throttle toward a wider hold, and only if no request in it passed.
  const nonePassed = reply.status === 429 || throttles.length === batch.length;
  const widerKeys = nonePassed ? throttles[0]?.widerKeys : undefined;
  const retryAfterMs = waits.length > 0 ? Math.max(...waits) : undefined;
  return { ...counts, throttle: { keys, widerKeys, retryAfterMs } };
}

/** The limits that the reply shows to be exceeded. Empty if it does not tell. */
function namedLimits(
  { roles }: ArmCall,
  failure: ArmFailure,
  body: string,
  counts: RemainingCounts,
): Limit[] {
  const { principal, global, provider, compute, action } = roles;
  const isEmpty = ({ key }: Limit): boolean => counts.remaining[key] === 0;
  if (ARM_THROTTLE.test(failure.code)) {
    const isGlobal = global && (isEmpty(global) || /global/i.test(`${failure.code} ${failure.message}`));
    return [isGlobal ? global : principal];
  }
  if (failure.code === "ResourceRequestsThrottled") return [action];
  if (NETWORK_THROTTLE.test(failure.code)) return [provider ?? action];
  if (provider && (isEmpty(provider) || OWN_THROTTLE.get(failure.code)?.test(provider.name)))
    return [provider];
  const policies = compute ? throttledPolicies(compute, body, isEmpty) : [];
  if (policies.length > 0) return policies;
  if (global && isEmpty(global)) return [global];
  return isEmpty(principal) ? [principal] : [];
}

/** What an unknown throttle may be about: the resource, its type, all of the provider, or the principal. */
function limitsFromNarrowest({ roles }: ArmCall, { remaining }: RemainingCounts): Limit[] {
  const { resource, action, provider, compute, principal } = roles;
  const limits =
    provider?.scope === undefined
      ? [resource ?? compute?.resource, action, provider ?? compute?.subscription]
      : [provider, action];
  // A count from ARM shows that the principal had room, so ARM itself did not refuse the call.
  if (remaining[principal.key] === undefined) limits.push(principal);
  return limits.filter((limit) => limit !== undefined);
}

/** The policy that the error names; failing that, those that the headers show to be used up. */
function throttledPolicies(
  compute: ComputeLimits,
  body: string,
  isEmpty: (limit: Limit) => boolean,
): Limit[] {
  const [, target, operationGroup] = POLICY_NAME.exec(body) ?? [];
  const policy = target ?? operationGroup;
  if (policy !== undefined) return [limitOfPolicy(compute, policy) ?? compute.subscription];
  return Object.values(compute).filter((limit: Limit | undefined) => limit && isEmpty(limit));
}

/** Retry-After may also be a date, which only the reply's own clock can turn into a wait. */
function datedWaitMs({ headers }: HttpResponse): number | undefined {
  const retryAfter = headers["retry-after"] ?? "";
  // Only a number too long for `failureFromReply` gets here. The budget treats it as implausible, not as absent.
  if (/^\d+$/.test(retryAfter)) return Infinity;
  const waitMs = Date.parse(retryAfter) - Date.parse(headers.date ?? "");
  return retryAfter.endsWith("GMT") && waitMs > 0 ? waitMs : undefined;
}

/** Resource Graph gives its wait as `hh:mm:ss`. */
function quotaResetMs({ headers }: HttpResponse): number | undefined {
  const parts = /^(\d\d):(\d\d):(\d\d)/.exec(headers["x-ms-user-quota-resets-after"] ?? "")?.slice(1);
  return parts && parts.reduce((seconds, part) => seconds * 60 + Number(part), 0) * SECOND_MS;
}
