// What AWS refuses of a load balancer, from the API references of CreateLoadBalancer and CreateListener.

import { sentences } from "../../runtime/words.ts";
import { type Finding, findingOn } from "../finding.ts";
import type { Inventory } from "../inventory.ts";
import { ifKnown, isUnknown } from "../known.ts";
import type { AwsIngressRule, AwsListener, AwsLoadBalancer, AwsSubnet } from "../model.ts";
import type { RuleOptions } from "./options.ts";
import { awsExcess, awsLimit } from "./quotas.ts";
import { byParent, overflow, type PossibleRefusals, refusedOn, repeats } from "./refusals.ts";

const PROTOCOLS: Readonly<Record<string, readonly string[]>> = {
  application: ["http", "https"],
  network: ["tcp", "tls", "udp", "tcp_udp", "quic", "tcp_quic"],
};

/** Unlike a Local Zone, such as us-west-2-lax-1a, where an Application Load Balancer may have one subnet. */
const AVAILABILITY_ZONE = /^[a-z]+(-[a-z]+)+-\d[a-z]$/;

const LONGEST_SUBNET_PREFIX = 27;

export const LOAD_BALANCER_NAME_RULE =
  'up to 32 letters, digits and hyphens, with no hyphen at either end and no "internal-" at the start';

export function isLoadBalancerName(text: string): boolean {
  return /^(?!internal-)[a-z0-9]([-a-z0-9]{0,30}[a-z0-9])?$/i.test(text);
}

export function checkAwsLoadBalancers(inventory: Inventory, { quota }: RuleOptions): Finding[] {
  return [
    ...inventory
      .all("aws-load-balancer")
      .flatMap((balancer) =>
        refusedOn(balancer, "load-balancer-invalid", checkLoadBalancer(balancer, inventory)),
      ),
    ...byParent(inventory, inventory.all("aws-listener"), ({ balancer }) => balancer).flatMap((listeners) =>
      checkListeners(listeners, inventory, quota),
    ),
    ...byParent(inventory, inventory.all("aws-ingress-rule"), ({ group }) => group).flatMap((rules) =>
      checkSecurityGroupSize(rules, quota),
    ),
  ];
}

function checkLoadBalancer(balancer: AwsLoadBalancer, inventory: Inventory): PossibleRefusals {
  const {
    type,
    subnets,
    subnetsPosition: position,
    isInferred,
    isInternal,
    hasElasticIps,
    accepted,
    awsName,
  } = balancer;
  const name = ifKnown(awsName?.value);
  const shown = subnets.flatMap((ref) => inventory.find("aws-subnet", ref, balancer) ?? []);
  const [first, ...rest] = shown.filter(({ vpc }) => typeof vpc === "string");
  // An id that is written out and a reference to a resource may name one VPC.
  const isId = ({ vpc }: AwsSubnet): boolean => String(vpc).startsWith("vpc-");
  const other = first && rest.find((one) => one.vpc !== first.vpc && isId(one) === isId(first));
  const small = shown.find(({ cidr }) => Number(ifKnown(cidr)?.split("/")[1]) > LONGEST_SUBNET_PREFIX);
  const [only] = subnets;
  const zone = inventory.find("aws-subnet", only, balancer)?.zoneName;
  const hasOneSubnet = new Set(subnets).size === 1 && !isUnknown(only) && !accepted;
  return [
    type === "application" &&
      hasOneSubnet &&
      (zone === undefined || AVAILABILITY_ZONE.test(zone)) && {
        severity: isInferred ? "warning" : "error",
        message: sentences(
          "It has one subnet, and an Application Load Balancer needs subnets in two availability zones.",
          isInferred && "This assumes that the list holds only the subnet that it refers to.",
        ),
        remedy: "Add a subnet in another zone.",
        position,
      },
    other &&
      !accepted && {
        // The API gives a load balancer one VPC, but does not say that it refuses such subnets.
        severity: "warning",
        message: `${first?.name} and ${other.name} are in different VPCs, and a load balancer is in one.`,
        remedy: "Use subnets of one VPC.",
        position,
        involves: shown,
      },
    type !== "gateway" &&
      type !== "network" &&
      small &&
      !accepted && {
        severity: "warning",
        message: `${small.name} is ${small.cidr}. AWS asks for a /27 or larger, and refuses a subnet with under 8 free addresses.`,
        remedy: "Use a larger subnet.",
        position,
      },
    name !== undefined &&
      type !== "classic" &&
      !isLoadBalancerName(name) && {
        message: `Its name is not valid${name.length > 32 ? `: it has ${name.length} characters` : ""}.`,
        remedy: `Use ${LOAD_BALANCER_NAME_RULE}.`,
        position: awsName?.position,
      },
    hasElasticIps === true &&
      (isInternal === true || type === "application") && {
        message: "It has Elastic IPs, which only an internet-facing Network Load Balancer takes.",
        remedy: "Remove allocation_id from its subnet_mapping blocks.",
        position,
      },
  ];
}

function checkListeners(
  listeners: readonly AwsListener[],
  inventory: Inventory,
  quota: RuleOptions["quota"],
): Finding[] {
  const [{ balancer: ref }] = listeners as [AwsListener];
  const balancer = inventory.find("aws-load-balancer", ref, listeners[0] as AwsListener);
  const type = ifKnown(balancer?.type) ?? "";
  const allowed = PROTOCOLS[type];
  const firstOf = new Map(repeats(listeners, ({ port }) => ifKnown(port)));
  const invalid = listeners.flatMap((listener) => {
    const protocol = ifKnown(listener.protocol?.value);
    const position = listener.protocol?.position;
    const first = firstOf.get(listener);
    return refusedOn(listener, "load-balancer-invalid", [
      first && {
        message: `It has the same port as ${first.name}, and a port has one listener: DuplicateListener.`,
        remedy: "Give it another port. For TCP and UDP on one port, use one TCP_UDP listener.",
        involves: [first],
      },
      allowed !== undefined &&
        protocol !== undefined &&
        !allowed.includes(protocol) && {
          message: `Its load balancer is of type ${type}, which has no ${protocol.toUpperCase()} listeners.`,
          remedy: `Use one of ${allowed.join(", ").toUpperCase()}, or another type of load balancer.`,
          position,
        },
      (protocol === "https" || protocol === "tls") &&
        !listener.hasCertificate && {
          message: `A listener for ${protocol.toUpperCase()} needs a certificate.`,
          remedy: "Set certificate_arn.",
          position,
        },
    ]);
  });
  const limit =
    type === "network" ? "listenersPerNetworkLoadBalancer" : "listenersPerApplicationLoadBalancer";
  const excess = awsExcess(limit, listeners.length, quota);
  if (!balancer || !allowed || !excess || balancer.isDeployed) return invalid;
  const message = `It has ${listeners.length} listeners, and ${excess.limit}.`;
  const remedy = sentences("Spread them over more load balancers.", excess.raise);
  const { severity } = excess;
  return [
    ...invalid,
    findingOn(balancer, { rule: "size-limit-exceeded", severity, message, remedy, involves: listeners }),
  ];
}

/** Reports the first rule that does not fit. */
function checkSecurityGroupSize(rules: readonly AwsIngressRule[], quota: RuleOptions["quota"]): Finding[] {
  return (["ipv4Sources", "ipv6Sources"] as const).flatMap((family) => {
    const { total, first } = overflow(
      rules,
      (rule) => rule[family],
      awsLimit("rulesPerSecurityGroup", quota),
    );
    const excess = awsExcess("rulesPerSecurityGroup", total, quota);
    if (!first || !excess) return [];
    return refusedOn(first, "size-limit-exceeded", [
      {
        severity: excess.severity,
        message: `Each source of each rule counts, so its group has ${total} for ${family === "ipv4Sources" ? "IPv4" : "IPv6"}, and ${excess.limit}. This is the first rule that does not fit.`,
        remedy: sentences("Merge ranges, or spread the rules over more groups.", excess.raise),
        involves: rules,
      },
    ]);
  });
}
