// Holds the reader of Terragrunt units to real Terragrunt.

import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { toJson } from "../../src/check/readers/terraform/hcl/functions/encoding.ts";
import { Checkouts } from "../../src/check/readers/terraform/source/checkouts.ts";
import { ModuleLoader } from "../../src/check/readers/terraform/source/configuration.ts";
import { DISK } from "../../src/check/readers/terraform/source/files.ts";
import { repository } from "../../src/check/readers/terraform/source/source.test-support.ts";
import { LIVE } from "../../src/check/readers/terraform/source/terragrunt.test-support.ts";
import { readUnit } from "../../src/check/readers/terraform/source/terragrunt.ts";
import { installFromConda } from "../support/install-programs.ts";
import { findProgram, lacksPrograms } from "../support/programs.ts";
import { runIsolated } from "./isolation.test-support.ts";

if (!findProgram("terragrunt") || !findProgram("tofu")) installFromConda(["terragrunt", "opentofu"]);

describe.skipIf(lacksPrograms("terragrunt", "tofu", "unshare", "ip"))("Terragrunt", () => {
  test("gives each unit the source and the inputs that Weir does", async () => {
    const folder = repository(LIVE);
    const files = Object.keys(LIVE).filter((file) => file.endsWith("terragrunt.hcl"));
    const PATH = [...["terragrunt", "tofu"].map((name) => dirname(findProgram(name))), process.env.PATH].join(
      ":",
    );
    const env = { PATH, SOURCE: folder, UNITS: files.map(dirname).join(" ") };
    const rendered = JSON.parse(
      (await runIsolated("terragrunt.sh", { reverseProxyTool: "terraform", env })).stdout,
    );

    const loader = new ModuleLoader(DISK, new Checkouts(DISK, [folder], []));
    const units = files.map((file) =>
      readUnit(join(folder, file), { loader, folders: [folder], given: new Map() }),
    );
    expect(units.map(({ source, inputs }) => [source.value, JSON.parse(toJson(inputs))])).toEqual(
      rendered.map(({ terraform, inputs }) => [terraform.source, inputs]),
    );
  });
});
