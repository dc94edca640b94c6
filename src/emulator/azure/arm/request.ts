import querystring from "node:querystring";
import { type Headers, type HttpRequest, textOf } from "../../../runtime/http.ts";
import type { BehaviourSwitches } from "../options.ts";
import { ArmError, invalid, LimitError } from "../state/arm-error.ts";
import type { ResourceView } from "../state/route.ts";
import { isObject } from "../state/schema.ts";

/** A request with its URL taken apart. */
export interface ParsedRequest extends Pick<HttpRequest, "method" | "headers"> {
  readonly origin: string;
  /** Decoded, with no doubled or trailing slash. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly text: string;
}

export function parseRequest({ method, url, headers, body }: HttpRequest): ParsedRequest {
  const { origin, pathname, searchParams } = new URL(url);
  const path = querystring.unescape(pathname).replaceAll(/\/+/g, "/").replace(/\/$/, "");
  return { method: method.toUpperCase(), headers, origin, path, query: searchParams, text: textOf(body) };
}

/** "Resource Manager API request size", in Microsoft's subscription limits. */
export function checkSize({ text }: ParsedRequest, maxBytes: number): void {
  if (Buffer.byteLength(text) <= maxBytes) return;
  const message = `The request content size exceeds the maximum size of ${maxBytes} bytes.`;
  throw new LimitError("requestBytes", 413, { code: "RequestContentTooLarge", message });
}

/** ARM reads a null as a field that was left out. */
export function bodyOf(text: string): Record<string, unknown> {
  let body: unknown;
  try {
    body = text.includes("null")
      ? JSON.parse(text, (_, value) => value ?? undefined)
      : JSON.parse(text || "{}");
  } catch {
    body = undefined;
  }
  if (isObject(body)) return body;
  throw invalid("InvalidRequestContent", "The request content was invalid and could not be deserialized.");
}

/** If-Match and If-None-Match, as the table in Azure's resource provider contract gives them. */
export function checkPreconditions(
  headers: Headers,
  id: string,
  existing: ResourceView | undefined,
  { ignoreIfNoneMatch }: BehaviourSwitches,
): void {
  if (headers["if-none-match"] === "*" && existing && !ignoreIfNoneMatch) {
    throw new ArmError(412, { code: "PreconditionFailed", message: `Resource ${id} already exists.` });
  }
  const sent = headers["if-match"];
  if (!sent || (existing && (sent === "*" || bare(sent) === bare(existing.etag ?? "")))) return;
  const current = existing?.etag ?? '""';
  if (/\/Microsoft\.Compute\//i.test(id)) {
    const message = `Etag provided in if-match header "${bare(sent)}" does not match etag ${current} of resource.`;
    throw new ArmError(412, { code: "PreconditionFailed", message });
  }
  const message = `Etag provided in if-match header W/"${bare(sent)}" does not match etag ${current} of resource ${id} in NRP data store.`;
  const details = [{ code: "PreconditionFailedEtagMismatch", message }];
  throw new ArmError(412, { code: "PreconditionFailed", message: "Precondition failed.", details });
}

function bare(etag: string): string {
  return etag.replace(/^(?:W\/)?"(.*)"$/, "$1");
}
