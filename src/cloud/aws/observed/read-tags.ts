import type { StringMap } from "../../../model/objects.ts";
import { sendSkippingBadIds } from "../client/batches.ts";
import { isNotFound } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import { fromPairs, inChunks } from "../client/wire.ts";
import type { Balancer, TargetGroup } from "./resources.ts";

type ElbApi = "elb" | "elbv2";

const MAX_PER_CALL = 20;

/** Copies of the listed resources with their tags, less those that were deleted since the list. */
export async function withTags(
  call: Call,
  balancers: readonly Balancer[],
  targetGroups: readonly TargetGroup[],
): Promise<{ balancers: Balancer[]; targetGroups: TargetGroup[] }> {
  const idsOf = (kind: Balancer["kind"]): string[] =>
    balancers.filter((balancer) => balancer.kind === kind).map(({ id }) => id);
  const tagsById = new Map([
    ...(await readTags(call, "elb", idsOf("classic"))),
    ...(await readTags(call, "elbv2", [...idsOf("network"), ...targetGroups.map(({ id }) => id)])),
  ]);
  const tagged = <T extends { readonly id: string }>(resource: T): T[] => {
    const tags = tagsById.get(resource.id);
    return tags ? [{ ...resource, tags }] : [];
  };
  return { balancers: balancers.flatMap(tagged), targetGroups: targetGroups.flatMap(tagged) };
}

/** By name or ARN. Those that no longer exist are left out. */
export async function readTags(call: Call, api: ElbApi, ids: string[]): Promise<[string, StringMap][]> {
  return (await Promise.all(inChunks(ids, MAX_PER_CALL).map((chunk) => readBatch(call, api, chunk)))).flat();
}

async function readBatch(call: Call, api: ElbApi, ids: string[]): Promise<[string, StringMap][]> {
  const found: [string, StringMap][] = [];
  await sendSkippingBadIds(ids, {
    async send(batch) {
      const tagsById = await (api === "elb" ? classicTags(call, batch) : networkTags(call, batch));
      for (const id of batch) found.push([id, tagsById.get(id) ?? {}]);
    },
    isCausedByAnId: isNotFound,
  });
  return found;
}

async function classicTags(call: Call, names: string[]): Promise<Map<string | undefined, StringMap>> {
  const { TagDescriptions = [] } = await call("elb", "DescribeTags", { LoadBalancerNames: names });
  return new Map(TagDescriptions.map(({ LoadBalancerName, Tags }) => [LoadBalancerName, fromPairs(Tags)]));
}

async function networkTags(call: Call, arns: string[]): Promise<Map<string | undefined, StringMap>> {
  const { TagDescriptions = [] } = await call("elbv2", "DescribeTags", { ResourceArns: arns });
  return new Map(TagDescriptions.map(({ ResourceArn, Tags }) => [ResourceArn, fromPairs(Tags)]));
}
