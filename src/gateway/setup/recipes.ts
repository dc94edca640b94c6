// What each tool needs in order to use the gateway, as a shell script. docs/gateway-clients.md has the sources.

import { shellQuoted } from "../../runtime/terminal.ts";
import type { AzureCloud } from "../clouds.ts";
import { TRUST_VARIABLES } from "../run/environment.ts";
import type { Tool } from "./tools.ts";

export interface RecipeInput {
  /** An origin. */
  readonly gateway: string;
  readonly cloud: AzureCloud;
  /** The certificate of the authority that signed the gateway's. */
  readonly caFile: string;
  /** The roots that the user trusts without the gateway. */
  readonly rootsFiles: readonly string[];
}

export const BUNDLE = "weir-ca-bundle.pem";
const MOUNT = "/etc/weir-gateway";

const RECIPES: Record<Tool, (input: RecipeInput) => string> = {
  terraform,
  az,
  sdk,
  "cloud-provider-azure": cloudProvider,
  "cluster-autoscaler": autoscaler,
  "disk-driver": diskDriver,
  weir,
};

/** The containers of the tools that run in a pod. */
const CONTAINERS: Partial<Record<Tool, string>> = {
  "cloud-provider-azure": "cloud-controller-manager",
  "cluster-autoscaler": "cluster-autoscaler",
  "disk-driver": "azuredisk",
};

/** `input.gateway` is the value for HTTPS_PROXY. */
export function proxyRecipeFor(tool: Tool | undefined, input: RecipeInput): string {
  const { gateway, cloud } = input;
  const container = tool && CONTAINERS[tool];
  const steps = container
    ? `${inPod(container, [BUNDLE])}
#   HTTPS_PROXY=${gateway}
#   NO_PROXY=$(KUBERNETES_SERVICE_HOST),169.254.169.254
#
# Add the API server's name to NO_PROXY if a kubeconfig names it. What AKS manages cannot use the gateway.`
    : `export HTTPS_PROXY=${shellQuoted(gateway)}
export https_proxy="$HTTPS_PROXY"
export NODE_USE_ENV_PROXY=1
${TRUST_VARIABLES.map((variable) => `export ${variable}="$PWD/${BUNDLE}"`).join("\n")}`;
  return `# Sends the calls of ${tool ?? "any tool"} through the Weir gateway's proxy. Read it, then run it in your shell.

${bundleStep(input)}

${steps}

# Every other host must be in NO_PROXY, or in the gateway's --allow-host. Sign-in needs ${new URL(cloud.login).host}.
# NO_PROXY must not cover ${new URL(cloud.resourceManager).host}, or those calls go round the gateway.`;
}

export function reverseProxyRecipeFor(tool: Tool, input: RecipeInput): string {
  const simpler = CONTAINERS[tool] ? "" : "weir gateway run -- COMMAND\n#   or, with a shared gateway: ";
  return `# Simplest, with no change to the tool: ${simpler}weir gateway setup ${tool} --proxy-url URL
#
# This script instead points ${tool} at the reverse proxy. Read it, then run it in your shell.
#   Endpoint:        ${input.gateway}
#   Token audience:  ${input.cloud.resourceManager}  (tokens are still for Azure, not for the gateway)

${bundleStep(input)}

${RECIPES[tool](input)}`;
}

function bundleStep({ caFile, rootsFiles }: RecipeInput): string {
  const parts = [...rootsFiles, caFile].map((file) => `cat ${shellQuoted(file)}`);
  return `# The gateway's CA, after the public roots, which sign-in still needs.
{ ${parts.join("; echo; ")}; } > ${BUNDLE}`;
}

function terraform({ gateway }: RecipeInput): string {
  return `# The azurerm provider asks for a token for whatever address it is given, and has no setting for the
# audience. Neither Azure nor the emulator accepts that token, so use proxy mode for Terraform and OpenTofu.
export ARM_METADATA_HOSTNAME=${shellQuoted(new URL(gateway).host)}
export SSL_CERT_FILE="$PWD/${BUNDLE}"`;
}

function az({ gateway, cloud }: RecipeInput): string {
  const flags = Object.entries({
    "endpoint-resource-manager": `${gateway}/`,
    "endpoint-active-directory-resource-id": cloud.resourceManager,
    "endpoint-active-directory": cloud.login,
    "endpoint-active-directory-graph-resource-id": cloud.graph,
    "endpoint-management": cloud.serviceManagement,
    "suffix-storage-endpoint": cloud.storageSuffix,
    "suffix-keyvault-dns": `.${cloud.keyVaultSuffix}`,
    "suffix-acr-login-server-endpoint": `.${cloud.registrySuffix}`,
  });
  return `export REQUESTS_CA_BUNDLE="$PWD/${BUNDLE}"
az cloud register --name weir \\
${flags.map(([flag, value]) => `  --${flag} ${shellQuoted(value)}`).join(" \\\n")} &&
  az cloud set --name weir

# Now sign in again with \`az login\`. To undo, \`az cloud set\` the cloud that you used before.`;
}

function sdk({ gateway, cloud }: RecipeInput): string {
  const audience = cloud.resourceManager.replace(/\/$/, "");
  return `export NODE_EXTRA_CA_CERTS="$PWD/${BUNDLE}"  # JavaScript
export REQUESTS_CA_BUNDLE="$PWD/${BUNDLE}"   # Python
export SSL_CERT_FILE="$PWD/${BUNDLE}"        # Go and .NET, on Linux

# Give each client both the endpoint and the audience.
#
# JavaScript
#   new NetworkManagementClient(credential, subscriptionId, {
#     endpoint: "${gateway}",
#     credentialScopes: ["${audience}/.default"],
#   });
#
# Python
#   NetworkManagementClient(credential, subscription_id, base_url="${gateway}",
#                           credential_scopes=["${audience}/.default"])
#
# Go
#   &arm.ClientOptions{ClientOptions: azcore.ClientOptions{Cloud: cloud.Configuration{
#     Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
#       cloud.ResourceManager: {Endpoint: "${gateway}", Audience: "${audience}"},
#     },
#   }}}
#
# .NET
#   new ArmClientOptions { Environment = new ArmEnvironment(new Uri("${gateway}"), "${audience}") }`;
}

function cloudProvider({ gateway }: RecipeInput): string {
  return `${inPod("cloud-controller-manager", [BUNDLE])}
#
${endpointInCloudConfig(gateway)}
#
# It needs the gateway in order to start, so reach the gateway by nothing that it creates itself.
# The cloud controller that AKS manages cannot be pointed at the gateway.`;
}

function diskDriver({ gateway }: RecipeInput): string {
  return `${inPod("azuredisk", [BUNDLE])}
#
${endpointInCloudConfig(gateway)}
#
# The driver reads the Secret kube-system/azure-cloud-provider first, and azure.json only if that is missing.
# The driver that AKS manages cannot be pointed at the gateway.`;
}

function autoscaler({ gateway, cloud }: RecipeInput): string {
  const file = "weir-environment.json";
  const environment = {
    name: "AzureStackCloud",
    resourceManagerEndpoint: `${gateway}/`,
    tokenAudience: cloud.resourceManager,
    activeDirectoryEndpoint: `${cloud.login}/`,
    serviceManagementEndpoint: cloud.serviceManagement,
    storageEndpointSuffix: cloud.storageSuffix,
  };
  return `# The autoscaler ignores resourceManagerEndpoint in azure.json. It does read a custom cloud from a file.
cat > ${file} <<'END'
${JSON.stringify(environment, null, 2)}
END

${inPod("cluster-autoscaler", [BUNDLE, file])}
#   AZURE_ENVIRONMENT_FILEPATH=${MOUNT}/${file}
#
# In its --cloud-config file (the second key keeps today's API versions):
#   "cloud": "AzureStackCloud",
#   "disableAzureStackCloud": true
#
# The autoscaler that AKS manages cannot be pointed at the gateway.`;
}

function weir({ gateway }: RecipeInput): string {
  return `export NODE_EXTRA_CA_CERTS="$PWD/${BUNDLE}"

# In the --cloud-config file of \`weir controller\`:
#   "resourceManagerEndpoint": "${gateway}"
#
# Or leave its endpoint alone and give it the gateway's --store, to share the budget. Do not do both:
# each call would count twice.`;
}

function inPod(container: string, files: readonly string[]): string {
  return `kubectl --namespace kube-system create configmap weir-gateway-${container} \\
  ${files.map((file) => `--from-file=${file}`).join(" ")}

# Mount that ConfigMap at ${MOUNT} in the ${container} container, and set:
#   SSL_CERT_FILE=${MOUNT}/${BUNDLE}`;
}

function endpointInCloudConfig(gateway: string): string {
  return `# Add to its azure.json, and leave "cloud" as it is. It reads the audience from the gateway's metadata.
#   "resourceManagerEndpoint": "${gateway}"`;
}
