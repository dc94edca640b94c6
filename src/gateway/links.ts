import { pipeline, type Readable, Transform } from "node:stream";
import type { Body } from "../runtime/http.ts";
import { encodeLike, withinCoding } from "./content-coding.ts";
import { endToEndHeaders } from "./headers.ts";
import { deferErrors, type StreamableReply } from "./streamed-replies.ts";

/** An upstream reply, with its body decompressed once for all who read it. */
export interface DecodedReply {
  readonly reply: StreamableReply;
  /** Empty if the reply is streamed, or nobody needs to read it. */
  readonly plain: Body;
}

const LINK_HEADERS = ["location", "azure-asyncoperation"];
const LINK_MEMBER = "nextLink";
const LINK_MEMBER_BYTES = Buffer.from(LINK_MEMBER);
const isLinkMember = (name: string): boolean => /^(@?odata\.)?nextLink$/.test(name);

/** Points links to the upstream back at the gateway. Only their origin changes: ARM signs the rest. */
export class LinkRewriter {
  readonly #upstream: string;
  readonly #upstreamOrigin: RegExp;

  constructor(upstream: string) {
    this.#upstream = upstream;
    const { protocol, hostname, port } = new URL(upstream);
    const host = hostname.replace(/[^\w-]/g, "\\$&");
    // ARM sometimes spells out the default port, and JSON may escape a slash.
    const anyPort = port ? `:${port}` : `(?::${protocol === "https:" ? 443 : 80})?`;
    this.#upstreamOrigin = new RegExp(`^${protocol}(?:\\\\?/){2}${host}${anyPort}(?=$|[/?#]|\\\\/)`, "i");
  }

  pointsUpstream(link: string): boolean {
    return this.#upstreamOrigin.test(link);
  }

  /** Whether a client that reached the gateway at `origin` needs the links of a body changed. */
  isNeededAt(origin: string): boolean {
    return origin !== this.#upstream;
  }

  /** The reply as a client that reached the gateway at `origin` should see it. */
  rewrite({ reply, plain }: DecodedReply, origin: string): StreamableReply {
    const { status, body, rest } = reply;
    const headers = endToEndHeaders(reply.headers);
    if (!this.isNeededAt(origin)) return { status, headers, body, rest };
    const swapOrigin = (link: string): string => link.replace(this.#upstreamOrigin, () => origin);
    for (const name of LINK_HEADERS) {
      const link = headers[name];
      if (link !== undefined) headers[name] = swapOrigin(link);
    }
    if (rest) {
      if (!/json/i.test(headers["content-type"] ?? "json")) return { status, headers, body, rest };
      delete headers["content-length"];
      return { status, headers, body: "", rest: rewriteStream(reply, rest, new NextLinkScanner(swapOrigin)) };
    }
    const rewritten = rewriteWhole(plain, swapOrigin);
    if (!rewritten) return { status, headers, body };
    const encoded = encodeLike(reply, rewritten);
    headers["content-length"] = String(encoded.length);
    return { status, headers, body: encoded };
  }
}

/** Undefined if nothing changes. */
function rewriteWhole(body: Body, change: (link: string) => string): Buffer | undefined {
  if (typeof body === "string" && !body.includes(LINK_MEMBER)) return undefined;
  const json = Buffer.isBuffer(body) ? body : Buffer.from(body);
  if (!json.includes(LINK_MEMBER_BYTES)) return undefined;
  const scanner = new NextLinkScanner(change);
  const rewritten = Buffer.concat([...scanner.scan(json), scanner.flush()]);
  return rewritten.equals(json) ? undefined : rewritten;
}

function rewriteStream(reply: StreamableReply, rest: Readable, scanner: NextLinkScanner): Readable {
  const transform = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      for (const piece of scanner.scan(chunk)) this.push(piece);
      done();
    },
    flush: (done) => done(null, scanner.flush()),
  });
  const stages = withinCoding(reply, transform);
  stages[0].write(reply.body);
  // A failure destroys every stage, and so reaches whoever reads the last.
  pipeline([rest, ...stages], () => {});
  return deferErrors(stages.at(-1) ?? transform);
}

const [QUOTE, BACKSLASH, COLON, COMMA, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] =
  Buffer.from('"\\:,{}[]');
/** Longer than any origin, and than the name of any link. */
const KEPT_CHARACTERS = 512;

/**
 * Changes the start of a JSON object's own `nextLink`, one chunk at a time. It works on bytes, since parsing
 * and printing again would change numbers, escapes and spacing.
 */
class NextLinkScanner {
  readonly #change: (link: string) => string;
  #depth = 0;
  #inValue = false;
  /** The kind of string that the next byte is in, if any. */
  #string: "name" | "link" | "other" | undefined;
  #escaped = false;
  /** The last name, or the start of a link that has not been passed on yet. */
  #kept = "";

  constructor(change: (link: string) => string) {
    this.#change = change;
  }

  scan(chunk: Buffer): Buffer[] {
    const pieces: Buffer[] = [];
    let passed = 0;
    for (let at = 0; at < chunk.length; at++) {
      if (this.#string === undefined) {
        this.#readStructure(chunk[at]);
        continue;
      }
      const start = at;
      at = this.#findClosingQuote(chunk, start);
      const isClosed = at < chunk.length;
      if (this.#string === "name" && this.#kept.length < KEPT_CHARACTERS) {
        this.#kept += chunk.toString("latin1", start, at);
      } else if (this.#string === "link") {
        pieces.push(chunk.subarray(passed, start));
        passed = at;
        this.#kept += chunk.toString("latin1", start, at);
        if (isClosed || this.#kept.length >= KEPT_CHARACTERS) pieces.push(this.flush());
      }
      if (isClosed) this.#string = undefined;
    }
    return [...pieces, chunk.subarray(passed)];
  }

  /** Passes on the link that has been kept back, if there is one. */
  flush(): Buffer {
    if (this.#string !== "link") return Buffer.alloc(0);
    const link = this.#change(this.#kept);
    this.#string = "other";
    this.#kept = "";
    return Buffer.from(link, "latin1");
  }

  #readStructure(byte: number | undefined): void {
    if (byte === QUOTE) this.#openString();
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.#depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) this.#depth--;
    else if (this.#depth === 1 && (byte === COLON || byte === COMMA)) this.#inValue = byte === COLON;
  }

  #openString(): void {
    if (this.#depth !== 1) this.#string = "other";
    else if (!this.#inValue) this.#string = "name";
    else this.#string = isLinkMember(this.#kept) ? "link" : "other";
    this.#kept = "";
  }

  /** The length of the chunk, if the string goes on in the next one. */
  #findClosingQuote(chunk: Buffer, from: number): number {
    let at = this.#escaped ? from + 1 : from;
    while (at < chunk.length && chunk[at] !== QUOTE) at += chunk[at] === BACKSLASH ? 2 : 1;
    this.#escaped = at > chunk.length;
    return Math.min(at, chunk.length);
  }
}
