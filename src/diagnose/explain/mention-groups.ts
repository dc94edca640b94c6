// A tool often names one error several times: by its code, by its wording, and under the codes that wrap it.
// This file decides which mentions are one error, and which of their codes is the innermost.
import { OUTBOUND_TIMEOUT } from "./catalogue/connections.ts";
import type { ErrorDefinition } from "./catalogue/definition.ts";
import { DEPLOYMENT_CODES, ENTRY_BY_CODE, WRAPPERS } from "./known-errors.ts";
import { crossesLogEntries, MAX_SPAN_CHARS } from "./log-entries.ts";
import type { Mention } from "./mentions.ts";

/** The mentions that belong to one error. */
export interface MentionGroup {
  /** The innermost code so far. */
  code: string;
  readonly first: Mention;
  last: Mention;
  /** Each `Mention.form` in which `code` has appeared so far. A form that appears again starts a new error. */
  readonly forms: Set<string>;
  readonly wordings: ErrorDefinition[];
  /** False while only phrases have been found, so that `code` is the first of their entry's codes. */
  namedByCode: boolean;
}

/** What a mention is to the error before it. */
type RelationToGroup =
  "repeat" | "second printing" | "its code" | "less specific" | "its cause" | "unrelated";

const WRAPPED_MESSAGE_CHARS = 600;

// Each of these is tested on the text between two mentions, so `$` is where the later mention starts.
/** A list of causes that is not yet closed, as in `Details=[{"code":"`. */
const OPEN_DETAILS =
  /(?:(?:details|inner ?errors?)\W{0,3}[:=>]\s*(?:\[[^\]]{0,600}|\{[^}]{0,600}|\()|subcode\W{1,8})$/i;
/** A line that has a message field, as in `Message: The `. */
const IN_MESSAGE_FIELD = /message\W{1,8}[^\n]*$/i;
/** JSON that gives the outer code after its details, as in `}], "code": "`. */
const DETAILS_THEN_CODE = /\}\s*\],\s*(?:"innererror":\s*\{[^{}]*\},\s*)?"code":\s*"$/i;
/** PowerShell, the portal and CloudFormation print the message first, and then `(Code: ` or `Error Code: `. */
export const CODE_AFTER_MESSAGE = /(?:\(|Error|; Error )Code {0,12}:\s{0,12}$/;
/** CloudFormation ends a resource's own error with a general code. */
const CLOUDFORMATION_CODE = "HandlerErrorCode: ";
/** A template's validation quotes AKS's whole reply inside the message of the same code. */
const NESTED_REPLY = /failed\. Message: \{\s*"code": ?"$/;

export function groupMentions(text: string, mentions: readonly Mention[]): MentionGroup[] {
  const groups: MentionGroup[] = [];
  for (const mention of mentions) {
    const group = groups.at(-1);
    if (!group) {
      groups.push(groupOf(mention));
      continue;
    }
    switch (relationTo(group, mention, text)) {
      case "repeat":
        addTo(group, mention);
        break;
      case "second printing":
        group.forms.clear();
        group.last = mention;
        break;
      case "its code":
        group.code = mention.code;
        addTo(group, mention);
        break;
      case "less specific":
        group.last = mention;
        break;
      case "its cause":
        groups[groups.length - 1] = groupOf(mention, group);
        break;
      case "unrelated":
        groups.push(groupOf(mention));
    }
  }
  return groups;
}

/** Several of these tests can hold at once, so their order matters. */
function relationTo(group: MentionGroup, mention: Mention, text: string): RelationToGroup {
  if (mention.start - group.last.end > MAX_SPAN_CHARS) return "unrelated";
  const between = text.slice(group.last.end, mention.start);
  if (crossesLogEntries(between)) return "unrelated";
  if (repeatsCode(group, mention, between) || isWordingOf(group, mention, between)) return "repeat";
  if (startsSecondPrinting(group, mention, between)) return "second printing";
  if (isCodeOfWording(group, mention, between)) return "its code";
  if (isOuterError(group, mention, between) || addsNothing(group, mention, between)) return "less specific";
  return isInnerError(group, mention, between) ? "its cause" : "unrelated";
}

function groupOf(mention: Mention, outer?: MentionGroup): MentionGroup {
  const group = {
    code: mention.code,
    first: outer?.first ?? mention,
    last: mention,
    forms: new Set<string>(),
    wordings: outer?.wordings.filter(({ kind }) => kind !== "prefix") ?? [],
    namedByCode: false,
  };
  addTo(group, mention);
  return group;
}

function addTo(group: MentionGroup, mention: Mention): void {
  group.last = mention;
  group.forms.add(mention.form);
  if (mention.wording) group.wordings.push(mention.wording);
  else group.namedByCode = true;
}

const isKnown = ({ code }: Pick<Mention, "code">): boolean => ENTRY_BY_CODE.has(code);

/** Whether the text since an error's last mention is still that error's message. */
const isInMessage = (between: string): boolean => !between.includes("\n") || IN_MESSAGE_FIELD.test(between);

/** The same code in another form, as in az's `(QuotaExceeded) ...` and `Code: QuotaExceeded`. */
function repeatsCode(group: MentionGroup, { code, form, wording }: Mention, between: string): boolean {
  return !wording && code === group.code && (!group.forms.has(form) || NESTED_REPLY.test(between));
}

/** A phrase that is part of the error's own message. */
function isWordingOf(group: MentionGroup, { code, form, wording }: Mention, between: string): boolean {
  if (!wording) return false;
  const isOnSameLine = !between.includes("\n");
  // Each client has its own words for a time-out, and says them on one line.
  if (code === OUTBOUND_TIMEOUT) return group.code === code && isOnSameLine;
  if (wording.codes.includes(group.code)) {
    // The same phrase on a later line is a second error, unless the code was printed again just before it.
    const followsCode = group.namedByCode && !group.last.wording;
    return !group.forms.has(form) || isOnSameLine || followsCode;
  }
  const isFromCloud = wording.kind === undefined || wording.kind === "cause";
  // Two phrases of a cloud on one line are one message, whose code was cut off.
  if (!group.namedByCode) return isFromCloud && !ENTRY_BY_CODE.get(group.code)?.kind && isOnSameLine;
  // Under a wrapper, wording can stand for an inner code that was cut off.
  if (WRAPPERS.has(group.code) && wording.kind === undefined) return false;
  // Otherwise wording after a code is that code's message, which a terminal may have wrapped.
  const isInSameParagraph = between.length < WRAPPED_MESSAGE_CHARS && !between.includes("\n\n");
  return isInMessage(between) || (isFromCloud && isInSameParagraph);
}

/** az prints the outer code and its whole message twice, so the inner error will be mentioned again. */
function startsSecondPrinting({ code, first }: MentionGroup, mention: Mention, between: string): boolean {
  return (
    first.form === "(" && mention.code === first.code && mention.code !== code && between.endsWith("\nCode: ")
  );
}

/** A code that is printed after its message. */
function isCodeOfWording(group: MentionGroup, mention: Mention, between: string): boolean {
  if (group.namedByCode || mention.wording) return false;
  if (group.wordings.some(({ codes }) => codes.includes(mention.code))) return true;
  return !isKnown(mention) && !WRAPPERS.has(mention.code) && CODE_AFTER_MESSAGE.test(between);
}

/** A wrapper that is printed after what it wraps. */
function isOuterError(group: MentionGroup, mention: Mention, between: string): boolean {
  if (mention.wording || !WRAPPERS.has(mention.code)) return false;
  if (between.endsWith(CLOUDFORMATION_CODE) && isKnown(group)) return true;
  return DETAILS_THEN_CODE.test(between) || (!group.namedByCode && CODE_AFTER_MESSAGE.test(between));
}

/** A time-out or an unknown code inside an error that is already explained. */
function addsNothing(group: MentionGroup, mention: Mention, between: string): boolean {
  if (mention.code === OUTBOUND_TIMEOUT) return group.code !== OUTBOUND_TIMEOUT && isInMessage(between);
  if (isKnown(mention)) return false;
  const isExplained = isKnown(group) && !isWrapper(group);
  const isVaguer = WRAPPERS.has(mention.code) && !isWrapper(group);
  return (isExplained || isVaguer) && (isInMessage(between) || OPEN_DETAILS.test(between));
}

/** The cause of the error before it. */
function isInnerError(group: MentionGroup, mention: Mention, between: string): boolean {
  if (OPEN_DETAILS.test(between)) return true;
  if (mention.code === group.code) return false;
  return DEPLOYMENT_CODES.has(group.code) || ((isWrapper(group) || !isKnown(group)) && isInMessage(between));
}

function isWrapper({ code }: MentionGroup): boolean {
  return WRAPPERS.has(code) || ENTRY_BY_CODE.get(code)?.kind === "prefix";
}
