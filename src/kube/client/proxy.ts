// Chooses the proxy for the API server as kubectl does. undici's own choice differs: it has no ranges in NO_PROXY,
// sends loopback addresses to the proxy, and falls back from HTTPS_PROXY to HTTP_PROXY.
import ipaddr from "ipaddr.js";
import { InputError } from "../../runtime/input-error.ts";

export const PROXY_SCHEMES = /^(https?|socks5h?)$/;

export type Environment = Readonly<Record<string, string | undefined>>;

/** Undefined if `server` is to be called directly. */
export function proxyFromEnvironment(server: string, env: Environment): string | undefined {
  const url = new URL(server);
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = (env[name] || env[name.toLowerCase()] || "").trim();
  const host = hostOf(url);
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  const exceptions = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  if (!value || isLoopback(host) || exceptions.some((entry) => matches(entry.trim(), host, port)))
    return undefined;
  const proxy = value.includes("://") ? value : `http://${value}`;
  if (URL.canParse(proxy) && PROXY_SCHEMES.test(new URL(proxy).protocol.slice(0, -1))) return proxy;
  // The value is left out, since it may hold a password.
  throw new InputError(
    `${name} is not the URL of an HTTP, HTTPS or SOCKS5 proxy.`,
    `Write it like http://proxy.example:3128, or add ${host} to NO_PROXY.`,
  );
}

/** Without the brackets of an IPv6 address. */
export function hostOf({ hostname }: Pick<URL, "hostname">): string {
  return hostname.replace(/^\[|\]$/g, "");
}

function isLoopback(host: string): boolean {
  return host === "localhost" || (ipaddr.isValid(host) && ipaddr.process(host).range() === "loopback");
}

/** An entry is `*`, a range, or an address or domain with or without a port. A leading dot means subdomains only. */
function matches(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const address = ipaddr.isValid(host) ? ipaddr.process(host) : undefined;
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return address?.kind() === range[0].kind() && address.match(range);
  }
  const [, hostname = entry, entryPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  const name = hostOf({ hostname }).replace(/^\*\./, ".");
  if (name === "" || entryPort !== port) return false;
  if (address) return ipaddr.isValid(name) && String(ipaddr.process(name)) === String(address);
  return name.startsWith(".") ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}
