import { modelNics, type ScaleSet } from "../../cloud/azure/client/compute-types.ts";
import type { LoadBalancer } from "../../cloud/azure/client/types.ts";
import { parseOutboundConfig } from "../../cloud/azure/config/config-file.ts";
import { withChange } from "../../cloud/azure/nodegroups/pools.ts";
import type { AzureEmulator } from "../../emulator/azure/emulator.ts";
import { availablePorts } from "../../snat/ports.ts";
import { startWorld } from "../world.ts";
import { autoscaler, type Growth } from "./azure-models.ts";
import {
  type AzureSetup,
  countInPool,
  deployBalancer,
  type Goal,
  runUntilGoal,
  setUpAzure,
} from "./azure-setup.ts";
import type { Run, Scenario } from "./scenario.ts";

const SCALE_SET = "pool1";
const PORTS = 1024;
const GROWTH: Growth = { scaleSets: [SCALE_SET], from: 22, to: 302, step: 10, everySeconds: 60 };
const CONFIG = `outbound: [{ name: default, adopt: LBOutboundRule, maxNodes: ${GROWTH.to}, ips: auto }]`;

export const snatCeiling: Scenario = {
  story:
    "A cluster is deployed with one outbound IP and 1,024 ports a node. An autoscaler grows it from 22 to 302 nodes, " +
    "10 a minute.",
  baselineModel: "Nothing manages the outbound rule, and the autoscaler asks again each minute.",
  reportedError: "SpecifiedAllocatedOutboundPortsForOutboundRuleExceedsTotalNumberOfAvailablePorts",
  cause:
    "One IP has 64,000 SNAT ports, enough for 62 nodes at 1,024 each. Azure refuses any scale-out past that.",
  remedy: "It adds outbound IPs to the rule before the nodes need them, and keeps each node's 1,024 ports.",
  runWeir,
  runBaseline,
};

function setupFor(seed: number): AzureSetup {
  const setup = setUpAzure({ nodes: 0, outbound: parseOutboundConfig(CONFIG, "weir.yaml") }, seed);
  const { outside, idOf } = setup.emulator;
  const pool = deployBalancer(setup.emulator, "Standard", PORTS);
  const scaleSet = outside.get(idOf("virtualMachineScaleSets", SCALE_SET)) as ScaleSet;
  const networkProfile = {
    networkInterfaceConfigurations: withChange(modelNics(scaleSet), { add: [pool], remove: [] }),
  };
  outside.put(scaleSet.id, {
    sku: { capacity: GROWTH.from },
    properties: { virtualMachineProfile: { networkProfile } },
  });
  return setup;
}

function goalOf({ emulator }: AzureSetup): Goal {
  return {
    quotaLeft: { label: "SNAT ports left", read: () => portsLeft(emulator) },
    progress: { label: "Nodes with outbound access", read: () => countInPool(emulator, GROWTH.scaleSets) },
    target: GROWTH.to,
  };
}

function portsLeft(emulator: AzureEmulator): number {
  const balancer = emulator.outside.get(emulator.idOf("loadBalancers", "kubernetes")) as LoadBalancer;
  const { frontendIPConfigurations = [], allocatedOutboundPorts = 0 } =
    balancer.properties.outboundRules?.[0]?.properties ?? {};
  return (
    availablePorts(frontendIPConfigurations.length) -
    allocatedOutboundPorts * countInPool(emulator, GROWTH.scaleSets)
  );
}

function runWeir(seed: number): Promise<Run> {
  const setup = setupFor(seed);
  const world = startWorld(setup);
  return runUntilGoal(setup, goalOf(setup), [
    autoscaler(setup, { ...GROWTH, onGrown: () => world.syncNodes() }),
  ]);
}

function runBaseline(seed: number): Promise<Run> {
  const setup = setupFor(seed);
  return runUntilGoal(setup, goalOf(setup), [autoscaler(setup, GROWTH)]);
}
