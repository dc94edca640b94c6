// cloud-provider-aws's INI file. As in Go's gcfg, section and key names match in any letter case.

import { parse } from "ini";
import { KUBE_PROXY_HEALTH } from "../../model/node.ts";
import { InputError } from "../../runtime/input-error.ts";
import { nearest } from "../../runtime/nearest.ts";
import type { Connection } from "./client/sdk.ts";
import type { AwsConfig } from "./rules/config.ts";

export interface CloudConfig {
  readonly config: AwsConfig;
  readonly region?: string;
  readonly overrides: readonly {
    readonly service: keyof EndpointOverrides;
    readonly region: string;
    readonly url: string;
  }[];
}

type EndpointOverrides = NonNullable<Connection["endpoints"]>;

const READ_KEYS = [
  "Region",
  "Zone",
  "VPC",
  "KubernetesClusterID",
  "KubernetesClusterTag",
  "ElbSecurityGroup",
  "DisableSecurityGroupIngress",
  "NLBSecurityGroupMode",
  "ClusterServiceLoadBalancerHealthProbeMode",
  "ClusterServiceSharedLoadBalancerHealthProbePort",
  "ClusterServiceSharedLoadBalancerHealthProbePath",
  "RoleARN",
];
/** For the stock controller's other jobs, or from its older releases. */
const IGNORED_KEYS = [
  "SubnetID",
  "RouteTableID",
  "SourceARN",
  "NodeIPFamilies",
  "SupportedTopologyInstanceTypePattern",
  "DisableStrictZoneCheck",
];
const OVERRIDE_KEYS = ["Service", "Region", "URL", "SigningRegion", "SigningMethod", "SigningName"];
const OVERRIDDEN: Readonly<Record<string, keyof EndpointOverrides>> = {
  ec2: "ec2",
  elasticloadbalancing: "elb",
};

/** One section's values, each with its line. */
class IniSection {
  readonly #values = new Map<string, { readonly text: string; readonly line: number }>();
  readonly #file: string;
  readonly #keys: readonly string[];

  constructor(file: string, keys: readonly string[]) {
    this.#file = file;
    this.#keys = keys;
  }

  add(typedKey: string, value: unknown, line: number): void {
    const key = this.#keys.find((known) => known.toLowerCase() === typedKey.toLowerCase());
    if (key === undefined) {
      const guess = nearest(typedKey, this.#keys);
      const cause = /^\w+$/.test(typedKey) ? `Unknown key ${typedKey}.` : "This line is not KEY = VALUE.";
      throw new InputError(cause, guess ? `Did you mean ${guess}?` : "Correct or remove it.", {
        file: this.#file,
        line,
      });
    }
    this.#values.set(key, { text: String(value).trim(), line });
  }

  get(key: string, form = /./, expected = ""): string | undefined {
    const text = this.#values.get(key)?.text || undefined;
    if (text === undefined || form.test(text)) return text;
    throw this.error(key, `${key} is "${text}", which is not valid.`, `Set it to ${expected}.`);
  }

  error(key: string, cause: string, remedy: string): InputError {
    return new InputError(cause, remedy, { file: this.#file, line: this.#values.get(key)?.line });
  }
}

export function parseCloudConfig(text: string, file: string): CloudConfig {
  const { global, overrides } = sectionsIn(text, file);
  if (global.get("RoleARN")) {
    const remedy =
      "Remove it, and give Weir that role by IRSA, EKS Pod Identity or an AWS profile with role_arn.";
    throw global.error("RoleARN", "Weir does not assume the role that RoleARN names.", remedy);
  }
  const zone = global.get("Zone", /^[a-z]+(-[a-z]+)+-\d/, "a zone such as us-east-1a");
  const isOff = /^(false|no|off|0)$/i;
  const disabled = global.get(
    "DisableSecurityGroupIngress",
    /^(true|yes|on|1|false|no|off|0)$/i,
    "true or false",
  );
  return {
    region: global.get("Region", /^[a-z\d-]+$/, "a region such as us-east-1") ?? zone?.match(/^\D+\d+/)?.[0],
    overrides: overrides.flatMap(overrideIn),
    config: {
      vpcId: global.get("VPC", /^vpc-\w+$/, "an id such as vpc-0abc"),
      clusterTag: clusterTagIn(global),
      elbSecurityGroup: global.get("ElbSecurityGroup", /^sg-\w+$/, "an id such as sg-0abc"),
      disableSecurityGroupIngress: disabled !== undefined && !isOff.test(disabled),
      managedNlbGroups:
        global.get("NLBSecurityGroupMode", /^Managed$/, "Managed, or remove it") !== undefined,
      sharedProbe: sharedProbeIn(global),
    },
  };
}

/** Line by line, since the library gives no positions and accepts any text. */
function sectionsIn(text: string, file: string): { global: IniSection; overrides: IniSection[] } {
  const global = new IniSection(file, [...READ_KEYS, ...IGNORED_KEYS]);
  const overrides: IniSection[] = [];
  let section: IniSection | undefined;
  for (const [index, content] of text.split(/\r\n?|\n/).entries()) {
    const line = index + 1;
    const header = /^\s*\[\s*(\w+)[^\]]*\]\s*([;#].*)?$/.exec(content)?.[1]?.toLowerCase();
    const [entry] = header === undefined ? Object.entries(parse(content.trim())) : [];
    if (header === "global") section = global;
    else if (header === "serviceoverride") {
      section = new IniSection(file, OVERRIDE_KEYS);
      overrides.push(section);
    } else if (entry && section) section.add(...entry, line);
    else if (entry || header) {
      const cause = header
        ? `Unknown section [${header}].`
        : "This is not the INI file of cloud-provider-aws.";
      throw new InputError(cause, "Put KEY = VALUE lines under [Global].", { file, line });
    }
  }
  return { global, overrides };
}

function clusterTagIn(global: IniSection): AwsConfig["clusterTag"] {
  const [id, legacyId] = [global.get("KubernetesClusterID"), global.get("KubernetesClusterTag")];
  if (legacyId === undefined) return id === undefined ? undefined : { id, legacy: false };
  if (id === undefined || id === legacyId) return { id: legacyId, legacy: true };
  throw global.error(
    "KubernetesClusterTag",
    "KubernetesClusterTag and KubernetesClusterID differ.",
    "Remove one.",
  );
}

function sharedProbeIn(global: IniSection): AwsConfig["sharedProbe"] {
  const mode = global.get(
    "ClusterServiceLoadBalancerHealthProbeMode",
    /^(Shared|ServiceNodePort)$/,
    "Shared or ServiceNodePort",
  );
  const port = global.get("ClusterServiceSharedLoadBalancerHealthProbePort", /^\d{1,5}$/, "a port number");
  const path = global.get(
    "ClusterServiceSharedLoadBalancerHealthProbePath",
    /^\//,
    "a path that starts with /",
  );
  return mode === "Shared"
    ? { port: Number(port) || KUBE_PROXY_HEALTH.port, path: path ?? KUBE_PROXY_HEALTH.path }
    : undefined;
}

function overrideIn(section: IniSection): CloudConfig["overrides"] {
  const service = OVERRIDDEN[section.get("Service") ?? ""];
  if (typeof service !== "string") return [];
  const [region, url] = [section.get("Region"), section.get("URL", /^https?:\/\/\S+$/, "a URL")];
  if (region !== undefined && url !== undefined) return [{ service, region, url }];
  throw section.error("Service", "This ServiceOverride lacks its Region or its URL.", "Give both.");
}
