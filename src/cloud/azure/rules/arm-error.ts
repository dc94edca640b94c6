import type { CatalogueEntry, Failure, FailureClass } from "../../../model/failure.ts";
import { SECOND_MS } from "../../../runtime/clock.ts";
import { type HttpResponse, textOf } from "../../../runtime/http.ts";
import { AZURE_CATALOGUE, SAME_ID_TWICE } from "./catalogue.ts";

interface ArmErrorLevel {
  readonly code: string;
  readonly message: string;
}

/** The innermost error, and the way down to it. */
interface ArmError extends ArmErrorLevel {
  /** Outermost first; the last is this error itself. */
  readonly chain: readonly ArmErrorLevel[];
}

export interface ArmFailure extends Failure {
  readonly status: number;
  /** Azure's own words, from the innermost error. */
  readonly message: string;
  /** Every id that the error names, in lower case and in order, repeats included. */
  readonly resourceIds: readonly string[];
}

const MAX_DEPTH = 16;
const MAX_QUOTED_CHARS = 600;

/** Reads a parsed error reply or operation status, with or without its `error` wrapper. */
function readArmError(body: unknown): ArmError | undefined {
  const chain = deepestChain(body, MAX_DEPTH);
  const innermost = chain.at(-1);
  return innermost && { ...innermost, chain };
}

/** Classifies a refused call, or the poll of a failed operation, which arrives with status 200. */
export function failureFromReply({ status, headers, body }: HttpResponse): ArmFailure {
  const error = readArmError(parseJson(textOf(body)));
  const code = error?.code ?? (status < 400 ? "OperationFailed" : `Http${status}`);
  const message = error?.message ?? "";
  const allMessages = error?.chain.map((level) => level.message).join(" ") ?? "";
  const known = entryFor(error, status) ?? unknownEntry(status, error !== undefined);
  // On a poll, Retry-After only paces the polling.
  const retryAfterMs =
    (status >= 400 ? headerWaitMs(headers["retry-after"]) : undefined) ?? hintedWaitMs(allMessages);
  return {
    ...known,
    code,
    cause: message ? `${known.cause} Azure said: ${asSentence(message)}` : known.cause,
    ...(retryAfterMs === undefined ? {} : { retryAfterMs }),
    status,
    message,
    resourceIds: resourceIdsIn(allMessages),
  };
}

export function resourceIdsIn(text: string): string[] {
  const ids = text.match(/\/subscriptions\/[^\s'"`,;<>\\[\]{}]+/gi) ?? [];
  return ids.map((id) => id.replace(/[.:)]{1,4}$/, "").toLowerCase());
}

/** A bug in Azure gives a SKU error that names the same resource twice, with no real conflict. */
export function namesOneIdTwice(code: string, message: string): boolean {
  const [first, second] = resourceIdsIn(message);
  return code.startsWith("DifferentSku") && first !== undefined && first === second;
}

/** The wait in "can be retried in 13 seconds" or "try again after '17' seconds". */
export function hintedWaitMs(message: string): number | undefined {
  const seconds = /(?:retried in|again after|retry after) '?(\d{1,9})'? second/i.exec(message)?.[1];
  return seconds === undefined ? undefined : Number(seconds) * SECOND_MS;
}

function headerWaitMs(retryAfter: string | undefined): number | undefined {
  return retryAfter !== undefined && /^\d{1,9}$/.test(retryAfter)
    ? Number(retryAfter) * SECOND_MS
    : undefined;
}

function entryFor(error: ArmError | undefined, status: number): CatalogueEntry | undefined {
  if (!error) return undefined;
  if (namesOneIdTwice(error.code, error.message)) return SAME_ID_TWICE;
  // Compute's throttle shares its outer code with the core quota, and can arrive without its details.
  if (error.code === "OperationNotAllowed" && status === 429) return AZURE_CATALOGUE.TooManyRequests;
  const known = error.chain.findLast(({ code }) => Object.hasOwn(AZURE_CATALOGUE, code));
  return known && AZURE_CATALOGUE[known.code];
}

function unknownEntry(status: number, hasCode: boolean): CatalogueEntry {
  const failureClass = classOfStatus(status, hasCode);
  return {
    class: failureClass,
    cause: status < 400 ? "The operation failed." : `Azure answered with status ${status}.`,
    remedy:
      failureClass === "permanent"
        ? "Fix what the message names; the activity log has the whole request."
        : "No action is needed yet: this usually clears by itself. If it lasts, check Azure's service health.",
  };
}

function classOfStatus(status: number, hasCode: boolean): FailureClass {
  if (status === 429) return "throttle";
  if (status === 412) return "conflict";
  if (status >= 500 || status === 401 || status === 408) return "transient";
  // With no code, the reply may be a proxy's, so it is no definite refusal.
  return hasCode ? "permanent" : "transient";
}

function deepestChain(value: unknown, depthLeft: number): ArmErrorLevel[] {
  if (depthLeft === 0 || typeof value !== "object" || value === null) return [];
  // Network sometimes capitalises the keys.
  const fields = new Map<string, unknown>(
    Object.entries(value).map(([key, field]) => [key.toLowerCase(), field]),
  );
  const text = (key: string): string | undefined => {
    const field = fields.get(key);
    return typeof field === "string" ? field : undefined;
  };
  const message = text("message") ?? "";
  // A deployment carries a provider's error as JSON inside its message.
  const children = [
    fields.get("error"),
    fields.get("details"),
    fields.get("innererror"),
    parseJson(message),
  ].flat();
  const below = children
    .map((child) => deepestChain(child, depthLeft - 1))
    .reduce((deepest, chain) => (chain.length > deepest.length ? chain : deepest), []);
  const code = text("code");
  return code ? [{ code, message }, ...below] : below;
}

function parseJson(text: string): unknown {
  try {
    return text.trimStart().startsWith("{") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function asSentence(message: string): string {
  const line = message.replace(/\s+/g, " ").trim();
  if (line.length > MAX_QUOTED_CHARS) return `${line.slice(0, MAX_QUOTED_CHARS)}...`;
  return line.endsWith(".") ? line : `${line}.`;
}
