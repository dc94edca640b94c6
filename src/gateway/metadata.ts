// The document at /metadata/endpoints, from which Terraform and the Go clients learn where ARM is.
import { LRUCache } from "lru-cache";
import { type Clock, HOUR_MS } from "../runtime/clock.ts";
import { type HttpResponse, jsonResponse, textOf } from "../runtime/http.ts";
import { plainBody } from "./content-coding.ts";
import type { LinkRewriter } from "./links.ts";
import { noAnswer } from "./local-replies.ts";
import type { StreamingTransport } from "./streamed-replies.ts";

type CloudEndpoints = Readonly<Record<string, unknown>>;
type MetadataDocument = CloudEndpoints | readonly CloudEndpoints[];
type FetchResult = { readonly document: MetadataDocument } | { readonly failure: HttpResponse };

const PATH = /^\/+metadata\/endpoints\/?(\?|$)/i;
const FRESH_MS = HOUR_MS;
const MAX_VERSIONS = 16;

/** A Go client that does not find its own name for the cloud keeps the public endpoint, and says nothing. */
const SAME_CLOUD = [
  ["AzureCloud", "AzurePublicCloud"],
  ["AzureUSGovernment", "AzureUSGovernmentCloud"],
];

export function asksForMetadata(method: string, target: string): boolean {
  return (method === "GET" || method === "HEAD") && PATH.test(target);
}

export interface MetadataSource {
  readonly upstream: string;
  readonly transport: StreamingTransport;
  readonly links: LinkRewriter;
}

/** Needs no token and spends no budget, so that a tool can start during a hold. */
export class MetadataCache {
  readonly #source: MetadataSource;
  readonly #clock: Clock;
  readonly #cached = new LRUCache<string, { document: MetadataDocument; atMs: number }>({
    max: MAX_VERSIONS,
  });
  readonly #fetching = new Map<string, Promise<FetchResult>>();

  constructor(source: MetadataSource, clock: Clock) {
    this.#source = source;
    this.#clock = clock;
  }

  async answer(target: string, origin: string): Promise<HttpResponse> {
    const query = /[?&](api-version=[^&]*)/i.exec(target)?.[1] ?? "";
    const cached = this.#cached.get(query);
    const isFresh = cached && this.#clock.nowMs() - cached.atMs < FRESH_MS;
    const fetched = isFresh ? cached : await this.#fetchOnce(query);
    // An old document is better than none: the endpoints of a cloud hardly ever change.
    const found = "failure" in fetched ? (cached ?? fetched) : fetched;
    if ("failure" in found) return this.#source.links.rewrite({ reply: found.failure, plain: "" }, origin);
    return jsonResponse(200, this.#pointAt(origin, found.document));
  }

  #fetchOnce(query: string): Promise<FetchResult> {
    const fetching =
      this.#fetching.get(query) ??
      this.#fetch(query)
        .catch((error: unknown) => ({ failure: noAnswer(error) }))
        .finally(() => this.#fetching.delete(query));
    this.#fetching.set(query, fetching);
    return fetching;
  }

  async #fetch(query: string): Promise<FetchResult> {
    const { upstream, transport } = this.#source;
    const url = `${upstream}/metadata/endpoints${query && `?${query}`}`;
    const reply = await transport({ method: "GET", url, headers: { accept: "application/json" } });
    if (reply.rest) {
      reply.rest.destroy();
      throw new RangeError("too long for a metadata document");
    }
    if (reply.status !== 200) return { failure: reply };
    const document: unknown = JSON.parse(textOf(plainBody(reply)).trim());
    if (!isDocument(document)) throw new SyntaxError("not a metadata document");
    this.#cached.set(query, { document, atMs: this.#clock.nowMs() });
    return { document };
  }

  /** Only `resourceManager` changes. The audience must stay, or ARM would refuse the tokens. */
  #pointAt(origin: string, document: MetadataDocument): MetadataDocument {
    const moved = (cloud: CloudEndpoints): CloudEndpoints => ({
      ...cloud,
      resourceManager: String(cloud.resourceManager).endsWith("/") ? `${origin}/` : origin,
    });
    if (!isList(document)) return moved(document);
    const ours = this.#cloudsServed(document);
    const clouds = document.map((cloud) => (ours.includes(cloud) ? moved(cloud) : cloud));
    return [...clouds, ...ours.flatMap((cloud) => aliasesOf(moved(cloud), document))];
  }

  #cloudsServed(clouds: readonly CloudEndpoints[]): CloudEndpoints[] {
    const { upstream, links } = this.#source;
    const exact = clouds.filter(({ resourceManager }) => links.pointsUpstream(String(resourceManager)));
    if (exact.length > 0) return exact;
    // The upstream is then a regional name for one of them, or another proxy.
    const isParent = ({ resourceManager }: CloudEndpoints): boolean =>
      upstream.endsWith(`.${String(resourceManager).split("/")[2]}`);
    const cloud = clouds.find(isParent) ?? clouds[0];
    return cloud ? [cloud] : [];
  }
}

function aliasesOf(cloud: CloudEndpoints, listed: readonly CloudEndpoints[]): CloudEndpoints[] {
  const names = SAME_CLOUD.find((same) => same.includes(String(cloud.name))) ?? [];
  return names
    .filter((name) => !listed.some((other) => other.name === name))
    .map((name) => ({ ...cloud, name }));
}

function isList(document: MetadataDocument): document is readonly CloudEndpoints[] {
  return Array.isArray(document);
}

function isDocument(value: unknown): value is MetadataDocument {
  return [value].flat().every((cloud) => typeof cloud === "object" && cloud !== null);
}
