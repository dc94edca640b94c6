// Resources that are named for a Service which no longer exists.

import type { OrphanName } from "../desired/state.ts";
import { creatorOf } from "../observed/state.ts";
import { looksLikeNamePrefix } from "../rules/names.ts";
import { shortId } from "../rules/resource-id.ts";
import type { BalancerSet } from "./balancer-set.ts";
import { attachedTo, isPinned, usersOf } from "./public-ip.ts";

export interface Orphan extends OrphanName {
  /** Such as `public IP group/name`. */
  readonly description: string;
  /** It bears this cluster's UID, lies on a balancer that does, or is named for a Service that Weir just removed. */
  readonly isOurs: boolean;
}

/** A frontend or IP that another Service now uses is not an orphan. */
export function orphansOf(set: BalancerSet): Orphan[] {
  const { desired, observed, placement } = set;
  const served = new Set(
    set.services.filter(({ isOrphan }) => !isOrphan).map(({ namePrefix }) => namePrefix),
  );
  const hasNoService = (prefix: string): boolean =>
    !served.has(prefix) && !desired.inUse.namePrefixes.has(prefix) && looksLikeNamePrefix(prefix, placement);
  const orphan = (namePrefix: string, description: string, creators: (string | undefined)[]): Orphan => ({
    namePrefix,
    placement,
    description,
    isOurs: creators.some((uid) => uid === desired.cluster.uid) || observed.removedAtMs.has(namePrefix),
  });

  const found: Orphan[] = [];
  for (const balancer of set.balancers.filter(({ isForeign }) => !isForeign)) {
    const { rulesByPrefix, probesByPrefix, frontendsByPrefix, rulesByFrontend, outboundFrontends } = balancer;
    for (const prefix of new Set([
      ...rulesByPrefix.keys(),
      ...probesByPrefix.keys(),
      ...frontendsByPrefix.keys(),
    ])) {
      if (!hasNoService(prefix)) continue;
      const hasUnusedFrontend = frontendsByPrefix
        .get(prefix)
        ?.some(
          ({ key }) =>
            !rulesByFrontend.has(key) &&
            !outboundFrontends.has(key) &&
            balancer.privateLinks.get(key)?.isManaged !== false,
        );
      if (!hasUnusedFrontend && !rulesByPrefix.has(prefix) && !probesByPrefix.has(prefix)) continue;
      const creators = [balancer.resource, ...(set.ipsByPrefix.get(prefix) ?? [])].map(creatorOf);
      found.push(
        orphan(
          prefix,
          `frontend or rule ${prefix}* on the load balancer ${shortId(balancer.path)}`,
          creators,
        ),
      );
    }
  }
  for (const [prefix, ips] of set.ipsByPrefix) {
    for (const ip of hasNoService(prefix) ? ips : []) {
      if (isPinned(set, ip) || attachedTo(set, ip) || usersOf(set, ip).length === 0) continue;
      found.push(orphan(prefix, `public IP ${shortId(ip.id)}`, [creatorOf(ip)]));
    }
  }
  return found;
}
