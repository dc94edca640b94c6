import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { account, throttled } from "../../src/gateway/gateway.test-support.ts";
import { serve } from "../../src/runtime/http-server.ts";
import { NO_PROXY_SETTINGS, publicCertificate, startParentProxy } from "../support/company-network.ts";
import { eventually, temporaryFolder } from "../support/process.ts";
import { lacksPrograms } from "../support/programs.ts";
import { startValkey } from "../support/valkey.ts";
import { runWeir, WEIR_ARGS } from "../support/weir.ts";
import { answerWith, fileWith, startStub } from "./rig.test-support.ts";

const CLIENT = [process.execPath, fileURLToPath(new URL("run-client.js", import.meta.url))];
const armUrl = (name) => `https://management.azure.com${account(name)}`;

async function startArm() {
  const arm = await startStub();
  onTestFinished(arm.close);
  const args = (command, flags = []) => ["gateway", "run", "--upstream", arm.url, ...flags, "--", ...command];
  const run = (command, { flags, env, ...options } = {}) =>
    runWeir(args(command, flags), { ...options, env: { ...NO_PROXY_SETTINGS, ...env } });
  return { arm, args, run };
}

test("input, output, arguments and the exit status pass through; no key is on disk, and no file stays", async () => {
  const { run } = await startArm();
  const TMPDIR = temporaryFolder();
  const script = 'cat; echo "$1"; cd "$(dirname "$SSL_CERT_FILE")"; cat * | grep -c "PRIVATE KEY"; exit 7';
  expect(await run(["sh", "-c", script, "sh", "--mode"], { input: "yes\n", env: { TMPDIR } })).toMatchObject({
    status: 7,
    stdout: "yes\n--mode\n0\n",
    stderr: "weir: No calls to Azure Resource Manager came through the gateway.\n",
  });
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith("weir"))).toEqual([]);
});

test("a command that a signal ends gives 128 and that signal; one that does not exist gives a clear error", async () => {
  const { run } = await startArm();
  const [killed, missing] = await Promise.all([run(["sh", "-c", "kill -TERM $$"]), run(["terraform apply"])]);
  expect(killed.status).toBe(143);
  expect(missing).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/^error: There is no command "terraform apply".\n.*separate words.*\n$/),
  });
});

test("a script that was saved on Windows is not said to be missing", async () => {
  const { run } = await startArm();
  const script = fileWith("apply.sh", "#!/bin/sh\r\ntrue\r\n");
  chmodSync(script, 0o755);
  expect(await run([script])).toMatchObject({ status: 2, stderr: expect.stringContaining("CRLF") });
});

test("a long wait is shown, the summary says what was spent, and only the command gets in", async () => {
  const { arm, run } = await startArm();
  arm.on("throttled", answerWith(throttled(4)));
  const { stdout, stderr } = await run([
    ...CLIENT,
    armUrl("a"),
    armUrl("throttled"),
    armUrl("b"),
    "forget-password",
    armUrl("c"),
  ]);
  expect(stdout).toMatch(/^200\n429\n200\n.*407/);
  expect(arm.seen).toHaveLength(3);
  expect(stderr).toMatch(/^weir: .* arm-reads \(alice\), which is held for \d s more; 1 call is waiting/m);
  expect(stderr).toMatch(/weir: 3 calls to Azure Resource Manager.\n.*\n {2}get \S+ +3 +[\d.]+ s +1\n/);
  expect(stderr).toContain("429s: 1 from Azure, 0 from the gateway.");
  expect(stderr).toContain("Closest limit: arm-reads (alice), down to 0 of 250.");
  expect(stderr).not.toMatch(/genuine|[0-9a-f]{48}/);
});

test.skipIf(lacksPrograms("openssl"))(
  "the user's own proxy and roots serve ARM and other hosts; another cloud's calls are not mixed in",
  async () => {
    const hosts = ["management.azure.com", "login.invalid", "management.chinacloudapi.cn"];
    const { certFile, tls } = await publicCertificate(hosts);
    const answer = async () => ({ status: 200, headers: {}, body: "{}" });
    const server = await serve(answer, { host: "127.0.0.1", port: 0 }, tls);
    const parent = await startParentProxy(
      Object.fromEntries(hosts.map((host) => [`${host}:443`, Number(new URL(server.url).port)])),
    );
    onTestFinished(() => Promise.all([parent.close(), server.close()]));
    const env = { ...NO_PROXY_SETTINGS, https_proxy: `http://${parent.host}`, NODE_EXTRA_CA_CERTS: certFile };
    const urls = hosts.map((host) => `https://${host}${account("a")}`);
    const { stdout, stderr } = await runWeir(["gateway", "run", "--", ...CLIENT, ...urls], { env });
    expect(stdout).toBe("200\n200\n200\n");
    expect(parent.seen.map(({ target }) => target)).toEqual(hosts.map((host) => `${host}:443`));
    expect(stderr).toContain("--upstream https://management.chinacloudapi.cn");
    expect(stderr).toContain("weir: 1 call to");
  },
);

describe.skipIf(lacksPrograms("openssl"))("behind a company proxy with a password", () => {
  const hosts = ["management.azure.com", "login.invalid"];

  async function runWith(password, { trustsRoots = true } = {}) {
    const { certFile, tls } = await publicCertificate(hosts);
    const answer = async () => ({ status: 401, headers: {}, body: "{}" });
    const server = await serve(answer, { host: "127.0.0.1", port: 0 }, tls);
    const ports = hosts.map((host) => [`${host}:443`, Number(new URL(server.url).port)]);
    const parent = await startParentProxy(Object.fromEntries(ports), "me:s3@cr/et");
    onTestFinished(() => Promise.all([parent.close(), server.close()]));
    const env = {
      ...NO_PROXY_SETTINGS,
      HTTPS_PROXY: `http://me:${password}@${parent.host}`,
      NODE_EXTRA_CA_CERTS: trustsRoots ? certFile : undefined,
    };
    const urls = hosts.map((host) => `https://${host}${account("a")}`);
    const result = await runWeir(["gateway", "run", "--", ...CLIENT, ...urls], { env });
    expect(result.stdout + result.stderr).not.toContain("s3");
    return result;
  }

  test("the right one gets through, and the summary tells of a rejected token", async () => {
    const { stdout, stderr } = await runWith("s3%40cr%2Fet");
    expect(stdout).toBe("401\n401\n");
    expect(stderr).toContain("Answered with 401, since Azure rejected the token: 1.");
  });

  test("a wrong one is named as the cause, for ARM and for other hosts", async () => {
    const { stderr } = await runWith("s3cret");
    expect(stderr.match(/the parent proxy answered 407\)\. Check the user name and password/g)).toHaveLength(
      2,
    );
  });

  test("one that is not percent-encoded stops the run", async () => {
    expect(await runWith("s3@127.0.0.1/et")).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("percent-encoded"),
    });
  });

  test("a certificate from the company's own CA is named as the cause", async () => {
    const { stdout, stderr } = await runWith("s3%40cr%2Fet", { trustsRoots: false });
    expect(stdout).toMatch(/^502\n/);
    expect(stderr).toMatch(/Cannot reach the upstream .* name that CA in NODE_EXTRA_CA_CERTS/);
  });
});

test.each([
  ["its process group, as Ctrl-C does", -1],
  ["weir alone", 1],
])(
  "an interrupt sent to %s reaches the command once, which can still finish its calls",
  async (_whom, sign) => {
    const { arm, args } = await startArm();
    // The slow reply leaves time for a second signal to show.
    arm.on("last", (response) => setTimeout(() => response.end("{}"), 300));
    const weir = spawn(
      process.execPath,
      [...WEIR_ARGS, ...args([...CLIENT, "await-interrupt", armUrl("last")])],
      {
        detached: true,
        env: { ...process.env, ...NO_PROXY_SETTINGS },
      },
    );
    let stdout = "";
    weir.stdout.on("data", (chunk) => {
      stdout += chunk;
    });
    await eventually("the command to start", () => stdout === "waiting\n");
    process.kill(sign * weir.pid, "SIGINT");
    const [[status], stderr] = await Promise.all([once(weir, "close"), text(weir.stderr)]);
    expect([status, stdout]).toEqual([0, "waiting\ninterrupted\n200\n"]);
    expect(stderr).toContain("weir: 1 call to");
  },
);

describe.skipIf(lacksPrograms("valkey-server"))("with --store", () => {
  test("one job respects the hold that another met", async () => {
    const { arm, run } = await startArm();
    const valkey = await startValkey();
    onTestFinished(() => valkey.stop());
    const flags = ["--store", valkey.url];
    arm.on("throttled", answerWith(throttled(500)));
    await run([...CLIENT, armUrl("throttled")], { flags });
    const { stdout, stderr } = await run([...CLIENT, armUrl("a")], { flags: [...flags, "--max-wait", "2"] });
    expect([stdout, arm.seen.length]).toEqual(["429\n", 1]);
    expect(stderr).toContain("429s: 0 from Azure, 1 from the gateway.");
  });
});
