// A backend pool's own routes. Microsoft's "Backend pool management".
import { z } from "zod";
import { canonical, contains, isAddress, rangeOf } from "../state/addresses.ts";
import { badRequest, danglingReference, invalid } from "../state/arm-error.ts";
import type { Cloud, Stored } from "../state/cloud.ts";
import { checkChildNames, checkName } from "../state/envelope.ts";
import { keyOf, nameOf, parentOf } from "../state/ids.ts";
import { mustFind, networkEtag, store } from "../state/kind.ts";
import type { ArmResource, ResourceView, Route, ValidatedWrite } from "../state/route.ts";
import { type Child, parseBody } from "../state/schema.ts";
import { asStored, balancerKind, checkMembersProvisioned, checkPoolsUnused } from "./balancer.ts";
import { checkCapacity } from "./balancer-capacity.ts";
import { partsOf, poolSizes } from "./balancer-parts.ts";
import { checkRules } from "./balancer-rules.ts";
import { renderPools } from "./balancer-view.ts";
import { withChild } from "./children.ts";
import { checkNicsBehind } from "./nic-rules.ts";
import { checkPrivateLinkServicesKept } from "./private-link.ts";
import { type Balancer, type Pool, poolSchema } from "./specs.ts";
import { networkRanges } from "./virtual-network.ts";

const bodySchema = z.object({ properties: poolSchema.prefault({}) });

function poolViews(cloud: Cloud, balancerId: string): (ResourceView & { readonly key: string })[] {
  const balancer = cloud.balancers.get(keyOf(balancerId));
  if (!balancer) return [];
  return balancer.spec.properties.backendAddressPools.map((pool, order) => ({
    key: keyOf(pool.name),
    order,
    etag: networkEtag(balancer),
    render: () => renderPools(cloud, balancer, [pool])[0] as ArmResource,
  }));
}

export const poolRoute: Route = {
  type: "Microsoft.Network/loadBalancers/backendAddressPools",
  list: poolViews,
  find: (cloud, id) => poolViews(cloud, parentOf(id)).find(({ key }) => key === keyOf(nameOf(id))),
  put(cloud, id, body) {
    const balancer = mustFind(cloud.balancers, parentOf(id));
    checkName(nameOf(id));
    const properties = admitted(cloud, id, parseBody(bodySchema, body).properties, balancer.spec);
    const name = partsOf(balancer.spec).pools.get(keyOf(nameOf(id)))?.name ?? nameOf(id);
    const networks = properties.loadBalancerBackendAddresses.map((each) =>
      networkOf(each.properties, properties),
    );
    const change = rewrite(cloud, balancer, name, asStored(cloud, { name, properties }));
    return { ...change, joins: [...new Set(networks)].filter((each) => each !== undefined) };
  },
  delete(cloud, id) {
    const balancer = mustFind(cloud.balancers, parentOf(id));
    checkPoolsUnused(cloud, balancer.id, [{ name: nameOf(id) }]);
    return { ...rewrite(cloud, balancer, nameOf(id), undefined), joins: [] };
  },
};

function rewrite(
  cloud: Cloud,
  balancer: Stored<Balancer>,
  name: string,
  pool: Child<Pool> | undefined,
): ValidatedWrite {
  const { id, spec: before } = balancer;
  const backendAddressPools = withChild(before.properties.backendAddressPools, name, pool);
  const spec = { ...before, properties: { ...before.properties, backendAddressPools } };
  checkRules(id, spec);
  checkPrivateLinkServicesKept(cloud, id, spec);
  checkMembersProvisioned(cloud, id);
  checkCapacity(cloud, id, spec, poolSizes(cloud, id, spec));
  checkNicsBehind(cloud, id, spec);
  return {
    ...store(cloud, balancerKind, id, spec),
    // A later PUT of the balancer cancels this one (aztfmod/terraform-azurerm-caf#389).
    cancel() {
      balancer.spec = before;
    },
  };
}

type Address = Pool["loadBalancerBackendAddresses"][number]["properties"];

function networkOf({ virtualNetwork, subnet }: Address, pool: Pool): string | undefined {
  return virtualNetwork?.id ?? (subnet && parentOf(subnet.id)) ?? pool.virtualNetwork?.id;
}

function admitted(cloud: Cloud, id: string, pool: Pool, balancer: Balancer): Pool {
  const sent = pool.loadBalancerBackendAddresses;
  const addresses = sent.filter(({ properties }) => !properties.networkInterfaceIPConfiguration);
  if (addresses.length > 0 && balancer.sku.name === "Basic") {
    throw badRequest(`Backend address pool ${id} needs the Standard sku to hold IP addresses.`);
  }
  checkNicsUntouched(cloud, id, pool, balancer);
  checkChildNames("loadBalancerBackendAddresses", addresses);
  const seen = new Set<string>();
  for (const { name, properties } of addresses) {
    const address = canonical(properties.ipAddress ?? "");
    checkAddress(cloud, `${id}/loadBalancerBackendAddresses/${name}`, address, networkOf(properties, pool));
    if (seen.has(address)) throw badRequest(`Backend address pool ${id} holds ${address} twice.`);
    seen.add(address);
  }
  return { ...pool, loadBalancerBackendAddresses: addresses };
}

function checkNicsUntouched(cloud: Cloud, id: string, pool: Pool, balancer: Balancer): void {
  const nics = new Set(Array.from(cloud.members.inPool(keyOf(id)), (member) => keyOf(member.id)));
  const sent = pool.loadBalancerBackendAddresses.map(
    ({ properties }) => properties.networkInterfaceIPConfiguration,
  );
  const untouched =
    nics.size === 0 && !cloud.references.isUsed(id)
      ? sent.every((nic) => nic === undefined)
      : balancer.sku.name === "Basic" ||
        (sent.length === nics.size && sent.every((nic) => nic && nics.has(keyOf(nic.id))));
  if (untouched) return;
  throw invalid(
    "ModificationOfNICIpConfigBackendPoolNotSupported",
    `Operation on backendAddressPool ${id} not allowed since it adds/modifies/deletes backend address pool members that are associated with a Network Interface IP Configuration.`,
  );
}

function checkAddress(cloud: Cloud, id: string, address: string, networkId: string | undefined): void {
  if (!networkId) throw badRequest(`Backend address ${id} or its pool must reference a virtual network.`);
  const network = cloud.networks.get(keyOf(networkId));
  if (!network) throw danglingReference(networkId, id);
  const point = isAddress(address) ? rangeOf(address) : undefined;
  if (!point || !networkRanges(network.spec).some((range) => contains(range, point))) {
    throw badRequest(
      `IP address ${address} of backend address ${id} is not in virtual network ${networkId}.`,
    );
  }
}
