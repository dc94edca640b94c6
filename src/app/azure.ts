import { entraSignIn } from "../cloud/azure/client/sign-in.ts";
import { parseAzureJson } from "../cloud/azure/config/azure-json.ts";
import { readAzureConfigFile } from "../cloud/azure/config/config-file.ts";
import { azureProvider } from "../cloud/azure/provider.ts";
import { InputError } from "../runtime/input-error.ts";
import { readTextFile } from "../runtime/text-file.ts";
import type { OpenCloud } from "./cloud.ts";

export const openAzure: OpenCloud = async ({ cloudConfigFile, configFile, poolType, claimUnclassed }) => {
  if (cloudConfigFile === undefined) {
    throw new InputError(
      "On Azure, the controller needs --cloud-config.",
      "Give it the cluster's azure.json, which is /etc/kubernetes/azure.json on a node. On AWS, give --cloud aws instead.",
    );
  }
  const text = await readTextFile(cloudConfigFile);
  const { config, signIn } = await parseAzureJson(text, cloudConfigFile, {
    env: process.env,
    poolType,
    claimUnclassed,
  });
  const settings = await readAzureConfigFile(configFile);
  return (runtime, transport, budget) =>
    azureProvider(
      { config, ...settings, signIn: entraSignIn(signIn, transport, runtime.clock) },
      runtime,
      transport,
      budget,
    );
};
