// The two ways to accept a single finding: a `weir:ignore` comment, and a baseline.

import { writeFile } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import { addTo } from "../model/collections.ts";
import { InputError, messageOf } from "../runtime/input-error.ts";
import { counted } from "../runtime/words.ts";
import type { Finding } from "./finding.ts";
import { parseDocuments } from "./input/documents.ts";
import type { SourceLines } from "./input/source-lines.ts";
import { type CheckInput, namedSource } from "./input/sources.ts";

const MARKER = "weir:ignore";
const IGNORE_COMMENT = /(?:#|\/\/|\/\*)\s*weir:ignore\b:?([\w\s,-]*)/;
const COMMENT_LINE = /^\s*(?:#|\/\/|\/\*.*\*\/\s*$)/;

/** As in `module.aks (envs/prod, blue)`. It depends on the working folder, and on what else is being checked. */
const ROOT_AND_ENVIRONMENT = / \([^\s(),]+(?:, [^\s(),]+)?\)/g;

const BASELINE_REMEDY = "Write one with: weir check PATH --baseline FILE --update-baseline";

export interface UnsuppressedFindings {
  readonly findings: readonly Finding[];
  /** What was left out, so that a clean report does not hide it. */
  readonly notes: readonly string[];
}

export async function suppress(
  findings: readonly Finding[],
  lines: SourceLines,
  baseline: CheckInput | undefined,
): Promise<UnsuppressedFindings> {
  const uncommented = await withoutIgnored(findings, lines);
  if (baseline === undefined) return uncommented;
  const fresh = await withoutBaseline(uncommented.findings, baseline);
  return { findings: fresh.findings, notes: [...uncommented.notes, ...fresh.notes] };
}

async function withoutIgnored(
  findings: readonly Finding[],
  source: SourceLines,
): Promise<UnsuppressedFindings> {
  const byFile = new Map<string, { finding: Finding; line: number }[]>();
  for (const finding of findings) {
    for (const { file, line } of [finding, ...(finding.related ?? [])])
      addTo(byFile, file, { finding, line });
  }
  const ignored = new Set<Finding>();
  const notes: string[] = [];
  for (const [file, inFile] of byFile) {
    if (!(await source.text(file)).includes(MARKER)) continue;
    for (const { line, appliesTo, words } of ignoreComments(await source.lines(file))) {
      const matching = inFile.filter((one) => one.line === appliesTo && words.includes(one.finding.rule));
      for (const { finding } of matching) ignored.add(finding);
      if (matching.length === 0) {
        notes.push(
          `${file}:${line}: This ${MARKER} comment silences nothing. It must name a finding's rule, on or above one of its lines.`,
        );
      }
    }
  }
  if (ignored.size > 0) notes.push(`Silenced by ${MARKER} comments: ${counted(ignored.size, "finding")}.`);
  return { findings: findings.filter((finding) => !ignored.has(finding)), notes };
}

interface IgnoreComment {
  readonly line: number;
  /** Its own line or, if it stands alone, the next line that is no comment. */
  readonly appliesTo: number;
  /** The rules, and the first words of any reason that follows them. */
  readonly words: readonly string[];
}

function ignoreComments(lines: readonly string[]): IgnoreComment[] {
  return lines.flatMap((text, index) => {
    const words = text.includes(MARKER) ? IGNORE_COMMENT.exec(text)?.[1] : undefined;
    if (words === undefined) return [];
    let target = index;
    while (COMMENT_LINE.test(lines[target] ?? "")) target++;
    return [{ line: index + 1, appliesTo: target + 1, words: words.split(/[\s,]+/) }];
  });
}

/** Lines are not compared, so a finding survives edits around it. Its figures are, so one that grows is new. */
function fingerprint(finding: Readonly<Partial<Record<keyof Finding, unknown>>>, folder: string): string {
  const { rule, severity, file, resource, message } = finding;
  const texts = [resource, message].map((text) => String(text).replace(ROOT_AND_ENVIRONMENT, ""));
  return JSON.stringify([rule, severity, resolve(folder, String(file)), ...texts]);
}

async function withoutBaseline(
  findings: readonly Finding[],
  input: CheckInput,
): Promise<UnsuppressedFindings> {
  const { file, entries } = await readBaseline(input);
  // A redirected report has paths from the working folder, and a written baseline from its own.
  const byFingerprint = new Map<string, object[]>();
  for (const entry of entries) {
    for (const key of new Set([fingerprint(entry, "."), fingerprint(entry, dirname(file))])) {
      addTo(byFingerprint, key, entry);
    }
  }
  const fresh = findings.filter((finding) => !byFingerprint.get(fingerprint(finding, "."))?.pop());
  const known = findings.length - fresh.length;
  const notes = [
    known > 0 && `Left out as already in the baseline ${file}: ${counted(known, "finding")}.`,
    entries.length > known &&
      `In the baseline but no longer found: ${counted(entries.length - known, "finding")}. Drop them with --update-baseline.`,
  ];
  return { findings: fresh, notes: notes.filter((note) => note !== false) };
}

async function readBaseline(input: CheckInput): Promise<{ file: string; entries: object[] }> {
  const { file, text } = await namedSource(input).catch((error: unknown) => {
    throw new InputError(`The baseline cannot be read: ${messageOf(error)}`, BASELINE_REMEDY);
  });
  const [document] = await parseDocuments(await text(), file);
  const entries = document?.get("findings").value;
  if (Array.isArray(entries) && entries.every((entry) => typeof entry?.file === "string"))
    return { file, entries };
  throw new InputError("Not a baseline: it has no list of findings.", BASELINE_REMEDY, { file });
}

/** Leaves out lines and remedies, so that the file changes only when the findings do. */
export async function writeBaseline(path: string, findings: readonly Finding[]): Promise<void> {
  const entries = findings.map(({ rule, severity, file, resource, message }) => {
    return { rule, severity, file: relative(dirname(path), file), resource, message };
  });
  try {
    await writeFile(path, `${JSON.stringify({ findings: entries }, null, 2)}\n`);
  } catch (error) {
    throw new InputError(`Cannot be written: ${messageOf(error)}.`, "Check the path.", { file: path });
  }
}
