// The network configuration that a scale set's model, and each instance, carries.

import { memoised } from "../../../model/collections.ts";
import type { IpConfig } from "../network/nic-rules.ts";
import { checkPoolJoin } from "../network/pool-membership.ts";
import { subnetRange } from "../network/virtual-network.ts";
import { badRequest, danglingReference } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf, sameId } from "../state/ids.ts";
import type { Member } from "../state/members.ts";
import { linksTo, type ResourceReference } from "../state/references.ts";
import { fingerprint, type SkuName } from "../state/schema.ts";
import type { NicTemplates, ScaleSet } from "./specs.ts";

export function templatesOf({ properties }: ScaleSet): NicTemplates {
  return properties.virtualMachineProfile.networkProfile.networkInterfaceConfigurations;
}

/** An IP configuration in a model. Its paths are relative to the instance that will get it. */
export interface IpConfigTemplate
  extends Pick<Member, "family" | "subnetKey" | "securityGroupKey" | "poolKeys"> {
  readonly path: string;
  readonly subnetId: string;
  readonly publicIpPath: string | undefined;
  readonly publicIpSku: SkuName | undefined;
}

export const ipConfigsOf = memoised((nics: NicTemplates): IpConfigTemplate[] =>
  nics.flatMap((nic) =>
    nic.properties.ipConfigurations.map(({ name, properties }) => {
      const path = `networkInterfaces/${nic.name}/ipConfigurations/${name}`;
      const publicIp = properties.publicIPAddressConfiguration;
      return {
        path,
        family: properties.privateIPAddressVersion,
        subnetId: properties.subnet.id,
        subnetKey: keyOf(properties.subnet.id),
        securityGroupKey:
          nic.properties.networkSecurityGroup && keyOf(nic.properties.networkSecurityGroup.id),
        poolKeys: (properties.loadBalancerBackendAddressPools ?? []).map(({ id }) => keyOf(id)),
        publicIpPath: publicIp && `${path}/publicIPAddresses/${publicIp.name}`,
        publicIpSku: publicIp?.sku?.name,
      };
    }),
  ),
);

/** The IP configurations that an instance would have, with the addresses that it has now. */
export function ipConfigsFor(cloud: Cloud, instanceId: string, nics: NicTemplates): IpConfig[] {
  const members = cloud.members.of(keyOf(instanceId));
  return ipConfigsOf(nics).map(({ path, poolKeys }) => {
    const id = `${instanceId}/${path}`;
    return { id, poolKeys, address: members.find((member) => sameId(member.id, id))?.address ?? "" };
  });
}

export const networkFingerprint = memoised((nics: NicTemplates) => fingerprint(nics));

/** All of a model that reaches an instance, but for its network. */
export const machineFingerprint = memoised(({ sku, properties }: ScaleSet) =>
  fingerprint([sku.name, { ...properties.virtualMachineProfile, networkProfile: undefined }]),
);

export function templateLinks(id: string, nics: NicTemplates): ResourceReference[] {
  return nics.flatMap(({ properties }) =>
    linksTo(id, [
      properties.networkSecurityGroup,
      ...properties.ipConfigurations.flatMap((ip) => [
        ip.properties.subnet,
        ...(ip.properties.loadBalancerBackendAddressPools ?? []),
        ...(ip.properties.loadBalancerInboundNatPools ?? []),
      ]),
    ]),
  );
}

export interface TemplateWrite {
  /** The scale set's, or one instance's. */
  readonly id: string;
  readonly setKey: string;
  readonly nics: NicTemplates;
  readonly publicIpSku: SkuName | undefined;
  readonly replaces: readonly Member[];
}

export function checkTemplates(
  cloud: Cloud,
  { id, setKey, nics, publicIpSku, replaces }: TemplateWrite,
): void {
  const ipConfigs = ipConfigsOf(nics);
  if (ipConfigs.length === 0) throw badRequest(`${id} needs a network interface with an IP configuration.`);
  for (const { subnetId, family, securityGroupKey: group, poolKeys } of ipConfigs) {
    subnetRange(cloud, subnetId, family, id);
    if (group && !cloud.securityGroups.has(group)) throw danglingReference(group, id);
    if (new Set(poolKeys).size < poolKeys.length)
      throw badRequest(`${id} references one backend pool twice.`);
  }
  const wants = ipConfigs.map(({ poolKeys, publicIpPath }) => ({
    poolKeys,
    publicIp: publicIpPath ? { id: `${id}/${publicIpPath}`, sku: publicIpSku ?? "Basic" } : undefined,
  }));
  checkPoolJoin(cloud, { id, group: setKey, wants, replaces });
}
