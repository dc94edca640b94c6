import type { Problem } from "../../../model/failure.ts";
import type { NetworkBalancer, NetworkListener, TargetGroup } from "../observed/resources.ts";
import type { GroupPort } from "../pod-targets/desired.ts";
import { lacksPods, podShortage } from "../pod-targets/plan.ts";
import { DEFAULT_SUCCESS_CODES, defaultTimeoutSeconds, type HealthCheck } from "../rules/health-check.ts";
import { ipProtocolsOf, type Listener } from "../rules/listeners.ts";
import type { ListenerSettings, LoadBalancerSettings } from "../rules/settings.ts";
import { ceilingOf } from "../rules/size-limits.ts";
import { balancerIn, type PlanInput, restoresDefaults, tagsForNew, tagsToAdd } from "./input.ts";
import { fitTargets, planTargets } from "./targets.ts";
import { changedEntries, newTargetGroup, type Write, when } from "./writes.ts";

/** The writes for a load balancer's listeners and targets. */
export interface ListenerPlan {
  /** Creates and updates. */
  readonly build: readonly Write[];
  /** Deletes, and updates that traffic does not depend on. */
  readonly cleanUp: readonly Write[];
  readonly targetGroups: readonly string[];
  /** Some IP target group has none of its pods yet. */
  readonly awaitsPods?: boolean;
  /** Why some nodes or pods are left out, if they are. */
  readonly shortage?: Problem;
}

export function planNetworkListeners(input: PlanInput, balancer: NetworkBalancer): ListenerPlan {
  const { settings, owned } = input;
  const { kind, name } = balancer;
  // A listener that forwards to another's target group is that other's.
  const unwanted = balancer.listeners.filter(
    ({ port, targetGroupId }) =>
      owned.targetGroups.some(({ id }) => id === targetGroupId) &&
      !settings.listeners.some((listener) => listener.port === port),
  );
  const targetsBehind = (listener: NetworkListener | undefined): ReadonlySet<string> =>
    owned.targetGroups.find(({ id }) => id === listener?.targetGroupId)?.instanceIds ?? new Set();
  // A target group that is being replaced counts until its listener moves to the new one.
  const pools = settings.listeners.map((wanted) => {
    const { existing, found } = observedFor(input, balancer, wanted);
    return new Set([...targetsBehind(existing), ...(found?.instanceIds ?? [])]);
  });
  const asEdited = { kind, attributes: { ...balancer.attributes, ...settings.attributes } };
  const { joining, shortage } = input.pods
    ? {
        joining: new Set<string>(),
        shortage: podShortage({ ...input, pods: input.pods, balancer: asEdited }, groupPortsOf(settings)),
      }
    : fitTargets(input, asEdited, pools, unwanted.map(targetsBehind));
  const routes = settings.listeners.map((listener) => planListener(input, balancer, listener, joining));
  return {
    build: routes.flatMap(({ build }) => build),
    cleanUp: [
      ...unwanted.map(({ port }): Write => ({ op: "deleteListener", kind, name, port })),
      ...routes.flatMap(({ cleanUp }) => cleanUp),
    ],
    targetGroups: routes.flatMap(({ targetGroups }) => targetGroups),
    awaitsPods: routes.some(({ awaitsPods }) => awaitsPods),
    shortage,
  };
}

function groupPortsOf({ listeners, targetFamily: family }: LoadBalancerSettings): GroupPort[] {
  return listeners.map(({ port, backendProtocol: protocol }) => ({ port, protocol, family }));
}

/**
 * Deletes, with their listeners, those of the target groups that `planned` deletes which serve none of the Service's
 * ports any more. `after` is the input as that leaves it.
 */
export function planUnusedTargetGroups(
  input: PlanInput,
  planned: readonly Write[],
): { writes: Write[]; after: PlanInput } {
  const { settings, owned, region } = input;
  const balancer = balancerIn(input);
  if (balancer?.kind !== "network") return { writes: [], after: input };
  const { kind, name } = balancer;
  const serves = (group: TargetGroup): boolean =>
    balancer.listeners.some(
      ({ port, targetGroupId }) =>
        targetGroupId === group.id &&
        settings.listeners.some(
          (wanted) =>
            wanted.port === port &&
            wanted.backendPort === group.port &&
            ipProtocolsOf(wanted.backendProtocol).some((one) => ipProtocolsOf(group.protocol).includes(one)),
        ),
    );
  const unused = owned.targetGroups.filter(
    (group) =>
      !serves(group) &&
      planned.some((write) => write.op === "deleteTargetGroup" && write.targetGroup === group.name),
  );
  const isUnused = (id: string | undefined): boolean => unused.some((group) => group.id === id);
  const listeners = balancer.listeners.filter(({ targetGroupId }) => !isUnused(targetGroupId));
  const rest = (groups: readonly TargetGroup[]): TargetGroup[] => groups.filter(({ id }) => !isUnused(id));
  return {
    writes: [
      ...balancer.listeners
        .filter((listener) => !listeners.includes(listener))
        .map(({ port }): Write => ({ op: "deleteListener", kind, name, port })),
      ...unused.map((group): Write => ({ op: "deleteTargetGroup", targetGroup: group.name })),
    ],
    after: {
      ...input,
      owned: { balancers: [{ ...balancer, listeners }], targetGroups: rest(owned.targetGroups) },
      region: { ...region, targetGroups: rest(region.targetGroups) },
    },
  };
}

/** The listener on the wanted one's port, and the target group that it is to forward to. */
function observedFor(
  { names, clusterTag, owned, keepsTargetGroups, settings: { targetType } }: PlanInput,
  balancer: NetworkBalancer,
  wanted: ListenerSettings,
): { existing: NetworkListener | undefined; found: TargetGroup | undefined; targetGroup: string } {
  const existing = balancer.listeners.find(({ port }) => port === wanted.port);
  const newName = names.targetGroup(wanted, clusterTag?.id ?? "", targetType);
  const ofType = owned.targetGroups.filter(
    (group) => group.targetType === targetType && group.family === wanted.targetFamily,
  );
  const isAdaptable = ({ id, port, protocol }: TargetGroup): boolean =>
    id === existing?.targetGroupId && port === wanted.backendPort && protocol === wanted.backendProtocol;
  const found =
    targetGroupFor(wanted, newName, existing, ofType) ??
    (keepsTargetGroups ? ofType.find(isAdaptable) : undefined);
  return { existing, found, targetGroup: found?.name ?? newName };
}

function planListener(
  input: PlanInput,
  balancer: NetworkBalancer,
  wanted: ListenerSettings,
  joining: ReadonlySet<string>,
): ListenerPlan {
  const { vpcId, settings, backends, pods, owned } = input;
  const { targetType } = settings;
  const {
    check,
    attributes: _,
    targetFamily: family,
    targetAttributes,
    ...listener
  } = withDefaults(input, wanted);
  const { existing, found, targetGroup } = observedFor(input, balancer, wanted);
  const tags = tagsForNew(input, "balancer");
  const { backendProtocol: protocol, backendPort: port } = listener;
  const create = {
    op: "createTargetGroup",
    targetGroup,
    protocol,
    port,
    targetType,
    family,
    vpcId,
    check,
    tags,
  } as const;
  const group = found ?? newTargetGroup(create, targetGroup);
  const attributes = changedEntries(targetAttributes, group.attributes);
  const missingTags = tagsToAdd(input, "balancer", group.tags);
  const { register, deregister } = pods
    ? { register: [], deregister: [] }
    : planTargets({ targetGroup }, group.instanceIds, backends, joining);
  const awaitsPods = pods !== undefined && lacksPods(pods, group);
  // Pods are registered by passes of their own, and a listener that serves moves to the new group only after that.
  const serving = awaitsPods
    ? owned.targetGroups.find(({ id }) => id === existing?.targetGroupId && id !== group.id)
    : undefined;
  const { kind, name } = balancer;
  const certificates = planCertificates(input, balancer, existing, wanted);
  const isInPlace = existing && existing.targetGroupId === group.id && listensAlike(existing, listener);
  return {
    build: [
      ...when(!found, create),
      ...when(!checksAlike(group.check, check), { op: "setTargetCheck", targetGroup, check }),
      ...(attributes ? [{ op: "setTargetAttributes", targetGroup, attributes } as const] : []),
      ...register,
      ...certificates.before,
      ...when(!isInPlace && !serving, {
        op: "putNetworkListener",
        kind,
        name,
        listener,
        targetGroup,
        targetType,
        tags,
      }),
    ],
    cleanUp: [
      ...deregister,
      ...(serving ? [] : [...certificates.after, ...planListenerAttributes(balancer, existing, wanted)]),
      ...(missingTags ? [{ op: "tagTargetGroup", targetGroup, tags: missingTags } as const] : []),
    ],
    targetGroups: serving ? [targetGroup, serving.name] : [targetGroup],
    awaitsPods,
  };
}

/** The group with the wanted name, or else the listener's present one if the stock controller would keep it. */
function targetGroupFor(
  { backendPort, backendProtocol, check }: ListenerSettings,
  name: string,
  existing: NetworkListener | undefined,
  groups: readonly TargetGroup[],
): TargetGroup | undefined {
  const isKept = (group: TargetGroup): boolean =>
    group.id === existing?.targetGroupId &&
    group.port === backendPort &&
    group.protocol === backendProtocol &&
    group.check.protocol === check.protocol &&
    group.check.intervalSeconds === check.intervalSeconds;
  return groups.find(isKept) ?? groups.find((group) => group.name === name);
}

/** With no TLS policy asked for, whichever AWS filled in will do. */
function listensAlike(found: NetworkListener, wanted: Listener): boolean {
  return (
    found.protocol === wanted.protocol &&
    found.certificate === wanted.certificate &&
    (wanted.tlsPolicy === undefined || found.tlsPolicy === wanted.tlsPolicy) &&
    (wanted.alpnPolicy === undefined || (found.alpnPolicy ?? "None") === wanted.alpnPolicy)
  );
}

/** What `wanted` leaves out may be anything. */
function checksAlike(found: HealthCheck, wanted: HealthCheck): boolean {
  return (Object.keys(wanted) as (keyof HealthCheck)[]).every((key) => found[key] === wanted[key]);
}

function withDefaults(input: PlanInput, wanted: ListenerSettings): ListenerSettings {
  if (!restoresDefaults(input)) return wanted;
  const { check, protocol } = wanted;
  const successCodes = check.protocol !== "TCP" && { successCodes: DEFAULT_SUCCESS_CODES };
  return {
    ...(protocol === "TLS" && { alpnPolicy: "None" }),
    ...wanted,
    check: { timeoutSeconds: defaultTimeoutSeconds(check), ...successCodes, ...check },
  };
}

/**
 * The writes to a listener's certificate list, before and after the write to the listener. Certificates are added
 * before any goes, so that no name is without one, unless the quota has no room for both.
 */
function planCertificates(
  { limits }: PlanInput,
  { kind, name, listeners }: NetworkBalancer,
  existing: NetworkListener | undefined,
  { port, protocol, certificate: byDefault, moreCertificates: wanted = [] }: Listener,
): { before: Write[]; after: Write[] } {
  const writes = (op: "addCertificate" | "removeCertificate", arns: readonly string[]): Write[] =>
    arns.map((certificate) => ({ op, kind, name, port, certificate }));
  if (existing?.protocol !== "TLS") return { before: [], after: writes("addCertificate", wanted) };
  const had = existing.moreCertificates;
  if (!had || protocol !== "TLS") return { before: [], after: [] };
  const added = writes(
    "addCertificate",
    wanted.filter((arn) => !had.includes(arn)),
  );
  // AWS refuses to take the default certificate off the list.
  const removed = writes(
    "removeCertificate",
    had.filter((arn) => arn !== byDefault && !wanted.includes(arn)),
  );
  const peak =
    listeners.flatMap((one) => one.moreCertificates ?? []).length + added.length * listeners.length;
  return peak <= ceilingOf(limits.certificatesPerNetworkLoadBalancer)
    ? { before: added, after: removed }
    : { before: [], after: [...removed, ...added] };
}

function planListenerAttributes(
  { kind, name }: NetworkBalancer,
  existing: NetworkListener | undefined,
  { port, protocol, attributes: wanted }: ListenerSettings,
): Write[] {
  const found = existing?.protocol === protocol ? existing.attributes : {};
  const attributes = found && changedEntries(wanted, found);
  return attributes ? [{ op: "setListenerAttributes", kind, name, port, attributes }] : [];
}
