import type { Transform } from "node:stream";
import {
  brotliCompressSync,
  brotliDecompressSync,
  constants,
  createBrotliCompress,
  createBrotliDecompress,
  createDeflate,
  createGunzip,
  createGzip,
  createInflate,
  createInflateRaw,
  deflateSync,
  gunzipSync,
  gzipSync,
  inflateRawSync,
  inflateSync,
} from "node:zlib";
import type { Body, HttpResponse } from "../runtime/http.ts";
import { MAX_DECODED_BYTES } from "./bounds.ts";

interface ContentCoding {
  decode(body: Body): Buffer;
  encode(body: Body): Buffer;
  /** A decoder and an encoder, for a body that begins with `start`. */
  streams(start: Body): [Transform, Transform];
}

const BOUNDED = { maxOutputLength: MAX_DECODED_BYTES };
const FASTEST = { level: constants.Z_BEST_SPEED };
/** Each stream keeps its encoder while the client reads. This one takes about 32 KiB, and the default 256. */
const STREAMING = { ...FASTEST, windowBits: 12, memLevel: 5 };
const FASTEST_BROTLI = { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } };

const CODINGS = new Map<string, ContentCoding>([
  [
    "gzip",
    {
      decode: (body) => gunzipSync(body, BOUNDED),
      encode: (body) => gzipSync(body, FASTEST),
      streams: () => [createGunzip(), createGzip(STREAMING)],
    },
  ],
  [
    "deflate",
    {
      decode: (body) => (hasZlibHeader(body) ? inflateSync : inflateRawSync)(body, BOUNDED),
      encode: (body) => deflateSync(body, FASTEST),
      streams: (start) => [
        hasZlibHeader(start) ? createInflate() : createInflateRaw(),
        createDeflate(STREAMING),
      ],
    },
  ],
  [
    "br",
    {
      decode: (body) => brotliDecompressSync(body, BOUNDED),
      encode: (body) => brotliCompressSync(body, FASTEST_BROTLI),
      streams: () => [createBrotliDecompress(), createBrotliCompress(FASTEST_BROTLI)],
    },
  ],
]);

/** Microsoft's servers have long sent "deflate" without its zlib wrapper, whose first byte ends in 8 (RFC 1950). */
function hasZlibHeader(body: Body): boolean {
  return (Number(body[0]) & 0x0f) === 8;
}

function codingOf({ headers, body }: HttpResponse): ContentCoding | undefined {
  const name = headers["content-encoding"];
  return name === undefined || body.length === 0 ? undefined : CODINGS.get(name.toLowerCase());
}

/** Empty if the body is corrupt, or too large once decompressed: the client still gets it as it came. */
export function plainBody(reply: HttpResponse): Body {
  try {
    return codingOf(reply)?.decode(reply.body) ?? reply.body;
  } catch {
    return "";
  }
}

/** Compresses `plain` as the reply's own body was. */
export function encodeLike(reply: HttpResponse, plain: Body): Body {
  return codingOf(reply)?.encode(plain) ?? plain;
}

/** The stages that run `transform` on the decompressed bytes of a streamed reply, and compress them again. */
export function withinCoding(reply: HttpResponse, transform: Transform): [Transform, ...Transform[]] {
  const [decoder, encoder] = codingOf(reply)?.streams(reply.body) ?? [];
  return decoder && encoder ? [decoder, transform, encoder] : [transform];
}
