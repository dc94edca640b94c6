import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { build, edited, hunt, sourceOf } from "./hunt.ts";
import { MUTANTS } from "./mutants.ts";

test.each(MUTANTS)("the edits still apply: $cloud, $name", ({ edits }) => {
  for (const edit of edits) expect(edited(sourceOf(edit), edit)).not.toBe(sourceOf(edit));
});

test.each(MUTANTS.filter((mutant) => mutant.test))("the test still exists: $cloud, $name", (mutant) => {
  expect(readFileSync(mutant.test.file, "utf8")).toContain(mutant.test.title);
});

test("an edit with no place, or with two, is refused", () => {
  const edit = { file: "a.ts", find: "guard()", put: "" };
  expect(() => edited("other()", edit)).toThrow("0 times");
  expect(() => edited("guard(); guard()", edit)).toThrow("2 times");
});

test("a mutant is caught at a seed that passes without its edits", async () => {
  const mutant = MUTANTS.find(({ name }) => name === "Drops others' security rules");
  expect(await hunt(mutant, 20)).toMatchObject({ property: "foreign-untouched" });
});

test("another default idle timeout changes the chaos digest, although the same calls are made", async () => {
  const edit = {
    file: "cloud/azure/rules/spec.ts",
    find: "DEFAULT_IDLE_MINUTES = 4",
    put: "DEFAULT_IDLE_MINUTES = 5",
  };
  const runs = [];
  for (const edits of [[], [edit]]) {
    const trace = [];
    const { digest } = await (await build(edits))(1, (line) => trace.push(line));
    runs.push({ digest, trace });
  }
  expect(runs[1].trace).toEqual(runs[0].trace);
  expect(runs[1].digest).not.toBe(runs[0].digest);
});
