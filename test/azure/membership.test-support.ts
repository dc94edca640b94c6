import { parseOutboundConfig } from "../../src/cloud/azure/config/config-file.ts";
import { observeCluster, placementsOf } from "../../src/controller/controller.ts";
import { Loop } from "../../src/controller/loop.ts";
import { defineMetrics } from "../../src/controller/metrics.ts";
import { EXCLUSION_LABEL } from "../../src/model/node.ts";
import { controllerParts } from "../../src/sim/world-replica.ts";
import { azureWorld } from "./inbound.test-support.ts";

export { INTERNAL, MINUTE } from "./inbound.test-support.ts";

export const DRIFT_PERIOD = 5 * 60_000;

/** A world with NIC pools. `rules` are entries of `outbound` in --config. */
export function fleetWorld({ rules = [], ...options } = {}) {
  const outbound = [];
  const configure = (entries) =>
    outbound.splice(0, Infinity, ...parseOutboundConfig(JSON.stringify({ outbound: entries }), "weir.yaml"));
  configure(rules);
  const base = azureWorld({ poolType: "nic", outbound, ...options });
  const { world, emulator } = base;
  return {
    ...base,
    /** Takes effect when the controller next starts. */
    configure,
    /** Writes to scale sets, their instances and NICs, such as `PATCH pool1` or `POST manualupgrade`. */
    machineWrites: (calls = emulator.calls()) =>
      calls
        .filter(({ method, path }) => method !== "GET" && /Microsoft\.Compute|networkInterfaces/.test(path))
        .map(({ method, path }) =>
          method === "PUT" ? "PUT" : `${method} ${path.split("?")[0].split("/").at(-1)}`,
        ),
    scale(group, size, options?) {
      const refusal = emulator.outside.scale(group, size, options);
      world.syncNodes();
      return refusal?.body.code;
    },
    exclude(node, excluded = true) {
      const { metadata, ...rest } = world.cluster.nodes.require(node);
      const labels = { ...metadata.labels, [EXCLUSION_LABEL]: String(excluded) };
      world.cluster.applyNode({ ...rest, metadata: { ...metadata, labels } });
    },
    warnings: () => world.events().filter(({ type }) => type === "Warning"),
    warning: (reason) => world.events().find((event) => event.reason === reason),
    images: (group) => [...new Set(emulator.instances(group).map(({ image }) => image))],
    waysOut: () => [...new Set(emulator.nodes().map(({ metadata }) => emulator.egressType(metadata.name)))],
    /** Moves time until a call that fits has arrived. */
    until: (fits) => world.runtime.clock.runUntil(() => emulator.calls().some(fits), DRIFT_PERIOD),
    /** Puts a set's model, and then its instances, in a pool, as another tool would. */
    joinByHand(group, poolId) {
      const size = emulator.instances(group).length;
      const set = emulator.outside.get(emulator.idOf("virtualMachineScaleSets", group));
      emulator.outside.scale(group, 0);
      const [nic] = set.properties.virtualMachineProfile.networkProfile.networkInterfaceConfigurations;
      nic.properties.ipConfigurations[0].properties.loadBalancerBackendAddressPools = [{ id: poolId }];
      emulator.outside.put(set.id, { ...set, sku: { ...set.sku, capacity: size } });
      world.syncNodes();
    },
    /** A public balancer that is not Weir's, with an outbound rule if it has `ports`. Gives its pool's id. */
    makeBalancer(name, { sku = "Standard", ports, poolName = name } = {}) {
      const id = emulator.idOf("loadBalancers", name);
      const poolId = `${id}/backendAddressPools/${poolName}`;
      const rule = {
        protocol: "All",
        allocatedOutboundPorts: ports,
        idleTimeoutInMinutes: 30,
        backendAddressPool: { id: poolId },
        frontendIPConfigurations: [{ id: `${id}/frontendIPConfigurations/LBFrontEnd` }],
      };
      const publicIPAddress = { id: base.makeIp(`${name}-ip`, { sku }).id };
      emulator.outside.put(id, {
        sku: { name: sku },
        properties: {
          frontendIPConfigurations: [{ name: "LBFrontEnd", properties: { publicIPAddress } }],
          backendAddressPools: [{ name: poolName }],
          outboundRules: ports === undefined ? [] : [{ name: "LBOutboundRule", properties: rule }],
        },
      });
      return poolId;
    },
  };
}

/** Runs the controller's loop with no Lease, whose 43,200 renewals a day would be half the cost of a long test. */
export async function leadUnopposed({ runtime, cluster, cloud }) {
  const { transport, createProvider } = cloud;
  const replica = {
    runtime,
    cluster: cluster.port,
    transport,
    createProvider,
    clusterName: "kubernetes",
    claimUnclassed: true,
  };
  const parts = controllerParts(replica);
  const term = { signal: new AbortController().signal, assertLeader() {} };
  const observed = await observeCluster(parts, term.signal);
  const metrics = defineMetrics(
    runtime.metrics,
    () => true,
    () => undefined,
  );
  const provider = parts.createProvider();
  await new Loop({
    ...parts,
    ...observed,
    placements: placementsOf(parts),
    provider,
    leadership: term,
    metrics,
  }).run();
}
