import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { startProcess, temporaryFolder } from "./support/process.ts";
import { runWeir, WEIR_ARGS } from "./support/weir.ts";

const PROJECT = fileURLToPath(new URL("..", import.meta.url));
const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(PROJECT, "docs")).map((name) => `docs/${name}`),
].filter((page) => page.endsWith(".md"));

const read = (page) => readFileSync(join(PROJECT, page), "utf8");
const blocksIn = (page, language) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, block]) => block);

/** Runs a line as a shell would, in a folder that has the examples. */
function runLine(line) {
  const cwd = temporaryFolder();
  symlinkSync(join(PROJECT, "examples"), join(cwd, "examples"));
  const weir = [process.execPath, ...WEIR_ARGS].map((word) => `'${word}'`).join(" ");
  return startProcess("sh", ["-c", line.replace(/^weir/, weir)], { cwd }).exited;
}

test("every link leads to a file, and to a heading in it", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-");
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(PROJECT, target))) return [`${page}: ${link}`];
      const headings = anchor
        ? [...read(target).matchAll(/^#+ (.*)$/gm)].map(([, text]) => anchorOf(text))
        : [];
      return anchor && !headings.includes(anchor) ? [`${page}: ${link}`] : [];
    }),
  );
  expect(broken).toEqual([]);
});

// Servers are run by the tests of their own parts, and the 200 chaos seeds by simulate.test.ts.
const offlineLines = PAGES.flatMap((page) => blocksIn(page, "sh"))
  .flatMap((block) => block.split("\n"))
  .filter((line) => /^weir (demo|snat|check|explain|simulate) /.test(line) && !line.includes("--runs"));

test.each([...new Set(offlineLines)])("%s", async (line) => {
  const { status, stdout } = await runLine(line);
  expect(status).toBe(0);
  expect(stdout).not.toBe("");
});

test.each(blocksIn("README.md", "console").map((block) => block.split("\n")))(
  "the README shows what %s prints",
  async (prompt, ...shown) => {
    const { stdout } = await runLine(prompt.slice(2));
    expect(stdout).toContain(shown.join("\n").replace(/\.\.\.\n$/, ""));
  },
);

test.skipIf(process.env.WEIR_FROM_SOURCE)("the library's example prints what it says", async () => {
  const [example] = blocksIn("docs/library.md", "js");
  const { stdout } = await startProcess(process.execPath, ["--input-type=module"], {
    cwd: PROJECT,
    input: example,
  }).exited;
  expect(stdout).toBe(example.split("// ").at(-1));
});

test.each([
  "demo",
  "controller",
  "gateway",
  "gateway run",
  "gateway ca",
  "gateway setup",
  "check",
  "snat",
  "explain",
  "doctor",
  "verify",
  "emulator",
  "simulate",
])("weir %s --help has an example", async (command) => {
  const { status, stdout } = await runWeir([...command.split(" "), "--help"]);
  expect(status).toBe(0);
  expect(stdout).toMatch(new RegExp(`Examples?:\\n.*weir ${command}`));
});
