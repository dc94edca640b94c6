import { spawn } from "node:child_process";
import type { Server } from "node:net";
import { besideTests, type NetworkNamespace } from "./namespace.ts";

export type Protocol = "tcp" | "udp";

export interface Exchange {
  readonly protocol: Protocol;
  readonly from: string;
  readonly fromPort?: number;
  readonly address: string;
  readonly port: number;
  /** Left out, TCP only connects. */
  readonly request?: string;
  readonly timeoutMs: number;
}

export type Sockets = ReturnType<typeof openSockets>;

/** Sockets in another network namespace, through a process that runs there. */
export function openSockets(namespace: NetworkNamespace) {
  const child = spawn("nsenter", namespace.enter(process.execPath, besideTests("sockets-process.js")), {
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  const waiting = new Map<number, (answer: object) => void>();
  let lastId = 0;
  child.on("message", ({ id, ...answer }, server) => {
    waiting.get(id)?.(server ?? answer);
    waiting.delete(id);
  });
  const ask = <Answer>(question: object) =>
    new Promise<Answer>((resolve) => {
      waiting.set(++lastId, resolve);
      child.send({ id: lastId, ...question });
    });
  return {
    /** One new connection, or one datagram and its reply. */
    exchange: (exchange: Exchange) => ask<{ reply?: string; error?: string }>({ exchange }),
    /** Resolves once every exchange so far has sent its first packet. */
    flush: () => ask({}),
    /** A server of this process whose socket is in the namespace. */
    listen: (host: string, port: number) => ask<Server>({ listen: { host, port } }),
  };
}
