import { OUTBOUND_TIMEOUT } from "./catalogue/connections.ts";
import type { ErrorDefinition } from "./catalogue/definition.ts";
import { FAILURE_OPENINGS, findEnvelopedCodes } from "./envelopes.ts";
import { ENTRIES, ENTRY_BY_CODE, EVERYDAY_WORDS, WRAPPERS } from "./known-errors.ts";
import { type TextMatch, TextSearch } from "./text-search.ts";

/** One place where a text names an error, by its code or by its wording. */
export interface Mention {
  readonly code: string;
  /** The wording, or how the code is introduced, such as `code":"`. Tools print one error in several forms. */
  readonly form: string;
  /** The entry whose phrase was found. Undefined if the code itself was. */
  readonly wording: ErrorDefinition | undefined;
  readonly start: number;
  readonly end: number;
}

const ENTRY_BY_PHRASE = new Map(
  ENTRIES.flatMap((entry) => (entry.phrases ?? []).map((phrase) => [phrase, entry])),
);
const OPENINGS: ReadonlySet<string> = new Set(FAILURE_OPENINGS);
const search = new TextSearch([...ENTRY_BY_CODE.keys(), ...ENTRY_BY_PHRASE.keys(), ...OPENINGS]);

/** Kubernetes and Go print these before a colon too. */
const WORDS_OF_KUBERNETES: ReadonlySet<string> = new Set([
  "Conflict",
  "NotFound",
  "Canceled",
  "Unavailable",
  "Unsupported",
  "UnmarshalError",
]);
const LEAD_IN_CHARS = 24;
const NEAR_CHARS = 400;
const PEER_CHARS = 120;
const MARKED_AS_CODE = /(?:(?<!status)code\W{1,8}|api error |occurred \(|with error: |(?:^|\n|error: )\()$/i;
/** gRPC's status, a Python class, the HTTP status by name in an activity log, and the Kubernetes API's reason. */
const NOT_A_CLOUD_CODE = /(?:error: code = |[a-z]\.|"value": ?"|from server \(|reason"?: ?"?)$/i;
/** A program that says how it avoids an error does not report that error. */
const SAID_TO_BE_AVOIDED = /\b(?:avoid|prevent)(?:s|ing)? (?:an? |the )?["'`]?$/i;
const PRIVATE_PEER = /\b(?:127|10|192\.168|169\.254|172\.(?:1[6-9]|2\d|3[01]))(?:\.\d{1,3}){2,3}\b|localhost/;

/** Both in order. An opening says that something failed, but not what. */
export function findMentions(text: string, from: number): { mentions: Mention[]; openings: TextMatch[] } {
  const matches = search.findIn(text);
  const unknown = findEnvelopedCodes(text)
    .filter(({ code }) => !ENTRY_BY_CODE.has(code))
    .map(({ code, start }) => codeMention(text, code, start, start + code.length));
  // A known code that a terminal wrapped can look like a shorter, unknown one. The longer mention wins.
  const all = [...findKnown(text, matches), ...unknown].sort((a, b) => a.start - b.start || b.end - a.end);
  return {
    mentions: all.filter(({ start }, index) => start >= Math.max(from, all[index - 1]?.end ?? 0)),
    openings: matches.filter(({ found, start }) => start >= from && OPENINGS.has(found)),
  };
}

function* findKnown(text: string, matches: readonly TextMatch[]): Generator<Mention> {
  for (const { found, start, end: foundEnd } of matches) {
    if (OPENINGS.has(found)) continue;
    const wording = ENTRY_BY_PHRASE.get(found);
    const end = !wording && text.startsWith("Exception", foundEnd) ? foundEnd + "Exception".length : foundEnd;
    const endsInsideWord = /^\w[A-Za-z]|^\d\d/.test(text.slice(end - 1, end + 1));
    if (endsInsideWord) continue;
    if (!wording) {
      if (isCode(text, found, start, end)) yield codeMention(text, found, start, end);
    } else if (fitsContext(text, wording, start, end)) {
      yield { code: wording.codes[0], form: found, wording, start, end };
    }
  }
}

const leadInOf = (text: string, start: number): string =>
  text.slice(Math.max(0, start - LEAD_IN_CHARS), start);

function codeMention(text: string, code: string, start: number, end: number): Mention {
  const mark = /(?:error |sub)?code\W{1,8}$|\($/i.exec(leadInOf(text, start))?.[0];
  return {
    code,
    form: mark === undefined ? "bare" : mark.replace(/\s+/g, ""),
    wording: undefined,
    start,
    end,
  };
}

function isCode(text: string, code: string, start: number, end: number): boolean {
  const leadIn = leadInOf(text, start);
  // No program prints the names that Weir gives to messages, so they count only when looked up.
  if (ENTRY_BY_CODE.get(code)?.kind) return text.trim() === code;
  if (SAID_TO_BE_AVOIDED.test(leadIn)) return false;
  if ((EVERYDAY_WORDS.has(code) || WRAPPERS.has(code)) && NOT_A_CLOUD_CODE.test(leadIn)) return false;
  if (!EVERYDAY_WORDS.has(code)) return true;
  // AWS's SDKs print "Code: message".
  const leadsMessage = text[end] === ":" && !WORDS_OF_KUBERNETES.has(code);
  return (
    MARKED_AS_CODE.test(leadIn) || leadsMessage || text.endsWith("Exception", end) || text.trim() === code
  );
}

function fitsContext(text: string, { codes, near }: ErrorDefinition, start: number, end: number): boolean {
  if (codes[0] === OUTBOUND_TIMEOUT) return mayUseSnat(text, start, end);
  return (
    !near || near.test(text.slice(Math.max(0, start - NEAR_CHARS), end + NEAR_CHARS).replace(/\s+/g, " "))
  );
}

/** Traffic to a private address takes no SNAT port, and nor does a query to the cluster's DNS. */
function mayUseSnat(text: string, start: number, end: number): boolean {
  const before = text
    .slice(Math.max(0, start - PEER_CHARS), start)
    .split(/->|\bdial |\n/)
    .at(-1);
  const after = text.slice(end, end + 24).split("\n")[0];
  return !PRIVATE_PEER.test(`${before} ${after}`) && !/\blookup \S+: $/.test(before ?? "");
}
