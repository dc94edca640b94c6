import { AKS, AKS_STEP_CODES } from "./catalogue/aks.ts";
import { AKS_NODE_SETUP } from "./catalogue/aks-node-setup.ts";
import { AKS_SETTINGS } from "./catalogue/aks-settings.ts";
import { ALB_INGRESS_CONTROLLER } from "./catalogue/alb-ingress-controller.ts";
import { AUTOSCALERS } from "./catalogue/autoscalers.ts";
import { AWS } from "./catalogue/aws.ts";
import { AWS_CONTROLLER_STARTUP } from "./catalogue/aws-controller-startup.ts";
import { AWS_CONTROLLER_TARGETS } from "./catalogue/aws-controller-targets.ts";
import { AWS_CONTROLLERS } from "./catalogue/aws-controllers.ts";
import { AWS_CREDENTIALS } from "./catalogue/aws-credentials.ts";
import { AWS_INGRESS } from "./catalogue/aws-ingress.ts";
import { AZURE_ADDRESSES } from "./catalogue/azure-addresses.ts";
import { AZURE_CLI } from "./catalogue/azure-cli.ts";
import { AZURE_COMPUTE } from "./catalogue/azure-compute.ts";
import { AZURE_LOAD_BALANCERS } from "./catalogue/azure-load-balancers.ts";
import { AZURE_NETWORK } from "./catalogue/azure-network.ts";
import { AZURE_RESOURCE_MANAGER } from "./catalogue/azure-resource-manager.ts";
import { AZURE_SECURITY_GROUPS } from "./catalogue/azure-security-groups.ts";
import { AZURE_SIGN_IN } from "./catalogue/azure-sign-in.ts";
import { CLOUD_PROVIDER_AZURE } from "./catalogue/cloud-provider-azure.ts";
import { CONNECTIONS } from "./catalogue/connections.ts";
import type { ErrorDefinition } from "./catalogue/definition.ts";
import { EC2 } from "./catalogue/ec2.ts";
import { EKS } from "./catalogue/eks.ts";
import { EKSCTL_CHECKS } from "./catalogue/eksctl.ts";
import { ELB_SETTINGS } from "./catalogue/elb-settings.ts";
import { KUBERNETES } from "./catalogue/kubernetes.ts";
import { TARGET_HEALTH } from "./catalogue/target-health.ts";
import { TERRAFORM } from "./catalogue/terraform.ts";
import { WEIR_CONTROLLER_AWS, WEIR_CONTROLLER_AZURE } from "./catalogue/weir-controller.ts";

// In each list, the first entry whose pattern fits applies.
export const KUBERNETES_ENTRIES: readonly ErrorDefinition[] = [
  ...KUBERNETES,
  ...CONNECTIONS,
  ...AUTOSCALERS,
  ...TERRAFORM,
];

export const AWS_ENTRIES: readonly ErrorDefinition[] = [
  ...AWS,
  ...ELB_SETTINGS,
  ...AWS_CONTROLLERS,
  ...AWS_CONTROLLER_TARGETS,
  ...AWS_CONTROLLER_STARTUP,
  ...AWS_INGRESS,
  ...ALB_INGRESS_CONTROLLER,
  ...AWS_CREDENTIALS,
  ...EKSCTL_CHECKS,
  ...TARGET_HEALTH,
  ...EC2,
  ...EKS,
  ...WEIR_CONTROLLER_AWS,
];

export const AZURE_ENTRIES: readonly ErrorDefinition[] = [
  ...CLOUD_PROVIDER_AZURE,
  ...AZURE_CLI,
  ...AKS,
  ...AKS_NODE_SETUP,
  ...AKS_SETTINGS,
  ...AZURE_COMPUTE,
  ...AZURE_SECURITY_GROUPS,
  ...AZURE_NETWORK,
  ...AZURE_ADDRESSES,
  ...AZURE_LOAD_BALANCERS,
  ...AZURE_SIGN_IN,
  ...AZURE_RESOURCE_MANAGER,
  ...WEIR_CONTROLLER_AZURE,
];

export const ENTRIES: readonly ErrorDefinition[] = [...KUBERNETES_ENTRIES, ...AWS_ENTRIES, ...AZURE_ENTRIES];

/** What each code means when its message says nothing more. */
export const ENTRY_BY_CODE: ReadonlyMap<string, ErrorDefinition> = new Map(
  // The controller's own entries come last, so that they win if a code is given twice.
  [...ENTRIES, ...WEIR_CONTROLLER_AWS, ...WEIR_CONTROLLER_AZURE]
    .filter(({ kind }) => kind !== "cause")
    .flatMap((entry) => entry.codes.map((code) => [code, entry])),
);

/** Codes that are also everyday words of other logs, so they count only where they are marked as a code. */
export const EVERYDAY_WORDS: ReadonlySet<string> = new Set([
  "BadGateway",
  "Canceled",
  "ClusterUnreachable",
  "Conflict",
  "IncorrectState",
  "InternalError",
  "InternalServerError",
  "InvalidTemplate",
  "MissingParameter",
  "NodesNotReady",
  "NotFound",
  "RuleNotFound",
  "ServiceUnavailable",
  "Throttled",
  "Throttling",
  "Unavailable",
  "UnmarshalError",
  "Unsupported",
  "ValidationError",
]);

/** Codes of a deployment that say only that something in it failed. */
export const DEPLOYMENT_CODES: ReadonlySet<string> = new Set([
  "DeploymentFailed",
  "InvalidTemplateDeployment",
  "MultipleErrorsOccurred",
  "ResourceDeploymentFailure",
  "ResourceOperationFailure",
]);

/** Codes that often only carry a more specific one. */
export const WRAPPERS: ReadonlySet<string> = new Set([
  ...DEPLOYMENT_CODES,
  ...AKS_STEP_CODES,
  "AsgInstanceLaunchFailures",
  "BadRequest",
  "Canceled",
  "Conflict",
  "GeneralServiceException",
  "InternalServerError",
  "InvalidParameter",
  "InvalidRequest",
  "InvalidRequestFormat",
  "NotFound",
  "OperationNotAllowed",
  "PreconditionFailed",
  "ResourceNotReady",
  "RetryableError",
  "TooManyRequests",
  "ValidationError",
  "VMExtensionProvisioningError",
]);

/** Codes with so many causes that a pattern which fits the message says more. */
export const GENERAL_CODES: ReadonlySet<string> = new Set([
  ...WRAPPERS,
  "InvalidConfigurationRequest",
  "InvalidParameterValue",
  "InvalidSubnet",
  "OperationNotPermitted",
  "QuotaExceeded",
  "ResourceInUse",
]);
