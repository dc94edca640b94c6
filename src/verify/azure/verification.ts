import { memoryBudget } from "../../budget/memory-budget.ts";
import { failureOf } from "../../cloud/azure/client/call-error.ts";
import { cachedTokens, type SignIn } from "../../cloud/azure/client/tokens.ts";
import { FailureError } from "../../model/failure.ts";
import type { Transport } from "../../runtime/http.ts";
import { InputError } from "../../runtime/input-error.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type ExperimentSuite, scratchName, type UntriedAssumption, withRetries } from "../experiment.ts";
import { COMPUTE_EXPERIMENTS } from "./compute-experiments.ts";
import { NETWORK_EXPERIMENTS } from "./network-experiments.ts";
import { AzureScratch } from "./scratch.ts";

export interface AzureTarget {
  readonly endpoint: string;
  readonly signIn: SignIn;
  readonly subscriptionId: string;
  readonly location: string;
  readonly vmSize: string;
}

const UNTRIED: readonly UntriedAssumption[] = [
  {
    name: "latest-image",
    assumes: "An upgrade gives an instance the newest image if the model says latest.",
    reason: "It needs a gallery image that is built and published twice.",
  },
  {
    name: "agent-pool-lock",
    assumes: "An agent pool's write locks its AKS cluster.",
    reason: "It needs an AKS cluster, whose nodes are in a second resource group.",
  },
  {
    name: "snat-metrics",
    assumes:
      "A node's SNAT ports lie on one frontend, each connection takes a port, and the metrics have a true maximum.",
    reason: "It needs hours of outbound traffic to another host.",
  },
  {
    name: "throttling",
    assumes:
      "A throttled write gives no event in the activity log. Compute's legacy windows have the emulator's sizes.",
    reason: "It would use up a limit that all callers in the subscription share.",
  },
];

export function azureVerification(
  target: AzureTarget,
  runtime: Runtime,
  transport: Transport,
): ExperimentSuite<AzureScratch> {
  const { subscriptionId, location, vmSize } = target;
  const resourceGroup = scratchName(runtime.random);
  const path = `/subscriptions/${subscriptionId}/resourceGroups/${resourceGroup}`;
  const tokens = cachedTokens(target.signIn, runtime.clock);
  const group = { ...target, resourceGroup, tokens, runtime, transport, budget: memoryBudget(runtime) };
  let mayExist = false;
  return {
    cloud: "azure",
    region: location,
    plan: `This creates the resource group ${resourceGroup} in ${location}, in subscription ${subscriptionId}, and in it:
  up to 6 virtual machines of size ${vmSize} with their disks, in 7 scale sets
  up to 11 load balancers, 4 public IPs and 2 Private Link services
  virtual networks, security groups, a route table and a network interface`,
    experiments: [...COMPUTE_EXPERIMENTS, ...NETWORK_EXPERIMENTS],
    untried: UNTRIED,

    async create(signal) {
      const azure = new AzureScratch(group, "", signal);
      // A PUT would take over a group of that name, and the clean-up would then delete it.
      if (await azure.client.get(azure, path))
        throw new InputError(
          `The resource group ${resourceGroup} exists already.`,
          "Run it again, for another name.",
        );
      mayExist = true;
      // If an interrupt cut this call short, the group could appear after the clean-up.
      const uninterrupted = new AzureScratch(group, "", new AbortController().signal);
      await uninterrupted.start({ method: "PUT", path, body: { location } }).catch((error: unknown) => {
        mayExist = !(error instanceof FailureError) || failureOf(error).class === "transient";
        throw error;
      });
      return (name) => new AzureScratch(group, name, signal);
    },

    async remove(signal) {
      if (!mayExist) return;
      const azure = new AzureScratch(group, "", signal);
      await azure.write({ method: "DELETE", path });
      if (await withRetries(azure, () => azure.client.get(azure, path)))
        throw new Error("The group is still there.");
    },

    removalCommands: () => [`az group delete --subscription ${subscriptionId} --name ${resourceGroup}`],
  };
}
