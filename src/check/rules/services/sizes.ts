// The size limits that Services reach, alone or together, in the layout of the controller that serves them.

import { DEFAULT_SURGE, surgeNodes } from "../../../snat/surge.ts";
import type { Finding } from "../../finding.ts";
import type { SizedCluster } from "../node-count.ts";
import type { Cloud, RuleOptions } from "../options.ts";
import { checkAwsTotals, checkOnAws } from "./aws-sizes.ts";
import { checkOnAzure } from "./azure-sizes.ts";
import { cloudOf, controllerOf } from "./controllers.ts";
import type { DeclaredService, NodeEstimate, ServiceWithController } from "./declared-service.ts";

export function checkServiceSizes(
  entries: readonly DeclaredService[],
  clusters: readonly SizedCluster[],
  options: RuleOptions,
): Finding[] {
  const distinct = [...new Map(entries.map((entry) => [entry.service.fullName, entry])).values()];
  const on = (cloud: Cloud): ServiceWithController[] =>
    distinct.flatMap((entry) => {
      const shown = cloudOf(entry.service, options);
      const assignment =
        (shown ?? cloud) === cloud ? controllerOf(entry.service, cloud, options.controller) : undefined;
      return assignment
        ? { ...entry, controller: assignment.controller, isOnCloud: shown !== undefined }
        : [];
    });
  const given = givenNodes(options.maxNodes);
  const aws = on("aws");
  const awsFindings = new Map(aws.map((one) => [one.manifest, checkOnAws(one, given, options)]));
  const failsOnAws = ({ manifest }: DeclaredService): boolean => Boolean(awsFindings.get(manifest)?.length);
  const azure = checkOnAzure(on("azure"), given ?? clusterNodes(clusters), failsOnAws);
  const reported = new Set(azure.map(({ resource }) => resource));
  return [
    ...azure,
    ...aws.flatMap(({ manifest, isOnCloud }) =>
      isOnCloud || !reported.has(manifest.name) ? (awsFindings.get(manifest) ?? []) : [],
    ),
    ...checkAwsTotals(
      aws.filter(({ isOnCloud }) => isOnCloud),
      options,
    ),
  ];
}

function givenNodes(maxNodes: number | undefined): NodeEstimate | undefined {
  if (maxNodes === undefined) return undefined;
  const high = maxNodes + surgeNodes(maxNodes, DEFAULT_SURGE);
  const origin = `The nodes are --max-nodes ${maxNodes} plus upgrade surge, which is 1 node or 10%.`;
  return { low: maxNodes + 1, high, origin, isAssumed: false };
}

/** Beside just one cluster, Services most likely run on it. */
function clusterNodes([only, ...others]: readonly SizedCluster[]): NodeEstimate | undefined {
  if (!only || others.length > 0) return undefined;
  const high = only.pools.reduce((sum, { largest, maxSurge }) => sum + largest + maxSurge, 0);
  return {
    low: high,
    high,
    origin: `This assumes that it runs on ${only.cluster.name}, at its largest.`,
    isAssumed: true,
  };
}
