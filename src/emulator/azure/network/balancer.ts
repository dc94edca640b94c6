import { badRequest, invalid, notProvisioned, overLimit } from "../state/arm-error.ts";
import type { Cloud, Stored } from "../state/cloud.ts";
import { checkChildNames } from "../state/envelope.ts";
import { keyOf, nameOf, parentOf, subscriptionOf } from "../state/ids.ts";
import { type ResourceKind, within } from "../state/kind.ts";
import { linksTo } from "../state/references.ts";
import type { Child } from "../state/schema.ts";
import { checkCapacity } from "./balancer-capacity.ts";
import { isInternal, partsOf, poolKeyIn, poolSizes, poolsOfRule } from "./balancer-parts.ts";
import { checkRules } from "./balancer-rules.ts";
import { describeBalancer } from "./balancer-view.ts";
import { evictFromPool } from "./nic.ts";
import { checkNicsBehind } from "./nic-rules.ts";
import { checkNoPrivateLinkService, checkPrivateLinkServicesKept } from "./private-link.ts";
import { assignAddress, claim } from "./public-ip.ts";
import { type Balancer, balancerSchema, type Pool, type Rule } from "./specs.ts";
import { addressLinks, withPrivateAddresses } from "./virtual-network.ts";

const BASIC_LIMITS = { frontends: 200, rules: 250 };
const COLLECTIONS = [
  "frontendIPConfigurations",
  "backendAddressPools",
  "loadBalancingRules",
  "probes",
  "inboundNatRules",
  "outboundRules",
] as const;

export const balancerKind: ResourceKind<Balancer> = {
  type: "Microsoft.Network/loadBalancers",
  schema: balancerSchema,
  table: (cloud) => cloud.balancers,
  links: (id, spec) =>
    spec.properties.frontendIPConfigurations.flatMap(({ name, properties }) => {
      const from = `${id}/frontendIPConfigurations/${name}`;
      return properties.subnet
        ? addressLinks(from, properties.subnet.id, properties.privateIPAddress)
        : linksTo(from, [properties.publicIPAddress, properties.publicIPPrefix]);
    }),
  admit(cloud, id, sent, before) {
    if (!before) checkNew(cloud, id, sent);
    checkOutline(cloud, id, sent, before?.spec);
    checkFrontends(cloud, id, sent);
    const spec = completed(cloud, id, sent, before);
    checkRules(id, spec);
    checkPoolsUnused(cloud, id, droppedPools(before?.spec, spec));
    checkPrivateLinkServicesKept(cloud, id, spec);
    checkMembersProvisioned(cloud, id);
    checkCapacity(cloud, id, spec, poolSizes(cloud, id, spec));
    checkNicsBehind(cloud, id, spec);
    return spec;
  },
  provision(cloud, { id, spec, live }) {
    for (const { name } of droppedPools(live, spec)) evictFromPool(cloud, poolKeyIn(id, name));
    for (const { properties } of spec.properties.frontendIPConfigurations) {
      const ip = properties.publicIPAddress && cloud.publicIps.get(keyOf(properties.publicIPAddress.id));
      if (ip) assignAddress(cloud, ip);
    }
  },
  checkDelete(cloud, { id, spec }) {
    checkNoPrivateLinkService(cloud, id);
    checkPoolsUnused(cloud, id, spec.properties.backendAddressPools);
  },
  release(cloud, { id, spec }) {
    for (const { name } of spec.properties.backendAddressPools) evictFromPool(cloud, poolKeyIn(id, name));
  },
  describe: describeBalancer,
};

function droppedPools(before: Balancer | undefined, after: Balancer): Child<Pool>[] {
  const { pools } = partsOf(after);
  return before?.properties.backendAddressPools.filter(({ name }) => !pools.has(keyOf(name))) ?? [];
}

function completed(cloud: Cloud, id: string, sent: Balancer, before: Stored<Balancer> | undefined): Balancer {
  const { frontendIPConfigurations, backendAddressPools, loadBalancingRules } = sent.properties;
  const properties = {
    ...sent.properties,
    frontendIPConfigurations: withPrivateAddresses(
      cloud,
      `${id}/frontendIPConfigurations`,
      frontendIPConfigurations,
      before?.spec.properties.frontendIPConfigurations,
    ),
    backendAddressPools: backendAddressPools.map((pool) =>
      asStored(cloud, withExistingAddresses(cloud, pool, before?.live)),
    ),
    loadBalancingRules: loadBalancingRules.map(completedRule),
  };
  return { ...sent, properties };
}

/**
 * Addresses sent in a balancer's PUT are dropped (Azure/bicep#11905): only the pool's own PUT sets them.
 * Whether leaving them out erases them is not documented, so the emulator assumes the worse.
 */
function withExistingAddresses(
  { switches }: Cloud,
  { name, properties }: Child<Pool>,
  live: Balancer | undefined,
): Child<Pool> {
  const stay = switches.balancerPutKeepsAddresses || properties.loadBalancerBackendAddresses.length > 0;
  const standing = stay && live ? partsOf(live).pools.get(keyOf(name))?.properties : undefined;
  const loadBalancerBackendAddresses = standing?.loadBalancerBackendAddresses ?? [];
  return { name, properties: { ...properties, loadBalancerBackendAddresses } };
}

export function asStored({ switches }: Cloud, pool: Child<Pool>): Child<Pool> {
  const drops = switches.emptyPoolDropsNetwork && pool.properties.loadBalancerBackendAddresses.length === 0;
  return drops ? { ...pool, properties: { ...pool.properties, virtualNetwork: undefined } } : pool;
}

function completedRule({ name, properties }: Child<Rule>): Child<Rule> {
  const pools = [...poolsOfRule(properties)];
  return {
    name,
    properties: {
      ...properties,
      backendPort: properties.backendPort ?? properties.frontendPort,
      backendAddressPool: pools.length === 1 ? pools[0] : undefined,
      backendAddressPools: pools.length > 0 ? pools : undefined,
    },
  };
}

function checkNew(cloud: Cloud, id: string, { sku }: Balancer): void {
  // Microsoft's "Upgrading from Basic Load Balancer".
  if (cloud.switches.basicRetired && sku.name === "Basic") {
    throw badRequest(`Load balancer ${id} cannot be created, because the Basic sku is retired.`);
  }
  const most = cloud.settings.quotas.balancers;
  if (within(cloud.balancers, `/subscriptions/${subscriptionOf(id)}`).length < most) return;
  throw overLimit(
    "balancers",
    `Cannot create more than ${most} load balancers for this subscription in this region.`,
  );
}

function checkOutline(cloud: Cloud, id: string, spec: Balancer, before: Balancer | undefined): void {
  if (before && before.sku.name !== spec.sku.name) {
    throw badRequest(`The sku of load balancer ${id} cannot be changed from ${before.sku.name}.`);
  }
  const { properties } = spec;
  for (const collection of COLLECTIONS) checkChildNames(collection, properties[collection]);
  const { quotas } = cloud.settings;
  const skuLimits = spec.sku.name === "Basic" ? { ...quotas, ...BASIC_LIMITS } : quotas;
  const counts = [
    ["frontends", "frontend IP configurations", properties.frontendIPConfigurations.length],
    ["rules", "rules", properties.loadBalancingRules.length + properties.inboundNatRules.length],
    ["outboundRules", "outbound rules", properties.outboundRules.length],
  ] as const;
  for (const [limit, what, count] of counts) {
    const most = Math.min(quotas[limit], skuLimits[limit]);
    if (count > most) throw overLimit(limit, `Load balancer ${id} cannot have more than ${most} ${what}.`);
  }
}

function checkFrontends(cloud: Cloud, id: string, spec: Balancer): void {
  const holders = new Map<string, string>();
  for (const { name, properties } of spec.properties.frontendIPConfigurations) {
    const frontendId = `${id}/frontendIPConfigurations/${name}`;
    const { publicIPAddress, publicIPPrefix, subnet } = properties;
    if ([publicIPAddress, publicIPPrefix, subnet].filter(Boolean).length !== 1) {
      throw badRequest(`Frontend ${frontendId} must reference one subnet, public IP or public IP prefix.`);
    }
    if (Boolean(subnet) !== isInternal(spec)) {
      throw badRequest(
        `Load balancer ${id} cannot have both public and private frontends, as ${frontendId} asks.`,
      );
    }
    const wanted = publicIPAddress ?? publicIPPrefix;
    if (!wanted) continue;
    const { sku } = publicIPAddress
      ? claim(cloud, cloud.publicIps, wanted, id)
      : claim(cloud, cloud.prefixes, wanted, id);
    if (sku.name !== spec.sku.name) {
      const message = `${spec.sku.name} sku load balancer ${id} cannot reference ${sku.name} sku publicIP ${wanted.id}.`;
      throw invalid("PublicIPAndLBSkuDoNotMatch", message);
    }
    const other = holders.get(keyOf(wanted.id));
    if (other) {
      const message = `Public ip address ${wanted.id} is referenced by multiple ipconfigs in resource ${id}: ${other}, ${frontendId}.`;
      throw invalid("PublicIPReferencedByMultipleIPConfigs", message);
    }
    holders.set(keyOf(wanted.id), frontendId);
  }
}

/** A scale set's model and all its instances must leave a pool first. Plain NICs are simply taken out. */
export function checkPoolsUnused(
  cloud: Cloud,
  id: string,
  pools: readonly { readonly name: string }[],
): void {
  for (const { name } of pools) {
    const key = poolKeyIn(id, name);
    const groups = Array.from(cloud.members.inPool(key), (member) => member.id);
    const user = [...cloud.references.usersOf(key), ...groups].find((each) =>
      /\/virtualMachineScaleSets\//i.test(each),
    );
    if (!user) continue;
    const message = `Cannot delete load balancer ${id} since its child resources ${name} are in use by virtual machine scale set ${user.split("/", 9).join("/")}.`;
    throw invalid("LoadBalancerInUseByVirtualMachineScaleSet", message);
  }
}

/** One failed NIC in a pool fails every write of the balancer, whatever the write changes. */
export function checkMembersProvisioned(cloud: Cloud, id: string): void {
  for (const member of [...cloud.failedNics].flatMap((machine) => cloud.members.onMachine(machine))) {
    const poolKey = member.poolKeys.find((key) => parentOf(key) === keyOf(id));
    if (poolKey) throw notProvisioned(member.id, `${id}/backendAddressPools/${nameOf(poolKey)}`, "Failed");
  }
}
