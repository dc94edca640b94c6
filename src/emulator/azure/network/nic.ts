// The NICs of ordinary machines. A Uniform scale set's are in compute/.
import { badRequest, danglingReference, notProvisioned } from "../state/arm-error.ts";
import type { Cloud } from "../state/cloud.ts";
import { checkChildNames } from "../state/envelope.ts";
import { keyOf, nameOf, parentOf } from "../state/ids.ts";
import { type ResourceKind, relink } from "../state/kind.ts";
import { type Member, poolKeysOf } from "../state/members.ts";
import { linksTo } from "../state/references.ts";
import { renderChildren } from "./children.ts";
import { checkNicsJoining } from "./nic-rules.ts";
import { checkPoolGrowth, checkPoolJoin } from "./pool-membership.ts";
import { assignAddress, claim } from "./public-ip.ts";
import { type Nic, nicSchema } from "./specs.ts";
import { addressLinks, withPrivateAddresses } from "./virtual-network.ts";

export const nicKind: ResourceKind<Nic> = {
  type: "Microsoft.Network/networkInterfaces",
  schema: nicSchema,
  inUseCode: "NicInUse",
  table: (cloud) => cloud.nics,
  isImmediate: (cloud, id) => !cloud.references.isUsed(id),
  links: (id, { properties }) => [
    ...linksTo(id, [properties.networkSecurityGroup]),
    ...properties.ipConfigurations.flatMap(({ name, properties: ip }) => [
      ...addressLinks(`${id}/ipConfigurations/${name}`, ip.subnet.id, ip.privateIPAddress),
      ...linksTo(`${id}/ipConfigurations/${name}`, [
        ip.publicIPAddress,
        ...(ip.loadBalancerBackendAddressPools ?? []),
        ...(ip.loadBalancerInboundNatRules ?? []),
      ]),
    ]),
  ],
  admit(cloud, id, sent, before) {
    checkParts(cloud, id, sent);
    const ipConfigurations = withPrivateAddresses(
      cloud,
      `${id}/ipConfigurations`,
      sent.properties.ipConfigurations,
      before?.spec.properties.ipConfigurations,
    ).map(({ name, properties }, index) => ({ name, properties: { primary: index === 0, ...properties } }));
    const spec = { ...sent, properties: { ...sent.properties, ipConfigurations } };
    checkPools(cloud, id, spec);
    return spec;
  },
  provision(cloud, { id, key, spec }) {
    if (hasFailed(cloud, key)) throw notProvisioned(id, cloud.references.usersOf(id)[0] ?? id, "Failed");
    // Other NICs may have joined since this write was accepted.
    checkPools(cloud, id, spec);
    cloud.setMembers(key, membersOf(cloud, id, spec));
    for (const { properties } of spec.properties.ipConfigurations) {
      const ip = properties.publicIPAddress && cloud.publicIps.get(keyOf(properties.publicIPAddress.id));
      if (ip) assignAddress(cloud, ip);
    }
  },
  release: (cloud, { key }) => cloud.setMembers(key, []),
  describe(cloud, stored) {
    const [machineId] = cloud.references.usersOf(stored.id);
    const shown = hasFailed(cloud, stored.key) ? { ...stored, state: "Failed" as const } : stored;
    return {
      provisioningState: shown.state,
      ipConfigurations: renderChildren(shown, "ipConfigurations", stored.spec.properties.ipConfigurations),
      virtualMachine: machineId && { id: machineId },
      primary: machineId === undefined ? undefined : true,
    };
  },
};

function hasFailed(cloud: Cloud, key: string): boolean {
  return cloud.failedNics.has(cloud.members.of(key)[0]?.machine ?? "");
}

function checkParts(cloud: Cloud, id: string, { properties }: Nic): void {
  const { ipConfigurations, networkSecurityGroup: group } = properties;
  if (ipConfigurations.length === 0) throw badRequest(`Network interface ${id} needs an IP configuration.`);
  checkChildNames("ipConfigurations", ipConfigurations);
  if (group && !cloud.securityGroups.has(keyOf(group.id))) throw danglingReference(group.id, id);
  for (const { properties: ip } of ipConfigurations) {
    if (ip.publicIPAddress) claim(cloud, cloud.publicIps, ip.publicIPAddress, id);
  }
}

function checkPools(cloud: Cloud, id: string, spec: Nic): void {
  const wants = membersOf(cloud, id, spec);
  const replaces = cloud.members.of(keyOf(id));
  checkPoolJoin(cloud, { id, group: wants[0]?.group ?? keyOf(id), wants, replaces });
  checkPoolGrowth(cloud, poolKeysOf(wants), poolKeysOf(replaces));
  checkNicsJoining(cloud, () => wants);
}

function membersOf(cloud: Cloud, id: string, { properties }: Nic, machineId?: string): Member[] {
  const machine = cloud.machines.get(keyOf(machineId ?? cloud.references.usersOf(id)[0] ?? ""));
  const { availabilitySet, virtualMachineScaleSet, osProfile } = machine?.spec.properties ?? {};
  return properties.ipConfigurations.map(({ name, properties: ip }) => {
    const publicIp = cloud.publicIps.get(keyOf(ip.publicIPAddress?.id ?? ""));
    return {
      id: `${id}/ipConfigurations/${name}`,
      machine: machine && keyOf(osProfile?.computerName ?? nameOf(machine.id)),
      group: keyOf((availabilitySet ?? virtualMachineScaleSet ?? machine)?.id ?? id),
      address: ip.privateIPAddress ?? "",
      family: ip.privateIPAddressVersion,
      subnetKey: keyOf(ip.subnet.id),
      securityGroupKey: properties.networkSecurityGroup && keyOf(properties.networkSecurityGroup.id),
      poolKeys: (ip.loadBalancerBackendAddressPools ?? []).map((pool) => keyOf(pool.id)),
      publicIp: publicIp && { id: publicIp.id, sku: publicIp.spec.sku.name },
    };
  });
}

/** Tells a NIC's pools which machine it is now on, if any. */
export function attachNic(cloud: Cloud, nicId: string, machineId: string | undefined): void {
  const nic = cloud.nics.get(keyOf(nicId));
  if (nic?.live) cloud.setMembers(nic.key, membersOf(cloud, nic.id, nic.live, machineId ?? ""));
}

/** Deleting a pool, or its balancer, takes it off the plain NICs that were in it. */
export function evictFromPool(cloud: Cloud, poolKey: string): void {
  for (const user of cloud.references.usersOf(poolKey)) {
    const nic = cloud.nics.get(keyOf(parentOf(user)));
    if (!nic) continue;
    const ipConfigurations = nic.spec.properties.ipConfigurations.map(({ name, properties }) => {
      const pools = properties.loadBalancerBackendAddressPools?.filter(({ id }) => keyOf(id) !== poolKey);
      return { name, properties: { ...properties, loadBalancerBackendAddressPools: pools } };
    });
    nic.spec = { ...nic.spec, properties: { ...nic.spec.properties, ipConfigurations } };
    nic.live = nic.spec;
    nic.revision++;
    relink(cloud, nicKind, nic);
    cloud.setMembers(nic.key, membersOf(cloud, nic.id, nic.spec));
  }
}
