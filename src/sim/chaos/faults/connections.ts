import {
  type Cluster,
  ClusterError,
  type ObjectByKind,
  type WatchEvent,
  type WatchedKind,
} from "../../../kube/port.ts";
import type { ObjectMeta } from "../../../model/objects.ts";
import { HOUR_MS, sleep } from "../../../runtime/clock.ts";
import type { HttpRequest, HttpResponse, Transport } from "../../../runtime/http.ts";
import type { RunContext } from "../context.ts";
import type { SimulatedProcess } from "./process.ts";

const LONGEST_DELAY_SECONDS = 20;
const LONGEST_FREEZE_SECONDS = 60;
const LONGEST_LAG_SECONDS = 40;
const LONGEST_LIST_SECONDS = 20;

/** One process's connection to the cloud, with faults. `crash` kills that process. */
export function faultyTransport(
  context: RunContext,
  process: SimulatedProcess,
  crash: () => void,
  onLateWrite: (request: HttpRequest) => void,
): Transport {
  const { world, cloud, faults, random } = context;
  const { clock } = world.runtime;

  /** Once a request has left, its sender cannot call it back. */
  const deliver = (request: HttpRequest): Promise<HttpResponse> =>
    cloud.emulated.transport({ ...request, signal: undefined });

  async function send(request: HttpRequest, target: string): Promise<HttpResponse> {
    const isWrite = cloud.isWrite(request);
    const isLaterPage = /skiptoken|marker=|nexttoken=/i.test(isWrite ? "" : request.url + request.body);
    if (faults.injects("request lost", target)) throw new Error("connection reset");
    if (faults.injects("request hangs", target)) await sleep(clock, HOUR_MS, request.signal);
    if (
      faults.injects("server error", target) ||
      (isLaterPage && faults.injects("later page fails", target))
    ) {
      return cloud.errorReply("server", request);
    }
    if (isWrite && faults.injects("false conflict", target)) return cloud.errorReply("conflict", request);
    if (isWrite && faults.injects("write lands late", target)) {
      process.lateWrites.add(request);
      const landed = cloud.inTransit?.(request);
      clock.after(random.duration(LONGEST_DELAY_SECONDS), () => {
        process.lateWrites.delete(request);
        context.trace.note(`lands now: ${target}`);
        void deliver(request);
        landed?.();
      });
      onLateWrite(request);
      throw new Error("connection reset");
    }
    faults.attempt("outside edit races a call", () => cloud.raceWith(request));
    const reply = await deliver(request);
    if (isWrite && faults.injects("reply lost", target)) throw new Error("connection reset");
    if (faults.injects("slow reply", target)) await sleep(clock, random.duration(LONGEST_DELAY_SECONDS));
    return reply;
  }

  return async (request) => {
    const target = `${process.name} ${cloud.describe(request)}`;
    request.signal?.throwIfAborted();
    if (faults.injects("crash at a call", `before ${target}`)) crash();
    if (process.dead) throw new Error("the process is dead");
    try {
      return await send(request, target);
    } finally {
      if (faults.injects("crash at a call", `after ${target}`)) crash();
      // The reply is then the first thing that it sees, before any timer tells it that time has passed.
      if (faults.injects("freeze at a call", `after ${target}`))
        process.freeze(random.duration(LONGEST_FREEZE_SECONDS));
      await process.running();
    }
  };
}

/** One process's connection to the API server, with faults. `crash` kills that process. */
export function faultyCluster(context: RunContext, process: SimulatedProcess, crash: () => void): Cluster {
  const { world, faults, random } = context;
  const { port } = world.cluster;
  const faulty =
    <Args extends unknown[], Result>(name: string, call: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      const target = `${process.name} ${name}`;
      if (faults.injects("crash at a call", `before ${target}`)) crash();
      assertConnected(process);
      if (faults.injects("API server error", target))
        throw new ClusterError(500, "etcdserver: leader changed");
      const result = await call(...args);
      if (faults.injects("crash at a call", `after ${target}`)) crash();
      if (faults.injects("API server reply lost", target)) throw new Error("connection reset");
      return result;
    };
  return {
    namespaceUid: faulty("get namespace", port.namespaceUid),
    async list(kind, signal) {
      const listing = await faulty(`list ${kind}`, () => port.list(kind, signal))();
      if (faults.injects("API server lists slowly", `${process.name} ${kind}`))
        await sleep(process.clock, random.duration(LONGEST_LIST_SECONDS), signal);
      for (const { metadata } of listing.items) noteDeletion(process, "ADDED", metadata);
      return listing;
    },
    watch: (kind, version, onEvent, signal) =>
      faultyWatch(context, process, { kind, version, onEvent, signal }),
    getService: faulty("get Service", port.getService),
    patchService: faulty("patch Service", port.patchService),
    patchPodConditions: faulty("patch Pod", port.patchPodConditions),
    getLease: faulty("get Lease", port.getLease),
    putLease: faulty("put Lease", port.putLease),
    getConfigMap: faulty("get ConfigMap", port.getConfigMap),
    putConfigMap: faulty("put ConfigMap", port.putConfigMap),
    createEvent: faulty("create Event", port.createEvent),
    patchEvent: faulty("patch Event", port.patchEvent),
  };
}

function assertConnected({ dead, cutOffUntilMs, clock }: SimulatedProcess): void {
  if (dead || clock.nowMs() < cutOffUntilMs) throw new Error("no route to the API server");
}

interface WatchRequest<K extends WatchedKind> {
  readonly kind: K;
  readonly version: string;
  readonly signal: AbortSignal;
  onEvent(event: WatchEvent<ObjectByKind[K]>): void;
}

/** Events keep their order, as over TCP. A stream that stops delivers nothing more, not even its end. */
function faultyWatch<K extends WatchedKind>(
  { world, faults, random }: RunContext,
  process: SimulatedProcess,
  { kind, version, onEvent, signal }: WatchRequest<K>,
): Promise<void> {
  const { clock } = process;
  const target = `${process.name} ${kind}`;
  return new Promise((resolve, reject) => {
    assertConnected(process);
    signal.throwIfAborted();
    const onAbort = (): void => reject(signal.reason);
    signal.addEventListener("abort", onAbort, { once: true });
    let stopped = false;
    let behindUntilMs = 0;
    const inOrder = (deliver: () => void): void => {
      stopped ||= clock.nowMs() < process.cutOffUntilMs;
      if (!stopped) clock.after(behindUntilMs - clock.nowMs(), () => signal.aborted || deliver());
    };
    const end = (how: () => void): void => {
      inOrder(() => {
        signal.removeEventListener("abort", onAbort);
        how();
      });
      stopped = true;
    };
    const relay = (event: WatchEvent<ObjectByKind[K]>): void => {
      if (stopped) return;
      if (faults.injects("watch resets", target)) end(() => reject(new Error("connection reset")));
      else if (faults.injects("watch goes silent", target)) stopped = true;
      else if (faults.injects("watch lags", target)) {
        behindUntilMs = Math.max(behindUntilMs, clock.nowMs() + random.duration(LONGEST_LAG_SECONDS));
      }
      inOrder(() => {
        if (event.type !== "BOOKMARK") noteDeletion(process, event.type, event.object.metadata);
        onEvent(event);
      });
    };
    world.cluster.port.watch(kind, version, relay, signal).then(
      () => end(resolve),
      (error: unknown) => end(() => reject(error)),
    );
  });
}

function noteDeletion(
  process: SimulatedProcess,
  type: string,
  { uid = "", deletionTimestamp }: ObjectMeta,
): void {
  if ((type === "DELETED" || deletionTimestamp) && !process.sawDeletionAtMs.has(uid)) {
    process.sawDeletionAtMs.set(uid, process.clock.nowMs());
  }
}
