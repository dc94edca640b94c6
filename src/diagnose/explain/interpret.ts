// Chooses what to say of one error: the catalogue's entry for its code and wording, with the message's numbers.
import type { CatalogueEntry, FailureClass } from "../../model/failure.ts";
import type { ErrorDefinition } from "./catalogue/definition.ts";
import { type Facts, readFacts } from "./facts.ts";
import { ENTRY_BY_CODE, GENERAL_CODES, WRAPPERS } from "./known-errors.ts";
import type { Occurrence } from "./occurrences.ts";
import { otherServiceOf } from "./other-services.ts";
import { matchPattern } from "./patterns.ts";
import { quoteMessage } from "./quoted-message.ts";
import { describeUnknown, statusIn } from "./unknown-errors.ts";

interface Interpretation extends CatalogueEntry {
  readonly code: string;
  readonly known: boolean;
  readonly facts: Facts;
  readonly source?: string;
  readonly isWarning?: boolean;
  /** Errors of one code are listed apart when this differs. */
  readonly variant: string;
}

const REMEDY_FOR_OTHER_SERVICE: Partial<Record<FailureClass, string>> = {
  throttle: "Send it fewer calls, or raise that service's own limit.",
  transient: "Try again later, and check that service's health.",
};

/** Undefined for a failure with no code whose message says nothing that Weir can read. */
export function interpret(occurrence: Occurrence): Interpretation | undefined {
  const named = entryFor(occurrence);
  const hasNoSpecificEntry = !named || (named.quotesMessage && GENERAL_CODES.has(occurrence.code));
  const matched = hasNoSpecificEntry
    ? (matchPattern(occurrence) ?? (named && throttleByStatus(occurrence)))
    : undefined;
  const entry = matched ?? named;
  if (!entry) return interpretUnknown(occurrence);
  const code = occurrence.code || entry.codes[0];
  const service = entry.kind ? undefined : otherServiceOf(occurrence);
  if (service) {
    return {
      code,
      class: entry.class,
      cause: `${service} sent this. It does not come from the APIs that manage clusters and load balancers.`,
      remedy: REMEDY_FOR_OTHER_SERVICE[entry.class] ?? "Look the code up in that service's documentation.",
      known: false,
      facts: { service },
      variant: service,
    };
  }
  // An entry that was chosen by its wording is read as its own code, whichever code carried it.
  const readAs = entry.codes.includes(code) ? code : entry.codes[0];
  const {
    facts,
    variant = "",
    cause = matched || entry.quotesMessage ? withQuote(entry.cause, occurrence) : entry.cause,
    remedy = entry.remedy,
  } = readFacts(readAs, occurrence.message);
  return {
    code,
    class: entry.class,
    cause,
    remedy,
    known: true,
    facts,
    source: entry.source,
    isWarning: entry.isWarning ?? false,
    variant: `${entry.cause} ${variant}`,
  };
}

/** Compute throttles under a general code, so the status is all that shows a throttle when the message is cut off. */
function throttleByStatus({ context }: Occurrence): ErrorDefinition | undefined {
  return statusIn(context) === 429 ? ENTRY_BY_CODE.get("TooManyRequests") : undefined;
}

function interpretUnknown(occurrence: Occurrence): Interpretation | undefined {
  const meaning = describeUnknown(occurrence);
  if (!meaning) return undefined;
  const status = statusIn(occurrence.context);
  const code = occurrence.code || "UnknownMessage";
  return { code, ...meaning, known: false, facts: status ? { status } : {}, variant: "" };
}

function withQuote(cause: string, occurrence: Occurrence): string {
  const quote = quoteMessage(occurrence);
  return quote ? `${cause} ${quote}` : cause;
}

/** The wording decides among a code's several causes, and for a code that is unknown or says little. */
function entryFor({ code, wordings }: Occurrence): ErrorDefinition | undefined {
  const own = ENTRY_BY_CODE.get(code);
  const cause = wordings.findLast(({ kind, codes }) => kind === "cause" && codes.includes(code));
  return cause ?? (own && !WRAPPERS.has(code) ? own : (wordings.at(-1) ?? own));
}
