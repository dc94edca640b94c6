// The GETs that compute an answer and name no stored resource: quota usage, machine sizes, metrics and the
// activity log.
import { coresInUse, resourceSkus, VM_FAMILIES } from "../compute/sizes.ts";
import { localized, queryMetrics } from "../monitor/metrics.ts";
import { outboundMetrics } from "../monitor/outbound-metrics.ts";
import { activityLog, type CallHistory, trafficMetric } from "../monitor/request-history.ts";
import { subnetUsages } from "../network/virtual-network.ts";
import { notFound, targetOf } from "../routes.ts";
import type { Cloud } from "../state/cloud.ts";
import { keyOf } from "../state/ids.ts";
import { within } from "../state/kind.ts";
import { probeMetrics } from "../traffic/health.ts";
import type { ParsedRequest } from "./request.ts";

interface QueryContext {
  readonly cloud: Cloud;
  /** The subscription or resource that is asked about. */
  readonly scope: string;
  readonly request: ParsedRequest;
  history(): CallHistory;
}

interface Query {
  /** Its first group is the scope. */
  readonly path: RegExp;
  /** What a role must allow. */
  readonly action: string;
  answer(context: QueryContext): object;
}

const UNLIMITED_QUOTA = 2 ** 31 - 1;

const QUERIES: readonly Query[] = [
  {
    path: /^(\/subscriptions\/[^/]+)\/providers\/Microsoft\.Compute\/locations\/[^/]+\/usages$/i,
    action: "Microsoft.Compute/locations/usages/read",
    answer: ({ cloud }) => ({
      value: [
        usage("cores", coresInUse(cloud), cloud.settings.quotas.cores),
        usage("lowPriorityCores", 0, cloud.settings.quotas.cores),
        ...VM_FAMILIES.map((family) =>
          usage(family, coresInUse(cloud, family), cloud.settings.quotas.familyCores),
        ),
      ],
    }),
  },
  {
    path: /^(\/subscriptions\/[^/]+)\/providers\/Microsoft\.Compute\/skus$/i,
    action: "Microsoft.Compute/skus/read",
    answer: () => ({ value: resourceSkus() }),
  },
  {
    path: /^(\/subscriptions\/[^/]+)\/providers\/Microsoft\.Network\/locations\/[^/]+\/usages$/i,
    action: "Microsoft.Network/locations/usages/read",
    answer: ({ cloud, scope }) => ({
      value: [
        usage("PublicIPAddresses", within(cloud.publicIps, scope).length, cloud.settings.quotas.publicIps),
      ],
    }),
  },
  {
    path: /^(.+\/virtualNetworks\/[^/]+)\/usages$/i,
    action: "Microsoft.Network/virtualNetworks/usages/read",
    answer({ cloud, scope }) {
      const network = cloud.networks.get(keyOf(scope));
      if (!network) throw notFound(scope);
      return { value: subnetUsages(cloud, network) };
    },
  },
  {
    path: /^(\/subscriptions\/[^/]+)\/providers\/Microsoft\.Insights\/metrics$/i,
    action: "Microsoft.Insights/metrics/read",
    answer: ({ cloud, scope, request, history }) =>
      queryMetrics(scope, { Traffic: trafficMetric(history()) }, request.query, cloud.clock.nowMs()),
  },
  {
    path: /^(.+)\/providers\/Microsoft\.Insights\/metrics$/i,
    action: "Microsoft.Insights/metrics/read",
    answer({ cloud, scope, request }) {
      if (!targetOf(scope)?.route.find(cloud, scope)) throw notFound(scope);
      const metrics = { ...outboundMetrics(cloud, scope), ...probeMetrics(cloud, scope) };
      return queryMetrics(scope, metrics, request.query, cloud.clock.nowMs());
    },
  },
  {
    path: /^(\/subscriptions\/[^/]+)\/providers\/Microsoft\.Insights\/eventtypes\/management\/values$/i,
    action: "Microsoft.Insights/eventtypes/values/read",
    answer({ cloud, request, history }) {
      const events = activityLog(cloud, history(), request);
      const start = Number(request.query.get("$skiptoken") ?? 0);
      const end = start + cloud.settings.pageSize;
      const next = new URLSearchParams({ ...Object.fromEntries(request.query), $skiptoken: String(end) });
      const nextLink = end < events.length ? `${request.origin}${request.path}?${next}` : undefined;
      return { value: events.slice(start, end), nextLink };
    },
  },
];

export function queryAt(path: string): (Query & { readonly scope: string }) | undefined {
  for (const query of QUERIES) {
    const scope = query.path.exec(path)?.[1];
    if (scope) return { ...query, scope };
  }
  return undefined;
}

function usage(name: string, currentValue: number, limit: number): object {
  return { name: localized(name), currentValue, limit: Math.min(limit, UNLIMITED_QUOTA), unit: "Count" };
}
