import { resolve } from "node:path";
import type { StringMap } from "../model/objects.ts";
import { type Cancel, type Clock, systemClock } from "../runtime/clock.ts";
import { jsonResponse, type Transport } from "../runtime/http.ts";
import { serve } from "../runtime/http-server.ts";
import { systemRandom } from "../runtime/random.ts";
import { type AwsEmulator, type AwsEmulatorOptions, createAwsEmulator } from "./aws/emulator.ts";
import { type AzureEmulator, createAzureEmulator } from "./azure/emulator.ts";
import type { AzureEmulatorOptions } from "./azure/options.ts";
import { loopbackCertificates } from "./certificates.ts";
import { URL_VARIABLE, writeClientFiles } from "./client-files.ts";
import { type Inspectable, nodeList, withInspection } from "./inspection.ts";

interface ServeOptions {
  /** Gets `ca.pem`, the cloud config, `nodes.json` and `env`. */
  readonly dir: string;
  /** On 127.0.0.1. Default: any free one. */
  readonly port?: number;
}

export type ServeAzureOptions = ServeOptions &
  Omit<AzureEmulatorOptions, "origin"> & { readonly cloud?: "azure" };
export type ServeAwsOptions = ServeOptions & AwsEmulatorOptions & { readonly cloud: "aws" };

export interface ServedEmulator<Emulator> {
  readonly url: string;
  /** The certificate to trust, in PEM. */
  readonly ca: string;
  /** What the `env` file exports. */
  readonly env: StringMap;
  readonly cloudConfigFile: string;
  readonly emulator: Emulator;
  /** Waits for the requests in flight, and drops the operations that are still running. */
  close(): Promise<void>;
}

interface PreparedEmulator {
  readonly emulator: Inspectable;
  readonly env: StringMap;
  readonly configName: string;
  readonly config: string;
}

/** Serves an emulated cloud over HTTPS, in real time. Throws InputError if the port or folder is unusable. */
export function serveEmulator(options: ServeAzureOptions): Promise<ServedEmulator<AzureEmulator>>;
export function serveEmulator(options: ServeAwsOptions): Promise<ServedEmulator<AwsEmulator>>;
export function serveEmulator(
  options: ServeAzureOptions | ServeAwsOptions,
): Promise<ServedEmulator<Inspectable>>;
export async function serveEmulator(
  options: ServeAzureOptions | ServeAwsOptions,
): Promise<ServedEmulator<Inspectable>> {
  const { ca, ...tls } = await loopbackCertificates(systemClock.nowMs());
  // The emulator's config names its URL, which is known only once the port is bound.
  let handler: Transport = async () => jsonResponse(503, { error: "The emulator is starting." });
  const server = await serve(
    (request) => handler(request),
    { host: "127.0.0.1", port: options.port ?? 0 },
    tls,
  );
  const { url } = server;
  const clock = stoppableClock();
  const close = (): Promise<void> => server.close().finally(clock.stop);
  try {
    const caFile = resolve(options.dir, "ca.pem");
    const { emulator, configName, config, ...setUp } =
      options.cloud === "aws" ? setUpAws(options, clock, url, caFile) : setUpAzure(options, clock, url);
    const env = { [URL_VARIABLE]: url, NODE_EXTRA_CA_CERTS: caFile, ...setUp.env };
    await writeClientFiles(options.dir, env, {
      "ca.pem": ca,
      [configName]: config,
      "nodes.json": pretty(nodeList(emulator)),
    });
    handler = withInspection(emulator);
    return { url, ca, env, cloudConfigFile: resolve(options.dir, configName), emulator, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function pretty(value: object): string {
  return `${JSON.stringify(value, undefined, 2)}\n`;
}

function setUpAzure(options: AzureEmulatorOptions, clock: Clock, origin: string): PreparedEmulator {
  const emulator = createAzureEmulator({ ...options, origin }, { clock, random: systemRandom });
  const config = emulator.cloudConfig;
  const env = {
    AZURE_AUTHORITY_HOST: origin,
    AZURE_TENANT_ID: String(config.tenantId),
    AZURE_SUBSCRIPTION_ID: String(config.subscriptionId),
    AZURE_CLIENT_ID: String(config.aadClientId),
    AZURE_CLIENT_SECRET: String(config.aadClientSecret),
  };
  return { emulator, env, configName: "azure.json", config: pretty(config) };
}

function setUpAws(options: AwsEmulatorOptions, clock: Clock, url: string, caFile: string): PreparedEmulator {
  const emulator = createAwsEmulator(options, { clock, random: systemRandom });
  const env = { ...emulator.environment(url), AWS_CA_BUNDLE: caFile };
  return { emulator, env, configName: "aws.ini", config: emulator.cloudConfig() };
}

/** Real time, with no timer left behind to keep the process alive. */
function stoppableClock(): Clock & { stop(): void } {
  const pending = new Set<Cancel>();
  return {
    nowMs: systemClock.nowMs,
    after(delayMs, callback) {
      const cancel = (): void => {
        pending.delete(cancel);
        cancelTimer();
      };
      const cancelTimer = systemClock.after(delayMs, () => {
        pending.delete(cancel);
        callback();
      });
      pending.add(cancel);
      return cancel;
    },
    stop() {
      for (const cancel of pending) cancel();
    },
  };
}
