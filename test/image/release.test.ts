import { cpSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../../package.json" with { type: "json" };
import { CHART, helm } from "../e2e/helm.test-support.ts";
import { startProcess, temporaryFolder } from "../support/process.ts";
import { findProgram, lacksPrograms } from "../support/programs.ts";
import { inProject } from "../support/weir.ts";

const WORKFLOW = inProject(".github/workflows/release.yaml");
const SETTINGS = {
  GITHUB_REF_NAME: `v${manifest.version}`,
  OCI_PREFIX: "registry.invalid/team",
  NPM_REGISTRY: "https://npm.invalid",
  HAS_SECRETS: "true",
};

const steps = Object.values(parse(readFileSync(WORKFLOW, "utf8")).jobs).flatMap((job) => job.steps);

function runStep(name, cwd, env = {}) {
  const { run } = steps.find((step) => step.name === name);
  return startProcess("bash", ["-eo", "pipefail", "-c", run], { cwd, env: { ...SETTINGS, ...env } }).exited;
}

describe("the release workflow", () => {
  test.skipIf(lacksPrograms("actionlint", "shellcheck"))("passes actionlint and ShellCheck", async () => {
    const args = ["-shellcheck", findProgram("shellcheck"), WORKFLOW];
    expect(await startProcess(findProgram("actionlint"), args).exited).toMatchObject({
      status: 0,
      stdout: "",
    });
  });

  test("runs the tests on the image's release of Node", () => {
    const inImage = readFileSync(inProject("Dockerfile"), "utf8").matchAll(/^FROM .*node:(\d+)/gm);
    const inWorkflow = steps.flatMap((step) => step.with?.["node-version"] ?? []);
    expect(new Set([...inImage].map(([, major]) => Number(major)))).toEqual(new Set(inWorkflow));
  });

  test.each([
    [{}, 0, /^$/],
    [{ GITHUB_REF_NAME: "v99.0.0" }, 1, /The tag is v99.0.0, but package.json says/],
    [{ OCI_PREFIX: "" }, 1, /Set the repository variable OCI_PREFIX/],
    [{ NPM_REGISTRY: "" }, 1, /Set the repository variable NPM_REGISTRY/],
    [{ HAS_SECRETS: "false" }, 1, /Set the secrets/],
  ])("with %o, its first check exits %i", async (env, status, message) => {
    expect(await runStep("Check the tag and the settings", inProject(""), env)).toMatchObject({
      status,
      stdout: expect.stringMatching(message),
    });
  });

  test.skipIf(lacksPrograms("helm"))("packages a chart that names the published image", async () => {
    const folder = temporaryFolder();
    cpSync(CHART, join(folder, "charts/weir"), { recursive: true });
    const PATH = `${process.env.PATH}${delimiter}${dirname(findProgram("helm"))}`;
    expect((await runStep("Package the chart", folder, { PATH })).status).toBe(0);
    const { stdout } = await helm(["template", join(folder, `weir-${manifest.version}.tgz`)]);
    expect(stdout).toContain(`image: "registry.invalid/team/weir:${manifest.version}"`);
  });
});
