import { existsSync, readdirSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import manifest from "../package.json" with { type: "json" };
import { eventually, freePort, startProcess, temporaryFolder } from "./support/process.ts";

const PROJECT = fileURLToPath(new URL("..", import.meta.url));
const INSTALL_LIMIT_MS = 480_000;

async function run(command, args, cwd) {
  const result = await startProcess(command, args, { cwd }).exited;
  expect(result.status, result.stderr + result.stdout).toBe(0);
  return result.stdout;
}

const npm = (args, cwd) => run("npm", [...args, "--prefer-offline", "--no-audit", "--no-fund"], cwd);

async function installTarball(folder) {
  await npm(["pack", "--ignore-scripts", "--pack-destination", folder], PROJECT);
  const tarball = readdirSync(folder).find((name) => name.endsWith(".tgz"));
  await npm(["install", "--global", "--prefix", folder, `./${tarball}`], folder);
  return join(folder, "bin/weir");
}

/** What is committed, not what is in the working tree. */
async function installFromGit(folder) {
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  await npm(["install", `git+${pathToFileURL(PROJECT)}`], folder);
  return join(folder, "node_modules/.bin/weir");
}

const LIBRARY_USER = `
import { check, explain, planSnat, startEmulator } from "weir";
const emulator = await startEmulator({ dir: "emulator", nodes: 2 });
const report = await check([${JSON.stringify(join(PROJECT, "examples/aks-plan.json"))}]);
const results: [number, string, string, number] = [
  planSnat({ nodes: [100], portsPerNode: 1024 }).ips,
  explain("Code: DnsRecordInUse").errors[0].class,
  report.findings[0].rule,
  emulator.countCalls().writes,
];
await emulator.close();
console.log(JSON.stringify(results));
`;

describe.each([
  ["globally, from a tarball", installTarball, true],
  ["in a project, from a git URL", installFromGit, existsSync(join(PROJECT, ".git"))],
])("installed %s", (_how, install, possible) => {
  describe.skipIf(!possible)("weir", () => {
    const folder = temporaryFolder();
    let weir = "";
    beforeAll(async () => {
      weir = await install(folder);
    }, INSTALL_LIMIT_MS);

    test("says its version", async () => {
      expect(await run(weir, ["--version"], folder)).toBe(`${manifest.version}\n`);
    });

    test("has the pages that its messages name, and the examples that those link to", () => {
      const root = join(realpathSync(weir), "../..");
      const files = ["docs/azure.md", "examples/azure-role.json"];
      expect(files.filter((file) => !existsSync(join(root, file)))).toEqual([]);
    });

    test.each(["azure", "aws"])("runs the demo on %s", async (cloud) => {
      expect(JSON.parse(await run(weir, ["demo", "--cloud", cloud, "--json"], folder)).converged).toBe(true);
    });

    test("checks a file", async () => {
      const report = await run(
        weir,
        ["check", join(PROJECT, "examples/services.yaml"), "--format", "json"],
        folder,
      );
      expect(JSON.parse(report).checked.resources).toBeGreaterThan(0);
    });

    test("serves the gateway's page", async () => {
      const admin = `127.0.0.1:${await freePort()}`;
      const upstream = `http://127.0.0.1:${await freePort()}`;
      const flags = ["--listen", "127.0.0.1:0", "--upstream", upstream, "--admin-listen", admin];
      const gateway = startProcess(weir, ["gateway", ...flags], { cwd: folder });
      onTestFinished(() => gateway.stop());
      await eventually("the gateway", () => gateway.output.stdout.includes("ready "));
      const page = await (await fetch(`http://${admin}/`)).text();
      const assets = [...page.matchAll(/(?:src|href)="([^":]+\.(?:js|css))"/g)].map(([, path]) => path);
      expect(assets).toHaveLength(3);
      for (const path of assets) expect((await fetch(new URL(path, `http://${admin}/`))).status).toBe(200);
    });

    test.runIf(install === installFromGit)("is a typed library", async () => {
      writeFileSync(join(folder, "user.ts"), LIBRARY_USER);
      const flags = ["--strict", "--module", "nodenext", "--target", "es2022"];
      await run(join(PROJECT, "node_modules/.bin/tsc"), [...flags, "user.ts"], folder);
      expect(JSON.parse(await run(process.execPath, ["user.js"], folder))).toEqual([
        2,
        "permanent",
        "snat-exceeded",
        0,
      ]);
    });
  });
});
