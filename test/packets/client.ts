import { setTimeout as delay } from "node:timers/promises";
import { eventually } from "../support/process.ts";
import type { DataPlane } from "./data-plane.ts";
import type { Protocol } from "./sockets.ts";

const FIRST_PORT = 1024;
const ROUND_PAUSE_MS = 25;
/** Long, so that a busy machine does not make a connection fail. */
const TRAFFIC_TIMEOUT_MS = 20_000;

/** One port of a Service, as one source address reaches it. */
export interface ServicePath {
  readonly service: string;
  readonly host: string;
  readonly protocol: Protocol;
  readonly port: number;
  readonly from: string;
}

export interface ConnectionResult extends ServicePath {
  readonly fromPort: number;
  readonly error?: string;
  readonly pod?: string;
  /** The address that the pod saw. */
  readonly source?: string;
}

export type Client = ReturnType<typeof createClient>;
export type Traffic = ReturnType<Client["startTraffic"]>;

export function createClient(dataPlane: DataPlane) {
  // No port is used twice, so no connection follows the conntrack entry of an earlier one.
  let nextPort = FIRST_PORT;

  /** Resolves the name anew each time. `turn` chooses among its addresses. */
  async function connect(path: ServicePath, turn: number, timeoutMs: number): Promise<ConnectionResult> {
    const fromPort = nextPort++;
    const records = dataPlane.resolve(path.host);
    if (records.length === 0) return { ...path, fromPort, error: "no DNS record" };
    const address = records[turn % records.length];
    const { reply, error } = await dataPlane.clientSockets.exchange({
      ...path,
      fromPort,
      address,
      request: "hello",
      timeoutMs,
    });
    return { ...path, fromPort, ...(reply ? JSON.parse(reply) : { error: error ?? "closed with no reply" }) };
  }

  /** Opens one new connection on each path, round after round. None is tried twice. */
  function startTraffic(paths: readonly ServicePath[]) {
    const results: ConnectionResult[] = [];
    const lastRoundOfPod = new Map<string | undefined, number>();
    let rounds = 0;
    let isRunning = true;
    void (async () => {
      for (; isRunning; rounds++) {
        await Promise.all(
          paths.map(async (path) => {
            const result = await connect(path, rounds, TRAFFIC_TIMEOUT_MS);
            results.push(result);
            lastRoundOfPod.set(result.pod, rounds);
          }),
        );
        await delay(ROUND_PAUSE_MS);
      }
    })();
    const failures = () => results.filter(({ error }) => error);
    /** A failure ends the wait, since each one holds up its round until the timeout. */
    const until = (what: string, isDone: () => boolean) =>
      eventually(what, () => isDone() || failures().length > 0 || !isRunning);
    return {
      results,
      failures,
      moreRounds(count: number) {
        const end = rounds + count;
        return until(`${count} rounds of traffic`, () => rounds >= end);
      },
      roundsWithout(pod: string, count: number) {
        const start = rounds;
        return until(
          `connections to leave ${pod}`,
          () => rounds > Math.max(start, lastRoundOfPod.get(pod) ?? 0) + count,
        );
      },
      stop() {
        isRunning = false;
      },
    };
  }

  return { connect, startTraffic };
}
