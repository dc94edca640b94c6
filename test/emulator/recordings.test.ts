// Replays exchanges that cloud-provider-azure's authors recorded against Azure, and compares the replies.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { startAzure } from "../../src/emulator/azure/azure.test-support.ts";
import { RECORDED_OUTSIDE_MODEL, replyShape } from "../api-models/azure-traffic.ts";
import { describeViolation } from "../api-models/findings.ts";
import { violationsOf } from "../api-models/shape.ts";
import { CORPUS, lacksCorpus } from "../support/corpus.ts";

const CASSETTES = [
  "backendaddresspool",
  "interface",
  "loadbalancer",
  "managedcluster",
  "natgateway",
  "privatelinkservice",
  "publicipaddress",
  "publicipprefix",
  "securitygroup",
  "subnet",
  "virtualmachinescaleset",
  "virtualmachinescalesetvm",
];
const HEADERS = [
  "azure-asyncoperation",
  "location",
  "etag",
  "x-ms-failure-cause",
  ...["reads", "writes", "deletes"].map((name) => `x-ms-ratelimit-remaining-subscription-global-${name}`),
];
const GUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Must be there, with a value that the cloud chooses. */
const CHOSEN =
  /\.(ipAddress|ipPrefix|timeCreated|startTime|endTime|defaultSecurityRules\.\d\.properties\.description)$/;
/** The guest, its OS disk, and settings that have no bearing on load balancing. */
const NOT_MODELLED = [
  /\.osProfile\.(windowsConfiguration|secrets|allowExtensionOperations|requireGuestProvisionSignal)/,
  /\.(osDisk|exactVersion|resilientVMDeletionStatus|useRollingUpgradePolicy|virtualMachineProfile\.timeCreated)/,
  /^\.(placementGroupId|osName|osVersion|vmAgent|disks|hyperVGeneration|statuses\.\d\.time|tags\.(createdAt|Created))/,
  /\.(internalDomainNameSuffix|vnetEncryptionSupported|allowPort25Out|defaultOutboundConnectivityEnabled)$/,
];

/** The emulator keeps few of AKS's settings. It must give these, and may give no other that differs. */
const AKS_MODELLED = [
  /^(\.value\.\d)?\.(id|name|type|location|sku\..*|status|startTime|endTime|value)$/,
  /\.(provisioningState|powerState\.code|nodeResourceGroup|count|vmSize|maxPods|mode|maxSurge)$/,
  /\.(enableNodePublicIP|networkPlugin|networkPluginMode|podCidr|loadBalancerSku|outboundType|backendPoolType)$/,
];
/** Azure linked to a last page that was empty. The emulator never does, so its page after every item stands in. */
const AFTER_LAST_ITEM = `skiptoken=${Number.MAX_SAFE_INTEGER}`;

const interactionsOf = (name) =>
  parse(readFileSync(join(CORPUS, "arm-recordings", `${name}.yaml`), "utf8")).interactions;

function leaves(value, path = "") {
  const entries = typeof value === "object" && value ? Object.entries(value) : [];
  if (entries.length === 0) {
    // AKS writes `resourcegroups` in its ids.
    const text = JSON.stringify(value)
      ?.replaceAll(GUID, "GUID")
      .replace("/resourcegroups/", "/resourceGroups/");
    return [[path, text]];
  }
  return entries.flatMap(([name, part]) => leaves(part, `${path}.${name}`));
}

function differences({ method, url }, recorded, reply) {
  const isAks = url.includes("Microsoft.ContainerService") && recorded.code < 400;
  const had = Object.keys(recorded.headers).map((name) => name.toLowerCase());
  const headers = HEADERS.filter((name) => had.includes(name) && !(name in reply.headers)).map(
    (name) => `no ${name}`,
  );
  const [ours, theirs] = [reply.json, recorded.body ? JSON.parse(recorded.body) : undefined].map(
    (body) => new Map(leaves(body)),
  );
  const fields = [...new Set([...ours.keys(), ...theirs.keys()])]
    .filter((path) => ours.get(path) !== theirs.get(path))
    .filter((path) => !NOT_MODELLED.some((pattern) => pattern.test(path)))
    .filter((path) => !isAks || ours.has(path) || AKS_MODELLED.some((pattern) => pattern.test(path)))
    .filter((path) => !(CHOSEN.test(path) && ours.has(path) && theirs.has(path)))
    // A write that is quick in Azure has finished by the time of its reply.
    .filter(
      (path) =>
        !(method === "PUT" && path.endsWith(".provisioningState") && theirs.get(path) === '"Succeeded"'),
    )
    .map((path) => `${path} is ${ours.get(path)}, not ${theirs.get(path)}`);
  return [
    ...(reply.status === recorded.code ? [] : [`${reply.status}, not ${recorded.code}`]),
    ...headers,
    ...fields,
  ];
}

describe.skipIf(lacksCorpus())("recorded replies", () => {
  test.for(CASSETTES)("%s", async (name) => {
    const interactions = interactionsOf(name);
    const { azure, clock, send } = startAzure();
    const ours = (text) =>
      text.replaceAll(/subscriptions\/[0-9a-f-]{36}/g, `subscriptions/${azure.cloudConfig.subscriptionId}`);
    const found = [];
    let pollUrl = "";
    for (const { request, response } of interactions) {
      const { pathname, search } = new URL(request.url);
      // A recording can begin with what an earlier run left behind.
      if (request.method === "PUT" && response.code === 200 && !azure.outside.get(ours(pathname))) {
        await send("PUT", ours(pathname) + search, ours(request.body));
        await clock.advance(2000);
      }
      const query = search.replace(/skiptoken=[^&]*/, AFTER_LAST_ITEM);
      const target = /\/operation(s|results)\//.test(pathname) ? pollUrl : ours(pathname) + query;
      const ifMatch = request.headers["If-Match"]?.[0];
      const reply = await send(
        request.method,
        target,
        ours(request.body),
        ifMatch ? { "if-match": ifMatch } : {},
      );
      pollUrl = reply.headers["azure-asyncoperation"] ?? reply.headers.location ?? pollUrl;
      found.push(
        ...differences(request, response, reply).map(
          (each) => `${request.method} ${pathname.split("/").slice(-2).join("/")}: ${each}`,
        ),
      );
      await clock.advance(2000);
    }
    expect(interactions.length).toBeGreaterThan(10);
    expect(found).toEqual([]);
  });

  test("Azure's own replies differ from its models in just the fields that the emulator is allowed", () => {
    const found = CASSETTES.flatMap(interactionsOf)
      .filter(({ request, response }) => /Microsoft\.(Network|Compute)/.test(request.url) && response.body)
      .flatMap(({ request, response }) =>
        violationsOf(
          JSON.parse(response.body),
          replyShape(request.method, new URL(request.url).pathname, response.code),
        ),
      );
    expect(new Set(found.map(describeViolation))).toEqual(new Set(RECORDED_OUTSIDE_MODEL));
  });
});
