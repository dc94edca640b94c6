// The variables that send a command's calls through its gateway, and make it trust that gateway's CA.
import { existsSync } from "node:fs";
import { readdir, stat, writeFile } from "node:fs/promises";
import { delimiter, join } from "node:path";
import { rootCertificates } from "node:tls";
import { InputError } from "../../runtime/input-error.ts";
import { readTextFile, unreadable } from "../../runtime/text-file.ts";
import { ARM_HOSTS, cloudOfArmHost } from "../clouds.ts";
import { type Environment, exempts, noProxyEntries } from "../proxy/parent-proxy.ts";
import { parseAuthority } from "../server/addresses.ts";

export const TRUST_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "NODE_EXTRA_CA_CERTS",
] as const;

/** For each variable, the root certificates (PEM) that the programs which read it would trust without the gateway. */
export type TrustedRoots = Readonly<Record<(typeof TRUST_VARIABLES)[number], string>>;

export const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
] as const;
/** Only certificates are copied, since a bundle may hold a private key too. */
const CERTIFICATE = /-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----/g;

export function systemBundle(): string | undefined {
  return SYSTEM_BUNDLES.find(existsSync);
}

export async function readRoots(env: Environment): Promise<TrustedRoots> {
  const named = async (variable: string): Promise<string | undefined> => {
    const path = env[variable];
    return path ? readBundle(path).catch((error: InputError) => rethrowFor(variable, error)) : undefined;
  };
  const system = systemBundle();
  const openssl =
    (await named("SSL_CERT_FILE")) ??
    (system ? await readBundle(system) : `${rootCertificates.join("\n")}\n`);
  // curl stops reading SSL_CERT_DIR once CURL_CA_BUNDLE is set.
  const folders = env.SSL_CERT_DIR?.split(delimiter) ?? [];
  const curl =
    (await named("CURL_CA_BUNDLE")) ?? openssl + (await Promise.all(folders.map(readFolder))).join("");
  return {
    SSL_CERT_FILE: openssl,
    CURL_CA_BUNDLE: curl,
    // Python's requests falls back to curl's variable.
    REQUESTS_CA_BUNDLE: (await named("REQUESTS_CA_BUNDLE")) ?? curl,
    NODE_EXTRA_CA_CERTS: (await named("NODE_EXTRA_CA_CERTS")) ?? "",
  };
}

/** The gateway calls ARM on behalf of any of these clients, so it trusts what any of them does. */
export function allRoots(roots: TrustedRoots): string {
  const certificates = [...rootCertificates, ...Object.values(roots)].join("\n").match(CERTIFICATE);
  return [...new Set(certificates)].join("\n");
}

function rethrowFor(variable: string, error: InputError): never {
  throw new InputError(`${variable} names ${error.message}`, `${error.remedy} Or unset ${variable}.`);
}

async function readBundle(path: string): Promise<string> {
  const stats = await stat(path).catch((error: unknown) => Promise.reject(unreadable(path, error)));
  if (stats.isDirectory()) return readFolder(path);
  const text = await readTextFile(path);
  const certificates = certificatesIn(text);
  if (certificates !== "" || text.trim() === "") return certificates;
  throw new InputError("There is no certificate in it.", 'Give a PEM file, with "BEGIN CERTIFICATE" in it.', {
    file: path,
  });
}

/** As OpenSSL does, it skips what it cannot read. */
async function readFolder(folder: string): Promise<string> {
  const names = await readdir(folder).catch(() => []);
  const texts = await Promise.all(names.map((name) => readTextFile(join(folder, name)).catch(() => "")));
  return certificatesIn(texts.join("\n"));
}

function certificatesIn(text: string): string {
  return Array.from(new Set(text.match(CERTIFICATE)), (certificate) => `${certificate}\n`).join("");
}

/** Writes a bundle for each variable into `folder`: the roots that it stood for, and the gateway's CA. */
export async function trustVariables(roots: TrustedRoots, ca: string, folder: string): Promise<Environment> {
  const variables: Record<string, string> = {};
  for (const [variable, pem] of Object.entries(roots)) {
    const file = join(folder, `${variable.toLowerCase()}.pem`);
    await writeFile(file, pem + ca);
    variables[variable] = file;
  }
  return variables;
}

/** An undefined value unsets a variable. */
export function proxyVariables(env: Environment, proxyUrl: string): Environment {
  // An entry that covers ARM would make the command bypass the gateway, so only the gateway itself keeps it.
  const coversArm = (entry: string): boolean =>
    ARM_HOSTS.some((host) => exempts(entry, { host, port: 443 })) ||
    cloudOfArmHost(parseAuthority(entry.replace(/^\./, ""))?.host ?? "") !== undefined;
  const withoutArm = (list: string | undefined): string | undefined => {
    const entries = noProxyEntries({ NO_PROXY: list });
    return entries.some(coversArm) ? entries.filter((entry) => !coversArm(entry)).join(",") : list;
  };
  // Without its "*", NO_PROXY would no longer keep plain HTTP from the user's proxy.
  const unused = noProxyEntries(env).includes("*")
    ? ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
    : [];
  return {
    ...Object.fromEntries(unused.map((variable) => [variable, undefined])),
    HTTPS_PROXY: proxyUrl,
    https_proxy: proxyUrl,
    NO_PROXY: withoutArm(env.NO_PROXY),
    no_proxy: withoutArm(env.no_proxy),
    // Node's own fetch reads the variables above only with this one, and only from Node 22.21 on.
    NODE_USE_ENV_PROXY: "1",
  };
}
