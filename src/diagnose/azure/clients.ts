// Signs in, and makes a client for each subscription. All of them share one budget.
import { memoryBudget } from "../../budget/memory-budget.ts";
import { readAzureCliAccount } from "../../cloud/azure/client/azure-cli.ts";
import { type ArmClient, createArmClient } from "../../cloud/azure/client/client.ts";
import { entraSignIn } from "../../cloud/azure/client/sign-in.ts";
import { cachedTokens, type SignIn } from "../../cloud/azure/client/tokens.ts";
import { readEndpoints } from "../../cloud/azure/config/endpoints.ts";
import { readAsGo } from "../../cloud/azure/config/go-json.ts";
import { readIdentity } from "../../cloud/azure/config/identity.ts";
import { AZURE_JSON, type AzureJson, type RejectKey } from "../../cloud/azure/config/schema.ts";
import type { Transport } from "../../runtime/http.ts";
import { InputError } from "../../runtime/input-error.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { readTextFile } from "../../runtime/text-file.ts";
import { validate } from "../../runtime/validate.ts";

export interface AzureAccount {
  /** The one to survey if none is named. */
  readonly subscriptionId: string;
  readonly endpoint: string;
  /** If an `azure.json` names one. */
  readonly location?: string;
  signInTo(subscriptionId: string): SignIn;
}

const REMEDY = "Give an azure.json with subscriptionId and a way to sign in; docs/azure.md lists the keys.";
/** A survey needs no cluster's network, so a file with only the sign-in keys will do. */
const SIGN_IN_JSON = AZURE_JSON.partial({
  resourceGroup: true,
  location: true,
  vnetName: true,
  subnetName: true,
  securityGroupName: true,
});

/** From an `azure.json`, or without one from the Azure CLI. */
export async function readAccount(
  file: string | undefined,
  transport: Transport,
  { clock }: Runtime,
): Promise<AzureAccount> {
  if (file === undefined) return readAzureCliAccount();
  const document = readAsGo(await readTextFile(file), file, Object.keys(AZURE_JSON.shape), REMEDY);
  const json = validate(SIGN_IN_JSON, document, REMEDY) as AzureJson;
  const reject: RejectKey = (key, cause, remedy) => {
    throw new InputError(cause, remedy, { file, line: document.lineOf([key]) });
  };
  const { arm, authority, audience } = await readEndpoints(json, process.env, reject);
  const identity = await readIdentity(json, process.env, reject);
  const signIn = entraSignIn({ authority, audience, identity }, transport, clock);
  return {
    subscriptionId: json.subscriptionId,
    endpoint: arm,
    location: json.location,
    signInTo: () => signIn,
  };
}

export function clientsFor(
  account: AzureAccount,
  subscriptions: readonly string[],
  transport: Transport,
  runtime: Runtime,
): Map<string, ArmClient> {
  const budget = memoryBudget(runtime);
  const ids = subscriptions.length > 0 ? subscriptions : [account.subscriptionId];
  return new Map(
    ids.map((id) => {
      const tokens = cachedTokens(account.signInTo(id), runtime.clock);
      return [
        id.toLowerCase(),
        createArmClient({ endpoint: account.endpoint, tokens, runtime, transport, budget }),
      ];
    }),
  );
}
