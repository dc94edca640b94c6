import { existsSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Cluster, User } from "@kubernetes/client-node/dist/config_types.js";
import { z } from "zod";
import { InputError } from "../../runtime/input-error.ts";
import { readTextFile } from "../../runtime/text-file.ts";
import { validate } from "../../runtime/validate.ts";
import { type DocumentPath, parseYamlDocuments, type YamlDocument } from "../../runtime/yaml-file.ts";
import { type Environment, PROXY_SCHEMES, proxyFromEnvironment } from "./proxy.ts";

/** Where the API server is, and who calls it. Paths are absolute. */
export interface KubeTarget {
  readonly cluster: Cluster;
  readonly user: User & { readonly tokenFile?: string };
  /** The context's default. */
  readonly namespace?: string | undefined;
}

const SERVICE_ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const REMEDY = "Give a file that `kubectl --kubeconfig FILE get services` accepts.";

const text = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const webUrl = z.url({ protocol: /^https?$/ });

// Only the entries in use are checked, since a kubeconfig often holds others that are incomplete.
const entries = z.array(z.looseObject({ name: z.string() })).nullish();
const outline = z.object({ "current-context": text, contexts: entries, clusters: entries, users: entries });
const contextEntry = z.object({ context: z.object({ cluster: z.string(), user: text, namespace: text }) });
const clusterEntry = z.object({
  cluster: z.object({
    server: webUrl,
    "certificate-authority": text,
    "certificate-authority-data": text,
    "insecure-skip-tls-verify": z.boolean().nullish(),
    "tls-server-name": text,
    "proxy-url": text.pipe(z.url({ protocol: PROXY_SCHEMES }).optional()),
  }),
});
const userEntry = z.object({
  user: z.preprocess(
    (user) => user ?? {},
    z.object({
      token: text,
      tokenFile: text,
      username: text,
      password: text,
      as: text,
      "client-certificate": text,
      "client-certificate-data": text,
      "client-key": text,
      "client-key-data": text,
      exec: z.looseObject({ command: z.string() }).nullish(),
      "auth-provider": z.looseObject({ name: z.string() }).nullish(),
    }),
  ),
});

interface Kubeconfig extends z.infer<typeof outline> {
  readonly document: YamlDocument;
}

/** From the flag, else KUBECONFIG, else the pod's service account, else ~/.kube/config. */
export async function findTarget(
  flag: string | undefined,
  env: Environment,
  context?: string,
): Promise<KubeTarget> {
  if (flag !== undefined) return targetFrom([flag], env, context);
  const listed = (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  // As in kubectl, one of several may be missing.
  if (listed.length > 0)
    return targetFrom(listed.some(existsSync) ? listed.filter(existsSync) : listed, env, context);
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = env;
  if (host && context === undefined)
    return inClusterTarget(`https://${isIPv6(host) ? `[${host}]` : host}:${port}`);
  const inHome = join(env.HOME ?? homedir(), ".kube", "config");
  if (existsSync(inHome)) return targetFrom([inHome], env, context);
  throw new InputError("No Kubernetes cluster is configured.", "Give --kubeconfig FILE, or set KUBECONFIG.");
}

/** It takes no proxy: in a pod HTTPS_PROXY is meant for the cloud, and a proxy cannot reach a cluster IP. */
function inClusterTarget(server: string): KubeTarget {
  return {
    cluster: { name: "in-cluster", server, skipTLSVerify: false, caFile: `${SERVICE_ACCOUNT_FOLDER}/ca.crt` },
    user: { name: "service-account", tokenFile: `${SERVICE_ACCOUNT_FOLDER}/token` },
  };
}

/** The first file that defines a name wins, as in kubectl. */
async function targetFrom(
  paths: readonly string[],
  env: Environment,
  context: string | undefined,
): Promise<KubeTarget> {
  const files = await Promise.all(paths.map(readKubeconfig));
  const chooser = files.find((file) => file["current-context"]) ?? files[0];
  const chosen = context ?? chooser?.["current-context"];
  if (!chooser || !chosen) {
    const remedy = "Choose one with `kubectl config use-context`.";
    throw new InputError("It has no current-context.", remedy, { file: paths.join(delimiter) });
  }
  const entry = (kind: "context" | "cluster" | "user", name: string): YamlDocument => {
    for (const { document, [`${kind}s` as const]: all } of files) {
      const index = all?.findIndex((each) => each.name === name) ?? -1;
      const lineOf = (path: DocumentPath): number => document.lineOf([`${kind}s`, index, ...path]);
      if (index >= 0) return { file: document.file, value: all?.[index], lineOf };
    }
    const place = { file: chooser.document.file, line: chooser.document.lineOf(["current-context"]) };
    const remedy = kind === "context" ? "Use one that `kubectl config get-contexts` lists." : REMEDY;
    throw new InputError(`The ${kind} "${name}" is not defined.`, remedy, place);
  };
  const { cluster, user, namespace } = validate(contextEntry, entry("context", chosen), REMEDY).context;
  return {
    cluster: clusterFrom(cluster, entry("cluster", cluster), env),
    user: user ? userFrom(user, entry("user", user)) : { name: "" },
    namespace,
  };
}

async function readKubeconfig(file: string): Promise<Kubeconfig> {
  const [document = { file, value: {}, lineOf: () => 1 }] = parseYamlDocuments(
    await readTextFile(file),
    file,
  );
  return { ...validate(outline, document, REMEDY), document };
}

function clusterFrom(name: string, entry: YamlDocument, env: Environment): KubeTarget["cluster"] {
  const { cluster } = validate(clusterEntry, entry, REMEDY);
  return {
    name,
    server: cluster.server.replace(/\/$/, ""),
    caFile: beside(entry, cluster["certificate-authority"]),
    caData: cluster["certificate-authority-data"],
    skipTLSVerify: cluster["insecure-skip-tls-verify"] === true,
    tlsServerName: cluster["tls-server-name"],
    proxyUrl: cluster["proxy-url"] ?? proxyFromEnvironment(cluster.server, env),
  };
}

function userFrom(name: string, entry: YamlDocument): KubeTarget["user"] {
  const { user } = validate(userEntry, entry, REMEDY);
  const { token, username, password, exec } = user;
  return {
    name,
    token,
    tokenFile: beside(entry, user.tokenFile),
    username,
    password,
    impersonateUser: user.as,
    certFile: beside(entry, user["client-certificate"]),
    certData: user["client-certificate-data"],
    keyFile: beside(entry, user["client-key"]),
    keyData: user["client-key-data"],
    // A bare command is looked for on PATH.
    exec: exec?.command.includes("/") ? { ...exec, command: beside(entry, exec.command) } : exec,
    authProvider: user["auth-provider"],
  };
}

function beside({ file }: YamlDocument, path: string | undefined): string | undefined {
  return path && resolve(dirname(file), path);
}
