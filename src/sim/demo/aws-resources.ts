// The resources of a real account that manifests name, made up for the emulated one.
import ipaddr from "ipaddr.js";
import { PREFIX } from "../../cloud/aws/rules/annotations.ts";
import { isPrefixList } from "../../cloud/aws/rules/cidr.ts";
import { type LoadBalancerSettings, readSettings } from "../../cloud/aws/rules/settings.ts";
import { REGION } from "../../emulator/aws/account.ts";
import type { AwsEmulator } from "../../emulator/aws/emulator.ts";
import { NODE_GROUP_ID } from "../../emulator/aws/vpc.ts";
import { placementOf } from "../../model/placement.ts";
import { type Service, serviceFrom } from "../../model/service.ts";
import type { DemoWarning, ServiceManifest } from "./manifests.ts";

/** These hold the addresses from which the demo tries a public and an internal Service. */
const LIST_ENTRIES = ["192.0.2.0/24", "10.255.0.0/24"];
const ZONES = [..."abcdef"].map((letter) => REGION + letter);
/** Keeps a subnet from being chosen for a Service that does not name it. */
const ANOTHER_CLUSTERS = { "kubernetes.io/cluster/made-up": "shared" };

/** Fixed addresses come one for each subnet, and the real VPC may have more or fewer zones than the emulated one. */
export function withSubnetsForAddresses(manifest: ServiceManifest): ServiceManifest {
  const { object } = manifest;
  const service = serviceFrom(object);
  const { settings } = readSettings(service, placementOf(service) ?? "stock", {});
  const { allocationIds, privateIps, ipv6Addresses } = settings;
  const count = Math.max(allocationIds.length, privateIps.length, ipv6Addresses.length);
  if (count === 0 || settings.subnets.length > 0) return manifest;
  const names = Array.from({ length: count }, (_, index) => `${service.fullName}-subnet-${index + 1}`);
  const annotations = { ...object.metadata.annotations, [`${PREFIX}subnets`]: names.join() };
  return { ...manifest, object: { ...object, metadata: { ...object.metadata, annotations } } };
}

/** Prefix lists always, as the emulator does with certificates. Subnets and security groups only if `assumeExists`. */
export function makeUpResources(
  cloud: AwsEmulator,
  services: readonly Service[],
  assumeExists: boolean,
): DemoWarning[] {
  const { controls } = cloud;
  const known = new Set(cloud.resources().flatMap(({ id, tagSet }) => [id, ...namesIn(tagSet)]));
  const zones = new Map<string, string | undefined>();
  return services.flatMap((service) => {
    const { settings } = readSettings(service, placementOf(service) ?? "stock", {});
    const lacking = (names: readonly string[]): string[] => names.filter((name) => !known.has(name));
    const lists = lacking(settings.ranges.filter(isPrefixList));
    const subnets = assumeExists ? lacking(settings.subnets) : [];
    const groups = assumeExists ? lacking([...settings.groupIds, ...settings.extraGroupIds]) : [];
    for (const id of lists) controls.addPrefixList({ id, entries: LIST_ENTRIES });
    for (const name of subnets) {
      const zone = ZONES.find((one) => !settings.subnets.some((other) => zones.get(other) === one));
      zones.set(name, zone);
      addSubnet(cloud, name, zone ?? REGION, settings);
    }
    for (const name of groups) addGroup(cloud, name, settings);
    const madeUp = [...lists, ...subnets, ...groups];
    for (const name of madeUp) known.add(name);
    const cause = `The emulated account has no ${madeUp.join(", ")}, so the demo made ${madeUp.length > 1 ? "them" : "it"} up.`;
    const remedy = "On a real account, run weir controller --dry-run --once to check the real ones.";
    return madeUp.length > 0
      ? { subject: service.fullName, problem: { code: "MadeUpResource", cause, remedy } }
      : [];
  });
}

function namesIn(tagSet: unknown): string[] {
  const tags = (tagSet ?? []) as readonly { key: string; value: string }[];
  return tags.filter(({ key }) => key === "Name").map(({ value }) => value);
}

/** It holds the fixed addresses that have its place in the Service's lists. */
function addSubnet(
  { controls }: AwsEmulator,
  name: string,
  zone: string,
  settings: LoadBalancerSettings,
): void {
  const index = settings.subnets.indexOf(name);
  const [ipv4, ipv6] = [settings.privateIps[index], settings.ipv6Addresses[index]];
  controls.addSubnet({
    zone,
    isPublic: true,
    id: name.startsWith("subnet-") ? name : undefined,
    tags: { Name: name, ...ANOTHER_CLUSTERS },
    cidr: ipv4 && `${ipaddr.IPv4.networkAddressFromCIDR(`${ipv4}/28`)}/28`,
    ipv6Cidr: ipv6 && `${ipaddr.IPv6.networkAddressFromCIDR(`${ipv6}/64`)}/64`,
  });
}

/** It admits the Service's sources. Where the Service leaves the nodes' rules to its owner, those admit it. */
function addGroup(
  { controls }: AwsEmulator,
  name: string,
  { ranges, managesBackendRules }: LoadBalancerSettings,
): void {
  const rules = ranges.map((source) => ({ protocol: "-1", source }));
  const id = controls.addSecurityGroup(
    name,
    rules,
    { Name: name },
    name.startsWith("sg-") ? name : undefined,
  );
  if (managesBackendRules) return;
  controls.edit("ec2", "AuthorizeSecurityGroupIngress", {
    GroupId: NODE_GROUP_ID,
    "IpPermissions.1.IpProtocol": "-1",
    "IpPermissions.1.Groups.1.GroupId": id,
  });
}
