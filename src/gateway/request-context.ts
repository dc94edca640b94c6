import type { ArmCall, ArmClass } from "../cloud/azure/rules/rate-limits/arm-call.ts";
import type { HttpRequest } from "../runtime/http.ts";
import type { Client } from "./clients.ts";
import type { Token } from "./tokens.ts";

/** The state of one request, from arrival to reply. */
export interface RequestContext {
  readonly request: HttpRequest;
  /** Where the client believes that it reached ARM. */
  readonly origin: string;
  /** The path and query. */
  readonly target: string;
  /** The principal that it queues under while its token is unproven: its source address. */
  readonly sourcePrincipal: string;
  readonly token: Token;
  readonly call: ArmCall;
  readonly arrivedMs: number;
  /** When it stopped waiting for the budget. */
  admittedMs?: number;
}

export type CallOutcome =
  /** ARM answered it. */
  | "answered"
  /** ARM answered that a limit was exceeded. */
  | "throttled"
  /** It was sent, and no answer came. */
  | "failed"
  /** It got the answer to an identical read. */
  | "shared"
  /** The gateway answered 429. */
  | "refused"
  /** Its client left before it was sent. */
  | "abandoned";

/** A finished call, as reported to the metrics and the status page. It holds no token and no URL. */
export interface CallRecord {
  /** Left out until ARM has accepted the token. */
  readonly client: Client | undefined;
  /** The subscription, or "tenant". */
  readonly account: string;
  readonly armClass: ArmClass;
  readonly operation: string;
  readonly outcome: CallOutcome;
  /** The upstream's, if it answered. */
  readonly status?: number;
  /** Tells apart callers that share an identity. The caller chooses it. */
  readonly label?: string;
  /** The number of requests in it, if it is a batch. */
  readonly batchSize?: number;
  readonly waitedMs: number;
}
