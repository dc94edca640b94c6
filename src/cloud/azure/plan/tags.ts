// The cloud config's tags on the resources that unclassed Services share, as cloud-provider-azure keeps them.

import type { LoadBalancer, SecurityGroup } from "../client/types.ts";
import { hasFailed } from "../observed/state.ts";
import { type ResourceId, shortId } from "../rules/resource-id.ts";
import { withConfiguredTags } from "../rules/tags.ts";
import type { BalancerSet } from "./balancer-set.ts";
import { type ExcludedOwners, targetOf, type Write } from "./write.ts";

/** Tags get a write of their own, once a resource has no other, so that a tag which Azure refuses holds up no Service. */
export function planTags(
  { placement, desired: { config }, services, balancers, securityGroup, securityGroupId }: BalancerSet,
  planned: readonly Write[],
  excluded: ExcludedOwners,
): Write[] {
  const isServing = services.some(({ intent }) => intent === "ensure");
  if (placement !== "stock" || !isServing || Object.keys(config.tags).length === 0) return [];
  const retag = (
    kind: "loadBalancer" | "securityGroup",
    id: ResourceId,
    before: LoadBalancer | SecurityGroup,
  ): Write[] => {
    const tags = withConfiguredTags(before.tags, config.tags, config.systemTags);
    const displayName = shortId(before.id);
    const owner = { kind: "tags", key: `tags ${id}`, displayName, names: [] } as const;
    const isBusy = hasFailed(before) || planned.some(({ lock }) => lock === id);
    if (tags === before.tags || isBusy || excluded.held.has(owner.key)) return [];
    const isLeftOut = excluded.byWrite.get(id)?.has(owner.key);
    const [owners, after] = isLeftOut ? [[], before] : [[owner], { ...before, tags }];
    return [{ kind, ...targetOf(before), phase: "allow", owners, before, after } as Write];
  };
  return [
    ...balancers.flatMap(({ id, resource, isForeign, rulesByPrefix }) =>
      resource && !isForeign && rulesByPrefix.size > 0 ? retag("loadBalancer", id, resource) : [],
    ),
    ...retag("securityGroup", securityGroupId, securityGroup),
  ];
}
