// The dry run: the same plans as a pass's, applied to a copy of the cloud. It is also the check before a take-over.

import type { Notice, PassState, PlannedWrite, Preview } from "../../controller/provider.ts";
import { FailureError, type Problem } from "../../model/failure.ts";
import { changesOf, KINDS, OTHER_SETTINGS } from "./apply/kinds.ts";
import type { AzureContext } from "./client/context.ts";
import { ConfirmedState } from "./desired/confirm.ts";
import type { DesiredState, DesiredStateBuilder, ManagedService } from "./desired/state.ts";
import { EgressMonitor } from "./egress-monitor.ts";
import { handBackNotices } from "./hand-back.ts";
import { previewNodeGroups } from "./nodegroups/dry-run.ts";
import { NetworkCache } from "./observed/cache.ts";
import { readDependencies } from "./observed/dependencies.ts";
import { DependencyCache } from "./observed/dependency-cache.ts";
import { creatorOf, type NetworkState, type ObservedState } from "./observed/state.ts";
import { INVALID_CONFIGURATION } from "./plan/balancer-pairs.ts";
import { type Plan, plan } from "./plan/plan.ts";
import { addressOf } from "./plan/public-ip.ts";
import type { ServiceStatus } from "./plan/status.ts";
import type { ResourceKind, Write, WriteOf } from "./plan/write.ts";
import { type ResourceId, sameId, shortId } from "./rules/resource-id.ts";
import { IP_TAGS, tagValue } from "./rules/tags.ts";

type Objection = Preview["objections"][number];

const MAX_ROUNDS = 100;
const NOT_HONOURED = new Set(["AnnotationNotHonoured", "UnknownAnnotation"]);

const NO_HISTORY = {
  formerAddresses: new Map(),
  removedAtMs: new Map(),
  beforeWrites: new Map(),
  nodesInSecurityRules: new Set<string>(),
  createdPools: new Set<ResourceId>(),
  releasedPools: new Set<ResourceId>(),
  unconfirmedPools: new Set<ResourceId>(),
};

export async function preview(
  context: AzureContext,
  builder: DesiredStateBuilder,
  state: PassState,
): Promise<Preview> {
  const confirmed = new ConfirmedState(builder, state, await builder.read(state));
  const cache = new NetworkCache(context);
  const dependencyCache = new DependencyCache(context);
  await cache.readAll(state, confirmed.desired, { dirty: [], resync: true, awaited: [] });
  const observe = async (): Promise<ObservedState> => {
    const network = cache.snapshot();
    const dependencies = await readDependencies(dependencyCache, state, confirmed.desired, network);
    const unread = dependencyCache.backoff.get("rules") ?? dependencyCache.backoff.get("vmSets");
    if (unread) throw new FailureError(unread.failure);
    return { ...network, ...dependencies, ...NO_HISTORY, zones: [] };
  };
  let network = await observe();
  while (await cache.findAny(state, plan(confirmed.desired, network).assumedAbsent)) {
    await cache.readAll(state, confirmed.desired, { dirty: [], resync: false, awaited: [] });
    network = await observe();
  }
  const { first, last, writes, afterwards } = await planToTheEnd(confirmed, network);
  const impossible = first.outbound.find((rule) => rule.impossible)?.impossible;
  if (impossible) throw impossible;

  const { desired } = confirmed;
  const services = reviewServices(desired, network, last.statuses);
  const nodeGroups = await previewNodeGroups(context, state, last.nicPools);
  return {
    writes: [...writes.map(describeWrite), ...nodeGroups.writes],
    objections: [
      ...last.notices.filter(isConfigFault).map((notice) => ({ ...notice, subject: "the cloud config" })),
      ...services.objections,
      ...first.outbound.flatMap(({ name, notices }) =>
        notices.map((notice) => ({ ...notice, subject: `outbound rule "${name}"` })),
      ),
    ],
    notices: [
      ...services.notices,
      ...last.notices.filter((notice) => !isConfigFault(notice)),
      ...(state.placements.includes("stock") ? handBackNotices(desired, afterwards) : []),
      ...(await new EgressMonitor(dependencyCache).review(state, desired, afterwards)),
      ...nodeGroups.notices,
    ],
  };
}

/** Plans until no write is left. All the writes to one resource are given as one. */
async function planToTheEnd(
  state: ConfirmedState,
  start: ObservedState,
): Promise<{ first: Plan; last: Plan; writes: Write[]; afterwards: ObservedState }> {
  const byId = new Map<ResourceId, Write>();
  let observed = start;
  let first: Plan | undefined;
  for (let round = 1; ; round++) {
    const last = plan(state.desired, observed);
    first ??= last;
    if (await state.confirm(last)) continue;
    if (last.writes.length === 0 || round > MAX_ROUNDS)
      return { first, last, writes: [...byId.values()], afterwards: observed };
    const locked = new Set<ResourceId>();
    for (const write of last.writes) {
      if (locked.has(write.lock)) continue;
      locked.add(write.lock);
      byId.set(write.id, { ...write, before: (byId.get(write.id) ?? write).before } as Write);
      observed = afterWrite(observed, write);
    }
  }
}

/** What Azure would hold after a write, with placeholders for the addresses that it would choose. */
export function afterWrite<K extends ResourceKind>(
  observed: ObservedState,
  write: WriteOf<K>,
): ObservedState {
  return { ...observed, ...KINDS[write.kind].project(observed, write) };
}

function describeWrite(write: Write): PlannedWrite {
  const { kind, path, before, after } = write;
  const changes = changesOf(write).map(({ text }) => text);
  return {
    action: !after ? "delete" : before ? "update" : "create",
    resource: `${KINDS[kind].noun} ${shortId(path)}`,
    changes: changes.length > 0 || !after ? changes : [OTHER_SETTINGS.text],
  };
}

/** An objection is anything that would make Weir behave differently from the controller that it replaces. */
function reviewServices(
  desired: DesiredState,
  network: NetworkState,
  statuses: readonly ServiceStatus[],
): { objections: Objection[]; notices: Notice[] } {
  const services = new Map(desired.services.map((service) => [service.namePrefix, service]));
  const objections: Objection[] = [];
  const notices: Notice[] = [];
  for (const { namePrefix, progress, warnings, knownAddresses } of statuses) {
    const service = services.get(namePrefix);
    if (service?.intent !== "ensure") continue;
    const subject = `Service ${service.fullName}`;
    const isObjection = (warning: Problem): boolean =>
      NOT_HONOURED.has(warning.code) || service.spec.verdict.refusals.includes(warning);
    const against = [
      ...("failure" in progress ? [progress.failure] : []),
      ...(progress.kind === "waiting" || progress.kind === "unconfirmed" ? [stillChanging(progress.on)] : []),
      ...warnings.filter(isObjection),
      ...otherClustersTags(desired, network, service, knownAddresses),
    ];
    objections.push(...against.map(({ code, cause, remedy }) => ({ subject, code, cause, remedy })));
    for (const { code, cause, remedy } of warnings.filter((warning) => !isObjection(warning))) {
      notices.push({ code, cause: `${subject}: ${cause}`, remedy });
    }
  }
  return { objections, notices };
}

function isConfigFault({ code }: Notice): boolean {
  return code === INVALID_CONFIGURATION;
}

function stillChanging(path: string): Problem {
  return {
    code: "NotAtRest",
    cause: `${shortId(path)} is being changed, so the plan may be incomplete.`,
    remedy: "Run this again once that has ended.",
  };
}

function otherClustersTags(
  { cluster }: DesiredState,
  { publicIps }: NetworkState,
  { placement }: ManagedService,
  addresses: readonly string[],
): Problem[] {
  return [...publicIps.values()]
    .filter((ip) => addresses.includes(addressOf(ip) ?? ""))
    .flatMap((ip) => {
      const name = tagValue(ip.tags, IP_TAGS[placement].cluster) ?? cluster.name;
      const uid = creatorOf(ip) ?? cluster.uid;
      if (sameId(name, cluster.name) && uid === cluster.uid) return [];
      return {
        code: "AnotherClustersTags",
        cause: `The public IP ${shortId(ip.id)} is tagged for the cluster ${sameId(name, cluster.name) ? `with the UID ${uid}` : name}, and this is ${cluster.name}.`,
        remedy:
          "Give Weir the --cluster-name that the stock controller has. If the IP came from another cluster, remove its tags.",
      };
    });
}
