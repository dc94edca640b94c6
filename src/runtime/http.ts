/** Names in lower case; a repeated header is joined with commas. */
export type Headers = Readonly<Record<string, string>>;

export type Body = string | Uint8Array;

export interface HttpRequest {
  readonly method: string;
  /** Absolute. */
  readonly url: string;
  readonly headers: Headers;
  readonly body?: Body;
  readonly signal?: AbortSignal;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: Headers;
  readonly body: Body;
}

/**
 * Sends one request, once: no retry and no redirect. Any status is a response. It rejects only when no
 * answer came, and the request may then still have had its effect.
 */
export type Transport = (request: HttpRequest) => Promise<HttpResponse>;

export function textOf(body: Body | undefined): string {
  if (body === undefined || typeof body === "string") return body ?? "";
  return Buffer.from(body.buffer, body.byteOffset, body.byteLength).toString("utf8");
}

/** Undefined if the body is not a JSON object or array. */
export function jsonOf(body: Body | undefined): Record<string, unknown> | undefined {
  const text = textOf(body);
  try {
    return /^\s*[{[]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

export function flattenHeaders(raw: Readonly<Record<string, string | string[] | undefined>>): Headers {
  const headers: Record<string, string> = {};
  for (const name in raw) {
    const value = raw[name];
    if (value !== undefined) headers[name] = typeof value === "string" ? value : value.join(", ");
  }
  return headers;
}

export function jsonResponse(status: number, value: unknown, headers: Headers = {}): HttpResponse {
  return {
    status,
    headers: { "content-type": "application/json; charset=utf-8", ...headers },
    body: JSON.stringify(value),
  };
}
