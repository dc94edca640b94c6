// A Service's namespace labels and endpoints. They are read only where there are several Standard balancers.

import type { PassState, Work } from "../../../controller/provider.ts";
import { memoised } from "../../../model/collections.ts";
import type { Endpoint } from "../../../model/endpoint.ts";
import { type Failure, FailureError } from "../../../model/failure.ts";
import type { StringMap } from "../../../model/objects.ts";
import type { Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { AzureConfig } from "../rules/cloud-config.ts";

/** What is not needed is left out. */
export interface ServiceSurroundings {
  readonly namespaceLabels?: StringMap | undefined;
  /** The names of the nodes that have an endpoint, ready or not: the health probe tells which can serve. */
  readonly endpointNodes?: ReadonlySet<string> | undefined;
  /** Why one of the two could not be read. */
  readonly failure?: Failure | undefined;
}

/** A balancer has only some of the nodes, and a `Local` Service's pods can be on any. */
export function hasLocalPools(config: AzureConfig, service: Service, placement: Placement): boolean {
  return service.localTraffic && placement === "stock" && config.configurations.length > 0;
}

const nodesOf = memoised(
  (endpoints: readonly Endpoint[]) => new Set(endpoints.flatMap(({ nodeName }) => nodeName ?? [])),
);

export async function readSurroundings(
  config: AzureConfig,
  state: Pick<PassState, "work" | "endpoints" | "namespaceLabels">,
): Promise<Map<Service, ServiceSurroundings>> {
  const selectsNamespaces = config.configurations.some(({ namespaceSelector }) => namespaceSelector);
  const namespaces = new Map<string, Promise<StringMap>>();
  const labelsOf = (name: string): Promise<StringMap> => {
    const labels = namespaces.get(name) ?? state.namespaceLabels(name);
    namespaces.set(name, labels);
    return labels;
  };
  const read = async ({ service, placement }: Work): Promise<[Service, ServiceSurroundings]> => {
    let failure: Failure | undefined;
    const noteFailure = (error: unknown): undefined => {
      if (!(error instanceof FailureError)) throw error;
      failure = error.failure;
    };
    const [namespaceLabels, endpointNodes] = await Promise.all([
      selectsNamespaces ? labelsOf(service.namespace).catch(noteFailure) : undefined,
      hasLocalPools(config, service, placement)
        ? state.endpoints(service).then(nodesOf, noteFailure)
        : undefined,
    ]);
    return [service, { namespaceLabels, endpointNodes, failure }];
  };
  const work = config.configurations.length > 0 ? state.work : [];
  const served = work.filter(({ placement, intent }) => placement === "stock" && intent === "ensure");
  return new Map(await Promise.all(served.map(read)));
}
