// What can be said of a code, or a message without one, that is in no catalogue.
import { failureFromReply } from "../../cloud/azure/rules/arm-error.ts";
import type { CatalogueEntry, FailureClass } from "../../model/failure.ts";
import { capitalised } from "../../runtime/words.ts";
import { CODE_FAMILIES, type ErrorFamily, SERVICE_FAULT } from "./catalogue/code-families.ts";
import { DEPLOYMENT_CODES } from "./known-errors.ts";
import type { Occurrence } from "./occurrences.ts";
import { isFromElsewhere } from "./other-services.ts";
import { messageOf, quoteMessage } from "./quoted-message.ts";

const MAX_MESSAGE_CHARS = 300;
const ASKS_TO_RETRY = /(?:try again|retry(?: the \w+)?) later/i;
const REMEDY_BY_CLASS: Readonly<Record<FailureClass, string>> = {
  throttle: "Wait, and send fewer calls.",
  busy: "Wait for the running operation to end, and try again.",
  conflict: "Read the resource again, and redo the change.",
  transient: "Try again later. If it lasts, go by the whole message.",
  permanent: "Read the whole message: it is the best guide to what must change.",
};

/**
 * The cause and remedy come from the code's name or the HTTP status. The message's words set at most the class, since
 * a word such as "must" does not show what is wrong or who can change it.
 * Undefined if there is no code and the words suggest no class.
 */
export function describeUnknown(occurrence: Occurrence): CatalogueEntry | undefined {
  const { code, context } = occurrence;
  const status = statusIn(context);
  const message = messageOf(occurrence) ?? "";
  const classByWords = classSuggestedBy(message, status);
  if (code === "" && (!classByWords || isFromElsewhere(context))) return undefined;
  const family = code === "" ? undefined : familyFor(code, message, status);
  const failureClass = family ? (family.class ?? classOf(status)) : (classByWords ?? classOf(status));
  const cause = [
    `Weir does not know this ${code === "" ? "message" : "code"}.`,
    status && `It came with status ${status}.`,
    family && `${family === SERVICE_FAULT ? "The reply" : "Its name"} suggests that ${family.suggests}.`,
    quoteMessage(occurrence),
  ];
  const remedy = DEPLOYMENT_CODES.has(code)
    ? "It only says that a deployment failed. Give the inner errors too: az deployment operation group list shows them."
    : (family?.remedy ?? REMEDY_BY_CLASS[failureClass]);
  return { class: failureClass, cause: cause.filter(Boolean).join(" "), remedy };
}

function familyFor(code: string, message: string, status: number | undefined): ErrorFamily | undefined {
  const byName = familyNamedBy(code);
  if (byName?.class) return byName;
  // A name such as UnderlayNotFound can be about the service's own parts, which no user can correct.
  const isServerError = status !== undefined && status >= 500;
  return isServerError || (ASKS_TO_RETRY.test(message) && status !== 429) ? SERVICE_FAULT : byName;
}

/** A word in a message is weaker evidence than the status, so it counts only where the two agree. */
function classSuggestedBy(message: string, status: number | undefined): FailureClass | undefined {
  const family = familyNamedBy(asName(message));
  const suggested = family && (family.class ?? "permanent");
  return status === undefined || suggested === classOf(status) ? suggested : undefined;
}

function familyNamedBy(text: string): ErrorFamily | undefined {
  return CODE_FAMILIES.find(({ name }) => name.test(text));
}

/** "is not supported" as IsNotSupported, since a message says in words what a code says in its name. */
function asName(message: string): string {
  const plainWords = message.slice(0, MAX_MESSAGE_CHARS).match(/(?<=^| )[A-Za-z]+(?=[ ,.:]|$)/g) ?? [];
  return plainWords.map(capitalised).join("");
}

export function statusIn(context: string): number | undefined {
  const status = /(?:status ?(?:code)?|RESPONSE|HTTP(?:\/1\.1)?)\W{1,4}([45]\d\d)\b/i.exec(context)?.[1];
  return status === undefined ? undefined : Number(status);
}

/** The class that the controller would give an unknown code with this status. */
function classOf(status = 400): FailureClass {
  return failureFromReply({ status, headers: {}, body: '{"code":"Unknown"}' }).class;
}
