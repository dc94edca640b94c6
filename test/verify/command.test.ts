import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { serveEmulator } from "../../src/emulator/serve.ts";
import { eventually, temporaryFolder } from "../support/process.ts";
import { lacksPrograms } from "../support/programs.ts";
import { runWeir, startWeir, WEIR_ARGS } from "../support/weir.ts";
import { IDS } from "./verify.test-support.ts";

const dir = temporaryFolder();
const { emulator, env, close } = await serveEmulator({ dir, writeSeconds: 0.2 });
afterAll(close);
const ARGS = ["verify", "--cloud", "azure", "--cloud-config", join(dir, "azure.json")];
const scratchGroups = () => emulator.resources("resourceGroups").filter(({ name }) => name !== "cluster");

test("with no terminal and no --yes, it says what it would create and makes no call", async () => {
  const { status, stdout, stderr } = await runWeir(ARGS, { env });
  expect([status, stdout, emulator.calls()]).toEqual([2, "", []]);
  expect(stderr).toMatch(/virtual machines.*costs money.*no terminal.*--yes/s);
});

test.skipIf(lacksPrograms("script"))(
  "on a terminal it asks, and after a yes and Ctrl-C it cleans up",
  async () => {
    const line = [process.execPath, ...WEIR_ARGS, ...ARGS].map((word) => `'${word}'`).join(" ");
    const ask = async (answer) => {
      const child = spawn("script", ["-qec", `exec ${line}`, "/dev/null"], {
        env: { ...process.env, ...env, NO_COLOR: "1" },
      });
      let screen = "";
      child.stdout.on("data", (text) => {
        screen += text;
      });
      await eventually("the question", () => screen.includes("Go on? [y/N]"));
      child.stdin.write(`${answer}\n`);
      return { child, ended: once(child, "close").then(([status]) => ({ status, screen })) };
    };
    expect(await (await ask("")).ended).toEqual({
      status: 2,
      screen: expect.stringContaining("Nothing was created"),
    });
    expect(emulator.calls()).toEqual([]);

    const { child, ended } = await ask("y");
    await eventually("a scale set", () => emulator.resources("virtualMachineScaleSets").length > 1);
    child.stdin.write("\x03");
    const { status, screen } = await ended;
    expect([status, scratchGroups()]).toEqual([2, []]);
    expect(screen).toMatch(/Nothing is left.*The run was interrupted.*All that it created is removed/s);
  },
);

test("a second interrupt ends the clean-up, and says how to finish it", async () => {
  emulator.faults.slowWrites(({ method }) => method === "DELETE", 60);
  const weir = startWeir([...ARGS, "--yes", "--json"], { env });
  await eventually("a network", () => emulator.resources("virtualNetworks").length > 1);
  // The signals of the first second count as one.
  await eventually("its end", () => !weir.child.kill("SIGINT"));
  const { status, stdout, stderr } = await weir.exited;
  expect([status, JSON.parse(stdout)]).toMatchObject([2, { interrupted: true, cleanedUp: false }]);
  expect(stdout).not.toMatch(IDS);
  expect(stderr).toMatch(new RegExp(`az group delete .* --name ${scratchGroups()[0].name}\n`));
});
