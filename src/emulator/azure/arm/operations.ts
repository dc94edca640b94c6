// Long-running operations and the locks that they hold. Microsoft's "Track asynchronous Azure operations".
import { type Cancel, SECOND_MS } from "../../../runtime/clock.ts";
import { type Headers, type HttpResponse, jsonResponse } from "../../../runtime/http.ts";
import { ArmError, armErrorOf, retryable } from "../state/arm-error.ts";
import { type Cloud, LOCATION } from "../state/cloud.ts";
import { keyOf, subscriptionOf } from "../state/ids.ts";
import type { ValidatedWrite } from "../state/route.ts";
import type { ParsedRequest } from "./request.ts";

interface Lock {
  readonly operation: Operation;
  readonly name: string;
  /** Present if a PUT of the locked resource cancels the operation. */
  readonly supersede: (() => void) | undefined;
}

const MAX_POLL_HINT_SECONDS = 10;
const MAX_REMEMBERED = 100_000;

export class Operations {
  readonly #cloud: Cloud;
  readonly #all = new Map<string, Operation>();
  readonly #locks = new Map<string, Lock>();

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
  }

  /** Throws if another operation holds what the change needs; or cancels that one, where Azure does. */
  checkLocks(change: ValidatedWrite, { method }: ParsedRequest): void {
    for (const id of [...change.locks, ...(change.waitsFor ?? [])]) {
      if (method === "PUT" && !change.cancel) this.cancelChildWrite(id);
      const lock = this.#locks.get(keyOf(id));
      if (!lock) continue;
      const { operation, name } = lock;
      if (method === "DELETE" && operation.provider === "Microsoft.Network") {
        const message = `Another operation on this or dependent resource is in progress: ${name} (${operation.guid}).`;
        throw new ArmError(409, { code: "AnotherOperationInProgress", message, details: [] });
      }
      const seconds = this.#secondsLeft(operation);
      const message = `Operation ${name} (${operation.guid}) is updating resource ${id}. The call can be retried in ${seconds} seconds.`;
      throw retryable("RetryableErrorDueToAnotherOperation", message, { "retry-after": String(seconds) });
    }
  }

  /** What a PUT of a balancer does to a running write of one of its pools. */
  cancelChildWrite(id: string): void {
    this.#locks.get(keyOf(id))?.supersede?.();
  }

  /** Begins a change, and gives the headers that lead to its operation. */
  start(change: ValidatedWrite, call: OperationRequest): Headers {
    const { clock } = this.#cloud;
    const startMs = clock.nowMs();
    const endMs = startMs + call.seconds * SECOND_MS;
    const operation: Operation = {
      guid: this.#cloud.newGuid(),
      provider: call.provider,
      startMs,
      endMs,
      status: "InProgress",
    };
    const end = (status: Operation["status"], error: ArmError | undefined): void => {
      for (const id of change.locks) this.#locks.delete(keyOf(id));
      Object.assign(operation, { status, error, endMs: clock.nowMs() });
      if (error) call.onFailure(error);
    };
    change.begin();
    const cancelTimer: Cancel = clock.after(call.seconds * SECOND_MS, () => {
      const error = call.injectedError ?? armErrorOf(change.finish);
      if (error) change.fail();
      end(error ? "Failed" : "Succeeded", error);
      this.#cloud.notifyChange();
    });
    const name = operationName(call);
    const supersede = (): void => {
      cancelTimer();
      change.cancel?.();
      end("Canceled", superseded(`${name} (${operation.guid})`));
    };
    const lock = { operation, name, supersede: change.cancel && supersede };
    for (const id of change.locks) this.#locks.set(keyOf(id), lock);
    this.#remember(operation);
    return { ...links(operation, call), "retry-after": this.#pollHint(operation) };
  }

  /** Whether a path is an operation's, and if so which. */
  polledAt(path: string): { readonly operation: Operation | undefined } | undefined {
    const guid = POLL_PATH.exec(path)?.[2];
    return guid === undefined ? undefined : { operation: this.#all.get(guid) };
  }

  poll(operation: Operation | undefined, { path, query }: ParsedRequest): HttpResponse {
    if (!operation) throw new ArmError(404, { code: "NotFound", message: `Operation ${path} not found.` });
    if (!isSigned(query)) {
      throw new ArmError(400, {
        code: "BadRequest",
        message: "The signature of the operation's URL is not valid.",
      });
    }
    const running = operation.status === "InProgress";
    const headers: Headers = running ? { "retry-after": this.#pollHint(operation) } : {};
    if (!query.has("monitor") && !/\/operationresults\//i.test(path)) {
      return jsonResponse(200, statusDocument(operation), headers);
    }
    if (operation.error) throw operation.error;
    return { status: running ? 202 : 200, headers, body: "" };
  }

  #secondsLeft({ endMs }: Operation): number {
    return Math.max(1, Math.ceil((endMs - this.#cloud.clock.nowMs()) / SECOND_MS));
  }

  #pollHint(operation: Operation): string {
    if (this.#cloud.switches.fixedRetryAfter) return String(MAX_POLL_HINT_SECONDS);
    return String(Math.min(this.#secondsLeft(operation), MAX_POLL_HINT_SECONDS));
  }

  #remember(operation: Operation): void {
    this.#all.set(operation.guid, operation);
    const [oldest] = this.#all.keys();
    if (oldest && this.#all.size > MAX_REMEMBERED) this.#all.delete(oldest);
  }
}

interface OperationRequest {
  readonly request: ParsedRequest;
  readonly targetId: string;
  readonly provider: string;
  readonly seconds: number;
  /** Set by a test: the operation ends in this, in place of its work. */
  readonly injectedError: ArmError | undefined;
  readonly onFailure: (error: ArmError) => void;
}

interface Operation {
  readonly guid: string;
  readonly provider: string;
  readonly startMs: number;
  endMs: number;
  status: "InProgress" | "Succeeded" | "Failed" | "Canceled";
  error?: ArmError;
}

// Real poll URLs carry a signature of about 3 KB, which a proxy must pass on untouched.
const SIGNATURE = {
  t: "639000000000000000",
  c: "MIIH".repeat(600),
  s: "c2ln-_".repeat(57),
  h: "aGFzaA".repeat(7),
};
const SIGNED_QUERY = new URLSearchParams(SIGNATURE).toString();
const POLL_PATH =
  /^\/subscriptions\/[^/]+\/(?:providers\/[^/]+\/locations\/[^/]+\/)?(operations|operationresults)\/([^/]+)$/i;

function isSigned(query: URLSearchParams): boolean {
  return Object.entries(SIGNATURE).every(([name, value]) => query.get(name) === value);
}

function operationName({ request, targetId }: OperationRequest): string {
  const collection = targetId.split("/").at(-2) ?? "";
  const verb = request.method.charAt(0) + request.method.slice(1).toLowerCase();
  return `${verb}${collection.charAt(0).toUpperCase()}${collection.slice(1).replace(/(?<=ss)es$|s$/, "")}Operation`;
}

function superseded(operation: string): ArmError {
  const message = `Operation ${operation} was canceled and superseded by operation PutLoadBalancerOperation.`;
  const details = [{ code: "CanceledAndSupersededDueToAnotherOperation", message }];
  return new ArmError(409, { code: "Canceled", message: "Operation was canceled.", details });
}

function links({ guid, provider }: Operation, { request, targetId }: OperationRequest): Headers {
  const subscription = `${request.origin}/subscriptions/${subscriptionOf(targetId)}`;
  const query = `?api-version=${encodeURIComponent(request.query.get("api-version") ?? "")}&${SIGNED_QUERY}`;
  if (provider === "Microsoft.Resources")
    return { location: `${subscription}/operationresults/${guid}${query}` };
  const region = `${subscription}/providers/${provider}/locations/${LOCATION}`;
  const status = {
    "azure-asyncnotification": "Enabled",
    "azure-asyncoperation": `${region}/operations/${guid}${query}`,
  };
  if (request.method === "PUT" || request.method === "PATCH") return status;
  const result =
    provider === "Microsoft.Compute"
      ? `operations/${guid}${query}&monitor=true`
      : `operationResults/${guid}${query}`;
  return { ...status, location: `${region}/${result}` };
}

function statusDocument({ provider, guid, status, startMs, endMs, error }: Operation): object {
  const outcome = { status, error: error?.body };
  if (provider === "Microsoft.Network" || provider === "Microsoft.Resources") return outcome;
  const endTime = status === "InProgress" ? undefined : new Date(endMs).toISOString();
  return { startTime: new Date(startMs).toISOString(), endTime, ...outcome, name: guid };
}
