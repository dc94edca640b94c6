// What Azure refuses of NAT gateways, public IPs and security rules. The rules on NAT gateways are from Microsoft's
// "Azure NAT Gateway resource", its overview and troubleshooting pages, and azurerm's reference.

import { AZURE_SIZE_LIMITS } from "../../cloud/azure/rules/size-limits.ts";
import { listed, sentences } from "../../runtime/words.ts";
import type { Finding } from "../finding.ts";
import { type Inventory, normalizeId } from "../inventory.ts";
import { ifKnown, isUnfilled } from "../known.ts";
import type { NatGateway, NatGatewayIp, PublicIp, PublicIpRef, Resource, SecurityRule } from "../model.ts";
import { OUTBOUND_IDLE_MINUTES } from "./aks-settings.ts";
import {
  byParent,
  lastDeclared,
  outsideRange,
  overflow,
  type PossibleRefusals,
  refusedOn,
  repeats,
} from "./refusals.ts";

const DNS_LABEL = /^[a-z][a-z0-9-]{1,61}[a-z0-9]$/;
const PRIORITIES = [100, 4096] as const;

export function checkAzureNetwork(inventory: Inventory): Finding[] {
  const ipsOf = inventory.referrers("nat-gateway-ip", "nat-gateway", ({ natGateway }) => [natGateway]);
  return [
    ...inventory
      .all("nat-gateway")
      .flatMap((gateway) =>
        refusedOn(gateway, "nat-gateway-invalid", checkNatGateway(gateway, ipsOf(gateway), inventory)),
      ),
    ...inventory.all("public-ip").flatMap((ip) => refusedOn(ip, "public-ip-invalid", checkPublicIp(ip))),
    ...checkSharedIps(inventory),
    ...byParent(inventory, inventory.all("security-rule"), ({ group }) => group)
      .map(lastDeclared)
      .flatMap((rules) => [...checkSecurityRules(rules), ...checkSecurityGroupSize(rules)]),
  ];
}

function checkNatGateway(
  gateway: NatGateway,
  attached: readonly NatGatewayIp[],
  inventory: Inventory,
): PossibleRefusals {
  const found = attached.map((entry) => ({
    entry,
    ip: inventory.find("public-ip", entry.publicIp.ref, entry),
  }));
  const count = found
    .filter(({ entry, ip }) => !ip?.ipv6 && !entry.publicIp.isList)
    .reduce((sum, { ip }) => sum + (ifKnown(ip?.count) ?? 1), 0);
  const { max, unit } = AZURE_SIZE_LIMITS.ipsPerNatGateway;
  const zones = ifKnown(gateway.zones?.value) ?? [];
  return [
    count > max && {
      message: `It has ${count} IPs, and Azure allows ${max} ${unit}.`,
      remedy: `Spread the machines over ${Math.ceil(count / max)} subnets, each with a NAT gateway of its own.`,
      involves: attached,
    },
    gateway.isV2 === false &&
      zones.length > 1 && {
        message: `It is in zones ${listed(zones)}, and a Standard NAT gateway is in one zone or none.`,
        remedy: "Keep one zone, or use the StandardV2 SKU, which spans all zones.",
        position: gateway.zones?.position,
      },
    gateway.isV2 === true &&
      zones.length > 0 &&
      gateway.dialect === "terraform" && {
        message: "A StandardV2 NAT gateway spans all zones, and the azurerm provider refuses zones on it.",
        remedy: "Remove zones.",
        position: gateway.zones?.position,
      },
    outsideRange("Its idle timeout in minutes", gateway.idleTimeoutMinutes, OUTBOUND_IDLE_MINUTES),
    ...found.flatMap(({ ip }) => (ip ? checkNatGatewayIp(gateway, zones, ip) : [])),
  ];
}

function checkNatGatewayIp({ isV2 }: NatGateway, zones: readonly string[], ip: PublicIp): PossibleRefusals {
  const wanted = isV2 === true ? "StandardV2" : "Standard";
  const isOtherSku =
    ip.sku.value === "basic" ||
    (ip.sku.value === "standard" &&
      typeof isV2 === "boolean" &&
      typeof ip.isV2 === "boolean" &&
      isV2 !== ip.isV2);
  const ipZones = ifKnown(ip.zones?.value) ?? [];
  const [zone = ""] = zones;
  return [
    isOtherSku && {
      message: `A ${wanted} NAT gateway takes only ${wanted} public IPs, and ${ip.name} is not one.`,
      remedy: `Give ${ip.name} the SKU ${wanted}.`,
      involves: [ip],
    },
    isV2 === false &&
      ip.ipv6 && {
        message: `${ip.name} is IPv6, which a Standard NAT gateway does not take.`,
        remedy: "Use a StandardV2 NAT gateway, or an outbound rule for IPv6.",
        involves: [ip],
      },
    zones.length === 1 &&
      ipZones.length > 0 &&
      !ipZones.includes(zone) && {
        message: `It is in zone ${zone}, and ${ip.name} is in zone ${listed(ipZones)}.`,
        remedy: "Put both in one zone, or make the IP zone-redundant.",
        involves: [ip],
      },
  ];
}

function checkPublicIp({ sku, allocation, dnsLabel, dialect, count, ipv6 }: PublicIp): PossibleRefusals {
  const { max, unit } = AZURE_SIZE_LIMITS.addressesPerPublicIpPrefix;
  const label = ifKnown(dnsLabel?.value);
  return [
    sku.value === "standard" &&
      allocation?.value === "dynamic" && {
        message: "It is Standard and dynamic: StandardSkuPublicIPAddressesMustBeStatic.",
        remedy: sentences(
          "Set its allocation method to Static.",
          dialect === "terraform" && "Since azurerm 4, an IP with no sku is Standard.",
        ),
        position: allocation.position,
      },
    !ipv6 &&
      (ifKnown(count) ?? 0) > max && {
        severity: "warning",
        message: `It has ${count} addresses, and Azure's default quota is ${max} ${unit}.`,
        remedy: "Use several /28 prefixes, or have the quota raised.",
      },
    label !== undefined &&
      !DNS_LABEL.test(label) &&
      !isUnfilled(label) && {
        // A label must be unique in its region, so the value that a template holds for it is often only an example.
        severity: dialect === "template" ? "warning" : "error",
        message: "Its DNS label is not valid: InvalidDomainNameLabel.",
        remedy:
          "Use 3 to 63 small letters, digits and hyphens. Start with a letter, and end with a letter or digit.",
        position: dnsLabel?.position,
      },
  ];
}

/** A warning, since a template may move an IP from one to the other, and a plan may not show which of several is meant. */
function checkSharedIps(inventory: Inventory): Finding[] {
  const usesBy = (
    user: Resource,
    refs: readonly (PublicIpRef | undefined)[],
  ): { user: Resource; ip: PublicIp }[] =>
    [
      ...new Set(
        refs.flatMap((one) => (one?.isInferred ? [] : (inventory.find("public-ip", one?.ref, user) ?? []))),
      ),
    ]
      .filter((ip) => inventory.resourceSetOf(ip) === inventory.resourceSetOf(user))
      .map((ip) => ({ user, ip }));
  const uses = [
    ...inventory.all("load-balancer").flatMap((one) =>
      usesBy(
        one,
        one.frontends.map(({ publicIp }) => publicIp),
      ),
    ),
    ...inventory.all("nat-gateway-ip").flatMap((one) => usesBy(one, [one.publicIp])),
  ];
  return repeats(uses, ({ ip }) => ip).flatMap(([{ user, ip }, { user: first }]) =>
    refusedOn(user, "public-ip-invalid", [
      normalizeId(user.id) !== normalizeId(first.id) && {
        severity: "warning",
        message: `It uses ${ip.name}, and so does ${first.name}. A public IP has one owner: PublicIPAddressInUse.`,
        remedy: "Give each an IP of its own.",
      },
    ]),
  );
}

function checkSecurityRules(rules: readonly SecurityRule[]): Finding[] {
  const keyOf = ({ priority, direction }: SecurityRule): string | undefined =>
    typeof priority?.value === "number" && typeof direction === "string"
      ? `${direction} ${priority.value}`
      : undefined;
  const firstOf = new Map(repeats(rules, keyOf));
  return rules.flatMap((rule) => {
    const first = firstOf.get(rule);
    return refusedOn(rule, "security-rule-invalid", [
      outsideRange("Its priority", rule.priority, PRIORITIES),
      ...rule.besideList.map(({ name, position }) => ({
        message: `It sets ${name} beside the list of the same kind, and Azure takes only one of the two.`,
        remedy: `Move the value of ${name} into the list.`,
        position,
      })),
      first && {
        message: `It has the same direction and priority as ${first.name}: SecurityRuleConflict.`,
        remedy: "Give it a priority of its own.",
        position: rule.priority?.position,
        involves: [first],
      },
    ]);
  });
}

/** Reports the first rule that does not fit. */
function checkSecurityGroupSize(rules: readonly SecurityRule[]): Finding[] {
  const { rulesPerSecurityGroup, sourcesPerSecurityGroup, destinationsPerSecurityGroup } = AZURE_SIZE_LIMITS;
  const measures = [
    [rulesPerSecurityGroup, (): number => 1],
    [sourcesPerSecurityGroup, ({ sources }: SecurityRule): number => sources],
    [destinationsPerSecurityGroup, ({ destinations }: SecurityRule): number => destinations],
  ] as const;
  return measures.flatMap(([{ max, unit }, costOf]) => {
    const { total, first } = overflow(rules, costOf, max);
    if (!first) return [];
    const message = `Its group would have ${total}, and Azure allows ${max} ${unit}. This is the first rule that does not fit.`;
    const remedy = "Merge rules that have the same addresses, or use wider ranges or service tags.";
    return refusedOn(first, "size-limit-exceeded", [{ message, remedy, involves: rules }]);
  });
}
