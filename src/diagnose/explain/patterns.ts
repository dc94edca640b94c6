// Both clouds word one refusal in many ways and under many codes. An entry's pattern describes what they share.
import type { ErrorDefinition } from "./catalogue/definition.ts";
import { WITHOUT_A_CODE } from "./catalogue/without-a-code.ts";
import { AWS_ENTRIES, AZURE_ENTRIES, KUBERNETES_ENTRIES } from "./known-errors.ts";
import type { Occurrence } from "./occurrences.ts";
import { isFromElsewhere } from "./other-services.ts";

const MAX_READ_CHARS = 1500;
const MAX_CACHED_MESSAGES = 500;
const MIN_CHARS_OF_CUT_PHRASE = 20;

const AZURE_SIGN = /azure|\baks|\/subscriptions\/|Microsoft\.|RawError|\bCode="|aka\.ms|\bvmss/i;
const AWS_SIGN = /\baws|amazon|\b[aen]lb|\beks|api error|, request id:|model due to|\b(?:subnet|sg|vpc|i)-0/i;
/** Other services refuse a zone, an address or a name in the same words, and the remedies here would not fit them. */
const COVERED_SUBJECT = new RegExp(
  [
    /load.?balanc|\b[aen]?lb|target.?group|listener|health.?check|ingress|outbound|snat/,
    /public.?ip|ip ?v6|subnet|cidr|vnet|virtual.?network|\bvpc|nat.?gateway|security.?(?:group|rule)|route/,
    /cluster|\b[ae]ks|(?:agent|node).?(?:pool|group)|scale.?set|virtual.?machine|\bvm|cores|allocation|\bspot\b/,
    /subscription|management\.azure|identity|\bsts\b|ec2/,
    /\bservice "|model due to|reconciler|RawError|Failure (?:sending|responding)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "i",
);
/** Times and request ids, which are all that differs between the retries of a call. */
const TIME_OR_ID = /\d\d:\d\d:[\d.]+|\b[\da-f]{8}[\da-f-]*|\d{5,}/g;

/** A log repeats a few messages thousands of times, and trying every pattern on each would be slow. */
const matchByMessage = new Map<string, ErrorDefinition | undefined>();

/** The first entry of the error's own cloud whose pattern fits its code and message. */
export function matchPattern({
  code,
  context,
}: Pick<Occurrence, "code" | "context">): ErrorDefinition | undefined {
  const text = context.slice(0, MAX_READ_CHARS).replace(TIME_OR_ID, "0");
  const key = `${code} ${text}`;
  if (matchByMessage.size >= MAX_CACHED_MESSAGES) matchByMessage.clear();
  if (!matchByMessage.has(key)) matchByMessage.set(key, firstMatch(text, code === ""));
  return matchByMessage.get(key);
}

function firstMatch(text: string, hasNoCode: boolean): ErrorDefinition | undefined {
  if (!COVERED_SUBJECT.test(text) || isFromElsewhere(text)) return undefined;
  const [isAzure, isAws] = [AZURE_SIGN.test(text), AWS_SIGN.test(text)];
  const words = wordsOf(text);
  const entries = [
    ...(isAzure || !isAws ? AZURE_ENTRIES : []),
    ...(isAws || !isAzure ? AWS_ENTRIES : []),
    ...KUBERNETES_ENTRIES,
  ];
  const fits = ({ pattern }: ErrorDefinition): boolean => pattern?.test(words) ?? false;
  const match = entries.find(fits);
  return match || !hasNoCode ? match : (entryCutOffIn(text, entries) ?? WITHOUT_A_CODE.find(fits));
}

/** People and terminals cut long lines short. If the line ends in the start of one entry's phrase, it is that entry. */
function entryCutOffIn(text: string, entries: readonly ErrorDefinition[]): ErrorDefinition | undefined {
  const line = (text.split("\n", 1)[0] ?? "").replace(/[\s.…"'`]{1,9}$/, "");
  const endsLine = (phrase: string): boolean => {
    const start = line.lastIndexOf(phrase.slice(0, MIN_CHARS_OF_CUT_PHRASE));
    return start >= 0 && phrase.startsWith(line.slice(start));
  };
  const matches = entries.filter(
    ({ phrases, near }) => phrases?.some(endsLine) && (near?.test(text) ?? true),
  );
  return matches.length === 1 ? matches[0] : undefined;
}

/** As `ErrorEntry.pattern` describes. Ids go, since people name their resources with any word. */
function wordsOf(text: string): string {
  return text
    .replace(/\/subscriptions\/[^\s"',]*|\barn:aws[^\s"',]*/gi, "id")
    .replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})/g, " ")
    .replace(/["'`*]/g, "")
    .replace(/[\s_]+/g, " ")
    .toLowerCase();
}
