import { type HttpResponse, jsonOf } from "../../../runtime/http.ts";
import { failureFromReply } from "../rules/arm-error.ts";
import { ArmCallError, unreadableReply, WITHDRAWN } from "./call-error.ts";
import { type Operation, operationFrom } from "./operation.ts";
import type { PollSchedule } from "./poll-schedule.ts";
import { type Caller, type ClientParts, createSender, linkPath } from "./send.ts";

export interface LeaderCaller extends Caller {
  assertLeader(): void;
}

export interface ReadOptions {
  /** Left out, it follows from the path. */
  readonly apiVersion?: string;
  /** Such as `$expand=instanceView`. */
  readonly query?: string;
}

export interface ArmWrite extends ReadOptions {
  readonly method: "PUT" | "PATCH" | "POST" | "DELETE";
  readonly path: string;
  readonly body?: unknown;
  /** Sent as `If-Match`. */
  readonly etag?: string;
  /** Sends `If-None-Match: *`. */
  readonly create?: boolean;
  /** If any has aborted by the time that the budget lets the write go, it fails unsent. */
  readonly withdrawn?: readonly AbortSignal[];
  /** Left out, its operation is polled as Azure asks. */
  readonly schedule?: PollSchedule;
}

/**
 * Raw JSON to Azure Resource Manager, every call through the budget. It repeats a call only with a new token
 * after a 401. Failures are thrown as ArmCallError; a pass or its state can stand as the caller.
 */
export interface ArmClient {
  /** Undefined if Azure says that there is no such resource. */
  get<T>(caller: Caller, id: string, options?: ReadOptions): Promise<T | undefined>;
  /** Every page, or it throws. */
  list<T>(caller: Caller, path: string, options?: ReadOptions): Promise<T[]>;
  /** Resolves once Azure has accepted the write. After a transient failure it may have landed, or yet land. */
  write<T>(writer: LeaderCaller, write: ArmWrite): Promise<Operation<T>>;
}

const MAX_PAGES = 1000;

export function createArmClient(parts: ClientParts): ArmClient {
  const send = createSender(parts);
  return {
    async get<T>(caller: Caller, id: string, options: ReadOptions = {}): Promise<T | undefined> {
      const reply = await send(caller, { method: "GET", path: withQuery(id, options) });
      return saysAbsent(reply) ? undefined : (bodyOf(reply, id) as T);
    },

    async list<T>(caller: Caller, path: string, options: ReadOptions = {}): Promise<T[]> {
      const items: T[] = [];
      let next = withQuery(path, options);
      for (let page = 0; page < MAX_PAGES; page++) {
        const { value, nextLink } = bodyOf(await send(caller, { method: "GET", path: next }), path);
        if (!Array.isArray(value)) break;
        items.push(...value);
        if (typeof nextLink !== "string" || nextLink === "") return items;
        next = linkPath(nextLink);
      }
      throw new ArmCallError(unreadableReply(path));
    },

    async write<T>(writer: LeaderCaller, write: ArmWrite): Promise<Operation<T>> {
      const reply = await send(writer, {
        method: write.method,
        path: withQuery(write.path, write),
        headers: {
          ...(write.etag !== undefined && { "if-match": write.etag }),
          ...(write.create && { "if-none-match": "*" }),
        },
        body: write.body === undefined ? undefined : JSON.stringify(write.body),
        lastCheck(): void {
          writer.assertLeader();
          if (write.withdrawn?.some(({ aborted }) => aborted)) throw new ArmCallError(WITHDRAWN);
        },
      });
      const wasGone = write.method === "DELETE" && saysAbsent(reply);
      if (reply.status >= 300 && !wasGone) throw new ArmCallError(failureFromReply(reply));

      return operationFrom<T>(reply, send, parts.runtime.clock, write.schedule);
    },
  };
}

function bodyOf(reply: HttpResponse, path: string): Record<string, unknown> {
  if (reply.status >= 300) throw new ArmCallError(failureFromReply(reply));
  const body = jsonOf(reply.body);
  if (!body) throw new ArmCallError(unreadableReply(path));
  return body;
}

/** A bare 404 may be a proxy's, and proves nothing. */
function saysAbsent(reply: HttpResponse): boolean {
  return reply.status === 404 && /^(?!Subscription).*NotFound$/.test(failureFromReply(reply).code);
}

function withQuery(path: string, { apiVersion = apiVersionOf(path), query }: ReadOptions): string {
  // Names can come from annotations, and must not reach into the query.
  const escaped = encodeURI(path).replace(/[?#]/g, encodeURIComponent);
  return `${escaped}?api-version=${apiVersion}${query ? `&${query}` : ""}`;
}

function apiVersionOf(path: string): string {
  if (/\/providers\/Microsoft\.Network\//i.test(path)) return "2025-05-01";
  if (!/\/providers\/Microsoft\.Compute\//i.test(path)) return "2021-04-01";
  // A scale set's NICs and public IPs are Network's, under a Compute path.
  return /\/(networkInterfaces|publicIPAddresses)(\/|$)/i.test(path) ? "2018-10-01" : "2025-04-01";
}
