// cloud-provider-azure as a process, on the real API server. Its log tells when it has synced a Service.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loopbackCertificates } from "../../../src/emulator/certificates.ts";
import { fullNameOf } from "../../../src/kube/port.ts";
import type {
  EndpointSliceObject,
  NodeObject,
  ObjectMeta,
  ServiceObject,
} from "../../../src/model/objects.ts";
import { MINUTE_MS } from "../../../src/runtime/clock.ts";
import { type ListeningServer, serve } from "../../../src/runtime/http-server.ts";
import { PEER_HAS_SYNCED, type PeerProcess, startPeerProcess, writePeerFiles } from "../peer-process.ts";
import type { ControlPlane } from "../stage.ts";
import type { ControllerDriver, Environment } from "./environment.ts";

type StoredService = ServiceObject & { readonly spec: { readonly clusterIPs?: readonly string[] } };

const NODES = "/api/v1/nodes";
/** The peer syncs a Service whenever an annotation changes, which saves waiting for its backoff. */
const SYNC_ANNOTATION = "example.com/sync";
const MAX_TRIES = 3;

/** The peer could not bring a Service about. */
export class PeerFailure extends Error {}

function pathOf({ namespace, name }: Pick<ObjectMeta, "namespace" | "name">): string {
  return `/api/v1/namespaces/${namespace}/services/${name}`;
}

export class PeerDriver implements ControllerDriver {
  /** Of every Service made since the last `reset`, also deleted ones. */
  readonly uids = new Map<string, string>();
  readonly #program: string;
  readonly #plane: ControlPlane;
  readonly #endpointSlices = new Set<string>();
  #server: ListeningServer | undefined;
  #process: PeerProcess | undefined;
  #syncs = 0;

  constructor(program: string, plane: ControlPlane) {
    this.#program = program;
    this.#plane = plane;
  }

  /** Leaves the cluster with these nodes and no Service. */
  async reset(nodes: readonly NodeObject[]): Promise<void> {
    for (const { metadata } of await this.services()) {
      await this.#plane.call("PATCH", pathOf(metadata), { metadata: { finalizers: null } });
      if (!metadata.deletionTimestamp) await this.#plane.call("DELETE", pathOf(metadata));
    }
    await this.#plane.call("DELETE", NODES);
    await Promise.all(nodes.map((node) => this.#plane.call("POST", NODES, node)));
    for (const path of this.#endpointSlices) await this.#plane.call("DELETE", path);
    this.#endpointSlices.clear();
    this.uids.clear();
  }

  /** Makes the Services as another controller left them, with the addresses of its cloud. */
  async restore(services: readonly ServiceObject[]): Promise<void> {
    for (const service of services) {
      const { metadata } = await this.#put(service);
      await this.#plane.call("PATCH", `${pathOf(metadata)}/status`, { status: service.status });
    }
  }

  /** Resolves once it has synced every Service that exists. */
  async start(environment: Environment): Promise<void> {
    const { folder, kubeconfig } = this.#plane;
    const { cluster } = environment.set;
    const { ca, ...tls } = await loopbackCertificates(Date.now());
    writeFileSync(join(folder, "ca.pem"), ca);
    this.#server = await serveWithInstantWrites(environment, tls);
    const { env, configFile } = writePeerFiles(
      folder,
      this.#server.url,
      environment.emulator,
      cluster.cloudConfig,
    );
    const flags = [
      `--cloud-config=${configFile}`,
      `--kubeconfig=${kubeconfig}`,
      `--cluster-name=${cluster.clusterName}`,
      "--kube-api-qps=500",
      "--kube-api-burst=1000",
      "--vmodule=controller=4",
    ];
    // It lives for seconds, so collecting garbage would only cost time.
    this.#process = startPeerProcess([this.#program, ...flags], {
      ...env,
      GOMAXPROCS: "1",
      GOGC: "off",
      GOMEMLIMIT: "400MiB",
    });
    await this.#logged(PEER_HAS_SYNCED, 0);
    for (const service of await this.services()) await this.#synced(service.metadata, 0);
  }

  async stop(): Promise<void> {
    await this.#process?.stop("SIGKILL");
    await this.#server?.close();
    this.#server = undefined;
  }

  #log(): string {
    return this.#process?.output.stderr ?? "";
  }

  async applyService(manifest: ServiceObject): Promise<void> {
    const from = this.#log().length;
    const { metadata } = await this.#put(manifest);
    await this.#synced(metadata, from);
  }

  async deleteService(fullName: string): Promise<void> {
    const [namespace, name = ""] = fullName.split("/");
    const from = this.#log().length;
    await this.#plane.call("DELETE", pathOf({ namespace, name }));
    await this.#synced({ namespace, name }, from);
  }

  async applyNode(node: NodeObject): Promise<void> {
    const { name, labels } = node.metadata;
    const { items } = (await this.#plane.call("GET", NODES)) as { items: NodeObject[] };
    const from = this.#log().length;
    if (items.some(({ metadata }) => metadata.name === name)) {
      await this.#plane.call("PATCH", `${NODES}/${name}`, { metadata: { labels } });
    } else await this.#plane.call("POST", NODES, node);
    await this.#logged(/Syncing backends for all.*to finish syncNodes/s, from);
  }

  async applyEndpoints(slice: EndpointSliceObject): Promise<void> {
    const slices = `/apis/discovery.k8s.io/v1/namespaces/${slice.metadata.namespace}/endpointslices`;
    const path = `${slices}/${slice.metadata.name}`;
    if (this.#endpointSlices.has(path)) await this.#plane.call("PUT", path, slice);
    else await this.#plane.call("POST", slices, slice);
    this.#endpointSlices.add(path);
  }

  /** Some of what an edit leaves behind goes only at the peer's next sync, which any restart brings. */
  async syncAll(): Promise<void> {
    for (const { metadata } of await this.services())
      await this.#synced(metadata, await this.#touch(metadata));
  }

  async services(): Promise<StoredService[]> {
    const list = await this.#plane.call("GET", "/api/v1/services?labelSelector=!component");
    return (list as { items: StoredService[] }).items;
  }

  async #put({ metadata, spec }: ServiceObject): Promise<ServiceObject> {
    const path = pathOf(metadata);
    const old =
      this.uids.has(fullNameOf(metadata)) && ((await this.#plane.call("GET", path)) as StoredService);
    const annotations = { ...metadata.annotations, [SYNC_ANNOTATION]: String(this.#syncs++) };
    const body = {
      metadata: { ...(old ? old.metadata : metadata), labels: metadata.labels, annotations },
      spec: { ...spec, clusterIPs: old ? old.spec.clusterIPs?.slice(0, spec.ipFamilies?.length) : undefined },
    };
    const reply = old
      ? this.#plane.call("PUT", path, body)
      : this.#plane.call("POST", path.replace(/\/[^/]+$/, ""), body);
    const stored = (await reply) as ServiceObject;
    this.uids.set(fullNameOf(metadata), stored.metadata.uid ?? "");
    return stored;
  }

  /** Gives the place in the log after which the sync will show. */
  async #touch(service: ObjectMeta): Promise<number> {
    const from = this.#log().length;
    const annotations = { [SYNC_ANNOTATION]: String(this.#syncs++) };
    await this.#plane.call("PATCH", pathOf(service), { metadata: { annotations } });
    return from;
  }

  async #synced(service: ObjectMeta, from: number, tries = 1): Promise<void> {
    const key = fullNameOf(service);
    await this.#logged(new RegExp(`Finished syncing service "${key}"`), from);
    const [, error] = await this.#logged(
      new RegExp(
        `object="${key}".* reason="(?:Ensured|Deleted)LoadBalancer"|error processing service ${key} \\(.*?\\): (.*(?:\\n\\t.*)*)`,
      ),
      from,
    );
    if (error === undefined) return;
    if (tries === MAX_TRIES) throw new PeerFailure(`${key}: ${error.replace(/\s+/g, " ")}`);
    await this.#synced(service, await this.#touch(service), tries + 1);
  }

  async #logged(pattern: RegExp, from: number): Promise<RegExpExecArray> {
    const peer = this.#process as PeerProcess;
    const signal = AbortSignal.timeout(MINUTE_MS);
    for (;;) {
      const match = pattern.exec(this.#log().slice(from));
      if (match) return match;
      const more = once(peer.child.stderr, "data", { signal }).then(
        () => true,
        () => false,
      );
      if (!(await Promise.race([more, peer.exited.then(() => false)]))) {
        const [panic] = /^panic: .*\n(.*\n){0,16}/m.exec(this.#log()) ?? [];
        if (panic) throw new PeerFailure(`its sync, with a ${panic}`);
        throw new Error(`The peer never logged ${pattern}. It last said:\n${this.#log().slice(-3000)}`);
      }
    }
  }
}

/** Each operation has ended before its reply leaves, so the reply does not ask the peer to wait a second. */
function serveWithInstantWrites(
  { emulator, runtime }: Environment,
  tls: { cert: string; key: string },
): Promise<ListeningServer> {
  return serve(
    async (request) => {
      const reply = await emulator.transport(request);
      await runtime.clock.runUntil(() => false, 0);
      const { "retry-after": _, ...headers } = reply.headers;
      return { ...reply, headers };
    },
    { host: "127.0.0.1", port: 0 },
    tls,
  );
}
