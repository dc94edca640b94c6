import { unique } from "../../../model/collections.ts";
import type { Problem } from "../../../model/failure.ts";
import type { Service } from "../../../model/service.ts";
import type { NetworkConfig } from "../desired/network-config.ts";
import type { Balancer } from "../observed/resources.ts";
import { CROSS_ZONE } from "../rules/attributes.ts";
import { ceilingOf } from "../rules/size-limits.ts";
import { CERTIFICATE_LIST_TAG } from "../rules/tags.ts";
import { planAddressing, planOptions } from "./balancer.ts";
import { firstExcess, listenerLimitOf } from "./capacity.ts";
import { planClassicListeners } from "./classic.ts";
import { planFrontendGroups } from "./frontend-groups.ts";
import { balancerIn, balancerOnlyTags, ownGroupsOf, type PlanInput, tagsForNew, tagsToAdd } from "./input.ts";
import { hasNodePort, planMaintenance } from "./maintenance.ts";
import { planNetworkListeners, planUnusedTargetGroups } from "./network.ts";
import { planNodeGroups } from "./node-groups.ts";
import { describeRuleShortage, lacksOnlyMtuRules, type RuleShortage } from "./shortage.ts";
import { noMember } from "./targets.ts";
import { validate } from "./validate.ts";
import { changedEntries, changesTargets, newBalancer, type Write, when } from "./writes.ts";

export interface ServicePlan {
  /** In the order in which to apply them. */
  readonly writes: readonly Write[];
  /** What holds once they are applied. */
  readonly status: ServiceStatus;
}

export type ServiceStatus = { readonly warnings: readonly Problem[] } & (
  | { readonly kind: "ready"; readonly hostname: string }
  | { readonly kind: "provisioning"; readonly awaitsPods?: true }
  // It has its address, but lacks some sources or nodes.
  | { readonly kind: "incomplete"; readonly hostname: string; readonly problem: Problem }
  // With these three, the Service keeps what it has, and the writes are those of `planMaintenance`.
  | { readonly kind: "refused"; readonly problem: Problem }
  | { readonly kind: "noRoom"; readonly problem: Problem }
  | {
      readonly kind: "blocked";
      readonly nodePort: number;
      readonly holder: Pick<Service, "uid" | "fullName">;
    }
);

/** From what a Service wants and what AWS has, to writes and a status. It does no I/O and reads no clock. */
export function planService(input: PlanInput): ServicePlan {
  const keep = (status: ServiceStatus): ServicePlan => ({ writes: planMaintenance(input), status });
  const invalid = joinProblems(input.refusals);
  const validation = invalid ? { refusal: invalid } : validate(input);
  if (validation.refusal)
    return keep({ kind: "refused", problem: validation.refusal, warnings: input.warnings });
  const warnings = [...input.warnings, ...validation.warnings];
  const held = heldNodePort(input);
  if (held) return keep({ kind: "blocked", ...held, warnings });
  const { writes, excess, ruleShortages, targetShortage, awaitsPods } = planWithinQuotas(
    input,
    validation.network,
  );
  const noRoom = excess ?? shortageOfEdit(input, ruleShortages, targetShortage);
  if (noRoom) return keep({ kind: "noRoom", problem: noRoom, warnings });
  const balancer = balancerIn(input);
  const state = balancer?.kind === "network" ? balancer.state : "active";
  if (balancer && state === "failed")
    return keep({ kind: "refused", problem: provisioningFailed(balancer), warnings });
  if (!balancer || state !== "active") return { writes, status: { kind: "provisioning", warnings } };

  const noPod = awaitsPods ? noPodRegistered(input) : undefined;
  if (awaitsPods && !noPod && !targetShortage)
    return { writes, status: { kind: "provisioning", awaitsPods, warnings } };

  const describe = (shortage: RuleShortage): Problem => describeRuleShortage(input, shortage);
  const problem = joinProblems(
    [
      ...ruleShortages.filter((shortage) => !lacksOnlyMtuRules(shortage)).map(describe),
      targetShortage ?? noPod ?? noMember(input, writes),
    ].filter((one) => one !== undefined),
  );
  warnings.push(...ruleShortages.filter(lacksOnlyMtuRules).map(describe));
  const served = { hostname: balancer.dnsName, warnings };
  return {
    writes,
    status: problem ? { kind: "incomplete", problem, ...served } : { kind: "ready", ...served },
  };
}

/**
 * A new load balancer or port is built whole or not at all, so that it takes no room from what works. A longer list
 * of ranges and a larger cluster are served as far as they fit.
 */
function shortageOfEdit(
  input: PlanInput,
  ruleShortages: readonly RuleShortage[],
  targetShortage: Problem | undefined,
): Problem | undefined {
  const { service, settings, owned } = input;
  const balancer = balancerIn(input);
  const ofRules = ruleShortages.find(
    (shortage) =>
      (service.ingress.length === 0 && shortage.place.kind === "nodes") ||
      (shortage.opensNewPort && !lacksOnlyMtuRules(shortage)),
  );
  if (ofRules) return describeRuleShortage(input, { ...ofRules, leftOut: [] });
  const countsMoreTargets =
    balancer?.kind === "network" &&
    (settings.listeners.length >
      owned.targetGroups.filter(({ targetType }) => targetType === settings.targetType).length ||
      (settings.attributes[CROSS_ZONE] === "true" && balancer.attributes[CROSS_ZONE] !== "true"));
  return !balancer || countsMoreTargets ? targetShortage : undefined;
}

/** All in one, so that one edit can correct them all. */
export function joinProblems(problems: readonly Problem[]): Problem | undefined {
  const cause = problems.map(({ cause }) => cause).join(" ");
  const remedy = unique(problems.map(({ remedy }) => remedy)).join(" ");
  return problems[0] && { ...problems[0], cause, remedy };
}

/**
 * A rule on the nodes' group admits a source to a node port through any load balancer. While the port's last holder
 * still forwards to it, this Service's rules would open that one's address too.
 */
function heldNodePort({
  nodePortHolders,
  config,
}: PlanInput): { nodePort: number; holder: Pick<Service, "uid" | "fullName"> } | undefined {
  if (config.disableSecurityGroupIngress) return undefined;
  for (const [nodePort, holder] of nodePortHolders) {
    if (!hasNodePort(holder, nodePort))
      return { nodePort, holder: { uid: holder.uid, fullName: holder.fullName } };
  }
  return undefined;
}

function noPodRegistered({ pods }: PlanInput): Problem | undefined {
  const failure = pods?.registrationFailure;
  const cause = `None of the Service's pods is a target of its load balancer. ${failure?.cause}`;
  return failure && { code: "NoTargets", cause, remedy: failure.remedy };
}

function provisioningFailed({ name }: Balancer): Problem {
  return {
    code: "ProvisioningFailed",
    cause: `AWS could not provision load balancer ${name}.`,
    remedy: "Read its state's reason in the EC2 console, fix that, and create the Service again.",
  };
}

interface DraftPlan {
  readonly writes: readonly Write[];
  readonly ruleShortages: readonly RuleShortage[];
  readonly targetShortage: Problem | undefined;
  readonly awaitsPods: boolean | undefined;
  /** Set if the writes would pass a limit. */
  readonly excess: Problem | undefined;
}

/**
 * If the region has no room for new target groups beside the old ones, a health check is changed in place, and then
 * the target groups that an edit leaves unused go before the new ones come.
 */
function planWithinQuotas(input: PlanInput, network: NetworkConfig): DraftPlan {
  const draft = planWrites(input, network);
  if (draft.excess?.code !== "TooManyTargetGroups") return draft;
  const keeping = { ...input, keepsTargetGroups: true };
  const inPlace = planWrites(keeping, network);
  if (!inPlace.excess) return inPlace;
  const { writes, after } = planUnusedTargetGroups(keeping, inPlace.writes);
  const rest = planWrites(after, network);
  return rest.excess ? inPlace : { ...rest, writes: [...writes, ...rest.writes] };
}

/** Everything new is made before anything old is deleted, so a write that AWS refuses leaves the Service serving. */
function planWrites(input: PlanInput, network: NetworkConfig): DraftPlan {
  const found = balancerIn(input);
  const frontend = planFrontendGroups(input, network.ownGroup);
  const wantedGroups = unique([...frontend.groups, ...network.groups]);
  // While rules are still going, the own groups may yet become fewer and make room for the user's.
  const groups =
    found && frontend.close.some(({ op }) => op === "revoke")
      ? wantedGroups.slice(0, Math.max(frontend.groups.length, input.limits.securityGroupsPerInterface.max))
      : wantedGroups;
  const create = creation(input, { ...network, groups });
  const balancer = found ?? newBalancer(create, create.name, "");
  const { kind, name } = balancer;
  const nodes = planNodeGroups(input, network);
  const routes =
    balancer.kind === "network"
      ? planNetworkListeners(input, balancer)
      : planClassicListeners(input, balancer);
  const attached = frontend.open.findLast((write) => write.op === "setGroups")?.groups ?? balancer.groupIds;
  const hasOtherGroups = attached.toSorted().join() !== groups.toSorted().join();
  const tags = tagsToAdd(input, "balancer", balancer.tags, balancerOnlyTags(input, name));
  const tagging: Write[] = tags ? [{ op: "tagBalancer", kind, name, tags }] : [];
  // This tag goes before the certificates: without it, Weir would not find them again to remove them.
  const tagsFirst = tags !== undefined && CERTIFICATE_LIST_TAG in tags;
  const addressing = planAddressing(input, balancer, network);
  const ports = new Set([...balancer.listeners, ...input.settings.listeners].map(({ port }) => port));
  const needsTheirRoom = ports.size > ceilingOf(input.limits[listenerLimitOf(kind)]);
  const goesFirst = ({ op }: Write): boolean => needsTheirRoom && op === "deleteListener";
  const writes: Write[] = [
    ...frontend.open,
    // A group that no list showed until now can still admit sources that the Service has excluded since.
    ...(found ? [] : [...frontend.close, create]),
    ...planAttributes(input, balancer),
    // Only after the create: a rule has no tags, so after a crash it can be found only through its load balancer.
    ...nodes.open,
    ...when(hasOtherGroups, { op: "setGroups", kind, name, groups }),
    ...routes.cleanUp.filter(goesFirst),
    ...(tagsFirst ? tagging : []),
    ...addressing.beforeListeners,
    ...routes.build,
    // Target groups that serve until the pods are registered still follow the nodes.
    ...(routes.awaitsPods ? planMaintenance(input).filter(changesTargets) : []),
    ...addressing.afterListeners,
    ...routes.cleanUp.filter((write) => !goesFirst(write)),
    ...(routes.awaitsPods ? [] : addressing.last),
    ...nodes.close,
    ...(found ? frontend.close : []),
    ...(tagsFirst ? [] : tagging),
    ...input.owned.targetGroups
      .filter((group) => !routes.targetGroups.includes(group.name))
      .map((group): Write => ({ op: "deleteTargetGroup", targetGroup: group.name })),
    ...ownGroupsOf(input)
      .filter(({ id }) => !groups.includes(id))
      .map(({ id }): Write => ({ op: "deleteGroup", group: id })),
    ...planOptions(input, balancer),
  ];
  const ruleShortages = [...(frontend.shortage ? [frontend.shortage] : []), ...nodes.shortages];
  const excess = firstExcess(input, writes, groups.length);
  return { writes, excess, ruleShortages, targetShortage: routes.shortage, awaitsPods: routes.awaitsPods };
}

function creation(input: PlanInput, { subnetMappings, groups }: NetworkConfig): Write<"createBalancer"> {
  const { kind, internal, dualStack, sourceNat, name = input.names.balancer } = input.settings;
  const listeners = kind === "classic" ? input.settings.listeners : [];
  const tags = tagsForNew(input, "balancer", balancerOnlyTags(input, name));
  return {
    op: "createBalancer",
    kind,
    name,
    internal,
    dualStack,
    sourceNat,
    subnetMappings,
    groups,
    listeners,
    tags,
  };
}

function planAttributes({ settings }: PlanInput, { kind, name, attributes: found }: Balancer): Write[] {
  const attributes = changedEntries(settings.attributes, found, true);
  return attributes ? [{ op: "setAttributes", kind, name, attributes }] : [];
}
