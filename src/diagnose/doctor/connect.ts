// Works out the cloud, its resource groups or its region from the nodes, and signs in as the user.
import { setMaxListeners } from "node:events";
import { memoryBudget } from "../../budget/memory-budget.ts";
import { ifKnown, isUnknown, type Known, Unknown } from "../../check/known.ts";
import type { Connection as AwsConnection } from "../../cloud/aws/client/sdk.ts";
import { parseCloudConfig } from "../../cloud/aws/config.ts";
import { regionOfNode } from "../../cloud/aws/rules/region.ts";
import { readAsGo } from "../../cloud/azure/config/go-json.ts";
import { AZURE_JSON } from "../../cloud/azure/config/schema.ts";
import { unique } from "../../model/collections.ts";
import type { Transport } from "../../runtime/http.ts";
import { InputError } from "../../runtime/input-error.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { readTextFile } from "../../runtime/text-file.ts";
import { validate } from "../../runtime/validate.ts";
import { type AzureAccount, clientsFor, readAccount } from "../azure/clients.ts";
import { AzureReader } from "../azure/reader.ts";
import { azureInspector } from "./azure/inspector.ts";
import { AzureNetwork, machineFor } from "./azure/network.ts";
import type { ClusterState } from "./cluster.ts";
import type { Inspector } from "./inspection.ts";

type Nodes = ClusterState["nodes"];

export interface CloudFlags {
  readonly cloud?: Inspector["cloud"] | undefined;
  readonly cloudConfig?: string | undefined;
}

const PERMISSION_REMEDY =
  "Give this identity the Reader role there, or the smaller one in examples/azure-doctor-role.json.";
const GROUP_KEYS = AZURE_JSON.pick({
  subscriptionId: true,
  networkResourceSubscriptionID: true,
  resourceGroup: true,
  loadBalancerResourceGroup: true,
}).partial({ resourceGroup: true });

/** Throws InputError for a cloud config that is wrong. With no way into the cloud, the cluster can still be checked. */
export async function connect(
  flags: CloudFlags,
  cluster: ClusterState,
  transport: Transport,
  runtime: Runtime,
): Promise<Known<Inspector>> {
  const { nodes } = cluster;
  const file = flags.cloudConfig;
  const text = file === undefined ? undefined : await readTextFile(file);
  const cloud = flags.cloud ?? cloudOf(nodes) ?? cloudOfConfig(text);
  if (cloud === "azure") return connectToAzure(file, text, nodes, transport, runtime);
  if (cloud === "aws") {
    const connection = awsConnection(file ?? "", text ?? "", cluster);
    return isUnknown(connection) ? connection : awsInspectorFor(connection, nodes, transport, runtime);
  }
  return isUnknown(nodes)
    ? new Unknown(
        `The nodes show which cloud it is. ${nodes.reason}`,
        `${nodes.remedy} Or give --cloud and --cloud-config.`,
      )
    : new Unknown(
        "No node has a provider id of Azure or AWS.",
        "If the cluster is on one of them, give --cloud and --cloud-config.",
      );
}

function cloudOf(nodes: Nodes): Inspector["cloud"] | undefined {
  const ids = (ifKnown(nodes) ?? []).map(({ providerId = "" }) => providerId.toLowerCase());
  return (["azure", "aws"] as const).find((cloud) => ids.some((id) => id.startsWith(`${cloud}:`)));
}

function cloudOfConfig(text: string | undefined): Inspector["cloud"] | undefined {
  return text === undefined ? undefined : /^\s*\[global\]/im.test(text) ? "aws" : "azure";
}

async function connectToAzure(
  file: string | undefined,
  text: string | undefined,
  nodes: Nodes,
  transport: Transport,
  runtime: Runtime,
): Promise<Known<Inspector>> {
  let account: AzureAccount;
  try {
    account = await readAccount(file, transport, runtime);
  } catch (error) {
    if (file !== undefined || !(error instanceof InputError)) throw error;
    return new Unknown(error.message, error.remedy);
  }
  const groups = file === undefined || text === undefined ? [] : groupsInConfig(file, text);
  return azureInspectorFor(account, groups, nodes, transport, runtime);
}

function groupsInConfig(file: string, text: string): string[] {
  const remedy = "Give the cluster's azure.json.";
  const json = validate(GROUP_KEYS, readAsGo(text, file, Object.keys(AZURE_JSON.shape), remedy), remedy);
  const subscription = json.networkResourceSubscriptionID ?? json.subscriptionId;
  return [json.resourceGroup, json.loadBalancerResourceGroup].flatMap((group) =>
    group ? `/subscriptions/${subscription}/resourceGroups/${group}` : [],
  );
}

/** `groups` are ids of resource groups to search beside the nodes'. */
export function azureInspectorFor(
  account: AzureAccount,
  groups: readonly string[],
  nodes: Nodes,
  transport: Transport,
  runtime: Runtime,
): Known<Inspector> {
  const [scope] = [...(ifKnown(nodes) ?? []).flatMap((node) => machineFor(node)?.id ?? []), ...groups];
  // The subscription chooses only the tenant to sign in to, so one client serves for all.
  const [client] =
    scope === undefined ? [] : clientsFor(account, scope.split("/").slice(2, 3), transport, runtime).values();
  if (!client)
    return new Unknown(
      "No node shows the cluster's resource group.",
      "Give --cloud-config with the cluster's azure.json.",
    );
  return azureInspector(
    new AzureNetwork(new AzureReader(client, runtime.clock, PERMISSION_REMEDY), runtime.clock, nodes, groups),
  );
}

/** The nodes know the cluster's region better than a profile, which may be set to any. */
function awsConnection(file: string, text: string, { nodes, services }: ClusterState): Known<AwsConnection> {
  const { region: configured, overrides } = parseCloudConfig(text, file);
  const hostnames = services
    .flatMap(({ status }) => status?.loadBalancer?.ingress ?? [])
    .map(({ hostname = "" }) => hostname);
  const [region] = unique([
    configured,
    ...(ifKnown(nodes) ?? []).map(regionOfNode),
    ...hostnames.map((name) => /\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:elb\.)?amazonaws\./.exec(name)?.[1]),
    process.env.AWS_REGION,
    process.env.AWS_DEFAULT_REGION,
  ]).filter((each) => each !== undefined && /^[a-z\d-]+$/.test(each));
  if (!region) return new Unknown("No node shows the cluster's region.", "Set AWS_REGION.");
  const endpoints = Object.fromEntries(
    overrides.filter((override) => override.region === region).map(({ service, url }) => [service, url]),
  );
  return { region, endpoints };
}

export async function awsInspectorFor(
  connection: AwsConnection,
  nodes: Nodes,
  transport: Transport,
  runtime: Runtime,
): Promise<Inspector> {
  // The SDK takes a second to load, which a user of Azure is spared.
  const [{ AwsClient }, { AwsAccount }, { awsInspector }] = await Promise.all([
    import("../../cloud/aws/client/client.ts"),
    import("./aws/account.ts"),
    import("./aws/inspector.ts"),
  ]);
  const { signal } = new AbortController();
  // Every read that waits for the budget listens to it.
  setMaxListeners(0, signal);
  // A caller with no `beforeWrite` cannot send a write.
  const call = new AwsClient(connection, runtime, transport, memoryBudget(runtime)).callsOf({ signal });
  return awsInspector(new AwsAccount(call, connection.region, runtime.clock), nodes);
}
