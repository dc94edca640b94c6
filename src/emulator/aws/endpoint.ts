import { type Cancel, type Clock, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { type HttpRequest, type HttpResponse, textOf } from "../../runtime/http.ts";
import type { RecordedCall } from "../observation.ts";
import { ACCOUNT_ID, type Account, type Actions } from "./account.ts";
import { CLASSIC_BALANCER_ACTIONS } from "./classic-balancers.ts";
import { CLASSIC_LISTENER_ACTIONS } from "./classic-listeners.ts";
import { EC2_ACTIONS } from "./ec2.ts";
import { LISTENER_ACTIONS } from "./listeners.ts";
import { NETWORK_BALANCER_ACTIONS } from "./network-balancers.ts";
import { SECURITY_GROUP_ACTIONS } from "./security-groups.ts";
import { TARGET_GROUP_ACTIONS } from "./target-groups.ts";
import { isRead, type Throttle } from "./throttle.ts";
import { VPC_ACTIONS } from "./vpc-actions.ts";
import { API_VERSIONS, type Api, AwsError, errorReply, Params, resultReply, type XmlObject } from "./wire.ts";

/** Every call goes to `/`, so `path` is written as `/?Action=NAME&Version=DATE`. */
export interface AwsCall extends RecordedCall {
  readonly api: Api;
  readonly action: string;
  /** The name or id that the call is about, if it is about one resource. */
  readonly resource?: string;
  /** For a create: the Service that its tags name. */
  readonly service?: string;
  /** The error that it was answered with. */
  readonly code?: string;
}

export interface InjectedError {
  /** `body` is the call's form, decoded. */
  matches(call: Omit<AwsCall, "status">, body: string): boolean;
  readonly code: string;
  readonly message?: string;
  /** 400 unless given. */
  readonly status?: number;
}

const ACTIONS: Readonly<Record<Api, Actions>> = {
  elb: { ...CLASSIC_BALANCER_ACTIONS, ...CLASSIC_LISTENER_ACTIONS },
  elbv2: { ...NETWORK_BALANCER_ACTIONS, ...LISTENER_ACTIONS, ...TARGET_GROUP_ACTIONS },
  ec2: { ...EC2_ACTIONS, ...SECURITY_GROUP_ACTIONS, ...VPC_ACTIONS },
};
const APIS: readonly Api[] = ["elb", "elbv2", "ec2"];
const RESOURCE_PARAMETERS = [
  "Name",
  "LoadBalancerName",
  "GroupName",
  "GroupId",
  "ListenerArn",
  "LoadBalancerArn",
  "TargetGroupArn",
];
const THROTTLE_CODES = ["Throttling", "RequestLimitExceeded"];

export function perform(account: Account, api: Api, name: string, params: Params, lagMs: number): XmlObject {
  const action = Object.hasOwn(ACTIONS[api], name) ? ACTIONS[api][name] : undefined;
  if (!action) throw new AwsError("InvalidAction", `The emulator has no action '${name}' for this Version`);
  account.lagMs = lagMs;
  return action(account, params);
}

/** Takes each call through throttling, permissions and injected errors to its action, and records it. */
export class Endpoint {
  readonly calls: AwsCall[] = [];
  readonly counts = { reads: 0, writes: 0, throttled: 0 };
  readonly #refusals = new Set<InjectedError>();
  readonly #listeners = new Set<(call?: AwsCall) => void>();
  readonly #account: Account;
  readonly #throttle: Throttle;
  readonly #clock: Clock;
  readonly #writeMs: number;
  readonly #startMs: number;

  constructor(account: Account, throttle: Throttle, clock: Clock, writeMs: number) {
    this.#account = account;
    this.#throttle = throttle;
    this.#clock = clock;
    this.#writeMs = writeMs;
    this.#startMs = clock.nowMs();
  }

  async answer({ method, url, body, signal }: HttpRequest): Promise<HttpResponse> {
    signal?.throwIfAborted();
    const form = textOf(body) || (url.split("?")[1] ?? "");
    const params = Params.from(new URLSearchParams(form));
    const arrival = this.#arrival(method, params);
    const { api, action } = arrival;
    const requestId = `00000000-0000-4000-8000-${this.calls.length.toString(16).padStart(12, "0")}`;
    const result = this.#attempt(arrival, params, form);
    const error = result instanceof AwsError ? result : undefined;
    const call = { ...arrival, status: error?.status ?? 200, code: error?.code };
    this.calls.push(call);
    this.counts[isRead(action) ? "reads" : "writes"]++;
    if (error && THROTTLE_CODES.includes(error.code)) this.counts.throttled++;
    if (result instanceof AwsError) return errorReply(api, result, requestId);
    const reply = resultReply(api, action, result, requestId);
    if (isRead(action)) return reply;
    this.announce(call);
    if (this.#writeMs > 0) await sleep(this.#clock, this.#writeMs, signal);
    return reply;
  }

  refuse(refusal: InjectedError): Cancel {
    this.#refusals.add(refusal);
    return () => this.#refusals.delete(refusal);
  }

  deny(permission: string): Cancel {
    const isEc2 = permission.startsWith("ec2:");
    return this.refuse({
      matches: ({ api, action }) =>
        `${api === "ec2" ? api : "elasticloadbalancing"}:${action}` === permission,
      code: isEc2 ? "UnauthorizedOperation" : "AccessDenied",
      message: `User: arn:aws:iam::${ACCOUNT_ID}:user/emulator is not authorized to perform: ${permission}`,
      status: 403,
    });
  }

  onChange(listener: (call?: AwsCall) => void): Cancel {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  announce(call?: AwsCall): void {
    for (const listener of this.#listeners) listener(call);
  }

  #arrival(method: string, params: Params): Omit<AwsCall, "status"> {
    const [action = "", version = ""] = [params.optional("Action"), params.optional("Version")];
    const serviceTag = params.list("Tags").find((tag) => /service(-name)?$/.test(tag.optional("Key") ?? ""));
    return {
      at: (this.#clock.nowMs() - this.#startMs) / SECOND_MS,
      method,
      path: `/?Action=${action}&Version=${version}`,
      api: APIS.find((api) => API_VERSIONS[api] === version) ?? "elbv2",
      action,
      resource: RESOURCE_PARAMETERS.map((name) => params.optional(name)).find(Boolean),
      service: serviceTag?.optional("Value"),
    };
  }

  #attempt(call: Omit<AwsCall, "status">, params: Params, form: string): XmlObject | AwsError {
    const { api, action } = call;
    try {
      if (params.optional("Version") !== API_VERSIONS[api]) {
        throw new AwsError(
          "NoSuchVersion",
          `Version must be one of ${Object.values(API_VERSIONS).join(", ")}`,
        );
      }
      this.#throttle.admit(api, action, params);
      for (const { matches, code, message, status } of this.#refusals) {
        if (matches(call, decodeURIComponent(form))) throw new AwsError(code, message ?? code, status);
      }
      const { readLagMs, writeLagMs } = this.#account.delays;
      return perform(this.#account, api, action, params, isRead(action) ? readLagMs : writeLagMs);
    } catch (error) {
      if (error instanceof AwsError) return error;
      throw error;
    }
  }
}
