// Takes secrets out of a response. A mask is as long as its secret, so lengths and offsets stay right.
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline, Transform } from "node:stream";
import zlib from "node:zlib";
import { unique } from "../../util/json.js";
import { isHopByHop } from "../network/forwarding.js";

/** A shorter piece of base64 would match by chance. */
const MIN_ENCODED_LENGTH = 8;
const DECODERS = new Map<string, () => Transform>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
]);

/** The part of a secret's base64 that is the same whatever surrounds it, when `offset` bytes come before it. */
function encodeAtOffset(secret: Buffer, offset: number): string {
  const encoded = Buffer.concat([Buffer.alloc(offset), secret]).toString("base64");
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + secret.length) * 4) / 3));
}

/** A secret as it is, in JSON, in a URL, and in Basic authentication with any user name. */
export function listForms(secret: string): Buffer[] {
  const base64 = [0, 1, 2].map((offset) => encodeAtOffset(Buffer.from(secret), offset));
  const escaped = [JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret)];
  const forms = [secret, ...escaped, ...base64.filter((form) => form.length >= MIN_ENCODED_LENGTH)];
  return unique(forms).map((form) => Buffer.from(form));
}

/** Overwrites in `target` each place where `source` has a secret. There are two buffers because secrets may overlap. */
function overwrite(target: Buffer, source: Buffer, secrets: readonly Buffer[]): Buffer {
  for (const secret of secrets) {
    for (let at = source.indexOf(secret); at >= 0; at = source.indexOf(secret, at + 1)) target.fill("*", at, at + secret.length);
  }
  return target;
}

/** Masks the secrets in a header, which Node reads as Latin-1. */
export function maskText(text: string, secrets: readonly Buffer[]): string {
  return overwrite(Buffer.from(text, "latin1"), Buffer.from(text, "latin1"), secrets).toString("latin1");
}

/** Finds where the longest end of `data` starts that the next chunk could complete to `secret`. */
function findPartialMatch(data: Buffer, secret: Buffer): number {
  for (let at = Math.max(0, data.length - secret.length + 1); at < data.length; at++) {
    if (data[at] === secret[0] && secret.compare(data, at, data.length, 0, data.length - at) === 0) return at;
  }
  return data.length;
}

/** Holds back only what may be the start of a secret, so that a streamed response arrives as it is sent. */
export function createMaskStream(secrets: readonly Buffer[]): Transform {
  let held: Buffer = Buffer.alloc(0);
  let heldMasked: Buffer = held;
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const data = held.length ? Buffer.concat([held, chunk]) : chunk;
      const masked = overwrite(Buffer.concat([heldMasked, chunk]), data, secrets);
      const cut = Math.min(data.length, ...secrets.map((secret) => findPartialMatch(data, secret)));
      [held, heldMasked] = [data.subarray(cut), masked.subarray(cut)];
      done(null, masked.subarray(0, cut));
    },
    flush: (done) => done(null, heldMasked),
  });
}

/** A server may compress although it was asked not to. What cannot be searched for secrets is not passed on. */
function createDecoder(coding: string): Transform {
  const create = DECODERS.get(coding);
  if (!create) throw new Error("its response is compressed with something other than gzip, deflate or br");
  return create();
}

/** Streams a host's answer to the command, without the secrets. */
export function sendMasked(answer: IncomingMessage, response: ServerResponse, secrets: readonly Buffer[]): void {
  const codings = [answer.headers["content-encoding"], answer.headers["transfer-encoding"]].join().toLowerCase();
  const applied = codings.split(/[\s,]+/).filter((coding) => !["", "identity", "chunked"].includes(coding));
  const decoders = applied.reverse().map(createDecoder);
  const isDropped = (name: string): boolean =>
    isHopByHop(name) || (decoders.length > 0 && /^content-(encoding|length)$/.test(name));
  const raw = answer.rawHeaders.map((text) => maskText(text, secrets));
  const headers = raw.flatMap((name, at) => (at % 2 || isDropped(name.toLowerCase()) ? [] : [name, raw[at + 1] ?? ""]));
  response.writeHead(answer.statusCode ?? 502, headers).flushHeaders();
  pipeline([answer, ...decoders, createMaskStream(secrets), response], () => {});
}
