import { AWS_SIZE_LIMITS } from "../../cloud/aws/rules/size-limits.ts";
import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import type { Problem } from "../../model/failure.ts";
import type { EndpointSliceObject, StringMap } from "../../model/objects.ts";
import { serviceFrom } from "../../model/service.ts";
import type { Quotas, SizeLimits } from "../../model/size-limit.ts";
import { InputError } from "../../runtime/input-error.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { EmulatedCloud } from "../emulated-cloud.ts";
import { loadBalancer, type World } from "../world.ts";
import type { DemoWarning, ServiceManifest } from "./manifests.ts";

export interface DemoCloudOptions {
  readonly cloud: "azure" | "aws";
  readonly sku?: "standard" | "basic";
  readonly poolType?: "ip" | "nic";
  readonly limits: "current" | "legacy" | "none";
  readonly configFile?: string;
  readonly cloudConfigFile?: string;
  readonly assumeExists?: boolean;
}

interface DemoCloud {
  readonly title: string;
  readonly cloud: EmulatedCloud;
  /** The default quotas that the account now holds more than, but for those that `--config` sets. */
  passedQuotas(): Problem[];
  /** Gives pods to the Services whose targets they are. */
  runPods?(world: World, slices: readonly EndpointSliceObject[]): void;
  /** The Services to apply, if they differ from those given. */
  readonly manifests?: readonly ServiceManifest[];
  readonly warnings?: readonly DemoWarning[];
}

const OWN_ANNOTATIONS: Readonly<Record<DemoCloudOptions["cloud"], StringMap>> = {
  azure: {},
  aws: { "service.beta.kubernetes.io/aws-load-balancer-type": "nlb" },
};

/** Public, with one port each. */
export function ownServices(cloud: DemoCloudOptions["cloud"], count: number): ServiceManifest[] {
  return Array.from({ length: count }, (_, index) => ({
    object: loadBalancer(`web-${index + 1}`, { annotations: OWN_ANNOTATIONS[cloud] }),
  }));
}

/** Quotas that a customer can have raised are lifted. Only the cloud in use is loaded. */
export function openDemoCloud(
  options: DemoCloudOptions,
  nodes: number,
  services: readonly ServiceManifest[],
  runtime: Runtime,
): Promise<DemoCloud> {
  if (options.cloud === "azure" && options.assumeExists)
    throw new InputError("--assume-exists is for AWS.", "Leave it out, or use --cloud aws.");
  return options.cloud === "aws"
    ? openAws(options, nodes, services, runtime)
    : openAzure(options, nodes, services, runtime);
}

async function openAzure(
  { sku = "standard", poolType, limits, configFile, cloudConfigFile }: DemoCloudOptions,
  nodes: number,
  services: readonly ServiceManifest[],
  runtime: Runtime,
): Promise<DemoCloud> {
  const { emulatedAzure } = await import("../azure-cloud.ts");
  const { readAzureConfigFile } = await import("../../cloud/azure/config/config-file.ts");
  const { outboundRules: outbound, quotas: configuredQuotas } = await readAzureConfigFile(configFile);
  const { readDemoBalancers } = await import("./several-balancers.ts");
  if (cloudConfigFile !== undefined && (sku === "basic" || poolType === "nic")) {
    throw new InputError(
      "Several load balancers need the Standard SKU and IP-based pools.",
      "Leave out --sku and --pool-type, or --cloud-config.",
    );
  }
  const balancers =
    cloudConfigFile === undefined ? undefined : await readDemoBalancers(cloudConfigFile, nodes);
  const dualStack = services.some(
    ({ object: { spec } }) => spec.ipFamilies?.includes("IPv6") || spec.ipFamilyPolicy?.endsWith("DualStack"),
  );
  const quotas = { publicIps: Infinity, publicIpsPerGroup: Infinity };
  const told = { publicIpsPerResourceGroup: Infinity, ...configuredQuotas };
  const cloud = emulatedAzure(
    { nodes, sku, poolType, limits, outbound, dualStack, quotas, configuredQuotas: told, ...balancers },
    runtime,
  );
  const passedQuotas = (): Problem[] => {
    const ips = cloud.emulator.resources("publicIPAddresses").length;
    return exceededDefaults(AZURE_SIZE_LIMITS, configuredQuotas, {
      publicIpsPerRegion: ips,
      publicIpsPerResourceGroup: ips,
    });
  };
  return { title: "Azure", cloud, passedQuotas };
}

async function openAws(
  options: DemoCloudOptions,
  nodes: number,
  services: readonly ServiceManifest[],
  runtime: Runtime,
): Promise<DemoCloud> {
  const azureOnly = {
    "--sku": options.sku,
    "--pool-type": options.poolType,
    "--cloud-config": options.cloudConfigFile,
  };
  for (const [flag, value] of Object.entries(azureOnly)) {
    if (value !== undefined)
      throw new InputError(`${flag} is for Azure.`, "Leave it out, or use --cloud azure.");
  }
  const { emulatedAws } = await import("../aws-cloud.ts");
  const { readAwsQuotas } = await import("../../cloud/aws/config-file.ts");
  const configuredQuotas = await readAwsQuotas(options.configFile);
  const cloud = emulatedAws({ nodes, limits: options.limits, quotas: "raised", configuredQuotas }, runtime);
  const passedQuotas = (): Problem[] => {
    const peaks = cloud.quotaPeaks();
    return exceededDefaults(AWS_SIZE_LIMITS, configuredQuotas, {
      networkLoadBalancersPerRegion: peaks.networkBalancers,
      networkLoadBalancerInterfacesPerVpc: peaks.networkInterfaces,
      targetGroupsPerRegion: peaks.targetGroups,
      targetsPerTargetGroup: peaks.targetsPerGroup,
      targetsPerNetworkLoadBalancer: peaks.targetsPerNetworkBalancer,
      targetsPerZone: peaks.targetsPerZone,
      classicLoadBalancersPerRegion: peaks.classicBalancers,
      listenersPerClassicLoadBalancer: peaks.classicListeners,
      instancesPerClassicLoadBalancer: peaks.classicInstances,
      securityGroupsPerRegion: peaks.securityGroups,
      rulesPerSecurityGroup: peaks.rulesPerGroup,
      securityGroupsPerInterface: peaks.groupsPerInterface,
    });
  };
  const { makeUpResources, withSubnetsForAddresses } = await import("./aws-resources.ts");
  const manifests = options.assumeExists ? services.map(withSubnetsForAddresses) : services;
  const warnings = makeUpResources(
    cloud,
    manifests.map(({ object }) => serviceFrom(object)),
    options.assumeExists ?? false,
  );
  const { runPods } = await import("./pods.ts");
  return {
    title: "AWS",
    cloud,
    manifests,
    warnings,
    passedQuotas,
    runPods: (world, slices) => runPods(world, cloud.controls, slices),
  };
}

function exceededDefaults<Name extends string>(
  limits: SizeLimits<Name>,
  configured: Quotas<Name> | undefined,
  used: Quotas<NoInfer<Name>>,
): Problem[] {
  return (Object.keys(used) as Name[])
    .filter((name) => configured?.[name] === undefined && (used[name] ?? 0) > limits[name].max)
    .map((name) => ({
      code: "DefaultQuotaPassed",
      cause: `This run has ${used[name]} ${limits[name].unit}, and the default quota is ${limits[name].max}. The demo lifted it.`,
      remedy: `On a real account, check the quota, and set quotas.${name} in --config.`,
    }));
}
