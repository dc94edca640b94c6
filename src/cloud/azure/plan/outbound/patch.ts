// One outbound rule's change to a balancer: the rule, its frontends and its pool.

import { unique } from "../../../../model/collections.ts";
import type { Frontend, LoadBalancer, OutboundRule } from "../../client/types.ts";
import {
  addressIdOf,
  addressIdsOf,
  frontendFor,
  isInUse,
  poolAt,
  portsOf,
  ruleNamed,
  withoutAddresses,
} from "../../observed/outbound-rule.ts";
import { isOutboundName, outboundFrontendName } from "../../rules/names.ts";
import { addressKind, lastSegment, sameId } from "../../rules/resource-id.ts";
import type { Owner } from "../write.ts";

export interface DesiredOutboundRule {
  readonly name: string;
  readonly poolId: string;
  readonly addressIds: readonly string[];
  readonly ports: number;
  /** If undefined, it stays as it is. */
  readonly idleMinutes: number | undefined;
}

export interface OutboundPatch extends DesiredOutboundRule {
  readonly owner: Owner;
}

const NEW_RULE: OutboundRule["properties"] = {
  protocol: "All",
  enableTcpReset: true,
  idleTimeoutInMinutes: 4,
};

export function isInPlace(balancer: LoadBalancer | undefined, target: DesiredOutboundRule): boolean {
  const live = ruleNamed(balancer, target.name);
  if (!live || !poolAt(balancer, target.poolId)) return false;
  const { idleTimeoutInMinutes, backendAddressPool } = live.properties;
  const attached = addressIdsOf(balancer, live);
  return (
    portsOf(live) === target.ports &&
    (target.idleMinutes === undefined || target.idleMinutes === idleTimeoutInMinutes) &&
    sameId(lastSegment(backendAddressPool?.id ?? ""), lastSegment(target.poolId)) &&
    withoutAddresses(target.addressIds, attached).length +
      withoutAddresses(attached, target.addressIds).length ===
      0
  );
}

export function withOutboundRule(balancer: LoadBalancer, target: DesiredOutboundRule): LoadBalancer {
  const { frontendIPConfigurations = [], backendAddressPools = [], outboundRules = [] } = balancer.properties;
  const frontends = target.addressIds.map(
    (path) => frontendFor(balancer, path) ?? newFrontend(balancer, path),
  );
  const live = ruleNamed(balancer, target.name);
  const rule: OutboundRule = {
    name: target.name,
    ...live,
    properties: {
      ...(live?.properties ?? NEW_RULE),
      allocatedOutboundPorts: target.ports,
      ...(target.idleMinutes !== undefined && { idleTimeoutInMinutes: target.idleMinutes }),
      backendAddressPool: { id: target.poolId },
      frontendIPConfigurations: frontends.map(({ name }) => ({ id: frontendPath(balancer, name) })),
    },
  };
  const newPools = poolAt(balancer, target.poolId)
    ? []
    : [{ id: target.poolId, name: lastSegment(target.poolId), properties: {} }];
  return withoutUnusedFrontends({
    ...balancer,
    properties: {
      ...balancer.properties,
      frontendIPConfigurations: unique([...frontendIPConfigurations, ...frontends]),
      backendAddressPools: [...backendAddressPools, ...newPools],
      outboundRules: live
        ? outboundRules.map((one) => (one === live ? rule : one))
        : [...outboundRules, rule],
    },
  });
}

function newFrontend(balancer: LoadBalancer, addressId: string): Frontend {
  const name = outboundFrontendName(addressId);
  const address = { id: addressId };
  const properties =
    addressKind(addressId) === "ip" ? { publicIPAddress: address } : { publicIPPrefix: address };
  return { id: frontendPath(balancer, name), name, properties };
}

function frontendPath({ id }: LoadBalancer, name: string): string {
  return `${id}/frontendIPConfigurations/${name}`;
}

/** Removes only frontends that Weir created for outbound rules. */
function withoutUnusedFrontends(balancer: LoadBalancer): LoadBalancer {
  const frontendIPConfigurations = balancer.properties.frontendIPConfigurations?.filter(
    (frontend) => !isOutboundName(frontend.name) || isInUse(balancer, addressIdOf(frontend) ?? ""),
  );
  return { ...balancer, properties: { ...balancer.properties, frontendIPConfigurations } };
}
