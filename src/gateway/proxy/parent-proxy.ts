// The proxy through which this process itself reaches other hosts, as HTTPS_PROXY and NO_PROXY describe it.
import { unescape as percentDecode } from "node:querystring";
import { InputError } from "../../runtime/input-error.ts";
import { type HostPort, parseAuthority } from "../server/addresses.ts";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface ParentProxy {
  readonly url: URL;
  /** Undefined if NO_PROXY names the target. */
  urlFor(target: HostPort): URL | undefined;
}

/** How the gateway reaches other hosts. */
export interface EgressRoute {
  readonly parent?: ParentProxy;
  /** The roots to trust where the gateway itself speaks TLS, in PEM. Node's own unless given. */
  readonly roots?: string;
}

/** Reads the first of `variables` that is set, in lower case or in upper. */
export function readParentProxy(env: Environment, variables: readonly string[]): ParentProxy | undefined {
  const variable = variables.flatMap((name) => [name.toLowerCase(), name]).find((name) => env[name]?.trim());
  if (variable === undefined) return undefined;
  const value = env[variable]?.trim() ?? "";
  // Go and curl take a value with no scheme for an HTTP proxy.
  const text = value.includes("://") ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // A "/", "?" or "#" in the password ends the host early, and a part of the password would be looked up in DNS.
  const isCutShort = url && (url.pathname + url.search + url.hash).includes("@");
  if (!url || isCutShort || !/^(https?|socks5?):$/.test(url.protocol)) {
    // The value is not quoted back, since it can hold a password.
    throw new InputError(
      `${variable} is not the URL of an HTTP proxy.`,
      "Write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with the password percent-encoded.",
    );
  }
  const exempt = noProxyEntries(env);
  return { url, urlFor: (target) => (exempt.some((entry) => exempts(entry, target)) ? undefined : url) };
}

export function noProxyEntries(env: Environment): string[] {
  return (env.no_proxy || env.NO_PROXY || "").split(/[,\s]+/).filter((entry) => entry !== "");
}

/** An entry of NO_PROXY covers a name and every name below it, with or without a leading dot. */
export function exempts(entry: string, { host, port }: HostPort): boolean {
  if (entry === "*" || entry === host) return true;
  const named = parseAuthority(entry.replace(/^\*?\./, ""));
  return named !== undefined && (named.port ?? port) === port && `.${host}`.endsWith(`.${named.host}`);
}

export function proxyAuthorization({ username, password }: URL): string | undefined {
  if (username === "" && password === "") return undefined;
  return `Basic ${Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString("base64")}`;
}
