// The bodies of `POST /batch`, which the portal and many scripts use. Microsoft does not document the format.

import { type Body, type HttpResponse, jsonOf } from "../../../../runtime/http.ts";

export interface BatchedRequest {
  /** The caller's id for it, which its reply repeats. */
  readonly name: unknown;
  readonly method: string;
  readonly url: string;
  readonly body: string | undefined;
}

export interface BatchedReply extends HttpResponse {
  readonly name: unknown;
}

type JsonFields = ReadonlyMap<string, unknown>;

/** Clients send no more than this in one batch. The bound also limits the keys that one call can touch. */
const MAX_REQUESTS = 500;

/** Empty if the body is not a batch. */
export function batchedRequests(body: Body | undefined): BatchedRequest[] {
  return listIn(body, "requests").map((request) => ({
    name: request.get("name"),
    method: textIn(request.get("httpmethod")) ?? "GET",
    url: textIn(request.get("url")) ?? textIn(request.get("relativeurl")) ?? "",
    body: JSON.stringify(request.get("content")),
  }));
}

/** Empty for a batch that ARM runs in the background, whose 202 holds no replies. */
export function batchedReplies(body: Body): BatchedReply[] {
  return listIn(body, "responses").map((reply) => {
    const status = Number(reply.get("httpstatuscode"));
    const headers = [...membersOf(reply.get("headers"))].map(([name, value]) => [name, textIn(value) ?? ""]);
    return {
      name: reply.get("name"),
      status,
      headers: Object.fromEntries(headers),
      body: status === 429 ? JSON.stringify(reply.get("content") ?? {}) : "",
    };
  });
}

function listIn(body: Body | undefined, name: string): JsonFields[] {
  const list = membersOf(jsonOf(body)).get(name);
  return Array.isArray(list) ? list.slice(0, MAX_REQUESTS).map(membersOf) : [];
}

/** By name in lower case, since ARM ignores the case of JSON members and of headers. */
function membersOf(value: unknown): JsonFields {
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  return new Map(entries.map(([name, member]) => [name.toLowerCase(), member]));
}

function textIn(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}
