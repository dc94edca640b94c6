import type { Budget } from "../../budget/budget.ts";
import type { Provider } from "../../controller/provider.ts";
import { withQuotas } from "../../model/size-limit.ts";
import type { Transport } from "../../runtime/http.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { createArmClient } from "./client/client.ts";
import { cachedTokens, type SignIn } from "./client/tokens.ts";
import type { AzureConfigFile } from "./config/config-file.ts";
import { hasLocalPools } from "./desired/service-surroundings.ts";
import { DesiredStateBuilder } from "./desired/state.ts";
import { preview } from "./dry-run.ts";
import { NodeGroups } from "./nodegroups/node-groups.ts";
import { NetworkReconciler } from "./reconciler.ts";
import type { AzureConfig } from "./rules/cloud-config.ts";
import { AZURE_SIZE_LIMITS } from "./rules/size-limits.ts";

export interface AzureSetUp extends AzureConfigFile {
  readonly config: AzureConfig;
  readonly signIn: SignIn;
}

/** A cluster's Services share balancers and a security group, so they share a key. Node groups have their own. */
const NETWORK_KEY = "azure";

export function azureProvider(
  { config, outboundRules, quotas, signIn }: AzureSetUp,
  runtime: Runtime,
  transport: Transport,
  budget: Budget,
): Provider {
  const tokens = cachedTokens(signIn, runtime.clock);
  const client = createArmClient({ endpoint: config.armEndpoint, tokens, runtime, transport, budget });
  const context = { client, runtime, config };
  const builder = new DesiredStateBuilder(config, outboundRules, withQuotas(AZURE_SIZE_LIMITS, quotas));
  const nodeGroups = new NodeGroups(context, NETWORK_KEY);
  const network = new NetworkReconciler(context, builder, nodeGroups);
  return {
    keyOf: () => NETWORK_KEY,
    endpointsKeyOf: (service, placement) =>
      hasLocalPools(config, service, placement) ? NETWORK_KEY : undefined,
    readsServiceLabels: config.configurations.some(({ serviceSelector }) => serviceSelector),
    staticKeys: [NETWORK_KEY],
    unsupported: () => undefined,
    reconcile: (pass) => (pass.key === NETWORK_KEY ? network.reconcile(pass) : nodeGroups.reconcile(pass)),
    preview: (state) => preview(context, builder, state),
  };
}
