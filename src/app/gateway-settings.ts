import { totalmem } from "node:os";
import type { GatewayMode } from "../gateway/admission.ts";
import { LONGEST_WAIT_SECONDS, type MemoryBounds, memoryBounds } from "../gateway/bounds.ts";
import type { ClientSettings } from "../gateway/clients.ts";
import { parseAllowedHosts } from "../gateway/proxy/allowed-hosts.ts";
import type { ProxySettings } from "../gateway/proxy/forward-proxy.ts";
import {
  type EgressRoute,
  type Environment,
  type ParentProxy,
  readParentProxy,
} from "../gateway/proxy/parent-proxy.ts";
import { hostPortOf, isLoopback, parseOrigin } from "../gateway/server/addresses.ts";
import { Certificate } from "../gateway/server/certificate.ts";
import { SECOND_MS, systemClock } from "../runtime/clock.ts";
import { type ListenAddress, parseListenAddress } from "../runtime/http-server.ts";
import { InputError } from "../runtime/input-error.ts";
import { readTextFile } from "../runtime/text-file.ts";

/** The flags that `weir gateway` and `weir gateway run` have in common. */
export interface BudgetFlags {
  readonly upstream: string;
  readonly mode: GatewayMode;
  readonly maxWait: number;
  readonly store?: string;
  readonly config?: string;
  /** In bytes. */
  readonly memoryLimit?: number;
}

export interface GatewayFlags extends BudgetFlags {
  /** Left out, there is no reverse proxy. */
  readonly listen?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly publicUrl?: string;
  readonly proxyListen?: string;
  readonly proxyCaCert?: string;
  readonly proxyCaKey?: string;
  readonly allowHost?: readonly string[];
  readonly adminListen?: string;
}

export interface BudgetSettings {
  readonly upstream: string;
  readonly mode: GatewayMode;
  readonly maxWaitMs: number;
  readonly clients: readonly ClientSettings[];
  readonly store?: string;
  readonly bounds: MemoryBounds;
}

export interface GatewaySettings extends BudgetSettings {
  readonly listen?: ListenAddress;
  readonly certificate?: Certificate;
  readonly publicUrl?: string;
  readonly proxy?: ProxySettings;
  readonly route: EgressRoute;
  readonly adminListen?: ListenAddress;
}

export async function readBudgetSettings(flags: BudgetFlags): Promise<BudgetSettings> {
  if (flags.maxWait > LONGEST_WAIT_SECONDS) {
    throw new InputError(
      `--max-wait ${flags.maxWait} is too long.`,
      `Give ${LONGEST_WAIT_SECONDS} seconds at most.`,
    );
  }
  return {
    upstream: parseOrigin("--upstream", flags.upstream),
    mode: flags.mode,
    maxWaitMs: flags.maxWait * SECOND_MS,
    clients: flags.config === undefined ? [] : await readClients(flags.config),
    store: flags.store,
    bounds: memoryBounds(flags.memoryLimit ?? memoryLimitBytes()),
  };
}

/** Node reports a cgroup that sets no limit as 2^64, and no cgroup as 0 or undefined. */
function memoryLimitBytes(): number {
  return Math.min(process.constrainedMemory() || Infinity, totalmem());
}

/** Checks the flags and reads the files that they name. It opens no socket. */
export async function readGatewaySettings(
  flags: GatewayFlags,
  env: Environment = process.env,
): Promise<GatewaySettings> {
  const settings = await readBudgetSettings(flags);
  const listen = flags.listen === undefined ? undefined : parseListenAddress(flags.listen);
  const proxy = await readProxy(flags, settings.upstream, env);
  const reachesOut = !isLoopback(new URL(settings.upstream).hostname);
  return {
    ...settings,
    listen,
    certificate: listen && (await readCertificate(flags, listen)),
    publicUrl: flags.publicUrl === undefined ? undefined : parseOrigin("--public-url", flags.publicUrl),
    proxy,
    route: proxy?.route ?? {
      parent: reachesOut ? readParentProxy(env, ["HTTPS_PROXY", "HTTP_PROXY"]) : undefined,
    },
    adminListen: flags.adminListen === undefined ? undefined : parseListenAddress(flags.adminListen),
  };
}

/** The parent of a gateway that is itself a proxy. It is the one that clients would have used without it. */
export function readTunnelProxy(env: Environment): ParentProxy | undefined {
  const parent = readParentProxy(env, ["HTTPS_PROXY", "ALL_PROXY"]);
  if (!parent?.url.protocol.startsWith("socks")) return parent;
  throw new InputError(
    "The gateway cannot open tunnels through a SOCKS proxy.",
    "Set HTTPS_PROXY to an HTTP proxy, or unset it and ALL_PROXY.",
  );
}

async function readProxy(
  flags: GatewayFlags,
  upstream: string,
  env: Environment,
): Promise<ProxySettings | undefined> {
  const { proxyListen, proxyCaCert: certFile, proxyCaKey: keyFile, allowHost } = flags;
  if (proxyListen === undefined) {
    if ((certFile ?? keyFile ?? allowHost) === undefined) return undefined;
    throw new InputError(
      "--proxy-ca-cert, --proxy-ca-key and --allow-host are for proxy mode, which is off.",
      "Add --proxy-listen HOST:PORT.",
    );
  }
  if (certFile === undefined || keyFile === undefined) {
    throw new InputError(
      "--proxy-listen needs --proxy-ca-cert and --proxy-ca-key.",
      "Give both. `weir gateway ca --dir DIR` makes them.",
    );
  }
  const listen = parseListenAddress(proxyListen);
  const allows = parseAllowedHosts(allowHost ?? []);
  const parent = readTunnelProxy(env);
  if (parent && leadsTo(parent.url, listen)) {
    throw new InputError(
      "HTTPS_PROXY names this gateway, which would then send every call to itself.",
      "Set HTTPS_PROXY for the gateway's clients only.",
    );
  }
  const { loadProxyCertificate } = await import("../gateway/proxy/ca.ts");
  const certificate = await loadProxyCertificate({ certFile, keyFile }, upstream, systemClock.nowMs());
  return { listen, upstream, certificate, allows, route: { parent } };
}

function leadsTo(url: URL, listen: ListenAddress): boolean {
  const { host, port } = hostPortOf(url);
  const listensOnLocalhost = ["localhost", "127.0.0.1", "::1", "0.0.0.0", "::"].includes(listen.host);
  return port === listen.port && (host === listen.host || (isLoopback(host) && listensOnLocalhost));
}

async function readClients(file: string): Promise<ClientSettings[]> {
  const { parseGatewayConfig } = await import("../gateway/config.ts");
  return parseGatewayConfig(await readTextFile(file), file);
}

async function readCertificate(flags: GatewayFlags, listen: ListenAddress): Promise<Certificate | undefined> {
  const { tlsCert: certFile, tlsKey: keyFile } = flags;
  if (certFile !== undefined && keyFile !== undefined) return Certificate.load({ certFile, keyFile });
  if (certFile !== undefined || keyFile !== undefined) {
    throw new InputError("--tls-cert and --tls-key go together.", "Give both.");
  }
  if (isLoopback(listen.host)) return undefined;
  throw new InputError(
    `Listening on ${listen.host} would carry tokens in the clear: plain HTTP is allowed on loopback only.`,
    "Give --tls-cert and --tls-key, or listen on 127.0.0.1.",
  );
}
