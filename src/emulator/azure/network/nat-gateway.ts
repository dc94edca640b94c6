// Microsoft's "Azure NAT Gateway resource".
import { badRequest } from "../state/arm-error.ts";
import type { ResourceKind } from "../state/kind.ts";
import { linksTo } from "../state/references.ts";
import { backReferences } from "./children.ts";
import { addressesInPrefix, claim } from "./public-ip.ts";
import { type NatGateway, natGatewaySchema } from "./specs.ts";

const MAX_ADDRESSES = 16;

export const natGatewayKind: ResourceKind<NatGateway> = {
  type: "Microsoft.Network/natGateways",
  schema: natGatewaySchema,
  inUseCode: "InUseNatGatewayCannotBeDeleted",
  table: (cloud) => cloud.natGateways,
  links: (id, { properties }) =>
    linksTo(id, [...(properties.publicIpAddresses ?? []), ...(properties.publicIpPrefixes ?? [])]),
  admit(cloud, id, spec) {
    const { publicIpAddresses = [], publicIpPrefixes = [] } = spec.properties;
    for (const ip of publicIpAddresses) {
      if (claim(cloud, cloud.publicIps, ip, id).sku.name === "Basic") {
        throw badRequest(`NAT gateway ${id} cannot reference Basic sku public IP ${ip.id}.`);
      }
    }
    const sizes = publicIpPrefixes.map((prefix) =>
      addressesInPrefix(claim(cloud, cloud.prefixes, prefix, id)),
    );
    if (sizes.reduce((sum, size) => sum + size, publicIpAddresses.length) > MAX_ADDRESSES) {
      throw badRequest(`NAT gateway ${id} cannot have more than ${MAX_ADDRESSES} public IP addresses.`);
    }
    return spec;
  },
  describe: (cloud, { id }) => ({ subnets: backReferences(cloud.references.usersOf(id)) }),
};
