import { isUnrestricted, restrictionSuggestedBy, unenforced } from "../../../model/restriction.ts";
import { SOURCE_RANGES_ANNOTATION } from "../../../model/service.ts";
import { nearest } from "../../../runtime/nearest.ts";
import {
  AZURE_PREFIX,
  annotationKey,
  HONOURED,
  HONOURED_FOR_PORT,
  PORT_PREFIX,
  RESTRICTING,
} from "./annotations.ts";
import type { AnnotationParser } from "./parser.ts";

const SOURCE_RANGES = "load-balancer-source-ranges";

interface AnnotationGuess {
  readonly key: string;
  readonly restricts: boolean;
}

/** No annotation that was meant for Azure is ignored in silence. */
export function noteStrayAnnotations(parser: AnnotationParser): void {
  for (const [key, value] of Object.entries(parser.service.annotations)) {
    const guess = guessAt(key) ?? guessByMeaning(key, value);
    if (guess?.key === key) noteKnown(parser, key);
    else if (guess || key.startsWith(AZURE_PREFIX) || key.startsWith(PORT_PREFIX)) {
      noteUnknown(parser, key, guess);
    }
  }
}

function guessAt(key: string): AnnotationGuess | undefined {
  const name = key.slice(key.indexOf("/") + 1);
  const [, port, portName] = /^port[_-](\d+)[_-](.+)$/i.exec(name) ?? [];
  if (port && portName) return guessAmong(portName, HONOURED_FOR_PORT, `${PORT_PREFIX}${port}_`);
  if (/^azure-/i.test(name))
    return guessAmong(name.slice("azure-".length), HONOURED, AZURE_PREFIX) ?? guessSourceRanges(name);
  // Other clouds and controllers have annotations like these, under their own domains.
  if (!key.startsWith("service.beta.kubernetes.io/")) return undefined;
  if (/^aws-/.test(name)) return undefined;
  const misspelt = nearest(name.slice(0, name.indexOf("-")), ["azure"]) !== undefined;
  return (
    guessSourceRanges(name) ??
    guessAmong(misspelt ? name.slice(name.indexOf("-") + 1) : name, HONOURED, AZURE_PREFIX)
  );
}

/** For a restriction whose name is too far from the real one for `nearest`, such as `azure-internal-lb`. */
function guessByMeaning(key: string, value: string): AnnotationGuess | undefined {
  const name = key.slice(key.indexOf("/") + 1);
  const isServiceKey = /^service\.[^/]*kubernetes\.io\//.test(key);
  const [, port] = /^port[_-](.+?)[_-]no[_-]lb[_-]rule$/i.exec(name) ?? [];
  if (isServiceKey && port) return { key: `${PORT_PREFIX}NUMBER_no_lb_rule`, restricts: true };
  const isForAzure = /^azure[-_]?(load|lb)/i.test(name) || (isServiceKey && /^(azure|load)/i.test(name));
  const restriction = isForAzure ? restrictionSuggestedBy(name, value) : undefined;
  if (restriction === undefined) return undefined;
  if (restriction === "internal") return { key: annotationKey("load-balancer-internal"), restricts: true };
  return {
    key: /tag/i.test(name) ? annotationKey("allowed-service-tags") : SOURCE_RANGES_ANNOTATION,
    restricts: true,
  };
}

function guessSourceRanges(name: string): AnnotationGuess | undefined {
  const meant = nearest(name.replace(/^azure-/i, ""), [SOURCE_RANGES]);
  return meant ? { key: SOURCE_RANGES_ANNOTATION, restricts: true } : undefined;
}

function guessAmong(typed: string, known: readonly string[], prefix: string): AnnotationGuess | undefined {
  const name = nearest(typed, known);
  return name ? { key: prefix + name, restricts: RESTRICTING.has(name) } : undefined;
}

function noteKnown(parser: AnnotationParser, key: string): void {
  const port = key.startsWith(PORT_PREFIX) ? Number.parseInt(key.slice(PORT_PREFIX.length), 10) : undefined;
  if (port !== undefined && !parser.service.ports.some((known) => known.port === port)) {
    parser.ignore(key, `the Service has no port ${port}`);
  }
}

function noteUnknown(parser: AnnotationParser, key: string, guess: AnnotationGuess | undefined): void {
  const problem = {
    code: "UnknownAnnotation",
    cause: `Weir does not know the annotation ${key}.`,
    remedy: guess ? `Did you mean ${guess.key}?` : "Check its spelling, or remove it.",
    annotation: key,
  };
  const exposes =
    guess?.restricts &&
    isUnrestricted(parser.text(guess.key) ?? "") &&
    !isUnrestricted(parser.text(key) ?? "");
  if (exposes) parser.refuse(unenforced(parser.service, problem));
  else parser.warn(problem);
}
