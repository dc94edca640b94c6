// The experiments on Resource Manager and Network. None needs a machine.
import { failureOf } from "../../cloud/azure/client/call-error.ts";
import type { PollSchedule } from "../../cloud/azure/client/poll-schedule.ts";
import type { BackendPool, LoadBalancer, Resource } from "../../cloud/azure/client/types.ts";
import { awaitOperation } from "../../cloud/azure/nodegroups/writes.ts";
import { withoutReadOnlyFields } from "../../cloud/azure/plan/load-balancer-body.ts";
import { sameId } from "../../cloud/azure/rules/resource-id.ts";
import { nodeFrom } from "../../model/node.ts";
import { MINUTE_MS, SECOND_MS, sleep } from "../../runtime/clock.ts";
import { randomUuid } from "../../runtime/random.ts";
import { asAssumed, type CloudExperiment, differs, failed, refusalOf, secondsUntil } from "../experiment.ts";
import { SERVICE_ASSUMPTION, serveAndDelete } from "../service.ts";
import { type AzureScratch, inPool } from "./scratch.ts";

interface LogEvent {
  readonly resourceId?: string;
  readonly correlationId?: string;
  readonly category?: { readonly value?: string };
  readonly status?: { readonly value?: string };
}

export const NETWORK_EXPERIMENTS: readonly CloudExperiment<AzureScratch>[] = [
  {
    name: "activity-log",
    assumes: "A write gives two events in the activity log, with one correlation id.",
    async run(azure) {
      const since = new Date(azure.clock.nowMs() - 15 * MINUTE_MS).toISOString();
      const id = await azure.put("networkSecurityGroups");
      const path = `/subscriptions/${azure.group.subscriptionId}/providers/Microsoft.Insights/eventtypes/management/values`;
      const filter = `eventTimestamp ge '${since}' and resourceUri eq '${id}'`;
      const options = { apiVersion: "2015-04-01", query: `$filter=${encodeURIComponent(filter)}` };
      let events: LogEvent[] = [];
      const seconds = await secondsUntil(
        azure,
        { everyMs: 30 * SECOND_MS, limitMs: 15 * MINUTE_MS },
        async () => {
          const all = await azure.client.list<LogEvent>(azure, path, options);
          events = all.filter(
            (event) => sameId(event.resourceId, id) && event.category?.value === "Administrative",
          );
          return ["Started", "Succeeded"].every((status) =>
            events.some((event) => event.status?.value === status),
          );
        },
      );
      if (seconds === undefined) throw new Error("The log did not show the write within 15 minutes.");
      const writes = new Set(events.map(({ correlationId }) => correlationId)).size;
      if (writes > 1)
        return failed(`Its events have ${writes} correlation ids, so weir survey counts ${writes} writes.`);
      return (events.length === 2 ? asAssumed : differs)(
        `It gave ${events.length} events, with one correlation id.`,
      );
    },
  },
  {
    name: "service",
    assumes: `A public Service of Weir's class, with an IP-based pool, ${SERVICE_ASSUMPTION}`,
    async run(azure) {
      await azure.putNetwork({ networkSecurityGroup: { id: await azure.put("networkSecurityGroups") } });
      const addresses = [{ type: "InternalIP", address: "10.0.0.10" }];
      return serveAndDelete({
        name: azure.name,
        clock: azure.clock,
        signal: azure.signal,
        uid: randomUuid(azure.group.runtime.random),
        placement: "own",
        nodes: [nodeFrom({ metadata: { name: "node" }, status: { addresses } })],
        createProvider: () => azure.createProvider("ip"),
      });
    },
  },
  {
    name: "balancer-put",
    assumes:
      "A load balancer's PUT that leaves out a pool's addresses erases them. One that repeats them keeps them.",
    async run(azure) {
      const subnetId = await azure.putNetwork();
      const { id, poolId } = await azure.putBalancer(subnetId);
      const hasAddress = async (): Promise<boolean> =>
        (await azure.get<BackendPool>(poolId)).properties.loadBalancerBackendAddresses?.length === 1;
      await putPool(azure, poolId, ["10.0.0.10"]);
      await azure.put("loadBalancers", withoutReadOnlyFields(await azure.get<LoadBalancer>(id)));
      if (!(await hasAddress())) return failed("A PUT that repeats them, as Weir's does, erased them.");
      await azure.putBalancer(subnetId);
      return (await hasAddress())
        ? differs("Both kept them.")
        : asAssumed("Only the PUT without them erased them.");
    },
  },
  {
    name: "empty-pool",
    assumes: "A pool with no address keeps its virtualNetwork.",
    async run(azure) {
      const { poolId } = await azure.putBalancer(await azure.putNetwork());
      await putPool(azure, poolId, ["10.0.0.10"]);
      await putPool(azure, poolId, []);
      const { virtualNetwork } = (await azure.get<BackendPool>(poolId)).properties;
      return virtualNetwork ? asAssumed("It kept it.") : differs("It lost it.");
    },
  },
  {
    name: "nic-join-etag",
    assumes: "A load balancer's ETag changes when a NIC joins or leaves one of its pools.",
    async run(azure) {
      const subnetId = await azure.putNetwork();
      const { id, poolId } = await azure.putBalancer(subnetId);
      const putNic = (pools: object) => () =>
        azure.put("networkInterfaces", {
          properties: {
            ipConfigurations: [{ name: "ip", properties: { subnet: { id: subnetId }, ...pools } }],
          },
        });
      const onJoin = await changesEtag(azure, id, putNic(inPool(poolId)));
      const onLeave = await changesEtag(azure, id, putNic({ loadBalancerBackendAddressPools: [] }));
      const saw = `It ${onJoin ? "changed" : "stayed"} when the NIC joined, and ${onLeave ? "changed" : "stayed"} when it left.`;
      return onJoin && onLeave ? asAssumed(saw) : differs(saw);
    },
  },
  {
    name: "private-link-etag",
    assumes: "A load balancer's ETag changes when it gains a Private Link service.",
    async run(azure) {
      const subnetId = await azure.putNetwork({ privateLinkServiceNetworkPolicies: "Disabled" });
      const { id, frontendId } = await azure.putBalancer(subnetId);
      const changed = await changesEtag(azure, id, () => putPrivateLinkService(azure, frontendId, subnetId));
      return changed ? asAssumed("It changed.") : differs("It stayed.");
    },
  },
  {
    name: "private-link-frontend",
    assumes: "A frontend that has a Private Link service cannot change its address.",
    async run(azure) {
      const subnetId = await azure.putNetwork({ privateLinkServiceNetworkPolicies: "Disabled" });
      const { frontendId } = await azure.putBalancer(subnetId);
      await putPrivateLinkService(azure, frontendId, subnetId);
      const refusal = await refusalOf(azure.putBalancer(subnetId, { address: "10.0.0.101" }));
      return refusal
        ? asAssumed(`The change was refused with ${refusal.code}.`)
        : differs("The change was accepted.");
    },
  },
  {
    name: "error-code",
    assumes:
      "A rule whose error code is not public, such as no address twice in a pool, is refused with BadRequest.",
    async run(azure) {
      const { poolId } = await azure.putBalancer(await azure.putNetwork());
      const refusal = await refusalOf(putPool(azure, poolId, ["10.0.0.10", "10.0.0.10"]));
      if (!refusal) throw new Error("Azure accepted an address twice, so no refusal was seen.");
      const saw = `It was refused with ${refusal.code}`;
      if (refusal.class !== "permanent") return failed(`${saw}, which Weir would retry without end.`);
      return (refusal.code === "BadRequest" ? asAssumed : differs)(`${saw}.`);
    },
  },
  {
    name: "if-none-match",
    assumes: "A PUT with If-None-Match: * is refused if the resource exists.",
    async run(azure) {
      const path = await azure.put("networkSecurityGroups");
      const body = { location: azure.group.location };
      const refusal = await refusalOf(azure.start({ method: "PUT", path, body, create: true }));
      if (!refusal) return differs("It was accepted.");
      const saw = `It was refused with ${refusal.code}`;
      return refusal.class === "conflict"
        ? asAssumed(`${saw}.`)
        : failed(`${saw}, which Weir does not take for a conflict.`);
    },
  },
  {
    name: "list-lag",
    assumes: "A list shows a new resource at once.",
    async run(azure) {
      const id = await azure.put("networkSecurityGroups");
      const seconds = await secondsUntil(azure, { everyMs: 2 * SECOND_MS, limitMs: MINUTE_MS }, async () =>
        (await azure.list<Resource<unknown>>(azure.pathOf("networkSecurityGroups"))).some((each) =>
          sameId(each.id, id),
        ),
      );
      if (seconds === 0) return asAssumed("The first list showed it.");
      return differs(seconds ? `A list showed it after ${seconds} s.` : "No list showed it within a minute.");
    },
  },
  {
    name: "empty-lists",
    assumes: "A list is never empty while it has a resource to show.",
    async run(azure) {
      await azure.put("routeTables");
      await sleep(azure.clock, MINUTE_MS, azure.signal);
      let empty = 0;
      for (let count = 0; count < 20; count++)
        if ((await azure.list(azure.pathOf("routeTables"))).length === 0) empty++;
      return (empty === 0 ? asAssumed : differs)(
        `A minute after its creation, ${empty} of 20 lists were empty.`,
      );
    },
  },
  {
    name: "page-size",
    assumes: "A page of a list holds 200 items.",
    async run(azure) {
      const securityRules = Array.from({ length: 201 }, (_, index) => ({
        name: `rule-${index}`,
        properties: { ...DENY_ALL, priority: 100 + index },
      }));
      const path = `${await azure.put("networkSecurityGroups", { properties: { securityRules } })}/securityRules`;
      const onFirstPage = (await azure.get<{ value: unknown[] }>(path)).value.length;
      const inAll = (await azure.list(path)).length;
      if (inAll !== 201) return failed(`Weir read ${inAll} of 201 security rules.`);
      return (onFirstPage === 200 ? asAssumed : differs)(
        `The first page held ${onFirstPage} of 201 security rules.`,
      );
    },
  },
  {
    name: "retry-after",
    assumes: "An operation's Retry-After is its true remaining time, up to 10 s.",
    async run(azure) {
      let askedMs: number | undefined;
      let tookMs = 0;
      const schedule: PollSchedule = {
        firstWaitMs(retryAfterMs) {
          askedMs = retryAfterMs;
          return SECOND_MS;
        },
        nextWaitMs: () => SECOND_MS,
        ended(ageMs) {
          tookMs = ageMs;
        },
      };
      const body = { location: azure.group.location, ...staticIp("Standard") };
      await awaitOperation(
        await azure.start({ method: "PUT", path: azure.idOf("publicIPAddresses"), body, schedule }),
        azure,
      );
      if (askedMs === undefined) throw new Error("The reply had no such header.");
      const isTrue = Math.abs(askedMs - Math.min(tookMs, 10 * SECOND_MS)) <= 2 * SECOND_MS;
      const saw = `It was ${askedMs / SECOND_MS} s for a public IP that took ${Math.round(tookMs / SECOND_MS)} s.`;
      return isTrue ? asAssumed(saw) : differs(saw);
    },
  },
  {
    name: "basic-sku",
    assumes: "A Basic public IP can still be created.",
    async run(azure) {
      try {
        await azure.put("publicIPAddresses", staticIp("Basic"));
        return asAssumed("It was created.");
      } catch (error) {
        const { code, message } = failureOf(error);
        if (!/Basic/.test(code + message)) throw error;
        return differs(`It was refused with ${code}.`);
      }
    },
  },
];

const DENY_ALL = {
  direction: "Inbound",
  access: "Deny",
  protocol: "*",
  sourceAddressPrefix: "*",
  sourcePortRange: "*",
  destinationAddressPrefix: "*",
  destinationPortRange: "*",
};

function staticIp(sku: string): object {
  return { sku: { name: sku }, properties: { publicIPAllocationMethod: "Static" } };
}

function putPool(azure: AzureScratch, path: string, addresses: readonly string[]): Promise<void> {
  const properties = {
    virtualNetwork: { id: azure.idOf("virtualNetworks") },
    loadBalancerBackendAddresses: addresses.map((ipAddress, index) => ({
      name: `node-${index}`,
      properties: { ipAddress },
    })),
  };
  return azure.write({ method: "PUT", path, body: { properties } });
}

function putPrivateLinkService(azure: AzureScratch, frontendId: string, subnetId: string): Promise<string> {
  const nat = { primary: true, privateIPAllocationMethod: "Dynamic", subnet: { id: subnetId } };
  return azure.put("privateLinkServices", {
    properties: {
      loadBalancerFrontendIpConfigurations: [{ id: frontendId }],
      ipConfigurations: [{ name: "nat", properties: nat }],
    },
  });
}

async function changesEtag(azure: AzureScratch, id: string, write: () => Promise<unknown>): Promise<boolean> {
  const { etag } = await azure.get<LoadBalancer>(id);
  await write();
  return (await azure.get<LoadBalancer>(id)).etag !== etag;
}
