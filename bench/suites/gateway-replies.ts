// The built gateway's peak resident memory under large replies.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, request } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { createGunzip, gzipSync } from "node:zlib";
import { STALLED_REPLY_MS } from "../../src/gateway/bounds.ts";
import { type Endpoint, nextRequest, openSocket } from "../gateway/load.ts";
import { type Mode, startWeir } from "../gateway/proxies.ts";
import { LIFTED_LIMITS } from "../gateway/upstream.ts";
import { LINUX } from "../needs.ts";
import type { Measurement } from "../report.ts";

const LARGE_REPLIES = 200;
const REPLY_BYTES = 8_000_000;
const LATE_MS = 2000;

export const needs = [LINUX];

export default async function gatewayReplies(): Promise<Measurement[]> {
  const folder = mkdtempSync(join(tmpdir(), "weir-bench-"));
  try {
    return [
      ...(await withLargeReplies("proxy mode", folder)),
      ...(await withLargeReplies("TLS reverse proxy", folder, { gzip: true })),
    ];
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Each reply is a page whose link comes last and must be rewritten, sent with no length. */
async function withLargeReplies(mode: Mode, folder: string, { gzip = false } = {}): Promise<Measurement[]> {
  const upstream = createServer();
  await once(upstream.listen(0, "127.0.0.1"), "listening");
  const { port } = upstream.address() as AddressInfo;
  const page = largePage(`http://127.0.0.1:${port}/next`);
  const body = gzip ? gzipSync(page) : page;
  const headers = { "content-type": "application/json", ...(gzip && { "content-encoding": "gzip" }) };
  upstream.on("request", (_request, response) =>
    response.writeHead(200, { ...headers, ...LIFTED_LIMITS }).end(body),
  );
  const weir = await startWeir(mode, port, folder, []);
  let replies: IncomingMessage[] = [];
  try {
    await readToEnd(await get(weir));
    const startMs = performance.now();
    replies = await Promise.all(Array.from({ length: LARGE_REPLIES }, () => get(weir)));
    const sizes = await Promise.all(replies.filter((_, index) => index % 2 === 0).map(readToEnd));
    const readMs = performance.now() - startMs;
    const whole = sizes.filter((bytes) => bytes > REPLY_BYTES).length;
    const memory = (): Measurement => {
      const megabytes = weir.peakMegabytes();
      const met = megabytes < 300 && whole === LARGE_REPLIES / 2;
      return {
        name: `200 replies of 8 MB at once${gzip ? ", in gzip" : ""}, half of them unread: ${mode}`,
        measured: `${megabytes.toFixed(0)} MB; ${whole} read whole in ${(readMs / 1000).toFixed(1)} s`,
        goal: gzip ? undefined : { text: "under 300 MB", met },
      };
    };
    // A compressed page fits in the kernel's buffers, so an unread one does not stall.
    if (gzip) return [memory()];
    // A stalled reply stops making progress at some time before the others have ended.
    const dueMs = readMs + STALLED_REPLY_MS + LATE_MS;
    while (openConnections(weir.port) > 0 && performance.now() - startMs < 2 * dueMs) await delay(250);
    const closedMs = performance.now() - startMs;
    return [
      memory(),
      {
        name: "The last unread one is closed after",
        measured: `${(closedMs / 1000).toFixed(1)} s`,
        goal: { text: "60 s after it stalls", met: STALLED_REPLY_MS <= closedMs && closedMs <= dueMs },
      },
    ];
  } finally {
    for (const reply of replies) reply.destroy();
    await weir.stop();
    upstream.close().closeAllConnections();
  }
}

/** Each item has an id of its own, so that the page is still long once it is compressed. */
function largePage(nextLink: string): Buffer {
  const item = (): object => ({ name: randomUUID(), properties: { padding: "x".repeat(120) } });
  const value = Array.from({ length: Math.ceil(REPLY_BYTES / JSON.stringify(item()).length) }, item);
  return Buffer.from(JSON.stringify({ value, nextLink }));
}

async function get(endpoint: Endpoint): Promise<IncomingMessage> {
  const socket = await openSocket(endpoint);
  const [reply] = await once(request({ ...nextRequest(), createConnection: () => socket }).end(), "response");
  return reply.on("error", () => {});
}

async function readToEnd(reply: IncomingMessage): Promise<number> {
  let bytes = 0;
  const plain = reply.headers["content-encoding"] ? reply.pipe(createGunzip()) : reply;
  for await (const chunk of plain) bytes += chunk.length;
  return bytes;
}

/** Asks the kernel, since a client that does not read cannot see that its connection was closed. */
function openConnections(port: number): number {
  const local = port.toString(16).toUpperCase().padStart(4, "0");
  return (
    readFileSync("/proc/net/tcp", "utf8").match(new RegExp(`: \\w+:${local} \\S+ 01 `, "g"))?.length ?? 0
  );
}
