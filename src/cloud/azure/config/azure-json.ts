import { KUBE_PROXY_HEALTH } from "../../../model/node.ts";
import { InputError } from "../../../runtime/input-error.ts";
import { validate } from "../../../runtime/validate.ts";
import type { SignInConfig } from "../client/sign-in.ts";
import type { AzureConfig, PoolType } from "../rules/cloud-config.ts";
import { collectionPath, sameId } from "../rules/resource-id.ts";
import { isReservedTag, parseTags } from "../rules/tags.ts";
import { readBalancerConfigurations } from "./balancer-configurations.ts";
import { readEndpoints } from "./endpoints.ts";
import { readAsGo } from "./go-json.ts";
import { readIdentity } from "./identity.ts";
import { AZURE_JSON, type AzureJson, type Environment, type RejectKey } from "./schema.ts";

export interface AzureJsonOptions {
  readonly env: Environment;
  /** From `--pool-type`, which overrides the file. */
  readonly poolType?: PoolType;
  readonly claimUnclassed: boolean;
}

const REMEDY = "Give the azure.json that cloud-provider-azure uses; docs/azure.md lists the keys.";

/** Throws InputError, also for a set-up that Weir does not support. */
export async function parseAzureJson(
  text: string,
  file: string,
  options: AzureJsonOptions,
): Promise<{ readonly config: AzureConfig; readonly signIn: SignInConfig }> {
  const document = readAsGo(text, file, Object.keys(AZURE_JSON.shape), REMEDY);
  const json = validate(AZURE_JSON, document, REMEDY);
  const reject: RejectKey = (key, cause, remedy) => {
    throw new InputError(cause, remedy, { file, line: document.lineOf([key]) });
  };
  checkSupported(json, options, reject);
  if (options.claimUnclassed) checkStockLayout(json, options, reject);
  const { arm, authority, audience } = await readEndpoints(json, options.env, reject);
  const identity = await readIdentity(json, options.env, reject);
  const config = configFrom(json, arm, options.poolType, options.claimUnclassed);
  return { config, signIn: { authority, audience, identity } };
}

function checkSupported(json: AzureJson, options: AzureJsonOptions, reject: RejectKey): void {
  const tenantId = options.env.AZURE_TENANT_ID || json.tenantId;
  if (json.networkResourceTenantID && !sameId(json.networkResourceTenantID, tenantId)) {
    reject(
      "networkResourceTenantID",
      "Weir does not support a network in another tenant.",
      "Keep the stock controller for this cluster.",
    );
  }
  if (json.loadBalancerSku === "basic" && poolTypeOf(json, options.poolType) === "ip") {
    reject(
      "loadBalancerSku",
      "A Basic load balancer cannot have IP-based pools.",
      "Use --pool-type nic, or move to the Standard SKU.",
    );
  }
}

/** These shape the stock balancers, so they matter only once Weir is to manage those. */
function checkStockLayout(json: AzureJson, options: AzureJsonOptions, reject: RejectKey): void {
  const unsupported = (key: keyof AzureJson, what: string): never =>
    reject(
      key,
      `Weir does not support ${what}.`,
      "Leave unclassed Services to the stock controller: run without --claim-unclassed.",
    );
  if (hasSeveralBalancers(json) && poolTypeOf(json, options.poolType) === "nic") {
    reject(
      "multipleStandardLoadBalancerConfigurations",
      "Several Standard load balancers need IP-based pools, since a network interface joins only one load balancer of each kind.",
      'Set "loadBalancerBackendPoolConfigurationType": "nodeIP", and do not pass --pool-type nic.',
    );
  }
  if (json.preConfiguredBackendPoolLoadBalancerTypes) {
    unsupported("preConfiguredBackendPoolLoadBalancerTypes", "preconfigured pools");
  }
  if (json.loadBalancerBackendPoolConfigurationType === "podIP") {
    unsupported("loadBalancerBackendPoolConfigurationType", "pools of pod addresses");
  }
  if (json.serviceGatewayEnabled) unsupported("serviceGatewayEnabled", "the service gateway");
}

/** The stock controller skips the list with the Basic SKU. */
function hasSeveralBalancers(json: AzureJson): boolean {
  return json.loadBalancerSku !== "basic" && Boolean(json.multipleStandardLoadBalancerConfigurations?.length);
}

function poolTypeOf(json: AzureJson, flag: PoolType | undefined): PoolType | undefined {
  const written = json.loadBalancerBackendPoolConfigurationType;
  return flag ?? (written === undefined ? undefined : written === "nodeIPConfiguration" ? "nic" : "ip");
}

export function configFrom(
  json: AzureJson,
  armEndpoint: string,
  poolType: PoolType | undefined,
  claimUnclassed = true,
): AzureConfig {
  const { subscriptionId, resourceGroup, extendedLocationName: name, extendedLocationType: type } = json;
  const networkSubscriptionId = json.networkResourceSubscriptionID ?? subscriptionId;
  const networkId = (group: string | undefined, kind: string, resource: string): string =>
    `${collectionPath(networkSubscriptionId, group ?? resourceGroup, `Microsoft.Network/${kind}`)}/${resource}`;
  const sku = json.loadBalancerSku === "basic" ? "Basic" : "Standard";
  const tags = Object.entries(parseTags(json.tags ?? "", json.tagsMap));
  const stockPoolType = poolTypeOf(json, undefined) ?? "nic";
  const hasSeveral = hasSeveralBalancers(json);
  const { configurations, skipped } = readBalancerConfigurations(
    (hasSeveral && json.multipleStandardLoadBalancerConfigurations) || [],
  );
  return {
    armEndpoint,
    subscriptionId,
    resourceGroup,
    networkSubscriptionId,
    location: json.location,
    extendedLocation: name && type ? { name, type } : undefined,
    balancerGroup: json.loadBalancerResourceGroup ?? resourceGroup,
    balancerName: hasSeveral ? undefined : json.loadBalancerName,
    privateLinkGroup: json.privateLinkServiceResourceGroup ?? resourceGroup,
    vnetId: networkId(json.vnetResourceGroup, "virtualNetworks", json.vnetName),
    subnetName: json.subnetName,
    securityGroupId: networkId(
      json.securityGroupResourceGroup,
      "networkSecurityGroups",
      json.securityGroupName,
    ),
    sku,
    stockPoolType,
    // The stock controller heeds the key for NIC pools only, which matters only where Weir takes its place.
    excludeControlPlane:
      (claimUnclassed && stockPoolType === "ip") || (json.excludeMasterFromStandardLB ?? true),
    poolType: poolTypeOf(json, poolType) ?? (hasSeveral ? "ip" : undefined),
    disableOutboundSnat: sku === "Standard" && (json.disableOutboundSNAT ?? false),
    systemTags: json.systemTags?.split(",").map((prefix) => prefix.trim()),
    configurations,
    skippedConfigurations: skipped,
    primaryVmSet: json.primaryScaleSetName ?? json.primaryAvailabilitySetName,
    maxRules: json.maximumLoadBalancerRuleCount || undefined,
    sharedProbe:
      json.clusterServiceLoadBalancerHealthProbeMode === "shared"
        ? {
            port: json.clusterServiceSharedLoadBalancerHealthProbePort || KUBE_PROXY_HEALTH.port,
            path: json.clusterServiceSharedLoadBalancerHealthProbePath ?? KUBE_PROXY_HEALTH.path,
          }
        : undefined,
    tags: Object.fromEntries(tags.filter(([key]) => !isReservedTag(key))),
  };
}
