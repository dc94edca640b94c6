import { z } from "zod";
import { goText, untrimmedText } from "./go-json.ts";

const MISSING = "this key is needed";

const needed = goText.pipe(z.string({ error: MISSING }));
const flag = z.boolean({ error: "expected true or false" }).optional();
const count = z.int({ error: "expected a whole number" }).min(0, "expected 0 or more").optional();

function oneOf(...choices: string[]): z.ZodType<string | undefined> {
  return goText
    .transform((text) => choices.find((choice) => choice.toLowerCase() === text?.toLowerCase()) ?? text)
    .refine((text) => text === undefined || choices.includes(text), `expected one of ${choices.join(", ")}`);
}

/** The keys of cloud-provider-azure's `azure.json` that bear on Weir. */
export const AZURE_JSON = z.object({
  cloud: goText,
  resourceManagerEndpoint: goText,
  activeDirectoryEndpoint: goText,
  tokenAudience: goText,
  identitySystem: goText,

  tenantId: goText,
  aadClientId: goText,
  aadClientSecret: goText,
  aadClientCertPath: goText,
  aadClientCertPassword: goText,
  useManagedIdentityExtension: flag,
  userAssignedIdentityID: goText,
  useFederatedWorkloadIdentityExtension: flag,
  aadFederatedTokenFile: goText,

  subscriptionId: needed,
  resourceGroup: needed,
  location: needed,
  extendedLocationName: goText,
  extendedLocationType: goText,
  networkResourceSubscriptionID: goText,
  networkResourceTenantID: goText,
  vnetName: needed,
  vnetResourceGroup: goText,
  subnetName: needed,
  securityGroupName: needed,
  securityGroupResourceGroup: goText,
  privateLinkServiceResourceGroup: goText,

  loadBalancerName: goText,
  loadBalancerResourceGroup: goText,
  loadBalancerSku: oneOf("standard", "basic"),
  loadBalancerBackendPoolConfigurationType: oneOf("nodeIP", "nodeIPConfiguration", "podIP"),
  excludeMasterFromStandardLB: flag,
  disableOutboundSNAT: flag,
  maximumLoadBalancerRuleCount: count,
  clusterServiceLoadBalancerHealthProbeMode: oneOf("servicenodeport", "shared"),
  clusterServiceSharedLoadBalancerHealthProbePort: count,
  clusterServiceSharedLoadBalancerHealthProbePath: goText,
  tags: untrimmedText,
  systemTags: goText,
  tagsMap: z.record(z.string(), untrimmedText).optional(),

  multipleStandardLoadBalancerConfigurations: z.array(z.unknown(), "expected a list").optional(),
  primaryScaleSetName: goText,
  primaryAvailabilitySetName: goText,
  preConfiguredBackendPoolLoadBalancerTypes: goText,
  serviceGatewayEnabled: flag,
});

export type AzureJson = z.infer<typeof AZURE_JSON>;

export type Environment = Readonly<Record<string, string | undefined>>;

/** Throws an InputError that points at one key's line. */
export type RejectKey = (key: keyof AzureJson, cause: string, remedy: string) => never;
