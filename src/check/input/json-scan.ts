// JSON.parse reads a large plan many times faster than any tolerant parser, but takes no comments and gives no
// positions. These two light passes over the text supply both.

import { LIMITS } from "../limits.ts";

/** Where one JSON value ends, and what must be blanked out before JSON.parse will take it. */
export interface ValueScan {
  readonly outcome: "complete" | "cut-off" | "too-deep";
  readonly end: number;
  /** Comments, trailing commas and raw line breaks in strings, as [start, end). */
  readonly blanks: readonly [number, number][];
  readonly hasMultilineString: boolean;
}

const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const SLASH = 0x2f;
const BACKSLASH = 0x5c;

const opens = (code: number): boolean => code === 0x7b || code === 0x5b;
const closes = (code: number): boolean => code === 0x7d || code === 0x5d;

/** `start` is at an opening bracket. */
export function measure(text: string, start: number): ValueScan {
  const blanks: [number, number][] = [];
  let hasMultilineString = false;
  let depth = 0;
  let lastComma = -1;
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code <= SPACE) continue;
    const commentEnd = code === SLASH ? endOfComment(text, at) : at;
    if (commentEnd > at) {
      blanks.push([at, commentEnd]);
      at = commentEnd - 1;
      continue;
    }
    if (code === QUOTE) {
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++) {
        if (text.charCodeAt(at) === BACKSLASH) at++;
        else if (text.charCodeAt(at) < SPACE) {
          blanks.push([at, at + 1]);
          hasMultilineString ||= at + 2 < text.length;
        }
      }
    } else if (opens(code)) {
      if (++depth > LIMITS.nesting) return { outcome: "too-deep", end: at, blanks, hasMultilineString };
    } else if (closes(code)) {
      if (lastComma >= 0) blanks.push([lastComma, lastComma + 1]);
      if (--depth === 0) return { outcome: "complete", end: at + 1, blanks, hasMultilineString };
    }
    lastComma = code === COMMA ? at : -1;
  }
  return { outcome: "cut-off", end: text.length, blanks, hasMultilineString };
}

/** `at` itself if no comment starts there. */
export function endOfComment(text: string, at: number): number {
  const closer = text.startsWith("//", at) ? "\n" : text.startsWith("/*", at) ? "*/" : undefined;
  if (!closer) return at;
  const end = text.indexOf(closer, at + 2);
  return end < 0 ? text.length : end + closer.length;
}

/** Where a member is written, and where its value starts. */
export interface MemberOffsets {
  readonly start: number;
  readonly value: number;
}

/** Finds members of the object or array at `start`, scanning no further than it must. The JSON must be valid. */
export function memberFinder(
  json: string,
  start: number,
): (key: string | number) => MemberOffsets | undefined {
  const members = new Map<string | number, MemberOffsets>();
  const isArray = json[start] === "[";
  let last: MemberOffsets | undefined;
  let isDone = !opens(json.charCodeAt(start));
  return (key) => {
    while (!isDone && !members.has(key)) {
      const at = skipSeparators(json, last ? endOfValue(json, last.value) : start + 1);
      isDone = closes(json.charCodeAt(at));
      if (isDone) break;
      const keyEnd = isArray ? at : endOfString(json, at);
      last = { start: at, value: skipSeparators(json, keyEnd) };
      members.set(isArray ? members.size : JSON.parse(json.slice(at, keyEnd)), last);
    }
    return members.get(key);
  };
}

function skipSeparators(json: string, from: number): number {
  let at = from;
  while (json.charCodeAt(at) <= SPACE || json[at] === "," || json[at] === ":") at++;
  return at;
}

function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (json.charCodeAt(at) !== QUOTE) at += json.charCodeAt(at) === BACKSLASH ? 2 : 1;
  return at + 1;
}

function endOfValue(json: string, start: number): number {
  if (opens(json.charCodeAt(start))) return measure(json, start).end;
  if (json.charCodeAt(start) === QUOTE) return endOfString(json, start);
  let at = start;
  while (json.charCodeAt(at) !== COMMA && !closes(json.charCodeAt(at))) at++;
  return at;
}
