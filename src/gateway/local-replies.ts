// What the gateway answers by itself, in ARM's shape, so that every SDK can read it.
import { SECOND_MS, TimeoutError } from "../runtime/clock.ts";
import { type Headers, type HttpResponse, jsonResponse } from "../runtime/http.ts";
import type { Random } from "../runtime/random.ts";
import { ConnectError } from "./connect-error.ts";

const MAX_SHORT_RETRY_AFTER_MS = 3 * SECOND_MS;

export function localError(status: number, code: string, text: string, headers?: Headers): HttpResponse {
  return jsonResponse(status, { error: { code, message: `Weir gateway: ${text}` } }, headers);
}

export function tooManyRequests(why: string, retryAfterMs: number): HttpResponse {
  return retryLater(`${why} The request was not sent.`, retryAfterMs);
}

export function retryLater(why: string, retryAfterMs: number): HttpResponse {
  const seconds = Math.max(1, Math.ceil(retryAfterMs / SECOND_MS));
  const text = `${why} Please try again after '${seconds}' seconds.`;
  return localError(429, "TooManyRequests", text, { "retry-after": String(seconds) });
}

/** A short random Retry-After, for when the real wait is not known. */
export function shortRetryAfterMs(random: Random): number {
  return random() * MAX_SHORT_RETRY_AFTER_MS;
}

export function noAnswer(error: unknown): HttpResponse {
  if (error instanceof ConnectError) {
    const text = `Cannot reach the upstream (${error.message}). The request was not sent. ${error.remedy}`;
    return localError(502, "BadGateway", text);
  }
  const caution = "The request may have had its effect, and the gateway will not repeat it.";
  return error instanceof TimeoutError
    ? localError(504, "GatewayTimeout", `The upstream gave ${error.message}. ${caution}`)
    : localError(502, "BadGateway", `The upstream gave no usable answer (${errorCode(error)}). ${caution}`);
}

/** An error's message may quote a header, and so a token. Its code cannot. */
export function errorCode(error: unknown): string {
  return (
    (error as NodeJS.ErrnoException | undefined)?.code ?? (error instanceof Error ? error.name : "Error")
  );
}
