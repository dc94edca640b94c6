import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { loopbackCertificates } from "../../src/emulator/certificates.ts";
import { serveEmulator } from "../../src/emulator/serve.ts";
import { createCa } from "../../src/gateway/proxy/ca.ts";
import { WEIR_CLASS } from "../../src/model/placement.ts";
import { DAY_MS } from "../../src/runtime/clock.ts";
import { textOf } from "../../src/runtime/http.ts";
import { loadBalancer } from "../../src/sim/world.ts";
import { CHART, helm } from "../e2e/helm.test-support.ts";
import { send } from "../gateway/rig.test-support.ts";
import { lacksControlPlane, startControlPlane } from "../support/control-plane.ts";
import { eventually, freePort, temporaryFolder } from "../support/process.ts";
import { startValkey } from "../support/valkey.ts";
import { inProject } from "../support/weir.ts";
import { folderWith, lacksContainers, startContainer, startPod } from "./container.test-support.ts";
import { buildImage, type Image } from "./dockerfile.test-support.ts";

const SERVICES = "/api/v1/namespaces/default/services";
const NAMESPACE = "weir";

describe.skipIf(lacksContainers() || lacksControlPlane("helm", "valkey-server"))("the image", () => {
  let image: Image;
  let plane: Awaited<ReturnType<typeof startControlPlane>>;
  let valkey: Awaited<ReturnType<typeof startValkey>>;
  let azure: Awaited<ReturnType<typeof serveEmulator>>;

  const inDist = (path = "") => join(image.root, "app/dist", path);
  const chunks = () => readdirSync(inDist()).filter((name) => name.endsWith(".js"));
  const run = (options) => startContainer(image, options).exited;
  const runScript = (script) => run({ command: ["node", "--input-type=module", "--eval", script] });
  const createSecret = (name, stringData) =>
    plane.call("POST", `/api/v1/namespaces/${NAMESPACE}/secrets`, { metadata: { name }, stringData });
  const metricsOf = async (pod) => (await fetch(`http://127.0.0.1:${pod.portOf("admin")}/metrics`)).text();

  beforeAll(async () => {
    [image, plane, valkey, azure] = await Promise.all([
      buildImage(),
      startControlPlane(),
      startValkey(),
      serveEmulator({ dir: temporaryFolder(), nodes: 3, writeSeconds: 0 }),
    ]);
    await plane.call("POST", "/api/v1/namespaces", { metadata: { name: NAMESPACE } });
    await createSecret("store", { url: valkey.url });
  });
  afterAll(() => Promise.all([plane?.stop(), valkey?.stop(), azure?.close()]));

  /** Installs the chart with one part, which trusts the emulator's CA, and starts a pod of it. */
  async function install(part, values, { env, files }) {
    const name = `${part}-${values.cloud ?? "azure"}`;
    await createSecret(name, files);
    const own = {
      ...values,
      enabled: true,
      adminPort: await freePort(),
      env: Object.entries({ ...env, NODE_EXTRA_CA_CERTS: "/test/ca.pem" }).map(([name, value]) => ({
        name,
        value,
      })),
      volumes: [{ name: "test", secret: { secretName: name } }],
      volumeMounts: [{ name: "test", mountPath: "/test" }],
    };
    const all = {
      listenHost: "127.0.0.1",
      store: { secretName: "store" },
      controller: { enabled: false },
      [part]: own,
    };
    const where = [`--namespace=${NAMESPACE}`, `--kubeconfig=${plane.kubeconfig}`];
    const installed = await helm(
      ["upgrade", "--install", "weir", CHART, "--values=-", ...where],
      JSON.stringify(all),
    );
    expect(installed).toMatchObject({ status: 0, stderr: "" });
    return startPod(image, plane, NAMESPACE, `weir-${part}`);
  }

  /** Gives the cluster the emulator's nodes, and follows one Service from its creation to its deletion. */
  async function expectServiceServed({ emulator, cloudConfigFile }, start) {
    await plane.call("DELETE", "/api/v1/nodes");
    const { items } = JSON.parse(readFileSync(join(cloudConfigFile, "../nodes.json"), "utf8"));
    for (const node of items) await plane.call("POST", "/api/v1/nodes", node);
    const pod = await start();
    await plane.call("POST", SERVICES, loadBalancer("web", { spec: { loadBalancerClass: WEIR_CLASS } }));
    const { ip, hostname } = await eventually(
      "an address",
      async () => (await plane.call("GET", `${SERVICES}/web`)).status.loadBalancer.ingress[0],
    );
    const reached = () => emulator.reach({ ip: ip ?? hostname, port: 80, protocol: "tcp" });
    expect(reached()).toHaveLength(3);
    expect(await metricsOf(pod)).toMatch(/^weir_budget_store_up 1$/m);
    await plane.kubectl(["delete", "--timeout=90s", "service/web"]);
    expect(reached()).toEqual([]);
    const { status, stderr } = await pod.stop();
    const log = stderr.trim().split("\n");
    expect([status, log.map((line) => JSON.parse(line).msg).at(-1)]).toEqual([0, "released the Lease"]);
  }

  test("runs as PID 1, as a user other than root, and can write nowhere", async () => {
    const { stdout } = await runScript(`
      import { writeFileSync } from "node:fs";
      const refusal = (path) => { try { writeFileSync(path, ""); } catch (error) { return error.code; } };
      console.log(process.pid, process.getuid(), refusal("/file"), refusal("/app/dist/file"));`);
    expect(stdout).toBe("1 1000 EROFS EROFS\n");
    expect(await run({})).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Usage: weir/) });
  });

  test("has no node_modules, and needs none: every chunk loads, and imports only Node's modules", async () => {
    expect(readdirSync(image.root, { recursive: true }).filter((path) => /node_modules/.test(path))).toEqual(
      [],
    );
    const IMPORT =
      /(?:^import .*from |^import |\bimport\(|\b__require\(|import\.meta\.url\)\()"([^".][^"]*)"/gm;
    const imported = chunks().flatMap((name) => [...readFileSync(inDist(name), "utf8").matchAll(IMPORT)]);
    expect(imported.map(([, name]) => name)).toContain("node:fs");
    expect(
      imported.map(([, name]) => name).filter((name) => !name.startsWith("node:") && !isBuiltin(name)),
    ).toEqual([]);
    // A library that was built by the same bundler can shadow the bundle's own loaders. See tsdown.config.ts.
    const SHADOWS_A_LOADER = /^\t+const require_\w+ =/m;
    expect(chunks().filter((name) => SHADOWS_A_LOADER.test(readFileSync(inDist(name), "utf8")))).toEqual([]);
    const imports = chunks().flatMap((name) => (name === "weir.js" ? [] : `await import("./dist/${name}");`));
    expect(await runScript(imports.join("\n"))).toMatchObject({ status: 0, stderr: "" });
  });

  test("has Weir's licence, and that of every dependency", () => {
    expect(readFileSync(inDist("../LICENSE"), "utf8")).toContain("Apache License");
    for (const [name, version] of Object.entries(manifest.dependencies))
      expect(readFileSync(inDist(`licences/${name.replace("/", "-")}@${version}.txt`), "utf8")).toMatch(
        /copyright|permission/i,
      );
  });

  test("checks Terraform source, with the HCL grammar and regular expressions", async () => {
    const source = readFileSync(inProject("examples/terraform/main.tf"), "utf8");
    const files = {
      "main.tf": source.replace("var.ports_per_node", 'tonumber(regex("[0-9]+", "ports-64000"))'),
      "terraform.tfvars": "pools = {}",
    };
    const { status, stdout } = await run({
      args: ["check", "/source", "--format=json"],
      mounts: { "/source": folderWith(files) },
    });
    expect([status, JSON.parse(stdout).findings[0].rule]).toEqual([1, "snat-exceeded"]);
  });

  test("the chart's controller serves a Service on Azure by workload identity, and stops on SIGTERM", async () => {
    const { aadClientSecret, ...config } = azure.emulator.cloudConfig;
    await createSecret("weir-cloud-config", { "cloud-config": JSON.stringify(config) });
    await expectServiceServed(azure, () =>
      install(
        "controller",
        { cloud: "azure", azureClientId: config.aadClientId },
        {
          // What the workload identity webhook adds.
          env: { AZURE_AUTHORITY_HOST: azure.url, AZURE_FEDERATED_TOKEN_FILE: "/test/token" },
          files: { "ca.pem": azure.ca, token: "federated" },
        },
      ),
    );
  });

  test("the chart's controller serves a Service on AWS by web identity, and stops on SIGTERM", async () => {
    const aws = await serveEmulator({ cloud: "aws", dir: temporaryFolder(), nodes: 3, writeSeconds: 0 });
    onTestFinished(() => aws.close());
    const tokens = answerSts(aws.emulator);
    const awsRoleArn = "arn:aws:iam::123456789012:role/weir";
    const { AWS_ENDPOINT_URL, AWS_EC2_METADATA_DISABLED, AWS_REGION } = aws.env;
    // What the pod identity webhook adds.
    const identity = { AWS_ROLE_ARN: awsRoleArn, AWS_WEB_IDENTITY_TOKEN_FILE: "/test/token" };
    await expectServiceServed(aws, () =>
      install(
        "controller",
        { cloud: "aws", awsRoleArn, awsRegion: AWS_REGION },
        {
          env: { ...identity, AWS_ENDPOINT_URL, AWS_EC2_METADATA_DISABLED },
          files: { "ca.pem": aws.ca, token: "web-identity" },
        },
      ),
    );
    expect(tokens).toContain("web-identity");
  });

  test.each([
    ["client secret", { aadClientSecret: "any" }],
    ["certificate", { aadClientCertPath: "/test/client.pem" }],
    ["managed identity", { useManagedIdentityExtension: true }],
  ])("signs in to Azure by %s", async (kind, identity) => {
    const { aadClientSecret, ...config } = azure.emulator.cloudConfig;
    const clientId = kind.replace(" ", "-");
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const files = {
      "azure.json": JSON.stringify({
        ...config,
        ...identity,
        aadClientId: clientId,
        userAssignedIdentityID: clientId,
      }),
      "client.pem": azure.ca + privateKey.export({ type: "pkcs8", format: "pem" }),
      "ca.pem": azure.ca,
    };
    const { status, stderr } = await run({
      args: ["survey", "--cloud-config=/test/azure.json"],
      env: { NODE_EXTRA_CA_CERTS: "/test/ca.pem", AZURE_POD_IDENTITY_AUTHORITY_HOST: azure.url },
      mounts: { "/test": folderWith(files) },
    });
    expect(status, stderr).toBe(0);
    expect(azure.emulator.calls()).toContainEqual(expect.objectContaining({ clientId, status: 200 }));
  });

  test("the chart's gateway passes calls on in both modes, serves its page, and stops on SIGTERM", async () => {
    const [tls, ca] = await Promise.all([loopbackCertificates(Date.now()), createCa(Date.now(), DAY_MS)]);
    await createSecret("weir-gateway-tls", { "tls.crt": tls.cert, "tls.key": tls.key });
    await createSecret("weir-gateway-ca", { "tls.crt": ca.cert, "tls.key": ca.key });
    const values = {
      upstream: azure.url,
      port: await freePort(),
      proxy: { enabled: true, port: await freePort(), allowHosts: [] },
      config: { clients: [{ id: "pipeline-id", name: "pipeline" }] },
    };
    const pod = await install("gateway", values, { env: {}, files: { "ca.pem": azure.ca } });

    const path = `/subscriptions/${azure.emulator.cloudConfig.subscriptionId}/resourceGroups?api-version=2021-04-01`;
    const headers = { authorization: `Bearer ${azure.emulator.mintToken("pipeline-id")}` };
    const direct = await send(`https://127.0.0.1:${pod.portOf("https")}`, path, { headers, ca: tls.ca });
    const proxyUrl = `http://127.0.0.1:${pod.portOf("proxy")}`;
    const servername = "management.azure.com";
    const [, socket] = await once(
      request(proxyUrl, { method: "CONNECT", path: `${servername}:443` }).end(),
      "connect",
    );
    const createConnection = () => connectTls({ socket, servername, ca: ca.cert });
    const proxied = await send(proxyUrl, path, { headers, agent: undefined, createConnection });
    expect([direct.status, proxied.status]).toEqual([200, 200]);
    expect(await metricsOf(pod)).toMatch(/^weir_gateway_calls_total\{client="pipeline".* 2$/m);
    expect(await metricsOf(pod)).toMatch(/^weir_budget_store_up 1$/m);

    const admin = `http://127.0.0.1:${pod.portOf("admin")}/`;
    const assets = [...(await (await fetch(admin)).text()).matchAll(/(?:src|href)="([^":]+\.(?:js|css))"/g)];
    const replies = await Promise.all(assets.map(([, asset]) => fetch(new URL(asset, admin))));
    expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect((await pod.stop()).status).toBe(0);
  });
});

/** The emulator has no STS. Gives the list of the tokens that are then exchanged for keys. */
function answerSts(emulator) {
  const tokens = [];
  const { transport } = emulator;
  emulator.transport = async (request) => {
    const form = new URLSearchParams(textOf(request.body ?? ""));
    if (form.get("Action") !== "AssumeRoleWithWebIdentity") return transport(request);
    tokens.push(form.get("WebIdentityToken"));
    const body = `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
      <AccessKeyId>assumed</AccessKeyId><SecretAccessKey>assumed</SecretAccessKey>
      <SessionToken>assumed</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
      </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`;
    return { status: 200, headers: { "content-type": "text/xml" }, body };
  };
  return tokens;
}
