// How close the cloud's resources are to its size limits: a metric for every limit, and a warning in good time.

import type { LimitUsage } from "../model/size-limit.ts";
import type { Notice } from "./provider.ts";

const WARNING_PERCENT = 80;

type UsedOfLimit = Pick<LimitUsage, "used" | "limit">;

export const shareOf = ({ used, limit }: UsedOfLimit): number => used / limit.max;

export const isNearlyReached = (usage: UsedOfLimit): boolean => shareOf(usage) * 100 >= WARNING_PERCENT;

/** For each limit, the resource that is closest to it. One series a limit keeps the metrics small. */
export function fullestByLimit(usages: Iterable<LimitUsage>): LimitUsage[] {
  const fullest = new Map<string, LimitUsage>();
  for (const usage of usages) {
    const other = fullest.get(usage.name);
    if (!other || shareOf(usage) > shareOf(other)) fullest.set(usage.name, usage);
  }
  return [...fullest.values()];
}

/** The text leaves out the count, since each new text is a new Event. */
export function headroomNotices(usages: readonly LimitUsage[]): Notice[] {
  return usages.filter(isNearlyReached).map(({ name, limit, resource }) => ({
    code: "LimitNearlyReached",
    cause: `The ${resource} uses at least ${WARNING_PERCENT}% of the limit of ${limit.max} ${limit.unit}.`,
    remedy: limit.adjustable
      ? `Have the quota raised, and set quotas.${name} in --config to the new value.`
      : `The limit cannot be raised. docs/limits.md says what counts toward ${name}, and how to use less.`,
  }));
}
