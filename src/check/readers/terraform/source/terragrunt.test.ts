import fc from "fast-check";
import { describe, expect, test } from "vitest";
import {
  CLUSTER,
  checkFiles,
  checkFolder,
  cluster,
  located,
  repository,
  sizes,
} from "./source.test-support.ts";
import { LIVE } from "./terragrunt.test-support.ts";

const MODULE = {
  "modules/aks/main.tf": `${cluster({ nodes: "var.nodes" })}variable "nodes" { default = 1 }`,
};
const unit = (rest, source = "../modules/aks") => `terraform {\n  source = "${source}"\n}\n${rest}\n`;
const checkUnit = (text, others = {}, options = {}) =>
  checkFiles({ ...MODULE, "prod/terragrunt.hcl": text, ...others }, options);
const nodesOf = ({ clusters }) => clusters.map(({ nodesAtLargest }) => nodesAtLargest);

describe("a Terragrunt unit", () => {
  test("is an environment of its module, which is not also judged by itself", async () => {
    const report = await checkFiles(LIVE);
    expect(located(report)).toEqual([`error snat-exceeded live/common.yaml:1 ${CLUSTER} (live/prod/aks)`]);
    expect(report.clusters).toMatchObject([
      { nodesAtLargest: 70, ips: 2, portsPerNodeNow: 2048 },
      { nodesAtLargest: 5, ips: 1, portsPerNodeNow: 4096 },
      { nodesAtLargest: 3, ips: 1, portsPerNodeNow: 2048 },
    ]);
  });

  test.each(["live/prod/aks", "live/prod/aks/terragrunt.hcl"])(
    "may be checked alone, as %s",
    async (path) => {
      expect(nodesOf(await checkFolder(repository(LIVE), { paths: [path] }))).toEqual([70]);
    },
  );

  test("without .git, takes the checked folder that holds it for the top, and not one whose name begins alike", async () => {
    const folder = repository({
      "infra/README.md": "",
      "infra-prod/modules/aks/main.tf": MODULE["modules/aks/main.tf"],
      "infra-prod/prod/terragrunt.hcl": unit("inputs = { nodes = 7 }", `\${get_repo_root()}/modules/aks`),
    });
    expect(nodesOf(await checkFolder(folder, { paths: ["infra", "infra-prod"] }))).toEqual([7]);
  });

  test.each([
    ["get_repo_root", unit("inputs = { nodes = 7 }", `\${get_repo_root()}/modules/aks`), {}],
    ["get_path_to_repo_root", unit("inputs = { nodes = 7 }", `\${get_path_to_repo_root()}//modules/aks`), {}],
    [
      "its own tfvars, over its inputs",
      unit("inputs = { nodes = 2 }"),
      { "prod/terraform.tfvars": "nodes = 7" },
    ],
    [
      "extra_arguments",
      `terraform {
        source = "../modules/aks"
        extra_arguments "files" {
          commands           = get_terraform_commands_that_need_vars()
          arguments          = ["-var-file=../values/a.tfvars"]
          optional_var_files = ["\${get_terragrunt_dir()}/none.tfvars", find_in_parent_folders("b.tfvars")]
        }
      }`,
      { "values/a.tfvars": "nodes = 2", "b.tfvars": "nodes = 7" },
    ],
    [
      "read_tfvars_file",
      unit('inputs = jsondecode(read_tfvars_file("a.tfvars"))'),
      { "prod/a.tfvars": "nodes = 7" },
    ],
    [
      "a parent terragrunt.hcl",
      unit("include {\n  path = find_in_parent_folders()\n}"),
      { "terragrunt.hcl": unit("inputs = { nodes = 7 }", "modules/aks") },
    ],
    [
      "a feature flag",
      unit('feature "size" {\n  default = 7\n}\ninputs = { nodes = feature.size.value }'),
      {},
    ],
    [
      "a fallback",
      unit('inputs = read_terragrunt_config("none.hcl", { inputs = { nodes = 7 } }).inputs'),
      {},
    ],
    ["a merge over a secret", unit('inputs = merge(yamldecode(sops_decrypt_file("a")), { nodes = 7 })'), {}],
  ])("takes values through %s", async (_, text, others) => {
    const report = await checkUnit(text, others);
    expect(located(report)).toEqual([]);
    expect(sizes(report)).toEqual({ [`${CLUSTER} (prod)`]: 7 });
  });

  test("with no source applies its own folder", async () => {
    const files = {
      "a/main.tf": MODULE["modules/aks/main.tf"],
      "a/terragrunt.hcl": "inputs = { nodes = 7 }",
    };
    expect(nodesOf(await checkFiles(files))).toEqual([7]);
  });

  test.each([
    ["dependency.sizes.outputs.nodes", "dependency.sizes.outputs.nodes"],
    ['get_env("HOME")', "HOME"],
  ])("leaves %s unknown until --var gives it", async (expression, name) => {
    const text = unit(`inputs = { nodes = ${expression} }`);
    expect((await checkUnit(text)).findings).toMatchObject([
      { severity: "unknown", remedy: expect.stringContaining(`--var ${name}=VALUE`) },
    ]);
    const settled = await checkUnit(text, {}, { vars: [`${name}=7`] });
    expect([nodesOf(settled), settled.notes]).toEqual([[7], []]);
  });

  test("whose inputs are unknown is not judged by the module's defaults", async () => {
    expect(nodesOf(await checkUnit(unit('inputs = jsondecode(run_cmd("./inputs.sh"))')))).toEqual([null]);
  });

  test("of the registry's AKS module is judged by its inputs", async () => {
    const inputs = `inputs = {
      agents_count                                   = 90
      load_balancer_profile_enabled                  = true
      load_balancer_profile_outbound_ports_allocated = 1024
    }`;
    const report = await checkFiles({
      "prod/terragrunt.hcl": unit(inputs, "tfr:///Azure/aks/azurerm?version=9.1.0"),
    });
    expect(located(report)).toEqual([`error snat-exceeded prod/terragrunt.hcl:7 ${CLUSTER} (prod)`]);
    expect(report.clusters).toMatchObject([{ file: "prod/terragrunt.hcl", nodesAtLargest: 99 }]);
  });

  test("is unread if its module is missing and may hold a cluster, or if what it includes is missing", async () => {
    const report = await checkFiles({
      "aks/terragrunt.hcl": unit("", "git::https://example.org/team/modules.git//aks?ref=v1"),
      "dns/terragrunt.hcl": unit("", "git::https://example.org/team/modules.git//dns?ref=v1"),
      "lost/terragrunt.hcl": 'include {\n  path = "../none.hcl"\n}',
    });
    expect(located(report)).toEqual([
      "unknown unread aks/terragrunt.hcl:2 terragrunt.hcl",
      "unknown unread lost/terragrunt.hcl:1 terragrunt.hcl",
    ]);
    expect(report.notes).toEqual([expect.stringContaining("1 Terraform module not on disk")]);
  });

  test.each([
    ["a syntax error", "inputs = {\n  a = = 1\n}", "Not valid HCL"],
    ["a cycle of locals", "locals {\n  a = local.a\n}\ninputs = local.a", "depends on itself"],
    [
      "a file that reads itself",
      'inputs = read_terragrunt_config("terragrunt.hcl").inputs',
      "depends on itself",
    ],
  ])("with %s is reported, and the others are checked", async (_, text, message) => {
    const report = await checkUnit(unit(""), { "bad/terragrunt.hcl": text });
    expect(report.findings).toMatchObject([
      { file: "bad/terragrunt.hcl", message: expect.stringContaining(message) },
    ]);
    expect(nodesOf(report)).toEqual([1]);
  });

  test("with lines left out never crashes the check", async () => {
    const withGaps = (text) => fc.subarray(text.split("\n"), { minLength: text.split("\n").length - 1 });
    const files = fc.record(
      Object.fromEntries(
        Object.entries(LIVE).map(([name, text]) => [name, withGaps(text).map((lines) => lines.join("\n"))]),
      ),
    );
    await fc.assert(
      fc.asyncProperty(files, async (some) => {
        expect((await checkFiles(some)).checked.files).toBeGreaterThan(0);
      }),
      { seed: 1, numRuns: 40 },
    );
  });
});

describe("a remote module whose repository is being checked", () => {
  const COMMIT = "0123456789abcdef0123456789abcdef01234567";
  const checkCall = (source, version = "") =>
    checkFiles({
      "live/main.tf": `module "aks" {\n  source = "${source}"\n  ${version}\n  nodes = 70\n}`,
      "other/aks/main.tf": MODULE["modules/aks/main.tf"],
      "other/.git/config": '[remote "origin"]\n\turl = https://example.org/Team/terraform-azurerm-platform\n',
      "other/.git/HEAD": `${COMMIT}\n`,
      "other/.git/refs/tags/v2.0.0": `${COMMIT}\n`,
    });

  test.each([
    ["git::https://example.org/team/terraform-azurerm-platform.git//aks", "", "error"],
    ["git@example.org:team/terraform-azurerm-platform.git//aks?ref=0123456", "", "error"],
    ["team/platform/azurerm//aks", 'version = "2.0.0"', "error"],
    ["team/platform/azurerm//aks", 'version = "1.0.0"', "warning"],
    ["example.org/fork/terraform-azurerm-platform//aks?ref=v2.0.0", "", "warning"],
  ])("%s %s is read from there, with the severity %s", async (source, version, severity) => {
    expect(located(await checkCall(source, version))).toEqual([
      `${severity} snat-exceeded other/aks/main.tf:11 module.aks.${CLUSTER}`,
    ]);
  });

  test("is not confused with another repository's", async () => {
    expect(located(await checkCall("git::https://example.org/team/network.git//aks"))).toEqual([
      "unknown unread live/main.tf:1 module.aks (live)",
    ]);
  });
});
