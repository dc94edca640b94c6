import { callMetrics } from "../gateway/admin/call-metrics.ts";
import { CallHistory } from "../gateway/admin/history.ts";
import { adminRoutes } from "../gateway/admin/routes.ts";
import { type StatusSources, sampleLevels, statusReport } from "../gateway/admin/status.ts";
import { UPSTREAM_TIMEOUT_MS } from "../gateway/bounds.ts";
import { createGateway } from "../gateway/gateway.ts";
import type { CallRecord } from "../gateway/request-context.ts";
import { serveGateway } from "../gateway/server/server.ts";
import { openUpstream } from "../gateway/server/upstream.ts";
import { type ListenAddress, type ListeningServer, serve } from "../runtime/http-server.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { openBudget } from "./budget.ts";
import type { GatewaySettings } from "./gateway-settings.ts";

export interface RunningGateway extends Closable {
  /** Of the reverse proxy. */
  readonly url: string | undefined;
  readonly proxyUrl: string | undefined;
  readonly adminUrl: string | undefined;
}

interface Closable {
  close(): Promise<void>;
}

export async function startGateway(settings: GatewaySettings, runtime: Runtime): Promise<RunningGateway> {
  const { upstream, mode, adminListen } = settings;
  const opened: Closable[] = [];
  let isReady = false;
  const keep = <Part extends Closable>(part: Part): Part => {
    opened.unshift(part);
    return part;
  };
  const close = async (): Promise<void> => {
    isReady = false;
    for (const part of opened.splice(0)) await part.close();
  };
  try {
    const budget = keep(await openBudget(settings, runtime));
    const { transport } = keep(openUpstream(upstream, runtime.clock, UPSTREAM_TIMEOUT_MS, settings.route));
    const history = new CallHistory(runtime.clock);
    const onCall = adminListen && recorder(history, runtime);
    const gateway = createGateway({ ...settings, transport, budget, onCall }, runtime);
    const sources = { mode, upstream, gateway, budget, history };
    // Opened first and so closed last: probes get their answers during the drain.
    const admin = adminListen && keep(await serveAdmin(adminListen, sources, () => isReady, runtime));
    const { url, proxyUrl } = keep(await serveGateway({ ...settings, gateway }, runtime));
    isReady = true;
    return { url, proxyUrl, adminUrl: admin?.url, close };
  } catch (error) {
    await close();
    throw error;
  }
}

function recorder(history: CallHistory, { metrics }: Runtime): (record: CallRecord) => void {
  const count = callMetrics(metrics);
  return (record) => {
    count(record);
    history.recordCall(record);
  };
}

async function serveAdmin(
  at: ListenAddress,
  sources: StatusSources,
  isReady: () => boolean,
  { clock, metrics }: Runtime,
): Promise<ListeningServer> {
  metrics.gauge({ name: "weir_gateway_calls_under_way", help: "Calls waiting or in flight." }, () => [
    { labels: {}, value: sources.gateway.callsUnderWay() },
  ]);
  const server = await serve(adminRoutes({ metrics, isReady, status: () => statusReport(sources) }), at);
  const stopSampling = sampleLevels(sources, clock);
  return {
    url: server.url,
    close() {
      stopSampling();
      return server.close();
    },
  };
}
