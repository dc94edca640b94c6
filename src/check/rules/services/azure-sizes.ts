// What a cluster's Services take of the load balancers and the security group that they share on Azure.

import { CONFIGURATIONS_KEY } from "../../../cloud/azure/rules/balancer-request.ts";
import { formatRange } from "../../../cloud/azure/rules/cidr.ts";
import { AZURE_SIZE_LIMITS } from "../../../cloud/azure/rules/size-limits.ts";
import { readSpec, type ServiceSpec } from "../../../cloud/azure/rules/spec.ts";
import { groupBy, unique } from "../../../model/collections.ts";
import { placementOf } from "../../../model/placement.ts";
import type { SizeLimit } from "../../../model/size-limit.ts";
import { counted, sentences } from "../../../runtime/words.ts";
import { type Finding, findingOn, type RuleId } from "../../finding.ts";
import { overflow } from "../refusals.ts";
import type { DeclaredService, NodeEstimate, ServiceWithController } from "./declared-service.ts";

interface AzureService extends ServiceWithController {
  readonly spec: ServiceSpec;
  /** On each of its frontends. */
  readonly rules: number;
}

/** Something that several Services share, and what each of them takes of it. */
interface SharedLimit {
  readonly rule: RuleId;
  readonly limit: SizeLimit;
  readonly users: readonly AzureService[];
  /** Called once for each user, in order. */
  cost(user: AzureService, nodes: number): number;
  readonly describe: string;
  readonly remedy: string;
  readonly needsNodes?: boolean;
}

export function checkOnAzure(
  served: readonly ServiceWithController[],
  nodes: NodeEstimate | undefined,
  failsOnAws: (entry: DeclaredService) => boolean,
): Finding[] {
  const all = served.map((entry): AzureService => {
    const spec = readSpec(entry.service, placementOf(entry.service) ?? "stock", {
      sku: "Standard",
      sharedProbe: undefined,
    });
    return { ...entry, spec, rules: spec.allPorts ? 1 : spec.ports.filter(({ hasRule }) => hasRule).length };
  });
  return sharedOnAzure(all).flatMap(({ rule, limit, users, cost, describe, remedy, needsNodes }) => {
    if (needsNodes && !nodes) return [];
    const { total, first } = overflow(users, (user) => cost(user, nodes?.high ?? 0), limit.max);
    if (!first) return [];
    const isSurelyOver =
      !needsNodes ||
      (!nodes?.isAssumed && users.reduce((sum, user) => sum + cost(user, nodes?.low ?? 0), 0) > limit.max);
    const isOneCluster = users.every(
      ({ manifest }) => manifest.position.file === first.manifest.position.file,
    );
    const isOnAzure = users.every(({ isOnCloud }) => isOnCloud);
    const failsOnBoth = !isOnAzure && users.length === 1 && failsOnAws(first);
    const message = sentences(
      `${describe}${needsNodes ? ` at ${nodes?.high} nodes` : ""} would be ${total}, and Azure allows ${limit.max} ${limit.unit}.`,
      users.length > 1 && `Of ${counted(users.length, "Service")}, this is the first that does not fit.`,
      needsNodes && nodes?.origin,
      failsOnBoth
        ? "It exceeds AWS's limits too."
        : !(isOneCluster && isOnAzure) &&
            `This assumes ${users.length > 1 ? "that they are all for one cluster" : "that it runs"} on Azure.`,
    );
    const severity = isSurelyOver && isOneCluster && (isOnAzure || failsOnBoth) ? "error" : "warning";
    return [findingOn(first.manifest, { rule, severity, message, remedy })];
  });
}

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string): T[][] {
  return [...groupBy(items, keyOf).values()];
}

/** The entry of `multipleStandardLoadBalancerConfigurations` that a Service must be on, if it names just one. */
function entryOf({ spec }: AzureService): string | undefined {
  const [name, other] = spec.balancer.configurations ?? [];
  return other === undefined ? name?.toLowerCase() : undefined;
}

/**
 * A cluster has one security group, and one public and one internal load balancer for each placement. If any Service
 * chooses among several, the others may be on any, so each balancer is counted with just those that name it.
 */
function sharedOnAzure(all: readonly AzureService[]): SharedLimit[] {
  const hasSeveral = all.some(({ spec }) => spec.balancer.configurations);
  const isOwn = ({ service }: AzureService): boolean => placementOf(service) === "own";
  const placed = hasSeveral ? all.filter((user) => isOwn(user) || entryOf(user) !== undefined) : all;
  // How many nodes each of several balancers has is not known.
  const onAllNodes = hasSeveral ? all.filter(isOwn) : all;
  const entries = unique(placed.flatMap((user) => entryOf(user) ?? []));
  const limits = AZURE_SIZE_LIMITS;
  const rule = "size-limit-exceeded";
  const balancerOf = ({ spec, service }: AzureService): string => `${spec.internal} ${placementOf(service)}`;
  const families = ({ spec }: AzureService): number => spec.requests.length;
  const frontendOf = (user: AzureService): string => {
    const [request] = user.spec.requests;
    return `${balancerOf(user)} ${request?.address ?? request?.ipName ?? user.service.fullName}`;
  };
  const fewerPorts = "Put Services behind an ingress controller, or use fewer ports.";
  const guarded = all.filter(({ spec }) => spec.access.managed && (spec.access.restricted || !spec.internal));
  return [
    ...(entries.length > 0 ? entries : [undefined]).map(
      (entry): SharedLimit => ({
        rule: "too-many-rules",
        limit: limits.rulesPerNic,
        users: placed.filter((user) => isOwn(user) || entryOf(user) === entry),
        cost: (user) => user.rules * families(user),
        describe: `The rules on the load balancers that the nodes${entry ? ` of ${entry}` : ""} are behind`,
        remedy: `${fewerPorts} Or spread Services with no class over more load balancers, with ${CONFIGURATIONS_KEY}.`,
      }),
    ),
    ...groupsOf(onAllNodes, balancerOf).flatMap((users): SharedLimit[] => {
      const name = `Azure's ${users[0]?.spec.internal ? "internal" : "public"} load balancer`;
      return [
        {
          rule,
          limit: limits.backendsPerLoadBalancer,
          users,
          cost: (user, nodes) => user.rules * families(user) * nodes,
          describe: `Rules x nodes on ${name}`,
          remedy: fewerPorts,
          needsNodes: true,
        },
        {
          rule,
          limit: limits.privateLinkServicesPerLoadBalancer,
          users: groupsOf(
            users.filter(({ spec }) => spec.privateLink),
            frontendOf,
          ).flatMap((sharing) => sharing.slice(0, 1)),
          cost: () => 1,
          describe: `The Private Link services on ${name}`,
          remedy: "Share one among several Services, by giving them the same IP.",
        },
      ];
    }),
    ...groupsOf(onAllNodes, frontendOf).map(
      (users): SharedLimit => ({
        rule,
        limit: limits.backendsPerFrontend,
        users,
        cost: (user, nodes) => user.rules * nodes,
        describe: "Rules x nodes on its frontend",
        remedy: "Spread the ports over several Services, each with an IP of its own.",
        needsNodes: true,
      }),
    ),
    ...sharedSecurityGroup(guarded),
  ];
}

/** Under Weir's class, Services with the same sources share a rule. Without it, their ports must be the same too. */
function securityRuleKeys({ service, spec: { ports, access, floatingIp } }: AzureService): string[] {
  const sources = access.ranges.map(formatRange).sort();
  return groupsOf(ports, ({ protocol }) => protocol).map((same) => {
    // With floating IP off the rule is for node ports, which no two Services have in common.
    const destinationPorts = floatingIp ? same.map(({ port }) => port).sort() : service.fullName;
    const isSharedAcrossPorts = placementOf(service) === "own";
    return [same[0]?.protocol, floatingIp, isSharedAcrossPorts ? "" : destinationPorts, sources].join(" ");
  });
}

function sharedSecurityGroup(users: readonly AzureService[]): SharedLimit[] {
  const rule = "size-limit-exceeded";
  const seen = new Set<string>();
  const newRules = new Map<AzureService, number>();
  for (const user of users) {
    const before = seen.size;
    for (const key of securityRuleKeys(user)) seen.add(key);
    newRules.set(user, seen.size - before);
  }
  const rulesOf = (user: AzureService): number => newRules.get(user) ?? 0;
  return [
    {
      rule,
      limit: AZURE_SIZE_LIMITS.sourcesPerSecurityGroup,
      users,
      cost: (user) => rulesOf(user) * Math.max(1, user.spec.access.ranges.length),
      describe:
        "Each security rule repeats its source ranges, so the sources in the cluster's security group",
      remedy:
        "Use wider ranges or a service tag, or put Services that have one list behind an ingress controller.",
    },
    {
      rule,
      limit: AZURE_SIZE_LIMITS.destinationsPerSecurityGroup,
      // Weir names the subnet, or merges nodes into ranges, once they do not fit one by one.
      users: users.filter(({ spec, controller }) => !spec.floatingIp && controller !== "weir"),
      cost: (user, nodes) => rulesOf(user) * nodes,
      describe:
        "With floating IP off each rule lists every node, so the destinations in the cluster's security group",
      remedy: "Remove the annotation azure-disable-load-balancer-floating-ip from some Services.",
      needsNodes: true,
    },
  ];
}
