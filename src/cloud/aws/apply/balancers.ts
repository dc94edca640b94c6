import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { AwsCallError, hasCode, ignoreNotFound } from "../client/call-error.ts";
import { toPairs } from "../client/wire.ts";
import type { Balancer, NetworkBalancer, SubnetMapping } from "../observed/resources.ts";
import { newBalancer, type Write } from "../plan/writes.ts";
import { classicAttributes, sdkListener } from "./classic.ts";
import { balancerOf, groupIdOf, networkOf, type WriteContext, type WriteKinds } from "./context.ts";
import { describeEntries, describeListener } from "./describe.ts";

/** The writes that both kinds of balancer have, each with its own API. */
export const BALANCER_WRITES = {
  createBalancer: {
    action: "create",
    changes: (write) => [
      `+ scheme ${write.internal ? "internal" : "internet-facing"}`,
      ...(write.dualStack ? [`+ ${describeAddressing(write)}`] : []),
      ...write.subnetMappings.map(describeMapping),
      ...write.groups.map((group) => `+ security group ${group}`),
      ...write.listeners.map((listener) => describeListener(listener)),
      ...describeEntries("+ tag", write.tags),
    ],
    async apply(planned, context) {
      const write = { ...planned, groups: planned.groups.map((group) => groupIdOf(context, group)) };
      const balancer = await (write.kind === "network" ? createNetwork : createClassic)(write, context);
      context.owned.balancers = [...context.owned.balancers, balancer];
      context.onCreated(balancer.id);
    },
  },

  tagBalancer: {
    action: "update",
    changes: ({ tags }) => describeEntries("+ tag", tags),
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const Tags = toPairs(write.tags);
      if (write.kind === "network")
        await context.call("elbv2", "AddTags", { ResourceArns: [balancer.id], Tags });
      else await context.call("elb", "AddTags", { LoadBalancerNames: [write.name], Tags });
      balancer.tags = { ...balancer.tags, ...write.tags };
    },
  },

  setAttributes: {
    action: "update",
    changes: ({ attributes }) => describeEntries("~ attribute", attributes),
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const attributes = { ...balancer.attributes, ...write.attributes };
      if (write.kind === "network") {
        const Attributes = toPairs(write.attributes);
        await context.call("elbv2", "ModifyLoadBalancerAttributes", {
          LoadBalancerArn: balancer.id,
          Attributes,
        });
      } else {
        await context.call("elb", "ModifyLoadBalancerAttributes", {
          LoadBalancerName: write.name,
          LoadBalancerAttributes: classicAttributes(attributes),
        });
      }
      balancer.attributes = attributes;
    },
  },

  setGroups: {
    action: "update",
    changes: ({ groups }) => [`~ security groups ${groups.join(", ")}`],
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const SecurityGroups = write.groups.map((group) => groupIdOf(context, group));
      if (balancer.kind === "network") {
        await context.call("elbv2", "SetSecurityGroups", {
          LoadBalancerArn: balancer.id,
          SecurityGroups,
          // Left out, it may go back to its default.
          EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic:
            balancer.privateLinkEnforcement === "off" ? "off" : undefined,
        });
      } else {
        await context.call("elb", "ApplySecurityGroupsToLoadBalancer", {
          LoadBalancerName: write.name,
          SecurityGroups,
        });
      }
      balancer.groupIds = SecurityGroups;
    },
  },

  setPrivateLinkEnforcement: {
    action: "update",
    changes: ({ enforcement }) => [`~ security groups on PrivateLink traffic ${enforcement}`],
    async apply(write, context) {
      const balancer = networkOf(context, write);
      await context.call("elbv2", "SetSecurityGroups", {
        LoadBalancerArn: balancer.id,
        SecurityGroups: [...balancer.groupIds],
        EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: write.enforcement,
      });
      balancer.privateLinkEnforcement = write.enforcement;
    },
  },

  setCapacity: {
    action: "update",
    changes: ({ units }) => [`~ reserved capacity ${units} units`],
    async apply(write, context) {
      const balancer = networkOf(context, write);
      await context.call("elbv2", "ModifyCapacityReservation", {
        LoadBalancerArn: balancer.id,
        ...(write.units > 0
          ? { MinimumLoadBalancerCapacity: { CapacityUnits: write.units } }
          : { ResetCapacityReservation: true }),
      });
      balancer.capacityUnits = write.units;
    },
  },

  setAddressing: {
    action: "update",
    changes: (write) => [`~ ${describeAddressing(write)}`],
    apply(write, context) {
      const balancer = networkOf(context, write);
      const mappings = balancer.subnetMappings.map(
        (had) => write.subnetMappings.find(({ subnetId }) => subnetId === had.subnetId) ?? had,
      );
      return setSubnets(context, balancer, mappings, write);
    },
  },

  attachSubnets: {
    action: "update",
    changes: ({ subnetMappings }) => subnetMappings.map(describeMapping),
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const subnetMappings = [...balancer.subnetMappings, ...write.subnetMappings];
      if (balancer.kind === "network") return setSubnets(context, balancer, subnetMappings);
      await context.call("elb", "AttachLoadBalancerToSubnets", {
        LoadBalancerName: write.name,
        Subnets: write.subnetMappings.map(({ subnetId }) => subnetId),
      });
      balancer.subnetMappings = subnetMappings;
    },
  },

  detachSubnets: {
    action: "update",
    changes: ({ subnetIds }) => subnetIds.map((id) => `- subnet ${id}`),
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const subnetMappings = balancer.subnetMappings.filter(
        ({ subnetId }) => !write.subnetIds.includes(subnetId),
      );
      if (balancer.kind === "network") return setSubnets(context, balancer, subnetMappings);
      await context.call("elb", "DetachLoadBalancerFromSubnets", {
        LoadBalancerName: write.name,
        Subnets: [...write.subnetIds],
      });
      balancer.subnetMappings = subnetMappings;
    },
  },

  deleteListener: {
    action: "update",
    changes: ({ port }) => [`- listener ${port}`],
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const stays = ({ port }: { readonly port: number }): boolean => port !== write.port;
      if (balancer.kind === "network") {
        const ListenerArn = balancer.listeners.find(({ port }) => port === write.port)?.id;
        await context.call("elbv2", "DeleteListener", { ListenerArn }).catch(ignoreNotFound);
        balancer.listeners = balancer.listeners.filter(stays);
      } else {
        await context.call("elb", "DeleteLoadBalancerListeners", {
          LoadBalancerName: write.name,
          LoadBalancerPorts: [write.port],
        });
        balancer.listeners = balancer.listeners.filter(stays);
      }
    },
  },

  deleteBalancer: {
    action: "delete",
    changes: () => [],
    async apply(write, context) {
      const balancer = balancerOf(context, write);
      const deletion =
        write.kind === "network"
          ? context.call("elbv2", "DeleteLoadBalancer", { LoadBalancerArn: balancer.id })
          : context.call("elb", "DeleteLoadBalancer", { LoadBalancerName: write.name });
      await deletion.catch(ignoreNotFound);
      context.cache.recordDeleted(balancer.id);
      context.owned.balancers = context.owned.balancers.filter((other) => other !== balancer);
    },
  },
} satisfies Partial<WriteKinds>;

async function createNetwork(write: Write<"createBalancer">, { call }: WriteContext): Promise<Balancer> {
  const { LoadBalancers: [made] = [] } = await call("elbv2", "CreateLoadBalancer", {
    Name: write.name,
    Type: "network",
    Scheme: write.internal ? "internal" : "internet-facing",
    SubnetMappings: write.subnetMappings.map(mappingOf),
    ...(write.dualStack && sdkAddressing(write)),
    SecurityGroups: write.groups.length > 0 ? [...write.groups] : undefined,
    Tags: toPairs(write.tags),
  }).catch(explainAddressInUse);
  return newBalancer(write, made?.LoadBalancerArn ?? "", made?.DNSName ?? "");
}

async function createClassic(write: Write<"createBalancer">, { call }: WriteContext): Promise<Balancer> {
  const { DNSName = "" } = await call("elb", "CreateLoadBalancer", {
    LoadBalancerName: write.name,
    Scheme: write.internal ? "internal" : undefined,
    Subnets: write.subnetMappings.map(({ subnetId }) => subnetId),
    SecurityGroups: [...write.groups],
    Listeners: write.listeners.map(sdkListener),
    Tags: toPairs(write.tags),
  });
  return newBalancer(write, write.name, DNSName);
}

type IpAddressSettings = Pick<NetworkBalancer, "dualStack" | "sourceNat">;

/** The one call for a Network Load Balancer's subnets and families. It replaces them all, so it repeats what stays. */
async function setSubnets(
  { call }: WriteContext,
  balancer: NetworkBalancer,
  wanted: readonly SubnetMapping[],
  { dualStack, sourceNat }: IpAddressSettings = balancer,
): Promise<void> {
  const subnetMappings = wanted.map((one) => ({
    ...one,
    // AWS may show a private address for an internet-facing load balancer, but takes none.
    privateIp: balancer.internal ? one.privateIp : undefined,
    ipv6Address: dualStack ? one.ipv6Address : undefined,
    sourceNatPrefix: sourceNat ? one.sourceNatPrefix : undefined,
  }));
  await call("elbv2", "SetSubnets", {
    LoadBalancerArn: balancer.id,
    SubnetMappings: subnetMappings.map(mappingOf),
    ...((dualStack || balancer.dualStack) && sdkAddressing({ dualStack, sourceNat })),
  });
  Object.assign(balancer, { subnetMappings, dualStack, sourceNat });
}

function sdkAddressing({
  dualStack,
  sourceNat,
}: IpAddressSettings): Pick<sdk.SetSubnetsInput, "IpAddressType" | "EnablePrefixForIpv6SourceNat"> {
  return {
    IpAddressType: dualStack ? "dualstack" : "ipv4",
    EnablePrefixForIpv6SourceNat: sourceNat ? "on" : "off",
  };
}

function mappingOf(mapping: SubnetMapping): sdk.SubnetMapping {
  return {
    SubnetId: mapping.subnetId,
    AllocationId: mapping.allocationId,
    PrivateIPv4Address: mapping.privateIp,
    IPv6Address: mapping.ipv6Address,
    SourceNatIpv6Prefix: mapping.sourceNatPrefix,
  };
}

function describeAddressing({ dualStack, sourceNat }: IpAddressSettings): string {
  return `IP address type ${dualStack ? "dualstack" : "ipv4"}${sourceNat ? " with IPv6 source NAT" : ""}`;
}

function describeMapping({ subnetId, allocationId, privateIp, ipv6Address }: SubnetMapping): string {
  return ["+ subnet", subnetId, allocationId, privateIp, ipv6Address].filter(Boolean).join(" ");
}

/** On a create, "in use" means an address, and waiting does not free it. */
function explainAddressInUse(error: unknown): never {
  if (!hasCode(error, "ResourceInUse")) throw error;
  throw new AwsCallError({
    code: "ResourceInUse",
    class: "permanent",
    cause:
      "AWS refused to create the load balancer, as one of the addresses that the Service names is in use.",
    remedy: "Release it from what holds it, or name another in aws-load-balancer-eip-allocations.",
  });
}
