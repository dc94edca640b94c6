// AKS clusters and their agent pools, with the defaults in cloud-provider-azure's recording of a cluster's PUT.
// They are stored only: creating one puts nothing in its node resource group.
import type { Cloud } from "../state/cloud.ts";
import { groupOf, keyOf, nameOf, parentOf, sameId } from "../state/ids.ts";
import { mustFind, put, type ResourceKind, routeFor, type TopRoute } from "../state/kind.ts";
import type { ArmResource, ResourceView, Route, ValidatedWrite } from "../state/route.ts";
import { isObject, parseBody } from "../state/schema.ts";
import { type AgentPool, agentPoolSchema, type ManagedCluster, managedClusterSchema } from "./specs.ts";

const RUNNING = { code: "Running" };

const clusterKind: ResourceKind<ManagedCluster> = {
  type: "Microsoft.ContainerService/managedClusters",
  schema: managedClusterSchema,
  // The recording shows none.
  lacksEtag: true,
  table: (cloud) => cloud.managedClusters,
  admit(_cloud, id, spec, before) {
    const nodeResourceGroup =
      before?.spec.properties.nodeResourceGroup ??
      spec.properties.nodeResourceGroup ??
      `MC_${nameOf(groupOf(id))}_${nameOf(id)}_${spec.location}`;
    const networkProfile = withNetworkDefaults(spec.properties.networkProfile);
    return { ...spec, properties: { ...spec.properties, nodeResourceGroup, networkProfile } };
  },
  // AKS spells its own type with a capital.
  describeTop: () => ({ type: "Microsoft.ContainerService/ManagedClusters" }),
  describe: (_cloud, { spec, state, live }) => {
    const provisioningState = state === "Updating" && !live ? "Creating" : state;
    return {
      provisioningState,
      powerState: spec.properties.powerState ?? RUNNING,
      resourceGuid: undefined,
      agentPoolProfiles: spec.properties.agentPoolProfiles.map((pool) => ({
        ...pool,
        provisioningState,
        powerState: RUNNING,
      })),
    };
  },
};

type NetworkProfile = ManagedCluster["properties"]["networkProfile"];

function withNetworkDefaults(profile: NetworkProfile): NetworkProfile {
  const overlay = { networkPlugin: "azure", networkPluginMode: "overlay", podCidr: "10.244.0.0/16" };
  const loadBalancerProfile = { managedOutboundIPs: { count: 1 }, backendPoolType: "nodeIPConfiguration" };
  return {
    ...(profile.networkPlugin === undefined && overlay),
    ...(profile.outboundType === "loadBalancer" && { loadBalancerProfile }),
    ...profile,
  };
}

export const managedClusterRoute: TopRoute = routeFor(clusterKind);

const POOL_TYPE = `${clusterKind.type}/agentPools`;

function poolViews(cloud: Cloud, clusterId: string): (ResourceView & { readonly name: string })[] {
  const cluster = cloud.managedClusters.get(keyOf(clusterId));
  if (!cluster) return [];
  return cluster.spec.properties.agentPoolProfiles.map(({ name, ...pool }, order) => ({
    name,
    order,
    etag: undefined,
    render: (): ArmResource => ({
      id: `${cluster.id}/agentPools/${name}`,
      name,
      type: POOL_TYPE,
      properties: { ...pool, provisioningState: cluster.state, powerState: RUNNING },
    }),
  }));
}

/** A pool's write is a write of its cluster, so it waits for any other operation on that cluster. */
function replacePool(cloud: Cloud, id: string, replacement: AgentPool | undefined): ValidatedWrite {
  const { id: clusterId, spec } = mustFind(cloud.managedClusters, parentOf(id));
  const pools = spec.properties.agentPoolProfiles;
  const at = pools.findIndex(({ name }) => sameId(name, nameOf(id)));
  const agentPoolProfiles = pools.toSpliced(
    at < 0 ? pools.length : at,
    1,
    ...(replacement ? [replacement] : []),
  );
  return put(cloud, clusterKind, clusterId, {
    ...spec,
    properties: { ...spec.properties, agentPoolProfiles },
  });
}

export const agentPoolRoute: Route = {
  type: POOL_TYPE,
  list: poolViews,
  find: (cloud, id) => poolViews(cloud, parentOf(id)).find(({ name }) => sameId(name, nameOf(id))),
  put(cloud, id, body) {
    const properties = isObject(body) && isObject(body.properties) ? body.properties : {};
    return replacePool(cloud, id, parseBody(agentPoolSchema, { ...properties, name: nameOf(id) }));
  },
  delete: (cloud, id) => replacePool(cloud, id, undefined),
};
