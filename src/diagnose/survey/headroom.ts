// How much of each subnet and quota is left when a cluster is at its largest, and which limit it meets first.
import { ifKnown, isUnknown, type Known, Unknown } from "../../check/known.ts";
import { lastSegment, sameId, shortId } from "../../cloud/azure/rules/resource-id.ts";
import { grouped } from "../../snat/describe.ts";
import { sumOf } from "../azure/monitor.ts";
import type { AzureReader } from "../azure/reader.ts";
import type { QuotaUsage } from "../azure/types.ts";
import { type FindingText, type SurveyedLimit, unread } from "./report.ts";

/** A node pool or a scale set. */
export interface GrowingGroup {
  /** The nodes that it gains from now to its largest size, with upgrade surge. Null if that is unknown. */
  readonly growth: number | null;
  readonly vmSize: string | undefined;
  readonly isSpot: boolean;
  readonly hasNodePublicIps: boolean;
  /** What each node takes from each subnet. */
  readonly subnets: readonly { readonly id: string; readonly perNode: number }[];
}

export interface PlannedGrowth {
  /** Such as `/subscriptions/ID`. */
  readonly subscription: string;
  readonly location: string;
  readonly nodesNow: number | null;
  readonly groups: readonly GrowingGroup[];
  /** The outbound IPs that it is advised to add. */
  readonly newIps: number;
}

export interface Headroom {
  readonly limits: readonly SurveyedLimit[];
  readonly gaps: readonly FindingText[];
}

interface ResourceSku {
  readonly resourceType?: string;
  readonly name?: string;
  readonly family?: string;
  readonly capabilities?: readonly { readonly name?: string; readonly value?: string }[];
}

interface VmSize {
  readonly family: string;
  readonly vCpus: number;
}

type LimitName = Pick<SurveyedLimit, "kind" | "name" | "unit" | "sharedAs">;

const NOT_LISTED = new Unknown("Azure's list of usages does not give it.", "Look it up in the Azure portal.");
const PUBLIC_IP_QUOTAS = [
  "PublicIPAddresses",
  "StandardSkuPublicIpAddresses",
  "IPv4StandardSkuPublicIpAddresses",
];
const QUOTA_LABELS: Readonly<Record<string, string>> = { cores: "regional", lowPriorityCores: "Spot" };

export async function readHeadroom(reader: AzureReader, growth: PlannedGrowth): Promise<Headroom> {
  const parts = [
    await subnetHeadroom(reader, growth),
    await vCpuHeadroom(reader, growth),
    await publicIpHeadroom(reader, growth),
  ];
  const gapsOf = ({ limits, gaps }: Headroom): readonly FindingText[] =>
    gaps.length > 0
      ? gaps
      : limits
          .filter(({ limit }) => limit === null)
          .map(({ name }) => unread(`The limit of ${name}`, NOT_LISTED));
  return { limits: parts.flatMap(({ limits }) => limits), gaps: parts.flatMap(gapsOf) };
}

/** What is in use comes from Azure, so it includes other clusters, internal frontends and private endpoints. */
async function subnetHeadroom(reader: AzureReader, growth: PlannedGrowth): Promise<Headroom> {
  const demands = growth.groups.flatMap((group) => group.subnets.map((subnet) => ({ ...subnet, group })));
  const [limits, gaps]: [SurveyedLimit[], FindingText[]] = [[], []];
  for (const id of new Map(demands.map((demand) => [demand.id.toLowerCase(), demand.id])).values()) {
    const usages = await listOnce(reader, `${id.split("/").slice(0, -2).join("/")}/usages`);
    if (isUnknown(usages)) gaps.push(unread(`The address usage of subnet ${shortId(id)}`, usages));
    const added = demands
      .filter((demand) => sameId(demand.id, id))
      .map(({ group, perNode }) => group.growth && group.growth * perNode);
    const usage = ifKnown(usages)?.find((each) => sameId(id, each.id));
    const name = {
      kind: "subnet",
      name: `addresses in subnet ${lastSegment(id)}`,
      unit: "addresses",
      sharedAs: id.toLowerCase(),
    } as const;
    limits.push(limitOf(name, usage, added, growth));
  }
  return { limits, gaps };
}

/** A machine draws on its family's quota and on the region's. Spot machines draw on a quota of their own. */
async function vCpuHeadroom(reader: AzureReader, growth: PlannedGrowth): Promise<Headroom> {
  const { subscription, location } = growth;
  const groups = growth.groups.filter(({ vmSize }) => vmSize);
  if (groups.length === 0) return { limits: [], gaps: [] };
  const usages = await listOnce(
    reader,
    `${subscription}/providers/Microsoft.Compute/locations/${location}/usages`,
  );
  const sizes = await reader.once(`${subscription} ${location} sizes`, () => readVmSizes(reader, growth));
  const gaps = [usages, sizes]
    .filter(isUnknown)
    .map((cause) => unread(`The vCPU quotas in ${location}`, cause));
  const added = new Map<string, (number | null)[]>();
  for (const { growth: nodes, vmSize = "", isSpot } of groups) {
    const size = ifKnown(sizes)?.get(vmSize.toLowerCase());
    if (!size && !isUnknown(sizes)) {
      gaps.push(
        unread(
          `The vCPUs of ${vmSize}`,
          new Unknown(
            `Azure does not list that size in ${location}.`,
            "Check the quota with az vm list-usage.",
          ),
        ),
      );
    }
    for (const quota of isSpot ? ["lowPriorityCores"] : ["cores", ...(size ? [size.family] : [])]) {
      added.set(quota, [...(added.get(quota) ?? []), size ? nodes && nodes * size.vCpus : null]);
    }
  }
  const limits = Array.from(added, ([quota, vCpus]) => {
    const name = `${QUOTA_LABELS[quota] ?? quota.replace(/^standard ?| ?family$/gi, "")} vCPUs in ${location}`;
    const usage = ifKnown(usages)?.find((each) => sameId(quota, each.name?.value));
    return limitOf(
      { kind: "vcpus", name, unit: "vCPUs", sharedAs: `${subscription} ${name}` },
      usage,
      vCpus,
      growth,
    );
  });
  return { limits, gaps };
}

/** The list is several megabytes, so only the family and vCPUs of each size are kept. */
async function readVmSizes(
  reader: AzureReader,
  { subscription, location }: PlannedGrowth,
): Promise<Known<Map<string, VmSize>>> {
  const skus = await reader.list<ResourceSku>(`${subscription}/providers/Microsoft.Compute/skus`, {
    apiVersion: "2021-07-01",
    query: `$filter=${encodeURIComponent(`location eq '${location}'`)}`,
  });
  if (isUnknown(skus)) return skus;
  return new Map(
    skus.flatMap(({ resourceType, name, family, capabilities }) => {
      const vCpus = Number(capabilities?.find((capability) => capability.name === "vCPUs")?.value);
      return resourceType === "virtualMachines" && name && family && vCpus
        ? [[name.toLowerCase(), { family, vCpus }]]
        : [];
    }),
  );
}

async function publicIpHeadroom(reader: AzureReader, growth: PlannedGrowth): Promise<Headroom> {
  const { subscription, location, groups, newIps } = growth;
  const usages = await listOnce(
    reader,
    `${subscription}/providers/Microsoft.Network/locations/${location}/usages`,
  );
  const left = ({ limit = 0, currentValue = 0 }: QuotaUsage): number => limit - currentValue;
  const [tightest] = (ifKnown(usages) ?? [])
    .filter(({ name }) => PUBLIC_IP_QUOTAS.some((quota) => sameId(quota, name?.value)))
    .sort((a, b) => left(a) - left(b));
  const added = [newIps, ...groups.filter((group) => group.hasNodePublicIps).map((group) => group.growth)];
  const name = `public IPs in ${location}`;
  return {
    limits: [
      limitOf(
        { kind: "public-ips", name, unit: "IPs", sharedAs: `${subscription} ${name}` },
        tightest,
        added,
        growth,
      ),
    ],
    gaps: isUnknown(usages) ? [unread(`The public IP quota in ${location}`, usages)] : [],
  };
}

function listOnce(reader: AzureReader, path: string): Promise<Known<QuotaUsage[]>> {
  return reader.once(path, () => reader.list<QuotaUsage>(path));
}

/** Where groups take different amounts for each node, they are taken to grow in proportion. */
function limitOf(
  name: LimitName,
  usage: QuotaUsage | undefined,
  added: readonly (number | null)[],
  growth: PlannedGrowth,
): SurveyedLimit {
  // A negative limit is no measurement.
  const [used = null, limit = null] = (usage?.limit ?? -1) < 0 ? [] : [usage?.currentValue, usage?.limit];
  const more = added.includes(null) ? null : (sumOf(added) ?? 0);
  if (used === null || limit === null || more === null) {
    return { ...name, used, atLargest: null, limit, reachedAtNodes: null };
  }
  const newNodes = sumOf(growth.groups.map((group) => group.growth)) ?? 0;
  const fitting = Math.floor((Math.max(0, limit - used) * newNodes) / more);
  const isReached = more > 0 && used + more > limit;
  const reachedAtNodes = isReached ? (growth.nodesNow ?? 0) + Math.min(newNodes, fitting + 1) : null;
  return { ...name, used, atLargest: used + more, limit, reachedAtNodes };
}

/**
 * Lower is sooner. Limits that a cluster can reach come first, by how far it must grow. Then come those that are
 * unknown, and then the rest, fullest first.
 */
export function distanceTo(limit: SurveyedLimit, nodesNow: number | null): number {
  if (limit.reachedAtNodes !== null) return -Math.max(1, nodesNow ?? 1) / Math.max(1, limit.reachedAtNodes);
  const share = shareAtLargest(limit);
  return share === undefined ? 0 : 1 / (1 + share);
}

/** Undefined if a figure is unknown. */
export function shareAtLargest({ atLargest, limit }: SurveyedLimit): number | undefined {
  if (atLargest === null || limit === null) return undefined;
  return atLargest === 0 ? 0 : atLargest / limit;
}

const SHORTAGES: Partial<Record<SurveyedLimit["kind"], Pick<FindingText, "rule" | "remedy">>> = {
  subnet: {
    rule: "subnet-headroom",
    remedy: "Add node pools in a new subnet, free addresses in this one, or lower the largest size.",
  },
  backends: {
    rule: "size-limit-exceeded",
    remedy:
      "Each port counts once for each node. Spread the ports over more addresses, or lower the largest size.",
  },
  vcpus: {
    rule: "vcpu-quota",
    remedy: "Raise the quota to at least N (az quota update), or lower the largest size.",
  },
  "public-ips": {
    rule: "public-ip-quota",
    remedy: "Raise the quota to at least N (az quota update), or delete unused IPs.",
  },
};

/** A quota can be raised on request, so it is an error only once not one more node fits. */
export function shortageFindings(limit: SurveyedLimit, nodesNow: number | null): FindingText[] {
  const { reachedAtNodes } = limit;
  if (reachedAtNodes === null) return [];
  const isFull = reachedAtNodes <= (nodesNow ?? 0) + 1;
  const outcome = isFull
    ? "There is no room to grow or upgrade."
    : `It runs out at ${grouped(reachedAtNodes)} nodes.`;
  const severity = isFull || limit.kind === "subnet" || limit.kind === "backends" ? "error" : "warning";
  return shortage(limit, severity, "With this one at its largest size plus upgrade surge", outcome);
}

/** The limits that more than one cluster draws on, with all of them at their largest. */
export function sharedLimits(all: readonly SurveyedLimit[]): {
  limits: SurveyedLimit[];
  findings: FindingText[];
} {
  const keys = new Set(all.flatMap(({ sharedAs }) => sharedAs ?? []));
  const shared = [...keys].flatMap((key) => {
    const users = all.filter(({ sharedAs }) => sharedAs === key);
    const [first] = users;
    if (!first || users.length < 2) return [];
    const added = users.map(({ used, atLargest }) =>
      used === null || atLargest === null ? null : atLargest - used,
    );
    const atLargest = added.includes(null) ? null : sumOf([first.used, ...added]);
    return [{ limit: { ...first, atLargest, reachedAtNodes: null }, users: users.length }];
  });
  return {
    limits: shared.map(({ limit }) => limit).sort((a, b) => distanceTo(a, null) - distanceTo(b, null)),
    findings: shared.flatMap(({ limit, users }) =>
      (limit.atLargest ?? 0) > (limit.limit ?? Infinity)
        ? shortage(
            limit,
            "warning",
            `With all ${users} that draw on it at their largest`,
            "They cannot all get there at once.",
          )
        : [],
    ),
  };
}

function shortage(
  limit: SurveyedLimit,
  severity: FindingText["severity"],
  when: string,
  outcome: string,
): FindingText[] {
  const kind = SHORTAGES[limit.kind];
  const [used, needed, most] = [limit.used, limit.atLargest, limit.limit].map((figure) =>
    grouped(figure ?? 0),
  );
  if (!kind) return [];
  const message = `${used} of the ${most} ${limit.name} are in use. ${when}, ${needed} are needed. ${outcome}`;
  return [{ rule: kind.rule, severity, message, remedy: kind.remedy.replace(/\bN\b/, String(needed)) }];
}
