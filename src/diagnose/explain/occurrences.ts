// Finds the errors in a text: it groups the mentions of each, and takes the text around a group as its message.
import type { ErrorDefinition } from "./catalogue/definition.ts";
import { firstLogEntry, lastLogEntry, MAX_SPAN_CHARS } from "./log-entries.ts";
import { CODE_AFTER_MESSAGE, groupMentions, type MentionGroup } from "./mention-groups.ts";
import { findMentions, type Mention } from "./mentions.ts";
import type { TextMatch } from "./text-search.ts";

/** One error, however often the tool that printed it repeated its code. */
export interface Occurrence {
  /** Empty for a failure that has neither a code nor a known phrase. */
  readonly code: string;
  /** The offset of its first mention, or of its outermost wrapper. */
  readonly start: number;
  /** The offset at which its last mention ends. */
  readonly end: number;
  /** The entries whose phrases its message has, in order. */
  readonly wordings: readonly ErrorDefinition[];
  /** What it said. */
  readonly message: string;
  /** The message with what precedes it in its log entry, such as the call and its status. */
  readonly context: string;
  /** More than 1 where `kubectl describe` says "x9 over 5m". */
  readonly times: number;
}

/** How much of the text before an error is read for its call, status and count. */
export const LEAD_CHARS = 1000;
const EVENT_COUNT = /\(x(\d{1,9}) over /;

/** The innermost errors in `text` from the offset `from` on, in order. */
export function findOccurrences(text: string, from: number): Occurrence[] {
  const { mentions, openings } = findMentions(text, from);
  const named = describeGroups(text, groupMentions(text, mentions));
  const unnamed = findUnnamed(text, openings, named);
  return unnamed.length === 0 ? named : [...named, ...unnamed].sort((a, b) => a.start - b.start);
}

/** A failure that only a pattern can explain. */
export function unnamedFailure(message: string, start = 0, lead = ""): Occurrence {
  const times = Number(EVENT_COUNT.exec(lead)?.[1] ?? 1);
  const end = start + message.length;
  return { code: "", start, end, wordings: [], message, context: lead + message, times };
}

/** The log entries that say that something failed, but have none of the `named` errors. */
function findUnnamed(
  text: string,
  openings: readonly TextMatch[],
  named: readonly Occurrence[],
): Occurrence[] {
  const failures: Occurrence[] = [];
  let nextNamed = 0;
  let entryEnd = 0;
  for (const { start } of openings) {
    if (start < entryEnd) continue;
    const message = firstLogEntry(text.slice(start, start + MAX_SPAN_CHARS));
    entryEnd = start + message.length;
    while ((named[nextNamed]?.end ?? Infinity) <= start) nextNamed++;
    const isNamedLaterInEntry = (named[nextNamed]?.start ?? Infinity) < entryEnd;
    if (isNamedLaterInEntry) continue;
    const before = text.slice(Math.max(0, start - LEAD_CHARS), start);
    const lead = before.slice(before.lastIndexOf("\n") + 1);
    const isNamedEarlierOnLine = (named[nextNamed - 1]?.end ?? -1) > start - lead.length;
    if (!isNamedEarlierOnLine) failures.push(unnamedFailure(message, start, lead));
  }
  return failures;
}

function describeGroups(text: string, groups: readonly MentionGroup[]): Occurrence[] {
  return groups.map(({ code, first, last, wordings }, index) => {
    const lead = leadOf(text, first, groups[index - 1]?.last);
    const end = Math.min(groups[index + 1]?.first.start ?? text.length, last.end + MAX_SPAN_CHARS);
    const said = firstLogEntry(text.slice(first.start, end));
    const message = startOfMessage(lead, first) + said;
    // In Weir's own Events the code is the reason, which comes before the count.
    const count = EVENT_COUNT.exec(lead + said.split("\n", 1)[0]);
    const times = Number(count?.[1] ?? 1);
    return { code, start: first.start, end: last.end, wordings, message, context: lead + said, times };
  });
}

/** The part of `lead` that belongs to the error's own message. */
function startOfMessage(lead: string, first: Mention): string {
  if (CODE_AFTER_MESSAGE.test(lead)) return lead;
  // A phrase can stand in the middle of its message, but an earlier paragraph is about something else.
  return first.wording ? (lead.split("\n\n").at(-1) ?? "") : "";
}

/** What precedes a mention in its own log entry, short of the line of the error before. */
function leadOf(text: string, { start }: Mention, previous: Mention | undefined): string {
  const earliest = Math.max(0, start - LEAD_CHARS);
  const lead = text.slice(Math.max(earliest, previous?.end ?? 0), start);
  const own = previous && previous.end > earliest ? lead.slice(Math.max(0, lead.indexOf("\n"))) : lead;
  return lastLogEntry(own);
}
