// `weir survey --demo`: the real survey of an emulated subscription, in virtual time.
import { clientsFor } from "../../diagnose/azure/clients.ts";
import type { SurveyReport } from "../../diagnose/survey/report.ts";
import { type SurveyOptions, survey } from "../../diagnose/survey/survey.ts";
import { type AzureEmulator, createAzureEmulator } from "../../emulator/azure/emulator.ts";
import type { OutboundLoad } from "../../emulator/azure/state/cloud.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../runtime/clock.ts";
import type { Transport } from "../../runtime/http.ts";
import {
  type AksCluster,
  deployAksCluster,
  deployOutboundBalancer,
  deployPublicIp,
  deployScaleSet,
  deploySubnet,
  nodeGroupOf,
} from "../aks-cluster.ts";
import { emulatedSignIn } from "../azure-cloud.ts";
import { type VirtualRuntime, virtualRuntime } from "../virtual-runtime.ts";

export const SURVEYOR = "survey";
const ORIGIN = "https://azure.invalid";
const END_MS = 35 * DAY_MS;
const SYSTEM_POOL = { name: "system", count: 3 };
const RESTRICTED = { group: "finance", name: "ledger" };

const CLUSTERS: readonly AksCluster[] = [
  {
    group: "shop",
    name: "checkout",
    subnet: "10.1.0.0/22",
    pools: [SYSTEM_POOL, { name: "work", count: 38, maxCount: 50, vmSize: "Standard_D4s_v3" }],
    ports: 1024,
    load: dailyLoad(420, { 11: 1300, 12: 1120, 30: 880 }),
  },
  {
    group: "shop",
    name: "search",
    subnet: "10.2.0.0/22",
    pools: [SYSTEM_POOL, { name: "work", count: 82, maxCount: 240, vmSize: "Standard_D2s_v5" }],
    load: dailyLoad(300),
  },
  {
    group: "data",
    name: "batch",
    subnet: "10.3.0.0/22",
    pools: [SYSTEM_POOL, { name: "work", count: 27, maxCount: 120, vmSize: "Standard_E4s_v3" }],
    ports: 2048,
    ips: 2,
    load: dailyLoad(260),
  },
  {
    group: "corp",
    name: "intranet",
    subnet: "10.4.0.0/23",
    pools: [SYSTEM_POOL, { name: "work", count: 9, maxCount: 20 }],
    podsInSubnet: 30,
    load: dailyLoad(90),
  },
  {
    group: "data",
    name: "training",
    subnet: "10.5.0.0/22",
    pools: [SYSTEM_POOL, { name: "work", count: 20, maxCount: 80, vmSize: "Standard_E16s_v5" }],
    ports: 1024,
    ips: 2,
    load: dailyLoad(150),
  },
  {
    group: "shop",
    name: "api",
    subnet: "10.6.0.0/22",
    pools: [SYSTEM_POOL, { name: "work", count: 17, maxCount: 40 }],
    natGateway: true,
    load: dailyLoad(0, { 0: 49_500 }),
  },
  { group: "dev", name: "sandbox", subnet: "10.7.0.0/22", pools: [SYSTEM_POOL], load: dailyLoad(60) },
  { ...RESTRICTED, subnet: "10.8.0.0/22", pools: [SYSTEM_POOL], load: dailyLoad(60) },
];

export async function surveyDemo(
  sinceMs: number,
  onProgress?: SurveyOptions["onProgress"],
): Promise<SurveyReport> {
  const runtime = virtualRuntime();
  const emulator = await demoSubscription(runtime, sinceMs);
  const report = await surveyEmulator(emulator, runtime, { sinceMs, onProgress });
  return {
    ...report,
    notes: [
      "This is an emulated subscription with made-up traffic. No real cloud was called.",
      ...report.notes,
    ],
  };
}

/** Signs in as `SURVEYOR`. */
export function surveyEmulator(
  emulator: AzureEmulator,
  runtime: VirtualRuntime,
  options: Pick<SurveyOptions, "sinceMs" | "onProgress"> & {
    readonly transport?: Transport;
    readonly subscriptions?: readonly string[];
  },
): Promise<SurveyReport> {
  const { clock } = runtime;
  const account = {
    subscriptionId: String(emulator.cloudConfig.subscriptionId),
    endpoint: ORIGIN,
    signInTo: () => emulatedSignIn(emulator, clock, SURVEYOR),
  };
  const clients = clientsFor(
    account,
    options.subscriptions ?? [],
    options.transport ?? emulator.transport,
    runtime,
  );
  return clock.run(survey({ ...options, clients, clock }));
}

/** Deploys the fleet, and lets `historyMs` pass while other tools call Azure. */
export async function demoSubscription(runtime: VirtualRuntime, historyMs: number): Promise<AzureEmulator> {
  const emulator = createAzureEmulator(
    { scaleSets: 0, quotas: { cores: 4000, familyCores: 1000, publicIps: 100 } },
    runtime,
  );
  for (const cluster of CLUSTERS) deployAksCluster(emulator, cluster);
  const balancer = emulator.idOf("loadBalancers", "proxies", "edge");
  const pool = deployOutboundBalancer(
    emulator,
    balancer,
    "out",
    [deployPublicIp(emulator, "edge", "out")],
    8000,
  );
  const subnet = deploySubnet(emulator, "edge", "10.9.0.0/24");
  deployScaleSet(
    emulator,
    emulator.idOf("virtualMachineScaleSets", "proxies", "edge"),
    { count: 4 },
    { subnet, pool },
  );
  emulator.outside.setOutboundLoad(balancer, dailyLoad(2900));
  const restricted = emulator.idOf("loadBalancers", "kubernetes", nodeGroupOf(RESTRICTED));
  emulator.faults.deny({ action: "Microsoft.Insights/metrics/read", scope: restricted, clientId: SURVEYOR });
  const hours = Math.ceil(historyMs / HOUR_MS);
  // Every period ends at the same busy hour, so that even a short one shows trouble.
  await runtime.clock.advance(END_MS - hours * HOUR_MS);
  await callAsOtherTools(emulator, runtime, hours);
  return emulator;
}

/** An autoscaler lists all day, a pipeline writes now and then, and every other day an inventory job is throttled. */
async function callAsOtherTools(
  emulator: AzureEmulator,
  { clock }: VirtualRuntime,
  hours: number,
): Promise<void> {
  const subscription = `/subscriptions/${emulator.cloudConfig.subscriptionId}`;
  const call = async (
    clientId: string,
    times: number,
    method: string,
    path: string,
    body?: object,
  ): Promise<void> => {
    const headers = { authorization: `Bearer ${emulator.mintToken(clientId)}` };
    const request = {
      method,
      url: `${ORIGIN}${path}?api-version=2025-04-01`,
      headers,
      body: body && JSON.stringify(body),
    };
    for (let count = 0; count < times; count++) await emulator.transport(request);
  };
  const proxies = emulator.idOf("virtualMachineScaleSets", "proxies", "edge");
  for (let hour = hours - 1; hour >= 0; hour--) {
    await clock.advance(50 * MINUTE_MS);
    await call("autoscaler", 20 + (hour % 7), "GET", proxies);
    if (hour % 3 === 0) await call("autoscaler", 1, "PATCH", proxies, { tags: { hour: String(hour) } });
    if (hour % 8 === 0)
      await call("terraform", 1, "PUT", emulator.idOf("networkSecurityGroups", "edge", "edge"), {
        location: "eastus",
      });
    if (hour % 48 === 0)
      await call("inventory", 420, "GET", `${subscription}/providers/Microsoft.Compute/disks`);
    await clock.advance(10 * MINUTE_MS);
  }
}

/** For each minute of a week, the load as a share of its peak. It is highest at night, and higher on some days. */
const WEEK = Array.from({ length: (7 * DAY_MS) / MINUTE_MS }, (_, minute) => {
  const days = (minute * MINUTE_MS) / DAY_MS;
  const timeOfDay = (0.5 + 0.5 * Math.cos(2 * Math.PI * (days + 0.05))) ** 2;
  const dayOfWeek = 0.88 + 0.12 * Math.cos((2 * Math.PI * (days - 3.5)) / 7);
  return dayOfWeek * (0.3 + 0.7 * timeOfDay);
});

/** TCP connections that reach up to `peak` on most members, and `busy` on a few. */
function dailyLoad(peak: number, busy: Readonly<Record<number, number>> = {}): OutboundLoad {
  return (minuteMs, member, protocol) => {
    if (protocol === "UDP") return undefined;
    const own = busy[member] ?? peak * (1 - ((member * 7) % 10) / 25);
    return Math.round(own * (WEEK[((minuteMs / MINUTE_MS) | 0) % WEEK.length] ?? 0));
  };
}
