import { parseOutboundConfig } from "../../cloud/azure/config/config-file.ts";
import { loadBalancer, startWorld } from "../world.ts";
import { autoscaler, type Growth, instanceByInstance } from "./azure-models.ts";
import { type AzureSetup, deployBalancer, type Goal, runUntilGoal, setUpAzure } from "./azure-setup.ts";
import type { Run, Scenario } from "./scenario.ts";

const GROWTH: Growth = { scaleSets: ["pool1", "pool2", "pool3"], from: 0, to: 10, step: 1, everySeconds: 60 };
const CONFIG = "outbound: [{ name: default, maxNodes: 30, portsPerNode: 1024, ips: auto }]";
const WRITE_BUCKET = 200;
const PAUSE_SECONDS = 60;

export const skuMismatch: Scenario = {
  story:
    "An autoscaler grows three scale sets from 0 to 10 nodes. They were created with no load balancer, must join a " +
    "Standard one to get traffic and outbound access, and Azure has the bug that names one id twice.",
  baselineModel:
    "Starts with its balancer and outbound rule ready, and once a minute writes each new instance by itself, never the model.",
  reportedError: "DifferentSkuLoadBalancersAndPublicIPAddressNotAllowed",
  cause:
    "No SKUs conflict. A bug in Azure refuses instances that join one by one, if their scale set was created with no load balancer.",
  remedy: "It puts the pools in each scale set's model, so every new instance starts in them.",
  runWeir,
  runBaseline,
};

function setupFor(seed: number): AzureSetup {
  const outbound = parseOutboundConfig(CONFIG, "weir.yaml");
  const cloud = { nodes: 0, scaleSets: GROWTH.scaleSets.length, sameIdTwiceBug: true, privateSubnet: true };
  return setUpAzure({ ...cloud, poolType: "nic", outbound }, seed);
}

function goalOf({ emulator }: AzureSetup, nodesServing: () => readonly string[]): Goal {
  return {
    quotaLeft: {
      label: "ARM writes left",
      read: () => emulator.quotaLeft("principal-writes") ?? WRITE_BUCKET,
    },
    progress: {
      label: "Nodes with traffic and outbound access",
      read: () => nodesServing().filter((node) => emulator.egressType(node)).length,
    },
    target: GROWTH.scaleSets.length * GROWTH.to,
  };
}

function runWeir(seed: number): Promise<Run> {
  const setup = setupFor(seed);
  const world = startWorld({ ...setup, claimUnclassed: true });
  world.apply(loadBalancer("web"));
  const reached = (): string[] =>
    world.addresses("web").flatMap((ip) => setup.emulator.reach({ ip, port: 80, protocol: "tcp" }));
  return runUntilGoal(setup, goalOf(setup, reached), [
    autoscaler(setup, { ...GROWTH, onGrown: () => world.syncNodes() }),
  ]);
}

function runBaseline(seed: number): Promise<Run> {
  const setup = setupFor(seed);
  const { emulator } = setup;
  const pool = deployBalancer(emulator, "Standard", 1024);
  // Its one pool gives both inbound traffic and egress, and the subnet has no other egress.
  const goal = goalOf(setup, () => emulator.nodes().map(({ metadata }) => metadata.name));
  return runUntilGoal(setup, goal, [
    autoscaler(setup, GROWTH),
    instanceByInstance(setup, GROWTH.scaleSets, pool, PAUSE_SECONDS),
  ]);
}
