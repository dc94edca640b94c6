// The remaining counts and the 429s, in the shapes that Microsoft documents and users have reported.
import { SECOND_MS } from "../../../runtime/clock.ts";
import type { Headers } from "../../../runtime/http.ts";
import { ArmError, retryable } from "../state/arm-error.ts";
import { accessOf, type Limit, type MeteredCall } from "./limits.ts";

export interface ExceededLimit {
  readonly call: MeteredCall;
  readonly limit: Limit;
  readonly nowMs: number;
  readonly waitSeconds: number;
  readonly measured: number;
}

export function throttled(overrun: ExceededLimit): ArmError {
  const { limit, waitSeconds } = overrun;
  const headers = { "retry-after": String(waitSeconds) };
  if (limit.by === "compute") return computeRefusal(overrun, headers);
  if (limit.by === "aks") {
    const message = `The ${limit.name}Handler.${overrun.call.method} request limit has been exceeded for SubID='${overrun.call.subscription}', please retry again in ${waitSeconds} seconds. For more information, please visit aka.ms/aks/throttling`;
    return new ArmError(429, { code: "Throttled", message }, headers);
  }
  if (limit.by === "network") {
    const message = `Subscription ${overrun.call.subscription} was used to perform too many calls within last 5 minutes. The number of calls exceeds Microsoft.Network throttling limit. The call can be retried in ${waitSeconds} seconds.`;
    return retryable("RetryableErrorDueToTooManyCalls", message, headers);
  }
  const code = overrun.call.subscription ? "SubscriptionRequestsThrottled" : "TenantRequestsThrottled";
  const message = `${armThrottleMessage(overrun)} Please try again after '${waitSeconds}' seconds after additional tokens are available.`;
  return new ArmError(429, { code, message }, { ...headers, "x-ms-failure-cause": "gateway" });
}

function armThrottleMessage({ call, limit }: ExceededLimit): string {
  const scope = call.subscription ? `subscription '${call.subscription}'` : "the tenant";
  const requests = `Number of '${accessOf(call.method)}' requests for ${scope}`;
  if ("windowMs" in limit.shape)
    return `${requests} exceeded the limit of '${limit.size}' for time interval '01:00:00'.`;
  return limit.by === "principal"
    ? `${requests} actor '${call.objectId}' exceeded.`
    : `${requests} exceeded.`;
}

function computeRefusal({ limit, nowMs, waitSeconds, measured }: ExceededLimit, headers: Headers): ArmError {
  const facts = {
    operationGroup: limit.name,
    startTime: new Date(nowMs).toISOString(),
    endTime: new Date(nowMs + waitSeconds * SECOND_MS).toISOString(),
    allowedRequestCount: limit.size,
    measuredRequestCount: measured,
  };
  const message =
    "The server rejected the request because too many requests have been received for this subscription.";
  const details = [{ code: "TooManyRequests", target: limit.name, message: JSON.stringify(facts) }];
  return new ArmError(429, { code: "OperationNotAllowed", message, details }, headers);
}

/** Network and AKS send no remaining count. */
export function remainingHeaders(
  call: MeteredCall,
  counts: readonly { readonly limit: Limit; readonly left: number }[],
  refused: boolean,
): Headers {
  const prefix = `x-ms-ratelimit-remaining-${call.subscription ? "subscription" : "tenant"}`;
  const headers: Record<string, string> = {};
  const policies: string[] = [];
  for (const { limit, left } of counts) {
    if (limit.by === "compute") policies.push(`Microsoft.Compute/${limit.name};${left}`);
    if (limit.by === "principal") headers[`${prefix}-${accessOf(call.method)}s`] = String(left);
    if (limit.by === "subscription") headers[`${prefix}-global-${accessOf(call.method)}s`] = String(left);
  }
  if (policies.length === 0) return headers;
  // Always 0 on a write to a scale set, and no sign of exhaustion.
  const writesSet = call.method !== "GET" && /\/virtualMachineScaleSets\//i.test(call.target?.id ?? "");
  if (writesSet && !refused) policies.push("Microsoft.Compute/VmssQueuedVMOperations;0");
  return {
    "x-ms-ratelimit-remaining-resource": policies.join(","),
    "x-ms-request-charge": String(call.batchSize || 1),
  };
}
