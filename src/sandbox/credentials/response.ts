import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline, type Transform } from "node:stream";
import zlib from "node:zlib";
import { isHopByHop } from "../network/forwarding.js";
import { createMaskStream, maskText } from "./mask.js";

const DECODERS = new Map<string, () => Transform>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
]);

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
