// `weir gateway run`: one command behind a gateway of its own.
import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { UPSTREAM_TIMEOUT_MS } from "../gateway/bounds.ts";
import { createGateway } from "../gateway/gateway.ts";
import { armContext, createCa } from "../gateway/proxy/ca.ts";
import type { EgressRoute } from "../gateway/proxy/parent-proxy.ts";
import { runCommand } from "../gateway/run/command.ts";
import { allRoots, proxyVariables, readRoots, trustVariables } from "../gateway/run/environment.ts";
import { UsageReporter } from "../gateway/run/usage.ts";
import { serveGateway } from "../gateway/server/server.ts";
import type { Upstream } from "../gateway/server/upstream.ts";
import { type Clock, DAY_MS, systemClock } from "../runtime/clock.ts";
import { InputError, messageOf } from "../runtime/input-error.ts";
import { type LogFields, silentLog } from "../runtime/log.ts";
import { noMetrics } from "../runtime/metrics.ts";
import { systemRandom } from "../runtime/random.ts";
import type { Runtime } from "../runtime/runtime.ts";
import { printable } from "../runtime/terminal.ts";
import { openBudget } from "./budget.ts";
import { type BudgetFlags, readBudgetSettings, readTunnelProxy } from "./gateway-settings.ts";

/** Its key is lost with this process, so a long life does no harm, and lets a command run for long. */
const CA_LIFE_MS = 365 * DAY_MS;

/** Resolves with the command's exit status. */
export async function runBehindGateway(
  command: string,
  args: readonly string[],
  flags: BudgetFlags,
): Promise<number> {
  const { env } = process;
  // The gateway must outlive a closed terminal or pipe for as long as the command does.
  process.stderr.on("error", () => {});
  const runtime = terminalRuntime();
  const { clock } = runtime;
  const settings = await readBudgetSettings(flags);
  const roots = await readRoots(env);
  const route = { parent: readTunnelProxy(env), roots: allRoots(roots) };
  const ca = await createCa(clock.nowMs(), CA_LIFE_MS);
  const password = randomBytes(24).toString("hex");
  const proxy = {
    listen: { host: "127.0.0.1", port: 0 },
    upstream: settings.upstream,
    certificate: { context: await armContext(ca) },
    allows: () => true,
    route,
    password,
  };
  const cleanUps: (() => unknown)[] = [];
  try {
    const budget = await openBudget(settings, runtime);
    cleanUps.push(() => budget.close());
    const folder = await makeTemporaryFolder();
    cleanUps.push(() => rm(folder, { recursive: true, force: true }));
    const upstream = openOnFirstCall(settings.upstream, clock, route);
    const usage = new UsageReporter(budget, clock);
    const transport: Upstream["transport"] = (request) => {
      usage.sampleIfDue();
      return upstream.transport(request);
    };
    const gateway = createGateway(
      { ...settings, transport, budget, onCall: (call) => usage.record(call) },
      runtime,
    );
    const { proxyUrl = "", close } = await serveGateway({ gateway, bounds: settings.bounds, proxy }, runtime);
    const stopShowing = usage.showWaits(say);
    let status: number;
    try {
      status = await runCommand(command, args, {
        ...env,
        ...(await trustVariables(roots, ca.cert, folder)),
        ...proxyVariables(env, proxyUrl.replace("://", `://weir:${password}@`)),
      });
    } finally {
      stopShowing();
      // With the command gone, nobody is left to read a reply.
      await close({ drains: false });
      await upstream.close();
    }
    // Calls that the closing cut short are recorded a moment later.
    await setImmediate();
    say(usage.summary());
    return status;
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
}

function say(text: string): void {
  process.stderr.write(`weir: ${text}\n`);
}

/** The command's output shares the terminal, so only trouble is logged, and in plain words. */
function terminalRuntime(): Runtime {
  const show = ({ remedy, ...fields }: LogFields, message: string): void => {
    const details = Object.entries(fields).map(([name, value]) => `${name}: ${value}`);
    const problem = details.length > 0 ? `${message} (${details.join(", ")}).` : `${message}.`;
    say(printable(remedy ? `${problem} ${remedy}` : problem));
  };
  return {
    clock: systemClock,
    random: systemRandom,
    metrics: noMetrics,
    log: { ...silentLog, warn: show, error: show },
  };
}

/** Loading the HTTP client and parsing the roots would otherwise delay the start of the command. */
function openOnFirstCall(origin: string, clock: Clock, route: EgressRoute): Upstream {
  let opening: Promise<Upstream> | undefined;
  return {
    async transport(request) {
      opening ??= import("../gateway/server/upstream.ts").then(({ openUpstream }) =>
        openUpstream(origin, clock, UPSTREAM_TIMEOUT_MS, route),
      );
      return (await opening).transport(request);
    },
    close: async () =>
      opening?.then(
        ({ close }) => close(),
        () => {},
      ),
  };
}

async function makeTemporaryFolder(): Promise<string> {
  try {
    return await mkdtemp(join(tmpdir(), "weir-gateway-"));
  } catch (error) {
    throw new InputError(
      `Cannot make a folder for the CA bundles: ${messageOf(error)}.`,
      "Set TMPDIR to a folder that this user can write to.",
    );
  }
}
