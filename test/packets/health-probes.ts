import { setTimeout as delay } from "node:timers/promises";
import type { Sockets } from "./sockets.ts";

/** In place of each probe's own interval, which is 5 s or more. */
const INTERVAL_MS = 400;
/** Long, so that a busy machine does not make a target unhealthy. */
const TIMEOUT_MS = 15_000;

export interface HealthProbe {
  /** The probe or target group. Each keeps its own count for a target. */
  readonly owner: string;
  readonly from: string;
  readonly address: string;
  readonly port: number;
  /** Left out, it passes if TCP connects. */
  readonly http?: { readonly path: string; readonly statuses: readonly (readonly [number, number])[] };
  readonly healthyThreshold: number;
  readonly unhealthyThreshold: number;
}

/** Sends each probe from the first time that it is asked about, until it is no longer asked about. */
export class HealthProbes {
  readonly #sockets: Sockets;
  readonly #running = new Map<string, { isHealthy: boolean }>();
  readonly #asked = new Set<string>();

  constructor(sockets: Sockets) {
    this.#sockets = sockets;
  }

  isHealthy = (probe: HealthProbe): boolean => {
    const key = JSON.stringify(probe);
    this.#asked.add(key);
    if (!this.#running.has(key)) void this.#run(key, probe);
    return this.#running.get(key).isHealthy;
  };

  /** Stops those that nobody has asked about since the last call. */
  stopUnused() {
    for (const key of this.#running.keys()) if (!this.#asked.has(key)) this.#running.delete(key);
    this.#asked.clear();
  }

  async #run(key: string, probe: HealthProbe) {
    const state = { isHealthy: false };
    this.#running.set(key, state);
    let contraryResults = 0;
    await delay(INTERVAL_MS);
    while (this.#running.get(key) === state) {
      const passed = await this.#passes(probe);
      contraryResults = passed === state.isHealthy ? 0 : contraryResults + 1;
      if (contraryResults >= (passed ? probe.healthyThreshold : probe.unhealthyThreshold)) {
        state.isHealthy = passed;
        contraryResults = 0;
      }
      await delay(INTERVAL_MS);
    }
  }

  async #passes({ from, address, port, http }: HealthProbe) {
    const request = http && `GET ${http.path} HTTP/1.1\r\nHost: ${address}\r\nConnection: close\r\n\r\n`;
    const exchange = { protocol: "tcp", from, address, port, request, timeoutMs: TIMEOUT_MS } as const;
    const { reply } = await this.#sockets.exchange(exchange);
    if (reply === undefined) return false;
    const status = Number(/^HTTP\/1\.\d (\d+)/.exec(reply)?.[1]);
    return !http || http.statuses.some(([least, most]) => status >= least && status <= most);
  }
}
