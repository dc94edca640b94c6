// Frontends, rules and public IPs that a controller made for a Service which no longer exists.
import { isUnknown } from "../../../check/known.ts";
import type { LoadBalancer, PublicIp } from "../../../cloud/azure/client/types.ts";
import { canonical } from "../../../cloud/azure/rules/cidr.ts";
import {
  looksLikeNamePrefix,
  namePrefixFor,
  namePrefixIn,
  namePrefixInIpName,
} from "../../../cloud/azure/rules/names.ts";
import { lastSegment, sameId, shortId } from "../../../cloud/azure/rules/resource-id.ts";
import { IP_TAGS, tagValue } from "../../../cloud/azure/rules/tags.ts";
import type { Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import { BALANCERS } from "../../azure/types.ts";
import { addressesOf } from "../inspection.ts";
import { type Orphan, unsearched } from "../report.ts";
import { occupantsOf } from "./members.ts";
import { type AzureNetwork, PUBLIC_IPS } from "./network.ts";

const PLACEMENTS: readonly Placement[] = ["own", "stock"];
const REMEDY = "Delete them once you are sure that no other cluster in the resource group uses them.";

export async function orphansIn(
  network: AzureNetwork,
  services: readonly Service[],
  clusterName: string,
): Promise<Orphan[]> {
  const [balancers, ips, nodes] = await Promise.all([
    network.listIn<LoadBalancer>(network.groups, BALANCERS),
    network.listIn<PublicIp>(network.groups, PUBLIC_IPS),
    network.nodes(),
  ]);
  // A finalizer shows that a controller is still to clean up after a Service that changed its type.
  const living = services.filter(({ isLoadBalancer, finalizers }) => isLoadBalancer || finalizers.length > 0);
  const prefixes = new Set(
    living.flatMap(({ uid }) => PLACEMENTS.map((placement) => namePrefixFor(uid, placement))),
  );
  const published = new Set(living.flatMap(addressesOf).map(canonical));
  const isLeftOver = (prefixIn: (placement: Placement) => string): boolean =>
    PLACEMENTS.some(
      (placement) =>
        looksLikeNamePrefix(prefixIn(placement), placement) && !prefixes.has(prefixIn(placement)),
    );
  const hasNoService = ({ name }: { readonly name: string }): boolean =>
    isLeftOver((placement) => namePrefixIn(name, placement));
  const orphan = (resource: string, detail: string): Orphan => ({
    status: "warning",
    resource,
    detail,
    remedy: REMEDY,
  });

  const isClusters = ({ name, properties }: LoadBalancer): boolean => {
    const occupants = isUnknown(nodes) ? [] : occupantsOf(nodes, properties.backendAddressPools ?? []);
    return occupants.length > 0
      ? occupants.some((each) => typeof each !== "string")
      : sameId(name.replace(/(-weir)?(-internal)?$/i, ""), clusterName);
  };
  const onBalancers = balancers.items.filter(isClusters).flatMap(({ id, properties }) => {
    const { frontendIPConfigurations = [], loadBalancingRules = [], outboundRules = [] } = properties;
    // A frontend keeps the name of the first Service that used it.
    const inUse = [
      ...loadBalancingRules
        .filter((rule) => !hasNoService(rule))
        .map((rule) => rule.properties.frontendIPConfiguration),
      ...outboundRules.flatMap((rule) => rule.properties.frontendIPConfigurations ?? []),
    ].map((reference) => lastSegment(reference?.id ?? "").toLowerCase());
    const part = (kind: string, child: { readonly id?: string; readonly name: string }): Orphan =>
      orphan(
        child.id ?? id,
        `${kind} ${child.name} of load balancer ${shortId(id)} is named for a Service that does not exist.`,
      );
    return [
      ...frontendIPConfigurations
        .filter((each) => hasNoService(each) && !inUse.includes(each.name.toLowerCase()))
        .map((each) => part("Frontend", each)),
      ...loadBalancingRules.filter(hasNoService).map((each) => part("Rule", each)),
    ];
  });

  const orphanedFrontends = new Set(onBalancers.map(({ resource }) => resource?.toLowerCase()));
  const unusedIps = ips.items.flatMap(({ id, name, tags, properties }) => {
    const { ipAddress = "", ipConfiguration, natGateway } = properties;
    const isHeld =
      natGateway !== undefined ||
      (ipConfiguration && !orphanedFrontends.has(ipConfiguration.id.toLowerCase()));
    const cluster = tagValue(
      tags,
      PLACEMENTS.flatMap((placement) => IP_TAGS[placement].cluster),
    );
    const madeFor = tagValue(
      tags,
      PLACEMENTS.flatMap((placement) => IP_TAGS[placement].services),
    );
    const isLeft = isLeftOver((placement) => namePrefixInIpName(name, clusterName, placement));
    if (
      !isLeft ||
      isHeld ||
      published.has(canonical(ipAddress)) ||
      !sameId(cluster ?? clusterName, clusterName)
    )
      return [];
    return orphan(
      id,
      `Public IP ${shortId(id)} (${ipAddress || "no address"}) was made for a Service that is gone${madeFor ? `: ${madeFor}` : ""}.`,
    );
  });
  return [
    ...onBalancers,
    ...unusedIps,
    ...(balancers.gap ? [unsearched("The load balancers", balancers.gap)] : []),
    ...(ips.gap ? [unsearched("The public IPs", ips.gap)] : []),
  ];
}
