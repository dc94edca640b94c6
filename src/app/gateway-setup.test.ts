import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { fileWith } from "../../test/gateway/rig.test-support.ts";
import { temporaryFolder } from "../../test/support/process.ts";
import { runWeir } from "../../test/support/weir.ts";
import { loopbackCertificates } from "../emulator/certificates.ts";
import { TOOLS } from "../gateway/setup/tools.ts";
import { describeSetup } from "./gateway-setup.ts";

const { ca, cert, key } = await loopbackCertificates(Date.now());
const FLAGS = {
  publicUrl: "https://weir.invalid:8443",
  upstream: "https://management.azure.com",
  caCert: fileWith("it's a $CA.pem", ca),
};

test.each(TOOLS)("%s gets the endpoint, the real audience and a bundle, as valid shell", async (tool) => {
  const script = await describeSetup(tool, FLAGS);
  const [heading, , ...steps] = script.split("\n\n");
  expect(heading).toContain("Token audience:  https://management.azure.com/");
  expect(steps.join()).toMatch(/weir\.invalid:8443/);
  expect(steps.join()).toMatch(
    /(SSL_CERT_FILE|REQUESTS_CA_BUNDLE|NODE_EXTRA_CA_CERTS)=\S+weir-ca-bundle\.pem/,
  );
  execFileSync("sh", ["-n"], { input: script });
});

test.each([...TOOLS, "curl"])("%s gets the proxy and a bundle, and keeps its endpoint", async (tool) => {
  const script = await describeSetup(tool, { ...FLAGS, proxyUrl: "http://nightly:x@weir.invalid:3128/" });
  expect(script).toMatch(/HTTPS_PROXY=http:\/\/nightly:x@weir\.invalid:3128$/m);
  expect(script).toMatch(/SSL_CERT_FILE=\S+weir-ca-bundle\.pem/);
  expect(script).not.toContain("8443");
  execFileSync("sh", ["-n"], { input: script });
});

test("the bundle keeps the roots in SSL_CERT_FILE, but is never made from itself", async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("SSL_CERT_FILE", "/company/roots.pem");
  expect(await describeSetup("az", FLAGS)).toContain("{ cat /company/roots.pem;");
  vi.stubEnv("SSL_CERT_FILE", "/earlier/weir-ca-bundle.pem");
  expect(await describeSetup("az", FLAGS)).not.toContain("/earlier");
});

test("the bundle keeps the roots of every variable that the script replaces, each once", async () => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("REQUESTS_CA_BUNDLE", "/company/python.pem");
  vi.stubEnv("CURL_CA_BUNDLE", "/company/python.pem");
  vi.stubEnv("NODE_EXTRA_CA_CERTS", "/company/node.pem");
  const script = await describeSetup("az", { ...FLAGS, proxyUrl: "http://weir.invalid:3128" });
  expect(script.match(/(?<=cat \/company\/)\w+/g)).toEqual(["python", "node"]);
});

test("the bundle keeps the public roots", async () => {
  const cwd = temporaryFolder();
  execFileSync("sh", ["-e"], { cwd, input: await describeSetup("OpenTofu", FLAGS) });
  const bundle = readFileSync(join(cwd, "weir-ca-bundle.pem"), "utf8");
  expect(bundle.match(/BEGIN CERTIFICATE/g).length).toBeGreaterThan(50);
  expect(bundle.endsWith(ca)).toBe(true);
});

test("a sovereign upstream brings its own audience", async () => {
  const script = await describeSetup("az", { ...FLAGS, upstream: "https://management.chinacloudapi.cn" });
  expect(script).toContain("--endpoint-active-directory-resource-id https://management.chinacloudapi.cn/");
  expect(script).not.toContain("azure.com");
});

test("a mistyped tool and a CA file with a key in it are refused", async () => {
  await expect(describeSetup("terrafrom", FLAGS)).rejects.toMatchObject({
    remedy: expect.stringContaining('Did you mean "terraform"?'),
  });
  const caCert = fileWith("both.pem", cert + key);
  await expect(describeSetup("az", { ...FLAGS, caCert })).rejects.toThrow("private key");
});

test("a flag before `setup` counts, or is refused", async () => {
  const [counted, refused] = await Promise.all([
    runWeir(["gateway", "--public-url", FLAGS.publicUrl, "setup", "az"]),
    runWeir(["gateway", "--listen", "127.0.0.1:9", "setup", "az"]),
  ]);
  expect(counted.stdout).toContain(`--endpoint-resource-manager ${FLAGS.publicUrl}/`);
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("--listen does not apply to") });
});
