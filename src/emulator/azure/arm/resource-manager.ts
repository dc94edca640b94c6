// Handles a request in ARM's order: token, ARM's limits, permission, the provider's limits, then the resource.
import { SECOND_MS } from "../../../runtime/clock.ts";
import { type HttpRequest, type HttpResponse, jsonResponse } from "../../../runtime/http.ts";
import type { CallHistory } from "../monitor/request-history.ts";
import type { BehaviourSwitches } from "../options.ts";
import { checkAncestors, checkSubscription, notFound, type Target, targetOf } from "../routes.ts";
import { ArmError, invalid, LimitError } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf } from "../state/ids.ts";
import { applyNow, type ValidatedWrite, type Write } from "../state/route.ts";
import { accessOf, type MeteredCall } from "../throttle/limits.ts";
import { Throttle } from "../throttle/throttle.ts";
import { type AzureCall, CallLog } from "./call-log.ts";
import { directoryDocument, metadataDocument } from "./discovery.ts";
import { Operations } from "./operations.ts";
import { Permissions } from "./permissions.ts";
import { queryAt } from "./queries.ts";
import { answerRead, showResource } from "./reads.ts";
import { bodyOf, checkPreconditions, checkSize, type ParsedRequest, parseRequest } from "./request.ts";
import { answerSignIn } from "./sign-in.ts";
import { type Principal, Tokens } from "./tokens.ts";
import { WriteFaults } from "./write-faults.ts";

/** What is collected about a request while it is handled. */
interface RequestContext {
  readonly request: ParsedRequest;
  readonly headers: Record<string, string>;
  clientId?: string;
  logged?: AzureCall;
}

export class ResourceManager {
  readonly log = new CallLog();
  readonly permissions = new Permissions();
  readonly writeFaults = new WriteFaults();
  readonly tokens: Tokens;
  readonly throttle: Throttle;
  readonly operations: Operations;
  readonly #cloud: Cloud;
  readonly #startMs: number;

  constructor(cloud: Cloud) {
    this.#cloud = cloud;
    this.#startMs = cloud.clock.nowMs();
    this.operations = new Operations(cloud);
    this.tokens = new Tokens(cloud);
    this.throttle = new Throttle(cloud);
  }

  answer(sent: HttpRequest): HttpResponse {
    const request = parseRequest(sent);
    const nowMs = this.#cloud.clock.nowMs();
    const signIn = answerSignIn(this.tokens, request, nowMs);
    if (signIn) return signIn;
    const context: RequestContext = { request, headers: {} };
    const { reply, error } = replyOrError(() => this.#route(context), this.#cloud.switches);
    const { status } = reply;
    const retryAfterSeconds = status === 429 ? Number(reply.headers["retry-after"] ?? 0) : undefined;
    const { method, path } = request;
    const at = (nowMs - this.#startMs) / SECOND_MS;
    context.logged = {
      at,
      method,
      path,
      status,
      clientId: context.clientId,
      ...causeOf(error),
      retryAfterSeconds,
    };
    this.log.add(context.logged);
    if (status < 300 && accessOf(method) !== "read") this.#cloud.notifyChange();
    return { ...reply, headers: { ...context.headers, ...reply.headers } };
  }

  #route(context: RequestContext): HttpResponse {
    const { request, headers } = context;
    const { method, path } = request;
    if (method === "GET" && path === "/metadata/endpoints")
      return jsonResponse(200, metadataDocument(request));
    const principal = this.tokens.authenticate(request.headers.authorization, request.origin);
    context.clientId = principal.clientId;
    if (!request.query.get("api-version")) {
      throw invalid(
        "MissingApiVersionParameter",
        "The api-version query parameter (?api-version=) is required for all requests.",
      );
    }
    const subscription = /^\/subscriptions\/([^/]+)/i.exec(path)?.[1];
    if (subscription) checkSubscription(this.#cloud, path);
    const { clientId, objectId } = principal;
    const call: MeteredCall = { method, subscription, clientId, objectId, target: undefined, batchSize: 0 };
    this.throttle.chargeArm(call, headers);
    const polled = method === "GET" ? this.operations.polledAt(path) : undefined;
    if (polled) {
      const provider = polled.operation?.provider ?? "";
      this.throttle.chargeProvider({ ...call, target: { form: "poll", provider, id: path } }, headers);
      return this.operations.poll(polled.operation, request);
    }
    const query = method === "GET" ? queryAt(path) : undefined;
    if (query) {
      const { action, scope, answer } = query;
      this.permissions.check(principal, action, scope);
      return jsonResponse(
        200,
        answer({ cloud: this.#cloud, scope, request, history: () => this.#history(scope) }),
      );
    }
    const target = subscription ? targetOf(path) : undefined;
    if (target) return this.#serve(context, principal, call, target);
    const document = method === "GET" ? directoryDocument(this.#cloud, path) : undefined;
    if (document) return jsonResponse(200, document);
    throw new ArmError(404, { code: "InvalidResourceType", message: `The emulator has no route ${path}.` });
  }

  #history(subscription: string): CallHistory {
    const calls = this.log.list().filter(({ path }) => keyOf(path).startsWith(keyOf(subscription)));
    return { calls, startMs: this.#startMs };
  }

  #serve(context: RequestContext, principal: Principal, call: MeteredCall, target: Target): HttpResponse {
    const { request } = context;
    const access = accessOf(request.method);
    const verb = target.form === "part" && access === "write" ? `${target.part}/action` : access;
    const action = `${target.route.type}/${verb}`;
    this.permissions.check(principal, action, target.id);
    checkAncestors(this.#cloud, target);
    checkSize(request, this.#cloud.settings.quotas.requestBytes);
    const body = access === "write" ? bodyOf(request.text) : {};
    const batchSize = Array.isArray(body.instanceIds) ? body.instanceIds.length : 0;
    this.throttle.chargeProvider({ ...call, target, batchSize }, context.headers);
    const reply =
      access === "read"
        ? answerRead(this.#cloud, target, request)
        : this.#write(context, principal, target, action, body);
    if (reply) return reply;
    const message = `The requested resource does not support http method '${request.method}'.`;
    throw new ArmError(405, { code: "MethodNotAllowed", message });
  }

  #write(
    context: RequestContext,
    principal: Principal,
    target: Target,
    action: string,
    body: object,
  ): HttpResponse | undefined {
    const { request } = context;
    const { method } = request;
    const { route, id } = target;
    const write = writeFor(target, method);
    if (!write) return undefined;
    const existing = route.find(this.#cloud, id);
    if (!existing && method === "DELETE") return { status: 204, headers: {}, body: "" };
    if (!existing && method !== "PUT") throw notFound(id);
    checkPreconditions(request.headers, id, existing, this.#cloud.switches);
    const change = write(this.#cloud, id, body);
    this.permissions.checkJoins(principal, action, id, change.joins ?? []);
    this.#execute(context, principal, target, change);
    const view = method === "PUT" || method === "PATCH" ? route.find(this.#cloud, id) : undefined;
    return view
      ? showResource(existing ? 200 : (route.createStatus ?? 201), view)
      : { status: route.deleteStatus ?? 202, headers: {}, body: "" };
  }

  #execute(
    context: RequestContext,
    { clientId }: Principal,
    { route, id }: Target,
    change: ValidatedWrite,
  ): void {
    const { request } = context;
    const attempt = { method: request.method, path: request.path, body: request.text, clientId };
    const injectedError = this.writeFaults.check(attempt);
    this.operations.checkLocks(change, request);
    if (change.immediate && !injectedError) {
      applyNow(change);
      return;
    }
    const links = this.operations.start(change, {
      request,
      targetId: id,
      provider: route.type.slice(0, route.type.indexOf("/")),
      seconds: this.writeFaults.secondsFor(attempt) ?? this.#cloud.settings.writeSeconds,
      injectedError,
      onFailure(error) {
        if (context.logged) Object.assign(context.logged, causeOf(error));
      },
    });
    Object.assign(context.headers, links);
  }
}

function writeFor(target: Target, method: string): Write | undefined {
  const { route } = target;
  if (target.form === "part") return method === "POST" ? route.actions?.[target.part] : undefined;
  if (target.form === "collection") return undefined;
  return { PUT: route.put, PATCH: route.patch, DELETE: route.delete }[method];
}

function causeOf(error: ArmError | undefined): Pick<AzureCall, "code" | "limit"> {
  return error instanceof LimitError ? { code: error.code, limit: error.limit } : { code: error?.code };
}

function replyOrError(
  work: () => HttpResponse,
  { specificErrorCodes }: BehaviourSwitches,
): { readonly reply: HttpResponse; readonly error?: ArmError } {
  try {
    return { reply: work() };
  } catch (thrown) {
    if (!(thrown instanceof ArmError)) throw thrown;
    const isRenamed = specificErrorCodes && thrown.code === "BadRequest";
    const error = isRenamed ? invalid("UnpublishedValidationError", thrown.body.message) : thrown;
    return { reply: jsonResponse(error.status, { error: error.body }, error.headers), error };
  }
}
