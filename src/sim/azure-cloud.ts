import type { SignIn } from "../cloud/azure/client/tokens.ts";
import { configFrom } from "../cloud/azure/config/azure-json.ts";
import type { OutboundRuleConfig } from "../cloud/azure/config/outbound-rule.ts";
import { AZURE_JSON } from "../cloud/azure/config/schema.ts";
import { azureProvider } from "../cloud/azure/provider.ts";
import type { PoolType } from "../cloud/azure/rules/cloud-config.ts";
import type { AzureSizeLimitName } from "../cloud/azure/rules/size-limits.ts";
import { type AzureEmulator, createAzureEmulator } from "../emulator/azure/emulator.ts";
import type { AzureEmulatorOptions } from "../emulator/azure/options.ts";
import type { Quotas } from "../model/size-limit.ts";
import { type Clock, HOUR_MS } from "../runtime/clock.ts";
import { InputError } from "../runtime/input-error.ts";
import { forkRandom } from "../runtime/random.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { EmulatedCloud } from "./emulated-cloud.ts";

export interface EmulatedAzureOptions extends AzureEmulatorOptions {
  readonly poolType?: PoolType;
  /** What `--config` would give. */
  readonly outbound?: readonly OutboundRuleConfig[];
  /** The limits that the controller is told of. Unlike `--config`, a test may also lower the fixed ones. */
  readonly configuredQuotas?: Quotas<AzureSizeLimitName>;
  /** Keys to lay over the emulator's `azure.json`. */
  readonly cloudConfig?: Readonly<Record<string, unknown>>;
}

export interface EmulatedAzure extends EmulatedCloud {
  readonly emulator: AzureEmulator;
  /** For a restart with other keys in place of `cloudConfig`. */
  withCloudConfig(keys: EmulatedAzureOptions["cloudConfig"]): EmulatedCloud["createProvider"];
}

/** The production Provider on the emulator. Only sign-in is replaced: its library runs on real timers. */
export function emulatedAzure(options: EmulatedAzureOptions, { clock, random }: Runtime): EmulatedAzure {
  if (options.sku === "basic" && options.poolType === "ip") {
    throw new InputError(
      "A Basic load balancer cannot have IP-based pools.",
      "Use --pool-type nic, or --sku standard.",
    );
  }
  const emulator = createAzureEmulator(options, { clock, random: forkRandom(random) });
  const providerFor = (
    keys: EmulatedAzureOptions["cloudConfig"],
    poolType?: PoolType,
  ): EmulatedCloud["createProvider"] => {
    const json = AZURE_JSON.parse({ ...emulator.cloudConfig, ...keys });
    const config = configFrom(json, new URL(json.resourceManagerEndpoint ?? "").origin, poolType);
    const signIn = emulatedSignIn(emulator, clock, json.aadClientId);
    return (...parts) =>
      azureProvider(
        { config, outboundRules: options.outbound ?? [], quotas: options.configuredQuotas, signIn },
        ...parts,
      );
  };
  return {
    emulator,
    transport: emulator.transport,
    nodes: emulator.nodes,
    countCalls: emulator.countCalls,
    reach: emulator.reach,
    createProvider: providerFor(options.cloudConfig, options.poolType),
    withCloudConfig: providerFor,
  };
}

/** Takes a token straight from the emulator, with no call to its token endpoint. */
export function emulatedSignIn(emulator: AzureEmulator, clock: Clock, clientId: string | undefined): SignIn {
  return async () => ({ token: emulator.mintToken(clientId), expiresAtMs: clock.nowMs() + HOUR_MS });
}
